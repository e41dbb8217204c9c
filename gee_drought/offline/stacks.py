"""Which bands of a GeoTIFF are the steps of one variable, and in which order."""

import re
from itertools import product
from typing import NamedTuple

from gee_drought.offline import name_dates

STATE_IT = 'state the first, as in first_month = "2001-01".'
COMPLETE_IT = "Add any band that is missing, or give each its date as its description."
PLAIN_DATE = re.compile(r"\d{4}-\d\d(-\d\d)?")
NUMBERS_FIRST = re.compile(r"(?P<numbers>(?:\d+_)+)(?P<variable>.*)")
NUMBER_LAST = re.compile(r"(?P<variable>.+)[_. ](?P<numbers>\d+)")


class Band(NamedTuple):
    at: int
    name: str
    variable: str
    date: name_dates.DatedName | None = None
    numbers: tuple[int, ...] = ()


def bands_of(variable: str, names: list[str], *, are_months: bool) -> list[Band]:
    """All the variable's bands. With `are_months`, those without dates are months that follow one another."""
    if variable in names and not are_months and not all(map(PLAIN_DATE.fullmatch, names)):
        return [Band(names.index(variable), variable, variable)]
    bands = [_band(at, name, variable, are_months) for at, name in enumerate(names)]
    if all(band.date and not band.variable for band in bands):
        return bands
    steps = [band for band in bands if band.variable == variable]
    if not steps:
        choices = ", ".join(dict.fromkeys(band.variable for band in bands if band.variable))
        raise ValueError(f"it has no band {variable!r}. Choose from: {choices}.")
    dated, undated = [band for band in steps if band.date], [band for band in steps if not band.date]
    if not undated:
        return dated
    if dated:
        raise ValueError(f"its band {dated[0].name} has a date, and {undated[0].name} has none. Give each its date.")
    if not are_months:
        raise ValueError(f"its bands of {variable} have no dates. If they are months, {STATE_IT}")
    if len(steps) == 1 < len(names):
        raise ValueError(
            f"only one of its {len(names)} bands is {variable!r}, so first_month has no steps to date. "
            "Give the steps one description, or none, or each its date."
        )
    return _in_order(steps, bands)


def _band(at: int, name: str, wanted: str, are_months: bool) -> Band:
    """The steps of a stack without dates are called b1, b2 and so on, or 0_rain, 1_rain, or rain_1, rain_2."""
    if date := name_dates.dated(name):
        return Band(at, name, date.rest, date)
    if are_months and re.fullmatch(r"b\d+", name):
        return Band(at, name, "b1", numbers=(int(name[1:]),))
    found = NUMBERS_FIRST.fullmatch(name) or (NUMBER_LAST.fullmatch(name) if are_months else None)
    if name == wanted or not found:
        return Band(at, name, name)
    return Band(at, name, found["variable"], numbers=tuple(map(int, re.findall(r"\d+", found["numbers"]))))


def _in_order(steps: list[Band], bands: list[Band]) -> list[Band]:
    """By their numbers. A gap or a repeat among those would shift every later month."""
    if not any(band.numbers for band in steps):
        return steps
    # Earth Engine writes rain, rain_1, rain_2.
    steps = [band._replace(numbers=band.numbers or (0,)) for band in steps]
    # Of two numbers, as in 0_11_rain, only the file's own order tells which counts the years.
    if all(len(band.numbers) == 1 for band in steps):
        if all(re.fullmatch(name_dates.YEAR, str(band.numbers[0])) for band in steps):
            raise ValueError(
                f"its bands {steps[0].name} to {steps[-1].name} are named after years, and first_month is for months. "
                "Give a band for each month. If these are months, give each its date as its description."
            )
        if {band.numbers[0] - band.at for band in steps} in ({0}, {1}):
            return steps
        steps.sort(key=lambda band: band.numbers)
        if earlier := [band for band in bands if band.numbers and band.numbers < steps[0].numbers]:
            raise ValueError(
                f"its bands of {steps[0].variable} begin with {steps[0].name}, later than {earlier[0].name}, so "
                f"their months are unknown. {COMPLETE_IT}"
            )
    counters = zip(*(band.numbers for band in steps), strict=False)
    expected = product(*(range(min(each), min(max(each) + 1, min(each) + len(steps))) for each in counters))
    for before, band in zip([steps[-1], *steps], steps, strict=False):
        if band.numbers != next(expected, None):
            raise ValueError(
                f"the numbers of its bands do not run on from {before.name} to {band.name}, so their months are "
                f"unknown. {COMPLETE_IT}"
            )
    return steps
