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

from gee_drought.drought_model import record
from gee_drought.drought_model.covariance import NO_REACH, Covariance
from gee_drought.drought_model.kriging import Kriging
from gee_drought.drought_model.layout import Layout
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

    @property
    def known_share(self) -> NDArray:
        """By month, the share of the window that the best quarter of the reports has measured.

        It is below 1 when the whole network lacks a month, as before the gauges have reported it.
        """
        shares = np.where(np.isnan(self.values), np.nan, 1 - self.completed)
        # Where most reports are whole, so is the best quarter.
        is_whole = (shares == 1).sum(axis=1) > (shares < 1).sum(axis=1)
        is_in_doubt = ~is_whole & (shares < 1).any(axis=1)
        known = np.ones(len(shares))
        known[is_in_doubt] = [np.nanquantile(month, 0.75) for month in shares[is_in_doubt]]
        return known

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


class _LeftOut(NamedTuple):
    """The two krigings at each station by the others, and what they add to the model's record."""

    of_values: NDArray
    of_errors: NDArray
    sums: pd.DataFrame


@dataclass(frozen=True)
class Krigings:
    """How the stations' values, and the model's errors at them, are kriged."""

    of_values: Covariance
    of_errors: Covariance | None
    """None for a map of the stations alone, which takes no completed value either."""
    normals: list[float]
    """By calendar month, what the stations' own map fades to. They are zero for a standardised index."""
    uses_short: bool
    """Whether records take part that are too short for a fit of their own."""

    @classmethod
    def fit(cls, trained: Evidence, normals: Sequence[float], trusts_model: bool) -> "Krigings":
        measured, layout = trained.measured, trained.layout
        of_values = Covariance.fit(measured - np.array(normals)[trained.months.month - 1, None], layout)
        of_errors = Covariance.fit(measured - trained.estimates, layout, REGIONAL_SHARE) if trusts_model else None
        krigings = cls(of_values, of_errors, list(normals), uses_short=False)
        return replace(krigings, uses_short=trusts_model and krigings._do_short_records_help(trained))

    def normal(self, months: pd.PeriodIndex) -> NDArray:
        return np.array(self.normals)[months.month - 1, None]

    def of(self, evidence: Evidence) -> list[Kriging]:
        """That of the values, and then that of the errors."""
        layout, normal = evidence.layout, self.normal(evidence.months)
        is_unused = np.isnan(evidence.estimates) | (evidence.is_short & (not self.uses_short))
        if self.of_errors is None:
            return [Kriging(self.of_values, layout, np.where(is_unused, np.nan, evidence.measured) - normal)]
        values = np.where(is_unused, np.nan, evidence.values)
        noise = (evidence.completed + evidence.is_short * SHORT_NOISE) * self.of_errors.variance
        return [
            Kriging(self.of_values, layout, values - normal, noise),
            Kriging(self.of_errors, layout, values - evidence.estimates, noise),
        ]

    def left_out(self, evidence: Evidence, blocks: list[NDArray] | None = None) -> _LeftOut:
        """By default, a sample of the stations stands for a large network."""
        kriged = [each.from_others(blocks or evidence.layout.judging_blocks) for each in self.of(evidence)]
        normal = self.normal(evidence.months)
        estimate = evidence.estimates - normal
        sums = record.sums_of(evidence.measured - normal, kriged[0], estimate + kriged[-1], estimate)
        return _LeftOut(kriged[0], kriged[-1], pd.DataFrame(sums, evidence.months))

    def _do_short_records_help(self, trained: Evidence) -> bool:
        """Whether they bring the map closer to the stations that have long ones. With no long ones, they are used."""
        months = np.flatnonzero((trained.is_short & ~np.isnan(trained.values)).any(axis=1))[-SHORT_TRIAL_MONTHS:]
        if not len(months):
            return False
        trial = trained.of_months(months)
        without, with_them = (
            record.least_error(replace(self, uses_short=each).left_out(trial).sums) for each in (False, True)
        )
        return with_them <= (1 - LEAST_GAIN) * without


@dataclass(frozen=True)
class Correction:
    krigings: Krigings
    record: Record

    def __str__(self) -> str:
        covariances = {"the stations' values": self.krigings.of_values, "the model's errors": self.krigings.of_errors}
        ranges = [
            f"{each.ranges_km[0]:.0f} and {each.ranges_km[1]:.0f} km for {name}"
            for name, each in covariances.items()
            if each
        ]
        return f"kriging, with ranges of {', and of '.join(ranges)}"

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Correction":
        krigings = dict(stored["krigings"])
        for name in ("of_values", "of_errors"):
            krigings[name] = krigings[name] and Covariance(**krigings[name])
        return cls(Krigings(**krigings), Record(**stored["record"]))

    @classmethod
    def fit(
        cls,
        trained: Evidence,
        normals: Sequence[float],
        widening: float,
        *,
        trusts_model: bool = True,
        is_thin: bool = False,
    ) -> tuple["Correction", Adjustment]:
        """With the adjustment at each station by all the others. In a large network, only a sample has one."""
        krigings = Krigings.fit(trained, normals, trusts_model)
        left_out = krigings.left_out(trained)
        correction = cls(krigings, Record.of(left_out.sums, widening, is_thin))
        return correction, correction._at_stations(trained, left_out)

    def months_read(self, months: pd.PeriodIndex) -> pd.PeriodIndex:
        """Those whose evidence the maps of these months need."""
        return months.union(self.record.later_months_for(months))

    def surface(self, evidence: Evidence, months: pd.PeriodIndex) -> Surface:
        """Of some months, from the evidence of `months_read`."""
        later = self.krigings.left_out(evidence.of_months(evidence.months > self.record.months.last))
        mapped = evidence.of_months(evidence.months.isin(months))
        solved = [each.solve() for each in self.krigings.of(mapped)]
        coefficients = np.array([solved[0].coefficients, solved[-1].coefficients])
        weights = self._weights(later.sums, mapped)
        return _KrigedSurface(
            mapped.months, mapped.layout.places, solved[0].reaches, coefficients, weights, self.krigings
        )

    def left_out(self, evidence: Evidence) -> Adjustment:
        """At each station, by all the others. The evidence must begin with the first month after the training."""
        return self._at_stations(evidence, self.krigings.left_out(evidence, evidence.layout.blocks))

    def far_from_stations(self, trained: Evidence) -> NDArray:
        """What the map of some training months would be without their reports."""
        weight = self._weights(None, trained)[["far_weight"]].to_numpy()
        normal = self.krigings.normal(trained.months)
        return np.asarray(normal + weight * (trained.estimates - normal))

    def _weights(self, later: pd.DataFrame | None, evidence: Evidence) -> pd.DataFrame:
        weights = self.record.weights(later, evidence.months, most=1 if self.krigings.of_errors else 0)
        return weights.assign(normal=self.krigings.normal(evidence.months)[:, 0], known=evidence.known_share)

    def _at_stations(self, evidence: Evidence, left_out: _LeftOut) -> Adjustment:
        months, values = evidence.months, self.krigings.of(evidence)[0].values
        # It is asked only for how near the reporting stations are, so any coefficients will do.
        reaches, weights = np.full(len(months), NO_REACH), self._weights(left_out.sums, evidence)
        surface = _KrigedSurface(
            months, evidence.layout.places, reaches, np.array([values] * 2), weights, self.krigings
        )
        return surface.at_stations(evidence.layout, left_out)


@dataclass(frozen=True, eq=False)
class _KrigedSurface(Surface):
    """Its sums are the stations' own map, the kriged errors, and the squared correlations with the stations."""

    krigings: Krigings

    def at_stations(self, layout: Layout, left_out: _LeftOut) -> Adjustment:
        """Each without its own report."""
        rows, judged = np.arange(len(self.months)), np.flatnonzero(~np.isnan(left_out.of_values).all(axis=0))
        of_all = self._sums(rows, layout.centres[judged])[-1]
        has_reported = ~np.isnan(self.coefficients[0][:, layout.first_of_site[judged]])
        of_itself = has_reported * self._kernels(layout.km_to_centre[judged], NO_REACH)[-1]
        nearness = np.full(left_out.of_values.shape, np.nan)
        nearness[:, judged] = np.maximum(of_all - of_itself, 0)
        return self._adjustment(np.array([left_out.of_values, left_out.of_errors, nearness]), self._weights_of(rows))

    @property
    def _covariances(self) -> list[Covariance]:
        return [self.krigings.of_values, self.krigings.of_errors or self.krigings.of_values]

    def _kernels(self, km: NDArray, reach_km: float) -> list[NDArray]:
        of_values, of_errors = (each.at(km, reach_km) for each in self._covariances)
        return [of_values, of_errors, (of_values / self.krigings.of_values.variance) ** 2]

    def _kernels_on_server(self, km: ee.Image, reach_km: ee.Image | None) -> ee.Image:
        of_values, of_errors = (each.on_server(km, reach_km) for each in self._covariances)
        correlation = of_values.divide(self.krigings.of_values.variance)
        return ee.Image.cat([of_values, of_errors, correlation.multiply(correlation)])

    def _adjustment(self, sums: NDArray, weights: dict[str, NDArray]) -> Adjustment:
        of_values, of_errors, nearness = sums
        support = nearness / (nearness + 1)
        slope, spread = (
            weights[f"far_{name}"] + (weights[name] - weights[f"far_{name}"]) * support for name in ("weight", "spread")
        )
        kriged = of_values + weights["weight"] * (of_errors - of_values)
        return Adjustment(slope, kriged + (1 - slope) * weights["normal"], support * weights["known"], spread)

    def _adjustment_on_server(self, sums: ee.Image, weights: dict[str, ee.Image]) -> Adjustment:
        of_values, of_errors, nearness = (sums.select([at]) for at in range(3))
        support = nearness.divide(nearness.add(1))
        slope, spread = (
            support.multiply(weights[name].subtract(weights[f"far_{name}"])).add(weights[f"far_{name}"])
            for name in ("weight", "spread")
        )
        kriged = of_errors.subtract(of_values).multiply(weights["weight"]).add(of_values)
        shift = kriged.subtract(slope.subtract(1).multiply(weights["normal"]))
        return Adjustment(slope, shift, support.multiply(weights["known"]), spread)
