"""Tables whose columns run over days, months, years or stations, and the long table that each stands for."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.stations.findings import EACH_COLUMN
from gee_drought.stations.layouts import SITE_ROLES, Layout, LayoutAdvised, fields_of, pattern
from gee_drought.stations.limits import FIRST_YEAR, LAST_YEAR
from gee_drought.stations.reading.dates import DATE_ROLES, is_date, month_number, read_date, settle_dates
from gee_drought.stations.reading.headers import UNIT_HEADERS, find_roles, roles_of, unit_in, variable_in
from gee_drought.stations.reading.numbers import is_number, number_in
from gee_drought.stations.reading.sheet_files import Header, Rows
from gee_drought.stations.reading.sheets import ORIGIN, Column, Sheet, made_column
from gee_drought.stations.variables import VARIABLES, fold

Spread = dict[int, dict[str, str]]
"""For each column of values, by its position, what its header gives for each role."""

NUMBERED = re.compile(r"(\D*)(\d\d?)")
BARE_STEMS = ("", "d", "day")
LEAST_DATES, MOST_DETAILS = 3, 50
MONTH_NAMES = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
# By the month's number, with 0 for a row that has none.
MONTH_LENGTHS = np.array([31, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])


def find_spread(sheet: Sheet, layout: Layout, series: bool) -> Spread:
    """Empty where the table is long already."""
    named = {at: column.header for at, column in enumerate(sheet.columns) if column.header and not column.role}
    if not sheet.made("station_id") and is_detail(sheet, layout.columns).any():
        named = {at: name for at, name in named.items() if at >= _date_columns(sheet, layout.columns)}
        return _stated(sheet, named, layout.across or "{station_id}")
    if layout.across:
        found = find_roles(sheet.headers, layout.columns)
        taken = {at for role, places in found.items() if role not in VARIABLES for at in places}
        free = {at: name for at, name in named.items() if at not in taken and fold(name) not in UNIT_HEADERS}
        return _stated(sheet, free, layout.across)
    roles = roles_of(sheet, layout.columns)
    keys = {role: at for role, at in roles.items() if role not in VARIABLES}
    others = {at: name for at, name in named.items() if at not in keys.values()}
    if spread := dates_across(others, set(keys)):
        return spread
    settle_dates(sheet, keys, layout.columns)
    has_variables = not VARIABLES.keys().isdisjoint(roles)
    others = {at: name for at, name in named.items() if at not in keys.values()}
    if spread := _calendar_across(sheet, keys, others, layout, has_variables):
        return spread
    others = {at: name for at, name in others.items() if at not in roles.values() and fold(name) not in UNIT_HEADERS}
    if (has_variables and not series) or len(others) < 2 or keys.keys() & {"value", "station_id"}:
        return {}
    return {at: {"station_id": name} for at, name in others.items()}


def _stated(sheet: Sheet, headers: dict[int, str], across: str) -> Spread:
    if spread := stated_spread(headers, across):
        others = [at for at in headers if at not in spread and min(spread) < at < min(spread) + 12]
        if across.strip() == "{month}" and others and len(spread) + len(others) == 12:
            names = ", ".join(headers[at] for at in others)
            raise as_months(sheet, min(spread), f"{sheet.source}: {names} are no months that are known here.")
        return spread
    names = ", ".join(sheet.headers[:30])
    raise DroughtError(f"{sheet.source}: across = {across!r} matches none of its columns: {names}. Correct it.")


def stated_spread(headers: dict[int, str], across: str) -> Spread:
    found = {at: fields_of(match) for at, name in headers.items() if (match := pattern(across).fullmatch(name))}
    # A total beside the months is none of them.
    return {
        at: fields
        for at, fields in found.items()
        if month_number(fields.get("month", "1")) and is_date(fields.get("date", "2001-01"))
    }


def dates_across(headers: dict[int, str], roles: set[str]) -> Spread:
    """Years beside a column of months, or whole dates beside a column of stations."""
    if roles & {"year", "date"}:
        return {}
    if "month" in roles:
        years = {at: name for at, name in headers.items() if re.fullmatch(r"\d{4}(\.0)?", name)}
        spread = {at: {"year": name} for at, name in years.items() if FIRST_YEAR <= float(name) <= LAST_YEAR}
    elif "station_id" in roles or "name" in roles:
        # R puts an X before a name that begins with a digit. Five digits would be a spreadsheet's count of days.
        dates = {at: name.removeprefix("X") for at, name in headers.items()}
        spread = {at: {"date": name} for at, name in dates.items() if len(name) > 5 and is_date(name)}
    else:
        return {}
    return spread if len(spread) >= max(LEAST_DATES, len(headers) / 2) else {}


def _calendar_across(
    sheet: Sheet, keys: dict[str, int], headers: dict[int, str], layout: Layout, has_variables: bool
) -> Spread:
    dates = keys.keys() & set(DATE_ROLES)
    months = {at: {"month": name} for at, name in headers.items() if month_number(name)}
    has_twelve_months = sorted(month_number(each["month"]) or 0 for each in months.values()) == list(range(1, 13))
    runs: dict[str, dict[int, int]] = defaultdict(dict)
    for at, name in headers.items():
        if found := NUMBERED.fullmatch(fold(name)):
            runs[found[1]][at] = int(found[2])
    bare = {at: number for stem in BARE_STEMS for at, number in runs.get(stem, {}).items()}

    if dates == {"year"} and _counts_to(36, bare):
        return _numbered("dekad", bare)
    if dates == {"year"} and ("dekad" not in keys or len(months) == 12):
        # A thirteenth column may be the year's total. More are weeks or pentads.
        if not has_twelve_months or max(bare.values(), default=0) > 13:
            raise _no_months(sheet, list(headers))
        return months
    if not has_variables and has_twelve_months and has_days_of_any_month(sheet, keys):
        return months
    if "year" in keys and "day" not in keys and _counts_to(31, bare):
        return _numbered("day", bare)
    if has_variables:
        return {}
    thirds = [run for stem, run in runs.items() if stem in ("dekad", "decade", "dek") and _counts_to(3, run)]
    if dates == {"year", "month"} and "dekad" not in keys and thirds:
        return _numbered("dekad", thirds[0])
    days = {stem: run for stem, run in runs.items() if _counts_to(31, run) and _are_days(sheet, keys, run, layout)}
    if named := {stem: run for stem, run in days.items() if variable_in(stem) and "element" not in keys}:
        return {at: {"day": str(day), "element": stem} for stem, run in named.items() for at, day in run.items()}
    if len(days) > 1:
        problem = f"{sheet.source} has a column for each day under several names: {', '.join(days)}."
        first = re.sub(r"\d+", "{day}", headers[min(next(iter(days.values())))])
        raise LayoutAdvised(f"{problem} Choose that of the values, as in", across=first)
    return _numbered("day", *days.values()) if days else {}


def _counts_to(last: int, run: dict[int, int]) -> bool:
    return sorted(run.values()) == list(range(1, last + 1))


def _numbered(role: str, run: dict[int, int]) -> Spread:
    return {at: {role: str(number)} for at, number in run.items()}


def has_days_of_any_month(sheet: Sheet, roles: dict[str, int]) -> bool:
    """Beside a year alone, days may also be counted through the year."""
    if roles.keys() & set(DATE_ROLES) != {"year", "day"}:
        return False
    # A row of totals has no year.
    is_dated = sheet.columns[roles["year"]].where(is_number)
    return not (is_dated & sheet.columns[roles["day"]].where(lambda text: (number_in(text) or 0) > 31)).any()


def _are_days(sheet: Sheet, keys: dict[str, int], run: dict[int, int], layout: Layout) -> bool:
    """Stations may be numbered to 31 too. But only days have no value past the end of each month."""
    if keys.keys() & {"day", "day_of_year", "dekad"} or not keys.keys() & {"date", "month"}:
        return False
    dates = sheet.columns[keys.get("date", keys.get("month", 0))]
    month = np.array([_month_in(text) if "date" in keys else month_number(text) or 0 for text in dates.texts])
    length = MONTH_LENGTHS[month][dates.codes]
    missing = {None, *map(number_in, layout.missing)}
    given, is_too_late = {}, False
    for at, day in run.items():
        if day > 29:
            given[day] = sheet.columns[at].where(lambda text: number_in(text) not in missing)
            is_positive = given[day] & sheet.columns[at].where(lambda text: (number_in(text) or 0) > 0)
            is_too_late |= bool((is_positive & (length < day)).any())
    is_one_series = "station_id" in keys or "element" in keys
    return not is_too_late and (is_one_series or bool((length < 31).any() and given[31].any()))


def _month_in(date: str) -> int:
    """Of two ways to read 01/02/2001, the later is the one that makes it the first of a month."""
    return int(np.datetime64(max(read_date(date)[:3]), "D").item().month) if is_date(date) else 0


def _no_months(sheet: Sheet, others: list[int]) -> DroughtError:
    problem = f"{sheet.source} has years but no months."
    if len(others) in (12, 13):
        return as_months(sheet, others[0], problem)
    text = f"{problem} Add a month column, or one column for each of the twelve months; or name it with"
    return LayoutAdvised(text, columns={"month": "NAME"})


def as_months(sheet: Sheet, first: int, text: str) -> DroughtError:
    """Offer to call twelve columns by the months' English names."""
    text += f" If the twelve columns from {sheet.headers[first]!r} on are January to December, in that order"
    if sheet.labels is not None:
        return DroughtError(f"{text}, call them Jan to Dec.")
    names = [column.header for column in sheet.columns if not column.role]
    names[first : first + 12] = MONTH_NAMES
    return LayoutAdvised(f"{text}, call them Jan to Dec with", header_row=len(sheet.titles) + 1, header=names)


# --- Rows of details, such as LAT and LON, between the stations' ids and the first date.


def _detail_role(label: str, stated: dict[str, str]) -> str:
    # As in cpt:X and DAILY/ELEV.
    roles = find_roles([label], stated) or find_roles([re.sub(r"(?i)^cpt[:.]|.*/", "", label)], {})
    return next((role for role in roles if role in SITE_ROLES), "")


def _is_label(text: str) -> bool:
    return bool(re.match(r"[^\W\d]", text)) and not is_date(text) and not month_number(text)


def _label(sheet: Sheet, row: int) -> str:
    return next(filter(None, (column.text(row) for column in sheet.columns[:3])), "")


def _date_columns(sheet: Sheet, stated: dict[str, str]) -> int:
    """How many stand before the stations. Where one is enough, its header may be the label of the ids."""
    roles = find_roles(sheet.headers[:3], stated)
    return max(1, len(roles.keys() & {"year", "month", "day", "dekad", "day_of_year"})) if "year" in roles else 1


def is_detail(sheet: Sheet, stated: dict[str, str]) -> np.ndarray:
    """The rows under the header that begin with a word, if they give a position."""
    rows = 0
    while rows < min(len(sheet.lines), MOST_DETAILS) and _is_label(_label(sheet, rows)):
        rows += 1
    roles = {_detail_role(_label(sheet, row), stated) for row in range(rows)}
    return np.arange(len(sheet.lines)) < rows * (rows < MOST_DETAILS and {"lat", "lon"} <= roles)


def header_above_details(rows: Rows, stated: dict[str, str]) -> Header:
    """The first row of the block that holds the latitudes. It may lack the cell above the labels."""

    def cells(at: int) -> int:
        return max((number for number, cell in enumerate(rows[at]) if cell), default=0)

    placed = [at for at, row in enumerate(rows) if len(row) > 1 and _detail_role(row[0], stated) in ("lat", "lon")]
    if len(placed) != 2 or not any(re.search(r"\d", cell) for cell in rows[placed[0]][1:]):
        return Header()
    top, width = placed[0], cells(placed[0])
    for at in filter(lambda at: any(rows[at]), reversed(range(top))):
        if cells(at) < width - (at == top - 1) or "=" in rows[at][0]:
            break
        top = at
        if _detail_role(rows[top][0], stated) == "station_id" or not rows[top][0] or cells(top) < width:
            break
    ids = rows[top][: width + 1][-width:] if cells(top) >= width else rows[top][:width]
    return Header(width + 1, top, top + 1, ["date", *ids]) if top < placed[0] else Header()


# --- The long table.


def stacked(sheet: Sheet, spread: Spread, layout: Layout) -> Sheet:
    """A row for each cell of the spread. Of the other columns, only the keys are kept."""
    columns = [sheet.columns[at] for at in spread]
    fields = {role: [each[role] for each in spread.values()] for role in next(iter(spread.values()))}
    headers = dict.fromkeys(fields, "the header")
    details = is_detail(sheet, layout.columns) & ("station_id" in fields)
    lines, ignored = {}, list(sheet.ignored)
    for row in np.flatnonzero(details).tolist():
        label = _label(sheet, row)
        if role := _detail_role(label, layout.columns):
            fields[role], headers[role], lines[role] = [each.text(row) for each in columns], label, sheet.lines[row]
        else:
            ignored.append(f"the row {label!r}")
        sheet = sheet.noting("column", label)
    under_header = [column.text(0).strip("()[]") for column in columns] if len(sheet.lines) else []
    has_units = any(unit_in(name, text) for text in set(under_header) if not is_number(text) for name in VARIABLES)

    sheet = sheet.take(~details)
    if details.any() and _date_columns(sheet, layout.columns) == 1:
        sheet = replace(sheet, columns=[replace(sheet.columns[0], header="date"), *sheet.columns[1:]])
    roles = roles_of(sheet, layout.columns, spread, with_variables=False)
    keys = {at for role, at in roles.items() if role not in (*fields, "value")}
    keys |= {at for at, name in enumerate(sheet.headers) if fold(name) in UNIT_HEADERS}
    ignored += [name for at, name in enumerate(sheet.headers) if at not in keys and at not in spread]
    each = np.repeat(np.arange(len(spread), dtype=np.min_scalar_type(len(spread))), len(sheet.lines))
    made = [made_column(role, headers[role], texts, each, lines.get(role)) for role, texts in fields.items()]
    made += [made_column("unit", "unit", under_header, each)] if has_units else []
    made += [made_column(ORIGIN, "", [column.header for column in columns], each)]
    what = " and ".join(next(iter(spread.values()))).replace("station_id", "station")
    made += [_end_to_end(f"{EACH_COLUMN} {what}", [sheet.columns[at] for at in spread])]
    kept = [replace(sheet.columns[at], codes=np.tile(sheet.columns[at].codes, len(spread))) for at in sorted(keys)]
    if 0 not in keys and 0 not in spread:
        # Whatever else it holds, the first column is where a row of totals says so.
        kept += [Column("", sheet.columns[0].texts, np.tile(sheet.columns[0].codes, len(spread)))]
    lines_of_cells = np.tile(sheet.lines, len(spread))
    sheet = sheet.noting("key", "across")
    return replace(sheet, columns=[*kept, *made], lines=lines_of_cells, ignored=tuple(filter(None, ignored)))


def _end_to_end(header: str, columns: list[Column]) -> Column:
    codes, texts = pd.factorize(np.array([text for column in columns for text in column.texts], object))
    starts = np.cumsum([0, *(len(column.texts) for column in columns)])
    codes = codes.astype(np.min_scalar_type(len(texts)))
    joined = [codes[start:][column.codes] for start, column in zip(starts, columns, strict=False)]
    return Column(header, list(texts), np.concatenate(joined), role="value")
