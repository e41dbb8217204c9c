"""Keeping several `Maps` at once: in NetCDF files that are written only when they are outdated, or as one image."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import MONTHLY_RAIN_BANDS
from gee_drought.earthengine import tasks
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.exports import Export
from gee_drought.earthengine.region import Region
from gee_drought.maps import exports, netcdf
from gee_drought.maps.backends import Joined
from gee_drought.maps.description import Description
from gee_drought.maps.issued import IssuedMap, backend_of, weights_of
from gee_drought.maps.maps import Maps
from gee_drought.maps.rain import Totals
from gee_drought.maps.store import Shelf, Store


def key_of(maps: Maps) -> str:
    """A fingerprint of all that computed maps are made from. For others, it is of what holds them."""
    parts = maps._backend.parts(maps.months)
    return computed_key(maps) or fingerprint([(owner.identity, list(own)) for owner, own in parts])


def computed_key(maps: Maps) -> str:
    """Empty for maps that are only read."""
    return maps._backend.key(Months(maps.months[0], maps.months[-1]))


def share_assets(maps: Iterable[Maps]) -> None:
    """Have maps from `predict(store=True)` stored in as few tasks as suit them. None must have been read yet."""
    shelf = Shelf(_stores(maps))
    for store in shelf.stores:
        store.shelf = shelf


def exports_of(maps: Iterable[Maps]) -> list[Export]:
    """Of the assets that `predict(store=True)` keeps them in."""
    return list({export.target: export for store in _stores(maps) for export in store.exports()}.values())


def is_in_file(path: Path, maps: Maps) -> bool:
    return netcdf.stored_key(path) == key_of(maps)


def in_files(wanted: Mapping[Path, Maps]) -> dict[Path, Maps]:
    """The same computed maps, read from these files. A file that is current is left alone."""
    keys = {path: key_of(maps) for path, maps in wanted.items()}
    outdated = {path: maps for path, maps in wanted.items() if netcdf.stored_key(path) != keys[path]}
    for maps in list(outdated.values())[:1]:
        assert maps._connection
        # The tasks of all the maps run side by side.
        tasks.require(maps._connection, exports_of(outdated.values()))
    for path, maps in outdated.items():
        netcdf.write(path, maps._backend, maps.months, maps.about, keys[path])
    kept = {}
    for path, maps in wanted.items():
        file = netcdf.NetcdfFile(path)
        file.identity = keys[path]
        kept[path] = maps._alike(file, maps.about, maps._server)
    return kept


def write(path: Path, maps: Maps) -> None:
    """In place of any earlier file, and marked as ours to remove."""
    netcdf.write(path, maps._backend, maps.months, maps.about, key_of(maps))


def kept_index(path: Path) -> str | None:
    """The name of the index in a file that was kept here. None for any other file."""
    return netcdf.NetcdfFile(path).about.quantity.name if netcdf.stored_key(path) else None


def as_asset(
    maps: Sequence[Maps], month: pd.Period, asset: str, properties: Callable[[], dict[str, Any]], overwrite: bool
) -> Export:
    """One month of each scale and its outlook, as the bands of one image."""
    return exports.one_asset(_of_month(maps, month), asset, properties, overwrite)


def as_geotiff(maps: Sequence[Maps], month: pd.Period, path: Path, tags: dict[str, Any]) -> None:
    exports.one_file(_of_month(maps, month), path, tags)


def of_issued(connection: Connection, region: Region, issued: Sequence[IssuedMap], about: Description) -> Maps:
    """One scale, or its outlook, of images that `as_asset` or `as_geotiff` wrote."""
    backend = backend_of(connection, region.grid, about.quantity, issued, about.lead)
    has_weights = not about.lead and about.quantity.name != "rain"
    if has_weights:
        about = replace(about, weights=partial(weights_of, issued, about.quantity))
    return Maps(backend, about, region, connection=connection)


def rain_of_both(earlier: Maps, later: Maps) -> Maps:
    """The single months' rain of two `Maps`. Where both have a month, it is the later one's."""
    monthly = [each.monthly if isinstance(each, Totals) else each for each in (earlier._backend, later._backend)]
    return later._alike(Totals(Joined(monthly, MONTHLY_RAIN_BANDS), 1), later.about)


def export_all(maps: Sequence[Maps], to: str, overwrite: bool, wait: bool) -> list[tasks.Outcome]:
    """As `Maps.export` to anything but NetCDF. The tasks of all the scales run side by side."""
    each_map = [exports.OneMap(each._backend, each.about, month) for each in maps for month in each.months]
    return exports.export_maps(each_map, to, overwrite, wait)


def _of_month(maps: Sequence[Maps], month: pd.Period) -> list[exports.OneMap]:
    return [exports.OneMap(each._backend, each.about, month) for each in maps]


def _stores(maps: Iterable[Maps]) -> list[Store]:
    """Totals of rain share the assets of their months."""
    servers = (each._server.monthly if isinstance(each._server, Totals) else each._server for each in maps)
    return [each for each in dict.fromkeys(servers) if isinstance(each, Store)]
