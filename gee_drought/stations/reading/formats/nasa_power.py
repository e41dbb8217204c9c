"""NASA POWER's CSV for a point or a region. Its values are a model's, and no station's."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.stations.reading.files import StationFile
from gee_drought.stations.reading.frame_sheets import column_of
from gee_drought.stations.reading.headers import BRACKETS, unit_in
from gee_drought.stations.reading.layout import record_sheets
from gee_drought.stations.reading.services import Service
from gee_drought.stations.reading.sheets import Column, Sheet
from gee_drought.stations.reading.tables import read_table
from gee_drought.stations.records import Batch
from gee_drought.stations.settings import StationOptions
from gee_drought.stations.variables import fold

SIGNATURE = re.compile(r"-BEGIN HEADER-.*\n\W*NASA/POWER")
POSITION = re.compile(r"latitude\s+(-?[\d.]*\d)\s+longitude\s+(-?[\d.]*\d)", re.IGNORECASE)
ELEVATION = re.compile(r"=\s*(-?[\d.]*\d) meters")
# Each with its variable and its usual unit. Of two for one variable, the later is used.
PARAMETERS = {
    "PRECTOT": ("precip_mm", "mm/day"),
    "PRECTOTCORR": ("precip_mm", "mm/day"),
    "PRECTOTCORR_SUM": ("precip_mm", "mm"),
    "T2M": ("tmean_c", "C"),
    "RH2M": ("rh_pct", "%"),
    "WS2M": ("wind_ms", "m/s"),
    "ALLSKY_SFC_SW_DWN": ("radiation_mj", "MJ/m2"),
}
# In a table of months these are the month's one highest and lowest, and not the means that PET needs.
DAILY_PARAMETERS = {"T2M_MAX": ("tmax_c", "C"), "T2M_MIN": ("tmin_c", "C")}


def read_power(file: StationFile, settings: StationOptions) -> list[Batch]:
    return [batch for sheet in record_sheets(file, settings) for batch in _read(sheet, settings)]


def _read(sheet: Sheet, settings: StationOptions) -> list[Batch]:
    titles = [" ".join(row).strip() for row in sheet.titles]
    element = sheet.column_named("PARAMETER")
    known = PARAMETERS if element else PARAMETERS | DAILY_PARAMETERS
    present = set(map(fold, element.texts if element else sheet.headers))
    chosen = {variable: name for name, (variable, _) in known.items() if fold(name) in present}
    ids, sites = _points(sheet, "\n".join(titles))
    service = Service(
        "NASA POWER (a model's grid, not a station)",
        columns={} if element else chosen,
        # A name that is always listed keeps a table of none of ours from being read by guesswork.
        elements={"T2M": "tmean_c"} | {name: variable for variable, name in chosen.items()},
        units={variable: _unit(titles, name, *known[name]) for variable, name in chosen.items()},
        missing=("-999",),
        sites=sites,
    )
    return read_table(replace(sheet, titles=[], columns=[*sheet.columns, ids]), service, settings)


def _unit(titles: list[str], name: str, variable: str, usual: str) -> str:
    """Radiation comes in one of three units, as the parameter's line says. A sum's line may still say mm/day."""
    notes = [note for title in titles if title.split()[:1] == [name] for note in BRACKETS.findall(title)]
    stated = [unit.name for note in notes if (unit := unit_in(variable, note))]
    return stated[-1] if stated and variable != "precip_mm" else usual


def _points(sheet: Sheet, titles: str) -> tuple[Column, dict[str, dict[str, float]]]:
    """A station is named after its place, so that the downloads of one point join."""
    lat, lon = sheet.column_named("LAT"), sheet.column_named("LON")
    if lat and lon:
        north, east = (pd.Series(np.array(column.texts, object)[column.codes]) for column in (lat, lon))
        return column_of("POWER_" + north + "_" + east, "station_id"), {}
    position, elevation = POSITION.search(titles), ELEVATION.search(titles)
    if not position:
        raise DroughtError(f"{sheet.source} has no line with its latitude and longitude. Download it again.")
    station = f"POWER_{position[1]}_{position[2]}"
    site = {"lat": float(position[1]), "lon": float(position[2])}
    site |= {"elevation_m": float(elevation[1])} if elevation else {}
    return Column("station_id", [station], np.zeros(len(sheet.lines), np.int8)), {station: site}
