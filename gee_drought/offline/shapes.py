"""Geometries laid over grids."""

import math

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from gee_drought.offline.limits import unsupported
from gee_drought.offline.space import EDGE, Cells, Projection, whole
from gee_drought.offline.values import Geometry

SEGMENTS = 256
SMALLEST_COVER = 1 / 256


def planar(geometry: Geometry) -> BaseGeometry:
    return shape({"type": geometry.type, "coordinates": geometry.coordinates})


def in_cells(geometry: Geometry, target: Projection) -> BaseGeometry:
    """The geometry in the fractional columns and rows of a projection."""
    if geometry.type != "Point" and geometry.geodesic is not False:
        raise unsupported("geodesic edges over pixels; pass geodesic=False")
    own, outline = geometry.projection, planar(geometry)
    if own.crs != target.crs and geometry.type != "Point":
        outline = shapely.segmentize(outline, outline.length / SEGMENTS)
    return shapely.transform(outline, lambda x, y: target.to_cells(*own.to_world(x, y), own.crs), interleaved=False)


def point_cells(points: list[Geometry], target: Projection) -> tuple[NDArray, NDArray]:
    if any(point.type != "Point" or point.projection != points[0].projection for point in points):
        raise unsupported("this operation on anything but points in one projection")
    own = points[0].projection
    x, y = np.array([point.coordinates for point in points], float).T
    columns, rows = target.to_cells(*own.to_world(x, y), own.crs)
    return whole(columns), whole(rows)


def ranges(outline: BaseGeometry) -> tuple[range, range]:
    """The columns and rows that an outline given in cells touches."""
    left, top, right, bottom = outline.bounds
    columns, rows = (
        range(math.floor(low + EDGE), math.floor(high - EDGE) + 1) for low, high in ((left, right), (top, bottom))
    )
    return columns, rows


def holds_centres(outline: BaseGeometry, cells: Cells) -> NDArray:
    shapely.prepare(outline)
    return shapely.contains_xy(outline, cells.columns + 0.5, cells.rows + 0.5)


def cover(outline: BaseGeometry, cells: Cells) -> NDArray:
    """The share of each cell inside the outline. Slivers count for nothing, as on the service."""
    shares = holds_centres(outline, cells).astype(float)
    edge = holds_centres(outline.boundary.buffer(0.75), cells)
    columns, rows = cells.columns[edge], cells.rows[edge]
    shares[edge] = shapely.area(shapely.intersection(outline, shapely.box(columns, rows, columns + 1, rows + 1)))
    return np.where(shares < SMALLEST_COVER, 0, shares)
