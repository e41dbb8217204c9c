"""Scoring a model and its rivals on what they have not seen, and the tables that come of it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import CLASS_THRESHOLDS
from gee_drought.core.errors import TooFewStations
from gee_drought.core.progress import track
from gee_drought.core.tables import Tables
from gee_drought.core.threads import side_by_side
from gee_drought.drought_model.calibration import LEAST_ROWS, Calibration
from gee_drought.drought_model.rows import TRAINING_ONLY, Rows, Trainer
from gee_drought.drought_model.surface import Adjustment
from gee_drought.drought_model.training_set import TrainingSet
from gee_drought.evaluation import importance, scores, splits, summaries
from gee_drought.evaluation.rivals import RIVALS, best_source, rival_estimates
from gee_drought.evaluation.splits import HEADLINE, Fold, Splits
from gee_drought.models.adapting import name_of
from gee_drought.models.base import Fitted
from gee_drought.models.regressor import fits_side_by_side

TRAINING_SCORES = ("r2", "r_squared", "rmse", "mae")
WITH_DRY_SEASON = "affected: it includes the dry season, where the map has no value"
LABELS = ["split", "model", "role", "settings", "note"]
OUTLOOK_COLUMNS = ["lead", "model", "n", "r2", "r2_low", "r2_high", "rmse", "gain", "gain_low", "gain_high"]
OUTLOOK_COLUMNS += [f"brier_skill_{name}" for name in ("moderate", "severe", "extreme")]
REGIONAL_COLUMNS = ["model", "role", "n", "r2", "r2_low", "r2_high", "gain", "rmse", "bias", "interval_coverage"]
CLASSED_SERIES = ("SPI", "MCI")

ForEach = Callable[[Callable[[Fold], Any], list[Fold]], Iterable[Any]]


@dataclass
class TrainingFit:
    """How closely a model follows the rows that it was fitted on. That is no measure of its accuracy.

    It watches the fits of a split. Where a repeat has many, the first stands for them.
    """

    rows: Rows
    estimates: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Of the very first fit."""
    _scores: dict[int, dict[str, float]] = field(default_factory=dict)

    def add(self, model: Fitted, fold: Fold) -> None:
        if fold.repeat in self._scores:
            return
        chosen = fold.train & self.rows.scored
        observed, estimate = self.rows.target[chosen], self.rows.predict(model, chosen)[chosen]
        if not self._scores:
            self.estimates = pd.DataFrame({**self.rows.described(chosen), "model": estimate})
        self._scores[fold.repeat] = scores.continuous(observed, estimate)

    def table(self) -> pd.DataFrame:
        """By repeat."""
        return pd.DataFrame.from_dict(self._scores, orient="index")[list(TRAINING_SCORES)].add_prefix("training_")


def held_out(
    rows: Rows,
    folds: Iterable[Fold],
    trainer: Trainer,
    calibrate: Callable[[NDArray, NDArray], Calibration] | None = None,
    watchers: Iterable[Callable[[Fitted, Fold], None]] = (),
    each: ForEach = map,
) -> pd.DataFrame:
    """A line for each scored row: `observed`, `model` and the rivals; with `calibrate`, the map's bands too.

    `each` goes through the folds, as `map` does.
    """
    scored = (fold._replace(test=fold.test & rows.scored) for fold in folds)
    tested = [fold for fold in scored if fold.test.any()]
    if not tested:
        raise TooFewStations("No held-out station has a value to score. Add later records, or change the seed.")

    def score(fold: Fold) -> tuple[Fitted, pd.DataFrame]:
        model = rows.fit(trainer, fold.train)
        columns = {
            "repeat": fold.repeat,
            **rows.described(fold.test),
            "model": rows.predict(model, fold.test)[fold.test],
            **rival_estimates(rows, fold),
        }
        if calibrate:
            columns |= _finished(rows, fold, model, calibrate(fold.train, fold.reporting(rows)))
        return model, pd.DataFrame(columns)

    parts = []
    for fold, (model, estimates) in zip(tested, each(score, tested), strict=True):
        for watch in watchers:
            watch(model, fold)
        parts.append(estimates)
    return pd.concat(parts, ignore_index=True)


def _with_progress(data: TrainingSet, description: str) -> ForEach:
    """The folds are trained side by side where the estimator allows it."""
    each = side_by_side if fits_side_by_side(data.estimator) else map
    return lambda work, folds: track(each(work, folds), description, len(folds))


def _finished(rows: Rows, fold: Fold, model: Fitted, calibration: Calibration) -> dict[str, NDArray]:
    """What a map would show at the scored stations if the fold's held-out stations had not reported."""
    estimate, adjustment = rows.predict(model, fold.test)[fold.test], Adjustment()
    if correction := calibration.correction:
        scored, month = np.unique(rows.month[fold.test], return_inverse=True)
        stations, station = np.unique(rows.station[fold.test], return_inverse=True)
        read = np.flatnonzero(rows.months.isin(correction.months_read(rows.months[scored])))
        surface = correction.surface(rows.evidence(model, read, fold.reporting(rows)), rows.months[scored])
        adjustment = surface.at(rows.months[scored], rows.layout.centres[stations]).pick(month, station)
    return calibration.finish(estimate, adjustment)


@dataclass(frozen=True)
class Scoring:
    data: TrainingSet
    splits: Splits
    settings: str
    """Where the estimator's settings come from: default, published or custom."""

    def in_full(self) -> Tables:
        """The finished map under the headline split, the bare model under the others, and the analyses."""
        data, rows, thresholds = self.data, self.data.rows, self.data.station_thresholds
        permutation = importance.Permutation(rows, data.features, data.options.seed)
        fit = TrainingFit(rows)
        watchers, each = [permutation.add, fit.add], self._for_each(HEADLINE)
        estimates = held_out(rows, self._folds(HEADLINE), data.train, data.calibrate, watchers, each)
        scored = [self._labelled(estimates, fit, HEADLINE)]
        scored += [self.bare(split) for split in self.splits.names if split != HEADLINE]

        predictions = estimates.drop(columns="repeat").rename(columns={"spei": data.observations.quantity.name})
        seen, sampled = rows.training & rows.measured, data.samples.stack.names
        features = data.samples.at_stations(sampled)[rows.month[seen], rows.station[seen]]
        return {
            **{name: pd.concat([each[name] for each in scored], ignore_index=True) for name in scored[0]},
            "stations_used": _months_by_station(rows, estimates),
            "predictions": predictions,
            "station_scores": summaries.by_station(estimates, thresholds),
            "class_consistency": summaries.by_class(estimates, thresholds),
            "reliability": summaries.reliability(estimates, thresholds),
            "rain_sources": self._rain_sources(data.observations.spi),
            "outlook_scores": self._outlook_scores(),
            "importance": permutation.table(),
            "correlations": importance.correlations(features, sampled, rows.target[seen]),
        }

    def bare(self, split: str) -> Tables:
        """The model's own estimates, without correction or calibration."""
        fit = TrainingFit(self.data.rows)
        folds, each = self._folds(split), self._for_each(split)
        estimates = held_out(self.data.rows, folds, self.data.train, watchers=[fit.add], each=each)
        return self._labelled(estimates, fit, split)

    def _outlook_scores(self) -> pd.DataFrame:
        outlook, folds, lines = self.data.outlook, self.data.rows.folds, []
        in_fold = [folds == fold for fold in np.unique(folds[folds != TRAINING_ONLY])]
        estimates = outlook.held_out(in_fold) if outlook else []
        for lead, part in pd.concat(estimates, ignore_index=True).groupby("lead") if estimates else []:
            methods = ["outlook", "persistence", "climatology"]
            by_method = summaries.compared(part, methods, CLASS_THRESHOLDS["standard"])
            lines += [{"lead": lead, "model": method, **line} for method, line in by_method.items()]
        return pd.DataFrame(lines, columns=OUTLOOK_COLUMNS)

    def _rain_sources(self, station_spi: pd.DataFrame | None) -> pd.DataFrame:
        """How each source's SPI agrees, in the training years, with the target and with the gauges' own SPI."""
        rows, lines = self.data.rows, []
        if rows.rainfall is not None:
            seen = rows.training & rows.measured
            gauged = self.data.samples.aligned(pd.DataFrame() if station_spi is None else station_spi).to_numpy(float)
            best = best_source(rows.rainfall[seen], rows.target[seen])
            for at, variable in enumerate(self.data.rivals("spi")):
                with_target = scores.correlation(rows.rainfall[seen, at], rows.target[seen])
                with_gauges = scores.correlation(rows.rainfall[seen, at], gauged[rows.month[seen], rows.station[seen]])
                label = self.data.samples.snapshot.listed[variable].label
                lines.append((variable, label, with_target["n"], with_gauges["r"], with_target["r"], at == best))
        return pd.DataFrame(lines, columns=["variable", "source", "n", "r_with_gauges", "r_with_target", "is_best"])

    def _folds(self, split: str) -> Iterable[Fold]:
        rows, forest = self.data.rows, self.data.predictors.lst_forest
        folds = splits.split(split, rows, self.splits.test_share, self.splits.repeats, self.data.options.seed)
        if forest and split == HEADLINE:
            # The LST forest was fitted once, so only the stations that it left out are held out of both models.
            is_held_out = ~rows.stations.isin(forest.stations)[rows.station]
            return (fold._replace(test=fold.test & is_held_out) for fold in folds)
        return folds

    def _for_each(self, split: str) -> ForEach:
        label = f"{name_of(self.data.estimator)} for {self.data.observations.quantity}"
        return _with_progress(self.data, f"Scoring {label} ({split})")

    def _labelled(self, estimates: pd.DataFrame, fit: TrainingFit, split: str) -> Tables:
        """`metrics` holds the mean over repeats, and `repeats` each of them."""
        if not self.data.trusts_model:
            estimates["model"] = estimates["interpolation"]
        lines = summaries.method_scores(estimates, self.data.station_thresholds)
        column, name = lines.pop("column"), name_of(self.data.estimator)
        is_rival = column.isin(RIVALS)
        is_corrected = (column == "spei") & self.data.options.station_correction
        training_scores = fit.table().reindex(lines["repeat"]).set_axis(lines.index)
        lines = lines.join(training_scores[~is_rival & ~is_corrected])
        map_name = _map_name(self.data)
        labels = {
            "split": split,
            "model": column.replace({"model": name, "spei": map_name}),
            "role": np.select([is_rival, column == "spei"], ["rival", "map"], "model"),
            "settings": np.where(is_rival, "", self.settings),
            "note": self._note(split),
        }
        repeats = pd.concat([pd.DataFrame(labels), lines], axis=1)
        # Without a correction, the map and the bare model are one.
        repeats = repeats.sort_values("role", kind="stable").drop_duplicates(["model", "repeat"])
        metrics = repeats.drop(columns="repeat").groupby(LABELS, sort=False).mean().reset_index()
        metrics["note"] = metrics.pop("note")
        return {
            "metrics": metrics.astype({"n": int}),
            "repeats": repeats[["split", "model", "role", "settings", "repeat", "r2", "r_squared", "rmse"]],
            "split_predictions": self._predictions(estimates, fit, split),
        }

    def _predictions(self, estimates: pd.DataFrame, fit: TrainingFit, split: str) -> pd.DataFrame:
        """The bare model's. Of a repeated split they are the first repeat's, and of the headline the test rows only."""
        test = estimates[estimates["repeat"] == estimates["repeat"].iloc[0]].assign(rows="test")
        parts = [test] if split == HEADLINE else [fit.estimates.assign(rows="training"), test]
        table = pd.concat(parts, ignore_index=True).rename(columns={"model": "estimate"})
        labelled = table.assign(split=split, model=name_of(self.data.estimator), settings=self.settings)
        return labelled[["split", "model", "settings", "rows", "station_id", "month", "observed", "estimate"]]

    def _note(self, split: str) -> str:
        notes = [splits.NOTES[split]]
        if self.data.predictors.lst_forest and split != HEADLINE:
            notes.append("affected: the LST forest was fitted on some of the scored stations")
        if (self.data.has_row & self.data.is_hidden).any():
            notes.append(WITH_DRY_SEASON)
        if self.data.predictors.connection.is_generated:
            notes.append("generated data, not a measure of accuracy")
        return "; ".join(notes)


def _map_name(data: TrainingSet) -> str:
    name = name_of(data.estimator)
    return f"{name} + stations" if data.options.station_correction and data.trusts_model else name


def by_region(data: TrainingSet) -> pd.DataFrame:
    """The map and its rivals in the later years, where no station near a scored one has trained or corrected it."""
    rows, name = data.rows, _map_name(data)
    folds = (fold for fold in splits.by_region(rows, data.options.folds) if fold.train.sum() >= LEAST_ROWS)
    each = _with_progress(data, f"Scoring {data.observations.quantity} by region")
    try:
        estimates = held_out(rows, folds, data.train, data.calibrate, each=each)
    except TooFewStations:
        return pd.DataFrame(columns=REGIONAL_COLUMNS)
    lines = summaries.method_scores(estimates.drop(columns="model"), data.station_thresholds)
    is_map = lines["column"] == "spei"
    lines = lines.assign(model=lines["column"].mask(is_map, name), role=np.where(is_map, "map", "rival"))
    return lines.drop_duplicates("model").reindex(columns=REGIONAL_COLUMNS)


def against(data: TrainingSet, predictions: pd.DataFrame, series: Mapping[str, pd.DataFrame]) -> Tables:
    """The `predictions` of `Scoring.in_full` beside other tables by month and station. It fits nothing."""
    quantity, samples = data.observations.quantity, data.samples
    estimates = predictions.rename(columns={quantity.name: "spei"})
    months = samples.months.index.astype(str).get_indexer(estimates["month"])
    stations = samples.stations.get_indexer(estimates["station_id"])
    references = {
        name: pd.Series(samples.aligned(table).to_numpy(float)[months, stations], estimates.index)
        for name, table in series.items()
    }
    classed = {quantity.title: estimates["observed"]}
    classed |= {name: references[name] for name in CLASSED_SERIES if name in references}
    return {
        "monthly_consistency": summaries.by_calendar_month(estimates, classed, data.station_thresholds),
        "agreement": summaries.agreement(estimates, references),
    }


def _months_by_station(rows: Rows, estimates: pd.DataFrame) -> pd.DataFrame:
    trained = pd.Series(rows.stations[rows.station[rows.training]]).value_counts()
    counts = pd.DataFrame({"trained_months": trained, "scored_months": estimates["station_id"].value_counts()})
    return counts.fillna(0).astype(int).sort_index().rename_axis("station_id").reset_index()
