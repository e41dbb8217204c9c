"""Stop when a whole series is in another unit than the one it was read in."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from gee_drought.errors import DroughtError
from gee_drought.stations.batches import Record
from gee_drought.stations.findings import Findings
from gee_drought.stations.standardise import Floats
from gee_drought.stations.variables import TEMPERATURE_UNITS, TEMPERATURES, parse_unit

# Hardly any day on Earth is warmer than this.
RARE_CELSIUS = {"tmean_c": 43, "tmax_c": 53, "tmin_c": 38, "ground_temp_c": 70}
WETTEST_YEAR_MM = 14_000
# Tenths come as whole numbers, and few real records of whole numbers are this wet.
WET_YEAR_MM, WET_DAY_MM = 3_000, 35
DRY_YEAR_MM = 80


class Doubt(NamedTuple):
    evidence: str
    looks_like: str
    unit: str


def check_units(
    records: list[Record], fitted: list[int], stated: dict[str, str], findings: Findings, has_grid: bool = False
) -> None:
    """Judge each record's first `fitted` values, or all of them where there are none.

    With `has_grid`, rain is left to the comparison with the gridded rain, which can tell a desert from inches.
    """
    fahrenheit = any(parse_unit(name, unit) == TEMPERATURE_UNITS["F"] for name, unit in stated.items())
    doubts = []
    for record, rows in zip(records, fitted, strict=True):
        for name, values in record.values.items():
            series = values[: rows or None]
            series = series[~np.isnan(series)].astype(float)
            if name == "precip_mm":
                doubt = None if name in stated or has_grid else _rain_doubt(series, record.is_daily, fahrenheit)
            else:
                doubt = _doubt(name, series, record.is_daily, name in stated) if len(series) >= 3 else None
            doubts += [(record, name, doubt)] if doubt else []
    stations = Counter(record.source for record in records)
    in_inches = Counter(record.source for record, _, doubt in doubts if doubt.unit == "in")
    for record, name, (evidence, looks_like, unit) in doubts:
        if unit == "in" and 2 * in_inches[record.source] <= stations[record.source]:
            # Among stations that are in millimetres, this is more probably a desert.
            findings.add(record.station_id, name, "kept", f"{evidence}; check that it is not in inches", record.times)
            continue
        key = "temperature" if name in TEMPERATURES else name
        also = {
            "precip_mm": ' If it is right as it is, state "mm" in the same way.',
            "temperature": " Check the unit of precip_mm too.",
        }
        raise DroughtError(
            f"{record.source}: {name} at station {record.station_id} {evidence}, which looks like {looks_like}. If so, "
            f'set units = {{ {key} = "{unit}" }} under [stations] (--unit "{key}={unit}").{also.get(key, "")}'
        )


def _doubt(name: str, series: Floats, daily: bool, is_stated: bool) -> Doubt | None:
    low, middle, high = np.quantile(series, [0.02, 0.5, 0.98], method="nearest")
    spread = f"runs from {low:g} to {high:g}"
    if name in TEMPERATURES and (series > RARE_CELSIUS[name]).sum() > max(2, 0.03 * len(series)):
        if low > 200 and high < 340:
            return Doubt(spread, "kelvin (or, in the tropics, tenths: '0.1 C')", "K")
        return Doubt(spread, "Fahrenheit", "F") if high < 125 else Doubt(spread, "tenths of a degree", "0.1 C")
    if name in TEMPERATURES and middle < -100:
        return Doubt(spread, "a wrong unit setting, or tenths of a degree", "0.1 C")
    if name == "rh_pct" and 0 < high <= 1.05:
        return Doubt(spread, "a fraction", "fraction")
    if name == "wind_ms" and middle > 12 and not is_stated:
        return Doubt(spread, "tenths of m/s (or 'km/h'; state 'm/s' for a windy summit)", "0.1 m/s")
    if name == "sunshine_h" and (series > 24).mean() > 0.2:
        return Doubt(spread, "tenths of an hour", "0.1 h") if daily else Doubt(spread, "monthly totals", "h/month")
    if name == "radiation_mj" and middle > 45:
        return Doubt(spread, "watts (or 'J/cm2')", "W/m2")
    return None


def _rain_doubt(series: Floats, daily: bool, fahrenheit: bool) -> Doubt | None:
    if len(series) < (360 if daily else 12) or (series > 0).sum() < 10:
        return None
    # Capped, so that one wild value is left to the quality checks.
    rain = np.clip(series, 0, np.quantile(series[series > 0], 0.99, method="lower"))
    year, wet = rain.mean() * (365.25 if daily else 12), rain[rain > 0]
    amount = f"averages {year:,.0f} a year"
    heavy = year > WET_YEAR_MM or (daily and wet.mean() > WET_DAY_MM)
    if year > WETTEST_YEAR_MM or (heavy and _multiples(wet, 1)):
        return Doubt(amount, "tenths of a millimetre", "0.1 mm")
    often_wet = len(wet) / len(rain) > (0.1 if daily else 0.7)
    if year < DRY_YEAR_MM and (fahrenheit or (often_wet and not _multiples(wet, 0.1))):
        return Doubt(amount, "inches", "in")
    return None


def _multiples(values: Floats, step: float) -> bool:
    return bool(np.mean(np.abs(values / step - np.round(values / step)) < 0.01) > 0.95)
