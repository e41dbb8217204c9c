"""Places on a round Earth, for quick distances."""

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

EARTH_RADIUS_KM = 6371.0


def unit_vectors(lon_lat: NDArray) -> NDArray:
    lon, lat = np.radians(lon_lat).T
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def km_between(first: NDArray, second: NDArray) -> NDArray:
    """From each of the first places to each of the second, in a straight line through the Earth."""
    return EARTH_RADIUS_KM * np.sqrt(np.maximum(2 - 2 * (unit_vectors(first) @ unit_vectors(second).T), 0))


def km_from(outline: BaseGeometry, lon_lat: NDArray) -> NDArray:
    """Zero for a place inside."""
    ways_in = shapely.shortest_line(shapely.points(lon_lat), outline)
    starts, ends = (unit_vectors(shapely.get_coordinates(shapely.get_point(ways_in, end))) for end in (0, 1))
    return EARTH_RADIUS_KM * np.linalg.norm(ends - starts, axis=1)


def within_km(outline: BaseGeometry, lon_lat: NDArray, km: float) -> NDArray:
    """Quick for many places, as only those that are near in degrees are measured."""
    _, south, _, north = outline.bounds
    degrees = np.degrees(km / EARTH_RADIUS_KM) / np.cos(np.radians(min(max(-south, north) + 1, 89)))
    shapely.prepare(outline)
    is_near = shapely.dwithin(outline, shapely.points(lon_lat), degrees)
    is_near[is_near] = km_from(outline, lon_lat[is_near]) <= km
    return is_near
