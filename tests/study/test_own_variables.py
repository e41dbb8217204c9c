"""A study's further sources are checked like its first ones."""

import numpy as np
import pytest
import rasterio
from small_study import edit, edit_grids, scale_source

from gee_drought import DroughtError, Study


@pytest.fixture
def extended(published):
    edit_grids(published, lambda grids: grids.assign(radar=grids["rain"] * 1.1, snow=grids["heat"] - 250))
    sources = """[sources]
radar = { file = "grids.nc", band = "radar", measures = "precipitation" }
snow = { file = "grids.nc", band = "snow" }"""
    edit(published, "[sources]", sources)
    edit(published, '["spi_*", "lst_anomaly_1"]', '["radar_spi_*", "snow_anomaly_1"]')
    return published


def cells_of(study, feature):
    """By row and column. The four western columns end at 21 degrees east."""
    path = study.out.parent / "feature.tif"
    study.export(feature, path, "2013-07", overwrite=True)
    with rasterio.open(path) as file:
        return file.read(1, masked=True).filled(np.nan)


def snow_anomaly(folder):
    study = Study(folder / "study.toml", folder / "out")
    return cells_of(study, "snow_anomaly_1")


def fill_the_west(folder, value):
    scale_source(folder, "snow", ["2013-07"], lambda snow: snow.where(snow["lon"] > 21, value))


def test_gauges_contradict_a_second_source_of_rain(extended):
    scale_source(extended, "radar", ["2013-07"], lambda rain: rain / 20)
    table = Study(extended / "study.toml", extended / "out").screen("2013-07").query("state != 'sound'")
    assert table[["input", "state"]].to_numpy().tolist() == [["radar", "set aside"]]
    assert "unlike precipitation and the stations there" in table["reason"].item()


@pytest.mark.parametrize("fill", [-9999, -32768, 9.96921e36])
def test_a_customary_fill_value_is_a_gap(extended, fill):
    before = snow_anomaly(extended)
    fill_the_west(extended, fill)
    after = snow_anomaly(extended)
    # A gap takes the baseline's mean, whose anomaly is 0.
    np.testing.assert_allclose(after[:, :4], 0, atol=1e-4)
    np.testing.assert_allclose(after[:, 4:], before[:, 4:], atol=1e-5)


def test_another_fill_value_stops_until_the_range_is_stated(extended):
    snow_anomaly(extended)
    fill_the_west(extended, 8888)
    with pytest.raises(DroughtError, match="doubted in 2013-07 .it has 8888.*valid = "):
        snow_anomaly(extended)
    edit(extended, 'band = "snow"', 'band = "snow", valid = [0, 100]')
    np.testing.assert_allclose(snow_anomaly(extended)[:, :4], 0, atol=1e-4)


def test_a_layer_that_does_not_change(published):
    edit_grids(published, lambda grids: grids.assign(sand=grids["lon"] * grids["lat"]))
    edit(published, "[sources]", '[sources]\nsand = { file = "grids.nc", band = "sand", cadence = "static" }')
    study = Study(edit(published, '"lst_anomaly_1"', '"sand"'), published / "out")
    assert cells_of(study, "sand")[-1, 0] == pytest.approx(20.125 * 10.125)


def test_a_month_in_another_unit_is_not_taken_for_gaps(extended):
    edit(extended, 'band = "snow"', 'band = "snow", valid = [0, 100]')
    scale_source(extended, "snow", ["2013-07"], lambda snow: snow * 10)
    with pytest.raises(DroughtError, match=r"in 2013-07.*outside valid = \[0, 100\]"):
        snow_anomaly(extended)
