"""Drought maps from Google Earth Engine, calibrated on your own weather stations."""
