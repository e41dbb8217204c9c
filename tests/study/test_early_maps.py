"""Early maps from a source's twin or from the gauges alone, and how the job moves a month forward."""

import shutil

import dated_study
import numpy as np
import pandas as pd
import pytest
import weather_feed
from command_line import command
from issued_maps import publication_of

from gee_drought import Stations
from gee_drought.core.errors import DroughtError
from gee_drought.monitoring.series import StoredMaps

pytestmark = pytest.mark.long

STAGES = ["early", "provisional", "final"]
# The last month that the feed's final grids have when it is published, and the next.
KNOWN, MONTH = "2013-06", "2013-07"


def issued(study):
    stored = StoredMaps(study.connection, publication_of(study).collection, study.out)
    return {str(month): each for month, each in stored.issued(stored.months).items()}


def tasks_of(study):
    return sum("export" in entry.method for entry in study.connection.transport.log)


def band(study, month, name="spei", scale=1):
    return study.series(scale).select(month).to_xarray()[name][0].to_numpy()


@pytest.fixture
def twinned(feed, today):
    """July has ended. Of its grids only the twin of rain has arrived, and no gauge has reported."""
    today("2013-08")
    return feed.with_twin()


def with_only_the_twin(feed, month=MONTH, gauges=False):
    before = str(pd.Period(month) - 1)
    return feed.deliver(month, rain=before, rain2=before, stations=month if gauges else before).open()


def test_a_month_goes_from_early_to_final_and_keeps_what_was_issued(twinned, tmp_path):
    never_early = weather_feed.Feed(shutil.copytree(twinned.folder, tmp_path / "other"))
    never_early.edit("[maps]", "[maps]\nearly = false")
    assert MONTH not in with_only_the_twin(never_early).monthly().outcomes

    study = with_only_the_twin(twinned)
    assert study.monthly(dry_run=True).outcomes[MONTH].state == "planned" and MONTH not in issued(study)
    result = study.monthly()
    early, first = band(study, MONTH), issued(study)[MONTH]
    assert f"{MONTH} is early: it rests on preliminary data, until the final data arrives." in result.notices
    assert (first.stage, first.early_from, first.is_provisional) == ("early", "grids", True)
    overlap = twinned.at("2011-07", KNOWN)
    factor = twinned.rain[overlap].mean() / twinned.twin[overlap].mean()
    assert f"corrected by {factor - 1:+.0%}" in first.about["preliminary"]

    study = twinned.open()
    assert study.monthly().status == 3 and tasks_of(study) == 0
    study = with_only_the_twin(twinned, gauges=True)
    assert list(study.monthly().outcomes) == [MONTH] and tasks_of(study) == 1
    assert issued(study)[MONTH].stage == "early" and issued(study)[MONTH].reported(1) == 14

    # Moving forward is no correction.
    study = twinned.deliver(MONTH).open()
    assert any("The earlier map of 2013-07 is kept as" in each for each in study.monthly(refresh=False).notices)
    final, about = band(study, MONTH), issued(study)[MONTH].about
    assert about["stage"] == "final" and "preliminary" not in about
    assert about["early_change_1"] == pytest.approx(np.abs(final - early).mean(), abs=1e-3)
    classes = [np.digitize(each, [-2, -1.5, -1, -0.5], right=True) for each in (early, final)]
    assert about["early_class_change_1"] == pytest.approx(np.mean(classes[0] != classes[1]), abs=1e-3)
    other = never_early.deliver(MONTH).open()
    other.monthly()
    assert other.series(1).to_xarray().equals(study.series(1).to_xarray())

    # The final files are cut short again, as by a failed download.
    study = with_only_the_twin(twinned, gauges=True)
    assert not study.monthly().outcomes and issued(study)[MONTH].stage == "final"


def test_a_twin_that_is_only_biased_gives_the_final_map(twinned):
    twinned.twin = 0.86 * twinned.rain
    study = with_only_the_twin(twinned)
    study.monthly()
    early = study.series(3).select(MONTH).to_xarray().load()
    study = twinned.deliver(MONTH, rain2=KNOWN, stations=KNOWN).open()
    study.monthly()
    assert issued(study)[MONTH].stage == "provisional"
    for name in ("spei", "lower", "upper"):
        np.testing.assert_allclose(early[name][0], band(study, MONTH, name, 3), atol=2e-3)


def test_an_early_map_is_made_again_only_for_a_notable_change(twinned):
    def made(gauges=True):
        study = with_only_the_twin(twinned, gauges=gauges)
        return MONTH in study.monthly().outcomes, band(study, MONTH).mean()

    first = made()[1]
    twinned.gauge[twinned.at(MONTH), 0] += 1
    assert made() == (False, first)
    twinned.twin[twinned.at(MONTH)] *= 0.5
    twinned.gauge[twinned.at(MONTH)] *= 0.5
    is_made, drier = made()
    assert is_made and drier < first - 0.5

    # The reports vanish, first before the final grids arrive and then with them.
    assert made(gauges=False) == (False, drier)
    result = twinned.deliver(MONTH, stations=KNOWN).open().monthly()
    assert not result.outcomes and any("the series stays as it is" in each for each in result.notices)


def with_holes(feed):
    feed.twin[feed.at(MONTH), :, :2] = np.nan


def shuffled(rain):
    return np.random.default_rng(0).permutation(rain)


def changed_lately(feed):
    feed.twin[feed.at("2013-04", MONTH)] *= 1.9


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda feed: setattr(feed, "twin", shuffled(feed.twin)), "of the final data's variance"),
        (lambda feed: setattr(feed, "twin", feed.twin / 25.4), "times as large, so it has another unit or meaning"),
        (lambda feed: setattr(feed, "twin", np.full_like(feed.twin, 60)), "of the final data's variance"),
        (changed_lately, "in the last 3 months, as another version's would"),
        (lambda feed: feed.edit("twin.nc", "gone.nc"), "gone.nc"),
    ],
)
def test_the_job_goes_on_without_a_bad_twin_and_says_so(twinned, spoil, why):
    spoil(twinned)
    study = with_only_the_twin(twinned)
    result = study.monthly()
    (notice,) = [each for each in result.notices if "The early twin of precipitation is not used" in each]
    assert why in notice and notice in result.doubts and list(issued(study)) == [KNOWN]
    (line,) = [each for each in command("check", twinned.study).splitlines() if "early twin" in each]
    assert "warning" in line and why in line


@pytest.mark.parametrize("spoil", [with_holes, lambda feed: feed.twin[feed.at(MONTH)].fill(0)])
def test_a_spoiled_month_of_the_twin_leaves_the_map_to_the_gauges(twinned, spoil):
    spoil(twinned)
    study = with_only_the_twin(twinned, gauges=True)
    assert any(f"is not used: its values of {MONTH} are not sound" in each for each in study.monthly().doubts)
    assert issued(study)[MONTH].early_from == "gauges"


def test_a_twin_in_another_unit_for_one_month_makes_no_map_and_undoes_an_earlier_one(twinned):
    sound = twinned.twin[twinned.at(MONTH)].copy()
    twinned.twin[twinned.at(MONTH)] = sound / 31
    study = with_only_the_twin(twinned)
    assert any(f"its values of {MONTH} are not sound" in each for each in study.monthly().doubts)
    assert MONTH not in issued(study)
    twinned.gauge[twinned.at(MONTH), 6:] = np.nan
    for values, gauges, expected in ((sound, False, "grids"), (sound / 31, True, "gauges")):
        twinned.twin[twinned.at(MONTH)] = values
        study = with_only_the_twin(twinned, gauges=gauges)
        study.monthly()
        assert issued(study)[MONTH].early_from == expected


def test_with_no_twin_the_gauges_give_the_early_map(feed, today):
    today("2013-08")
    assert MONTH not in feed.deliver(KNOWN).open().monthly().outcomes
    feed.gauge[feed.at(MONTH)] = 15
    study = feed.deliver(KNOWN, stations=MONTH).open()
    result = study.monthly(bulletin=True)
    first = issued(study)[MONTH]
    assert (first.stage, first.early_from, first.reported(1), tasks_of(study)) == ("early", "gauges", 14, 1)
    assert "rests on the stations" in result.bulletin.read_text()
    assert band(study, MONTH)[feed.rows, feed.columns].mean() < -1.5

    # A twin replaces it, and the final data replaces that.
    for study, expected in ((with_only_the_twin(feed.with_twin(), gauges=True), "grids"), (None, "")):
        study = study or feed.deliver(MONTH).open()
        assert list(study.monthly().outcomes) == [MONTH] and issued(study)[MONTH].early_from == expected
    assert issued(study)[MONTH].about["first_early"] != issued(study)[MONTH].about["replaces"]


def held_out_spei(feed, reference):
    """By scale, month and cell, of gauges that the study does not have, in the gaps of its network."""
    months, rows, columns = weather_feed.MONTHS, *np.indices(feed.rain.shape[1:]).reshape(2, -1)
    ids = [f"H{number:02d}" for number in range(len(rows))]
    sites = pd.DataFrame({"station_id": ids, "lat": 13 - 0.5 * (rows + 0.5), "lon": 20 + 0.5 * (columns + 0.5)})
    records = {"station_id": np.tile(ids, len(months)), "month": np.repeat(months.astype(str), len(ids))}
    records |= {"precip_mm": feed.any_gauge.ravel().round(1), "tmean_c": feed.temp.ravel().round(1)}
    stations = Stations.from_frames(pd.DataFrame(records), sites)
    spei = {each: stations.spei(each, reference=reference).to_numpy().reshape(feed.rain.shape) for each in (1, 3)}
    for each in spei.values():
        each[:, feed.rows, feed.columns] = each[..., weather_feed.GAUGED_COLUMNS :] = np.nan
    return spei


def test_a_dry_twin_leaves_no_bias_and_an_honest_interval(new_feed, today):
    feed = new_feed.write_study().only_one_rain().with_twin().edit("2009-01", "1997-01")
    feed.deliver(KNOWN).open().publish()
    months, early = pd.period_range(MONTH, "2015-11", freq="M").astype(str), {1: [], 3: []}
    for month in months:
        today(str(pd.Period(month) + 1))
        # No gauge has reported the month, so none hides the twin's bias.
        study = with_only_the_twin(feed, month)
        study.monthly()
        for scale, maps in early.items():
            maps.append(study.series(scale).select(month).to_xarray()[["spei", "lower", "upper"]].to_array()[:, 0])
    truth = held_out_spei(feed, ("1996-01", "2011-12"))
    study = feed.deliver("2015-12").open()
    model = study.monitor.model.with_reports(feed.deliver("2015-12", stations=KNOWN).open().stations)
    for scale, maps in early.items():
        (spei, lower, upper), measured = np.array(maps).swapaxes(0, 1), truth[scale][feed.at(months[0], months[-1])]
        final = model.predict(f"{months[0]}:{months[-1]}", scale=scale).to_xarray()
        bias = 100 * (np.mean(spei <= -1) - np.mean(final["spei"].to_numpy() <= -1))
        covered = np.mean(((lower <= measured) & (measured <= upper))[np.isfinite(measured)])
        assert abs(bias) <= 2 and 0.75 <= covered <= 0.85


def on_this_try_or_the_next(study):
    """The random faults can call a task too heavy in each of its forms. The job then fails until its next run."""
    try:
        return study.monthly()
    except DroughtError as error:
        assert "too heavy even in the smallest pieces" in str(error)
        return study.monthly()


def test_a_year_of_daily_runs_with_failing_requests(dated_folder, tmp_path):
    folder, plain = (shutil.copytree(dated_folder, tmp_path / name) for name in ("daily", "plain"))
    year = pd.period_range("2025-08", "2026-07", freq="M").astype(str)
    stages, first_day = {}, {}
    for day in pd.date_range("2025-09-01", "2026-09-06"):
        study = dated_study.on(folder, day)
        faults = study.connection.transport.faults
        faults.rate, _ = 0.2, faults.chance.seed(day.toordinal())
        result = on_this_try_or_the_next(study)
        assert result.status == (0 if result.outcomes else 3) and bool(tasks_of(study)) == bool(result.outcomes)
        faults.rate = 0
        for month in result.outcomes:
            first_day.setdefault(month, day)
            stages.setdefault(month, []).append(issued(study)[month].stage)
    assert all(stages[month] == STAGES for month in year)
    assert all(first_day[month] <= (pd.Period(month) + 1).start_time.replace(day=5) for month in year)

    other = dated_study.on(plain, day, "early = false")
    other.monthly()
    for scale in (1, 3):
        ours, theirs = (each.series(scale).select(f"{year[0]}:{year[-1]}").to_xarray() for each in (study, other))
        assert ours.equals(theirs)


def test_an_early_month_costs_one_task_more(dated_folder, tmp_path):
    tasks = {}
    for early in ("true", "false"):
        folder = shutil.copytree(dated_folder, tmp_path / early)
        dated_study.on(folder, "2025-09-25", f"early = {early}").monthly()
        tasks[early] = 0
        # September's gauges, its twins, its final rain. August's temperature comes in between.
        for day in ("2025-10-02", "2025-10-04", "2025-10-09", "2025-10-21"):
            study = dated_study.on(folder, day, f"early = {early}")
            study.monthly()
            tasks[early] += tasks_of(study)
    assert tasks == {"true": 4, "false": 3}
