"""The service's limits on one graph and one computed tile. They follow from the graph and a grid, without any pixel."""

import math

import numpy as np
from numpy.typing import NDArray

from gee_drought.offline import limits
from gee_drought.offline.limits import Refusal
from gee_drought.offline.space import EDGE, Projection
from gee_drought.offline.values import Band, Image, Pixels

MEBIBYTE = 2**20
# Where a tile's outline is measured, as shares of its width and height.
OUTLINE_POINTS = np.stack(np.meshgrid([0, 0.5, 1], [0, 0.5, 1])).reshape(2, -1)


class Workload:
    """How many functions one request calls, and what it averages from finer grids, all of which each tile reads."""

    def __init__(self, most_calls: float = math.inf) -> None:
        self._averaged: dict[Pixels, Projection] = {}
        self.calls, self.most_calls = 0, most_calls

    def note_call(self) -> None:
        self.calls += 1
        if self.calls > self.most_calls:
            raise Refusal(*limits.REFUSALS["capacity"])

    def note_averaged(self, band: Band) -> None:
        self._averaged[band.pixels] = band.projection

    def note_reprojected(self, band: Band, grid: Projection) -> None:
        """A stage on the source's own lattice is computed in tiles of its own. A stage on any other is not."""
        if band.pixels in self._averaged and _is_on_lattice(grid, band.projection):
            del self._averaged[band.pixels]

    def check_tiles(self, image: Image, grid: Projection, corners: NDArray, width: int, height: int) -> None:
        """Tiles of this size, with their first column and row at each of `corners`."""
        size = width * height * sum(band.type.dtype.itemsize for band in image.bands)
        if size > limits.TILE_BYTES:
            raise Refusal(
                f"Output of image computation is too large ({len(image.bands)} bands for {width * height} pixels = "
                f"{size / MEBIBYTE:.1f} MiB > {limits.TILE_BYTES / MEBIBYTE:.1f} MiB). "
                "If this is a reduction, try specifying a larger 'tileScale' parameter."
            )
        if not self._averaged:
            return
        x, y = grid.to_world(corners[:, :1] + width * OUTLINE_POINTS[0], corners[:, 1:] + height * OUTLINE_POINTS[1])
        for native in set(self._averaged.values()):
            across, down = (np.ceil(np.ptp(axis, axis=1)) for axis in native.to_cells(x, y, grid.crs))
            largest = np.argmax(across * down)
            if across[largest] * down[largest] > limits.REPROJECTED_PIXELS:
                raise Refusal(f"Reprojection output too large ({across[largest]:.0f}x{down[largest]:.0f} pixels).")

    def check_area(self, image: Image, grid: Projection, columns: range, rows: range, side: int) -> None:
        """Some cells, in square tiles."""
        if not (columns and rows):
            return
        width, height = min(side, len(columns)), min(side, len(rows))
        lefts, tops = _starts(columns, width), _starts(rows, height)
        self.check_tiles(image, grid, np.stack(np.meshgrid(lefts, tops), axis=-1).reshape(-1, 2), width, height)


def tile_side(caller: str, full: int, tile_scale: float) -> int:
    if not 0.1 <= tile_scale <= limits.MAX_TILE_SCALE:
        raise Refusal(f"{caller}: Valid tileScales are 0.1 to {limits.MAX_TILE_SCALE}.")
    return int(full / tile_scale)


def _starts(cells: range, side: int) -> NDArray:
    return np.unique(np.minimum(np.arange(cells.start, cells.stop, side), cells.stop - side))


def _is_on_lattice(grid: Projection, native: Projection) -> bool:
    factor = round(grid.transform[0] / native.transform[0])
    return grid.crs == native.crs and np.allclose(grid.transform, native.scaled(factor).transform, rtol=EDGE, atol=0)
