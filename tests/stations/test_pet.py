import calendar

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gee_drought.stations import PET_METHODS, apply_indices, fit_indices
from gee_drought.stations.indices import pet
from gee_drought.stations.variables import wind_to_2m


def pet_of(stations, method="thornthwaite"):
    return apply_indices(stations, fit_indices(stations, [1], method)).pet


def test_fao56_example_17_bangkok_from_a_file(load):
    # April's humidity gives the example's 2.85 kPa, and March is one degree cooler.
    records = "month,rain,tmax,tmin,rh,wind,sunshine\n2001-03,9,33.8,24.6,60,2,8\n2001-04,9,34.8,25.6,64.45,2,8.5\n"
    stations = load(records, "id,lat,lon,elevation\nBKK,13°44'N,100°30'E,2\n")
    assert pet_of(stations, "penman-monteith").loc["2001-04", "BKK"] / 30 == pytest.approx(5.72, abs=0.01)


def test_fao56_example_18_uccle():
    vapour = (pet.saturation_pressure(12.3) * 84 + pet.saturation_pressure(21.5) * 63) / 200
    radiation = pet.solar_radiation(9.25, 50.8, 187)
    assert radiation == pytest.approx(22.07, abs=0.01)
    rate = pet.penman_monteith(21.5, 12.3, vapour, 10 / 3.6 * wind_to_2m(10), radiation, 0, 50.8, 100, 187)
    assert rate == pytest.approx(3.88, abs=0.01)


def test_thornthwaite_on_the_equator_follows_the_real_calendar(load):
    months = pd.period_range("1896-01", "1904-12", freq="M")  # 1900 is not a leap year
    stations = load(pd.DataFrame({"station_id": "A", "month": months, "rain": 50.5, "tmean": 20}), lat=0)
    heat = 12 * 4**1.514
    per_30_days = 16 * (200 / heat) ** np.polyval([6.75e-7, -7.71e-5, 0.01792, 0.49239], heat)
    assert_allclose(pet_of(stations)["A"], [per_30_days * calendar.monthrange(m.year, m.month)[1] / 30 for m in months])


def test_a_frozen_station_has_no_pet_and_still_gets_spei_beside_a_warm_one(load, weather):
    records = weather(["frozen", "thawing", "warm"])
    for station, shift in {"frozen": 40, "thawing": 23.5}.items():
        records.loc[records["station_id"] == station, ["tmax_c", "tmin_c"]] -= shift
    stations = load(records)
    fits = fit_indices(stations, [1])
    result = apply_indices(stations, fits)
    assert (result.pet["frozen"] == 0).all()
    assert 0 < fits.heat_index["thawing"] < 0.2
    assert result.pet["thawing"].max() < result.pet["warm"].max()
    assert result.spei[1].notna().all(axis=None)


@pytest.mark.parametrize("method", PET_METHODS)
@pytest.mark.parametrize("lat", [-90, -70, 70, 90])
def test_polar_stations_have_finite_pet(load, weather, method, lat):
    records = weather(years=2).assign(wind_ms=3, radiation_mj=np.tile([0] + [5] * 11, 2))
    values = pet_of(load(records, lat=lat), method).to_numpy()
    assert np.isfinite(values).all()
    assert values.min() >= 0 and values.max() > 0


@given(st.floats(-90, 90), st.integers(1, 366))
def test_daylight_in_opposite_latitudes_adds_up_to_a_day(lat, day):
    assert pet.daylight_hours(lat, day) + pet.daylight_hours(-lat, day) == pytest.approx(24)


def test_polar_night_and_midnight_sun():
    assert pet.daylight_hours(np.array([75, -75]), 15).tolist() == [0, 24]


def test_a_month_without_humidity_is_missing_only_where_the_station_measures_it(load, weather):
    records = weather(["humid", "plain"], years=2).assign(wind_ms=2, sunshine_h=5, rh_pct=60.0)
    records.loc[(records["station_id"] == "plain") | (records["date"] == "1981-06"), "rh_pct"] = np.nan
    assert pet_of(load(records), "penman-monteith").isna().sum().to_dict() == {"humid": 1, "plain": 0}
