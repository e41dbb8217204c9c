"""The bulletin: two A4 pages about one month's drought, and then its rain, seasons, triggers and stations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import CLASS_THRESHOLDS, IN_DRY_SEASON, classes_with_gaps, marked
from gee_drought.core.months import Months
from gee_drought.core.quantity import Scale
from gee_drought.drought_model.agreement import Drop
from gee_drought.earthengine.region import WHOLE_REGION
from gee_drought.evaluation.rivals import Loss
from gee_drought.maps.areas import CHANGES
from gee_drought.maps.issued import IssuedMap
from gee_drought.maps.maps import Maps
from gee_drought.maps.plotting import figures
from gee_drought.report import bulletin_figures as drawn
from gee_drought.report import pages
from gee_drought.report.bulletin_rain import SeasonSoFar, rain_paragraph, station_listing
from gee_drought.report.bulletin_triggers import TriggerState, trigger_notice
from gee_drought.report.notes import class_notes
from gee_drought.report.run_report import coverage
from gee_drought.report.situation import ALL_PERCENT, AMOUNTS, Situation, shortened
from gee_drought.report.stages import early_record, stage_notice
from gee_drought.report.style import HouseStyle
from gee_drought.report.wording import Wording
from gee_drought.report.summary import MUCH_PERCENT, Summary
from gee_drought.seasons.trigger import Trigger

LISTED_ZONES, LISTED_OUTSIDE, LISTED_SCALES = 7, 5, 8
LOW_WEIGHT = 0.5
LARGE_MAP_MM, SMALL_MAP_MM, CHART_MM = (186, 170), (58, 45), (186, 36)
RAIN_MAP_MM = (88, 52)


@dataclass(frozen=True)
class Trust:
    r2: float | None
    """Held out. None where the map does not record it."""
    uncorrected_r2: float
    """The same without any station's report. NaN where that is the same, or unknown."""
    refitted_until: pd.Period | None
    is_trained_month: bool
    is_corrected: bool
    reported: int
    usual: float | None
    stage: str
    """As readers are told it."""
    has_public_stations: bool
    model: str
    credits: list[str]
    weight: float | None = None
    """Of the model, in this month's map."""
    losses: Mapping[Scale, Loss] = field(default_factory=dict)
    untested: Sequence[Scale] = ()
    drops: Sequence[Drop] = ()
    has_grids: bool = True
    """False for an early map from the gauges alone."""

    def warnings(self, say: Wording, index: str, main_scale: Scale) -> list[str]:
        """Of all the scales, since the bulletin quotes them all. `index` is without a scale."""

        def named(scales: Sequence[Scale]) -> str:
            return say.listed([f"{index}-{scale}" for scale in scales])

        told = [say("trust_untested", index=named(self.untested))] if self.untested else []
        if self.losses:
            first, *others = sorted(self.losses, key=lambda scale: scale != main_scale)
            rival, rivals_r2, r2 = self.losses[first]
            figures = {"r2": say.number(r2, 2), "rivals_r2": say.number(rivals_r2, 2)}
            told.append(say("trust_loses", index=named([first]), rival=say(f"rival_{rival}"), **figures))
            told += [say("trust_loses_too", index=named(others))] if others else []
        for source, usual, recent in self.drops:
            told.append(say("trust_dropped", source=source, usual=say.number(usual, 2), recent=say.number(recent, 2)))
        return told

    def line(self, say: Wording, index: str, is_validated: bool) -> list[str]:
        told = []
        if self.r2 is not None:
            r2 = say.number(self.r2, 2)
            skill = say("trust_skill", explained=say.percent(100 * self.r2), index=index, r2=r2)
            told.append(skill if self.r2 > 0 else say("trust_no_skill", r2=r2))
            told += [say("trust_refitted", date=say.date(self.refitted_until))] if self.refitted_until else []
            told += [say("trust_early_score")] if self.stage == "early" else []
        told += [say("trust_trained")] if self.is_trained_month else []
        if self.usual:
            told.append(say("trust_stations", reported=self.reported, usual=say.number(self.usual)))
            if self.has_grids and self.reported < self.usual / 2 and not np.isnan(self.uncorrected_r2):
                told.append(say("trust_few_stations", r2=say.number(self.uncorrected_r2, 2)))
        elif self.is_corrected:
            told.append(say("trust_reported", reported=self.reported))
        elif is_validated:
            told.append(say("trust_uncorrected"))
        if self.has_grids and self.reported and self.weight is not None and self.weight < LOW_WEIGHT:
            told.append(say("trust_weight", weight=say.percent(100 * self.weight)))
        told.append(say(f"trust_{self.stage}"))
        return told + ([say("trust_public")] if self.has_public_stations else [])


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
    triggers: Sequence[Trigger]

    @matplotlib.rc_context(figures.STYLE)  # type: ignore[arg-type]
    def write(self, path: Path, made_from: str) -> Path:
        say, month, about = self.style.say, self.situation.month, self.maps.about
        summary, triggers = Summary(self.situation, say), TriggerState.all_of(self.triggers, self.situation, say)
        return pages.write_page(
            path,
            "bulletin.html",
            say=say,
            made_from=made_from,
            style=self.style,
            situation=self.situation,
            opening=summary.paragraphs(),
            basis=summary.basis,
            rain=rain_paragraph(self.situation, say),
            triggers=triggers,
            trigger_notice=trigger_notice(triggers, say),
            is_trigger_met=any(each.zones_in("met") for each in triggers),
            date=say.date(month),
            comment=self.style.comments.get(str(month), ""),
            about=about,
            trust=self.trust,
            stage_notice=stage_notice(say, self.issued[-1]),
            early_record=early_record(say, self.issued, about.quantity, is_awaited=self.trust.stage == "early"),
            class_limits=" ".join(class_notes({self.situation.scale: about.thresholds}, about.quantity.title)),
            mapped=say.percent(self.situation.whole["mapped"]),
            filled=say.percent(coverage(self.maps, month)["filled"], 1),
            outside=_listed(list(self.maps.region.zones_left_out)),
            unmapped=_listed(
                [name for name in self.maps.region.zones if name not in self.situation.mapped_zones.index]
            ),
            grazing=_listed(list(self.situation.grazing)),
            other_scales=self._other_scales(),
            revised=self._revised(was_early=False),
            updated=self._revised(was_early=True),
            steps=drawn,
            **self._zone_table(),
            **self._pictures(),
            **self._rain_pages(),
        )

    def _other_scales(self) -> str:
        say, shares = self.style.say, []
        for each in self.situation.at_every_scale()[:LISTED_SCALES]:
            is_all_dry = each.whole["no_class"] >= ALL_PERCENT
            share = say("no_class") if is_all_dry else say.percent(each.whole["moderate_or_worse"])
            shares.append(say("scale_share", scale=each.scale, share=share))
        return say("other_scales", shares=", ".join(shares)) if len(shares) > 1 else ""

    def _revised(self, *, was_early: bool) -> str:
        """The largest move, at the bulletin's own scale if that has one. To replace an early map is no correction."""
        say, table = self.style.say, self.situation.tables.get("revisions")
        if table is None:
            return ""
        table = table[~table["zone"].isin(self.situation.grazing) & (table["earlier_stage"].eq("early") == was_early)]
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
            zone=say("whole_region") if line["zone"] == WHOLE_REGION else shortened(line["zone"]),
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
        zones, percent = situation.ranked_zones.head(LISTED_ZONES + 1), partial(say.percent, short=True)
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
            columns[heading] = zones.apply(self._expected, axis=1)
        if has_rain := len(rain := situation.rain(1)) > 0:
            rain = rain.reindex(zones.index)
            columns[say("column_rain_mm")] = rain["rain_mm"].map(say.number)
            columns[say("column_percent_of_normal")] = rain["percent_of_normal"].map(say.ratio)
        names = [say("whole_region"), *map(shortened, zones.index[1:])]
        rows = zip(names, zip(*columns.values(), strict=True), strict=True)
        more = len(situation.mapped_zones) - len(zones)
        return {"headings": list(columns), "rows": list(rows), "more_zones": more, "has_rain_columns": has_rain}

    def _expected(self, zone: pd.Series) -> str:
        """A share that falls because the dry season sets in would read as a recovery."""
        say = self.style.say
        if zone["no_class_then"] >= ALL_PERCENT:
            return say("no_class")
        share, dry = (say.percent(zone[name], short=True) for name in ("expected", "no_class_then"))
        is_setting_in = zone["no_class_then"] >= zone["no_class"] + MUCH_PERCENT
        return say("partly_no_class", share=share, dry=dry) if is_setting_in else share

    @cached_property
    def _canvas(self) -> figures.Canvas:
        return figures.Canvas.of(self.maps.grid, self.maps.region.whole_and_zones.values(), self.maps.about.sites)

    def _rain_pages(self) -> dict[str, Any]:
        say, situation, month, canvas = self.style.say, self.situation, self.situation.month, self._canvas
        rain = {window: self.rain[window] for window in sorted({1, situation.scale}) if len(situation.rain(window))}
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
            "stations": station_listing(situation, say, without_index),
        }

    def _pictures(self) -> dict[str, Any]:
        maps, situation, month, canvas = self.maps, self.situation, self.situation.month, self._canvas
        stride, observed = canvas.stride, maps.about.observed_in(month).to_numpy()
        dots = classes_with_gaps(observed, maps.about.station_thresholds or CLASS_THRESHOLDS["standard"])
        classes, dry_season = self._classes(month, stride), maps.select(month).layers("dry_season", stride)[0]
        shown = marked(classes, dry_season)
        large = drawn.map_picture(canvas, shown, drawn.CLASSES, LARGE_MAP_MM, dots)

        def small(values: NDArray, steps: drawn.Steps) -> drawn.Picture:
            return drawn.map_picture(canvas, values, steps, SMALL_MAP_MM)

        has_before = month - 1 in situation.history.index
        change = marked(classes - self._classes(month - 1, stride), dry_season) if has_before else None
        worst_first = {name: maps.region.zones[name] for name in situation.ranked_zones.index[1:]} | maps.region.zones
        standing = figures.RankPictures.of(self.ranks, stride)
        ranks = drawn.rank_steps(standing.years)
        return {
            "large": large,
            "has_dots": bool(np.isfinite(dots[canvas.at_stations(shown) != IN_DRY_SEASON]).any()),
            "labels": drawn.zone_labels(canvas, worst_first, large),
            "change": None if change is None else small(change, drawn.CHANGE),
            "change_labels": self._change_labels(),
            "duration": small(standing.duration, drawn.DURATION),
            "duration_heading": "duration_at_least" if standing.is_a_lower_bound else "duration_heading",
            "years": standing.years,
            "rank": small(standing.rank, ranks),
            "rank_steps": ranks,
            "chart_keys": self._chart_keys(),
            "chart": len(situation.history)
            and pages.embedded(drawn.history_chart(situation.history, CHART_MM), drawn.DPI),
            "outlooks": {
                self.style.say.date(month + lead): small(values[::stride, ::stride], drawn.PROBABILITY)
                for lead, values in self.probabilities.items()
            },
        }

    def _chart_keys(self) -> dict[str, str]:
        """By colour, what it stands for."""
        say, history = self.style.say, self.situation.history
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
        whole = changes[(changes["zone"] == WHOLE_REGION) & (changes["over_months"] == 1)]
        return [f"{say(change)} {say.percent(whole[change].astype(float).mean(), short=True)}" for change in CHANGES]


def _listed(zones: list[str]) -> str:
    return ", ".join([shortened(name, 30) for name in zones[:LISTED_OUTSIDE]] + ["…"] * (len(zones) > LISTED_OUTSIDE))
