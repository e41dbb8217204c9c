"""The functions that gee-drought, xee, geemap and a notebook user call, one module a family."""

from gee_drought.offline.functions import (  # noqa: F401
    arithmetic,
    bands,
    classifiers,
    elements,
    expressions,
    geometries,
    primitives,
    reducers,
    reductions,
    spatial,
)
