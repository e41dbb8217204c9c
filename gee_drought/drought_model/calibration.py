"""What turns an estimate into a map: the correction, the interval, the class thresholds and the range of the rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import ee
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from gee_drought.core.classes import CLASS_THRESHOLDS, INDEX_LIMIT, INTERVAL, fixed_thresholds
from gee_drought.core.quantity import PROBABILITY_BANDS
from gee_drought.drought_model.correction import Correction, Evidence
from gee_drought.drought_model.rows import Rows, Trainer
from gee_drought.drought_model.surface import Adjustment
from gee_drought.drought_model.weighted_mean import WeightedMean

INTERVAL_IN_DEVIATIONS = float(np.ptp(ndtri(INTERVAL)))
LEAST_DEVIATION = 1e-9

AnyCorrection = Correction | WeightedMean


def correction_from(stored: dict[str, Any] | None) -> AnyCorrection | None:
    if stored is None:
        return None
    return WeightedMean(**stored) if "damping" in stored else Correction.from_dict(stored)


@dataclass(frozen=True)
class Calibration:
    """Interval offsets and class thresholds run in a line from their value at no support to that at full support."""

    correction: AnyCorrection | None
    interval: list[list[float]] | None
    """Lower and upper offset, each as [at no support, at full support]. None for a map without stations."""
    thresholds: list[list[float]]
    """The four class thresholds, likewise."""
    lowest: list[float]
    highest: list[float]
    is_clipped: bool = True
    """Whether values are held within the limits of a standardised index."""
    own_thresholds: list[float] | None = None
    """The stations' classes, where the target has units of its own and the map's are calibrated."""

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Calibration":
        return cls(**{**stored, "correction": correction_from(stored["correction"])})

    def with_thresholds(self, thresholds: Sequence[float]) -> "Calibration":
        return replace(self, thresholds=[[cut, cut] for cut in thresholds])

    def widened(self, deviation: float) -> "Calibration":
        """For maps that have one more error, of this standard deviation, which is independent of the others."""
        if self.interval is None:
            return self
        lower, upper = np.array(self.interval)
        middle, half = (upper + lower) / 2, np.hypot((upper - lower) / 2, deviation * INTERVAL_IN_DEVIATIONS / 2)
        return replace(self, interval=[(middle - half).tolist(), (middle + half).tolist()])

    @property
    def probability_thresholds(self) -> Sequence[float]:
        """The probabilities are of what a station would measure, so calibrated thresholds do not bear on them."""
        return fixed_thresholds(self.thresholds) or self.own_thresholds or CLASS_THRESHOLDS["standard"]

    def finish(self, estimate: NDArray, adjustment: Adjustment) -> dict[str, NDArray]:
        """INDEX_BANDS."""
        limit = INDEX_LIMIT if self.is_clipped else np.inf
        spei = np.clip(adjustment.of(estimate), -limit, limit).astype(np.float32)
        support, interval = adjustment.support, self.interval or [[np.nan, np.nan]] * 2
        below, above = (offset * adjustment.spread for offset in _at(interval, support))
        classes = sum((spei <= cut).astype(float) for cut in _at(self.thresholds, support))
        return {
            "spei": spei,
            "lower": np.clip(spei + below, -limit, limit),
            "upper": np.clip(spei + above, -limit, limit),
            "drought_class": np.where(np.isnan(spei), np.nan, classes),
            **probabilities(spei, (above - below) / INTERVAL_IN_DEVIATIONS, self.probability_thresholds),
        }

    def finish_on_server(self, estimate: ee.Image, adjustment: Adjustment) -> list[ee.Image]:
        """The same, as images whose bands are in that order."""

        def clipped(image: ee.Image) -> ee.Image:
            return image.clamp(-INDEX_LIMIT, INDEX_LIMIT) if self.is_clipped else image

        index, support = clipped(adjustment.on_server(estimate)).toFloat(), ee.Image(adjustment.support).toDouble()
        no_offsets = ee.Image.constant([0, 0]).toDouble().updateMask(0)
        offsets = _at_on_server(self.interval, support).multiply(adjustment.spread) if self.interval else no_offsets
        deviation = offsets.select([1]).subtract(offsets.select([0])).divide(INTERVAL_IN_DEVIATIONS)
        classes = index.lte(_at_on_server(self.thresholds, support)).reduce(ee.Reducer.sum())
        return [
            index,
            clipped(offsets.add(index)),
            classes,
            probabilities_on_server(index, deviation, self.probability_thresholds),
        ]

    def unfamiliar(self, features: NDArray) -> NDArray:
        """Where any feature (the last axis) lies outside the range of the training rows."""
        return np.asarray(((features < np.array(self.lowest)) | (features > np.array(self.highest))).any(axis=-1))

    def unfamiliar_on_server(self, features: ee.Image) -> ee.Image:
        is_below, is_above = features.lt(ee.Image.constant(self.lowest)), features.gt(ee.Image.constant(self.highest))
        return is_below.Or(is_above).reduce(ee.Reducer.max()).unmask(0, False)


def probabilities(estimate: NDArray, deviation: NDArray, thresholds: Sequence[float]) -> dict[str, NDArray]:
    """PROBABILITY_BANDS, for an error that is normal. `thresholds` are the four of the classes."""
    scale = np.maximum(deviation, LEAST_DEVIATION)
    return {band: ndtr((cut - estimate) / scale) for band, cut in zip(PROBABILITY_BANDS, thresholds[1:], strict=True)}


def probabilities_on_server(estimate: ee.Image, deviation: ee.Image, thresholds: Sequence[float]) -> ee.Image:
    distance = ee.Image.constant(list(thresholds[1:])).toDouble().subtract(estimate)
    return distance.divide(deviation.max(LEAST_DEVIATION).multiply(math.sqrt(2))).erf().add(1).divide(2)


def _at(lines: list[list[float]], support: NDArray | float) -> list[NDArray]:
    return [np.asarray(far + (near - far) * support) for far, near in lines]


def _at_on_server(lines: list[list[float]], support: ee.Image) -> ee.Image:
    far, near = np.array(lines).T
    return support.multiply(ee.Image.constant((near - far).tolist())).add(ee.Image.constant(far.tolist()))


# --- Station correction, intervals and class thresholds, all from errors in training months that a model had not seen.

LEAST_SUPPORT = 0.5
BLOCKS = 2
LEAST_ROWS, LEAST_STATIONS = 20, 3
# With fewer than those, a map is given about the errors that a gridded index has at stations.
UNTESTED_DEVIATION = 0.7


@dataclass(frozen=True)
class OutOfFold:
    """Estimates by models that saw half of the chosen rows' months, and one fold of their stations fewer.

    No other row bears on them, so a station that is scored has no part in the calibration that scores it.
    """

    rows: Rows
    chosen: NDArray
    evidence: Evidence
    """Of the training months."""
    unseen_station: NDArray
    """The rows whose station was left out too. Their errors are those of a map's ordinary pixel."""

    @classmethod
    def fit(cls, rows: Rows, trainer: Trainer, chosen: NDArray, stations: NDArray) -> "OutOfFold":
        """`stations` are those that correct the map."""
        folds, months = np.unique(rows.fold[chosen & rows.scored]), np.flatnonzero(rows.months <= rows.last_trained)
        later_half = months >= np.median(rows.month[chosen] if chosen.any() else months)
        halves, unseen = [], np.zeros(len(rows.target), bool)
        for at, block in enumerate((months[~later_half], months[later_half])):
            is_in_block = np.isin(rows.month, block)
            of_fold = np.isin(rows.fold, folds[at::BLOCKS][:1])
            seen = chosen & ~is_in_block & ~of_fold
            seen = seen if seen.sum() >= LEAST_ROWS else chosen
            halves.append(rows.evidence(rows.fit(trainer, seen), block, stations))
            unseen |= is_in_block & of_fold
        return cls(rows, chosen, Evidence.joined(halves), unseen)

    def calibrate(
        self, thresholds: Sequence[float], widening: float, *, correct: bool, trusts_model: bool, match_classes: bool
    ) -> Calibration:
        rows, evidence, correction, adjustment = self.rows, self.evidence, None, Adjustment()
        alone = corrected = evidence.estimates
        used = self.chosen & rows.scored
        is_thin = rows.is_standardised and bool(
            used.sum() < LEAST_ROWS or len(set(rows.station[used])) < LEAST_STATIONS
        )
        if correct:
            normals = [0.0] * 12 if rows.is_standardised else rows.calendar_means(self.chosen).tolist()
            correction, adjustment = Correction.fit(
                evidence, normals, widening, trusts_model=trusts_model, is_thin=is_thin
            )
            alone, corrected = correction.far_from_stations(evidence), adjustment.of(evidence.estimates)
        used[used] = np.isfinite(corrected[rows.month[used], rows.station[used]])
        own = own_features(rows.inputs[self.chosen])
        lowest, highest = own.min(axis=0, initial=np.inf).tolist(), own.max(axis=0, initial=-np.inf).tolist()
        assumed = [[offset, offset] for offset in (UNTESTED_DEVIATION * ndtri(INTERVAL)).tolist()]
        plain = Calibration(correction, assumed, [], lowest, highest, rows.is_standardised)
        if is_thin:
            return plain.with_thresholds(thresholds)
        month, station = rows.month[used], rows.station[used]
        typical = max(float(np.mean(adjustment.pick(month, station).support)), LEAST_SUPPORT)

        def ends(alone: NDArray, corrected: NDArray) -> list[list[float]]:
            """The line from the value at no support through the corrected one at the typical support."""
            return np.stack([alone, alone + (corrected - alone) / typical], axis=1).tolist()

        target, unseen = rows.target[used], self.unseen_station[used]
        both = (alone[month, station], corrected[month, station])
        held_out = unseen if unseen.any() else np.ones_like(unseen)
        interval = ends(*(widening * np.quantile((target - estimate)[held_out], INTERVAL) for estimate in both))
        # Regression shrinks extremes, so each cut moves to where the estimates are that dry as often as the stations.
        shares = np.array([np.mean(target <= cut) * match_classes for cut in thresholds])
        moved = ends(*(np.where(shares > 0, np.quantile(estimate, shares), thresholds) for estimate in both))
        own_thresholds = list(thresholds) if match_classes and not rows.is_standardised else None
        return replace(plain, interval=interval, thresholds=moved, own_thresholds=own_thresholds)


def widening_for(baseline_years: int | None) -> float:
    """The training months were standardised with their own mean and spread, and later months cannot be.

    For n years, the variance of a new value against that of the sample's own is (n + 1) / (n - 3), from Student's t.
    """
    return float(np.sqrt((baseline_years + 1) / (baseline_years - 3))) if baseline_years else 1.0


def own_features(inputs: NDArray) -> NDArray:
    """(row, feature): the row's own month and pixel."""
    latest = inputs if inputs.ndim == 2 else inputs[:, -1]
    return latest if latest.ndim == 2 else latest[..., latest.shape[-1] // 2, latest.shape[-1] // 2]
