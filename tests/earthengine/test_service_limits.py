"""Where the service refuses or limits us, the engine does too, and the product gets through."""

import ee
import numpy as np
import pandas as pd
import pytest
import shapely
from class_maps import summed_on_server
from engine_data import pixels, put
from google.auth.exceptions import RefreshError
from shapely.geometry import mapping

from gee_drought import Connection, DroughtError, Region, Source
from gee_drought.core.grid import Grid
from gee_drought.earthengine import assets, tasks
from gee_drought.earthengine.exports import image_export, table_export, table_row
from gee_drought.earthengine.images import grid_rectangle, on_grid, placement
from gee_drought.earthengine.retries import TooHeavy
from gee_drought.maps.cover import cell_areas
from gee_drought.offline import limits
from gee_drought.offline.limits import COMPUTING, REFUSALS
from gee_drought.sources import composites
from gee_drought.sources.composites import pixels_per_cell
from gee_drought.sources.listing import inspect

ROOT = "projects/offline-engine/assets"
SMALL = Grid("EPSG:4326", 0.1, 10, 45, 4, 3)
MEMORY, CROWDED = REFUSALS["memory"][0], REFUSALS["crowded"][0]


def fail(service, *faults, path=""):
    service.transport.faults.queued += [(fault, path) for fault in faults]


def sevens(service, grid=SMALL, bands=1, stated=None):
    image = ee.Image.constant([7] * bands).toFloat()
    return image_export(f"{service.asset_root}/sevens", lambda: image, grid, bands=stated or bands)


def test_a_new_project_has_no_root_until_we_make_it(service):
    with pytest.raises(ee.EEException, match=f"Asset '{ROOT}' does not exist or doesn't allow this operation."):
        ee.data.createAsset({"type": "FOLDER"}, f"{ROOT}/folder")
    table = table_export(f"{ROOT}/table", lambda _: ee.FeatureCollection([table_row({"a": 1})]))
    assert [outcome.state for outcome in tasks.run(service, [table, sevens(service)])] == ["done", "done"]


@pytest.mark.parametrize("text", ["x" * 1025, "旱" * 700 + "é"], ids=["ascii", "chinese"])
def test_a_long_property_is_cut_to_the_limit_and_joined_again(service, text):
    assets.create(service, folder := f"{ROOT}/maps", "IMAGE_COLLECTION", {"note": text * 3, "theirs": "kept"})
    with pytest.raises(ee.EEException, match="longer than 1024 bytes"):
        ee.data.updateAsset(folder, {"properties": {"note": text}}, ["properties"])
    assert assets.properties(service, folder) == {"note": text * 3, "theirs": "kept"}
    assets.set_properties(service, folder, {"note": text, "old": 1}, [])
    assets.set_properties(service, folder, {"new": 2}, ["old"])
    assert assets.properties(service, folder) == {"note": text, "theirs": "kept", "new": 2}


def test_a_tile_holds_80_mebibytes(service):
    grid = Grid("EPSG:4326", 0.01, 0, 0, 1024, 832)
    doubles = ee.Image.constant([0.5] * 20).toDouble()
    with pytest.raises(ee.EEException, match=r"too large \(20 bands for 851968 pixels = 130.0 MiB > 80.0 MiB\)"):
        doubles.reduceRegion(ee.Reducer.sum(), grid_rectangle(grid), **placement(grid)).getInfo()


@pytest.mark.parametrize(("stated", "started"), [(384, 1), (1, 2)], ids=["planned", "after a failure"])
def test_an_export_of_many_bands_takes_smaller_tiles(service, monkeypatch, stated, started):
    monkeypatch.setattr("gee_drought.offline.tasks._tiles", lambda *_: [])
    tasks.require(service, [sevens(service, Grid("EPSG:4326", 0.01, 0, 0, 256, 256), 384, stated)])
    assert service.exports_started == started


def area_sums(service, grid, zones):
    months = list(pd.period_range("2020-01", periods=6, freq="M"))
    return summed_on_server(service, grid, {month: ee.Image.constant(month.month % 5) for month in months}, zones)


def test_areas_of_a_large_zone_are_summed_in_one_request(service):
    grid = Grid("EPSG:4326", 0.01, 115, 38, 310, 300)
    sums = area_sums(service, grid, [shapely.box(*grid.bounds)])
    assert sums[0, 0, 1] == pytest.approx(cell_areas(grid).sum(), rel=1e-6) and service.requests == 1


@pytest.mark.parametrize("failures", [1, 3, 4, 5], ids=["months", "tiles", "zones", "parts of a zone"])
def test_heavy_area_sums_are_made_lighter_and_give_the_same(service, failures):
    grid = Grid("EPSG:4326", 0.01, 10, 45, 100, 10)
    zones = [shapely.box(10, 44.9, 10.8, 45), shapely.box(10.8, 44.9, 11, 45)]
    expected = area_sums(service, grid, zones)
    fail(service, *["object"] * failures)
    np.testing.assert_allclose(area_sums(service, grid, zones), expected, rtol=1e-9)
    fail(service, *["memory"] * 50)
    with pytest.raises(TooHeavy, match="map locally"):
        area_sums(service, grid, zones)


def test_a_tile_reads_a_limited_part_of_a_finer_grid_unless_that_is_averaged_on_its_own_lattice(service):
    fine, grid = Grid("EPSG:4326", 1 / 3600, -0.5 / 3600, 60, 1, 1), Grid("EPSG:4326", 0.01, 100, 36, 256, 256)
    averaged = on_grid(ee.Image.constant(1), fine).reduceResolution(ee.Reducer.mean(), False, 1024)
    point = ee.Geometry.Point([100.005, 35.995])

    def at_point(stage):
        image = on_grid(stage.reduceResolution(ee.Reducer.mean(), False, 1024), grid)
        return image.reduceRegion(ee.Reducer.first(), point, **placement(grid)).getInfo()

    with pytest.raises(ee.EEException, match=r"Reprojection output too large \(921[67]x921[67] pixels\)"):
        at_point(on_grid(averaged, grid, 8))
    assert at_point(on_grid(averaged, fine, 1 / 8)) == {"constant": pytest.approx(1)}


def test_a_very_fine_source_is_first_averaged_on_its_own_grid(service, monkeypatch):
    fine, grid = Grid("EPSG:4326", 1 / 3200, 10, 45, 640, 320), Grid("EPSG:4326", 0.1, 10, 45, 2, 1)
    values = np.random.default_rng(0).uniform(size=(320, 640)).astype("f4")
    values[values < 0.3] = np.nan
    put(service, "fine", fine, {"v": values}, ["2020-01-01"])
    feed = inspect(service, {"ndvi": Source("fine", "v")})["ndvi"]
    assert pixels_per_cell(feed, grid) == pytest.approx(40**2)
    monkeypatch.setattr(limits, "REPROJECTED_PIXELS", 81 * 41)
    found = pixels(service, composites.monthly(feed, ee.Date("2020-01-01"), grid), grid)
    np.testing.assert_allclose(found[0], np.nanmean(values.reshape(320, 2, 320), axis=(0, 2)), rtol=1e-6)


@pytest.mark.parametrize("fault", sorted(set(COMPUTING) - {"crowded"}))
def test_each_way_of_saying_too_heavy_is_known(service, pauses, fault):
    fail(service, fault)
    with pytest.raises(TooHeavy):
        service.value(ee.Number(1), can_split=True)
    assert pauses == []


def test_too_many_aggregations_are_waited_out_before_anything_is_split(service, pauses):
    fail(service, *["crowded"] * 6)
    assert service.value(ee.Number(1), can_split=True) == 1 and sum(pauses) > 30
    fail(service, *["crowded"] * 10)
    with pytest.raises(TooHeavy, match="Lower `concurrency`"):
        service.value(ee.Number(1))


def test_a_heavy_export_takes_smaller_tiles_and_a_crowded_one_waits(service, pauses):
    service.transport.faults.task_errors += [CROWDED, MEMORY, REFUSALS["reprojection"][0]]
    (outcome,) = tasks.run(service, [sevens(service)])
    assert (outcome.state, service.exports_started) == ("done", 4) and len(pauses) == 1 and pauses[0] >= 30
    assert (pixels(service, ee.Image(outcome.target), SMALL) == 7).all()


def test_a_later_run_goes_on_from_the_last_size_of_tile_that_failed(service):
    service.transport.faults.task_errors += [MEMORY] * 5
    with pytest.raises(DroughtError, match="User memory limit exceeded. It is too heavy.*coarser `resolution`"):
        tasks.require(service, [sevens(service)])
    tasks.require(service, [sevens(service)])
    assert service.exports_started == 5 + 1


def test_a_code_that_the_service_cannot_parse_is_sent_as_wkt(service):
    with pytest.raises(ee.EEException, match="The CRS of a map projection could not be parsed"):
        ee.Projection("EPSG:6933").getInfo()
    grid = Region([10, 44, 11, 45], 25_000, crs="EPSG:6933").grid
    (outcome,) = tasks.run(service, [image_export(f"{ROOT}/area", ee.Image.pixelArea, grid, bands=1)])
    np.testing.assert_allclose(pixels(service, ee.Image(outcome.target), grid), 25_000**2, rtol=1e-6)
    assert grid.crs == "EPSG:6933"


@pytest.mark.parametrize("has_partial_masks", [False, True])
@pytest.mark.parametrize("source", ["mod11a1", "mod11a2"])
def test_lst_beside_clouds_is_right_whatever_masks_interpolation_leaves(service, source, has_partial_masks):
    service.transport.has_partial_masks = has_partial_masks
    native, grid = Grid("EPSG:4326", 0.01, 10, 45, 8, 8), Grid("EPSG:4326", 0.01, 10.013, 44.986, 5, 5)
    days = pd.date_range("2020-01-01", "2020-02-02", freq="D" if source == "mod11a1" else "8D")
    raw = np.where(np.random.default_rng(0).random((len(days), 8, 8)) < 0.2, np.nan, 15_000)
    put(service, f"MODIS/061/{source.upper()}", native, {"LST_Day_1km": raw, "QC_Day": 0}, days, {"QC_Day": "u1"})
    feed = inspect(service, {"lst": Source(source)})["lst"]
    found = pixels(service, composites.monthly(feed, ee.Date("2020-01-01"), grid), grid)
    assert np.isfinite(found).mean() > 0.8
    np.testing.assert_allclose(found[np.isfinite(found)], 300, rtol=1e-6)


@pytest.mark.long
def test_zones_come_from_a_table_of_more_rows_than_one_reply_holds(service, monkeypatch):
    monkeypatch.setattr("gee_drought.earthengine.given_shapes.PAGE_ROWS", 4)
    boxes = [shapely.box(number / 50, 0, (number + 1) / 50, 1) for number in range(limits.ELEMENTS + 1)]
    rows = [{"geometry": mapping(box), "properties": {"name": f"zone {at}"}} for at, box in enumerate(boxes)]
    service.transport.store.put_table(f"{ROOT}/world", rows)
    region = Region([0.01, 0.1, 0.19, 0.9], 0.01, zones=f"{ROOT}/world", connection=service)
    assert list(region.zones) == [f"zone {number}" for number in range(10)] and not region.zones_left_out
    with pytest.raises(DroughtError, match="No zone of .*world lies in the region"):
        _ = Region([0, 5, 1, 6], 0.1, zones=f"{ROOT}/world", connection=service).zones


def test_a_project_number_cannot_hold_assets(service):
    for refused in (
        lambda: Connection("123456789012", transport=service.transport),
        lambda: image_export("projects/123456789012/assets/a", ee.Image, SMALL, bands=1),
    ):
        with pytest.raises(DroughtError, match="Give the id.*not the number"):
            refused()


@pytest.mark.parametrize("retryable", [True, False])
def test_a_failed_refresh_is_tried_again_if_google_says_so(service, retryable):
    errors = [RefreshError("temporarily_unavailable", retryable=retryable)]

    def request():
        if errors:
            raise errors.pop()
        return "answer"

    if retryable:
        assert service.call(request) == "answer"
    else:
        with pytest.raises(DroughtError, match="no longer accepts"):
            service.call(request)


def test_a_slow_listing_does_not_blame_the_grid(service):
    def listing():
        raise TimeoutError

    with pytest.raises(DroughtError, match="`deadline_seconds`") as error:
        service.call(listing)
    assert "resolution" not in str(error.value)
