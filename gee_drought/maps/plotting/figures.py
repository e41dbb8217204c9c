"""Pictures of maps, with their frame and the stations on top."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator, PercentFormatter
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from numpy.typing import NDArray
from pyproj import CRS, Geod, Transformer
from shapely.geometry.base import BaseGeometry

from gee_drought.core.classes import (
    CLASS_COLOURS,
    CLASS_NAMES,
    DRY_SEASON_COLOUR,
    IN_DRY_SEASON,
    classes_with_gaps,
    marked,
)
from gee_drought.core.grid import Grid, Tile
from gee_drought.core.quantity import RANK_BANDS
from gee_drought.earthengine.outlines import in_crs

# --- Coordinates round a map, and a scale bar on it.

POINTS_ALONG_AN_EDGE = 200
MOST_TICKS = 4
LONGEST_BAR = 0.3
"""As a share of the map's width."""

Bounds = tuple[float, float, float, float]


class Ticks(NamedTuple):
    places: NDArray
    labels: list[str]


class Frame(NamedTuple):
    """Positions and lengths are in the grid's CRS."""

    meridians: Ticks
    parallels: Ticks
    bar_km: float
    bar_length: float

    @classmethod
    def of(cls, grid: Grid, bounds: Bounds | None = None) -> "Frame":
        """Ticks stand where round degrees cross the bottom and the left edge. The bar is true at the map's centre."""
        west, south, east, north = bounds or grid.bounds
        to_degrees = Transformer.from_crs(grid.crs, "EPSG:4326", always_xy=True).transform
        x, y = np.linspace(west, east, POINTS_ALONG_AN_EDGE), np.linspace(south, north, POINTS_ALONG_AN_EDGE)
        longitudes, _ = to_degrees(x, np.full_like(x, south))
        _, latitudes = to_degrees(np.full_like(y, west), y)

        one_cell = to_degrees(x.mean() + np.array([0, grid.resolution]), np.full(2, y.mean()))
        km_per_unit = Geod(ellps="WGS84").line_length(*one_cell) / 1000 / grid.resolution
        km = _round_down(LONGEST_BAR * (east - west) * km_per_unit)
        return cls(_ticks(x, longitudes, "W", "E"), _ticks(y, latitudes, "S", "N"), km, km / km_per_unit)

    def draw(self, panel: Axes) -> None:
        """Among several panels, the outer ones are labelled, and the first has the bar."""
        panel.set_xticks(*self.meridians)
        panel.set_yticks(*self.parallels)
        panel.tick_params(labelsize=7, length=2, pad=1.5, color="#777777")
        panel.spines[:].set(visible=True, linewidth=0.5, color="#777777")
        panel.label_outer()
        place = panel.get_subplotspec()
        if place is None or place.num1 == 0:
            label = f"{self.bar_km:g} km"
            bar = AnchoredSizeBar(
                panel.transData, self.bar_length, label, "lower left", 0.2, 0.3, fontproperties={"size": 7}
            )
            bar.patch.set(alpha=0.8, linewidth=0)
            panel.add_artist(bar)


def _round_down(length: float) -> float:
    power = 10.0 ** math.floor(math.log10(length))
    return max(step * power for step in (1, 2, 5) if step * power <= length)


def _ticks(places: NDArray, degrees: NDArray, negative: str, positive: str) -> Ticks:
    """An edge that leaves the globe, or curves round a pole, has none."""
    if not (np.isfinite(degrees).all() and (np.diff(degrees) > 0).all()):
        return Ticks(np.empty(0), [])
    offered = np.round(MaxNLocator(MOST_TICKS, steps=[1, 2, 5, 10]).tick_values(degrees[0], degrees[-1]), 6)
    chosen = offered[(degrees[0] <= offered) & (offered <= degrees[-1])]
    labels = [f"{abs(each):g}°{negative if each < 0 else positive if each else ''}" for each in chosen]
    return Ticks(np.interp(chosen, degrees, places), labels)


# --- Pictures of maps, with the stations on top.

WIDTH = 10
PICTURE_SIDE = 600
ZONE_MARGIN = 0.05
"""As a share of the zone's longer side."""
VEIL = {"facecolor": "white", "alpha": 0.75, "linewidth": 0}
# For stations' names in scripts that matplotlib's own font lacks. Windows, macOS and Linux each have some of these.
OTHER_FONTS = (
    *("Microsoft YaHei", "PingFang SC", "Hiragino Sans GB", "Noto Sans CJK SC", "Noto Sans CJK JP"),
    *("WenQuanYi Micro Hei", "Nirmala UI", "Arial Unicode MS", "Noto Sans Devanagari", "Noto Sans Thai"),
)
FONTS = ["DejaVu Sans", *(name for name in OTHER_FONTS if name in get_font_names())]
# Users' names are drawn as they are, never read as TeX.
STYLE = {
    "font.size": 9,
    "font.family": FONTS,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
}
# Dark lines would vanish on extreme drought.
HALO = [withStroke(linewidth=1.3, foreground="white", alpha=0.7)]
CLASS_STYLE = {"cmap": ListedColormap(CLASS_COLOURS), "norm": BoundaryNorm(np.arange(6) - 0.5, 5)}
INDEX_STYLE = {"cmap": "BrBG", "norm": Normalize(-2.5, 2.5)}
# Even no chance at all has a colour, unlike the sea.
PROBABILITY_COLOURS = LinearSegmentedColormap.from_list("chance", CLASS_COLOURS)
PROBABILITY_STYLE = {"cmap": PROBABILITY_COLOURS, "norm": Normalize(0, 1)}


@dataclass(frozen=True)
class Canvas:
    """What all the maps of a study share. Shapes and stations are in the grid's CRS.

    A picture is of the whole grid, at one cell in `stride`, even on a canvas that is cut to a zone.
    """

    grid: Grid
    outlines: Sequence[BaseGeometry]
    stations: tuple[NDArray, NDArray]
    zone: BaseGeometry | None = None

    @classmethod
    def of(cls, grid: Grid, zones: Iterable[BaseGeometry], sites: pd.DataFrame) -> "Canvas":
        return cls(
            grid, list(in_crs(np.array(list(zones), object), grid.crs)), grid.project(sites["lon"], sites["lat"])
        )

    def cut_to(self, outline: BaseGeometry) -> "Canvas":
        """It shows only the zone's box, and veils what is outside. The outline is in longitude and latitude."""
        return replace(self, zone=in_crs(outline, self.grid.crs))

    @property
    def bounds(self) -> Bounds:
        """West, south, east and north of what shows, in the grid's CRS."""
        if self.zone is None:
            return self.grid.bounds
        west, south, east, north = self.zone.bounds
        margin = ZONE_MARGIN * max(east - west, north - south)
        return west - margin, south - margin, east + margin, north + margin

    @property
    def stride(self) -> int:
        """A picture shows every so many rows and columns."""
        west, south, east, north = self.bounds
        cells = round(max(east - west, north - south) / self.grid.resolution)
        return math.ceil(max(cells, 1) / PICTURE_SIDE)

    @property
    def stretch(self) -> float:
        """How much taller a unit of y is than one of x."""
        _, south, _, north = self.bounds
        return 1 / math.cos(math.radians((south + north) / 2)) if CRS(self.grid.crs).is_geographic else 1

    @property
    def aspect(self) -> float:
        """The drawn map's height over its width."""
        west, south, east, north = self.bounds
        return self.stretch * (north - south) / (east - west)

    def height_for(self, width: float) -> float:
        return width * min(1.3, self.aspect)

    @property
    def shown_cells(self) -> NDArray:
        """(row, column, 2): the cell behind each pixel of a picture."""
        return np.moveaxis(np.mgrid[0 : self.grid.height : self.stride, 0 : self.grid.width : self.stride], 0, -1)

    @property
    def no_stations(self) -> NDArray:
        return np.full(len(self.stations[0]), np.nan)

    @cached_property
    def frame(self) -> Frame:
        return Frame.of(self.grid, self.bounds)

    @property
    def shows_station(self) -> NDArray:
        """Whether each is within `bounds`."""
        return np.asarray(shapely.intersects_xy(shapely.box(*self.bounds), *self.stations))

    @property
    def tile(self) -> Tile:
        """The part of the grid that shows."""
        return self.grid.tile(*self._shown_of((self.grid.height, self.grid.width)))

    def window(self, picture: NDArray) -> tuple[NDArray, Bounds]:
        """The pixels of a picture that show, and their own bounds."""
        (rows, columns), (xs, ys) = self._shown_of(picture.shape), self._edges(picture.shape)
        return picture[rows, columns], (xs[columns.start], ys[rows.stop], xs[columns.stop], ys[rows.start])

    def _edges(self, shape: tuple[int, ...]) -> tuple[NDArray, NDArray]:
        west, south, east, north = self.grid.bounds
        return np.linspace(west, east, shape[1] + 1), np.linspace(north, south, shape[0] + 1)

    def _shown_of(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        (west, south, east, north), (xs, ys) = self.bounds, self._edges(shape)
        return _pixels_between(-ys, -north, -south), _pixels_between(xs, west, east)

    def at_stations(self, picture: NDArray) -> NDArray:
        """The pixel under each station, or the nearest one."""
        west, south, east, north = self.grid.bounds
        x, y = np.nan_to_num(self.stations)
        shares = (north - y) / (north - south), (x - west) / (east - west)
        rows, columns = (
            np.clip(share * size, 0, size - 1).astype(int) for share, size in zip(shares, picture.shape, strict=True)
        )
        return picture[rows, columns]

    def draw(self, panel: Axes, values: NDArray, observed: NDArray, style: dict, dot: float) -> None:
        self.draw_bare(panel, values, observed, style, dot)
        self.frame.draw(panel)
        if (self.window(values)[0] == IN_DRY_SEASON).any():
            key = Patch(facecolor=DRY_SEASON_COLOUR, edgecolor="#999999", label="dry season")
            panel.legend(handles=[key], loc="upper right", fontsize="small", handlelength=1, borderpad=0.3)

    def draw_bare(self, panel: Axes, values: NDArray, observed: NDArray, style: dict, dot: float) -> None:
        """Without coordinates and the scale bar."""
        shown, (west, south, east, north) = self.window(values)
        placed: dict = {"extent": (west, east, south, north), "aspect": self.stretch, "interpolation": "nearest"}
        is_dry = shown == IN_DRY_SEASON
        panel.imshow(np.where(is_dry, np.nan, shown), **placed, **style)
        if is_dry.any():
            panel.imshow(np.where(is_dry, 1, np.nan), cmap=ListedColormap([DRY_SEASON_COLOUR]), **placed)
        parts = shapely.get_parts(list(self.outlines))
        for ring in shapely.get_rings(parts[shapely.intersects(parts, shapely.box(*self.bounds))]):
            panel.plot(*ring.xy, color="#333333", linewidth=0.5, path_effects=HALO)
        # A station's index says as little in the dry season as the map's would.
        known = ~np.isnan(observed) & (self.at_stations(values) != IN_DRY_SEASON) & self.shows_station
        x, y = (axis[known] for axis in self.stations)
        size = _dot_size(dot, len(x))
        panel.scatter(
            x, y, size, observed[known], edgecolors="black", linewidths=0.5, zorder=3, path_effects=HALO, **style
        )
        if self.zone is not None:
            self._veil(panel, self.zone)
        panel.set(xlim=self.bounds[::2], ylim=self.bounds[1::2], xticks=[], yticks=[])
        panel.spines[:].set_visible(False)

    def _veil(self, panel: Axes, zone: BaseGeometry) -> None:
        # A hole is left open only if its ring runs against the outer one.
        outside = shapely.orient_polygons(shapely.box(*self.bounds).difference(shapely.make_valid(zone)))
        rings = [Path(np.asarray(ring.coords), closed=True) for ring in shapely.get_rings(shapely.get_parts(outside))]
        panel.add_patch(PathPatch(Path.make_compound_path(*rings), zorder=3.5, **VEIL))
        for ring in shapely.get_rings(shapely.get_parts(zone)):
            panel.plot(*ring.xy, color="#111111", linewidth=1, path_effects=HALO, zorder=3.6)


def _pixels_between(edges: NDArray, low: float, high: float) -> slice:
    """At least one. The edges rise."""
    last = len(edges) - 1
    start = int(np.clip(np.searchsorted(edges, low, "right") - 1, 0, last - 1))
    return slice(start, int(np.clip(np.searchsorted(edges, high), start + 1, last)))


def _dot_size(usual: float, count: int) -> float:
    return usual * min(1, 150 / max(count, 1))


def class_maps(
    canvas: Canvas, maps: dict[str, tuple[NDArray, NDArray]], thresholds: Sequence[float], columns: int | None = None
) -> Figure:
    """By title: the mapped classes, and the stations' SPEI, which is cut at `thresholds`."""
    columns = columns or (len(maps) if len(maps) <= 4 else 3)
    rows, width = math.ceil(len(maps) / columns), min(6, WIDTH / columns)
    figure = Figure((width * columns, rows * (canvas.height_for(width) + 0.25) + 0.5), layout="constrained")
    for at, (title, (classes, observed)) in enumerate(maps.items(), 1):
        panel = figure.add_subplot(rows, columns, at, title=title)
        canvas.draw(panel, classes, classes_with_gaps(observed, thresholds), CLASS_STYLE, 6 * width)
    class_legend(figure)
    return figure


def class_legend(figure: Figure, names: Sequence[str] = CLASS_NAMES, colours: Sequence[str] = CLASS_COLOURS) -> None:
    keys = [
        Patch(facecolor=colour, edgecolor="#999999", label=name) for name, colour in zip(names, colours, strict=True)
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=5, frameon=False)


def month_panel(canvas: Canvas, months: dict[str, tuple[NDArray, NDArray, NDArray]], index: str) -> Figure:
    """By month: the map, the stations alone interpolated, and the stations."""
    width = min(3.2, WIDTH / len(months))
    figure = Figure((width * len(months) + 0.4, 2 * canvas.height_for(width) + 1.3), layout="constrained")
    panels = figure.subplots(2, len(months), squeeze=False)
    for column, (month, (*layers, observed)) in zip(panels.T, months.items(), strict=True):
        column[0].set_title(month)
        for panel, values in zip(column, layers, strict=True):
            canvas.draw(panel, values, observed, INDEX_STYLE, 5 * width)
    panels[0, 0].set_ylabel("map")
    panels[1, 0].set_ylabel("stations alone")
    figure.colorbar(
        panels[0, 0].images[0], ax=panels, location="bottom", shrink=0.4, aspect=30, extend="both", label=index
    )
    return figure


def probability_maps(canvas: Canvas, maps: dict[str, NDArray], label: str) -> Figure:
    """By title, a probability."""
    columns = min(len(maps), 3)
    rows, width = math.ceil(len(maps) / columns), min(4.5, WIDTH / columns)
    figure = Figure((width * columns, rows * (canvas.height_for(width) + 0.25) + 0.7), layout="constrained")
    for at, (title, values) in enumerate(maps.items(), 1):
        canvas.draw(
            figure.add_subplot(rows, columns, at, title=title), values, canvas.no_stations, PROBABILITY_STYLE, 0
        )
    key = {"location": "bottom", "shrink": 0.5, "aspect": 30, "format": PercentFormatter(1), "label": label}
    figure.colorbar(figure.axes[0].images[0], ax=figure.axes, **key)  # type: ignore[arg-type]
    return figure


class RankPictures(NamedTuple):
    """What a page shows of `Maps.ranks`."""

    month: pd.Period
    duration: NDArray
    rank: NDArray
    years: int
    is_a_lower_bound: bool
    """Whether some cell's drought may have lasted longer than is known."""

    @classmethod
    def of(cls, ranks: Any, stride: int) -> "RankPictures":
        duration, start_is_known, rank, years, dry_season = ranks.read(ranks.months[0], RANK_BANDS)
        is_a_lower_bound = bool(((start_is_known == 0) & (duration > 0)).any())
        duration, rank = (marked(values, dry_season)[::stride, ::stride] for values in (duration, rank))
        return cls(ranks.months[0], duration, rank, int(np.nanmax(years, initial=1)), is_a_lower_bound)


def rank_maps(canvas: Canvas, ranks: RankPictures) -> Figure:
    figure = Figure((9, canvas.height_for(4.5) + 0.9), layout="constrained")
    longest, at_least = np.nanmax(ranks.duration, initial=1), ", at least" if ranks.is_a_lower_bound else ""
    duration_title = f"Months in drought up to {ranks.month}{at_least}"
    layers = {
        duration_title: (ranks.duration, PROBABILITY_COLOURS, Normalize(0, longest)),
        f"Rank among {ranks.years} years (1 is the driest)": (ranks.rank, "BrBG", Normalize(1, max(ranks.years, 2))),
    }
    for panel, (title, (values, colours, norm)) in zip(figure.subplots(1, 2), layers.items(), strict=True):
        canvas.draw(panel, values, canvas.no_stations, {"cmap": colours, "norm": norm}, 0)
        panel.set_title(title)
        figure.colorbar(panel.images[0], ax=panel, location="bottom", shrink=0.7, ticks=MaxNLocator(8, integer=True))
    return figure


def value_maps(canvas: Canvas, maps: dict[str, tuple[NDArray, NDArray]], colours: str, label: str) -> Figure:
    """By title: a map and the stations' values, all in one colour scale."""
    width = min(5.5, WIDTH / len(maps))
    figure = Figure((width * len(maps), canvas.height_for(width) + 1.1), layout="constrained")
    every = np.concatenate([values.ravel() for layers in maps.values() for values in layers])
    style = {"cmap": colours, "norm": Normalize(*_limits(every))}
    for at, (title, (values, observed)) in enumerate(maps.items(), 1):
        canvas.draw(figure.add_subplot(1, len(maps), at, title=title), values, observed, style, 6 * width)
    figure.colorbar(figure.axes[0].images[0], ax=figure.axes, location="bottom", shrink=0.5, aspect=30, label=label)
    return figure


def _limits(values: NDArray) -> tuple[float, float]:
    known = values[~np.isnan(values) & (values != IN_DRY_SEASON)]
    return (known.min(), known.max()) if len(known) else (0, 1)


def error_maps(canvas: Canvas, rmse: NDArray, bias: NDArray) -> Figure:
    """Each station's errors, on an empty map."""
    figure = Figure((9, canvas.height_for(4.5) + 1), layout="constrained")
    largest_bias = np.nanmax(np.abs(bias))
    layers = {
        "Root mean square error": (rmse, {"cmap": "magma_r", "norm": Normalize(0, np.nanmax(rmse))}),
        "Bias (map minus station)": (bias, {"cmap": "BrBG", "norm": Normalize(-largest_bias, largest_bias)}),
    }
    for panel, (title, (values, style)) in zip(figure.subplots(1, 2), layers.items(), strict=True):
        canvas.draw(panel, np.full((1, 1), np.nan), values, style, 55)
        panel.set_title(title)
        figure.colorbar(panel.images[0], ax=panel, location="bottom", shrink=0.7)
    return figure


def area_map(canvas: Canvas, background: NDArray, label: str | None) -> Figure:
    """The stations on a layer that `label` names, or on plain land."""
    figure = Figure((6.5, canvas.height_for(6) + 0.9), layout="constrained")
    panel = figure.add_subplot()
    canvas.draw(panel, background, canvas.no_stations, {"cmap": "YlGn" if label else CLASS_STYLE["cmap"]}, 0)
    size = _dot_size(30, len(canvas.no_stations))
    panel.scatter(*canvas.stations, size, "black", marker="^", edgecolors="white", linewidths=0.5, zorder=3)
    if label:
        figure.colorbar(panel.images[0], ax=panel, location="bottom", shrink=0.6, aspect=30, label=label)
    return figure
