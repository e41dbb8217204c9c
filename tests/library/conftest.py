import shutil
from types import SimpleNamespace

import pandas as pd
import pytest
import small_study
from sklearn.linear_model import LinearRegression

import gee_drought as gd

BASELINE = ("2001-01", "2011-12")


def open_world(folder):
    """The small study's files as the public types."""
    connection = gd.Connection.offline(folder / "store")
    region = gd.Region([20, 10, 23, 12.5], 0.25, zones=folder / "zones.geojson")
    bands = {"precipitation": "rain", "lst": "heat", "landcover": "cover"}
    sources = {name: gd.Source.from_file(folder / "grids.nc", band) for name, band in bands.items()}
    records, sites = (pd.read_csv(folder / name, dtype={"station_id": str}) for name in ("records.csv", "sites.csv"))
    return SimpleNamespace(
        folder=folder,
        connection=connection,
        region=region,
        sources=sources,
        sites=sites,
        records=records,
        predictors=gd.Predictors(connection, region, sources, ["spi_3", "lst_anomaly_1"], BASELINE),
        target=gd.Stations.from_frames(records, sites).spei(3, reference=(None, "2011-12")),
    )


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """For tests that change none of its files. Its `model` is a fitted line."""
    folder = tmp_path_factory.mktemp("library")
    small_study.write(folder)
    opened = open_world(folder)
    opened.model = gd.DroughtModel(opened.predictors, LinearRegression(), station_correction=False, folds=3).fit(
        opened.target, "2008:2011"
    )
    return opened


@pytest.fixture
def own_world(world, tmp_path):
    return open_world(shutil.copytree(world.folder, tmp_path / "world"))
