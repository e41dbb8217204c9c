"""The China Meteorological Administration's SURF_CLI_CHN_MUL_DAY V3.0: one file per element and month.

The layout and codes follow public readers of these files, not the administration's own document.
"""

import re

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.stations.findings import HowRead
from gee_drought.stations.layouts import FileLayout
from gee_drought.stations.reading.dates import compose
from gee_drought.stations.reading.files import StationFile
from gee_drought.stations.records import Batch, UnitBasis
from gee_drought.stations.variables import Floats, own_unit, wind_to_2m

CMA_NAME = re.compile(r"^SURF_CLI_CHN_MUL_DAY(?:_CES)?-([A-Z]{3})-.*\.txt$", re.IGNORECASE)
KEY_FIELDS = 7
# For each element: how many values a row has (each has a quality flag too), and where ours are among them.
ELEMENTS = {
    "PRE": (3, {"precip_mm": 2}),
    "TEM": (3, {"tmean_c": 0, "tmax_c": 1, "tmin_c": 2}),
    "RHU": (2, {"rh_pct": 0}),
    "WIN": (5, {"wind_ms": 0}),
    "SSD": (1, {"sunshine_h": 0}),
    "GST": (3, {"ground_temp_c": 0}),
}
MISSING, TRACE, WRONG = (32766, 32744), 32700, 2
LATITUDES, LONGITUDES = (6, 54), (73, 135)


def read_cma(file: StationFile, layout: FileLayout) -> list[Batch]:
    element = file.unpacked.name.split("-")[1].upper()
    if element not in ELEMENTS:
        return []
    count, positions = ELEMENTS[element]
    width = KEY_FIELDS + 2 * count
    with file.text(layout.encoding) as stream:
        lines = {number: line for number, line in enumerate(stream, 1) if line.strip()}
    whole = re.compile(rf"\s*(-?\d{{1,7}}\s+){{{width - 1}}}\d+\s*", re.ASCII)
    for number, line in lines.items():
        if not whole.fullmatch(line):
            raise DroughtError(
                f"{file}, line {number}: a CMA {element} row has {width} whole numbers. Fetch the file again."
            )
    if not lines:
        return []
    table = np.loadtxt(list(lines.values()), ndmin=2)
    station, lat, lon, elevation, year, month, day = table[:, :KEY_FIELDS].T.astype(int)
    times = compose(year, month, day)
    if np.isnat(times).any():
        raise DroughtError(
            f"{file}, line {list(lines)[np.argmax(np.isnat(times))]}: there is no such date. Correct it."
        )
    codes, numbers = pd.factorize(station)
    batch = Batch(str(file), [str(number) for number in numbers], codes.astype(np.uint16), times, {})
    for name, at in positions.items():
        values = _decode(name, table[:, KEY_FIELDS + at])
        values *= wind_to_2m(layout.wind_height_m or 10) if name == "wind_ms" else 1
        batch.values[name] = values.astype(np.float32)
        batch.units[name] = UnitBasis.STATED
        batch.rejected[name] = table[:, KEY_FIELDS + count + at] == WRONG
    for code, row in pd.Series(times.view(np.int64)).groupby(codes).idxmax().items():
        site: dict[str, str | float] = {}
        north, east = _degrees(lat[row], LATITUDES), _degrees(lon[row], LONGITUDES)
        if north and east:
            site |= {"lat": north, "lon": east}
        if elevation[row] != MISSING[0]:
            site["elevation_m"] = (elevation[row] - 100_000 * (elevation[row] > 90_000)) / 10  # +100000: estimated
        batch.sites[batch.ids[code]] = site
    read_as = tuple((element, name, "%" if name == "rh_pct" else f"0.1 {own_unit(name)}") for name in positions)
    batch.how_read = HowRead("CMA SURF_CLI_CHN_MUL_DAY, by days", values=read_as)
    return [batch]


def _degrees(packed: int, limits: tuple[int, int]) -> float | None:
    """From degrees and minutes run together. Some files write 52°02' as 522; only one reading lies in China."""
    for base in (100, 10):
        degrees, minutes = divmod(int(packed), base)
        if limits[0] <= degrees <= limits[1] and minutes < 60:
            return degrees + minutes / 60
    return None


def _decode(name: str, raw: Floats) -> Floats:
    raw = np.where(np.isin(raw, MISSING), np.nan, raw)
    if name == "precip_mm":
        # 30xxx is snow, 31xxx rain and snow, 32xxx fog, dew or frost.
        raw = np.where(raw == TRACE, 0, np.where(raw >= 30_000, raw % 1000, raw))
    elif name == "wind_ms":
        raw = np.where(raw >= 1000, raw - 1000, raw)  # above the instrument's range
    elif name == "ground_temp_c":
        raw = np.where(np.abs(raw) > 9000, raw - 10_000 * np.sign(raw), raw)  # outside the instrument's range
    return raw if name == "rh_pct" else raw / 10
