"""Readers for station files."""

from pathlib import Path

import pandas as pd

from gee_drought.stations.batches import DAY, MONTH, Batch
from gee_drought.stations.settings import StationSettings
from gee_drought.stations.variables import VARIABLES


def read_sites(path: Path, settings: StationSettings) -> pd.DataFrame:
    table = pd.read_csv(path, dtype={"station_id": str, "name": str}).set_index("station_id")
    return table.reindex(columns=["name", "lat", "lon", "elevation_m"])


def read_records(settings: StationSettings, series: bool = False) -> list[Batch]:
    batches = []
    for path in settings.records if isinstance(settings.records, list) else [settings.records]:
        table = pd.read_csv(path, dtype={"station_id": str})
        codes, ids = pd.factorize(table["station_id"])
        times = (
            pd.to_datetime(table.get("date", table.get("month"))).to_numpy().astype(DAY if "date" in table else MONTH)
        )
        values = {name: table[name].to_numpy(float) for name in VARIABLES if name in table}
        batches.append(
            Batch(
                str(path), list(ids), codes, times, {"value": table.iloc[:, -1].to_numpy(float)} if series else values
            )
        )
    return batches
