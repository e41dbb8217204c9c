"""Numbers as people write them, and the codes that stand in for them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

from gee_drought.core.errors import SettingAdvised
from gee_drought.stations.layouts import offer
from gee_drought.stations.reading.sheets import ORIGIN, Column, Sheet
from gee_drought.stations.variables import Floats

BLANKS = {"na", "n/a", "n.a.", "#n/a", "nan", "<na>", "null", "none", "nd", "n.d.", "m", "missing", "no data", "缺测"}
# What a formula gives for a month without data. In a workbook these arrive as empty cells.
SPREADSHEET_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
TRACES = {"t", "tr", "trace", "微量"}
PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?")
THOUSANDS = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d*)?") for mark, other in (".,", ",.")}


def is_blank(text: str) -> bool:
    return not text.strip("-–—?*./ ") or text.casefold() in BLANKS or text in SPREADSHEET_ERRORS


@lru_cache(2**16)
def readings(text: str) -> tuple[float | None, float | None]:
    """What the text is worth with a decimal point, and with a decimal comma."""
    text = unicodedata.normalize("NFKC", text).lower().replace("−", "-").replace("–", "-")
    text = re.sub(r"(?<=\d)[ '’](?=\d{3}(\D|$))", "", text)

    def worth(decimal: str, thousands: str) -> float | None:
        if thousands in text and not THOUSANDS[thousands].fullmatch(text):
            return None
        plain = text.replace(thousands, "").replace(decimal, ".")
        return float(plain) if PLAIN.fullmatch(plain) else None

    return worth(".", ","), worth(",", ".")


def number_in(text: str) -> float | None:
    """What the text is worth with either mark, for looking at a column before it is read."""
    point, comma = readings(text)
    return comma if point is None else point


def is_number(text: str) -> bool:
    return number_in(text) is not None


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove."""
    pairs = map(readings, texts)
    return {"." if comma is None else "," for point, comma in pairs if (point is None) != (comma is None)}


def _not_a_number(text: str, may_be_trace: bool) -> str:
    trace = f" If it means a trace, which counts as 0, add {offer(trace=[text])}." * may_be_trace
    return f"is not a number. Correct it or, if it means no value, add {offer(missing=[text])}.{trace}"


class Numbers:
    """Reads a sheet's numbers. '1,234' is settled by the setting, then by its column, then by the other columns."""

    def __init__(self, sheet: Sheet, columns: list[Column], decimal: str | None, missing: Iterable[str]) -> None:
        self.sheet, self.columns, self.decimal = sheet, columns, decimal
        self.missing = list(missing)

    def distinct(self, column: Column, suffix: str = "", zeros: Iterable[str] = ()) -> Floats:
        """The value of each of the column's texts. They may end in `suffix`; `zeros` are codes for zero."""
        codes = {code.casefold(): 0.0 for code in zeros} | {code.casefold(): np.nan for code in self.missing}
        values = pd.to_numeric(np.array(column.texts, object), errors="coerce").astype(float)
        # Three digits after a point may be thousands; those and whatever pandas cannot read need a closer look.
        unsure = ~np.isfinite(values) | np.array([text[-4:-3] == "." for text in column.texts], bool)
        mark = self.decimal
        for at in np.flatnonzero(unsure).tolist():
            text = column.texts[at]
            if text.casefold() in codes or is_blank(text):
                values[at] = codes.get(text.casefold(), np.nan)
                continue
            point, comma = readings(text.removesuffix(suffix).rstrip(" °"))
            if point is not None and comma is not None and point != comma:
                mark = mark or self._mark(column, at)
                point = point if mark == "." else comma
            if point is None and comma is None:
                problem = _not_a_number(text[:60], may_be_trace=bool(zeros))
                if origin := self.sheet.made(ORIGIN):
                    name = origin.text(int(np.argmax(column.codes == at)))
                    problem += f" If that column holds no values, set {offer(skip_columns=[name])}."
                raise SettingAdvised(f"{self.sheet.cell(column, column.codes == at)} {problem}")
            values[at] = comma if point is None else point
        for code, meaning in codes.items():
            values[values == number_in(code)] = meaning
        return values

    def _mark(self, column: Column, at: int) -> str:
        marks = decimal_marks(column.texts) or decimal_marks(text for other in self.columns for text in other.texts)
        if len(marks) == 1:
            return marks.pop()
        if not marks and not any("," in text for text in column.texts):
            return "."
        raise SettingAdvised(
            f"{self.sheet.cell(column, column.codes == at)} "
            f"could hold a decimal or a thousands mark. Set {offer(decimal='.')} or {offer(decimal=',')}."
        )
