"""SPEI on the grid is the stations' calculation on each cell's series."""

import ee
import numpy as np
import pandas as pd
import pytest
from engine_data import pixels, put
from hypothesis import given, settings
from hypothesis import strategies as st

from gee_drought import Connection, DroughtError, Predictors, Region, Source, formulas
from gee_drought.core.grid import Grid
from gee_drought.stations.indices import pet
from gee_drought.stations.indices.standardise import apply_spei, fit_spei

MONTHS = pd.period_range("1990-01", "2012-12", freq="M")
# One column of cells, from the Arctic to the southern hemisphere.
GRID = Grid("EPSG:4326", 5.0, 20.0, 80.0, 1, 25)
PLACES = {"frozen": 0, "barely thawing": 1, "temperate": 6, "desert": 11, "equator": 16, "southern": 23}
SITES = pd.DataFrame({"lon": 22.5, "lat": GRID.y[list(PLACES.values())]}, list(PLACES))


def weather():
    """Rain and Celsius by month and row."""
    rng, lat = np.random.default_rng(3), GRID.y
    summer = -np.cos((MONTHS.month.to_numpy()[:, None] - 1) * np.pi / 6) * np.sign(lat)
    celsius = 28 - 0.4 * np.abs(lat) + 0.15 * np.abs(lat) * summer + rng.normal(0, 1.2, summer.shape)
    celsius[:, PLACES["frozen"]] -= 30
    celsius[:, PLACES["barely thawing"]] -= 9
    rain = rng.gamma(2, 30, summer.shape)
    rain[:, PLACES["desert"]] *= 0.1 * (rng.random(len(MONTHS)) < 0.15)
    rain[100, PLACES["temperate"]] = np.nan
    return rain.astype("f4").astype(float), (celsius + 273.15).astype("f4").astype(float) - 273.15


def predictors_of(service, features, **temperature):
    rain, celsius = weather()
    put(service, "weather", GRID, {"rain": rain[..., None], "air": celsius[..., None] + 273.15}, MONTHS.to_timestamp())
    sources = {"precipitation": Source("weather", "rain"), "temperature": Source("weather", "air", **temperature)}
    return Predictors(service, Region(list(GRID.bounds), 5), sources, features, (1991, 2008))


def test_a_cell_has_the_spei_of_a_station_with_its_weather(service):
    found = predictors_of(service, ["spei_1", "spei_3", "spei_12"]).samples(SITES, "2007:2012")
    rain, celsius = (each[:, list(PLACES.values())] for each in weather())
    reference = MONTHS.slice_indexer("1991-01", "2008-12")
    heat = pet.heat_index(pd.DataFrame(celsius, MONTHS).iloc[reference])
    assert heat[0] == 0 < heat[1] < 1 and np.median(rain[:, 3]) == 0
    daily = pet.thornthwaite(celsius, heat, SITES["lat"].to_numpy(), pet.mid_month_day(MONTHS)[:, None])
    balance = rain - daily * MONTHS.days_in_month.to_numpy()[:, None]
    for scale in (1, 3, 12):
        expected = apply_spei(balance, scale, fit_spei(balance, scale, 1, reference))[-72:]
        assert np.isfinite(expected).all() and expected.std(axis=0).min() > 0.4
        np.testing.assert_allclose(found[f"spei_{scale}"], expected, rtol=0, atol=1e-4)


def test_a_temperature_without_a_unit_gives_no_spei(service):
    with pytest.raises(DroughtError, match="gridded SPEI needs degrees"):
        predictors_of(service, ["spei_1"], unit="1", scale=0.01).image("2010-01")


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return Connection.offline(tmp_path_factory.mktemp("store"))


@settings(max_examples=15)
@given(st.lists(st.integers(-30, 30) | st.none(), min_size=5, max_size=12), st.integers(-60, 60))
def test_the_fit_is_the_stations_with_ties_gaps_and_values_beyond_its_end(engine, years, balance):
    with engine:
        images = [ee.Image.constant(each or 0).toDouble().updateMask(int(each is not None)) for each in years]
        index = formulas.spei(ee.Image.constant(balance), *formulas.fit_logistic(ee.ImageCollection(images)))
        found = pixels(engine, index, GRID.window(0, 0, 1, 1))
    januaries = np.full((12 * len(years), 1), np.nan)
    januaries[::12, 0] = np.array(years, float)
    expected = apply_spei([[balance]], 1, fit_spei(januaries, 1, min_values=3))
    np.testing.assert_allclose(found.ravel(), expected.ravel(), atol=1e-4)
