"""How a file of records is laid out: its tables, their headers, and what each column gives."""

import re
from dataclasses import dataclass, replace

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.reading.dates import DATE_ROLES, month_number, settle_dates
from gee_drought.stations.reading.files import WORKBOOKS, StationFile
from gee_drought.stations.reading.headers import (
    choose_roles,
    find_roles,
    unit_in_header,
    variable_in,
    variable_in_name,
    variable_within,
)
from gee_drought.stations.reading.numbers import is_number, number_in
from gee_drought.stations.reading.services import Service, service_of
from gee_drought.stations.reading.sheets import Sheet, first_lines, read_sheets
from gee_drought.stations.settings import StationOptions
from gee_drought.stations.variables import VARIABLES, Unit, fold

# RClimDex and Climpact take year, month, day, rain, maximum and minimum.
CLIMPACT_ROW = re.compile(r"\s*\d{4}([,;\s]+\d\d?){2}([,;\s]+-?[\d.]+){3}\s*")
CLIMPACT_HEADER = ["year", "month", "day", "precip_mm", "tmax_c", "tmin_c"]


def record_sheets(file: StationFile, settings: StationOptions) -> list[Sheet]:
    sheets = read_sheets(file, settings.encoding, lambda cells: header_score(cells, settings.columns))
    if not sheets and settings.header:
        sheets = _under_stated_header(file, settings)
    if not sheets:
        raise _no_header(file, settings)
    return [sheet for sheet in sheets if len(sheet.lines)]


def _under_stated_header(file: StationFile, settings: StationOptions) -> list[Sheet]:
    header = ", ".join(settings.header)
    if not header_score(settings.header, settings.columns):
        raise DroughtError(
            f"{file}: the stated header ({header}) names no date. Call a column date, or year and month."
        )
    sheets = read_sheets(file, settings.encoding, _is_row_of_numbers, settings.header)
    if sheets and all(len(sheet.columns) == len(settings.header) for sheet in sheets):
        return sheets
    raise DroughtError(
        f"{file} has no row of {len(settings.header)} cells to match the stated header ({header}). "
        "Give a name for each column, and any name for those that are not needed."
    )


def _is_row_of_numbers(cells: list[str]) -> bool:
    numbers = sum(bool(re.match(r"[-+.]?\d", cell)) for cell in cells)
    # A comma that leaves other separators inside the cells is a decimal one.
    return numbers >= 2 and not any(re.search(r"\d[;\t|]", cell) for cell in cells)


def _no_header(file: StationFile, settings: StationOptions) -> DroughtError:
    problem = f"{file}: found no header row that names a date (or year and month)."
    lines = [] if file.suffix in WORKBOOKS else first_lines(file, settings.encoding)
    if any(map(CLIMPACT_ROW.fullmatch, lines[:5])):
        names = ", ".join(f'"{name}"' for name in CLIMPACT_HEADER)
        return SettingAdvised(
            f"{problem} It looks like input for Climpact or RClimDex. If so, set header = [{names}] and "
            f"missing = [-99.9] (--header {','.join(CLIMPACT_HEADER)} --missing=-99.9)."
        )
    return SettingAdvised(
        f'{problem} If the date has another name, give it with columns = {{ date = "NAME" }} '
        '(--column date=NAME). If there is no header, name every column in order, as in header = ["date", "precip_mm"] '
        "(--header date,precip_mm)."
    )


# --- Which columns give the date, and which hold values of what.

PLAINLY_NAMED = ("precip_mm", "tmean_c", "tmax_c", "tmin_c")


@dataclass(frozen=True)
class Values:
    """A column of values, with what its header says about them. Without a variable, the element column gives it."""

    at: int
    variable: str | None = None
    unit: Unit | None = None
    month: int | None = None
    day: int | None = None
    station: str | None = None
    is_dekad: bool = False


def header_score(cells: list[str], stated: dict[str, str]) -> int:
    roles = find_roles(cells, service_of(cells).columns | stated)
    if roles.keys().isdisjoint(DATE_ROLES):
        return 0
    return len(roles) + len({month_number(cell) for cell in cells} - {None})


def find_layout(
    sheet: Sheet, service: Service, settings: StationOptions, series: bool
) -> tuple[dict[str, int], list[Values]]:
    """The key columns by role, and the columns of values."""
    headers = sheet.headers
    if service.columns_are_stations:
        name, unit = (service.variable, None) if service.variable else _only_variable(sheet, {}, settings, series)
        return {"date": 0}, [Values(at, name, unit, station=headers[at]) for at in range(1, len(headers))]
    roles = choose_roles(sheet.source, headers, service.columns | settings.columns)
    variables = {role: roles.pop(role) for role in list(roles) if role in VARIABLES}
    settle_dates(sheet, roles, settings.columns)
    others = [at for at, header in enumerate(headers) if header and at not in roles.values()]
    months = {at: month for at in others if (month := month_number(headers[at]))}
    days = {at: int(day[1]) for at in others if (day := re.fullmatch(r"(?:d|day)?(\d\d?)", fold(headers[at])))}

    has_years_alone = roles.keys() & set(DATE_ROLES) == {"year"}
    has_twelve_months = sorted(months.values()) == list(range(1, 13))
    if has_years_alone and sorted(days.values()) == list(range(1, 37)):
        dekads = {at: divmod(number - 1, 3) for at, number in days.items()}
        layout = [Values(at, month=month + 1, day=10 * nth + 1, is_dekad=True) for at, (month, nth) in dekads.items()]
    elif has_years_alone and ("dekad" not in roles or len(months) == 12):
        # A thirteenth column may be the year's total. More are weeks or pentads.
        if not has_twelve_months or max(days.values(), default=0) > 13:
            raise SettingAdvised(
                f"{sheet.source} has years but no months. Add a month column, or one column for each of the twelve "
                'months; or name it with columns = { month = "NAME" } (--column month=NAME).'
            )
        layout = [Values(at, month=month) for at, month in months.items()]
    elif not variables and has_twelve_months and _has_days_of_any_month(sheet, roles):
        layout = [Values(at, month=month) for at, month in months.items()]
    elif "year" in roles and "day" not in roles and sorted(days.values()) == list(range(1, 32)):
        layout = [Values(at, day=day) for at, day in days.items()]
    elif variables and not series:
        return roles, [Values(at, name, unit_in_header(name, headers[at])) for name, at in variables.items()]
    elif "year" in roles and "month" in roles and "dekad" not in roles and len(thirds := _dekad_columns(headers)) == 3:
        layout = [Values(at, day=10 * number - 9, is_dekad=True) for at, number in thirds.items()]
    elif "value" in roles:
        layout = [Values(roles["value"])]
    elif len(others) == 1 and series:
        layout = [Values(others[0])]
    elif len(others) > 1 and "station_id" not in roles:
        layout = [Values(at, station=headers[at]) for at in others]
    else:
        role = "value" if series else "precip_mm"
        raise SettingAdvised(
            f"{sheet.source}: cannot tell which of {', '.join(headers[:30])} holds the values. Name it with "
            f'columns = {{ {role} = "NAME" }} (--column {role}=NAME).'
        )
    name, unit = _only_variable(sheet, roles, settings, series)
    return roles, [replace(values, variable=name, unit=unit) for values in layout]


def _has_days_of_any_month(sheet: Sheet, roles: dict[str, int]) -> bool:
    """Beside a year alone, days may also be counted through the year."""
    if roles.keys() & set(DATE_ROLES) != {"year", "day"}:
        return False
    # A row of totals has no year.
    is_dated = sheet.columns[roles["year"]].where(is_number)
    return not (is_dated & sheet.columns[roles["day"]].where(lambda text: (number_in(text) or 0) > 31)).any()


def _dekad_columns(headers: list[str]) -> dict[int, int]:
    found = (re.fullmatch(r"(?:dekad|decade|dek)([123])", fold(header)) for header in headers)
    return {at: int(number[1]) for at, number in enumerate(found) if number}


def _refuse_odd_worksheet(sheet: Sheet, stated: str | None) -> None:
    """Where worksheets are named after their variables, one of another name holds something else."""
    named = {name: found[0] for name in sheet.workbook if len(name) > 2 and (found := variable_in(name))}
    # The setting can only mean this sheet if no other has that variable.
    if named and (stated is None or stated in named.values()):
        raise DroughtError(
            f"{sheet.source} names no variable that is read here, as the sheet {next(iter(named))!r} does. Remove it "
            f"from a copy of the workbook or, if it holds one of {', '.join(VARIABLES)}, give it that name."
        )


def _only_variable(
    sheet: Sheet, roles: dict[str, int], settings: StationOptions, series: bool
) -> tuple[str | None, Unit | None]:
    """What a table holds when its headers do not say."""
    if series:
        return "value", None
    if "element" in roles:
        return None, None
    in_name = variable_within(sheet.name)[0]
    in_titles = [variable_in_name(" ".join(row).strip())[0] for row in sheet.titles]
    # The setting is for the files that do not say. Of other names, 'temp' may be a scratch file and 'sun' a place.
    is_plain = in_name and in_name[0] in PLAINLY_NAMED and not re.fullmatch(r"temp\d*", fold(sheet.name))
    is_overruled = (
        is_plain and settings.variable and not any(each and each[0] == settings.variable for each in in_titles)
    )
    stated, labels = in_name[0] if in_name and is_overruled else settings.variable, [*in_titles, in_name]
    named = [found for found in labels if found and stated in (None, found[0])]
    if len({name for name, _ in named}) == 1:
        return max(named, key=lambda found: found[1] is not None)
    _refuse_odd_worksheet(sheet, stated)
    if stated:
        return stated, None
    problem = f"{sheet.source}: no weather variable is named in {', '.join(sheet.headers[:15])}."
    raise SettingAdvised(
        f'{problem} If one column is the rain, name it with columns = {{ precip_mm = "NAME" }} '
        "(--column precip_mm=NAME). If the whole table is one variable, put that in the name of the file, as in "
        'precip.csv, or set variable = "precip_mm" (--variable precip_mm).'
    )
