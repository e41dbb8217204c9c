"""Sums over zones, on the server and here, against each cell intersected with each zone."""

import ee
import numpy as np
import pandas as pd
import pytest
import shapely
from class_maps import summed_here, summed_on_server
from engine_data import pixels, put
from pyproj import Geod

from gee_drought import Region
from gee_drought.core.classes import CLASS_NAMES
from gee_drought.core.grid import Grid
from gee_drought.earthengine.vector_files import transformed
from gee_drought.maps import zonal
from gee_drought.maps.cover import cell_areas, zone_cover
from gee_drought.offline.functions import reductions

GRID = Grid("EPSG:4326", 0.5, 10, 50, 12, 10)
DISC = shapely.Point(13.1, 47.4).buffer(1.7)
ZONES = {
    "a box off the cell edges": shapely.box(10.3, 45.6, 12.2, 47.1),
    "a box on the cell edges": shapely.box(11, 46, 12.5, 48),
    "a disc with a hole": DISC.difference(shapely.Point(13, 47.3).buffer(0.8)),
    "wound the other way": DISC.reverse(),
    "two parts": shapely.box(10.1, 49.1, 10.4, 49.4).union(shapely.Polygon([(14, 45.2), (15.9, 45.1), (15, 49)])),
    "partly off the grid": shapely.Polygon([(5, 47.3), (13, 55), (19.7, 48), (12.2, 44.1)]),
    "round the grid, with a hole": shapely.box(0, 0, 60, 60).difference(DISC),
    "round the grid's corner": shapely.box(8, 48, 12, 52).difference(shapely.box(9, 47, 13, 51)),
    "off the grid": shapely.box(20, 45, 21, 46),
    "with a stray line": shapely.GeometryCollection([DISC, shapely.LineString([(10, 45), (10.5, 50)])]),
    "empty": shapely.Polygon(),
}


def shares_by_intersection(zone):
    x, y = np.meshgrid(GRID.x, GRID.y)
    return shapely.area(shapely.intersection(zone, shapely.box(x - 0.25, y - 0.25, x + 0.25, y + 0.25))) / 0.25


@pytest.mark.parametrize("name", ZONES)
def test_a_cover_lists_the_cells_touched_and_their_shares(name):
    expected = shares_by_intersection(ZONES[name])
    cover = zone_cover(GRID, ZONES[name])
    np.testing.assert_array_equal([cover.rows, cover.columns], np.nonzero(expected))
    np.testing.assert_allclose(cover.shares, expected[expected > 0], atol=1e-11)


def test_a_cover_does_not_grow_with_the_grid():
    vast = Grid("EPSG:3857", 1, 0, 10**7, 10**7, 10**7)
    cover = zone_cover(vast, shapely.box(5e6 + 0.5, 10, 5e6 + 2, 11))
    assert (cover.columns.tolist(), cover.shares.tolist()) == ([5_000_000, 5_000_001], [0.5, 1])


@pytest.mark.parametrize(
    "grid",
    [
        GRID,
        Grid("EPSG:4326", 30, -180, 90, 12, 6),
        Grid("EPSG:4326", 0.75, 178, -15, 6, 3),
        Grid("EPSG:4267", 0.1, -100, 35, 30, 4),
        Grid("EPSG:32630", 1000, 300_000, 4_500_000, 7, 5),
        Grid("EPSG:3857", 25_000, 0, 8_000_000, 7, 5),
    ],
    ids=str,
)
def test_cell_areas_are_the_pixel_areas(service, monkeypatch, grid):
    monkeypatch.setattr("gee_drought.maps.cover.CELLS_AT_ONCE", 9)
    expected = pixels(service, ee.Image.pixelArea().divide(1e6), grid)
    np.testing.assert_allclose(cell_areas(grid), expected, rtol=1e-6)


def test_cell_areas_add_up_to_the_ellipsoid_without_filling_memory():
    areas = cell_areas(Grid("EPSG:4326", 0.01, -180, 90, 36_000, 18_000))
    eighth, _ = Geod(ellps="WGS84").polygon_area_perimeter([0, 90, 0], [0, 0, 90])
    assert areas.shape == (18_000, 36_000) and areas.strides[1] == 0
    assert areas[:, 0].sum() * 36_000 == pytest.approx(8 * eighth / 1e6, rel=1e-9)


def test_both_paths_sum_many_zones_in_several_requests_and_passes(service, monkeypatch):
    monkeypatch.setattr(zonal, "VERTICES_PER_ROW", zonal.MAX_VERTICES // 12)
    monkeypatch.setattr("gee_drought.maps.areas.CHUNK_MONTHS", 2)
    monkeypatch.setattr(reductions, "CELLS_PER_PASS", 20)
    months = list(pd.period_range("2020-01", periods=3, freq="M"))
    codes = np.random.default_rng(0).choice([*range(len(CLASS_NAMES)), np.nan], (3, GRID.height, GRID.width))
    arrays = dict(zip(months, codes, strict=True))
    images = {month: ee.Image(put(service, f"m{month}", GRID, {"class": arrays[month]})) for month in months}
    zones = [shapely.box(x, y, x + 1.1, y + 0.9) for x in np.arange(10.1, 17, 1.1) for y in np.arange(45.2, 49, 0.9)]
    areas = cell_areas(GRID)

    in_zone = np.array([shares_by_intersection(zone) * areas for zone in zones])
    in_class = codes[..., None] == np.arange(len(CLASS_NAMES))
    here = summed_here(GRID, arrays, zones)
    np.testing.assert_allclose(here[..., : len(CLASS_NAMES)], np.einsum("zyx,myxc->mzc", in_zone, in_class), atol=1e-6)
    on_server = summed_on_server(service, GRID, images, zones)
    # The last measure is a zone's whole area. Only the server counts what lies beyond the grid.
    is_on_grid = shapely.covers(shapely.box(*GRID.bounds), zones)
    np.testing.assert_allclose(on_server[..., :-1], here[..., :-1], atol=1e-3)
    np.testing.assert_allclose(on_server[:, is_on_grid, -1], here[:, is_on_grid, -1], atol=1e-3)


@pytest.mark.parametrize("grid", [GRID, Grid("EPSG:32633", 50_000, 200_000, 5_500_000, 8, 8)], ids=str)
def test_a_zone_smaller_than_a_cell_has_its_true_area_and_its_cells_classes(service, grid):
    random, month = np.random.default_rng(2), pd.Period("2020-01")
    codes = random.integers(len(CLASS_NAMES), size=(grid.height, grid.width))
    image = ee.Image(put(service, "classes", grid, {"class": codes}))
    # In cells from the grid's corner: two towns in one cell, one on a corner, a strip, and a zone of several cells.
    boxes = [(2.2, 2.2, 2.21, 2.21), (2.6, 2.6, 2.7, 2.7), (3.99, 3.98, 4.01, 4.01), (1.1, 1, 1.102, 6), (4, 1, 7, 3)]
    zones, expected = [], np.zeros((len(boxes), len(CLASS_NAMES)))

    def on_the_globe(shape):
        corner, step = (grid.west, grid.north), (grid.resolution, -grid.resolution)
        return transformed(shapely.transform(shape.segmentize(0.1), lambda xy: corner + xy * step), grid.crs, 4326)

    for at, box in enumerate(shapely.box(*np.transpose(boxes))):
        zones.append(on_the_globe(box))
        for (row, column), code in np.ndenumerate(codes):
            if (part := box.intersection(shapely.box(column, row, column + 1, row + 1))).area:
                expected[at, code] += abs(Geod(ellps="WGS84").geometry_area_perimeter(on_the_globe(part))[0]) / 1e6
    found = summed_on_server(service, grid, {month: image}, zones)
    np.testing.assert_allclose(found[0, :, : len(CLASS_NAMES)], expected, rtol=0.005, atol=1e-4)


def test_a_small_round_zone_keeps_its_area_when_detail_is_dropped():
    town = shapely.Point(12, 47).buffer(0.005, quad_segs=64)
    assert Region(GRID.bounds, 0.5, zones={"town": town}).zones["town"].area == pytest.approx(town.area, rel=0.01)
