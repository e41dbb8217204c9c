"""Kriging and the model's record, against plain calculations. All the weather here is generated."""

from dataclasses import asdict

import by_hand
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gee_drought.drought_model import kriging, layout, record
from gee_drought.drought_model.correction import Correction, Evidence
from gee_drought.drought_model.covariance import Covariance
from gee_drought.drought_model.layout import Layout
from gee_drought.drought_model.record import Record

TRUE = Covariance([0.3, 0.5], [40, 400], 0.2, None)


def field(places, months, seed=0, true=TRUE):
    between = by_hand.covariance(asdict(true), by_hand.km_apart(places, places)) + true.nugget * np.eye(len(places))
    return np.random.default_rng(seed).normal(size=(months, len(places))) @ np.linalg.cholesky(between).T


def scattered(count, side=6, seed=0):
    return np.random.default_rng(seed).uniform((0, 35), (side, 35 + side), (count, 2))


@given(st.integers(0, 10**6), st.integers(1, 15), st.sampled_from([0, 0.5, 1]))
def test_each_station_is_left_out_as_if_it_had_not_reported(seed, count, missing):
    rng, places = np.random.default_rng(seed), np.indices((4, 4)).reshape(2, -1).T[:count] * 0.4
    centres, values, noise = places + rng.uniform(-0.1, 0.1, (count, 2)), *rng.normal(size=(2, 3, count))
    values[rng.random(values.shape) < missing], noise = np.nan, noise**2
    where = Layout(places, centres)
    found = kriging.solve(TRUE, values, noise, where, where.blocks).from_others
    for month, station in np.ndindex(values.shape):
        others = ~np.isnan(values[month]) & (np.arange(count) != station)
        given = places[others], values[month, others], noise[month, others]
        expected = by_hand.kriged(asdict(TRUE), centres[station], *given) if others.any() else 0
        assert found[month, station] == pytest.approx(expected, abs=1e-5)


def test_the_fitted_covariance_is_that_of_the_field():
    places, km = scattered(150), np.array([20.0, 50, 150, 400])
    values = field(places, 600)
    values[np.random.default_rng(0).random(values.shape) < 0.3] = np.nan
    fitted = Covariance.fit(values, Layout(places, places))
    np.testing.assert_allclose(fitted.at(km), by_hand.covariance(asdict(TRUE), km), atol=0.05)
    assert fitted.variance == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("apart", [0, 1e-9, 0.002])
def test_stations_that_are_listed_twice_give_the_same_map(apart):
    places, cells = scattered(25), scattered(40, seed=1)
    values = field(places, 60)
    twice = np.hstack([values, values])
    expected = kriging.interpolate(values, values[:2], places, cells)
    np.testing.assert_allclose(
        kriging.interpolate(twice, twice[:2], np.vstack([places, places + apart]), cells), expected, atol=1e-9
    )


def test_close_stations_that_disagree_do_not_overshoot():
    """In the training months the field has no noise at all."""
    places = np.vstack([scattered(25), scattered(25)[0] + 0.006])
    smooth = field(places, 60, true=Covariance([0, 1], [1, 3000], 1e-9, None))
    mapped = kriging.interpolate(
        smooth, np.array([[3.0, *[0] * 24, -3]]), places, places[0] + scattered(200, 0.4) - (0.2, 35.2)
    )
    assert np.abs(mapped).max() < 1


def test_a_large_network_is_kriged_as_well_in_its_sparse_parts(monkeypatch):
    monkeypatch.setattr(layout, "SOLVED_TOGETHER", 250)
    places = np.vstack([np.random.default_rng(0).normal((3, 38), 0.5, (500, 2)), scattered(400, 12)])
    values, (known, cells) = field(places, 30), (slice(800), slice(800, None))
    assert Layout(places[known], places[known]).reach_km < 450
    mapped = kriging.interpolate(values[:, known], values[:, known], places[known], places[cells])
    between = by_hand.covariance(asdict(TRUE), by_hand.km_apart(places[known], places))
    best = values[:, known] @ np.linalg.solve(between[:, known] + TRUE.nugget * np.eye(800), between[:, cells])
    assert np.mean((mapped - values[:, cells]) ** 2) < 1.06 * np.mean((best - values[:, cells]) ** 2)


def test_the_blocks_hold_each_station_once_and_a_sample_of_them_judges():
    where = Layout(*[scattered(3000, 20)] * 2)
    assert sorted(np.concatenate([block.own for block in where.blocks])) == list(range(3000))
    assert {len(block.around) for block in where.blocks} == {400} and len(where.judging_blocks) == 6
    assert 150 < np.median(np.diff(where.km_within_reach.indptr)) < 250


@given(st.integers(0, 10**6), st.integers(0, 59))
def test_the_weight_is_a_least_squares_fit_that_halves_each_year(seed, at):
    rng, months = np.random.default_rng(seed), pd.period_range("2001-01", periods=60, freq="M")
    alone, step, noise = rng.normal(size=(3, 60, 5))
    observed = alone + rng.uniform(-0.5, 1.5) * step + noise
    observed[0, 0] = np.nan
    sums = record.sums_of(observed, alone, alone + step, step)
    found = Record.of(months[:20], sums[:20], 1, 1).weights(pd.DataFrame(sums, months), months[[at]]).iloc[0]

    age = at - np.arange(60)
    counts = (np.where((age >= 0) & (age <= 36), 2 ** (-age / 12), 0) + 3 / 20 * (np.arange(60) < 20)).repeat(5)[1:]
    for prefix, wanted in (("", (observed - alone).ravel()[1:]), ("far_", observed.ravel()[1:])):
        offered = step.ravel()[1:]
        weight = np.clip(np.average(wanted * offered, weights=counts) / np.average(offered**2, weights=counts), 0, 1)
        usual = np.clip(wanted[:99] @ offered[:99] / (offered[:99] @ offered[:99]), 0, 1)
        ratio = np.average((wanted - weight * offered) ** 2, weights=counts) / np.mean(
            (wanted - usual * offered)[:99] ** 2
        )
        assert found[[f"{prefix}weight", f"{prefix}spread"]].tolist() == pytest.approx([weight, ratio**0.5], abs=3e-4)


@pytest.mark.parametrize(("error", "are_used"), [(0.1, True), (3, False)])
def test_short_records_are_used_where_the_training_years_show_that_they_help(error, are_used):
    places, months = scattered(60), pd.period_range("2001-01", periods=80, freq="M")
    values, is_short = field(places, 80), np.broadcast_to(np.arange(60) >= 20, (80, 60))
    values += is_short * np.random.default_rng(1).normal(0, error, values.shape)
    evidence = Evidence(Layout(places, places), months, 0 * values, values, 0 * values, is_short)
    assert Correction.fit(evidence, [0] * 12, 1)[0].uses_short == are_used
