import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gee_drought.errors import DroughtError
from gee_drought.stations import StationSettings, daily_mci, monthly_mci, pet
from gee_drought.stations.mci import combine
from gee_drought.stations.settings import MciSettings


def settings(**mci):
    return StationSettings(records="records.csv", mci=mci)


@pytest.mark.parametrize(("region", "expected"), [("north", -1.344), ("south", -1.488)])
def test_weights_and_ka(region, expected):
    mci = MciSettings(weights=region, ka=[0] * 6 + [1.2] + [0] * 5)
    assert combine(-1.2, -0.6, -1.0, -0.8, np.array([7, 8]), mci) == pytest.approx([expected, 0])


def test_one_day_worked_by_hand(load, weather):
    records = weather(years=20, daily=True)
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
    expected = 0.5 * spi(0.85 ** np.arange(61)) + 0.6 * (last["precip_mm"].sum() - demand) / demand
    expected += 0.2 * spi(np.ones(90)) + 0.1 * spi(np.ones(150))
    arguments = (load(records), settings(weights="south", pet="hargreaves"), (None, pd.Period("1998-12")))
    daily = daily_mci(*arguments)["A"]
    assert daily["2000-08-10"] == pytest.approx(expected)
    assert daily["1981-05-30":].notna().all() and daily[:"1981-05-29"].isna().all()
    assert monthly_mci(*arguments).loc["2000-02", "A"] == pytest.approx(daily["2000-02"].mean())


def test_frozen_winters_have_a_value_and_a_gap_has_none(load, weather):
    records = weather(years=18, daily=True).query("date != '1990-01-01'")
    records[["tmax_c", "tmin_c"]] -= 15
    mci = monthly_mci(load(records), settings())["A"]["1982-01":]
    assert mci.index[~np.isfinite(mci)].astype(str).tolist() == [f"1990-0{month}" for month in range(1, 6)]


def test_monthly_records_are_refused(load, weather):
    with pytest.raises(DroughtError, match="daily"):
        monthly_mci(load(weather(years=1)), settings())
