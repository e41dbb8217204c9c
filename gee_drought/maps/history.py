"""Each zone's index and area in drought over a long record of maps, and the drought events in that."""

from collections.abc import Iterator, Sequence
from functools import partial

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import CLASS_NAMES, CLASS_THRESHOLDS
from gee_drought.earthengine.images import is_masked
from gee_drought.earthengine.tiling import TILE_SCALES
from gee_drought.maps.areas import Thresholds
from gee_drought.maps.backends import Backend, ServerBackend, in_assets, in_chunks
from gee_drought.maps.description import Description
from gee_drought.maps.kept_sums import kept_sums
from gee_drought.maps.zonal import ZoneSums

SHARES = ("mild_or_worse", "moderate_or_worse", "severe_or_worse", CLASS_NAMES[-1])
MEASURES = ("mapped", "index", *SHARES, "dry_season")
"""Each times a cell's area: 1 where it is mapped, its index, 1 where it is in a class or a worse one, and 1 where it is
in its dry season. A cell is mapped if it has an index, or goes without one because of that season."""
EVENT_COLUMNS = [
    *("zone", "start", "end", "duration_months", "severity", "peak_month", "peak_index", "greatest_area_percent"),
    *("rank", "ongoing", "trained_months", "start_is_known"),
]
# The bands of so many months fill a reduction's tile at this tileScale.
CHUNK_MONTHS, TILE_SCALE = 60, TILE_SCALES[1]
# Two sums of the same area differ by less than this share of it.
ROUNDING = 1e-9
# In percent. The index of a zone's few other cells says little about a drought of the zone.
MOST_DRY_SEASON = 50


def table(
    sums: ZoneSums, backend: Backend, about: Description, months: Sequence[pd.Period], zones: Sequence[str]
) -> pd.DataFrame:
    """A line for each month and zone that is mapped."""
    thresholds = about.fixed_thresholds
    values = kept_sums(sums, backend, months, partial(_summed, sums, thresholds), MEASURES, thresholds)
    lines = pd.MultiIndex.from_product([list(map(str, months)), zones], names=["month", "zone"])
    area = pd.DataFrame(values.reshape(-1, len(MEASURES)), lines, list(MEASURES))
    area = area[area["mapped"] > 0]
    with_index = area["mapped"] - area["dry_season"] * about.quantity.hides_dry_season
    columns = {
        "area_km2": area["mapped"],
        "mean": area["index"] / with_index.where(with_index > ROUNDING * area["mapped"]),
        **100 * area[[*SHARES, "dry_season"]].div(area["mapped"], axis=0),
    }
    history = pd.DataFrame(columns).reset_index()
    trained = [str(month) for month in months if about.was_trained_on(month)]
    return history.assign(trained=history["month"].isin(trained))


def _summed(sums: ZoneSums, thresholds: Thresholds, backend: Backend, months: list[pd.Period]) -> NDArray:
    if stored := in_assets(backend):
        return sums.on_server(months, partial(_on_server, stored, thresholds), len(MEASURES), CHUNK_MONTHS, TILE_SCALE)
    return sums.here(each for chunk in in_chunks(months, backend.grid) for each in _here(backend, thresholds, chunk))


def _here(backend: Backend, thresholds: Thresholds, months: Sequence[pd.Period]) -> Iterator[list[NDArray]]:
    """MEASURES, month by month."""
    for index, dry_season, *classes in backend.read(
        months, ["spei", "dry_season", *([] if thresholds else ["drought_class"])]
    ):
        if thresholds:
            in_class = [index.astype(float) <= cut for cut in thresholds]
        else:
            in_class = [classes[0] >= level for level in range(1, len(CLASS_NAMES))]
        is_dry = dry_season == 1
        yield [is_dry | np.isfinite(index), np.nan_to_num(index), *in_class, is_dry]


def _on_server(backend: ServerBackend, thresholds: Thresholds, months: Sequence[pd.Period]) -> ee.Image:
    """The same as bands."""
    index = backend.stacked(months, "spei")
    if thresholds:
        in_class = [index.lte(cut) for cut in thresholds]
    else:
        in_class = [backend.stacked(months, "drought_class").gte(level) for level in range(1, len(CLASS_NAMES))]
    is_dry = backend.stacked(months, "dry_season").unmask(0, False)
    by_measure = ee.Image.cat([is_dry.Or(is_masked(index).Not()), index, *in_class, is_dry])
    return by_measure.select(np.arange(len(MEASURES) * len(months)).reshape(len(MEASURES), -1).T.ravel().tolist())


def events_of(history: pd.DataFrame, about: Description, newest: pd.Period) -> pd.DataFrame:
    """Of mild drought or worse, from `table`."""
    no_class = history["dry_season"] * about.quantity.hides_dry_season
    return events(
        history[no_class <= MOST_DRY_SEASON], (about.station_thresholds or CLASS_THRESHOLDS["standard"])[0], newest
    )


def events(history: pd.DataFrame, threshold: float, newest: pd.Period) -> pd.DataFrame:
    """By run theory (Yevjevich 1967): each is an unbroken run of months in which a zone's mean is at most `threshold`.

    Zones keep their order, and each has its worst event first.
    """
    zone_order = pd.factorize(history["zone"])[0]
    lines = history.assign(order=zone_order, step=pd.PeriodIndex(history["month"], freq="M").asi8)
    lines = lines.sort_values(["order", "step"])
    lines["follows_a_map"] = lines.groupby("order")["step"].diff() == 1
    dry = lines[lines["mean"] <= threshold].reset_index(drop=True)
    if dry.empty:
        return pd.DataFrame(columns=EVENT_COLUMNS)
    # A month without a map ends an event, since nothing says that the drought went on.
    runs = dry.groupby(np.cumsum((dry["step"].diff() != 1) | (dry["order"].diff() != 0)))
    peaks = dry.loc[runs["mean"].idxmin()].set_axis(runs.size().index)
    table = pd.DataFrame(
        {
            "order": peaks["order"],
            "zone": peaks["zone"],
            "start": runs["month"].first(),
            "end": runs["month"].last(),
            "duration_months": runs.size(),
            "severity": -runs["mean"].sum(),
            "peak_month": peaks["month"],
            "peak_index": peaks["mean"],
            "greatest_area_percent": runs["moderate_or_worse"].max(),
            "ongoing": runs["step"].last() == newest.ordinal,
            "trained_months": runs["trained"].sum(),
            "start_is_known": runs["follows_a_map"].first(),
        }
    )
    table["rank"] = table.groupby("order")["severity"].rank(method="first", ascending=False).astype(int)
    return table.sort_values(["order", "rank"])[EVENT_COLUMNS].reset_index(drop=True)
