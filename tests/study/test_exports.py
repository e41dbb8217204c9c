import sqlite3
from contextlib import closing

import ee
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from command_line import command
from engine_data import pixels

from gee_drought import Study
from gee_drought.core.classes import CLASS_COLOURS

ASSET = "projects/offline-engine/assets/mine/maps"


@pytest.fixture
def export(published):
    return lambda *arguments, code=0: command(
        "export", published / "study.toml", "--out", published / "out", *arguments, code=code
    )


@pytest.fixture
def own(published):
    return xr.load_dataset(published / "out/maps/spei_3.nc").sel(time="2012-03-01")


def read(path):
    with rasterio.open(path) as file:
        return file.read(1, masked=True).astype(float).filled(np.nan), file.nodata


def test_downloads_are_cloud_optimized_with_no_data_and_class_colours(published, export, own):
    export("--month", "2012-03", "--to", published / "tifs")
    np.testing.assert_equal(read(published / "tifs/spei_3_2012-03.tif"), (own["spei"].values, -9999))
    np.testing.assert_equal(read(published / "tifs/drought_class_3_2012-03.tif"), (own["drought_class"].values, 255))
    with rasterio.open(published / "tifs/drought_class_3_2012-03.tif") as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG" and tuple(file.bounds) == (20, 10, 23, 12.5)
        assert "#{:02x}{:02x}{:02x}".format(*file.colormap(1)[4]) == CLASS_COLOURS[4]
    assert "already exists" in export("--month", "2012-03", "--to", published / "tifs", code=1)


def test_the_run_and_an_export_write_the_zones_with_their_figures(published, export, own):
    export("--month", "2012-03", "--to", published / "zones.gpkg")
    # The second zone is whole cells, but for a part of one column.
    weights = np.cos(np.radians(own["y"])) * ((own["x"] + 0.125 - 21.6) / 0.25).clip(0, 1)
    for path, newest in (("zones.gpkg", "2012-03"), ("out/tables/zones.gpkg", "2013-02")):
        with closing(sqlite3.connect(published / path)) as database:
            for layer in ("spei_1", "spei_3", "rain_3"):
                lines = database.execute(f"SELECT zone, month FROM {layer}").fetchall()
                assert lines == [("<script>alert(1)</script>", newest), ("=1+1", newest)]
            ((mean,),) = database.execute("SELECT mean FROM spei_3_by_month WHERE zone = '=1+1' AND month = '2012-03'")
        assert mean == pytest.approx(float(own["spei"].weighted(weights).mean()), abs=0.01)
    assert "already exists" in export("--month", "2012-03", "--to", published / "zones.gpkg", code=1)


@pytest.mark.parametrize(("to", "path"), [("drive://drought", "drive/drought"), ("gs://bucket/a/b", "gs/bucket/a/b")])
def test_files_in_the_cloud_have_a_no_data_value(published, export, own, to, path):
    export("--month", "2012-03", "--to", to)
    np.testing.assert_equal(read(published / "store" / path / "spei_3_2012-03.tif"), (own["spei"].values, -9999))
    assert "exists" in export("--month", "2012-03", "--to", to)
    assert "done" in export("--month", "2012-03", "--to", to, "--overwrite")


def test_a_feature_series_becomes_a_dated_collection(published, export):
    export("--what", "SPI-3", "--month", "2012-03:2012-04", "--to", ASSET)
    assert export("--what", "SPI-3", "--month", "2012-03:2012-04", "--to", ASSET).count("exists") == 2
    study = Study(published / "study.toml", published / "out")
    sampled = study.sample()["spi_3"].sel(time="2012-04-01")
    found = pixels(study.connection, ee.ImageCollection(ASSET).filterDate("2012-04-01").first(), study.region.grid)
    sites = study.stations.sites.loc[sampled["station_id"]]
    np.testing.assert_array_equal(found[*study.region.grid.cells(sites["lon"], sites["lat"]).T], sampled)
    assert "Write projects/PROJECT" in export("--what", "tci", "--to", "projects/a b", code=1)


def test_the_servers_sample_table_equals_the_pulled_one(published, export):
    for to in (published / "samples.csv", "drive://drought/samples", "projects/offline-engine/assets/samples"):
        export("--what", "samples", "--to", to)
    local, remote = (
        pd.read_csv(published / path, dtype={"station_id": str}).set_index(["month", "station_id"]).sort_index()
        for path in ("samples.csv", "store/drive/drought/samples.csv")
    )
    assert len(local) == 66 * 18 and ("2008-01", "'=1+1") in local.index
    pd.testing.assert_frame_equal(remote[["spi_3", "lst_anomaly_1"]], local[["spi_3", "lst_anomaly_1"]], atol=1e-6)


def test_an_index_map_is_one_command_without_stations(tmp_path):
    region = ["--project", "demo", "--bbox", 100.4, 35.3, 100.5, 35.4, "--out", tmp_path]
    command(
        "feature",
        "spi-3",
        "--month",
        "2018-07",
        "--source",
        "precipitation=imerg",
        "--to",
        tmp_path / "spi.tif",
        *region,
    )
    assert (read(tmp_path / "spi.tif")[0] < -1.5).all() and (tmp_path / "spi.qml").exists()
