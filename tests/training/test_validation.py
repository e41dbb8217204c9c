from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LinearRegression

from gee_drought.core.classes import CLASS_THRESHOLDS, drought_class
from gee_drought.drought_model import correction
from gee_drought.drought_model.calibration import Interpolation, OutOfFold
from gee_drought.drought_model.rows import Rows, station_folds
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


def finished(rows, **options):
    options = {"thresholds": CUTS, "baseline_years": 10**6, "correct": True, "match_classes": True} | options
    return held_out(
        rows, folds_of(splits.HEADLINE, rows), line, partial(OutOfFold.fit(rows, line).calibrate, **options)
    )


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
        for train, test, _ in folds:
            assert set(rows.station[train]).isdisjoint(rows.station[test]) == (
                name in (splits.HEADLINE, "leave-one-station-out")
            )
            assert (rows.month[train].max() < rows.month[test].min()) == (name in (splits.HEADLINE, "years"))
            assert ("random" in name) == ("optimistic" in splits.NOTES[name]) == (test.mean() == 0.3)


@given(st.integers(0, 10**6), st.floats(20, 400), st.floats(0.03, 4))
def test_spreading_is_a_damped_mean_by_distance(seed, range_km, damping):
    rng = np.random.default_rng(seed)
    stations, place, values = rng.uniform(50, 52, (6, 2)), rng.uniform(50, 52, 2), rng.normal(size=6)
    values[0] = np.nan
    weights = np.exp(-Geod(a=6371, b=6371).inv(*stations.T, *np.tile(place, (6, 1)).T)[2][1:] / range_km)
    found = Interpolation(range_km, damping).spread(values[None], stations, place[None])
    assert np.ravel(found) == pytest.approx(
        np.array([weights @ values[1:], weights.sum()]) / (weights.sum() + damping), abs=1e-3
    )


def test_a_scored_station_never_corrects_itself():
    rows = make_rows()
    own = (rows.station == 3) & ~rows.training
    before, after = (
        finished(each).query("station_id == '3'") for each in (rows, replace(rows, target=rows.target + 5 * own))
    )
    pd.testing.assert_frame_equal(before.drop(columns="observed"), after.drop(columns="observed"))
    assert Interpolation(100, 1).spread(np.array([[9.0, 0, 0]]), np.zeros((3, 2)), None)[0].tolist() == [[0, 3, 3]]


@given(st.integers(0, 10**6), st.sampled_from([1, 7, 300]), st.sampled_from([0, 0.5, 0.9, 1]))
def test_spreading_to_some_rows_equals_removing_each_rows_station(seed, stations, missing):
    rng, how = np.random.default_rng(seed), Interpolation(75, 0.3)
    places, values = rng.uniform(50, 52, (stations, 2)), rng.normal(size=(4, stations))
    values[rng.random(values.shape) < missing] = np.nan
    month, station = rng.integers(4, size=900), rng.integers(stations, size=900)
    found = np.transpose(correction.from_others(how, values, places, month, station))
    for row in [0, 1, station.argmax()]:
        others = np.arange(stations) != station[row]
        expected = how.spread(values[[month[row]]][:, others], places[others], places[~others])
        assert found[row] == pytest.approx(np.ravel(expected))


def test_a_sample_of_target_stations_calibrates_as_all_of_them_do(monkeypatch):
    rows = make_rows(stations=100)
    out_of_fold = OutOfFold.fit(rows, line)
    calibrate = partial(out_of_fold.calibrate, rows.training, CUTS, 30, correct=True, match_classes=True)
    whole = calibrate()
    monkeypatch.setattr(correction, "MOST_TARGETS", 40)
    sampled = calibrate()
    assert sampled == calibrate() != whole
    assert sampled.correction.range_km == whole.correction.range_km
    np.testing.assert_allclose(sampled.interval + sampled.thresholds, whole.interval + whole.thresholds, atol=0.06)


def test_choosing_a_correction_weighs_pairs_in_proportion_to_the_stations(monkeypatch):
    pairs, sums = [], Interpolation.sums

    def counting(how, values, stations, places, *rest):
        pairs.append(len(stations) * len(places))
        return sums(how, values, stations, places, *rest)

    monkeypatch.setattr(Interpolation, "sums", counting)
    rng = np.random.default_rng(0)
    for stations in (500, 1500):
        correction.best_interpolation(rng.normal(size=(1, stations)), rng.uniform(0, 5, (stations, 2)))
    assert set(pairs) == {500 * 500, 1500 * 500}


def test_calibration_ignores_everything_after_the_training_years():
    rows = make_rows()
    later = replace(
        rows, target=np.where(rows.training, rows.target, 3), inputs=np.where(rows.training[:, None], rows.inputs, 50)
    )
    first, second = (
        OutOfFold.fit(each, line).calibrate(each.training, CUTS, 30, correct=True, match_classes=True)
        for each in (rows, later)
    )
    assert first == second


def test_correction_is_used_only_where_it_helps():
    helped, unhelped = finished(make_rows(0.5)), finished(make_rows(0.0))
    assert (helped["spei"] - helped["observed"]).std() < 0.48 < 0.6 < (helped["model"] - helped["observed"]).std()
    np.testing.assert_allclose(unhelped["spei"], unhelped["model"].clip(-3.09, 3.09), atol=1e-6)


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


def test_in_a_large_network_a_place_takes_only_its_nearby_stations():
    rng = np.random.default_rng(0)
    places = rng.uniform((80, 20), (130, 50), (2400, 2))
    field = np.sin(places[:, 0] / 0.7 + rng.uniform(0, 6, (6, 1))) * np.cos(places[:, 1] / 0.7)
    how = correction.best_interpolation(field, places)
    _, weights = how.sums(np.where(np.eye(2400), 1, np.nan), places, np.array([[105.0, 35.0]]))
    assert 150 < np.count_nonzero(weights) < 250
    assert correction.best_interpolation(field[:, :200], places[:200] / 3).reach_km is None
