"""history.csv of a series. It grows with each month, and the lines that have not changed are not written again."""

import hashlib
import shutil
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gee_drought.core.files import add_csv_lines, atomic, copy_file, digest, read_cached_json, stamp, write_json

NAME, NOTE = "history.csv", ".history.json"


class Section(NamedTuple):
    """The lines of one month."""

    month: str
    lines: int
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

    def ends_before(self, month: pd.Period) -> bool:
        """Also true if there is no file."""
        noted, _ = self._noted()
        return noted[-1].month < str(month) if noted else not self.path.exists()

    def update(self, table: pd.DataFrame, copies: Path) -> Path | None:
        """Write it from the first month whose lines differ. If it loses lines, a copy is kept, and returned."""
        by_month = {str(month): lines for month, lines in table.groupby("month")}
        noted, is_untouched = self._noted()
        sections = _unchanged(noted, by_month) if is_untouched else []
        if len(sections) == len(noted) == len(by_month):
            return None
        with atomic(self.path) as scratch:
            if sections:
                shutil.copyfile(self.path, scratch)
            with scratch.open("r+b" if sections else "wb") as file:
                file.truncate(file.seek(sections[-1].end if sections else 0))
                for month, lines in list(by_month.items())[len(sections) :]:
                    add_csv_lines(file, lines, header=not sections)
                    sections.append(Section(month, len(lines), _key(lines), file.tell()))
            if noted:
                loses_lines = any(len(by_month.get(each.month, ())) < each.lines for each in noted)
            else:
                loses_lines = self.path.exists() and not scratch.read_bytes().startswith(self.path.read_bytes())
            copy = self._copy_into(copies) if loses_lines else None
        write_json(self._note, {"stamp": stamp(self.path), "sections": sections})
        return copy

    def _noted(self) -> tuple[list[Section], bool]:
        """Its sections, and whether it is untouched since they were noted. A file of another size has none."""
        note = read_cached_json(self._note) or {}
        then, now = note.get("stamp"), stamp(self.path)
        has_its_size = then and now and then[0] == now[0]
        if not has_its_size:
            return [], False
        return [Section(*each) for each in note["sections"]], then == now

    def _copy_into(self, folder: Path) -> Path:
        copy = folder / f"history-{digest(self.path)[:12]}.csv"
        copy_file(self.path, copy)
        return copy


def _unchanged(noted: list[Section], by_month: dict[str, pd.DataFrame]) -> list[Section]:
    """Those before the first that differs."""
    for count, (section, lines) in enumerate(zip(noted, by_month.values(), strict=False)):
        if section.key != _key(lines):
            return noted[:count]
    return noted[: len(by_month)]


def _key(lines: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(lines, index=False).to_numpy()
    return hashlib.sha256(",".join(lines.columns).encode() + rows.tobytes()).hexdigest()[:16]
