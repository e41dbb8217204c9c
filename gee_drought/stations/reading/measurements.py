"""A column of cells as measurements: which variable each row holds, and its value in our own unit."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gee_drought.core.errors import SettingAdvised
from gee_drought.stations.layouts import offer
from gee_drought.stations.reading.doubts import refuse_unknown_unit
from gee_drought.stations.reading.headers import (
    UNIT_HEADERS,
    WEAK_NAMES,
    bare_name,
    unit_in,
    unit_in_header,
    unit_in_titles,
    variable_in,
)
from gee_drought.stations.reading.numbers import TRACES, Numbers, is_blank, number_in
from gee_drought.stations.reading.services import Service
from gee_drought.stations.reading.sheets import Column, Sheet
from gee_drought.stations.reading.value_columns import Values
from gee_drought.stations.records import DAY, MONTH, Batch, UnitBasis, days_in, dekad_days, storage_type
from gee_drought.stations.variables import VARIABLES, Unit, fold, own_unit, parse_unit, wind_to_2m


class Part(NamedTuple):
    """The rows of a column (None for all) that hold one variable in one unit, and the name that says so."""

    variable: str
    label: str
    unit: Unit | None
    rows: np.ndarray | None


def parts_of(sheet: Sheet, roles: dict[str, int], values: Values, layout: Service) -> Iterator[Part]:
    header = sheet.headers[values.at]
    holds_any_variable = values.at == roles.get("value") or not values.variable
    takes_row_units = holds_any_variable or sheet.made("unit")
    if values.variable:
        parts = [Part(values.variable, "" if holds_any_variable else header, values.unit, None)]
    else:
        parts = _elements(sheet.columns[roles["element"]], layout)
    units = sheet.column_named(*UNIT_HEADERS)
    for part in parts:
        if not takes_row_units or part.variable not in VARIABLES or part.variable in layout.units:
            yield part
        elif units:
            yield from _by_unit(sheet, units, part)
        else:
            yield part._replace(unit=part.unit or unit_in_header(part.variable, header))


def _elements(element: Column, layout: Service) -> list[Part]:
    """For each variable, the user's name wins, and a weak name loses."""
    own = {fold(label): variable for label, variable in layout.elements.items()}
    stated = {fold(label): variable for variable, label in layout.columns.items() if variable in VARIABLES}
    ranked = []
    for code, text in enumerate(element.texts):
        if variable := (own | stated).get(fold(text)):
            unit = unit_in_header(variable, text) if fold(text) in stated else None
            ranked.append((int(fold(text) not in stated), Part(variable, text, unit, element.codes == code)))
        elif not own and (found := variable_in(text)):
            ranked.append((1 + (bare_name(text) in WEAK_NAMES), Part(found[0], text, found[1], element.codes == code)))
    best = {part.variable: rank for rank, part in sorted(ranked, key=lambda pair: -pair[0])}
    return [part for rank, part in ranked if rank == best[part.variable]]


def _by_unit(sheet: Sheet, units: Column, part: Part) -> Iterator[Part]:
    """Split by a column that gives each row's unit."""
    for code, text in enumerate(units.texts):
        rows = units.codes == code if part.rows is None else (units.codes == code) & part.rows
        if not rows.any():
            continue
        unit = unit_in(part.variable, text)
        if not unit and not is_blank(text):
            problem = f"is not a known unit of {part.variable}. State the unit with"
            raise sheet.fault(units, rows, problem, units={part.variable: "UNIT"})
        yield part._replace(unit=unit or part.unit, rows=rows)


# --- The values in our own unit.

MISSING_CODE = re.compile(r"-9{2,}(\.9+)?|9{2,}\.9+|9{3,}|-?8{4,}|-?3276[678]|32700|32744|99999[08]")

LEAST_REPEATS, LEAST_SHARE = 10, 0.001


class UnitChoice(NamedTuple):
    unit: Unit
    basis: UnitBasis
    # For the quality table, where values are converted without anyone having said so.
    remark: str = ""

    def described(self, variable: str) -> str:
        if variable not in VARIABLES:
            return "its own unit"
        return f"{own_unit(variable)} (assumed)" if self.basis == UnitBasis.ASSUMED else self.unit.name


def choose_unit(
    sheet: Sheet,
    name: str,
    label: str,
    written: Unit | None,
    times: np.ndarray,
    layout: Service,
) -> UnitChoice:
    """The setting comes first, then what is `written` at the column, then the service, then the titles."""
    if name not in VARIABLES:
        return UnitChoice(Unit(), UnitBasis.ASSUMED)
    if name in layout.units:
        return UnitChoice(parse_unit(name, layout.units[name]), UnitBasis.STATED)
    own = (layout.own_units | (layout.monthly_units if times.dtype == MONTH else {})).get(name)
    if own and not written:
        if layout.inferred_from and name != "sunshine_h":
            return UnitChoice(parse_unit(name, own), UnitBasis.CHOSEN, f"from {own}, as {layout.inferred_from}")
        return UnitChoice(parse_unit(name, own), UnitBasis.STATED)
    if unit := written or unit_in_titles(sheet, name, label):
        is_ours = unit == Unit() or (times.dtype == DAY and (unit.factor, unit.offset) == (1, 0))
        return UnitChoice(unit, UnitBasis.STATED if is_ours else UnitBasis.CHOSEN)
    refuse_unknown_unit(sheet, label, name)
    return UnitChoice(Unit(), UnitBasis.ASSUMED)


def measurements(
    numbers: Numbers,
    column: Column,
    name: str,
    unit: Unit,
    times: np.ndarray,
    layout: Service,
    is_dekadal: bool,
) -> np.ndarray:
    """A column in the variable's own unit."""
    if name == "value":
        raw = numbers.distinct(column)
        _refuse_missing_codes(numbers.sheet, column, raw, np.abs(raw) >= 999 - 900 * (raw < 0))
        return raw[column.codes]
    low, high = VARIABLES[name].limits
    zeros = [*TRACES, *layout.trace] if name in ("precip_mm", "sunshine_h") else []
    raw = numbers.distinct(column, own_unit(name) if unit == Unit() else "", zeros)
    converted = (raw + unit.offset) * unit.factor
    doubtful = (converted < low) | (converted > high)
    if name == "precip_mm":
        # It can really rain 99.9 or 999 mm, but not far more often than the amounts next to it.
        count = np.bincount(column.codes, minlength=len(raw))
        for code in (99.9, 99.99, 999):
            nearby = count[(raw != code) & (np.abs(raw - code) < code / 20)].sum()
            doubtful |= (raw == code) & (count > 3 + 2 * nearby)
        doubtful |= (converted > 900) & ((raw == 999.9) | (times.dtype == DAY))
    _refuse_missing_codes(numbers.sheet, column, raw, doubtful)
    if name == "precip_mm":
        _refuse_negative_code(numbers.sheet, column, raw)
    if name == "wind_ms":
        converted *= wind_to_2m(wind_height(column.header, layout))
    data = converted.clip(-1e30, 1e30).astype(storage_type(times))[column.codes]
    if not unit.days_power or (times.dtype == DAY and not is_dekadal):
        return data
    return data * (dekad_days(times) if is_dekadal else days_in(times)).astype(float) ** unit.days_power


def wind_height(header: str, layout: Service) -> float:
    named = re.search(r"(?<![\d.])([1-9]\d?) ?m(?![/\w]| s)", header)
    return layout.wind_height_m or (float(named[1]) if named else layout.own_wind_height_m)


def _refuse_missing_codes(sheet: Sheet, column: Column, raw: np.ndarray, doubtful: np.ndarray) -> None:
    for at in np.flatnonzero(doubtful):
        code = f"{raw[at]:.10g}"
        # In a series of tenths or Fahrenheit, 99.9 is one impossible value among many and no code.
        if MISSING_CODE.fullmatch(code) and (abs(raw[at]) > 900 or doubtful.sum() < 10):
            raise _code(sheet, column, column.codes == at, raw[at], "looks like a code")


def _refuse_negative_code(sheet: Sheet, column: Column, rain: np.ndarray) -> None:
    """A slip is dropped by the checks. One value that keeps coming back means something."""
    if (rain < 0).any():
        count = np.bincount(column.codes, minlength=len(rain)) * ~np.isnan(rain)
        code = rain[np.argmax(count * (rain < 0))]
        times = count[rain == code].sum()
        if times >= max(LEAST_REPEATS, LEAST_SHARE * count.sum()):
            raise _code(sheet, column, rain[column.codes] == code, code, f"occurs {times:,} times, and so is a code")


def _code(sheet: Sheet, column: Column, rows: np.ndarray, code: float, problem: str) -> SettingAdvised:
    return SettingAdvised(
        f"{sheet.cell(column, rows)} {problem}. If it stands for a missing value, set {offer(missing=[code])}. "
        f"If it stands for a trace of rain, set {offer(trace=[code])}."
    )


def settle_gathered_rain(batch: Batch, period: Column) -> None:
    """Rain that was gathered over a `period` of several days is entered on the last of them.

    Within one month, the empty days before count as dry, which keeps the total. Across two, neither has one.
    """
    days = np.array([number_in(text) or 1 for text in period.texts]).clip(1, 366).astype(int)[period.codes]
    rain = batch.values["precip_mm"]
    last = np.flatnonzero((days > 1) & ~np.isnan(rain))
    spans_months = (batch.times[last] - (days[last] - 1)).astype(MONTH) != batch.times[last].astype(MONTH)
    is_unsettled = spans_months & (rain[last] > 0)

    keys = batch.station.astype(np.int64) * 2**32 + batch.times.view(np.int64)

    def empty_before(rows: np.ndarray) -> np.ndarray:
        earlier = [keys[row] - back for row in rows for back in range(1, days[row])]
        return pd.Index(keys).isin(earlier) & np.isnan(rain)

    is_unknown = empty_before(last[is_unsettled])
    batch.rejected["precip_mm"] = is_unknown | np.isin(np.arange(len(rain)), last[is_unsettled])
    rain[is_unknown | empty_before(last[~is_unsettled])] = 0
