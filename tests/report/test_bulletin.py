"""The bulletin's wording, and its pages."""

import json
import re
import tomllib

import PIL.Image
import pytest
import shapely
from command_line import command
from small_study import edit

from gee_drought import DroughtError, Study
from gee_drought.report.style import ENGLISH, Wording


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
        ("state = 1", "state must be a text"),
        ("state = “x”", "Texts need straight quotes"),
    ],
)
def test_a_fault_in_the_wording_is_named(tmp_path, text, message):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(DroughtError, match=f"own.toml.*{re.escape(message)}"):
        Wording(tmp_path / "own.toml")


def test_the_fullest_bulletin_has_three_pages_its_texts_stay_text_and_every_word_can_be_replaced(page, mixed):
    names = [
        "<script>alert()</script>",
        "محافظة الغرب",
        "新疆维吾尔自治区",
        *(f"A very long name {at} " * 5 for at in range(9)),
    ]
    boxes = [shapely.box(20 + at % 3, 10 + at // 3 * 0.6, 21 + at % 3, 10.6 + at // 3 * 0.6) for at in range(12)]
    zones = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shapely.geometry.mapping(box)}
        for name, box in zip(names, boxes, strict=True)
    ]
    (mixed / "zones.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": zones}))
    PIL.Image.new("RGB", (900, 900), "navy").save(mixed / "logo.png")
    comment = "<img src=x onerror=alert(2)> " + "Wells are low. " * 51
    style = f'[bulletin]\ntitle = "{"A long title " * 9}"\nlogo = "logo.png"\ncomments = {{ 2013-01 = "{comment}" }}\n'
    study = Study(edit(mixed, "[maps]", style + "[maps]"), mixed / "job")
    page.goto(study.monthly("2013-01", bulletin=True).bulletin.as_uri())
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) == 3
    assert page.locator(".map").bounding_box()["height"] > 400 and page.locator("#zones tr").count() == 9
    assert page.text_content("#comment") == comment and page.locator("script").count() == 0
    assert set(names[:3]) <= set(page.locator(".map span").all_text_contents()) and page.alerts == page.outside == []

    command("wording", mixed / "own.toml")
    english = tomllib.loads(ENGLISH.read_text())
    assert (mixed / "own.toml").read_text() == ENGLISH.read_text()
    arabic = {key: ["ع"] * len(text) if isinstance(text, list) else "ع" for key, text in english.items()}
    arabic |= {"direction": "rtl", "language": "ar"}
    (mixed / "own.toml").write_text("\n".join(f"{key} = {json.dumps(text)}" for key, text in arabic.items()))
    (mixed / "zones.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": zones[1:3]}))
    edit(mixed, style, '[bulletin]\nwording = "own.toml"\n')
    page.goto(study.monthly("2013-01", bulletin=True).bulletin.as_uri())
    page.eval_on_selector_all("#stations td:first-child", "names => names.forEach(name => name.remove())")
    assert not re.search("[A-Za-z]", page.inner_text("body")) and page.get_attribute("html", "dir") == "rtl"
