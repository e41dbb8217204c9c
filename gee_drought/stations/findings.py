"""The quality table: what was dropped, changed or filled at each station, and why."""

import numpy as np
import pandas as pd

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
