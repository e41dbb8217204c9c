"""Probes of the sources' and the model's own graphs: interpolation, edges, early data, the oceans and kriging."""

import math
from dataclasses import dataclass, field, replace

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.globe import EARTH_RADIUS_KM
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months
from gee_drought.drought_model.correction import Correction, Evidence, Krigings
from gee_drought.drought_model.covariance import Covariance
from gee_drought.drought_model.layout import Layout
from gee_drought.drought_model.record import ASSUMED_MONTH, Record
from gee_drought.drought_model.surface import Surface
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.images import month_date, on_grid
from gee_drought.earthengine.pixels import read_block
from gee_drought.earthengine.probes import CENTRES, NAN, ROW, Probe, eastern_half, kilometres, pixel_probe, value_probe
from gee_drought.predictors import edges
from gee_drought.sources import oisst
from gee_drought.sources.catalog import PRECIPITATION, VARIABLES, Cadence, Layer, Product
from gee_drought.sources.composites import interpolated
from gee_drought.sources.resolved import NO_GRID, Inventory, ResolvedSource
from gee_drought.sources.stored_months import StoredMonths
from gee_drought.sources.twins import Twin

TWO_MONTHS = Months.parse("2021-01:2021-02")
JANUARY, FEBRUARY = TWO_MONTHS.first, TWO_MONTHS.last


def _edges() -> ee.List:
    """Ten rows of cells from a wet edge of 290 + 5 x to a dry one of 320 - 20 x, with one column in each bin."""
    index = kilometres().multiply(edges.BIN_WIDTH).add(0.2)
    dryness = kilometres("y").multiply(-1).floor().divide(9)
    lst = index.multiply(-25).add(30).multiply(dryness).add(index.multiply(5).add(290))
    return edges.fit_edges(lst, index, ROW.window(0, 0, 10, 10))


def _interpolated_mean() -> ee.Image:
    """Of two images with pixels of 2 km. The one that is 10 higher has no values in the west."""
    coarse = replace(ROW, resolution=2 * ROW.resolution)
    days = [interpolated(on_grid(day, coarse)).toDouble() for day in (eastern_half().add(10), kilometres())]
    return ee.ImageCollection(days).sum().divide(ee.ImageCollection(days).count())


# --- Early data: a twin's month, and its place after the final months.


@dataclass(frozen=True, eq=False)
class _MadeUpSource(ResolvedSource):
    by_time: dict[int, ee.Image] = field(default_factory=dict)

    def collection(self) -> ee.ImageCollection:
        return ee.ImageCollection([image.set(oisst.TIME, time) for time, image in self.by_time.items()])


def _midnight(day: int) -> int:
    """Of that day of January, in milliseconds."""
    return JANUARY.start_time.replace(day=day).value // 1_000_000


def _january_rain(cadence: Cadence, by_day: dict[int, ee.Image]) -> ResolvedSource:
    by_time = {_midnight(day): image for day, image in by_day.items()}
    inventory = Inventory.of(cadence, list(by_time), list(by_time), 0)
    return _MadeUpSource(
        variable=PRECIPITATION,
        label="probe",
        measured=VARIABLES[PRECIPITATION],
        product=Product("", cadence, {}, ""),
        layer=Layer("x", kind="total"),
        is_collection=True,
        crs=NO_GRID[0],
        transform=NO_GRID[1],
        metres=ROW.resolution,
        months=inventory.whole_months,
        images=inventory,
        by_time=by_time,
    )


def _twins_month() -> ee.Image:
    """Five pentads of x mm, of which one has a gap. They are doubled, and the last six days get 2 mm each."""
    pentads = dict.fromkeys((1, 6, 11, 16), kilometres()) | {21: eastern_half()}
    twin = Twin(_january_rain("pentad", pentads), factor=2, offset=0, remaining=0, months=0)
    return twin.image(JANUARY, ROW, normal=lambda _: ee.Image.constant(62))


def _final_then_early(connection: Connection, grid: Grid) -> NDArray:
    """Each month has a gap where the other has a value."""
    early = kilometres().updateMask(kilometres().lt(3)).multiply(10).toFloat().rename("value")
    source = _january_rain("month", {1: eastern_half()}).with_early({FEBRUARY: early}, "")
    stored = StoredMonths(connection, ROW, "none")
    values = read_block(connection, lambda date, months: stored.image(source, date, months), ["value"], TWO_MONTHS, ROW)
    return values[:, 0, 0]


# --- The oceans.

OWN_OCEAN_TABLE = "Only an outlook from OISST needs this, and a table of ocean indices can stand in."
BOXES = (oisst.NINO_34, oisst.WEST_INDIAN, oisst.EAST_INDIAN)
LARGEST_ANOMALY_DEGREES = 6


def _chosen_days() -> ee.Image:
    """Of days whose values are x times their number, the 3rd and the 8th."""
    days = [
        kilometres().multiply(day).toDouble().rename(oisst.BAND).set(oisst.TIME, _midnight(day)) for day in (2, 3, 8)
    ]
    return oisst.mean_of_days(ee.ImageCollection(days), [_midnight(3), _midnight(8)], month_date(JANUARY))


def _boxes(connection: Connection, grid: Grid) -> list[int]:
    """How many days stand for a month, and how many boxes have an anomaly that could be one in degrees."""
    month = Months.only(JANUARY)
    days = oisst.chosen_days(connection, month)
    anomalies = oisst.anomalies(connection, days, month)
    sizes = [abs(oisst.sea_mean(anomalies, box).item()) for box in BOXES]
    return [len(days[JANUARY]), sum(0 < size < LARGEST_ANOMALY_DEGREES for size in sizes)]


def _has_values(connection: Connection, grid: Grid) -> list[bool]:
    """At two of OISST's own pixels: one in the sea west of Sumatra, and one in its mountains."""
    across_the_coast = Grid("EPSG:4326", 0.25, 96, -1.25, 22, 1)

    def first_day(date: ee.Date, _: Months) -> ee.Image:
        return ee.ImageCollection(oisst.ASSET).filterDate(date, date.advance(1, "month")).first().select(oisst.BAND)

    values = read_block(connection, first_day, [oisst.BAND], Months.only(JANUARY), across_the_coast).ravel()
    return np.isfinite(values[[0, -1]]).tolist()


# --- Kriging.

PARALLEL = Grid("EPSG:4326", 0.25, 10, 40, 12, 1)
OF_VALUES, OF_ERRORS = Covariance([0.5, 0.3], [40, 300], 0.2), Covariance([0.2, 0.1], [20, 100], 0.2)
# On a cell's centre; beside the row, so that its box ends within it; and too near 180 E to have a box.
STATIONS = np.array([[10.125, 39.875], [13.2, 40.1], [179.9, 39.9]])
REACHES_KM = [60.0, 110.0]
# By month and station: the coefficients of the values and of the errors.
REPORTS = [[(1.0, 0.5), (NAN, NAN), (3.0, 3.0)], [(-2.0, 1.0), (1.5, -0.5), (NAN, NAN)]]
WEIGHTS = {"weight": 0.25, "far_weight": 0.25, "spread": 1.0, "far_spread": 1.0, "normal": 0.0, "known": 1.0}


def surface_of(places: NDArray, values: NDArray, months: Months) -> Surface:
    """The correction of a model that estimates 0. `values` are by month and station."""
    zeros = np.zeros(values.shape)
    evidence = Evidence(Layout(places, places), months.index, zeros, values, zeros, zeros.astype(bool))
    record = Record(str(months.last), [ASSUMED_MONTH.tolist()])
    return Correction(Krigings(OF_VALUES, OF_ERRORS, [0.0] * 12, False), record).surface(evidence, months.index)


def shift_on_server(connection: Connection, surface: Surface, months: Months, grid: Grid) -> NDArray:
    """(month, cell)."""

    def shift(date: ee.Date, asked: Months) -> ee.Image:
        return surface.on_server(date, asked, grid).shift.rename("shift")

    return read_block(connection, shift, ["shift"], months, grid).reshape(len(months), -1)


def _kriged(connection: Connection, grid: Grid) -> NDArray:
    surface = replace(
        surface_of(STATIONS, np.ones((len(TWO_MONTHS), len(STATIONS))), TWO_MONTHS),
        reaches=np.array(REACHES_KM),
        coefficients=np.transpose(REPORTS, (2, 0, 1)),
        weights=pd.DataFrame(WEIGHTS, TWO_MONTHS.index),
    )
    return shift_on_server(connection, surface, TWO_MONTHS, PARALLEL)


def _kriged_by_hand(month: int, lon: float, lat: float) -> float:
    shift = 0.0
    for (own_lon, own_lat), coefficients in zip(STATIONS.tolist(), REPORTS[month], strict=True):
        north, east = (math.sin(math.radians(step) / 2) ** 2 for step in (lat - own_lat, lon - own_lon))
        haversine = north + math.cos(math.radians(lat)) * math.cos(math.radians(own_lat)) * east
        km = 2 * EARTH_RADIUS_KM * math.sqrt(haversine)
        share = km / REACHES_KM[month]
        if share < 1 and not math.isnan(coefficients[0]):
            of_values = coefficients[0] * (0.5 * math.exp(-km / 40) + 0.3 * math.exp(-km / 300))
            of_errors = coefficients[1] * (0.2 * math.exp(-km / 20) + 0.1 * math.exp(-km / 100))
            shift += (0.75 * of_values + 0.25 * of_errors) * (1 - 1.5 * share + 0.5 * share**3)
    return shift


MODEL_PROBES = [
    pixel_probe("interpolation beside masked pixels", _interpolated_mean, [0.5, 1.5, (13 + 2.5) / 2, 8.5], 1e-3),
    value_probe("dry and wet edges", _edges, [320, -20, 290, 5], 1e-4),
    pixel_probe("early data: a month that lacks some days", _twins_month, [NAN, NAN, 25 + 12, 35 + 12], 1e-5),
    Probe("early data: after the final months", _final_then_early, [[NAN, NAN, 2.5, 3.5], [5, 15, 25, NAN]]),
    replace(
        pixel_probe("oceans: days chosen by their times", _chosen_days, [5.5 * x for x in CENTRES]),
        way_round=OWN_OCEAN_TABLE,
    ),
    Probe("oceans: the boxes of OISST", _boxes, [6, 3], 0, reads_catalog=True, way_round=OWN_OCEAN_TABLE),
    Probe("oceans: OISST masks the land", _has_values, [True, False], 0, reads_catalog=True, way_round=OWN_OCEAN_TABLE),
    Probe(
        "kriging: stations within their reach",
        _kriged,
        [[_kriged_by_hand(month, lon, PARALLEL.y[0]) for lon in PARALLEL.x] for month in range(len(TWO_MONTHS))],
        1e-3,
    ),
]
