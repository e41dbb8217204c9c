import zipfile

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from small_study import edit_grids
from xgboost import XGBRegressor

import gee_drought as gd

TRAINED, MONTH = "2008-01:2011-12", "2012-06"
ESTIMATORS = {
    "forest": (RandomForestRegressor(5, min_samples_leaf=10, random_state=0), True),
    "boosting": (GradientBoostingRegressor(n_estimators=5, random_state=0), True),
    "xgboost": (XGBRegressor(n_estimators=5, n_jobs=1), True),
    "search": (GridSearchCV(gd.models.RandomForest(n_estimators=3), {"max_depth": [1, 4]}, cv=2), True),
    "pipeline": (make_pipeline(StandardScaler(), KNeighborsRegressor()), False),
}


def at_stations(layer, target):
    return layer.sel(x=target["lon"], y=target["lat"], method="nearest").to_numpy().ravel()


def rows_of(world, months):
    samples = world.predictors.samples(world.target, months)
    return samples.to_array().to_numpy().reshape(len(samples), -1).T


def spei_of(model, **options):
    return model.predict(MONTH, **options).to_xarray()["spei"]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_map_is_what_the_users_estimator_predicts(world, name):
    estimator, on_server = ESTIMATORS[name]
    model = gd.DroughtModel(world.predictors, estimator, station_correction=False, folds=2)
    maps = model.fit(world.target, TRAINED).predict(MONTH)
    peer = clone(estimator).fit(rows_of(world, TRAINED), world.target.sel(time=slice("2008", "2011")).values.ravel())
    expected = peer.predict(rows_of(world, MONTH))
    np.testing.assert_allclose(at_stations(maps.to_xarray()["spei"], world.target), expected, atol=1e-5)
    assert maps.is_on_server == on_server and not hasattr(estimator, "n_features_in_")


def test_the_library_and_a_study_file_give_the_same_scores_and_maps(published):
    study = gd.Study(published / "study.toml", published / "out")
    estimator = gd.models.Blend(n_estimators=15, forest_trees=5, random_state=0)
    features = ["spi_1", "spi_3", "lst_anomaly_1"]
    model = gd.DroughtModel(study.predictors, estimator, features=features, folds=3)
    scores = gd.evaluate(model, study.target(3), "2012-01", months="2008-01:2013-06").scores
    assert "(not fitted)" in repr(model), "evaluating does not fit"
    stored = pd.read_csv(published / "out/metrics.csv").fillna({"settings": ""}).query("scale == 3")
    pd.testing.assert_frame_equal(scores, stored.reset_index(drop=True), check_dtype=False, rtol=1e-6)
    own = model.fit(study.target(3), TRAINED).predict(MONTH).to_xarray()
    for band in own:
        np.testing.assert_allclose(own[band], study.maps(3).select(MONTH).to_xarray()[band], atol=1e-6)


def test_the_score_is_that_of_a_line_fitted_without_the_scored_stations_and_months(world):
    result = gd.evaluate(world.model, world.target, "2012-01", months="2008:2013")
    folds = np.random.default_rng(0).permutation(18) % 3
    inputs = rows_of(world, "2008:2013").reshape(72, 18, 2)
    target = world.target.sel(time=slice("2008", "2013")).to_numpy()
    errors = []
    for fold in range(3):
        line = LinearRegression().fit(inputs[:48, folds != fold].reshape(-1, 2), target[:48, folds != fold].ravel())
        estimate = line.predict(inputs[48:, folds == fold].reshape(-1, 2)).clip(-3.09, 3.09)
        errors += list(estimate - target[48:, folds == fold].ravel())
    assert result.scores["r2"][0] == pytest.approx(1 - np.mean(np.square(errors)) / target[48:].var(), abs=1e-5)
    assert len(result.predictions) == 24 * 18


def test_evaluate_refuses_what_was_fitted_on_scored_months(world):
    stations = gd.Stations.from_frames(world.records, world.sites)
    with pytest.raises(gd.DroughtError, match="baseline runs to 2011-12.*2011-11"):
        gd.evaluate(world.model, world.target, "2011-12")
    for leaky in (stations.spei(3, (1996, 2013)), stations.spei(3, (None, "2012-01")).sel(time=slice("2005", None))):
        with pytest.raises(gd.DroughtError, match="reference period runs to"):
            gd.evaluate(world.model, leaky, "2012-01")
    with pytest.raises(gd.DroughtError, match="after the last of the months"):
        gd.evaluate(world.model, world.target, "2015")


def test_a_target_in_its_own_units_is_not_clipped_and_gets_classes_as_rare_as_speis(world, tmp_path):
    moisture = gd.Stations.target((25 + 5 * world.target).to_pandas(), world.sites, name="soil moisture")
    model = gd.DroughtModel(world.predictors, LinearRegression(), station_correction=False, folds=3)
    for model.local in (False, True):
        maps = model.fit(moisture, TRAINED).predict(MONTH)
        found = maps.to_xarray()
        np.testing.assert_allclose(found["soil_moisture"], 25 + 5 * spei_of(world.model), atol=1e-4)
    cuts = moisture.sel(time=slice("2008", "2011")).quantile([0.30854, 0.15866, 0.06681, 0.02275])
    assert maps.about.fixed_thresholds == pytest.approx(cuts.to_numpy(), abs=0.01)
    maps.export(tmp_path / "moisture.nc")
    np.testing.assert_array_equal(gd.Maps.open(tmp_path / "moisture.nc").series(), maps.series())
    scores = gd.evaluate(model, moisture, "2012-01", months="2008:2013").scores.set_index("model")["r2"]
    assert "rainfall" not in scores and scores["interpolation"] > 0.3


def test_newer_reports_correct_the_map(world):
    model = gd.DroughtModel(world.predictors, LinearRegression(), station_correction=True, folds=3)
    model.fit(world.target.sel(time=slice("2008", "2011")))
    assert np.nanstd(spei_of(model) / spei_of(world.model)) < 1e-5
    observed = world.target.sel(time=MONTH).to_numpy().ravel()
    bare, corrected = (at_stations(spei_of(model, target=given), world.target) for given in (None, world.target))
    assert np.abs(corrected - observed).mean() < 0.8 * np.abs(bare - observed).mean()


def test_a_saved_model_maps_alike_in_another_store(world, tmp_path):
    model = gd.DroughtModel(world.predictors, ESTIMATORS["forest"][0], station_correction=True, folds=2)
    model.fit(world.target, TRAINED).save(tmp_path / "model.zip")
    assert zipfile.ZipFile(tmp_path / "model.zip").namelist() == ["model.json", "spei_3.safetensors"]
    loaded = gd.DroughtModel.load(tmp_path / "model.zip", gd.Connection.offline(tmp_path / "new", name="other"))
    xr.testing.assert_identical(loaded.predict(MONTH).to_xarray(), model.predict(MONTH).to_xarray())
    assert list(loaded.predictors.region.zones) == list(world.region.zones)
    with pytest.raises(gd.DroughtError, match="already exists"):
        model.save(tmp_path / "model.zip")
    (tmp_path / "cut.zip").write_bytes((tmp_path / "model.zip").read_bytes()[:-40])
    with pytest.raises(gd.DroughtError, match="cut.zip is not a whole model"):
        gd.DroughtModel.load(tmp_path / "cut.zip", world.connection)


def test_what_needs_pickle_is_not_saved(world, tmp_path):
    model = gd.DroughtModel(world.predictors, KNeighborsRegressor(), folds=2).fit(world.target, TRAINED)
    with pytest.raises(gd.DroughtError, match="only with pickle"):
        model.save(tmp_path / "model.zip")
    assert not list(tmp_path.iterdir())


def test_a_model_with_its_own_formula_needs_that_formula_again(world, tmp_path):
    def predictors(factor):
        feature = gd.Feature("mine", lambda spi_3: spi_3.multiply(factor))
        return gd.Predictors(world.connection, world.region, world.sources, [feature], (2001, 2011))

    model = gd.DroughtModel(predictors(2), LinearRegression(), folds=2).fit(world.target, TRAINED)
    model.save(tmp_path / "model.zip")
    with pytest.raises(gd.DroughtError, match="needs the feature mine"):
        gd.DroughtModel.load(tmp_path / "model.zip", world.connection)
    xr.testing.assert_equal(spei_of(gd.DroughtModel.load(tmp_path / "model.zip", predictors(2))), spei_of(model))
    with pytest.raises(gd.DroughtError, match="mine no longer have the values"):
        spei_of(gd.DroughtModel.load(tmp_path / "model.zip", predictors(3)))


def test_a_fitted_model_follows_a_corrected_month_and_refuses_another_product(own_world):
    model = gd.DroughtModel(own_world.predictors, LinearRegression(), station_correction=False, folds=3)
    model.fit(own_world.target, TRAINED)
    before = spei_of(model)
    edit_grids(
        own_world.folder, lambda g: g.assign(rain=g["rain"].where(g["time"] != np.datetime64(MONTH), g["rain"] / 2))
    )
    assert (spei_of(model) - before).max() < 0
    edit_grids(own_world.folder, lambda grids: grids.assign(rain=1.5 * grids["rain"]))
    with pytest.raises(gd.DroughtError, match="source has been replaced. Fit it again"):
        model.predict(MONTH)


def test_a_rainless_month_needs_stations_that_are_dry_too(own_world):
    edit_grids(own_world.folder, lambda g: g.assign(rain=g["rain"].where(g["time"] != np.datetime64(MONTH), 0.0)))
    model = gd.DroughtModel(own_world.predictors, LinearRegression(), folds=3).fit(own_world.target, TRAINED)
    with pytest.raises(gd.DroughtError, match="set aside in 2012-06 .*unlike the stations there"):
        model.predict(MONTH)
    records = own_world.records.assign(precip_mm=lambda table: table["precip_mm"].mask(table["month"] == "2012-06", 0))
    stations = gd.Stations.from_frames(records, own_world.sites, rain_grid=own_world.predictors)
    assert spei_of(model, target=stations.spei(3, reference=(None, "2011-12"))).mean() < -0.5


def test_mistakes_are_named(world):
    model = gd.DroughtModel(world.predictors, LinearRegression())
    swapped = world.target.assign_coords(lon=world.target["lat"], lat=world.target["lon"])
    for call, message in (
        (lambda: model.predict(MONTH), "has not been fitted"),
        (lambda: model.fit(gd.Stations.from_frames(world.records, world.sites)), "stations.spei"),
        (lambda: model.fit(swapped), "the two look swapped"),
        (lambda: model.fit(world.target.sel(time=slice(None, "2000"))), "must overlap"),
        (lambda: model.fit(world.target.isel(station=[0, 1])), "lower `folds`"),
        (lambda: world.model.predict("2014-01"), "not covered by precipitation"),
        (lambda: gd.DroughtModel(world.predictors, features=["spi_6"]), "not a feature of these predictors"),
    ):
        with pytest.raises(gd.DroughtError, match=message):
            call()


def test_newer_reports_add_to_the_old_ones_and_must_be_in_their_unit(world):
    moisture = gd.Stations.target((0.25 + 0.05 * world.target).to_pandas(), world.sites, name="moisture")
    old, new = moisture.sel(time=slice(None, "2012")), moisture.sel(time="2013")
    model = gd.DroughtModel(world.predictors, LinearRegression(), station_correction=True, folds=3).fit(old, TRAINED)
    pd.testing.assert_series_equal(model.predict(MONTH, new).series(), model.predict(MONTH).series())
    for in_percent in (new.copy(data=100 * new), moisture.copy(data=100 * moisture)):
        with pytest.raises(gd.DroughtError, match="same unit"):
            model.predict(MONTH, in_percent)


def test_a_newer_target_must_have_the_models_reference_period(world, tmp_path):
    stations = gd.Stations.from_frames(world.records, world.sites)
    world.model.save(tmp_path / "model.zip")
    loaded, other = gd.DroughtModel.load(tmp_path / "model.zip", world.connection), stations.spei(3, (None, "2013-12"))
    for model, newer in (
        (world.model, other),
        (loaded, other.sel(time="2013").assign_coords(time=other["time"][-12:] + np.timedelta64(365, "D"))),
    ):
        with pytest.raises(gd.DroughtError, match='is 1996-01:2013-12. Give reference="1996-01:2011-12"'):
            model.predict(MONTH, newer)
    assert len(loaded.predict(MONTH, stations.spei(3, "1996-01:2011-12"))) == 1


def test_classes_of_tiny_values_stay_apart_and_tied_ones_are_refused(world):
    def fitted(values):
        target = gd.Stations.target(values.to_pandas(), world.sites, name="flow", standardised=False)
        return gd.DroughtModel(world.predictors, LinearRegression(), folds=2).fit(target, TRAINED)

    assert len(set(fitted(1e-7 * (5 + world.target)).predict(MONTH).about.fixed_thresholds)) == 4
    with pytest.raises(gd.DroughtError, match="thresholds of your own"):
        fitted(world.target.clip(0))


def test_a_model_is_not_loaded_onto_another_outline_or_baseline(world, tmp_path):
    world.model.save(tmp_path / "model.zip")
    triangle = gd.Region(shapely.Polygon([(20, 10), (23, 10), (23, 12.5)]), 0.25)
    for region, baseline, message in (
        (triangle, (2001, 2011), "another outline"),
        (world.region, (2001, 2010), "baseline="),
    ):
        predictors = gd.Predictors(world.connection, region, world.sources, world.predictors.features, baseline)
        with pytest.raises(gd.DroughtError, match=message):
            gd.DroughtModel.load(tmp_path / "model.zip", predictors)


def test_an_export_does_not_pass_another_models_map_off_as_its_own(world):
    asset = "projects/offline-engine/assets/two-models"
    other = gd.DroughtModel(world.predictors, LinearRegression(), folds=np.int64(2)).fit(world.target, TRAINED)
    assert [world.model.predict(MONTH).export(asset)[0].state for _ in range(2)] == ["done", "exists"]
    with pytest.raises(gd.DroughtError, match="made by another model"):
        other.predict(MONTH).export(asset)
