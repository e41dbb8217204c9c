"""A user's own collections, variables and formulas, against NumPy on the same grids."""

import ee
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from engine_data import pixels, put
from scipy import stats
from sklearn.linear_model import LinearRegression
from small_study import edit, edit_grids, use_scales

import gee_drought as gd

BASELINE, MONTH = ("2001-01", "2011-12"), "2012-06"
ASSET = "projects/offline-engine/assets/mine"


def grids_of(world):
    return xr.load_dataset(world.folder / "grids.nc").astype("f4").astype(float)


def junes(values):
    return values.sel(time=values["time"].dt.month == 6).sel(time=slice(*BASELINE))


def predictors_of(world, sources, features):
    return gd.Predictors(world.connection, world.region, sources, features, BASELINE)


def bands_of(world, predictors):
    return pixels(world.connection, predictors.image(MONTH), world.region.grid, len(predictors.features) + 1)


def upload(world, values):
    put(world.connection, ASSET, world.region.grid, {"v": values.to_numpy(), "other": 0}, values["time"])
    return ee.ImageCollection(ASSET)


def doubled(collection):
    return collection.map(lambda image: image.select("v").multiply(2).copyProperties(image, ["system:time_start"]))


def test_a_computed_collection_under_a_new_name_and_a_second_rain(own_world):
    rain = grids_of(own_world)["rain"]
    images = upload(own_world, rain)
    sources = {
        "precipitation": own_world.sources["precipitation"],
        "era5": gd.Source(images, "v", measures="precipitation", unit="cm", scale=0.2),
        "Wetness": doubled(images),
    }
    names = ["spi_1", "era5_spi_1", "era5_3", "wetness", "wetness_anomaly_1", "wetness_condition"]
    spi, second_spi, total, level, anomaly, condition, _ = bands_of(own_world, predictors_of(own_world, sources, names))
    now, past = rain.sel(time=MONTH)[0], junes(rain)
    np.testing.assert_allclose(second_spi, spi, atol=1e-4)
    np.testing.assert_allclose(total, 2 * rain.sel(time=slice("2012-04", MONTH)).sum("time"), rtol=1e-5)
    np.testing.assert_allclose(level, 2 * now, rtol=1e-5)
    np.testing.assert_allclose(anomaly, (now - past.mean("time")) / past.std("time", ddof=1), atol=1e-4)
    np.testing.assert_allclose(
        condition, ((now - past.min("time")) / np.ptp(past.values, axis=0)).clip(0, 1), atol=1e-5
    )


def test_a_change_beneath_a_computed_collection_is_noticed(own_world):
    rain = grids_of(own_world)["rain"]
    predictors = predictors_of(own_world, {"wetness": doubled(upload(own_world, rain))}, ["wetness"])
    before = predictors.samples(own_world.sites, MONTH)["wetness"]
    upload(own_world, rain + 1)
    np.testing.assert_allclose(predictors.samples(own_world.sites, MONTH)["wetness"], before + 2, rtol=1e-6)


def test_formulas_get_variables_statistics_features_and_windows(world):
    def mixed(precipitation, lst):
        return precipitation.divide(lst)

    features = [
        "spi_3",
        gd.Feature("mixed_3", mixed, window=3),
        gd.Feature("hot", gd.formulas.tci, ["lst", "lst_min", "lst_max"]),
        gd.Feature("shifted", lambda spi_3, month, tilt: spi_3.add(month).add(tilt)),
    ]
    sources = {**world.sources, "tilt": ee.Image.pixelLonLat().select("longitude")}
    spi, ratio, hot, shifted, _ = bands_of(world, predictors_of(world, sources, features))
    grids = grids_of(world)
    heat, by_month = grids["heat"], grids["heat"].sel(time=slice(*BASELINE)).groupby("time.month")
    filled = heat.groupby("time.month").fillna(by_month.mean().where(by_month.count() >= 10))
    window, past = slice("2012-04", MONTH), junes(heat)
    expected = grids["rain"].sel(time=window).sum("time") / filled.sel(time=window).mean("time", skipna=False)
    coolness = (past.max("time") - filled.sel(time=MONTH)[0]) / (past.max("time") - past.min("time"))
    is_land = grids["cover"] != 17
    np.testing.assert_allclose(ratio, expected.where(is_land), rtol=1e-5)
    np.testing.assert_allclose(hot, coolness.where(is_land & (past.count("time") >= 10)), atol=1e-4)
    np.testing.assert_allclose(shifted, spi + 6 + grids["lon"].to_numpy(), rtol=1e-6)


def test_every_image_of_the_predictors_is_dated(world):
    starts = pd.date_range("2012-01", "2012-03", freq="MS").as_unit("ms").asi8.tolist()
    assert world.predictors.images("2012-01:2012-03").aggregate_array("system:time_start").getInfo() == starts
    assert world.predictors.image("2012-02").get("system:time_start").getInfo() == starts[1]


def test_the_public_formulas_follow_their_equations(service):
    def value(image):
        return image.reduceRegion(ee.Reducer.first(), ee.Geometry.Point([0, 0]), 1000).values().getInfo()[0]

    def at(*numbers):
        return [ee.Image(number).toDouble().set("system:time_start", 5) for number in numbers]

    formulas, edges = gd.formulas, [320, -20, 290, 4]
    for formula in (formulas.vci, formulas.pci, formulas.smci):
        assert value(formula(*at(3, 2, 6))) == 0.25 and value(formula(*at(3, 2, 2))) is None
    assert value(formulas.vhi(*at(0.2, 0.6))) == pytest.approx(0.4)
    assert value(formulas.anomaly(*at(3, 2, 4))) == 0.25 and value(formulas.vswi(*at(0.6, 300))) == pytest.approx(0.002)
    assert value(formulas.tvdi(*at(296.5, 0.5), edges)) == 0.25 and value(formulas.vtci(*at(296.5, 0.5), edges)) == 0.75
    totals = np.random.default_rng(0).gamma(3, 20, 30)
    shape, _, scale = stats.gamma.fit(totals, floc=0)
    spi = formulas.spi(*at(25), *formulas.fit_gamma(ee.ImageCollection(at(*totals))))
    assert value(spi) == pytest.approx(stats.norm.ppf(stats.gamma.cdf(25, shape, scale=scale)), abs=2e-3)
    assert spi.get("system:time_start").getInfo() == 5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda sources: ({"rain": sources["precipitation"]}, ["rain_spi_3"]), 'measures = "precipitation"'),
        (lambda sources: ({"vci": sources["lst"]}, ["vci"]), "another feature has"),
        (lambda sources: ({"my rain": sources["lst"]}, []), "cannot name a variable"),
        (lambda sources: (sources, ["vci"]), "needs a source of ndvi"),
        (lambda sources: (sources, [gd.Feature("spi_3", lambda lst: lst)]), "another feature has"),
        (lambda sources: (sources, [gd.Feature("a", lambda lts: lts)]), "Did you mean 'lst'"),
        (lambda sources: (sources, [gd.Feature("a", lambda lst: 3)]), "must return an ee.Image"),
        (lambda sources: (sources, [gd.Feature("a", lambda lst_max: lst_max, window=3)]), "lst_anomaly_3"),
        (lambda sources: ({"a": "era5-land"}, ["a"]), "measures="),
        (lambda sources: ({"a": "grids.nc"}, ["a"]), "Source.from_file"),
        (lambda sources: ({"a": ee.ImageCollection([])}, ["a"]), "has no images"),
        (lambda sources: ({"a": ee.ImageCollection([ee.Image(1)])}, ["a"]), "no system:time_start"),
        (lambda sources: ({"a": ee.ImageCollection([ee.Image([1, 2])])}, ["a"]), "Name one"),
    ],
)
def test_a_mistake_is_named(world, make, message):
    with pytest.raises(gd.DroughtError, match=message):
        predictors_of(world, *make(world.sources)).image(MONTH)


def test_a_study_file_names_a_new_variable_and_its_own_cuts(published):
    use_scales(published, 3)
    edit_grids(published, lambda grids: grids.assign(snow=-grids["rain"]))
    edit(published, "[model]", 'snow = { file = "grids.nc", band = "snow" }\n[model]')
    with pytest.raises(gd.DroughtError, match="unknown key 'snow'.*snow_anomaly_3"):
        gd.Study(published / "study.toml")
    edit(published, '"lst_anomaly_1"', '"snow_anomaly_1"')
    study = gd.Study(edit(published, "[maps]", "[maps]\nclasses = [-0.8, -1.3, -1.6, -2]"), published / "out")
    study.publish()
    assert study.tables()["correlations"].set_index("feature")["r"]["snow_anomaly_1"] < -0.3
    page = study.monthly("2013-01", bulletin=True).bulletin.read_text()
    assert "begin at an SPEI of -0.8, -1.3, -1.6 and -2." in page
    for maps in (study.map("2012-01:2012-12")[3], study.series().to_xarray()):
        expected = sum(maps["spei"].astype(float) <= cut for cut in (-0.8, -1.3, -1.6, -2))
        np.testing.assert_array_equal(maps["drought_class"], expected.where(maps["spei"].notnull()))
    with pytest.raises(gd.DroughtError, match="maps.classes: classes are four falling numbers"):
        gd.Study(edit(published, "-1.6, -2]", "-2, -1.6]"))


@pytest.mark.parametrize("where", ["in a formula", "as a layer"])
def test_a_replaced_image_is_sampled_again_and_stops_a_fitted_model(own_world, where):
    def clay(factor):
        put(own_world.connection, ASSET, own_world.region.grid, {"v": factor * np.arange(1.0, 13)})

    clay(1)
    if where == "in a formula":
        sources, wet = own_world.sources, gd.Feature("wet", lambda spi_3: spi_3.multiply(ee.Image(ASSET)))
    else:
        sources = {**own_world.sources, "clay": gd.Source(ASSET, cadence="static")}
        wet = gd.Feature("wet", lambda spi_3, clay: spi_3.addBands(clay).expression("b('spi_3') * b('clay')"))
    predictors = predictors_of(own_world, sources, [wet])
    model = gd.DroughtModel(predictors, LinearRegression(), folds=2).fit(own_world.target, "2010:2011")
    before = predictors.samples(own_world.sites, MONTH)["wet"]
    clay(100)
    np.testing.assert_allclose(predictors.samples(own_world.sites, MONTH)["wet"], 100 * before, rtol=1e-5)
    with pytest.raises(gd.DroughtError, match="wet no longer have the values"):
        model.predict(MONTH)


def test_a_composite_of_an_unfinished_month_is_waited_for(own_world, caplog):
    days = pd.date_range("2020-01-01", "2020-03-15")
    put(own_world.connection, ASSET, own_world.region.grid, {"v": 1}, days)
    months = [ee.Date(f"2020-0{number}-01") for number in (1, 2, 3)]
    sums = [
        ee.ImageCollection(ASSET)
        .filterDate(month, month.advance(1, "month"))
        .sum()
        .set("system:time_start", month.millis())
        for month in months
    ]
    assert (
        str(predictors_of(own_world, {"precipitation": ee.ImageCollection(sums)}, ["spi_1"]).months)
        == "2020-01 to 2020-02"
    )
    assert "setDefaultProjection" in caplog.text


def test_a_variable_that_is_missing_on_some_land_does_not_blank_it(own_world):
    rain = grids_of(own_world)["rain"]
    upload(own_world, rain.where(rain["lon"] > 21.5))
    sources = {"precipitation": own_world.sources["precipitation"], "snow": gd.Source(ASSET, "v")}
    spi, snow, _ = bands_of(own_world, predictors_of(own_world, sources, ["spi_1", "snow"]))
    assert np.isfinite(spi).all() and np.isnan(snow[:, :5]).all()
