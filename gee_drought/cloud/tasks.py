"""Export tasks that are safe to ask for twice. A task's description names its target, so a rerun can find it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import ee

from gee_drought.cloud import assets
from gee_drought.cloud.service import Service
from gee_drought.errors import DroughtError
from gee_drought.naming import fingerprint, slug
from gee_drought.progress import track

FIRST_POLL_SECONDS = 0.01
LONGEST_POLL_SECONDS = 30.0


@dataclass(frozen=True)
class Export:
    target: str
    task: Callable[[str], Any]
    """Builds the unstarted task from its description. It is called only if the task is needed."""
    to_asset: bool = True
    replace: bool = False


@dataclass(frozen=True)
class Outcome:
    target: str
    state: str
    """One of exists, running, done and failed."""
    reason: str = ""


def study_tasks(service: Service) -> list[dict[str, Any]]:
    """This study's operations, newest first."""
    operations = service.call(ee.data.listOperations)
    return [op for op in operations if op["metadata"].get("description", "").startswith(service.task_prefix)]


def cancel(service: Service, name: str) -> None:
    service.call(lambda: ee.data.cancelOperation(name))


def wait(service: Service, name: str) -> dict[str, Any]:
    pause, give_up = FIRST_POLL_SECONDS, time.monotonic() + service.task_hours * 3600
    while not (operation := service.call(lambda: ee.data.getOperation(name))).get("done"):
        if time.monotonic() > give_up:
            raise DroughtError(
                f"Task {operation['metadata']['description']} is still running after {service.task_hours:g} hours "
                "(engine.task_hours). It goes on; run the command again to pick it up."
            )
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_POLL_SECONDS)
    return operation


def failure(operation: dict[str, Any]) -> str:
    """Why a finished task gave no result; empty if it did."""
    state = operation["metadata"]["state"]
    return "" if state == "SUCCEEDED" else operation.get("error", {}).get("message", state.capitalize())


def run(service: Service, exports: Sequence[Export], *, until_done: bool = True) -> list[Outcome]:
    """Skip what exists, adopt what is running, start the rest."""
    if not exports:
        return []
    # Tasks are listed before assets, so that one finishing in between is seen as one or the other.
    known = study_tasks(service)
    running = {op["metadata"]["description"]: op["name"] for op in known if not op.get("done")}
    # Drive and Cloud Storage cannot be listed from here, so a finished task stands for its file.
    delivered = {op["metadata"]["description"] for op in known if op["metadata"]["state"] == "SUCCEEDED"}
    for parent in sorted({export.target.rpartition("/")[0] for export in exports if export.to_asset}):
        assets.create(service, parent)
    outcomes, started = {}, []
    for export in exports:
        description = f"{service.task_prefix}{slug(export.target.rpartition('/')[2])}:{fingerprint(export.target)}"
        if description in running:
            started.append((export, running[description]))
        elif _is_stored(service, export) or (description in delivered and not (export.to_asset or export.replace)):
            outcomes[export.target] = Outcome(export.target, "exists")
        else:
            started.append((export, _start(service, export.task(description))))
    if until_done and started:
        for export, name in track(started, f"Waiting for {len(started)} export task(s)"):
            reason = failure(wait(service, name))
            # A second copy of the job may have won the race for the same asset.
            failed = reason and not _is_stored(service, export)
            outcomes[export.target] = Outcome(export.target, "failed" if failed else "done", reason if failed else "")
    return [outcomes.get(export.target, Outcome(export.target, "running")) for export in exports]


def require(service: Service, exports: Sequence[Export]) -> None:
    """Make sure that these assets exist."""
    stored = service.each(partial(_is_stored, service), exports)
    missing = [export for export, is_stored in zip(exports, stored, strict=True) if not is_stored]
    raise_failures(run(service, missing))


def raise_failures(outcomes: Sequence[Outcome]) -> None:
    failed = [f"The export to {each.target} failed: {each.reason}" for each in outcomes if each.state == "failed"]
    if failed:
        raise DroughtError("\n".join([*failed, "Run the command again to retry."]))


def _is_stored(service: Service, export: Export) -> bool:
    return export.to_asset and not export.replace and assets.describe(service, export.target) is not None


def _start(service: Service, task: Any) -> str:
    # A task keeps its request id, by which the service knows a repeat after a lost reply.
    service.call(task.start)
    service.exports_started += 1
    return task.name
