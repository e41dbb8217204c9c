"""Intervals, Brier skill and reliability, against plain calculations."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import brier_score_loss, r2_score

from gee_drought.evaluation import summaries
from gee_drought.evaluation.scores import Resampling

CUTS = (-0.5, -1, -1.5, -2)


def estimates(seed=0, stations=20, years=12):
    """A rival's error is shared by the months of a station and by the stations of a year."""
    rng, months = np.random.default_rng(seed), pd.period_range("2000-01", periods=12 * years, freq="M")
    ours = rng.normal(0, 0.8, (len(months), stations))
    shared = rng.normal(0, 0.4, stations) + rng.normal(0, 0.4, (years, 1)).repeat(12, axis=0)
    columns = {"spei": ours, "observed": ours + rng.normal(0, 0.6, ours.shape), "rainfall": ours + shared}
    columns |= {
        f"p_{name}": norm.cdf(cut, ours, 0.6) for name, cut in zip(("moderate", "severe"), CUTS[1:], strict=False)
    }
    places = {"station_id": np.tile(np.arange(stations), len(months)), "month": months.astype(str).repeat(stations)}
    return pd.DataFrame(places | {name: values.ravel() for name, values in columns.items()})


def test_a_draw_scores_the_rows_of_the_stations_and_years_that_it_drew():
    table = estimates().sample(frac=0.8, random_state=0)
    draws = Resampling(table["station_id"], table["month"])
    found = draws.skill(table["observed"].to_numpy(), table["rainfall"].to_numpy())
    for at in range(3):
        stations, years = (each[at] for each in draws.draws)
        copies = stations[table["station_id"]] * years[table["month"].str[:4].astype(int) - 2000]
        drawn = table.loc[table.index.repeat(copies)]
        assert (stations.sum(), years.sum()) == (20, 12)
        assert found[at] == pytest.approx(r2_score(drawn["observed"], drawn["rainfall"]))


def test_the_interval_of_a_gain_holds_the_true_one_although_the_errors_are_clustered():
    lines = [summaries.compared(estimates(seed), ["spei", "rainfall"], CUTS)["rainfall"] for seed in range(60)]
    # The observations' variance is 1, and the rival's squared error is larger by 2 x 0.4 x 0.4.
    assert np.mean([line["gain_low"] < 0.32 < line["gain_high"] for line in lines]) > 0.85
    assert np.mean([line["gain"] for line in lines]) == pytest.approx(0.32, abs=0.03)
    assert all(line["gain_low"] > 0 and line["rmse_low"] < line["rmse"] < line["rmse_high"] for line in lines)


def test_brier_skill_and_reliability():
    table = estimates()
    happened, stated = table["observed"] <= -1, table["p_moderate"]
    line = summaries.compared(table, ["spei"], CUTS)["spei"]
    by_frequency = brier_score_loss(happened, np.full(len(table), happened.mean()))
    assert line["brier_skill_moderate"] == pytest.approx(1 - brier_score_loss(happened, stated) / by_frequency)
    assert line["brier_skill_moderate_low"] < line["brier_skill_moderate"] < line["brier_skill_moderate_high"]

    bins = summaries.reliability(table, CUTS).query("`class` == 'moderate'")
    second = stated.between(0.1, 0.3)
    expected = [second.sum(), stated[second].mean(), happened[second].mean()]
    assert bins.iloc[1][["n", "stated", "came_true"]].tolist() == pytest.approx(expected)
    assert bins["n"].sum() == len(table) and (bins["stated"] - bins["came_true"]).abs().max() < 0.1
