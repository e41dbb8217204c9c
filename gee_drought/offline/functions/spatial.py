"""Functions whose pixels depend on where they are, or on their neighbours."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyproj import Geod

from gee_drought.offline import limits, resampling
from gee_drought.offline.functions.reducers import Reducer
from gee_drought.offline.library import Library
from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.registry import function
from gee_drought.offline.space import DEFAULT, WGS84, Cells, Projection, convert
from gee_drought.offline.sphere import short_way
from gee_drought.offline.values import (
    DOUBLE,
    FLOAT,
    Band,
    Geometry,
    Image,
    Pixels,
    Raster,
    is_uniform,
    is_unmasked,
    spread,
)

ELLIPSOID = Geod(ellps="WGS84")
# Along the equator of EPSG:6933, which is true at 30 degrees.
EQUAL_AREA_SCALE = np.cos(np.radians(30)) / np.sqrt(1 - ELLIPSOID.es / 4)


def grid_of(crs: Projection, transform: list[float] | None, scale: float | None, prefix: str = "") -> Projection:
    if transform and scale:
        raise Refusal(f"{prefix}Only one of 'crsTransform' and 'scale' may be specified.")
    if transform:
        return Projection(crs.crs, tuple(transform))
    return crs if scale is None else crs.at_scale(scale)


def _needs_projection(caller: str, band: Band) -> Projection:
    if band.projection == DEFAULT:
        raise Refusal(
            f"{caller}: The input to {caller.split('.')[1]} does not have a valid default projection. "
            "Use setDefaultProjection() first."
        )
    return band.projection


@function("Image.setDefaultProjection")
def set_default_projection(
    image: Image, crs: Projection, crsTransform: list[float] | None = None, scale: float | None = None
) -> Image:
    return image.with_bands([band._replace(projection=grid_of(crs, crsTransform, scale)) for band in image.bands])


@function("Image.reproject")
def reproject(
    image: Image,
    crs: Projection,
    library: Library,
    crsTransform: list[float] | None = None,
    scale: float | None = None,
) -> Image:
    grid = grid_of(crs, crsTransform, scale)
    for band in image.bands:
        library.workload.note_reprojected(band, grid)
    return image.with_bands(
        [
            Band(band.name, band.type, Pixels(partial(resampling.nearest, band.pixels, grid), costly=True), grid)
            for band in image.bands
        ]
    )


@function("Image.resample")
def resample(image: Image, library: Library, mode: str = "bilinear") -> Image:
    if mode != "bilinear":
        raise unsupported(f"{mode} resampling")
    interpolate = partial(resampling.bilinear, partial_masks=library.has_partial_masks)

    def smooth(band: Band) -> Band:
        native = _needs_projection("Image.resample", band)
        return Band(band.name, band.type, Pixels(partial(interpolate, band.pixels, native)), native)

    return image.with_bands([smooth(band) for band in image.bands])


@function("Image.reduceResolution")
def reduce_resolution(
    image: Image, reducer: Reducer, library: Library, bestEffort: bool = False, maxPixels: int = 64
) -> Image:
    if reducer.name != "mean" or bestEffort:
        raise unsupported("Image.reduceResolution with bestEffort, or with any reducer but mean")
    if maxPixels > limits.RESOLUTION_INPUTS:
        raise Refusal(
            f"Image.reduceResolution: Bad maxPixels arg: {maxPixels}. Valid range is 1 to {limits.RESOLUTION_INPUTS}."
        )

    def aggregated(band: Band) -> Band:
        native = _needs_projection("Image.reduceResolution", band)

        def compute(cells: Cells) -> Raster:
            across, down = resampling.pixels_spanned(cells, native)
            if across * down > maxPixels:
                raise Refusal(
                    "Image.reduceResolution: Too many input pixels per output pixel. "
                    f"Need {across * down}, but only {maxPixels} allowed."
                )
            return resampling.area_mean(band.pixels, native, cells)

        averaged = Band(band.name, DOUBLE, Pixels(compute), native)
        library.workload.note_averaged(averaged)
        return averaged

    return image.with_bands([aggregated(band) for band in image.bands])


function("Kernel.square")(lambda radius: int(radius))


@function("Image.reduceNeighborhood")
def reduce_neighbourhood(image: Image, reducer: Reducer, kernel: int) -> Image:
    """The kernel is a square of pixels of whichever projection is asked for."""
    if reducer.name != "mean":
        raise unsupported("Image.reduceNeighborhood with any reducer but mean")
    count = (2 * kernel + 1) ** 2

    def averaged(band: Band) -> Band:
        def compute(cells: Cells) -> Raster:
            inner, sums = cells.derived(("square", kernel), lambda: _squares(cells, kernel))
            values, mask = band.pixels(inner)
            if not (is_unmasked(mask) or np.all(mask)):
                raise unsupported("Image.reduceNeighborhood over masked pixels, which is unconfirmed")
            if is_uniform(values) and values == 1:
                return 1.0, 1.0
            return (sums @ spread(values, inner.size)) / count, 1.0

        return Band(f"{band.name}_mean", DOUBLE, Pixels(compute), band.projection)

    return image.computed([averaged(band) for band in image.bands])


def _squares(cells: Cells, radius: int) -> tuple[Cells, Any]:
    """The cells around, and the matrix that sums each square of them."""
    across, down = np.indices((2 * radius + 1,) * 2).reshape(2, -1, 1) - radius
    inner, position = Cells.distinct(cells.projection, cells.columns + across, cells.rows + down)
    return inner, resampling.sums_of(position, np.ones(position.shape), inner)


@function("Image.clipToBoundsAndScale")
def clip_to_bounds(input: Image, geometry: Geometry) -> Image:
    """The client's way of telling an export its extent."""
    return replace(input, bounds=geometry)


def _coordinates(names: tuple[str, str], locate: Callable[[Cells], tuple[NDArray, NDArray]]) -> Image:
    def axis(at: int) -> Band:
        return Band(names[at], DOUBLE, Pixels(lambda cells: (locate(cells)[at], 1.0)))

    return Image([axis(0), axis(1)])


function("Image.pixelLonLat")(lambda: _coordinates(("longitude", "latitude"), lambda cells: cells.centres(WGS84)))
function("Image.pixelCoordinates")(
    lambda projection: _coordinates(("x", "y"), lambda cells: cells.positions(projection))
)


@function("Image.pixelArea")
def pixel_area() -> Image:
    """The corners' polygon in the ellipsoid's cylindrical equal-area projection."""

    def compute(cells: Cells) -> Raster:
        own, across, down = cells.projection, np.array([[0], [1], [1], [0]]), np.array([[0], [0], [1], [1]])
        corners, position = Cells.distinct(own, cells.columns + across, cells.rows + down)
        lon, lat = convert(*own.to_world(corners.columns, corners.rows), own.crs, WGS84)
        _, y = convert(np.zeros(corners.size), lat, WGS84, "EPSG:6933")
        # Longitudes count from the first corner, since a cell may lie across the 180th meridian.
        x = ELLIPSOID.a * (EQUAL_AREA_SCALE * np.radians(short_way(lon[position] - lon[position[0]])))
        a, b, c, d = np.stack([x, y[position]], axis=1)
        return np.abs((c - a)[0] * (d - b)[1] - (c - a)[1] * (d - b)[0]) / 2, 1.0

    return Image([Band("area", DOUBLE, Pixels(compute))])


def _stencil(cells: Cells) -> tuple[Cells, NDArray, NDArray, NDArray]:
    """Each cell's east, west, north and south neighbour, and the metres between the pairs."""
    x_size, _, _, _, y_size, _ = cells.projection.transform
    east, north = int(np.sign(x_size)), int(np.sign(y_size))
    across, down = np.array([[east], [-east], [0], [0]]), np.array([[0], [0], [north], [-north]])
    inner, position = Cells.distinct(cells.projection, cells.columns + across, cells.rows + down)
    lon, lat = (axis[position] for axis in inner.centres(WGS84))
    wide, tall = (ELLIPSOID.inv(lon[at], lat[at], lon[at + 1], lat[at + 1])[2] for at in (0, 2))
    return inner, position, wide, tall


def _terrain(name: str, angle: Callable[[NDArray, NDArray], NDArray]) -> None:
    @function(f"Terrain.{name}")
    def apply(input: Image) -> Image:
        band = input.bands[0]

        def compute(cells: Cells) -> Raster:
            inner, position, wide, tall = cells.derived("stencil", lambda: _stencil(cells))
            heights, mask = (part[position] for part in band.pixels.full(inner))
            degrees = np.degrees(angle((heights[0] - heights[1]) / wide, (heights[2] - heights[3]) / tall)) % 360
            return degrees.astype(np.float32).astype(float), mask.min(axis=0)

        # On the default projection a composite's slope is that of one-degree cells, as on the service.
        return input.computed(
            [Band(name, FLOAT, Pixels(partial(resampling.nearest, Pixels(compute), band.projection)), band.projection)]
        )


_terrain("slope", lambda eastward, northward: np.arctan(np.hypot(eastward, northward)))
_terrain("aspect", lambda eastward, northward: np.arctan2(-eastward, -northward))
