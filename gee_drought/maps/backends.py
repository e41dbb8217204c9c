"""Where maps are: on the server, or on this machine. Every back end is asked for its bands by name.

A band that a back end lacks reads as missing. So a history, which keeps few bands, can be joined to whole maps.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.grid import Block, Grid, Tile
from gee_drought.core.months import Months, runs
from gee_drought.core.quantity import MAP_BANDS
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.images import image_of, month_times
from gee_drought.earthengine.pixels import MAX_BANDS, MAX_VALUES, read_all, read_blocks
from gee_drought.earthengine.tiling import TILE_SIDE

VALUES_IN_MEMORY = 2**24


class Backend(ABC):
    grid: Grid
    months: list[pd.Period]
    bands: Sequence[str] = MAP_BANDS
    absent: Collection[str] = ()
    """Those of its bands that an earlier format lacks."""
    identity: str | None = None
    """Of maps that never change, so that what is worked out from them can be kept."""

    @abstractmethod
    def own_blocks(self, months: Months, bands: Sequence[str], part: Tile) -> Iterator[Block]:
        """Some of its own bands, piece by piece. A block's rows and columns count from the corner of `part`."""

    def key(self, months: Months) -> str:
        """A fingerprint of all that these months are computed from. Empty for maps that are only read."""
        return ""

    def unchanging(self, months: Sequence[pd.Period]) -> dict[str, list[pd.Period]]:
        """By their identity, the groups of its maps that hold these months. Empty if they have none."""
        return {self.identity: self.months} if self.identity else {}

    def blocks(self, months: Sequence[pd.Period], bands: Sequence[str], part: Tile | None = None) -> Iterator[Block]:
        own = [band for band in bands if band in self.bands and band not in self.absent]
        for run in runs(months):
            for block in self.own_blocks(run, own or self.bands[:1], part or self.grid.whole()):
                yield block if len(own) == len(bands) else _with_bands(block, own, bands)

    def read(self, months: Sequence[pd.Period], bands: Sequence[str], part: Tile | None = None) -> NDArray:
        """(month, band, row, column)."""
        grid = part.grid if part else self.grid
        values = np.empty((len(months), len(bands), grid.height, grid.width), np.float32)
        for block in self.blocks(months, bands, part):
            first = months.index(block.months.first)
            values[first : first + len(block.months), :, block.rows, block.columns] = block.values
        return values

    def band(self, month: pd.Period, name: str, stride: int = 1) -> NDArray:
        """At every `stride`th row and column."""
        return self.read([month], [name])[0, 0, ::stride, ::stride]

    def layers(self, months: Sequence[pd.Period], bands: Sequence[str], stride: int = 1) -> NDArray:
        """(band, month, row, column), at the centres of the grid's cells when it is coarsened."""
        rows, columns = self.grid.thinned(stride)
        chunks = in_chunks(months, self.grid, len(bands))
        return np.concatenate([self.read(chunk, bands)[..., rows, columns] for chunk in chunks]).swapaxes(0, 1)

    def parts(self, months: Sequence[pd.Period]) -> "list[tuple[Backend, list[pd.Period]]]":
        """The back ends that really hold these months, in order."""
        return [(self, list(months))]


def in_chunks(months: Sequence[pd.Period], grid: Grid, bands: int = 1) -> list[Sequence[pd.Period]]:
    """As many months at a time as take little memory."""
    step = max(1, VALUES_IN_MEMORY // (bands * grid.width * grid.height))
    return [months[start : start + step] for start in range(0, len(months), step)]


def _with_bands(block: Block, own: Sequence[str], wanted: Sequence[str]) -> Block:
    missing = np.full_like(block.values[:, 0], np.nan)
    layers = [block.values[:, own.index(band)] if band in own else missing for band in wanted]
    return block._replace(values=np.stack(layers, axis=1))


class ServerBackend(Backend):
    connection: Connection
    is_stored = True
    """Whether its images are assets, which are cheap to read, and not graphs."""

    @abstractmethod
    def on_date(self, date: ee.Date, months: Months) -> ee.Image:
        """All its bands, in one of these months."""

    def image(self, month: pd.Period) -> ee.Image:
        return image_of(self.on_date, month)

    def selected(self, month: pd.Period, bands: Sequence[str]) -> ee.Image:
        image = self.image(month)
        if absent := [band for band in bands if band not in self.bands]:
            image = image.addBands(ee.Image.constant([0] * len(absent)).toFloat().updateMask(0).rename(absent))
        return image.select(list(bands))

    def stacked(self, months: Sequence[pd.Period], name: str) -> ee.Image:
        """One band, for each month in turn."""
        return ee.Image.cat([self.selected(month, [name]) for month in months])

    def dated_images(self, months: Sequence[pd.Period]) -> Any:
        """A list, on this side or the server's."""
        return [self.image(month).set({**month_times(month), "month": str(month)}) for month in months]

    def own_blocks(self, months: Months, bands: Sequence[str], part: Tile) -> Iterator[Block]:
        return read_blocks(self.connection, self.on_date, bands, months, part.grid)

    def layers(self, months: Sequence[pd.Period], bands: Sequence[str], stride: int = 1) -> NDArray:
        if not self.is_stored:
            return super().layers(months, bands, stride)
        grid = self.grid.coarsened(stride)
        tile_cells = min(grid.width, TILE_SIDE) * min(grid.height, TILE_SIDE)
        step = min(MAX_BANDS, MAX_VALUES // tile_cells) // len(bands)

        def read(start: int) -> NDArray:
            chunk = months[start : start + step]
            image = ee.Image.cat([self.stacked(chunk, band) for band in bands])
            values = read_all(self.connection, image, len(bands) * len(chunk), grid)
            return values.reshape(len(bands), len(chunk), grid.height, grid.width)

        return np.concatenate(list(map(read, range(0, len(months), step))), axis=1)


def in_assets(backend: Backend) -> ServerBackend | None:
    """The back end itself if the server holds its pixels, and so can sum them."""
    return backend if isinstance(backend, ServerBackend) and backend.is_stored else None


class InMemory(Backend):
    def __init__(self, grid: Grid, months: list[pd.Period], values: NDArray, bands: Sequence[str] = MAP_BANDS) -> None:
        self.grid, self.months, self.values, self.bands = grid, months, values, bands

    def own_blocks(self, months: Months, bands: Sequence[str], part: Tile) -> Iterator[Block]:
        first, whole = self.months.index(months.first), part.grid.whole()
        values = self.values[first : first + len(months), :, part.rows, part.columns]
        yield Block(months, whole.rows, whole.columns, values[:, [self.bands.index(band) for band in bands]])


class Joined(Backend):
    """Maps whose months lie in several back ends, such as a series and its history."""

    def __init__(self, backends: Sequence[Backend], bands: Sequence[str]) -> None:
        self.owners = {month: owner for each in backends for owner, own in each.parts(each.months) for month in own}
        self.grid, self.months, self.bands = backends[0].grid, sorted(self.owners), bands

    def parts(self, months: Sequence[pd.Period]) -> list[tuple[Backend, list[pd.Period]]]:
        return [(owner, list(run)) for owner, run in groupby(months, self.owners.__getitem__)]

    def own_blocks(self, months: Months, bands: Sequence[str], part: Tile) -> Iterator[Block]:
        for owner, own in self.parts(list(months)):
            yield from owner.blocks(own, bands, part)

    def band(self, month: pd.Period, name: str, stride: int = 1) -> NDArray:
        return self.owners[month].band(month, name, stride)

    def layers(self, months: Sequence[pd.Period], bands: Sequence[str], stride: int = 1) -> NDArray:
        return np.concatenate([owner.layers(own, bands, stride) for owner, own in self.parts(months)], axis=1)


class ByMonth(ServerBackend):
    """For images that are each built on this side."""

    @abstractmethod
    def image(self, month: pd.Period) -> ee.Image: ...

    def on_date(self, date: ee.Date, months: Months) -> ee.Image:
        by_month = ee.Dictionary({str(month): self.image(month) for month in months})
        return ee.Image(by_month.get(date.format("yyyy-MM")))


class JoinedOnServer(Joined, ByMonth):
    # One request can read months from several of its parts.
    layers = ByMonth.layers

    def __init__(self, backends: Sequence[ServerBackend], bands: Sequence[str]) -> None:
        super().__init__(backends, bands)
        self.connection = backends[0].connection

    def image(self, month: pd.Period) -> ee.Image:
        return self.selected(month, self.bands)

    def selected(self, month: pd.Period, bands: Sequence[str]) -> ee.Image:
        owner = self.owners[month]
        assert isinstance(owner, ServerBackend)
        return owner.selected(month, bands)

    def stacked(self, months: Sequence[pd.Period], name: str) -> ee.Image:
        parts: Any = self.parts(months)
        return ee.Image.cat([owner.stacked(own, name) for owner, own in parts])


def joined(backends: Sequence[Backend], bands: Sequence[str] | None = None) -> Backend:
    """Where several have a month, the last of them gives it. By default it has the bands of that one."""
    stored, names = list(filter(None, map(in_assets, backends))), bands or backends[-1].bands
    return JoinedOnServer(stored, names) if len(stored) == len(backends) else Joined(backends, names)


class Renamed(Backend):
    """Some bands of another back end, under new names."""

    def __init__(self, whole: Backend, old_names: Mapping[str, str]) -> None:
        self.whole, self.old_names = whole, old_names
        self.grid, self.months, self.bands = whole.grid, whole.months, list(old_names)

    def own_blocks(self, months: Months, bands: Sequence[str], part: Tile) -> Iterator[Block]:
        return self.whole.blocks(list(months), [self.old_names[band] for band in bands], part)


class RenamedOnServer(Renamed, ServerBackend):
    whole: ServerBackend

    def __init__(self, whole: ServerBackend, old_names: Mapping[str, str]) -> None:
        super().__init__(whole, old_names)
        self.connection, self.is_stored = whole.connection, whole.is_stored

    def on_date(self, date: ee.Date, months: Months) -> ee.Image:
        return self.whole.on_date(date, months).select(list(self.old_names.values()), list(self.bands))


def renamed(whole: Backend, old_names: Mapping[str, str]) -> Backend:
    return RenamedOnServer(whole, old_names) if isinstance(whole, ServerBackend) else Renamed(whole, old_names)
