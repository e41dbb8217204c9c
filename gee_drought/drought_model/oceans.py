"""What the state of the oceans says about the rain of the next three months in a region.

For each calendar month, a ridge regression takes the indices to the region's mean SPI of the coming months. An index
takes part only as far as it has skill there, and in that season.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import DRY_SEASON_MM
from gee_drought.core.quantity import LEADS
from gee_drought.stations.indices.standardise import apply_spi, fit_spi

LEAST_YEARS = 15
# On standardised indices.
RIDGE = 10
# An index gets no weight if its years, when shuffled, go with the rain as well as it does more often than this.
MOST_CHANCE, SHUFFLES, USUAL_INDICES = 0.02, 1000, 3
# An index that lacks the newest months is taken to have stayed as it was.
MOST_MONTHS_OLD = 2
LONGEST = max(LEADS)
# In median deviations from the median, of which the strongest El Niño has about four. Beyond it lie codes like 99.9.
MOST_DEVIATIONS = 12
# Today's index is the fitted one if their difference varies by less than this share of the fitted one's spread.
MOST_DISAGREEMENT = 0.5


class Effect(NamedTuple):
    """On the SPI of the coming months."""

    shift: float = 0.0
    explained: float = 0.0
    """The share of its variance."""
    indices: dict[str, float] = {}
    """The values that it rests on. With none, the weather is taken to be usual."""
    weights: dict[str, float] = {}
    """Of the indices that count in this month."""
    is_complete: bool = True
    """Whether each of those has a value of this very month."""

    @property
    def lacking(self) -> list[str]:
        return [name for name in self.weights if name not in self.indices]


class _Line(NamedTuple):
    """By calendar month of issue, and by index."""

    means: NDArray
    weights: NDArray
    explained: NDArray


@dataclass(frozen=True, eq=False)
class Oceans:
    """It keeps its training months, so that an outlook from one of those years can be fitted without that year."""

    first: str
    indices: dict[str, list[float | None]]
    rain: list[list[float | None]]
    """The region's mean SPI of the one, two and three months that end in each month."""

    @classmethod
    def of(cls, indices: pd.DataFrame, rain: pd.DataFrame) -> "Oceans":
        """`rain` is in mm, by month and cell."""

        def listed(values: Any) -> list[float | None]:
            return [None if np.isnan(each) else round(each, 3) for each in map(float, values)]

        means = [pd.DataFrame(spi_of(rain, window)).mean(axis=1) for window in range(1, LONGEST + 1)]
        trained = indices.reindex(rain.index)
        columns = {str(name): listed(column.mask(is_outlier(column, column))) for name, column in trained.items()}
        return cls(str(rain.index[0]), columns, list(map(listed, means)))

    def effects(self, today: pd.DataFrame, months: pd.PeriodIndex, scale: int, lead: int) -> list[Effect]:
        """For an outlook from each of these months. `today` are the indices as they are known now."""
        calendar = pd.period_range(months.min() - MOST_MONTHS_OLD, months.max())
        arrived = self._continued(today).reindex(calendar)
        known = arrived.ffill(limit=MOST_MONTHS_OLD).loc[months]
        effects = []
        for month, values in zip(months, known.to_numpy(float), strict=True):
            left_out = month.year if month <= self._months[-1] else None
            means, weights, explained = (each[month.month - 1] for each in self._line(min(scale, lead), lead, left_out))
            is_used = (weights != 0) & ~np.isnan(values)
            used = {
                name: round(float(value), 2)
                for name, value, use in zip(self.indices, values, is_used, strict=True)
                if use
            }
            shift = float(np.sum((weights * (values - means))[is_used]))
            own = {name: round(float(weight), 4) for name, weight in zip(self.indices, weights, strict=True) if weight}
            is_complete = all(pd.notna(arrived.at[month, name]) for name in own)
            effects.append(Effect(round(shift, 4), round(float(explained[is_used].sum()), 4), used, own, is_complete))
        return effects

    def weighted_months(self) -> dict[str, list[int]]:
        """By index, the calendar months of issue in which the outlook uses it."""
        weights = self._line(LONGEST, LONGEST, None).weights
        return {name: (np.flatnonzero(own) + 1).tolist() for name, own in zip(self.indices, weights.T, strict=True)}

    def _continued(self, today: pd.DataFrame) -> pd.DataFrame:
        """The training months as they were fitted, and today's other months on the same footing."""
        given = {str(name).casefold(): column for name, column in today.items()}
        columns = {}
        for name, fitted in self._table.items():
            own = given.get(str(name).casefold(), fitted[:0])
            columns[name] = fitted.combine_first(_rebased(own, fitted))
        return pd.DataFrame(columns)

    @cached_property
    def _table(self) -> pd.DataFrame:
        return pd.DataFrame(self.indices, self._months, dtype=float)

    @cached_property
    def _months(self) -> pd.PeriodIndex:
        return pd.period_range(self.first, periods=len(self.rain[0]), freq="M")

    @cached_property
    def _line(self) -> Any:
        @cache
        def line(window: int, lead: int, left_out: int | None) -> _Line:
            indices, rain = self._by_year(window, lead, left_out)
            return _fitted(indices, rain, kept(left_out))

        @cache
        def kept(left_out: int | None) -> NDArray:
            """The same at every scale and lead, so that all of a month's outlooks rest on the same indices."""
            return _kept(*self._by_year(LONGEST, LONGEST, left_out))

        return line

    def _by_year(self, window: int, lead: int, left_out: int | None) -> tuple[NDArray, NDArray]:
        """The indices by year, calendar month and index, and the rain that followed them."""
        months, table = self._months, self._table
        rain = pd.Series(self.rain[window - 1], months, float).shift(-lead)
        if left_out is not None:
            # With the months whose outlook shares rain with one of that year's.
            rain[pd.Period(f"{left_out}-01") - LONGEST + 1 : pd.Period(f"{left_out}-12") + LONGEST - 1] = np.nan
        years = pd.period_range(f"{months[0].year}-01", f"{months[-1].year}-12", freq="M")
        indices = table.reindex(years).to_numpy().reshape(-1, 12, len(self.indices))
        return indices, rain.reindex(years).to_numpy().reshape(-1, 12, 1)


def is_outlier(values: pd.Series, usual: pd.Series) -> pd.Series:
    """Each distinct value of `usual` counts once, so that a code is found however often it occurs."""
    distinct = usual.drop_duplicates()
    centre = distinct.median()
    return (values - centre).abs() > MOST_DEVIATIONS * (distinct - centre).abs().median()


def _rebased(today: pd.Series, fitted: pd.Series) -> pd.Series:
    """Providers change the years of their normal. An index that differs in more than that is another, and missing."""
    differences = (today - fitted).dropna()
    if len(differences):
        calendar, today_calendar = (pd.PeriodIndex(each.index).month for each in (differences, today))
        offsets = differences.groupby(calendar).median().round(2)
        rest = (differences - offsets[calendar].to_numpy()).abs()
        if rest.median() > MOST_DISAGREEMENT * (fitted - fitted.median()).abs().median():
            return today * np.nan
        today = today - offsets.reindex(today_calendar, fill_value=0).to_numpy()
    return today.mask(is_outlier(today, fitted))


def spi_of(rain: pd.DataFrame, window: int) -> NDArray:
    """By month and cell, standardised on these months. A dry season has none."""
    months, values = pd.PeriodIndex(rain.index), rain.to_numpy(float)
    spi = apply_spi(values, window, fit_spi(values, window, months[0].month), months[0].month)
    normal = rain.rolling(window).mean().groupby(months.month).transform("mean")
    return np.where(normal < DRY_SEASON_MM, np.nan, spi)


class _Paired(NamedTuple):
    """Departures from each calendar month's mean, which are 0 where a year lacks the index or the rain."""

    means: NDArray
    deviations: NDArray
    scores: NDArray
    """The indices, standardised."""
    rain: NDArray
    years: NDArray

    @classmethod
    def of(cls, indices: NDArray, rain: NDArray) -> "_Paired":
        is_paired = np.isfinite(indices + rain)
        is_paired &= is_paired.sum(axis=0) >= LEAST_YEARS
        years = np.maximum(is_paired.sum(axis=0), 1)
        means = np.where(is_paired, indices, 0).sum(axis=0) / years
        departures = np.where(is_paired, indices - means, 0)
        deviations = np.sqrt((departures**2).sum(axis=0) / years)
        deviations[deviations < 1e-9] = np.inf
        has_rain = is_paired.any(axis=-1, keepdims=True)
        usual_rain = np.where(has_rain, rain, 0).sum(axis=0) / np.maximum(has_rain.sum(axis=0), 1)
        return cls(means, deviations, departures / deviations, np.where(has_rain, rain - usual_rain, 0)[..., 0], years)

    def signals(self, scores: NDArray) -> NDArray:
        """By calendar month and index, the mean correlation of three months in a row, in standard errors of one."""
        spread = np.sqrt(np.maximum((self.rain**2).sum(axis=0), 1e-9))[:, None]
        each = np.einsum("ym,...ymi->...mi", self.rain, scores) / spread
        return np.asarray((each + np.roll(each, 1, axis=-2) + np.roll(each, -1, axis=-2)) / 3)


def _kept(indices: NDArray, rain: NDArray) -> NDArray:
    """From 0 to 1, by calendar month and index. The more indices are tried, the more each must show."""
    paired, years = _Paired.of(indices, rain), len(indices)
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(years), (SHUFFLES, 1)), axis=1)
    own, shuffled = (np.abs(paired.signals(each)).max(axis=-2) for each in (paired.scores, paired.scores[orders]))
    chance = (shuffled >= own).mean(axis=0)
    most = MOST_CHANCE * min(1, USUAL_INDICES / len(chance))
    # A weight fades out as its season's correlation falls to one standard error, which chance would give.
    return np.asarray(np.maximum(1 - chance / most, 0) * (1 - 1 / np.maximum(paired.signals(paired.scores) ** 2, 1)))


def _fitted(indices: NDArray, rain: NDArray, kept: NDArray) -> _Line:
    paired = _Paired.of(indices, rain)
    scores = paired.scores * (kept > 0)
    products = np.einsum("ymi,ym->mi", scores, paired.rain)
    penalised = np.einsum("ymi,ymj->mij", scores, scores) + RIDGE * np.eye(kept.shape[1])
    weights = kept * np.linalg.solve(penalised, products[..., None])[..., 0]
    return _Line(paired.means, weights / paired.deviations, np.maximum(weights * products / paired.years, 0))
