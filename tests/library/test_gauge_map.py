"""The map of a month that no grid has yet, from the month before and the stations' reports."""

import json
import shutil
from dataclasses import asdict

import by_hand
import ee
import numpy as np
import pandas as pd
import pytest
import small_study
import xarray as xr
from library.conftest import open_world
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gee_drought as gd
from gee_drought.core.errors import NothingToMap
from gee_drought.evaluation.gauge_map import held_out_from_gauges

REFERENCE, TRAINED, BEFORE, MONTH = (None, "2011-12"), "2008-01:2011-12", "2012-05", "2012-06"

pytestmark = pytest.mark.xdist_group("gauge map")


def stations_until(world, month):
    return gd.Stations.from_frames(world.records[world.records["month"] <= month], world.sites)


def early_map(model, **options):
    return model.from_gauges().predict(MONTH, **options).to_xarray()


def copy_of(world, folder):
    return shutil.copytree(world.folder, folder / "world")


@pytest.fixture(scope="module")
def fitted(world, tmp_path_factory):
    """Its `model` has the reports up to the training's end, and is saved. Its map of MONTH is `early`."""
    own = open_world(copy_of(world, tmp_path_factory.mktemp("gauges")))
    target = stations_until(own, "2011-12").spei(3, REFERENCE)
    own.model = gd.DroughtModel(own.predictors, LinearRegression(), folds=3).fit(target, TRAINED)
    own.stations = stations_until(own, MONTH)
    own.reported = own.model.with_reports(own.stations)
    own.early = early_map(own.reported)
    own.reported.save(own.folder / "model.zip")
    return own


def test_the_server_maps_a_ridge_on_the_month_before_corrected_by_this_months_reports(fitted):
    model, target = fitted.reported.from_gauges(), fitted.stations.spei(3, REFERENCE)
    names, maps = model.fitted.scales[3].features, model.predict(MONTH)
    assert names == ["spi_2", "spi_1", "spi_3", "lst_anomaly_1"]
    predictors = gd.Predictors(fitted.connection, fitted.region, fitted.sources, names, ("2001-01", "2011-12"))

    def at_stations(months):
        return predictors.samples(target, months)[names].to_array().to_numpy().reshape(len(names), -1).T

    line = make_pipeline(StandardScaler(), Ridge(10))
    line.fit(at_stations("2008-01:2011-11"), target.sel(time=slice("2008-02", "2011-12")).to_numpy().ravel())
    estimates, values = line.predict(at_stations(BEFORE)), target.sel(time=MONTH).to_numpy().ravel()
    places = np.column_stack([target["lon"], target["lat"]])
    found = fitted.early["spei"].sel(x=target["lon"], y=target["lat"], method="nearest")
    krigings = asdict(model.fitted.scales[3].calibration.correction.krigings)
    weights = maps._backend.surface.weights.iloc[0]
    expected = [
        by_hand.corrected(krigings, weights, [cell, *places], values, np.append(estimate, estimates))
        for cell, estimate in zip(np.column_stack([found["x"], found["y"]]), estimates, strict=True)
    ]
    np.testing.assert_allclose(found.to_numpy().ravel(), expected, atol=1e-4)
    assert maps.is_on_server and weights["weight"] > 0.3 and model.leads(3) == []
    assert list(fitted.early) == list(fitted.reported.predict(MONTH).to_xarray())


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: small_study.scale_source(folder, "rain", [MONTH], lambda rain: rain * np.nan),
        lambda folder: small_study.scale_source(folder, "rain", [MONTH], lambda rain: rain * 0.6),
        lambda folder: small_study.edit_grids(folder, lambda grids: grids.sel(time=slice(None, BEFORE))),
    ],
    ids=["blank", "altered", "removed"],
)
def test_a_saved_model_gives_the_same_map_whatever_becomes_of_the_months_grids(fitted, tmp_path, change):
    change(folder := copy_of(fitted, tmp_path))
    world = open_world(folder)
    model = gd.DroughtModel.load(folder / "model.zip", world.predictors).with_reports(stations_until(world, MONTH))
    assert model.from_gauges().unmappable(MONTH) == {}
    xr.testing.assert_allclose(early_map(model), fitted.early, atol=1e-6)


def test_it_needs_the_rain_of_the_month_before_and_a_report_of_the_month(fitted, tmp_path):
    with pytest.raises(NothingToMap, match="none has reported"):
        early_map(fitted.model)
    small_study.scale_source(folder := copy_of(fitted, tmp_path), "rain", [BEFORE], lambda rain: rain * np.nan)
    model = gd.DroughtModel.load(folder / "model.zip", open_world(folder).predictors).from_gauges()
    assert list(model.unmappable(f"{BEFORE}:{MONTH}")) == [pd.Period(MONTH)]


def test_a_months_held_out_estimates_do_not_follow_its_own_grids(fitted, tmp_path):
    def held_out(world):
        model = gd.DroughtModel(world.predictors, LinearRegression(), folds=3)
        target = stations_until(world, "2012-07").spei(3, REFERENCE)
        return held_out_from_gauges(model.training_data(target, "2008-01:2012-07", "2012-01")).set_index("month")[
            "spei"
        ]

    small_study.scale_source(folder := copy_of(fitted, tmp_path), "rain", [MONTH], lambda rain: rain * 0.7)
    change = (held_out(open_world(folder)) - held_out(fitted)).abs()
    assert change[MONTH].max() < 1e-6 < 0.01 < change["2012-07"].max()


def test_a_model_that_maps_here_has_the_same_one_on_the_server(fitted):
    model = gd.DroughtModel(fitted.predictors, KNeighborsRegressor(), folds=3, local=True)
    model = model.fit(fitted.stations.spei(3, REFERENCE), TRAINED)
    assert model.from_gauges().predict(MONTH).is_on_server and not model.predict(MONTH).is_on_server
    xr.testing.assert_allclose(early_map(model), fitted.early, atol=1e-5)


def test_a_publication_keeps_it_and_only_storing_its_map_starts_a_task(fitted, tmp_path):
    folder = copy_of(fitted, tmp_path)
    world = open_world(folder)
    gd.Monitor.publish("own", gd.DroughtModel.load(folder / "model.zip", world.predictors), force=True, out=tmp_path)
    small_study.edit_grids(folder, lambda grids: grids.sel(time=slice(None, BEFORE)))
    world = open_world(folder)
    model = gd.Monitor.open(world.connection, "own").model.with_reports(stations_until(world, MONTH))
    tasks = len(ee.data.listOperations())
    xr.testing.assert_allclose(early_map(model), fitted.early, atol=1e-6)
    assert len(ee.data.listOperations()) == tasks
    xr.testing.assert_allclose(early_map(model, store=True), fitted.early, atol=1e-5)
    assert len(ee.data.listOperations()) == tasks + 1


def test_a_model_that_was_stored_without_one_is_the_same_model_and_has_none(fitted, tmp_path):
    fitted.reported.save(tmp_path)
    description = json.loads((tmp_path / "model.json").read_text())
    del description["gauge_maps"]
    (tmp_path / "model.json").write_text(json.dumps(description))
    model = gd.DroughtModel.load(tmp_path, fitted.predictors)
    assert model.from_gauges() is None
    xr.testing.assert_allclose(model.predict(MONTH).to_xarray(), fitted.reported.predict(MONTH).to_xarray())


def test_it_follows_the_classes_that_a_published_model_is_given(fitted):
    cuts = (-0.4, -0.9, -1.4, -1.9)
    fit = fitted.model.fitted.with_thresholds(cuts).from_gauges()
    assert fit.scales[3].calibration.thresholds == [[cut, cut] for cut in cuts]


def test_a_model_without_station_correction_has_none(world):
    assert world.model.from_gauges() is None
