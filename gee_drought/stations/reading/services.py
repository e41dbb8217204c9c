"""Tables from weather services whose names, units and codes are their own."""

import re
from dataclasses import dataclass, field

import numpy as np

from gee_drought.stations.reading.numbers import readings
from gee_drought.stations.reading.sheets import Sheet


@dataclass(frozen=True)
class Service:
    signature: frozenset[str] = frozenset()
    columns: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    trace: tuple[str, ...] = ()
    wind_height_m: float = 2.0
    # Variables whose unit is inferred, where the format leaves a choice.
    guessed: tuple[str, ...] = ()


DWD = Service(
    frozenset({"STATIONS_ID", "MESS_DATUM"}),
    {"precip_mm": "RSK", "tmean_c": "TMK", "tmax_c": "TXK", "tmin_c": "TNK", "rh_pct": "UPM"}
    | {"wind_ms": "FM", "sunshine_h": "SDK"},
    missing=("-999",),
    wind_height_m=10,
)
# The rain-only product calls its depth RS, which elsewhere is solar radiation.
DWD_RAIN = Service(DWD.signature | {"RS"}, {"precip_mm": "RS"}, missing=DWD.missing)
KNMI = Service(
    frozenset({"STN", "YYYYMMDD", "RH"}),
    {"precip_mm": "RH", "tmean_c": "TG", "tmax_c": "TX", "tmin_c": "TN", "rh_pct": "UG", "wind_ms": "FG"}
    | {"sunshine_h": "SQ"},
    dict.fromkeys(("precip_mm", "tmean_c", "tmax_c", "tmin_c", "wind_ms", "sunshine_h"), "0.1"),
    trace=("-1",),
    wind_height_m=10,
)
NOAA_METRIC = Service(units={"sunshine_h": "min"}, missing=("-9999",), wind_height_m=10)
NOAA_STANDARD = Service(
    units={"precip_mm": "in", "tmean_c": "F", "tmax_c": "F", "tmin_c": "F", "wind_ms": "mph", "sunshine_h": "min"},
    missing=("-9999",),
    wind_height_m=10,
    guessed=("precip_mm", "tmean_c", "tmax_c", "tmin_c", "wind_ms"),
)
GHCN_ID = re.compile(r"(GHCND:)?[A-Z]{2}[0-9A-Z]{9}")


def service_of(sheet: Sheet) -> Service:
    columns = {column.header.upper(): column for column in sheet.columns}
    for service in (DWD_RAIN, DWD, KNMI):
        if service.signature <= columns.keys():
            return service
    if not ({"STATION", "DATE"} <= columns.keys() and all(map(GHCN_ID.fullmatch, columns["STATION"].texts))):
        return Service()

    def numbers(name: str) -> np.ndarray:
        if name not in columns:
            return np.empty(0)
        values = np.array([readings(text)[0] or readings(text)[1] or 0 for text in columns[name].texts])
        return values[columns[name].codes]

    # Climate Data Online does not say which units were ordered, but each has its own precision.
    rain, degrees = numbers("PRCP"), np.concatenate([numbers("TMAX"), numbers("TMIN")])
    hundredths = not np.allclose(rain * 10, np.round(rain * 10), rtol=0, atol=1e-6)
    inches = hundredths and (rain > 0).any() and np.median(rain[rain > 0]) < 1
    return NOAA_STANDARD if inches and (degrees % 1 == 0).all() else NOAA_METRIC
