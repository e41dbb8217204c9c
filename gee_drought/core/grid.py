"""The one grid that samples, maps and exports share. Rows run north to south."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months

METRES_PER_DEGREE = 111_319.49079327357
MAX_CELLS = 100_000_000
# The service cannot parse EPSG:6933, but reads its WKT. The codes that were given out with it or later are doubtful.
NEWER_CODES = range(6931, 20_000)


@dataclass(frozen=True)
class Grid:
    crs: str
    resolution: float
    west: float
    north: float
    width: int
    height: int

    @classmethod
    def covering(cls, bounds: tuple[float, float, float, float], crs: str, resolution: float) -> "Grid":
        """The smallest grid, with edges on multiples of the resolution, round bounds given in its CRS."""
        if not all(map(math.isfinite, bounds)):
            raise DroughtError("The `crs` does not cover the region. Choose a CRS made for this part of the world.")
        west, south, east, north = (round(edge / resolution, 6) for edge in bounds)
        left, top = math.floor(west), math.ceil(north)
        width, height = math.ceil(east) - left, top - math.floor(south)
        if width * height > MAX_CELLS:
            raise DroughtError(
                f"resolution = {resolution:g} gives {width:,} x {height:,} cells; the limit is {MAX_CELLS:,}. "
                f"The resolution is in the unit of the CRS ({CRS(crs).axis_info[0].unit_name}); make it larger."
            )
        return cls(crs, resolution, round(left * resolution, 10), round(top * resolution, 10), width, height)

    @property
    def transform(self) -> tuple[float, float, float, float, float, float]:
        return (self.resolution, 0, self.west, 0, -self.resolution, self.north)

    @property
    def service_crs(self) -> str:
        return service_crs(self.crs)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        south, east = self.north - self.height * self.resolution, self.west + self.width * self.resolution
        return (self.west, south, east, self.north)

    @property
    def cell_metres(self) -> float:
        return self.resolution * _unit_metres(self.crs)

    @property
    def x(self) -> NDArray:
        return self.west + (np.arange(self.width) + 0.5) * self.resolution

    @property
    def y(self) -> NDArray:
        return self.north - (np.arange(self.height) + 0.5) * self.resolution

    def project(self, lon: ArrayLike, lat: ArrayLike) -> tuple[NDArray, NDArray]:
        return _convert(np.asarray(lon), np.asarray(lat), "EPSG:4326", self.crs)

    def cells(self, lon: ArrayLike, lat: ArrayLike) -> NDArray:
        """Row and column of each point; they may lie off the grid."""
        x, y = self.project(lon, lat)
        places = np.stack([self.north - y, x - self.west], axis=-1) / self.resolution
        return np.floor(np.nan_to_num(places, nan=-1, posinf=-1, neginf=-1)).astype(np.int64)

    def cells_by_id(self, sites: Any) -> dict[str, list[int]]:
        """From a table with `lon` and `lat`."""
        return dict(zip(sites.index, self.cells(sites["lon"], sites["lat"]).tolist(), strict=True))

    def holds(self, cells: NDArray) -> NDArray:
        return np.asarray(((cells >= 0) & (cells < (self.height, self.width))).all(axis=-1))

    def centres(self, cells: NDArray) -> NDArray:
        """Longitude and latitude of each cell's centre."""
        x = self.west + (cells[..., 1] + 0.5) * self.resolution
        y = self.north - (cells[..., 0] + 0.5) * self.resolution
        return np.stack(_convert(x, y, self.crs, "EPSG:4326"), axis=-1)

    def all_cells(self) -> NDArray:
        return np.indices((self.height, self.width)).reshape(2, -1).T

    def thinned(self, stride: int) -> tuple[NDArray, ...]:
        """An index of the middle cell of each square of `stride` cells a side."""
        sizes = (self.height, self.width)
        return np.ix_(*(np.minimum(np.arange(0, size, stride) + stride // 2, size - 1) for size in sizes))

    def window(self, row: int, column: int, height: int, width: int) -> "Grid":
        west, north = self.west + column * self.resolution, self.north - row * self.resolution
        return replace(self, west=west, north=north, width=width, height=height)

    def tiles(self, side: int) -> Iterator["Tile"]:
        for row in range(0, self.height, side):
            for column in range(0, self.width, side):
                height, width = min(side, self.height - row), min(side, self.width - column)
                yield self.tile(slice(row, row + height), slice(column, column + width))

    def tile(self, rows: slice, columns: slice) -> "Tile":
        window = self.window(rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start)
        return Tile(rows, columns, window)

    def whole(self) -> "Tile":
        return Tile(slice(0, self.height), slice(0, self.width), self)

    def has_cells_of(self, other: "Grid") -> bool:
        """A file or an asset gives its grid back rounded, and its CRS in other words."""
        is_same_size = (self.width, self.height) == (other.width, other.height)
        return is_same_size and np.allclose(self.bounds, other.bounds, rtol=0, atol=self.resolution / 100)

    def coarsened(self, stride: int) -> "Grid":
        width, height = math.ceil(self.width / stride), math.ceil(self.height / stride)
        return replace(self, resolution=self.resolution * stride, width=width, height=height)


class Tile(NamedTuple):
    """A part of a grid: where it lies in it, and the part as a grid of its own."""

    rows: slice
    columns: slice
    grid: Grid


class Block(NamedTuple):
    """Values by (month, band, row, column), and where on the grid they belong."""

    months: Months
    rows: slice
    columns: slice
    values: NDArray


@cache
def _unit_metres(name: str) -> float:
    crs = CRS(name)
    return METRES_PER_DEGREE if crs.is_geographic else crs.axis_info[0].unit_conversion_factor


def _convert(x: NDArray, y: NDArray, source: str, target: str) -> tuple[NDArray, NDArray]:
    if source == target:
        # Even this would make pyproj open its database, once in every thread.
        return np.asarray(x, float), np.asarray(y, float)
    return Transformer.from_crs(source, target, always_xy=True).transform(x, y)


def crs_name(given: Any) -> str:
    """One name for each CRS: an EPSG code where there is one, and otherwise WKT."""
    try:
        crs = CRS(given)
        code = crs.to_epsg(min_confidence=100)
        return f"EPSG:{code}" if code else crs.to_wkt("WKT1_GDAL")
    except CRSError:
        raise DroughtError(f'{given!r} is not a CRS. Give a code such as "EPSG:32637", a PROJ string or WKT') from None


@cache
def service_crs(name: str) -> str:
    """A CRS as a request names it."""
    code = name.removeprefix("EPSG:")
    if not code.isdigit() or int(code) not in NEWER_CODES:
        return name
    try:
        return CRS(name).to_wkt("WKT1_GDAL")
    except CRSError:
        return name


def check_box(west: float, south: float, east: float, north: float) -> None:
    if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
        raise DroughtError("bbox is [west, south, east, north] in degrees, and may not cross the 180th meridian")


def check_resolution(resolution: float, crs: str) -> None:
    if not isinstance(resolution, Real) or not 0 < resolution < math.inf:
        raise DroughtError(f"the resolution is a number above 0, in the unit of the CRS, not {resolution!r}")
    if CRS(crs).is_geographic and resolution > 5:
        raise DroughtError("with this CRS the resolution is in degrees; 1 km is about 0.01")
