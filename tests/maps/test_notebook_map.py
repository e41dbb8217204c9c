import io
import urllib.request

import numpy as np
import PIL.Image
import pytest
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from small_study import edit, scale_source

from gee_drought import DroughtError, Study
from gee_drought.core.classes import CLASS_COLOURS, drought_class


def layer_named(view, name):
    return next(layer for layer in view.layers if layer.name.startswith(name))


def colour_at(layer, lon, lat, zoom=6):
    x, y = (1 + lon / 180) / 2 * 2**zoom, (1 - np.arcsinh(np.tan(np.radians(lat))) / np.pi) / 2 * 2**zoom
    reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        layer.url.format(z=zoom, x=int(x), y=int(y))
    )
    *rgb, alpha = PIL.Image.open(io.BytesIO(reply.read())).getpixel((int(x % 1 * 256), int(y % 1 * 256)))
    return "#" + bytes(rgb).hex() if alpha else None


@pytest.fixture
def study(published):
    return Study(published / "study.toml", published / "out")


def test_tiles_and_stations_follow_the_slider(study):
    view, classes = study.explore("2012-01:2012-12", scale=3, features=["lst"]), study.map()[3]["drought_class"]
    for month in view.month_slider.options[::5]:
        view.month_slider.value = month[1]
        own = classes.sel(time=month[0]).squeeze()
        cell = own.isel(own.argmax(...))
        assert (
            colour_at(layer_named(view, "Drought class"), float(cell["x"]), float(cell["y"]))
            == CLASS_COLOURS[int(cell)]
        )
        observed = study.indices().set_index("month").loc[month[1], "spei_3"]
        dots = [point["properties"]["style"]["fillColor"] for point in layer_named(view, "Stations").data["features"]]
        assert dots == [CLASS_COLOURS[code] for code in drought_class(observed)]
    assert colour_at(layer_named(view, "Drought class"), 21.875, 11.375) is None
    view.layer_picker.label = "lst"
    assert colour_at(layer_named(view, "lst"), 20.6, 11.1) not in (None, *CLASS_COLOURS)
    view.layer_picker.label = "Rain, in percent of normal"
    percent = xr.load_dataset(study.out / "maps/rain_3.nc")["percent_of_normal"].sel(time=month[0], x=20.625, y=11.125)
    shown = to_rgb(colour_at(layer_named(view, "Rain, in percent"), 20.625, 11.125))
    assert shown == pytest.approx(colormaps["BrBG"](percent.item() / 200)[:3], abs=0.03)
    with pytest.raises(DroughtError, match=r"Did you mean '=1\+1'"):
        study.explore(zone="1+1")


def test_two_months_go_either_side_of_a_divider(study):
    (divider,) = (
        control for control in study.explore("2012-03", versus="2012-09").controls if hasattr(control, "left_layer")
    )
    assert divider.left_layer.url != divider.right_layer.url


def test_a_local_model_is_drawn_as_a_picture(published):
    view = Study(edit(published, "[maps]", "[maps]\nlocal = true"), published / "out").explore("2012-03")
    overlay = layer_named(view, "Drought class")
    assert overlay.url.startswith("data:image/png") and np.ravel(overlay.bounds).tolist() == [10, 20, 12.5, 23]


def test_a_hole_in_the_rain_costs_only_its_own_months(study, published):
    scale_source(published, "rain", ["2013-08"], lambda rain: rain * np.nan)
    assert study.explore("2013-12", versus="2012-12")
    offered = [label for label, _ in study.explore("2013-06:2013-12", 3).month_slider.options]
    assert offered == ["2013-06", "2013-07", "2013-11", "2013-12"]
    with pytest.raises(DroughtError, match="2013-09: precipitation is missing in 2013-08"):
        study.explore("2013-09", 3)
