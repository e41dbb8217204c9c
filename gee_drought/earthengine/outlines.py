"""Outlines in longitude and latitude: repaired, laid over a grid, and sent to the service."""

import math
from typing import Any

import ee
import numpy as np
import shapely
from rasterio import Affine
from rasterio.features import rasterize
from shapely.geometry import mapping
from shapely.geometry.base import BaseGeometry, BaseMultipartGeometry

from gee_drought.core.grid import METRES_PER_DEGREE, Grid
from gee_drought.earthengine.vector_files import transformed

# Outlines travel inside requests, so fine detail is dropped.
DETAIL_CELLS, DETAIL_METRES = 0.1, 100
MAX_VERTICES = 100_000
# A part that is narrower than this, or so many times longer than wide, is what clipping leaves, and no island.
SLIVER_METRES, SLIVER_LENGTHS = 2 * DETAIL_METRES, 20
# An island that lies across cells gets those that hold this share of it.
ISLAND_SHARE = 0.1


def centres_inside(outline: BaseGeometry, grid: Grid) -> np.ndarray:
    """Whether each cell's centre is in the outline."""
    inside = rasterize(
        [in_crs(outline, grid.crs)], (grid.height, grid.width), transform=Affine(*grid.transform), dtype="uint8"
    )
    return inside.view(bool)


def island_cells(outline: BaseGeometry, grid: Grid, centres: np.ndarray) -> np.ndarray:
    """Row and column of the cells that are added to `centres` for the parts of an outline that cover none of them."""
    parts = in_cells(shapely.get_parts(outline), grid)
    # A part of more cells than this covers a centre, unless it is a sliver.
    parts = parts[shapely.area(parts) < 2 * SLIVER_LENGTHS]
    widths = 2 * shapely.length(shapely.maximum_inscribed_circle(parts))
    lengths = 2 * shapely.minimum_bounding_radius(parts)
    is_sliver = (widths * grid.cell_metres < SLIVER_METRES) | (lengths > SLIVER_LENGTHS * widths)
    cells = [_cells_for(part, centres) for part in parts[~is_sliver]]
    return np.unique(np.concatenate([np.empty((0, 2), int), *cells]), axis=0)


def _cells_for(part: BaseGeometry, centres: np.ndarray) -> np.ndarray:
    """None for a part that covers a centre, or that lies mainly in a cell that is mapped anyway."""
    left, top, right, bottom = part.bounds
    rows = np.arange(max(math.floor(top), 0), min(math.ceil(bottom), centres.shape[0]))
    columns = np.arange(max(math.floor(left), 0), min(math.ceil(right), centres.shape[1]))
    y, x = (axis.ravel() for axis in np.meshgrid(rows, columns))
    shares = shapely.area(shapely.intersection(ground_of(part), shapely.box(x, y, x + 1, y + 1))) / part.area
    is_mapped = centres[y, x]
    has_cell = is_mapped[shares.argmax()] or (is_mapped & shapely.intersects_xy(part, x + 0.5, y + 0.5)).any()
    is_wanted = ~is_mapped & (shares >= min(ISLAND_SHARE, shares.max())) & (not has_cell)
    return np.column_stack([y, x])[is_wanted]


def cell_shapes(grid: Grid, cells: np.ndarray, size: float = 1) -> np.ndarray:
    """In longitude and latitude: squares round the centres of these cells, whose side is `size` cells."""
    x, y, half = grid.x[cells[:, 1]], grid.y[cells[:, 0]], size * grid.resolution / 2
    return transformed(shapely.box(x - half, y - half, x + half, y + half), grid.crs, "EPSG:4326")


def in_cells(outline: Any, grid: Grid) -> Any:
    """A shape, or an array of them, in columns and rows from the grid's corner."""
    corner, step = (grid.west, grid.north), (grid.resolution, -grid.resolution)
    return shapely.transform(in_crs(outline, grid.crs), lambda points: (points - corner) / step)


def in_crs(outline: Any, crs: str) -> Any:
    """A shape, or an array of them. Edges that are straight in degrees curve elsewhere, so they are cut up first."""
    return transformed(shapely.segmentize(outline, 0.05), "EPSG:4326", crs)


def square_km(ground: BaseGeometry) -> float:
    """On a sphere, which is within 1% of the ellipsoid."""

    def equal_area(lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return lon, np.degrees(np.sin(np.radians(lat)))

    flat = shapely.transform(shapely.segmentize(ground, 0.5), equal_area, interleaved=False)
    return flat.area * (METRES_PER_DEGREE / 1000) ** 2


def to_ee(outline: BaseGeometry) -> ee.Geometry:
    tolerance = DETAIL_METRES / METRES_PER_DEGREE
    while shapely.get_num_coordinates(outline) > MAX_VERTICES:
        outline, tolerance = outline.simplify(tolerance, preserve_topology=False), 2 * tolerance
    return ee.Geometry(mapping(shapely.transform(outline, lambda points: points.round(7))), None, False)


def ground_of(geometry: BaseGeometry | None) -> BaseGeometry:
    """All that any polygon of a geometry covers. Boundary tables often carry stray lines and points beside them."""
    # The default method would make a hole wherever an outline covers ground twice.
    repaired = [
        polygon if polygon.is_valid else shapely.make_valid(polygon, method="structure", keep_collapsed=False)
        for polygon in polygons_of(geometry)
    ]
    return shapely.union_all(repaired)


def polygons_of(geometry: BaseGeometry | None) -> list[shapely.Polygon]:
    if isinstance(geometry, BaseMultipartGeometry):
        return [polygon for part in geometry.geoms for polygon in polygons_of(part)]
    return [geometry] if isinstance(geometry, shapely.Polygon) else []
