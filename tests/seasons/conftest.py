import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr

import gee_drought as gd


class Tropics:
    """Forty generated years on twelve cells. The rain of December to February fails when `nino` was high before."""

    months = pd.period_range("1981-01", "2020-12", freq="M")
    latitudes, longitudes = np.array([-10.5, -11.5, -12.5]), np.array([30.5, 31.5, 32.5, 33.5])

    def __init__(self, folder):
        self.folder, rng, calendar = folder, np.random.default_rng(3), self.months.month.to_numpy()
        # Each El Niño lasts from June to May.
        nino = rng.normal(size=41).repeat(12)[7 : 7 + len(self.months)]
        self.indices = pd.DataFrame({"month": self.months.astype(str), "nino": nino, "noise": rng.normal(size=480)})
        shared = rng.normal(size=480) - 0.9 * nino * np.isin(calendar, (12, 1, 2))
        normal = np.where(np.isin(calendar, (6, 7, 8)), 1, 90)[:, None, None] * (1 + 0.1 * np.arange(4))
        self.rain = (normal * np.exp(0.35 * (shared[:, None, None] + rng.normal(0, 0.5, (480, 3, 4))))).round(1)

    def model(self, scales=(1, 3)):
        coordinates = {"time": self.months.to_timestamp(), "lat": self.latitudes, "lon": self.longitudes}
        xr.Dataset({"rain": (list(coordinates), self.rain)}, coordinates).to_netcdf(self.folder / "rain.nc")
        self.indices.to_csv(self.folder / "ocean.csv", index=False)
        zones = {"West": shapely.box(30, -13, 32, -10), "East": shapely.box(32, -13, 34, -10)}
        sources = {
            "precipitation": gd.Source.from_file(self.folder / "rain.nc", "rain"),
            "ocean": self.folder / "ocean.csv",
        }
        predictors = gd.Predictors(
            gd.Connection.offline(self.folder / "store"),
            gd.Region([30, -13, 34, -10], 1, zones=zones),
            sources,
            ["spi_1"],
            baseline=(1981, 2010),
        )
        return gd.DroughtModel.gridded(predictors, scales, "spi", train_end="2010-12")

    def mean(self, values, columns=slice(None)):
        """Over the last two axes, by area."""
        weights = np.cos(np.radians(self.latitudes))[:, None] * np.ones(4)
        return np.average(values[..., columns], axis=(-2, -1), weights=weights[:, columns])


@pytest.fixture(scope="module")
def tropics(tmp_path_factory):
    return Tropics(tmp_path_factory.mktemp("tropics"))


@pytest.fixture(scope="module")
def model(tropics):
    return tropics.model()


@pytest.fixture
def other_tropics(tmp_path):
    """For a test that changes the weather."""
    return Tropics(tmp_path)
