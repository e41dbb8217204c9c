"""Features at the stations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.months import ANY_MONTH, Months
from gee_drought.core.progress import log
from gee_drought.core.quantity import Quantity
from gee_drought.models.base import Fitted, InputShape, assemble, patch_cells
from gee_drought.predictors.seasonality import DrySeason
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.predictors.source_screening import USUAL_COVER
from gee_drought.predictors.stack import Stack
from gee_drought.predictors.station_cells import nearest_cells


@dataclass(frozen=True, eq=False)
class Samples:
    snapshot: Snapshot
    stack: Stack
    stations: pd.Index
    places: NDArray
    cells: NDArray
    months: Months
    input_shape: InputShape
    values: NDArray
    """(month, cell, feature). With the earlier months and the patch round each station that `input_shape` has."""

    @classmethod
    def pull(
        cls, snapshot: Snapshot, stack: Stack, sites: pd.DataFrame, months: Months, input_shape: InputShape
    ) -> "Samples":
        cells = station_cells(snapshot, stack, sites)
        stack.store_months(months.with_earlier(input_shape.months - 1))
        _warn_of_partial_rain(snapshot, stack)
        # These months are pulled apart from the earlier ones, so that models share their cached chunks.
        spans = [Months(months.first - input_shape.months + 1, months.first - 1), months]
        parts = [pull_features(snapshot, stack, span, cells, input_shape.patch) for span in spans if len(span)]
        places = sites[["lon", "lat"]].to_numpy(float)
        return cls(snapshot, stack, sites.index, places, cells, months, input_shape, np.concatenate(parts))

    @property
    def centres(self) -> NDArray:
        return self.stack.inputs.grid.centres(self.cells)

    def lagged(self, lag: int) -> "Samples":
        """Each month has the features of an earlier one, at the stations' own cells. The first months have none."""
        values = np.roll(self.at_stations(self.stack.names), lag, axis=0)
        values[:lag] = np.nan
        return replace(self, stack=replace(self.stack, lag=lag), input_shape=InputShape(), values=values)

    def by_id(self, values: NDArray, chosen: NDArray) -> dict[str, Any]:
        """The cells or places of the chosen stations."""
        return dict(zip(self.stations[chosen], values[chosen].tolist(), strict=True))

    def at_stations(self, names: Sequence[str]) -> NDArray:
        """(month, station, feature) at the stations' own cells."""
        per_station = self.input_shape.patch**2
        return self.values[self.input_shape.months - 1 :, per_station // 2 :: per_station, self._columns(names)]

    def is_complete(self, names: Sequence[str]) -> NDArray:
        """(month, station): whether all these features have a value."""
        return np.asarray(np.isfinite(self.at_stations(names)).all(axis=-1))

    def is_hidden(self, quantity: Quantity) -> NDArray:
        """(month, station): whether a map has no value there, because of the dry season."""
        dry_season = DrySeason.for_maps_of(quantity, self.stack.inputs)
        return dry_season.is_hidden_at(self.snapshot.sampler, self.cells, self.months)

    def inputs(self, names: Sequence[str], month: NDArray, station: NDArray) -> NDArray:
        """A model's inputs for pairs of positions."""
        neighbours = np.arange(self.values.shape[1]).reshape(len(self.stations), -1)
        steps = month + self.input_shape.months - 1
        return assemble(self.values[..., self._columns(names)], steps, neighbours[station], self.input_shape.months)

    def estimates(self, estimator: Fitted, names: Sequence[str], months: Sequence[pd.Period]) -> pd.DataFrame:
        """By station, and by those of these months that were sampled. They are not corrected."""
        is_wanted = self.months.index.isin(months)
        is_complete = self.is_complete(names) & is_wanted[:, np.newaxis]
        values = np.full(is_complete.shape, np.nan, np.float32)
        if is_complete.any():
            values[is_complete] = estimator.predict(self.inputs(names, *np.nonzero(is_complete)))
        return pd.DataFrame(values, self.months.index, self.stations)[is_wanted]

    def aligned(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.reindex(index=self.months.index, columns=self.stations)

    def _columns(self, names: Sequence[str]) -> list[int]:
        return [self.stack.names.index(name) for name in names]


def _warn_of_partial_rain(snapshot: Snapshot, stack: Stack) -> None:
    """A cell is mapped only where every source usually has rain, so a second source can shrink the map."""
    sources = [stack.inputs.sources[variable] for variable in stack.rain_windows]
    if len(sources) < 2:
        return
    has_rain = np.array([snapshot.screening.usual_cells(source.variable) for source in sources])
    for source, covered in zip(sources, has_rain, strict=True):
        if covered.sum() < USUAL_COVER * has_rain.any(axis=0).sum():
            share = covered.sum() / has_rain.any(axis=0).sum()
            log.warning(f"{source} covers only about {share:.0%} of the cells that have rain. The rest is not mapped.")


def station_cells(snapshot: Snapshot, stack: Stack, sites: pd.DataFrame) -> NDArray:
    """Each station's own, or the nearest that is mapped."""

    def has_data(cells: NDArray) -> NDArray:
        return np.asarray(np.isfinite(snapshot.sampler.pull(stack.covered, ["covered"], ANY_MONTH, cells)[0, :, 0]))

    return nearest_cells(snapshot.region, sites, has_data)


def pull_features(snapshot: Snapshot, stack: Stack, months: Months, cells: NDArray, patch: int) -> NDArray:
    neighbours = patch_cells(cells, patch).reshape(-1, 2)
    label = "Sampling station pixels"
    return snapshot.sampler.pull(
        stack.for_models, stack.names, months, neighbours, months_back=stack.months_back, label=label
    )
