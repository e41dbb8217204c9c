"""Statistics per pixel and calendar month over the baseline years, stored once as an asset.

Bands are named m<month>_w<window>_<statistic>, such as m08_w3_mean.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import ee
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months
from gee_drought.earthengine.images import over_months
from gee_drought.formulas import fit_gamma
from gee_drought.predictors.windows import Series

FORMAT = 1
MIN_YEARS = 10
STATISTICS = ("mean", "sd", "min", "max")
GAMMA = ("shape", "scale", "dry", "years")


@dataclass(frozen=True)
class BaselinePeriod:
    first: pd.Period | None
    """None for the start of each source."""
    last: pd.Period

    def within(self, record: Months) -> Months:
        return Months(self.first or record.first, self.last).within(record)

    def months_of(self, variable: str, record: Months, longest: int) -> Months:
        """The months of a variable's baseline, if there are enough."""
        years = self.within(record)
        count = len(window_months(years, record, longest)) // 12
        if count < MIN_YEARS:
            raise DroughtError(
                f"The record of {variable} is too short: its source runs from {record}, which gives {count} whole "
                f"years of {longest}-month values in a baseline that ends in {self.last}, and {MIN_YEARS} are "
                "needed. Widen the baseline (in a study, also by a later period.train_end), or choose a longer source."
            )
        return years


def statistic(baseline: ee.Image, date: ee.Date, window: int, name: str) -> ee.Image:
    return baseline.select([date.get("month").format(f"m%02d_w{window}_{name}")], ["value"]).toDouble()


def window_months(years: Months, record: Months, window: int) -> Months:
    """The months of the baseline whose whole window the source has."""
    return Months(max(years.first, record.first + window - 1), years.last)


def band_count(windows: Sequence[int], is_rain: bool) -> int:
    return 12 * len(windows) * len(STATISTICS + (GAMMA if is_rain else ()))


def band_names(window: int, statistics: Sequence[str]) -> list[str]:
    return [f"m{month:02d}_w{window}_{name}" for month in range(1, 13) for name in statistics]


def by_calendar_month(
    months: Months, value: Callable[[ee.Date], ee.Image], summary: Callable[[ee.ImageCollection], ee.Image]
) -> ee.Image:
    """The bands of January's summary over the years, then February's, and so on."""
    dated = over_months(months, lambda date: value(date).toDouble().set("month", date.get("month")))
    samples = ee.ImageCollection.fromImages(dated)
    calendar = ee.List.sequence(1, 12).map(lambda month: summary(samples.filter(ee.Filter.eq("month", month))))
    return ee.ImageCollection.fromImages(calendar).toBands()


def baseline_image(
    variable: str,
    observe: Callable[[ee.Date], ee.Image],
    record: Months,
    years: Months,
    windows: Sequence[int],
    *,
    is_rain: bool,
) -> ee.Image:
    """`windows` begins with 1, whose means are the normals that the longer windows depart from."""
    names = STATISTICS + (GAMMA if is_rain else ())
    read = Months(max(record.first, years.first - max(windows) + 1), years.last)
    parts: list[ee.Image] = []
    series = Series(is_rain, read, observe, lambda date: statistic(parts[0], date, 1, "mean"))

    def summarise(window: int) -> ee.Image:
        def value(date: ee.Date) -> ee.Image:
            return series.observed(date) if window == 1 else series.window(date, window)

        months = window_months(years, record, window)
        return by_calendar_month(months, value, lambda values: _statistics(values, is_rain)).rename(
            band_names(window, names)
        )

    for window in windows:
        parts.append(summarise(window))
    return ee.Image.cat(parts).set({"format": FORMAT, "variable": variable, "months": str(years)})


def _statistics(values: ee.ImageCollection, with_gamma: bool) -> ee.Image:
    count = values.count()
    bands = [values.mean(), values.reduce(ee.Reducer.sampleStdDev()), values.min(), values.max()]
    if with_gamma:
        bands += fit_gamma(values)
    return ee.Image.cat(bands).updateMask(count.gte(MIN_YEARS)).toFloat()
