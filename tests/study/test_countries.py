"""What keeps a large study's waits and files small."""

import os
import shutil

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from small_study import edit

from gee_drought import Study
from gee_drought.maps import netcdf
from gee_drought.monitoring import history_file
from gee_drought.monitoring.history_file import HistoryFile


def test_a_run_without_a_download_has_the_same_tables(published, run):
    out, tables = published / "out", ("area_by_class", "class_change", "history", "events", "rain")
    downloaded = {name: pd.read_csv(out / f"tables/{name}.csv") for name in tables}
    pixels = Study(published / "study.toml", out).maps(3).to_xarray().load()
    for name in ("maps", "tables"):
        shutil.rmtree(out / name)
    study = Study(edit(published, "[maps]", "[maps]\ndownload = false"), out)
    study.run()
    assert sorted(path.stem for path in out.glob("maps/*.nc")) == ["standing_1", "standing_3"]
    for name, table in downloaded.items():
        pd.testing.assert_frame_equal(pd.read_csv(out / f"tables/{name}.csv"), table, rtol=1e-5)
    assert (study.maps(3).to_xarray()["spei"].fillna(9).data == pixels["spei"].fillna(9).data).all()

    run("map")
    run("areas")
    assert (out / "maps/spei_3.nc").exists()
    edit(published, 'end = "2013-02"', 'end = "2013-01"')
    run("areas")
    assert not (out / "maps/spei_3.nc").exists()


def test_only_a_file_that_was_touched_is_read_to_tell_whether_it_is_current(published):
    path = published / "out/maps/spei_3.nc"
    with netCDF4.Dataset(path) as file:
        key = file.key
    content, written = bytearray(path.read_bytes()), path.stat().st_mtime_ns
    # The header of a compressed chunk.
    start = content.index(b"\x78\x01", len(content) // 2)
    content[start : start + 40] = bytes(40)
    path.write_bytes(content)
    assert netcdf.stored_key(path) is None
    os.utime(path, ns=(written, written))
    assert netcdf.stored_key(path) == key


def history_of(months, scales=(1, 3)):
    lines = pd.MultiIndex.from_product([scales, months, ["=north", "süd"]], names=["scale", "month", "zone"])
    return lines.to_frame(index=False).assign(
        mean=lambda table: table["scale"] + table["month"].str[-2:].astype(int) / 8
    )


@pytest.fixture
def formatted(monkeypatch):
    """The months whose lines were written."""
    months, add = [], history_file.add_csv_lines

    def noted(file, lines, header):
        months.extend(lines["month"].unique())
        add(file, lines, header=header)

    monkeypatch.setattr(history_file, "add_csv_lines", noted)
    return months


def test_the_historys_table_is_written_from_the_first_month_that_differs(tmp_path, formatted):
    file, months = HistoryFile(tmp_path), ["2020-01", "2020-02", "2020-03"]

    def written(table):
        formatted.clear()
        file.update(table, tmp_path / "kept")
        expected = table.sort_values("month", kind="stable", ignore_index=True).replace("=north", "'=north")
        pd.testing.assert_frame_equal(pd.read_csv(file.path), expected, check_dtype=False)
        return formatted

    assert written(history_of(months[:2])) == months[:2]
    assert written(whole := history_of(months)) == months[2:]
    assert written(whole) == []
    revised = whole.assign(mean=whole["mean"].mask(whole["month"] == "2020-02", -1))
    assert written(revised) == months[1:]
    assert written(revised[revised["month"] < "2020-03"]) == []
    file.path.write_text("cut short")
    assert written(revised) == months


def test_a_table_that_would_lose_lines_is_kept(tmp_path):
    file, months, kept = HistoryFile(tmp_path), ["2020-01", "2020-02"], tmp_path / "kept"
    file.path.write_text("the user's own")
    assert file.update(history_of(months[:1]), kept).read_text() == "the user's own"
    (tmp_path / history_file.NOTE).unlink()
    assert file.update(whole := history_of(months), kept) is None
    os.utime(file.path, (0, 0))
    assert file.update(whole.assign(mean=0.5), kept) is None
    assert [file.ends_before(pd.Period(month)) for month in ("2020-02", "2020-03")] == [False, True]
    for shorter in (history_of(months[1:]), history_of(months[:1]), history_of(months, (1,)), whole.iloc[1:]):
        file.update(whole, kept)
        before = file.path.read_bytes()
        assert file.update(shorter, kept).read_bytes() == before


def test_totals_of_rain_are_the_same_by_layers_and_in_any_tiles(published, monkeypatch):
    study = Study(published / "study.toml", published / "out")
    rain = study.model().rain("2012-01:2013-02", 3, store=True).select(["2012-01", "2012-02", "2012-07"])
    grids = xr.load_dataset(published / "out/maps/rain_3.nc").sel(time=["2012-01", "2012-02", "2012-07"])
    for band, found in rain.layers_of(["percent_of_normal", "rain_mm"]).items():
        np.testing.assert_allclose(found, grids[band], rtol=1e-5)
    monkeypatch.setattr("gee_drought.maps.rain.SUMMED_SIDE", 4)
    part = rain.grid.tile(slice(1, 10), slice(3, 12))
    found = rain._backend.read(rain.months, ["rain_mm"], part)[:, 0]
    np.testing.assert_allclose(found, grids["rain_mm"][:, 1:, 3:], rtol=1e-5)
