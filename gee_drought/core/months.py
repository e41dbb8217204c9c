"""Runs of whole months."""

import datetime
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError

MAX_MONTHS = 1200


def parse_month(value: Any) -> pd.Period:
    """A month from '2011-08', '2011/8', a date in it, or a pandas period."""
    if getattr(value, "ndim", None) == 0 and np.asarray(value).dtype.kind == "M":
        # One of NumPy's dates, or one step of xarray's time axis.
        value = pd.Timestamp(np.asarray(value)[()])
    # Periods and dates have a month, and so do the dates of NetCDF's other calendars.
    if isinstance(getattr(value, "month", None), int):
        return pd.Period(year=value.year, month=value.month, freq="M")
    match = re.fullmatch(r"(\d{4})[-/.](0?[1-9]|1[0-2])(?:[-/.]\d{1,2}(?:T.*)?)?", str(value).strip())
    if not match or not 1700 <= int(match[1]) <= 2200:
        raise DroughtError(f"{value!r} is not a month. Write it as YYYY-MM, such as 2011-08.")
    return pd.Period(year=int(match[1]), month=int(match[2]), freq="M")


def both_ends(given: object, *, stated_as: str = "") -> tuple[pd.Period | None, pd.Period | None]:
    """The first and last month of a range, as in Months.parse. An end that is left out is None.

    `stated_as` names a setting that takes years of normal. A lone month or year could be either end of those.
    """
    if isinstance(given, Months):
        return given.first, given.last
    if isinstance(given, slice):
        given = given.start, given.stop
    elif isinstance(given, np.ndarray) and given.ndim:
        given = list(given)
    ends = re.sub(r"^(\d{4})-(\d{4})$", r"\1:\2", given.strip()).split(":") if isinstance(given, str) else given
    if isinstance(ends, list | pd.Index) and len(ends) > 2 and len(runs(map(parse_month, ends))) == 1:
        ends = [ends[0], ends[-1]]
    if not isinstance(ends, list | tuple | pd.Index):
        ends = [ends]
    if stated_as and len(ends) != 2:
        raise DroughtError(f"{stated_as} takes START:END, such as 1981-01:2010-12 or 1981-2010, not {given!r}.")
    if len(ends) not in (1, 2):
        raise DroughtError(f"{given!r} is not a range of months. Give the first and the last, as in 2011-01:2011-12.")
    return parse_bound(ends[0], month_of_year=1), parse_bound(ends[-1], month_of_year=12)


def parse_bound(given: object, month_of_year: int = 12) -> pd.Period | None:
    """One end of a range. A bare year stands for this month of it."""
    if given is None or (isinstance(given, str) and not given.strip()):
        return None
    is_year = re.fullmatch(r"\d{4}", str(given).strip())
    return parse_month(f"{str(given).strip()}-{month_of_year}" if is_year else given)


@dataclass(frozen=True)
class Months:
    """From `first` to `last`, both included."""

    first: pd.Period
    last: pd.Period

    @classmethod
    def parse(cls, given: object) -> "Months":
        """From '2011-08', '2011-01:2011-12', '2001-2011', or a pair of months. A year stands for all of its months."""
        if isinstance(given, Months):
            return given
        first, last = both_ends(given)
        if first is None or last is None:
            raise DroughtError(f"{given!r} lacks an end. Write a range of months as 2011-01:2011-12.")
        months = cls(first, last)
        if not 0 < months.last.ordinal - months.first.ordinal + 1 <= MAX_MONTHS:
            raise DroughtError(f"{given} must run forwards in time, over at most {MAX_MONTHS} months.")
        return months

    @classmethod
    def only(cls, month: pd.Period) -> "Months":
        return cls(month, month)

    def __len__(self) -> int:
        return max(0, self.last.ordinal - self.first.ordinal + 1)

    def __iter__(self) -> Iterator[pd.Period]:
        return iter(self.index)

    def __str__(self) -> str:
        return str(self.first) if len(self) == 1 else f"{self.first} to {self.last}"

    @property
    def index(self) -> pd.PeriodIndex:
        return pd.period_range(self.first, self.last, freq="M")

    def covers(self, other: "Months") -> bool:
        return self.first <= other.first and other.last <= self.last

    def within(self, other: "Months") -> "Months":
        """The months that both have, which may be none."""
        return Months(max(self.first, other.first), min(self.last, other.last))

    def with_earlier(self, count: int) -> "Months":
        return Months(self.first - count, self.last)

    @property
    def whole_years(self) -> "Months":
        return Months(self.first - self.first.month + 1, self.last - self.last.month + 12)

    def chunks(self, size: int) -> list["Months"]:
        return [Months(first, min(first + size - 1, self.last)) for first in self.index[::size]]

    def fixed_chunks(self, size: int) -> list["Months"]:
        """Cut at the same months of the calendar wherever these begin, so that overlapping spans share chunks."""
        return [each.within(self) for each in self.with_earlier(self.first.ordinal % size).chunks(size)]

    def halves(self) -> list["Months"]:
        return self.chunks((len(self) + 1) // 2)


ANY_MONTH = Months.parse("1900-01")
"""For an image that needs a month to be built, where it does not matter which."""
ANY_YEAR = Months.parse("2000-01:2000-12")
"""Likewise for an image that depends on the calendar month alone."""


def stands_for_any(months: Months) -> bool:
    """Whether these are ANY_MONTH, or the window that ends in it."""
    return months.last <= ANY_MONTH.last


def runs(months: Iterable[pd.Period], longest: int = MAX_MONTHS) -> list[Months]:
    """Ascending months as unbroken runs."""
    found: list[Months] = []
    for month in months:
        if found and month == found[-1].last + 1 and len(found[-1]) < longest:
            found[-1] = Months(found[-1].first, month)
        else:
            found.append(Months(month, month))
    return found


def parse_day(given: Any) -> pd.Timestamp:
    try:
        return pd.Timestamp(datetime.date.fromisoformat(str(given)[:10]))
    except ValueError:
        raise DroughtError(f"{given!r} is not a day. Write it as in 2026-03-04.") from None


def this_day() -> pd.Timestamp:
    return pd.Timestamp.now("UTC").tz_localize(None).normalize()


def this_month() -> pd.Period:
    return parse_month(this_day())
