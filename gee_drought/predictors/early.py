"""What the sources would hold if their prompt twins were final. Only early maps read this, and nothing stores it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import takewhile

import ee
import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months
from gee_drought.earthengine.images import month_date
from gee_drought.predictors import baseline
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.predictors.source_screening import SourceScreening
from gee_drought.sources import twins
from gee_drought.sources.listing import has_twin, inspect_twin, inspect_twins
from gee_drought.sources.resolved import ResolvedSource
from gee_drought.sources.source import Source
from gee_drought.sources.stored_months import StoredMonths
from gee_drought.sources.survey import Survey
from gee_drought.sources.twins import Twin

# Until this day of the next month, the days that a twin lacks are waited for.
ESTIMATED_FROM_DAY = 4
# After this one, the user is told that it still lacks them.
LATE_FROM_DAY = 5
GLANCED_MONTHS = 60


def measure(snapshot: Snapshot, name: str, twin: ResolvedSource, *, is_glance: bool = False) -> Twin:
    """It stops at a twin that cannot be used. A glance reads no baseline, and takes the variance of a few years."""
    final = snapshot.sources[name]
    months = twins.overlap(final, twin)
    if is_glance:
        survey = snapshot.survey
        usual = survey.values(final, Months.only(months.last).with_earlier(GLANCED_MONTHS - 1).within(final.span))
        values = usual.reindex(months.index)
    else:
        survey = snapshot.screening.survey
        usual, values = snapshot.screening.usual_values(name), snapshot.screening.sound_values(name, months)
    unstored = StoredMonths(snapshot.connection, snapshot.region.grid, "none")
    own = Survey(replace(survey.sampler, sources={twin.variable: twin}), unstored, survey.cells).values(twin, months)
    variance = _variance(usual, 1).reindex(months.index.month).set_axis(months.index).fillna(values.var())
    return Twin.measured(twin, own, values, variance)


def _variance(values: pd.DataFrame, window: int) -> pd.DataFrame:
    """Of the totals of so many months, by calendar month and cell."""
    return values.rolling(window).sum().groupby(pd.PeriodIndex(values.index).month).var()


def _fault_of(screening: SourceScreening, name: str, month: pd.Period) -> str:
    source = screening.sources[name]
    if month > source.span.last:
        return source.waiting_for
    verdict = screening.unsound(name, Months.only(month)).get(month)
    return verdict.reason if verdict else ""


@dataclass
class EarlyData:
    final: Snapshot
    baselines: Mapping[str, str]
    """A model's, by variable."""
    sources: dict[str, ResolvedSource] = field(default_factory=dict)
    """Those that have gained months."""
    twins: dict[str, Twin] = field(default_factory=dict)
    listed: list[str] = field(default_factory=list)
    """The variables whose twins are there, whether or not they have new months."""
    faults: dict[str, str] = field(default_factory=dict)
    """By variable, why its twin is not used."""
    unsound: set[pd.Period] = field(default_factory=set)
    """The months in which a twin failed the screening."""

    @classmethod
    def up_to(
        cls, last: pd.Period, final: Snapshot, sources: Mapping[str, Source], baselines: Mapping[str, str]
    ) -> "EarlyData":
        """Of those `sources` that lack that month."""
        early = cls(final, baselines)
        late = {
            name: source
            for name, source in sources.items()
            if has_twin(name, source) and name in baselines and final.sources[name].span.last < last
        }
        listed = {}
        # If one of them fails, each is asked about by itself.
        with suppress(DroughtError):
            listed = inspect_twins(final.connection, late) if len(late) > 1 else {}
        for name, source in late.items():
            try:
                early._add(name, listed.get(name) or inspect_twin(final.connection, name, source), last)
                early.listed.append(name)
            except DroughtError as error:
                early.faults[name] = str(error).removeprefix(f"sources.{name}: ").rstrip(".")
        early._drop_unsound_months()
        return early

    def _add(self, name: str, resolved: ResolvedSource, last: pd.Period) -> None:
        final, today = self.final.sources[name], self.final.connection.today

        def is_covered(month: pd.Period) -> bool:
            lacking = twins.lacking_days(resolved, month)
            has_waited = today >= (month + 1).start_time.replace(day=ESTIMATED_FROM_DAY)
            return lacking is not None and (not lacking or has_waited)

        if months := list(takewhile(is_covered, Months(final.span.last + 1, last))):
            twin = self.twins[name] = measure(self.final, name, resolved)
            images = {month: twin.image(month, self.final.region.grid, partial(self._normal, name)) for month in months}
            self.sources[name] = final.with_early(images, resolved.version(Months(months[0], months[-1])))
        lacking = final.span.last + len(months) + 1
        if lacking <= last and today > (lacking + 1).start_time.replace(day=LATE_FROM_DAY):
            self.faults[name] = f"{resolved.label} lacks over {twins.MOST_LACKING_DAYS} days of {lacking}"

    def _normal(self, name: str, month: pd.Period) -> ee.Image:
        return baseline.statistic(ee.Image(self.baselines[name]), month_date(month), 1, "mean")

    def _drop_unsound_months(self) -> None:
        """A twin's month is screened as a final one is. One that is doubted waits for the gauges to bear it out."""
        screening = self.snapshot.screening
        for name, source in list(self.sources.items()):
            months = Months(min(source.early), max(source.early))
            for month in months:
                if why := _fault_of(screening, name, month):
                    self.faults[name] = f"its values of {month} are not sound ({why})"
                    self.unsound.add(month)
                    self.sources[name] = source.until(month - 1)
                    vars(self).pop("snapshot", None)
                    break

    @cached_property
    def snapshot(self) -> Snapshot:
        return replace(self.final, listed={**self.final.listed, **self.sources}) if self.sources else self.final

    def with_normal(self, name: str, last: pd.Period) -> Snapshot:
        """With one source taken to be usual in the months that it still lacks."""
        source = self.sources.get(name, self.final.sources[name])
        images = {month: self._normal(name, month).toFloat() for month in Months(source.span.last + 1, last)}
        more = {name: source.with_early(images, "")} if images else {}
        return replace(self.final, listed={**self.final.listed, **self.sources, **more})

    def is_expected(self, month: pd.Period) -> bool:
        """Whether a twin of rain may still give that month in time, so that a map without it would be wasted."""
        is_soon = self.final.connection.today <= (month + 1).start_time.replace(day=ESTIMATED_FROM_DAY)
        return is_soon and any(self.final.sources[name].is_rain for name in set(self.listed) - self.faults.keys())

    def preliminary(self, month: pd.Period) -> list[str]:
        """The variables whose twins give that month."""
        return [name for name, source in self.sources.items() if month in source.early]

    def deviation(self, month: pd.Period, window: int, rains: Iterable[str]) -> float:
        """How far an index of so many months is likely to move when the final rain arrives, as a standard deviation.

        Each source of rain that has the month is taken to count equally.
        """
        deviations = []
        for name in rains:
            source, variance = self.sources.get(name, self.final.sources[name]), 0.0
            for each in Months.only(month).with_earlier(window - 1):
                if each in source.early:
                    variance += self.twins[name].missed(each) * self._share(name, each, month, window)
            deviations += [np.sqrt(variance)] if source.span.last >= month else []
        return float(np.mean(deviations)) if deviations else 0.0

    def _share(self, name: str, month: pd.Period, last: pd.Period, window: int) -> float:
        """Of the variance of the window that ends with `last`, the part that one month holds."""
        usual = self.final.screening.usual_values(name)
        own, whole = _variance(usual, 1).reindex([month.month]), _variance(usual, window).reindex([last.month])
        shares = (own.iloc[0] / whole.iloc[0]).clip(upper=1)
        return float(np.nan_to_num(shares.mean(), nan=1 / window))
