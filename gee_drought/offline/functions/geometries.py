"""Geometries and projections."""

from dataclasses import replace
from typing import Any

import numpy as np
from shapely.geometry import mapping

from gee_drought.offline.limits import Refusal
from gee_drought.offline.registry import function
from gee_drought.offline.shapes import planar
from gee_drought.offline.space import DEFAULT, METRES_PER_DEGREE, Projection, parse_crs
from gee_drought.offline.values import Feature, Geometry, Image

function("GeometryConstructors.Point")(lambda coordinates: Geometry("Point", coordinates))
function("Projection.nominalScale")(lambda proj: proj.metres)
function("ErrorMargin")(lambda value: value)


def _polygons(kind: str) -> None:
    @function(f"GeometryConstructors.{kind}")
    def construct(coordinates: Any, geodesic: bool | None = None, evenOdd: bool = True) -> Geometry:
        return Geometry(kind, coordinates, DEFAULT, geodesic)


_polygons("Polygon")
_polygons("MultiPolygon")


@function("GeometryConstructors.Rectangle")
def rectangle(
    coordinates: Any, crs: Projection = DEFAULT, geodesic: bool | None = None, evenOdd: bool = True
) -> Geometry:
    left, bottom, right, top = np.ravel(coordinates).tolist()
    return Geometry(
        "Polygon", [[[left, bottom], [right, bottom], [right, top], [left, top], [left, bottom]]], crs, geodesic
    )


@function("Feature.simplify")
def simplify(feature: Feature, maxError: float) -> Feature:
    if feature.geometry is None:
        return feature
    simpler = mapping(planar(feature.geometry).simplify(maxError / METRES_PER_DEGREE))
    return replace(feature, geometry=replace(feature.geometry, **simpler))


@function("Projection")
def projection(crs: str) -> Projection:
    parse_crs(crs)
    return Projection(crs)


@function("Image.projection")
def image_projection(image: Image) -> Projection:
    found = {band.projection for band in image.bands}
    if len(found) != 1:
        raise Refusal(
            "Image.projection: The bands of the specified image contains different projections. "
            "Use Image.select to pick a single band."
        )
    return found.pop()
