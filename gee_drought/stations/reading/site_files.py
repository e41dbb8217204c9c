"""A sites file: a table, NOAA's list of stations, or GeoJSON points."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.findings import HowRead, ReadingLog, explain
from gee_drought.stations.layouts import FIELD, SITE_COLUMNS, LayoutAdvised, SitesLayout, offer
from gee_drought.stations.limits import MAX_SITES_BYTES, refuse_above
from gee_drought.stations.reading.files import WORKBOOKS, StationFile
from gee_drought.stations.reading.formats.ghcn import STATION_LIST, read_station_list
from gee_drought.stations.reading.frame_sheets import as_frame, frame_sheet
from gee_drought.stations.reading.headers import find_roles
from gee_drought.stations.reading.numbers import number_in
from gee_drought.stations.reading.record_sheets import beginning
from gee_drought.stations.reading.sheet_files import best_row, first_lines, read_sheets
from gee_drought.stations.reading.sheets import Sheet
from gee_drought.stations.reading.sites import site_table
from gee_drought.stations.settings import StationOptions
from gee_drought.stations.variables import fold

SAME_DEGREES = 0.1


def check_sites_file(path: Path) -> None:
    with StationFile(path).open() as stream:
        refuse_above(len(stream.read(MAX_SITES_BYTES + 1)), MAX_SITES_BYTES, f"{path}: size of the sites file in bytes")


def read_sites(
    path: Path, settings: StationOptions, recorded: Collection[str] = (), work: ReadingLog | None = None
) -> pd.DataFrame:
    """Name, lat, lon and elevation_m by station id. `recorded` are the ids that the records use."""
    file, work, layout = StationFile(path), work or ReadingLog(), settings.layout_of_sites
    with _offers_for_the_sites():
        if file.unpacked.name.lower() == STATION_LIST:
            work.add(str(file), HowRead("the sites, as NOAA's list of GHCN-Daily stations"))
            return read_station_list(file, layout.encoding)[SITE_COLUMNS]
        sheets = [_points(file, layout)] if file.suffix in (".geojson", ".json") else _tables(file, layout)
        return site_table(sheets, layout, str(file), recorded, work)


def read_site_frame(
    sites: object,
    settings: StationOptions,
    source: str = "sites",
    recorded: Collection[str] = (),
    work: ReadingLog | None = None,
) -> pd.DataFrame:
    with _offers_for_the_sites():
        sheet = frame_sheet(as_frame(sites, source), source, settings.layout_of_sites, dated=False)
        return site_table([sheet], settings.layout_of_sites, source, recorded, work or ReadingLog())


@contextmanager
def _offers_for_the_sites() -> Iterator[None]:
    try:
        yield
    except LayoutAdvised as error:
        explanation = str(error).removeprefix(error.advice)
        raise SettingAdvised(f"{error.text} {offer(sites_layout=error.keys)}.{explanation}") from None


def _tables(file: StationFile, layout: SitesLayout) -> list[Sheet]:
    # The columns that a position is made of are names that the header must have.
    parts = {role: names[0] for role, text in layout.assign.items() if (names := FIELD.findall(text))}

    def score(cells: list[str]) -> int:
        roles = find_roles(cells, layout.columns | parts)
        return len(roles) if "lat" in roles or "lon" in roles else 0

    if sheets := read_sheets(file, layout, best_row(score)):
        return sheets
    error = LayoutAdvised(
        f"{file}: found no header row that names the station id, lat and lon. If there is none, name every column "
        "with header. If the names are others, give them with",
        columns={"lat": "NAME", "lon": "NAME"},
    )
    explain(error, beginning([] if file.suffix in WORKBOOKS else first_lines(file, layout.encoding)))
    raise error


def _points(file: StationFile, layout: SitesLayout) -> Sheet:
    with file.text(layout.encoding) as stream:
        text = stream.read()
    try:
        document = json.loads(text)
        features = document["features"] if document["type"] == "FeatureCollection" else [document]
        rows = [_row(feature, f"{file}, feature {at}", layout) for at, feature in enumerate(features, 1)]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        place = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise DroughtError(f"{file}{place}: not GeoJSON features. Save the stations again, as points.") from None
    table = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1), dtype=object)
    return frame_sheet(table, str(file), layout, dated=False)


def _row(feature: dict[str, Any], place: str, layout: SitesLayout) -> dict[str, Any]:
    """Beside a point, x and y are often metres, so they are left out."""
    properties, geometry = feature.get("properties") or {}, feature["geometry"] or {"coordinates": [None, None]}
    point: Any = geometry.get("coordinates")
    if geometry.get("type") == "MultiPoint" and len(point) == 1:
        (point,) = point
    elif geometry.get("type", "Point") != "Point":
        raise DroughtError(f"{place} is a {geometry['type']}. Give each station one point.")
    roles = {name: set(find_roles([name], layout.columns)) for name in properties}
    for role, position in (("lon", point[0]), ("lat", point[1])):
        for name in (name for name in properties if role in roles[name] and fold(name) not in ("x", "y")):
            if _are_apart(number_in(str(properties[name])), position):
                raise DroughtError(
                    f"{place}: the point has {role} {position}, and {name!r} is {properties[name]}. Correct one."
                )
    row = {name: value for name, value in properties.items() if roles[name].isdisjoint(("lat", "lon"))}
    if "id" in feature and not any("station_id" in each for each in roles.values()):
        row["id"] = feature["id"]
    # Programs that have no height write zero.
    if len(point) > 2 and point[2] and not any("elevation_m" in each for each in roles.values()):
        row["elevation_m"] = point[2]
    return row | {"lon": point[0], "lat": point[1]}


def _are_apart(stated: float | None, position: float | None) -> bool:
    if stated is None or position is None or abs(position) > 180:
        return False
    return SAME_DEGREES < abs(stated - position) % 360 < 360 - SAME_DEGREES
