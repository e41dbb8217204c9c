"""The lines of the benchmark that time each step of a study, and a study of ten times the years."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import tomlkit
import xarray as xr
from against_releases import CHECKOUT, REAL_DATA, Line, Release, both

from gee_drought.study.demo import write_demo

# Each command with its options, and the same in Python. A step finds the work of those before it done.
STEPS = {
    "sample": "study.sample()",
    "train": "study.train()",
    "map": "study.map()",
    "areas": "study.areas()",
    "report": "study.report()",
    "export --to tifs": "study.export('map', 'python-tifs')",
    "publish": "study.publish()",
    "monthly --bulletin --month {month}": "study.monthly('{month}', bulletin=True)",
}
IN_ONE_SESSION = """
import json, sys, time, gee_drought
study, seconds = gee_drought.Study(sys.argv[1], sys.argv[2]), []
for step in sys.argv[3:]:
    began = time.perf_counter()
    exec(step)
    seconds.append(time.perf_counter() - began)
print(json.dumps(seconds))
"""


def _each_step(study: Path, month: str, ours: Release, theirs: Release | None = None) -> Iterator[Line]:
    calls = [call.format(month=month) for call in STEPS.values()]
    session = [sys.executable, "-c", IN_ONE_SESSION, str(study), "python", *calls]
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT)}
    printed = subprocess.check_output(session, cwd=ours.folder, env=environment, stderr=subprocess.DEVNULL)
    for step, in_python in zip(STEPS, json.loads(printed), strict=True):
        command, *options = step.format(month=month).split()
        now = ours.run(command, str(study), *options).seconds
        text = f"{command}: {in_python:.1f} s in Python, {now:.1f} s as a command"
        if theirs:
            earlier = theirs.run(command, str(study), *options).seconds
            yield f"{text} against {earlier:.1f} in 0.7.0: {now / earlier:.2f} (target 0.50)", now <= earlier / 2
        else:
            yield text, None


def demo_steps(scratch: Path) -> Iterator[Line]:
    yield from _each_step(write_demo(scratch / "input"), "2019-07", *both(scratch))


def colombia_steps(scratch: Path) -> Iterator[Line]:
    """Release 0.7.0 takes a drought in these gauges for a wrong unit, and stops."""
    if (study := REAL_DATA / "colombia/study.toml").exists():
        yield from _each_step(study, "2024-12", Release(scratch))
    else:
        yield f"not measured, as {study} is absent", False


def _write_years(folder: Path, years: int) -> str:
    """A study of generated weather in files, since the generated world is not so old. Its records begin earlier."""
    rng, side, stations = np.random.default_rng(0), 20, 30
    times = pd.date_range(end="2020-12-01", periods=12 * (years + 10), freq="MS")
    lon = 0.125 + 0.25 * np.arange(side)
    lat = 40 + lon
    waves = np.cos(np.stack(np.meshgrid(lon, lat), axis=-1) @ rng.normal(size=(2, 12)) + rng.uniform(0, 6, 12))
    wetness = np.einsum("tw,yxw->tyx", rng.normal(size=(len(times), 12)), waves) / 3
    season = -8 * np.cos(times.month.to_numpy() * np.pi / 6)[:, None, None]
    rain, air = 60 * np.exp(wetness / 2), 14 + season - wetness + rng.normal(size=season.shape)
    axes = {"time": times, "lat": lat, "lon": lon}
    grids = {"rain": (list(axes), rain, {"units": "mm/month"}), "air": (list(axes), air, {"units": "degC"})}
    xr.Dataset(grids, axes).to_netcdf(folder / "grids.nc")

    row, column = np.divmod(rng.permutation(side**2)[:stations], side)
    ids, shape = [f"G{number}" for number in range(stations)], (len(times), stations)
    pd.DataFrame({"station_id": ids, "lat": lat[row], "lon": lon[column]}).to_csv(folder / "sites.csv", index=False)
    measured = {
        "precip_mm": (rain[:, row, column] * rng.lognormal(0, 0.2, shape)).ravel(),
        "tmean_c": (air[:, row, column] + rng.normal(0, 0.5, shape)).ravel(),
    }
    rows = pd.MultiIndex.from_product([times.strftime("%Y-%m"), ids], names=["date", "station_id"])
    pd.DataFrame(measured, rows).round(1).to_csv(folder / "records.csv")

    study = {
        "name": f"years-{years}",
        "engine": {"offline": True},
        "region": {"bbox": [0, 40, 5, 45], "resolution": 0.25},
        "period": {"start": f"{2021 - years}-01", "end": "2020-12", "train_end": "2018-12"},
        "stations": {"sites": "sites.csv", "records": "records.csv"},
        "target": {"scales": [3]},
        "sources": {
            "precipitation": {"file": "grids.nc", "band": "rain"},
            "temperature": {"file": "grids.nc", "band": "air"},
        },
    }
    (folder / "study.toml").write_text(tomlkit.dumps(study))
    return "study.toml"


def more_years(scratch: Path) -> Iterator[Line]:
    ours = Release(scratch)
    short, long = (ours.run("run", _write_years(ours.folder, years), out=f"{years}-years") for years in (10, 100))
    yield (
        f"run: {short.seconds:.0f} s and {short.gibibytes:.2f} GiB for 10 years, {long.seconds:.0f} s and "
        f"{long.gibibytes:.2f} GiB for 100: {long.seconds / short.seconds:.1f} times (target 12)",
        long.seconds <= 12 * short.seconds,
    )
