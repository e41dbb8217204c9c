"""Users' own grids: their longitudes, their land cover, and asking for their rain."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from weather_feed import Feed

import gee_drought as gd
from gee_drought.core.grid import Grid
from gee_drought.drought_model.upgrade import OLD_READING
from gee_drought.predictors.inputs import Stored
from gee_drought.sources.composites import needs_interpolation
from gee_drought.sources.listing import inspect

MONTHS = pd.date_range("2012-01", periods=3, freq="MS")
SITES = pd.DataFrame({"lon": [178.25, 179.75], "lat": -17.25})


def rain_by_longitude(service, folder, longitudes, box):
    """Each cell's rain is its longitude east of Greenwich, times the number of the month."""
    rain = np.arange(1, 4)[:, None, None] * np.ones((2, 1)) * (longitudes % 360)
    axes = {"time": MONTHS, "lat": [-17.25, -17.75], "lon": longitudes}
    xr.DataArray(rain, axes, name="rain").to_netcdf(folder / "rain.nc")
    sources = {"precipitation": gd.Source.from_file(folder / "rain.nc", "rain")}
    return gd.Predictors(service, gd.Region(box, 0.5), sources, ["precipitation_1"])


ACROSS = np.arange(178.25, 182, 0.5)


@pytest.mark.parametrize("longitudes", [ACROSS, ACROSS - 360, (ACROSS + 180) % 360 - 180, np.arange(0.25, 360, 0.5)])
@pytest.mark.parametrize("west", [178, -180])
def test_a_file_across_the_180th_meridian_serves_both_sides(service, tmp_path, longitudes, west):
    predictors = rain_by_longitude(service, tmp_path, longitudes, [west, -18, west + 2, -17])
    sites = pd.DataFrame({"lon": west + np.arange(0.25, 2, 0.5), "lat": -17.25})
    np.testing.assert_allclose(predictors.rain_at(sites, "2012-01")[0], sites["lon"] % 360)


def test_rain_at_takes_months_as_text_or_as_an_index(service, tmp_path):
    predictors = rain_by_longitude(service, tmp_path, ACROSS, [178, -18, 180, -17])
    expected = np.outer([1, 2, 3], SITES["lon"])
    for months in ("2012-01:2012-03", ("2012-01", "2012-03"), MONTHS, MONTHS.to_period("M")):
        np.testing.assert_allclose(predictors.rain_at(SITES, months), expected)
    np.testing.assert_allclose(predictors.rain_at(SITES, MONTHS.to_period("M")[[2, 0]]), expected[[2, 0]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((SITES, "2012-01", "rain2"), "no source of rain 'rain2'.*precipitation"),
        ((SITES.drop(columns="lon"), "2012-01"), "columns lon and lat"),
        ((SITES.assign(lon="east"), "2012-01"), "must be degrees"),
        ((SITES, "January"), "not a month"),
        ((SITES, MONTHS[:0]), "not a range of months"),
    ],
)
def test_rain_at_explains_a_bad_argument(service, tmp_path, arguments, message):
    with pytest.raises(gd.DroughtError, match=message):
        rain_by_longitude(service, tmp_path, ACROSS, [178, -18, 180, -17]).rain_at(*arguments)


@pytest.mark.parametrize(
    ("grid", "is_interpolated"),
    [
        (Grid("EPSG:4326", 0.05, 25.2, -15.6, 160, 140), False),
        (Grid("EPSG:4326", 0.05, -180, 60, 7200, 2400), False),
        (Grid("EPSG:4326", 0.05, 25.21, -15.6, 160, 140), True),
        (Grid("EPSG:4326", 0.04, 25.2, -15.6, 5, 5), True),
        (Grid("EPSG:4326", 0.05001, -180, 60, 160, 140), True),
    ],
)
def test_chirps_is_interpolated_only_where_its_pixels_are_not_the_cells(tmp_path, grid, is_interpolated):
    connection = gd.Connection.offline(tmp_path, generated=True)
    chirps = inspect(connection, {"precipitation": gd.Source("chirps-v3")})["precipitation"]
    assert chirps.transform[0] == 0.05000000074505806
    assert needs_interpolation(chirps, grid) == is_interpolated


def test_a_model_of_an_earlier_format_goes_on_reading_chirps_as_its_baseline_did(tmp_path):
    connection, region = gd.Connection.offline(tmp_path, generated=True), gd.Region([100.5, 35.2, 100.8, 35.5], 0.05)
    earlier = Stored("a", **OLD_READING)
    with gd.Predictors(connection, region, {"precipitation": "chirps-v3"}, ["spi_1"]).held() as snapshot:
        then, now = (snapshot.inputs(each, screened=False).sources["precipitation"] for each in (earlier, Stored()))
    assert needs_interpolation(then, region.grid) and not needs_interpolation(now, region.grid)


def with_land_cover(folder, west, east, nodata=None):
    """The western three of the eight columns have one code. The others have the codes of `east`, in stripes."""
    codes = np.tile(np.resize(np.array(east, "f4"), 6).repeat(10)[:, None], 80)
    codes[:, :30] = west
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.05, 0, 20, 0, -0.05, 13), "nodata": nodata}
    with rasterio.open(folder / "rice.tif", "w", "GTiff", 80, 60, 1, dtype="float32", **grid) as file:
        file.write(codes, 1)
    feed = Feed(folder).write_study(stations=False).only_one_rain().deliver("2013-06")
    feed.edit("[sources]", '[sources]\nlandcover = { file = "rice.tif", band = "b1" }')
    return feed.edit("[maps]", '[maps]\nland_cover = "cropland"\nstart = "2013-06"\nhistory = false')


@pytest.mark.parametrize(
    ("west", "east", "nodata"),
    [
        (1, [0], None),
        (1, [0], 0),
        (255, [0], None),
        (100, [0], None),
        (0.7, [0.1], None),
        (40, [10, 30, 80], None),
        (12, [0], None),
        (12, [0], 0),
        (1, [0, 2], None),
        (40, [10], None),
    ],
)
def test_a_mask_or_another_legend_is_refused_as_land_cover(tmp_path, west, east, nodata):
    said = with_land_cover(tmp_path, west, east, nodata).run("areas", code=1)
    assert "rice.tif holds values such as" in said and "write 12 for the crop, 16 for other land" in said


def test_a_mask_that_is_recoded_as_the_message_says_counts_the_crop(tmp_path):
    with_land_cover(tmp_path, 12, [16]).run("areas")
    crop = pd.read_csv(tmp_path / "out/tables/area_by_class_cropland.csv")
    on_a_sphere = 6371**2 * np.radians(1.5) * (np.sin(np.radians(13)) - np.sin(np.radians(10)))
    assert crop["area_km2"].max() == pytest.approx(on_a_sphere, rel=0.01)


@pytest.mark.parametrize(
    ("west", "east"), [(1, [1]), (1, [17]), (12, [0, 255, 254, 10]), (1, [2]), (1, [2, 255]), (12, [17, 0])]
)
def test_a_forest_and_codes_for_no_data_are_land_cover(service, tmp_path, west, east):
    with_land_cover(tmp_path, west, east)
    sources = {"landcover": gd.Source.from_file(tmp_path / "rice.tif", "b1")}
    samples = gd.Predictors(service, gd.Region([20, 10, 24, 13], 0.5), sources, ["landcover"]).samples
    assert samples(pd.DataFrame({"lon": [20.2], "lat": [12.2]}), "2012-01")["landcover"].item() == {1: 1, 12: 4}[west]


def test_a_mask_that_passes_for_forest_gives_no_empty_table_of_cropland(tmp_path):
    assert "No cell of the region is mostly cropland" in with_land_cover(tmp_path, 1, [2]).run("areas", code=1)
