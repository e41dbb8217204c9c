"""Coordinates and the scale bar."""

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from pyproj import Transformer

from gee_drought.core.classes import CLASS_COLOURS, IN_DRY_SEASON
from gee_drought.core.grid import Grid
from gee_drought.maps.plotting.figures import CLASS_STYLE, Canvas, Frame


@given(st.floats(-170, 160), st.floats(-60, 70), st.integers(10, 400))
def test_the_bar_is_as_long_as_it_says_on_a_grid_of_degrees(west, north, width):
    frame = Frame.of(Grid("EPSG:4326", 0.02, west, north, width, 100))
    assert frame.bar_length * 111.32 * np.cos(np.radians(north - 1)) == pytest.approx(frame.bar_km, rel=0.005)
    assert 0.1 < frame.bar_length / (0.02 * width) <= 0.3
    for place, label in zip(*frame.meridians, strict=True):
        assert float(label.partition("°")[0]) * (-1 if label[-1] == "W" else 1) == pytest.approx(place, abs=1e-6)


def test_a_projected_map_has_degrees_where_they_cross_its_edges():
    grid = Grid("EPSG:32736", 1000, 300_000, 8_500_000, 400, 300)
    frame, to_degrees = Frame.of(grid), Transformer.from_crs(grid.crs, 4326, always_xy=True).transform
    assert (frame.bar_km, frame.bar_length) == (100, pytest.approx(100_000, rel=0.001))
    assert frame.parallels.labels == ["16°S", "15°S", "14°S"]
    assert to_degrees(300_000, frame.parallels.places[1])[1] == pytest.approx(-15, abs=1e-5)
    assert to_degrees(frame.meridians.places[frame.meridians.labels.index("33°E")], 8_200_000)[0] == pytest.approx(33)


def test_a_map_round_the_pole_has_a_bar_and_no_false_ticks():
    frame = Frame.of(Grid("EPSG:3413", 10_000, -1_000_000, 1_000_000, 200, 200))
    assert frame.bar_km == 500 and frame.parallels.labels == []


def test_a_canvas_cut_to_a_zone_shows_its_own_cells_and_veils_the_others():
    grid, sites = Grid("EPSG:4326", 0.01, 0, 10, 2000, 1000), pd.DataFrame({"lon": [15.0], "lat": [2.0]})
    ring = shapely.box(4, 6, 6, 7).difference(shapely.box(4.4, 6.3, 4.8, 6.7))
    whole = Canvas.of(grid, [], sites)
    cut = whole.cut_to(ring)
    assert (whole.bounds, whole.stride) == (grid.bounds, 4)
    assert (cut.bounds, cut.stride) == (pytest.approx((3.9, 5.9, 6.1, 7.1)), 1)

    values = np.tile(np.where(grid.x < 5, 4.0, 2.0), (grid.height, 1))
    values[:100] = IN_DRY_SEASON
    figure = Figure((6, 4))
    panel = figure.add_subplot()
    cut.draw(panel, values, np.array([1.0]), CLASS_STYLE, 20)
    drawn = FigureCanvasAgg(figure)
    drawn.draw()

    def colour_at(lon, lat):
        x, y = panel.transData.transform((lon, lat)).astype(int)
        return np.asarray(drawn.buffer_rgba())[-y, x, :3] / 255

    extreme, moderate = np.array(to_rgb(CLASS_COLOURS[4])), np.array(to_rgb(CLASS_COLOURS[2]))
    assert (*panel.get_xlim(), *panel.get_ylim()) == pytest.approx((3.9, 6.1, 5.9, 7.1))
    assert colour_at(4.95, 6.5) == pytest.approx(extreme, abs=0.01)
    assert colour_at(5.05, 6.5) == pytest.approx(moderate, abs=0.01)
    for outside in ((4.6, 6.5), (3.95, 6.5)):
        assert colour_at(*outside) == pytest.approx(0.75 + 0.25 * extreme, abs=0.01)
    assert panel.get_legend() is None
    assert len(panel.collections[0].get_offsets()) == 0
