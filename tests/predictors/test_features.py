"""Every feature against a NumPy calculation from the same monthly values, masks included."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from gee_drought import Study
from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months
from gee_drought.earthengine.pixels import read_block
from gee_drought.predictors.features import FEATURES, Vocabulary
from gee_drought.predictors.stack import Stack
from gee_drought.stations.indices import pet
from gee_drought.stations.indices.standardise import apply_spei, fit_spei

feature = Vocabulary().resolve

MONTHS = pd.period_range("2001-01", "2013-12", freq="M")
BASELINE, SHOWN = MONTHS.year <= 2012, Months.parse("2013-06:2013-08")
SHAPE = (len(MONTHS), 14, 15)
VARIABLES = ("precipitation", "temperature", "ndvi", "evi", "lst", "soil_moisture", "et", "pet", "lai")
STATIC = ("landcover", "elevation", "slope", "aspect")
WINDOWS = {"spi": (1, 3, 6, 12), "pci": (1, 3), "ndvi_anomaly": (1, 3, 6, 12), "spi_nearby": (3,)}
NAMES = [
    f"{name}_{window}" if record.windowed else name
    for name, record in FEATURES.items()
    for window in WINDOWS.get(name, (1, 3) if "precipitation" in name else (1,))
    if name not in STATIC
]


def generate():
    rng = np.random.default_rng(3)
    data = {name: rng.uniform(0.2, 0.4, SHAPE) for name in VARIABLES}
    data["lst"] = 300 + 5 * np.sin(MONTHS.month.to_numpy())[:, None, None] + rng.normal(size=SHAPE)
    data["temperature"] = 290 + 20 * data["temperature"]
    rain = data["precipitation"] = rng.gamma(2, 30, SHAPE)
    rain[:, 0] *= rng.random((len(MONTHS), 15)) > 0.4  # often rainless
    rain[MONTHS.month == 7, 1, 1] = 0  # a July that never has rain
    rain[MONTHS == "2013-07", 2, 2] = np.nan  # a gap, never to be filled
    rain[MONTHS == "2013-07", 2, 3] = 0  # the first rainless July
    rain[:, 3, 3] = np.nan  # outside the coverage
    for name in VARIABLES[1:]:
        data[name][rng.random(SHAPE) < 0.04] = np.nan  # clouds
        data[name][:, 5, 5] = np.nan  # water
    data["ndvi"][:, 4, 4] = 0.25  # maximum equals minimum
    data["ndvi"][MONTHS.month == 1, 4, 6] = np.nan  # snow every January
    data["et"][:, 6] = data["lai"][:, 6] = np.nan  # desert
    return {name: values.astype("f4").astype(float) for name, values in data.items()}


DATA = generate()
LAND = np.ones(SHAPE[1:], bool)
LAND[5, 5] = False


def climate(values, statistic):
    """For each month, a statistic of its calendar month over the baseline; NaN with fewer than ten years."""
    samples = [values[BASELINE & (MONTHS.month == month)] for month in range(1, 13)]
    with warnings.catch_warnings(action="ignore"):
        table = [
            np.where(np.isfinite(sample).sum(axis=0) >= 10, statistic(sample, axis=0), np.nan) for sample in samples
        ]
    return np.array(table)[MONTHS.month - 1]


def rolling(values, window):
    return np.array(
        [
            values[at - window + 1 : at + 1].sum(axis=0) if at >= window - 1 else values[0] * np.nan
            for at in range(len(values))
        ]
    )


def windowed(variable, window):
    """The series that is standardised, and the one that its baseline is taken from."""
    values = DATA[variable]
    if variable == "precipitation":
        return (rolling(values, window),) * 2
    normal = climate(values, np.nanmean)
    filled = np.where(np.isnan(values), normal, values)
    return (
        (filled, values)
        if window == 1
        else (rolling(np.nan_to_num(filled) * np.isfinite(normal), window) / window,) * 2
    )


def standardised(variable, window, kind):
    value, sample = windowed(variable, window)
    low, high = climate(sample, np.nanmin), climate(sample, np.nanmax)
    spread = climate(sample, lambda x, axis: np.nanstd(x, axis=axis, ddof=1))
    with np.errstate(all="ignore"):
        result = (value - low) / (high - low) if kind == "range" else (value - climate(sample, np.nanmean)) / spread
    return np.where(high > low, result, np.nan)


def spi(window):
    totals, result = rolling(DATA["precipitation"], window), np.full(SHAPE, np.nan)
    for at in np.flatnonzero(MONTHS.isin(SHOWN.index)):
        for row, column in np.ndindex(SHAPE[1:]):
            sample, total = totals[BASELINE & (MONTHS.month == MONTHS[at].month), row, column], totals[at, row, column]
            sample = sample[np.isfinite(sample)]
            wet = sample[sample > 0]
            if len(sample) >= 10 and len(wet) >= 4:
                skew = np.log(wet.mean()) - np.log(wet).mean()
                shape, dry = (1 + np.sqrt(1 + 4 * skew / 3)) / (4 * skew), len(sample) - len(wet)
                chance = (dry + len(wet) * stats.gamma.cdf(total, shape, scale=wet.mean() / shape)) / len(sample)
                result[at, row, column] = (dry + 1) / (2 * len(sample) + 2) if total == 0 and dry else chance
    return np.clip(stats.norm.ppf(result), -3.09, 3.09)


def spei():
    """Of one month. A gap in the temperature stays out of the fit, and is filled in the map."""
    filled, observed = (each.reshape(len(MONTHS), -1) - 273.15 for each in windowed("temperature", 1))
    heat, lat = pet.heat_index(pd.DataFrame(observed, MONTHS)[BASELINE]), np.repeat(13.5 - np.arange(14), 15)
    days, rain = MONTHS.days_in_month.to_numpy()[:, None], DATA["precipitation"].reshape(filled.shape)
    mapped, fitted = (
        rain - days * pet.thornthwaite(each, heat, lat, pet.mid_month_day(MONTHS)[:, None])
        for each in (filled, observed)
    )
    return apply_spei(mapped, 1, fit_spei(fitted[BASELINE], 1, min_values=10)).reshape(SHAPE)


def tvdi(index):
    result = np.full(SHAPE, np.nan)
    for at in np.flatnonzero(MONTHS.isin(SHOWN.index)):
        cells = pd.DataFrame({"bin": np.floor(DATA[index][at][LAND] / 0.02), "lst": DATA["lst"][at][LAND]}).dropna()
        bins = cells.groupby("bin")["lst"].agg(["max", "min", "count"]).query("count >= 5")
        dry, wet = (
            np.polyval(np.polyfit(0.02 * (bins.index + 0.5), bins[edge], 1), windowed(index, 1)[0][at])
            for edge in ("max", "min")
        )
        result[at] = (windowed("lst", 1)[0][at] - wet) / (dry - wet)
    return result


def expected(name):
    record = feature(name)
    base, window = name.rsplit("_", 1)[0] if name not in FEATURES else name, record.window
    scaled = {"pci": "precipitation", "vci": "ndvi", "smci": "soil_moisture"}.get(
        base, base.removeprefix("scaled_") * base.startswith("scaled_")
    )
    index = "evi" if base.endswith("_evi") else "ndvi"
    if scaled:
        return standardised(scaled, window, "range")
    if base.endswith("_anomaly"):
        return standardised(base.removesuffix("_anomaly"), window, "z")
    if base in VARIABLES:
        return windowed(base, window)[0]
    calendar = MONTHS.month.to_numpy()[:, None, None] * np.ones(SHAPE)
    return {
        "spi": lambda: spi(window),
        "spi_nearby": lambda: nearby(spi(window)),
        "spei": spei,
        "spei_wide": lambda: nearby(spei(), 5),
        "tci": lambda: 1 - standardised("lst", 1, "range"),
        "vhi": lambda: (expected("vci") + expected("tci")) / 2,
        "vswi": lambda: windowed(index, 1)[0] / windowed("lst", 1)[0],
        "tvdi": lambda: tvdi(index),
        "vtci": lambda: 1 - tvdi(index),
        "normal_precipitation": lambda: climate(rolling(DATA["precipitation"], window), np.nanmean),
        "season_sin": lambda: np.sin(2 * np.pi * calendar / 12),
        "season_cos": lambda: np.cos(2 * np.pi * calendar / 12),
    }[base.removesuffix("_evi")]()


def nearby(values, side=3):
    means = (
        xr.DataArray(values, dims=("t", "y", "x")).rolling(y=side, x=side, center=True, min_periods=1).mean().to_numpy()
    )
    return np.where(np.isnan(values), np.nan, means)


# One worker computes the features for all the tests.
pytestmark = pytest.mark.xdist_group("features")


@pytest.fixture(scope="module")
def computed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    coordinates = {"time": MONTHS.to_timestamp(), "lat": 13.5 - np.arange(14), "lon": 0.5 + np.arange(15)}
    xr.Dataset({name: (tuple(coordinates), values) for name, values in DATA.items()}, coordinates).to_netcdf(
        folder / "grids.nc"
    )
    tables = {
        "name": "features",
        "engine": {"offline": True},
        "region": {"bbox": [0, 0, 15, 14], "resolution": 1},
        "period": {"start": "2002-01", "end": "2013-12", "train_end": "2012-12"},
        "sources": {name: {"file": str(folder / "grids.nc"), "band": name} for name in VARIABLES},
        "model": {"features": ["spi_1"]},
    }
    study = Study(tables, folder)
    stack, grid = study.predictors.stack(SHOWN, "months", NAMES), study.region.grid
    study.connection.transport.log.clear()
    bands = [*NAMES, "filled"]
    views = {
        view: read_block(study.connection, getattr(stack, view), bands, SHOWN, grid)
        for view in ("for_maps", "for_models")
    }
    reads = set().union(*(entry.reads for entry in study.connection.transport.log))
    return {view: dict(zip(bands, values.swapaxes(0, 1), strict=True)) for view, values in views.items()} | {
        "reads": reads,
        "stack": stack,
        "study": study,
    }


@pytest.mark.parametrize("name", NAMES)
def test_feature_matches_numpy(computed, name):
    record, shown = feature(name), MONTHS.isin(SHOWN.index)
    truth = np.where(LAND, expected(name)[shown], np.nan)
    assert np.isfinite(truth).mean() > 0.7
    close = {"rtol": 1e-5, "atol": 1e-8 if name.startswith("vswi") else 1e-4}
    np.testing.assert_allclose(computed["for_maps"][name], truth.clip(0, 1) if record.clamped else truth, **close)
    has_rain = (
        np.isfinite(rolling(DATA["precipitation"], record.window))[shown]
        if "precipitation" in record.variables
        else True
    )
    neutral = np.where(LAND & has_rain, np.nan_to_num(truth, nan=record.neutral), np.nan)
    np.testing.assert_allclose(computed["for_models"][name], neutral, **close)


def test_the_hard_cases_are_in_the_data(computed):
    maps, models = computed["for_maps"], computed["for_models"]
    assert np.isnan(maps["vci"][:, 4, 4]).all() and (models["vci"][:, 4, 4] == 0.5).all()
    assert np.nanmin(models["vci"]) < 0 == np.nanmin(maps["vci"])
    assert np.isnan(models["spi_3"][1:, 2, 2]).all() and np.isfinite(models["spi_3"][0, 2, 2])
    assert maps["spi_1"][1, 2, 3] < -1.5
    assert (maps["spi_1"][DATA["precipitation"][MONTHS.isin(SHOWN.index)] == 0] > 0).sum() == 0
    assert (models["et"][:, 6] == 0).all() and (models["filled"][:, 6] == 1).all()


def test_filled_marks_exactly_the_windows_with_a_gap(computed):
    study, stack = computed["study"], Stack(computed["stack"].inputs, [feature("ndvi_anomaly_3")])
    filled = read_block(study.connection, stack.for_maps, ["filled"], SHOWN, study.region.grid)[:, 0]
    gaps = rolling(np.isnan(DATA["ndvi"] - climate(DATA["ndvi"], np.nanmean)) * 1.0, 3)[MONTHS.isin(SHOWN.index)] > 0
    np.testing.assert_array_equal(filled, np.where(LAND, gaps, np.nan))


def test_edges_fitted_within_a_request_equal_the_stored_ones(computed):
    study, stack = computed["study"], Stack(computed["stack"].inputs, [feature("tvdi")])
    beyond_the_table = read_block(study.connection, stack.for_maps, ["tvdi"], SHOWN.with_earlier(1), study.region.grid)
    np.testing.assert_array_equal(beyond_the_table[1:, 0], computed["for_maps"]["tvdi"])


def test_a_request_reads_only_its_months_and_their_windows(computed):
    months = {pd.Timestamp(time, unit="ms").to_period("M") for _, time in computed["reads"] if time}
    assert months == set(SHOWN.with_earlier(11))


def test_names_are_forgiving_and_wrong_ones_get_help():
    assert feature("SPI-3").name == feature("spi3").name == "spi_3"
    for name, message in (("vhl", "Did you mean 'vhi'"), ("vci_3", "takes no window"), ("spi_90", "in months")):
        with pytest.raises(DroughtError, match=message):
            feature(name)
