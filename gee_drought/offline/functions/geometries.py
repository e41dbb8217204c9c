"""Geometries and projections."""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from shapely.geometry import mapping
from shapely.geometry.base import BaseGeometry

from gee_drought.offline import shapes, sphere
from gee_drought.offline.library import Library
from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.registry import function
from gee_drought.offline.space import DEFAULT, METRES_PER_DEGREE, Projection, accepted_crs
from gee_drought.offline.values import Collection, Feature, Geometry, Image

DEFAULT_BUFFER_ERROR = 0.01

function("GeometryConstructors.Point")(lambda coordinates, crs=DEFAULT: Geometry("Point", coordinates, crs))
function("GeometryConstructors.MultiPoint")(lambda coordinates, crs=DEFAULT: Geometry("MultiPoint", coordinates, crs))
function("Geometry.coordinates")(lambda geometry: _as_lists(geometry.coordinates))
function("Geometry.type")(lambda geometry: geometry.type)
function("Projection.nominalScale")(lambda proj: proj.metres)
function("Projection.crs")(lambda projection: projection.crs)
function("Projection.atScale")(lambda projection, meters: projection.at_scale(meters))
function("ErrorMargin")(lambda value: value)


def _as_lists(coordinates: Any) -> Any:
    return [_as_lists(each) for each in coordinates] if isinstance(coordinates, list | tuple) else coordinates


@function("GeometryConstructors.LineString")
def line(coordinates: Any, crs: Projection = DEFAULT, geodesic: bool | None = None) -> Geometry:
    return Geometry("LineString", _points(coordinates), crs, geodesic)


def _points(path: list[Any]) -> list[Any]:
    if not all(isinstance(point, list) for point in path):
        raise unsupported("coordinates that are not nested lists of numbers")
    return path


def _rings(rings: list[Any], even_odd: bool) -> list[Any]:
    """An open ring is closed, and starts from its second point, as the service returns a rectangle."""
    closed = [ring if ring[0] == ring[-1] else [*ring[1:], *ring[:2]] for ring in map(_points, _points(rings))]
    if not even_odd and closed and not shapely.LinearRing(closed[0]).is_ccw:
        raise unsupported("a clockwise polygon with evenOdd=False, which is the rest of the globe")
    return closed


@function("GeometryConstructors.Polygon")
def polygon(
    coordinates: Any, crs: Projection = DEFAULT, geodesic: bool | None = None, evenOdd: bool = True
) -> Geometry:
    return Geometry("Polygon", _rings(coordinates, evenOdd), crs, geodesic)


@function("GeometryConstructors.MultiPolygon")
def polygons(
    coordinates: Any, crs: Projection = DEFAULT, geodesic: bool | None = None, evenOdd: bool = True
) -> Geometry:
    return Geometry("MultiPolygon", [_rings(rings, evenOdd) for rings in coordinates], crs, geodesic)


@function("GeometryConstructors.Rectangle")
def rectangle(
    coordinates: Any, crs: Projection = DEFAULT, geodesic: bool | None = None, evenOdd: bool = True
) -> Geometry:
    corners = [each.coordinates if isinstance(each, Geometry) else each for each in coordinates]
    west, south, east, north = np.ravel(corners).tolist()
    return shapes.rectangle(west, south, east, north, crs, geodesic)


@function("GeometryConstructors.BBox")
def box(west: float, south: float, east: float, north: float) -> Geometry:
    if not -180 <= west <= east <= 180:
        raise unsupported("a box across the 180th meridian")
    return shapes.rectangle(west, south, east, north, DEFAULT, geodesic=False)


@function("Element.geometry")
@function("Feature.geometry")
@function("Image.geometry")
def element_geometry(feature: Any, library: Library, maxError: float | None = None) -> Geometry | None:
    if not isinstance(feature, Image):
        return feature.geometry
    return shapes.footprint_of(feature, library) or box(-180, -90, 180, 90)


@function("Collection.geometry")
def collection_geometry(collection: Collection, maxError: float | None = None) -> Geometry:
    return shapes.geometry_of(collection)


def _on_sphere(caller: str, geometry: Geometry, max_error: float | None) -> BaseGeometry:
    """The geometry with great circles for edges. Straight edges can only be approximated by those."""
    if geometry.type in shapes.POINTS:
        return shapes.in_cells(geometry, DEFAULT)
    if shapes.is_geodesic(geometry) and geometry.projection == DEFAULT:
        return shapes.planar(geometry)
    if not max_error:
        raise Refusal(f"{caller}: Unable to perform this geometry operation. Please specify a non-zero error margin.")
    return _with_short_edges(geometry)


def _with_short_edges(geometry: Geometry) -> BaseGeometry:
    return shapely.segmentize(shapes.in_cells(geometry, DEFAULT), sphere.STEP_METRES / METRES_PER_DEGREE)


def _not_empty(caller: str, outline: BaseGeometry) -> BaseGeometry:
    if outline.is_empty:
        raise unsupported(f"{caller} of an empty geometry")
    return outline


@function("Geometry.area")
def area(geometry: Geometry, maxError: float | None = None) -> float:
    return sphere.area(_on_sphere("Geometry.area", geometry, maxError))


@function("Geometry.centroid")
def centroid(geometry: Geometry, maxError: float | None = None) -> Geometry:
    outline = _not_empty("Geometry.centroid", _on_sphere("Geometry.centroid", geometry, maxError))
    return shapes.from_lon_lat(sphere.centroid(outline))


@function("Geometry.bounds")
def bounds(geometry: Geometry, maxError: float | None = None) -> Geometry:
    west, south, east, north = _not_empty("Geometry.bounds", shapes.in_cells(geometry, DEFAULT)).bounds
    return shapes.rectangle(west, south, east, north, DEFAULT, geodesic=False)


@function("Geometry.buffer")
def buffer(geometry: Geometry, distance: float, maxError: float | None = None) -> Geometry:
    if distance == 0:
        raise unsupported("a buffer of 0, which is unconfirmed")
    outline = _not_empty("Geometry.buffer", _with_short_edges(geometry))
    error = DEFAULT_BUFFER_ERROR * abs(distance) if maxError is None else maxError
    return shapes.from_lon_lat(sphere.buffered(outline, distance, error))


@function("Feature.area")
def feature_area(feature: Feature, maxError: float | None = None) -> float:
    return area(shapes.geometry_of(feature), maxError)


@function("Feature.centroid")
def feature_centroid(feature: Feature, maxError: float | None = None) -> Feature:
    return replace(feature, geometry=centroid(shapes.geometry_of(feature), maxError))


@function("Feature.bounds")
def feature_bounds(feature: Feature, maxError: float | None = None) -> Feature:
    return replace(feature, geometry=bounds(shapes.geometry_of(feature), maxError))


@function("Feature.buffer")
def feature_buffer(feature: Feature, distance: float, maxError: float | None = None) -> Feature:
    return replace(feature, geometry=buffer(shapes.geometry_of(feature), distance, maxError))


@function("Feature.simplify")
def simplify(feature: Feature, maxError: float) -> Feature:
    if feature.geometry is None:
        return feature
    simpler = mapping(shapes.planar(feature.geometry).simplify(maxError / METRES_PER_DEGREE))
    return replace(feature, geometry=replace(feature.geometry, **simpler))


@function("Projection")
def projection(crs: str) -> Projection:
    return Projection(accepted_crs(crs))


@function("Image.projection")
def image_projection(image: Image) -> Projection:
    found = {band.projection for band in image.bands}
    if len(found) != 1:
        raise Refusal(
            "Image.projection: The bands of the specified image contains different projections. "
            "Use Image.select to pick a single band."
        )
    return found.pop()
