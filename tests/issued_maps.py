"""Reading back what the monthly job stored."""

import ee
import pandas as pd
from engine_data import pixels

from gee_drought import Study
from gee_drought.earthengine import assets
from gee_drought.study import series
from gee_drought.study.building import Builder


def publication_of(study):
    return series.find(Builder(study.config, study.connection, study.out, study.id))


def stored(folder):
    """The study, its publication, and the record of each month's asset."""
    study = Study(folder / "study.toml", folder / "job")
    found = publication_of(study)
    months = assets.children(study.connection, found.collection)
    return study, found, {month: assets.describe(study.connection, f"{found.collection}/{month}") for month in months}


def about(folder, month):
    return stored(folder)[2][month]["properties"]


def band(folder, month, name="spei_3"):
    study, found, _ = stored(folder)
    return pixels(study.connection, ee.Image(f"{found.collection}/{month}").select(name), study.region.grid)


def bulletin(folder, month):
    """The page, and its table's line for the whole region at the shortest scale."""
    table = pd.read_csv(folder / f"job/monthly/area_by_class-{month}.csv")
    return (folder / f"job/monthly/bulletin-{month}.html").read_text(), table.iloc[0]
