"""The whole job under failing requests and a killed process ends as a clean one does."""

import itertools
import multiprocessing
import signal

import numpy as np
import pytest
import small_study
import xarray as xr
from killed_job import job, make_unreliable, run_until_killed

from gee_drought import Study
from gee_drought.earthengine.retries import counted_faults
from gee_drought.offline.limits import REFUSALS, TASK_OUT_OF_MEMORY
from gee_drought.offline.store import Store

pytestmark = pytest.mark.long

KILLS = 20
RESULTS = ("assets", "tables", "maps", "pages")


def costly_study(folder):
    small_study.write(folder)
    small_study.use_scales(folder, 3)
    return small_study.use_pentads(folder)


def bands_of(path):
    return {name: band.to_numpy().tobytes() for name, band in xr.load_dataset(path).items()}


def end_state(folder):
    store, tasks = Store(folder / "store"), Study(folder / "study.toml").tasks()
    assets = {}
    for path in (folder / "store/assets").rglob("*.json"):
        name = path.relative_to(folder / "store/assets").with_suffix("").as_posix()
        record = store.get(name)
        assets[name] = store.data(record).read_bytes() if "data" in record else None
    samples = {path.name: np.load(path)["values"].tobytes() for path in (folder / "out/samples").glob("v*.npz")}
    out = folder / "out"
    tables = {path.relative_to(out).as_posix(): path.read_text() for path in out.rglob("*.csv")}
    maps = {path.name: bands_of(path) for path in out.rglob("*.nc")}
    pages = sorted(path.name for path in out.rglob("*.html"))
    return {
        "assets": assets,
        "tables": tables,
        "maps": maps,
        "pages": pages,
        "samples": samples,
        "tasks": sorted(zip(tasks["task"], tasks["state"], strict=True)),
    }


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    study = Study(costly_study(folder), folder / "out")
    job(study)
    state = end_state(folder)
    assert len(state["tasks"]) == len(set(state["tasks"])) and len(state["samples"]) > 3
    assert {"report.html", "bulletin-2013-02.html"} <= set(state["pages"]) and "spei_3.nc" in state["maps"]
    return state


def test_three_requests_in_ten_fail(tmp_path, clean, pauses):
    study = Study(costly_study(tmp_path), tmp_path / "out")
    engine, (out_of_capacity, status) = study.connection.transport, REFUSALS["capacity"]
    make_unreliable(engine, seed=0)
    engine.faults.queued += [("capacity", ":computePixels"), ("capacity", "value:compute")]
    engine.faults.task_errors += [REFUSALS[fault][0] for fault in ("crowded", "capacity", "tile", "object")]
    with counted_faults() as faults:
        job(study)
    assert len(pauses) > 15 and faults[f"{status}: {out_of_capacity}"] >= 2
    assert TASK_OUT_OF_MEMORY in set(study.tasks()["reason"])
    state = end_state(tmp_path)
    for name in (*RESULTS, "samples"):
        assert state[name] == clean[name], name


def test_the_process_is_also_killed_at_twenty_points_or_more(tmp_path, clean):
    costly_study(tmp_path)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        [
            "gee_drought.study.study",
            "gee_drought.study.run",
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
    for name in RESULTS:
        assert state[name] == clean[name], name
    succeeded = [task for task, outcome in state["tasks"] if outcome == "SUCCEEDED"]
    assert len(succeeded) == len(set(succeeded)) < len(state["tasks"])
