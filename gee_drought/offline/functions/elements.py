"""Properties, filters and collections."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gee_drought.offline.limits import Refusal
from gee_drought.offline.registry import function
from gee_drought.offline.values import (
    INDEX,
    TIME,
    VERSION,
    Collection,
    DateRange,
    Feature,
    Filter,
    Geometry,
    Image,
    Lazy,
    with_properties,
)

function("Element.get")(lambda object, property: object.properties.get(property))
function("Element.set")(lambda object, key, value=None: with_properties(object, {key: value}))
function("Element.setMulti")(lambda object, properties: with_properties(object, properties))
function("Feature.setGeometry")(lambda feature, geometry=None: replace(feature, geometry=geometry))
function("Image.load")(lambda id, library: library.load("Image.load", "Image", id))
function("ImageCollection.load")(lambda id, library: library.load("ImageCollection.load", "ImageCollection", id))
function("Collection.loadTable")(lambda tableId, library: library.load("Collection.loadTable", "Collection", tableId))


@function("Feature")
def feature(geometry: Geometry | None = None, metadata: dict[str, Any] | None = None) -> Feature:
    return Feature(geometry, metadata or {})


@function("Element.toDictionary")
def own_properties(element: Any) -> dict[str, Any]:
    return {key: value for key, value in element.properties.items() if not key.startswith("system:")}


def _numbered(items: list[Any]) -> Collection:
    return Collection([with_properties(item, {INDEX: str(at)}) for at, item in enumerate(items)])


function("Collection")(lambda features: _numbered(features))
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
        if not isinstance(result, Image | Feature):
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
        values = [item.properties.get(key) for item in collection.items]
        order = np.array(sorted(order.tolist(), key=lambda at: (values[at] is not None, values[at] or 0)), int)
    return collection.subset((order if ascending else order[::-1])[:limit])


@function("AggregateFeatureCollection.array")
def column(collection: Collection, property: str) -> list[Any]:
    known = {TIME: collection.times, VERSION: collection.versions}.get(property)
    if known is not None:
        return known.tolist()
    return [value for item in collection.items if (value := item.properties.get(property)) is not None]


@function("Collection.filter")
def filter_items(collection: Collection, filter: Filter) -> Collection:
    span, times = filter.start_times, collection.times
    if span and times is not None:
        return collection.subset(np.flatnonzero((times >= span.start) & (times < span.end)))
    return collection.subset(np.flatnonzero([filter.test(item.properties) for item in collection.items]))


@function("Filter.equals")
def equals(leftField: str, rightValue: Any) -> Filter:
    description = {"type": "Filter.eq", "leftField": leftField, "rightValue": rightValue}
    return Filter(lambda row: row.get(leftField) == rightValue, description)


@function("Filter.lessThan")
def less_than(leftField: str, rightValue: Any) -> Filter:
    return Filter(lambda row: row.get(leftField) is not None and row[leftField] < rightValue, {"type": "Filter.lt"})


@function("Filter.not")
def negated(filter: Filter) -> Filter:
    return Filter(lambda row: not filter.test(row), {"type": "Filter.not"})


@function("Filter.listContains")
def in_list(leftValue: list[Any], rightField: str) -> Filter:
    return Filter(lambda row: row.get(rightField) in leftValue, {"type": "Filter.listContains"})


@function("Filter.dateRangeContains")
def in_date_range(leftValue: DateRange, rightField: str) -> Filter:
    return Filter(
        lambda row: rightField in row and leftValue.start <= row[rightField] < leftValue.end,
        {"type": "Filter.dateRangeContains"},
        leftValue if rightField == TIME else None,
    )


@function("Collection.flatten")
def flatten(collection: Collection) -> Collection:
    pairs = ((inner, item) for inner in collection.items for item in inner.items)
    return Collection(
        [with_properties(item, {INDEX: f"{inner.properties[INDEX]}_{item.properties[INDEX]}"}) for inner, item in pairs]
    )
