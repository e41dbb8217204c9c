"""Rain less Thornthwaite's PET, and its baseline. It is what the stations' code does, for every cell.

The baseline has the band heat_index, and bands named as in baseline.py for the parts of a LogisticFit.
"""

from collections.abc import Callable, Sequence
from functools import partial

import ee

from gee_drought import formulas
from gee_drought.core.months import Months
from gee_drought.predictors import baseline
from gee_drought.predictors.baseline import Series
from gee_drought.sources.catalog import KELVIN_AT_FREEZING

Monthly = Callable[[ee.Date], ee.Image]
PARTS = formulas.LogisticFit._fields
# No variable can end like this, as it has capitals.
SUFFIX = "_less_PET"


def name_of(rain: str) -> str:
    """Among the baselines."""
    return rain + SUFFIX


def series(name: str, months: Months, rain: Monthly, kelvin: Monthly, heat: ee.Image) -> Series:
    def balance(date: ee.Date) -> ee.Image:
        pet = formulas.thornthwaite(_celsius(kelvin(date)), heat, date)
        return rain(date).toDouble().subtract(pet).toDouble().rename("value")

    return Series(True, months, balance, balance, label=name)


def band_names(windows: Sequence[int], only: int | None = None) -> list[str]:
    return ["heat_index", *baseline.band_names(windows, PARTS, only)]


def baseline_image(
    name: str,
    rain: Monthly,
    kelvin: Monthly,
    record: Months,
    years: Months,
    windows: Sequence[int],
    only: int | None = None,
) -> ee.Image:
    normals = baseline.by_calendar_month(
        years, lambda date: _celsius(kelvin(date)), ee.ImageCollection.mean, "heat_month"
    )
    heat = formulas.heat_index(normals)
    read = Months(max(record.first, years.first - max(windows) + 1), years.last)
    # As it will be read back, so that the fit and its use have the same PET.
    balances = series(name, read, rain, kelvin, heat.toFloat())

    def fits(window: int) -> ee.Image:
        months = baseline.window_months(years, record, window)
        fitted = baseline.by_calendar_month(
            months, partial(balances.window, length=window), _fit, "balance_month", only
        )
        return fitted.rename(baseline.band_names([window], PARTS, only))

    image = ee.Image.cat([heat.toFloat(), *map(fits, windows)])
    return image.set({"format": baseline.FORMAT, "variable": name, "months": str(years)})


def _celsius(kelvin: ee.Image) -> ee.Image:
    return kelvin.toDouble().subtract(KELVIN_AT_FREEZING)


def _fit(balances: ee.ImageCollection) -> ee.Image:
    fit = ee.Image.cat(list(formulas.fit_logistic(balances)))
    return fit.updateMask(balances.count().gte(baseline.MIN_YEARS)).toFloat()
