"""Rain over a window of months, from maps of single months, and its figures by zone."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import ee
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gee_drought.core.grid import Block, Tile
from gee_drought.core.months import Months, runs
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import MONTHLY_RAIN_BANDS, RAIN_BANDS, SEASON_BANDS
from gee_drought.earthengine.images import is_masked, over_months, position_in
from gee_drought.earthengine.tiling import TILE_SIDE
from gee_drought.maps.backends import Backend, ServerBackend, in_assets, in_chunks
from gee_drought.maps.kept_sums import kept_sums
from gee_drought.maps.zonal import ZoneSums

# As the Climate Hazards Center does, both terms of a percent of normal get 1 mm a pentad, and at most 10 mm.
CUSHION_MM_A_MONTH, MOST_CUSHION_MM = 6, 10
# Windows up to this long read one list of months, which the server then computes once for all of them.
SHARED_MONTHS = 12
SUMMED_MONTHS_AT_ONCE = 60
# Four of the server's tiles, which are read side by side.
SUMMED_SIDE = 2 * TILE_SIDE
MEASURES = (*MONTHLY_RAIN_BANDS, "area")


def cushion_mm(window: int) -> float:
    return min(CUSHION_MM_A_MONTH * window, MOST_CUSHION_MM)


def percent_of_normal(rain: Any, normal: Any, window: int) -> Any:
    """It stays near 100 where next to no rain is normal."""
    return 100 * (rain + cushion_mm(window)) / (normal + cushion_mm(window))


class Totals(Backend):
    """A cell has a value only if it has every month of the window."""

    bands = RAIN_BANDS

    def __init__(self, monthly: Backend, window: int) -> None:
        self.monthly, self.window, self.grid = monthly, window, monthly.grid
        self.months = [month for run in runs(monthly.months) for month in run.index[window - 1 :]]

    def key(self, months: Months) -> str:
        key = self.monthly.key(months.with_earlier(self.window - 1))
        return key and fingerprint(key, self.bands, self.window)

    def own_blocks(self, months: Months, bands: Sequence[str], part: Tile) -> Iterator[Block]:
        for rows, columns, grid in part.grid.tiles(SUMMED_SIDE):
            top, left = part.rows.start + rows.start, part.columns.start + columns.start
            tile = self.grid.tile(slice(top, top + grid.height), slice(left, left + grid.width))
            for chunk in in_chunks(list(months), grid, len(self.bands)):
                span = Months(chunk[0], chunk[-1])
                monthly = self.monthly.read(list(span.with_earlier(self.window - 1)), MONTHLY_RAIN_BANDS, tile)
                yield Block(span, rows, columns, self._totals(monthly.swapaxes(0, 1), bands).swapaxes(0, 1))

    def layers(self, months: Sequence[pd.Period], bands: Sequence[str], stride: int = 1) -> NDArray:
        spans = [list(run.with_earlier(self.window - 1)) for run in runs(months)]
        by_span = [self._totals(self.monthly.layers(span, MONTHLY_RAIN_BANDS, stride), bands) for span in spans]
        return np.concatenate(by_span, axis=1)

    def _totals(self, monthly: NDArray, bands: Sequence[str]) -> NDArray:
        """Both are by band, month, row and column. The months' first whole window gives the first total."""
        rain, normal = sliding_window_view(monthly, self.window, axis=1).sum(axis=-1)
        totals = dict(zip(self.bands, (rain, normal, percent_of_normal(rain, normal, self.window)), strict=True))
        return np.stack([totals.get(band, np.full_like(rain, np.nan)) for band in bands])


class TotalsOnServer(Totals, ServerBackend):
    """Pixels are still summed here, so that the server computes each month once."""

    monthly: ServerBackend

    def __init__(self, monthly: ServerBackend, window: int) -> None:
        super().__init__(monthly, window)
        self.connection, self.is_stored = monthly.connection, monthly.is_stored

    def on_date(self, date: ee.Date, months: Months) -> ee.Image:
        shared = months.with_earlier(max(self.window, SHARED_MONTHS) - 1)
        (read,) = (run.within(shared) for run in runs(self.monthly.months) if run.covers(months))

        def term(day: ee.Date) -> ee.Image:
            month = self.monthly.on_date(day, read).select(list(MONTHLY_RAIN_BANDS))
            return month.unmask(0, False).addBands(is_masked(month.select([0])).rename("gap")).toDouble()

        end = position_in(read, date).add(1)
        terms = over_months(read, term, "rain_month").slice(end.subtract(self.window), end)
        sums = ee.ImageCollection.fromImages(terms).sum()
        rain, normal = (sums.select(band) for band in MONTHLY_RAIN_BANDS)
        percent = rain.add(cushion_mm(self.window)).divide(normal.add(cushion_mm(self.window))).multiply(100)
        bands = ee.Image.cat([rain, normal, percent]).toFloat().rename(list(self.bands))
        return bands.updateMask(sums.select("gap").eq(0))


class Ranked(Backend):
    """Totals of the same months in each year, with each cell's rank among them."""

    bands = SEASON_BANDS

    def __init__(self, totals: Backend, months: Sequence[pd.Period], window: int) -> None:
        self.totals, self.months, self.window, self.grid = totals, list(months), window, totals.grid

    def key(self, months: Months) -> str:
        key = self.totals.key(Months(self.months[0], self.months[-1]))
        return key and fingerprint(key, self.bands, self.months)

    def own_blocks(self, months: Months, bands: Sequence[str], part: Tile) -> Iterator[Block]:
        rain, normal = self._read[self.months.index(months.first), :, part.rows, part.columns]
        ranks = ranks_of(self._read[:, 0, part.rows, part.columns], rain[np.newaxis])
        layers = (rain, normal, percent_of_normal(rain, normal, self.window), *(each[0] for each in ranks))
        chosen, whole = [layers[self.bands.index(band)] for band in bands], part.grid.whole()
        yield Block(months, whole.rows, whole.columns, np.array([chosen], np.float32))

    @cached_property
    def _read(self) -> NDArray:
        return self.totals.read(self.months, MONTHLY_RAIN_BANDS)


def ranks_of(years: NDArray, chosen: NDArray | None = None) -> tuple[NDArray, NDArray]:
    """The rank, 1 being the driest, and the return period of each year, or of some. Ties share the middle."""
    chosen = years if chosen is None else chosen
    drier, at_most = (np.array([test(years, each).sum(axis=0) for each in chosen]) for test in (np.less, np.less_equal))
    rank = np.where(np.isnan(chosen), np.nan, (drier + 1 + at_most) / 2)
    return rank, (np.isfinite(years).sum(axis=0) + 1) / rank


def totals(monthly: Backend, window: int) -> Totals:
    return TotalsOnServer(monthly, window) if isinstance(monthly, ServerBackend) else Totals(monthly, window)


def table(sums: ZoneSums, backend: Backend, months: Sequence[pd.Period], zones: list[str], window: int) -> pd.DataFrame:
    """By month and zone, the means over the area that has a value."""
    backend = backend.monthly if isinstance(backend, Totals) and window == 1 else backend
    summed = kept_sums(sums, backend, months, partial(_summed, sums), MEASURES)
    rain, normal, area = summed.reshape(-1, len(MEASURES)).T
    rain, normal = (each / np.where(area > 0, area, np.nan) for each in (rain, normal))
    lines = pd.MultiIndex.from_product([list(map(str, months)), zones], names=["month", "zone"]).to_frame(index=False)
    return lines.assign(
        area_km2=area, rain_mm=rain, normal_mm=normal, percent_of_normal=percent_of_normal(rain, normal, window)
    )


def _summed(sums: ZoneSums, backend: Backend, months: Sequence[pd.Period]) -> NDArray:
    """By month, zone and MEASURES."""
    if stored := in_assets(backend):
        return sums.on_server(months, partial(_measures_on_server, stored), len(MEASURES), SUMMED_MONTHS_AT_ONCE)
    chunks = (backend.read(chunk, MONTHLY_RAIN_BANDS) for chunk in in_chunks(months, backend.grid, 2))
    return sums.here(_measures(*month) for chunk in chunks for month in chunk)


def _measures(rain: NDArray, normal: NDArray) -> list[NDArray]:
    has_value = ~np.isnan(rain + normal)
    return [np.where(has_value, rain, 0), np.where(has_value, normal, 0), has_value]


def _measures_on_server(backend: ServerBackend, months: Sequence[pd.Period]) -> ee.Image:
    images = [backend.selected(month, MONTHLY_RAIN_BANDS) for month in months]
    has_values = [is_masked(each.select([0])).Not() for each in images]
    return ee.Image.cat([each.updateMask(has).addBands(has) for each, has in zip(images, has_values, strict=True)])
