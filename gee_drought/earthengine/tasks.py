"""Export tasks that are safe to ask for twice. A task's description names its target, so a rerun can find it."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import ee
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.grid import MAX_CELLS, Grid
from gee_drought.core.naming import ASSET_ID, check_project_of, fingerprint, slug
from gee_drought.core.progress import log, track
from gee_drought.earthengine import assets, retries
from gee_drought.earthengine.connection import TASK_PREFIX, Connection
from gee_drought.earthengine.images import placement
from gee_drought.earthengine.tiling import BYTES_PER_VALUE, FIRST_TILE_SCALE, TILE_SCALES, TILE_SIDE, tile_side

FIRST_POLL_SECONDS = 0.01
LONGEST_POLL_SECONDS = 30.0
CROWDED_STARTS = 4
TOO_HEAVY = (
    "It is too heavy even in the smallest pieces. Use a coarser `resolution`, a smaller region, "
    "a source with larger pixels, or a model with fewer trees."
)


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


class Started(NamedTuple):
    export: Export
    operation: str


@dataclass(frozen=True)
class Outcome:
    target: str
    state: str
    """One of exists, running, done and failed."""
    reason: str = ""


def study_tasks(connection: Connection, *, of_all_studies: bool = False) -> list[dict[str, Any]]:
    """This study's operations, newest first."""
    operations = connection.call(ee.data.listOperations)
    prefix = TASK_PREFIX if of_all_studies else connection.task_prefix
    return [op for op in operations if op["metadata"].get("description", "").startswith(prefix)]


def cancel(connection: Connection, name: str) -> None:
    connection.call(lambda: ee.data.cancelOperation(name))


def wait(connection: Connection, name: str) -> dict[str, Any]:
    pause, give_up = FIRST_POLL_SECONDS, time.monotonic() + connection.task_hours * 3600
    while not (operation := connection.call(lambda: ee.data.getOperation(name))).get("done"):
        if time.monotonic() > give_up:
            raise DroughtError(
                f"Task {operation['metadata']['description']} is still running after {connection.task_hours:g} hours "
                "(`task_hours`). It goes on; run the command again to pick it up."
            )
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_POLL_SECONDS)
    connection.eecu_seconds[name] = operation["metadata"].get("batchEecuUsageSeconds")
    return operation


def failure(operation: dict[str, Any]) -> str:
    """Why a finished task gave no result; empty if it did."""
    state = operation["metadata"]["state"]
    return "" if state == "SUCCEEDED" else operation.get("error", {}).get("message", state.capitalize())


def run(connection: Connection, exports: Sequence[Export], *, until_done: bool = True) -> list[Outcome]:
    """Skip what exists, adopt what is running, start the rest. What is too heavy is started again in a lighter form."""
    if not exports:
        return []
    batch = _Batch(connection)
    for parent in sorted({export.target.rpartition("/")[0] for export in exports if export.to_asset}):
        assets.create(connection, parent)
    launched = {export.target: batch.launch(export) for export in exports}
    under_way = {target: started for target, started in launched.items() if started}
    outcomes = {target: Outcome(target, "running" if target in under_way else "exists") for target in launched}
    if until_done and under_way:
        for target, started in track(under_way.items(), f"Waiting for {len(under_way)} export task(s)"):
            reason = batch.finish_all(started)
            outcomes[target] = Outcome(target, "failed" if reason else "done", reason)
    return [outcomes[export.target] for export in exports]


class _Batch:
    """Exports, held against the tasks that were started before."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        # Tasks are listed before assets, so that one finishing in between is seen as one or the other.
        known = study_tasks(connection)
        self.newest = {op["metadata"]["description"]: op for op in reversed(known)}
        self.running = {op["metadata"]["description"]: op["name"] for op in known if not op.get("done")}
        # Drive and Cloud Storage cannot be listed from here, so a finished task stands for its file.
        self.delivered = {op["metadata"]["description"] for op in known if op["metadata"]["state"] == "SUCCEEDED"}

    def launch(self, export: Export) -> list[Started]:
        """The tasks that will make an export. None if it exists."""
        description = self._description(export)
        if description in self.running:
            return [Started(export, self.running[description])]
        is_delivered = description in self.delivered and not (export.to_asset or export.replace)
        if is_delivered or _is_stored(self.connection, export):
            return []
        was_too_heavy = description in self.newest and retries.HEAVY.search(failure(self.newest[description]))
        if was_too_heavy and (lighter := export.lighter()):
            return self._launch_all(lighter)
        return [self._start(export)]

    def finish_all(self, started: Sequence[Started]) -> str:
        """Why one of them failed; empty if none did."""
        reasons = [self._finish(each) for each in started]
        return next(filter(None, reasons), "")

    def _finish(self, started: Started, starts: int = 1) -> str:
        export, reason = started.export, failure(wait(self.connection, started.operation))
        # A second copy of the job may have won the race for the same asset.
        if not reason or _is_stored(self.connection, export):
            return ""
        is_crowded, is_heavy = retries.CROWDED.search(reason), retries.HEAVY.search(reason)
        if is_crowded and starts < CROWDED_STARTS:
            retries.pause(retries.ATTEMPTS)
            return self._finish(self._start(export), starts + 1)
        if is_heavy and (lighter := export.lighter()):
            log.info(f"The export to {export.target} was too heavy, and is started again in smaller pieces.")
            return self.finish_all(self._launch_all(lighter))
        return f"{reason} {retries.remedy_for(reason, TOO_HEAVY if is_heavy else '')}".strip()

    def _launch_all(self, exports: Sequence[Export]) -> list[Started]:
        return [started for export in exports for started in self.launch(export)]

    def _start(self, export: Export) -> Started:
        task = export.task(self._description(export))
        # A task keeps its request id, by which the service knows a repeat after a lost reply.
        self.connection.call(task.start)
        self.connection.exports_started += 1
        return Started(export, task.name)

    def _description(self, export: Export) -> str:
        name = slug(export.target.rpartition("/")[2])
        return f"{self.connection.task_prefix}{name}:{fingerprint(export.target + export.attempt)}"


def missing(connection: Connection, exports: Sequence[Export]) -> list[Export]:
    stored = connection.each(partial(_is_stored, connection), exports)
    return [export for export, is_stored in zip(exports, stored, strict=True) if not is_stored]


def require(connection: Connection, exports: Sequence[Export]) -> None:
    """Make sure that these assets exist."""
    raise_failures(run(connection, missing(connection, exports)))


def raise_failures(outcomes: Sequence[Outcome]) -> None:
    failed = [f"The export to {each.target} failed: {each.reason}" for each in outcomes if each.state == "failed"]
    if failed:
        raise DroughtError("\n".join([*failed, "Finished work is kept, and the next run goes on from here."]))


def _is_stored(connection: Connection, export: Export) -> bool:
    return export.to_asset and not export.replace and assets.describe(connection, export.target) is not None


def settle(connection: Connection, action: Callable[[Connection, str], Any]) -> None:
    """Wait for or cancel each unfinished task, oldest first."""
    for operation in reversed(study_tasks(connection)):
        if not operation.get("done"):
            action(connection, operation["name"])


def table(connection: Connection) -> pd.DataFrame:
    lines = []
    for operation in study_tasks(connection):
        about, reason = operation["metadata"], operation.get("error", {}).get("message", "")
        name = about["description"].removeprefix(connection.task_prefix)
        seconds = about.get("batchEecuUsageSeconds")
        lines.append((name, about["state"], about["createTime"], seconds and round(seconds, 1), reason))
    return pd.DataFrame(lines, columns=["task", "state", "created", "eecu_seconds", "reason"])


# --- Exports of images and tables to an asset, to Drive or to Cloud Storage.

NO_DATA = -9999
# A GeoTIFF's tiles are multiples of this.
SMALLEST_RETRIED_SIDE = 16
BUCKET = re.compile(r"gs://([^/]+)/(.+)")
DRIVE = re.compile(r"drive://([^/]+)/([^/]+)")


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
) -> Export:
    """`pyramiding` names the bands whose overviews must not be means.

    Its tiles suit the number of bands, and of source pixels that a cell reads. An export that is still too heavy is
    tried in smaller tiles, and at last `in_parts`.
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
        attempt = "" if side == first_side else f" in tiles of {side}"
        return Export(target, partial(task, side), to_asset, replace, lighter, attempt, size)

    return in_tiles(first_side)


def table_export(target: str, table: Callable[[int], ee.FeatureCollection], *, replace: bool = False) -> Export:
    """`table` is given the tileScale for its reductions, which is raised if the export is too heavy."""
    check_destination(target)
    to_asset = bool(ASSET_ID.fullmatch(target))

    def task(tile_scale: int, description: str) -> Any:
        rows = table(tile_scale)
        if to_asset:
            return ee.batch.Export.table.toAsset(rows, description=description, assetId=target, overwrite=replace)
        return _to_file(ee.batch.Export.table, rows, target, description=description, fileFormat="CSV")

    def at_scale(tile_scale: int, *higher: int) -> Export:
        lighter = (lambda: [at_scale(*higher)]) if higher else tuple
        attempt = "" if tile_scale == FIRST_TILE_SCALE else f" at tileScale {tile_scale}"
        return Export(target, partial(task, tile_scale), to_asset, replace, lighter, attempt)

    return at_scale(*TILE_SCALES)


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
