"""The variables that features are made from, and the catalog products that supply them. One record each."""

from dataclasses import dataclass
from typing import Literal

from gee_drought.core.errors import DroughtError, suggest

Cadence = Literal["hour", "3-hour", "day", "pentad", "8-day", "dekad", "16-day", "month", "year", "static"]
Kind = Literal["mean", "total", "rate"]

SECONDS_PER_DAY = 86_400
LATENT_HEAT_J_PER_KG = 2.45e6
KELVIN_AT_FREEZING = 273.15


@dataclass(frozen=True)
class Variable:
    units: str
    limits: tuple[float, float]
    """The physical range of one image's values. What lies outside it is a fill value, and is missing."""
    neutral: float = 0.0
    """What a model is given where a pixel never has this variable."""
    kind: Kind = "mean"
    static: bool = False
    is_rain: bool = False
    """Rain is never filled in, is summed over a window, and has an SPI."""
    is_ours: bool = True


# Just above the world's records. Models leave traces of rain below zero, which count as none.
RAIN_LIMITS_MM, MOST_DAILY_RAIN_MM = (-0.5, 9500), 1900
UNITLESS_LIMITS = (-90, 90)

_TERRA_OR_AQUA = {
    "ndvi": Variable("1", (-1, 1), 0.2),
    "evi": Variable("1", (-1, 1), 0.1),
    "red": Variable("1", (-0.1, 1.6), 0.15),
    "nir": Variable("1", (-0.1, 1.6), 0.25),
    "lst": Variable("K", (150, 400), 295),
    "lst_night": Variable("K", (150, 400), 280),
}
_VIEWS = ("lst", "lst_night", "ndvi", "evi", "red", "nir")
GROUND_INPUTS = (*_VIEWS, *(f"{name}_aqua" for name in _VIEWS))
"""What LST is reconstructed from, beside elevation."""
PRECIPITATION, TEMPERATURE = "precipitation", "temperature"
VARIABLES = {
    PRECIPITATION: Variable("mm", RAIN_LIMITS_MM, kind="total", is_rain=True),
    TEMPERATURE: Variable("K", (180, 335), 288),
    **_TERRA_OR_AQUA,
    # A second satellite's view, which only LST reconstruction reads.
    **{f"{name}_aqua": variable for name, variable in _TERRA_OR_AQUA.items()},
    "soil_moisture": Variable("m3/m3", (-0.05, 1), 0.2),
    # Dew and frost make evaporation negative.
    "et": Variable("mm", (-90, 2000), kind="total"),
    "pet": Variable("mm", (-90, 2000), kind="total"),
    "lai": Variable("m2/m2", (0, 20)),
    "landcover": Variable("IGBP class", (1, 17), static=True),
    "elevation": Variable("m", (-500, 9000), static=True),
}


@dataclass(frozen=True)
class Quality:
    band: str
    fields: tuple[tuple[int, int, int], ...]
    """First bit, number of bits and highest accepted value."""


UNKNOWN_RANGE = (-1e20, 1e20)
"""Of a user's own variable. NetCDF's and GeoTIFF's customary fill values for floats lie beyond it."""
FILL_VALUES = (-999, -9999, -99999, -32767, -32768)
"""Where the range is unknown, these are gaps."""


@dataclass(frozen=True)
class Layer:
    """One band. Physical value = raw x scale + offset; for a rate, that is the amount a day."""

    band: str
    scale: float = 1.0
    offset: float = 0.0
    kind: Kind = "mean"
    valid: tuple[float, float] | None = None
    quality: Quality | None = None
    stamp_hours: int = 0
    """How long after the start of its period an image is dated."""


@dataclass(frozen=True)
class Ending:
    last_month: str
    advice: str

    def __str__(self) -> str:
        return f"ends with {self.last_month}; {self.advice}"


@dataclass(frozen=True)
class Product:
    asset: str
    cadence: Cadence
    layers: dict[str, Layer]
    credit: str
    min_share: float = 0.5
    """The part of a month that a mean needs."""
    continued_by: str | None = None
    """A collection with the same bands that supplies the months this one lacks so far."""
    ending: Ending | None = None
    """Where its producer has ended it, or plans to."""
    tile_degrees: float | None = None
    """The cell size at which a tiled collection is mosaicked."""
    latitude: float = 90
    """How far north and south it reaches."""
    shore_pixels: int = 0
    """For a product that lacks land along the coast: how many pixels outwards its values are carried."""
    early: "Product | None" = None
    """Its prompt twin."""


_VI_QUALITY = Quality("SummaryQA", ((0, 2, 1),))
_VEGETATION = {
    "ndvi": Layer("NDVI", 1e-4, valid=(-2000, 10000), quality=_VI_QUALITY),
    "evi": Layer("EVI", 1e-4, valid=(-2000, 10000), quality=_VI_QUALITY),
    "red": Layer("sur_refl_b01", 1e-4, valid=(0, 10000), quality=_VI_QUALITY),
    "nir": Layer("sur_refl_b02", 1e-4, valid=(0, 10000), quality=_VI_QUALITY),
}
_PRODUCED_WITHIN_2_K = ((0, 2, 1), (6, 2, 1))
_TEMPERATURE = {
    "lst": Layer("LST_Day_1km", 0.02, valid=(7500, 65535), quality=Quality("QC_Day", _PRODUCED_WITHIN_2_K)),
    "lst_night": Layer("LST_Night_1km", 0.02, valid=(7500, 65535), quality=Quality("QC_Night", _PRODUCED_WITHIN_2_K)),
}
_EVAPORATION = {
    name: Layer(name.upper(), 0.1, kind="total", valid=(-32767, 32700), quality=Quality("ET_QC", ((5, 3, 3),)))
    for name in ("et", "pet")
}
_LEAF_AREA = {"lai": Layer("Lai_500m", 0.1, valid=(0, 100), quality=Quality("FparLai_QC", ((0, 1, 0),)))}
_PENTAD_RAIN = {"precipitation": Layer("precipitation", kind="total")}
_HOURLY_RAIN = {"precipitation": Layer("precipitation", 24, kind="rate")}
# One hour can be far wetter than any day's mean.
_GSMAP = {"precipitation": Layer("hourlyPrecipRateGC", 24, kind="rate", valid=(0, 1000))}
# Its unit is listed as mm, but it is described, and has the range, of tenths.
_CPC = {"precipitation": Layer("precipitation", 0.1, kind="total")}
_GLDAS = {
    "soil_moisture": Layer("SoilMoi0_10cm_inst", 0.01),
    "et": Layer("Evap_tavg", SECONDS_PER_DAY, kind="rate", stamp_hours=3),
    "pet": Layer("PotEvap_tavg", SECONDS_PER_DAY / LATENT_HEAT_J_PER_KG, kind="rate", stamp_hours=3),
}
_ERA5 = {
    "precipitation": Layer("total_precipitation_sum", 1000, kind="total"),
    "temperature": Layer("temperature_2m"),
    "lst": Layer("skin_temperature"),
    "soil_moisture": Layer("volumetric_soil_water_layer_2"),
    "et": Layer("total_evaporation_sum", -1000, kind="total"),
    "pet": Layer("potential_evaporation_sum", -1000, kind="total"),
}
_MODIS = "MODIS collection 6.1, NASA LP DAAC"
_TERRA_ENDS = Ending("2027-02", "that is the plan for the Terra satellite")
_AQUA_ENDS = Ending("2027-09", "that is the plan for the Aqua satellite")
_CHIRPS = "CHIRPS, Climate Hazards Center, UC Santa Barbara"
_ERA5_LAND = "ERA5-Land, Copernicus Climate Change Service"
# A community asset, which may vanish. Its page says version 2, and its dates say version 3.
_CHIRPS_PRELIMINARY = Product(
    "projects/climate-engine-pro/assets/ce-chirps-prelim-pentad", "pentad", _PENTAD_RAIN, _CHIRPS
)
_ERA5_DAYS = Product(
    "ECMWF/ERA5_LAND/DAILY_AGGR",
    "day",
    {name: _ERA5[name] for name in (PRECIPITATION, TEMPERATURE)},
    _ERA5_LAND,
    shore_pixels=2,
)

# The ocean is a few numbers a month, and no grid, so it is no variable.
OCEAN, OISST = "ocean", "oisst"

SOURCES = {
    "mod13a1": Product("MODIS/061/MOD13A1", "16-day", _VEGETATION, _MODIS, min_share=0.4, ending=_TERRA_ENDS),
    "mod13a3": Product("MODIS/061/MOD13A3", "month", _VEGETATION, _MODIS, ending=_TERRA_ENDS),
    "myd13a3": Product("MODIS/061/MYD13A3", "month", _VEGETATION, _MODIS, ending=_AQUA_ENDS),
    "mod11a1": Product("MODIS/061/MOD11A1", "day", _TEMPERATURE, _MODIS, min_share=0.2, ending=_TERRA_ENDS),
    "mod11a2": Product("MODIS/061/MOD11A2", "8-day", _TEMPERATURE, _MODIS, ending=_TERRA_ENDS),
    "myd11a2": Product("MODIS/061/MYD11A2", "8-day", _TEMPERATURE, _MODIS, ending=_AQUA_ENDS),
    "mod16a2": Product(
        "MODIS/061/MOD16A2GF", "8-day", _EVAPORATION, _MODIS, continued_by="MODIS/061/MOD16A2", ending=_TERRA_ENDS
    ),
    "mod15a2h": Product("MODIS/061/MOD15A2H", "8-day", _LEAF_AREA, _MODIS, ending=_TERRA_ENDS),
    "mcd12q1": Product("MODIS/061/MCD12Q1", "year", {"landcover": Layer("LC_Type1", valid=(1, 17))}, _MODIS),
    "chirps-v3": Product(
        "UCSB-CHC/CHIRPS/V3/PENTAD", "pentad", _PENTAD_RAIN, _CHIRPS, latitude=60, early=_CHIRPS_PRELIMINARY
    ),
    "chirps-v2": Product(
        "UCSB-CHG/CHIRPS/PENTAD",
        "pentad",
        _PENTAD_RAIN,
        _CHIRPS,
        ending=Ending("2026-12", "use chirps-v3"),
        latitude=50,
    ),
    "imerg": Product(
        "NASA/GPM_L3/IMERG_MONTHLY_V07",
        "month",
        _HOURLY_RAIN,
        "GPM IMERG V07, NASA GES DISC",
        ending=Ending("2025-09", "use chirps-v3 or era5-land"),
    ),
    "trmm": Product(
        "TRMM/3B43V7",
        "month",
        _HOURLY_RAIN,
        "TRMM 3B43, NASA GES DISC",
        ending=Ending("2019-12", "use chirps-v3"),
        latitude=50,
    ),
    "gsmap": Product("JAXA/GPM_L3/GSMaP/v8/operational", "hour", _GSMAP, "GSMaP version 8, JAXA", latitude=60),
    "cpc": Product("NOAA/CPC/Precipitation", "day", _CPC, "CPC Global Unified Precipitation, NOAA PSL"),
    "gldas": Product("NASA/GLDAS/V021/NOAH/G025/T3H", "3-hour", _GLDAS, "GLDAS 2.1 Noah, NASA GES DISC", min_share=0.9),
    "era5-land": Product("ECMWF/ERA5_LAND/MONTHLY_AGGR", "month", _ERA5, _ERA5_LAND, shore_pixels=2, early=_ERA5_DAYS),
    "srtm": Product("USGS/SRTMGL1_003", "static", {"elevation": Layer("elevation")}, "SRTM, NASA and USGS"),
    "srtm90": Product("CGIAR/SRTM90_V4", "static", {"elevation": Layer("elevation")}, "SRTM 90 m, NASA and CGIAR-CSI"),
    "copernicus-dem": Product(
        "COPERNICUS/DEM/GLO30_2024_1",
        "static",
        {"elevation": Layer("DEM")},
        "Copernicus DEM GLO-30, DLR and Airbus, provided by the European Union and ESA",
        tile_degrees=1 / 3600,
    ),
}

LAND_COVER_SOURCE = "mcd12q1"
WATER = 0
LAND_COVER = {
    "forest": (1, 2, 3, 4, 5),
    "shrubland": (6, 7, 8, 9),
    "grassland": (10, 11),
    "cropland": (12, 14),
    "built-up": (13,),
    "barren": (15, 16),
}
"""The IGBP classes in each of ours, which are numbered from 1 in this order."""


def check_land_cover(name: str | None) -> None:
    if name is not None and name not in LAND_COVER:
        raise DroughtError(f"There is no land cover class {name!r}. {suggest(name, LAND_COVER)}")


def land_cover_code(name: str) -> int:
    return list(LAND_COVER).index(name) + 1
