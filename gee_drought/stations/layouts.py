"""A layout: what a user states about how tables of records or sites are written.

docs/station-layouts.md explains each key.
"""

import codecs
import re
import shlex
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import tomlkit
from pydantic import BeforeValidator, Field, field_validator, model_validator

from gee_drought.core.errors import DroughtError, SettingAdvised, suggest
from gee_drought.core.setting_tables import Table, as_value_error
from gee_drought.stations.limits import HEADER_SEARCH_LINES
from gee_drought.stations.variables import VARIABLES, parse_unit, variables_named

SITE_COLUMNS = ["name", "lat", "lon", "elevation_m"]
SITE_ROLES = ("station_id", *SITE_COLUMNS)
KEY_COLUMNS = (*SITE_COLUMNS, "station_id", "date", "year", "month", "day", "dekad", "day_of_year", "element", "value")
ADDING_UP = ("missing", "trace", "skip_rows")
COORDINATE_FORMS = ("degrees", "DDMM", "DDMMSS", "DD.MM")


def as_texts(given: Any) -> list[str]:
    items = given if isinstance(given, list | tuple) else [given]
    if any(isinstance(item, dict | list | bool | None) for item in items):
        raise ValueError("give a text, or a list of texts")
    return [str(item) for item in items]


Texts = Annotated[list[str], BeforeValidator(as_texts)]
Text = Annotated[str, BeforeValidator(lambda given: as_texts([given])[0].strip()), Field(min_length=1)]

# --- Patterns, such as "Val{day}" and "{station_id}/*".

FIELD = re.compile(r"\{([^{}]*)\}")
SYNONYMS = {"station": "station_id", "id": "station_id", "variable": "element", "elevation": "elevation_m"}
SPELLINGS = {
    "year": r"\d{4}",
    "month": r"\d\d?|[^\W\d_]+\.?",
    "day": r"\d\d?",
    "dekad": r"\d\d?|I{1,3}",
    "day_of_year": r"\d{1,3}",
}
# In a title, the minutes or the hemisphere may have cells of their own.
NEXT_CELLS = r"(?:\t(?:\d[\d.,'′\"″]*|[NSEWO]|north|south|east|west)(?![^\t]))*"
LETTER = r"[A-Za-zÀ-ÿ]"
MOST_WILDCARDS = 8


def role_named(name: str) -> str:
    role = SYNONYMS.get(name.strip().lower(), name.strip().lower())
    if role not in (*KEY_COLUMNS, "unit") or role == "value":
        raise DroughtError(f"unknown name {name!r}. {suggest(name, [*KEY_COLUMNS[:-2], 'variable', 'unit'])}")
    return role


@lru_cache(256)
def pattern(text: str, stop: str = "\t") -> re.Pattern[str]:
    """A field in braces takes the text that stands there, and * skips any. Neither passes a `stop`."""
    pieces = list(filter(None, re.split(r"(\{[^{}]*\}|\*+|\s+|.)", text.strip())))
    roles = [role_named(name) for name in FIELD.findall(text)]
    if "{" in pieces or "}" in pieces or len(set(roles)) < len(roles):
        raise DroughtError(f"{text!r} is no pattern. Write each field once and in braces, as in 'Val{{day}}'.")
    if len(roles) + sum(piece[0] == "*" for piece in pieces) > MOST_WILDCARDS:
        raise DroughtError(f"{text!r} has more than {MOST_WILDCARDS} fields and stars. Write several patterns.")
    # A word is never matched within a longer one.
    parts = [f"(?<!{LETTER})" if pieces and pieces[0].isalpha() else ""]
    for before, piece, after in zip(["", *pieces], pieces, [*pieces[1:], "*"], strict=False):
        if piece[0] == "{":
            role = role_named(piece[1:-1])
            # Text ends where the next piece first fits. Before a star that would be at once.
            anything = f"[^{stop}]+" + ("" if after[0] == "*" else "?")
            anything += NEXT_CELLS if role in ("lat", "lon") and after[0] == "*" else ""
            parts.append(f"(?P<{role}>{SPELLINGS.get(role, anything)})")
        elif piece[0] == "*":
            parts.append(".*?" if len(piece) > 1 else f"[^{stop}]*?")
        elif piece.isspace():
            parts.append(r"\s+" if before[-1] in "}*" and after[0] in "{*" else rf"(?!(?<={LETTER}){LETTER})\s*")
        elif piece in ",;|":
            # In a title, these may have parted the cells.
            parts.append(rf"[{piece}\t]")
        else:
            parts.append(re.escape(piece))
    return re.compile("".join(parts), re.IGNORECASE)


def first_match(patterns: list[str], text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern(each).fullmatch(text) for each in patterns)), None)


def fields_of(found: re.Match[str]) -> dict[str, str]:
    return {role: text.strip() for role, text in found.groupdict().items()}


def _check_patterns(texts: list[str], need_fields: bool) -> None:
    for text in texts:
        with as_value_error():
            if not pattern(text).groups and (need_fields or not text.strip()):
                raise DroughtError(f"{text!r} has no field, such as {{day}}, {{year}} or {{station_id}}.")


# --- The keys.


def _variables(key: str, others: tuple[str, ...]) -> tuple[str, ...]:
    found = variables_named(key)
    if not found:
        raise ValueError(f"unknown name {key!r}. {suggest(key, [*VARIABLES, *others])}")
    return found


class SitesLayout(Table):
    """The keys that a table of any kind can have."""

    encoding: str = "utf-8"
    sheets: Texts = []
    header_row: int | None = Field(default=None, ge=1, le=HEADER_SEARCH_LINES, strict=True)
    header: list[str] = []
    skip_rows: Texts = []
    skip_columns: Texts = []
    fill_down: Texts = []
    where: dict[str, Annotated[Texts, Field(min_length=1)]] = {}
    columns: dict[str, str] = {}
    assign: dict[str, Text] = {}
    coordinates: str | None = None
    missing: Texts = []
    decimal: Literal[".", ","] | None = None

    def overlaid(self, other: "SitesLayout") -> Self:
        """With what the other states. Tables of names are merged, and codes and lines add up."""
        update = {}
        for key in other.model_fields_set & type(self).model_fields.keys():
            old, new = getattr(self, key), getattr(other, key)
            if new:
                update[key] = old | new if isinstance(new, dict) else old + new if key in ADDING_UP else new
        return self.model_copy(update=update)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, given: str) -> str:
        try:
            "".encode(given)
        except LookupError:
            raise ValueError(f"unknown encoding {given!r}. Common ones are cp1252, gb18030 and utf-16.") from None
        return codecs.lookup(given).name

    @field_validator("sheets", "skip_columns")
    @classmethod
    def _names_or_patterns(cls, given: list[str]) -> list[str]:
        _check_patterns(given, need_fields=False)
        return given

    @field_validator("header", mode="before")
    @classmethod
    def _names_apart(cls, given: Any) -> Any:
        return [name.strip() for name in given.split(",")] if isinstance(given, str) else given

    @field_validator("skip_rows")
    @classmethod
    def _lines(cls, given: list[str]) -> list[str]:
        for text in given:
            line_span(text)
        return given

    @field_validator("columns")
    @classmethod
    def _column_roles(cls, given: dict[str, str]) -> dict[str, str]:
        return {key if key in KEY_COLUMNS else _variables(key, KEY_COLUMNS)[0]: name for key, name in given.items()}

    @field_validator("assign")
    @classmethod
    def _assigned_roles(cls, given: dict[str, str]) -> dict[str, str]:
        if broken := [text for text in given.values() if {"{", "}"} & set(FIELD.sub("", text))]:
            raise ValueError(f"{broken[0]!r} has a brace that is not closed. Write a column's name as {{NAME}}.")
        with as_value_error():
            return {role_named(key): text for key, text in given.items()}

    @field_validator("coordinates")
    @classmethod
    def _known_form(cls, given: str | None) -> str | None:
        forms = {form.upper(): form for form in COORDINATE_FORMS}
        name = (given or "").strip().upper()
        if given is not None and name not in forms and not re.fullmatch(r"EPSG:\d+", name):
            raise ValueError(f"{given!r} is none of {', '.join(COORDINATE_FORMS)}, or a code such as EPSG:32719.")
        return given and forms.get(name, name)


def line_span(text: str) -> range:
    """From '7', '7-9' or '7-', which is to the end. A worksheet's name may come first, as in 'Rain!7'."""
    found = re.fullmatch(r"\s*([1-9]\d*)\s*(-\s*(\d*))?\s*", text.rpartition("!")[2])
    span = found and range(int(found[1]), int(found[3] or 2**40 if found[2] else found[1]) + 1)
    if not span:
        raise ValueError(f'{text!r} is no line, or span of lines. Count from 1, and write 7, "7-9" or "7-".')
    return span


class Layout(SitesLayout):
    """How tables of records are written."""

    across: str | None = None
    from_titles: Texts = []
    year_of: Literal["first month", "last month", "each month"] | None = None
    variable: str | None = None
    units: dict[str, str] = {}
    trace: Texts = []
    step: Literal["daily", "dekadal", "monthly"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    wind_height_m: float | None = Field(default=None, ge=0.5, le=100)

    @field_validator("across", "from_titles")
    @classmethod
    def _have_fields(cls, given: str | list[str] | None) -> str | list[str] | None:
        _check_patterns([given] if isinstance(given, str) else given or [], need_fields=True)
        return given

    @field_validator("units")
    @classmethod
    def _known_units(cls, given: dict[str, str]) -> dict[str, str]:
        general_first = sorted(given, key=lambda key: key != "temperature")
        units = {name: given[key] for key in general_first for name in _variables(key, ("temperature",))}
        with as_value_error():
            for name, unit in units.items():
                parse_unit(name, unit)
        return units

    @field_validator("variable")
    @classmethod
    def _known_variable(cls, given: str | None) -> str | None:
        return given and _variables(given, ())[0]


class GroupLayout(Layout):
    """The layout of those files whose paths end as one of the patterns in `files` does."""

    files: Annotated[Texts, Field(min_length=1)]

    @model_validator(mode="after")
    def _has_patterns(self) -> Self:
        _check_patterns(self.files, need_fields=False)
        return self

    def matching(self, path: str) -> dict[str, dict[str, str]]:
        """The patterns that fit, each with what its fields take from the path."""
        # The patterns are matched from the last folders, so that no field takes part of a name.
        parts = path.replace("\\", "/").split("/")
        endings = ["/".join(parts[at:]) for at in reversed(range(len(parts)))]
        found = {}
        for text in self.files:
            regex = pattern(text.replace("\\", "/").removeprefix("./"), stop="/")
            if match := next(filter(None, map(regex.fullmatch, endings)), None):
                found[text] = fields_of(match)
        return found


class FileLayout(Layout):
    """All that is stated of one file."""

    from_path: dict[str, str] = {}
    """What the fields of `files` took from its path, by role."""
    certain_variable: str | None = None
    """The `variable` of its group. That of all files yields to a file's name, and this one does not."""


# --- A layout in a message, as it is written in a study file and on the command line.

OPTIONS = {"columns": "column", "units": "unit", "layouts": "layout"}
INLINE = ("layouts", "sites_layout")


def offer(**keys: Any) -> str:
    """As in: across = "Val{day}" (--across "Val{day}")"""
    options = []
    for key, value in keys.items():
        option = "--" + OPTIONS.get(key, key).replace("_", "-")
        for text in _option_values(key, value):
            options.append(f"{option}={text}" if re.fullmatch(r"-[\d.]+", text) else f"{option} {_quoted(text)}")
    return f"{_toml(keys, ' and ')} ({' '.join(options)})"


def offer_for_file(name: str, **keys: Any) -> str:
    return offer(layouts=[{"files": re.sub(r"[{}]", "*", name), **keys}])


def _option_values(key: str, value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if key in INLINE:
        return [_toml(item, ", ", literal=True) for item in items]
    if isinstance(value, dict):
        return [f"{name}={text}" for name, text in value.items()]
    return [",".join(value)] if key == "header" else [item if isinstance(item, str) else _toml(item) for item in items]


def _toml(value: Any, between: str | None = None, literal: bool = False) -> str:
    """With `between`, the keys of a table stand bare. `literal` prefers the quotes that a shell's own can hold."""
    if isinstance(value, dict):
        pairs = [f"{tomlkit.key(key).as_string()} = {_toml(item, literal=literal)}" for key, item in value.items()]
        return between.join(pairs) if between else "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(_toml(item, literal=literal) for item in value) + "]"
    if isinstance(value, str):
        return tomlkit.string(value, literal=literal and "'" not in value and value.isprintable()).as_string()
    return f"{value:.10g}"


def _quoted(text: str) -> str:
    # Double quotes work in every shell, unless the text has something that they would not protect.
    return shlex.quote(text) if shlex.quote(text) == text or re.search(r'["$`\\!]', text) else f'"{text}"'


class LayoutAdvised(SettingAdvised):
    """The message ends in a layout that would read the table. The reader of the sites offers it as theirs."""

    def __init__(self, text: str, file: str = "", /, **keys: Any) -> None:
        """With a `file`'s name, the layout would be wrong for any other."""
        self.text, self.keys = text, keys
        self.advice = f"{text} {offer_for_file(file, **keys) if file else offer(**keys)}."
        super().__init__(self.advice)
