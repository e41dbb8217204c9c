"""The Met Office's historic station data: one station's months, under a few lines about its place."""

import re

from gee_drought.core.errors import DroughtError
from gee_drought.stations.layouts import FileLayout
from gee_drought.stations.reading.files import StationFile
from gee_drought.stations.reading.services import IN_CELSIUS, Service
from gee_drought.stations.reading.sheet_files import sheet_of_rows
from gee_drought.stations.reading.tables import read_table
from gee_drought.stations.records import Batch

HEADER = ["yyyy", "mm", "tmax", "tmin", "af", "rain", "sun"]
# The name, the location and the header, in that order.
SIGNATURE = re.compile(
    r"^(?P<name>.+)\s*\nLocation\b(?P<place>(?s:.*?))^ *" + " +".join(HEADER) + r"\s*$", re.MULTILINE
)
POSITION = re.compile(r"Lat\s+(?P<lat>-?[\d.]+\d)\W+?Lon\s+(?P<lon>-?[\d.]+\d)")
ELEVATION = re.compile(r"(?P<elevation_m>\d+)\s*m(?:etres)?\s+amsl")
ROW_START = re.compile(r"\s*\d{4}\s+\d")
# An estimate, an automatic sensor, and a value from a site nearby.
MARKS = "*#$"
MET_OFFICE = Service(
    name="Met Office historic station data",
    columns={"sunshine_h": "sun"},
    own_units={"precip_mm": "mm", "sunshine_h": "h/month"} | IN_CELSIUS,
)


def read_historic(file: StationFile, layout: FileLayout) -> list[Batch]:
    with file.text(layout.encoding) as stream:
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
    sheet = sheet_of_rows(str(file), ["station", *HEADER], rows).noting("column", *HEADER)
    # A station that has moved lists its places in order.
    for found in (*POSITION.finditer(head["place"]), *ELEVATION.finditer(head["place"])):
        for role, text in found.groupdict().items():
            sheet = sheet.with_constant(role, "the lines above", text)
    return read_table(sheet, MET_OFFICE.overlaid(layout)) if rows else []
