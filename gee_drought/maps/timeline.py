"""The maps of every scale together with their history and their outlook, as the pages show them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr, ndtri

from gee_drought.core.classes import IN_DRY_SEASON, INTERVAL, marked
from gee_drought.core.quantity import at_lead
from gee_drought.core.tables import Tables, stacked
from gee_drought.earthengine.region import Region
from gee_drought.maps.history import events_of
from gee_drought.maps.maps import Maps


@dataclass(frozen=True, eq=False)
class Timeline:
    maps: Mapping[int, Maps]
    """By scale, each with its history."""
    last: pd.Period
    """Later months are left out."""
    land_cover: str | None
    outlooks: Mapping[int, Maps] = field(default_factory=dict)
    """By scale, from the newest of the maps."""
    rain: Mapping[int, Maps] = field(default_factory=dict)
    """By window. They have no history."""
    awaits_history: bool = False
    """Whether the maps are shown without a history that is still to be made."""

    @property
    def region(self) -> Region:
        return next(iter(self.maps.values())).region

    def record(self, scale: int) -> Maps:
        record = self.maps[scale].record
        return record.select((record.months[0], self.last))

    @cached_property
    def tables(self) -> Tables:
        """`history` and `events`."""
        parts = {}
        for scale in self.maps:
            record = self.record(scale)
            history = record.history_table(self.land_cover)
            parts[scale] = {"history": history, "events": events_of(history, record.about, record.months[-1])}
        return stacked(parts)

    @cached_property
    def probabilities(self) -> dict[int, dict[int, NDArray]]:
        """By scale and lead, the picture of the newest outlook's chance of moderate drought or worse."""
        return {scale: _newest_chances(maps) for scale, maps in self.outlooks.items()}

    def tables_of(self, month: pd.Period) -> Tables:
        """One month's area tables and its outlook, beside `tables`."""
        areas = {scale: maps.select(month).area_tables(self.land_cover) for scale, maps in self.maps.items()}
        rain = {scale: maps.select(month) for scale, maps in self.rain.items() if month in maps.months}
        totals = {scale: {"rain": maps.rain_table(self.land_cover)} for scale, maps in rain.items()}
        return stacked(areas) | self.outlook_table(month) | stacked(totals) | self.tables

    def outlook_table(self, month: pd.Period) -> Tables:
        """`outlook`, if there is one."""
        return stacked({scale: {"outlook": self._outlook(scale, month)} for scale in self.outlooks})

    def _outlook(self, scale: int, month: pd.Period) -> pd.DataFrame:
        """By lead and zone, the percent of the area that is expected in moderate drought or worse, with its range."""
        maps, history, zones = self.maps[scale], self.tables["history"], list(self.region.whole_and_zones)
        together = coherence(history[history["scale"] == scale], zones)
        has_no_class = np.zeros(self.region.inside.shape, bool)
        if maps.about.quantity.hides_dry_season:
            has_no_class = maps.select(month).layers("dry_season")[0] == 1
        weights = maps.zone_sums(self.land_cover).weights
        tables = [
            pd.DataFrame({"lead": lead, "month": str(month + lead), "zone": zones}).join(
                outlook_shares(weights, values, together, has_no_class)
            )
            for lead, values in self.probabilities[scale].items()
        ]
        return pd.concat(tables, ignore_index=True)


def _newest_chances(outlook: Maps) -> dict[int, NDArray]:
    leads, hides = outlook.about.leads, outlook.about.quantity.hides_dry_season
    bands = ("p_moderate", "dry_season") if hides else ("p_moderate",)
    read = outlook.select(outlook.months[-1]).layers_of([at_lead(band, lead) for lead in leads for band in bands])
    chances = {lead: read[at_lead("p_moderate", lead)][0] for lead in leads}
    return {lead: marked(chances[lead], read[at_lead("dry_season", lead)][0]) for lead in leads} if hides else chances


# --- The share of each zone that an outlook expects in drought, and the range that it is likely to lie in. The weather
# of the coming months is much the same across a zone, so its cells do not average out. Each cell's error is taken as
# one that the whole zone shares, plus one of its own (the one-factor model of Vasicek 2002).

LEAST_MONTHS = 24
USUAL_COHERENCE, COHERENCE_LIMITS = 0.7, (0.2, 0.95)


def coherence(history: pd.DataFrame, zones: Sequence[str]) -> NDArray:
    """For each zone, the mean correlation between its cells. That is the variance of their mean, as their own is 1."""
    means = history.groupby("zone")["mean"]
    measured = means.var().where(means.count() >= LEAST_MONTHS).reindex(zones).astype(float)
    return measured.fillna(USUAL_COHERENCE).clip(*COHERENCE_LIMITS).to_numpy()


def outlook_shares(weights: Any, probabilities: NDArray, together: NDArray, has_no_class: NDArray) -> pd.DataFrame:
    """By zone, in percent of its mapped area.

    `weights` are by zone and cell, and `together` is from `coherence`. `has_no_class` is today's hidden dry season.
    """
    # One entry for each cell of each zone.
    cells = probabilities.ravel()[weights.indices].astype(float)
    correlation = np.repeat(together, np.diff(weights.indptr))
    probability = np.nan_to_num(cells).clip(0, 1)

    def area(part: NDArray) -> NDArray:
        return sparse.csr_array((weights.data * part, weights.indices, weights.indptr), weights.shape).sum(axis=1)

    def with_shared_error(quantile: float) -> NDArray:
        return area(ndtr((ndtri(probability) + np.sqrt(correlation) * ndtri(quantile)) / np.sqrt(1 - correlation)))

    expected, mapped = area(probability), area(~np.isnan(cells))
    low, high = map(with_shared_error, INTERVAL)
    areas = {
        "expected_moderate_or_worse": expected,
        # A rare but wide drought can lift the mean out of the range.
        "low": np.minimum(low, expected),
        "high": np.maximum(high, expected),
        "no_class": area(cells == IN_DRY_SEASON),
        "season_changes": area(~np.isnan(cells) & ((cells == IN_DRY_SEASON) != has_no_class.ravel()[weights.indices])),
    }
    return 100 * pd.DataFrame(areas).div(np.where(mapped > 0, mapped, np.nan), axis=0)
