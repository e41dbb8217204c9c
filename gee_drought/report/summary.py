"""The three paragraphs that open a bulletin: how bad it is and where, how it compares, and what to expect."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gee_drought.earthengine.region import WHOLE_REGION
from gee_drought.report.outlook_basis import Basis, ocean_names
from gee_drought.report.situation import ALL_PERCENT, Figures, Situation, as_text
from gee_drought.report.wording import Wording

# In percent of the mapped area: what is worth a word at all, and what is much.
LEAST_PERCENT, MUCH_PERCENT = 1, 5
LEAST_YEARS = 5
# Means that differ by less are one value that was summed in two ways.
TIE = 1e-6
# The outlook must differ from today by so many points to be called a rise or a fall.
CLEAR_CHANGE = 5
MOST_LONGER_SCALES, MOST_RANKED_EVENTS = 3, 10


@dataclass(frozen=True)
class Summary:
    situation: Situation
    say: Wording
    zone: str = WHOLE_REGION

    def paragraphs(self) -> list[str]:
        return list(filter(None, [self.present(), self.comparison(), self.future()]))

    def present(self) -> str:
        told = [self._state(), self._extreme(), self._dry_season(), self._coverage()]
        return self.say.joined([*told, self._people(), self._unmapped_people()])

    def future(self) -> str:
        return self.say.joined([self.expectation(self.situation.last_lead), self._longer_scales()])

    @property
    def basis(self) -> Basis:
        situation = self.situation
        return Basis(self.say, situation.month, situation.scale, situation.oceans.get(situation.scale, {}))

    @property
    def _figures(self) -> Figures:
        return self.situation.figures(self.zone)

    @property
    def _land(self) -> str:
        return self.situation.land(self.say, self.zone)

    @property
    def _has_no_class(self) -> bool:
        return self._figures["no_class"] >= ALL_PERCENT

    def _state(self) -> str:
        say, own, date = self.say, self._figures, self.say.date(self.situation.month)
        if pd.isna(own["moderate_or_worse"]):
            return say("state_without_map", date=date, land=self.situation.land(say))
        if self._has_no_class:
            return say("state_in_dry_season", date=date, dry=say.percent(own["no_class"]), land=self._land)
        people = say("state_people", people=say.amount(own["people"])) if self._has_people_inline else ""
        if own["moderate_or_worse"] < LEAST_PERCENT:
            return say("state_without_drought", date=date, land=self._land, people=people)
        shares = {"moderate": say.percent(own["moderate_or_worse"]), "severe": say.percent(own["severe_or_worse"])}
        return say("state", date=date, land=self._land, **shares, people=people, worst=self._worst_zone())

    @property
    def _has_people_inline(self) -> bool:
        """People are counted on all land, and not on one cover."""
        return self._figures.get("people", 0) >= 1 and not self.situation.land_cover

    def _people(self) -> str:
        """What the first sentence leaves unsaid."""
        say, own = self.say, self._figures
        if self._has_people_inline or self._has_no_class or pd.isna(own["moderate_or_worse"]):
            return ""
        if "people" not in own:
            return say("people_not_counted")
        return say("people_on_all_land", people=say.amount(own["people"])) if own["people"] >= 1 else say("people_none")

    def _worst_zone(self) -> str:
        """None is named if even the worst is better off than the region, whose drought then lies outside them."""
        if self.zone != WHOLE_REGION:
            return ""
        say, zones = self.say, self.situation.ranked_zones
        if len(zones) < 3 or round(zones["moderate_or_worse"].iloc[1]) < round(self._figures["moderate_or_worse"]):
            return ""
        name, zone = as_text(zones.index[1]), zones.iloc[1]
        land = self.situation.land(say, zones.index[1])
        return say("state_worst", zone=name, moderate=say.percent(zone["moderate_or_worse"]), land=land)

    def _extreme(self) -> str:
        extreme = self._figures["extreme"]
        return (
            self.say("extreme", extreme=self.say.percent(extreme), land=self._land) if extreme >= MUCH_PERCENT else ""
        )

    def _dry_season(self) -> str:
        say, own = self.say, self._figures
        if own["no_class"] >= LEAST_PERCENT and not self._has_no_class:
            return say("dry_season_spi", dry=say.percent(own["no_class"]), land=self._land)
        if own["moderate_or_worse"] >= LEAST_PERCENT:
            share = 100 * own["drought_in_dry_season"] / own["moderate_or_worse"]
            return say("dry_season_spei", share=say.percent(share)) if share >= LEAST_PERCENT else ""
        return ""

    def _coverage(self) -> str:
        mapped = self.situation.mapped(self.zone)
        if 0 < mapped <= 100 - MUCH_PERCENT:
            key = "state_coverage" if self.zone == WHOLE_REGION else "state_coverage_of_zone"
            return self.say(key, mapped=self.say.percent(mapped), land=self.situation.land(self.say))
        return ""

    def _unmapped_people(self) -> str:
        people = self._figures.get("unmapped_people", 0)
        return self.say("unmapped_people", people=self.say.amount(people)) if people >= 1 else ""

    def comparison(self) -> str:
        say, year, means = self.say, self.situation.month.year, self.situation.same_months(self.zone)
        if self._has_no_class or pd.isna(self._figures["mean"]):
            return ""
        if len(means) < LEAST_YEARS:
            return say("comparison_without_history")
        if year not in means:
            return say("comparison_without_area")
        drier = sum(mean < means[year] - TIE for mean in means.values())
        wetter = sum(mean > means[year] + TIE for mean in means.values())
        record = {"years": len(means), "first_year": min(means), "event": self._event()}
        if (tied := len(means) - drier - wetter) > 1:
            sentence = say("comparison_tied", tied=tied, rank=say.rank(drier + (tied + 1) / 2), **record)
        else:
            sentence = say("comparison", rank=self._rank(drier, wetter), **record)
        return say.joined([sentence, say("comparison_part") if self._figures["no_class"] >= MUCH_PERCENT else ""])

    def _rank(self, drier: int, wetter: int) -> str:
        """From the numbers of years that were."""
        if not drier or not wetter:
            return self.say("wettest" if drier else "driest")
        return self.say("dry_rank" if drier <= wetter else "wet_rank", ordinal=self.say.ordinal(min(drier, wetter) + 1))

    def _event(self) -> str:
        say, events = self.say, self.situation.events(self.zone)
        month = str(self.situation.month)
        if not (going := next((event for event in events if event["end"] == month), None)):
            return ""
        rank, start = int(going["rank"]), say.date(pd.Period(going["start"], "M"))
        if not going["start_is_known"]:
            # What is not known of it may outweigh the droughts that rank before it.
            return say("event_since_worst" if rank == 1 and len(events) > 1 else "event_since", start=start)
        if len(events) == 1:
            return say("event_only", start=start)
        if rank == 1:
            return say("event_worst", start=start, events=len(events))
        if rank > max(MOST_RANKED_EVENTS, len(events) / 2):
            return say("event_minor", start=start, events=len(events))
        return say("event_rank", start=start, ordinal=say.ordinal(rank), events=len(events))

    def expectation(self, lead: int | None) -> str:
        return self.say.joined(self._expectation(lead))

    def _expectation(self, lead: int | None) -> list[str]:
        say, own, then = self.say, self._figures, self.situation.expected(self.zone, lead)
        if not lead or pd.isna(expected := then.get("expected_moderate_or_worse", np.nan)):
            return [say("outlook_missing")]
        date = say.date(self.situation.month + lead)
        dry_season = say("outlook_dry_season", date=date, dry=say.percent(then["no_class"]), land=self._land)
        if then["no_class"] >= ALL_PERCENT:
            return [dry_season]
        basis = self.basis
        figures = {
            "date": date,
            "land": self._land,
            "expected": say.percent(expected),
            "oceans": basis.indices,
        }
        likely = say("outlook_range", low=say.percent(round(then["low"])), high=say.percent(round(then["high"])))
        if not _is_same_season(then):
            return [
                say(f"outlook_new_season{basis.ending}", **figures),
                likely,
                basis.unobserved(lead),
                dry_season if then["no_class"] >= LEAST_PERCENT else "",
            ]

        change = expected - own["expected_now"]
        now = say.percent(own["expected_now"])
        differs = own["expected_now"] >= LEAST_PERCENT and now != say.percent(own["moderate_or_worse"])
        key = "outlook_stays" if abs(change) < CLEAR_CHANGE else "outlook_rises" if change > 0 else "outlook_falls"
        forgets = say(f"outlook_forgets{basis.ending}", scale=self.situation.scale) if key == "outlook_falls" else ""
        return [
            say(key + basis.ending, now=now, **figures),
            likely,
            say("outlook_now", now=now, mapped=say.percent(own["moderate_or_worse"]))
            if differs and "{now}" in say(key + basis.ending)
            else "",
            basis.unobserved(lead),
            forgets,
        ]

    def _longer_scales(self) -> str:
        """They keep the drought that a short window has forgotten, or soon will."""
        say, zone, lead = self.say, self.zone, self.situation.last_lead
        longer = [each for each in self.situation.at_every_scale if each.scale > self.situation.scale]
        longer = [each for each in longer if each.figures(zone)["no_class"] < ALL_PERCENT][-MOST_LONGER_SCALES:]
        if not longer:
            return ""
        if not lead or not all(_is_same_season(each.expected(zone, lead)) for each in longer):
            shares = [
                say("scale_share", scale=each.scale, share=say.percent(each.figures(zone)["moderate_or_worse"]))
                for each in longer
            ]
            return say("longer_scales_now", shares=say.listed(shares))
        moves = [
            say(
                "scale_outlook",
                scale=each.scale,
                now=say.percent(each.figures(zone)["expected_now"]),
                expected=say.percent(each.expected(zone, lead)["expected_moderate_or_worse"]),
            )
            for each in longer
        ]
        told = say("longer_scales_ahead", date=say.date(self.situation.month + lead), shares=say.listed(moves))
        oceans = {name: None for each in longer for name in each.oceans.get(each.scale, {})}
        if oceans.keys() == self.basis.oceans.keys():
            return told
        other = say("longer_scales_oceans", oceans=ocean_names(say, oceans)) if oceans else say("longer_scales_usual")
        return say.joined([told, other])


def _is_same_season(then: Figures) -> bool:
    """Whether there is an outlook, for much the same area as has a class today. Only then can the two be compared."""
    return bool(then.get("season_changes", 100) < MUCH_PERCENT)
