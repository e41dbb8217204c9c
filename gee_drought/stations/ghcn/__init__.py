"""Choosing NOAA's GHCN-Daily stations for a region, and keeping a copy of their records."""
