"""Plots and animations of a run of maps."""

import math
from collections.abc import Mapping
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.animation import PillowWriter
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from gee_drought.core.classes import IN_DRY_SEASON, classes_with_gaps
from gee_drought.core.files import atomic
from gee_drought.core.quantity import INDEX_BANDS, PROBABILITY_BANDS
from gee_drought.maps.description import Description
from gee_drought.maps.plotting.figures import (
    CLASS_STYLE,
    INDEX_STYLE,
    PROBABILITY_COLOURS,
    PROBABILITY_STYLE,
    STYLE,
    WIDTH,
    Canvas,
    class_legend,
)

MOST_COLUMNS = 4
SINGLE_WIDTH = 6
ANIMATION_DPI = 100
# By band: its colours, and the value at which they begin. Brown is dry, as in the maps of an index.
OPEN_SCALES = {
    "rain_mm": ("YlGnBu", 0),
    "normal_mm": ("YlGnBu", 0),
    "rank": ("BrBG", 1),
    "return_period": (PROBABILITY_COLOURS, 1),
}
LABELS = {
    "rain_mm": "rain (mm)",
    "normal_mm": "normal rain (mm)",
    "percent_of_normal": "percent of normal",
    "rank": "rank (1 is the driest)",
    "return_period": "return period (years)",
}


class Painter:
    """Draws one band of some months in one colour scale."""

    def __init__(self, pictures: Mapping[pd.Period, NDArray], about: Description, canvas: Canvas, band: str) -> None:
        self.pictures, self.about, self.canvas, self.band = pictures, about, canvas, band
        self.style = self._style()

    def panels(self) -> Figure:
        # Through pyplot, so that a notebook shows it and so does plt.show().
        from matplotlib import pyplot

        columns = min(len(self.pictures), MOST_COLUMNS)
        rows, width = math.ceil(len(self.pictures) / columns), min(SINGLE_WIDTH, WIDTH / columns)
        with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
            figure = pyplot.figure(figsize=self._size(rows, columns, width), layout="constrained")
            for number, month in enumerate(self.pictures, 1):
                self._draw(figure.add_subplot(rows, columns, number), month, width)
            self._explain(figure)
        return figure

    def animation(self, path: Path, seconds_a_month: float) -> None:
        writer = PillowWriter(fps=1 / seconds_a_month)  # type: ignore[arg-type]
        with matplotlib.rc_context(STYLE), atomic(path) as scratch:  # type: ignore[arg-type]
            figure = Figure(self._size(1, 1, SINGLE_WIDTH), layout="constrained")
            panel = figure.add_subplot()
            self._explain(figure)
            with writer.saving(figure, scratch, ANIMATION_DPI):
                for month in self.pictures:
                    panel.clear()
                    self._draw(panel, month, SINGLE_WIDTH)
                    writer.grab_frame()

    def _size(self, rows: int, columns: int, width: float) -> tuple[float, float]:
        return width * columns, rows * (self.canvas.height_for(width) + 0.25) + 1

    def _style(self) -> dict:
        if self.band == "drought_class":
            return CLASS_STYLE
        if self.band in PROBABILITY_BANDS:
            return PROBABILITY_STYLE
        if self.band in ("flags", "dry_season"):
            return {"cmap": "Purples", "norm": Normalize(0, 3 if self.band == "flags" else 1)}
        if self.about.quantity.is_standardised and self.band in INDEX_BANDS:
            return INDEX_STYLE
        if self.band == "percent_of_normal":
            return {**INDEX_STYLE, "norm": Normalize(0, 200)}
        values = np.ma.masked_equal(np.ma.masked_invalid(list(self.pictures.values())), IN_DRY_SEASON)
        if self.band in OPEN_SCALES:
            colours, least = OPEN_SCALES[self.band]
            return {"cmap": colours, "norm": Normalize(least, values.filled(least).max(initial=least + 1))}
        return {**INDEX_STYLE, "norm": Normalize(values.min(), values.max())}

    def _draw(self, panel: Axes, month: pd.Period, width: float) -> None:
        panel.set_title(f"{month + self.about.lead}, from {month}" if self.about.lead else str(month))
        self.canvas.draw(panel, self.pictures[month], self._at_stations(month), self.style, 5 * width)

    def _at_stations(self, month: pd.Period) -> NDArray:
        observed, thresholds = self.about.observed_in(month).to_numpy(), self.about.station_thresholds
        if self.band == "spei" and not self.about.lead:
            return observed
        if self.band == "drought_class" and thresholds:
            return classes_with_gaps(observed, thresholds)
        return np.full(len(observed), np.nan)

    def _explain(self, figure: Figure) -> None:
        figure.suptitle(self.about.heading)
        if self.band == "drought_class":
            class_legend(figure)
            return
        label = str(self.about.quantity) if self.band == "spei" else LABELS.get(self.band, self.band)
        colours = ScalarMappable(self.style["norm"], self.style["cmap"])
        figure.colorbar(colours, ax=figure.axes, location="bottom", shrink=0.5, aspect=30, label=label)
