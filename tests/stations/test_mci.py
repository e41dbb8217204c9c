import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gee_drought import Study
from gee_drought.core.errors import DroughtError
from gee_drought.stations import StationSettings, daily_mci, monthly_mci
from gee_drought.stations.indices import pet
from gee_drought.stations.indices.mci import combine
from gee_drought.stations.settings import MciSettings

NORTH, SOUTH = (0.3, 0.5, 0.3, 0.2), (0.5, 0.6, 0.2, 0.1)
REFERENCE = (None, pd.Period("1998-12"))


def settings(**mci):
    return StationSettings(records="records.csv", mci=mci)


@pytest.mark.parametrize(("region", "expected"), [("north", -1.344), ("south", -1.488)])
def test_weights_and_ka(region, expected):
    mci = MciSettings(weights=region, ka=[0] * 6 + [1.2] + [0] * 5)
    assert combine(-1.2, -0.6, -1.0, -0.8, np.array([7, 8]), mci) == pytest.approx([expected, 0])


def parts_by_hand(records):
    """SPIW60, MI30, SPI90 and SPI150 of one station on 10 August 2000, fitted on 1981 to 1998."""
    days = records.set_index(pd.to_datetime(records["date"]))

    def spi(weights):
        totals = np.array(
            [days["precip_mm"][: f"{y}-08-10"].to_numpy()[::-1][: len(weights)] @ weights for y in range(1981, 2001)]
        )
        sample = totals[:-2]
        a = np.log(sample.mean()) - np.log(sample).mean()
        shape = (1 + np.sqrt(1 + 4 * a / 3)) / (4 * a)
        return stats.norm.ppf(stats.gamma.cdf(totals[-1], shape, scale=sample.mean() / shape))

    last = days["2000-07-12":"2000-08-10"]
    demand = pet.hargreaves(last["tmax_c"], last["tmin_c"], 35, last.index.day_of_year.to_numpy()).sum()
    moisture = (last["precip_mm"].sum() - demand) / demand
    return np.array([spi(0.85 ** np.arange(61)), moisture, spi(np.ones(90)), spi(np.ones(150))])


def test_one_day_worked_by_hand(load, weather):
    records = weather(years=20, daily=True)
    arguments = (load(records), settings(weights="south", pet="hargreaves"), REFERENCE)
    daily = daily_mci(*arguments)["A"]
    assert daily["2000-08-10"] == pytest.approx(parts_by_hand(records) @ SOUTH)
    assert daily["1981-05-30":].notna().all() and daily[:"1981-05-29"].isna().all()
    assert monthly_mci(*arguments).loc["2000-02", "A"] == pytest.approx(daily["2000-02"].mean())


def test_each_station_takes_the_weights_and_ka_of_its_groups(load, weather):
    expected = {
        "55591": (NORTH, 1.1),
        "55664": (NORTH, 0.5),
        "56778": (SOUTH, 0.5),
        "57516": (SOUTH, 1.1),
        "57816": ((1, 2, 3, 4), 1.1),
    }
    groups = {
        "tibet": {"stations": ["55*", "55591"], "weights": "north"},
        "hills": {"stations": [55664, "56778"], "ka": [0] * 7 + [0.5] + [0] * 4},
        "own": {"stations": "57816", "weights": [1, 2, 3, 4]},
    }
    records = weather(ids=expected, years=20, daily=True)
    given = settings(weights="south", ka=[1.1] * 12, pet="hargreaves", groups=groups)
    day = daily_mci(load(records), given, REFERENCE).loc["2000-08-10"]
    for station, (weights, ka) in expected.items():
        parts = parts_by_hand(records[records["station_id"] == station])
        assert day[station] == pytest.approx(ka * parts @ weights), station


def test_southwest_is_southern_but_for_a_group_of_tibets_stations(load, weather, write):
    study = """
        recipe = "southwest"
        engine = { offline = true }

        [stations]
        records = "records.csv"
        mci.pet = "hargreaves"

        [stations.mci.groups.tibet]
        stations = ["55*"]
        weights = "north"
    """
    records = weather(ids=("55591", "56778"), years=20, daily=True)
    given = Study(write("study.toml", study)).config.stations
    day = daily_mci(load(records), given, REFERENCE).loc["2000-08-10"]
    lhasa, kunming = (parts_by_hand(rows) for _, rows in records.groupby("station_id"))
    assert day.tolist() == pytest.approx([lhasa @ NORTH, kunming @ SOUTH])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (["55519"], r"groups\.b: no station .* '55519'.*Did you mean '55591'"),
        (["9*"], r"groups\.b: no station .* '9\*'"),
        (["5*"], "both 'a' and 'b' give weights to station '56778'"),
    ],
)
def test_a_wrong_group_is_named(load, weather, second, message):
    stations = load(weather(ids=("55591", "56778"), years=1, daily=True))
    groups = {"a": {"stations": ["56778"], "weights": "south"}, "b": {"stations": second, "weights": "north"}}
    with pytest.raises(DroughtError, match=message):
        monthly_mci(stations, settings(groups=groups))


def test_a_station_that_was_left_out_may_stay_in_its_group(load, weather):
    records = weather(ids=("A", "B"), years=18, daily=True)
    records.loc[records["station_id"] == "B", "precip_mm"] = np.nan
    groups = {"south": {"stations": ["B"], "weights": "south"}}
    assert list(monthly_mci(load(records), settings(groups=groups))) == ["A"]


def test_a_group_must_set_something():
    with pytest.raises(ValueError, match="its weights, its ka or both"):
        settings(groups={"tibet": {"stations": ["55591"]}})


def test_frozen_winters_have_a_value_and_a_gap_has_none(load, weather):
    records = weather(years=18, daily=True).query("date != '1990-01-01'")
    records[["tmax_c", "tmin_c"]] -= 15
    mci = monthly_mci(load(records), settings())["A"]["1982-01":]
    assert mci.index[~np.isfinite(mci)].astype(str).tolist() == [f"1990-0{month}" for month in range(1, 6)]


def test_monthly_records_are_refused(load, weather):
    with pytest.raises(DroughtError, match="daily"):
        monthly_mci(load(weather(years=1)), settings())
