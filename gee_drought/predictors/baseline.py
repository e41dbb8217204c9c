"""A variable's sums over windows of months, and their statistics per pixel and calendar month over the baseline years.

The statistics are stored once as an asset. Its bands are named m<month>_w<window>_<statistic>, such as m08_w3_mean.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial, reduce

import ee
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months
from gee_drought.earthengine.images import is_masked, month_date, over_months, over_range, position_in
from gee_drought.formulas import fit_gamma

# --- Monthly series of one variable and their sums over a window. The baseline and the features share these.


@dataclass
class Series:
    """One variable over `months`, which must include the windows of every month that is asked for."""

    is_rain: bool
    months: Months
    observe: Callable[[ee.Date], ee.Image]
    normal: Callable[[ee.Date], ee.Image]
    label: str = ""
    """Keeps its lists' variables apart from those of the series that it is computed from."""

    def observed(self, date: ee.Date) -> ee.Image:
        return ee.Image(self._observed.get(position_in(self.months, date)))

    def filled(self, date: ee.Date) -> ee.Image:
        """With gaps taken from the calendar month's baseline mean, except in precipitation."""
        observed = self.observed(date)
        return observed if self.is_rain else observed.unmask(self.normal(date), False)

    def window(self, date: ee.Date, length: int) -> ee.Image:
        """Precipitation's total, masked unless every month is there. For the rest, the mean departure from normal.

        A filled month departs by nothing, so a calendar month without a normal does not spoil the windows across it.
        """
        if length == 1:
            return self.filled(date)
        total = self._sums(date, length).select("value")
        if self.is_rain:
            return total.updateMask(self.gaps(date, length).eq(0)).toFloat()
        return total.divide(length).toFloat()

    def total(self, date: ee.Date, length: int) -> ee.Image:
        """The sum of the window's months, with their gaps filled."""
        months = [self.filled(date.advance(-back, "month")).toDouble() for back in range(length)]
        return reduce(ee.Image.add, months)

    def gaps(self, date: ee.Date, length: int) -> ee.Image:
        """How many months of the window are missing."""
        return self._sums(date, length).select("gap") if length > 1 else is_masked(self.observed(date))

    def _sums(self, date: ee.Date, length: int) -> ee.Image:
        end = position_in(self.months, date).add(1)
        return ee.ImageCollection.fromImages(self._terms.slice(end.subtract(length), end)).sum()

    @cached_property
    def _observed(self) -> ee.List:
        return over_months(self.months, self.observe, f"observed_month{self.label}")

    @cached_property
    def _terms(self) -> ee.List:
        def term(date: ee.Date) -> ee.Image:
            value = self.observed(date).toDouble()
            if not self.is_rain:
                value = value.subtract(self.normal(date))
            return value.unmask(0, False).addBands(is_masked(value)).toDouble().rename(["value", "gap"])

        return over_months(self.months, term, f"summed_month{self.label}")


# --- The statistics.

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
                "needed. Widen the baseline, or choose a longer source."
            )
        return years


def statistic(baseline: ee.Image, date: ee.Date, window: int, name: str) -> ee.Image:
    return baseline.select([date.get("month").format(f"m%02d_w{window}_{name}")], ["value"]).toDouble()


def window_months(years: Months, record: Months, window: int) -> Months:
    """The months of the baseline whose whole window the source has."""
    return Months(max(years.first, record.first + window - 1), years.last)


def statistics_of(is_rain: bool) -> tuple[str, ...]:
    return STATISTICS + (GAMMA if is_rain else ())


def band_names(windows: Sequence[int], statistics: Sequence[str], only: int | None = None) -> list[str]:
    """Here and below, `only` is the one calendar month of a part of a baseline."""
    calendar = [only] if only else range(1, 13)
    return [f"m{month:02d}_w{window}_{name}" for window in windows for month in calendar for name in statistics]


def by_calendar_month(
    months: Months,
    value: Callable[[ee.Date], ee.Image],
    summary: Callable[[ee.ImageCollection], ee.Image],
    variable: str,
    only: int | None = None,
) -> ee.Image:
    """The bands of January's summary over the years, then February's, and so on. `variable` is as in `over_months`."""
    if only:
        chosen = [month for month in months if month.month == only]

        def in_year(step: ee.Number) -> ee.Image:
            return value(month_date(chosen[0]).advance(ee.Number(step).multiply(12), "month")).toDouble()

        return summary(ee.ImageCollection.fromImages(over_range(len(chosen), in_year, variable)))
    dated = over_months(months, lambda date: value(date).toDouble().set("month", date.get("month")), variable)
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
    only: int | None = None,
) -> ee.Image:
    """`windows` begins with 1, whose means are the normals that the longer windows depart from."""
    read = Months(max(record.first, years.first - max(windows) + 1), years.last)
    series = Series(is_rain, read, observe, lambda date: statistic(of_window(1, None), date, 1, "mean"))

    @cache
    def of_window(window: int, only: int | None) -> ee.Image:
        value = series.observed if window == 1 else partial(series.window, length=window)
        months, statistics = window_months(years, record, window), partial(_statistics, is_rain=is_rain)
        summary = by_calendar_month(months, value, statistics, f"month_of_window_{window}", only)
        return summary.rename(band_names([window], statistics_of(is_rain), only))

    image = ee.Image.cat([of_window(window, only) for window in windows])
    return image.set({"format": FORMAT, "variable": variable, "months": str(years)})


def _statistics(values: ee.ImageCollection, is_rain: bool) -> ee.Image:
    count = values.count()
    bands = [values.mean(), values.reduce(ee.Reducer.sampleStdDev()), values.min(), values.max()]
    if is_rain:
        bands += fit_gamma(values)
    return ee.Image.cat(bands).updateMask(count.gte(MIN_YEARS)).toFloat()
