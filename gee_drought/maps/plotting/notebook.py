"""geemap maps of layers that change with the month."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import Any

import ee
import geemap
import ipyleaflet
import ipywidgets
import numpy as np
import pandas as pd
import rasterio.warp
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.image import imsave
from numpy.typing import NDArray
from rasterio import Affine

from gee_drought.core.classes import CLASS_COLOURS, CLASS_NAMES, drought_class
from gee_drought.core.grid import Grid
from gee_drought.earthengine.connection import Connection

DRY_TO_WET = ("#8c510a", "#d8b365", "#f6e8c3", "#f5f5f5", "#c7eae5", "#5ab4ac", "#01665e")
OVERLAY_SIDE = 1024
VIEW_PIXELS = (900, 560)


@dataclass(frozen=True)
class MapLayer:
    name: str
    content: Callable[[pd.Period], Any]
    """One band for a month: an ee.Image, or an array on the grid for a model that maps locally."""
    limits: tuple[float, float]
    palette: Sequence[str] = DRY_TO_WET
    connection: Connection | None = None

    def url(self, content: Any, grid: Grid) -> str:
        if self.connection and isinstance(content, ee.Image):
            style = {"min": self.limits[0], "max": self.limits[1], "palette": list(self.palette)}
            return self.connection.call(partial(content.getMapId, style))["tile_fetcher"].url_format
        buffer = io.BytesIO()
        colours = LinearSegmentedColormap.from_list("", list(self.palette), 257)
        imsave(
            buffer, _in_mercator(content, grid), vmin=self.limits[0], vmax=self.limits[1], cmap=colours, format="png"
        )
        return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()

    def draw(self, month: pd.Period, grid: Grid) -> Any:
        url = self.url(self.content(month), grid)
        if url.startswith("data:"):
            west, south, east, north = _degrees(grid)
            return ipyleaflet.ImageOverlay(url=url, bounds=[(south, west), (north, east)], name=self.name)
        return ipyleaflet.TileLayer(url=url, name=self.name, attribution="Google Earth Engine", max_zoom=24)

    def legend(self) -> str:
        if self.palette == CLASS_COLOURS:
            swatch = '<span style="background:{};border:1px solid #999;padding:0 7px;margin-right:6px"></span>{}'
            key = "<br>".join(swatch.format(*pair) for pair in zip(CLASS_COLOURS, CLASS_NAMES, strict=True))
        else:
            ramp = f'<span style="background:linear-gradient(to right,{",".join(self.palette)});padding:0 40px"></span>'
            key = f"{self.limits[0]:.3g} {ramp} {self.limits[1]:.3g}"
        return f"<b>{escape(self.name)}</b><br>{key}"


def _degrees(grid: Grid) -> tuple[float, float, float, float]:
    return rasterio.warp.transform_bounds(grid.crs, "EPSG:4326", *grid.bounds)


def _in_mercator(values: NDArray, grid: Grid) -> NDArray:
    west, south, east, north = rasterio.warp.transform_bounds("EPSG:4326", "EPSG:3857", *_degrees(grid))
    target = Affine((east - west) / OVERLAY_SIDE, 0, west, 0, (south - north) / OVERLAY_SIDE, north)
    warped = np.full((OVERLAY_SIDE, OVERLAY_SIDE), np.nan, np.float32)
    origin = {"src_transform": Affine(*grid.transform), "src_crs": grid.crs, "src_nodata": np.nan}
    return rasterio.warp.reproject(values, warped, dst_transform=target, dst_crs="EPSG:3857", **origin)[0]


def station_points(sites: pd.DataFrame, spei: pd.Series, thresholds: Sequence[float]) -> dict[str, Any]:
    """GeoJSON of the stations that reported, each in the colour of its class."""
    reported = sites.join(spei.dropna().rename("spei"), how="inner")
    points = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [site.lon, site.lat]},
            "properties": {
                "label": f"{site['name']} ({station}): {site.spei:.2f}",
                "style": {"fillColor": CLASS_COLOURS[int(drought_class(site.spei, thresholds))]},
            },
        }
        for station, site in reported.iterrows()
    ]
    return {"type": "FeatureCollection", "features": points}


def month_map(
    grid: Grid,
    layers: Sequence[MapLayer],
    months: Sequence[pd.Period],
    versus: pd.Period | None,
    stations: Callable[[pd.Period], dict[str, Any]] | None,
) -> Any:
    """One layer shows at a time. The map's `layer_picker` and `month_slider` change it."""
    west, south, east, north = _degrees(grid)
    stretch = 1 / np.cos(np.radians((south + north) / 2))
    zoom = int(np.log2(min(VIEW_PIXELS[0] / (east - west), VIEW_PIXELS[1] / (north - south) / stretch) * 360 / 256))
    view = geemap.Map(center=((south + north) / 2, (west + east) / 2), zoom=zoom, ee_initialize=False)
    picker = ipywidgets.Dropdown(options=[(layer.name, layer) for layer in layers], layout={"width": "260px"})
    slider = ipywidgets.SelectionSlider(
        options=[(str(month), month) for month in months], value=months[-1], continuous_update=False
    )
    # A Label shows a station's name as text, whatever is in it.
    legend, label = ipywidgets.HTML(), ipywidgets.Label(f"Right of the divider: {versus}" if versus else "")
    shown = [layers[0].draw(month, grid) for month in (months[-1], versus) if month]
    if versus:
        view.add(ipyleaflet.SplitMapControl(left_layer=shown[0], right_layer=shown[1]))
    else:
        view.add(shown[0])
    dots = ipyleaflet.GeoJSON(
        name="Stations", point_style={"radius": 6, "color": "black", "weight": 1, "fillOpacity": 1}
    )
    dots.on_hover(lambda properties, **_: setattr(label, "value", properties["label"]))

    def annotate() -> None:
        legend.value = picker.value.legend()
        if stations:
            dots.data = stations(slider.value)

    def redraw(_: Any) -> None:
        for drawn, month in zip(shown, (slider.value, versus), strict=False):
            drawn.url, drawn.name = picker.value.url(picker.value.content(month), grid), picker.value.name
        annotate()

    annotate()
    if stations:
        view.add(dots)
    picker.observe(redraw, "value")
    slider.observe(redraw, "value")
    panel = ipywidgets.VBox([picker, slider, legend, label], layout={"padding": "6px"})
    view.add(ipyleaflet.WidgetControl(widget=panel, position="bottomright"))
    view.layer_picker, view.month_slider = picker, slider
    return view
