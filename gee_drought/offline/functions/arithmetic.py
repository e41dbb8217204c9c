"""Pixel arithmetic. A result's type carries its range of values, and arithmetic drops an image's properties."""

from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from itertools import starmap
from typing import Any

import numpy as np

from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.registry import function
from gee_drought.offline.space import DEFAULT, Cells
from gee_drought.offline.values import (
    BOOLEAN,
    DOUBLE,
    FLOAT,
    Band,
    Image,
    Pixels,
    PixelType,
    Raster,
    lower_mask,
    type_of,
)

Operation = Callable[..., Any]
TypeRule = Callable[[Operation, PixelType, PixelType], PixelType]


def stored_as(values: Any, pixel_type: PixelType) -> Any:
    """Values travel as doubles, rounded to what their type can hold."""
    return np.asarray(values, np.float32).astype(float) if pixel_type.precision == "float" else values


def pairs(name: str, left: Image, right: Image) -> list[tuple[str, Band, Band]]:
    """One band is repeated against many; otherwise bands pair by position. The longer image gives the names."""
    counts = len(left.bands), len(right.bands)
    if counts == (1, 1):
        return [(left.bands[0].name, left.bands[0], right.bands[0])]
    if counts[0] != counts[1]:
        got = f"Got {counts[0]} and {counts[1]}."
        if 0 in counts:
            raise Refusal(f"{name}: If one image has no bands, the other must also have no bands. {got}")
        if 1 not in counts:
            raise Refusal(f"{name}: Images must contain the same number of bands or only 1 band. {got}")
    named = enumerate(right.bands if counts[1] > counts[0] else left.bands)
    return [(band.name, left.bands[at % counts[0]], right.bands[at % counts[1]]) for at, band in named]


@lru_cache(4096)
def _ranged(operation: Operation, left: PixelType, right: PixelType) -> PixelType:
    precision = left.union(right).precision
    if left.low is None or right.low is None:
        return PixelType(precision)
    corners = [float(operation(x, y)) for x in left[1:] for y in right[1:]]
    return PixelType(precision, min(corners), max(corners))


@lru_cache(4096)
def _quotient(operation: Operation, left: PixelType, right: PixelType) -> PixelType:
    result = left.union(right).union(FLOAT)
    if left.low is None or right.low is None or right.low != right.high:
        return result
    low, high = sorted(float(operation(end, right.low)) for end in left[1:])
    if result.precision == "float":
        low, high = -_float_at_least(-low), _float_at_least(high)
    return PixelType(result.precision, low, high)


def _float_at_least(number: float) -> float:
    nearest = np.float32(number)
    return float(nearest if float(nearest) >= number else np.nextafter(nearest, np.float32(np.inf)))


def _bits(operation: Operation, left: PixelType, right: PixelType) -> PixelType:
    if left.precision != "int" or right.precision != "int":
        raise Refusal("Image.bitwiseAnd: Bitwise operands must be integer only.")
    return left.union(right)


def divide(left: Any, right: Any) -> Any:
    quotient, is_by_zero = np.divide(left, right), np.equal(right, 0)
    return np.where(is_by_zero, 0.0, quotient) if is_by_zero.any() else quotient


def _special(name: str) -> Operation:
    """A function of scipy.special, which is slow to import."""
    return lambda *values: getattr(import_module("scipy.special"), name)(*values)


def _check_domain(name: str, mask: Any, inside: Any) -> None:
    if not inside.all() and np.any(np.greater(mask, 0) & ~inside):
        raise unsupported(f"Image.{name} outside its domain, where the service's answer is unconfirmed")


def _binary(
    name: str, operation: Operation, rule: TypeRule | PixelType | None, is_defined: Operation | None = None
) -> None:
    """`is_defined` judges the result."""

    def combine(band_name: str, left: Band, right: Band) -> Band:
        if rule is None:
            result = left.type.union(right.type)
        else:
            result = rule if isinstance(rule, PixelType) else rule(operation, left.type, right.type)

        def compute(cells: Cells) -> Raster:
            (x, x_mask), (y, y_mask) = left.pixels(cells), right.pixels(cells)
            values = operation(x, y)
            mask = lower_mask(x_mask, y_mask)
            if is_defined:
                _check_domain(name, mask, is_defined(values))
            return (values.astype(float) if result is BOOLEAN else stored_as(values, result)), mask

        return Band(
            band_name, result, Pixels(compute), right.projection if left.projection is DEFAULT else left.projection
        )

    caller = f"Image.{name}"

    @function(caller)
    def apply(image1: Image, image2: Image) -> Image:
        bands = list(starmap(combine, pairs(caller, image1, image2)))
        return Image(bands, within=image1.within | image2.within if image2.within else image1.within)


def map_values(band: Band, result: PixelType, operation: Operation) -> Band:
    def compute(cells: Cells) -> Raster:
        values, mask = band.pixels(cells)
        return stored_as(operation(values), result), mask

    return Band(band.name, result, Pixels(compute), band.projection)


def _unary(name: str, operation: Operation, result: PixelType | None, domain: Operation | None = None) -> None:
    def guarded(band: Band) -> Band:
        if domain is None:
            return band

        def compute(cells: Cells) -> Raster:
            values, mask = band.pixels(cells)
            _check_domain(name, mask, domain(values))
            return values, mask

        return band._replace(pixels=Pixels(compute))

    @function(f"Image.{name}")
    def apply(value: Image) -> Image:
        return value.computed([map_values(guarded(band), result or band.type, operation) for band in value.bands])


def _cast(name: str, dtype: str) -> None:
    result = type_of(dtype)

    def cast(band: Band) -> Band:
        if result.precision == "int":
            return map_values(band, result, lambda values: np.clip(np.trunc(values), result.low, result.high))
        if result is DOUBLE or band.type.precision == "float":
            return Band(band.name, result, band.pixels, band.projection)
        return map_values(band, result, lambda values: values)

    @function(f"Image.{name}")
    def apply(value: Image) -> Image:
        return value.with_bands([cast(band) for band in value.bands])


_binary("add", np.add, _ranged)
_binary("subtract", np.subtract, _ranged)
_binary("multiply", np.multiply, _ranged)
_binary("divide", divide, _quotient)
_binary("max", np.maximum, None)
_binary("min", np.minimum, None)
_binary("pow", np.power, FLOAT, lambda power: ~np.isnan(power))
_binary("mod", np.fmod, None)
_binary("bitwiseAnd", lambda x, y: (np.asarray(x, np.int64) & np.asarray(y, np.int64)).astype(float), _bits)
# Both take their arguments in the reverse of NumPy's and SciPy's order.
_binary("atan2", lambda x, y: np.arctan2(y, x), FLOAT)
_binary("gammainc", lambda x, y: _special("gammainc")(y, x), FLOAT)
_binary("eq", np.equal, BOOLEAN)
_binary("neq", np.not_equal, BOOLEAN)
_binary("lt", np.less, BOOLEAN)
_binary("lte", np.less_equal, BOOLEAN)
_binary("gt", np.greater, BOOLEAN)
_binary("gte", np.greater_equal, BOOLEAN)
_binary("and", np.logical_and, BOOLEAN)
_binary("or", np.logical_or, BOOLEAN)

_unary("not", lambda values: np.equal(values, 0).astype(float), BOOLEAN)
_unary("floor", np.floor, None)
_unary("ceil", np.ceil, None)
# Halves go up. Which way a negative one goes is unconfirmed.
_unary("round", lambda values: np.floor(values + 0.5), None, lambda values: np.fmod(values, 1) != -0.5)
_unary("tan", np.tan, DOUBLE)
_unary("atan", np.arctan, DOUBLE)
_unary("asin", np.arcsin, DOUBLE, lambda values: np.abs(values) <= 1)
_unary("acos", np.arccos, DOUBLE, lambda values: np.abs(values) <= 1)
_unary("sin", np.sin, DOUBLE)
_unary("cos", np.cos, DOUBLE)
_unary("exp", np.exp, DOUBLE)
_unary("erf", _special("erf"), DOUBLE)
_unary("erfInv", _special("erfinv"), DOUBLE)
_unary("log", np.log, DOUBLE, lambda values: np.greater(values, 0))
_unary("log10", np.log10, DOUBLE, lambda values: np.greater(values, 0))
_unary("sqrt", np.sqrt, DOUBLE, lambda values: np.greater_equal(values, 0))

for _name, _dtype in {
    "byte": "u1",
    "uint8": "u1",
    "int8": "i1",
    "uint16": "u2",
    "int16": "i2",
    "short": "i2",
    "int32": "i4",
    "int": "i4",
    "float": "f4",
    "double": "f8",
}.items():
    _cast(_name, _dtype)
    _cast(f"to{_name.capitalize()}", _dtype)


@function("Image.abs")
def absolute(value: Image) -> Image:
    def unsigned(given: PixelType) -> PixelType:
        if given.low is None or given.high is None:
            return given
        return PixelType(given.precision, max(given.low, -given.high, 0), max(-given.low, given.high))

    return value.computed([map_values(band, unsigned(band.type), np.abs) for band in value.bands])


@function("Image.unitScale")
def unit_scale(input: Image, low: float, high: float) -> Image:
    if low >= high:
        raise unsupported("Image.unitScale unless low is below high")

    def scaled(band: Band) -> Band:
        return map_values(band, band.type.union(FLOAT), lambda values: (values - low) / (high - low))

    return input.computed([scaled(band) for band in input.bands])


@function("Image.clamp")
def clamp(input: Image, low: float, high: float) -> Image:
    def clamped(band: Band) -> Band:
        return map_values(band, PixelType(band.type.precision, low, high), lambda values: np.clip(values, low, high))

    return input.computed([clamped(band) for band in input.bands])
