"""The tables of a finished step, kept with the fingerprint of what they were computed from."""

import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from gee_drought.files import check_format, write_text
from gee_drought.workflow.bundle import read_json

FORMAT = 1

Tables = dict[str, pd.DataFrame]


def load(path: Path, key: str) -> Tables | None:
    if not path.exists():
        return None
    content = read_json(path)
    check_format(content.get("format"), FORMAT, path)
    if content["key"] != key:
        return None
    return {name: pd.DataFrame(columns) for name, columns in content["tables"].items()}


def save(path: Path, key: str, tables: Tables) -> None:
    columns = {name: table.to_dict("list") for name, table in tables.items()}
    write_text(path, json.dumps({"format": FORMAT, "key": key, "tables": columns}, default=str))


def once(path: Path, key: str, compute: Callable[[], Tables]) -> Tables:
    """The stored tables if they are current; otherwise new ones, which are stored."""
    tables = load(path, key)
    if tables is None:
        save(path, key, tables := compute())
    return tables


def stacked(parts: dict[int, Tables]) -> Tables:
    """Each scale's tables joined under their names, with a first column `scale`."""
    names = dict.fromkeys(name for tables in parts.values() for name in tables)
    return {
        name: pd.concat({scale: tables[name] for scale, tables in parts.items()}, names=["scale"])
        .reset_index(0)
        .reset_index(drop=True)
        for name in names
    }
