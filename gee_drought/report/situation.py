"""The figures of one month at one scale. All come from the tables that go with the bulletin."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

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
        return cls(month, quantity, timeline.land_cover, tables, timeline.grazing_zones, shares_inside, oceans)

    @property
    def scale(self) -> int:
        assert self.quantity.scale
        return self.quantity.scale

    def table(self, name: str) -> pd.DataFrame:
        table = self.tables[name]
        return table[table["scale"] == self.scale]

    def at_every_scale(self) -> list["Situation"]:
        scales = sorted(self.tables["area_by_class"]["scale"].unique())
        return [replace(self, quantity=replace(self.quantity, scale=int(scale))) for scale in scales]

    @cached_property
    def history(self) -> pd.DataFrame:
        """Of the whole region, by month."""
        lines = self.table("history")
        lines = lines[lines["zone"] == WHOLE_REGION]
        return lines.set_index(pd.PeriodIndex(lines["month"], freq="M"))

    @cached_property
    def same_months(self) -> pd.Series:
        """The region's mean in this month of each year. A year that lacks much of the usual area is left out."""
        lines = self.history[self.history.index.month == self.month.month].dropna(subset="mean")
        areas = self._area_with_index(lines)
        return lines.loc[_are_comparable(areas, areas.median()), "mean"]

    @cached_property
    def last_lead(self) -> int | None:
        """The longest that rests on an observed month or on the oceans. Any longer one is only the usual chance."""
        leads = self.table("outlook")["lead"] if "outlook" in self.tables else []
        return max((int(lead) for lead in leads if lead < self.scale or self.oceans.get(self.scale)), default=None)

    def outlook(self, lead: int | None) -> pd.DataFrame:
        """By zone. It is empty where there is none."""
        if "outlook" not in self.tables:
            return pd.DataFrame(columns=["expected_moderate_or_worse", "no_class", "season_changes"], dtype=float)
        return self.table("outlook").query("lead == @lead").set_index("zone")

    def rain(self, window: int) -> pd.DataFrame:
        """By zone, for those that have it."""
        if "rain" not in self.tables:
            return pd.DataFrame(columns=RAIN_BANDS, dtype=float)
        lines = self.tables["rain"]
        return lines[lines["scale"] == window].set_index("zone")[list(RAIN_BANDS)].dropna()

    @cached_property
    def mapped_zones(self) -> pd.DataFrame:
        """By name: the whole region, and the zones that have a map."""
        zones = self.table("area_by_class").set_index("zone").drop(columns=["month", "land_cover"]).astype(float)
        zones = zones[zones["moderate_or_worse"].notna() | (zones.index == WHOLE_REGION)]
        now, before = (self._history_in(month).reindex(zones.index) for month in (self.month, self.month - 1))
        is_comparable = _are_comparable(self._area_with_index(now), self._area_with_index(before))
        zones = zones.assign(
            mean=now["mean"],
            change=(zones["moderate_or_worse"] - before["moderate_or_worse"]).where(is_comparable),
            no_class=zones["dry_season"] * self.quantity.hides_dry_season,
            # A map without probabilities is the very index that its outlook predicts.
            expected_now=zones["expected_moderate_or_worse"].fillna(zones["moderate_or_worse"]),
            expected=self.outlook(self.last_lead)["expected_moderate_or_worse"],
            no_class_then=self.outlook(self.last_lead)["no_class"],
        )
        if "exposure" in self.tables:
            zones = zones.join(self.amounts(CLASS_NAMES[2:]))
        return zones

    @property
    def whole(self) -> pd.Series:
        return self.mapped_zones.iloc[0]

    @cached_property
    def ranked_zones(self) -> pd.DataFrame:
        """The whole region, and then its zones, the worst first."""
        zones = self.mapped_zones.drop([WHOLE_REGION, *self.grazing], errors="ignore")
        # Rounded as they are shown, so that the order can be followed.
        keys = zones.round(dict.fromkeys(WORST_FIRST, 0)).assign(dryness=-zones["mean"])
        order = keys.sort_values([*WORST_FIRST, "dryness"], ascending=False).index
        return self.mapped_zones.loc[[WHOLE_REGION, *order]]

    def amounts(self, classes: Collection[str]) -> pd.DataFrame:
        """By zone, the people and hectares in these classes."""
        exposure = self.table("exposure")
        chosen = exposure[exposure["class"].isin(classes)]
        return chosen.groupby("zone")[[name for name in AMOUNTS if name in exposure]].sum()

    def land(self, say: Wording, mapped_percent: float = 100) -> str:
        """What a share is of."""
        key = "land" if mapped_percent >= ALL_PERCENT else "mapped_land"
        return say(f"{key}_of_cover", cover=self.land_cover) if self.land_cover else say(key)

    def _history_in(self, month: pd.Period) -> pd.DataFrame:
        lines = self.table("history")
        return lines[lines["month"] == str(month)].set_index("zone")

    def _area_with_index(self, history: pd.DataFrame) -> pd.Series:
        return history["area_km2"] * (1 - history["dry_season"] / 100 * self.quantity.hides_dry_season)


def _are_comparable(areas: pd.Series, others: pd.Series | float) -> pd.Series:
    return (areas / others).between(COMPARABLE_AREA, 1 / COMPARABLE_AREA)
