from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LinearRegression

from gee_drought.core.classes import CLASS_THRESHOLDS, drought_class
from gee_drought.drought_model.calibration import OutOfFold
from gee_drought.drought_model.rows import TRAINING_ONLY, Rows, station_folds
from gee_drought.evaluation import scores, splits, summaries
from gee_drought.evaluation.importance import Permutation
from gee_drought.evaluation.scoring import held_out

CUTS = CLASS_THRESHOLDS["standard"]


def line(inputs, target):
    return LinearRegression().fit(inputs, target)


def make_rows(shared=0.5, stations=40):
    """The target is the first feature, plus an error of which `shared` is common to a month's stations."""
    rng, months = np.random.default_rng(0), pd.period_range("1981-01", "2020-12", freq="M")
    month, station = np.indices((len(months), stations)).reshape(2, -1)
    inputs = rng.normal(size=(len(month), 2))
    target = 0.75 * inputs[:, 0] + shared * rng.normal(size=len(months))[month] + rng.normal(0, 0.45, len(month))
    names, places = pd.Index(map(str, range(stations))), rng.uniform(0, 2, (stations, 2))
    folds = station_folds(np.zeros(stations, bool), 5, 0)
    return Rows(
        months,
        names,
        places,
        folds,
        pd.Period("2010-12"),
        month,
        station,
        inputs,
        target,
        inputs[:, 0],
        np.ones(len(month), bool),
    )


def folds_of(name, rows):
    return list(splits.split(name, rows, 0.3, 100, 0))


def calibrate(rows, chosen, reporting, correct=True):
    out_of_fold = OutOfFold.fit(rows, line, chosen, reporting)
    return out_of_fold.calibrate(CUTS, 1, correct=correct, trusts_model=True, match_classes=True)


def finished(rows, **options):
    return held_out(rows, folds_of(splits.HEADLINE, rows), line, partial(calibrate, rows, **options))


@given(st.integers(0, 10**6), st.integers(3, 200), st.floats(-2, 2))
def test_scores_agree_with_sklearn_and_scipy(seed, count, shift):
    observed, noise = np.random.default_rng(seed).normal(size=(2, count))
    estimate = 0.5 * observed + noise + shift
    pearson = stats.pearsonr(observed, estimate)
    assert scores.continuous(observed, estimate) == pytest.approx(
        {
            "n": count,
            "r2": metrics.r2_score(observed, estimate),
            "r_squared": pearson.statistic**2,
            "r": pearson.statistic,
            "p_value": pearson.pvalue,
            "rmse": metrics.root_mean_squared_error(observed, estimate),
            "mae": metrics.mean_absolute_error(observed, estimate),
            "explained_variance": metrics.explained_variance_score(observed, estimate),
            "bias": estimate.mean() - observed.mean(),
        }
    )


def test_class_scores_counted_by_hand():
    found = scores.categorical(np.array([0, 0, 1, 2, 3, 3, 4, 4]), np.array([0, 3, 0, 2, 3, 1, 4, 3]))
    assert found == {
        "consistency": 4 / 8,
        "omission": 1 / 6,
        "hit_rate": 3 / 4,
        "false_alarms": 1 / 4,
        "extreme_hit_rate": 1 / 2,
        "extreme_false_alarms": 0,
    }


def test_splits_keep_apart_what_they_say():
    rows = make_rows(stations=10)
    for name, count in zip(splits.NOTES, (5, 1, 10, 1, 100), strict=True):
        folds = folds_of(name, rows)
        assert len(folds) == count and not any((fold.train & fold.test).any() for fold in folds)
        for train, test, *_ in folds:
            assert set(rows.station[train]).isdisjoint(rows.station[test]) == (
                name in (splits.HEADLINE, "leave-one-station-out")
            )
            assert (rows.month[train].max() < rows.month[test].min()) == (name in (splits.HEADLINE, "years"))
            assert ("random" in name) == ("optimistic" in splits.NOTES[name]) == (test.mean() == 0.3)


def test_no_value_of_a_scored_station_bears_on_its_own_map():
    rows = make_rows()
    noise = np.random.default_rng(1).normal(2, 3, len(rows.target)) * (rows.station == 3)
    before, after = (
        finished(each).query("station_id == '3'") for each in (rows, replace(rows, target=rows.target + noise))
    )
    pd.testing.assert_frame_equal(before.drop(columns="observed"), after.drop(columns="observed"), check_exact=True)


def test_no_later_month_bears_on_a_map():
    rows = make_rows()
    is_later = (rows.months > "2015-06")[rows.month]
    changed = replace(
        rows, target=np.where(is_later, -rows.target, rows.target), inputs=rows.inputs + is_later[:, None]
    )
    before, after = (finished(each).set_index("month").sort_index(kind="stable") for each in (rows, changed))
    pd.testing.assert_frame_equal(before.loc[:"2015-06"], after.loc[:"2015-06"], check_exact=True)
    assert (before.loc["2015-07", "spei"] != after.loc["2015-07", "spei"]).all()


def test_a_map_keeps_up_with_the_stations_when_its_grid_goes_bad():
    """From 2011 on the feature is noise. The stations' own map explains 0.25 of a variance of 1.015."""
    rows = make_rows()
    noise = np.random.default_rng(1).normal(size=rows.inputs.shape)
    estimates = finished(replace(rows, inputs=np.where(rows.training[:, None], rows.inputs, noise))).query(
        "month > '2014'"
    )
    r2 = summaries.method_scores(estimates, CUTS).set_index("column")["r2"]
    assert r2["model"] < -0.4 and r2["spei"] > r2["interpolation"] - 0.02 > 0.15
    assert estimates["observed"].between(estimates["lower"], estimates["upper"]).mean() == pytest.approx(0.8, abs=0.05)


def test_whole_parts_of_the_network_are_held_out_with_their_unscored_stations():
    rows = make_rows()
    corners = np.array([[0, 0], [0, 8], [8, 0], [8, 8]])[np.arange(40) % 4]
    rows = replace(rows, places=rows.places + corners, folds=np.where(np.arange(40) < 8, TRAINING_ONLY, rows.folds))
    folds = list(splits.by_region(rows, 4))
    assert sorted(np.flatnonzero(fold.silent).tolist() for fold in folds) == [list(range(at, 40, 4)) for at in range(4)]
    for fold in folds:
        assert not fold.silent[rows.station[fold.train]].any() and not (fold.test & rows.training).any()


def test_calibration_ignores_everything_after_the_training_years():
    rows = make_rows()
    later = replace(
        rows, target=np.where(rows.training, rows.target, 3), inputs=np.where(rows.training[:, None], rows.inputs, 50)
    )
    first, second = (calibrate(each, each.training, np.ones(40, bool)) for each in (rows, later))
    assert first == second


def test_correction_helps_where_errors_are_shared_and_costs_little_elsewhere():
    helped, unhelped = finished(make_rows(0.5)), finished(make_rows(0.0))
    assert (helped["spei"] - helped["observed"]).std() < 0.48 < 0.6 < (helped["model"] - helped["observed"]).std()
    assert (unhelped["spei"] - unhelped["observed"]).std() < 1.02 * (unhelped["model"] - unhelped["observed"]).std()


@pytest.mark.parametrize("correct", [True, False])
def test_intervals_cover_80_percent_and_classes_are_as_common_as_at_the_stations(correct):
    estimates = finished(make_rows(), correct=correct)
    assert estimates["observed"].between(estimates["lower"], estimates["upper"]).mean() == pytest.approx(0.8, abs=0.04)
    observed, plain = (np.mean(drought_class(estimates[name]) >= 3) for name in ("observed", "spei"))
    assert plain < 0.8 * observed and np.mean(estimates["drought_class"] >= 3) == pytest.approx(observed, rel=0.2)
    own = summaries.method_scores(estimates, CUTS).set_index("column").loc["spei"]
    assert own["hit_rate"] > own["hit_rate_uncalibrated"] and own["false_alarms"] > own["false_alarms_uncalibrated"]


def test_filled_values_are_never_scored():
    rows = make_rows()
    assert set(finished(replace(rows, measured=rows.station > 1))["station_id"]) == set(rows.stations[2:])


def test_rivals_score_what_theory_says():
    """The variance is 0.5625 from rain, 0.25 shared by a month's stations and 0.2025 of noise."""
    r2 = summaries.method_scores(finished(make_rows()), CUTS).set_index("column")["r2"]
    assert r2[["climatology", "rainfall", "interpolation"]].tolist() == pytest.approx(
        [0, 0.5625 / 1.015, 0.25 / 1.015], abs=0.05
    )


def test_permutation_importance_is_twice_a_features_variance():
    rows = make_rows()
    permutation = Permutation(rows, ["used", "noise"], 0)
    held_out(rows, folds_of(splits.HEADLINE, rows), line, watchers=[permutation.add])
    assert permutation.table()["mse_rise"].tolist() == pytest.approx([2 * 0.75**2, 0], abs=0.06)
