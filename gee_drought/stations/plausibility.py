"""Stop when a whole series is in another unit than the one it was read in."""

from typing import NoReturn

import numpy as np

from gee_drought.errors import DroughtError
from gee_drought.stations.batches import Record
from gee_drought.stations.variables import TEMPERATURES

# Hardly any day on Earth is warmer than this.
RARE_CELSIUS = {"tmean_c": 43, "tmax_c": 53, "tmin_c": 38, "ground_temp_c": 70}
WETTEST_YEAR_MM = 14_000
# Tenths come as whole numbers, and so do few real records that are this wet.
WET_YEAR_MM, WET_DAY_MM = 3_000, 35
DRY_YEAR_MM = 80


def check_units(record: Record, fitted: int, stated: dict[str, str]) -> None:
    """Judge the first `fitted` values, or all where there are none. A stated unit is doubted only when impossible."""

    def stop(name: str, evidence: str, looks_like: str, unit: str) -> NoReturn:
        key = "temperature" if name in TEMPERATURES else name
        remedy = f'set units = {{ {key} = "{unit}" }} under [stations] (--unit "{key}={unit}")'
        if name == "precip_mm":
            remedy += '; if it is right as it is, state "mm" in the same way'
        raise DroughtError(
            f"{record.source}: {name} at station {record.station_id} {evidence}, which looks like {looks_like}. "
            f"If so, {remedy}."
        )

    for name in record.values:
        series = record.values[name][: fitted or None]
        series = series[~np.isnan(series)].astype(float)
        if len(series) < 3:
            continue
        low, middle, high = np.quantile(series, [0.02, 0.5, 0.98], method="nearest")
        spread = f"runs from {low:g} to {high:g}"
        if name in TEMPERATURES and (series > RARE_CELSIUS[name]).sum() > max(2, 0.03 * len(series)):
            if low > 200 and high < 340:
                stop(name, spread, "kelvin (or, in the tropics, tenths: '0.1 C')", "K")
            stop(name, spread, *(("Fahrenheit", "F") if high < 125 else ("tenths of a degree", "0.1 C")))
        elif name in TEMPERATURES and middle < -100:
            stop(name, spread, "a wrong unit setting, or tenths of a degree", "0.1 C")
        elif name == "rh_pct" and high <= 1.05:
            stop(name, spread, "a fraction", "fraction")
        elif name == "wind_ms" and middle > 15 and name not in stated:
            stop(name, spread, "tenths of m/s (or 'km/h')", "0.1 m/s")
        elif name == "sunshine_h" and (series > 24).mean() > 0.2:
            stop(name, spread, *(("tenths of an hour", "0.1 h") if record.is_daily else ("monthly totals", "h/month")))
        elif name == "radiation_mj" and middle > 45:
            stop(name, spread, "watts (or 'J/cm2')", "W/m2")
        elif name == "precip_mm" and name not in stated and len(series) >= (360 if record.is_daily else 12):
            # Capped, so that one wild value is left to the quality checks.
            rain = np.clip(series, 0, np.quantile(series, 0.995, method="lower"))
            year, wet = rain.mean() * (365.25 if record.is_daily else 12), rain[rain > 0]
            if len(wet) < 10:
                continue
            amount = f"averages {year:,.0f} a year"
            heavy = year > WET_YEAR_MM or (record.is_daily and wet.mean() > WET_DAY_MM)
            if year > WETTEST_YEAR_MM or (heavy and _multiples(wet, 1)):
                stop(name, amount, "tenths of a millimetre", "0.1 mm")
            often_wet = len(wet) / len(rain) > (0.1 if record.is_daily else 0.75)
            if year < DRY_YEAR_MM and often_wet and not _multiples(wet, 0.1):
                stop(name, amount + " although it rains often", "inches", "in")


def _multiples(values: np.ndarray, step: float) -> bool:
    return bool(np.mean(np.abs(values / step - np.round(values / step)) < 0.01) > 0.95)
