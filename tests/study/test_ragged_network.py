"""A generated network with gaps, a short record, a scale that cannot be scored, and a grid that goes bad."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from weather_feed import MONTHS, PUBLISHED_AT, Feed

import gee_drought as gd
from gee_drought.core.verdicts import CUSHION_MM

pytestmark = pytest.mark.long


def table(feed, name):
    return pd.read_csv(feed.folder / f"out/{name}.csv")


def text_of(path):
    return re.sub(r"<[^>]*>", "", path.read_text())


@pytest.fixture(scope="module")
def ragged(tmp_path_factory):
    """S00 opened in 2008. From 2012 on, every gauge lacks a month in five, so no window of six months is whole."""
    feed = Feed(tmp_path_factory.mktemp("ragged")).write_study().only_one_rain().edit("[1, 3]", "[1, 6]")
    feed.gauge[feed.at("1996-01", "2007-12"), 0] = np.nan
    is_gap = (np.arange(len(MONTHS))[:, None] + np.arange(14)) % 5 == 0
    feed.gauge[is_gap & (MONTHS >= "2011-08")[:, None]] = np.nan
    feed.output = feed.deliver(PUBLISHED_AT).run("run")
    return feed


def test_completed_values_are_marked_and_neither_trained_on_nor_scored(ragged):
    completed, used = table(ragged, "tables/completed"), table(ragged, "tables/stations_used")
    of_six = completed.query("scale == 6 and month >= '2012-01' and not is_short")
    assert len(of_six) == 13 * 18 and set(of_six["share_completed"]) == {0.167, 0.333}
    assert set(completed.query("is_short")["station_id"]) == {"S00"} and "S00" not in set(used["station_id"])
    measured = np.isfinite(ragged.gauge[ragged.at("2009-01", PUBLISHED_AT), 1:]).sum()
    assert used[["trained_months", "scored_months"]].sum().sum() == measured
    assert "too short a record" in table(ragged, "tables/station_roles").set_index("station_id").at["S00", "note"]
    assert table(ragged, "tables/stations_left_out").empty


def test_a_scale_that_cannot_be_scored_is_corrected_and_says_that_it_is_untested(ragged):
    assert set(table(ragged, "metrics")["scale"]) == {1} and "SPEI-6 is untested" in text_of(
        ragged.folder / "out/report.html"
    )
    maps = gd.Maps.open(ragged.folder / "out/maps/spei_6.nc")
    assert (
        "(untested)" in maps.about.heading
        and "untested" not in gd.Maps.open(ragged.folder / "out/maps/spei_1.nc").about.heading
    )
    completed = table(ragged, "tables/completed").query("scale == 6 and month == '2013-03' and not is_short")
    mapped = maps.select("2013-03").to_xarray()["spei"].to_numpy()[0, ragged.rows[1:], ragged.columns[1:]]
    sites = pd.read_csv(ragged.folder / "sites.csv")[1:]
    gridded = ragged.open().predictors.samples(sites, "2013-03")["spei_6"].to_numpy()[0]
    assert np.abs(mapped - completed["value"]).mean() < 0.9 * np.abs(gridded - completed["value"]).mean()


def test_it_costs_the_other_scale_nothing_and_python_completes_as_a_study_does(ragged):
    records, sites = (pd.read_csv(ragged.folder / name) for name in ("records.csv", "sites.csv"))
    target, predictors = gd.Stations.from_frames(records, sites).spei(1, (None, "2011-12")), ragged.open().predictors
    model = gd.DroughtModel(
        predictors, gd.models.Blend(n_estimators=5, forest_trees=2), features=["spi_1", "spei_1"], folds=2
    )
    alone = gd.evaluate(model, target, "2012-01", months="2009-01:2013-06")
    np.testing.assert_allclose(
        alone.scores["r2"], table(ragged, "metrics").set_index("model").loc[alone.scores["model"], "r2"], atol=1e-5
    )

    is_altered = (target["station"] == "S05") | (target["time"].dt.year == 2013)
    altered = gd.evaluate(model, target.where(~is_altered, -target), "2012-01", months="2009-01:2013-06")
    before, after = (each.predictions.query("station_id == 'S05' and month < '2013'") for each in (alone, altered))
    pd.testing.assert_frame_equal(before.drop(columns="observed"), after.drop(columns="observed"))


def test_a_scale_without_rows_to_train_on_maps_the_gridded_index(ragged):
    study = ragged.open()
    target = study.stations.spei([1, 6], (None, "2011-12"))
    target = target.where((target["scale"] == 1) | (target["station"] == "S03"))
    model = gd.DroughtModel(study.predictors, LinearRegression(), features={1: ["spi_1"], 6: ["spi_6"]}, folds=2)
    fit = model.fit(target, "2009:2011").fitted.scales[6]
    assert fit.features == ["spi_6", "spei_6"] and fit.estimator.weights_.tolist() == [0, 1] and not fit.is_tested
    mapped = model.predict("2011-03", scale=6).to_xarray()
    # An error of 0.7 gives a width of 1.79. The one station's own record narrows it a little.
    assert (mapped["upper"] - mapped["lower"]).min() > 1.2 and mapped["spei"].notnull().all()


def test_what_the_user_has_removed_from_a_target_is_not_completed(ragged):
    study = ragged.open()
    target = study.stations.spei(6, (None, "2011-12"))
    model = gd.DroughtModel(study.predictors, LinearRegression(), features=["spi_6"], folds=2, outlook=False)
    is_kept = (target["station"] != "S03") & (target["time"].dt.year != 2010)
    completed = model.fit(target.where(is_kept), "2009:2011").reports.completed[6].values
    assert completed["S03"].isna().all() and completed.loc["2010"].isna().all(axis=None)
    assert completed.loc["2012"].count().sum() == 13 * 12


def test_a_model_of_some_calendar_months_is_judged_on_those_alone(ragged):
    study = ragged.open()
    target = study.stations.spei(1, (None, "2011-12"))
    model = gd.DroughtModel(
        study.predictors, LinearRegression(), features=["spi_1"], calendar_months=range(4, 10), folds=2
    )
    model.fit(target, "2009:2011")
    in_winter = (target["time"].dt.year == 2013) & (target["time"].dt.month < 4)
    ours, theirs = (model.predict("2013-05", each).to_xarray() for each in (target, target.where(~in_winter, -target)))
    assert ours.equals(theirs)


def test_the_series_says_untested_and_a_saved_model_keeps_its_completions(ragged, tmp_path):
    assert "SPEI-6 is untested" in ragged.run("publish")
    ragged.run("monthly", "--bulletin")
    assert "The map of SPEI-6 is untested" in text_of(ragged.folder / f"out/monthly/bulletin-{PUBLISHED_AT}.html")
    assert "The map of SPEI-6 is untested" in text_of(ragged.folder / "out/viewer.html")
    assert "provisional" not in ragged.run("monthly", "--month", "2013-04")
    assert "No map to add" in ragged.run("monthly", code=4)
    study = ragged.open()
    study.model().save(tmp_path / "model.zip")
    loaded = gd.DroughtModel.load(tmp_path / "model.zip", study.connection)
    expected = study.model().predict(PUBLISHED_AT, scale=6).to_xarray()["spei"]
    for reports in (None, study.stations, study.stations.spei([1, 6], (None, "2011-12"))):
        np.testing.assert_allclose(
            loaded.predict(PUBLISHED_AT, reports, scale=6).to_xarray()["spei"], expected, atol=1e-5
        )


@pytest.fixture(scope="module")
def spoilt(tmp_path_factory):
    """From 2012 on, the grids have the weather of five years before."""
    feed = Feed(tmp_path_factory.mktemp("spoilt")).write_study().only_one_rain().edit("[1, 3]", "[1]")
    for grid in (feed.rain, feed.temp):
        grid[feed.at("2012-01", "2015-12")] = grid[feed.at("2007-01", "2010-12")]
    feed.edit('end = "2013-06"', 'end = "2014-06"').edit("[maps]", "[maps]\nhistory = false").deliver("2014-06").run(
        "run"
    )
    return feed


def test_the_report_shows_the_agreement_and_the_weight_fall(spoilt):
    by_year, weights = (
        table(spoilt, "tables/rain_by_year").set_index("year"),
        table(spoilt, "tables/weights").set_index("month"),
    )

    def standardised(rain):
        rain = pd.DataFrame(rain, MONTHS).loc["2009":"2014-06"]
        departure = np.log(rain + CUSHION_MM)
        usual = departure.loc[:"2011"].groupby(lambda month: month.month)
        mean, spread = (each.loc[rain.index.month].to_numpy() for each in (usual.mean(), usual.std()))
        return ((departure - mean) / spread).clip(-3.09, 3.09)

    gauged, gridded = standardised(spoilt.gauge.round(1)), standardised(spoilt.rain[:, spoilt.rows, spoilt.columns])
    for year in ("2010", "2013"):
        expected = np.corrcoef(gauged.loc[year].to_numpy().ravel(), gridded.loc[year].to_numpy().ravel())[0, 1]
        assert by_year.at[int(year), "r"] == pytest.approx(expected, abs=0.02)
    assert weights.at["2011-12", "weight"] > 0.9 > 0.4 > weights.at["2014-06", "weight"]
    kept = gd.Maps.open(spoilt.folder / "out/maps/spei_1.nc").weights()
    np.testing.assert_allclose(kept, weights.loc[kept.index.astype(str), "weight"], atol=2e-4)
    report, regional = (
        text_of(spoilt.folder / "out/report.html"),
        table(spoilt, "tables/regional_scores").set_index("role"),
    )
    assert "with the gauges has dropped" in report and f"r2 is {regional.at['map', 'r2']:.2f} for SPEI-1" in report
    assert regional.at["map", "r2"] < table(spoilt, "metrics").set_index("role").at["map", "r2"]


def test_publish_and_the_bulletin_name_a_loss_and_a_drop_and_the_map_keeps_its_weight(spoilt):
    r2 = table(spoilt, "metrics").set_index("model")["r2"]
    ours, theirs = f"{r2['blend + stations']:.2f}", f"{r2['interpolation']:.2f}"
    said = " ".join(spoilt.run("publish", "--no-refit").split())
    assert f"its held-out r2 is {ours}, against {theirs}" in said
    recent, usual = re.search(r"r is (\S+) over the last 36 months, and (\S+) in", said).groups()
    assert float(usual) == pytest.approx(
        table(spoilt, "tables/rain_by_year").query("year < 2012")["r"].median(), abs=0.006
    )
    spoilt.run("monthly", "--bulletin")
    bulletin = text_of(spoilt.folder / "out/monthly/bulletin-2014-06.html")
    assert f"interpolating the stations scored better than the map (r2 = {theirs} against {ours})" in bulletin
    assert f"(r = {recent} against {usual})" in bulletin
    weight, series = table(spoilt, "tables/weights")["weight"].iloc[-1], spoilt.open().series(1)
    assert (
        series.weights().iloc[-1]
        == series.image("2014-06").get("weight_1").getInfo()
        == pytest.approx(weight, abs=2e-4)
    )
    assert f"a weight of {weight:.0%}" in bulletin

    records = pd.read_csv(spoilt.folder / "records.csv")
    records.query("month >= '2014'").to_csv(spoilt.folder / "records.csv", index=False)
    assert "No map to add" in spoilt.run("monthly", code=4)

    # The grid's earlier months are put right, which moves the weight of a map that does not read them otherwise.
    spoilt.rain[spoilt.at("2012-01", "2014-05")] = Feed(spoilt.folder).rain[spoilt.at("2012-01", "2014-05")]
    spoilt.deliver("2014-06").run("monthly")
    assert spoilt.open().series(1).weights().iloc[-1] > weight + 0.3


def test_a_study_can_map_the_stations_alone(tmp_path):
    feed = Feed(tmp_path).write_study().only_one_rain().edit("[1, 3]", "[3]").edit("[maps]", "[maps]\nhistory = false")
    feed.edit("settings = { n_estimators = 5, forest_trees = 2 }", 'name = "interpolation"').deliver(PUBLISHED_AT).run(
        "run"
    )
    predictions, scores = table(feed, "tables/predictions"), table(feed, "metrics").set_index("role")
    np.testing.assert_allclose(predictions["spei"], predictions["interpolation"].clip(-3.09, 3.09), atol=1e-4)
    assert scores.at["map", "model"] == "interpolation" and "model" not in scores.index
    assert json.loads((tmp_path / "out/model/model.json").read_text())["options"]["station_correction"]
    feed.run("publish")
    feed.run("monthly")
    assert feed.open().series(3).weights().tolist() == [0]
    waiting = feed.deliver("2013-07", stations=PUBLISHED_AT).run("monthly", "--month", "2013-07", code=3)
    assert "2013-07 has no map, as there is nothing to map: the map is of the stations alone" in waiting
