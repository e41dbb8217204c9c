"""Faults of a gauge's whole record: another unit, another place, or zeros that became blanks.

Arrays are month x station. What is learnt comes from the first `fitted` months.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.stations import spells
from gee_drought.stations.network_rain import DESERT_MM_A_MONTH, NO_DROUGHT_RATIO, is_a_unit_off
from gee_drought.stations.rain_faults import MIN_SHARED_MONTHS, level, of_neighbours
from gee_drought.stations.standardise import Floats

# Real stations with five years of records all correlate above 0.3 with the grid or their neighbours.
UNRELATED, RELATED, MIN_CORRELATED_MONTHS = 0.2, 0.5, 60
# Gaps in the driest quarter of the year, against those in its wetter half.
GAP_RATIO, LEAST_DRY_GAPS = 1.5, 30


def ratio_to_grid(rain: Floats, grid: Floats, fitted: int) -> Floats:
    """Each station's usual ratio in the wetter months. It is 1 in a desert, where any ratio can be real."""
    shared = np.isfinite(rain) & np.isfinite(grid)
    is_established = shared[:fitted].sum(axis=0) >= MIN_SHARED_MONTHS
    shared[fitted:] &= ~is_established
    with spells.empty_is_missing():
        wetter = np.fmax(*(np.nanmean(np.where(shared, each, np.nan), axis=0) for each in (rain, grid)))
    return np.where(wetter <= DESERT_MM_A_MONTH, 1, level(np.where(shared, rain, np.nan), grid))


def nearest_to_one(ratios: Sequence[Floats]) -> Floats:
    """By station. One witness that agrees with a gauge is enough."""
    stacked = np.array(ratios)
    distance = np.nan_to_num(np.abs(np.log(np.maximum(stacked, 1e-9))), nan=np.inf)
    return np.take_along_axis(stacked, distance.argmin(axis=0)[None], 0)[0]


def is_in_another_unit(rain: Floats, ratios: Sequence[Floats], places: Floats, fitted: int) -> NDArray[np.bool_]:
    """By station, from its `ratios` to each grid. One grid alone convicts no gauge."""
    neighbours = of_neighbours(rain, places, fitted or len(rain), is_scaled=False)
    witnesses = [*ratios, ratio_to_grid(rain, neighbours, fitted)]
    ratio, has_two = nearest_to_one(witnesses), np.isfinite(witnesses).sum(axis=0) > 1
    # A rain shadow can be as dry as a record in centimetres, but it is not measured in finer steps than the rest.
    has_fine_steps = _share_of_fine_steps(rain) > 0.5
    is_finer = has_fine_steps & (has_fine_steps.mean() < 0.5)
    return has_two & is_a_unit_off(ratio) & ((ratio > 1) | (ratio < 1 / NO_DROUGHT_RATIO) | is_finer)


def unrelated(rain: Floats, grids: Sequence[Floats], places: Floats, calendar_months: NDArray) -> Floats:
    """The best correlation with any witness, for each station that has nothing in common with its place.

    It is missing for the others. The arrays hold the fitted months only.
    """

    def anomalies(values: Floats) -> pd.DataFrame:
        roots = pd.DataFrame(np.sqrt(np.where(np.isfinite(rain), values, np.nan)))
        return roots - roots.groupby(calendar_months).transform("mean")

    own, correlations = anomalies(rain), []
    for witness in (*grids, of_neighbours(rain, places, len(rain))):
        theirs = anomalies(witness)
        mine = own.where(theirs.notna())
        correlation = (mine * theirs).sum() / np.sqrt((mine**2).sum() * (theirs**2).sum())
        correlations.append(correlation.where(theirs.count() >= MIN_CORRELATED_MONTHS))
    table = pd.concat(correlations, axis=1)
    # A grid that has little in common with most stations proves nothing about one of them.
    of_grids = table.iloc[:, :-1]
    is_tested = of_grids.loc[:, of_grids.median() > RELATED].notna().any(axis=1)
    best = table.max(axis=1)
    return best.where(is_tested & (best < UNRELATED)).to_numpy()


def blank_zeros(rain: Floats, normal: Floats) -> float | None:
    """For a network that never reports a zero: how many times as common its gaps are in the dry season."""
    is_reported = np.isfinite(rain)
    if (rain == 0).any():
        return None
    in_service = np.logical_or.accumulate(is_reported) & np.logical_or.accumulate(is_reported[::-1])[::-1]
    rank = pd.DataFrame(normal).rank(pct=True).to_numpy()
    dry_gaps, wet_gaps = (~is_reported[in_service & season] for season in (rank <= 0.25, rank > 0.5))
    if dry_gaps.sum() < LEAST_DRY_GAPS or not wet_gaps.size:
        return None
    ratio = dry_gaps.mean() / max(wet_gaps.mean(), 1 / wet_gaps.size)
    return float(ratio) if ratio > GAP_RATIO else None


def _share_of_fine_steps(rain: Floats) -> Floats:
    """Of each station's wet months, those that are no multiple of a tenth of a millimetre."""
    is_wet = rain > 0
    is_fine = is_wet & (np.abs(10 * rain - np.round(10 * rain)) > 0.01)
    return is_fine.sum(axis=0) / np.maximum(is_wet.sum(axis=0), 1)
