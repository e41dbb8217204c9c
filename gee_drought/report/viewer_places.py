"""Where the viewer draws its zones and stations: on a sheet of whole numbers, whose y runs down."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from gee_drought.maps.plotting.figures import Canvas
from gee_drought.report.bulletin_figures import middles
from gee_drought.report.situation import shortened

SHEET_WIDTH = 20_000
MOST_VERTICES, MOST_STATIONS = 60_000, 2500


def shown_sites(sites: pd.DataFrame) -> pd.DataFrame:
    placed = sites.dropna(subset=["lon", "lat"])
    return placed.iloc[:: math.ceil(len(placed) / MOST_STATIONS) or 1]


@dataclass(frozen=True)
class Sheet:
    canvas: Canvas

    def box(self, bounds: tuple[float, float, float, float]) -> list[float]:
        """Left, top, right and bottom."""
        west, south, east, north = bounds
        return list(self._placed(np.array([[west, north], [east, south]])).ravel().round(1).tolist())

    def zones(self) -> list[dict[str, Any]]:
        """Each with its outline as an SVG path, its box, its area, and the place of its name."""
        shapes, tolerance = self._outlines, 2.0
        while shapely.get_num_coordinates(shapes).sum() > MOST_VERTICES and tolerance < SHEET_WIDTH:
            shapes = shapely.simplify(self._outlines, tolerance, preserve_topology=False)
            tolerance *= 2
        centres = shapely.get_coordinates(middles(self._outlines))
        figures = np.column_stack([shapely.bounds(self._outlines), centres, shapely.area(self._outlines)])
        return [
            {"path": _path(shape), "box": own[:4], "centre": own[4:6], "area": own[6]}
            for shape, own in zip(shapes, figures.round().astype(int).tolist(), strict=True)
        ]

    def stations(self, sites: pd.DataFrame) -> list[dict[str, Any]]:
        """`zone` is the number of the smallest that holds it."""
        places, zones = self._placed(np.column_stack(self.canvas.stations)), np.zeros(len(sites), int)
        stations, holders = shapely.STRtree(self._outlines).query(shapely.points(places), "intersects")
        largest_first = np.lexsort([holders, -shapely.area(self._outlines)[holders]])
        zones[stations[largest_first]] = holders[largest_first]
        return [
            {"id": str(station), "name": _label(str(station), name), "centre": place, "zone": zone}
            for (station, name), place, zone in zip(
                sites["name"].items(), places.round().astype(int).tolist(), zones.tolist(), strict=True
            )
        ]

    @cached_property
    def _outlines(self) -> NDArray:
        return np.asarray(shapely.transform(np.array(self.canvas.outlines, object), self._placed))

    def _placed(self, points: NDArray) -> NDArray:
        west, _, east, north = self.canvas.bounds
        return np.asarray((points - [west, north]) * [1, -self.canvas.stretch] * SHEET_WIDTH / (east - west))


def _label(station: str, name: object) -> str:
    """With its id, since many stations share a name."""
    if not (isinstance(name, str) and name.strip()):
        return shortened(station)
    has_id = station in (name, *re.findall(r"\w+", shortened(name)))
    return shortened(name) if has_id else f"{shortened(name)} ({shortened(station)})"


def _path(shape: shapely.Geometry) -> str:
    rings = []
    for ring in shapely.get_rings(shapely.get_parts(shape)):
        points = shapely.get_coordinates(ring).round().astype(int)
        steps = np.diff(points[:-1], axis=0)
        if len(steps := steps[steps.any(axis=1)]):
            rings.append(f"M{points[0, 0]} {points[0, 1]}l{' '.join(map(str, steps.ravel().tolist()))}z")
    return "".join(rings)
