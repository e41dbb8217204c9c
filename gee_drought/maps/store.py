"""Computed maps, exported once and then read back. An asset holds some bands for each month of a run of months."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import ee
import numpy as np
import pandas as pd

from gee_drought.core.grid import Block, Grid, Tile
from gee_drought.core.months import Months, runs
from gee_drought.core.naming import fingerprint
from gee_drought.earthengine import tasks
from gee_drought.earthengine.connection import MAX_REQUEST_BYTES, Connection
from gee_drought.earthengine.exports import Export, image_export, part_id
from gee_drought.earthengine.images import Imager
from gee_drought.earthengine.pixels import month_stack
from gee_drought.earthengine.tiling import TILE_SIDE, tile_side
from gee_drought.maps.backends import ByMonth, JoinedOnServer, ServerBackend

FOLDER = "run-maps"
MONTHS_PER_ASSET = 60
# The rest is for the graph itself, and for the line breaks of the tree text, which JSON doubles.
ROOM_BYTES = MAX_REQUEST_BYTES - 2**20
# As many as ten years of a history have at four scales. The service does not publish its limit.
JOINED_BANDS = 1440


class Load(NamedTuple):
    """The bytes that a model's trees and its stations' reports add to a request."""

    fixed: int
    per_month: int

    def of(self, months: Months) -> int:
        return self.fixed + self.per_month * len(months)

    def months_per_asset(self, most: int = MONTHS_PER_ASSET) -> int:
        return max(1, min(most, (ROOM_BYTES - self.fixed) // max(self.per_month, 1)))


class Content(NamedTuple):
    """Some bands of an asset, for each month of a run."""

    imager: Callable[[], Imager]
    """It is asked for only if the asset is missing, because making it samples the stations."""
    bands: Sequence[str]
    run: Months
    suffix: str = ""
    """Tells its bands from those of the asset's other contents."""

    @property
    def names(self) -> list[str]:
        return [_band_name(month, band + self.suffix) for month in self.run for band in self.bands]


def asset_id(root: str, name: str) -> str:
    return f"{root}/{FOLDER}/{name}"


def packed(sizes: Sequence[tuple[int, int]], grid: Grid) -> list[list[int]]:
    """The positions of those contents that share an asset, from each one's bands and its bytes in a request.

    Every task waits in a queue, so small ones are joined. They are small while they leave the tiles whole.
    """
    groups: list[list[int]] = []
    for position in range(len(sizes)):
        for group in groups:
            bands, request_bytes = np.sum([sizes[each] for each in (*group, position)], axis=0)
            if bands <= JOINED_BANDS and request_bytes <= ROOM_BYTES and tile_side(grid, bands) == TILE_SIDE:
                group.append(position)
                break
        else:
            groups.append([position])
    return groups


def run_export(asset: str, contents: Sequence[Content], grid: Grid) -> Export:
    """Smaller tiles do not help a graph that is too large. So a heavy export is made in parts, and then joined."""
    names = [name for each in contents for name in each.names]
    export_of = partial(image_export, asset, grid=grid, bands=len(names), pyramiding={".default": "sample"})

    def image() -> ee.Image:
        return ee.Image.cat([month_stack(each.imager(), each.bands, each.run) for each in contents]).rename(names)

    def from_parts() -> list[Export]:
        parts = [run_export(_part_id(asset, each), [each], grid) for each in _parts_of(contents)]
        return [export_of(lambda: ee.Image.cat([ee.Image(part.target) for part in parts]), joins=parts)]

    return replace(export_of(image), lighter=from_parts) if len(_parts_of(contents)) > 1 else export_of(image)


def _parts_of(contents: Sequence[Content]) -> Sequence[Content]:
    """Each content by itself, or the two halves of a single one."""
    if len(contents) > 1:
        return contents
    return [contents[0]._replace(run=half) for half in contents[0].run.halves()]


def _part_id(whole: str, part: Content) -> str:
    return part_id(whole.rpartition("/")[0], part.run.first, whole, str(part.run), part.suffix)


def _band_name(month: pd.Period, band: str) -> str:
    return f"m{month.strftime('%Y%m')}_{band}"


class StoredRun(ServerBackend):
    """What `run_export` stored. Where an asset holds several scales, their bands end in a `suffix`."""

    def __init__(
        self,
        connection: Connection,
        grid: Grid,
        asset: str,
        months: Sequence[pd.Period],
        bands: Sequence[str],
        suffix: str = "",
    ) -> None:
        self.connection, self.grid, self.months, self.bands = connection, grid, list(months), bands
        self.asset, self.suffix, self.identity = asset, suffix, asset + suffix

    def on_date(self, date: ee.Date, months: Months) -> ee.Image:
        stored = [date.format(f"'m'yyyyMM'_{band}{self.suffix}'") for band in self.bands]
        return ee.Image(self.asset).select(stored, list(self.bands))

    def image(self, month: pd.Period) -> ee.Image:
        stored = [_band_name(month, band + self.suffix) for band in self.bands]
        return ee.Image(self.asset).select(stored, list(self.bands))

    def stacked(self, months: Sequence[pd.Period], name: str) -> ee.Image:
        if name not in self.bands:
            return super().stacked(months, name)
        return ee.Image(self.asset).select([_band_name(month, name + self.suffix) for month in months])


class Store(ByMonth):
    """The same maps as `computed`. The assets that are missing are exported when a month is first read."""

    def __init__(self, computed: ServerBackend, stem: str, load: Load, most_months: int = MONTHS_PER_ASSET) -> None:
        self.computed, self.stem, self.load = computed, stem, load
        self.connection, self.grid = computed.connection, computed.grid
        self.months, self.bands = computed.months, computed.bands
        self.runs = runs(self.months, load.months_per_asset(most_months))
        self.shelf = Shelf([self])

    def key(self, months: Months) -> str:
        return self.computed.key(months)

    def content(self, run: Months, suffix: str) -> Content:
        return Content(lambda: self.computed.on_date, self.bands, run, suffix)

    def exports(self) -> list[Export]:
        own = (self.shelf.places[self, run].export for run in self.runs)
        return list({export.target: export for export in own}.values())

    def image(self, month: pd.Period) -> ee.Image:
        return self._stored.image(month)

    def stacked(self, months: Sequence[pd.Period], name: str) -> ee.Image:
        return self._stored.stacked(months, name)

    def own_blocks(self, months: Months, bands: Sequence[str], part: Tile) -> Iterator[Block]:
        return self._stored.own_blocks(months, bands, part)

    @cached_property
    def _stored(self) -> JoinedOnServer:
        tasks.require(self.connection, self.exports())
        places = {run: self.shelf.places[self, run] for run in self.runs}
        stored = [
            StoredRun(self.connection, self.grid, export.target, list(run), self.bands, suffix)
            for run, (export, suffix) in places.items()
        ]
        return JoinedOnServer(stored, self.bands)


class Place(NamedTuple):
    export: Export
    suffix: str


class Shelf:
    """The assets of some stores of one grid, which share them as far as they are small."""

    def __init__(self, stores: Sequence[Store]) -> None:
        self.stores = stores

    @cached_property
    def places(self) -> dict[tuple[Store, Months], Place]:
        to_store = [(store, run) for store in self.stores for run in store.runs]
        sizes = [(len(run) * len(store.bands), store.load.of(run)) for store, run in to_store]
        places: dict[tuple[Store, Months], Place] = {}
        for group in packed(sizes, self.stores[0].grid):
            places |= _in_one_asset([to_store[position] for position in group])
        return places


def _in_one_asset(members: Sequence[tuple[Store, Months]]) -> dict[tuple[Store, Months], Place]:
    (first, first_run), is_shared = members[0], len({store for store, _ in members}) > 1
    keys = [store.key(run) for store, run in members]
    name = f"{'maps' if is_shared else first.stem}-{first_run.first}-{fingerprint(keys)}"
    contents = [store.content(run, f"_{store.stem}" if is_shared else "") for store, run in members]
    export = run_export(asset_id(first.connection.asset_root, name), contents, first.grid)
    return {member: Place(export, content.suffix) for member, content in zip(members, contents, strict=True)}
