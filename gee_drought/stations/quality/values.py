"""Checks on one station's values. No check looks at another station, or fits a threshold after the fitting period."""

import numpy as np
import pandas as pd

from gee_drought.core.verdicts import Trusted
from gee_drought.stations.findings import Findings
from gee_drought.stations.indices.pet import daylight_hours
from gee_drought.stations.records import DAY, MONTH, Record
from gee_drought.stations.variables import MAX_MONTHLY_RAIN_MM, TEMPERATURES, VARIABLES

EXTREME = "far beyond the station's extremes"
# Means and extremes are often taken over different 24 hours.
MEAN_TOLERANCE_C = 3.0
SUNSHINE_TOLERANCE_H = 1.0
MIN_VALUES_FOR_EXTREMES = {"day": 100, "month": 10}
# A temperature must be both this many robust deviations and this many degrees from its calendar month's median.
TEMPERATURE_EXTREME = {"day": (7, 20.0), "month": (6, 10.0)}
# On a mild coast, a wind off the land can really lift the day's maximum this far.
HOT_DAY_C = 25.0
# Rain must be both this many times the 95th percentile of wet values and this many mm.
RAIN_EXTREME = {"day": (12, 400.0), "month": (6, 800.0)}
# A hurricane rains for days, and a slipped decimal point does not. The two days beside it must hold this share of it.
STORM_SHARE = 0.25


def check_record(
    record: Record, fitted: int, lat: float, drop_extremes: bool, trusted: Trusted, findings: Findings
) -> None:
    """Blank the values that fail. Thresholds come from the first `fitted` values.

    A series that loses a value is replaced in `record`, so that the one that was read can be checked again.
    """
    values, times = record.values, record.times
    step = "day" if record.is_daily else "month"

    def drop(name: str, bad: np.ndarray, reason: str) -> None:
        findings.add(record.station_id, name, "dropped", reason, times[bad])
        if bad.any():
            values[name] = np.where(bad, np.nan, values[name])

    for name, series in values.items():
        low, high = VARIABLES[name].limits
        high = MAX_MONTHLY_RAIN_MM if (name, step) == ("precip_mm", "month") else high
        drop(name, (series < low) | (series > high), f"outside the physical limits, {low:g} to {high:g}")

    if "tmax_c" in values and "tmin_c" in values:
        tmax, tmin = values["tmax_c"], values["tmin_c"]
        crossed = tmin > tmax
        for name in ("tmax_c", "tmin_c"):
            drop(name, crossed, "minimum above maximum")
        if "tmean_c" in values:
            tmax, tmin = values["tmax_c"], values["tmin_c"]
            outside = (values["tmean_c"] > tmax + MEAN_TOLERANCE_C) | (values["tmean_c"] < tmin - MEAN_TOLERANCE_C)
            drop("tmean_c", outside, "mean outside the minimum and maximum")

    if "sunshine_h" in values:
        day = (times.astype(DAY) - times.astype("datetime64[Y]")).astype(int) + (0 if record.is_daily else 14)
        longest = daylight_hours(np.array(lat), np.arange(1.0, 367))[day] + SUNSHINE_TOLERANCE_H
        drop("sunshine_h", values["sunshine_h"] > longest, "more sunshine than daylight")
        past = values["sunshine_h"][:fitted]
        if (past == 0).sum() > 180 and not (past > 0).any():
            drop("sunshine_h", values["sunshine_h"] == 0, "never any sunshine, so not measured")

    if drop_extremes and not record.is_daily:
        # A month's extreme may be a flood or a cold wave, which only the screening's references can tell.
        return
    for name in values.keys() & {"precip_mm", *TEMPERATURES}:
        bad = extremes(name, values[name], times.astype(MONTH).astype(int) % 12, fitted, step)
        if bad.any():
            bad[bad] = ~trusted.covers(record.station_id, pd.DatetimeIndex(times[bad]).to_period("M"))
        if drop_extremes:
            drop(name, bad, EXTREME)
            record.reject(name, times[bad])
        else:
            findings.add(record.station_id, name, "kept", EXTREME, times[bad])


def extremes(name: str, series: np.ndarray, month: np.ndarray, fitted: int, step: str) -> np.ndarray:
    """`month` is each value's calendar month, from 0."""
    return _rain_extremes(series, fitted, step) if name == "precip_mm" else _far_out(name, series, month, fitted, step)


def _rain_extremes(rain: np.ndarray, fitted: int, step: str) -> np.ndarray:
    wet = rain[:fitted][rain[:fitted] > 0]
    if len(wet) < 100:
        return np.zeros(len(rain), bool)
    ratio, floor = RAIN_EXTREME[step]
    is_extreme = rain > max(ratio * np.quantile(wet, 0.95), floor)
    if step == "day":
        is_extreme &= np.convolve(np.nan_to_num(rain), [1, 0, 1], "same") < STORM_SHARE * rain
    return is_extreme


def _far_out(name: str, temperature: np.ndarray, month: np.ndarray, fitted: int, step: str) -> np.ndarray:
    deviations, floor = TEMPERATURE_EXTREME[step]
    floor = HOT_DAY_C if (name, step) == ("tmax_c", "day") else floor
    centre, tolerance = np.zeros(12), np.full(12, np.inf)
    known = np.flatnonzero(~np.isnan(temperature[:fitted]))
    past, past_month = temperature[known], month[known]
    for m in range(12):
        sample = np.sort(past[past_month == m])
        if len(sample) >= MIN_VALUES_FOR_EXTREMES[step]:
            low, centre[m], high = sample[np.arange(1, 4) * len(sample) // 4]
            tolerance[m] = max(deviations * (high - low) / 1.349, floor)
    return np.abs(temperature - centre[month]) > tolerance[month]
