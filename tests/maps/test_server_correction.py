"""Station correction on the server, against the formula."""

import ee
import numpy as np
import pandas as pd
import pytest
from engine_data import pixels
from pyproj import Geod

from gee_drought.core.grid import Grid
from gee_drought.drought_model.calibration import Interpolation
from gee_drought.drought_model.correction import spread_on_server
from gee_drought.offline import values

MONTH = pd.period_range("2020-01", periods=1, freq="M")


def on_server(service, how, residuals, stations, grid):
    table = pd.DataFrame([residuals], MONTH)
    return pixels(service, ee.Image.cat(spread_on_server(how, table, stations, ee.Date("2020-01-01"), grid)), grid, 2)


@pytest.mark.parametrize("reach", [300, None])
@pytest.mark.parametrize(
    "grid",
    [
        Grid("EPSG:4326", 0.5, 100, 40, 24, 20),
        Grid("EPSG:4326", 0.5, 168, 70, 24, 20),
        Grid("EPSG:3413", 50_000, -600_000, 500_000, 24, 20),
    ],
    ids=["China", "up to 180 E", "round the pole"],
)
def test_the_server_and_this_machine_spread_residuals_as_the_formula_says(service, grid, reach):
    rng, places = np.random.default_rng(0), grid.centres(grid.all_cells())
    stations, residuals = rng.permutation(places)[:12], np.append(rng.normal(size=11), np.nan)
    pairs = np.broadcast_arrays(*stations[:11].T[..., None], *places.T[:, None])
    arcs = Geod(a=1, b=1).inv(*(each.copy() for each in pairs))[2]
    weights = np.exp(-2 * 6371 * np.sin(arcs / 2) / 50) - (np.exp(-6) if reach else 0)
    weights = weights.clip(0)
    expected = np.array([residuals[:11] @ weights, weights.sum(axis=0)]) / (weights.sum(axis=0) + 0.1)

    how = Interpolation(50, 0.1, reach)
    np.testing.assert_allclose(on_server(service, how, residuals, stations, grid).reshape(2, -1), expected, atol=1e-5)
    np.testing.assert_allclose(np.vstack(how.spread(residuals[None], stations, places)), expected, atol=1e-5)


def test_a_cell_costs_only_the_stations_near_it(service, monkeypatch):
    computed, call = [], values.Pixels.__call__
    monkeypatch.setattr(
        values.Pixels, "__call__", lambda *given: computed.append(np.size((found := call(*given))[0])) or found
    )
    grid, rng = Grid("EPSG:4326", 0.05, 100, 36, 40, 40), np.random.default_rng(0)
    near, far = rng.uniform((100, 34), (102, 36), (5, 2)), rng.uniform((110, 20), (130, 50), (100, 2))
    costs = []
    for stations in (near, np.vstack([near, far])):
        computed.clear()
        on_server(service, Interpolation(50, 0.1, 300), np.ones(len(stations)), stations, grid)
        costs.append(sum(computed))
    assert costs[1] < 1.05 * costs[0]
