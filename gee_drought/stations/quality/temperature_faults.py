"""Spells of monthly temperature in another unit than the rest of a station's record."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gee_drought.stations.quality import spells
from gee_drought.stations.variables import Floats

# For each fault: how to undo it, and by what factor that narrows the errors.
FAULTS: dict[str, tuple[Callable[[Floats], Floats], float]] = {
    "Fahrenheit": (lambda values: (values - 32) / 1.8, 1.8),
    "kelvin": (lambda values: values - 273.15, 1),
    "tenths of a degree": (lambda values: values / 10, 10),
    "Celsius that was read as Fahrenheit": (lambda values: values * 1.8 + 32, 1 / 1.8),
}
LEAST_ERROR_C = 1.5
# A month within this of its normal is weather, whatever unit would fit it better.
WEATHER_C = 10
# What one month can prove. A lone warm month inside the record is left to the check for extremes, and real cold
# spells reach further than WEATHER_C, but not for three months running.
MOST_IF_WARM, MOST_IF_COLD = 1.5 * spells.SWITCH_COST, 0.4 * spells.SWITCH_COST
# Near -40, Fahrenheit and Celsius are so alike that a mild Siberian winter would pass for a change of unit.
LEAST_SHIFT_C = 15


def find(temperature: Floats, normal: Floats, fitted: int) -> NDArray[np.str_]:
    """The name of the fault in each month x station, and empty text where there is none."""
    anomaly = temperature - normal
    spread = spells.typical_error(anomaly[:fitted], LEAST_ERROR_C)
    as_it_stands = spells.log_likelihood(anomaly, spread)
    most = np.select([anomaly > WEATHER_C, anomaly < -WEATHER_C], [MOST_IF_WARM, MOST_IF_COLD], 0)
    found = np.zeros(temperature.shape, np.int8)
    strongest = np.full(temperature.shape, -np.inf)
    for code, (undo, narrowing) in enumerate(FAULTS.values(), 1):
        converted_error = undo(temperature) - normal
        evidence = spells.log_likelihood(converted_error, spread) - np.log(narrowing) - as_it_stands
        explains = (np.abs(converted_error) < WEATHER_C) & (np.abs(converted_error - anomaly) > LEAST_SHIFT_C)
        evidence = np.minimum(evidence, np.where(explains, most, 0))
        is_better = spells.in_spell(evidence) & (evidence > strongest)
        found[is_better] = code
        strongest[is_better] = evidence[is_better]
    return np.array(["", *FAULTS], dtype=object)[found]
