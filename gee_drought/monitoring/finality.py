"""Whether a month's map is final, what it rests on, and whether that has changed since it was made."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gee_drought.core import verdicts
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import Scale
from gee_drought.drought_model.calibration import AnyCorrection
from gee_drought.drought_model.model import DroughtModel
from gee_drought.maps.issued import IssuedMap
from gee_drought.monitoring.publication import Publication
from gee_drought.predictors.map_screening import MapScreening
from gee_drought.sources.resolved import ResolvedSource
from gee_drought.stations.indices.completion import Completed

# A map is provisional until this share of the stations that usually report have done so, at every scale.
FINAL_SHARE = 0.75
USUAL_MONTHS = 36
# A network that has been smaller for this many months with reports has shrunk for good.
SHRUNK_MONTHS = 24


def usual_count(reported: pd.DataFrame) -> float:
    """The median over the newest months in which any station reported. Missing with under a year of those."""
    counts = reported.sum(axis=1)
    counts = counts[counts > 0].tail(USUAL_MONTHS)
    return float(counts.median()) if len(counts) >= 12 else np.nan


def usual_counts(model: DroughtModel, until: pd.Period, earlier: Mapping[str, float]) -> dict[str, float]:
    """By scale. They are fixed on publishing, and not lowered then, so that no short outage can lower them."""
    reported, stations = model.reports.reported, len(model.fitted.network.cells)
    usual = {str(scale): usual_count(reported[scale].loc[:until]) for scale in model.scales if scale in reported}
    return {
        scale: float(np.fmax(count, np.minimum(earlier.get(scale, np.nan), stations))) for scale, count in usual.items()
    }


@dataclass(frozen=True)
class Reporting:
    """The tables are by month and station, for each scale that takes a correction."""

    observed: dict[Scale, pd.DataFrame]
    reported: dict[Scale, pd.DataFrame]
    usual: dict[Scale, float]
    is_usual_stated: bool
    last_trained: pd.Period
    suspects: pd.DataFrame
    titles: dict[Scale, str]
    completed: dict[Scale, Completed]
    """For the scales that take values of ragged or short records too."""
    correction: AnyCorrection | None
    """Of the shortest of the scales."""

    @classmethod
    def of(cls, model: DroughtModel, publication: Publication, usual_stations: int | None = None) -> "Reporting":
        fit, reports, document = model.fitted, model.reports, publication.document
        scales = fit.corrected_scales
        counts = document["usual"] or usual_counts(model, pd.Period(document["usual_until"], "M"), {})
        usual = {scale: float(np.nan_to_num(counts[str(scale)], nan=len(fit.network.cells))) for scale in scales}
        completed = {scale: reports.completed_of(scale) for scale in scales if fit.network.completion}
        return cls(
            {scale: reports.observed[scale] for scale in scales},
            {scale: reports.reported[scale] for scale in scales},
            # No map waits for the few stations of an untested scale.
            {scale: 0 if scale in publication.untested else usual_stations or usual[scale] for scale in scales},
            usual_stations is not None,
            publication.evaluated_until,
            reports.suspects,
            {scale: str(fit.scales[scale].quantity) for scale in scales},
            {scale: each.reindex(each.values.index, fit.network.ids) for scale, each in completed.items()},
            fit.scales[scales[0]].calibration.correction if scales else None,
        )

    def counts(self, months: Months) -> dict[Scale, int]:
        """By scale, the reports in these months."""
        return {
            scale: int(table.loc[months.first : months.last].sum(axis=None)) for scale, table in self.reported.items()
        }

    def before(self, month: pd.Period) -> int:
        """The reports at the shortest scale that bear on this month's weight, with those that are withheld."""
        if self.correction is None:
            return 0
        read = [each for each in self.correction.months_read(Months.only(month).index) if each < month]
        if not read:
            return 0
        earlier = Months(read[0], read[-1])
        return next(iter(self.counts(earlier).values())) + next(iter(self.withheld(earlier).values()))

    def partly_measured(self, months: Months) -> dict[Scale, float]:
        """By scale, the completed values in these months. Each counts for the share of its window that was measured."""
        return {
            scale: round(float((1 - each.share.loc[months.first : months.last]).sum().sum()), 3)
            for scale, each in self.completed.items()
        }

    def withheld(self, months: Months) -> dict[Scale, int]:
        """By scale, the reports in these months whose window holds a month that is doubted or set aside."""
        counts = {}
        for scale in self.observed:
            window = scale or 1
            lacking = {
                (spell.input, ordinal)
                for spell in verdicts.reaching(self.suspects, months.with_earlier(window - 1)).itertuples()
                for ordinal in range(pd.Period(spell.first).ordinal, pd.Period(spell.last).ordinal + window)
            }
            counts[scale] = sum(months.first.ordinal <= ordinal <= months.last.ordinal for _, ordinal in lacking)
        return counts

    def silent_months(self, months: Months) -> int:
        """Those without any report at the shortest scale, not even one that the screening withholds."""
        if not self.observed:
            return 0
        scale = next(iter(self.observed))
        empty = months.index[~self.reported[scale].reindex(months.index, fill_value=False).any(axis=1)]
        return sum(
            verdicts.reaching(self.suspects, Months.only(month).with_earlier((scale or 1) - 1)).empty for month in empty
        )

    def usual_in(self, month: pd.Period) -> dict[Scale, float]:
        """By scale, how many stations usually report at that time."""
        usual = dict(self.usual)
        for scale, table in self.reported.items():
            counts = table.loc[:month].sum(axis=1)
            recent = counts[counts > 0].tail(SHRUNK_MONTHS)
            if month <= self.last_trained:
                # The network of long ago is judged by its own size.
                usual[scale] = float(np.fmin(usual[scale], usual_count(table.loc[:month])))
            elif len(recent) == SHRUNK_MONTHS and not self.is_usual_stated:
                usual[scale] = float(min(usual[scale], recent.max()))
        return usual

    def shortfall(self, month: pd.Period) -> str:
        """Why a month's map is provisional. Empty for a final one."""
        usual = self.usual_in(month)
        for scale, count in self.counts(Months.only(month)).items():
            if count < FINAL_SHARE * usual[scale]:
                withheld = self.withheld(Months.only(month))[scale]
                doubted = f", and {withheld} more doubted or set aside" if withheld else ""
                return f"{self.titles[scale]} has {count} of its usual {usual[scale]:.0f} stations{doubted}"
        return ""


LISTED_CAVEATS = 3
GROUPS = 32
# A loss of earlier reports that leaves this share is too small to move a weight.
KEPT_SHARE = 0.98
CHANGED = "a source has changed, and it cannot be made again yet"


@dataclass(frozen=True)
class Basis:
    """What the maps of some months were made from. Station reports are counted by scale."""

    inputs: str
    """A fingerprint of the sources and the reports, as one model reads them. Empty for another model's."""
    groups: list[str]
    """For each group of stations, the number of its reports and their fingerprint. Likewise empty.

    A value that was corrected in one group still shows when a report has vanished from another.
    """
    reported: dict[str, int]
    withheld: dict[str, int]
    """The reports that the screening kept out."""
    silent_months: int
    source_gaps: float
    first_read: str
    sources: dict[str, str]
    """Each one's version from `first_read` on. Unlike `inputs`, these can be compared whichever model made the maps."""
    partly_measured: dict[str, float] = field(default_factory=dict)
    earlier_reports: int = 0
    """Those before these months, on which the model's weight rests."""

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def has_lost(self, earlier: "Basis", tolerated: float = 0) -> bool:
        """Whether inputs have vanished, as after a failed export. Those that were set aside have not."""
        if self.inputs == earlier.inputs:
            return False
        for scale in self.reported.keys() & earlier.reported.keys():
            newly_withheld = max(0, self.withheld[scale] - earlier.withheld.get(scale, 0))
            now, then = self.reported[scale] + newly_withheld, earlier.reported[scale]
            if now < (1 - tolerated) * then:
                return True
            partly_now, partly_then = (each.partly_measured.get(scale, 0) for each in (self, earlier))
            if not tolerated and now + partly_now < then + partly_then:
                return True
        return self.source_gaps > earlier.source_gaps or self.silent_months > earlier.silent_months

    def has_lost_much(self, earlier: "Basis") -> bool:
        """Such a loss holds back even a correction."""
        return self.has_lost(earlier, tolerated=1 - FINAL_SHARE)

    def has_gained(self, earlier: "Basis") -> bool:
        return any(count > earlier.reported.get(scale, 0) for scale, count in self.reported.items())

    def supersedes(self, earlier: "Basis") -> bool:
        """Whether inputs were revised, set aside or cleared. A loss alone is no reason, and a large one forbids it."""
        if self.has_lost_much(earlier):
            return False
        if not self.has_lost(earlier):
            is_other = bool(earlier.inputs) and earlier.inputs != self.inputs
            return is_other or _differ(self.sources, earlier.sources) or _differ(self.withheld, earlier.withheld)
        is_corrected = any(
            then != now and then.split()[0] == now.split()[0]
            for then, now in zip(earlier.groups, self.groups, strict=False)
        )
        withholds_more = any(count > earlier.withheld.get(scale, count) for scale, count in self.withheld.items())
        return is_corrected or withholds_more or _differ(self.sources, earlier.sources)


@dataclass(frozen=True)
class Finality:
    """Today's inputs of a published model."""

    model_id: str
    screening: MapScreening
    """Of the features of all its scales."""
    reports: Reporting
    _bases: dict[tuple[Months, str], Basis] = field(default_factory=dict, init=False, compare=False)

    def shortfall(self, month: pd.Period) -> str:
        """Why a month's map is provisional. Empty for a final one."""
        reasons = [*self.screening.caveats(month)[:LISTED_CAVEATS], self.reports.shortfall(month)]
        return "; ".join(filter(None, reasons))

    def doubts(self, month: pd.Period) -> str:
        """Those reasons that forbid a map to stay final: a source's month that is doubted or set aside."""
        found = verdicts.findings(self.screening.table(Months.only(month)))
        return "; ".join(verdicts.sentences(found[found["state"].isin(verdicts.SUSPECT)])[:LISTED_CAVEATS])

    def basis(self, months: Months, first_read: str = "") -> Basis:
        """Worked out once, as a run asks several things about each stored map."""
        if (months, first_read) not in self._bases:
            self._bases[months, first_read] = self._new_basis(months, first_read)
        return self._bases[months, first_read]

    def _new_basis(self, months: Months, first_read: str) -> Basis:
        stack = self.screening.stack
        read = months.with_earlier(stack.months_back + self.screening.earlier)
        reports = [table.reindex(months.index).round(6).to_numpy(float) for table in self.reports.observed.values()]
        by_scale = np.array(reports)
        completed = [each.values.reindex(months.index).round(6).to_numpy() for each in self.reports.completed.values()]
        groups = [by_scale[..., first::GROUPS] for first in range(GROUPS if reports else 0)]
        versions = [self._version(source, read) for source in stack.sources]
        compared = Months.parse((first_read or read.first, months.last))
        return Basis(
            inputs=fingerprint(versions, [each.tolist() for each in (*reports, *completed)]),
            groups=[f"{np.isfinite(each).sum()} {fingerprint(each.tolist())[:6]}" for each in groups if each.size],
            reported={str(scale): count for scale, count in self.reports.counts(months).items()},
            withheld={str(scale): count for scale, count in self.reports.withheld(months).items()},
            silent_months=self.reports.silent_months(months),
            source_gaps=self.screening.gaps(months),
            first_read=str(compared.first),
            sources={str(source): self._version(source, compared) for source in stack.sources},
            partly_measured={str(scale): share for scale, share in self.reports.partly_measured(months).items()},
            earlier_reports=self.reports.before(months.first),
        )

    def is_outdated(self, issued: IssuedMap) -> bool:
        """Whether today's inputs would give a better map, be this one final or not."""
        then = self._basis_of(issued)
        now = self.basis(Months.only(issued.month), then.first_read)
        if now.supersedes(then):
            return True
        if now.has_lost_much(then):
            return False
        if not issued.is_provisional:
            return bool(self.doubts(issued.month))
        return now.has_gained(then) or not (now.has_lost(then) or self.shortfall(issued.month))

    def has_the_same_inputs(self, issued: IssuedMap) -> bool:
        """Whether today's model made it from what its own month has today, and hardly an earlier report is gone."""
        then = self._basis_of(issued)
        now = self.basis(Months.only(issued.month), then.first_read)
        return now.inputs == then.inputs and now.earlier_reports >= KEPT_SHARE * then.earlier_reports

    def is_held_back(self, issued: IssuedMap) -> bool:
        then = self._basis_of(issued)
        return self.basis(Months.only(issued.month), then.first_read).has_lost_much(then)

    def has_lost_reports(self, issued: IssuedMap) -> bool:
        """As `is_held_back`, whatever the sources have."""
        then = self._basis_of(issued)
        now = self.basis(Months.only(issued.month), then.first_read)
        return replace(now, source_gaps=then.source_gaps).has_lost_much(then)

    def why_still_marked(self, issued: IssuedMap) -> str:
        """A map that was marked may hold the fault itself, unless the sound sources are those that it was made from."""
        then = self._basis_of(issued)
        is_same = then.sources == self.basis(Months.only(issued.month), then.first_read).sources
        return self.doubts(issued.month) or ("" if is_same else CHANGED)

    def why_to_mark(self, issued: IssuedMap) -> str:
        """Why a final map that is not made again cannot stay final. A source that only lacks months is no reason."""
        then, months = self._basis_of(issued), Months.only(issued.month)
        now = self.basis(months, then.first_read).sources
        changed = [
            source for source in self.screening.stack.sources if _differ(then.sources, {str(source): now[str(source)]})
        ]
        is_revised = any(self._has_every_month(source, months) for source in changed)
        return self.doubts(issued.month) or (CHANGED if is_revised else "")

    def _has_every_month(self, source: ResolvedSource, mapped: Months) -> bool:
        """Of those that these maps read. One with holes counts, as its other cells may have been revised with it."""
        read = self.screening.stack.screened_months(mapped.with_earlier(self.screening.earlier)).get(source.variable)
        if read is None:
            return False
        found = self.screening.snapshot.screening.of(source.variable, read).values()
        return sum(each.state != verdicts.MISSING or each.cover > 0 for each in found) == len(read)

    def _version(self, source: ResolvedSource, months: Months) -> str:
        changes = self.screening.snapshot.screening.changes(source.variable, months)
        return source.version(months) + changes

    def _basis_of(self, issued: IssuedMap) -> Basis:
        about = issued.about
        basis = Basis(**json.loads(about["basis"])) if "basis" in about else self._basis_of_old(issued)
        if about["model_id"] != self.model_id:
            return replace(basis, inputs="", groups=[], partly_measured={}, earlier_reports=0)
        # One model has one source of each variable, whatever its file is called now.
        names = {source.variable: str(source) for source in self.screening.stack.sources}
        sources = {names.get(name.split()[0], name): version for name, version in basis.sources.items()}
        return replace(basis, sources=sources)

    def _basis_of_old(self, issued: IssuedMap) -> Basis:
        """Maps from before version 0.8 record their fingerprint at most, and their number of reports."""
        reported = {str(scale): issued.reported(scale) for scale in self.reports.observed}
        is_silent = bool(reported) and not next(iter(reported.values()))
        gaps = np.inf if issued.is_provisional else 0
        return Basis(issued.about.get("inputs", ""), [], reported, {}, int(is_silent), gaps, "", {})


def _differ(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return any(first[key] != second[key] for key in first.keys() & second.keys())
