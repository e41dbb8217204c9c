"""The sources' half of the screening: a verdict on each month, reached when something first reads that month."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from gee_drought.core import verdicts
from gee_drought.core.globe import EARTH_RADIUS_KM, unit_vectors
from gee_drought.core.months import ANY_YEAR, Months, runs, stands_for_any
from gee_drought.core.naming import fingerprint
from gee_drought.core.progress import log
from gee_drought.core.verdicts import DOUBTED, LATE, MISSING, SET_ASIDE, SOUND, SOURCE, StationWeather, Trusted
from gee_drought.predictors import baseline
from gee_drought.sources import faults
from gee_drought.sources.catalog import TEMPERATURE
from gee_drought.sources.faults import Climate, Reference, Suspicion, Verdict, Withheld, decide
from gee_drought.sources.resolved import ResolvedSource
from gee_drought.sources.survey import Survey, out_of_range

CELLS = 200
DROPPED = "it begins later"
# Clouds and snow hide other variables, but rain and air temperature cover the same cells every month.
USUAL_COVER = 0.97


@dataclass(frozen=True)
class Corroboration:
    """What speaks for or against a source's month, beside the sources themselves."""

    stations: Callable[[], StationWeather] | None = None
    """Called only if a month is suspect."""
    baselines: Mapping[str, str] = field(default_factory=dict)
    """A model's, by variable. They give the climate of a source that no longer holds those years."""

    @classmethod
    def of(cls, weather: StationWeather | None, baselines: Mapping[str, str]) -> "Corroboration":
        return cls((lambda: weather) if weather else None, baselines)


class SourceScreening:
    def __init__(
        self,
        sources: Mapping[str, ResolvedSource],
        survey: Survey,
        normal_years: baseline.BaselinePeriod,
        trusted: Trusted,
        corroboration: Corroboration,
    ) -> None:
        self.sources, self.survey, self.normal_years = sources, survey, normal_years
        self.trusted, self.corroboration = trusted, corroboration
        self._values: dict[str, dict[pd.Period, NDArray]] = {name: {} for name in sources}
        self._verdicts: dict[str, dict[pd.Period, Verdict]] = {name: {} for name in sources}
        self._climates: dict[str, Climate] = {}
        self._announced: set[tuple[object, ...]] = set()
        # Graphs are built in several threads.
        self._judging = threading.RLock()

    def table(self, read: Mapping[str, Months]) -> pd.DataFrame:
        """The screening's spells for some months of each variable."""
        lines = []
        for variable, months in read.items():
            found = self.of(variable, months)
            for (state, reason, *_), group in groupby(found, found.__getitem__):
                spell = list(group)
                lines.append((SOURCE, variable, variable, str(spell[0]), str(spell[-1]), state, reason))
        return pd.DataFrame(lines, columns=verdicts.SPELL_COLUMNS)

    def announce(self, read: Mapping[str, Months]) -> None:
        """Log what is not sound in these months, unless that has been done."""
        found = verdicts.findings(self.table(read))
        names = [(spell.input, spell.state, spell.reason, spell.last) for spell in found.itertuples()]
        for notice in verdicts.describe(found.loc[[name not in self._announced for name in names]]):
            log.warning(notice)
        self._announced.update(names)

    def of(self, variable: str, months: Months) -> dict[pd.Period, Verdict]:
        """Without the months from before the source began. It cannot have begun after the baseline's years."""
        source = self.sources[variable]
        if not source.is_monthly or stands_for_any(months):
            return {}
        began = min(source.span.first, self.normal_years.last + 1)
        wanted, known = list(Months(max(months.first, began), months.last)), self._verdicts[variable]
        with self._judging:
            for run in runs(month for month in wanted if month not in known):
                known.update(self._judge(source, run))
        return {month: known[month] for month in wanted}

    def unsound(self, variable: str, months: Months) -> dict[pd.Period, Verdict]:
        return {month: each for month, each in self.of(variable, months).items() if each.state != SOUND}

    def withheld(self, variable: str, months: Months) -> dict[pd.Period, Withheld]:
        """What maps must not read. Doubted rain is read after all where no other source has that month."""
        return {
            month: verdict.withheld
            for month, verdict in self.unsound(variable, months).items()
            if verdict.state != DOUBTED
            or not self.sources[variable].is_rain
            or any(self.is_sound(other, month) for other in self.other_rains(variable))
        }

    def is_sound(self, variable: str, month: pd.Period) -> bool:
        verdict = self.of(variable, Months.only(month)).get(month)
        return verdict is not None and verdict.state == SOUND

    def other_rains(self, variable: str) -> list[str]:
        rains = [name for name, source in self.sources.items() if source.is_rain and source.is_monthly]
        return [name for name in rains if name != variable] if variable in rains else []

    def changes(self, variable: str, months: Months) -> str:
        """A fingerprint of how the screening changes what is read of these months. Empty if it changes nothing."""
        changes = []
        for month, verdict in self.unsound(variable, months).items():
            if self.sources[variable].is_rain or verdict.withheld != Withheld.NOTHING:
                others = [name for name in self.other_rains(variable) if self.is_sound(name, month)]
                stand_ins = [self.sources[name].version(Months.only(month)) for name in others]
                changes.append((str(month), verdict.state, verdict.withheld.name, stand_ins))
        return fingerprint(changes) if changes else ""

    def usual_cells(self, variable: str) -> NDArray:
        """Whether each of the survey's cells has a normal."""
        return np.asarray(np.isfinite(self._climate(self.sources[variable]).normal).any(axis=0))

    def sound_values(self, variable: str, months: Months) -> pd.DataFrame:
        """By month and cell of the survey."""
        values = self._read(self.sources[variable], months)
        return values.drop(list(self.unsound(variable, months))).reindex(values.index)

    def usual_values(self, variable: str) -> pd.DataFrame:
        """Likewise, of the baseline's years."""
        return self._read(self.sources[variable], self._climate_months(variable))

    def _climate_months(self, variable: str) -> Months:
        return self.normal_years.within(self.sources[variable].span)

    def _judge(self, source: ResolvedSource, months: Months) -> dict[pd.Period, Verdict]:
        arrived = months.within(source.span)
        found = {
            month: Verdict(MISSING, LATE if month > source.span.last else DROPPED, Withheld.ALL) for month in months
        }
        if not len(arrived):
            return found
        values = self._read(source, arrived)
        wrong_unit = out_of_range(source, values, self.survey)
        is_trusted = self.trusted.covers(source.variable, arrived.index)
        for month, row, is_vouched_for in zip(arrived, values.to_numpy(), is_trusted, strict=True):
            # A catalog product's old months have been checked by everyone who used them.
            is_exempt = is_vouched_for or (source.is_catalog and month <= self.normal_years.last)
            verdict = Verdict() if is_exempt else self._weather(source, month)
            if month in wrong_unit and not is_vouched_for:
                verdict = Verdict(SET_ASIDE, wrong_unit[month], Withheld.ALL)
            found[month] = self._cover(source, month, row) if verdict.state == SOUND else verdict
        return found

    def _cover(self, source: ResolvedSource, month: pd.Period, values: NDArray) -> Verdict:
        is_usual = np.isfinite(self._climate(source).normal[month.month - 1])
        if not is_usual.any():
            # Snow or the monsoon hides some regions every year.
            return Verdict()
        cover = np.isfinite(values[is_usual]).mean()
        if not cover:
            share = source.inventory.shares[month]
            lack = f"only {share:.0%} of its images" if share < source.usual_share else "no values in the region"
            return Verdict(MISSING, f"it has {lack}", Withheld.ALL if source.is_rain else Withheld.NOTHING)
        if (source.is_rain or _is_air_temperature(source)) and cover < USUAL_COVER:
            return Verdict(MISSING, f"it covers only about {cover:.0%} of the region", cover=float(cover))
        return Verdict()

    def _weather(self, source: ResolvedSource, month: pd.Period) -> Verdict:
        suspicion = self._suspicion(source, month)
        if source.is_rain and faults.may_be_weather(suspicion):
            suspicion = self._dry_spell(source, month) or suspicion
        if suspicion is None:
            return Verdict()
        around = self._around(source, month, 1)
        beside = [self._suspicion(source, each) for each in around if source.is_rain and each != month]
        references = list(self._references(source, month))
        return decide(suspicion, self._departures(source, month), references, source.is_rain, beside)

    def _dry_spell(self, source: ResolvedSource, month: pd.Period) -> Suspicion | None:
        normals, either_side = self._climate(source).normal, max(faults.SPELL_MONTHS) - 1
        if not faults.may_be_in_dry_spell(self._row(source, month), normals[month.month - 1]):
            return None
        around = self._around(source, month, either_side)
        rain, at = self._read(source, around).to_numpy(), (month - around.first).n
        return faults.suspect_dry_spell(rain, normals[around.index.month - 1], at, self._km)

    def _around(self, source: ResolvedSource, month: pd.Period, either_side: int) -> Months:
        """A month of the baseline is not judged by later ones, which may go on to score what is fitted on it."""
        last = (
            month + either_side if month > self.normal_years.last else min(month + either_side, self.normal_years.last)
        )
        return Months(month - either_side, last).within(source.span)

    def _suspicion(self, source: ResolvedSource, month: pd.Period) -> Suspicion | None:
        values, climate = self._row(source, month), self._climate(source)
        if source.is_rain:
            return faults.suspect_rain(values, climate, month.month, self._km)
        in_the_air = _is_air_temperature(source) and faults.suspect_air_temperature(values, climate, month.month)
        if in_the_air and in_the_air.state != SOUND:
            return in_the_air
        return faults.suspect_other(values, climate, month.month, source.measured) or in_the_air or None

    def _references(self, source: ResolvedSource, month: pd.Period) -> Iterable[Reference]:
        for other in map(self.sources.__getitem__, self.other_rains(source.variable)):
            if other.span.covers(Months.only(month)):
                cells = np.arange(len(self.survey.cells))
                yield Reference(other.variable, cells, self._departures(other, month), is_stations=False)
        if self.corroboration.stations and (source.is_rain or _is_air_temperature(source)):
            weather, cells = self._stations
            table = weather.rain if source.is_rain else weather.temperature
            departures = table.reindex(index=[month], columns=cells.index).to_numpy(float)[0]
            yield Reference("the stations there", cells.to_numpy(), departures, is_stations=True)

    @cached_property
    def _stations(self) -> tuple[StationWeather, pd.Series]:
        """Each station on the grid speaks for the nearest of the survey's cells."""
        assert self.corroboration.stations
        weather, grid = self.corroboration.stations(), self.survey.sampler.grid
        places = weather.places[grid.holds(grid.cells(weather.places["lon"], weather.places["lat"]))]
        distances = cdist(unit_vectors(places[["lon", "lat"]].to_numpy(float)), self._points)
        return weather, pd.Series(distances.argmin(axis=1), places.index)

    @cached_property
    def _points(self) -> NDArray:
        return unit_vectors(self.survey.sampler.grid.centres(self.survey.cells))

    @cached_property
    def _km(self) -> NDArray:
        return EARTH_RADIUS_KM * cdist(self._points, self._points)

    def _departures(self, source: ResolvedSource, month: pd.Period) -> NDArray:
        return self._climate(source).departure(self._row(source, month), month.month, source.is_rain)

    def _climate(self, source: ResolvedSource) -> Climate:
        if source.variable not in self._climates:
            years, stored = self._climate_months(source.variable), self.corroboration.baselines.get(source.variable)
            climate = Climate.of(self._read(source, years).to_numpy(), years.index.month.to_numpy())
            if stored and np.isnan(climate.normal).all():
                climate = Climate.of_records(*self._stored_records(stored))
            self._climates[source.variable] = climate
        return self._climates[source.variable]

    def _stored_records(self, asset: str) -> NDArray:
        """A baseline's minima, means and maxima, each by (calendar month, cell)."""
        names = ["min", "mean", "max"]

        def statistics(date: ee.Date, months: Months) -> ee.Image:
            return ee.Image.cat([baseline.statistic(ee.Image(asset), date, 1, name) for name in names]).rename(names)

        return np.moveaxis(self.survey.sampler.pull(statistics, names, ANY_YEAR, self.survey.cells), 2, 0)

    def _row(self, source: ResolvedSource, month: pd.Period) -> NDArray:
        if month not in self._values[source.variable]:
            self._read(source, Months.only(month))
        return self._values[source.variable][month]

    def _read(self, source: ResolvedSource, months: Months) -> pd.DataFrame:
        """By month and cell."""
        known = self._values[source.variable]
        # The climate's months come first and as one run, so that every command finds them in the same cached chunks.
        for span in (self._climate_months(source.variable), months):
            unread = runs(month for month in span if month not in known)
            self.survey.stored_months.require({source: unread})
            for run in unread:
                known.update(zip(run, self.survey.values(source, run).to_numpy(float), strict=True))
        rows = np.reshape([known[month] for month in months], (len(months), len(self.survey.cells)))
        return pd.DataFrame(rows, months.index)


@dataclass(frozen=True)
class Screened:
    """The screening's verdicts on one source, as a part of the fingerprint of each graph that reads its band."""

    screening: SourceScreening
    source: ResolvedSource
    is_file: bool = False

    @property
    def assets(self) -> list[str]:
        # Several variables can share a collection, so that would not tell which of them a graph reads.
        return [self.source.layer.band]

    def version(self, months: Months | None) -> str:
        return self.screening.changes(self.source.variable, months) if months else ""


def _is_air_temperature(source: ResolvedSource) -> bool:
    return source.variable == TEMPERATURE and source.is_in_kelvin
