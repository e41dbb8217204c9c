"""What does not change from month to month: the region's land, its land cover and its terrain."""

import math

import ee
import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from gee_drought.core.errors import DroughtError
from gee_drought.core.grid import Grid
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.outlines import to_ee
from gee_drought.earthengine.region import Region
from gee_drought.sources.catalog import LAND_COVER, WATER
from gee_drought.sources.composites import area_mean, interpolated, is_fine, screened, with_own_grid
from gee_drought.sources.resolved import ResolvedSource
from gee_drought.sources.survey import spread_cells

TERRAIN_BANDS = ("elevation", "slope", "aspect")
IGBP_WATER = 17


def nearest_year(source: ResolvedSource, wanted: int) -> int | None:
    """The year of the land cover: the one that is wanted, or the nearest that exists."""
    return None if source.months is None else min(max(wanted, source.span.first.year), source.span.last.year)


def land_image(outline: BaseGeometry, landcover: ResolvedSource | None, wanted_year: int, grid: Grid) -> ee.Image:
    """Band `land`: 1 on cells whose centre is in the region and that are not mostly water. With it, `landcover`."""
    inside = ee.Image.constant(0).paint(ee.FeatureCollection([ee.Feature(to_ee(outline))]), 1)
    if landcover is None:
        return inside.rename("land").toByte()
    cover = _land_cover(landcover, wanted_year, grid)
    return inside.And(cover.neq(WATER).unmask(0, False)).rename("land").addBands(cover).toByte()


def land_cover_image(source: ResolvedSource, wanted_year: int) -> ee.Image:
    year = nearest_year(source, wanted_year)
    return source.image() if year is None else source.of_year(year).first()


def _land_cover(source: ResolvedSource, wanted_year: int, grid: Grid) -> ee.Image:
    raw = land_cover_image(source, wanted_year)
    groups = [(IGBP_WATER,), *LAND_COVER.values()]
    igbp, ours = zip(*((member, code) for code, group in enumerate(groups) for member in group), strict=True)
    cover = screened(raw, source.layer).remap(list(igbp), list(ours))
    if not is_fine(source, grid):
        return cover.rename("landcover")
    # The class with the largest share of the cell. A mode taken in stages would be a mode of modes.
    shares = area_mean(cover.eq(ee.Image.constant(list(range(len(groups))))), source, grid)
    best, largest = shares.select([0]).multiply(0), shares.select([0])
    for code in range(1, len(groups)):
        share = shares.select([code])
        best, largest = best.where(share.gt(largest), code), largest.max(share)
    return best.rename("landcover")


def terrain_image(source: ResolvedSource, grid: Grid) -> ee.Image:
    """Slope and aspect are taken at the DEM's own resolution. Aspect is averaged as a direction."""
    if not source.has_own_grid:
        raise DroughtError(
            f"{source} is a mosaic, which has no grid to take slopes on. Give it one with setDefaultProjection."
        )
    raw = with_own_grid(screened(source.image(), source.layer), source)
    elevation = raw.toDouble().multiply(source.layer.scale).add(source.layer.offset)
    slope, angle = ee.Terrain.slope(elevation), ee.Terrain.aspect(elevation).multiply(math.pi / 180)
    # Level ground faces nowhere.
    facing = ee.Image.cat([slope, angle.sin().multiply(slope.gt(0)), angle.cos().multiply(slope.gt(0))])
    height, tilt = (
        area_mean(image, source, grid) if is_fine(source, grid) else interpolated(image)
        for image in (elevation, facing.rename(["slope", "east", "north"]))
    )
    aspect = tilt.select("north").atan2(tilt.select("east")).multiply(180 / math.pi).add(360).mod(360)
    return ee.Image.cat([height, tilt.select("slope"), aspect]).toFloat().rename(list(TERRAIN_BANDS))


# --- Whether a user's land cover holds the IGBP classes. Any other value would be taken for water, and leave the map.

CELLS = 500
LISTED_VALUES = 8
GAP = -1
# From here on, a value is the code for no data or for no class.
FILL_FROM = 254
# Less than this share without a class may be a shore or the edge of a file.
MUCH = 0.1
# A mosaic has no grid, so it is read as finely as the finest land cover.
MOSAIC_METRES = 10


def require_igbp_classes(connection: Connection, region: Region, source: ResolvedSource) -> None:
    values = _pixels(connection, region, source)
    found = np.unique(values[values != GAP])
    if not (_has_another_legend(found) or _is_mask(values)):
        return
    listed = ", ".join(f"{value:g}" for value in found[:LISTED_VALUES])
    holds = f"holds values such as {listed}" if len(found) else "has no values"
    raise DroughtError(
        f"sources.{source.variable}: {source.label} {holds} in the region, and much of it lacks an IGBP class. "
        "Land without a class would be taken for water and left off the map. Save it with the classes 1 to 17. "
        f"For a crop mask, write 12 for the crop, 16 for other land and {IGBP_WATER} for water."
    )


def _has_another_legend(found: NDArray) -> bool:
    """One strange value may be the code for no data, unless all are tens, as WorldCover's are."""
    codes = found[found < FILL_FROM]
    strange = (codes > IGBP_WATER).sum()
    return bool(strange > 1 or (strange and not (codes % 10).any()))


def _is_mask(values: NDArray) -> bool:
    """A coast has much without a class too, so the classes themselves must be those that masks are written with."""
    has_class = np.isin(values, range(1, IGBP_WATER + 1))
    classes = set(values[has_class])
    if classes <= {1}:
        # Class 1 is a forest, so only a 1 without anything beside it is believed.
        return not has_class.all()
    if classes <= {1, 2}:
        return bool((values == 0).mean() > MUCH)
    return classes <= set(LAND_COVER["cropland"]) and bool((~has_class).mean() > MUCH)


def _pixels(connection: Connection, region: Region, source: ResolvedSource) -> NDArray:
    """Single pixels at some cells' centres. On the study's grid, the service would give means of the codes."""
    image = land_cover_image(source, source.span.last.year if source.months else 0)
    image = image.select([source.layer.band]).toDouble().unmask(GAP, False)
    centres = region.grid.centres(spread_cells(region.inside, CELLS)).round(8).tolist()
    points = ee.FeatureCollection([ee.Feature(ee.Geometry.Point(centre)) for centre in centres])
    if source.has_own_grid:
        rows = with_own_grid(image, source).reduceRegions(points, ee.Reducer.first())
    else:
        rows = image.reduceRegions(points, ee.Reducer.first(), scale=MOSAIC_METRES)
    return np.array(connection.value(rows.aggregate_array("first")), float)
