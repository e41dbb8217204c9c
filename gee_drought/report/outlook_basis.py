"""What an outlook rests on in one month: the months that have passed, the oceans, or usual weather."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from gee_drought.maps.timeline import Timeline
from gee_drought.report.situation import as_text, oceans_of
from gee_drought.report.wording import Wording
from gee_drought.sources import oisst


def ocean_name(say: Wording, name: str) -> str:
    return say(f"ocean_{name}") if name in oisst.NAMES else as_text(name)


def ocean_names(say: Wording, names: Iterable[str]) -> str:
    return say.listed([ocean_name(say, name) for name in names])


@dataclass(frozen=True)
class Basis:
    say: Wording
    month: pd.Period
    scale: int
    oceans: Mapping[str, float]
    """With none, the weather is taken to be usual."""

    @classmethod
    def in_english(cls, timeline: Timeline, month: pd.Period, scale: int) -> "Basis":
        return cls(Wording(), month, scale, oceans_of(timeline, month).get(scale, {}))

    @property
    def ending(self) -> str:
        """Of the wording's keys that come in two forms."""
        return "_oceans" if self.oceans else ""

    @property
    def indices(self) -> str:
        say = self.say
        values = [
            say("ocean_value", name=ocean_name(say, name), value=say.number(value, 2, sign="+"))
            for name, value in self.oceans.items()
        ]
        return say.listed(values) if values else ""

    def unobserved(self, lead: int) -> str:
        """For an outlook that reaches past the last window with an observed month."""
        if lead < self.scale:
            return ""
        date = self.say.date(self.month + self.scale)
        return self.say(f"outlook_unobserved{self.ending}", date=date, scale=self.scale)

    def note(self, lead: int) -> str:
        """For the viewer and the report, under maps up to this lead."""
        rests = self.say(f"outlook_note{self.ending}", oceans=self.indices)
        return self.say.joined([rests, self.unobserved(lead) or self.say(f"outlook_passed{self.ending}")])
