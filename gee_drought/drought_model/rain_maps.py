"""Each month's rain in millimetres, and its normal, on the grid and at the stations."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property

import ee
import numpy as np
import pandas as pd

from gee_drought.core.months import ANY_YEAR, Months
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import MONTHLY_RAIN_BANDS
from gee_drought.drought_model.fit import Fit
from gee_drought.drought_model.gridded_rain import GriddedRain
from gee_drought.drought_model.mapper import Computed, Mapper, load_of
from gee_drought.drought_model.rain import CUSHION_MM
from gee_drought.drought_model.reports import Reports
from gee_drought.drought_model.surface import Surface
from gee_drought.earthengine.images import month_date
from gee_drought.maps.backends import ServerBackend
from gee_drought.maps.maps import Maps
from gee_drought.maps.rain import percent_of_normal
from gee_drought.maps.store import Store

# Two bands a month leave room for many.
MONTHS_PER_ASSET = 240


class RainPrediction(Computed):
    """It is made of sums, so it is computed on the server even for a local model."""

    bands = MONTHLY_RAIN_BANDS

    def __init__(self, mapper: Mapper, gridded: GriddedRain, months: Sequence[pd.Period]) -> None:
        self.mapper, self.gridded, self.months, self.correction = mapper, gridded, list(months), mapper.fit.rain
        self.connection, self.grid = mapper.snapshot.connection, mapper.grid

    def key(self, months: Months) -> str:
        if self.correction is None:
            return fingerprint(self.bands, str(months), self.gridded.identity.over(months))
        read = self._read(months)
        measured = self.mapper.reports.rain.reindex(read.index, columns=self.mapper.fit.network.ids)
        return fingerprint(
            (self.bands, str(months), self.gridded.identity.over(read)),
            (asdict(self.correction), self.mapper.layout.places.tolist(), measured.to_numpy(float).tolist()),
        )

    def on_date(self, date: ee.Date, months: Months) -> ee.Image:
        gridded = self.gridded.on_date(date, months)
        if self.correction is None:
            return gridded
        rain, normal = (gridded.select(band).toDouble() for band in self.bands)
        departure = rain.subtract(normal).divide(normal.add(CUSHION_MM))
        of_normals, of_departures = self._surfaces
        in_any_year = month_date(ANY_YEAR.first).advance(date.get("month").subtract(1), "month")
        normal = normal.add(of_normals.on_server(in_any_year, ANY_YEAR, self.grid).shift).max(0)
        departure = of_departures.on_server(date, months, self.grid).on_server(departure)
        rain = departure.multiply(normal.add(CUSHION_MM)).add(normal).max(0)
        return ee.Image.cat([rain, normal]).toFloat().rename(list(self.bands))

    def _read(self, months: Months) -> Months:
        """With the earlier months whose record decides how far the grid is trusted."""
        assert self.correction
        return Months(self.correction.of_departures.months_read(months.index).min(), months.last)

    @cached_property
    def _surfaces(self) -> tuple[Surface, Surface]:
        assert self.correction
        mapper, mapped = self.mapper, pd.PeriodIndex(self.months)
        measured = mapper.reports.rain.reindex(columns=mapper.fit.network.ids)
        read = self._read(Months(mapped[0], mapped[-1]))
        gauges = self.gridded.at_gauges(measured, mapper.layout, mapper.fit.network.cell_array, read)
        normals, departures = self.correction.evidence(gauges)
        return (
            self.correction.of_normals.surface(normals, ANY_YEAR.index),
            self.correction.of_departures.surface(departures, mapped),
        )


def monthly_rain(mapper: Mapper, months: Months, window: int, store: bool) -> Maps:
    """With the earlier months that a window needs, as far as the source has them."""
    gridded = mapper.gridded_rain
    assert gridded
    gridded.stack.require(months, "The month to map", to_map=True)
    first = min(months.first, gridded.stack.sources[0].span.first)
    read = Months(max(months.first - window + 1, first), months.last)
    gridded.stack.store_months(read)
    backend: ServerBackend = RainPrediction(mapper, gridded, list(read))
    if store:
        backend = Store(backend, "rain", load_of(len(mapper.fit.network.cells)), MONTHS_PER_ASSET)
    return mapper.rain_maps(backend).totals(1)


def station_table(fit: Fit, reports: Reports, month: pd.Period) -> pd.DataFrame:
    sites = reports.sites(fit)

    def of_month(table: pd.DataFrame) -> pd.Series:
        return table.reindex(index=[month], columns=sites.index).iloc[0].astype(float)

    rain = of_month(reports.rain)
    normal = pd.Series(fit.rain.gauge_normals[month.month - 1] if fit.rain else np.nan, fit.network.ids, float)
    weather = {"rain_mm": rain, "normal_mm": normal, "percent_of_normal": percent_of_normal(rain, normal, 1)}
    indices = {each.quantity.stem: of_month(reports.of(scale)) for scale, each in fit.scales.items()}
    table = sites.assign(month=str(month), **weather, temperature_c=of_month(reports.temperature), **indices)
    return table.reset_index()
