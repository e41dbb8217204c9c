"""Gathering what the stations say of the months to map, and of those before, for a model's correction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.months import Months, runs
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import Scale
from gee_drought.drought_model.calibration import AnyCorrection
from gee_drought.drought_model.correction import Evidence
from gee_drought.drought_model.mapper import Mapper
from gee_drought.drought_model.options import ALL_MONTHS
from gee_drought.drought_model.surface import Surface
from gee_drought.earthengine.identity import Identity
from gee_drought.predictors.seasonality import DrySeason
from gee_drought.predictors.stack import Stack


@dataclass(frozen=True, eq=False)
class Correcting:
    """The stations' part in the maps of one window. It reads their earlier months too, for the model's record."""

    mapper: Mapper
    correction: AnyCorrection
    window: Scale
    stack: Stack
    dry_season: DrySeason
    estimate: Callable[[Months], NDArray]
    """By month and station."""
    earlier_months: int = 0
    """Of features, that an estimate reads."""
    calendar_months: Sequence[int] = ALL_MONTHS
    """Those that the estimate was trained for."""

    def surface(self, months: Sequence[pd.Period]) -> Surface:
        mapped = pd.PeriodIndex(months, freq="M")
        evidence = Evidence.joined([self._evidence(run) for run in runs(self._read(mapped))])
        return self.correction.surface(evidence, mapped)

    def key(self, months: Months, features: Identity) -> str:
        read = self._read(months.index)
        reports, span = self.mapper.reported(self.window, read), Months(read[0], read[-1])
        made_from = features.over(span.with_earlier(self.stack.months_back + self.earlier_months))
        return fingerprint(made_from, [each.tolist() for each in (reports.values, reports.completed)])

    def _read(self, mapped: pd.PeriodIndex) -> pd.PeriodIndex:
        read = self.correction.months_read(mapped)
        # A source may have dropped some of the earlier months.
        is_there = [self.stack.can_map(Months.only(month)) for month in read]
        return read[read.isin(mapped) | (read.month.isin(self.calendar_months) & is_there)]

    def _evidence(self, months: Months) -> Evidence:
        evidence, mapper = self.mapper.reported(self.window, months.index), self.mapper
        reported = np.flatnonzero(~np.isnan(evidence.values).all(axis=1))
        if not len(reported):
            return evidence
        rows, span = slice(reported[0], reported[-1] + 1), Months(*months.index[reported[[0, -1]]])
        self.stack.store_months(span.with_earlier(self.earlier_months))
        is_hidden = self.dry_season.is_hidden_at(mapper.snapshot.sampler, mapper.fit.network.cell_array, span)
        evidence.estimates[rows] = np.where(is_hidden, np.nan, self.estimate(span))
        return evidence
