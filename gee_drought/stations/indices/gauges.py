"""Rain gauges without thermometers. They take a grid's temperature, so that they have an SPEI too."""

from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np
import pandas as pd

from gee_drought.stations.indices.standardise import MIN_REFERENCE_VALUES, Reference, reference_rows
from gee_drought.stations.quality.network import CheckedRecords, measured
from gee_drought.stations.variables import Floats

Records = TypeVar("Records", bound=CheckedRecords)
ATTRIBUTE = "grid_temperature"
"""Of a target: the ids of those stations, as a JSON list."""


class TemperatureGrid(Protocol):
    def temperature_at(self, sites: pd.DataFrame, months: pd.PeriodIndex) -> Floats:
        """The grid's air temperature in degrees Celsius as month x station, and NaN where it has none."""


def without_thermometers(stations: CheckedRecords, reference: Reference) -> list[str]:
    """The stations that have enough years of rain for a fit, but too few of temperature."""
    observed = measured(stations)
    rain = observed["precip_mm"].iloc[reference_rows(observed["precip_mm"].index, reference)]
    both = rain + observed["tmean_c"].loc[rain.index] if "tmean_c" in observed else rain * np.nan
    rain_years, both_years = (table.groupby(rain.index.month).count().max() for table in (rain, both))
    return rain.columns[(rain_years >= MIN_REFERENCE_VALUES) & (both_years < MIN_REFERENCE_VALUES)].tolist()


def with_grid_temperature(stations: Records, gauges: list[str], grid: TemperatureGrid) -> Records:
    """It replaces any few values of their own too, since a switch between the two would look like weather."""
    rain, chosen = stations.monthly["precip_mm"], stations.sites.index.intersection(gauges)
    if chosen.empty:
        return stations
    celsius = stations.monthly.get("tmean_c", rain * np.nan).copy()
    celsius[chosen] = grid.temperature_at(stations.sites.loc[chosen], rain.index)
    is_filled = stations.filled.get("tmean_c", rain.isna() & False).copy()
    is_filled[chosen] = False
    monthly, filled = stations.monthly | {"tmean_c": celsius}, stations.filled | {"tmean_c": is_filled}
    return replace(stations, monthly=monthly, filled=filled)
