"""Speed, each figure as a ratio to a peer or an earlier release in the same run. Two of them read real data.

python scripts/benchmark.py [NAME ...]
"""

import logging
import multiprocessing
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import ee
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from against_releases import Line, first_demo, first_start, large_map, local_memory, monthly_requests, real_runs
from every_step import colombia_steps, demo_steps, more_years
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

from gee_drought import Connection, DroughtModel, Maps, Region, Stations, Study, evaluate
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months
from gee_drought.earthengine.classifiers import tree_texts
from gee_drought.earthengine.sampling import Sampler
from gee_drought.models.forests import from_sklearn
from gee_drought.offline import world
from gee_drought.sources.catalog import SOURCES
from gee_drought.stations import spei
from gee_drought.study.demo import write_demo

THREADS = 2
FEATURES = [f"f{number}" for number in range(8)]


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The best time, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def faster(ours: float, peer: float, name: str, target: float) -> Line:
    return (
        f"{ours:.3g} s against {peer:.3g} s for {name}: {peer / ours:.1f} times faster (target {target})",
        peer / ours >= target,
    )


def grows(work: str, base_size: str, larger_size: str, base: float, larger: float) -> Line:
    times = f"{base:.3g} s for {base_size}, {larger:.3g} s for {larger_size}"
    return f"{work}: {times}: {larger / base:.1f} times (target 12)", larger <= 12 * base


def pull(folder: Path) -> Iterator[Line]:
    service, rng = Connection.offline(folder), np.random.default_rng(0)
    grid, months = Grid("EPSG:4326", 0.1, 80, 45, 40, 30), Months.parse("2000-01:2020-12")
    cube = rng.normal(size=(len(months), len(FEATURES), grid.height, grid.width))
    times = months.index.to_timestamp().as_unit("ms").asi8.tolist()
    bands = dict.fromkeys(FEATURES, "f4")
    service.transport.store.put_pixels(
        "stack", bands, grid.crs, grid.transform, cube.shape[2:], [((...,), cube)], times
    )
    cells, stack, log = rng.permutation(grid.all_cells())[:55], ee.ImageCollection("stack"), service.transport.log
    packed = Sampler(service, grid, folder).pull(
        lambda date, _: stack.filterDate(date).first(), FEATURES, months, cells, label="Pulling"
    )
    ours = len(log)
    for at, (row, column) in enumerate(cells.tolist()):
        window = xr.open_dataset(
            stack, engine="ee", crs=grid.crs, crs_transform=grid.window(row, column, 1, 1).transform, shape_2d=(1, 1)
        )
        np.testing.assert_array_equal(window.to_array().squeeze().T, packed[:, at])
    peer = len(log) - ours
    yield (
        f"{ours} requests against {peer} for xee windows: {peer / ours:.0f} times fewer (target 60, and 40)",
        ours <= min(60, peer / 40),
    )


def _first_spei(peer: bool) -> tuple[float, Any]:
    """The first call in a process, with any compiling."""
    from climate_indices import compute, indices

    logging.disable(logging.INFO)  # The peer would otherwise be timed with its logging.
    rng = np.random.default_rng(0)
    rain, pet = rng.gamma(2, 30, (480, 1000)), rng.uniform(20, 80, (480, 1000))
    if not peer:
        return timed(lambda: spei(rain - pet, 3))
    cubes: Any = rain.reshape(480, 25, 40), pet.reshape(480, 25, 40)
    settings: Any = (3, indices.Distribution.loglogistic, compute.Periodicity.monthly, 1981, 1981, 2020)
    return timed(lambda: indices.spei(*cubes, *settings, spatial_time_major=True).reshape(480, -1))


def station_spei(folder: Path) -> Iterator[Line]:
    ours, result = _apart(_first_spei, False)
    peer, expected = _apart(_first_spei, True)
    np.testing.assert_allclose(result, expected, atol=1e-6)
    yield faster(ours, peer, "climate-indices", 1)


def _forest() -> RandomForestRegressor:
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(13_750, len(FEATURES)))
    target = np.tanh(rows) @ rng.normal(size=len(FEATURES)) + rng.normal(size=len(rows))
    return RandomForestRegressor(500, max_depth=7, max_features=0.8, random_state=0, n_jobs=THREADS).fit(rows, target)


def tree_text(folder: Path) -> Iterator[Line]:
    from geemap import ml

    forest = _forest()
    ours, _ = timed(lambda: tree_texts(from_sklearn(forest), FEATURES), 3)
    peer, _ = timed(lambda: ml.rf_to_strings(forest, FEATURES, processes=THREADS, output_mode="REGRESSION"))
    yield faster(ours, peer, "geemap.ml", 100)


def predict(folder: Path) -> Iterator[Line]:
    forest, pixels = _forest(), np.random.default_rng(1).normal(size=(1_000_000, len(FEATURES))).astype(np.float32)
    ours, result = timed(lambda: from_sklearn(forest).predict(pixels, THREADS), 2)
    peer, expected = timed(lambda: forest.predict(pixels), 2)
    np.testing.assert_allclose(result, expected, atol=1e-9)
    yield faster(ours, peer, "sklearn", 4)


def _study(folder: Path, stations: int, resolution: float, local: bool = False) -> Study:
    if not folder.exists():
        folder.mkdir()
        for name, table in zip(("sites", "records"), world.station_tables(stations, 2000, 2017), strict=True):
            table.to_csv(folder / f"{name}.csv", index=False)
    tables = {
        "name": "benchmark",
        "engine": {"offline": True, "generated": True},
        "region": {"bbox": list(world.BOUNDS), "resolution": resolution},
        "period": {"start": "2007-01", "end": "2017-12", "train_end": "2016-12", "baseline": [2007, 2016]},
        "stations": {name: str(folder / f"{name}.csv") for name in ("sites", "records")},
        "target": {"scales": [3]},
        "sources": {"precipitation": "era5-land", "lst": "era5-land"},
        "maps": {"start": "2017-12", "local": local},
    }
    return Study(tables, folder / "out")


def more_stations(folder: Path) -> Iterator[Line]:
    base, larger = (timed(_study(folder / str(count), count, 0.02).train)[0] for count in (55, 550))
    yield grows("read, sample and train", "55 stations", "550", base, larger)


def station_correction(folder: Path) -> Iterator[Line]:
    """A line for an estimator, so that the time is that of the correction."""
    predictors = _study(folder / "study", 5, 0.01).predictors
    rng, times = np.random.default_rng(0), []
    for count in (500, 5000):
        lon, lat = rng.uniform(world.BOUNDS[:2], world.BOUNDS[2:], (count, 2)).T
        sites = pd.DataFrame({"station_id": [f"S{number}" for number in range(count)], "lon": lon, "lat": lat})
        spi = predictors.samples(sites, "2007:2017")["spi_3"]
        # What the predictors miss is a smooth field, new each month.
        waves = np.cos(np.column_stack([lon, lat]) @ rng.normal(0, 5, (2, 40)))
        missed = rng.normal(size=(len(spi), 40)) @ waves.T / 10
        target = Stations.target(0.8 * spi + missed, sites, name="spei_3", reference=(2007, 2016))
        model = DroughtModel(predictors, Ridge(), station_correction=True)

        def train(model: DroughtModel = model, target: xr.DataArray = target) -> None:
            evaluate(model, target, "2017-01")
            model.fit(target, "2007:2016")

        # The first time samples the features, and the second finds them cached.
        times.append(timed(train, 2)[0])
        assert model.fitted.corrected_scales
    yield grows("evaluate and fit with correction", "500 stations", "5,000", *times)


def more_zones(folder: Path) -> Iterator[Line]:
    study = _study(folder / "study", 30, 0.005)
    model, months = study.model(), "2016-11:2017-12"
    model.predict(months).export(folder / "maps.nc")
    model.predict(months).export(asset := f"{study.connection.asset_root}/maps")
    west, south, east, north = world.BOUNDS
    for home, where in {"on the server": asset, "locally": str(folder / "maps.nc")}.items():
        times = []
        for rows in (7, 70):
            across, down = pairwise(np.linspace(west, east, 71)), pairwise(np.linspace(south, north, rows + 1))
            boxes = [shapely.box(left, low, right, high) for (left, right), (low, high) in product(across, down)]
            region = Region(world.BOUNDS, 0.005, zones=dict(enumerate(boxes)))
            times.append(timed(Maps.open(where, region=region, connection=study.connection).area_tables)[0])
        yield grows(f"area tables {home}", "490 zones", "4,900", *times)


def _raw_reads(study: Study, *, by_tasks: bool) -> Counter[tuple[str, int]]:
    """How often each image of the sources that are composited was read."""
    costly = {SOURCES[name].asset for name in ("chirps-v3", "myd13a3", "myd11a2")}
    reads = study.connection.transport.image_reads(by_tasks=by_tasks)
    return Counter({image: count for image, count in reads.items() if image[0] in costly})


def _dates(reads: Counter[tuple[str, int]]) -> str:
    days = sorted(str(pd.Timestamp(time, unit="ms").date()) for _, time in reads)
    return f"{len(days):,} images" + (f" of {days[0]} to {days[-1]}" if days else "")


def image_reads(folder: Path) -> Iterator[Line]:
    """The default from 2002 to 2026. The sources gain a month between the run and the job."""
    for name, table in zip(("sites", "records"), world.station_tables(30, 1992, 2026), strict=True):
        table.to_csv(folder / f"{name}.csv", index=False)
    tables = {
        "name": "benchmark",
        "engine": {"offline": True, "generated": True},
        "region": {"bbox": list(world.BOUNDS)},
        "period": {"start": "2002-08", "end": "2026-09", "train_end": "2021-12"},
        "stations": {name: str(folder / f"{name}.csv") for name in ("sites", "records")},
    }
    study, whole_world = Study(tables, folder / "out"), world.record_on

    def world_until(end: str, asset: str) -> dict[str, Any] | None:
        record = whole_world(asset)
        if record is None or record["type"] != "IMAGE_COLLECTION":
            return record
        return record | {"times": record["times"][record["times"] < pd.Timestamp(end).value // 10**6]}

    with mock.patch.object(world, "record", partial(world_until, "2026-10-01")):
        study.run()
        by_tasks, by_requests = (_raw_reads(study, by_tasks=flag) for flag in (True, False))
        most, started = max(by_tasks.values()), study.connection.exports_started
        yield f"run: tasks read {_dates(by_tasks)}, each {most} time(s) at most (target 1)", most == 1
        yield f"run: other requests look at 48 cells of {_dates(by_requests)}, the newest", len(by_requests) < 30
        yield f"run: {started} tasks (target 30)", started <= 30
        study.publish()
        study.monthly()
    study.connection.transport.log.clear()
    with mock.patch.object(world, "record", partial(world_until, "2026-11-01")):
        (month,) = study.monthly().outcomes
    read = _raw_reads(study, by_tasks=True) + _raw_reads(study, by_tasks=False)
    earliest = pd.Timestamp(month).value // 10**6
    yield f"the job for {month} reads {_dates(read)} (target: its own)", min(time for _, time in read) >= earliest


def _python(code: str, *arguments: object) -> float:
    """The time of a new process."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True))[0]


def second_run(folder: Path) -> Iterator[Line]:
    study = write_demo(folder)
    first, *later = (
        _python("from gee_drought.cli import main; main()", "run", study, "--out", folder / "out") for _ in range(4)
    )
    yield faster(min(later), first, "the demo's first run", 30)


def start_up(folder: Path) -> Iterator[Line]:
    """The peer is importing the libraries that a run needs, which making a Study can put off."""
    ours = min(_python("import sys, gee_drought; gee_drought.Study(sys.argv[1])", write_demo(folder)) for _ in range(3))
    peer = min(_python("import gee_drought.study.run") for _ in range(3))
    yield faster(ours, peer, "importing all that a run needs", 2)


def _train(folder: Path, resolution: float) -> None:
    _study(folder, 30, resolution).train()


def _map(folder: Path, resolution: float, local: bool) -> tuple[int, float, float]:
    study = _study(folder, 30, resolution, local)
    study.model()
    (folder / "out/maps/spei_3.nc").unlink(missing_ok=True)
    seconds, maps = timed(study.map)
    unit = 2**30 if sys.platform == "darwin" else 2**20
    return maps[3]["spei"].size, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def _apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, whose peak memory is then that of this work alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work, *arguments).result()


def more_pixels(folder: Path) -> Iterator[Line]:
    cases = [(folder / "base", 0.0025), (folder / "larger", 0.0025 / 10**0.5)]
    for case in cases:
        _apart(_train, *case)
    for local in (False, True):
        (few, base, low), (many, larger, high) = (_apart(_map, *case, local) for case in cases)
        yield (
            f"{'local' if local else 'server'} mapping: {few:,} pixels in {base:.1f} s and {low:.2f} GiB, "
            f"{many:,} in {larger:.1f} s and {high:.2f} GiB: {larger / base:.1f} times the time (target 12), "
            f"{high / low:.2f} times the memory (target 1.5, and 2 GiB)",
            larger <= 12 * base and high <= min(1.5 * low, 2),
        )


BENCHMARKS = {
    each.__name__: each
    for each in (
        pull,
        station_spei,
        tree_text,
        predict,
        more_stations,
        station_correction,
        more_zones,
        more_pixels,
        more_years,
        image_reads,
        second_run,
        start_up,
        first_start,
        monthly_requests,
        real_runs,
        large_map,
        local_memory,
        first_demo,
        demo_steps,
        colombia_steps,
    )
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"No benchmark {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}")
    all_met = True
    for name in sys.argv[1:] or BENCHMARKS:
        with TemporaryDirectory() as scratch:
            for text, met in BENCHMARKS[name](Path(scratch)):
                verdict = "" if met is None else "met" if met else "MISSED"
                print(f"{verdict:<7}{name}: {text}", flush=True)
                all_met &= verdict != "MISSED"
    sys.exit(not all_met)
