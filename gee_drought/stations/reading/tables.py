"""Station records from a table of any layout."""

from dataclasses import replace

import numpy as np

from gee_drought.stations.findings import HowRead
from gee_drought.stations.reading import doubts
from gee_drought.stations.reading.accounts import keys_of, stop_explained
from gee_drought.stations.reading.dates import settle_dates
from gee_drought.stations.reading.doubts import refuse_shifted_columns, refuse_weak_name, shifted_column
from gee_drought.stations.reading.headers import UNIT_HEADERS, roles_of, unit_in
from gee_drought.stations.reading.measurements import (
    Part,
    UnitChoice,
    choose_unit,
    measurements,
    parts_of,
    settle_gathered_rain,
    wind_height,
)
from gee_drought.stations.reading.numbers import Numbers
from gee_drought.stations.reading.row_stations import FILE_NAME, carried_sites, station_ids, with_station
from gee_drought.stations.reading.row_times import by_step, dated_rows, dekads_of, existing_dates, times_of
from gee_drought.stations.reading.services import ROW_FLAGS, Service
from gee_drought.stations.reading.sheets import ORIGIN, Sheet
from gee_drought.stations.reading.split_coordinates import refuse_split_coordinates
from gee_drought.stations.reading.spreads import find_spread, stacked
from gee_drought.stations.reading.value_columns import Values, value_columns
from gee_drought.stations.reading.water_years import with_first_years
from gee_drought.stations.records import DAY, MONTH, Batch
from gee_drought.stations.variables import VARIABLES, fold


def read_table(sheet: Sheet, layout: Service, series: bool = False) -> list[Batch]:
    """At least one batch, which says how it was read. With `series`, the table has one quantity, called 'value'."""
    with stop_explained(sheet, layout):
        sheet = _close_header_gap(sheet) if layout.gap_in_header else sheet
        if not len(sheet.lines):
            return [_no_rows(sheet, layout)]
        if first_years := with_first_years(sheet, layout):
            sheet, layout = first_years, layout.model_copy(update={"year_of": "first month"})
        spread = find_spread(sheet, layout, series)
        refuse_split_coordinates(sheet, roles_of(sheet, layout.columns, spread, with_variables=not spread))
        whole = stacked(sheet, spread, layout) if spread else sheet
    batches = _read_long(whole, layout, series)
    if batches[0].how_read and (doubted := doubts.of_stations(sheet, spread, batches, layout)):
        batches[0].how_read = replace(batches[0].how_read, doubts=tuple(doubted.items()))
    return batches


def _read_long(whole: Sheet, layout: Service, series: bool) -> list[Batch]:
    if not len(whole.lines):
        return [_no_rows(whole, layout)]
    with stop_explained(whole, layout):
        roles = roles_of(whole, layout.columns)
        settle_dates(whole, roles, layout.columns)
        columns = value_columns(whole, roles, layout, series)
        if not columns:
            return [_no_rows(replace(whole, ignored=(f"the sheet {whole.worksheet!r}",)), layout)]
        sheet = dated_rows(whole, roles, [whole.columns[values.at] for values in columns])
    if not len(sheet.lines):
        return [_no_rows(sheet, layout)]
    with stop_explained(sheet, layout):
        if not sheet.made(ORIGIN):
            refuse_shifted_columns(sheet, after=roles.get("date", roles.get("year", 0)))
        reader = _TableReader(*with_station(sheet, roles, layout), columns, layout, series)
        # An undated row right under the header gives the units.
        has_unit_row = whole.lines[0] < sheet.lines[0]
        for values in columns:
            reader.read(values, whole.columns[values.at].text(0).strip("()[]") if has_unit_row else "")
    return reader.finished()


def _no_rows(sheet: Sheet, layout: Service) -> Batch:
    how = HowRead(f"{layout.name}, without records", (), (), sheet.ignored, (), sheet.left_out, sheet.found)
    return Batch(sheet.source, [], np.empty(0, np.uint8), np.empty(0, MONTH), {}, how_read=how)


class _TableReader:
    def __init__(
        self, sheet: Sheet, roles: dict[str, int], columns: list[Values], layout: Service, series: bool
    ) -> None:
        self.sheet, self.roles, self.layout, self.has_one_column = sheet, roles, layout, len(columns) == 1
        self.ids = station_ids(sheet, sheet.columns[roles["station_id"]])
        self.sites = carried_sites(sheet, roles, self.ids, layout)
        cells = [sheet.columns[values.at] for values in columns]
        self.numbers = Numbers(sheet, cells, layout.decimal, layout.missing)
        times = times_of(sheet, roles, layout)
        # Columns that run over days or months show their step, whatever is stated for other files.
        self.is_calendar = bool(sheet.made(ORIGIN) and (sheet.made("day") or sheet.made("month")))
        step = None if self.is_calendar else layout.step
        # A check series that is sampled every ten days is still one of days.
        dekads = None if series and not sheet.made("dekad") else dekads_of(sheet, roles, times, step)
        self.is_dekadal = dekads is not None
        self.times = by_step(sheet, times, self.ids.codes, step) if dekads is None else dekads
        self.batches: list[Batch] = []
        # Columns that share their rows share a batch, and so one copy of the dates.
        self.shared: Batch | None = None
        self.read_as: dict[tuple[str, str, str], None] = {}
        self.used_labels = {sheet.headers[at] for at in roles.values()} | {column.header for column in cells}

    def read(self, values: Values, under_header: str) -> None:
        sheet, layout, times = self.sheet, self.layout, self.times
        column = sheet.columns[values.at]
        named = {fold(name) for name in (*layout.elements, *layout.columns.values())}
        for part in parts_of(sheet, self.roles, values, layout):
            name, cells = part.variable, column if part.rows is None else column.only(part.rows)
            if part.label and fold(part.label) not in named:
                refuse_weak_name(sheet, part.label, cells, name)
            written = part.unit or (unit_in(name, under_header) if name in VARIABLES else None)
            choice = choose_unit(sheet, name, part.label, written, times, layout)
            data = measurements(self.numbers, cells, name, choice.unit, times, layout, self.is_dekadal)
            keep = existing_dates(sheet, cells, times, data, self.is_calendar, part.rows)
            batch = self._batch(part, keep)
            batch.values[name], batch.units[name] = data[keep], choice.basis
            if choice.remark:
                batch.remarks[name] = choice.remark
            self._apply_flags(batch, name, column.header, keep)
            self._note(column.header, part, choice)

    def finished(self) -> list[Batch]:
        sheet = self.sheet
        elements = sheet.columns[self.roles["element"]].texts if "element" in self.roles else []
        labels = [label for label in (*sheet.headers, *elements) if label and fold(label) not in UNIT_HEADERS]
        ignored = (*(label for label in labels if label not in self.used_labels), *sheet.ignored)
        sheet = sheet.noting("column", *elements).noting("variable", *(name for _, name, _ in self.read_as))
        sheet = sheet.noting("key", "coordinates") if "lat" in self.roles else sheet
        sheet = sheet.noting("key", "year_of") if "month" in self.roles else sheet
        step = "dekads" if self.is_dekadal else "days" if self.times.dtype == DAY else "months"
        name, keys = f"{self.layout.name}, by {step}", keys_of(sheet, self.roles)
        # If none of its elements is ours, the user is still to be told.
        batches = self.batches or [_no_rows(sheet, self.layout)]
        how = HowRead(name, keys, tuple(self.read_as), ignored, (), sheet.left_out, sheet.found)
        for batch in batches:
            batch.how_read = how
        return batches

    def _batch(self, part: Part, keep: np.ndarray | slice) -> Batch:
        if part.rows is None and self.shared:
            return self.shared
        batch = Batch(self.sheet.source, self.ids.texts, self.ids.codes[keep], self.times[keep], {}, self.sites)
        batch.named_after_file, batch.is_dekadal = self.ids.header == FILE_NAME, self.is_dekadal
        self.shared = batch if part.rows is None else self.shared
        self.batches.append(batch)
        return batch

    def _apply_flags(self, batch: Batch, name: str, header: str, keep: np.ndarray | slice) -> None:
        # A flag column with no variable's name belongs to the one column of values.
        for flags in (self.layout.flags, *([ROW_FLAGS] if self.has_one_column else [])):
            if column := flags.column(self.sheet, header):
                batch.rejected[name] = batch.rejected.get(name, False) | flags.rejected(column)[keep]
                self.used_labels.add(column.header)
        period = self.layout.gathered_over and self.sheet.column_named(self.layout.gathered_over)
        if period and name == "precip_mm":
            settle_gathered_rain(batch, period.take(keep))
            self.used_labels.add(period.header)
        if letters := self.layout.lacking_days and self.sheet.column_named(self.layout.lacking_days):
            batch.lacking_days = np.array([" ABCDE".find(text or " ") for text in letters.texts])[letters.codes][keep]
            self.used_labels.add(letters.header)

    def _note(self, header: str, part: Part, choice: UnitChoice) -> None:
        unit = choice.described(part.variable)
        if part.variable == "wind_ms":
            unit += f" at {wind_height(header, self.layout):g} m"
        self.read_as[part.label or header, part.variable, unit] = None
        self.used_labels.add(part.label)


def _close_header_gap(sheet: Sheet) -> Sheet:
    """Move the names over their values. A row of units is spaced as the header is, and is left out."""
    rows = sheet.take(sheet.columns[0].where(bool))
    gap = shifted_column(rows, after=0)
    if gap is None:
        return sheet
    own = [column for column in rows.columns if not column.role]
    headers = [column.header for at, column in enumerate(own) if at != gap]
    columns = [replace(column, header=header) for header, column in zip(headers, own, strict=False)]
    return replace(rows, columns=[*columns, *rows.columns[len(own) :]])
