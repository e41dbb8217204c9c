"""Shapes in longitude and latitude, and their names, from a vector file."""

import codecs
import json
import math
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyogrio
import shapely
from numpy.typing import NDArray
from pyproj import Transformer
from shapely.geometry.base import BaseGeometry

from gee_drought.core.errors import DroughtError, suggest

ARCHIVES = (".zip", ".shz")
SOUGHT_IN_ARCHIVES = (".shp", ".gpkg", ".geojson", ".kml", ".kmz", ".gdb", ".fgb", ".gml", ".tab", ".mif")
FOLDERS_AS_LAYERS = (".kml", ".kmz")
# Every byte is a character in it, so text that nobody needs cannot stop a read.
ANY_BYTES = "iso8859-1"
SHAPEFILE_LENGTH_BYTES = slice(24, 28)


class Shape(NamedTuple):
    """One feature of a file or a table."""

    geometry: BaseGeometry | None
    name: Any
    place: str
    """Where a message says that it is, such as "feature 2"."""
    fields: Mapping[str, Any]
    """They tell apart shapes of one name."""


@dataclass(frozen=True)
class VectorLayer:
    file: Path
    position: int
    name: str
    geometry_type: str

    @property
    def suffix(self) -> str:
        return self.file.suffix.lower()

    @property
    def may_hold_polygons(self) -> bool:
        return "Point" not in self.geometry_type and "LineString" not in self.geometry_type


def read_shapes(
    path: Path, layer: str | None, layer_key: str, name_field: str | None = None, encoding: str | None = None
) -> list[Shape]:
    """The features of one layer, or of all the folders of a KML. Messages name `layer_key` as the way to choose."""
    if not path.exists():
        raise DroughtError(f"{path} does not exist. Correct the path of the region or its zones.")
    # GDAL's warnings speak of options that a study does not have. What matters in them is checked here.
    with warnings.catch_warnings(action="ignore"), _unpacked(path) as files:
        try:
            layers = _chosen(path, _layers(files), layer, layer_key)
            for file in dict.fromkeys(each.file for each in layers):
                check_points_in_file(file, path)
            geometries = [_geometries(path, each) for each in layers]
            field, columns = _attributes(path, layers, name_field, encoding) if name_field else ("", {})
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
            # GDAL goes on to advise about drivers.
            reason = str(error).partition(";")[0].rstrip(".")
            raise DroughtError(
                f"{path} is not a vector file that GDAL reads: {reason}. "
                "Save it as a GeoPackage, GeoJSON, KML or shapefile."
            ) from None
    shapes = []
    for each, found in zip(layers, geometries, strict=True):
        folder = f" of {each.name!r}" if len(layers) > 1 else ""
        for at, geometry in enumerate(found):
            fields = {name: values[at] for name, values in columns.get(each, {}).items()}
            shapes.append(Shape(geometry, fields.get(field), f"feature {at + 1}{folder}", fields))
    return shapes


def field_named(wanted: str, fields: Collection[str], where: object) -> str:
    """The field that names zones, in any case of letters."""
    for field in sorted(fields, key=lambda field: field != wanted):
        if field.casefold() == wanted.casefold():
            return field
    offer = suggest(wanted, fields) if fields else "It has no fields, so add one."
    raise DroughtError(f"{where} has no field {wanted!r} to name zones by; set `zone_field`. {offer}")


def transformed(shapes: Any, source: str, target: str) -> Any:
    return shapely.transform(shapes, Transformer.from_crs(source, target, always_xy=True).transform, interleaved=False)


def first_off_the_globe(geometries: Any) -> int | None:
    """The position of the first geometry with a point that is no longitude and latitude."""
    points, owners = shapely.get_coordinates(geometries, return_index=True)
    off = owners[~(np.abs(points) <= (180.001, 90.001)).all(axis=1)]
    return int(off[0]) if len(off) else None


@contextmanager
def _unpacked(path: Path) -> Iterator[list[Path]]:
    """The vector files at any depth of an archive, or else the file itself."""
    if path.suffix.lower() not in ARCHIVES:
        yield [path]
        return
    with TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, OSError) as error:
            raise DroughtError(f"{path} cannot be unpacked: {error}. Unpack it, and name the file inside.") from None
        files = [file for file in sorted(Path(folder).rglob("*")) if file.suffix.lower() in SOUGHT_IN_ARCHIVES]
        # macOS adds a "._" twin of each file that it compresses.
        yield [file for file in files if not file.name.startswith("._")] or [path]


def _layers(files: list[Path]) -> list[VectorLayer]:
    """The layers that have shapes. One whose name another file shares is known by its file's path too."""
    listed = [
        (file, position, name, geometry_type)
        for file in files
        for position, (name, geometry_type) in enumerate(pyogrio.list_layers(file))
        if geometry_type is not None
    ]
    files_with_name = Counter(name for _, name in {(file, name) for file, _, name, _ in listed})
    root = Path(commonpath(files))
    layers = []
    for file, position, name, geometry_type in listed:
        unique_name = name if files_with_name[name] == 1 else f"{file.relative_to(root).as_posix()}:{name}"
        layers.append(VectorLayer(file, position, unique_name, geometry_type))
    return layers


def _chosen(path: Path, layers: list[VectorLayer], wanted: str | None, layer_key: str) -> list[VectorLayer]:
    if not layers:
        raise DroughtError(f"{path} holds no polygon. Give a file of outlines.")
    if wanted is not None:
        named = [layer for layer in layers if layer.name.casefold() == wanted.casefold()]
        if not named:
            offer = suggest(wanted, [layer.name for layer in layers])
            raise DroughtError(f"{path} has no layer {wanted!r}; correct {layer_key}. {offer}")
        return named
    candidates = [layer for layer in layers if layer.may_hold_polygons]
    if not candidates:
        raise DroughtError(f"{path} holds no polygon. Give outlines, not points or lines.")
    is_one_file = len({layer.file for layer in candidates}) == 1
    if len(candidates) == 1 or (is_one_file and candidates[0].suffix in FOLDERS_AS_LAYERS):
        return candidates
    names = ", ".join(repr(layer.name) for layer in candidates)
    raise DroughtError(f"{path} has {len(candidates)} layers: {names}. Choose one with {layer_key}.")


def _geometries(path: Path, layer: VectorLayer) -> NDArray:
    meta, _, blobs, _ = pyogrio.raw.read(
        layer.file, layer=layer.position, columns=[], encoding=ANY_BYTES, force_2d=True
    )
    crs = meta["crs"]
    if crs is None:
        raise DroughtError(f"{path} does not state its CRS. Save it with one (for a shapefile, its .prj).")
    # "fix" closes a ring that does not repeat its first point.
    geometries = shapely.from_wkb(blobs, on_invalid="fix")
    for blank in np.flatnonzero(shapely.is_missing(geometries) | shapely.is_empty(geometries)):
        is_unparsed = blobs[blank] is not None and geometries[blank] is None
        if is_unparsed or _lost_in_reading(layer, int(blank)):
            raise corrupt(path, f"feature {blank + 1}")
    points, owners = shapely.get_coordinates(geometries, return_index=True)
    for point in np.flatnonzero(~np.isfinite(points).all(axis=1)):
        raise corrupt(path, f"feature {owners[point] + 1}", points[point].tolist())
    geometries = transformed(geometries, crs, "EPSG:4326")
    if (at := first_off_the_globe(geometries)) is not None:
        raise DroughtError(
            f"{path} has coordinates that do not fit its CRS, {crs}, in feature {at + 1}. "
            "Save it with the right CRS, or repair that feature."
        )
    return geometries


def _lost_in_reading(layer: VectorLayer, at: int) -> bool:
    """Whether a feature that came without a shape has one in the file. GDAL drops a damaged shape in silence."""
    if layer.suffix == ".shp":
        with layer.file.open("rb") as stream:
            stated_words = int.from_bytes(stream.read(100)[SHAPEFILE_LENGTH_BYTES], "big")
        return layer.file.stat().st_size < 2 * stated_words
    if layer.suffix in (".geojson", ".json"):
        try:
            document = json.loads(layer.file.read_text(encoding="utf-8-sig", errors="replace"))
            geometry = document.get("features", [document])[at]["geometry"]
            return bool(geometry) and geometry.get("coordinates") != []
        except (ValueError, LookupError, AttributeError):
            return True
    return False


def _attributes(
    path: Path, layers: list[VectorLayer], wanted: str, encoding: str | None
) -> tuple[str, dict[VectorLayer, dict[str, list[Any]]]]:
    """The naming field, and the values by field of the layers that have it."""
    options = {layer: {"layer": layer.position, "encoding": _encoding(layer, encoding)} for layer in layers}
    try:
        fields = {layer: list(pyogrio.read_info(layer.file, **options[layer])["fields"]) for layer in layers}
        field = field_named(wanted, set().union(*fields.values()), path)
        named = [layer for layer in layers if field in fields[layer]]
        return field, {layer: _readable(layer.file, fields[layer], field, options[layer]) for layer in named}
    except UnicodeDecodeError:
        raise DroughtError(
            f"{path} holds text that is not {encoding or 'UTF-8'}. "
            'Set `encoding` to its encoding, such as "gbk" or "cp1252".'
        ) from None


def _readable(file: Path, fields: list[str], needed: str, options: dict[str, Any]) -> dict[str, list[Any]]:
    """Broken text in a field that is not `needed` costs only that field."""
    with suppress(UnicodeDecodeError):
        return _columns(file, fields, options)
    columns = _columns(file, [needed], options)
    for field in fields:
        with suppress(UnicodeDecodeError):
            columns |= _columns(file, [field], options)
    return columns


def _columns(file: Path, fields: list[str], options: dict[str, Any]) -> dict[str, list[Any]]:
    # As text, a date that does not exist cannot stop the read.
    meta, _, _, arrays = pyogrio.raw.read(file, columns=fields, read_geometry=False, datetime_as_string=True, **options)
    columns = {}
    for field, kind, values in zip(meta["fields"], meta["dtypes"], arrays, strict=True):
        # One empty cell turns a column of whole numbers into floats.
        is_whole = kind.startswith("int")
        columns[field] = [None if np.isnan(value) else int(value) for value in values] if is_whole else list(values)
    return columns


def _encoding(layer: VectorLayer, given: str | None) -> str | None:
    """None leaves it to the file. GDAL would take a shapefile without a .cpg for Latin-1."""
    if given is None:
        has_cpg = any(layer.file.with_suffix(suffix).exists() for suffix in (".cpg", ".CPG"))
        return "utf-8" if layer.suffix == ".shp" and not has_cpg else None
    try:
        # This is the spelling that both Python and GDAL know.
        return codecs.lookup(given).name.replace("_", "-")
    except LookupError:
        raise DroughtError(f"encoding: unknown encoding {given!r}. Common ones are utf-8, cp1252 and gbk.") from None


# --- Faults that would turn an outline into another place without a word: corrupt points, and rings across 180 degrees.

KML_RING = re.compile(r"<(?:\w+:)?LinearRing\b[^>]*>.*?<(?:\w+:)?coordinates\s*/?>(?:<!\[CDATA\[)?([^<\]]*)", re.DOTALL)
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
KML_POINT = re.compile(rf"{NUMBER},{NUMBER}(,{NUMBER})?,?")
XML_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
GEOJSON_SUFFIXES = (".geojson", ".json", ".geojsonl", ".geojsons")
# GDAL passes over trailing commas. The first group is a string, which may hold their like.
TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*")|,(?=\s*[\]}])', re.DOTALL)
BETWEEN_DOCUMENTS = re.compile(r"[\s\x00\x1a\x1e]*")
LEAST_RING_POINTS = 3
# In degrees. A box that leaves out this much of the globe, and is wound as boxes are, is taken as it is written.
WIDE_GAP = 60
# So is a ring that would be a strip along the meridian of at least this height, and under half as wide.
TALL_STRIP = 30
ON_THE_MERIDIAN = 179.99


def corrupt(where: object, place: str, found: object = None, meant: str = "point") -> DroughtError:
    detail = "" if found is None else f": {str(found)[:40]} is not a {meant}"
    return DroughtError(f"{where}: {place} has no readable outline{detail}. Repair or remove it.")


def check_points_in_file(file: Path, where: object) -> None:
    """GDAL drops the part of a GeoJSON shape that has a corrupt point, and in a KML it reads such a point as 0.

    It warns of few of these, so its warnings cannot serve.
    """
    if file.suffix.lower() in GEOJSON_SUFFIXES:
        for number, row in enumerate(_geojson_rows(file, where), 1):
            if "geometry" in row and row.get("type") != "Feature":
                raise DroughtError(f'{where}: feature {number} lacks "type": "Feature", and would be lost. Add that.')
            check_points(row.get("geometry", row), where, f"feature {number}")
    for text in _kml_texts(file):
        for ring in KML_RING.finditer(XML_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)):
            points = re.sub(r"\s*,\s*", ",", ring[1]).split()
            faults = [(point, "point") for point in points if not KML_POINT.fullmatch(point)]
            # Some programs write a hole without points for a shape that has none.
            is_no_hole = not points and ring.string[: ring.start()].rstrip().endswith("innerBoundaryIs>")
            if faults or (len(points) < LEAST_RING_POINTS and not is_no_hole):
                line = ring.string.count("\n", 0, ring.start()) + 1
                fault = faults[0] if faults else (repr(" ".join(points)), "ring")
                raise corrupt(where, f"the ring that begins on line {line}", *fault)


def check_points(geometry: Any, where: object, place: str) -> None:
    """Of a geometry in the form of GeoJSON."""
    if not isinstance(geometry, Mapping):
        return
    for part in geometry.get("geometries") or []:
        check_points(part, where, place)
    depth = {"Polygon": 2, "MultiPolygon": 3}.get(geometry.get("type", ""))
    if depth and geometry.get("coordinates") is not None:
        for found, meant in _faults(geometry["coordinates"], depth):
            raise corrupt(where, place, json.dumps(found, default=str), meant)


def _faults(nested: Any, depth: int) -> Iterator[tuple[Any, str]]:
    if not isinstance(nested, list | tuple | np.ndarray):
        yield nested, "point"
    elif depth:
        for each in nested:
            yield from _faults(each, depth - 1)
        if depth == 1 and len(nested) < LEAST_RING_POINTS:
            yield nested, "ring"
    elif not _is_point(nested):
        yield nested, "point"


def _is_point(numbers: Any) -> bool:
    # A height is not used, but it must be a number for the point to be read.
    are_numbers = all(isinstance(each, float | int | np.number) for each in numbers)
    return are_numbers and len(numbers) >= 2 and math.isfinite(numbers[0] + numbers[1])


def _geojson_rows(file: Path, where: object) -> list[dict[str, Any]]:
    """Of one document, or of a sequence. None of a file in one of the other forms of JSON that GDAL reads."""
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    text = TRAILING_COMMA.sub(r"\1", text)
    decoder, at = json.JSONDecoder(strict=False), 0
    rows: list[Any] = []
    while (gap := BETWEEN_DOCUMENTS.match(text, at)) and gap.end() < len(text):
        try:
            document, at = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise DroughtError(
                f"{where}, line {error.lineno}: this is not JSON, so shapes may be lost ({error.msg}). Repair it."
            ) from None
        # Esri's JSON has features too, but no type.
        if isinstance(document, dict) and "type" in document:
            rows += document.get("features", [document]) or []
    return [row if isinstance(row, dict) else {} for row in rows]


def _kml_texts(file: Path) -> list[str]:
    if file.suffix.lower() == ".kml":
        return [file.read_text(encoding="utf-8", errors="replace")]
    if file.suffix.lower() != ".kmz":
        return []
    with zipfile.ZipFile(file) as archive:
        return [archive.read(name).decode(errors="replace") for name in archive.namelist() if name.endswith(".kml")]


def check_meridian(polygon: shapely.Polygon, where: object, place: str) -> None:
    """Edges are straight in longitude, so one from 177 to -178 would run the long way round the globe."""
    lon, lat = shapely.get_coordinates(polygon.exterior).T
    jumps = np.flatnonzero(np.abs(np.diff(lon)) > 180)
    if len(jumps) and not _is_truly_wide(polygon, lon, lat, jumps):
        raise DroughtError(
            f"{where}: {place} crosses the 180th meridian, from longitude {lon[jumps[0]]:g} to {lon[jumps[0] + 1]:g}. "
            "A region cannot cross that line, so map each side by itself. "
            "If the edge is meant to go the long way round, add a point in its middle."
        )


def _is_truly_wide(polygon: shapely.Polygon, lon: np.ndarray, lat: np.ndarray, jumps: np.ndarray) -> bool:
    """Whether the ring makes more sense as it is written than with its long edges taken the short way."""
    short_way = np.unwrap(lon, period=360)
    if abs(short_way[-1] - short_way[0]) > 180:
        # The short way would circle a pole. One long side is sound, but a step over the meridian is not.
        starts, ends = lon[jumps], lon[jumps + 1]
        is_edge_to_edge = np.minimum(np.abs(starts), np.abs(ends)) >= ON_THE_MERIDIAN
        return bool((is_edge_to_edge | (np.abs(ends - starts) <= 360 - WIDE_GAP)).all()) and polygon.is_valid
    width, height = np.ptp(short_way), np.ptp(lat)
    if np.abs(lon).min() >= ON_THE_MERIDIAN or height >= max(TALL_STRIP, 2 * width):
        return True
    if (np.abs(lon[[*jumps, *(jumps + 1)]]) >= ON_THE_MERIDIAN).all():
        # A band round the globe, or else a ring that steps from 180 to -180 and so lies over itself.
        return polygon.is_valid
    return width >= WIDE_GAP and polygon.exterior.is_ccw and polygon.equals(polygon.envelope)
