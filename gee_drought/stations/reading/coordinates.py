"""A station's name, position and height from the cells of a table."""

import re
import unicodedata
from dataclasses import replace

import numpy as np

from gee_drought.core.errors import DroughtError
from gee_drought.stations.layouts import SITE_COLUMNS, SitesLayout
from gee_drought.stations.reading.numbers import Numbers, is_blank
from gee_drought.stations.reading.sheets import Column, Sheet
from gee_drought.stations.variables import Floats, fold

ELEVATION_LIMITS_M = (-450, 8900)
FEET = re.compile(r"(\b|[_\d])(ft|feet)\b", re.IGNORECASE)
HEIGHT_UNIT = re.compile(r"(?<=\d)\s*(m|m\.?s\.?n\.?m\.?|m ?a\.?s\.?l\.?|met(re|er)s|ft|feet)$", re.IGNORECASE)
SWAPPED = "Latitude and longitude look swapped: check the order of the two columns."
PART = r"(\d+(?:[.,]\d+)?)"
ANGLE = re.compile(rf"([NSEW+−-]?)\s*{PART}(?:[°ºD:\s]+{PART}(?:['′’:\s]+{PART})?)?[°º'′’\"″”\s]*([NSEW]?)")
PACKED = re.compile(r"([NSEW+−-]?)\s*(\d{1,3}[,. ]\d{3}(?!\d)|\d+)([.,]\d+)?\s*([NSEW]?)")
CHINESE = "DDMM or DDMMSS"
"""One list can have both, and within China the number of digits tells them apart."""
# As in 'Latitude (S)' and 'Lon °W'.
SIDE_IN_HEADER = re.compile(r"\{?[^{}]*?[(\[°º]\s*([SW]|(?i:south|sur|sul|sud|west|oeste|ouest))\s*([)\]}]|$)")
# A system is often used beyond its own area, as one UTM zone is for a whole country.
BEYOND_AREA_DEGREES = 12
POINTED = re.compile(r"([NSEW+−-]?\s*\d+)[.,](\d{1,2})(\d{0,2})(?:E0)?(\s*[NSEW]?)")
# For each axis, the words for its positive and its negative side. O is west in some languages and east in German.
HEMISPHERES = {
    "lat": ({"n", "north", "norte", "nord"}, {"s", "south", "sur", "sul", "sud"}),
    "lon": ({"e", "east", "este", "est", "leste", "ost"}, {"w", "o", "west", "oeste", "ouest", "ovest"}),
}
SIDES = {
    word: letter
    for sides, letters in zip(HEMISPHERES.values(), ("NS", "EW"), strict=True)
    for words, letter in zip(sides, letters, strict=True)
    for word in words - {"o"}
}


def site_details(sheet: Sheet, roles: dict[str, int], layout: SitesLayout) -> dict[str, np.ndarray]:
    """Each row's name, lat, lon and elevation_m, as far as the sheet has them."""
    columns = {role: sheet.columns[roles[role]] for role in SITE_COLUMNS if role in roles}
    details = {}
    if name := columns.pop("name", None):
        details["name"] = np.array([text or None for text in name.texts], object)[name.codes]
    numbers = Numbers(sheet, list(columns.values()), layout.decimal, [*layout.missing, "-999", "-999.9", "-9999"])
    if "lat" in columns:
        is_projected = (layout.coordinates or "").startswith("EPSG")
        details |= _unprojected(numbers, columns, layout) if is_projected else _position(sheet, columns, layout)
    if height := columns.get("elevation_m"):
        feet = np.array([bool(FEET.search(f"{height.header} {text}")) for text in height.texts], bool)
        bare = replace(height, texts=[HEIGHT_UNIT.sub("", text) for text in height.texts])
        metres = (numbers.distinct(bare) * np.where(feet, 0.3048, 1))[height.codes]
        if (beyond := (metres < ELEVATION_LIMITS_M[0]) | (metres > ELEVATION_LIMITS_M[1])).any():
            raise sheet.fault(height, beyond, "is not an elevation in metres. Correct it, or leave it empty.")
        details["elevation_m"] = metres
    return details


def _position(sheet: Sheet, columns: dict[str, Column], layout: SitesLayout) -> dict[str, Floats]:
    degrees = {role: _degrees(sheet, columns[role], role, layout) for role in HEMISPHERES}
    for role, limit, problem in (("lat", 90, f"is beyond ±90. {SWAPPED}"), ("lon", 360, "is beyond ±360.")):
        if not (beyond := np.abs(degrees[role]) > limit).any():
            continue
        largest = {role: np.nan_to_num(np.abs(values)).max() for role, values in degrees.items()}
        if max(largest.values()) <= 360 or layout.coordinates:
            raise sheet.fault(columns[role], beyond, problem)
        raise sheet.fault(
            columns[role],
            beyond,
            'is not in degrees. If it is metres, state their system, as in coordinates = "EPSG:32719". '
            "If it is degrees and minutes run together, as 3427 is for 34°27', set",
            coordinates="DDMM" if largest["lat"] <= 9000 and largest["lon"] <= 36000 else "DDMMSS",
        )
    return degrees | {"lon": np.where(degrees["lon"] > 180, degrees["lon"] - 360, degrees["lon"])}


def _unprojected(numbers: Numbers, columns: dict[str, Column], layout: SitesLayout) -> dict[str, Floats]:
    import pyproj

    try:
        system = pyproj.CRS(layout.coordinates)
        to_degrees = pyproj.Transformer.from_crs(system, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError:
        raise DroughtError(f"{numbers.sheet.source}: {layout.coordinates} is no known system. Correct it.") from None
    x, y = (numbers.distinct(columns[role])[columns[role].codes] for role in ("lon", "lat"))
    lon, lat = to_degrees.transform(x, y)
    west, south, east, north = system.area_of_use.bounds if system.area_of_use else (-180, -90, 180, 90)
    with np.errstate(invalid="ignore"):
        is_inside = (lon - west + BEYOND_AREA_DEGREES) % 360 <= ((east - west) % 360 or 360) + 2 * BEYOND_AREA_DEGREES
    is_inside &= (lat >= max(south - BEYOND_AREA_DEGREES / 3, -90)) & (lat <= min(north + BEYOND_AREA_DEGREES / 3, 90))
    is_wrong = ~np.isnan(x + y) & ~is_inside
    # Degrees would pass for metres near the system's origin.
    is_wrong |= system.is_projected & (np.abs(x) <= 360) & (np.abs(y) <= 90)
    if is_wrong.any():
        raise numbers.sheet.fault(
            columns["lon"],
            is_wrong,
            f"is no place in {layout.coordinates}. Check the code, the order of the columns and the unit.",
        )
    return {"lat": np.where(np.isnan(x + y), np.nan, lat), "lon": np.where(np.isnan(x + y), np.nan, lon)}


def _spaced(text: str, form: str | None) -> str:
    """With spaces between the degrees, the minutes and the seconds."""
    if form == "DD.MM" and (found := POINTED.fullmatch(text)):
        # As a number, 34.30 loses its zero.
        return f"{found[1]} {found[2].ljust(2, '0')} {found[3].ljust(2, '0')}{found[4]}"
    if form not in ("DDMM", "DDMMSS", CHINESE) or not (found := PACKED.fullmatch(text)):
        return text
    digits = re.sub(r"\D", "", found[2])
    if (found[3] or "").strip(".,0") and len(digits) < 4:
        # These are decimal degrees. Where that is not what was stated, they are made to fail.
        return text if form == CHINESE else f"{text}?"
    size = 4 if form == "DDMMSS" or (form == CHINESE and len(digits) > 5) else 2
    digits = digits.zfill(size + 1)
    parts = [digits[:-size], *re.findall("..", digits[-size:])]
    return f"{found[1]}{' '.join(parts)}{found[3] or ''}{found[4]}"


def _degrees(sheet: Sheet, column: Column, role: str, layout: SitesLayout) -> Floats:
    """Decimal degrees from '-27.6', '27,6 S' or '27°36′S'."""
    values = np.full(len(column.texts), np.nan)
    for at, text in enumerate(column.texts):
        if is_blank(text) or text in layout.missing:
            continue
        text = unicodedata.normalize("NFKC", text.replace("º", "°")).upper()
        text = _spaced(re.sub(r"[A-Z]{3,}", lambda word: SIDES.get(fold(word[0]), word[0]), text), layout.coordinates)
        if re.fullmatch(r"[-+]?\d+(\.\d*)?E[-+]?\d{1,2}", text):
            text = f"{float(text):.15f}"
        angle = ANGLE.fullmatch(text)
        parts = [float(part.replace(",", ".")) for part in angle.groups("0")[1:4]] if angle else []
        if not angle or max(parts[1:]) >= 60:
            form = layout.coordinates or "degrees, such as -27.6"
            raise sheet.fault(column, column.codes == at, f"is not a coordinate. Write {form}.")
        signs = set(angle[1] + angle[5]) or set("-" * bool(SIDE_IN_HEADER.match(column.header)))
        if signs & set("EW" if role == "lat" else "NS"):
            raise sheet.fault(column, column.codes == at, f"belongs to the other axis. {SWAPPED}")
        values[at] = (parts[0] + parts[1] / 60 + parts[2] / 3600) * (-1 if signs & set("SW-−") else 1)
    return values[column.codes]
