"""Files as weather services hand them out, against a plain reading of each with pandas."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose


def agrees(stations, name, daily, at_least):
    by_month = daily.groupby(daily.index.to_period("M"))
    expected = by_month.mean() * (by_month.mean().index.days_in_month if name == "precip_mm" else 1)
    ours = stations.monthly[name].iloc[:, 0].dropna()
    assert len(ours) >= at_least
    assert_allclose(ours, expected[ours.index], atol=2e-3)


def test_climate_data_online(shared, load):
    path = shared / "data/station-files/oakland_cdo.csv"
    raw, stations = pd.read_csv(path, index_col="DATE", parse_dates=True, low_memory=False), load(path, extremes="keep")
    agrees(stations, "precip_mm", raw["PRCP"] * 25.4, 550)
    agrees(stations, "tmax_c", (raw["TMAX"] - 32) / 1.8, 550)
    agrees(stations, "wind_ms", raw["AWND"] * 0.44704 * 0.748, 200)
    days = raw["PRCP"].resample("MS").count()
    assert stations.monthly["precip_mm"].iloc[:, 0].notna().tolist() == (days >= days.index.days_in_month - 3).tolist()
    assert "converted" in set(stations.quality["action"])
    assert stations.monthly["sunshine_h"].isna().all(axis=None)  # the column holds nothing but zeros


def test_deutscher_wetterdienst(shared, load):
    path = next((shared / "data/station-files").glob("produkt*"))
    raw = pd.read_csv(path, sep=";", skipinitialspace=True, na_values=-999, index_col="MESS_DATUM")
    raw.index, stations = pd.to_datetime(raw.index.astype(str)), load(path)
    for name, own in {"precip_mm": "RSK", "tmax_c": "TXK", "rh_pct": "UPM", "sunshine_h": "SDK"}.items():
        agrees(stations, name, raw[own], 600)


def test_knmi(shared, load):
    path = shared / "data/station-files/etmgeg_260.txt"
    raw = pd.read_csv(path, skipinitialspace=True, index_col="YYYYMMDD")
    raw.index, stations = pd.to_datetime(raw.index.astype(str)), load(path)
    agrees(stations, "precip_mm", raw["RH"].clip(lower=0) / 10, 266)
    agrees(stations, "tmean_c", raw["TG"] / 10, 266)
    agrees(stations, "rh_pct", raw["UG"], 266)


def test_inmet(shared, load):
    path = next((shared / "data/station-files").glob("dados*"))
    raw, stations = pd.read_csv(path, sep=";", decimal=",", skiprows=10, index_col=0, parse_dates=True), load(path)
    agrees(stations, "precip_mm", raw.iloc[:, 0] / raw.index.days_in_month, raw.iloc[:, 0].count())
    agrees(stations, "tmean_c", raw.iloc[:, 2], raw.iloc[:, 2].count())
    assert stations.sites.loc["A806"].tolist() == ["FLORIANOPOLIS", -27.6025, -48.61999999, 4.87]


@pytest.mark.parametrize("station", ["USC00410902", "USC00412121"])
def test_dly_agrees_with_the_monthly_records(shared, load, station):
    expected = pd.read_csv(shared / "data/texas/records.csv").query("station_id == @station")
    months = pd.PeriodIndex(expected["month"], freq="M")
    strict, lenient = (load(shared / f"data/texas/daily/{station}.dly", max_missing_rain_days=n) for n in (0, 3))
    for name in ("tmax_c", "tmin_c"):
        assert_allclose(strict.monthly[name][station][months], expected[name], atol=0.0051)
    # The monthly file adds up months that lack three days; by default we leave those out.
    rain = strict.monthly["precip_mm"][station][months].to_numpy()
    assert_allclose(rain[rain >= 0], expected["precip_mm"][rain >= 0], atol=1e-9)
    assert (rain >= 0).sum() > 0.98 * expected["precip_mm"].count()
    assert_allclose(lenient.monthly["precip_mm"][station][months], expected["precip_mm"], rtol=3 / 25)
