"""What a drought falls on: people, cropland and grassland, each stored once as an amount for each square kilometre."""

from dataclasses import dataclass
from functools import cached_property

import ee

from gee_drought.core.errors import DroughtError
from gee_drought.core.grid import Grid, service_crs
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.exports import Export, image_export
from gee_drought.earthengine.identity import Identity
from gee_drought.earthengine.images import placement
from gee_drought.earthengine.shape_sums import Summand
from gee_drought.sources.catalog import LAND_COVER
from gee_drought.sources.composites import (
    STAGE_FACTOR,
    area_mean,
    averaged,
    in_blocks,
    is_fine,
    on_own_grid,
    pixels_per_cell,
    screened,
)
from gee_drought.sources.listing import inspect
from gee_drought.sources.resolved import ResolvedSource
from gee_drought.sources.source import Source
from gee_drought.sources.static import land_cover_image, nearest_year

GHSL = Source(
    "JRC/GHSL/P2023A/GHS_POP",
    "population_count",
    cadence="static",
    credit="Population: GHS-POP R2023A, European Commission, Joint Research Centre",
)
GHSL_YEAR = 2025
COVERS = ("cropland", "grassland")
HECTARES_PER_KM2 = 100
FOLDER = "exposure"
# People are first averaged in blocks of their own pixels, where a cell is at least so many blocks wide.
BLOCKS_PER_CELL = 3


@dataclass(frozen=True)
class ExposureSources:
    population: Source | None
    population_year: int | None
    land_cover: Source | None
    land_cover_year: int


class ExposureLayers:
    def __init__(self, connection: Connection, grid: Grid, given: ExposureSources) -> None:
        self.connection, self.grid, self.given = connection, grid, given
        named = {"population": given.population, "landcover": given.land_cover}
        self.sources = inspect(connection, {name: source for name, source in named.items() if source})
        self.people = self.sources.get("population")
        if self.people:
            self._check_people(self.people)

    @property
    def credits(self) -> list[str]:
        return [source.product.credit for source in self.sources.values()]

    @property
    def names(self) -> list[str]:
        return [name for each in self.summands for name in each.bands]

    @cached_property
    def summands(self) -> list[Summand]:
        """The people and the hectares in each pixel of their own sources."""
        summands = [self._summand(self.counts, ["people"], self.people)] if self.people else []
        if cover := self.sources.get("landcover"):
            hectares = self._is_cover(cover).unmask(0, False).multiply(ee.Image.pixelArea().divide(1e4))
            summands.append(self._summand(hectares, [f"{name}_ha" for name in COVERS], cover))
        return summands

    @cached_property
    def counts(self) -> ee.Image:
        """People in each of the raster's own pixels. Negative numbers are its codes for no data."""
        source, year = self.people, self.given.population_year
        assert source
        if year and source.is_collection:
            raw = source.of_year(year).select([source.layer.band]).mosaic()
        else:
            raw = source.image()
        return screened(raw, source.layer).toDouble().max(0).unmask(0, False)

    @cached_property
    def export(self) -> Export:
        bands = [self._density(self.people)] if self.people else []
        if cover := self.sources.get("landcover"):
            bands.append(self._hectares(cover))
        image = ee.Image.cat(bands).unmask(0, False).toFloat().rename(self.names)
        reads = max(pixels_per_cell(self._as_averaged(source), self.grid) for source in self.sources.values())
        asset = self.asset("layers", image, self.grid)
        return image_export(asset, lambda: image, self.grid, bands=len(self.names), pixels_per_cell=reads)

    def asset(self, label: str, content: ee.ComputedObject, *more: object) -> str:
        years = {"population": self.given.population_year, "landcover": self.given.land_cover_year}
        versions = [_version(source, years[name]) for name, source in self.sources.items()]
        formula = Identity(content, self.sources).formula
        return f"{self.connection.asset_root}/{FOLDER}/{label}-{fingerprint(formula, versions, *more)}"

    def _summand(self, image: ee.Image, bands: list[str], source: ResolvedSource) -> Summand:
        if not source.has_own_grid:
            return Summand(image, bands, placement(self.grid), (self.grid.cell_metres / 1000) ** 2)
        own_grid = {"crs": service_crs(source.crs), "crsTransform": list(source.transform)}
        return Summand(image, bands, own_grid, (source.metres / 1000) ** 2)

    def _check_people(self, source: ResolvedSource) -> None:
        year = self.given.population_year
        if not source.has_own_grid:
            raise DroughtError(f"The population {source.label} has no grid of its own. Give the raster as it was made.")
        if year and source.is_collection and not self.connection.value(source.of_year(year).size()):
            raise DroughtError(
                f"The population {source.label} has no image of {year}. Set population_year to one of its own."
            )

    def _as_averaged(self, source: ResolvedSource) -> ResolvedSource:
        """The population with the grid of its blocks, where it has them."""
        if source is not self.people or self.grid.cell_metres < BLOCKS_PER_CELL * STAGE_FACTOR * source.metres:
            return source
        return in_blocks(source)

    def _density(self, source: ResolvedSource) -> ee.Image:
        """A mean of counts is no count, but a mean of densities is a density."""
        density = on_own_grid(self.counts.divide(ee.Image.pixelArea()).multiply(1e6), source)
        blocks = self._as_averaged(source)
        if blocks is not source:
            density = on_own_grid(averaged(density), blocks)
        return area_mean(density, blocks, self.grid) if source.metres < self.grid.cell_metres else density

    def _is_cover(self, source: ResolvedSource) -> ee.Image:
        codes = screened(land_cover_image(source, self.given.land_cover_year), source.layer)
        members = [list(LAND_COVER[cover]) for cover in COVERS]
        is_cover = ee.Image.cat([codes.eq(ee.Image.constant(each)).reduce(ee.Reducer.max()) for each in members])
        return is_cover.rename(list(COVERS))

    def _hectares(self, source: ResolvedSource) -> ee.Image:
        is_cover = self._is_cover(source).unmask(0, False)
        shares = area_mean(is_cover, source, self.grid) if is_fine(source, self.grid) else is_cover
        return shares.multiply(HECTARES_PER_KM2)


def _version(source: ResolvedSource, wanted_year: int | None) -> str:
    """Of the year that is read, so that a source which gains a year remakes nothing."""
    year = nearest_year(source, wanted_year) if wanted_year else None
    return source.version(Months.parse(f"{year}-01:{year}-12") if year else None)
