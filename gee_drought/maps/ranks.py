"""Where each cell stands in one month: how long its drought has lasted, and its rank among the years."""

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.quantity import RANK_BANDS
from gee_drought.earthengine.images import is_masked
from gee_drought.earthengine.pixels import read_all
from gee_drought.maps.areas import Thresholds
from gee_drought.maps.backends import VALUES_IN_MEMORY, Backend, InMemory, ServerBackend, in_assets, in_chunks

MONTHS_AT_ONCE = 48


def ranks(backend: Backend, thresholds: Thresholds, month: pd.Period) -> InMemory:
    """RANK_BANDS. All but `dry_season` are missing where the month has no index. Later months play no part.

    Maps that the server holds are compared there, and only the result is read.
    """
    earlier = [each for each in backend.months if each < month and each.month == month.month]
    backwards = [each for each in reversed(backend.months) if each <= month]
    unbroken = [each for back, each in enumerate(backwards) if each == month - back]
    stored = in_assets(backend)
    pixels = _OnServer(stored, thresholds) if stored else _Here(backend, thresholds)
    step = pixels.months_at_once
    rank, years, dry_season, lasted, is_known = pixels.standing(month, earlier, unbroken[:step])
    for start in range(step, len(unbroken), step):
        if not (goes_on := lasted == start).any():
            break
        more, has_start = pixels.duration(unbroken[start : start + step])
        lasted, is_known = lasted + goes_on * more, np.where(goes_on, has_start, is_known)
    of_index = np.where(np.isnan(rank), np.nan, [lasted, is_known, rank, years])
    bands = np.concatenate([of_index, [dry_season]], dtype=np.float32)
    return InMemory(backend.grid, [month], bands[np.newaxis], RANK_BANDS)


class _Here:
    def __init__(self, backend: Backend, thresholds: Thresholds) -> None:
        self.backend, self.thresholds = backend, thresholds
        cells = backend.grid.width * backend.grid.height
        self.months_at_once = int(np.clip(VALUES_IN_MEMORY // cells, 1, MONTHS_AT_ONCE // 2))

    def standing(self, month: pd.Period, earlier: list[pd.Period], backwards: list[pd.Period]) -> NDArray:
        """The rank among the `earlier` months, the years that it is among, the dry season, and then `duration`."""
        now, dry_season = self.backend.read([month], ["spei", "dry_season"])[0]
        rank, years = np.where(np.isnan(now), np.nan, 1), np.ones(now.shape)
        for chunk in in_chunks(earlier, self.backend.grid):
            (values,) = self.backend.layers(chunk, ["spei"])
            rank += (values < now).sum(axis=0) + (values == now).sum(axis=0) / 2
            years += np.isfinite(values).sum(axis=0)
        return np.array([rank, years, dry_season, *self.duration(backwards)])

    def duration(self, backwards: list[pd.Period]) -> NDArray:
        """How many of these months, from the first, are in drought, and whether the next is known to have had none."""
        values = self.backend.layers(backwards[::-1], [_deciding_band(self.thresholds)])[0, ::-1].astype(float)
        in_drought = values <= self.thresholds[0] if self.thresholds else values > 0
        lasted = np.logical_and.accumulate(in_drought).sum(axis=0)
        before = np.take_along_axis(values, np.minimum(lasted, len(backwards) - 1)[np.newaxis], axis=0)[0]
        return np.array([lasted, (lasted < len(backwards)) & ~np.isnan(before)])


class _OnServer:
    """The same as `_Here`."""

    months_at_once = MONTHS_AT_ONCE

    def __init__(self, backend: ServerBackend, thresholds: Thresholds) -> None:
        self.backend, self.thresholds = backend, thresholds

    def standing(self, month: pd.Period, earlier: list[pd.Period], backwards: list[pd.Period]) -> NDArray:
        now, values = self.backend.selected(month, ["spei"]), self.backend.stacked([*earlier, month], "spei")
        drier, at_most = (_count(compare(now)) for compare in (values.lt, values.lte))
        rank = drier.add(at_most).add(1).toDouble().divide(2).updateMask(is_masked(now).Not())
        dry_season = self.backend.selected(month, ["dry_season"])
        return self._read([rank, _count(is_masked(values).Not()), dry_season, *self._duration(backwards)])

    def duration(self, backwards: list[pd.Period]) -> NDArray:
        return self._read(self._duration(backwards))

    def _duration(self, backwards: list[pd.Period]) -> list[ee.Image]:
        values = self.backend.stacked(backwards[::-1], _deciding_band(self.thresholds))
        is_over = values.gt(self.thresholds[0]) if self.thresholds else values.eq(0)
        # The oldest month is 1, so the greatest number among those without a drought is that of the newest.
        numbers = ee.Image.constant(list(range(1, len(backwards) + 1)))
        over, over_or_unknown = (
            is_over.unmask(unknown, False).multiply(numbers).reduce(ee.Reducer.max()) for unknown in (0, 1)
        )
        return [over_or_unknown.multiply(-1).add(len(backwards)), over.eq(over_or_unknown).And(over.gt(0))]

    def _read(self, bands: list[ee.Image]) -> NDArray:
        return read_all(self.backend.connection, ee.Image.cat(bands).toFloat(), len(bands), self.backend.grid)


def _deciding_band(thresholds: Thresholds) -> str:
    return "spei" if thresholds else "drought_class"


def _count(tests: ee.Image) -> ee.Image:
    return tests.unmask(0, False).reduce(ee.Reducer.sum())
