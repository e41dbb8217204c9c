"""From a product's raw images to one physical value a month on the study's grid."""

import math
from dataclasses import replace

import ee
import numpy as np

from gee_drought.core.grid import Grid, service_crs
from gee_drought.earthengine.images import on_grid
from gee_drought.sources.catalog import FILL_VALUES, UNKNOWN_RANGE, Layer
from gee_drought.sources.resolved import OVERLAPPING, STEP_DAYS, STEPS_A_MONTH, ResolvedSource


def screened(image: ee.Image, layer: Layer) -> ee.Image:
    """The raw band, masked where it is out of range or its quality flags reject it."""
    raw = image.select([layer.band], ["value"])
    value = raw
    if layer.valid:
        value = value.updateMask(raw.gte(layer.valid[0]).And(raw.lte(layer.valid[1])))
    if layer.valid == UNKNOWN_RANGE:
        for fill in FILL_VALUES:
            value = value.updateMask(raw.neq(fill))
    if layer.quality:
        # The best quality is 0, which the service may present as masked.
        flags = image.select([layer.quality.band]).unmask(0, False)
        for first_bit, bits, highest in layer.quality.fields:
            value = value.updateMask(flags.bitwiseAnd((2**bits - 1) << first_bit).lte(highest << first_bit))
    return value


def monthly(source: ResolvedSource, start: ee.Date, grid: Grid) -> ee.Image:
    """Band `value`, masked where too little of the month was seen. An empty month is wholly masked."""
    layer, smooth = source.layer, needs_interpolation(source, grid)
    # Where all of a month's images have the same gaps, interpolating their sum gives the same, at far less cost.
    has_fixed_gaps = source.product.cadence == "month" or (source.is_catalog and not layer.quality)
    days = start.advance(1, "month").difference(start, "day")
    combine = _overlapping if source.product.cadence in OVERLAPPING else _nested
    raw, share = combine(source, start, days, smooth=smooth and not has_fixed_gaps)
    value = raw.multiply(layer.scale).add(layer.offset)
    if layer.kind == "rate":
        value = value.multiply(ee.Image.constant(days))
    value = value.updateMask(share.gte(source.product.min_share - 1e-9 if layer.kind == "mean" else 1 - 1e-9))

    def regridded(image: ee.Image) -> ee.Image:
        if smooth and has_fixed_gaps:
            image = interpolated(on_own_grid(image, source))
        if source.is_rain:
            image = image.max(0)
        return area_mean(image, source, grid) if is_fine(source, grid) else image

    result = regridded(value)
    if source.product.shore_pixels:
        # After regridding, so that a cell which has a value of its own keeps it.
        result = result.unmask(regridded(_mean_around(value, source)), False)
    return result.toFloat().rename("value")


def _mean_around(image: ee.Image, source: ResolvedSource) -> ee.Image:
    """Of the pixels within `shore_pixels` that have values. Masked where none has."""
    square = ee.Kernel.square(source.product.shore_pixels)
    means = on_own_grid(_with_cover(image).reduceNeighborhood(ee.Reducer.mean(), square), source)
    cover = means.select([1])
    return means.select([0], ["value"]).divide(cover).updateMask(cover.gt(0))


def _prepared(image: ee.Image, layer: Layer, smooth: bool) -> ee.Image:
    value = screened(image, layer)
    return (interpolated(value) if smooth else value).toDouble()


def _with_zero(images: ee.ImageCollection, bands: list[str]) -> ee.ImageCollection:
    """One more image, zero everywhere, so that sums are defined for an empty month and a cloudy pixel."""
    return images.merge(ee.ImageCollection([ee.Image.constant([0] * len(bands)).toDouble().rename(bands)]))


def _nested(source: ResolvedSource, start: ee.Date, days: ee.Number, smooth: bool) -> tuple[ee.Image, ee.Image]:
    """The raw total or mean and the share of the month seen, for images that each lie within one month."""
    layer, cadence = source.layer, source.product.cadence
    expected = STEPS_A_MONTH.get(cadence) or days.divide(STEP_DAYS[cadence])

    def images_from(first: ee.Date) -> ee.ImageCollection:
        window = (date.advance(layer.stamp_hours, "hour") for date in (first, start.advance(1, "month")))
        images = source.collection().filterDate(*window).map(lambda image: _prepared(image, layer, smooth))
        return _with_zero(images, ["value"])

    images = images_from(start)
    total, count = images.sum(), images.count().subtract(1).toDouble()
    share = count.divide(ee.Image.constant(expected))
    if layer.kind == "rate" and cadence in ("pentad", "dekad"):
        # The last one runs to the month's end, so it has more days than the others, or fewer.
        steps, length = STEPS_A_MONTH[cadence], STEP_DAYS[cadence]
        last = images_from(start.advance((steps - 1) * length, "day")).sum()
        amount = total.multiply(length).add(last.multiply(ee.Image.constant(days.subtract(steps * length))))
        return amount.divide(ee.Image.constant(days)), share
    return (total if layer.kind == "total" else total.divide(count)), share


def _overlapping(source: ResolvedSource, start: ee.Date, days: ee.Number, smooth: bool) -> tuple[ee.Image, ee.Image]:
    """The same for multi-day composites, each counted by the days it overlaps the month."""
    layer, length = source.layer, STEP_DAYS[source.product.cadence]

    def weighted(image: ee.Image) -> ee.Image:
        begins = image.date()
        new_year = ee.Date.fromYMD(begins.get("year").add(1), 1, 1)
        covered = new_year.difference(begins, "day").min(length)
        offset = begins.difference(start, "day")
        overlap = offset.add(covered).min(days).subtract(offset.max(0)).max(0)
        value = _prepared(image, layer, smooth)
        weight = overlap.divide(covered) if layer.kind == "total" else overlap
        seen = value.multiply(0).add(ee.Image.constant(overlap)).rename("days")
        return value.multiply(ee.Image.constant(weight)).addBands(seen).toDouble()

    # A composite ends with its year, so January reads none of December's.
    lead = start.difference(ee.Date.fromYMD(start.get("year"), 1, 1), "day").min(length - 1)
    images = source.collection().filterDate(start.advance(lead.multiply(-1), "day"), start.advance(1, "month"))
    images = images.map(weighted)
    sums = _with_zero(images, ["value", "days"]).sum()
    total, seen = sums.select("value"), sums.select("days")
    return (total if layer.kind == "total" else total.divide(seen)), seen.divide(ee.Image.constant(days))


def unchanging(source: ResolvedSource, grid: Grid) -> ee.Image:
    """Band `value` of a layer that has no dates."""
    raw = _prepared(source.image(), source.layer, smooth=needs_interpolation(source, grid) and not source.is_collection)
    value = raw.multiply(source.layer.scale).add(source.layer.offset)
    return (area_mean(value, source, grid) if is_fine(source, grid) else value).toFloat()


# --- Bringing a source onto the study's grid: area means for fine ones, bilinear interpolation for the rest.

# Well below 2, where the service would start to read its pyramids in place of the pixels.
AGGREGATE_ABOVE = 1.5
STAGE_FACTOR = 8
# The sinusoidal MODIS grid is sheared, so a cell's bounding box holds several times its own pixels.
MAX_INPUT_PIXELS, SHEAR = 1024, 3
# With more pixels across a cell, even a small tile would read more of the source than the service allows.
MOST_PIXELS_ACROSS = 256
MIN_COVER = 0.2


def is_fine(source: ResolvedSource, grid: Grid) -> bool:
    return source.has_own_grid and grid.cell_metres > AGGREGATE_ABOVE * source.metres


def needs_interpolation(source: ResolvedSource, grid: Grid) -> bool:
    return source.has_own_grid and not is_fine(source, grid) and not _is_on_grid(source, grid)


def pixels_per_cell(source: ResolvedSource, grid: Grid) -> float:
    """How many pixels of another grid a tile reads for each of its cells, at most."""
    if not is_fine(source, grid):
        return 1
    across = grid.cell_metres / source.metres / STAGE_FACTOR ** _own_stages(source, grid)
    return across**2 * (1 if service_crs(source.crs) == grid.service_crs else SHEAR)


def with_own_grid(image: ee.Image, source: ResolvedSource) -> ee.Image:
    return image.setDefaultProjection(service_crs(source.crs), list(source.transform))


def on_own_grid(image: ee.Image, source: ResolvedSource) -> ee.Image:
    return image.reproject(service_crs(source.crs), list(source.transform))


def in_blocks(source: ResolvedSource) -> ResolvedSource:
    """The source with the grid of one stage of averaging: blocks of its own pixels."""
    width, shear_x, left, shear_y, height, top = source.transform
    sizes = (STAGE_FACTOR * width, STAGE_FACTOR * shear_x, left, STAGE_FACTOR * shear_y, STAGE_FACTOR * height, top)
    return replace(source, transform=sizes, metres=STAGE_FACTOR * source.metres)


def interpolated(image: ee.Image) -> ee.Image:
    """Bilinear among the pixels that have values, and masked where the nearest has none.

    No masked pixel is resampled, because the service may leave partial masks beside one, which would skew any sum.
    """
    stack = _with_cover(image)
    smooth = stack.resample("bilinear")
    return smooth.select(image.bandNames()).divide(smooth.select("cover")).updateMask(stack.select("cover"))


def area_mean(image: ee.Image, source: ResolvedSource, grid: Grid) -> ee.Image:
    """The mean of the valid native pixels in each cell, in stages of at most 8 x 8."""
    stack, own_stages = with_own_grid(_with_cover(image), source), _own_stages(source, grid)
    blocks = source
    for _ in range(own_stages):
        blocks = in_blocks(blocks)
        stack = on_own_grid(averaged(stack), blocks)
    stages = max(1, math.ceil(math.log(grid.cell_metres / source.metres, STAGE_FACTOR)))
    for stage in reversed(range(stages - own_stages)):
        stack = on_grid(averaged(stack), grid, STAGE_FACTOR**stage)
    cover = stack.select("cover")
    return stack.select(image.bandNames()).divide(cover).updateMask(cover.gte(MIN_COVER))


def _with_cover(image: ee.Image) -> ee.Image:
    """The bands with zeros for gaps, and `cover`: 1 where the first has a value. So nothing rests on a partial mask."""
    cover = image.select([0]).mask().gt(0).unmask(0, False).toDouble().rename("cover")
    return image.toDouble().unmask(0, False).addBands(cover)


def averaged(stack: ee.Image) -> ee.Image:
    """Of an image that has no gaps, on the coarser grid that it is put on next."""
    return stack.reduceResolution(ee.Reducer.mean(), False, MAX_INPUT_PIXELS)


def _own_stages(source: ResolvedSource, grid: Grid) -> int:
    """How often a very fine source is first averaged on its own grid. Only such stages lighten a tile."""
    return max(0, math.ceil(math.log(grid.cell_metres / source.metres / MOST_PIXELS_ACROSS, STAGE_FACTOR)))


def _is_on_grid(source: ResolvedSource, grid: Grid) -> bool:
    """Whether its pixels are the grid's cells, from one side of the grid to the other."""
    width, shear_x, left, shear_y, height, top = source.transform
    if service_crs(source.crs) != grid.service_crs or shear_x or shear_y:
        return False
    west, south, east, north = grid.bounds
    edges = (np.array([[west, south], [east, north]]) - (left, top)) / (width, abs(height))
    aligned = edges[0].round() + np.array([[0, 0], [grid.width, grid.height]])
    return np.allclose(edges, aligned, 0, source.aligned_cells)
