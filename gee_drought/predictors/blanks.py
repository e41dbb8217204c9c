"""Finding the months whose map would have no value in any cell, and saying why."""

from collections.abc import Iterator, Sequence
from functools import partial

import ee
import numpy as np
import pandas as pd

from gee_drought.core.months import Months, runs
from gee_drought.earthengine.images import Imager, image_of, over_grid
from gee_drought.earthengine.tiling import reduced
from gee_drought.predictors import edges
from gee_drought.predictors.feeds import Feed
from gee_drought.predictors.holdings import Holdings
from gee_drought.predictors.stack import Stack


def of_model(stack: Stack, months: Sequence[pd.Period], holdings: Holdings, lead: int = 0) -> dict[pd.Period, str]:
    """The reason for each blank month of a model that reads these features, in that month and `lead` earlier ones."""
    needed = sorted({month - back for month in months for back in range(lead + 1)})
    blank = _blank_months(holdings, stack.mapped, "mapped", needed, stack.reach)
    rain = {variable: windows for variable, windows in stack.windows.items() if stack.inputs.is_rain(variable)}
    causes = {month: [each for each in blank if month - lead <= each <= month] for month in months}
    return {month: next(_reasons(stack, rain, found[0], holdings)) for month, found in causes.items() if found}


def of_feature(stack: Stack, months: Sequence[pd.Period], holdings: Holdings) -> dict[pd.Period, str]:
    """The reason for each blank month of a stack of one feature."""
    blank = _blank_months(holdings, stack.for_maps, stack.names[0], list(months), stack.reach)
    return {month: next(_reasons(stack, stack.windows, month, holdings)) for month in blank}


def _blank_months(
    holdings: Holdings, imager: Imager, band: str, months: list[pd.Period], reach: int
) -> list[pd.Period]:
    """Those in which no cell of the grid has a value. `reach` is as for Sampler.pull."""

    def count(month: pd.Period) -> int:
        image = image_of(imager, month).select([band])
        return reduced(holdings.connection, partial(over_grid, image, ee.Reducer.count(), holdings.region.grid))[band]

    doubtful: list[pd.Period] = []
    for run in runs(months):
        values = holdings.sampler.pull(imager, [band], run, holdings.survey.cells, reach=reach)
        doubtful += list(run.index[np.isnan(values).all(axis=(1, 2))])
    # The few cells may all be sea, so the whole grid has the last word.
    counts = holdings.connection.each(count, doubtful)
    return [month for month, cells in zip(doubtful, counts, strict=True) if not cells]


def _reasons(stack: Stack, windows: dict[str, set[int]], month: pd.Period, holdings: Holdings) -> Iterator[str]:
    """The likeliest first."""
    inputs = stack.inputs
    for variable, lengths in windows.items():
        for origin in inputs.origins(variable):
            yield from _source_gaps(inputs.feeds[origin], Months(month, month).with_earlier(max(lengths) - 1), holdings)

    def land(date: ee.Date, months: Months) -> ee.Image:
        return inputs.land().updateMask(inputs.land()).rename("land")

    if _blank_months(holdings, land, "land", [month], 0):
        yield "every cell of the region is water, or lies outside the land cover or a source. Check the region."
    if any(each.edge_indexes for each in stack.features):
        yield (
            f"the dry and wet edges need {edges.MIN_BINS} bins of the vegetation index with {edges.MIN_CELLS_PER_BIN} "
            f"cells each, and the grid has {inputs.grid.width * inputs.grid.height:,} cells. "
            "Use a finer resolution or a larger region."
        )
    yield (
        "its sources have no value in the region, or its baseline gives no index for this calendar month (too few "
        "years, too few with rain, or no variation). Try a longer window, or another source."
    )


def _source_gaps(feed: Feed, window: Months, holdings: Holdings) -> Iterator[str]:
    if window.first < feed.span.first and feed.is_rain:
        yield f"its window begins in {window.first}, and {feed} in {feed.span.first}. Choose a later month."
    months = Months(max(window.first, feed.span.first), window.last)
    empty = months.index[holdings.survey.values(feed, months).count(axis=1) == 0]
    shares = feed.inventory.shares
    for month in empty[shares[empty] < 1]:
        yield f"{feed} has only {shares[month]:.0%} of its images for {month}. Add the rest, or choose other months."
    if len(empty):
        covers = f" The file covers {feed.extent}." if feed.extent else ""
        yield f"{feed} has no values in the region in {empty[0]}.{covers} Check the region and the source."
