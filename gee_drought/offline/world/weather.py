"""The world's true state at any place and month, from one seed, and the records that stations make of it."""

from collections.abc import Callable
from functools import cache, cached_property, lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SEED = 2018
BOUNDS = (100.0, 35.0, 101.2, 35.9)
"""Where the desert, the lake, the stations and the provinces are. The weather goes on beyond."""
GULF = (103.0, 35.0, 104.0, 36.0)
"""A square of sea to the east of Demoland."""
DROUGHT = ("2018-04", "2018-09")
MONTHS = pd.period_range("1950-01", "2026-11", freq="M")
DAYS = pd.date_range(MONTHS[0].start_time, MONTHS[-1].end_time)
MONTH_OF_DAY = DAYS.to_period("M").asi8 - MONTHS[0].ordinal
WAVES = 10
KELVIN = 273.15
PRELIMINARY_SHARE = 0.86
"""Preliminary satellite rain is this share of the final, and has errors of its own."""
OCEAN_POOLS = ((-145, 0, 1.2), (60, 0, 0.35), (100, -5, 0.45))
"""The longitude and latitude of each part of the sea that warms and cools by itself, and by how many degrees."""


class History:
    """Each anomaly is a month's weights on the same few waves, so any pixel of any month costs one dot product."""

    def __init__(self) -> None:
        rng = np.random.default_rng(SEED)
        self.wave_numbers = rng.normal(0, 2.6, (2, WAVES))
        self.phases = rng.uniform(0, 2 * np.pi, WAVES)
        wet, warm, self.rain_error, self.sensor_error = rng.normal(size=(4, len(MONTHS), WAVES + 1))
        self.wet = _persisting(wet, 0.25)
        dry = (DROUGHT[0] <= MONTHS) & (DROUGHT[1] >= MONTHS)
        self.wet[dry] *= 0.7
        self.wet[dry, 0] = -2.9
        self.warm = 0.7 * warm - 0.7 * self.wet
        self.soil = _persisting(self.wet, 0.55)
        self.green = _persisting(self.soil, 0.3)
        showers = rng.exponential(size=len(DAYS)) * ((rng.random(len(DAYS)) < 0.35) | (DAYS.day == 15))
        self.rain_share = showers / np.bincount(MONTH_OF_DAY, showers)[MONTH_OF_DAY]
        self.daily_warmth = rng.normal(0, 1.5, len(DAYS))
        self.luck = rng.random((len(DAYS) + 64, 4))
        self.model_error, self.early_error = (rng.normal(size=(len(MONTHS), WAVES + 1)) for _ in range(2))
        self.ocean = _persisting(rng.normal(size=(len(MONTHS), len(OCEAN_POOLS))), 0.9)


def _persisting(shocks: NDArray, memory: float) -> NDArray:
    """A loop, because importing SciPy's filters takes far longer."""
    states = np.sqrt(1 - memory**2) * shocks
    for month in range(1, len(states)):
        states[month] += memory * states[month - 1]
    return states


history = cache(History)


def summer(month: int) -> float:
    """0 in January and 1 in July."""
    return 0.5 - 0.5 * np.cos(month % 12 * np.pi / 6)


class Places:
    def __init__(self, lon: NDArray, lat: NDArray) -> None:
        self.lon, self.lat = lon, lat
        self.east, self.north = lon - BOUNDS[0], lat - BOUNDS[1]
        self.monthly: Callable[[str, int], NDArray] = lru_cache(16)(
            lambda name, month: getattr(self, f"_{name}")(month)
        )
        """A quantity in the month with this position in MONTHS."""

    @cached_property
    def waves(self) -> NDArray:
        angles = history().wave_numbers.T @ np.stack([self.east, self.north]) + history().phases[:, None]
        return np.vstack([np.full(len(self.lon), 0.75), np.cos(angles) * np.sqrt(2 * (1 - 0.75**2) / WAVES)])

    @cached_property
    def elevation(self) -> NDArray:
        hills = 90 * np.sin(23 * self.east + 3 * np.sin(9 * self.north)) * np.cos(19 * self.north)
        return 900 + 450 * np.sin(2.4 * self.east - 1.2) * np.sin(3 * self.north + 0.4) + hills

    @cached_property
    def aridity(self) -> NDArray:
        return np.exp(-(((self.east - 0.1) / 0.45) ** 2) - ((self.north - 0.8) / 0.35) ** 2)

    @cached_property
    def is_desert(self) -> NDArray:
        return self.aridity > 0.55

    @cached_property
    def is_water(self) -> NDArray:
        is_lake = ((self.east - 0.93) / 0.1) ** 2 + ((self.north - 0.22) / 0.06) ** 2 < 1
        return is_lake | (self.degrees_inland < 0)

    @cached_property
    def degrees_inland(self) -> NDArray:
        """From the gulf. Negative in it."""
        west, south, east, north = GULF
        return np.maximum.reduce([west - self.lon, self.lon - east, south - self.lat, self.lat - north])

    @cached_property
    def lushness(self) -> NDArray:
        patches = np.sin(31 * self.east + 2 * np.cos(17 * self.north)) * np.sin(27 * self.north)
        return (1 - self.aridity) * (0.8 + 0.2 * patches)

    @cached_property
    def land_cover(self) -> NDArray:
        town = np.hypot(self.east - 0.6, self.north - 0.4) < 0.03
        kinds = [self.is_water, self.is_desert, town, self.aridity > 0.35, self.elevation > 1150, self.north < 0.35]
        return np.select(kinds, [17, 16, 13, 7, 5, 12], 10).astype(float)

    @cached_property
    def people_per_hectare(self) -> NDArray:
        town = 40 * np.exp(-((np.hypot(self.east - 0.6, self.north - 0.4) / 0.025) ** 2))
        return (town + 0.3 * self.lushness) * ~self.is_water

    @cached_property
    def is_sea(self) -> NDArray:
        """The tropics, but for an island where Sumatra is."""
        is_island = (np.abs(self.lon - 105) < 5) & (np.abs(self.lat + 2.5) < 2.5)
        return (np.abs(self.lat) < 25) & ~is_island

    @cached_property
    def pools(self) -> NDArray:
        lon, lat, degrees = np.array(OCEAN_POOLS).T[..., None]
        return degrees * np.exp(-(((self.lon - lon) / 30) ** 2) - ((self.lat - lat) / 15) ** 2)

    def anomaly(self, name: str, month: int) -> NDArray:
        return getattr(history(), name)[month] @ self.waves

    def _rain(self, month: int) -> NDArray:
        normal = (22 + 75 * summer(month)) * (1 - 0.7 * self.aridity)
        return normal * np.exp(0.5 * self.anomaly("wet", month) - 0.125)

    def _satellite_rain(self, month: int) -> NDArray:
        return self.monthly("rain", month) * np.exp(0.2 * self.anomaly("rain_error", month))

    def _preliminary_rain(self, month: int) -> NDArray:
        return (
            PRELIMINARY_SHARE * self.monthly("satellite_rain", month) * np.exp(0.1 * self.anomaly("early_error", month))
        )

    def _model_rain(self, month: int) -> NDArray:
        return self.monthly("rain", month) * np.exp(0.25 * self.anomaly("model_error", month))

    def _air(self, month: int) -> NDArray:
        return 8 + 21 * summer(month) - 0.0055 * self.elevation + 1.1 * self.anomaly("warm", month)

    def _sea_anomaly(self, month: int) -> NDArray:
        return history().ocean[month] @ self.pools

    def _soil(self, month: int) -> NDArray:
        return (0.25 - 0.13 * self.aridity) * np.exp(0.13 * self.anomaly("soil", month))

    def _ndvi(self, month: int) -> NDArray:
        return 0.07 + self.lushness * (0.22 + 0.4 * summer(month)) * np.exp(0.09 * self.anomaly("green", month)).clip(
            0, 1.4
        )

    def _ground(self, month: int) -> NDArray:
        return self.monthly("air", month) + 4 - 4 * self.monthly("ndvi", month) - 0.5 * self.anomaly("soil", month)

    def _pet(self, month: int) -> NDArray:
        """Millimetres a day."""
        return 0.8 + 0.19 * np.maximum(self.monthly("air", month), 0)

    def _et(self, month: int) -> NDArray:
        return self.monthly("pet", month) * 2.2 * self.monthly("soil", month)

    def _day_surface(self, month: int) -> NDArray:
        bare = 9 * (0.8 - self.monthly("ndvi", month))
        return KELVIN + self.monthly("ground", month) + 3 + bare + 0.7 * self.anomaly("sensor_error", month)

    def _night_surface(self, month: int) -> NDArray:
        return KELVIN + self.monthly("ground", month) - 7 - 3 * self.aridity - 0.7 * self.anomaly("sensor_error", month)


# --- Daily station records that follow from the world's weather.

MARGIN = 0.03


def station_tables(count: int, first_year: int, last_year: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sites and daily records, in the tidy layout. A few runs of days are missing, as in any network."""
    from scipy.stats import qmc

    rng = np.random.default_rng(SEED)
    corners = np.array(BOUNDS[:2]) + MARGIN, np.array(BOUNDS[2:]) - MARGIN
    lon, lat = qmc.scale(qmc.Halton(2, scramble=False).random(2 * count + 1)[1:], *corners).round(4).T
    ashore = np.flatnonzero(~Places(lon, lat).is_water)[:count]
    places = Places(lon[ashore], lat[ashore])
    ids = [f"G{number:03d}" for number in range(1, count + 1)]
    sites = {"station_id": ids, "name": [f"Generated {each}" for each in ids], "lat": places.lat, "lon": places.lon}

    days = np.flatnonzero((DAYS.year >= first_year) & (DAYS.year <= last_year))
    months, month_of_day = np.unique(MONTH_OF_DAY[days], return_inverse=True)
    rain, air, ground, soil = (
        np.stack([places.monthly(name, month) for month in months])[month_of_day]
        for name in ("rain", "air", "ground", "soil")
    )
    local_showers = rng.lognormal(0, 0.15, (len(months), count))[month_of_day]
    rain = rain * local_showers * history().rain_share[days, None]
    warmth = history().daily_warmth[days, None] + rng.normal(0, 0.5, rain.shape)
    half_range = 6 - 2 * (rain > 0) + rng.uniform(-1, 1, rain.shape)
    columns = {
        "precip_mm": rain,
        "tmax_c": air + warmth + half_range,
        "tmin_c": air + warmth - half_range,
        "ground_temp_c": ground + warmth,
        "rh_pct": np.clip(20 + 140 * soil + 15 * (rain > 0) + rng.normal(0, 4, rain.shape), 10, 100),
        "wind_ms": rng.gamma(6, 0.35, rain.shape),
        "sunshine_h": np.clip(7.5 - 4.5 * (rain > 0) + rng.normal(0, 0.8, rain.shape), 0, 9.3),
    }
    silent = (rng.random((len(months), count)) < 0.004)[month_of_day] & (DAYS.day[days] > 10)[:, None]
    records = pd.DataFrame(
        {
            "station_id": np.repeat(ids, len(days)),
            "date": np.tile(DAYS[days].strftime("%Y-%m-%d"), count),
            **{name: values.T.ravel().round(1) for name, values in columns.items()},
        }
    )
    return pd.DataFrame({**sites, "elevation_m": places.elevation.round()}), records[~silent.T.ravel()]


def soil_table(count: int, first_year: int, last_year: int) -> pd.DataFrame:
    """Monthly soil moisture, in percent of volume, at the first `count` stations of any network."""
    sites, _ = station_tables(count, first_year, first_year)
    places = Places(sites["lon"].to_numpy(), sites["lat"].to_numpy())
    months = np.flatnonzero((MONTHS.year >= first_year) & (MONTHS.year <= last_year))
    soil = 100 * np.stack([places.monthly("soil", int(month)) for month in months])
    measured = soil + np.random.default_rng(SEED).normal(0, 1.5, soil.shape)
    return pd.DataFrame(
        {
            "station_id": np.tile(sites["station_id"], len(months)),
            "month": np.repeat(MONTHS[months].astype(str), count),
            "soil_moisture": measured.ravel().round(1),
        }
    )
