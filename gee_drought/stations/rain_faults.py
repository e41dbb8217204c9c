"""Monthly rain held against its witnesses: each grid of rain, the neighbours, and the station's other months.

Arrays are month x station. What is learnt comes from the first `fitted` months.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gee_drought.core.globe import EARTH_RADIUS_KM, unit_vectors
from gee_drought.stations import spells
from gee_drought.stations.network_rain import Network, is_a_group, is_desert, wild_years
from gee_drought.stations.standardise import Floats

STUCK = 0.0
FACTORS = (1 / 25.4, 1 / 10, 10.0, 25.4)
"""What a change of unit multiplies millimetres by."""

MIN_SHARED_MONTHS, MIN_GRIDDED_MONTHS = 12, 96
NEIGHBOURS, MIN_NEIGHBOURS, NEIGHBOUR_KM = 6, 2, 250
# Errors are taken between square roots of millimetres, where they hardly depend on the amount.
LEAST_ERROR = 0.8
# Evidence from which a station is no witness for its neighbours, and counts towards a fault of the network.
DOUBTFUL = 3.0
NETWORK_SHARE = 0.5
# How far below or above its own normal a value must lie for the station's history to speak against it.
LOW, HIGH = 1 / 3, 2.0
DRY = 0.5
SHOWERY_SHARE = 0.25
# What one month may prove: a doubt that the next month settles, half of such a doubt, and little.
NEEDS_ANOTHER_MONTH = 1.5 * spells.SWITCH_COST
NEEDS_TWO_MONTHS, NEEDS_MANY_MONTHS = 0.75 * spells.SWITCH_COST, 0.125 * spells.SWITCH_COST
# Grids are several times off in months with less rain than this, so a change of unit must show in wetter ones.
WET_MM = 40


def level(rain: Floats, reference: Floats) -> Floats:
    """Each station's usual ratio to a reference: the median over its wetter months, which a bad spell cannot move."""
    with spells.empty_is_missing():
        is_wet = _wetter_months(rain, reference)
        ratio = np.nanmedian(np.where(is_wet, rain / reference, np.nan), axis=0)
        # Where showers miss a gauge in many of those months, the median says nothing and the totals do.
        of_totals = np.where(is_wet, rain, 0).sum(axis=0) / np.where(is_wet, reference, 0).sum(axis=0)
    ratio = np.where(_is_showery(rain, reference), of_totals, ratio)
    return np.where(np.isfinite(rain + reference).sum(axis=0) >= MIN_SHARED_MONTHS, ratio, np.nan)


def _wetter_months(rain: Floats, reference: Floats) -> NDArray[np.bool_]:
    """The half of each station's reports in which the reference has most."""
    reference = np.where(np.isfinite(rain), reference, np.nan)
    with spells.empty_is_missing():
        return (reference >= np.nanmedian(reference, axis=0)) & (reference > 0)


def _is_showery(rain: Floats, reference: Floats) -> NDArray[np.bool_]:
    """By station: whether it often has no rain at all in its wetter months."""
    is_wet = _wetter_months(rain, reference)
    return (is_wet & (rain == 0)).sum(axis=0) > SHOWERY_SHARE * is_wet.sum(axis=0)


@dataclass(frozen=True)
class Witness:
    """What a station should have measured, and how far it usually is from that."""

    expected: Floats
    spread: Floats

    @classmethod
    def learn(cls, rain: Floats, reference: Floats, fitted: int) -> "Witness":
        """`reference` is in millimetres. A station with no history is expected to measure just that."""
        expected = reference * np.nan_to_num(level(rain[:fitted], reference[:fitted]), nan=1)
        errors = (np.sqrt(rain) - np.sqrt(expected))[:fitted]
        with spells.empty_is_missing():
            # A dry season's errors are all near zero, and would make every wet month look wild.
            is_wet = expected[:fitted] >= np.nanmedian(expected[:fitted], axis=0)
        return cls(expected, spells.typical_error(np.where(is_wet, errors, np.nan), LEAST_ERROR))

    @classmethod
    def nearest(cls, rain: Floats, witnesses: Sequence["Witness"]) -> "Witness":
        """In each month, the one that agrees best with the gauge, since any one is enough to confirm it."""
        expected = np.stack([each.expected for each in witnesses])
        spread = np.stack([np.broadcast_to(each.spread, rain.shape) for each in witnesses])
        errors = np.abs(np.sqrt(np.nan_to_num(rain)) - np.sqrt(expected)) / spread
        best = np.nan_to_num(errors, nan=np.inf).argmin(axis=0)[None]
        return cls(np.take_along_axis(expected, best, 0)[0], np.take_along_axis(spread, best, 0)[0])

    def evidence(self, rain: Floats, factor: float) -> Floats:
        """For the rain being `factor` times what fell."""
        as_it_stands = spells.log_likelihood(np.sqrt(rain) - np.sqrt(self.expected), self.spread)
        if factor == STUCK:
            return np.where(rain > 0, -2 * spells.SWITCH_COST, -as_it_stands)
        converted = spells.log_likelihood(np.sqrt(rain / factor) - np.sqrt(self.expected), self.spread)
        # The fault squeezes or stretches the errors too.
        return converted - np.log(factor) / 2 - as_it_stands


@dataclass(frozen=True)
class RainFaults:
    is_set_aside: NDArray[np.bool_]
    is_doubted: NDArray[np.bool_]
    """Where later months, or a person, must tell a fault from weather."""
    expected: Floats
    """What the grids, or without them the neighbours or the normal, say that each station should have measured."""


def find(rain: Floats, grids: Sequence[Floats], normal: Floats, places: Floats, fitted: int) -> RainFaults:
    """`places` holds each station's longitude and latitude. A grid is missing where it has no value."""
    faults = in_one_pass(rain, grids, normal, places, fitted)
    if 0 < fitted < len(rain):
        # Later months may clear a doubt about the fitted ones, but must find nothing new in them.
        early = slice(fitted)
        alone = in_one_pass(rain[early], [grid[early] for grid in grids], normal[early], places, fitted)
        faults.is_doubted[early] = alone.is_doubted & (faults.is_doubted | faults.is_set_aside)[early]
        faults.is_set_aside[early] = alone.is_set_aside
    return faults


def in_one_pass(rain: Floats, grids: Sequence[Floats], normal: Floats, places: Floats, fitted: int) -> RainFaults:
    """As `find` for the months after the fitted ones."""
    witnesses = [_credible(rain, grid, normal, fitted) for grid in grids or [np.full(rain.shape, np.nan)]]
    by_grid = Witness.nearest(rain, witnesses)
    has_two_grids = np.isfinite([each.expected for each in witnesses]).sum(axis=0) > 1
    network = Network(rain, by_grid.expected, normal)
    # In a drought, satellites see rain that evaporates before it lands. What the whole network lacks is no fault.
    adjusted = replace(by_grid, expected=by_grid.expected * network.shortfall[:, None])
    against_grid = {factor: adjusted.evidence(rain, factor) for factor in (*FACTORS, STUCK)}
    # Neighbours that changed their unit on the same day must not vouch for each other.
    is_doubtful = np.any([evidence > DOUBTFUL for evidence in against_grid.values()], axis=0)
    by_neighbours = Witness.learn(rain, of_neighbours(np.where(is_doubtful, np.nan, rain), places, fitted), fitted)
    expected = np.where(np.isnan(by_grid.expected), by_neighbours.expected, by_grid.expected)

    by_history = _against_history(rain, any_grid(grids, rain.shape), normal, fitted)
    is_showery = _is_showery(rain[:fitted], expected[:fitted])
    is_set_aside, is_doubted = by_history.copy(), (network.beyond_drought & ~is_showery) | network.high_together
    low_together = network.low_together & ~is_showery
    for factor, by_grids in against_grid.items():
        evidence = _agreed(by_grids, by_neighbours.evidence(rain, factor))
        evidence = np.minimum(evidence, _most_evidence(rain, normal, adjusted.expected, factor))
        if factor == STUCK:
            evidence = np.where(is_showery, np.minimum(evidence, NEEDS_MANY_MONTHS), evidence)
        together = _across_the_network(evidence)
        if factor > 1:
            proof = evidence
            is_doubted |= together
        else:
            together |= low_together & ((rain == 0) == (factor == STUCK))
            evidence = np.where(together, np.fmax(evidence, NEEDS_ANOTHER_MONTH), evidence)
            proof = np.minimum(evidence, _most_proof_of_dryness(expected, has_two_grids))
            is_doubted |= together & has_two_grids & (expected > WET_MM)
        is_set_aside |= spells.in_spell(proof, must_end=True)
        is_doubted |= spells.in_open_spell(evidence)
    return RainFaults(is_set_aside, is_doubted & ~is_set_aside, np.where(by_history, normal, expected))


def _credible(rain: Floats, grid: Floats, normal: Floats, fitted: int) -> Witness:
    """A grid as a witness, without the months in which it is the one that is out of scale."""
    witness = Witness.learn(rain, grid, fitted)
    is_off = Network(rain, witness.expected, normal).grid_is_off
    return replace(witness, expected=np.where(is_off[:, None], np.nan, witness.expected))


def _most_proof_of_dryness(expected: Floats, has_two_grids: NDArray[np.bool_]) -> Floats:
    """One dry month between ordinary ones is weather, unless two grids both had a wet one."""
    return np.where(expected > WET_MM, np.where(has_two_grids, np.inf, NEEDS_ANOTHER_MONTH), NEEDS_TWO_MONTHS)


def any_grid(grids: Sequence[Floats], shape: tuple[int, ...]) -> Floats:
    """Missing only where all are."""
    return np.fmax.reduce([np.full(shape, np.nan), *grids])


def checked_history(rain: Floats, grid: Floats, fitted: int) -> NDArray[np.bool_]:
    """The months that stand for a station's climate: the fitted ones, with a grid if enough have one."""
    history = np.isfinite(rain)
    history[fitted:] = False
    gridded = history & np.isfinite(grid)
    return np.where(gridded.sum(axis=0) >= MIN_GRIDDED_MONTHS, gridded, history)


def _against_history(rain: Floats, grid: Floats, normal: Floats, fitted: int) -> NDArray[np.bool_]:
    too_dry, too_wet = wild_years(rain, normal, checked_history(rain, grid, fitted))
    return np.isnan(grid) & ((too_dry & (rain < LOW * normal)) | (too_wet & (rain > HIGH * normal)))


def _agreed(first: Floats, second: Floats) -> Floats:
    """The stronger witness counts only where the weaker one has its doubts too."""
    weaker, stronger = np.fmin(first, second), np.fmax(first, second)
    return np.where(weaker > DOUBTFUL, (weaker + stronger) / 2, weaker)


def _most_evidence(rain: Floats, normal: Floats, expected: Floats, factor: float) -> Floats:
    """What one month can prove at most, given its value and the station's history."""
    most = np.full(rain.shape, np.inf)
    # In a desert, one storm is ten times the normal and the grid sees little of it.
    most[:, is_desert(expected)] = NEEDS_MANY_MONTHS
    if factor > 1:
        # A record to a tenth of a millimetre keeps its steps when it is multiplied. A cloudburst seldom falls on one.
        steps = 10 * rain / factor
        most = np.where(np.abs(steps - steps.round()) > 0.01, np.minimum(most, NEEDS_TWO_MONTHS), most)
        return np.where(rain < HIGH * normal, 0, most)
    if factor == STUCK:
        most = np.minimum(most, NEEDS_TWO_MONTHS)
    # In a month that is dry anyway, a gauge can miss all the showers.
    most[expected < DRY * normal] = NEEDS_MANY_MONTHS
    is_zero_in_any_unit = (rain == 0) & (factor != STUCK)
    return np.where(is_zero_in_any_unit | (rain > LOW * normal), 0, most)


def _across_the_network(evidence: Floats) -> NDArray[np.bool_]:
    """One month proves little at one station, but much at most of them."""
    is_doubtful = evidence > DOUBTFUL
    return is_doubtful & is_a_group(is_doubtful, np.isfinite(evidence), NETWORK_SHARE)[:, None]


def of_neighbours(rain: Floats, places: Floats, fitted: int, is_scaled: bool = True) -> Floats:
    """The median of the values of each station's nearest neighbours, by default scaled to its own mean."""
    nearby = np.full(rain.shape, np.nan)
    placed = np.flatnonzero(np.isfinite(places).all(axis=1) & np.isfinite(rain[:fitted]).any(axis=0))
    with spells.empty_is_missing():
        mean = np.nanmean(rain[:fitted], axis=0) if is_scaled else np.ones(rain.shape[1])
        relative = rain / np.where(mean > 0, mean, np.nan)
    points = unit_vectors(places[placed]) * EARTH_RADIUS_KM
    _, nearest = KDTree(points).query(points, NEIGHBOURS + 1, distance_upper_bound=NEIGHBOUR_KM)
    for station, found in zip(placed, nearest, strict=True):
        neighbours = placed[found[found < len(placed)]]
        values = np.sort(relative[:, neighbours[neighbours != station]], axis=1)
        count = np.isfinite(values).sum(axis=1)
        months = np.flatnonzero(count >= MIN_NEIGHBOURS)
        nearby[months, station] = (values[months, (count[months] - 1) // 2] + values[months, count[months] // 2]) / 2
    return nearby * mean
