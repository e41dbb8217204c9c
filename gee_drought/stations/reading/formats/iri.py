"""The station tables of IRI's Climate Data Tool (CDT) and Climate Predictability Tool (CPT).

Both have a column for each station and rows of details above the dates, as any table may. Only their codes are here.
"""

import re
from dataclasses import replace

from gee_drought.core.errors import DroughtError
from gee_drought.stations.layouts import FileLayout
from gee_drought.stations.reading.files import StationFile
from gee_drought.stations.reading.headers import unit_in, variable_in
from gee_drought.stations.reading.record_sheets import record_sheets
from gee_drought.stations.reading.services import Service
from gee_drought.stations.reading.sheet_files import first_lines
from gee_drought.stations.reading.tables import read_table
from gee_drought.stations.records import Batch

CPT_SIGNATURE = re.compile(r"^\W*xmlns:cpt=", re.MULTILINE)
# A plain table may have its latitude and longitude above it too, but then a header follows.
CDT_SIGNATURE = re.compile(r'^(\W?(lon|lat)\W+\d.*\n){2}(.{0,15}elev.*\n)?"?\d', re.IGNORECASE | re.MULTILINE)
TAG = re.compile(r"cpt[:.](\w+)=([^\s,;\"]+)")
# YYYYMMD
DEKAD = re.compile(r"^(\d{4})(\d\d)([123])$")
SEASON = re.compile(r"\d{4}-\d\d.*/")
CDT = Service(name="Climate Data Tool", missing=["-99"])


def read_cdt(file: StationFile, layout: FileLayout) -> list[Batch]:
    (sheet,) = record_sheets(file, layout)
    labels, *columns = sheet.columns
    dates = [DEKAD.sub(lambda day: f"{day[1]}-{day[2]}-{10 * int(day[3]) - 9}", text) for text in labels.texts]
    step = FileLayout(step="dekadal" if dates != labels.texts else None)
    sheet = replace(sheet, columns=[replace(labels, texts=dates), *columns])
    return read_table(sheet, CDT.overlaid(layout).overlaid(step))


def read_cpt(file: StationFile, layout: FileLayout) -> list[Batch]:
    tags = dict(TAG.findall("".join(first_lines(file, layout.encoding))))
    if tags.get("nfields", "1") != "1" or tags.get("col") != "station":
        raise DroughtError(f"{file} is not one field at stations (cpt:col=station). Save each as a station table.")
    (sheet,) = record_sheets(file, layout)
    if (is_season := sheet.columns[0].where(SEASON.match)).any():
        raise sheet.fault(sheet.columns[0], is_season, "is a season. Save single months or days.")
    found = variable_in(tags.get("field", ""))
    variable = found[0] if found else layout.variable
    unit = variable and unit_in(variable, tags.get("units", ""))
    units = {variable: unit.name} if variable and unit else {}
    service = Service(name="Climate Predictability Tool", missing=tags.get("missing", "").split(), own_units=units)
    told = FileLayout(variable=variable, certain_variable=variable)
    return read_table(replace(sheet, titles=[]), service.overlaid(layout).overlaid(told))
