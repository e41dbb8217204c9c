"""Gauges held against grids and neighbours, on records."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gee_drought import DroughtError, Stations
from gee_drought.core.verdicts import Trusted
from gee_drought.stations.quality import verdicts

MONTHS = pd.period_range("1991-01", "2010-12", freq="M")
IDS = [f"S{number:02d}" for number in range(12)]
SITES = pd.DataFrame({"station_id": IDS, "lat": 35 + np.arange(12) // 4 * 0.3, "lon": 10 + np.arange(12) % 4 * 0.3})


@pytest.fixture
def net():
    """Gauges, and two grids at them, by month and station."""
    rng = np.random.default_rng(3)
    wet = rng.normal(size=(len(MONTHS), 1))
    wet[-6:] = 0.3
    gauge, rain, rain2 = (
        pd.DataFrame(80 * np.exp(0.5 * wet + rng.normal(0, 0.15, (len(MONTHS), 12))), MONTHS, IDS) for _ in range(3)
    )
    return SimpleNamespace(gauge=gauge.round(1), rain=rain, rain2=rain2)


def screened(net, grids=("rain",), last="2010-12", **options):
    def rain_at(sites, months, variable):
        return getattr(net, variable).reindex(months)[sites.index].to_numpy()

    records = net.gauge[:last].rename_axis(index="month", columns="station_id").stack().to_frame("precip_mm")
    grid = SimpleNamespace(rain_at=rain_at, rain_sources=grids) if grids else None
    return Stations.from_frames(records, SITES, rain_grid=grid, **options).checked_until("2008-12")


def found(stations):
    """How many gauges share each spell."""
    return stations.suspects.value_counts(["state", "first", "last"]).to_dict()


@pytest.mark.parametrize("count", [1, 7, 12])
@pytest.mark.parametrize(
    ("factor", "unit"), [(1 / 25.4, "inches"), (0.1, "centimetres"), (10, "tenths"), (0, "stuck at zero")]
)
def test_a_lasting_change_of_unit_is_set_aside_at_any_number_of_gauges(net, factor, unit, count):
    net.gauge.iloc[-3:, :count] *= factor
    stations = screened(net)
    assert found(stations) == {("set aside", "2010-10", "2010-12"): count}
    assert unit in stations.suspects["reason"][0] and stations.monthly["precip_mm"].isna().sum().sum() == 3 * count


def test_one_dry_month_is_doubted_while_it_is_the_newest_and_then_is_weather(net):
    net.gauge.loc["2010-09"] *= 0.1
    assert found(screened(net, last="2010-09")) == {("doubted", "2010-09", "2010-09"): 12}
    assert found(screened(net)) == {}


@pytest.mark.parametrize(
    ("factor", "grids"), [(1 / 25.4, ["rain"]), (0, ["rain"]), (10, ["rain"]), (0.1, ["rain", "rain2"])]
)
def test_one_month_that_no_drought_explains_is_never_cleared(net, factor, grids):
    net.gauge.loc["2010-09"] *= factor
    assert screened(net, grids).monthly["precip_mm"].loc["2010-09"].isna().all()


@pytest.mark.parametrize("factor", [1 / 25, 10])
def test_any_grid_that_agrees_confirms_the_gauges(net, factor):
    net.gauge[-3:] *= factor
    net.rain2[-3:] *= factor
    assert found(screened(net, ["rain", "rain2"])) == {}


@pytest.mark.parametrize("factor", [0, 1 / 30, 25.4])
def test_a_broken_grid_convicts_no_gauge(net, factor):
    net.rain[-3:] *= factor
    assert found(screened(net)) == {}


@pytest.mark.parametrize(
    ("entry", "left"), [("S00", 3), ("2010-12", 4), ("S00 2010-10:2010-11", 4), ("S01 2010/12", 5), ("rain", 6)]
)
def test_trusted_overrules_a_doubt(net, entry, left):
    net.gauge.iloc[-3:, :2] = 0
    assert screened(net, trusted=[entry]).monthly["precip_mm"].isna().sum().sum() == left


def test_an_id_that_looks_like_a_date_is_still_a_name():
    assert Trusted(["1234-56", "Las Vegas 2010-01", "2010-02"]).names == {"1234-56", "Las Vegas"}
    assert Trusted(["1234-56"]).covers("1234-56", MONTHS).all()


def test_gauges_in_a_rain_shadow_are_kept_and_named(net):
    net.gauge[["S00", "S01"]] = (net.gauge[["S00", "S01"]] / 8).round(1)
    stations = screened(net)
    assert stations.excluded.empty and found(stations) == {}
    assert "S01: it has 1/8 of the gridded rain; check that" in verdicts.notices(stations)[0]


@pytest.mark.parametrize(("factor", "unit"), [(0.1, "centimetres"), (1 / 25.4, "inches"), (10, "tenths")])
def test_a_whole_record_in_another_unit_is_left_out_and_a_whole_file_is_told_its_unit(net, factor, unit):
    net.gauge["S04"] *= factor
    ((station, reason),) = screened(net).excluded.to_numpy()
    assert station == "S04" and unit in reason
    net.gauge[net.gauge.columns.drop("S04")] *= factor
    with pytest.raises(DroughtError, match=f"at 12 of 12 stations.*{unit}"):
        screened(net)


def test_a_grid_that_is_far_too_wet_stops_no_network_that_another_grid_or_the_user_confirms(net):
    net.rain *= 8
    assert len(screened(net, ["rain", "rain2"]).sites) == len(screened(net, units={"precip_mm": "mm"}).sites) == 12
    net.rain /= 8 * 30
    with pytest.raises(DroughtError, match="sources.rain: the stations' whole records have (29|30|31) times its rain"):
        screened(net, ["rain", "rain2"])


def test_a_station_from_another_place_is_left_out_and_named(net):
    net.gauge["S05"] = np.random.default_rng(0).permutation(net.gauge["S05"])
    ((station, reason),) = screened(net).excluded.to_numpy()
    assert station == "S05" and "nothing in common" in reason
    assert screened(net, trusted="S05").excluded.empty and screened(net, grids=()).excluded.empty


def test_a_network_whose_zeros_became_blanks_is_named(net):
    is_dry_season = MONTHS.month <= 3
    net.gauge[is_dry_season] = (net.gauge[is_dry_season] / 4 - 12).clip(lower=0).round(1)
    assert not verdicts.notices(screened(net, grids=()))
    net.gauge = net.gauge.replace(0, np.nan)
    assert "no month is ever rainless" in verdicts.notices(screened(net, grids=()))[-1]


def test_the_table_has_each_month_of_each_station_once(net):
    net.gauge.iloc[-3:, 0], net.gauge.iloc[-2, 1] = 0, np.nan
    net.gauge["S02"] *= 10
    table = screened(net).screen("2010-09:2011-01").pivot(index="input", columns="month", values="state")
    assert table.shape == (12, 5) and table.columns.astype(str).tolist()[::4] == ["2010-09", "2011-01"]
    assert table.iloc[:4].to_numpy().tolist() == [
        ["sound", "set aside", "set aside", "set aside", "missing"],
        ["sound", "sound", "missing", "sound", "missing"],
        ["set aside"] * 5,
        ["sound"] * 4 + ["missing"],
    ]


def test_a_wet_climate_is_no_evidence_of_tenths(net):
    net.gauge = (3.3 * net.gauge).round()
    assert screened(net, grids=()).monthly["precip_mm"].mean().mean() * 12 == pytest.approx(3550, abs=150)


def test_gauges_that_most_showers_miss_are_sound(net):
    is_hit = np.random.default_rng(0).random(net.gauge.shape) < 0.4
    net.gauge, net.rain = (net.gauge / 8 * is_hit / 0.4).round(1), net.rain / 8
    stations = screened(net)
    assert stations.excluded.empty and stations.monthly["precip_mm"].isna().mean(axis=None) < 0.003


def test_every_source_of_an_unknown_unit_is_named_at_once():
    months = pd.period_range("1991-01", "2010-12", freq="M").astype(str)
    gauges = pd.DataFrame(np.random.default_rng(0).gamma(4, 20, (240, 4)).round(1), months, list("ABCD"))
    sites = pd.DataFrame({"station_id": list("ABCD"), "lat": 10.5, "lon": [20.1, 20.2, 20.3, 20.4]})
    shares = {"precipitation": 1, "rain2": 1 / 30, "rain3": 1 / 30}
    grid = SimpleNamespace(rain_sources=shares, rain_at=lambda _, __, variable: gauges.to_numpy() * shares[variable])
    with pytest.raises(DroughtError, match="(?s)sources.rain2: .*sources.rain3: "):
        Stations.from_frames(gauges.rename_axis("date"), sites, variable="precip_mm", rain_grid=grid)
