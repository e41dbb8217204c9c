"""How far weather is from normal, in a form in which a gauge and a grid can be compared whatever their bias."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# Added to both amounts, so that a rainless month has a logarithm and a desert's traces count for little.
CUSHION_MM = 1.0


def rain_departure(rain: NDArray, normal: NDArray) -> NDArray:
    """The logarithm of the share of normal."""
    return np.log((rain + CUSHION_MM) / (normal + CUSHION_MM))


@dataclass(frozen=True, eq=False)
class StationWeather:
    """The stations' sound months, as witnesses for and against a source. The tables are month x station."""

    places: pd.DataFrame
    """Each station's `lon` and `lat`."""
    rain: pd.DataFrame
    """As `rain_departure`."""
    temperature: pd.DataFrame
    """In degrees above normal."""

    def updated(self, newer: "StationWeather") -> "StationWeather":
        return StationWeather(
            newer.places.combine_first(self.places),
            newer.rain.combine_first(self.rain),
            newer.temperature.combine_first(self.temperature),
        )
