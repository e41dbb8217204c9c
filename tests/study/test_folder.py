"""What a failed, damaged or changed run leaves in its folder."""

import errno
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import xarray as xr
from safetensors.numpy import load_file
from small_study import edit, use_model, use_scales

from gee_drought import DroughtError, Study
from gee_drought.core.classes import drought_class

pytestmark = pytest.mark.long


def test_a_failed_run_leaves_the_record_of_the_last_good_one(published, run):
    record = (published / "out/run.json").read_text()
    edit(published, 'end = "2013-06"', 'end = "2015-06"')
    run("run", code=1)
    assert (published / "out/run.json").read_text() == record


def test_a_dropped_scale_takes_its_maps_along_but_not_the_users_files(published, run):
    run("map", "--month", "2012-06")
    xr.Dataset().to_netcdf(published / "out/maps/spei_6.nc")
    use_scales(published, 1)
    run("map")
    assert sorted(path.name for path in published.glob("out/m*/spei_*")) == [
        "spei_1.nc",
        "spei_1.safetensors",
        "spei_1_2012-06.nc",
        "spei_6.nc",
    ]


def flip_a_digit(data):
    """The last one before the middle, so that text stays valid JSON."""
    at = max(data.rfind(digit, 0, len(data) // 2) for digit in b"12345678")
    return data[:at] + bytes([data[at] + 1]) + data[at + 1 :]


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"[]", flip_a_digit])
def test_whatever_can_be_made_again_is(published, run, damage):
    kept = {name: (published / "out" / name).read_text() for name in ("metrics.csv", "tables/area_by_class.csv")}
    maps = xr.load_dataset(published / "out/maps/spei_3.nc")
    for path in [*published.glob("out/samples/*"), *published.glob("out/m*/*"), published / "out/run.json"]:
        path.write_bytes(damage(path.read_bytes()))
    run("train")
    run("areas")
    assert kept == {name: (published / "out" / name).read_text() for name in kept}
    xr.testing.assert_equal(xr.load_dataset(published / "out/maps/spei_3.nc"), maps)
    assert json.loads((published / "out/run.json").read_text())["command"] == "areas"


def test_the_advice_for_a_folder_that_has_lost_its_records_works(published, run):
    for name in ("run.json", ".study.json"):
        (published / "out" / name).write_text("{")
    names = run("sample", code=1).split("already holds ")[1].split(", which")[0].split(", ")
    (published / "old").mkdir()
    for name in names:
        shutil.move(published / "out" / name, published / "old")
    run("sample")


@pytest.mark.parametrize(
    ("writer", "error"),
    [
        ("pandas.DataFrame.to_csv", OSError(errno.ENOSPC, "No space left on device")),
        ("gee_drought.maps.netcdf._coordinates", RuntimeError("NetCDF: HDF error")),
        ("gee_drought.offline.store.write_record", OSError(errno.ENOSPC, "No space left on device")),
    ],
)
def test_a_full_disk_is_named_and_nothing_is_lost(published, monkeypatch, writer, error):
    def fail(*arguments, **options):
        monkeypatch.setattr(shutil, "disk_usage", lambda path: full)
        raise error

    full, before = shutil.disk_usage(published)._replace(free=0), (published / "out/maps/spei_3.nc").read_bytes()
    edit(published, 'end = "2013-02"', 'end = "2013-03"')
    monkeypatch.setattr(writer, fail)
    with pytest.raises(DroughtError, match="Cannot write .*No space left on device. Free some space"):
        Study(published / "study.toml", published / "out").run()
    assert (published / "out/maps/spei_3.nc").read_bytes() == before and not list(published.glob("out/*/.*"))


def test_a_map_of_a_later_release_is_not_replaced(published, run):
    path = published / "out/maps/spei_3.nc"
    xr.load_dataset(path).assign_attrs(format_version=99).to_netcdf(path)
    assert "spei_3.nc has format version 99" in run("map", code=1)


def test_the_record_holds_the_settings_that_won_a_search(published, run):
    use_scales(published, 3)
    use_model(published, "random-forest", "n_estimators = 10", 'search = "oob"')
    for step in ("train", "sample"):
        run(step)
        recorded = json.loads((published / "out/run.json").read_text())["settings"]["model"]["settings"]
        fitted = json.loads(load_file(published / "out/model/spei_3.safetensors")["about"].tobytes())["settings"]
        # The default, 0.4, is not among the candidates.
        assert recorded == fitted and recorded["max_features"] != 0.4


def test_xinjiangs_classes_colour_the_map_but_are_not_scored(published, run):
    before = {name: pd.read_csv(published / f"out/{name}.csv") for name in ("metrics", "tables/class_consistency")}
    edit(published, "[maps]", '[maps]\nclasses = "xinjiang"')
    run("report")
    for name, table in before.items():
        pd.testing.assert_frame_equal(pd.read_csv(published / f"out/{name}.csv"), table)
    maps = xr.load_dataset(published / "out/maps/spei_3.nc")
    assert (maps["drought_class"].fillna(-1) == drought_class(maps["spei"], (0, -0.5, -1, -1.5))).all()
    assert "begin at an SPEI of 0, -0.5, -1 and -1.5" in (published / "out/report.html").read_text()


def test_a_zone_outside_the_region_is_listed(published, run):
    zones = json.loads((published / "zones.geojson").read_text())
    far = {"type": "Polygon", "coordinates": [[[50, 10], [51, 10], [51, 11], [50, 10]]]}
    zones["features"].append({"type": "Feature", "properties": {"name": "Faraway"}, "geometry": far})
    (published / "zones.geojson").write_text(json.dumps(zones))
    assert "Faraway" in run("report") and "Faraway" in (published / "out/report.html").read_text()
    assert pd.read_csv(published / "out/tables/zones_left_out.csv")["zone"].tolist() == ["Faraway"]


@pytest.mark.parametrize("step", ["run", "train"])
def test_a_living_study_restores_a_model_that_another_program_replaced(published, run, step):
    study = Study(published / "study.toml", published / "out")
    study.run()
    edit(published, "lst_anomaly_1", "lst_anomaly_3")
    run("train")
    edit(published, "lst_anomaly_3", "lst_anomaly_1")
    getattr(study, step)()
    assert "lst_anomaly_3" not in (published / "out/model/model.json").read_text()


def test_the_series_of_a_scale_that_the_study_lacks(published):
    with pytest.raises(DroughtError, match="has no SPEI-6"):
        Study(published / "study.toml", published / "out").series(6)


def test_the_next_command_removes_what_a_killed_job_was_writing_in_any_folder(feed):
    killed = "import os, pathlib, sys; from gee_drought.core.files import atomic\n"
    killed += "writers = [atomic(pathlib.Path(name)) for name in sys.argv[1:]]\n"
    killed += "[writer.__enter__().write_text('half') for writer in writers]; os.kill(os.getpid(), 9)"
    out = feed.folder / "out"
    places = [out / name for name in ("run.json", "monthly/maps-1/2013-06.tif", "figures/paper/a.pdf", "samples/a.npz")]
    subprocess.run([sys.executable, "-c", killed, *places], check=False)
    assert len(list(out.rglob("*scratch*/*"))) == len(places)
    feed.run("monthly", "--dry-run")
    assert not list(out.rglob("*scratch*"))
