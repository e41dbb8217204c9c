"""Niño 3.4 and the Indian Ocean Dipole, month by month, from NOAA's daily sea surface temperature.

The sea changes slowly and over great distances, so every fifth day on a coarse grid gives the mean of a box.
"""

from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import read_cached_json, write_json
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months, runs
from gee_drought.core.naming import fingerprint
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.images import month_date, number_list
from gee_drought.earthengine.pixels import read_block

ASSET, BAND, DEGREES_PER_UNIT = "NOAA/CDR/OISST/V2_1", "anom", 0.01
CREDIT = "Ocean indices: NOAA Optimum Interpolation Sea Surface Temperature (OISST) version 2.1."
NAMES = ["nino34", "iod"]
FIRST_MONTH = pd.Period("1981-09", "M")
TIME, VERSION = "system:time_start", "system:version"

FORMAT = 1
TROPICS = Grid("EPSG:4326", 2.5, -170, 10, 112, 8)
"""From the Pacific box eastwards to the Indian ones, so as not to cross the 180th meridian."""
EVERY_FIFTH_DAY = slice(2, None, 5)
LEAST_SHARE_OF_DAYS = 0.8
CHUNK_MONTHS = 60
# An image is provisional for two weeks, and then replaced.
REVISED_MONTHS = 2


class Box(NamedTuple):
    west: float
    south: float
    east: float
    north: float


NINO_34, WEST_INDIAN, EAST_INDIAN = Box(-170, -5, -120, 5), Box(50, -10, 70, 10), Box(90, -10, 110, 0)

Days = dict[pd.Period, list[tuple[int, Any]]]
"""For each month, the time and the version of each image that stands for it."""


def indices(connection: Connection) -> pd.DataFrame:
    """The columns nino34 and iod in degrees C, for each month since 1981-09. NaN where too many days are missing."""
    if not connection.has_catalog:
        raise DroughtError(f"The offline engine has no {ASSET}. Give a table of ocean indices, or use a Cloud project.")
    path = connection.cache / f"oisst-v{FORMAT}{'-generated' * connection.is_generated}.json"
    stored = read_cached_json(path) or {}
    since = pd.Period(max(stored), "M") - REVISED_MONTHS if stored else FIRST_MONTH
    this_month = pd.Period(connection.today, "M")
    days = chosen_days(connection, Months(since, this_month))
    if stored and not days:
        # The cache is ahead of the collection, as on an offline engine that is set to an earlier day.
        since, days = FIRST_MONTH, chosen_days(connection, Months(FIRST_MONTH, this_month))
    if not days:
        raise DroughtError(f"{ASSET} has no month with most of its days. Give a table of ocean indices instead.")

    made_from = {str(month): fingerprint(images) for month, images in days.items()}
    known = {month: row for month, row in stored.items() if month < str(since) or row["from"] == made_from.get(month)}
    chunks = runs((month for month in days if str(month) not in known), CHUNK_MONTHS)
    for months, rows in zip(chunks, connection.each(partial(_computed, connection, days), chunks), strict=True):
        for month, values in zip(map(str, months), rows.tolist(), strict=True):
            known[month] = {"from": made_from[month], "values": values}
        write_json(path, known)

    index = pd.PeriodIndex(list(known), freq="M")
    table = pd.DataFrame([row["values"] for row in known.values()], index, NAMES, float)
    return table.reindex(Months(FIRST_MONTH, index.max()).index).rename_axis("month")


def chosen_days(connection: Connection, months: Months) -> Days:
    """Of the months that have most of their days, in order. One request, which reads no pixel."""
    images = ee.ImageCollection(ASSET).filterDate(month_date(months.first), month_date(months.last + 1))
    times, versions = connection.value(ee.List([images.aggregate_array(TIME), images.aggregate_array(VERSION)]))
    found: Days = defaultdict(list)
    for month, time, version in zip(pd.to_datetime(times, unit="ms").to_period("M"), times, versions, strict=True):
        found[month].append((time, version))
    return {
        month: sorted(listed)[EVERY_FIFTH_DAY]
        for month, listed in sorted(found.items())
        if len(listed) >= LEAST_SHARE_OF_DAYS * month.days_in_month
    }


def mean_of_days(images: ee.ImageCollection, times: list[int], date: ee.Date) -> ee.Image:
    """Of the images that have one of these times, in the month that begins on `date`."""
    is_chosen = ee.Filter.inList(TIME, number_list(times))
    return images.filterDate(date, date.advance(1, "month")).filter(is_chosen).select(BAND).mean()


def anomalies(connection: Connection, days: Days, months: Months) -> NDArray:
    """In degrees C, by month and by row and column of TROPICS."""

    def monthly_mean(date: ee.Date, asked: Months) -> ee.Image:
        return mean_of_days(ee.ImageCollection(ASSET), [time for month in asked for time, _ in days[month]], date)

    return DEGREES_PER_UNIT * read_block(connection, monthly_mean, [BAND], months, TROPICS)[:, 0].astype(float)


def _computed(connection: Connection, days: Days, months: Months) -> NDArray:
    """(month, index)."""
    found = anomalies(connection, days, months)
    nino, west, east = (sea_mean(found, box) for box in (NINO_34, WEST_INDIAN, EAST_INDIAN))
    return np.column_stack([nino, west - east]).round(4)


def sea_mean(anomalies: NDArray, box: Box) -> NDArray:
    """For each month, by area. The product masks the land."""
    lon, lat = np.meshgrid(TROPICS.x, TROPICS.y)
    inside = (box.west < lon) & (lon < box.east) & (box.south < lat) & (lat < box.north)
    cells = np.ma.masked_invalid(anomalies[:, inside])
    return np.ma.filled(np.ma.average(cells, axis=1, weights=np.cos(np.radians(lat[inside]))), np.nan)
