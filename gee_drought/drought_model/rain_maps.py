"""Each month's rain in millimetres, and its normal, on the grid."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property

import ee
import pandas as pd

from gee_drought.core.months import ANY_YEAR, Months
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import MONTHLY_RAIN_BANDS
from gee_drought.drought_model.gridded_rain import GriddedRain
from gee_drought.drought_model.mapper import Computed, Mapper
from gee_drought.drought_model.rain import CUSHION_MM
from gee_drought.drought_model.surface import Surface
from gee_drought.earthengine.images import month_date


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
        normal = of_normals.on_server(in_any_year, ANY_YEAR, self.grid).on_server(normal).max(0)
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
