"""Simple kriging in its dual form: a place's value is a sum over the stations of a coefficient times a covariance."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import cg
from scipy.spatial import KDTree

from gee_drought.core.globe import km_between
from gee_drought.drought_model.covariance import NO_REACH, Covariance
from gee_drought.drought_model.inverses import Inverses, similar_runs
from gee_drought.drought_model.layout import Layout

PLACES_AT_ONCE = 256
# In a month with more reports than this, each place takes only the stations nearby.
SOLVED_TOGETHER = 400
# They reach so far that a typical station has USUAL_NEARBY others, and all but a few outliers have LEAST_NEARBY.
# But a typical one never has more than MOST_NEARBY.
USUAL_NEARBY, LEAST_NEARBY, MOST_NEARBY, OUTLIERS = 200, 40, 2000, 5
# The reach moves in steps of this factor, so that most months share one.
REACH_STEP = 1.2
# The share of the stations' values that the solution for so many may leave unexplained.
TOLERANCE = 1e-3
# Up to so many stations, the covariances of all their pairs are worked out once for all months.
MOST_KEPT = 1000


class Solved(NamedTuple):
    coefficients: NDArray
    """(month, station), and NaN where a station has no value."""
    reaches: NDArray
    """For each month, the kilometres at which the covariance has tapered to zero."""


class Kriging:
    """Of each month of (month, station). `noise` is the variance that a value has beside the nugget."""

    def __init__(self, covariance: Covariance, layout: Layout, values: NDArray, noise: NDArray | float = 0) -> None:
        self.covariance, self.layout, self.values = covariance, layout, layout.by_site(values)
        self.noise = layout.by_site(np.where(np.isnan(values), np.nan, noise)) + covariance.nugget

    def solve(self) -> Solved:
        """For a map."""
        coefficients, reaches = np.full(self.values.shape, np.nan), np.full(len(self.values), NO_REACH)
        for months, reporting in self._alike():
            values, noise = self.values[months[:, None], reporting], self.noise[months[0], reporting]
            if len(reporting) > SOLVED_TOGETHER:
                solved, reaches[months] = self._solve_many(reporting, values, noise)
            else:
                solved = cho_solve(cho_factor(self._matrix(reporting, noise)), values.T).T
            coefficients[months[:, None], reporting] = solved
        return Solved(coefficients, reaches)

    def from_others(self, blocks: Sequence[NDArray]) -> NDArray:
        """(month, station): what the other sites give at the centre of a station's cell.

        In a month with many reports, only the stations of these `blocks` get a value.
        """
        found = np.zeros(self.values.shape)
        found[self._has_many_reports] = np.nan
        for own, months, is_around in self._neighbourhoods(blocks):
            noise = np.where(is_around, self.noise[months], np.inf)
            for run in similar_runs(noise):
                around = np.flatnonzero(is_around[run].any(axis=0))
                found[np.ix_(months[run], own)] = self._left_out(months[run], own, around, noise[run][:, around])
        return found[:, self.layout.first_of_site]

    @cached_property
    def _has_many_reports(self) -> NDArray:
        return np.asarray(np.count_nonzero(~np.isnan(self.noise), axis=1) > SOLVED_TOGETHER)

    def _alike(self) -> Iterator[tuple[NDArray, NDArray]]:
        """The months in which the same stations report share one matrix. With them come those stations."""
        groups = defaultdict(list)
        for month, noise in enumerate(np.nan_to_num(self.noise)):
            if noise.any():
                groups[noise.tobytes()].append(month)
        return ((np.array(months), np.flatnonzero(~np.isnan(self.noise[months[0]]))) for months in groups.values())

    def _neighbourhoods(self, blocks: Sequence[NDArray]) -> Iterator[tuple[NDArray, NDArray, NDArray]]:
        """Some stations, some months, and by month and station, the reports that those stations take."""
        reports, points = ~np.isnan(self.noise), self.layout.points
        few = np.flatnonzero(reports.any(axis=1) & ~self._has_many_reports)
        many = np.flatnonzero(self._has_many_reports)
        if len(few):
            yield np.arange(len(points)), few, reports[few]
        if not len(many):
            return
        for own in blocks:
            km, _ = KDTree(points[own]).query(points)
            nearest_first = np.argsort(km, kind="stable")
            # In each month, the nearest report has rank 1.
            rank = reports[np.ix_(many, nearest_first)].cumsum(axis=1)[:, np.argsort(nearest_first)]
            yield own, many, reports[many] & (rank <= SOLVED_TOGETHER)

    def _left_out(self, months: NDArray, own: NDArray, around: NDArray, noise: NDArray) -> NDArray:
        """`noise` is by month and station around, and infinite where one is not taken."""
        least_noise, is_taken = noise.min(axis=0), np.isfinite(noise)
        inverses = Inverses(self._matrix(around, least_noise), noise - least_noise)
        coefficients = inverses.times(np.where(is_taken, self.values[np.ix_(months, around)], 0))
        to_centres = self._to_centres(own, around)
        with_all = coefficients @ to_centres.T
        # Leaving a station out takes a multiple of its row of the inverse off the coefficients.
        _, in_own, in_around = np.intersect1d(own, around, return_indices=True)
        diagonal, at_centre = inverses.of_rows(in_around, to_centres[in_own])
        own_share = at_centre / np.where(is_taken[:, in_around], diagonal, np.inf)
        with_all[:, in_own] -= coefficients[:, in_around] * own_share
        return np.asarray(with_all)

    def _solve_many(self, reporting: NDArray, values: NDArray, noise: NDArray) -> tuple[NDArray, float]:
        """With the reach. Conjugate gradients cost only the pairs of stations that are within it."""
        tree = KDTree(self.layout.points[reporting])
        reach = _reach_km(tree)
        pairs = tree.sparse_distance_matrix(tree, reach, output_type="ndarray")
        between = sparse.csr_array((self.covariance.at(pairs["v"], reach), (pairs["i"], pairs["j"])))
        matrix = between + sparse.diags_array(noise)
        return np.array([cg(matrix, each, rtol=TOLERANCE)[0] for each in values]), reach

    def _matrix(self, chosen: NDArray, noise: NDArray) -> NDArray:
        if self._kept:
            matrix = self._kept[0].take(chosen, axis=0).take(chosen, axis=1)
        else:
            matrix = self.covariance.at(km_between(self.layout.places[chosen], self.layout.places[chosen]))
        matrix.flat[:: len(chosen) + 1] += noise
        return matrix

    def _to_centres(self, own: NDArray, around: NDArray) -> NDArray:
        if self._kept:
            return np.asarray(self._kept[1][np.ix_(own, around)])
        return self.covariance.at(km_between(self.layout.centres[own], self.layout.places[around]))

    @cached_property
    def _kept(self) -> list[NDArray]:
        """The covariances with the stations, of their places and of their cells' centres."""
        places, centres = self.layout.places, self.layout.centres
        return [self.covariance.at(km_between(each, places)) for each in (places, centres) if len(places) <= MOST_KEPT]


def _reach_km(stations: KDTree) -> float:
    sample = stations.data[:: stations.n // SOLVED_TOGETHER]
    usual = np.median(stations.query(sample, [USUAL_NEARBY])[0])
    most = np.median(stations.query(sample, [MOST_NEARBY])[0]) if stations.n > MOST_NEARBY else np.inf
    in_sparse_parts = np.sort(stations.query(stations.data, [LEAST_NEARBY])[0].ravel())[-1 - OUTLIERS]
    wanted = max(usual, min(in_sparse_parts, most), 1)
    return float(round(REACH_STEP ** np.ceil(np.log(wanted) / np.log(REACH_STEP))))


def interpolate(fitted_on: NDArray, values: NDArray, stations: NDArray, places: NDArray) -> NDArray:
    """(line, place) from lines of values at the stations. Those `fitted_on` decide the covariance."""
    layout = Layout(stations, stations)
    covariance = Covariance.fit(fitted_on, layout)
    coefficients, reaches = Kriging(covariance, layout, values).solve()
    kriged = np.empty((len(values), len(places)))
    for start in range(0, len(places), PLACES_AT_ONCE):
        part = slice(start, start + PLACES_AT_ONCE)
        km = km_between(stations, places[part])
        for reach in np.unique(reaches):
            kriged[reaches == reach, part] = np.nan_to_num(coefficients[reaches == reach]) @ covariance.at(km, reach)
    return kriged
