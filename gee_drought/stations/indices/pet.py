"""Potential evapotranspiration: the formulas, and their use on whichever variables the stations report."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.stations.settings import PET_METHODS
from gee_drought.stations.variables import Floats

# --- The formulas, in mm/day, from arrays that broadcast. Degrees, Celsius, metres and MJ/m2/day. Equation numbers are
# those of FAO Irrigation and Drainage Paper 56. Thornthwaite and Hargreaves keep the rounded constants of R's SPEI
# package, so that results can be compared with it.


def mid_month_day(months: pd.PeriodIndex) -> Floats:
    """Day of the year of the 15th, or of 14 February in a common year."""
    last_day = np.asarray(months.day_of_year, dtype=float)
    days = np.asarray(months.days_in_month)
    return last_day - days + np.where(days == 28, 14, 15)


def _sunset_angle(lat: Floats, declination: Floats) -> Floats:
    # Clipping gives polar night and midnight sun.
    return np.arccos(np.clip(-np.tan(np.radians(lat)) * np.tan(declination), -1, 1))


def daylight_hours(lat: Floats, day: Floats) -> Floats:
    return 24 / np.pi * _sunset_angle(lat, 0.409 * np.sin(2 * np.pi / 365 * day - 1.39))


def _top_radiation(lat: Floats, year_angle: Floats, constant: float) -> Floats:
    """Equation 21."""
    declination, phi = 0.409 * np.sin(year_angle - 1.39), np.radians(lat)
    sunset = _sunset_angle(lat, declination)
    height = sunset * np.sin(phi) * np.sin(declination) + np.cos(phi) * np.cos(declination) * np.sin(sunset)
    return constant * (1 + 0.033 * np.cos(year_angle)) * height


def heat_index(tmean: pd.DataFrame) -> Floats:
    """Thornthwaite's I for each column of monthly temperatures; missing unless all twelve months occur."""
    normals = tmean.groupby(tmean.index.month).mean().reindex(range(1, 13)).to_numpy()
    return ((np.maximum(normals, 0) / 5) ** 1.514).sum(axis=0)


def thornthwaite(tmean: Floats, heat: Floats, lat: Floats, day: Floats) -> Floats:
    daylight = 24 / np.pi * _sunset_angle(lat, 0.4093 * np.sin(2 * np.pi * day / 365 - 1.405))
    # Dividing by a heat index near zero would give a barely thawed summit more evaporation than a desert.
    thaws, heat = heat > 0, np.maximum(heat, 1)
    power = 6.75e-7 * heat**3 - 7.71e-5 * heat**2 + 0.01792 * heat + 0.49239
    return thaws * 16 / 30 * daylight / 12 * (10 * np.maximum(tmean, 0) / heat) ** power


def hargreaves(tmax: Floats, tmin: Floats, lat: Floats, day: Floats) -> Floats:
    radiation = _top_radiation(lat, 0.0172 * day, 37.6)
    return np.maximum(0, 0.0023 * 0.408 * radiation * ((tmax + tmin) / 2 + 17.8) * np.sqrt(np.maximum(0, tmax - tmin)))


def saturation_pressure(temperature: Floats) -> Floats:
    """Equation 11, in kPa."""
    return 0.6108 * np.exp(17.27 * temperature / (temperature + 237.3))


def solar_radiation(sunshine: Floats, lat: Floats, day: Floats) -> Floats:
    """Equation 35, from hours of sunshine a day."""
    share = np.minimum(sunshine / np.maximum(daylight_hours(lat, day), 1e-9), 1)
    return (0.25 + 0.5 * share) * _top_radiation(lat, 2 * np.pi / 365 * day, 24 * 60 * 0.0820 / np.pi)


def penman_monteith(
    tmax: Floats,
    tmin: Floats,
    vapour_kpa: Floats,
    wind_2m: Floats,
    radiation: Floats,
    soil_flux: Floats | float,
    lat: Floats,
    elevation: Floats,
    day: Floats,
) -> Floats:
    """Equation 6: the grass reference."""
    tmean = (tmax + tmin) / 2
    slope = 4098 * saturation_pressure(tmean) / (tmean + 237.3) ** 2
    gamma = 0.000665 * 101.3 * (1 - 0.0065 * elevation / 293) ** 5.26
    deficit = (saturation_pressure(tmax) + saturation_pressure(tmin)) / 2 - vapour_kpa
    clear_sky = (0.75 + 2e-5 * elevation) * _top_radiation(lat, 2 * np.pi / 365 * day, 24 * 60 * 0.0820 / np.pi)
    # The lower bound (ASCE 2005) keeps long-wave loss positive under thick cloud and in polar night.
    clearness = np.clip(radiation / np.maximum(clear_sky, 1e-9), 0.3, 1)
    emitted = 4.903e-9 * ((tmax + 273.16) ** 4 + (tmin + 273.16) ** 4) / 2
    net = 0.77 * radiation - emitted * (0.34 - 0.14 * np.sqrt(vapour_kpa)) * (1.35 * clearness - 0.35)
    demand = 0.408 * slope * (net - soil_flux) + gamma * 900 / (tmean + 273) * wind_2m * deficit
    return np.maximum(0, demand / (slope + gamma * (1 + 0.34 * wind_2m)))


# --- PET from whichever variables the stations report.

NEEDS = {
    "thornthwaite": "a latitude and tmean_c (or tmax_c and tmin_c) in all twelve months",
    "hargreaves": "a latitude, tmax_c and tmin_c",
    "penman-monteith": "a latitude, an elevation, tmax_c, tmin_c, wind_ms, and sunshine_h or radiation_mj",
}


def check_method(method: str) -> None:
    if method not in PET_METHODS:
        raise DroughtError(f"{method!r} is not a PET method. {suggest(method, PET_METHODS)}")


def fit_climate(monthly: Mapping[str, pd.DataFrame], rows: slice) -> Floats:
    """What PET takes from the reference period (2 x stations): the heat index, and 1 where humidity is measured.

    A station uses humidity in every month or in none, since a switch between the two would look like a drought.
    """
    absent = monthly["precip_mm"] * np.nan
    tmean, humidity = (monthly.get(name, absent).iloc[rows] for name in ("tmean_c", "rh_pct"))
    return np.array([heat_index(tmean), 2 * humidity.count() > tmean.count()], dtype=float)


def pet_rate(
    method: str,
    weather: Mapping[str, Floats],
    climate: Floats,
    lat: Floats,
    elevation: Floats,
    day: Floats,
    soil_flux: Floats | float = 0.0,
) -> Floats:
    """PET in mm/day, missing wherever an input is."""
    given = defaultdict(lambda: np.full(weather["precip_mm"].shape, np.nan), weather)
    heat, uses_humidity = climate
    if method == "thornthwaite":
        return thornthwaite(given["tmean_c"], heat, lat, day)
    tmax, tmin = given["tmax_c"], given["tmin_c"]
    if method == "hargreaves":
        return hargreaves(tmax, tmin, lat, day)
    at_dawn = saturation_pressure(tmin)
    measured = (saturation_pressure(tmax) + at_dawn) / 2 * np.minimum(given["rh_pct"], 100) / 100
    vapour = np.where(uses_humidity == 0, at_dawn, measured)
    radiation = given["radiation_mj"]
    radiation = np.where(np.isnan(radiation), solar_radiation(given["sunshine_h"], lat, day), radiation)
    return penman_monteith(tmax, tmin, vapour, given["wind_ms"], radiation, soil_flux, lat, elevation, day)


def monthly_pet(method: str, monthly: Mapping[str, pd.DataFrame], sites: pd.DataFrame, climate: Floats) -> Floats:
    """PET in mm/month (months x stations)."""
    months = monthly["precip_mm"].index
    soil_flux: Floats | float = 0.0
    if method == "penman-monteith" and {"tmax_c", "tmin_c"} <= monthly.keys():
        # FAO-56 equation 44 looks back only, so that a new month never rewrites an old one.
        soil_flux = 0.14 * ((monthly["tmax_c"] + monthly["tmin_c"]) / 2).diff().fillna(0).to_numpy()
    weather = {name: frame.to_numpy() for name, frame in monthly.items()}
    lat, elevation = sites["lat"].to_numpy(), sites["elevation_m"].to_numpy()
    rate = pet_rate(method, weather, climate, lat, elevation, mid_month_day(months)[:, None], soil_flux)
    return rate * np.asarray(months.days_in_month)[:, None]
