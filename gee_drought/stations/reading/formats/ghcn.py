"""NOAA's own files of GHCN-Daily and GHCN-Monthly. Most have lines of one width."""

import csv
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.stations.findings import HowRead
from gee_drought.stations.layouts import SITE_COLUMNS, FileLayout
from gee_drought.stations.reading.dates import compose
from gee_drought.stations.reading.files import StationFile
from gee_drought.stations.reading.services import Flags, Service
from gee_drought.stations.reading.sheet_files import first_lines, read_sheets
from gee_drought.stations.reading.tables import read_table
from gee_drought.stations.records import Batch, UnitBasis
from gee_drought.stations.variables import wind_to_2m

FLAGGED_VALUE = [("value", "S5"), ("measurement", "S1"), ("quality", "S1"), ("source", "S1")]
FLAGGED_VALUE_PATTERN = r"([ \d-]{4}\d[ -~]{3})"
MISSING = -9999


def read_lines(file: StationFile, encoding: str, fields: np.dtype, pattern: str, what: str) -> np.ndarray:
    """A record for each line that is not empty."""
    whole, content = re.compile(pattern, re.ASCII), bytearray()
    with file.text(encoding) as stream:
        for number, line in enumerate(stream, 1):
            padded = line.rstrip().ljust(fields.itemsize)
            if whole.fullmatch(padded):
                content += padded.encode()
            elif line.strip():
                raise DroughtError(f"{file}, line {number}: not a whole line of {what}. Download it again.")
    return np.frombuffer(content, fields)


def _values_of(
    file: StationFile, lines: np.ndarray, element: str
) -> tuple[pd.Categorical, np.ndarray, np.ndarray, np.ndarray]:
    """The id, date, number and quality flag of each value. A line holds a month's days, or a year's months."""
    rows = lines[lines["element"] == element.encode()]
    try:
        values = rows["cells"]["value"].astype(np.int32)
    except ValueError:
        raise DroughtError(f"{file}: a value of {element} is not a number. Download the file again.") from None
    row, cell = np.nonzero(values != MISSING)
    month, day = (rows["month"].astype(int)[row], cell + 1) if lines.dtype == DAILY_LINE else (cell + 1, None)
    times = compose(rows["year"].astype(int)[row], month, day)
    real = ~np.isnat(times)
    row, cell = row[real], cell[real]
    ids = pd.Categorical(rows["id"].astype(str))[row]
    return ids, times[real], values[row, cell], rows["cells"]["quality"][row, cell]


# --- NOAA's GHCN-Daily files, as its readme.txt describes them: `.dly`, the CSV by station or year, and the stations.

STATION_LIST = "ghcnd-stations.txt"
# The variable, its unit in the file, and what to divide by.
DAILY_ELEMENTS = {
    "PRCP": ("precip_mm", "0.1 mm", 10),
    "TMAX": ("tmax_c", "0.1 C", 10),
    "TMIN": ("tmin_c", "0.1 C", 10),
    "TAVG": ("tmean_c", "0.1 C", 10),
    "RHAV": ("rh_pct", "%", 1),
    "AWND": ("wind_ms", "0.1 m/s", 10),
    "TSUN": ("sunshine_h", "min", 60),
}
WIND_HEIGHT_M = 10
DAILY_LINE = np.dtype([("id", "S11"), ("year", "S4"), ("month", "S2"), ("element", "S4"), ("cells", FLAGGED_VALUE, 31)])
DAILY_LINE_PATTERN = rf"\w{{11}}\d{{4}}(0[1-9]|1[0-2])[!-~]{{4}}{FLAGGED_VALUE_PATTERN}{{31}}"
FIELDS = ["id", "date", "element", "value", "measurement", "quality", "source", "time", "spare"]
# A row with all eight fields, under NOAA's own header or none. Under another header, the units may be any.
BY_STATION = re.compile(
    r"\A(?i:(?!(.*[,;\t].*\w){3}).*\n){0,5}(?i:\W*id\W+date\W+element\W+data_value\W+m_flag.*\n)?"
    r'[" ]*[A-Z]{2}[0-9A-Z]{9}[" ]*(?P<mark>[,;\t])[" ]*\d{8}[" ]*(?P=mark)[" ]*[A-Z0-9*]{4}[" ]*(?P=mark)[" ]*-?\d+'
    r'([" ]*(?P=mark)[" ]*\w?){3}[" ]*(?P=mark)'
)
CHUNK_ROWS = 2**20


def read_dly(file: StationFile, layout: FileLayout) -> list[Batch]:
    table = read_lines(file, layout.encoding, DAILY_LINE, DAILY_LINE_PATTERN, "a GHCN-Daily file")
    batches = []
    for element in DAILY_ELEMENTS:
        ids, times, values, quality = _values_of(file, table, element)
        batches.append(_batch(file, element, ids, times, values, quality != b" ", layout))
    seen = set(np.unique(table["element"]).astype(str))
    return _explained(batches, "NOAA GHCN-Daily (.dly), by days", seen, layout)


def read_by_station(file: StationFile, layout: FileLayout) -> list[Batch]:
    batches, seen = [], set()
    for chunk in _chunks(file, layout.encoding):
        seen.update(chunk["element"].unique())
        for element in DAILY_ELEMENTS:
            rows = chunk[(chunk["element"] == element) & (chunk["value"] != MISSING)]
            times, values = rows["day"].to_numpy("datetime64[D]"), rows["value"].to_numpy()
            is_flagged = (rows["quality"] != "").to_numpy()
            batches.append(_batch(file, element, rows["id"].array, times, values, is_flagged, layout))
    return _explained(batches, "NOAA GHCN-Daily (CSV by station), by days", seen, layout)


def _chunks(file: StationFile, encoding: str) -> Iterator[pd.DataFrame]:
    """The rows, each with its `day`, and its `value` as a number."""
    head = "".join(first_lines(file, encoding)[:20])
    separator = max(",;\t", key=head.count)
    options = {"names": FIELDS, "dtype": "category", "na_filter": False, "skip_blank_lines": False, "index_col": False}
    try:
        with file.text(encoding) as stream:
            for chunk in pd.read_csv(stream, sep=separator, chunksize=CHUNK_ROWS, low_memory=False, **options):
                cells = chunk.apply(_stripped)
                # Without empty rows, titles and NOAA's header.
                is_note = (cells["element"] == "") & ~cells["id"].str.match(r"[A-Z]{2}\w*\d").astype(bool)
                rows = cells[~is_note & ~cells["id"].isin(["ID", "id"])]
                date, value = (_numbers(rows[name]) for name in ("date", "value"))
                year, month_and_day = np.divmod(np.nan_to_num(date).clip(0, 1e8).astype(int), 10_000)
                days = compose(year, *np.divmod(month_and_day, 100))
                is_broken = np.isnat(days) | (value != value.round()) | (rows["spare"] != "").to_numpy()
                if is_broken.any():
                    raise _broken(f"{file}, line {rows.index[np.argmax(is_broken)] + 1}")
                yield rows.assign(day=days, value=value)
    except (pd.errors.ParserError, pd.errors.EmptyDataError, csv.Error) as error:
        line = re.search(r"line \d+", str(error))
        raise _broken(f"{file}, {line[0]}" if line else str(file)) from None


def _stripped(cells: pd.Series) -> pd.Series:
    codes, texts = pd.factorize(cells.cat.categories.astype(str).str.strip())
    return pd.Series(pd.Categorical.from_codes(codes[cells.cat.codes], texts), cells.index)


def _numbers(cells: pd.Series) -> np.ndarray:
    distinct = pd.to_numeric(cells.cat.categories.to_numpy(object), errors="coerce").astype(float)
    return distinct[cells.cat.codes.to_numpy()]


def _broken(place: str) -> DroughtError:
    return DroughtError(f"{place}: not a whole row of a GHCN-Daily file. Download it again.")


def _batch(
    file: StationFile,
    element: str,
    ids: pd.Categorical,
    times: np.ndarray,
    values: np.ndarray,
    is_flagged: np.ndarray,
    layout: FileLayout,
) -> Batch:
    name, _, divisor = DAILY_ELEMENTS[element]
    data = values / divisor * (wind_to_2m(layout.wind_height_m or WIND_HEIGHT_M) if name == "wind_ms" else 1)
    ids = ids.remove_unused_categories()
    batch = Batch(str(file), ids.categories.tolist(), ids.codes, times, {name: data.astype(np.float32)})
    batch.units[name], batch.rejected[name] = UnitBasis.STATED, is_flagged
    return batch


def _explained(batches: list[Batch], name: str, elements: set[str], layout: FileLayout) -> list[Batch]:
    height = f" at {layout.wind_height_m or WIND_HEIGHT_M:g} m"
    values = tuple(
        (element, variable, unit + (height if variable == "wind_ms" else ""))
        for element, (variable, unit, _) in DAILY_ELEMENTS.items()
        if element in elements
    )
    for batch in batches:
        batch.how_read = HowRead(name, values=values, ignored=tuple(sorted(elements - DAILY_ELEMENTS.keys())))
    return batches


def read_station_list(file: StationFile, encoding: str = "utf-8") -> pd.DataFrame:
    """Name, lat, lon, elevation_m and wmo by station id."""
    sites = {}
    with file.text(encoding) as stream:
        for number, line in enumerate(stream, 1):
            try:
                if line.strip():
                    place = float(line[12:20]), float(line[21:30]), float(line[31:37])
                    sites[line[:11]] = (line[41:71].strip(), *place, line[80:85].strip())
            except ValueError:
                raise DroughtError(f"{file}, line {number}: not a line of NOAA's list. Download it again.") from None
    table = pd.DataFrame(list(sites.values()), list(sites), [*SITE_COLUMNS, "wmo"])
    return table.replace({"elevation_m": {-999.9: np.nan}})


# --- NOAA's GHCN-Monthly temperatures, version 4: a line for each station, year and element.

MONTHLY_ELEMENTS = {"TAVG": "tmean_c", "TMAX": "tmax_c", "TMIN": "tmin_c"}
MONTHLY_LINE = np.dtype([("id", "S11"), ("year", "S4"), ("element", "S4"), ("cells", FLAGGED_VALUE, 12)])
MONTHLY_LINE_START = rf"[\w-]{{11}}\d{{4}}(TAVG|TMAX|TMIN){FLAGGED_VALUE_PATTERN}"
MONTHLY_SIGNATURE = re.compile(rf"\A{MONTHLY_LINE_START}{{11}}", re.ASCII)
# Any other quality flag is a failed check. A stands for another method of adjustment.
PASSED = (b" ", b"A")


def read_temperatures(file: StationFile, layout: FileLayout) -> list[Batch]:
    table = read_lines(file, layout.encoding, MONTHLY_LINE, MONTHLY_LINE_START + "{12}", "a GHCN-Monthly file")
    present = {element: name for element, name in MONTHLY_ELEMENTS.items() if element.encode() in table["element"]}
    how = HowRead("NOAA GHCN-Monthly, by months", values=tuple((*pair, "0.01 C") for pair in present.items()))
    batches = []
    for element, name in present.items():
        ids, times, values, quality = _values_of(file, table, element)
        batch = Batch(str(file), ids.categories.tolist(), ids.codes, times, {name: values / 100}, how_read=how)
        batch.units[name], batch.rejected[name] = UnitBasis.STATED, ~np.isin(quality, PASSED)
        batches.append(batch)
    return batches


# --- NOAA's GHCN-Monthly rain, version 4: a row for each month of one station.

RAIN_SIGNATURE = re.compile(r'\A"?[\w-]{11}"?([,;\t]).*\1 *\d{6}\1 *-?\d+\1[ A-E]?\1[ A-Z]?\1[ A-Z]\1 *\d+\s')
MONTHLY_RAIN = Service(
    name="NOAA GHCN-Monthly rain",
    header=["station_id", "name", "lat", "lon", "elevation_m", "date", "PRCP", "mflag", "qcflag", "source", "index"],
    own_units={"precip_mm": "0.1 mm"},
    trace=["-1"],
    missing=[str(MISSING)],
    flags=Flags("qcflag", "."),
    lacking_days="mflag",
)


def read_monthly_rain(file: StationFile, layout: FileLayout) -> list[Batch]:
    own = MONTHLY_RAIN.overlaid(FileLayout(encoding=layout.encoding))
    return [batch for sheet in read_sheets(file, own, None) for batch in read_table(sheet, own)]
