"""Whole series that are in another unit than the one they were read in. Only a whole file of them stops a command."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from gee_drought.core.errors import LISTED_STATIONS, SettingAdvised
from gee_drought.stations.findings import Findings
from gee_drought.stations.layouts import offer
from gee_drought.stations.reading.sheets import file_of
from gee_drought.stations.records import Record
from gee_drought.stations.settings import StationOptions
from gee_drought.stations.variables import TEMPERATURE_UNITS, TEMPERATURES, VARIABLES, Floats, parse_unit

# Hardly any day on Earth is warmer than this.
RARE_CELSIUS = {"tmean_c": 43, "tmax_c": 53, "tmin_c": 38, "ground_temp_c": 70}
ABOVE_THE_MEAN_C = {"tmax_c": 5, "tmin_c": -5}
WETTEST_YEAR_MM = 14_000
# Tenths come as whole numbers. One station may be this wet, but hardly a whole file of them.
WET_YEAR_MM, WET_DAY_MM = 6_000, 40
NOTABLE_YEAR_MM = 3_000
# Few networks are this dry, and nearly all are in inches, as are many in cm or mm/day.
DRY_YEAR_MM = 100
ENOUGH_WET = 10
SEVERAL_FILES = " That is for every file. Where files differ, state the unit for a group of them, in layouts."


class Doubt(NamedTuple):
    evidence: str
    looks_like: str
    unit: str


class Rain(NamedTuple):
    """A station's rain as it was read: the mean total of a year, the amounts above zero, and how often it rains."""

    record: Record
    year: float
    wet: Floats
    wet_share: float


class Fault(NamedTuple):
    """Of one station's whole series."""

    record: Record
    name: str
    reason: str
    message: str
    """For a whole file that has it."""


def check_units(
    records: list[Record], fitted: list[int], settings: StationOptions, findings: Findings, has_grid: bool = False
) -> list[Fault]:
    """The series to set aside. Each is judged by its first `fitted` values, or by all of them where there are none.

    With `has_grid`, rain is left to the comparison with the gridded rain, which can tell a desert from inches.
    """
    sources = {source for record in records for source in record.sources.values()}
    advice = SEVERAL_FILES if len(sources) > 1 else ""
    # Without groups, all files have the same settings.
    units = {
        source: settings.layout_of(file_of(source)).units if settings.layouts else settings.units for source in sources
    }
    rains, faults = [], []
    for record, rows in zip(records, fitted, strict=True):
        doubts = {}
        stated = {name: units[source][name] for name, source in record.sources.items() if name in units[source]}
        for name, values in record.values.items():
            series = values[: rows or None]
            series = series[~np.isnan(series)].astype(float)
            is_stated = name in stated or name in record.stated
            if name != "precip_mm":
                doubts[name] = _doubt(name, series, record.is_daily, is_stated) if len(series) >= 3 else None
            elif not has_grid and name not in stated and (rain := _rain(record, series)):
                doubts[name] = _tenths(rain) if rain.year > WETTEST_YEAR_MM and len(rain.wet) >= ENOUGH_WET else None
                rains.append(rain)
        own = [_fault(record, name, doubt, stated.get(name), advice) for name, doubt in doubts.items() if doubt]
        faults += own or _swapped(record, rows)
    fahrenheit = any(
        parse_unit(name, unit) == TEMPERATURE_UNITS["F"]
        for each in (settings, *settings.layouts)
        for name, unit in each.units.items()
    )
    if problems := [*_of_whole_files(faults, records), *_of_rain_groups(rains, fahrenheit, advice)]:
        raise SettingAdvised("\n".join(list(dict.fromkeys(problems))[:LISTED_STATIONS]))
    # What is left is more probably a desert, or a monsoon coast.
    for rain in rains:
        may_be_tenths = rain.year > NOTABLE_YEAR_MM and _multiples(rain.wet, 1)
        if may_be_tenths or _like_inches(rain, fahrenheit):
            unit = "tenths of a millimetre" if may_be_tenths else "inches"
            reason = f"averages {rain.year:,.0f} a year; check that it is not in {unit}"
            findings.add(rain.record.station_id, "precip_mm", "kept", reason, rain.record.times)
    return faults


def _fault(record: Record, name: str, doubt: Doubt, stated_unit: str | None, advice: str) -> Fault:
    reason = f"its whole record {doubt.evidence}, which looks like {doubt.looks_like}"
    return Fault(record, name, reason, _message(record, name, doubt, stated_unit) + advice)


def _swapped(record: Record, fitted: int) -> list[Fault]:
    if not {"tmax_c", "tmin_c"} <= record.values.keys():
        return []
    highs, lows = record.values["tmax_c"][:fitted], record.values["tmin_c"][:fitted]
    if (lows > highs).sum() <= max(10, (lows < highs).sum()):
        return []
    reason = "tmin_c is mostly above tmax_c, so the two columns look swapped"
    message = (
        f"{record.sources['tmin_c']}: at station {record.station_id} {reason}. Correct the header, or name both with "
        f"{offer(columns={'tmax_c': 'HIGHS', 'tmin_c': 'LOWS'})}."
    )
    return [Fault(record, name, reason, message) for name in ("tmax_c", "tmin_c")]


def _of_whole_files(faults: list[Fault], records: list[Record]) -> list[str]:
    """A message for each variable of each file in which most stations have a fault."""
    stations = Counter((record.sources[name], name) for record in records for name in record.values)
    by_column: dict[tuple[str, str], list[Fault]] = defaultdict(list)
    for fault in faults:
        by_column[fault.record.sources[fault.name], fault.name].append(fault)
    return [found[0].message for column, found in by_column.items() if 2 * len(found) > stations[column]]


def _message(record: Record, name: str, doubt: Doubt, stated_unit: str | None) -> str:
    key = "temperature" if name in TEMPERATURES and not _is_alone(record, name, doubt.unit) else name
    problem = f"{record.sources[name]}: {name} at station {record.station_id} {doubt.evidence}"
    if stated_unit:
        # The values have been converted already, so what they look like says nothing of the file's own unit.
        return (
            f"{problem} when it is read as {stated_unit!r}, which cannot be right. Take that unit out of the settings, "
            f"or state another of {', '.join(VARIABLES[name].units)}."
        )
    also = {
        "precip_mm": f" If it is right as it is, set {offer(units={'precip_mm': 'mm'})}.",
        "temperature": " Check the unit of precip_mm too.",
    }
    remedy = f"If so, set {offer(units={key: doubt.unit})}.{also.get(key, '')}"
    return f"{problem}, which looks like {doubt.looks_like}. {remedy}"


def _is_alone(record: Record, name: str, unit_name: str) -> bool:
    """Whether the station's other temperatures go better with this one's conversion if they stay as they are."""
    unit = parse_unit(name, unit_name)

    def level(each: str, is_converted: bool) -> float:
        mean = float(np.nanmean(record.values[each]))
        return ((mean + unit.offset) * unit.factor if is_converted else mean) - ABOVE_THE_MEAN_C.get(each, 0)

    others, own = [each for each in TEMPERATURES if each in record.values and each != name], level(name, True)
    return any(abs(level(each, False) - own) < abs(level(each, True) - own) for each in others)


def _of_rain_groups(rains: list[Rain], fahrenheit: bool, advice: str) -> list[str]:
    """Ask for the unit where most of the network, or of one file, is too dry or too wet for millimetres."""
    by_file: dict[str, list[Rain]] = defaultdict(list)
    for rain in rains:
        by_file[rain.record.sources["precip_mm"]].append(rain)

    def is_doubtful(rain: Rain, is_network: bool) -> bool:
        # Values get pasted under a header that says mm, so the decimals of inches count even against a stated unit.
        is_unstated = "precip_mm" not in rain.record.stated
        return _like_inches(rain, fahrenheit) or (is_network and is_unstated and rain.year < DRY_YEAR_MM)

    for group in (rains, *by_file.values()):
        # A file of one or two dry stations needs more evidence, unless it is the whole network.
        dry = [rain for rain in group if is_doubtful(rain, is_network=group is rains or len(group) > 2)]
        if 2 * len(dry) > len(group):
            return [_too_dry(dry, len(group)) + advice]
        wet = list(filter(_like_tenths, group))
        if 2 * len(wet) > len(group):
            return [_message(wet[0].record, "precip_mm", _tenths(wet[0]), None) + advice]
    return []


def _too_dry(dry: list[Rain], stations: int) -> str:
    record, year, *_ = sorted(dry, key=lambda rain: rain.year)[len(dry) // 2]
    factors = {"in": 25.4, "cm": 10} | ({} if record.is_daily else {"mm/day": 365.25 / 12})
    readings = ", ".join(f'{year * factor:,.0f} mm if it is in "{unit}"' for unit, factor in factors.items())
    others = f" {len(dry):,} of {stations:,} stations are under {DRY_YEAR_MM}." if stations > 1 else ""
    return (
        f"{record.sources['precip_mm']}: precip_mm at station {record.station_id} averages {year:,.0f} a year, "
        f"which looks like inches.{others} That is a desert in millimetres, but {readings}. Set "
        f'{offer(units={"precip_mm": "in"})} or another unit; "mm" confirms a desert.'
    )


def _doubt(name: str, series: Floats, daily: bool, is_stated: bool) -> Doubt | None:
    low, middle, high = np.quantile(series, [0.02, 0.5, 0.98], method="nearest")
    spread = f"runs from {low:g} to {high:g}"
    if name in TEMPERATURES and (series > RARE_CELSIUS[name]).sum() > max(2, 0.03 * len(series)):
        if low > 200 and high < 340:
            return Doubt(spread, "kelvin (or, in the tropics, tenths: '0.1 C')", "K")
        return Doubt(spread, "Fahrenheit", "F") if high < 125 else Doubt(spread, "tenths of a degree", "0.1 C")
    if name in TEMPERATURES and middle < -100:
        return Doubt(spread, "a wrong unit setting, or tenths of a degree", "0.1 C")
    if name == "rh_pct" and 0 < high <= 1.05:
        return Doubt(spread, "a fraction", "fraction")
    if name == "wind_ms" and middle > 12 and not is_stated:
        return Doubt(spread, "tenths of m/s (or 'km/h'; state 'm/s' for a windy summit)", "0.1 m/s")
    if name == "sunshine_h" and (series > 24).mean() > 0.2:
        if daily:
            return Doubt(spread, "tenths of an hour", "0.1 h") if high <= 200 else Doubt(spread, "minutes", "min")
        if high > 24 * 31:
            return Doubt(spread, "monthly totals in minutes", "min/month")
        return Doubt(spread, "monthly totals", "h/month")
    if name == "radiation_mj" and middle > 45:
        return Doubt(spread, "watts", "W/m2") if high < 500 else Doubt(spread, "joules a square centimetre", "J/cm2")
    return None


def _rain(record: Record, series: Floats) -> Rain | None:
    """None where the series is too short to judge, or has no rain at all."""
    if len(series) < (360 if record.is_daily else 12) or not (series > 0).any():
        return None
    # Capped, so that one wild value is left to the quality checks.
    rain = np.clip(series, 0, np.quantile(series[series > 0], 0.99, method="lower"))
    wet = rain[rain > 0]
    return Rain(record, rain.mean() * (365.25 if record.is_daily else 12), wet, len(wet) / len(rain))


def _tenths(rain: Rain) -> Doubt:
    return Doubt(f"averages {rain.year:,.0f} a year", "tenths of a millimetre", "0.1 mm")


def _like_tenths(rain: Rain) -> bool:
    is_heavy = rain.year > WET_YEAR_MM or (rain.record.is_daily and rain.wet.mean() > WET_DAY_MM)
    return len(rain.wet) >= ENOUGH_WET and is_heavy and _multiples(rain.wet, 1)


def _like_inches(rain: Rain, fahrenheit: bool) -> bool:
    if rain.year >= DRY_YEAR_MM or len(rain.wet) < ENOUGH_WET:
        return False
    often_wet = rain.wet_share > (0.1 if rain.record.is_daily else 0.7)
    # Millimetres come in tenths or, where they were converted from inches, in steps of a hundredth of one.
    has_steps_of_mm = _multiples(rain.wet, 0.1) or _multiples(rain.wet, 0.254)
    return fahrenheit or (often_wet and not has_steps_of_mm)


def _multiples(values: Floats, step: float) -> bool:
    return bool(np.mean(np.abs(values / step - np.round(values / step)) < 0.01) > 0.95)
