"""Finding the maps at a path or in a collection."""

import re
from pathlib import Path

import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import parse_month
from gee_drought.core.naming import ASSET_ID
from gee_drought.core.progress import log
from gee_drought.earthengine import assets
from gee_drought.earthengine.connection import Connection
from gee_drought.maps import geotiff
from gee_drought.maps.backends import Backend
from gee_drought.maps.description import Description
from gee_drought.maps.issued import IssuedMap, backend_of
from gee_drought.maps.netcdf import NetcdfFile

MAP_NAME = re.compile(r"(?!drought_class_)(?:.*_)?(\d{4}-\d\d)")
MAIN_BANDS = {"spei", "rain_mm"}


def open_backend(where: str | Path, scale: int | None, connection: Connection | None) -> tuple[Backend, Description]:
    if isinstance(where, str) and ASSET_ID.fullmatch(where):
        connection = connection or Connection.current()
        return _of_issued(where, _in_collection(connection, where), scale, connection)
    path = Path(where).expanduser().resolve()
    if not path.exists():
        raise DroughtError(f"{path} does not exist. Give a NetCDF file, a folder of GeoTIFFs or a collection's id.")
    if path.is_dir() or path.suffix.lower() in geotiff.SUFFIXES:
        return _of_issued(path, _in_files(path), scale, None)
    file = NetcdfFile(path)
    if scale not in (None, file.about.quantity.scale):
        raise DroughtError(f"{path} holds {file.about.quantity}, and not the scale {scale}.")
    return file, file.about


def _in_collection(connection: Connection, collection: str) -> list[IssuedMap]:
    def described(name: re.Match[str]) -> IssuedMap:
        return IssuedMap.of_asset(parse_month(name[1]), connection, f"{collection}/{name[0]}")

    names = map(MAP_NAME.fullmatch, assets.children(connection, collection))
    return list(connection.each(described, filter(None, names)))


def _in_files(path: Path) -> list[IssuedMap]:
    if path.is_file():
        month = geotiff.header(path).tags.get("month")
        return [IssuedMap.of_file(parse_month(month), path)] if month else []
    names = {file: MAP_NAME.fullmatch(file.stem) for file in sorted(path.glob("*.tif")) if file.name[0] != "."}
    return [IssuedMap.of_file(parse_month(name[1]), file) for file, name in names.items() if name]


def _of_issued(
    where: object, found: list[IssuedMap], scale: int | None, connection: Connection | None
) -> tuple[Backend, Description]:
    held = dict.fromkeys(quantity for each in found for quantity in each.quantities)
    if not held:
        raise DroughtError(f"{where} holds no maps from gee-drought. Check the name. A run's are in maps/spei_<k>.nc.")
    wanted = [quantity for quantity in held if scale in (None, quantity.scale)]
    if len(wanted) != 1:
        raise DroughtError(f"{where} holds {', '.join(map(str, held))}. Choose one with `scale`.")
    (quantity,) = wanted
    of_index = [
        each for each in found if quantity in each.quantities and MAIN_BANDS & each.stored_names(quantity).keys()
    ]
    leads = {each.description(quantity).lead for each in of_index}
    if len(leads) != 1:
        raise DroughtError(f"{where} holds no maps of {quantity}, or outlooks beside them. Keep each kind apart.")
    maps: dict[pd.Period, IssuedMap] = {each.month: each for each in of_index}
    newest = maps[max(maps)]
    if len({each.about.get("model_id") for each in maps.values()}) > 1:
        log.warning(f"The maps in {where} were made by several models. They are described as the newest one is.")
    if newest.grid is None:
        raise DroughtError(
            f"{newest.place} does not state its grid. Open the series with Study.series or Monitor.series instead."
        )
    return backend_of(connection, newest.grid, quantity, maps.values()), newest.description(quantity)
