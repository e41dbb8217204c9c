"""Outlines in longitude and latitude, from a box, a vector file, a table asset or administrative names."""

import re
from pathlib import Path
from typing import Any

import ee
import numpy as np
import pyogrio
import shapely
from pyproj import Transformer
from shapely.geometry import mapping, shape
from shapely.geometry.base import BaseGeometry

from gee_drought.cloud.service import Service
from gee_drought.config import AdminNames, RegionSettings
from gee_drought.errors import DroughtError, suggest
from gee_drought.grid import METRES_PER_DEGREE, Grid

ADMIN_TABLE = "FAO/GAUL/2025/level1"
COUNTRY, PROVINCE = "GAUL0_NAME", "GAUL1_NAME"
MAX_ZONES = 5000
# Outlines travel inside requests, so fine detail is dropped.
DETAIL_CELLS, DETAIL_METRES = 0.1, 100
MAX_VERTICES = 100_000


def outline_of(service: Service, region: RegionSettings) -> BaseGeometry:
    metres = _detail(region)
    if region.bbox:
        return shapely.box(*region.bbox)
    if isinstance(region.boundary, AdminNames):
        shapes = _fetch(service, _admin_units(service, region.boundary), metres, ADMIN_TABLE)[0]
    else:
        shapes = _shapes(service, region.boundary, metres)[0]
    return shapely.union_all(shapes)


def _detail(region: RegionSettings) -> float:
    return min(DETAIL_METRES, DETAIL_CELLS * Grid(region.crs, region.resolution, 0, 0, 1, 1).cell_metres)


def grid_of(outline: BaseGeometry, region: RegionSettings) -> Grid:
    return Grid.covering(in_crs(outline, region.crs).bounds, region.crs, region.resolution)


def in_crs(outline: BaseGeometry, crs: str) -> BaseGeometry:
    """Edges that are straight in longitude and latitude curve in another CRS, so they are cut up first."""
    return _transformed(shapely.segmentize(outline, 0.05), "EPSG:4326", crs)


def zones_of(service: Service, region: RegionSettings, outline: BaseGeometry) -> dict[str, BaseGeometry]:
    """Zones by name, cut to the region. Shapes that share a name form one zone."""
    if region.zones is None:
        return {}
    shapes, columns = _shapes(service, region.zones, _detail(region))
    field = next((name for name in columns if name.casefold() == region.zone_field.casefold()), None)
    if field is None:
        raise DroughtError(
            f"{region.zones} has no field {region.zone_field!r} to name zones by; set region.zone_field. "
            + suggest(region.zone_field, columns)
        )
    parts: dict[str, list[BaseGeometry]] = {}
    for name, part in zip(columns[field], shapes, strict=True):
        parts.setdefault(str(name), []).append(part)
    if len(parts) > MAX_ZONES:
        raise DroughtError(f"{region.zones} has {len(parts):,} zones; the limit is {MAX_ZONES:,}. Merge some.")
    inside = [shapely.union_all(pieces).intersection(outline) for pieces in parts.values()]
    zones = _polygons(inside, f"Inside the region, {region.zones}")
    return {name: zone for name, zone in zip(parts, zones, strict=True) if not zone.is_empty}


def to_ee(outline: BaseGeometry) -> ee.Geometry:
    tolerance = DETAIL_METRES / METRES_PER_DEGREE
    while shapely.get_num_coordinates(outline) > MAX_VERTICES:
        outline, tolerance = outline.simplify(tolerance, preserve_topology=False), 2 * tolerance
    return ee.Geometry(mapping(shapely.transform(outline, lambda points: points.round(7))), None, False)


def _shapes(service: Service, where: Path | str | None, metres: float) -> tuple[list[BaseGeometry], dict[str, Any]]:
    if not isinstance(where, Path):
        return _fetch(service, ee.FeatureCollection(where), metres, where)
    if not where.exists():
        raise DroughtError(f"{where} does not exist. Correct its entry under [region].")
    try:
        meta, _, blobs, fields = pyogrio.raw.read(where, force_2d=True)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise DroughtError(f"{where} is not a vector file that GDAL reads: {error}") from None
    if meta["crs"] is None or blobs is None:
        raise DroughtError(f"{where} does not state its CRS. Save it with one (for a shapefile, its .prj).")
    shapes = shapely.from_wkb(blobs, on_invalid="ignore")
    if (broken := np.flatnonzero(shapely.is_missing(shapes) | shapely.is_empty(shapes))).size:
        raise DroughtError(f"{where}: feature {broken[0] + 1} has no readable outline. Repair or remove it.")
    shapes = _transformed(shapes, meta["crs"], "EPSG:4326")
    if not (np.abs(shapely.get_coordinates(shapes)) <= (180.001, 90.001)).all():
        raise DroughtError(
            f"{where} has coordinates that do not fit its CRS, {meta['crs']}. Save it with the right one."
        )
    shapes = shapely.simplify(shapes, metres / METRES_PER_DEGREE)
    return _polygons(shapes, where), dict(zip(meta["fields"], fields, strict=True))


def _fetch(
    service: Service, table: ee.FeatureCollection, metres: float, label: object
) -> tuple[list[BaseGeometry], dict[str, Any]]:
    rows = service.value(table.map(lambda row: row.simplify(metres)))["features"]
    names = {name for row in rows for name in row["properties"]}
    shapes = _polygons([row["geometry"] and shape(row["geometry"]) for row in rows], label)
    return shapes, {name: [row["properties"].get(name) for row in rows] for name in names}


def _polygons(shapes: Any, label: object) -> list[BaseGeometry]:
    """The areas of each shape. Boundary tables often carry stray lines and points beside them."""
    areas = []
    for whole in shapely.make_valid(np.array(shapes, dtype=object)):
        parts = shapely.get_parts(shapely.get_parts(whole))
        areas.append(shapely.union_all([part for part in parts if part.geom_type == "Polygon"]))
    if all(area.is_empty for area in areas):
        raise DroughtError(f"{label} holds no polygon. Give outlines, not points or lines.")
    return areas


def _transformed(shapes: Any, source: str, target: str) -> Any:
    return shapely.transform(shapes, Transformer.from_crs(source, target, always_xy=True).transform, interleaved=False)


def _admin_units(service: Service, names: AdminNames) -> ee.FeatureCollection:
    table = ee.FeatureCollection(ADMIN_TABLE)
    country = _match(names.country, service.value(table.aggregate_array(COUNTRY).distinct()), "country")
    units = table.filter(ee.Filter.eq(COUNTRY, country))
    if not names.provinces:
        return units
    known = service.value(units.aggregate_array(PROVINCE).distinct())
    return units.filter(ee.Filter.inList(PROVINCE, [_match(name, known, "province") for name in names.provinces]))


def _match(wanted: str, known: list[str], what: str) -> str:
    """The name itself, or the only one that begins with it: Yunnan finds Yunnan Sheng. A bar parts aliases."""
    for ending in ("$", r"\b"):
        for alias in wanted.split("|"):
            found = [name for name in known if re.match(re.escape(alias.strip()) + ending, name, re.IGNORECASE)]
            if len(found) == 1:
                return found[0]
    first_words = {name.split()[0] for name in known if name}
    raise DroughtError(
        f"region.boundary: {ADMIN_TABLE} has no single {what} named {wanted!r}. "
        + suggest(wanted, {*known, *first_words})
    )
