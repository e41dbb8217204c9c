"""What the normal course of rain through the year says about a window of months. It is read from the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import ee
import numpy as np
from numpy.typing import NDArray

from gee_drought.core.classes import DRY_SEASON_MM
from gee_drought.core.months import ANY_YEAR, Months
from gee_drought.core.quantity import Quantity
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.images import Imager, is_masked, month_date, over_grid
from gee_drought.earthengine.sampling import Sampler
from gee_drought.earthengine.tiling import reduced
from gee_drought.predictors.inputs import Inputs
from gee_drought.sources.catalog import PRECIPITATION

# --- Where a window of months normally has next to no rain. It is read from the baseline, so it is the same every year.

# A calendar month without a normal is not known to be dry.
UNKNOWN_NORMAL_MM = 1e9


@dataclass(frozen=True)
class DrySeason:
    inputs: Inputs
    window: int
    hides_index: bool
    """Whether a cell in its dry season goes without an index. A few drops there would decide its SPI."""

    @classmethod
    def for_maps_of(cls, quantity: Quantity, inputs: Inputs) -> "DrySeason":
        return cls(inputs, quantity.scale or 1, quantity.hides_dry_season)

    def of(self, date: ee.Date) -> ee.Image:
        """1 or 0 on land, for the window that ends in this month. It is masked for a model that knows no rain."""
        if self._rain is None:
            return ee.Image.constant(0).updateMask(0).rename("dry_season")
        normals = ee.Image(self.inputs.stored.baselines[self._rain]).select("m.._w1_mean")
        counts = ee.Image.constant(ee.List(self._month_counts).get(date.get("month").subtract(1)))
        normal = normals.unmask(UNKNOWN_NORMAL_MM, False).toDouble().multiply(counts).reduce(ee.Reducer.sum())
        return normal.lt(DRY_SEASON_MM * self.window).updateMask(self.inputs.land()).rename("dry_season")

    @cached_property
    def by_calendar_month(self) -> list[ee.Image]:
        """`of` January, February and so on."""
        return [self.of(month_date(month)) for month in ANY_YEAR]

    def calendar_months(self, connection: Connection) -> list[int]:
        """Those, from 1 to 12, in which any cell is in its dry season."""
        names = [f"month{number}" for number in range(1, 13)]
        seasons = ee.Image.cat(self.by_calendar_month).rename(names)
        anywhere = reduced(connection, partial(over_grid, seasons, ee.Reducer.max(), self.inputs.grid))
        return [number for number, name in enumerate(names, 1) if anywhere[name]]

    def hide(self, bands: ee.Image, is_dry: ee.Image) -> ee.Image:
        """An index, or what follows from it, as a map has it. `is_dry` is from `of`."""
        return bands.updateMask(is_dry.unmask(0, False).Not()) if self.hides_index else bands

    def is_hidden_at(self, sampler: Sampler, cells: NDArray, months: Months) -> NDArray:
        """By month and cell. A station's index there says as little as the map's, so it is not learnt from either."""
        if not self.hides_index or self._rain is None:
            return np.zeros((len(months), len(cells)), bool)
        by_calendar = sampler.pull(lambda date, _: self.of(date), ["dry_season"], ANY_YEAR, cells)
        return np.asarray(by_calendar[months.index.month - 1, :, 0] == 1)

    def band(self, index: ee.Image, is_dry: ee.Image) -> ee.Image:
        """A map's band `dry_season`. It has a value where the index has one, or is hidden."""
        has_index = is_masked(index).Not()
        return is_dry.updateMask(has_index.Or(is_dry) if self.hides_index else has_index).toFloat()

    @property
    def _rain(self) -> str | None:
        rains = [name for name in self.inputs.stored.baselines if self.inputs.is_rain(name)]
        return PRECIPITATION if PRECIPITATION in rains else min(rains, default=None)

    @property
    def _month_counts(self) -> list[list[int]]:
        """By the window's last month, how often it holds each calendar month."""
        return [np.bincount((last - np.arange(self.window)) % 12, minlength=12).tolist() for last in range(12)]


# --- How much of a window is settled by its first months. Where rain is seasonal, a wet season settles most of it.

# Evaporation varies a little even in a month that never has rain.
LEAST_VARIANCE_MM2 = 25


def known_share(inputs: Inputs, scale: int, leads: Sequence[int]) -> Imager:
    """Bands lead1 and so on: the known months' share, from 0 to 1, of the variance of the window that ends then."""

    def image(date: ee.Date, months: Months) -> ee.Image:
        def variance(offsets: range) -> ee.Image:
            each_month = [inputs.statistic(PRECIPITATION, date.advance(at, "month"), 1, "sd") for at in offsets]
            deviations = ee.Image.cat(each_month).unmask(0, False)
            return deviations.multiply(deviations).add(LEAST_VARIANCE_MM2).reduce(ee.Reducer.sum())

        shares = []
        for lead in leads:
            known, to_come = variance(range(lead - scale + 1, 1)), variance(range(1, lead + 1))
            shares.append(known.divide(known.add(to_come)))
        return ee.Image.cat(shares).toFloat().rename([f"lead{lead}" for lead in leads])

    return image
