"""geemap maps of layers that change with the month."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from html import escape
from typing import Any

import ee
import geemap
import ipyleaflet
import ipywidgets
import numpy as np
import pandas as pd
import rasterio.warp
import shapely
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.image import imsave
from numpy.typing import ArrayLike, NDArray
from rasterio import Affine
from shapely.geometry import mapping
from shapely.geometry.base import BaseGeometry

from gee_drought.core.classes import CLASS_COLOURS, drought_class
from gee_drought.core.grid import Grid
from gee_drought.earthengine.connection import Connection
from gee_drought.maps.plotting.keys import Key

OVERLAY_SIDE = 1024
VIEW_PIXELS = (900, 560)
# As far as a web map reaches.
WORLD = shapely.box(-180, -85, 180, 85)
VEIL = {"fillColor": "white", "fillOpacity": 0.75, "color": "#111111", "weight": 1.5, "interactive": False}


@dataclass(frozen=True)
class MapLayer:
    key: Key
    content: Callable[[pd.Period], Any]
    """One band for a month: an ee.Image, or an array on the grid for a model that maps locally."""
    values: Callable[[], ArrayLike]
    """For the open ends of its key. They cost requests, so they are asked for when the layer first shows."""
    connection: Connection | None = None

    @property
    def name(self) -> str:
        return self.key.label

    @cached_property
    def fitted(self) -> Key:
        return self.key.fitted(self.values()) if self.key.is_open else self.key

    def url(self, content: Any, grid: Grid) -> str:
        (low, high), palette = self.fitted.limits, list(self.key.palette.colours)
        if self.connection and isinstance(content, ee.Image):
            style = {"min": low, "max": high, "palette": palette}
            return self.connection.call(partial(content.getMapId, style))["tile_fetcher"].url_format
        buffer = io.BytesIO()
        colours = LinearSegmentedColormap.from_list("", palette, 257)
        imsave(buffer, _in_mercator(content, grid), vmin=low, vmax=high, cmap=colours, format="png")
        return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()

    def draw(self, month: pd.Period, grid: Grid) -> Any:
        url = self.url(self.content(month), grid)
        if url.startswith("data:"):
            west, south, east, north = _degrees(grid)
            return ipyleaflet.ImageOverlay(url=url, bounds=[(south, west), (north, east)], name=self.name)
        return ipyleaflet.TileLayer(url=url, name=self.name, attribution="Google Earth Engine", max_zoom=24)

    def legend(self) -> str:
        colours = self.key.palette.colours
        if self.key.classes:
            swatch = '<span style="background:{};border:1px solid #999;padding:0 7px;margin-right:6px"></span>{}'
            key = "<br>".join(swatch.format(*pair) for pair in zip(colours, self.key.classes, strict=True))
        else:
            ramp = f'<span style="background:linear-gradient(to right,{",".join(colours)});padding:0 40px"></span>'
            low, high = map(self.fitted.text, self.fitted.limits)
            key = f"{low} {ramp} {high}"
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
    zone: BaseGeometry | None = None,
) -> Any:
    """One layer shows at a time. The map's `layer_picker` and `month_slider` change it. It opens on any `zone`."""
    west, south, east, north = _degrees(grid) if zone is None else zone.bounds
    stretch = 1 / np.cos(np.radians((south + north) / 2))
    zoom = int(np.log2(min(VIEW_PIXELS[0] / (east - west), VIEW_PIXELS[1] / (north - south) / stretch) * 360 / 256))
    view = geemap.Map(center=((south + north) / 2, (west + east) / 2), zoom=zoom, ee_initialize=False)
    picker = ipywidgets.Dropdown(options=[(layer.name, layer) for layer in layers], layout={"width": "320px"})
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
    if zone is not None:
        outside = {"type": "Feature", "geometry": mapping(WORLD.difference(zone)), "properties": {}}
        view.add(ipyleaflet.GeoJSON(name="Outside the zone", data=outside, style=VEIL))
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
