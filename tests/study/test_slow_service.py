"""A run on a service that is over its quota, slow, or short of memory."""

import shutil

import pandas as pd
import pytest

from gee_drought import DroughtError, Study
from gee_drought.earthengine import assets, tasks
from gee_drought.offline.limits import TASK_OUT_OF_MEMORY, Faults
from gee_drought.sources import exposure


@pytest.fixture
def study(published):
    """Its maps are there, but its history and its report are still to be made."""
    study = Study(published / "study.toml", published / "out")
    folder = f"{study.connection.asset_root}/run-maps"
    for name in assets.children(study.connection, folder):
        if name.startswith("history"):
            assets.delete(study.connection, f"{folder}/{name}")
    shutil.copy(study.out / "tables/history.csv", published / "whole.csv")
    for path in (study.out / "report.html", *study.out.glob("samples/sums-*")):
        path.unlink()
    return study


def first_month(study):
    return pd.read_csv(study.out / "tables/history.csv")["month"].min()


def assert_has_the_whole_history(study):
    assert (study.out / "tables/history.csv").read_text() == (study.out.parent / "whole.csv").read_text()


def test_a_history_that_fails_leaves_a_report_and_the_next_run_adds_it(study):
    study.connection.transport.faults.task_errors.append("Internal error 13.")
    with pytest.raises(DroughtError, match="(?s)history is not there yet.*Internal error 13.*report.html has the maps"):
        study.run()
    assert 'id="verdict"' in (study.out / "report.html").read_text() and first_month(study) == "2012-01"
    pages = [study.out / name for name in ("report.html", "viewer.html")]
    assert all('id="no-history"' in page.read_text() for page in pages)
    study.run()
    assert not any('id="no-history"' in page.read_text() for page in pages)
    assert_has_the_whole_history(study)


def test_the_report_does_not_wait_for_a_slow_history(study, monkeypatch):
    monkeypatch.setattr(tasks, "LONGEST_POLL_SECONDS", tasks.FIRST_POLL_SECONDS)
    queue, seen, counts = study.connection.transport.queue, [], f"{study.connection.asset_root}/{exposure.FOLDER}"
    for name in assets.children(study.connection, counts):
        assets.delete(study.connection, f"{counts}/{name}")

    def carry_out(operation, library, original=queue._carry_out):
        seen.append(("history" in operation["metadata"]["description"], (study.out / "report.html").exists()))
        return original(operation, library)

    monkeypatch.setattr(queue, "_carry_out", carry_out)
    study.run()
    assert seen == [(False, False), (False, False), (True, True)]
    assert_has_the_whole_history(study)


def test_a_history_that_runs_out_of_memory_is_made_in_parts_and_is_the_same(study):
    study.connection.transport.faults.task_errors += [TASK_OUT_OF_MEMORY] * 2
    study.run()
    # The whole and its first half fail. The second half, two quarters and two joins pass.
    assert study.connection.exports_started == 2 + 5
    assert_has_the_whole_history(study)
    assert not study.assets()["asset"].str.contains("/part-").any()


@pytest.mark.filterwarnings("always")
def test_a_command_says_once_that_the_quota_is_used_up(run, monkeypatch):
    assert "quota" not in run("assets")
    monkeypatch.setattr("gee_drought.offline.engine.Faults", lambda: Faults(is_over_quota=True))
    assert run("assets").count("Earth Engine will be slow until your quota is renewed") == 1
