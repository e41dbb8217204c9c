"""Coordinates and the scale bar."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer

from gee_drought.core.grid import Grid
from gee_drought.maps.plotting.figures import Frame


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
