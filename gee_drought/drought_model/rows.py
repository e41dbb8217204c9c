"""The station-months of one scale that have both a target and features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.drought_model.correction import Evidence
from gee_drought.drought_model.layout import Layout
from gee_drought.models.base import Fitted

Trainer = Callable[[NDArray, NDArray], Fitted]
TRAINING_ONLY = -1
"""In place of a fold, for a station that always trains and corrects the map, and is never scored."""


class CompletedRows(NamedTuple):
    """The station-months whose index rests on a completed record. They correct the map, and nothing else."""

    month: NDArray
    station: NDArray
    inputs: NDArray
    values: NDArray
    share: NDArray
    is_short: NDArray


@dataclass(frozen=True)
class Rows:
    """In order of time. `month` and `station` are positions in `months` and `stations`."""

    months: pd.PeriodIndex
    stations: pd.Index
    places: NDArray
    """Longitude and latitude of each station."""
    folds: NDArray
    """Each station's fold, or TRAINING_ONLY."""
    last_trained: pd.Period
    month: NDArray
    station: NDArray
    inputs: NDArray
    target: NDArray
    rainfall: NDArray | None
    """Gridded SPI of the target's scale, with a column for each source of rain, where there is one."""
    measured: NDArray
    """False where the target rests on a filled value. Such a row may be trained on, but is never scored."""
    is_standardised: bool = True
    gridded: NDArray | None = None
    """Gridded SPEI likewise, where there is a source of temperature too."""
    centres: NDArray | None = None
    """Of the stations' cells, where a map has its values. None for the places themselves."""
    completed: CompletedRows | None = None

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.places, self.places if self.centres is None else self.centres)

    @property
    def training(self) -> NDArray:
        return (self.months <= self.last_trained)[self.month]

    @property
    def fold(self) -> NDArray:
        return self.folds[self.station]

    @property
    def scored_folds(self) -> NDArray:
        return np.unique(self.fold[self.fold != TRAINING_ONLY])

    @property
    def scored(self) -> NDArray:
        """The rows that may be."""
        return self.measured & (self.fold != TRAINING_ONLY)

    def described(self, chosen: NDArray) -> dict[str, Any]:
        """The columns `station_id`, `month` and `observed` of some rows."""
        return {
            "station_id": self.stations[self.station[chosen]],
            "month": self.months.astype(str)[self.month[chosen]],
            "observed": self.target[chosen],
        }

    def fit(self, trainer: Trainer, chosen: NDArray) -> Fitted:
        return trainer(self.inputs[chosen], self.target[chosen])

    def calendar_means(self, chosen: NDArray) -> NDArray:
        """Of the chosen rows' target, from January on."""
        calendar = self.months.month.to_numpy()[self.month[chosen]] - 1
        return np.bincount(calendar, self.target[chosen], 12) / np.maximum(np.bincount(calendar, minlength=12), 1)

    def evidence(self, model: Fitted | None, months: NDArray, stations: NDArray) -> Evidence:
        """Of the months at these positions, in which only the chosen `stations` report. No model estimates zero."""
        shape = len(self.months), len(self.stations)
        (estimates, values), share, is_short = np.full((2, *shape), np.nan), np.zeros(shape), np.zeros(shape, bool)
        kinds = [(self.month, self.station, self.inputs, np.where(self.measured, self.target, np.nan))]
        if self.completed:
            kinds.append(self.completed[:4])
            share[self.completed[:2]], is_short[self.completed[:2]] = self.completed.share, self.completed.is_short
        for month, station, inputs, reported in kinds:
            if (used := np.isin(month, months) & stations[station]).any():
                values[month[used], station[used]] = reported[used]
                estimates[month[used], station[used]] = model.predict(inputs[used]) if model else 0
        return Evidence(self.layout, self.months, estimates, values, share, is_short).of_months(months)

    def predict(self, model: Fitted, chosen: NDArray) -> NDArray:
        """One value a row: the estimate for the chosen ones, NaN for the rest."""
        estimate = np.full(len(self.target), np.nan)
        if chosen.any():
            estimate[chosen] = model.predict(self.inputs[chosen])
        return estimate


def station_folds(is_training_only: NDArray, folds: int, seed: int) -> NDArray:
    """For each station. Adding one that only trains leaves the others' folds as they are."""
    found = np.full(len(is_training_only), TRAINING_ONLY)
    found[~is_training_only] = np.random.default_rng(seed).permutation(np.count_nonzero(~is_training_only)) % folds
    return found
