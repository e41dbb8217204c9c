"""Reading images through xee, in blocks that are halved when the service finds them too heavy."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import ee
import numpy as np
import xee
from numpy.typing import NDArray

from gee_drought.core.grid import Block, Grid, Tile
from gee_drought.core.months import ANY_MONTH, Months
from gee_drought.earthengine import client
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.exports import NO_DATA
from gee_drought.earthengine.images import Imager, over_months, over_range
from gee_drought.earthengine.retries import TooHeavy
from gee_drought.earthengine.tiling import SMALLEST_SIDE, TILE_SIDE

# The service allows 1024, but the client reads the reply with NumPy, which refuses a header that lists over about 450.
MAX_BANDS = 400
# The reply's limit, for doubles with a mask byte, in case the service widens floats.
MAX_VALUES = 50_331_648 // 9
CELL_MONTHS_PER_READ = 200_000
SMALLEST_TILE = SMALLEST_SIDE**2
LIGHTER_CELLS = (
    "One month of a few cells is still too heavy. Use fewer features, a model with fewer trees, one that maps locally, "
    "or a source with larger pixels."
)


class Piece(NamedTuple):
    """Some months of one tile."""

    months: Months
    tile: Tile


class _Store(xee.EarthEngineStore):
    def __init__(self, steps: ee.ImageCollection, count: int, grid: Grid) -> None:
        # What xee would otherwise ask the service, by sending the whole graph a second time.
        band = {"id": "value", "data_type": {"type": "PixelType", "precision": "float"}}
        self.get_info = {"size": count, "props": {}, "first": {"bands": [band]}, "properties": [[], list(range(count))]}
        super().__init__(
            steps,
            grid.service_crs,
            grid.transform,
            (grid.width, grid.height),
            chunks={"index": count, "width": grid.width, "height": grid.height},
            mask_value=NO_DATA,
            getitem_kwargs={"max_retries": 0},
            executor_kwargs={"max_workers": 1, **client.thread_options()},
        )

    def project(self, bbox: Any) -> Any:
        """xee sends every CRS as a code, but the service takes WKT in a field of its own."""
        grid = super().project(bbox)
        if "[" in self.crs:
            grid["crsWkt"] = grid.pop("crsCode")
        return grid


def read_bands(connection: Connection, image: ee.Image, count: int, grid: Grid, *, can_split: bool = False) -> NDArray:
    """(band, row, column), NaN where masked. xee asks for each band apart, so ours are passed as steps of one band."""
    steps = over_range(count, lambda at: image.select([ee.Number(at).toInt()], ["value"]).toFloat(), "band")

    def read() -> NDArray:
        store = _Store(ee.ImageCollection.fromImages(steps), count, grid)
        # A whole dataset would add coordinates, which take longer to make than a small read does.
        return store.open_store_variable("value").values

    return connection.call(read, can_split=can_split)


def month_stack(imager: Imager, bands: Sequence[str], months: Months) -> ee.Image:
    """One image with the bands of each month in turn."""
    images = over_months(months, lambda date: imager(date, months).select(list(bands)))
    return ee.ImageCollection.fromImages(images).toBands()


def months_per_read(bands: int, cells: int, most: int) -> int:
    return max(1, min(most, MAX_BANDS // bands, MAX_VALUES // (bands * cells)))


def read_block(connection: Connection, imager: Imager, bands: Sequence[str], months: Months, tile: Grid) -> NDArray:
    """(month, band, row, column)."""
    count, cells = len(months) * len(bands), tile.width * tile.height
    can_split = len(months) > 1 or cells > SMALLEST_TILE
    if count <= MAX_BANDS and count * cells <= MAX_VALUES:
        try:
            values = read_bands(connection, month_stack(imager, bands, months), count, tile, can_split=can_split)
            return values.reshape(len(months), len(bands), tile.height, tile.width)
        except TooHeavy as error:
            if not can_split:
                raise error.advised(LIGHTER_CELLS) from None
    if len(months) > 1:
        return np.concatenate([read_block(connection, imager, bands, half, tile) for half in months.halves()])
    block = np.empty((1, len(bands), tile.height, tile.width), np.float32)
    for rows, columns, part in tile.tiles(math.ceil(max(tile.width, tile.height) / 2)):
        block[..., rows, columns] = read_block(connection, imager, bands, months, part)
    return block


def read_blocks(
    connection: Connection, imager: Imager, bands: Sequence[str], months: Months, grid: Grid
) -> Iterator[Block]:
    """The whole grid, a few blocks in memory at a time."""

    def read(piece: Piece) -> Block:
        values = read_block(connection, imager, bands, piece.months, piece.tile.grid)
        return Block(piece.months, piece.tile.rows, piece.tile.columns, values)

    cells = min(grid.width, TILE_SIDE) * min(grid.height, TILE_SIDE)
    spans = months.chunks(months_per_read(len(bands), cells, max(1, CELL_MONTHS_PER_READ // cells)))
    return connection.each(read, (Piece(span, tile) for span in spans for tile in grid.tiles(TILE_SIDE)))


def read_image(connection: Connection, image: ee.Image, grid: Grid) -> NDArray:
    """An image of one band that does not change with the month, as (row, column)."""
    return read_all(connection, image, 1, grid)[0]


def read_all(connection: Connection, image: ee.Image, count: int, grid: Grid) -> NDArray:
    """The same of an image with `count` bands, as (band, row, column)."""
    names = [f"value{at}" for at in range(count)]
    values, named = np.empty((count, grid.height, grid.width), np.float32), image.rename(names)
    for block in read_blocks(connection, lambda date, months: named, names, ANY_MONTH, grid):
        values[:, block.rows, block.columns] = block.values[0]
    return values
