"""Simple kriging in its dual form: a place's value is a sum over the stations of a coefficient times a covariance."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import cg

from gee_drought.core.globe import km_between
from gee_drought.drought_model.covariance import Covariance
from gee_drought.drought_model.layout import Block, Layout

PLACES_AT_ONCE = 256
# Of the stations' values, that a large network's solution may leave unexplained.
TOLERANCE = 1e-3


class Solved(NamedTuple):
    """Both are by month and station."""

    coefficients: NDArray
    """NaN where a station has no value."""
    from_others: NDArray
    """What the other stations give at the centre of a station's cell."""


def solve(
    covariance: Covariance,
    values: NDArray,
    noise: NDArray,
    layout: Layout,
    blocks: Iterable[Block],
    *,
    to_map: bool = False,
) -> Solved:
    """Krige each month of (month, station). `noise` is the variance that a value has beside the nugget.

    Only the stations of the `blocks` are left out in turn. Only with `to_map` are the coefficients those of a map.
    """
    values, noise = layout.by_site(values), layout.by_site(np.where(np.isnan(values), np.nan, noise))
    coefficients, from_others = np.where(np.isnan(values), np.nan, 0), np.full(values.shape, np.nan)
    noise += covariance.nugget
    for own, around in blocks if len(values) else ():
        places = layout.places[around]
        between = covariance.at(km_between(places, places))
        to_centres = covariance.at(km_between(layout.centres[own], places))
        block_values, block_noise = values[:, around], noise[:, around]
        for months in _alike(block_noise):
            found = _solve_alike(between, to_centres, block_values[months], block_noise[months[0]])
            coefficients[months[:, None], own], from_others[months[:, None], own] = found
    if to_map and layout.reach_km:
        coefficients = _of_large_network(covariance, values, noise, layout)
    return Solved(coefficients, from_others[:, layout.first_of_site])


def _of_large_network(covariance: Covariance, values: NDArray, noise: NDArray, layout: Layout) -> NDArray:
    """The blocks' coefficients do not fit together. Conjugate gradients cost only the pairs that are within reach."""
    between, coefficients = layout.km_within_reach.copy(), np.full(values.shape, np.nan)
    between.data = covariance.at(between.data)
    for months in _alike(noise):
        reporting = np.flatnonzero(~np.isnan(noise[months[0]]))
        matrix = between[reporting][:, reporting] + sparse.diags_array(noise[months[0], reporting])
        for month in months if len(reporting) else ():
            coefficients[month, reporting], _ = cg(matrix, values[month, reporting], rtol=TOLERANCE)
    return coefficients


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
    covariance = Covariance.fit(fitted_on, layout)
    coefficients = np.nan_to_num(
        solve(covariance, values, np.zeros_like(values), layout, layout.blocks[:1], to_map=True)[0]
    )
    parts = np.array_split(places, len(places) // PLACES_AT_ONCE + 1)
    return np.hstack([coefficients @ covariance.at(km_between(stations, part)) for part in parts])
