"""Rain that the gauges correct."""

import numpy as np
import pandas as pd
import pytest
import weather_feed

import gee_drought as gd
from gee_drought.core.months import Months


@pytest.fixture(scope="module")
def wetter(tmp_path_factory):
    """The gauges catch half as much again as the grid says."""
    feed = weather_feed.Feed(tmp_path_factory.mktemp("wetter"))
    feed.gauge *= 1.5
    feed.write_study().only_one_rain().deliver("2013-07").open().train()
    return feed


def test_the_gauges_take_out_the_bias_and_the_scores_are_of_what_is_mapped(wetter):
    study, scored = wetter.open(), wetter.at("2012-01", "2013-06")
    rain = study.model().rain("2012-01:2013-06").to_xarray()
    truth, gauged = 1.5 * wetter.any_gauge[scored], np.s_[..., : weather_feed.GAUGED_COLUMNS]
    errors = [
        np.sqrt(np.mean((each - truth)[gauged] ** 2)) for each in (rain["rain_mm"].to_numpy(), wetter.rain[scored])
    ]
    assert errors[0] < 0.6 * errors[1] and rain["rain_mm"].min() >= 0
    assert rain["normal_mm"][gauged].mean() == pytest.approx(wetter.gauge[: scored.start].mean(), rel=0.04)

    scores = study.tables()["rain_scores"].set_index(["scale", "model"])
    misses = wetter.rain[scored][:, wetter.rows, wetter.columns] - wetter.gauge[scored].round(1)
    assert scores.loc[1, "grid"].tolist() == pytest.approx(
        [misses.size, np.sqrt(np.mean(misses**2)), np.abs(misses).mean(), misses.mean()], rel=1e-4
    )
    assert scores.at[(1, "rain_mm"), "rmse"] == pytest.approx(errors[0], rel=0.3)


def test_the_server_maps_a_silent_gauges_cell_as_the_scores_estimate_it(wetter):
    study = wetter.open()
    model, records = study.model(), pd.read_csv(wetter.folder / "records.csv")
    is_silent = (records["station_id"] == "S03") & (records["month"] >= "2012-01")
    model = model.with_reports(gd.Stations.from_frames(records[~is_silent], pd.read_csv(wetter.folder / "sites.csv")))
    mapper, months = model.mapper(), Months.parse("2012-01:2012-04")
    measured = model.reports.rain.reindex(columns=wetter.ids)
    gauges = mapper.gridded_rain.at_gauges(measured, mapper.layout, model.fitted.network.cell_array, months)
    departures = model.fitted.rain.evidence(gauges)[1]
    expected = model.fitted.rain.of_departures.left_out(departures).of(departures.estimates)[:, 3]
    rain, normal, _ = model.rain(months).to_xarray().to_array()[..., wetter.rows[3], wetter.columns[3]]
    np.testing.assert_allclose((rain - normal) / (normal + 10), expected, atol=1e-3)


def test_a_saved_model_maps_the_same_rain_and_lists_its_stations(wetter, tmp_path):
    model = wetter.open().model()
    model.save(tmp_path / "model.zip")
    loaded = gd.DroughtModel.load(tmp_path / "model.zip", model.predictors.connection)
    assert loaded.rain("2013-06", 3).to_xarray().equals(model.rain("2013-06", 3).to_xarray())

    table, june = model.stations_table("2013-06").set_index("station_id").loc[wetter.ids], wetter.at("2013-06").start
    np.testing.assert_allclose(
        table[["rain_mm", "temperature_c"]].T, [wetter.gauge[june], wetter.thermometer[june]], atol=0.051
    )
    np.testing.assert_allclose(table["normal_mm"], wetter.gauge[5:192:12].mean(axis=0), rtol=0.03)
    np.testing.assert_allclose(table["percent_of_normal"], 100 * (table["rain_mm"] + 6) / (table["normal_mm"] + 6))
    np.testing.assert_allclose(table["spei_3"], wetter.open().target(3).sel(time="2013-06")[0])
