"""Costly sources, composited once by batch tasks and stored on the study's grid in blocks of years.

A block's name holds its months, and for each variable a fingerprint of the formula and of the images behind it. So
the names alone tell which blocks are current. Its bands are named m<year><month>_<formula>.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby
from typing import Literal, NamedTuple

import ee
import pandas as pd

from gee_drought.core.grid import Grid
from gee_drought.core.months import ANY_MONTH, Months, runs, stands_for_any
from gee_drought.core.naming import fingerprint
from gee_drought.earthengine import assets, tasks
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.exports import Export, image_export
from gee_drought.earthengine.identity import Identity
from gee_drought.earthengine.images import by_month, month_date
from gee_drought.earthengine.pixels import month_stack
from gee_drought.earthengine.tiling import TILE_SIDE, tile_side
from gee_drought.sources import composites
from gee_drought.sources.catalog import Layer
from gee_drought.sources.composites import is_fine, pixels_per_cell
from gee_drought.sources.resolved import ResolvedSource

Storing = Literal["years", "months", "none"]
Wanted = Mapping[ResolvedSource, Sequence[Months]]

FORMAT = 1
BLOCK_YEARS = 10
# As many as a daily source has in one decade.
JOINED_IMAGES = 3653
FOLDER_PREFIX = "months-"
BLOCK_NAME = re.compile(r"[\w-]+?-(\d{4})(\d\d)-(\d{4})(\d\d)((?:-[0-9a-f]{12})+)")
# These keep a name within the service's 100 characters.
LABEL_CHARACTERS, VARIABLES_PER_BLOCK = 16, 5
# A layer that does not change is stored as this one month.
FIXED_MONTH = Months.parse("2000-01")


class StoredBlock(NamedTuple):
    asset: str
    months: Months
    keys: list[str]


class PlannedBlock(NamedTuple):
    sources: Sequence[ResolvedSource]
    months: Months


def is_costly(source: ResolvedSource, grid: Grid) -> bool:
    """A source that is monthly already, and no finer than the grid, is read in place."""
    if not source.is_monthly:
        # Land cover and terrain have assets of their own.
        return not source.measured.is_ours and is_fine(source, grid)
    return source.product.cadence != "month" or is_fine(source, grid) or source.graph is not None


def image_count(source: ResolvedSource, months: Months) -> int:
    if not source.is_monthly:
        return 1
    first, end = source.inventory.starts.searchsorted([months.first.start_time, (months.last + 1).start_time])
    return int(end - first)


def together(first: Wanted, second: Wanted) -> Wanted:
    """Where both want a variable, the first says what its source holds."""
    sources = {source.variable: source for source in (*second, *first)}
    wanted: dict[ResolvedSource, list[Months]] = {source: [] for source in sources.values()}
    for source, spans in (*first.items(), *second.items()):
        wanted[sources[source.variable]] += spans
    return wanted


def folder_of(connection: Connection, grid: Grid) -> str:
    return f"{connection.asset_root}/{FOLDER_PREFIX}{fingerprint(FORMAT, grid)}"


class StoredMonths:
    def __init__(self, connection: Connection, grid: Grid, storing: Storing) -> None:
        self.connection, self.grid, self.storing = connection, grid, storing
        self.folder = folder_of(connection, grid)
        self._formulas: dict[tuple[str, Layer, float], str] = {}
        self._keys: dict[tuple[str, Months], str] = {}
        self._expected: Callable[[], Wanted] = dict

    def image(self, source: ResolvedSource, date: ee.Date, months: Months) -> ee.Image:
        """Band `value` of one of `months`: from the blocks if they have all of those, and else from the source.

        ANY_MONTH gives the source's own graph, so that nothing is known by the blocks that happen to hold its months.
        """
        image = self._final(source, date, months)
        for month, early in source.early.items():
            if not stands_for_any(months) and months.covers(Months.only(month)):
                is_it = by_month({month: 1}, 0, date, months)
                image = image.updateMask(is_it.Not()).unmask(early.updateMask(is_it), False)
        return image

    def _final(self, source: ResolvedSource, date: ee.Date, months: Months) -> ee.Image:
        if stands_for_any(months) or not is_costly(source, self.grid):
            return self._composite(source, date, months)
        if not source.is_monthly:
            date, months = month_date(FIXED_MONTH.first), FIXED_MONTH
        recorded = months.within(_record(source))
        blocks = [block for block in self.current(source) if len(block.months.within(recorded))]
        if not blocks or _months_of([recorded]) - _months_of(block.months for block in blocks):
            return self._composite(source, date, months)
        images = [ee.Image(block.asset) for block in blocks]
        beyond = Months(months.first, recorded.first - 1), Months(recorded.last + 1, months.last)
        if unrecorded := [name for span in beyond for name in self._band_names(source, span)]:
            images.append(ee.Image.constant([0] * len(unrecorded)).toFloat().updateMask(0).rename(unrecorded))
        return ee.Image.cat(images).select([date.format(f"'m'yyyyMM'_{self._formula(source)}'")], ["value"])

    def split(self, source: ResolvedSource, months: Months) -> list[tuple[Months, bool]]:
        """These months as runs, each with whether it is light to read: stored, or of a source that is not costly."""
        if not is_costly(source, self.grid):
            return [(months, True)] if len(months) else []
        stored = self._stored(source)
        groups = groupby(months, stored.__contains__)
        return [(run, is_stored) for is_stored, group in groups for run in runs(group)]

    def require(self, wanted: Wanted) -> None:
        """Store those of the wanted months that are costly and have no current block."""
        if self.storing == "none" or not self.plan(wanted):
            return
        # Another job may have stored some since the folder was listed.
        self.look_again()
        exports = [self.export(block) for block in self.plan(together(wanted, self._expected()))]
        try:
            tasks.require(self.connection, exports)
        finally:
            self.look_again()

    @contextmanager
    def expecting(self, soon: Callable[[], Wanted]) -> Iterator[None]:
        """Within the block, whatever has to be stored takes these months along. That saves a second wait."""
        self._expected = soon
        try:
            yield
        finally:
            self._expected = dict

    def plan(self, wanted: Wanted, coming: Sequence[PlannedBlock] = ()) -> list[PlannedBlock]:
        """The variables of one collection share their blocks, so that each image is read by one task."""
        costly = [source for source in wanted if is_costly(source, self.grid)]
        planned: dict[tuple[object, Months], dict[str, ResolvedSource]] = {}
        for source in costly:
            sharing = [other for other in costly if other.assets == source.assets]
            spans = [span for other in sharing for span in wanted[other]]
            on_its_way = [each.months for each in coming if self._formula(source) in map(self._formula, each.sources)]
            lacking = self._lacking(source, spans, self._stored(source) | _months_of(on_its_way))
            for run in _in_blocks(lacking, _record(source), partial(self._is_small, sharing)):
                planned.setdefault((tuple(source.assets), run), {})[self._formula(source)] = source
        return [
            PlannedBlock(list(sources.values())[start : start + VARIABLES_PER_BLOCK], run)
            for (_, run), sources in planned.items()
            for start in range(0, len(sources), VARIABLES_PER_BLOCK)
        ]

    def plan_in_turn(self, steps: Sequence[Wanted]) -> list[PlannedBlock]:
        """The blocks that `require` would store if it were asked for each of these in turn."""
        planned: list[PlannedBlock] = []
        for wanted in steps:
            planned += self.plan(wanted, coming=planned)
        return planned

    def export(self, block: PlannedBlock) -> Export:
        sources, months = block
        label = (sources[0].label if sources[0].is_catalog else sources[0].variable)[:LABEL_CHARACTERS]
        ends = (month.strftime("%Y%m") for month in (months.first, months.last))
        name = "-".join([label, *ends, *(self._key(source, months) for source in sources)])

        def image() -> ee.Image:
            stacks = [month_stack(partial(self._composite, source), ["value"], months) for source in sources]
            names = [name for source in sources for name in self._band_names(source, months)]
            about = {f"variable_{self._formula(source)}": source.variable for source in sources}
            return ee.Image.cat(stacks).rename(names).set({"format": FORMAT, "months": str(months), **about})

        def in_parts() -> list[Export]:
            return [self.export(PlannedBlock(sources, half)) for half in months.halves()] if len(months) > 1 else []

        return image_export(
            f"{self.folder}/{name}",
            image,
            self.grid,
            bands=len(sources) * len(months),
            pixels_per_cell=max(pixels_per_cell(source, self.grid) for source in sources),
            in_parts=in_parts,
        )

    def current(self, source: ResolvedSource) -> list[StoredBlock]:
        """The blocks that hold this source as it is today."""
        if not is_costly(source, self.grid):
            return []
        return [block for block in self._blocks if self._key(source, block.months) in block.keys]

    def look_again(self) -> None:
        vars(self).pop("_blocks", None)

    @cached_property
    def _blocks(self) -> list[StoredBlock]:
        names = filter(None, map(BLOCK_NAME.fullmatch, assets.children(self.connection, self.folder)))
        return [
            StoredBlock(f"{self.folder}/{name[0]}", Months.parse(name.expand(r"\1-\2:\3-\4")), name[5].split("-"))
            for name in names
        ]

    def _is_small(self, sources: Sequence[ResolvedSource], months: Months) -> bool:
        """Whether one task can store these months of a collection's variables in whole tiles."""
        reads = max(pixels_per_cell(source, self.grid) for source in sources)
        has_whole_tiles = tile_side(self.grid, len(sources) * len(months), reads) == TILE_SIDE
        return has_whole_tiles and image_count(sources[0], months) <= JOINED_IMAGES

    def _stored(self, source: ResolvedSource) -> set[pd.Period]:
        return _months_of(block.months for block in self.current(source))

    def _lacking(self, source: ResolvedSource, spans: Sequence[Months], stored: set[pd.Period]) -> list[pd.Period]:
        record = _record(source)
        wanted = [span.within(record) for span in spans] if source.is_monthly else [record]
        lacking = _months_of(wanted) - stored
        if self.storing == "years":
            years = (run.whole_years.within(record) for run in runs(sorted(lacking)))
            lacking = _months_of(years) - stored
        return sorted(lacking)

    def _composite(self, source: ResolvedSource, date: ee.Date, months: Months) -> ee.Image:
        if source.is_monthly:
            return composites.monthly(source, date, self.grid)
        return composites.unchanging(source, self.grid)

    def _formula(self, source: ResolvedSource) -> str:
        known_as = source.variable, source.layer, source.aligned_cells
        if known_as not in self._formulas:
            # The day on which a successor takes over moves each year. The images' versions say which months it touches.
            steady = replace(source, handover=source.handover and 1)
            graph = self._composite(steady, month_date(ANY_MONTH.first), ANY_MONTH)
            self._formulas[known_as] = Identity(graph, {source.variable: source}).formula
        return self._formulas[known_as]

    def _key(self, source: ResolvedSource, months: Months) -> str:
        known_as = f"{source.variable} {self._formula(source)}", months
        if known_as not in self._keys:
            self._keys[known_as] = fingerprint(self._formula(source), str(months), source.version(months))
        return self._keys[known_as]

    def _band_names(self, source: ResolvedSource, months: Months) -> list[str]:
        return [f"m{month.strftime('%Y%m')}_{self._formula(source)}" for month in months]


def _record(source: ResolvedSource) -> Months:
    """The months that can be stored. A first month that the images only partly cover may still have a mean."""
    if not source.is_monthly:
        return FIXED_MONTH
    return Months(source.inventory.starts[0].to_period("M"), source.span.last - len(source.early))


def _months_of(spans: Iterable[Months]) -> set[pd.Period]:
    return {month for span in spans for month in span}


def _in_blocks(months: Sequence[pd.Period], record: Months, is_small: Callable[[Months], bool]) -> list[Months]:
    """By decade, as in 2001 to 2010, and joined while they are small, since every task waits in a queue.

    The newest year, which producers still revise, is kept apart.
    """

    def block_of(month: pd.Period) -> tuple[int, bool]:
        return (month.year - 1) // BLOCK_YEARS, month.year == record.last.year

    blocks: list[Months] = []
    for run in (run for _, group in groupby(months, block_of) for run in runs(group)):
        can_join = blocks and run.first == blocks[-1].last + 1 and run.last.year < record.last.year
        if can_join and is_small(joined := Months(blocks[-1].first, run.last)):
            blocks[-1] = joined
        else:
            blocks.append(run)
    return blocks
