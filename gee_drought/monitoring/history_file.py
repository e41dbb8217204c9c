"""history.csv of a series. It grows with each month, and the lines that have not changed are not written again."""

import hashlib
import shutil
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gee_drought.core.files import add_csv_lines, atomic, digest, read_cached_json, stamp, write_json

NAME, NOTE = "history.csv", ".history.json"


class Section(NamedTuple):
    """The lines of one month."""

    key: str
    end: int
    """In bytes from the start of the file."""


class HistoryFile:
    def __init__(self, folder: Path) -> None:
        self.path, self._note = folder / NAME, folder / NOTE

    @property
    def is_foreign(self) -> bool:
        """Whether a file of that name is there which was not written here."""
        return self.path.exists() and not self._note.exists()

    def update(self, table: pd.DataFrame) -> None:
        """The file is written from the first month whose lines differ."""
        by_month = [lines for _, lines in table.groupby("month")] or [table]
        keys, noted = list(map(_key, by_month)), self._sections()
        sections = [each for each, _ in takewhile(lambda pair: pair[0].key == pair[1], zip(noted, keys, strict=False))]
        if len(sections) == len(noted) == len(keys):
            return
        with atomic(self.path) as scratch:
            if sections:
                shutil.copyfile(self.path, scratch)
            with scratch.open("r+b" if sections else "wb") as file:
                file.truncate(file.seek(sections[-1].end if sections else 0))
                for at in range(len(sections), len(keys)):
                    add_csv_lines(file, by_month[at], header=not at)
                    sections.append(Section(keys[at], file.tell()))
        write_json(self._note, {"stamp": stamp(self.path), "starts": _starts(table), "sections": sections})

    def keep_if_longer_than(self, table: pd.DataFrame, folder: Path) -> Path | None:
        """Copy it into that folder if it has a scale that the table lacks, begins earlier or is not ours.

        Returns the copy.
        """
        then, now = self._noted.get("starts", {}), _starts(table)
        is_covered = all(scale in now and now[scale] <= month for scale, month in then.items())
        if not self.path.exists() or (is_covered and not self.is_foreign):
            return None
        copy = folder / f"history-{digest(self.path)[:12]}.csv"
        with atomic(copy) as scratch:
            shutil.copyfile(self.path, scratch)
        return copy

    @property
    def _noted(self) -> dict[str, Any]:
        return read_cached_json(self._note) or {}

    def _sections(self) -> list[Section]:
        """None if the file has been changed or removed since."""
        note = self._noted
        return [Section(*each) for each in note["sections"]] if note.get("stamp") == stamp(self.path) else []


def _key(lines: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(lines, index=False).to_numpy()
    return hashlib.sha256(",".join(lines.columns).encode() + rows.tobytes()).hexdigest()[:16]


def _starts(table: pd.DataFrame) -> dict[str, str]:
    """By scale, the first month."""
    return {str(scale): month for scale, month in table.groupby("scale")["month"].min().items()}
