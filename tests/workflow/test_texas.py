"""Real grids and real stations."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import ee
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from engine_data import pixels

from gee_drought import Study
from gee_drought.calibration import MAP_BANDS

pytestmark = pytest.mark.xdist_group("texas")


def test_the_map_beats_rainfall_alone_and_its_intervals_hold(texas_folder):
    scores = pd.read_csv(texas_folder / "metrics.csv").set_index("scale")
    mapped, rainfall = scores[scores["role"] == "map"], scores[scores["model"] == "rainfall"]
    assert mapped.index.tolist() == [1, 3, 6, 12] and (mapped["r2"] > rainfall["r2"]).all()
    assert mapped["interval_coverage"].between(0.75, 0.85).all()


def test_the_monthly_job_stores_the_runs_map_and_shows_2011(shared, texas_folder, tmp_path):
    out = shutil.copytree(texas_folder, tmp_path / "out")
    study = Study(shared / "data/texas/study.toml", out)
    collection, space = study.publish(), study.workspace
    study.monthly("2018-02")
    stored = pixels(space.service, ee.Image(f"{collection}/2018-02"), space.grid, 20).reshape(4, 5, 44, 53)
    for scale, bands in zip((1, 3, 6, 12), stored, strict=True):
        own = xr.load_dataset(out / f"maps/spei_{scale}.nc").sel(time="2018-02-01")
        np.testing.assert_array_equal(bands, own[list(MAP_BANDS)].to_array())
    study.monthly("2018-02")
    assert json.loads((out / "run.json").read_text())["exports_started"] == 0
    study.monthly("2011-08", bulletin=True)
    state = pd.read_csv(out / "monthly/area_by_class-2011-08.csv").query("scale == 6 and zone.str.contains('Texas')")
    assert len(state) == 2 and (state["severe_or_worse"] > 50).all()


def test_the_area_in_drought_follows_the_us_drought_monitor(shared, texas_folder, tmp_path, monkeypatch):
    data, script = shared / "data/texas", Path(__file__).parents[2] / "scripts/compare_with_usdm.py"
    out = shutil.copytree(texas_folder, tmp_path / "out")
    monkeypatch.setattr(sys, "argv", list(map(str, [script, data / "study.toml", out, data / "usdm.nc"])))
    six_months = [r for _, scale, r, *_ in runpy.run_path(str(script))["lines"] if scale == 6]
    assert len(six_months) == 2 and min(six_months) > 0.5
