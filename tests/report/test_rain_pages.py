"""Rain, seasons, triggers and the oceans on the pages, against sums of the weather that the study was given."""

import shutil

import numpy as np
import pandas as pd
import pytest
import weather_feed
import xarray as xr
from matplotlib.figure import Figure
from report.viewer_controls import assert_sound, choose, downloaded, rows, settled, values
from weather_feed import MONTHS

from gee_drought import DroughtError, Maps, Season, Trigger
from gee_drought.core.quantity import Quantity
from gee_drought.report.bulletin_rain import SeasonSoFar, station_listing
from gee_drought.report.bulletin_triggers import TriggerState, trigger_notice
from gee_drought.report.methods import credits
from gee_drought.report.outlook_basis import Basis
from gee_drought.report.situation import Situation
from gee_drought.report.wording import Wording

pytestmark = pytest.mark.xdist_group("rain pages")

NOW, SEASON, TRIGGER = pd.Period("2013-06"), "<i>wet {year}", "<script>alert(1)</script>"
ZONES = {"Whole region": slice(0, 8), "West": slice(0, 5), "East": slice(5, 8)}
BAD_YEARS, THRESHOLD = [1999, 2004], 85
PLAN = f"""
[seasons]
"{SEASON}" = "04:08"

[[triggers]]
name = "{TRIGGER}"
season = "{SEASON}"
zones = "all"
issue_month = 6
indicator = "percent_of_normal"
threshold = {THRESHOLD}
bad_years = {BAD_YEARS}
or = [{{ issue_month = 7, indicator = "percent_of_normal", threshold = 40, share = 0.5 }}]
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Without stations, so that its rain is the grid's. Its ocean index knows the next three months."""
    feed = weather_feed.Feed(tmp_path_factory.mktemp("rain")).write_study(stations=False).only_one_rain()
    feed.rain[feed.at("2013-04", "2013-06")] *= 0.5
    feed.edit('start = "2009-01"', 'start = "1996-01"').edit("scales = [1, 3]", 'index = "spi"\nscales = [3]')
    feed.edit("outlook = false", 'start = "2013-05"\n' + PLAN)
    feed.edit('temperature = { file = "temp.nc", band = "temp" }', 'ocean = { file = "ocean.csv" }')
    coming = pd.Series(feed.rain.mean(axis=(1, 2)), MONTHS).rolling(3).mean().shift(-3)
    feed.ocean = ((coming.mean() - coming) / coming.std()).round(2)
    feed.ocean.dropna().rename("nino34").to_csv(feed.folder / "ocean.csv", index_label="month")
    feed.deliver(str(NOW)).run("run")
    shutil.copy(feed.folder / "out/viewer.html", feed.folder)
    feed.run("publish")
    feed.run("monthly", "--month", str(NOW), "--bulletin")
    return feed


def totals(feed, zone, first, last):
    """By year, the zone's rain from one calendar month to another, and the normal of that."""
    by_row = feed.rain[:, :, ZONES[zone]].mean(axis=2)
    areas = np.cos(np.radians(12.75 - 0.5 * np.arange(6)))
    rain = pd.Series(np.average(by_row, axis=1, weights=areas), MONTHS)[:NOW]
    rain = rain[(rain.index.month >= first) & (rain.index.month <= last)]
    by_year = rain.groupby(rain.index.year).sum(min_count=last - first + 1).dropna()
    return by_year, by_year.loc[:2011].mean()


def figures(feed, zone, first):
    """Up to June 2013: the rain, the normal and the percent, as they are written."""
    (by_year, normal), cushion = totals(feed, zone, first, 6), 6 if first == 6 else 10
    return f"{by_year[2013]:.0f}", f"{normal:.0f}", f"{100 * (by_year[2013] + cushion) / (normal + cushion):.0f}%"


def test_the_bulletin_gives_the_rain_the_season_and_the_triggers(page, study):
    page.goto((study.folder / f"out/monthly/bulletin-{NOW}.html").as_uri())
    assert page.inner_text("#rain") == (
        "In June 2013, the area had {} mm of rain on average, against a normal of {} mm ({} of normal). "
        "The last 3 months had {} mm, against {} mm ({})."
    ).format(*figures(study, "Whole region", 6), *figures(study, "Whole region", 4))
    assert {row[0]: tuple(row[-2:]) for row in rows(page, "#zones")[1:]} == {
        zone: figures(study, zone, 6)[::2] for zone in ZONES
    }
    assert page.locator("#rain-maps img").count() == 2 and "No gauge has corrected" in page.inner_text("#rain-maps")

    so_far = pd.read_csv(study.folder / f"out/monthly/season_so_far-{NOW}.csv")
    chances, season = dict(zip(ZONES, so_far["chance_of_drought"], strict=True)), {}
    for zone in ZONES:
        rank = totals(study, zone, 4, 6)[0].rank()[2013]
        limit = np.quantile(totals(study, zone, 4, 8)[0], 0.158655, method="weibull")
        season[zone] = [*figures(study, zone, 4), f"{rank:.0f} of 18", f"{limit:.0f}", f"{chances[zone]:.0f}%"]
    assert {row[0]: row[1:] for row in rows(page, "#season-1")[1:]} == season
    rain, normal, percent, rank, limit, chance = season["Whole region"]
    assert page.inner_text(".season h2") == f"The season “{SEASON}”, April 2013 to August 2013"
    assert page.inner_text(".told") == (
        f"After 3 of its 5 months, the season has had {rain} mm of rain, against a normal of {normal} mm ({percent} of "
        f"normal). That ranks {rank} years (1 = driest). The chance that it ends in drought, with {limit} mm or less, "
        f"is {chance}."
    )
    driest = totals(study, "Whole region", 4, 8)[0].nsmallest(3).index
    assert page.inner_text(".curves .key").split() == ["Normal", *map(str, driest), "2013"]
    assert page.inner_text(".season .aside").endswith("allows for Niño 3.4.")

    assert page.inner_text("#triggers.met") == (
        f"The trigger “{TRIGGER}” is met for the season “{SEASON}” of 2013: Whole region, West and East."
    )
    assert page.locator(".rule").last.inner_text() == (
        "Rule 2, with data up to July 2013: the 4-month rain in percent of normal, as reached in 50% of the area."
    )
    table = rows(page, "#trigger-1")[1:]
    for at, zone in enumerate(ZONES):
        by_year, normal = totals(study, zone, 4, 6)
        percents = 100 * (by_year + 10) / (normal + 10)
        acted, is_dry = percents.loc[:2012] <= THRESHOLD, totals(study, zone, 4, 8)[0].rank() <= 18 / 5
        counts = [
            [(acted & bad).sum(), (acted & ~bad).sum(), (~acted & bad).sum()]
            for bad in (is_dry, acted.index.isin(BAD_YEARS))
        ]
        record = [f"{driest} ({listed})" for driest, listed in zip(*counts, strict=True)]
        assert table[3 * at][:5] == [zone, "any", "", "", "met"]
        assert table[3 * at + 1] == ["", "1", f"{percents[2013]:.1f}%", "≤ 85.0%", "met", "17", *record]
        assert table[3 * at + 2][:5] == ["", "2", "–", "≤ 40.0%", "waiting"]

    for place in ("#summary", "#outlook-basis"):
        assert f"Niño 3.4 at {study.ocean[NOW]:+.2f}" in page.inner_text(place)
        assert "From September 2013 on, the 3-month time scale holds no observed month" in page.inner_text(place)
    assert "usual weather" not in page.inner_text("body") and "OISST" not in page.inner_text("body")
    assert page.locator("script").count() == 0
    assert_sound(page)


def test_a_zones_bulletin_has_its_own_figures(page, study, tmp_path):
    path = study.open().monitor.bulletin(out=tmp_path, zone="East")
    page.goto(path.as_uri())
    assert path == tmp_path / f"zones/East/bulletin-{NOW}.html" and page.inner_text("h1").endswith(" – East")
    assert "had {} mm of rain on average, against a normal of {} mm ({} of".format(
        *figures(study, "East", 6)
    ) in page.inner_text("#rain")
    assert "has had {} mm of rain".format(*figures(study, "East", 4)) in page.inner_text(".told")
    share = 100 * np.mean(study.open().series(3).to_xarray()["spi"][-1, :, 5:].to_numpy() <= -1)
    assert page.inner_text("#summary").startswith(f"In June 2013, {share:.0f}% of the area is in moderate drought")
    assert [row[0] for row in rows(page, "#zones")[1:]] == ["East", "Whole region"] and "West" not in page.inner_text(
        "main"
    )
    # The zone is three cells wide and six high.
    picture = page.locator(".map").bounding_box()
    assert 1.7 < picture["height"] / picture["width"] < 2.1
    with pytest.raises(DroughtError, match="no zone 'east'.*East"):
        study.open().monitor.bulletin(out=tmp_path, zone="east")


def test_the_viewer_has_the_rain_the_season_and_the_triggers_of_a_zone(page, study):
    page.goto((study.folder / "viewer.html").as_uri())
    sums = {year: study.rain[study.at(f"{year}-04", f"{year}-06")].sum(axis=0) for year in range(1996, 2014)}
    normal = np.mean([sums[year] for year in range(1996, 2012)], axis=0)
    choose(settled(page), layer="rain_mm")
    np.testing.assert_allclose(values(page), sums[2013], atol=0.51)
    choose(page, layer="percent_of_normal")
    np.testing.assert_allclose(values(page), 100 * (sums[2013] + 10) / (normal + 10), atol=0.51)
    east = downloaded(page, "#download", dtype=str, index_col="Zone")[0].loc["East"]
    assert (east["Rain (mm)"], east["Normal (mm)"], east["Of normal (%)"] + "%") == figures(study, "East", 4)

    page.get_by_role("button", name="East").click()
    assert settled(page).inner_text("#alert") == (
        f"The trigger “{TRIGGER}” is met for the season “{SEASON}” of 2013: East."
    )
    so_far = "the season has had {} mm of rain, against a normal of {} mm ({} of normal)".format(
        *figures(study, "East", 4)
    )
    by_year, normal = totals(study, "East", 4, 8)
    driest = [f"{year} ({100 * (mm + 10) / (normal + 10):.0f}% of normal)" for year, mm in by_year.nsmallest(3).items()]
    told = page.inner_text("#seasons")
    assert (
        so_far in told and "ended in {}, {} and {}.".format(*driest) in told and "Rule 2, with data up to July" in told
    )
    assert "The last 3 months had {} mm, against {} mm ({}).".format(*figures(study, "East", 4)) in page.inner_text(
        "#more"
    )
    assert_sound(page)
    choose(page, month="2010-01")
    assert "no map of rain" in page.inner_text("#message") and rows(page, "#table")[1][-3:] == ["–"] * 3
    for lead, ending in (("2013-08", "have already passed."), ("2013-09", "rests on the oceans alone.")):
        choose(page, layer="outlook", ahead=lead)
        note = page.inner_text("#note")
        assert f"Niño 3.4 at {study.ocean[NOW]:+.2f}" in note and note.endswith(ending) and "usual" not in note
    assert page.alerts == []


def test_the_report_has_the_seasons_and_the_records(page, study):
    page.goto((study.folder / "out/report.html").as_uri())
    by_year, normal = totals(study, "Whole region", 4, 8)
    years = dict.fromkeys([*by_year.nsmallest(5).index, 2012])
    shown = rows(page, "#seasons > .scroll")[1:]
    assert [row[:2] for row in shown] == [[SEASON, str(year)] for year in years]
    for row, (rain, rank) in zip(shown, ((by_year[year], by_year.rank()[year]) for year in years), strict=True):
        expected = [rain, normal, 100 * (rain + 10) / (normal + 10), rank, 18 / rank]
        assert list(map(float, row[2:])) == pytest.approx(expected, abs=0.06)
    scores = pd.read_csv(study.folder / "out/tables/trigger_scores.csv", dtype=str)
    assert [row[:6] + row[7:] for row in rows(page, "#triggers")[1:]] == (
        scores.drop(columns="return_period").to_numpy().tolist()
    )
    scores = pd.read_csv(study.folder / "out/tables/outlook_by_year.csv").query("month == 'all'")
    shown = np.array(rows(page, "#outlook-by-year > .scroll")[1:], float)
    np.testing.assert_allclose(shown, scores.drop(columns="month"), atol=0.0051)
    assert "Niño 3.4" in page.inner_text("body") and "assumes usual weather" not in page.inner_text("body")
    assert page.locator("script").count() == 0


def test_a_plot_of_rain_has_colours_that_fit_its_band(study, monkeypatch):
    monkeypatch.setattr("matplotlib.pyplot.figure", Figure)
    (path,) = study.folder.glob("out/maps/season_*.nc")
    newest = xr.load_dataset(path).isel(time=-1)
    scales = {"rain_mm": ("YlGnBu", 0), "normal_mm": ("YlGnBu", 0), "rank": ("BrBG", 1), "return_period": ("chance", 1)}
    expected = {band: (*scale, max(2, float(newest[band].max()))) for band, scale in scales.items()}
    for band, (colours, *limits) in (expected | {"percent_of_normal": ("BrBG", 0, 200)}).items():
        image = Maps.open(path).plot(band=band).axes[0].images[0]
        assert image.cmap.name == colours and image.get_clim() == pytest.approx(limits)


def test_oisst_is_credited_only_where_the_model_reads_it(study, monkeypatch):
    model = study.open().model()
    assert not any("OISST" in line for line in credits(model, None, None))
    monkeypatch.setattr(model.predictors, "ocean", "oisst")
    assert any("OISST" in line for line in credits(model, None, None))


def test_the_stations_show_what_they_measured(page, feed_folder, tmp_path):
    feed = weather_feed.Feed(shutil.copytree(feed_folder, tmp_path / "feed"))
    page.goto(feed.open().monthly(str(NOW), bulletin=True).bulletin.as_uri())
    at, table = MONTHS.get_loc(NOW), pd.read_csv(feed.folder / f"out/monthly/stations-{NOW}.csv", index_col=0)
    headings, *shown = rows(page, "#stations")
    assert headings == ["Station", "Rain (mm)", "Normal (mm)", "Of normal", "Temperature (°C)", "SPEI-3"]
    assert [row[0] for row in shown] == table.sort_values("percent_of_normal").index.tolist()
    for name, rain, normal, percent, temperature, index in shown:
        gauge, own = feed.gauge[at, feed.ids.index(name)].round(1), table.loc[name]
        assert (float(rain), float(normal)) == pytest.approx((gauge, own["normal_mm"]), abs=0.501)
        assert float(percent[:-1]) == pytest.approx(100 * (gauge + 6) / (own["normal_mm"] + 6), abs=0.501)
        assert (temperature, index) == (f"{feed.thermometer[at, feed.ids.index(name)]:.1f}", f"{own['spei_3']:.2f}")
    assert "corrected by the gauges" in page.inner_text("#rain-maps")


def situation(**tables):
    return Situation(NOW, Quantity("spi", 3), None, tables, (), {})


def test_a_large_network_shows_its_driest_stations_and_no_index_in_a_dry_season():
    rain = [*range(30, 0, -1), np.nan]
    columns = {"station_id": [f"S{at}" for at in range(31)], "name": None, "temperature_c": np.nan, "normal_mm": 9}
    table = pd.DataFrame(columns | {"rain_mm": rain, "percent_of_normal": rain, "spi_3": np.array(rain) / -10})
    listing = station_listing(situation(stations=table), Wording(), ["S28"])
    assert listing.rows[:2] == [("S29", "1", "9", "1%", "-0.10"), ("S28", "2", "9", "2%", "dry season")]
    assert (len(listing.rows), listing.left_out) == (20, 10)


@pytest.mark.parametrize(
    ("so_far", "limit", "ending", "cell", "basis"),
    [
        (3, 300, "It was a drought, as is any season with 300 mm or less.", "drought", ""),
        (3, 200, "It was no drought, which would be 200 mm or less.", "no drought", ""),
        (3, np.nan, "too few earlier years on record to say what a drought would be.", "2.5 of 30", ""),
        (2, 300, "with 300 mm or less, is 40%.", "40%", "The chance assumes usual weather"),
    ],
)
def test_a_season_has_its_chance_and_in_the_end_its_outcome(so_far, limit, ending, cell, basis):
    line = {"season": "wet", "zone": "(whole region)", "rain_mm": 250, "normal_mm": 251, "percent_of_normal": 99.6}
    line |= {"rank": 2.5, "years": 30, "drought_below_mm": limit, "chance_of_drought": 40 if basis else np.nan}
    table = pd.DataFrame([line | {"months_so_far": so_far, "months": 3, "oceans": ""}])
    (season,) = SeasonSoFar.all_of(situation(season_so_far=table), Wording())
    told = season.paragraph("(whole region)")
    assert "(100% of normal). That ranks 2.5 of 30 years" in told and told.endswith(ending)
    assert season.listing("(whole region)").rows[0][-1] == cell and season.basis.split(":")[0] == basis


@pytest.mark.parametrize(
    ("issued", "is_met", "notice", "state"),
    [
        ("2013-06", True, "is met for the season “wet” of 2013: Z0, Z1, Z2, Z3 and 16 more.", "met"),
        ("2013-06", False, "No trigger is met.", "not met"),
        ("2013-06", None, "for lack of data: Z0, Z1, Z2, Z3 and 16 more.", "no data"),
        ("2013-07", None, "No trigger is met so far. Some rules are still to be judged.", "waiting"),
    ],
)
def test_a_trigger_that_cannot_be_judged_does_not_pass_for_one_that_is_not_met(issued, is_met, notice, state):
    trigger = Trigger("act", Season("wet", "04:08"), 6, "p_severe", threshold=0.25)
    line = {"trigger": "act", "season": "wet", "year": 2013, "rule": "1", "issued": issued, "indicator": "p_severe_5"}
    line |= {"zone": [f"Z{at}" for at in range(20)], "value": 0.3, "threshold": 0.25, "is_met": is_met}
    (own,) = TriggerState.all_of([trigger], situation(triggers=pd.DataFrame(line)), Wording())
    assert trigger_notice([own], Wording()).endswith(notice) and own.listing.left_out == 4
    assert own.listing.rows[0] == ("Z0", "1", "30.0%", "≥ 25.0%", state, *"––––")


def test_with_usual_weather_and_no_observed_month_the_outlook_claims_no_skill():
    basis = Basis(Wording(), NOW, 3, {})
    assert basis.note(2).endswith("All its skill comes from the months of the window that have already passed.")
    assert basis.note(3) == (
        "The outlook assumes usual weather. It is no weather forecast. From September 2013 on, the 3-month time scale "
        "holds no observed month, so the outlook is then only the usual chance of drought."
    )
