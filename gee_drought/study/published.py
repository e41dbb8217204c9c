"""The settings and the years of normal that a study published with, and whether it still has them."""

import json
from collections.abc import Collection
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from gee_drought.core.classes import fixed_thresholds
from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.earthengine import assets
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.region import Region
from gee_drought.earthengine.retries import ServiceError
from gee_drought.monitoring.publication import Publication, all_series
from gee_drought.sources.listing import inspect
from gee_drought.stations.settings import NetworkSettings
from gee_drought.study import choices
from gee_drought.study.config import (
    Config,
    MapSettings,
    ModelSettings,
    OwnSource,
    PeriodSettings,
    TargetSettings,
    baseline_of,
    reference_of,
)

# --- The years that define normal. A series keeps its own, so that an index of -1 goes on meaning the same.

NORMAL_KEYS = ("period.baseline", "target.reference")


class Normal(NamedTuple):
    baseline: Months
    """Of the gridded data."""
    reference: Months
    """Of the stations."""


def normal_of_study(config: Config) -> Normal:
    return Normal(config.baseline, config.reference)


def normal_of_series(about: dict[str, Any]) -> Normal:
    """From the properties of its collection."""
    settings = json.loads(about["settings"])
    period, target = PeriodSettings(**settings["period"]), TargetSettings(**settings["target"])
    # Only a model with stations has scores.
    has_stations = bool(json.loads(about["scores"]))
    return Normal(baseline_of(period, target, has_stations=has_stations), reference_of(period, target))


def normal_of_own_series(connection: Connection, region: Region, index: str, study_id: str) -> Normal | None:
    """Of the series that a study last published for these cells and this index."""
    for about in all_series(connection).values():
        is_own = (about.get("publisher"), about.get("place")) == (study_id, region.identity) and "settings" in about
        if is_own and json.loads(about["settings"])["target"]["index"] == index:
            return normal_of_series(about)
    return None


def normal_of_publication(connection: Connection, publication: Publication) -> Normal:
    normal, fit = normal_of_series(publication.about), publication.fit
    if publication.about["format"] > 1:
        return normal
    # In version 1, years that were not stated began with each record.
    settings = json.loads(publication.about["settings"])
    if not settings["period"]["baseline"]:
        spans = [assets.properties(connection, each).get("months") for each in fit.stored.baselines.values()]
        starts = [Months.parse(span.split(" to ")).first for span in filter(None, spans)]
        normal = normal._replace(baseline=Months(min(starts, default=normal.baseline.first), normal.baseline.last))
    if fit.network.fits and not settings["target"]["reference"]:
        normal = normal._replace(reference=Months.parse(fit.network.fits.reference))
    return normal


def continued_normal(config: Config, series: Normal) -> Normal:
    """The series' years, but for those that the study states. Its recipe's do not count."""
    own = normal_of_study(config)
    states_baseline = config.study_period.baseline and "baseline" in config.stated("period")
    states_reference = config.target.reference and "reference" in config.stated("target")
    is_new = (states_baseline and own.baseline != series.baseline) or (
        states_reference and own.reference != series.reference
    )
    if is_new and own.baseline == own.reference:
        # The grids and the stations share the new years, as they would in a new study.
        return own
    return Normal(
        own.baseline if states_baseline else series.baseline,
        own.reference if states_reference else series.reference,
    )


def with_series_normal(config: Config, series: Normal) -> Config:
    """With the continued years. In place of any that reach into the scored months, the study keeps its own."""
    last_trained = config.study_period.last_trained
    pairs = zip(continued_normal(config, series), normal_of_study(config), strict=True)
    return with_normal(config, Normal(*(kept if kept.last <= last_trained else own for kept, own in pairs)))


def with_normal(config: Config, normal: Normal) -> Config:
    baseline, reference = ((str(span.first), str(span.last)) for span in normal)
    period = config.study_period.model_copy(update={"baseline": baseline})
    target = config.target.model_copy(update={"reference": reference})
    return config.model_copy(update={"period": period, "target": target})


def require_continued_normal(config: Config, series: Normal) -> None:
    """A series must neither change its normal unasked, nor be scored on months that its normal was fitted on."""
    last_trained = config.study_period.last_trained
    spans = dict(zip(NORMAL_KEYS, continued_normal(config, series), strict=True))
    if config.stations is None:
        del spans["target.reference"]
    if late := {key: span for key, span in spans.items() if span.last > last_trained}:
        end = max(span.last for span in late.values())
        raise DroughtError(
            f"The series' years of normal run to {end}, and the months after {last_trained} now score the model. "
            f"Set period.train_end to {end} or later, or state other years as {' and '.join(late)}."
        )


# --- The settings that a model was published with, and whether a study's still come to the same.

Written = dict[str, dict[str, Any]]
"""By table, the keys that a study file states."""

BEARING_ON_THE_MODEL = {
    "region": {"bbox", "boundary", "boundary_layer", "crs", "resolution"},
    "period": {"start", "train_end", "baseline"},
    "maps": {"classes"},
}
MOST_ADDED_KEYS = 3


def recorded_settings(config: Config, normal: Normal) -> str:
    """For the collection's property `settings`."""
    settings = with_normal(config, normal)
    tables = settings.model_dump(mode="json", include={"recipe", "period", "target", "model"})
    return json.dumps(tables | {"as_written": _as_written(config)}, separators=(",", ":"))


def changed_settings(connection: Connection, config: Config, publication: Publication) -> list[str]:
    """The settings that now come to something else. The region is not among them, as its cells find the series."""
    settings, written = json.loads(publication.about["settings"]), _as_written(config)
    written_then = settings.get("as_written") or _recovered(written, settings["recipe"], publication.about["study"])
    if written_then is None and publication.fit.drift_check is None:
        # Version 1 records neither its cells nor its features' values, so nothing would show a change in them.
        return ["the study file"]
    then, now = _both_resolved(connection, config, publication)
    changed = [key for key in then | now if then.get(key) != now.get(key)]
    if written_then is None:
        # A change in how a source is read shows in its features' values, which the job checks before it maps.
        return changed
    if settings["recipe"] == config.recipe:
        # What the user has not touched follows the publication, even where the recipe has changed since.
        changed = [key for key in changed if _behind(key, written_then) != _behind(key, written)]
    return changed + _changed_own_sources(connection, config, written_then, written)


def _both_resolved(
    connection: Connection, config: Config, publication: Publication
) -> tuple[dict[str, Any], dict[str, Any]]:
    fit, settings = publication.fit, json.loads(publication.about["settings"])
    # Whether the study has stations is judged elsewhere.
    now = config.model_copy(update={"stations": NetworkSettings.model_construct() if fit.is_validated else None})
    thresholds = fixed_thresholds(next(iter(fit.scales.values())).calibration.thresholds)
    tables = {
        "recipe": settings["recipe"],
        "period": PeriodSettings(**settings["period"]),
        "target": TargetSettings(**settings["target"]),
        "model": ModelSettings(**settings["model"]),
        "maps": MapSettings(classes=thresholds) if thresholds else MapSettings(),
        "sources": fit.sources,
    }
    features = {scale: each.features for scale, each in fit.scales.items() if scale}
    normal = normal_of_publication(connection, publication)
    compared = NORMAL_KEYS if fit.is_validated else NORMAL_KEYS[:1]
    return (
        choices.resolved(now.model_copy(update=tables), features) | dict(zip(compared, normal, strict=False)),
        choices.resolved(now, choices.feature_names(now))
        | dict(zip(compared, continued_normal(now, normal), strict=False)),
    )


def _behind(key: str, written: Written) -> object:
    """What a study file states that bears on one resolved setting."""
    table, _, name = key.partition(".")
    stated = written.get(table, {})
    if table == "sources":
        return {variable: source for variable, source in stated.items() if isinstance(source, str)}, bool(stated)
    return stated.get(name), stated.get("published", True) if name in ("settings", "candidates") else None


def _changed_own_sources(connection: Connection, config: Config, written_then: Written, written: Written) -> list[str]:
    def is_same(variable: str) -> bool:
        source = config.sources.get(variable)
        if variable not in then or not isinstance(source, OwnSource) or then[variable].get("asset") != source.asset:
            return False
        if then[variable] == now[variable]:
            return True
        # Whether a stated unit or kind is the default, only the source itself can tell.
        earlier = OwnSource(**then[variable], file=source.file)
        try:
            return _reading(connection, variable, earlier) == _reading(connection, variable, source)
        except ServiceError:
            raise
        except DroughtError:
            return False

    then, now = (
        {variable: source for variable, source in each.get("sources", {}).items() if isinstance(source, dict)}
        for each in (written_then, written)
    )
    return [f"sources.{variable}" for variable in then | now if not is_same(variable)]


def _reading(connection: Connection, variable: str, source: OwnSource) -> object:
    resolved = inspect(connection, {variable: source.source()})[variable]
    return resolved.layer, resolved.measured, resolved.months, resolved.product.cadence, resolved.product.min_share


def _as_written(config: Config) -> Written:
    """What the study itself says about its model, without the places of files."""
    keys = {table: config.stated(table) for table in ("sources", "model", "target")}
    keys |= {table: config.stated(table) & bearing for table, bearing in BEARING_ON_THE_MODEL.items()}
    stated = config.model_dump(mode="json", include=keys, exclude_unset=True)
    for source in stated.get("sources", {}).values():
        if isinstance(source, dict):
            source.pop("file", None)
            source.pop("credit", None)
            source.pop("early", None)
    if isinstance(config.region.boundary, Path):
        stated["region"]["boundary"] = config.region.boundary.name
    return stated


def _recovered(written: Written, recipe: str, recorded: str) -> Written | None:
    """Releases before 0.8 kept only a fingerprint of what was written. Today's file may have gained a few keys."""
    keys = [(table, key) for table, stated in written.items() for key in stated]
    for count in range(MOST_ADDED_KEYS + 1):
        for added in combinations(keys, count):
            earlier = _without(written, added)
            if fingerprint(recipe, earlier) == recorded:
                return earlier
    return None


def _without(written: Written, keys: Collection[tuple[str, str]]) -> Written:
    kept = {
        table: {key: value for key, value in stated.items() if (table, key) not in keys}
        for table, stated in written.items()
    }
    return {table: stated for table, stated in kept.items() if stated}
