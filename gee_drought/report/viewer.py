"""viewer.html: one file in which anyone can choose a place, a month, a scale and a layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import (
    CLASS_COLOURS,
    CLASS_THRESHOLDS,
    DRY_SEASON_COLOUR,
    IN_DRY_SEASON,
    classes_with_gaps,
)
from gee_drought.core.quantity import RAIN_BANDS
from gee_drought.core.tables import Tables
from gee_drought.maps.history import SHARES
from gee_drought.maps.issued import IssuedMap
from gee_drought.maps.plotting.figures import Canvas
from gee_drought.maps.timeline import Timeline
from gee_drought.report import pages
from gee_drought.report.situation import Situation, shortened
from gee_drought.report.stages import early_record, shown_stage, stage_notice
from gee_drought.report.style import HouseStyle
from gee_drought.report.summary import Summary
from gee_drought.report.viewer_parts import Parts, as_bytes, as_numbers
from gee_drought.report.viewer_places import Sheet, shown_sites
from gee_drought.report.viewer_texts import ZoneTexts, words_of
from gee_drought.seasons.trigger import Trigger

VIEWER, VIEWER_OF_RUN = "viewer.html", "viewer-of-run.html"

RECENT_MONTHS = 12
# The most cells of a picture, and the bytes of each part of the page for all the scales together.
CELLS = {"earlier": 10_000, "recent": 60_000}
BYTES = {"earlier": 3_500_000, "recent": 2_500_000, "outlook": 600_000, "zones": 2_000_000, "stations": 800_000}
BYTES |= {"earlier rain": 550_000, "recent rain": 650_000, "rain by zone": 500_000}
INDEX_STEP, INDEX_ZERO, PROBABILITY_STEP = 0.1, 100, 0.01
# Each figure is rounded once, here, to the decimals that the page shows.
ZONE_DECIMALS = {"mean": 2} | dict.fromkeys([*SHARES, "dry_season"], 1)


def place_of_runs_viewer(out: Path) -> Path:
    """Once the monthly job keeps viewer.html up to date for the public, a run must not set it back."""
    is_the_series = (out / VIEWER).exists() and any(out.glob("monthly/bulletin-*.html"))
    return out / (VIEWER_OF_RUN if is_the_series else VIEWER)


@dataclass(frozen=True)
class Viewer:
    style: HouseStyle
    timeline: Timeline
    latest: pd.Period
    """The month that it opens on, and that the outlook is from."""
    tables: Tables
    """Those of that month's bulletin."""
    triggers: Sequence[Trigger]
    credits: list[str]
    issued: Sequence[IssuedMap] = ()
    """The maps of a monthly series. Other months have no stage."""
    _parts: Parts = field(default_factory=Parts, init=False)

    def write(self, path: Path) -> Path:
        say, all_maps = self.style.say, self.timeline.maps.values()
        data = self._data()
        return pages.write_page(
            path,
            "viewer/page.html",
            say=say,
            title=self.style.title or say("viewer_title", name=self.style.name),
            about=self.timeline.maps[self._main_scale].about,
            opening=Summary(self._situations[self._main_scale], say).present(),
            land_cover=self.timeline.land_cover and self._situations[self._main_scale].land(say),
            credits=self.credits,
            awaits_history=self.timeline.awaits_history,
            untested=[str(each.about.quantity) for each in all_maps if not each.about.is_tested],
            data=data,
            parts=self._parts.in_order(),
        )

    @cached_property
    def _situations(self) -> dict[int, Situation]:
        """Of the scales that have a map of the latest month."""
        scales = [scale for scale, maps in self.timeline.maps.items() if self.latest in maps.months]
        return {scale: Situation.of(self.timeline, self.latest, scale, self.tables) for scale in scales}

    @property
    def _main_scale(self) -> int:
        return self.style.main_scale(self._situations)

    @cached_property
    def _months(self) -> pd.PeriodIndex:
        first = min(self.timeline.record(scale).months[0] for scale in self.timeline.maps)
        return pd.period_range(first, self.timeline.last, freq="M")

    @cached_property
    def _sites(self) -> pd.DataFrame:
        return shown_sites(max((maps.about.sites for maps in self.timeline.maps.values()), key=len))

    @cached_property
    def _sheet(self) -> Sheet:
        region = self.timeline.region
        return Sheet(Canvas.of(region.grid, region.whole_and_zones.values(), self._sites))

    @cached_property
    def _zones(self) -> list[str]:
        return list(self.timeline.region.whole_and_zones)

    def _data(self) -> dict[str, Any]:
        """What the script needs at once, with the numbers of the parts that hold the rest."""
        say, parts, main = self.style.say, self._parts, self._main_scale
        about = self.timeline.maps[main].about
        scales = {scale: self._scale(scale) for scale in sorted(self.timeline.maps, key=lambda each: each != main)}
        places = parts.of_json({"zones": self._shapes(), "stations": self._sheet.stations(self._sites)})
        seasons = parts.of_json(ZoneTexts(self._situations[main], say, self._zones).of_seasons(self.triggers))
        first = scales[main]
        parts.send_first(places, first["maps"][-1]["layers"]["class"], first["told"], seasons)
        parts.send_first(first["stations"]["part"], first["zones"]["part"], first["events"])
        for each in scales.values():
            parts.send_first(each["told"], each["maps"][-1]["layers"]["class"], each["events"])
            if outlook := each["outlook"]:
                parts.send_first(outlook["told"], outlook["maps"][0]["layers"]["outlook"])
        parts.send_first(*(each[table]["part"] for each in scales.values() for table in ("stations", "zones")))
        leads = sorted({lead for each in self.timeline.probabilities.values() for lead in each})
        return {
            "index": about.quantity.title,
            "hidesDrySeason": about.quantity.hides_dry_season,
            "hasChances": about.is_validated,
            "colours": CLASS_COLOURS,
            "drySeasonColour": DRY_SEASON_COLOUR,
            "months": self._months.astype(str).tolist(),
            "dates": [say.date(month) for month in self._months],
            "latest": str(self.latest),
            "leads": {lead: {"month": str(self.latest + lead), "date": say.date(self.latest + lead)} for lead in leads},
            "trained": [str(month) for month in self._months if about.was_trained_on(month)],
            "stages": {
                str(each.month): {"name": shown_stage(each), "notice": stage_notice(say, each)} for each in self.issued
            },
            "box": self._sheet.box(self.timeline.region.grid.bounds),
            "places": places,
            "seasons": seasons,
            "mainScale": str(main),
            "mainLead": str(self._situations[main].last_lead or min(leads, default="")),
            "scales": scales,
        }

    def _shapes(self) -> list[dict[str, Any]]:
        grazing = set(self.timeline.region.grazing_zones)
        names = [self.style.say("whole_region"), *map(shortened, self._zones[1:])]
        return [
            {"id": zone, "name": name, "isGrazing": zone in grazing, **shape}
            for zone, name, shape in zip(self._zones, names, self._sheet.zones(), strict=True)
        ]

    def _scale(self, scale: int) -> dict[str, Any]:
        timeline, say, parts = self.timeline, self.style.say, self._parts
        about, history = timeline.maps[scale].about, timeline.tables["history"]
        by_zone = self._by_month_and_zone(history[history["scale"] == scale])[list(ZONE_DECIMALS)].astype(float)
        observed = about.observed.reindex(index=self._months, columns=self._sites.index).to_numpy(float)
        # A rounded value may lie in the next class.
        classes = classes_with_gaps(observed, about.station_thresholds or CLASS_THRESHOLDS["standard"])
        texts = ZoneTexts(
            self._situations.get(scale) or Situation.of(timeline, self.latest, scale, self.tables), say, self._zones
        )
        has_early = any(each.stage == "early" for each in self.issued)
        return {
            "words": words_of(say, about.quantity, timeline.land_cover),
            "earlyRecord": early_record(say, self.issued, about.quantity, is_awaited=has_early),
            "hasDrySeason": bool(by_zone["dry_season"].any()),
            "maps": [self._maps(scale, part, own) for part, own in _by_age(timeline.record(scale).months).items()],
            "told": parts.of_json(texts.of_month() if scale in self._situations else None),
            "events": parts.of_json(texts.of_droughts()),
            "zones": self._table(by_zone.round(ZONE_DECIMALS).to_numpy(), "zones"),
            "stations": self._table(np.hstack([observed, classes]), "stations"),
            "outlook": self._outlook(scale, texts),
            "rain": self._rain(scale),
        }

    def _by_month_and_zone(self, table: pd.DataFrame) -> pd.DataFrame:
        lines = pd.MultiIndex.from_product([self._months.astype(str), self._zones])
        return table.set_index(["month", "zone"]).reindex(lines)

    def _table(self, values: NDArray, part: str, decimals: int = 2) -> dict[str, Any]:
        by_month = values.reshape(len(self._months), -1)
        return self._parts.of_table(by_month, BYTES[part] // len(self.timeline.maps), decimals)

    def _stride(self, age: str) -> int:
        grid = self.timeline.region.grid
        return math.ceil(math.sqrt(grid.width * grid.height / CELLS[age]))

    def _pictures(self, layers: dict[str, NDArray], steps: Sequence[Any], stride: int, part: str) -> dict[str, Any]:
        """`steps` are the months or the leads."""
        packed = self._parts.of_layers(layers, BYTES[part] // len(self.timeline.maps))
        box = self._sheet.box(self.timeline.region.grid.coarsened(stride).bounds)
        return {"steps": list(map(str, steps)), "box": box, **packed}

    def _maps(self, scale: int, age: str, months: Sequence[pd.Period]) -> dict[str, Any]:
        maps, about = self.timeline.record(scale).select(list(months)), self.timeline.maps[scale].about
        stride, thresholds = self._stride(age), about.fixed_thresholds
        is_needed = {
            "spei": True,
            "drought_class": not thresholds,
            "p_severe": about.is_validated,
            "dry_season": about.quantity.hides_dry_season,
        }
        read = maps.layers_of([band for band in is_needed if is_needed[band]], stride)
        classes = classes_with_gaps(read["spei"], thresholds) if thresholds else read["drought_class"]
        values = {"class": classes, "index": read["spei"] / INDEX_STEP + INDEX_ZERO}
        if "p_severe" in read:
            values["severe"] = read["p_severe"] / PROBABILITY_STEP
        is_hidden = "dry_season" in read and read["dry_season"] == 1
        return self._pictures({name: as_bytes(each, is_hidden) for name, each in values.items()}, months, stride, age)

    def _outlook(self, scale: int, texts: ZoneTexts) -> dict[str, Any] | None:
        if not (by_lead := self.timeline.probabilities.get(scale)):
            return None
        stride = self._stride("recent")
        cells = self.timeline.region.grid.thinned(stride)
        shown = np.stack([each[cells] for each in by_lead.values()])
        layers = {"outlook": as_bytes(shown / PROBABILITY_STEP, shown == IN_DRY_SEASON)}
        basis = Summary(texts.situation, texts.say).basis
        return {
            "maps": [self._pictures(layers, list(by_lead), stride, "outlook")],
            "notes": {lead: basis.note(lead) for lead in by_lead},
            "told": self._parts.of_json(texts.of_outlook()),
        }

    def _rain(self, scale: int) -> dict[str, Any] | None:
        """In whole millimetres and percent."""
        maps = self.timeline.rain.get(scale)
        if maps is None or not (months := [month for month in maps.months if month in self._months]):
            return None
        pictures = []
        for age, own in _by_age(months).items():
            chosen, stride = maps.select(list(own)), self._stride(age)
            read = chosen.layers_of(["rain_mm", "percent_of_normal"], stride)
            layers = {band: as_numbers(values) for band, values in read.items()}
            pictures.append(self._pictures(layers, own, stride, f"{age} rain"))
        by_zone = self._by_month_and_zone(maps.select(months).rain_table(self.timeline.land_cover))
        zones = self._table(by_zone[list(RAIN_BANDS)].to_numpy(float), "rain by zone", decimals=0)
        return {"maps": pictures, "zones": zones, "isCorrected": maps.about.is_validated}


def _by_age(months: Sequence[pd.Period]) -> dict[str, Sequence[pd.Period]]:
    parts = {"earlier": months[:-RECENT_MONTHS], "recent": months[-RECENT_MONTHS:]}
    return {age: own for age, own in parts.items() if own}
