"""The lines of the benchmark that run a command in this checkout and in an earlier release, which git provides."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import pandas as pd
import tomlkit

from gee_drought.offline import world

CHECKOUT = Path(__file__).parents[1]
REAL_DATA = CHECKOUT.parent / "shared/data"
RELEASES = {"0.1.0": "f4a48c4", "0.7.0": "6bbf103"}
NOTHING_NEW = 3
SERIES_MONTHS = 60
# In degrees. They give the generated world 0.17 and 1.7 million cells.
COARSE, FINE = 0.0025, 0.0025 / 10**0.5
# A process starts with its parent's peak of memory, and a shell's is small.
THROUGH_A_SHELL = ("sh", "-c", '"$@"; exit $?', "sh")
# It runs a command, and notes each start of a task and each wait for one. Any release has what it uses.
WATCHED = """
import atexit, json, pathlib, resource, sys, ee
from gee_drought.cli import main

note, events = pathlib.Path(sys.argv.pop(1)), []
start, wait = ee.batch.Task.start, ee.data.getOperation
ee.batch.Task.start = lambda task: events.append("start") or start(task)
ee.data.getOperation = lambda name: events.append("wait") or wait(name)
atexit.register(lambda: note.write_text(json.dumps([events, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss])))
main()
"""

Line = tuple[str, bool | None]
"""What was measured, and whether it meets its target. None where there is no target."""


class Spent(NamedTuple):
    seconds: float
    tasks: int
    rounds: int
    """How often it started tasks and then waited."""
    requests: int
    gibibytes: float


class Release:
    """This checkout or an earlier release, with a folder of its own to work in."""

    def __init__(self, scratch: Path, version: str | None = None) -> None:
        self.folder, self.code = scratch / (version or "checkout"), CHECKOUT
        self.folder.mkdir()
        if version:
            self.code = scratch / f"code-{version}"
            command = ["git", "archive", "--format=zip", RELEASES[version], "gee_drought"]
            ZipFile(BytesIO(subprocess.check_output(command, cwd=CHECKOUT))).extractall(self.code)

    def run(self, *arguments: str, out: str = "out") -> Spent:
        note, began = self.folder / "watched.json", time.perf_counter()
        command = [*THROUGH_A_SHELL, sys.executable, "-c", WATCHED, str(note), *arguments, "--out", out]
        environment = os.environ | {"PYTHONPATH": str(self.code)}
        ended = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - began
        if ended.returncode not in (0, NOTHING_NEW):
            sys.exit(f"{' '.join(arguments)} failed in {self.folder.name}:\n{ended.stderr}")
        events, memory = json.loads(note.read_text())
        rounds = sum(event == "start" for event, _ in groupby(events))
        requests = json.loads((self.folder / out / "run.json").read_text())["requests"]
        unit = 2**30 if sys.platform == "darwin" else 2**20
        return Spent(seconds, events.count("start"), rounds, requests, memory / unit)

    def write_study(self, name: str, last_year: int, **tables: Any) -> str:
        """Of the generated world, with 30 stations."""
        for file, table in zip(("sites", "records"), world.station_tables(30, 2000, last_year), strict=True):
            table.to_csv(self.folder / f"{file}.csv", index=False)
        common = {
            "name": name,
            "engine": {"offline": True, "generated": True},
            "period": {"start": "2007-01", "end": "2017-12", "train_end": "2016-12", "baseline": [2007, 2016]},
            "stations": {"sites": "sites.csv", "records": "records.csv"},
        }
        (self.folder / f"{name}.toml").write_text(tomlkit.dumps(common | tables))
        return f"{name}.toml"


def both(scratch: Path) -> tuple[Release, Release]:
    return Release(scratch), Release(scratch, "0.7.0")


def _share(what: str, ours: float, theirs: float, unit: str, target: float, release: str = "0.7.0") -> Line:
    text = f"{what}: {ours:.0f} {unit} against {theirs:.0f} in {release}: {ours / theirs:.2f} (target {target:.2f})"
    return text, ours <= target * theirs


def first_start(scratch: Path) -> Iterator[Line]:
    ours, theirs = (each.run("start", "--project", "demo", "--country", "Demoland") for each in both(scratch))
    yield (
        f"{ours.tasks} tasks in {ours.rounds} rounds against {theirs.tasks} in {theirs.rounds} in 0.7.0 "
        "(target 14 in 4)",
        ours.tasks <= 14 and ours.rounds <= 4,
    )


def monthly_requests(scratch: Path) -> Iterator[Line]:
    """With every default. The series is first filled with months that end before any source does."""
    last, found = pd.Timestamp.now().to_period("M") - 4, []
    for release in both(scratch):
        study = release.write_study("series", last.year + 1, region={"bbox": list(world.BOUNDS), "resolution": 0.1})
        release.run("publish", study)
        release.run("monthly", study, "--month", f"{last - SERIES_MONTHS + 1}:{last}", "--bulletin")
        new, idle = (release.run("monthly", study, "--bulletin") for _ in range(2))
        assert new.tasks and not idle.tasks
        found.append((new.requests, idle.requests))
    (new_requests, idle_requests), (their_new, their_idle) = found
    yield f"nothing new: {idle_requests} requests against {their_idle} in 0.7.0 (target 15)", idle_requests <= 15
    yield _share("a new month", new_requests, their_new, "requests", 1 / 2)


def real_runs(scratch: Path) -> Iterator[Line]:
    releases = both(scratch)
    for region in ("spain", "texas"):
        if not (study := REAL_DATA / region / "study.toml").exists():
            yield f"{region}: not measured, as {study} is absent", False
            continue
        ours, theirs = (each.run("run", str(study), out=region).seconds for each in releases)
        yield _share(region, ours, theirs, "s", 1 / 2)


def _one_map(release: Release, resolution: float, local: bool) -> Spent:
    name = f"{'local' if local else 'server'}-{resolution:.5f}".replace(".", "")
    study = release.write_study(
        name,
        2017,
        region={"bbox": list(world.BOUNDS), "resolution": resolution},
        target={"scales": [3]},
        sources={"precipitation": "era5-land", "lst": "era5-land"},
        maps={"start": "2017-12", "local": local},
    )
    release.run("train", study, out=name)
    assert not (release.folder / name / "maps/spei_3.nc").exists()
    return release.run("map", study, out=name)


def large_map(scratch: Path) -> Iterator[Line]:
    """One month, with its outlook and its rain."""
    ours, theirs = (_one_map(each, FINE, local=False).seconds for each in both(scratch))
    yield _share("1.7 million cells on the server", ours, theirs, "s", 1 / 3)


def local_memory(scratch: Path) -> Iterator[Line]:
    memory = [[_one_map(each, step, local=True).gibibytes for step in (COARSE, FINE)] for each in both(scratch)]
    (low, high), (their_low, their_high) = memory
    yield (
        f"ten times the cells locally: {low:.2f} and {high:.2f} GiB, {high / low:.2f} times the memory "
        f"against {their_high / their_low:.2f} in 0.7.0 (target 1.25)",
        high <= 1.25 * low,
    )


def first_demo(scratch: Path) -> Iterator[Line]:
    """Both run the study file of the first release, which has 15 years."""
    ours, theirs, study = Release(scratch), Release(scratch, "0.1.0"), "out/generated-input/monitor.toml"
    their_seconds = theirs.run("demo").seconds
    (ours.folder / study).parent.mkdir(parents=True)
    shutil.copyfile(theirs.folder / study, ours.folder / study)
    yield _share("15 years", ours.run("demo").seconds, their_seconds, "s", 1, "0.1.0")
