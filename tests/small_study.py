"""A small generated study on monthly NetCDF grids, quick enough to run many times."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.ndimage import gaussian_filter

MONTHS = pd.period_range("1996-01", "2013-12", freq="M")
GRID_MONTHS = MONTHS[60:]
HEIGHT, WIDTH, STEP, WEST, NORTH = 10, 12, 0.25, 20.0, 12.5
LAKE = (4, 7)
STUDY = """
name = "small"

[engine]
offline = true
store = "store"

[region]
bbox = [20, 10, 23, 12.5]
resolution = 0.25
zones = "zones.geojson"

[period]
start = "2008-01"
end = "2013-06"
train_end = "2011-12"

[stations]
sites = "sites.csv"
records = "records.csv"

[target]
scales = [1, 3]

[sources]
precipitation = { file = "grids.nc", band = "rain" }
lst = { file = "grids.nc", band = "heat" }
landcover = { file = "grids.nc", band = "cover" }

[model]
features = ["spi_*", "lst_anomaly_1"]
settings = { n_estimators = 15, forest_trees = 5 }

[validation]
folds = 3

[maps]
start = "2012-01"
end = "2013-02"
outlook = false
"""
ZONES = """{"type": "FeatureCollection", "features": [
{"type": "Feature", "properties": {"name": "<script>alert(1)</script>"},
 "geometry": {"type": "Polygon", "coordinates": [[[20.1, 10.2], [21.6, 10.2], [21.6, 12.1],
  [20.1, 12.1], [20.1, 10.2]]]}},
{"type": "Feature", "properties": {"name": "=1+1"},
 "geometry": {"type": "Polygon", "coordinates": [[[21.6, 10], [23, 10], [23, 12.5], [21.6, 12.5], [21.6, 10]]]}}]}"""


def write(folder, stations=18):
    rng = np.random.default_rng(7)

    def smooth():
        field = gaussian_filter(rng.normal(size=(len(MONTHS), HEIGHT, WIDTH)), (0, 2.5, 2.5), mode="wrap")
        return field / field.std()

    wet, unseen = smooth(), smooth()
    heat = 300 - wet + rng.normal(0, 0.5, wet.shape)
    heat[rng.random(wet.shape) < 0.01] = np.nan
    cover = np.where(np.arange(WIDTH) < 5, 12.0, 10.0) * np.ones((HEIGHT, 1))
    cover[LAKE] = 17
    cube = ("time", "lat", "lon")
    xr.Dataset(
        {"rain": (cube, 60 * np.exp(0.5 * wet[60:])), "heat": (cube, heat[60:]), "cover": (cube[1:], cover)},
        {
            "time": GRID_MONTHS.to_timestamp(),
            "lat": NORTH - STEP * (np.arange(HEIGHT) + 0.5),
            "lon": WEST + STEP * (np.arange(WIDTH) + 0.5),
        },
    ).to_netcdf(folder / "grids.nc")

    land = np.delete(np.arange(HEIGHT * WIDTH), np.ravel_multi_index(LAKE, cover.shape))
    rows, columns = np.unravel_index(rng.choice(land, stations, replace=stations > len(land)), cover.shape)
    ids = ["=1+1", "<script>", *(f"{number:04d}" for number in range(2, stations))]
    names = ["$x^{$", "<script>alert(2)</script>", *ids[2:]]
    sites = {
        "station_id": ids,
        "name": names,
        "lat": NORTH - STEP * (rows + 0.3),
        "lon": WEST + STEP * (columns + 0.6),
        "elevation_m": 100,
    }
    pd.DataFrame(sites).to_csv(folder / "sites.csv", index=False)
    local = (wet + 0.6 * unseen)[:, rows, columns] + rng.normal(0, 0.2, (len(MONTHS), stations))
    records = {
        "station_id": np.tile(ids, len(MONTHS)),
        "month": np.repeat(MONTHS.astype(str), stations),
        "precip_mm": (60 * np.exp(0.5 * local)).ravel().round(1),
        "tmean_c": (22 - 0.5 * local).ravel().round(1),
    }
    pd.DataFrame(records).to_csv(folder / "records.csv", index=False)
    (folder / "zones.geojson").write_text(ZONES)
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


def edit(folder, old, new):
    path = folder / "study.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return path


def use_scales(folder, *scales):
    return edit(folder, "scales = [1, 3]", f"scales = {list(scales)}")


def edit_records(folder, change):
    records = pd.read_csv(folder / "records.csv", dtype={"station_id": str})
    change(records).to_csv(folder / "records.csv", index=False)


def use_model(folder, name, settings="", more=""):
    return edit(
        folder,
        "settings = { n_estimators = 15, forest_trees = 5 }",
        f'name = "{name}"\nsettings = {{ {settings} }}\n{more}',
    )


def edit_grids(folder, change):
    change(xr.load_dataset(folder / "grids.nc")).to_netcdf(folder / "grids.nc")


def scale_rain(folder, factor, where):
    """Multiply the stations' rain in the rows of the records that match a query."""

    def change(table):
        return table.assign(precip_mm=table["precip_mm"].mask(table.eval(where), table["precip_mm"] * factor).round(2))

    edit_records(folder, change)


def scale_source(folder, band, months, change):
    """Apply a change to some months of one of the grids."""

    def changed(grids):
        is_chosen = grids["time"].dt.strftime("%Y-%m").isin(months)
        return grids.assign({band: grids[band].where(~is_chosen, change(grids[band]))})

    edit_grids(folder, changed)


def use_pentads(folder, last="2013-12"):
    """The same rain as six images a month, which makes it a costly source. They end with the month `last`."""
    rain = xr.load_dataset(folder / "grids.nc")["rain"].sel(time=slice(None, last))
    starts = rain["time"].to_numpy()[:, None] + np.arange(0, 30, 5).astype("m8[D]")
    pentads = (rain / 6).isel(time=np.arange(len(rain)).repeat(6)).assign_coords(time=starts.ravel())
    pentads.to_netcdf(folder / "pentads.nc")
    study = folder / "study.toml"
    own = 'file = "pentads.nc", band = "rain", cadence = "pentad"'
    study.write_text(study.read_text().replace('file = "grids.nc", band = "rain"', own))
    return study
