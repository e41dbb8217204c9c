"""Dates as people write them, and the columns of a table that give them.

The order of day and month is decided for a whole column, never row by row.
"""

import datetime
import re
from functools import lru_cache
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gee_drought.core.errors import SettingAdvised
from gee_drought.stations.layouts import LayoutAdvised, offer
from gee_drought.stations.limits import FIRST_YEAR, LAST_YEAR
from gee_drought.stations.reading.headers import find_roles
from gee_drought.stations.reading.sheets import ORIGIN, Column, Sheet
from gee_drought.stations.records import DAY, MONTH
from gee_drought.stations.variables import fold

MONTH_NAMES = (
    "january janvier januar januari janeiro enero",
    "february fevrier februar februari fevereiro febrero pebruari",
    "march mars marz maart marco marzo mrz mrt",
    "april avril abril",
    "may mai mei maio mayo",
    "june juin juni junho junio",
    "july juillet juli julho julio",
    "august aout augustus agosto agustus agt ags",
    "september septembre setembro septiembre setiembre",
    "october octobre oktober outubro octubre",
    "november novembre novembro noviembre nopember",
    "december decembre dezember dezembro diciembre desember",
)
MONTHS = {name[:cut]: at for at, names in enumerate(MONTH_NAMES, 1) for name in names.split() for cut in (3, 4, None)}
del MONTHS["jui"]
DEKADS = {"i": 1, "ii": 2, "iii": 3, "上": 1, "中": 2, "下": 3}
FILLERS = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|de|m|年|月|日|년|월|일")
ORDERS = ("ymd", "dmy", "mdy")
EPOCH = datetime.date(1970, 1, 1).toordinal()
SPREADSHEET_EPOCH = datetime.date(1899, 12, 30).toordinal()
INVALID = -(2**30)
ALL_MONTHS = np.arange(f"{FIRST_YEAR}-01", f"{LAST_YEAR + 1}-02", dtype=MONTH)
MONTH_STARTS = ALL_MONTHS.astype(DAY)
YEAR = re.compile(r"(?<!\d)(?:1[89]|20)\d\d(?!\d)")


class Reading(NamedTuple):
    """Days since 1970 under each of ORDERS, and what the spelling leaves out."""

    ymd: int = INVALID
    dmy: int = INVALID
    mdy: int = INVALID
    no_day: bool = False
    no_century: bool = False


def month_number(text: str) -> int | None:
    """1 to 12 from 'Mar', 'März', '03' or '3月'."""
    number = re.fullmatch(r"m?(0?[1-9]|1[0-2])(\.0+|月)?", text.lower())
    return int(number[1]) if number else MONTHS.get(fold(text))


def dekad_number(text: str) -> int | None:
    """1 to 36 from '2', 'D2', 'II' or '中旬'."""
    number = re.fullmatch(r"[a-z]*[ _]?(\d\d?)(\.0+)?", text.lower())
    if number and 1 <= int(number[1]) <= 36:
        return int(number[1])
    return DEKADS.get(text.lower().removesuffix("旬"))


def _day(year: str, month: str | int, day: str | int) -> int:
    number = int(year)
    if len(year) == 2:
        this_year = datetime.date.today().year
        number = this_year - (this_year - number) % 100
    if not FIRST_YEAR <= number <= LAST_YEAR:
        return INVALID
    try:
        return datetime.date(number, int(month), int(day)).toordinal() - EPOCH
    except (ValueError, OverflowError):
        return INVALID


def _certain(day: int, no_day: bool = False, no_century: bool = False) -> Reading:
    return Reading(day, day, day, no_day, no_century)


@lru_cache(2**17)
def read_date(text: str) -> Reading:
    text = re.sub(r"[T\s,]+\d{1,2}:\d{2}.*|(?<=^\d{5})\.\d+$|\.0$", "", text[:60])
    numbers = re.findall(r"\d+", text)
    words = [word for word in map(fold, re.findall(r"[^\W\d_]+", text)) if not FILLERS.fullmatch(word)]
    lengths = [len(number) for number in numbers]
    if words:
        if len(words) > 1 or words[0] not in MONTHS or len(numbers) not in (1, 2):
            return Reading()
        year = numbers.pop(0 if lengths[0] == 4 else -1)
        return _certain(_day(year, MONTHS[words[0]], numbers[0] if numbers else 1), not numbers, len(year) == 2)
    if lengths == [8]:
        first, second, year = numbers[0][:2], numbers[0][2:4], numbers[0][4:]
        day = _day(first + second, year[:2], year[2:])
        return (
            _certain(day) if day != INVALID else Reading(INVALID, _day(year, second, first), _day(year, first, second))
        )
    if lengths == [6]:
        return _certain(_day(numbers[0][:4], numbers[0][4:], 1), no_day=True)
    if lengths == [5]:
        return _certain(int(numbers[0]) + SPREADSHEET_EPOCH - EPOCH)
    if len(numbers) == 2 and 4 in lengths:
        return _certain(_day(numbers.pop(lengths.index(4)), numbers[0], 1), no_day=True)
    if len(numbers) == 3:
        a, b, c = numbers
        if len(a) == 4:
            return _certain(_day(a, b, c))
        return Reading(_day(a, b, c) if len(c) < 4 else INVALID, _day(c, b, a), _day(c, a, b), no_century=len(c) < 4)
    return Reading()


class UnclearOrder(SettingAdvised):
    def __init__(self, cell: str, orders: list[str]) -> None:
        self.problem = f"{cell} could have day and month either way round."
        super().__init__(f"{self.problem} Set {' or '.join(offer(date_order=order) for order in orders)}.")


def is_date(text: str) -> bool:
    return max(read_date(text)[:3]) != INVALID


def read_dates(sheet: Sheet, column: Column, order: str | None) -> np.ndarray:
    """Days, or months where no cell has a day. Every cell must pass `is_date`."""
    table = np.array([read_date(text) for text in _with_octobers(sheet, column)], dtype=np.int64)
    days = dict(zip(ORDERS, table.T, strict=False))
    possible = [name for name in ([order] if order else ORDERS) if (days[name] != INVALID).all()]
    if not possible:
        best = order or max(ORDERS, key=lambda name: int((days[name] != INVALID).sum()))
        basis = "date_order states" if order else "the other rows use"
        raise sheet.fault(
            column, (days[best] == INVALID)[column.codes], f"is not a date in the order {best}, which {basis}."
        )
    # The first of each month, year after year, is a monthly record and not twelve days of each January.
    firsts = [name for name in possible if _first_of_months(days[name].astype(DAY))]
    possible = firsts or possible
    chosen = days[possible[0]]
    differ = np.any([days[name] != chosen for name in possible], axis=0)
    if differ.any():
        raise UnclearOrder(sheet.cell(column, differ[column.codes]), possible)
    short = table[:, 4] == 1
    if short.any() and np.ptp(chosen[short]) > 98 * 365:
        raise sheet.fault(
            column, short[column.codes], "has a two-digit year whose century is unclear. Write four digits."
        )
    return chosen.astype(DAY).astype(MONTH if table[:, 3].all() else DAY)[column.codes]


def _with_octobers(sheet: Sheet, column: Column) -> list[str]:
    """As a number, 2001.10 loses its zero. The way that the other months are written tells it from January."""
    if not re.fullmatch(r"\d{4}[.,]\d\d?", column.texts[0]):
        return column.texts
    months = [re.fullmatch(r"\d{4}[.,](\d\d?)", text) for text in column.texts]
    written = {month[1] for month in months if month}
    if "1" not in written or not written.isdisjoint({"10", *"23456789"}):
        return column.texts
    is_unsure = [bool(month and month[1] == "1") for month in months]
    if not any(month.startswith("0") for month in written):
        raise sheet.fault(
            column, np.array(is_unsure)[column.codes], "could be January or October. Write months as in 2001-10."
        )
    return [text + "0" * unsure for text, unsure in zip(column.texts, is_unsure, strict=True)]


def _first_of_months(days: np.ndarray) -> bool:
    return len(days) > 12 and bool((days.astype(MONTH) == days).all())


def compose(year: np.ndarray, month: np.ndarray, day: np.ndarray | None) -> np.ndarray:
    """Months, or days, from whole numbers; NaT where there is no such date."""
    is_real = (year >= FIRST_YEAR) & (year <= LAST_YEAR) & (month >= 1) & (month <= 12)
    # Looking the months up is several times as fast as NumPy's calendar.
    at = ((year.astype(np.int32) - FIRST_YEAR) * 12 + month - 1) * is_real
    times = ALL_MONTHS[at] if day is None else MONTH_STARTS[at] + (day - 1)
    if day is not None:
        is_real &= (day >= 1) & (times < MONTH_STARTS[at + 1])
    times[~is_real] = np.datetime64("NaT")
    return times


# --- Which columns give the date, where a table has several that could.

DATE_ROLES = ("date", "year", "month", "day", "day_of_year")


def settle_dates(sheet: Sheet, roles: dict[str, int], stated: dict[str, str]) -> None:
    """Leave either `date`, or `year` with what follows it. A column called month or day often holds whole dates."""
    if roles.keys().isdisjoint(DATE_ROLES):
        problem = f"{sheet.source}: no column is a date (or year and month) among {', '.join(sheet.headers[:30])}."
        raise LayoutAdvised(f"{problem} Name it with", columns={"date": "NAME"})
    _settle_dekads(sheet, roles)
    if "year" in roles and "date" not in roles and _holds_dates(sheet.columns[roles["year"]]):
        _settle_year_of_dates(sheet, roles)
    if "year" not in roles:
        _refuse_lack_of_year(sheet, roles)
        roles["date"] = next(roles[role] for role in ("date", "day", "month", "day_of_year") if role in roles)
    elif "month" in roles:
        _settle_beside_year_and_month(sheet, roles, stated)
    if "date" in roles:
        # Days that ran across still count, within the date's month.
        for role in set(DATE_ROLES[1:]) - ({"day"} if sheet.made("day") and sheet.made(ORIGIN) else set()):
            roles.pop(role, None)


def _holds_dates(column: Column) -> bool:
    return 2 * sum(map(is_date, column.texts)) > len(column.texts)


def _settle_dekads(sheet: Sheet, roles: dict[str, int]) -> None:
    """'Decade' is also ten years, and a table of days may say which dekad each is in."""
    if "dekad" not in roles:
        return
    column = sheet.columns[roles["dekad"]]
    if "date" not in roles and _holds_dates(column):
        roles["date"] = roles.pop("dekad")
    elif roles.keys() & {"day", "day_of_year"} or not any(map(dekad_number, column.texts)):
        del roles["dekad"]
    elif fold(column.header).startswith("deca"):
        dates = {role: sheet.columns[roles[role]].codes for role in DATE_ROLES if role in roles}
        if pd.DataFrame(dates | {"dekad": column.codes}).groupby(list(dates))["dekad"].nunique().max() < 2:
            del roles["dekad"]


def _settle_year_of_dates(sheet: Sheet, roles: dict[str, int]) -> None:
    years = sheet.columns[roles["year"]]
    if "month" in roles and "day" not in roles:
        months = sheet.columns[roles["month"]]
        written = np.array([read_date(text)[:3] for text in years.texts]).astype(DAY).astype(MONTH)[years.codes]
        month = np.array([month_number(text) or 0 for text in months.texts])[months.codes]
        differ = years.where(is_date) & (month > 0) & (written.astype(int) % 12 + 1 != month[:, None]).all(axis=1)
        if differ.any():
            raise sheet.fault(years, differ, f"is not in the month that {months.header!r} gives. Write years alone.")
    if "day" not in roles:
        roles["date"] = roles.pop("year")


def _refuse_lack_of_year(sheet: Sheet, roles: dict[str, int]) -> None:
    parts = [sheet.columns[roles[role]] for role in DATE_ROLES if role in roles]
    if "date" in roles or any(is_date(text) for column in parts for text in column.texts):
        return
    if all(any(text.isdigit() or month_number(text) for text in column.texts) for column in parts):
        problem = f"{sheet.source} has {' and '.join(repr(column.header) for column in parts)} but no year."
        where, keys = _where_the_year_is(sheet)
        raise LayoutAdvised(f"{problem} If it is {where}, set", **keys)


def _where_the_year_is(sheet: Sheet) -> tuple[str, dict[str, Any]]:
    # A span of years is the whole file's.
    titles = [title for row in sheet.titles if len(YEAR.findall(title := " ".join(filter(None, row)))) == 1]
    phrases = [found for title in titles if (found := re.search(rf"([^\W\d]+)?[\s:=]*{YEAR.pattern}", title))]
    called_year = [found for found in phrases if "year" in find_roles([found[1] or ""], {})]
    file_name = PurePath(sheet.file_name).name
    if len(YEAR.findall(sheet.worksheet)) == 1:
        return "in the sheet's name", {"sheets": [YEAR.sub("{year}", sheet.worksheet)]}
    if len(YEAR.findall(file_name)) == 1 and not called_year:
        return "in the file's name", {"layouts": [{"files": YEAR.sub("{year}", file_name)}]}
    for found in called_year or phrases:
        return f"in the title {found.string[:60]!r}", {"from_titles": [YEAR.sub("{year}", found[0].strip())]}
    return "a column", {"columns": {"year": "NAME"}}


def _settle_beside_year_and_month(sheet: Sheet, roles: dict[str, int], stated: dict[str, str]) -> None:
    """Year and month are used, unless a date column is stated or adds the day."""
    if "date" not in roles:
        if "day" not in roles and any(re.search(r"\d{4}", text) for text in sheet.columns[roles["month"]].texts):
            roles["date"] = roles["month"]
        return
    dates = sheet.columns[roles["date"]]
    if all(len(text) <= 2 for text in dates.texts):
        roles.setdefault("day", roles.pop("date"))
    elif fold(stated.get("date", "")) == fold(dates.header):
        return
    elif "day" in roles:
        del roles["date"]
    elif not any(is_date(text) and not read_date(text).no_day for text in dates.texts):
        if not any(month_number(text) for text in sheet.columns[roles["month"]].texts):
            return
        if not {"year", "month"} & stated.keys():
            _refuse_other_months(sheet, roles)
        del roles["date"]


def _refuse_other_months(sheet: Sheet, roles: dict[str, int]) -> None:
    """The year may be a water year, and then the date column is the right one."""
    dates, years, months = (sheet.columns[roles[role]] for role in ("date", "year", "month"))
    # '2001.1' is a number, which may be January or October.
    is_spelled = dates.where(lambda text: is_date(text) and not re.fullmatch(r"\d{4}[.,]\d+", text))
    written = np.array([read_date(text).ymd for text in dates.texts]).astype(DAY).astype(MONTH)[dates.codes]
    year = np.array([int(text[:4]) if re.match(r"\d{4}", text) else 0 for text in years.texts])[years.codes]
    month = np.array([month_number(text) or 0 for text in months.texts])[months.codes]
    composed = compose(year, month, None)
    differ = is_spelled & ~np.isnat(composed) & (written != composed)
    if differ.any():
        raise SettingAdvised(
            f"{sheet.cell(dates, differ)} "
            f"is not the month that {years.header!r} and {months.header!r} give. Choose with "
            f"{offer(columns={'date': dates.header})} or {offer(columns={'year': years.header})}."
        )
