"""Each recipe's requests and exports at their real size. The engine holds them to its limits, and skips the pixels."""

import json
from dataclasses import replace
from types import SimpleNamespace

import china
import numpy as np
import pandas as pd
import pytest
from graph_functions import covered_functions, record_functions
from meter import Meter

from gee_drought import DroughtModel, Exposure, Monitor, Study
from gee_drought.core.forest import Forest
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import Quantity
from gee_drought.drought_model import tables as model_tables
from gee_drought.drought_model.fit import INLINE_CHARACTERS, Fit, Network, ScaleFit
from gee_drought.drought_model.history import History
from gee_drought.drought_model.kriging import Kriging, Solved
from gee_drought.drought_model.outlook import KnownMonths, Lead, Outlook
from gee_drought.drought_model.outlook_maps import OutlookPrediction
from gee_drought.drought_model.predictions import ServerPrediction
from gee_drought.drought_model.reports import Reports
from gee_drought.drought_model.storage import Contents
from gee_drought.earthengine import documents, sampling, tasks
from gee_drought.earthengine.classifiers import ServerModel, storable, tree_texts
from gee_drought.maps import areas, keeping, zonal
from gee_drought.maps.store import JOINED_BANDS
from gee_drought.maps.store import Store as MapStore
from gee_drought.monitoring.preflight.costs import QUOTA_BYTES, QUOTA_EECU_HOURS, Cost
from gee_drought.offline import limits, shapes
from gee_drought.offline import tasks as export_runs
from gee_drought.offline.registry import FUNCTIONS
from gee_drought.offline.space import Cells
from gee_drought.offline.store import Store
from gee_drought.predictors import early
from gee_drought.predictors.map_screening import MapScreening
from gee_drought.report.outputs import Outputs
from gee_drought.report.style import HouseStyle
from gee_drought.sources.twins import Twin
from gee_drought.study.check import _Checks

DEFAULT_PERIOD = {"start": "2002-08", "end": "2026-10", "train_end": "2021-12"}
# The recipe, the box round its region, its resolution and its stations.
SLOW = ("monitor", "southwest", "xinjiang")
CASES = [
    ("xinjiang", [73.4, 34.3, 96.4, 49.2], 0.01, 55),
    ("shandong", [114.8, 34.4, 122.7, 38.4], 0.01, 30),
    ("inner-mongolia", [97.2, 37.4, 126.1, 53.4], 0.01, 120),
    ("southwest", [78.4, 21.1, 110.2, 36.5], 0.01, 150),
    ("monitor", china.BOX, 0.1, china.STATIONS),
]


@pytest.fixture
def without_pixels(monkeypatch):
    """An export is stored as one cell, and no area holds any. Of thousands of stations or shapes, three are summed."""
    put_pixels, nothing = Store.put_pixels, np.empty(0, int)

    def shortened(item):
        is_long = isinstance(item, list) and len(item) > sampling.CHUNK_CELLS
        return list(map(shortened, item[:3] if is_long else item)) if isinstance(item, list) else item

    decoding = replace(FUNCTIONS["String.decodeJSON"], run=lambda string: shortened(json.loads(string)))
    monkeypatch.setitem(FUNCTIONS, decoding.name, decoding)
    monkeypatch.setattr(export_runs, "_tiles", lambda *_: [])
    monkeypatch.setattr(Store, "put_pixels", lambda *given, **more: put_pixels(*given[:5], (1, 1), [], **more))
    monkeypatch.setattr(shapes, "cells_in", lambda _, grid, *__: shapes.Cover(Cells(grid, nothing, nothing), nothing))


@pytest.fixture(autouse=True)
def without_solving(monkeypatch):
    def solved(kriging):
        # These take the most characters that a coefficient can.
        coefficients = np.random.default_rng(0).uniform(-1e-4, -1e-5, kriging.values.shape)
        return Solved(coefficients, np.full(len(coefficients), 500.0))

    monkeypatch.setattr(Kriging, "solve", solved)


def stump(feature):
    tree = ([0, 0, 0], [0.5, 0, 0], [1, -1, -1], [2, -1, -1], [0, 1, 2])
    return tree_texts(Forest.join([tuple(map(np.array, tree))]), [feature])[0]


def stand_in_for_the_lst_forest(study):
    def store(snapshot, inputs):
        exports = documents.table_exports(f"{study.connection.asset_root}/forest", storable([stump("lst")]))
        tasks.require(study.connection, exports)
        return [export.target for export in exports]

    return SimpleNamespace(months=study.config.study_period.trained, store=store)


def largest_model(predictors, stack, cells, months, outlook_features):
    """As many characters of trees as still travel in a request, and a report from every station in every month."""
    tree, count = stump(stack.names[0]), len(stack.names)
    trees = ServerModel(stack.names, [0.1] * count, 0, [[tree + " " * (INLINE_CHARACTERS - len(tree) - 1) + "\n"]])
    calibration = china.calibration(stack.names, months.first - 1)
    known = KnownMonths([0.1] * len(outlook_features), 0, calibration.correction)
    outlook = Outlook(outlook_features, [Lead(lead, known, 0, [0.5, 0.5], [1, -0.5]) for lead in (1, 2, 3)])
    scale = ScaleFit(Quantity("spei", 12), stack.names, calibration, outlook, "", lambda: trees)
    network = Network({str(number): cell for number, cell in enumerate(cells.tolist())})
    options, inputs = DroughtModel(predictors).options, stack.inputs
    fit = Fit("largest", "largest", options, inputs.grid, inputs.stored, {}, None, {12: scale}, network, None)
    observed = pd.DataFrame(
        np.random.default_rng(0).normal(0, 1e-3, (len(months), len(cells))), months.index, network.ids
    )
    contents = Contents(fit, Reports(dict.fromkeys((9, 10, 11, 12), observed)), {"ground": None, "local": False})
    return DroughtModel.restored(contents, predictors, "largest")


@pytest.mark.parametrize(
    ("recipe", "box", "resolution", "stations"),
    [pytest.param(*each, id=f"{each[0]}-{each[2]}", marks=[pytest.mark.long] * (each[0] in SLOW)) for each in CASES],
)
def test_everything_is_within_the_limits_at_the_first_try(
    tmp_path, without_pixels, monkeypatch, caplog, recipe, box, resolution, stations
):
    tables = {
        "name": "real",
        "recipe": recipe,
        "engine": {"offline": True, "generated": True},
        "region": {"bbox": box, "resolution": resolution},
    }
    tables["stations"] = {"records": "unread.csv"}
    study = Study(tables | ({"period": DEFAULT_PERIOD} if recipe == "monitor" else {}), tmp_path)
    predictors, connection, grid = study.predictors, study.connection, study.region.grid
    if predictors.lst_forest:
        predictors.lst_forest = stand_in_for_the_lst_forest(study)
    emitted, meter = record_functions(monkeypatch), Meter(connection, monkeypatch)
    cells = np.random.default_rng(0).integers((grid.height, grid.width), size=(stations, 2))
    period, mapped = study.config.study_period.months, study.config.map_months
    with predictors.held() as snapshot:
        # The stored months will be empty here, so what has been delivered is settled first.
        assert snapshot.sources
        if recipe == "monitor":
            gauge = pd.DataFrame({"lon": [100], "lat": [35]})
            predictors.rain_at(gauge, pd.period_range("1992-03", period.last, freq="M"))
        stack = predictors.stack(period, "")
        # The other requests for samples differ from the first only in their dates and places.
        snapshot.sampler.pull(
            stack.for_models, stack.names, period.chunks(24)[-2], cells[:1024], months_back=stack.months_back
        )
        model = largest_model(predictors, stack, cells, mapped, stack.names)
        monkeypatch.setattr(ServerPrediction, "station_estimates", lambda _, run: np.zeros((len(run), stations)))
        exports = MapStore.exports
        monkeypatch.setattr(MapStore, "exports", lambda store: exports(store)[:1])
        model.predict(mapped, store=True, screen=False).select(list(mapped)[: areas.CHUNK_MONTHS]).areas()
        if recipe == "monitor":
            monkeypatch.setattr(OutlookPrediction, "_estimates", lambda *_: 0)
            tasks.require(connection, model.predict(mapped, lead=[1, 2, 3], store=True, screen=False)._server.exports())
            before = connection.exports_started
            tasks.require(connection, History.plan(model, [period]).exports(model)[:1])
            tasks.require(connection, Exposure(predictors).exports)
            # The first piece of the history, and people and hectares.
            assert connection.exports_started - before == 3

    assert meter.refusals == [] and set(study.tasks()["state"]) == {"SUCCEEDED"} and "packed" not in caplog.text
    if recipe == "monitor":
        # One scale has been exported. With a forest of the usual size, each other one is a task, as is its outlook.
        # The history has two more pieces.
        assert connection.exports_started + 2 * (len(study.config.target.scales) - 1) + 2 <= 30
    assert sorted(emitted - covered_functions()) == []


# --- China at 0.05 degrees with every default, through the steps of `start`, `publish` and `monthly`.


@pytest.fixture
def without_values(monkeypatch):
    """What is decided from values is made up. Requests that differ only in dates and places are sent once."""
    read, kinds = sampling.Sampler.read, set()

    def read_once(sampler, imager, bands, months, cells):
        if len(cells) < sampling.CHUNK_CELLS // 4:
            return read(sampler, imager, bands, months, cells)
        if (kind := (getattr(imager, "__qualname__", ""), *bands)) not in kinds:
            kinds.add(kind)
            read(sampler, imager, bands, months, cells)
        return np.ones((len(months), len(cells), len(bands)), np.float32)

    def first_batch(grid, zones, as_asked=zonal._as_asked):
        """It has the whole region, and as many zones as fit in a request."""
        shapes, shares = as_asked(grid, zones)
        batch = zonal._batches(shapes)[0]
        return batch, shares[:, : len(batch)]

    monkeypatch.setattr(sampling.Sampler, "read", read_once)
    monkeypatch.setattr(zonal, "_as_asked", first_batch)
    monkeypatch.setattr(ServerPrediction, "key", lambda maps, months: fingerprint(maps.fit.quantity, str(months)))
    monkeypatch.setattr("gee_drought.maps.issued._grid", lambda _: None)
    monkeypatch.setattr(model_tables, "require_parity", lambda *_: None)
    monkeypatch.setattr(DroughtModel, "with_reports", lambda model, _: model)
    for judgement in ("unmappable", "not_mapped"):
        monkeypatch.setattr(MapScreening, judgement, lambda *_, **__: {})
    monkeypatch.setattr(History, "exports", lambda *given, of_all=History.exports: of_all(*given)[:1])


def estimates(builder, snapshot, monkeypatch):
    """Of a run and of a month, as `check` and `start` make them."""
    costs, checks = [], _Checks(builder.config, builder.out)
    monkeypatch.setattr(Cost, "finding", lambda cost: costs.append(cost))
    checks.builder = builder
    checks.costs(snapshot)
    return costs


def download_one_tile_of_each_map(monkeypatch):
    backends = {}

    def write(path, backend, months, *_):
        backends[path] = backend
        next(backend.blocks(months, backend.bands, next(iter(backend.grid.tiles(limits.TILE_SIDE)))))

    files = SimpleNamespace(stored_key=lambda _: None, write=write, NetcdfFile=backends.get)
    monkeypatch.setattr(keeping, "netcdf", files)


def trust_the_twins(monkeypatch):
    monkeypatch.setattr(early, "measure", lambda _, name, twin: Twin(twin, 1.1, 0.1, 0.1, 24))
    monkeypatch.setattr(early, "_fault_of", lambda *_: "")


@pytest.mark.long
def test_china_is_within_every_limit_and_a_third_of_the_quota(tmp_path, without_pixels, without_values, monkeypatch):
    builder = china.builder(tmp_path)
    config, connection, predictors = builder.config, builder.connection, builder.predictors
    emitted, meter = record_functions(monkeypatch), Meter(connection, monkeypatch)
    download_one_tile_of_each_map(monkeypatch)
    with predictors.held() as snapshot:
        run, month = estimates(builder, snapshot, monkeypatch)
        period = config.study_period.months
        stack = predictors.stack(period, "")
        model = china.model(builder, stack)
        cells = model.fitted.network.cell_array
        predictors.rain_at(model.fitted.network.sites(builder.region.grid), period.index)
        snapshot.sampler.pull(stack.for_models, stack.names, period, cells, months_back=stack.months_back)

        outputs = Outputs(model, config.map_months, config.history_months, tmp_path, HouseStyle("China"), None)
        written, history = outputs.maps(), outputs.histories()[1]
        history.select(history.months[0]).history_table()
        tasks.require(connection, builder.exposure.exports)
        monitor = Monitor.publish("china", model, force=True, out=tmp_path, exposure=False)

    from_gauges = monitor.update("stations")
    trust_the_twins(monkeypatch)
    from_twins = monitor.update("stations")
    # What a bulletin and the viewer ask of the server.
    series = monitor.series(12).with_history(written.maps[12])
    series.select(series.months[-1]).area_tables()
    series.history_table()
    monitor.rain(12).rain_table()
    series.record.layers("spei", stride=4)

    largest = meter.of_assets()
    print(f"{largest}; a run: {run}, {run.eecu_hours:.0f} EECU-hours; a month: {month}")
    assert [each.state for each in from_gauges.outcomes.values()] == ["done", "done"]
    assert "rests on the gauges" in str(from_gauges.notices) and "rests on preliminary data" in str(from_twins.notices)
    assert meter.refusals == [] and set(tasks.table(connection)["state"]) == {"SUCCEEDED"}
    assert largest["request bytes"] < limits.REQUEST_BYTES and largest["pixel reply bytes"] < limits.REPLY_BYTES
    assert largest["property bytes"] <= limits.PROPERTY_BYTES and largest["asset bands"] <= JOINED_BANDS
    assert run.tasks < limits.QUEUED_TASKS
    assert run.bytes + 12 * month.bytes < QUOTA_BYTES / 3
    # This is the estimate itself. `check` also shows three times as much, for what it cannot count.
    assert run.eecu_hours + month.eecu_hours < QUOTA_EECU_HOURS / 3
    assert sorted(emitted - covered_functions()) == []
