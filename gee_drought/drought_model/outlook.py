"""The outlook's numbers, and fitting them.

At a lead of L months, k - L months of a k-month window are already known. A line on the features, corrected by the
stations, maps the index of those known months. A second line takes that to the whole window. The months to come are
taken to have usual weather, so they only widen the probabilities, unless the oceans shift them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import CLASS_THRESHOLDS, INDEX_LIMIT
from gee_drought.core.months import ANY_YEAR
from gee_drought.core.quantity import Quantity, Scale, leads_of
from gee_drought.core.threads import side_by_side
from gee_drought.drought_model.calibration import AnyCorrection, correction_from, probabilities, probabilities_on_server
from gee_drought.drought_model.correction import Correction, Evidence
from gee_drought.drought_model.layout import Layout
from gee_drought.drought_model.oceans import Effect
from gee_drought.drought_model.samples import Samples
from gee_drought.predictors.seasonality import known_share
from gee_drought.stations.indices.completion import NOTHING_COMPLETED, Completed

LEAST_VARIANCE = 0.02


@dataclass(frozen=True)
class KnownMonths:
    """How the index of the known months is mapped."""

    weights: list[float]
    intercept: float
    correction: AnyCorrection | None

    def estimate(self, features: NDArray) -> NDArray:
        """Before the correction. The features are the last axis."""
        return np.asarray(features @ np.array(self.weights) + self.intercept)


@dataclass(frozen=True)
class Lead:
    """Its slope and its variance each run in a line with the `share` of the window's variation that is known."""

    months_ahead: int
    known: KnownMonths | None
    offset: float
    slope: list[float]
    """At a share of 0, and its change up to a share of 1."""
    variance: list[float]
    """Of the error, likewise."""

    @classmethod
    def with_nothing_known(cls, months_ahead: int) -> "Lead":
        return cls(months_ahead, None, 0, [0, 0], [1, 0])

    def finish(
        self, known: NDArray, share: NDArray, ocean: tuple[NDArray, NDArray], thresholds: Sequence[float]
    ) -> dict[str, NDArray]:
        """The index and its probabilities. `ocean` is the shift of the coming months, and the variance it explains."""
        slope, variance = (at_zero + change * share for at_zero, change in (self.slope, self.variance))
        expected = np.clip(self.offset + slope * known + np.sqrt(1 - share) * ocean[0], -INDEX_LIMIT, INDEX_LIMIT)
        variance = variance - (1 - share) * ocean[1]
        return {"spei": expected, **probabilities(expected, np.sqrt(np.maximum(variance, LEAST_VARIANCE)), thresholds)}

    def finish_on_server(
        self, known: ee.Image, share: ee.Image, ocean: Sequence[ee.Image], thresholds: Sequence[float]
    ) -> ee.Image:
        """`ocean` may be empty."""
        slope, variance = (share.multiply(change).add(at_zero) for at_zero, change in (self.slope, self.variance))
        expected = known.multiply(slope).add(self.offset)
        if ocean:
            to_come = share.multiply(-1).add(1)
            expected, variance = (
                expected.add(to_come.sqrt().multiply(ocean[0])),
                variance.subtract(to_come.multiply(ocean[1])),
            )
        expected = expected.clamp(-INDEX_LIMIT, INDEX_LIMIT)
        return ee.Image.cat(
            [expected, probabilities_on_server(expected, variance.max(LEAST_VARIANCE).sqrt(), thresholds)]
        )


@dataclass(frozen=True)
class Outlook:
    """Of one scale."""

    features: list[str]
    leads: list[Lead]

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Outlook":
        def lead(each: dict[str, Any]) -> Lead:
            correction = correction_from(each["known"]["correction"])
            return Lead(**{**each, "known": KnownMonths(**{**each["known"], "correction": correction})})

        return cls(stored["features"], list(map(lead, stored["leads"])))


# On standardised features, which resemble each other closely.
RIDGE = 10
MIN_ROWS = 50


@dataclass(frozen=True, eq=False)
class OutlookData:
    """What an outlook is fitted and scored on. Arrays are by month and station."""

    samples: Samples
    features: Sequence[str]
    quantity: Quantity
    measured: Mapping[Scale, pd.DataFrame]
    """The stations' index at the scale itself and over the known months of each lead, by window."""
    last_trained: pd.Period
    completed: Mapping[int, Completed]
    is_corrected: bool
    trusts_model: bool
    widening: float
    calendar_months: Sequence[int]
    """In which it is issued, and so scored."""
    ocean_effects: Callable[[pd.PeriodIndex, int, int], list[Effect]] | None = None
    """By month, scale and lead. They bear on its scores, and not on its fit."""

    @property
    def scale(self) -> int:
        assert self.quantity.scale
        return self.quantity.scale

    def fit(self) -> Outlook | None:
        """None where no lead has rows to learn from."""
        everywhere = np.ones(len(self.samples.stations), bool)
        leads = [self._fit(lead, everywhere)[0] for lead in self._leads]
        return Outlook(list(self.features), leads) if leads else None

    def held_out(self, folds: Sequence[NDArray]) -> list[pd.DataFrame]:
        """For each fold and lead: issued after the training years, at stations that neither trained nor corrected it.

        A fold says of each station whether it is scored.
        """
        # What is read from the server is read once, before the threads start.
        _ = self._shares
        oceans = {lead: self._ocean(lead) for lead in self._leads}
        return [part for parts in side_by_side(partial(self._held_out, oceans), folds) for part in parts]

    def _held_out(self, oceans: Mapping[int, tuple[NDArray, NDArray]], scored_stations: NDArray) -> list[pd.DataFrame]:
        trained_stations, months, parts = ~scored_stations, self.samples.months.index, []
        _, today = self._map_of(self.scale, trained_stations)
        for lead in self._leads:
            fitted, known = self._fit(lead, trained_stations)
            future, chosen = self._future(lead), self._training_rows(lead, trained_stations)
            offset, slope = _line(future, [today], chosen & np.isfinite(today))
            bands = fitted.finish(known, self._shares[lead], oceans[lead], CLASS_THRESHOLDS["standard"])
            columns = {"observed": future, "outlook": bands.pop("spei"), "persistence": offset + slope * today, **bands}
            is_issued = (~self._training_months & months.month.isin(self.calendar_months))[:, None] & scored_stations
            month, station = np.nonzero(is_issued & np.isfinite(future + known + today))
            normals = pd.Series(future[chosen]).groupby(months.month[np.nonzero(chosen)[0]]).mean()
            table = pd.DataFrame({name: values[month, station] for name, values in columns.items()})
            table["climatology"] = normals.reindex(months.month[month]).fillna(0).to_numpy()
            parts.append(table.assign(lead=lead, station_id=station, month=months[month].astype(str)))
        return parts

    def _ocean(self, lead: int) -> tuple[NDArray, NDArray]:
        """Of the months after the training."""
        shift, explained = np.zeros((2, len(self.samples.months), 1))
        if self.ocean_effects:
            effects = self.ocean_effects(self.samples.months.index[~self._training_months], self.scale, lead)
            shift[~self._training_months, 0] = [each.shift for each in effects]
            explained[~self._training_months, 0] = [each.explained for each in effects]
        return shift, explained

    def _fit(self, lead: int, trained_stations: NDArray) -> tuple[Lead, NDArray]:
        """With the map of the known months at the stations."""
        how, known = self._map_of(self.scale - lead, trained_stations)
        future, share = self._future(lead), self._shares[lead]
        chosen = self._training_rows(lead, trained_stations) & np.isfinite(known)
        offset, *slope = _line(future, [known, share * known], chosen)
        errors = future - offset - (slope[0] + slope[1] * share) * known
        return Lead(lead, how, offset, slope, _line((self.widening * errors) ** 2, [share], chosen)), known

    def _map_of(self, window: int, trained_stations: NDArray) -> tuple[KnownMonths, NDArray]:
        """And what it gives at each station, corrected by the other trained ones."""
        measured = np.where(trained_stations, self._measured(window), np.nan)
        chosen = self._training_months[:, None] & np.isfinite(measured + self._inputs.sum(axis=-1))
        weights, intercept = ridge(self._inputs[chosen], measured[chosen])
        mapped, correction = self._inputs @ weights + intercept, None
        if self.is_corrected:
            completed = self.completed.get(window, NOTHING_COMPLETED)
            completed = completed.reindex(self.samples.months.index, self.samples.stations)
            evidence = Evidence.of(self._layout, self.samples.aligned(self.measured[window]), completed, mapped)
            evidence = evidence.of_stations(trained_stations & ~self._hidden[window])
            trained, later = evidence.of_months(self._training_months), evidence.of_months(~self._training_months)
            correction, in_training = Correction.fit(trained, [0.0] * 12, self.widening, trusts_model=self.trusts_model)
            # Only the stations that are held out are wanted in the later months.
            in_later = correction.left_out(later).of(later.estimates) if not trained_stations.all() else later.estimates
            mapped = np.concatenate([in_training.of(trained.estimates), in_later])
        mapped = np.where(self._hidden[window], 0, np.clip(mapped, -INDEX_LIMIT, INDEX_LIMIT))
        return KnownMonths(weights.tolist(), intercept, correction), mapped

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.samples.places, self.samples.centres)

    def _training_rows(self, lead: int, trained_stations: NDArray) -> NDArray:
        """The rows whose target, too, lies in the training years."""
        is_early = self.samples.months.index + lead <= self.last_trained
        return np.asarray(
            is_early[:, None] & trained_stations & np.isfinite(self._future(lead) + self._inputs.sum(axis=-1))
        )

    def _measured(self, window: int) -> NDArray:
        return self.samples.aligned(self.measured[window]).mask(self._hidden[window]).to_numpy(float)

    def _future(self, lead: int) -> NDArray:
        return pd.DataFrame(self._measured(self.scale)).shift(-lead).to_numpy(float)

    @cached_property
    def _hidden(self) -> dict[int, NDArray]:
        windows = [self.scale - lead for lead in (0, *leads_of(self.scale))]
        return {window: self.samples.is_hidden(replace(self.quantity, scale=window)) for window in windows}

    @cached_property
    def _leads(self) -> list[int]:
        everywhere = np.ones(len(self.samples.stations), bool)
        return [lead for lead in leads_of(self.scale) if self._training_rows(lead, everywhere).sum() >= MIN_ROWS]

    @cached_property
    def _training_months(self) -> NDArray:
        return np.asarray(self.samples.months.index <= self.last_trained)

    @cached_property
    def _inputs(self) -> NDArray:
        return self.samples.at_stations(self.features).astype(float)

    @cached_property
    def _shares(self) -> dict[int, NDArray]:
        samples, leads = self.samples, leads_of(self.scale)
        imager = known_share(samples.stack.inputs, self.scale, leads)
        by_calendar = samples.snapshot.sampler.pull(imager, [f"lead{each}" for each in leads], ANY_YEAR, samples.cells)
        by_month = np.nan_to_num(by_calendar[samples.months.index.month - 1]).astype(float)
        return {lead: by_month[..., at] for at, lead in enumerate(leads)}


def ridge(inputs: NDArray, target: NDArray) -> tuple[NDArray, float]:
    centre, spread = inputs.mean(axis=0), inputs.std(axis=0)
    spread[spread < 1e-6] = 1
    scaled = (inputs - centre) / spread
    penalised = scaled.T @ scaled + RIDGE * np.eye(len(centre))
    weights = np.linalg.solve(penalised, scaled.T @ (target - target.mean())) / spread
    return weights, float(target.mean() - centre @ weights)


def _line(target: NDArray, terms: Sequence[NDArray], chosen: NDArray) -> list[float]:
    """The offset, and then the weight of each term."""
    design = np.column_stack([np.ones(chosen.sum()), *(term[chosen] for term in terms)])
    return np.linalg.lstsq(design, target[chosen], rcond=1e-6)[0].tolist()
