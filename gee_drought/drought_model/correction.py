"""Correcting a map with the stations: kriging, and as much trust in the model as its record has earned.

A is the kriging of the stations' values, and B is the model's estimate plus the kriging of its errors. Among stations
the map is A + weight (B - A). Away from them it goes over into the estimate at its own recent slope.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.drought_model import kriging, record
from gee_drought.drought_model.covariance import Covariance
from gee_drought.drought_model.kriging import Solved
from gee_drought.drought_model.layout import Block, Layout
from gee_drought.drought_model.record import Record
from gee_drought.drought_model.surface import Adjustment, Surface
from gee_drought.stations.indices.completion import Completed

# The noise of a short record's index, in variances of the model's errors.
SHORT_NOISE = 0.25
# Such records are tried on so many training months. They were scaled on those, so a smaller gain would not last.
SHORT_TRIAL_MONTHS, LEAST_GAIN = 60, 0.005
# The share of its errors that a model is expected to have everywhere at once, beyond what the training years show.
REGIONAL_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the stations say of some months, beside the model's estimates there. The arrays are by month and station."""

    layout: Layout
    months: pd.PeriodIndex
    estimates: NDArray
    values: NDArray
    """Measured or completed. NaN for none."""
    completed: NDArray
    """The share of a value's window that was completed."""
    is_short: NDArray
    """Whether a value is of a record that is too short for a fit of its own."""

    @property
    def measured(self) -> NDArray:
        return np.where((self.completed > 0) | self.is_short, np.nan, self.values)

    @classmethod
    def of(cls, layout: Layout, measured: pd.DataFrame, completed: Completed, estimates: NDArray) -> "Evidence":
        """The tables have the same months and stations."""
        values = measured.to_numpy(float)
        is_completed = np.isnan(values) & completed.values.notna().to_numpy()
        share, is_short = np.where(is_completed, completed.share, 0), is_completed & completed.is_short.to_numpy(bool)
        values = np.where(is_completed, completed.values, values)
        return cls(layout, pd.PeriodIndex(measured.index), estimates, values, share, is_short)

    @classmethod
    def joined(cls, parts: Sequence["Evidence"]) -> "Evidence":
        arrays = (np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)[2:])
        return cls(parts[0].layout, parts[0].months.append([part.months for part in parts[1:]]), *arrays)

    def of_months(self, chosen: NDArray) -> "Evidence":
        return Evidence(self.layout, *(getattr(self, each.name)[chosen] for each in fields(self)[1:]))

    def of_stations(self, chosen: NDArray) -> "Evidence":
        """The others are silent."""
        return replace(self, values=np.where(chosen, self.values, np.nan))


class _Kriged(NamedTuple):
    of_values: Solved
    of_errors: Solved
    sums: NDArray


@dataclass(frozen=True)
class Correction:
    of_values: Covariance
    of_errors: Covariance
    normals: list[float]
    """By calendar month, what the stations' own map fades to. They are zero for a standardised index."""
    uses_short: bool
    """Whether records take part that are too short for a fit of their own."""
    record: Record

    def __str__(self) -> str:
        ranges = [" and ".join(f"{km:.0f}" for km in each.ranges_km) for each in (self.of_values, self.of_errors)]
        of_errors = f", and of {ranges[1]} km for the model's errors" if self.record.most_weight else ""
        return f"kriging, with ranges of {ranges[0]} km for the stations' values{of_errors}"

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Correction":
        of_values, of_errors = (Covariance(**stored[name]) for name in ("of_values", "of_errors"))
        return cls(of_values, of_errors, stored["normals"], stored["uses_short"], Record(**stored["record"]))

    @classmethod
    def fit(
        cls, trained: Evidence, normals: Sequence[float], widening: float, *, trusts_model: bool = True
    ) -> tuple["Correction", Adjustment]:
        """With the adjustment at each station by all the others. In a large network, only a sample has one."""
        layout, normal = trained.layout, np.array(normals)[trained.months.month - 1, None]
        of_values = Covariance.fit(trained.measured - normal, layout)
        of_errors = Covariance.fit(trained.measured - trained.estimates, layout, REGIONAL_SHARE)
        correction = cls(of_values, of_errors, list(normals), False, Record("", [], float(trusts_model)))
        correction = replace(correction, uses_short=correction._do_short_records_help(trained))
        kriged = correction._krige(trained, layout.judging_blocks)
        correction = replace(correction, record=Record.of(trained.months, kriged.sums, widening, float(trusts_model)))
        return correction, correction._left_out(trained, kriged)

    def months_read(self, months: pd.PeriodIndex) -> pd.PeriodIndex:
        """Those whose evidence the maps of these months need."""
        return months.union(self.record.later_months_for(months))

    def surface(self, evidence: Evidence, months: pd.PeriodIndex) -> Surface:
        """Of some months, from the evidence of `months_read`."""
        is_mapped, layout = evidence.months.isin(months), evidence.layout
        earlier, mapped = evidence.of_months(~is_mapped), evidence.of_months(is_mapped)
        kriged = self._krige(mapped, layout.judging_blocks, to_map=True)
        sums = self._krige(earlier, layout.judging_blocks).sums
        later = pd.DataFrame(np.concatenate([sums, kriged.sums]), earlier.months.append(mapped.months))
        return self._surface(mapped, kriged, later)

    def left_out(self, evidence: Evidence) -> Adjustment:
        """At each station, by all the others. The evidence must begin with the first month after the training."""
        return self._left_out(evidence, self._krige(evidence, evidence.layout.blocks))

    def far_from_stations(self, trained: Evidence) -> NDArray:
        """What the map of some training months would be without their reports."""
        no_later = pd.DataFrame(np.zeros((0, record.SUMS)), trained.months[:0])
        weight, normal = self.record.weights(no_later, trained.months)[["far_weight"]].to_numpy(), self._normal(trained)
        return np.asarray(normal + weight * (trained.estimates - normal))

    def _left_out(self, evidence: Evidence, kriged: _Kriged) -> Adjustment:
        surface = self._surface(evidence, kriged, pd.DataFrame(kriged.sums, evidence.months))
        return surface.left_out(evidence.layout, kriged.of_values.from_others, kriged.of_errors.from_others)

    def _surface(self, evidence: Evidence, kriged: _Kriged, later: pd.DataFrame) -> "_KrigedSurface":
        weights = self.record.weights(later, evidence.months).assign(normal=self._normal(evidence)[:, 0])
        coefficients = np.array([kriged.of_values.coefficients, kriged.of_errors.coefficients])
        return _KrigedSurface(
            evidence.months, evidence.layout.places, self.of_values.reach_km, coefficients, weights, self
        )

    def _normal(self, evidence: Evidence) -> NDArray:
        return np.array(self.normals)[evidence.months.month - 1, None]

    def _krige(self, evidence: Evidence, blocks: list[Block], *, to_map: bool = False) -> _Kriged:
        layout, normal, trusts_model = evidence.layout, self._normal(evidence), self.record.most_weight > 0
        estimate = evidence.estimates - normal if trusts_model else np.zeros_like(evidence.values)
        values = (evidence.values if trusts_model else evidence.measured) - normal
        is_unused = np.isnan(estimate) | (evidence.is_short & (not self.uses_short))
        values = np.where(is_unused, np.nan, values)
        noise = (evidence.completed + evidence.is_short * SHORT_NOISE) * self.of_errors.variance
        of_values = of_errors = kriging.solve(self.of_values, values, noise, layout, blocks, to_map=to_map)
        if trusts_model:
            of_errors = kriging.solve(self.of_errors, values - estimate, noise, layout, blocks, to_map=to_map)
        judges = np.concatenate([block.own for block in layout.judging_blocks])
        judged = evidence.measured - normal, of_values.from_others, estimate + of_errors.from_others, estimate
        return _Kriged(of_values, of_errors, record.sums_of(*(each[:, judges] for each in judged)))

    def _do_short_records_help(self, trained: Evidence) -> bool:
        """Whether they bring the map closer to the stations that have long ones. Without any such, they are all."""
        months = np.flatnonzero((trained.is_short & ~np.isnan(trained.values)).any(axis=1))[-SHORT_TRIAL_MONTHS:]
        if not len(months) or not self.record.most_weight:
            return False
        trial, blocks = trained.of_months(months), trained.layout.judging_blocks
        without, with_them = (
            record.least_error(replace(self, uses_short=each)._krige(trial, blocks).sums) for each in (False, True)
        )
        return with_them <= (1 - LEAST_GAIN) * without


@dataclass(frozen=True, eq=False)
class _KrigedSurface(Surface):
    """Its sums are the stations' own map, the kriged errors, and the squared correlations with the stations."""

    correction: Correction

    def left_out(self, layout: Layout, of_values: NDArray, of_errors: NDArray) -> Adjustment:
        """From the two krigings at each station by the others."""
        rows, judged = np.arange(len(self.months)), np.flatnonzero(~np.isnan(of_values).all(axis=0))
        sites, centres = layout.first_of_site[judged], layout.centres[judged]
        own = self._kernels(layout.km_to_centre[judged])[-1] * ~np.isnan(self.coefficients[0][:, sites])
        nearness = np.full(of_values.shape, np.nan)
        nearness[:, judged] = np.maximum(self._sums(rows, centres)[-1] - own, 0)
        return self._adjustment(np.array([of_values, of_errors, nearness]), self._weights_of(rows))

    def _kernels(self, km: NDArray) -> list[NDArray]:
        of_values = self.correction.of_values.at(km)
        return [of_values, self.correction.of_errors.at(km), (of_values / self.correction.of_values.variance) ** 2]

    def _kernels_on_server(self, km: ee.Image) -> ee.Image:
        of_values = self.correction.of_values.on_server(km)
        correlation = of_values.divide(self.correction.of_values.variance)
        return ee.Image.cat([of_values, self.correction.of_errors.on_server(km), correlation.multiply(correlation)])

    def _adjustment(self, sums: NDArray, weights: dict[str, NDArray]) -> Adjustment:
        of_values, of_errors, nearness = sums
        support = nearness / (nearness + 1)
        slope, spread = (
            weights[f"far_{name}"] + (weights[name] - weights[f"far_{name}"]) * support for name in ("weight", "spread")
        )
        kriged = of_values + weights["weight"] * (of_errors - of_values)
        return Adjustment(slope, kriged + (1 - slope) * weights["normal"], support, spread)

    def _adjustment_on_server(self, sums: ee.Image, weights: dict[str, ee.Image]) -> Adjustment:
        of_values, of_errors, nearness = (sums.select([at]) for at in range(3))
        support = nearness.divide(nearness.add(1))
        slope, spread = (
            support.multiply(weights[name].subtract(weights[f"far_{name}"])).add(weights[f"far_{name}"])
            for name in ("weight", "spread")
        )
        kriged = of_errors.subtract(of_values).multiply(weights["weight"]).add(of_values)
        return Adjustment(slope, kriged.subtract(slope.subtract(1).multiply(weights["normal"])), support, spread)
