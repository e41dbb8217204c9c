"""Tasks wait their turn, may run out of memory, and are then made in parts."""

import logging
from types import SimpleNamespace

import ee
import numpy as np
import pytest

from gee_drought import DroughtError
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months
from gee_drought.earthengine import assets, tasks
from gee_drought.earthengine.exports import table_export, table_row
from gee_drought.earthengine.pixels import read_all
from gee_drought.maps import store
from gee_drought.offline.limits import TASK_OUT_OF_MEMORY

GRID, MONTHS = Grid("EPSG:4326", 0.1, 10, 45, 4, 3), Months.parse("2001-01:2002-04")
ALL_MONTHS = [100 * month.year + month.month for month in MONTHS]


def tables(service, names):
    rows = ee.FeatureCollection([table_row({"a": 1})])
    return [table_export(f"{service.asset_root}/{name}", lambda _: rows) for name in names]


def states(service):
    return tasks.table(service)["state"].tolist()[::-1]


def test_two_tasks_run_at_a_time_and_the_oldest_first(service):
    tasks.run(service, tables(service, "abcde"), until_done=False)
    names = [operation["name"] for operation in tasks.study_tasks(service)][::-1]
    service.call(lambda: ee.data.getOperation(names[0]))
    assert states(service) == ["RUNNING", "RUNNING", "PENDING", "PENDING", "PENDING"]
    service.call(lambda: ee.data.getOperation(names[3]))
    assert states(service) == ["SUCCEEDED", "SUCCEEDED", "RUNNING", "RUNNING", "PENDING"]


def test_a_long_wait_says_which_tasks_run_and_which_are_queued(service, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "gee_drought")
    poll, slept = service.transport.queue.poll, []
    monkeypatch.setattr(tasks, "time", SimpleNamespace(sleep=slept.append, monotonic=lambda: sum(slept)))

    def slow_poll(name, library):
        operation = service.transport.queue._read(name)
        return operation if operation["metadata"]["state"] == "RUNNING" and sum(slept) < 600 else poll(name, library)

    monkeypatch.setattr(service.transport.queue, "poll", slow_poll)
    calls = []
    tasks.start(service, tables(service, "abc")).require(meanwhile=lambda: calls.append(sum(slept)))
    assert caplog.messages == ["Waiting for 3 export task(s)", "Running: a, b. Queued: c."]
    assert len(calls) == 1 and 30 < calls[0] < 90


def test_a_short_wait_does_nothing_meanwhile(service):
    tasks.start(service, tables(service, "abc")).require(meanwhile=pytest.fail)
    assert states(service) == ["SUCCEEDED"] * 3


def run_of_months(service):
    def year_and_month(date, months):
        return ee.Image.constant(date.get("year").multiply(100).add(date.get("month"))).toFloat().rename("value")

    asset = store.asset_id(service.asset_root, "maps-2001-01-0123456789ab")
    return store.run_export(asset, [store.Content(lambda: year_and_month, ["value"], MONTHS)], GRID)


def corner_of(service, image):
    service.transport.faults.most_calls = np.inf
    return read_all(service, image, len(MONTHS), GRID)[:, 0, 0].tolist()


def assert_is_whole_and_alone(service, export):
    image = ee.Image(export.target)
    assert corner_of(service, image) == ALL_MONTHS
    assert service.value(image.bandNames()) == [f"m{month}_value" for month in ALL_MONTHS]
    folder, _, name = export.target.rpartition("/")
    assert assets.children(service, folder) == [name]


@pytest.mark.parametrize(("most_calls", "started"), [(120, 1 + 2 + 1), (70, 1 + 2 + 4 + 2 + 1)])
def test_a_graph_that_is_too_large_is_exported_by_months_and_joined(service, most_calls, started):
    service.transport.faults.most_calls = most_calls
    tasks.require(service, [export := run_of_months(service)])
    assert service.exports_started == started and TASK_OUT_OF_MEMORY in tasks.table(service)["reason"].tolist()
    assert_is_whole_and_alone(service, export)


def test_contents_with_other_months_share_an_asset_and_are_made_apart_if_that_is_too_heavy(service):
    def month_times(factor):
        return lambda: lambda date, _: ee.Image.constant(date.get("month").multiply(factor)).toFloat().rename("value")

    late = Months.parse("2002-02:2002-04")
    contents = [
        store.Content(month_times(1), ["value"], MONTHS, "_a"),
        store.Content(month_times(10), ["value"], late, "_b"),
    ]
    asset = store.asset_id(service.asset_root, "maps-2001-01-0123456789ab")
    service.transport.faults.task_errors.append(TASK_OUT_OF_MEMORY)
    tasks.require(service, [store.run_export(asset, contents, GRID)])
    assert service.exports_started == 1 + 2 + 1
    for months, suffix, factor in ((MONTHS, "_a", 1), (late, "_b", 10)):
        found = store.StoredRun(service, GRID, asset, list(months), ["value"], suffix).read(list(months), ["value"])
        assert found[:, 0, 0, 0].tolist() == [factor * month.month for month in months]


@pytest.mark.parametrize(
    ("side", "sizes", "groups"),
    [
        (10, [(700, 0), (800, 0), (740, 0)], [[0, 2], [1]]),
        (10, [(1, 5_000_000), (1, 5_000_000), (1, 4_000_000)], [[0, 2], [1]]),
        # 320 bands of floats fill a tile of 256 x 256 cells.
        (1000, [(300, 0), (21, 0), (20, 0), (2000, 0)], [[0, 2], [1], [3]]),
    ],
)
def test_contents_are_joined_within_the_bands_the_request_and_the_tile(side, sizes, groups):
    assert store.packed(sizes, Grid("EPSG:4326", 0.01, 10, 45, side, side)) == groups


def test_runs_that_do_not_wait_get_there_too(service):
    service.transport.faults.most_calls, export = 70, run_of_months(service)
    found, reasons = [], []
    while "exists" not in found and len(found) < 10:
        (outcome,) = tasks.run(service, [export], until_done=False)
        found.append(outcome.state)
        reasons.append(outcome.reason)
        tasks.settle(service, tasks.wait)
    assert found == ["running"] * 5 + ["exists"] and service.exports_started == 1 + 2 + 4 + 2 + 1
    # Only the first task and the last make the asset itself.
    assert ["again to join" in reason for reason in reasons] == [False, True, True, True, False, False]
    assert corner_of(service, ee.Image(export.target)) == ALL_MONTHS


def test_what_no_split_can_help_ends_after_few_tasks_and_the_next_run_goes_on(service):
    service.transport.faults.most_calls, export = 1, run_of_months(service)
    with pytest.raises(DroughtError, match="out of memory. It is too heavy even in the smallest pieces"):
        tasks.require(service, [export])
    # The whole, two halves on each of four levels, and four sizes of tile for one month.
    assert service.exports_started == 1 + 2 * 4 + 4
    service.transport.faults.most_calls = 1000
    tasks.require(service, [export])
    assert_is_whole_and_alone(service, export)
