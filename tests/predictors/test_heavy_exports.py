"""Baselines and tables that are too heavy at once come out the same by months. The weather is generated."""

import ee
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from command_line import command
from engine_data import put
from small_study import edit

from gee_drought import Connection, Predictors, Region, Source, Study
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months
from gee_drought.earthengine import assets, tasks
from gee_drought.earthengine.exports import image_export, monthly_table_export, part_id, table_row
from gee_drought.earthengine.images import over_months
from gee_drought.offline import tasks as engine_tasks
from gee_drought.offline.limits import TASK_OUT_OF_MEMORY, Refusal

MONTHS = pd.period_range("2000-03", "2012-12", freq="M")
GRID = Grid("EPSG:4326", 0.5, 20.0, 40.0, 12, 10)


def predictors_in(folder, features):
    rng, shape = np.random.default_rng(0), (len(MONTHS), GRID.height, GRID.width)
    weather = {"rain": rng.gamma(2, 30, shape), "air": rng.normal(290, 3, shape), "green": rng.uniform(0.1, 0.8, shape)}
    weather["air"][rng.random(shape) < 0.01] = np.nan
    service = Connection.offline(folder, name="test")
    put(service, "weather", GRID, weather, MONTHS.to_timestamp())
    bands = {"precipitation": "rain", "temperature": "air", "lst": "air", "ndvi": "green"}
    sources = {variable: Source("weather", band) for variable, band in bands.items()}
    return Predictors(service, Region(list(GRID.bounds), 0.5), sources, features, (2000, 2011))


def stored(service):
    """By name, each image's bands and pixels, or each table's rows."""
    found, store = {}, service.transport.store
    for name in assets.children(service, service.asset_root):
        record = store.get(asset := f"{service.asset_root}/{name}")
        if record["type"] == "IMAGE":
            found[name] = record["properties"], list(record["bands"].items()), np.load(store.data(record))
        else:
            rows = service.value(ee.FeatureCollection(asset))["features"]
            found[name] = sorted((row["properties"] for row in rows), key=lambda row: row["month"])
    return found


def refuse_whole(monkeypatch, stem):
    """Such an export fails, unless it only joins its parts."""

    def run(request, *more, as_usual=engine_tasks.run):
        if f":{stem}" in request["description"] and "/part-" not in str(request["expression"]):
            raise Refusal(TASK_OUT_OF_MEMORY)
        as_usual(request, *more)

    monkeypatch.setattr(engine_tasks, "run", run)


@pytest.mark.parametrize(
    ("features", "stem", "parts"),
    [(["spei_3", "temperature_anomaly_3"], "baseline", 36), (["tvdi"], "edges", 2)],
)
def test_what_is_joined_from_its_months_is_what_is_made_at_once(tmp_path, monkeypatch, features, stem, parts):
    sites = pd.DataFrame({"lon": [21.2], "lat": [38.2]})
    at_once, by_months = (predictors_in(tmp_path / name, features) for name in ("at once", "by months"))
    expected = at_once.samples(sites, "2012")
    refuse_whole(monkeypatch, stem)
    assert by_months.samples(sites, "2012").equals(expected) and expected.to_array().notnull().all()
    assert tasks.table(by_months.connection)["task"].str.startswith("part-").sum() == parts
    np.testing.assert_equal(*(list(stored(each.connection).values()) for each in (at_once, by_months)))


def test_a_baseline_whose_graph_is_too_large_fits_by_calendar_month(tmp_path):
    predictors = predictors_in(tmp_path, ["spi_1", "spi_3", "spi_6", "spi_12"])
    predictors.connection.transport.faults.most_calls = 12_000
    predictors.image("2012-06")
    baseline = tasks.table(predictors.connection).query("task.str.startswith('baseline')")
    assert baseline["reason"].tolist() == ["", *[TASK_OUT_OF_MEMORY] * 5]


def test_a_table_is_halved_until_its_graph_is_small_enough(service):
    def table(months, _):
        return ee.FeatureCollection(over_months(months, lambda date: table_row({"month": date.format("yyyy-MM")})))

    months, service.transport.faults.most_calls = Months.parse("2001:2004"), 70
    tasks.require(service, [monthly_table_export(f"{service.asset_root}/months", table, months, service.asset_root)])
    # Three tileScales, two halves, four quarters, and three joins.
    assert service.exports_started == 3 + 2 + 4 + 3
    assert stored(service) == {"months": [{"month": str(month)} for month in months]}


@pytest.mark.long
def test_heavy_samples_reach_drive_whole(published, monkeypatch):
    study = Study(published / "study.toml", published / "out")
    study.export("samples", "drive://drought/light")
    refuse_whole(monkeypatch, "heavy")
    study.export("samples", "drive://drought/heavy")
    light, heavy = (
        pd.read_csv(published / f"store/drive/drought/{name}.csv")
        .drop(columns="system:index")
        .sort_values(["month", "station_id"], ignore_index=True)
        for name in ("light", "heavy")
    )
    pd.testing.assert_frame_equal(heavy, light)
    assert len(light) > 1000 and not [each for each in study.assets()["asset"] if "/part-" in each]


@pytest.mark.long
def test_parts_that_were_left_behind_are_joined_only_while_their_months_are_the_same(published, monkeypatch):
    study = Study(published / "study.toml", published / "out")
    rain = xr.load_dataset(published / "grids.nc")["rain"]
    edit(published, '{ file = "grids.nc", band = "rain" }', '{ asset = "rain", band = "rain" }')

    def export(name, revised):
        versions = np.where(rain["time"].dt.strftime("%Y-%m").isin(revised), 2, 1)
        bands = {"rain": rain.values / versions[:, None, None]}
        put(study.connection, "rain", study.region.grid, bands, rain["time"].values, versions=versions.tolist())
        study.export("samples", f"drive://drought/{name}", overwrite=True)
        table = pd.read_csv(published / f"store/drive/drought/{name}.csv")
        return table.query("month == '2013-05'").sort_values("station_id")["spi_1"].tolist()

    refuse_whole(monkeypatch, "heavy")
    monkeypatch.setattr(assets, "delete", lambda *_: None)
    first = export("heavy", revised=[])
    # The study ends in June.
    assert export("heavy", revised=["2013-11"]) == first and study.connection.exports_started == 1
    assert first != export("heavy", revised=["2013-05"]) == export("light", revised=["2013-05"])
    listing = ("tasks", published / "study.toml", "--out", published / "out", "--wait")
    assert "give its command again" not in command(*listing)
    study.export("samples", "drive://drought/heavy-too", wait=False)
    assert "give its command again" in command(*listing)


def test_parts_are_cleaned_away_from_a_folder_that_holds_no_run(published):
    study = Study(published / "study.toml", published / "job")
    parts = [part_id(study.connection.asset_root + folder, MONTHS[0]) for folder in ("", "/run-maps")]
    tasks.require(study.connection, [image_export(part, lambda: ee.Image(1), GRID, bands=1) for part in parts])
    assert set(parts) <= set(study.remove_unused_assets()["asset"])
