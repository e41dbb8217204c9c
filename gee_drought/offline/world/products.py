"""The world as each catalog product would deliver it: raw integers, cadence, grid, quality flags and dates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from gee_drought.offline.space import MODIS_CRS, WGS84, Cells
from gee_drought.offline.world.weather import BOUNDS, DAYS, KELVIN, MONTH_OF_DAY, MONTHS, WAVES, Places, history

DAY_MS = 86_400_000
FIRST_MS = DAYS[0].value // 1_000_000
ADMIN_TABLE = "FAO/GAUL/2025/level1"
MOLLWEIDE = (
    'PROJCS["World_Mollweide",GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],'
    'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]],PROJECTION["Mollweide"],PARAMETER["central_meridian",0],'
    'PARAMETER["false_easting",0],PARAMETER["false_northing",0],UNIT["metre",1]]'
)
DISTRICT_TABLE = "FAO/GAUL/2025/level2"


class View(NamedTuple):
    """One image: the places it covers, and its first day and length in days."""

    places: Places
    day: int
    days: int
    salt: int

    def mean(self, name: str) -> NDArray:
        first, last = MONTH_OF_DAY[self.day], MONTH_OF_DAY[self.day + self.days - 1]
        if first == last:
            return self.places.monthly(name, first)
        share = np.mean(MONTH_OF_DAY[self.day : self.day + self.days] == first)
        return share * self.places.monthly(name, first) + (1 - share) * self.places.monthly(name, last)

    def rain(self, seen_by: str = "satellite") -> NDArray:
        return self.mean(f"{seen_by}_rain") * history().rain_share[self.day : self.day + self.days].sum()

    def patches(self, kind: int, chance: float) -> NDArray:
        """Bands across the land that cover about `chance` of it."""
        which, extent = history().luck[self.day + self.salt, 2 * kind : 2 * kind + 2]
        wave = self.places.waves[1 + int(which * WAVES)] * (1 if int(which * 1000) % 2 else -1)
        return wave > np.cos(2 * np.pi * chance * extent) * np.sqrt(2 * (1 - 0.75**2) / WAVES)

    @property
    def cloud(self) -> NDArray:
        return self.patches(0, 0.3 if self.days == 1 else 0.05 if self.days < 28 else 0.015)

    @property
    def haze(self) -> NDArray:
        """Where a value is delivered, wrong, and flagged."""
        return self.patches(1, 0.03)


Maker = Callable[[View], NDArray]


def _without(values: NDArray, gaps: NDArray) -> NDArray:
    return np.where(gaps, np.nan, values)


def _vegetation(scale: float, offset: float) -> tuple[str, Maker]:
    def raw(view: View) -> NDArray:
        ndvi = np.where(view.cloud, 0.02, view.mean("ndvi"))
        return _without(1e4 * (offset + scale * ndvi), view.places.is_water)

    return "i2", raw


def _surface(name: str, shift: float) -> tuple[str, Maker]:
    def raw(view: View) -> NDArray:
        warmth = history().daily_warmth[view.day : view.day + view.days].mean()
        return _without((view.mean(name) + (shift + warmth) - 12 * view.haze) / 0.02, view.cloud | view.places.is_water)

    return "u2", raw


def _vegetated(make: Maker, dtype: str) -> tuple[str, Maker]:
    return dtype, lambda view: _without(make(view), view.places.is_desert | view.places.is_water)


def _temperature(shift: float) -> dict[str, tuple[str, Maker]]:
    flags: tuple[str, Maker] = ("u1", lambda view: np.where(view.cloud, 2, 0b11000001 * view.haze))
    day, night = _surface("day_surface", shift), _surface("night_surface", -shift)
    return {"LST_Day_1km": day, "QC_Day": flags, "LST_Night_1km": night, "QC_Night": flags}


VEGETATION = {
    "NDVI": _vegetation(1, 0),
    "EVI": _vegetation(0.62, 0.01),
    "sur_refl_b01": _vegetation(-0.22, 0.22),
    "sur_refl_b02": _vegetation(0.2, 0.24),
    "SummaryQA": ("i1", lambda view: np.where(view.cloud, 3, view.haze)),
}
EVAPORATION = {
    "ET": _vegetated(lambda view: 10 * view.days * view.mean("et"), "i2"),
    "PET": _vegetated(lambda view: 10 * view.days * view.mean("pet"), "i2"),
    "ET_QC": ("u1", lambda view: 0b01100001 * view.haze),
}
LEAF_AREA = {
    "Lai_500m": _vegetated(lambda view: np.where(view.cloud, 1, 70 * view.mean("ndvi") ** 2), "u1"),
    "FparLai_QC": ("u1", lambda view: 0b01101001 * view.cloud),
}
GLDAS: dict[str, tuple[str, Maker]] = {
    "SoilMoi0_10cm_inst": ("f4", lambda view: 100 * view.mean("soil")),
    "Evap_tavg": ("f4", lambda view: view.mean("et") / 86_400),
    "PotEvap_tavg": ("f4", lambda view: view.mean("pet") * (2.45e6 / 86_400)),
}
ERA5: dict[str, tuple[str, Maker]] = {
    "total_precipitation_sum": ("f8", lambda view: view.rain("model") / 1000),
    "temperature_2m": ("f8", lambda view: KELVIN + view.mean("air")),
    "skin_temperature": ("f8", lambda view: KELVIN + view.mean("ground")),
    "volumetric_soil_water_layer_2": ("f8", lambda view: view.mean("soil")),
    "total_evaporation_sum": ("f8", lambda view: -view.days * view.mean("et") / 1000),
    "potential_evaporation_sum": ("f8", lambda view: -view.days * view.mean("pet") / 1000),
}


def _air_of_day(view: View) -> NDArray:
    """A month's days average to its own mean."""
    warmth = history().daily_warmth
    return KELVIN + view.mean("air") + warmth[view.day] - warmth[MONTH_OF_DAY[view.day] == MONTH_OF_DAY].mean()


ERA5_DAYS = {"total_precipitation_sum": ERA5["total_precipitation_sum"], "temperature_2m": ("f8", _air_of_day)}
# ERA5-Land also lacks the pixels along a coast.
ERA5_INLAND = 0.1


def _inland(bands: dict[str, tuple[str, Maker]], degrees: float = 0) -> dict[str, tuple[str, Maker]]:
    def masked(make: Maker) -> Maker:
        return lambda view: _without(make(view), view.places.degrees_inland < degrees)

    return {name: (dtype, masked(make)) for name, (dtype, make) in bands.items()}


def _rain(
    latitude: float, hourly: bool, band: str = "precipitation", seen_by: str = "satellite"
) -> dict[str, tuple[str, Maker]]:
    def raw(view: View) -> NDArray:
        return _without(view.rain(seen_by) / (24 * view.days if hourly else 1), np.abs(view.places.lat) > latitude)

    return {band: ("f4", raw)}


def _sea(normal: float) -> tuple[str, Maker]:
    def raw(view: View) -> NDArray:
        degrees = normal + view.mean("sea_anomaly") + 0.03 * history().daily_warmth[view.day]
        return _without(100 * degrees, ~view.places.is_sea)

    return "i2", raw


def _heights(band: str, dtype: str) -> dict[str, tuple[str, Maker]]:
    return {band: (dtype, lambda view: view.places.elevation)}


def _degrees(size: float, top: float, left: float = -180) -> tuple[str, tuple[float, ...]]:
    return WGS84, (size, 0, left, 0, -size, top)


def _modis(size: float) -> tuple[str, tuple[float, ...]]:
    return MODIS_CRS, (size, 0, -20015109.354, 0, -size, 10007554.677)


@dataclass(frozen=True)
class Product:
    grid: tuple[str, tuple[float, ...]]
    bands: dict[str, tuple[str, Maker]]
    cadence: str | None = None
    start: str = ""
    end: str = str(MONTHS[-1].end_time)


KM, HALF_KM, ARC_SECOND = _modis(926.625433055833), _modis(463.3127165279165), 1 / 3600
PRODUCTS = {
    "MODIS/061/MOD13A1": Product(HALF_KM, VEGETATION, "16", "2000-02-18"),
    "MODIS/061/MOD13A3": Product(KM, VEGETATION, "month", "2000-02-01"),
    "MODIS/061/MYD13A3": Product(KM, VEGETATION, "month", "2002-07-01"),
    "MODIS/061/MOD11A1": Product(KM, _temperature(0), "1", "2000-02-24"),
    "MODIS/061/MOD11A2": Product(KM, _temperature(0), "8", "2000-02-18"),
    "MODIS/061/MYD11A2": Product(KM, _temperature(1.5), "8", "2002-07-04"),
    "MODIS/061/MOD16A2": Product(HALF_KM, EVAPORATION, "8", "2021-01-01"),
    "MODIS/061/MOD16A2GF": Product(HALF_KM, EVAPORATION, "8", "2000-01-01", "2025-12-31"),
    "MODIS/061/MOD15A2H": Product(HALF_KM, LEAF_AREA, "8", "2000-02-18"),
    "MODIS/061/MCD12Q1": Product(
        HALF_KM, {"LC_Type1": ("u1", lambda view: view.places.land_cover)}, "year", "2001-01-01", "2024-01-01"
    ),
    "UCSB-CHG/CHIRPS/PENTAD": Product(_degrees(0.05, 50), _inland(_rain(50, False)), "pentad", "1981-01-01"),
    "UCSB-CHC/CHIRPS/V3/PENTAD": Product(
        _degrees(0.05000000074505806, 60), _inland(_rain(60, False)), "pentad", "1981-01-01"
    ),
    "NASA/GPM_L3/IMERG_MONTHLY_V07": Product(_degrees(0.1, 90), _rain(90, True), "month", "1998-01-01", "2025-09-01"),
    "TRMM/3B43V7": Product(_degrees(0.25, 50), _rain(50, True), "month", "1998-01-01", "2019-12-01"),
    "NASA/GLDAS/V021/NOAH/G025/T3H": Product(_degrees(0.25, 90), GLDAS, "3-hour", "2000-01-01 03:00"),
    "ECMWF/ERA5_LAND/MONTHLY_AGGR": Product(
        _degrees(0.1, 90.05, -180.05), _inland(ERA5, ERA5_INLAND), "month", "1950-02-01", "2026-10-01"
    ),
    "USGS/SRTMGL1_003": Product(
        _degrees(ARC_SECOND, 60 + ARC_SECOND / 2, -180 - ARC_SECOND / 2), _heights("elevation", "i2")
    ),
    "CGIAR/SRTM90_V4": Product(_degrees(3 * ARC_SECOND, 60), _heights("elevation", "i2")),
    "COPERNICUS/DEM/GLO30_2024_1": Product(
        _degrees(ARC_SECOND, 90 + ARC_SECOND / 2, -180 - ARC_SECOND / 2),
        _heights("DEM", "f4"),
        "month",
        "2010-12-01",
        "2010-12-01",
    ),
    "JAXA/GPM_L3/GSMaP/v8/operational": Product(
        _degrees(0.1, 60), _rain(60, True, "hourlyPrecipRateGC"), "hour", "1998-01-01"
    ),
    "NOAA/CPC/Precipitation": Product(
        _degrees(0.5, 90), {"precipitation": ("f4", lambda view: 10 * view.rain())}, "1", "2006-01-01"
    ),
    "JRC/GHSL/P2023A/GHS_POP": Product(
        (MOLLWEIDE, (100, 0, -18_041_000, 0, -100, 9_000_000)),
        {"population_count": ("f4", lambda view: view.places.people_per_hectare * view.day / len(DAYS))},
        "5-year",
        "1975-01-01",
    ),
    "projects/climate-engine-pro/assets/ce-chirps-prelim-pentad": Product(
        _degrees(0.05, 60), _inland(_rain(60, False, seen_by="preliminary")), "pentad", "2025-01-01"
    ),
    "ECMWF/ERA5_LAND/DAILY_AGGR": Product(
        _degrees(0.1, 90.05, -180.05), _inland(ERA5_DAYS, ERA5_INLAND), "1", "1950-01-02", "2026-10-31"
    ),
    "NOAA/CDR/OISST/V2_1": Product(_degrees(0.25, 90), {"sst": _sea(27), "anom": _sea(0)}, "1", "1981-09-01"),
}
# How many days after the end of its period an image arrives. These come from producers' documents and users' logs.
LAG_DAYS = {"hour": 1, "3-hour": 45, "1": 3, "8": 10, "16": 18, "month": 18, "year": 240}
OWN_LAG_DAYS = {
    "projects/climate-engine-pro/assets/ce-chirps-prelim-pentad": 3,
    "ECMWF/ERA5_LAND/DAILY_AGGR": 7,
    "ECMWF/ERA5_LAND/MONTHLY_AGGR": 35,
    "NASA/GPM_L3/IMERG_MONTHLY_V07": 105,
}
# Final CHIRPS comes a month at a time, in the third week of the next.
FINAL_PENTAD_DAYS = 19
SUB_DAILY = {"hour": "h", "3-hour": "3h"}


def _schedule(product: Product) -> tuple[NDArray, NDArray]:
    """Each image's start time and its length in days."""
    if product.cadence is None:
        return np.array([FIRST_MS]), np.array([1])
    if product.cadence in SUB_DAILY:
        times = pd.date_range(product.start, product.end, freq=SUB_DAILY[product.cadence]).as_unit("ms").asi8
        return times, np.ones(len(times), int)
    if product.cadence.isdigit():
        starts = (DAYS.day_of_year - 1) % int(product.cadence) == 0
    else:
        starts = {
            "pentad": DAYS.day.isin(range(1, 27, 5)),
            "month": DAYS.day == 1,
            "year": DAYS.day_of_year == 1,
            "5-year": (DAYS.day_of_year == 1) & (DAYS.year % 5 == 0),
        }[product.cadence]
    days = np.flatnonzero(starts)
    kept = (DAYS[days] >= product.start) & (DAYS[days] <= product.end)
    return FIRST_MS + days[kept] * DAY_MS, np.diff(days, append=len(DAYS))[kept]


def record_on(asset: str, today: pd.Timestamp | None = None) -> dict[str, Any] | None:
    """With only the images that have arrived by that day. Without one, they all have."""
    whole = record(asset)
    # The population's epochs are projections, and so are there before their time.
    if today is None or whole is None or whole["type"] != "IMAGE_COLLECTION" or PRODUCTS[asset].cadence == "5-year":
        return whole
    return whole | {"times": whole["times"][_arrivals(asset) <= today.value // 1_000_000]}


@cache
def _arrivals(asset: str) -> NDArray:
    product = PRODUCTS[asset]
    times, lengths = _schedule(product)
    if asset in OWN_LAG_DAYS or product.cadence != "pentad":
        return times + (lengths + OWN_LAG_DAYS.get(asset, LAG_DAYS.get(str(product.cadence), 0))) * DAY_MS
    next_months = times.astype("datetime64[ms]").astype("datetime64[M]") + 1
    return next_months.astype("datetime64[ms]").astype(np.int64) + FINAL_PENTAD_DAYS * DAY_MS


@cache
def record(asset: str) -> dict[str, Any] | None:
    """What the store would hold for a catalog id, with a function in place of a file of pixels."""
    if asset == ADMIN_TABLE:
        return {"type": "TABLE", "features": _provinces()}
    if asset == DISTRICT_TABLE:
        return {"type": "TABLE", "features": _districts()}
    if asset not in PRODUCTS:
        return None
    product, salt = PRODUCTS[asset], list(PRODUCTS).index(asset)
    times, lengths = _schedule(product)
    first_days, bands = ((times - FIRST_MS) // DAY_MS).tolist(), list(product.bands.values())

    def read(image: int, band: int, cells: Cells) -> NDArray:
        dtype, make = bands[band]
        places = cells.derived(Places, lambda: Places(*cells.centres(WGS84)))
        values = np.asarray(make(View(places, first_days[image], lengths[image], salt)), float)
        return values.astype(dtype).astype(float) if dtype[0] == "f" else values.round()

    types = {name: dtype for name, (dtype, _) in product.bands.items()}
    return {
        "type": "IMAGE" if product.cadence is None else "IMAGE_COLLECTION",
        "bands": types,
        "sampled": [name for name in types if "Q" in name or name == "LC_Type1"],
        "crs": product.grid[0],
        "transform": product.grid[1],
        "times": times,
        "read": read,
    }


def _polygon(ring: list[list[float]], properties: dict[str, str]) -> dict[str, Any]:
    return {"geometry": {"type": "Polygon", "coordinates": [ring], "geodesic": False}, "properties": properties}


def _provinces() -> list[dict[str, Any]]:
    west, south, east, north = BOUNDS
    border = [[west + 0.5, south], [west + 0.66, south + 0.4], [west + 0.54, north]]
    rings = {
        "Western Province": [[west, south], *border, [west, north], [west, south]],
        "Eastern Province": [[east, south], [east, north], *border[::-1], [east, south]],
    }
    return [_polygon(ring, {"GAUL0_NAME": "Demoland", "GAUL1_NAME": name}) for name, ring in rings.items()]


def _districts() -> list[dict[str, Any]]:
    west, south, east, north = BOUNDS
    halves = {
        "South": shapely.box(west, south, east, south + 0.4),
        "North": shapely.box(west, south + 0.4, east, north),
    }
    districts = []
    for province in _provinces():
        whole, names = shapely.geometry.shape(province["geometry"]), province["properties"]
        for side, half in halves.items():
            ring = shapely.get_coordinates(whole.intersection(half)).tolist()
            districts.append(_polygon(ring, names | {"GAUL2_NAME": f"{side} {names['GAUL1_NAME'].split()[0]}"}))
    return districts
