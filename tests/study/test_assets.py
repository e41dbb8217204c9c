"""`gee-drought assets`, and what it may remove."""

import shutil
from pathlib import Path

import pytest
import small_study
from click.testing import CliRunner
from command_line import command
from engine_data import put

from gee_drought import DroughtError, Study
from gee_drought.cli import main
from gee_drought.core.grid import Grid
from gee_drought.earthengine import assets
from gee_drought.monitoring.preflight import trials


def uses(study):
    found = study.assets()
    return found.set_index(found["asset"].str.removeprefix(study.connection.asset_root + "/"))["used_by"]


def test_a_fresh_study_has_nothing_to_remove_and_its_sizes_add_up(published, run):
    study = Study(published / "study.toml", published / "out")
    found, store = study.assets(), study.connection.transport.store
    assert not found["unused"].any() and "Nothing uses 0" in run("assets", "--clean")
    records = (store.get(asset) for asset in found["asset"])
    assert found["bytes"].tolist() == [store.data(each).stat().st_size if "data" in each else 0 for each in records]


@pytest.mark.long
def test_cleaning_removes_what_an_earlier_model_left_and_nothing_that_is_needed(published, run, today):
    study = Study(small_study.use_pentads(published), published / "out")
    root, first_model = study.connection.asset_root, set(uses(study).index)
    put(study.connection, f"{root}/baseline-of-my-own", Grid("EPSG:4326", 1, 0, 1, 1, 1), {"v": 1})
    study.publish()
    study.monthly("2013-11")
    study.monthly("2013-11", reissue=True)
    assets.set_properties(study.connection, study.publish(), {"description": "Ours"}, [])
    small_study.scale_source(published, "rain", ["2010-05"], lambda rain: 1.1 * rain)
    small_study.use_pentads(published)
    study.run()

    before = uses(study)
    unused = set(before.index[before == "nothing"])
    kinds = sorted(name.split("-")[0] for name in unused)
    # The first model's six tables, its maps and two pieces of history, and the block that held the revised month.
    assert kinds == [*["model"] * 6, "months", *["run"] * 3] and len(unused & first_model) == 9
    (old_baseline,) = before.index[before == "perhaps a saved model or another study"]
    assert old_baseline.startswith("baseline-precipitation") and old_baseline in first_model
    assert before["baseline-of-my-own"] == "unknown, so it is kept"

    declined = CliRunner().invoke(
        main, ["assets", str(published / "study.toml"), "--out", str(study.out), "--clean"], "n"
    )
    assert all(name in declined.output for name in unused) and uses(study).equals(before)
    assert "Removed 10" in run("assets", "--clean", "--yes")
    assert uses(study).equals(before.drop(list(unused)))
    assert "Removed 1" in run("assets", "--clean", "--yes", "--sole-user") and old_baseline not in uses(study)

    assert study.monthly("2013-12").status == 0 and len(study.series()) == 2
    study.areas("cropland")
    assert study.connection.exports_started == 0
    assert assets.properties(study.connection, study.publish())["description"] == "Ours"


def test_the_maps_in_use_are_those_of_the_last_run(published):
    study = Study(published / "study.toml", published / "out")
    first = uses(study)
    small_study.edit(published, 'end = "2013-02"', 'end = "2012-03"')
    study.map()
    small_study.edit(published, 'end = "2012-03"', 'end = "2013-02"')
    study.map()
    now = uses(study)
    assert now[first.index].equals(first) and now.drop(first.index).tolist() == ["nothing"]


def test_a_publication_of_version_1_keeps_all_that_it_needs(tmp_path, today):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/version-1.zip", tmp_path)
    study = Study(tmp_path / "study.toml", tmp_path / "elsewhere")
    assert study.remove_unused_assets(sole_user=True).empty
    assert study.monthly("2013-10").status == 0


@pytest.mark.long
def test_a_folder_without_the_run_removes_none_of_its_assets(published, today):
    small_study.edit(published, "[period]", "[period]\nbaseline = [2002, 2011]")
    Study(published / "study.toml", published / "out").run()
    # The run is now neither the publication's nor what the file says.
    small_study.edit(published, "baseline = [2002, 2011]", "")
    study = Study(published / "study.toml", published / "empty")
    before = uses(study)
    kept = {name.split("-")[0] for name in before.index[before == "perhaps a run in another folder"]}
    assert kept == {"baseline", "run"}
    study.train()
    said = command("assets", published / "study.toml", "--out", study.out, "--clean", "--yes", "--sole-user")
    assert "give the folder of your run as --out" in said and set(before.index) <= set(uses(study).index)


def test_what_an_interrupted_check_left_is_removed(published, monkeypatch):
    study = Study(published / "study.toml", published / "out")
    before = uses(study)
    monkeypatch.setattr(trials._Trial, "remove", lambda _: None)
    trials.try_writing(study.connection)
    assert len(study.remove_unused_assets()) == 3 and uses(study).equals(before)


def test_nothing_is_removed_while_a_task_runs(published, today):
    study = Study(small_study.edit(published, 'end = "2013-02"', 'end = "2012-03"'), published / "out")
    study.map()
    study.monthly("2013-12", wait=False)
    with pytest.raises(DroughtError, match="unfinished tasks"):
        study.remove_unused_assets()
    # The earlier run's maps, which share an asset.
    assert study.assets()["unused"].sum() == 1
