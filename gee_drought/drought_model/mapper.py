"""A fitted model together with what its sources and stations hold now. All its maps are computed from this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months, runs
from gee_drought.core.quantity import Quantity, Scale
from gee_drought.drought_model.correction import Evidence
from gee_drought.drought_model.fit import Fit
from gee_drought.drought_model.gridded_rain import GriddedRain
from gee_drought.drought_model.layout import Layout
from gee_drought.drought_model.reports import NO_REPORT, Reports
from gee_drought.drought_model.samples import Samples, pull_features
from gee_drought.drought_model.surface import BYTES_PER_REPORT, BYTES_PER_STATION
from gee_drought.earthengine.images import dated_images
from gee_drought.maps.backends import Backend, ServerBackend
from gee_drought.maps.description import Description
from gee_drought.maps.maps import Maps
from gee_drought.maps.store import Load
from gee_drought.predictors.features import Vocabulary
from gee_drought.predictors.map_screening import MapScreening
from gee_drought.predictors.seasonality import DrySeason
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.predictors.stack import Stack
from gee_drought.stations.indices.completion import NOTHING_COMPLETED


@dataclass(frozen=True, eq=False)
class Mapper:
    fit: Fit
    reports: Reports
    snapshot: Snapshot
    vocabulary: Vocabulary
    local: bool
    samples: Samples | None
    """Those that it was trained on, while the sources are as they were then."""
    lacking_code: str
    """The user's formulas that it needs, where the predictors were rebuilt without them."""

    @property
    def grid(self) -> Grid:
        return self.fit.grid

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.fit.network.positions(self.grid), self.grid.centres(self.fit.network.cell_array))

    @cached_property
    def stack(self) -> Stack:
        """Of all the scales, and of their outlooks."""
        return self.stack_of(self.fit.features)

    def stack_of(self, names: Sequence[str]) -> Stack:
        if self.lacking_code:
            raise DroughtError(f"Mapping needs {self.lacking_code}. That is your own code, so give the Predictors too.")
        features = list(map(self.vocabulary.resolve, names))
        return Stack(self.snapshot.inputs(self.fit.stored), features, self.fit.is_validated, self.fit.lag)

    @cached_property
    def features_at_stations(self) -> Callable[[Months], NDArray]:
        """By month, station and feature of `stack`. The outlooks of all the scales and leads ask for the same."""
        return cache(partial(pull_features, self.snapshot, self.stack, cells=self.fit.network.cell_array, patch=1))

    @cached_property
    def gridded_rain(self) -> GriddedRain | None:
        """None unless the model reads rain in mm of the very month that it maps."""
        rain = GriddedRain.of(self.snapshot, self.fit.stored, self.vocabulary)
        return rain if rain and rain.is_in_mm and not self.fit.lag else None

    def screening(self, scale: Scale) -> MapScreening:
        fit = self.fit.scales[scale]
        return MapScreening(self.snapshot, self.stack_of(fit.features), fit.input_shape.months - 1)

    def dry_season(self, scale: Scale) -> DrySeason:
        return DrySeason.for_maps_of(self.fit.scales[scale].quantity, self.snapshot.inputs(self.fit.stored))

    def is_on_server(self, scale: Scale) -> bool:
        return not self.local and self.fit.scales[scale].fits_in_a_request

    def reported(self, window: Scale, months: pd.PeriodIndex) -> Evidence:
        """What the stations say of these months. It has no estimates yet."""
        if self.fit.corrected_scales and not self.reports.observed:
            raise DroughtError(
                "The stations correct this model's maps, so it needs their records. "
                "Give the Stations first, as in predict(months, stations) or Monitor.update(stations)."
            )
        ids = self.fit.network.ids
        measured = self.reports.of(window).reindex(index=months, columns=ids)
        # A completed value may rest on the grids of its own month.
        completed = (NOTHING_COMPLETED if self.fit.lag else self.reports.completed_of(window)).reindex(months, ids)
        return Evidence.of(self.layout, measured, completed, np.full(measured.shape, np.nan))

    def without_reports(self, scale: Scale, months: Sequence[pd.Period]) -> dict[pd.Period, str]:
        """A map of the stations alone would show nothing of these months' weather, so it leaves them out."""
        if not (self.fit.lag or self.fit.scales[scale].is_of_stations_alone):
            return {}
        is_silent = np.isnan(self.reported(scale, pd.PeriodIndex(months, freq="M")).measured).all(axis=1)
        return {month: NO_REPORT for month, silent in zip(months, is_silent, strict=True) if silent}

    def rain_maps(self, backend: Backend) -> Maps:
        """Of single months."""
        about: dict[str, Any] = {"thresholds": None, "observed": self.reports.rain, "is_tested": True}
        first = next(iter(self.fit.scales))
        return self.maps(backend, first, quantity=Quantity.rain(1), is_validated=self.fit.rain is not None, **about)

    def maps(self, backend: Backend, scale: Scale, **about: Any) -> Maps:
        fit, connection = self.fit, self.snapshot.connection
        description = Description(
            fit.scales[scale].quantity,
            fit.scales[scale].calibration.thresholds,
            fit.name,
            fit.id,
            is_generated=connection.is_generated,
            land=fit.stored.land if "landcover" in self.snapshot.listed else None,
            is_validated=fit.is_validated,
            sites=self.reports.sites(fit),
            observed=self.reports.of(scale),
            trained_until=fit.trained_until,
            is_tested=fit.scales[scale].is_tested,
        )
        return Maps(backend, replace(description, **about), self.snapshot.region, connection=connection)


class Computed(ServerBackend):
    """Maps that are graphs on the server."""

    is_stored = False

    def dated_images(self, months: Sequence[pd.Period]) -> Any:
        return ee.List([dated_images(self.on_date, run) for run in runs(months)]).flatten()


def load_of(stations: int, tree_characters: int = 0) -> Load:
    """A station counts once for each surface that it corrects."""
    return Load(tree_characters + BYTES_PER_STATION * stations, BYTES_PER_REPORT * stations)
