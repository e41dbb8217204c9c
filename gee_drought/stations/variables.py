"""The weather variables that are read: their usual column names, their units and their physical limits."""

import math
import re
import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError, suggest

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Unit:
    """A value in this unit is `(value + offset) * factor` in the variable's own."""

    factor: float = 1.0
    offset: float = 0.0
    # In monthly records: 1 where a daily rate must become a total, -1 for the reverse.
    days_power: int = 0
    name: str = field(default="", compare=False)


@dataclass(frozen=True)
class Variable:
    units: dict[str, Unit]
    limits: tuple[float, float]
    aliases: str


TEMPERATURE_UNITS = {"C": Unit(), "F": Unit(5 / 9, -32), "K": Unit(1, -273.15)}
HUMIDITY_UNITS = {"%": Unit(), "fraction": Unit(100)}
RAIN_UNITS = {"mm": Unit(), "cm": Unit(10), "in": Unit(25.4), "points": Unit(0.254), "mm/day": Unit(days_power=1)}
WIND_UNITS = {"m/s": Unit(), "km/h": Unit(1 / 3.6), "mph": Unit(0.44704), "knots": Unit(1852 / 3600)}
SUN_UNITS = {"h": Unit(), "min": Unit(1 / 60), "h/month": Unit(days_power=-1), "min/month": Unit(1 / 60, 0, -1)}
RADIATION_UNITS = {"MJ/m2": Unit(), "W/m2": Unit(0.0864), "J/cm2": Unit(0.01), "kWh/m2": Unit(3.6)}

# Limits lie just outside the world records for one day.
VARIABLES = {
    "precip_mm": Variable(
        RAIN_UNITS,
        (0, 1900),
        "precip precipitation prcp prec pre ppt pp pr p pcp rr rrr rain rainfall precipitacao precipitacion "
        "precipitations chuva lluvia pluie niederschlag neerslag осадки 降水 降水量 降雨 降雨量 pretime2020",
    ),
    "tmean_c": Variable(
        TEMPERATURE_UNITS,
        (-90, 50),
        "tmean tavg tave tmed tmoy tm tg tas t t2m tem temp temperature temperatura temperatur meantemp tempmean "
        "temperaturamedia температура 气温 平均气温 平均温度",
    ),
    "tmax_c": Variable(
        TEMPERATURE_UNITS, (-90, 60), "tmax tx tmx tasmax maxt tempmax temperaturamaxima 最高气温 日最高气温 最高温度"
    ),
    "tmin_c": Variable(
        TEMPERATURE_UNITS, (-95, 45), "tmin tn tmn tasmin mint tempmin temperaturaminima 最低气温 日最低气温 最低温度"
    ),
    "ground_temp_c": Variable(
        TEMPERATURE_UNITS, (-95, 85), "groundtemp gst groundsurfacetemp surfacetemp 地温 地表温度 平均地表气温"
    ),
    "rh_pct": Variable(
        HUMIDITY_UNITS, (0, 105), "rh rhu rhum hurs humidity relativehumidity umidaderelativadoar 相对湿度 平均相对湿度"
    ),
    "wind_ms": Variable(WIND_UNITS, (0, 75), "wind windspeed ws wspd u2 awnd sfcwind ventovelocidade 风速 平均风速"),
    "sunshine_h": Variable(SUN_UNITS, (0, 24), "sunshine sun ssd ssh tsun sunshineduration insolacao 日照 日照时数"),
    "radiation_mj": Variable(RADIATION_UNITS, (0, 50), "radiation rs srad rsds solarradiation globalradiation"),
}
TEMPERATURES = ("tmean_c", "tmax_c", "tmin_c", "ground_temp_c")
MAX_MONTHLY_RAIN_MM = 9500

UNIT_SPELLINGS = {
    "C": "degc celsius degreec degreesc degreescelsius oc",
    "F": "degf fahrenheit degreesf degreesfahrenheit",
    "K": "kelvin degk",
    "mm": "millimetre millimetres millimeter millimeters mmmonth kgm2 lm2 毫米",
    "cm": "centimetre centimetres centimeter centimeters",
    "in": "inch inches",
    "mm/day": "mmd",
    "%": "pct percent",
    "m/s": "mps ms1",
    "km/h": "kph",
    "knots": "kt kn kts",
    "h": "hours hour hr hrs hday",
    "min": "minutes",
    "MJ/m2": "mj mjm2day mjm2d mjmm",
    "kWh/m2": "kwhm2day kwhrm2day",
}


@lru_cache(4096)
def fold(text: str) -> str:
    """Letters and digits only, without case or accents, so that spellings of one name compare equal."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", text.replace("%", "pct")).casefold())


def parse_unit(variable: str, text: str) -> Unit:
    """A unit of the variable, with an optional scale in front: 'F', 'inches', '0.1 mm', 'tenths'."""
    units = VARIABLES[variable].units
    spelled = re.sub(r"^(tenths?( of)?( an?\b)?|1/10(?!\d))", "0.1", text.strip().casefold())
    spelled = re.sub(r"^(hundredths?( of)?( an?\b)?|1/100(?!\d))", "0.01", spelled)
    number = re.match(r"\d*[.,]?\d+", spelled)
    scale = float(number[0].replace(",", ".")) if number else 1.0
    word = fold(spelled[number.end() :] if number else spelled)
    for name, unit in units.items():
        if scale and (word in (fold(name), *UNIT_SPELLINGS.get(name, "").split()) or (number and not word)):
            spelling = name if scale == 1 else f"{scale:g} {name}"
            return Unit(unit.factor * scale, unit.offset / scale, unit.days_power, spelling)
    raise DroughtError(
        f"{text!r} is not a unit of {variable}. {suggest(text, units)} A scale may precede it: '0.1 mm'."
    )


def own_unit(variable: str) -> str:
    return next(iter(VARIABLES[variable].units))


def variables_named(key: str) -> tuple[str, ...]:
    """The variables that a settings key means: 'tmax_c' or 'tmax' for one, 'temperature' for all of them."""
    if key == "temperature":
        return TEMPERATURES
    return tuple(name for name, known in VARIABLES.items() if key == name or fold(key) in known.aliases.split())


def wind_to_2m(height_m: float) -> float:
    """FAO-56 equation 47: the factor from wind at this height to wind at 2 m."""
    return 1.0 if height_m == 2 else 4.87 / math.log(67.8 * height_m - 5.42)
