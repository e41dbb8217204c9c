"""A costly source is composited once, and all else reads the stored months."""

import ee
import numpy as np
import pandas as pd
import pytest
from engine_data import milliseconds, pixels, put

from gee_drought import Connection, Predictors, Region, Source
from gee_drought.core.grid import Grid
from gee_drought.earthengine import assets
from gee_drought.offline.limits import REFUSALS
from gee_drought.sources import stored_months
from gee_drought.sources.stored_months import folder_of

GRID = Grid("EPSG:4326", 0.1, 10.0, 45.0, 3, 2)
DAYS = pd.date_range("2000-02-10", "2013-12-31")
STARTS = DAYS[DAYS.day_of_year % 8 == 1]
SITES = pd.DataFrame({"lon": [10.05, 10.25], "lat": [44.95, 44.85]})
FEATURES = ["ndvi", "ndvi_anomaly_3", "evi"]


def deliver(service, revised=None):
    """Both indices in one collection of 8-day composites."""
    values = np.random.default_rng(0).uniform(0.2, 0.6, (len(STARTS), 2, 3))
    is_revised = np.asarray(revised == STARTS)
    values[is_revised] += 0.1
    put(service, "green", GRID, {"n": values, "e": values / 2}, STARTS, versions=(1 + is_revised).tolist())


def predictors(service, features=FEATURES, **options):
    sources = {"ndvi": Source("green", "n"), "evi": Source("green", "e")}
    return Predictors(service, Region(list(GRID.bounds), 0.1), sources, features, (2000, 2010), **options)


def blocks(service):
    """The first and last month of each."""
    return [tuple(name.split("-")[1:3]) for name in assets.children(service, folder_of(service, GRID))]


@pytest.fixture
def in_place(tmp_path_factory):
    """The samples of a connection that stores no month."""

    def samples(revised=None):
        other = Connection.offline(tmp_path_factory.mktemp("in-place"))
        deliver(other, revised)
        found = predictors(other, store_months="none").samples(SITES, "2000-03:2012-06")
        assert not blocks(other)
        return found

    return samples


def test_each_image_is_read_by_one_task_and_the_features_are_those_of_the_source(service, in_place):
    deliver(service)
    own = predictors(service)
    found = own.samples(SITES, "2000-03:2012-06")
    pixels(service, own.image("2012-03"), GRID)
    assert blocks(service) == [("200002", "201212")]
    by_tasks, by_requests = (service.transport.image_reads(by_tasks=flag) for flag in (True, False))
    assert by_tasks == {("green", time): 1 for time in milliseconds(STARTS[STARTS.year <= 2012])}
    # Only the newest two months are looked at directly, to learn whether their values have arrived.
    assert min(time for _, time in by_requests) > milliseconds(["2013-10-20"])[0]
    assert found.equals(in_place())


def test_decades_are_joined_only_while_they_are_small_and_the_newest_year_never(service, monkeypatch):
    deliver(service)
    # There are 41 images in 2000, and 46 in each later year.
    monkeypatch.setattr(stored_months, "JOINED_IMAGES", 41 + 460 + 91)
    predictors(service).samples(SITES, "2000-03:2013-06")
    assert blocks(service) == [("200002", "201012"), ("201101", "201212"), ("201301", "201312")]


def test_a_revised_image_remakes_its_block_alone(service, in_place, monkeypatch):
    monkeypatch.setattr(stored_months, "JOINED_IMAGES", 0)
    deliver(service)
    own = predictors(service)
    before, started = own.samples(SITES, "2000-03:2012-06"), service.exports_started
    deliver(service, revised := pd.Timestamp("2011-01-01"))
    after = own.samples(SITES, "2000-03:2012-06")
    assert service.exports_started == started + 1 and blocks(service).count(("201101", "201212")) == 2
    assert after.equals(in_place(revised)) and not after.equals(before)


def test_a_second_variable_leaves_the_blocks_of_the_first_in_use(service):
    deliver(service)
    predictors(service, ["ndvi"]).image("2012-03")
    first = set(assets.children(service, folder_of(service, GRID)))
    predictors(service, ["ndvi", "evi"]).image("2012-03")
    added = set(assets.children(service, folder_of(service, GRID))) - first
    assert {name.split("-")[0] for name in added} == {"evi"} and len(added) == len(first) == 2


def test_a_block_that_is_too_heavy_in_any_tile_is_made_in_halves(service):
    deliver(service)
    own = predictors(service, ["ndvi"])
    own.image("2010-03")
    service.transport.faults.task_errors += [REFUSALS["timeout"][0]] * 5
    found = pixels(service, own.image("2012-07"), GRID)
    assert blocks(service)[-2:] == [("201201", "201206"), ("201207", "201212")]
    july = ee.ImageCollection("green").filterDate("2012-06-25", "2012-07-28").select("n").toBands()
    # The composites of 25 June to 27 July have 2, 8, 8, 8 and 5 of their days in July.
    expected = np.average(pixels(service, july, GRID, 5), axis=0, weights=[2, 8, 8, 8, 5])
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_a_fine_layer_of_ones_own_is_averaged_once(service):
    fine = Grid("EPSG:4326", 0.01, 10, 45, 30, 20)
    sand = np.random.default_rng(0).uniform(size=(20, 30))
    put(service, "sand", fine, {"v": sand})
    own = Predictors(service, Region(list(GRID.bounds), 0.1), {"sand": Source("sand", "v", cadence="static")}, ["sand"])
    found = [pixels(service, own.image(month), GRID) for month in ("2012-03", "2019-08")]
    np.testing.assert_allclose(found, [sand.reshape(2, 10, 3, 10).mean(axis=(1, 3))] * 2, rtol=1e-6)
    assert sum(("sand", None) in entry.reads for entry in service.transport.log) == 1


@pytest.mark.parametrize("dates", [["2020-01-01"], pd.date_range("2020-01", periods=12, freq="MS")])
def test_a_mosaic_that_ones_own_code_reads_is_followed_whatever_its_date(service, dates):
    deliver(service)

    def mapped(factor):
        put(service, "bias", GRID, {"b": factor / 2}, dates, versions=[factor] * len(dates))
        bias = ee.ImageCollection("bias").mosaic()
        green = ee.ImageCollection("green").select("n")
        corrected = green.map(lambda image: image.multiply(bias).copyProperties(image, ["system:time_start"]))
        own = Predictors(service, Region(list(GRID.bounds), 0.1), {"ndvi": Source(corrected, "n")}, ["ndvi"])
        return pixels(service, own.image("2012-03"), GRID)

    np.testing.assert_allclose(2 * mapped(1), mapped(2), rtol=1e-6)
