"""Sums and means by zone, weighted by area."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import ee
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from scipy import sparse
from shapely.geometry.base import BaseGeometry

from gee_drought.core.errors import DroughtError
from gee_drought.core.grid import METRES_PER_DEGREE, Grid
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.images import placement
from gee_drought.earthengine.outlines import MAX_VERTICES, cell_shapes, ground_of, in_crs, to_ee
from gee_drought.earthengine.pixels import read_image
from gee_drought.earthengine.retries import TooHeavy
from gee_drought.earthengine.tiling import FIRST_TILE_SCALE, LAST_TILE_SCALE
from gee_drought.maps.backends import Backend, in_chunks
from gee_drought.maps.cover import cell_areas, zone_cover, zone_weights

# --- Sums by zone, weighted by area: here, or on the server in as few requests as it allows. The server counts a cell
# by its share in a zone, but only in steps of 1/256. So for a zone smaller than a cell it is asked for whole cells,
# whose exact shares are applied here.

# What a zone costs beside its outline, which holds a request to 500 zones.
VERTICES_PER_ROW = 200
# A zone that is no wider than this is not cut further.
SMALLEST_PART_CELLS = 64


class ZoneSums:
    """A cell counts by its square kilometres inside a zone, times any `keep`, which is a mask of land cover.

    Sums are by month, zone and measure.
    """

    def __init__(
        self,
        grid: Grid,
        zones: Iterable[BaseGeometry],
        connection: Connection | None = None,
        keep: ee.Image | None = None,
    ) -> None:
        self.grid, self.zones, self.connection, self.keep = grid, list(zones), connection, keep

    def here(self, by_month: Iterable[Iterable[NDArray]]) -> NDArray:
        """Of an array on the grid for each month and measure."""
        sums = [[self.weights @ measure.ravel() for measure in measures] for measures in by_month]
        return np.array(sums, float).transpose(0, 2, 1)

    def on_server(
        self,
        months: Sequence[pd.Period],
        image: Callable[[Sequence[pd.Period]], ee.Image],
        measures: int,
        chunk_months: int,
        tile_scale: int = FIRST_TILE_SCALE,
    ) -> NDArray:
        """The `image` of some months has so many `measures` for each of them in turn."""
        assert self.connection

        def weighted(chunk: Sequence[pd.Period]) -> ee.Image:
            return image(chunk).toDouble().multiply(self.server_weight)

        requests = _Requests(self.connection, self.grid, weighted, measures)
        shapes, shares = _as_asked(self.grid, self.zones)
        batches = [Zones(batch) for batch in _batches(shapes)]

        def all_zones(start: int) -> NDArray:
            chunk = tuple(months[start : start + chunk_months])
            nothing = np.zeros((len(chunk), 0, measures))
            sums = np.hstack([nothing, *(requests.of(chunk, batch, tile_scale) for batch in batches)])
            return np.stack([shares @ of_month for of_month in sums])

        return np.concatenate(list(self.connection.each(all_zones, range(0, len(months), chunk_months))))

    @cached_property
    def weights(self) -> sparse.csr_array:
        """With a row for each zone and a column for each cell."""
        weight = cell_areas(self.grid)
        if self.keep is not None and self.connection:
            weight = weight * np.nan_to_num(read_image(self.connection, self.keep, self.grid))
        return zone_weights(self.grid, weight, list(in_crs(np.array(self.zones), self.grid.crs)))

    @cached_property
    def server_weight(self) -> ee.Image:
        area = ee.Image.pixelArea().divide(1e6)
        return area if self.keep is None else area.multiply(self.keep)


class Zones:
    """Zones that travel in one request."""

    def __init__(self, shapes: Sequence[BaseGeometry]) -> None:
        self.shapes = shapes
        rows = [ee.Feature(to_ee(zone), {"zone": number}) for number, zone in enumerate(shapes)]
        self.table = ee.FeatureCollection(rows)


class _Requests:
    def __init__(
        self, connection: Connection, grid: Grid, image: Callable[[Sequence[pd.Period]], ee.Image], measures: int
    ) -> None:
        self.connection, self.grid, self.image, self.measures = connection, grid, image, measures
        # A chunk's image is slow to build, and serves every batch of zones.
        self._bands = lru_cache(2 * connection.concurrency)(self._bands_of)

    def of(self, months: tuple[pd.Period, ...], zones: Zones, tile_scale: int) -> NDArray:
        """What is too heavy is summed with fewer months, smaller tiles, fewer zones, and at last in parts of a zone."""
        has_large_tiles, shapes = tile_scale < LAST_TILE_SCALE, zones.shapes
        can_split = has_large_tiles or len(months) > 1 or len(shapes) > 1 or self._is_large(shapes[0])
        try:
            return self._request(months, zones, tile_scale, can_split)
        except TooHeavy as error:
            if not can_split:
                raise error.advised(
                    "Simplify the zones, or have the model map locally, which sums areas here."
                ) from None
            is_about_tiles = error.is_about_tiles
        if has_large_tiles and (is_about_tiles or len(months) == 1):
            return self.of(months, zones, LAST_TILE_SCALE)
        if len(months) > 1:
            return np.concatenate([self.of(half, zones, tile_scale) for half in _halves(months)])
        if len(shapes) > 1:
            return np.hstack([self.of(months, Zones(half), tile_scale) for half in _halves(shapes)])
        return np.sum([self.of(months, Zones([part]), tile_scale) for part in _cut(shapes[0])], axis=0)

    def _request(self, months: tuple[pd.Period, ...], zones: Zones, tile_scale: int, can_split: bool) -> NDArray:
        image = self._bands(months)
        sums = image.reduceRegions(zones.table, ee.Reducer.sum(), tileScale=tile_scale, **placement(self.grid))
        rows = self.connection.value(sums.map(lambda row: row.setGeometry(None)), can_split=can_split)["features"]
        by_zone = sorted((row["properties"] for row in rows), key=lambda row: row["zone"])
        # The sum of a single band is named after the reducer.
        names = self._band_names(months) if len(months) * self.measures > 1 else ["sum"]
        values = np.array([[row.get(name) or 0 for name in names] for row in by_zone], float)
        return values.reshape(len(rows), len(months), -1).transpose(1, 0, 2)

    def _bands_of(self, months: tuple[pd.Period, ...]) -> ee.Image:
        return self.image(months).unmask(0, False).rename(self._band_names(months))

    def _band_names(self, months: Sequence[pd.Period]) -> list[str]:
        return [f"b{number}" for number in range(len(months) * self.measures)]

    def _is_large(self, zone: BaseGeometry) -> bool:
        west, south, east, north = zone.bounds
        return max(east - west, north - south) * METRES_PER_DEGREE > SMALLEST_PART_CELLS * self.grid.cell_metres


def _as_asked(grid: Grid, zones: Sequence[BaseGeometry]) -> tuple[list[BaseGeometry], sparse.csr_array]:
    """The shapes that the server sums over, and the share that each zone (a row) has of each of them (a column)."""
    on_grid = in_crs(np.array(zones), grid.crs)
    is_small = shapely.area(on_grid) < grid.resolution**2
    large = np.flatnonzero(~is_small).tolist()
    entries = [(zone, column, 1.0) for column, zone in enumerate(large)]
    columns: dict[tuple[int, int], int] = {}
    for zone in np.flatnonzero(is_small).tolist():
        for row, column, share in zip(*zone_cover(grid, on_grid[zone]), strict=True):
            entries.append((zone, columns.setdefault((row, column), len(large) + len(columns)), share))
    shapes = [*(zones[zone] for zone in large), *cell_shapes(grid, np.array(list(columns), int).reshape(-1, 2))]
    *places, shares = np.reshape(entries, (-1, 3)).T
    return shapes, sparse.csr_array((shares, tuple(np.array(places, int))), shape=(len(zones), len(shapes)))


def _halves(items: Any) -> tuple[Any, Any]:
    return items[: len(items) // 2], items[len(items) // 2 :]


def _cut(zone: BaseGeometry) -> list[BaseGeometry]:
    """In two, across its longer side."""
    west, south, east, north = zone.bounds
    if east - west > north - south:
        half = shapely.box(west, south, (west + east) / 2, north)
    else:
        half = shapely.box(west, south, east, (south + north) / 2)
    return [ground_of(zone.intersection(half)), ground_of(zone.difference(half))]


def _batches(zones: Sequence[BaseGeometry]) -> list[list[BaseGeometry]]:
    """As many zones at a time as fit in a request."""
    batches: list[list[BaseGeometry]] = []
    room = 0
    for zone, size in zip(zones, shapely.get_num_coordinates(zones) + VERTICES_PER_ROW, strict=True):
        if size > room:
            batches.append([])
            room = MAX_VERTICES
        batches[-1].append(zone)
        room -= size
    return batches


# --- One band of some maps at one place: a point, or the mean of an area.


def at_place(backend: Backend, months: Sequence[pd.Period], place: BaseGeometry, band: str) -> NDArray:
    """By month. Only the cells of the place are read."""
    if isinstance(place, shapely.Point):
        return _at_point(backend, months, place.x, place.y, band)
    cover = zone_cover(backend.grid, in_crs(place, backend.grid.crs))
    if not len(cover.shares):
        raise DroughtError("That shape is off the map. Give it in longitude and latitude.")
    part = backend.grid.tile(*(slice(int(axis.min()), int(axis.max()) + 1) for axis in (cover.rows, cover.columns)))

    def measures() -> Iterator[list[NDArray]]:
        for chunk in in_chunks(months, part.grid):
            for (values,) in backend.read(chunk, [band], part):
                yield [np.nan_to_num(values), ~np.isnan(values)]

    totals, areas = ZoneSums(part.grid, [place]).here(measures())[:, 0].T
    return totals / np.where(areas > 0, areas, np.nan)


def _at_point(backend: Backend, months: Sequence[pd.Period], lon: float, lat: float, band: str) -> NDArray:
    cell = backend.grid.cells([lon], [lat])[0]
    if not backend.grid.holds(cell):
        raise DroughtError(
            f"Longitude {lon:g}, latitude {lat:g} is off the map. Give a point as (longitude, latitude)."
        )
    row, column = cell.tolist()
    return backend.read(months, [band], backend.grid.tile(slice(row, row + 1), slice(column, column + 1))).ravel()
