"""From training data to a `Fit`. And the fit of a map without stations, which is the gridded index as it is."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from uuid import uuid4

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import CLASS_THRESHOLDS, INDEX_LIMIT
from gee_drought.core.months import Months
from gee_drought.core.progress import log
from gee_drought.core.quantity import Quantity, Scale, leads_of
from gee_drought.drought_model import ocean_indices, storage
from gee_drought.drought_model.calibration import Calibration, widening_for
from gee_drought.drought_model.drift import DriftCheck
from gee_drought.drought_model.features import stand_in_features
from gee_drought.drought_model.fit import Fit, Network, ScaleFit
from gee_drought.drought_model.gauge_set import GaugeSet
from gee_drought.drought_model.gridded_rain import GriddedRain
from gee_drought.drought_model.oceans import Oceans
from gee_drought.drought_model.options import Options
from gee_drought.drought_model.outlook import Outlook, OutlookData
from gee_drought.drought_model.rain import RainCorrection
from gee_drought.drought_model.reports import reading_of
from gee_drought.drought_model.samples import Samples
from gee_drought.drought_model.training import TrainingData
from gee_drought.drought_model.training_set import GRIDDED, TrainingSet, as_it_is, baseline_years
from gee_drought.models import storage as estimator_storage
from gee_drought.models.adapting import Foreign, name_of
from gee_drought.models.base import Fitted, InputShape
from gee_drought.predictors.features import require_sources
from gee_drought.predictors.predictors import Predictors
from gee_drought.predictors.stack import Stack
from gee_drought.sources.source import feature_name


def learn(data: TrainingData) -> Fit:
    first, scales = data.first, {scale: _learn_scale(each, scale in data.tested) for scale, each in data.sets.items()}
    name, network = name_of(first.estimator), _network(data, scales)
    fit = _fit(name, first.predictors, first.options, data.samples, data.trained, scales, network, data.is_mapped)
    gauges, fit = data.rain_at_gauges(), _with_oceans(fit, first.oceans)
    return replace(fit, settings=data.estimator_settings(), rain=RainCorrection.fit(gauges) if gauges else None)


def _with_oceans(fit: Fit, oceans: Oceans | None) -> Fit:
    fit = replace(fit, oceans=oceans)
    return replace(fit, id=storage.id_of(fit)) if oceans else fit


def _learn_scale(data: TrainingSet, is_tested: bool) -> ScaleFit:
    rows, quantity = data.rows, data.observations.quantity
    log.info(f"Training {name_of(data.estimator)} for {quantity} on {rows.training.sum():,} station-months")
    estimator, outlook = rows.fit(data.train, rows.training), data.outlook.fit() if data.outlook else None
    fit = ScaleFit(quantity, data.features, data.calibration, outlook, _digest(estimator), lambda: estimator)
    of_gauges = GaugeSet.of(data)
    return replace(fit, is_tested=is_tested, gauge_map=of_gauges.fit() if of_gauges else None)


def _digest(estimator: Fitted) -> str:
    """Nothing shows whether two of a user's own estimators are the same, so each counts as new."""
    if isinstance(estimator, Foreign):
        return uuid4().hex
    return hashlib.sha256(estimator_storage.to_bytes(estimator)).hexdigest()


def _network(data: TrainingData, scales: Mapping[Scale, ScaleFit]) -> Network:
    samples, observations = data.samples, data.first.observations
    cells, places = (samples.by_id(each, data.is_mapped) for each in (samples.cells, samples.places))
    network = Network(cells, places, observations.sites["name"][list(cells)].to_dict(), None, observations.reference)
    network, origin = replace(network, short=[each for each in data.short if each in cells]), observations.origin
    if origin is None or not all(each.observations.origin for each in data.sets.values()):
        return network
    windows = [
        scale - lead
        for scale, each in scales.items()
        if scale
        for lead in (0, *(leads_of(scale) if each.outlook else ()))
    ]
    return replace(
        network,
        fits=origin.fits_at(windows),
        gauges=origin.gauges,
        checked_until=str(origin.checked_until or ""),
        reading=reading_of(origin.settings),
        normals={name: table[list(cells)].round(2).to_dict("list") for name, table in origin.stations.normals.items()},
        is_public=origin.is_public,
        completion=data.completion,
    )


def _fit(
    name: str,
    predictors: Predictors,
    options: Options,
    samples: Samples,
    trained: Months,
    scales: Mapping[Scale, ScaleFit],
    network: Network,
    is_mapped: NDArray,
) -> Fit:
    inputs = samples.stack.inputs
    sources = {variable: str(source.images) for variable, source in predictors.sources.items() if source.is_catalog}
    fit = Fit(name, "", options, inputs.grid, inputs.stored, sources, trained, scales, network, None)
    stack = Stack(inputs, list(map(predictors.vocabulary.resolve, fit.features)), samples.stack.fills_undefined)
    return replace(fit, id=storage.id_of(fit), drift_check=DriftCheck.of(samples, stack, trained, is_mapped))


def gridded(
    predictors: Predictors,
    index: str,
    scales: Sequence[int],
    options: Options,
    months: Months | None,
    last_trained: pd.Period | None,
) -> Fit:
    """Each scale is a model of one weight. The outlooks learn, at cells across the region, from the index itself."""
    assert predictors.rain
    leads = {scale: leads_of(scale) if options.outlook else [] for scale in scales}
    windows = dict.fromkeys([*scales, *(scale - lead for scale in scales for lead in leads[scale])])
    names = {window: feature_name(predictors.rain, index, window) for window in windows}
    features = list(map(predictors.vocabulary.resolve, names.values()))
    require_sources(features, predictors.sources, reconstruct_lst=False)
    # Zones are read first, so that a fault in them shows before any export starts.
    _ = predictors.region.zones
    with predictors.held() as snapshot:
        months = months or reduce(Months.within, [snapshot.sources[name].span for name in features[0].variables])
        trained = Months(months.first, min(months.last, last_trained or months.last))
        wanted = [*names.values(), *stand_in_features(predictors, snapshot, months.first)]
        inputs = predictors.stack(months, "The period to train on", wanted).inputs
    stack = Stack(inputs, features, fills_undefined=False)
    places = pd.DataFrame(predictors.region.grid.centres(snapshot.survey.cells), columns=["lon", "lat"])
    samples = Samples.pull(snapshot, stack, places, trained, InputShape())

    def outlook(scale: int) -> Outlook | None:
        own = {window: names[window] for window in (scale - lead for lead in (0, *leads[scale]))}
        return OutlookData(
            samples,
            features=list(own.values())[1:],
            quantity=Quantity(index, scale),
            measured={
                window: pd.DataFrame(samples.at_stations([name])[..., 0], trained.index, samples.stations)
                for window, name in own.items()
            },
            last_trained=trained.last,
            completed={},
            is_corrected=False,
            trusts_model=True,
            widening=widening_for(baseline_years(predictors, stack)),
            calendar_months=options.calendar_months,
        ).fit()

    # Floats may round the limit outwards, which must not flag it as beyond the range.
    calibration = Calibration(None, None, [], [-2 * INDEX_LIMIT], [2 * INDEX_LIMIT])
    calibration = calibration.with_thresholds(options.thresholds or CLASS_THRESHOLDS["standard"])
    line = as_it_is(np.ones(1))
    fits: dict[Scale, ScaleFit] = {}
    for scale in scales:
        ahead = outlook(scale) if leads[scale] else None
        fits[scale] = ScaleFit(Quantity(index, scale), [names[scale]], calibration, ahead, _digest(line), lambda: line)
    fit = _fit(GRIDDED, predictors, options, samples, trained, fits, Network(), np.ones(len(places), bool))
    rain = GriddedRain.of(snapshot, inputs.stored, predictors.vocabulary)
    return _with_oceans(fit, ocean_indices.fit(predictors, rain, trained) if options.outlook else None)
