"""The cell that stands for a station: its own, or the nearest with data if it is on the coast or just outside."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.globe import EARTH_RADIUS_KM, unit_vectors
from gee_drought.core.grid import Grid
from gee_drought.earthengine.region import Region

# Monthly anomalies hardly change over this distance. On a coarse grid the next cell must be that near, and on a very
# fine one the search must end.
REACH_KM, LEAST_CELLS, MOST_CELLS = 25, 1.5, 50
# Most stations have land right beside them, so the nearest cells are asked about first.
ROUNDS = (slice(0, 8), slice(8, 80), slice(80, None))


def nearby_km(grid: Grid) -> float:
    cell_km = grid.cell_metres / 1000
    return float(np.clip(REACH_KM, LEAST_CELLS * cell_km, MOST_CELLS * cell_km))


def nearest_cells(region: Region, sites: pd.DataFrame, has_data: Callable[[NDArray], NDArray]) -> NDArray:
    """Row and column for each site. One with no such cell nearby keeps its own."""
    places = sites[["lon", "lat"]].to_numpy(float)
    cells = region.grid.cells(*places.T)
    waiting = {at: _within_reach(region, places[at], cells[at]) for at in np.flatnonzero(~has_data(cells))}
    for part in ROUNDS:
        asked = {at: around[part] for at, around in waiting.items() if len(around[part])}
        if not asked:
            break
        ends = np.cumsum([len(around) for around in asked.values()])
        answers = np.split(has_data(np.concatenate(list(asked.values()))), ends[:-1])
        for (at, around), is_usable in zip(asked.items(), answers, strict=True):
            if is_usable.any():
                cells[at] = around[is_usable.argmax()]
                del waiting[at]
    return cells


def _within_reach(region: Region, place: NDArray, own: NDArray) -> NDArray:
    """The region's cells whose centres are, nearest first."""
    grid, nearby = region.grid, nearby_km(region.grid)
    # Cells in degrees narrow towards the poles.
    side = math.ceil(1000 * nearby / grid.cell_metres / max(math.cos(math.radians(place[1])), 0.1))
    around = own + np.indices((2 * side + 1, 2 * side + 1)).reshape(2, -1).T - side
    around = around[grid.holds(around)]
    around = around[region.inside[*around.T]]
    distances = EARTH_RADIUS_KM * np.linalg.norm(unit_vectors(grid.centres(around)) - unit_vectors(place), axis=1)
    order = np.argsort(distances, kind="stable")
    return around[order[distances[order] <= nearby]]
