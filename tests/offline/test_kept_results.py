"""What a recipe keeps of its results, and the cells at which it is run."""

import numpy as np
import pytest

from gee_drought.offline.space import DEFAULT, Cells
from gee_drought.offline.values import Pixels


def tile(number):
    return Cells.block(DEFAULT, range(100), range(100 * number, 100 * number + 100))


def counted_rows():
    runs = []
    return Pixels(lambda cells: runs.append(cells) or (cells.rows * 1.0, 1.0)), runs


def test_a_later_tile_computes_a_result_once_and_lets_go_of_it_at_the_last_reading():
    rows, runs = counted_rows()
    doubled = Pixels(lambda cells: (rows(cells)[0] + rows(cells)[0], 1.0))
    first, second = tile(0), tile(1)
    for cells in (first, second):
        np.testing.assert_array_equal(doubled(cells)[0], 2 * cells.rows)
    assert runs == [first, second]
    assert any(first.results) and not any(second.results)


def test_a_result_that_is_read_more_often_than_before_is_computed_only_once_more():
    rows, runs = counted_rows()
    rows(tile(0))
    cells = tile(1)
    for _ in range(5):
        np.testing.assert_array_equal(rows(cells)[0], cells.rows)
    assert runs.count(cells) == 2


@pytest.mark.parametrize("reach", [3, 100_000])
def test_cells_are_told_apart_whether_close_together_or_far_apart(reach):
    columns, rows = np.random.default_rng(0).integers(-reach, reach, (2, 4, 50))
    cells, position = Cells.distinct(DEFAULT, columns, rows)
    assert list(zip(cells.rows, cells.columns, strict=True)) == sorted(set(zip(rows.flat, columns.flat, strict=True)))
    np.testing.assert_array_equal([cells.columns[position], cells.rows[position]], [columns, rows])
