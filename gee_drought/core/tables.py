"""Named tables: joining those of several scales, and keeping them on disk."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from gee_drought.core.files import check_format, read_cached_json, write_text
from gee_drought.core.naming import fingerprint

Tables = dict[str, pd.DataFrame]


def stacked(parts: Mapping[Any, Tables]) -> Tables:
    """Each scale's tables joined under their names, with a first column `scale`."""
    joined = {}
    for name in dict.fromkeys(name for tables in parts.values() for name in tables):
        each_scale = [tables[name].assign(scale=scale) for scale, tables in parts.items()]
        # An empty table would turn the others' numbers into objects.
        table = pd.concat([each for each in each_scale if len(each)] or each_scale, ignore_index=True)
        joined[name] = table[["scale", *table.columns.drop("scale")]]
    return joined


# --- The tables of a finished step, kept with the fingerprint of what they were computed from.

FORMAT = 2


def load_tables(path: Path, key: str) -> Tables | None:
    """None where the file is absent, damaged or was computed from something else."""
    content = read_cached_json(path)
    if content is None or "format" not in content:
        return None
    check_format(content["format"], FORMAT, path)
    if content.get("key") != key or content.get("checksum") != fingerprint(content.get("tables")):
        return None
    return {name: pd.DataFrame(columns) for name, columns in content["tables"].items()}


def save_tables(path: Path, key: str, tables: Tables) -> None:
    columns = {name: table.to_dict("list") for name, table in tables.items()}
    content = {"format": FORMAT, "key": key, "checksum": fingerprint(columns), "tables": columns}
    write_text(path, json.dumps(content, default=str))


def kept_tables(path: Path, key: str, compute: Callable[[], Tables]) -> Tables:
    """The stored tables if they are current; otherwise new ones, which are stored."""
    tables = load_tables(path, key)
    if tables is None:
        save_tables(path, key, tables := compute())
    return tables
