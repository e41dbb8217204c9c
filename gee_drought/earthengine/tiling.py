"""The service computes an image in tiles. These choose tiles that are within its limits."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gee_drought.core.grid import Grid
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.retries import TooHeavy

TILE_SIDE, SMALLEST_SIDE = 256, 8
TILE_BYTES = 80 * 2**20
# One tile may read 2^26 pixels of a finer source. Some users have seen failures from 20 million.
SOURCE_PIXELS = 2**24
# A reduction's tiles are far larger than an export's, so even the first try divides them. 16 is the service's most.
TILE_SCALES = (4, 8, 16)
FIRST_TILE_SCALE, LAST_TILE_SCALE = TILE_SCALES[0], TILE_SCALES[-1]
BYTES_PER_VALUE = 4


def tile_side(grid: Grid, bands: int = 1, pixels_per_cell: float = 1) -> int:
    """The largest tile for an image of floats whose cells each read so many pixels of a source."""
    most_cells = min(TILE_BYTES / (BYTES_PER_VALUE * bands), SOURCE_PIXELS / pixels_per_cell)
    side = TILE_SIDE
    while side > SMALLEST_SIDE and min(side, grid.width) * min(side, grid.height) > most_cells:
        side //= 2
    return side


def reduced(connection: Connection, reduction: Callable[[int], Any]) -> Any:
    """The value of a reduction, which is built for a tileScale. That is raised until the service can compute it."""
    for tile_scale in TILE_SCALES[:-1]:
        with suppress(TooHeavy):
            return connection.value(reduction(tile_scale), can_split=True)
    try:
        return connection.value(reduction(LAST_TILE_SCALE))
    except TooHeavy as error:
        raise error.advised("Use a coarser `resolution` or a smaller region.") from None
