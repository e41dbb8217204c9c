"""Plurals, genders, dates and numbers, in the languages that come with the package and in a user's own."""

import re
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gee_drought import DroughtError
from gee_drought.maps.issued import IssuedMap
from gee_drought.report import wording_files
from gee_drought.report.options import checked_language, language_file
from gee_drought.report.stages import stage_notice
from gee_drought.report.wording import Wording

APRIL = pd.Period("2018-04")


def own(tmp_path, text):
    (tmp_path / "own.toml").write_text(text, encoding="utf-8")
    return Wording(tmp_path / "own.toml")


@pytest.mark.parametrize(
    ("value", "decimals", "long", "short"),
    [
        (0, 0, "0%", "0%"),
        (1e-9, 0, "0%", "0%"),
        (0.3, 0, "less than 1%", "<1%"),
        (0.96, 0, "less than 1%", "<1%"),
        (1.2, 0, "1%", "1%"),
        (99.7, 0, "more than 99%", ">99%"),
        (100 - 1e-9, 0, "100%", "100%"),
        (0.04, 1, "less than 0.1%", "<0.1%"),
    ],
)
def test_a_little_is_not_written_as_none_nor_nearly_all_as_all(value, decimals, long, short):
    assert (Wording().percent(value, decimals), Wording().percent(value, decimals, short=True)) == (long, short)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('stat = "x"', "unknown key 'stat'. Did you mean 'state'"),
        ('state = "{fecha}"', "state has {fecha}, and can have {date}"),
        ('months = ["a"]', "months must be a list of 12 texts"),
        ('zones_more.one = "x"', "zones_more has several forms, and needs the one named other"),
        ('zones_more = { one = "x", other = "y" }', "zones_more has plural forms, so it needs the number that chooses"),
        ('zones_more = { by = "zones", other = "y" }', "is counted by 'zones', and can be by count"),
        ('zones_more = { by = "count", uno = "x", other = "y" }', "has the form uno"),
        ('zones_more = { by = "count", one = "{n}", other = "y" }', "has {n}, and can have {count}"),
        ('direction.other = "rtl"', "direction must be a text"),
        ("state = 1", "state must be a text"),
        ("state = “x”", "Texts need straight quotes"),
    ],
)
def test_a_fault_in_the_wording_is_named(tmp_path, text, message):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(DroughtError, match=f"own.toml.*{re.escape(message)}"):
        Wording(tmp_path / "own.toml")


@pytest.mark.parametrize("language", ["es", "fr", "zh"])
def test_a_shipped_language_has_every_word_with_its_figures_and_says_what_it_is(language):
    def blanks(entry):
        forms = [text for name, text in entry.items() if name != "by"] if isinstance(entry, dict) else [entry]
        return {blank["name"] for blank in wording_files.BLANK.finditer(str(forms))}

    texts, english = wording_files.read(language_file(language)), wording_files.shipped("en")
    assert texts.keys() == english.keys() and texts["translation_note"]
    # The screening's details are English, and so are left out.
    lacking = {name for key in english for name in blanks(english[key]) - blanks(texts[key]) if "reason_" not in key}
    assert lacking == set()


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("en", ["April 2018", "1,234.5", "12%", "a, b and c"]),
        ("es", ["abril de 2018", "1.234,5", "12\xa0%", "a, b y c"]),
        ("es-MX", ["abril de 2018", "1,234.5", "12%", "a, b y c"]),
        ("es-XX", ["abril de 2018", "1.234,5", "12\xa0%", "a, b y c"]),
        ("fr", ["avril 2018", "1\u202f234,5", "12\xa0%", "a, b et c"]),
        ("zh", ["2018年4月", "1,234.5", "12%", "a、b和c"]),
    ],
)
def test_dates_numbers_and_lists_follow_the_language(language, expected):
    say = Wording(language=checked_language(language))
    assert [say.date(APRIL), say.number(1234.5, 1), say.percent(12), say.listed(list("abc"))] == expected


def test_plurals_and_genders(tmp_path):
    english, spanish, french = (Wording(language=each) for each in ("en", "es", "fr"))
    assert [english("trust_reported", reported=count)[:10] for count in (0, 1)] == ["0 stations", "1 station "]
    assert french("trust_reported", reported=0).startswith("0 station a ")
    assert spanish("dry_rank", ordinal=spanish.ordinal(2)) == "el segundo más seco"
    assert "la segunda peor de las 9" in spanish("event_rank", ordinal=spanish.ordinal(2), events=9)
    russian = own(
        tmp_path,
        """language = "ru"
        state_people = { by = "people", one = "{people} житель", few = "{people} жителя", other = "{people} жителей" }
        land = { other = "площадь", genitive = "площади" }
        extreme = "{extreme} {land:genitive}"
        """,
    )
    told = [russian("state_people", people=russian.amount(count)) for count in (21, 3, 11, 2210)]
    assert told == ["21 житель", "3 жителя", "11 жителей", "2\xa0210 жителей"]
    assert russian("extreme", extreme="5%", land=russian("land")) == "5% площади"


def test_a_file_of_release_0_7_keeps_its_own_words_and_rules(tmp_path):
    released = (Path(__file__).parent / "wording-0.7.0.toml").read_text(encoding="utf-8")
    changes = {
        '"en"': '"xx"',
        '"April"': '"Aprili"',
        'decimal_mark = "."': 'decimal_mark = "·"',
    }
    for old, new in changes.items():
        released = released.replace(old, new)
    say = own(tmp_path, released)
    assert (say.date(APRIL), say.number(0.5, 1)) == ("Aprili 2018", "0·5")
    assert say("trust_reported", reported=1) == "1 stations reported." and say("viewer_month") == "Month"


def test_another_language_is_pointed_to_a_file():
    with pytest.raises(DroughtError, match="The languages are en, es, fr, zh, and not 'sw'.*`wording`"):
        checked_language("sw")


@pytest.mark.parametrize(
    ("stored", "french"),
    [
        ("SPI-3 has 2 of its usual 14 stations", "le SPI-3 reposait sur 2 des 14 stations habituelles"),
        (
            "rain is set aside in 2013-04 to 2013-05 (odd; very)",
            "une source de données était écartée (avril 2013 à mai 2013)",
        ),
        ("lst is missing in 2013-04 (late); something new", "(avril 2013); certaines données manquaient"),
    ],
)
def test_the_reasons_that_a_map_holds_are_translated(stored, french):
    issued = IssuedMap(APRIL, "a map", [], {"format": 3, "provisional": 1, "provisional_because": stored})
    assert french in stage_notice(Wording(language="fr"), issued)


@given(st.text())
def test_any_name_stays_as_it_is(name):
    assert Wording()("title_of_zone", title="{zone}", zone=name) == "{zone} – " + name
