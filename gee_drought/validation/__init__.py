"""Splits, scores, rivals, intervals and analyses. Nothing here needs Earth Engine."""
