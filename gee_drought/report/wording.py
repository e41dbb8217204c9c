"""The words of the bulletin and the viewer. A file has the sentences, and Babel the rules of their language."""

import datetime
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from babel import Locale, UnknownLocaleError
from babel.dates import format_skeleton, get_month_names
from babel.numbers import get_decimal_symbol, get_group_symbol

from gee_drought.core.progress import log
from gee_drought.report import wording_files
from gee_drought.report.wording_files import BLANK, COUNTED_BY, PLAIN_FORM

# A percentage's further digits are the rounding of its sums.
EXACT_DECIMALS = 5


class Phrase(str):
    """A text that knows what the grammar of a sentence around it may need."""

    number: Decimal | None = None
    forms: Mapping[str, str] = {}


class Wording:
    def __init__(self, own: Path | None = None, language: str | None = None) -> None:
        given = wording_files.read(own) if own else {}
        language = language or given.get("language", "en")
        self.locale = _locale(language)
        # Own names of the months cannot go into Babel's dates.
        dates = {"date": "{month} {year}"} if "months" in given else {}
        self.texts = _rules(self.locale) | dates | wording_files.shipped(language) | given | {"language": language}

    def __call__(self, key: str, /, **values: object) -> str:
        """A blank without a value stays as it is, for the viewer to fill in."""
        entry = self.texts[key]
        if isinstance(entry, str):
            return _filled(entry, values)
        forms = {name: _filled(text, values) for name, text in entry.items() if name != COUNTED_BY}
        return _in_forms(forms, self._plural(values.get(entry.get(COUNTED_BY))))

    def _plural(self, count: object) -> str:
        number = count.number if isinstance(count, Phrase) else count
        return self.locale.plural_form(Decimal(str(number))) if pd.api.types.is_number(number) else PLAIN_FORM

    def date(self, month: pd.Period) -> str:
        if month not in self._dates:
            own = self("date", month=self.texts["months"][month.month - 1], year=month.year)
            first_day = datetime.datetime(month.year, month.month, 1)
            self._dates[month] = own or format_skeleton("yMMMM", first_day, locale=self.locale)
        return self._dates[month]

    @cached_property
    def _dates(self) -> dict[pd.Period, str]:
        return {}

    def number(self, value: float, decimals: int = 0, sign: str = "") -> str:
        if pd.isna(value):
            return "–"
        rounded = round(value, decimals) + 0
        text = f"{rounded:{sign if rounded else ''},.{decimals}f}"
        marks = {ord(","): self.texts["thousands_mark"], ord("."): self.texts["decimal_mark"]}
        phrase = Phrase(text.translate(marks))
        phrase.number = Decimal(text.replace(",", ""))
        return phrase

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
        return self("list", first=self.texts["list_mark"].join(first), last=last) if first else last

    def joined(self, sentences: Iterable[str]) -> str:
        """Those that are not empty, as a paragraph."""
        return str(self.texts["sentence_gap"].join(filter(None, sentences)))

    def ordinal(self, rank: int) -> Phrase:
        given = self.texts["ordinals"]
        lists = given if isinstance(given, dict) else {PLAIN_FORM: given}
        forms = {form: names[rank - 2] if rank - 2 < len(names) else str(rank) for form, names in lists.items()}
        return _in_forms(forms, PLAIN_FORM)

    def credits(self, lines: Iterable[str]) -> str:
        """The names of data and of their makers stay as they are, and a label before one is translated."""
        told = []
        for line in lines:
            label, _, name = line.partition(": ")
            key = "credit_" + label.lower().replace(" ", "_")
            told.append(self(key, name=name) if name and key in self.texts else line)
        return "; ".join(each.rstrip(".") for each in told)


def _filled(text: str, values: Mapping[str, object]) -> str:
    """In one pass, so that braces in a zone's name stay as they are."""

    def value_of(blank: re.Match[str]) -> str:
        value = values.get(blank["name"], f"{{{blank['name']}}}")
        return value.forms.get(blank["form"], value) if isinstance(value, Phrase) else str(value)

    return BLANK.sub(value_of, text)


def _in_forms(forms: Mapping[str, str], chosen: str) -> Phrase:
    phrase = Phrase(forms.get(chosen, forms[PLAIN_FORM]))
    phrase.forms = forms
    return phrase


def _locale(language: str) -> Locale:
    """That of the language alone, where Babel does not know it in that country."""
    parts = re.split(r"[\W_]+", language)
    for name in ("_".join(parts), parts[0]):
        with suppress(UnknownLocaleError, ValueError):
            return Locale.parse(name)
    log.warning(
        f"{language!r} is no known code of a language, such as es. "
        "Dates and numbers are as in English, unless the wording file states them."
    )
    return Locale("en")


def _rules(locale: Locale) -> dict[str, Any]:
    """The values of wording_files.RULES, as the Unicode Consortium's locale data has them."""
    lists = locale.list_patterns["standard"]
    return {
        "direction": locale.text_direction,
        "decimal_mark": get_decimal_symbol(locale),
        "thousands_mark": get_group_symbol(locale),
        "months": [get_month_names("wide", "stand-alone", locale)[month] for month in range(1, 13)],
        "date": "",
        "list": lists["2"].format("{first}", "{last}"),
        "list_mark": lists["middle"].format("", ""),
        "percent": re.sub("[#,0]+", "{number}", locale.percent_formats[None].pattern.partition(";")[0]),
    }
