"""A text file or a worksheet as a header and columns of text, whatever the separator and whatever lies above it."""

import csv
import datetime
import io
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from typing import TextIO

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.stations.limits import MAX_COLUMNS, MAX_WORKBOOK_BYTES, refuse_above
from gee_drought.stations.reading.files import WORKBOOKS, StationFile
from gee_drought.stations.variables import fold

HEADER_SEARCH_LINES = 200
MAX_LINE_CHARACTERS = 2**20
CHUNK_CELLS = 2**20
COMMENT = re.compile(r"#+(\s|$)")
UNSPLIT_ROW = re.compile(r"\d([;,\t|])-?\d\S*\1")
SPACES = r"\s+"
# How many of a row's cells are column names that the caller knows; 0 where the row cannot be its header.
HeaderScore = Callable[[list[str]], int]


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

    def where(self, test: Callable[[str], object]) -> np.ndarray:
        return np.fromiter(map(bool, map(test, self.texts)), bool, len(self.texts))[self.codes]

    def text(self, row: int) -> str:
        return self.texts[self.codes[row]]

    def only(self, rows: np.ndarray) -> "Column":
        """With every other row empty."""
        codes = np.where(rows, self.codes.astype(np.int32), len(self.texts))
        return replace(self, texts=[*self.texts, ""], codes=codes).take(slice(None))

    def take(self, rows: np.ndarray | slice) -> "Column":
        codes, used = pd.factorize(self.codes[rows])
        return replace(self, texts=[self.texts[code] for code in used], codes=codes.astype(self.codes.dtype))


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

    @property
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    def column_named(self, *names: str) -> Column | None:
        wanted = set(map(fold, names))
        return next((column for column in self.columns if fold(column.header) in wanted), None)

    def take(self, keep: np.ndarray) -> "Sheet":
        if keep.all():
            return self
        return replace(self, columns=[column.take(keep) for column in self.columns], lines=self.lines[keep])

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
        place = f"{self.source}, {self.place(column.line or self.lines[row])}, column {column.header!r}"
        return f"{place}: {column.text(row)[:60]!r}"

    def fault(self, column: Column, bad: np.ndarray, problem: str) -> DroughtError:
        return DroughtError(f"{self.cell(column, bad)} {problem}")


def read_sheets(file: StationFile, encoding: str, score: HeaderScore, header: list[str] | None = None) -> list[Sheet]:
    """The tables in a file, each under the row that scores best. With a `header`, that row is the first of the body."""
    return _workbook(file, score, header) if file.suffix in WORKBOOKS else _text(file, encoding, score, header)


def first_lines(file: StationFile, encoding: str) -> list[str]:
    with file.text(encoding) as stream:
        return _top(stream)


def sheet_of_rows(source: str, headers: list[str], rows: dict[int, list[str]]) -> Sheet:
    """From the cells of each line, by its number."""
    body = _columns([pd.DataFrame(list(rows.values()), dtype=object)]) if rows else []
    columns = [replace(column, header=header) for header, column in zip(headers, body, strict=False)]
    return Sheet(source, "", [], columns, np.array(list(rows), np.int32))


def _top(stream: TextIO) -> list[str]:
    return list(islice(iter(lambda: stream.readline(MAX_LINE_CHARACTERS), ""), HEADER_SEARCH_LINES))


def _clean(text: str) -> str:
    """Without padding, and without the marks with which spreadsheets protect text: ="007" and '007."""
    if text[:1].isdigit() and text[-1].isdigit():
        return text
    text = text.replace("\xa0", " ").strip().strip("\ufeff\u200b\x1a")
    if text.startswith('="') and text.endswith('"'):
        return text[2:-1]
    return text[1:] if text[:1] == "'" and re.match(r"'[-=+@\d]", text) else text


def _split(line: str, separator: str) -> list[str]:
    line, mark = (" ".join(line.split()), " ") if separator == SPACES else (line, separator)
    return [_clean(cell) for cell in next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])]


def _best_header(rows: list[list[str]], score: HeaderScore) -> tuple[int, int]:
    """The score and position of the row that reads best as a header."""
    scores = [score(row) if 1 < len(row) <= MAX_COLUMNS else 0 for row in rows] or [0]
    return max(scores), int(np.argmax(scores))


def _text(file: StationFile, encoding: str, score: HeaderScore, header: list[str] | None) -> list[Sheet]:
    try:
        with file.text(encoding) as stream:
            top = _top(stream)
            split = {separator: [_split(line, separator) for line in top] for separator in ",;\t|"}
            found = {separator: _best_header(rows, score) for separator, rows in split.items()}
            separator = max(found, key=lambda separator: found[separator][0])
            if not found[separator][0]:
                # Spaces come last and need rows of the same width below, because a sentence splits on them too.
                separator, rows = SPACES, [_split(line.lstrip("# "), SPACES) for line in top]
                tabular = [row if len(row) in map(len, rows[at + 1 : at + 4]) else [] for at, row in enumerate(rows)]
                split[SPACES], found[SPACES] = rows, _best_header(tabular, score)
            (points, at), rows = found[separator], split[separator]
            if not points:
                return []
            above = at if header else at + 1
            stream.seek(0)
            for _ in range(above):
                stream.readline()
            # One spare column shows a row that is too long, which pandas would otherwise take for an index.
            width = max(map(len, rows[at:])) + 1
            body = _columns(
                pd.read_csv(
                    stream,
                    sep=separator,
                    names=range(width),
                    dtype=object,
                    na_filter=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    low_memory=False,
                    chunksize=CHUNK_CELLS // width,
                )
            )
    except (pd.errors.ParserError, csv.Error) as error:
        line = re.search(r"(line|row) (\d+)", str(error))
        place = f"{file}, near line {int(line[2]) + above}" if line else file
        raise DroughtError(f"{place}: a row has more cells than the header, or a quote is not closed.") from None
    sheet = _sheet(str(file), file.unpacked.stem, rows[:at], header or rows[at], body, above)
    if separator == SPACES:
        short = sheet.columns[-1].where(lambda text: not text)
        if short.any():
            raise sheet.fault(
                sheet.columns[0], short, "starts a short row. Between spaces, write NA for each missing value."
            )
    return [sheet]


def cell_text(cell: object) -> str:
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    # The exponent marks the point as a decimal one, whatever the cells that are text use.
    text = str(cell)
    has_three_decimals = text[-4:-3] == "." and text[-3:].isdigit()
    return f"{text}e0" if has_three_decimals and isinstance(cell, float | np.floating | Decimal) else text


def _workbook(file: StationFile, score: HeaderScore, header: list[str] | None) -> list[Sheet]:
    with file.open() as stream:
        content = stream.read(MAX_WORKBOOK_BYTES + 1)
    refuse_above(len(content), MAX_WORKBOOK_BYTES, f"{file}: size in bytes")
    try:
        # The warnings are about styles and extensions, which are not read.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            book = pd.read_excel(io.BytesIO(content), sheet_name=None, header=None, dtype=object, na_filter=False)
    except Exception as error:  # the zip, XML and BIFF readers share no error class
        raise DroughtError(
            f"{file} cannot be opened as an Excel workbook ({error}). Save it again, or as CSV."
        ) from None
    tables = {}
    for name, cells in book.items():
        cells = cells.fillna("").map(cell_text)
        rows = [[_clean(cell) for cell in row] for row in cells.head(HEADER_SEARCH_LINES).to_numpy()]
        points, at = _best_header(rows, score)
        if points:
            above = at if header else at + 1
            tables[name] = rows[:at], header or rows[at], _columns([cells.iloc[above:]]), above
    several = tuple(tables) if len(tables) > 1 else ()
    return [
        replace(_sheet(f"{file}, sheet {name!r}", name if several else file.unpacked.stem, *table), workbook=several)
        for name, table in tables.items()
    ]


def _columns(chunks: Iterable[pd.DataFrame]) -> list[Column]:
    """Columns without headers. Only one chunk is ever held as text; the rest take a byte or two a cell."""
    texts: dict[int, dict[str, int]] = defaultdict(dict)
    codes = defaultdict(list)
    for chunk in chunks:
        for at, cells in enumerate(chunk.to_numpy(object).T):
            local, distinct = pd.factorize(cells)
            seen = texts[at]
            numbers = [seen.setdefault(text, len(seen)) for text in distinct]
            codes[at].append(np.array(numbers, np.min_scalar_type(len(seen)))[local])
    return [clean_column(list(texts[at]), np.concatenate(codes.pop(at))) for at in texts]


def clean_column(texts: list[str], codes: np.ndarray) -> Column:
    padded = bool(re.search(r"\n +[-\d]", "\n".join(["", *texts])))
    return Column("", [_clean(text) for text in texts], codes, padded)


def without_notes(sheet: Sheet) -> Sheet:
    """Without blank rows, comments and repeated headers."""
    columns = sheet.columns
    cells_given = sum(column.where(bool).astype(np.int16) for column in columns)
    # Names can be numbers, such as station ids, so a row of values may match some of them by chance.
    matches = [column.where(column.header.__eq__) for column in columns if column.header]
    repeats = sum(match.astype(np.int16) for match in matches) * (matches[0] if matches else 0)
    comment = columns[0].where(COMMENT.match)
    # A row of one cell is a note, such as the source under the table, unless it is a row with other separators.
    unsplit = (cells_given == 1) & ~comment & columns[0].where(UNSPLIT_ROW.search)
    if unsplit.any():
        raise sheet.fault(columns[0], unsplit, "is not separated as the header is. Use one separator throughout.")
    return sheet.take((cells_given > 1) & (repeats < 2) & ~comment)


def _sheet(source: str, name: str, titles: list[list[str]], names: list[str], body: list[Column], above: int) -> Sheet:
    """Join the names to a body that has `above` lines before it, without blank rows, comments and repeated headers."""
    headers = [names[0].lstrip("# "), *names[1:]]
    width = max(at for at, header in enumerate(headers) if header) + 1
    columns = [replace(column, header=header) for header, column in zip(headers + [""] * len(body), body, strict=False)]
    sheet = Sheet(source, name, titles, columns, np.arange(len(body[0].codes), dtype=np.int32) + above + 1)
    sheet = without_notes(sheet)
    # A header that ends in separators may stand above unnamed remarks, but never above more numbers.
    for at, column in enumerate(sheet.columns[width:], width):
        extra = column.where(bool if at >= len(headers) else lambda text: re.fullmatch(r"[-\d.,]+", text))
        if extra.any():
            raise DroughtError(
                f"{source}, line {sheet.lines[np.argmax(extra)]}: the row has more cells than the header. "
                "Name every column, and put quotes round numbers and names that hold the separator."
            )
    return Sheet(source, name, sheet.titles, sheet.columns[:width], sheet.lines)
