"""Export tasks: their queue, and carrying them out."""

import base64
import csv
import gc
import hashlib
import json
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gee_drought.offline import limits, shapes
from gee_drought.offline.asset_methods import check_new_asset, check_properties
from gee_drought.offline.evaluator import evaluate
from gee_drought.offline.library import Library
from gee_drought.offline.limits import Faults, Refusal, unsupported
from gee_drought.offline.replies import reply
from gee_drought.offline.space import Cells, Projection, parse_crs
from gee_drought.offline.store import Block, Store, now, read_record, write_record
from gee_drought.offline.values import INDEX, VERSION, Collection, Image

# --- The task queue. It lives in the store, so a task outlasts the process that started it, as on the service. Only
# the oldest few run. Time passes when a task is asked about: a running one ends, and a queued one gets its turn.

DESCRIPTION = re.compile(r"[A-Za-z0-9.,:;_-]{1,100}")


class Queue:
    def __init__(self, folder: Path, faults: Faults) -> None:
        self.folder, self.faults = folder, faults

    def submit(self, project: str, kind: str, request: dict[str, Any]) -> dict[str, Any]:
        """A request id that was seen before gives the task that it started then."""
        task = base64.b32encode(hashlib.sha256(request["requestId"].encode()).digest()).decode()[:24]
        name = f"projects/{project}/operations/{task}"
        if self._path(name).exists():
            return self._read(name)
        if not DESCRIPTION.fullmatch(request["description"]):
            raise Refusal("The description must be at most 100 characters from a-z, A-Z, 0-9 and .,:;_-")
        if len(list(self.folder.glob("*.request"))) >= limits.QUEUED_TASKS:
            raise Refusal(
                f"Too many tasks already in the queue ({limits.QUEUED_TASKS}). "
                "Please wait for some of them to complete."
            )
        write_record(self._path(name, ".request"), request)
        metadata = {
            "@type": "type.googleapis.com/google.earthengine.v1.OperationMetadata",
            "description": request["description"],
            "type": kind,
            "priority": 100,
            "createTime": now(),
        }
        return self._save({"name": name, "metadata": metadata}, "PENDING")

    def all(self) -> list[dict[str, Any]]:
        operations = [read_record(path) for path in self.folder.glob("*.json")]
        return sorted(operations, key=lambda operation: operation["metadata"]["createTime"], reverse=True)

    def poll(self, name: str, library: Library) -> dict[str, Any]:
        operation = self._read(name)
        if operation.get("done"):
            return operation
        if operation["metadata"]["state"] == "PENDING":
            self._make_room_for(name, library)
            return self._read(name)
        return self._carry_out(operation, library)

    def _make_room_for(self, name: str, library: Library) -> None:
        # A job that was killed may have left a request without its task.
        records = (path.with_suffix(".json") for path in self.folder.glob("*.request"))
        unfinished = [each for each in map(read_record, filter(Path.exists, records)) if not each.get("done")]
        unfinished.sort(key=lambda operation: operation["metadata"]["createTime"])
        while name in [each["name"] for each in unfinished[limits.TASKS_AT_ONCE :]]:
            self._carry_out(unfinished.pop(0), library)
            library.forget()
        for each in unfinished[: limits.TASKS_AT_ONCE]:
            self._save(each, "RUNNING")

    def _carry_out(self, operation: dict[str, Any], library: Library) -> dict[str, Any]:
        name, started = operation["name"], time.process_time()
        try:
            self.faults.before_task()
            run(read_record(self._path(name, ".request")), name, library)
        except Refusal as refusal:
            is_out_of_memory = str(refusal) == limits.REFUSALS["capacity"][0]
            reason = limits.TASK_OUT_OF_MEMORY if is_out_of_memory else str(refusal)
            return self._finish(operation, "FAILED", error={"code": 3, "message": reason})
        # This machine's processor time stands in for the service's measure.
        operation["metadata"]["batchEecuUsageSeconds"] = time.process_time() - started
        return self._finish(operation, "SUCCEEDED", response={"@type": "type.googleapis.com/google.protobuf.Empty"})

    def cancel(self, name: str) -> None:
        if not (operation := self._read(name)).get("done"):
            self._finish(operation, "CANCELLED", error={"code": 1, "message": "Cancelled."})

    def _finish(self, operation: dict[str, Any], state: str, **result: Any) -> dict[str, Any]:
        finished = self._save({**operation, "done": True, **result}, state)
        self._path(operation["name"], ".request").unlink()
        return finished

    def _save(self, operation: dict[str, Any], state: str) -> dict[str, Any]:
        operation["metadata"] |= {"state": state, "updateTime": now()}
        write_record(self._path(operation["name"]), operation)
        return operation

    def _read(self, name: str) -> dict[str, Any]:
        if not self._path(name).exists():
            raise Refusal(f"Operation '{name}' not found.", 404)
        return read_record(self._path(name))

    def _path(self, name: str, suffix: str = ".json") -> Path:
        return self.folder / (name.rpartition("/")[2] + suffix)


# --- Carrying out an export. Files for Drive and Cloud Storage go to folders of those names in the store.

# Wide, because a stored band is read in whole rows.
TILE_ROWS, TILE_COLUMNS = 64, 256


def run(request: dict[str, Any], operation: str, library: Library) -> None:
    store, target = library.store, request.get("assetExportOptions", {}).get("earthEngineDestination")
    if target:
        existing = store.get(target["name"])
        if existing and existing.get("operation") == operation:
            return  # The process was killed between storing the asset and closing its task.
        if existing and not target.get("overwrite"):
            raise Refusal(f"Cannot overwrite asset '{target['name']}'.")
        check_new_asset(store, target["name"])
    content = evaluate(request["expression"], library)
    kept = {key: value for key, value in reply(content.properties).items() if key not in (INDEX, VERSION, "system:id")}
    if target:
        check_properties(kept)
    record = {"properties": kept, "operation": operation}
    if isinstance(content, Collection):
        _table(content, request, store, target and target["name"], record)
    else:
        _image(content, request, library, target and target["name"], record)


def _file(store: Store, options: dict[str, Any], suffix: str) -> Path:
    if drive := options.get("driveDestination"):
        place = ("drive", drive["folder"], drive["filenamePrefix"])
    else:
        bucket = options["cloudStorageDestination"]
        place = ("gs", bucket["bucket"], bucket["filenamePrefix"])
    path = store.folder / ("/".join(place) + suffix)
    if not path.resolve().is_relative_to(store.folder.resolve() / place[0]):
        raise Refusal(f"Invalid file name: {place[-1]}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _table(table: Collection, request: dict[str, Any], store: Store, asset: str | None, record: dict[str, Any]) -> None:
    rows = [reply(item) for item in table.items]
    if not rows:
        raise Refusal("Table is empty.")
    columns = sorted({name for row in rows for name in row["properties"]})
    if asset is None:
        with _file(store, request["fileExportOptions"], ".csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, [INDEX, *columns, ".geo"])
            writer.writeheader()
            writer.writerows(
                {INDEX: row.get("id"), **row["properties"], ".geo": json.dumps(row["geometry"])} for row in rows
            )
        return
    if len(columns) > limits.TABLE_COLUMNS:
        raise Refusal(f"Unable to export a table with more than {limits.TABLE_COLUMNS} columns.")
    for row in rows:
        if row["geometry"] is None:
            raise Refusal("Unable to export features with null geometry.")
        for name, value in row["properties"].items():
            if isinstance(value, list | dict):
                raise Refusal(f"Unable to encode value '{name}' of feature '{row.get('id')}': invalid type.")
            if isinstance(value, str) and len(value) > limits.TABLE_STRING:
                raise Refusal(f"Unable to export a string of more than {limits.TABLE_STRING} characters in '{name}'.")
    # The service promises no order of rows, so none is kept.
    store.put_table(asset, rows[::-1], **record)


def _image(image: Image, request: dict[str, Any], library: Library, asset: str | None, record: dict[str, Any]) -> None:
    store = library.store
    if image.bounds is None:
        raise unsupported("image exports without crs, crsTransform and dimensions")
    grid = image.bands[0].projection
    columns, rows = shapes.ranges(shapes.in_cells(image.bounds, grid))
    if columns.start or rows.start:
        raise unsupported("image exports of a region that does not begin at the origin of crsTransform")
    size, most = (len(rows), len(columns)), int(request.get("maxPixels", {}).get("value", limits.EXPORT_PIXELS))
    if size[0] * size[1] > most:
        raise Refusal(f"Export too large: specified {size[0] * size[1]} pixels (max: {most}).")
    options = request.get("assetExportOptions") or request["fileExportOptions"].get("geoTiffOptions", {})
    tile_side = int(options.get("tileSize", {}).get("value", limits.TILE_SIDE))
    library.workload.check_area(image, grid, columns, rows, tile_side)
    blocks = _tiles(image, grid, *size)
    if asset:
        policy = {
            name: options.get("pyramidingPolicyOverrides", {}).get(name, options.get("pyramidingPolicy", "MEAN"))
            for name in image.names
        }
        bands = {band.name: band.type.dtype.str for band in image.bands}
        sampled = [name for name, rule in policy.items() if rule != "MEAN"]
        store.put_pixels(
            asset, bands, grid.crs, grid.transform, size, blocks, pyramiding=policy, sampled=sampled, **record
        )
        return
    import rasterio
    from rasterio.windows import Window

    types = {band.type.dtype for band in image.bands}
    if len(types) > 1:
        raise Refusal("Exported bands must have compatible data types; found inconsistent types.")
    no_data = options.get("noData", {}).get("floatValue")
    profile = {"crs": parse_crs(grid.crs).to_wkt(), "transform": rasterio.Affine(*grid.transform), "nodata": no_data}
    path = _file(store, request["fileExportOptions"], ".tif")
    with rasterio.open(path, "w", "GTiff", size[1], size[0], len(image.bands), dtype=types.pop(), **profile) as file:
        file.descriptions = image.names
        for (_, band, down, across), values in blocks:
            file.write(np.nan_to_num(values, nan=no_data or 0), band + 1, Window.from_slices(down, across))


def _tiles(image: Image, grid: Projection, height: int, width: int) -> Iterator[Block]:
    for top in range(0, height, TILE_ROWS):
        for left in range(0, width, TILE_COLUMNS):
            if top or left:
                gc.collect(0)  # The collector is off during a request, and the last tile's results hold cycles.
            rows, columns = range(top, min(top + TILE_ROWS, height)), range(left, min(left + TILE_COLUMNS, width))
            cells = Cells.block(grid, columns, rows)
            for at, band in enumerate(image.bands):
                values, mask = band.pixels.full(cells)
                index = (0, at, slice(rows.start, rows.stop), slice(columns.start, columns.stop))
                yield index, np.where(mask > 0, values, np.nan).reshape(len(rows), len(columns))
            del cells
