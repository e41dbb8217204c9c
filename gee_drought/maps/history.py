"""What a long record of maps shows: each zone's figures and drought events, and each cell's rank."""

from collections.abc import Iterator, Sequence
from functools import partial

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import CLASS_NAMES, CLASS_THRESHOLDS
from gee_drought.core.files import atomic
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import RANK_BANDS
from gee_drought.earthengine.images import is_masked
from gee_drought.earthengine.tiling import TILE_SCALES
from gee_drought.maps.areas import Thresholds
from gee_drought.maps.backends import VALUES_IN_MEMORY, Backend, InMemory, ServerBackend, in_assets, in_chunks
from gee_drought.maps.description import Description
from gee_drought.maps.zonal import ZoneSums

# --- Each zone's index and area in drought over a long record, and the drought events in that.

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
    values = np.concatenate([_kept(sums, owner, about.fixed_thresholds, own) for owner, own in backend.parts(months)])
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


def _kept(sums: ZoneSums, backend: Backend, thresholds: Thresholds, months: list[pd.Period]) -> NDArray:
    if backend.identity is None or sums.connection is None or sums.connection.cache is None:
        return _summed(sums, backend, thresholds, months)
    zones, all_months = [zone.wkb_hex for zone in sums.zones], pd.PeriodIndex(backend.months)
    key = fingerprint(backend.identity, list(all_months), thresholds, MEASURES, zones, sums.server_weight.serialize())
    path = sums.connection.cache / f"history-{key}.npy"
    try:
        values = np.load(path).reshape(len(all_months), len(zones), len(MEASURES))
    except (OSError, ValueError, EOFError):
        values = _summed(sums, backend, thresholds, backend.months)
        with atomic(path) as scratch:
            np.save(scratch, values)
    return values[all_months.get_indexer(pd.PeriodIndex(months))]


def _summed(sums: ZoneSums, backend: Backend, thresholds: Thresholds, months: list[pd.Period]) -> NDArray:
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


# --- Where each cell stands in one month: how long its drought has lasted, and its rank among the years.

MONTHS_AT_ONCE = 24


def ranks(backend: Backend, thresholds: Thresholds, month: pd.Period) -> InMemory:
    """RANK_BANDS. All but `dry_season` are missing where the month has no index. Later months play no part."""
    now = backend.layers([month], "spei")[0]
    step = int(np.clip(VALUES_IN_MEMORY // now.size, 1, MONTHS_AT_ONCE))
    earlier = [each for each in backend.months if each < month and each.month == month.month]
    rank, years = np.ones(now.shape), np.ones(now.shape)
    for start in range(0, len(earlier), step):
        values = backend.layers(earlier[start : start + step], "spei")
        rank += (values < now).sum(axis=0) + (values == now).sum(axis=0) / 2
        years += np.isfinite(values).sum(axis=0)
    of_index = np.where(np.isnan(now), np.nan, [*_duration(backend, thresholds, month, step), rank, years])
    bands = np.concatenate([of_index, backend.layers([month], "dry_season")], dtype=np.float32)
    return InMemory(backend.grid, [month], bands[np.newaxis], RANK_BANDS)


def _duration(backend: Backend, thresholds: Thresholds, month: pd.Period, step: int) -> tuple[NDArray, NDArray]:
    """The months in drought, and whether the month before those is known to have had none."""
    backwards = [each for each in reversed(backend.months) if each <= month]
    unbroken = [each for back, each in enumerate(backwards) if each == month - back]
    lasted = np.zeros((backend.grid.height, backend.grid.width), int)
    is_known = np.zeros(lasted.shape, bool)
    for start in range(0, len(unbroken), step):
        months = unbroken[start : start + step][::-1]
        values = backend.layers(months, "spei" if thresholds else "drought_class").astype(float)[::-1]
        in_drought = values <= thresholds[0] if thresholds else values > 0
        goes_on, more = lasted == start, np.logical_and.accumulate(in_drought).sum(axis=0)
        before = np.take_along_axis(values, np.minimum(more, len(months) - 1)[np.newaxis], axis=0)[0]
        is_known |= goes_on & (more < len(months)) & ~np.isnan(before)
        lasted += goes_on * more
        if (lasted < start + step).all():
            break
    return lasted, is_known
