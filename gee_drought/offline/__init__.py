"""A small evaluator of Earth Engine expression graphs behind the REST protocol, for demos and tests."""

from gee_drought.offline.engine import Engine

__all__ = ["Engine"]
