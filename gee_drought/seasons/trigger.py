"""`Trigger`: rules for early action in a season, and their record."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.months import parse_month
from gee_drought.core.progress import log
from gee_drought.drought_model.model import DroughtModel
from gee_drought.earthengine.region import WHOLE_REGION
from gee_drought.earthengine.retries import ServiceError
from gee_drought.seasons.past import Past
from gee_drought.seasons.rule import Rule
from gee_drought.seasons.season import Season

# By whether the rule was met, and whether the year was bad.
OUTCOMES = {
    (True, True): "worthy action",
    (True, False): "action in vain",
    (False, True): "failure to act",
    (False, False): "worthy inaction",
}
ANY_RULE, ALL_ZONES = "any", "all"
USUAL_RETURN_PERIOD = 5
NEVER_JUDGED = (
    "Its indicator is the same every year, as in a dry season, or as a chance is that rests on no observed month "
    "and on no ocean index with skill. Choose a later issue_month, or a longer scale."
)
COLUMNS = [
    *("trigger", "season", "zone", "year", "rule", "issued", "indicator", "value", "threshold", "is_met"),
    *("season_rank", "outcome", "listed_outcome", "is_held_out"),
]


class Trigger:
    """A rule that calls for action before or during a season. Join several with `|`, which means "or".

    Parameters
    ----------
    name
        For tables and pages.
    season
        The `Season` that it is about.
    issue_month
        From 1 to 12: the last month that has been observed when the rule is judged.
    indicator
        "spi" or "spei", "percent_of_normal", or the outlook's chance "p_moderate", "p_severe" or "p_extreme" for the
        window that ends with the season.
    threshold
        It is met at or below this, or for a chance at or above it.
    return_period
        In place of a threshold: it is met about once in so many years. The training years set the threshold.
    scale
        The indicator's window in months. By default, the season so far, or for a chance the whole season.
    share
        From 0 to 1: the part of a zone that must reach the threshold. By default, the zone's mean must.
    zones
        Names of the region's zones, or "all". Each is judged by itself. By default, the whole region is.
    bad_years
        Your own list, by the year in which the season ends. The record is also held against it.

    Examples
    --------
    >>> import gee_drought as gd
    >>> season = gd.Season("rains", "05:09")
    >>> trigger = gd.Trigger("act", season, 7, "percent_of_normal", threshold=60, bad_years=[2018])
    >>> record = trigger.record(model, "2018-12")  # `model` as in the example of DroughtModel
    >>> record["listed_outcome"].tolist()[-1]
    'worthy action'
    >>> gd.Trigger.scores(record)["against"].tolist()
    ['driest seasons', 'listed years']
    """

    def __init__(
        self,
        name: str,
        season: Season,
        issue_month: int,
        indicator: str,
        *,
        threshold: float | None = None,
        return_period: float | None = None,
        scale: int | None = None,
        share: float | None = None,
        zones: str | Sequence[str] = (),
        bad_years: Sequence[int] | None = None,
    ) -> None:
        self.name, self.season, self.zones = name, season, _listed(() if zones is None else zones)
        self.bad_years = None if bad_years is None else _listed(bad_years)
        with self._named():
            if not isinstance(season, Season):
                raise DroughtError(f'Its season is a Season, as in Season("rains", "11:03"), and not {season!r}.')
            if not all(isinstance(year, int | np.integer) and 1800 < year < 2200 for year in self.bad_years or []):
                raise DroughtError("Its bad_years are those in which the season ends, such as [1992, 1995].")
            indicator = str(indicator).strip().lower()
            self.rules = [Rule(season, issue_month, indicator, threshold, return_period, scale, share)]

    def __or__(self, other: "Trigger") -> "Trigger":
        if not isinstance(other, Trigger) or (other.season, other.zones) != (self.season, self.zones):
            raise DroughtError(f"The trigger {self.name!r} can be joined only with one of the same season and zones.")
        joined = copy.copy(self)
        joined.rules, joined.bad_years = [*self.rules, *other.rules], self.bad_years or other.bad_years
        return joined

    def __repr__(self) -> str:
        return f"<Trigger {self.name}: {' or '.join(f'{rule} in month {rule.issue_month}' for rule in self.rules)}>"

    @property
    def bad_return_period(self) -> float:
        """A season is bad if it is at least this rare: the shortest of the rules' return periods, or five years."""
        return min((rule.return_period for rule in self.rules if rule.return_period), default=USUAL_RETURN_PERIOD)

    def record(self, model: DroughtModel, last: Any = None) -> pd.DataFrame:
        """What it would have done in each year. The first call exports the record of rain, and maps each issue month.

        Parameters
        ----------
        model
            Fitted, and with the stations' newest reports.
        last
            The last month to read. By default, the newest.

        Returns
        -------
        pandas.DataFrame
            The lines of triggers.csv, by `zone`, `year` and `rule`. Joined rules also have a line for `any` of them.
        """
        if not isinstance(model, DroughtModel):
            raise DroughtError("A trigger's record takes a fitted DroughtModel.")
        with model.held():
            newest = model.screening().stack.newest_month
            return self.record_in(Past(model, newest if last is None else min(newest, parse_month(last))))

    @staticmethod
    def scores(record: pd.DataFrame) -> pd.DataFrame:
        """Count a record's outcomes.

        Parameters
        ----------
        record
            From `record`, or some of its lines, such as those that are `is_held_out`.

        Returns
        -------
        pandas.DataFrame
            For each zone and rule, and `against` the driest seasons or the listed years: the number of each outcome,
            and the `return_period`, which is the number of years plus one, over the number of actions.
        """
        keys, lines = ["trigger", "zone", "rule"], []
        for key, own in record.groupby(keys, sort=False):
            for against, column in (("driest seasons", "outcome"), ("listed years", "listed_outcome")):
                counts = own[column].value_counts().reindex(list(OUTCOMES.values()), fill_value=0).tolist()
                if years := sum(counts):
                    actions = sum(counts[:2])
                    lines.append((*key, against, years, actions, (years + 1) / actions if actions else np.nan, *counts))
        outcomes = [each.replace(" ", "_") for each in OUTCOMES.values()]
        return pd.DataFrame(lines, columns=[*keys, "against", "years", "actions", "return_period", *outcomes])

    def require_of(self, model: DroughtModel) -> list[str]:
        """@private Stop unless the model has what it needs. It returns the zones."""
        region = model.predictors.region
        offered = region.whole_and_zones
        with self._named():
            for rule in self.rules:
                rule.require_of(model)
            if self.zones == [ALL_ZONES] and ALL_ZONES not in offered:
                return [zone for zone in offered if zone not in region.grazing_zones]
            for zone in (zone for zone in self.zones if zone not in offered):
                raise DroughtError(f"The region has no zone {zone!r}. {suggest(str(zone), offered)}")
        return list(dict.fromkeys(self.zones)) or [WHOLE_REGION]

    def record_in(self, past: Past) -> pd.DataFrame:
        """@private With the season that is under way or comes next."""
        zones, trained = self.require_of(past.model), past.model.fitted.trained
        last_trained = trained.last if trained else past.last
        years = range(self.season.year_of(past.rain.months[0]), self.season.year_of(past.last) + 1)
        lines = pd.MultiIndex.from_product([zones, years], names=["zone", "year"])
        parts = {}
        for number, rule in enumerate(self.rules, 1):
            with self._named():
                values = rule.values(past, years)[zones]
                thresholds = rule.thresholds(values, last_trained)
            if values.isna().all(axis=None) or thresholds.isna().all(axis=None):
                log.warning(f"Rule {number} of the trigger {self.name!r} can be judged in no year. {NEVER_JUDGED}")
            columns = {"value": values, "threshold": thresholds, "is_met": rule.is_met(values, thresholds)}
            part = pd.DataFrame({name: pd.concat(dict(table.items())) for name, table in columns.items()}).set_axis(
                lines
            )
            issued = [rule.issued(year) for year in lines.get_level_values("year")]
            held_out = [month > last_trained for month in issued]
            parts[str(number)] = part.assign(issued=list(map(str, issued)), indicator=str(rule), is_held_out=held_out)
        if len(parts) > 1:
            is_met, is_held_out = ([part[name] for part in parts.values()] for name in ("is_met", "is_held_out"))
            parts[ANY_RULE] = pd.DataFrame({"is_met": reduce(or_, is_met), "is_held_out": np.all(is_held_out, axis=0)})
        record = self._judged(pd.concat(parts, names=["rule"]).reset_index(), past)
        # Years before a source began say nothing, while the newest shows what is still awaited.
        record = record[
            record.groupby(["zone", "year"])["is_met"].transform("count").gt(0) | (record["year"] == years[-1])
        ]
        if self.zones == [ALL_ZONES]:
            # A zone with no mapped cell would be "unknown" for ever.
            with_rain = past.by_month(self.season).dropna(subset="rain_mm")["zone"]
            record = record[record["zone"].isin(with_rain)]
        order = np.lexsort([record["year"], record["zone"].map(zones.index)])
        return record.iloc[order].assign(trigger=self.name, season=self.season.name).reset_index(drop=True)[COLUMNS]

    def _judged(self, record: pd.DataFrame, past: Past) -> pd.DataFrame:
        seasons = self.season.totals(past.by_month(self.season))[["zone", "year", "rank", "return_period"]]
        record = record.merge(seasons.rename(columns={"rank": "season_rank"}), how="left", on=["zone", "year"])
        is_bad = record["return_period"] >= self.bad_return_period
        is_judged = record["is_met"].notna() & record["season_rank"].notna()

        def outcomes(bad: pd.Series) -> pd.Series:
            pairs = zip(record["is_met"].fillna(False), bad, strict=True)
            return pd.Series([OUTCOMES[bool(met), bool(each)] for met, each in pairs], record.index).where(is_judged)

        if outside := [year for year in self.bad_years or [] if year not in set(record["year"][is_judged])]:
            log.warning(f"The record of the trigger {self.name!r} lacks its bad years {', '.join(map(str, outside))}.")
        listed = None if self.bad_years is None else outcomes(record["year"].isin(self.bad_years))
        return record.assign(outcome=outcomes(is_bad), listed_outcome=listed)

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except ServiceError:
            raise
        except DroughtError as error:
            raise DroughtError(f"The trigger {self.name!r}: {error}") from None


def _listed(given: Any) -> list:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
