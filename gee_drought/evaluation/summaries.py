"""Tables of scores from held-out estimates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import CLASS_NAMES, drought_class
from gee_drought.core.quantity import PROBABILITY_BANDS
from gee_drought.evaluation import scores
from gee_drought.evaluation.rivals import RIVALS
from gee_drought.evaluation.scores import Resampling, interval

CLASS_SCORES = ("hit_rate", "false_alarms", "extreme_hit_rate", "extreme_false_alarms")
PROBABILITY_EDGES = (0.1, 0.3, 0.5, 0.7, 0.9)


def method_scores(estimates: pd.DataFrame, thresholds: Sequence[float]) -> pd.DataFrame:
    """One line for each repeat and column: `spei` (the finished map), `model` and the rivals."""
    lines = []
    for repeat, part in estimates.groupby("repeat"):
        classes = drought_class(part["observed"], thresholds)
        columns = [column for column in ("spei", "model", *RIVALS) if column in part]
        for column, line in compared(part, columns, thresholds).items():
            plain = scores.categorical(classes, drought_class(part[column], thresholds))
            line = {"column": column, "repeat": repeat, **line, **plain}
            if column == "spei":
                line |= scores.categorical(classes, part["drought_class"].to_numpy())
                line |= {f"{name}_uncalibrated": plain[name] for name in ("consistency", *CLASS_SCORES)}
                line["interval_coverage"] = part["observed"].between(part["lower"], part["upper"]).mean()
            lines.append(line)
    return pd.DataFrame(lines)


def compared(estimates: pd.DataFrame, columns: Sequence[str], thresholds: Sequence[float]) -> dict[str, dict[str, Any]]:
    """Each column's scores with their intervals. The first is ours: `gain` is by how much its r2 exceeds another's."""
    observed, draws = estimates["observed"].to_numpy(float), Resampling(estimates["station_id"], estimates["month"])
    ours, *others = columns
    lines, r2 = {}, {}
    for column in columns:
        estimate = estimates[column].to_numpy(float)
        r2[column], rmse = draws.skill(observed, estimate), np.sqrt(draws.mean((estimate - observed) ** 2))
        lines[column] = scores.continuous(observed, estimate) | interval("r2", r2[column]) | interval("rmse", rmse)
    for column in others:
        lines[column] |= {"gain": lines[ours]["r2"] - lines[column]["r2"], **interval("gain", r2[ours] - r2[column])}
    for band, happened in _events(estimates, thresholds).items():
        name, probability = band.replace("p_", "brier_skill_", 1), estimates[band].to_numpy(float)
        lines[ours] |= {
            name: scores.continuous(happened, probability)["r2"],
            **interval(name, draws.skill(happened, probability)),
        }
    return lines


def _events(estimates: pd.DataFrame, thresholds: Sequence[float]) -> dict[str, NDArray]:
    """For each probability that the estimates have: 1 where the station was in that class or a worse one, else 0."""
    observed = estimates["observed"].to_numpy(float)
    with_thresholds = zip(PROBABILITY_BANDS, thresholds[1:], strict=True)
    return {band: (observed <= cut).astype(float) for band, cut in with_thresholds if band in estimates}


def reliability(estimates: pd.DataFrame, thresholds: Sequence[float]) -> pd.DataFrame:
    """For each class and range of probabilities: the mean that was stated, and how often it came true."""
    tables = []
    for band, happened in _events(estimates, thresholds).items():
        rows = pd.DataFrame({"stated": estimates[band].to_numpy(float), "came_true": happened})
        bins = rows.groupby(np.digitize(rows["stated"], PROBABILITY_EDGES))
        tables.append(pd.DataFrame({"class": band.removeprefix("p_"), "n": bins.size()}).join(bins.mean()))
    return pd.concat(tables, ignore_index=True)


def by_station(estimates: pd.DataFrame, thresholds: Sequence[float]) -> pd.DataFrame:
    def line(station: object, part: pd.DataFrame) -> dict[str, object]:
        observed = part["observed"].to_numpy()
        classes = scores.categorical(drought_class(observed, thresholds), part["drought_class"].to_numpy())
        return {"station_id": station, **scores.continuous(observed, part["spei"].to_numpy(float)), **classes}

    return pd.DataFrame([line(*group) for group in estimates.groupby("station_id")])


def by_class(estimates: pd.DataFrame, thresholds: Sequence[float]) -> pd.DataFrame:
    """For each class at the stations: how often it occurs there and on the map, and what the map said."""
    observed, mapped = drought_class(estimates["observed"], thresholds), estimates["drought_class"].to_numpy()
    return pd.DataFrame(
        {
            "class": name,
            "n": int(np.sum(observed == code)),
            "consistency": scores.share(mapped[observed == code] == code),
            "share_at_stations": scores.share(observed == code),
            "share_mapped": scores.share(mapped == code),
            **{f"mapped_{other}": int(np.sum(mapped[observed == code] == at)) for at, other in enumerate(CLASS_NAMES)},
        }
        for code, name in enumerate(CLASS_NAMES)
    )


def by_calendar_month(
    estimates: pd.DataFrame, references: dict[str, pd.Series], thresholds: Sequence[float]
) -> pd.DataFrame:
    """Class scores against each station index, given row for row."""
    lines = []
    for name, values in references.items():
        known = estimates[values.notna()]
        for month, part in known.groupby(known["month"].str[-2:].astype(int)):
            classes = scores.categorical(
                drought_class(values[part.index], thresholds), part["drought_class"].to_numpy()
            )
            lines.append({"against": name, "calendar_month": month, "n": len(part), **classes})
    return pd.DataFrame(lines)


def agreement(estimates: pd.DataFrame, references: dict[str, pd.Series]) -> pd.DataFrame:
    """Correlation of the held-out map values with other station series: pooled (no station id), then by station."""
    groups = [("", estimates), *estimates.groupby("station_id")]
    lines = [
        {
            "against": name,
            "station_id": station,
            **scores.correlation(part["spei"].to_numpy(float), values[part.index].to_numpy()),
        }
        for name, values in references.items()
        for station, part in groups
    ]
    shown = [line for line in lines if line["n"] or not line["station_id"]]
    return pd.DataFrame(shown, columns=["against", "station_id", "n", "r", "p_value"])
