"""Finding the header of each table in a file of records."""

import re
from itertools import pairwise

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.layouts import Layout, LayoutAdvised, offer
from gee_drought.stations.reading.dates import DATE_ROLES, is_date, month_number
from gee_drought.stations.reading.files import WORKBOOKS, StationFile
from gee_drought.stations.reading.headers import find_roles
from gee_drought.stations.reading.services import service_of
from gee_drought.stations.reading.sheet_files import Header, Rows, best_row, first_lines, read_sheets
from gee_drought.stations.reading.sheets import Sheet
from gee_drought.stations.reading.spreads import dates_across, header_above_details, stated_spread

# RClimDex and Climpact take year, month, day, rain, maximum and minimum.
CLIMPACT_ROW = re.compile(r"\s*\d{4}([,;\s]+\d\d?){2}([,;\s]+-?[\d.]+){3}\s*")
CLIMPACT_HEADER = ["year", "month", "day", "precip_mm", "tmax_c", "tmin_c"]
SHOWN_LINES = 8
LETTER = re.compile(r"[^\W\d]")


def record_sheets(file: StationFile, layout: Layout) -> list[Sheet]:
    beside_months: list[str] = []

    def find(rows: Rows, is_tabular: list[bool]) -> Header:
        named = best_row(lambda cells: header_score(cells, layout))(rows, is_tabular)
        if named.points or layout.header:
            return named
        beside_months.extend(row[0] for row in rows if len({month_number(cell) for cell in row[1:]} - {None}) == 12)
        return max(header_above_details(rows, layout.columns), _header_without_first_name(rows))

    sheets = read_sheets(file, layout, find)
    if not sheets and beside_months and LETTER.search(beside_months[0]) and not layout.header_row:
        problem = f"{file}: found a column for each month, and none of years. If {beside_months[0]!r} holds them, set"
        raise LayoutAdvised(problem, columns={"year": beside_months[0]})
    if not sheets:
        raise _no_header(file, layout)
    return sheets


def _header_without_first_name(rows: Rows) -> Header:
    """As pandas and R write a table whose dates are its index."""
    for at, (row, below) in enumerate(pairwise(rows)):
        if len(row) == len(below) > 1 and not row[0] and all(row[1:]) and is_date(below[0]):
            return Header(1, at, at + 1, ["date", *row[1:]])
    return Header()


def header_score(cells: list[str], layout: Layout) -> int:
    """How many of the cells are known, if the row gives dates in some way."""
    if not LETTER.search("".join(cells)):
        return 0
    roles = find_roles(cells, service_of(cells).columns | layout.columns)
    headers = dict(enumerate(cells))
    spread = stated_spread(headers, layout.across) if layout.across else dates_across(headers, set(roles))
    # Any row would do for a pattern that is only a station's id, and a row of values for one that is only a day.
    gives_dates = roles and any(fields.keys() & set(DATE_ROLES) for fields in spread.values())
    if roles.keys().isdisjoint(DATE_ROLES) and not gives_dates:
        return 0
    return len(roles) + len({month_number(cell) for cell in cells} - {None}) + len(spread) * bool(gives_dates)


def _no_header(file: StationFile, layout: Layout) -> DroughtError:
    lines = [] if file.suffix in WORKBOOKS else first_lines(file, layout.encoding)
    problem = f"{file}: found no header row that names a date (or year and month)."
    if layout.header_row:
        return DroughtError(f"{file}: line {layout.header_row} is no header. Correct header_row.{beginning(lines)}")
    if any(map(CLIMPACT_ROW.fullmatch, lines[:5])):
        text = f"{problem} It looks like input for Climpact or RClimDex. If so, set"
        return LayoutAdvised(text, header=CLIMPACT_HEADER, missing=[-99.9])
    return SettingAdvised(
        f"{problem} If the date has another name, give it with {offer(columns={'date': 'NAME'})}. If there is no "
        f"header, name every column in order, as in {offer(header=['date', 'precip_mm'])}. If the columns run over "
        f"dates, say how, as in {offer(across='R_{year}_{month}')}.{beginning(lines)}"
    )


def beginning(lines: list[str]) -> str:
    """The first lines of a file, for a message. They show a wrong encoding too."""
    shown = [f"\n  {number}: {line.strip()[:100]!r}" for number, line in enumerate(lines, 1) if line.strip()]
    return "".join(["\nThe file begins:", *shown[:SHOWN_LINES]]) * bool(shown)
