"""Real grids and real stations."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import by_hand
import ee
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from engine_data import pixels
from small_study import edit, scale_rain

from gee_drought import Study
from gee_drought.core.quantity import MAP_BANDS

pytestmark = [pytest.mark.xdist_group("texas"), pytest.mark.long]


def test_the_map_beats_rainfall_alone_and_its_intervals_hold(texas_folder):
    scores = pd.read_csv(texas_folder / "metrics.csv").set_index("scale")
    mapped, rainfall = scores[scores["role"] == "map"], scores[scores["model"] == "rainfall"]
    assert mapped.index.tolist() == [1, 3, 6, 12] and (mapped["r2"] > rainfall["r2"]).all()
    assert mapped["interval_coverage"].between(0.76, 0.84).all()
    assert (mapped["r2"] > np.subtract([0.667, 0.682, 0.650, 0.596], 0.005)).all()
    assert (mapped["brier_skill_moderate"] > [0.4, 0.4, 0.4, 0.3]).all()
    outlook = pd.read_csv(texas_folder / "tables/outlook_scores.csv").query("model == 'outlook'")
    assert (outlook["r2"] > [0.46, 0.23, 0.52, 0.43, 0.31, 0.52, 0.47, 0.41]).all()


def test_the_monthly_job_stores_the_runs_map_and_shows_2011(shared, texas_folder, tmp_path):
    out = shutil.copytree(texas_folder, tmp_path / "out")
    study = Study(shared / "data/texas/study.toml", out)
    collection = study.publish()
    study.monthly("2018-02")
    stored = pixels(study.connection, ee.Image(f"{collection}/2018-02"), study.region.grid, 76)[:36].reshape(
        4, 9, 44, 53
    )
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


def test_the_drought_of_2011_harvey_and_february_2021_pass_as_the_newest_months(shared, tmp_path):
    folder = shutil.copytree(shared / "data/texas", tmp_path / "texas", copy_function=shutil.copyfile)
    records = pd.read_csv(folder / "records.csv")
    study = Study(edit(folder, 'train_end = "2016-12"', 'train_end = "2010-12"'), tmp_path / "out")
    for newest in ("2011-03", "2011-07", "2011-09", "2017-08", "2021-02"):
        known = records[records["month"] <= newest]
        known.to_csv(folder / "records.csv", index=False)
        study.indices()
        stations, given = study.stations, known[known["month"] == newest].set_index("station_id")
        # Jemez Springs reported five zeros up to the monsoon month of July. It counts as stuck until it has rain again.
        doubted = ["USC00294369"] if newest == "2011-07" else []
        that_year = stations.quality[stations.quality["last"].str[:4] == newest[:4]]
        assert that_year["station_id"].tolist() == doubted and stations.excluded.empty
        kept = stations.monthly["precip_mm"].loc[newest].dropna()
        assert kept.to_dict() == given["precip_mm"].dropna().drop(doubted).to_dict()
        assert stations.monthly["tmean_c"].loc[newest].count() == (given["tmax_c"] + given["tmin_c"]).count()


def test_three_months_in_inches_are_set_aside_in_texas(shared, texas_folder, tmp_path):
    folder = shutil.copytree(shared / "data/texas", tmp_path / "texas", copy_function=shutil.copyfile)
    shutil.copytree(texas_folder / "samples", tmp_path / "out/samples")
    scale_rain(folder, 1 / 25.4, "'2021-07' <= month <= '2021-09'")
    rain = Study(folder / "study.toml", tmp_path / "out").stations.screen("2021-07:2021-09")
    rain = rain.query("variable == 'precip_mm' and state != 'missing'")
    assert (rain["state"] != "sound").mean() > 0.95 and rain["reason"].mode()[0].endswith("inches, or mm a day")


def test_west_texass_worst_drought_is_that_of_2011_and_its_events_match_a_calculation_by_hand(
    shared, texas_folder, tmp_path
):
    study = Study(shared / "data/texas/study.toml", shutil.copytree(texas_folder, tmp_path / "out"))
    events = pd.read_csv(texas_folder / "tables/events.csv").query("scale == 6 and zone == 'West Texas'")
    assert events.iloc[0]["rank"] == 1 and events.iloc[0]["start"] <= "2011-08" <= events.iloc[0]["end"]
    spei = study.model(6).predict("2001-06:2021-09").to_xarray()["spei"]
    x, y = np.meshgrid(spei["x"], spei["y"])
    cells = shapely.box(x - 0.125, y - 0.125, x + 0.125, y + 0.125)
    shares = xr.DataArray(shapely.area(shapely.intersection(cells, study.region.zones["West Texas"])), dims=("y", "x"))
    by_hand.assert_same_events(events, by_hand.events(by_hand.zone_history(spei, shares)), 0.3, 0.02)


def test_the_outlooks_range_holds_at_least_four_months_in_five(shared, texas_folder, tmp_path, monkeypatch):
    script, out = Path(__file__).parents[2] / "scripts/measure_outlook_range.py", tmp_path / "out"
    shutil.copytree(texas_folder, out)
    monkeypatch.setattr(sys, "argv", list(map(str, [script, shared / "data/texas/study.toml", out])))
    held = runpy.run_path(str(script))["held"]
    assert held.index.tolist() == [3, 6, 12] and held["region"].between(0.8, 0.99).all()
