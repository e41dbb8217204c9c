"""The tables in a text file or a workbook, whatever their separator and whatever lies above them."""

import csv
import io
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.stations.layouts import SitesLayout, fields_of, first_match, line_span
from gee_drought.stations.limits import HEADER_SEARCH_LINES, MAX_COLUMNS, MAX_WORKBOOK_BYTES, refuse_above
from gee_drought.stations.reading.arranging import arranged
from gee_drought.stations.reading.files import WORKBOOKS, StationFile
from gee_drought.stations.reading.sheets import Column, Sheet, cell_text, clean, clean_column, row_to_skip

MAX_LINE_CHARACTERS = 2**20
CHUNK_CELLS = 2**20
SEPARATORS, SPACES = ",;\t|", r"\s+"
Rows = list[list[str]]


class Header(NamedTuple):
    points: int = 0
    """How sure it is. 0 where there is none."""
    titles: int = 0
    body: int = 0
    """How many lines are titles, and how many lie above the body."""
    names: list[str] = []


# From a file's first rows, and whether each has the shape of a table's.
HeaderFinder = Callable[[Rows, list[bool]], Header]


def best_row(score: Callable[[list[str]], int]) -> HeaderFinder:
    """`score` is how many of a row's cells are known names, and 0 where the row cannot be the header."""

    def find(rows: Rows, is_tabular: list[bool]) -> Header:
        scores = [score(row) if fits else 0 for row, fits in zip(rows, is_tabular, strict=True)]
        at = int(np.argmax(scores or [0]))
        return Header(scores[at], at, at + 1, rows[at]) if rows else Header()

    return find


def _headerless(names: list[str]) -> HeaderFinder:
    def find(rows: Rows, is_tabular: list[bool]) -> Header:
        first = best_row(_is_row_of_numbers)(rows, is_tabular)
        return Header(first.points, first.titles, first.titles, names)

    return find


def _is_row_of_numbers(cells: list[str]) -> bool:
    numbers = sum(bool(re.match(r"[-+.]?\d", cell)) for cell in cells)
    # A comma that leaves other separators inside the cells is a decimal one.
    return numbers >= 2 and not any(re.search(r"\d[;\t|]", cell) for cell in cells)


def _stated_row(layout: SitesLayout) -> HeaderFinder:
    line = layout.header_row or 1

    def find(rows: Rows, _: list[bool]) -> Header:
        names = rows[line - 1] if line <= len(rows) else []
        if not 1 < len(names) <= MAX_COLUMNS or not any(names):
            return Header()
        # The right separator gives the header and the rows below it the same number of cells.
        alike = sum(len(row) == len(names) for row in rows[line : line + 5])
        return Header(alike * MAX_COLUMNS + len(names), line - 1, line, layout.header or names)

    return find


def read_sheets(file: StationFile, layout: SitesLayout, find: HeaderFinder | None) -> list[Sheet]:
    """The tables in a file, as the layout arranges them. Where no header is found, a stated one is used."""
    read = _workbook if file.suffix in WORKBOOKS else _text
    if layout.header_row:
        return [sheet.noting("key", "header_row", "header") for sheet in read(file, layout, _stated_row(layout))]
    sheets = read(file, layout, find) if find else []
    if sheets or not layout.header:
        return sheets
    sheets = [sheet.noting("key", "header") for sheet in read(file, layout, _headerless(layout.header))]
    if sheets and all(("column", name) in sheet.found for sheet in sheets for name in filter(None, layout.header)):
        return sheets
    raise DroughtError(
        f"{file} has no row of {len(layout.header)} cells to match the stated header ({', '.join(layout.header)}). "
        "Give a name for each column, and any name for those that are not needed."
    )


def first_lines(file: StationFile, encoding: str) -> list[str]:
    with file.text(encoding) as stream:
        return _top(stream)


def sheet_of_rows(source: str, headers: list[str], rows: dict[int, list[str]]) -> Sheet:
    """From the cells of each line, by its number."""
    body = _columns([pd.DataFrame(list(rows.values()), dtype=object)]) if rows else []
    columns = [replace(column, header=header) for header, column in zip(headers, body, strict=False)]
    return Sheet(source, "", [], columns, np.array(list(rows), np.int32))


class _Skipping:
    """Tells whether a line is in `skip_rows`, and remembers those that were."""

    def __init__(self, layout: SitesLayout, worksheet: str = "") -> None:
        own = [text for text in layout.skip_rows if text.rpartition("!")[0] in ("", worksheet)]
        self._spans = {text: line_span(text) for text in own}
        self.met: dict[int, list[str]] = {}

    def __call__(self, line: int) -> bool:
        if spans := [text for text, span in self._spans.items() if line in span]:
            self.met[line] = spans
        return bool(spans)

    def noted(self, sheet: Sheet) -> Sheet:
        left_out = (("a row of skip_rows", len(self.met), f"line {min(self.met)}"),) if self.met else ()
        return replace(sheet, left_out=left_out).noting("line", *(text for each in self.met.values() for text in each))


def _top(stream: TextIO) -> list[str]:
    return list(islice(iter(lambda: stream.readline(MAX_LINE_CHARACTERS), ""), HEADER_SEARCH_LINES))


def _split(line: str, separator: str) -> list[str]:
    if separator != SPACES and separator not in line and '"' not in line:
        return [clean(line.strip())]
    line, mark = (" ".join(line.lstrip("# ").split()), " ") if separator == SPACES else (line, separator)
    return [clean(cell) for cell in next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])]


def _header_in(rows: Rows, find: HeaderFinder, is_spaced: bool = False) -> Header:
    is_tabular = [1 < len(row) <= MAX_COLUMNS for row in rows]
    for at, row in enumerate(rows if is_spaced else []):
        # A sentence splits on spaces too, and so does a row with other separators that holds one.
        has_separators = any(cell.count(mark) > 1 for cell in row for mark in SEPARATORS)
        is_tabular[at] &= len(row) in map(len, rows[at + 1 : at + 4]) and not has_separators
    return find(rows, is_tabular)


def _text(file: StationFile, layout: SitesLayout, find: HeaderFinder) -> list[Sheet]:
    skips, header = _Skipping(layout), Header()
    try:
        with file.text(layout.encoding) as stream:
            top = ["" if skips(number) else line for number, line in enumerate(_top(stream), 1)]
            split = {separator: [_split(line, separator) for line in top] for separator in SEPARATORS}
            found = {separator: _header_in(rows, find) for separator, rows in split.items()}
            separator = max(found, key=lambda separator: found[separator].points)
            if not found[separator].points:
                separator, split[SPACES] = SPACES, [_split(line, SPACES) for line in top]
                found[SPACES] = _header_in(split[SPACES], find, is_spaced=True)
            header, rows = found[separator], split[separator]
            if not header.points:
                return []
            stream.seek(0)
            for _ in range(header.body):
                stream.readline()
            # One spare column shows a row that is too long, which pandas would otherwise take for an index.
            width = max(map(len, rows[header.titles :])) + 1
            body = _columns(
                pd.read_csv(
                    stream,
                    sep=separator,
                    names=range(width),
                    skiprows=(lambda row: skips(row + header.body + 1)) if layout.skip_rows else None,
                    dtype=object,
                    na_filter=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    low_memory=False,
                    chunksize=CHUNK_CELLS // width,
                )
            )
    except (pd.errors.ParserError, csv.Error) as error:
        problem = "a row has more cells than the header, or a quote is not closed."
        if not (place := re.search(r"(line|row) (\d+)", str(error))):
            raise DroughtError(f"{file}: {problem} Correct it.") from None
        line = int(place[2]) + header.body + (place[1] == "row")
        raise row_to_skip(f"{file}, near line {line}: {problem}", file.short_name, line) from None
    sheet = _sheet(str(file), file.unpacked.stem, rows, header, body, skips)
    sheet = replace(sheet, file_name=file.short_name, separator=" " if separator == SPACES else separator)
    return [arranged(sheet, layout, len(header.names))]


def _workbook(file: StationFile, layout: SitesLayout, find: HeaderFinder) -> list[Sheet]:
    book = {name: cells for name, cells in _worksheets(file).items() if not cells.empty}
    chosen, tables = _chosen_sheets(file, list(book), layout.sheets) if book else {}, {}
    for name, cells in book.items():
        skips = _Skipping(layout, name)
        is_skipped = [skips(line) for line in range(1, len(cells) + 1)]
        top = cells.head(HEADER_SEARCH_LINES).fillna("").map(cell_text).to_numpy()
        rows = [[] if skipped else list(map(clean, row)) for row, skipped in zip(top, is_skipped, strict=False)]
        if (header := _header_in(rows, find)).points:
            tables[name] = rows, header, skips
    if layout.sheets and tables and (lost := [name for name in chosen if name not in tables]):
        raise DroughtError(
            f"{file}, sheet {lost[0]!r}: found no header as in the sheet {next(iter(tables))!r}. Correct it, state "
            "header_row and header, or take it out of sheets."
        )
    # Choosing among the sheets changes no name.
    several = tuple(tables) if len(tables) > 1 else ()
    others = tuple(f"the sheet {name!r}" for name in book if name not in tables or name not in chosen)
    sheets = []
    for name in filter(chosen.__contains__, tables):
        rows, header, skips = tables[name]
        kept = [at for at in range(header.body, len(book[name])) if at + 1 not in skips.met]
        body = _columns([book[name].iloc[kept].fillna("").map(cell_text)])
        # A name that a pattern has taken apart has said all that it has to say.
        own_name = name if several and not chosen[name] else file.unpacked.stem
        sheet = _sheet(f"{file}, sheet {name!r}", own_name, rows, header, body, skips).noting("sheet", *book)
        sheet = replace(sheet, workbook=several, ignored=others, file_name=file.short_name, worksheet=name)
        sheets.append(arranged(sheet, layout, len(header.names), chosen[name]))
    return sheets


def _chosen_sheets(file: StationFile, names: list[str], patterns: list[str]) -> dict[str, dict[str, str]]:
    """Each with what the pattern's fields take from its name."""
    matches = {name: first_match(patterns or ["*"], name.strip()) for name in names}
    if not any(matches.values()):
        raise DroughtError(f"{file}: sheets = {patterns} matches none of its sheets. {suggest(patterns[0], names)}")
    return {name: fields_of(match) for name, match in matches.items() if match}


def _worksheets(file: StationFile) -> dict[str, pd.DataFrame]:
    with file.open() as stream:
        content = stream.read(MAX_WORKBOOK_BYTES + 1)
    refuse_above(len(content), MAX_WORKBOOK_BYTES, f"{file}: size in bytes")
    try:
        # The warnings are about styles and extensions, which are not read.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return pd.read_excel(io.BytesIO(content), sheet_name=None, header=None, dtype=object, na_filter=False)
    except Exception as error:  # the zip, XML and BIFF readers share no error class
        raise DroughtError(
            f"{file} cannot be opened as an Excel workbook ({error}). Save it again, or as CSV."
        ) from None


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


def _sheet(source: str, name: str, top: Rows, header: Header, body: list[Column], skips: _Skipping) -> Sheet:
    """Join the names to the body, which may have more columns."""
    names = [header.names[0].lstrip("# "), *header.names[1:], *[""] * len(body)]
    columns = [replace(column, header=each) for each, column in zip(names, body, strict=False)]
    rows, first = len(body[0].codes), header.body + 1
    lines = np.arange(first, first + rows + len(skips.met), dtype=np.int32)
    lines = lines[~np.isin(lines, list(skips.met))][:rows]
    return skips.noted(Sheet(source, name, top[: header.titles], columns, lines))
