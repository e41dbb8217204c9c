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
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from gee_drought.core.classes import classes_with_gaps
from gee_drought.core.files import atomic
from gee_drought.maps.description import Description
from gee_drought.maps.plotting.figures import STYLE, WIDTH, Canvas, class_legend
from gee_drought.maps.plotting.keys import key_of

MOST_COLUMNS = 4
SINGLE_WIDTH = 6
ANIMATION_DPI = 100

Panel = tuple[pd.Period, int]
"""A month, and how many months an outlook looks ahead from it."""


class Painter:
    """Draws one band of some months in one colour scale."""

    def __init__(
        self, pictures: Mapping[Panel, NDArray], about: Description, canvas: Canvas, band: str, zone: str | None
    ) -> None:
        self.pictures, self.about, self.canvas, self.band, self.zone = pictures, about, canvas, band, zone
        key = key_of(about.quantity, band)
        self.key = key.fitted(list(pictures.values())) if key.is_open else key
        self.style = self._style()

    def panels(self) -> Figure:
        # Through pyplot, so that a notebook shows it and so does plt.show().
        from matplotlib import pyplot

        columns = len(self.about.leads) if len(self.about.leads) > 1 else min(len(self.pictures), MOST_COLUMNS)
        rows, width = math.ceil(len(self.pictures) / columns), min(SINGLE_WIDTH, WIDTH / columns)
        with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
            figure = pyplot.figure(figsize=self._size(rows, columns, width), layout="constrained")
            for number, shown in enumerate(self.pictures, 1):
                self._draw(figure.add_subplot(rows, columns, number), shown, width)
            self._explain(figure)
        return figure

    def animation(self, path: Path, seconds_a_month: float) -> None:
        writer = PillowWriter(fps=1 / seconds_a_month)  # type: ignore[arg-type]
        with matplotlib.rc_context(STYLE), atomic(path) as scratch:  # type: ignore[arg-type]
            figure = Figure(self._size(1, 1, SINGLE_WIDTH), layout="constrained")
            panel = figure.add_subplot()
            self._explain(figure)
            with writer.saving(figure, scratch, ANIMATION_DPI):
                for shown in self.pictures:
                    panel.clear()
                    self._draw(panel, shown, SINGLE_WIDTH)
                    writer.grab_frame()

    def _size(self, rows: int, columns: int, width: float) -> tuple[float, float]:
        return width * columns, rows * (self.canvas.height_for(width) + 0.25) + 1

    def _style(self) -> dict:
        name, colours = self.key.palette
        if count := len(self.key.classes):
            return {"cmap": ListedColormap(colours), "norm": BoundaryNorm(np.arange(count + 1) - 0.5, count)}
        return {"cmap": LinearSegmentedColormap.from_list(name, colours), "norm": Normalize(*self.key.limits)}

    def _draw(self, panel: Axes, shown: Panel, width: float) -> None:
        month, lead = shown
        panel.set_title(f"{month + lead}, from {month}" if lead else str(month))
        self.canvas.draw(panel, self.pictures[shown], self._at_stations(month), self.style, 5 * width)

    def _at_stations(self, month: pd.Period) -> NDArray:
        observed, thresholds = self.about.observed_in(month).to_numpy(), self.about.station_thresholds
        if self.band == "spei" and not self.about.lead:
            return observed
        if self.band == "drought_class" and thresholds:
            return classes_with_gaps(observed, thresholds)
        return np.full(len(observed), np.nan)

    def _explain(self, figure: Figure) -> None:
        figure.suptitle(f"{self.about.heading}: {self.zone}" if self.zone else self.about.heading)
        if self.key.classes:
            class_legend(figure, self.key.classes, self.key.palette.colours)
            return
        colours = ScalarMappable(self.style["norm"], self.style["cmap"])
        ticks = PercentFormatter(1) if self.key.is_share else None
        figure.colorbar(
            colours, ax=figure.axes, location="bottom", shrink=0.5, aspect=30, label=self.key.label, format=ticks
        )
