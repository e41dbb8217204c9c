"""All that a study can do, from Python: several scales, the outlook, the history, the series and the pages."""

import shutil
from dataclasses import replace
from pathlib import Path

import by_hand
import numpy as np
import pandas as pd
import pytest
import small_study
import xarray as xr
from library.conftest import BASELINE, open_world
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor

import gee_drought as gd

REFERENCE, MONTHS, TEST_FROM = (None, "2011-12"), "2008-01:2013-06", "2012-01"


def hot_and_dry(spi_3, lst_anomaly_1):
    return spi_3.subtract(lst_anomaly_1)


def with_own_formula(world):
    features = ["spi_1", gd.Feature("hot_and_dry", hot_and_dry)]
    return gd.Predictors(world.connection, world.region, world.sources, features, BASELINE)


def stations_of(world, records=None):
    return gd.Stations.from_frames(world.records if records is None else records, world.sites)


@pytest.fixture(scope="module")
def first_publication(world, tmp_path_factory):
    """An estimator and a formula of the user's own, at two scales."""
    own = open_world(shutil.copytree(world.folder, tmp_path_factory.mktemp("monitor") / "world"))
    model = gd.DroughtModel(with_own_formula(own), ExtraTreesRegressor(5, min_samples_leaf=20, random_state=0), folds=3)
    own.evaluation = gd.evaluate(model, stations_of(own).spei([1, 3], REFERENCE), TEST_FROM, months=MONTHS)
    own.model = own.evaluation.model
    gd.Monitor.publish("own", own.model, own.evaluation, out=own.folder / "job").update(
        stations_of(own), "2013-09:2013-10"
    )
    return own


@pytest.fixture
def elsewhere(first_publication, tmp_path, monkeypatch):
    """Another machine, which has the same assets."""
    monkeypatch.chdir(tmp_path)
    return open_world(shutil.copytree(first_publication.folder, tmp_path / "world"))


def same(first, second):
    xr.testing.assert_allclose(first.to_xarray(), second.to_xarray(), atol=1e-5)


pytestmark = pytest.mark.xdist_group("monitor")


def test_the_series_and_its_outlook_are_what_the_model_predicts(first_publication, elsewhere):
    monitor, model = gd.Monitor.open(elsewhere.connection, "own"), first_publication.model
    for scale in (1, 3):
        same(monitor.series(scale), model.predict("2013-09:2013-10", scale=scale))
    same(monitor.series(lead=2), model.predict("2013-09:2013-10", lead=2))
    same(monitor.history(3).select("2009"), model.history("2009", 3))


def test_a_job_elsewhere_needs_the_formula_and_the_stations_and_follows_newer_records(first_publication, elsewhere):
    stations = stations_of(elsewhere)
    with pytest.raises(gd.DroughtError, match="needs the feature hot_and_dry"):
        gd.Monitor.open(elsewhere.connection, "own").update(stations)
    monitor = gd.Monitor.open(elsewhere.connection, "own", with_own_formula(elsewhere))
    with pytest.raises(gd.DroughtError, match="stations correct this model"):
        monitor.update()
    assert list(monitor.update(stations).outcomes) == ["2013-12"] and not monitor.update(stations).outcomes

    records, before = elsewhere.records, monitor.series(1).series()
    halved = stations_of(
        elsewhere, records.assign(precip_mm=records["precip_mm"] / (1 + (records["month"] == "2013-12")))
    )
    assert list(monitor.update(halved).outcomes) == ["2013-12"]
    assert (monitor.series(1).series() < before - 0.3).tolist() == [False, False, True]
    # The stations' index is that of the published fits, and not of new ones.
    same(monitor.series(1).select("2013-12"), first_publication.model.predict("2013-12", halved.spei(1, REFERENCE)))


def test_a_bulletin_needs_only_the_name_and_takes_no_page_of_another(first_publication, elsewhere, tmp_path):
    monitor = gd.Monitor.open(elsewhere.connection, "own", title="Our <b>drought")
    text = monitor.bulletin(out="pages").read_text()
    table = pd.read_csv("pages/area_by_class-2013-10.csv").query("scale == 3")
    expected = first_publication.model.predict("2013-10", scale=3).areas()
    np.testing.assert_allclose(table["moderate_or_worse"], expected["moderate_or_worse"], atol=0.2)
    r2 = first_publication.evaluation.scores.query("scale == 3 and role == 'map'")["r2"].item()
    assert "Our &lt;b&gt;drought" in text and f"{r2:.2f}" in text and (tmp_path / "pages/viewer.html").exists()

    (tmp_path / "pages/bulletin-2013-09.html").write_text("mine")
    with pytest.raises(gd.DroughtError, match="not a page of this series"):
        monitor.bulletin("2013-09", out="pages")
    with pytest.raises(gd.DroughtError, match="no map of 2013-11"):
        monitor.bulletin("2013-11")
    with pytest.raises(gd.DroughtError, match="Did you mean 'own'"):
        gd.Monitor.open(elsewhere.connection, "owm")


def test_a_name_continues_its_series_and_another_name_begins_one(first_publication, elsewhere):
    model, target = gd.DroughtModel(elsewhere.predictors, Ridge(), folds=3), stations_of(elsewhere).spei(3, REFERENCE)
    evaluation = gd.evaluate(model, target, TEST_FROM, months=MONTHS)
    with pytest.raises(gd.DroughtError, match="evaluation is of another model"):
        gd.Monitor.publish("own", evaluation.model, first_publication.evaluation)
    with pytest.raises(gd.DroughtError, match="Nothing says how good"):
        gd.Monitor.publish("own", evaluation.model)
    first = gd.Monitor.open(elsewhere.connection, "own")
    assert gd.Monitor.publish("own", model.fit(target, MONTHS), evaluation).collection == first.collection
    assert gd.Monitor.publish("other", model, evaluation, history=False).collection != first.collection

    # It has no formula, so it is rebuilt from the assets alone.
    monitor = gd.Monitor.open(elsewhere.connection, "own")
    result = monitor.update(stations_of(elsewhere), "2013-11", bulletin=True)
    same(monitor.series(3).select("2013-11"), model.predict("2013-11"))
    same(monitor.series(3).select("2013-10"), first_publication.model.predict("2013-10", scale=3))
    assert "June 2013" in result.bulletin.read_text(), "it says that the model has seen the scored months"


def test_a_target_of_ones_own_is_published_and_what_needs_pickle_is_not(own_world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    moisture = gd.Stations.target((25 + 5 * own_world.target).to_pandas(), own_world.sites, name="soil moisture")
    model = gd.DroughtModel(own_world.predictors, LinearRegression(), folds=3).fit(
        moisture.sel(time=slice("2008", "2012"))
    )
    gd.Monitor.publish("soil", model, force=True)
    monitor = gd.Monitor.open(own_world.connection, "soil")
    monitor.update(moisture, "2013-11")
    same(monitor.series(), model.predict("2013-11", moisture))
    with pytest.raises(gd.DroughtError, match="soil_moisture is none"):
        monitor.bulletin()
    with pytest.raises(gd.DroughtError, match="only with pickle"):
        unsavable = gd.DroughtModel(own_world.predictors, KNeighborsRegressor(), folds=2)
        gd.Monitor.publish("near", unsavable.fit(own_world.target, "2008:2011"), force=True)


def test_a_gridded_model_maps_the_feature_itself(own_world, tmp_path):
    model = gd.DroughtModel.gridded(own_world.predictors, [1, 3], "spi", "2008:2011")
    mapped = model.predict("2013-06", scale=3).to_xarray()
    at_stations = mapped["spi"].sel(x=own_world.target["lon"], y=own_world.target["lat"], method="nearest")
    np.testing.assert_allclose(
        at_stations, own_world.predictors.samples(own_world.target, "2013-06")["spi_3"], atol=1e-6
    )
    assert mapped["lower"].isnull().all() and model.leads(3) == [1, 2]
    monitor = gd.Monitor.publish("grid", model, history=False, out=tmp_path / "job")
    monitor.update(months="2013-06")
    xr.testing.assert_allclose(monitor.series(3).to_xarray(), mapped)


def test_several_scales_are_saved_with_their_outlooks_and_the_stations_fits(first_publication, elsewhere):
    first_publication.model.save("model.zip")
    loaded, stations = gd.DroughtModel.load("model.zip", with_own_formula(elsewhere)), stations_of(elsewhere)
    for options in ({"scale": 1}, {"scale": 3}, {"lead": [1, 2]}):
        same(loaded.predict("2013-06", stations, **options), first_publication.model.predict("2013-06", **options))
    with pytest.raises(gd.DroughtError, match=r"no outlook at the lead\(s\) \[3\]. It has \[1, 2\] at scale 3"):
        loaded.predict("2013-06", lead=3)


def test_an_outlook_a_history_and_ranks_are_maps_that_open_again(first_publication, tmp_path):
    model = first_publication.model
    history, outlook = model.history("2008:2012", 3), model.predict("2012-11:2012-12", lead=[1, 2])
    for name, maps in {
        "outlook": outlook,
        "lead": outlook.select(lead=2),
        "history": history,
        "ranks": history.ranks(),
    }.items():
        maps.export(tmp_path / f"{name}.nc")
        opened = gd.Maps.open(tmp_path / f"{name}.nc")
        assert opened.bands == maps.bands
        for band in maps.bands:
            np.testing.assert_array_equal(opened.to_xarray()[band], maps.to_xarray()[band])
    np.testing.assert_array_equal(outlook.select(lead=2).to_xarray()["spei"], outlook.to_xarray()["spei"].sel(lead=2))
    with pytest.raises(gd.DroughtError, match="several leads"):
        outlook.areas()

    spei = history.to_xarray()["spei"]
    decembers = spei.sel(time=spei["time.month"] == 12).to_numpy()
    ranks = np.where(np.isnan(decembers[-1]), np.nan, (decembers <= decembers[-1]).sum(axis=0))
    np.testing.assert_array_equal(history.ranks().to_xarray()["rank"][0], ranks)
    means = history.series().rename(lambda time: f"{time:%Y-%m}")
    shares = history.areas().groupby("month")["moderate_or_worse"].first()
    events = model.predict("2012-12", scale=3).with_history(history).events()
    expected = by_hand.events(pd.DataFrame({"mean": means, "moderate": shares}))
    by_hand.assert_same_events(events[events["zone"] == "(whole region)"], expected)


def test_evaluate_ends_a_default_baseline_and_reference_before_the_scored_months(own_world):
    def scores(baseline, reference):
        predictors = gd.Predictors(own_world.connection, own_world.region, own_world.sources, ["spi_3"], baseline)
        target = stations_of(own_world).spei(3, reference)
        edited = target.drop_sel(station="0004").where(target["time"] != np.datetime64("2012-05"))
        return gd.evaluate(gd.DroughtModel(predictors, Ridge(), folds=3), edited, TEST_FROM, months=MONTHS).scores

    by_default = scores(None, None)
    pd.testing.assert_frame_equal(by_default, scores(REFERENCE, REFERENCE))
    assert set(by_default["n"]) == {17 * 17}


def test_values_that_were_changed_are_not_taken_for_the_stations_index(world):
    shifted = world.target.copy(data=world.target.to_numpy() / 2)
    model = gd.DroughtModel(world.predictors, LinearRegression(), folds=3).fit(shifted, "2008:2011")
    assert model.leads() == []
    with pytest.raises(gd.DroughtError, match="Give the newer values as a target"):
        model.predict("2012-06", stations_of(world))


@pytest.mark.long
def test_python_writes_the_tables_and_pages_that_a_study_does(published, unrendered_figures):
    study = gd.Study(small_study.edit(published, "outlook = false", ""), published / "out")
    study.run()
    own = open_world(published)
    predictors = gd.Predictors(own.connection, own.region, own.sources, ["spi_1", "spi_3", "lst_anomaly_1"], BASELINE)
    features = {1: ["spi_1", "lst_anomaly_1"], 3: ["spi_1", "spi_3", "lst_anomaly_1"]}
    estimator = gd.models.Blend(n_estimators=15, forest_trees=5, random_state=0)
    model = gd.DroughtModel(predictors, estimator, features=features, folds=3)
    evaluation = gd.evaluate(model, stations_of(own).spei([1, 3], REFERENCE), TEST_FROM, months=MONTHS)
    out = gd.write_report(evaluation.model, evaluation, "2012-01:2013-02", published / "python").parent
    tables = ("area_by_class", "months_in_drought", "history", "events", "exposure", "outlook_scores", "agreement")
    for name in ("metrics", *(f"tables/{name}" for name in tables)):
        pd.testing.assert_frame_equal(
            pd.read_csv(out / f"{name}.csv"), pd.read_csv(study.out / f"{name}.csv"), atol=1e-4
        )
    for name in ("spei_1", "spei_3", "outlook_3", "standing_3"):
        xr.testing.assert_allclose(*(xr.load_dataset(each / f"maps/{name}.nc") for each in (out, study.out)), atol=1e-5)
    assert (out / "viewer.html").exists()
    with pytest.raises(gd.DroughtError, match="already exists"):
        gd.write_report(evaluation.model, evaluation, out=out)


def test_scores_are_quoted_only_for_the_model_that_earned_them(first_publication, elsewhere):
    target, estimator = stations_of(elsewhere).spei(3, REFERENCE), Ridge()
    model = gd.DroughtModel(elsewhere.predictors, estimator, folds=3)
    evaluation = gd.evaluate(model, target, TEST_FROM, months=MONTHS)
    with pytest.raises(gd.DroughtError, match="differs in its stations"):
        gd.Monitor.publish("own", model.fit(target.isel(station=slice(6)), MONTHS), evaluation)
    grids = xr.load_dataset(elsewhere.folder / "grids.nc")
    grids.assign(rain=grids["rain"].copy(data=grids["rain"].to_numpy()[..., ::-1])).to_netcdf("other.nc")
    sources = elsewhere.sources | {
        "precipitation": replace(elsewhere.sources["precipitation"], images=Path("other.nc"))
    }
    other = gd.Predictors(elsewhere.connection, elsewhere.region, sources, elsewhere.predictors.features, BASELINE)
    with pytest.raises(gd.DroughtError, match="differs in its sources"):
        gd.Monitor.publish("own", gd.DroughtModel(other, Ridge(alpha=1), folds=3).fit(target, MONTHS), evaluation)
    estimator.set_params(alpha=1e12)
    model.fit(target, MONTHS).save("constant.zip")
    for constant in (model, gd.DroughtModel.load("constant.zip", elsewhere.connection)):
        with pytest.raises(gd.DroughtError, match="differs in its estimator"):
            gd.write_report(constant, evaluation)


def test_only_the_current_model_writes_to_a_series(first_publication, elsewhere):
    stations, predictors = stations_of(elsewhere), with_own_formula(elsewhere)
    first = gd.Monitor.open(elsewhere.connection, "own", predictors)
    model = gd.DroughtModel(predictors, Ridge(), folds=3).fit(stations.spei(3, REFERENCE), MONTHS)
    with pytest.raises(gd.DroughtError, match="no land cover class"):
        gd.Monitor.publish("own", model, force=True, history=False, land_cover="crops")
    tried = gd.Monitor.publish("own", model, force=True, history=False, dry_run=True)
    with pytest.raises(gd.DroughtError, match="dry run"):
        tried.update(stations)
    assert len(first.series(1)) == 2
    current = gd.Monitor.publish("own", model, force=True, history=False, region_name="Ours")
    with pytest.raises(gd.DroughtError, match="another was published since"):
        first.update(stations)
    with pytest.raises(gd.DroughtError, match="stations correct this model"):
        current.update()


def test_a_model_cut_to_one_scale_leaves_the_issued_maps(first_publication, elsewhere):
    stations, whole = stations_of(elsewhere), first_publication.model
    whole.save("whole.zip")
    model = gd.DroughtModel.load("whole.zip", with_own_formula(elsewhere)).at_scale(1)
    monitor = gd.Monitor.publish("own", model, first_publication.evaluation, history=False)
    assert list(monitor.update(stations).outcomes) == ["2013-12"]
    same(monitor.series(3), whole.predict("2013-09:2013-10", scale=3))
    with pytest.raises(gd.DroughtError, match="has no scale 7"):
        monitor.series(7)


def test_the_job_replaces_no_page_that_is_not_its_own(first_publication, elsewhere, tmp_path):
    monitor = gd.Monitor.open(elsewhere.connection, "own", with_own_formula(elsewhere), out=tmp_path)
    (tmp_path / "viewer.html").write_text("mine")
    with pytest.raises(gd.DroughtError, match=r"viewer\.html is not a page of this series"):
        monitor.update(stations_of(elsewhere), "2013-10", bulletin=True)
    assert (tmp_path / "viewer.html").read_text() == "mine"
    (tmp_path / "viewer.html").unlink()
    # A bulletin that has been sent and moved away leaves the job's own viewer behind.
    monitor.update(stations_of(elsewhere), "2013-10", bulletin=True).bulletin.unlink()
    assert monitor.update(stations_of(elsewhere), "2013-10", bulletin=True).bulletin.exists()
    assert len(monitor.series(1).select(["2013-08", "2013-10"])) == 1


def test_a_name_of_two_series_is_not_guessed_at(first_publication, elsewhere):
    spi = gd.Monitor.publish("own", gd.DroughtModel.gridded(elsewhere.predictors, 1, "spi"), history=False)
    with pytest.raises(gd.DroughtError, match=rf"Several series(?s:.*){spi.collection} \(spi"):
        gd.Monitor.open(elsewhere.connection, "own")
    assert gd.Monitor.open(elsewhere.connection, spi.collection).model.fitted.index == "spi"


def test_a_model_that_was_scored_with_the_default_baseline_opens_with_the_same_predictors(own_world, tmp_path):
    predictors = gd.Predictors(own_world.connection, own_world.region, own_world.sources, ["spi_3"])
    scored = gd.evaluate(
        gd.DroughtModel(predictors, Ridge(), folds=3), own_world.target, TEST_FROM, months=MONTHS
    ).model
    scored.save(tmp_path / "model.zip")
    same(gd.DroughtModel.load(tmp_path / "model.zip", predictors).predict("2013-03"), scored.predict("2013-03"))
