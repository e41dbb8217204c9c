"""What the viewer says. Sentences about the latest month are the bulletin's, and are made here for every zone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gee_drought.core.quantity import Quantity
from gee_drought.report.bulletin_rain import SeasonSoFar, rain_paragraph
from gee_drought.report.bulletin_triggers import TriggerState, seen_from, trigger_notice
from gee_drought.report.situation import Figures, Situation, as_text, land
from gee_drought.report.summary import Summary
from gee_drought.report.wording import Wording
from gee_drought.seasons.trigger import Trigger

LISTED_DROUGHTS, LISTED_SEASONS = 8, 3
# The script fills in these of the bulletin's words too.
SHARED_WORDS = (
    *("percent", "decimal_mark", "thousands_mark", "sentence_gap", "dry_season", "rain_cushion", "rain_corrected"),
    *("rain_gridded", "state", "state_without_drought", "state_without_map", "state_in_dry_season", "dry_season_spi"),
    *(
        "trust_trained",
        "no_class",
        "partly_no_class",
    ),
)


def words_of(say: Wording, quantity: Quantity, land_cover: str | None) -> dict[str, Any]:
    """With what is known of a scale filled in, so that the script needs no rules of grammar."""
    keys = [key for key in say.texts if key.startswith(("viewer_", "column_")) or key in SHARED_WORDS]
    known = {"scale": quantity.scale, "index": quantity, "land": land(say, land_cover, is_all=False)}
    words: dict[str, Any] = {key.removeprefix("viewer_"): say(key, **known, people="", worst="") for key in keys}
    return words | {"classes": say.texts["classes"]}


@dataclass(frozen=True)
class ZoneTexts:
    """Each list has an entry for each of `zones`."""

    situation: Situation
    say: Wording
    zones: Sequence[str]

    def of_month(self) -> list[dict[str, Any]]:
        situation, say, told = self.situation, self.say, []
        for zone in self.zones:
            summary, people = Summary(situation, say, zone), situation.figures(zone).get("people")
            more = [summary.comparison(), summary.future(), rain_paragraph(situation, say, zone)]
            counted = {} if people is None else {"people": _rounded(people, 0), "peopleText": say.amount(people)}
            told.append({"opening": summary.present(), "more": list(filter(None, more)), **counted})
        return told

    def of_outlook(self) -> dict[int, list[dict[str, Any]]]:
        """By lead."""
        return {lead: [self._outlook(zone, lead) for zone in self.zones] for lead in self.situation.leads}

    def _outlook(self, zone: str, lead: int) -> dict[str, Any]:
        then = self.situation.expected(zone, lead)
        figures = {name: then[name] for name in ("low", "high", "no_class")}
        figures |= {"expected": then["expected_moderate_or_worse"], "now": self.situation.figures(zone)["expected_now"]}
        opening = Summary(self.situation, self.say, zone).expectation(lead)
        return {"opening": opening, **{name: _rounded(value, 1) for name, value in figures.items()}}

    def of_droughts(self) -> list[list[tuple[str, str]]]:
        """The worst, each as its worst month and a line about it."""
        return [
            [(event["peak_month"], self._drought(event)) for event in self.situation.events(zone)[:LISTED_DROUGHTS]]
            for zone in self.zones
        ]

    def _drought(self, event: Figures) -> str:
        say, months = self.say, int(event["duration_months"])
        first = say.date(start := pd.Period(event["start"], "M"))
        dates = say("months_from_to", first=first, last=say.date(start + months - 1)) if months > 1 else first
        return say("viewer_drought", dates=dates, count=months, share=say.ratio(event["greatest_area_percent"]))

    def of_seasons(self, triggers: Sequence[Trigger]) -> list[dict[str, Any]] | None:
        """The triggers' notice, and sections that each have a heading and paragraphs."""
        if "seasons" not in self.situation.tables:
            return None
        under_way = {each.name: each for each in SeasonSoFar.all_of(self.situation, self.say)}
        states, records = TriggerState.all_of(triggers, self.situation, self.say), self._records()
        headings = {name: each.heading for name, each in under_way.items()}
        rules = {each.trigger.name: each.rules for each in states}
        told = []
        for zone in self.zones:
            sections = []
            for name, years in records[zone].items():
                heading = headings.get(name) or self.say("viewer_season", season=as_text(name))
                now = under_way[name].paragraph(zone) if name in under_way else self._last_season(years)
                sections.append([heading, now, self._driest_seasons(years)])
            own = seen_from(states, zone)
            sections += [[each.heading, trigger_notice([each], self.say), *rules[each.trigger.name]] for each in own]
            alert = trigger_notice([each for each in own if each.zones_in("met")], self.say)
            told.append({"alert": alert, "sections": sections})
        return told

    def _records(self) -> dict[str, dict[str, list[Figures]]]:
        """By zone and season, the years."""
        records: dict[str, dict[str, list[Figures]]] = defaultdict(lambda: defaultdict(list))
        for line in self.situation.tables["seasons"].to_dict("records"):
            records[line["zone"]][line["season"]].append(line)
        return records

    def _last_season(self, years: list[Figures]) -> str:
        say, last = self.say, max(years, key=lambda line: line["year"])
        figures = {"rain": say.number(last["rain_mm"]), "percent": say.ratio(last["percent_of_normal"])}
        rank = say("season_rank", rank=say.rank(last["rank"]), years=len(years))
        return say.joined([say("viewer_last_season", year=last["year"], **figures), rank])

    def _driest_seasons(self, years: list[Figures]) -> str:
        say, driest = self.say, sorted(years, key=lambda line: line["rank"])[:LISTED_SEASONS]
        named = [
            say("viewer_season_year", year=each["year"], percent=say.ratio(each["percent_of_normal"]))
            for each in driest
        ]
        return say("viewer_driest_seasons", years=say.listed(named))


def _rounded(value: float, decimals: int) -> float | None:
    return None if pd.isna(value) else round(float(value), decimals)
