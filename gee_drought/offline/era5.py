"""What the NetCDF files of ERA5 mean, but do not state.

The Climate Data Store gives every amount of water the unit "m". In a monthly mean that is metres a day. In ERA5's
hours it is each hour's own water, and in ERA5-Land's a running total since midnight. Evaporation is negative.
The conventions are in ECMWF's "Conversion table for accumulated variables".
"""

import math
import re
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

# Names in lower case, and GRIB's numbers.
RAIN = {"tp", "total precipitation", "228"}
EVAPORATION = {"e", "pev", "evaporation", "total evaporation", "potential evaporation", "182", "228251"}
NAMING_ATTRIBUTES = ("long_name", "GRIB_shortName", "GRIB_name", "GRIB_paramId")
METRES = re.compile(r"m|met(er|re)s?|m of water equivalent")
# ERA5 has no running totals. ERA5-Land, which has, is finer.
ERA5_DEGREES = 0.25
HOUR, DAY = np.timedelta64(1, "h"), np.timedelta64(1, "D")

# A file is judged by some runs of its steps, at some of its pixels.
RUNS, RUN_STEPS, PIXELS_ACROSS = 24, 120, 32
# Within a day an hour's own amount falls about as much as it rises. A running total falls only by dew and rounding.
MOST_FALL_TO_RISE = 0.25
# With fewer steps than one in three hours, the course of a day can look the same. But rain's total never falls.
MOST_FALL_OF_RAIN = 0.02
# A running total carries its water for half a day on average. Rain late in the day only looks like one.
LEAST_CARRIED = np.timedelta64(6, "h")
# In metres. Smaller changes are rounding.
LEAST_CHANGE = 1e-6
# In metres a day. A region's mean stays under the first, and all but its wettest months under the second.
WETTEST_CLIMATE, WET_MONTH = 0.04, 0.06
# In metres a day. Nowhere do one in a hundred months, or days, have more.
EXTREME_MONTH, EXTREME_DAY = 0.1, 0.25
# Evaporation reaches at most this share of those amounts.
EVAPORATION_TO_RAIN = 0.5


def is_running_total(cube: xr.DataArray) -> bool:
    """Whether the values of a cube, by time, row and column, grow through each day and begin anew after midnight."""
    if not _may_run(cube):
        return False
    _, changes = _course_of_days(cube)
    most_fall = MOST_FALL_OF_RAIN if _step(cube) > 3 * HOUR else MOST_FALL_TO_RISE
    return bool(-changes[changes < 0].sum() < most_fall * changes[changes > 0].sum())


def is_undecided(cube: xr.DataArray) -> bool:
    """Whether `is_running_total` is only a guess: the cube is dry, or wet only in the last hours of a few days."""
    if not _may_run(cube):
        return False
    carried, changes = _course_of_days(cube)
    if not (np.abs(changes) > LEAST_CHANGE).any():
        return True
    rises = np.where(changes > 0, changes, 0)
    is_late = np.nansum(carried) < LEAST_CARRIED / _step(cube) * rises.sum()
    is_brief = rises.any(axis=(1, 2)).sum() * _step(cube) < DAY
    return bool(is_late and is_brief) and is_running_total(cube)


def _may_run(cube: xr.DataArray) -> bool:
    is_fine_enough = _step(cube) <= 3 * HOUR or (_step(cube) < DAY and not RAIN.isdisjoint(_names(cube)))
    return bool(is_fine_enough and _is_midnight(_times(cube)).any())


def _course_of_days(cube: xr.DataArray) -> tuple[NDArray, NDArray]:
    """For the steps within a day, the amount before each, and its change."""
    ends, values = _sample(cube)
    is_within_a_day = (np.diff(ends) == _step(cube)) & ~_is_midnight(ends[:-1])
    return np.abs(values)[:-1][is_within_a_day], np.diff(np.abs(values), axis=0)[is_within_a_day]


def daily_totals(running: xr.DataArray) -> xr.DataArray:
    """The value at midnight closes the day before."""
    time = running.dims[0]
    closing = running.isel({time: np.flatnonzero(_is_midnight(_times(running)))})
    return closing.assign_coords({time: _times(closing) - DAY})


def conventions(cube: xr.DataArray, file_attributes: dict[Any, Any], *, is_summed: bool) -> dict[str, Any]:
    """Empty for any other variable. `is_summed` says that the cube is of `daily_totals`.

    `sign` is -1 where the values must be turned over. `unit` is the real unit, or else `doubt` says why it is unknown.
    """
    names, written = _names(cube), str(cube.attrs.get("units")).strip().lower()
    # Millimetres are its owner's work. They are in doubt only while the file still bears the marks of a download.
    unit = (
        "m" if METRES.fullmatch(written) else "mm" if written == "mm" and _is_from_grib(cube, file_attributes) else ""
    )
    if names.isdisjoint(RAIN | EVAPORATION) or not unit:
        return {}
    _, values = _sample(cube)
    values = values[np.isfinite(values)]
    if not len(values):
        return {}
    sign = -1 if names & EVAPORATION and values.mean() < 0 else 1
    if is_summed:
        return {"sign": sign}
    metres = sign * values / (1000 if unit == "mm" else 1)
    return {"sign": sign, **_unit(cube, metres, unit, _is_from_grib(cube, file_attributes))}


def _unit(cube: xr.DataArray, metres: NDArray, unit: str, is_from_grib: bool) -> dict[str, str]:
    step, is_of_hours = _step(cube), cube.attrs.get("GRIB_stepType") == "accum"
    if step <= HOUR:
        return {}
    if step < DAY:
        running = " If they are running totals since midnight, download every hour."
        return _doubt(f"a step every {step / HOUR:g} hours", unit, "hour", "each holds one of ERA5's hours", running)
    size = f"{1000 * metres.mean():.3g} mm in an average step"
    most = 1 if RAIN & _names(cube) else EVAPORATION_TO_RAIN
    if step == DAY:
        columns = cube[cube.dims[-1]].to_numpy()
        may_be_land = is_of_hours and not np.allclose(np.diff(columns), ERA5_DEGREES)
        if not may_be_land and _is_too_much_for_a_day(24 * metres / most, EXTREME_DAY):
            return {}
        late = " ERA5-Land's value at 00:00 is the total of the day before, so first move its dates back by a day."
        return _doubt(size, unit, "hour", "each is one of ERA5's hours, or a mean of them", late * may_be_land)
    is_download = step >= 28 * DAY and unit == "m" and is_from_grib and not is_of_hours
    if is_download and np.quantile(metres, 0.99) < WET_MONTH:
        return {"unit": "m/day"}
    # Its owner may have multiplied it by the days, and kept its attributes.
    if _is_too_much_for_a_day(metres / most, EXTREME_MONTH):
        return {}
    hourly = f' For a mean of ERA5\'s hours, set unit = "{unit}/hour".'
    return _doubt(size, unit, "day", "each is a mean of days, as the Climate Data Store's months are", hourly)


def _is_too_much_for_a_day(metres: NDArray, extreme: float) -> bool:
    """Such amounts are totals. Smaller ones may be the totals of a dry place, or the means of a wet one."""
    return bool(metres.mean() > WETTEST_CLIMATE or np.quantile(metres, 0.99) > extreme)


def _doubt(finding: str, unit: str, time: str, condition: str, note: str) -> dict[str, str]:
    return {
        "doubt": f'has {finding}, and does not say what time its unit "{unit}" covers. If {condition}, set unit = '
        f'"{unit}/{time}". If each step holds the total of its whole period, set unit = "{unit}".{note}'
    }


def _names(cube: xr.DataArray) -> set[str]:
    return {str(name).lower().replace("_", " ") for name in (cube.name, *map(cube.attrs.get, NAMING_ATTRIBUTES))}


def _is_from_grib(cube: xr.DataArray, file_attributes: dict[Any, Any]) -> bool:
    """Whether it came from ECMWF's archive."""
    has_attributes = any(str(key).startswith("GRIB_") for key in (*cube.attrs, *file_attributes))
    return has_attributes or "grib_to_netcdf" in str(file_attributes.get("history"))


def _times(cube: xr.DataArray) -> NDArray:
    return cube[cube.dims[0]].to_numpy()


def _step(cube: xr.DataArray) -> np.timedelta64:
    """The usual one. A single date is taken for a month."""
    steps = np.sort(np.diff(np.unique(_times(cube))))
    return steps[len(steps) // 2] if len(steps) else 30 * DAY


def _is_midnight(times: NDArray) -> NDArray:
    return np.asarray(times == times.astype("datetime64[D]"))


def _sample(cube: xr.DataArray) -> tuple[NDArray, NDArray]:
    """Times, and the values at those."""
    rows, columns = (slice(None, None, math.ceil(size / PIXELS_ACROSS)) for size in cube.shape[1:])
    firsts = range(0, len(cube), max(RUN_STEPS, len(cube) // RUNS))
    parts = [cube[first : first + RUN_STEPS, rows, columns] for first in firsts]
    return np.concatenate([_times(part) for part in parts]), np.concatenate([part.to_numpy() for part in parts])
