"""What commit 6bbf103 stored opens, and goes on as it did there. make_release_0_7.py says how the copy was made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from issued_maps import band, stored
from weather_feed import PUBLISHED_AT, Feed

from gee_drought import DroughtModel

NEXT = "2013-07"


@pytest.fixture
def feed(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("release-0.7.zip"), tmp_path)
    return Feed(tmp_path).deliver(PUBLISHED_AT)


def expected(feed, name):
    return json.loads((feed.folder / "expected" / name).read_text())


@pytest.mark.parametrize("has_results_folder", [True, False])
def test_the_next_month_has_the_map_outlook_and_history_that_the_release_made(feed, has_results_folder):
    if not has_results_folder:
        shutil.rmtree(feed.folder / "out")
    issued = stored(feed.folder)[2][PUBLISHED_AT]
    feed.deliver(NEXT).run("monthly", "--bulletin")

    bands = expected(feed, "bands.json")
    assert {"spei_1", "spei_3", "outlook_spei_3_lead2"} <= bands.keys()
    for name, values in bands.items():
        np.testing.assert_allclose(band(feed.folder, NEXT, name), values, atol=1e-5, err_msg=name)
    for name, file in (("history", "history"), ("outlook", f"outlook-{NEXT}")):
        then = pd.read_csv(feed.folder / f"expected/{name}.csv")
        now = pd.read_csv(feed.folder / f"out/monthly/{file}.csv")
        now = now.sort_values("scale", kind="stable", ignore_index=True)
        pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-5, check_dtype=False)

    maps = stored(feed.folder)[2]
    assert list(maps) == [PUBLISHED_AT, NEXT] and maps[PUBLISHED_AT] == issued
    model_id = issued["properties"]["model_id"]
    assert maps[NEXT]["properties"]["model_id"] == model_id
    assert f"blend {model_id}" in (feed.folder / f"out/monthly/bulletin-{NEXT}.html").read_text()


@pytest.mark.long
def test_an_issued_map_still_names_its_model_after_another_is_published(feed):
    first = stored(feed.folder)[2][PUBLISHED_AT]["properties"]["model_id"]
    feed.edit("[model]", "[model]\nseed = 1").run("publish")
    feed.deliver(NEXT).run("monthly")
    feed.run("monthly", "--month", PUBLISHED_AT, "--bulletin")
    ids = {month: each["properties"]["model_id"] for month, each in stored(feed.folder)[2].items()}
    assert ids[PUBLISHED_AT] == first != ids[NEXT]
    assert f"blend {first}" in (feed.folder / f"out/monthly/bulletin-{PUBLISHED_AT}.html").read_text()


def test_the_saved_model_gives_the_map_that_it_gave(feed):
    model = DroughtModel.load(feed.folder / "model.zip", feed.open().predictors)
    spei = model.predict(PUBLISHED_AT).to_xarray()["spei"][0]
    np.testing.assert_allclose(spei, expected(feed, "saved_model.json"), atol=1e-5)
    assert model.from_gauges() is None


def test_the_results_folders_model_opens_with_both_scales(feed):
    folder = feed.folder / "out/model"
    published = stored(feed.folder)[2][PUBLISHED_AT]["properties"]["model_id"]
    study = feed.open()
    assert DroughtModel.load(folder / "refit", study.predictors).fitted.id == published
    model = DroughtModel.load(folder, study.predictors)
    assert repr(model).startswith("<DroughtModel blend of SPEI-1, SPEI-3,") and model.leads(3) == [1, 2]
    spei = model.predict(PUBLISHED_AT, study.stations, scale=3).to_xarray()["spei"][0]
    np.testing.assert_allclose(spei, expected(feed, "saved_model.json"), atol=1e-5)
    # The study trains again, and then corrects by kriging.
    again = feed.open().map(PUBLISHED_AT)[3]["spei"][0].to_numpy()
    assert np.corrcoef(again.ravel(), spei.to_numpy().ravel())[0, 1] > 0.95
