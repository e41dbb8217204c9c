"""Copying a variable of a NetCDF or GeoTIFF file into the store."""

import gzip
import hashlib
import math
import re
import shutil
import warnings
import zlib
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import rasterio
import xarray as xr
from numpy.typing import NDArray
from pyproj import CRS
from rasterio.errors import RasterioIOError
from rasterio.transform import Affine, array_bounds
from rasterio.warp import transform_bounds

from gee_drought.offline import era5, name_dates, netcdf_times, stacks
from gee_drought.offline.space import WGS84, Projection
from gee_drought.offline.store import Block, Store

X_NAMES, Y_NAMES = {"x", "lon", "longitude"}, {"y", "lat", "latitude"}
# Hexadecimal digits that a double, and so a JSON reply, holds exactly.
VERSION_DIGITS = 13
VALUES_PER_READ = 2**20
CUT_SHORT = "it is cut short or damaged. Download it again."


def copy(store: Store, asset: str, path: Path, band: str, first_month: str | None, is_running: bool | None) -> None:
    """With `first_month`, steps that have no dates of their own are the months from then on.

    `is_running` says whether it holds running totals since midnight. With None, its own values decide.
    """
    if path.suffix.lower() == ".gz":
        with TemporaryDirectory() as scratch:
            copy(store, asset, _unpacked(path, Path(scratch)), band, first_month, is_running)
    elif path.suffix.lower() in (".tif", ".tiff", ".cog"):
        try:
            _copy_geotiff(store, asset, path, band, first_month)
        except RasterioIOError:
            raise ValueError(CUT_SHORT) from None
    else:
        _require_whole(path)
        _copy_netcdf(store, asset, path, band, first_month, is_running)


def _unpacked(path: Path, folder: Path) -> Path:
    try:
        with gzip.open(path) as packed, (folder / path.stem).open("wb") as plain:
            shutil.copyfileobj(packed, plain)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise ValueError("it is cut short, or is no gzip file. Download it again.") from None
    return folder / path.stem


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
    band_count: int = 1,
    **record: Any,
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
        # The service allows a band's name far fewer characters than a file does.
        {re.sub(r"^-|[^\w-]", "_", band): "f4"},
        grid.crs,
        grid.transform,
        size,
        blocks(),
        times,
        versions=versions,
        about_file=about_file,
        properties=properties,
        shape=size,
        band_count=band_count,
        **record,
    )


@cache
def _crs_name(crs: Any) -> str:
    """Cached, because finding the code takes longer than reading a small file."""
    code = CRS(crs).to_epsg()
    return f"EPSG:{code}" if code else CRS(crs).to_wkt("WKT1_GDAL")


def _milliseconds(times: Any) -> list[int]:
    return np.asarray(times, "datetime64[ms]").astype(np.int64).tolist()


def _months_from(first_month: str, count: int) -> NDArray:
    months = np.datetime64(first_month, "M") + np.arange(count)
    if months[-1] > np.datetime64("today", "M"):
        raise ValueError(
            f"its {count} steps would be the months from {first_month} to {months[-1]}, which is still to come. "
            "Correct first_month. Steps that are not months need dates of their own."
        )
    return months.astype("datetime64[s]")


def _require_whole(path: Path) -> None:
    """The NetCDF library makes up the values that a file of the classic formats lacks."""
    with path.open("rb") as file:
        signature = file.read(4)
    if signature in (b"CDF\x01", b"CDF\x02"):
        # Imported here, because it is slow to load and few files need it.
        from scipy.io import netcdf_file

        try:
            netcdf_file(path, mmap=True).close()
        except (ValueError, IndexError, TypeError):
            raise ValueError(CUT_SHORT) from None
    elif signature == b"CDF\x05":
        # SciPy does not read this one.
        with xr.open_dataset(path, engine="netcdf4", decode_cf=False) as data:
            if path.stat().st_size < data.nbytes:
                raise ValueError(CUT_SHORT)


def _copy_netcdf(
    store: Store, asset: str, path: Path, band: str, first_month: str | None, is_running: bool | None
) -> None:
    with xr.open_dataset(path, engine="netcdf4", decode_times=False, decode_timedelta=False) as data:
        if band not in data.data_vars:
            raise ValueError(f"it has no band {band!r}. Choose from: {', '.join(map(str, data.data_vars))}.")
        layer = netcdf_times.final_first(data[band])
        x, y = (
            [name for name in layer.dims if str(name).lower() in names and name in layer.coords]
            for names in (X_NAMES, Y_NAMES)
        )
        if not x or not y:
            raise ValueError(f"{band} needs coordinates named lon and lat, or x and y; it has {layer.dims}.")
        layer = _by_time(layer, x[:1] + y[:1], first_month)
        times = [name for name in layer.dims if name not in x + y]
        crs = _netcdf_crs(data, layer, x[0])
        if crs == WGS84:
            layer = layer.assign_coords({x[0]: _unbroken(layer[x[0]].to_numpy())})
        layer = layer.sortby(x + times).sortby(y, ascending=False).transpose(*times, *y, *x)
        (left, x_size), (top, y_size) = _axis(layer[x[0]]), _axis(layer[y[0]])
        properties: dict[str, Any] = {}
        record: dict[str, Any] = {}
        if times:
            record["is_undecided"] = era5.is_undecided(layer)
            if is_summed := era5.is_running_total(layer) if is_running is None else is_running:
                layer, properties = era5.daily_totals(layer), {"cadence": "day"}
            properties |= era5.conventions(layer, data.attrs, is_summed=is_summed)
            record["early"] = netcdf_times.early_steps(layer)
        images = _steps(layer.variable) if times else [layer]
        stamps = _milliseconds(layer[times[0]]) if times else None
        grid = Projection(crs, (float(x_size), 0, float(left), 0, float(y_size), float(top)))
        size = (layer.shape[-2], layer.shape[-1])
        unit = properties.pop("unit", data[band].attrs.get("units"))
        _copy(store, asset, band, grid, size, images, times=stamps, unit=unit, properties=properties, **record)


def _by_time(layer: xr.DataArray, places: list[Any], first_month: str | None) -> xr.DataArray:
    """With at most one axis beside `places`, which holds dates."""
    times = {name: dates for name in layer.dims if (dates := netcdf_times.dates_of(layer[name])) is not None}
    layer = layer.squeeze([name for name in layer.dims if name not in [*places, *times] and layer.sizes[name] == 1])
    others = [name for name in layer.dims if name not in places]
    if len(others) > 1:
        raise ValueError(
            f"{layer.name} may have only a time axis beside x and y; it has {layer.dims}. "
            "Save one level or member, or their mean."
        )
    if first_month and not others:
        raise ValueError(f"{layer.name} has no time axis. Remove first_month.")
    if others and not times:
        if not first_month:
            raise ValueError(
                f"the axis {others[0]!r} of {layer.name} has no dates. If it runs over months, {stacks.STATE_IT}"
            )
        times = {others[0]: _months_from(first_month, layer.sizes[others[0]])}
    return layer.assign_coords(times)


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


def _copy_geotiff(store: Store, asset: str, path: Path, band: str, first_month: str | None) -> None:
    # GDAL would list the whole folder for each of its files.
    unlisted = rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE")
    with warnings.catch_warnings(action="ignore"), unlisted, rasterio.open(path) as file:
        if file.crs is None:
            raise ValueError("it does not state its CRS. Save it with one.")
        names = [text or f"b{number}" for number, text in enumerate(file.descriptions, 1)]
        bands = stacks.bands_of(band, names, are_months=bool(first_month))
        times = None
        if dates := [each.date for each in bands if each.date]:
            times = _milliseconds(name_dates.starts(dates))
        elif first_month:
            times = _milliseconds(_months_from(first_month, len(bands)))
        _copy(
            store,
            asset,
            band,
            Projection(_crs_name(file.crs.to_wkt()), file.transform[:6]),
            file.shape,
            (_pixels(file, each.at) for each in bands),
            times=times,
            unit=file.units[bands[0].at],
            properties=name_dates.stated_periods((each.name, each.date) for each in bands),
            band_count=file.count,
        )


def _pixels(file: rasterio.DatasetReader, at: int) -> NDArray:
    return file.read(at + 1, masked=True).astype(float).filled(np.nan) * file.scales[at] + file.offsets[at]
