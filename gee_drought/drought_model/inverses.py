"""The inverses of the kriging's matrices for many months, at little more than the cost of one.

Months differ only in which stations are silent or noisier, and so only on the diagonal. Woodbury's identity then gives
each month's inverse as the common one, less a term that is as small as the number of those stations.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

# Where a larger share of the stations differs between months, inverting anew is quicker.
MOST_CHANGED = 0.5
# Months x changed stations x all stations, which bounds the memory.
MOST_NUMBERS = 2_000_000
# It stands for no added noise, whose reciprocal is needed.
NEXT_TO_NOTHING = 1e-30


def similar_runs(noise: NDArray, start: int = 0) -> Iterator[slice]:
    """Consecutive months of (month, station) that can share one inverse. A silent station has infinite noise."""
    least = noise.min(axis=0)
    stations, changed = np.isfinite(least).sum(), (noise > least).sum(axis=1).max()
    if changed <= MOST_CHANGED * stations and len(noise) * changed * stations <= MOST_NUMBERS:
        yield slice(start, start + len(noise))
        return
    half = len(noise) // 2
    yield from similar_runs(noise[:half], start)
    yield from similar_runs(noise[half:], start + half)


class Inverses:
    """Of a positive definite `matrix`, which is overwritten, with each month's `added` noise on its diagonal."""

    def __init__(self, matrix: NDArray, added: NDArray) -> None:
        self._common = _inverse(matrix)
        # All months get as many changed stations, so that one call serves them. Unchanged ones fill up.
        count = np.count_nonzero(added, axis=1).max()
        self._changed = np.argsort(added == 0, axis=1, kind="stable")[:, :count]
        among_changed = self._common[self._changed[:, :, None], self._changed[:, None, :]]
        added_to_changed = np.take_along_axis(added, self._changed, axis=1)
        among_changed[:, np.arange(count), np.arange(count)] += 1 / np.maximum(added_to_changed, NEXT_TO_NOTHING)
        self._core = np.linalg.inv(among_changed)

    def times(self, values: NDArray) -> NDArray:
        """Each month's inverse times its line of (month, station)."""
        at_changed = np.take_along_axis(values @ self._common, self._changed, axis=1)
        taken_off = np.zeros(values.shape)
        np.put_along_axis(taken_off, self._changed, np.einsum("mij,mj->mi", self._core, at_changed), axis=1)
        return np.asarray((values - taken_off) @ self._common)

    def of_rows(self, rows: NDArray, vectors: NDArray) -> tuple[NDArray, NDArray]:
        """By month and chosen row of its inverse: the entry on the diagonal, and the product with that row's vector."""
        own_rows = self._common[rows]
        ever_changed, positions = np.unique(self._changed, return_inverse=True)
        at_rows = own_rows.T[self._changed]
        at_vectors = (self._common[ever_changed] @ vectors.T)[positions.reshape(self._changed.shape)]
        through_core = self._core @ at_rows
        diagonal = self._common[rows, rows] - np.einsum("mcr,mcr->mr", at_rows, through_core)
        products = np.einsum("rs,rs->r", own_rows, vectors) - np.einsum("mcr,mcr->mr", at_vectors, through_core)
        return diagonal, products


def _inverse(matrix: NDArray) -> NDArray:
    """It takes a third of the time of numpy's."""
    factor, _ = lapack.dpotrf(matrix.T, overwrite_a=True)
    upper, failure = lapack.dpotri(factor, overwrite_c=True)
    assert not failure
    whole = upper + upper.T
    whole.flat[:: len(whole) + 1] /= 2
    return np.asarray(whole)
