"""A target: the values at stations that a model learns, as a DataArray by time and station.

`time` holds month starts without gaps, and `station` the ids as text. The coordinates are `lon`, `lat`,
`station_name` and `filled` (the window rests on a filled value). The attributes are `standardised` (1 or 0) and,
where they are known, `scale`, `reference` and `fitted_until` (the last month that anything in it was fitted on).

A target from `Stations` also has the coordinates of WEATHER, by which its stations speak for or against a source.
One of several scales has a first dimension `scale`, in place of that attribute.
"""

import json
import logging
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from gee_drought.core.errors import DroughtError, TooFewStations, list_reasons, list_stations
from gee_drought.core.months import parse_bound
from gee_drought.core.verdicts import StationWeather
from gee_drought.stations.indices import gauges
from gee_drought.stations.indices.network import IndexFits, StationIndices, apply_indices, fit_indices
from gee_drought.stations.indices.standardise import MIN_REFERENCE_VALUES, MIN_WET_VALUES, check_scale, parse_reference
from gee_drought.stations.limits import MAX_SCALE_MONTHS
from gee_drought.stations.quality.network import CheckedRecords
from gee_drought.stations.quality.screening import are_many
from gee_drought.stations.reading.coordinates import SWAPPED
from gee_drought.stations.reading.site_files import read_site_frame
from gee_drought.stations.reading.sites import respell
from gee_drought.stations.reading.target_tables import PLACE_COLUMNS, WEATHER, TargetTable, target_table
from gee_drought.stations.settings import StationOptions
from gee_drought.stations.variables import Floats

log = logging.getLogger(__name__)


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
    """Make a target from values of your own, such as a SPEI from elsewhere or soil moisture.

    Parameters
    ----------
    values : DataArray, DataFrame or Series
        One value for each station and month, dated on any day of it. A DataArray by time and station; a
        DataFrame with dates as its index and a column a station; one with a station, a date (or year and
        month) and one column of values; or a Series indexed by station and month.
    sites : DataFrame or GeoDataFrame, optional
        Each station's id, lat and lon. Not needed where `values` carry coordinates.
    name : str, optional
        The name of the mapped band. The default is that of `values`. "SPEI-3" gives "spei" and scale 3.
    scale : int, optional
        The window of the index in months.
    reference : pair or str, optional
        The months that the index was fitted on. Its end becomes ``fitted_until``.
    standardised : bool, optional
        Whether the values have mean 0 and spread 1. By default this is judged from the name and the values.

    Returns
    -------
    xarray.DataArray
        By time (month starts without gaps) and station, with the coordinates lon, lat, station_name and
        filled. Its attributes are ``standardised`` and, where known, ``scale`` and ``fitted_until``.
        A target comes back equal.
    """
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


# --- What a target's values are: their name, their scale, and whether they are a standardised index.

INDICES = ("spei", "spi")
UNNAMED = "value"
COORDINATES = ("time", "station", "lon", "lat", "station_name", "filled")
INDEX_AND_SCALE = re.compile(r"(spei|spi)_?(\d+)_?(?:m|mo|months?)?")
# No standardised index comes near this, clipped or not.
LARGEST_INDEX = 20
LARGEST_MEAN, SPREAD_RANGE = 0.5, (0.5, 1.6)
FILL_CODES = (-999, -999.9, -9999, -9999.9, -99999, -32767, -32768)
# NetCDF's and GRIB's fill values start here.
HUGE = 1e19


def band_name(given: Hashable) -> tuple[str, int | None]:
    """A name that a band may have, and the scale that a name such as 'SPEI-3' states."""
    text = unicodedata.normalize("NFKD", given) if isinstance(given, str) else ""
    text = "".join(letter for letter in text if not unicodedata.combining(letter))
    name = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_") or UNNAMED
    if index := INDEX_AND_SCALE.fullmatch(name):
        return index[1], int(index[2])
    needs_prefix = name[0].isdigit() or name in COORDINATES
    return f"{UNNAMED}_{name}" if needs_prefix else name, None


def settle_scale(stated: int | None, in_name: int | None, in_attrs: object) -> int | None:
    if stated is not None and in_name not in (None, stated):
        raise DroughtError(f"The target's name says scale {in_name}, but scale is {stated}. Correct one of them.")
    for scale in (stated, in_name):
        if scale is not None:
            check_scale(scale)
            return int(scale)
    # Other software has an attribute of this name too, for a factor.
    if isinstance(in_attrs, int | np.integer) and 1 <= in_attrs <= MAX_SCALE_MONTHS:
        return int(in_attrs)
    return None


def looks_standardised(values: Floats) -> bool:
    """Roughly mean 0 and spread 1, of both signs. Fill values are set apart, so that they are found as such."""
    known = values[np.isfinite(values)]
    usual = known[np.abs(known) <= LARGEST_INDEX]
    if len(usual) < 2 or not _are_codes(known[np.abs(known) > LARGEST_INDEX]):
        return False
    least, most = SPREAD_RANGE
    has_both_signs = usual.min() < 0 < usual.max()
    return bool(has_both_signs and abs(usual.mean()) < LARGEST_MEAN and least < usual.std() < most)


def _are_codes(outliers: Floats) -> bool:
    """Codes are few and far out, unlike the tail of a wide distribution."""
    return len(np.unique(outliers)) <= 2 and bool((np.abs(outliers) >= 99).all())


def refuse_impossible(table: TargetTable, standardised: bool) -> None:
    """Stop at infinities and fill values, which would outweigh all other values in a fit."""
    values = table.values
    _refuse(table, np.isinf(values), "is infinite. Replace it with NaN, or clip an index to ±3.09.")
    advice = "looks like a fill value for missing data. Replace it with NaN"
    if standardised:
        is_code = np.abs(values) > LARGEST_INDEX
        _refuse(table, is_code, f"{advice}. If this is no standardised index, pass standardised=False.")
        return
    is_code = np.isin(values.clip(-HUGE, HUGE).round(1), FILL_CODES)
    # A quantity that reaches so low by itself may take such a value by chance.
    lowest_other = np.min(values, initial=0, where=~is_code & ~np.isnan(values))
    _refuse(table, (is_code & (values < 2 * lowest_other)) | (np.abs(values) > HUGE), f"{advice}.")


def _refuse(table: TargetTable, is_bad: np.ndarray, problem: str) -> None:
    if is_bad.any():
        row, column = np.argwhere(is_bad)[0]
        place = f"station {table.sites.index[column]} in {table.months[row]}"
        raise DroughtError(f"The target's value {table.values[row, column]:g} at {place} {problem}")


# --- What a target from `Stations` was made from. A model learns from it how to make the same index of newer records.

NO_SPI = f"no calendar month has {MIN_REFERENCE_VALUES} values in the reference period, {MIN_WET_VALUES} with rain"
# A coordinate keeps its encoding when the target is cut or masked, and no file is given it.
CARRIER, KEY = "station_name", "origin"


@dataclass(eq=False)
class Origin:
    stations: CheckedRecords
    """With the grid's temperature at the `gauges`."""
    settings: StationOptions
    checked_until: pd.Period | None
    is_public: bool
    index: str
    fits: IndexFits
    gauges: list[str]
    with_reference_until: Callable[[pd.Period], xr.DataArray] | None = None
    """Makes the target again with a reference that ends in this month. None if the user stated its end."""

    @staticmethod
    def of(target: Any) -> "Origin | None":
        has_carrier = isinstance(target, xr.DataArray) and CARRIER in target.coords
        return target[CARRIER].encoding.get(KEY) if has_carrier else None

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A target that is sent to another process goes without it, as it may hold a connection."""
        return type(None), ()

    @cached_property
    def indices(self) -> StationIndices:
        return apply_indices(self.stations, self.fits)

    @cached_property
    def left_out(self) -> pd.DataFrame:
        """The stations that have no value at any scale, each with its reason."""
        unfit = self.indices.unfit
        if self.index == "spi":
            has_values = pd.concat(self.indices.spi.values()).notna().any()
            unfit = pd.DataFrame({"station_id": has_values.index[~has_values], "reason": NO_SPI})
        return pd.concat([self.stations.excluded, unfit], ignore_index=True)

    def fits_at(self, scales: Iterable[int]) -> IndexFits:
        """Of the same stations and reference period."""
        return fit_indices(self.stations, sorted(set(scales)), self.fits.pet, self.fits.reference)

    def target(self, weather: StationWeather) -> xr.DataArray:
        """By scale, time and station."""
        sites, scales = self.stations.sites.drop(self.left_out["station_id"], errors="ignore"), self.fits.scales
        label = f"{self.index.upper()}-{', '.join(map(str, scales))}"
        if sites.empty:
            raise TooFewStations(f"No station has {label} in any month:\n{list_reasons(self.left_out)}")
        if len(self.left_out):
            log.warning("Left out of %s:\n%s", label, list_reasons(self.left_out))
        first, last = self.fits.reference
        recorded_until = self.indices.pet.index[-1]
        fitted_until = max(last, min(self.checked_until or recorded_until, recorded_until))
        attrs: dict[Any, Any] = {"standardised": 1, "fitted_until": str(fitted_until), "reference": f"{first}:{last}"}
        if self.gauges:
            attrs[gauges.ATTRIBUTE] = json.dumps(self.gauges)
        places, layers = sites[PLACE_COLUMNS], []
        for scale in scales:
            values = getattr(self.indices, self.index)[scale][sites.index]
            filled = self.indices.filled_of(self.index)[scale][sites.index]
            table = TargetTable(values.index, values.to_numpy(float), filled.to_numpy(bool), places, self.index, attrs)
            layers.append(_data_array(table))
        joined = xr.concat(layers, pd.Index(scales, name="scale"), coords=["filled"], compat="override", join="exact")
        target = with_weather(joined, weather)
        target[CARRIER].encoding[KEY] = self
        return target
