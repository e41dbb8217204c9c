"""Correcting gridded rain with the gauges, in two steps.

The normal of each calendar month is corrected once, by the gauges' normals. Then each month's departure from it is
corrected by the gauges that have reported. So a wet mountain does not turn dry in a month when its gauge is silent.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.months import ANY_YEAR
from gee_drought.drought_model.correction import Correction, Evidence
from gee_drought.drought_model.layout import Layout

# A departure is a share of the normal plus this, so that a shower in a dry season is no flood.
CUSHION_MM = 10
# A gauge needs so many months beside the grid to have a normal.
LEAST_MONTHS = 12
LEAST_GAUGES = 3
# Its ratio to the grid over the whole year counts as so many more years of each calendar month.
POOLED_YEARS = 2


@dataclass(frozen=True, eq=False)
class RainAtGauges:
    """In mm, by month and station."""

    layout: Layout
    months: pd.PeriodIndex
    measured: NDArray
    grid: NDArray
    grid_normals: NDArray
    """By calendar month and station."""

    def only(self, stations: NDArray) -> "RainAtGauges":
        """The others are silent."""
        return RainAtGauges(
            self.layout, self.months, np.where(stations, self.measured, np.nan), self.grid, self.grid_normals
        )

    def normals(self) -> NDArray:
        """The gauges' own, for the years of the grid's normals, whichever years they have measured."""
        is_shared, calendar = np.isfinite(self.measured + self.grid), self.months.month.to_numpy()
        measured, grid = (
            pd.DataFrame(np.where(is_shared, each, 0))
            .groupby(calendar)
            .sum()
            .reindex(range(1, 13), fill_value=0)
            .to_numpy()
            for each in (self.measured, self.grid)
        )
        ratio, pooled = (measured.sum(axis=0) + 1) / (grid.sum(axis=0) + 1), POOLED_YEARS * (self.grid_normals + 1)
        normals = self.grid_normals * (measured + pooled * ratio) / (grid + pooled)
        return np.where(is_shared.sum(axis=0) >= LEAST_MONTHS, normals, np.nan)


@dataclass(frozen=True)
class RainCorrection:
    normals: list[list[float | None]]
    """Of the gauges, by calendar month and station."""
    of_normals: Correction
    of_departures: Correction

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "RainCorrection":
        return cls(stored["normals"], *(Correction.from_dict(stored[name]) for name in ("of_normals", "of_departures")))

    @classmethod
    def fit(cls, trained: RainAtGauges) -> "RainCorrection | None":
        """None with too few gauges."""
        normals = trained.normals().round(1)
        if np.isfinite(normals).any(axis=0).sum() < LEAST_GAUGES:
            return None
        of_normals, _ = Correction.fit(_of_normals(trained, normals), [0.0] * 12, widening=1, trusts_model=False)
        of_departures, _ = Correction.fit(_of_departures(trained, normals), [0.0] * 12, widening=1)
        listed = [[None if np.isnan(each) else each for each in month] for month in normals.tolist()]
        return cls(listed, of_normals, of_departures)

    @property
    def gauge_normals(self) -> NDArray:
        return np.array(self.normals, float)

    def evidence(self, gauges: RainAtGauges) -> tuple[Evidence, Evidence]:
        """For `of_normals` and for `of_departures`."""
        return _of_normals(gauges, self.gauge_normals), _of_departures(gauges, self.gauge_normals)

    def left_out(self, later: RainAtGauges) -> NDArray:
        """The rain at each gauge's cell, by the others. The months must begin with the first after the training."""
        normals, departures = self.evidence(later)
        normal = np.maximum(later.grid_normals + self.of_normals.left_out(normals).shift, 0)[later.months.month - 1]
        departure = self.of_departures.left_out(departures).of(departures.estimates)
        return np.asarray(np.maximum(normal + departure * (normal + CUSHION_MM), 0))


def _of_normals(gauges: RainAtGauges, normals: NDArray) -> Evidence:
    """What the grid's normals lack is kriged by itself, so far from any gauge they stay as they are."""
    return _evidence(gauges.layout, ANY_YEAR.index, np.zeros(normals.shape), normals - gauges.grid_normals)


def _of_departures(gauges: RainAtGauges, normals: NDArray) -> Evidence:
    def departure(rain: NDArray, by_calendar: NDArray) -> NDArray:
        normal = by_calendar[gauges.months.month - 1]
        return np.asarray((rain - normal) / (normal + CUSHION_MM))

    of_grid, of_gauges = departure(gauges.grid, gauges.grid_normals), departure(gauges.measured, normals)
    return _evidence(gauges.layout, gauges.months, of_grid, of_gauges)


def _evidence(layout: Layout, months: pd.PeriodIndex, estimates: NDArray, values: NDArray) -> Evidence:
    return Evidence(layout, months, estimates, values, np.zeros(values.shape), np.zeros(values.shape, bool))
