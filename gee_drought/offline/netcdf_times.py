"""The time axis of a NetCDF variable, in any of its calendars and spellings, as ordinary dates."""

import re
from calendar import monthrange
from datetime import datetime

import numpy as np
import xarray as xr

from gee_drought.offline import name_dates

MONTHS_SINCE = re.compile(r"\s*months? since (\d{1,4})-(\d\d?)", re.IGNORECASE)
TIME_NAMES = {"date", "time", "valid_time", "month"}
# ERA5 marks its final values with expver 1, and the early ones of its last months with 5.
VERSION_AXIS = "expver"


def dates_of(axis: xr.DataArray) -> np.ndarray | None:
    """None for an axis that holds no dates."""
    if " since " in str(axis.attrs.get("units")):
        return _counted_dates(axis)
    if str(axis.name).lower() not in TIME_NAMES:
        return None
    # They may be written out, as in 20120601.
    found = [name for text in axis.to_numpy().astype(str) if (name := name_dates.dated(text))]
    return np.array([name.start for name in found], "datetime64[s]") if len(found) == len(axis) else None


def final_first(layer: xr.DataArray) -> xr.DataArray:
    """One value for each time: ERA5's final one where there is any, and else its early one."""
    if VERSION_AXIS in layer.dims:
        best, *others = layer.sortby(VERSION_AXIS).transpose(VERSION_AXIS, ...)
        for other in others:
            best = best.fillna(other)
        return best.drop_vars(VERSION_AXIS, errors="ignore")
    if VERSION_AXIS in layer.coords and layer[VERSION_AXIS].ndim == 1:
        return layer.sortby(VERSION_AXIS).drop_duplicates(layer[VERSION_AXIS].dims)
    return layer


def early_steps(cube: xr.DataArray) -> list[int]:
    """The positions of the steps that ERA5 marks as not final."""
    if VERSION_AXIS not in cube.coords:
        return []
    marks = np.broadcast_to(cube[VERSION_AXIS].to_numpy().astype(str), len(cube))
    return np.flatnonzero(np.char.lstrip(marks, "0") == "5").tolist()


def _counted_dates(axis: xr.DataArray) -> np.ndarray:
    units, calendar = str(axis.attrs["units"]), axis.attrs.get("calendar", "standard")
    if origin := MONTHS_SINCE.match(units):
        # A step of 0.5 is the middle of the first month.
        first = np.datetime64(f"{int(origin[1]):04d}-{int(origin[2]):02d}")
        return (first + np.floor(axis.values).astype(int)).astype("datetime64[s]")
    try:
        dates = xr.decode_cf(xr.Dataset({"dates": ("step", axis.values, axis.attrs)}))["dates"].values
    except (ValueError, OverflowError):
        raise ValueError(
            f"its time axis is in {units!r} of the calendar {calendar!r}, which cannot be read. "
            "Save it in days, hours or months since a date."
        ) from None
    if dates.dtype.kind == "M":
        return dates
    ordinary = [
        datetime(each.year, each.month, min(each.day, monthrange(each.year, each.month)[1]), each.hour, each.minute)
        for each in dates
    ]
    if len(set(ordinary)) < len(set(dates)):
        raise ValueError(f"its calendar {calendar!r} has days that no real year has. Save it as monthly values.")
    return np.array(ordinary, "datetime64[s]")
