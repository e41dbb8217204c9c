"""Which of the public stations to use: those in and near a region with enough years, spread well."""

import numpy as np
import pandas as pd
from shapely.geometry.base import BaseGeometry

from gee_drought.core.globe import EARTH_RADIUS_KM, km_from, unit_vectors
from gee_drought.core.months import Months
from gee_drought.stations.ghcn.catalog import ELEMENTS
from gee_drought.stations.indices.standardise import MIN_REFERENCE_VALUES

# Two stations this close are often one under two ids, and would flatter each other's held-out scores.
SAME_PLACE_KM = 2
# A station counts this much less for each of these: no thermometer, closed by now, outside the region.
HANDICAP = 0.3


def merits(
    sites: pd.DataFrame, years: pd.DataFrame, outline: BaseGeometry, reference: Months, used: Months
) -> pd.Series:
    """1 for the most useful stations. One without enough years of rain, or that closed before `used`, is left out."""
    in_reference = years["last"].clip(upper=reference.last.year) - years["first"].clip(lower=reference.first.year) + 1
    enough = years[(in_reference >= MIN_REFERENCE_VALUES) & (years["last"] >= used.first.year)]
    last = (
        enough.pivot_table("last", "station_id", "element", "max").reindex(columns=list(ELEMENTS)).dropna(subset="PRCP")
    )
    lacks_thermometer = last[["TMAX", "TMIN"]].isna().any(axis=1) & last["TAVG"].isna()
    has_closed = last["PRCP"] < used.last.year - 1
    is_outside = km_from(outline, sites.loc[last.index, ["lon", "lat"]].to_numpy(float)) > 0
    return HANDICAP ** (lacks_thermometer.astype(int) + has_closed + is_outside)


def spread(places: pd.DataFrame, merit: pd.Series, taken: pd.DataFrame, count: int) -> tuple[list[str], int]:
    """Again and again, the station that is farthest from all so far, weighed by its merit.

    `taken` are the places of the user's own stations. Also returns how many more there are to be had.
    """
    vectors, weights = unit_vectors(places.loc[merit.index, ["lon", "lat"]].to_numpy(float)), merit.to_numpy(float)
    nearest_km = np.full(len(vectors), 2 * EARTH_RADIUS_KM)

    def take(vector: np.ndarray) -> None:
        np.minimum(nearest_km, EARTH_RADIUS_KM * np.linalg.norm(vectors - vector, axis=1), out=nearest_km)

    for vector in unit_vectors(taken[["lon", "lat"]].dropna().to_numpy(float)):
        take(vector)
    chosen: list[str] = []
    while len(chosen) < count and (is_free := nearest_km > SAME_PLACE_KM).any():
        best = int(np.argmax(nearest_km * weights * is_free))
        chosen.append(merit.index[best])
        take(vectors[best])
    return sorted(chosen), int((nearest_km > SAME_PLACE_KM).sum())
