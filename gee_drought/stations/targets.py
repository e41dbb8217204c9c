"""A target: the values at stations that a model learns, as a DataArray by time and station.

`time` holds month starts without gaps, and `station` the ids as text. The coordinates are `lon`, `lat`,
`station_name` and `filled` (the window rests on a filled value). The attributes are `standardised` (1 or 0) and,
where they are known, `scale`, `reference` and `fitted_until` (the last month that anything in it was fitted on).

A target from `Stations` also has the coordinates of WEATHER, by which its stations witness for or against a source.
One of several scales has a first dimension `scale`, in place of that attribute.
"""

import logging
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gee_drought.core.departures import StationWeather
from gee_drought.core.errors import DroughtError, list_stations
from gee_drought.core.months import parse_bound
from gee_drought.stations.reading.frames import read_site_frame
from gee_drought.stations.reading.sites import SWAPPED
from gee_drought.stations.reference_periods import parse_reference
from gee_drought.stations.screening import are_many
from gee_drought.stations.settings import StationOptions
from gee_drought.stations.site_matching import respell
from gee_drought.stations.target_meaning import (
    INDICES,
    UNNAMED,
    band_name,
    looks_standardised,
    refuse_impossible,
    settle_scale,
)
from gee_drought.stations.target_tables import PLACE_COLUMNS, WEATHER, TargetTable, target_table

log = logging.getLogger(__name__)


def target_of(
    values: pd.DataFrame, filled: pd.DataFrame, sites: pd.DataFrame, name: str, attrs: dict[Hashable, Any]
) -> xr.DataArray:
    """From tables by month and station, at exactly the stations of `sites` and in their order."""
    numbers, flags = values[sites.index].to_numpy(float, copy=True), filled[sites.index].to_numpy(bool, copy=True)
    return _data_array(TargetTable(values.index, numbers, flags, sites.reindex(columns=PLACE_COLUMNS), name, attrs))


def by_scale(target: Any) -> list[Any]:
    """A target of several scales, as one for each. Anything else stays whole."""
    if not isinstance(target, xr.DataArray) or "scale" not in target.coords:
        return [target]
    layers = [target.isel(scale=at) for at in range(target.sizes["scale"])] if "scale" in target.dims else [target]
    return [each.drop_vars("scale").assign_attrs(scale=each["scale"].item()) for each in layers]


def as_target(
    values: Any,
    sites: pd.DataFrame | None = None,
    *,
    name: str | None = None,
    scale: int | None = None,
    reference: Any = None,
    standardised: bool | None = None,
) -> xr.DataArray:
    """Values by month and station as a target, as `Stations.target` describes. A target comes back equal."""
    values, *other_scales = by_scale(values) or [values]
    if other_scales:
        raise DroughtError("These values have several scales. Choose one, as in values.sel(scale=3).")
    table = target_table(values)
    was_target = isinstance(values, xr.DataArray) and "station_name" in values.coords and "standardised" in values.attrs
    if sites is not None:
        table = _at_sites(table, read_site_frame(sites, StationOptions()))
    table = _placed(table)
    if not was_target:
        if np.isnan(table.values).all():
            raise DroughtError("The target holds no values: all are missing.")
        table = table.take(table.sites.index.argsort())
    table = _described(table, name, scale, standardised)
    if reference is not None:
        start, end = parse_reference(reference)
        if start and end:
            table.attrs["reference"] = f"{start}:{end}"
        table.attrs["fitted_until"] = str(end or table.months[-1])
    refuse_impossible(table, table.attrs["standardised"])
    weather = weather_of(values) if was_target else None
    return with_weather(_data_array(table), weather) if weather else _data_array(table)


def with_weather(target: xr.DataArray, weather: StationWeather) -> xr.DataArray:
    months, stations = target.indexes["time"].to_period("M"), target.indexes["station"]
    tables = (each.reindex(index=months, columns=stations) for each in (weather.rain, weather.temperature))
    layers = ((("time", "station"), table.to_numpy(np.float32)) for table in tables)
    return target.assign_coords(dict(zip(WEATHER, layers, strict=True)))


def weather_of(target: Any) -> StationWeather | None:
    """None for values that did not come from `Stations`."""
    coordinates = getattr(target, "coords", {})
    if not all(name in coordinates and set(target[name].dims) == {"time", "station"} for name in WEATHER):
        return None
    places = pd.DataFrame({name: target[name].to_pandas() for name in ("lon", "lat")})
    rain, temperature = (target[name].transpose("time", "station").to_pandas().to_period("M") for name in WEATHER)
    return StationWeather(places, rain, temperature)


def _described(table: TargetTable, name: str | None, scale: int | None, standardised: bool | None) -> TargetTable:
    """With its name and attributes. What the caller states comes first, then what the values carry."""
    attrs = dict(table.attrs)
    own_name, own_scale = band_name(table.name)
    band, named_scale = (own_name, own_scale) if name is None else band_name(name)
    scale = settle_scale(scale, named_scale, own_scale or attrs.get("scale"))
    attrs.pop("scale", None)
    if scale is not None:
        attrs["scale"] = scale
    is_standardised = attrs.get("standardised") if standardised is None else standardised
    if is_standardised is None:
        is_standardised = band in INDICES or looks_standardised(table.values)
        if is_standardised and band not in INDICES:
            log.warning(
                "The target looks standardised, so its maps are held within 3.09 and cut as SPEI is. "
                "Say whether it is with Stations.target(..., standardised=...)."
            )
    if is_standardised not in (0, 1):
        raise DroughtError(f"standardised is True or False, not {is_standardised!r}.")
    attrs["standardised"] = int(is_standardised)
    if fitted_until := parse_bound(attrs.pop("fitted_until", None)):
        attrs["fitted_until"] = str(fitted_until)
    return replace(table, name="spei" if band == UNNAMED and is_standardised else band, attrs=attrs)


def _at_sites(table: TargetTable, listed: pd.DataFrame) -> TargetTable:
    """With the list's ids and details, which come before the values' own."""
    spelling = respell(set(table.sites.index), listed)
    own = table.sites.rename(index=spelling)
    if own.index.has_duplicates:
        station = own.index[own.index.duplicated()][0]
        raise DroughtError(f"The target has station {station} both by its id and by its name. Keep one.")
    known = listed.reindex(own.index)[PLACE_COLUMNS]
    return replace(table, sites=known.astype(object).combine_first(own.astype(object)).reindex(own.index))


def _placed(table: TargetTable) -> TargetTable:
    """With sound coordinates, and without the few stations that have none."""
    sites = table.sites.astype({"lat": float, "lon": float})
    for axis, limit, advice in (("lat", 90, SWAPPED), ("lon", 360, "Give WGS 84 degrees.")):
        beyond = sites[axis][sites[axis].abs() > limit]
        if len(beyond):
            advice = advice if abs(beyond.iloc[0]) <= 360 else "Give WGS 84 degrees."
            raise DroughtError(
                f"The target's station {beyond.index[0]} has {axis} {beyond.iloc[0]:g}, beyond ±{limit}. {advice}"
            )
    sites["lon"] = sites["lon"].where(sites["lon"] <= 180, sites["lon"] - 360)
    table = replace(table, sites=sites)
    is_placed = (sites["lat"].notna() & sites["lon"].notna()).to_numpy()
    unplaced = sites.index[~is_placed]
    if unplaced.empty:
        return table
    listing = list_stations((station, "it has no coordinates") for station in unplaced)
    if are_many(len(unplaced), len(sites)) or 2 * len(unplaced) > len(sites):
        raise DroughtError(
            f"{len(unplaced)} of the target's {len(sites)} stations have no coordinates:\n{listing}\n"
            "Use Stations.target(values, sites), where sites is a DataFrame of station_id, lat and lon with these ids."
        )
    log.warning("Left out of the target:\n%s", listing)
    return table.take(np.flatnonzero(is_placed))


def _data_array(table: TargetTable) -> xr.DataArray:
    sites, dims = table.sites, ("time", "station")
    names = [name if isinstance(name, str) and name else station for station, name in sites["name"].items()]
    coords = {
        "time": table.months.asi8.astype("datetime64[M]").astype("datetime64[ns]"),
        "station": np.array(list(sites.index), str),
        "lon": ("station", sites["lon"].to_numpy(float, copy=True)),
        "lat": ("station", sites["lat"].to_numpy(float, copy=True)),
        "station_name": ("station", np.array(names, str)),
        "filled": (dims, table.filled),
    }
    return xr.DataArray(table.values, coords, dims, table.name, table.attrs)
