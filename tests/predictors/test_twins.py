"""Measuring a source's twin, and estimating the days that it lacks."""

from types import SimpleNamespace

import ee
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.ndimage import gaussian_filter

import gee_drought as gd
from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months
from gee_drought.earthengine.pixels import read_bands
from gee_drought.sources.listing import inspect, inspect_twin
from gee_drought.sources.twins import Twin, lacking_days, overlap

RAIN = SimpleNamespace(layer=SimpleNamespace(kind="total"))
REAL = ["spain/grids", "texas/grids", "colombia/grids", "africa/tanzania", "africa/zimbabwe"]
MARCH = pd.Period("2026-03", "M")
REGION = gd.Region([100.2, 35.4, 100.5, 35.7], resolution=0.1)


def on(day, folder, name, source):
    connection = gd.Connection.offline(folder, generated=True, today=day)
    final = inspect(connection, {name: gd.Source(source)})[name]
    return connection, final, inspect_twin(connection, name, gd.Source(source))


@pytest.mark.parametrize(
    ("day", "rain_lacks", "temperature_lacks", "final_rain", "final_temperature"),
    [
        ("2026-03-28", None, None, "2026-02", "2026-01"),
        ("2026-04-02", 6, 6, "2026-02", "2026-01"),
        ("2026-04-04", 0, 4, "2026-02", "2026-01"),
        ("2026-04-20", 0, 0, "2026-03", "2026-02"),
    ],
)
def test_each_source_arrives_with_its_lag(tmp_path, day, rain_lacks, temperature_lacks, final_rain, final_temperature):
    _, rain, its_twin = on(day, tmp_path, "precipitation", "chirps-v3")
    assert (lacking_days(its_twin, MARCH), str(rain.span.last)) == (rain_lacks, final_rain)
    _, temperature, its_twin = on(day, tmp_path, "temperature", "era5-land")
    assert (lacking_days(its_twin, MARCH), str(temperature.span.last)) == (temperature_lacks, final_temperature)


def test_a_twin_needs_six_months_of_overlap(tmp_path):
    assert overlap(*on("2025-07-25", tmp_path, "precipitation", "chirps-v3")[1:]) == Months.parse("2025-01:2025-06")
    with pytest.raises(DroughtError, match="shares 5 whole month"):
        overlap(*on("2025-07-04", tmp_path, "precipitation", "chirps-v3")[1:])


@pytest.mark.parametrize(("kind", "factor", "offset"), [("total", 1.25, 0), ("mean", 1, -2)])
def test_the_days_that_a_twin_lacks_are_estimated(service, tmp_path, kind, factor, offset):
    # The rain has a hole too.
    days = pd.date_range("2026-02-01", "2026-03-27" if kind == "mean" else "2026-03-28")
    days = days if kind == "mean" else days.drop("2026-03-10")
    values = np.random.default_rng(0).uniform(1, 9, (len(days), 3, 3)) + (280 if kind == "mean" else 0)
    centres = {"lat": [35.65, 35.55, 35.45], "lon": [100.25, 100.35, 100.45]}
    xr.Dataset({"own": (("time", "lat", "lon"), values)}, {"time": days, **centres}).to_netcdf(tmp_path / "days.nc")
    name, unit = ("temperature", "K") if kind == "mean" else ("precipitation", "mm")
    source = inspect(service, {name: gd.Source.from_file(tmp_path / "days.nc", "own", unit=unit)})[name]
    twin, normals = Twin(source, factor, offset, 0.1, 24), {2: 50.0, 3: 62.0, 4: 74.0}
    image = twin.image(MARCH, REGION.grid, lambda month: ee.Image.constant(normals[month.month]))
    # The normal rises by 12 a month, and the 27 days are centred two days before the month's middle.
    expected = {"total": 1.25 * values[28:].sum(axis=0) + 4 * 2, "mean": values[28:].mean(axis=0) - 2 + 12 * 2 / 31}
    np.testing.assert_allclose(read_bands(service, image, 1, REGION.grid)[0], expected[kind], rtol=1e-5)
    assert twin.missed(MARCH) == pytest.approx(0.1 + 4 / 31)


def is_refused(own, final, variance):
    try:
        Twin.measured(RAIN, *map(pd.DataFrame, (own, final, variance)))
    except DroughtError:
        return True
    return False


@pytest.mark.long
@pytest.mark.parametrize(("name", "least_found"), list(zip(REAL, [0.75, 0.8, 0.95, 0.65, 0.45], strict=True)))
def test_on_real_rain_no_sound_twin_is_refused_and_most_new_versions_are(shared, name, least_found):
    rain = xr.load_dataset(shared / f"data/{name}.nc")["precip"].to_numpy().astype(float)
    noise = gaussian_filter(np.random.default_rng(0).normal(size=rain.shape), (0, 2, 2), mode="wrap")
    has_values = np.isfinite(rain).all(axis=0)
    rain, twin = rain[:, has_values], (0.86 * rain * np.exp(0.1 * noise / noise.std()))[:, has_values]
    variance = np.array([rain[month::12].var(axis=0, ddof=1) for month in range(12)])
    sound, changed = [], []
    for end in range(24, len(rain)):
        months = np.arange(end - 24, end)
        sound.append(is_refused(twin[months], rain[months], variance[months % 12]))
        wetter = twin[months] * np.where(months >= end - 3, 1.9, 1)[:, None]
        changed.append(is_refused(wetter, rain[months], variance[months % 12]))
    assert not any(sound) and np.mean(changed) >= least_found
