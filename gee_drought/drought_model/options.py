"""The options of a `DroughtModel`. A study file is checked by the same functions, so this imports nothing heavy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gee_drought.core.classes import parse_thresholds
from gee_drought.core.errors import DroughtError

ALL_MONTHS = tuple(range(1, 13))


@dataclass(frozen=True)
class Options:
    station_correction: bool
    calibrate_classes: bool
    thresholds: tuple[float, ...] | None
    calendar_months: list[int]
    outlook: bool
    folds: int
    seed: int


def checked_thresholds(classes: Any, calibrate_classes: bool) -> tuple[float, ...] | None:
    if classes is not None and calibrate_classes:
        raise DroughtError("`classes` fixes the class thresholds, so `calibrate_classes` must be off.")
    return None if classes is None else parse_thresholds(classes)


def checked_calendar_months(given: Any) -> list[int]:
    months = set(np.ravel(list(given) if isinstance(given, set) else given))
    if not months or not months <= set(ALL_MONTHS):
        raise DroughtError(f"Calendar months are numbers from 1 to 12, not {given!r}.")
    return sorted(map(int, months))


def checked_folds(given: Any) -> int:
    if not isinstance(given, int | np.integer) or given < 2:
        raise DroughtError(f"folds is a whole number from 2 up, not {given!r}.")
    return int(given)


def checked_seed(given: Any) -> int:
    if not isinstance(given, int | np.integer) or not 0 <= given < 2**32:
        raise DroughtError(f"seed is a whole number from 0 to {2**32 - 1}, not {given!r}.")
    return int(given)
