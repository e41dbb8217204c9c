import urllib.error
import urllib.request

import ee
import numpy as np
import pytest
import rasterio
import xarray as xr
from engine_data import pixels, put

from gee_drought.core.errors import DroughtError
from gee_drought.core.grid import Grid
from gee_drought.earthengine import tasks
from gee_drought.earthengine.exports import table_export

ROOT = "projects/offline-engine/assets"


def compute(image, width, height):
    grid = {
        "dimensions": {"width": width, "height": height},
        "affineTransform": {"scaleX": 1e-3, "scaleY": -1e-3},
        "crsCode": "EPSG:4326",
    }
    return ee.data.computePixels({"expression": image, "fileFormat": "NUMPY_NDARRAY", "grid": grid})


@pytest.mark.parametrize(
    ("message", "request_"),
    [
        ("Request payload size exceeds the limit: 10485760 bytes.", lambda: ee.String("x" * 10_485_760).getInfo()),
        (r"Total request size \(56623104 bytes\)", lambda: compute(ee.Image.constant([0.5] * 48), 512, 256)),
        (r"Pixel grid dimensions \(32769x1\)", lambda: compute(ee.Image.constant(1), 32769, 1)),
        (r"Number of bands \(1025\)", lambda: compute(ee.Image.constant([1] * 1025), 1, 1)),
        (
            "over 5000 elements",
            lambda: ee.FeatureCollection(ee.List.sequence(0, 5000).map(lambda _: ee.Feature(None))).getInfo(),
        ),
    ],
)
def test_requests_past_the_services_limits_are_refused(service, message, request_):
    with pytest.raises(ee.EEException, match=message):
        request_()


@pytest.mark.parametrize(
    ("message", "row"),
    [
        ("null geometry", lambda: ee.Feature(None)),
        ("100000 characters", lambda: ee.Feature(ee.Geometry.Point(0, 0), {"t": "x" * 100_001})),
    ],
)
def test_table_assets_have_the_services_limits(service, message, row):
    (outcome,) = tasks.run(service, [table_export(f"{ROOT}/t", lambda _: ee.FeatureCollection([row()]))])
    assert outcome.state == "failed" and message in outcome.reason


def test_plain_xee_reads_a_stored_collection(service):
    grid, values = Grid("EPSG:4326", 1, 0, 2, 3, 2), np.arange(12.0).reshape(2, 2, 3)
    values[1, 0, 0] = np.nan
    put(service, "stack", grid, {"v": values}, ["2020-01-01", "2020-02-01"])
    found = xr.open_dataset(
        ee.ImageCollection("stack"), engine="ee", crs=grid.crs, crs_transform=grid.transform, shape_2d=(3, 2)
    )
    np.testing.assert_array_equal(found["v"], values)
    assert found["time"].dt.month.values.tolist() == [1, 2]


def test_only_the_pixels_asked_for_are_evaluated(service):
    """The whole of this grid would be 6.5e12 cells."""
    points = ee.FeatureCollection([ee.Feature(ee.Geometry.Point(lon, lat)) for lon, lat in ((-170, -80), (170, 80))])
    found = ee.Image.pixelLonLat().reduceRegions(
        points, ee.Reducer.first(), crs="EPSG:4326", crsTransform=[1e-4, 0, 0, 0, -1e-4, 0]
    )
    assert found.aggregate_array("longitude").getInfo() == pytest.approx([-170, 170], abs=1e-4)


def test_tiles_need_the_secret_path(service):
    url = (
        ee.Image.constant(1).getMapId({"min": 0, "max": 1, "palette": ["000000", "ff0000"]})["tile_fetcher"].url_format
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert url.startswith("http://127.0.0.1:")
    assert opener.open(url.format(z=1, x=0, y=0)).read().startswith(b"\x89PNG")
    with pytest.raises(urllib.error.HTTPError, match="404"):
        opener.open(url.replace("/maps/", "/maps/x").format(z=1, x=0, y=0))


def test_geotiffs_are_served_with_their_scale_no_data_and_dates(service, tmp_path):
    grid = Grid("EPSG:32631", 1000, 500_000, 2000, 2, 1)
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 2, 1, 2, grid.crs, rasterio.Affine(*grid.transform), "int16", -1
    ) as file:
        file.write(np.array([[[10, -1]], [[30, 40]]], np.int16))
        file.descriptions, file.scales = ("2020-01", "2020-02"), (0.5, 0.5)
    images = ee.ImageCollection(service.asset_of_file(tmp_path / "a.tif", "rain").asset)
    np.testing.assert_array_equal(pixels(service, images.filterDate("2020-01-01").first(), grid), [[5, np.nan]])
    np.testing.assert_array_equal(pixels(service, images.filterDate("2020-02-01").first(), grid), [[15, 20]])


@pytest.mark.parametrize(
    "respell",
    [
        lambda data: data,
        lambda data: data.isel(lat=slice(None, None, -1)),
        lambda data: data.transpose("lon", "lat"),
        lambda data: data.rename(lat="Latitude", lon="Longitude"),
        lambda data: data.assign_coords(lon=data["lon"] % 360),
        lambda data: data.expand_dims(level=[2]),
    ],
)
def test_netcdf_layouts_give_the_same_pixels(service, tmp_path, respell):
    values = np.arange(6.0).reshape(2, 3)
    respell(xr.Dataset({"v": (("lat", "lon"), values)}, {"lat": [1.5, 0.5], "lon": [-2.5, -1.5, -0.5]})).to_netcdf(
        tmp_path / "a.nc"
    )
    image = ee.Image(service.asset_of_file(tmp_path / "a.nc", "v").asset)
    np.testing.assert_array_equal(pixels(service, image, Grid("EPSG:4326", 1, -3, 2, 3, 2)), values)


def test_an_uneven_grid_is_refused(service, tmp_path):
    xr.Dataset({"v": (("lat", "lon"), np.zeros((2, 3)))}, {"lat": [1, 0], "lon": [0, 1, 5]}).to_netcdf(
        tmp_path / "a.nc"
    )
    with pytest.raises(DroughtError, match=r"a\.nc.*lon values are not evenly spaced"):
        service.asset_of_file(tmp_path / "a.nc", "v")
