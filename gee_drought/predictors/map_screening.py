"""What the screening means for the maps that read some features: which cannot be made, and what the others lack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from gee_drought.core import verdicts
from gee_drought.core.errors import NothingToMap, list_stations
from gee_drought.core.months import Months, runs
from gee_drought.core.progress import log
from gee_drought.core.verdicts import MISSING, SUSPECT
from gee_drought.predictors import blanks
from gee_drought.predictors.holdings import Holdings
from gee_drought.predictors.source_faults import Verdict, Withheld
from gee_drought.predictors.stack import Stack

Reasons = dict[pd.Period, str]


@dataclass(frozen=True)
class MapScreening:
    holdings: Holdings
    stack: Stack
    earlier: int = 0
    """How many earlier months of features a map reads, as a sequence model's does."""

    def table(self, months: Months) -> pd.DataFrame:
        """The screening's spells for all that the maps of these months read."""
        return self.holdings.screening.table(self._read(months))

    def caveats(self, month: pd.Period) -> list[str]:
        """What keeps a month's map from being final."""
        return verdicts.sentences(verdicts.findings(self.table(Months.only(month))))

    def gaps(self, months: Months) -> float:
        """How many of the source months that these maps read are not there. One with holes counts in part."""
        screening, count = self.holdings.screening, 0.0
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
                if causes and (self.stack.rain_windows or self._lacks_every_source(month, lacking)):
                    reasons[month] = self._cause(month, list(causes))
        return reasons

    def mappable(self, months: Sequence[pd.Period], what: str, *, of_a_feature: bool = False) -> list[pd.Period]:
        """Those that can be mapped, after a word about the rest. It stops only if there is none."""
        span = Months(months[0], months[-1])
        self.stack.store_months(span.with_earlier(self.earlier))
        reasons = self.not_mapped(months, of_a_feature=of_a_feature)
        if len(reasons) == len(months):
            remedy = verdicts.remedy(verdicts.findings(self.table(span)))
            raise NothingToMap(
                f"{what} cannot be made, as it would have a value in 0 cells:\n{listed(reasons)}{remedy}"
            )
        self.holdings.screening.announce(self._read(span))
        if reasons:
            log.warning(f"{what} leaves out some months:\n{listed(reasons)}")
        return [month for month in months if month not in reasons]

    def not_mapped(self, months: Sequence[pd.Period], *, of_a_feature: bool = False) -> Reasons:
        """The `unmappable` months, and those whose map would be blank for another reason."""
        reasons = self.unmappable(months)
        others = [month for month in months if month not in reasons]
        if of_a_feature:
            blank = blanks.of_feature(self.stack, others, self.holdings)
        else:
            blank = blanks.of_model(self.stack, others, self.holdings, self.earlier)
        for month, reason in blank.items():
            reasons[month] = self._cause(month, list(self.stack.rain_windows)) or reason
        return dict(sorted(reasons.items()))

    def _read(self, months: Months) -> dict[str, Months]:
        return self.stack.screened_months(months.with_earlier(self.earlier))

    def _lacking_rain(self, months: Months, must_be_final: bool) -> dict[str, set[pd.Period]]:
        """By source, the months that it cannot give and that no other stands in for."""
        screening, read, lacking = self.holdings.screening, self._read(months), {}
        for name in self.stack.rain_windows:
            unsound, withheld = screening.unsound(name, read[name]), screening.withheld(name, read[name])
            lacking[name] = {month for month, what in withheld.items() if what == Withheld.ALL}
            if must_be_final:
                lacking[name] |= {month for month, verdict in unsound.items() if verdict.state in SUSPECT}
            lacking[name] = lacking[name].difference(*self.stack.inputs.stood_in_for(name, read[name]).values())
        return lacking

    def _lacking_all(self, months: Months) -> dict[str, set[pd.Period]]:
        def is_empty(verdict: Verdict) -> bool:
            return verdict.withheld == Withheld.ALL

        unsound = {feed.variable: self.holdings.screening.unsound(feed.variable, months) for feed in self.stack.feeds}
        return {name: {month for month in found if is_empty(found[month])} for name, found in unsound.items()}

    def _holds_any(self, variable: str, month: pd.Period, chosen: set[pd.Period]) -> bool:
        first = month - self.earlier - self.stack.rain_windows.get(variable, 1) + 1
        return any(first <= each <= month for each in chosen)

    @staticmethod
    def _lacks_every_source(month: pd.Period, lacking: Mapping[str, set[pd.Period]]) -> bool:
        return all(month in each for each in lacking.values())

    def _cause(self, month: pd.Period, variables: list[str]) -> str:
        found = verdicts.findings(self.table(Months.only(month)))
        return "; ".join(verdicts.sentences(found[found["input"].isin(variables)]))


def listed(reasons: Reasons) -> str:
    """A line for each run of months that share a reason."""
    by_reason: dict[str, list[pd.Period]] = {}
    for month, reason in reasons.items():
        by_reason.setdefault(reason, []).append(month)
    return list_stations((", ".join(map(str, runs(months))), reason) for reason, months in by_reason.items())
