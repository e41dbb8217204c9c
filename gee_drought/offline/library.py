"""One request's view of the assets: stored ones first, then the generated world's."""

import filecmp
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.offline import resampling, world
from gee_drought.offline.limits import Refusal
from gee_drought.offline.space import AFFINE_FIELDS, WGS84, Cells, Projection
from gee_drought.offline.store import Store, read_record
from gee_drought.offline.values import (
    INDEX,
    TIME,
    VERSION,
    Band,
    Collection,
    Feature,
    Geometry,
    Image,
    Lazy,
    Pixels,
    Raster,
    mask_where,
    type_of,
)
from gee_drought.offline.workload import Workload

KINDS = {"Image": "IMAGE", "ImageCollection": "IMAGE_COLLECTION", "Collection": "TABLE"}
SMALL_FILE_BYTES = 2**23
Reader = Callable[[int, int, Cells], Any]
"""From the number of an image and of its band to the values at some cells."""


class Library:
    def __init__(
        self, store: Store, generated: bool, today: pd.Timestamp | None = None, beside: Sequence["Library"] = ()
    ) -> None:
        """`beside` are the libraries of other stores, for a graph that joins the images of several."""
        self.store, self.generated, self.today, self.beside = store, generated, today, beside
        self.reads: set[tuple[str, int | None]] = set()
        """The asset and start time of each image whose pixels were read."""
        self.workload = Workload()
        self.has_partial_masks = False
        """Whether interpolation leaves fractional masks beside masked pixels. The service's way is unknown."""
        self.memos: list[dict[Any, Any]] = []
        """What the evaluator remembers. These hold the cycles among a request's objects."""
        self._loaded: dict[str, Any] = {}

    def forget(self) -> None:
        """Frees those objects far faster than the collector would find them."""
        while self.memos:
            self.memos.pop().clear()
        self._loaded.clear()
        self.workload = Workload(self.workload.most_calls)

    def record(self, asset: str) -> dict[str, Any] | None:
        return self.store.get(asset) or (world.record_on(asset, self.today) if self.generated else None)

    def load(self, caller: str, kind: str, asset: str) -> Any:
        record = self.record(asset)
        for other in self.beside:
            if record is None and other.record(asset):
                return other.load(caller, kind, asset)
            if record and asset not in self._loaded and not self._agrees_with(other, asset):
                raise Refusal(
                    f"{caller}: Two offline stores hold different assets named '{asset}'. "
                    "Compute the two images apart, or give the studies names of their own."
                )
        if record is None:
            hint = "" if self.generated or asset.startswith("projects/") else " The offline engine has no catalog."
            raise Refusal(
                f"{caller}: {kind} asset '{asset}' not found (does not exist or caller does not have access).{hint}"
            )
        if record["type"] != KINDS[kind]:
            raise Refusal(f"{caller}: Asset '{asset}' is not of type {kind}.")
        if asset not in self._loaded:
            self._loaded[asset] = self._open(asset, record)
        return self._loaded[asset]

    def size_of(self, asset: str, record: dict[str, Any]) -> tuple[int, ...]:
        """A stored image's rows and columns."""
        try:
            return np.lib.format.open_memmap(self.store.data(record), "r").shape[-2:]
        except (OSError, ValueError):
            raise self.store.unreadable(asset, record) from None

    def grid_of(self, asset: str, record: dict[str, Any]) -> dict[str, Any]:
        """A stored image's PixelGrid, as a band of its record has it."""
        if "data" not in record or not self.store.data(record).is_file():
            return {}
        height, width = self.size_of(asset, record)
        terms = zip(AFFINE_FIELDS, record["transform"], strict=True)
        grid = {
            "crsWkt" if "[" in record["crs"] else "crsCode": record["crs"],
            "dimensions": {"width": width, "height": height},
            "affineTransform": {name: value for name, value in terms if value},
        }
        return {"grid": grid}

    def _agrees_with(self, other: "Library", asset: str) -> bool:
        ours, theirs = self.store.get(asset) or {}, other.store.get(asset) or {}
        if "parts" in ours and "parts" in theirs:
            return ours["parts"] == theirs["parts"]
        if "data" not in ours or "data" not in theirs:
            return not (ours and theirs)
        return filecmp.cmp(self.store.data(ours), other.store.data(theirs), shallow=False)

    def _stored_reader(
        self, asset: str, record: dict[str, Any], native: Projection, *, is_part: bool = False
    ) -> Reader:
        if "parts" in record:
            return self._parts_reader(record["parts"], native)
        # Thousands of parts, each held whole, would fill the memory.
        read_file = _file_reader(self.store.data(record), native, 0 if is_part else SMALL_FILE_BYTES)

        def read(image: int, band: int, cells: Cells) -> Any:
            try:
                return read_file(image, band, cells)
            except (OSError, ValueError):
                raise self.store.unreadable(asset, record) from None

        return read

    def _parts_reader(self, parts: list[tuple[str, int]], native: Projection) -> Reader:
        """Of a collection whose images lie in other assets. `parts` names each image's asset, and its number there."""

        @cache
        def reader_of(part: str) -> Reader:
            record = self.store.get(part)
            if record is None:
                raise Refusal(f"The offline store has lost '{part}'. Restore it from a copy, or start a new store.")
            return self._stored_reader(part, record, native, is_part=True)

        return lambda image, band, cells: reader_of(parts[image][0])(parts[image][1], band, cells)

    def _open(self, asset: str, record: dict[str, Any]) -> Image | Collection:
        properties = {**record.get("properties", {}), "system:id": asset}
        if record["type"] == "TABLE":
            try:
                rows = record.get("features") or _table(self.store.data(record))
            except OSError:
                raise self.store.unreadable(asset, record) from None
            return Collection([_feature(row, str(at)) for at, row in enumerate(rows)], properties)
        if "bands" not in record:
            members = self.store.children(asset)
            return Collection(Lazy(len(members), lambda at: self.load("Image.load", "Image", members[at])), properties)
        native, sampled = Projection(record["crs"], tuple(record["transform"])), record.get("sampled", ())
        read = record.get("read") or self._stored_reader(asset, record, native)
        types = {name: type_of(dtype) for name, dtype in record["bands"].items()}
        # On the service, an image's version is the microsecond at which it was stored.
        stored_at = int(np.datetime64(record.get("updateTime", "2020Z").removesuffix("Z"), "us").astype(np.int64))

        def band(at: int, number: int, name: str, time: int | None) -> Band:
            def native_pixels(cells: Cells) -> Raster:
                self.reads.add((asset, time))
                values = read(at, number, cells)
                return values, mask_where(~np.isnan(values))

            stored = Pixels(native_pixels)
            return Band(
                name,
                types[name],
                Pixels(lambda cells: resampling.from_pyramid(stored, native, cells, name in sampled)),
                native,
            )

        def image(at: int, time: int | None, own: dict[str, Any]) -> Image:
            version = record["versions"][at] if "versions" in record else stored_at
            return Image([band(at, number, name, time) for number, name in enumerate(types)], {**own, VERSION: version})

        if record["type"] == "IMAGE":
            return image(0, properties.get(TIME), {**properties, INDEX: asset.rpartition("/")[2]})
        times = np.asarray(record["times"], np.int64)

        def member(at: int) -> Image:
            return image(at, int(times[at]), {TIME: int(times[at]), INDEX: str(at), "system:id": f"{asset}/{at}"})

        versions = np.broadcast_to(record.get("versions", stored_at), times.shape)
        return Collection(Lazy(len(times), member), properties, times, versions)


@lru_cache(maxsize=32)
def _table(path: Path) -> list[dict[str, Any]]:
    return read_record(path)["features"]


def _feature(row: dict[str, Any], index: str) -> Feature:
    shape = row["geometry"]
    return Feature(
        Geometry(shape["type"], shape["coordinates"], geodesic=shape.get("geodesic")),
        {**row["properties"], INDEX: index},
    )


def _layout(path: Path) -> tuple[np.dtype, int, tuple[int, ...]]:
    array = np.lib.format.open_memmap(path, "r")
    return array.dtype, array.offset, array.shape


def _round_the_globe(columns: NDArray, grid: Projection, width: int) -> NDArray:
    """Of a grid that runs past the 180th meridian: its columns at 181 degrees east are those at 179 west."""
    size, _, left, *_ = grid.transform
    if grid.crs != WGS84 or max(abs(left), abs(left + width * size)) < 180 + abs(size):
        return columns
    return np.where((columns >= 0) & (columns < width), columns, columns % round(360 / abs(size)))


def _file_reader(path: Path, grid: Projection, most_held_bytes: int) -> Reader:
    layout = cache(partial(_layout, path))
    small_file = cache(lambda: np.load(path).ravel() if path.stat().st_size <= most_held_bytes else None)

    def read(image: int, band: int, cells: Cells) -> Any:
        """Of a large asset only the rows that are needed, so that memory does not grow with it."""
        dtype, offset, (_, bands, height, width) = layout()

        def locate() -> tuple[Any, int, Any]:
            columns = _round_the_globe(cells.columns, grid, width)
            inside = (cells.rows >= 0) & (cells.rows < height) & (columns >= 0) & (columns < width)
            flat = (cells.rows * width + columns)[inside]
            first = int(flat.min()) if len(flat) else 0
            return None if inside.all() else inside, first, flat - first

        inside, first, positions = cells.derived(("file", height, width), locate)
        start = (image * bands + band) * height * width + first
        if (whole := small_file()) is not None:
            found = whole[start:].take(positions)
        else:
            count = int(positions.max(initial=0)) + 1
            found = np.fromfile(path, dtype, count, offset=offset + start * dtype.itemsize).take(positions)
        if inside is None:
            return found.astype(float)
        values = np.full(cells.size, np.nan)
        values[inside] = found
        return values

    return read
