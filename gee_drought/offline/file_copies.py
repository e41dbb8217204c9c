"""Copying a variable of a NetCDF or GeoTIFF file into the store."""

import hashlib
import math
import re
import warnings
from calendar import monthrange
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import xarray as xr
from numpy.typing import NDArray
from pyproj import CRS
from rasterio.transform import Affine, array_bounds
from rasterio.warp import transform_bounds

from gee_drought.offline import era5
from gee_drought.offline.space import WGS84, Projection
from gee_drought.offline.store import Block, Store

X_NAMES, Y_NAMES = {"x", "lon", "longitude"}, {"y", "lat", "latitude"}
# Hexadecimal digits that a double, and so a JSON reply, holds exactly.
VERSION_DIGITS = 13
VALUES_PER_READ = 2**20


def copy(store: Store, asset: str, path: Path, band: str) -> None:
    copier = _copy_geotiff if path.suffix.lower() in (".tif", ".tiff") else _copy_netcdf
    copier(store, asset, path, band)


def _copy(
    store: Store,
    asset: str,
    band: str,
    grid: Projection,
    size: tuple[int, int],
    images: Iterable[Any],
    *,
    times: list[int] | None,
    unit: object,
    properties: dict[str, Any],
) -> None:
    """An image's version is a hash of its pixels and grid, so that a longer file leaves its old months as they were."""
    versions: list[int] = []

    def blocks() -> Iterator[Block]:
        for at, values in enumerate(images):
            pixels = np.ascontiguousarray(values, "f4")
            digest = hashlib.sha256(repr((grid.crs, grid.transform, size)).encode() + pixels.tobytes())
            versions.append(int(digest.hexdigest()[:VERSION_DIGITS], 16))
            yield (at, 0), pixels

    west, south, east, north = transform_bounds(grid.crs, WGS84, *array_bounds(*size, Affine(*grid.transform)))
    extent = f"longitude {west:.5g} to {east:.5g} and latitude {south:.5g} to {north:.5g}"
    about_file = {"unit": str(unit or "").strip() or None, "extent": extent}
    store.put_pixels(
        asset,
        {band: "f4"},
        grid.crs,
        grid.transform,
        size,
        blocks(),
        times,
        versions=versions,
        about_file=about_file,
        properties=properties,
    )


def _crs_name(crs: Any) -> str:
    code = CRS(crs).to_epsg()
    return f"EPSG:{code}" if code else CRS(crs).to_wkt("WKT1_GDAL")


def _milliseconds(times: Any) -> list[int]:
    return np.asarray(times, "datetime64[ms]").astype(np.int64).tolist()


def _copy_netcdf(store: Store, asset: str, path: Path, band: str) -> None:
    with xr.open_dataset(path, engine="netcdf4", decode_times=False, decode_timedelta=False) as data:
        if band not in data.data_vars:
            raise ValueError(f"it has no band {band!r}. Choose from: {', '.join(map(str, data.data_vars))}.")
        layer = data[band]
        x, y = (
            [name for name in layer.dims if str(name).lower() in names and name in layer.coords]
            for names in (X_NAMES, Y_NAMES)
        )
        if not x or not y:
            raise ValueError(f"{band} needs coordinates named lon and lat, or x and y; it has {layer.dims}.")
        times = [name for name in layer.dims if " since " in str(layer[name].attrs.get("units"))]
        layer = layer.assign_coords({name: dates_of(layer[name]) for name in times})
        layer = layer.squeeze([name for name in layer.dims if name not in x + y + times and layer.sizes[name] == 1])
        if layer.ndim > 2 + len(times[:1]):
            raise ValueError(f"{band} may have only a dated time axis beside x and y; it has {layer.dims}.")
        crs = _netcdf_crs(data, layer, x[0])
        if crs == WGS84:
            layer = layer.assign_coords({x[0]: _unbroken(layer[x[0]].to_numpy())})
        layer = layer.sortby(x + times).sortby(y, ascending=False).transpose(*times, *y, *x)
        (left, x_size), (top, y_size) = _axis(layer[x[0]]), _axis(layer[y[0]])
        properties: dict[str, Any] = {}
        if times:
            if is_summed := era5.is_running_total(layer):
                layer, properties = era5.daily_totals(layer), {"cadence": "day"}
            properties |= era5.conventions(layer, data.attrs, is_summed=is_summed)
        images = _steps(layer.variable) if times else [layer]
        stamps = _milliseconds(layer[times[0]]) if times else None
        grid = Projection(crs, (float(x_size), 0, float(left), 0, float(y_size), float(top)))
        size = (layer.shape[-2], layer.shape[-1])
        unit = properties.pop("unit", data[band].attrs.get("units"))
        _copy(store, asset, band, grid, size, images, times=stamps, unit=unit, properties=properties)


def _unbroken(longitudes: NDArray) -> NDArray:
    """From -180 to 180, unless the file lies across that meridian. Then they run on past it."""
    usual = (longitudes + 180) % 360 - 180 if longitudes.max() > 180 else longitudes
    is_torn = _widest_step(usual) > 1.5 * _widest_step(longitudes % 360)
    return longitudes % 360 if is_torn else usual


def _widest_step(values: NDArray) -> float:
    return float(np.diff(np.sort(values)).max(initial=0))


def _steps(cube: xr.Variable) -> Iterator[NDArray]:
    """Small images are read many at a time, because each read has a fixed cost."""
    count = max(1, VALUES_PER_READ // math.prod(cube.shape[1:]))
    for first in range(0, len(cube), count):
        yield from cube[first : first + count].to_numpy()


def _netcdf_crs(data: xr.Dataset, layer: xr.DataArray, x: Any) -> str:
    if layer.attrs.get("grid_mapping") in data:
        return _crs_name(CRS.from_cf(data[layer.attrs["grid_mapping"]].attrs))
    if "crs" in data.attrs:
        return _crs_name(data.attrs["crs"])
    if str(x).lower() == "x":
        raise ValueError("it does not state its CRS. Add a grid_mapping, or a global attribute crs.")
    return WGS84


def _axis(centres: xr.DataArray) -> tuple[float, float]:
    """The outer edge and the step."""
    values = centres.values.astype(float)
    step = (values[-1] - values[0]) / max(len(values) - 1, 1)
    if not step or not np.allclose(np.diff(values), step, rtol=0.01):
        raise ValueError(f"its {centres.name} values are not evenly spaced. Put it on a regular grid.")
    return values[0] - step / 2, step


def _copy_geotiff(store: Store, asset: str, path: Path, band: str) -> None:
    """Bands that are all described by dates are the steps of one variable. Otherwise `band` is a description, or b1."""
    with warnings.catch_warnings(action="ignore"), rasterio.open(path) as file:
        if file.crs is None:
            raise ValueError("it does not state its CRS. Save it with one.")
        names = [text or f"b{number}" for number, text in enumerate(file.descriptions, 1)]
        dated = all(re.fullmatch(r"\d{4}-\d\d(-\d\d)?", name) for name in names)
        if not dated and band not in names:
            raise ValueError(f"it has no band {band!r}. Choose from: {', '.join(names)}.")
        numbers = range(len(names)) if dated else [names.index(band)]
        images = (
            file.read(n + 1, masked=True).astype(float).filled(np.nan) * file.scales[n] + file.offsets[n]
            for n in numbers
        )
        times = _milliseconds(names) if dated else None
        grid = Projection(_crs_name(file.crs.to_wkt()), file.transform[:6])
        _copy(store, asset, band, grid, file.shape, images, times=times, unit=file.units[numbers[0]], properties={})


# --- The time axis of a NetCDF file, in any of its calendars, as ordinary dates.

MONTHS_SINCE = re.compile(r"\s*months? since (\d{1,4})-(\d\d?)", re.IGNORECASE)


def dates_of(axis: xr.DataArray) -> np.ndarray:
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
