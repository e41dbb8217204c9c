"""Faults that show only beside other stations or a station's history, and filling from days."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gee_drought import DroughtError
from gee_drought.stations.quality import spells

IDS = tuple("ABCDEFGH")


def set_aside(stations):
    found = stations.quality.query("action == 'set aside'")
    return found[["station_id", "variable", "first", "last"]].to_numpy().tolist()


@given(arrays(float, 7, elements=st.integers(-14, 14).map(lambda whole: whole + 0.01)))
def test_a_spell_is_the_best_of_all_paths(evidence):
    paths = (np.arange(2**7)[:, None] >> np.arange(7)) & 1
    switches = np.abs(np.diff(paths, axis=1, prepend=0)).sum(axis=1)
    best = paths[np.argmax(paths @ evidence - spells.SWITCH_COST * switches)]
    assert spells.in_spell(evidence[:, None])[:, 0].tolist() == best.astype(bool).tolist()
    best_that_ends = paths[np.argmax(paths @ evidence - spells.SWITCH_COST * (switches + paths[:, -1]))]
    assert spells.in_spell(evidence[:, None], must_end=True)[:, 0].tolist() == best_that_ends.astype(bool).tolist()


def test_without_a_grid_the_neighbours_show_a_spell_in_inches(load, weather):
    records = weather(IDS)
    records.loc[records.eval("station_id == 'C' and '1990' < date < '1991'"), "precip_mm"] /= 25.4
    stations = load(records)
    assert set_aside(stations) == [["C", "precip_mm", "1990-01", "1990-12"]]
    assert stations.monthly["precip_mm"].isna().sum().to_dict() == dict.fromkeys(IDS, 0) | {"C": 12}
    assert not set_aside(load(records, trusted=["C"]))


@pytest.mark.parametrize(
    ("convert", "unit"),
    [(lambda c: 1.8 * c + 32, "Fahrenheit"), (lambda c: c + 273.15, "kelvin"), (lambda c: 10 * c, "tenths")],
)
def test_new_days_of_temperature_in_another_unit(load, weather, convert, unit):
    def changed(stations):
        records = weather(IDS[:5], years=8, daily=True)
        rows = records["station_id"].isin(stations) & (records["date"] > "1988-10")
        records.loc[rows, ["tmax_c", "tmin_c"]] = convert(records.loc[rows, ["tmax_c", "tmin_c"]]).round(1)
        return load(records, fit_until="1987-12")

    stations = changed(["B"])
    assert ["B", "tmax_c", "1988-10", "1988-12"] in set_aside(stations)
    assert (
        stations.monthly["tmean_c"]["B"].isna().sum() == 3 and np.isnan(stations.daily["B"].read("tmin_c")[-92:]).all()
    )
    many = changed(IDS[:4]).suspects.query("variable == 'tmax_c'")
    assert many["input"].tolist() == list("ABCD") and many["reason"].str.contains(unit).all()


def test_later_months_change_nothing_in_the_fitted_ones(load, weather):
    records = weather(IDS)
    records.loc[records.eval("station_id == 'C' and date >= '2005-12'"), "precip_mm"] = 0
    whole, cut = (
        load(table, fit_until="2005-12").monthly["precip_mm"] for table in (records, records.query("date < '2006'"))
    )
    pd.testing.assert_frame_equal(whole.loc[:"2005-12"], cut)
    assert whole.loc["2006-01":, "C"].isna().all()


def test_a_hurricanes_wettest_day_is_kept_and_a_lone_one_is_not(load, weather):
    records = weather(years=10, daily=True).set_index("date")
    records.loc["1985-08-27":"1985-08-29", "precip_mm"] = [150.5, 661.2, 90.1]
    records.loc["1987-08-27":"1987-08-29", "precip_mm"] = [0, 661.2, 3.1]
    rain = load(records.reset_index()).monthly["precip_mm"]["A"]
    assert rain["1985-08"] > 900 and np.isnan(rain["1987-08"])


@pytest.mark.parametrize("method", ["calendar-mean", "regression"])
def test_a_missing_day_takes_that_days_mean_and_the_observed_days_count(load, weather, method):
    records = weather(years=12, daily=True).set_index("date")
    records.loc["1985-07-01":"1985-07-31", "precip_mm"] = 0
    records.loc[[f"{year}-07-15" for year in range(1981, 1993)], "precip_mm"] = [2, 4, 6, 8, np.nan, *[5] * 5, 70, 70]
    stations = load(records.reset_index(), fill=method, fit_until="1990-12", max_missing_rain_days=0)
    assert stations.monthly["precip_mm"].at["1985-07", "A"] == pytest.approx((2 + 4 + 6 + 8 + 5 * 5) / 9)
    assert stations.filled["precip_mm"]["A"].loc[lambda flags: flags].index.astype(str).tolist() == ["1985-07"]


def test_two_years_in_inches_at_every_station_are_set_aside_without_a_grid(load, weather):
    records = weather(IDS)
    records.loc[records.eval("'1990' < date < '1992'"), "precip_mm"] /= 25.4
    assert set_aside(load(records)) == [[station, "precip_mm", "1990-01", "1991-12"] for station in IDS]


def test_a_qflag_rejects_its_rows_value_and_points_are_hundredths_of_an_inch(load):
    rows = "".join(f"A,2001-{month:02d},200,{'X' * (month == 3)}\n" for month in range(1, 5))
    rain = load("station,month,Rain (points),qflag\n" + rows).monthly["precip_mm"]["A"]
    np.testing.assert_allclose(rain, [50.8, 50.8, np.nan, 50.8])


def test_a_few_stations_in_another_unit_are_set_aside_and_a_whole_file_stops_with_all_its_doubts(load, weather):
    records = weather(IDS[:5], years=8).assign(rh_pct=60.0)
    extremes = ["tmax_c", "tmin_c"]
    records.loc[records["station_id"] == "A", extremes] += 273.15
    records.loc[records["station_id"] == "B", extremes] = records[extremes[::-1]].set_axis(extremes, axis=1)
    stations = load(records)
    assert set_aside(stations) == [[station, name, "1981-01", "1988-12"] for station in "AB" for name in extremes]
    assert stations.monthly["tmean_c"].count().tolist() == [0, 0, 96, 96, 96]
    assert stations.monthly["precip_mm"].notna().all(axis=None)
    assert stations.screen("1985-01").query("input == 'A'")["state"].tolist() == ["sound", "set aside", "set aside"]
    records.loc[records["station_id"] > "B", extremes] += 273.15
    with pytest.raises(DroughtError, match="(?s)looks like kelvin.*looks like a fraction"):
        load(records.assign(rh_pct=0.6))
