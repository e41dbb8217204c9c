"""A user's table of monthly climate indices, such as Niño 3.4: a column of months, and a column for each index."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.layouts import Layout
from gee_drought.stations.reading.dates import DATE_ROLES, settle_dates
from gee_drought.stations.reading.files import StationFile
from gee_drought.stations.reading.frame_sheets import frame_sheet
from gee_drought.stations.reading.headers import choose_roles, find_roles
from gee_drought.stations.reading.numbers import Numbers
from gee_drought.stations.reading.record_sheets import record_sheets
from gee_drought.stations.reading.row_times import dated_rows, times_of
from gee_drought.stations.reading.sheets import Column, Sheet
from gee_drought.stations.records import MONTH

MAX_INDICES = 50
LAYOUT = Layout(year_of="each month")
MISSING_CODES = ("-99.99", "-99.9", "-999", "-9999")
FORM = (
    "Give a UTF-8 or Excel table with a column 'month', as in 1981-01, and a column of numbers for each index. "
    "Leave a cell empty where there is no value, and remove any column of remarks."
)


def read_index_table(given: Path | pd.DataFrame) -> pd.DataFrame:
    """A column for each index, and a row for each month from the first to the last. NaN where a value is missing."""
    try:
        return _indices(_sheet(given))
    except SettingAdvised as error:
        # The station readers end with settings to try, and this table takes none.
        sentences = re.split(r"(?<=\.) (?=[A-Z])", str(error).partition("\n")[0])
        raise DroughtError(
            " ".join([sentences[0], *(each for each in sentences[1:] if "=" not in each), FORM])
        ) from None


def _sheet(given: Path | pd.DataFrame) -> Sheet:
    if isinstance(given, pd.DataFrame):
        return frame_sheet(given, "The table of indices", LAYOUT)
    first, *others = record_sheets(StationFile(Path(given)), LAYOUT)
    if others:
        raise DroughtError(f"{given} has tables in the sheets {', '.join(first.workbook)}. Put the indices in one.")
    return first


def _indices(sheet: Sheet) -> pd.DataFrame:
    # An index may have any other name, even one that means something in a table of stations.
    dates = [header if find_roles([header], {}).keys() & DATE_ROLES else "" for header in sheet.headers]
    places = [at for at, header in enumerate(sheet.headers) if header and not dates[at]]
    _check_names(sheet, [sheet.headers[at] for at in places])
    roles = choose_roles(sheet.source, dates, {})
    if roles.keys().isdisjoint(("date", "month")):
        raise DroughtError(f"{sheet.source} has no column of months among {', '.join(sheet.headers)}. {FORM}")
    settle_dates(sheet, roles, {})
    sheet = dated_rows(sheet, roles, [sheet.columns[at] for at in places])
    if not len(sheet.lines):
        raise DroughtError(f"{sheet.source} has no row with a month and a value. {FORM}")
    months = pd.DatetimeIndex(times_of(sheet, roles, LAYOUT).astype(MONTH)).to_period("M")
    _check_months(sheet, sheet.columns[roles.get("date", roles.get("month", 0))], months)

    columns = [sheet.columns[at] for at in places]
    numbers = Numbers(sheet, columns, None, MISSING_CODES)
    table = pd.DataFrame({column.header: numbers.distinct(column)[column.codes] for column in columns}, months)
    return table.reindex(pd.period_range(months.min(), months.max(), name="month"))


def _check_names(sheet: Sheet, names: list[str]) -> None:
    if not names:
        raise DroughtError(f"{sheet.source} has no column of an index in its header. {FORM}")
    if len(names) > MAX_INDICES:
        raise DroughtError(
            f"{sheet.source} has {len(names)} indices in its header, and the limit is {MAX_INDICES}. "
            "Keep those that matter for your region."
        )
    if repeated := [name for name in names if names.count(name) > 1]:
        raise DroughtError(f"{sheet.source} has two columns called {repeated[0]!r}. Rename or remove one.")


def _check_months(sheet: Sheet, dates: Column, months: pd.PeriodIndex) -> None:
    if months.hasnans:
        raise sheet.fault(
            dates, months.isna(), "is part of a date that is impossible or out of range. Correct the row."
        )
    if (is_repeat := months.duplicated()).any():
        month = months[is_repeat][0]
        first = sheet.place(sheet.lines[np.argmax(months == month)])
        raise sheet.fault(dates, is_repeat, f"repeats the month {month} of {first}. Keep one row for each month.")
