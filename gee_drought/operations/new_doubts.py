"""Remembering which doubts a person has been told of, so that a job which runs daily speaks of each once."""

from pathlib import Path

import pandas as pd

from gee_drought.core import verdicts
from gee_drought.core.files import read_cached_json, write_json
from gee_drought.core.months import Months

FILE = ".told.json"


class Doubts:
    """Those that a person could settle, by correcting a file, replacing a source or adding to `trusted`."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        self._told = set((read_cached_json(self._path) or {}).get("told", []))
        self._seen: set[str] = set()
        self.new: list[str] = []

    def add(self, notice: str, *names: str) -> None:
        """It is new if none of its `names` has been told. They stay the same where the words of the notice do not."""
        self.new += [notice] if self._told.isdisjoint(names) else []
        self._seen.update(names)

    def add_findings(self, spells: pd.DataFrame) -> None:
        spells = spells[spells["reason"] != verdicts.LATE]
        # A spell that grows, or that goes from doubted to set aside, is still the same one.
        names = [
            {f"{spell.input} {spell.variable} {month}" for month in Months.parse((spell.first, spell.last))}
            for spell in spells.itertuples()
        ]
        self.new += verdicts.describe(spells.loc[[self._told.isdisjoint(each) for each in names]])
        self._seen.update(*names)

    def mark_as_told(self) -> None:
        write_json(self._path, {"told": sorted(self._told | self._seen)})
