"""What a run and a month will cost, from the grids and the lists of images alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gee_drought.core.files import size_text
from gee_drought.core.months import Months, runs
from gee_drought.core.quantity import HISTORY_BANDS, MAP_BANDS, MONTHLY_RAIN_BANDS, OUTLOOK_BANDS, RAIN_BANDS
from gee_drought.drought_model import rain_maps
from gee_drought.drought_model.fit import INLINE_CHARACTERS
from gee_drought.drought_model.history import MONTHS_PER_PIECE
from gee_drought.drought_model.mapper import load_of
from gee_drought.earthengine import tasks
from gee_drought.earthengine.tiling import BYTES_PER_VALUE, TILE_SIDE
from gee_drought.maps.exposure import Exposure
from gee_drought.maps.store import MONTHS_PER_ASSET, Load, packed
from gee_drought.monitoring.preflight.checks import OK, WARNING, Finding
from gee_drought.predictors import baseline, water_balance
from gee_drought.predictors.features import Feature
from gee_drought.predictors.predictors import Predictors
from gee_drought.predictors.preparation import Preparation, edge_indexes
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.predictors.stack import Stack
from gee_drought.sources.resolved import ResolvedSource
from gee_drought.sources.stored_months import PlannedBlock, StoredMonths, image_count, is_costly, together

# From one published log of MODIS exports. Screening and resampling may take up to three times as much.
EECU_SECONDS_PER_PIXEL, MOST_OVERHEAD = 0.37e-6, 3
# From another log: however few its pixels, each tile of an image costs about 0.01 EECU-seconds.
PIXELS_PER_TILE_READ = round(0.01 / EECU_SECONDS_PER_PIXEL)
# The service runs about two tasks at a time. In that log, a small one took up to 14 minutes.
TASKS_AT_ONCE, TASK_MINUTES = 2, (1, 14)
# A noncommercial project's defaults.
QUOTA_EECU_HOURS, QUOTA_BYTES = 150, 250e9
FEW_HOURS = 0.01
# Of all the scales together. Their true size is not known before they are trained.
TREE_CHARACTERS = INLINE_CHARACTERS // 2


@dataclass(frozen=True)
class Cost:
    tasks: int = 0
    bytes: int = 0
    """Before compression."""
    pixels: float = 0
    """One for each pixel of each image that is read, and PIXELS_PER_TILE_READ for each of its tiles."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.tasks + other.tasks, self.bytes + other.bytes, self.pixels + other.pixels)

    @property
    def eecu_hours(self) -> float:
        return self.pixels * EECU_SECONDS_PER_PIXEL / 3600

    def finding(self) -> Finding:
        least, most = self.eecu_hours, MOST_OVERHEAD * self.eecu_hours
        hours = f"roughly {_rounded(least)} to {_rounded(most)}" if most >= FEW_HOURS else f"under {FEW_HOURS}"
        detail = (
            f"about {self.tasks} task(s); up to {size_text(self.bytes)} of assets (quota {size_text(QUOTA_BYTES)}); "
            f"{hours} EECU-hours, and the model's own "
            f"(a noncommercial project has {QUOTA_EECU_HOURS} a month)"
        )
        if self.tasks:
            shortest, longest = (_duration(math.ceil(self.tasks / TASKS_AT_ONCE) * each) for each in TASK_MINUTES)
            detail += f". On Earth Engine, expect to wait {shortest} to {longest} for the tasks, or more if it is busy"
        if most > QUOTA_EECU_HOURS or self.bytes > QUOTA_BYTES:
            return Finding(WARNING, f"{detail}. Use a smaller region, fewer years, or sources with larger pixels.")
        return Finding(OK, detail)


@dataclass(frozen=True)
class Demands:
    """What a study asks for, beside its predictors."""

    features: Sequence[Feature]
    period: Months
    mapped: Sequence[pd.Period]
    gauged: Months | None
    """The months of the station records, which are held against the gridded rain."""
    stations: int
    scales: Sequence[int]
    outlooks: Sequence[int]
    """For each scale that has one, the number of its leads."""
    earlier_months: int
    """How many earlier months the model reads."""
    maps_on_server: bool
    history: Months | None
    exposure: Exposure | None
    has_seasons: bool


class Estimate:
    def __init__(self, predictors: Predictors, snapshot: Snapshot, work: Demands) -> None:
        self.snapshot, self.work, self.grid = snapshot, work, snapshot.region.grid
        self.cells = self.grid.width * self.grid.height
        tiles = math.ceil(self.grid.width / TILE_SIDE) * math.ceil(self.grid.height / TILE_SIDE)
        self.per_image = self.cells + tiles * PIXELS_PER_TILE_READ
        """The cost in pixels of reading one image that is on the grid."""
        self.preparation = Preparation(snapshot, predictors)
        self.stack = Stack(self.preparation.inputs, work.features)
        self.plan = self.preparation.plan(work.features)
        self.blocks = StoredMonths(snapshot.connection, self.grid, "years")

    def of_run(self) -> Cost:
        """Without the months and baselines that are stored already."""
        work, features = self.work, self.stack.features
        unmade = tasks.missing(self.snapshot.connection, self.plan.exports)
        rain = {source: [work.gauged] for source in self.snapshot.listed.values() if source.is_rain and work.gauged}
        # In the order in which a run asks for them.
        steps = [
            together(rain, self.preparation.reads(self.plan, features, work.period)),
            self.stack.reads(work.period.with_earlier(work.earlier_months)),
            self.stack.reads(Months(work.mapped[0], work.mapped[-1]).with_earlier(work.earlier_months)),
        ]
        composites = [self._of_block(block) for block in self.blocks.plan_in_turn(steps)]
        fixed = [Cost(1, export.most_bytes, self._read_by(export.target)) for export in unmade]
        return sum([*composites, *fixed], self._of_extras() + self._of_run_maps()) + self._of_history_and_exposure()

    def of_month(self) -> Cost:
        """Of a month that is new in every source."""
        by_collection: dict[tuple[str, ...], list[ResolvedSource]] = {}
        for source in (self.snapshot.sources[variable] for variable in self.plan.windows):
            if is_costly(source, self.grid):
                by_collection.setdefault(tuple(source.assets), []).append(source)
        blocks = [PlannedBlock(sources, Months.only(sources[0].span.last)) for sources in by_collection.values()]
        maps = self._of_maps(months=1, exports=1)
        if self.stack.rain_windows and self.work.maps_on_server:
            maps += Cost(bytes=len({1, *self.work.scales}) * len(RAIN_BANDS) * self.cells * BYTES_PER_VALUE)
        return sum(map(self._of_block, blocks), maps + self._of_outlooks(1, is_stored=self.work.maps_on_server))

    def _of_block(self, block: PlannedBlock) -> Cost:
        pixels = sum(self._pixels(source) * image_count(source, block.months) for source in block.sources)
        return Cost(1, self.blocks.export(block).most_bytes, pixels)

    def _pixels(self, source: ResolvedSource) -> float:
        """Of one image."""
        return self.per_image + self.cells * (max(1, self.grid.cell_metres / source.metres) ** 2 - 1)

    def _read_by(self, asset: str) -> float:
        """Land, terrain or a baseline."""
        sources, stored = self.snapshot.sources, self.stack.inputs.stored
        for variable, windows in self.plan.windows.items():
            if stored.baselines[variable] == asset:
                return self.per_image * len(self.preparation.years(variable, max(windows))) * sum(windows)
        for rain, windows in self.plan.balances.items():
            if stored.baselines[balance := water_balance.name_of(rain)] == asset:
                return self.per_image * len(self.preparation.years(balance, max(windows))) * sum(windows)
        layer = sources.get("landcover" if asset == stored.land else "elevation")
        return self._pixels(layer) if layer else self.per_image

    def _of_extras(self) -> Cost:
        """The forest and the baseline of reconstructed LST, and the tables of edges."""
        tables = len(edge_indexes(self.stack.features)) if len(self.work.period) > 1 else 0
        edges = Cost(tables, 0, 2 * tables * self.per_image * len(self.work.period))
        if not self.plan.rebuilt:
            return edges
        bands = baseline.band_names(sorted(self.plan.rebuilt), baseline.STATISTICS)
        return edges + Cost(2, len(bands) * self.cells * BYTES_PER_VALUE)

    def _of_history_and_exposure(self) -> Cost:
        work, cost = self.work, Cost()
        if work.history:
            # The scales share their tasks, or each has its own.
            exports = min(self._history_pieces(work.history, groups) for groups in (1, len(work.scales)))
            cost += self._of_maps(len(work.history), exports, len(HISTORY_BANDS))
        if work.exposure:
            pixels = sum(map(self._pixels, work.exposure.layers.sources.values()))
            layers, *counts = work.exposure.exports
            for export in tasks.missing(self.snapshot.connection, work.exposure.exports):
                # The tables of counts share the region among them.
                cost += Cost(1, export.most_bytes, pixels if export is layers else pixels / len(counts))
        return cost

    def _history_pieces(self, months: Months, groups: int) -> int:
        load = load_of(self.work.stations * len(self.work.scales) // groups, TREE_CHARACTERS // groups)
        return groups * len(months.chunks(load.months_per_asset(MONTHS_PER_PIECE)))

    def _of_run_maps(self) -> Cost:
        work, rain = self.work, self._rain_months()
        of_maps, contents = load_of(work.stations, TREE_CHARACTERS // len(work.scales)), []
        if work.maps_on_server:
            contents += _sizes(work.mapped, len(MAP_BANDS), of_maps) * len(work.scales)
        for leads in work.outlooks:
            contents += _sizes(work.mapped, leads * len(OUTLOOK_BANDS), load_of(work.stations * leads))
        of_rain = _sizes(rain, len(MONTHLY_RAIN_BANDS), load_of(work.stations), rain_maps.MONTHS_PER_ASSET)
        # The seasons' record of rain has assets of its own.
        shelves = [contents, of_rain] if work.has_seasons else [contents + of_rain]
        exports = sum(len(packed(sizes, self.grid)) for sizes in shelves)
        rain_bytes = len(rain) * self.cells * len(MONTHLY_RAIN_BANDS) * BYTES_PER_VALUE
        maps = self._of_maps(len(work.mapped), exports=0) + self._of_outlooks(len(work.mapped), is_stored=True)
        return maps + Cost(exports, rain_bytes, len(rain) * self.per_image)

    def _rain_months(self) -> list[pd.Period]:
        """Those that are mapped, and the earlier ones that the longest window or the seasons need."""
        work, rains = self.work, [source for source in self.stack.sources if source.is_rain and not source.is_unitless]
        if not rains:
            return []
        record = self.snapshot.normal_years.within(rains[0].span)
        first = min(record.first, work.period.first) if work.has_seasons else work.mapped[0] - max(work.scales) + 1
        return list(Months(max(first, rains[0].span.first), work.mapped[-1]))

    def _of_outlooks(self, months: int, *, is_stored: bool) -> Cost:
        bands = sum(self.work.outlooks) * len(OUTLOOK_BANDS) if is_stored else 0
        pixels = months * len(self.work.outlooks) * self.per_image * self._months_read
        return Cost(0, months * self.cells * bands * BYTES_PER_VALUE, pixels)

    @property
    def _months_read(self) -> int:
        """By one month's features, of all the sources together."""
        return sum(max(windows) for windows in self.plan.windows.values())

    def _of_maps(self, months: int, exports: int, bands: int = len(MAP_BANDS)) -> Cost:
        layers = months * len(self.work.scales)
        pixels = layers * self.per_image * self._months_read
        if not self.work.maps_on_server:
            return Cost(pixels=pixels)
        return Cost(exports, layers * self.cells * bands * BYTES_PER_VALUE, pixels)


def _sizes(months: Sequence[pd.Period], bands: int, load: Load, most: int = MONTHS_PER_ASSET) -> list[tuple[int, int]]:
    """For each run that a store cuts these months into, its bands and its bytes in a request."""
    return [(len(run) * bands, load.of(run)) for run in runs(months, load.months_per_asset(most))]


def _duration(minutes: int) -> str:
    return f"{minutes} min" if minutes < 120 else f"{minutes / 60:.0f} h"


def _rounded(hours: float) -> str:
    return np.format_float_positional(hours, precision=2, fractional=False, trim="-")
