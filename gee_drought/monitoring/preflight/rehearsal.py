"""The heavy steps of a run, each done once and small on the user's own sources and grid."""

import time

import ee
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from pyproj import Geod

from gee_drought.core.forest import Forest
from gee_drought.core.grid import Grid, Tile
from gee_drought.core.months import ANY_MONTH, Months
from gee_drought.earthengine import classifiers
from gee_drought.earthengine.classifiers import tree_texts
from gee_drought.earthengine.images import Imager, image_of
from gee_drought.earthengine.outlines import ground_of
from gee_drought.earthengine.pixels import read_bands
from gee_drought.earthengine.retries import ServiceError, TooHeavy
from gee_drought.earthengine.sampling import PackingFailed, read_packed
from gee_drought.earthengine.tiling import tile_side
from gee_drought.earthengine.vector_files import transformed
from gee_drought.maps import areas
from gee_drought.maps.zonal import ZoneSums
from gee_drought.monitoring.preflight.checks import FAILED, OK, REPORT_IT, WARNING, Finding
from gee_drought.monitoring.preflight.model_probes import shift_on_server, surface_of
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.sources import composites, static
from gee_drought.sources.composites import pixels_per_cell
from gee_drought.sources.resolved import ResolvedSource
from gee_drought.sources.survey import spread_cells

TRIAL_PREFIX = "check-"
"""Of the assets that `check --write` stores."""
# Cells on an edge count in steps of 1/256, and outlines are simplified on their way.
AREA_TOLERANCE = 0.02
KRIGING_TOLERANCE = 1e-3


class Rehearsal:
    def __init__(self, snapshot: Snapshot, land_cover_year: int) -> None:
        self.connection, self.region, self.land_cover_year = snapshot.connection, snapshot.region, land_cover_year
        self._seen: tuple[ee.Image, Grid, NDArray] | None = None
        """The first image that had values, with its tile and those values."""

    def source(self, source: ResolvedSource) -> Finding:
        """Its newest month over one full tile, and then at some cells by the packed pull."""
        grid, imager = self.region.grid, self._imager(source)
        month = source.span.last if source.is_monthly else ANY_MONTH.first
        tile, image = self._tile(tile_side(grid, 1, pixels_per_cell(source, grid))), image_of(imager, month)
        what = (f"{month} on " if source.is_monthly else "") + f"{tile.grid.width} x {tile.grid.height} cells"
        started = time.monotonic()
        try:
            values = read_bands(self.connection, image, 1, tile.grid, can_split=True)[0]
        except TooHeavy as error:
            return Finding(
                WARNING, f"{what} is too heavy for one request: {error.reason} A run will use smaller tiles."
            )
        what += f" took {time.monotonic() - started:.1f} s"

        inside = self.region.inside[tile.rows, tile.columns]
        found = values[inside & np.isfinite(values)]
        if not len(found):
            return Finding(WARNING, f"{what}, and no cell of the region has a value. Check the source's extent.")
        self._seen = self._seen or (image, tile.grid, values)
        unit = "" if source.measured.units == "1" or source.variable == "landcover" else f" {source.measured.units}"
        what += f"; {len(found) / inside.sum():.0%} have values, from {found.min():.4g} to {found.max():.4g}{unit}"
        packed = self._packed_pull(imager, month, tile, values)
        return Finding(packed.result, f"{what}; {packed.detail}")

    def area_sum(self) -> Finding:
        """As many bands as a run sums at once, over the region's part of one tile."""
        grid = self._tile(tile_side(self.region.grid)).grid
        edge = shapely.box(*grid.bounds).segmentize(grid.resolution)
        zone = ground_of(self.region.outline.intersection(transformed(edge, grid.crs, "EPSG:4326")))
        months, measures = list(pd.period_range("2020-01", periods=areas.CHUNK_MONTHS, freq="M")), len(areas.MEASURES)
        sums = ZoneSums(self.region.grid, [zone], self.connection).on_server(
            months, lambda chunk: ee.Image.constant([1] * measures * len(chunk)), measures, areas.CHUNK_MONTHS
        )
        square_metres, _ = Geod(ellps="WGS84").geometry_area_perimeter(shapely.orient_polygons(zone.segmentize(0.05)))
        found, expected = sums[0, 0, 0], square_metres / 1e6
        if abs(found / expected - 1) > AREA_TOLERANCE:
            return Finding(FAILED, f"the service sums {found:,.0f} km2 where there are {expected:,.0f}. {REPORT_IT}")
        return Finding(OK, f"{found:,.0f} km2 in one tile of the region, as measured here")

    def classifier(self) -> Finding:
        """A tree that splits a source's real values at their median."""
        if self._seen is None:
            return Finding(WARNING, "no source gave values to try it on")
        image, grid, values = self._seen
        cut = np.nanmedian(values)
        tree = ([0, 0, 0], [cut, 0, 0], [1, -1, -1], [2, -1, -1], [0, -1, 1])
        texts = tree_texts(Forest.join([tuple(map(np.array, tree))]), ["value"])  # type: ignore[list-item]
        found = read_bands(self.connection, classifiers.predict(image, texts), 1, grid)[0]
        expected = np.where(np.isnan(values), np.nan, np.where(values <= cut, -1, 1))
        if wrong := np.count_nonzero(~np.isclose(found, expected, equal_nan=True)):
            return Finding(
                FAILED, f"{wrong:,} of {values.size:,} cells differ. Have the model map locally. {REPORT_IT}"
            )
        return Finding(OK, f"a tree gives the same in all {values.size:,} cells there as here")

    def kriging(self, places: NDArray) -> Finding:
        """Made-up reports from all the stations, over one full tile."""
        grid, month = self._tile(tile_side(self.region.grid)).grid, Months.parse("2020-01")
        surface = surface_of(places, np.random.default_rng(0).normal(size=(1, len(places))), month)
        what, started = f"{len(places):,} stations on {grid.width} x {grid.height} cells", time.monotonic()
        found = shift_on_server(self.connection, surface, month, grid)
        what += f" took {time.monotonic() - started:.1f} s"
        difference = np.abs(found - surface.at(month.index, grid.centres(grid.all_cells())).shift).max()
        if not difference <= KRIGING_TOLERANCE:
            return Finding(FAILED, f"{what}, and is off by {difference:.2g}. Have the model map locally. {REPORT_IT}")
        return Finding(OK, f"{what}, and gives the same there as here")

    def _imager(self, source: ResolvedSource) -> Imager:
        grid = self.region.grid

        def image(date: ee.Date, months: Months) -> ee.Image:
            if source.is_monthly:
                return composites.monthly(source, date, grid)
            if source.variable == "landcover":
                layer = static.land_image(self.region.outline, source, self.land_cover_year, grid).select("landcover")
            elif source.variable == "elevation":
                layer = static.terrain_image(source, grid).select("elevation")
            else:
                layer = composites.unchanging(source, grid)
            return layer.toFloat().rename("value")

        return image

    def _tile(self, side: int) -> Tile:
        """Round a cell that is in the region."""
        grid, cells = self.region.grid, spread_cells(self.region.inside)
        middle = cells[np.abs(cells - cells.mean(axis=0)).sum(axis=1).argmin()]
        size = np.minimum(side, (grid.height, grid.width))
        top, left = np.clip(middle - size // 2, 0, (grid.height, grid.width) - size).tolist()
        return grid.tile(slice(top, top + int(size[0])), slice(left, left + int(size[1])))

    def _packed_pull(self, imager: Imager, month: pd.Period, tile: Tile, values: NDArray) -> Finding:
        in_tile = spread_cells(self.region.inside[tile.rows, tile.columns])
        cells = in_tile + (tile.rows.start, tile.columns.start)
        try:
            pulled = read_packed(self.connection, self.region.grid, imager, ["value"], Months.only(month), cells)
        except (PackingFailed, ServiceError) as error:
            problem = str(error) or "It failed its check."
            return Finding(WARNING, f"the packed pull does not work: {problem} Stations are read in another way.")
        if not np.allclose(pulled[0, :, 0], values[*in_tile.T], rtol=1e-4, atol=1e-6, equal_nan=True):
            return Finding(FAILED, f"the packed pull gives other values than the tile. {REPORT_IT}")
        return Finding(OK, "the packed pull agrees")
