"""How a table of records is laid out: which columns give the date, and which hold values of what."""

import re
from dataclasses import dataclass

from gee_drought.errors import DroughtError
from gee_drought.stations.reading.dates import month_number
from gee_drought.stations.reading.headers import choose_roles, find_roles, variable_in
from gee_drought.stations.reading.sheets import Sheet
from gee_drought.stations.settings import StationSettings
from gee_drought.stations.variables import VARIABLES, Unit, fold

DATE_ROLES = ("date", "year", "month", "day", "day_of_year")


@dataclass(frozen=True)
class Values:
    """A column of values, with what its header says about them. Without a variable, the element column gives it."""

    at: int
    variable: str | None = None
    unit: Unit | None = None
    month: int | None = None
    day: int | None = None
    station: str | None = None


def header_score(cells: list[str], stated: dict[str, str]) -> int:
    roles = find_roles(cells, stated)
    if roles.keys().isdisjoint(DATE_ROLES):
        return 0
    return len(roles) + len({month_number(cell) for cell in cells} - {None})


def find_layout(
    sheet: Sheet, own_names: dict[str, str], settings: StationSettings, series: bool
) -> tuple[dict[str, int], list[Values]]:
    """The key columns by role, and the columns of values. `own_names` are those of the service that wrote the file."""
    headers = sheet.headers
    roles = choose_roles(sheet.source, headers, own_names | settings.columns)
    variables = {role: roles.pop(role) for role in list(roles) if role in VARIABLES}
    _settle_dates(sheet, roles)
    others = [at for at, header in enumerate(headers) if header and at not in roles.values()]
    months = {at: month for at in others if (month := month_number(headers[at]))}
    days = {at: int(day[1]) for at in others if (day := re.fullmatch(r"(?:d|day)?(\d\d?)", fold(headers[at])))}

    if roles.keys() & set(DATE_ROLES) == {"year"}:
        if sorted(months.values()) != list(range(1, 13)):
            raise DroughtError(
                f"{sheet.source} has years but no months. Add a month column, or one column for each of the twelve "
                'months; or name it with columns = { month = "NAME" } under [stations] (--column month=NAME).'
            )
        name, unit = _only_variable(sheet, roles, settings, series)
        return roles, [Values(at, name, unit, month=month) for at, month in months.items()]
    if "year" in roles and "day" not in roles and sorted(days.values()) == list(range(1, 32)):
        name, unit = _only_variable(sheet, roles, settings, series)
        return roles, [Values(at, name, unit, day=day) for at, day in days.items()]
    if variables and not series:
        return roles, [Values(at, name, _unit(headers[at], name)) for name, at in variables.items()]
    if "value" in roles:
        return roles, [Values(roles["value"], *_only_variable(sheet, roles, settings, series))]
    if len(others) == 1 and series:
        return roles, [Values(others[0], "value")]
    if len(others) > 1 and "station_id" not in roles:
        name, unit = _only_variable(sheet, roles, settings, series)
        return roles, [Values(at, name, unit, station=headers[at]) for at in others]
    role = "value" if series else "precip_mm"
    raise DroughtError(
        f"{sheet.source}: cannot tell which of {', '.join(headers[:30])} holds the values. Name it with "
        f'columns = {{ {role} = "NAME" }} under [stations] (--column {role}=NAME).'
    )


def _unit(header: str, variable: str) -> Unit | None:
    found = variable_in(header)
    return found[1] if found and found[0] == variable else None


def _settle_dates(sheet: Sheet, roles: dict[str, int]) -> None:
    """Leave either `date`, or `year` with what follows it. A column called month or day often holds whole dates."""
    if "year" in roles:
        dates = sheet.columns[roles["date"]].texts if "date" in roles else []
        if "month" in roles and dates and all(len(text) <= 2 for text in dates):
            roles.setdefault("day", roles.pop("date"))
        elif "month" in roles and "day" in roles:
            roles.pop("date", None)
        elif "month" in roles and any(re.search(r"\d{4}", text) for text in sheet.columns[roles["month"]].texts):
            roles.setdefault("date", roles["month"])
    else:
        roles["date"] = next(roles[role] for role in ("date", "day", "month", "day_of_year") if role in roles)
    if "date" in roles:
        for role in DATE_ROLES[1:]:
            roles.pop(role, None)


def variable_in_name(name: str) -> tuple[tuple[str, Unit | None] | None, str]:
    """The variable that a file or sheet is named after, and the rest of the name: '0042_tmax' is tmax_c at '0042'."""
    cuts = [(gap.start(), gap.end()) for gap in re.finditer(r"[\s_-]+", name)]
    pieces = [(name, ""), *((name[end:], name[:start]) for start, end in cuts)]
    pieces += [(name[:start], name[end:]) for start, end in reversed(cuts)]
    return next(
        ((found, rest) for piece, rest in pieces if len(piece) > 2 and (found := variable_in(piece))), (None, name)
    )


def _only_variable(
    sheet: Sheet, roles: dict[str, int], settings: StationSettings, series: bool
) -> tuple[str | None, Unit | None]:
    """What a table holds when its headers do not say."""
    if series:
        return "value", None
    if "element" in roles:
        return None, None
    labels = [variable_in_name(text)[0] for text in (*(" ".join(row).strip() for row in sheet.titles), sheet.name)]
    named = [found for found in labels if found and settings.variable in (None, found[0])]
    if len({name for name, _ in named}) == 1:
        return max(named, key=lambda found: found[1] is not None)
    if settings.variable:
        return settings.variable, None
    raise DroughtError(
        f"{sheet.source}: no weather variable is named in {', '.join(sheet.headers[:15])}. Name the columns with "
        'columns = { precip_mm = "NAME" } under [stations] (--column precip_mm=NAME) or, if the whole table is one '
        'variable, set variable = "precip_mm" (--variable) or put it in the name of the file, as in precip.csv.'
    )
