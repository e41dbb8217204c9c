"""The scheduled job: make the maps that are missing, and those whose inputs have changed."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import IntEnum
from functools import cached_property, partial
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from gee_drought.core.files import write_csv
from gee_drought.core.months import Months, runs
from gee_drought.core.progress import log
from gee_drought.core.quantity import Scale
from gee_drought.drought_model.agreement import Agreement
from gee_drought.drought_model.model import DroughtModel
from gee_drought.drought_model.reports import FIT_AGAIN, NO_REPORT
from gee_drought.earthengine import tasks
from gee_drought.earthengine.tasks import Outcome
from gee_drought.maps import issued, keeping
from gee_drought.maps.issued import IssuedMap
from gee_drought.maps.maps import Maps
from gee_drought.monitoring import oceans
from gee_drought.monitoring.early import (
    EARLY,
    GAUGES,
    GRIDS,
    MOST_MONTHS_BACK,
    PROVISIONAL,
    EarlyMaps,
    Maker,
    changes_since_early,
    stage_of,
)
from gee_drought.monitoring.finality import Finality, Reporting
from gee_drought.monitoring.history import HistoryUpdate
from gee_drought.monitoring.notices import Doubts, InputNotices
from gee_drought.monitoring.series import Series, kept_name
from gee_drought.predictors.seasonality import DrySeason

# A map whose own inputs are the same is made again if changes in earlier months have moved its weight by this much.
NOTABLE_WEIGHT = 0.05
EARLY_BECAUSE = {
    GRIDS: "it rests on preliminary data, until the final data arrives",
    GAUGES: "it rests on the gauges and on earlier months, until the gridded data arrives",
}

ToMap = dict[pd.Period, list[Scale]]
"""For each month, the scales that can be mapped."""


class Status(IntEnum):
    """The command's exit codes. 2 is taken by usage errors."""

    DONE = 0
    FAILED = 1
    NOTHING_NEW = 3
    SOURCE_ENDED = 4


@dataclass
class MonthlyResult:
    """What a run of the monthly job did."""

    status: Status
    where: str
    """The collection, or the folder of GeoTIFFs."""
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """By month. A dry run's states are `planned`."""
    notices: list[str] = field(default_factory=list)
    bulletin: Path | None = None
    viewer: Path | None = None
    doubts: list[str] = field(default_factory=list)
    """The notices that a person could settle, and that no earlier run in this folder has given."""
    triggers: list[dict[str, Any]] = field(default_factory=list)
    """How each trigger stands in each zone, as in triggers.json."""


class Update:
    """One call of `Monitor.update`."""

    def __init__(self, series: Series, reporting: Reporting, stations: Any, *, with_outlook: bool, early: bool) -> None:
        self.stations, self.makes_early_maps = stations, early
        self.series, self.model, self.fit, self.where = series, series.model, series.fit, series.where
        self.reporting, self.with_outlook, screening = reporting, with_outlook, series.model.screening()
        self.finality, self.stack = Finality(self.fit.id, screening, reporting), screening.stack
        self._final = Maker(self.model, self.finality)
        self._makers: dict[pd.Period, Maker] = {}
        self.doubts = Doubts(series.out / "monthly")
        self._notices = InputNotices(self.finality, self.model.reports, self.doubts)
        self.started = datetime.now(UTC).isoformat()

    def run(self, asked: Months | None, *, refresh: bool, reissue: bool, dry_run: bool, wait: bool) -> MonthlyResult:
        today = self.series.connection.today.to_period("M")
        wanted = asked or Months(self.series.publication.first_month, today - 1)
        sources = list(dict.fromkeys([*self.stack.sources, *self.stack.leading_sources]))
        result = MonthlyResult(Status.DONE, self.where, notices=self._notices.of_sources(sources, wanted.last, today))

        delivered = Months(wanted.first, min(wanted.last, self.stack.newest_month))
        ready = [month for month in delivered if month.month in self.fit.options.calendar_months]
        new = [month for month in ready if month not in self.series.months]
        self._prepare(new)
        with_early_data = self._plan_early(wanted, refresh, reissue, result) if self.makes_early_maps else []
        stored = [month for month in (ready if asked else self.series.months) if month not in self._makers]
        compared = self._to_compare(stored, refresh or reissue)
        replaced = {month: each for month, each in compared.items() if reissue or self._is_outdated(each)}
        replaced |= self._reweighed(compared) | self._with_newer_oceans(compared)
        # Moving a month forward is no correction, so it does not depend on `refresh`.
        for month, each in self.series.issued(ready if refresh else ready[-MOST_MONTHS_BACK:]).items():
            if each.stage == EARLY and month not in self._makers and not self.finality.has_lost_reports(each):
                replaced[month] = each
        held_back = [month for month in compared.keys() - replaced if self.finality.is_held_back(compared[month])]
        replaced |= self.series.issued(with_early_data)
        result.notices += self._notices.of_vanished(runs(sorted(held_back)), "the series", "reissue those months")
        self._prepare([month for month in replaced if month <= self.stack.newest_month])
        # An old hole in a source must not fail every later run, but a series that has stalled needs a person.
        needed = {*new, *(replaced if reissue else ())}.intersection(ready if asked else ready[-1:])
        todo = self._scales_to_map(sorted({*new, *replaced, *with_early_data}), needed, result)

        if dry_run:
            outcomes = [Outcome(f"{self.where}/{month}", "planned") for month in todo]
        else:
            result.notices += [self._keep(replaced[month]) for month in todo if month in replaced]
            outcomes = self._make(todo, replaced, wait)
            result.notices += self._mark_doubted(compared.keys() - todo.keys())
        for month, outcome in zip(todo, outcomes, strict=True):
            result.outcomes[str(month)] = outcome
            if why := self._shortfall(month):
                result.notices.append(f"{month} is {EARLY if self._maker(month).early_from else PROVISIONAL}: {why}.")
        for name, notice in oceans.lacking(self.model, max(todo)).items() if todo and self.with_outlook else ():
            result.notices.append(notice)
            self.doubts.add(notice, f"ocean index {name}")
        for drop in self._agreement.drops(max(todo)) if todo else []:
            result.notices.append(str(drop))
            self.doubts.add(str(drop), f"{drop.source} agreement")
        result.outcomes = dict(sorted(result.outcomes.items()))
        of_history = self._update_history(dry_run, wait, result) if refresh and asked is None else []
        result.notices += self._report_screening([*ready, *compared.keys() & replaced], dry_run)
        result.doubts = self.doubts.new

        if any(outcome.state == "failed" for outcome in (*result.outcomes.values(), *of_history)):
            result.status = Status.FAILED
        elif not todo and not of_history and (asked is None or new or delivered.last < wanted.last):
            ended = [
                source.span.last < wanted.last and source.has_ended(today) for source in self.stack.leading_sources
            ]
            result.status = Status.SOURCE_ENDED if ended and all(ended) else Status.NOTHING_NEW
        return result

    def _plan_early(self, wanted: Months, refresh: bool, reissue: bool, result: MonthlyResult) -> list[pd.Period]:
        """Choose the makers that use early data, and return those of their months that are due."""
        early = EarlyMaps(self.series, self.finality, self.stations, wanted)
        self._makers = early.makers
        for name, notice in early.faults.items():
            result.notices.append(notice)
            self.doubts.add(notice, f"twin of {name}")
        stored = self.series.issued(list(self._makers))
        due = [month for month in self._makers if reissue or month not in stored]
        renewed = self._with_newer_oceans(stored)
        for month, each in stored.items():
            if not reissue and (refresh or each.stage == EARLY) and (month in renewed or early.is_due(each)):
                due.append(month)
        if due:
            self.model.require_the_same_features(FIT_AGAIN)
        return due

    def _maker(self, month: pd.Period) -> Maker:
        return self._makers.get(month, self._final)

    def _by_maker(self, months: Iterable[pd.Period]) -> Iterator[tuple[DroughtModel, list[pd.Period]]]:
        """Each model is held while its months are worked on."""
        for _, group in groupby(months, lambda month: id(self._maker(month))):
            own = list(group)
            maker = self._maker(own[0])
            with maker.held():
                yield maker.model, own

    def _shortfall(self, month: pd.Period) -> str:
        """Why a month's map is not final."""
        maker = self._maker(month)
        if maker.early_from:
            return EARLY_BECAUSE[maker.early_from]
        stands_in = "preliminary data stands in for what has not arrived" if "preliminary" in maker.about else ""
        return "; ".join(filter(None, [self.finality.shortfall(month), stands_in]))

    def _to_compare(self, months: list[pd.Period], refresh: bool) -> dict[pd.Period, IssuedMap]:
        """The stored maps that are held against today's inputs."""
        if not refresh:
            # Reading the newest map refuses a series that a later release has continued.
            self.series.issued(self.series.months[-1:])
            return {}
        stored = self.series.issued([month for month in months if self.stack.can_map(Months.only(month))])
        for run in runs(stored):
            # Screened in one go, as month by month would take a request for each.
            self.finality.screening.table(run)
        return stored

    def _is_outdated(self, issued: IssuedMap) -> bool:
        """A map of SPI from before the band `dry_season` shows drought in that season, and so is corrected too."""
        is_unmasked = self.fit.index == "spi" and not issued.has_dry_season
        if is_unmasked and any(issued.month.month in self._dry_months.get(scale, ()) for scale in issued.scales):
            return not self.finality.is_held_back(issued)
        return self.finality.is_outdated(issued)

    def _with_newer_oceans(self, stored: dict[pd.Period, IssuedMap]) -> dict[pd.Period, IssuedMap]:
        """A map from the gauges alone never reads them."""
        from_grids = {month: each for month, each in stored.items() if each.early_from != GAUGES}
        outdated = oceans.outdated(self.model, from_grids) if self.with_outlook else {}
        return {month: each for month, each in outdated.items() if not self._maker(month).finality.is_held_back(each)}

    def _reweighed(self, stored: dict[pd.Period, IssuedMap]) -> dict[pd.Period, IssuedMap]:
        """Those that would now trust the model differently, because earlier months have changed."""
        own = {month: each for month, each in stored.items() if self.finality.has_the_same_inputs(each)}
        moved = set()
        for scale in self.fit.corrected_scales:
            if then := issued.weights_of(own.values(), self.fit.scales[scale].quantity):
                now = self.model.predict(pd.PeriodIndex(list(then)), scale=scale, screen=False).weights()
                moved |= {month for month, weight in then.items() if abs(now[month] - weight) >= NOTABLE_WEIGHT}
        return {month: own[month] for month in sorted(moved)}

    @cached_property
    def _agreement(self) -> Agreement:
        return self.model.agreement(self.stack.newest_month)

    @cached_property
    def _dry_months(self) -> dict[Scale, list[int]]:
        seasons = {
            scale: DrySeason.for_maps_of(each.quantity, self.stack.inputs) for scale, each in self.fit.scales.items()
        }
        return {scale: season.calendar_months(self.series.connection) for scale, season in seasons.items()}

    def _mark_doubted(self, months: set[pd.Period]) -> list[str]:
        """A map that cannot be made again must not stay final if it reads a month that is now suspect."""
        notices = []
        for month, each in self.series.issued(list(months)).items():
            is_marked = bool(int(each.about.get("marked", 0)))
            if each.is_provisional and not is_marked:
                continue
            why = self.finality.why_still_marked(each) if is_marked else self.finality.why_to_mark(each)
            until_now = each.about["provisional_because"] if is_marked else ""
            if why != until_now:
                self.series.mark(each, why)
                notices.append(f"{month} is now provisional: {why}." if why else f"{month} is final again.")
        if notices:
            self.series.look_again()
        return notices

    def _prepare(self, months: list[pd.Period]) -> None:
        if months:
            self.model.require_the_same_features(FIT_AGAIN)
        for run in runs(months):
            self.stack.require(run, "The month to map", to_map=True)
            self.stack.store_months(run.with_earlier(self.finality.screening.earlier))

    def _scales_to_map(self, months: list[pd.Period], needed: set[pd.Period], result: MonthlyResult) -> ToMap:
        """A month with no scale left fails if it is `needed`, and waits for no station. All else gets a notice."""
        if not months:
            return {}
        lacking: dict[Scale, dict[pd.Period, str]] = {scale: {} for scale in self.model.scales}
        for model, own in self._by_maker(months):
            for scale in model.scales:
                lacking[scale] |= model.unmappable(pd.PeriodIndex(own), scale)
        todo = {}
        for month in months:
            reasons = {scale: each[month] for scale, each in lacking.items() if month in each}
            reason = next(iter(reasons.values()), "")
            if scales := [scale for scale in self._maker(month).model.scales if scale not in reasons]:
                todo[month] = scales
                if reasons:
                    names = ", ".join(str(self.fit.scales[scale].quantity) for scale in reasons)
                    result.notices.append(f"{month} has no map of {names}: {reason}")
            elif month in needed and reason != NO_REPORT:
                result.outcomes[str(month)] = Outcome(f"{self.where}/{month}", "failed", f"nothing to map: {reason}")
            else:
                kept = "keeps its map" if month in self.series.months else "has no map"
                result.notices.append(f"{month} {kept}, as there is nothing to map: {reason}")
        return todo

    def _update_history(self, dry_run: bool, wait: bool, result: MonthlyResult) -> list[Outcome]:
        update = HistoryUpdate(self.series.publication, self.finality)
        result.notices += self._notices.of_vanished(update.held_back, "the history", "publish again")
        if not update.changed:
            return []
        spans = ", ".join(str(Months.parse(span)) for span in update.changed)
        result.notices.append(f"The inputs of the history have changed, so it is made again for {spans}.")
        if dry_run:
            return [Outcome("history", "planned")]
        self.model.require_the_same_features(FIT_AGAIN)
        self.series.publication, outcomes = update.apply(self.model, wait)
        result.notices += [f"{each.target} failed: {each.reason}" for each in outcomes if each.state == "failed"]
        # A history in files has no task.
        return outcomes or [Outcome("history", "done")]

    def _keep(self, earlier: IssuedMap) -> str:
        return f"The earlier map of {earlier.month} is kept as {self.series.keep(earlier)}"

    def _make(self, todo: ToMap, replaced: dict[pd.Period, IssuedMap], wait: bool) -> list[Outcome]:
        series, predicted, exports, outcomes = self.series, self._predicted(todo), [], []
        if not series.publication.on_server:
            log.info(
                f"{self.fit.name} does not run on the server here, so its maps are local GeoTIFFs in {self.where}."
            )
        for month in todo:
            maps, earlier = [each for each in predicted if month in each.months], replaced.get(month)
            provenance = partial(self._provenance, month, maps, earlier)
            if series.publication.on_server:
                exports.append(keeping.as_asset(maps, month, series.asset(month), provenance, overwrite=bool(earlier)))
            else:
                keeping.as_geotiff(maps, month, series.file(month), provenance())
                outcomes.append(Outcome(str(series.file(month)), "done"))
        return outcomes or tasks.run(series.connection, exports, until_done=wait)

    def _predicted(self, todo: ToMap) -> list[Maps]:
        """Each scale, then their outlooks, and then the rain."""
        maps, outlooks, rain = [], [], []
        for model, own in self._by_maker(todo):
            rain += [each for run in runs(own) for each in model.rain_by_scale(run).values()]
            for scale in model.scales:
                if len(months := pd.PeriodIndex([month for month in own if scale in todo[month]], freq="M")):
                    maps.append(model.predict(months, scale=scale, screen=False))
                    if self.with_outlook and (leads := model.leads(scale)):
                        outlooks.append(model.predict(months, scale=scale, lead=leads, screen=False))
        return maps + outlooks + rain

    def _provenance(self, month: pd.Period, maps: list[Maps], earlier: IssuedMap | None) -> dict[str, Any]:
        maker, shortfall, publication = self._maker(month), self._shortfall(month), self.series.publication
        basis, counts = maker.finality.basis(Months.only(month)), maker.finality.reports.counts(Months.only(month))
        return {
            "format": issued.FORMAT,
            "month": str(month),
            "issued": self.started,
            "stage": stage_of(maker, bool(shortfall), earlier),
            **maker.about,
            **({"early_from": maker.early_from} if maker.early_from else {}),
            **changes_since_early(self.series, earlier, maps, is_early=bool(maker.early_from)),
            **({"replaces": kept_name(earlier), "first_issued": earlier.first_issued or "0"} if earlier else {}),
            "model": self.fit.name,
            "model_id": self.fit.id,
            "software": f"gee-drought {version('gee-drought')}",
            "sources": ", ".join(
                f"{variable}={source.label}" for variable, source in self.stack.inputs.sources.items()
            ),
            "inputs": basis.inputs,
            "basis": basis.to_json(),
            "generated": int(self.series.connection.is_generated),
            "validated": int(self.fit.is_validated),
            "standardised": int(self.series.quantity(None).is_standardised),
            "provisional": int(bool(shortfall)),
            "provisional_because": shortfall,
            "stations_reported": max(counts.values(), default=0),
            **{f"stations_reported_{scale}": count for scale, count in counts.items()},
            **{f"stations_usual_{scale}": float(usual) for scale, usual in self.reporting.usual_in(month).items()},
            **{f"held_out_r2_{scale}": r2 for scale, r2 in publication.held_out_r2.items()},
            **{f"uncorrected_r2_{scale}": r2 for scale in counts if (r2 := publication.uncorrected_r2(scale))},
            **({"trained_until": str(self.fit.trained_until)} if self.fit.trained_until else {}),
            **({"refitted_until": str(publication.refitted_until)} if publication.refitted_until else {}),
            **{key: value for each in maps for key, value in each.about.of_scale(month).items()},
            **{f"loses_to_{scale}": json.dumps(loss) for scale in self.fit.scales if (loss := publication.loss(scale))},
            **{f"untested_{scale}": 1 for scale in publication.untested},
            **({"agreement_dropped": json.dumps(drops)} if (drops := self._agreement.drops(month)) else {}),
        }

    def _report_screening(self, months: list[pd.Period], dry_run: bool) -> list[str]:
        newest = self.stack.newest_month
        notices, tables = self._notices.of_screening(Months(min(months, default=newest), max(months, default=newest)))
        if not dry_run:
            for name, table in tables.items():
                write_csv(self.series.out / "monthly" / f"{name}.csv", table)
        return notices
