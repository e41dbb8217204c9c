"""The whole job under failing requests and a killed process ends as a clean one does."""

import itertools
import multiprocessing
import signal

import numpy as np
import pytest
import small_study
from killed_job import job, run_until_killed

from gee_drought import Study
from gee_drought.offline.limits import REFUSALS
from gee_drought.offline.store import Store

KILLS = 20


def costly_study(folder):
    small_study.write(folder)
    small_study.use_scales(folder, 3)
    return small_study.use_pentads(folder)


def end_state(folder):
    store, tasks = Store(folder / "store"), Study(folder / "study.toml").tasks()
    assets = {}
    for path in (folder / "store/assets").rglob("*.json"):
        name = path.relative_to(folder / "store/assets").with_suffix("").as_posix()
        record = store.get(name)
        assets[name] = store.data(record).read_bytes() if "data" in record else None
    samples = {path.name: np.load(path)["values"].tobytes() for path in (folder / "out/samples").glob("v*.npz")}
    return {"assets": assets, "samples": samples, "tasks": sorted(zip(tasks["task"], tasks["state"], strict=True))}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    study = Study(costly_study(folder), folder / "out")
    job(study)
    state = end_state(folder)
    assert len(state["tasks"]) == len(set(state["tasks"])) == 14 and len(state["samples"]) > 3
    return state


def test_three_requests_in_ten_fail(tmp_path, clean, pauses):
    study = Study(costly_study(tmp_path), tmp_path / "out")
    study.connection.transport.faults.rate = 0.3
    study.connection.transport.faults.task_errors += [REFUSALS[fault][0] for fault in ("crowded", "tile", "object")]
    job(study)
    assert len(pauses) > 15
    state = end_state(tmp_path)
    assert "FAILED" in {outcome for _, outcome in state["tasks"]}
    assert (state["assets"], state["samples"]) == (clean["assets"], clean["samples"])


@pytest.mark.long
def test_the_process_is_killed_at_twenty_points_or_more(tmp_path, clean):
    costly_study(tmp_path)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        [
            "gee_drought.study.study",
            "gee_drought.study.steps",
            "gee_drought.study.published",
            "gee_drought.offline",
            "gee_drought.models.search",
            "gee_drought.models.boosting",
        ]
    )
    for kills in itertools.count():
        process = context.Process(target=run_until_killed, args=(tmp_path, kills))
        process.start()
        process.join()
        if process.exitcode != -signal.SIGKILL:
            break
    # Each life gets a little further, so the kills reach from the first export to the last monthly one.
    assert process.exitcode == 0 and kills >= KILLS
    state = end_state(tmp_path)
    # A job that resumes with one month left samples that month on its own, so the chunks differ a little.
    chunks, clean_chunks = state.pop("samples"), clean["samples"]
    shared = chunks.keys() & clean_chunks.keys()
    assert len(shared) > 0.8 * len(clean_chunks) and all(chunks[name] == clean_chunks[name] for name in shared)
    assert state == {name: clean[name] for name in ("assets", "tasks")}
