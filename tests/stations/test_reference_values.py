"""Against R's SPEI 1.8.1. Its values are not clipped, its zeros are not centred and its soil heat flux looks ahead."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gee_drought.stations import apply_indices, apply_spi, fit_indices, fit_spi, spei
from gee_drought.stations.indices import pet
from gee_drought.stations.indices.standardise import calendar_windows, fit_gamma, gamma_index

LAT, ELEVATION = 37.6475, 402.6


@pytest.fixture
def golden(shared):
    def golden(name):
        table = pd.read_csv(shared / "station-indices" / f"{name}.csv")
        return table.set_index(pd.PeriodIndex(table.pop("date"), freq="M"))

    return golden


def matches(ours, theirs, atol=1e-6):
    assert_allclose(np.squeeze(ours), np.clip(theirs, -3.09, 3.09), rtol=0, atol=atol)


def column(table, name):
    return table[[name]].to_numpy()


def monthly_total(table, rate):
    return rate(pet.mid_month_day(table.index)) * table.index.days_in_month.to_numpy()


@pytest.mark.parametrize("scale", [1, 3, 6, 12])
def test_spei_at_eleven_sites(golden, scale):
    balance = golden("balance_input").pivot(columns="site", values="balance_mm")
    matches(spei(balance, scale), golden("balance_spei").pivot(columns="site", values=f"spei_{scale}"))


def test_spei_with_a_reference_period_at_eleven_sites(golden):
    balance = golden("balance_input").pivot(columns="site", values="balance_mm")
    expected = golden("balance_spei").pivot(columns="site", values="spei_3_ref1961_1990")
    matches(spei(balance, 3, reference=slice(61 * 12, 91 * 12)), expected)


@pytest.mark.parametrize("name", ["3_ref1980_2000", "12_ref1980_2000", "1_ref1990_2005", "6_ref1990_2005"])
def test_spei_with_a_reference_period_at_wichita(golden, name):
    table = golden("wichita_indices")
    scale, first, last = map(int, name.replace("ref", "").split("_"))
    rows = slice((first - 1980) * 12, (last - 1979) * 12)
    matches(spei(column(table, "balance_mm"), scale, reference=rows), table[f"spei_{name}"])


def test_spei_with_gaps_and_a_july_start(golden):
    edge = golden("wichita_edge_cases")
    matches(spei(column(edge, "balance_gaps_mm"), 3), edge["spei_3_gaps"])
    matches(spei(column(golden("wichita_indices"), "balance_mm")[6:], 3, first_month=7), edge["spei_3_start_july"][6:])


def test_spi_mixes_in_the_share_of_zeros(golden):
    edge = golden("wichita_edge_cases")
    for rain, expected in [
        (column(golden("wichita_input"), "prcp_mm"), golden("wichita_indices")["spi_1_zero_mixed"]),
        (column(edge, "prcp_arid_mm"), edge["spi_1_arid_zero_mixed"]),
    ]:
        matches(apply_spi(rain, 1, fit_spi(rain, 1), centre_zeros=False), expected)


def test_thoms_estimator_matches_xclim(golden):
    expected = golden("wichita_spi_thom")["spi_3"].to_numpy()
    for _, rows, sums in calendar_windows(column(golden("wichita_input"), "prcp_mm"), 3, 1):
        matches(gamma_index(sums, fit_gamma(sums, thom=True)), expected[rows])


@pytest.mark.parametrize(("name", "lat", "shift"), [("south", -LAT, 0), ("lat_75", 75, 0), ("minus15c", LAT, -15)])
def test_thornthwaite_elsewhere(golden, name, lat, shift):
    tmean = golden("wichita_input")[["tmean_c"]] + shift
    ours = monthly_total(tmean, lambda day: pet.thornthwaite(tmean["tmean_c"], pet.heat_index(tmean), lat, day))
    assert_allclose(ours, golden("wichita_edge_cases")[f"thornthwaite_{name}"], rtol=0, atol=1e-5)


def test_hargreaves_under_the_midnight_sun(golden):
    table = golden("wichita_input")
    ours = monthly_total(table, lambda day: pet.hargreaves(table["tmax_c"], table["tmin_c"], 75, day))
    assert ours["1980-06"] == pytest.approx(199.0, abs=0.05)


def test_penman_monteith_with_a_centred_soil_heat_flux(golden):
    table = golden("wichita_input")
    tmax, tmin, day = table["tmax_c"], table["tmin_c"], pet.mid_month_day(table.index)
    radiation, flux = pet.solar_radiation(table["sunshine_h"], LAT, day), 0.14 * np.gradient((tmax + tmin) / 2)
    vapour = pet.saturation_pressure(tmin)
    rate = pet.penman_monteith(tmax, tmin, vapour, table["wind"], radiation, flux, LAT, ELEVATION, day)
    possible = ~(table["sunshine_h"] > pet.daylight_hours(LAT, day))
    expected = golden("wichita_pet")["penman_fao"]
    assert_allclose((rate * table.index.days_in_month)[possible], expected[possible], rtol=0, atol=0.3)


def test_wichita_from_file_to_indices(golden, shared, load):
    stations = load(shared / "station-indices/wichita_input.csv", f"id,lat,lon,elev\nW,{LAT},-97.4,{ELEVATION}\n")
    result = apply_indices(stations, fit_indices(stations, [1, 3, 6, 12]))
    assert_allclose(result.pet["W"], golden("wichita_pet")["thornthwaite"], rtol=0, atol=1e-5)
    for scale in (1, 3, 6, 12):
        matches(result.spei[scale], golden("wichita_indices")[f"spei_{scale}"])
    for scale in (3, 6, 12):
        matches(result.spi[scale], golden("wichita_indices")[f"spi_{scale}"])
    hargreaves = apply_indices(stations, fit_indices(stations, [1], "hargreaves")).pet["W"]
    assert_allclose(hargreaves, golden("wichita_pet")["hargreaves"], rtol=0, atol=1e-5)
