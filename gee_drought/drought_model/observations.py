"""A target in the form that training reads: tables by month and station."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely

from gee_drought.core.errors import DroughtError, TooFewStations, list_reasons
from gee_drought.core.globe import km_from
from gee_drought.core.months import Months, parse_month
from gee_drought.core.quantity import MAP_BANDS, RANK_BANDS, Quantity, Scale, leads_of
from gee_drought.core.verdicts import StationWeather
from gee_drought.earthengine.region import Region
from gee_drought.predictors.station_cells import nearby_km
from gee_drought.stations import Stations, apply_indices
from gee_drought.stations.indices import gauges
from gee_drought.stations.indices.completion import Completed
from gee_drought.stations.targets import Origin, as_target, by_scale, weather_of

# A target in which so many values differ is taken for another quantity than the records give.
MOST_CHANGED = 0.9


@dataclass(frozen=True, eq=False)
class Observations:
    quantity: Quantity
    values: pd.DataFrame
    filled: pd.DataFrame
    """Where a value rests on a gap that was filled."""
    sites: pd.DataFrame
    """Each station's `name`, `lon` and `lat`."""
    fitted_until: pd.Period | None
    training_only: frozenset[str] = frozenset()
    """The stations that train and correct the map, and are never scored."""
    weather: StationWeather | None = None
    reference: str = ""
    """The months that the index was fitted on, where the target says."""
    origin: Origin | None = None
    """None unless the values are those that `Stations` made."""
    made_from: Origin | None = None
    """The same, even where some of the values have been changed since."""
    completed: Mapping[int, Completed] = field(default_factory=dict)
    """By window: the scale, and the known months of its outlook."""

    @classmethod
    def of(cls, given: Any) -> "Observations":
        target = as_target(given)
        if target.name in (*MAP_BANDS[1:], *RANK_BANDS, "lead", "time", "x", "y", "crs"):
            raise DroughtError(f"A target cannot be named {target.name}, which its maps use. Rename it.")
        months = pd.DatetimeIndex(target["time"].to_numpy()).to_period("M")
        stations = pd.Index(target["station"].to_numpy().tolist(), name="station_id")
        sites = pd.DataFrame({"name": target["station_name"], "lon": target["lon"], "lat": target["lat"]}, stations)
        fitted_until = target.attrs.get("fitted_until")
        quantity = Quantity(str(target.name), target.attrs.get("scale"), bool(target.attrs["standardised"]))
        values = pd.DataFrame(target.to_numpy(), months, stations)
        origin = Origin.of(given)
        changed = _share_changed(origin, quantity, values)
        return cls(
            quantity,
            values,
            pd.DataFrame(target["filled"].to_numpy(), months, stations),
            sites,
            parse_month(fitted_until) if fitted_until else None,
            frozenset(json.loads(getattr(given, "attrs", {}).get(gauges.ATTRIBUTE, "[]"))),
            weather_of(target),
            target.attrs.get("reference", ""),
            # Once values are changed, the stations' fits no longer give them.
            origin if changed == 0 else None,
            origin if changed < MOST_CHANGED else None,
        )

    @property
    def measured(self) -> pd.DataFrame:
        return self.values.mask(self.filled)

    @property
    def scorable(self) -> pd.Index:
        return self.sites.index.difference(list(self.training_only))

    @property
    def has_values(self) -> bool:
        return bool(self.values.notna().any(axis=None))

    def is_scarce(self, months: Months | None, least: int) -> bool:
        """Whether it has fewer values than this in these months, or has them at few stations."""
        counts = (self.values.reindex(months.index) if months else self.values)[self.scorable].count()
        return bool(counts.sum() < least or np.count_nonzero(counts) < len(counts) / 2)

    @property
    def months(self) -> Months:
        """From the first with a value to the last."""
        recorded = self.values.dropna(how="all").index
        if recorded.empty:
            raise DroughtError(f"The target {self.quantity} has no value at any station in the region.")
        return Months(recorded[0], recorded[-1])

    @cached_property
    def known_months(self) -> dict[Scale, pd.DataFrame]:
        """For the outlook: the same index over the months that are known at each lead, by their number."""
        scale = self.quantity.scale
        if not (self.origin and scale and leads_of(scale)):
            return {}
        windows = [scale - lead for lead in leads_of(scale)]
        tables = apply_indices(self.origin.stations, self.origin.fits_at(windows)).measured(self.origin.index)
        return {window: self._as_given(table) for window, table in tables.items()}

    @property
    def too_dry(self) -> pd.DataFrame:
        """Where a station has measured the whole window, and has no index because it hardly ever rains then."""
        if not (self.origin and self.quantity.scale):
            return self.values.isna() & False
        reported = self.origin.indices.reported(self.origin.index)[self.quantity.scale]
        return self._as_given(reported).eq(True) & self.measured.isna()

    @property
    def spi(self) -> pd.DataFrame | None:
        """The stations' own, at the same scale."""
        return self.origin.indices.spi[self.quantity.scale] if self.origin and self.quantity.scale else None

    def like(self, edited: "Observations") -> "Observations":
        """Without the months, stations and values that the user took out of another target of the same records."""
        values = edited._as_given(self.values)
        shared = edited.sites.index[edited.sites.index.isin(self.sites.index)]
        return replace(self, values=values, filled=self.filled.reindex(values.index, fill_value=False)).of_stations(
            shared
        )

    def _as_given(self, table: pd.DataFrame) -> pd.DataFrame:
        """At these months and stations, and missing where the user has removed the value."""
        return table.reindex_like(self.values).mask(self._is_removed)

    @property
    def _is_removed(self) -> pd.DataFrame:
        assert self.made_from and self.quantity.scale
        made = getattr(self.made_from.indices, self.made_from.index)[self.quantity.scale].reindex_like(self.values)
        return made.notna() & self.values.isna()

    def _removed_around(self, months: pd.Index, stations: pd.Index) -> pd.DataFrame:
        """A gap counts as removed if the station's value before it was, or all the values of that time."""
        state = self._is_removed.astype(float).where(self._is_removed | self.values.notna()).reindex(months)
        of_all = state.min(axis=1).ffill().eq(1)
        return state.ffill().bfill().reindex(columns=stations).eq(1) | of_all.to_numpy()[:, None]

    def with_completed(self, completed: Mapping[int, Completed], short: pd.DataFrame) -> "Observations":
        """`short` are the sites of further stations. What the user has cut off or removed is not brought back."""
        assert self.made_from
        sites, (first, last) = pd.concat([self.sites, short[["name", "lon", "lat"]]]), self.values.index[[0, -1]]
        sites["name"] = sites["name"].where(sites["name"].fillna("") != "", sites.index)
        is_cut = last < self.made_from.indices.pet.index[-1]
        months = next(iter(completed.values())).values.loc[first : last if is_cut else None].index
        is_removed = self._removed_around(months, sites.index)
        return replace(
            self,
            values=self.values.reindex(columns=sites.index),
            filled=self.filled.reindex(columns=sites.index, fill_value=False),
            sites=sites,
            training_only=self.training_only.union(short.index),
            completed={key: each.reindex(months, sites.index).without(is_removed) for key, each in completed.items()},
        )

    def of_stations(self, ids: Sequence[str] | pd.Index) -> "Observations":
        return replace(self, values=self.values[ids], filled=self.filled[ids], sites=self.sites.loc[ids])

    def near(self, region: Region) -> "Observations":
        """Without the stations that are `outside`. Those that are just outside only train and correct."""
        near = self.of_stations(self.sites.index.drop(outside(self.sites, region)["station_id"]))
        return replace(near, training_only=self.training_only.union(not_inside(near.sites, region)))


def _share_changed(origin: Origin | None, quantity: Quantity, values: pd.DataFrame) -> float:
    """Of the values that are there. To cut or remove some changes none."""
    if origin is None or origin.index != quantity.name or quantity.scale not in origin.fits.scales:
        return 1
    made = getattr(origin.indices, origin.index)[quantity.scale].reindex_like(values)
    is_changed = ~np.isclose(values.fillna(made), made, atol=1e-5, equal_nan=True)
    return is_changed.sum() / max(values.count().sum(), 1)


def of_target(target: Any) -> dict[Scale, Observations]:
    """By scale, the shortest first."""
    if isinstance(target, Stations):
        raise DroughtError("A model learns a target, and not Stations. Make one, as in stations.spei(3, reference).")
    if isinstance(target, dict):
        if all(isinstance(each, Observations) for each in target.values()):
            return target
        raise DroughtError("A target of several scales is one DataArray, as from stations.spei([1, 3]), and no dict.")
    found = sorted(map(Observations.of, by_scale(target) or [target]), key=lambda each: each.quantity.scale or 0)
    return {each.quantity.scale: each for each in found}


def in_region(
    target: Mapping[Scale, Observations], region: Region, folds: int
) -> tuple[dict[Scale, Observations], pd.DataFrame]:
    """Without the stations that are too far away. With it come all that cannot be used, each with its reason."""
    first = next(iter(target.values()))
    far = outside(first.sites, region)
    left_out = pd.concat([first.origin.left_out if first.origin else None, far], ignore_index=True)
    if len(far) == len(first.sites):
        raise TooFewStations(f"None of the target's stations is in the region:\n{list_reasons(far)}")
    near = {scale: each.near(region) for scale, each in target.items()}
    if (count := len(next(iter(near.values())).scorable)) < folds:
        raise TooFewStations(
            f"Only {count} station(s) can be used for scoring, and {folds} folds need as many. Add stations, or lower "
            f"`folds`. A gridded index can be mapped without any.\n{list_reasons(left_out)}".rstrip()
        )
    return near, left_out


def not_inside(sites: pd.DataFrame, region: Region) -> pd.Index:
    return sites.index[~shapely.intersects_xy(region.outline, sites["lon"], sites["lat"])]


def outside(sites: pd.DataFrame, region: Region) -> pd.DataFrame:
    """The stations that are too far from the region to help, each with its reason."""
    others = sites.loc[not_inside(sites, region)]
    far = others[km_from(region.outline, others[["lon", "lat"]].to_numpy(float)) > nearby_km(region.grid)]
    lines = []
    for station, site in far.iterrows():
        is_swapped = shapely.intersects_xy(region.outline, site.lat, site.lon)
        reason = f"latitude {site.lat:g}, longitude {site.lon:g} is outside the region"
        lines.append((station, f"{reason}; the two look swapped" if is_swapped else reason))
    return pd.DataFrame(lines, columns=["station_id", "reason"])
