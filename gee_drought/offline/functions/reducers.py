"""Reducers, and their use on the columns of a table and on a stack of images or bands."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gee_drought.offline import limits
from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.registry import function
from gee_drought.offline.space import Cells
from gee_drought.offline.values import (
    DOUBLE,
    INDEX,
    Band,
    Collection,
    Image,
    Pixels,
    PixelType,
    Raster,
    is_unmasked,
    mask_where,
    type_of,
)


@dataclass(frozen=True)
class Reducer:
    name: str
    outputs: tuple[str, ...]
    apply: Callable[[list[NDArray], NDArray], list[Any]]
    """From one column an input, with the rows' weights, to one value an output."""
    inputs: int = 1
    weighted: bool = False

    def named(self, columns: list[NDArray], weights: NDArray) -> dict[str, Any]:
        return dict(zip(self.outputs, self.apply(columns, weights), strict=True))


def _median(values: NDArray, weights: NDArray) -> float:
    if np.ptp(weights) > 1e-6:
        raise unsupported("a median of unequal weights, which is unconfirmed; use Reducer.median().unweighted()")
    return float(np.median(values.astype(float)))


def _simple(name: str, statistic: Callable[[NDArray, NDArray], Any], weighted: bool = False, output: str = "") -> None:
    def apply(columns: list[NDArray], weights: NDArray) -> list[Any]:
        return [statistic(columns[0], weights) if len(weights) or name == "count" else None]

    function(f"Reducer.{name}")(lambda: Reducer(name, (output or name,), apply, weighted=weighted))


_simple("first", lambda values, weights: values[0])
_simple("count", lambda values, weights: len(values))
_simple("min", lambda values, weights: values.min())
_simple("max", lambda values, weights: values.max())
_simple("sum", lambda values, weights: values @ weights, weighted=True)
_simple("mean", lambda values, weights: values @ weights / weights.sum(), weighted=True)
_simple("median", _median, weighted=True)
_simple("sampleStdDev", lambda values, weights: values.std(ddof=1), output="stdDev")
function("Reducer.toList")(lambda: Reducer("toList", ("list",), lambda columns, weights: [columns[0].tolist()]))


@function("Reducer.unweighted")
def unweighted(reducer: Reducer) -> Reducer:
    def apply(columns: list[NDArray], weights: NDArray) -> list[Any]:
        return reducer.apply(columns, np.ones(len(weights)))

    return replace(reducer, apply=apply, weighted=False)


@function("Reducer.setOutputs")
def set_outputs(reducer: Reducer, outputs: list[str]) -> Reducer:
    if len(outputs) != len(reducer.outputs) or not all(outputs):
        raise unsupported("Reducer.setOutputs without a name for each output")
    return replace(reducer, outputs=tuple(outputs))


@function("Reducer.minMax")
def min_max() -> Reducer:
    return Reducer(
        "minMax", ("min", "max"), lambda c, weights: [c[0].min(), c[0].max()] if len(weights) else [None, None]
    )


@function("Reducer.linearFit")
def linear_fit() -> Reducer:
    def apply(columns: list[NDArray], weights: NDArray) -> list[Any]:
        x, y = (column.astype(float) for column in columns)
        return np.polyfit(x, y, 1).tolist() if len(np.unique(x)) > 1 else [None, None]

    return Reducer("linearFit", ("scale", "offset"), apply, inputs=2)


@function("Reducer.combine")
def combine(reducer1: Reducer, reducer2: Reducer, outputPrefix: str = "", sharedInputs: bool = False) -> Reducer:
    if not sharedInputs or reducer1.weighted != reducer2.weighted:
        raise unsupported("Reducer.combine without shared, equally weighted inputs")
    outputs = reducer1.outputs + tuple(outputPrefix + name for name in reducer2.outputs)
    return replace(
        reducer1, name="combine", outputs=outputs, apply=lambda *rows: reducer1.apply(*rows) + reducer2.apply(*rows)
    )


@function("Reducer.repeat")
def repeat(reducer: Reducer, count: int) -> Reducer:
    def apply(columns: list[NDArray], weights: NDArray) -> list[Any]:
        return [list(output) for output in zip(*(reducer.apply([column], weights) for column in columns), strict=True)]

    return replace(reducer, name="repeat", apply=apply, inputs=count)


@function("Reducer.forEach")
def for_each(reducer: Reducer, outputNames: list[str]) -> Reducer:
    def apply(columns: list[NDArray], weights: NDArray) -> list[Any]:
        return [reducer.apply([column], weights)[0] for column in columns]

    return replace(reducer, outputs=tuple(outputNames), apply=apply, inputs=len(outputNames))


@function("Reducer.group")
def group(reducer: Reducer, groupField: int = 0, groupName: str = "group") -> Reducer:
    def apply(columns: list[NDArray], weights: NDArray) -> list[Any]:
        keys, rest = columns[groupField], columns[:groupField] + columns[groupField + 1 :]
        rows = ((int(key), keys == key) for key in np.unique(keys))
        return [[{groupName: key, **reducer.named([c[at] for c in rest], weights[at])} for key, at in rows]]

    return replace(reducer, name="group", outputs=("groups",), apply=apply, inputs=reducer.inputs + 1)


@function("Collection.reduceColumns")
def reduce_columns(
    collection: Collection, reducer: Reducer, selectors: list[str], weightSelectors: list[str] | None = None
) -> dict[str, Any]:
    if len(selectors) != reducer.inputs:
        raise Refusal(f"Collection.reduceColumns: Need {reducer.inputs} selectors for Reducer.{reducer.name}.")
    names = selectors + (weightSelectors or [])
    rows = ([item.properties.get(name) for name in names] for item in collection.items)
    table = np.array([row for row in rows if None not in row], dtype=object).reshape(-1, len(names))
    weights = table[:, -1].astype(float) if weightSelectors else np.ones(len(table))
    return reducer.named(list(table.T[: len(selectors)]), weights)


# --- Reducing a stack of images, or of bands, pixel by pixel. Results have the default projection and no properties.

STEPS: dict[str, tuple[float, Callable[[Any, Any], Any]]] = {
    "sum": (0.0, np.add),
    "mean": (0.0, np.add),
    "count": (0.0, np.add),
    "min": (np.inf, np.minimum),
    "max": (-np.inf, np.maximum),
    "mosaic": (0.0, lambda below, above: above),
}


def _fold(name: str, layers: Iterable[Raster]) -> Raster:
    """Masked layers are skipped, and a pixel with none left is masked."""
    if name == "sampleStdDev":
        layers = list(layers)
        mean, mask = _fold("mean", layers)
        squares, _ = _fold("sum", (((values - mean) ** 2, layer_mask) for values, layer_mask in layers))
        return np.sqrt(squares / np.maximum(_fold("count", layers)[0] - 1, 1)), mask
    if name == "median":
        return _median_of_layers(layers)
    result: Any
    result, step = STEPS[name]
    count: Any = 0.0
    for values, mask in layers:
        valid: Any = True if is_unmasked(mask) else np.greater(mask, 0)
        count = count + valid
        if name != "count":
            stepped = step(result, values)
            result = stepped if valid is True or valid.all() else np.where(valid, stepped, result)
    result = count if name == "count" else result / np.maximum(count, 1) if name == "mean" else result
    return result, mask_where(np.greater(count, 0))


def _weighted(layer: Raster) -> Raster:
    """A sum weighs a pixel by its mask, which a count does not."""
    values, mask = layer
    return layer if is_unmasked(mask) else (values * mask, mask)


def _median_of_layers(layers: Iterable[Raster]) -> Raster:
    """Of an even number of values, the mean of the middle two."""
    stack = np.stack(np.broadcast_arrays(*(np.where(mask > 0, values, np.nan) for values, mask in layers)))
    count = (~np.isnan(stack)).sum(axis=0)
    middle = np.take_along_axis(np.sort(stack, axis=0), np.stack([(count - 1) // 2, count // 2]), axis=0)
    return middle.mean(axis=0), mask_where(count > 0)


def _result_type(name: str, given: PixelType) -> PixelType:
    if name not in (*STEPS, "sampleStdDev", "median"):
        raise unsupported(f"Reducer.{name} across images or bands")
    return type_of("u4") if name == "count" else given if name in ("min", "max", "mosaic") else DOUBLE


def check_alike(images: Iterable[Image], model: Image) -> None:
    problem = "Expected a homogeneous image collection, but an image with"
    for image in images:
        where = f"Image ID: {image.properties.get(INDEX)}"
        if image.names != model.names:
            raise Refusal(f"{problem} incompatible bands was encountered: {model.names} and {image.names}. {where}")
        for band, expected in zip(image.bands, model.bands, strict=True):
            if band.type != expected.type:
                raise Refusal(
                    f"{problem} an incompatible band was encountered. Mismatched type for band '{band.name}':\n"
                    f"Expected type: {expected.type}.\n  Actual type: {band.type}.\n{where}"
                )


def _composite(collection: Collection, name: str, suffix: str = "") -> Image:
    if not len(collection.items):
        return Image([])
    first = collection.items[0]
    check = cache(lambda: check_alike(collection.items, first))

    def reduced(at: int, band: Band) -> Band:
        def compute(cells: Cells) -> Raster:
            check()
            layers = (image.bands[at].pixels(cells) for image in collection.items)
            return _fold(name, map(_weighted, layers) if name == "sum" else layers)

        return Band(band.name + suffix, _result_type(name, band.type), Pixels(compute, costly=True))

    return Image([reduced(at, band) for at, band in enumerate(first.bands)])


def _shortcut(function_name: str, name: str) -> None:
    @function(function_name)
    def apply(collection: Collection) -> Image:
        return _composite(collection, name)


for _name in ("sum", "mean", "median", "count", "min", "max"):
    _shortcut(f"reduce.{_name}", _name)
_shortcut("ImageCollection.mosaic", "mosaic")


@function("ImageCollection.reduce")
def reduce_images(collection: Collection, reducer: Reducer) -> Image:
    if reducer.name == "minMax":
        ends = zip(("min", "max"), reducer.outputs, strict=True)
        lows, highs = (_composite(collection, name, f"_{output}").bands for name, output in ends)
        return Image([band for pair in zip(lows, highs, strict=True) for band in pair])
    return _composite(collection, reducer.name, f"_{reducer.outputs[0]}")


@function("Image.reduce")
def reduce_bands(image: Image, reducer: Reducer) -> Image:
    pixels = Pixels(lambda cells: _fold(reducer.name, (band.pixels(cells) for band in image.bands)))
    first = image.bands[0]
    return image.computed([Band(reducer.outputs[0], _result_type(reducer.name, first.type), pixels, first.projection)])


@function("ImageCollection.toBands")
def to_bands(collection: Collection) -> Image:
    bands = [
        band._replace(name=f"{image.properties[INDEX]}_{band.name}")
        for image in collection.items
        for band in image.bands
    ]
    if len(bands) > limits.STACKED_BANDS:
        raise Refusal(f"ImageCollection.toBands: Too many bands: {len(bands)}. The limit is {limits.STACKED_BANDS}.")
    return Image(bands)
