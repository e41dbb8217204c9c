"""What a user can set of the pages. A study file is checked by the same functions, so this imports nothing heavy."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import parse_month

FEATURED_SCALE = 3
LANGUAGES = Path(__file__).parent / "languages"
# What leaves the map its room on the bulletin's first page.
LONGEST_TITLE, LONGEST_COMMENT = 120, 800


def featured_scale(scales: Iterable[int]) -> int:
    """The one that is shown where there is room for only one."""
    return min(scales, key=lambda each: abs(each - FEATURED_SCALE))


def checked_title(given: Any) -> str | None:
    return None if given is None else _text(given, "A title", LONGEST_TITLE)


def language_file(language: str) -> Path:
    """One file serves all of a language's countries, as es does es-CO."""
    return LANGUAGES / f"{re.split('[^a-z]', language.lower())[0]}.toml"


def checked_language(given: Any) -> str | None:
    if given is None or (isinstance(given, str) and language_file(given).is_file()):
        return given
    offered = ", ".join(sorted(path.stem for path in LANGUAGES.glob("*.toml")))
    raise DroughtError(f"The languages are {offered}, and not {given!r}. For another, give a file as `wording`.")


def checked_zones(given: Any) -> list[str] | bool:
    if isinstance(given, bool):
        return given
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise DroughtError("The zones with a bulletin of their own are a list of names, or true for all.")
    return list(names)


def checked_comments(given: Any) -> dict[str, str]:
    """By month, so that an unattended job never repeats an old one."""
    if not isinstance(given, Mapping):
        raise DroughtError("Comments are given by month, each with its text.")
    return {str(parse_month(month)): _text(text, "A comment", LONGEST_COMMENT) for month, text in given.items()}


def _text(given: Any, what: str, longest: int) -> str:
    if not isinstance(given, str) or len(given) > longest:
        raise DroughtError(f"{what} is a text of at most {longest} characters.")
    return given
