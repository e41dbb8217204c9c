"""A bulletin's pictures. They hold no words: the page sets those, so that a browser shapes any script."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import shapely
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from gee_drought.core.classes import CLASS_COLOURS, IN_DRY_SEASON
from gee_drought.earthengine.outlines import in_crs
from gee_drought.maps.history import SHARES
from gee_drought.maps.plotting.figures import Canvas
from gee_drought.report import pages
from gee_drought.report.situation import shortened

MM_PER_INCH = 25.4
DPI = 200
MOST_LABELS, LONGEST_LABEL = 25, 24
FONT_MM, LETTER_MM, LINE_MM = 3, 2.05, 4.4
# The map gets the room that the text leaves. Names are placed for this much, and on a smaller map they shrink with it.
LABELLED_MM = (186, 105)
TRAINED_COLOUR, GAP_COLOUR = "#e6e6e6", "#7f9bb3"
GAP_HEIGHT = 6
RANK_EDGES = (1, 2, 3, 6)
NORMAL_COLOUR, THIS_YEAR_COLOUR, DRY_YEAR_COLOURS = "#555555", "#0072b2", ("#662506", "#d55e00", "#e6b800")
MOST_MONTH_NAMES = 7


@dataclass(frozen=True)
class Steps:
    """Colours for the ranges between edges."""

    edges: Sequence[float]
    colours: Sequence[str]
    labels: Sequence[str] = ()

    @property
    def style(self) -> dict:
        return {"cmap": ListedColormap(list(self.colours)), "norm": BoundaryNorm(self.edges, len(self.colours))}


CLASSES = Steps((-0.5, 0.5, 1.5, 2.5, 3.5, 4.5), CLASS_COLOURS)
CHANGE = Steps((-9, -0.5, 0.5, 9), ("#35978f", CLASS_COLOURS[0], "#bf5b17"))
DURATION = Steps((0, 1, 4, 7, 13, 9999), CLASS_COLOURS, ("0", "1–3", "4–6", "7–12", "13+"))
PROBABILITY = Steps((0, 0.2, 0.4, 0.6, 0.8, 1.01), CLASS_COLOURS, ("0–20", "20–40", "40–60", "60–80", "80–100"))
# ColorBrewer's brown to blue-green, which colour-blind readers can tell apart.
PERCENT_OF_NORMAL = Steps(
    (0, 50, 75, 90, 110, 125, 150, 1e9),
    ("#8c510a", "#d8b365", "#f6e8c3", "#ececec", "#c7eae5", "#5ab4ac", "#01665e"),
    ("<50", "50–75", "75–90", "90–110", "110–125", "125–150", ">150"),
)


def rank_steps(years: int) -> Steps:
    """Only the driest third of the years has a drought's colours, and at most the driest ten."""
    first_plain = min(10, math.ceil(years / 3) or 1) + 1
    edges = [*(edge for edge in RANK_EDGES if edge < first_plain), first_plain]
    labels = [f"{first}–{after - 1}" if after - first > 1 else str(first) for first, after in pairwise(edges)]
    colours = [*CLASS_COLOURS[::-1][: len(labels)], CLASS_COLOURS[0]]
    return Steps([*edges, 9999], colours, [*labels, f"{first_plain}+"])


@dataclass(frozen=True)
class Picture:
    source: str
    width_mm: float
    height_mm: float
    has_dry_season: bool


@dataclass(frozen=True)
class Label:
    text: str
    left_percent: float
    top_percent: float


@dataclass(frozen=True)
class Chart:
    source: str
    ticks: list[Label]
    colours: list[str]
    names: list[str]
    """What each colour stands for."""


def map_picture(
    canvas: Canvas, values: NDArray, steps: Steps, box_mm: tuple[float, float], dots: NDArray | None = None
) -> Picture:
    """As large as fits in a box of this width and height."""
    shape, width = canvas.aspect, width_in(canvas, box_mm)
    figure = Figure((width / MM_PER_INCH, width * shape / MM_PER_INCH))
    observed = canvas.no_stations if dots is None else dots
    canvas.draw_bare(figure.add_axes((0, 0, 1, 1)), values, observed, steps.style, 22)
    has_dry_season = IN_DRY_SEASON in canvas.window(values)[0]
    return Picture(pages.embedded(figure, DPI), round(width, 1), round(width * shape, 1), has_dry_season)


def width_in(canvas: Canvas, box_mm: tuple[float, float]) -> float:
    return min(box_mm[0], box_mm[1] / canvas.aspect)


def zone_labels(canvas: Canvas, zones: Mapping[str, BaseGeometry]) -> list[Label]:
    """In the order given, each name that does not cover an earlier one."""
    west, south, east, north = canvas.bounds
    width = width_in(canvas, LABELLED_MM)
    height = width * canvas.aspect
    labels: list[Label] = []
    taken: list[BaseGeometry] = []
    centres = middles(in_crs(np.array(list(zones.values()), object), canvas.grid.crs))
    for name, centre in zip(zones, centres, strict=True):
        if len(labels) == MOST_LABELS:
            break
        text = shortened(name, LONGEST_LABEL)
        half = LETTER_MM * sum(map(_width, text)) / 2
        x = np.clip((centre.x - west) / (east - west) * width, half, max(width - half, half))
        y = np.clip((north - centre.y) / (north - south) * height, LINE_MM / 2, height - LINE_MM / 2)
        box = shapely.box(x - half, y - LINE_MM / 2, x + half, y + LINE_MM / 2)
        is_in_view = west <= centre.x <= east and south <= centre.y <= north
        if is_in_view and not shapely.intersects(box, taken).any():
            taken.append(box)
            labels.append(Label(text, round(100 * x / width, 1), round(100 * y / height, 1)))
    return labels


def _width(letter: str) -> float:
    """In small Latin letters."""
    return 2 if unicodedata.east_asian_width(letter) in "WF" else 1.35 if letter.isupper() else 1


def middles(zones: NDArray) -> NDArray:
    """The point that is deepest inside each."""
    return np.asarray(shapely.get_point(shapely.maximum_inscribed_circle(zones, np.sqrt(shapely.area(zones)) / 20), 0))


def history_chart(history: pd.DataFrame, size_mm: tuple[float, float]) -> Figure:
    """From one zone's lines, by month: its percent in moderate, severe and extreme drought."""
    lines = history.reindex(pd.period_range(history.index[0], history.index[-1], freq="M"))
    edges = np.append(
        lines.index.year + (lines.index.month - 1) / 12, lines.index[-1].year + lines.index[-1].month / 12
    )
    figure = Figure((size_mm[0] / MM_PER_INCH, size_mm[1] / MM_PER_INCH), layout="constrained")
    panel = figure.add_subplot(xlim=(edges[0], edges[-1]), ylim=(0, 100), yticks=[0, 50, 100])
    panel.stairs(100 * lines["trained"].eq(True), edges, fill=True, color=TRAINED_COLOUR)
    for share, colour in zip(SHARES[1:], CLASS_COLOURS[2:], strict=True):
        panel.stairs(lines[share].fillna(0), edges, fill=True, color=colour)
    panel.stairs(GAP_HEIGHT * lines["trained"].isna(), edges, fill=True, color=GAP_COLOUR)
    panel.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    panel.ticklabel_format(axis="x", useOffset=False)
    panel.yaxis.set_major_formatter(PercentFormatter())
    return figure


def season_chart(totals: pd.DataFrame, names: list[str], months: list[str], size_mm: tuple[float, float]) -> Chart:
    """`totals` has a row for each of the months. Its columns are the normal, the driest years and this year."""
    left, width, steps = 0.07, 0.92, np.arange(len(months))
    figure = Figure((size_mm[0] / MM_PER_INCH, size_mm[1] / MM_PER_INCH))
    panel = figure.add_axes((left, 0.05, width, 0.9), xlim=(-0.5, len(months) - 0.5))
    colours = [NORMAL_COLOUR, *DRY_YEAR_COLOURS[: len(names) - 2], THIS_YEAR_COLOUR]
    strokes = {NORMAL_COLOUR: ("_--", 1.5), THIS_YEAR_COLOUR: ("o-", 2.5)}
    for (_, line), colour in zip(totals.items(), colours, strict=True):
        marks, thickness = strokes.get(colour, (".-", 1))
        panel.plot(steps, line.to_numpy(), marks, color=colour, linewidth=thickness)
    panel.set_xticks(steps, [])
    panel.set_ylim(bottom=0)
    panel.yaxis.set_major_locator(MaxNLocator(4))
    named = steps[:: math.ceil(len(months) / MOST_MONTH_NAMES)]
    ticks = [Label(months[at], round(100 * (left + width * (at + 0.5) / len(months)), 1), 100) for at in named]
    return Chart(pages.embedded(figure, DPI), ticks, colours, names)
