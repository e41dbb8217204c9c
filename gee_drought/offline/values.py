"""What expressions evaluate to. An image holds recipes for its pixels, which run only for the cells asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gee_drought.offline.space import DEFAULT, Cells, Projection

INDEX, TIME, VERSION = "system:index", "system:time_start", "system:version"
EXACT_IN_FLOAT = 2**24
# For so few, every result is kept: its memory costs less than the risk of computing it twice.
FEW_CELLS = 2048

Raster = tuple[Any, Any]
"""Values and mask (0 to 1) at some cells. Either may be one number that stands for all of them."""


class PixelType(NamedTuple):
    precision: str
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        name = {"int": "Integer"}.get(self.precision, self.precision.title())
        return name if self.low is None else f"{name}<{self.low}, {self.high}>"

    @lru_cache(4096)  # noqa: B019  (types are small values)
    def union(self, other: "PixelType") -> "PixelType":
        both = {self.precision, other.precision}
        wide = any(
            each.precision == "int" and max(-(each.low or 0), each.high or 0) > EXACT_IN_FLOAT for each in (self, other)
        )
        precision = "int" if both == {"int"} else "double" if "double" in both or wide else "float"
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return PixelType(precision)
        return PixelType(precision, min(self.low, other.low), max(self.high, other.high))

    @property
    def dtype(self) -> np.dtype:
        if self.precision != "int":
            return np.dtype("f4" if self.precision == "float" else "f8")
        fitting = (name for name in ("u1", "i1", "u2", "i2", "u4", "i4") if self._fits(np.iinfo(name)))
        return np.dtype(next(fitting, "f8"))

    def _fits(self, limits: np.iinfo) -> bool:
        return self.low is not None and self.high is not None and limits.min <= self.low and self.high <= limits.max


FLOAT, DOUBLE, BOOLEAN = PixelType("float"), PixelType("double"), PixelType("int", 0, 1)


def type_of(dtype: Any) -> PixelType:
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return FLOAT if dtype.itemsize == 4 else DOUBLE
    return PixelType("int", int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def is_unmasked(mask: Any) -> bool:
    """Whether it is the one number 1. Most masks are, and arithmetic then need not touch them."""
    return isinstance(mask, float) and mask == 1


def mask_where(is_valid: Any) -> Any:
    return 1.0 if is_valid.all() else is_valid.astype(float)


def lower_mask(first: Any, second: Any) -> Any:
    if second is first or is_unmasked(second):
        return first
    return second if is_unmasked(first) else np.minimum(first, second)


class Pixels:
    """A recipe for one band's pixels.

    Arithmetic is several times faster on memory that has just been freed. So a recipe learns from the first tile how
    often its result is read, and in later tiles lets go of it at the last reading.
    """

    __slots__ = ("compute", "costly", "most_reads")

    def __init__(self, compute: Callable[[Cells], Raster], costly: bool = False) -> None:
        self.compute, self.costly, self.most_reads = compute, costly, 0

    def __call__(self, cells: Cells) -> Raster:
        known = cells.results[self.costly]
        reads = cells.reads.get(self, 0)
        result = known.get(self) or cells.recurring.get(self)
        if result is None:
            result = self._again(cells) if reads else self.compute(cells)
        if not cells.is_repeating:
            reads = cells.reads[self] = reads + 1
            if reads > self.most_reads:
                self.most_reads = reads
            elif reads == self.most_reads and cells.size > FEW_CELLS:
                known.pop(self, None)
                return result
        known[self] = result
        if len(known) > cells.capacity:
            known.popitem(last=False)
        return result

    def _again(self, cells: Cells) -> Raster:
        """What was forgotten and is needed again will be needed often. It is kept, and what it is made of is not."""
        is_a_part, cells.is_repeating = cells.is_repeating, True
        result = self.compute(cells)
        cells.is_repeating = is_a_part
        if not is_a_part and len(cells.recurring) < 3 * cells.capacity:
            cells.recurring[self] = result
        return result

    def full(self, cells: Cells) -> tuple[NDArray, NDArray]:
        if not cells.size:
            return np.empty(0), np.empty(0)
        values, mask = self(cells)
        return spread(values, cells.size), spread(mask, cells.size)


def is_uniform(values: Any) -> bool:
    """Whether one number stands for all the cells."""
    return not (isinstance(values, np.ndarray) and values.ndim)


def spread(values: Any, size: int) -> NDArray:
    return np.full(size, values, float) if is_uniform(values) else values


class Band(NamedTuple):
    name: str
    type: PixelType
    pixels: Pixels
    projection: Projection = DEFAULT


@dataclass(slots=True, eq=False)
class Geometry:
    type: str
    coordinates: Any
    projection: Projection = DEFAULT
    geodesic: bool | None = None


@dataclass(slots=True)
class Image:
    bands: list[Band]
    properties: dict[str, Any] = field(default_factory=dict)
    bounds: Geometry | None = None
    """The extent that the client asks an export to have."""
    within: frozenset[Geometry | str] = frozenset()
    """The geometries and assets whose common ground is the footprint. With none, the image is unbounded."""
    _by_name: dict[str, Band] | None = field(default=None, init=False, compare=False, repr=False)

    @property
    def names(self) -> list[str]:
        return [band.name for band in self.bands]

    def band_named(self, name: str) -> Band | None:
        # A baseline has a thousand bands, and each month picks dozens of them.
        if self._by_name is None:
            self._by_name = {band.name: band for band in self.bands}
        return self._by_name.get(name)

    def with_bands(self, bands: list[Band]) -> "Image":
        return Image(bands, self.properties, self.bounds, self.within)

    def computed(self, bands: list[Band]) -> "Image":
        """A result of arithmetic, which keeps the footprint and drops the properties."""
        return Image(bands, within=self.within)


@dataclass(slots=True)
class Feature:
    geometry: Geometry | None
    properties: dict[str, Any] = field(default_factory=dict)


class Lazy(Sequence):
    """Items that are made when first asked for."""

    def __init__(self, size: int, make: Callable[[int], Any]) -> None:
        self._size, self._make = size, make
        self._made: dict[int, Any] = {}

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        if index not in self._made:
            self._made[index] = self._make(index)
        return self._made[index]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(self._size))


@dataclass(slots=True)
class Collection:
    items: Sequence[Any]
    properties: dict[str, Any] = field(default_factory=dict)
    times: NDArray | None = None
    """Each item's start time, where it is known without making the item."""
    versions: NDArray | None = None
    """Likewise its version."""

    def subset(self, positions: NDArray) -> "Collection":
        items = Lazy(len(positions), lambda at: self.items[int(positions[at])])
        times, versions = (None if known is None else known[positions] for known in (self.times, self.versions))
        return Collection(items, self.properties, times, versions)


def with_properties(element: Any, changes: dict[str, Any]) -> Any:
    properties = {**element.properties, **changes}
    if isinstance(element, Image):
        return Image(element.bands, properties, element.bounds, element.within)
    return replace(element, properties=properties)


@dataclass(frozen=True, slots=True)
class Date:
    milliseconds: int


@dataclass(frozen=True, slots=True)
class DateRange:
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Filter:
    test: Callable[[Any], bool]
    """Whether an image or a feature passes."""
    description: dict[str, Any]
    start_times: DateRange | None = None
