"""The small study with all that a real network has: gauges, a coast, a border, two rains and the temperature."""

import numpy as np
import pandas as pd
import small_study
import xarray as xr

GAUGE, ON_THE_LAKE, JUST_OUTSIDE, FAR_OUTSIDE = "0002", "0003", "0004", "0005"
SOURCES = """[sources]
precipitation = [{ file = "grids.nc", band = "rain" }, { file = "grids.nc", band = "other_rain" }]
temperature = { file = "grids.nc", band = "air", unit = "degC" }
landcover = { file = "grids.nc", band = "cover" }

[model]
features = ["spei_{scale}"]
"""


def write(folder):
    small_study.write(folder, stations=24)
    study = small_study.use_scales(folder, 3)

    def more_grids(grids):
        noise = np.random.default_rng(1).normal(0, 0.6, grids["rain"].shape)
        return grids.assign(air=22 - np.log(grids["rain"] / 60), other_rain=grids["rain"] * np.exp(noise))

    small_study.edit_grids(folder, more_grids)
    # A grid's temperature must have the gauge's 15 years, so the weather of 2001 to 2005 stands for the years before.
    grids = xr.load_dataset(folder / "grids.nc")
    earlier = grids.isel(time=slice(60)).assign_coords(time=small_study.MONTHS[:60].to_timestamp())
    xr.concat([earlier, grids], "time", data_vars="minimal").to_netcdf(folder / "grids.nc")
    small_study.edit_records(
        folder, lambda rows: rows.assign(tmean_c=rows["tmean_c"].mask(rows["station_id"] == GAUGE))
    )

    sites = pd.read_csv(folder / "sites.csv", dtype={"station_id": str}).set_index("station_id")
    # The lake's cell runs from 21.75 to 22 east, and from 11.25 to 11.5 north.
    sites.loc[[ON_THE_LAKE, JUST_OUTSIDE, FAR_OUTSIDE], ["lon", "lat"]] = [[21.97, 11.4], [23.1, 11.1], [24, 11.1]]
    sites.to_csv(folder / "sites.csv")

    text = study.read_text().replace("outlook = false\n", "").replace('end = "2013-02"', 'end = "2012-03"')
    head, tail = text[: text.index("[sources]")], text[text.index("settings = ") :]
    study.write_text(head.replace("[period]", "[period]\nbaseline = [2001, 2011]") + SOURCES + tail)
    return study
