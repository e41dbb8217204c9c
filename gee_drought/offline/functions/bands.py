"""An image's bands: making, picking and naming them, their masks, and turning them into arrays or colours."""

import itertools
import re
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from gee_drought.offline import shapes
from gee_drought.offline.functions.arithmetic import divide, map_values, pairs, stored_as
from gee_drought.offline.library import Library
from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.registry import FUNCTIONS, Function, function
from gee_drought.offline.space import Cells
from gee_drought.offline.values import (
    Band,
    Geometry,
    Image,
    Pixels,
    PixelType,
    Raster,
    is_unmasked,
    lower_mask,
    mask_where,
    type_of,
)

BAND_NAME = re.compile(r"\w[\w-]*")


@lru_cache(maxsize=4096, typed=True)
def _constant(name: str, number: float) -> Band:
    raster = (float(number), 1.0)
    return Band(
        name, PixelType("int" if isinstance(number, int) else "double", number, number), Pixels(lambda cells: raster)
    )


@function("Image.constant")
def constant(value: Any) -> Image:
    if isinstance(value, list):
        return Image([_constant(f"constant_{at}", number) for at, number in enumerate(value)])
    return Image([_constant("constant", value)])


@function("Image.bandNames")
def band_names(image: Image) -> list[str]:
    return image.names


def _pick(caller: str, image: Image, selectors: list[Any]) -> list[Band]:
    picked = []
    for selector in selectors:
        if not image.bands:
            raise Refusal(f"{caller}: Band pattern '{selector}' was applied to an Image with no bands.")
        if not isinstance(selector, str):
            if not isinstance(selector, int) or not 0 <= selector < len(image.bands):
                raise Refusal(f"{caller}: Invalid band number ({selector:g}) specified to select.")
            picked.append(image.bands[selector])
            continue
        named = image.band_named(selector)
        found = [named] if named else [band for band in image.bands if re.fullmatch(selector, band.name)]
        if not found:
            raise Refusal(
                f"{caller}: Band pattern '{selector}' did not match any bands. "
                f"Available bands: [{', '.join(image.names)}]"
            )
        picked += found
    return picked


def _renamed(caller: str, bands: list[Band], names: list[str]) -> list[Band]:
    if len(names) != len(bands):
        raise Refusal(f"{caller}: The number of names ({len(names)}) must match the number of bands ({len(bands)}).")
    if len(set(names)) < len(names) or not all(map(BAND_NAME.fullmatch, names)):
        raise Refusal(f"{caller}: Invalid or repeated band name in {names}.")
    return [Band(name, band.type, band.pixels, band.projection) for band, name in zip(bands, names, strict=True)]


@function("Image.select")
def select(input: Image, bandSelectors: list[Any], newNames: list[str] | None = None) -> Image:
    bands = _pick("Image.select", input, bandSelectors)
    return input.with_bands(bands if newNames is None else _renamed("Image.select", bands, newNames))


@function("Image.rename")
def rename(input: Image, names: list[str]) -> Image:
    return input.with_bands(_renamed("Image.rename", input.bands, names))


@function("Image.addBands")
def add_bands(dstImg: Image, srcImg: Image, names: list[str] | None = None, overwrite: bool = False) -> Image:
    bands, taken = list(dstImg.bands), set(dstImg.names)
    for band in srcImg.bands if names is None else _pick("Image.addBands", srcImg, names):
        if overwrite and band.name in taken:
            bands[dstImg.names.index(band.name)] = band
            continue
        if band.name in taken:
            numbered = _numbered(band.name, 1 << len(taken).bit_length())
            band = band._replace(name=next(itertools.filterfalse(taken.__contains__, numbered)))
        taken.add(band.name)
        bands.append(band)
    return dstImg.with_bands(bands)


@lru_cache(maxsize=64)
def _numbered(name: str, count: int) -> tuple[str, ...]:
    """From name_1 on. xee adds a thousand bands of one name, so the list is kept, and grows in powers of two."""
    return tuple(f"{name}_{number}" for number in range(1, count + 1))


def _each(caller: str, image: Image, other: Image, combine: Any, widen: bool) -> Image:
    """Change each band of `image` by the matching band of `other`, keeping its names and properties."""
    if len(other.bands) > len(image.bands):
        raise Refusal(f"{caller}: The second image must have one band, or as many as the first.")

    def changed(band: Band, second: Band) -> Band:
        result = band.type.union(second.type) if widen else band.type
        pixels = Pixels(lambda cells: combine(*band.pixels(cells), *second.pixels(cells)))
        return Band(band.name, result, pixels, band.projection)

    return image.with_bands([changed(band, second) for _, band, second in pairs(caller, image, other)])


def _as_mask(values: Any, mask: Any) -> Any:
    if np.greater_equal(values, 1).all():
        return 1.0 if is_unmasked(mask) else mask_where(np.greater(mask, 0))
    shares = np.minimum(np.maximum(values, 0.0), 1.0)
    return shares if is_unmasked(mask) else np.where(mask > 0, shares, 0.0)


@function("Image.updateMask")
def update_mask(image: Image, mask: Image) -> Image:
    def combine(values: Any, old: Any, new: Any, new_mask: Any) -> Raster:
        return values, _as_mask(new, lower_mask(old, new_mask))

    return _each("Image.updateMask", image, mask, combine, widen=False)


@function("Image.mask")
def get_or_set_mask(image: Image, mask: Image | None = None) -> Image:
    def revive(values: Any, old: Any, new: Any, new_mask: Any) -> Raster:
        return np.where(old > 0, values, 0.0), _as_mask(new, new_mask)

    def mask_band(band: Band) -> Band:
        return Band(
            band.name, PixelType("float", 0, 1), Pixels(lambda cells: (band.pixels(cells)[1], 1.0)), band.projection
        )

    if mask is not None:
        return _each("Image.mask", image, mask, revive, widen=False)
    return image.computed([mask_band(band) for band in image.bands])


@function("Image.selfMask")
def self_mask(image: Image) -> Image:
    return update_mask(image, image)


def fill_masked(image: Image, value: Image) -> Image:
    def combine(values: Any, mask: Any, fill: Any, fill_mask: Any) -> Raster:
        if is_unmasked(mask):
            return values, mask
        valid = np.greater(mask, 0)
        filled_mask = np.where(valid, mask, fill_mask)
        return np.where(valid, values, fill), 1.0 if (filled_mask == 1).all() else filled_mask

    return _each("Image.unmask", image, value, combine, widen=True)


@function("Image.normalizedDifference")
def normalized_difference(input: Image, bandNames: list[str] | None = None) -> Image:
    picked = _pick("Image.normalizedDifference", input, [0, 1] if bandNames is None else bandNames)
    if len(picked) != 2:
        raise Refusal(f"Image.normalizedDifference: Expected 2 bands, got {len(picked)}.")
    result = PixelType("float", -1, 1)

    def compute(cells: Cells) -> Raster:
        (first, first_mask), (second, second_mask) = (band.pixels.full(cells) for band in picked)
        mask = np.minimum(first_mask, second_mask) * ((first >= 0) & (second >= 0))
        return stored_as(divide(first - second, first + second), result), mask

    return input.computed([Band("nd", result, Pixels(compute), picked[0].projection)])


@function("Image.where")
def where(input: Image, test: Image, value: Image) -> Image:
    def combine(values: Any, mask: Any, new: Any, chosen: Any) -> Raster:
        return np.where(chosen > 0, new, values), mask

    def chosen_value(new: Any, new_mask: Any, passed: Any, test_mask: Any) -> Raster:
        return new, np.where(passed != 0, lower_mask(new_mask, test_mask), 0.0)

    return _each(
        "Image.where", input, _each("Image.where", value, test, chosen_value, widen=False), combine, widen=True
    )


def _remap(**arguments: Any) -> Image:
    image, sources, targets = arguments["image"], arguments["from"], arguments["to"]
    band = image.bands[0]
    result = PixelType(
        "int" if all(isinstance(number, int) for number in targets) else "double", min(targets), max(targets)
    )

    def compute(cells: Cells) -> Raster:
        values, mask = band.pixels.full(cells)
        matches = values[:, None] == np.array(sources)
        return stored_as(np.array(targets, float)[matches.argmax(axis=1)], result), mask * matches.any(axis=1)

    return image.with_bands([Band("remapped", result, Pixels(compute), band.projection)])


# `from` cannot be the name of a Python parameter.
_REMAP = ("image", "from", "to")
FUNCTIONS["Image.remap"] = Function("Image.remap", _remap, frozenset(_REMAP), _REMAP, (("image", Image),))


# --- Keeping an image to a geometry, or filling it up to its footprint.


@function("Image.clip")
def clip(input: Image, geometry: Any) -> Image:
    """A pixel on the edge keeps its share inside as its mask. Those outside are not computed."""
    outline = shapes.geometry_of(geometry)

    def clipped(band: Band) -> Band:
        def compute(cells: Cells) -> Raster:
            shares, inside = cells.derived(outline, lambda: _cover(outline, cells))
            if not inside.size:
                return 0.0, 0.0
            if inside is cells:
                values, own_mask = band.pixels(cells)
                return values, lower_mask(own_mask, shares)
            values, mask = np.zeros(cells.size), shares.copy()
            values[shares > 0], own_mask = band.pixels.full(inside)
            mask[shares > 0] = np.minimum(own_mask, shares[shares > 0])
            return values, mask

        return band._replace(pixels=Pixels(compute))

    return Image([clipped(band) for band in input.bands], input.properties, input.bounds, input.within | {outline})


function("Image.clipToCollection")(lambda input, collection: clip(input, collection))


def _cover(outline: Geometry, cells: Cells) -> tuple[Any, Cells]:
    """Each cell's share inside, and the cells that have any."""
    shares = shapes.cover(shapes.area_in_cells(outline, cells.projection), cells)
    if shares.all():
        return 1.0 if (shares == 1).all() else shares, cells
    return shares, Cells(cells.projection, cells.columns[shares > 0], cells.rows[shares > 0])


@function("Image.unmask")
def unmask(input: Image, library: Library, value: Image | None = None, sameFootprint: bool = True) -> Image:
    value = value or constant(0)
    if sameFootprint:
        footprint = shapes.footprint_of(input, library)
        return fill_masked(input, clip(value, footprint) if footprint else value)
    filled = fill_masked(input, value)
    # What bounds both images bounds the union of their footprints.
    return Image(filled.bands, filled.properties, filled.bounds, input.within & value.within)


# --- Images whose pixels are arrays of one axis. They can be made from bands, sorted, and turned back into bands.


@dataclass(frozen=True)
class ArrayImage:
    """No Image, so that every other function refuses it."""

    source: Image
    pixels: Pixels
    """Its values are (element, cell)."""


@function("Image.toArray")
def to_array(image: Image) -> ArrayImage:
    def compute(cells: Cells) -> Raster:
        values, masks = zip(*(band.pixels.full(cells) for band in image.bands), strict=True)
        return np.stack(values), np.min(masks, axis=0)

    return ArrayImage(image, Pixels(compute, costly=True))


@function("Image.arraySort")
def array_sort(image: Any) -> ArrayImage:
    unsorted = _array(image, "arraySort")

    def compute(cells: Cells) -> Raster:
        values, mask = unsorted.pixels(cells)
        return np.sort(values, axis=0), mask

    return ArrayImage(unsorted.source, Pixels(compute, costly=True))


@function("Image.arrayFlatten")
def array_flatten(image: Any, coordinateLabels: list[list[str]]) -> Image:
    array = _array(image, "arrayFlatten")
    bands = array.source.bands
    if [len(labels) for labels in coordinateLabels] != [len(bands)]:
        raise Refusal(f"Image.arrayFlatten: The labels do not match the array's shape, which is [{len(bands)}].")
    pixel_type = reduce(PixelType.union, (band.type for band in bands))

    def element(at: int) -> Pixels:
        def compute(cells: Cells) -> Raster:
            values, mask = array.pixels(cells)
            return values[at], mask

        return Pixels(compute)

    named = enumerate(coordinateLabels[0])
    return array.source.computed([Band(name, pixel_type, element(at), bands[0].projection) for at, name in named])


def _array(image: Any, name: str) -> ArrayImage:
    if not isinstance(image, ArrayImage):
        raise unsupported(f"Image.{name} of an image that toArray did not make")
    return image


@function("Image.visualize")
def visualize(image: Image, bands: Any = None, min: Any = 0, max: Any = 1, palette: Any = "000000,ffffff") -> Image:
    from PIL.ImageColor import getrgb

    shown = select(image, np.ravel(bands).tolist()) if bands else image
    if len(shown.bands) != 1:
        raise Refusal("Image.visualize: Cannot provide a palette when visualizing more than one band.")
    names = palette.split(",") if isinstance(palette, str) else palette
    colours = np.array(
        [
            getrgb(name if name.isalpha() and set(name) - set("abcdefABCDEF") else "#" + name.lstrip("#"))
            for name in names
        ]
    )
    stops = np.linspace(np.ravel(min)[0], np.ravel(max)[0], len(colours))

    def channel(at: int, name: str) -> Band:
        band = map_values(
            shown.bands[0], type_of("u1"), lambda values: np.interp(values, stops, colours[:, at]).round()
        )
        return band._replace(name=f"vis-{name}")

    return image.computed([channel(at, name) for at, name in enumerate(("red", "green", "blue"))])
