"""The day, dekad or month of each row of a table."""

import re

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.layouts import Layout, offer
from gee_drought.stations.reading.dates import compose, dekad_number, is_date, month_number, read_dates
from gee_drought.stations.reading.numbers import is_number
from gee_drought.stations.reading.sheets import Column, Sheet
from gee_drought.stations.reading.water_years import calendar_years
from gee_drought.stations.records import DAY, MONTH, dekad_starts
from gee_drought.stations.variables import fold

SHORTEST_MONTHLY_STEP_DAYS = 20
LAST_DAY = 31
"""Stands for the last of any month."""
# A dekad is dated by its first day, its middle or its last.
DEKAD_DAYS = ([1, 11, 21], [5, 15, 25], [6, 16, 26], [10, 20, LAST_DAY], [10, 20, 30, LAST_DAY])
SUMMARY_ROWS = re.compile(r"((sub|grand|annual)?(totals?|sum|summe|mean|average|avg|annual|normal)|合计|总计|平均)")


def _whole_number(text: str) -> int | None:
    found = re.fullmatch(r"(\d{1,4})(\.0+|年|日)?", text)
    return int(found[1]) if found else None


# How each part of a date is read. None where the text is no such part.
PARTS = {
    "year": lambda text: re.match(r"\d{4}", text) and _whole_number(text),
    "month": month_number,
    "day": _whole_number,
    "day_of_year": _whole_number,
    "dekad": dekad_number,
}


def dated_rows(sheet: Sheet, roles: dict[str, int], values: list[Column]) -> Sheet:
    """Without notes, units and totals. Any other row that has values but no date is an error."""
    tests = [(sheet.columns[roles[role]], test) for role, test in {"date": is_date, **PARTS}.items() if role in roles]
    undated = ~np.all([column.where(test) for column, test in tests], axis=0)
    if "station_id" in roles and all(column.role for column, _ in tests):
        # Under dates that run across, only the name shows a row of totals.
        undated |= sheet.columns[roles["station_id"]].where(says_summary)
    if not undated.any():
        return sheet
    rest = sheet.take(undated)
    has_value = np.any([column.take(undated).where(is_number) for column in values], axis=0)
    is_bad = has_value & ~np.any([column.where(says_summary) for column in rest.columns], axis=0)
    for column, test in tests:
        if (is_wrong := is_bad & ~(key := column.take(undated)).where(test)).any():
            if not key.text(int(np.argmax(is_wrong))) and not key.role and is_wrong.sum() > 1:
                raise rest.fault(key, is_wrong, "is empty. If it is that of the row above, set", fill_down=[key.header])
            whole = test is is_date
            example = "a date, such as 1981-01-31 or 1981-01" if whole else "part of a date (years need four digits)"
            raise rest.bad_row(key, is_wrong, f"is not {example}.")
    return sheet.without(undated, "a row without a date")


def says_summary(text: str) -> bool:
    return bool(SUMMARY_ROWS.fullmatch(fold(text)))


def times_of(sheet: Sheet, roles: dict[str, int], layout: Layout) -> np.ndarray:
    parts = {}
    for role in roles.keys() & PARTS.keys():
        column = sheet.columns[roles[role]]
        parts[role] = np.array([PARTS[role](text) for text in column.texts], np.int16)[column.codes]
    if "date" in roles:
        times = read_dates(sheet, sheet.columns[roles["date"]], layout.date_order)
        if "day" not in parts:
            return times
        # The days ran across, beside a date that stands for their month.
        years, months = np.divmod(times.astype(MONTH).astype(int), 12)
        return compose(years + 1970, months + 1, parts["day"])
    year = calendar_years(sheet, roles, parts, layout.year_of) if "month" in parts else parts["year"]
    if "day_of_year" in parts and "day" not in parts or "day" in parts and "month" not in parts:
        start = compose(year, np.ones_like(year), np.ones_like(year))
        times = start + (parts.get("day_of_year", parts.get("day", year)) - 1)
        return np.where(times.astype("datetime64[Y]") == start, times, np.datetime64("NaT"))
    # With dekads that are counted through the year, there is no month yet.
    return compose(year, parts.get("month", np.ones_like(year)), parts.get("day"))


def dekads_of(sheet: Sheet, roles: dict[str, int], times: np.ndarray, step: str | None) -> np.ndarray | None:
    """The first day of each row's dekad, or None where the rows are days or months."""
    # The first rows mostly settle it, and a table can have many millions.
    if _has_days_within_dekads(times[:1000]) or _has_days_within_dekads(times):
        return None
    if "dekad" in roles:
        # Under years alone they are counted through the year.
        has_months = "date" in roles or "month" in roles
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
            f"{sheet.source} holds only {days[0]}, which could be a day or stand for its month. "
            f"Set {offer(step='daily')} or {offer(step='monthly')}."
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
        raise sheet.bad_row(cells, impossible, "is given for a date that does not exist.")
    keep &= True if rows is None else rows
    return slice(None) if keep.all() else keep
