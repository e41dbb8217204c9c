"""Station records from a table in any of the layouts of layout.py."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gee_drought.errors import DroughtError
from gee_drought.stations.batches import DAY, MONTH, Batch, storage_type
from gee_drought.stations.months import days_in
from gee_drought.stations.reading.dates import compose, is_date, month_number, read_dates
from gee_drought.stations.reading.headers import find_roles, unit_in, variable_in
from gee_drought.stations.reading.layout import DATE_ROLES, Values, find_layout, header_score, variable_in_name
from gee_drought.stations.reading.numbers import TRACES, Numbers, readings
from gee_drought.stations.reading.services import Service, service_of
from gee_drought.stations.reading.sheets import Column, Sheet, read_sheets
from gee_drought.stations.reading.sites import site_details, station_ids, title_block
from gee_drought.stations.settings import StationSettings
from gee_drought.stations.variables import VARIABLES, Unit, fold, parse_unit, wind_to_2m

SUMMARY_ROWS = re.compile(r"((sub|grand|annual)?(totals?|sum|summe|mean|average|avg|annual|normal)|合计|总计|平均)")
MISSING_CODE = re.compile(r"-9{2,}(\.9+)?|9{2,}\.9+|9{3,}|-?8{4,}|-?3276[678]|32700|32744|99999[08]")


def read_table(path: Path, settings: StationSettings, series: bool) -> list[Batch]:
    sheets = read_sheets(
        path, settings.encoding, lambda cells: header_score(cells, settings.columns), "a date (or year and month)"
    )
    return [batch for sheet in sheets if len(sheet.lines) for batch in _batches(sheet, settings, series)]


def _batches(whole: Sheet, settings: StationSettings, series: bool) -> list[Batch]:
    service = service_of(whole)
    roles, layout = find_layout(whole, service.columns, settings, series)
    # An undated row right under the header gives the units.
    top_line, top_row = whole.lines[0], [column.text(0).strip("()[]") for column in whole.columns]
    sheet = _dated_rows(whole, roles, layout)
    if not len(sheet.lines):
        return []
    ids, sites, named_after_file = _stations(sheet, roles, settings)
    numbers = Numbers(
        sheet, [sheet.columns[v.at] for v in layout], settings.decimal, [*settings.missing, *service.missing]
    )
    headers = tuple(sheet.headers)
    by_header = {column.header.upper(): column for column in sheet.columns}
    spread = bool(layout[0].month or layout[0].day)
    row_times = None if spread else _by_step(sheet, _times(sheet, roles, layout[0], settings), ids.codes, settings.step)

    # Columns that share their stations, dates and rows share a batch, and so one copy of the dates.
    batches: dict[object, Batch] = {}
    for values in layout:
        column = sheet.columns[values.at]
        times = _times(sheet, roles, values, settings) if row_times is None else row_times
        for name, unit, rows in _variables(sheet, roles, values):
            if unit is None and name in VARIABLES and top_line < sheet.lines[0]:
                unit = unit_in(name, top_row[values.at])
            cells = column if rows is None else column.only(rows)
            data = _measurements(numbers, cells, name, unit, times, settings, service)
            keep = _existing_dates(sheet, cells, times, data, spread, rows)
            key = (values.month, values.day, values.station, None if rows is None else len(batches))
            if key not in batches:
                stations = Column("", [values.station], 0 * ids.codes) if values.station else ids
                batches[key] = Batch(
                    sheet.source, stations.texts, stations.codes[keep], times[keep], {}, sites, headers=headers
                )
                batches[key].named_after_file = named_after_file and not values.station
            batch = batches[key]
            batch.values[name] = data[keep]
            if name in service.guessed and name not in settings.units:
                batch.remarks[name] = f"from {service.units[name]}, as the file's precision shows NOAA's US units"
            if flags := by_header.get(f"{column.header.upper()}_ATTRIBUTES"):
                # NOAA's attributes are measurement, quality, source; any quality flag is a failed check.
                batch.rejected[name] = flags.where(lambda text: re.match(r"[A-Z ]?,[A-Z],", text))[keep]
    return list(batches.values())


def _existing_dates(
    sheet: Sheet, cells: Column, times: np.ndarray, data: np.ndarray, spread: bool, rows: np.ndarray | None
) -> np.ndarray | slice:
    """The rows to keep. A grid has cells for 30 February, which may be empty or padded with zeros."""
    keep = ~np.isnat(times)
    impossible = ~keep & ~np.isnan(data) & ((data != 0) | (not spread))
    if impossible.any():
        raise sheet.fault(cells, impossible, "is given for a date that does not exist. Correct the row.")
    keep &= True if rows is None else rows
    return slice(None) if keep.all() else keep


def _dated_rows(sheet: Sheet, roles: dict[str, int], layout: list[Values]) -> Sheet:
    """Without notes, units and totals. Any other row that has values but no date is an error."""
    key = sheet.columns[roles.get("date", roles.get("year", 0))]
    dated = key.where(is_date if "date" in roles else lambda text: re.fullmatch(r"\d{4}(\.0+|年)?", text))
    if "month" in roles:
        month = sheet.columns[roles["month"]]
        key, dated = month if dated.all() else key, dated & month.where(month_number)
    if dated.all():
        return sheet
    rest = sheet.take(~dated)
    has_value = np.any([rest.columns[v.at].where(lambda text: readings(text) != (None, None)) for v in layout], axis=0)
    summary = np.any([column.where(lambda text: SUMMARY_ROWS.fullmatch(fold(text))) for column in rest.columns], axis=0)
    if (has_value & ~summary).any():
        bad = ~dated
        bad[bad] = has_value & ~summary
        example = (
            "a date, such as 1981-01-31 or 1981-01" if "date" in roles else "part of a date (years need four digits)"
        )
        raise sheet.fault(key, bad, f"is not {example}. Correct or remove the row.")
    return sheet.take(dated)


def _stations(sheet: Sheet, roles: dict[str, int], settings: StationSettings) -> tuple[Column, dict[str, dict], bool]:
    """Each row's station, the details of each station, and whether the id is only the file's name."""
    about, named_after_file = sheet, False
    if "station_id" in roles:
        ids = station_ids(sheet, sheet.columns[roles["station_id"]])
    else:
        titles = title_block(sheet)
        title_roles = {role: columns[0] for role, columns in find_roles(titles.headers, {}).items()}
        named_after_file = "station_id" not in title_roles
        name = variable_in_name(sheet.name)[1] or Path(sheet.source.split(", sheet ")[0]).stem
        station = name if named_after_file else titles.columns[title_roles["station_id"]].texts[0]
        ids = Column("", [station], np.zeros(len(sheet.lines), np.int8))
        if "lat" not in roles:
            about, roles = titles, title_roles
    roles = {role: at for role, at in roles.items() if role in ("name", "lat", "lon", "elevation_m")}
    if not {"lat", "lon"} <= roles.keys():
        roles = {role: at for role, at in roles.items() if role == "name"}
    if not roles:
        return ids, {}, named_after_file
    # A station that moved has several positions. Sorting them picks the same one in any order of rows.
    keys = pd.DataFrame({"id": ids.codes[: len(about.lines)]} | {r: about.columns[at].codes for r, at in roles.items()})
    distinct = ~keys.duplicated().to_numpy()
    details = pd.DataFrame(site_details(about.take(distinct), roles, settings), index=keys["id"][distinct])
    details = details.sort_values(list(details)).groupby(level=0).first()
    return ids, {ids.texts[code]: row.dropna().to_dict() for code, row in details.iterrows()}, named_after_file


def _times(sheet: Sheet, roles: dict[str, int], values: Values, settings: StationSettings) -> np.ndarray:
    if "date" in roles:
        return read_dates(sheet, sheet.columns[roles["date"]], settings.date_order)
    parts = {}
    for role in roles.keys() & set(DATE_ROLES):
        column = sheet.columns[roles[role]]
        digits = [re.fullmatch(r"(\d{1,4})(\.0+|年|日)?", text) for text in column.texts]
        numbers = map(month_number, column.texts) if role == "month" else (found and found[1] for found in digits)
        parts[role] = np.array([int(number or 0) for number in numbers], np.int16)[column.codes]
    year = parts["year"]
    if "day_of_year" in parts and "day" not in parts or "day" in parts and "month" not in parts:
        start = compose(year, np.ones_like(year), np.ones_like(year))
        times = start + (parts.get("day_of_year", parts.get("day", year)) - 1)
        return np.where(times.astype("datetime64[Y]") == start, times, np.datetime64("NaT"))
    day = np.full_like(year, values.day) if values.day else parts.get("day")
    return compose(year, np.full_like(year, values.month) if values.month else parts["month"], day)


def _by_step(sheet: Sheet, times: np.ndarray, station: np.ndarray, step: str | None) -> np.ndarray:
    """Whole dates are months where no station has two in one month."""
    if times.dtype == MONTH and step == "daily":
        raise DroughtError(f'{sheet.source} has months without days, but step is "daily". Remove that setting.')
    if times.dtype == MONTH or step:
        return times.astype(MONTH) if step == "monthly" else times
    days = pd.unique(times.view(np.int64)).view(DAY)
    if len(days) == 1:
        raise DroughtError(
            f'{sheet.source} holds only {days[0]}, which could be a day or stand for its month. Set step = "daily" or '
            '"monthly" under [stations] (--step).'
        )
    if len(days) > 10 * len(np.unique(days.astype(MONTH))):
        return times
    pairs = pd.DataFrame({"station": station, "day": times.view(np.int64), "month": times.astype(MONTH).view(np.int64)})
    # A few repeats are duplicate rows, to be reported as such, and no sign of daily data.
    repeats = pairs.drop_duplicates().duplicated(["station", "month"]).mean()
    return times if repeats > 0.2 else times.astype(MONTH)


def _variables(
    sheet: Sheet, roles: dict[str, int], values: Values
) -> Iterator[tuple[str, Unit | None, np.ndarray | None]]:
    """Each variable in a column of values, with its unit and its rows (None for all)."""
    if values.variable:
        yield values.variable, values.unit, None
        return
    element = sheet.columns[roles["element"]]
    for code, text in enumerate(element.texts):
        if found := variable_in(text):
            yield *found, element.codes == code


def _measurements(
    numbers: Numbers,
    column: Column,
    name: str,
    unit: Unit | None,
    times: np.ndarray,
    settings: StationSettings,
    service: Service,
) -> np.ndarray:
    """A column in the variable's own unit. The setting comes before the header, and that before the service."""
    if name == "value":
        raw = numbers.distinct(column)
        _refuse_missing_codes(numbers.sheet, column, raw, np.abs(raw) >= 999 - 900 * (raw < 0))
        return raw[column.codes]
    if name in settings.units or (unit is None and name in service.units):
        unit = parse_unit(name, (service.units | settings.units)[name])
    unit, (low, high) = unit or Unit(), VARIABLES[name].limits
    zeros = [*TRACES, *settings.trace, *service.trace] if name in ("precip_mm", "sunshine_h") else []
    raw = numbers.distinct(column, next(iter(VARIABLES[name].units)) if unit == Unit() else "", zeros)
    converted = (raw + unit.offset) * unit.factor
    doubtful = (converted < low) | (converted > high)
    if name == "precip_mm":
        # It can really rain 99.9 or 999 mm, but not far more often than the amounts next to it.
        count = np.bincount(column.codes, minlength=len(raw))
        for code in (99.9, 99.99, 999):
            nearby = count[(raw != code) & (np.abs(raw - code) < code / 20)].sum()
            doubtful |= (raw == code) & (count > 3 + 2 * nearby)
        doubtful |= (converted > 900) & ((raw == 999.9) | (times.dtype == DAY))
    _refuse_missing_codes(numbers.sheet, column, raw, doubtful)
    if name == "wind_ms":
        named = re.search(r"(?<![\d.])([1-9]\d?) ?m(?![/\w]| s)", column.header)
        converted *= wind_to_2m(settings.wind_height_m or (float(named[1]) if named else service.wind_height_m))
    data = converted.clip(-1e30, 1e30).astype(storage_type(times))[column.codes]
    return data * days_in(times).astype(float) ** unit.days_power if unit.days_power and times.dtype == MONTH else data


def _refuse_missing_codes(sheet: Sheet, column: Column, raw: np.ndarray, doubtful: np.ndarray) -> None:
    for at in np.flatnonzero(doubtful):
        code = f"{raw[at]:.10g}"
        # In a series of tenths or Fahrenheit, 99.9 is one impossible value among many and no code.
        if MISSING_CODE.fullmatch(code) and (abs(raw[at]) > 900 or doubtful.sum() < 10):
            raise sheet.fault(
                column,
                column.codes == at,
                f"looks like a code for a missing value. If so, set missing = [{code}] under [stations] "
                f"(--missing={code}); a code for a trace of rain goes in trace (--trace).",
            )
