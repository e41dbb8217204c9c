"""Exports of images and tables to an asset, to Drive or to Cloud Storage, each with its lighter forms."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import ee
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.grid import MAX_CELLS, Grid
from gee_drought.core.months import Months
from gee_drought.core.naming import ASSET_ID, check_project_of, fingerprint
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.images import placement
from gee_drought.earthengine.tiling import BYTES_PER_VALUE, FIRST_TILE_SCALE, TILE_SCALES, TILE_SIDE, tile_side

NO_DATA = -9999
JOINED = " from its parts"
# A GeoTIFF's tiles are multiples of this.
SMALLEST_RETRIED_SIDE = 16
BUCKET = re.compile(r"gs://([^/]+)/(.+)")
DRIVE = re.compile(r"drive://([^/]+)/([^/]+)")


@dataclass(frozen=True)
class Export:
    target: str
    task: Callable[[str], Any]
    """Builds the unstarted task from its description. It is called only if the task is needed."""
    to_asset: bool = True
    replace: bool = False
    lighter: Callable[[], Sequence["Export"]] = tuple
    """What to start in its place if the service finds it too heavy."""
    attempt: str = ""
    """Tells a lighter export from an earlier one to the same target."""
    most_bytes: int = 0
    """The size of an image before compression."""
    parts: Sequence["Export"] = ()
    """The assets that it joins. They are made first, and removed once it is stored."""


def is_remote(destination: str) -> bool:
    return destination.startswith(("projects/", "gs://", "drive://"))


def image_export(
    target: str,
    image: Callable[[], ee.Image],
    grid: Grid,
    *,
    bands: int,
    pixels_per_cell: float = 1,
    pyramiding: dict[str, str] | None = None,
    replace: bool = False,
    in_parts: Callable[[], Sequence[Export]] = tuple,
    joins: Sequence[Export] = (),
) -> Export:
    """`pyramiding` names the bands whose overviews must not be means.

    Its tiles suit the number of bands, and of source pixels that a cell reads. An export that is still too heavy is
    tried in smaller tiles, and at last `in_parts`. `joins` are the exports whose assets this image only puts together.
    """
    check_destination(target)
    to_asset = bool(ASSET_ID.fullmatch(target))
    first_side, size = tile_side(grid, bands, pixels_per_cell), bands * grid.width * grid.height * BYTES_PER_VALUE

    def task(side: int, description: str) -> Any:
        common = {
            "description": description,
            **placement(grid),
            "dimensions": f"{grid.width}x{grid.height}",
            "maxPixels": 10 * MAX_CELLS,
        }
        if side != TILE_SIDE:
            common["shardSize"] = side
        if to_asset:
            policy = {".default": "mean", **(pyramiding or {})}
            return ee.batch.Export.image.toAsset(
                image(), assetId=target, pyramidingPolicy=policy, overwrite=replace, **common
            )
        # A GeoTIFF has one type for all bands, and masked pixels would otherwise read as 0: the worst VHI.
        filled = image().toFloat().unmask(NO_DATA, False)
        options = {"cloudOptimized": True, "noData": NO_DATA}
        return _to_file(ee.batch.Export.image, filled, target, fileFormat="GeoTIFF", formatOptions=options, **common)

    def in_tiles(side: int) -> Export:
        lighter = (lambda: [in_tiles(side // 2)]) if side > SMALLEST_RETRIED_SIDE else in_parts
        attempt = JOINED if joins else ""
        attempt += "" if side == first_side else f" in tiles of {side}"
        return Export(target, partial(task, side), to_asset, replace, lighter, attempt, size, joins)

    return in_tiles(first_side)


def table_export(
    target: str,
    table: Callable[[int], ee.FeatureCollection],
    *,
    replace: bool = False,
    tile_scales: Sequence[int] = TILE_SCALES,
    parts: Callable[[], Sequence[Export]] = tuple,
) -> Export:
    """`table` is given the tileScale for its reductions.

    That is raised if the export is too heavy. At last it is joined from `parts`, which have all of its rows.
    """
    check_destination(target)
    to_asset = bool(ASSET_ID.fullmatch(target))

    def task(rows: Callable[[], ee.FeatureCollection], description: str) -> Any:
        if to_asset:
            return ee.batch.Export.table.toAsset(rows(), description=description, assetId=target, overwrite=replace)
        return _to_file(ee.batch.Export.table, rows(), target, description=description, fileFormat="CSV")

    def from_parts() -> list[Export]:
        def joined() -> ee.FeatureCollection:
            return ee.FeatureCollection([ee.FeatureCollection(part.target) for part in joins]).flatten()

        joins = parts()
        return [Export(target, partial(task, joined), to_asset, replace, attempt=JOINED, parts=joins)] if joins else []

    def at_scale(tile_scale: int, *higher: int) -> Export:
        lighter = (lambda: [at_scale(*higher)]) if higher else from_parts
        attempt = "" if tile_scale == FIRST_TILE_SCALE else f" at tileScale {tile_scale}"
        return Export(target, partial(task, partial(table, tile_scale)), to_asset, replace, lighter, attempt)

    return at_scale(*tile_scales)


def monthly_table_export(
    target: str,
    table: Callable[[Months, int], ee.FeatureCollection],
    months: Months,
    folder: str,
    *,
    version: str = "",
    replace: bool = False,
    tile_scales: Sequence[int] = TILE_SCALES,
) -> Export:
    """A `table_export` whose parts are halves of the months. They are stored in `folder` until they are joined.

    A name that a user chose says nothing of its rows, so a part is known by its graph and the sources' `version`.
    """

    def part(half: Months) -> Export:
        asset = part_id(folder, half.first, target, version, table(half, tile_scales[-1]).serialize())
        return monthly_table_export(asset, table, half, folder, tile_scales=tile_scales[-1:])

    def halves() -> list[Export]:
        return list(map(part, months.halves())) if len(months) > 1 else []

    return table_export(target, partial(table, months), replace=replace, tile_scales=tile_scales, parts=halves)


def part_id(folder: str, first: pd.Period, *made_from: Any) -> str:
    """Of an asset that holds some months of a heavy export."""
    return f"{folder}/part-{first}-{fingerprint(*made_from)}"


def table_row(properties: Any) -> ee.Feature:
    """A row that has no place. Table assets refuse a null geometry."""
    return ee.Feature(ee.Geometry.Point([0, 0]), properties)


def _to_file(exporter: Any, content: Any, target: str, **options: Any) -> Any:
    container, name = target.partition("://")[2].split("/", 1)
    if target.startswith("gs://"):
        return exporter.toCloudStorage(content, bucket=container, fileNamePrefix=name, **options)
    return exporter.toDrive(content, folder=container, fileNamePrefix=name, **options)


def check_destination(target: str) -> None:
    if not any(form.fullmatch(target) for form in (ASSET_ID, BUCKET, DRIVE)):
        raise DroughtError(
            f"Cannot export to {target!r}. Write projects/PROJECT/assets/NAME (letters, digits, - and _), "
            "gs://BUCKET/NAME or drive://FOLDER/NAME."
        )
    if ASSET_ID.fullmatch(target):
        check_project_of(target)


def check_reachable(connection: Connection, destination: str) -> None:
    if destination.startswith("drive://") and connection.is_service_account:
        raise DroughtError(
            f"A service account cannot export to {destination}: it has no access to your Drive, so you would never "
            "see the files. Export to gs://BUCKET/NAME, to an asset or to a local folder, or sign in as yourself."
        )
