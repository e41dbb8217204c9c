"""A region and its zones, cut into the pieces in which people and hectares are counted.

Where a border or a coast cuts a cell, each zone's part of that cell is a piece. The cells that nothing cuts form one
piece for each set of zones that they lie in. So a town is counted on its own side of a border, and only once.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.features import shapes as traced
from scipy import sparse
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from gee_drought.core.grid import Grid
from gee_drought.earthengine.outlines import ground_of, in_crs
from gee_drought.earthengine.region import Region
from gee_drought.earthengine.shape_sums import decimals
from gee_drought.maps.cover import cell_areas, zone_cover

# A zone that has this much of a cell has all of it.
WHOLE_CELL = 1 - 1e-6


@dataclass(frozen=True)
class Pieces:
    shapes: NDArray
    """In the grid's CRS."""
    of_zones: sparse.csr_array
    """1 where a piece (a column) belongs to one of `Region.whole_and_zones` (a row)."""
    owners: NDArray
    """With the next two, a list of the cells of all the pieces: the piece,"""
    cells: NDArray
    """the cell, counted row by row,"""
    km2: NDArray
    """and the area that the piece has of it."""

    @classmethod
    def of(cls, region: Region) -> "Pieces":
        grid = region.grid
        zones = [ground_of(zone) for zone in in_crs(np.array(list(region.whole_and_zones.values())), grid.crs)]
        covers = [zone_cover(grid, zone) for zone in zones]
        touched = [cover.rows * grid.width + cover.columns for cover in covers]
        is_cut = np.zeros(grid.height * grid.width, bool)
        for cells, cover in zip(touched, covers, strict=True):
            is_cut[cells[cover.shares < WHOLE_CELL]] = True

        uncut = [cells[~is_cut[cells]] for cells in touched]
        whole_cells, groups = _grouped(uncut, is_cut.size)
        shapes = _outlines(whole_cells, groups, grid)
        members = [set(groups[np.searchsorted(whole_cells, cells)].tolist()) for cells in uncut]

        # By its bytes, since the region and a zone have the same piece along a coast.
        known: dict[bytes, int] = {}
        cut_cells, first_cut = [], len(shapes)
        for zone, cells, own in zip(zones, touched, members, strict=True):
            cut = cells[is_cut[cells]]
            parts = _parts(zone, cut, grid)
            has_area = shapely.area(parts) > 0
            cut, parts = cut[has_area], parts[has_area]
            for cell, part, its_bytes in zip(cut, parts, shapely.to_wkb(parts), strict=True):
                number = known.setdefault(its_bytes, len(shapes))
                own.add(number)
                if number == len(shapes):
                    shapes.append(part)
                    cut_cells.append(cell)

        cells = np.concatenate([whole_cells, np.array(cut_cells, int)])
        shares = np.concatenate([np.ones(len(whole_cells)), shapely.area(shapes[first_cut:]) / grid.resolution**2])
        pairs = np.array([(zone, piece) for zone, own in enumerate(members) for piece in own])
        return cls(
            shapes=np.array(shapes),
            of_zones=sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(zones), len(shapes))),
            owners=np.concatenate([groups, np.arange(first_cut, len(shapes))]),
            cells=cells,
            km2=shares * cell_areas(grid)[np.divmod(cells, grid.width)],
        )

    def totals(self, amounts: NDArray) -> NDArray:
        """By piece, of an amount for each of `cells`."""
        return np.bincount(self.owners, amounts, len(self.shapes))

    def by_zone_and_class(self, amounts: NDArray, classes: NDArray, count: int) -> NDArray:
        """Of an amount for each of `cells`. `classes` has a number under `count` for each cell of the grid."""
        sums = np.bincount(self.owners * count + classes.ravel()[self.cells], amounts, len(self.shapes) * count)
        return self.of_zones @ sums.reshape(-1, count)


def _grouped(cells_of_zones: list[NDArray], size: int) -> tuple[NDArray, NDArray]:
    """The cells of any zone, in order, and a number from 0 that those share which lie in the same zones."""
    labels, count = np.zeros(size, np.int32), 1
    for cells in cells_of_zones:
        earlier, positions = np.unique(labels[cells], return_inverse=True)
        labels[cells] = count + positions
        count += len(earlier)
    cells = np.flatnonzero(labels)
    return cells, np.unique(labels[cells], return_inverse=True)[1]


def _outlines(cells: NDArray, groups: NDArray, grid: Grid) -> list[BaseGeometry]:
    """Of each group of cells."""
    raster = np.full((grid.height, grid.width), -1, np.int32)
    raster.flat[cells] = groups
    polygons: list[list[BaseGeometry]] = [[] for _ in range(groups.max(initial=-1) + 1)]
    for outline, group in traced(raster, raster >= 0, transform=Affine(*grid.transform)):
        polygons[int(group)].append(shape(outline))
    return [shapely.MultiPolygon(each) for each in polygons]


def _parts(zone: BaseGeometry, cells: NDArray, grid: Grid) -> NDArray:
    """What a zone has of each of these cells."""
    rows, columns = np.divmod(cells, grid.width)
    west, north, side = grid.west + columns * grid.resolution, grid.north - rows * grid.resolution, grid.resolution
    # Row by row first, so that a long outline is not gone through for every cell.
    tops, row_of_cell = np.unique(north, return_inverse=True)
    strips = shapely.intersection(zone, shapely.box(grid.west, tops - side, grid.bounds[2], tops))
    strips = np.array([ground_of(strip) for strip in strips], object)
    parts = shapely.intersection(strips[row_of_cell], shapely.box(west, north - side, west + side, north))
    return shapely.normalize(shapely.set_precision(parts, 10.0 ** -decimals(grid)))
