"""The units of NOAA's GHCN tables, which come in three systems under one header and do not say which."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gee_drought.core.errors import DroughtError
from gee_drought.stations.layouts import FileLayout
from gee_drought.stations.reading.dates import read_date
from gee_drought.stations.reading.headers import bare_name, find_roles, unit_in_header
from gee_drought.stations.reading.numbers import number_in
from gee_drought.stations.reading.services import AIR_TEMPERATURES, Service
from gee_drought.stations.reading.sheets import Column, Sheet

# --- What the numbers of a GHCN table show about its units. For days, NOAA writes inches with two decimals and
# Fahrenheit with none, millimetres and Celsius with one, and tenths as whole numbers padded with spaces. A table that
# was saved again keeps the values and may lose the spelling.

US, METRIC, TENTHS = "US units", "metric units", "tenths"
CELSIUS_RANGE, FAHRENHEIT_RANGE = (-90, 55), (-130, 135)
# So many different amounts do not all end in a zero by chance.
ENOUGH_AMOUNTS = 6
# Over this many wet days (or months), the median is below this many inches anywhere.
ENOUGH_WET, MEDIAN_INCHES = {"day": 30, "month": 12}, {"day": 1, "month": 15}


def decimals(text: str) -> int:
    found = re.search(r"[.,](\d+)", text)
    return len(found[1]) if found else 0


def is_multiple(text: str, step: float) -> bool:
    steps = (number_in(text) or 0) / step
    return abs(steps - round(steps)) < 1e-6


def has_hundredths(text: str) -> bool:
    return decimals(text) == 2 or not is_multiple(text, 0.1)


@dataclass(frozen=True)
class Spelling:
    """The cells of rain and of temperature as they are written, with how often each occurs."""

    step: str
    rain: Counter[str] = field(default_factory=Counter)
    degrees: Counter[str] = field(default_factory=Counter)
    padded: bool = False

    @cached_property
    def wet(self) -> np.ndarray:
        counts = {text: count for text, count in self.rain.items() if (number_in(text) or 0) > 0}
        return np.repeat(np.array(list(map(number_in, counts)), float), np.array(list(counts.values()), int))

    @cached_property
    def has_hundredths(self) -> bool:
        return any(map(has_hundredths, self.rain))

    @cached_property
    def has_many_amounts(self) -> bool:
        return len(np.unique(self.wet)) >= ENOUGH_AMOUNTS

    @cached_property
    def has_whole_rain(self) -> bool:
        return all(is_multiple(text, 1) for text in self.rain)

    @cached_property
    def fewest_decimals(self) -> int | None:
        return min(map(decimals, self.rain), default=None)

    @cached_property
    def possible(self) -> set[str]:
        """The systems that the numbers allow, even after a spreadsheet has dropped their trailing zeros."""
        is_daily = self.step == "day"
        whole_degrees = all(is_multiple(text, 1) for text in self.degrees)
        all_whole = whole_degrees and self.has_whole_rain
        if is_daily and not whole_degrees:
            return {METRIC}
        if is_daily and all_whole and self.padded and not any(map(decimals, self.rain + self.degrees)):
            return {TENTHS}
        wet_for_inches = len(self.wet) > 0 and np.median(self.wet) >= MEDIAN_INCHES[self.step]
        ruled_out = {
            US: self._often_outside(FAHRENHEIT_RANGE)
            or (self.has_many_amounts and not self.has_hundredths)
            or (wet_for_inches and len(self.wet) >= ENOUGH_WET[self.step]),
            METRIC: self._often_outside(CELSIUS_RANGE)
            # Millimetres have hundredths only where someone has converted them.
            or (is_daily and self.has_hundredths and not wet_for_inches)
            or (self.has_many_amounts and self.apparent == TENTHS),
            TENTHS: not is_daily or not all_whole or self.has_hundredths,
        }
        return {system for system, is_out in ruled_out.items() if not is_out}

    @cached_property
    def apparent(self) -> str | None:
        """The system in which NOAA itself would have written the cells in just this way."""
        rain, degrees = set(map(decimals, self.rain)), set(map(decimals, self.degrees))
        is_daily = self.step == "day"
        if rain == {2} and degrees <= ({0} if is_daily else {0, 1}):
            return US
        # Tenths that passed through a program may have gained a '.0'.
        may_be_tenths = is_daily and self.has_many_amounts and self.has_whole_rain
        if not may_be_tenths and ((rain == {1} and 0 not in degrees) or (is_daily and 1 in degrees)):
            return METRIC
        if rain == {0} and len(self.wet) and not self.degrees and is_daily:
            return TENTHS
        return None

    def may_follow(self, other: "Settled") -> bool:
        """Whether nothing in the way that the rain is written sets this table apart from the other."""
        if other.system == METRIC:
            return other.has_hundredths or not self.has_hundredths
        if self.apparent != METRIC or other.fewest_decimals in (None, 1):
            return True
        # A spreadsheet writes 0.50 inches as 0.5, but no zero as 0.0.
        return other.fewest_decimals == 0 and not any(text.endswith("0") for text in self.rain)

    def _often_outside(self, limits: tuple[float, float]) -> bool:
        low, high = limits
        outside = sum(count for text, count in self.degrees.items() if not low <= (number_in(text) or 0) <= high)
        return outside > 0.1 * self.degrees.total()


@dataclass(frozen=True)
class Settled:
    """What a table that proves its system tells the other tables of its stations."""

    system: str
    has_hundredths: bool
    fewest_decimals: int | None


# --- Which system a table is in. Climate Data Online writes US or metric units, as ordered, and the files by station
# hold whole tenths. Most tables prove their system by their numbers. One that does not, such as a month without rain,
# follows its stations' others.

GHCN_ID = re.compile(r"(GHCND:)?[A-Z]{2}[0-9A-Z]{9}")
ELEMENTS = {"prcp": "precip_mm", "tavg": "tmean_c", "tmax": "tmax_c", "tmin": "tmin_c", "awnd": "wind_ms"}
UNITS = {
    US: {"precip_mm": "in", "wind_ms": "mph"} | dict.fromkeys(AIR_TEMPERATURES, "F"),
    METRIC: {"precip_mm": "mm", "wind_ms": "m/s"} | dict.fromkeys(AIR_TEMPERATURES, "C"),
    TENTHS: {"precip_mm": "0.1 mm", "wind_ms": "0.1 m/s"} | dict.fromkeys(AIR_TEMPERATURES, "0.1 C"),
}
NOAA = Service(
    name="NOAA GHCN table",
    own_units={"sunshine_h": "min"},
    monthly_units={"sunshine_h": "min/month"},
    missing=["-9999"],
    own_wind_height_m=10,
)


@dataclass(frozen=True)
class Table:
    sheet: Sheet
    layout: FileLayout
    stations: frozenset[str]
    spelling: Spelling
    # The variables under NOAA's names, and those of them that have values and no unit from the user.
    variables: frozenset[str]
    undecided: frozenset[str]

    def service(self, system: str) -> Service:
        units = {name: unit for name, unit in UNITS[system].items() if name in self.variables}
        evidence = "" if system == METRIC else f"the precision of the station's files shows NOAA's {system}"
        return NOAA.model_copy(update={"own_units": NOAA.own_units | units, "inferred_from": evidence}).overlaid(
            self.layout
        )


def is_ghcn_table(sheet: Sheet) -> bool:
    columns = {column.header.upper(): column for column in sheet.columns}
    return {"STATION", "DATE"} <= columns.keys() and any(map(GHCN_ID.fullmatch, columns["STATION"].texts))


class Downloads:
    """Gives each table its units: at once where it proves them, else when all files have been seen."""

    def __init__(self) -> None:
        self._settled: dict[str, set[Settled]] = defaultdict(set)
        self._waiting: list[Table] = []

    def add(self, sheet: Sheet, layout: FileLayout) -> Service | None:
        """The table's format, or None where it has to wait for `rest`."""
        table = _table(sheet, layout)
        spelling = table.spelling
        if len(spelling.possible) != 1:
            self._waiting.append(table)
            return None
        (system,) = spelling.possible
        self._settle(table.stations, spelling, system)
        return table.service(system)

    def rest(self) -> list[tuple[Sheet, Service]]:
        """The tables that waited, with their formats."""
        alike: dict[object, list[Table]] = defaultdict(list)
        for table in self._waiting:
            # Tables that are written alike are judged together, as they would be in one file.
            alike[table.stations, table.spelling.step, table.spelling.apparent].append(table)
        together = {key: _together([table.spelling for table in tables]) for key, tables in alike.items()}
        for key, spelling in together.items():
            if len(spelling.possible) == 1:
                self._settle(alike[key][0].stations, spelling, *spelling.possible)
        found = []
        # Those that look like one system come first, as the others may have to follow them.
        for key in sorted(alike, key=lambda key: together[key].apparent is None):
            system = self._system(alike[key][0].stations, together[key])
            for table in alike[key]:
                if system is None and table.undecided:
                    raise _cannot_tell(table)
                found.append((table.sheet, table.service(system or METRIC)))
        return found

    def _settle(self, stations: frozenset[str], spelling: Spelling, system: str) -> None:
        for station in stations:
            self._settled[station].add(Settled(system, spelling.has_hundredths, spelling.fewest_decimals))

    def _system(self, stations: frozenset[str], spelling: Spelling) -> str | None:
        if len(spelling.possible) == 1:
            return next(iter(spelling.possible))
        others = {other for station in stations for other in self._settled[station]}
        others = {other for other in others if other.system in spelling.possible}
        offered = {other.system for other in others if spelling.may_follow(other)}
        if len(offered) == 1:
            return offered.pop()
        # Only hundredths outweigh the other tables: 0.5 may be millimetres, or inches that lost a zero.
        apparent = spelling.apparent
        if apparent and apparent in spelling.possible and (apparent == US or apparent in offered or not others):
            self._settle(stations, spelling, apparent)
            return apparent
        return None


def _together(spellings: list[Spelling]) -> Spelling:
    rain: Counter[str] = Counter()
    degrees: Counter[str] = Counter()
    for spelling in spellings:
        rain.update(spelling.rain)
        degrees.update(spelling.degrees)
    return Spelling(spellings[0].step, rain, degrees)


def _table(sheet: Sheet, layout: FileLayout) -> Table:
    keys = {column.header.upper(): column for column in sheet.columns}
    columns = _element_columns(sheet)
    missing = {None, *map(number_in, (*NOAA.missing, *layout.missing))}
    counts = {name: _counts(column, missing) for name, column in columns.items()}
    degrees = sum((counts[name] for name in AIR_TEMPERATURES if name in counts), Counter[str]())
    is_daily = not any(read_date(text).no_day for text in keys["DATE"].texts[:10]) and layout.step != "monthly"
    padded = any(column.padded for column in columns.values())
    spelling = Spelling("day" if is_daily else "month", counts.get("precip_mm", Counter()), degrees, padded)
    undecided = {
        name
        for name, column in columns.items()
        if name not in layout.units
        and not unit_in_header(name, column.header)
        # No rain is no rain in any unit.
        and (len(spelling.wet) if name == "precip_mm" else counts[name])
    }
    if undecided and is_daily and "precip_mm" in columns:
        _refuse_joined_downloads(sheet, columns, missing)
    stations = frozenset(text.removeprefix("GHCND:") for text in keys["STATION"].texts if GHCN_ID.fullmatch(text))
    return Table(sheet, layout, stations, spelling, frozenset(columns), frozenset(undecided))


def _element_columns(sheet: Sheet) -> dict[str, Column]:
    """The cells of each variable, which has a column of its own or rows of the value column."""
    roles = find_roles(sheet.headers, {})
    if {"element", "value"} <= roles.keys():
        element, value = sheet.columns[roles["element"][0]], sheet.columns[roles["value"][0]]
        codes = set(map(bare_name, element.texts)) & ELEMENTS.keys()
        return {ELEMENTS[code]: value.only(element.where(re.compile(code, re.IGNORECASE).fullmatch)) for code in codes}
    return {ELEMENTS[name]: column for column in sheet.columns if (name := bare_name(column.header)) in ELEMENTS}


def _counts(column: Column, missing: set[float | None]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text, count in zip(column.texts, np.bincount(column.codes).tolist(), strict=True):
        if number_in(text) not in missing:
            counts[text] += count
    return counts


def _refuse_joined_downloads(sheet: Sheet, columns: dict[str, Column], missing: set[float | None]) -> None:
    """Stop at a table into which downloads in different systems were pasted."""

    def rows(column: Column, test: Callable[[str], object]) -> np.ndarray:
        return column.where(lambda text: number_in(text) not in missing and test(text))

    rain, nowhere = columns["precip_mm"], np.zeros(len(sheet.lines), bool)
    degrees = [columns[name] for name in AIR_TEMPERATURES if name in columns]
    celsius = np.any([nowhere, *(rows(column, lambda text: not is_multiple(text, 1)) for column in degrees)], axis=0)
    hundredths = rows(rain, has_hundredths)
    # A table that someone converted has both in the same rows.
    clashes = [(hundredths, celsius)] if not (hundredths & celsius).any() else []
    zeros = [rain.where(zero.__eq__) for zero in ("0.00", "0.0")]
    clashes += [(zeros[0], zeros[1])]
    if rain.padded:
        clashes += [(rows(rain, decimals), rows(rain, lambda text: not decimals(text)))]
    for first, second in clashes:
        if first.any() and second.any():
            rows_named = "lines" if sheet.labels is None else "rows"
            one, other = sorted(sheet.lines[np.argmax(marked)] for marked in (first, second))
            raise DroughtError(
                f"{sheet.source}: {rows_named} {one} and {other} are written with the precision of different NOAA "
                "units (US, metric or tenths). Keep each download in a file of its own or, if the units are the same, "
                "write them in the header, as in 'PRCP (mm)' and 'TMAX (C)'."
            )


def _cannot_tell(table: Table) -> DroughtError:
    systems = " or ".join(system for system in UNITS if system in (table.spelling.possible or UNITS))
    return DroughtError(
        f"{table.sheet.source}: {', '.join(sorted(table.undecided))} could be in NOAA's {systems}, and no other file "
        "of the station settles it. Write each unit in this file's header: 'PRCP (in)', 'TMAX (F)' and 'AWND (mph)' "
        "for US units; (mm), (C) and (m/s) for metric; (0.1 mm), (0.1 C) and (0.1 m/s) for tenths."
    )
