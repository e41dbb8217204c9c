"""NetCDF and GeoTIFF files served as assets. A file is copied into the store once, under the hash of its content."""

import hashlib
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import xarray as xr
from pyproj import CRS

from gee_drought.offline.space import WGS84
from gee_drought.offline.store import Store

X_NAMES, Y_NAMES = {"x", "lon", "longitude"}, {"y", "lat", "latitude"}


def serve(store: Store, path: Path, band: str, project: str) -> str:
    """The id of an asset that holds one variable of the file: a collection if it is dated, or else an image."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(band.encode())
    asset = f"projects/{project}/assets/files/{digest.hexdigest()[:20]}"
    if store.get(asset) is None:
        (_copy_geotiff if path.suffix.lower() in (".tif", ".tiff") else _copy_netcdf)(store, asset, path, band)
    return asset


def _crs_name(crs: Any) -> str:
    code = CRS(crs).to_epsg()
    return f"EPSG:{code}" if code else CRS(crs).to_wkt("WKT1_GDAL")


def _milliseconds(times: Any) -> list[int]:
    return np.asarray(times, "datetime64[ms]").astype(np.int64).tolist()


def _copy_netcdf(store: Store, asset: str, path: Path, band: str) -> None:
    with xr.open_dataset(path, engine="netcdf4") as data:
        if band not in data.data_vars:
            raise ValueError(f"it has no band {band!r}. Choose from: {', '.join(map(str, data.data_vars))}.")
        layer = data[band]
        x, y = (
            [name for name in layer.dims if str(name).lower() in names and name in layer.coords]
            for names in (X_NAMES, Y_NAMES)
        )
        if not x or not y:
            raise ValueError(f"{band} needs coordinates named lon and lat, or x and y; it has {layer.dims}.")
        times = [name for name in layer.dims if layer[name].dtype.kind == "M"]
        layer = layer.squeeze([name for name in layer.dims if name not in x + y + times and layer.sizes[name] == 1])
        if layer.ndim > 2 + len(times[:1]):
            raise ValueError(f"{band} may have only a dated time axis beside x and y; it has {layer.dims}.")
        crs = _netcdf_crs(data, layer, x[0])
        if crs == WGS84 and layer[x[0]].max() > 180:
            layer = layer.assign_coords({x[0]: (layer[x[0]] + 180) % 360 - 180})
        layer = layer.sortby(x + times).sortby(y, ascending=False).transpose(*times, *y, *x)
        (left, x_size), (top, y_size) = _axis(layer[x[0]]), _axis(layer[y[0]])
        images = list(layer) if times else [layer]
        blocks = (((at, 0), image.values) for at, image in enumerate(images))
        stamps = _milliseconds(layer[times[0]]) if times else None
        size = (layer.shape[-2], layer.shape[-1])
        store.put_pixels(asset, {band: "f4"}, crs, (x_size, 0, left, 0, y_size, top), size, blocks, stamps)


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
        blocks = (
            ((at, 0), file.read(n + 1, masked=True).astype(float).filled(np.nan) * file.scales[n] + file.offsets[n])
            for at, n in enumerate(numbers)
        )
        times = _milliseconds(names) if dated else None
        store.put_pixels(
            asset, {band: "f4"}, _crs_name(file.crs.to_wkt()), file.transform[:6], file.shape, blocks, times
        )
