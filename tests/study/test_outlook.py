"""The probabilities and the outlook of a study, from `run` and from `monthly`."""

import json
from dataclasses import replace

import by_hand
import numpy as np
import pandas as pd
import pytest
import small_study
import xarray as xr
from scipy.stats import norm
from sklearn.metrics import r2_score
from study_rows import training_set

from gee_drought import DroughtError, Study
from gee_drought.core.quantity import PROBABILITY_BANDS
from gee_drought.maps.issued import IssuedMap

pytestmark = pytest.mark.xdist_group("mixed")


def test_the_probabilities_follow_from_the_interval_and_give_the_expected_areas(mixed_folder):
    maps = xr.load_dataset(mixed_folder / "out/maps/spei_3.nc")
    deviation = ((maps["upper"] - maps["lower"]) / (2 * norm.ppf(0.9))).where(np.abs(maps["spei"]) < 2)
    areas = pd.read_csv(mixed_folder / "out/tables/area_by_class.csv").query("zone == '(whole region)'")
    columns = ["expected_moderate_or_worse", "expected_severe_or_worse", "expected_extreme"]
    for band, cut, column in zip(PROBABILITY_BANDS, (-1, -1.5, -2), columns, strict=True):
        expected = norm.cdf(cut, maps["spei"], deviation)
        assert np.isfinite(expected).mean() > 0.8 and maps[band].isnull().equals(maps["spei"].isnull())
        np.testing.assert_allclose(maps[band].where(deviation.notnull()), expected, atol=1e-5)
        by_area = 100 * maps[band].weighted(np.cos(np.radians(maps["y"]))).mean(["y", "x"])
        np.testing.assert_allclose(areas[column], by_area, rtol=2e-3)


def test_the_server_makes_the_outlook_that_the_manual_describes(mixed):
    study = Study(mixed / "study.toml", mixed / "out")
    found, month = study.outlook().load(), "2012-02"
    assert found["spei"].dims == ("time", "lead", "y", "x") and found["lead"].values.tolist() == [1, 2]
    assert "assumes usual weather" in found.attrs["comment"]
    assert "assumes usual weather" in (study.out / "report.html").read_text()
    with pytest.raises(DroughtError, match=r"outlook at the scales \[3\]"):
        study.outlook(1)

    stored = json.loads((study.out / "model/model.json").read_text())
    outlook, grid = stored["scales"][-1]["outlook"], study.region.grid
    cells, places = (np.array(list(stored["network"][key].values())) for key in ("cells", "places"))
    # The first row is the cell that is looked at. The others are the stations' cells.
    centres = pd.DataFrame(grid.centres(np.vstack([[2, 3], cells])), columns=["lon", "lat"])
    features = study.predictors.samples(centres, month)[outlook["features"]].to_array().to_numpy()[:, 0].T
    rain = xr.load_dataset(mixed / "grids.nc")["rain"].sel(time=slice("2001", "2011"))[:, 2, 3]
    variance = rain.groupby("time.month").var(ddof=1) + 25
    everywhere = np.vstack([centres.iloc[0], places])
    surfaces = study.model().predict(month, lead=[1, 2])._backend.surfaces

    for lead, known_months, coming in zip(outlook["leads"], ([1, 2], [2]), ([3], [3, 4]), strict=True):
        line, kernel = lead["known"], lead["known"]["correction"]["krigings"]
        estimate = features @ line["weights"] + line["intercept"]
        measured = study.stations.spei(len(known_months), (None, "2011-12"), temperature_grid=study.predictors)
        values = measured.sel(time=f"{month}-01", station=list(stored["network"]["cells"])).to_numpy()
        weights = surfaces[lead["months_ahead"]].weights.iloc[0]
        known = by_hand.corrected(kernel, weights, everywhere, values, estimate)
        share = float(variance.sel(month=known_months).sum() / variance.sel(month=known_months + coming).sum())
        expected = lead["offset"] + (lead["slope"][0] + lead["slope"][1] * share) * known
        deviation = np.sqrt(lead["variance"][0] + lead["variance"][1] * share)
        at_cell = found.sel(time=f"{month}-01", lead=lead["months_ahead"]).isel(y=2, x=3)
        assert float(at_cell["spei"]) == pytest.approx(expected, abs=1e-4)
        assert float(at_cell["p_severe"]) == pytest.approx(norm.cdf(-1.5, expected, deviation), abs=1e-4)


def test_nothing_after_its_issue_month_changes_an_outlook(mixed, mixed_folder):
    later = pd.period_range("2012-02", "2013-12", freq="M").astype(str)
    for band in ("rain", "other_rain", "air"):
        small_study.scale_source(mixed, band, later, lambda values: 0.8 * values)

    def altered(rows):
        rows.loc[rows["month"] > "2012-01", ["precip_mm", "tmean_c"]] *= [1.3, 0.9]
        return rows

    small_study.edit_records(mixed, altered)
    before = xr.load_dataset(mixed_folder / "out/maps/outlook_3.nc")[["spei", *PROBABILITY_BANDS]].to_array()
    after = Study(mixed / "study.toml", mixed / "out").outlook(3)[["spei", *PROBABILITY_BANDS]].to_array()
    np.testing.assert_array_equal(after[:, 0], before[:, 0])
    assert np.nanmax(np.abs(after[:, 1] - before[:, 1].to_numpy())) > 0.05


def test_the_outlook_learns_from_no_target_after_training_and_is_scored_on_later_ones(mixed):
    rows = training_set(Study(mixed / "study.toml", mixed / "out"), 3)
    data = rows.outlook
    cut = {window: table.loc[:"2011-12"] for window, table in data.measured.items()}
    assert data.fit() == replace(data, measured=cut).fit()
    held_out = pd.concat(data.held_out([rows.rows.folds == fold for fold in range(3)]))
    in_summer = replace(data, calendar_months=[7, 8])
    by_lead = zip(*(in_summer.held_out([rows.rows.folds == fold]) for fold in range(3)), strict=True)
    assert {sum(map(len, folds)) for folds in by_lead} == {21 * 2}
    scores = pd.read_csv(mixed / "out/tables/outlook_scores.csv").set_index(["lead", "model"])
    for lead, part in held_out.groupby("lead"):
        # 21 stations can be scored, from 2012-01 until the target passes 2013-06.
        assert scores.loc[(lead, "outlook"), "n"] == 21 * (18 - lead) and part["month"].min() == "2012-01"
        first = part.iloc[0]
        assert first["observed"] == data.measured[3].loc[pd.Period(first["month"]) + lead].iloc[first["station_id"]]
        for method in ("outlook", "persistence", "climatology"):
            assert scores.loc[(lead, method), "r2"] == pytest.approx(r2_score(part["observed"], part[method]), abs=1e-4)
    assert scores.loc[1, "r2"].sort_values().index.tolist() == ["climatology", "persistence", "outlook"]


@pytest.mark.parametrize("local", [False, pytest.param(True, marks=pytest.mark.long)])
def test_the_monthly_job_issues_the_runs_outlook(mixed, today, local):
    if local:
        Study(small_study.edit(mixed, "[maps]", "[maps]\nlocal = true"), mixed / "out").publish()
    job, month = Study(mixed / "study.toml", mixed / "job"), pd.Period("2012-02")
    result = job.monthly(month, bulletin=True)
    own = xr.load_dataset(mixed / "out/maps/outlook_3.nc").sel(time=["2012-02-01"], lead=2)
    issued = job.monitor.series(3, lead=2).to_xarray()
    for band in ("spei", "p_extreme"):
        np.testing.assert_allclose(issued[band], own[band], atol=1e-6)
    target = result.outcomes[str(month)].target
    stored = IssuedMap.of_file(month, mixed / target) if local else IssuedMap.of_asset(month, job.connection, target)
    assert "outlook_p_extreme_3_lead2" in stored.bands
    mapped = xr.load_dataset(mixed / "out/maps/spei_3.nc").sel(time=["2012-02-01"])
    np.testing.assert_allclose(job.series().to_xarray()["p_severe"], mapped["p_severe"], atol=1e-5)
    assert "assumes usual weather" in result.bulletin.read_text() and result.notices == []
