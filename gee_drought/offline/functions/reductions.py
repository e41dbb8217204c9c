"""Between pixels and features: reductions over geometries, geometries drawn as pixels, and pixels as rows."""

from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gee_drought.offline import limits, shapes
from gee_drought.offline.functions.elements import own_properties
from gee_drought.offline.functions.primitives import parse
from gee_drought.offline.functions.reducers import Reducer, check_alike
from gee_drought.offline.functions.spatial import grid_of
from gee_drought.offline.library import Library
from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.registry import function
from gee_drought.offline.shapes import Cover, footprint_of
from gee_drought.offline.space import DEFAULT, WGS84, Cells, Projection
from gee_drought.offline.values import (
    DOUBLE,
    INDEX,
    TIME,
    Band,
    Collection,
    Feature,
    Geometry,
    Image,
    Lazy,
    Pixels,
    PixelType,
    Raster,
    with_properties,
)
from gee_drought.offline.workload import tile_side

# Regions are reduced together until they hold this many cells, which bounds the memory of a pass over the graph.
CELLS_PER_PASS = 50_000


def working_grid(caller: str, base: Projection, transform: list[float] | None, scale: float | None) -> Projection:
    if base == DEFAULT and not transform and scale is None:
        raise Refusal(
            f"{caller}: The default WGS84 projection is invalid for aggregations. "
            "Specify a scale or crs & crs_transform."
        )
    return grid_of(base, transform, scale, prefix=f"{caller}: ")


def _grid(
    caller: str, image: Image, reducer: Reducer, crs: Projection | None, transform: Any, scale: Any
) -> Projection:
    if not image.bands or reducer.inputs not in (1, len(image.bands)):
        raise Refusal(
            f"{caller}: Need {reducer.inputs} bands for Reducer.{reducer.name}, image has {len(image.bands)}."
        )
    return working_grid(caller, crs or image.bands[0].projection, transform, scale)


def _reduce(image: Image, covers: list[Cover], reducer: Reducer, by_band: bool = True) -> list[dict[str, Any]]:
    """The outputs for each region, from one pass over the image's graph."""
    cells = Cells.joined(covers[0].cells.projection, [cover.cells for cover in covers])
    shares = np.concatenate([cover.weights for cover in covers])
    edges = np.cumsum([0, *(cover.cells.size for cover in covers)])
    is_repeated = by_band and reducer.inputs == 1
    columns: dict[str, Sequence[Any]] = {}
    for bands in [[band] for band in image.bands] if is_repeated else [image.bands]:
        values, masks = zip(*(band.pixels.full(cells) for band in bands), strict=True)
        weights = reduce(np.minimum, masks, shares)
        used = np.flatnonzero(weights > 0)
        inputs = [each.take(used) for each in values]
        outputs = _by_region(reducer, inputs, weights.take(used), np.searchsorted(used, edges))
        names = _band_outputs(bands[0].name, reducer) if is_repeated else reducer.outputs
        columns.update(zip(names, outputs, strict=True))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _band_outputs(band: str, reducer: Reducer) -> tuple[str, ...]:
    return (band,) if len(reducer.outputs) == 1 else tuple(f"{band}_{output}" for output in reducer.outputs)


def _by_region(reducer: Reducer, inputs: list[NDArray], weights: NDArray, edges: NDArray) -> list[Sequence[Any]]:
    """For each output, its value in each region. A region has the input rows between two `edges`."""
    if reducer.inputs == 1 and reducer.name in ("sum", "first"):
        # What area tables and station pulls ask for, of thousands of regions and bands.
        (values,), has_rows = inputs, edges[1:] > edges[:-1]
        starts = edges[:-1][has_rows]
        results = np.full(len(has_rows), None)
        if reducer.name == "first":
            results[has_rows] = values[starts]
        else:
            results[has_rows] = np.add.reduceat(values * weights if reducer.weighted else values, starts)
        return [results.tolist()]
    spans = (slice(start, stop) for start, stop in pairwise(edges))
    return list(zip(*(reducer.apply([each[span] for each in inputs], weights[span]) for span in spans), strict=True))


def _check_workload(
    caller: str, image: Image, geometries: list[Geometry], grid: Projection, tile_scale: float, library: Library
) -> None:
    """A point costs a whole tile. An area costs its bounding box, in larger tiles."""
    points = [each for each in geometries if each.type == "Point" and each.projection == DEFAULT]
    if points:
        side = tile_side(caller, limits.TILE_SIDE, tile_scale)
        corners = np.column_stack(shapes.point_cells(points, grid)) // side * side
        library.workload.check_tiles(image, grid, corners, side, side)
    side = tile_side(caller, limits.REDUCTION_TILE_SIDE, tile_scale)
    for area in (each for each in geometries if each.type.endswith("Polygon")):
        library.workload.check_area(image, grid, *shapes.ranges(shapes.in_cells(area, grid)), side)


@function("Image.reduceRegion")
def reduce_region(
    image: Image,
    reducer: Reducer,
    library: Library,
    geometry: Any = None,
    scale: float | None = None,
    crs: Projection | None = None,
    crsTransform: list[float] | None = None,
    bestEffort: bool = False,
    maxPixels: float = 1e7,
    tileScale: float = 1,
) -> dict[str, Any]:
    geometry = geometry or footprint_of(image, library)
    if geometry is None:
        raise Refusal("Image.reduceRegion: Provide 'geometry' parameter when aggregating over an unbounded image.")
    grid = _grid("Image.reduceRegion", image, reducer, crs, crsTransform, scale)
    _check_workload("Image.reduceRegion", image, [shapes.geometry_of(geometry)], grid, tileScale, library)
    try:
        cover = shapes.cells_in(shapes.geometry_of(geometry), grid, reducer.weighted, maxPixels)
    except shapes.TooManyPixels:
        if bestEffort:
            raise unsupported("bestEffort beyond maxPixels, where its scale is unconfirmed") from None
        raise
    (outputs,) = _reduce(image, [cover], reducer)
    return outputs


def _passes(geometries: list[Geometry], grid: Projection, weighted: bool) -> Iterator[list[Cover]]:
    if all(each.type == "Point" and each.projection == DEFAULT for each in geometries):
        columns, rows = shapes.point_cells(geometries, grid)
        yield [Cover(Cells(grid, *cell), np.ones(1)) for cell in zip(columns[:, None], rows[:, None], strict=True)]
        return
    covers: list[Cover] = []
    size = 0
    for geometry in geometries:
        if size >= CELLS_PER_PASS:
            yield covers
            covers, size = [], 0
        covers.append(shapes.cells_in(geometry, grid, weighted))
        size += covers[-1].cells.size
    yield covers


@function("Image.reduceRegions")
def reduce_regions(
    image: Image,
    collection: Collection,
    reducer: Reducer,
    library: Library,
    scale: float | None = None,
    crs: Projection | None = None,
    crsTransform: list[float] | None = None,
    tileScale: float = 1,
) -> Collection:
    grid = _grid("Image.reduceRegions", image, reducer, crs, crsTransform, scale)

    @cache
    def rows() -> list[dict[str, Any]]:
        geometries = [shapes.geometry_of(item) for item in collection.items]
        _check_workload("Image.reduceRegions", image, geometries, grid, tileScale, library)
        passes = _passes(geometries, grid, reducer.weighted)
        return [row for covers in passes for row in _reduce(image, covers, reducer, by_band=len(image.bands) > 1)]

    def feature(at: int) -> Any:
        return with_properties(
            collection.items[at], {key: value for key, value in rows()[at].items() if value is not None}
        )

    return Collection(Lazy(len(collection.items), feature))


@function("Collection.reduceToImage")
def reduce_to_image(collection: Collection, properties: list[str], reducer: Reducer) -> Image:
    if reducer.name != "first" or reducer.inputs != len(properties):
        raise unsupported("Collection.reduceToImage with any reducer but first, one input a property")

    def owners(cells: Cells) -> NDArray:
        """The first feature in each cell, or -1."""
        columns, rows = shapes.point_cells([item.geometry for item in collection.items], cells.projection)
        first = {
            place: at for at, place in reversed(list(enumerate(zip(columns.tolist(), rows.tolist(), strict=True))))
        }
        return np.array(
            [first.get(place, -1) for place in zip(cells.columns.tolist(), cells.rows.tolist(), strict=True)]
        )

    def drawn(name: str, output: str) -> Band:
        def compute(cells: Cells) -> Raster:
            column = np.array([*(item.properties.get(name) for item in collection.items), None], float)
            values = column[cells.derived(owners, lambda: owners(cells))]
            return values, 1.0 - np.isnan(values)

        return Band(output, DOUBLE, Pixels(compute))

    return Image([drawn(*names) for names in zip(properties, reducer.outputs, strict=True)])


@function("Image.paint")
def paint(image: Image, featureCollection: Collection, color: int = 0) -> Image:
    def painted(band: Band) -> Band:
        def compute(cells: Cells) -> Raster:
            outlines = (shapes.in_cells(item.geometry, cells.projection) for item in featureCollection.items)
            inside = np.any([shapes.holds_centres(outline, cells) for outline in outlines], axis=0)
            values, mask = band.pixels(cells)
            return np.where(inside, float(color), values), np.where(inside, 1.0, mask)

        return Band(band.name, band.type.union(PixelType("int", color, color)), Pixels(compute), band.projection)

    return image.with_bands([painted(band) for band in image.bands])


# --- Pixels as rows: samples, and the time series of a collection.

REGION_COLUMNS = ("id", "longitude", "latitude", "time")


def _values(image: Image, cells: Cells) -> NDArray:
    """By cell and band, with NaN where masked."""
    rasters = (band.pixels.full(cells) for band in image.bands)
    return np.column_stack([np.where(mask > 0, values, np.nan) for values, mask in rasters])


def _row(image: Image, values: NDArray) -> list[Any]:
    row: list[Any] = []
    for band, value in zip(image.bands, values.tolist(), strict=True):
        number = int if band.type.precision == "int" else float
        row.append(None if np.isnan(value) else number(value))
    return row


class _Samples:
    """The pixels of an image at some cells, as features."""

    def __init__(self, image: Image, cells: Cells, geometries: bool) -> None:
        self.image, self.cells, self.geometries = image, cells, geometries
        self.values = _values(image, cells)
        self.complete = np.flatnonzero(~np.isnan(self.values).any(axis=1))

    def feature(self, at: int, properties: dict[str, Any]) -> Feature:
        bands = dict(zip(self.image.names, _row(self.image, self.values[at]), strict=True))
        return Feature(self._centre(at) if self.geometries else None, properties | bands)

    def _centre(self, at: int) -> Geometry:
        lon, lat = self.cells.centres(WGS84)
        return Geometry("Point", [float(lon[at]), float(lat[at])], geodesic=False)


def _sampling_grid(caller: str, image: Image, projection: Projection | None, scale: float | None) -> Projection:
    if not image.bands:
        raise unsupported(f"{caller} of an image with no bands")
    return working_grid(caller, projection or image.bands[0].projection, None, scale)


@function("Image.sample")
def sample(
    image: Image,
    library: Library,
    region: Any = None,
    scale: float | None = None,
    projection: Projection | None = None,
    factor: float | None = None,
    numPixels: int | None = None,
    seed: int = 0,
    dropNulls: bool = True,
    tileScale: float = 1,
    geometries: bool = False,
) -> Collection:
    """A random subsample has about the size of the service's, but not the same pixels."""
    if factor is not None and (numPixels is not None or not 0 < factor <= 1):
        raise Refusal("Image.sample: 'factor' must be within (0, 1], and cannot be specified with 'numPixels'.")
    region = region or footprint_of(image, library)
    if region is None:
        raise unsupported("Image.sample of an unbounded image; pass a region")
    grid = _sampling_grid("Image.sample", image, projection, scale)
    cells = shapes.cells_in(shapes.geometry_of(region), grid).cells
    count = numPixels if factor is None else round(factor * cells.size)
    if count is not None and count < cells.size:
        drawn = np.sort(np.random.default_rng(abs(int(seed))).choice(cells.size, int(max(count, 0)), replace=False))
        cells = Cells(grid, cells.columns[drawn], cells.rows[drawn])
    samples = _Samples(image, cells, geometries)
    kept = samples.complete if dropNulls else np.arange(cells.size)
    features = Lazy(len(kept), lambda at: samples.feature(kept[at], {INDEX: str(kept[at])}))
    return Collection(features, {"band_order": image.names})


@function("Image.sampleRegions")
def sample_regions(
    image: Image,
    collection: Collection,
    properties: list[str] | None = None,
    scale: float | None = None,
    projection: Projection | None = None,
    tileScale: float = 1,
    geometries: bool = False,
) -> Collection:
    grid = _sampling_grid("Image.sampleRegions", image, projection, scale)
    regions = list(collection.items)
    parts = [shapes.cells_in(shapes.geometry_of(region), grid).cells for region in regions]
    samples = _Samples(image, Cells.joined(grid, parts), geometries)
    starts = np.cumsum([0, *(part.size for part in parts)])

    def feature(number: int) -> Feature:
        at = samples.complete[number]
        owner = int(np.searchsorted(starts, at, "right")) - 1
        copied = own_properties(regions[owner], properties)
        return samples.feature(at, copied | {INDEX: f"{regions[owner].properties[INDEX]}_{at - starts[owner]}"})

    return Collection(Lazy(len(samples.complete), feature), {"band_order": image.names})


@function("ImageCollection.getRegion")
def get_region(
    collection: Collection,
    geometry: Any,
    library: Library,
    scale: float | None = None,
    crs: Projection = DEFAULT,
    crsTransform: list[float] | None = None,
) -> list[list[Any]]:
    """A masked pixel keeps its row. A pixel outside an image's footprint has none."""
    images = list(collection.items)
    if not images or not images[0].bands:
        raise Refusal("ImageCollection.getRegion: No bands in collection.")
    check_alike(images, images[0])
    if crs.crs != WGS84:
        raise unsupported("ImageCollection.getRegion in another CRS, where its coordinates are unconfirmed")
    grid = working_grid("ImageCollection.getRegion", crs, crsTransform, scale)
    cells = shapes.cells_in(shapes.geometry_of(geometry), grid).cells
    names = images[0].names
    if cells.size * len(names) * len(images) > limits.REGION_VALUES:
        raise Refusal(
            f"ImageCollection.getRegion: Too many values: {cells.size} points x {len(names)} bands x "
            f"{len(images)} images > {limits.REGION_VALUES}."
        )

    lon, lat = (axis.tolist() for axis in cells.centres(WGS84))
    rows_of_cell: list[list[list[Any]]] = [[] for _ in range(cells.size)]
    for image in images:
        index, time = image.properties.get(INDEX), image.properties.get(TIME)
        time = None if time is None else parse(time).milliseconds
        values = _values(image, cells)
        for at in np.flatnonzero(_in_footprint(image, cells, values, library)):
            rows_of_cell[at].append([index, lon[at], lat[at], time, *_row(image, values[at])])
    return [[*REGION_COLUMNS, *names], *(row for rows in rows_of_cell for row in rows)]


def _in_footprint(image: Image, cells: Cells, values: NDArray, library: Library) -> NDArray:
    has_value = ~np.isnan(values).all(axis=1)
    footprint = None if has_value.all() else footprint_of(image, library)
    if footprint is None:
        return np.ones(cells.size, bool)
    return has_value | shapes.holds_centres(shapes.in_cells(footprint, cells.projection), cells)
