"""Geometries laid over grids, and the ground on which an image is defined."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry import mapping, shape
from shapely.geometry.base import BaseGeometry

from gee_drought.offline import sphere
from gee_drought.offline.library import Library
from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.space import DEFAULT, EDGE, Cells, Projection, parse_crs, whole
from gee_drought.offline.values import Collection, Feature, Geometry, Image

SEGMENTS = 256
SMALLEST_COVER = 1 / 256
POINTS = ("Point", "MultiPoint")


class TooManyPixels(Refusal):
    """A region holds more pixels than its caller allows."""


class Cover(NamedTuple):
    """The cells that count in a geometry, and the weight of each."""

    cells: Cells
    weights: NDArray


def planar(geometry: Geometry) -> BaseGeometry:
    return shape({"type": geometry.type, "coordinates": geometry.coordinates})


def from_lon_lat(outline: BaseGeometry, geodesic: bool | None = None) -> Geometry:
    if outline.is_empty:
        return Geometry("MultiPolygon", [], DEFAULT, geodesic)
    return Geometry(**mapping(shapely.orient_polygons(outline)), geodesic=geodesic)


def is_geodesic(geometry: Geometry) -> bool:
    if geometry.type in POINTS:
        return False
    return parse_crs(geometry.projection.crs).is_geographic if geometry.geodesic is None else geometry.geodesic


def geometry_of(value: Any) -> Geometry:
    """A geometry itself, a feature's, or all those of a table as the parts of one."""
    if isinstance(value, Collection):
        return _merged([geometry_of(item) for item in value.items if getattr(item, "geometry", item) is not None])
    geometry = value.geometry if isinstance(value, Feature) else value
    if not isinstance(geometry, Geometry):
        raise unsupported(f"a {type(geometry).__name__} in place of a geometry")
    return geometry


def _merged(geometries: list[Geometry]) -> Geometry:
    if len(geometries) < 2:
        return geometries[0] if geometries else Geometry("MultiPoint", [])
    if len({(each.projection, is_geodesic(each), each.type.removeprefix("Multi")) for each in geometries}) > 1:
        raise unsupported("merging geometries of different kinds, projections or edges")
    parts: list[Any] = []
    for each in geometries:
        parts += each.coordinates if each.type.startswith("Multi") else [each.coordinates]
    first = geometries[0]
    return Geometry("Multi" + first.type.removeprefix("Multi"), parts, first.projection, first.geodesic)


def in_cells(geometry: Geometry, target: Projection) -> BaseGeometry:
    """The geometry in the fractional columns and rows of a projection."""
    own, outline = geometry.projection, planar(geometry)
    if outline.is_empty:
        return outline
    if is_geodesic(geometry):
        own, outline = DEFAULT, sphere.densified(_moved(outline, own, DEFAULT))
    elif own.crs != target.crs and outline.length:
        outline = shapely.segmentize(outline, outline.length / SEGMENTS)
    return _repaired(_moved(outline, own, target))


def _moved(outline: BaseGeometry, own: Projection, target: Projection) -> BaseGeometry:
    return shapely.transform(outline, lambda x, y: target.to_cells(*own.to_world(x, y), own.crs), interleaved=False)


def _repaired(outline: BaseGeometry) -> BaseGeometry:
    """The even-odd rule holds within a polygon. Polygons that touch or overlap cover their ground once."""
    if outline.is_valid or shapely.get_dimensions(outline) < 2:
        return outline
    return shapely.union_all(shapely.buffer(shapely.make_valid(shapely.get_parts(outline)), 0))


def area_in_cells(geometry: Geometry, target: Projection) -> BaseGeometry:
    if not geometry.type.endswith("Polygon") and geometry.coordinates:
        raise unsupported(f"a {geometry.type} here, since the pixels that it covers are unconfirmed")
    return in_cells(geometry, target)


def point_cells(points: list[Geometry], target: Projection) -> tuple[NDArray, NDArray]:
    if any(point.type != "Point" or point.projection != points[0].projection for point in points):
        raise unsupported("this operation on anything but points in one projection")
    own = points[0].projection
    x, y = np.array([point.coordinates for point in points], float).T
    columns, rows = target.to_cells(*own.to_world(x, y), own.crs)
    return whole(columns), whole(rows)


def ranges(outline: BaseGeometry) -> tuple[range, range]:
    """The columns and rows that an outline given in cells touches."""
    if outline.is_empty:
        return range(0), range(0)
    left, top, right, bottom = outline.bounds
    columns, rows = (
        range(math.floor(low + EDGE), math.floor(high - EDGE) + 1) for low, high in ((left, right), (top, bottom))
    )
    return columns, rows


def cells_in(geometry: Geometry, grid: Projection, weighted: bool = False, most: float = math.inf) -> Cover:
    """Weighted, a cell counts by its share inside. Otherwise it counts in full if its centre is inside."""
    if geometry.type in POINTS:
        cells, _ = Cells.distinct(grid, *whole(shapely.get_coordinates(in_cells(geometry, grid))).T)
        return Cover(cells, np.ones(cells.size))
    outline = area_in_cells(geometry, grid)
    columns, rows = ranges(outline)
    if len(columns) * len(rows) > most:
        raise TooManyPixels(
            f"Image.reduceRegion: Too many pixels in the region. Found {len(columns) * len(rows)}, "
            f"but maxPixels allows only {most:.0f}."
        )
    block = Cells.block(grid, columns, rows)
    weights = cover(outline, block) if weighted else holds_centres(outline, block).astype(float)
    used = weights > 0
    return Cover(Cells(grid, block.columns[used], block.rows[used]), weights[used])


def holds_centres(outline: BaseGeometry, cells: Cells) -> NDArray:
    shapely.prepare(outline)
    return shapely.contains_xy(outline, cells.columns + 0.5, cells.rows + 0.5)


def cover(outline: BaseGeometry, cells: Cells) -> NDArray:
    """The share of each cell inside the outline. Slivers count for nothing, as on the service."""
    if outline.is_empty:
        return np.zeros(cells.size)
    shares = holds_centres(outline, cells).astype(float)
    # The outline can only cross a cell whose centre is within half a diagonal of it.
    edge = holds_centres(outline.boundary.buffer(0.8, quad_segs=4), cells)
    columns, rows = cells.columns[edge], cells.rows[edge]
    shares[edge] = shapely.area(shapely.intersection(outline, shapely.box(columns, rows, columns + 1, rows + 1)))
    return np.where(shares < SMALLEST_COVER, 0, shares)


def rectangle(west: float, south: float, east: float, north: float, crs: Projection, geodesic: bool | None) -> Geometry:
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return Geometry("Polygon", [ring], crs, geodesic)


# --- The ground on which an image is defined.


def footprint_of(image: Image, library: Library) -> Geometry | None:
    """None stands for an unbounded image."""
    found = (_asset_extent(each, library) if isinstance(each, str) else each for each in image.within)
    outlines = list({outline for outline in found if outline is not None})
    if len(outlines) < 2:
        return outlines[0] if outlines else None
    shared = shapely.intersection_all([in_cells(outline, DEFAULT) for outline in outlines])
    return from_lon_lat(shared.buffer(0), geodesic=False)


def _asset_extent(asset: str, library: Library) -> Geometry | None:
    # The steps of a served file are one record, that of their collection.
    asset = asset if library.record(asset) else asset.rpartition("/")[0]
    record = library.record(asset)
    if record is None or "data" not in record:
        return None  # The generated world has no edge.
    height, width = library.size_of(asset, record)
    return _grid_extent(Projection(record["crs"], tuple(record["transform"])), width, height)


@lru_cache(maxsize=64)
def _grid_extent(grid: Projection, width: int, height: int) -> Geometry:
    """Kept, so that all assets on one grid have the very same outline."""
    (west, east), (south, north) = np.sort(grid.to_world(np.array([0, width]), np.array([0, height]))).tolist()
    return rectangle(west, south, east, north, Projection(grid.crs), geodesic=False)
