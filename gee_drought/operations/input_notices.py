"""What the monthly job says about its inputs: as notices, as doubts for a person, and as tables."""

from dataclasses import dataclass

import pandas as pd

from gee_drought.core import verdicts
from gee_drought.core.errors import list_reasons
from gee_drought.core.months import Months
from gee_drought.core.scale_tables import Tables
from gee_drought.operations.finality import Finality
from gee_drought.operations.new_doubts import Doubts
from gee_drought.operations.published_network import Records
from gee_drought.predictors.feeds import Feed
from gee_drought.stations import station_verdicts

# What concerns older maps only is said once, and not on every run.
NOTICED_MONTHS = 12


@dataclass(frozen=True)
class InputNotices:
    finality: Finality
    records: Records
    doubts: Doubts

    def of_sources(self, feeds: list[Feed], wanted: pd.Period, today: pd.Period) -> list[str]:
        """Those that lack the `wanted` month, and those that will end soon."""
        behind = [feed for feed in feeds if feed.span.last < wanted]
        ended = [feed for feed in behind if feed.has_ended(today)]
        for feed in ended:
            self.doubts.add(feed.shortfall(today), f"{feed} ended")
        warnings = [feed.end_warning(today) for feed in feeds if feed not in ended]
        return [*(feed.shortfall(today) for feed in behind), *filter(None, warnings)]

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
        screening, reports = self.finality.screening, self.finality.reports
        reach = screening.stack.reach + screening.earlier
        notices, tables = [], {"screening": screening.table(mapped)}
        found = verdicts.findings(tables["screening"])
        if reports.observed:
            stations, read = self.records.read(), mapped.with_earlier(reach)
            found = verdicts.joined([found, station_verdicts.doubts(stations, read)])
            tables["screening"] = verdicts.joined([tables["screening"], station_verdicts.table(stations, read)])
            tables |= {"stations_left_out": reports.left_out.drop(columns="is_news"), "quality": stations.quality}
            notices += self._of_unused(reports.left_out.query("is_news"))
        self.doubts.add_findings(found)
        recent = Months.only(mapped.last).with_earlier(NOTICED_MONTHS + reach)
        return notices + verdicts.describe(verdicts.reaching(found, recent)), tables

    def _of_unused(self, stations: pd.DataFrame) -> list[str]:
        for station, reason in stations[["station_id", "reason"]].to_numpy():
            self.doubts.add(f"{station} is not used: {reason}", f"{station} unused")
        return [f"{len(stations)} station(s) are not used:\n{list_reasons(stations)}"] if len(stations) else []
