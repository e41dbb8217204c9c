"""Tables whose year runs from, say, October to September, under one number or under two such as 2001/02."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.layouts import Layout, offer
from gee_drought.stations.reading.headers import find_roles
from gee_drought.stations.reading.sheets import Sheet

TWO_YEARS = re.compile(r"(\d{4})\s*[-/–]\s*(?:\d\d)?(\d\d)")


def with_first_years(sheet: Sheet, layout: Layout) -> Sheet | None:
    """With 2001 for 2001/02. None if the years are not written so."""
    for at in find_roles(sheet.headers, layout.columns).get("year", [])[:1]:
        column = sheet.columns[at]
        spans = [TWO_YEARS.fullmatch(text) for text in column.texts if text[:1].isdigit()]
        if len(spans) > 1 and all(span and (int(span[1]) + 1) % 100 == int(span[2]) for span in spans):
            years = replace(column, texts=[TWO_YEARS.sub(r"\1", text) for text in column.texts])
            return replace(sheet, columns=[years if each is column else each for each in sheet.columns])
    return None


def calendar_years(
    sheet: Sheet, roles: dict[str, int], parts: dict[str, np.ndarray], year_of: str | None
) -> np.ndarray:
    """The order of the months within one station's year shows where the year begins."""
    year, month, middle = parts["year"], parts["month"], len(sheet.lines) // 2
    station = sheet.columns[roles["station_id"]].codes
    order = pd.unique(month[(year == year[middle]) & (station == station[middle])])
    if year_of == "each month" or not ((np.diff(order) % 12 == 1).all() and order[0] > order[-1]):
        if year_of in (None, "each month"):
            return year
        raise DroughtError(
            f"{sheet.source} should have water years, but the months of {year[middle]} do not run through December "
            "into January. Put them in the order of the water year, or give calendar years and no year_of."
        )
    if not year_of:
        raise SettingAdvised(
            f"{sheet.source}: the year {year[middle]} runs from month {order[0]} to month {order[-1]}. If it begins in "
            f"{year[middle]}, set {offer(year_of='first month')}. If it ends then, set {offer(year_of='last month')}. "
            'If all those months are in that one year, state "each month".'
        )
    return np.asarray(year + (month < order[0]) - (year_of == "last month"))
