"""Rain, seasons, the oceans and triggers on generated weather, against calculations by hand."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, rankdata

import gee_drought as gd
from gee_drought.drought_model.oceans import Oceans
from gee_drought.maps.rain import percent_of_normal, ranks_of

RAINS, WHOLE = gd.Season("rains", "11:03"), "(whole region)"
YEARS = np.arange(1982, 2021)


def seasons_of(tropics, months=5):
    """By year, row and column: the rain of the season's first months."""
    return np.array([tropics.rain[12 * at + 10 : 12 * at + 10 + months].sum(axis=0) for at in range(len(YEARS))])


def normal_of(tropics, calendar_months):
    return sum(tropics.rain[month - 1 : 360 : 12].mean(axis=0) for month in calendar_months)


def test_the_rain_of_a_window_is_the_same_here_and_on_the_server(tropics, model, tmp_path):
    maps = model.rain("2015-01:2015-02", 3)
    rain, normal = tropics.rain[407:410].sum(axis=0), normal_of(tropics, (12, 1, 2))
    expected = [rain, normal, 100 * (rain + 10) / (normal + 10)]
    np.testing.assert_allclose(maps.to_xarray().to_array()[:, 1], expected, rtol=1e-5)
    (outcome,) = model.rain("2015-02", 3).export("projects/offline-engine/assets/rain")
    stored = gd.Maps.open(outcome.target.rpartition("/")[0], connection=model.predictors.connection)
    np.testing.assert_allclose(stored.to_xarray().to_array()[:, 0], expected, rtol=1e-5)
    maps.export(tmp_path / "rain.nc")
    (line,) = gd.Maps.open(tmp_path / "rain.nc").select("2015-02").rain_table().itertuples()
    assert line.percent_of_normal == pytest.approx(100 * (tropics.mean(rain) + 10) / (tropics.mean(normal) + 10), 1e-4)


def test_a_dry_season_stays_near_normal(model):
    july = model.rain("2011-01:2020-12").to_xarray()["percent_of_normal"][6::12]
    assert july.min() > 80 and july.max() < 150


@given(st.lists(st.integers(0, 9), min_size=1, max_size=12))
def test_ranks_share_the_middle_of_a_tie(totals):
    rank, period = ranks_of(np.array([*totals, np.nan]))
    np.testing.assert_allclose([rank[:-1], period[:-1]], [rankdata(totals), (len(totals) + 1) / rankdata(totals)])
    assert np.isnan(rank[-1])


@given(st.floats(0, 5000), st.floats(0, 5000), st.integers(1, 48))
def test_percent_of_normal_lies_between_100_and_the_plain_ratio(rain, normal, window):
    percent = percent_of_normal(rain, normal, window)
    assert percent > 0 and min(rain, normal) - 1e-6 <= percent / 100 * normal <= max(rain, normal) + 1e-6


def test_a_season_crosses_the_new_year(tropics, model):
    rain, totals = model.rain(), seasons_of(tropics)
    east, means = RAINS.table(rain).query("zone == 'East'"), tropics.mean(totals, slice(2, 4))
    normal = tropics.mean(normal_of(tropics, (11, 12, 1, 2, 3)), slice(2, 4))
    assert east["year"].tolist() == YEARS.tolist() and east["rank"].tolist() == rankdata(means).tolist()
    np.testing.assert_allclose(east["rain_mm"], means, rtol=1e-4)
    np.testing.assert_allclose(east["percent_of_normal"], 100 * (means + 10) / (normal + 10), rtol=1e-4)
    np.testing.assert_allclose(east["return_period"], 40 / rankdata(means))
    maps = RAINS.maps(rain).to_xarray()
    np.testing.assert_allclose(maps["rain_mm"], totals, rtol=1e-5)
    np.testing.assert_allclose(maps["rank"], rankdata(totals, axis=0), atol=0.5)
    np.testing.assert_allclose(maps["return_period"], 40 / maps["rank"], rtol=1e-6)


def test_the_oceans_shift_the_outlook_only_in_their_season(tropics, model):
    assert model.leads(1) == model.leads(3) == [1, 2, 3]
    nino = tropics.indices.set_index("month")["nino"]
    novembers = pd.PeriodIndex([f"{year}-11" for year in range(2011, 2020)], freq="M")
    outlook = model.predict(novembers, scale=3, lead=3)
    expected, chance = (outlook.series(band=band).to_numpy() for band in ("spi", "p_moderate"))
    slope, offset = np.polyfit(nino[novembers.astype(str)], expected, 1)
    # Of the true slope, which is about -0.8, the ridge keeps three quarters.
    assert -0.8 < slope < -0.4 and abs(offset) < 0.2
    deviation = (-1 - expected) / norm.ppf(chance)
    assert np.ptp(deviation) < 1e-3 and 0.55 < deviation[0] < 0.85
    assert outlook.about.oceans[novembers[0]] == {"nino": round(nino["2011-11"], 2)}

    june = model.predict("2015-06", scale=1, lead=3)
    assert june.about.oceans == {pd.Period("2015-06"): {}}
    assert june.series(band="p_moderate").item() == pytest.approx(norm.cdf(-1), abs=1e-5)

    scores = model.outlook_scores().set_index(["scale", "lead", "month"])
    assert scores.at[(3, 3, "2"), "r2"] > 0.4 > 0.01 > scores.at[(3, 3, "2"), "r2_usual_weather"]
    known, whole = (np.log(sum(tropics.rain[month::12] for month in months)) for months in ((2, 3), (2, 3, 4)))
    together = np.corrcoef(*((each - each.mean(axis=0)).ravel() for each in (known, whole)))[0, 1]
    assert scores.at[(3, 1, "5"), "r2_usual_weather"] == pytest.approx(together**2, abs=0.04)


def test_noise_hardly_ever_gets_a_weight(tropics):
    rain, months = pd.DataFrame(tropics.rain.reshape(480, -1), tropics.months)[:360], tropics.months[-12:]
    has_weight = []
    for seed in range(30):
        # It persists, as an ocean does.
        noise = pd.DataFrame({"noise": np.random.default_rng(seed).normal(size=480)}, tropics.months).ewm(5).mean()
        has_weight.append(any(each.indices for each in Oceans.of(noise, rain).effects(noise, months, 3, 3)))
    assert sum(has_weight) <= 1


def test_a_training_year_has_no_part_in_its_own_outlook(tropics):
    rain = pd.DataFrame(tropics.rain.reshape(480, -1), tropics.months)[:360]
    indices, november = tropics.indices.set_axis(tropics.months)[["nino"]], pd.PeriodIndex(["1995-11"], freq="M")
    oceans = Oceans.of(indices, rain)
    flooded = [[3.0 if 179 <= at <= 181 else each for at, each in enumerate(own)] for own in oceans.rain]
    other = Oceans(oceans.first, oceans.indices, flooded)
    assert other.effects(indices, november, 3, 3) == oceans.effects(indices, november, 3, 3)
    assert other.effects(indices, november + 24, 3, 3) != oceans.effects(indices, november + 24, 3, 3)


TRIGGER = gd.Trigger("act", RAINS, 11, "p_moderate", scale=3, threshold=0.2, zones="all", bad_years=[1990, 2012])
BY_RAIN = gd.Trigger("act", RAINS, 1, "percent_of_normal", return_period=4, share=0.5, zones="all")


def test_a_record_by_hand(tropics, model):
    by_index = gd.Trigger("act", RAINS, 2, "spi", scale=3, threshold=-1, zones="all", bad_years=[1990, 2012])
    record = (BY_RAIN | by_index).record(model, "2020-06").query("zone == 'West' and year < 2021")
    percent = 100 * (seasons_of(tropics, 3) + 10) / (normal_of(tropics, (11, 12, 1)) + 10)
    # The zone has six cells, whose areas differ a little, so half of it is three or four.
    first, ordered = record.query("rule == '1'"), np.sort(percent[..., :2].reshape(-1, 6), axis=1)
    values = first["value"].to_numpy()
    assert np.all(np.abs(ordered[:, 2:4] - values[:, None]).min(axis=1) < 1e-2)
    # 1982 to 2010 are 29 training years. A year is among the driest quarter if it is under the seventh of the others.
    thresholds = [sorted(np.delete(values[:29], at) if at < 29 else values[:29])[6] for at in range(39)]
    assert first["threshold"].tolist() == thresholds and first["is_held_out"].tolist() == (YEARS > 2010).tolist()

    februaries = pd.PeriodIndex([f"{year}-02" for year in YEARS], freq="M")
    index = model.predict(februaries, scale=3).series("West").to_numpy()
    is_met = (values <= thresholds) | (index <= -1)
    is_bad = rankdata(tropics.mean(seasons_of(tropics), slice(0, 2))) <= 10
    scores = gd.Trigger.scores(record).query("rule == 'any'").set_index("against")
    for against, bad in (("driest seasons", is_bad), ("listed years", np.isin(YEARS, [1990, 2012]))):
        counts = [sum(is_met & bad), sum(is_met & ~bad), sum(~is_met & bad), sum(~is_met & ~bad)]
        assert scores.loc[against, "years":].tolist() == [39, sum(is_met), 40 / sum(is_met), *counts]


def test_nothing_after_the_issue_month_bears_on_an_outlook_or_a_trigger(model, other_tropics):
    by_chance = gd.Trigger("act", RAINS, 12, "p_moderate", scale=3, return_period=5, zones="all")
    later = other_tropics.months > "2015-01"
    other_tropics.rain[later] = other_tropics.rain[later][::-1, ::-1][np.roll(np.arange(later.sum()), -1)] * 0.7
    other_tropics.indices.loc[later, ["nino", "noise"]] += 2
    altered, known = other_tropics.model(), ["zone", "year", "rule", "value", "threshold", "is_met"]
    first, second = ((by_chance | BY_RAIN).record(each)[known] for each in (model, altered))
    assert first.query("year <= 2015").equals(second.query("year <= 2015")) and not first.equals(second)
    first, second = (each.predict("2015-01", scale=3, lead=[1, 2, 3]).to_xarray() for each in (model, altered))
    assert first.equals(second)


def test_the_job_says_how_the_season_and_the_triggers_stand(other_tropics, tmp_path, unrendered_figures):
    tropics, options = other_tropics, {"triggers": [BY_RAIN], "out": tmp_path / "out", "exposure": False}
    tropics.rain[-14:-11, :, :2] *= 0.4
    monitor = gd.Monitor.publish("tropics", tropics.model(), history=False, **options)
    assert {each["state"] for each in monitor.update(months="2019-12").triggers} == {"waiting"}
    result = monitor.update(months="2020-01", bulletin=True)
    written = json.loads((tmp_path / "out/monthly/triggers.json").read_text())
    west = next(each for each in written["triggers"] if each["zone"] == "West")
    assert (written["month"], written["stage"], west["year"], west["state"]) == ("2020-01", "final", 2020, "met")
    assert (
        written["triggers"] == result.triggers
        and "The trigger 'act' is met for 2020, as of 2020-01: West." in result.notices
    )
    assert west["rules"][0]["stage"] == "final"
    np.testing.assert_allclose(monitor.rain(3).to_xarray()["rain_mm"][1], seasons_of(tropics, 3)[-1], rtol=1e-5)

    so_far = pd.read_csv(tmp_path / "out/monthly/season_so_far-2020-01.csv").set_index("zone").loc[WHOLE]
    until_now, whole = (tropics.mean(seasons_of(tropics, months)) for months in (3, 5))
    januaries, rest = pd.PeriodIndex([f"{year}-01" for year in YEARS], freq="M"), (whole - until_now)[:-1]
    shifts = np.array([each.shift for each in monitor.model.ocean_effects(januaries, 2)])
    endings, limit = until_now[-1] + rest + rest.std(ddof=1) * (shifts[-1] - shifts[:-1]), np.sort(whole[:-1])[5:7]
    assert so_far["rain_mm"] == pytest.approx(until_now[-1], 1e-4) and so_far["rank"] == rankdata(until_now)[-1]
    assert limit[0] <= so_far["drought_below_mm"] <= limit[1] and so_far["oceans"] == "nino"
    assert so_far["chance_of_drought"] == pytest.approx(100 * np.mean(endings <= so_far["drought_below_mm"]))
    curves = (
        pd.read_csv(tmp_path / "out/monthly/season_curves-2020-01.csv").groupby("line", sort=False)["rain_mm"].last()
    )
    driest = np.argsort(whole[:-1])[:3]
    assert curves.index.tolist() == ["normal", *map(str, YEARS[driest]), "2020"]
    np.testing.assert_allclose(curves[1:], [*whole[driest], until_now[-1]], rtol=1e-4)

    # Without its table, the outlook goes on with usual weather. A dropped trigger leaves no status behind.
    (tmp_path / "ocean.csv").unlink()
    monitor = gd.Monitor.open(monitor.model.predictors.connection, "tropics", out=tmp_path / "out")
    assert monitor.update(months="2020-11").status == 0 and not (tmp_path / "out/monthly/triggers.json").exists()
    assert not monitor.series(3, lead=3).about.oceans[pd.Period("2020-11")]


def test_a_late_table_leaves_a_chance_unknown_until_it_is_brought_up_to_date(other_tropics, tmp_path):
    trigger, table = gd.Trigger("act", RAINS, 12, "p_moderate", scale=3, threshold=0.01), other_tropics.indices
    options = {"triggers": trigger, "out": tmp_path / "out", "exposure": False}
    monitor = gd.Monitor.publish("tropics", other_tropics.model(), history=False, **options)
    table.query("month < '2019-09'").to_csv(tmp_path / "ocean.csv", index=False)
    result = monitor.update(months="2019-12")
    assert result.triggers[0]["state"] == "unknown" and "does without the ocean index nino" in result.doubts[0]
    table.query("month < '2019-12'").to_csv(tmp_path / "ocean.csv", index=False)
    result = monitor.update(months="2019-12")
    assert list(result.outcomes) == ["2019-12"] and result.triggers[0]["state"] == "met"
    assert result.triggers[0]["rules"][0]["stage"] == "provisional"
    table.to_csv(tmp_path / "ocean.csv", index=False)
    assert monitor.update(months="2019-12").triggers[0]["rules"][0]["stage"] == "final"
    assert not monitor.update(months="2019-12").outcomes
    table.query("month < '2019-09'").to_csv(tmp_path / "ocean.csv", index=False)
    assert not monitor.update(months="2019-12").outcomes


@pytest.mark.long
def test_a_trigger_from_before_the_series_follows_a_revised_ocean(other_tropics, tmp_path):
    trigger, table = gd.Trigger("act", RAINS, 12, "p_moderate", scale=3, threshold=0.2), other_tropics.indices
    options = {"triggers": trigger, "out": tmp_path / "out", "exposure": False}
    monitor, states = gd.Monitor.publish("tropics", other_tropics.model(), history=False, **options), []
    for nino in (-2, 2.5):
        table.loc[table["month"].between("2019-09", "2019-12"), "nino"] = nino
        table.to_csv(tmp_path / "ocean.csv", index=False)
        states.append(monitor.update(months="2020-01").triggers[0]["state"])
    assert states == ["not met", "met"]


def test_codes_another_normal_and_another_letter_case_change_no_outlook(tropics):
    rain = pd.DataFrame(tropics.rain.reshape(480, -1), tropics.months)[:360]
    indices, months = tropics.indices.set_axis(tropics.months)[["nino"]], tropics.months[10::12]

    def shifts(trained, today):
        return [each.shift for each in Oceans.of(trained, rain).effects(today, months, 3, 3)]

    coded, clean = indices.copy(), shifts(indices, indices)
    coded.loc[["1990-11", "2015-11"], "nino"] = -999.9, 99.9
    assert shifts(coded, coded) == shifts(coded.mask(coded.abs() > 9), coded.mask(coded.abs() > 9))
    absolute = (indices["nino"] + 26 + np.sin(tropics.months.month.to_numpy())).to_frame("NINO")
    assert shifts(indices, absolute) == pytest.approx(clean, abs=0.01) and np.std(clean) > 0.4
    late = Oceans.of(indices[:"2010-07"], rain).effects(indices, pd.PeriodIndex(["2010-11"], freq="M"), 3, 3)
    assert late[0].shift == pytest.approx(clean[29], abs=0.01)
    another = tropics.indices.set_axis(tropics.months)[["noise"]].set_axis(["nino"], axis=1)
    assert shifts(indices, another) == clean[:30] + [0] * 10


def test_all_the_outlooks_of_a_month_rest_on_the_same_indices(tropics, model):
    # From the other months, some windows end in the dry season.
    year = tropics.months[-16:-10]
    used = [
        [list(each.indices) for each in model.ocean_effects(year, lead, scale)] for lead in (1, 3) for scale in (1, 3)
    ]
    assert used[1:] == used[:-1] and ["nino"] in used[0]


def test_equal_years_do_not_make_a_rare_rule_common():
    (rule,) = gd.Trigger("act", RAINS, 1, "percent_of_normal", return_period=4).rules
    values = pd.DataFrame({"constant": [80.0] * 12, "nearly": [50.0] + [80.0] * 11}, range(2001, 2013))
    is_met = rule.is_met(values, rule.thresholds(values, pd.Period("2011-12")))
    assert is_met["constant"].isna().all() and not is_met["nearly"][1:].any()


def test_a_zone_that_is_mostly_in_its_dry_season_has_no_value(other_tropics):
    other_tropics.rain[:, :, 3] = 80 + np.random.default_rng(0).gamma(4, 9, (480, 3))
    trigger = gd.Trigger("act", gd.Season("winter", "06:08"), 8, "spi", threshold=0, share=0.5, zones="all")
    values = trigger.record(other_tropics.model()).groupby("zone")["value"].count()
    assert values.to_dict() == {WHOLE: 0, "East": 40, "West": 0}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gd.Season("rains", "Nov to Mar"), 'first and last month, as in "11:03"'),
        (lambda: gd.Trigger("a", RAINS, 12, "p_moderate", threshold=33), "from 0 to 1, such as 0.33"),
        (lambda: gd.Trigger("a", RAINS, 12, "percent_of_normal", threshold=0.75), "from 2 to 300"),
        (lambda: gd.Trigger("a", RAINS, 12, "spi"), "either a threshold or a return_period"),
        (lambda: gd.Trigger("a", RAINS, 12, "spi", threshold=-1, share=25), "at most 1, such as 0.25"),
        (lambda: gd.Trigger("a", RAINS, 9, "spi", threshold=-1), "has not begun in month 9"),
        (lambda: gd.Trigger("a", RAINS, 12, "spi", threshold=-1), "would be of 2 months"),
        (lambda: gd.Trigger("a", RAINS, 1, "spei", threshold=-1), "The model maps spi"),
        (lambda: gd.Trigger("a", RAINS, 4, "spi", threshold=-1, scale=6), "is over, and the next is 7 months away"),
        (lambda: gd.Trigger("a", gd.Season("long", "10:04"), 5, "spi", threshold=-1, scale=3), "'long' is over"),
        (lambda: TRIGGER, "ends 4 months after month 11"),
        (lambda: gd.Trigger("a", RAINS, 1, "spi", threshold=-1, zones=["west"]), "no zone 'west'.*West"),
        (lambda: gd.Trigger("a", RAINS, 1, "percent_of_normal", return_period=50), "and there are 29"),
    ],
)
def test_a_faulty_rule_says_what_to_do(model, make, message):
    with pytest.raises(gd.DroughtError, match=message):
        make().record(model)
