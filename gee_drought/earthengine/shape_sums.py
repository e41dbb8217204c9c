"""Sums of images over tens of thousands of small shapes, each image on its own grid."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import ee
import numpy as np
import shapely
from numpy.typing import NDArray

from gee_drought.core.grid import Grid
from gee_drought.earthengine.images import number_list
from gee_drought.earthengine.outlines import polygons_of

# As text, that is about 3.5 MB. A request may have 10.
VERTICES_AT_ONCE = 150_000
# Points are sent to a hundred-thousandth of a cell.
CELL_DIGITS = 5


class Summand(NamedTuple):
    image: ee.Image
    """Amounts in each pixel, never masked."""
    bands: list[str]
    placement: dict[str, Any]
    """The `crs` and `crsTransform` of its pixels."""
    pixel_km2: float

    @property
    def area_band(self) -> str:
        return f"km2_of_{self.bands[0]}"


def decimals(grid: Grid) -> int:
    return CELL_DIGITS - math.floor(math.log10(grid.resolution))


def batches(shapes: NDArray) -> list[NDArray]:
    """The positions of as many shapes at a time as fit in a request."""
    batch = np.cumsum(shapely.get_num_coordinates(shapes)) // VERTICES_AT_ONCE
    return np.split(np.arange(len(shapes)), np.flatnonzero(np.diff(batch)) + 1)


def shape_table(shapes: NDArray, positions: NDArray, grid: Grid) -> ee.FeatureCollection:
    """Some of these shapes, which are in the grid's CRS. As one text they take a third of the room of features."""

    def feature(row: Any) -> ee.Feature:
        position, polygons = ee.List(row).get(0), ee.List(ee.List(row).get(1))
        return ee.Feature(ee.Geometry.MultiPolygon(polygons, grid.service_crs, False), {"shape": position})

    rows = list(zip(positions.tolist(), _coordinates(shapes[positions], decimals(grid)), strict=True))
    return ee.FeatureCollection(number_list(rows).map(feature))


def _coordinates(shapes: NDArray, digits: int) -> list[list[Any]]:
    """Of each shape, as a multipolygon's. A country has too many shapes to ask shapely about one at a time."""
    of_shapes = [polygons_of(shape) for shape in shapes]
    polygons = np.array(list(chain.from_iterable(of_shapes)), object)
    rings, owners = shapely.get_rings(polygons, return_index=True)
    points = shapely.get_coordinates(rings).round(digits).tolist()
    by_ring = _in_groups(points, shapely.get_num_coordinates(rings))
    by_polygon = _in_groups(by_ring, np.bincount(owners, minlength=len(polygons)))
    return _in_groups(by_polygon, map(len, of_shapes))


def _in_groups(items: list[Any], sizes: Iterable[int]) -> list[list[Any]]:
    rest = iter(items)
    return [list(islice(rest, size)) for size in sizes]


def summed(table: ee.FeatureCollection, summands: Sequence[Summand], tile_scale: int) -> ee.FeatureCollection:
    """Each row gains the sum of each band, and the area that was summed. Its shape gives way to a point."""
    for each in summands:
        image = each.image.addBands(ee.Image.pixelArea().divide(1e6)).rename([*each.bands, each.area_band])
        table = image.reduceRegions(table, ee.Reducer.sum(), tileScale=tile_scale, **each.placement)
    return table.map(lambda row: row.setGeometry(ee.Geometry.Point([0, 0])))


def columns(table: ee.FeatureCollection, summand: Summand) -> ee.List:
    """Of a `summed` table: the positions of the shapes in which anything was summed, their areas, and each band."""
    # A row in which nothing was summed may lack the property, which `gte` would let pass.
    rows = table.filter(ee.Filter.gt(summand.area_band, 0)).sort("shape")
    return ee.List([rows.aggregate_array(name) for name in ("shape", summand.area_band, *summand.bands)])
