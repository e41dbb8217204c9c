"""The bulletin's pages, in other languages and on paper."""

import json
import re
import shutil
import sys
import tomllib
from dataclasses import replace

import numpy as np
import PIL.Image
import pypdf
import pytest
import shapely
import weather_feed
from command_line import command
from report.viewer_controls import SCREENS, assert_sound, choose, settled
from small_study import edit

from gee_drought import Study
from gee_drought.report.options import language_file
from gee_drought.report.trust import Trust
from gee_drought.report.wording import Wording


def assert_nothing_clipped(page):
    """On A4 paper, less its margins."""
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 703, "height": 1032})
    outside = """all => all.filter(each => {
        const own = each.getBoundingClientRect(), sheet = each.closest(".page").getBoundingClientRect();
        const isCut = each.matches("td, th") && each.scrollWidth > each.clientWidth + 1;
        return isCut || own.left < sheet.left - 1 || own.right > sheet.right + 1 || own.bottom > sheet.bottom + 1;
    }).map(each => each.textContent)"""
    assert page.eval_on_selector_all(".page :is(span, td, th, p, img)", outside) == []
    labels = (each.bounding_box() for each in page.locator(".map span").all())
    boxes = [
        shapely.box(each["x"], each["y"], each["x"] + each["width"], each["y"] + each["height"]) for each in labels
    ]
    assert shapely.union_all(boxes).area == pytest.approx(shapely.area(boxes).sum())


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
    style = f'[bulletin]\ntitle = "{"A long title " * 9}"\nlogo = "logo.png"\npdf = true\n'
    style += f'comments = {{ 2013-01 = "{comment}" }}\n'
    study = Study(edit(mixed, "[maps]", style + "[maps]"), mixed / "job")
    bulletin = study.monthly("2013-01", bulletin=True).bulletin
    page.goto(bulletin.as_uri())
    printed = [" ".join(each.extract_text().split()) for each in pypdf.PdfReader(bulletin.with_suffix(".pdf")).pages]
    assert len(printed) == 3 and "<img src=x onerror=alert(2)>" in printed[0] and names[0] in printed[0]
    assert "How sure we are." in printed[0] and "The people in drought were not counted." in printed[0]
    assert_nothing_clipped(page)
    assert page.locator(".map").bounding_box()["height"] > 400 and page.locator("#zones tr").count() == 9
    assert page.text_content("#comment") == comment and page.locator("script").count() == 0
    assert set(names[:3]) <= set(page.locator(".map span").all_text_contents()) and page.alerts == page.outside == []

    command("wording", mixed / "own.toml")
    english = tomllib.loads((mixed / "own.toml").read_text())
    assert (mixed / "own.toml").read_text() == language_file("en").read_text()
    arabic = {key: ["ع"] * len(text) if isinstance(text, list) else "ع" for key, text in english.items()}
    arabic |= {"language": "ar"}
    (mixed / "own.toml").write_text("\n".join(f"{key} = {json.dumps(text)}" for key, text in arabic.items()))
    (mixed / "zones.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": zones[1:3]}))
    edit(mixed, style, '[bulletin]\nwording = "own.toml"\n')
    page.goto(study.monthly("2013-01", bulletin=True).bulletin.as_uri())
    page.eval_on_selector_all("#stations td:first-child", "names => names.forEach(name => name.remove())")
    assert not re.search("[A-Za-z]", page.inner_text("body")) and page.get_attribute("html", "dir") == "rtl"
    for address in ("", "#layer=outlook", "#month=2012-01&compare=2011-01&layer=percent_of_normal"):
        page.goto((mixed / "job/viewer.html").as_uri() + address)
        assert not re.search("[A-Za-z]", settled(page).inner_text("body").replace(page.inner_text("#key"), ""))


def test_a_provisional_month_in_spanish_for_the_region_a_zone_and_a_phone(open_page, feed_folder, tmp_path):
    feed = weather_feed.Feed(shutil.copytree(feed_folder, tmp_path / "feed"))
    feed.gauge[feed.at("2013-07"), 1:] = np.nan
    feed.edit("[maps]", '[bulletin]\nlanguage = "es"\nzones = ["West"]\n[maps]')
    result, page = feed.deliver("2013-07").open().monthly("2013-07", bulletin=True), open_page()
    notice = f"Provisional. Cuando se hizo este mapa: para SPEI-1 habían informado 1 de las {len(feed.ids)} estaciones"
    for path, columns in (
        (result.bulletin, slice(8)),
        (result.bulletin.parent / "zones/West/bulletin-2013-07.html", slice(5)),
    ):
        page.goto(path.as_uri())
        assert page.inner_text("#stage").startswith(notice) and "traducción automática" in page.inner_text(
            "#translation"
        )
        share = 100 * np.mean(feed.spei("2013-07", 3)[:, columns] <= -1)
        said = f"{share:.0f}\xa0%" if share else "menos del 1\xa0%"
        assert page.inner_text("#summary").startswith(f"En julio de 2013, {said} de la superficie")
        assert "Informó 1 estación;" in page.inner_text("#trust") and "de -0,5; -1; -1,5 y -2" in page.inner_text(
            "#cuts"
        )
        assert not re.search(r"\b(the|of|and|is)\b", page.inner_text("main"))
        assert_sound(page)
    assert_nothing_clipped(page)

    page = open_page(**SCREENS["phone"])
    page.goto(result.viewer.as_uri())
    settled(page).get_by_text("Mapa provisional").tap()
    assert notice in page.inner_text("#stage") and page.get_attribute("html", "lang") == "es"
    assert re.fullmatch(r"\d+,\d\xa0%", page.inner_text("#table tbody td >> nth=1"))
    choose(page, scale=1)
    assert page.inner_text("#heading") == "Clase de sequía en julio de 2013, escala de 1 mes"
    assert not re.search(r"\b(the|of|and|is)\b", page.inner_text("body"))
    assert_sound(page)


def test_a_fault_costs_no_map_and_leaves_no_old_pdf_or_zones_page(
    feed_folder, tmp_path, monkeypatch, unrendered_figures
):
    feed = weather_feed.Feed(shutil.copytree(feed_folder, tmp_path / "feed")).edit(
        "[maps]", "[bulletin]\npdf = true\n[maps]"
    )
    (old := feed.folder / "out/monthly/bulletin-2013-07.pdf").parent.mkdir(exist_ok=True)
    old.write_text("of an earlier map")
    monkeypatch.setitem(sys.modules, "playwright.sync_api", None)
    result = feed.deliver("2013-07").open().monthly("2013-07", bulletin=True)
    assert result.status == 1 and result.outcomes["2013-07"].state == "done" and result.viewer.exists()
    assert "pip install 'gee-drought[pdf]'" in result.notices[-1] and not old.exists()
    assert feed.open().monthly("2013-07").status == 1
    feed.edit("pdf = true", 'zones = ["Westt"]')
    assert "no zone 'Westt'" in feed.open().monthly("2013-07").notices[-1]
    # What failed is made up for, even by a run that asks for no bulletin.
    assert feed.edit("Westt", "West").open().monthly("2013-07").status == 0
    assert (old.parent / "zones/West/bulletin-2013-07.html").exists() and not feed.open().monthly("2013-07").viewer

    old.write_text("printed by hand")
    feed.open().monthly("2013-07", bulletin=True)
    assert old.exists()
    zones = feed.folder / "zones.geojson"
    zones.write_text(zones.read_text().replace("West", "Ouest"))
    notices = feed.edit('["West"]', "true").open().monthly("2013-07", bulletin=True).notices
    moved = {path.suffix: path for path in old.parent.glob("earlier-bulletins/*/*")}
    assert (
        moved[".pdf"].read_text() == "printed by hand" and " – West" in moved[".html"].read_text() and not old.exists()
    )
    assert sorted(path.parent.name for path in old.parent.glob("zones/*/*.html")) == ["East", "Ouest"]
    assert sum("has been moved" in notice for notice in notices) == 2


@pytest.mark.parametrize(
    ("changes", "start"),
    [
        ({}, "Fairly sure: when tested at weather stations, such maps caught 70% of"),
        ({"reported": 4}, "Only partly sure: when tested at weather stations, such maps caught 45% of"),
        ({"has_grids": False, "stage": "early"}, "Only partly sure"),
        ({"r2": 0.2}, "Not sure: when tested at weather stations, such maps caught only 20% of"),
        ({"r2": -0.1}, "Not sure at all"),
        ({"r2": None}, "We cannot say"),
    ],
)
def test_how_sure_we_are_goes_by_the_score_that_this_months_stations_back(changes, start):
    trust = Trust(0.7, 0.45, None, False, True, 10, 10, "final", False, "blend", [])
    assert replace(trust, **changes).in_short(Wording()).startswith(start)
