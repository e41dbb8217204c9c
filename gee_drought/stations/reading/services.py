"""Tables from weather services whose names, units and codes are their own. Each is one record in SERVICES."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gee_drought.stations.layouts import FileLayout
from gee_drought.stations.reading.headers import bare_name
from gee_drought.stations.reading.sheets import Column, Sheet
from gee_drought.stations.variables import fold

AIR_TEMPERATURES = ("tmean_c", "tmax_c", "tmin_c")
IN_CELSIUS = dict.fromkeys(AIR_TEMPERATURES, "C")


@dataclass(frozen=True)
class Flags:
    """Where a column's quality flags are, given its name without the unit, and which of them reject a value."""

    header: str
    rejecting: str

    def column(self, sheet: Sheet, header: str) -> Column | None:
        return sheet.column_named(self.header.format(bare_name(header)))

    def rejected(self, flags: Column) -> np.ndarray:
        return flags.where(re.compile(self.rejecting).match)


# Measurement, quality, source. Any quality flag is a failed check. These columns outlive the rest of the format.
GHCN_FLAGS = Flags("{}_ATTRIBUTES", r"[A-Z ]?,[A-Z],")
# The same letters in tables with one value a row, as the clients of GHCN write them.
ROW_FLAGS = Flags("qflag", r"[DGIKLMNORSTWXZ]$")


class Service(FileLayout):
    """A built-in layout, with what only a format needs. What the user states is laid over it."""

    name: str = "a plain table"
    # A table is this service's when it has all the headers of any one signature, in any case and punctuation.
    signatures: tuple[set[str], ...] = ()
    # In a table with one value a row: the variable of each element. If any are listed, no other is read.
    elements: dict[str, str] = {}
    # Unlike `units` and `wind_height_m`, these yield to what a header says.
    own_units: dict[str, str] = {}
    own_wind_height_m: float = 2.0
    # Where a table of months has other units than one of days.
    monthly_units: dict[str, str] = {}
    flags: Flags = GHCN_FLAGS
    # The column that says over how many days, up to this one, the rain was gathered.
    gathered_over: str = ""
    # The column in which A to E say that a month's total lacks one to five days.
    lacking_days: str = ""
    # Some of its lists write 34°27' as 3427.
    may_pack_minutes: bool = False
    # The header has an empty cell that the rows lack.
    gap_in_header: bool = False
    # Where the format leaves a choice of units: what shows that it is these, for the quality table.
    inferred_from: str = ""


DWD = Service(
    name="Deutscher Wetterdienst",
    signatures=({"STATIONS_ID", "MESS_DATUM"},),
    columns={"precip_mm": "RSK", "tmean_c": "TMK", "tmax_c": "TXK", "tmin_c": "TNK", "rh_pct": "UPM"}
    | {"wind_ms": "FM", "sunshine_h": "SDK"},
    own_units={"precip_mm": "mm", "wind_ms": "m/s", "sunshine_h": "h"} | IN_CELSIUS,
    missing=["-999"],
    own_wind_height_m=10,
)
# The rain-only product calls its depth RS, which elsewhere is solar radiation.
DWD_RAIN = Service(
    name=DWD.name,
    signatures=({"STATIONS_ID", "MESS_DATUM", "RS"},),
    columns={"precip_mm": "RS"},
    own_units={"precip_mm": "mm"},
    missing=DWD.missing,
)
KNMI = Service(
    name="KNMI",
    signatures=({"STN", "YYYYMMDD", "RH"},),
    columns={"precip_mm": "RH", "tmean_c": "TG", "tmax_c": "TX", "tmin_c": "TN", "rh_pct": "UG"}
    | {"wind_ms": "FG", "sunshine_h": "SQ"},
    own_units=dict.fromkeys(("precip_mm", *AIR_TEMPERATURES, "wind_ms", "sunshine_h"), "0.1"),
    trace=["-1"],
    own_wind_height_m=10,
)
ECAD_COLUMNS = {"precip_mm": "RR", "tmean_c": "TG", "tmax_c": "TX", "tmin_c": "TN", "rh_pct": "HU"}
ECAD_COLUMNS |= {"wind_ms": "FG", "sunshine_h": "SS", "radiation_mj": "QQ"}
ECAD = Service(
    name="ECA&D",
    signatures=tuple({key, "DATE", code, f"Q_{code}"} for code in ECAD_COLUMNS.values() for key in ("STAID", "SOUID")),
    columns=ECAD_COLUMNS,
    own_units=KNMI.own_units | {"rh_pct": "%", "radiation_mj": "W/m2"},
    missing=["-9999"],
    flags=Flags("Q_{}", "[19]"),  # suspect, missing
    own_wind_height_m=10,
)
ECAD_STATIONS = Service(
    name=ECAD.name, signatures=({"STAID", "STANAME", "HGHT"},), columns={"name": "STANAME", "elevation_m": "HGHT"}
)
GSOD = Service(
    name="NOAA Global Summary of the Day",
    signatures=tuple({"STATION", "DATE", own} for own in ("WDSP", "TEMP_ATTRIBUTES", "MAX_ATTRIBUTES", "FRSHTT")),
    columns={"precip_mm": "PRCP", "tmean_c": "TEMP", "tmax_c": "MAX", "tmin_c": "MIN", "wind_ms": "WDSP"},
    own_units={"precip_mm": "in", "wind_ms": "knots"} | dict.fromkeys(AIR_TEMPERATURES, "F"),
    missing=["99.99", "999.9", "9999.9"],
    flags=Flags("{}_ATTRIBUTES", "[HI]$"),  # a zero although rain was seen, a zero for want of any report
    own_wind_height_m=10,
)
METEOSTAT = Service(
    name="Meteostat",
    signatures=({"WSPD", "WPGT"}, {"PRCP", "WSPD", "PRES", "TSUN"}),
    own_units={"precip_mm": "mm", "wind_ms": "km/h", "sunshine_h": "min"} | IN_CELSIUS,
    monthly_units={"sunshine_h": "min/month"},
    own_wind_height_m=10,
)
CANADA = Service(
    name="Environment Canada",
    signatures=({"CLIMATE ID", "TOTAL PRECIP (MM)"},),
    columns={"station_id": "Climate ID", "precip_mm": "Total Precip (mm)"},
    # Gathered over several days (A, F), of unknown amount (C, L), missing, or from an incomplete month.
    flags=Flags("{} Flag", r"[AFCLM^I]$"),
)
CANADA_INVENTORY = Service(
    name=CANADA.name,
    signatures=({"CLIMATE ID", "LATITUDE (DECIMAL DEGREES)", "LONGITUDE (DECIMAL DEGREES)"},),
    columns={"station_id": "Climate ID", "lat": "Latitude (Decimal Degrees)", "lon": "Longitude (Decimal Degrees)"},
)
CONAGUA = Service(
    name="CONAGUA",
    signatures=({"FECHA", "PRECIP", "EVAP", "TMAX", "TMIN"},),
    own_units={"precip_mm": "mm", "tmax_c": "C", "tmin_c": "C"},
    missing=["NULO"],
    gap_in_header=True,
)
AEMET = Service(
    name="AEMET",
    signatures=({"indicativo", "fecha", "prec"}, {"indicativo", "fecha", "tmed"}),
    columns={"station_id": "indicativo", "wind_ms": "velmedia", "sunshine_h": "sol", "rh_pct": "hrMedia"},
    own_units={"precip_mm": "mm", "wind_ms": "m/s", "sunshine_h": "h", "rh_pct": "%"} | IN_CELSIUS,
    missing=["Acum"],  # measured with a later day's
    trace=["Ip"],
    own_wind_height_m=10,
)
BOM_ID = "Bureau of Meteorology station number"
BOM = Service(
    name="Bureau of Meteorology",
    signatures=({"Product code", BOM_ID},),
    columns={"station_id": BOM_ID, "radiation_mj": "Daily global solar exposure (MJ/m*m)"},
    flags=Flags("Days of accumulation of {}", r"[2-9]|1\d"),  # an extreme of several days
    gathered_over="Period over which rainfall was measured (days)",
)
CLIMSOFT = Service(
    name="Climsoft",
    signatures=({"StationId", "TMPMAX"}, {"StationId", "TMPMIN"}),
    columns={"tmax_c": "TMPMAX", "tmin_c": "TMPMIN"},
)
IDEAM = Service(
    name="IDEAM",
    signatures=({"CodigoEstacion", "Etiqueta", "Fecha", "Valor"},),
    # IdParametro would not do: it is the same for a maximum and a minimum, and for a month's total and wettest day.
    columns={"station_id": "CodigoEstacion", "name": "NombreEstacion", "element": "Etiqueta", "value": "Valor"},
    elements=dict.fromkeys(("PTPM_CON", "PTPM_TT_M"), "precip_mm")
    | dict.fromkeys(("TSSM_MEDIA_D", "TSSM_MEDIA_M"), "tmean_c")
    | dict.fromkeys(("TMX_CON", "TMX_MEDIA_M"), "tmax_c")
    | dict.fromkeys(("TMN_CON", "TMN_MEDIA_M"), "tmin_c"),
    own_units={"precip_mm": "mm"} | IN_CELSIUS,
)
METEO_FRANCE = Service(
    name="Météo-France",
    signatures=({"NUM_POSTE", "AAAAMMJJ"},),
    columns={"station_id": "NUM_POSTE", "name": "NOM_USUEL", "elevation_m": "ALTI", "date": "AAAAMMJJ"}
    | {"precip_mm": "RR", "tmean_c": "TM", "tmax_c": "TX", "tmin_c": "TN", "rh_pct": "UM", "wind_ms": "FFM"}
    | {"sunshine_h": "INST", "radiation_mj": "GLOT"},
    own_units={"precip_mm": "mm", "rh_pct": "%", "wind_ms": "m/s", "sunshine_h": "min", "radiation_mj": "J/cm2"}
    | IN_CELSIUS,
    flags=Flags("Q{}", "2$"),  # doubtful
    own_wind_height_m=10,
)
CHINA_ELEVATION = "观测场拔海高度（米）"
CHINA_STATIONS = Service(
    name="the China Meteorological Administration's list",
    signatures=({"区站号", "纬度", "经度", CHINA_ELEVATION},),
    columns={"elevation_m": CHINA_ELEVATION},
    may_pack_minutes=True,
)
# The first that fits is used.
SERVICES = (
    *(DWD_RAIN, DWD, KNMI, ECAD, ECAD_STATIONS, GSOD, METEOSTAT, CANADA, CANADA_INVENTORY, CONAGUA),
    *(AEMET, BOM, CLIMSOFT, IDEAM, METEO_FRANCE, CHINA_STATIONS),
)
SIGNATURES = [(frozenset(map(fold, each)), service) for service in SERVICES for each in service.signatures]
NO_SERVICE = Service()


def service_of(headers: Iterable[str]) -> Service:
    present = set(map(fold, headers))
    return next((service for signature, service in SIGNATURES if signature <= present), NO_SERVICE)
