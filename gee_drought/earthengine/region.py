"""`Region`: an outline, the grid that covers it, and its zones."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import ee
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from gee_drought.core.errors import DroughtError, listing, suggest
from gee_drought.core.grid import Grid, check_box, check_resolution, crs_name
from gee_drought.core.naming import fingerprint
from gee_drought.core.progress import log
from gee_drought.earthengine import outlines, zone_names
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.given_shapes import (
    ADMIN_TABLE,
    DISTRICT,
    DISTRICT_TABLE,
    PROVINCE,
    ShapeReader,
    admin_units,
    as_path,
    described,
    is_admin_names,
)
from gee_drought.earthengine.vector_files import Shape

# The name of the total's row in the area tables.
GRAZING_OF_ZONE, GRAZING_OF_REGION = 0.25, 0.02
WHOLE_REGION = "(whole region)"
MAX_ZONES = 5000


class Zones(NamedTuple):
    inside: dict[str, BaseGeometry]
    """The zones by name, cut to the region."""
    left_out: dict[str, str]
    """The names of the others, each with its reason."""
    shares_inside: dict[str, float]
    """The part of each zone's whole area that lies in the region."""


class Region:
    """The place that is mapped: an outline, a grid, and zones to sum areas by.

    A cell is in the region if its centre is, and an island that covers no centre gets the cells that it lies in.
    Edges are straight in longitude and latitude.

    Parameters
    ----------
    outline
        A shapely shape or GeoJSON in longitude and latitude, a GeoDataFrame in any CRS, an `ee` geometry, feature or
        table, a vector file, a table asset's id, `[west, south, east, north]`, or
        `{"country": "Kenya", "provinces": ["Turkana"]}`.
    resolution
        The size of a cell, in the unit of `crs`. Cell edges lie on its multiples.
    crs
        The grid's CRS: a code, a PROJ string or WKT.
    zones
        Named shapes in any of the forms of `outline`, or a dictionary of shapes by name.
    zone_field
        The field that names a zone. Shapes of one name that another field tells apart become zones such as
        "Goro (North)" and "Goro (South)", unless `zone_field` plainly names groups, as provinces are of districts.
    merge_zones
        Make one zone of all the shapes of one name, whatever their other fields say.
    layer, zones_layer
        The layer to read, of a file that has several.
    encoding
        Of the names in a zones file. By default a shapefile's own, or else UTF-8.
    connection
        Fetches shapes that are on the server. By default, `Connection.current()`.

    Attributes
    ----------
    outline : shapely geometry
        In longitude and latitude.
    grid : Grid
        With `crs`, `resolution`, `width`, `height`, and the cell centres `x` and `y`.

    Examples
    --------
    >>> import shapely
    >>> import gee_drought as gd
    >>> halves = {"west": shapely.box(-9.5, 36, -3, 44), "east": shapely.box(-3, 36, 3.5, 44)}
    >>> region = gd.Region(shapely.box(-9.5, 36, 3.5, 44), resolution=0.5, zones=halves)
    >>> region
    <Region of 26 x 16 cells of about 55.7 km>
    >>> list(region.zones)
    ['west', 'east']
    """

    def __init__(
        self,
        outline: Any,
        resolution: float,
        *,
        crs: Any = "EPSG:4326",
        zones: Any = None,
        zone_field: str = "name",
        merge_zones: bool = False,
        layer: str | None = None,
        zones_layer: str | None = None,
        encoding: str | None = None,
        connection: Connection | None = None,
    ) -> None:
        crs = crs_name(crs)
        check_resolution(resolution, crs)
        cell = Grid(crs, resolution, 0, 0, 1, 1)
        metres = min(outlines.DETAIL_METRES, outlines.DETAIL_CELLS * cell.cell_metres)
        outline, zones = as_path(outline), as_path(zones)

        reader = ShapeReader(described(outline, "The outline"), metres, connection, layer, "boundary_layer (--layer)")
        self.outline = _outline(outline, reader)
        self.grid = Grid.covering(outlines.in_crs(self.outline, crs).bounds, crs, float(resolution))
        self.is_from_admin_names = is_admin_names(outline) or zone_field in (PROVINCE, DISTRICT)

        self._given_zones, self._merges_zones = zones, merge_zones
        self._zone_reader = ShapeReader(
            described(zones, "`zones`"),
            metres,
            connection,
            zones_layer,
            "zones_layer",
            zone_field,
            encoding,
            self.outline,
            keeps_areas=True,
        )
        # A file or a table is read when it is first needed, so that a job without area tables does without it.
        if not isinstance(zones, Path | str):
            _ = self.zones

    def __repr__(self) -> str:
        return f"<Region of {self}>"

    def __str__(self) -> str:
        return f"{self.grid.width} x {self.grid.height} cells of about {self.grid.cell_metres / 1000:.3g} km"

    @property
    def zones(self) -> dict[str, BaseGeometry]:
        """The zones by name, cut to the outline."""
        return self._zones.inside

    @property
    def whole_and_zones(self) -> dict[str, BaseGeometry]:
        """The rows of a table by zone: the outline under the name "(whole region)", and then the zones."""
        return {WHOLE_REGION: self.outline, **self.zones}

    def zone_named(self, name: str) -> BaseGeometry:
        """@private One of `whole_and_zones`."""
        if not isinstance(name, str):
            raise DroughtError(f"A zone is given by its name, as text, and not as {name!r}.")
        if name not in self.whole_and_zones:
            advice = suggest(name, self.zones) if self.zones else "It has none. Give the Region some `zones`."
            raise DroughtError(f"The region has no zone {name!r}. {advice}")
        return self.whole_and_zones[name]

    @property
    def zones_left_out(self) -> dict[str, str]:
        """The zones that have no area in the region, each with its reason."""
        return self._zones.left_out

    @property
    def zone_shares_inside(self) -> dict[str, float]:
        """For each of `zones`, the share of its whole area that lies in the region, from 0 to 1."""
        return self._zones.shares_inside

    @cached_property
    def zones_key(self) -> str:
        """@private A fingerprint of all that pages and tables say of the zones."""
        outlines = [(name, zone.wkb_hex) for name, zone in self.whole_and_zones.items()]
        return fingerprint(outlines, self.zone_shares_inside, self.zones_left_out)

    @cached_property
    def grazing_zones(self) -> list[str]:
        """@private Those of which little lies in the region, and that are little of it, as where two borders differ."""
        return [
            name
            for name, zone in self.zones.items()
            if self.zone_shares_inside[name] < GRAZING_OF_ZONE and zone.area < GRAZING_OF_REGION * self.outline.area
        ]

    @cached_property
    def inside(self) -> NDArray:
        """For each row and column, whether the cell is in the region."""
        inside = self._centres_inside.copy()
        inside[*self.island_cells.T] = True
        if not inside.any():
            raise DroughtError(
                f"The region holds no cell centre at a resolution of {self.grid.resolution:g}, so 0 cells would have "
                "a value. Use a finer resolution or a larger region."
            )
        return inside

    @cached_property
    def island_cells(self) -> NDArray:
        """Row and column of the cells that are in the region only for the sake of a small island."""
        return outlines.island_cells(self.outline, self.grid, self._centres_inside)

    @cached_property
    def identity(self) -> str:
        """A fingerprint of the place that is mapped, however the outline was given.

        Small islands are no part of it, so a series goes on when its outline gains or loses one.
        """
        cells = self._centres_inside if self._centres_inside.any() else self.inside
        return fingerprint(self.grid, hashlib.sha256(np.packbits(cells).tobytes()).hexdigest())

    @cached_property
    def _centres_inside(self) -> NDArray:
        return outlines.centres_inside(self.outline, self.grid)

    @cached_property
    def _zones(self) -> Zones:
        if self._given_zones is None:
            return Zones({}, {}, {})
        return read_zones(self._given_zones, self._zone_reader, self.outline, self._merges_zones)


def _outline(given: Any, reader: ShapeReader) -> BaseGeometry:
    if _is_box(given):
        check_box(*given)
        return shapely.box(*given)
    return _ground(reader.read(given), reader.where)


def _ground(shapes: list[Shape], where: str) -> BaseGeometry:
    areas = _areas(shapes, where)
    skipped = [each.place for each, area in zip(shapes, areas, strict=True) if area.is_empty]
    if skipped:
        log.warning(f"{where}: skipping what has no polygon: {listing(skipped)}.")
    return shapely.union_all([area for area in areas if not area.is_empty])


def _areas(shapes: list[Shape], where: str) -> list[BaseGeometry]:
    """The ground that each shape covers, which is empty for a point or a line."""
    areas = [outlines.ground_of(each.geometry) for each in shapes]
    if all(area.is_empty for area in areas):
        raise DroughtError(f"{where} holds no polygon. Give outlines, not points or lines.")
    return areas


def read_zones(given: Any, reader: ShapeReader, outline: BaseGeometry, merge: bool) -> Zones:
    """The zones in the region and those left out, which are also logged."""
    shapes, where = reader.read(given), reader.where
    areas = _areas(shapes, where)
    parts: dict[str, list[BaseGeometry]] = {}
    near = shapely.STRtree(areas).query(outline, "intersects").tolist()
    # The positions of the shapes that have some area in the outline.
    inside = {at for at in near if not outline.touches(areas[at])}
    names = _zone_names(_given_names(shapes, inside, reader), shapes, inside, reader, merge)
    for name, area in zip(names, areas, strict=True):
        parts.setdefault(name, []).append(area)
    if (count := len({names[at] for at in inside})) > MAX_ZONES:
        raise DroughtError(f"{where} has {count:,} zones in the region; the limit is {MAX_ZONES:,}. Merge some.")

    zones = Zones({}, {}, {})
    for name, pieces in parts.items():
        whole = shapely.union_all(pieces)
        cut = outlines.ground_of(whole.intersection(outline))
        if cut.is_empty:
            zones.left_out[name] = "it has no polygon" if whole.is_empty else "it lies outside the region"
        else:
            zones.inside[name] = cut
            zones.shares_inside[name] = min(outlines.square_km(cut) / outlines.square_km(whole), 1.0)
    if not zones.inside:
        raise DroughtError(f"No zone of {where} lies in the region. Check its CRS, or correct `zones`.")
    if zones.left_out:
        reasons = [f"{name} ({reason})" for name, reason in zones.left_out.items()]
        log.warning(f"Leaving out {len(reasons):,} zone(s) of {where}: {listing(reasons)}.")
    return zones


def _zone_names(names: list[str], shapes: list[Shape], inside: set[int], reader: ShapeReader, merge: bool) -> list[str]:
    """The zone that each shape belongs to. What becomes of a repeated name is logged."""
    if merge:
        return names
    field, rows = reader.name_field or "", [each.fields for each in shapes]
    twins = zone_names.find_twins(names, rows)
    if twins and zone_names.names_groups(field, names, twins, rows):
        log.warning(
            f"{reader.where}: {field!r} names groups of shapes, so those of one name are merged into one zone. "
            "Set `merge_zones` to true to confirm that, or `zone_field` to a field that tells them apart."
        )
        return names
    told = zone_names.told_apart(names, twins, inside)
    notes = []
    if renamed := sorted({told[at] for at in inside if told[at] != names[at]}):
        used = {each for at in inside if told[at] != names[at] for each in twins[names[at]].fields}
        fields = ", ".join(map(repr, sorted(used)))
        notes.append(
            f"Zones that share a name are told apart by {fields}: {listing(renamed)}. "
            "To merge them, set `merge_zones` to true."
        )
    if in_parts := [name for name, count in Counter(told[at] for at in sorted(inside)).items() if count > 1]:
        notes.append(f"Shapes of one name that no field tells apart are one zone: {listing(in_parts)}.")
    if notes:
        log.info(f"{reader.where}: {' '.join(notes)}")
    return told


def _given_names(shapes: list[Shape], inside: set[int], reader: ShapeReader) -> list[str]:
    """A shape in the region must have a name. Elsewhere its place in the file will do."""
    names, nameless = [], []
    for at, each in enumerate(shapes):
        name = "" if pd.isna(each.name) is True else str(each.name)
        if name == WHOLE_REGION:
            raise DroughtError(
                f"{reader.where}: {each.place} is named {WHOLE_REGION!r}, which the area tables keep for their total. "
                "Rename it, or set `zone_field` to another field."
            )
        if not name.strip():
            name = each.place
            if at in inside:
                nameless.append(each.place)
        names.append(name)
    if nameless:
        raise DroughtError(
            f"{reader.where} has no {reader.name_field!r} for {listing(nameless)}. "
            "Give every zone one, or set `zone_field` to another field."
        )
    return names


def read_place(given: Any, connection: Connection | None) -> BaseGeometry:
    """One point, or else the ground that some shapes cover."""
    if isinstance(given, list | tuple | np.ndarray) and len(given) == 2 and isinstance(given[0], Real):
        return shapely.Point(*given)
    reader = ShapeReader("The place", outlines.DETAIL_METRES, connection, None, "a file of one layer")
    if _is_box(given):
        return _outline(given, reader)
    shapes = reader.read(given)
    if len(shapes) == 1 and isinstance(shapes[0].geometry, shapely.Point):
        return shapes[0].geometry
    return _ground(shapes, reader.where)


def _is_box(given: Any) -> bool:
    return isinstance(given, list | tuple | np.ndarray) and len(given) == 4 and isinstance(given[0], Real)


# --- The next administrative level inside a region, as zones.

# Two sources of borders never quite agree, which leaves slivers of the neighbours inside.
SLIVER_SHARE = 0.02


class AdminZones(NamedTuple):
    field: str
    shapes: dict[str, BaseGeometry]

    def to_geojson(self) -> dict[str, Any]:
        features = [
            {"type": "Feature", "properties": {self.field: name}, "geometry": shapely.geometry.mapping(shape)}
            for name, shape in self.shapes.items()
        ]
        return {"type": "FeatureCollection", "features": features}


def next_level(connection: Connection, outline: BaseGeometry, names: Mapping[str, Any] | None) -> AdminZones | None:
    """A country's provinces, or the districts of provinces. Without `names`, the first level that parts the outline."""
    levels = [(ADMIN_TABLE, PROVINCE), (DISTRICT_TABLE, DISTRICT)]
    for asset, field in levels[1:] if names and names.get("provinces") else levels:
        table = admin_units(connection, names, asset) if names else ee.FeatureCollection(asset)
        table = table.filterBounds(ee.Geometry.Rectangle(list(outline.bounds), None, False))
        if not 1 < connection.value(table.size()) <= MAX_ZONES:
            continue
        rows = ShapeReader(asset, outlines.DETAIL_METRES, connection, None, "", field).read(table)
        areas = [(row, outlines.ground_of(row.geometry)) for row in rows]
        inside = [
            (row, area)
            for row, area in areas
            if area.intersection(outline).area > SLIVER_SHARE * min(area.area, outline.area)
        ]
        if len(inside) > 1:
            return AdminZones(field, _told_apart(inside))
    return None


def _told_apart(units: list[tuple[Shape, BaseGeometry]]) -> dict[str, BaseGeometry]:
    """By name. Two districts may share one, and would otherwise become one zone."""
    names = [str(row.name or row.place) for row, _ in units]
    twins = zone_names.find_twins(names, [row.fields for row, _ in units])
    parts: dict[str, list[BaseGeometry]] = {}
    for name, (_, area) in zip(zone_names.told_apart(names, twins, range(len(units))), units, strict=True):
        parts.setdefault(name, []).append(area)
    return {name: shapely.union_all(parts[name]) for name in sorted(parts)}
