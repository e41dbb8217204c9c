"""What the lines above a table say, and those between its blocks."""

import re

import numpy as np

from gee_drought.core.errors import DroughtError
from gee_drought.stations.layouts import FIELD, SITE_COLUMNS, SITE_ROLES, Layout, LayoutAdvised, fields_of, pattern
from gee_drought.stations.reading.headers import find_roles, variable_in
from gee_drought.stations.reading.sheets import Sheet, made_column
from gee_drought.stations.variables import VARIABLES, fold

LABELLED = re.compile(r"\s*[:=]\s*|\t\s*[:=]?\s*|,\s*")
Marks = dict[str, dict[int, str]]
"""For each role, what titles give it, by their lines."""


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


def read_titles(sheet: Sheet, patterns: list[str]) -> tuple[Sheet, Marks]:
    """The titles that stand between blocks are taken out of the table."""
    marks: Marks = {}
    gap = " " if sheet.separator == " " else "\t"
    for text in patterns:
        rows = dict(enumerate(sheet.titles, 1)) | _possible_titles(sheet, FIELD.sub("", text))
        matches = {line: pattern(text).search(gap.join(filter(None, row))) for line, row in rows.items()}
        found = {line: fields_of(match) for line, match in matches.items() if match}
        if not found:
            titles = [" ".join(filter(None, row))[:60] for row in rows.values() if any(row)]
            raise DroughtError(f"{sheet.source}: from_titles = {text!r} matches none of its titles: {titles[:8]}.")
        for line, fields in found.items():
            for role, value in fields.items():
                marks.setdefault(role, {})[line] = title_value(role, value, sheet.separator)
    if not marks:
        return sheet, marks
    is_title = np.isin(sheet.lines, [line for by_line in marks.values() for line in by_line])
    return sheet.take(~is_title).noting("key", "from_titles"), marks


def _possible_titles(sheet: Sheet, label: str) -> dict[int, list[str]]:
    """The rows of one cell, and those that have the label's first word and do not begin with a number."""
    may_be = sheet.cells_given() == 1
    if word := re.search(r"[^\W\d_]+", label):
        has_word = np.any([column.where(re.compile(word[0], re.IGNORECASE).search) for column in sheet.columns], axis=0)
        may_be |= has_word & ~sheet.columns[0].where(re.compile(r"\d").match) & ~sheet.repeats_header()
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
        sheet = sheet.with_columns(made_column(role, "a title", [*texts, ""], last).take(slice(None)))
    return sheet


def refuse_other_blocks(sheet: Sheet, layout: Layout, marks: Marks) -> None:
    """Stop at a later title that makes the rows under it another station's, year's or variable's."""
    titles = [row for row in sheet.titles if any(row)]
    own = {*find_roles(sheet.headers, layout.columns), *marks, *layout.assign} if titles else set()
    has_ids = not own.isdisjoint(("station_id", "name"))
    for label, first in filter(None, map(labelled, titles)):
        role = next(iter(find_roles([label], layout.columns)), "")
        if (role in SITE_ROLES[:2] and not has_ids) or (role == "year" and own.isdisjoint(("year", "date"))):
            for line, row in _possible_titles(sheet, label).items():
                if (later := labelled(row)) and later[0] == label and later[1] != first:
                    text = " ".join(filter(None, row)).partition(later[1].split("\t")[0])[0].lstrip("# ")
                    raise _other_block(sheet, line, row, f"{text}{{{role.replace('name', 'station_id')}}}")
    # Without a label, only a repeated header shows that a lone cell above it is a title.
    has_variables = not own.isdisjoint((*VARIABLES, "element"))
    if not titles or (has_ids and has_variables) or not (repeats := np.flatnonzero(sheet.repeats_header())).size:
        return
    cells, known = sheet.cells_given(), [_letters(row) for row in titles]
    filled = np.flatnonzero(cells)
    for above in filled[np.maximum(np.searchsorted(filled, repeats) - 1, 0)].tolist():
        row = sheet.row(above)
        if cells[above] == 1 and not any(title and title in _letters(row) for title in known) and _letters(row):
            if variable_in("".join(row)) and not has_variables:
                raise _other_block(sheet, sheet.lines[above], row, "{variable}")
            if not has_ids:
                raise _other_block(sheet, sheet.lines[above], row, "{station_id}")


def _letters(row: list[str]) -> str:
    return re.sub(r"\d", "", fold("".join(row)))


def _other_block(sheet: Sheet, line: int, row: list[str], text: str) -> LayoutAdvised:
    return LayoutAdvised(
        f"{sheet.source}, line {line}: {' '.join(filter(None, row))[:60]!r} begins a block under another title than "
        "the first. If it is only a note, put the line in skip_rows. If not, read the titles with",
        from_titles=[text],
    )
