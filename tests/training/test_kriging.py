"""Kriging and the model's record, against plain calculations. All the weather here is generated."""

from dataclasses import asdict
from itertools import product
from unittest import mock

import by_hand
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gee_drought.drought_model import kriging, record
from gee_drought.drought_model.correction import Correction, Evidence
from gee_drought.drought_model.covariance import Covariance
from gee_drought.drought_model.layout import Layout
from gee_drought.drought_model.record import Record

TRUE = Covariance([0.3, 0.5], [40, 400], 0.2)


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
    found = kriging.Kriging(TRUE, where, values, noise).from_others(where.blocks)
    for month, station in np.ndindex(values.shape):
        others = ~np.isnan(values[month]) & (np.arange(count) != station)
        given = places[others], values[month, others], noise[month, others]
        expected = by_hand.kriged(asdict(TRUE), centres[station], *given) if others.any() else 0
        assert found[month, station] == pytest.approx(expected, abs=1e-5)


@given(st.integers(0, 10**6), st.sampled_from([0.05, 0.3]), st.sampled_from([6, 12, 30]))
def test_months_that_differ_in_a_few_stations_are_each_left_out_as_on_their_own(seed, odd, together):
    """So few are solved together that a block takes only its nearest reports, as in a large network."""
    rng, places = np.random.default_rng(seed), np.indices((4, 4)).reshape(2, -1).T * 0.4 + scattered(16, 0.1, seed)
    values, noise = rng.normal(size=(5, 16)), rng.random((5, 16)) * (rng.random((5, 16)) < odd)
    values[rng.random(values.shape) < odd] = np.nan
    block = np.array([5, 1, 4])
    with mock.patch.object(kriging, "SOLVED_TOGETHER", together):
        found = kriging.Kriging(TRUE, Layout(places, places + 0.05), values, noise).from_others([block])
    nearest_first = np.argsort(by_hand.km_apart(places[block], places).min(axis=0), kind="stable")
    for month, station in product(range(5), block):
        taken = [each for each in nearest_first if np.isfinite(values[month, each])][:together]
        others = [each for each in taken if each != station]
        given = places[others], values[month, others], noise[month, others]
        expected = by_hand.kriged(asdict(TRUE), places[station] + 0.05, *given)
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
    smooth = field(places, 60, true=Covariance([0, 1], [1, 3000], 1e-9))
    mapped = kriging.interpolate(
        smooth, np.array([[3.0, *[0] * 24, -3]]), places, places[0] + scattered(200, 0.4) - (0.2, 35.2)
    )
    assert np.abs(mapped).max() < 1


@pytest.mark.parametrize("crowd", ["in one city", "everywhere", "closed"])
def test_many_more_stations_leave_the_rest_of_the_map_as_good_as_it_can_be(crowd):
    more = np.random.default_rng(0).normal((3, 38), 0.2, (600, 2)) if crowd == "in one city" else scattered(600, 12, 1)
    places, (known, cells) = np.vstack([more, scattered(130, 12)]), (np.arange(630), slice(630, None))
    values, reporting = field(places, 60), known[600:] if crowd == "closed" else known
    reports = np.where(np.isin(known, reporting), values[:20, known], np.nan)
    mapped = kriging.interpolate(values[:, known], reports, places[known], places[cells])
    between = by_hand.covariance(asdict(TRUE), by_hand.km_apart(places[reporting], places))
    weights = np.linalg.solve(between[:, reporting] + TRUE.nugget * np.eye(len(reporting)), between[:, cells])
    errors = [np.mean((each - values[:20, cells]) ** 2) for each in (mapped, values[:20, reporting] @ weights)]
    assert errors[0] < 1.1 * errors[1]


def test_a_large_network_reaches_its_nearby_stations_and_is_judged_on_a_sample():
    places = np.indices((45, 40)).reshape(2, -1).T * 0.3
    large = kriging.Kriging(TRUE, Layout(places, places), np.random.default_rng(0).normal(size=(1, 1800)))
    assert 200 < np.median((by_hand.km_apart(places[::37], places) < large.solve().reaches[0]).sum(axis=1)) < 350
    left_out = large.from_others(large.layout.judging_blocks)[0]
    judged = np.flatnonzero(np.isfinite(left_out))
    others = np.arange(1800) != judged[0]
    expected = by_hand.kriged(asdict(TRUE), places[judged[0]], places[others], large.values[0, others])
    assert 595 <= len(judged) <= 605 and left_out[judged[0]] == pytest.approx(expected, abs=0.03)


def test_a_record_of_two_reports_leaves_the_model_its_weight_and_the_interval_its_width():
    months = pd.period_range("2001-01", periods=2, freq="M")
    sums = record.sums_of(*np.array([[[0.5], [-0.3]], [[0.5], [-0.3]], [[0.9], [0.1]], [[0.6], [-0.2]]]))
    weights = Record.of(pd.DataFrame(sums, months), 1, is_thin=True).weights(None, months)
    assert ((weights - 1).abs() < 0.1).all(axis=None)


@given(st.integers(0, 10**6), st.integers(0, 59))
def test_the_weight_is_a_least_squares_fit_that_halves_each_year(seed, at):
    rng, months = np.random.default_rng(seed), pd.period_range("2001-01", periods=60, freq="M")
    alone, step, noise = rng.normal(size=(3, 60, 5))
    observed = alone + rng.uniform(-0.5, 1.5) * step + noise
    observed[0, 0] = np.nan
    sums = record.sums_of(observed, alone, alone + step, step)
    found = Record.of(pd.DataFrame(sums, months)[:20], 1).weights(pd.DataFrame(sums, months), months[[at]]).iloc[0]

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
    assert Correction.fit(evidence, [0] * 12, 1)[0].krigings.uses_short == are_used
