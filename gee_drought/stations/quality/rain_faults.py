"""Faults in monthly rain: over a network or a year, in a gauge's months, and in its whole record.

Arrays are month x station. What is learnt comes from the first `fitted` months.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gee_drought.core.globe import EARTH_RADIUS_KM, unit_vectors
from gee_drought.stations.quality import spells
from gee_drought.stations.variables import Floats

# --- Faults that show over a network or a year, where local storms cancel.

Mask = NDArray[np.bool_]

# Gauges in a rain shadow can have a quarter of what a grid shows. The nearest wrong unit is ten times off.
UNIT_RATIO = 6
# In the drought of January 2016, Colombia's typical gauge had a quarter of the gridded rain.
NO_DROUGHT_RATIO = 16
# Below this, grids and gauges differ many times over with nothing wrong.
DESERT_MM_A_MONTH = 5
NETWORK_STATIONS = 4
# A month tells nothing about its unit with less rain than this, on average and summed over the stations.
TELLING_MM, TELLING_TOTAL_MM = 15, 150
# So many gauges do not all miss this much rain by chance.
GROUP_SHARE, GROUP_MM = 0.25, 20
NEGLIGIBLE_MM = 0.1
LEAST_SHORTFALL = 0.5
# One station had a twelfth of its usual year in 2011, so one dry year counts only where most stations have it.
LEAST_USUAL_YEAR_MM, MIN_YEARS, YEAR_KNOWN = 150, 5, 0.75


def is_a_unit_off(ratio: Floats) -> Mask:
    return (ratio > UNIT_RATIO) | (ratio < 1 / UNIT_RATIO)


def is_desert(expected: Floats) -> Mask:
    """By station."""
    with spells.empty_is_missing():
        return np.nanmean(expected, axis=0) < DESERT_MM_A_MONTH


@dataclass(frozen=True)
class Network:
    """The gauges beside what a grid says that they should have measured."""

    rain: Floats
    expected: Floats
    normal: Floats

    @property
    def shortfall(self) -> Floats:
        """Each month, the sound gauges' share of the gridded rain, as far as weather can explain it."""
        gauged, gridded, _ = self._means(~is_a_unit_off(self._station_ratio))
        return np.clip(np.nan_to_num(_ratio(gauged, gridded), nan=1), LEAST_SHORTFALL, 1)

    @property
    def grid_is_off(self) -> Mask:
        """By month. Where the two disagree, the one that is further from the usual rain is no comparison."""
        gauged, gridded, usual = self._all_means
        is_odder = np.abs(np.log(_ratio(gridded, usual))) > np.abs(np.log(_ratio(gauged, usual)))
        is_wet = (self.rain > GROUP_MM) & np.isfinite(self.expected)
        return (self._disagree & is_odder) | is_a_group(is_wet & (self.expected == 0), is_wet)

    @property
    def low_together(self) -> Mask:
        """In the months in which all or a good part of the gauges are a unit too low, the ones that are."""
        gauged, gridded, _ = self._all_means
        are_low = is_a_group(self._is_telling & (self._station_ratio < 1 / (UNIT_RATIO + 1)), self._is_telling)
        are_low |= self._disagree & (gauged < gridded)
        return are_low[:, None] & (self._station_ratio < 2 / UNIT_RATIO)

    @property
    def high_together(self) -> Mask:
        gauged, gridded, _ = self._all_means
        return (self._disagree & (gauged > gridded))[:, None] & (self._station_ratio > UNIT_RATIO / 2)

    @property
    def beyond_drought(self) -> Mask:
        """Those of `low_together` in a month in which many gauges have next to nothing of an ordinary month's rain."""
        is_ordinary = self._is_telling & (self.expected > self.normal / 2)
        is_empty = is_ordinary & (self._station_ratio < 1 / NO_DROUGHT_RATIO)
        return self.low_together & is_a_group(is_empty, self._is_telling, share=0.4)[:, None]

    @cached_property
    def _station_ratio(self) -> Floats:
        return _ratio(self.rain, self.expected)

    @cached_property
    def _is_telling(self) -> Mask:
        return np.isfinite(self.rain) & (self.expected > GROUP_MM)

    @cached_property
    def _shared(self) -> Mask:
        return np.isfinite(self.rain) & np.isfinite(self.expected) & ~is_desert(self.expected)

    @cached_property
    def _all_means(self) -> tuple[Floats, Floats, Floats]:
        return self._means(True)

    def _means(self, chosen: Mask | bool) -> tuple[Floats, Floats, Floats]:
        """Of the gauges, the grid and the normals in each month. Missing where too few stations have the first two."""
        shared = self._shared & chosen
        shared &= shared.sum(axis=1, keepdims=True) >= NETWORK_STATIONS
        with spells.empty_is_missing():
            means = [np.nanmean(np.where(shared, each, np.nan), 1) for each in (self.rain, self.expected, self.normal)]
        return means[0], means[1], means[2]

    @cached_property
    def _disagree(self) -> Mask:
        gauged, gridded, _ = self._all_means
        wetter = np.fmax(gauged, gridded)
        is_telling = (wetter > TELLING_MM) & (wetter * self._shared.sum(axis=1) > TELLING_TOTAL_MM)
        return is_a_unit_off(_ratio(gauged, gridded)) & is_telling


def _ratio(first: Floats, second: Floats) -> Floats:
    return (first + NEGLIGIBLE_MM) / (second + NEGLIGIBLE_MM)


def is_a_group(chosen: Mask, among: Mask, share: float = GROUP_SHARE, least: int = NETWORK_STATIONS) -> Mask:
    """By month."""
    return chosen.sum(axis=1) >= np.maximum(least, share * among.sum(axis=1))


def outlier_years(rain: Floats, normal: Floats, trusted: Mask) -> tuple[Mask, Mask]:
    """The months of years that are far too dry, and far too wet, for the station's history.

    That history is its `trusted` months. This is all that shows a change of unit which the neighbours share.
    """
    one_year, two_years = (_annual_rain(rain, normal, months) for months in (12, 24))
    history = pd.DataFrame(np.where(trusted, one_year, np.nan))
    usual = history.median().where(history.count() >= 12 * (MIN_YEARS - 1)).to_numpy()
    usual = np.where(usual > LEAST_USUAL_YEAR_MM, usual, np.nan)
    is_dry = one_year < usual / UNIT_RATIO
    is_dry &= is_a_group(is_dry, np.isfinite(one_year + usual), share=0.5, least=3)[:, None]
    too_dry = _months_of(is_dry, 12) | _months_of(two_years < usual / UNIT_RATIO, 24)
    return too_dry, _months_of(one_year > UNIT_RATIO * usual, 12)


def _annual_rain(rain: Floats, normal: Floats, months: int) -> Floats:
    """The rain a year in the window that ends with each month. Missing where the gaps take much of the wet season."""
    weight = pd.DataFrame(normal + 1)
    known = weight.where(np.isfinite(rain), 0).rolling(months).sum() / weight.rolling(months).sum()
    total = pd.DataFrame(np.nan_to_num(rain)).rolling(months).sum()
    return (total / known.where(known >= YEAR_KNOWN) * 12 / months).to_numpy()


def _months_of(window_ends: Mask, months: int) -> Mask:
    return pd.DataFrame(window_ends[::-1]).rolling(months, min_periods=1).max().to_numpy()[::-1] > 0


# --- A gauge's months held against their comparisons: each grid of rain, the neighbours, and its other months.

STUCK = 0.0
FACTORS = (1 / 25.4, 1 / 10, 10.0, 25.4)
"""What a change of unit multiplies millimetres by."""

MIN_SHARED_MONTHS, MIN_GRIDDED_MONTHS = 12, 96
NEIGHBOURS, MIN_NEIGHBOURS, NEIGHBOUR_KM = 6, 2, 250
# Errors are taken between square roots of millimetres, where they hardly depend on the amount.
LEAST_ERROR = 0.8
# Evidence from which a station is no comparison for its neighbours, and counts towards a fault of the network.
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


def _wetter_months(rain: Floats, reference: Floats) -> Mask:
    """The half of each station's reports in which the reference has most."""
    reference = np.where(np.isfinite(rain), reference, np.nan)
    with spells.empty_is_missing():
        return (reference >= np.nanmedian(reference, axis=0)) & (reference > 0)


def _is_showery(rain: Floats, reference: Floats) -> Mask:
    """By station: whether it often has no rain at all in its wetter months."""
    is_wet = _wetter_months(rain, reference)
    return (is_wet & (rain == 0)).sum(axis=0) > SHOWERY_SHARE * is_wet.sum(axis=0)


@dataclass(frozen=True)
class Comparison:
    """What a station should have measured, and how far it usually is from that."""

    expected: Floats
    spread: Floats

    @classmethod
    def learn(cls, rain: Floats, reference: Floats, fitted: int) -> "Comparison":
        """`reference` is in millimetres. A station with no history is expected to measure just that."""
        expected = reference * np.nan_to_num(level(rain[:fitted], reference[:fitted]), nan=1)
        errors = (np.sqrt(rain) - np.sqrt(expected))[:fitted]
        with spells.empty_is_missing():
            # A dry season's errors are all near zero, and would make every wet month look wild.
            is_wet = expected[:fitted] >= np.nanmedian(expected[:fitted], axis=0)
        return cls(expected, spells.typical_error(np.where(is_wet, errors, np.nan), LEAST_ERROR))

    @classmethod
    def nearest(cls, rain: Floats, comparisons: Sequence["Comparison"]) -> "Comparison":
        """In each month, the one that agrees best with the gauge, since any one is enough to confirm it."""
        expected = np.stack([each.expected for each in comparisons])
        spread = np.stack([np.broadcast_to(each.spread, rain.shape) for each in comparisons])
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
    is_set_aside: Mask
    is_doubted: Mask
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
    comparisons = [_credible(rain, grid, normal, fitted) for grid in grids or [np.full(rain.shape, np.nan)]]
    by_grid = Comparison.nearest(rain, comparisons)
    has_two_grids = np.isfinite([each.expected for each in comparisons]).sum(axis=0) > 1
    network = Network(rain, by_grid.expected, normal)
    # In a drought, satellites see rain that evaporates before it lands. What the whole network lacks is no fault.
    adjusted = replace(by_grid, expected=by_grid.expected * network.shortfall[:, None])
    against_grid = {factor: adjusted.evidence(rain, factor) for factor in (*FACTORS, STUCK)}
    # Neighbours that changed their unit on the same day must not vouch for each other.
    is_doubtful = np.any([evidence > DOUBTFUL for evidence in against_grid.values()], axis=0)
    by_neighbours = Comparison.learn(rain, of_neighbours(np.where(is_doubtful, np.nan, rain), places, fitted), fitted)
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


def _credible(rain: Floats, grid: Floats, normal: Floats, fitted: int) -> Comparison:
    """A grid as a comparison, without the months in which it is the one that is out of scale."""
    comparison = Comparison.learn(rain, grid, fitted)
    is_off = Network(rain, comparison.expected, normal).grid_is_off
    return replace(comparison, expected=np.where(is_off[:, None], np.nan, comparison.expected))


def _most_proof_of_dryness(expected: Floats, has_two_grids: Mask) -> Floats:
    """One dry month between ordinary ones is weather, unless two grids both had a wet one."""
    return np.where(expected > WET_MM, np.where(has_two_grids, np.inf, NEEDS_ANOTHER_MONTH), NEEDS_TWO_MONTHS)


def any_grid(grids: Sequence[Floats], shape: tuple[int, ...]) -> Floats:
    """Missing only where all are."""
    return np.fmax.reduce([np.full(shape, np.nan), *grids])


def checked_history(rain: Floats, grid: Floats, fitted: int) -> Mask:
    """The months that stand for a station's climate: the fitted ones, with a grid if enough have one."""
    history = np.isfinite(rain)
    history[fitted:] = False
    gridded = history & np.isfinite(grid)
    return np.where(gridded.sum(axis=0) >= MIN_GRIDDED_MONTHS, gridded, history)


def _against_history(rain: Floats, grid: Floats, normal: Floats, fitted: int) -> Mask:
    too_dry, too_wet = outlier_years(rain, normal, checked_history(rain, grid, fitted))
    return np.isnan(grid) & ((too_dry & (rain < LOW * normal)) | (too_wet & (rain > HIGH * normal)))


def _agreed(first: Floats, second: Floats) -> Floats:
    """The stronger comparison counts only where the weaker one has its doubts too."""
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


def _across_the_network(evidence: Floats) -> Mask:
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


# --- Faults of a gauge's whole record: another unit, another place, or zeros that became blanks.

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
    """By station. One comparison that agrees with a gauge is enough."""
    stacked = np.array(ratios)
    distance = np.nan_to_num(np.abs(np.log(np.maximum(stacked, 1e-9))), nan=np.inf)
    return np.take_along_axis(stacked, distance.argmin(axis=0)[None], 0)[0]


def is_in_another_unit(rain: Floats, ratios: Sequence[Floats], places: Floats, fitted: int) -> Mask:
    """By station, from its `ratios` to each grid. One grid alone convicts no gauge."""
    neighbours = of_neighbours(rain, places, fitted or len(rain), is_scaled=False)
    comparisons = [*ratios, ratio_to_grid(rain, neighbours, fitted)]
    ratio, has_two = nearest_to_one(comparisons), np.isfinite(comparisons).sum(axis=0) > 1
    # A rain shadow can be as dry as a record in centimetres, but it is not measured in finer steps than the rest.
    has_fine_steps = _share_of_fine_steps(rain) > 0.5
    is_finer = has_fine_steps & (has_fine_steps.mean() < 0.5)
    return has_two & is_a_unit_off(ratio) & ((ratio > 1) | (ratio < 1 / NO_DROUGHT_RATIO) | is_finer)


def unrelated(rain: Floats, grids: Sequence[Floats], places: Floats, calendar_months: NDArray) -> Floats:
    """The best correlation with any comparison, for each station that has nothing in common with its place.

    It is missing for the others. The arrays hold the fitted months only.
    """

    def anomalies(values: Floats) -> pd.DataFrame:
        roots = pd.DataFrame(np.sqrt(np.where(np.isfinite(rain), values, np.nan)))
        return roots - roots.groupby(calendar_months).transform("mean")

    own, correlations = anomalies(rain), []
    for comparison in (*grids, of_neighbours(rain, places, len(rain))):
        theirs = anomalies(comparison)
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
