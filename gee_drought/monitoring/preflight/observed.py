"""The facts about sources and tasks that only a real account can show, in the form that a bug report has them."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from gee_drought.earthengine.connection import TASK_PREFIX
from gee_drought.sources.resolved import Inventory, ResolvedSource

NEWEST_TASKS = 200


def of_source(source: ResolvedSource) -> dict[str, Any]:
    """With every digit of its grid, since the last ones decide whether it is interpolated."""
    about = {
        "source": source.label,
        "band": source.layer.band,
        "crs": source.crs,
        "transform": list(source.transform),
        "metres": source.metres,
        "cadence": source.product.cadence,
    }
    if not isinstance(source.images, Inventory):
        return about
    starts = source.images.starts
    return about | {"images": len(starts), "oldest": starts[0].isoformat(), "newest": starts[-1].isoformat()}


def of_tasks(operations: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [_of_task(operation) for operation in operations[:NEWEST_TASKS]]


def _of_task(operation: Mapping[str, Any]) -> dict[str, Any]:
    about = operation["metadata"]
    return {
        "task": about["description"].removeprefix(TASK_PREFIX),
        "state": about["state"],
        "created": about["createTime"],
        "queued_seconds": _seconds(about["createTime"], about.get("startTime")),
        "running_seconds": _seconds(about.get("startTime"), about.get("endTime")),
        "attempt": about.get("attempt"),
        "eecu_seconds": about.get("batchEecuUsageSeconds"),
        "reason": operation.get("error", {}).get("message", ""),
    }


def _seconds(start: str | None, end: str | None) -> float | None:
    """None for a step that a task has not finished. Such a time is absent, or else the start of 1970."""
    if not (start and end) or min(start, end).startswith("1970"):
        return None
    return round((pd.Timestamp(end) - pd.Timestamp(start)).total_seconds(), 1)
