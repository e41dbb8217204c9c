"""The area of each cell, and the exact share of it that a zone covers."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Proj, Transformer
from scipy import sparse
from shapely.geometry.base import BaseGeometry, BaseMultipartGeometry

from gee_drought.core.grid import Grid

# A smaller share of a cell is rounding error.
SMALLEST_SHARE = 1e-10
CELLS_AT_ONCE = 250_000


class Cover(NamedTuple):
    """The cells that a zone touches, row by row."""

    rows: NDArray
    columns: NDArray
    shares: NDArray
    """The part of each cell that is in the zone, up to 1."""


def zone_weights(grid: Grid, areas: NDArray, zones: Sequence[BaseGeometry]) -> sparse.csr_array:
    """The area that each zone (a row) has in each cell (a column)."""
    covers = [zone_cover(grid, zone) for zone in zones]
    rows, columns, shares = (np.concatenate(part) for part in zip(*covers, strict=True))
    starts = np.cumsum([0, *(len(cover.shares) for cover in covers)])
    cells = rows * grid.width + columns
    return sparse.csr_array((shares * areas[rows, columns], cells, starts), shape=(len(zones), areas.size))


def zone_cover(grid: Grid, zone: BaseGeometry) -> Cover:
    """The cells that a zone's polygons touch, with exact shares. The zone is valid, and in the grid's CRS.

    The cost is that of the zone's bounding box and outline, whatever the size of the grid.
    """
    nothing = Cover(np.empty(0, int), np.empty(0, int), np.empty(0))
    if zone.is_empty:
        return nothing
    west, south, east, north = zone.bounds
    columns = _span(west - grid.west, east - grid.west, grid.resolution, grid.width)
    rows = _span(grid.north - north, grid.north - south, grid.resolution, grid.height)
    if not rows or not columns:
        return nothing

    # By how much the share changes from each cell's western neighbour to the cell.
    steps = np.zeros((len(rows), len(columns) + 1))
    for ring, is_hole in _rings(zone):
        x = (ring[:, 0] - grid.west) / grid.resolution - columns.start
        y = (grid.north - ring[:, 1]) / grid.resolution - rows.start
        _add_ring(steps, x, y, is_hole)
    shares = steps.cumsum(axis=1)[:, :-1]
    down, across = np.nonzero(shares > SMALLEST_SHARE)
    return Cover(down + rows.start, across + columns.start, np.minimum(shares[down, across], 1))


def _span(low: float, high: float, resolution: float, size: int) -> range:
    return range(max(math.floor(low / resolution), 0), min(math.ceil(high / resolution), size))


def _rings(zone: BaseGeometry) -> Iterator[tuple[NDArray, bool]]:
    """The points of each ring, and whether it is a hole."""
    if isinstance(zone, BaseMultipartGeometry):
        for part in zone.geoms:
            yield from _rings(part)
    elif isinstance(zone, shapely.Polygon) and not zone.is_empty:
        yield shapely.get_coordinates(zone.exterior), False
        for hole in zone.interiors:
            yield shapely.get_coordinates(hole), True


def _add_ring(steps: NDArray, x: NDArray, y: NDArray, is_hole: bool) -> None:
    """Each piece of a ring covers, or uncovers, all that lies east of it in its row."""
    height, width = steps.shape[0], steps.shape[1] - 1
    vertices = np.arange(len(x))
    cuts = np.sort(np.concatenate([vertices, _crossings(x, width), _crossings(y, height)]))
    x = np.interp(cuts, vertices, x).clip(0, width)
    y = np.interp(cuts, vertices, y).clip(0, height)

    middle_x, middle_y = (x[1:] + x[:-1]) / 2, (y[1:] + y[:-1]) / 2
    rise = y[1:] - y[:-1]
    would_cover = rise @ middle_x < 0
    if would_cover == is_hole:
        rise = -rise
    rows = np.minimum(middle_y.astype(int), height - 1)
    columns = np.minimum(middle_x.astype(int), width - 1)
    west_of_piece = rise * (middle_x - columns)
    np.add.at(steps, (rows, columns), rise - west_of_piece)
    np.add.at(steps, (rows, columns + 1), west_of_piece)


def _crossings(axis: NDArray, size: int) -> NDArray:
    """Where a path crosses the grid lines 0 to `size`. 2.5 stands for halfway from vertex 2 to vertex 3."""
    next_line = (np.floor(axis) + 1).clip(0, size + 1).astype(int)
    counts = np.abs(next_line[1:] - next_line[:-1])
    edges = np.arange(len(counts)).repeat(counts)
    number_on_edge = np.arange(len(edges)) - (counts.cumsum() - counts)[edges]
    lines = np.minimum(next_line[1:], next_line[:-1])[edges] + number_on_edge
    return edges + (lines - axis[edges]) / (axis[edges + 1] - axis[edges])


def cell_areas(grid: Grid) -> NDArray:
    """Square kilometres on the WGS84 ellipsoid, by row and column.

    On a geographic grid the result is a read-only view of one column, so it takes next to no memory.
    """
    to_lon_lat = Transformer.from_crs(grid.crs, "EPSG:4326", always_xy=True)
    crs = CRS(grid.crs)
    if crs.is_geographic and not crs.is_derived:
        first, last = (_areas(grid.window(0, column, grid.height, 1), to_lon_lat) for column in (0, grid.width - 1))
        # A shift between datums can change the cells along a row.
        if np.allclose(first, last, rtol=1e-8, atol=0):
            return np.broadcast_to(first, (grid.height, grid.width))
    areas = np.empty((grid.height, grid.width))
    for rows, columns, tile in grid.tiles(math.isqrt(CELLS_AT_ONCE)):
        areas[rows, columns] = _areas(tile, to_lon_lat)
    return areas


def _areas(grid: Grid, to_lon_lat: Transformer) -> NDArray:
    """Half the cross product of each cell's diagonals, in an equal-area projection."""
    x = grid.west + np.arange(grid.width + 1) * grid.resolution
    y = grid.north - np.arange(grid.height + 1) * grid.resolution
    lon, lat = to_lon_lat.transform(*np.meshgrid(x, y))
    equal_area = Proj(proj="cea", ellps="WGS84", units="km")
    km_per_degree, _ = equal_area(1, 0)
    _, northing = equal_area(np.zeros_like(lat), lat.clip(-90, 90))

    def eastward(degrees: NDArray) -> NDArray:
        # The short way round, since a cell may lie across the 180th meridian.
        return (degrees - 360 * np.round(degrees / 360)) * km_per_degree

    falling_x, falling_y = eastward(lon[1:, 1:] - lon[:-1, :-1]), northing[1:, 1:] - northing[:-1, :-1]
    rising_x, rising_y = eastward(lon[:-1, 1:] - lon[1:, :-1]), northing[:-1, 1:] - northing[1:, :-1]
    return np.abs(falling_x * rising_y - falling_y * rising_x) / 2
