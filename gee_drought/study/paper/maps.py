"""The figures that are maps."""

from functools import partial

import ee
import numpy as np
import pandas as pd

from gee_drought.core.classes import CLASS_THRESHOLDS, drought_class, marked
from gee_drought.core.months import Months, parse_month
from gee_drought.earthengine.pixels import read_image
from gee_drought.earthengine.region import WHOLE_REGION
from gee_drought.maps.description import Description
from gee_drought.maps.maps import Maps
from gee_drought.maps.plotting import figures
from gee_drought.report import station_maps
from gee_drought.report.pages import Shown
from gee_drought.study.paper.evidence import Evidence, Unavailable
from gee_drought.study.paper_settings import DRY_YEARS, PaperItem

PANEL_MONTHS = 6
PANELS_ON_A_PAGE = 16


def by_rule(rule: str, means: pd.Series, months_a_year: int) -> list[pd.Period]:
    """`means` is the region's index in each month that can be mapped. Empty if there are too few years for the rule."""
    months = pd.PeriodIndex(means.index)
    if rule == "driest-months":
        first = max(0, min(int(means.argmin()) - PANEL_MONTHS // 2, len(means) - PANEL_MONTHS))
        return list(months[first : first + PANEL_MONTHS])
    if rule == "driest-seasons":
        # December to February, March to May, and so on.
        return sorted(means.groupby(months.month % 12 // 3).idxmin())
    years = means.groupby(months.year).agg(["mean", "count"])
    # A year of which the study has only a part cannot stand for a dry or a wet one.
    ranked = years[years["count"] == months_a_year]["mean"].sort_values(kind="stable")
    if len(ranked) < 2:
        return []
    if rule in DRY_YEARS:
        chosen = ranked.index[DRY_YEARS.index(rule) :][:1]
    else:
        chosen = ranked.index[-1:] if rule == "wettest-year" else ranked.abs().nsmallest(1).index
    return list(months[months.year.isin(chosen)])


def study_area(evidence: Evidence, item: PaperItem) -> Shown:
    maps, terrain = evidence.maps(item), evidence.trained.model.fitted.stored.terrain
    sites = maps.about.sites.loc[evidence.used_stations if evidence.builder.config.stations else []]
    canvas = figures.Canvas.of(maps.grid, maps.region.zones.values(), sites)
    inside = maps.region.inside[:: canvas.stride, :: canvas.stride]
    background = np.zeros(inside.shape)
    if terrain:
        elevation = ee.Image(terrain).select("elevation")
        background = read_image(evidence.builder.connection, elevation, canvas.grid.coarsened(canvas.stride))
    draw = partial(figures.area_map, canvas, np.where(inside, background, np.nan), terrain and "Elevation, m")
    triangles = f" Triangles are the {len(sites)} stations that take part." if len(sites) else ""
    return Shown(f"The region.{triangles}", draw=draw)


def class_maps(evidence: Evidence, item: PaperItem) -> Shown:
    scale, maps, config = evidence.scale(item), evidence.maps(item), evidence.builder.config
    canvas, thresholds = station_maps.canvas_of(maps), CLASS_THRESHOLDS["standard"]
    months, trained = _months(evidence, item), config.study_period.trained
    others: dict[str, pd.DataFrame] = {}
    lacks = ""
    for name in item.beside:
        try:
            others.update([evidence.series(name, scale)])
        except Unavailable as lack:
            lacks += f" The panels of {name} need {lack}."
    surfaces = {
        title: station_maps.stations_alone(maps, table, list(trained), months) for title, table in others.items()
    }

    panels, lines = {}, []
    for at, month in enumerate(months):
        held = maps.record if month in maps.record.months else _predicted(evidence, scale, month)
        values, classes, dry_season = held.read(month, ["spei", "drought_class", "dry_season"], canvas.stride)
        is_blank, observed = np.isnan(values), maps.about.observed_in(month)
        if item.classes:
            classes = np.where(is_blank, np.nan, drought_class(values, item.classes))
        panels[f"{month}, map" if others else str(month)] = (marked(classes, dry_season), observed.to_numpy())
        for title, table in others.items():
            at_stations = table.reindex(index=[month], columns=observed.index).to_numpy(float)[0]
            is_unknown = is_blank | np.isnan(at_stations).all()
            alone = np.where(is_unknown, np.nan, drought_class(surfaces[title][at], thresholds))
            panels[f"{month}, stations' {title}"] = (alone, at_stations)
        lines.append({"month": str(month), "trained_on": bool(config.stations) and month <= trained.last})

    draw = partial(figures.class_maps, canvas, panels, thresholds, _columns(len(panels), 1 + len(others)))
    table = pd.DataFrame(lines)
    return Shown(_caption(item, maps.about, table) + lacks, {"": table}, draw)


def _columns(panels: int, panels_a_month: int) -> int | None:
    """The panels of one month stay in one row. Many are drawn smaller, to fit on a page. None is the usual layout."""
    if panels_a_month == 1 and panels <= 9:
        return None
    widest = 4 if panels <= PANELS_ON_A_PAGE else 8
    return min(panels, widest - widest % panels_a_month)


def _caption(item: PaperItem, about: Description, months: pd.DataFrame) -> str:
    rule = f", in the {item.months.replace('-', ' ')}" if isinstance(item.months, str) else ""
    sentences = [f"Drought classes of {about.quantity}{rule}."]
    if about.is_validated:
        sentences.append("Dots show the class that each station observed.")
    if item.beside:
        sentences.append("Beside each map are the stations alone, interpolated. Far from them, that fades to normal.")
    if (thresholds := item.classes or about.fixed_thresholds) != CLASS_THRESHOLDS["standard"]:
        limits = f"the limits {', '.join(map('{:g}'.format, thresholds))}" if thresholds else "calibrated limits"
        sentences.append(f"The map has {limits}, and the stations the standard ones.")
    sentences.append("Any gaps in the satellite data, such as under cloud, are filled with normal values.")
    if months["trained_on"].any():
        count = f"{months['trained_on'].sum()} of these {len(months)} months"
        sentences.append(f"The model was trained on {count}, where agreeing with the stations proves little.")
    return " ".join(sentences)


def station_errors(evidence: Evidence, item: PaperItem) -> Shown:
    maps = evidence.maps(item)
    table = evidence.table("station_scores", evidence.scale(item))[["station_id", "n", "rmse", "bias"]]
    caption = f"The errors of {maps.about.quantity} at each station, when it and the years were held out."
    return Shown(caption, {"": table}, partial(station_maps.station_errors, maps, table))


def uncertainty(evidence: Evidence, item: PaperItem) -> Shown:
    _ = evidence.samples
    month = parse_month(item.months[0]) if item.months else evidence.maps(item).months[-1]
    # The history keeps no interval.
    maps = _predicted(evidence, evidence.scale(item), month)
    caption = (
        "The width of the range that holds a station's value four times in five. Crosses are the stations that "
        "reported. It narrows near them only if the stations correct the map."
    )
    return Shown(caption, draw=partial(station_maps.uncertainty, maps, month))


def _predicted(evidence: Evidence, scale: int, month: pd.Period) -> Maps:
    return evidence.trained.model.predict(Months.only(month), scale=scale)


def _months(evidence: Evidence, item: PaperItem) -> list[pd.Period]:
    wanted = item.months or "driest-months"
    if isinstance(wanted, list):
        return [month for month in map(parse_month, wanted) if month.month in evidence.builder.config.target.months]
    means, months_a_year = _region_means(evidence, evidence.scale(item)), len(evidence.builder.config.target.months)
    months = by_rule(wanted, means, months_a_year)
    if not months:
        raise Unavailable(f"more whole years, to have a {wanted.replace('-', ' ')}")
    return months


def _region_means(evidence: Evidence, scale: int) -> pd.Series:
    """The stations' mean index, or without stations the map's, in the months that can be mapped."""
    if evidence.builder.config.stations is None:
        lines = evidence.timeline.tables["history"]
        lines = lines[(lines["scale"] == scale) & (lines["zone"] == WHOLE_REGION)]
        return pd.Series(lines["mean"].to_numpy(), pd.PeriodIndex(lines["month"], freq="M"))
    rows = evidence.sets[scale].rows
    return pd.Series(rows.target[rows.measured]).groupby(rows.months[rows.month[rows.measured]]).mean()
