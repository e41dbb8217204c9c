"""Bulletins and the viewer while the stations, the maps and the model change."""

import pandas as pd
import pytest
import small_study
from small_study import edit

from gee_drought import DroughtError, Study
from gee_drought.report.bulletin_figures import rank_steps
from gee_drought.report.style import HouseStyle


def whole_region(folder):
    table = pd.read_csv(folder / "out/monthly/history.csv")
    return table.query("zone == '(whole region)' and scale == 3").set_index("month")


@pytest.mark.long
def test_months_whose_stations_are_late_at_publishing_are_corrected_when_they_report(published, today):
    study = Study(edit(published, 'name = "small"', 'name = "late"'), published / "late")
    records = (published / "records.csv").read_text()
    small_study.edit_records(published, lambda table: table[table["month"] <= "2013-09"])
    study.publish()
    result = study.monthly(bulletin=True)
    assert list(result.outcomes) == ["2013-10", "2013-11", "2013-12"]
    alone = study.scores().query("role == 'model' and scale == 3")["r2"].item()
    assert f"With none, r2 is {alone:.2f}." in result.bulletin.read_text()

    (published / "records.csv").write_text(records)
    refreshed = study.monthly(refresh=True)
    assert len(refreshed.outcomes) == 3 and "With none" not in result.bulletin.read_text()
    assert refreshed.viewer.read_text().count('"name": "final"') == 3


@pytest.mark.long
def test_old_maps_and_new_models_leave_the_bulletin_and_the_viewer_true(published, run, today):
    run("monthly", "--month", "2013-06", "--bulletin")
    before = whole_region(published)
    small_study.scale_rain(published, 0.45, "month == '2012-02'")
    assert "written again: 2013-06" in run("monthly", "--month", "2012-02")
    assert whole_region(published).at["2012-02", "mean"] < before.at["2012-02", "mean"] - 0.2

    viewer = (published / "out/viewer.html").read_text()
    assert "viewer-of-run.html" in run("run") and (published / "out/viewer.html").read_text() == viewer

    run("publish", "--refit")
    run("monthly", "--month", "2013-06", "--bulletin")
    # These two maps are the earlier model's.
    trained = whole_region(published)["trained"]
    assert trained.index[~trained].tolist() == ["2012-02", "2013-06"]

    edit(published, "scales = [1, 3]", 'scales = [1]\n[bulletin.comments]\n2013-06 = "Dry."')
    run("publish", "--no-refit")
    assert "It is kept in" in run("monthly", "--month", "2013-07", "--bulletin")
    (kept,) = (published / "out/monthly/earlier-bulletins").glob("history-*.csv")
    assert pd.read_csv(kept).query("scale == 3")["month"].nunique() == 66
    assert list(published.glob("out/monthly/earlier-bulletins/2013-06-*/bulletin-2013-06.html"))


def test_tables_of_another_land_cover_go_with_the_maps_behind_them(published, run):
    run("areas", "--land-cover", "cropland")
    assert (published / "out/tables/events.csv").exists()
    edit(published, "[maps]", '[maps]\nclasses = "xinjiang"\nhistory = false')
    run("areas")
    assert not list(published.glob("out/tables/*_cropland.csv"))


@pytest.mark.parametrize(
    ("years", "labels"), [(6, "1 2 3+"), (14, "1 2 3–5 6+"), (25, "1 2 3–5 6–9 10+"), (45, "1 2 3–5 6–10 11+")]
)
def test_only_the_driest_third_of_the_ranks_looks_dry(years, labels):
    steps = rank_steps(years)
    assert " ".join(steps.labels) == labels and len(steps.colours) == len(steps.labels) == len(steps.edges) - 1


def test_a_page_saved_as_a_logo_and_a_stray_brace_are_refused(tmp_path):
    (tmp_path / "logo.png").write_text("<html>Not found</html>")
    (tmp_path / "words.toml").write_text('date = "{ month } de {year}"')
    style = HouseStyle("a", logo=tmp_path / "logo.png", wording=tmp_path / "words.toml")
    with pytest.raises(DroughtError, match="logo.png is not a PNG"):
        _ = style.embedded_logo
    with pytest.raises(DroughtError, match="date has a stray brace"):
        _ = style.say
