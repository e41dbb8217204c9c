"""The model's record at the stations, and the trust in it that follows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.months import Months

HALF_LIFE_MONTHS = 12
# A map reads the reports of so many earlier months.
MEMORY_MONTHS = 36
# So many average training months always count too, which steadies a record of few reports.
PRIOR_MONTHS = 3
# A month of the record is the number of reports, and three sums for each of two lines of least squares.
SUMS = 7
AMONG_STATIONS, FAR_FROM_STATIONS = [0, 1, 2, 3], [0, 4, 5, 6]
# It stands in for a record that is too thin: five reports, at which the model deserved its weight and erred by 0.7.
ASSUMED_MONTH = 5 * np.array([1, 0.69, 0.2, 0.2, 1, 0.51, 0.51])


def sums_of(observed: NDArray, stations_alone: NDArray, corrected: NDArray, estimate: NDArray) -> NDArray:
    """(month, SUMS) from departures from normal by month and station. The two maps leave that station out.

    After the number of reports come two lines of least squares: the share of the step from the stations' map to the
    corrected model that is worth taking, and the slope of the bare estimate.
    """
    is_judged = np.isfinite(observed + stations_alone + corrected)
    terms = [np.ones_like(observed)]
    for wanted, offered in ((observed - stations_alone, corrected - stations_alone), (observed, estimate)):
        terms += [wanted**2, wanted * offered, offered**2]
    return np.where(is_judged, terms, 0).sum(axis=2).T


def least_error(sums: pd.DataFrame) -> float:
    """The mean square, with one weight for all these months."""
    return float(_line(sums.to_numpy().sum(axis=0)[AMONG_STATIONS], most=1)[1])


@dataclass(frozen=True)
class Record:
    """Of the training months, by models that had not seen them."""

    first: str
    sums: list[list[float]]
    """As from `sums_of`."""
    is_thin: bool = False
    """Whether it has too few reports to say what is usual."""

    @classmethod
    def of(cls, sums: pd.DataFrame, widening: float, is_thin: bool = False) -> "Record":
        """With the `widening`, its errors are as large as those of later months are expected to be."""
        widened = sums.to_numpy() * [1, *[widening**2] * (SUMS - 1)]
        return cls(str(sums.index[0]), [[float(f"{each:.5g}") for each in row] for row in widened], is_thin)

    @property
    def months(self) -> Months:
        first = pd.Period(self.first, "M")
        return Months(first, first + len(self.sums) - 1)

    def later_months_for(self, months: pd.PeriodIndex) -> pd.PeriodIndex:
        """Those after the training that bear on the weights of these months."""
        ordinals = np.unique(months.asi8[:, None] - np.arange(MEMORY_MONTHS + 1))
        return pd.PeriodIndex.from_ordinals(ordinals[ordinals > self.months.last.ordinal], freq="M")

    def weights(self, later: pd.DataFrame | None, months: pd.PeriodIndex, most: float = 1) -> pd.DataFrame:
        """By month, from that month and earlier ones. `later` has the sums of the months after the training.

        `weight` is the trust in the model among stations, and `far_weight` that where none is near. `spread` and
        `far_spread` are the sizes of the errors there, against those of the training years.
        """
        trained = pd.DataFrame(self.sums, self.months.index, dtype=float)
        sums = trained if later is None else pd.concat([trained, later[later.index > self.months.last]])
        age = months.asi8[:, None] - pd.PeriodIndex(sums.index).asi8
        is_remembered = (age >= 0) & (age <= MEMORY_MONTHS)
        counts = np.power(0.5, age / HALF_LIFE_MONTHS, out=np.zeros(age.shape), where=is_remembered)
        usual = ASSUMED_MONTH if self.is_thin else trained.sum().to_numpy() / max(np.count_nonzero(trained[0]), 1)
        recent = (counts @ sums.to_numpy() + PRIOR_MONTHS * usual).T
        columns = {}
        for prefix, line in (("", AMONG_STATIONS), ("far_", FAR_FROM_STATIONS)):
            weight, error = _line(recent[line], most)
            _, usual_error = _line(usual[line], most)
            columns[f"{prefix}weight"] = weight
            columns[f"{prefix}spread"] = np.sqrt(error / usual_error) if usual_error > 0 else np.ones(len(months))
        return pd.DataFrame(columns, months).round(4)


def _line(sums: NDArray, most: float) -> tuple[NDArray, NDArray]:
    """The best weight from 0 to `most`, and the mean squared error with it. With no record, the model is trusted."""
    count, squares, products, offered = sums
    weight = np.clip(np.where(offered > 0, products / np.where(offered > 0, offered, 1), most), 0, most)
    error = squares - 2 * weight * products + weight**2 * offered
    return weight, np.maximum(error, 0) / np.where(count > 0, count, 1)
