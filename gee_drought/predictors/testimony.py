"""What the witnesses make of a suspect month of a source. These are rules on arrays alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gee_drought.core.verdicts import DOUBTED, SET_ASIDE, SOUND
from gee_drought.predictors.source_faults import Suspicion, Verdict, Withheld

# Between a witness's departure and the source's: up to where they agree, and from where they contradict each other.
RAIN_GAPS, TEMPERATURE_GAPS = (np.log(3), np.log(6)), (2.0, 3.5)
# Rain that departs this share of the way confirms too.
CONFIRMING_SHARE = 0.6
# One or two stations can be broken themselves, so they have no weight against another witness.
FEW_STATIONS, MANY_STATIONS = 3, 8
LEVELS = (SOUND, DOUBTED, SET_ASIDE)


class Witness(NamedTuple):
    name: str
    cells: NDArray
    """For each of its values, the position of the cell that it speaks for."""
    departures: NDArray
    is_stations: bool


def decide(
    suspicion: Suspicion,
    departures: NDArray,
    witnesses: Sequence[Witness],
    is_rain: bool,
    beside: Sequence[Suspicion | None],
) -> Verdict:
    """`departures` are the source's own, by cell. `beside` is of the months before and after, as far as they exist."""
    hearing = [(witness, *_heard(witness, suspicion.cells, departures, is_rain)) for witness in witnesses]
    confirming = [(witness, weight) for witness, agrees, weight in hearing if agrees]
    contradicting = [(witness, weight) for witness, agrees, weight in hearing if agrees is False]
    against = sum(weight for _, weight in contradicting)
    level, is_zeros = LEVELS.index(suspicion.state), suspicion.withheld == Withheld.ZEROS
    is_between_ordinary = len(beside) == 2 and all(each is None or each.state == SOUND for each in beside)

    if any(witness.is_stations and weight for witness, weight in confirming):
        # Stations and a source can come through one broken download, and zeros are what it leaves.
        level = int(is_zeros and bool(against))
    elif confirming and against:
        level = max(level, 1) if all(witness.is_stations for witness, _ in confirming) else 1
    elif confirming:
        is_weak = is_zeros or not any(weight for _, weight in confirming)
        level = int(is_weak and suspicion.state == SET_ASIDE)
    elif contradicting:
        level = min(level + against, 2)
    elif suspicion.may_pass and is_between_ordinary:
        level = 0
    unlike = f", unlike {' and '.join(witness.name for witness, _ in contradicting)}" if contradicting else ""
    return Verdict(LEVELS[level], suspicion.reason + unlike, suspicion.withheld) if level else Verdict()


def _heard(witness: Witness, suspect: NDArray, departures: NDArray, is_rain: bool) -> tuple[bool | None, int]:
    """Whether a witness agrees in the suspect cells, or None if it cannot say, and its weight from 0 to 2."""
    there = suspect[witness.cells] & np.isfinite(witness.departures)
    count = int(there.sum())
    if not count or not (witness.is_stations or 2 * count >= suspect.sum()):
        return None, 0
    weight = (count >= FEW_STATIONS) + (count >= MANY_STATIONS) if witness.is_stations else 1
    own, theirs = np.median(departures[witness.cells[there]]), np.median(witness.departures[there])
    agreeing, contrary = RAIN_GAPS if is_rain else TEMPERATURE_GAPS
    if abs(own - theirs) < agreeing or (is_rain and theirs / own > CONFIRMING_SHARE):
        return True, weight
    # Of two that disagree, the one that is nearer its normal is believed.
    return (False, weight) if abs(own - theirs) > contrary and abs(theirs) < abs(own) / 2 else (None, 0)
