import gc
import os
import shutil
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import dated_study
import loopback
import mixed_network
import noaa_mirror
import pytest
import small_study
import weather_feed
from command_line import command
from filelock import FileLock
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")
os.environ.setdefault("MPLBACKEND", "agg")
# Graphs are millions of small objects. Sweeping as often as Python would takes a good part of the suite's time.
gc.set_threshold(200_000, 20, 100)

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the reference data folder ../shared is absent")
    return SHARED


def pytest_configure(config):
    if config.getoption("markexpr") != "live":
        loopback.block_the_rest()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The demo takes minutes to build, so only the long tests do."""
    for item in items:
        if "demo_folder" in item.fixturenames:
            item.add_marker(pytest.mark.long)


def pytest_sessionfinish():
    # pytest ends with five sweeps of all that the tests have left, which takes seconds in each worker.
    gc.freeze()


@pytest.fixture
def service(tmp_path):
    """A connection to an empty offline engine, which is its `transport`."""
    from gee_drought import Connection

    return Connection.offline(tmp_path / "store", name="test")


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The back-off pauses that were asked for. None is really taken."""
    from gee_drought.earthengine import retries

    taken = []
    monkeypatch.setattr(retries, "time", SimpleNamespace(sleep=taken.append))
    return taken


@pytest.fixture
def unrendered_figures(monkeypatch):
    """Figures are built but not rendered, which is a tenth of a run's time. The shared folders have real ones."""
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda _, target, **__: isinstance(target, Path) and target.touch()
    )


@pytest.fixture
def mirror(monkeypatch, pauses):
    """An empty stand-in for NOAA's host."""
    from gee_drought.stations.ghcn import downloads

    clock = SimpleNamespace(sleep=pauses.append, time=time.time, monotonic=time.monotonic)
    monkeypatch.setattr(downloads, "time", clock)
    server = noaa_mirror.Mirror()
    yield server
    server.stop()


def run_and_publish(write, folder):
    from gee_drought import Study

    study = Study(write(folder), folder / "out")
    study.run()
    study.publish()


@pytest.fixture(scope="session")
def trained_folder(tmp_path_factory):
    """A small generated study that has been run and published. Tests that change it take `published`, a copy."""
    return built_once(tmp_path_factory, "trained", partial(run_and_publish, small_study.write))


@pytest.fixture
def published(trained_folder, tmp_path):
    return Path(shutil.copytree(trained_folder, tmp_path / "study"))


@pytest.fixture(scope="session")
def mixed_folder(tmp_path_factory):
    """The same with a mixed network and an outlook."""
    return built_once(tmp_path_factory, "mixed", partial(run_and_publish, mixed_network.write))


@pytest.fixture
def mixed(mixed_folder, tmp_path):
    return Path(shutil.copytree(mixed_folder, tmp_path / "study"))


@pytest.fixture(scope="session")
def feed_folder(tmp_path_factory):
    return built_once(tmp_path_factory, "feed", weather_feed.publish)


@pytest.fixture(scope="session")
def dated_folder(tmp_path_factory):
    return built_once(tmp_path_factory, "dated", dated_study.publish)


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    return built_once(tmp_path_factory, "demo", lambda folder: command("demo", "--out", folder))


@pytest.fixture(scope="session")
def demo_stations(tmp_path_factory):
    """The station files that every recipe's demo has. A demo keeps those that it finds."""

    def write(folder):
        from gee_drought.study.demo import write_demo

        write_demo(folder)

    folder = built_once(tmp_path_factory, "demo-stations", write)
    return [folder / "sites.csv", folder / "records.csv"]


def real_region(shared, tmp_path_factory, region, step):
    """The results of a command, with what it printed in said.txt."""

    def build(folder):
        said = command(step, shared / "data" / region / "study.toml", "--out", folder)
        (folder / "said.txt").write_text(said)

    return built_once(tmp_path_factory, region, build)


@pytest.fixture(scope="session")
def texas_folder(shared, tmp_path_factory):
    return real_region(shared, tmp_path_factory, "texas", "run")


@pytest.fixture(scope="session")
def spain_folder(shared, tmp_path_factory):
    return real_region(shared, tmp_path_factory, "spain", "train")


@pytest.fixture(scope="session")
def colombia_folder(shared, tmp_path_factory):
    return real_region(shared, tmp_path_factory, "colombia", "run")


def built_once(tmp_path_factory, name, build):
    """One folder for all the workers of a parallel run."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{folder}.lock"):
        if not (folder / ".built").exists():
            folder.mkdir(exist_ok=True)
            build(folder)
            (folder / ".built").touch()
    return folder
