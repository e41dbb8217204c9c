"""Shapes in longitude and latitude whose edges are great circles, on the sphere that the service measures them on."""

import math

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import Geod, Proj
from shapely.geometry.base import BaseGeometry

from gee_drought.offline.limits import unsupported

RADIUS = 6_371_007.181
SPHERE = Geod(a=RADIUS, b=RADIUS)
# A straight line of this length stays within 15 cm of the great circle, up to 50 degrees of latitude.
STEP_METRES = 2000


def densified(outline: BaseGeometry) -> BaseGeometry:
    """With enough points that straight edges follow the great circles."""
    if outline.is_empty or shapely.get_dimensions(outline) == 0:
        return outline
    if isinstance(outline, shapely.LineString):
        return shapely.LineString(_densified_path(outline))
    if isinstance(outline, shapely.Polygon):
        shell, *holes = map(_densified_path, shapely.get_rings(outline))
        return shapely.Polygon(shell, holes)
    return type(outline)([densified(part) for part in outline.geoms])


def _densified_path(path: BaseGeometry) -> NDArray:
    points = shapely.get_coordinates(path)
    lon, lat = points.T
    if (np.abs(np.diff(lon)) >= 180).any():
        raise unsupported("geodesic edges across the 180th meridian or a pole; pass geodesic=False")
    azimuths, _, lengths = SPHERE.inv(lon[:-1], lat[:-1], lon[1:], lat[1:])
    counts = np.maximum(np.ceil(lengths / STEP_METRES), 1).astype(int)
    edges = np.arange(len(counts)).repeat(counts)
    steps = np.arange(len(edges)) - (counts.cumsum() - counts)[edges]
    new_lon, new_lat, _ = SPHERE.fwd(lon[edges], lat[edges], azimuths[edges], lengths[edges] * steps / counts[edges])
    between = np.column_stack([lon[edges] + short_way(new_lon - lon[edges]), new_lat])
    return np.vstack([np.where(steps[:, None] == 0, points[edges], between), points[-1]])


def short_way(degrees: NDArray) -> NDArray:
    """A difference of longitudes, between -180 and 180."""
    return degrees - 360 * np.round(degrees / 360)


def area(outline: BaseGeometry) -> float:
    """Square metres. Ground that two parts share counts twice."""
    total = 0.0
    for part in shapely.get_parts(outline):
        for at, ring in enumerate(shapely.get_rings(part)):
            enclosed, _ = SPHERE.polygon_area_perimeter(*shapely.get_coordinates(ring).T)
            total += -abs(enclosed) if at else abs(enclosed)
    return total


def _unit_vectors(outline: BaseGeometry) -> NDArray:
    lon, lat = np.radians(shapely.get_coordinates(outline)).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def _moment(part: BaseGeometry) -> NDArray:
    """The integral of the position over a point, a line or a polygon."""
    if isinstance(part, shapely.Point):
        return _unit_vectors(part)[0]
    if isinstance(part, shapely.LineString):
        points = _unit_vectors(densified(part))
        return np.linalg.norm(np.diff(points, axis=0), axis=1) @ (points[1:] + points[:-1]) / 2
    total = np.zeros(3)
    for ring in shapely.get_rings(shapely.geometry.polygon.orient(part)):
        points = _unit_vectors(ring)
        normals = np.cross(points[:-1], np.diff(points, axis=0))
        angles = np.arctan2(np.linalg.norm(normals, axis=1), (points[:-1] * points[1:]).sum(axis=1))
        total += (normals / np.sinc(angles / np.pi)[:, None]).sum(axis=0) / 2
    return total


def centroid(outline: BaseGeometry) -> shapely.Point:
    x, y, z = sum(map(_moment, shapely.get_parts(outline)), np.zeros(3))
    return shapely.Point(math.degrees(math.atan2(y, x)), math.degrees(math.atan2(z, math.hypot(x, y))))


def buffered(outline: BaseGeometry, metres: float, error: float) -> BaseGeometry:
    """Within `error` metres of the true buffer. The outline's edges must be short."""
    if isinstance(outline, shapely.MultiPoint):
        return shapely.union_all([buffered(point, metres, error) for point in outline.geoms])
    west, south, east, north = outline.bounds
    plane = Proj(proj="aeqd", R=RADIUS, lon_0=(west + east) / 2, lat_0=(south + north) / 2)
    flat = shapely.transform(outline, plane, interleaved=False)

    # The plane keeps distances from its centre, and stretches those across them.
    radius = np.linalg.norm(shapely.get_coordinates(flat), axis=1).max()
    is_point = isinstance(outline, shapely.Point)
    stretch = 0 if is_point else 1 / np.sinc((radius + abs(metres)) / RADIUS / np.pi) - 1
    left_for_arcs = error / abs(metres) - abs(stretch)
    if left_for_arcs <= 0:
        raise unsupported("so exact a buffer of so large a shape; pass a larger maxError")
    half_angle = math.acos(1 - min(left_for_arcs, 0.25))
    grown = flat.buffer(metres, quad_segs=math.ceil(math.pi / 4 / half_angle))
    return shapely.transform(grown, lambda x, y: plane(x, y, inverse=True), interleaved=False)
