import json
import logging
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import small_study
import xarray as xr
from command_line import command
from small_study import edit, edit_records, use_model, use_scales
from study_rows import training_set

from gee_drought import Study
from gee_drought.core.quantity import MAP_BANDS
from gee_drought.drought_model import predictions
from gee_drought.earthengine import pixels
from gee_drought.models import registry
from gee_drought.study.training import stored_fit

BRIEF = {
    "blend": "n_estimators = 10, forest_trees = 3",
    "svm": "",
    "bias-corrected-forest": "n_estimators = 8, second_estimators = 8",
}
BRIEF |= dict.fromkeys(["random-forest", "xgboost"], "n_estimators = 8") | {"dfnn": "epochs = 2"}
BRIEF |= dict.fromkeys(["cnn", "lstm", "convlstm"], "epochs = 2, months = 3")


def study_in(folder):
    return Study(folder / "study.toml", folder / "out")


def maps_in(folder):
    return xr.load_dataset(folder / "out/maps/spei_3.nc")


def test_a_run_writes_the_fixed_outputs(trained_folder):
    maps = maps_in(trained_folder)
    assert maps["spei"].dims == ("time", "y", "x") and maps["spei"].shape == (14, 10, 12)
    assert "WGS 84" in maps[maps["spei"].attrs["grid_mapping"]].attrs["crs_wkt"]
    assert np.argwhere(maps["spei"].isnull().any("time").values).tolist() == [list(small_study.LAKE)]
    assert ((maps["lower"] < maps["upper"]) | maps["spei"].isnull()).all()
    scores = pd.read_csv(trained_folder / "out/metrics.csv").set_index(["scale", "model"])
    for r2 in (scores.loc[1, "r2"], scores.loc[3, "r2"]):
        assert list(r2.index) == ["blend + stations", "blend", "climatology", "rainfall", "interpolation"]
        assert r2["blend + stations"] > r2["blend"] > 0.4


def test_finished_steps_are_not_redone(published):
    kept = [published / "out" / name for name in ("maps/spei_3.nc", "model/spei_3.safetensors")]
    before = [path.stat().st_mtime_ns for path in kept]
    command("run", published / "study.toml", "--out", published / "out")
    record = json.loads((published / "out/run.json").read_text())
    assert (record["command"], record["exports_started"]) == ("run", 0) and 0 < record["requests"] < 48
    features = {"1": ["spi_1", "lst_anomaly_1"], "3": ["spi_1", "spi_3", "lst_anomaly_1"]}
    assert record["settings"]["model"]["features"] == features
    assert before == [path.stat().st_mtime_ns for path in kept]


@pytest.mark.parametrize("name", registry.LEARNERS)
def test_the_map_at_a_station_is_its_rows_prediction_and_tiles_leave_no_seam(published, monkeypatch, name):
    use_scales(published, 3)
    use_model(published, name, BRIEF[name], "station_correction = false")
    study = study_in(published)
    whole = study.map("2012-05")[3].load()
    assert study.model().predict("2012-05").is_on_server == registry.MODELS[name].on_server
    data = training_set(study, 3)
    rows, cells = data.rows, data.samples.cells
    chosen = rows.months[rows.month] == "2012-05"
    expected = stored_fit(published / "out/model").scales[3].estimator.predict(rows.inputs[chosen]).clip(-3.09, 3.09)
    assert chosen.sum() == 18 and expected.std() > 0
    np.testing.assert_allclose(whole["spei"].values[0][*cells[rows.station[chosen]].T], expected, atol=1e-6)
    monkeypatch.setattr(pixels, "TILE_SIDE", 7)
    monkeypatch.setattr(predictions, "LOCAL_TILE_SIDE", 7)
    (published / "out/maps/spei_3_2012-05.nc").unlink()
    xr.testing.assert_allclose(study.map("2012-05")[3], whole, atol=1e-6)


def test_local_and_server_maps_and_areas_agree(published):
    on_server, areas = maps_in(published), study_in(published).areas("cropland")
    edit(published, "[maps]", "[maps]\nlocal = true")
    for name in ("spei_1.nc", "spei_3.nc", "areas-cropland.json"):
        (published / "out/maps" / name).unlink()
    study = study_in(published)
    assert not study.maps().is_on_server
    for band in MAP_BANDS:
        np.testing.assert_allclose(study.map()[3][band], on_server[band], atol=2e-6)
    assert set(np.unique(on_server["flags"].fillna(0))) >= {0, 1, 2}
    for name, table in study.areas("cropland").items():
        pd.testing.assert_frame_equal(table, areas[name], atol=1e-4)


def test_a_forest_too_large_for_a_request_maps_locally(published, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr("gee_drought.drought_model.fit.INLINE_CHARACTERS", 1000)
    np.testing.assert_allclose(
        study_in(published).map("2012-01")[3]["spei"][0], maps_in(published)["spei"][0], atol=2e-6
    )
    assert "maps locally" in caplog.text


@pytest.mark.parametrize("correction", ["false", "true"])
def test_later_records_reach_the_map_only_through_the_correction(published, correction):
    edit(published, "[model]", f"[model]\nstation_correction = {correction}")
    before = study_in(published).map("2012-06")[3].load()
    model = stored_fit(published / "out/model").id
    edit_records(
        published, lambda table: table.assign(precip_mm=table["precip_mm"].where(table["month"] <= "2011-12", 45.0))
    )
    (published / "out/maps/spei_3_2012-06.nc").unlink()
    assert study_in(published).map("2012-06")[3].equals(before) == (correction == "false")
    assert stored_fit(published / "out/model").id == model


def test_a_month_without_reports_is_the_estimate_at_its_recent_slope(published):
    edit_records(published, lambda table: table[table["month"] <= "2013-06"])
    corrected = study_in(published).map("2013-11")[3]["spei"].load()
    edit(published, "[model]", "[model]\nstation_correction = false")
    slope = corrected / study_in(published).map("2013-11")[3]["spei"]
    assert 0.8 < slope.min() <= slope.max() <= 1 and slope.max() - slope.min() < 1e-5


def test_an_equal_area_grid_runs_end_to_end(published):
    use_scales(published, 3)
    edit(published, "resolution = 0.25", 'crs = "+proj=laea +lon_0=21 +lat_0=11 +datum=WGS84"\nresolution = 30000')
    areas = study_in(published).areas()["area_by_class"]
    maps = maps_in(published)
    assert maps["x"].attrs["standard_name"] == "projection_x_coordinate"
    # The box holds 90,500 km2, of which the lake and the rim's cells with their centres outside are not mapped.
    assert 0.95 * 90_500 < areas["area_km2"][0] < 90_500


def test_compare_adds_models_and_splits_and_resumes(published):
    use_scales(published, 3)
    edit(published, "folds = 3", "folds = 3\nrepeats = 3")
    arguments = [
        "compare",
        published / "study.toml",
        "--out",
        published / "out",
        "--model",
        "svm",
        "--split",
        "repeated-random",
    ]
    assert "optimistic" in command(*arguments)
    scores = pd.read_csv(published / "out/metrics.csv").groupby("split")["model"].agg(set)
    rivals = {"svm", "climatology", "rainfall", "interpolation"}
    assert scores.to_dict() == {"repeated-random": rivals, "stations-and-years": rivals | {"blend", "blend + stations"}}
    assert "Scoring" not in command(*arguments)


def test_a_users_series_is_compared_with_the_map(published):
    predictions = study_in(published).tables()["predictions"].query("scale == 3")
    predictions.assign(soil=20 - 3 * predictions["spei"])[["station_id", "month", "soil"]].to_csv(
        published / "soil.csv", index=False
    )
    edit(published, "folds = 3", 'folds = 3\nseries = { soil = "soil.csv" }')
    agreement = study_in(published).tables()["agreement"].query("against == 'soil' and scale == 3")
    assert len(agreement) == 19 and agreement["r"].tolist() == pytest.approx([-1] * 19)


def test_the_interval_is_widened_for_the_years_of_the_baseline(published, monkeypatch):
    def interval():
        (published / "out/model/results.json").unlink()
        study_in(published).train()
        return np.array(stored_fit(published / "out/model").scales[3].calibration.interval)

    # The baseline has the eleven years from 2001 to 2011.
    widened = interval()
    monkeypatch.setattr("gee_drought.drought_model.training_set.baseline_years", lambda *_: 10**9)
    np.testing.assert_allclose(widened / interval(), np.sqrt(12 / 8))


def test_a_second_run_does_nothing_until_an_input_a_result_or_the_code_changes(published, run, monkeypatch):
    def is_skipped():
        return "Nothing has changed" in run("run")

    def scores_in(said):
        return said[said.index("r2,") : said.index("Report:")]

    first = run("run")
    second = run("run")
    assert "Nothing has changed" in second and scores_in(second) == scores_in(first)
    report = (published / "out/report.html").read_text()
    (published / "out/report.html").write_text("mine")
    assert not is_skipped() and (published / "out/report.html").read_text() == report
    (published / "zones.geojson").write_text(small_study.ZONES.replace("=1+1", "East"))
    assert not is_skipped() and "East" in (published / "out/tables/area_by_class.csv").read_text()
    assert is_skipped()
    monkeypatch.setattr("gee_drought.core.files.CODE_SUFFIXES", (".toml",))
    assert not is_skipped()


def test_a_command_shows_our_messages_and_no_one_elses(published):
    noisy = (
        "import logging, warnings; from gee_drought import Study, cli; from gee_drought.core.progress import log\n"
        "def train(study):\n"
        "    warnings.simplefilter('always'); warnings.warn('theirs'); logging.getLogger('xee').warning('theirs')\n"
        "    logging.warning('theirs'); log.info('ours'); raise SystemExit\n"
        "Study.train = train; cli.main(['train', 'study.toml'])"
    )
    shown = subprocess.run([sys.executable, "-c", noisy], cwd=published, capture_output=True, text=True, check=True)
    assert shown.stderr == "ours\n"


def test_a_netcdf_file_has_its_history_and_the_bounds_of_its_months(trained_folder):
    with xr.open_dataset(trained_folder / "out/maps/spei_3.nc") as maps:
        assert "written by gee-drought" in maps.attrs["history"]
        assert maps["time_bounds"][1].dt.strftime("%Y-%m-%d").values.tolist() == ["2012-02-01", "2012-03-01"]
