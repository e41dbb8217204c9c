"""The tables of area that decision makers read: by class, by change, and by how long the drought has lasted."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import CLASS_NAMES, classes_with_gaps
from gee_drought.core.errors import DroughtError
from gee_drought.core.months import ANY_MONTH
from gee_drought.core.quantity import PROBABILITY_BANDS, Quantity
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.images import is_masked
from gee_drought.earthengine.region import Region
from gee_drought.maps.backends import Backend, ServerBackend, in_assets
from gee_drought.maps.zonal import ZoneSums
from gee_drought.predictors.predictors import Predictors
from gee_drought.sources.catalog import LAND_COVER_SOURCE, check_land_cover, land_cover_code

LAGS = (1, 3, 6, 12)
MONTHS_BACK = 12
CHUNK_MONTHS = 6
CHANGES = ("improved", "unchanged", "worsened")
MODERATE = CLASS_NAMES.index("moderate")
MEASURES = (
    *CLASS_NAMES,
    *(f"{change}_{lag}" for lag in LAGS for change in CHANGES),
    "months_in_drought",
    "months_mapped",
    *PROBABILITY_BANDS,
    "has_chances",
    "dry_season",
    "drought_in_dry_season",
    "whole",
)
EXPECTED = ("expected_moderate_or_worse", "expected_severe_or_worse", "expected_extreme")
"""The mean probabilities. A best estimate understates the extremes, and these do not."""


Thresholds = Sequence[float] | None
"""The maps of a series may have had other thresholds. Classing them all alike keeps that from showing as a change of
drought. With None, each keeps its own classes."""


def summed(sums: ZoneSums, backend: Backend, thresholds: Thresholds, months: Sequence[pd.Period]) -> NDArray:
    """Square kilometres by month, zone and MEASURES. Earlier months of the back end are looked back to."""
    if stored := in_assets(backend):

        def image(chunk: Sequence[pd.Period]) -> ee.Image:
            return ee.Image.cat([_on_server(stored, thresholds, month) for month in chunk])

        return sums.on_server(months, image, len(MEASURES), CHUNK_MONTHS)

    # Reading a month may mean computing it, and its classes are asked for right after its other bands.
    @lru_cache(1)
    def bands(month: pd.Period) -> NDArray:
        further = [*PROBABILITY_BANDS, "dry_season"] if month in months else []
        return backend.read([month], ["spei" if thresholds else "drought_class", *further])[0]

    @lru_cache(2 * MONTHS_BACK + 2)
    def classes(month: pd.Period) -> NDArray:
        if month not in backend.months:
            return np.full((backend.grid.height, backend.grid.width), -1, np.int8)
        values = bands(month)[0]
        return np.nan_to_num(classes_with_gaps(values, thresholds) if thresholds else values, nan=-1).astype(np.int8)

    return sums.here(_here(bands(month)[1:], classes, month) for month in months)


def _here(further: NDArray, classes: Callable[[pd.Period], NDArray], month: pd.Period) -> Iterator[NDArray]:
    """MEASURES, from the probabilities with the dry season, and from classes that are -1 where there is none."""
    stated, is_dry = further[:-1], further[-1] == 1
    past = np.stack([classes(month - lag) for lag in range(MONTHS_BACK + 1)])
    now, known = past[0], (past >= 0) & (past[0] >= 0)
    yield from (now == code for code in range(len(CLASS_NAMES)))
    for lag in LAGS:
        yield from (known[lag] & compare(now, past[lag]) for compare in (np.less, np.equal, np.greater))
    yield from (counted[:MONTHS_BACK].sum(axis=0) for counted in (known & (past > 0), known))
    yield from map(np.nan_to_num, stated)
    yield np.isfinite(stated[0])
    yield from (is_dry, is_dry & (now >= MODERATE), np.ones(now.shape))


def _on_server(backend: ServerBackend, thresholds: Thresholds, month: pd.Period) -> ee.Image:
    """The same as bands."""
    past = [_class_image(backend, thresholds, month - lag) for lag in range(MONTHS_BACK + 1)]
    now = past[0]
    bands = [now.eq(ee.Image.constant(list(range(len(CLASS_NAMES)))))]
    for lag in LAGS:
        bands += [now.lt(past[lag]), now.eq(past[lag]), now.gt(past[lag])]
    year = ee.Image.cat(past[:MONTHS_BACK])
    for counted in (year.gt(0).unmask(0, False), is_masked(year).Not()):
        bands.append(counted.reduce(ee.Reducer.sum()).updateMask(now.mask().gt(0)))
    stated = backend.selected(month, PROBABILITY_BANDS)
    bands += [stated, is_masked(stated.select([0])).Not()]
    is_dry = backend.selected(month, ["dry_season"]).unmask(0, False)
    bands += [is_dry, is_dry.And(now.gte(MODERATE)), ee.Image.constant(1)]
    return ee.Image.cat(bands).toDouble()


def _class_image(backend: ServerBackend, thresholds: Thresholds, month: pd.Period) -> ee.Image:
    if month not in backend.months:
        return ee.Image.constant(0).updateMask(0)
    if thresholds is None:
        return backend.selected(month, ["drought_class"])
    index = backend.selected(month, ["spei"])
    return index.lte(ee.Image.constant(list(thresholds))).reduce(ee.Reducer.sum()).updateMask(index.mask().gt(0))


def tables(
    sums: NDArray, months: Sequence[pd.Period], zones: Sequence[str], land_cover: str | None, quantity: Quantity
) -> dict[str, pd.DataFrame]:
    """`sums` is square kilometres by (month, zone, measure). Percentages are of the area that is mapped."""
    if land_cover and not sums.any():
        raise DroughtError(
            f"No cell of the region is mostly {land_cover}, so there is nothing to count. If the land cover is your "
            "own, save it with the IGBP classes, in which 12 is cropland. Otherwise count another class, or all land."
        )
    index = pd.MultiIndex.from_product(
        [list(map(str, months)), zones, [land_cover or "all"]], names=["month", "zone", "land_cover"]
    )
    area = pd.DataFrame(sums.reshape(-1, len(MEASURES)), index, list(MEASURES))
    with_class = area[list(CLASS_NAMES)].sum(axis=1)
    mapped = with_class + area["dry_season"] * quantity.hides_dry_season

    def percent(names: Sequence[str], of: pd.Series) -> pd.DataFrame:
        return 100 * area[list(names)].div(of.replace(0, np.nan), axis=0)

    def changes_over(lag: int) -> pd.DataFrame:
        names = [f"{change}_{lag}" for change in CHANGES]
        return percent(names, area[names].sum(axis=1)).set_axis(CHANGES, axis=1)

    classes = percent(CLASS_NAMES, mapped)
    or_worse = {
        f"{name}_or_worse": classes[list(CLASS_NAMES[at:])].sum(axis=1, skipna=False)
        for at, name in enumerate(CLASS_NAMES[1:-1], 1)
    }
    by_class = [
        mapped.rename("area_km2"),
        classes,
        pd.DataFrame(or_worse),
        percent(PROBABILITY_BANDS, mapped.where(area["has_chances"] > 0)).set_axis(EXPECTED, axis=1),
        percent(["dry_season", "drought_in_dry_season"], mapped),
        (100 * mapped / area["whole"].replace(0, np.nan)).clip(upper=100).rename("mapped"),
    ]
    changes = {lag: changes_over(lag) for lag in LAGS}
    duration = area[["months_in_drought", "months_mapped"]].div(with_class.replace(0, np.nan), axis=0)
    return {
        "area_by_class": pd.concat(by_class, axis=1).reset_index(),
        "class_change": pd.concat(changes, names=["over_months"]).dropna().reset_index([1, 2, 3]).reset_index(),
        "months_in_drought": duration.reset_index(),
    }


def means(sums: ZoneSums, backend: Backend, months: Sequence[pd.Period], zones: Sequence[str]) -> pd.DataFrame:
    """By month and zone, each band's mean over the area in which it has a value."""

    def measures(month: pd.Period) -> list[NDArray]:
        values = backend.read([month], backend.bands)[0]
        return [*np.nan_to_num(values), *np.isfinite(values)]

    totals, area = sums.here(map(measures, months)).reshape(-1, 2, len(backend.bands)).swapaxes(0, 1)
    lines = pd.MultiIndex.from_product([list(map(str, months)), zones], names=["month", "zone"])
    return pd.DataFrame(totals / np.where(area > 0, area, np.nan), lines, list(backend.bands)).reset_index()


def cover_mask(land_cover: str, land: str | None, connection: Connection | None, region: Region) -> ee.Image:
    """`land` is the asset of the maps' own land cover. Without one, the catalog's is taken."""
    check_land_cover(land_cover)
    if land is None and connection and connection.has_catalog:
        cover = Predictors(connection, region, {"landcover": LAND_COVER_SOURCE}, ["landcover"])
        land = cover.stack(ANY_MONTH, "The land cover").inputs.stored.land
    if land is None:
        raise DroughtError(
            f'Areas of {land_cover} need a land cover source. Add landcover = "mcd12q1" to the sources, '
            "and take the maps from the model or the study."
        )
    return ee.Image(land).select("landcover").eq(land_cover_code(land_cover)).unmask(0, False)
