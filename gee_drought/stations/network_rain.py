"""Faults in rain that show over a network or a year, where local storms cancel. Arrays are month x station."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.stations import spells
from gee_drought.stations.standardise import Floats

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
        """By month. Where the two disagree, the one that is further from the usual rain is no witness."""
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


def wild_years(rain: Floats, normal: Floats, trusted: Mask) -> tuple[Mask, Mask]:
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
