"""`gee-drought check`: its rehearsal, its estimates and its report."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import small_study
import xarray as xr
from command_line import command
from pyproj import Geod
from shapely import box

from gee_drought import DroughtError, Study
from gee_drought.core.files import size_text
from gee_drought.drought_model.covariance import Covariance
from gee_drought.earthengine import assets, classifiers, documents, tasks
from gee_drought.earthengine.connection import KEY_VARIABLE
from gee_drought.monitoring.preflight import checks
from gee_drought.monitoring.preflight.costs import Cost
from gee_drought.monitoring.preflight.model_probes import MODEL_PROBES
from gee_drought.monitoring.preflight.trials import try_writing
from gee_drought.offline import asset_methods
from gee_drought.offline.limits import REFUSALS, Refusal


@pytest.fixture(autouse=True)
def without_probes(monkeypatch):
    """They have tests of their own."""
    monkeypatch.setattr(checks, "ALL_PROBES", [])


@pytest.fixture
def study(tmp_path, today):
    small_study.write(tmp_path)
    small_study.use_scales(tmp_path, 3)
    return Study(small_study.use_pentads(tmp_path), tmp_path / "out")


def findings(study, **options):
    return study.check(**options).set_index("check")


def own_assets(study):
    store = study.config.engine.store
    return sorted(path.stem for path in store.glob("assets/**/gee-drought/**/*.json"))


def test_the_rehearsal_shows_real_values_and_writes_nothing(study, tmp_path, monkeypatch):
    monkeypatch.setattr("gee_drought.study.check.connect", lambda *_: study.connection)
    found = findings(study)
    reads = study.connection.transport.image_reads(by_tasks=False)
    heat = xr.load_dataset(tmp_path / "grids.nc")["heat"][-1].to_numpy()
    values = f"{np.isfinite(heat).mean():.0%} have values, from {np.nanmin(heat):.4g} to {np.nanmax(heat):.4g} K"
    assert re.fullmatch(
        rf"2013-12 on 12 x 10 cells took [\d.]+ s; {values}; the packed pull agrees",
        found.loc["rehearsal: lst", "detail"],
    )
    area = Geod(ellps="WGS84").geometry_area_perimeter(box(20, 10, 23, 12.5).segmentize(0.01))[0] / 1e6
    assert found.loc["rehearsal: area sum", "detail"].startswith(f"{area:,.0f} km2")
    assert found.filter(like="rehearsal", axis=0)["result"].tolist() == ["ok"] * 6
    assert own_assets(study) == [] and study.tasks().empty
    # Two years for the gauges, and the newest two months for the unit.
    rain = study.connection.asset_of_file(tmp_path / "pentads.nc", "rain").asset
    assert len([time for asset, time in reads if asset == rain]) == 6 * (24 + 2)


def test_a_classifier_that_answers_otherwise_fails_the_check(study, monkeypatch):
    predict = classifiers.predict
    monkeypatch.setattr(classifiers, "predict", lambda image, trees: predict(image, trees).abs())
    assert "60 of 120 cells differ. Have the model map" in findings(study).loc["rehearsal: classifier", "detail"]


def test_writing_is_tried_on_request_and_leaves_no_asset(study):
    found = findings(study, write=True)
    assert found.filter(regex="^(export|permissions)", axis=0)["result"].tolist() == ["ok"] * 6
    assert own_assets(study) == ["small"] and set(study.tasks()["state"]) == {"SUCCEEDED"}


def test_a_listing_without_properties_and_a_refused_export_fail_their_own_trials(service, monkeypatch):
    def bare(name, library, listing=asset_methods.listing):
        return {"assets": [each | {"properties": {}} for each in listing(name, library)["assets"]]}

    def without_tables(*_):
        raise Refusal("No tables today.")

    monkeypatch.setattr(asset_methods, "listing", bare)
    monkeypatch.setattr("gee_drought.offline.tasks._table", without_tables)
    failed = {name: each.detail for name, each in try_writing(service).items() if each.result == "failed"}
    assert failed.pop("export: listing").startswith("an image is listed without its properties: ")
    assert failed == {"export: text in a table": "the task failed: No tables today."}
    assert assets.children(service, service.asset_root) == []


def test_an_interrupted_trial_cancels_its_own_tasks_and_no_other(service, monkeypatch):
    tasks.start(service, documents.table_exports(f"{service.asset_root}/of-a-run", "text"))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(tasks, "wait", interrupt)
    with pytest.raises(KeyboardInterrupt):
        try_writing(service)
    assert tasks.table(service)["state"].tolist() == ["CANCELLED"] * 3 + ["PENDING"]
    assert assets.children(service, service.asset_root) == []


def test_a_trial_cleans_up_where_tasks_cannot_be_listed(service, monkeypatch):
    def refuse():
        raise Refusal("Not allowed to list tasks.", 403)

    monkeypatch.setattr(service.transport.queue, "all", refuse)
    with pytest.raises(DroughtError, match="Not allowed"):
        try_writing(service)
    assert assets.children(service, service.asset_root) == []


def test_kriging_that_answers_otherwise_fails_the_check_and_an_unforeseen_error_ends_no_other(study, monkeypatch):
    on_server = Covariance.on_server
    monkeypatch.setattr(Covariance, "on_server", lambda *given: on_server(*given).multiply(1.1))
    monkeypatch.setattr(checks, "holes", lambda *_: {}["bands"])
    found = findings(study)
    assert re.match(r"18 stations on 12 x 10 cells took .*, and is off by", found.loc["rehearsal: kriging", "detail"])
    assert found.loc["holes in lst", "detail"].startswith("KeyError: 'bands', in <lambda>, line ")
    assert found.loc["cost of run", "result"] == "ok"


def test_the_report_holds_what_only_a_real_account_can_show(study, tmp_path, monkeypatch):
    def task(name, **times):
        about = {"description": f"gee-drought:small:{name}", "state": "", "createTime": "2026-03-04T10:00:00.5Z"}
        return {"metadata": about | times}

    ended = task("a", startTime="2026-03-04T10:01:10Z", endTime="2026-03-04T11:01:12Z", batchEecuUsageSeconds=7.5)
    engine = study.connection.transport
    monkeypatch.setattr(engine.queue, "all", lambda: [task("b", startTime="1970-01-01T00:00:00Z"), ended])
    monkeypatch.setattr("gee_drought.study.check.connect", lambda *_: study.connection)
    monkeypatch.setattr(checks, "ALL_PROBES", MODEL_PROBES[:1])
    engine.faults.is_over_quota = True
    engine.faults.queued += [("capacity", ":computePixels"), ("500", ":compute"), ("500", ":compute")]
    study.check(report=tmp_path / "report.json")

    report = json.loads((tmp_path / "report.json").read_text())
    found = pd.DataFrame(report["findings"]).set_index("check")
    assert "failed" not in set(found["result"])
    assert found.loc["Earth Engine's warnings", "detail"].count("restricted mode") == 1
    assert found.filter(regex="^(probe|rehearsal)", axis=0)["seconds"].ge(0).tolist() == [True] * 7
    times = [[each[f"{what}_seconds"] for what in ("queued", "running", "eecu")] for each in report["newest_tasks"]]
    assert times == [[None, None, None], [69.5, 3602, 7.5]]
    rain = report["sources"]["precipitation"]
    assert (rain["transform"], rain["images"]) == ([0.25, 0, 20, 0, -0.25, 12.5], 13 * 72)
    assert rain["newest"] == "2013-12-26T00:00:00" and report["requests"] == study.connection.requests
    assert report["faults"] == {
        f"{REFUSALS[name][1]}: {REFUSALS[name][0]}": n for name, n in (("capacity", 1), ("500", 2))
    }


def test_holes_are_listed(study, tmp_path):
    pentads = xr.load_dataset(tmp_path / "pentads.nc")
    pentads.drop_sel(time=["2003-02-06", "2009-07-01", "2009-07-26"]).to_netcdf(tmp_path / "pentads.nc")
    assert findings(study).loc["holes in lst"].tolist() == ["ok", "none"]
    small_study.scale_source(tmp_path, "heat", ["2004-08"], lambda heat: heat * np.nan)
    found = findings(study)
    assert found.loc["holes in precipitation"].tolist() == [
        "warning",
        "too few images for a value in 2003-02 (83%), 2009-07 (67%). "
        "Windows that hold them need another source of rain",
    ]
    assert found.loc["holes in lst", "detail"].startswith("images without values in 2004-08. They are filled")


def test_the_estimates_are_what_a_run_and_a_month_then_start_and_store(study, tmp_path, monkeypatch):
    costs = []
    monkeypatch.setattr(Cost, "finding", lambda cost, finding=Cost.finding: costs.append(cost) or finding(cost))
    small_study.use_pentads(tmp_path, last="2013-11")
    detail = findings(study).loc["cost of run", "detail"]
    run, month = costs

    def stored_bytes():
        images = (np.load(path) for path in study.config.engine.store.glob("data/*.npy"))
        return sum(image.nbytes for image in images if len(image) == 1)

    sources = stored_bytes()
    study.run()
    record = json.loads((study.out / "run.json").read_text())
    assert (run.tasks, run.bytes) == (record["exports_started"], stored_bytes() - sources)
    assert f"about {run.tasks} task(s); up to {size_text(run.bytes)} of assets (quota 250 GB)" in detail
    reported = study.tasks()["eecu_seconds"]
    assert len(record["eecu_seconds_by_task"]) == len(reported) == run.tasks
    assert 0 < record["eecu_seconds"] == pytest.approx(reported.sum(), abs=0.05 * run.tasks)
    per_image = 120 + round(0.01 / 0.37e-6)
    # Pentads of 155 months, land cover, a baseline of 132 months in two windows and one in one, and 14 maps.
    # Then 66 months of history, and the land cover twice more for the hectares: by cell, and by zone.
    # The rain is of the 14 months, and of the two before them that the first 3-month total needs.
    assert run.pixels == per_image * (6 * 155 + 1 + 132 * (1 + 3) + 132 + (14 + 66) * (3 + 1) + 2 + (14 + 2))

    study.publish()
    study.monthly()
    before = stored_bytes()
    small_study.use_pentads(tmp_path)
    study.monthly()
    assert (month.tasks, month.bytes) == (study.connection.exports_started, stored_bytes() - before)
    assert month.pixels == per_image * (6 + 3 + 1)


def test_a_cost_is_shown_beside_the_quota():
    within, beyond = (Cost(20, 3_210_000_000, hours * 3600 / 0.37e-6).finding() for hours in (12, 60))
    assert within.result == "ok" and "3.21 GB" in within.detail and "12 to 36 EECU-hours" in within.detail
    assert beyond.result == "warning" and "has 150 a month)" in beyond.detail and "smaller region" in beyond.detail
    assert "expect to wait 10 min to 2 h" in within.detail and "wait 2 min to 28 min" in Cost(3).finding().detail
    assert "wait" not in Cost().finding().detail


def test_the_report_holds_the_findings_and_no_credential(study, tmp_path, monkeypatch):
    secrets = [
        "ya29.a0SECRET",
        "job-SECRET@p.iam.gserviceaccount.com",
        "/keys/SECRET.json",
        "http://me:SECRET@127.0.0.1",
        '"client_secret": "d-SECRET"',
        "/file?X-Goog-Signature=SECRET&token=SECRET",
    ]
    monkeypatch.setenv(KEY_VARIABLE, secrets[2])
    monkeypatch.setitem(REFUSALS, "forbidden", (f"Refused: {' '.join(secrets)}", 403))
    monkeypatch.setattr("gee_drought.offline.limits.Faults.draw", lambda _, path: "forbidden" * ("operations" in path))
    small_study.edit(tmp_path, "offline = true", 'offline = true\nkey_file = "SECRET-key.json"')
    arguments = ["check", tmp_path / "study.toml", "--report", tmp_path / "report.json"]
    command(*arguments, code=1)
    text = (tmp_path / "report.json").read_text()
    report = json.loads(text)
    assert "SECRET" not in text and report["settings"]["name"] == "small" and "earthengine-api" in report["versions"]
    assert pd.DataFrame(report["findings"]).set_index("check").loc["permissions", "result"] == "failed"
    assert "already exists" in command(*arguments, code=1)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("[engine]\noffline = true\n[region]\nbbox = [1, 2, 3]\n", "region.bbox"),
        ("[engine\n", "not valid TOML"),
        ('recipe = "ya29.a-pasted-token"\n', "There is no recipe '[removed]'"),
    ],
)
def test_the_report_of_a_faulty_study_file_holds_the_error_and_the_versions(tmp_path, text, fault):
    (tmp_path / "bad.toml").write_text(text)
    report = tmp_path / "report.json"
    assert "Error: " in command("check", tmp_path / "bad.toml", "--report", report, code=1)
    content = json.loads(report.read_text())
    (finding,) = content["findings"]
    assert (finding["check"], finding["result"]) == ("study file", "failed") and fault in finding["detail"]
    assert content["versions"]["numpy"] == np.__version__
    report.write_text("mine")
    assert "already exists" in command("check", tmp_path / "bad.toml", "--report", report, code=1)
    assert report.read_text() == "mine"
