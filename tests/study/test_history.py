"""A series' past, its events, and the yearly update."""

import json

import by_hand
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from issued_maps import about, bulletin, publication_of, stored
from small_study import edit, edit_records, scale_source, use_model

from gee_drought import Study
from gee_drought.earthengine import assets

pytestmark = pytest.mark.long


def whole_region(path):
    return pd.read_csv(path).query("zone == '(whole region)' and scale == 3")


def assert_history_is_of(maps, path):
    table, expected = whole_region(path).set_index("month"), by_hand.zone_history(maps)
    assert table.index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(table["mean"], expected["mean"], atol=1e-4)
    np.testing.assert_allclose(table["moderate_or_worse"], expected["moderate"], atol=0.01)
    assert table["trained"].tolist() == (table.index <= "2011-12").tolist()
    return expected


def test_the_runs_history_events_and_standing_are_those_of_its_models_maps(published):
    out = published / "out"
    maps = Study(published / "study.toml", out).map("2008-01:2013-06")[3]["spei"].load()
    expected = assert_history_is_of(maps, out / "tables/history.csv")
    assert len(by_hand.events(expected)) > 2
    by_hand.assert_same_events(whole_region(out / "tables/events.csv"), by_hand.events(expected), 0.01, 1e-3)

    standing, past = xr.load_dataset(out / "maps/standing_3.nc").isel(time=0), maps.sel(time=slice(None, "2013-02"))
    februaries = past[past["time"].dt.month == 2]
    np.testing.assert_array_equal(standing["rank"], (1 + (februaries < past[-1]).sum("time")).where(past[-1].notnull()))
    np.testing.assert_array_equal(
        standing["months_in_drought"].fillna(0), (past <= -0.5)[::-1].cumprod("time").sum("time")
    )
    first = whole_region(out / "tables/class_change.csv").query("month == '2012-01'")
    assert first["over_months"].tolist() == [1, 3, 6, 12]


def test_the_first_bulletin_has_changes_and_ranks_for_two_tasks_in_all(published, job):
    study = stored(published)[0]
    assert study.tasks()["task"].str.startswith("history").sum() == 2
    job("monthly", "--bulletin")
    maps = Study(published / "study.toml", published / "out").map("2008-01:2013-12")[3]["spei"].load()
    expected = assert_history_is_of(maps, published / "job/monthly/history.csv")
    change = whole_region(published / "job/monthly/class_change-2013-12.csv").set_index("over_months")
    now, before = (sum(maps[at] <= cut for cut in (-0.5, -1, -1.5, -2)).where(maps[at].notnull()) for at in (-1, -2))
    assert change.at[1, "worsened"] == pytest.approx(float(100 * (now > before).sum() / now.count()), abs=0.2)
    decembers = expected["mean"][expected.index.str.endswith("-12")]
    rank = [
        "the driest",
        "the second driest",
        "the third driest",
        "the third wettest",
        "the second wettest",
        "the wettest",
    ]
    assert (
        f"it is {rank[int(decembers.rank().iloc[-1]) - 1]} of the 6 years since 2008"
        in bulletin(published, "2013-12")[0]
    )
    assert (published / "job/viewer.html").exists()


def test_a_local_model_keeps_its_history_in_files_that_a_job_can_make_again(published, job):
    study = Study(use_model(published, "svm"), published / "out")
    study.run()
    study.publish()
    maps = study.map("2008-01:2013-12")[3]["spei"].load()
    assert_history_is_of(maps[:-6], published / "out/tables/history.csv")
    job("monthly", "--bulletin")
    assert_history_is_of(maps, published / "job/monthly/history.csv")


def test_a_month_in_another_unit_is_no_part_of_the_history(published, job):
    scale_source(published, "rain", ["2013-07"], lambda rain: 25.4 * rain)
    edit_records(published, lambda table: table[table["month"] != "2013-07"])
    assert "The history leaves out some months" in job("publish")
    job("monthly", "--bulletin")
    months = whole_region(published / "job/monthly/history.csv")["month"].tolist()
    assert months[-5:] == ["2013-05", "2013-06", "2013-10", "2013-11", "2013-12"]


@pytest.mark.parametrize("how", ["turned off", "removed"])
def test_without_a_history_the_bulletin_says_that_it_cannot_compare(published, job, how):
    if how == "turned off":
        edit(published, "[maps]", "[maps]\nhistory = false")
        job("publish")
    else:
        study, found, _ = stored(published)
        assets.delete(study.connection, found.history.assets(study.connection.asset_root)[0])
    assert ("Publishing again adds it" in job("monthly", "--bulletin")) == (how == "removed")
    page = bulletin(published, "2013-12")[0]
    assert "too few earlier years" in page and "The month before has no map" in page


def test_a_refit_learns_from_the_scored_years_carries_their_scores_and_shows_what_changes(published, run, job):
    job("monthly", "--month", "2013-11")
    study, evaluated = Study(published / "study.toml", published / "out"), stored(published)[1]
    metrics = (published / "out/metrics.csv").read_text()
    said = run("publish", "--refit", "--dry-run")
    # 18 stations from 2008-01 to 2013-06.
    assert "on 1,188 station-months" in said and publication_of(study).fit.id == evaluated.fit.id
    r2 = pd.read_csv(published / "out/metrics.csv").query("role == 'map' and scale == 3")["r2"].item()
    assert f"{r2:.3f} -> {r2:.3f}" in said and "Nothing has been published" in said

    assert "Training" not in run("publish", "--refit")
    refitted = publication_of(study)
    assert refitted.collection == evaluated.collection and refitted.fit.id != evaluated.fit.id
    assert json.loads(refitted.about["scores"]) == json.loads(evaluated.about["scores"])
    assert "refitted on all months up to 2013-06" in refitted.about["scores_are"]
    assert (published / "out/metrics.csv").read_text() == metrics

    job("monthly", "--bulletin")
    page = bulletin(published, "2013-12")[0]
    assert (
        f"(r2 = {r2:.2f}). That score is of the same model before it was refitted on all years up to June 2013" in page
    )
    assert about(published, "2013-12")["refitted_until"] == "2013-06" and "refitted_until" not in about(
        published, "2013-11"
    )
    changes = pd.read_csv(published / "out/tables/new_model.csv").query("scale == 3")
    changes = changes.dropna(subset="month").set_index("month")
    current = by_hand.zone_history(study.map("2013-01:2013-12")[3]["spei"])["moderate"]
    np.testing.assert_allclose(changes["current"], current, atol=0.01)
    history = whole_region(published / "job/monthly/history.csv").set_index("month")
    np.testing.assert_allclose(
        changes["new"].drop("2013-11"), history["moderate_or_worse"][-12:].drop("2013-11"), atol=1e-4
    )
    assert (
        changes["difference"].abs().max() > 0
        and history["trained"][:"2013-06"].all()
        and not history["trained"]["2013-07"]
    )


def test_a_job_that_catches_up_writes_each_bulletin_and_follows_a_comment(published, job):
    job("monthly", "--month", "2013-10", "--bulletin")
    job("monthly", "--month", "2013-11")
    job("monthly", "--bulletin")
    pages = {path.stem[-7:]: path.read_text() for path in sorted((published / "job/monthly").glob("bulletin-*"))}
    assert list(pages) == ["2013-10", "2013-11", "2013-12"]
    edit(published, "[maps]", '[bulletin.comments]\n"2013/11" = "Wells are low."\n[maps]')
    job("monthly", code=3)
    assert (
        "Wells are low." in bulletin(published, "2013-11")[0] and bulletin(published, "2013-12")[0] == pages["2013-12"]
    )
