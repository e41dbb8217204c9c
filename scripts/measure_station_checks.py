"""How often the checks on station rain raise a false alarm, and how often they find a fault that was put in.

python scripts/measure_station_checks.py FOLDER LAST_MONTH

FOLDER holds sites.csv, records.csv and grids.nc with the variable `precip`. The trial ends with LAST_MONTH.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from gee_drought.stations import rain_faults

TRIAL_MONTHS = 60
FAULTS = {"inches": 1 / 25.4, "centimetres": 0.1, "tenths": 10, "stuck at zero": 0}
# A month with less rain than this is hardly changed by a fault.
TELLING_MM = 20

folder, last_month = Path(sys.argv[1]), sys.argv[2]
records = pd.read_csv(folder / "records.csv", dtype={"station_id": str}, parse_dates=["month"])
gauges = records.pivot(index="month", columns="station_id", values="precip_mm").asfreq("MS").loc[:last_month]
sites = pd.read_csv(folder / "sites.csv", dtype={"station_id": str}, index_col="station_id").loc[gauges.columns]
nearest = {axis: xr.DataArray(sites[axis].to_numpy(), dims="station") for axis in ("lon", "lat")}
grid = xr.load_dataset(folder / "grids.nc")["precip"].sel(nearest, method="nearest").to_pandas().reindex(gauges.index)
fitted = len(gauges) - TRIAL_MONTHS
normals = gauges.iloc[:fitted].groupby(gauges.index.month[:fitted]).median().loc[gauges.index.month]
chance = np.random.default_rng(0)


def found_in_newest_month(rain: np.ndarray) -> np.ndarray:
    gridded, normal = (np.asarray(table, float)[: len(rain)] for table in (grid, normals))
    return rain_faults.find(rain, gridded, normal, sites[["lon", "lat"]].to_numpy(), fitted).is_faulty[-1]


def share_found(factor: float, months: int, share_of_stations: float) -> float:
    found = []
    for end in range(fitted + months, len(gauges) + 1):
        rain = gauges.to_numpy()[:end].copy()
        reporting = np.flatnonzero(np.isfinite(rain[-months:]).all(axis=0))
        faulty = chance.choice(reporting, round(share_of_stations * len(reporting)), replace=False)
        telling = faulty[rain[-1, faulty] > TELLING_MM]
        rain[-months:, faulty] *= factor
        found += list(found_in_newest_month(rain)[telling])
    return float(np.mean(found))


alarms = sum(found_in_newest_month(gauges.to_numpy()[: end + 1]).sum() for end in range(fitted, len(gauges)))
print(f"False alarms: {alarms} in {gauges.iloc[fitted:].count().sum():,} station-months")
for name, factor in FAULTS.items():
    shares = [share_found(factor, months, stations) for stations, months in ((0.1, 1), (0.1, 3), (0.6, 1), (1, 1))]
    print(name, *(f"{share:.0%}" for share in shares), sep="  ")
