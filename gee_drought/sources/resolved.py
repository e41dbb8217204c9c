"""A source as the service holds it today: its band, native grid and images, their versions, and its whole months."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import ee
import numpy as np
import pandas as pd

from gee_drought.core.months import Months, parse_month
from gee_drought.core.naming import fingerprint
from gee_drought.earthengine import assets
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.images import month_times
from gee_drought.sources.catalog import SOURCES, Cadence, Layer, Product, Variable

# --- Which images a source holds for each month, and in which versions.

STEP_DAYS = {"hour": 1 / 24, "3-hour": 0.125, "day": 1, "pentad": 5, "8-day": 8, "dekad": 10, "16-day": 16}
SUB_DAILY = ("hour", "3-hour")
OVERLAPPING = ("8-day", "16-day")
# The last pentad or dekad runs to the end of its month.
STEPS_A_MONTH = {"pentad": 6, "dekad": 3, "month": 1}
MILLISECONDS_PER_DAY = 86_400_000
MONTH_DAYS = 30.5
STEP_TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class Inventory:
    cadence: Cadence
    starts: pd.DatetimeIndex
    """When each image's period begins, oldest first."""
    versions: np.ndarray
    """Each image's system:version, which changes whenever the image is replaced."""

    @classmethod
    def of(cls, cadence: Cadence, times: Sequence[int], versions: Sequence[int], stamp_hours: int) -> "Inventory":
        order = np.lexsort((versions, times))
        starts = pd.to_datetime(np.asarray(times, np.int64)[order], unit="ms") - pd.Timedelta(hours=stamp_hours)
        return cls(cadence, starts, np.asarray(versions, np.int64)[order])

    @property
    def whole_months(self) -> Months:
        """From the first month that the images begin in time for, to the last that they reach the end of."""
        first, last = self.starts[0], self.starts[-1]
        if self.cadence in ("month", "year"):
            return Months(first.to_period("M"), last.to_period("M"))
        if self.cadence not in SUB_DAILY:
            first, last = first.normalize(), last.normalize()
        end = last + pd.Timedelta(hours=round(24 * STEP_DAYS[self.cadence]))
        if self.cadence in STEPS_A_MONTH and last.day > (STEPS_A_MONTH[self.cadence] - 1) * STEP_DAYS[self.cadence]:
            end = (last.to_period("M") + 1).start_time
        return Months((first - pd.Timedelta(seconds=1)).to_period("M") + 1, end.to_period("M") - 1)

    def version(self, months: Months) -> str:
        """Changes when an image that these months read is added, removed or replaced."""
        lead = pd.Timedelta(days=STEP_DAYS[self.cadence] - 1 if self.cadence in OVERLAPPING else 0)
        earliest = max(months.first.start_time - lead, months.whole_years.first.start_time)
        first, end = self.starts.searchsorted([earliest, (months.last + 1).start_time])
        return fingerprint(self.starts[first:end].as_unit("ms").asi8.tolist(), self.versions[first:end].tolist())

    def with_months(self, versions: Mapping[pd.Period, int]) -> "Inventory":
        """As if it had all the images of these later months, each month in one version."""
        kept = self.starts < min(versions).start_time
        starts, numbers = self.starts[kept], list(self.versions[kept])
        for month, version in versions.items():
            step = pd.Timedelta(days=STEP_DAYS.get(self.cadence, 31))
            own = pd.date_range(month.start_time, month.end_time, freq=step)[: STEPS_A_MONTH.get(self.cadence)]
            starts, numbers = starts.append(own), numbers + [version] * len(own)
        return Inventory(self.cadence, pd.DatetimeIndex(starts), np.array(numbers, np.int64))

    @cached_property
    def shares(self) -> pd.Series:
        """For each of the whole months, its images as a share of those that it should have."""
        months = self.whole_months.index
        if self.cadence in OVERLAPPING:
            steps, expected = self._days_covered(), months.days_in_month
        elif self.cadence in ("day", *SUB_DAILY):
            steps, expected = self.starts, months.days_in_month * round(1 / STEP_DAYS[self.cadence])
        else:
            steps, expected = self.starts, STEPS_A_MONTH.get(self.cadence, 1)
        return steps.to_period("M").value_counts().reindex(months, fill_value=0) / expected

    def _days_covered(self) -> pd.DatetimeIndex:
        """A composite ends with its year."""
        first_days = self.starts.normalize()
        later = (first_days + pd.Timedelta(days=days) for days in range(1, int(STEP_DAYS[self.cadence])))
        return first_days.append([days[days.year == first_days.year] for days in later])


def usual_step_days(times: Sequence[int]) -> float:
    steps = np.diff(np.unique(times)) / MILLISECONDS_PER_DAY
    return float(np.median(steps)) if len(steps) else MONTH_DAYS


def cadence_of(times: Sequence[int]) -> Cadence | None:
    """None where the images come at a step that we have no name for."""
    usual = usual_step_days(times)
    lengths: dict[Any, float] = {**STEP_DAYS, "month": MONTH_DAYS}
    return next((name for name, days in lengths.items() if math.isclose(usual, days, rel_tol=STEP_TOLERANCE)), None)


# --- Images that a user's own code computes. They have no versions, so those of the assets beneath them stand in.

ID_ARGUMENTS = {"ImageCollection.load": "id", "Image.load": "id", "Collection.loadTable": "tableId"}
# Of one collection. Longer lists would not come back in time.
MOST_IMAGES = 100_000
# A shorter run of images, such as twelve monthly normals, is no record that grows by the month.
SHORTEST_RECORD = pd.Timedelta(days=2 * 365)


class Load(NamedTuple):
    function: str
    asset: str


class Listed(NamedTuple):
    asset: str
    times: list[int]
    versions: list[int]

    @property
    def is_record(self) -> bool:
        """Whether it is a series of years at a steady step. Any other is a mask or a mosaic, read in every month."""
        span = pd.Timedelta(milliseconds=max(self.times, default=0) - min(self.times, default=0))
        return span >= SHORTEST_RECORD and cadence_of(self.times) is not None


@dataclass(frozen=True, eq=False)
class OwnGraph:
    images: Any
    assets: list[str]
    undated: str
    """A fingerprint of the graph, and of all that it reads but the records."""
    collections: list[Listed]

    @classmethod
    def of(cls, connection: Connection, images: Any) -> "OwnGraph":
        loads = sorted(set(loads_in(images)))
        updated, collections = [], []
        for load in loads:
            if load.function == "ImageCollection.load":
                collection = ee.ImageCollection(load.asset)
                found = connection.value(ee.Dictionary(dated_images(collection, MOST_IMAGES)))
                collections.append(Listed(load.asset, found["times"], found["versions"]))
                if not collections[-1].is_record:
                    updated.append(connection.value(collection.limit(MOST_IMAGES).aggregate_array("system:version")))
            else:
                updated.append((assets.describe(connection, load.asset) or {}).get("updateTime"))
        return cls(images, [load.asset for load in loads], fingerprint(images.serialize(), updated), collections)

    def version(self, months: Months | None) -> str:
        """The code may read any earlier month of a record, as a running mean does, but no later one."""
        end = month_times(months.last)["system:time_end"] if months else math.inf
        images = [image for each in self.collections for image in zip(each.times, each.versions, strict=False)]
        return fingerprint(self.undated, sorted((time, version) for time, version in images if time < end))

    def unfinished(self, month: pd.Period) -> str | None:
        """A collection that ends within this month. A composite of it looks whole, and has too little rain."""
        for each in self.collections:
            cadence = cadence_of(each.times) if 1 < len(each.times) < MOST_IMAGES else None
            if cadence:
                inventory = Inventory.of(cadence, each.times, each.times, 0)
                if inventory.whole_months.last < month == inventory.starts[-1].to_period("M"):
                    return each.asset
        return None


def dated_images(collection: ee.ImageCollection, most: int | None = None) -> dict[str, ee.List]:
    images = collection.filterDate("1700-01-01", "2200-01-01")
    if most:
        images = images.limit(most)
    return {"times": images.aggregate_array("system:time_start"), "versions": images.aggregate_array("system:version")}


def plain_asset(images: Any) -> str | None:
    """The id of a collection or an image that is only loaded, with nothing computed."""
    graph = json.loads(images.serialize())
    load = _load(graph["values"][graph["result"]], graph["values"])
    return load.asset if load else None


def loads_in(images: Any) -> Iterator[Load]:
    values = json.loads(images.serialize())["values"]
    pending = list(values.values())
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict) and "constantValue" not in node:
            pending += node.values()
            if load := _load(node, values):
                yield load


def _load(node: dict[str, Any], values: dict[str, Any]) -> Load | None:
    call = node.get("functionInvocationValue", {})
    function = call.get("functionName")
    if function not in ID_ARGUMENTS:
        return None
    argument = call["arguments"][ID_ARGUMENTS[function]]
    asset = values.get(argument.get("valueReference"), argument).get("constantValue")
    return Load(function, asset) if isinstance(asset, str) else None


# --- The source itself.

# Beyond the lag of the slowest product in use (ERA5-Land, three months), twice over.
ENDED_AFTER_MONTHS = 6
WARNING_MONTHS = 12
NO_GRID = ("EPSG:4326", (1, 0, 0, 0, 1, 0))
# Many grids were once held in single precision. The pixels of CHIRPS v3 are 0.05000000074505806 degrees, so its
# last column lies 0.0001 pixels off.
ALIGNED_CELLS = 1e-3
REPLACE_IT = "Give another source, and then fit and publish the model again."


@dataclass(frozen=True, eq=False)
class ResolvedSource:
    variable: str
    label: str
    measured: Variable
    product: Product
    layer: Layer
    is_collection: bool
    crs: str
    transform: tuple[float, ...]
    metres: float
    months: Months | None
    """None for a static layer."""
    images: Inventory | list[int]
    """A static layer has only its images' versions."""
    handover: int | None = None
    """The time, in milliseconds, of the last image before `source.continued_by` takes over."""
    extent: str = ""
    """What a local file covers. Empty for an asset."""
    waiting_for: str = ""
    """What the month after the last whole one still lacks, where it has begun to arrive."""
    graph: OwnGraph | None = None
    """For images that the user's own code computes."""
    is_unitless: bool = False
    """Whether plain numbers, such as z-scores, stand in for a physical quantity."""
    aligned_cells: float = ALIGNED_CELLS
    """Pixels that lie within this share of a cell of the grid's own cells are not interpolated."""
    early: Mapping[pd.Period, ee.Image] = field(default_factory=dict)
    """The months at the end of its span that stand in for final ones, each as band `value`. They are never stored."""

    def __str__(self) -> str:
        return f"{self.variable} ({self.label})"

    @property
    def span(self) -> Months:
        assert self.months is not None
        return self.months

    @property
    def inventory(self) -> Inventory:
        assert isinstance(self.images, Inventory)
        return self.images

    @property
    def is_monthly(self) -> bool:
        """Whether features read it month by month, unlike terrain and land cover."""
        return self.product.cadence not in ("static", "year")

    @property
    def is_rain(self) -> bool:
        return self.measured.is_rain

    @property
    def usual_share(self) -> float:
        """Of a month's images. A source that is sampled only every few days is whole with those that it usually has."""
        return min(1, self.inventory.shares.quantile(0.25)) if self.layer.kind == "mean" else 1

    @property
    def is_in_kelvin(self) -> bool:
        """False for a temperature that is standardised."""
        return not self.layer.valid or self.layer.valid[0] * self.layer.scale + self.layer.offset >= 0

    @property
    def is_catalog(self) -> bool:
        return self.label in SOURCES

    @property
    def is_file(self) -> bool:
        return bool(self.extent)

    @property
    def has_own_grid(self) -> bool:
        """A composite has none: the service computes it on whichever grid is asked for."""
        return (self.crs, self.transform) != NO_GRID

    @property
    def assets(self) -> list[str]:
        return self.graph.assets if self.graph else [self.product.asset]

    def version(self, months: Months | None) -> str:
        if isinstance(self.images, Inventory):
            own = self.images.version(months or self.span)
        else:
            own = fingerprint(self.images)
        return fingerprint(own, self.graph.version(months)) if self.graph else own

    def with_early(self, images: Mapping[pd.Period, ee.Image], made_from: str) -> "ResolvedSource":
        """With these months after its own. Their versions follow their graphs, and what those are `made_from`."""
        versions = {month: int(fingerprint(image.serialize(), made_from)[:12], 16) for month, image in images.items()}
        months, inventory = Months(self.span.first, max(images)), self.inventory.with_months(versions)
        return replace(self, months=months, images=inventory, early={**self.early, **images}, waiting_for="")

    def until(self, last: pd.Period) -> "ResolvedSource":
        early = {month: image for month, image in self.early.items() if month <= last}
        return replace(self, months=Months(self.span.first, last), early=early)

    def image(self) -> ee.Image:
        """Of a layer that does not change."""
        if self.is_collection:
            return self.collection().select([self.layer.band]).mosaic()
        return self.graph.images if self.graph else ee.Image(self.product.asset)

    def collection(self) -> ee.ImageCollection:
        if self.graph:
            return self.graph.images
        images = ee.ImageCollection(self.product.asset)
        if self.handover is None:
            return images
        return images.merge(ee.ImageCollection(self.product.continued_by).filterDate(self.handover + 1, "2200-01-01"))

    def of_year(self, year: int) -> ee.ImageCollection:
        return self.collection().filterDate(f"{year}-01-01", f"{year + 1}-01-01")

    @property
    def _known_end(self) -> pd.Period | None:
        """A source that has outlived its planned end has none."""
        end = self.product.ending and parse_month(self.product.ending.last_month)
        return end if end and self.span.last <= end else None

    def has_ended(self, today: pd.Period) -> bool:
        if self._known_end and self.span.last == self._known_end:
            return True
        return today.ordinal - self.span.last.ordinal > ENDED_AFTER_MONTHS

    def shortfall(self, today: pd.Period) -> str:
        """What to tell a user who wants a month that this source lacks."""
        since = f"it has no whole month since {self.span.last}" + (f" ({self.waiting_for})" if self.waiting_for else "")
        if not self.has_ended(today):
            return f"{self} is late: {since}."
        known = f" It {self.product.ending}." if self._known_end else ""
        return f"{self} has ended: {since}.{known} {REPLACE_IT}"

    def end_warning(self, today: pd.Period) -> str:
        """Empty unless a known end is a year away or less."""
        if self._known_end is None or self._known_end.ordinal - today.ordinal > WARNING_MONTHS:
            return ""
        return f"{self} {self.product.ending}. {REPLACE_IT}"


def version_of(sources: Mapping[str, ResolvedSource]) -> str:
    """Changes when any image of any source does."""
    return fingerprint({name: (source.assets, source.layer, source.version(None)) for name, source in sources.items()})
