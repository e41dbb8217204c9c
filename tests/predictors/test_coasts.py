"""ERA5-Land lacks the pixels along a coast, where people live and CHIRPS has rain."""

from dataclasses import replace

import ee
import numpy as np
import pandas as pd
import pytest
from engine_data import pixels, put
from sklearn.linear_model import Ridge

from gee_drought import Connection, DroughtModel, Predictors, Region, Source, Stations
from gee_drought.core.grid import Grid
from gee_drought.sources import composites
from gee_drought.sources.catalog import SOURCES
from gee_drought.sources.listing import inspect

NATIVE, ERA5 = Grid("EPSG:4326", 0.1, 10, 45, 12, 6), SOURCES["era5-land"].asset
LAND_COLUMNS = 5


def month_of(service, source, grid):
    feed = inspect(service, {"temperature": source})["temperature"]
    return pixels(service, composites.monthly(feed, ee.Date("2020-01-01"), grid), grid).reshape(grid.height, -1)


@pytest.fixture
def kelvin(service):
    values = np.random.default_rng(0).uniform(280, 290, (6, 12)).astype("f4")
    values[:, LAND_COLUMNS:] = np.nan
    put(service, ERA5, NATIVE, {"temperature_2m": values}, ["2020-01-01"])
    return values


def test_two_pixels_beyond_the_coast_take_the_mean_of_the_land_around_them(service, kelvin):
    expected = kelvin.copy()
    for row, column in np.ndindex(6, 2):
        expected[row, LAND_COLUMNS + column] = kelvin[max(0, row - 2) : row + 3, 3 + column : LAND_COLUMNS].mean()
    np.testing.assert_allclose(month_of(service, Source("era5-land"), NATIVE), expected, rtol=1e-6)


@pytest.mark.parametrize("grid", [Grid("EPSG:4326", 0.05, 10, 45, 24, 12), Grid("EPSG:4326", 0.3, 10, 45, 4, 2)])
def test_a_cell_that_has_its_own_value_keeps_it(service, kelvin, grid):
    """So a model that was published before goes on with the values that it learnt from."""
    plain, filled = (month_of(service, each, grid) for each in (Source(ERA5, "temperature_2m"), Source("era5-land")))
    has_own = np.isfinite(plain)
    np.testing.assert_array_equal(filled[has_own], plain[has_own])
    assert has_own.sum() < np.isfinite(filled).sum() < filled.size


@pytest.mark.parametrize("west", [102.7, 102.9], ids=["a coast", "all within the gap"])
def test_the_default_sources_map_the_land_up_to_the_shore_and_not_the_sea(tmp_path, west):
    connection, region = Connection.offline(tmp_path, generated=True), Region([west, 35.4, 103.2, 35.5], 0.05)
    sources = {"precipitation": ["chirps-v3", "era5-land"], "temperature": "era5-land"}
    predictors = Predictors(connection, region, sources, ["spei_1"], baseline=(2008, 2017))
    spei = DroughtModel.gridded(predictors, 1).predict("2018-06").to_xarray()["spei"].squeeze()
    assert (spei.notnull() == (spei["x"] < 103)).all()


def test_a_model_that_has_no_normals_on_the_coast_leaves_it_unmapped(tmp_path, monkeypatch):
    connection, region = Connection.offline(tmp_path, generated=True), Region([102.7, 35.4, 103, 35.5], 0.05)

    def predictors():
        return Predictors(connection, region, {"precipitation": "era5-land"}, ["spi_1"], baseline=(2008, 2017))

    with monkeypatch.context() as earlier_release:
        earlier_release.setitem(SOURCES, "era5-land", replace(SOURCES["era5-land"], shore_pixels=0))
        sites = pd.DataFrame({"station_id": list("abcdef"), "lon": 102.71 + np.arange(6) / 50, "lat": 35.45})
        spi = predictors().samples(sites, "2008:2017")["spi_1"]
        target = Stations.target(spi, sites, name="spei_1", reference=(2008, 2017))
        model = DroughtModel(predictors(), Ridge(), station_correction=False).fit(target)
        model.save(tmp_path / "model")
        before = model.predict("2018-06").to_xarray()["spei"].load()
    after = DroughtModel.load(tmp_path / "model", predictors()).predict("2018-06").to_xarray()["spei"]
    np.testing.assert_array_equal(after, before)
    assert before.isel(x=-1).isnull().all() and before.isel(x=0).notnull().all()
