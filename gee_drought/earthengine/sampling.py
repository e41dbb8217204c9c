"""Station pixels, extracted on the server and pulled through xee without touching the rest of the region.

One reduceRegions takes a chunk of months at all the cells. Its rows are moved onto a small synthetic grid, one
cell a station, which xee reads in one request. Each month carries a check value worked out on the server from the
sampled pixel's own position and date. If the service will not do that, the rows are fetched as a table.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import ee
import numpy as np
from numpy.typing import NDArray

from gee_drought.core.files import atomic
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.core.progress import log, track
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.exports import NO_DATA
from gee_drought.earthengine.identity import Identity, Versioned, identity_of
from gee_drought.earthengine.images import Imager, number_list, over_range, placement
from gee_drought.earthengine.pixels import month_stack, months_per_read, read_bands, read_block
from gee_drought.earthengine.retries import ServiceError, TooHeavy
from gee_drought.earthengine.tiling import FIRST_TILE_SCALE, LAST_TILE_SCALE

FORMAT = 2
CHUNK_MONTHS = 24
CHUNK_CELLS = 1024
PACKED_WIDTH = 32
PACKED_DEGREES = 1 / 128
CHECK_STRIDE = 4099
# The largest prime that float32, which xee returns, holds exactly.
CHECK_MODULUS = 16_777_213
WAYS = PACKED, AS_TABLE, ONE_BY_ONE = "packed", "as a table", "one station at a time"
"""Of reading the stations' cells, the quickest first."""


class PackingFailed(Exception):
    """A packed cell is not the station and month that it should be."""


class Chunk(NamedTuple):
    """What one request samples."""

    months: Months
    first_cell: int
    cells: NDArray


@dataclass
class Sampler:
    connection: Connection
    grid: Grid
    cache: Path
    sources: Mapping[str, Versioned] = field(default_factory=dict)
    """The sources whose images' versions are part of what a cached chunk is."""
    way: str = PACKED
    """The first of WAYS that has not failed."""

    def pull(
        self,
        imager: Imager,
        bands: Sequence[str],
        months: Months,
        cells: NDArray,
        *,
        months_back: int = 0,
        label: str = "",
        chunk_months: int = CHUNK_MONTHS,
        identity: Identity | None = None,
        cut: Callable[[Months, int], list[Months]] = Months.chunks,
    ) -> NDArray:
        """(month, cell, band), NaN where masked or off the grid. An image also reads so many `months_back`.

        The months are `cut` into chunks, each of which is one request and one file of the cache.
        """
        identity = identity or identity_of(imager, self.sources)
        inside = self.grid.holds(cells)
        distinct, position = np.unique(cells[inside], axis=0, return_inverse=True)
        chunks = [
            Chunk(span, start, distinct[start : start + CHUNK_CELLS])
            for span in cut(months, months_per_read(len(bands) + 1, CHUNK_CELLS, chunk_months))
            for start in range(0, len(distinct), CHUNK_CELLS)
        ]

        # Before the threads begin, because the first to ask for a source's version has it screened.
        spans = dict.fromkeys(chunk.months for chunk in chunks)
        made_from = {span: identity.over(span.with_earlier(months_back)) for span in spans}

        def cached(chunk: Chunk) -> NDArray:
            name = fingerprint(made_from[chunk.months], self.grid, list(bands), str(chunk.months), chunk.cells.tolist())
            path = self.cache / f"v{FORMAT}-{chunk.months.first}-{name}.npz"
            values = _stored(path)
            if values is None:
                values = self.read(imager, bands, chunk.months, chunk.cells)
                with atomic(path) as scratch:
                    np.savez(scratch, values=values)
            return values

        found = np.empty((len(months), len(distinct), len(bands)), np.float32)
        results: Iterable[NDArray] = self.connection.each(cached, chunks)
        if label:
            results = track(results, label, len(chunks))
        for values, (span, start, batch) in zip(results, chunks, strict=True):
            first = span.first.ordinal - months.first.ordinal
            found[first : first + len(span), start : start + len(batch)] = values
        samples = np.full((len(months), len(cells), len(bands)), np.nan, np.float32)
        samples[:, inside] = found[:, position.ravel()]
        return samples

    def read(self, imager: Imager, bands: Sequence[str], months: Months, cells: NDArray) -> NDArray:
        for way in WAYS[WAYS.index(self.way) : -1]:
            try:
                values = read_packed(self.connection, self.grid, imager, bands, months, cells, as_table=way == AS_TABLE)
                break
            except PackingFailed:
                problem = "failed its check"
            except ServiceError as error:
                if not isinstance(error, TooHeavy) and error.status != HTTPStatus.BAD_REQUEST:
                    raise
                problem = "was refused"
        else:
            # If the fault lies in the image itself, this says so, and packing is not to blame.
            way, values = ONE_BY_ONE, self._read_windows(imager, bands, months, cells)
        if WAYS.index(way) > WAYS.index(self.way):
            self.way = way
            log.warning(f"The packed pull {problem}. The stations' cells are read {way} instead.")
        return values

    def _read_windows(self, imager: Imager, bands: Sequence[str], months: Months, cells: NDArray) -> NDArray:
        windows = (self.grid.window(row, column, 1, 1) for row, column in cells.tolist())
        return np.stack([read_block(self.connection, imager, bands, months, one)[..., 0, 0] for one in windows], axis=1)


def _stored(path: Path) -> NDArray | None:
    """None for a chunk that is absent or damaged. The archive's checksum shows any changed byte."""
    try:
        with path.open("rb") as file, np.load(file) as archive:
            return archive["values"]
    except Exception:  # the zip and array readers share no error class
        return None


def read_packed(
    connection: Connection,
    grid: Grid,
    imager: Imager,
    bands: Sequence[str],
    months: Months,
    cells: NDArray,
    tile_scale: int = FIRST_TILE_SCALE,
    *,
    as_table: bool = False,
) -> NDArray:
    """(month, cell, band). A request that is too heavy is made with fewer months, smaller tiles or fewer cells."""
    read = partial(read_packed, connection, grid, imager, bands, as_table=as_table)
    has_large_tiles = tile_scale < LAST_TILE_SCALE
    can_split = has_large_tiles or len(months) > 1 or len(cells) > 1
    packed_grid = Grid("EPSG:4326", PACKED_DEGREES, 0, 0, PACKED_WIDTH, math.ceil(len(cells) / PACKED_WIDTH))
    try:
        stack = month_stack(partial(_with_check_band, imager, grid), [*bands, "check"], months)
        if as_table:
            values = _by_slot(connection.value(_table(stack, grid, cells, tile_scale), can_split=can_split))
        else:
            packed, count = _pack(stack, grid, cells, tile_scale), len(months) * (len(bands) + 1)
            values = read_bands(connection, packed, count, packed_grid, can_split=can_split)
        return _unpacked(values, grid, months, cells)
    except TooHeavy as error:
        if not can_split:
            raise
        is_about_tiles = error.is_about_tiles
    if has_large_tiles and (is_about_tiles or len(months) == 1):
        return read(months, cells, LAST_TILE_SCALE)
    if len(months) > 1:
        return np.concatenate([read(half, cells, tile_scale) for half in months.halves()])
    return np.hstack([read(months, half, tile_scale) for half in np.array_split(cells, 2)])


def _unpacked(packed: NDArray, grid: Grid, months: Months, cells: NDArray) -> NDArray:
    """(month, cell, band) without the check band, if that shows the values to be of these months and cells."""
    values = packed.reshape(len(months), -1, packed[0].size)[..., : len(cells)].transpose(0, 2, 1)
    month_numbers = np.array([month.year * 12 + month.month for month in months])[:, None]
    expected = ((cells[:, 0] * grid.width + cells[:, 1]) * CHECK_STRIDE + month_numbers) % CHECK_MODULUS
    if not np.array_equal(values[..., -1], expected):
        raise PackingFailed
    return values[..., :-1]


def _with_check_band(imager: Imager, grid: Grid, date: ee.Date, months: Months) -> ee.Image:
    place = ee.Image.pixelCoordinates(ee.Projection(grid.service_crs)).toDouble()
    column = place.select("x").subtract(grid.west).divide(grid.resolution).floor()
    row = place.select("y").subtract(grid.north).divide(-grid.resolution).floor()
    month = ee.Image.constant(date.get("year").multiply(12).add(date.get("month")))
    check = row.multiply(grid.width).add(column).multiply(CHECK_STRIDE).add(month).mod(CHECK_MODULUS)
    return imager(date, months).addBands(check.toFloat().rename("check"))


def extract(image: ee.Image, grid: Grid, points: ee.FeatureCollection, tile_scale: int) -> ee.FeatureCollection:
    """Each point with the values of its cell. The service omits masked values, so they are filled first."""
    return image.unmask(NO_DATA, False).reduceRegions(
        points, ee.Reducer.first(), tileScale=tile_scale, **placement(grid)
    )


def _rows(stack: ee.Image, grid: Grid, cells: NDArray, tile_scale: int) -> ee.FeatureCollection:
    """One for each cell, with its number as `slot`."""
    centres = number_list(grid.centres(cells).round(8).tolist())

    def point(slot: ee.Number) -> ee.Feature:
        return ee.Feature(ee.Geometry.Point(ee.List(centres.get(slot))), {"slot": slot})

    return extract(stack, grid, ee.FeatureCollection(over_range(len(cells), point, "slot")), tile_scale)


def _table(stack: ee.Image, grid: Grid, cells: NDArray, tile_scale: int) -> ee.Dictionary:
    return ee.Dictionary({"bands": stack.bandNames(), "rows": _rows(stack, grid, cells, tile_scale).toList(len(cells))})


def _by_slot(table: dict[str, Any]) -> NDArray:
    """(band, cell), NaN where masked."""
    rows = sorted((row["properties"] for row in table["rows"]), key=itemgetter("slot"))
    values = np.array([[row.get(band) for row in rows] for band in table["bands"]], np.float32)
    return np.where(values == NO_DATA, np.nan, values)


def _pack(stack: ee.Image, grid: Grid, cells: NDArray, tile_scale: int) -> ee.Image:
    def moved(row: ee.Feature) -> ee.Feature:
        slot = ee.Number(row.get("slot"))
        x = slot.mod(PACKED_WIDTH).add(0.5).multiply(PACKED_DEGREES)
        y = slot.divide(PACKED_WIDTH).floor().add(0.5).multiply(-PACKED_DEGREES)
        return row.setGeometry(ee.Geometry.Point(ee.List([x, y])))

    names = stack.bandNames()
    return _rows(stack, grid, cells, tile_scale).map(moved).reduceToImage(names, ee.Reducer.first().forEach(names))
