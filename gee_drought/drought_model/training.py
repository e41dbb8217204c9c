"""A target with its features, and the way that a model is to learn it. Fitting and evaluating both start here."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from gee_drought.core.classes import CLASS_THRESHOLDS, rounded_cut
from gee_drought.core.errors import DroughtError, TooFewStations, list_reasons
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.core.progress import log
from gee_drought.core.quantity import Scale
from gee_drought.drought_model import completing
from gee_drought.drought_model.calibration import Calibration, OutOfFold, widening_for
from gee_drought.drought_model.features import outlook_features, rival_features
from gee_drought.drought_model.observations import Observations, in_region
from gee_drought.drought_model.options import Options
from gee_drought.drought_model.outlook import OutlookData
from gee_drought.drought_model.reports import NOT_ABOUT_READING
from gee_drought.drought_model.rows import TRAINING_ONLY, CompletedRows, Rows, station_folds
from gee_drought.drought_model.samples import Samples
from gee_drought.models.adapting import fit_estimator, input_shape_of, name_of
from gee_drought.models.base import Converted, Fitted
from gee_drought.models.registry import STATIONS_ALONE
from gee_drought.predictors.features import MAX_WINDOW
from gee_drought.predictors.predictors import Predictors
from gee_drought.predictors.source_screening import Corroboration
from gee_drought.predictors.stack import Stack
from gee_drought.sources.catalog import TEMPERATURE
from gee_drought.stations.indices.completion import NOTHING_COMPLETED, Completion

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
        )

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


def as_it_is(weights: NDArray) -> Converted:
    """A line through zero."""
    line = Converted(GRIDDED, {})
    line.restore({"weights": weights.astype(float), "intercept": np.zeros(1)})
    return line


def baseline_years(predictors: Predictors, stack: Stack) -> int | None:
    """Of the rain, or else of the first source that has a baseline."""
    variable = predictors.rain if predictors.rain in stack.windows else next(iter(stack.windows), None)
    if variable is None:
        return None
    return len(predictors.baseline.months_of(variable, stack.inputs.record(variable), 1)) // 12


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The training sets of all the scales. They share one sample of the features."""

    sets: Mapping[Scale, TrainingSet]
    unusable: pd.DataFrame
    """The stations that were left out before the sampling, each with its reason."""
    completion: Completion | None = None

    @classmethod
    def sample(
        cls,
        predictors: Predictors,
        estimator: Any,
        features: Mapping[Scale, list[str]],
        options: Options,
        target: Mapping[Scale, Observations],
        months: Months | None,
        last_trained: pd.Period | None,
    ) -> "TrainingData":
        """By default the `months` are all that the target and the sources share, and all of them are trained on."""
        near, unusable = in_region(target, predictors.region, options.folds)
        first = next(iter(near.values()))
        ahead = {
            scale: _ahead(predictors, each, features[scale]) if options.outlook else [] for scale, each in near.items()
        }
        # The gridded index stands in at a scale that may have too few values to learn from.
        is_scarce = {
            scale: each.is_scarce(months, 2 * MIN_TRAINING_ROWS) and len(near) > 1 for scale, each in near.items()
        }
        wanted = [
            name
            for scale in near
            for name in (*features[scale], *_rivals(predictors, scale, bool(last_trained) or is_scarce[scale]))
        ]
        wanted += [name for names in ahead.values() for name in names]
        # Zones are read first, so that a fault in them shows before any export starts.
        _ = predictors.region.zones
        with predictors.held(corroboration=Corroboration.of(first.weather, {})) as snapshot:
            with_values = next((each for each in near.values() if each.has_values), first)
            span = months or _shared_months(predictors, with_values)
            stack, completion = predictors.stack(span, "The period to train on", wanted), None
            if options.station_correction:
                own = [name for names in features.values() for name in names]
                near, completion = completing.of_target(
                    near, predictors, own, Months(span.first, last_trained or span.last), any(ahead.values())
                )
        sites = next(iter(near.values())).sites
        samples = Samples.pull(snapshot, stack, sites, span, input_shape_of(estimator))
        last = last_trained or span.last
        sets = {
            scale: TrainingSet(
                predictors, samples, each, estimator, features[scale], ahead[scale], options, last
            ).with_gridded_index()
            for scale, each in near.items()
        }
        return cls(sets, unusable[~unusable["station_id"].isin(sites.index)], completion)

    @cached_property
    def tested(self) -> dict[Scale, TrainingSet]:
        """The scales that have stations enough. The others are mapped with what they have. One is needed."""
        needed = min(self.first.options.folds, max(each.scored_stations for each in self.sets.values()))
        tested = {
            scale: each
            for scale, each in self.sets.items()
            if each.can_train and (not each.is_to_be_scored or each.scored_stations >= max(needed, 1))
        }
        for each in self.sets.values():
            if not tested or not (each.can_train or each.gridded_index):
                raise each.shortage()
        return tested

    @property
    def short(self) -> list[str]:
        """The stations that have only completed values."""
        origin = self.first.observations.made_from
        return self.samples.stations.intersection(origin.left_out["station_id"]).tolist() if origin else []

    @property
    def first(self) -> TrainingSet:
        """The shortest scale. Its stations, samples and options are those of all."""
        return next(iter(self.sets.values()))

    @property
    def samples(self) -> Samples:
        return self.first.samples

    @property
    def trained(self) -> Months:
        return Months(self.samples.months.first, self.first.last_trained)

    @cached_property
    def is_mapped(self) -> NDArray:
        """For each station, whether its cell ever has the features of a scale."""
        return np.asarray(np.any([each.is_mapped for each in self.sets.values()], axis=0))

    @cached_property
    def left_out(self) -> pd.DataFrame:
        without_rows = _without_rows(list(self.sets.values()))
        helps = without_rows["station_id"].isin(self.samples.stations[self.is_mapped].intersection(self.short))
        return pd.concat([self.unusable, without_rows[~helps]], ignore_index=True)

    def estimator_settings(self) -> str:
        """A fingerprint of its parameters as they are now, without those that leave its estimates the same."""
        parameters: dict[str, Any] = getattr(self.first.estimator, "get_params", dict)()
        bearing = {name: value for name, value in parameters.items() if not name.endswith(("n_jobs", "verbose"))}
        # An object's address differs between processes, and 1.0 is 1.
        return fingerprint(re.sub(r" at 0x\w+|(?<=\d)\.0\b", "", repr(bearing)))

    def warn_of_left_out(self) -> None:
        """But for those that `Stations` has spoken of."""
        origin = self.first.observations.origin
        is_told = self.left_out["station_id"].isin(origin.left_out["station_id"] if origin else [])
        if len(news := self.left_out[~is_told]):
            log.warning(f"Leaving out {len(news)} station(s):\n{list_reasons(news)}")
        if self.short:
            log.info(f"{len(self.short)} short record(s) are completed, and correct the map if they help.")
        for each in (each for scale, each in self.sets.items() if scale not in self.tested):
            log.warning(f"{each.observations.quantity} has too few stations to score. It is mapped, and is untested.")

    @cached_property
    def key(self) -> str:
        """A fingerprint of all that a fit and its scores are made from, apart from the estimator."""
        samples, first, tables = self.samples, self.first.observations, []
        for each in (each.observations for each in self.sets.values()):
            tables += [each.values, each.filled, *each.known_months.values(), *([] if each.spi is None else [each.spi])]
            tables += [table for completed in each.completed.values() for table in completed]
        arrays = [samples.values, samples.cells, samples.places, *(samples.aligned(t).to_numpy(float) for t in tables)]
        return fingerprint(
            version("gee-drought"),
            [(each.observations.quantity, each.features, each.outlook_features) for each in self.sets.values()],
            self.completion and self.completion.to_dict(),
            (self.first.options, str(self.trained), str(samples.months), samples.stack.inputs.stored),
            (first.sites.to_dict("split"), sorted(first.training_only)),
            first.origin and (first.origin.fits.to_json(), first.origin.settings.model_dump(exclude=NOT_ABOUT_READING)),
            [hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest() for array in arrays],
        )


def _rivals(predictors: Predictors, scale: Scale, are_needed: bool) -> list[str]:
    """Those that the predictors have anyway are always sampled, so that a fit has the baselines that were scored."""
    variables, own = predictors.vocabulary.variables, {each.name for each in predictors.features}
    names = [name for index in ("spi", "spei") for name in rival_features(variables, index, scale).values()]
    return [name for name in names if are_needed or name in own]


def _ahead(predictors: Predictors, observations: Observations, features: list[str]) -> list[str]:
    """An outlook needs the stations' own fits, and it reads no source that the predictors do not."""
    quantity, vocabulary = observations.quantity, predictors.vocabulary
    read = {variable for each in predictors.features for variable in each.variables}
    if not (observations.origin and quantity.scale and quantity.scale <= MAX_WINDOW and predictors.rain in read):
        return []
    index, own = quantity.name if TEMPERATURE in read else "spi", list(map(vocabulary.resolve, features))
    chosen = outlook_features(vocabulary, index, quantity.scale, own, is_lst_rebuilt=bool(predictors.lst_forest))
    return [each.name for each in chosen]


def _shared_months(predictors: Predictors, observations: Observations) -> Months:
    covered = predictors.months
    shared = observations.months.within(covered) if covered else observations.months
    if not len(shared):
        raise DroughtError(
            f"The target runs from {observations.months}, and the sources from {covered}. They must overlap."
        )
    return shared


def _without_rows(sets: Sequence[TrainingSet]) -> pd.DataFrame:
    """Those that have no row in any of some sets of the same samples, each with its reason."""
    samples, quantity = sets[0].samples, sets[0].observations.quantity
    has_rows = np.any([each.has_row.any(axis=0) for each in sets], axis=0)
    is_mapped = np.any([each.is_mapped for each in sets], axis=0)
    is_blank = np.isnan(samples.at_stations(samples.stack.names)).all(axis=(0, 2))
    rain = " or ".join(str(samples.stack.inputs.sources[name]) for name in samples.stack.rain_windows)
    reasons = np.select(
        [is_blank, ~is_mapped, np.all([each.is_hidden for each in sets], axis=(0, 1))],
        [
            "no cell near it has data: it is on water, or lies outside the outline or a source's coverage",
            f"its cell lies outside the coverage of {rain}",
            "its cell is in the dry season in every month",
        ],
        f"it has no {quantity.title} in a month of the study ({samples.months}) that is mapped",
    )
    return pd.DataFrame({"station_id": samples.stations, "reason": reasons})[~has_rows]
