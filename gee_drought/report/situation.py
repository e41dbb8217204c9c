"""The figures of one month at one scale. All come from the tables that go with the bulletin."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter
from typing import Any

import pandas as pd

from gee_drought.core.classes import CLASS_NAMES
from gee_drought.core.quantity import RAIN_BANDS, Quantity
from gee_drought.core.tables import Tables
from gee_drought.earthengine.region import WHOLE_REGION
from gee_drought.maps.timeline import Timeline
from gee_drought.report.wording import Wording

LONGEST_NAME = 60
WORST_FIRST = ("moderate_or_worse", "severe_or_worse", "extreme")
AMOUNTS = ("people", "cropland_ha", "grassland_ha")
# From this percent on, a share is as good as the whole.
ALL_PERCENT = 99.5
# Two months can be compared if the smaller of their areas with an index is at least this share of the larger.
COMPARABLE_AREA = 0.8

Figures = Mapping[Any, Any]
"""One line of a table."""


def shortened(name: str, length: int = LONGEST_NAME) -> str:
    name = " ".join(name.split())
    return name if len(name) <= length else name[: length - 1] + "…"


def isolated(name: str) -> str:
    """A name in the other direction of writing would pull the numbers beside it out of order."""
    is_right_to_left = any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in name)
    return f"\u2068{name}\u2069" if is_right_to_left else name


def as_text(name: str) -> str:
    """A user's name, for a sentence or a cell."""
    return isolated(shortened(name))


def oceans_of(timeline: Timeline, month: pd.Period) -> dict[int, Mapping[str, float]]:
    """By scale, the ocean indices that the outlook from this month rests on."""
    return {scale: maps.about.oceans.get(month, {}) for scale, maps in timeline.outlooks.items()}


@dataclass(frozen=True)
class Situation:
    month: pd.Period
    quantity: Quantity
    land_cover: str | None
    tables: Tables
    """The area tables, `history`, `events`, and any others that go with the bulletin, of all the scales."""
    grazing: Collection[str]
    """The zones that hardly reach into the region. They are not ranked."""
    shares_inside: Mapping[str, float]
    """Of each zone, the part that lies in the region."""
    oceans: Mapping[int, Mapping[str, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, timeline: Timeline, month: pd.Period, scale: int, tables: Tables) -> "Situation":
        quantity, shares_inside = timeline.maps[scale].about.quantity, timeline.region.zone_shares_inside
        oceans = oceans_of(timeline, month)
        return cls(month, quantity, timeline.land_cover, tables, timeline.region.grazing_zones, shares_inside, oceans)

    @property
    def scale(self) -> int:
        assert self.quantity.scale
        return self.quantity.scale

    def table(self, name: str) -> pd.DataFrame:
        table = self.tables[name]
        return table[table["scale"] == self.scale]

    @cached_property
    def at_every_scale(self) -> list["Situation"]:
        scales = sorted(self.tables["area_by_class"]["scale"].unique())
        return [replace(self, quantity=replace(self.quantity, scale=int(scale))) for scale in scales]

    # --- One zone's figures. The viewer asks for those of thousands, so each is looked up in a table made once.

    def figures(self, zone: str) -> Figures:
        """Its line of `zones`."""
        return self._figures[zone]

    def expected(self, zone: str, lead: int | None) -> Figures:
        """Its line of the table `outlook`. It is empty where there is none."""
        return self._expected.get((lead, zone), {})

    def same_months(self, zone: str) -> dict[int, float]:
        """By year, its mean in this calendar month. A year that lacks much of the usual area is left out."""
        return self._same_months.get(zone, {})

    def events(self, zone: str) -> list[Figures]:
        """Its droughts, the worst first."""
        return self._events.get(zone, [])

    def rain_in(self, zone: str, window: int) -> Figures:
        """It is empty where there is none."""
        return self._rain.get((window, zone), {})

    def history(self, zone: str) -> pd.DataFrame:
        """By month."""
        lines = self.table("history")
        lines = lines[lines["zone"] == zone]
        return lines.set_index(pd.PeriodIndex(lines["month"], freq="M"))

    @cached_property
    def _figures(self) -> dict[str, Figures]:
        return _by(self.zones.reset_index(), "zone")

    @cached_property
    def _expected(self) -> dict[tuple[int | None, str], Figures]:
        return _by(self.table("outlook"), "lead", "zone") if "outlook" in self.tables else {}

    @cached_property
    def _rain(self) -> dict[tuple[int, str], Figures]:
        return _by(self.tables["rain"].dropna(subset=RAIN_BANDS), "scale", "zone") if "rain" in self.tables else {}

    @cached_property
    def _events(self) -> dict[str, list[Figures]]:
        events = defaultdict(list)
        for event in self.table("events").to_dict("records"):
            events[event["zone"]].append(event)
        return events

    @cached_property
    def _same_months(self) -> dict[str, dict[int, float]]:
        lines = self.table("history")
        lines = lines[lines["month"].str.endswith(f"-{self.month.month:02}")].dropna(subset="mean")
        areas = self._area_with_index(lines)
        lines = lines[_are_comparable(areas, areas.groupby(lines["zone"]).transform("median"))]
        means: dict[str, dict[int, float]] = defaultdict(dict)
        for zone, month, mean in lines[["zone", "month", "mean"]].itertuples(index=False):
            means[zone][int(month[:4])] = mean
        return means

    # --- All the zones together.

    @cached_property
    def leads(self) -> list[int]:
        return sorted({int(lead) for lead, _ in self._expected if lead})

    @cached_property
    def last_lead(self) -> int | None:
        """The longest that rests on an observed month or on the oceans. Any longer one is only the usual chance."""
        return max((lead for lead in self.leads if lead < self.scale or self.oceans.get(self.scale)), default=None)

    @cached_property
    def zones(self) -> pd.DataFrame:
        """By name, with the whole region first. People and hectares are those in moderate drought or worse."""
        zones = self.table("area_by_class").set_index("zone").drop(columns=["month", "land_cover"]).astype(float)
        now, before = (self._history_in(month).reindex(zones.index) for month in (self.month, self.month - 1))
        is_comparable = _are_comparable(self._area_with_index(now), self._area_with_index(before))
        zones = zones.assign(
            mean=now["mean"],
            change=(zones["moderate_or_worse"] - before["moderate_or_worse"]).where(is_comparable),
            no_class=zones["dry_season"] * self.quantity.hides_dry_season,
            # A map without probabilities is the very index that its outlook predicts.
            expected_now=zones["expected_moderate_or_worse"].fillna(zones["moderate_or_worse"]),
        )
        if "exposure" in self.tables:
            zones = zones.join(self._amounts(CLASS_NAMES[2:])).join(self._amounts(["unmapped"]).add_prefix("unmapped_"))
        return zones

    @cached_property
    def mapped_zones(self) -> pd.DataFrame:
        """The whole region, and the zones that have a map."""
        return self.zones[self.zones["moderate_or_worse"].notna() | (self.zones.index == WHOLE_REGION)]

    @cached_property
    def ranked_zones(self) -> pd.DataFrame:
        """The whole region, and then its zones, the worst first."""
        zones = self.mapped_zones.drop([WHOLE_REGION, *self.grazing], errors="ignore")
        # Rounded as they are shown, so that the order can be followed.
        keys = zones.round(dict.fromkeys(WORST_FIRST, 0)).assign(dryness=-zones["mean"])
        order = keys.sort_values([*WORST_FIRST, "dryness"], ascending=False).index
        return self.mapped_zones.loc[[WHOLE_REGION, *order]]

    def land(self, say: Wording, zone: str | None = None) -> str:
        """What a share is of. Without a zone, that is all the land, be it mapped or not."""
        return land(say, self.land_cover, is_all=zone is None or self.mapped(zone) >= ALL_PERCENT)

    def mapped(self, zone: str) -> float:
        """In percent of the whole zone, of which a part may lie outside the region."""
        return float(self.figures(zone)["mapped"] * self.shares_inside.get(zone, 1))

    def _amounts(self, classes: Collection[str]) -> pd.DataFrame:
        exposure = self.table("exposure")
        chosen = exposure[exposure["class"].isin(classes)]
        return chosen.groupby("zone")[[name for name in AMOUNTS if name in exposure]].sum()

    def _history_in(self, month: pd.Period) -> pd.DataFrame:
        lines = self.table("history")
        return lines[lines["month"] == str(month)].set_index("zone")

    def _area_with_index(self, history: pd.DataFrame) -> pd.Series:
        return history["area_km2"] * (1 - history["dry_season"] / 100 * self.quantity.hides_dry_season)


def _are_comparable(areas: pd.Series, others: pd.Series | float) -> pd.Series:
    return (areas / others).between(COMPARABLE_AREA, 1 / COMPARABLE_AREA)


def land(say: Wording, cover: str | None, *, is_all: bool) -> str:
    key = "land" if is_all else "mapped_land"
    return say(f"{key}_of_cover", cover=say("cover_" + cover.replace("-", "_"))) if cover else say(key)


def _by(table: pd.DataFrame, *columns: str) -> dict[Any, Figures]:
    key = itemgetter(*columns)
    return {key(line): line for line in table.to_dict("records")}
