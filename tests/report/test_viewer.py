"""viewer.html in headless Chromium, with the network blocked."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import shapely
import weather_feed
import xarray as xr
from report.viewer_controls import choose, settled, trace

from gee_drought import Region
from gee_drought.core.quantity import MAP_BANDS, RAIN_BANDS, Quantity
from gee_drought.maps.description import Description
from gee_drought.maps.history import SHARES
from gee_drought.maps.maps import Maps
from gee_drought.maps.timeline import Timeline
from gee_drought.report.style import HouseStyle
from gee_drought.report.viewer import write_viewer

SCREENS = {"desktop": {"width": 1200}, "phone": {"width": 380, "has_touch": True, "is_mobile": True}}


def press(page, lon, lat, screen):
    page.locator("#map").scroll_into_view_if_needed()
    frame = page.locator("#map .nsewdrag").bounding_box()
    (west, east), (south, north) = (
        page.evaluate(f"document.getElementById('map').layout.{axis}axis.range") for axis in "xy"
    )
    x = frame["x"] + frame["width"] * (lon - west) / (east - west)
    y = frame["y"] + frame["height"] * (north - lat) / (north - south)
    before = page.inner_text("#place-name")
    # Two presses close together would be a double click.
    page.wait_for_timeout(400)
    page.touchscreen.tap(x, y) if screen == "phone" else page.mouse.click(x, y)
    page.wait_for_function("name => document.getElementById('place-name').textContent !== name", arg=before)
    return settled(page).inner_text("#place-name")


@pytest.mark.xdist_group("demo")
@pytest.mark.parametrize("screen", SCREENS)
def test_each_control_shows_what_the_maps_and_tables_hold(open_page, demo_folder, screen):
    page = open_page(**SCREENS[screen])
    page.goto((demo_folder / "viewer.html").as_uri())
    assert settled(page).inner_text("#heading") == "Drought class in 2018-04, 3-month scale"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    maps = xr.load_dataset(demo_folder / "maps/spei_6.nc").sel(time="2018-02-01")
    choose(page, month="2018-02", scale=6)
    np.testing.assert_array_equal(trace(page, "map", "z"), maps["drought_class"])
    choose(page, layer="index")
    np.testing.assert_allclose(trace(page, "map", "z"), maps["spei"], atol=0.051)
    choose(page, layer="severe")
    np.testing.assert_allclose(trace(page, "map", "z"), 100 * maps["p_severe"], atol=0.501)
    choose(page, layer="outlook", lead=2)
    outlook = xr.load_dataset(demo_folder / "maps/outlook_6.nc")["p_moderate"].sel(time="2018-04-01", lead=3)
    np.testing.assert_allclose(trace(page, "map", "z"), 100 * outlook, atol=0.501)
    assert "in 2018-07" in page.inner_text("#heading") and "assumes usual weather" in page.inner_text("#note")
    choose(page, scale=1)
    assert page.input_value("#layer") == "class" and page.is_hidden("#lead")

    page.locator("#slider").fill("18")
    assert "2014-07" in settled(page).inner_text("#heading") and "trained on this month" in page.inner_text("#note")
    history = pd.read_csv(demo_folder / "tables/history.csv").query("scale == 1").set_index(["zone", "month"])
    sites = pd.read_csv(demo_folder / "generated-input/sites.csv")
    assert press(page, 101.12, 35.86, screen) == "Eastern Province"
    np.testing.assert_allclose(trace(page, "chart", "y"), history.loc["Eastern Province", "mean"], atol=0.0051)
    assert press(page, sites["lon"][0], sites["lat"][0], screen) == sites["name"][0]
    held_out = pd.read_csv(demo_folder / "tables/predictions.csv").query("scale == 1 and station_id == 'G001'")
    observed = pd.Series(trace(page, "chart", "y"), history.loc["Eastern Province"].index)
    np.testing.assert_allclose(observed[held_out["month"]], held_out["observed"], atol=0.0051)
    choose(page, place="zone:0")
    page.get_by_role("cell", name="Western Province").click()
    assert settled(page).inner_text("#place-name") == "Western Province"

    with page.expect_download() as download:
        page.click("#download")
    table = pd.read_csv(download.value.path()).set_index(["zone", "month"])
    assert download.value.suggested_filename == "spei-1-2014-07.csv" and len(table) == 3
    expected = history.loc[table.index, ["mean", *SHARES]].round({"mean": 2} | dict.fromkeys(SHARES, 1))
    np.testing.assert_array_equal(table.iloc[:, :-3], expected)
    rain = pd.read_csv(demo_folder / "tables/rain.csv").query("scale == 1").set_index(["zone", "month"])
    np.testing.assert_allclose(table.iloc[:, -3:], rain.reindex(table.index)[list(RAIN_BANDS)], atol=0.501)
    assert page.outside == page.alerts == []


def test_names_stay_text_in_the_viewer_and_in_its_table(page, trained_folder):
    page.goto((trained_folder / "out/viewer.html").as_uri())
    assert "<script>alert(1)</script>" in settled(page).locator("td").all_text_contents()
    site = pd.read_csv(trained_folder / "sites.csv").iloc[1]
    assert press(page, site["lon"], site["lat"], "desktop") == "<script>alert(2)</script>"
    page.mouse.move(0, 0)
    page.evaluate("Plotly.Fx.hover('map', [{curveNumber: 2, pointNumber: Number(place.value.split(':')[1])}])")
    assert page.locator("#map .hovertext").text_content().startswith("<script>alert(2)</script>: ")
    with page.expect_download() as download:
        page.click("#download")
    assert "'=1+1" in pd.read_csv(download.value.path())["zone"].tolist() and page.alerts == page.outside == []


@pytest.mark.long
def test_25_years_of_a_million_cells_and_many_zones_stay_under_15_megabytes(page, tmp_path, monkeypatch):
    """Noise, which cannot be compressed."""
    rng, months = np.random.default_rng(0), list(pd.period_range("2001-01", "2025-12", freq="M"))
    zones = {
        f"Zone {x} {y}": shapely.Point(x / 4 + 0.1, y / 4 + 0.1).buffer(0.1, 32) for x in range(40) for y in range(20)
    }
    region = Region([0, 0, 10, 10], 0.01, zones=zones)

    def layers(months, name, stride):
        side = region.grid.coarsened(stride).width
        spread = 6 if name == "spei" else 900 if name in RAIN_BANDS else 1
        return rng.random((len(months), side, side), "f4") * spread - 3 * (name == "spei")

    sites = pd.DataFrame(rng.uniform(0, 10, (2400, 2)), columns=["lon", "lat"]).assign(name="A station")
    observed, cuts = pd.DataFrame(rng.normal(size=(300, 2400)), months), [[cut, cut] for cut in (-0.5, -1, -1.5, -2)]
    noise = SimpleNamespace(grid=region.grid, months=list(months), bands=MAP_BANDS, layers=layers)
    about = Description(Quantity(), cuts, sites=sites, observed=observed, trained_until=months[200])
    maps = {k: Maps(noise, replace(about, quantity=Quantity("spei", k)), region) for k in (1, 3, 6, 12)}
    lines = pd.MultiIndex.from_product(
        [maps, map(str, months), region.whole_and_zones], names=["scale", "month", "zone"]
    )
    history = pd.DataFrame(rng.uniform(0, 100, (len(lines), 6)), lines, ["mean", *SHARES, "dry_season"]).reset_index()
    probabilities = {k: {lead: rng.random((1000, 1000)) for lead in (1, 2)} for k in (3, 6, 12)}
    by_zone = pd.DataFrame(rng.uniform(0, 900, (len(lines), 3)), lines, list(RAIN_BANDS))
    rain = {k: Maps(noise, replace(about, quantity=Quantity.rain(k)), region) for k in maps}
    monkeypatch.setattr(Maps, "rain_table", lambda *_: by_zone.loc[1].reset_index())
    timeline = Timeline(maps, months[-1], None, rain=rain)
    vars(timeline).update(tables={"history": history}, probabilities=probabilities, grazing_zones=[])
    path = write_viewer(tmp_path / "viewer.html", HouseStyle("Large"), timeline, months[-1], [], [])
    assert 10e6 < path.stat().st_size < 15e6

    page.goto(path.as_uri())
    assert 10_000 < trace(settled(page), "map", "z").size <= 60_000 and page.locator("tbody tr").count() == 200
    choose(page, month="2003-05")
    assert trace(page, "map", "z").size > 500 and "its tables begin in" in page.inner_text("#table-note")
    assert page.alerts == []


def test_the_dry_season_is_drawn_and_counted_and_a_sliver_comes_last(page, tmp_path, unrendered_figures):
    feed = weather_feed.Feed(tmp_path).write_study().only_one_rain()
    feed.edit("scales = [1, 3]", 'index = "spi"\nscales = [3]').edit("[maps]", '[maps]\nstart = "2013-06"')
    is_dry = np.isin(weather_feed.MONTHS.month, [4, 5, 6])
    feed.rain[is_dry, :, :6] *= 0.01
    feed.rain[feed.at("2013-04", "2013-06")] *= 0.3
    zones = json.loads((tmp_path / "zones.geojson").read_text())
    sliver = {
        "type": "Feature",
        "properties": {"name": "Neighbour"},
        "geometry": shapely.box(23.99, 11, 30, 12).__geo_interface__,
    }
    (tmp_path / "zones.geojson").write_text(json.dumps(zones | {"features": [*zones["features"], sliver]}))
    feed.deliver("2013-06").run("run")

    page.goto((tmp_path / "out/viewer.html").as_uri())
    classes = trace(settled(page), "map", "z")
    dry_season, _, dots = page.evaluate("document.getElementById('map').data.slice(1)")
    assert (np.isnan(classes) == (np.arange(8) < 6)).all() and dry_season["z"] == [[1] * 6 + [None] * 2] * 6
    assert all(text.endswith("dry season") for text in dots["text"]) and "dry season" in page.inner_text("#note")
    rows = [row.split("\t") for row in page.locator("#table tr").all_inner_texts()]
    assert [(row[0], row[rows[0].index("dry season (%)")]) for row in rows[1:]] == [
        ("(whole region)", "75.0"),
        ("East", "33.3"),
        ("West", "100.0"),
        ("Neighbour", "0.0"),
    ]
    assert page.alerts == []
