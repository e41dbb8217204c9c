"""The correction of models from releases 0.1.0 and 0.7.0. They go on as they were published, and none is fitted now."""

import math
from dataclasses import dataclass

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.drought_model.correction import Evidence
from gee_drought.drought_model.covariance import NO_REACH
from gee_drought.drought_model.surface import Adjustment, Surface


@dataclass(frozen=True)
class WeightedMean:
    """Of the model's errors at the stations. It fades to zero where they are far or silent."""

    range_km: float
    damping: float
    """The weight given to zero."""
    reach_km: float | None = None

    def __str__(self) -> str:
        return f"a weighted mean of the errors, with a range of {self.range_km} km"

    @property
    def least_weight(self) -> float:
        """Taken off every weight, so that it comes down to zero at the reach without a step."""
        return math.exp(-self.reach_km / self.range_km) if self.reach_km else 0.0

    def months_read(self, months: pd.PeriodIndex) -> pd.PeriodIndex:
        return months

    def surface(self, evidence: Evidence, months: pd.PeriodIndex) -> Surface:
        errors, no_weights = evidence.measured - evidence.estimates, pd.DataFrame(index=months)
        reaches = np.full(len(months), self.reach_km or NO_REACH, float)
        return _MeanSurface(months, evidence.layout.places, reaches, errors[np.newaxis], no_weights, self)


@dataclass(frozen=True, eq=False)
class _MeanSurface(Surface):
    mean: WeightedMean

    def _kernels(self, km: NDArray, reach_km: float) -> list[NDArray]:
        return [np.maximum(np.exp(km / -self.mean.range_km) - self.mean.least_weight, 0)] * 2

    def _kernels_on_server(self, km: ee.Image, reach_km: ee.Image | None) -> ee.Image:
        return km.divide(-self.mean.range_km).exp().subtract(self.mean.least_weight).max(0)

    def _adjustment(self, sums: NDArray, weights: dict[str, NDArray]) -> Adjustment:
        shift, support = sums / (sums[1] + self.mean.damping)
        return Adjustment(shift=shift, support=support)

    def _adjustment_on_server(self, sums: ee.Image, weights: dict[str, ee.Image]) -> Adjustment:
        shares = sums.divide(sums.select([1]).add(self.mean.damping))
        return Adjustment(shift=shares.select([0]), support=shares.select([1]))
