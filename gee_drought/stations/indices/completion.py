"""The index of ragged records. Their gaps are completed from the grids, so that they can still correct a map.

A record that is too short for a fit of its own is completed over the whole reference period, and fitted on that.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gee_drought.stations.indices.network import IndexFits, apply_indices, fit_indices
from gee_drought.stations.indices.pet import monthly_pet
from gee_drought.stations.indices.standardise import MIN_REFERENCE_VALUES
from gee_drought.stations.quality import gaps
from gee_drought.stations.quality.network import CheckedRecords
from gee_drought.stations.variables import TEMPERATURES

RAIN = "precip_mm"
# An index whose window is more completed than this would only repeat the grid.
MOST_COMPLETED = 0.4
# Rain decides most of the index, so a month with the grid's temperature is only this much completed.
SHARE_OF_TEMPERATURE = 0.25


class Grids(NamedTuple):
    """At the stations, by month and station. They may go on for some months after the records."""

    rain: pd.DataFrame
    temperature: pd.DataFrame | None


class Completed(NamedTuple):
    """Of one window, by month and station. It has only the values that measurements alone do not give."""

    values: pd.DataFrame
    share: pd.DataFrame
    """How much of the window was completed."""
    is_short: pd.DataFrame
    """Whether the record is too short for a fit of its own."""

    def reindex(self, months: Any, stations: Any) -> "Completed":
        values, share, is_short = (table.reindex(index=months, columns=stations) for table in self)
        return Completed(values.astype(float), share.astype(float), is_short.eq(True))

    def without(self, is_unwanted: pd.DataFrame) -> "Completed":
        is_kept = ~is_unwanted.reindex_like(self.values).eq(True)
        return Completed(self.values.where(is_kept), self.share.where(is_kept), self.is_short & is_kept)

    def after(self, earlier: "Completed") -> "Completed":
        """With the earlier values of the months and stations that this one does not cover."""
        months, stations = (own.union(other) for own, other in zip(self.values.axes, earlier.values.axes, strict=True))
        is_covered = np.outer(months.isin(self.values.index), stations.isin(self.values.columns))
        pairs = zip(self.reindex(months, stations), earlier.reindex(months, stations), strict=True)
        return Completed(*(new.where(is_covered, old) for new, old in pairs))


NOTHING_COMPLETED = Completed(*[pd.DataFrame(index=pd.PeriodIndex([], freq="M"), columns=pd.Index([], dtype=str))] * 3)


@dataclass(frozen=True, eq=False)
class Completion:
    """What is learnt for completing a network's records."""

    usual: dict[str, pd.DataFrame]
    """By variable, calendar month and station: the ratio to the grid's rain, the difference from its temperature, and
    the mean of anything else."""
    follows_temperature: bool
    """False without a grid of temperature, which then has its mean too."""
    short_fits: IndexFits | None

    @classmethod
    def fit(cls, stations: CheckedRecords, fits: IndexFits, index: str, grids: Grids, until: pd.Period) -> "Completion":
        """From the months up to `until`, at the scales and on the reference period of `fits`."""
        grid = grids.rain.loc[:until]
        usual = {RAIN: gaps.ratios_to_grid(stations.monthly[RAIN].reindex_like(grid), grid)}
        for name in stations.monthly.keys() - {RAIN} if index == "spei" else ():
            own = stations.monthly[name].loc[:until]
            if name in TEMPERATURES and grids.temperature is not None:
                own = own - grids.temperature.reindex_like(own)
            usual[name] = own.groupby(pd.PeriodIndex(own.index).month).mean().reindex(range(1, 13))
        if "tmean_c" in usual and grids.temperature is not None:
            # A gauge without a thermometer takes the grid's temperature as it is.
            usual["tmean_c"] = usual["tmean_c"].fillna(usual["tmean_c"].mean()).fillna(0)
        usual = {name: usual[name].round(3) for name in sorted(usual)}
        completion = cls(usual, grids.temperature is not None, None)

        sizes = np.array([each[0] for each in getattr(fits, index).values()])
        short = pd.Index(fits.station_ids)[(sizes < MIN_REFERENCE_VALUES).any(axis=(0, 1))]
        if not len(short := short[usual[RAIN][short].notna().any()]):
            return completion
        records, _ = completion._completed(only(stations, short), grids)
        return replace(completion, short_fits=fit_indices(records, fits.scales, fits.pet, fits.reference))

    def apply(self, stations: CheckedRecords, fits: IndexFits, index: str, grids: Grids) -> dict[int, Completed]:
        """By scale. The `stations` must all have `fits`."""
        records, shares = self._completed(stations, grids)
        months, ids = shares.index, shares.columns
        if index == "spei":
            # Which variables count depends on the method, so the gaps are read off the PET itself.
            climate = pd.DataFrame(fits.climate, columns=list(fits.station_ids))[ids].fillna(1).to_numpy()
            as_measured = {name: table.reindex_like(shares) for name, table in stations.monthly.items()}
            lacks_pet = np.isnan(monthly_pet(fits.pet, as_measured, stations.sites, climate))
            shares = np.maximum(shares, lacks_pet * (SHARE_OF_TEMPERATURE if self.follows_temperature else 1))
        with_own_fit, with_short_fit = getattr(apply_indices(records, fits), index), {}
        if self.short_fits and len(short := ids.intersection(self.short_fits.station_ids)):
            with_short_fit = getattr(apply_indices(only(records, short), self.short_fits), index)
        completed = {}
        for scale, fit in getattr(fits, index).items():
            sizes = pd.DataFrame(fit[0], range(1, 13), list(fits.station_ids))
            is_short = gaps.by_month(sizes, shares) < MIN_REFERENCE_VALUES
            of_short = with_short_fit.get(scale, pd.DataFrame()).reindex(index=months, columns=ids).astype(float)
            values = with_own_fit[scale][ids].mask(is_short, of_short)
            share = shares.rolling(scale).mean().round(3)
            is_of_use = values.notna() & (share <= MOST_COMPLETED) & (is_short | (share > 0))
            completed[scale] = Completed(values.where(is_of_use), share.where(is_of_use), is_short & is_of_use)
        return completed

    def _completed(self, stations: CheckedRecords, grids: Grids) -> tuple[CheckedRecords, pd.DataFrame]:
        """The records, and how much of each month's rain was completed."""
        grid = grids.rain[stations.sites.index]
        own = {name: table.reindex_like(grid) for name, table in stations.monthly.items() if name in self.usual}
        of_days, lacking = gaps.rain_of_days(stations.daily, grid)
        monthly = {RAIN: own[RAIN].fillna(of_days + lacking * grid * gaps.by_month(self.usual[RAIN], grid))}
        for name in own.keys() - {RAIN}:
            estimate = gaps.by_month(self.usual[name], grid)
            if name in TEMPERATURES and self.follows_temperature:
                estimate += np.nan if grids.temperature is None else grids.temperature.reindex_like(grid)
            monthly[name] = own[name].fillna(estimate)
        none_filled = dict.fromkeys(monthly, grid.isna() & False)
        return replace(stations, monthly=monthly, filled=none_filled), lacking.where(own[RAIN].isna(), 0)

    def to_dict(self) -> dict[str, Any]:
        """For JSON, which has no NaN."""
        tables = {name: table.astype(object) for name, table in self.usual.items()}
        return {
            "usual": {name: table.where(table.notna(), None).to_dict("list") for name, table in tables.items()},
            "follows_temperature": self.follows_temperature,
            "short_fits": self.short_fits and self.short_fits.to_json(),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Completion":
        usual = {name: pd.DataFrame(table, range(1, 13), dtype=float) for name, table in stored["usual"].items()}
        short_fits = stored["short_fits"] and IndexFits.from_json(stored["short_fits"])
        return cls(usual, stored["follows_temperature"], short_fits)


def only(stations: CheckedRecords, ids: pd.Index) -> CheckedRecords:
    monthly = {name: table[ids] for name, table in stations.monthly.items()}
    filled = {name: table[ids] for name, table in stations.filled.items()}
    return replace(stations, sites=stations.sites.loc[ids], monthly=monthly, filled=filled)
