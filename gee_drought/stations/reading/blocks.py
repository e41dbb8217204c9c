"""Tables of several blocks: which rows are a later block's titles, and whether they say what the first's do."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gee_drought.stations.layouts import Layout, LayoutAdvised
from gee_drought.stations.reading.dates import DATE_ROLES, YEAR, is_date, month_number
from gee_drought.stations.reading.headers import UNITS_LABEL, find_roles, unit_in, variable_in
from gee_drought.stations.reading.row_times import says_summary
from gee_drought.stations.reading.sheets import Sheet
from gee_drought.stations.variables import VARIABLES, Unit, fold

Marks = dict[str, dict[int, str]]
"""For each role, what titles give it, by their lines."""
Titles = dict[int, list[str]]
"""Rows by their lines."""

LABEL = re.compile(r"[^\d:=]+[:=]\s*")
# What differs between the pages of one table: their numbers, dates and times.
PAGE = re.compile(
    r"\b(?:page|p[aá]gina|seite|sheet|table|part)\W*\d+(?: of \d+|/\d+)?|\bcont(?:inued|'?d)?\b", re.IGNORECASE
)
PAGING = re.compile(
    rf"{PAGE.pattern}|[\d:]+:\d+|\d+[-/.]\d+[-/.]\d+|(?:\b\d\d?[-/.])?{YEAR.pattern}(?:[-/.]\d\d?\b)?", re.IGNORECASE
)
LATER_DATE = re.compile(rf"[\s(][\W\d]*{YEAR.pattern}|\s(?:[012]?\d|3[01])(?::|/\d\d?/)\d\d")
BRACKETS = "()[]"
BLOCK_ROLES = ("station_id", "year", "element", "unit")
MOST_NAME_WORDS = 4


class Statement(NamedTuple):
    label: str
    """As written before the text. Without one, a star for each cell before it."""
    text: str
    role: str
    """Empty if the label is unknown and the text names no variable."""

    @property
    def gist(self) -> str:
        """The same on every page of one station's table."""
        if self.role == "station_id" and not LATER_DATE.search(self.text):
            # An id may look like a date, as KE-1985 and 25 de Mayo do.
            return fold(PAGE.sub("", self.text) or self.text)
        words = re.split(r"\W+", PAGING.sub(" ", self.text))
        rest = fold("".join(word for word in words if word.isdigit() or not month_number(word) or len(words) == 1))
        return fold(self.text) if self.role in ("year", "unit") or (self.role and not rest) else rest

    @property
    def is_short(self) -> bool:
        """A note has more words than a name, or ends in a small one."""
        words = self.text.split()
        return self.role == "element" or len(words) == 1 or (len(words) <= MOST_NAME_WORDS and not words[-1].islower())

    def is_like(self, other: "Statement") -> bool:
        are_alike = self.role == other.role and self.text.islower() == other.text.islower()
        return are_alike and self.is_short and other.is_short


def later_titles(sheet: Sheet, layout: Layout) -> tuple[Titles, np.ndarray]:
    """The rows between the dated ones that may be titles, and the lines of the dated ones."""
    roles, cells, is_header = find_roles(sheet.headers, layout.columns), sheet.cells_given(), sheet.repeats_header()
    dates = [sheet.columns[roles[role][0]].where(_is_of_a_date) for role in DATE_ROLES if role in roles]
    is_dated = (cells > 1) & ~is_header & (np.any(dates, axis=0) if dates else True)
    # Units and details stand under a header, and totals under a block.
    is_long_title = (cells > 1) & ~is_dated & ~is_header & ~np.roll(is_header, 1) & np.maximum.accumulate(is_dated)
    may_be = ((cells == 1) | is_long_title) & ~sheet.columns[0].where(says_summary)
    return {sheet.lines[row]: sheet.row(row) for row in np.flatnonzero(may_be).tolist()}, sheet.lines[is_dated]


def _is_of_a_date(text: str) -> bool:
    return bool(re.match(r"\d\d?(?!\d)|\d{4}", text) or month_number(text) or is_date(text))


def _role_of(label: str, layout: Layout) -> str:
    role = "unit" if UNITS_LABEL.fullmatch(label) else next(iter(find_roles([label], layout.columns)), "")
    return "" if role in VARIABLES else role.replace("name", "station_id")


def _label(cell: str, layout: Layout) -> str:
    """It ends in a colon, or is a known word. Most need a cell to themselves, as Long Beach is no longitude."""
    if found := LABEL.match(cell):
        return found[0]
    word = cell.split()[0]
    return cell if len(cell) > 2 and _role_of(cell, layout) else word * (_role_of(word, layout) in BLOCK_ROLES)


def _statements(row: list[str], sheet: Sheet, layout: Layout) -> Iterator[Statement]:
    cells = [" ".join(row).strip()] if sheet.separator == " " else row
    label = ""
    for at, cell in enumerate(filter(None, (cell.lstrip("# ") for cell in cells))):
        if not label:
            label = _label(cell, layout)
            cell = cell[len(label) :].strip()
        if cell:
            role = _role_of(label, layout) or _role_of_text(cell)
            yield Statement(f"{label.strip()} " if label else "*," * at, cell, role)
            label = ""


def _role_of_text(text: str) -> str:
    if len(text) > 2 and variable_in(text):
        return "element"
    return "unit" * bool(len(text.strip(BRACKETS)) > 1 and _units(text))


def _units(text: str) -> set[Unit]:
    """Those that a title means, however it spells them."""
    named = variable_in(text)
    found = [named[1]] if named else [unit_in(variable, text.strip(BRACKETS)) for variable in VARIABLES]
    return set(filter(None, found))


def telling_titles(
    sheet: Sheet, layout: Layout, rows: Titles, found: dict[int, dict[str, str]]
) -> dict[int, dict[str, str]]:
    """A pattern without a word fits any title. Of a block's, those count that have no label and are its own."""
    dated_lines = later_titles(sheet, layout)[1]
    blocks: dict[int, dict[int, Statement]] = defaultdict(dict)
    for line in found:
        said = next(_statements(rows[line], sheet, layout), Statement("", "", ""))
        blocks[int(np.searchsorted(dated_lines, line))][line] = said
    texts = [{"".join(rows[line]) for line in block} for at, block in blocks.items() if at < len(dated_lines)]
    shared = set.intersection(*texts) if len(texts) > 1 else set()
    kept: list[int] = []
    for block in blocks.values():
        fitting = [
            line
            for line, said in block.items()
            if not said.label and said.gist and (said.role == "element") == ("element" in found[line])
        ]
        kept += [line for line in fitting if "".join(rows[line]) not in shared] or fitting or block
    return {line: found[line] for line in kept}


class Difference(NamedTuple):
    line: int
    role: str
    pattern: str
    is_guess: bool


def refuse_other_blocks(sheet: Sheet, layout: Layout, marks: Marks) -> None:
    """Stop at later titles that make the rows under them another station's, year's, variable's or unit's."""
    if not any(map(any, sheet.titles)):
        return
    own = {*find_roles(sheet.headers, layout.columns), *layout.assign}
    standing_for = {"name": "station_id", "date": "year"} | dict.fromkeys(VARIABLES, "element")
    lacking = set(BLOCK_ROLES) - {standing_for.get(role, role) for role in own}
    if not (others := list(_differences(sheet, layout, marks, lacking))):
        return
    patterns: dict[str, str] = {}
    for other in sorted(others, key=lambda other: other.is_guess):
        patterns.setdefault(other.role, other.pattern)
    line = others[0].line
    title = " ".join(filter(None, sheet.row(int(np.searchsorted(sheet.lines, line)))))
    raise LayoutAdvised(
        f"{sheet.source}, line {line}: {title[:60]!r} begins a block under another title than the first. If it is "
        "only a note, put the line in skip_rows. If not, read the titles with",
        from_titles=list(dict.fromkeys([*layout.from_titles, *patterns.values()])),
    )


def _differences(sheet: Sheet, layout: Layout, marks: Marks, lacking: set[str]) -> Iterator[Difference]:
    """What later titles say of the `lacking` roles, if no first title says it and no pattern has read it."""
    titles, dated_lines = later_titles(sheet, layout)
    first = [said for row in sheet.titles for said in _statements(row, sheet, layout)] if titles else []
    widths = {1, *(sum(map(bool, row)) for row in sheet.titles)}
    filled, headers = sheet.lines[sheet.cells_given() > 0], sheet.lines[sheet.repeats_header()]
    above_headers = set(filled[np.searchsorted(filled, headers) - 1].tolist())
    # A block is known by the number of dated rows above it.
    headed = set(np.searchsorted(dated_lines, headers).tolist())
    read = {(at, role) for role, lines in marks.items() for at in np.searchsorted(dated_lines, list(lines)).tolist()}
    blocks: dict[int, list[tuple[int, Statement]]] = defaultdict(list)
    for line, row in titles.items():
        # A record can have thousands of dates without a value.
        if not PAGING.fullmatch("".join(row)) and 0 < (at := int(dated_lines.searchsorted(line))) < len(dated_lines):
            all_said = list(_statements(row, sheet, layout))
            if sum(map(bool, row)) in widths or sheet.separator == " " or any(said.role for said in all_said):
                blocks[at] += [(line, said) for said in all_said]
    for at, block in blocks.items():
        is_named = any(said.role == "station_id" for _, said in block)
        for line, said in block:
            alike = [each for each in first if fold(each.label) == fold(said.label)]
            if not _is_title(said, alike, at in headed, line in above_headers):
                continue
            role = said.role or "station_id" * (not is_named)
            text = f"{said.label}{{{role.replace('element', 'variable')}}}"
            if role == "unit" and not fold(said.label):
                text = said.text.replace(said.text.strip(BRACKETS), "{unit}")
            if role == "element" and role not in lacking and (found := variable_in(said.text)) and found[1]:
                role, text = "unit", "({unit})" if "(" in said.text else "in {unit}"
            if role in lacking and (at, role) not in read:
                yield Difference(line, role, text, is_guess=not said.role)


def _is_title(said: Statement, alike: list[Statement], has_header: bool, is_above_header: bool) -> bool:
    """Whether it says something new, and is no note or stray cell. `alike` are the first titles with its label."""
    if not said.gist or said.gist in [each.gist for each in alike]:
        return False
    if said.role == "unit":
        return not any(_units(said.text) & _units(each.text) for each in alike)
    if fold(said.label):
        return is_above_header or bool(alike and (has_header or said.is_short or said.role == "station_id"))
    if said.gist.isdigit():
        return any(each.gist.isdigit() for each in alike)
    return not month_number(said.text) and (is_above_header or any(map(said.is_like, alike)))
