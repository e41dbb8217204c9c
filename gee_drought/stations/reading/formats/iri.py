"""The station tables of IRI's Climate Data Tool (CDT) and Climate Predictability Tool (CPT).

Both have a column for each station, and rows of ids, longitudes and latitudes above the dates.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.stations.reading.files import StationFile
from gee_drought.stations.reading.headers import unit_in, variable_in
from gee_drought.stations.reading.numbers import is_number
from gee_drought.stations.reading.services import Service
from gee_drought.stations.reading.sheets import Column, Sheet, first_lines, read_sheets
from gee_drought.stations.reading.sites import id_text, site_details
from gee_drought.stations.reading.tables import read_table
from gee_drought.stations.records import Batch
from gee_drought.stations.settings import StationOptions
from gee_drought.stations.variables import fold

CPT_SIGNATURE = re.compile(r"^\W*xmlns:cpt=", re.MULTILINE)
# A plain table may have its latitude and longitude above it too, but then a header follows.
CDT_SIGNATURE = re.compile(r'^(\W?(lon|lat)\W+\d.*\n){2}(.{0,15}elev.*\n)?"?\d', re.IGNORECASE | re.MULTILINE)
TAG = re.compile(r"cpt[:.](\w+)=([^\s,;\"]+)")
ROLES = {"lon": "lon", "cptx": "lon", "lat": "lat", "cpty": "lat", "cptname": "name"}
# YYYYMMD
DEKAD = re.compile(r"^(\d{4})(\d\d)([123])$")
SEASON = re.compile(r"\d{4}-\d\d.*/")
CDT = Service("Climate Data Tool", missing=("-99",), columns_are_stations=True)
CPT = Service("Climate Predictability Tool", columns_are_stations=True)


def read_cdt(file: StationFile, settings: StationOptions) -> list[Batch]:
    sheet = _sheet(file, settings)
    above = [row for row in sheet.titles if any(row)]
    return _read(sheet, above[-1][1:] if above else [], CDT, settings)


def read_cpt(file: StationFile, settings: StationOptions) -> list[Batch]:
    tags = dict(TAG.findall("".join(first_lines(file, settings.encoding))))
    if tags.get("nfields", "1") != "1" or tags.get("col") != "station":
        raise DroughtError(f"{file} is not one field at stations (cpt:col=station). Save each as a station table.")
    sheet = _sheet(file, settings)
    if (is_season := sheet.columns[0].where(SEASON.match)).any():
        raise sheet.fault(sheet.columns[0], is_season, "is a season. Save single months or days.")
    service = replace(CPT, missing=(tags["missing"],) if "missing" in tags else ())
    found = variable_in(tags.get("field", ""))
    if variable := found[0] if found else settings.variable:
        unit = unit_in(variable, tags.get("units", ""))
        service = replace(service, variable=variable, units={variable: unit.name} if unit else {})
    above = [list(filter(None, row)) for row in sheet.titles if any(row) and not row[0].startswith(("cpt", "xmlns"))]
    return _read(sheet, above[-1][1 - len(sheet.columns) :] if above else [], service, settings)


def _role(text: str) -> str | None:
    return "elevation_m" if "elev" in fold(text) else ROLES.get(fold(text))


def _sheet(file: StationFile, settings: StationOptions) -> Sheet:
    """With the first row of positions as its header."""
    sheets = read_sheets(file, settings.encoding, lambda row: _role(row[0]) in ("lat", "lon") and is_number(row[1]))
    if not sheets:
        raise DroughtError(f"{file} has no rows of longitudes and latitudes. Save it again from the tool.")
    return sheets[0]


def _read(sheet: Sheet, ids: list[str], service: Service, settings: StationOptions) -> list[Batch]:
    ids, (labels, *columns) = [id_text(station) for station in ids if station], sheet.columns
    if len(ids) != len(columns):
        raise DroughtError(
            f"{sheet.source}, line {len(sheet.titles) + 1}: there are {len(columns)} positions under {len(ids)} ids. "
            "Give every station an id, a longitude and a latitude."
        )
    is_detail = labels.where(_role)
    sites = _sites(
        sheet, is_detail, ids, settings.model_copy(update={"missing": [*settings.missing, *service.missing]})
    )
    dates = [DEKAD.sub(lambda day: f"{day[1]}-{day[2]}-{10 * int(day[3]) - 9}", text) for text in labels.texts]
    named = [replace(column, header=station) for station, column in zip(ids, columns, strict=True)]
    table = replace(sheet, titles=[], columns=[replace(labels, header="date", texts=dates), *named])
    service = replace(service, sites=sites, step="dekadal" if dates != labels.texts else None)
    return read_table(table.take(~is_detail), service, settings) if not is_detail.all() else []


def _sites(sheet: Sheet, is_detail: np.ndarray, ids: list[str], settings: StationOptions) -> dict[str, dict]:
    rows = {len(sheet.titles) + 1: sheet.headers}
    for row in np.flatnonzero(is_detail).tolist():
        rows[sheet.lines[row]] = [column.text(row) for column in sheet.columns]
    each = np.arange(len(ids))
    turned = [Column(label, cells, each, line=line) for line, (label, *cells) in rows.items()]
    roles = {str(_role(column.header)): at for at, column in enumerate(turned)}
    if not {"lat", "lon"} <= roles.keys():
        raise DroughtError(
            f"{sheet.source} needs a row of longitudes and one of latitudes. Save it again from the tool."
        )
    details = pd.DataFrame(site_details(replace(sheet, columns=turned, lines=each), roles, settings), ids)
    return {str(station): row.dropna().to_dict() for station, row in details.iterrows()}
