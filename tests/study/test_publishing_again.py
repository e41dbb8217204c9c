"""A series keeps its refit and its years of normal, and an edit that changes nothing does not stop its job."""

import copy
import shutil
import tomllib
from pathlib import Path

import pytest
from issued_maps import publication_of, stored
from shapely import box, to_geojson
from weather_feed import PUBLISHED_AT

from gee_drought import DroughtError, Study
from gee_drought.earthengine import assets
from gee_drought.study import recipes

pytestmark = pytest.mark.long

STORED = Path(__file__).parents[1] / "stored"
RAIN = 'file = "rain.nc", band = "rain"'
FIRST_NORMAL = {"1996-01 to 2011-12"}


def current(study):
    return publication_of(study).fit


def years_of_normal(study):
    """Those of the published baselines, and of the stations' fits, as they record them."""
    fit = current(study)
    grids = {assets.properties(study.connection, each)["months"] for each in fit.stored.baselines.values()}
    return grids, {"{} to {}".format(*fit.network.fits.reference)}


def move_the_years_on(feed):
    feed.edit('end = "2013-06"', 'end = "2014-06"').edit('train_end = "2011-12"', 'train_end = "2012-12"')
    return feed.deliver("2014-06")


@pytest.fixture
def released(new_feed, today):
    """A refitted series that version 0.7 published."""
    today("2013-12")
    shutil.unpack_archive(STORED / "release-0.7.zip", new_feed.folder)
    shutil.rmtree(new_feed.folder / "out")
    # For speed. tests/stored goes on with both.
    new_feed.edit("[maps]", "[maps]\nhistory = false\noutlook = false")
    return new_feed.deliver("2013-07")


def test_a_refitted_series_stays_refitted_until_the_user_says_otherwise(released):
    released.run("publish")
    assert str(publication_of(released.open()).refitted_until) == "2013-06"
    released.edit('end = "2013-06"', 'end = "2013-07"')
    Study(released.study, released.folder / "empty").publish()
    assert str(publication_of(released.open()).refitted_until) == "2013-07"
    released.run("publish", "--no-refit")
    assert publication_of(released.open()).refitted_until is None
    released.run("publish")
    assert publication_of(released.open()).refitted_until is None


@pytest.mark.parametrize("series", ["feed", "released"])
def test_the_years_of_normal_stay_when_the_training_years_move_on(series, request):
    feed = request.getfixturevalue(series)
    before = current(feed.open())
    move_the_years_on(feed)
    shutil.rmtree(feed.folder / "out", ignore_errors=True)
    assert "stay those of the series: 1981-01 to 2011-12" in feed.run("train")
    assert "stay those" in feed.run("publish")
    assert years_of_normal(feed.open()) == (FIRST_NORMAL, FIRST_NORMAL)
    assert current(feed.open()).id != before.id
    feed.run("monthly", "--month", "2014-06")


def test_years_that_the_user_states_replace_those_of_the_series(released):
    move_the_years_on(released).edit("[period]", "[period]\nbaseline = [2000, 2012]").run("publish", "--no-refit")
    assert years_of_normal(released.open()) == ({"2000-01 to 2012-12"}, FIRST_NORMAL)
    released.edit("baseline = [2000, 2012]", "").run("monthly", "--dry-run")
    released.run("publish")
    assert years_of_normal(released.open()) == ({"2000-01 to 2012-12"}, FIRST_NORMAL)
    # The grids share a reference that ends with the training years.
    released.edit("[target]", "[target]\nreference = [1997, 2012]").run("publish")
    assert years_of_normal(released.open()) == ({"1997-01 to 2012-12"}, {"1997-01 to 2012-12"})


def test_a_series_is_never_scored_on_its_years_of_normal(released):
    released.edit('train_end = "2011-12"', 'train_end = "2011-06"')
    assert str(released.open().predictors.baseline.last) == "2011-06"
    assert "state other years as period.baseline and target.reference" in released.run("publish", code=1)
    released.edit("[target]", '[target]\nreference = ["1996-01", "2011-06"]').run("publish")
    assert years_of_normal(released.open()) == ({"1996-01 to 2011-06"}, {"1996-01 to 2011-06"})


def test_a_moved_study_file_and_a_dictionary_keep_the_years_of_normal_too(released, monkeypatch):
    moved = move_the_years_on(released).study.rename(released.folder / "moved.toml")
    study = Study(moved, released.folder / "out")
    study.publish(take_over=True)
    assert (
        years_of_normal(study) == (FIRST_NORMAL, FIRST_NORMAL)
        and str(publication_of(study).refitted_until) == "2014-06"
    )
    monkeypatch.chdir(released.folder)
    tables = tomllib.loads(moved.read_text().replace("2012-12", "2013-06"))
    with pytest.raises(DroughtError, match=f'put id = "{study.id}"'):
        Study(tables, "other").publish(refit=False)
    study = Study(tables | {"id": study.id}, "other")
    study.publish(refit=False)
    assert years_of_normal(study) == (FIRST_NORMAL, FIRST_NORMAL)


def test_a_study_without_stations_keeps_its_baseline(new_feed):
    feed = new_feed.write_study(stations=False).only_one_rain().edit("[maps]", "[maps]\nhistory = false")
    feed.edit("scales = [1, 3]", "scales = [1]").deliver(PUBLISHED_AT).run("publish")
    before = current(feed.open()).stored.baselines
    move_the_years_on(feed).run("publish")
    assert current(feed.open()).stored.baselines == before


HARMLESS = [
    ("[model]", '[model]\nseed = 0\nname = "Blend"\npublished = false\ncalibrate_classes = false'),
    ("forest_trees = 2 }", "forest_trees = 2, forest_share = 0.25 }"),
    ('["spi_{scale}", "spei_{scale}"]', '["SPEI-{scale}", "spi{scale}"]'),
    ("[target]", '[target]\nindex = "SPEI"\npet = "thornthwaite"\nmonths = [12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1]'),
    ("[target]", '[target]\nreference = "1981-01:2011-12"'),
    ('start = "2009-01"', 'baseline = [1981, 2011]\nstart = "2009/1"'),
    ("[maps]", "[maps]\nclasses = [-0.5, -1, -1.5, -2]"),
    ("resolution = 0.5", 'crs = "epsg:4326"\nresolution = 0.50'),
    ('name = "feed"', 'name = "feed"\nrecipe = "monitor"\nformat = 1'),
    (RAIN, 'band = "rain", cadence = "month", unit = "mm", kind = "total", min_share = 0.5, file = "./rain.nc"'),
    ('[{ band = "rain",', '{ band = "rain",'),
    (', { file = "rain2.nc", band = "rain2" }]', '\nrain2 = { file = "rain2.nc", band = "rain2" }'),
    ("[stations]", '[stations]\nfill = "none"\nencoding = "UTF8"'),
]


def edit_harmlessly(feed):
    for old, new in HARMLESS:
        feed.edit(old, new)
    (feed.folder / "outline.geojson").write_text(to_geojson(box(20, 10, 24, 13)))
    feed.study.write_text(feed.study.read_text().replace("bbox = [20, 10, 24, 13]", 'boundary = "outline.geojson"'))
    (feed.folder / "inputs").mkdir()
    for name in ("outline.geojson", "zones.geojson", "rain2.nc", "temp.nc", "sites.csv", "records.csv"):
        (feed.folder / name).rename(feed.folder / f"inputs/new-{name}")
        feed.edit(f'"{name}"', f'"inputs/new-{name}"')


@pytest.mark.parametrize("series", ["feed", "released"])
def test_edits_that_change_nothing_neither_stop_the_job_nor_remake_a_map(series, request):
    feed = request.getfixturevalue(series)
    feed.deliver("2013-07").run("monthly")
    issued = stored(feed.folder)[2]
    feed.deliver("2013-08")
    edit_harmlessly(feed)
    feed.run("monthly")
    maps = stored(feed.folder)[2]
    assert list(maps) == [*issued, "2013-08"] and maps.items() >= issued.items()


def test_a_key_that_states_the_default_trains_nothing_and_gives_the_same_model(feed):
    before = current(feed.open()).id
    feed.edit(*HARMLESS[0]).edit(*HARMLESS[3]).edit(*HARMLESS[5])
    assert "Training" not in feed.run("publish") and current(feed.open()).id == before


@pytest.mark.parametrize("series", ["feed", "released"])
@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("[model]", "[model]\nseed = 1", "model.seed"),
        (", forest_trees = 2", "", "model.settings"),
        ('"spi_{scale}", ', "", "model.features"),
        ('features = ["spi_{scale}", "spei_{scale}"]', "", "model.features"),
        ("[target]", '[target]\npet = "hargreaves"', "target.pet"),
        ("[target]", "[target]\nmonths = [7]", "target.months"),
        ("[target]", "[target]\nreference = [1996, 2010]", "target.reference"),
        ("[period]", "[period]\nbaseline = [2000, 2011]", "period.baseline"),
        ('"2011-12"', '"2012-12"', "period.train_end"),
        ("[maps]", '[maps]\nclasses = "xinjiang"', "maps.classes"),
        ('{ file = "temp.nc", band = "temp" }', '"era5-land"', "sources.temperature"),
    ],
)
def test_a_real_change_stops_the_job_and_is_named(series, request, old, new, key):
    said = request.getfixturevalue(series).edit(old, new).run("monthly", code=1)
    assert "differ from those of every model" in said and key in said


@pytest.mark.parametrize(("series", "message"), [("feed", "in sources.precipitation"), ("released", "no longer have")])
@pytest.mark.parametrize("reading", [f'{RAIN}, unit = "cm"', 'file = "temp.nc", band = "temp", unit = "mm"'])
def test_a_source_that_is_read_otherwise_stops_the_job(series, request, message, reading):
    assert message in request.getfixturevalue(series).deliver("2013-07").edit(RAIN, reading).run("monthly", code=1)


def test_a_harmless_edit_passes_after_the_recipe_has_changed(feed, monkeypatch):
    newer = recipes.load("monitor")
    newer.study["model"]["station_correction"] = False
    monkeypatch.setattr(recipes, "load", lambda name: copy.deepcopy(newer))
    feed.edit("[model]", "[model]\nseed = 0").run("monthly", "--dry-run")
    feed.edit("[model]", "[model]\nstation_correction = true").run("monthly", "--dry-run")
    feed.edit("correction = true", "correction = false")
    assert "in model.station_correction." in feed.run("monthly", code=1)


def test_a_dictionarys_folder_follows_a_renamed_outline(released, monkeypatch):
    monkeypatch.chdir(released.folder)
    text = released.study.read_text()
    Study(tomllib.loads(text)).monthly(dry_run=True)
    Path("out/monthly").mkdir(exist_ok=True)
    Path("outline.geojson").rename("border.geojson")
    assert Study(tomllib.loads(text.replace("outline.geojson", "border.geojson"))).monthly().status == 0


def test_a_series_of_version_1_bears_a_stated_default_and_keeps_its_years_of_normal(tmp_path, today):
    shutil.unpack_archive(STORED / "version-1.zip", tmp_path)
    path = tmp_path / "study.toml"
    text, study = path.read_text(), Study(path, tmp_path / "empty")
    before = years_of_normal(study)
    path.write_text(text.replace("[model]", "[model]\nseed = 0").replace("[target]", '[target]\nindex = "spei"'))
    assert study.monthly("2013-10").status == 0
    for old, new in (("[model]", "[model]\nseed = 1"), ('band = "rain"', 'band = "rain", scale = 2')):
        path.write_text(text.replace(old, new))
        with pytest.raises(DroughtError, match="differ from those of every model"):
            study.monthly("2013-11")
    path.write_text(text.replace("2011-12", "2012-06") + "history = false\noutlook = false\n")
    study.publish()
    assert years_of_normal(study) == before == ({"2001-01 to 2011-12"}, FIRST_NORMAL)
