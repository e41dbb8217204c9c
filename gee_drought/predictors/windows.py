"""Monthly series of one variable and their sums over a window. The baseline and the features share these."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import ee

from gee_drought.core.months import Months
from gee_drought.earthengine.images import is_masked, over_months, position_in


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
