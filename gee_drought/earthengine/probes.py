"""What our graphs rely on, each as a small graph with its expected answer. None reads or writes an asset of yours."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import ee
import numpy as np
import pandas as pd
import shapely

from gee_drought.core.forest import Forest
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months
from gee_drought.earthengine import classifiers, outlines, shape_sums
from gee_drought.earthengine.classifiers import tree_texts
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.exports import NO_DATA
from gee_drought.earthengine.given_shapes import ADMIN_TABLE, COUNTRY, PROVINCE
from gee_drought.earthengine.images import (
    grid_rectangle,
    is_masked,
    month_date,
    number_list,
    on_grid,
    over_months,
    placement,
    sorted_bands,
)
from gee_drought.earthengine.pixels import read_bands
from gee_drought.earthengine.retries import ServiceError
from gee_drought.earthengine.sampling import PackingFailed, extract, read_packed
from gee_drought.earthengine.tiling import FIRST_TILE_SCALE
from gee_drought.earthengine.vector_files import transformed

# Most are tried on four cells of 1 km, whose centres are 500, 1500, 2500 and 3500 m east of the grid's edge.
ROW = Grid("EPSG:32631", 1000, 500_000, 5_000_000, 4, 1)
CENTRES = (0.5, 1.5, 2.5, 3.5)
NAN = math.nan


@dataclass(frozen=True)
class Probe:
    name: str
    ask: Callable[[Connection, Grid], Any]
    expected: Any
    tolerance: float = 1e-6
    reads_catalog: bool = False
    way_round: str = ""
    """Why its failure need not stop a run. Empty where a map could be wrong."""

    def fault(self, connection: Connection, grid: Grid) -> str:
        """Empty if the service answers as expected. `grid` is the study's."""
        try:
            found = self.ask(connection, grid)
        except ServiceError as error:
            return str(error)
        if not self.tolerance:
            alike = found == self.expected
        else:
            alike = np.shape(found) == np.shape(self.expected) and np.allclose(
                np.array(found, float), self.expected, rtol=self.tolerance, atol=self.tolerance, equal_nan=True
            )
        return "" if alike else f"expected {self.expected}, got {np.asarray(found, object).tolist()}"


def kilometres(band: str = "x") -> ee.Image:
    """From the grid's corner: 0.5, 1.5, 2.5 and 3.5 along ROW."""
    origin = ROW.west if band == "x" else ROW.north
    return ee.Image.pixelCoordinates(ee.Projection(ROW.crs)).select(band).toDouble().subtract(origin).divide(1000)


def eastern_half() -> ee.Image:
    return kilometres().updateMask(kilometres().gt(2)).toDouble()


def pixel_probe(name: str, image: Callable[[], ee.Image], expected: list[float], tolerance: float = 1e-6) -> Probe:
    return Probe(name, lambda connection, _: read_bands(connection, image(), 1, ROW)[0, 0], expected, tolerance)


def value_probe(name: str, value: Callable[[], Any], expected: Any, tolerance: float = 0) -> Probe:
    return Probe(name, lambda connection, _: connection.value(value()), expected, tolerance)


# --- Probes of numbers, dates, text, lists and tables.


def _leap_february() -> ee.List:
    start = month_date(pd.Period("2020-02", "M"))
    days = start.advance(1, "month").difference(start, "day")
    return ee.List([days, start.get("month").format("m%02d"), start.format("'m'yyyyMM")])


def _months_within_months() -> ee.List:
    """As windows are summed: one mapped list is read inside the function of another."""
    months = Months.parse("2020-11:2021-01")
    years = over_months(months, lambda date: date.get("year"), "inner_month")
    return over_months(months, lambda date: date.get("month").add(years.get(2)))


def _numbers() -> ee.List:
    seven = ee.Number(7)
    return ee.List([seven.min(2), seven.max(9), seven.gt(7), seven.subtract(2).toDouble().divide(2)])


def _dates() -> ee.List:
    """A range of dates holds its start and not its end."""
    new_year = ee.Date.fromYMD(2021, 1, 1)
    days = [new_year.advance(day, "day").millis() for day in (-1, 0, 1, 2)]
    images = ee.ImageCollection([ee.Image(0).set("system:time_start", day) for day in days])
    chosen = images.filterDate(new_year, new_year.advance(2, "day"))
    return ee.List([new_year.millis(), chosen.size(), chosen.first().date().format("yyyy-MM-dd")])


def _long_text() -> ee.List:
    """As a document is put together from the rows of its tables."""
    rows = [ee.Feature(None, {"piece": number, "text": text}) for number, text in ((1, "c"), (0, "ab"))]
    pieces = ee.FeatureCollection(rows).sort("piece").aggregate_array("text")
    text = ee.List([pieces]).flatten().add("d").join("")
    return ee.List([text, text.length(), pieces.size()])


def _rows() -> ee.List:
    def square(name: str, west: float) -> ee.Feature:
        shapes = shapely.MultiPolygon([shapely.box(west, south, west + 1, south + 1) for south in (0, 2)])
        return ee.Feature(outlines.to_ee(shapes), {"name": name})

    tables = [ee.FeatureCollection([square("a", 0), square("b", 5)]), ee.FeatureCollection([square("b", 10)])]
    table = ee.FeatureCollection(tables).flatten().map(lambda row: row.simplify(100))
    near = table.filterBounds(ee.Geometry.Rectangle([4, 0, 6, 1], None, False))
    named = table.filter(ee.Filter.inList("name", ["b"]))
    first = table.filter(ee.Filter.eq("name", "a"))
    second = ee.Feature(table.toList(1, 1).get(0))
    return ee.List(
        [near.size(), named.size(), first.size(), table.aggregate_array("name").distinct(), second.get("name")]
    )


def _carried_properties() -> ee.List:
    dated = ee.Image(1).set({"system:time_start": 5, "other": 6})
    copy = ee.Image(ee.Image(2).copyProperties(dated, ["system:time_start"]))
    return ee.List([copy.get("system:time_start"), on_grid(copy, ROW).projection().nominalScale()])


VALUE_PROBES = [
    value_probe("calendar arithmetic and names", _leap_february, [29, "m02", "m202002"]),
    value_probe("lists of months", _months_within_months, [2032, 2033, 2022]),
    value_probe("numbers sent as text", lambda: number_list([[1, -2.5e-7], [2, 1 / 3]]), [[1, -2.5e-7], [2, 1 / 3]]),
    value_probe("numbers", _numbers, [2, 9, 0, 2.5]),
    value_probe("a range of dates leaves out its end", _dates, [1_609_459_200_000, 2, "2021-01-01"]),
    value_probe("text from a table's rows", _long_text, ["abcd", 4, 2]),
    value_probe("choosing rows by place and name", _rows, [1, 2, 1, ["a", "b"], "b"]),
    value_probe("an image's date and scale", _carried_properties, [5, ROW.resolution], 1e-3),
]


# --- Probes that load an image, a collection and a table from the public catalog.


def _pentads(connection: Connection, grid: Grid) -> int:
    january = ee.ImageCollection("UCSB-CHC/CHIRPS/V3/PENTAD").filterDate("2020-01-01", "2020-02-01")
    return connection.value(january.size())


def _pixel_size(connection: Connection, grid: Grid) -> float:
    return connection.value(ee.Image("CGIAR/SRTM90_V4").projection().nominalScale())


def _named_rows(connection: Connection, grid: Grid) -> list[int]:
    first = ee.FeatureCollection(ADMIN_TABLE).limit(1)
    return connection.value(ee.List([first.aggregate_array(name).size() for name in (COUNTRY, PROVINCE)]))


CATALOG_PROBES = [
    Probe("a catalog collection has its dates", _pentads, 6, 0, reads_catalog=True),
    # Three seconds of arc at the equator.
    Probe("a catalog image has its grid", _pixel_size, 92.766, 1e-3, reads_catalog=True),
    Probe("the table of provinces has its names", _named_rows, [1, 1], 0, reads_catalog=True),
]


# --- Probes of what is computed pixel by pixel: arithmetic, masks and composites.


def _stack() -> ee.ImageCollection:
    return ee.ImageCollection([eastern_half(), kilometres().multiply(3).toDouble()])


def _functions() -> ee.Image:
    x = kilometres()
    return x.sin().add(x.cos()).add(x.exp()).add(x.log()).add(x.sqrt())


def _comparisons() -> ee.Image:
    """Each test has a bit of its own."""
    x = kilometres()
    tests = [x.lt(1.5), x.lte(1.5), x.eq(2.5), x.lt(1).Or(x.gt(3))]
    return ee.Image.cat(tests).multiply(ee.Image.constant([1, 2, 4, 8])).reduce(ee.Reducer.sum())


def _classes() -> ee.Image:
    """0, 1, 2 and 3."""
    return kilometres().toByte()


def _any_band() -> ee.Image:
    return kilometres().gt(3).addBands(kilometres().lt(1)).reduce(ee.Reducer.max())


def _in_order() -> ee.Image:
    """The lowest of x, 2 and 4.5 - x, and ten times the middle one."""
    x = kilometres().toDouble()
    bands = ee.Image.cat([x, ee.Image.constant(2), x.multiply(-1).add(4.5)]).toDouble().rename(["a", "b", "c"])
    return sorted_bands(bands).multiply(ee.Image.constant([1, 10, 0])).reduce(ee.Reducer.sum())


def _with_zero() -> ee.ImageCollection:
    return ee.ImageCollection([eastern_half()]).merge(ee.ImageCollection([ee.Image(0).toDouble().rename("x")]))


PIXEL_PROBES = [
    pixel_probe("masked pixels come back as gaps", eastern_half, [NAN, NAN, 2.5, 3.5]),
    pixel_probe("a mask can be read where it is 0", lambda: is_masked(eastern_half()), [1, 1, 0, 0]),
    pixel_probe(
        "filling from a masked image leaves a gap",
        lambda: eastern_half().unmask(kilometres().updateMask(kilometres().gt(1)), False),
        [NAN, 1.5, 2.5, 3.5],
    ),
    pixel_probe(
        "division by zero gives 0", lambda: kilometres().divide(kilometres().subtract(0.5)), [0, 1.5, 1.25, 7 / 6]
    ),
    pixel_probe("sums skip masked images", lambda: _stack().sum(), [1.5, 4.5, 10, 14]),
    pixel_probe("counts skip masked images", lambda: _stack().count(), [1, 1, 2, 2]),
    pixel_probe(
        "sample deviation divides by n - 1",
        lambda: _stack().reduce(ee.Reducer.sampleStdDev()).updateMask(kilometres().gt(2)),
        [NAN, NAN, 2.5 * math.sqrt(2), 3.5 * math.sqrt(2)],
    ),
    pixel_probe(
        "gammainc takes the shape second",
        lambda: kilometres().gammainc(1),
        [1 - math.exp(-x) for x in CENTRES],
    ),
    pixel_probe("erf", lambda: kilometres().erf(), [math.erf(x) for x in CENTRES]),
    pixel_probe("powers", lambda: kilometres().pow(1.5), [x**1.5 for x in CENTRES]),
    pixel_probe(
        "tangents and arc cosines",
        lambda: kilometres().tan().add(kilometres().divide(4).acos()),
        [math.tan(x) + math.acos(x / 4) for x in CENTRES],
    ),
    pixel_probe("sizes", lambda: kilometres().subtract(2).abs(), [1.5, 0.5, 0.5, 1.5]),
    pixel_probe("sorting a pixel's bands", _in_order, [20.5, 21.5, 22, 21]),
    pixel_probe("erfInv", lambda: ee.Image.constant(math.erf(0.7)).erfInv(), [0.7] * 4),
    pixel_probe("atan2 takes x first", lambda: ee.Image.constant(0.0).atan2(kilometres()), [math.pi / 2] * 4),
    pixel_probe("filling beside masked pixels", lambda: eastern_half().unmask(-1, False), [-1, -1, 2.5, 3.5]),
    pixel_probe(
        "a new mask replaces a partial one", lambda: kilometres().updateMask(0.5).updateMask(1).mask(), [1] * 4
    ),
    pixel_probe("means skip masked images", lambda: _stack().mean(), [1.5, 4.5, 5, 7]),
    pixel_probe("extremes skip masked images", lambda: _stack().max().add(_stack().min()), [3, 9, 10, 14]),
    pixel_probe(
        "a mosaic has the last value", lambda: _with_zero().merge(_stack().limit(1)).mosaic(), [0, 0, 2.5, 3.5]
    ),
    pixel_probe("a zero image gives every pixel a count", lambda: _with_zero().count(), [1, 1, 2, 2]),
    pixel_probe(
        "functions of a pixel",
        _functions,
        [math.sin(x) + math.cos(x) + math.exp(x) + math.log(x) + math.sqrt(x) for x in CENTRES],
    ),
    pixel_probe("comparisons", _comparisons, [11, 2, 4, 8]),
    pixel_probe("limits", lambda: kilometres().clamp(1, 3).add(kilometres().max(2)), [3, 3.5, 5, 6.5]),
    pixel_probe("the largest band", _any_band, [1, 0, 0, 1]),
    pixel_probe("quality bits", lambda: _classes().bitwiseAnd(2), [0, 0, 2, 2]),
    pixel_probe("unlisted classes are masked", lambda: _classes().remap([1, 3], [7, 9]), [NAN, 7, NAN, 9]),
    pixel_probe("replacing leaves a mask", lambda: eastern_half().where(kilometres().lt(3), 9), [NAN, NAN, 9, 3.5]),
]


# --- Probes of what depends on a grid: resampling, outlines, reductions, forests and the station pull.

ANOTHER_PULL = "Stations can be read in another way, which may be slower."
# Pixels of about 40 x 55 m in longitude and latitude. A value moves by up to half of one on its way to ROW.
DEGREES, DEGREES_TOLERANCE = Grid("EPSG:4326", 0.0005, 3, 46, 1, 1), 0.03


def _in_degrees(image: ee.Image) -> ee.Image:
    return on_grid(image, DEGREES)


def _ramp() -> ee.Image:
    """Ground that rises 100 m a kilometre to the east and as much to the north."""
    return kilometres().add(kilometres("y")).multiply(100).setDefaultProjection(ROW.crs, list(ROW.transform))


def _forest(x: ee.Image) -> ee.Image:
    """A tie, a threshold near 1e-5 and a bare leaf, through the stored form of the text."""
    tiny = np.float32(1.5e-5)
    trees = [
        ([0, 0, 0], [1.5, 0, 0], [1, -1, -1], [2, -1, -1], [0, 3, 6]),
        ([1, 0, 0], [tiny, 0, 0], [1, -1, -1], [2, -1, -1], [0, 0.3, -0.6]),
        ([0], [0], [-1], [-1], [30]),
    ]
    texts = tree_texts(Forest.join(tuple(map(np.array, tree)) for tree in trees), ["a", "b"])  # type: ignore[misc]
    inputs = x.addBands(x.multiply(1e-5)).toFloat().rename(["a", "b"])
    return classifiers.predict(inputs, classifiers.split_trees(ee.String(classifiers.storable(texts))))


def _packed(connection: Connection, grid: Grid, as_table: bool = False) -> bool:
    """On the study's own grid: the check value, and a mask that must come back as a gap."""
    cells = np.unique(np.random.default_rng(0).integers((grid.height, grid.width), size=(40, 2)), axis=0)

    def image(date: ee.Date, months: Months) -> ee.Image:
        month = ee.Image.constant(date.get("month")).toFloat()
        return month.updateMask(month.neq(2)).rename("month")

    try:
        values = read_packed(
            connection, grid, image, ["month"], Months.parse("2020-01:2020-03"), cells, as_table=as_table
        )
    except PackingFailed:
        return False
    return np.array_equal(values[..., 0].T, [[1, NAN, 3]] * len(cells), equal_nan=True)


def _window(connection: Connection, grid: Grid) -> Any:
    """One cell of the study's grid, read directly, in cells from the grid's corner."""
    corner = ee.Image.constant([grid.west, grid.north])
    place = ee.Image.pixelCoordinates(ee.Projection(grid.service_crs)).subtract(corner)
    return read_bands(connection, place.divide(grid.resolution), 2, grid.window(2, 3, 1, 1)).ravel()


def _covered_area() -> Any:
    """Half of each of four cells, near the meridian where UTM's scale is 0.9996."""
    west, south, east, north = ROW.bounds
    half = ee.Geometry.Rectangle([west, south + 500, east, north], ROW.crs, False)
    return ee.Image.pixelArea().divide(1e6).reduceRegion(ee.Reducer.sum(), half, **placement(ROW)).get("area")


def _painted() -> ee.Image:
    lon, lat = ROW.centres(np.array([0, 1]))
    zone = outlines.to_ee(shapely.box(lon - 0.002, lat - 0.1, lon + 0.016, lat + 0.1))
    return ee.Image.constant(0).paint(ee.FeatureCollection([ee.Feature(zone)]), 1)


def _points(columns: list[int]) -> ee.FeatureCollection:
    """In longitude and latitude, at the centres of these cells of ROW."""
    places = ROW.centres(np.array([[0, column] for column in columns])).tolist()
    rows = zip(places, columns, strict=True)
    return ee.FeatureCollection([ee.Feature(ee.Geometry.Point(place), {"column": column}) for place, column in rows])


def _at_points(image: ee.Image) -> ee.List:
    bands = image.addBands(kilometres("y")).rename(["a", "b"])
    return extract(bands, ROW, _points([0, 1, 2, 3]), FIRST_TILE_SCALE).aggregate_array("a")


def _zone_sums() -> ee.List:
    """Zones in longitude and latitude over the first three cells of ROW, and over all four."""
    west, south, _, north = ROW.bounds
    boxes = [shapely.box(west, south, west + cells * ROW.resolution, north) for cells in (3, 4)]
    zones = ee.FeatureCollection([ee.Feature(outlines.to_ee(transformed(box, ROW.crs, "EPSG:4326"))) for box in boxes])
    bands = eastern_half().addBands(kilometres()).unmask(0, False).rename(["a", "b"])
    sums = bands.reduceRegions(zones, ee.Reducer.sum(), tileScale=FIRST_TILE_SCALE, **placement(ROW))
    return sums.aggregate_array("a")


def _sums_in_pieces() -> ee.List:
    """As people and hectares are counted: shapes sent as text, and two images on grids of their own.

    The shapes are the first cell and a half of ROW, and its last cell.
    """
    west, south, east, north = ROW.bounds
    shapes = np.array([shapely.box(west, south, west + 1500, north), shapely.box(east - 1000, south, east, north)])
    km2 = ee.Image.pixelArea().divide(1e6)
    summands = [
        shape_sums.Summand(kilometres(), ["a"], placement(ROW), 1),
        shape_sums.Summand(kilometres().multiply(km2), ["b"], placement(DEGREES), 0.002),
    ]
    table = shape_sums.summed(shape_sums.shape_table(shapes, np.arange(2), ROW), summands, FIRST_TILE_SCALE)
    return ee.List([shape_sums.columns(table, each) for each in summands])


def _drawn_points() -> ee.Image:
    return _points([1, 3]).reduceToImage(["column"], ee.Reducer.first().forEach(["column"]))


def _mean_of_values(fine: Grid) -> ee.Image:
    """As sources are averaged: gaps as zeros, beside their cover. The third cell has values in its eastern half."""
    has_value = kilometres().gt(2.5)
    stack = on_grid(kilometres().updateMask(has_value).unmask(0, False).addBands(has_value).toDouble(), fine)
    means = on_grid(stack.reduceResolution(ee.Reducer.mean(), False, 1024), ROW)
    return means.select([0]).divide(means.select([1])).updateMask(means.select([1]).gt(0.2))


def _clipped() -> ee.Image:
    """To the two eastern cells, whose box is given in degrees."""
    (west, lat), (east, _) = ROW.centres(np.array([[0, 2], [0, 3]])).tolist()
    half_cell = (east - west) / 2
    return kilometres().clip(ee.Geometry.Rectangle([west - half_cell, lat - 1, east + 1, lat + 1], None, False))


def _clipped_sum() -> ee.Image:
    """As the stations' weights are summed."""
    return ee.ImageCollection([_clipped().multiply(2).toDouble(), kilometres().toDouble()]).sum()


def _places() -> ee.Image:
    return ee.Image.pixelLonLat().select("longitude")


GRID_PROBES = [
    pixel_probe(
        "bilinear resampling",
        lambda: on_grid(kilometres(), Grid(ROW.crs, 2000, ROW.west, ROW.north, 1, 1)).resample("bilinear"),
        [0.5, 1.5, 2.5, 3.5],
        1e-3,
    ),
    pixel_probe(
        "area means",
        lambda: on_grid(on_grid(kilometres().multiply(kilometres()), ROW, 2).reduceResolution(ee.Reducer.mean()), ROW),
        [x**2 + 1 / 16 for x in CENTRES],
        1e-3,
    ),
    pixel_probe(
        "neighbourhood means",
        lambda: on_grid(
            kilometres().multiply(kilometres()).reduceNeighborhood(ee.Reducer.mean(), ee.Kernel.square(1)), ROW
        ),
        [x**2 + 2 / 3 for x in CENTRES],
    ),
    pixel_probe("slope", lambda: ee.Terrain.slope(_ramp()), [math.degrees(math.atan(0.1 * math.sqrt(2)))] * 4, 0.01),
    pixel_probe("aspect faces downhill", lambda: ee.Terrain.aspect(_ramp()), [225] * 4, 0.01),
    pixel_probe("outlines hold cell centres", _painted, [0, 1, 1, 0]),
    value_probe("edge cells count by their share", _covered_area, 2 / 0.9996**2, 0.01),
    pixel_probe("longitude is that of a cell's centre", _places, ROW.centres(ROW.all_cells())[:, 0].tolist()),
    pixel_probe(
        "an export's extent", lambda: on_grid(kilometres(), ROW).clipToBoundsAndScale(grid_rectangle(ROW)), [*CENTRES]
    ),
    pixel_probe(
        "filling across projections",
        lambda: _in_degrees(eastern_half()).unmask(-1, False),
        [-1, -1, 2.5, 3.5],
        DEGREES_TOLERANCE,
    ),
    pixel_probe("filling beyond a footprint", lambda: _clipped().unmask(-1, False), [-1, -1, 2.5, 3.5]),
    pixel_probe("sums of clipped images", _clipped_sum, [0.5, 1.5, 7.5, 10.5], 0.01),
    pixel_probe(
        "area means beside masked pixels",
        lambda: _mean_of_values(Grid(ROW.crs, 250, ROW.west, ROW.north, 1, 1)),
        [NAN, NAN, 2.75, 3.5],
        1e-3,
    ),
    pixel_probe(
        "area means across projections", lambda: _mean_of_values(DEGREES), [NAN, NAN, 2.75, 3.5], DEGREES_TOLERANCE
    ),
    value_probe("points beside masked pixels", lambda: _at_points(eastern_half()), [NO_DATA, NO_DATA, 2.5, 3.5], 1e-6),
    value_probe("points across projections", lambda: _at_points(_in_degrees(kilometres())), CENTRES, DEGREES_TOLERANCE),
    value_probe("zones beside masked pixels and across projections", _zone_sums, [2.5, 6], 0.01),
    value_probe(
        "sums in shapes that are sent as text",
        _sums_in_pieces,
        [[[0, 1], [1.5, 1], [1.25, 3.5]], [[0, 1], [1.5, 1], [1.125, 3.5]]],
        0.01,
    ),
    pixel_probe("points drawn across projections leave other cells masked", _drawn_points, [NAN, 1, NAN, 3]),
    pixel_probe("forest parity", lambda: _forest(kilometres()), [11.1, 11.1, 11.8, 11.8]),
    pixel_probe("a forest beside masked pixels", lambda: _forest(eastern_half()), [NAN, NAN, 11.8, 11.8]),
    pixel_probe(
        "a forest across projections",
        lambda: _forest(_in_degrees(eastern_half().subtract(1.5))),
        [NAN, NAN, 11.1, 11.8],
    ),
    Probe("station pull as a table", partial(_packed, as_table=True), True, 0, way_round=ANOTHER_PULL),
    Probe("a window on the study's grid", _window, [3.5, -2.5], 1e-3),
    Probe("packed station pull", _packed, True, 0, way_round=ANOTHER_PULL),
]

PROBES = [*VALUE_PROBES, *CATALOG_PROBES, *PIXEL_PROBES, *GRID_PROBES]
