"""Writing files so that an interrupted job leaves the old file or the new one, never half of either."""

import errno
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
from filelock import FileLock

from gee_drought.core.errors import DroughtError

FORMULA_START = re.compile(r"^(?=[=+\-@\t\r])")
CODE_SUFFIXES = (".py", ".toml", ".html", ".css", ".js")
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
FULL_DISK_BYTES = 2**20
SCRATCH_PREFIX = ".gee-drought-scratch-"
SCRATCH_LOCK = re.compile(re.escape(SCRATCH_PREFIX) + r"[0-9a-f]{32}\.lock")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` when the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned_scratch(path.parent)
    try:
        with _scratch_folder(path.parent) as folder:
            yield folder / path.name
            (folder / path.name).replace(path)
    except Exception as error:
        # HDF5 and GDAL report a full disk in errors of their own, which do not name the cause.
        is_full = not isinstance(error, DroughtError) and shutil.disk_usage(path.parent).free < FULL_DISK_BYTES
        if is_full:
            raise explained(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), path) from None
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            raise explained(error, path) from None
        raise


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    """A folder, because GDAL writes files of its own beside the one that it is given."""
    lock = parent / f"{SCRATCH_PREFIX}{uuid.uuid4().hex}.lock"
    with _owning_scratch(lock) as folder:
        folder.mkdir()
        yield folder


@contextmanager
def _owning_scratch(lock: Path, timeout: float = -1) -> Iterator[Path]:
    """Hold a scratch folder's lock, and then remove both. The system frees the lock of a process that dies."""
    folder, held = lock.with_suffix(""), FileLock(lock, timeout=timeout)
    held.acquire()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        held.release()
        lock.unlink(missing_ok=True)


def remove_abandoned_scratch(folder: Path) -> None:
    """Remove what killed jobs were writing in a folder. What a live job is writing is locked, and stays."""
    for lock in folder.glob(f"{SCRATCH_PREFIX}*.lock"):
        if SCRATCH_LOCK.fullmatch(lock.name):
            # A lock that is held raises a TimeoutError, and another user's a PermissionError.
            with suppress(OSError), _owning_scratch(lock, timeout=0):
                pass


def explained(error: OSError, place: object) -> DroughtError:
    """A fault of the file system, with its remedy."""
    if error.errno in NO_ROOM:
        return DroughtError(f"Cannot write {place}: {error.strerror}. Free some space and run the command again.")
    return DroughtError(f"{place}: {error.strerror or error}. Check the path and its permissions.")


def stamp(path: Path) -> list[int]:
    """It changes when the file is written, and takes no reading. Empty if there is no file."""
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.is_file() else []


def digest(path: Path) -> str:
    status = path.stat()
    return _digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=2**18)
def _digest(path: Path, *size_and_times: int) -> str:
    """`size_and_times` only keys the cache, so that a file is read again once it has changed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def code_digests() -> list[str]:
    """Of our own code and templates. A checkout changes without a new version number."""
    return [digest(path) for path in sorted(Path(__file__).parents[1].rglob("*")) if path.suffix in CODE_SUFFIXES]


def read_cached_json(path: Path) -> dict[str, Any] | None:
    """None for a file that is absent or damaged. What it held can be made again."""
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        return None
    return content if isinstance(content, dict) else None


def relative_path(file: Path, folder: Path) -> str:
    # Two drives of one Windows machine have no relative path.
    return os.path.relpath(file, folder) if file.drive == folder.drive else str(file)


def size_text(size: float) -> str:
    for unit, factor in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= 0.9995 * factor:
            return f"{size / factor:.3g} {unit}"
    return f"{size:.0f} B"


def refuse_overwrite(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise DroughtError(f"{path} already exists. Choose another name, or pass --overwrite, or overwrite=True.")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, default=str) + "\n")


def copy_file(source: Path, path: Path) -> None:
    with atomic(path) as scratch:
        shutil.copyfile(source, scratch)


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        add_csv_lines(file, table, header=True)


def add_csv_lines(file: BinaryIO, table: pd.DataFrame, *, header: bool) -> None:
    """Without its index. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy()
    for name in safe.columns:
        if safe[name].dtype.kind == "O" and not isinstance(safe[name].dtype, pd.PeriodDtype):
            texts = [value for value in safe[name].unique() if isinstance(value, str) and FORMULA_START.match(value)]
            if texts:
                safe[name] = safe[name].astype(object).replace({text: "'" + text for text in texts})
    safe.to_csv(file, header=header, index=False, float_format="%.8g", encoding="utf-8")


def check_format(found: object, newest: int, what: object) -> None:
    """Refuse a stored file or asset whose format version this release does not know. Every earlier one is read."""
    if found not in range(1, newest + 1):
        raise DroughtError(
            f"{what} has format version {found}, and this release reads up to version {newest}. "
            "Upgrade gee-drought to open it."
        )
