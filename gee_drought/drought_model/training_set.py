"""One scale's target with its features: its rows, whether they are enough, and how a model learns them."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from gee_drought.core.classes import CLASS_THRESHOLDS, rounded_cut
from gee_drought.core.errors import DroughtError, TooFewStations
from gee_drought.core.months import Months
from gee_drought.core.progress import log
from gee_drought.drought_model import ocean_indices
from gee_drought.drought_model.calibration import Calibration, OutOfFold, widening_for
from gee_drought.drought_model.features import rival_features
from gee_drought.drought_model.gridded_rain import GriddedRain
from gee_drought.drought_model.observations import Observations
from gee_drought.drought_model.oceans import Oceans
from gee_drought.drought_model.options import Options
from gee_drought.drought_model.outlook import OutlookData
from gee_drought.drought_model.rows import TRAINING_ONLY, CompletedRows, Rows, station_folds
from gee_drought.drought_model.samples import Samples
from gee_drought.models.adapting import fit_estimator, name_of
from gee_drought.models.base import Converted, Fitted
from gee_drought.models.registry import STATIONS_ALONE
from gee_drought.predictors.predictors import Predictors
from gee_drought.predictors.stack import Stack
from gee_drought.stations.indices.completion import NOTHING_COMPLETED

MIN_TRAINING_ROWS = 100
GRIDDED = "gridded"


@dataclass(frozen=True, eq=False)
class TrainingSet:
    predictors: Predictors
    samples: Samples
    observations: Observations
    estimator: Any
    features: list[str]
    outlook_features: list[str]
    """Empty for a scale without an outlook."""
    options: Options
    last_trained: pd.Period

    @cached_property
    def is_mapped(self) -> NDArray:
        """For each station, whether its cell ever has all the features."""
        return np.asarray(self.samples.is_complete(self.features).any(axis=0))

    @cached_property
    def has_row(self) -> NDArray:
        """By month and station."""
        has_target = self.samples.aligned(self.observations.values).notna().to_numpy()
        usable = has_target & self._has_estimate
        on_the_map = usable & ~self.is_hidden
        if self._are_enough(on_the_map) or not self._are_enough(usable):
            return on_the_map
        # Stopping here would cost the study its other scales.
        log.warning(
            f"{self.observations.quantity} has too few station-months outside the dry season, so it is trained and "
            "scored on those of the dry season too. Its scores say little about the cells that have a value."
        )
        return usable

    @cached_property
    def _has_estimate(self) -> NDArray:
        in_season = np.isin(self.samples.months.index.month, self.options.calendar_months)[:, np.newaxis]
        return np.asarray(in_season & self.samples.is_complete(self.features))

    @cached_property
    def is_hidden(self) -> NDArray:
        return self.samples.is_hidden(self.observations.quantity)

    @cached_property
    def rows(self) -> Rows:
        samples, quantity = self.samples, self.observations.quantity
        month, station = np.nonzero(self.has_row)

        def by_source(index: str) -> NDArray | None:
            names = list(self.rivals(index).values())
            return samples.at_stations(names)[month, station].astype(float) if names else None

        spi, spei = by_source("spi"), by_source("spei")
        if spi is not None and spei is not None:
            # A cell without temperature has the neutral 0, which would make the rival look worse than it need be.
            spei = np.where(spei == 0, spi, spei)
        return Rows(
            months=samples.months.index,
            stations=samples.stations,
            places=samples.places,
            centres=samples.centres,
            folds=self._folds,
            last_trained=self.last_trained,
            month=month,
            station=station,
            inputs=self._inputs(month, station),
            target=samples.aligned(self.observations.values).to_numpy()[month, station],
            rainfall=spi,
            gridded=spei,
            measured=~self._is_filled[month, station],
            is_standardised=quantity.is_standardised,
            completed=self._completed_rows(),
        )

    def _completed_rows(self) -> CompletedRows:
        completed = self.observations.completed.get(self.observations.quantity.scale or 0, NOTHING_COMPLETED)
        tables = [each.to_numpy() for each in completed.reindex(self.samples.months.index, self.samples.stations)]
        month, station = np.nonzero(~np.isnan(tables[0]) & self._has_estimate & ~self.is_hidden & ~self.has_row)
        return CompletedRows(month, station, self._inputs(month, station), *(each[month, station] for each in tables))

    def _inputs(self, month: NDArray, station: NDArray) -> NDArray:
        if self.can_train:
            return self.samples.inputs(self.features, month, station)
        return np.asarray(self.samples.at_stations(self.features)[month, station])

    @cached_property
    def _folds(self) -> NDArray:
        is_training_only = self.samples.stations.isin(self.observations.training_only)
        return station_folds(is_training_only, self.options.folds, self.options.seed)

    @cached_property
    def _is_filled(self) -> NDArray:
        return self.samples.aligned(self.observations.filled).eq(True).to_numpy()

    def rivals(self, index: str) -> dict[str, str]:
        """Those of `rival_features` that were sampled."""
        wanted = rival_features(self.predictors.vocabulary.variables, index, self.observations.quantity.scale)
        return {variable: name for variable, name in wanted.items() if name in self.samples.stack.names}

    @cached_property
    def map_thresholds(self) -> tuple[float, ...]:
        """Where the classes begin. For a target in units of its own, they are by default as rare as SPEI's."""
        if self.options.thresholds or self.observations.quantity.is_standardised:
            return self.options.thresholds or CLASS_THRESHOLDS["standard"]
        quantiles = np.quantile(self.rows.target[self.rows.training], ndtr(CLASS_THRESHOLDS["standard"]))
        thresholds = tuple(map(rounded_cut, quantiles))
        if len(set(thresholds)) < len(thresholds):
            raise DroughtError(
                f"{self.observations.quantity} is {thresholds[-1]:g} so often that its driest values cannot be "
                "ranked into classes. Give the model four thresholds of your own as `classes`."
            )
        return thresholds

    @property
    def station_thresholds(self) -> tuple[float, ...]:
        """A standardised index is always scored with the standard thresholds. Other thresholds only colour its map."""
        return CLASS_THRESHOLDS["standard"] if self.observations.quantity.is_standardised else self.map_thresholds

    def train(self, inputs: NDArray, target: NDArray) -> Fitted:
        """With too few rows to learn from, the estimate is the gridded index as it is."""
        if self.can_train:
            return fit_estimator(self.estimator, inputs, target, self.features)
        return as_it_is(np.array(self.features) == self.gridded_index)

    @property
    def gridded_index(self) -> str | None:
        """The feature that is most like the target, if it was sampled."""
        names = (name for index in (self.observations.quantity.name, "spi") for name in self.rivals(index).values())
        return next(names, None) if self.observations.quantity.is_standardised else None

    def with_gridded_index(self) -> "TrainingSet":
        """Among its features, if it is to stand in for the model."""
        is_lacking = not self.can_train and self.gridded_index and self.gridded_index not in self.features
        return replace(self, features=[*self.features, str(self.gridded_index)]) if is_lacking else self

    def calibrate(self, chosen: NDArray, reporting: NDArray) -> Calibration:
        """From the out-of-fold errors of the chosen training rows. The `reporting` stations correct the map."""
        return OutOfFold.fit(self.rows, self.train, chosen, reporting).calibrate(
            self.station_thresholds,
            widening_for(baseline_years(self.predictors, self.samples.stack)),
            correct=self.options.station_correction,
            trusts_model=self.trusts_model,
            match_classes=self.options.calibrate_classes,
        )

    @cached_property
    def calibration(self) -> Calibration:
        """Of the model that learns from all the training rows."""
        calibration = self.calibrate(self.rows.training, np.ones(len(self.samples.stations), bool))
        if not self.can_train:
            # Nothing was learnt from the rows, so only what no station's cell has ever had is unfamiliar.
            sampled = np.nan_to_num(self.samples.at_stations(self.features))
            calibration = replace(
                calibration, lowest=sampled.min(axis=(0, 1)).tolist(), highest=sampled.max(axis=(0, 1)).tolist()
            )
        return calibration if self.options.calibrate_classes else calibration.with_thresholds(self.map_thresholds)

    @cached_property
    def outlook(self) -> OutlookData | None:
        if not self.outlook_features:
            return None
        observations = self.observations
        return OutlookData(
            self.samples,
            features=self.outlook_features,
            quantity=observations.quantity,
            measured=observations.known_months | {observations.quantity.scale: observations.measured},
            last_trained=self.last_trained,
            completed=observations.completed,
            is_corrected=self.options.station_correction,
            trusts_model=self.trusts_model,
            widening=widening_for(baseline_years(self.predictors, self.samples.stack)),
            calendar_months=self.options.calendar_months,
            ocean_effects=partial(self.oceans.effects, ocean_indices.read(self.predictors)) if self.oceans else None,
        )

    @cached_property
    def gridded_rain(self) -> GriddedRain | None:
        return GriddedRain.of(self.samples.snapshot, self.samples.stack.inputs.stored, self.predictors.vocabulary)

    @cached_property
    def oceans(self) -> Oceans | None:
        if not (self.options.outlook and self.observations.origin):
            return None
        trained = Months(self.samples.months.first, self.last_trained)
        return ocean_indices.fit(self.predictors, self.gridded_rain, trained)

    @property
    def trusts_model(self) -> bool:
        return name_of(self.estimator) != STATIONS_ALONE

    @property
    def is_to_be_scored(self) -> bool:
        return self.last_trained < self.samples.months.last

    @cached_property
    def can_train(self) -> bool:
        return self._can_train_on(self.has_row)

    @cached_property
    def scored_stations(self) -> int:
        return int(self._scorable(self.has_row)[~self._is_trained].any(axis=0).sum()) if self.can_train else 0

    @property
    def _is_trained(self) -> NDArray:
        return np.asarray(self.samples.months.index <= self.last_trained)

    def _scorable(self, has_row: NDArray) -> NDArray:
        return np.asarray(has_row & ~self._is_filled & (self._folds != TRAINING_ONLY))

    def _can_train_on(self, has_row: NDArray) -> bool:
        folds = np.unique(self._folds[self._scorable(has_row)[self._is_trained].any(axis=0)])
        return bool(has_row[self._is_trained].sum() >= MIN_TRAINING_ROWS and len(folds) > 1)

    def _are_enough(self, has_row: NDArray) -> bool:
        can_be_scored = self._scorable(has_row)[~self._is_trained].any() or not self.is_to_be_scored
        return self._can_train_on(has_row) and bool(can_be_scored)

    def shortage(self) -> TooFewStations:
        training, scored = self.has_row[self._is_trained].sum(), self._scorable(self.has_row)[~self._is_trained].sum()
        found = f"{training} station-months to train on, at {self.has_row.any(axis=0).sum()} station(s)"
        needed = f"{MIN_TRAINING_ROWS} from several stations"
        advice = f"Check that the records cover {self.samples.months} and that the stations lie on land"
        if self.is_to_be_scored:
            found += f", and {scored} after {self.last_trained} to score on"
            needed += ", and some to score"
            advice += ", or move the first scored month"
        return TooFewStations(f"{self.observations.quantity} has {found}. It needs {needed}. {advice}.")


def as_it_is(weights: NDArray, intercept: float = 0) -> Converted:
    """A line with these numbers."""
    line = Converted(GRIDDED, {})
    line.restore({"weights": weights.astype(float), "intercept": np.full(1, intercept, float)})
    return line


def baseline_years(predictors: Predictors, stack: Stack) -> int | None:
    """Of the rain, or else of the first source that has a baseline."""
    variable = predictors.rain if predictors.rain in stack.windows else next(iter(stack.windows), None)
    if variable is None:
        return None
    return len(predictors.baseline.months_of(variable, stack.inputs.record(variable), 1)) // 12
