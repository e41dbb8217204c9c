"""Seasons, triggers and the oceans on real rain."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import rankdata

import gee_drought as gd
from gee_drought.drought_model import outlook_by_year
from gee_drought.drought_model.oceans import Oceans
from gee_drought.study import config

pytestmark = pytest.mark.long
LEADS = dict.fromkeys((1, 3, 6, 12), (1, 2, 3))


def study_of(shared, name, folder, more=""):
    africa = shared / "data/africa"
    text = (africa / f"{name}.toml").read_text().replace(f'"{name}.nc"', f'"{africa / name}.nc"')
    text = text.replace("[sources]", f'[sources]\nocean = {{ file = "{africa}/ocean_indices.csv" }}')
    (folder / "study.toml").write_text(text.replace("2011-01", "2020-01") + more)
    assert config.load(folder / "study.toml").ocean
    return gd.Study(folder / "study.toml", folder / "out")


def test_zimbabwes_seasons_and_a_triggers_record(shared, tmp_path, unrendered_figures):
    more = """
    [seasons]
    rains = "11:03"
    [[triggers]]
    name = "act"
    season = "rains"
    issue_month = 1
    indicator = "percent_of_normal"
    return_period = 5
    bad_years = [1983, 1992, 1995, 2016, 2019]
    """
    study = study_of(shared, "zimbabwe", tmp_path, more)
    study.run()
    rain = xr.load_dataset(shared / "data/africa/zimbabwe.nc")["precip"].astype(float)
    latitude = rain[rain.dims[1]]
    mean = rain.weighted(np.cos(np.radians(latitude))).mean(rain.dims[1:]).to_numpy()
    years, by_year = np.arange(1982, 2021), mean[10 : 10 + 39 * 12 - 7]
    months = np.array([by_year[12 * at : 12 * at + 5] for at in range(39)])
    normals = np.array([mean[month:360:12].mean() for month in (10, 11, 0, 1, 2)])

    seasons, ranks = pd.read_csv(study.out / "tables/seasons.csv"), rankdata(months.sum(axis=1))
    np.testing.assert_allclose(seasons["rain_mm"], months.sum(axis=1), rtol=1e-3)
    np.testing.assert_allclose(seasons["normal_mm"], normals.sum(), rtol=1e-3)
    assert seasons["rank"].tolist() == ranks.tolist() and seasons.query("rank == 1")["year"].item() == 1992
    with xr.open_dataset(study.out / "maps/season_rains.nc") as maps:
        assert maps["rain_mm"].mean(["y", "x"]).idxmin().dt.year == 1992

    percent = 100 * (months[:, :3].sum(axis=1) + 10) / (normals[:3].sum() + 10)
    others = [np.sort(percent[(years <= 2010) & (years != year)]) for year in years]
    is_met = percent <= [each[(len(each) + 1) // 5 - 1] for each in others]
    record = pd.read_csv(study.out / "tables/triggers.csv").query("year <= 2020")
    for column, is_bad in (("outcome", ranks <= 8), ("listed_outcome", np.isin(years, [1983, 1992, 1995, 2016, 2019]))):
        acted, waited = (
            np.where(is_bad, "worthy action", "action in vain"),
            np.where(is_bad, "failure to act", "worthy inaction"),
        )
        assert record[column].tolist() == np.where(is_met, acted, waited).tolist()

    scores = pd.read_csv(study.out / "tables/outlook_by_year.csv").set_index(["scale", "lead", "month"])["r2"]
    assert scores[3, 3, "3"] >= 0.08 and scores[3, 3][["1", "2", "3"]].mean() >= 0.08


def test_the_oceans_foretell_tanzanias_short_rains(shared, tmp_path):
    scores = study_of(shared, "tanzania", tmp_path).model().outlook_scores().set_index(["scale", "lead", "month"])
    assert scores.at[(3, 2, "12"), "r2"] >= 0.35 and scores.at[(3, 3, "12"), "r2"] >= 0.2
    # An independent script's, without the oceans.
    assert scores.at[(3, 2, "12"), "r2_usual_weather"] == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("name", ["texas", "spain", "colombia"])
def test_other_regions_lose_next_to_nothing_by_the_oceans(shared, name):
    grids = xr.load_dataset(shared / f"data/{name}/grids.nc")["precip"]
    rain = pd.DataFrame(grids.to_numpy().reshape(len(grids), -1), pd.PeriodIndex(grids["time"].to_numpy(), freq="M"))
    rain = rain.loc[:, rain.notna().mean() > 0.9].sample(200, axis=1, random_state=0).astype(float)
    indices = pd.read_csv(shared / "data/africa/ocean_indices.csv", index_col="month")
    indices.index = pd.PeriodIndex(indices.index, freq="M")
    scores = outlook_by_year.scores(rain, indices, LEADS).query("month == 'all'")
    assert len(scores) == 12 and (scores["r2"] >= scores["r2_usual_weather"] - 0.005).all()
    months = pd.period_range("1979-01", "2025-12", freq="M")
    noise = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=len(months))}, months)
    for lead in (1, 2, 3):
        effects = Oceans.of(noise, rain).effects(noise, months[-12:], 3, lead)
        assert not any(each.indices for each in effects)
