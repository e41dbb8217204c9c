"""Remembering which doubts a person has been told of, so that a job which runs daily speaks of each once."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from gee_drought.core import verdicts
from gee_drought.core.files import read_cached_json, write_json
from gee_drought.core.months import Months

FILE = ".told.json"


class Doubts:
    """Those that a person could settle, by correcting a file, replacing a source or adding to `trusted`."""

    def __init__(self, folder: Path, spells: pd.DataFrame, others: Mapping[str, str]) -> None:
        """`spells` are from the screening. `others` are notices, each by a name that stays the same."""
        self._path = folder / FILE
        told = set((read_cached_json(self._path) or {}).get("told", []))
        suspect = spells[spells["state"].isin(verdicts.SUSPECT)]
        # A spell that grows, or that goes from doubted to set aside, is still the same one.
        names = [
            {f"{spell.input} {spell.variable} {month}" for month in Months.parse((spell.first, spell.last))}
            for spell in suspect.itertuples()
        ]
        untold = suspect.loc[[told.isdisjoint(each) for each in names]]
        self.new = verdicts.describe(untold) + [notice for name, notice in others.items() if name not in told]
        self._all = told.union(others, *names)

    def mark_as_told(self) -> None:
        write_json(self._path, {"told": sorted(self._all)})
