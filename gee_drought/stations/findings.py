"""What the user is told about the records: how each kind of file was read, and what was dropped, changed or filled."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, listing

LISTED_NAMES = 30
LISTED_KINDS, LISTED_DROPS = 4, 6
EACH_COLUMN = "the column of each"


@dataclass(frozen=True)
class HowRead:
    format: str
    keys: tuple[tuple[str, str], ...] = ()
    """What gave the station, its place and the date: pairs of a label and a role."""
    values: tuple[tuple[str, str, str], ...] = ()
    """A label, the variable that it became, and the unit that it was taken to be in."""
    ignored: tuple[str, ...] = ()
    doubts: tuple[tuple[str, str], ...] = ()
    """The names of columns or of a worksheet that were taken for stations and seem to be none, each with a message."""
    left_out: tuple[tuple[str, int, str], ...] = ()
    """Rows that were not read: why, how many, and the place of the first."""
    found: frozenset[tuple[str, str]] = frozenset()
    """What a setting can match here: pairs such as ("column", "RR24"), ("sheet", "Rain") and ("key", "across")."""


@dataclass
class FileKind:
    """Files of one format whose keys are named alike."""

    format: str
    keys: tuple[tuple[str, str], ...]
    # Dictionaries, as sets that keep their order.
    sources: dict[str, None] = field(default_factory=dict)
    values: dict[tuple[str, str, str], None] = field(default_factory=dict)
    ignored: dict[str, None] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    first_left_out: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        first = _without_folder(next(iter(self.sources)))
        others = f" and {len(self.sources) - 1:,} more" if len(self.sources) > 1 else ""
        return f"{first}{others}"

    @property
    def account(self) -> str:
        """The format, and an indented line for each finding."""
        lines = [", ".join(f"{label} -> {role}" for label, role in self.keys)] if self.keys else []
        lines += [f"{label} -> {variable}, from {unit}" for label, variable, unit in self.values]
        lines += [f"ignored: {listed(list(self.ignored))}"] if self.ignored else []
        for reason, count in self.left_out.items():
            place = self.first_left_out[reason].removeprefix(f"{self.title}, ")
            lines.append(f"left out: {count:,} x {reason}, {'the first ' * (count > 1)}in {place}")
        return "\n  ".join([self.format, *lines])


def _without_folder(source: str) -> str:
    return re.sub(r"^[^,]*[/\\]", "", source)


class ReadingLog:
    def __init__(self) -> None:
        self._kinds: dict[object, FileKind] = {}
        self.reads: list[tuple[str, HowRead]] = []

    def add(self, source: str, how: HowRead) -> None:
        self.reads.append((source, how))
        # Where no column names the variable, the user must see which file was taken for which.
        unnamed = tuple(variable for label, variable, _ in how.values if label.startswith(EACH_COLUMN))
        kind = self._kinds.setdefault((how.format, how.keys, unnamed), FileKind(how.format, how.keys))
        kind.sources[source] = None
        kind.values |= dict.fromkeys(how.values)
        kind.ignored |= dict.fromkeys(how.ignored)
        for reason, count, place in how.left_out:
            kind.left_out[reason] += count
            kind.first_left_out.setdefault(reason, f"{_without_folder(source)}, {place}")

    @property
    def kinds(self) -> list[FileKind]:
        return list(self._kinds.values())


def listed(names: list[str]) -> str:
    return listing(names, LISTED_NAMES)


COLUMNS = ["station_id", "variable", "action", "reason", "count", "first", "last"]


class Findings:
    def __init__(self) -> None:
        self._rows: list[tuple[str, str, str, str, int, str, str]] = []

    def add(self, station: str, variable: str, action: str, reason: str, times: np.ndarray) -> None:
        if len(times):
            self._rows.append((station, variable, action, reason, len(times), str(times.min()), str(times.max())))

    def why_dropped(self, station: str, variable: str, month: str) -> str:
        """The reasons of the drops whose span holds that month."""
        reasons = (
            reason
            for each, name, action, reason, _, first, last in self._rows
            if (each, name, action) == (station, variable, "dropped") and first[:7] <= month <= last[:7]
        )
        return f"a value was dropped: {'; '.join(reasons) or 'see the quality table'}"

    def dropped(self) -> list[str]:
        """A line for each variable and reason, the most frequent first."""
        counts: Counter[tuple[str, str]] = Counter()
        for _, variable, action, reason, count, *_ in self._rows:
            counts[variable, reason] += count * (action == "dropped")
        return [f"{variable}, {count:,} x {reason}" for (variable, reason), count in counts.most_common() if count]

    def copy(self) -> "Findings":
        other = Findings()
        other._rows = list(self._rows)
        return other

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(sorted(self._rows), columns=COLUMNS)


def explain(error: DroughtError, lines: str) -> None:
    error.args = (f"{error}{lines}",)


@contextmanager
def stops_explained(
    kinds: Callable[[], list[FileKind]], findings: Findings, *stops: type[DroughtError]
) -> Iterator[None]:
    """Add to these `stops` how the files had been understood, and what had been dropped."""
    try:
        yield
    except stops as error:
        lines = [f"Read {kind.title}: {kind.account}" for kind in kinds()]
        if len(lines) > LISTED_KINDS:
            lines[LISTED_KINDS:] = [f"and {len(lines) - LISTED_KINDS:,} more kinds of file"]
        if dropped := findings.dropped()[:LISTED_DROPS]:
            lines.append("\n  ".join(["Dropped:", *dropped]))
        explain(error, "".join(f"\n{line}" for line in lines))
        raise
