"""The catalog's code on the generated world, whose truth is known."""

from dataclasses import replace

import ee
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from engine_data import milliseconds

from gee_drought import Source, Study
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months
from gee_drought.earthengine.pixels import month_stack, read_bands, read_block
from gee_drought.monitoring.preflight import checks
from gee_drought.offline import world
from gee_drought.offline.world.weather import MONTHS, Places
from gee_drought.predictors import baseline, water_balance
from gee_drought.predictors.inputs import GROUND, Stored
from gee_drought.predictors.stack import Stack
from gee_drought.sources import composites
from gee_drought.sources.catalog import GROUND_INPUTS, SOURCES, Ending
from gee_drought.sources.listing import inspect
from gee_drought.study import recipes
from gee_drought.study.demo import write_demo

CORNER = {"bbox": [100.2, 35.49, 100.44, 35.73], "resolution": 0.03}


def on_world(folder, **tables):
    return Study({"name": "world", "engine": {"offline": True, "generated": True}, "region": CORNER, **tables}, folder)


@pytest.mark.xdist_group("demo")
def test_the_demo_ends_with_a_labelled_report_and_finds_the_drought(demo_folder):
    assert "Generated data." in (demo_folder / "report.html").read_text()
    assert pd.read_csv(demo_folder / "metrics.csv")["note"].str.contains("generated data").all()
    with xr.open_dataset(demo_folder / "maps/spei_3.nc") as maps:
        driest = maps["spei"].mean(["y", "x"]).to_series().idxmin().strftime("%Y-%m")
    assert world.DROUGHT[0] <= driest <= world.DROUGHT[1]
    assert set(pd.read_csv(demo_folder / "tables/agreement.csv")["against"]) == {"SPI", "MCI"}


@pytest.mark.long
def test_the_indices_are_lowest_in_the_known_drought(tmp_path):
    names, months = ["pci_1", "spi_3", "vci", "tci", "vhi", "smci"], Months.parse("2014-01:2019-12")
    period = {"start": "2014-01", "end": "2019-12", "train_end": "2016-12", "baseline": [2003, 2016]}
    study = on_world(tmp_path, period=period, model={"features": names})
    values = read_block(
        study.connection, study.predictors.stack(months, "").for_models, names, months, study.region.grid
    )
    seasons = pd.DataFrame(values.mean(axis=(2, 3)), months.index, names)[
        lambda table: table.index.month.isin(range(4, 10))
    ]
    assert seasons.groupby(seasons.index.year).mean().idxmin().tolist() == [2018] * 6


@pytest.mark.parametrize(
    "name", [name for name, source in SOURCES.items() if source.cadence not in ("static", "year", "hour")]
)
def test_every_product_of_the_world_gives_back_its_weather(tmp_path, name):
    truths = {
        "precipitation": "model_rain" if name == "era5-land" else "satellite_rain",
        "ndvi": "ndvi",
        "soil_moisture": "soil",
        "et": "et",
        "lst": "day_surface",
        "lai": "ndvi",
    }
    variable = next(each for each in truths if each in SOURCES[name].layers)
    service, grid = on_world(tmp_path).connection, Grid("EPSG:4326", 0.03, 100.7, 35.5, 3, 3)
    feed = inspect(service, {variable: Source(name)})[variable]
    found = np.nanmean(read_bands(service, composites.monthly(feed, ee.Date("2015-07-01"), grid), 1, grid))
    truth = Places(*grid.centres(grid.all_cells()).T).monthly(truths[variable], MONTHS.get_loc("2015-07"))
    expected = {"et": 31 * truth, "lai": 7 * truth**2}.get(variable, truth).mean()
    assert found == pytest.approx(expected, rel=0.01 if variable == "lst" else 0.12)


@pytest.mark.parametrize("recipe", recipes.names())
def test_a_graph_is_small_and_does_not_grow_with_the_months(tmp_path, recipe):
    predictors = on_world(tmp_path, recipe=recipe, stations={"records": "unread.csv"}).predictors
    forest = ["forest"] if predictors.lst_forest else []
    names = [*predictors.sources, *map(water_balance.name_of, predictors.sources), *GROUND_INPUTS, GROUND]
    with predictors.held() as snapshot:
        stored = Stored("land", "terrain", {name: name for name in names}, forest)
        inputs = snapshot.inputs(stored, screened=False)
    stack, variable = (
        Stack(inputs, predictors.features),
        inputs.resolve("lst" if recipe != "monitor" else "temperature"),
    )

    def sizes(months):
        fixed = baseline.baseline_image(
            variable, lambda date: inputs.observe(variable, date, months), months, months, [1, 3, 6, 12], is_rain=False
        )
        return np.array(
            [len(graph.serialize()) for graph in (month_stack(stack.for_models, stack.names, months), fixed)]
        )

    short, long = sizes(Months.parse("2001-01:2010-12")), sizes(Months.parse("2001-01:2025-12"))
    assert long.max() < 2**20 and np.abs(long - short).max() < 100


@pytest.mark.long
def test_a_month_reads_only_the_windows_since_the_training_began_and_a_known_end_is_announced(
    tmp_path, today, monkeypatch
):
    write_demo(tmp_path)
    stations = {"sites": str(tmp_path / "sites.csv"), "records": str(tmp_path / "records.csv")}
    study = on_world(
        tmp_path / "out",
        region={"bbox": list(world.BOUNDS), "resolution": 0.1},
        period={"start": "2015-01", "end": "2017-06", "train_end": "2016-12", "baseline": [2007, 2016]},
        stations=stations,
        sources={"precipitation": "chirps-v3", "temperature": "era5-land"},
        maps={"outlook": False},
        target={"scales": [3]},
        model={"features": ["spei_3"], "settings": {"n_estimators": 5, "forest_trees": 2}},
    )
    study.publish()
    engine = study.connection.transport
    engine.log.clear()
    assert study.monthly("2019-05").outcomes["2019-05"].state == "done"
    reads = engine.image_reads(by_tasks=True) + engine.image_reads(by_tasks=False)
    # The rain of these months was stored with the gauges' record. ERA5-Land is read in place.
    window = {(SOURCES["era5-land"].asset, time) for time in milliseconds(["2019-03-01", "2019-04-01", "2019-05-01"])}
    # Gaps are completed from the first training month on, whose window begins two months before.
    assert window <= set(reads) and min(time for _, time in reads) == milliseconds(["2014-11-01"])[0]
    assert {asset for asset, time in reads if time < milliseconds(["2026-01-01"])[0]} == {SOURCES["era5-land"].asset}

    def said(month):
        today(month)
        result = study.monthly("2026-12", dry_run=True)
        return result.status, " ".join(result.notices)

    monkeypatch.setitem(
        SOURCES, "era5-land", replace(SOURCES["era5-land"], ending=Ending("2027-09", "that is the plan"))
    )
    assert "ends with" not in said("2026-08")[1]
    assert "temperature (era5-land) ends with 2027-09" in said("2026-09")[1]
    temperature = inspect(study.connection, study.config.source_objects)["temperature"]
    assert checks.source(temperature, pd.Period("2026-09")).result == "warning"
    monkeypatch.setitem(SOURCES, "chirps-v3", replace(SOURCES["chirps-v3"], ending=Ending("2026-11", "use another")))
    status, notices = said("2027-01")
    assert status == 4 and "precipitation (chirps-v3) has ended" in notices


def test_a_study_without_sources_can_still_ask_for_soil_and_for_cropland(tmp_path):
    period = {"start": "2016-01", "end": "2017-01", "train_end": "2016-12", "baseline": [2007, 2016]}
    region = {"bbox": [100.2, 35.25, 100.3, 35.55], "resolution": 0.05}
    study = on_world(tmp_path, region=region, period=period, target={"scales": [1]})
    assert study.feature("smci", "2018-07").bandNames().getInfo() == ["smci", "filled"]
    crops, land = (study.areas(cover)["area_by_class"]["area_km2"].item() for cover in ("cropland", None))
    # The fields end at 35.35 north, so they are the two southern rows of six.
    assert crops / land == pytest.approx(1 / 3, abs=0.01)
