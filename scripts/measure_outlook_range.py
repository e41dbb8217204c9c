"""How often the outlook's likely range held the share in drought that was mapped later, at the longest lead.

Usage: python measure_outlook_range.py study.toml FOLDER, where the folder is that of a finished run.
"""

import sys
from pathlib import Path

import pandas as pd
import xarray as xr

from gee_drought import Study
from gee_drought.core.classes import IN_DRY_SEASON, marked
from gee_drought.maps.timeline import coherence, outlook_shares
from gee_drought.maps.zonal import ZoneSums

study, out = Study(*sys.argv[1:3]), Path(sys.argv[2])
region = study.region
zones, weights = list(region.whole_and_zones), ZoneSums(region.grid, region.whole_and_zones.values()).weights
history, areas = (pd.read_csv(out / f"tables/{name}.csv") for name in ("history", "area_by_class"))
areas["outcome"] = areas["expected_moderate_or_worse"].fillna(areas["moderate_or_worse"])

outlooks = []
for path in out.glob("maps/outlook_*.nc"):
    maps = xr.load_dataset(path).isel(lead=-1)
    for at, month in enumerate(maps.indexes["time"].to_period("M")):
        known = history[(history["scale"] == maps.scale) & (history["month"] <= str(month))]
        probabilities = marked(maps["p_moderate"][at].to_numpy(), maps["dry_season"][at].to_numpy())
        shares = outlook_shares(weights, probabilities, coherence(known, zones), probabilities == IN_DRY_SEASON)
        outlooks.append(shares.assign(scale=maps.scale, zone=zones, month=str(month + int(maps["lead"]))))

lines = pd.concat(outlooks).merge(areas[["scale", "zone", "month", "outcome"]]).query("no_class < 50")
# To the whole percent, as a bulletin shows them.
lines["held"] = lines["outcome"].round().between(lines["low"].round(), lines["high"].round())
lines["of"] = (lines["zone"] == zones[0]).map({True: "region", False: "zones"})
held = lines.pivot_table("held", "scale", "of")
print(held.round(2))
