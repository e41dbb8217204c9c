"""Export tasks that are safe to ask for twice. A task's description names its target, so a rerun can find it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import ee
import pandas as pd

from gee_drought.core.errors import DroughtError, listing
from gee_drought.core.naming import fingerprint, slug
from gee_drought.core.progress import log, track
from gee_drought.earthengine import assets, retries
from gee_drought.earthengine.connection import TASK_PREFIX, Connection
from gee_drought.earthengine.exports import Export

FIRST_POLL_SECONDS = 0.01
LONGEST_POLL_SECONDS = 30.0
CROWDED_STARTS = 4
TOO_HEAVY = (
    "It is too heavy even in the smallest pieces. Use a coarser `resolution`, a smaller region, "
    "a source with larger pixels, or a model with fewer trees."
)


class Started(NamedTuple):
    export: Export
    operation: str = ""
    parts: Sequence["Started"] = ()
    """Without an `operation`, the export still waits for these."""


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


def wait(connection: Connection, name: str, meanwhile: Callable[[], object] = tuple) -> dict[str, Any]:
    """Once the wait has lasted most of a minute, each pause shows any change in the queue and calls `meanwhile`."""
    pause, give_up, shown = FIRST_POLL_SECONDS, time.monotonic() + connection.task_hours * 3600, ""
    while not (operation := connection.call(lambda: ee.data.getOperation(name))).get("done"):
        if time.monotonic() > give_up:
            raise DroughtError(
                f"Task {operation['metadata']['description']} is still running after {connection.task_hours:g} hours "
                "(`task_hours`). It goes on; run the command again to pick it up."
            )
        if pause == LONGEST_POLL_SECONDS:
            queue = _queue_in_words(connection)
            if queue and queue != shown:
                log.info(queue)
                shown = queue
            meanwhile()
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_POLL_SECONDS)
    connection.eecu_seconds[name] = operation["metadata"].get("batchEecuUsageSeconds")
    return operation


def _queue_in_words(connection: Connection) -> str:
    oldest_first, sentences = table(connection)[::-1], []
    for state, word in (("RUNNING", "Running"), ("PENDING", "Queued")):
        names = oldest_first.loc[oldest_first["state"] == state, "task"]
        if len(names):
            sentences.append(f"{word}: {listing([name.rpartition(':')[0] for name in names])}.")
    return " ".join(sentences)


def failure(operation: dict[str, Any]) -> str:
    """Why a finished task gave no result; empty if it did."""
    state = operation["metadata"]["state"]
    return "" if state == "SUCCEEDED" else operation.get("error", {}).get("message", state.capitalize())


def run(connection: Connection, exports: Sequence[Export], *, until_done: bool = True) -> list[Outcome]:
    return Batch(connection, exports).outcomes(until_done)


class Batch:
    """Exports that are under way. It skips what exists, adopts what is running, and starts the rest.

    What turns out too heavy is started again in a lighter form.
    """

    def __init__(self, connection: Connection, exports: Sequence[Export]) -> None:
        self.connection, self.exports = connection, exports
        self.meanwhile: Callable[[], object] = tuple
        # Tasks are listed before assets, so that one finishing in between is seen as one or the other.
        known = study_tasks(connection) if exports else []
        self.newest = {op["metadata"]["description"]: op for op in reversed(known)}
        self.running = {op["metadata"]["description"]: op["name"] for op in known if not op.get("done")}
        # Drive and Cloud Storage cannot be listed from here, so a finished task stands for its file.
        self.delivered = {op["metadata"]["description"] for op in known if op["metadata"]["state"] == "SUCCEEDED"}
        for parent in sorted({export.target.rpartition("/")[0] for export in exports if export.to_asset}):
            assets.create(connection, parent)
        self.launched = {export.target: self._launch(export) for export in exports}

    def outcomes(self, until_done: bool) -> list[Outcome]:
        under_way = {target: started for target, started in self.launched.items() if started}
        outcomes = {target: _so_far(target, started) for target, started in self.launched.items()}
        if until_done and under_way:
            for target, started in track(under_way.items(), f"Waiting for {len(under_way)} export task(s)"):
                reason = self._finish_all(started)
                outcomes[target] = Outcome(target, "failed" if reason else "done", reason)
        return [outcomes[export.target] for export in self.exports]

    def require(self, meanwhile: Callable[[], object] = tuple) -> None:
        """Wait until all are there. `meanwhile` is called once if the wait is long."""
        self.meanwhile = cache(meanwhile)
        raise_failures(self.outcomes(until_done=True))

    def _launch(self, export: Export) -> list[Started]:
        """The tasks that will make an export. None if it exists."""
        description = _description(self.connection, export)
        if description in self.running:
            return [Started(export, self.running[description])]
        is_delivered = description in self.delivered and not (export.to_asset or export.replace)
        if is_delivered or _is_stored(self.connection, export):
            return []
        was_too_heavy = description in self.newest and retries.HEAVY.search(failure(self.newest[description]))
        if was_too_heavy and (lighter := export.lighter()):
            return self._launch_all(lighter)
        if parts := self._launch_all(export.parts):
            return [Started(export, parts=parts)]
        return [self._start(export)]

    def _finish_all(self, started: Sequence[Started]) -> str:
        """Why one of them failed; empty if none did.

        After a failure the others are left to run. Splitting each of them too would take hundreds of hopeless tasks.
        """
        return next(filter(None, map(self._finish, started)), "")

    def _finish(self, started: Started, starts: int = 1) -> str:
        export = started.export
        if started.parts:
            return self._finish_all(started.parts) or self._finish(self._start(export))
        reason = failure(wait(self.connection, started.operation, self.meanwhile))
        # A second copy of the job may have won the race for the same asset.
        if not reason or _is_stored(self.connection, export):
            for part in export.parts:
                assets.delete(self.connection, part.target)
            return ""
        is_crowded, is_heavy = retries.CROWDED.search(reason), retries.HEAVY.search(reason)
        if is_crowded and starts < CROWDED_STARTS:
            retries.pause(retries.ATTEMPTS)
            return self._finish(self._start(export), starts + 1)
        if is_heavy and (lighter := export.lighter()):
            log.info(f"The export to {export.target} was too heavy, and is started again in smaller pieces.")
            return self._finish_all(self._launch_all(lighter))
        return f"{reason} {retries.remedy_for(reason, TOO_HEAVY if is_heavy else '')}".strip()

    def _launch_all(self, exports: Sequence[Export]) -> list[Started]:
        return [started for export in exports for started in self._launch(export)]

    def _start(self, export: Export) -> Started:
        task = export.task(_description(self.connection, export))
        # A task keeps its request id, by which the service knows a repeat after a lost reply.
        self.connection.call(task.start)
        self.connection.exports_started += 1
        return Started(export, task.name)


def _so_far(target: str, started: Sequence[Started]) -> Outcome:
    has_parts = any(each.parts for each in started)
    reason = "it is made in parts. Once their tasks have finished, give this command again to join them"
    return Outcome(target, "running" if started else "exists", reason if has_parts else "")


def _description(connection: Connection, export: Export) -> str:
    name = slug(export.target.rpartition("/")[2])
    return f"{connection.task_prefix}{name}:{fingerprint(export.target + export.attempt)}"


def cancel_exports(connection: Connection, exports: Sequence[Export]) -> None:
    """Those of them that are queued or running."""
    descriptions = {_description(connection, export) for export in exports}
    for operation in study_tasks(connection):
        if not operation.get("done") and operation["metadata"]["description"] in descriptions:
            cancel(connection, operation["name"])


def missing(connection: Connection, exports: Sequence[Export]) -> list[Export]:
    stored = connection.each(partial(_is_stored, connection), exports)
    return [export for export, is_stored in zip(exports, stored, strict=True) if not is_stored]


def start(connection: Connection, exports: Sequence[Export]) -> Batch:
    """Start those of these assets that are missing, and do not wait."""
    return Batch(connection, missing(connection, exports))


def require(connection: Connection, exports: Sequence[Export]) -> None:
    """Make sure that these assets exist."""
    start(connection, exports).require()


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
