"""Simple kriging in its dual form: a place's value is a sum over the stations of a coefficient times a covariance."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.spatial import KDTree

from gee_drought.core.globe import EARTH_RADIUS_KM, km_between, unit_vectors
from gee_drought.drought_model.covariance import Covariance

# Stations that are closer than this are one site, which has their mean.
SAME_SITE_KM = 0.5
# A larger network is solved a block at a time, each with this many stations in and around it.
SOLVED_TOGETHER, BLOCK_STATIONS = 400, 100
# In such a network, a station reaches only so far that a typical place has this many.
NEARBY_STATIONS = 200
# So many blocks are enough to measure how well the kriging does.
JUDGING_BLOCKS = 6
PLACES_AT_ONCE = 256


class Block(NamedTuple):
    own: NDArray
    """The positions of its stations."""
    around: NDArray
    """Those, and then the stations that are nearest to them."""


class Solved(NamedTuple):
    """Both are by month and station."""

    coefficients: NDArray
    """NaN where a station has no value."""
    from_others: NDArray
    """What the other stations give at the centre of a station's cell."""


@dataclass(frozen=True, eq=False)
class Layout:
    """Where the stations are. A station gives its value from its own place, and a map has one at a cell's centre."""

    places: NDArray
    centres: NDArray

    @cached_property
    def reach_km(self) -> float | None:
        """None where all the stations are nearby."""
        if len(self.places) <= SOLVED_TOGETHER:
            return None
        chords, _ = self._tree.query(self._tree.data, [NEARBY_STATIONS])
        return max(1, round(float(np.median(chords)) * EARTH_RADIUS_KM))

    @cached_property
    def blocks(self) -> list[Block]:
        everyone = np.arange(len(self.places))
        if len(everyone) <= SOLVED_TOGETHER:
            return [Block(everyone, everyone)]
        blocks = []
        for own in _halved(self._tree.data, everyone, math.ceil(len(everyone) / BLOCK_STATIONS)):
            chords, nearest = self._tree.query(self._tree.data[own], SOLVED_TOGETHER)
            in_order = np.concatenate([own, nearest.ravel()[np.argsort(chords, axis=None, kind="stable")]])
            first_seen = np.sort(np.unique(in_order, return_index=True)[1])
            blocks.append(Block(own, in_order[first_seen[:SOLVED_TOGETHER]]))
        return blocks

    @property
    def judging_blocks(self) -> list[Block]:
        """Evenly spread over the network."""
        return self.blocks[:: math.ceil(len(self.blocks) / JUDGING_BLOCKS)]

    def by_site(self, table: NDArray) -> NDArray:
        """(month, station), in which the first station of a site has the site's mean, and the others have nothing."""
        merged = table.copy()
        for site in self._shared_sites:
            counts = np.count_nonzero(~np.isnan(table[:, site]), axis=1)
            merged[:, site] = np.nan
            merged[:, site[0]] = np.nansum(table[:, site], axis=1) / np.where(counts, counts, np.nan)
        return merged

    @cached_property
    def first_of_site(self) -> NDArray:
        """For each station."""
        first = np.arange(len(self.places))
        for earlier, later in sorted(self._tree.query_pairs(SAME_SITE_KM / EARTH_RADIUS_KM)):
            if first[earlier] == earlier and first[later] == later:
                first[later] = earlier
        return first

    @cached_property
    def km_to_centre(self) -> NDArray:
        """From each station's site."""
        steps = unit_vectors(self.places[self.first_of_site]) - unit_vectors(self.centres)
        return EARTH_RADIUS_KM * np.linalg.norm(steps, axis=1)

    @cached_property
    def _shared_sites(self) -> list[NDArray]:
        firsts, counts = np.unique(self.first_of_site, return_counts=True)
        return [np.flatnonzero(self.first_of_site == first) for first in firsts[counts > 1]]

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(unit_vectors(self.places))


def _halved(points: NDArray, chosen: NDArray, parts: int) -> Iterator[NDArray]:
    """Compact groups of equal size, from cutting across the longest side again and again."""
    if parts == 1:
        yield chosen
        return
    in_order = chosen[np.argsort(points[chosen, np.ptp(points[chosen], axis=0).argmax()], kind="stable")]
    cut = len(chosen) * (parts // 2) // parts
    yield from _halved(points, in_order[:cut], parts // 2)
    yield from _halved(points, in_order[cut:], parts - parts // 2)


def solve(covariance: Covariance, values: NDArray, noise: NDArray, layout: Layout, blocks: Iterable[Block]) -> Solved:
    """Krige each month of (month, station). `noise` is the variance that a value has beside the nugget.

    Stations outside the `blocks` get no result.
    """
    values, noise = layout.by_site(values), layout.by_site(np.where(np.isnan(values), np.nan, noise))
    coefficients, from_others = np.full((2, *values.shape), np.nan)
    for own, around in blocks if len(values) else ():
        places = layout.places[around]
        between = covariance.at(km_between(places, places))
        to_centres = covariance.at(km_between(layout.centres[own], places))
        block_values, block_noise = values[:, around], noise[:, around] + covariance.nugget
        for months in _alike(block_noise):
            found = _solve_alike(between, to_centres, block_values[months], block_noise[months[0]])
            coefficients[months[:, None], own], from_others[months[:, None], own] = found
    return Solved(coefficients, from_others[:, layout.first_of_site])


def _alike(noise: NDArray) -> Iterable[NDArray]:
    """The months in which the same stations report share one matrix."""
    groups = defaultdict(list)
    for month, row in enumerate(noise):
        groups[row.tobytes()].append(month)
    return map(np.array, groups.values())


def _solve_alike(between: NDArray, to_centres: NDArray, values: NDArray, noise: NDArray) -> Solved:
    """The block's own stations come first, and are the rows of `to_centres`."""
    reporting = np.flatnonzero(~np.isnan(noise))
    coefficients = np.full((len(values), len(to_centres)), np.nan)
    if not len(reporting):
        return Solved(coefficients, np.zeros_like(coefficients))
    own = reporting[reporting < len(to_centres)]
    matrix, to_centres = between[reporting][:, reporting], to_centres[:, reporting]
    matrix.flat[:: len(reporting) + 1] += noise[reporting]
    inverse = _inverse(matrix)
    solved = values[:, reporting] @ inverse
    coefficients[:, own] = solved[:, : len(own)]
    # Leaving a station out takes a multiple of its row of the inverse off the coefficients.
    own_share = np.einsum("ij,ij->i", to_centres[own], inverse[: len(own)]) / inverse.diagonal()[: len(own)]
    from_others = solved @ to_centres.T
    from_others[:, own] -= coefficients[:, own] * own_share
    return Solved(coefficients, from_others)


def _inverse(matrix: NDArray) -> NDArray:
    """Of a positive definite one, which is overwritten. It takes a third of the time of numpy's."""
    factor, _ = lapack.dpotrf(matrix.T, overwrite_a=True)
    upper, _ = lapack.dpotri(factor, overwrite_c=True)
    whole = upper + upper.T
    whole.flat[:: len(whole) + 1] /= 2
    return np.asarray(whole)


def interpolate(fitted_on: NDArray, values: NDArray, stations: NDArray, places: NDArray) -> NDArray:
    """(line, place) from lines of values at the stations. Those `fitted_on` decide the covariance."""
    layout = Layout(stations, stations)
    covariance = Covariance.fit(layout.by_site(fitted_on), stations, layout.reach_km)
    coefficients = np.nan_to_num(solve(covariance, values, np.zeros_like(values), layout, layout.blocks)[0])
    parts = np.array_split(places, len(places) // PLACES_AT_ONCE + 1)
    return np.hstack([coefficients @ covariance.at(km_between(stations, part)) for part in parts])
