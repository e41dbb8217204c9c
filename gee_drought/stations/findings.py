"""What the user is told about the records: how each kind of file was read, and what was dropped, changed or filled."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

LISTED_NAMES = 30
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


@dataclass
class FileKind:
    """Files of one format whose keys are named alike."""

    format: str
    keys: tuple[tuple[str, str], ...]
    # Dictionaries, as sets that keep their order.
    sources: dict[str, None] = field(default_factory=dict)
    values: dict[tuple[str, str, str], None] = field(default_factory=dict)
    ignored: dict[str, None] = field(default_factory=dict)

    @property
    def title(self) -> str:
        first = re.sub(r"^[^,]*[/\\]", "", next(iter(self.sources)))
        others = f" and {len(self.sources) - 1:,} more" if len(self.sources) > 1 else ""
        return f"{first}{others}"

    @property
    def account(self) -> str:
        """The format, and an indented line for each finding."""
        lines = [", ".join(f"{label} -> {role}" for label, role in self.keys)] if self.keys else []
        lines += [f"{label} -> {variable}, from {unit}" for label, variable, unit in self.values]
        lines += [f"ignored: {listed(list(self.ignored))}"] if self.ignored else []
        return "\n  ".join([self.format, *lines])


class ReadingLog:
    def __init__(self) -> None:
        self._kinds: dict[object, FileKind] = {}

    def add(self, source: str, how: HowRead) -> None:
        # Where no column names the variable, the user must see which file was taken for which.
        unnamed = tuple(variable for label, variable, _ in how.values if label.startswith(EACH_COLUMN))
        kind = self._kinds.setdefault((how.format, how.keys, unnamed), FileKind(how.format, how.keys))
        kind.sources[source] = None
        kind.values |= dict.fromkeys(how.values)
        kind.ignored |= dict.fromkeys(how.ignored)

    @property
    def kinds(self) -> list[FileKind]:
        return list(self._kinds.values())


def listed(names: list[str]) -> str:
    more = len(names) - LISTED_NAMES
    return ", ".join(names[:LISTED_NAMES]) + (f" and {more:,} more" if more > 0 else "")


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

    def copy(self) -> "Findings":
        other = Findings()
        other._rows = list(self._rows)
        return other

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(sorted(self._rows), columns=COLUMNS)
