"""Tables and figures that hold the estimates against what the stations measured, in all months and held out."""

from functools import partial

import numpy as np
import pandas as pd

from gee_drought.core.classes import CLASS_NAMES, drought_class
from gee_drought.evaluation import scores
from gee_drought.report import charts
from gee_drought.report.pages import Shown
from gee_drought.study.paper.evidence import ALL_MONTHS, HELD_OUT, Evidence, Unavailable
from gee_drought.study.paper_settings import STATION_INDICES, PaperItem

STATIONS_SHOWN = 9
ABOUT_ROWS = (
    "The estimates are the model's alone, with no station correction, and classes have the standard limits. "
    "All months: the model was trained on these stations in most of them, so this flatters it. "
    "Held out: at stations and in years that were not trained on."
)


def class_consistency(evidence: Evidence, item: PaperItem) -> Shown:
    lines = []
    for scale in evidence.scales:
        pairs = evidence.beside("target", scale)
        for name in (*CLASS_NAMES, "all"):
            line = {"scale": scale, "class": name}
            for rows, each in pairs.items():
                observed, mapped = drought_class(each["observed"]), drought_class(each["estimate"])
                agrees = (observed == mapped)[(name == "all") | (np.array(CLASS_NAMES)[observed] == name)]
                found = {"cases": len(agrees), "agreeing": agrees.sum(), "percent": 100 * scores.share(agrees)}
                line |= {f"{rows}_{key}".replace(" ", "_"): value for key, value in found.items()}
            lines.append(line)
    caption = f"The station-months in each class, and how many of them the estimate puts in that class. {ABOUT_ROWS}"
    return Shown(caption, {"": pd.DataFrame(lines)}, digits=1)


def monthly_consistency(evidence: Evidence, item: PaperItem) -> Shown:
    scale, against, lines = evidence.scale(item), item.against or "target", []
    if against not in STATION_INDICES:
        raise Unavailable(f"a series that has drought classes: {', '.join(STATION_INDICES)}")
    for rows, pairs in evidence.beside(against, scale).items():
        for month, part in pairs.groupby(pairs["month"].str[-2:].astype(int)):
            found = scores.categorical(drought_class(part["observed"]), drought_class(part["estimate"]))
            line = {"rows": rows, "calendar_month": month, "n": len(part)}
            lines.append(line | {key: found[key] for key in ("consistency", "omission")})
    table, (title, _) = pd.DataFrame(lines), evidence.series(against, scale)
    caption = (
        f"Consistency is how often the estimate of {evidence.index}-{scale} is in the class of the station's {title}. "
        f"Omission is how many of the station's droughts it calls none. {ABOUT_ROWS}"
    )
    return Shown(caption, {"": table}, partial(charts.by_calendar_month, table))


def agreement(evidence: Evidence, item: PaperItem) -> Shown:
    against = item.against or "SPI"
    groups = {f"{evidence.index}-{scale}": evidence.beside(against, scale) for scale in evidence.scales}
    title = evidence.index if against == "target" else against
    return _scatters(
        groups, "scale", (f"{title} at the station", "Model's estimate"), against in STATION_INDICES, columns=4
    )


def agreement_by_station(evidence: Evidence, item: PaperItem) -> Shown:
    scale = evidence.scale(item)
    pairs, (title, _) = evidence.beside(item.against, scale), evidence.series(item.against, scale)
    stations = pairs[ALL_MONTHS]["station_id"]
    longest = stations.value_counts().sort_index().nlargest(STATIONS_SHOWN).index.tolist()
    groups = {
        evidence.station_title(station): {rows: each[each["station_id"] == station] for rows, each in pairs.items()}
        for station in evidence.chosen_stations(item, longest, stations)
    }
    labels = (f"{title} at the station", f"Model's {evidence.index}-{scale}")
    return _scatters(groups, "station", labels, item.against in STATION_INDICES, columns=3)


def _scatters(
    groups: dict[str, dict[str, pd.DataFrame]], what: str, labels: tuple[str, str], is_index: bool, columns: int
) -> Shown:
    panels, lines = {}, []
    for name, pairs in groups.items():
        found = {
            rows: scores.correlation(each["observed"].to_numpy(float), each["estimate"].to_numpy(float))
            for rows, each in pairs.items()
        }
        held_out = f", held out {found[HELD_OUT]['r']:.2f}" if np.isfinite(found[HELD_OUT]["r"]) else ""
        panels[f"{name}\nr = {found[ALL_MONTHS]['r']:.2f}{held_out}"] = pairs[ALL_MONTHS]
        lines += [{what: name, "rows": rows, **each} for rows, each in found.items()]
    draw = partial(charts.scatters, panels, labels, min(columns, len(panels)), is_one_to_one=is_index)
    return Shown(f"Each dot is one station in one month, of all months. {ABOUT_ROWS}", {"": pd.DataFrame(lines)}, draw)
