"""viewer.html in headless Chromium, with the network blocked."""

import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import shapely
import weather_feed
import xarray as xr
from report.viewer_controls import (
    SCREENS,
    assert_sound,
    choose,
    colours,
    downloaded,
    on_screen,
    press,
    readings,
    rows,
    settled,
    touch,
    values,
)

from gee_drought import Region
from gee_drought.core.classes import CLASS_COLOURS, DRY_SEASON_COLOUR
from gee_drought.core.quantity import MAP_BANDS, RAIN_BANDS, Quantity
from gee_drought.maps.description import Description
from gee_drought.maps.history import SHARES, events
from gee_drought.maps.maps import Maps
from gee_drought.maps.timeline import Timeline
from gee_drought.report.style import HouseStyle
from gee_drought.report.viewer import Viewer

WHOLE, EAST, WEST = "(whole region)", "Eastern Province", "Western Province"
IN_THE_EAST = 101.12, 35.86
on_both_screens = pytest.mark.parametrize("screen", SCREENS)
pytestmark = pytest.mark.xdist_group("demo")


@pytest.fixture
def demo(open_page, demo_folder):
    """The demo counts people. Its newest map is of April 2018."""

    def demo(screen, address=""):
        page = open_page(**SCREENS[screen])
        page.goto((demo_folder / "viewer.html").as_uri() + address)
        return settled(page)

    return demo


def table_of(folder, name, scale=3):
    return pd.read_csv(folder / f"tables/{name}.csv").query(f"scale == {scale}").set_index(["zone", "month"])


def bounds_of(path):
    x, y = (xr.load_dataset(path)[axis].to_numpy() for axis in "xy")
    half = (x[1] - x[0]) / 2
    return x[0] - half, y[-1] - half, x[-1] + half, y[0] + half


def at_place(page, folder, lon, lat):
    return on_screen(page, bounds_of(folder / "maps/spei_3.nc"), lon, lat)


def middle_of(page, selector):
    box = page.locator(selector).bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


@on_both_screens
def test_the_first_screen_has_the_sentences_and_one_tap_gives_a_zones(demo, demo_folder, screen):
    page, areas = demo(screen), table_of(demo_folder, "area_by_class")
    exposure = table_of(demo_folder, "exposure").query("`class` in ('moderate', 'severe', 'extreme')")

    def assert_opens_with(zone):
        own, people = areas.loc[zone, "2018-04"], exposure.loc[[(zone, "2018-04")], "people"].sum()
        assert re.match(
            f"In April 2018, {own['moderate_or_worse']:.0f}% of the (mapped )?area is in moderate drought or worse "
            f".home to about {float(f'{people:.3g}'):,.0f} people., and {own['severe_or_worse']:.0f}% is in severe",
            page.inner_text("#opening"),
        )

    assert_opens_with(WHOLE)
    assert page.inner_text("#heading") == "Drought class in April 2018, 3-month scale"
    assert set(page.locator("#map .labels span").all_inner_texts()) == {EAST, WEST}
    # The map, and at least the sentence's first four lines.
    assert page.locator("#opening").bounding_box()["y"] + 90 < page.viewport_size["height"]
    assert_sound(page)

    before, steps = page.locator("#map canvas").bounding_box(), page.evaluate("history.length")
    press(page, *at_place(page, demo_folder, *IN_THE_EAST))
    page.wait_for_timeout(500)
    assert page.inner_text("#place-name") == EAST and page.inner_text("#map .readout").startswith(f"{EAST}: ")
    assert page.locator("#map canvas").bounding_box() == before and page.evaluate("history.length") == steps + 1
    assert_opens_with(EAST)
    aprils = table_of(demo_folder, "history").loc[EAST, "mean"].filter(like="-04")
    word = ["", "second ", "third "][int(aprils.rank()["2018-04"]) - 1]
    assert f"it is the {word}driest of the {len(aprils)} years since 2013" in page.inner_text("#more")
    page.click("#up")
    assert settled(page).inner_text("#place-name") == "Whole region"
    name = page.locator("#map .labels").get_by_text(WEST).bounding_box()
    assert press(page, name["x"] + name["width"] - 2, name["y"] + 7).inner_text("#place-name") == WEST


def test_each_layer_shows_what_the_maps_hold(demo, demo_folder):
    page = demo("desktop", "#month=2018-02&scale=6")
    maps = xr.load_dataset(demo_folder / "maps/spei_6.nc").sel(time="2018-02-01")
    classes = maps["drought_class"].fillna(5).astype(int).to_numpy()
    np.testing.assert_array_equal(colours(page), np.array([*CLASS_COLOURS, ""])[classes])
    choose(page, layer="index")
    np.testing.assert_allclose(values(page), maps["spei"], atol=0.051)
    choose(page, layer="severe")
    np.testing.assert_allclose(values(page), 100 * maps["p_severe"], atol=0.501)
    in_fifths = np.array([*CLASS_COLOURS, CLASS_COLOURS[-1], ""])[np.nan_to_num(values(page) // 20, nan=6).astype(int)]
    np.testing.assert_array_equal(colours(page), in_fifths)
    assert page.locator("#key bdi").all_inner_texts() == ["< 20%", "20% to 40%", "40% to 60%", "60% to 80%", "≥ 80%"]

    choose(page, layer="class", month="2014-07")
    history = table_of(demo_folder, "history", 6).xs("2014-07", level="month")
    assert f"In July 2014, {history.at[WHOLE, 'moderate_or_worse']:.1f}% of the mapped area" in page.inner_text(
        "#opening"
    )
    assert "trained on" in page.inner_text("#note")
    table, name = downloaded(page, "#download", index_col="Zone")
    expected = history.loc[table.index, ["mean", *SHARES]].round({"mean": 2} | dict.fromkeys(SHARES, 1))
    assert name == "spei-6-2014-07.csv" and len(table) == 3 and (table.pop("Month") == "2014-07").all()
    np.testing.assert_array_equal(table, expected)
    assert rows(page, "#table")[1][1:] == [
        f"{each:.2f}" if not at else f"{each:.1f}%" for at, each in enumerate(expected.iloc[0, [0, 2, 3]])
    ]


@on_both_screens
def test_the_outlook_is_a_zones_own_and_no_choice_changes_by_itself(demo, demo_folder, screen):
    page = demo(screen, "#month=2016-01&scale=6&zone=Eastern+Province")
    choose(page, layer="outlook", ahead="2018-06")
    outlook = xr.load_dataset(demo_folder / "maps/outlook_6.nc")["p_moderate"].sel(time="2018-04-01", lead=2)
    np.testing.assert_allclose(values(page), 100 * outlook, atol=0.501)
    assert "in June 2018" in page.inner_text("#heading") and "assumes usual weather" in page.inner_text("#note")
    expected = float(100 * outlook.weighted(np.cos(np.radians(outlook["y"]))).mean())
    table, _ = downloaded(page, "#download", index_col="Zone")
    column = table["Expected in June 2018 (%)"]
    assert column[WHOLE] == pytest.approx(expected, abs=0.7) and set(table["Month"]) == {"2018-06"}
    assert min(column[[EAST, WEST]]) < column[WHOLE] < max(column[[EAST, WEST]])
    assert {row[0]: row[2] for row in rows(page, "#table")}[EAST] == f"{column[EAST]:.1f}%"
    said = re.search(r"to (\d+)% by June 2018", page.inner_text("#opening"))
    assert int(said[1]) == pytest.approx(column[EAST], abs=0.55)
    assert_sound(page)

    choose(page, scale=1)
    assert (page.input_value("#layer"), page.input_value("#ahead")) == ("outlook", "2018-06") and page.is_hidden(
        "#map canvas"
    )
    assert "no outlook for June 2018 on this time scale" in page.inner_text("#message")
    choose(page, layer="class")
    assert page.input_value("#month") == "2016-01" and page.is_hidden("#message")


@on_both_screens
def test_the_address_holds_the_view_and_droughts_and_the_chart_lead_to_months(demo, demo_folder, screen):
    page, history = demo(screen, "#zone=Western+Province"), table_of(demo_folder, "history")
    events = pd.read_csv(demo_folder / "tables/events.csv").query("scale == 3 and zone == @WEST")
    second = events.iloc[1]
    first, last = (pd.Period(second[end]).strftime("%B %Y") for end in ("start", "end"))
    drought = page.locator("#droughts button").nth(1)
    assert drought.inner_text().startswith(f"{first} to {last} ({second['duration_months']} months): up to ")
    drought.click()
    assert settled(page).input_value("#month") == second["peak_month"]

    months = history.loc[WEST].index
    page.locator("#chart").scroll_into_view_if_needed()
    chart = page.locator("#chart").bounding_box()
    press(page, chart["x"] + 26 + (chart["width"] - 26) * 30.5 / len(months), chart["y"] + 50)
    assert page.input_value("#month") == months[30] and page.locator("#map").bounding_box()["y"] >= 0
    assert page.get_attribute("#chart .dry", "d").count("M") == (history.loc[WEST, "mean"].round(2) < 0).sum()
    table, name = downloaded(page, "#download-history", index_col="Month")
    np.testing.assert_allclose(table["Mean SPEI-3"], history.loc[WEST, "mean"], atol=0.0051)
    assert name == "spei-3-western-province.csv"

    choose(page, month="2018-04", compare="2016-01")
    shares = history.loc[WEST, "moderate_or_worse"].round(1)[["2018-04", "2016-01"]].tolist()
    assert {row[0]: row[1:] for row in rows(page, "#table")}[WEST] == [
        *(f"{share:.1f}%" for share in shares),
        f"{shares[0] - shares[1]:+.1f}",
    ]
    compared = readings(page, 1)
    page.click("#zoom-in")
    page.wait_for_url(re.compile("zoom=2"))
    assert_sound(page)
    shared = demo(screen, "#" + page.url.partition("#")[2])
    assert shared.inner_text("main") == page.inner_text("main") and shared.is_visible("#other-map canvas")
    assert shared.get_attribute("#map svg", "viewBox")[:4] == page.get_attribute("#map svg", "viewBox")[:4]
    page.go_back()
    page.wait_for_selector("#other-map", state="hidden")
    choose(page, month="2016-01")
    assert (readings(page) == compared).all() and page.inner_text("#place-name") == WEST

    page = demo(screen, "#month=1999-01&zone=<img src=x onerror=alert(1)>&zoom=x&__proto__=1")
    assert "“1999-01”" in page.inner_text("#message") and "“<img src=x onerror=alert(1)>”" in page.inner_text(
        "#message"
    )
    assert page.alerts == [] and page.is_visible("#map canvas")


def test_fingers_zoom_and_move_the_map_and_a_swipe_scrolls_the_page(demo):
    page = demo("phone")
    middle, whole = middle_of(page, "#map .frame"), page.locator("#map canvas").bounding_box()
    touch(page, (middle - (20, 10), middle - (60, 30)), (middle + (20, 10), middle + (60, 30)))
    zoomed = page.locator("#map canvas").bounding_box()
    assert zoomed["width"] == pytest.approx(3 * whole["width"], rel=0.02) and page.evaluate("visualViewport.scale") == 1
    touch(page, (middle, middle - (40, 60)))
    moved = page.locator("#map canvas").bounding_box()
    assert (moved["x"] - zoomed["x"], moved["y"] - zoomed["y"]) == pytest.approx((-40, -60), abs=1)
    assert page.evaluate("scrollY") == 0 and page.inner_text("#place-name") == "Whole region"
    for _ in range(2):
        page.tap("#zoom-out")
    page.wait_for_selector("#zoom-out:disabled")
    assert page.locator("#map canvas").bounding_box() == pytest.approx(whole)

    for selector in ("#map .frame", "#chart"):
        page.locator(selector).scroll_into_view_if_needed()
        before, middle = page.evaluate("scrollY"), middle_of(page, selector)
        touch(page, (middle + (0, 50), middle - (0, 50)))
        assert page.evaluate("scrollY") > before + 50
    assert page.input_value("#month") == "2018-04" and page.inner_text("#place-name") == "Whole region"


@on_both_screens
def test_a_station_can_be_tapped_and_found_and_has_its_history(demo, demo_folder, screen):
    page, site = demo(screen, "#scale=1"), pd.read_csv(demo_folder / "generated-input/sites.csv").iloc[0]
    label = site["name"]
    assert press(page, *at_place(page, demo_folder, site["lon"], site["lat"])).inner_text("#place-name") == label
    held_out = pd.read_csv(demo_folder / "tables/predictions.csv").query("scale == 1 and station_id == 'G001'")
    observed = held_out.set_index("month")["observed"]
    assert f"(SPEI-1 {observed['2018-04']:.2f})" in page.inner_text("#opening")
    table, _ = downloaded(page, "#download-history", index_col="Month")
    np.testing.assert_allclose(table.loc[observed.index, "SPEI-1"], observed, atol=0.0051)
    page.fill("#search", "provínce WEST")
    page.get_by_role("list").get_by_role("button", name=WEST, exact=True).click()
    assert settled(page).inner_text("#place-name") == WEST
    page.fill("#search", "g001")
    assert page.locator("#matches li").all_inner_texts()[0].startswith(f"Station {label}, ")
    assert_sound(page)
    page.press("#search", "Enter")
    assert settled(page).inner_text("#place-name") == label


def test_names_stay_text_in_the_viewer_its_address_and_its_table(page, trained_folder):
    page.goto((trained_folder / "out/viewer.html").as_uri())
    settled(page).get_by_role("rowheader", name="<script>alert(1)</script>").get_by_role("button").click()
    page.reload()
    assert settled(page).inner_text("#place-name") == "<script>alert(1)</script>" and "<" not in page.url
    assert "'=1+1" in downloaded(page, "#download")[0]["Zone"].tolist()
    page.fill("#search", "alert(2)")
    page.click("#matches button")
    assert settled(page).inner_text("#place-name").startswith("<script>alert(2)</script> (")
    assert page.alerts == page.outside == []


def noise(side, months, zones, stations):
    """A viewer of maps that cannot be compressed."""
    rng, months = np.random.default_rng(0), list(pd.period_range(end="2025-12", periods=months, freq="M"))
    discs = (shapely.Point(at % 40 / 4 + 0.1, at // 40 / 4 + 0.1).buffer(0.1, 32) for at in range(zones))
    region = Region([0, 0, 10, 10], 10 / side, zones={f"Zone {at}": disc for at, disc in enumerate(discs)})

    def layers(months, names, stride):
        return [layer(months, name, stride) for name in names]

    def layer(months, name, stride):
        side = region.grid.coarsened(stride).width
        spread = 6 if name == "spei" else 900 if name in RAIN_BANDS else 1
        return rng.random((len(months), side, side), "f4") * spread - 3 * (name == "spei")

    sites = pd.DataFrame(rng.uniform(0, 10, (stations, 2)), columns=["lon", "lat"]).assign(name="A station")
    observed, cuts = (
        pd.DataFrame(rng.normal(size=(len(months), stations)), months),
        [[cut, cut] for cut in (-0.5, -1, -1.5, -2)],
    )
    observed[0] = np.nan
    backend = SimpleNamespace(grid=region.grid, months=list(months), bands=MAP_BANDS, layers=layers)
    about = Description(Quantity(), cuts, sites=sites, observed=observed, trained_until=months[0])
    maps = {k: Maps(backend, replace(about, quantity=Quantity("spei", k)), region) for k in (1, 3, 6, 12)}
    lines = pd.MultiIndex.from_product(
        [maps, map(str, months), region.whole_and_zones], names=["scale", "month", "zone"]
    )
    columns = [
        "mean",
        *SHARES,
        "dry_season",
        *RAIN_BANDS,
        "mapped",
        "drought_in_dry_season",
        "expected_moderate_or_worse",
    ]
    history = pd.DataFrame(rng.uniform(0, 100, (len(lines), len(columns))), lines, columns).reset_index()
    history = history.assign(area_km2=1, trained=False, mean=history["mean"] / 25 - 2)
    newest = history[history["month"] == "2025-12"]
    figures = dict.fromkeys(("low", "high", "no_class", "season_changes"), 1)
    tables = {
        "history": history,
        "events": pd.concat(events(own, -0.5, months[-1]).assign(scale=k) for k, own in history.groupby("scale")),
        "area_by_class": newest.assign(land_cover="all").drop(columns=["mean", "trained", "area_km2"]),
        "outlook": pd.concat(newest.query("scale > 1").assign(lead=lead, **figures) for lead in (1, 2)),
        "rain": newest,
    }
    rain = {k: Maps(backend, replace(about, quantity=Quantity.rain(k)), region) for k in maps}
    timeline = Timeline(maps, months[-1], None, rain=rain)
    probabilities = {k: {lead: rng.random((side, side)) for lead in (1, 2)} for k in (3, 6, 12)}
    vars(timeline).update(tables=tables, probabilities=probabilities)
    return Viewer(HouseStyle("Large"), timeline, months[-1], tables, [], [])


@pytest.mark.parametrize(
    ("size", "first_bytes"),
    [((40, 14, 30, 9), 130_000), pytest.param((1000, 300, 800, 2400), 1_000_000, marks=pytest.mark.long)],
)
def test_the_start_of_the_file_gives_an_answer_and_the_whole_stays_under_15_megabytes(
    open_page, tmp_path, monkeypatch, size, first_bytes
):
    """A million bytes arrive in five seconds at 1.6 Mbit/s."""
    viewer, page = noise(*size), open_page(**SCREENS["phone"])
    monkeypatch.setattr(Maps, "rain_table", lambda *_: viewer.tables["history"].query("scale == 1"))
    whole = viewer.write(tmp_path / "viewer.html").read_bytes()
    assert 3 * first_bytes < len(whole) < 15e6
    (tmp_path / "start.html").write_bytes(whole[:first_bytes])
    page.goto((tmp_path / "start.html").as_uri())
    page.wait_for_selector("#key span")
    assert set(colours(page).ravel()) == set(CLASS_COLOURS) and "In December 2025, " in page.inner_text("#opening")
    page.fill("#search", "Zone 10")
    page.click("#matches button")
    page.wait_for_selector("#map .labels :text-is('Zone 10')")
    page.wait_for_selector("#opening:not(.waiting)")
    # What has not arrived leaves no figure of the earlier view standing.
    page.select_option("#layer", "rain_mm")
    for selector in ("#map canvas", "#download"):
        page.wait_for_selector(selector, state="hidden")
    assert page.inner_text("#place-name") == "Zone 10" and page.is_visible("#loading")

    (tmp_path / "shell.html").write_bytes(whole[: whole.index(b"<script>arrive(")])
    page.goto((tmp_path / "shell.html").as_uri() + "#zone=Zone+10")
    page.wait_for_selector("#place-name", state="hidden")

    page.goto((tmp_path / "viewer.html").as_uri() + "#station=0")
    assert settled(page).inner_text("#opening").startswith("This station has no report for December 2025.")
    assert page.is_hidden("#chart") and "has no values" in page.inner_text("#chart-note")
    # One cross, which is no dot of any class.
    assert page.get_attribute("#map .silent", "d").count("M") == 1 and "Station with no report" in page.inner_text(
        "#key"
    )
    assert sum(each.get_attribute("d").count("M") for each in page.locator("#map .reported").all()) == size[-1] - 1
    page.fill("#search", "zone 2")
    assert page.locator("#matches li").all_inner_texts()[:2] == ["Zone 2", "Zone 20"]
    page.press("#search", "Escape")
    page.click("#all-rows")
    # The chosen zone is listed even if it is not among the first 400.
    assert len(rows(settled(page), "#table")) - min(size[2] + 1, 400) in (1, 2)
    choose(page, month=str(viewer.latest - size[1] + 1))
    assert colours(page).size > 500 and ("figures begin in" in page.inner_text("#table-note")) == (size[1] > 100)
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
    assert ((colours(settled(page)) == DRY_SEASON_COLOUR) == (np.arange(8) < 6)).all()
    assert page.locator("#map .reported").evaluate_all("dots => dots.map(dot => dot.getAttribute('stroke'))") == [
        DRY_SEASON_COLOUR
    ]
    assert "dry season" in page.inner_text("#note") and "Dry season" in page.inner_text("#key")
    headings, *lines = rows(page, "#table")
    assert [(line[0], line[headings.index("Dry season")]) for line in lines] == [
        ("Whole region", "75.0%"),
        ("East", "33.3%"),
        ("West", "100.0%"),
        ("Neighbour", "0.0%"),
    ]
    choose(page, month="2012-06")
    assert "It is the dry season in 75.0% of the mapped area." in page.inner_text("#opening")
    choose(page, compare="2012-12")
    compared = {line[0]: line[1::2] for line in rows(page, "#table")}
    assert compared["West"] == ["dry season", "–"] and compared["East"][0].endswith("(dry season in 33%)")
    page.goto((tmp_path / "out/viewer.html").as_uri() + "#zone=Neighbour")
    page.wait_for_selector("#opening:has-text('The map covers less than 1% of the area of the zone.')")
    assert page.alerts == []
