"""Completing ragged records from a grid. The weather is generated, and a gauge has 1.5 times the grid's rain."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gee_drought.stations import Stations, apply_indices, fit_indices
from gee_drought.stations.indices.completion import Completion, Grids
from gee_drought.stations.quality.gaps import ratios_to_grid

MONTHS = pd.period_range("1981-01", "2010-12", freq="M")
IDS, REFERENCE = ["A", "B"], (MONTHS[0], pd.Period("2005-12"))
SITES = pd.DataFrame({"station_id": IDS, "lat": [40, 40.3], "lon": [0, 0.3]})
RNG = np.random.default_rng(0)
RAIN = pd.DataFrame(RNG.gamma(4, 15, (360, 1)) * RNG.uniform(0.8, 1.2, (360, 2)), MONTHS, IDS)
AIR = pd.DataFrame(RNG.normal(15, 1, (360, 2)), MONTHS, IDS)
GRID = SimpleNamespace(rain_at=lambda sites, months: RAIN.reindex(index=months, columns=sites.index).to_numpy())
FAULTY_GRID = SimpleNamespace(
    rain_at=lambda sites, months: GRID.rain_at(sites, months) * np.where(months == "2008-06", 25, 1)[:, None]
)


def stations_of(rain, air):
    return Stations.from_frames(
        pd.DataFrame({"precip_mm": rain.stack(), "tmean_c": air.stack()}).rename_axis(["month", "station_id"]), SITES
    )


def completed(rain, air=AIR - 2, temperature=AIR):
    """With the SPEI that the whole record has."""
    stations, whole, grids = stations_of(rain, air), stations_of(1.5 * RAIN, AIR - 2), Grids(RAIN, temperature)
    fits = fit_indices(stations, [1, 3, 12], reference=REFERENCE)
    found = Completion.from_dict(Completion.fit(stations, fits, "spei", grids, REFERENCE[1]).to_dict())
    return found.apply(stations, fits, "spei", grids), apply_indices(
        whole, fit_indices(whole, [1, 3, 12], reference=REFERENCE)
    ).spei


def without(table, first, last):
    table = table.copy()
    table.loc[first:last, "A"] = np.nan
    return table


@settings(max_examples=6)
@given(st.integers(1, 6))
def test_a_window_counts_while_three_fifths_of_it_were_measured(length):
    gap = pd.period_range("2008-01", periods=length, freq="M")
    found, true = completed(without(1.5 * RAIN, gap[0], gap[-1]))
    for scale, (values, share, is_short) in found.items():
        lacking = pd.Series(MONTHS.isin(gap), MONTHS).rolling(scale).mean()
        expected = lacking[(lacking > 0) & (lacking <= 0.4)]
        assert values["A"].dropna().index.tolist() == expected.index.tolist() and values["B"].isna().all()
        np.testing.assert_allclose(share["A"].dropna(), expected, atol=1e-3)
        np.testing.assert_allclose(values["A"].dropna(), true[scale]["A"][expected.index], atol=1e-3)
        assert not is_short.any(axis=None)


def test_a_month_without_temperature_takes_the_grids_or_else_counts_as_missing():
    air = without(AIR - 2, "2008-01", "2008-01")
    found, true = completed(1.5 * RAIN, air)
    assert found[1].values.at["2008-01", "A"] == pytest.approx(true[1].at["2008-01", "A"], abs=1e-3)
    assert found[1].share.at["2008-01", "A"] == 0.25
    found, _ = completed(1.5 * RAIN, air, temperature=None)
    assert found[1].values.isna().all(axis=None) and found[3].share.at["2008-03", "A"] == 0.333


@pytest.mark.parametrize(("opened", "months"), [("2003-01", 96), ("2004-06", 0)])
def test_a_short_record_is_fitted_on_its_completed_series_if_it_has_two_years_to_scale_on(opened, months):
    closed_until = pd.Period(opened) - 1
    found, true = completed(without(1.5 * RAIN, None, closed_until), without(AIR - 2, None, closed_until))
    values = found[1].values["A"].dropna()
    assert len(values) == found[1].is_short["A"].sum() == months
    np.testing.assert_allclose(values, true[1]["A"][values.index], atol=2e-3)


def test_a_calendar_months_ratio_leans_on_the_whole_years():
    """Five Januaries have three times the grid's rain, and the other months as much as the grid."""
    grid = pd.DataFrame(10.0, MONTHS[:60], ["A"])
    ratios, whole_year = ratios_to_grid(grid.mul(np.where(grid.index.month == 1, 3, 1), axis=0), grid), 14 / 12
    np.testing.assert_allclose(ratios["A"], [(3 + whole_year) / 2, *[(1 + whole_year) / 2] * 11])


def daily(lacking):
    days = pd.date_range("1981-01-01", "2010-12-31")
    rain = (1.5 * RAIN["A"]).reindex(days.to_period("M")).to_numpy() / days.days_in_month
    records = pd.DataFrame({"station_id": "A", "precip_mm": rain}, days.rename("date"))
    records.loc["2008-06", "precip_mm"] = 1.0
    return records.drop(pd.date_range("2008-06-01", periods=lacking))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"rain_grid": GRID}, 27 + 1.5 * RAIN.at["2008-06", "A"] / 10),
        ({}, 30),
        ({"rain_grid": FAULTY_GRID}, 30),
        ({"rain_grid": GRID, "max_missing_rain_days": 0}, np.nan),
    ],
    ids=["from the grid", "from the other days", "not from a faulty grid", "a paper's rule"],
)
def test_a_month_that_lacks_three_days_counts_as_observed(options, expected):
    stations = Stations.from_frames(daily(3), SITES, **options).checked_until("2005-12")
    assert stations.monthly["precip_mm"].at["2008-06", "A"] == pytest.approx(expected, abs=0.01, nan_ok=True)
    assert not stations.filled["precip_mm"].any(axis=None)


def test_a_month_that_lacks_more_days_is_only_completed():
    stations, grids = Stations.from_frames(daily(6), SITES, rain_grid=GRID), Grids(RAIN[["A"]], None)
    fits = fit_indices(stations, [1], reference=REFERENCE)
    assert np.isnan(stations.spi(1).sel(time="2008-06-01").item())
    found = Completion.fit(stations, fits, "spi", grids, REFERENCE[1]).apply(stations, fits, "spi", grids)[1]
    whole = daily(0)
    whole.loc["2008-06", "precip_mm"] = (24 + 1.5 * RAIN.at["2008-06", "A"] / 5) / 30
    expected = apply_indices(Stations.from_frames(whole, SITES), fits).spi[1].at["2008-06", "A"]
    assert (found.values.at["2008-06", "A"], found.share.at["2008-06", "A"]) == pytest.approx((expected, 0.2), abs=1e-3)


def test_a_models_ratios_hold_when_the_grids_early_years_are_revised():
    def revised(sites, months):
        return GRID.rain_at(sites, months) * np.where(months.year == 1990, 1.4, 1)[:, None]

    then = Stations.from_frames(daily(3), SITES, rain_grid=GRID)
    now = Stations.from_frames(daily(3), SITES, rain_grid=SimpleNamespace(rain_at=revised))
    assert not now.monthly["precip_mm"].equals(then.monthly["precip_mm"])
    assert now.checked_until(None, then.normals).monthly["precip_mm"].equals(then.monthly["precip_mm"])
