"""The targets of all the scales, with one sample of their features. Fitting and evaluating both start here."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError, list_reasons
from gee_drought.core.months import Months
from gee_drought.core.naming import METHOD, fingerprint
from gee_drought.core.progress import log
from gee_drought.core.quantity import Scale
from gee_drought.drought_model import completing
from gee_drought.drought_model.features import outlook_features, rival_features
from gee_drought.drought_model.layout import Layout
from gee_drought.drought_model.observations import Observations, in_region
from gee_drought.drought_model.options import Options
from gee_drought.drought_model.rain import RainAtGauges
from gee_drought.drought_model.reports import NOT_ABOUT_READING
from gee_drought.drought_model.samples import Samples
from gee_drought.drought_model.training_set import MIN_TRAINING_ROWS, TrainingSet
from gee_drought.models.adapting import input_shape_of
from gee_drought.predictors.features import MAX_WINDOW
from gee_drought.predictors.predictors import Predictors
from gee_drought.predictors.source_screening import Corroboration
from gee_drought.sources.catalog import TEMPERATURE
from gee_drought.stations.indices.completion import Completion
from gee_drought.stations.quality.network import measured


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

    def rain_at_gauges(self, months: Months | None = None) -> RainAtGauges | None:
        """By default, of the whole record up to the end of training. None where no gauge corrects the rain."""
        samples, origin, rain = self.samples, self.first.observations.made_from, self.first.gridded_rain
        if not (origin and rain and rain.is_in_mm and self.first.options.station_correction):
            return None
        gauges = measured(origin.stations)["precip_mm"].reindex(columns=samples.stations[self.is_mapped])
        layout = Layout(samples.places[self.is_mapped], samples.centres[self.is_mapped])
        span = months or rain.record(self.trained, self.trained.last)
        return rain.at_gauges(gauges, layout, samples.cells[self.is_mapped], span)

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
            METHOD,
            [(each.observations.quantity, each.features, each.outlook_features) for each in self.sets.values()],
            self.completion and self.completion.to_dict(),
            self.first.oceans and asdict(self.first.oceans),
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
