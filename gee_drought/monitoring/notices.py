"""What the monthly job says about its inputs: as notices, as doubts for a person, and as tables."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gee_drought.core import verdicts
from gee_drought.core.errors import list_reasons
from gee_drought.core.files import read_cached_json, write_json
from gee_drought.core.months import Months
from gee_drought.core.tables import Tables
from gee_drought.drought_model.reports import Reports
from gee_drought.monitoring.finality import Finality
from gee_drought.sources.resolved import ResolvedSource
from gee_drought.stations.quality import verdicts as station_verdicts

# What concerns older maps only is said once, and not on every run.
NOTICED_MONTHS = 12
TOLD_FILE = ".told.json"


class Doubts:
    """Those that a person could settle, by correcting a file, replacing a source or adding to `trusted`.

    What has been told is remembered, so that a job which runs daily speaks of each once.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / TOLD_FILE
        self._told = set((read_cached_json(self._path) or {}).get("told", []))
        self._seen: set[str] = set()
        self.new: list[str] = []

    def add(self, notice: str, *names: str) -> None:
        """It is new if none of its `names` has been told. They stay the same where the words of the notice do not."""
        self.new += [notice] if self._told.isdisjoint(names) else []
        self._seen.update(names)

    def add_findings(self, spells: pd.DataFrame) -> None:
        spells = spells[spells["reason"] != verdicts.LATE]
        # A spell that grows, or that goes from doubted to set aside, is still the same one.
        names = [
            {f"{spell.input} {spell.variable} {month}" for month in Months.parse((spell.first, spell.last))}
            for spell in spells.itertuples()
        ]
        self.new += verdicts.describe(spells.loc[[self._told.isdisjoint(each) for each in names]])
        self._seen.update(*names)

    def mark_as_told(self) -> None:
        write_json(self._path, {"told": sorted(self._told | self._seen)})


@dataclass(frozen=True)
class InputNotices:
    finality: Finality
    reports: Reports
    doubts: Doubts

    def of_sources(self, sources: list[ResolvedSource], wanted: pd.Period, today: pd.Period) -> list[str]:
        """Those that lack the `wanted` month, and those that will end soon."""
        behind = [source for source in sources if source.span.last < wanted]
        ended = [source for source in behind if source.has_ended(today)]
        for source in ended:
            self.doubts.add(source.shortfall(today), f"{source} ended")
        warnings = [source.end_warning(today) for source in sources if source not in ended]
        return [*(source.shortfall(today) for source in behind), *filter(None, warnings)]

    def of_vanished(self, spans: list[Months], what: str, remedy: str) -> list[str]:
        """About the maps or the history that are not corrected, because too many of their inputs are gone."""
        notices = []
        for span in spans:
            notices.append(
                f"Inputs of {span} have vanished, so {what} stays as it is. Restore them, or {remedy} to do without."
            )
            self.doubts.add(notices[-1], *(f"{what} {month} vanished" for month in span))
        return notices

    def of_screening(self, mapped: Months) -> tuple[list[str], Tables]:
        """About all that the maps of these months read."""
        screening, reports = self.finality.screening, self.reports
        months_back = screening.stack.months_back + screening.earlier
        notices, tables = [], {"screening": screening.table(mapped)}
        found = verdicts.findings(tables["screening"])
        if reports.records is not None:
            stations, read = reports.records, mapped.with_earlier(months_back)
            found = verdicts.joined([found, station_verdicts.doubts(stations, read)])
            tables["screening"] = verdicts.joined([tables["screening"], station_verdicts.table(stations, read)])
            tables |= {"stations_left_out": reports.left_out.drop(columns="is_news"), "quality": stations.quality}
            notices += self._of_unused(reports.left_out.query("is_news"))
        self.doubts.add_findings(found)
        recent = Months.only(mapped.last).with_earlier(NOTICED_MONTHS + months_back)
        return notices + verdicts.describe(verdicts.reaching(found, recent)), tables

    def _of_unused(self, stations: pd.DataFrame) -> list[str]:
        for station, reason in stations[["station_id", "reason"]].to_numpy():
            self.doubts.add(f"{station} is not used: {reason}", f"{station} unused")
        return [f"{len(stations)} station(s) are not used:\n{list_reasons(stations)}"] if len(stations) else []
