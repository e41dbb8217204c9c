"""A table as columns of text, with the place of each row in its file."""

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.stations.layouts import LayoutAdvised
from gee_drought.stations.variables import fold

ORIGIN = "origin"
"""The role of the column that says, in a table that was made long, which column each value stood in."""


@dataclass(frozen=True)
class Column:
    """Cells as their distinct texts and a code per row, so that each spelling is parsed once however long the file."""

    header: str
    texts: list[str]
    codes: np.ndarray
    # Whether numbers began with spaces inside their quotes, which tells one of NOAA's products from the others.
    padded: bool = False
    # For a cell above the table, which has a line of its own.
    line: int | None = None
    # For a column that is not in the file as such. Its header then says where it came from.
    role: str = ""

    def where(self, test: Callable[[str], object]) -> np.ndarray:
        passes = np.fromiter(map(bool, map(test, self.texts)), bool, len(self.texts))
        is_mixed = passes.any() and not passes.all()
        return passes[self.codes] if is_mixed else np.full(len(self.codes), passes.any())

    def text(self, row: int) -> str:
        return self.texts[self.codes[row]]

    def only(self, rows: np.ndarray) -> "Column":
        """With every other row empty."""
        codes = np.where(rows, self.codes.astype(np.int32), len(self.texts))
        return replace(self, texts=[*self.texts, ""], codes=codes).take(slice(None))

    def take(self, rows: np.ndarray | slice) -> "Column":
        codes, used = pd.factorize(self.codes[rows])
        return replace(self, texts=[self.texts[code] for code in used], codes=codes.astype(self.codes.dtype))


def made_column(role: str, header: str, texts: list[str], rows: np.ndarray, line: int | None = None) -> Column:
    """`rows` index the `texts`, which may repeat."""
    codes, distinct = pd.factorize(np.array(texts, object))
    return Column(header, list(distinct), codes.astype(np.min_scalar_type(len(distinct)))[rows], line=line, role=role)


@dataclass(frozen=True)
class Sheet:
    source: str
    # The worksheet's name where a workbook holds several tables, else the file's.
    name: str
    titles: list[list[str]]
    columns: list[Column]
    lines: np.ndarray
    # The index of a DataFrame. Its `lines` are positions in this, counted from 0.
    labels: pd.Index | None = None
    # The names of all the worksheets with a table, where a workbook has several.
    workbook: tuple[str, ...] = ()
    # The file's `short_name`, the worksheet's name if it is one, and what parted the cells if it is text.
    file_name: str = ""
    worksheet: str = ""
    separator: str = ""
    # As in HowRead.
    ignored: tuple[str, ...] = ()
    left_out: tuple[tuple[str, int, str], ...] = ()
    found: frozenset[tuple[str, str]] = frozenset()

    @property
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    def row(self, row: int) -> list[str]:
        return [column.text(row) for column in self.columns]

    def cells_given(self) -> np.ndarray:
        return sum((column.where(bool) for column in self.columns), np.zeros(len(self.lines), np.int16))

    def repeats_header(self) -> np.ndarray:
        # Names can be numbers, such as station ids, so a row of values may match some of them by chance.
        matches = [column.where(column.header.__eq__) for column in self.columns if column.header]
        count = sum(matches, np.zeros(len(self.lines), np.int16))
        return (count > 1) & matches[0] if matches else count > 1

    def column_named(self, *names: str) -> Column | None:
        wanted = set(map(fold, names))
        return next((column for column in self.columns if fold(column.header) in wanted), None)

    def made(self, role: str) -> Column | None:
        return next((column for column in self.columns if column.role == role), None)

    def with_columns(self, *columns: Column) -> "Sheet":
        """Each takes the place of any that was made for its role before."""
        roles = {column.role for column in columns} - {""}
        return replace(self, columns=[*(column for column in self.columns if column.role not in roles), *columns])

    def with_constant(self, role: str, header: str, text: str, line: int | None = None) -> "Sheet":
        return self.with_columns(Column(header, [text], np.zeros(len(self.lines), np.uint8), line=line, role=role))

    def noting(self, kind: str, *names: str) -> "Sheet":
        return replace(self, found=self.found.union((kind, name) for name in names))

    def take(self, keep: np.ndarray) -> "Sheet":
        if keep.all():
            return self
        return replace(self, columns=[column.take(keep) for column in self.columns], lines=self.lines[keep])

    def without(self, rows: np.ndarray, what: str) -> "Sheet":
        """Without these rows, of which the user will be told."""
        if not rows.any():
            return self
        lines = np.unique(self.lines[rows])
        return replace(self.take(~rows), left_out=(*self.left_out, (what, len(lines), self.place(lines[0]))))

    def place(self, line: int) -> str:
        """A line as its owner would look it up."""
        if self.labels is None:
            return f"line {line}"
        if self.labels.dtype.kind in "iu" and self.labels.is_unique:
            return f"row {self.labels[line]}"
        label = self.labels[line]
        parts = label if isinstance(label, tuple) else (label,)
        return f"row {line} (index {', '.join(map(str, parts))})"

    def cell(self, column: Column, bad: np.ndarray) -> str:
        """The place and the text of the first of the `bad` rows, to begin a message."""
        row = int(np.argmax(bad))
        origin = self.made(ORIGIN) if column.role == "value" else None
        header = origin.text(row) if origin else column.header
        place = f"{self.source}, {self.place(column.line or self.lines[row])}, column {header!r}"
        return f"{place}: {column.text(row)[:60]!r}"

    def fault(self, column: Column, bad: np.ndarray, problem: str, **layout: Any) -> DroughtError:
        """With a `layout`, the problem's last sentence leads up to it."""
        message = f"{self.cell(column, bad)} {problem}"
        return LayoutAdvised(message, **layout) if layout else DroughtError(message)

    def bad_row(self, column: Column, bad: np.ndarray, problem: str) -> DroughtError:
        problem = f"{self.cell(column, bad)} {problem}"
        if column.role and column.role != "value":
            return DroughtError(f"{problem} Correct the layout that gives it.")
        return self.to_skip(problem, self.lines[np.argmax(bad)])

    def to_skip(self, problem: str, line: int) -> DroughtError:
        if not self.file_name:
            return DroughtError(f"{problem} Correct or remove the row.")
        return row_to_skip(problem, self.file_name, f"{self.worksheet}!{line}" if self.worksheet else int(line))


def row_to_skip(problem: str, file_name: str, line: int | str) -> LayoutAdvised:
    return LayoutAdvised(f"{problem} Correct the row, or leave it out with", file_name, skip_rows=[line])


def file_of(source: str) -> str:
    return source.split(", sheet ")[0]


def cell_text(cell: object) -> str:
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    # The exponent marks the point as a decimal one, whatever the cells that are text use.
    text = str(cell)
    has_three_decimals = text[-4:-3] == "." and text[-3:].isdigit()
    return f"{text}e0" if has_three_decimals and isinstance(cell, float | np.floating | Decimal) else text


def clean(text: str) -> str:
    """Without padding, and without the marks with which spreadsheets protect text: ="007" and '007."""
    if text[:1].isdigit() and text[-1].isdigit():
        return text
    text = text.replace("\xa0", " ").strip().strip("\ufeff\u200b\x1a")
    if text.startswith('="') and text.endswith('"'):
        return text[2:-1]
    return text[1:] if text[:1] == "'" and re.match(r"'[-=+@\d]", text) else text


def clean_column(texts: list[str], codes: np.ndarray) -> Column:
    padded = bool(re.search(r"\n +[-\d]", "\n".join(["", *texts])))
    return Column("", [clean(text) for text in texts], codes, padded)


def id_text(text: str) -> str:
    """An id without what it gained by being held as a number: '54511.0' and '54,511' are '54511'."""
    text = text.replace(",", "") if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text) else text
    return re.sub(r"^(\d+)\.0$|^(\d+\.\d{3})e0$", r"\1\2", text)
