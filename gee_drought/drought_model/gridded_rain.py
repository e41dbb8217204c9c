"""A model's first source of rain, as its maps read it: screened, and with any other source standing in."""

from dataclasses import dataclass
from functools import cached_property

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.months import ANY_YEAR, Months
from gee_drought.core.quantity import MONTHLY_RAIN_BANDS
from gee_drought.drought_model.layout import Layout
from gee_drought.drought_model.rain import RainAtGauges
from gee_drought.earthengine.identity import Identity, identity_of
from gee_drought.predictors.features import Vocabulary
from gee_drought.predictors.inputs import Inputs, Stored
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.predictors.stack import Stack
from gee_drought.sources.catalog import PRECIPITATION
from gee_drought.sources.source import feature_name
from gee_drought.sources.survey import LIGHT_CHUNK_MONTHS


@dataclass(frozen=True, eq=False)
class GriddedRain:
    snapshot: Snapshot
    variable: str
    stack: Stack
    """Of one feature that reads just one month of it."""

    @classmethod
    def of(cls, snapshot: Snapshot, stored: Stored, vocabulary: Vocabulary) -> "GriddedRain | None":
        """None for a model that reads no rain."""
        rains = [name for name in stored.baselines if name in snapshot.listed and snapshot.listed[name].is_rain]
        if not rains:
            return None
        variable = PRECIPITATION if PRECIPITATION in rains else min(rains)
        feature = vocabulary.resolve(feature_name(variable, "spi", 1))
        return cls(snapshot, variable, Stack(snapshot.inputs(stored), [feature]))

    @property
    def is_in_mm(self) -> bool:
        return not self._inputs.sources[self.variable].is_unitless

    def record(self, trained: Months | None, last: pd.Period) -> Months:
        """From the first month that the model has read, be it for a normal or for training."""
        span = self._inputs.sources[self.variable].span
        first = min(each.first for each in (self.snapshot.normal_years.within(span), trained) if each)
        return Months(max(first, span.first), min(last, self.stack.newest_month))

    def on_date(self, date: ee.Date, months: Months) -> ee.Image:
        bands = ee.Image.cat([self._inputs.completed(self.variable, date, months), self._normal(date, months)])
        return bands.toFloat().rename(list(MONTHLY_RAIN_BANDS)).updateMask(self._inputs.land())

    @cached_property
    def identity(self) -> Identity:
        return identity_of(self.on_date, self.snapshot.versioned)

    def at_gauges(self, measured: pd.DataFrame, layout: Layout, cells: NDArray, months: Months) -> RainAtGauges:
        """`measured` has a column for each of the `cells`."""
        sampler = self.snapshot.sampler
        self.stack.store_months(months)
        rain = sampler.pull(
            self.on_date, ["rain_mm"], months, cells, chunk_months=LIGHT_CHUNK_MONTHS, identity=self.identity
        )
        normals = sampler.pull(self._normal, ["value"], ANY_YEAR, cells)
        grid, grid_normals = (np.asarray(each[..., 0], float) for each in (rain, normals))
        return RainAtGauges(layout, months.index, measured.reindex(months.index).to_numpy(float), grid, grid_normals)

    def surveyed(self, months: Months) -> pd.DataFrame:
        """Its sound months at some cells across the region."""
        return self.snapshot.screening.sound_values(self.variable, months)

    def _normal(self, date: ee.Date, months: Months) -> ee.Image:
        return self._inputs.statistic(self.variable, date, 1, "mean")

    @property
    def _inputs(self) -> Inputs:
        return self.stack.inputs
