"""Cloud-Optimized GeoTIFFs, with an explicit no-data value."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import rasterio
import rasterio.shutil
from numpy.typing import NDArray
from rasterio.errors import RasterioIOError
from rasterio.windows import Window

from gee_drought.core.classes import CLASS_COLOURS, CLASS_NAMES
from gee_drought.core.errors import DroughtError
from gee_drought.core.files import atomic
from gee_drought.core.grid import Block, Grid, Tile, crs_name
from gee_drought.core.months import ANY_MONTH
from gee_drought.earthengine.exports import NO_DATA

SUFFIXES = (".tif", ".tiff")
NO_CLASS = 255
CACHE_MEGABYTES = 64


@contextmanager
def _cloud_optimized(path: Path, **profile: Any) -> Iterator[Any]:
    """The COG driver can only copy, so the tiles go to a plain file first. Overviews take no means of classes."""
    with atomic(path) as scratch, TemporaryDirectory() as folder, rasterio.Env(GDAL_CACHEMAX=CACHE_MEGABYTES):
        plain = Path(folder) / "plain.tif"
        with rasterio.open(plain, "w", "GTiff", tiled=True, interleave="band", **profile) as file:
            yield file
        rasterio.shutil.copy(plain, scratch, driver="COG", compress="deflate", resampling="nearest")


class Bands(NamedTuple):
    bands: Sequence[str]
    blocks: Iterable[Block]


class Header(NamedTuple):
    bands: list[str]
    tags: dict[str, Any]
    grid: Grid


def write(path: Path, grid: Grid, layers: Sequence[Bands], about: dict[str, Any]) -> None:
    """One month."""
    names = [name for layer in layers for name in layer.bands]
    profile = {
        "width": grid.width,
        "height": grid.height,
        "crs": grid.crs,
        "transform": rasterio.Affine(*grid.transform),
    }
    with _cloud_optimized(path, count=len(names), dtype="float32", nodata=NO_DATA, **profile) as file:
        file.descriptions = names
        file.update_tags(**about)
        for layer in layers:
            numbers = [names.index(name) + 1 for name in layer.bands]
            for block in layer.blocks:
                window = Window.from_slices(block.rows, block.columns)
                file.write(np.nan_to_num(block.values[0], nan=NO_DATA), numbers, window)


def update_tags(path: Path, about: dict[str, Any]) -> None:
    """A cloud-optimised file cannot be changed in place."""
    names, tags, grid = header(path)
    whole = grid.whole()
    block = Block(ANY_MONTH, whole.rows, whole.columns, read(path, names, whole)[np.newaxis])
    write(path, grid, [Bands(names, [block])], tags | about)


def write_classes(path: Path, source: Path, band: str) -> None:
    """A band of classes from another file, as bytes with the class colours."""
    with rasterio.open(source) as values:
        profile = {key: values.profile[key] for key in ("width", "height", "crs", "transform")}
        with _cloud_optimized(path, count=1, dtype="uint8", nodata=NO_CLASS, **profile) as file:
            file.write_colormap(
                1, {code: (*bytes.fromhex(colour[1:]), 255) for code, colour in enumerate(CLASS_COLOURS)}
            )
            file.descriptions = [band]
            file.update_tags(**values.tags(), classes=" ".join(CLASS_NAMES))
            for _, window in file.block_windows():
                classes = values.read(values.descriptions.index(band) + 1, window=window, masked=True)
                file.write(classes.filled(NO_CLASS).astype(np.uint8), 1, window)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with rasterio.open(path) as file:
            yield file
    except RasterioIOError:
        raise DroughtError(f"{path} is damaged. Restore it from a copy, or delete it to have it made again.") from None


def header(path: Path) -> Header:
    with _opened(path) as file:
        if file.crs is None or None in file.descriptions:
            raise DroughtError(f"{path} is not a map from gee-drought: it lacks a CRS or the names of its bands.")
        corner = file.transform
        grid = Grid(crs_name(file.crs.to_wkt()), corner.a, corner.c, corner.f, file.width, file.height)
        return Header(list(file.descriptions), file.tags(), grid)


def extremes(path: Path, band: int) -> list[float]:
    """The least and the greatest value of each tile that has any."""
    with _opened(path) as file:
        tiles = (file.read(band, window=window, masked=True).compressed() for _, window in file.block_windows())
        return [float(end) for tile in tiles if len(tile) for end in (tile.min(), tile.max())]


def read(path: Path, bands: Sequence[str], part: Tile) -> NDArray:
    """(band, row, column), NaN where masked."""
    with _opened(path) as file:
        numbers = [file.descriptions.index(band) + 1 for band in bands]
        return file.read(numbers, window=Window.from_slices(part.rows, part.columns), masked=True).filled(np.nan)
