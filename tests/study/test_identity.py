"""A result is known by what it was made from: a changed input is remade or refused, and nothing else is."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import small_study
import xarray as xr
from command_line import command
from engine_data import milliseconds, put
from issued_maps import about, stored
from shapely import box, to_geojson
from small_study import edit, edit_grids, edit_records, scale_rain, scale_source

from gee_drought import Monitor, Study
from gee_drought.earthengine import assets
from gee_drought.predictors.features import FEATURES

pytestmark = pytest.mark.long

ASSET = "projects/offline-engine/assets/rain"


def spei(study, month):
    with study.map(month)[3] as maps:
        return maps["spei"].to_numpy()


def fresh(folder, month):
    """The map that a study with no past gives."""
    copy = shutil.copytree(folder, folder.parent / "fresh", ignore=shutil.ignore_patterns("out", "job", "gee-drought*"))
    return spei(Study(copy / "study.toml", copy / "out"), month)


def test_two_studies_of_one_name_keep_their_own_series(published, today):
    edit(published, "bbox = [20, 10, 23, 12.5]", 'boundary = "outline.geojson"')
    other = shutil.copytree(published, published.parent / "other", ignore=shutil.ignore_patterns("out", "store"))
    edit(other, 'store = "store"', 'store = "../study/store"')
    # The same grid, but for a notch.
    whole, collections = box(20, 10, 23, 12.5), []
    for folder, outline in ((published, whole), (other, whole - box(20, 10, 20.5, 10.5))):
        (folder / "outline.geojson").write_text(to_geojson(outline))
        collections.append(Study(folder / "study.toml", folder / "out").publish())
    assert collections[0] != collections[1]
    assert [Study(each / "study.toml", each / "job").monthly().where for each in (published, other)] == collections


def test_two_networks_of_one_name_and_region_keep_their_own_series(published, today):
    other = published.parent / "other"
    other.mkdir()
    small_study.write(other, stations=9)
    edit(other, 'store = "store"', 'store = "../study/store"')
    sites = pd.read_csv(other / "sites.csv", dtype=str)
    sites.assign(lon=sites["lon"].astype(float) - 0.25).to_csv(other / "sites.csv", index=False)
    assert "changed since" in command("monthly", other / "study.toml", "--out", other / "job", code=1)
    theirs = Study(other / "study.toml", other / "out").publish()
    ours = Study(published / "study.toml", published / "job").monthly()
    assert ours.where != theirs and about(published, "2013-12")["stations_reported"] == 18


def test_an_experiment_takes_over_a_series_only_when_told_to(published, job):
    experiment = published / "experiment.toml"
    experiment.write_text((published / "study.toml").read_text().replace(', "lst_anomaly_1"', ""))
    publish = ["publish", experiment, "--out", published / "trial"]
    assert "belongs to another study file" in command(*publish, code=1)
    job("monthly")
    assert "continues the series" in command(*publish, "--take-over")


def test_a_folder_follows_its_study_when_that_is_edited_or_moved_but_takes_no_other(published):
    def sample(study, code=0):
        return command("sample", study, "--out", published / "out", code=code)

    twin = published / "twin.toml"
    twin.write_text((published / "study.toml").read_text().replace("scales = [1, 3]", "scales = [1]"))
    assert "another study (small, from " in sample(twin, code=1)
    sample(edit(published, "[20, 10, 23, 12.5]", "[20, 10, 22.75, 12.5]"))
    sample((published / "study.toml").rename(published / "renamed.toml"))


def test_a_change_in_how_stations_are_read_is_refused_unless_it_changes_nothing(published, job):
    edit(published, "[stations]", "[stations]\nmissing = [-999]")
    job("monthly", "--month", "2013-10")
    edit(published, "[stations]", '[stations]\nunits = { precip_mm = "2 mm" }')
    assert "read differently since the model was fitted (missing, units)" in job("monthly", code=1)
    job("publish")
    job("monthly")


def test_a_changed_history_is_refused_for_many_stations_and_set_aside_for_one(published, job):
    scale_rain(published, 1.1, "month == '2005-03'")
    job("monthly", "--month", "2013-10")
    scale_rain(published, 1.5, "station_id == '0004'")
    assert "0004: its records of 1996-01 to 2011-12 have changed" in job("monthly", "--month", "2013-11")
    assert [each["properties"]["stations_reported"] for each in stored(published)[2].values()] == [18, 17]
    scale_rain(published, 1.5, "station_id != '0004'")
    assert "18 of 18 stations have changed since the model was fitted" in job("monthly", code=1)


@pytest.mark.parametrize("revised", ["2012-06", "2005-06"], ids=["a mapped month", "a baseline month"])
def test_a_revised_image_of_an_asset_is_read_again(published, revised):
    def upload(rain):
        for month in rain["time"].to_index():
            image = f"{ASSET}/{month:%Y-%m}"
            properties = {"system:time_start": milliseconds([month])[0]}
            put(
                study.connection,
                image,
                study.region.grid,
                {"rain": rain.sel(time=month).to_numpy()},
                properties=properties,
            )

    study = Study(
        edit(published, 'file = "grids.nc", band = "rain"', f'asset = "{ASSET}", band = "rain"'), published / "out"
    )
    rain = xr.load_dataset(published / "grids.nc")["rain"]
    assets.create(study.connection, ASSET, "IMAGE_COLLECTION")
    upload(rain)
    before = spei(study, "2012-06")
    upload(rain.sel(time=revised) * 2)
    after = spei(study, "2012-06")
    np.testing.assert_array_equal(after, fresh(published, "2012-06"))
    assert np.nanmax(np.abs(after - before)) > 0.05


def test_a_longer_source_file_remakes_nothing(published, run):
    def longer(grids):
        next_month = grids.isel(time=[-12]).assign_coords(time=pd.to_datetime(["2014-01"]))
        return xr.concat([grids, next_month], "time", data_vars="minimal")

    edit_grids(published, longer)
    said = run("run")
    assert "Training" not in said and "Mapping" not in said
    assert json.loads((published / "out/run.json").read_text())["exports_started"] == 0


def test_a_changed_formula_is_remade_and_refused_by_the_publication(published, job, monkeypatch):
    def with_formula(change):
        changed = replace(original.feature, formula=lambda *images: change(original.feature.formula(*images)))
        monkeypatch.setitem(FEATURES, "spi", original._replace(feature=changed))

    original, before = FEATURES["spi"], spei(Study(published / "study.toml", published / "out"), "2012-06")
    with_formula(lambda spi: spi.multiply(2).divide(2))
    job("monthly", "--month", "2013-11")
    with_formula(lambda spi: spi.clamp(-1, 1))
    assert "The features spi_1, spi_3 no longer have the values" in job("monthly", code=1)
    with monkeypatch.context() as later:
        # A release may change a few values.
        later.setattr("gee_drought.drought_model.drift.RELEASE", "99")
        job("monthly", "--dry-run", code=1)
        with_formula(lambda spi: spi.clamp(-1.7, 1.7))
        job("monthly", "--dry-run")
    job("monthly", "--dry-run", code=1)
    after = spei(Study(published / "study.toml", published / "out"), "2012-06")
    np.testing.assert_array_equal(after, fresh(published, "2012-06"))
    assert not np.allclose(after, before, equal_nan=True)


def test_a_publication_bears_a_revised_month_but_not_another_product(published, job):
    scale_source(published, "rain", ["2011-06"], lambda rain: rain * 1.5)
    job("monthly", "--month", "2013-11")
    edit_grids(published, lambda grids: grids.assign(rain=grids["rain"] * 1.5))
    assert "their source has been replaced" in job("monthly", code=1)


def test_a_live_study_follows_its_records_and_its_file(published):
    study = Study(published / "study.toml", published / "out")
    before, scores = spei(study, "2012-06"), study.scores()
    scale_rain(published, 0.5, "month == '2012-06'")
    assert not study.scores()["r2"].equals(scores["r2"])
    after = spei(study, "2012-06")
    assert np.nanmean(after) < np.nanmean(before) - 0.1
    np.testing.assert_array_equal(after, fresh(published, "2012-06"))
    edit_records(published, lambda table: table[table["station_id"] != "0004"])
    assert "0004" not in set(study.indices()["station_id"])
    small_study.use_scales(published, 1)
    assert list(study.map("2012-06")) == [1]


def test_the_runs_maps_follow_later_station_reports(published, run):
    before = xr.load_dataset(published / "out/maps/spei_3.nc")["spei"]
    scale_rain(published, 0.5, "month == '2013-02'")
    run("areas")
    changed = (xr.load_dataset(published / "out/maps/spei_3.nc")["spei"] - before).mean(["y", "x"])
    assert not changed[:-1].any() and changed[-1] < -0.1


def test_a_live_study_follows_station_files_that_swap_their_names(published):
    (published / "gauges").mkdir()
    for station, rows in pd.read_csv(published / "records.csv", dtype=str).groupby("station_id"):
        rows.drop(columns="station_id").to_csv(published / f"gauges/{station}.csv", index=False)
    study = Study(edit(published, '"records.csv"', '"gauges"'), published / "out")
    before = study.indices().set_index("station_id")["spi_3"]
    for old, new in (("0004", "spare"), ("0005", "0004"), ("spare", "0005")):
        (published / f"gauges/{old}.csv").rename(published / f"gauges/{new}.csv")
    after = study.indices().set_index("station_id")["spi_3"]
    assert not before["0004"].equals(after["0004"])
    np.testing.assert_array_equal(after["0004"], before["0005"])


def test_a_study_keeps_its_id_and_its_series_when_it_moves_with_its_folder_and_is_edited(published, today):
    before = Study(published / "study.toml", published / "out")
    first_id, collection = before.id, before.publish()
    moved = (published / "study.toml").rename(published / "moved.toml")
    moved.write_text(moved.read_text().replace(', "lst_anomaly_1"', ""))
    after = Study(moved, published / "out")
    assert after.publish() == collection and after.id == first_id != Study(moved, published / "new").id


def test_a_study_without_its_folder_is_told_the_id_to_state(published, today):
    first = Study(published / "study.toml", published / "out")
    moved = published / "moved.toml"
    moved.write_text((published / "study.toml").read_text().replace(', "lst_anomaly_1"', ""))
    for out in ("out", "new"):
        assert f'put id = "{first.id}"' in command("publish", moved, "--out", published / out, code=1)
    moved.write_text(f'id = "{first.id}"\n{moved.read_text()}')
    assert Study(moved, published / "new").publish() == Study(moved, published / "job").monitor.collection
    assert (
        len([name for name in assets.children(first.connection, first.connection.asset_root) if name[:5] == "maps-"])
        == 1
    )


def test_a_copy_of_a_study_and_its_folder_is_another_study(published, tmp_path):
    original = Study(published / "study.toml", published / "out")
    original.sample()
    copy = tmp_path / "copy"
    shutil.copytree(published / "out", copy / "out")
    text = (published / "study.toml").read_text().replace('store = "store"', f'store = "{published.as_posix()}/store"')
    (copy / "study.toml").write_text(text)
    assert Study(copy / "study.toml", copy / "out").id != original.id


def test_an_unchanged_copy_continues_the_series_but_does_not_take_it(published, today):
    original = Study(published / "study.toml", published / "out")
    copy = Study(shutil.copy(published / "study.toml", published / "copy.toml"), published / "new")
    collection = copy.publish()
    assert original.monitor.collection == collection and original.monitor.publication.name == original.id != copy.id
    assert Monitor.open(original.connection, "small").style.heading.endswith("small")


def test_stating_another_id_begins_no_second_series_in_silence(published, today):
    study = published / "study.toml"
    first = Study(study, published / "out").id
    study.write_text(f'id = "service"\n{study.read_text()}')
    for name, out in (("monthly", "out"), ("monthly", "new"), ("publish", "new")):
        assert f'put id = "{first}"' in command(name, study, "--out", published / out, code=1)
    edit(published, ', "lst_anomaly_1"', "")
    assert f'put id = "{first}"' in command("publish", study, "--out", published / "out", code=1)


def test_a_series_that_was_taken_over_is_not_begun_again_in_its_place(published, today):
    study = published / "study.toml"
    text = study.read_text()
    study.write_text(f'id = "first"\n{text}')
    collection = Study(study, published / "a").publish(take_over=True)
    other = published / "other.toml"
    other.write_text(text.replace(', "lst_anomaly_1"', ""))
    assert Study(other, published / "b").publish(take_over=True) == collection
    assert "belongs to another study file" in command("publish", study, "--out", published / "a", code=1)


def test_a_trial_on_some_of_the_stations_does_not_replace_the_model(published, today):
    pd.read_csv(published / "sites.csv", dtype=str)[::2].to_csv(published / "some.csv", index=False)
    records = pd.read_csv(published / "records.csv", dtype=str)
    kept = records["station_id"].isin(pd.read_csv(published / "some.csv", dtype=str)["station_id"])
    records[kept].to_csv(published / "theirs.csv", index=False)
    trial, text = published / "trial.toml", (published / "study.toml").read_text()
    trial.write_text(text.replace("sites.csv", "some.csv").replace("records.csv", "theirs.csv"))
    assert "other settings or stations" in command("publish", trial, "--out", published / "trial", code=1)


def test_studies_with_names_of_their_own_share_a_root_without_taking_each_others_series(published, today):
    first = Study(published / "study.toml", published / "out")
    collection, root = first.publish(), first.connection.asset_root
    text = edit(published, "[engine]", f'[engine]\nasset_root = "{root}"').read_text()
    (published / "bee.toml").write_text('id = "b"\n' + text.replace('name = "small"', 'name = "bee"'))
    assert Study(published / "bee.toml", published / "bee").publish() != collection
    moved = Study(shutil.copy(published / "study.toml", published / "moved.toml"), published / "new")
    assert moved.monitor.collection == moved.publish() == collection
