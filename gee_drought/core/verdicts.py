"""What the screenings of sources and stations share: verdicts, trusted months, and departures from normal."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError, list_stations
from gee_drought.core.months import Months

# --- The screening's table, with a verdict on each month of each source and station, and what the user vouches for.

SOUND, DOUBTED, SET_ASIDE, MISSING = "sound", "doubted", "set aside", "missing"
SUSPECT = (DOUBTED, SET_ASIDE)
"""The states that `trusted` overrules."""
LATE = "it has not arrived"
"""The one reason that needs no person."""
SOURCE, STATION = "source", "station"
INPUT = ["kind", "input", "variable"]
COLUMNS = [*INPUT, "month", "state", "reason"]
SPELL_COLUMNS = [*INPUT, "first", "last", "state", "reason"]
"""The same table with a line for each run of months that share a verdict. It is far shorter."""
ENDING_IN_MONTHS = re.compile(r"(?:(.*\S)\s+)?(\d{4}[-/.]\d\d?(?:[-/.]\d\d?)?(?::\d{4}[-/.]\d\d?)?)")
HOW_TO_TRUST = "in a study, at the top of the file; also --trust, or a keyword of Predictors and Stations"


class Trusted:
    """Entries such as "2017-08", "USC00410902", "precipitation 2017-08" or "USC00410902 2017-01:2017-08"."""

    def __init__(self, entries: Iterable[object] = ()) -> None:
        self.entries = [str(entry).strip() for entry in entries]
        self._parsed = [_name_and_months(entry) for entry in self.entries]

    @property
    def names(self) -> set[str]:
        return {name for name, _ in self._parsed if name}

    def covers(self, name: str, months: pd.PeriodIndex) -> NDArray[np.bool_]:
        is_trusted = np.full(len(months), name in self.entries)
        for named, span in self._parsed:
            if span and named in (name, ""):
                is_trusted |= (months >= span.first) & (months <= span.last)
        return is_trusted


def _name_and_months(entry: str) -> tuple[str, Months | None]:
    if match := ENDING_IN_MONTHS.fullmatch(entry):
        # A station's id can look like a month that does not exist.
        with suppress(DroughtError):
            return match[1] or "", Months.parse(match[2])
    return entry, None


def joined(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Of spells."""
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=SPELL_COLUMNS)


def by_month(spells: pd.DataFrame) -> pd.DataFrame:
    """The table with a line for each month."""
    first, last = (pd.PeriodIndex(spells[end], freq="M").asi8 for end in ("first", "last"))
    lengths = last - first + 1
    offsets = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    months = pd.PeriodIndex.from_ordinals(np.repeat(first, lengths) + offsets, freq="M")
    return spells.iloc[np.repeat(np.arange(len(spells)), lengths)].assign(month=months)[COLUMNS].reset_index(drop=True)


def reaching(spells: pd.DataFrame, months: Months) -> pd.DataFrame:
    """Those that hold any of these months."""
    return spells[(spells["last"] >= str(months.first)) & (spells["first"] <= str(months.last))]


def findings(spells: pd.DataFrame) -> pd.DataFrame:
    """Those that a user should hear of. A station's gaps are ordinary, and a source's are not."""
    is_source_gap = (spells["kind"] == SOURCE) & (spells["state"] == MISSING)
    found = spells[spells["state"].isin(SUSPECT) | is_source_gap]
    # A source's lasting fault has other amounts in each month's reason, and is still one finding.
    before, same = found.shift(), [*INPUT, "state"]
    follows = pd.PeriodIndex(found["first"], freq="M") - 1 == pd.PeriodIndex(before["last"], freq="M")
    goes_on = follows & found[same].eq(before[same]).all(axis=1) & found["state"].isin(SUSPECT)
    merged = found[~goes_on].copy()
    merged["last"] = found["last"].groupby((~goes_on).cumsum()).last().to_numpy()
    return merged


def sentences(spells: pd.DataFrame) -> list[str]:
    """One for each spell."""
    return [f"{subject} is {verdict}" for subject, verdict in _worded(spells)]


def describe(spells: pd.DataFrame) -> list[str]:
    """One notice about these spells, newest first, or none if there are none."""
    if spells.empty:
        return []
    spells = spells.sort_values(["kind", "last"], ascending=[True, False], kind="stable")
    return [f"The screening found:\n{list_stations(_worded(spells))}{remedy(spells)}"]


def remedy(spells: pd.DataFrame) -> str:
    """A line that says how to settle the first doubt among these, if there is one."""
    for spell in spells[spells["state"].isin(SUSPECT)].itertuples():
        months = spell.first if spell.first == spell.last else f"{spell.first}:{spell.last}"
        entry = f"{spell.input} {months}"
        return f'\nCorrect what is wrong. Name what is right, as in trusted = ["{entry}"] ({HOW_TO_TRUST}).'
    return ""


def _worded(spells: pd.DataFrame) -> list[tuple[str, str]]:
    lines = []
    for spell in spells.itertuples():
        subject = spell.input if spell.kind == SOURCE else f"{spell.input}, {spell.variable}"
        months = spell.first if spell.first == spell.last else f"{spell.first} to {spell.last}"
        lines.append((str(subject), f"{spell.state} in {months} ({spell.reason})"))
    return lines


# --- How far weather is from normal, in a form in which a gauge and a grid can be compared whatever their bias.

# Added to both amounts, so that a rainless month has a logarithm and a desert's traces count for little.
CUSHION_MM = 1.0


def rain_departure(rain: NDArray, normal: NDArray) -> NDArray:
    """The logarithm of the share of normal."""
    return np.log((rain + CUSHION_MM) / (normal + CUSHION_MM))


@dataclass(frozen=True, eq=False)
class StationWeather:
    """The stations' sound months, as references for and against a source. The tables are month x station."""

    places: pd.DataFrame
    """Each station's `lon` and `lat`."""
    rain: pd.DataFrame
    """As `rain_departure`."""
    temperature: pd.DataFrame
    """In degrees above normal."""

    def updated(self, newer: "StationWeather") -> "StationWeather":
        return StationWeather(
            newer.places.combine_first(self.places),
            newer.rain.combine_first(self.rain),
            newer.temperature.combine_first(self.temperature),
        )
