"""The bulletin: two A4 pages about one month's drought, and then its rain, seasons, triggers and stations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from gee_drought.core.classes import CLASS_THRESHOLDS, IN_DRY_SEASON, classes_with_gaps, marked
from gee_drought.core.months import Months
from gee_drought.earthengine.region import WHOLE_REGION
from gee_drought.maps.areas import CHANGES
from gee_drought.maps.issued import IssuedMap
from gee_drought.maps.maps import Maps
from gee_drought.maps.plotting import figures
from gee_drought.report import bulletin_figures as drawn
from gee_drought.report import pages
from gee_drought.report.bulletin_rain import SeasonSoFar, rain_paragraph, station_listing
from gee_drought.report.bulletin_triggers import TriggerState, seen_from, trigger_notice
from gee_drought.report.listing import zone_name
from gee_drought.report.notes import class_notes
from gee_drought.report.run_report import coverage
from gee_drought.report.situation import ALL_PERCENT, AMOUNTS, Situation, as_text, shortened
from gee_drought.report.stages import early_record, stage_notice
from gee_drought.report.style import HouseStyle
from gee_drought.report.summary import MUCH_PERCENT, Summary
from gee_drought.report.trust import Trust
from gee_drought.report.wording import Wording

LISTED_ZONES, LISTED_OUTSIDE, LISTED_SCALES = 7, 5, 8
LARGE_MAP_MM, SMALL_MAP_MM, CHART_MM = (186, 170), (58, 45), (186, 36)
RAIN_MAP_MM = (88, 52)


@dataclass(frozen=True)
class BulletinPage:
    style: HouseStyle
    situation: Situation
    maps: Maps
    """Of the situation's scale, with its past."""
    ranks: Maps
    probabilities: Mapping[int, NDArray]
    """By lead."""
    trust: Trust
    issued: Sequence[IssuedMap]
    """The series up to this month, whose map is the last."""
    rain: Mapping[int, Maps]
    """By window."""
    triggers: Sequence[TriggerState]
    zone: str = WHOLE_REGION

    @matplotlib.rc_context(figures.STYLE)  # type: ignore[arg-type]
    def html(self, made_from: str) -> str:
        say, month, about = self.style.say, self.situation.month, self.maps.about
        summary, triggers = Summary(self.situation, say, self.zone), seen_from(self.triggers, self.zone)
        return pages.rendered(
            "bulletin.html",
            say=say,
            made_from=made_from,
            style=self.style,
            heading=self._heading,
            zone=self.zone,
            is_whole=self._is_whole,
            own=self.situation.figures(self.zone),
            situation=self.situation,
            opening=summary.paragraphs(),
            basis=summary.basis,
            rain=rain_paragraph(self.situation, say, self.zone),
            triggers=triggers,
            trigger_notice=trigger_notice(triggers, say),
            is_trigger_met=any(each.zones_in("met") for each in triggers),
            date=say.date(month),
            comment=self.style.comments.get(str(month), ""),
            about=about,
            trust=self.trust,
            stage_notice=stage_notice(say, self.issued[-1]),
            early_record=early_record(say, self.issued, about.quantity, is_awaited=self.trust.stage == "early"),
            class_limits=say.joined(class_notes({self.situation.scale: about.thresholds}, about.quantity.title, say)),
            filled=say.percent(coverage(self.maps, month)["filled"], 1),
            zone_notes=self._zone_notes(),
            other_scales=self._other_scales(),
            revised=self._revised(was_early=False),
            updated=self._revised(was_early=True),
            steps=drawn,
            **self._zone_table(),
            **self._pictures(),
            **self._rain_pages(),
        )

    @property
    def _is_whole(self) -> bool:
        return self.zone == WHOLE_REGION

    @property
    def _heading(self) -> str:
        style = self.style
        return (
            style.heading
            if self._is_whole
            else style.say("title_of_zone", title=style.heading, zone=as_text(self.zone))
        )

    def _zone_notes(self) -> list[str]:
        """Of the zones that the region's table leaves out."""
        if not self._is_whole:
            return []
        say, region, mapped = self.style.say, self.maps.region, self.situation.mapped_zones.index
        left_out = {
            "zones_outside": list(region.zones_left_out),
            "zones_grazing": list(self.situation.grazing),
            "zones_unmapped": [name for name in region.zones if name not in mapped],
        }
        more = len(mapped) - len(self._listed_zones)
        notes = [say(key, zones=_listed(say, zones)) for key, zones in left_out.items() if zones]
        return [say("zones_more", count=more), *notes] if more else notes

    @property
    def _listed_zones(self) -> pd.DataFrame:
        if self._is_whole:
            return self.situation.ranked_zones.head(LISTED_ZONES + 1)
        return self.situation.zones.loc[[self.zone, WHOLE_REGION]]

    def _other_scales(self) -> str:
        say, shares = self.style.say, []
        for each in self.situation.at_every_scale[:LISTED_SCALES]:
            own = each.figures(self.zone)
            share = say("no_class") if own["no_class"] >= ALL_PERCENT else say.percent(own["moderate_or_worse"])
            shares.append(say("scale_share", scale=each.scale, share=share))
        return say("other_scales", shares=say.texts["list_mark"].join(shares)) if len(shares) > 1 else ""

    def _revised(self, *, was_early: bool) -> str:
        """The largest move, at the bulletin's own scale if that has one. To replace an early map is no correction."""
        say, table = self.style.say, self.situation.tables.get("revisions")
        if table is None:
            return ""
        is_told = ~table["zone"].isin(self.situation.grazing) if self._is_whole else table["zone"] == self.zone
        table = table[is_told & (table["earlier_stage"].eq("early") == was_early)]
        if table.empty:
            return ""
        key = "early_replaced" if was_early else "revised"
        ranked = table.assign(
            is_own=table["scale"] == self.situation.scale, size=(table["now"] - table["earlier"]).abs()
        )
        line = ranked.sort_values(["is_own", "size"]).iloc[-1]
        sentence = say(
            key,
            date=say.date(pd.Period(line["month"], "M")),
            zone=zone_name(say, line["zone"]),
            scale=line["scale"],
            earlier=say.percent(line["earlier"]),
            now=say.percent(line["now"]),
        )
        dry_seasons = self.situation.tables["history"].set_index(["scale", "month", "zone"])["dry_season"]
        dry = dry_seasons.get((line["scale"], line["month"], line["zone"]), 0)
        if self.situation.quantity.hides_dry_season and dry >= MUCH_PERCENT:
            sentence += " " + say("revised_dry_season", dry=say.percent(dry))
        others = table["month"].nunique() - 1
        return f"{sentence} {say(f'{key}_more', count=others)}" if others else sentence

    def _zone_table(self) -> dict[str, Any]:
        say, situation = self.style.say, self.situation
        zones, percent = self._listed_zones, partial(say.percent, short=True)
        columns = {
            say("column_moderate"): zones["moderate_or_worse"].map(percent),
            say("column_severe"): zones["severe_or_worse"].map(percent),
        }
        if zones["no_class"].any():
            columns[say("column_dry_season")] = zones["no_class"].map(percent)
        columns[say("column_change")] = zones["change"].map(lambda points: say.number(points, sign="+"))
        columns |= {say(f"column_{name}"): zones[name].map(say.amount) for name in AMOUNTS if name in zones}
        if situation.last_lead:
            heading = say("column_expected", date=say.date(situation.month + situation.last_lead))
            columns[heading] = zones.index.to_series().map(self._expected)
        rain = pd.DataFrame([situation.rain_in(name, 1) for name in zones.index])
        if has_rain := "rain_mm" in rain:
            columns[say("column_rain_mm")] = rain["rain_mm"].map(say.number)
            columns[say("column_percent_of_normal")] = rain["percent_of_normal"].map(say.ratio)
        names = [say("whole_region") if name == WHOLE_REGION else shortened(name) for name in zones.index]
        rows = zip(names, zip(*columns.values(), strict=True), strict=True)
        return {"headings": list(columns), "rows": list(rows), "has_rain_columns": has_rain}

    def _expected(self, zone: str) -> str:
        """A share that falls because the dry season sets in would read as a recovery."""
        say, then = self.style.say, self.situation.expected(zone, self.situation.last_lead)
        if then["no_class"] >= ALL_PERCENT:
            return say("no_class")
        share, dry = (say.percent(then[name], short=True) for name in ("expected_moderate_or_worse", "no_class"))
        is_setting_in = then["no_class"] >= self.situation.figures(zone)["no_class"] + MUCH_PERCENT
        return say("partly_no_class", share=share, dry=dry) if is_setting_in else share

    @cached_property
    def _canvas(self) -> figures.Canvas:
        outlines = self.maps.region.whole_and_zones
        canvas = figures.Canvas.of(self.maps.grid, outlines.values(), self.maps.about.sites)
        return canvas if self._is_whole else canvas.cut_to(outlines[self.zone])

    @property
    def _stations_outside(self) -> pd.Index:
        """The region's bulletin also lists those beyond its border."""
        sites, outline = self.maps.about.sites, self.maps.region.whole_and_zones[self.zone]
        return (
            sites.index[:0]
            if self._is_whole
            else sites.index[~shapely.intersects_xy(outline, sites["lon"], sites["lat"])]
        )

    def _rain_pages(self) -> dict[str, Any]:
        say, situation, month, canvas = self.style.say, self.situation, self.situation.month, self._canvas
        rain = {each: self.rain[each] for each in sorted({1, situation.scale}) if situation.rain_in(self.zone, each)}
        pictures = []
        for window, maps in rain.items():
            heading = say("rain_map_month" if window == 1 else "rain_map_window", date=say.date(month), scale=window)
            values = maps.picture(month, "percent_of_normal", canvas.stride)
            pictures.append((heading, drawn.map_picture(canvas, values, drawn.PERCENT_OF_NORMAL, RAIN_MAP_MM)))
        is_dry = canvas.at_stations(self.maps.select(month).layers("dry_season", canvas.stride)[0]) == 1
        without_index = self.maps.about.sites.index[is_dry & situation.quantity.hides_dry_season]
        return {
            "rain_maps": pictures,
            "is_rain_corrected": all(maps.about.is_validated for maps in rain.values()),
            "seasons": SeasonSoFar.all_of(situation, say),
            "stations": station_listing(situation, say, without_index, self._stations_outside),
        }

    def _pictures(self) -> dict[str, Any]:
        maps, situation, month, canvas = self.maps, self.situation, self.situation.month, self._canvas
        history = situation.history(self.zone)
        stride, observed = canvas.stride, maps.about.observed_in(month).to_numpy()
        dots = classes_with_gaps(observed, maps.about.station_thresholds or CLASS_THRESHOLDS["standard"])
        classes, dry_season = self._classes(month, stride), maps.select(month).layers("dry_season", stride)[0]
        shown = marked(classes, dry_season)
        large = drawn.map_picture(canvas, shown, drawn.CLASSES, LARGE_MAP_MM, dots)

        def small(values: NDArray, steps: drawn.Steps) -> drawn.Picture:
            return drawn.map_picture(canvas, values, steps, SMALL_MAP_MM)

        has_before = month - 1 in history.index
        change = marked(classes - self._classes(month - 1, stride), dry_season) if has_before else None
        first = situation.ranked_zones.index[1:] if self._is_whole else [self.zone]
        worst_first = {name: maps.region.zones[name] for name in first} | maps.region.zones
        standing = figures.RankPictures.of(self.ranks, stride)
        ranks = drawn.rank_steps(standing.years)
        return {
            "large": large,
            "has_dots": bool(np.isfinite(dots[canvas.at_stations(shown) != IN_DRY_SEASON]).any()),
            "labels": drawn.zone_labels(canvas, worst_first),
            "label_percent": round(100 * drawn.FONT_MM / drawn.width_in(canvas, drawn.LABELLED_MM), 2),
            "change": None if change is None else small(change, drawn.CHANGE),
            "change_labels": self._change_labels(),
            "duration": small(standing.duration, drawn.DURATION),
            "duration_heading": "duration_at_least" if standing.is_a_lower_bound else "duration_heading",
            "years": standing.years,
            "rank": small(standing.rank, ranks),
            "rank_steps": ranks,
            "chart_keys": self._chart_keys(history),
            "chart": len(history) and pages.embedded(drawn.history_chart(history, CHART_MM), drawn.DPI),
            "first_year": len(history) and history.index[0].year,
            "outlooks": {
                self.style.say.date(month + lead): small(values[::stride, ::stride], drawn.PROBABILITY)
                for lead, values in self.probabilities.items()
                if lead <= (situation.last_lead or 0)
            },
        }

    def _chart_keys(self, history: pd.DataFrame) -> dict[str, str]:
        """By colour, what it stands for."""
        say = self.style.say
        keys = dict(zip(drawn.CLASSES.colours[2:], say.texts["classes"][2:], strict=True))
        if history["trained"].any():
            keys[drawn.TRAINED_COLOUR] = say("history_trained")
        if len(history) and len(Months(history.index[0], history.index[-1])) > len(history):
            keys[drawn.GAP_COLOUR] = say("history_gap")
        return keys

    def _classes(self, month: pd.Period, stride: int) -> NDArray:
        """Cut as the area tables are."""
        thresholds = self.maps.about.fixed_thresholds
        values = self.maps.record.select(month).layers("spei" if thresholds else "drought_class", stride)[0]
        return classes_with_gaps(values, thresholds) if thresholds else values

    def _change_labels(self) -> list[str]:
        say, changes = self.style.say, self.situation.table("class_change")
        whole = changes[(changes["zone"] == self.zone) & (changes["over_months"] == 1)]
        return [f"{say(change)} {say.percent(whole[change].astype(float).mean(), short=True)}" for change in CHANGES]


def _listed(say: Wording, zones: list[str]) -> str:
    names = [shortened(name, 30) for name in zones[:LISTED_OUTSIDE]] + ["…"] * (len(zones) > LISTED_OUTSIDE)
    return str(say.texts["list_mark"].join(names))
