"""What the screening means for the maps that read some features: which cannot be made, and what the others lack."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import ee
import numpy as np
import pandas as pd

from gee_drought.core import verdicts
from gee_drought.core.errors import NothingToMap, list_stations
from gee_drought.core.months import Months, runs
from gee_drought.core.progress import log
from gee_drought.core.verdicts import MISSING, SUSPECT
from gee_drought.earthengine.images import Imager, image_of, over_grid
from gee_drought.earthengine.tiling import reduced
from gee_drought.predictors import edges
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.predictors.stack import Stack
from gee_drought.sources.faults import Withheld
from gee_drought.sources.resolved import ResolvedSource

Reasons = dict[pd.Period, str]


@dataclass(frozen=True)
class MapScreening:
    snapshot: Snapshot
    stack: Stack
    earlier: int = 0
    """How many earlier months of features a map reads, as a sequence model's does."""

    def table(self, months: Months) -> pd.DataFrame:
        """The screening's spells for all that the maps of these months read."""
        return self.snapshot.screening.table(self._read(months))

    def caveats(self, month: pd.Period) -> list[str]:
        """What keeps a month's map from being final."""
        return verdicts.sentences(verdicts.findings(self.table(Months.only(month))))

    def gaps(self, months: Months) -> float:
        """How many of the source months that these maps read are not there. One with holes counts in part."""
        screening, count = self.snapshot.screening, 0.0
        for variable, read in self._read(months).items():
            found = screening.of(variable, read).values()
            count += len(read) - sum(each.cover if each.state == MISSING else 1 for each in found)
        return round(count, 2)

    def unmappable(self, months: Sequence[pd.Period], *, must_be_final: bool = False) -> Reasons:
        """The months for which nothing sound is left. With `must_be_final`, doubted rain is of no use either."""
        reasons = {}
        for run in runs(months):
            lacking = self._lacking_rain(run, must_be_final) if self.stack.rain_windows else self._lacking_all(run)
            for month in run:
                causes = {name: each for name, each in lacking.items() if self._holds_any(name, month, each)}
                lacks_every_source = all(month - self.stack.lag in each for each in lacking.values())
                if causes and (self.stack.rain_windows or lacks_every_source):
                    reasons[month] = self._cause(month, list(causes))
        return reasons

    def mappable(
        self, months: Sequence[pd.Period], what: str, known: Reasons | None = None, *, of_a_feature: bool = False
    ) -> list[pd.Period]:
        """Those that can be mapped, after a word about the rest and the `known` ones. It stops if there is none."""
        span = Months(months[0], months[-1])
        self.stack.store_months(span.with_earlier(self.earlier))
        reasons = (known or {}) | self.not_mapped(months, of_a_feature=of_a_feature)
        if len(reasons) == len(months):
            remedy = verdicts.remedy(verdicts.findings(self.table(span)))
            raise NothingToMap(
                f"{what} cannot be made, as it would have a value in 0 cells:\n{listed(reasons)}{remedy}"
            )
        self.snapshot.screening.announce(self._read(span))
        if reasons:
            log.warning(f"{what} leaves out some months:\n{listed(reasons)}")
        return [month for month in months if month not in reasons]

    def not_mapped(self, months: Sequence[pd.Period], *, of_a_feature: bool = False) -> Reasons:
        """The `unmappable` months, and those whose map would be blank for another reason."""
        reasons = self.unmappable(months)
        others = [month for month in months if month not in reasons]
        blank = self._blank_of_feature(others) if of_a_feature else self._blank_of_model(others)
        for month, reason in blank.items():
            reasons[month] = self._cause(month, list(self.stack.rain_windows)) or reason
        return dict(sorted(reasons.items()))

    def _read(self, months: Months) -> dict[str, Months]:
        return self.stack.screened_months(months.with_earlier(self.earlier))

    def _lacking_rain(self, months: Months, must_be_final: bool) -> dict[str, set[pd.Period]]:
        """By source, the months that it cannot give and that no other stands in for."""
        screening, read, lacking = self.snapshot.screening, self._read(months), {}
        for name in self.stack.rain_windows:
            unsound, withheld = screening.unsound(name, read[name]), screening.withheld(name, read[name])
            lacking[name] = {month for month, what in withheld.items() if what == Withheld.ALL}
            if must_be_final:
                lacking[name] |= {month for month, verdict in unsound.items() if verdict.state in SUSPECT}
            lacking[name] = lacking[name].difference(*self.stack.inputs.stood_in_for(name, read[name]).values())
        return lacking

    def _lacking_all(self, months: Months) -> dict[str, set[pd.Period]]:
        lacking = {}
        for source in self.stack.sources:
            unsound = self.snapshot.screening.unsound(source.variable, self.stack.lagged(months))
            lacking[source.variable] = {month for month, verdict in unsound.items() if verdict.withheld == Withheld.ALL}
        return lacking

    def _holds_any(self, variable: str, month: pd.Period, chosen: set[pd.Period]) -> bool:
        last = month - self.stack.lag
        first = last - self.earlier - self.stack.rain_windows.get(variable, 1) + 1
        return any(first <= each <= last for each in chosen)

    def _cause(self, month: pd.Period, variables: list[str]) -> str:
        found = verdicts.findings(self.table(Months.only(month)))
        return "; ".join(verdicts.sentences(found[found["input"].isin(variables)]))

    # --- Finding the months whose map would have no value in any cell, and saying why.

    def _blank_of_model(self, months: list[pd.Period]) -> Reasons:
        """Of a model that reads these features, in each month and the `earlier` ones."""
        stack = self.stack
        needed = sorted({month - back for month in months for back in range(self.earlier + 1)})
        blank = self._blank_months(stack.mapped, "mapped", needed, stack.months_back)
        rain = {variable: windows for variable, windows in stack.windows.items() if stack.inputs.is_rain(variable)}
        causes = {month: [each for each in blank if month - self.earlier <= each <= month] for month in months}
        return {month: self._why_blank(rain, found[0]) for month, found in causes.items() if found}

    def _blank_of_feature(self, months: list[pd.Period]) -> Reasons:
        """Of the first feature itself."""
        blank = self._blank_months(self.stack.for_maps, self.stack.names[0], months, self.stack.months_back)
        return {month: self._why_blank(self.stack.windows, month) for month in blank}

    def _blank_months(self, imager: Imager, band: str, months: list[pd.Period], months_back: int) -> list[pd.Period]:
        """Those in which no cell of the grid has a value. `months_back` is as for Sampler.pull."""
        snapshot, grid = self.snapshot, self.snapshot.region.grid

        def count(month: pd.Period) -> int:
            image = image_of(imager, month).select([band])
            return reduced(snapshot.connection, partial(over_grid, image, ee.Reducer.count(), grid))[band]

        doubtful: list[pd.Period] = []
        for run in runs(months):
            values = snapshot.sampler.pull(imager, [band], run, snapshot.survey.cells, months_back=months_back)
            doubtful += list(run.index[np.isnan(values).all(axis=(1, 2))])
        # The few cells may all be sea, so the whole grid has the last word.
        counts = snapshot.connection.each(count, doubtful)
        return [month for month, cells in zip(doubtful, counts, strict=True) if not cells]

    def _why_blank(self, windows: dict[str, set[int]], month: pd.Period) -> str:
        """The likeliest reason."""
        inputs, read = self.stack.inputs, self.stack.lagged(Months.only(month))
        for variable, lengths in windows.items():
            for origin in inputs.origins(variable):
                if gap := self._source_gap(inputs.sources[origin], read.with_earlier(max(lengths) - 1)):
                    return gap
        land = inputs.land().updateMask(inputs.land()).rename("land")
        if self._blank_months(lambda date, months: land, "land", [month], 0):
            return "every cell of the region is water, or lies outside the land cover or a source. Check the region."
        if any(each.edge_indexes for each in self.stack.features):
            return (
                f"the dry and wet edges need {edges.MIN_BINS} bins of the vegetation index with "
                f"{edges.MIN_CELLS_PER_BIN} cells each, and the grid has {inputs.grid.width * inputs.grid.height:,} "
                "cells. Use a finer resolution or a larger region."
            )
        return (
            "its sources have no value in the region, or its baseline gives no index for this calendar month (too few "
            "years, too few with rain, or no variation). Try a longer window, or another source."
        )

    def _source_gap(self, source: ResolvedSource, window: Months) -> str:
        """Empty if the source has values in every month of the window."""
        if window.first < source.span.first and source.is_rain:
            return f"its window begins in {window.first}, and {source} in {source.span.first}. Choose a later month."
        months = Months(max(window.first, source.span.first), window.last)
        empty = months.index[self.snapshot.survey.values(source, months).count(axis=1) == 0]
        shares = source.inventory.shares
        if len(incomplete := empty[shares[empty] < 1]):
            month, share = incomplete[0], shares[incomplete[0]]
            return f"{source} has only {share:.0%} of its images for {month}. Add the rest, or choose other months."
        if len(empty):
            covers = f" The file covers {source.extent}." if source.extent else ""
            return f"{source} has no values in the region in {empty[0]}.{covers} Check the region and the source."
        return ""


def listed(reasons: Reasons) -> str:
    """A line for each run of months that share a reason."""
    by_reason: dict[str, list[pd.Period]] = {}
    for month, reason in reasons.items():
        by_reason.setdefault(reason, []).append(month)
    return list_stations((", ".join(map(str, runs(months))), reason) for reason, months in by_reason.items())
