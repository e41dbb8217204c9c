"""NASA POWER's CSV for a point or a region. Its values are a model's, and no station's."""

import re
from dataclasses import replace

from gee_drought.stations.layouts import FileLayout, pattern
from gee_drought.stations.reading.files import StationFile
from gee_drought.stations.reading.headers import BRACKETS, unit_in
from gee_drought.stations.reading.record_sheets import record_sheets
from gee_drought.stations.reading.services import Service
from gee_drought.stations.reading.sheet_files import first_lines
from gee_drought.stations.reading.sheets import Sheet
from gee_drought.stations.reading.tables import read_table
from gee_drought.stations.records import Batch
from gee_drought.stations.variables import fold

SIGNATURE = re.compile(r"-BEGIN HEADER-.*\n\W*NASA/POWER")
TITLES = ("Location: Latitude {lat} Longitude {lon}", "region = {elevation_m} meters")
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


def read_power(file: StationFile, layout: FileLayout) -> list[Batch]:
    titles = "".join(first_lines(file, layout.encoding))
    # The file of a region has its places in columns.
    patterns = [text for text in TITLES if pattern(text).search(titles)]
    # A station is named after its place, so that the downloads of one point join.
    own = FileLayout(from_titles=patterns, assign={"station_id": "POWER_{lat}_{lon}"})
    return [batch for sheet in record_sheets(file, own.overlaid(layout)) for batch in _read(sheet, layout)]


def _read(sheet: Sheet, layout: FileLayout) -> list[Batch]:
    titles = [" ".join(row).strip() for row in sheet.titles]
    element = sheet.column_named("PARAMETER")
    known = PARAMETERS if element else PARAMETERS | DAILY_PARAMETERS
    present = set(map(fold, element.texts if element else sheet.headers))
    chosen = {variable: name for name, (variable, _) in known.items() if fold(name) in present}
    service = Service(
        name="NASA POWER (a model's grid, not a station)",
        columns={} if element else chosen,
        # A name that is always listed keeps a table of none of ours from being read by guesswork.
        elements={"T2M": "tmean_c"} | {name: variable for variable, name in chosen.items()},
        own_units={variable: _unit(titles, name, *known[name]) for variable, name in chosen.items()},
        missing=["-999"],
    )
    return read_table(replace(sheet, titles=[]), service.overlaid(layout))


def _unit(titles: list[str], name: str, variable: str, usual: str) -> str:
    """Radiation comes in one of three units, as the parameter's line says. A sum's line may still say mm/day."""
    notes = [note for title in titles if title.split()[:1] == [name] for note in BRACKETS.findall(title)]
    stated = [unit.name for note in notes if (unit := unit_in(variable, note))]
    return stated[-1] if stated and variable != "precip_mm" else usual
