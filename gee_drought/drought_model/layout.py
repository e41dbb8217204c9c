"""Where the stations are: which share a site, how far they reach, and in which blocks a large network is kriged."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from gee_drought.core.globe import EARTH_RADIUS_KM, unit_vectors

# Stations that are closer than this are one site, which has their mean.
SAME_SITE_KM = 0.5
# In a larger network, stations are left out a block at a time, each with this many stations in and around it.
SOLVED_TOGETHER, BLOCK_STATIONS = 400, 100
# In such a network, a station reaches so far that a typical place has the first number of stations, and nearly every
# place has the second. But a typical place never has more than the third.
USUAL_NEARBY, LEAST_NEARBY, MOST_NEARBY = 200, 50, 2000
# So many blocks are enough to measure how well the kriging does.
JUDGING_BLOCKS = 6


class Block(NamedTuple):
    own: NDArray
    """The positions of its stations."""
    around: NDArray
    """Those, and then the stations that are nearest to them."""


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
        sample = self._tree.data[:: len(self.places) // SOLVED_TOGETHER]
        usual, least, most = self._tree.query(sample, [USUAL_NEARBY, LEAST_NEARBY, min(MOST_NEARBY, len(self.places))])[
            0
        ].T
        chord = min(max(np.median(usual), np.quantile(least, 0.95)), np.median(most))
        return max(1, round(float(chord) * EARTH_RADIUS_KM))

    @cached_property
    def km_within_reach(self) -> sparse.csr_array:
        """Between the stations of a large network. Every such pair is stored, even at a distance of zero."""
        assert self.reach_km
        pairs = self._tree.sparse_distance_matrix(self._tree, self.reach_km / EARTH_RADIUS_KM, output_type="ndarray")
        return sparse.csr_array((pairs["v"] * EARTH_RADIUS_KM, (pairs["i"], pairs["j"])))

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
