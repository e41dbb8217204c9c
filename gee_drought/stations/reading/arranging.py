"""Making a table of the rows under a header: without notes, and with the rows and columns that its layout states."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.stations.layouts import FIELD, FileLayout, SitesLayout, first_match
from gee_drought.stations.reading.accounts import stop_explained
from gee_drought.stations.reading.blocks import Marks, refuse_other_blocks
from gee_drought.stations.reading.headers import find_roles
from gee_drought.stations.reading.sheets import Column, Sheet, id_text, made_column
from gee_drought.stations.reading.titles import read_titles, with_titles
from gee_drought.stations.variables import fold

COMMENT = re.compile(r"#+(\s|$)")
UNSPLIT_ROW = re.compile(r"\d([;,\t|])-?\d\S*\1")
CALENDAR = {"year", "month", "day", "dekad", "day_of_year"}


def arranged(sheet: Sheet, layout: SitesLayout, width: int, from_sheet: dict[str, str] | None = None) -> Sheet:
    """The header has `width` cells. `from_sheet` is what the fields of `sheets` took from the worksheet's name."""
    sheet, marks = sheet.noting("column", *filter(None, sheet.headers)), Marks()
    with stop_explained(sheet, layout):
        if isinstance(layout, FileLayout):
            sheet, marks = read_titles(sheet, layout)
            refuse_other_blocks(sheet, layout, marks)
        sheet = _within_header(_without_notes(sheet, layout.fill_down), width)
        sheet = _with_names(sheet, layout, "the path", layout.from_path if isinstance(layout, FileLayout) else {})
        sheet = _with_names(sheet, layout, "the sheet's name", from_sheet or {})
        sheet = _without_columns(with_titles(sheet, marks), layout.skip_columns)
        for name, wanted in layout.where.items():
            sheet = _rows_where(sheet, name, wanted)
        sheet = _assigned(sheet, layout)
    return sheet.noting("key", *(key for key in ("fill_down", "where", "assign") if getattr(layout, key)))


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
    skipped = [
        each.header for each in sheet.columns if each.header and not each.role and first_match(patterns, each.header)
    ]
    if len(skipped) == sum(not column.role for column in sheet.columns):
        raise DroughtError(f"{sheet.source}: skip_columns = {patterns} leaves no column. Correct it.")
    columns = [column for column in sheet.columns if column.header not in skipped]
    return replace(sheet, columns=columns, ignored=(*sheet.ignored, *skipped))


def _without_notes(sheet: Sheet, fill_down: list[str]) -> Sheet:
    """Without blank rows, comments, repeated headers and rows of one cell. Those may still give a cell to fill with."""
    first, cells = sheet.columns[0], sheet.cells_given()
    is_comment = first.where(COMMENT.match)
    if (is_unsplit := (cells == 1) & ~is_comment & first.where(UNSPLIT_ROW.search)).any():
        raise sheet.bad_row(first, is_unsplit, "is not separated as the header is. Use one separator throughout.")
    _refuse_other_header(sheet, (cells > 1) & ~is_comment)
    is_kept = (cells > 0) & ~sheet.repeats_header()
    sheet, cells, is_comment = sheet.take(is_kept), cells[is_kept], is_comment[is_kept]
    for name in fill_down:
        column = _column(sheet, name, "fill_down")
        given = np.maximum.accumulate(np.where(column.where(bool) & ~is_comment, np.arange(len(cells)), 0))
        sheet = replace(sheet, columns=[each.take(given) if each is column else each for each in sheet.columns])
    return sheet.without(is_comment | (cells == 1), "a note, or a row of one cell")


def _refuse_other_header(sheet: Sheet, is_row: np.ndarray) -> None:
    """Under a later header with other names, the values would go to the wrong station, variable or unit."""
    named = [column for column in sheet.columns if column.header]
    if not named or named[0].header.isdigit():
        return
    is_header = is_row & named[0].where(named[0].header.__eq__)
    # Right under the header, such a row gives the units.
    is_header[:1] = False
    for column in named if is_header.any() else []:
        alike = {text for text in column.take(is_header).texts if fold(text) in ("", fold(column.header))}
        if (differs := is_header & ~column.where(alike.__contains__)).any():
            raise sheet.fault(
                column, differs, "stands in a later header that is not the first's. Give that block a file of its own."
            )


def _within_header(sheet: Sheet, width: int) -> Sheet:
    """Without the columns to the right of the last name."""
    named = max((at for at, header in enumerate(sheet.headers) if header), default=0) + 1
    # A frame has no rows that are too long, and its unnamed columns are its own.
    named = named if sheet.labels is None else len(sheet.columns)
    # A header that ends in separators may stand above unnamed remarks, but never above more numbers.
    for at, column in enumerate(sheet.columns[named:], named):
        if (is_long := column.where(bool if at >= width else re.compile(r"[-\d.,]+").fullmatch)).any():
            line = sheet.lines[np.argmax(is_long)]
            problem = "the row has more cells than the header. Name every column, and put quotes round numbers and "
            problem += "names that hold the separator."
            raise sheet.to_skip(f"{sheet.source}, {sheet.place(line)}: {problem}", line)
    if sheet.separator == " " and (is_short := ~sheet.columns[named - 1].where(bool)).any():
        problem = "starts a short row. Between spaces, write NA for each missing value."
        raise sheet.bad_row(sheet.columns[0], is_short, problem)
    return replace(sheet, columns=sheet.columns[:named])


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
        # Minutes without their degrees are no coordinate.
        texts = [each * all(part.text(row) for part in parts[:1]) for each, row in zip(texts, examples, strict=True)]
        made.append(made_column(role, text if parts else f"the constant {text!r}", texts, rows))
    return replace(sheet, columns=[column for column in sheet.columns if id(column) not in used]).with_columns(*made)
