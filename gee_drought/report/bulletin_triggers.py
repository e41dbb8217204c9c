"""What a bulletin says of the triggers: which are met, and each rule with its record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from gee_drought.earthengine.region import WHOLE_REGION
from gee_drought.report.listing import Listing, zone_name
from gee_drought.report.situation import Situation, as_text
from gee_drought.report.wording import Wording
from gee_drought.seasons.plan import status
from gee_drought.seasons.rule import INDICES, Rule
from gee_drought.seasons.trigger import ANY_RULE, Trigger

NAMED_TRIGGERS, NAMED_ZONES, LISTED_ROWS = 3, 4, 16
MOST_URGENT_FIRST = ("met", "unknown", "waiting", "not met")
COUNTS = ("worthy_action", "action_in_vain", "failure_to_act")
COLUMNS = ("zone", "rule", "value", "threshold", "state", "years", *COUNTS)


@dataclass(frozen=True)
class TriggerState:
    trigger: Trigger
    zones: list[dict[str, Any]]
    """From `status`, the most urgent first."""
    scores: pd.DataFrame
    say: Wording

    @classmethod
    def all_of(cls, triggers: Sequence[Trigger], situation: Situation, say: Wording) -> list["TriggerState"]:
        if "triggers" not in situation.tables:
            return []
        lines = status(situation.tables["triggers"], situation.month)
        lines.sort(key=lambda line: MOST_URGENT_FIRST.index(line["state"]))
        scores = situation.tables.get("trigger_scores", pd.DataFrame(columns=["trigger", "zone", "rule", "against"]))
        return [
            cls(trigger, own, scores[scores["trigger"] == trigger.name], say)
            for trigger in triggers
            if (own := [line for line in lines if line["trigger"] == trigger.name])
        ]

    def seen_from(self, zone: str) -> "TriggerState":
        """A zone's readers hear of that zone, or else of the whole region. It may be left with no zone."""
        if zone == WHOLE_REGION:
            return self
        own = [self._by_zone[each] for each in (zone, WHOLE_REGION) if each in self._by_zone]
        return replace(self, zones=own[:1])

    @cached_property
    def _by_zone(self) -> dict[str, dict[str, Any]]:
        return {line["zone"]: line for line in self.zones}

    def zones_in(self, state: str) -> list[str]:
        return [line["zone"] for line in self.zones if line["state"] == state]

    def sentence(self, state: str) -> str:
        say, zones = self.say, self.zones_in(state)
        named = [zone_name(say, zone) for zone in zones[:NAMED_ZONES]]
        named += [say("trigger_more_zones", count=len(zones) - len(named))] if len(zones) > len(named) else []
        return say(f"trigger_{state}", **self._names, zones=say.listed(named))

    @property
    def heading(self) -> str:
        return self.say("trigger_heading", **self._names)

    @property
    def _names(self) -> dict[str, Any]:
        trigger, season = as_text(self.trigger.name), as_text(self.trigger.season.name)
        return {"trigger": trigger, "season": season, "year": self.zones[0]["year"]}

    @property
    def has_listed_years(self) -> bool:
        return self.trigger.bad_years is not None

    @property
    def rules(self) -> list[str]:
        """By the numbers that the table gives them."""
        say, months = self.say, (pd.Period(now["issue_month"], "M") for now in self.zones[0]["rules"])
        return [
            say("rule", number=number, rule=self._rule(rule), date=say.date(month))
            for number, (rule, month) in enumerate(zip(self.trigger.rules, months, strict=True), 1)
        ]

    @property
    def listing(self) -> Listing:
        by_zone = [self._rows(zone) for zone in self.zones[:LISTED_ROWS]]
        shown = by_zone[: max(1, LISTED_ROWS // len(by_zone[0]))]
        headings = [self.say(f"column_{name}") for name in COLUMNS]
        return Listing(headings, [row for rows in shown for row in rows], len(self.zones) - len(shown))

    def _rows(self, zone: dict[str, Any]) -> list[tuple[str, ...]]:
        """Joined rules begin with a row for any of them."""
        say, rows = self.say, {}
        if len(self.trigger.rules) > 1:
            rows[ANY_RULE] = (say("rule_any"), "", "", self._state(zone))
        for number, (rule, now) in enumerate(zip(self.trigger.rules, zone["rules"], strict=True), 1):
            limit = say("at_least" if rule.is_chance else "at_most", value=self._value(rule, now["threshold"]))
            rows[str(number)] = (
                str(number),
                self._value(rule, now["value"]),
                "–" if now["threshold"] is None else limit,
                self._state(now),
            )
        return [
            ("" if at else zone_name(say, zone["zone"]), *cells, *self._record(zone["zone"], rule))
            for at, (rule, cells) in enumerate(rows.items())
        ]

    def _state(self, line: dict[str, Any]) -> str:
        return self.say("trigger_is_" + line["state"].replace(" ", "_"))

    def _rule(self, rule: Rule) -> str:
        say, kind = self.say, "index" if rule.indicator in INDICES else rule.indicator
        text = say(f"rule_{kind}", index=rule.indicator.upper(), scale=rule.window)
        return text if rule.share is None else say("rule_share", rule=text, share=say.percent(100 * rule.share))

    def _value(self, rule: Rule, value: float | None) -> str:
        """With a digit more than elsewhere, since a value near its threshold decides."""
        if value is None:
            return "–"
        if rule.indicator in INDICES:
            return self.say.number(value, 2)
        return self.say.ratio(100 * value if rule.is_chance else value, 1)

    def _record(self, zone: str, rule: str) -> list[str]:
        own = self.scores[(self.scores["zone"] == zone) & (self.scores["rule"] == rule)]
        if own.empty:
            return ["–"] * (1 + len(COUNTS))
        lines = {line["against"]: line for line in own.to_dict("records")}
        driest, listed = lines["driest seasons"], lines.get("listed years")
        counts = [f"{driest[name]} ({listed[name]})" if listed else str(driest[name]) for name in COUNTS]
        return [str(driest["years"]), *counts]


def seen_from(states: Sequence[TriggerState], zone: str) -> list[TriggerState]:
    return [own for each in states if (own := each.seen_from(zone)).zones]


def trigger_notice(states: Sequence[TriggerState], say: Wording) -> str:
    """For the first page. A trigger that cannot be judged must not pass for one that is not met."""
    told = [each.sentence(state) for state in ("met", "unknown") for each in states if each.zones_in(state)]
    if len(told) > NAMED_TRIGGERS:
        told[NAMED_TRIGGERS:] = [say("trigger_more", count=len(told) - NAMED_TRIGGERS)]
    if states and not told:
        return say("triggers_waiting" if any(each.zones_in("waiting") for each in states) else "triggers_not_met")
    return say.joined(told)
