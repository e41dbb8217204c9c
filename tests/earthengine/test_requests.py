import threading

import ee
import pytest

from gee_drought import Connection
from gee_drought.core.errors import DroughtError
from gee_drought.core.naming import slug
from gee_drought.earthengine import assets, tasks
from gee_drought.earthengine.exports import table_export, table_row
from gee_drought.earthengine.retries import ServiceError, TooHeavy


def fail(service, *faults, path=""):
    service.transport.faults.queued += [(fault, path) for fault in faults]


def export(service, name="table"):
    return table_export(f"{service.asset_root}/{name}", lambda _: ee.FeatureCollection([table_row({"a": 1})]))


def test_passing_faults_are_retried_with_growing_pauses(service, pauses):
    fail(service, "429", "500", "dropped", "429")
    assert service.value(ee.Number(1).add(1)) == 2
    assert len(pauses) == 4 and all(2**at / 2 <= pause <= 2**at for at, pause in enumerate(pauses))


def test_a_permanent_error_fails_at_once(service, pauses):
    fail(service, "forbidden")
    with pytest.raises(ServiceError, match="permission"):
        service.value(ee.Number(1))
    assert (service.requests, pauses) == (1, [])


@pytest.mark.parametrize(("fault", "error", "tries"), [("429", ServiceError, 10), ("memory", TooHeavy, 5)])
def test_retrying_ends(service, fault, error, tries):
    fail(service, *[fault] * 20)
    with pytest.raises(error):
        service.value(ee.Number(1))
    assert service.requests == tries


def test_concurrency_is_bounded(service):
    gate, threads = threading.Barrier(service.concurrency, timeout=30), set()

    def work(item):
        threads.add(threading.get_ident())
        gate.wait()
        return item

    assert list(service.each(work, range(12))) == list(range(12))
    assert len(threads) == service.concurrency == 4


def test_every_request_has_a_deadline(service):
    assert service.call(lambda: ee.data._get_state().deadline_ms) == 330_000


def test_a_lost_reply_starts_no_second_task_and_spoils_no_folder(service):
    fail(service, "dropped", path="table:export")
    assets.create(service, service.asset_root.rpartition("/")[0])
    original = service.transport.faults.draw
    lost = iter(["dropped"])
    service.transport.faults.draw = lambda path: next(lost, None) if path.endswith("/assets") else original(path)
    assert [outcome.state for outcome in tasks.run(service, [export(service)])] == ["done"]
    assert len(tasks.study_tasks(service)) == 1


def test_a_folder_that_another_job_makes_while_it_is_listed_is_no_error(service, monkeypatch):
    folder, describe = f"{service.asset_root}/months", assets.describe

    def made_just_now(connection, asset):
        monkeypatch.setattr(assets, "describe", describe)
        assets.create(service, f"{folder}/block")
        return describe(connection, asset)

    assert assets.children(service, folder) == []
    monkeypatch.setattr(assets, "describe", made_just_now)
    assert assets.children(service, folder) == ["block"]


def test_a_running_task_is_adopted_and_a_stored_asset_skipped(service):
    states = [tasks.run(service, [export(service)], until_done=wait)[0].state for wait in (False, False, True, True)]
    assert states == ["running", "running", "done", "exists"]
    assert service.exports_started == 1


def test_a_failed_task_gives_the_services_reason_and_is_tried_next_time(service):
    service.transport.faults.task_errors.append("Internal error 13.")
    with pytest.raises(DroughtError, match="Internal error 13"):
        tasks.require(service, [export(service)])
    tasks.require(service, [export(service)])
    assert assets.describe(service, export(service).target)["type"] == "TABLE"


def test_waiting_ends(service):
    service.task_hours = 1e-12
    with pytest.raises(DroughtError, match="still running.*pick it up"):
        tasks.run(service, [export(service)])


def test_any_study_name_makes_a_distinct_asset_name(tmp_path):
    names = ["a b", "a/b", "../..", "<script>", "新疆", "山东", "x" * 200, "a-b"]
    assert len({slug(name) for name in names}) == len(names)
    for name in names:
        service = Connection.offline(tmp_path, name=name)
        assert tasks.run(service, [export(service, "t" * 60)])[0].state == "done"
        assert len(tasks.study_tasks(service)) == 1
