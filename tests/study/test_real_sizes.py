"""Each recipe's requests and exports at their real size. The engine holds them to its limits, and skips the pixels."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from graph_functions import covered_functions, record_functions

from gee_drought import DroughtModel, Exposure, Study
from gee_drought.core.forest import Forest
from gee_drought.core.quantity import Quantity
from gee_drought.drought_model.calibration import Calibration
from gee_drought.drought_model.correction import Correction, Krigings
from gee_drought.drought_model.covariance import Covariance
from gee_drought.drought_model.fit import INLINE_CHARACTERS, Fit, Network, ScaleFit
from gee_drought.drought_model.history import History
from gee_drought.drought_model.outlook import KnownMonths, Lead, Outlook
from gee_drought.drought_model.outlook_maps import OutlookPrediction
from gee_drought.drought_model.predictions import ServerPrediction
from gee_drought.drought_model.record import Record
from gee_drought.drought_model.reports import Reports
from gee_drought.drought_model.storage import Contents
from gee_drought.earthengine import documents, tasks
from gee_drought.earthengine.classifiers import ServerModel, storable, tree_texts
from gee_drought.maps import areas
from gee_drought.maps.store import Store as MapStore
from gee_drought.offline import shapes
from gee_drought.offline import tasks as export_runs
from gee_drought.offline.space import Cells
from gee_drought.offline.store import Store

CHINA = [73.5, 18, 135.1, 53.6]
DEFAULT_PERIOD = {"start": "2002-08", "end": "2026-10", "train_end": "2021-12"}
# The recipe, the box round its region, its resolution and its stations.
SLOW = ("monitor", "southwest", "xinjiang")
CASES = [
    ("xinjiang", [73.4, 34.3, 96.4, 49.2], 0.01, 55),
    ("shandong", [114.8, 34.4, 122.7, 38.4], 0.01, 30),
    ("inner-mongolia", [97.2, 37.4, 126.1, 53.4], 0.01, 120),
    ("southwest", [78.4, 21.1, 110.2, 36.5], 0.01, 150),
    ("monitor", CHINA, 0.05, 2400),
    ("monitor", CHINA, 0.1, 2400),
]


@pytest.fixture
def without_pixels(monkeypatch):
    """An export is stored as one cell, and no area holds any."""
    put_pixels, nothing = Store.put_pixels, np.empty(0, int)
    monkeypatch.setattr(export_runs, "_tiles", lambda *_: [])
    monkeypatch.setattr(Store, "put_pixels", lambda *given, **more: put_pixels(*given[:5], (1, 1), [], **more))
    monkeypatch.setattr(shapes, "cells_in", lambda _, grid, *__: shapes.Cover(Cells(grid, nothing, nothing), nothing))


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
    tree, count, lines = stump(stack.names[0]), len(stack.names), [[0.1, 0.2]]
    trees = ServerModel(stack.names, [0.1] * count, 0, [[tree + " " * (INLINE_CHARACTERS - len(tree) - 1) + "\n"]])
    covariance = Covariance([0.3, 0.3], [50, 400], 0.2)
    record = Record(str(months.first - 1), [[9, 5, 2, 3, 9, 5, 6]])
    correction = Correction(Krigings(covariance, covariance, [0] * 12, False), record)
    calibration = Calibration(correction, lines * 2, lines * 4, [0] * count, [1] * count)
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
    emitted, refusals = record_functions(monkeypatch), []
    request = connection.transport.request

    def watched(*given, **more):
        response, content = request(*given, **more)
        refusals.extend([json.loads(content)] if response.status == 400 else [])
        return response, content

    monkeypatch.setattr(connection.transport, "request", watched)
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

    assert refusals == [] and set(study.tasks()["state"]) == {"SUCCEEDED"} and "packed" not in caplog.text
    if recipe == "monitor":
        # One scale has been exported. With a forest of the usual size, each other one is a task, as is its outlook.
        # The history has two more pieces.
        assert connection.exports_started + 2 * (len(study.config.target.scales) - 1) + 2 <= 30
    assert sorted(emitted - covered_functions()) == []
