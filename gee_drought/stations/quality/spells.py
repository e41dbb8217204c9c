"""Finding spells of months that a fault explains better than the weather does. Arrays are month x station.

Evidence is the logarithm of how much likelier a value is under the fault than as it stands.
"""

import warnings

import numpy as np
from numpy.typing import NDArray

from gee_drought.stations.variables import Floats

# The evidence that it takes to begin a spell, and again to end one. One that lasts to the newest month pays once.
SWITCH_COST = 8.0
# Errors follow Student's t with this many degrees of freedom, so that one local storm proves little.
TAIL_DEGREES = 15
DEVIATIONS_PER_MEDIAN_ERROR = 1.4826


def empty_is_missing() -> warnings.catch_warnings:
    """A median of no values is missing, which is what we want and needs no warning."""
    return warnings.catch_warnings(action="ignore", category=RuntimeWarning)


def typical_error(errors: Floats, least: float) -> Floats:
    """Each station's standard deviation, from the median error so that the faults themselves do not inflate it.

    A station with no history gets a cautious multiple of the least.
    """
    with empty_is_missing():
        spread = DEVIATIONS_PER_MEDIAN_ERROR * np.nanmedian(np.abs(errors), axis=0)
    return np.maximum(np.nan_to_num(spread, nan=2.5 * least), least)


def log_likelihood(errors: Floats, spread: Floats) -> Floats:
    """Up to a constant."""
    return -(TAIL_DEGREES + 1) / 2 * np.log1p((errors / spread) ** 2 / TAIL_DEGREES)


def in_spell(evidence: Floats, must_end: bool = False) -> NDArray[np.bool_]:
    """The months on the likeliest path between sound and faulty (Viterbi's). A gap neither begins nor ends a spell.

    With `must_end`, only those that would stay in a spell even if the next month proved ordinary.
    """
    known = np.nan_to_num(evidence)
    from_before = _carried(known, -SWITCH_COST)
    from_after = _carried(known[::-1], -SWITCH_COST if must_end else 0)[::-1]
    return (from_before + known + from_after > 0) & ~np.isnan(evidence)


def in_open_spell(evidence: Floats) -> NDArray[np.bool_]:
    """The months of a spell that no later month has ended."""
    is_faulty = in_spell(evidence)
    is_sound = ~is_faulty & ~np.isnan(evidence)
    return is_faulty & ~np.logical_or.accumulate(is_sound[::-1])[::-1]


def _carried(evidence: Floats, start: float) -> Floats:
    """How far the months before each one favour the fault."""
    carried = np.full(evidence.shape, float(start))
    for month in range(1, len(evidence)):
        # Several times as fast as np.clip.
        carried[month] = np.minimum(np.maximum(carried[month - 1] + evidence[month - 1], -SWITCH_COST), SWITCH_COST)
    return carried
