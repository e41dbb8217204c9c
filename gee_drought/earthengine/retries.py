"""Trying a request again, only where that can help."""

import itertools
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import TypeVar

import ee
from google.auth.exceptions import RefreshError, TransportError

from gee_drought.core.errors import DroughtError

Result = TypeVar("Result")

ATTEMPTS = 10
HEAVY_ATTEMPTS = 5
# About a minute of pauses. After that the crowd may be this request's own aggregations.
CROWDED_ATTEMPTS = 7
FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 60.0

# The service answers these with HTTP 400, 429 or 503, so only the text tells them from other faults.
LARGE_TILE = re.compile("Output of image computation is too large|Reprojection output too large")
HEAVY = re.compile(
    "Computation timed out|memory (limit|capacity) exceeded|out of memory|Computed value (is )?too large|"
    f"Object too large|payload size exceeds|{LARGE_TILE.pattern}"
)
CROWDED = re.compile("Too many concurrent aggregations")
BUSY = re.compile("Too Many Requests|Quota exceeded|An internal error has occurred")

LESS_AT_ONCE = "Lower `concurrency`, or run the command again when the project's other work has finished."
TRY_LATER = "Finished work is kept; run the command again later."
ADVICE = {
    "Reprojection output too large": "Use a source with larger pixels, or a finer `resolution`.",
    "CRS of a map projection could not be parsed": 'Set `crs` to another, such as "EPSG:4326" or a UTM zone.',
    CROWDED.pattern: LESS_AT_ONCE,
}

_listeners: list[Counter[str]] = []


class ServiceError(DroughtError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class TooHeavy(ServiceError):
    """The request ran out of time or memory. A smaller one may pass."""

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(f"Earth Engine: {reason} {remedy_for(reason, remedy)}")
        self.reason = reason

    @property
    def is_about_tiles(self) -> bool:
        return bool(LARGE_TILE.search(self.reason))

    def advised(self, remedy: str) -> "TooHeavy":
        """With the advice of a caller that knows what was being computed."""
        return TooHeavy(self.reason, remedy)


class TooSlow(TooHeavy):
    """No reply came in time, which may be the network's fault."""

    def __init__(self) -> None:
        super().__init__("No reply came in time.", "Check the network, or raise `deadline_seconds`.")

    def advised(self, remedy: str) -> TooHeavy:
        return self


def remedy_for(reason: str, otherwise: str = "") -> str:
    """Some of the service's messages have one remedy, whatever was asked."""
    return next((remedy for text, remedy in ADVICE.items() if text in reason), otherwise)


def pause(attempt: int) -> None:
    time.sleep(min(LONGEST_PAUSE_SECONDS, FIRST_PAUSE_SECONDS * 2 ** (attempt - 1)) * random.uniform(0.5, 1))


@contextmanager
def counted_faults() -> Iterator[Counter[str]]:
    """How often each fault occurs meanwhile, in any thread, whether or not another attempt gets past it."""
    _listeners.append(faults := Counter[str]())
    try:
        yield faults
    finally:
        _listeners.pop()


def retried(request: Callable[[], Result], *, can_split: bool) -> Result:
    """A caller that `can_split` hears of TooHeavy at once. For others it is tried again."""
    heavy = 0
    for attempt in itertools.count(1):
        try:
            return request()
        except (ee.EEException, ConnectionError, TimeoutError, TransportError, RefreshError) as error:
            heavy += _is_heavy(error)
            _count(error)
            if final := _final_error(error, attempt, heavy, can_split):
                raise final from None
        pause(attempt)
    raise AssertionError("unreachable")


def _count(error: Exception) -> None:
    # That an asset is not there is an answer, and no fault.
    if (status := _status(error)) != HTTPStatus.NOT_FOUND:
        for faults in _listeners:
            faults[f"{status or type(error).__name__}: {error}"] += 1


def _is_heavy(error: Exception) -> bool:
    return isinstance(error, TimeoutError) or bool(HEAVY.search(str(error)))


def _final_error(error: Exception, attempt: int, heavy: int, can_split: bool) -> ServiceError | None:
    """None while another attempt may help."""
    is_last = attempt == ATTEMPTS
    if _is_heavy(error):
        if not (can_split or is_last or heavy == HEAVY_ATTEMPTS):
            return None
        return TooSlow() if isinstance(error, TimeoutError) else TooHeavy(str(error), TRY_LATER)
    if CROWDED.search(str(error)):
        return TooHeavy(str(error), LESS_AT_ONCE) if is_last or (can_split and attempt >= CROWDED_ATTEMPTS) else None
    if isinstance(error, RefreshError) and not error.retryable:
        return ServiceError(
            "Google no longer accepts these credentials. Run `earthengine authenticate`, or make a new key."
        )
    status = _status(error)
    if not _may_pass(error, status):
        return ServiceError(f"Earth Engine: {error} {remedy_for(str(error))}".strip(), status)
    return (
        ServiceError(f"Earth Engine failed {ATTEMPTS} times running: {error} {TRY_LATER}", status) if is_last else None
    )


def _status(error: Exception) -> int | None:
    """The client hides the HTTP status, but leaves the HTTP error as the context of its own."""
    return getattr(error.__context__, "status_code", None)


def _may_pass(error: Exception, status: int | None) -> bool:
    if not isinstance(error, ee.EEException):
        return True
    return status == 429 or (status or 0) >= 500 or bool(BUSY.search(str(error)))
