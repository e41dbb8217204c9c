"""Computed maps, exported once and then read back. An asset holds some bands for each month of a run of months."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import ee
import pandas as pd

from gee_drought.core.grid import Block, Grid, Tile
from gee_drought.core.months import Months, runs
from gee_drought.core.naming import fingerprint
from gee_drought.earthengine import tasks
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.exports import Export, image_export
from gee_drought.earthengine.images import Imager
from gee_drought.earthengine.pixels import month_stack
from gee_drought.maps.backends import ByMonth, JoinedOnServer, ServerBackend

FOLDER = "run-maps"


def asset_id(root: str, name: str) -> str:
    return f"{root}/{FOLDER}/{name}"


def run_export(asset: str, imager: Callable[[], Imager], bands: Sequence[str], run: Months, grid: Grid) -> Export:
    """The imager is asked for only if the asset is missing, because making it samples the stations.

    Its graph grows with the months, which smaller tiles do not help. So one that is too heavy is made in halves.
    """
    names = [_band_name(month, band) for month in run for band in bands]
    export_of = partial(image_export, asset, grid=grid, bands=len(names), pyramiding={".default": "sample"})

    def image() -> ee.Image:
        return month_stack(imager(), bands, run).rename(names)

    def from_halves() -> list[Export]:
        parts = [run_export(_part_id(asset, half), imager, bands, half, grid) for half in run.halves()]
        return [export_of(lambda: ee.Image.cat([ee.Image(part.target) for part in parts]), joins=parts)]

    return replace(export_of(image), lighter=from_halves) if len(run) > 1 else export_of(image)


def _part_id(whole: str, months: Months) -> str:
    return f"{whole.rpartition('/')[0]}/part-{months.first}-{fingerprint(whole, str(months))}"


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
        return ee.Image(self.asset).select([_band_name(month, name + self.suffix) for month in months])


class Store(ByMonth):
    """The same maps as `computed`. The assets that are missing are exported when a month is first read."""

    def __init__(self, computed: ServerBackend, stem: str, months_per_asset: int) -> None:
        self.computed, self.stem, self.months_per_asset = computed, stem, months_per_asset
        self.connection, self.grid = computed.connection, computed.grid
        self.months, self.bands = computed.months, computed.bands

    def key(self, months: Months) -> str:
        return self.computed.key(months)

    def exports(self) -> list[Export]:
        return [
            run_export(asset, lambda: self.computed.on_date, self.bands, run, self.grid)
            for run, asset in self._assets.items()
        ]

    def image(self, month: pd.Period) -> ee.Image:
        return self._runs.image(month)

    def own_blocks(self, months: Months, bands: Sequence[str], part: Tile) -> Iterator[Block]:
        return self._runs.own_blocks(months, bands, part)

    @cached_property
    def _assets(self) -> dict[Months, str]:
        return {
            run: asset_id(self.connection.asset_root, f"{self.stem}-{run.first}-{self.key(run)}")
            for run in runs(self.months, self.months_per_asset)
        }

    @cached_property
    def _runs(self) -> JoinedOnServer:
        tasks.require(self.connection, self.exports())
        stored = [
            StoredRun(self.connection, self.grid, asset, list(run), self.bands) for run, asset in self._assets.items()
        ]
        return JoinedOnServer(stored, self.bands)
