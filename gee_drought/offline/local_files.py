"""NetCDF and GeoTIFF files served as assets. A file is copied into the store once, under the hash of its content."""

import errno
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from gee_drought.offline import file_sets
from gee_drought.offline.store import Store


@dataclass
class ServedFile:
    asset: str
    """A collection if the variable is dated, or else an image. Its properties say what `era5` has found."""
    band: str
    """The variable, under a name that the service would take."""
    unit: str | None
    extent: str


def serve(store: Store, path: Path, band: str, project: str, first_month: str | None = None) -> ServedFile:
    """`path` is a file, a folder or a pattern. `first_month` dates the bands of one file that has no dates."""
    folder = f"projects/{project}/assets/files"
    if path.is_file():
        asset = f"{folder}/{_content_id(path, band + (f' from {first_month}' if first_month else ''))}"
        record = _made_once(store, asset, lambda: _copy(store, asset, path, band, first_month, None))
    else:
        files = file_sets.find(path)
        parts = {name: f"{folder}/parts/{_content_id(file, band)}" for name, file in files.items()}

        def member(name: str, is_running: bool | None) -> file_sets.Member:
            reading = {None: "", True: "-running", False: "-not-running"}[is_running]
            return _member(store, name, parts[name] + reading, files[name], band, is_running)

        asset = f"{folder}/{hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]}"
        record = _made_once(store, asset, lambda: store.put(asset, file_sets.joined(files, member)))
    if first_month and (begins := str(np.datetime64(min(record["times"]), "ms"))[:7]) != first_month:
        raise ValueError(f"its own dates begin in {begins}, and first_month is {first_month}. Remove first_month.")
    return ServedFile(asset, next(iter(record["bands"])), **record["about_file"])


def _content_id(path: Path, reading: str) -> str:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(reading.encode())
    # A GeoTIFF's grid, mask, scale and band names can stand in files beside it.
    sidecars = [Path(f"{path}.aux.xml"), Path(f"{path}.msk"), path.with_suffix(".tfw")]
    for sidecar in sidecars if path.suffix.lower() in (".tif", ".tiff") else []:
        if sidecar.is_file():
            digest.update(sidecar.read_bytes())
    return digest.hexdigest()[:20]


def _made_once(store: Store, asset: str, make: Callable[[], None]) -> dict[str, Any]:
    if record := _record(store, asset):
        return record
    # Of two jobs that start on one file, the second waits and takes the first's copy.
    store.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(store.folder / "files.lock"):
        if not _record(store, asset):
            make()
    return _record(store, asset)


def _record(store: Store, asset: str) -> dict[str, Any]:
    """Empty if there is no copy. One without properties was made before they were read, and is made again."""
    record = store.get(asset) or {}
    return record if {"about_file", "properties"} <= record.keys() else {}


def _member(store: Store, name: str, asset: str, path: Path, band: str, is_running: bool | None) -> file_sets.Member:
    try:
        if not _record(store, asset):
            _copy(store, asset, path, band, None, is_running)
    except (OSError, ValueError) as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise
        cause = str(error).rstrip(".")
        remedy = "If only this file is at fault, replace it, or leave it out with a narrower pattern."
        raise ValueError(f"{name}: {cause}. {remedy}") from None
    return file_sets.Member(name, asset, _record(store, asset))


def _copy(store: Store, asset: str, path: Path, band: str, first_month: str | None, is_running: bool | None) -> None:
    # Imported here, because the readers are slow to load and a file is copied only once.
    from gee_drought.offline import file_copies

    file_copies.copy(store, asset, path, band, first_month, is_running)
