import os
import re
import shutil

import pandas as pd
import pytest
import weather_feed
from graph_functions import covered_functions, record_functions

from gee_drought import Connection, Region, Study
from gee_drought.core.grid import Grid, crs_name
from gee_drought.earthengine.images import image_of
from gee_drought.earthengine.probes import PROBES, Probe
from gee_drought.monitoring.preflight import checks
from gee_drought.monitoring.preflight.checks import ALL_PROBES
from gee_drought.predictors import water_balance
from gee_drought.predictors.features import FEATURES
from gee_drought.predictors.inputs import Inputs, Stored
from gee_drought.predictors.stack import Stack
from gee_drought.sources.catalog import VARIABLES

GRID = Grid("EPSG:4326", 0.05, 100, 36, 300, 200)
each_probe = pytest.mark.parametrize("probe", ALL_PROBES, ids=lambda probe: probe.name)


@each_probe
@pytest.mark.parametrize("has_partial_masks", [False, True], ids=["whole masks", "partial masks"])
def test_offline(tmp_path, probe, has_partial_masks):
    service = Connection.offline(tmp_path, generated=probe.reads_catalog)
    service.transport.has_partial_masks = has_partial_masks
    assert probe.fault(service, GRID) == ""


@pytest.mark.live
@each_probe
def test_live(tmp_path, probe):
    if "GEE_DROUGHT_PROJECT" not in os.environ:
        pytest.skip("set GEE_DROUGHT_PROJECT to your Cloud project")
    assert probe.fault(Connection(os.environ["GEE_DROUGHT_PROJECT"], cache=tmp_path), GRID) == ""


def test_a_crs_without_a_code_can_be_sampled(service):
    albers = crs_name("+proj=aea +lat_1=25 +lat_2=47 +lon_0=105 +datum=WGS84")
    assert [probe.fault(service, Grid(albers, 1000, -900_000, 4_000_000, 50, 50)) for probe in PROBES[-2:]] == ["", ""]


def test_a_wrong_answer_is_reported(service):
    assert Probe("sum", lambda *_: [1, 2], [1, 3]).fault(service, GRID) == "expected [1, 3], got [1, 2]"


def test_a_failed_probe_only_warns_where_there_is_a_way_round(service, monkeypatch):
    needed = Probe("needed", lambda *_: [1, [2]], [1, 2])
    monkeypatch.setattr(checks, "ALL_PROBES", [needed, Probe("optional", lambda *_: 1, 2, way_round="Do without.")])
    found = checks.probes(service, Region([0, 0, 1, 1], 0.5))
    assert found["needed"].result == "failed" and found["optional"][:2] == ("warning", "expected 2, got 1. Do without.")


def test_a_probe_covers_every_function_of_publishing_the_job_and_the_exports(published, monkeypatch):
    """test_real_sizes.py does the same for the recipes' sources and features."""
    covered, emitted = covered_functions(), record_functions(monkeypatch)
    study = Study(published / "study.toml", published / "elsewhere")
    study.monthly("2013-08", bulletin=True)
    for what in ("samples", "tci"):
        study.export(what, f"gs://bucket/{what}", "2012-03")
    with study.predictors.held() as snapshot:
        feeds = dict.fromkeys(VARIABLES, snapshot.sources["lst"]) | snapshot.sources
    stored = Stored("land", "terrain", dict.fromkeys([*VARIABLES, water_balance.name_of("precipitation")], "baseline"))
    every_feature = [known.feature for known in FEATURES.values()]
    stack = Stack(Inputs(study.region.grid, feeds, snapshot.stored_months, stored, None), every_feature)
    for view in (stack.for_models, stack.for_maps):
        emitted |= set(re.findall(r'"functionName": "([^"]+)"', image_of(view, pd.Period("2012-03")).serialize()))
    Region(
        {"country": "Demoland", "provinces": ["Western"]}, 0.1, connection=Connection.offline(published, generated=True)
    )
    assert {"Image.classify", "Image.gammainc", "Collection.loadTable"} < emitted and sorted(emitted - covered) == []


def test_a_probe_covers_every_function_of_a_map_that_lacks_an_input(feed_folder, tmp_path, monkeypatch):
    feed = weather_feed.Feed(shutil.copytree(feed_folder, tmp_path / "feed"))
    feed.rain[feed.at("2013-07"), :, 5:] = feed.temp[feed.at("2013-07")] = 0
    covered, emitted = covered_functions(), record_functions(monkeypatch)
    assert feed.deliver("2013-07").open().monthly("2013-07").outcomes["2013-07"].state == "done"
    assert sorted(emitted - covered) == []
