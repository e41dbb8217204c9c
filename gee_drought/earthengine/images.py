"""Small things that every graph needs: months as dates, the grid as a projection, and masks as values."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import ee
import pandas as pd

from gee_drought.core.grid import MAX_CELLS, Grid
from gee_drought.core.months import Months

Imager = Callable[[ee.Date, Months], ee.Image]
"""The image of the month that begins on a date. The months are all those of the request, which share their inputs."""


def month_times(month: pd.Period) -> dict[str, int]:
    start, end = (each.start_time.value // 1_000_000 for each in (month, month + 1))
    return {"system:time_start": start, "system:time_end": end}


def image_of(imager: Imager, month: pd.Period) -> ee.Image:
    return imager(month_date(month), Months.only(month))


def dated_images(imager: Imager, months: Months) -> ee.List:
    def dated(date: ee.Date) -> ee.Image:
        properties = {
            "system:time_start": date.millis(),
            "system:time_end": date.advance(1, "month").millis(),
            "month": date.format("yyyy-MM"),
        }
        return imager(date, months).set(properties)

    # A user may hand these back as a source, which puts them inside our other lists.
    return over_months(months, dated, "dated_month")


def placement(grid: Grid) -> dict[str, Any]:
    """The arguments by which a reduction or an export is put on the grid."""
    return {"crs": grid.service_crs, "crsTransform": list(grid.transform)}


def over_grid(image: ee.Image, reducer: Any, grid: Grid, tile_scale: int) -> ee.Dictionary:
    """A reduction of all the grid's cells."""
    limits = {"maxPixels": 2 * MAX_CELLS, "tileScale": tile_scale}
    return image.reduceRegion(reducer, grid_rectangle(grid), **placement(grid), **limits)


def month_date(month: pd.Period) -> ee.Date:
    return ee.Date(f"{month}-01")


def over_months(months: Months, function: Callable[[ee.Date], Any], variable: str = "month") -> ee.List:
    """Mapped on the server, so that the graph is the same size for any number of months.

    A list that is used inside another needs a `variable` of its own.
    """
    return over_range(len(months), lambda step: function(month_date(months.first).advance(step, "month")), variable)


def over_range(count: int, function: Callable[[Any], Any], variable: str) -> ee.List:
    """A function's results for the numbers from 0 to `count` - 1, mapped on the server.

    The client would choose the name of the `variable` itself, but only by building the function three times and
    serialising all that it reads, at every level.
    """
    body = function(ee.CustomFunction.variable("Object", variable))
    signature = {"name": "", "returns": "Object", "args": [{"name": variable, "type": "Object"}]}
    return ee.List.sequence(0, count - 1).map(ee.CustomFunction(signature, lambda _: body))


def number_list(numbers: list[Any]) -> ee.List:
    """Nested lists of numbers, sent as one text. The client would take seconds to encode thousands one by one."""
    return ee.List(ee.String(json.dumps(numbers, separators=(",", ":"))).decodeJSON())


def by_month(numbers: Mapping[pd.Period, float], otherwise: float, date: ee.Date, months: Months) -> ee.Image:
    """A constant image of the number of the month that begins on `date`, which is one of `months`."""
    listed = number_list([numbers.get(month, otherwise) for month in months])
    return ee.Image.constant(ee.Number(listed.get(position_in(months, date))))


def position_in(months: Months, date: ee.Date) -> ee.Number:
    return date.get("year").multiply(12).add(date.get("month")).subtract(months.first.year * 12 + months.first.month)


def is_masked(image: ee.Image) -> ee.Image:
    """1 or 0, itself never masked."""
    return image.mask().gt(0).unmask(0, False).Not()


def sorted_bands(image: ee.Image) -> ee.Image:
    """Each pixel's values in rising order. No band may be masked."""
    return image.toArray().arraySort().arrayFlatten([image.bandNames()])


def on_grid(image: ee.Image, grid: Grid, refine: int = 1) -> ee.Image:
    size = grid.resolution / refine
    return image.reproject(grid.service_crs, [size, 0, grid.west, 0, -size, grid.north])


def grid_rectangle(grid: Grid) -> ee.Geometry:
    return ee.Geometry.Rectangle(list(grid.bounds), grid.service_crs, False)
