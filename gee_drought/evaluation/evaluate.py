"""`evaluate`: how well a model does at stations and in months that it has not seen."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, TooFewStations
from gee_drought.core.months import Months, both_ends
from gee_drought.core.progress import log
from gee_drought.core.quantity import Quantity, Scale
from gee_drought.core.tables import Tables, stacked
from gee_drought.drought_model.agreement import Agreement
from gee_drought.drought_model.correction import Correction
from gee_drought.drought_model.fit import Fit
from gee_drought.drought_model.lst import GroundForest
from gee_drought.drought_model.model import DroughtModel
from gee_drought.drought_model.observations import Observations, not_inside, of_target
from gee_drought.drought_model.stored_predictors import have_same_sources
from gee_drought.drought_model.training import TrainingData
from gee_drought.evaluation import lst
from gee_drought.evaluation.rain import rain_scores
from gee_drought.evaluation.scoring import Scoring, against, by_region
from gee_drought.evaluation.splits import Splits
from gee_drought.models import registry
from gee_drought.models.regressor import is_ours
from gee_drought.predictors.predictors import Predictors

NO_INDEX = "has too short a record of rain or temperature for an index"


class Evaluation:
    """What `evaluate` found.

    Parameters
    ----------
    model
        The one that was scored, fitted or not.
    data
        Its rows.
    results
        The tables that took training.
    series
        As for `evaluate`.
    fit
        What an earlier fit on the same rows left, so that `model` need not be trained.
    """

    def __init__(
        self,
        model: DroughtModel,
        data: TrainingData,
        results: Tables,
        series: Mapping[str, pd.DataFrame] | None = None,
        fit: Fit | None = None,
    ) -> None:
        self._model, self.data, self.results, self._series, self._fit = model, data, results, series or {}, fit
        self._settings = data.estimator_settings()

    def __repr__(self) -> str:
        shown = ["scale"] * (len(self.data.sets) > 1) + ["split", "model", "role", "n", "r2", "rmse"]
        return self.scores[shown].round(3).to_string(index=False)

    @property
    def scores(self) -> pd.DataFrame:
        """The lines of metrics.csv. The one whose `role` is "map" scores what `predict` would map."""
        return self.results["metrics"]

    @property
    def predictions(self) -> pd.DataFrame:
        """For each scored station and month: what was `observed`, the map's bands, the bare `model` and the rivals."""
        return self.results["predictions"]

    @property
    def scored(self) -> Months:
        """The months that were held out."""
        return Months(self.data.trained.last + 1, self.data.samples.months.last)

    @property
    def used_stations(self) -> list[str]:
        """Those that were trained or scored on."""
        return sorted(self.results["stations_used"]["station_id"].unique())

    @cached_property
    def model(self) -> DroughtModel:
        """The model that these are the scores of: fitted at all the stations, on the months before those scored."""
        return self._model.trained_on(self.data, self._fit)

    @cached_property
    def regional_scores(self) -> pd.DataFrame:
        """With whole parts of the region held out, as for a place far from gauges. It trains as `evaluate` does."""
        if "regional_scores" in self.results:
            return self.results["regional_scores"]
        by_scale = {}
        for scale, data in self.data.tested.items():
            by_scale[scale] = {"scores": by_region(data)}
        return stacked(by_scale)["scores"]

    @cached_property
    def rain_agreement(self) -> Agreement:
        """@private Of the sources of rain with the gauges, up to the last scored month."""
        return self.model.agreement(self.scored.last)

    @cached_property
    def tables(self) -> Tables:
        """Every table by name, such as the scores by station, the outlook's, and each feature's `importance`."""
        by_scale, predictions, origin = {}, self.predictions, self.data.first.observations.origin
        for scale, data in self.data.tested.items():
            spi = data.observations.spi
            own = predictions[predictions["scale"] == scale] if scale else predictions
            by_scale[scale] = against(data, own, ({} if spi is None else {"SPI": spi}) | dict(self._series))
        of_stations = {"stations_left_out": self.data.left_out}
        of_stations["station_roles"] = _station_roles(self.data, self.model.fitted)
        of_stations["quality"] = origin.stations.quality if origin else pd.DataFrame(columns=["station_id", "reason"])
        if isinstance(forest := self.data.first.predictors.lst_forest, GroundForest):
            of_stations["lst_scores"] = lst.table(self.data.samples, forest)
        of_stations |= {"rain_by_year": self.rain_agreement.by_year(), "regional_scores": self.regional_scores}
        return self.results | stacked(by_scale) | of_stations | stacked(self._of_corrections())

    def _of_corrections(self) -> dict[Scale, Tables]:
        """The model's weight in each month, and the values that were completed."""
        months, by_scale = self.data.samples.months.index, {}
        in_season = months[months.month.isin(self.model.options.calendar_months)]
        for scale, data in self.data.sets.items():
            weights = self.model.predict(in_season, scale=scale, screen=False).weights().dropna()
            rows, completed = data.rows, data.rows.completed
            assert completed
            by_scale[scale] = {
                "weights": pd.DataFrame({"month": weights.index.astype(str), "weight": weights.to_numpy()}),
                "completed": pd.DataFrame(
                    {
                        "station_id": rows.stations[completed.station],
                        "month": rows.months.astype(str)[completed.month],
                        "value": completed.values,
                        "share_completed": completed.share,
                        "is_short": completed.is_short,
                    }
                ),
            }
        return by_scale

    def require_to_be_of(self, model: DroughtModel) -> None:
        """@private Stop unless these scores may be quoted for a model. It may have been fitted on more months."""
        fit, sets, options = model.fitted, self.data.sets, self.data.first.options
        stations = self.data.samples.stations[self.data.is_mapped]
        is_same = {
            "estimator": fit.name == self._model.name and fit.settings in ("", self._settings),
            "features or target": all(
                scale in sets
                and sets[scale].observations.quantity == each.quantity
                and (sets[scale].features == each.features or scale not in self.data.tested)
                for scale, each in fit.scales.items()
            ),
            "grid": fit.grid == self.data.first.predictors.region.grid,
            "sources": have_same_sources(model.predictors, self.data.first.predictors),
            "stations": 2 * stations.isin(fit.network.ids).sum() > max(len(stations), len(fit.network.ids)),
            "station_correction": fit.options.station_correction == options.station_correction,
            "calendar_months": fit.options.calendar_months == options.calendar_months,
        }
        if differing := [name for name, same in is_same.items() if not same]:
            raise DroughtError(
                f"This evaluation is of another model, which differs in its {' and '.join(differing)}. "
                "Give what `evaluate` returned for this model and its target."
            )


def evaluate(
    model: DroughtModel,
    target: Any,
    test_from: Any,
    *,
    months: Any = None,
    splits: Sequence[str] = (),
    test_share: float = 0.3,
    repeats: int = 100,
    series: Mapping[str, pd.DataFrame] | None = None,
) -> Evaluation:
    """Score a model beside its rivals, with both stations and months held out.

    Copies of the model are trained on the months before `test_from`, each without one fold of stations, and scored at
    those stations from `test_from` on. For each fold and scale, that trains the estimator once, and twice on half of
    the months. `model` is not changed.

    A default baseline or reference period is ended before `test_from`. One that you stated, and that reaches into the
    scored months, is refused.

    Parameters
    ----------
    model
        Fitted or not.
    target
        From `Stations.spei`, `Stations.spi` or `Stations.target`.
    test_from
        The first month that is scored, such as "2017-01".
    months
        All the months to use. By default, those that the target and the sources share.
    splits
        Kinder splits to score under as well: "years", "leave-one-station-out", "random" or "repeated-random".
    test_share, repeats
        Of the random splits.
    series
        Other station records to compare the map with, by name. Each is by month (a `PeriodIndex`) and station.

    Returns
    -------
    Evaluation
        With `scores`, `predictions`, `tables`, and the `model` that was scored.

    Examples
    --------
    >>> import gee_drought as gd
    >>> result = gd.evaluate(model, target, test_from="2017-01", months="2013:2018")  # as in DroughtModel's example
    >>> result.scores["model"].tolist()
    ['RandomForestRegressor + stations', 'RandomForestRegressor', 'climatology', 'rainfall', 'interpolation']
    """
    if not isinstance(model, DroughtModel):
        raise DroughtError("evaluate takes a DroughtModel, as in DroughtModel(predictors, estimator).")
    first_scored = both_ends(test_from)[0]
    if first_scored is None:
        raise DroughtError('test_from is the first month that is scored, such as "2017-01".')
    if not all(isinstance(each, pd.DataFrame) for each in (series or {}).values()):
        raise DroughtError("Each of `series` is a DataFrame by month and station, as `read_series` gives.")
    chosen = Splits([splits] if isinstance(splits, str) else splits, test_share, repeats)
    trial = copy.copy(model)
    trial.predictors = model.predictors.before(first_scored)
    by_scale = _before(of_target(target), first_scored)
    refuse_leaks(trial.predictors, next(iter(by_scale.values())), first_scored)
    data = trial.training_data(by_scale, months, first_scored)
    if first_scored > data.samples.months.last:
        raise DroughtError(f"test_from is {first_scored}, after the last of the months in use ({data.samples.months}).")
    data.warn_of_left_out()
    label = _settings_label(data.first.estimator)
    results = stacked({scale: Scoring(each, chosen, label).in_full() for scale, each in data.tested.items()})
    return Evaluation(trial, data, results | {"rain_scores": rain_scores(data)}, series)


def _before(target: dict[Scale, Observations], month: pd.Period) -> dict[Scale, Observations]:
    """Where the end of the reference period was left open, the index is fitted again up to this month."""
    origin = next(iter(target.values())).origin
    if not (origin and origin.with_reference_until) or origin.fits.reference[1] < month:
        return target
    remade = of_target(origin.with_reference_until(month - 1))
    return {scale: remade[scale].like(each) for scale, each in target.items()}


def stations_to_score(target: Mapping[Scale, Observations], scored: Months) -> dict[Quantity, int]:
    """Stations that have closed, or whose months are seldom whole, can have a fit and nothing to be scored on."""
    return {
        each.quantity: int(each.measured[each.scorable].reindex(scored.index).notna().any().sum())
        for each in target.values()
    }


def require_enough_to_score(target: Mapping[Scale, Observations], scored: Months, folds: int) -> None:
    quantity, count = max(stations_to_score(target, scored).items(), key=lambda each: each[1])
    if count < folds:
        raise TooFewStations(
            f"Only {count} station(s) have {quantity} in {scored}, which score the map, and {folds} are needed."
        )


def refuse_leaks(predictors: Predictors, observations: Observations, first_scored: pd.Period) -> None:
    last_allowed = first_scored - 1
    if predictors.baseline.last > last_allowed:
        raise DroughtError(
            f"The predictors' baseline runs to {predictors.baseline.last}, into the months that are scored from "
            f'{first_scored}. End it earlier, as in Predictors(..., baseline=(None, "{last_allowed}")).'
        )
    if predictors.lst_forest and predictors.lst_forest.last_month > last_allowed:
        raise DroughtError(f"The LST forest was fitted up to {predictors.lst_forest.last_month}. Score later months.")
    if observations.fitted_until and observations.fitted_until > last_allowed:
        raise DroughtError(
            f"The target's reference period runs to {observations.fitted_until}, into the months that are scored from "
            f'{first_scored}. End it earlier, as in stations.spei(3, reference=(None, "{last_allowed}")).'
        )
    if observations.fitted_until is None and observations.quantity.is_standardised:
        log.warning(
            f"The target does not say which months it was standardised on. The scores flatter it if those reach past "
            f"{last_allowed}. State them with Stations.target(..., reference=...)."
        )


def _settings_label(estimator: Any) -> str:
    is_default = is_ours(estimator) and estimator.settings == registry.record(estimator.name).defaults
    return "default" if is_default else "custom"


def _station_roles(data: TrainingData, fit: Fit) -> pd.DataFrame:
    """The stations that take part in another way than the rest."""
    samples, observations, region = data.samples, data.first.observations, data.first.predictors.region
    gauges = observations.origin.gauges if observations.origin else []
    lines = [(station, "takes the grid's temperature, so it is not scored") for station in gauges]
    lines += [(station, "lies just outside, so it is not scored") for station in not_inside(observations.sites, region)]
    lines += [(station, _short_role(fit)) for station in data.short]
    is_elsewhere = np.any(samples.cells != region.grid.cells(*samples.places.T), axis=1)
    for station, (lon, lat) in zip(samples.stations[is_elsewhere], samples.centres[is_elsewhere], strict=True):
        lines.append((station, f"takes the nearest cell with data, at latitude {lat:.3f}, longitude {lon:.3f}"))
    mapped = samples.stations[data.is_mapped]
    return pd.DataFrame(sorted(line for line in lines if line[0] in mapped), columns=["station_id", "note"])


def _short_role(fit: Fit) -> str:
    helped = [
        str(each.quantity)
        for each in fit.scales.values()
        if isinstance(correction := each.calibration.correction, Correction) and correction.krigings.uses_short
    ]
    if not helped:
        return f"{NO_INDEX}, and is not used, as such records did not help in the training years"
    return f"{NO_INDEX}, so it is completed from the grid and only corrects {', '.join(helped)}"
