"""What a target from `Stations` was made from. A model learns from it how to make the same index of newer records."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd
import xarray as xr

from gee_drought.core.departures import StationWeather
from gee_drought.core.errors import TooFewStations, list_reasons
from gee_drought.stations import gauges
from gee_drought.stations.fits import IndexFits
from gee_drought.stations.indices import StationIndices, apply_indices, fit_indices
from gee_drought.stations.network import CheckedRecords
from gee_drought.stations.settings import StationOptions
from gee_drought.stations.standardise import MIN_REFERENCE_VALUES, MIN_WET_VALUES
from gee_drought.stations.targets import target_of, with_weather

log = logging.getLogger(__name__)

NO_SPI = f"no calendar month has {MIN_REFERENCE_VALUES} values in the reference period, {MIN_WET_VALUES} with rain"
# A coordinate keeps its encoding when the target is cut or masked, and no file is given it.
CARRIER, KEY = "station_name", "origin"


@dataclass(eq=False)
class Origin:
    stations: CheckedRecords
    """With the grid's temperature at the `gauges`."""
    settings: StationOptions
    checked_until: pd.Period | None
    index: str
    fits: IndexFits
    gauges: list[str]
    with_reference_until: Callable[[pd.Period], xr.DataArray] | None = None
    """Makes the target again with a reference that ends in this month. None if the user stated its end."""

    @staticmethod
    def of(target: Any) -> "Origin | None":
        has_carrier = isinstance(target, xr.DataArray) and CARRIER in target.coords
        return target[CARRIER].encoding.get(KEY) if has_carrier else None

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A target that is sent to another process goes without it, as it may hold a connection."""
        return type(None), ()

    @cached_property
    def indices(self) -> StationIndices:
        return apply_indices(self.stations, self.fits)

    @cached_property
    def left_out(self) -> pd.DataFrame:
        """The stations that have no value at any scale, each with its reason."""
        unfit = self.indices.unfit
        if self.index == "spi":
            has_values = pd.concat(self.indices.spi.values()).notna().any()
            unfit = pd.DataFrame({"station_id": has_values.index[~has_values], "reason": NO_SPI})
        return pd.concat([self.stations.excluded, unfit], ignore_index=True)

    def fits_at(self, scales: Iterable[int]) -> IndexFits:
        """Of the same stations and reference period."""
        return fit_indices(self.stations, sorted(set(scales)), self.fits.pet, self.fits.reference)

    def target(self, weather: StationWeather) -> xr.DataArray:
        """By scale, time and station."""
        sites, scales = self.stations.sites.drop(self.left_out["station_id"], errors="ignore"), self.fits.scales
        label = f"{self.index.upper()}-{', '.join(map(str, scales))}"
        if sites.empty:
            raise TooFewStations(f"No station has {label} in any month:\n{list_reasons(self.left_out)}")
        if len(self.left_out):
            log.warning("Left out of %s:\n%s", label, list_reasons(self.left_out))
        first, last = self.fits.reference
        recorded_until = self.indices.pet.index[-1]
        fitted_until = max(last, min(self.checked_until or recorded_until, recorded_until))
        attrs: dict[Any, Any] = {"standardised": 1, "fitted_until": str(fitted_until), "reference": f"{first}:{last}"}
        attrs |= gauges.as_attribute(self.gauges)
        values, filled = getattr(self.indices, self.index), self.indices.filled_of(self.index)
        layers = [target_of(values[scale], filled[scale], sites, self.index, attrs) for scale in scales]
        joined = xr.concat(layers, pd.Index(scales, name="scale"), coords=["filled"], compat="override", join="exact")
        target = with_weather(joined, weather)
        target[CARRIER].encoding[KEY] = self
        return target
