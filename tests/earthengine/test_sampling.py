import ee
import numpy as np
import pandas as pd
import pytest
from engine_data import put
from hypothesis import given
from hypothesis import strategies as st

from gee_drought.core.grid import Grid
from gee_drought.core.months import Months
from gee_drought.earthengine import sampling
from gee_drought.earthengine.pixels import read_block
from gee_drought.earthengine.retries import ServiceError
from gee_drought.offline.registry import FUNCTIONS

MONTHS = Months.parse("2001-01:2005-02")
GRID = Grid("EPSG:6933", 5000, 1_000_000, 4_000_000, 60, 40)
CELLS = np.array([[0, 0], [39, 59], [7, 3], [7, 3], [-1, 5], *([row, row + 9] for row in range(36))])


def imager(date, months):
    return ee.ImageCollection("stack").filterDate(date).first()


@pytest.fixture
def values(service):
    cube = np.random.default_rng(0).normal(size=(len(MONTHS), 2, 40, 60)).astype("f4")
    cube[cube > 2] = np.nan
    put(service, "stack", GRID, {"a": cube[:, 0], "b": cube[:, 1]}, MONTHS.index.to_timestamp())
    return cube


@pytest.fixture
def expected(values):
    return np.where(CELLS[:, :1] < 0, np.nan, values[:, :, CELLS[:, 0], CELLS[:, 1]].transpose(0, 2, 1))


@pytest.fixture
def pull(service, tmp_path):
    return lambda imager=imager: sampling.Sampler(service, GRID, tmp_path / "cache").pull(
        imager, ["a", "b"], MONTHS, CELLS
    )


def test_a_packed_pull_gives_each_cells_values_in_one_request_a_chunk(service, expected, pull):
    np.testing.assert_array_equal(pull(), expected)
    assert service.requests == len(service.transport.log) == 3


def test_samples_are_cached_by_what_determines_them(service, expected, pull):
    pull()
    service.requests = 0
    np.testing.assert_array_equal(pull(), expected)
    assert service.requests == 0
    np.testing.assert_array_equal(pull(lambda date, months: imager(date, months).multiply(2)), 2 * expected)
    assert service.requests == 3


@pytest.mark.parametrize(
    "damage", [lambda data: data[:200], lambda data: b"", lambda data: data[:400] + b"?" + data[401:]]
)
def test_a_damaged_chunk_is_read_again(service, expected, pull, tmp_path, damage):
    pull()
    chunk = min((tmp_path / "cache").iterdir())
    chunk.write_bytes(damage(chunk.read_bytes()))
    service.requests = 0
    np.testing.assert_array_equal(pull(), expected)
    assert service.requests == 1


def test_an_interrupted_pull_resumes(service, expected, pull):
    service.transport.faults.queued.append(("forbidden", "computePixels"))
    with pytest.raises(ServiceError):
        pull()
    service.requests = 0
    np.testing.assert_array_equal(pull(), expected)
    assert service.requests == 1


@pytest.mark.parametrize("fault", ["timeout", "memory"])
def test_a_heavy_chunk_is_halved(service, expected, pull, pauses, fault):
    service.transport.faults.queued.append((fault, "computePixels"))
    np.testing.assert_array_equal(pull(), expected)
    assert (service.requests, pauses) == (3 + 2, [])


def test_a_heavy_month_is_read_in_smaller_tiles(service, values):
    service.transport.faults.queued.append(("memory", "computePixels"))
    month = Months(MONTHS.first, MONTHS.first)
    np.testing.assert_array_equal(read_block(service, imager, ["a", "b"], month, GRID), values[:1])
    assert service.requests == 1 + 4


def shifted(months):
    return Months(months.first + 1, months.last + 1) if months.last < MONTHS.last else months


@pytest.mark.parametrize("wrong", ["stations", "months"])
def test_misplaced_cells_are_caught_and_read_in_another_way(service, expected, pull, monkeypatch, caplog, wrong):
    pack, stack = sampling._pack, sampling.month_stack
    if wrong == "stations":
        monkeypatch.setattr(sampling, "_pack", lambda image, grid, cells, scale: pack(image, grid, cells[::-1], scale))
    else:
        monkeypatch.setattr(sampling, "month_stack", lambda image, bands, months: stack(image, bands, shifted(months)))
    np.testing.assert_array_equal(pull(), expected)
    assert "failed its check" in caplog.text


def sent_tile_scales(monkeypatch):
    scales, pack = [], sampling._pack
    monkeypatch.setattr(sampling, "_pack", lambda *given: scales.append((len(given[2]), given[3])) or pack(*given))
    return scales


def test_one_heavy_month_is_pulled_in_smaller_tiles_and_then_with_fewer_cells(service, values, monkeypatch):
    sent, cells = sent_tile_scales(monkeypatch), CELLS[5:13]
    service.transport.faults.queued += [("value", "computePixels")] * 2
    found = sampling.read_packed(service, GRID, imager, ["a", "b"], Months.only(MONTHS.first), cells)
    np.testing.assert_array_equal(found[0], values[0][:, *cells.T].T)
    assert sent == [(8, 4), (8, 16), (4, 16), (4, 16)]


@pytest.mark.parametrize(
    ("refused", "way", "most_requests"),
    [("Collection.reduceToImage", "as a table", 3 * 2), ("Image.reduceRegions", "one station at a time", 3 * (2 + 39))],
)
def test_a_refused_packed_pull_takes_the_next_way(
    service, expected, pull, monkeypatch, caplog, refused, way, most_requests
):
    monkeypatch.delitem(FUNCTIONS, refused)
    np.testing.assert_array_equal(pull(), expected)
    assert f"was refused. The stations' cells are read {way} instead" in caplog.text
    assert service.requests <= most_requests


def test_a_fault_in_the_image_is_not_blamed_on_packing(values, pull, caplog):
    with pytest.raises(ServiceError, match="Band pattern 'c'"):
        pull(lambda date, months: imager(date, months).select("c"))
    assert "packed" not in caplog.text


def test_when_nothing_helps_the_advice_is_about_the_model_and_the_sources(service, values, pull):
    service.transport.faults.queued += [("memory", ":compute")] * 500
    with pytest.raises(ServiceError, match="memory limit exceeded.*fewer trees, one that maps locally"):
        pull()


@given(st.integers(0, 600), st.integers(1, 80), st.integers(1, 30))
def test_a_window_that_moves_on_keeps_its_inner_chunks(start, length, size):
    first = pd.Period("1950-01", "M") + start
    window, longer = Months(first, first + length - 1), Months(first - 7, first + length + 4)
    chunks = window.fixed_chunks(size)
    assert [month for chunk in chunks for month in chunk] == list(window) and max(map(len, chunks)) <= size
    assert set(chunks[1:-1]) <= set(longer.fixed_chunks(size))
