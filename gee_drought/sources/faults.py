"""What makes a month of a source suspect, judged at some cells spread over the region. These are rules on arrays alone.

A month is suspect where it is far from the source's own climate. The references in those cells decide. Without any,
low rain is only ever doubted: Spain and Texas have had real months with a hundredth of their normal rain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gee_drought.core.verdicts import DOUBTED, SET_ASIDE, SOUND, rain_departure
from gee_drought.sources.catalog import KELVIN_AT_FREEZING, Variable

MIN_YEARS = 5
# A fault in a smaller share of the cells cannot be told from local weather, except for zeros.
SUSPECT_SHARE, ZERO_SHARE, LEAST_CELLS = 0.2, 0.03, 2

NO_RAIN_MM = 0.05
# With a lower normal, a month tells nothing by being dry.
TELLING_MM = 20
# Against the normal: where dryness is suspect, where it may be another unit, and where later months cannot clear it.
DRY_RATIO, UNIT_RATIO, LASTING_DOUBT_RATIO, UNIT_SHARE = 6, 12, 20, 0.75
# A change of unit lasts. Over such a spell, this share of the cells has under 1/DRY_RATIO of at least SPELL_MM.
SPELL_MONTHS, SPELL_MM, SPELL_SHARE = (3, 6), 100, 0.6
# A fifth of the cells will do if it ends abruptly or is this deep. A month of it has under a third of its normal.
DEEP_SPELL_RATIO, IN_SPELL_RATIO = 15, 3
# Where a dry year's month has under this share of normal, a small region can have any month with almost no rain.
ERRATIC_SHARE = 0.4
# Against a dry year's rain. Real zeros fell where that is up to 36 mm, but never over a whole large region.
NEVER_DRY_MM, NEVER_ZERO_MM, LARGE_REGION_KM = 5, 60, 400
# Against the rain of a wet year's wettest month. Real floods, such as Harvey's, reached 2.4 times that.
WET_RATIO, FLOOD_RATIO, NO_FLOOD_RATIO = 4, 3, 6
WET_MM, NO_FLOOD_MM = 150, 600

# In widths of a calendar month's usual range, and in degrees. Real months reached 1.7 widths.
SUSPECT_WIDTHS, DOUBTED_WIDTHS, SUSPECT_K, DOUBTED_K = 1.5, 3.5, 4, 6
# Other variables may leave the record's range by this many times its width, which is at least a share of the physical.
MARGIN, LEAST_WIDTH = 2, 0.08
# One cell of a variable without a known range, against the whole region's record. Amounts have long upper tails.
CELL_MARGIN_BELOW, CELL_MARGIN_ABOVE = 4, 10
FLAT_CELLS = 8


class Withheld(Enum):
    """What no map may read of a month. The value is what a cell must exceed to be read."""

    NOTHING = -1e30
    ZEROS = NO_RAIN_MM
    ALL = 1e30


class Verdict(NamedTuple):
    state: str = SOUND
    reason: str = ""
    withheld: Withheld = Withheld.NOTHING
    cover: float = 0
    """Of a month that is missing: the share of its cells that it has after all."""


@dataclass(frozen=True)
class Climate:
    """A dry or cool year's value, the normal, and a wet or warm year's, each by (calendar month, cell)."""

    low: NDArray
    normal: NDArray
    high: NDArray
    lowest: NDArray
    highest: NDArray
    """By cell, over all months."""

    @classmethod
    def of(cls, values: NDArray, calendar_months: NDArray) -> "Climate":
        """From (month, cell). Quantiles, so that a faulty spell among those months cannot hide itself."""
        by_month = [_quantiles(values[calendar_months == month], [0.1, 0.5, 0.9]) for month in range(1, 13)]
        return cls(*np.stack(by_month, axis=1), *_quantiles(values, [0.01, 0.99]))

    @classmethod
    def of_records(cls, minima: NDArray, means: NDArray, maxima: NDArray) -> "Climate":
        return cls(minima, means, maxima, np.fmin.reduce(minima), np.fmax.reduce(maxima))

    def departure(self, values: NDArray, calendar_month: int, is_rain: bool) -> NDArray:
        normal = self.normal[calendar_month - 1]
        return rain_departure(values, normal) if is_rain else values - normal


class Suspicion(NamedTuple):
    cells: NDArray
    """Whether each is suspect."""
    state: str
    """If no reference speaks."""
    reason: str
    withheld: Withheld = Withheld.ALL
    may_pass: bool = False
    """Whether it is weather if the months beside it are ordinary."""


def suspect_rain(rain: NDArray, climate: Climate, calendar_month: int, km: NDArray) -> Suspicion | None:
    """`km` holds the distances between the cells."""
    low, normal, high = (each[calendar_month - 1] for each in (climate.low, climate.normal, climate.high))
    seen = np.isfinite(rain + normal)

    zeros = seen & (rain < NO_RAIN_MM) & (low > NEVER_DRY_MM)
    if _are_many(zeros, seen, ZERO_SHARE):
        reason = f"it has no rain in {zeros.sum() / seen.sum():.0%} of the region, where {_mm(normal[zeros])} is normal"
        if _cannot_be_dry(zeros, rain, low, km):
            return Suspicion(zeros, SET_ASIDE, reason, Withheld.ZEROS)
        if _are_many(zeros, seen, SUSPECT_SHARE):
            return Suspicion(zeros, DOUBTED, reason, Withheld.ZEROS, _is_erratic(zeros, climate, km))

    wet = seen & (rain > np.fmax(WET_MM, np.fmax(WET_RATIO * normal, 2 * high)))
    if _are_many(wet, seen, SUSPECT_SHARE):
        wettest = np.fmax.reduce(climate.high)
        is_flood = _are_many(wet & (rain > FLOOD_RATIO * wettest), seen, SUSPECT_SHARE)
        is_no_flood = _are_many(wet & (rain > np.fmax(NO_FLOOD_RATIO * wettest, NO_FLOOD_MM)), seen, 0.5)
        state = SET_ASIDE if is_no_flood else DOUBTED if is_flood else SOUND
        return Suspicion(wet, state, _rain_against(rain[wet], normal[wet]))

    telling = seen & (normal > TELLING_MM)
    dry = telling & (rain < np.fmin(normal / DRY_RATIO, low))
    if _are_many(dry, seen, SUSPECT_SHARE):
        # A change of unit shrinks every cell.
        is_like_a_unit = _are_many(dry & (rain < normal / UNIT_RATIO), telling, UNIT_SHARE)
        may_pass = np.median(rain[dry] / normal[dry]) > 1 / LASTING_DOUBT_RATIO or _is_erratic(dry, climate, km)
        tile = dry & (rain < normal / LASTING_DOUBT_RATIO)
        if _are_many(tile, seen, SUSPECT_SHARE) and _ends_abruptly(tile, rain, low, km):
            return Suspicion(tile, DOUBTED, _rain_against(rain[tile], normal[tile]))
        state = DOUBTED if is_like_a_unit else SOUND
        return Suspicion(dry, state, _rain_against(rain[dry], normal[dry]), may_pass=bool(may_pass))
    return None


def may_be_weather(suspicion: Suspicion | None) -> bool:
    return suspicion is None or suspicion.state == SOUND or suspicion.may_pass


def may_be_in_dry_spell(rain: NDArray, normal: NDArray) -> bool:
    """Whether the months around this one are worth reading."""
    return _are_many(
        (normal > TELLING_MM) & (rain < normal / IN_SPELL_RATIO), np.isfinite(rain + normal), SUSPECT_SHARE
    )


def suspect_dry_spell(rain: NDArray, normal: NDArray, at: int, km: NDArray) -> Suspicion | None:
    """The arrays are (month, cell), and `at` is the month to judge. Alone, each month may be merely very dry."""
    seen = np.isfinite(rain[at] + normal[at])
    for length in SPELL_MONTHS:
        for first in range(max(0, at - length + 1), min(at, len(rain) - length) + 1):
            total, usual = (each[first : first + length].sum(axis=0) for each in (rain, normal))
            dry = (usual > SPELL_MM) & (total < usual / DRY_RATIO)
            if not _are_many(dry, seen, SUSPECT_SHARE) or rain[at, dry].sum() > normal[at, dry].sum() / IN_SPELL_RATIO:
                continue
            is_deep = _are_many(dry & (total < usual / DEEP_SPELL_RATIO), seen, SUSPECT_SHARE)
            if _are_many(dry, seen, SPELL_SHARE) or is_deep or _ends_abruptly(dry, total, usual, km):
                lasting = (
                    f"it has under 1/{DRY_RATIO} of its normal rain over {length} months, as after a change of unit"
                )
                return Suspicion(dry, DOUBTED, lasting)
    return None


def suspect_other(values: NDArray, climate: Climate, calendar_month: int, variable: Variable) -> Suspicion | None:
    normal = climate.normal[calendar_month - 1]
    seen = np.isfinite(values + normal)
    if not seen.any():
        return None

    def suspicion(cells: NDArray, state: str, advice: str = "") -> Suspicion:
        unit = "" if variable.units == "1" else f" {variable.units}"
        found, usual = np.median(values[cells]), np.median(normal[cells])
        return Suspicion(cells, state, f"it has {found:.4g}{unit} where {usual:.4g}{unit} is normal{advice}")

    typical, lowest, highest = (np.median(each[seen]) for each in (values, climate.lowest, climate.highest))
    if _is_beyond_range(typical, lowest, highest, variable):
        return suspicion(seen, SET_ASIDE)
    if not variable.is_ours:
        outliers = seen & _are_outliers(values, climate.lowest[seen].min(), climate.highest[seen].max())
        advice = "; if that is a fill value, give the source valid = [lowest, highest]"
        return suspicion(outliers, DOUBTED, advice) if outliers.any() else None
    # A failed download leaves one value everywhere.
    if seen.sum() >= FLAT_CELLS and np.ptp(values[seen]) < 1e-3 * np.ptp(normal[seen]) and variable.units == "K":
        return suspicion(seen, DOUBTED, ", and the same in every cell")
    return None


def suspect_air_temperature(kelvin: NDArray, climate: Climate, calendar_month: int) -> Suspicion | None:
    """Unlike the ground's, the air's temperature strays little, and thermometers can speak for it."""
    normal, widths = climate.normal[calendar_month - 1], climate.high - climate.low
    width = np.fmax(widths[calendar_month - 1], widths.mean(axis=0))
    seen, distance = np.isfinite(kelvin + normal), np.abs(kelvin - normal)
    odd = seen & (distance > np.fmax(SUSPECT_WIDTHS * width, SUSPECT_K))
    outliers = seen & (distance > np.fmax(DOUBTED_WIDTHS * width, DOUBTED_K))
    # In winter, the zeros of a failed download are within the usual range.
    frozen = seen & (np.abs(kelvin - KELVIN_AT_FREEZING) < 1e-3) & (distance > SUSPECT_K)
    outliers |= frozen if _are_many(frozen, seen, SUSPECT_SHARE) else False
    has_outliers = _are_many(outliers, seen, ZERO_SHARE)
    if not has_outliers and not _are_many(odd, seen, SUSPECT_SHARE):
        return None
    cells = outliers if has_outliers else odd
    shift = np.median((kelvin - normal)[cells])
    reason = f"it is {abs(shift):.0f} °C {'above' if shift > 0 else 'below'} normal"
    return Suspicion(cells, DOUBTED if has_outliers else SOUND, reason)


def _cannot_be_dry(zeros: NDArray, rain: NDArray, low: NDArray, km: NDArray) -> bool:
    if np.median(low[zeros]) > NEVER_ZERO_MM:
        return True
    if not (rain >= NO_RAIN_MM).any():
        return bool(km[np.ix_(zeros, zeros)].max() > LARGE_REGION_KM or np.median(low[zeros]) > 2 * TELLING_MM)
    return _ends_abruptly(zeros, np.where(rain >= NO_RAIN_MM, rain, np.nan), low, km)


def _ends_abruptly(dry: NDArray, rain: NDArray, low: NDArray, km: NDArray) -> bool:
    """A real drought fades at its edge. A broken tile lies right beside ordinary rain."""
    others = np.flatnonzero(np.isfinite(low + rain) & ~dry)
    if not len(others):
        return False
    beside = np.unique(others[km[np.ix_(dry, others)].argmin(axis=1)])
    return bool(np.median(rain[beside]) > max(TELLING_MM, np.median(low[beside]) / 2))


def _is_erratic(cells: NDArray, climate: Climate, km: NDArray) -> bool:
    low, normal = climate.low[:, cells], climate.normal[:, cells]
    telling = normal > TELLING_MM
    is_small = km[np.ix_(cells, cells)].max() < LARGE_REGION_KM
    return bool(is_small and telling.any() and np.median(low[telling] / normal[telling]) < ERRATIC_SHARE)


def _is_beyond_range(typical: float, low: float, high: float, variable: Variable) -> bool:
    least, most = variable.limits
    if np.isinf(most):
        # A variable of the user's own has no known range. Its size stands in, and all zeros say nothing.
        full_width = max(abs(low), abs(high)) or np.inf
    else:
        full_width = most - least if least <= low and high <= most else 0
    margin = MARGIN * max(high - low, LEAST_WIDTH * full_width)
    return not low - margin <= typical <= high + margin


def _are_outliers(values: NDArray, low: float, high: float) -> NDArray:
    width = max(high - low, LEAST_WIDTH * max(abs(low), abs(high))) or np.inf
    return (values < low - CELL_MARGIN_BELOW * width) | (values > high + CELL_MARGIN_ABOVE * width)


def _are_many(chosen: NDArray, among: NDArray, share: float) -> bool:
    count = among.sum()
    return bool(count and chosen.sum() >= max(share * count, min(LEAST_CELLS, count)))


def _quantiles(values: NDArray, shares: list[float]) -> NDArray:
    """Over the first axis, and missing for a cell with too few values."""
    found = np.full((len(shares), values.shape[1]), np.nan)
    counts = np.isfinite(values).sum(axis=0)
    enough = np.flatnonzero(counts >= MIN_YEARS)
    # As np.nanquantile's nearest value, which takes the cells one at a time.
    ranks = np.rint(np.outer(shares, counts[enough] - 1)).astype(int)
    found[:, enough] = np.sort(values, axis=0)[ranks, enough]
    return found


def _rain_against(rain: NDArray, normal: NDArray) -> str:
    return f"it has {_mm(rain)} of rain where {_mm(normal)} is normal"


def _mm(amounts: NDArray) -> str:
    typical = np.median(amounts)
    return f"{typical:,.0f} mm" if typical >= 10 else f"{typical:.2g} mm"


# --- What the references make of a suspect month.

# Between a reference's departure and the source's: up to where they agree, and from where they contradict each other.
RAIN_GAPS, TEMPERATURE_GAPS = (np.log(3), np.log(6)), (2.0, 3.5)
# Rain that departs this share of the way confirms too.
CONFIRMING_SHARE = 0.6
# One or two stations can be broken themselves, so they have no weight against another reference.
FEW_STATIONS, MANY_STATIONS = 3, 8
LEVELS = (SOUND, DOUBTED, SET_ASIDE)


class Reference(NamedTuple):
    name: str
    cells: NDArray
    """For each of its values, the position of the cell that it speaks for."""
    departures: NDArray
    is_stations: bool


def decide(
    suspicion: Suspicion,
    departures: NDArray,
    references: Sequence[Reference],
    is_rain: bool,
    beside: Sequence[Suspicion | None],
) -> Verdict:
    """`departures` are the source's own, by cell. `beside` is of the months before and after, as far as they exist."""
    hearing = [(reference, *_heard(reference, suspicion.cells, departures, is_rain)) for reference in references]
    confirming = [(reference, weight) for reference, agrees, weight in hearing if agrees]
    contradicting = [(reference, weight) for reference, agrees, weight in hearing if agrees is False]
    against = sum(weight for _, weight in contradicting)
    level, is_zeros = LEVELS.index(suspicion.state), suspicion.withheld == Withheld.ZEROS
    is_between_ordinary = len(beside) == 2 and all(each is None or each.state == SOUND for each in beside)

    if any(reference.is_stations and weight for reference, weight in confirming):
        # Stations and a source can come through one broken download, and zeros are what it leaves.
        level = int(is_zeros and bool(against))
    elif confirming and against:
        level = max(level, 1) if all(reference.is_stations for reference, _ in confirming) else 1
    elif confirming:
        is_weak = is_zeros or not any(weight for _, weight in confirming)
        level = int(is_weak and suspicion.state == SET_ASIDE)
    elif contradicting:
        level = min(level + against, 2)
    elif suspicion.may_pass and is_between_ordinary:
        level = 0
    unlike = f", unlike {' and '.join(reference.name for reference, _ in contradicting)}" if contradicting else ""
    return Verdict(LEVELS[level], suspicion.reason + unlike, suspicion.withheld) if level else Verdict()


def _heard(reference: Reference, suspect: NDArray, departures: NDArray, is_rain: bool) -> tuple[bool | None, int]:
    """Whether a reference agrees in the suspect cells, or None if it cannot say, and its weight from 0 to 2."""
    there = suspect[reference.cells] & np.isfinite(reference.departures)
    count = int(there.sum())
    if not count or not (reference.is_stations or 2 * count >= suspect.sum()):
        return None, 0
    weight = (count >= FEW_STATIONS) + (count >= MANY_STATIONS) if reference.is_stations else 1
    own, theirs = np.median(departures[reference.cells[there]]), np.median(reference.departures[there])
    agreeing, contrary = RAIN_GAPS if is_rain else TEMPERATURE_GAPS
    if abs(own - theirs) < agreeing or (is_rain and theirs / own > CONFIRMING_SHARE):
        return True, weight
    # Of two that disagree, the one that is nearer its normal is believed.
    return (False, weight) if abs(own - theirs) > contrary and abs(theirs) < abs(own) / 2 else (None, 0)
