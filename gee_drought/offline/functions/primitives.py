"""Numbers, strings, lists, dictionaries and dates."""

import json
import math
import operator
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.registry import FUNCTIONS, function
from gee_drought.offline.values import TIME, Date, DateRange, Image


def _binary(name: str, operation: Callable[[Any, Any], Any]) -> None:
    function(f"Number.{name}")(lambda left, right: operation(left, right))


_binary("add", operator.add)
_binary("subtract", operator.sub)
_binary("multiply", operator.mul)
_binary("divide", lambda left, right: left / right if right else 0)
_binary("mod", math.fmod)
_binary("min", min)
_binary("max", max)
_binary("eq", lambda left, right: int(left == right))
_binary("lt", lambda left, right: int(left < right))
_binary("lte", lambda left, right: int(left <= right))
_binary("gt", lambda left, right: int(left > right))
_binary("gte", lambda left, right: int(left >= right))

function("Number.floor")(lambda input: float(math.floor(input)))
function("Number.toInt")(lambda input: max(-(2**31), min(int(input), 2**31 - 1)))
function("Number.toDouble")(lambda input: float(input))
function("Number.int")(FUNCTIONS["Number.toInt"].run)
function("Number.abs")(lambda input: abs(input))
function("String.length")(lambda string: len(string))
function("String.decodeJSON")(lambda string: json.loads(string))
function("String.split")(lambda string, regex: re.split(regex, string))
function("List.add")(lambda list, element: [*list, element])
function("List.join")(lambda list, separator="": separator.join(list))
function("List.distinct")(lambda list: [item for at, item in enumerate(list) if list.index(item) == at])
function("List.size")(lambda list: len(list))
function("List.length")(lambda list: len(list))
function("Dictionary")(lambda input: input)
function("Dictionary.keys")(lambda dictionary: sorted(dictionary))
function("Dictionary.values")(lambda dictionary: [dictionary[key] for key in sorted(dictionary)])


@function("Number.format")
def format_number(number: float, pattern: str) -> str:
    if re.search(r"%\d*d", pattern) and not isinstance(number, int):
        raise Refusal(f"Number.format: Illegal format conversion in '{pattern}': d != java.lang.Double")
    return pattern % number


@function("String.replace")
def replace_text(input: str, regex: str, replacement: str, flags: str = "") -> str:
    return re.sub(regex, replacement, input, count=0 if "g" in flags else 1)


@function("List.sequence")
def sequence(start: float, end: float | None = None, step: float = 1, count: int | None = None) -> list[float]:
    if count is None:
        if end is None:
            raise Refusal("List.sequence: One of 'end' or 'count' is required.")
        count = math.floor((end - start) / step + 1e-9) + 1
    elif end is not None:
        step = (end - start) / (count - 1)
    # Doubles, as on the service, so that a graph which needs an integer must say so.
    return [float(start + step * index) for index in range(count)]


@function("List.map")
def map_list(list: list[Any], baseAlgorithm: Callable[[Any], Any], dropNulls: bool = False) -> list[Any]:
    return [result for result in map(baseAlgorithm, list) if result is not None or not dropNulls]


@function("List.get")
def list_item(list: list[Any], index: float) -> Any:
    if not -len(list) <= index < len(list):
        raise Refusal(f"List.get: List index must be between {-len(list)} and {len(list) - 1}. Found {index:g}.")
    return list[int(index)]


@function("List.slice")
def list_slice(list: list[Any], start: float, end: float | None = None, step: float = 1) -> list[Any]:
    return list[int(start) : None if end is None else int(end) : int(step)]


@function("List.flatten")
def flatten(list: Any) -> Any:
    return [leaf for item in list for leaf in (flatten(item) if isinstance(item, type(list)) else [item])]


@function("Dictionary.get")
@function("Dictionary.getNumber")
def dictionary_item(dictionary: dict[str, Any], key: str) -> Any:
    if key not in dictionary:
        raise Refusal(f"Dictionary.get: Dictionary does not contain key: {key}.")
    return dictionary[key]


@function("If")
def choose(condition: Any = None, trueCase: Any = None, falseCase: Any = None) -> Any:
    """Its arguments arrive unevaluated."""
    value = condition and condition()
    taken = trueCase if value and value == value else falseCase
    return taken and taken()


# --- Dates, in UTC.

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECONDS = {"day": 86_400_000, "hour": 3_600_000}
JODA = {
    "yyyy": "%Y",
    "YYYY": "%Y",
    "yy": "%y",
    "YY": "%y",
    "xxxx": "%G",
    "ww": "%V",
    "e": "%u",
    "MM": "%m",
    "dd": "%d",
    "DDD": "%j",
    "E": "%a",
    "HH": "%H",
    "mm": "%M",
    "ss": "%S",
}


def moment_of(date: Date) -> datetime:
    return EPOCH + timedelta(milliseconds=date.milliseconds)


def _date(moment: datetime) -> Date:
    return Date((moment - EPOCH) // timedelta(milliseconds=1))


def _unit(name: str) -> int:
    if name not in MILLISECONDS:
        raise unsupported(f"the unit '{name}' here")
    return MILLISECONDS[name]


@function("Date")
def parse(value: Any, timeZone: str | None = None) -> Date:
    if not isinstance(value, str):
        return value if isinstance(value, Date) else Date(int(value))
    if not re.fullmatch(r"\d{4}(-\d\d?){0,2}(T\d\d?(:\d\d){0,2})?", value):
        raise Refusal(f"Date: Bad date/time '{value}'.")
    parts: Any = [int(part) for part in re.findall(r"\d+", value)]
    parts += [1, 1][len(parts) - 1 :]
    return _date(datetime(*parts).replace(tzinfo=ZoneInfo(timeZone) if timeZone else UTC))


function("Date.millis")(lambda date: date.milliseconds)


@function("Date.fromYMD")
def from_parts(year: float, month: float, day: float) -> Date:
    return _date(datetime(int(year), int(month), int(day), tzinfo=UTC))


@function("Date.advance")
def advance(date: Date, delta: float, unit: str) -> Date:
    if unit == "year":
        return advance(date, 12 * delta, "month")
    if unit != "month":
        return Date(date.milliseconds + round(delta * _unit(unit)))
    moment = moment_of(date)
    if moment.day > 28 or delta % 1:
        raise unsupported("advancing by months from day 29 to 31, or by a fraction, which is unconfirmed")
    year, month = divmod(moment.year * 12 + moment.month - 1 + int(delta), 12)
    return _date(moment.replace(year=year, month=month + 1))


@function("Date.difference")
def difference(date: Date, start: Date, unit: str) -> float:
    return (date.milliseconds - start.milliseconds) / _unit(unit)


@function("Date.get")
def part(date: Date, unit: str) -> int:
    if unit not in ("year", "month", "day", "hour", "minute", "second"):
        raise unsupported(f"the unit '{unit}' of Date.get")
    return getattr(moment_of(date), unit)


@function("Date.format")
def format_date(date: Date, format: str = "yyyy-MM-dd'T'HH:mm:ss", timeZone: str | None = None) -> str:
    moment = moment_of(date).astimezone(ZoneInfo(timeZone) if timeZone else UTC)

    def spell(match: re.Match) -> str:
        token = match[0]
        if token[0] == "'":
            return token[1:-1]
        if token in ("kk", "SS"):
            return f"{(moment.hour or 24) if token == 'kk' else moment.microsecond // 10_000:02d}"
        if token not in JODA:
            raise unsupported(f"the date pattern '{token}'")
        return moment.strftime(JODA[token])

    return re.sub(r"'[^']*'|([A-Za-z])\1*", spell, format)


@function("DateRange")
def date_range(start: Any, end: Any = None) -> DateRange:
    first = parse(start).milliseconds
    return DateRange(first, first + 1 if end is None else parse(end).milliseconds)


@function("Image.date")
def image_date(image: Image) -> Date:
    if TIME not in image.properties:
        raise Refusal(f"Image.date: Image does not have a '{TIME}' property.")
    return parse(image.properties[TIME])
