"""What commit f4a48c4 stored still opens, and its series goes on. make_version_1.py says how the copy was made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from command_line import command
from issued_maps import band, stored
from small_study import use_model

from gee_drought import DroughtModel, Maps, Study
from gee_drought.core.classes import drought_class

MONTHS = ["2013-07", "2013-08", "2013-09", "2013-10", "2013-11", "2013-12"]


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version-1.zip"), tmp_path)
    return tmp_path


def step(folder, name, *more, code=0):
    return command(name, folder / "study.toml", "--out", folder / "out", *more, code=code)


def test_the_series_goes_on_from_the_stored_publication(folder):
    old = stored(folder)[2]
    step(folder, "monthly", "--month", "2013-08", "--bulletin")
    assert "classes of SPEI-3 are calibrated" in (folder / "out/monthly/bulletin-2013-08.html").read_text()
    step(folder, "monthly", "--refresh", "--bulletin")
    maps = stored(folder)[2]
    assert list(maps) == MONTHS and all(maps[month] == old[month] for month in MONTHS[:2])
    assert [each["2013-09"]["properties"]["provisional"] for each in (old, maps)] == [1, 0]
    assert len({each["properties"]["model_id"] for each in maps.values()}) == 1
    assert "Provisional" not in (folder / "out/monthly/bulletin-2013-09.html").read_text()
    assert pd.read_csv(folder / "out/monthly/months_in_drought-2013-12.csv")["months_mapped"][0] == 6
    for scale in (1, 3):
        classes = np.nan_to_num(band(folder, "2013-12", f"drought_class_{scale}"), nan=-1)
        np.testing.assert_array_equal(classes, drought_class(band(folder, "2013-12", f"spei_{scale}")))


def test_the_stored_model_gives_the_map_that_it_gave(folder):
    issued = {name: band(folder, "2013-08", name) for name in ("spei_1", "spei_3")}
    step(folder, "monthly", "--month", "2013-08", "--reissue")
    for name, values in issued.items():
        np.testing.assert_allclose(band(folder, "2013-08", name), values, atol=1e-6)


def test_the_results_folder_opens_and_a_new_model_continues_the_series(folder):
    fit = DroughtModel.load(folder / "out/model", Study(folder / "study.toml", folder / "out").predictors).fitted
    _, first, old = stored(folder)
    assert fit.id == first.fit.id and fit.scales[3].estimator.name == "blend"
    spei = xr.load_dataset(folder / "out/maps/spei_3.nc")["spei"]
    step(folder, "map")
    # It is trained again, and now corrects by kriging.
    assert xr.corr(xr.load_dataset(folder / "out/maps/spei_3.nc")["spei"], spei) > 0.95
    use_model(folder, "xgboost", "n_estimators = 60, min_child_weight = 5")
    step(folder, "publish")
    step(folder, "monthly", "--no-refresh")
    _, second, maps = stored(folder)
    assert second.collection == first.collection and list(maps) == MONTHS and maps.items() >= old.items()


def test_its_maps_open_with_missing_probabilities_beside_new_ones(folder):
    old = Maps.open(folder / "out/maps/spei_3.nc")
    assert old.areas()["expected_extreme"].isna().all() and old.series(band="p_severe").isna().all()
    step(folder, "monthly", "--month", "2013-11")
    for study in (Study(folder / "study.toml", folder / "out"), Study(folder / "local.toml", folder / "local")):
        assert study.series().select("2013-08").to_xarray()["p_severe"].isnull().all()
    areas = Study(folder / "study.toml", folder / "out").series().areas().groupby("month").first()
    assert areas["expected_extreme"].notna()[["2013-08", "2013-11"]].tolist() == [False, True]
    assert areas["extreme"].notna().all()


def test_a_series_of_local_files_goes_on(folder):
    (series,) = folder.glob("local/monthly/maps-*")
    august = (series / "2013-08.tif").read_bytes()
    command("monthly", folder / "local.toml", "--out", folder / "local", "--refresh", "--bulletin")
    assert sorted(path.stem for path in series.glob("*.tif")) == MONTHS
    assert (series / "2013-08.tif").read_bytes() == august
    with rasterio.open(series / "2013-12.tif", "r+", IGNORE_COG_LAYOUT_BREAK="YES") as file:
        file.update_tags(format=99)
    assert "format version 99" in command("monthly", folder / "local.toml", "--out", folder / "local", code=1)


@pytest.mark.parametrize("asset", ["small/maps-*.json", "small/maps-*/2013-09.json"])
def test_what_a_later_release_stored_is_refused(folder, asset):
    (path,) = folder.glob(f"store/assets/**/{asset}")
    record = json.loads(path.read_text())
    record["properties"]["format"] = 99
    path.write_text(json.dumps(record))
    assert "format version 99" in step(folder, "monthly", code=1)
