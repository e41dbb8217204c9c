"""How alike two places are, by their distance, and fitting that on the stations."""

from dataclasses import dataclass
from itertools import combinations

import ee
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from gee_drought.core.globe import km_between
from gee_drought.drought_model.layout import SAME_SITE_KM, Layout

# As a share of the variance. With it, no two stations are so alike that kriging becomes unstable.
LEAST_NUGGET = 0.02
# Pairs cost the square of the stations, and this many settle five numbers.
MOST_STATIONS = 500
GROUPS_OF_PAIRS, CANDIDATE_RANGES = 12, 10
# A pair needs this many months in common to say anything.
LEAST_MONTHS = 12
# Where no pair has them: half of the variance is shared, over a distance that is usual for monthly rain.
USUAL_SHARES, USUAL_RANGES_KM = [0.25, 0.25], [50.0, 300.0]
# In kilometres, for no limit. It is a number, so that it can be sent to the server.
NO_REACH = 1e12


@dataclass(frozen=True)
class Covariance:
    """The sum of two exponentials in the distance, for a field whose mean is zero."""

    sills: list[float]
    ranges_km: list[float]
    nugget: float
    """The variance that a station shares with no other place."""

    @property
    def variance(self) -> float:
        return sum(self.sills) + self.nugget

    def at(self, km: NDArray, reach_km: float = NO_REACH) -> NDArray:
        """A spherical taper brings it down to zero at the reach. Unlike a plain cut, that leaves a valid covariance."""
        first, second = (sill * np.exp(km / -each) for sill, each in zip(self.sills, self.ranges_km, strict=True))
        if reach_km == NO_REACH:
            return np.asarray(first + second)
        share = np.minimum(km / reach_km, 1)
        return np.asarray((first + second) * (1 + share * (0.5 * share * share - 1.5)))

    def on_server(self, km: ee.Image, reach_km: ee.Image | None) -> ee.Image:
        terms = km.divide(ee.Image.constant([-each for each in self.ranges_km])).exp()
        total = terms.multiply(ee.Image.constant(self.sills)).reduce(ee.Reducer.sum())
        if reach_km is None:
            return total
        share = km.divide(reach_km).clamp(0, 1)
        return total.multiply(share.multiply(share).multiply(0.5).subtract(1.5).multiply(share).add(1))

    @classmethod
    def fit(cls, values: NDArray, layout: Layout, regional: float = 0) -> "Covariance":
        """From (month, station), with NaN for no value. `regional` adds a share of the variance common to all."""
        values = layout.by_site(values)
        present = values[~np.isnan(values)]
        variance = float(np.mean(present**2)) if present.any() else 1.0
        km, correlation = _correlation_by_distance(values, layout)
        variance, correlation = variance * (1 + regional), (correlation + regional) / (1 + regional)
        shares, ranges = _best_curve(km, correlation) if len(km) else (USUAL_SHARES, USUAL_RANGES_KM)
        sills = [_rounded(variance * share) for share in shares]
        return cls(sills, list(map(_rounded, ranges)), _rounded(variance * (1 - sum(shares))))


def _correlation_by_distance(values: NDArray, layout: Layout) -> tuple[NDArray, NDArray]:
    """For groups of pairs of stations. Near pairs decide a kriging, so their groups are the narrower."""
    has_value = ~np.isnan(values)
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(has_value.any(axis=0)))[:MOST_STATIONS]
    known, present = np.nan_to_num(values[:, chosen]), has_value[:, chosen].astype(float)
    squares = (known**2).T @ present
    is_pair = np.triu(present.T @ present >= LEAST_MONTHS, 1) & (squares > 0)
    if not is_pair.any():
        return np.empty(0), np.empty(0)
    # A map has its value for a station at the centre of the station's cell, so distances are taken from there.
    from_centres = km_between(layout.centres[chosen], layout.places[chosen])
    km = np.maximum((from_centres + from_centres.T)[is_pair] / 2, SAME_SITE_KM)
    nearest = np.sort(km)[min(len(chosen) // 4, len(km) - 1)]
    edges = np.geomspace(nearest, km.max(), GROUPS_OF_PAIRS)[:-1]
    _, group = np.unique(np.searchsorted(np.sort(edges), km), return_inverse=True)
    products, variances = (np.bincount(group, each[is_pair]) for each in (known.T @ known, (squares + squares.T) / 2))
    return np.bincount(group, km) / np.bincount(group), products / variances


def _best_curve(km: NDArray, correlation: NDArray) -> tuple[list[float], list[float]]:
    """The two shares of the variance, and their ranges. A range under the nearest pairs' could not be seen."""
    ranges = np.geomspace(km[0], 10 * km[-1], CANDIDATE_RANGES)
    # A high correlation is measured more exactly than a low one.
    weights = 1 / np.maximum(1 - correlation**2, LEAST_NUGGET)
    curves = np.exp(-km / ranges[:, None]) * weights
    pairs = list(map(list, combinations(range(CANDIDATE_RANGES), 2)))
    fits = [nnls(curves[pair].T, correlation * weights)[0] for pair in pairs]
    fits = [shares / max(1, shares.sum() / (1 - LEAST_NUGGET)) for shares in fits]
    fitted = np.array([shares @ curves[pair] for shares, pair in zip(fits, pairs, strict=True)])
    best = int(np.argmin(np.sum((fitted - correlation * weights) ** 2, axis=1)))
    return fits[best].tolist(), ranges[pairs[best]].tolist()


def _rounded(number: float) -> float:
    """So that a model is the same on machines that round differently."""
    return float(f"{number:.4g}")
