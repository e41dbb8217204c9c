"""report.html, and its figures for print."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from gee_drought.core import verdicts
from gee_drought.core.classes import CLASS_THRESHOLDS, IN_DRY_SEASON
from gee_drought.core.progress import track
from gee_drought.core.quantity import FLAG_FILLED, FLAG_UNFAMILIAR
from gee_drought.core.tables import Tables
from gee_drought.drought_model.fit import Fit
from gee_drought.earthengine.region import WHOLE_REGION
from gee_drought.evaluation import scores
from gee_drought.evaluation.evaluate import Evaluation
from gee_drought.evaluation.splits import HEADLINE
from gee_drought.evaluation.summaries import CLASS_SCORES
from gee_drought.maps.areas import EXPECTED
from gee_drought.maps.maps import Maps
from gee_drought.maps.plotting import figures as map_figures
from gee_drought.maps.plotting.figures import RankPictures
from gee_drought.maps.timeline import Timeline
from gee_drought.report import bulletin_figures, pages, station_maps
from gee_drought.report import charts as figures
from gee_drought.report.methods import Methods
from gee_drought.report.notes import class_notes, far_verdict, outlook_verdict, summary, verdict, with_interval
from gee_drought.report.options import featured_scale
from gee_drought.report.outlook_basis import Basis
from gee_drought.report.pages import PaperSection
from gee_drought.report.station_maps import canvas_of

PANEL_MONTHS = 4
LISTED_EVENTS = LISTED_SEASONS = 5
HISTORY_CHART_MM = (250, 55)
AREA_TABLES = ("area_by_class", "class_change", "months_in_drought")
# Those that a study can stop having.
OPTIONAL_FIGURES = (
    *("outlook", "months", "observed_against_predicted", "station_series", "scores", "class_consistency"),
    *("reliability", "importance", "correlations", "stability", "station_errors", "uncertainty"),
    *("rain_by_year", "weights"),
)


def class_picture(panels: Mapping[str, Maps], month: pd.Period, station_thresholds: Sequence[float]) -> Figure:
    """One month's classes, in a panel for each title."""
    canvas = canvas_of(next(iter(panels.values())))
    pictures = {}
    for title, maps in panels.items():
        classes = maps.picture(month, "drought_class", canvas.stride)
        pictures[title] = classes, maps.about.observed_in(month).to_numpy()
    return map_figures.class_maps(canvas, pictures, station_thresholds)


def outlook_picture(maps: Maps, month: pd.Period, probabilities: Mapping[int, NDArray], basis: Basis) -> Figure:
    """From `month`, a panel for each lead."""
    stride = canvas_of(maps).stride
    panels = {
        f"{maps.about.quantity}, {month + lead}": values[::stride, ::stride] for lead, values in probabilities.items()
    }
    given = "given the state of the oceans" if basis.oceans else "with usual weather"
    return map_figures.probability_maps(canvas_of(maps), panels, f"Chance of moderate drought or worse, {given}")


def coverage(maps: Maps, month: pd.Period) -> dict[str, Any]:
    """For a page: the percent of the region's cells that is mapped, and the percent of those with each flag."""
    stride = canvas_of(maps).stride
    flags = maps.picture(month, "flags", stride)
    found = flags[flags >= 0].astype(int)
    return {
        "scale": maps.about.quantity.scale,
        "mapped": min(100.0, 100 * len(found) / maps.region.inside[::stride, ::stride].sum()),
        "filled": 100 * scores.share(found & FLAG_FILLED > 0),
        "unfamiliar": 100 * scores.share(found & FLAG_UNFAMILIAR > 0),
    }


def _with_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """Each score that has the columns `_low` and `_high` takes them into its own."""
    for name in [name for name in table if {f"{name}_low", f"{name}_high"} <= set(table)]:
        low, high = f"{name}_low", f"{name}_high"
        cells = list(map(with_interval, table[name], table[low], table[high]))
        table = table.assign(**{name: cells}).drop(columns=[low, high])
    return table


@dataclass(frozen=True)
class RunReport:
    title: str
    maps: dict[int, Maps]
    """Those that have the newest month."""
    timeline: Timeline
    ranks: Mapping[int, Maps]
    tables: Tables
    methods: Methods
    paper: PaperSection
    credits: list[str]

    @property
    def fit(self) -> Fit:
        return self.methods.model.fitted

    @property
    def evaluation(self) -> Evaluation:
        assert self.methods.evaluation
        return self.methods.evaluation

    @property
    def station_thresholds(self) -> Sequence[float]:
        return self.featured.about.station_thresholds or CLASS_THRESHOLDS["standard"]

    @property
    def scale(self) -> int:
        """A scale that was scored, where the newest month has one."""
        tested = self.evaluation.data.tested if self.methods.evaluation else {}
        return featured_scale([scale for scale in self.maps if scale in tested] or self.maps)

    @property
    def featured(self) -> Maps:
        return self.maps[self.scale]

    @property
    def headline(self) -> pd.DataFrame:
        return self.tables["metrics"][self.tables["metrics"]["split"] == HEADLINE]

    @property
    def index(self) -> str:
        return self.featured.about.quantity.title

    @property
    def is_validated(self) -> bool:
        return self.featured.about.is_validated

    @property
    def _basis(self) -> Basis | None:
        """Of the outlook that is shown."""
        scales = self.timeline.probabilities
        return Basis.in_english(self.timeline, self.featured.months[-1], featured_scale(scales)) if scales else None

    def write(self, out: Path) -> Path:
        latest = self.featured.months[-1]
        content = {"tables": self.tables | self._latest_areas(str(latest)) | self._impacts(str(latest))}
        basis = self._basis
        return pages.write_page(
            out / "report.html",
            "report.html",
            title=f"Drought report: {self.title}",
            generated=self.featured.about.is_generated,
            validated=self.is_validated,
            awaits_history=self.timeline.awaits_history,
            index=self.index,
            figures=self._draw(out / "figures"),
            latest=str(latest),
            cover=self.timeline.land_cover or "all",
            class_notes=class_notes({scale: maps.about.thresholds for scale, maps in self.maps.items()}, self.index),
            **coverage(self.featured, latest),
            screening=self._screening,
            outlook_basis=basis and basis.note(max(self.timeline.probabilities[basis.scale])),
            driest_seasons=self._driest_seasons,
            methods=self.methods.lines(),
            references=self.methods.references(),
            paper=self.paper.write(out),
            credits=self.credits,
            has_public_stations=self.fit.network.is_public,
            **(self._validation(content["tables"]) if self.is_validated else content),
        )

    @property
    def _screening(self) -> pd.DataFrame:
        found = verdicts.findings(self.tables["screening"])
        # With a hyphen at which no line breaks.
        return found.assign(**{end: found[end].astype(str).str.replace("-", "\u2011") for end in ("first", "last")})

    @property
    def _driest_seasons(self) -> pd.DataFrame:
        """Of the whole region, with the newest."""
        if "seasons" not in self.tables:
            return pd.DataFrame()
        lines = self.tables["seasons"]
        lines = lines[lines["zone"] == WHOLE_REGION].drop(columns="zone").sort_values(["season", "rank"])
        is_newest = lines["year"] == lines.groupby("season")["year"].transform("max")
        return lines[(lines.groupby("season").cumcount() < LISTED_SEASONS) | is_newest]

    @property
    def _history(self) -> pd.DataFrame:
        lines = self.tables["history"]
        lines = lines[(lines["scale"] == self.scale) & (lines["zone"] == WHOLE_REGION)]
        # A land cover that lies only in unmapped cells leaves no line.
        months = pd.PeriodIndex(lines["month"], freq="M")
        return lines.set_index(months) if len(lines) else lines.reindex(pd.PeriodIndex(self.featured.months))

    def _impacts(self, latest: str) -> Tables:
        """At the featured scale."""
        events = self.tables["events"]
        worst = events[(events["scale"] == self.scale) & (events["rank"] <= LISTED_EVENTS)]
        shown = {"events": worst.drop(columns="scale")}
        if "exposure" in self.tables:
            exposure = self.tables["exposure"]
            now = exposure[(exposure["scale"] == self.scale) & (exposure["month"] == latest)]
            shown["exposure"] = now.drop(columns=["scale", "month"])
        return shown

    def _latest_areas(self, latest: str) -> Tables:
        chosen = {name: self.tables[name][self.tables[name]["month"] == latest] for name in AREA_TABLES}
        unshown = ["month", "land_cover", *(() if self.is_validated else EXPECTED)]
        return {name: table.drop(columns=unshown, errors="ignore") for name, table in chosen.items()}

    def _validation(self, tables: Tables) -> dict[str, Any]:
        """The page's content that rests on stations."""
        used, own = tables["stations_used"], self.headline[self.headline["role"] == "map"]
        takes_part = used[["trained_months", "scored_months"]].gt(0).set_axis(["trained_on", "scored_on"], axis=1)
        stations_trained, stations_scored = takes_part.groupby(used["station_id"]).any().sum()
        endings = ("", "_uncalibrated") if self.fit.options.calibrate_classes else ("",)
        pooled = tables["agreement"][tables["agreement"]["station_id"] == ""]
        has_own_thresholds = tuple(self.station_thresholds) != CLASS_THRESHOLDS["standard"]
        data = self.evaluation.data
        scored_model = data.trained
        by_scale = takes_part.groupby(used["scale"]).sum()
        shortened = {
            **{name: _with_intervals(tables[name]) for name in ("metrics", "regional_scores", "outlook_scores")},
            "summary": summary(self.headline, by_scale["scored_on"], self.index),
            "stations_by_scale": by_scale.reset_index(),
            "agreement": pooled[["scale", "against", "n", "r"]],
            "station_scores": tables["station_scores"][
                ["scale", "station_id", "n", "r2", "rmse", "bias", "consistency"]
            ],
            "extremes": own[["scale", *(name + ending for name in CLASS_SCORES for ending in endings)]],
            "brier": _with_intervals(own.filter(regex="^(scale|brier_skill)")),
        }
        return {
            "tables": tables | shortened,
            "verdict": verdict(self.headline, self.index, has_own_thresholds=has_own_thresholds),
            "untested": [f"{self.index}-{scale}" for scale in data.sets if scale not in data.tested],
            "far_verdict": far_verdict(tables["regional_scores"], self.index),
            "drops": self.evaluation.rain_agreement.drops(self.evaluation.scored.last),
            "outlook_verdict": outlook_verdict(tables["outlook_scores"], self.index),
            "scored": f"{self.evaluation.scored.first} to {self.evaluation.scored.last}",
            "scored_model": scored_model if scored_model != self.fit.trained else None,
            "scored_years": tables["predictions"]["month"].str[:4].nunique(),
            "stations_trained": stations_trained,
            "stations_scored": stations_scored,
            "has_own_thresholds": has_own_thresholds,
            "calibrated": self.fit.options.calibrate_classes,
        }

    def _draw(self, folder: Path) -> dict[str, str]:
        """Save the figures for print, and return them for the page."""
        latest, area, pictures = self.featured.months[-1], self.tables["area_by_class"], {}
        canvas = canvas_of(self.featured)
        panels = {f"{maps.about.quantity}, {latest}": maps for maps in self.maps.values()}
        with matplotlib.rc_context(map_figures.STYLE):  # type: ignore[arg-type]
            drawn = {
                "latest_map": class_picture(panels, latest, self.station_thresholds),
                "area_in_drought": figures.area_over_time(area[area["zone"] == WHOLE_REGION], self.index),
                "history": bulletin_figures.history_chart(self._history, HISTORY_CHART_MM),
                "standing": map_figures.rank_maps(canvas, RankPictures.of(self.ranks[self.scale], canvas.stride)),
            }
            if basis := self._basis:
                probabilities = self.timeline.probabilities[basis.scale]
                drawn["outlook"] = outlook_picture(self.maps[basis.scale], latest, probabilities, basis)
            if self.is_validated:
                drawn |= {"months": self._months(), **self._charts()}
            for name, figure in track(drawn.items(), "Drawing the report"):
                pictures[name] = pages.for_page_and_print(figure, folder / f"{name}.pdf")
        for name in set(OPTIONAL_FIGURES) - set(drawn):
            (folder / f"{name}.pdf").unlink(missing_ok=True)
        return pictures

    def _months(self) -> Figure:
        """Up to the driest month: the map, above the stations alone interpolated."""
        maps, canvas, area = self.featured, canvas_of(self.featured), self.tables["area_by_class"]
        in_drought = area[(area["scale"] == self.scale) & (area["zone"] == WHOLE_REGION)]["moderate_or_worse"]
        first = max(0, int(in_drought.astype(float).fillna(0).argmax()) - PANEL_MONTHS + 1)
        months, panels = maps.months[first : first + PANEL_MONTHS], {}
        surfaces = station_maps.stations_alone(maps, maps.about.observed, list(self.evaluation.data.trained), months)
        for month, alone in zip(months, surfaces, strict=True):
            values = maps.picture(month, "spei", canvas.stride)
            has_index = ~np.isnan(values) & (values != IN_DRY_SEASON)
            panels[str(month)] = values, np.where(has_index, alone, values), maps.about.observed_in(month).to_numpy()
        return map_figures.month_panel(canvas, panels, self.index)

    def _charts(self) -> dict[str, Figure]:
        tables, index = self.tables, self.index
        repeats = tables["repeats"][tables["repeats"]["split"] == "repeated-random"]
        predictions = tables["predictions"].rename(columns={self.featured.about.quantity.name: "spei"})
        featured, by_station = (
            table[table["scale"] == self.scale] for table in (predictions, tables["station_scores"])
        )
        charts = {
            "observed_against_predicted": figures.observed_against_predicted(predictions, index),
            "station_series": figures.station_series(featured, by_station, self.featured.about.sites["name"]),
            "station_errors": station_maps.station_errors(self.featured, by_station),
            "uncertainty": station_maps.uncertainty(self.featured, self.featured.months[-1]),
            "scores": figures.scores_by_model(self.headline, index),
            "class_consistency": figures.class_consistency(tables["class_consistency"], index),
            "reliability": figures.reliability(tables["reliability"], index),
            "importance": figures.by_feature(tables["importance"], index, "percent", "% of the rise in error"),
            "correlations": figures.by_feature(tables["correlations"], index, "r", "r"),
        }
        last_trained = self.evaluation.data.trained.last
        if len(tables["rain_by_year"]):
            charts["rain_by_year"] = figures.rain_by_year(tables["rain_by_year"], last_trained)
        if len(tables["weights"]):
            charts["weights"] = figures.weights(tables["weights"], index, last_trained)
        return charts | ({"stability": figures.stability(repeats, index)} if len(repeats) else {})
