"""A study's model and those that it is compared with, fitted and scored once and then kept in its folder."""

import copy
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import check_format, digest, read_cached_json, write_json
from gee_drought.core.naming import fingerprint
from gee_drought.core.tables import Tables, load_tables, save_tables, stacked
from gee_drought.drought_model import storage
from gee_drought.drought_model.fit import Fit
from gee_drought.drought_model.model import DroughtModel
from gee_drought.drought_model.training import TrainingData
from gee_drought.evaluation.evaluate import Evaluation, evaluate
from gee_drought.evaluation.scoring import Scoring
from gee_drought.evaluation.splits import NOTES, Splits
from gee_drought.models import search
from gee_drought.study import choices
from gee_drought.study.building import Builder
from gee_drought.study.choices import Choice
from gee_drought.study.folder import SEARCH_FILE

RESULTS = "results.json"


class Trained(NamedTuple):
    model: DroughtModel
    evaluation: Evaluation | None
    """None for a study without stations."""
    key: str
    """A fingerprint of the settings and data behind it."""


def training_data(builder: Builder, model: DroughtModel) -> TrainingData:
    period, target = builder.config.study_period, builder.target
    with builder.advice_on_stations():
        return model.training_data(target, period.months, period.scored.first)


def train(builder: Builder) -> Trained:
    config, folder, choice = builder.config, builder.out / "model", choices.model_choice(builder.config)
    if config.stations is None:
        gridded = builder.gridded_model()
        _keep(gridded, {}, folder, gridded.fitted.id)
        return Trained(gridded, None, gridded.fitted.id)
    model, validation = builder.model(), config.validation.model_dump(include={"splits", "test_share", "repeats"})
    # A fault in these files shows before anything is exported or trained.
    with builder.predictors.expecting(config.study_period.months, "The period to train on"):
        _, series = builder.usable, builder.other_series
    data = training_data(builder, model)
    key = fingerprint(data.key, choices.identity(config), choice, validation)
    if kept := _kept(folder, key):
        data.warn_of_left_out()
        evaluation = Evaluation(model, data, kept.tables, series, kept.fit)
        return Trained(evaluation.model, evaluation, key)

    period = config.study_period
    with builder.advice_on_stations():
        evaluation = evaluate(
            model, builder.target, period.scored.first, months=period.months, series=series, **validation
        )
    for table in (each for each in evaluation.results.values() if "settings" in each):
        # Only the study knows which settings are a paper's.
        table.loc[table["settings"] != "", "settings"] = choice.origin
    evaluation.results |= {"regional_scores": evaluation.regional_scores}
    if choice.search:
        evaluation.results |= _outcome_of_search(evaluation, choices.identity(config), folder)
    _keep(evaluation.model, evaluation.results, folder, key)
    return Trained(evaluation.model, evaluation, key)


def refitted(builder: Builder, evaluated: Trained) -> DroughtModel:
    """The same model fitted on the scored years too.

    The baseline and the stations' reference stay, so that an index of -1 means what it meant before.
    """
    model, months = copy.copy(evaluated.model), builder.config.study_period.months
    folder = builder.out / "model" / "refit"
    if kept := _kept(folder, evaluated.key):
        return model.trained_on(model.training_data(builder.target, months), kept.fit)
    _keep(model.fit(builder.target, months).untested_like(evaluated.model), {}, folder, evaluated.key)
    return model


def stored_fit(folder: Path) -> Fit | None:
    """None unless the model is there and whole. One of a later release is refused."""
    description = folder / storage.DESCRIPTION
    check_format((read_cached_json(description) or {}).get("format", storage.FORMAT), storage.FORMAT, description)
    try:
        return storage.read(folder).fit
    except DroughtError:
        return None


class _Kept(NamedTuple):
    fit: Fit
    tables: Tables


def _kept(folder: Path, key: str) -> _Kept | None:
    fit = stored_fit(folder)
    tables = load_tables(folder / RESULTS, key + digest(folder / storage.DESCRIPTION)) if fit else None
    return _Kept(fit, tables) if fit and tables is not None else None


def _keep(model: DroughtModel, tables: Tables, folder: Path, key: str) -> None:
    stored_fit(folder)
    folder.mkdir(parents=True, exist_ok=True)
    model.save(folder, overwrite=True)
    save_tables(folder / RESULTS, key + digest(folder / storage.DESCRIPTION), tables)


def _outcome_of_search(evaluation: Evaluation, study: str, folder: Path) -> Tables:
    """The settings that won are noted for run.json. One that differs between the scales is given for each."""
    won: dict[Any, Any] = {scale: evaluation.model.fitted.scales[scale].estimator for scale in evaluation.data.tested}
    settings = {}
    for name in next(iter(won.values())).settings:
        by_scale = {scale: each.settings[name] for scale, each in won.items()}
        values = set(by_scale.values())
        settings[name] = values.pop() if len(values) == 1 else by_scale
    write_json(folder / SEARCH_FILE, {"study": study, "settings": settings})
    rows = {scale: data.rows.training.sum() for scale, data in evaluation.data.sets.items()}
    return stacked({scale: {"search": search.outcome(each.won_in_, rows[scale])} for scale, each in won.items()})


# --- Other models and splits, scored on the rows of the study's own model and kept in the folder `compare`.

TRIAL = ["scale", "split", "model", "settings"]


def compare(builder: Builder, key: str, choice: Choice, splits: Sequence[str], scales: Sequence[int]) -> list[Tables]:
    """Each scale and split is stored as it finishes, so an interrupted comparison resumes."""
    validation, data, scored = builder.config.validation, None, []
    random_splits = Splits([], validation.test_share, validation.repeats)
    for scale, split in product(scales, splits):
        path = builder.out / "compare" / f"{choice.name}-{choice.origin}-{split}-{scale}.json"
        tables = load_tables(path, key)
        if tables is None:
            data = data or training_data(builder, builder.model(choice))
            tables = stacked({scale: Scoring(data.sets[scale], random_splits, choice.origin).bare(split)})
            save_tables(path, key, tables)
        scored.append(tables)
    return scored


def all_scores(builder: Builder, key: str, own: Tables) -> Tables:
    """The study's own scores, with those of every comparison that was made on the same data."""
    stored = (load_tables(path, key) for path in sorted((builder.out / "compare").glob("*.json")))
    scored = [own, *filter(None, stored)]

    def joined(name: str, *keys: str) -> pd.DataFrame:
        return pd.concat([tables[name] for tables in scored], ignore_index=True).drop_duplicates([*TRIAL, *keys])

    metrics = joined("metrics")
    ranked = metrics.assign(split=metrics["split"].map(list(NOTES).index))
    order = ranked.sort_values(["split", "scale", "role"], kind="stable").index
    return {
        "metrics": metrics.loc[order].reset_index(drop=True),
        "repeats": joined("repeats", "repeat"),
        "split_predictions": joined("split_predictions", "rows", "station_id", "month"),
    }
