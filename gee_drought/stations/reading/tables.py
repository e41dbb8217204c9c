"""Station records from a table in any of the layouts of layout.py."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.findings import EACH_COLUMN, HowRead
from gee_drought.stations.reading import doubts
from gee_drought.stations.reading.dates import DATE_ROLES, compose, dekad_number, is_date, month_number, read_dates
from gee_drought.stations.reading.doubts import refuse_shifted_columns, refuse_weak_name, shifted_column
from gee_drought.stations.reading.headers import find_roles, title_block, unit_in, variable_in_name, variable_within
from gee_drought.stations.reading.layout import Values, find_layout
from gee_drought.stations.reading.measurements import (
    UNIT_HEADERS,
    Part,
    UnitChoice,
    choose_unit,
    measurements,
    parts_of,
    settle_gathered_rain,
    wind_height,
)
from gee_drought.stations.reading.numbers import Numbers, is_number
from gee_drought.stations.reading.services import ROW_FLAGS, Service
from gee_drought.stations.reading.sheets import Column, Sheet
from gee_drought.stations.reading.sites import refuse_split_coordinates, site_details, station_ids
from gee_drought.stations.records import DAY, MONTH, Batch, dekad_starts
from gee_drought.stations.settings import SITE_COLUMNS, StationOptions
from gee_drought.stations.variables import VARIABLES, fold


def read_table(whole: Sheet, service: Service, settings: StationOptions, series: bool = False) -> list[Batch]:
    """With `series`, the table has one column of any quantity, which is returned as 'value'."""
    whole = _close_header_gap(whole) if service.gap_in_header else whole
    roles, layout = find_layout(whole, service, settings, series)
    sheet = dated_rows(whole, roles, layout)
    if not len(sheet.lines):
        return []
    refuse_shifted_columns(sheet, after=roles.get("date", roles.get("year", 0)))
    reader = _TableReader(sheet, roles, layout, service, settings, series)
    # An undated row right under the header gives the units.
    has_unit_row = whole.lines[0] < sheet.lines[0]
    for values in layout:
        reader.read(values, whole.columns[values.at].text(0).strip("()[]") if has_unit_row else "")
    return reader.finished()


class _TableReader:
    def __init__(
        self,
        sheet: Sheet,
        roles: dict[str, int],
        layout: list[Values],
        service: Service,
        settings: StationOptions,
        series: bool,
    ) -> None:
        self.sheet, self.roles, self.layout, self.service, self.settings = sheet, roles, layout, service, settings
        self.is_spread = bool(layout[0].month or layout[0].day)
        self.stations = stations_of(sheet, roles, settings, name_has_variable=self.is_spread and not settings.variable)
        value_columns = [sheet.columns[values.at] for values in layout]
        self.numbers = Numbers(sheet, value_columns, settings.decimal, [*settings.missing, *service.missing])
        self.times = times_of(sheet, roles, layout[0], settings)
        self.is_dekadal = layout[0].is_dekad or "dekad" in roles
        if not self.is_spread:
            # A check series that is sampled every ten days is still one of days.
            dekads = None if series else dekads_of(sheet, roles, self.times, service.step or settings.step)
            self.is_dekadal = dekads is not None
            self.times = (
                by_step(sheet, self.times, self.stations.ids.codes, settings.step) if dekads is None else dekads
            )
        # Columns that share their stations, dates and rows share a batch, and so one copy of the dates.
        self.batches: dict[object, Batch] = {}
        self.read_as: dict[tuple[str, str, str], None] = {}
        self.used_labels = {sheet.headers[at] for at in roles.values()} | {column.header for column in value_columns}

    def read(self, values: Values, under_header: str) -> None:
        sheet, settings, service = self.sheet, self.settings, self.service
        column = sheet.columns[values.at]
        times = self._times_of(values) if self.is_spread else self.times
        named = {fold(name) for name in (*service.elements, *(service.columns | settings.columns).values())}
        for part in parts_of(sheet, self.roles, values, settings, service):
            name, cells = part.variable, column if part.rows is None else column.only(part.rows)
            if part.label and fold(part.label) not in named:
                refuse_weak_name(sheet, part.label, cells, name)
            written = part.unit or (unit_in(name, under_header) if name in VARIABLES else None)
            choice = choose_unit(sheet, name, part.label, written, times, settings, service)
            data = measurements(self.numbers, cells, name, choice.unit, times, settings, service, self.is_dekadal)
            keep = existing_dates(sheet, cells, times, data, self.is_spread, part.rows)
            batch = self._batch(values, part, times, keep)
            batch.values[name], batch.units[name] = data[keep], choice.basis
            if choice.remark:
                batch.remarks[name] = choice.remark
            self._apply_flags(batch, name, column.header, keep)
            self._note(values, part, choice)

    def finished(self) -> list[Batch]:
        element = self.sheet.columns[self.roles["element"]].texts if "element" in self.roles else []
        labels = (*self.sheet.headers, *element)
        used = self.used_labels.union(label for label in labels if fold(label) in UNIT_HEADERS)
        ignored = tuple(label for label in labels if label and label not in used)
        step = "dekads" if self.is_dekadal else "days" if self.times.dtype == DAY else "months"
        how = HowRead(f"{self.service.name}, by {step}", self._keys(), tuple(self.read_as), ignored, self._doubts())
        if not self.batches:
            # None of its elements is ours, and the user is still to be told.
            self.batches[None] = Batch(self.sheet.source, [], self.stations.ids.codes[:0], self.times[:0], {})
        for batch in self.batches.values():
            batch.headers, batch.how_read = labels, how
        return list(self.batches.values())

    def _doubts(self) -> tuple[tuple[str, str], ...]:
        if self.service.columns_are_stations:
            return ()
        rain = [batch for batch in self.batches.values() if "precip_mm" in batch.values]
        if names := [values.station for values in self.layout if values.station]:
            return tuple(doubts.of_columns(self.sheet, names, self.times, {b.ids[0]: b for b in rain}).items())
        station = self.stations.ids.texts[0]
        # A part of a sheet's name may serve too: 'Rain days' would be the rain of 'days'.
        is_from_sheet = self.sheet.name in self.sheet.workbook and fold(station) in fold(self.sheet.name)
        if not self.stations.named_after_file or not is_from_sheet:
            return ()
        doubt = doubts.of_worksheet(self.sheet, station, self.times, rain)
        return ((station, doubt),) if doubt else ()

    def _times_of(self, values: Values) -> np.ndarray:
        times = times_of(self.sheet, self.roles, values, self.settings)
        if "dekad" not in self.roles:
            return times
        dekads = dekads_of(self.sheet, self.roles, times, None, has_month_columns=True)
        return times if dekads is None else dekads

    def _batch(self, values: Values, part: Part, times: np.ndarray, keep: np.ndarray | slice) -> Batch:
        is_shared = part.rows is None and not values.station
        key = (values.month, values.day) if is_shared else len(self.batches)
        if key not in self.batches:
            ids = Column("", [values.station], 0 * self.stations.ids.codes) if values.station else self.stations.ids
            self.batches[key] = Batch(
                self.sheet.source,
                ids.texts,
                ids.codes[keep],
                times[keep],
                {},
                self.service.sites or self.stations.sites,
                named_after_file=self.stations.named_after_file and not values.station,
                is_dekadal=self.is_dekadal,
            )
        return self.batches[key]

    def _apply_flags(self, batch: Batch, name: str, header: str, keep: np.ndarray | slice) -> None:
        # A flag column with no variable's name belongs to the one column of values.
        for flags in (self.service.flags, *([ROW_FLAGS] if len(self.layout) == 1 else [])):
            if column := flags.column(self.sheet, header):
                batch.rejected[name] = flags.rejected(column)[keep]
                self.used_labels.add(column.header)
        period = self.service.gathered_over and self.sheet.column_named(self.service.gathered_over)
        if period and name == "precip_mm":
            settle_gathered_rain(batch, period.take(keep))
            self.used_labels.add(period.header)

    def _note(self, values: Values, part: Part, choice: UnitChoice) -> None:
        header, unit = self.sheet.headers[values.at], choice.described(part.variable)
        if part.variable == "wind_ms":
            unit += f" at {wind_height(header, self.settings, self.service):g} m"
        each = "station" if values.station else "dekad" if values.is_dekad else "month" if values.month else "day"
        label = part.label or (f"{EACH_COLUMN} {each}" if values.station or self.is_spread else header)
        self.read_as[label, part.variable, unit] = None
        self.used_labels.add(part.label)

    def _keys(self) -> tuple[tuple[str, str], ...]:
        origins = {"station_id": "the header"} if self.layout[0].station else self.stations.origins
        if self.service.sites:
            origins = origins | {"lat and lon": "the lines above"}
        in_columns = [
            (self.sheet.headers[at], role) for role, at in sorted(self.roles.items(), key=lambda pair: pair[1])
        ]
        return (*((origin, role) for role, origin in origins.items()), *in_columns)


def _close_header_gap(sheet: Sheet) -> Sheet:
    """Move the names over their values. A row of units is spaced as the header is, and is left out."""
    rows = sheet.take(sheet.columns[0].where(bool))
    gap = shifted_column(rows, after=0)
    if gap is None:
        return sheet
    headers = rows.headers[:gap] + rows.headers[gap + 1 :]
    columns = [replace(column, header=header) for header, column in zip(headers, rows.columns, strict=False)]
    return replace(rows, columns=columns)


# --- Which station each row of a table belongs to, and what the table says about that station.

FILE_NAME = "the file's name"


class RowStations(NamedTuple):
    ids: Column
    sites: dict[str, dict[str, Any]]
    origins: dict[str, str]
    """For each role that no column plays, what gave it."""

    @property
    def named_after_file(self) -> bool:
        return self.origins.get("station_id") == FILE_NAME


def stations_of(sheet: Sheet, roles: dict[str, int], settings: StationOptions, name_has_variable: bool) -> RowStations:
    refuse_split_coordinates(sheet, roles)
    about, origins = sheet, {}
    if "station_id" in roles:
        ids = station_ids(sheet, sheet.columns[roles["station_id"]])
    else:
        titles = title_block(sheet)
        title_roles = {role: columns[0] for role, columns in find_roles(titles.headers, {}).items()}
        used = ["station_id"] if "lat" in roles else ["station_id", *SITE_COLUMNS]
        origins = {role: f"the title {titles.headers[title_roles[role]]!r}" for role in used if role in title_roles}
        if "station_id" in title_roles:
            station = titles.columns[title_roles["station_id"]].texts[0]
        else:
            _, rest = (variable_within if name_has_variable else variable_in_name)(sheet.name)
            station, origins["station_id"] = rest or Path(sheet.source.split(", sheet ")[0]).stem, FILE_NAME
        ids = Column("", [station], np.zeros(len(sheet.lines), np.int8))
        if "lat" not in roles:
            about, roles = titles, title_roles
    roles = {role: at for role, at in roles.items() if role in SITE_COLUMNS}
    if not {"lat", "lon"} <= roles.keys():
        roles = {role: at for role, at in roles.items() if role == "name"}
    return RowStations(ids, _details(about, roles, ids, settings) if roles else {}, origins)


def _details(about: Sheet, roles: dict[str, int], ids: Column, settings: StationOptions) -> dict[str, dict[str, Any]]:
    # A station that moved has several positions. Sorting them picks the same one in any order of rows.
    keys = pd.DataFrame({"id": ids.codes[: len(about.lines)]} | {r: about.columns[at].codes for r, at in roles.items()})
    distinct = ~keys.duplicated().to_numpy()
    details = pd.DataFrame(site_details(about.take(distinct), roles, settings), index=keys["id"][distinct])
    details = details.sort_values(list(details)).groupby(level=0).first()
    return {ids.texts[code]: row.dropna().to_dict() for code, row in details.iterrows()}


# --- The day or month of each row of a table.

SHORTEST_MONTHLY_STEP_DAYS = 20
LAST_DAY = 31
"""Stands for the last of any month."""
# A dekad is dated by its first day, its middle or its last.
DEKAD_DAYS = ([1, 11, 21], [5, 15, 25], [6, 16, 26], [10, 20, LAST_DAY], [10, 20, 30, LAST_DAY])
SUMMARY_ROWS = re.compile(r"((sub|grand|annual)?(totals?|sum|summe|mean|average|avg|annual|normal)|合计|总计|平均)")


def dated_rows(sheet: Sheet, roles: dict[str, int], layout: list[Values]) -> Sheet:
    """Without notes, units and totals. Any other row that has values but no date is an error."""
    key = sheet.columns[roles.get("date", roles.get("year", 0))]
    dated = key.where(is_date if "date" in roles else lambda text: re.fullmatch(r"\d{4}(\.0+|年)?", text))
    if "month" in roles:
        month = sheet.columns[roles["month"]]
        key, dated = month if dated.all() else key, dated & month.where(month_number)
    if "dekad" in roles:
        dekad = sheet.columns[roles["dekad"]]
        key, dated = dekad if dated.all() else key, dated & dekad.where(dekad_number)
    if dated.all():
        return sheet
    rest = sheet.take(~dated)
    has_value = np.any([rest.columns[v.at].where(is_number) for v in layout], axis=0)
    summary = np.any([column.where(lambda text: SUMMARY_ROWS.fullmatch(fold(text))) for column in rest.columns], axis=0)
    if (has_value & ~summary).any():
        bad = ~dated
        bad[bad] = has_value & ~summary
        example = (
            "a date, such as 1981-01-31 or 1981-01" if "date" in roles else "part of a date (years need four digits)"
        )
        raise sheet.fault(key, bad, f"is not {example}. Correct or remove the row.")
    return sheet.take(dated)


def times_of(sheet: Sheet, roles: dict[str, int], values: Values, settings: StationOptions) -> np.ndarray:
    if "date" in roles:
        return read_dates(sheet, sheet.columns[roles["date"]], settings.date_order)
    parts = {}
    for role in roles.keys() & set(DATE_ROLES):
        column = sheet.columns[roles[role]]
        digits = [re.fullmatch(r"(\d{1,4})(\.0+|年|日)?", text) for text in column.texts]
        numbers = map(month_number, column.texts) if role == "month" else (found and found[1] for found in digits)
        parts[role] = np.array([int(number or 0) for number in numbers], np.int16)[column.codes]
    year = parts["year"]
    has_months = "month" in parts or values.month
    if "day_of_year" in parts and "day" not in parts or "day" in parts and not has_months:
        start = compose(year, np.ones_like(year), np.ones_like(year))
        times = start + (parts.get("day_of_year", parts.get("day", year)) - 1)
        return np.where(times.astype("datetime64[Y]") == start, times, np.datetime64("NaT"))
    day = np.full_like(year, values.day) if values.day else parts.get("day")
    # With dekads that are counted through the year, there is no month yet.
    month = parts.get("month", np.ones_like(year))
    return compose(year, np.full_like(year, values.month) if values.month else month, day)


def dekads_of(
    sheet: Sheet, roles: dict[str, int], times: np.ndarray, step: str | None, has_month_columns: bool = False
) -> np.ndarray | None:
    """The first day of each row's dekad, or None where the rows are days or months."""
    if _has_days_within_dekads(times):
        return None
    if "dekad" in roles:
        # Under years alone they are counted through the year, unless the months are the table's columns.
        has_months = "date" in roles or "month" in roles or has_month_columns
        return _numbered_dekads(sheet, sheet.columns[roles["dekad"]], times, has_months)
    if times.dtype == MONTH or step not in (None, "dekadal") or np.isnat(times).all():
        return None
    months = times.astype(MONTH)
    day = np.where((times + 1).astype(MONTH) != months, LAST_DAY, (times - months.astype(DAY)).astype(int) + 1)
    days, count = np.unique(day[~np.isnat(times)]).tolist(), len(pd.unique(times))
    is_usual = days in DEKAD_DAYS or (days == [1, 2, 3] and count > 6)
    # One date in each of several months is a monthly record, whatever the setting says of the other files.
    if not is_usual and (step is None or (len(days) == 1 and count > 1)):
        return None
    return dekad_starts(months, np.searchsorted(days, day) + 1 if len(days) == 3 else np.minimum((day + 9) // 10, 3))


def _has_days_within_dekads(times: np.ndarray) -> bool:
    dates = pd.unique(times[~np.isnat(times)])
    return len(dates) > 3 * len(np.unique(dates.astype(MONTH)))


def _numbered_dekads(sheet: Sheet, column: Column, times: np.ndarray, has_months: bool) -> np.ndarray:
    """Dekads are counted within the month, 1 to 3, or within the year, 1 to 36."""
    number = np.array([dekad_number(text) or 0 for text in column.texts])[column.codes]
    months = times.astype(MONTH)
    is_wrong = number == 0
    if not has_months or number.max() > 3:
        counted = times.astype("datetime64[Y]").astype(MONTH) + (number - 1) // 3
        is_wrong |= (counted != months) & has_months
        months = counted
    if is_wrong.any():
        raise sheet.fault(column, is_wrong, "is not a dekad of this row's month. Write 1, 2 or 3.")
    return dekad_starts(months, (number - 1) % 3 + 1)


def by_step(sheet: Sheet, times: np.ndarray, station: np.ndarray, step: str | None) -> np.ndarray:
    """Whole dates are months where each station's lie about a month apart, or more."""
    step = None if step == "dekadal" else step
    if times.dtype == MONTH and step == "daily":
        raise DroughtError(f'{sheet.source} has months without days, but step is "daily". Remove that setting.')
    if times.dtype == MONTH or step:
        return times.astype(MONTH) if step == "monthly" else times
    days = pd.unique(times.view(np.int64)).view(DAY)
    if len(days) == 1:
        raise SettingAdvised(
            f'{sheet.source} holds only {days[0]}, which could be a day or stand for its month. Set step = "daily" or '
            '"monthly" (--step).'
        )
    if np.isnat(days).any() or len(days) > 10 * len(np.unique(days.astype(MONTH))):
        return times
    pairs = pd.DataFrame({"station": station, "day": times.view(np.int64)}).drop_duplicates().sort_values("day")
    # A few close dates are duplicate rows, to be reported as such, and no sign of daily data.
    close = pairs.groupby("station")["day"].diff() < SHORTEST_MONTHLY_STEP_DAYS
    return times if close.mean() > 0.2 else times.astype(MONTH)


def existing_dates(
    sheet: Sheet, cells: Column, times: np.ndarray, data: np.ndarray, spread: bool, rows: np.ndarray | None
) -> np.ndarray | slice:
    """The rows to keep. A grid has cells for 30 February, which may be empty or padded with zeros."""
    keep = ~np.isnat(times)
    impossible = ~keep & ~np.isnan(data) & ((data != 0) | (not spread))
    if impossible.any():
        raise sheet.fault(cells, impossible, "is given for a date that does not exist. Correct the row.")
    keep &= True if rows is None else rows
    return slice(None) if keep.all() else keep
