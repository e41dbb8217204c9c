"""QGIS styles, GeoPackages, and plots and notebook maps of one zone, on made-up maps."""

import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
import rasterio
import shapely
from matplotlib.figure import Figure

from gee_drought import DroughtError, Maps, Region
from gee_drought.core.classes import CLASS_COLOURS, CLASS_NAMES
from gee_drought.core.quantity import MAP_BANDS, OUTLOOK_BANDS, SEASON_BANDS, Quantity
from gee_drought.maps.backends import InMemory
from gee_drought.maps.description import Description

WEST, EAST = "O'Hara\"); DROP TABLE spei_3;-- $x^{$", '=HYPERLINK("a") 喀什地区'
ZONES = {WEST: shapely.box(20, 0, 22, 2), EAST: shapely.box(22, 0, 24, 2)}
MONTHS = list(pd.period_range("2012-01", "2012-02", freq="M"))
CUTS = [[cut, cut] for cut in (-0.5, -1, -1.5, -2)]


def made_up(quantity, bands, lead=0, **west_and_east):
    """Each band has one value in each zone. In the first month the zones swap theirs."""
    region = Region(shapely.box(20, 0, 24, 2), 0.1, zones=ZONES)
    values = np.zeros((2, len(bands), 20, 40), np.float32)
    for band, pair in west_and_east.items():
        values[:, bands.index(band)] = np.repeat([pair[::-1], pair], 20, axis=1)[:, np.newaxis]
    about = Description(quantity, CUTS if quantity.is_standardised else None, lead=lead)
    return Maps(InMemory(region.grid, MONTHS, values, bands), about, region)


@pytest.fixture
def drought():
    return made_up(Quantity("spei", 3), MAP_BANDS, spei=(-1.75, 0.5), drought_class=(3, 0))


@pytest.fixture
def season():
    bands = {"rain_mm": (40, 160), "normal_mm": (90, 90), "percent_of_normal": (50, 170), "rank": (1, 9)}
    return made_up(Quantity.rain(3), SEASON_BANDS, **bands)


@pytest.fixture
def outlook():
    bands = [f"{band}_lead{lead}" for lead in (1, 2) for band in OUTLOOK_BANDS]
    return made_up(Quantity("spei", 3), bands, (1, 2), p_moderate_lead1=(0.75, 0.25), p_moderate_lead2=(0.5, 0.125))


def style_of(raster):
    """The name of the band that is drawn, and each entry's value, label and colour."""
    renderer = ElementTree.parse(raster.with_suffix(".qml")).find("pipe/rasterrenderer")
    entries = [each for each in renderer.iter() if "color" in each.attrib]
    with rasterio.open(raster) as file:
        band = file.descriptions[int(renderer.get("band")) - 1]
    return band, [(float(each.get("value")), each.get("label"), each.get("color")) for each in entries]


def test_each_raster_has_a_style_that_suits_it(drought, season, outlook, tmp_path):
    for maps in (drought, season, outlook.select(lead=2)):
        maps.select("2012-02").export(tmp_path)
    assert {path.stem for path in tmp_path.glob("*.qml")} == {path.stem for path in tmp_path.glob("*.tif")}
    classes = list(zip(range(5), CLASS_NAMES, CLASS_COLOURS, strict=True))
    assert style_of(tmp_path / "drought_class_3_2012-02.tif") == ("drought_class", classes)
    for stem, band, ends in [
        ("spei_3", "spei", [(-2.5, "-2.5"), (2.5, "2.5")]),
        ("rain_mm_3", "rain_mm", [(0, "0"), (160, "160")]),
        ("outlook_spei_3_lead2", "p_moderate", [(0, "0%"), (1, "100%")]),
    ]:
        drawn, entries = style_of(tmp_path / f"{stem}_2012-02.tif")
        assert (drawn, [entries[0][:2], entries[-1][:2]]) == (band, ends)


@pytest.mark.parametrize(
    "edit", [lambda style: style.replace(b"#081d58", b"#ff0000"), lambda style: style + b" ", lambda _: b"<qgis>\xff"]
)
def test_a_style_is_replaced_only_while_it_is_unedited(drought, season, tmp_path, edit):
    raster, style = tmp_path / "map.tif", tmp_path / "map.qml"
    drought.select("2012-02").export(raster)
    season.select("2012-02").export(raster, overwrite=True)
    assert style_of(raster)[1][-1][0] == 160
    style.write_bytes(edited := edit(style.read_bytes()))
    drought.select("2012-02").export(raster, overwrite=True)
    assert style.read_bytes() == edited and sorted(tmp_path.iterdir()) == [style, raster]


def layer(path, name):
    with closing(sqlite3.connect(path)) as database:
        return pd.read_sql(f"SELECT * FROM {name}", database)


def test_a_geopackage_has_the_zones_with_their_figures_and_their_names_as_text(drought, tmp_path):
    drought.export(path := tmp_path / "zones.gpkg")
    newest = layer(path, "spei_3")
    assert newest[["zone", "month"]].to_numpy().tolist() == [[WEST, "2012-02"], [EAST, "2012-02"]]
    np.testing.assert_allclose(newest[["mean", "severe", "none"]], [[-1.75, 100, 0], [0.5, 0, 100]], atol=1e-4)
    about, _, shapes, _ = pyogrio.raw.read(path, layer="spei_3")
    assert about["crs"] == "EPSG:4326" and shapely.equals(shapely.from_wkb(shapes), list(ZONES.values())).all()
    severe = layer(path, "spei_3_by_month").set_index(["month", "zone"])["severe"]
    assert severe["2012-01"].to_dict() == pytest.approx({"(whole region)": 50, WEST: 0, EAST: 100}, abs=1e-4)
    with pytest.raises(DroughtError, match="already exists"):
        drought.export(path)


def test_rain_and_outlooks_replace_a_geopackage_with_figures_of_their_own(season, outlook, tmp_path):
    season.export(path := tmp_path / "zones.gpkg")
    np.testing.assert_allclose(layer(path, "rain_3")[["rain_mm", "percent_of_normal"]], [[40, 50], [160, 170]])
    outlook.export(path, overwrite=True)
    assert pyogrio.list_layers(path)[:, 0].tolist() == ["outlook_spei_3", "outlook_spei_3_by_month"]
    chances = layer(path, "outlook_spei_3")[["p_moderate_lead1", "p_moderate_lead2"]]
    np.testing.assert_allclose(chances, [[0.75, 0.5], [0.25, 0.125]])


def test_a_plot_is_cut_to_a_zone_and_has_a_panel_for_each_lead(outlook, monkeypatch):
    monkeypatch.setattr("matplotlib.pyplot.figure", Figure)
    figure = outlook.plot(band="p_moderate", zone=WEST)
    figure.draw_without_rendering()
    *panels, key = figure.axes
    assert [panel.get_title() for panel in panels] == ["2012-03, from 2012-02", "2012-04, from 2012-02"]
    assert key.get_xlabel() == "Chance of moderate drought or worse" and figure.get_suptitle().endswith(WEST)
    for panel, (west, east) in zip(panels, [(0.75, 0.25), (0.5, 0.125)], strict=True):
        image = panel.images[0]
        left, right, *_ = image.get_extent()
        edges = np.linspace(left, right, image.get_array().shape[1] + 1)
        assert panel.get_xlim() == pytest.approx((19.9, 22.1)) and right < 22.21
        np.testing.assert_array_equal(image.get_array()[0], np.where(edges[:-1] < 21.95, west, east))


def test_a_notebook_map_offers_each_band_with_its_key_and_opens_on_a_zone(season, outlook):
    view = season.explore(zone=EAST)
    layers = dict(view.layer_picker.options)
    assert {name: layer.fitted.limits for name, layer in layers.items()} == {
        "Rain (mm)": (0, 160),
        "Normal rain (mm)": (0, 90),
        "Rain, in percent of normal": (0, 200),
        "Rank (1 is the driest)": (1, 9),
        "Return period (years)": (1, 2),
    }
    (veil,) = (shapely.geometry.shape(each.data["geometry"]) for each in view.layers if each.name == "Outside the zone")
    assert list(view.center) == [1, 23] and shapely.contains_xy(veil, [21, 23], 1).tolist() == [True, False]
    chance = dict(outlook.explore().layer_picker.options)["Chance of moderate drought or worse, 2 months ahead"]
    assert chance.content(MONTHS[1])[0, 0] == 0.5 and "100%" in chance.legend()


@pytest.mark.parametrize("show", [Maps.plot, Maps.explore])
def test_a_wrong_zone_gets_a_suggestion(drought, show):
    with pytest.raises(DroughtError, match="no zone '喀什地区'. Did you mean '=HYPERLINK"):
        show(drought, zone="喀什地区")
