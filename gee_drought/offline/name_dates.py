"""Dates as producers write them into the names of files and bands."""

import re
from calendar import monthrange
from collections.abc import Iterable, Sequence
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
        # MODIS counts the days of the year: A2012153 and doy2012153. AppEEARS adds the time of day.
        rf"(?<![a-z])(?:a|doy){YEAR}(?P<day_of_year>[0-3]\d\d)(?:\d{{6}})?(?!\d)",
    )
]
# These count only in a name that has none of the others.
LOOSE_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        # 06_2012. In 01_06_2012, either number may be the month.
        rf"(?<![\da-z])(?<!\d[-_.]){MONTH}[-_.]{YEAR}(?![-_.]?\d|[a-z])",
        # 2012/rain_06.
        rf"(?<!\d){YEAR}/(?P<words>[^\d/]+){MONTH}$",
    )
]
# TAMSAT's dekads and pentads: 2012_06-dk1 and 2012_06-pt1. Others write dek1, dekad_1 or pentad01.
NAMED_PART = re.compile(
    r"[-_. ]?(?:(?:dkd?|dek|de[ck]ade?)[-_ ]?(?P<dekad>\d\d?)|(?:pt|pent|pentad)[-_ ]?(?P<pentad>\d\d?))(?!\d)",
    re.IGNORECASE,
)
VERSION = re.compile(r"(?<![a-z])v$", re.IGNORECASE)
LONGEST_PERIOD = timedelta(days=31)
# How many make a month, and their length in days. The last one runs to the month's end.
PERIODS = {"month": (1, 31), "dekad": (3, 10), "pentad": (6, 5)}
PART_DAYS = dict(PERIODS[part] for part in ("dekad", "pentad"))


class DatedName(NamedTuple):
    start: date
    rest: str
    """The name without its date."""
    has_day: bool
    is_numbered: bool
    """Whether the day is a single digit, which may count dekads or pentads instead."""
    is_padded: bool
    """Whether the month has a leading zero."""
    period: str | None
    """What the name says it covers: one of `PERIODS`, or "other"."""


def dated(name: str) -> DatedName | None:
    """None where the name has no date. Of a period's first and last day, the first counts."""
    matches = _matches(name, FORMS) or _matches(name, LOOSE_FORMS)
    if not matches:
        return None
    first, *others = matches
    start, rest, period = _start(first), name, None
    day = first.groupdict().get("day") or first.groupdict().get("day_of_year") or ""
    for other in others:
        if not start <= _start(other) <= start + LONGEST_PERIOD:
            raise ValueError(f"{name} has two dates in its name, {first[0]} and {other[0]}. Rename it to keep one.")
        if day:
            period = _period(start, _start(other))
        elif _start(other) > start and not other.groupdict().get("day"):
            period = "other"
    if not day and (part := NAMED_PART.match(name, matches[-1].end())):
        period = str(part.lastgroup)
        count, days = PERIODS[period]
        # They are counted within the month or through the year.
        months_before, earlier = divmod(int(part[period]) - 1, count)
        if months_before not in (0, start.month - 1):
            raise ValueError(f"{name} has no {period} of its month in its name. Count them from 1 to {count}.")
        start = start.replace(day=1 + earlier * days)
        rest = name[: part.start()] + name[part.end() :]
    for match in matches:
        rest = rest.replace(match[0], match.groupdict().get("words", ""), 1)
    is_padded = first.groupdict().get("month", "").startswith("0")
    return DatedName(start, rest.strip("-_./ "), bool(day), len(day) == 1, is_padded, period)


def _matches(name: str, forms: list[re.Pattern[str]]) -> list[re.Match[str]]:
    found = (match for form in forms for match in form.finditer(name) if not VERSION.search(name[: match.start()]))
    return sorted(found, key=re.Match.start)


def _start(match: re.Match[str]) -> date:
    parts = {key: int(text) for key, text in match.groupdict().items() if text and text.isdecimal()}
    first = date(parts["year"], parts.get("month", 1), 1)
    start = first + timedelta(days=parts.get("day_of_year", parts.get("day", 1)) - 1)
    if (start.year, start.month) != (first.year, parts.get("month", start.month)):
        raise ValueError(f"{match.string} has {match[0]} in its name, which is no real day. Rename or remove it.")
    return start


def _period(start: date, end: date) -> str:
    """`end` is its last day, or the first of the next."""
    days_left = monthrange(start.year, start.month)[1] - start.day + 1
    for period, (count, days) in PERIODS.items():
        earlier, days_late = divmod(start.day - 1, days)
        length = days_left if earlier == count - 1 else days
        if not days_late and earlier < count and (end - start).days in (length - 1, length):
            return period
    return "other"


def stated_periods(names: Iterable[tuple[str, DatedName | None]]) -> dict[str, dict[str, str]]:
    """As a property of their record: each period that the names state, with a name that does."""
    periods = {found.period: name for name, found in names if found and found.period}
    return {"periods": periods} if periods else {}


def starts(names: Sequence[DatedName]) -> list[date]:
    """When each period of one record begins. Only all its names together tell what the 3 of 2008.12.3 counts."""
    numbers = {name.start.day for name in names}
    # A first day is written 2008.6.1 or 2008.06.01, and a first dekad 2008.06.1.
    are_first_days = numbers <= {1} and not any(name.is_padded for name in names)
    if not all(name.is_numbered for name in names) or are_first_days or max(numbers) > max(PART_DAYS):
        return [name.start for name in names]
    months = {name.start.replace(day=1) for name in names}
    if len(numbers) != max(numbers) or len(numbers) not in PART_DAYS or len(months) == 1:
        raise ValueError(
            f"the dates in its names end in {', '.join(map(str, sorted(numbers)))}, which may count days, pentads or "
            "dekads. Add the rest of the record, or write 2008.12.03 for a day, 2008.12-pt3 for a pentad and "
            "2008.12-dk3 for a dekad."
        )
    return [name.start.replace(day=1 + (name.start.day - 1) * PART_DAYS[len(numbers)]) for name in names]
