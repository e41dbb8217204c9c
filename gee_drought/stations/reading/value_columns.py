"""Which columns of a long table hold values, and of what."""

import re
from typing import NamedTuple

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.layouts import FileLayout, LayoutAdvised, offer
from gee_drought.stations.reading.doubts import names_a_quantity
from gee_drought.stations.reading.headers import unit_in_header, variable_in, variable_in_name, variable_within
from gee_drought.stations.reading.sheets import ORIGIN, Sheet
from gee_drought.stations.variables import VARIABLES, Unit, fold

PLAINLY_NAMED = ("precip_mm", "tmean_c", "tmax_c", "tmin_c")


class Values(NamedTuple):
    """A column of values, with what is said about them. Without a variable, the element column gives it."""

    at: int
    variable: str | None = None
    unit: Unit | None = None


def value_columns(sheet: Sheet, roles: dict[str, int], layout: FileLayout, series: bool) -> list[Values]:
    """Takes the variables out of the `roles`. Empty for a worksheet of something else."""
    variables = {role: roles.pop(role) for role in list(roles) if role in VARIABLES}
    if variables and not series:
        return [Values(at, name, unit_in_header(name, sheet.headers[at])) for name, at in variables.items()]
    others = [at for at, header in enumerate(sheet.headers) if header and at not in roles.values()]
    is_told = series or layout.certain_variable or sheet.made("element")
    if "value" not in roles and (len(others) != 1 or not is_told):
        problem = f"{sheet.source}: cannot tell which of {', '.join(sheet.headers[:30])} holds the values."
        across = f" If they run over days or months, say how, as in {offer(across='Val{day}')}." * (len(others) > 11)
        raise LayoutAdvised(f"{problem}{across} Name it with", columns={"value" if series else "precip_mm": "NAME"})
    at = roles["value"] if "value" in roles else others[0]
    if series or "element" in roles:
        return [Values(at, "value" if series else None)]
    found = _only_variable(sheet, layout)
    return [Values(at, *found)] if found else []


def _only_variable(sheet: Sheet, layout: FileLayout) -> tuple[str, Unit | None] | None:
    """What a table holds when its headers do not say."""
    in_name = variable_within(sheet.name)[0] or variable_within(sheet.worksheet)[0]
    in_titles = [variable_in_name(" ".join(row).strip())[0] for row in sheet.titles]
    # The setting is for the files that do not say. Of other names, 'temp' may be a scratch file and 'sun' a place.
    is_plain = in_name and in_name[0] in PLAINLY_NAMED and not re.fullmatch(r"temp\d*", fold(sheet.name))
    is_overruled = is_plain and layout.variable and not any(each and each[0] == layout.variable for each in in_titles)
    # A group's variable is that of its files, but a workbook's sheets may still name their own.
    is_overruled = is_overruled and (not layout.certain_variable or bool(sheet.workbook))
    stated = in_name[0] if in_name and is_overruled else layout.variable
    named = [found for found in (*in_titles, in_name) if found and stated in (None, found[0])]
    if len({name for name, _ in named}) == 1:
        return max(named, key=lambda found: found[1] is not None)
    # Where worksheets are named after their variables, one of another name holds something else.
    others = {name: found[0] for name in sheet.workbook if len(name) > 2 and (found := variable_in(name))}
    if others and names_a_quantity(sheet.worksheet):
        return None
    if others and (stated is None or stated in others.values()):
        raise _odd_worksheet(sheet, list(others))
    if stated:
        return stated, None
    origin = sheet.made(ORIGIN)
    names = ", ".join(
        [*(column.header for column in sheet.columns if not column.role), *(origin.texts if origin else [])][:15]
    )
    raise SettingAdvised(
        f"{sheet.source}: no weather variable is named in {names}. If one column is the rain, name it with "
        f"{offer(columns={'precip_mm': 'NAME'})}. If one says what each row holds, name it as the element in that "
        "way. If the whole table is one variable, put that in the name of the file, as in precip.csv, or set "
        f"{offer(variable='precip_mm')}."
    )


def _odd_worksheet(sheet: Sheet, named: list[str]) -> DroughtError:
    return LayoutAdvised(
        f"{sheet.source} names no variable that is read here, as the sheet {named[0]!r} does. If it holds one of "
        f"{', '.join(VARIABLES)}, give it that name. If not, leave it out with",
        sheets=named,
    )
