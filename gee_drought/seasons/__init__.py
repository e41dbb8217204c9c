"""Seasons, and triggers for early action with their record."""
