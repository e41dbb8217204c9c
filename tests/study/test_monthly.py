import copy
import json
import shutil

import ee
import numpy as np
import pandas as pd
import rasterio
import small_study
import xarray as xr
from engine_data import pixels
from issued_maps import stored
from small_study import edit, edit_records, use_model, use_scales

from gee_drought import Study
from gee_drought.core.quantity import MAP_BANDS
from gee_drought.earthengine import assets
from gee_drought.models import registry
from gee_drought.study import recipes


def exports_started(folder):
    return json.loads((folder / "job/run.json").read_text())["exports_started"]


def test_the_stored_map_equals_the_runs_and_is_made_once(published, job):
    own = [xr.load_dataset(published / f"out/maps/spei_{scale}.nc").sel(time="2012-07-01") for scale in (1, 3)]
    shutil.rmtree(published / "out")
    job("monthly", "--month", "2012-07")
    assert exports_started(published) == 1
    study, publication, maps = stored(published)
    image = ee.ImageCollection(publication.collection).filterDate("2012-07-01").first()
    np.testing.assert_array_equal(
        pixels(study.connection, image, study.region.grid, 18), [each[name] for each in own for name in MAP_BANDS]
    )
    policies = [*["MEAN"] * 3, "MODE", "SAMPLE", *["MEAN"] * 3, "MODE"]
    of_rain = ["MEAN"] * 3
    assert [band["pyramidingPolicy"] for band in maps["2012-07"]["bands"]] == policies * 2 + of_rain * 2
    assert (
        maps["2012-07"]["properties"].items()
        >= {"model_id": publication.fit.id, "provisional": 0, "stations_reported": 18}.items()
    )
    job("monthly", "--month", "2012-07")
    assert exports_started(published) == 0


def test_it_makes_the_newest_month_then_waits_for_late_data_and_catches_up(published, job):
    assert "planned" in job("monthly", "--dry-run") and not stored(published)[2]
    assert "precipitation (grids.nc) is late: it has no whole month since 2013-12" in job("monthly")
    job("monthly", code=3)
    job("monthly", "--month", "2014-01", code=3)
    assert list(stored(published)[2]) == ["2013-12"]
    grids = xr.load_dataset(published / "grids.nc")
    longer = xr.concat(
        [grids, grids.isel(time=[0, 1]).assign_coords(time=pd.to_datetime(["2014-01", "2014-02"]))],
        "time",
        data_vars="minimal",
    )
    longer.to_netcdf(published / "grids.nc")
    job("monthly")
    assert list(stored(published)[2]) == ["2013-12", "2014-01"] and exports_started(published) == 1


def test_a_source_that_has_ended_is_told_apart(job, monkeypatch):
    monkeypatch.setattr("gee_drought.earthengine.connection.this_day", lambda: pd.Timestamp("2015-02-15"))
    job("monthly")
    assert "has ended: it has no whole month since 2013-12" in job("monthly", code=4)


def test_a_refresh_replaces_only_the_maps_whose_inputs_have_changed(published, job):
    records = (published / "records.csv").read_text()
    edit_records(published, lambda table: table[(table["month"] < "2013-12") | (table["station_id"] < "0005")])
    job("monthly", "--month", "2013-11:2013-12")
    before = stored(published)[2]
    assert [each["properties"]["provisional"] for each in before.values()] == [0, 1]
    job("monthly", "--refresh", code=3)
    (published / "records.csv").write_text(records)
    job("monthly", "--no-refresh", code=3)
    job("monthly")
    after = stored(published)[2]
    assert after["2013-11"] == before["2013-11"] and after["2013-12"]["properties"]["provisional"] == 0


def test_a_failed_task_is_reported_and_tried_next_time(published):
    study = Study(published / "study.toml", published / "job")
    study.connection.transport.faults.task_errors.append("Out of quota.")
    result = study.monthly("2013-01:2013-02")
    assert (result.status, result.outcomes["2013-01"].reason, result.outcomes["2013-02"].state) == (
        1,
        "Out of quota.",
        "done",
    )
    assert list(study.monthly("2013-01:2013-02").outcomes) == ["2013-01"]


def test_tasks_are_listed_waited_for_and_cancelled(published, job):
    job("monthly", "--month", "2013-01", "--no-wait")
    assert "PENDING" in job("tasks") and "CANCELLED" in job("tasks", "--cancel")
    job("monthly", "--month", "2013-01", "--no-wait")
    assert "PENDING" not in job("tasks", "--wait") and list(stored(published)[2]) == ["2013-01"]


def test_the_latest_publication_continues_the_series(published, job):
    first, records = stored(published)[1], (published / "records.csv").read_text()
    properties = assets.describe(stored(published)[0].connection, first.collection)["properties"]
    assert (
        json.loads(properties["settings"])["target"]["scales"] == [1, 3]
        and json.loads(properties["scores"])[0]["r2"] > 0.4
    )
    edit_records(published, lambda table: table[table["station_id"] != "0003"])
    assert "MiB of tree text" in job("publish")
    second = stored(published)[1]
    assert second.collection == first.collection and second.fit.id != first.fit.id
    (published / "records.csv").write_text(records)
    job("publish")
    assert stored(published)[1].fit.id == first.fit.id and exports_started(published) == 0
    use_scales(published, 1)
    assert "differ from those of every model" in job("monthly", code=1)


def test_a_publication_outlives_a_changed_recipe_and_needs_only_recent_records(published, job, monkeypatch):
    newer = recipes.load("monitor")
    newer.study["model"]["name"] = "xgboost"
    newer.study["sources"]["precipitation"] = "imerg"
    monkeypatch.setattr(recipes, "load", lambda name: copy.deepcopy(newer))
    edit(published, "[model]", "[model] # a comment changes nothing")
    edit_records(published, lambda table: table[table["month"] > "2012"])
    monkeypatch.setitem(registry.MODELS, "xgboost", registry.MODELS["blend"])
    job("monthly", "--month", "2013-01")
    assert stored(published)[2]["2013-01"]["properties"].items() >= {"model": "blend", "stations_reported": 18}.items()


def test_too_large_a_model_is_refused_with_the_settings_that_shrink_it(published, job, monkeypatch):
    use_model(published, "random-forest", "n_estimators = 5")
    monkeypatch.setattr("gee_drought.drought_model.tables.MAX_CHARACTERS", 100)
    tasks = sorted((published / "store/tasks").iterdir())
    assert "max_leaf_nodes" in job("publish", code=1) and sorted((published / "store/tasks").iterdir()) == tasks


def test_a_model_that_cannot_run_on_the_server_gives_local_geotiffs(published, job):
    own = Study(use_model(published, "svm"), published / "out")
    own.publish()
    assert "local GeoTIFFs" in job("monthly", "--month", "2013-01", "--bulletin")
    assert list((published / "job/monthly").glob("*/2013-01.qml"))
    with rasterio.open(next((published / "job/monthly").glob("*/2013-01.tif"))) as file:
        for scale, maps in own.map("2013-01").items():
            issued = file.read(1 + file.descriptions.index(f"spei_{scale}"), masked=True)
            np.testing.assert_array_equal(issued.filled(np.nan), maps["spei"][0])
    assert "January 2013" in (published / "job/monthly/bulletin-2013-01.html").read_text()
    job("monthly", "--month", "2013-01", "--refresh")


def test_the_bulletins_areas_are_the_runs(published, job):
    job("monthly", "--month", "2012-11:2012-12", "--bulletin")
    own = pd.read_csv(published / "out/tables/area_by_class.csv").query("month == '2012-12'").reset_index(drop=True)
    pd.testing.assert_frame_equal(
        pd.read_csv(published / "job/monthly/area_by_class-2012-12.csv"), own, check_dtype=False
    )
    page = (published / "job/monthly/bulletin-2012-12.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page


def test_the_job_composites_the_new_month_alone_and_a_revision_leaves_the_baseline(tmp_path, today):
    small_study.write(tmp_path)
    use_scales(tmp_path, 3)
    study = Study(small_study.use_pentads(tmp_path, last="2013-10"), tmp_path / "out")
    study.publish()
    study.monthly()

    def pentads_read(last):
        """By a job that has none of the last one's cache."""
        job = Study(small_study.use_pentads(tmp_path, last), tmp_path / last)
        assert job.monthly().outcomes[last].state == "done"
        rain = job.connection.asset_of_file(tmp_path / "pentads.nc", "rain").asset
        reads = (job.connection.transport.image_reads(by_tasks=flag) for flag in (True, False))
        return [
            [str(pd.Timestamp(time, unit="ms"))[:7] for asset, time in each.elements() if asset == rain]
            for each in reads
        ]

    by_tasks, by_requests = pentads_read("2013-11")
    assert by_tasks == ["2013-11"] * 6 and set(by_requests) <= {"2013-11"}
    baselines = set(tmp_path.glob("store/**/baseline-*"))
    small_study.scale_source(tmp_path, "rain", ["2005-03"], lambda rain: 1.1 * rain)
    by_tasks, _ = pentads_read("2013-12")
    # The block of that month holds all but the newest year.
    assert sorted(set(by_tasks)) == [*pd.period_range("2001-01", "2012-12", freq="M").astype(str), "2013-12"]
    assert set(tmp_path.glob("store/**/baseline-*")) == baselines


def test_a_revised_training_month_is_composited_by_a_task(tmp_path, today):
    small_study.write(tmp_path)
    use_scales(tmp_path, 3)
    Study(small_study.edit(tmp_path, "resolution = 0.25", "resolution = 0.5"), tmp_path / "out").publish()
    small_study.scale_source(tmp_path, "heat", ["2011-05"], lambda heat: heat + 0.5)
    job = Study(tmp_path / "study.toml", tmp_path / "job")
    assert job.monthly("2013-10").status == 0
    heat = job.connection.asset_of_file(tmp_path / "grids.nc", "heat").asset
    by_requests = [time for asset, time in job.connection.transport.image_reads(by_tasks=False) if asset == heat]
    assert all(pd.Timestamp(time, unit="ms").year == 2013 for time in by_requests)
