"""`gee-drought start`, on the generated world."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
import shapely
from command_line import command
from noaa_mirror import MONTHLY_LIST, monthly_rows

from gee_drought import Connection, Study
from gee_drought.core.errors import TooFewStations
from gee_drought.earthengine.region import next_level
from gee_drought.monitoring.preflight import costs
from gee_drought.offline.registry import FUNCTIONS
from gee_drought.offline.world import products
from gee_drought.study import start

DEMOLAND = ("start", "--project", "demo", "--country", "Demoland")


@pytest.fixture
def light(monkeypatch):
    """Fewer years, scales and sources than `start` really writes."""
    lighter = (
        'outlook = false\n[target]\nscales = [1]\n[sources]\nprecipitation = "era5-land"\ntemperature = "era5-land"\n'
    )
    monkeypatch.setattr(start, "TEXT", start.TEXT.replace("\n[stations]", lighter + "\n[stations]"))
    monkeypatch.setattr(start, "MAPPED_MONTHS", 2)


@pytest.mark.long
def test_from_a_countrys_name_to_a_report(tmp_path):
    said = command(*DEMOLAND, "--out", tmp_path)
    assert said.index("Estimated cost: about") < said.index("Waiting for") and f"Report: {tmp_path}/report.html" in said
    assert 'id="verdict"' in (tmp_path / "report.html").read_text()
    started = len(Study(tmp_path / "study.toml", tmp_path).tasks())
    assert started <= 14 and f"about {started} task(s)" in said
    assert json.loads((tmp_path / "run.json").read_text())["exports_started"] == started
    # The stored months, the baselines, the maps with the exposure, and the history that was started with those.
    assert said.count("Waiting for") == 4
    assert "Nothing has changed" in command("run", tmp_path / "study.toml", "--out", tmp_path)


def test_too_few_stations_give_the_map_without_them_in_an_ordinary_study(tmp_path, mirror, light):
    mirror.add("XXM00000001", 35.5, 100.2, "XXM00000001,20010101,PRCP,1,,,7,\n")
    arguments = (*DEMOLAND, "--province", "western", "--stations-url", mirror.url, "--out", tmp_path)
    assert "the host has no such file" in command(*arguments, "--stations-url", mirror.url + "mistyped", code=1)
    assert Study(tmp_path / "study.toml").config.stations.source == "ghcn"

    said = command(*arguments)
    assert "no complete month of precipitation" in said and "There were too few stations" in said
    assert 'id="unvalidated"' in (tmp_path / "report.html").read_text()
    zones = pd.read_csv(tmp_path / "tables/area_by_class.csv")["zone"]
    assert set(zones) == {"(whole region)", "North Western", "South Western"}
    assert "Nothing has changed" in command("run", tmp_path / "study.toml", "--out", tmp_path)
    assert "already exists, with other settings" in command(*DEMOLAND, "--out", tmp_path, code=1)


def test_it_says_beforehand_at_which_scales_the_map_can_be_tested(tmp_path, mirror, light, monkeypatch, pauses):
    monkeypatch.setattr(start, "TEXT", start.TEXT.replace("scales = [1]", 'scales = [1, 12]\nindex = "spi"'))
    monkeypatch.setattr(costs, "QUOTA_BYTES", 1)
    months = pd.period_range("2002-01", "2026-10", freq="M")
    # No year since 2020 is whole.
    months = months[(months.year < 2020) | (months.month != 6)]
    mirror.add("XXM00000099", 0, 0)
    for at in range(6):
        station, rain = f"XXM0000000{at}", np.random.default_rng(at).gamma(4, 10, len(months))
        mirror.add_monthly(station, 35.2 + at / 10, 100.2 + at / 10, monthly_rows(station, months, rain))
    arguments = (*DEMOLAND, "--stations-url", mirror.url, "--out", tmp_path)

    mirror.faults[MONTHLY_LIST] = [503] * 5
    assert "run the command again later" in command(*arguments, code=1)
    said = command(*arguments, code=1)
    assert "Found 6 station(s). A map is tested on those with a value in 2021-01 to 2026-10, and needs 5." in said
    assert "SPI-1 can be tested: 6 station(s)" in said and "SPI-12 cannot be tested: 0 station(s)" in said
    assert said.index("Found 6") < said.index("Estimated cost") and "Waiting for" not in said


def test_the_study_file_and_a_cost_above_the_quota(tmp_path, monkeypatch, light):
    outline = tmp_path / 'a "quoted" name.geojson'
    outline.write_text(shapely.to_geojson(shapely.box(100.1, 35.1, 101.1, 35.8)))
    monkeypatch.setattr(costs, "QUOTA_BYTES", 1)
    said = command("start", "--project", "demo", "--boundary", outline, "--out", tmp_path / "new", code=1)
    assert "nothing was started" in said and "Waiting for" not in said
    study = tomllib.loads((tmp_path / "new/study.toml").read_text())
    assert study["name"] == outline.stem and study["region"]["boundary"] == f"../{outline.name}"
    # The generated world's ERA5-Land ends in 2026-10.
    assert study["period"] == {"start": "2002-01", "end": "2026-10", "train_end": "2020-12"}
    zones = json.loads((tmp_path / "new/zones.geojson").read_text())["features"]
    assert [zone["properties"] for zone in zones] == [
        {"GAUL1_NAME": f"{side}ern Province"} for side in ("East", "West")
    ]


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ((), "Give the region in one way"),
        (("--province", "Western"), "Give the region in one way"),
        (("--country", "Demoland", "--bbox", 100, 35, 101, 36), "Give the region in one way"),
        (("--country", "Demolant"), "Did you mean 'Demoland'"),
        (("--country", "Demoland", "--resolution", 0), "greater than 0"),
    ],
)
def test_a_wrong_place_writes_nothing(tmp_path, place, message):
    assert message in command("start", "--project", "demo", *place, "--out", tmp_path / "new", code=1)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", ['a "b" \\ {c} # d', "new\nline\x7f\x1b", "चित्र 🌧", "1e3"])
def test_any_name_stays_text(name):
    region = {"boundary": {"country": name, "provinces": [name]}}
    draft = start.Draft(name, {"project": "p"}, region, pd.Period("2026-10"), {"source": "ghcn"})
    study = tomllib.loads(draft.text)
    assert study["name"] == name and study["region"] == region and "# nothing is fitted on later months" in draft.text


def test_what_the_user_wrote_in_the_study_file_outlasts_a_new_mirror_and_too_few_stations(tmp_path, monkeypatch):
    def too_few(path):
        raise TooFewStations("Too few.")

    monkeypatch.setattr(start, "_estimate_and_run", too_few)
    path, arguments = tmp_path / "study.toml", (*DEMOLAND, "--out", tmp_path, "--stations-url")
    engine, region = {"offline": True, "generated": True}, {"boundary": {"country": "Demoland"}}
    stations = {"source": "ghcn", "url": "http://127.0.0.1/old/"}
    text = start.Draft("mine", engine, region, pd.Period("2026-10"), stations).text + "# Ask Ana first.\n"
    path.write_text(text)
    assert "Too few." in command(*arguments, "http://127.0.0.1/new/", code=1)
    assert path.read_text() == text.replace("/old/", "/new/")

    path.write_text(text.replace("# Ask Ana first.", "\n[model]\nseed = 3 # lucky"))
    command(*arguments, "http://127.0.0.1/new/", code=1)
    assert "stations" not in tomllib.loads(path.read_text()) and "seed = 3 # lucky" in path.read_text()


def test_a_box_within_one_province_gets_its_districts(tmp_path):
    connection = Connection.offline(tmp_path, generated=True)
    with connection:
        assert list(next_level(connection, shapely.box(100, 35, 100.51, 35.9), None).shapes) == [
            "North Western",
            "South Western",
        ]
        assert next_level(connection, shapely.box(100.1, 35.1, 100.2, 35.2), None) is None


def test_a_province_without_districts_has_no_zones(tmp_path):
    eastern = [each for each in products._districts() if each["properties"]["GAUL1_NAME"].startswith("East")]
    connection, outline = Connection.offline(tmp_path, generated=True), shapely.box(100, 35, 101.2, 35.9)
    connection.transport.store.put_table(products.DISTRICT_TABLE, eastern)
    zones = {
        side: next_level(connection, outline, {"country": "Demoland", "provinces": [side]})
        for side in ("Western", "Eastern")
    }
    assert zones["Western"] is None and list(zones["Eastern"].shapes) == ["North Eastern", "South Eastern"]


def test_a_probe_that_fails_stops_it_before_any_task(tmp_path, monkeypatch, light):
    monkeypatch.delitem(FUNCTIONS, "Image.gammainc")
    said = command(*DEMOLAND, "--out", tmp_path, code=1)
    assert "nothing was started" in said and "Image.gammainc" in said and "To go on all the same" in said
    assert Study(tmp_path / "study.toml", tmp_path).tasks().empty


@pytest.mark.parametrize(
    ("box", "resolution"),
    [((34, 1, 36.7, 5.4), 0.05), ((73, 18, 135, 54), 0.1), ((20, 41, 180, 78), 0.25), ((6, 49.5, 6.4, 49.9), 0.025)],
)
def test_the_grid_suits_the_regions_size(box, resolution):
    assert start.resolution_for(shapely.box(*box).area, box) == resolution
