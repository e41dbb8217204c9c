"""`Maps` gives the same from every home."""

import ee
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import shapely
import xarray as xr
from engine_data import pixels
from matplotlib import pyplot
from pyproj import Geod
from small_study import edit

import gee_drought as gd

MONTHS, ASSET = "2012-05:2012-07", "projects/offline-engine/assets/exported"
BANDS = ["spei", "lower", "upper", "drought_class", "flags"]


@pytest.fixture(scope="module")
def expected(world):
    return world.model.predict(MONTHS).to_xarray()


@pytest.fixture(scope="module", params=["predicted", "stored", "netcdf", "geotiff", "assets"])
def maps(request, world, tmp_path_factory):
    predicted = world.model.predict(MONTHS, store=request.param == "stored")
    folder = tmp_path_factory.mktemp("maps")
    where = {"netcdf": folder / "maps.nc", "geotiff": folder, "assets": ASSET}.get(request.param)
    if where is None:
        return predicted
    predicted.export(where)
    return gd.Maps.open(where, region=world.region, connection=world.connection)


def cell_areas(dataset):
    rows = [shapely.box(0, y - 0.125, 0.25, y + 0.125) for y in dataset["y"].to_numpy()]
    return xr.DataArray([Geod(ellps="WGS84").geometry_area_perimeter(row)[0] / 1e6 for row in rows], dims="y")


def test_series_at_a_point_and_over_a_zone(maps, expected):
    np.testing.assert_array_equal(maps.series((20.6, 11.1)), expected["spei"].sel(x=20.625, y=11.125))
    assert maps.series(shapely.Point(21.9, 11.4), "upper").isna().all(), "the lake"
    # The zone begins at 21.6, so it has six tenths of the column that begins at 21.5.
    shares = ((expected["x"] + 0.125 - 21.6) / 0.25).clip(0, 1)
    mean = expected["spei"].weighted(shares * cell_areas(expected)).mean(["y", "x"])
    np.testing.assert_allclose(maps.series("=1+1"), mean, atol=1e-5)
    assert list(maps.series().index) == list(pd.date_range("2012-05", "2012-07", freq="MS"))


def test_areas(maps, expected):
    whole = maps.areas().query("zone == '(whole region)'")
    area = cell_areas(expected).where(expected["spei"].notnull())
    np.testing.assert_allclose(whole["area_km2"], area.sum(["y", "x"]), rtol=1e-4)
    dry = 100 * area.where(expected["spei"] <= -0.5).sum(["y", "x"]) / area.sum(["y", "x"])
    np.testing.assert_allclose(whole["mild_or_worse"], dry, atol=1e-3)
    assert dry.max() > 0 and set(maps.select("2012-07").area_tables()["class_change"]["over_months"]) == {1}


def test_xarray(maps, expected):
    found = maps.select("2012-06:2012-07").to_xarray()
    for name in (*BANDS, "time", "y", "x"):
        np.testing.assert_array_equal(found[name], expected.isel(time=[1, 2])[name])
    assert str(maps.about.quantity) == "SPEI-3" and maps.about.fixed_thresholds == (-0.5, -1, -1.5, -2)


def test_a_dated_collection_or_the_reason_why_not(maps, expected, world):
    if not maps.is_on_server:
        with pytest.raises(gd.DroughtError, match="no ee.Image"):
            maps.to_ee()
        return
    images = maps.to_ee()
    starts = expected.indexes["time"].as_unit("ms").asi8.tolist()
    assert images.aggregate_array("system:time_start").getInfo() == starts
    june = images.filterDate("2012-06-01", "2012-07-01").first()
    np.testing.assert_array_equal(
        pixels(world.connection, june, world.region.grid, 5), expected[BANDS].to_array()[:, 1]
    )
    rows = images.select("spei").getRegion(ee.Geometry.Point([20.6, 11.1]).buffer(100).centroid(1), 1000).getInfo()
    np.testing.assert_allclose([row[-1] for row in rows[1:]], expected["spei"].sel(x=20.625, y=11.125), atol=1e-6)


def test_a_plot_an_animation_and_a_notebook_map(world, expected, tmp_path):
    maps = world.model.predict(MONTHS)
    figure = maps.plot(MONTHS, "spei")
    np.testing.assert_array_equal(figure.axes[2].images[0].get_array().filled(np.nan), expected["spei"][2])
    np.testing.assert_array_equal(figure.axes[2].collections[0].get_array(), world.target.sel(time="2012-07")[0])
    pyplot.close(figure)
    assert PIL.Image.open(maps.animate(tmp_path / "drought.gif")).n_frames == 3
    assert [label for label, _ in maps.explore().month_slider.options] == ["2012-05", "2012-06", "2012-07"]


def test_a_file_that_xarray_has_cut_still_opens(expected, tmp_path):
    expected.isel(time=[0, 2], x=slice(2, 9)).to_netcdf(tmp_path / "cut.nc")
    maps = gd.Maps.open(tmp_path / "cut.nc")
    np.testing.assert_array_equal(maps.series((20.6, 11.1)), expected["spei"].sel(x=20.625, y=11.125)[[0, 2]])
    assert maps.areas()["month"].tolist() == ["2012-05", "2012-07"]
    assert len(maps.select(expected["time"][-1])) == 1 and maps.select(maps.months).months == maps.months


@pytest.mark.parametrize("local", ["false", "true"])
def test_a_studys_run_and_its_series(published, local):
    study = gd.Study(edit(published, "[maps]", f"[maps]\nlocal = {local}"), published / "out")
    study.publish()
    where, own = study.monthly("2013-01:2013-02").where, study.maps(3).select("2013-01:2013-02")
    for series in (study.series(3), gd.Maps.open(where, scale=3, region=study.region)):
        np.testing.assert_allclose(series.series("=1+1"), own.series("=1+1"), atol=1e-6)
        pd.testing.assert_frame_equal(series.areas(), own.areas(), atol=1e-4)
    pd.testing.assert_frame_equal(study.series(3).areas("cropland"), own.areas("cropland"), atol=1e-4)
    if local == "false":
        images = study.image("2013-01"), study.feature("spi-3", "2013-01"), study.series().image("2013-01")
        assert [image.date().format("yyyy-MM-dd").getInfo() for image in images] == ["2013-01-01"] * 3


def test_mistakes_are_named(world, tmp_path):
    maps = world.model.predict(MONTHS)
    (tmp_path / "taken.nc").write_text("mine")
    for call, message in (
        (lambda: maps.export(tmp_path / "taken.nc"), "already exists"),
        (lambda: gd.Maps.open(tmp_path / "taken.nc"), "not a whole file of maps"),
        (lambda: gd.Maps.open(world.folder / "grids.nc"), "not a whole file of maps"),
        (lambda: gd.Maps.open(tmp_path), "holds no maps"),
        (lambda: maps.series((11.1, 20.6)), "longitude, latitude"),
        (lambda: maps.export(tmp_path / "maps.csv"), "Give a folder"),
        (lambda: maps.series("north"), "no zone 'north'"),
        (lambda: maps.plot(band="SPI"), "no band 'SPI'"),
        (lambda: maps.select("2013"), "no map of 2013-01 to 2013-12"),
    ):
        with pytest.raises(gd.DroughtError, match=message):
            call()
    assert (tmp_path / "taken.nc").read_text() == "mine"
