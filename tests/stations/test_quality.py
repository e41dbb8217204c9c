import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gee_drought.core.errors import DroughtError
from gee_drought.stations.quality.gaps import fill_gaps

TEMPERATURES = ["tmax_c", "tmin_c"]


def findings(stations):
    return stations.quality[["variable", "action", "reason", "count", "first"]].to_numpy().tolist()


@pytest.mark.parametrize("daily", [False, True])
@pytest.mark.parametrize(
    ("columns", "convert", "cause", "units"),
    [
        (TEMPERATURES, lambda c: c * 1.8 + 32, "Fahrenheit", {"temperature": "F"}),
        (TEMPERATURES, lambda c: c + 273.15, "kelvin", {"temperature": "K"}),
        (TEMPERATURES, lambda c: c * 10, "tenths of a degree", {"temperature": "0.1 C"}),
        (["precip_mm"], lambda mm: mm * 10, "tenths of a millimetre", {"precip_mm": "0.1 mm"}),
        (["precip_mm"], lambda mm: mm / 25.4, "inches", {"precip_mm": "in"}),
    ],
)
def test_a_wrong_unit_stops_and_the_named_setting_resolves_it(load, weather, daily, columns, convert, cause, units):
    clean = weather(years=2, daily=daily)
    other = clean.assign(**convert(clean[columns]))
    ((key, unit),) = units.items()
    with pytest.raises(DroughtError, match=f'looks like {cause}.*units = {{ {key} = "{unit}" }}'):
        load(other)
    assert_allclose(load(other, units=units).monthly[columns[0]], load(clean).monthly[columns[0]], atol=1e-3)


def test_one_desert_station_is_not_taken_for_inches(load, weather):
    records = weather(["A", "B", "desert"], years=3)
    records.loc[records["station_id"] == "desert", "precip_mm"] /= 20
    assert load(records).quality[["station_id", "action"]].to_numpy().tolist() == [["desert", "kept"]]


@pytest.mark.parametrize("code", [-999, -9999, -99.9, 999.9, 9999, 32766])
@pytest.mark.parametrize("name", ["precip_mm", "tmax_c"])
def test_an_unstated_missing_code_stops(load, weather, name, code):
    records = weather(years=1)
    records.loc[3, name] = code
    with pytest.raises(DroughtError, match=rf"line 5.*missing = \[{code}\]"):
        load(records)
    assert np.flatnonzero(load(records, missing=[code]).monthly[name].isna()).tolist() == [3]


def test_a_possible_amount_is_a_code_only_when_it_keeps_recurring(load, weather):
    records = weather(years=2, daily=True)
    records.loc[0, "precip_mm"] = 99.9
    assert load(records).quality.empty
    records.loc[:8, "precip_mm"] = 99.9
    with pytest.raises(DroughtError, match=r"missing = \[99.9\]"):
        load(records)


def test_duplicates_must_agree(load, weather):
    records = weather(years=1)
    assert load(pd.concat([records, records[:4]])).monthly["precip_mm"]["A"].tolist() == records["precip_mm"].tolist()
    clash = pd.concat([records, records[2:3].assign(precip_mm=1.5), records[2:3]])
    with pytest.raises(DroughtError, match='conflicting duplicate.*1981-03.*duplicates = "drop"'):
        load(clash)
    stations = load(clash, duplicates="drop")
    assert findings(stations) == [["precip_mm", "dropped", "duplicate rows disagree", 1, "1981-03"]]
    assert stations.monthly["precip_mm"]["A"].count() == 11


def test_duplicates_across_files(load, weather, write):
    records = weather(years=1)
    with pytest.raises(DroughtError, match="b.csv: conflicting"):
        load([write("a.csv", records), write("b.csv", records[-2:].assign(tmax_c=20))])


def test_impossible_inconsistent_and_wild_values_are_dropped_and_listed(load, weather):
    records = weather(years=12).assign(sunshine_h=5.0)
    records.loc[0, "precip_mm"], records.loc[1, "tmin_c"], records.loc[2, "precip_mm"] = -4, 30, 2500.5
    records.loc[6, "tmin_c"], records.loc[11, "sunshine_h"] = -19, 15
    assert findings(load(records)) == [
        ["precip_mm", "dropped", "outside the physical limits, 0 to 9500", 1, "1981-01"],
        ["precip_mm", "set aside", "far beyond the station's extremes", 1, "1981-03"],
        ["sunshine_h", "dropped", "more sunshine than daylight", 1, "1981-12"],
        ["tmax_c", "dropped", "minimum above maximum", 1, "1981-02"],
        ["tmin_c", "dropped", "minimum above maximum", 1, "1981-02"],
        ["tmin_c", "set aside", "far beyond the station's extremes", 1, "1981-07"],
    ]
    assert load(records).monthly["precip_mm"]["A"][:3].count() == 1
    assert load(records, extremes="keep").monthly["precip_mm"].loc["1981-03", "A"] == 2500.5


def test_thresholds_come_from_the_fitting_period(load, weather):
    records = weather()
    records.loc[5, "precip_mm"] = 1500.5
    records.loc[records["date"] > "1995", "precip_mm"] *= 4.01
    assert load(records).monthly["precip_mm"].iloc[5, 0] == 1500.5
    assert np.isnan(load(records, fit_until="1994-12").monthly["precip_mm"].iloc[5, 0])


def test_swapped_temperature_columns_stop(load, weather):
    with pytest.raises(DroughtError, match="swapped"):
        load(weather(years=2).rename(columns={"tmax_c": "tmin_c", "tmin_c": "tmax_c"}))


def test_a_month_with_missing_days_never_becomes_a_dry_month(load):
    days = pd.date_range("2001-01-05", "2001-04-30").drop(["2001-03-10"])
    records = pd.DataFrame({"station_id": "A", "date": days, "precip_mm": 2.1, "tmean_c": days.month})
    stations = load(records, max_missing_rain_days=0)
    assert_allclose(stations.monthly["precip_mm"]["A"], [np.nan, 58.8, np.nan, 63])
    assert stations.monthly["tmean_c"]["A"].tolist() == [1, 2, 3, 4]
    assert findings(stations) == [["precip_mm", "dropped", "month lacks one or more days", 2, "2001-01"]]
    assert_allclose(load(records).monthly["precip_mm"]["A"], [np.nan, 58.8, 65.1, 63])
    assert np.isnan(load(records, max_missing_days=3).monthly["tmean_c"].iloc[0, 0])


def test_a_patchy_mean_temperature_gives_way_to_the_midpoint(load, weather):
    records = weather(["full", "patchy"], years=2)
    midpoint = records[TEMPERATURES].mean(axis=1)
    records["tmean_c"] = (midpoint + 1).where(records.index < 30)
    assert_allclose(load(records).monthly["tmean_c"].T, [midpoint[:24] + 1, midpoint[24:]])


def test_long_gaps_exclude_a_station_only_inside_the_period_and_the_fit(load, weather):
    records = weather(["A", "B"]).query("station_id == 'A' or not '2000-01' <= date <= '2000-04'")
    assert load(records, max_gap_months=3).excluded.to_numpy().tolist() == [
        ["B", "precip_mm is missing for 4 months up to 2000-04, and max_gap_months is 3"]
    ]
    assert load(records, max_gap_months=4).excluded.empty
    assert load(records, max_gap_months=3, fit_until="1999-12").excluded.empty
    assert load(records, max_gap_months=3, period=(pd.Period("2000-02"), pd.Period("2010-12"))).excluded.empty


def test_calendar_means_fill_inner_gaps_from_the_fitting_period(load, weather):
    records = weather(["A", "B"]).query("station_id == 'B' or (date != '2005-04' and date < '2010')")
    stations = load(records, fill="calendar-mean", fit_until="2000-12")
    aprils = records.query("station_id == 'A' and date < '2001' and date.str.endswith('-04')")["precip_mm"]
    assert stations.monthly["precip_mm"].loc["2005-04", "A"] == pytest.approx(aprils.mean())
    assert stations.filled["precip_mm"].sum().tolist() == [1, 0]
    assert ["precip_mm", "filled", "calendar-mean", 1, "2005-04"] in findings(stations)


def test_regression_recovers_a_station_that_follows_its_neighbour(load, weather):
    source = weather()
    follower = source.assign(station_id="B", precip_mm=2 * source["precip_mm"] + 5)
    stations = load(pd.concat([source, follower.drop(360)]), fill="regression", fit_until="2000-12")
    assert stations.monthly["precip_mm"]["B"].iloc[360] == pytest.approx(follower["precip_mm"][360])


def test_unusable_stations_are_listed_and_the_rest_go_on(load, weather):
    records = weather(["ok", "dry", "lost"], years=1)
    records.loc[records["station_id"] == "dry", "precip_mm"] = np.nan
    stations = load(records, "id,lat,lon\nok,1,2\ndry,1,2\nsilent,1,2\n")
    reasons = stations.excluded.set_index("station_id")["reason"]
    assert list(stations.sites.index) == list(stations.monthly["tmax_c"]) == ["ok"]
    assert "precipitation" in reasons["dry"] and "coordinates" in reasons["lost"] and "records" in reasons["silent"]


def test_a_trend_fill_is_a_line_through_that_calendar_month_of_the_fitted_years():
    months = pd.period_range("2000-01", "2011-12", freq="M")
    table = pd.DataFrame({"A": np.random.default_rng(0).normal(15, 2, len(months)) + months.year - 2000}, months)
    table.loc[pd.PeriodIndex(["2002-07", "2010-07"], freq="M")] = np.nan
    filled = fill_gaps(table, "tmean_c", "trend", 120, pd.DataFrame())["A"]
    julys = table["A"][:120][months[:120].month == 7].dropna()
    expected = np.polyval(np.polyfit(julys.index.year, julys, 1), [2002, 2010])
    np.testing.assert_allclose(filled[table["A"].isna()], expected)
