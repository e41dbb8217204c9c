"""Writing files so that an interrupted job leaves the old file or the new one, never half of either."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from gee_drought.errors import DroughtError

FORMULA_START = re.compile(r"^(?=[=+\-@\t\r])")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` when the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def refuse_overwrite(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise DroughtError(f"{path} already exists. Choose another name, or pass --overwrite to replace it.")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, default=str) + "\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table without its index. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy()
    for name in safe.columns:
        if safe[name].dtype.kind == "O" and not isinstance(safe[name].dtype, pd.PeriodDtype):
            texts = [value for value in safe[name].unique() if isinstance(value, str) and FORMULA_START.match(value)]
            if texts:
                safe[name] = safe[name].astype(object).replace({text: "'" + text for text in texts})
    with atomic(path) as scratch:
        safe.to_csv(scratch, index=False, float_format="%.8g", encoding="utf-8")


def check_format(found: object, supported: int, what: object) -> None:
    """Refuse a stored file or asset whose format version this release does not know."""
    if found != supported:
        raise DroughtError(
            f"{what} has format version {found}, and this release reads version {supported}. "
            "Upgrade gee-drought to open it."
        )
