"""What the lines above a table say, and those between its blocks."""

import re

import numpy as np

from gee_drought.core.errors import DroughtError
from gee_drought.stations.layouts import FIELD, SITE_COLUMNS, Layout, fields_of, pattern
from gee_drought.stations.reading.blocks import Marks, later_titles, telling_titles
from gee_drought.stations.reading.sheets import Sheet, made_column

LABELLED = re.compile(r"\s*[:=]\s*|\t\s*[:=]?\s*|,\s*")


def labelled(row: list[str]) -> tuple[str, str] | None:
    """The label and the rest of a title such as 'Latitude: -27.6'. A tab stands between the cells of the rest."""
    label, *rest = LABELLED.split("\t".join(row).strip("#,\t "), maxsplit=1)
    return (label, rest[0]) if rest and rest[0] else None


def title_value(role: str, text: str, separator: str) -> str:
    """From several cells. After a comma, a coordinate's digits may be decimals or minutes, and so are made to fail."""
    if role not in ("lat", "lon"):
        return text.replace("\t", ",")
    is_unclear = separator == "," and re.fullmatch(r"[-+]?\d+\t\d+(\t\D+)?", text)
    return text.replace("\t", ", " if is_unclear else " ")


def read_titles(sheet: Sheet, layout: Layout) -> tuple[Sheet, Marks]:
    """The titles that stand between blocks are taken out of the table."""
    marks: Marks = {}
    gap = " " if sheet.separator == " " else "\t"
    for text in layout.from_titles:
        word = re.search(r"[^\W\d_]+", FIELD.sub("", text))
        later = _possible_titles(sheet, word[0]) if word else later_titles(sheet, layout)[0]
        rows = dict(enumerate(sheet.titles, 1)) | later
        matches = {line: pattern(text).search(gap.join(filter(None, row))) for line, row in rows.items()}
        found = {line: fields_of(match) for line, match in matches.items() if match}
        if not found:
            titles = [" ".join(filter(None, row))[:60] for row in rows.values() if any(row)]
            raise DroughtError(f"{sheet.source}: from_titles = {text!r} matches none of its titles: {titles[:8]}.")
        for line, fields in (found if word else telling_titles(sheet, layout, rows, found)).items():
            for role, value in fields.items():
                marks.setdefault(role, {})[line] = title_value(role, value, sheet.separator)
    if not marks:
        return sheet, marks
    is_title = np.isin(sheet.lines, [line for by_line in marks.values() for line in by_line])
    return sheet.take(~is_title).noting("key", "from_titles"), marks


def _possible_titles(sheet: Sheet, word: str) -> dict[int, list[str]]:
    """The rows of one cell, and those that have the word and do not begin with a number."""
    has_word = np.any([column.where(re.compile(word, re.IGNORECASE).search) for column in sheet.columns], axis=0)
    may_be = has_word & ~sheet.columns[0].where(re.compile(r"\d").match) & ~sheet.repeats_header()
    may_be |= sheet.cells_given() == 1
    return {sheet.lines[row]: sheet.row(row) for row in np.flatnonzero(may_be).tolist()}


def with_titles(sheet: Sheet, marks: Marks) -> Sheet:
    """Each row has what the last title above it says."""
    first_rows = {}
    for role in sorted(marks, key="station_id".__ne__):
        lines, texts = zip(*sorted(marks[role].items()), strict=True)
        starts = np.searchsorted(sheet.lines, lines)
        for at in np.flatnonzero((np.diff(starts) == 0) & (starts[1:] < len(sheet.lines))).tolist():
            if texts[at] != texts[at + 1]:
                raise DroughtError(
                    f"{sheet.source}, lines {lines[at]} and {lines[at + 1]} give the same rows both {texts[at]!r} and "
                    f"{texts[at + 1]!r} as {role}. Make from_titles fit only one, or put the other in skip_rows."
                )
        last = np.searchsorted(lines, sheet.lines) - 1
        first_rows[role] = starts[last]
        if role in SITE_COLUMNS and "station_id" in marks:
            # A place that stands above an earlier station is that station's.
            last[first_rows[role] < first_rows["station_id"]] = -1
        elif (last < 0).any():
            raise sheet.bad_row(sheet.columns[0], last < 0, f"stands above the first title that gives {role}.")
        # A column of units is known by its header.
        sheet = sheet.with_columns(
            made_column(role, role if role == "unit" else "a title", [*texts, ""], last).take(slice(None))
        )
    return sheet
