"""Station correction on the server, against the formula."""

from dataclasses import asdict

import by_hand
import ee
import numpy as np
import pandas as pd
import pytest
from engine_data import pixels
from pyproj import Geod

from gee_drought.core.grid import Grid
from gee_drought.core.months import Months
from gee_drought.drought_model import kriging
from gee_drought.drought_model.correction import Correction, Evidence, Krigings
from gee_drought.drought_model.covariance import Covariance
from gee_drought.drought_model.layout import Layout
from gee_drought.drought_model.record import Record
from gee_drought.drought_model.weighted_mean import WeightedMean
from gee_drought.offline import values

MONTH = pd.period_range("2020-01", periods=1, freq="M")


GRIDS = pytest.mark.parametrize(
    "grid",
    [
        Grid("EPSG:4326", 0.5, 100, 40, 24, 20),
        Grid("EPSG:4326", 0.5, 168, 70, 24, 20),
        Grid("EPSG:3413", 50_000, -600_000, 500_000, 24, 20),
    ],
    ids=["China", "up to 180 E", "round the pole"],
)


def surface_of(correction, values, stations, estimates=0):
    values, none = np.array([values]), np.zeros((1, len(values)))
    return correction.surface(
        Evidence(Layout(stations, stations), MONTH, none + estimates, values, none, none > 0), MONTH
    )


COVARIANCES = Covariance([0.3, 0.5], [40, 400], 0.2), Covariance([0.2, 0.1], [20, 90], 0.1)
KRIGING = Correction(Krigings(*COVARIANCES, [0] * 12, False), Record("2019-12", [[90, 50, 12, 30, 90, 50, 60]]))


def within(monkeypatch, reach):
    """As if over four reports were many."""
    if reach:
        monkeypatch.setattr(kriging, "SOLVED_TOGETHER", 4)
        monkeypatch.setattr(kriging, "TOLERANCE", 1e-9)
        monkeypatch.setattr(kriging, "_reach_km", lambda stations: reach)


def on_server(service, surface, grid):
    """The map where the estimate is 0.7, its support and its spread."""
    adjustment = surface.on_server(ee.Date("2020-01-01"), Months.only(MONTH[0]), grid)
    bands = [adjustment.on_server(ee.Image.constant(0.7)), adjustment.support, ee.Image(adjustment.spread).toDouble()]
    return pixels(service, ee.Image.cat(bands).rename(["map", "support", "spread"]), grid, 3).reshape(3, -1)


@pytest.mark.parametrize("reach", [300, None])
@GRIDS
def test_the_server_and_this_machine_krige_as_the_manual_says(service, monkeypatch, grid, reach):
    within(monkeypatch, reach)
    rng, places, fitted = np.random.default_rng(0), grid.centres(grid.all_cells()), asdict(KRIGING.krigings)
    for name in ("of_values", "of_errors"):
        fitted[name]["reach_km"] = reach or np.inf
    stations, values, estimates = (
        rng.permutation(places)[:12],
        np.append(rng.normal(size=11), np.nan),
        rng.normal(size=12),
    )
    surface = surface_of(KRIGING, values, stations, estimates)
    weights, here = surface.weights.iloc[0], surface.at(MONTH, places)
    assert 0 < weights["weight"] < weights["far_weight"] - 0.2
    expected = [
        by_hand.corrected(fitted, weights, [cell, *stations[:11]], values[:11], np.append(0.7, estimates[:11]))
        for cell in places[::7]
    ]
    np.testing.assert_allclose(here.of(np.array(0.7))[0, ::7], expected, atol=1e-5)
    np.testing.assert_allclose(
        on_server(service, surface, grid), np.vstack([here.of(np.array(0.7)), *here[2:]]), atol=1e-5
    )


@pytest.mark.parametrize("reach", [300, None])
@GRIDS
def test_a_model_of_an_earlier_release_keeps_its_weighted_mean(service, grid, reach):
    rng, places = np.random.default_rng(0), grid.centres(grid.all_cells())
    stations, residuals = rng.permutation(places)[:12], np.append(rng.normal(size=11), np.nan)
    pairs = np.broadcast_arrays(*stations[:11].T[..., None], *places.T[:, None])
    arcs = Geod(a=1, b=1).inv(*(each.copy() for each in pairs))[2]
    weights = np.exp(-2 * 6371 * np.sin(arcs / 2) / 50) - (np.exp(-6) if reach else 0)
    weights = weights.clip(0)
    expected = np.array([residuals[:11] @ weights, weights.sum(axis=0)]) / (weights.sum(axis=0) + 0.1)

    surface = surface_of(WeightedMean(50, 0.1, reach), residuals, stations)
    here = surface.at(MONTH, places)
    np.testing.assert_allclose(on_server(service, surface, grid)[:2], expected + np.array([[0.7], [0]]), atol=1e-5)
    np.testing.assert_allclose(np.vstack([here.shift, here.support]), expected, atol=1e-5)


def test_a_cell_costs_only_the_stations_near_it(service, monkeypatch):
    within(monkeypatch, 300)
    computed, call = [], values.Pixels.__call__
    monkeypatch.setattr(
        values.Pixels, "__call__", lambda *given: computed.append(np.size((found := call(*given))[0])) or found
    )
    grid, rng = Grid("EPSG:4326", 0.05, 100, 36, 40, 40), np.random.default_rng(0)
    near, far = rng.uniform((100, 34), (102, 36), (5, 2)), rng.uniform((110, 20), (130, 50), (100, 2))
    costs = []
    for stations in (near, np.vstack([near, far])):
        computed.clear()
        on_server(service, surface_of(KRIGING, np.ones(len(stations)), stations), grid)
        costs.append(sum(computed))
    assert costs[1] < 1.05 * costs[0]


def test_each_month_has_the_reach_of_its_own_reports(service, monkeypatch):
    within(monkeypatch, 150)
    grid, months, rng = (
        Grid("EPSG:4326", 0.5, 100, 40, 24, 20),
        Months.parse("2020-01:2020-02"),
        np.random.default_rng(0),
    )
    places, values = grid.centres(grid.all_cells()), rng.normal(size=(2, 9))
    values[0, 3:], stations, none = np.nan, rng.permutation(places)[:9], np.zeros((2, 9))
    surface = KRIGING.surface(
        Evidence(Layout(stations, stations), months.index, none, values, none, none > 0), months.index
    )
    here = surface.at(months.index, places).shift
    assert (here[0] != 0).all() and (here[1] == 0).any()
    for month, expected in zip(months, here, strict=True):
        there = surface.on_server(ee.Date(f"{month}-01"), months, grid).shift
        np.testing.assert_allclose(pixels(service, there, grid, 1).ravel(), expected, atol=1e-5)
