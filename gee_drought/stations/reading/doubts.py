"""Signs that a column or a worksheet is not what its name seems to say."""

import re
from collections import defaultdict
from collections.abc import Container
from pathlib import PurePath

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.findings import LISTED_NAMES
from gee_drought.stations.layouts import Layout, LayoutAdvised, offer, offer_for_file
from gee_drought.stations.reading.dates import MONTHS
from gee_drought.stations.reading.headers import BRACKETS, WEAK_NAMES, bare_name, find_roles
from gee_drought.stations.reading.numbers import is_number, number_in
from gee_drought.stations.reading.sheets import Column, Sheet, file_of
from gee_drought.stations.reading.spreads import Spread, as_months, is_detail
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
    if any([column for column in sheet.columns if not column.role][-1].texts):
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
            f"{sheet.source}: {name!r} may not be {variable}: {reason}. Name the right column with "
            f"{offer(columns={variable: 'NAME'})}. If the file has none, set {offer(skip_columns=[name])}."
        )


def refuse_unknown_unit(sheet: Sheet, header: str, variable: str) -> None:
    if choices := NAMES_WITHOUT_A_USUAL_UNIT.get(fold(header)):
        problem = f"{sheet.source}: the column {header!r} may be in {choices}."
        raise LayoutAdvised(f"{problem} State which with", units={variable: "UNIT"})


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
        if column.header
        and not column.role
        and not find_roles([column.header], {})
        and any(map(is_number, column.texts))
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
UNNAMED_SHEET = re.compile(
    r"(sheet|hoja|feuil|planilha|plan|tabelle|foglio|blad|лист|工作表)\d+|dat(a|os|en)|dados|donnees"
)
DATE_IN_NAME = re.compile(r"(?<!\d)((?:1[89]|20)\d\d)(?:[-_]?(?:0[1-9]|1[0-2])(?:[-_]?[0-3]\d)?)?(?!\d)")
HOUR = re.compile(r"(h|hr|hour|hora|heure)\d\d?|\d\d?(h|hr|z|utc)|\d\d?:00(:00)?")
# Mayo and Marco are places too, so it takes several such names to make a calendar.
LEAST_MONTHS = 3
# Rain never stays this close to its median for this many rows. Ids, coordinates, flags and air pressure do.
STEADY_SPREAD, STEADY_ROWS = 0.1, 24


def of_stations(sheet: Sheet, spread: Spread, batches: list[Batch], layout: Layout) -> dict[str, str]:
    """A message for each doubtful station, where only the name of a column or of the worksheet makes it one."""
    first = batches[0]
    if not first.ids:
        return {}
    if "station_id" in next(iter(spread.values()), {}):
        is_stated = layout.across or is_detail(sheet, layout.columns).any()
        return {} if is_stated else _of_columns(sheet, min(spread), batches)
    # A part of a sheet's name may serve too: 'Rain days' would be the rain of 'days'.
    station = first.ids[0]
    if not (first.named_after_file and sheet.name in sheet.workbook and fold(station) in fold(sheet.name)):
        return {}
    problem = f"{sheet.source} would be taken for a station called {station!r}, but"
    is_part = _names_its_dates(station, first.times) or UNNAMED_SHEET.fullmatch(fold(station))
    if is_part or station in _months(sheet.workbook):
        whole = offer_for_file(sheet.file_name, assign={"station_id": PurePath(sheet.file_name).stem})
        return {station: f"{problem} its name is no station's. If the workbook is of one station, set {whole}."}
    reason = _reasons(batches).get(station)
    others = offer_for_file(sheet.file_name, sheets=[name for name in sheet.workbook if name != sheet.name])
    return {station: f"{problem} {reason}. Leave it out with {others}."} if reason else {}


def _of_columns(sheet: Sheet, first: int, batches: list[Batch]) -> dict[str, str]:
    names, problem = batches[0].ids, f"{sheet.source}: its columns are no stations, because"
    months = np.unique(pd.unique(batches[0].times.view(np.int64)).view(batches[0].times.dtype).astype(MONTH))
    if found := _months(names):
        message = f"{problem} {', '.join(found[:3])} are months. Set {offer(across='{month}')}."
    elif sum(bool(HOUR.fullmatch(name.lower())) for name in names) > len(names) / 2:
        message = f"{problem} they are hours. Make the records daily first."
    # Of the Roman months, X is taken for a longitude.
    elif len(names) >= 11 and len(months) > 1 and (months.astype(int) % 12 == 0).all():
        message = str(as_months(sheet, first, f"{problem} all its rows would fall in January."))
    else:
        reasons = _reasons(batches)
        return {
            name: f"{sheet.source}: the column {name!r} would be taken for a station, but {reason}. If the table is of "
            f"one station, name the column of each row's whole rain with {offer(columns={'precip_mm': 'NAME'})}, and "
            "that of its id with station_id in the same way. If the other columns are stations, set "
            f"{offer(skip_columns=list(reasons)[:LISTED_NAMES])}."
            for name, reason in reasons.items()
        }
    return dict.fromkeys(names, message)


def refuse_dated_names(batches: list[Batch], listed: Container[str]) -> None:
    """Files that differ only in the dates that they are named after are parts of a record, and no stations."""
    parts: dict[str, set[str]] = defaultdict(set)
    for batch in batches:
        if batch.named_after_file and batch.ids[0] not in listed and _names_its_dates(batch.ids[0], batch.times):
            rest = DATE_IN_NAME.sub("", batch.ids[0]).strip(" -_")
            parts[rest].add(file_of(batch.source))
            if len(parts[rest]) > 1:
                name = PurePath(file_of(batch.source)).name
                files = _with_id_field(name, rest) if rest else "{station_id}/*"
                raise LayoutAdvised(
                    f"{batch.source} would be taken for a station called {batch.ids[0]!r}, but that name only gives "
                    f"the file's dates. To take the id from {'the rest of it' if rest else 'the folder'}, set",
                    layouts=[{"files": files}],
                )


def _with_id_field(name: str, station: str) -> str:
    """'Alto_2001-01.csv' gives '{station_id}_{year}*'."""
    before, _, after = name.partition(station)
    date = DATE_IN_NAME.search(after)
    before = DATE_IN_NAME.sub("*", before)
    return f"{before}{{station_id}}" + (f"{after[: date.start()]}{{year}}*" if date else after)


def _names_its_dates(name: str, times: np.ndarray) -> bool:
    named = [int(year) for year in DATE_IN_NAME.findall(name)]
    first, last = (time.astype("datetime64[Y]").astype(int) + 1970 for time in (times.min(), times.max()))
    return bool(named and min(named) <= first and last <= max(named))


def _months(names: list[str] | tuple[str, ...]) -> list[str]:
    months = [name for name in names if fold(name) in MONTHS]
    return months if len(months) >= LEAST_MONTHS else []


def names_a_quantity(name: str) -> bool:
    words = [fold(word) for word in re.findall(r"[^\W_]+", BRACKETS.sub(" ", name))]
    telling = [word for word in words if not FILLERS.fullmatch(word)]
    return bool(NO_PLACE.fullmatch(bare_name(name)) or (telling and all(map(NO_PLACE.fullmatch, telling))))


def _reasons(batches: list[Batch]) -> dict[str, str]:
    """Why some of a table's stations are none."""
    reasons = {name: "that is the name of a quantity" for name in batches[0].ids if names_a_quantity(name)}
    for batch in (batch for batch in batches if "precip_mm" in batch.values):
        # The rows of each station follow each other.
        starts = np.flatnonzero(np.diff(batch.station, prepend=batch.station[:1] + 1))
        for start, rain in zip(starts, np.split(batch.values["precip_mm"], starts[1:]), strict=False):
            if len(rain := rain[np.isfinite(rain)]) >= STEADY_ROWS:
                low, middle, high = np.quantile(rain, [0.1, 0.5, 0.9], method="nearest")
                if high - low < STEADY_SPREAD * abs(middle):
                    reasons.setdefault(
                        batch.ids[batch.station[start]], f"its values stay near {middle:g}, as no rain does"
                    )
    return reasons
