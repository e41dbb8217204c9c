"""A source's prompt twin: which months it covers, how it differs from the final data, and its corrected months."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import ee
import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months
from gee_drought.earthengine.images import month_date
from gee_drought.sources import composites
from gee_drought.sources.resolved import OVERLAPPING, STEP_DAYS, STEPS_A_MONTH, ResolvedSource

MOST_LACKING_DAYS = 6
LEAST_OVERLAP, MOST_OVERLAP, RECENT_MONTHS = 6, 24, 3
# Of a month's variance. A twin that leaves more would say less than half of what the month was like.
MOST_REMAINING = 0.5
# Likewise of a month's variance. A sound twin's errors in three months hardly ever add up to this.
MOST_DRIFT = 0.8
# A twin that is further off is in another unit, or of another quantity.
MOST_FACTOR = 2
# Of the cells that the final data has.
LEAST_COVER = 0.9
TINY = 1e-9
# Version 2 of CHIRPS reaches 50 degrees, and version 3 reaches 60.
SAME_REACH_DEGREES = 5
Normal = Callable[[pd.Period], ee.Image]


def lacking_days(twin: ResolvedSource, month: pd.Period) -> int | None:
    """How many days the twin lacks of a month. None if they are too many."""
    inventory = twin.inventory
    if twin.span.covers(Months.only(month)) and inventory.shares[month] >= twin.usual_share:
        return 0
    if inventory.cadence in ("month", *OVERLAPPING):
        return None
    images = np.count_nonzero(inventory.starts.to_period("M") == month)
    lacking = max(0, int(np.ceil(month.days_in_month - images * STEP_DAYS[inventory.cadence])))
    return lacking if lacking <= MOST_LACKING_DAYS else None


def overlap(final: ResolvedSource, twin: ResolvedSource) -> Months:
    """The newest months that both have. It stops if the twin cannot be measured on them."""
    if final.is_catalog and final.product.early and twin.product is final.product.early:
        reach, own = abs(twin.transform[5]), abs(final.transform[5])
        if twin.crs == final.crs and own - reach > SAME_REACH_DEGREES:
            raise DroughtError(f"it reaches {reach:.0f} degrees and not {own:.0f}, so it is another version")
    shared = final.span.within(twin.span)
    if len(shared) < LEAST_OVERLAP:
        raise DroughtError(
            f"it shares {len(shared)} whole month(s) with the final data, and {LEAST_OVERLAP} are needed"
        )
    return Months.only(shared.last).with_earlier(MOST_OVERLAP - 1).within(shared)


def _correction(source: ResolvedSource, own: pd.DataFrame, final: pd.DataFrame) -> tuple[float, float]:
    """A factor for an amount, such as rain, and an offset for a state, such as temperature."""
    if source.layer.kind == "mean":
        return 1.0, float((final - own).mean(axis=None))
    return float((final.mean(axis=None) + TINY) / (own.mean(axis=None) + TINY)), 0.0


def _drift(source: ResolvedSource, own: pd.DataFrame, final: pd.DataFrame) -> float:
    """The mean square by which the recent months' own correction differs from that of the months before."""
    recent = own.tail(RECENT_MONTHS)
    factor, offset = _correction(source, recent, final.tail(RECENT_MONTHS))
    old_factor, old_offset = _correction(source, own.head(-RECENT_MONTHS), final.head(-RECENT_MONTHS))
    return float((((factor - old_factor) * recent + offset - old_offset) ** 2).mean(axis=None))


@dataclass(frozen=True)
class Twin:
    """The final value is about `factor` times the twin's, plus `offset`."""

    source: ResolvedSource
    factor: float
    offset: float
    remaining: float
    """What the corrected twin still misses, as a share of the variance of a month."""
    months: int
    """How many it was measured on."""

    @classmethod
    def measured(cls, source: ResolvedSource, own: pd.DataFrame, final: pd.DataFrame, variance: pd.DataFrame) -> "Twin":
        """The tables are by month and cell. `variance` is the final data's over the years. A poor twin stops it."""
        is_shared = own.notna() & final.notna()
        has_month = is_shared.any(axis=1)
        if has_month.sum() < LEAST_OVERLAP or is_shared.sum(axis=None) < LEAST_COVER * final[has_month].count().sum():
            raise DroughtError("it has too few values in the region to be compared with the final data")
        own, final, variance = (table.where(is_shared).dropna(how="all") for table in (own, final, variance))
        factor, offset = _correction(source, own, final)
        if not 1 / MOST_FACTOR <= factor <= MOST_FACTOR:
            raise DroughtError(f"the final data is {factor:.3g} times as large, so it has another unit or meaning")
        usual = max(float(variance.mean(axis=None)), TINY)
        # In a dry season, a small drift is large beside that season's own variance.
        if _drift(source, own, final) > MOST_DRIFT * max(usual, variance.tail(RECENT_MONTHS).mean(axis=None)):
            raise DroughtError(f"its bias has changed in the last {RECENT_MONTHS} months, as another version's would")
        remaining = float(((final - factor * own - offset) ** 2).mean(axis=None) / usual)
        if remaining > MOST_REMAINING:
            raise DroughtError(f"it misses {remaining:.0%} of the final data's variance")
        return cls(source, factor, offset, remaining, len(final))

    def __str__(self) -> str:
        change = f"{self.offset:+.2g} {self.source.measured.units}" if self.offset else f"{self.factor - 1:+.0%}"
        return (
            f"{self.source.label} is corrected by {change}, and then misses {self.remaining:.0%} of the final data's "
            f"variance over {self.months} months"
        )

    def lacking_days(self, month: pd.Period) -> int:
        return lacking_days(self.source, month) or 0

    def missed(self, month: pd.Period) -> float:
        """As `remaining`, with the days that are estimated. Each holds its share of the variance."""
        return self.remaining + self.lacking_days(month) / month.days_in_month

    def image(self, month: pd.Period, grid: Grid, normal: Normal) -> ee.Image:
        """Band `value`, corrected. The days that it lacks are taken to have usual weather."""
        source, share = self.source, self.lacking_days(month) / month.days_in_month
        if not share:
            return self._corrected(composites.monthly(source, month_date(month), grid)).toFloat()
        cadence, kind = source.product.cadence, source.layer.kind
        images = int((source.inventory.starts.to_period("M") == month).sum())
        seen = images / (STEPS_A_MONTH.get(cadence) or month.days_in_month / STEP_DAYS[cadence])
        product = replace(source.product, min_share=min(seen, source.product.min_share) if kind == "mean" else seen)
        as_mean = replace(source, layer=replace(source.layer, kind="mean"), product=product)
        mean = self._corrected(composites.monthly(as_mean, month_date(month), grid))
        if kind == "mean":
            # The days that it has are centred this much earlier in the season than the month is.
            return mean.add(normal(month + 1).subtract(normal(month - 1)).multiply(share / 4)).toFloat()
        total = mean.multiply(images if kind == "total" else images * STEP_DAYS[cadence])
        return total.add(normal(month).multiply(share)).toFloat()

    def _corrected(self, image: ee.Image) -> ee.Image:
        return image.multiply(self.factor).add(self.offset)
