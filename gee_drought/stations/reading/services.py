"""Tables from weather services whose names, units and codes are their own. Each is one record in SERVICES."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from gee_drought.stations.reading.headers import bare_name
from gee_drought.stations.reading.sheets import Sheet
from gee_drought.stations.variables import fold

AIR_TEMPERATURES = ("tmean_c", "tmax_c", "tmin_c")


@dataclass(frozen=True)
class Flags:
    """Where a column's quality flags are, given its name without the unit, and which of them reject a value."""

    header: str
    rejecting: str

    def rejected(self, sheet: Sheet, header: str) -> np.ndarray | None:
        wanted = fold(self.header.format(bare_name(header)))
        flags = next((column for column in sheet.columns if fold(column.header) == wanted), None)
        return flags.where(re.compile(self.rejecting).match) if flags else None


# Measurement, quality, source. Any quality flag is a failed check. These columns outlive the rest of the format.
GHCN_FLAGS = Flags("{}_ATTRIBUTES", r"[A-Z ]?,[A-Z],")
# The same letters in tables with one value a row, as the clients of GHCN write them.
ROW_FLAGS = Flags("qflag", r"[DGIKLMNORSTWXZ]$")


@dataclass(frozen=True)
class Service:
    # A table is this service's when it has all the headers of any one signature, in any case and punctuation.
    signatures: tuple[set[str], ...] = ()
    columns: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    # Where a table of months has other units than one of days.
    monthly_units: dict[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    trace: tuple[str, ...] = ()
    flags: Flags = GHCN_FLAGS
    wind_height_m: float = 2.0
    # The header has an empty cell that the rows lack.
    gap_in_header: bool = False
    # Where the format leaves a choice of units: what shows that it is these, for the quality table.
    inferred_from: str = ""


DWD = Service(
    signatures=({"STATIONS_ID", "MESS_DATUM"},),
    columns={"precip_mm": "RSK", "tmean_c": "TMK", "tmax_c": "TXK", "tmin_c": "TNK", "rh_pct": "UPM"}
    | {"wind_ms": "FM", "sunshine_h": "SDK"},
    units={"precip_mm": "mm", "wind_ms": "m/s", "sunshine_h": "h"} | dict.fromkeys(AIR_TEMPERATURES, "C"),
    missing=("-999",),
    wind_height_m=10,
)
# The rain-only product calls its depth RS, which elsewhere is solar radiation.
DWD_RAIN = Service(
    signatures=({"STATIONS_ID", "MESS_DATUM", "RS"},),
    columns={"precip_mm": "RS"},
    units={"precip_mm": "mm"},
    missing=DWD.missing,
)
KNMI = Service(
    signatures=({"STN", "YYYYMMDD", "RH"},),
    columns={"precip_mm": "RH", "tmean_c": "TG", "tmax_c": "TX", "tmin_c": "TN", "rh_pct": "UG"}
    | {"wind_ms": "FG", "sunshine_h": "SQ"},
    units=dict.fromkeys(("precip_mm", *AIR_TEMPERATURES, "wind_ms", "sunshine_h"), "0.1"),
    trace=("-1",),
    wind_height_m=10,
)
ECAD_COLUMNS = {"precip_mm": "RR", "tmean_c": "TG", "tmax_c": "TX", "tmin_c": "TN", "rh_pct": "HU"}
ECAD_COLUMNS |= {"wind_ms": "FG", "sunshine_h": "SS", "radiation_mj": "QQ"}
ECAD = Service(
    signatures=tuple({key, "DATE", code, f"Q_{code}"} for code in ECAD_COLUMNS.values() for key in ("STAID", "SOUID")),
    columns=ECAD_COLUMNS,
    units=KNMI.units | {"rh_pct": "%", "radiation_mj": "W/m2"},
    missing=("-9999",),
    flags=Flags("Q_{}", "[19]"),  # suspect, missing
    wind_height_m=10,
)
GSOD = Service(
    signatures=tuple({"STATION", "DATE", own} for own in ("WDSP", "TEMP_ATTRIBUTES", "MAX_ATTRIBUTES", "FRSHTT")),
    columns={"precip_mm": "PRCP", "tmean_c": "TEMP", "tmax_c": "MAX", "tmin_c": "MIN", "wind_ms": "WDSP"},
    units={"precip_mm": "in", "wind_ms": "knots"} | dict.fromkeys(AIR_TEMPERATURES, "F"),
    missing=("99.99", "999.9", "9999.9"),
    flags=Flags("{}_ATTRIBUTES", "[HI]$"),  # a zero although rain was seen, a zero for want of any report
    wind_height_m=10,
)
METEOSTAT = Service(
    signatures=({"WSPD", "WPGT"}, {"PRCP", "WSPD", "PRES", "TSUN"}),
    units={"precip_mm": "mm", "wind_ms": "km/h", "sunshine_h": "min"} | dict.fromkeys(AIR_TEMPERATURES, "C"),
    monthly_units={"sunshine_h": "min/month"},
    wind_height_m=10,
)
CANADA = Service(
    signatures=({"CLIMATE ID", "TOTAL PRECIP (MM)"},),
    columns={"station_id": "Climate ID", "precip_mm": "Total Precip (mm)"},
    # Gathered over several days (A, F), of unknown amount (C, L), missing, or from an incomplete month.
    flags=Flags("{} Flag", r"[AFCLM^I]$"),
)
CANADA_INVENTORY = Service(
    signatures=({"CLIMATE ID", "LATITUDE (DECIMAL DEGREES)", "LONGITUDE (DECIMAL DEGREES)"},),
    columns={"station_id": "Climate ID", "lat": "Latitude (Decimal Degrees)", "lon": "Longitude (Decimal Degrees)"},
)
CONAGUA = Service(
    signatures=({"FECHA", "PRECIP", "EVAP", "TMAX", "TMIN"},),
    units={"precip_mm": "mm", "tmax_c": "C", "tmin_c": "C"},
    missing=("NULO",),
    gap_in_header=True,
)
# The first that fits is used.
SERVICES = (DWD_RAIN, DWD, KNMI, ECAD, GSOD, METEOSTAT, CANADA, CANADA_INVENTORY, CONAGUA)
NO_SERVICE = Service()


def service_of(headers: Iterable[str]) -> Service:
    present = set(map(fold, headers))
    for service in SERVICES:
        if any(present.issuperset(map(fold, signature)) for signature in service.signatures):
            return service
    return NO_SERVICE
