"""Spreading the stations' errors over the map, here and on the server, and choosing how far and how strongly."""

import math
from dataclasses import dataclass, replace
from typing import Any

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gee_drought.core.globe import EARTH_RADIUS_KM, unit_vectors
from gee_drought.core.grid import Grid
from gee_drought.earthengine.images import number_list

# --- Choosing how far and how strongly station values are spread, by leaving each station out in turn.

PLACES_AT_ONCE = 256
RANGES_KM = (12, 25, 50, 75, 100, 150, 225, 400)
DAMPINGS = (0.03, 0.1, 0.3, 1.0, 2.0, 4.0)
# A smaller gain than this is as likely to be noise.
LEAST_GAIN = 0.01
# Guessing every station from every other costs the square of their number, and this many settle a few parameters.
MOST_TARGETS = 500
# In a larger network, stations reach only so far that a typical place has this many, or else a few ranges.
NEARBY_STATIONS, LEAST_REACH_IN_RANGES = 200, 3


@dataclass(frozen=True)
class Interpolation:
    """A weighted mean of station values that fades to zero where stations are far or silent."""

    range_km: float
    damping: float
    """The weight given to zero. The smaller it is, the stronger the correction."""
    reach_km: float | None = None
    """Beyond this a station has no weight. None for no limit."""

    @property
    def least_weight(self) -> float:
        """Taken off every weight, so that it comes down to zero at the reach without a step."""
        return math.exp(-self.reach_km / self.range_km) if self.reach_km else 0.0

    def spread(self, values: NDArray, stations: NDArray, places: NDArray | None) -> tuple[NDArray, NDArray]:
        """The value at each (month, place), and its support: 0 with no station near, approaching 1 among many.

        Without `places`, they are at the stations, each from all the stations but itself.
        """
        if places is None:
            return self.damped(*self.sums(values, stations, stations, np.arange(len(stations))))
        return self.damped(*self.sums(values, stations, places))

    def damped(self, total: NDArray, weight: NDArray) -> tuple[NDArray, NDArray]:
        """The value and its support, from `sums`."""
        return total / (weight + self.damping), weight / (weight + self.damping)

    def sums(
        self, values: NDArray, stations: NDArray, places: NDArray, own: NDArray | None = None
    ) -> tuple[NDArray, NDArray]:
        """Sums of (month, station) values times their weights, and of those weights, at each place.

        `own` gives, for each place, the position of the station that is left out of its sum, or -1 for none.
        """
        reported = ~np.isnan(values)
        both = np.concatenate([np.where(reported, values, 0), reported])
        origins, targets = unit_vectors(stations), unit_vectors(places)
        sums = np.empty((len(both), len(targets)))
        for start in range(0, len(targets), PLACES_AT_ONCE):
            block = slice(start, start + PLACES_AT_ONCE)
            near = self._within_reach(origins, targets[block])
            weights = self._weights(origins[near] @ targets[block].T)
            if own is not None:
                weights[near[:, None] == own[block]] = 0
            sums[:, block] = (both if len(near) == len(origins) else both[:, near]) @ weights
        return sums[: len(values)], sums[len(values) :]

    def _within_reach(self, origins: NDArray, targets: NDArray) -> NDArray:
        """The positions of the stations that may reach any of these places."""
        middle = targets.mean(axis=0)
        radius = np.linalg.norm(targets - middle, axis=1).max() + (self.reach_km or math.inf) / EARTH_RADIUS_KM
        return np.flatnonzero(np.linalg.norm(origins - middle, axis=1) <= radius)

    def _weights(self, cosines: NDArray) -> NDArray:
        """exp(-chord / range), written over the cosines: new arrays of this size cost more than the arithmetic."""
        cosines *= -2
        cosines += 2
        chords = np.sqrt(np.maximum(cosines, 0, out=cosines), out=cosines)
        chords *= -EARTH_RADIUS_KM / self.range_km
        weights = np.exp(chords, out=chords)
        weights -= self.least_weight
        return np.maximum(weights, 0, out=weights)


def target_stations(values: NDArray) -> NDArray:
    """Positions of the stations that have a value in (month, station): all, or a fixed sample if they are many."""
    reporting = _reporting(values)
    return np.sort(np.random.default_rng(0).permutation(reporting)[:MOST_TARGETS])


def best_interpolation(values: NDArray, places: NDArray, centres: NDArray | None = None) -> Interpolation | None:
    """The best way to guess the target stations' (month, station) values from all others. None if zero is as good.

    A station gives its value from its own place. It is guessed as a map would, at its cell's centre in `centres`.
    """
    targets = target_stations(values)
    months = ~np.isnan(values[:, targets]).all(axis=1)
    others = _Others(values[months], places, targets, centres)
    wanted = values[months][:, targets]
    known = ~np.isnan(wanted)
    observed = wanted[known]
    best, least = None, (1 - LEAST_GAIN) * np.sum(observed**2)
    nearby_km = others.nearby_km()
    for range_km in RANGES_KM:
        kernel = Interpolation(range_km, 0, nearby_km and max(nearby_km, LEAST_REACH_IN_RANGES * range_km))
        total, weight = (part[known] for part in others.sums(kernel))
        for damping in DAMPINGS:
            error = np.sum((observed - total / (weight + damping)) ** 2)
            if error < least:
                best, least = replace(kernel, damping=damping), error
    return best


def from_others(
    how: Interpolation | None,
    values: NDArray,
    places: NDArray,
    month: NDArray,
    station: NDArray,
    centres: NDArray | None = None,
) -> tuple[NDArray, NDArray]:
    """Interpolation.spread for each pair of `month` and `station` positions, from all the stations but that one."""
    if how is None:
        return np.zeros(len(month)), np.zeros(len(month))
    months, row = np.unique(month, return_inverse=True)
    targets, column = np.unique(station, return_inverse=True)
    total, weight = _Others(values[months], places, targets, centres).sums(how)
    return how.damped(total[row, column], weight[row, column])


def _reporting(values: NDArray) -> NDArray:
    return np.flatnonzero(~np.isnan(values).all(axis=0))


class _Others:
    """The stations that have something to give to the targets."""

    def __init__(self, values: NDArray, places: NDArray, targets: NDArray, centres: NDArray | None) -> None:
        reporting = _reporting(values)
        position = np.full(len(places), -1)
        position[reporting] = np.arange(len(reporting))
        self.values, self.origins = values[:, reporting], places[reporting]
        self.targets, self.own = (places if centres is None else centres)[targets], position[targets]

    def nearby_km(self) -> int | None:
        """How far a typical target's nearby stations lie. None where all the stations are nearby."""
        if len(self.origins) <= NEARBY_STATIONS:
            return None
        chords, _ = KDTree(unit_vectors(self.origins)).query(unit_vectors(self.targets), [NEARBY_STATIONS])
        return max(1, round(float(np.median(chords)) * EARTH_RADIUS_KM))

    def sums(self, how: Interpolation) -> tuple[NDArray, NDArray]:
        """Kernel sums by (month, target), each without the target's own value."""
        return how.sums(self.values, self.origins, self.targets, self.own)


# --- The stations' residuals spread over the map, on the server. `Interpolation.spread` does the same here.

# At most, in a request.
BYTES_PER_STATION, BYTES_PER_RESIDUAL = 110, 23
# So that the cells which a station's box only partly covers have no weight anyway.
MARGIN_CELLS = 3
SUM_BANDS = ["total", "weight"]


def spread_on_server(
    correction: Interpolation, residuals: pd.DataFrame, stations: NDArray, date: ee.Date, grid: Grid
) -> tuple[ee.Image, ee.Image]:
    """The shift and its support in one month. `residuals` has a row a month and a column for each of `stations`.

    A station's weight is an image that ends at its reach, so a tile computes only those of the stations near it.
    A sum over a collection keeps memory flat however many there are.
    """
    has_reports = residuals.notna().any().to_numpy()
    described = [_described(correction, place, grid) for place in stations[has_reports]]
    weights = number_list(described).map(lambda station: _weight(correction, station))

    def term(report: Any) -> ee.Image:
        station, residual = ee.List(report).get(0), ee.List(report).get(1)
        weighted = ee.Image(weights.get(station)).multiply(ee.Image.constant(ee.List([residual, 1])))
        return weighted.toDouble().rename(SUM_BANDS)

    reports = ee.List(_by_month(residuals.loc[:, has_reports]).get(date.format("yyyy-MM")))
    none = ee.Image.constant([0, 0]).toDouble().rename(SUM_BANDS)
    sums = ee.ImageCollection.fromImages(reports.map(term).add(none)).sum()
    shares = sums.divide(sums.select("weight").add(correction.damping))
    return shares.select([0]), shares.select([1])


def _by_month(residuals: pd.DataFrame) -> ee.Dictionary:
    """For each month, the position and the residual of each station that reported. Floats keep the request short."""
    reports = {}
    for month, row in zip(residuals.index, residuals.to_numpy(np.float32), strict=True):
        reports[str(month)] = number_list([[at, float(str(row[at]))] for at in np.flatnonzero(~np.isnan(row)).tolist()])
    return ee.Dictionary(reports)


def _described(correction: Interpolation, place: NDArray, grid: Grid) -> list[float]:
    """A station's unit vector. After it comes the box that holds its reach, unless that passes a pole or 180 E."""
    vector = unit_vectors(place).tolist()
    if correction.reach_km is None:
        return vector
    angle = 2 * np.arcsin(correction.reach_km / 2 / EARTH_RADIUS_KM)
    angle += MARGIN_CELLS * grid.cell_metres / 1000 / EARTH_RADIUS_KM
    (lon, lat), half_height = place, np.degrees(angle)
    if abs(lat) + half_height >= 90:
        return vector
    half_width = np.degrees(np.arcsin(np.sin(angle) / np.cos(np.radians(lat))))
    if abs(lon) + half_width >= 180:
        return vector
    return vector + np.round([lon - half_width, lat - half_height, lon + half_width, lat + half_height], 5).tolist()


def _weight(correction: Interpolation, described: Any) -> ee.Image:
    numbers = ee.List(described)
    place = ee.Image.pixelLonLat().toDouble().multiply(np.pi / 180)
    lon, lat = place.select("longitude"), place.select("latitude")
    here = ee.Image.cat([lat.cos().multiply(lon.cos()), lat.cos().multiply(lon.sin()), lat.sin()])
    cosine = here.multiply(ee.Image.constant(numbers.slice(0, 3))).reduce(ee.Reducer.sum())
    chord = cosine.multiply(-2).add(2).max(0).sqrt()
    weight = chord.multiply(-EARTH_RADIUS_KM / correction.range_km).exp().subtract(correction.least_weight).max(0)
    if correction.reach_km is None:
        return weight
    box = ee.Geometry.Rectangle(numbers.slice(3), None, False)
    return ee.Image(ee.Algorithms.If(numbers.size().gt(3), weight.clip(box), weight))
