"""One rule of a trigger: what it looks at in each zone, and the threshold that this is held against."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import IN_DRY_SEASON
from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import LEADS, PROBABILITY_BANDS
from gee_drought.core.tables import kept_tables
from gee_drought.drought_model.model import DroughtModel
from gee_drought.maps import keeping
from gee_drought.maps.history import MOST_DRY_SEASON
from gee_drought.maps.maps import Maps
from gee_drought.seasons.past import Past
from gee_drought.seasons.season import LEAST_COVER, Season

PERCENT = "percent_of_normal"
INDICES = ("spei", "spi")
INDICATORS = (*INDICES, PERCENT, *PROBABILITY_BANDS)
LONGEST_WINDOW = 48
# In months. A rule that is issued earlier was more likely meant for the season that has just ended.
LONGEST_WAIT = 6


@dataclass(frozen=True)
class Rule:
    season: Season
    issue_month: int
    indicator: str
    threshold: float | None
    return_period: float | None
    scale: int | None
    share: float | None

    def __post_init__(self) -> None:
        if not _is_whole(self.issue_month, 12):
            raise DroughtError(f"issue_month is the last observed month, from 1 to 12, and not {self.issue_month!r}.")
        if self.indicator not in INDICATORS:
            raise DroughtError(f"{self.indicator!r} is no indicator. {suggest(str(self.indicator), INDICATORS)}")
        if (self.threshold is None) == (self.return_period is None):
            raise DroughtError("Give either a threshold or a return_period.")
        if self.threshold is not None:
            low, high, example = self._range
            if not (isinstance(self.threshold, Real) and low <= self.threshold <= high):
                raise DroughtError(f"A threshold of {self.indicator} is from {low} to {high}, such as {example}.")
        elif not (isinstance(self.return_period, Real) and 1 < self.return_period <= 100):
            raise DroughtError(f"A return_period is in years, above 1 and up to 100, and not {self.return_period!r}.")
        if self.share is not None and not (isinstance(self.share, Real) and 0 < self.share <= 1):
            raise DroughtError(f"The share of a zone is above 0 and at most 1, such as 0.25, and not {self.share!r}.")
        if self.scale is not None and not _is_whole(self.scale, LONGEST_WINDOW):
            raise DroughtError(f"A scale is a number of months from 1 to {LONGEST_WINDOW}, and not {self.scale!r}.")
        wait, has_just_ended = self._months_left - len(self.season) + 1, self._months_left == 11
        if wait > (max(LEADS) if has_just_ended else LONGEST_WAIT):
            raise DroughtError(
                f"In month {self.issue_month}, the season {self.season.name!r} is over, and the next is {wait} months "
                "away. To judge a season that has ended, give its last month as the issue_month."
            )
        if self.window < 1:
            raise DroughtError(
                f"The season {self.season.name!r} has not begun in month {self.issue_month}. Give a scale."
            )
        if self.is_chance and not self.lead:
            raise DroughtError(f"The season ends in month {self.issue_month}, so there is no chance left to give.")

    def __str__(self) -> str:
        return f"{self.indicator}_{self.window}"

    @property
    def _range(self) -> tuple[float, float, float]:
        return (0, 1, 0.33) if self.is_chance else (2, 300, 75) if self.indicator == PERCENT else (-3, 3, -1)

    @property
    def is_chance(self) -> bool:
        return self.indicator in PROBABILITY_BANDS

    @property
    def _months_left(self) -> int:
        return int(self.season.in_year(2000).last.month - self.issue_month) % 12

    @property
    def lead(self) -> int:
        """A chance is of the window that ends with the season."""
        return self._months_left if self.is_chance else 0

    @property
    def window(self) -> int:
        """By default, the season for a chance, and the season so far for what is observed."""
        return self.scale or len(self.season) - (0 if self.is_chance else self._months_left)

    def issued(self, year: int) -> pd.Period:
        return self.season.in_year(year).last - self._months_left

    def require_of(self, model: DroughtModel) -> None:
        """Stop unless the model has what it needs."""
        if self.indicator == PERCENT:
            return
        if self.indicator in INDICES and self.indicator != model.fitted.index:
            raise DroughtError(f"The model maps {model.fitted.index}, so it has no indicator {self.indicator}.")
        if self.window not in model.scales:
            raise DroughtError(
                f"{self.indicator} would be of {self.window} months, and the model has the scales {model.scales}. "
                "Give the rule one of those as its scale, or add that scale to the model."
            )
        if self.lead and self.lead not in (leads := model.leads(self.window)):
            raise DroughtError(
                f"The season ends {self.lead} months after month {self.issue_month}, and the outlook of that scale has "
                f"the leads {leads}. Choose a later issue_month. With the source ocean, an outlook reaches 3 months."
            )
        if self.issue_month not in model.options.calendar_months:
            raise DroughtError(f"The model does not map month {self.issue_month}. Choose another issue_month.")

    def values(self, past: Past, years: range) -> pd.DataFrame:
        """By year and zone: its mean, or with a `share` the value that so much of its area reaches."""
        issued = {self.issued(year): year for year in years}
        if self.indicator == PERCENT:
            totals = past.rain.totals(self.window)
            months = [month for month in totals.months if month in issued]
            found = [totals.select(months)] if months else []
        else:
            found = past.maps(list(issued), self.window, self.lead)
        lines = [self._informed(self._kept_values(past, each), each, past.model) for each in found]
        table = pd.concat(lines) if lines else pd.DataFrame(columns=["month", "zone", "value"])
        table["year"] = [issued[pd.Period(month)] for month in table["month"]]
        zones = list(past.rain.region.whole_and_zones)
        return (
            table.pivot(index="year", columns="zone", values="value").reindex(index=years, columns=zones).astype(float)
        )

    def _informed(self, values: pd.DataFrame, maps: Maps, model: DroughtModel) -> pd.DataFrame:
        """With no observed month and no ocean index, a chance is the usual one, which says nothing of this year."""
        if self.lead < self.window:
            return values
        oceans = model.fitted.oceans
        if not (oceans and any(self.issue_month in each for each in oceans.weighted_months().values())):
            return values[:0]
        # A training year counts even if the other years give the index no weight, or its own outcome would choose it.
        effects = model.ocean_effects(pd.PeriodIndex(maps.months), self.lead, self.window)
        months = [
            each
            for each, effect in zip(maps.months, effects, strict=True)
            if maps.about.oceans.get(each) or not effect.weights
        ]
        return values[values["month"].isin(list(map(str, months)))]

    def _kept_values(self, past: Past, maps: Maps) -> pd.DataFrame:
        """Decades of maps that have to be computed are read once."""
        if not (made_from := keeping.computed_key(maps)):
            return self._values(maps)
        zones = [(name, zone.wkb_hex) for name, zone in maps.region.whole_and_zones.items()]
        name = fingerprint(str(self), self.lead, self.share, str(maps.months[0]), zones)
        path, key = past.model.predictors.connection.cache / f"rule-{name}.json", fingerprint(made_from, maps.months)
        return kept_tables(path, key, lambda: {"values": self._values(maps)})["values"]

    def _values(self, maps: Maps) -> pd.DataFrame:
        if self.indicator == PERCENT and self.share is None:
            table = maps.rain_table().rename(columns={PERCENT: "value"})
        else:
            table = pd.DataFrame(self._of_zones(maps), columns=["month", "zone", "area_km2", "value"])
        # With holes in a map, what is left would not speak for the zone.
        is_covered = table["area_km2"] >= LEAST_COVER * table.groupby("zone")["area_km2"].cummax()
        return table.assign(value=table["value"].where(is_covered).round(4))[["month", "zone", "value"]]

    def _of_zones(self, maps: Maps) -> Iterator[tuple[str, str, float, float]]:
        weights, band = maps.zone_sums(None).weights, "spei" if self.indicator in INDICES else self.indicator
        for month in maps.months:
            layer = maps.picture(month, band).ravel().astype(float)
            layer = np.where(layer == IN_DRY_SEASON, np.inf, self._as_dry_is_low(layer))
            for at, zone in enumerate(maps.region.whole_and_zones):
                own = slice(*weights.indptr[at : at + 2])
                values, areas = layer[weights.indices[own]], weights.data[own]
                values, areas = values[~np.isnan(values)], areas[~np.isnan(values)]
                value = self._of_cells(values, areas) if areas.sum() > 0 else np.nan
                yield str(month), zone, float(areas.sum()), self._as_dry_is_low(value)

    def _of_cells(self, values: NDArray, areas: NDArray) -> float:
        """A cell in the dry season is infinite: it reaches no threshold, and has no part in the mean."""
        has_class = np.isfinite(values)
        if 100 * areas[~has_class].sum() > MOST_DRY_SEASON * areas.sum():
            return np.nan
        if self.share is None:
            return float(np.average(values[has_class], weights=areas[has_class]))
        order = np.argsort(values)
        reached = np.cumsum(areas[order]) / areas.sum()
        value = values[order][np.searchsorted(reached, self.share - 1e-9)]
        return float(value) if np.isfinite(value) else np.nan

    def thresholds(self, values: pd.DataFrame, last_trained: pd.Period) -> pd.DataFrame:
        """Those of a return period come from the training years. None comes from the year that it is for."""
        if self.return_period is None:
            return pd.DataFrame(self.threshold, values.index, values.columns, dtype=float)
        trained = self._as_dry_is_low(values[[self.issued(year) <= last_trained for year in values.index]])
        if 0 < (count := int(trained.count().max())) < self.return_period:
            raise DroughtError(
                f"A return period of {self.return_period:g} years needs as many training years with a value of "
                f"{self.indicator} in month {self.issue_month}, and there are {count}. Give a threshold instead."
            )
        lines = [self._rare_value(trained.drop(year, errors="ignore").to_numpy()) for year in values.index]
        return self._as_dry_is_low(pd.DataFrame(lines, values.index, values.columns))

    def _rare_value(self, others: NDArray) -> NDArray:
        """By zone. A new year is at most the rth of n others in r of n + 1 years, unless values are equal."""
        assert self.return_period
        rank = ((np.isfinite(others).sum(axis=0) + 1) // self.return_period).astype(int)
        ranked = np.vstack([np.sort(others, axis=0), np.full(others.shape[1], np.nan)])
        too_common = ranked[rank, np.arange(others.shape[1])]
        return np.asarray(np.fmax.reduce(np.where(ranked < too_common, ranked, np.nan), axis=0))

    def is_met(self, values: pd.DataFrame, thresholds: pd.DataFrame) -> pd.DataFrame:
        """Missing where that cannot be said."""
        is_met = self._as_dry_is_low(values) <= self._as_dry_is_low(thresholds)
        return is_met.astype("boolean").mask(values.isna() | thresholds.isna())

    def _as_dry_is_low(self, values: Any) -> Any:
        """It is its own inverse."""
        return -values if self.is_chance else values


def _is_whole(given: object, most: int) -> bool:
    return isinstance(given, int | np.integer) and not isinstance(given, bool) and bool(1 <= given <= most)
