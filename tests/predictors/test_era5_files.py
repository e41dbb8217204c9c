"""Files as the Climate Data Store hands them out, and as their owners change them. All hold 60, 90, 120 and 30 mm."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from command_line import command
from hypothesis import given
from hypothesis import strategies as st

import gee_drought as gd
from gee_drought.core.months import Months
from gee_drought.offline import era5

CASES = Path(__file__).parents[1] / "cases"
JUNE_MM = np.array([60, 90, 120, 30])
PLACES = {"latitude": [-20.25, -20.75], "longitude": [30.25, 30.75]}
GRIB = {"GRIB_paramId": 228}
HOURS = pd.date_range("2012-05-01", "2012-07-01", freq="h")
DAYS, MONTHS = pd.date_range("2012-05-01", "2012-06-30"), pd.date_range("2011-07", "2012-06", freq="MS")


def cube(times, shares, name="tp", **attributes):
    """Each step holds this share of June's water."""
    values = np.broadcast_to(shares, len(times))[:, None, None] * JUNE_MM.reshape(2, 2) / 1000
    return xr.DataArray(
        values.astype("f4"), {"valid_time": times, **PLACES}, name=name, attrs={"units": "m"} | attributes
    )


def showers(times, seed=0):
    """Shares of June that add up to one, for steps that are dated by their end."""
    rng = np.random.default_rng(seed)
    amounts = rng.gamma(0.5, 1, len(times)) * (rng.random(len(times)) < 0.2)
    amounts[(times == "2012-06-01") | (times == "2012-07-01")] = 0
    return amounts / amounts[times.month == 6].sum()


def running(times, shares):
    return pd.Series(shares).groupby((times - pd.Timedelta(minutes=1)).normalize()).cumsum().to_numpy()


@pytest.fixture
def june(service, tmp_path):
    def june(values, variable="precipitation", history="", **stated):
        values.to_dataset().assign_attrs(history=history).to_netcdf(tmp_path / "era5.nc")
        sources = {variable: gd.Source.from_file(tmp_path / "era5.nc", values.name, **stated)}
        region = gd.Region([30, -21, 31, -20], 0.5)
        with gd.Predictors(service, region, sources, []).held() as snapshot:
            found = snapshot.survey.values(snapshot.sources[variable], Months.parse("2012-06"))
        return found.to_numpy()[0]

    return june


@pytest.mark.parametrize(
    ("case", "what", "expected"),
    [
        ("era5-monthly-is-per-day", "precipitation_1", JUNE_MM),
        ("era5-hourly-running-total", "precipitation_1", JUNE_MM),
        ("era5-negative-pet", "pet", JUNE_MM),
        ("era5-negative-pet", "scaled_pet", [0.457, 0.612, 1, 0]),
    ],
)
def test_downloads_are_read_with_no_further_setting(tmp_path, case, what, expected):
    study, to = CASES / case / "study.toml", tmp_path / "map.tif"
    command("export", study, "--out", tmp_path / "out", "--what", what, "--month", "2012-06", "--to", to)
    with rasterio.open(to) as file:
        np.testing.assert_allclose(file.read(1).ravel(), expected, atol=6e-4)


@pytest.mark.parametrize(
    ("values", "variable", "stated"),
    [
        (cube(MONTHS, 1 / 30, long_name="Total precipitation"), "precipitation", {"history": "by grib_to_netcdf-2.25"}),
        (cube(MONTHS + pd.Timedelta(hours=6), 1 / 30, "rain", GRIB_shortName="tp"), "precipitation", {}),
        (cube(MONTHS, -1 / 30, "pev", **GRIB), "pet", {}),
        (cube(MONTHS, -1 / 30, "e", units="m of water equivalent", **GRIB), "et", {}),
        (cube(HOURS, showers(HOURS), GRIB_stepType="accum"), "precipitation", {}),
        (cube(HOURS, running(HOURS, showers(HOURS)), GRIB_stepType="accum"), "precipitation", {"unit": "m"}),
        (cube(HOURS, running(HOURS, showers(HOURS)))[::3], "precipitation", {}),
        (cube(HOURS, 1000 * running(HOURS, showers(HOURS)), "rain", units="mm"), "precipitation", {}),
        (cube(HOURS, -running(HOURS, showers(HOURS)), "pev"), "pet", {}),
        # Changed by their owners.
        (cube(MONTHS, 1 / 30 * 1000, units="mm/day", **GRIB), "precipitation", {}),
        (cube(MONTHS, 1 / 30, "pev", **GRIB), "pet", {}),
        (cube(MONTHS, 1, **GRIB), "precipitation", {}),
        (cube(MONTHS, 1, GRIB_stepType="accum"), "precipitation", {}),
        (cube(DAYS, 1 / 30, **GRIB), "precipitation", {}),
        (cube(DAYS, 1 / 30, GRIB_stepType="accum"), "precipitation", {"unit": "m"}),
        (cube(MONTHS, 1000, units="mm", **GRIB), "precipitation", {}),
        (cube(MONTHS, 1 / 30, "precip", **GRIB), "precipitation", {}),
        (cube(MONTHS, 1 / 30, "precip", GRIB_name="Total precipitation"), "precipitation", {}),
        (cube(MONTHS, 1 / 30, "total_precipitation"), "precipitation", {"history": "grib_to_netcdf"}),
        (cube(MONTHS, 1 / 30, units="metres", **GRIB), "precipitation", {}),
        (cube(HOURS, running(HOURS, showers(HOURS)))[::6], "precipitation", {}),
        # What is stated wins.
        (cube(MONTHS, -1 / 30, "pev", **GRIB), "pet", {"unit": "m/day", "scale": -1}),
        (cube(MONTHS, -1 / 30, "pev", **GRIB), "pet", {"scale": -1000, "kind": "rate"}),
        (cube(MONTHS, 1 / 100, **GRIB), "precipitation", {"scale": 100_000}),
    ],
)
def test_each_convention_gives_the_months_total(june, values, variable, stated):
    np.testing.assert_allclose(june(values, variable, **stated), JUNE_MM, rtol=1e-4)


@pytest.mark.parametrize(
    ("values", "stated"),
    [
        (cube(MONTHS, 1 / 30, **GRIB), {}),
        (cube(MONTHS, 1000, units="mm"), {}),
        (cube(MONTHS, 1, "rain"), {}),
        (cube(HOURS, showers(HOURS), **GRIB), {}),
        (cube(HOURS, running(HOURS, showers(HOURS)), **GRIB), {}),
        (cube(MONTHS, 1, **GRIB), {"unit": "m"}),
    ],
)
def test_a_desert_is_read_as_it_is(june, values, stated):
    np.testing.assert_allclose(june(values.copy(data=values.data / 100), **stated), JUNE_MM / 100, rtol=1e-4)


@pytest.mark.parametrize(
    ("values", "unit"),
    [
        (cube(MONTHS, 1 / 30), "m/day"),
        (cube(MONTHS, 1000 / 30, units="mm", **GRIB), "mm/day"),
        (cube(DAYS, 1 / 720, **GRIB), "m/hour"),
        (cube(HOURS[::3], 1 / 720, **GRIB), "m/hour"),
    ],
)
def test_a_file_that_does_not_say_enough_stops_with_the_unit_that_reads_it(june, values, unit):
    with pytest.raises(gd.DroughtError, match=f'era5.nc has .* set unit = "{unit}"'):
        june(values)
    np.testing.assert_allclose(june(values, unit=unit), JUNE_MM, rtol=1e-4)


@pytest.mark.parametrize(("times", "share", "unit"), [(MONTHS, 1 / 30, "m/day"), (DAYS, 1 / 720, "m/hour")])
def test_the_means_of_a_wet_climate_are_not_taken_for_totals(june, times, share, unit):
    with pytest.raises(gd.DroughtError, match=f'set unit = "{unit}"'):
        june(cube(times, 8 * share))
    np.testing.assert_allclose(june(cube(times, 8 * share), unit=unit), 8 * JUNE_MM, rtol=1e-4)


def test_midnights_alone_stop_unless_they_are_on_the_grid_of_era5(june):
    days = cube(DAYS, 1 / 30, GRIB_stepType="accum")
    with pytest.raises(gd.DroughtError, match="move its dates back by a day"):
        june(days)
    assert era5.conventions(days.assign_coords(longitude=[30, 30.25]), {}, is_summed=False) == {"sign": 1}


def test_running_totals_are_no_rate(june):
    with pytest.raises(gd.DroughtError, match="running totals since midnight"):
        june(cube(HOURS, running(HOURS, showers(HOURS))), unit="m/hour")


def test_negative_evaporation_from_anywhere_else_stops_with_the_scale_that_reads_it(june):
    flux = cube(MONTHS, -1000 / 30 / 86_400, "mper", units="kg m**-2 s**-1")
    with pytest.raises(
        gd.DroughtError, match='negative nearly everywhere .* scale = -86400, unit = "mm", kind = "rate"'
    ):
        june(flux, "pet")
    np.testing.assert_allclose(june(flux, "pet", scale=-86400, unit="mm", kind="rate"), JUNE_MM, rtol=1e-4)


def test_a_winter_of_dew_and_negative_anomalies_do_not_stop(june):
    winter = cube(MONTHS, [1000] * 6 + [-10] * 6, "et", units="mm")
    np.testing.assert_allclose(june(winter, "et"), -JUNE_MM / 100, rtol=1e-4)
    np.testing.assert_allclose(june(cube(MONTHS, -10, "et", units="1"), "et"), -JUNE_MM / 100, rtol=1e-4)


def test_a_copy_that_an_earlier_release_stored_is_read_anew(june, service):
    values = cube(MONTHS, 1 / 30, **GRIB)
    june(values)
    (path,) = service.transport.store.folder.glob("assets/**/files/*.json")
    record = json.loads(path.read_text())
    del record["properties"]
    record["about_file"]["unit"] = "m"
    path.write_text(json.dumps(record))
    np.testing.assert_allclose(june(values), JUNE_MM, rtol=1e-4)


@given(st.integers(0, 10**6), st.integers(0, 23), st.sampled_from([1, 3]), st.booleans())
def test_running_totals_are_told_from_own_amounts_at_any_longitude(seed, noon, step, is_rain):
    # Evaporation follows the sun, and a little dew falls at night.
    sunny = np.maximum(np.cos((HOURS.hour.to_numpy() - noon) * np.pi / 12), -0.03)
    own = showers(HOURS, seed) if is_rain else -sunny * np.random.default_rng(seed).uniform(0.7, 1, len(HOURS))
    assert not era5.is_running_total(cube(HOURS, own)[::step])
    assert era5.is_running_total(cube(HOURS, running(HOURS, own))[::step])
    assert not era5.is_running_total(cube(HOURS, own, "tp" if is_rain else "e")[::6])
