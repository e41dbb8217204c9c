"""Everything that speaks to Earth Engine. Nothing here trains a model."""
