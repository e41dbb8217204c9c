"""The files of wording: those that come with the package, and a user's own, which is checked against the English."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.report.options import language_file

BLANK = re.compile(r"\{(?P<name>\w*)(?::(?P<form>\w+))?\}")
COUNTED_BY, PLAIN_FORM = "by", "other"
PLURALS = ("zero", "one", "two", "few", "many", PLAIN_FORM)
MAX_FILE_BYTES = 200_000
LIST_LENGTHS = {"months": 12, "classes": 5}
RULES = dict.fromkeys(("direction", "decimal_mark", "thousands_mark", "list_mark"), "") | {
    "months": [],
    "date": "{month}{year}",
    "list": "{first}{last}",
    "percent": "{number}",
}
"""Babel knows these for a language, and a file may state them. Each is given with its kind and its blanks."""


@cache
def shipped(language: str) -> dict[str, Any]:
    """English, for a language that the package lacks."""
    english, own = (language_file(each) for each in ("en", language))
    return _parsed(english) | (_parsed(own) if own.is_file() else {})


def read(path: Path) -> dict[str, Any]:
    own, english = _parsed(path), RULES | shipped("en")
    for key, entry in own.items():
        if key not in english:
            raise DroughtError(f"{path}: unknown key {key!r}. {suggest(key, english)}")
        if fault := _fault(key, entry, english):
            raise DroughtError(f"{path}: {key} {fault}")
    if own.get("direction", "ltr") not in ("ltr", "rtl"):
        raise DroughtError(f'{path}: direction is "ltr" or "rtl".')
    return own


def _fault(key: str, entry: Any, english: dict[str, Any]) -> str:
    has_forms = isinstance(entry, dict) and key not in (*RULES, "language", "classes", "sentence_gap")
    forms = dict(entry) if has_forms else {PLAIN_FORM: entry}
    counted = forms.pop(COUNTED_BY, None)
    if PLAIN_FORM not in forms:
        return f"has several forms, and needs the one named {PLAIN_FORM}."
    if isinstance(english[key], list):
        return next(filter(None, (_fault_of_list(key, each) for each in forms.values())), "")
    usual = english[key][PLAIN_FORM] if isinstance(english[key], dict) else english[key]
    blanks = list(dict.fromkeys(blank["name"] for blank in BLANK.finditer(usual)))
    if counted is not None and counted not in blanks:
        return f"is counted by {counted!r}, and can be by {', '.join(blanks) or 'nothing'}."
    if counted and (unknown := forms.keys() - set(PLURALS)):
        return f"has the form {min(unknown)}. A count chooses among {', '.join(PLURALS)}."
    if not counted and forms.keys() & set(PLURALS[:-1]):
        return f'has plural forms, so it needs the number that chooses, as in {key}.{COUNTED_BY} = "count".'
    return next(filter(None, (_fault_of_text(each, blanks) for each in forms.values())), "")


def _fault_of_list(key: str, given: Any) -> str:
    is_texts = isinstance(given, list) and all(isinstance(each, str) for each in given)
    if is_texts and len(given) == LIST_LENGTHS.get(key, len(given)):
        return ""
    return f"must be a list of {LIST_LENGTHS.get(key, 'any number of')} texts."


def _fault_of_text(text: Any, blanks: list[str]) -> str:
    if not isinstance(text, str):
        return "must be a text in quotes."
    if unknown := {blank["name"] for blank in BLANK.finditer(text)} - set(blanks):
        offered = ", ".join(f"{{{name}}}" for name in blanks) or "nothing in braces"
        return f"has {{{min(unknown)}}}, and can have {offered}. Do not translate those."
    if set("{}") & set(BLANK.sub("", text)):
        return "has a stray brace. Write each name as {name}, with no spaces."
    return ""


def _parsed(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise DroughtError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes, so it is not a file of wording.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise DroughtError(f"{path}: {error.strerror}. `gee-drought wording` writes one to translate.") from None
    except UnicodeDecodeError:
        raise DroughtError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise DroughtError(f"{path} is not valid TOML: {error}. Texts need straight quotes.") from None
