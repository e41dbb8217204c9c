"""What the bulletin and the viewer say of early, provisional and final maps."""

import shutil

import numpy as np
import pandas as pd
import pytest
import weather_feed
from issued_maps import publication_of
from small_study import edit

from gee_drought import Study
from gee_drought.core.quantity import Quantity
from gee_drought.maps.issued import IssuedMap
from gee_drought.monitoring.series import StoredMaps
from gee_drought.report.stages import early_record, stage_notice
from gee_drought.report.wording import Wording

EARLY = {"stage": "early", "provisional": 1, "provisional_because": "the final data has not arrived"}
UNKNOWN = "How much the early maps of this series change is not known yet."
SPEI_3 = Quantity("spei", 3)


def as_in_a_geotiff(**about):
    tags = {name: str(value) for name, value in {"format": 3, "provisional": 0, **about}.items()}
    return IssuedMap(pd.Period("2013-07", "M"), "a map", [], tags)


def give(study, month, **about):
    stored = StoredMaps(study.connection, publication_of(study).collection, study.out)
    (issued,) = stored.issued([pd.Period(month, "M")]).values()
    issued.update(study.connection, about)


def shown(page, path=None, **controls):
    """The viewer's line about the stage."""
    if path:
        page.goto(path.as_uri())
    for control, value in controls.items():
        page.wait_for_selector("body[aria-busy=false]")
        page.select_option(f"#{control}", value)
    page.wait_for_selector("body[aria-busy=false]")
    return page.text_content("#stage span") if page.is_visible("#stage") else None


@pytest.mark.parametrize(
    ("about", "stage", "notice"),
    [
        ({}, "final", "This map is final."),
        ({"provisional": 1}, "provisional", "Provisional. When this map was made: too few stations had reported."),
        ({"stage": "final", "provisional": 1, "provisional_because": "x"}, "final", "Provisional. When this map was"),
        (EARLY | {"early_from": "grids"}, "early", "Early map. It rests on preliminary satellite and model data"),
        (EARLY | {"early_from": "gauges"}, "early", "Early map. It rests on the stations' reports"),
    ],
)
def test_each_stage_has_its_notice(about, stage, notice):
    issued = as_in_a_geotiff(**about)
    assert issued.stage == stage and stage_notice(Wording(), issued).startswith(notice)


def test_estimated_days_are_told():
    issued = as_in_a_geotiff(**EARLY, early_from="grids", estimated_days=4)
    assert stage_notice(Wording(), issued).endswith("were taken to have usual weather (days: 4).")


def test_the_change_is_the_mean_of_the_months_that_have_one_at_that_scale():
    series = [
        as_in_a_geotiff(early_change_3=0.3, early_class_change_3=0.25),
        as_in_a_geotiff(early_change_1=0.9, early_class_change_1=0.9),
        as_in_a_geotiff(early_change_3=0, early_class_change_3=0),
        as_in_a_geotiff(early_change_3=0.06, early_class_change_3=0.08),
    ]
    assert early_record(Wording(), series, SPEI_3, is_awaited=False).endswith(
        "SPEI-3 changed by 0.12 on average, and the drought class changed in 11% of the region (months compared: 3)."
    )
    assert early_record(Wording(), series[1:2], SPEI_3, is_awaited=True) == UNKNOWN
    assert early_record(Wording(), series[1:2], SPEI_3, is_awaited=False) == ""


def test_the_sentences_can_be_translated(tmp_path):
    words = 'decimal_mark = ","\ntrust_final = "Definitivo."\nearly_change = "{count}: {index}, {change}, {share}"'
    (tmp_path / "own.toml").write_text(words)
    say, issued = Wording(tmp_path / "own.toml"), as_in_a_geotiff(early_change_3=0.25, early_class_change_3=0.2)
    assert stage_notice(say, issued) == "Definitivo."
    assert early_record(say, [issued], SPEI_3, is_awaited=False) == "1: SPEI-3, 0,25, 20%"


def test_the_pages_follow_a_month_from_early_to_final(page, feed_folder, tmp_path, unrendered_figures):
    feed = weather_feed.Feed(shutil.copytree(feed_folder, tmp_path / "feed"))
    final_rain = feed.rain.copy(), feed.rain2.copy()
    for rain in (feed.rain, feed.rain2):
        rain[feed.at("2013-07"), :, 5:] *= 0.2
    study = feed.deliver("2013-07").open()
    study.monthly("2013-07")
    early = {scale: feed.spei("2013-07", scale) for scale in (1, 3)}
    give(study, "2013-07", **EARLY, early_from="grids")
    # The sources do not have an early map's month.
    bulletin = feed.deliver("2013-06", stations="2013-07").open().monitor.bulletin()
    page.goto(bulletin.as_uri())
    assert page.inner_text("#stage").startswith("Early map.") and page.inner_text("#early-record") == UNKNOWN
    assert page.locator("#stage").bounding_box()["y"] < page.locator("#summary").bounding_box()["y"]
    assert "an early map can be less exact" in page.inner_text("#sure") and "is early" in page.inner_text("#trust")

    feed.rain, feed.rain2 = final_rain
    study = feed.deliver("2013-07").open()
    study.monitor.update(study.stations, "2013-07", reissue=True)
    changes = {
        "early_change_3": 0.314,
        "early_class_change_3": 0.27,
        "early_change_1": 0.5,
        "early_class_change_1": 0.4,
    }
    give(study, "2013-07", stage="final", **changes)
    result = study.monthly("2013-07")
    assert "Bulletins that were written again: 2013-07." in result.notices
    page.goto(bulletin.as_uri())
    stage = page.inner_text("#stage")
    assert stage.startswith("This map is final.") and "SPEI-3 changed by 0.31 on average" in stage
    assert "in 27% of the region (months compared: 1)" in stage and "early" not in page.inner_text("#trust")
    east = pd.read_csv(bulletin.with_name("revisions-2013-07.csv")).query("zone == 'East'")
    scale = east["scale"].max()
    before, after = (100 * np.mean(each[:, 5:] <= -1) for each in (early[scale], feed.spei("2013-07", scale)))
    update = page.inner_text("#updated")
    assert update.startswith("Update. The early map of July 2013 has been replaced") and page.is_hidden("#revised")
    assert f"from {before:.0f}% to {after:.0f}% (East, {scale}-month" in update
    assert set(east["earlier_stage"]) == {"early"}

    assert shown(page, result.viewer) == stage
    assert "SPEI-1 changed by 0.50 on average" in shown(page, scale="1")
    assert shown(page, month="2012-01") is None and page.alerts == []

    # A longer name of a stage must not wrap the header, and so move the slider under a finger.
    page.evaluate("data.stages['2013-06'] = { name: 'provisional', notice: '' }")
    tops = []
    for month in ("2013-06", "2013-07"):
        shown(page, month=month)
        tops.append([slider_top(page, width) for width in range(300, 600, 10)])
    assert tops[0] == tops[1] and len(set(tops[0])) > 1


def slider_top(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    return page.evaluate("document.getElementById('slider').getBoundingClientRect().y + scrollY")


def test_the_newest_month_needs_no_outlook_and_leaves_earlier_bulletins_alone(page, mixed, unrendered_figures):
    study = Study(mixed / "study.toml", mixed / "job")
    study.monthly("2013-01")
    study = Study(edit(mixed, "[maps]", "[maps]\noutlook = false"), mixed / "job")
    study.monthly("2013-02")
    give(study, "2013-02", **EARLY, early_from="gauges", early_change_3=0.2, early_class_change_3=0.1)
    earlier = study.monitor.bulletin("2013-01").read_text()
    assert "early map" not in earlier.lower() and "The outlook assumes" in earlier

    page.goto(study.monitor.bulletin().as_uri())
    stage = page.inner_text("#stage")
    assert "rests on the stations' reports" in stage and "changed by 0.20" in stage
    assert "This map has no outlook" in page.inner_text("#summary")
    assert shown(page, mixed / "job/viewer.html") == stage and "Outlook" not in page.inner_text("#layer")
    assert shown(page, month="2013-01").startswith("This map is final.") and page.alerts == []
