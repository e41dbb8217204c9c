import shutil

import pandas as pd
import pytest
import weather_feed
from command_line import command


@pytest.fixture(autouse=True)
def quick_figures(unrendered_figures):
    """For all the tests of this folder."""


@pytest.fixture
def today(monkeypatch):
    """Sets the month in which the job and `check` run. It starts as early 2014."""

    def set_to(month):
        monkeypatch.setattr("gee_drought.earthengine.connection.this_day", lambda: pd.Timestamp(f"{month}-15"))

    set_to("2014-02")
    return set_to


@pytest.fixture
def job(published, today):
    """Runs a command with the study file and its assets, but not the training run's folder.

    It starts with the pixels that were sampled before, as a job does that keeps its folder from month to month.
    """
    shutil.copytree(published / "out/samples", published / "job/samples")
    return lambda *arguments, code=0: command(
        arguments[0], published / "study.toml", "--out", published / "job", *arguments[1:], code=code
    )


@pytest.fixture
def run(published):
    """Runs a command in the training run's folder."""
    return lambda *arguments, code=0: command(
        arguments[0], published / "study.toml", "--out", published / "out", *arguments[1:], code=code
    )


@pytest.fixture
def feed(feed_folder, tmp_path, today):
    """A published study whose next months a test makes up."""
    today("2013-12")
    return weather_feed.Feed(shutil.copytree(feed_folder, tmp_path / "feed"))


@pytest.fixture
def new_feed(tmp_path, today):
    """The same before its study is written."""
    return weather_feed.Feed(tmp_path)
