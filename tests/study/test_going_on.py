"""Real weather never stops the job, and no fault reaches a final map."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from issued_maps import about, stored
from sklearn.linear_model import LinearRegression
from weather_feed import MONTHS, PUBLISHED_AT

import gee_drought as gd

pytestmark = pytest.mark.long

JULY = "2013-07"


def mapped_months(feed):
    return list(stored(feed.folder)[2])


def states(table, name):
    lines = table[(table["input"] == name) & (table["state"] != "sound")]
    return dict(zip(lines["month"].astype(str), lines["state"], strict=True))


def from_the_second_source(feed, month):
    """Its rain, times the ratio of the two sources' normals. Each normal has a millimetre added."""
    years = (MONTHS.month == pd.Period(month).month) & (MONTHS.year <= 2011)
    return feed.rain2[feed.at(month)][0] * (feed.rain[years].mean(axis=0) + 1) / (feed.rain2[years].mean(axis=0) + 1)


def test_zeros_where_no_gauge_stands_take_the_second_sources_rain_in_a_provisional_map(feed):
    real = feed.rain[feed.at(JULY)].copy()
    feed.rain[feed.at(JULY), :, 5:] = 0
    said = feed.deliver(JULY).run("monthly", "--month", JULY, "--bulletin")
    assert "2013-07 is provisional: precipitation is set aside in 2013-07 (it has no rain in 38% of the region" in said
    page = (feed.folder / "out/monthly/bulletin-2013-07.html").read_text()
    assert (
        "Provisional. When this map was made: precipitation is set aside" in page and "37.5% of the map rests" in page
    )
    listed = pd.read_csv(feed.folder / "out/monthly/screening.csv").query("state != 'sound'")
    assert listed[["input", "first", "last", "state"]].to_numpy().tolist() == [
        ["precipitation", JULY, JULY, "set aside"]
    ]

    with_zeros = feed.spei(JULY)
    feed.rain[feed.at(JULY), :, 5:] = from_the_second_source(feed, JULY)[:, 5:]
    feed.deliver(JULY).run("monthly", "--month", JULY)
    assert about(feed.folder, JULY)["provisional"] == 0 and not np.allclose(feed.rain[feed.at(JULY)], real)
    np.testing.assert_allclose(feed.spei(JULY), with_zeros, atol=1e-4)


def test_a_month_of_zero_degrees_gives_the_map_of_normal_temperature(feed):
    feed.temp[feed.at(JULY)] = 0
    assert "temperature is set aside in 2013-07" in feed.deliver(JULY).run("monthly", "--month", JULY)
    without, properties = feed.spei(JULY), about(feed.folder, JULY)
    assert properties["provisional"] == 1 and "unlike the stations there" in properties["provisional_because"]
    feed.temp[feed.at(JULY)] = feed.temp[(MONTHS.month == 7) & (MONTHS.year <= 2011)].mean(axis=0)
    feed.deliver(JULY).run("monthly", "--month", JULY)
    np.testing.assert_allclose(feed.spei(JULY), without, atol=1e-3)
    assert about(feed.folder, JULY)["provisional"] == 0


@pytest.mark.parametrize(("factor", "stations"), [(11, JULY), (0.05, PUBLISHED_AT)], ids=["flood", "drought"])
def test_a_record_that_independent_inputs_share_is_mapped(feed, factor, stations):
    for values in (feed.rain, feed.rain2, feed.gauge):
        values[feed.at(JULY)] *= factor
    said = feed.deliver(JULY, stations=stations).run("monthly", "--month", JULY)
    assert "The screening found" not in said and about(feed.folder, JULY)["provisional"] == (stations != JULY)
    assert np.sign(np.log(factor)) * np.median(feed.spei(JULY, 1)) > 1.5


@pytest.mark.parametrize("lacking", ["rain", "rain2", "temp"])
def test_a_late_source_gives_a_provisional_map_which_becomes_final(feed, lacking):
    name = {"rain": "precipitation", "rain2": "rain2", "temp": "temperature"}[lacking]
    said = feed.deliver(JULY, **{lacking: PUBLISHED_AT}).run("monthly", "--month", JULY)
    assert f"2013-07 is provisional: {name} is missing in 2013-07 (it has not arrived)" in said
    early = feed.spei(JULY)
    feed.deliver(JULY).run("monthly", "--month", JULY)
    assert about(feed.folder, JULY)["provisional"] == 0 and 0 < np.abs(feed.spei(JULY) - early).mean() < 0.3


def test_a_hole_in_the_second_source_holds_up_no_map_and_marks_only_those_that_read_it(feed):
    feed.rain2[feed.at(JULY)] = np.nan
    feed.deliver("2013-10").run("monthly", "--month", "2013-09:2013-10")
    assert [about(feed.folder, month)["provisional"] for month in ("2013-09", "2013-10")] == [1, 0]
    assert np.isfinite(feed.spei("2013-09")).all()


def test_a_hole_in_all_rain_holds_up_only_the_scales_that_read_it(feed):
    feed.rain[feed.at(JULY)] = feed.rain2[feed.at(JULY)] = np.nan
    said = feed.deliver("2013-08").run("monthly", "--bulletin")
    assert "2013-07 has no map, as there is nothing to map" in said and "2013-08 has no map of SPEI-3" in said
    assert mapped_months(feed) == [PUBLISHED_AT, "2013-08"] and np.isfinite(feed.spei("2013-08", 1)).all()
    assert "August 2013, on the 1-month time scale" in (feed.folder / "out/monthly/bulletin-2013-08.html").read_text()
    history = pd.read_csv(feed.folder / "out/monthly/history.csv")
    assert history.groupby("scale")["month"].max().to_dict() == {1: "2013-08", 3: PUBLISHED_AT}
    feed.run("monthly", code=3)

    feed.edit("[maps]", '[maps]\nstart = "2013-05"\nend = "2013-08"').run("run")
    months = {scale: xr.load_dataset(feed.folder / f"out/maps/spei_{scale}.nc")["time"].dt.month for scale in (1, 3)}
    assert months[1].values.tolist() == [5, 6, 8] and months[3].values.tolist() == [5, 6]
    assert 'id="screening"' in (feed.folder / "out/report.html").read_text()


def test_three_broken_gauges_give_the_map_of_the_other_eleven(feed):
    feed.gauge[feed.at(JULY, "2013-10"), :3] = 0
    said = feed.deliver("2013-10").run("monthly", "--month", "2013-10")
    assert "S02, precip_mm: set aside in 2013-07 to 2013-10 (stuck at zero" in said
    assert about(feed.folder, "2013-10").items() >= {"provisional": 0, "stations_reported": 11}.items()
    with_zeros = feed.spei("2013-10")
    feed.gauge[feed.at(JULY, "2013-10"), :3] = np.nan
    feed.deliver("2013-10").run("monthly", "--month", "2013-10", "--reissue")
    np.testing.assert_array_equal(feed.spei("2013-10"), with_zeros)


def test_a_dry_month_at_every_gauge_is_doubted_until_ordinary_months_follow(new_feed):
    feed = new_feed.write_study().only_one_rain().edit("[maps]", "[maps]\nhistory = false")
    feed.edit("scales = [1, 3]", "scales = [1]").deliver(PUBLISHED_AT).run("publish")
    feed.gauge[feed.at(JULY)], feed.rain[feed.at(JULY)] = np.linspace(3, 7, 14), 45
    said = feed.deliver(JULY).run("monthly", "--month", JULY)
    assert "SPEI-1 has 0 of its usual 14 stations, and 14 more doubted or set aside" in said
    feed.deliver("2013-10").run("monthly", "--month", JULY)
    assert about(feed.folder, JULY).items() >= {"provisional": 0, "stations_reported": 14}.items()


def test_without_stations_two_sources_confirm_a_drought_and_stand_in_for_each_other(new_feed):
    feed = new_feed.write_study(stations=False).edit("[maps]", "[maps]\nhistory = false")
    feed.deliver(PUBLISHED_AT).run("publish")
    for values in (feed.rain, feed.rain2):
        values[feed.at(JULY)] *= 0.04
    feed.temp[feed.at("2013-08")] = 0
    said = feed.deliver("2013-09", rain="2013-08").run("monthly")
    assert [about(feed.folder, month)["provisional"] for month in (JULY, "2013-08", "2013-09")] == [0, 1, 1]
    assert "temperature is doubted in 2013-08 (it is 22 °C below normal)" in said
    assert np.median(feed.spei(JULY, 1)) < -1.5 and np.isfinite(feed.spei("2013-09")).all()


@pytest.fixture
def one_rain(new_feed):
    """A study of gridded SPI-1, with no witness at all."""
    feed = new_feed.write_study(stations=False).only_one_rain()
    return feed.edit("scales = [1, 3]", 'scales = [1]\nindex = "spi"')


def test_one_index_stops_at_broken_rain_warns_of_doubted_rain_and_takes_what_is_trusted(one_rain):
    feed, folder = one_rain, one_rain.folder / "tifs"
    feed.rain[feed.at(JULY)] = 0
    feed.rain[feed.at("2013-08")] /= 31
    feed.rain[feed.at("2013-09")] *= 1000
    feed.deliver("2013-10")
    said = feed.run("export", "--what", "spi-1", "--month", JULY, "--to", folder, code=1)
    assert "set aside in 2013-07 (it has no rain in 100%" in said and 'trusted = ["precipitation 2013-07"]' in said
    said = feed.run("export", "--what", "spi-1", "--month", "2013-07:2013-10", "--to", folder)
    assert "precipitation: doubted in 2013-08" in said and "outside the physical range of -0.5 to 9500 mm" in said
    assert sorted(path.stem[-7:] for path in folder.glob("*.tif")) == ["2013-08", "2013-10"]
    feed.edit('name = "feed"', 'name = "feed"\ntrusted = "precipitation 2013/7"')
    assert "screening" not in feed.run("export", "--what", "spi-1", "--month", JULY, "--to", folder)
    with rasterio.open(folder / "spi_1_2013-07.tif") as file:
        assert (file.read(1) == np.float32(-3.09)).all()


def test_the_history_and_the_baseline_do_without_faulty_months(one_rain):
    feed = one_rain.edit("[maps]", '[maps]\nstart = "2013-12"\nend = "2013-12"')
    feed.rain[feed.at(JULY)] *= 25.4
    feed.rain[feed.at("2005-12", "2006-03")] /= 31
    assert "The history leaves out some months of SPI-1" in feed.deliver("2013-12").run("areas")
    history = pd.read_csv(feed.folder / "out/tables/history.csv")["month"].unique().tolist()
    assert history[-7:] == ["2013-05", "2013-06", "2013-08", "2013-09", "2013-10", "2013-11", "2013-12"]
    normal = feed.open().predictors.samples(pd.DataFrame({"lon": [20.2], "lat": [12.8]}), "2013-12")
    feed.rain[feed.at("2005-12", "2006-03")] = np.nan
    with_gaps = (
        feed.deliver("2013-12").open().predictors.samples(pd.DataFrame({"lon": [20.2], "lat": [12.8]}), "2013-12")
    )
    assert np.isfinite(normal["spi_1"]).all()
    xr.testing.assert_equal(normal, with_gaps)


def test_a_sequence_models_earlier_months_are_screened(feed):
    feed.edit("settings = { n_estimators = 5, forest_trees = 2 }", 'name = "lstm"\nsettings = { months = 4 }')
    feed.temp[feed.at("2013-01")] = 0
    # June reads the features of March, whose three months begin in January.
    assert states(feed.deliver(JULY).open().screen("2013-06"), "temperature") == {"2013-01": "set aside"}
    assert states(feed.open().screen(JULY), "temperature") == {}


def test_in_python_the_targets_stations_are_witnesses_and_are_saved_with_the_model(new_feed):
    feed, flood, broken = new_feed.write_study(), "2013-07", "2013-10"
    feed.rain[feed.at(flood)] *= 14
    feed.gauge[feed.at(flood)] *= 12
    feed.rain[feed.at(broken)] /= 30
    feed.deliver("2013-12")
    connection, region = gd.Connection.offline(feed.folder / "store"), gd.Region([20, 10, 24, 13], 0.5)
    sources = {"precipitation": gd.Source.from_file(feed.folder / "rain.nc", "rain")}
    predictors = gd.Predictors(connection, region, sources, ["spi_1"], ("1996-01", "2011-12"))
    stations = gd.Stations.from_files(feed.folder / "records.csv", feed.folder / "sites.csv", rain_grid=predictors)
    assert states(predictors.screen("2013"), "precipitation").keys() == {flood, broken}

    model = gd.DroughtModel(predictors, LinearRegression(), folds=2).fit(stations.spi(1, (None, 2011)), "2009:2011")
    model.save(feed.folder / "model.zip")
    for each in (model, gd.DroughtModel.load(feed.folder / "model.zip", connection)):
        assert states(each.screen("2013"), "precipitation") == {broken: "set aside"}
        assert [month.month for month in each.predict("2013-07:2013-11").months] == [7, 8, 9, 11]
    with pytest.raises(gd.DroughtError, match="set aside in 2013-10.*unlike the stations there"):
        model.predict(broken)


def test_a_source_that_keeps_recent_months_only_is_held_against_the_published_baseline(feed):
    feed.temp[feed.at(JULY)] = 0
    feed.deliver(JULY)
    xr.load_dataset(feed.folder / "temp.nc").sel(time=slice("2013", None)).to_netcdf(feed.folder / "temp.nc")
    assert "temperature is set aside in 2013-07" in feed.run("monthly", "--month", JULY)


def test_the_scheduled_script_speaks_once_of_each_doubt(feed, monkeypatch, capsys, today):
    def scheduled():
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(Path(__file__).parents[2] / "scripts/monthly_job.py")
        return bool(ending.value.code), capsys.readouterr().out

    monkeypatch.chdir(feed.folder)
    monkeypatch.setattr(sys, "argv", ["monthly_job.py", "study.toml"])
    monkeypatch.setattr("gee_drought.monitoring.bulletin.Bulletins.update", lambda *_, **__: None)
    today("2013-09")
    feed.gauge[feed.at(JULY, "2013-08"), 4] = [1500, 1400]
    feed.deliver(JULY)
    needs_a_person, said = scheduled()
    assert needs_a_person and "for a person to settle" in said and "S04, precip_mm" in said
    feed.deliver("2013-08")
    assert not scheduled()[0]
    today("2014-04")
    feed.deliver("2013-11", rain2="2013-08")
    needs_a_person, said = scheduled()
    assert needs_a_person and "rain2 (rain2.nc) has ended" in said and "2013-11 done" in said
    assert not scheduled()[0]


def test_a_cold_wave_that_the_grid_and_the_thermometers_share_is_sound(feed):
    for values in (feed.temp, feed.thermometer):
        values[feed.at(JULY)] -= 12
    assert set(feed.deliver(JULY).open().screen(JULY)["state"]) == {"sound"}


@pytest.mark.parametrize("export", ["blank", "newest month only"])
def test_a_failed_export_of_the_second_source_costs_no_map_and_no_history(feed, export):
    history = stored(feed.folder)[1].about["history"]
    grids = xr.load_dataset(feed.deliver(JULY).folder / "rain2.nc")
    (grids.where(False) if export == "blank" else grids.isel(time=[-1])).to_netcdf(feed.folder / "rain2.nc")
    result = feed.open().monthly()
    assert result.outcomes[JULY].state == "done" and "rain2: missing in" in result.doubts[-1]
    assert np.isfinite(feed.spei(JULY)).all() and stored(feed.folder)[1].about["history"] == history


def test_later_months_do_not_change_the_verdict_on_a_baselines_month(new_feed):
    def verdicts(feed):
        sources = {"precipitation": gd.Source.from_file(feed.deliver("2013-06").folder / "rain.nc", "rain")}
        connection, region = gd.Connection.offline(feed.folder / "store"), gd.Region([20, 10, 24, 13], 0.5)
        table = gd.Predictors(connection, region, sources, ["spi_1"], (1996, 2011)).screen("2011-12:2012-03")
        return table["state"].tolist()

    new_feed.rain[new_feed.at("2011-12")] = 60 * 0.12
    assert verdicts(new_feed) == ["sound"] * 4
    new_feed.rain[new_feed.at("2012-01", "2012-03")] = 60 * 0.12
    first, *later = verdicts(new_feed)
    assert first == "sound" and "sound" not in later
