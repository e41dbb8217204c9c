"""Making a table of the rows under a header: without notes, and with the rows and columns that its layout states."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.stations.layouts import FIELD, FileLayout, Layout, SitesLayout, fields_of, first_match, pattern
from gee_drought.stations.reading.headers import find_roles
from gee_drought.stations.reading.sheets import Column, Sheet, id_text, made_column, row_to_skip
from gee_drought.stations.variables import fold

COMMENT = re.compile(r"#+(\s|$)")
UNSPLIT_ROW = re.compile(r"\d([;,\t|])-?\d\S*\1")
CALENDAR = {"year", "month", "day", "dekad", "day_of_year"}
Marks = dict[str, dict[int, str]]
"""For each role, what titles give it, by their lines."""


def arranged(sheet: Sheet, layout: SitesLayout, width: int, from_sheet: dict[str, str] | None = None) -> Sheet:
    """The header has `width` cells. `from_sheet` is what the fields of `sheets` took from the worksheet's name."""
    sheet = sheet.noting("column", *filter(None, sheet.headers))
    sheet, marks = _read_titles(sheet, layout.from_titles if isinstance(layout, Layout) else [])
    sheet = _without_columns(_without_notes(sheet, width), layout.skip_columns)
    for name in layout.fill_down:
        sheet = _filled_down(sheet, name)
    for name, wanted in layout.where.items():
        sheet = _rows_where(sheet, name, wanted)
    sheet = _with_names(sheet, layout, "the path", layout.from_path if isinstance(layout, FileLayout) else {})
    sheet = _with_names(sheet, layout, "the sheet's name", from_sheet or {})
    for role, by_line in marks.items():
        sheet = _with_titles(sheet, role, by_line)
    sheet = _assigned(sheet, layout)
    keys = ["fill_down", "where", "assign", *(["header_row"] if sheet.labels is None else [])]
    return sheet.noting("key", *(key for key in keys if getattr(layout, key)))


def _column(sheet: Sheet, name: str, key: str) -> Column:
    """By its header, by the role that it was made for, or by its number."""
    exact = [column for column in sheet.columns if name in (column.header, column.role)]
    found = exact[0] if exact else sheet.column_named(name) if fold(name) else None
    if not found and name.isdecimal() and 0 < int(name) <= len(sheet.columns):
        found = sheet.columns[int(name) - 1]
    if not found:
        raise DroughtError(f"{sheet.source}: {key} names the column {name!r}. {suggest(name, sheet.headers)}")
    return found


def _without_columns(sheet: Sheet, patterns: list[str]) -> Sheet:
    skipped = [name for name in sheet.headers if name and first_match(patterns, name)]
    if len(skipped) == len(sheet.columns):
        raise DroughtError(f"{sheet.source}: skip_columns = {patterns} leaves no column. Correct it.")
    columns = [column for column in sheet.columns if column.header not in skipped]
    return replace(sheet, columns=columns, ignored=(*sheet.ignored, *skipped))


def _cells_given(sheet: Sheet) -> np.ndarray:
    return sum((column.where(bool) for column in sheet.columns), np.zeros(len(sheet.lines), np.int16))


def _repeats_header(sheet: Sheet) -> np.ndarray:
    # Names can be numbers, such as station ids, so a row of values may match some of them by chance.
    matches = [column.where(column.header.__eq__) for column in sheet.columns if column.header]
    count = sum(matches, np.zeros(len(sheet.lines), np.int16))
    return (count > 1) & matches[0] if matches else count > 1


def _without_notes(sheet: Sheet, width: int) -> Sheet:
    """Without blank rows, comments and repeated headers, and without the columns to the right of the last name."""
    first, cells = sheet.columns[0], _cells_given(sheet)
    is_comment = first.where(COMMENT.match)
    # A row of one cell is a note, such as the source under the table, unless it is a row with other separators.
    if (is_unsplit := (cells == 1) & ~is_comment & first.where(UNSPLIT_ROW.search)).any():
        raise sheet.bad_row(first, is_unsplit, "is not separated as the header is. Use one separator throughout.")
    is_note = is_comment | (cells == 1)
    is_empty = ((cells == 0) | _repeats_header(sheet))[~is_note]
    sheet = sheet.without(is_note, "a note, or a row of one cell").take(~is_empty)
    named = max((at for at, header in enumerate(sheet.headers) if header), default=0) + 1
    # A frame has no rows that are too long, and its unnamed columns are its own.
    named = named if sheet.labels is None else len(sheet.columns)
    # A header that ends in separators may stand above unnamed remarks, but never above more numbers.
    for at, column in enumerate(sheet.columns[named:], named):
        if (is_long := column.where(bool if at >= width else re.compile(r"[-\d.,]+").fullmatch)).any():
            line = sheet.lines[np.argmax(is_long)]
            problem = "the row has more cells than the header. Name every column, and put quotes round numbers and "
            problem += "names that hold the separator."
            raise row_to_skip(f"{sheet.source}, {sheet.place(line)}: {problem}", sheet.source, line)
    if sheet.gap == " " and (is_short := ~sheet.columns[named - 1].where(bool)).any():
        problem = "starts a short row. Between spaces, write NA for each missing value."
        raise sheet.bad_row(sheet.columns[0], is_short, problem)
    return replace(sheet, columns=sheet.columns[:named])


def _filled_down(sheet: Sheet, name: str) -> Sheet:
    column = _column(sheet, name, "fill_down")
    last_given = np.maximum.accumulate(np.where(column.where(bool), np.arange(len(sheet.lines)), 0))
    return replace(sheet, columns=[each.take(last_given) if each is column else each for each in sheet.columns])


def _rows_where(sheet: Sheet, name: str, wanted: list[str]) -> Sheet:
    column = _column(sheet, name, "where")
    is_wanted = column.where(lambda text: first_match(wanted, text) or first_match(wanted, id_text(text)))
    sheet = sheet.noting(f"cell of {name}", *map(id_text, column.texts))
    return sheet.without(~is_wanted, f"a row with another {column.header}")


def _with_names(sheet: Sheet, layout: SitesLayout, origin: str, fields: dict[str, str]) -> Sheet:
    """A year in a file's name may be only the first of its years, so the table's own dates come first."""
    own = find_roles(sheet.headers, layout.columns) if fields else {}
    for role, text in fields.items():
        if role not in CALENDAR or own.keys().isdisjoint((role, "date")):
            sheet = sheet.with_constant(role, origin, text)
    return sheet


def _read_titles(sheet: Sheet, patterns: list[str]) -> tuple[Sheet, Marks]:
    """Titles stand above the header, or between the blocks of a table. Those are taken out of it."""
    marks: Marks = {}
    for text in patterns:
        rows = dict(enumerate(sheet.titles, 1)) | _possible_titles(sheet, text)
        matches = {line: pattern(text).search(sheet.gap.join(filter(None, row))) for line, row in rows.items()}
        found = {line: fields_of(match) for line, match in matches.items() if match}
        if not found:
            titles = [" ".join(filter(None, row))[:60] for row in rows.values() if any(row)]
            raise DroughtError(f"{sheet.source}: from_titles = {text!r} matches none of its titles: {titles[:8]}.")
        for line, fields in found.items():
            for role, value in fields.items():
                marks.setdefault(role, {})[line] = value
    if not marks:
        return sheet, marks
    is_title = np.isin(sheet.lines, [line for by_line in marks.values() for line in by_line])
    return sheet.take(~is_title).noting("key", "from_titles"), marks


def _possible_titles(sheet: Sheet, text: str) -> dict[int, list[str]]:
    """The rows of one cell, and those that have a word of the pattern and do not begin with a number."""
    may_be = _cells_given(sheet) == 1
    if word := re.search(r"[^\W\d_]+", FIELD.sub("", text)):
        has_word = np.any([column.where(re.compile(word[0], re.IGNORECASE).search) for column in sheet.columns], axis=0)
        may_be |= has_word & ~sheet.columns[0].where(re.compile(r"\d").match) & ~_repeats_header(sheet)
    return {sheet.lines[row]: [column.text(row) for column in sheet.columns] for row in np.flatnonzero(may_be).tolist()}


def _with_titles(sheet: Sheet, role: str, by_line: dict[int, str]) -> Sheet:
    """Each row has what the last title above it says."""
    lines = sorted(by_line)
    last = np.searchsorted(lines, sheet.lines) - 1
    if (last < 0).any():
        raise sheet.bad_row(sheet.columns[0], last < 0, f"stands above the first title that gives {role}.")
    return sheet.with_columns(made_column(role, "a title", [by_line[line] for line in lines], last).take(slice(None)))


def _assigned(sheet: Sheet, layout: SitesLayout) -> Sheet:
    """The columns that a text is made of are used up, unless they have a role of their own."""
    made: list[Column] = []
    used: set[int] = set()
    for role, text in layout.assign.items():
        parts = [_column(sheet, name.strip(), f"assign.{role}") for name in FIELD.findall(text)]
        used.update(id(part) for part in parts if not part.role and not find_roles([part.header], layout.columns))
        rows = np.zeros(len(sheet.lines), np.int64)
        for part in parts:
            rows = pd.factorize(rows * len(part.texts) + part.codes)[0]
        template = FIELD.sub("{}", text)
        examples = np.unique(rows, return_index=True)[1]
        texts = [template.format(*(id_text(part.text(row)) for part in parts)).strip() for row in examples]
        made.append(made_column(role, text if parts else f"the constant {text!r}", texts, rows))
    return replace(sheet, columns=[column for column in sheet.columns if id(column) not in used]).with_columns(*made)
