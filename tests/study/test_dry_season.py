"""Dry seasons, from the files to the bulletin."""

import html
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from sklearn.linear_model import LinearRegression
from weather_feed import MONTHS

import gee_drought as gd

pytestmark = pytest.mark.long

DRY_MONTHS = np.isin(MONTHS.month, [5, 6, 7, 8, 9])
OF_INDEX = ["spi", "lower", "upper", "drought_class", "p_moderate", "p_severe", "p_extreme"]


def dry_west(feed, index, stations=True):
    """From May to September the western six columns have traces of rain, and their gauges none. In 2013 it is less."""
    feed.write_study(stations).only_one_rain().edit("scales = [1, 3]", f'index = "{index}"\nscales = [3]')
    feed.rain[DRY_MONTHS, :, :6] *= 0.2 / 60
    feed.gauge[DRY_MONTHS] = 0
    feed.rain[feed.at("2013-06", "2013-08")] *= 0.35
    return feed


def bulletin(feed, month):
    feed.run("monthly", "--month", month, "--bulletin")
    page = (feed.folder / f"out/monthly/bulletin-{month}.html").read_text()
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.split("</style>")[1])).split())


def table(feed, name, month):
    return pd.read_csv(feed.folder / f"out/monthly/{name}-{month}.csv").set_index("zone")


@pytest.mark.parametrize("stations", [True, False])
def test_spi_has_no_class_in_the_dry_season_and_the_map_is_final(new_feed, stations):
    feed = dry_west(new_feed, "spi", stations).edit("outlook = false", "").deliver("2013-08")
    feed.run("publish")
    page, maps = bulletin(feed, "2013-08"), feed.open().series(3).select("2013-08").to_xarray()
    assert (maps["dry_season"][0] == (np.arange(8) < 6)).all() and maps["flags"].notnull().all()
    assert maps[OF_INDEX].isel(x=slice(6)).to_array().isnull().all() and (maps["spi"][..., 6:] < -1).all()
    assert maps["spi"].attrs["units"] == "1"

    whole = table(feed, "area_by_class", "2013-08").iloc[0]
    assert whole[["dry_season", "moderate_or_worse", "mapped"]].tolist() == pytest.approx([75, 25, 100])
    assert "25% of the area is in moderate drought or worse" in page and "dry season in 75% of the area" in page
    assert "This map is final" in page and "and 0.0% of the map rests in part on a gap" in page
    assert ("14 stations reported" in page) == stations

    history = pd.read_csv(feed.folder / "out/monthly/history.csv", index_col="zone").loc["West"].set_index("month")
    assert history["dry_season"].tolist() == pytest.approx(100 * history.index.str[5:].isin(["07", "08", "09"]))
    assert history.loc["2012-08", "moderate_or_worse"] == 0 and np.isnan(history.loc["2012-08", "mean"])
    standing = xr.load_dataset(feed.folder / "out/monthly/standing_3-2013-08.nc")
    assert (standing["rank"][0].isnull() == (np.arange(8) < 6)).all()

    # September's window is still dry. October's has rain, which the traces before it say nothing about.
    outlook = table(feed, "outlook", "2013-08").loc["West"].set_index("lead")
    assert outlook["no_class"].tolist() == pytest.approx([100, 0])
    assert outlook.loc[2, "expected_moderate_or_worse"] < 25 and "expected to" not in page


def test_spei_keeps_its_class_and_the_bulletin_says_how_much_heat_alone_causes(new_feed):
    feed = dry_west(new_feed, "spei")
    feed.temp[feed.at("2013-06", "2013-08")] += 1.2
    feed.thermometer[feed.at("2013-06", "2013-08")] += 1.2
    feed.deliver("2013-08").run("publish")
    page, in_drought = bulletin(feed, "2013-08"), feed.spei("2013-08") <= -1
    share = int(re.search(r"Of the area in drought, (\d+)% is in its dry season", page)[1])
    assert share == pytest.approx(100 * in_drought[:, :6].sum() / in_drought.sum(), abs=1) and 0 < share < 100
    assert "and 0.0% of the map rests in part on a gap" in page and "14 stations reported" in page


def test_a_zone_whose_dry_season_sets_in_is_not_shown_as_recovering(new_feed):
    feed = dry_west(new_feed, "spi", stations=False).edit("outlook = false", "")
    feed.rain[feed.at("2013-03", "2013-05")] *= 0.3
    feed.deliver("2013-06").run("publish")
    page = bulletin(feed, "2013-05")
    assert re.search(r"West 100% \S+ \S+ dry season", page) and "expected to fall" not in page
    assert re.search(r"East 100% \S+ \S+ \d+% \(dry season in 33%\)", page)
    assert "In July 2013, 75% of the area will be in its dry season" in page


def test_the_job_corrects_maps_of_spi_that_were_issued_without_a_dry_season(new_feed, monkeypatch, today):
    today("2013-09")
    feed = dry_west(new_feed, "spi", stations=False).deliver("2013-06")
    feed.run("publish")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("gee_drought.maps.issued.FORMAT", 2)
        earlier_release.setattr("gee_drought.core.quantity.Quantity.hides_dry_season", False)
        feed.deliver("2013-08").run("monthly")
    assert list(feed.open().monthly().outcomes) == ["2013-07", "2013-08"]
    assert feed.open().series(3).to_xarray()["spi"].count(["y", "x"]).to_numpy().tolist() == [48, 12, 12]
    assert not feed.open().monthly().outcomes
    today("2013-10")
    page = bulletin(feed.deliver("2013-09"), "2013-09")
    assert "to 0% (West, 3-month time scale). It is the dry season in 100% of that place" in page


def test_a_map_with_no_value_is_never_stored(new_feed):
    """Three summers with floods make a normal that is not dry, and too few years with rain for an index."""
    feed = new_feed.write_study(stations=False).only_one_rain().edit("scales = [1, 3]", 'index = "spi"\nscales = [1]')
    feed.rain[(MONTHS.month == 8) & ~MONTHS.year.isin([1998, 2003, 2007])] = 0
    feed.deliver("2013-08").run("publish")
    assert "too few with rain" in feed.run("monthly", "--month", "2013-08", code=1)


def test_a_drought_that_runs_into_a_gap_began_at_least_then(new_feed):
    feed = new_feed.write_study(stations=False).only_one_rain().edit("scales = [1, 3]", "scales = [3]")
    feed.rain[feed.at("2012-06", "2013-12")] *= 0.45
    feed.rain[feed.at("2013-05")] = np.nan
    feed.deliver("2013-12").run("publish")
    page = bulletin(feed, "2013-12")
    assert "has lasted since at least August 2013" in page and "Months in drought, at least" in page


@pytest.mark.parametrize("scale", [1, 3, 14])
def test_the_band_follows_the_windows_normal_on_the_server_and_here(new_feed, scale):
    feed = new_feed
    usual = np.random.default_rng(scale).choice([0.5, 4, 9, 30], (12, *feed.rain.shape[1:]), p=[0.4, 0.3, 0.25, 0.05])
    feed.rain *= usual[MONTHS.month - 1] / 60
    feed.write_study().deliver("2013-12")
    region, source = gd.Region([20, 10, 24, 13], 0.5), gd.Source.from_file(feed.folder / "rain.nc", "rain")
    connection = gd.Connection.offline(feed.folder / "store")
    predictors = gd.Predictors(connection, region, {"precipitation": source}, [f"spi_{scale}"], (1996, 2011))
    target = gd.Stations.from_frames(*(pd.read_csv(feed.folder / f"{name}.csv") for name in ("records", "sites")))
    target = target.spi(scale, (1996, 2012))

    rain = np.where(feed.rain < 0.05, 0, feed.rain)[:192]
    normals = rain.reshape(16, 12, *rain.shape[1:]).mean(axis=0)
    expected = [normals[(last - np.arange(scale)) % 12].mean(axis=0) < 5 for last in range(12)]
    for local in (False, True):
        model = gd.DroughtModel(predictors, LinearRegression(), folds=2, local=local).fit(target, "2008:2011")
        maps = model.predict("2012")
        bands = maps.to_xarray()
        np.testing.assert_array_equal(bands["dry_season"], expected)
        np.testing.assert_array_equal(bands["drought_class"].isnull(), expected)
        assert maps.areas()["dry_season"].tolist() == pytest.approx(100 * np.mean(expected, axis=(1, 2)), abs=0.3)


def test_a_trace_of_rain_is_none_in_the_grid_and_at_a_gauge(new_feed):
    feed, is_trace = new_feed, (MONTHS.month == 3) & (MONTHS.year % 3 == 0)
    sites = pd.DataFrame({"station_id": ["A"], "lon": [20.2], "lat": [12.8]})
    found = []
    for trace in (0, 0.04):
        feed.rain[is_trace] = trace
        feed.deliver("2013-12")
        sources = {"precipitation": gd.Source.from_file(feed.folder / "rain.nc", "rain")}
        connection, region = gd.Connection.offline(feed.folder / f"{trace}"), gd.Region([20, 10, 24, 13], 0.5)
        predictors = gd.Predictors(connection, region, sources, ["spi_1"], (1996, 2011), trusted=["precipitation"])
        records = pd.DataFrame({"station_id": "A", "month": MONTHS.astype(str), "precip_mm": feed.rain[:, 0, 0]})
        target = gd.Stations.from_frames(records, sites).spi(1)
        found.append([predictors.samples(target, "2010:2012")["spi_1"].to_numpy().ravel(), target.to_numpy().ravel()])
    for without, with_traces in zip(*found, strict=True):
        np.testing.assert_array_equal(without, with_traces)


def test_zimbabwes_winter_is_a_dry_season_and_1992_a_drought(shared, tmp_path, today):
    folder = shutil.copytree(shared / "data/africa", tmp_path / "africa")
    study, rain = (
        gd.Study(folder / "zimbabwe.toml", tmp_path / "out"),
        xr.load_dataset(folder / "zimbabwe.nc")["precip"],
    )
    study.publish()
    study.monthly("2012-07", bulletin=True)
    normal = rain.sel(time=slice("1981", "2010")).groupby("time.month").mean().sel(month=[5, 6, 7]).mean("month")
    whole = pd.read_csv(tmp_path / "out/monthly/area_by_class-2012-07.csv").query("scale == 3").iloc[0]
    assert whole["dry_season"] == pytest.approx(100 * float((normal < 5).sum() / normal.count()), abs=0.5)
    assert whole["moderate_or_worse"] < 20
    assert "Extreme drought covers 47%" in study.monthly("1992-02", bulletin=True).bulletin.read_text()


def test_people_in_the_dry_season_are_neither_in_drought_nor_without_a_map(new_feed):
    feed = dry_west(new_feed, "spi", stations=False)
    feed.edit("[maps]", '[exposure]\npopulation = { file = "people.tif" }\n[maps]')
    grid = {"width": 8, "height": 6, "crs": "EPSG:4326", "transform": rasterio.Affine(0.5, 0, 20, 0, -0.5, 13)}
    with rasterio.open(feed.folder / "people.tif", "w", "GTiff", count=1, dtype="float32", **grid) as file:
        file.write(np.full((6, 8), 1000, "f4"), 1)
    feed.rain[:, 0, 7] = np.nan
    feed.deliver("2013-08").run("publish")
    page = bulletin(feed, "2013-08")
    people = table(feed, "exposure", "2013-08").loc["(whole region)"].set_index("class")["people"]
    assert people[["none", "dry_season", "unmapped"]].tolist() == pytest.approx([0, 36_000, 1000], abs=1)
    assert "(home to about 11,000 people)" in page and "About 1,000 people live where there is no map" in page


def test_a_gauges_spi_in_the_dry_season_neither_trains_scores_nor_corrects(new_feed):
    feed = dry_west(new_feed, "spi").edit("outlook = false", 'start = "2013-06"\nhistory = false')
    feed.edit("[model]", "[model]\nstation_correction = true")
    rng, results = np.random.default_rng(0), []
    # Showers of about a millimetre give each gauge an SPI. Only those of the scored years differ between the two runs.
    feed.gauge[DRY_MONTHS] = rng.uniform(0.5, 1.5, feed.gauge[DRY_MONTHS].shape)
    for showers in (0.5, 1.5):
        feed.gauge[feed.at("2013-06", "2013-08")] = showers
        study = feed.deliver("2013-08").open()
        assert study.target().sel(time="2013-08").notnull().all()
        results.append(study.map("2013-08")[3].load()["spi"])
    np.testing.assert_array_equal(*results)
    assert results[0].count() == 12
    assert not study.tables()["predictions"]["month"].str[5:].isin(["07", "08", "09"]).any()


def test_a_scale_that_is_all_dry_season_does_not_cost_the_others(new_feed, caplog):
    """The year brings 45 mm, nearly all from July to September."""
    feed = new_feed.write_study().only_one_rain().edit("scales = [1, 3]", 'index = "spi"\nscales = [3, 12]')
    usual = np.where(MONTHS.month.isin([7, 8, 9]), 12, 1) / 68
    feed.rain *= usual[:, None, None]
    feed.gauge *= usual[:, None]
    maps = feed.deliver("2013-09").open().map("2013-09")
    assert maps[3]["spi"].notnull().all() and maps[12]["spi"].isnull().all() and maps[12]["dry_season"].all()
    assert "SPI-12 has too few station-months outside" in caplog.text and "SPI-3 has too few" not in caplog.text
    scores = feed.open().scores()
    assert set(scores.loc[scores["note"].str.contains("includes the dry season"), "scale"]) == {12}
    feed.edit("[maps]", "[bulletin]\nscale = 12\n[maps]\nhistory = false").run("publish")
    assert "the map explained" not in bulletin(feed, "2013-09")
    feed.edit("scale = 12", "scale = 3")
    assert "the map explained" in bulletin(feed, "2013-09")


def test_a_station_that_is_dry_all_year_is_left_out_for_that_reason(new_feed):
    feed = new_feed.write_study().only_one_rain().edit("scales = [1, 3]", 'index = "spi"\nscales = [3]')
    feed.rain[:, :, 0] *= 0.05
    feed.gauge[:, feed.columns == 0] *= 0.05
    left_out = feed.deliver("2013-06").open().tables()["stations_left_out"]
    assert (
        left_out["reason"].tolist() == ["its cell is in the dry season in every month"] * sum(feed.columns == 0) != []
    )
