"""Properties, collections and their filters."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np

from gee_drought.offline import shapes
from gee_drought.offline.functions.primitives import moment_of, parse
from gee_drought.offline.library import Library
from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.registry import function
from gee_drought.offline.space import DEFAULT
from gee_drought.offline.values import (
    INDEX,
    TIME,
    VERSION,
    Collection,
    Date,
    DateRange,
    Feature,
    Filter,
    Geometry,
    Image,
    Lazy,
    with_properties,
)

function("Element.propertyNames")(lambda element: list(element.properties))
function("Element.set")(lambda object, key, value=None: with_properties(object, {key: value}))
function("Element.setMulti")(lambda object, properties: with_properties(object, properties))
function("Feature.setGeometry")(lambda feature, geometry=None: replace(feature, geometry=geometry))
function("Collection.loadTable")(lambda tableId, library: library.load("Collection.loadTable", "Collection", tableId))


@function("Image.load")
def load_image(id: str, library: Library) -> Image:
    return _within_its_asset(library.load("Image.load", "Image", id))


@function("ImageCollection.load")
def load_images(id: str, library: Library) -> Collection:
    loaded = library.load("ImageCollection.load", "ImageCollection", id)
    return replace(loaded, items=Lazy(len(loaded.items), lambda at: _within_its_asset(loaded.items[at])))


def _within_its_asset(image: Image) -> Image:
    return Image(image.bands, image.properties, within=frozenset([image.properties["system:id"]]))


@function("Element.get")
@function("Element.getNumber")
@function("Element.getString")
def one_property(object: Any, property: str) -> Any:
    return object.properties.get(property)


@function("Feature")
def feature(geometry: Geometry | Feature | None = None, metadata: dict[str, Any] | None = None) -> Feature:
    return Feature(geometry.geometry if isinstance(geometry, Feature) else geometry, metadata or {})


@function("Element.toDictionary")
def own_properties(element: Any, properties: list[str] | None = None) -> dict[str, Any]:
    """The named properties, or else all but the system's."""
    if properties is not None:
        return {key: element.properties[key] for key in properties if key in element.properties}
    return {key: value for key, value in element.properties.items() if not key.startswith("system:")}


@function("Element.copyProperties")
@function("Image.copyProperties")
def copy_properties(
    destination: Any, source: Any, properties: list[str] | None = None, exclude: list[str] | None = None
) -> Any:
    if properties is not None and exclude is not None:
        raise Refusal("Element.copyProperties: 'exclude' must not be specified if 'properties' is.")
    copied = own_properties(source, properties)
    return with_properties(destination, {key: value for key, value in copied.items() if key not in (exclude or ())})


def _numbered(items: list[Any]) -> Collection:
    return Collection([with_properties(item, {INDEX: str(at)}) for at, item in enumerate(items)])


@function("Collection")
def table(features: list[Any]) -> Collection:
    return _numbered([Feature(each) if isinstance(each, Geometry) else each for each in features])


function("ImageCollection.fromImages")(lambda images: _numbered(images))


@function("Collection.size")
def size(collection: Collection) -> int:
    return len(collection.items)


@function("Collection.first")
def first(collection: Collection) -> Any:
    return collection.items[0] if len(collection.items) else None


@function("Collection.toList")
def to_list(collection: Collection, count: int, offset: int = 0) -> list[Any]:
    if count <= 0:
        raise Refusal(f"Collection.toList: The value of 'count' must be positive. Got: {count}.")
    return [collection.items[at] for at in range(offset, min(offset + count, len(collection.items)))]


@function("Collection.iterate")
def iterate(collection: Collection, function: Callable[[Any, Any], Any], first: Any = None) -> Any:
    for item in collection.items:
        first = function(item, first)
    return first


@function("Collection.map")
def map_items(collection: Collection, baseAlgorithm: Callable[[Any], Any]) -> Collection:
    def mapped(at: int) -> Any:
        item = collection.items[at]
        index = item.properties.get(INDEX)
        try:
            result = baseAlgorithm(item)
        except Refusal as refusal:
            raise Refusal(f"Error in map(ID={index}):\n{refusal}", refusal.status) from None
        if not isinstance(result, Image | Feature | Collection):
            raise Refusal("Collection.map: A mapped algorithm must return a Feature or Image.")
        return result if result.properties.get(INDEX) == index else with_properties(result, {INDEX: index})

    return Collection(Lazy(len(collection.items), mapped), collection.properties)


@function("ImageCollection.merge")
def merge(collection1: Collection, collection2: Collection) -> Collection:
    split = len(collection1.items)

    def merged(at: int) -> Any:
        side, item = (1, collection1.items[at]) if at < split else (2, collection2.items[at - split])
        return with_properties(item, {INDEX: f"{side}_{item.properties.get(INDEX)}"})

    times = collection1.times, collection2.times
    known = None if times[0] is None or times[1] is None else np.concatenate([times[0], times[1]])
    return Collection(Lazy(split + len(collection2.items), merged), times=known)


@function("Collection.limit")
def limit(
    collection: Collection, limit: int | None = None, key: str | None = None, ascending: bool = True
) -> Collection:
    order = np.arange(len(collection.items))
    if key == TIME and collection.times is not None:
        order = np.argsort(collection.times, kind="stable")
    elif key:
        given = (item.properties.get(key) for item in collection.items)
        values = [value.milliseconds if isinstance(value, Date) else value for value in given]
        order = np.array(sorted(order.tolist(), key=lambda at: (values[at] is not None, values[at])), int)
    return collection.subset((order if ascending else order[::-1])[:limit])


@function("AggregateFeatureCollection.array")
def column(collection: Collection, property: str) -> list[Any]:
    known = {TIME: collection.times, VERSION: collection.versions}.get(property)
    if known is not None:
        return known.tolist()
    return [value for item in collection.items if (value := item.properties.get(property)) is not None]


def _aggregate(name: str, statistic: Callable[[list[Any]], Any]) -> None:
    @function(f"AggregateFeatureCollection.{name}")
    def apply(collection: Collection, property: str) -> Any:
        values = column(collection, property)
        if not values or not all(isinstance(value, int | float) for value in values):
            raise unsupported(f"aggregate_{name} of anything but one or more numbers")
        return statistic(values)


_aggregate("min", min)
_aggregate("max", max)
_aggregate("sum", sum)
_aggregate("mean", np.mean)
function("AggregateFeatureCollection.count")(lambda collection, property: len(column(collection, property)))


@function("Collection.flatten")
def flatten(collection: Collection) -> Collection:
    pairs = ((inner, item) for inner in collection.items for item in inner.items)
    return Collection(
        [with_properties(item, {INDEX: f"{inner.properties[INDEX]}_{item.properties[INDEX]}"}) for inner, item in pairs]
    )


# --- Filters of collections.

CALENDAR_FIELDS: dict[str, Callable[[datetime], int]] = {
    "year": attrgetter("year"),
    "month": attrgetter("month"),
    "hour": attrgetter("hour"),
    "minute": attrgetter("minute"),
    "day_of_year": lambda moment: moment.timetuple().tm_yday,
    "day_of_month": attrgetter("day"),
    "day_of_week": datetime.isoweekday,
}


@function("Collection.filter")
def filter_items(collection: Collection, filter: Filter) -> Collection:
    span, times = filter.start_times, collection.times
    if span and times is not None:
        return collection.subset(np.flatnonzero((times >= span.start) & (times < span.end)))
    return collection.subset(np.flatnonzero([filter.test(item) for item in collection.items]))


def _on_property(kind: str, name: str, test: Callable[[Any], bool], start_times: DateRange | None = None) -> Filter:
    """An element that lacks the property fails."""

    def passes(element: Any) -> bool:
        value = element.properties.get(name)
        return value is not None and test(value)

    return Filter(passes, {"type": f"Filter.{kind}"}, start_times)


@function("Filter.equals")
def equals(leftField: str, rightValue: Any) -> Filter:
    description = {"type": "Filter.eq", "leftField": leftField, "rightValue": rightValue}
    return Filter(lambda element: element.properties.get(leftField) == rightValue, description)


@function("Filter.lessThan")
def less_than(leftField: str, rightValue: Any) -> Filter:
    return _on_property("lt", leftField, lambda value: value < rightValue)


@function("Filter.greaterThan")
def greater_than(leftField: str, rightValue: Any) -> Filter:
    return _on_property("gt", leftField, lambda value: value > rightValue)


@function("Filter.listContains")
def in_list(leftValue: list[Any], rightField: str) -> Filter:
    return _on_property("listContains", rightField, lambda value: value in leftValue)


@function("Filter.notNull")
def not_null(properties: list[str]) -> Filter:
    def passes(element: Any) -> bool:
        return all(element.properties.get(name) is not None for name in properties)

    return Filter(passes, {"type": "Filter.notNull"})


@function("Filter.not")
def negated(filter: Filter) -> Filter:
    return Filter(lambda element: not filter.test(element), {"type": "Filter.not"})


@function("Filter.and")
def all_of(filters: list[Filter]) -> Filter:
    return Filter(lambda element: all(each.test(element) for each in filters), {"type": "Filter.and"})


@function("Filter.or")
def any_of(filters: list[Filter]) -> Filter:
    return Filter(lambda element: any(each.test(element) for each in filters), {"type": "Filter.or"})


@function("Filter.dateRangeContains")
def in_date_range(leftValue: DateRange, rightField: str) -> Filter:
    def passes(time: Any) -> bool:
        return leftValue.start <= parse(time).milliseconds < leftValue.end

    return _on_property("dateRangeContains", rightField, passes, leftValue if rightField == TIME else None)


@function("Filter.calendarRange")
def in_calendar_range(start: int, end: int | None = None, field: str = "day_of_year") -> Filter:
    if field not in CALENDAR_FIELDS:
        raise unsupported(f"the field '{field}' of Filter.calendarRange")
    last = start if end is None else end

    def passes(time: Any) -> bool:
        value = CALENDAR_FIELDS[field](moment_of(parse(time)))
        return start <= value <= last if start <= last else value >= start or value <= last

    return _on_property("calendarRange", TIME, passes)


@function("Filter.intersects")
def intersects(leftField: str, rightValue: Any, library: Library, maxError: float | None = None) -> Filter:
    if leftField not in (".all", ".geo"):
        raise unsupported("Filter.intersects on a property")
    wanted = shapes.in_cells(shapes.geometry_of(rightValue), DEFAULT)

    @cache
    def meets(geometry: Geometry) -> bool:
        return wanted.intersects(shapes.in_cells(geometry, DEFAULT))

    def passes(element: Any) -> bool:
        if isinstance(element, Image):
            footprint = shapes.footprint_of(element, library)
            return footprint is None or meets(footprint)
        return element.geometry is not None and meets(element.geometry)

    return Filter(passes, {"type": "Filter.intersects"})
