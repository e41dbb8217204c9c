"""A small generated study whose files arrive month by month, with two sources of rain and one of temperature.

No gauge stands in the eastern three of its eight columns.
"""

import json

import numpy as np
import pandas as pd
import xarray as xr
from command_line import command
from scipy.ndimage import gaussian_filter

from gee_drought import Study

MONTHS = pd.period_range("1996-01", "2015-12", freq="M")
HEIGHT, WIDTH, GAUGED_COLUMNS, STEP, WEST, NORTH = 6, 8, 5, 0.5, 20.0, 13.0
PUBLISHED_AT = "2013-06"
STUDY = """
name = "feed"

[engine]
offline = true
store = "store"

[region]
bbox = [20, 10, 24, 13]
resolution = 0.5
zones = "zones.geojson"

[period]
start = "2009-01"
end = "2013-06"
train_end = "2011-12"

[target]
scales = [1, 3]

[sources]
precipitation = [{ file = "rain.nc", band = "rain" }, { file = "rain2.nc", band = "rain2" }]
temperature = { file = "temp.nc", band = "temp" }

[maps]
outlook = false
"""
WITH_STATIONS = """
[stations]
sites = "sites.csv"
records = "records.csv"

[model]
features = ["spi_{scale}", "spei_{scale}"]
settings = { n_estimators = 5, forest_trees = 2 }

[validation]
folds = 2
"""


class Feed:
    """Change `rain`, `rain2`, `temp`, `gauge` or `thermometer`, which have a row a month, and then `deliver`."""

    def __init__(self, folder, seed=7):
        self.folder, self.study, self._rng = folder, folder / "study.toml", np.random.default_rng(seed)
        wet, unseen, other, warm = (self._smooth() for _ in range(4))
        self.rain, self.rain2 = 60 * np.exp(0.5 * wet), 90 * np.exp(0.5 * wet + 0.1 * other)
        self.temp = 22 - 0.4 * wet + 0.6 * warm
        chosen = self._rng.choice(HEIGHT * GAUGED_COLUMNS, 14, replace=False)
        self.rows, self.columns = np.unravel_index(chosen, (HEIGHT, GAUGED_COLUMNS))
        self.ids = [f"S{number:02d}" for number in range(14)]
        local = (wet + 0.5 * unseen)[:, self.rows, self.columns] + self._rng.normal(0, 0.2, (len(MONTHS), 14))
        self.gauge = 60 * np.exp(0.5 * local)
        self.thermometer = self.temp[:, self.rows, self.columns] + self._rng.normal(0, 0.2, local.shape)
        # What a gauge would measure in any cell, and a preliminary version of `rain` that is 14% too dry.
        self.any_gauge = 60 * np.exp(0.5 * (wet + 0.5 * unseen + self._rng.normal(0, 0.2, wet.shape)))
        self.twin = 0.86 * self.rain * np.exp(0.2 * self._smooth() - 0.02)

    def _smooth(self):
        field = gaussian_filter(self._rng.normal(size=(len(MONTHS), HEIGHT, WIDTH)), (0, 1.5, 1.5), mode="wrap")
        return field / field.std()

    def write_study(self, stations=True):
        def zone(name, west, east):
            ring = [[west, 10], [east, 10], [east, 13], [west, 13], [west, 10]]
            shape = {"type": "Polygon", "coordinates": [ring]}
            return {"type": "Feature", "properties": {"name": name}, "geometry": shape}

        zones = {"type": "FeatureCollection", "features": [zone("West", 20, 22.5), zone("East", 22.5, 24)]}
        (self.folder / "zones.geojson").write_text(json.dumps(zones))
        places = {"lat": NORTH - STEP * (self.rows + 0.4), "lon": WEST + STEP * (self.columns + 0.6)}
        pd.DataFrame({"station_id": self.ids, **places}).to_csv(self.folder / "sites.csv", index=False)
        self.study.write_text(STUDY + (WITH_STATIONS if stations else ""))
        return self

    def at(self, first, last=None):
        return slice(MONTHS.get_loc(first), MONTHS.get_loc(last or first) + 1)

    def deliver(self, month, **sooner):
        """Write the files as they stand after `month`. That of any grid, or of stations, may end `sooner`."""
        centres = {"lat": NORTH - STEP * (np.arange(HEIGHT) + 0.5), "lon": WEST + STEP * (np.arange(WIDTH) + 0.5)}
        for name, unit in (("rain", "mm"), ("rain2", "mm"), ("twin", "mm"), ("temp", "degC")):
            count = self.at(sooner.get(name, month)).stop
            cube = (("time", "lat", "lon"), getattr(self, name)[:count].astype("f4"), {"units": unit})
            grids = xr.Dataset({name: cube}, {"time": MONTHS[:count].to_timestamp(), **centres})
            grids.to_netcdf(self.folder / f"{name}.nc")
        count = self.at(sooner.get("stations", month)).stop
        records = {
            "station_id": np.tile(self.ids, count),
            "month": np.repeat(MONTHS[:count].astype(str), len(self.ids)),
            "precip_mm": self.gauge[:count].ravel().round(1),
            "tmean_c": self.thermometer[:count].ravel().round(1),
        }
        pd.DataFrame(records).to_csv(self.folder / "records.csv", index=False)
        return self

    def edit(self, old, new):
        assert old in self.study.read_text()
        self.study.write_text(self.study.read_text().replace(old, new))
        return self

    def only_one_rain(self):
        return self.edit(', { file = "rain2.nc", band = "rain2" }', "")

    def with_twin(self):
        return self.edit('band = "rain" }', 'band = "rain", early = { file = "twin.nc", band = "twin" } }')

    def open(self):
        return Study(self.study, self.folder / "out")

    def run(self, name, *arguments, code=0):
        return command(name, self.study, "--out", self.folder / "out", *arguments, code=code)

    def spei(self, month, scale=3):
        """Of the series' map."""
        return self.open().series(scale).select(month).to_xarray()["spei"][0].to_numpy()


def publish(folder, stations=True):
    Feed(folder).write_study(stations).deliver(PUBLISHED_AT).open().publish()
