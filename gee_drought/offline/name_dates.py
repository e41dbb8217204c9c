"""Dates as producers write them into the names of files and bands."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

YEAR, MONTH, DAY = r"(?P<year>(?:1[89]|2[01])\d\d)", r"(?P<month>0?[1-9]|1[0-2])", r"(?P<day>0?[1-9]|[12]\d|3[01])"
FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        # 2012.06.01, 2012-06 and 2012_6. In 2012_5km and 2012_06_2.5m, the last number is no part of the date.
        rf"(?<!\d){YEAR}(?P<mark>[-_./ ]){MONTH}(?![\da-z])(?:(?P=mark){DAY}(?!\d|(?:\.\d+)?(?!t\d)[a-z]))?",
        # 20120601 and 201206.
        rf"(?<!\d){YEAR}(?P<month>0[1-9]|1[0-2])(?P<day>0[1-9]|[12]\d|3[01])?(?!\d)",
        # MODIS counts the days of the year: A2012153 and doy2012153.
        rf"(?<![a-z])(?:a|doy){YEAR}(?P<day_of_year>[0-3]\d\d)(?!\d)",
    )
]
VERSION = re.compile(r"(?<![a-z])v$", re.IGNORECASE)
LONGEST_PERIOD = timedelta(days=31)
# By their number in a month, the length in days of dekads and pentads. The last one runs to the month's end.
PART_DAYS = {3: 10, 6: 5}


class DatedName(NamedTuple):
    start: date
    rest: str
    """The name without its date."""
    has_day: bool
    is_numbered: bool
    """Whether the day is a single digit, which may count dekads or pentads instead."""


def dated(name: str) -> DatedName | None:
    """None where the name has no date. Of a period's first and last day, the first counts."""
    matches = [match for form in FORMS for match in form.finditer(name) if not VERSION.search(name[: match.start()])]
    if not matches:
        return None
    first, *others = matches = sorted(matches, key=re.Match.start)
    start, rest = _start(first), name
    for other in others:
        if not start <= _start(other) <= start + LONGEST_PERIOD:
            raise ValueError(f"{name} has two dates in its name, {first[0]} and {other[0]}. Rename it to keep one.")
    for match in matches:
        rest = rest.replace(match[0], "", 1)
    day = first.groupdict().get("day") or first.groupdict().get("day_of_year") or ""
    return DatedName(start, rest.strip("-_./ "), has_day=bool(day), is_numbered=len(day) == 1)


def _start(match: re.Match[str]) -> date:
    parts = {key: int(text) for key, text in match.groupdict().items() if text and key != "mark"}
    first = date(parts["year"], parts.get("month", 1), 1)
    start = first + timedelta(days=parts.get("day_of_year", parts.get("day", 1)) - 1)
    if (start.year, start.month) != (first.year, parts.get("month", start.month)):
        raise ValueError(f"{match.string} has {match[0]} in its name, which is no real day. Rename or remove it.")
    return start


def starts(names: Sequence[DatedName]) -> list[date]:
    """When each period of one record begins. Only all its names together tell what the 3 of 2008.12.3 counts."""
    numbers = {name.start.day for name in names}
    if not all(name.is_numbered for name in names) or len(numbers) <= 1 or max(numbers) > max(PART_DAYS):
        return [name.start for name in names]
    months = {name.start.replace(day=1) for name in names}
    if len(numbers) != max(numbers) or len(numbers) not in PART_DAYS or len(months) == 1:
        raise ValueError(
            f"the dates in its names end in {', '.join(map(str, sorted(numbers)))}, which may count days, pentads or "
            "dekads. Add the rest of the record, or write each period's first day with two digits, as in 2008.12.21."
        )
    return [name.start.replace(day=1 + (name.start.day - 1) * PART_DAYS[len(numbers)]) for name in names]
