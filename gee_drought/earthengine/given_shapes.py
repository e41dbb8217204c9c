"""Shapes and their names, from whatever a user holds: a file, a table, administrative names or a Python object."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ee
import numpy as np
import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.grid import METRES_PER_DEGREE
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.outlines import polygons_of
from gee_drought.earthengine.retries import TooHeavy
from gee_drought.earthengine.vector_files import (
    Shape,
    check_meridian,
    check_points,
    corrupt,
    field_named,
    first_off_the_globe,
    read_shapes,
    transformed,
)

ADMIN_TABLE = "FAO/GAUL/2025/level1"
DISTRICT_TABLE = "FAO/GAUL/2025/level2"
COUNTRY, PROVINCE, DISTRICT = "GAUL0_NAME", "GAUL1_NAME", "GAUL2_NAME"
# The service gives at most 5,000 rows at a time.
PAGE_ROWS, MAX_ROWS = 1000, 50_000
# Of a zone's width. Dropping coarser detail would change the area of a small zone.
ZONE_DETAIL = 0.005


def is_admin_names(given: Any) -> bool:
    return isinstance(given, Mapping) and isinstance(given.get("country"), str)


def as_path(given: Any) -> Any:
    """Asset ids have no suffix, and vector files have one."""
    is_file_name = isinstance(given, str) and not given.lstrip().startswith("{") and Path(given).suffix
    return Path(given).expanduser() if is_file_name else given


def described(given: Any, otherwise: str) -> str:
    """What a message calls it."""
    if is_admin_names(given):
        return ADMIN_TABLE
    is_name = isinstance(given, Path) or (isinstance(given, str) and not given.lstrip().startswith("{"))
    return str(given) if is_name else otherwise


@dataclass(frozen=True)
class ShapeReader:
    """Reads shapes into longitude and latitude, without the detail that is finer than `metres`."""

    where: str
    metres: float
    connection: Connection | None
    layer: str | None
    layer_key: str
    name_field: str | None = None
    encoding: str | None = None
    near: BaseGeometry | None = None
    """Of a table on the server, only the rows that meet this shape's bounding box are fetched."""
    keeps_areas: bool = False
    """Whether a small shape keeps finer detail than `metres`."""

    def read(self, given: Any) -> list[Shape]:
        if isinstance(given, Path):
            return self._simplified(read_shapes(given, self.layer, self.layer_key, self.name_field, self.encoding))
        if isinstance(given, str) and given.lstrip().startswith("{"):
            return self._from_text(given)
        if isinstance(given, ee.Geometry):
            # Where the client holds its coordinates, the service need not be asked.
            with suppress(ee.EEException):
                given = given.toGeoJSON()
        if isinstance(given, str | ee.ComputedObject) or is_admin_names(given):
            return self._from_server(given)
        if hasattr(given, "to_crs") and given.crs is not None:
            given = given.to_crs("EPSG:4326")
        if hasattr(given, "reset_index") and self.name_field and any(given.index.names):
            # As after dissolve(), which makes the names the index.
            given = given.reset_index(drop=given.index.name in getattr(given, "columns", ()))
        if isinstance(given, Mapping) and not isinstance(given.get("type"), str):
            return self._from_names(given)
        return self._simplified(self._from_geojson(getattr(given, "__geo_interface__", given)))

    def _from_text(self, text: str) -> list[Shape]:
        try:
            return self.read(json.loads(text))
        except ValueError as error:
            raise DroughtError(f"{self.where} is not valid GeoJSON: {error}.") from None

    def _from_names(self, named: Mapping[Any, Any]) -> list[Shape]:
        return [
            Shape(part.geometry, name, repr(name), {})
            for name, given in named.items()
            for part in replace(self, where=f"{self.where}[{name!r}]", name_field=None, near=None).read(as_path(given))
        ]

    def _from_server(self, given: Any) -> list[Shape]:
        connection = self.connection or Connection.current()
        if isinstance(given, ee.Image | ee.ImageCollection):
            raise DroughtError(f"{self.where} is an image. Give a geometry or a table, such as image.geometry().")
        if is_admin_names(given):
            table = admin_units(connection, given)
        elif isinstance(given, ee.Geometry | ee.Feature):
            table = ee.FeatureCollection([ee.Feature(given)])
        else:
            table = ee.FeatureCollection(given)
        if self.near is not None and not isinstance(given, ee.Geometry | ee.Feature):
            table = table.filterBounds(ee.Geometry.Rectangle(list(self.near.bounds), None, False))
        simplified = table.map(lambda row: row.simplify(self.metres))
        rows = _fetch(connection, simplified, range(PAGE_ROWS))
        count = connection.value(table.size()) if len(rows) == PAGE_ROWS else len(rows)
        if count > MAX_ROWS:
            raise DroughtError(
                f"{self.where} has {count:,} rows here; the limit is {MAX_ROWS:,}. Merge or filter them."
            )
        if not count and self.near is not None:
            raise DroughtError(f"No zone of {self.where} lies in the region. Correct `zones`.")
        pages = (range(start, min(start + PAGE_ROWS, count)) for start in range(PAGE_ROWS, count, PAGE_ROWS))
        rows += [row for page in pages for row in _fetch(connection, simplified, page)]
        found = self._from_geojson({"type": "FeatureCollection", "features": rows})
        # A table on the server keeps no order, so a row is known by its id.
        places = [f"the feature with id {row.get('id')}" for row in rows]
        shapes = [each._replace(place=place) for each, place in zip(found, places, strict=True)]
        self._check_meridian(shapes)
        return shapes

    def _from_geojson(self, document: Any) -> list[Shape]:
        try:
            rows = _features(document)
            geometries = [self._geometry(row["geometry"], document, number) for number, row in enumerate(rows, 1)]
        except (ShapelyError, LookupError, TypeError, ValueError, AttributeError):
            raise DroughtError(
                f"{self.where} cannot be read as shapes. Give a shapely shape, GeoJSON, a GeoDataFrame, an ee geometry "
                "or table, a vector file, or [west, south, east, north]."
            ) from None
        if (at := first_off_the_globe(geometries)) is not None:
            raise DroughtError(
                f"{self.where} has coordinates that are not longitude and latitude in degrees, in that order, "
                f"in feature {at + 1}. Convert them to EPSG:4326, or give a GeoDataFrame that has its CRS."
            )
        properties = [row.get("properties") or {} for row in rows]
        field = self.name_field and field_named(self.name_field, set().union(*properties), self.where)
        return [
            Shape(geometry, values.get(field), f"feature {number}", values)
            for number, (geometry, values) in enumerate(zip(geometries, properties, strict=True), 1)
        ]

    def _geometry(self, geojson: Any, document: Any, number: int) -> BaseGeometry | None:
        if not geojson:
            return None
        check_points(geojson, self.where, f"feature {number}")
        try:
            geometry = shapely.force_2d(shape(geojson))
        except ValueError:
            raise corrupt(self.where, f"feature {number}") from None
        # Earth Engine, and GeoJSON before 2016, name a CRS beside the coordinates.
        stated = geojson.get("crs") or (document.get("crs") if isinstance(document, Mapping) else None)
        return transformed(geometry, stated["properties"]["name"], "EPSG:4326") if stated else geometry

    def _simplified(self, shapes: list[Shape]) -> list[Shape]:
        # First, because simplifying can make one long edge of many short ones.
        self._check_meridian(shapes)
        geometries, degrees = [each.geometry for each in shapes], self.metres / METRES_PER_DEGREE
        if self.keeps_areas:
            degrees = np.fmin(degrees, ZONE_DETAIL * np.sqrt(shapely.area(geometries)))
        simplified = shapely.simplify(geometries, degrees)
        return [each._replace(geometry=geometry) for each, geometry in zip(shapes, simplified, strict=True)]

    def _check_meridian(self, shapes: list[Shape]) -> None:
        """A zone in other latitudes is outside the region, whichever way round it is read."""
        _, south, _, north = (-180, -90, 180, 90) if self.near is None else self.near.bounds
        for each in shapes:
            for polygon in polygons_of(each.geometry):
                if polygon.bounds[1] < north and polygon.bounds[3] > south:
                    check_meridian(polygon, self.where, each.place)


def _fetch(connection: Connection, table: ee.FeatureCollection, rows: range) -> list[dict[str, Any]]:
    try:
        return connection.value(table.toList(len(rows), rows.start), can_split=len(rows) > 1)
    except TooHeavy as error:
        if len(rows) == 1:
            raise error.advised("Simplify that table's shapes, or give them as a local file.") from None
    middle = len(rows) // 2
    first = _fetch(connection, table, rows[:middle])
    # The table may end there.
    return first if len(first) < middle else first + _fetch(connection, table, rows[middle:])


def _features(document: Any) -> list[dict[str, Any]]:
    if isinstance(document, list | tuple):
        return [row for part in document for row in _features(getattr(part, "__geo_interface__", part))]
    if document["type"] == "FeatureCollection":
        return list(document["features"])
    return [document if document["type"] == "Feature" else {"geometry": document}]


def admin_units(connection: Connection, names: Mapping[str, Any], asset: str = ADMIN_TABLE) -> ee.FeatureCollection:
    """The names are looked up among the provinces, because some of those have no districts."""
    all_provinces = ee.FeatureCollection(ADMIN_TABLE)
    country = _match(names["country"], connection.value(all_provinces.aggregate_array(COUNTRY).distinct()), "country")
    in_country = ee.Filter.eq(COUNTRY, country)
    units = ee.FeatureCollection(asset).filter(in_country)
    provinces = names.get("provinces") or []
    if unknown := set(names) - {"country", "provinces"}:
        raise DroughtError(f"A region by name has `country` and `provinces`, not {min(unknown)!r}.")
    if isinstance(provinces, str):
        provinces = [provinces]
    if not provinces:
        return units
    known = connection.value(all_provinces.filter(in_country).aggregate_array(PROVINCE).distinct())
    return units.filter(ee.Filter.inList(PROVINCE, [_match(name, known, "province") for name in provinces]))


def _match(wanted: str, known: list[str], what: str) -> str:
    """The name itself, or the only one that begins with it: Yunnan finds Yunnan Sheng. A bar parts aliases."""
    for ending in ("$", r"\b"):
        for alias in wanted.split("|"):
            found = [name for name in known if re.match(re.escape(alias.strip()) + ending, name, re.IGNORECASE)]
            if len(found) == 1:
                return found[0]
    first_words = {name.split()[0] for name in known if name}
    raise DroughtError(
        f"The boundary: {ADMIN_TABLE} has no single {what} named {wanted!r}. " + suggest(wanted, {*known, *first_words})
    )
