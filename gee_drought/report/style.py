"""What a weather service sets of its pages: the wording, the title and the logo."""

import base64
import math
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import PIL.Image

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.report.options import checked_comments, checked_title, featured_scale

ENGLISH = Path(__file__).parent / "templates" / "wording.toml"
BLANK = re.compile(r"\{(\w*)\}")
MAX_FILE_BYTES = 200_000
# A percentage's further digits are the rounding of its sums.
EXACT_DECIMALS = 5
LIST_LENGTHS = {"months": 12, "classes": 5}


class Wording:
    def __init__(self, own: Path | None = None) -> None:
        english = tomllib.loads(ENGLISH.read_text(encoding="utf-8"))
        self.texts = english | (_checked(own, english) if own else {})

    def __call__(self, key: str, **values: object) -> str:
        """In one pass, so that braces in a zone's name stay as they are."""
        return BLANK.sub(lambda blank: str(values[blank[1]]), self.texts[key])

    def date(self, month: pd.Period) -> str:
        return self("date", month=self.texts["months"][month.month - 1], year=month.year)

    def number(self, value: float, decimals: int = 0, sign: str = "") -> str:
        if pd.isna(value):
            return "–"
        rounded = round(value, decimals) + 0
        text = f"{rounded:{sign if rounded else ''},.{decimals}f}"
        return text.translate({ord(","): self.texts["thousands_mark"], ord("."): self.texts["decimal_mark"]})

    def amount(self, value: float) -> str:
        """To three digits, as no count of people or hectares is surer than that."""
        return self.number(round(value, 2 - math.floor(math.log10(value))) if value >= 1 else value)

    def percent(self, value: float, decimals: int = 0, *, short: bool = False) -> str:
        """A little is never written as none, nor nearly all as all."""
        if pd.isna(value):
            return "–"
        value, least, ending = round(value, EXACT_DECIMALS), 10.0**-decimals, "_short" if short else ""
        if 0 < value < least:
            return self(f"percent_under{ending}", percent=self.percent(least, decimals))
        if 100 - least < value < 100:
            return self(f"percent_over{ending}", percent=self.percent(100 - least, decimals))
        return self("percent", number=self.number(value, decimals))

    def ratio(self, percent: float, decimals: int = 0) -> str:
        """A percent that is no share, so that 100 is not its end."""
        return "–" if pd.isna(percent) else self("percent", number=self.number(percent, decimals))

    def rank(self, rank: float) -> str:
        """Equal years share the middle of their ranks."""
        return self.number(rank, int(rank % 1 > 0))

    def listed(self, items: list[str]) -> str:
        *first, last = items
        return self("list", first=", ".join(first), last=last) if first else last

    def ordinal(self, rank: int) -> str:
        names = self.texts["ordinals"]
        return names[rank - 2] if rank - 2 < len(names) else str(rank)


def _checked(path: Path, english: dict[str, Any]) -> dict[str, Any]:
    own = _read(path)
    for key, text in own.items():
        if key not in english:
            raise DroughtError(f"{path}: unknown key {key!r}. {suggest(key, english)}")
        if isinstance(english[key], list):
            is_texts = isinstance(text, list) and all(isinstance(each, str) for each in text)
            if not is_texts or len(text) != LIST_LENGTHS.get(key, len(text)):
                raise DroughtError(f"{path}: {key} must be a list of {LIST_LENGTHS.get(key, 'any number of')} texts.")
        elif not isinstance(text, str):
            raise DroughtError(f"{path}: {key} must be a text in quotes.")
        elif unknown := set(BLANK.findall(text)) - set(known := BLANK.findall(english[key])):
            offered = ", ".join(f"{{{name}}}" for name in known) or "nothing in braces"
            raise DroughtError(f"{path}: {key} has {{{min(unknown)}}}, and can have {offered}. Do not translate those.")
        elif set("{}") & set(BLANK.sub("", text)):
            raise DroughtError(f"{path}: {key} has a stray brace. Write each name as {{name}}, with no spaces.")
    if own.get("direction", "ltr") not in ("ltr", "rtl"):
        raise DroughtError(f'{path}: direction is "ltr" or "rtl".')
    return own


def _read(path: Path) -> dict[str, Any]:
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


# --- What a weather service sets of its bulletin.

LOGO_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".svg": "svg+xml"}
MAX_LOGO_BYTES = 2 * 2**20


@dataclass(frozen=True)
class HouseStyle:
    name: str
    """The study's."""
    title: str | None = None
    logo: Path | None = None
    scale: int | None = None
    wording: Path | None = None
    comments: Mapping[str, str] = field(default_factory=dict)
    """By month."""

    @classmethod
    def of(
        cls, name: str, title: str | None, logo: Any, scale: int | None, wording: Any, comments: Any
    ) -> "HouseStyle":
        logo, wording = (each and Path(each).expanduser() for each in (logo, wording))
        return cls(name, checked_title(title), logo, scale, wording, checked_comments(comments))

    @cached_property
    def say(self) -> Wording:
        return Wording(self.wording)

    @property
    def heading(self) -> str:
        return self.title or self.say("title", name=self.name)

    def main_scale(self, scales: Collection[int]) -> int:
        """An earlier map may lack the scale that is set now."""
        return self.scale if self.scale and self.scale in scales else featured_scale(scales)

    @cached_property
    def embedded_logo(self) -> str | None:
        if self.logo is None:
            return None
        kind = LOGO_TYPES.get(self.logo.suffix.lower())
        if not (kind and self.logo.is_file() and self.logo.stat().st_size <= MAX_LOGO_BYTES and _is_picture(self.logo)):
            raise DroughtError(f"The logo {self.logo} is not a PNG, JPEG or SVG file of at most 2 MiB. Give one.")
        return f"data:image/{kind};base64," + base64.b64encode(self.logo.read_bytes()).decode()


def _is_picture(path: Path) -> bool:
    if path.suffix.lower() == ".svg":
        return b"<svg" in path.read_bytes()
    try:
        PIL.Image.open(path).close()
    except PIL.UnidentifiedImageError:
        return False
    return True
