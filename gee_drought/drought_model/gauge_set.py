"""What a `GaugeMap` is fitted and scored on: each month's target, with the features of the month before."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gee_drought.drought_model.gauge_map import LAG, GaugeMap
from gee_drought.drought_model.outlook import ridge
from gee_drought.drought_model.training_set import TrainingSet, as_it_is
from gee_drought.models.base import Fitted


@dataclass(frozen=True, eq=False)
class GaugeSet(TrainingSet):
    of_model: TrainingSet

    @classmethod
    def of(cls, data: TrainingSet) -> "GaugeSet | None":
        """None where the stations cannot give such a map."""
        if not (data.options.station_correction and data.observations.quantity.is_standardised):
            return None
        lagged = cls(
            data.predictors,
            data.samples.lagged(LAG),
            # A completed value may rest on the grids of its own month.
            replace(data.observations, completed={}),
            data.estimator,
            data.outlook_features or data.features,
            [],
            data.options,
            data.last_trained,
            data,
        )
        return lagged if lagged.can_train else None

    @cached_property
    def has_row(self) -> NDArray:
        """The model's own rows, so that the scores of the two maps can be compared."""
        return np.asarray(self.of_model.has_row & self.samples.is_complete(self.features))

    def train(self, inputs: NDArray, target: NDArray) -> Fitted:
        return as_it_is(*ridge(inputs.astype(float), target))

    def fit(self) -> GaugeMap:
        chosen = self.rows.training
        weights, intercept = ridge(self.rows.inputs[chosen].astype(float), self.rows.target[chosen])
        return GaugeMap(self.features, weights.tolist(), intercept, self.calibration)
