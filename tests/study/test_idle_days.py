"""With nothing new, a command does little. Any change that a reader would see still reaches the pages."""

import importlib.metadata
import json
from types import SimpleNamespace

import pytest
import small_study
from issued_maps import stored
from shapely.geometry import box, mapping
from small_study import edit

from gee_drought import Study
from gee_drought.earthengine import assets


def monthly(folder, months=None):
    study = Study(folder / "study.toml", folder / "out")
    return study.monthly(months, bulletin=True), study.connection.requests


def test_an_idle_job_takes_few_requests_however_long_the_series(published, today):
    counts = []
    for months in ("2013-12", "2013-07:2013-11"):
        monthly(published, months)
        written, _ = monthly(published)
        times = [path.stat().st_mtime_ns for path in (written.bulletin, written.viewer)]
        idle, requests = monthly(published)
        assert [path.stat().st_mtime_ns for path in (idle.bulletin, idle.viewer)] == times
        counts.append(requests)
    assert counts[0] == counts[1] <= 15

    study, publication, _ = stored(published)
    assets.delete(study.connection, publication.history.assets(study.connection.asset_root)[0])
    idle, _ = monthly(published)
    assert "has no history" in idle.notices[-1] and idle.bulletin.stat().st_mtime_ns == times[0]


@pytest.mark.long
def test_the_newest_pages_follow_each_change(published, today):
    result, _ = monthly(published)

    def after_a_run(path):
        assert not monthly(published)[0].outcomes
        return path.read_text()

    for path in (result.viewer, result.bulletin.with_name("area_by_class-2013-12.csv")):
        whole = path.read_text()
        path.write_text(whole[: len(whole) // 2])
        assert after_a_run(path) == whole

    (published / "words.toml").write_text('title = "First title"')
    edit(published, "[maps]", '[bulletin]\nwording = "words.toml"\n\n[maps]')
    assert "First title" in after_a_run(result.bulletin)
    (published / "words.toml").write_text('title = "Second title"')
    assert "Second title" in after_a_run(result.bulletin)

    (published / "zones.geojson").write_text(small_study.ZONES.replace("=1+1", "Eastern Hills"))
    assert "Eastern Hills" in after_a_run(result.bulletin)
    zones = json.loads((published / "zones.geojson").read_text())
    outside = {"type": "Feature", "properties": {"name": "Faraway"}, "geometry": mapping(box(30, 10, 31, 11))}
    (published / "zones.geojson").write_text(json.dumps(zones | {"features": [*zones["features"], outside]}))
    assert "Faraway" in after_a_run(result.bulletin)
    (published / "sites.csv").write_text((published / "sites.csv").read_text().replace("$x^{$", "Airport"))
    assert "Airport" in after_a_run(result.bulletin.with_name("stations-2013-12.csv"))

    edit(published, "[maps]", '[seasons]\nRains = "10:12"\n\n[maps]')
    assert "Rains" in after_a_run(result.bulletin)


def test_another_version_of_the_package_trains_and_exports_nothing(published, run, monkeypatch):
    find, later = importlib.metadata.distribution, SimpleNamespace(version="99.0")
    monkeypatch.setattr(importlib.metadata, "distribution", lambda name: later if name == "gee-drought" else find(name))
    (published / "out/report.html").unlink()
    said = run("run")
    assert "Drawing the report" in said and "Training" not in said and "export task" not in said
    assert '"gee-drought": "99.0"' in (published / "out/run.json").read_text()
