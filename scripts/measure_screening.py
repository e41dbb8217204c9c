"""How often the screening objects to real weather, and how often it finds a fault that was put in.

python scripts/measure_screening.py ../shared/data [REGION ...]

Each month after a region's first years is taken as the newest, on the whole region and on small parts of it. The rules
are the product's own. They are given arrays here, because a whole job for each month would take days.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from gee_drought.core.globe import EARTH_RADIUS_KM, unit_vectors
from gee_drought.core.verdicts import DOUBTED, SET_ASIDE, SOUND, Trusted, rain_departure
from gee_drought.predictors.source_screening import CELLS
from gee_drought.sources import faults as source_faults
from gee_drought.sources.survey import spread_cells
from gee_drought.stations.findings import Findings
from gee_drought.stations.quality import rain_faults
from gee_drought.stations.quality.screening import Screen

# The grid's file, the last year that is learnt from, and the last month of the trial of planted faults.
REGIONS = {
    "colombia": ("colombia/grids.nc", 2000, "2024-12"),
    "texas": ("texas/grids.nc", 2010, "2021-09"),
    "spain": ("spain/grids.nc", 1995, "2009-12"),
    "tanzania": ("africa/tanzania.nc", 1995, "2020-06"),
    "zimbabwe": ("africa/zimbabwe.nc", 1995, "2020-06"),
}
PART_DEGREES, LATER_MONTHS, TRIAL_MONTHS = 1, 3, 60
GAUGE_FAULTS = {"inches": 1 / 25.4, "centimetres": 0.1, "tenths": 10, "stuck at zero": 0}
GAUGE_TRIALS = ((0.1, 1), (0.1, 3), (0.6, 1), (1, 1))
"""The share of the gauges that have the fault, and for how many months."""
SOURCE_FAULTS = {
    "zeros": (0, 1),
    "zeros in a third": (0, 1 / 3),
    "mm a day": (1 / 30, 1),
    "mm a day in a third": (1 / 30, 1 / 3),
    "centimetres": (0.1, 1),
    "tenths": (10, 1),
}
"""The factor, and the share of the region that has it."""
SOURCE_TRIALS = ((1, False), (3, False), (1, True))
"""For how many months, and whether the gauges are heard."""
# A month with less rain than this is hardly changed by a fault.
TELLING_MM = 20


@dataclass(frozen=True)
class Area:
    grid: xr.DataArray
    gauges: pd.DataFrame
    """Month x station. It has no column where there are no gauges."""
    sites: pd.DataFrame
    fitted: int
    """Of the months of `gauges`."""

    @classmethod
    def read(cls, data: Path, name: str) -> "Area":
        file, last_year, _ = REGIONS[name]
        grid = xr.load_dataset(data / file)["precip"].transpose("time", "lat", "lon")
        gauges, sites = pd.DataFrame(index=grid.indexes["time"]), pd.DataFrame({"lon": [], "lat": []})
        if (data / name / "records.csv").exists():
            records = pd.read_csv(data / name / "records.csv", dtype={"station_id": str}, parse_dates=["month"])
            gauges = records.pivot(index="month", columns="station_id", values="precip_mm").asfreq("MS")
            sites = pd.read_csv(data / name / "sites.csv", dtype={"station_id": str}, index_col="station_id")
        return cls(grid, gauges, sites.loc[gauges.columns], int((gauges.index.year <= last_year).sum()))

    def parts(self, degrees: int) -> Iterator["Area"]:
        for _, strip in self.grid.groupby(self.grid["lat"] // degrees):
            for _, box in strip.groupby(strip["lon"] // degrees):
                corner = [float(box[axis][0] // degrees) for axis in ("lon", "lat")]
                sites = self.sites[(self.sites[["lon", "lat"]] // degrees == corner).all(axis=1)]
                if box[-1].count() > 1:
                    yield replace(self, grid=box, gauges=self.gauges[sites.index], sites=sites)

    @cached_property
    def places(self) -> NDArray:
        return self.sites[["lon", "lat"]].to_numpy(float)

    @cached_property
    def grid_at_gauges(self) -> NDArray:
        nearest = {axis: xr.DataArray(self.sites[axis].to_numpy(), dims="station") for axis in ("lon", "lat")}
        return self.grid.sel(nearest, method="nearest").to_pandas().reindex(self.gauges.index).to_numpy().astype(float)

    @cached_property
    def normals(self) -> NDArray:
        early = self.gauges.iloc[: self.fitted]
        by_month = early.groupby(early.index.month)
        return by_month.median().where(by_month.count() >= 5).loc[self.gauges.index.month].to_numpy(float)

    def faults(self, rain: NDArray) -> rain_faults.RainFaults:
        grid, normal = self.grid_at_gauges[: len(rain)], self.normals[: len(rain)]
        return rain_faults.in_one_pass(rain, [grid], normal, self.places, self.fitted)

    def left_out(self) -> list[str]:
        """It raises if the screening would stop at these records."""
        rain = {"precip_mm": self.gauges.to_period("M")}
        screen = Screen("", self.sites, rain["precip_mm"].index, self.fitted, Trusted(), False, Findings(), {})
        screen.run(rain, rain, {"precipitation": self.grid_at_gauges}, self.sites.index)
        return list(screen.left_out)

    @cached_property
    def cells(self) -> tuple[NDArray, NDArray]:
        """The values at the cells that the screening reads, and those cells' unit vectors."""
        rows, columns = spread_cells(self.grid[-1].notnull().to_numpy(), CELLS).T
        values = pd.DataFrame(self.grid.to_numpy()[:, rows, columns], self.grid.indexes["time"])
        places = np.column_stack([self.grid["lon"][columns], self.grid["lat"][rows]])
        return values.reindex(self.gauges.index).to_numpy(float), unit_vectors(places)

    @cached_property
    def climate(self) -> source_faults.Climate:
        return source_faults.Climate.of(self.cells[0][: self.fitted], self.gauges.index.month[: self.fitted])

    @cached_property
    def km(self) -> NDArray:
        return EARTH_RADIUS_KM * cdist(self.cells[1], self.cells[1])

    def suspicion(self, at: int, rain: NDArray) -> source_faults.Suspicion | None:
        return source_faults.suspect_rain(rain, self.climate, self.gauges.index[at].month, self.km)

    def source_state(self, at: int, rain: NDArray, gauges: NDArray) -> str:
        """`rain` is (month, cell), up to the newest month."""
        suspicion, normals = self.suspicion(at, rain[at]), self.climate.normal[self.gauges.index.month[: len(rain)] - 1]
        if source_faults.may_be_weather(suspicion) and source_faults.may_be_in_dry_spell(rain[at], normals[at]):
            suspicion = source_faults.suspect_dry_spell(rain, normals, at, self.km) or suspicion
        if suspicion is None:
            return SOUND
        beside = [self.suspicion(each, rain[each]) for each in (at - 1, at + 1) if each < len(rain)]
        cells = cdist(unit_vectors(self.places), self.cells[1]).argmin(axis=1)
        witness = source_faults.Reference("", cells, rain_departure(gauges, self.normals[at]), is_stations=True)
        departures = self.climate.departure(rain[at], self.gauges.index[at].month, is_rain=True)
        return source_faults.decide(suspicion, departures, [witness], True, beside).state


def on_real_weather(area: Area) -> Counter[str]:
    counts: Counter[str] = Counter()
    rain, values = area.gauges.to_numpy(float), area.cells[0]
    is_left_out = area.sites.index.isin(area.left_out() if rain.size else [])
    for newest in range(area.fitted, len(rain)):
        sound = rain[: newest + 1]
        faults = area.faults(sound) if rain.size else rain_faults.RainFaults(sound > 0, sound > 0, sound)
        sound = np.where(faults.is_doubted | faults.is_set_aside | is_left_out, np.nan, sound)
        for when, at in (("newest", newest), ("later", newest - LATER_MONTHS)):
            if at >= area.fitted:
                is_reported = np.isfinite(rain[at])
                counts[f"gauge {when}"] += is_reported.sum()
                counts[f"gauge {when} {SET_ASIDE}"] += (faults.is_set_aside[at] | (is_left_out & is_reported)).sum()
                counts[f"gauge {when} {DOUBTED}"] += faults.is_doubted[at].sum()
                counts[f"source {when}"] += 1
                counts[f"source {when} {area.source_state(at, values[: newest + 1], sound[at])}"] += 1
    return counts


def gauge_faults_found(
    area: Area, factor: float, share_of_gauges: float, months: int, chance: np.random.Generator
) -> float:
    found = []
    for end in range(area.fitted + months, len(area.gauges) + 1):
        rain = area.gauges.to_numpy()[:end].copy()
        reporting = np.flatnonzero(np.isfinite(rain[-months:]).all(axis=0))
        faulty = chance.choice(reporting, round(share_of_gauges * len(reporting)), replace=False)
        telling = faulty[rain[-1, faulty] > TELLING_MM]
        rain[-months:, faulty] *= factor
        faults = area.faults(rain)
        found += list((faults.is_doubted | faults.is_set_aside)[-1, telling])
    return float(np.mean(found))


def source_faults_found(area: Area, factor: float, share_of_region: float, months: int, with_gauges: bool) -> float:
    """In the newest month. The faulty part is the east."""
    values, vectors = area.cells
    longitudes = np.arctan2(vectors[:, 1], vectors[:, 0])
    is_faulty, found = longitudes >= np.quantile(longitudes, 1 - share_of_region), []
    for at in range(area.fitted + months, len(values)):
        if np.median(values[at, is_faulty]) > TELLING_MM:
            rain, gauges = values[: at + 1].copy(), area.gauges.to_numpy(float)[at] * (1 if with_gauges else np.nan)
            rain[-months:, is_faulty] *= factor
            found.append(area.source_state(at, rain, gauges) != SOUND)
    return float(np.mean(found))


def report(name: str, counts: Counter[str]) -> None:
    for kind in ("gauge", "source"):
        for when in ("newest", "later"):
            if total := counts[f"{kind} {when}"]:
                states = [(state, counts[f"{kind} {when} {state}"]) for state in (DOUBTED, SET_ASIDE)]
                rates = ", ".join(f"{count} {state} ({count / total:.2%})" for state, count in states)
                print(f"  {name}, {total:,} {kind} months, {when}: {rates}")


def main(data: Path, names: list[str]) -> None:
    for name in names:
        print(name)
        area, chance = Area.read(data, name), np.random.default_rng(0)
        report("whole", on_real_weather(area))
        parts = list(area.parts(PART_DEGREES))
        report(f"{len(parts)} parts", sum(map(on_real_weather, parts), Counter()))
        for fault, (factor, share) in SOURCE_FAULTS.items():
            shares = [source_faults_found(area, factor, share, *trial) for trial in SOURCE_TRIALS]
            print(f"  source in {fault}:", *(f"{each:.0%}" for each in shares))
        gauges = area.gauges.loc[: REGIONS[name][2]]
        trial = replace(area, gauges=gauges, fitted=len(gauges) - TRIAL_MONTHS)
        for fault, factor in GAUGE_FAULTS.items() if gauges.size else ():
            shares = [gauge_faults_found(trial, factor, share, months, chance) for share, months in GAUGE_TRIALS]
            print(f"  gauges in {fault}:", *(f"{each:.0%}" for each in shares))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(REGIONS))
