"""Signs that a column or a worksheet is not what its name seems to say."""

import re
from collections import defaultdict

import numpy as np

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.reading.dates import MONTHS
from gee_drought.stations.reading.headers import BRACKETS, WEAK_NAMES, bare_name, find_roles
from gee_drought.stations.reading.numbers import is_number, number_in
from gee_drought.stations.reading.sheets import Column, Sheet
from gee_drought.stations.records import MONTH, Batch
from gee_drought.stations.variables import fold

# --- Signs that a column holds another variable or unit than its header says. Each stops the reading.

# Air pressure stays this close to its median in any unit. Rain never does.
PRESSURE_SPREAD = 0.1
LOWEST_PRESSURE = 500
ENOUGH_ROWS = 6
# Meteostat's name for wind in km/h, and the buoy centres' for wind in m/s.
NAMES_WITHOUT_A_USUAL_UNIT = {"wspd": '"km/h" or "m/s"'}


def shifted_column(sheet: Sheet, after: int) -> int | None:
    """An unnamed column of numbers while the last column is empty: the header has one separator more than the rows."""
    if any(sheet.columns[-1].texts):
        return None
    for at, column in enumerate(sheet.columns):
        if at > after and not column.header and any(map(is_number, column.texts)):
            return at
    return None


def refuse_shifted_columns(sheet: Sheet, after: int) -> None:
    """Columns up to `after` are known to be in place."""
    at = shifted_column(sheet, after)
    if at is not None:
        raise DroughtError(
            f"{sheet.source}, line {len(sheet.titles) + 1}: column {at + 1} holds numbers but has no name, and the "
            f"last column, {sheet.headers[-1]!r}, is empty. The names seem to stand to the right of their values. "
            "Remove the extra separator from the header or, if they are in place, give that column a name."
        )


def refuse_weak_name(sheet: Sheet, name: str, cells: Column, variable: str) -> None:
    """A name such as P or T is believed only where the table gives no reason to doubt it."""
    if bare_name(name) not in WEAK_NAMES:
        return
    reason = None
    if variable == "precip_mm":
        reason = _steadiness(cells) or (_rivals(sheet) if fold(name) in ("p", "pp") and name == cells.header else None)
    elif fold(name) == "t":
        reason = _counting(cells)
    if reason:
        raise SettingAdvised(
            f"{sheet.source}: {name!r} may not be {variable}: {reason}. Name the right column with columns = "
            f'{{ {variable} = "NAME" }} (--column {variable}=NAME). If the file has none, write '
            f"what {name!r} stands for in its place."
        )


def refuse_unknown_unit(sheet: Sheet, header: str, variable: str) -> None:
    if choices := NAMES_WITHOUT_A_USUAL_UNIT.get(fold(header)):
        raise SettingAdvised(
            f"{sheet.source}: the column {header!r} may be in {choices}. State which with units = "
            f'{{ {variable} = "UNIT" }} (--unit {variable}=UNIT).'
        )


def _numbers(cells: Column) -> np.ndarray:
    values = np.array([number_in(text) for text in cells.texts], float)[cells.codes]
    return values[~np.isnan(values)]


def _steadiness(cells: Column) -> str | None:
    values = _numbers(cells)
    values = values[values >= 0]
    if not len(values):
        return None
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9], method="nearest")
    is_steady = high - low < 2 * PRESSURE_SPREAD * middle
    if is_steady and (len(values) >= ENOUGH_ROWS or middle > LOWEST_PRESSURE):
        return f"its values stay near {middle:g}, as air pressure does"
    return None


def _rivals(sheet: Sheet) -> str | None:
    unknown = [
        column.header
        for column in sheet.columns
        if column.header and not find_roles([column.header], {}) and any(map(is_number, column.texts))
    ]
    return f"the numbers under {', '.join(map(repr, unknown[:10]))} could be rain too" if unknown else None


def _counting(cells: Column) -> str | None:
    values = _numbers(cells)
    counts = len(values) >= ENOUGH_ROWS and np.mean(np.diff(values) == 1) > 0.9
    return "its values count the rows, as time does" if counts else None


# --- Signs that a column or a worksheet is no station, where only its name would make it one. A doubt stops nothing
# here, because the sites file may yet list that name.

# A name must hold nothing but these and FILLERS, so that Snow Hill is still a station.
NO_PLACE = re.compile(
    r"(sub|grand|annual|monthly)?(totals?|sum|summary|mean|average|avg|normals?|annual)|maxima|maximum|minima|minimum|"
    r"promedio|moyenne|summe|.*(status|flags?)|quality|qc|(air|station|sealevel)?pressure|presion|pressao|pression|"
    r"luftdruck|(pan)?evap(oration|oracion|oracao)?|pet|eto|snow(fall|depth)?|cloud(s|cover|iness)?|dewpoint|"
    r"visibility|winddir(ection)?|discharge|(rainy?|wet)?days|气压|蒸发量?|合计|平均|max|min|maximo|minimo|"
    r"media|suma|soma|somme|gesamt|mittel(wert)?|anual|resum(en|o)|dias|jours|tage|caudal|vazao|flow|etp|pp|rr"
)
FILLERS = re.compile(
    r"mm|in|inches|of|de|del|la|no|number|daily|monthly|diari[ao]|mensual|24h|rain(fall|y)?|precip\w*|lluvia|chuva|"
    r"pluie|basin|catchment|cuenca|areal?|regional|all|stations?|river|pan|tanque"
)
YEARS = re.compile(r"(\d{4})(?:\D{1,4}(\d{4}))?")
UNNAMED_SHEET = re.compile(r"(sheet|hoja|feuil|planilha|plan|tabelle|foglio|blad|лист|工作表)\d+")
NUMBERED = re.compile(r"(\D*)(\d\d?)")
HOUR = re.compile(r"(h|hr|hour|hora|heure)\d\d?|\d\d?(h|hr|z|utc)|\d\d?:00(:00)?")
# Mayo and Marco are places too, so it takes several such names to make a calendar.
LEAST_MONTHS = 3
LONG_MONTHS = (1, 3, 5, 7, 8, 10, 12)
# Rain never stays this close to its median for this many rows. Ids, coordinates, flags and air pressure do.
STEADY_SPREAD, STEADY_ROWS = 0.1, 24

NAME_THE_COLUMNS = (
    'If the table is of one station, name the column of each row\'s whole rain with columns = { precip_mm = "NAME" } '
    "(--column precip_mm=NAME), and that of its id with station_id in the same way."
)


def of_columns(sheet: Sheet, names: list[str], times: np.ndarray, rain: dict[str, Batch]) -> dict[str, str]:
    """A message for each doubtful column, of a table with one for each station. `rain` has those that hold rain."""
    if layout := _other_layout(names, times, rain):
        return dict.fromkeys(names, f"{sheet.source}: its columns are no stations, because {layout}")
    reasons = {name: _not_a_place(name) or _not_rain([rain[name]] if name in rain else []) for name in names}
    return {
        name: f"{sheet.source}: the column {name!r} would be taken for a station, but {reason}. {NAME_THE_COLUMNS} "
        "If the other columns are stations, remove this one."
        for name, reason in reasons.items()
        if reason
    }


def of_worksheet(sheet: Sheet, station: str, times: np.ndarray, rain: list[Batch]) -> str:
    """A message if the sheet, whose name gives the `station`, is doubtful."""
    is_part = _names_its_years(station, times) or bool(UNNAMED_SHEET.fullmatch(fold(station)))
    is_part = is_part or station in _months(sheet.workbook)
    reason = "its name is no station's" if is_part else _not_a_place(station) or _not_rain(rain)
    return reason and (
        f"{sheet.source} would be taken for a station called {station!r}, but {reason}. If it holds a station's "
        "records, give it a column station_id. If not, remove it from a copy of the workbook."
    )


def _names_its_years(name: str, times: np.ndarray) -> bool:
    span = YEARS.fullmatch(name)
    years = times[~np.isnat(times)].astype("datetime64[Y]").astype(int) + 1970
    return bool(span and ((years >= int(span[1])) & (years <= int(span[2] or span[1]))).all())


def _other_layout(names: list[str], times: np.ndarray, rain: dict[str, Batch]) -> str:
    if months := _months(names):
        return f"{', '.join(months[:3])} are months. Give the table the columns year, perhaps day, and Jan to Dec."
    if sum(bool(HOUR.fullmatch(name.lower())) for name in names) > len(names) / 2:
        return "they are hours. Make the records daily first."
    if days := _days(names, rain):
        totals = [name for name in names if fold(name) == "total"]
        remedy = NAME_THE_COLUMNS.replace("NAME", totals[0]) if totals else ""
        return f"{days[0]} to {days[-1]} are the days of a month. " + (
            remedy or "Give the table the columns year, month, and 1 to 31."
        )
    dates = times[~np.isnat(times)]
    is_all_january = len(dates) and (dates.astype(MONTH).astype(int) % 12 == 0).all()
    # Of the Roman months, X is taken for a longitude.
    if len(names) >= 11 and is_all_january and len(np.unique(dates.astype(MONTH))) > 1:
        return "all its rows would fall in January. If they are the months, call them Jan to Dec."
    return ""


def _months(names: list[str] | tuple[str, ...]) -> list[str]:
    months = [name for name in names if fold(name) in MONTHS]
    return months if len(months) >= LEAST_MONTHS else []


def _days(names: list[str], rain: dict[str, Batch]) -> list[str]:
    """The columns that are numbered 1 to 31, if they end as the days of months do. Stations may be numbered too."""
    runs: dict[str, dict[int, str]] = defaultdict(dict)
    for name in names:
        if found := NUMBERED.fullmatch(fold(name)):
            runs[found[1]][int(found[2])] = name
    for run in runs.values():
        if sorted(run) == list(range(1, 32)) and run[31] in rain and _is_of_long_months(rain[run[31]]):
            return [run[day] for day in sorted(run)]
    return []


def _is_of_long_months(rain: Batch) -> bool:
    """Whether it is a series of months in which those of under 31 days never have rain."""
    is_short = ~np.isin(rain.times.astype(MONTH).astype(int) % 12 + 1, LONG_MONTHS)
    return bool(rain.times.dtype == MONTH and is_short.any() and not (rain.values["precip_mm"][is_short] > 0).any())


def _not_a_place(name: str) -> str:
    words = [fold(word) for word in re.findall(r"[^\W_]+", BRACKETS.sub(" ", name))]
    telling = [word for word in words if not FILLERS.fullmatch(word)]
    is_quantity = NO_PLACE.fullmatch(bare_name(name)) or (telling and all(map(NO_PLACE.fullmatch, telling)))
    return "that is the name of a quantity" if is_quantity else ""


def _not_rain(rain: list[Batch]) -> str:
    values = np.concatenate([np.empty(0), *(batch.values["precip_mm"] for batch in rain)])
    values = values[np.isfinite(values)]
    if len(values) < STEADY_ROWS:
        return ""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9], method="nearest")
    return f"its values stay near {middle:g}, as no rain does" if high - low < STEADY_SPREAD * abs(middle) else ""
