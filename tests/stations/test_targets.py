import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from scipy.spatial import distance

from gee_drought.core.errors import DroughtError
from gee_drought.stations import Stations
from gee_drought.stations.targets import as_target

IDS = ["007", "012", "345"]
SITES = pd.DataFrame({"station_id": IDS, "lat": [40.125, 41.5, 39.0], "lon": [-3.375, 2.0, -1.0]})
MONTHS = pd.date_range("2001-01", periods=36, freq="MS")
WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(36, 3)), MONTHS, IDS)
LONG = WIDE.stack().rename_axis(["date", "station_id"]).reset_index(name="value")
ARRAY = xr.DataArray(WIDE.to_numpy(), {"time": MONTHS, "station": IDS})


def test_spi_of_stations_equals_a_gamma_with_the_same_l_moments(weather):
    table = weather(IDS)
    target = Stations.from_frames(table, SITES).spi(3, reference=(1981, 2010))
    summers = table["precip_mm"][:384].to_numpy().reshape(32, 12)[:, 5:8].sum(axis=1)
    mean, l2 = summers[:30].mean(), distance.pdist(summers[:30, None]).mean() / 2
    shape = optimize.brentq(lambda a: special.poch(a, 0.5) / a / np.sqrt(np.pi) - l2 / mean, 0.1, 100)
    expected = stats.norm.ppf(stats.gamma.cdf(summers, shape, scale=mean / shape))
    assert_allclose(target.sel(station="007")[7::12], expected, atol=1e-3)
    assert (target.name, target.dims, target.dtype) == ("spi", ("time", "station"), np.float64)
    assert target.attrs == {"scale": 3, "standardised": 1, "fitted_until": "2010-12", "reference": "1981-01:2010-12"}
    assert_array_equal(target["time"], pd.date_range("1981-01", "2012-12", freq="MS"))
    assert_array_equal(target["lon"], SITES["lon"])


def test_every_spelling_of_a_reference_gives_the_same_target(weather):
    stations = Stations.from_frames(weather(IDS), SITES)
    first = stations.spei(3, ("1981-01", "2004-12"))
    dates = [pd.Timestamp("1981-01-15"), np.datetime64("2004-12-31T10")]
    for reference in ("1981-01:2004-12", ":2004", "1981-2004", (1981, 2004), (None, pd.Period("2004-12")), dates):
        assert stations.spei(3, reference).identical(first)
    assert stations.checked_until(2004) is stations.checked_until("2004-12")
    assert stations.spei(3).fitted_until == stations.spei(3, (1990, 2050)).fitted_until == "2012-12"
    for reference, message in {"2004": "START:END", (2004, 1990): "Swap", (1900, 1950): "outside"}.items():
        with pytest.raises(DroughtError, match=message):
            stations.spei(3, reference)


@pytest.mark.parametrize("daily", [False, True])
def test_later_values_change_nothing_up_to_the_end_of_the_reference(weather, daily):
    table = weather(IDS, daily=daily)
    first, later = table["station_id"] == "007", table["date"] >= "2001"
    table.loc[first & table["date"].str.startswith("1990-03"), "precip_mm"] = np.nan
    # Wild among the early years, and no longer so once the later ones are counted.
    table.loc[first & table["date"].isin(["1985-06", "1985-06-10"]), "precip_mm"] = 700 if daily else 1200
    other = table.copy()
    other.loc[later, "precip_mm"] *= 5 if daily else 2.5
    other.loc[later & (other["station_id"] == "012") & other["date"].between("2003", "2006"), "precip_mm"] = np.nan
    options = {
        "fill": "calendar-mean",
        "max_gap_months": 12,
        "max_missing_rain_days": 0,
        "trusted": "2001-01:2012-12",
        "units": {"precip_mm": "mm"},
    }
    both = [Stations.from_frames(each, SITES, **options) for each in (table, other)]
    assert [len(stations.sites) for stations in both] == [3, 2]
    assert both[0].monthly["precip_mm"].at["1985-06", "007"] < 700 < both[1].monthly["precip_mm"].at["1985-06", "007"]
    for index in (Stations.spei, Stations.spi):
        ours, theirs = (index(stations, 3, (None, 2000)).sel(time=slice("2000-12")) for stations in both)
        xr.testing.assert_identical(ours, theirs)
        assert ours["filled"].sel(station="007").sum() == 6


def test_filled_temperature_marks_spei_and_not_spi(weather):
    table = weather(IDS)
    table.loc[100, "tmax_c"] = np.nan
    stations = Stations.from_frames(table, SITES, fill="calendar-mean")
    assert np.argwhere(stations.spei(3)["filled"].values).tolist() == [[100, 0], [101, 0], [102, 0]]
    assert not stations.spi(3)["filled"].any()


def test_what_is_left_out_is_logged(weather, caplog):
    table = weather(IDS)
    table.loc[table["station_id"] == "012", "tmax_c"] = np.nan
    table.loc[300:305, ["tmax_c", "tmin_c"]] = table.loc[300:305, ["tmax_c", "tmin_c"]] * 1.8 + 32
    stations = Stations.from_frames(table, SITES)
    assert list(stations.spei(3)["station"]) == ["007", "345"]
    assert "012: no SPEI" in caplog.text and "set aside in 2006-01 to 2006-06" in caplog.text
    assert list(stations.spi(3)["station"]) == IDS
    with pytest.raises(DroughtError, match="(?s)No station has SPEI-3.*too short"):
        stations.spei(3, (1981, 1985))


def test_several_scales_are_each_what_one_scale_gives(weather):
    stations = Stations.from_frames(weather(IDS), SITES)
    for index in (stations.spei, stations.spi):
        both = index([6, 1], reference=(None, 2012))
        assert both.dims == ("scale", "time", "station") and both["scale"].to_numpy().tolist() == [1, 6]
        for scale in (1, 6):
            xr.testing.assert_identical(as_target(both.sel(scale=scale)), as_target(index(scale, (None, 2012))))
    with pytest.raises(DroughtError, match="several scales"):
        as_target(both)


PLACES = {"latitude": ("station", SITES["lat"]), "longitude": ("station", SITES["lon"] % 360)}
BROUGHT = {
    "wide": WIDE,
    "wide, reversed": WIDE.iloc[::-1, ::-1],
    "wide, periods": WIDE.to_period("M"),
    "wide, int ids": WIDE.rename(columns=int),
    "wide, date column": WIDE.reset_index(),
    "wide, text dates": WIDE.set_axis(MONTHS.strftime("%Y-%m")),
    "wide, nullable": WIDE.astype("Float64"),
    "wide, year and month": WIDE.set_axis(pd.MultiIndex.from_arrays([MONTHS.year, MONTHS.month], names=["yr", "mon"])),
    "pivot": LONG.pivot(index="date", columns="station_id"),
    "long": LONG.sample(frac=1, random_state=0),
    "long, month ends": LONG.assign(date=LONG["date"] + pd.offsets.MonthEnd()),
    "long, day first": LONG.assign(date=LONG["date"].dt.strftime("15/%m/%Y")),
    "long, yyyymm": LONG.assign(date=LONG["date"].dt.strftime("%Y%m").astype(int)),
    "long, year and month": LONG.assign(year=LONG["date"].dt.year, month=LONG["date"].dt.month).drop(columns="date"),
    "long, float ids": LONG.astype({"station_id": float}),
    "long, dated index": LONG.set_index("date").rename_axis(None),
    "long, id index": LONG.set_index("station_id"),
    "series": WIDE.unstack(),
    "series, named": LONG.set_index(["station_id", "date"])["value"].rename_axis(["station", "month"]),
    "array": ARRAY.T,
    "array, station_id": ARRAY.rename(station="station_id"),
    "array, cftime": ARRAY.convert_calendar("noleap"),
}


@pytest.mark.parametrize("shape", BROUGHT)
def test_brought_values_in_any_shape(shape):
    target = Stations.target(BROUGHT[shape], SITES)
    assert_array_equal(target, WIDE)
    assert_array_equal(target["time"], MONTHS)
    assert_array_equal(target["lat"], SITES["lat"])
    assert (list(target["station"]), target.name, target.attrs) == (IDS, "spei", {"standardised": 1})


@pytest.mark.parametrize("values", [LONG.merge(SITES), ARRAY.assign_coords(PLACES)])
def test_values_may_carry_their_coordinates(values):
    xr.testing.assert_identical(as_target(values), as_target(WIDE, SITES))


@given(st.lists(st.integers(0, len(LONG) - 1), min_size=1, unique=True))
def test_each_value_keeps_its_station_and_month(rows):
    part = LONG.iloc[rows]
    target = as_target(part, SITES)
    assert target.count() == len(rows)
    assert_array_equal(target["time"], pd.date_range(part["date"].min(), part["date"].max(), freq="MS"))
    assert [target.to_pandas().at[date, station] for date, station, _ in part.to_numpy()] == list(part["value"])


@pytest.mark.parametrize(
    ("name", "factor", "expected"),
    [
        ("SPEI-3", 1, ("spei", 3, 1)),
        ("spi_12", 0.1, ("spi", 12, 1)),
        ("Humedad del año (%)", 0.1, ("humedad_del_ano", None, 0)),
        ("10cm", 1, ("value_10cm", None, 1)),
        ("value", 300, ("value", None, 0)),
    ],
)
def test_names(name, factor, expected):
    target = as_target(LONG.assign(value=LONG["value"] * factor).rename(columns={"value": name}), SITES)
    assert (target.name, target.attrs.get("scale"), target.attrs["standardised"]) == expected
    assert as_target(target).identical(target)


def test_a_target_comes_back_equal_after_selecting_and_saving(tmp_path):
    target = as_target(WIDE, SITES.assign(name=["Coruña", None, "C"]), name="spi", scale=6, reference=(1971, 2000))
    target["filled"][4, 1] = True
    target.attrs["source"] = "mine"
    fitted = {"fitted_until": "2000-12", "reference": "1971-01:2000-12"}
    assert target.attrs == {"scale": 6, "standardised": 1, "source": "mine", **fitted}
    target.to_netcdf(tmp_path / "target.nc")
    with xr.open_dataarray(tmp_path / "target.nc") as saved:
        assert saved.identical(target) and as_target(saved).identical(target)
    part = target.sel(station=["345", "012"], time=slice("2001-03", "2002"))
    assert as_target(part).identical(part) and as_target(part.T).identical(part)
    assert as_target(target.sel(station="012")).identical(target.sel(station=["012"]))
    assert as_target(target.isel(time=4)).identical(target.isel(time=[4]))
    assert as_target(target[4, 1]).identical(target[[4], [1]])
    gapped = as_target(target.isel(time=[0, 4]))
    assert gapped.count() == 6 and gapped["filled"].identical(target["filled"][:5])


def with_value(value, factor=1):
    table = WIDE * factor
    table.iloc[2, 1] = value
    return table


@pytest.mark.parametrize(
    ("values", "sites", "message"),
    [
        (pd.concat([LONG, LONG[4:5]]), SITES, "two values for station 012 in 2001-02"),
        (WIDE.resample("D").ffill(), SITES, "two values"),
        (with_value(-np.inf), SITES, "012 in 2001-03 is infinite"),
        (with_value(-999), SITES, "-999 at station 012 in 2001-03 looks like a fill value"),
        (with_value(-99.9), SITES, "fill value"),
        (with_value(-9999, 0.1), SITES, "fill value"),
        (with_value(9.97e36, 0.1), SITES, "fill value"),
        (WIDE, None, "3 of the target's 3 stations have no coordinates"),
        (WIDE, SITES[:1], "2 of the target's 3"),
        (WIDE, SITES.assign(lat=[10, 120, 10]), "swapped"),
        (ARRAY.assign_coords(lat=("station", [0, -99, 0]), lon=0), None, "012 has lat -99.*swapped"),
        (ARRAY.assign_coords(lat=0, lon=("station", [0, 4e5, 0])), None, "WGS 84"),
        (LONG.assign(lat=np.arange(108) / 10, lon=0), None, "different positions"),
        (LONG.assign(other=1), SITES, "one column of values"),
        (LONG.assign(value="dry"), SITES, "other than numbers"),
        (LONG.assign(date="soon"), SITES, "not a date"),
        (WIDE.reset_index(drop=True), SITES, "no dates"),
        (WIDE * np.nan, SITES, "no values"),
        (WIDE[:0], SITES, "empty"),
        (WIDE["007"], SITES, "station and month"),
        (ARRAY.expand_dims(depth=2), SITES, "time and station"),
        (WIDE.to_numpy(), SITES, "not ndarray"),
    ],
)
def test_unusable_values_are_refused(values, sites, message):
    with pytest.raises(DroughtError, match=message):
        as_target(values, sites)


def test_a_scale_must_agree_with_the_name():
    with pytest.raises(DroughtError, match="says scale 3"):
        as_target(WIDE, SITES, name="spei3", scale=6)


def test_one_station_without_coordinates_is_left_out_with_a_warning(caplog):
    assert_allclose(as_target(WIDE, SITES[1:]), WIDE[IDS[1:]])
    assert "007: it has no coordinates" in caplog.text
