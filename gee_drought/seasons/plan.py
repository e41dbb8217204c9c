"""A study's seasons and triggers together, and the tables that they give."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.naming import file_name, fingerprint
from gee_drought.core.tables import Tables
from gee_drought.drought_model.model import DroughtModel
from gee_drought.seasons import progress
from gee_drought.seasons.past import Past
from gee_drought.seasons.season import Season
from gee_drought.seasons.trigger import ANY_RULE, Trigger

TABLES = ("seasons", "season_so_far", "season_curves", "triggers", "trigger_scores")
STATUS_FORMAT = 1


@dataclass(frozen=True)
class Plan:
    seasons: Sequence[Season] = ()
    triggers: Sequence[Trigger] = ()

    @classmethod
    def of(cls, seasons: Any, triggers: Any) -> "Plan":
        """With the triggers' own seasons."""
        seasons, triggers = (
            [each] if isinstance(each, Season | Trigger) else list(each) for each in (seasons, triggers)
        )
        if not all(isinstance(each, Season) for each in seasons) or not all(
            isinstance(each, Trigger) for each in triggers
        ):
            raise DroughtError("Give seasons as a list of Season, and triggers as a list of Trigger.")
        plan = cls(list(dict.fromkeys([*seasons, *(each.season for each in triggers)])), triggers)
        names = {
            "seasons": (file_stem(each).casefold() for each in plan.seasons),
            "triggers": (each.name for each in triggers),
        }
        for kind, own in names.items():
            for name in (name for name, count in Counter(own).items() if count > 1):
                raise DroughtError(f"Two {kind} go by the name {name!r}. Give each its own.")
        return plan

    def __bool__(self) -> bool:
        return bool(self.seasons)

    @property
    def key(self) -> str:
        return fingerprint(repr(self.seasons), [repr(vars(each)) for each in self.triggers])

    def require_of(self, model: DroughtModel) -> None:
        for each in self.triggers:
            each.require_of(model)

    def tables(self, past: Past) -> Tables:
        """Those of TABLES that have lines, as they stand in the last month of the past."""
        parts: list[Tables] = []
        for season in self.seasons:
            by_month = past.by_month(season)
            parts += [{"seasons": season.totals(by_month)}, progress.tables(season, by_month, past.last, past.model)]
        for trigger in self.triggers:
            record = trigger.record_in(past)
            parts.append({"triggers": record, "trigger_scores": trigger.scores(record)})
        found = {name: [part[name] for part in parts if len(part.get(name, ()))] for name in TABLES}
        return {name: pd.concat(tables, ignore_index=True) for name, tables in found.items() if tables}


def file_stem(season: Season) -> str:
    return f"season_{file_name(season.name)}"


def status(record: pd.DataFrame, month: pd.Period) -> list[dict[str, Any]]:
    """From the table `triggers`: each trigger and zone in the season that is under way or comes next.

    `state` is "met", "not met", "waiting" for an issue month that is still to come, or "unknown" where data is lacking.
    """

    def state(is_met: Any, issued: Sequence[str]) -> str:
        if pd.isna(is_met):
            return "waiting" if max(issued) > str(month) else "unknown"
        return "met" if is_met else "not met"

    def number(value: float) -> float | None:
        return None if pd.isna(value) else round(float(value), 4)

    newest, lines = record[record["year"] == record.groupby("trigger")["year"].transform("max")], []
    for (trigger, season, zone, year), own in newest.groupby(["trigger", "season", "zone", "year"], sort=False):
        rules = [
            {
                "indicator": each["indicator"],
                "issue_month": each["issued"],
                "value": number(each["value"]),
                "threshold": number(each["threshold"]),
                "state": state(each["is_met"], [each["issued"]]),
            }
            for each in own[own["rule"] != ANY_RULE].to_dict("records")
        ]
        whole = state(own["is_met"].iloc[-1], [each["issue_month"] for each in rules])
        lines.append(
            {"trigger": trigger, "season": season, "zone": zone, "year": int(str(year)), "state": whole, "rules": rules}
        )
    return lines
