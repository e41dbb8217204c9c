"""Dates in the names that producers give their files."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gee_drought.offline.name_dates import dated, starts

MONTHLY = [
    "chirps-v2.0.%Y.%m",
    "wc2.1_2.5m_prec_%Y-%m",
    "wc2.1_cruts4.09_10m_prec_%Y-%m",
    "rain_%Y_%m_2.5m",
    "rain_%Y_%m_5km",
    "FLDAS_NOAH01_C_GL_M.A%Y%m.001",
    "full_data_monthly_v2020_05_%Y%m",
    "pev%Y_%m",
    "%Y/%m",
    "%Y/rain_%m",
    "CHELSA_pr_%m_%Y_V.2.1",
]
DAILY = [
    "chirps-v3.0.%Y.%m.%d",
    "%Y%m%d_precipitation",
    "%Y_%m_%d_1_km_monthly_NDVI",
    "rain_%Y-%m-%dT00",
    "3B-DAY-GIS.MS.MRG.3IMERG.%Y%m%d-S000000-E235959.0000.V07B",
    "MOD13A3.A%Y%j.h20v10.061.2021123045678",
    "MOD13A3.061__1_km_monthly_NDVI_doy%Y%j_aid0001",
    "MOD13A3.061__1_km_monthly_NDVI_doy%Y%j000000_aid0001",
    "%Y/%m/%d",
]


@given(st.dates(date(1900, 1, 1), date(2099, 12, 31)))
def test_a_date_is_read_back_from_every_producers_name(day):
    assert {dated(day.strftime(form)).start for form in MONTHLY} == {day.replace(day=1)}
    assert {dated(day.strftime(form)).start for form in DAILY} == {day}


@pytest.mark.parametrize(
    "name", ["chirps-v2.0.2008", "rain_2012_5km", "rain_2001-2012", "rain_2012.13", "d2012061", "01_06_2012", "b1"]
)
def test_other_numbers_are_no_date(name):
    assert dated(name) is None


@pytest.mark.parametrize("name", ["rain_2011.02.29", "MOD.A2011366", "MOD.A2011000", "rain_20120601_c20170101"])
def test_an_impossible_day_or_a_second_date_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} has .* Rename"):
        dated(name)


def test_a_period_is_dated_by_its_first_day():
    assert dated("rain_20120601_20120701")[:2] == (date(2012, 6, 1), "rain")


@pytest.mark.parametrize(
    ("name", "day", "period"),
    [
        ("rain_20120201_20120229", 1, "month"),
        ("rain_20120701_20120801", 1, "month"),
        ("rain_20120701_20120730", 1, "other"),
        ("rain_20120721_20120731", 21, "dekad"),
        ("rain_20120721_20120725", 21, "pentad"),
        ("rain2012_06-dk2", 11, "dekad"),
        ("rain2012_06-pt6", 26, "pentad"),
        ("rain_201206_dek3", 21, "dekad"),
        ("rain_201206_dekad_17", 11, "dekad"),
        ("rain_201206_pentad02", 6, "pentad"),
        ("rain_201205_201206", 1, "other"),
        ("rain_20120601", 1, None),
    ],
)
def test_a_name_may_state_its_period(name, day, period):
    found = dated(name)
    assert (found.start.day, found.period, found.rest) == (day, period, "rain")


@pytest.mark.parametrize(
    ("count", "days"), [(1, [1]), (3, [1, 11, 21]), (6, [1, 6, 11, 16, 21, 26]), (30, list(range(1, 31)))]
)
def test_the_whole_record_tells_dekads_pentads_and_days_apart(count, days):
    names = [dated(f"rain.2012.{month}.{number + 1}") for month in (5, 6) for number in range(count)]
    assert starts(names) == [date(2012, month, day) for month in (5, 6) for day in days]


@pytest.mark.parametrize(
    ("months", "numbers"), [([6], [1, 2, 3]), ([5, 6], [1, 2]), ([5, 6], [1, 2, 6]), ([5, 6], [3]), (["05", "06"], [1])]
)
def test_too_little_of_a_record_does_not(months, numbers):
    with pytest.raises(ValueError, match="days, pentads or dekads"):
        starts([dated(f"rain.2012.{month}.{number}") for month in months for number in numbers])
