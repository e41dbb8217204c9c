from functools import partial
from importlib import import_module

import pandas as pd
import pytest
import small_study
from command_line import command
from small_study import edit, edit_records

from gee_drought import DroughtError, Study
from gee_drought.offline.limits import Faults
from gee_drought.sources.source import expand_rain_list
from gee_drought.study import recipes

FAULTS = [
    ("train_end", "trainend", "period: unknown key 'trainend'. Did you mean 'train_end'"),
    ("[maps]", "[map]", "unknown key 'map'. Did you mean 'maps'"),
    ("lst =", "lts =", "unknown key 'lts'"),
    ('band = "rain"', 'bnad = "rain"', "unknown key 'bnad'. Did you mean 'band'"),
    ('band = "rain"', 'band = "precip"', "no band 'precip'. Choose from: rain, heat, cover"),
    ('"grids.nc", band = "heat"', '"none.nc", band = "heat"', "none.nc does not exist"),
    ('"grids.nc", band = "heat"', '"sites.csv", band = "heat"', "sites.csv cannot be served"),
    ('band = "heat"', 'band = "cover"', "is one image; name a collection"),
    ('{ file = "grids.nc", band = "rain" }', '"chirps"', "Did you mean 'chirps-v"),
    ('{ file = "grids.nc", band = "rain" }', '"chirps-v3"', "The offline engine has no catalog"),
    ('"records.csv"', '"none.csv"', "none.csv"),
    (
        'end = "2013-06"',
        'end = "2015-06"',
        "not covered by precipitation (grids.nc), which has whole months from 2001-01 to 2013-12",
    ),
    ('train_end = "2011-12"', 'train_end = "2010-12"', "The record of precipitation is too short"),
    ('train_end = "2011-12"', 'train_end = "2013-06"', "train_end must lie between"),
    ('train_end = "2011-12"', 'train_end = "2011-12"\nbaseline = [2001, 2013]', "end by period.train_end"),
    ('start = "2008-01"', 'start = "01/2008"', "period.start: '01/2008' is not a month"),
    ('start = "2008-01"', "start = 2008-01", "line 14"),
    ("[20, 10, 23, 12.5]", "[10, 20, 12.5, 23]", "the two look swapped"),
    ("[20, 10, 23, 12.5]", "[23, 10, 20, 12.5]", "bbox is [west, south, east, north]"),
    ("resolution = 0.25", "resolution = 1000", "resolution is in degrees"),
    ("resolution = 0.25", "resolution = 0.0001", "the limit is 100,000,000"),
    ("resolution = 0.25", 'resolution = 0.25\ncrs = "EPSG:0"', "is not a CRS"),
    ("resolution = 0.25", 'resolution = 0.25\nzone_field = "nmae"', "Did you mean 'name'"),
    ("offline = true", "", "set either project"),
    ("precipitation =", "Precipitation =", "in small letters: 'precipitation'"),
    ("[sources]", '[sources]\nwetness = "era5-land"', "'era5-land' cannot stand under it"),
    ('{ file = "grids.nc", band = "heat" }', '["mod11a2", "myd11a2"]', "Only precipitation takes a list"),
    ('file = "grids.nc", band = "rain"', 'asset = "grids.nc", band = "rain"', 'write file = "grids.nc"'),
    ('band = "rain"', 'band = "rain", valid = [0, 9]', "has its own physical range"),
    ("[sources]", '[sources]\nsnow = { file = "grids.nc", band = "heat", valid = [9, 0] }', "lowest and highest pixel"),
    ("[maps]", "[maps]\nclasses = [30, 20, 10, 5]", "classes are values of SPEI"),
    ('"lst_anomaly_1"', '"lai"', "Feature lai needs a source of lai"),
    ('"lst_anomaly_1"', '"vci"', "Feature vci needs a source of ndvi"),
    (
        "\n[validation]\nfolds = 3\n\n[maps]",
        'calibrate_classes = true\n[maps]\nclasses = "xinjiang"',
        "model.calibrate_classes: `classes` fixes the class thresholds",
    ),
    ("[model]", '[model]\nname = "xgbost"', "Did you mean 'xgboost'"),
    ('name = "small"', 'name = "small"\nrecipe = "shangdong"', "Did you mean 'shandong'"),
    ('name = "small"', 'name = "small"\nformat = 2', "format version 2"),
]


@pytest.fixture
def study(tmp_path):
    return small_study.write(tmp_path)


@pytest.mark.parametrize(("old", "new", "message"), FAULTS, ids=[fault[2][:30] for fault in FAULTS])
def test_a_fault_is_named_before_any_export_starts(study, tmp_path, old, new, message):
    assert message in command("run", edit(tmp_path, old, new), "--out", tmp_path / "out", code=1)
    assert not (tmp_path / "store/tasks").exists()


def test_unusable_stations_are_listed_and_the_run_goes_on(published):
    sites = pd.read_csv(published / "sites.csv", dtype={"station_id": str})
    sites.loc[2, ["lat", "lon"]] = sites.loc[2, ["lon", "lat"]].to_numpy()
    sites.loc[3, "lon"] = 50
    sites.to_csv(published / "sites.csv", index=False)
    edit_records(published, lambda table: table[(table["station_id"] != "0005") | (table["month"] > "2005")])
    assert "Leaving out" in command("train", published / "study.toml", "--out", published / "out")
    reasons = pd.read_csv(published / "out/tables/stations_left_out.csv", dtype=str).set_index("station_id")["reason"]
    assert sorted(reasons.index) == ["0002", "0003", "0005"]
    assert "swapped" in reasons["0002"] and "swapped" not in reasons["0003"] and "15" in reasons["0005"]


def test_nothing_of_the_users_is_overwritten(study, tmp_path, published):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/report.html").write_text("mine")
    assert "did not write" in command("run", study, "--out", tmp_path / "mine", code=1)
    assert "another study" in command("run", edit(tmp_path, '"small"', '"other"'), "--out", published / "out", code=1)
    assert "--overwrite" in command("init", tmp_path / "mine/report.html", code=1)
    assert (tmp_path / "mine/report.html").read_text() == "mine"


def test_a_study_saved_on_windows_or_with_dates_reads_the_same(study):
    clean = Study(study).config
    study.write_bytes(
        b"\xef\xbb\xbf" + study.read_text().replace('"2008-01"', "2008-01-01").replace("\n", "\r\n").encode()
    )
    assert Study(study).config == clean


@pytest.mark.parametrize("recipe", recipes.names())
def test_init_writes_a_study_that_keeps_the_recipe(tmp_path, recipe):
    command("init", tmp_path / "study.toml", "--recipe", recipe)
    config, tables = Study(tmp_path / "study.toml").config, recipes.load(recipe).study
    assert (config.sources, config.model.features, config.target.scales) == (
        expand_rain_list(tables["sources"]),
        tables["model"]["features"],
        tables["target"]["scales"],
    )


def test_check_reports_each_fault_and_writes_no_asset(study, tmp_path):
    assert "ok      probe: forest parity" in command("check", study)
    printed = command("check", edit(tmp_path, 'end = "2013-06"', 'end = "2015-06"'), code=1)
    assert (
        "failed  period and baseline" in printed
        and "warning permissions" in printed
        and "no whole month since 2013-12" in printed
    )
    assert (
        not (tmp_path / "store/tasks").exists()
        and not (tmp_path / "store/assets/projects/offline-engine/assets/gee-drought.json").exists()
    )


def test_check_tests_the_permission_to_write(published, monkeypatch):
    assert "ok      permissions" in command("check", published / "study.toml")
    monkeypatch.setattr("gee_drought.offline.engine.Faults", partial(Faults, denied=["earthengine.assets.create"]))
    assert "failed  permissions" in command("check", published / "study.toml", code=1)


def test_a_step_that_needs_an_extra_names_it(study, tmp_path, monkeypatch):
    def without_torch(name):
        if "networks" in name:
            raise ModuleNotFoundError(name="torch")
        return import_module(name)

    monkeypatch.setattr("gee_drought.models.registry.import_module", without_torch)
    assert '"networks" extra' in command("compare", study, "--out", tmp_path / "out", code=1)
    monkeypatch.setattr("gee_drought.maps.plotting.layers.find_spec", lambda name: None)
    with pytest.raises(DroughtError, match='"notebook" extra'):
        Study(study, tmp_path / "out").explore()
