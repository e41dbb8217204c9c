"""Projections, and the sets of their cells at which images are evaluated."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError

from gee_drought.offline import limits
from gee_drought.offline.limits import Refusal

Made = TypeVar("Made")

WGS84 = "EPSG:4326"
METRES_PER_DEGREE = 111_319.49079327357
MODIS_CRS = "SR-ORG:6974"
# A point this close to a cell's edge, in cells, counts as on it.
EDGE = 1e-7
# Cells are ticked off in their bounding box while it is at most so many times their number.
SPARSEST_TICKED = 4
AFFINE_FIELDS = ("scaleX", "shearX", "translateX", "shearY", "scaleY", "translateY")


@cache
def parse_crs(name: str) -> CRS:
    if name.startswith("+"):
        raise Refusal(f"Projection: The CRS of a map projection could not be parsed: {name}")
    try:
        return CRS("+proj=sinu +R=6371007.181 +units=m" if name == MODIS_CRS else name)
    except CRSError:
        raise Refusal(f"Projection: The CRS of a map projection could not be parsed: {name}") from None


def accepted_crs(name: str) -> str:
    """A CRS as a request names it. The service reads the WKT of some whose code it does not know."""
    if name in limits.UNPARSED_CODES:
        raise Refusal(f"Projection: The CRS of a map projection could not be parsed: {name}")
    parse_crs(name)
    return name


@cache
def _unit_metres(name: str) -> float:
    """Kept as a number, because pyproj builds a CRS again in each thread that asks it anything."""
    crs = parse_crs(name)
    return METRES_PER_DEGREE if crs.is_geographic else crs.axis_info[0].unit_conversion_factor


@cache
def _transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(parse_crs(source), parse_crs(target), always_xy=True)


def convert(x: NDArray, y: NDArray, source: str, target: str) -> tuple[NDArray, NDArray]:
    if source == target:
        return x, y
    # pyproj would hand back scalars for arrays of one point.
    ends = _transformer(source, target).transform(np.append(x, 0.0), np.append(y, 0.0))
    return ends[0][:-1].reshape(np.shape(x)), ends[1][:-1].reshape(np.shape(y))


@dataclass(frozen=True)
class Projection:
    crs: str = WGS84
    transform: tuple[float, ...] = (1, 0, 0, 0, 1, 0)

    def __post_init__(self) -> None:
        if self.transform[1] or self.transform[3]:
            raise limits.unsupported("sheared grids")

    @property
    def metres(self) -> float:
        return abs(self.transform[0]) * _unit_metres(self.crs)

    def to_world(self, column: Any, row: Any) -> tuple[NDArray, NDArray]:
        x_size, _, left, _, y_size, top = self.transform
        return left + column * x_size, top + row * y_size

    def to_cells(self, x: NDArray, y: NDArray, crs: str) -> tuple[NDArray, NDArray]:
        """Fractional column and row of points given in `crs`."""
        x, y = (np.where(np.isfinite(axis), axis, 0) for axis in convert(x, y, crs, self.crs))
        x_size, _, left, _, y_size, top = self.transform
        return (x - left) / x_size, (y - top) / y_size

    def scaled(self, factor: float) -> "Projection":
        x_size, _, left, _, y_size, top = self.transform
        return Projection(self.crs, (x_size * factor, 0, left, 0, y_size * factor, top))

    def at_scale(self, metres: float) -> "Projection":
        if metres <= 0:
            raise Refusal(f"Projection.atScale: Invalid scale: {metres}.")
        return self.scaled(metres / self.metres)


DEFAULT = Projection()


def whole(position: NDArray) -> NDArray:
    return np.floor(position + EDGE).astype(np.int64)


class Cells:
    """Any cells of one projection. What has been computed for them is remembered here, within a memory budget."""

    def __init__(self, projection: Projection, columns: NDArray, rows: NDArray) -> None:
        self.projection, self.columns, self.rows = projection, columns, rows
        self.size = len(columns)
        self.capacity = min(max(6_000_000 // max(self.size, 1), 8), 20_000)
        # Two stores, so that a stream of cheap results cannot push out the few costly ones.
        self.results: tuple[OrderedDict[Any, Any], ...] = (OrderedDict(), OrderedDict())
        self.reads: dict[Any, int] = {}
        self.recurring: dict[Any, Any] = {}
        self.is_repeating = False
        self._derived: dict[Hashable, Any] = {}

    @classmethod
    def block(cls, projection: Projection, columns: range, rows: range) -> "Cells":
        check_size(len(columns) * len(rows))
        return cls(projection, np.tile(np.array(columns, int), len(rows)), np.repeat(np.array(rows, int), len(columns)))

    @classmethod
    def joined(cls, projection: Projection, parts: list["Cells"]) -> "Cells":
        """The parts one after another, so that one pass over a graph serves them all."""
        check_size(sum(part.size for part in parts))
        nothing = np.empty(0, int)
        columns = np.concatenate([nothing, *(part.columns for part in parts)])
        rows = np.concatenate([nothing, *(part.rows for part in parts)])
        return cls(projection, columns, rows)

    @classmethod
    def distinct(cls, projection: Projection, columns: NDArray, rows: NDArray) -> tuple["Cells", NDArray]:
        """The cells once each, and where each given one stands among them."""
        if not columns.size:
            return cls(projection, columns.ravel(), rows.ravel()), columns
        left, top = columns.min(), rows.min()
        width = columns.max() - left + 1
        keys, position = _distinct(((rows - top) * width + (columns - left)).ravel())
        return cls(projection, keys % width + left, keys // width + top), position.reshape(columns.shape)

    def derived(self, key: Hashable, make: Callable[[], Made]) -> Made:
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]

    def centres(self, crs: str) -> tuple[NDArray, NDArray]:
        own = self.projection
        return self.derived(crs, lambda: convert(*own.to_world(self.columns + 0.5, self.rows + 0.5), own.crs, crs))

    def positions(self, target: Projection) -> tuple[NDArray, NDArray]:
        """Where the centres fall in another projection, in its fractional cells."""
        return target.to_cells(*self.centres(target.crs), target.crs)

    def nearest(self, target: Projection) -> tuple["Cells", NDArray | slice]:
        if target == self.projection:
            return self, slice(None)
        return self.derived(target, lambda: Cells.distinct(target, *map(whole, self.positions(target))))


def _distinct(keys: NDArray) -> tuple[NDArray, NDArray]:
    """As np.unique with its inverse, which sorts. Cells that lie close together are quicker to tick off."""
    span = keys.max() + 1
    if span > SPARSEST_TICKED * len(keys):
        return np.unique(keys, return_inverse=True)
    is_present = np.zeros(span, bool)
    is_present[keys] = True
    return np.flatnonzero(is_present), (is_present.cumsum() - 1)[keys]


def check_size(cells: int) -> None:
    if cells > limits.CELLS_AT_ONCE:
        raise Refusal("User memory limit exceeded.")
