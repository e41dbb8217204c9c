"""What a bulletin says of the rain: by zone, at the stations, and in a season that is under way."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from gee_drought.earthengine.region import WHOLE_REGION
from gee_drought.report import bulletin_figures as drawn
from gee_drought.report.listing import Listing, zone_name
from gee_drought.report.outlook_basis import ocean_names
from gee_drought.report.situation import Figures, Situation, as_text
from gee_drought.report.wording import Wording
from gee_drought.seasons.progress import NORMAL

LISTED_STATIONS, LISTED_ZONES = 20, 7
CHART_MM = (150, 42)


def _figures(say: Wording, line: Figures) -> dict[str, str]:
    rain, normal = say.number(line["rain_mm"]), say.number(line["normal_mm"])
    return {"rain": rain, "normal": normal, "percent": say.ratio(line["percent_of_normal"])}


def _columns(say: Wording, lines: pd.DataFrame) -> dict[str, pd.Series]:
    """Those that have a value."""
    formats = {"rain_mm": say.number, "normal_mm": say.number, "percent_of_normal": say.ratio}
    return {f"column_{name}": lines[name].map(shown) for name, shown in formats.items() if lines[name].notna().any()}


def rain_paragraph(situation: Situation, say: Wording, zone: str) -> str:
    """Of the month, and of the bulletin's time scale."""
    told, land = [], situation.land(say, zone)
    for window in sorted({1, situation.scale}):
        if line := situation.rain_in(zone, window):
            key = "rain_month" if window == 1 else "rain_window"
            told.append(say(key, date=say.date(situation.month), scale=window, land=land, **_figures(say, line)))
    return say.joined(told)


def station_listing(
    situation: Situation, say: Wording, in_dry_season: Collection[str], outside: Collection[str] = ()
) -> Listing | None:
    """Those that reported, the driest first. The stations `in_dry_season` have no index to show."""
    if "stations" not in situation.tables:
        return None
    index, table = situation.quantity.stem, situation.tables["stations"]
    # An earlier map may have a scale that today's model lacks.
    table = table.reindex(columns=table.columns.union([index], sort=False))
    table = table[~table["station_id"].isin(outside)].dropna(subset=["rain_mm", "temperature_c", index], how="all")
    if table.empty:
        return None
    lines = table.sort_values(["percent_of_normal", index], kind="stable").head(LISTED_STATIONS)
    columns = {"column_station": lines["name"].fillna(lines["station_id"]).astype(str).map(as_text)}
    columns |= _columns(say, lines)
    if lines["temperature_c"].notna().any():
        columns["column_temperature"] = lines["temperature_c"].map(partial(say.number, decimals=1))
    values = lines[index].map(partial(say.number, decimals=2))
    values = values.mask(lines["station_id"].isin(in_dry_season), say("no_class"))
    headings = [*map(say, columns), say("column_index", index=situation.quantity)]
    return Listing(headings, list(zip(*columns.values(), values, strict=True)), len(table) - len(lines))


@dataclass(frozen=True)
class SeasonSoFar:
    name: str
    situation: Situation
    say: Wording

    @classmethod
    def all_of(cls, situation: Situation, say: Wording) -> list["SeasonSoFar"]:
        names = situation.tables["season_so_far"]["season"].unique() if "season_so_far" in situation.tables else []
        return [cls(name, situation, say) for name in names]

    @cached_property
    def _zones(self) -> pd.DataFrame:
        return self._own("season_so_far").set_index("zone")

    def _own(self, table: str) -> pd.DataFrame:
        lines = self.situation.tables[table]
        return lines[lines["season"] == self.name]

    @cached_property
    def _any(self) -> pd.Series:
        """For what all the zones share."""
        return self._zones.iloc[0]

    @property
    def _is_over(self) -> bool:
        return bool(self._any["months_so_far"] == self._any["months"])

    @property
    def heading(self) -> str:
        first = self.situation.month - int(self._any["months_so_far"]) + 1
        ends = {"first": self.say.date(first), "last": self.say.date(first + int(self._any["months"]) - 1)}
        return self.say("season_heading", season=as_text(self.name), **ends)

    @cached_property
    def _lines(self) -> dict[Any, Figures]:
        return dict(self._zones.to_dict("index"))

    def paragraph(self, zone: str) -> str:
        if zone not in self._lines:
            return ""
        say, own = self.say, self._lines[zone]
        counts = {name: int(own[name]) for name in ("months_so_far", "months")}
        told = [say("season_total" if self._is_over else "season_so_far", **counts, **_figures(say, own))]
        if own["years"] > 1:
            told.append(say("season_rank", rank=say.rank(own["rank"]), years=int(own["years"])))
        limit = say.number(own["drought_below_mm"])
        if pd.isna(own["drought_below_mm"]):
            told.append(say("season_without_history"))
        elif self._is_over:
            told.append(say(f"season_ended_{_outcome(own)}", limit=limit))
        else:
            told.append(say("season_chance", chance=say.percent(own["chance_of_drought"]), limit=limit))
        return say.joined(told)

    @property
    def basis(self) -> str:
        """What the chances rest on."""
        if self._zones["chance_of_drought"].isna().all():
            return ""
        if oceans := self._any["oceans"]:
            return self.say("season_basis_oceans", oceans=ocean_names(self.say, oceans.split(", ")))
        return self.say("season_basis")

    def listing(self, zone: str) -> Listing:
        """The whole region, and then this zone, or else those with the least of their normal rain."""
        say, zones = self.say, self._zones.drop(list(self.situation.grazing), errors="ignore")
        if zone != WHOLE_REGION:
            zones = self._zones[self._zones.index.isin([WHOLE_REGION, zone])]
        keys = zones["percent_of_normal"].mask(zones.index == WHOLE_REGION, -1)
        lines = zones.loc[keys.sort_values(kind="stable").index[: LISTED_ZONES + 1]]
        ranks = zip(lines["rank"], lines["years"], strict=True)
        columns = {
            "column_zone": [zone_name(say, name) for name in lines.index],
            **_columns(say, lines),
            "column_rank": [say("rank_of", rank=say.rank(rank), years=int(years)) for rank, years in ranks],
        }
        if lines["drought_below_mm"].notna().any():
            columns["column_drought_below"] = lines["drought_below_mm"].map(say.number)
            if self._is_over:
                outcomes = map(_outcome, lines.to_dict("records"))
                columns["column_outcome"] = [say(f"outcome_{each}") if each else "–" for each in outcomes]
            else:
                columns["column_chance"] = lines["chance_of_drought"].map(partial(say.percent, short=True))
        return Listing.of(columns, say, len(zones) - len(lines))

    @cached_property
    def chart(self) -> drawn.Chart | None:
        """Of the whole region."""
        if "season_curves" not in self.situation.tables or WHOLE_REGION not in self._zones.index:
            return None
        curves, year = self._own("season_curves"), str(self._any["year"])
        first = self.situation.month - int(self._any["months_so_far"]) + 1
        months = [(first + step).month for step in range(int(self._any["months"]))]
        totals = curves.pivot(index="month", columns="line", values="rain_mm").reindex(months)
        driest = [line for line in curves["line"].unique() if line not in (NORMAL, year)]
        names = [self.say("season_normal"), *driest, year]
        month_names = [self.say.texts["months"][month - 1] for month in months]
        return drawn.season_chart(totals[[NORMAL, *driest, year]], names, month_names, CHART_MM)


def _outcome(zone: Figures) -> str:
    """Of a whole season. It is empty where there are too few years to tell."""
    if pd.isna(zone["drought_below_mm"]):
        return ""
    return "in_drought" if zone["rain_mm"] <= zone["drought_below_mm"] else "without_drought"
