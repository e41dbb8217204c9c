"""Tables and figures of a study's data."""

from functools import partial

import numpy as np
import pandas as pd

from gee_drought.core.classes import CLASS_NAMES, CLASS_THRESHOLDS, parse_thresholds
from gee_drought.evaluation import importance
from gee_drought.report import charts
from gee_drought.report.pages import Shown
from gee_drought.stations.indices.network import apply_indices
from gee_drought.study.paper.evidence import Evidence
from gee_drought.study.paper_settings import PaperItem


def sources(evidence: Evidence, item: PaperItem) -> Shown:
    table = evidence.methods.sources_read()
    stand_ins = " The generated world stands in for these assets." if evidence.builder.connection.is_generated else ""
    return Shown(f"The gridded data that was read.{stand_ins}", {"": table})


def features(evidence: Evidence, item: PaperItem) -> Shown:
    resolve = evidence.builder.predictors.vocabulary.resolve
    used = {name: resolve(name) for each in evidence.trained.model.fitted.scales.values() for name in each.features}
    lines = [(name, each.title, each.units, ", ".join(each.variables)) for name, each in used.items()]
    caption = "The features that the model was given. The manual's page on sources and features has their formulas."
    return Shown(caption, {"": pd.DataFrame(lines, columns=["feature", "meaning", "units", "made_from"])})


def classes(evidence: Evidence, item: PaperItem) -> Shown:
    thresholds = item.classes or parse_thresholds(evidence.builder.config.maps.classes)
    table = pd.DataFrame({"class": CLASS_NAMES, "above": [*thresholds, np.nan], "up_to": [np.nan, *thresholds]})
    use = "All class scores use these." if thresholds == CLASS_THRESHOLDS["standard"] else "These only colour maps."
    return Shown(f"The drought classes, by {evidence.index}. {use}", {"": table}, digits=2)


def stations(evidence: Evidence, item: PaperItem) -> Shown:
    used = evidence.used_stations
    sites = evidence.builder.stations.sites.loc[used, ["name", "lat", "lon", "elevation_m"]].rename_axis("station_id")
    return Shown("The stations that take part.", {"": sites.reset_index()})


def series_sites(evidence: Evidence, item: PaperItem) -> Shown:
    title, series = evidence.series(item.against, evidence.scales[0])
    sites = stations(evidence, item).tables[""]
    sites["months"] = evidence.samples.aligned(series).count()[sites["station_id"]].to_numpy()
    return Shown(f"The stations that have values of {title} in the study's period.", {"": sites[sites["months"] > 0]})


def station_mean(evidence: Evidence, item: PaperItem) -> Shown:
    title, series = evidence.series("target", evidence.scale(item))
    values = evidence.samples.aligned(series)[evidence.used_stations]
    table = pd.DataFrame(
        {"month": values.index.astype(str), "mean": values.mean(axis=1), "stations": values.count(axis=1)}
    )
    caption = f"The mean of the stations' {title}. Dotted lines are the limits of the drought classes."
    return Shown(caption, {"": table}, partial(charts.station_mean, table, title))


def feature_correlations(evidence: Evidence, item: PaperItem) -> Shown:
    builder, samples, target = evidence.builder, evidence.samples, evidence.builder.config.target
    scales = sorted(set(item.scales or evidence.scales))
    by_scale = apply_indices(builder.origin.stations, builder.origin.fits_at(scales)).measured(target.index)
    names = features(evidence, item).tables[""]["feature"].tolist()
    months = samples.months.index
    is_trained = (months <= builder.config.study_period.last_trained) & np.isin(months.month, target.months)
    values = samples.at_stations(names)[is_trained].reshape(-1, len(names))
    table = pd.DataFrame({"feature": names})
    for scale in scales:
        found = importance.correlations(values, names, samples.aligned(by_scale[scale])[is_trained].to_numpy().ravel())
        table[f"r_{evidence.index}-{scale}"], table[f"p_{evidence.index}-{scale}"] = found["r"], found["p_value"]
    caption = (
        f"Each feature's correlation (r) with the stations' {evidence.index} in the training years. "
        "Its p-value takes the rows as independent, which flatters it."
    )
    return Shown(caption, {"": table})


def feature_matrix(evidence: Evidence, item: PaperItem) -> Shown:
    data = evidence.sets[evidence.scale(item)]
    rows, names = data.rows, list(data.features)
    seen = rows.training & rows.measured
    values = pd.DataFrame(data.samples.at_stations(names)[rows.month[seen], rows.station[seen]], columns=names)
    values.insert(0, str(data.observations.quantity), rows.target[seen])
    matrix = values.corr()
    caption = f"The correlations between the stations' {values.columns[0]} and the features, in the training years."
    return Shown(caption, {"": matrix.reset_index(names="variable")}, partial(charts.correlation_matrix, matrix))
