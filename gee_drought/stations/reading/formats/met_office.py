"""The Met Office's historic station data: one station's months, under a few lines about its place."""

import re
from dataclasses import replace

from gee_drought.core.errors import DroughtError
from gee_drought.stations.reading.files import StationFile
from gee_drought.stations.reading.services import IN_CELSIUS, Service
from gee_drought.stations.reading.sheets import sheet_of_rows
from gee_drought.stations.reading.tables import read_table
from gee_drought.stations.records import Batch
from gee_drought.stations.settings import StationOptions

HEADER = ["yyyy", "mm", "tmax", "tmin", "af", "rain", "sun"]
# The name, the location and the header, in that order.
SIGNATURE = re.compile(
    r"^(?P<name>.+)\s*\nLocation\b(?P<place>(?s:.*?))^ *" + " +".join(HEADER) + r"\s*$", re.MULTILINE
)
POSITION = re.compile(r"Lat\s+(-?[\d.]+\d)\W+?Lon\s+(-?[\d.]+\d)")
ELEVATION = re.compile(r"(\d+)\s*m(?:etres)?\s+amsl")
ROW_START = re.compile(r"\s*\d{4}\s+\d")
# An estimate, an automatic sensor, and a value from a site nearby.
MARKS = "*#$"
MET_OFFICE = Service(
    "Met Office historic station data",
    columns={"sunshine_h": "sun"},
    units={"precip_mm": "mm", "sunshine_h": "h/month"} | IN_CELSIUS,
)


def read_historic(file: StationFile, settings: StationOptions) -> list[Batch]:
    with file.text(settings.encoding) as stream:
        text = stream.read()
    head = SIGNATURE.search(text)
    assert head
    station = head["name"].partition(" / ")[0].strip()
    rows = {}
    for number, line in enumerate(text.splitlines(), 1):
        if ROW_START.match(line):
            # A remark such as "Provisional" may follow the values.
            cells = [cell.rstrip(MARKS) for cell in line.split()[: len(HEADER)]]
            if len(cells) < len(HEADER) - 1:
                raise DroughtError(f"{file}, line {number}: the row is short. Write --- for each missing value.")
            rows[number] = [station, *cells, ""][: len(HEADER) + 1]
    sheet = sheet_of_rows(str(file), ["station", *HEADER], rows)
    return read_table(sheet, replace(MET_OFFICE, sites={station: _site(head["place"])}), settings) if rows else []


def _site(place: str) -> dict[str, float]:
    """A station that has moved lists its places in order."""
    positions, elevations = POSITION.findall(place), ELEVATION.findall(place)
    site = {"lat": float(positions[-1][0]), "lon": float(positions[-1][1])} if positions else {}
    return site | ({"elevation_m": float(elevations[-1])} if elevations else {})
