"""The charts of the report, and of a paper's figures."""

import calendar
import math
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gee_drought.core.classes import CLASS_COLOURS, CLASS_NAMES, CLASS_THRESHOLDS
from gee_drought.maps.plotting.figures import WIDTH

# --- Charts of scores and areas. Colours are from Okabe and Ito's set, which colour-blind readers can tell apart.

BLUE, ORANGE, SKY, GREY = "#0072b2", "#d55e00", "#56b4e9", "#777777"
ROLE_COLOURS = {"map": BLUE, "model": SKY, "rival": GREY}
SERIES_SHOWN = 4
FEWEST_IN_A_BIN = 20
INDEX_RANGE = (-3.3, 3.3)


def _by_scale(
    table: pd.DataFrame, index: str, height: float, **shared: bool
) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    groups = list(table.groupby("scale"))
    figure = Figure((min(WIDTH, 2.5 + 2.5 * len(groups)), height), layout="constrained")
    panels = figure.subplots(1, len(groups), squeeze=False, **shared)[0]  # type: ignore[call-overload]
    for panel, (scale, _) in zip(panels, groups, strict=True):
        panel.set_title(f"{index}-{scale}")
    return figure, zip(panels, (part for _, part in groups), strict=True)


def _legend(figure: Figure, columns: int = 5, place: Any = "outside lower center", **style: Any) -> None:
    """Of the first panel, for all of them."""
    keys = figure.axes[0].get_legend_handles_labels()
    figure.legend(*keys, loc=place, ncols=columns, frameon=False, **style)


def monthly(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Indexed by date, with a gap for every month that is absent."""
    dates = pd.to_datetime(table["month"], format="%Y-%m")
    return table.set_index(dates)[columns].astype(float).asfreq("MS")


def area_over_time(areas: pd.DataFrame, index: str) -> Figure:
    groups = list(areas.groupby("scale"))
    figure = Figure((WIDTH, 0.9 + 1.3 * len(groups)), layout="constrained")
    panels = figure.subplots(len(groups), sharex=True, squeeze=False)[:, 0]
    for panel, (scale, part) in zip(panels, groups, strict=True):
        shares, bottom = monthly(part, list(CLASS_NAMES)).fillna(0), 0
        for name, colour in list(zip(CLASS_NAMES, CLASS_COLOURS, strict=True))[:0:-1]:
            panel.bar(
                shares.index, shares[name], shares.index.days_in_month, bottom, align="edge", color=colour, label=name
            )  # type: ignore[attr-defined]
            bottom = bottom + shares[name]
        panel.set(ylim=(0, 100), ylabel=f"{index}-{scale}\n% of area")
    _legend(figure, 4, "outside upper center")
    return figure


def observed_against_predicted(predictions: pd.DataFrame, index: str) -> Figure:
    figure, panels = _by_scale(predictions, index, 3, sharey=True)
    for panel, part in panels:
        panel.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        panel.scatter(part["observed"], part["spei"], 5, BLUE, alpha=0.3, linewidths=0, rasterized=True)
        panel.set(xlim=INDEX_RANGE, ylim=INDEX_RANGE, aspect="equal", xlabel="station")
    figure.axes[0].set_ylabel("map, station held out")
    return figure


def station_series(predictions: pd.DataFrame, scores: pd.DataFrame, names: pd.Series) -> Figure:
    """Stations from the best scored to the worst, among those with a fair record."""
    ranked = scores[scores["n"] >= scores["n"].median()].sort_values("rmse")
    shown = ranked.iloc[np.unique(np.linspace(0, len(ranked) - 1, SERIES_SHOWN).round().astype(int))]
    figure = Figure((WIDTH, 0.6 + 1.4 * len(shown)), layout="constrained")
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for panel, (_, score) in zip(panels, shown.iterrows(), strict=True):
        station = score["station_id"]
        series = monthly(predictions[predictions["station_id"] == station], ["observed", "spei", "lower", "upper"])
        panel.fill_between(
            series.index, series["lower"], series["upper"], color=SKY, alpha=0.35, lw=0, label="80% interval"
        )
        panel.plot(series["spei"], color=BLUE, label="map, station held out")
        panel.plot(series["observed"], "o", color="black", markersize=2.5, label="station")
        panel.set_title(f"{names[station]} ({station}), RMSE {score['rmse']:.2f}", loc="left", fontsize=9)
        panel.set_ylim(INDEX_RANGE)
    _legend(figure, 3, "outside upper center")
    return figure


def scores_by_model(metrics: pd.DataFrame, index: str) -> Figure:
    labels = metrics["model"] + metrics["settings"].map({"published": " (published)", "custom": " (custom)"}).fillna("")
    figure, panels = _by_scale(metrics.assign(label=labels), index, 1.1 + 0.24 * labels.nunique(), sharey=True)
    for panel, part in panels:
        panel.barh(part["label"], part["r2"].clip(lower=0), color=part["role"].map(ROLE_COLOURS))
        low, high = (part[end].astype(float).fillna(0).clip(lower=0) for end in ("r2_low", "r2_high"))
        panel.hlines(part["label"], low, high, color="black", linewidth=1)
        for label, value, end in zip(part["label"], part["r2"], high, strict=True):
            panel.text(max(end, value) + 0.03, label, f"{value:.2f}", va="center", fontsize=8)
        panel.set(xlim=(0, 1.15), xlabel="r2")
    figure.axes[0].invert_yaxis()
    return figure


def stability(repeats: pd.DataFrame, index: str) -> Figure:
    repeats = repeats[repeats["model"] != "climatology"]
    figure, panels = _by_scale(repeats, index, 1.3 + 0.35 * repeats["model"].nunique(), sharey=True)
    for panel, part in panels:
        for at, (_, runs) in enumerate(part.groupby("model")):
            panel.plot(runs["r2"], np.full(len(runs), at), "|", color=ROLE_COLOURS[runs["role"].iloc[0]], markersize=10)
        panel.set_yticks(range(part["model"].nunique()), sorted(part["model"].unique()))
        panel.set_xlabel("r2")
        panel.margins(y=0.3)
    return figure


def class_consistency(classes: pd.DataFrame, index: str) -> Figure:
    figure, panels = _by_scale(classes, index, 2.7, sharey=True)
    for panel, part in panels:
        left = np.zeros(len(part))
        for name, colour in zip(CLASS_NAMES, CLASS_COLOURS, strict=True):
            share = 100 * part[f"mapped_{name}"] / part["n"].clip(lower=1)
            panel.barh(part["class"], share, left=left, color=colour, label=f"mapped {name}")
            left += share.to_numpy()
        panel.set(xlim=(0, 100), xlabel="% of station-months")
    figure.axes[0].set_ylabel("class at the station")
    _legend(figure, fontsize=8)
    return figure


def reliability(table: pd.DataFrame, index: str) -> Figure:
    figure, panels = _by_scale(table, index, 3.2, sharey=True)
    for panel, part in panels:
        panel.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        for name, colour in zip(CLASS_NAMES[2:], CLASS_COLOURS[2:], strict=True):
            bins = part[(part["class"] == name) & (part["n"] >= FEWEST_IN_A_BIN)]
            panel.plot(100 * bins["stated"], 100 * bins["came_true"], "o-", color=colour, markersize=4, label=name)
        panel.set(xlim=(0, 100), ylim=(0, 100), aspect="equal", xlabel="stated probability, %")
    figure.axes[0].set_ylabel("came true, %")
    _legend(figure, 3)
    return figure


def rain_by_year(table: pd.DataFrame, last_trained: pd.Period) -> Figure:
    figure = Figure((WIDTH, 2.6), layout="constrained")
    panel = figure.add_subplot(ylabel="r with the gauges", ylim=(min(0, table["r"].min() - 0.05), 1))
    for ((_, source), years), colour in zip(table.groupby(["variable", "source"]), LINE_COLOURS, strict=False):
        panel.plot(years["year"], years["r"], ".-", color=colour, label=source.replace("$", r"\$"))
    panel.axvline(last_trained.year + 0.5, color=GREY, linestyle="--", linewidth=0.8, label="end of training")
    panel.locator_params("x", integer=True)
    _legend(figure)
    return figure


def weights(table: pd.DataFrame, index: str, last_trained: pd.Period) -> Figure:
    figure = Figure((WIDTH, 2.6), layout="constrained")
    panel = figure.add_subplot(ylabel="weight of the model", ylim=(-0.03, 1.03))
    for (scale, months), colour in zip(table.groupby("scale"), cycle(LINE_COLOURS)):
        panel.plot(monthly(months, ["weight"]), color=colour, linewidth=1.1, label=f"{index}-{scale}")
    panel.axvline(last_trained.end_time, color=GREY, linestyle="--", linewidth=0.8, label="end of training")  # type: ignore[arg-type]
    _legend(figure)
    return figure


def by_feature(table: pd.DataFrame, index: str, column: str, label: str) -> Figure:
    names = sorted(table["feature"].unique(), key=lambda name: (name.rstrip("0123456789"), len(name), name))
    figure, panels = _by_scale(table, index, 1.1 + 0.19 * len(names), sharey=True, sharex=True)
    for panel, part in panels:
        values = part.set_index("feature")[column].reindex(names).astype(float).fillna(0)
        panel.barh(names, values, color=np.where(values < 0, ORANGE, BLUE))
        panel.set_xlabel(label)
    figure.axes[0].invert_yaxis()
    return figure


# --- The charts that a study can ask for under [paper].

LINE_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", SKY, GREY, "#f0e442", "#882255")
FEW_DOTS = 300


def scatters(
    panels: dict[str, pd.DataFrame], labels: tuple[str, str], columns: int, *, is_one_to_one: bool = True
) -> Figure:
    """By title, a table of `observed` and `estimate`."""
    rows, width = math.ceil(len(panels) / columns), min(3.2, WIDTH / columns)
    figure = Figure((width * columns, (width + 0.2) * rows + 0.5), layout="constrained")
    for at, (title, pairs) in enumerate(panels.items(), 1):
        panel = figure.add_subplot(rows, columns, at)
        panel.set_title(title, fontsize=9)
        size, opacity = (6, 0.3) if len(pairs) > FEW_DOTS else (14, 0.8)
        panel.scatter(pairs["observed"], pairs["estimate"], size, BLUE, alpha=opacity, linewidths=0, rasterized=True)
        if is_one_to_one:
            panel.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
            panel.set(xlim=INDEX_RANGE, ylim=INDEX_RANGE)
        is_lowest, is_leftmost = at > len(panels) - columns, (at - 1) % columns == 0
        panel.set(xlabel=labels[0] if is_lowest else "", ylabel=labels[1] if is_leftmost else "")
    return figure


def repeats(table: pd.DataFrame) -> Figure:
    figure = Figure((WIDTH, 3.2), layout="constrained")
    scores = {"r_squared": "Squared correlation", "rmse": "RMSE"}
    for panel, (column, label) in zip(figure.subplots(1, 2), scores.items(), strict=True):
        for (model, runs), colour in zip(table.groupby("model", sort=False), LINE_COLOURS, strict=False):
            panel.plot(runs["repeat"] + 1, runs[column], ".-", color=colour, linewidth=0.8, label=model)
            panel.axhline(runs[f"held_out_{column}"].iloc[0], color=colour, linestyle="--", linewidth=0.8)
        panel.set(xlabel="Repeat", ylabel=label)
        panel.locator_params("x", integer=True)
    _legend(figure)
    return figure


def series(panels: dict[str, pd.DataFrame], measured: str, label: str) -> Figure:
    """By title, a table of `month` and a column for each line. The column `measured` is drawn in black."""
    figure = Figure((WIDTH, 1.4 + 1.4 * len(panels)), layout="constrained")
    axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for panel, (title, table) in zip(axes, panels.items(), strict=True):
        lines = monthly(table, list(table.columns.drop("month")))
        for name, colour in zip(lines.columns.drop(measured), LINE_COLOURS, strict=False):
            panel.plot(lines[name], ".-", color=colour, linewidth=0.9, markersize=2.5, label=name)
        panel.plot(lines[measured], ".-", color="black", linewidth=0.5, markersize=2.5, label=measured)
        panel.set_title(title, loc="left", fontsize=9)
        panel.set_ylabel(label)
    _legend(figure)
    return figure


def station_mean(table: pd.DataFrame, label: str) -> Figure:
    figure = Figure((WIDTH, 2.8), layout="constrained")
    panel, means = figure.add_subplot(ylabel=label), monthly(table, ["mean"])["mean"]
    for side, colour in ((means.clip(upper=0), ORANGE), (means.clip(lower=0), BLUE)):
        panel.fill_between(means.index, side, step="post", color=colour, linewidth=0)
    for cut in CLASS_THRESHOLDS["standard"]:
        panel.axhline(cut, color=GREY, linewidth=0.5, linestyle=":")
    return figure


def correlation_matrix(matrix: pd.DataFrame) -> Figure:
    side = min(WIDTH, 2.5 + 0.45 * len(matrix))
    figure = Figure((side + 0.8, side), layout="constrained")
    panel = figure.add_subplot()
    figure.colorbar(panel.imshow(matrix, "RdBu", vmin=-1, vmax=1), shrink=0.7, label="r")
    panel.set_xticks(range(len(matrix)), matrix.columns, rotation=60, horizontalalignment="right")
    panel.set_yticks(range(len(matrix)), matrix.index)
    for (row, column), value in np.ndenumerate(matrix.to_numpy()):
        colour = "white" if abs(value) > 0.6 else "black"
        text = f"{round(value, 2) + 0:.2f}" if np.isfinite(value) else "–"
        panel.text(column, row, text, color=colour, fontsize=7, ha="center", va="center")
    return figure


def by_calendar_month(table: pd.DataFrame) -> Figure:
    figure = Figure((WIDTH, 3), layout="constrained")
    for panel, score in zip(figure.subplots(1, 2), ("consistency", "omission"), strict=True):
        groups = table.groupby("rows", sort=False)
        for (rows, part), shift, colour in zip(groups, (-0.2, 0.2), (SKY, BLUE), strict=False):
            panel.bar(part["calendar_month"] + shift, 100 * part[score], 0.4, color=colour, label=rows)
        panel.set_xticks(range(1, 13), calendar.month_abbr[1:])
        panel.set(ylim=(0, 100), ylabel=f"{score.capitalize()}, %")
    _legend(figure)
    return figure
