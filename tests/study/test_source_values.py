"""No source value reaches a map unchecked, and no blank map is stored."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from command_line import command
from issued_maps import band, stored
from small_study import edit, edit_grids, edit_records, scale_source

from gee_drought import DroughtError, Study

pytestmark = pytest.mark.long

CASES = Path(__file__).parents[1] / "cases"


def exported(study, folder, what="precipitation_1", month="2012-06"):
    command("export", study, "--out", folder / "out", "--what", what, "--month", month, "--to", folder / "map.tif")
    with rasterio.open(folder / "map.tif") as file:
        return file.read(1, masked=True).filled(np.nan)


@pytest.mark.parametrize(
    ("study", "what", "expected"),
    [
        ("netcdf-units-ignored/flux.toml", "precipitation_1", [60, 90, 120, 30]),
        ("netcdf-units-ignored/rate.toml", "precipitation_1", [60, 90, 120, 30]),
        ("netcdf-units-ignored/celsius.toml", "lst", [294.15, 297.15, 300.15, 291.15]),
        ("netcdf-calendars/noleap.toml", "precipitation_1", [60, 90, 120, 30]),
        ("netcdf-calendars/months.toml", "precipitation_1", [60, 90, 120, 30]),
        ("dry-month-floor/study.toml", "precipitation_1", [60, 90, 120, 30]),
        ("netcdf-negative-fill/rain.toml", "precipitation_1", [np.nan, 90, 120, 30]),
    ],
)
def test_a_files_unit_is_used_and_its_fill_value_is_missing(tmp_path, study, what, expected):
    np.testing.assert_allclose(exported(CASES / study, tmp_path, what).ravel(), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("unit", "per_mm", "keys"),
    [
        ("m", 1e-3, ""),
        ("inches/month", 1 / 25.4, ""),
        ("mm hr-1", 1 / 720, ""),
        ("kg m**-2 s**-1", 1 / 2_592_000, ""),
        ("mm/day", 1 / 30, ', scale = 1.0, kind = "rate"'),
        ("buckets", 0.1, ', unit = "cm"'),
    ],
)
def test_spellings_of_a_unit_and_the_studys_own_conversion(tmp_path, unit, per_mm, keys):
    folder = shutil.copytree(CASES / "netcdf-units-ignored", tmp_path / "case")
    grids = xr.load_dataset(folder / "rate.nc")
    grids.assign(pr=(grids["pr"] * 30 * per_mm).assign_attrs(units=unit)).to_netcdf(folder / "rate.nc")
    study = folder / "rate.toml"
    if unit == "buckets":
        assert "is in 'buckets'" in command("sample", study, "--out", tmp_path / "out", code=1)
    study.write_text(study.read_text().replace('"pr"', f'"pr"{keys}'))
    np.testing.assert_allclose(exported(study, tmp_path).ravel(), [60, 90, 120, 30], rtol=1e-5)


def test_a_fill_value_in_the_rain_is_a_gap_in_the_map(published):
    scale_source(published, "rain", ["2013-11"], lambda rain: rain.where(rain["lon"] > 21.5, -9999))
    spei = Study(published / "study.toml", published / "out").map("2013-12")[3]["spei"][0].to_numpy()
    assert np.isnan(spei[:, :6]).all() and np.isfinite(spei[:, 8:]).all()


def test_a_rainless_month_is_never_wetter_than_a_rainy_one(published):
    scale_source(published, "rain", ["2013-03"], lambda rain: 0 * rain + np.tile([0, 1, 15], 4))
    edit(published, 'name = "small"', 'name = "small"\ntrusted = "2013-03"')
    spi = exported(published / "study.toml", published, "spi-1", "2013-03")[:4]
    assert (spi[:, 0::3] == np.float32(-3.09)).all() and (spi[:, 2::3] > spi[:, 0::3]).any()


@pytest.mark.parametrize(
    ("source", "change", "message"),
    [
        ("rain", lambda rain: rain * 25.4, "precipitation is set aside in 2013-12 (it has 1,"),
        ("rain", lambda rain: rain / 30, "unlike the stations there"),
        ("rain", lambda rain: rain * 1000, "outside the physical range of -0.5 to 9500 mm"),
    ],
)
def test_a_job_whose_only_rain_is_set_aside_stops_and_says_why(published, job, source, change, message):
    scale_source(published, source, ["2013-12"], change)
    assert message in job("monthly", code=1) and not stored(published)[2]


def test_the_stations_are_asked_even_by_a_model_that_they_do_not_correct(published, run):
    edit(published, "[model]", "[model]\nstation_correction = false")
    run("publish")
    scale_source(published, "rain", ["2013-12"], lambda rain: rain / 30)
    assert "unlike the stations there" in run("monthly", code=1)
    edit_records(published, lambda table: table[table["month"] < "2013-12"])
    assert "2013-12 is provisional: precipitation is doubted in 2013-12" in run("monthly")


@pytest.mark.parametrize("change", [lambda heat: heat + 60, lambda heat: heat - 273.15], ids=["hot", "Celsius"])
def test_another_source_that_is_set_aside_is_a_gap_in_a_map_and_stops_its_own_index(published, job, change):
    scale_source(published, "heat", ["2013-12"], change)
    assert "2013-12 is provisional: lst is set aside in 2013-12" in job("monthly")
    assert np.nanmin(band(published, "2013-12", "flags_3") % 2) == 1
    said = job("export", "--what", "tci", "--month", "2013-12", "--to", published / "a.tif", code=1)
    assert 'trusted = ["lst 2013-12"]' in said


def test_a_source_that_is_wholly_in_another_unit_stops(published, run):
    edit_grids(published, lambda grids: grids.assign(heat=grids["heat"] - 273.15, rain=grids["rain"] * 1e4))
    said = run("export", "--what", "tci", "--to", published / "tifs", code=1)
    assert all(f"sources.{name}: no month of grids.nc can be used" in said for name in ("lst", "precipitation"))


def test_a_month_that_is_trusted_under_maps_is_mapped(published, job):
    scale_source(published, "heat", ["2013-12"], lambda heat: heat + 60)
    edit(published, "[maps]", '[maps]\ntrusted_months = ["2013-12"]')
    assert "provisional" not in job("monthly")


@pytest.mark.parametrize("change", [lambda rain: rain * np.nan, lambda rain: rain * 0 - 9999])
def test_an_image_without_rain_is_waited_for(published, job, change):
    edit(published, "[maps]", "[maps]\nearly = false")
    whole = (published / "grids.nc").read_bytes()
    scale_source(published, "rain", ["2013-12"], change)
    assert "is late: it has no whole month since 2013-11 (2013-12 has no values in the region)" in job(
        "monthly", code=3
    )
    assert not stored(published)[2]
    (published / "grids.nc").write_bytes(whole)
    job("monthly")
    assert np.isfinite(band(published, "2013-12")).sum() == 119


def test_a_month_that_lacks_an_image_is_waited_for(published, run):
    grids = xr.load_dataset(published / "grids.nc")
    days = pd.date_range("2001-01-01", "2013-12-31")
    pentads = days[days.day.isin(range(1, 27, 5))]
    rain = (grids[["rain"]] / 6).reindex(time=pentads, method="ffill")
    rain.to_netcdf(published / "pentads.nc")
    edit(published, '"grids.nc", band = "rain"', '"pentads.nc", band = "rain", cadence = "pentad"')
    run("publish")
    rain.drop_sel(time="2013-12-11").to_netcdf(published / "pentads.nc")
    assert "2013-12 has only 83% of its images" in run("monthly", code=4)
    assert "2013-12 has only 83% of its images" in run("map", "--month", "2013-12", code=1)
    xr.concat([rain, rain.isel(time=[-1])], "time").to_netcdf(published / "pentads.nc")
    assert "2013-12 has too many" in run("monthly", code=1)


def test_an_old_hole_in_the_rain_leaves_its_months_out_and_one_in_lst_is_filled(published, job, run):
    scale_source(published, "rain", ["2013-06"], lambda rain: rain * np.nan)
    scale_source(published, "heat", ["2013-09"], lambda heat: heat * np.nan)
    said = job("monthly", "--month", "2013-05:2013-09", code=1)
    assert said.count("precipitation is missing in 2013-06 (it has no values in the region)") >= 3
    maps = stored(published)[2]
    bands = {month: {band["id"] for band in each["bands"]} for month, each in maps.items()}
    short, long = {"spei_1"}, {"spei_3"}
    assert {month: names & (short | long) for month, names in bands.items()} == {
        "2013-05": short | long,
        "2013-07": short,
        "2013-08": short,
        "2013-09": short | long,
    }
    assert np.isnan(band(published, "2013-08", "rain_mm_3")).all()
    assert np.isfinite(band(published, "2013-08", "rain_mm_1")).any()
    assert np.nanmin(band(published, "2013-09", "flags_3") % 2) == 1
    for arguments in (["map"], ["export", "--to", published / "tifs"], ["export", "--to", "drive://maps"]):
        assert "The map of SPEI-1 cannot be made" in run(*arguments, "--month", "2013-06", code=1)
    with pytest.raises(DroughtError, match="The map of SPEI-3 cannot be made"):
        Study(published / "study.toml", published / "out").image("2013-07", 3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("feature tvdi --project demo --bbox 100.3 35.3 100.5 35.5 --month 2018-07", "a finer resolution"),
        ("feature vci --project demo --bbox 100.301 35.301 100.302 35.31 --month 2018-07", "no cell centre"),
        ("export outside.toml --what precipitation_1 --month 2012-06", "longitude 30 to 31"),
        ("export cadence.toml --what precipitation_1 --month 2012-06", "144 images in 144 months"),
    ],
)
def test_a_blank_map_is_refused_with_its_cause(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(CASES / "blank-map-no-message")
    said = command(*arguments.split(), "--out", tmp_path, "--to", tmp_path / "map.tif", code=1)
    assert cause in said and "0 cells" in said and not (tmp_path / "map.tif").exists()


def test_a_source_that_never_has_values_does_not_hold_up_the_others(published, run):
    edit_grids(published, lambda grids: grids.assign(heat=grids["heat"] * np.nan))
    assert "spei_3_2013-12.nc" in run("map", "--month", "2013-12")
