"""Tables whose year runs from, say, October to September, under one number or under two such as 2001/02."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.layouts import Layout, offer
from gee_drought.stations.reading.dates import month_number
from gee_drought.stations.reading.headers import find_roles
from gee_drought.stations.reading.sheets import Sheet

TWO_YEARS = re.compile(r"(\d{4})\s*[-/–]\s*(\d{1,4})")
WATER_YEAR = re.compile(r"water|h[iy]dro|^wy$", re.IGNORECASE)


def with_first_years(sheet: Sheet, layout: Layout) -> Sheet | None:
    """With 2001 for 2001/02. None if the years are not written so."""
    roles = find_roles(sheet.headers, layout.columns)
    for at in roles.get("year", [])[:1]:
        column = sheet.columns[at]
        spans = [TWO_YEARS.fullmatch(text) for text in column.texts if text[:1].isdigit()]
        if not spans or not all(span and str(int(span[1]) + 1).endswith(span[2]) for span in spans):
            return None
        # A single 2001/02 is February, unless it stands for several months.
        names = [header for header in sheet.headers if header.isalpha()]
        months = sheet.columns[roles["month"][0]].texts if "month" in roles else names
        if len(spans) > 1 or len(set(map(month_number, months)) - {None}) > 1:
            years = replace(column, texts=[TWO_YEARS.sub(r"\1", text) for text in column.texts])
            return replace(sheet, columns=[years if each is column else each for each in sheet.columns])
    return None


def calendar_years(
    sheet: Sheet, roles: dict[str, int], parts: dict[str, np.ndarray], year_of: str | None
) -> np.ndarray:
    """The order of the months within each station's years shows where a year begins."""
    year, month = parts["year"], parts["month"]
    if year_of == "each month":
        return year
    years = _months_of_years(sheet, roles, year, month)
    turning = years[years["turns"]]
    start, end = (turning["first"].min(), turning["last"].max()) if len(turning) else (13, 0)
    # The other years must lie wholly before the turn of the year or wholly after it.
    is_at_odds = np.where(years["turns"], years["last"] >= start, (years["min"] < start) & (years["max"] > end))
    if not year_of:
        # A row that was added late, or a few in no order, make no water year.
        is_shown = years["turns"] & (2 * years["size"] > years["span"])
        votes = (is_shown.astype(int) - is_at_odds).groupby("series").transform("sum")
        for (_, number), own in years[is_shown & (votes >= 0)][:1].iterrows():
            raise SettingAdvised(
                f"{sheet.source}: the year {number} runs from month {own['first']} to month {own['last']}. If it "
                f"begins in {number}, set {offer(year_of='first month')}. If it ends then, set "
                f'{offer(year_of="last month")}. If all those months are in that one year, state "each month".'
            )
        if not WATER_YEAR.search(sheet.columns[roles["year"]].header):
            return year
    if is_at_odds.any():
        like = " as those of its other years do" if len(turning) else ""
        raise DroughtError(
            f"{sheet.source} should have water years, but the months of {years.index[is_at_odds][0][1]} do not run "
            f"through December into January{like}. Put them in the order of the water year, or give calendar years "
            'and year_of = "each month".'
        )
    return np.asarray(year + (month < start) - (year_of == "last month"))


def _months_of_years(sheet: Sheet, roles: dict[str, int], year: np.ndarray, month: np.ndarray) -> pd.DataFrame:
    """By series and year, its months in the table's order. It `turns` if they run on through December, gaps or not."""
    series = sheet.columns[roles["station_id"]].codes.astype(np.int64)
    if "element" in roles:
        series = series * len(sheet.columns[roles["element"]].texts) + sheet.columns[roles["element"]].codes
    keys = pd.unique((series * 10_000 + year) * 100 + month)
    table = pd.DataFrame({"series": keys // 10**6, "year": keys // 100 % 10_000, "month": keys % 100})
    by_year = ["series", "year"]
    steps = table.groupby(by_year)["month"].diff() % 12
    if (steps > 6).sum() > (steps < 6).sum() and (table.groupby(by_year)["month"].diff() < 0).any():
        # The newest rows come first.
        table = table[::-1]
    months = table.assign(step=table.groupby(by_year)["month"].diff() % 12).groupby(by_year)
    years = months["month"].agg(["first", "last", "min", "max", "size"]).assign(span=months["step"].sum())
    return years.assign(turns=(years["span"] < 12) & (years["last"] < years["first"]))
