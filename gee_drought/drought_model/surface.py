"""What the stations' reports do to the estimates of some months, here and on the server.

It is made of sums over the stations, each of a coefficient times a kernel of the distance.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.globe import EARTH_RADIUS_KM, km_between, unit_vectors
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months
from gee_drought.drought_model.covariance import NO_REACH
from gee_drought.drought_model.kriging import PLACES_AT_ONCE
from gee_drought.earthengine.images import number_list, position_in

# At most, in a request.
BYTES_PER_STATION, BYTES_PER_REPORT = 110, 38
# So that the cells which a station's box only partly covers have no weight anyway.
MARGIN_CELLS = 3


class Adjustment(NamedTuple):
    """A map is `slope` times the estimate, plus `shift`. Each is a number, an array or an image."""

    slope: Any = 1.0
    shift: Any = 0.0
    support: Any = 0.0
    """0 with no station near, approaching 1 among many."""
    spread: Any = 1.0
    """The size of the errors, against that in the training years."""

    def of(self, estimate: NDArray) -> NDArray:
        return np.asarray(self.slope * estimate.astype(float) + self.shift)

    def on_server(self, estimate: ee.Image) -> ee.Image:
        return estimate.toDouble().multiply(self.slope).add(self.shift)

    def pick(self, *positions: Any) -> "Adjustment":
        return Adjustment(*(each[positions] if np.ndim(each) else each for each in self))


@dataclass(frozen=True, eq=False)
class Surface(ABC):
    months: pd.PeriodIndex
    stations: NDArray
    """Their longitude and latitude."""
    reaches: NDArray
    """For each month, the kilometres beyond which every kernel is zero."""
    coefficients: NDArray
    """(kernel, month, station), and NaN where a station has not reported. One more kernel has 1 for each that has."""
    weights: pd.DataFrame
    """By month, the numbers that the whole map shares."""

    @abstractmethod
    def _kernels(self, km: NDArray, reach_km: float) -> list[NDArray]: ...

    @abstractmethod
    def _kernels_on_server(self, km: ee.Image, reach_km: ee.Image | None) -> ee.Image: ...

    @abstractmethod
    def _adjustment(self, sums: NDArray, weights: dict[str, NDArray]) -> Adjustment: ...

    @abstractmethod
    def _adjustment_on_server(self, sums: ee.Image, weights: dict[str, ee.Image]) -> Adjustment: ...

    def at(self, months: pd.PeriodIndex, places: NDArray) -> Adjustment:
        """By month and place."""
        rows = self.months.get_indexer(months)
        return self._adjustment(self._sums(rows, places), self._weights_of(rows))

    def _weights_of(self, rows: NDArray) -> dict[str, NDArray]:
        return {str(name): column.to_numpy()[rows, None] for name, column in self.weights.items()}

    def _sums(self, rows: NDArray, places: NDArray) -> NDArray:
        """(kernel, month, place)."""
        sums = np.empty((len(self.coefficients) + 1, len(rows), len(places)))
        for reach in np.unique(self.reaches[rows]):
            alike = self.reaches[rows] == reach
            sums[:, alike] = self._sums_within(reach, self.coefficients[:, rows[alike]], places)
        return sums

    def _sums_within(self, reach_km: float, coefficients: NDArray, places: NDArray) -> NDArray:
        has_reported = ~np.isnan(coefficients[:1])
        coefficients = np.concatenate([np.nan_to_num(coefficients), has_reported])
        origins, is_used = unit_vectors(self.stations), has_reported.any(axis=(0, 1))
        sums = np.empty((*coefficients.shape[:2], len(places)))
        for start in range(0, len(places), PLACES_AT_ONCE):
            block = slice(start, start + PLACES_AT_ONCE)
            near = np.flatnonzero(is_used & _may_reach(origins, unit_vectors(places[block]), reach_km))
            for at, kernel in enumerate(self._kernels(km_between(self.stations[near], places[block]), reach_km)):
                sums[at, :, block] = coefficients[at][:, near] @ kernel
        return sums

    def on_server(self, date: ee.Date, months: Months, grid: Grid) -> Adjustment:
        """In the one of `months` that begins on `date`.

        A station's kernels are an image that ends at its reach, so a tile computes only those of the stations near it.
        A sum over a collection keeps memory flat however many there are.
        """
        rows, position = self.months.get_indexer(months.index), position_in(months, date)
        # A month that is not mapped, between two that are, has no reports.
        coefficients = np.where(rows[:, None] < 0, np.nan, self.coefficients[:, rows])
        has_reports = ~np.isnan(coefficients[0]).all(axis=0)
        kernels = self._of_stations(self.stations[has_reports], self.reaches[rows], position, grid)
        bands = [f"sum{at}" for at in range(len(coefficients) + 1)]

        def term(report: Any) -> ee.Image:
            numbers = ee.List(report)
            weighted = ee.Image(kernels.get(numbers.get(0))).multiply(ee.Image.constant(numbers.slice(1).add(1)))
            return weighted.toDouble().rename(bands)

        by_month = number_list([_reports(each) for each in coefficients[..., has_reports].transpose(1, 2, 0)])
        none = ee.Image.constant([0] * len(bands)).toDouble().rename(bands)
        sums = ee.ImageCollection.fromImages(ee.List(by_month.get(position)).map(term).add(none)).sum()
        shared = ee.List(number_list(self.weights.to_numpy(float)[rows].tolist()).get(position))
        weights = {name: ee.Image.constant(shared.get(at)).toDouble() for at, name in enumerate(self.weights.columns)}
        return self._adjustment_on_server(sums, weights)

    def _of_stations(self, stations: NDArray, reaches: NDArray, position: ee.Number, grid: Grid) -> ee.List:
        """Their kernels, in the month at `position`. Months that all have the same reach share them."""
        farthest, reach = float(reaches.max()), None
        if reaches.min() < NO_REACH:
            of_month = number_list(reaches.tolist()).get(position) if np.ptp(reaches) else farthest
            reach = ee.Image.constant(of_month).toDouble()

        def of_station(described: Any) -> ee.Image:
            numbers = ee.List(described)
            kernels = self._kernels_on_server(_km_from(numbers.slice(0, 3)), reach)
            if farthest == NO_REACH:
                return kernels
            box = ee.Geometry.Rectangle(numbers.slice(3), None, False)
            return ee.Image(ee.Algorithms.If(numbers.size().gt(3), kernels.clip(box), kernels))

        return number_list([_described(place, farthest, grid) for place in stations]).map(of_station)


def _may_reach(origins: NDArray, targets: NDArray, reach_km: float) -> NDArray:
    middle = targets.mean(axis=0)
    radius = np.linalg.norm(targets - middle, axis=1).max() + reach_km / EARTH_RADIUS_KM
    return np.asarray(np.linalg.norm(origins - middle, axis=1) <= radius)


def _km_from(unit_vector: ee.List) -> ee.Image:
    place = ee.Image.pixelLonLat().toDouble().multiply(np.pi / 180)
    lon, lat = place.select("longitude"), place.select("latitude")
    here = ee.Image.cat([lat.cos().multiply(lon.cos()), lat.cos().multiply(lon.sin()), lat.sin()])
    cosine = here.multiply(ee.Image.constant(unit_vector)).reduce(ee.Reducer.sum())
    return cosine.multiply(-2).add(2).max(0).sqrt().multiply(EARTH_RADIUS_KM)


def _reports(coefficients: NDArray) -> list[list[float]]:
    """From (station, kernel): the position and the coefficients of each that reported. Floats keep a request short."""
    reported = np.flatnonzero(~np.isnan(coefficients[:, 0])).tolist()
    return [[at, *(float(str(each)) for each in coefficients[at].astype(np.float32))] for at in reported]


def _described(place: NDArray, reach_km: float, grid: Grid) -> list[float]:
    """A station's unit vector. After it comes the box that holds its reach, unless that passes a pole or 180 E."""
    vector = unit_vectors(place).tolist()
    if reach_km >= EARTH_RADIUS_KM:
        return vector
    angle = 2 * np.arcsin(reach_km / 2 / EARTH_RADIUS_KM)
    angle += MARGIN_CELLS * grid.cell_metres / 1000 / EARTH_RADIUS_KM
    (lon, lat), half_height = place, np.degrees(angle)
    if abs(lat) + half_height >= 90:
        return vector
    half_width = np.degrees(np.arcsin(np.sin(angle) / np.cos(np.radians(lat))))
    if abs(lon) + half_width >= 180:
        return vector
    return vector + np.round([lon - half_width, lat - half_height, lon + half_width, lat + half_height], 5).tolist()
