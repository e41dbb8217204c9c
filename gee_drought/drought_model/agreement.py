"""How well each source of rain agrees with the gauges, and whether that has dropped. A grid's quality can change."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import INDEX_LIMIT
from gee_drought.core.months import Months
from gee_drought.core.verdicts import StationWeather, rain_departure
from gee_drought.predictors.predictors import Predictors

RECENT_MONTHS = 36
LEAST_PAIRS, LEAST_YEARS = 50, 3
# The recent correlation must lie so far under that of a usual training year.
LEAST_DROP = 0.15
COLUMNS = ["variable", "source", "year", "n", "r"]


class Drop(NamedTuple):
    source: str
    usual: float
    recent: float

    def __str__(self) -> str:
        return (
            f"The agreement of {self.source} with the gauges has dropped: r is {self.recent:.2f} over the last "
            f"{RECENT_MONTHS} months, and {self.usual:.2f} in a usual training year."
        )


@dataclass(frozen=True)
class Agreement:
    """It correlates the standardised monthly departures from normal, at all the stations together."""

    sums: dict[tuple[str, str], pd.DataFrame]
    """For each variable and its source, by month: what a correlation is worked out from."""
    trained: Months

    @classmethod
    def of(
        cls,
        predictors: Predictors,
        weather: StationWeather | None,
        trained: Months,
        last: pd.Period,
    ) -> "Agreement":
        """From the first training month on. A target of the user's own values has no gauges to compare with."""
        if weather is None or weather.rain.empty:
            return cls({}, trained)
        months, sums = Months(trained.first, max(last, trained.last)).index, {}
        gauged = _standardised(weather.rain.reindex(index=months, columns=weather.places.index), trained)
        with predictors.held() as snapshot:
            for variable in predictors.rain_sources:
                rain = pd.DataFrame(predictors.rain_at(weather.places, months, variable), months, dtype=float)
                normal = rain.loc[: trained.last].groupby(lambda month: month.month).median().reindex(months.month)
                departure = rain_departure(rain.clip(lower=0).to_numpy(), normal.clip(lower=0).to_numpy())
                gridded = _standardised(pd.DataFrame(departure, months), trained)
                terms = [np.ones_like(gauged), gauged, gridded, gauged**2, gridded**2, gauged * gridded]
                by_month = np.where(np.isfinite(gauged + gridded), terms, 0).sum(axis=2).T
                sums[variable, snapshot.listed[variable].label] = pd.DataFrame(by_month, months)
        return cls(sums, trained)

    def by_year(self) -> pd.DataFrame:
        lines = [
            (*source, year, int(total[0]), _correlation(total))
            for source, sums in self.sums.items()
            for year, total in sums.groupby(lambda month: month.year).sum().iterrows()
            if total[0] >= LEAST_PAIRS
        ]
        return pd.DataFrame(lines, columns=COLUMNS)

    def drops(self, month: pd.Period) -> list[Drop]:
        """In the months up to this one."""
        years, found = self.by_year(), []
        for (variable, source), sums in self.sums.items():
            usual = years.loc[(years["variable"] == variable) & (years["year"] <= self.trained.last.year), "r"]
            total = sums.loc[month - RECENT_MONTHS + 1 : month].sum()
            if len(usual) >= LEAST_YEARS and total[0] >= 2 * LEAST_PAIRS:
                found.append(Drop(source, round(float(usual.median()), 2), round(_correlation(total), 2)))
        return [each for each in found if each.recent < each.usual - LEAST_DROP]


def _standardised(departures: pd.DataFrame, trained: Months) -> NDArray:
    """So that the large departures of a dry season do not outweigh the rest of the year."""
    calendar_months, earlier = pd.PeriodIndex(departures.index).month, departures.loc[: trained.last].astype(float)
    by_month = earlier.groupby(pd.PeriodIndex(earlier.index).month)
    spread = by_month.std().where((by_month.count() >= LEAST_YEARS) & (by_month.std() > 0))
    mean, spread = (each.reindex(calendar_months).to_numpy() for each in (by_month.mean(), spread))
    return np.clip((departures.to_numpy(float) - mean) / spread, -INDEX_LIMIT, INDEX_LIMIT)


def _correlation(total: pd.Series) -> float:
    first, second, first_squared, second_squared, product = total.to_numpy()[1:] / total[0]
    variances = (first_squared - first**2) * (second_squared - second**2)
    return float((product - first * second) / np.sqrt(variances)) if variances > 0 else np.nan
