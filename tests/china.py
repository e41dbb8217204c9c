"""A study of China at full size, whose graphs are real and whose numbers are made up."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import shapely
from shapely.geometry import mapping

from gee_drought import DroughtModel, Study
from gee_drought.core.forest import Forest
from gee_drought.core.quantity import Quantity, leads_of
from gee_drought.drought_model.calibration import Calibration
from gee_drought.drought_model.correction import Correction, Krigings
from gee_drought.drought_model.covariance import Covariance
from gee_drought.drought_model.fit import Fit, Network, ScaleFit
from gee_drought.drought_model.gauge_map import GaugeMap
from gee_drought.drought_model.oceans import Oceans
from gee_drought.drought_model.outlook import KnownMonths, Lead, Outlook
from gee_drought.drought_model.rain import RainCorrection
from gee_drought.drought_model.record import Record
from gee_drought.drought_model.reports import Reports
from gee_drought.drought_model.storage import Contents
from gee_drought.models.boosting import FOREST
from gee_drought.study import choices
from gee_drought.study.building import Builder

BOX, STATIONS, ZONES = [73.5, 18, 135.1, 53.6], 2400, 3000
# As `start` writes them on that day: 25 years, of which the last 13 months are mapped.
TODAY = "2026-11-05"
PERIOD = {"start": "2002-01", "end": "2026-09", "train_end": "2020-12"}
MAPS = {"start": "2025-09"}
VERTEX_DEGREES = 0.04


def builder(folder):
    tables = {
        "name": "china",
        "engine": {"offline": True, "generated": True, "today": TODAY},
        "region": {"bbox": BOX, "zones": str(write_zones(folder / "zones.geojson"))},
        "period": PERIOD,
        "maps": MAPS,
        "sources": {"ocean": "oisst"},
        "stations": {"records": "unread.csv"},
    }
    study = Study(tables, folder)
    made = Builder(study.config, study.connection, folder)
    records = pd.DataFrame(index=pd.period_range("1981-01", PERIOD["end"], freq="M"))
    made.stations, made.weather = SimpleNamespace(monthly={"precip_mm": records}), None
    made.usable = {1: SimpleNamespace(sites=range(STATIONS))}, None
    return made


def write_zones(path):
    """They fill the whole box, and their borders wind."""
    box = shapely.box(*BOX)
    seeds = np.random.default_rng(0).uniform(BOX[:2], BOX[2:], (ZONES, 2))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=box))
    straight = shapely.segmentize(shapely.intersection(cells, box), VERTEX_DEGREES)
    winding = shapely.transform(straight, lambda points: points + 0.012 * np.sin(50 * points[:, ::-1]))
    rows = [
        {"type": "Feature", "properties": {"name": f"zone {number}"}, "geometry": mapping(zone)}
        for number, zone in enumerate(winding)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": rows}))
    return path


def correction(last_trained):
    covariance = Covariance([0.3, 0.3], [50, 400], 0.2)
    return Correction(
        Krigings(covariance, covariance, [0] * 12, False), Record(str(last_trained), [[9, 5, 2, 3, 9, 5, 6]])
    )


def calibration(features, last_trained):
    count, lines = len(features), [[0.1, 0.2]]
    return Calibration(correction(last_trained), lines * 2, lines * 4, [0] * count, [1] * count)


def full_forest(trees, leaves, features):
    """Every tree has all the leaves that it may."""
    rng, nodes = np.random.default_rng(0), np.arange(2 * leaves - 1)
    left = np.where(nodes < leaves - 1, 2 * nodes + 1, -1)

    def tree():
        thresholds, values = rng.normal(size=(2, len(nodes)))
        return rng.integers(features, size=len(nodes)), thresholds, left, left + 1, values

    return Forest.join(tree() for _ in range(trees))


def default_estimator(config, features):
    blend = choices.model_choice(config).estimator()
    boosted = full_forest(blend.n_estimators, 2**blend.max_depth, features)
    blend.forests_ = [boosted, full_forest(blend.forest_trees, FOREST["max_leaf_nodes"], features)]
    blend.weights_, blend.intercept_, blend.n_features_in_, blend.seed_ = np.full(features, 0.1), 0.0, features, 0
    return blend


def scale_fit(config, scale, features, all_features):
    last_trained, estimator = config.study_period.last_trained, default_estimator(config, len(features))
    known = KnownMonths([0.1] * len(all_features), 0, correction(last_trained))
    leads = [Lead(lead, known, 0, [0.5, 0.5], [1, -0.5]) for lead in leads_of(scale)]
    return ScaleFit(
        Quantity("spei", scale),
        features,
        calibration(features, last_trained),
        Outlook(all_features, leads) if leads else None,
        "",
        lambda: estimator,
        gauge_map=GaugeMap(all_features, known.weights, 0, calibration(all_features, last_trained)),
    )


def model(builder, stack):
    """With all that a default model has, the oceans too, and a report from every station in every month."""
    config, grid, rng = builder.config, builder.region.grid, np.random.default_rng(0)
    trained, features = config.study_period.trained, choices.feature_names(config)
    cells = grid.all_cells()[rng.choice(grid.height * grid.width, STATIONS, replace=False)]
    network = Network({str(number): cell for number, cell in enumerate(cells.tolist())})
    ocean = rng.normal(size=len(trained)).tolist()
    fit = Fit(
        "blend",
        "china",
        DroughtModel(builder.predictors).options,
        grid,
        stack.inputs.stored,
        config.catalog_sources,
        trained,
        {scale: scale_fit(config, scale, names, stack.names) for scale, names in features.items()},
        network,
        None,
        rain=RainCorrection([[50.0] * STATIONS] * 12, correction(trained.last), correction(trained.last)),
        oceans=Oceans(str(trained.first), {"nino34": ocean, "iod": ocean}, [ocean] * 3),
    )
    values = pd.DataFrame(0.5, pd.period_range(trained.first, TODAY, freq="M")[:-1], network.ids)
    windows = {scale - lead for scale in features for lead in (0, *leads_of(scale))}
    reports = Reports(dict.fromkeys(windows, values), dict.fromkeys(windows, values.notna()), rain=100 * values)
    return DroughtModel.restored(Contents(fit, reports, {"ground": None, "local": False}), builder.predictors, "china")
