"""Where the stations are: which of them share a site, and which lie together in a block."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gee_drought.core.globe import EARTH_RADIUS_KM, unit_vectors

# Stations that are closer than this are one site, which has their mean.
SAME_SITE_KM = 0.5
# Where many report, they are left out a block at a time. So many blocks are enough to judge the kriging.
BLOCK_STATIONS, JUDGING_BLOCKS = 100, 6


@dataclass(frozen=True, eq=False)
class Layout:
    """A station gives its value from its own place, and a map has one for it at the centre of its cell."""

    places: NDArray
    centres: NDArray

    @cached_property
    def points(self) -> NDArray:
        """The places in three dimensions, in kilometres."""
        return EARTH_RADIUS_KM * unit_vectors(self.places)

    @cached_property
    def blocks(self) -> list[NDArray]:
        """The positions of each one's stations."""
        return list(_halved(self.points, np.arange(len(self.places)), math.ceil(len(self.places) / BLOCK_STATIONS)))

    @property
    def judging_blocks(self) -> list[NDArray]:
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
        for earlier, later in sorted(KDTree(self.points).query_pairs(SAME_SITE_KM)):
            if first[earlier] == earlier and first[later] == later:
                first[later] = earlier
        return first

    @cached_property
    def km_to_centre(self) -> NDArray:
        """From each station's site."""
        return np.linalg.norm(self.points[self.first_of_site] - EARTH_RADIUS_KM * unit_vectors(self.centres), axis=1)

    @cached_property
    def _shared_sites(self) -> list[NDArray]:
        firsts, counts = np.unique(self.first_of_site, return_counts=True)
        return [np.flatnonzero(self.first_of_site == first) for first in firsts[counts > 1]]


def _halved(points: NDArray, chosen: NDArray, parts: int) -> Iterator[NDArray]:
    """Compact groups of equal size, from cutting across the longest side again and again."""
    if parts == 1:
        yield chosen
        return
    in_order = chosen[np.argsort(points[chosen, np.ptp(points[chosen], axis=0).argmax()], kind="stable")]
    cut = len(chosen) * (parts // 2) // parts
    yield from _halved(points, in_order[:cut], parts // 2)
    yield from _halved(points, in_order[cut:], parts - parts // 2)
