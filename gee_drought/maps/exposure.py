"""People and hectares by drought class and zone.

They are counted once for each of the region's `Pieces`, on their source's own grid. A month's map then only says in
which class each cell is. So nobody moves to another cell, and zones that tile the region add up to it in every class.
"""

from functools import cached_property, partial

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import CLASS_NAMES, drought_class
from gee_drought.core.errors import DroughtError
from gee_drought.core.progress import log
from gee_drought.earthengine import shape_sums, tasks
from gee_drought.earthengine.exports import Export, table_export
from gee_drought.earthengine.pixels import read_all
from gee_drought.earthengine.shape_sums import Summand
from gee_drought.earthengine.tiling import FIRST_TILE_SCALE
from gee_drought.maps.backends import in_chunks
from gee_drought.maps.maps import Maps
from gee_drought.maps.pieces import Pieces
from gee_drought.predictors.predictors import Predictors
from gee_drought.sources.catalog import LAND_COVER_SOURCE
from gee_drought.sources.exposure import GHSL, GHSL_YEAR, ExposureLayers, ExposureSources
from gee_drought.sources.source import Source

UNMAPPED = "unmapped"
"""Those on cells without a map, such as a coast that a source lacks."""
# The server takes a pixel's share in steps of 1/256, which tells in a piece that is no larger than so many pixels.
FEW_PIXELS = 4


def class_names(maps: Maps) -> list[str]:
    return [*CLASS_NAMES, *(["dry_season"] if maps.about.quantity.hides_dry_season else []), UNMAPPED]


def classes_of(maps: Maps) -> NDArray:
    """By month, row and column: the position of each cell's class in `class_names`."""
    thresholds, names = maps.about.fixed_thresholds, class_names(maps)
    values = maps.layers("spei" if thresholds else "drought_class")
    classes = np.where(
        np.isnan(values), names.index(UNMAPPED), drought_class(values, thresholds) if thresholds else values
    )
    if "dry_season" in names:
        classes[maps.layers("dry_season") == 1] = names.index("dry_season")
    return classes.astype(np.int8)


class Exposure:
    """The people, and the hectares of cropland and grassland, in a region's zones.

    The first table starts a few batch tasks, which count them once. Each is counted if there is a source for it.

    Parameters
    ----------
    predictors
        They give the region, and any land cover. Without one, MODIS is taken.
    population
        A `Source` of people in each pixel, with `cadence="static"`. By default, GHSL.
    population_year
        Of a source that has several. For GHSL the default is 2025.
    people, hectares
        False leaves that count out.

    Examples
    --------
    >>> import gee_drought as gd
    >>> table = gd.Exposure(predictors).table(model.predict("2018-07"))  # as in the example of DroughtModel
    >>> table.columns.tolist()
    ['month', 'zone', 'class', 'people', 'cropland_ha', 'grassland_ha']
    """

    def __init__(
        self,
        predictors: Predictors,
        population: Source | None = None,
        *,
        population_year: int | None = None,
        people: bool | None = None,
        hectares: bool | None = None,
    ) -> None:
        if not isinstance(predictors, Predictors):
            raise DroughtError(f"Exposure takes Predictors first, and not {type(predictors).__name__}.")
        self.connection, self.region = predictors.connection, predictors.region
        has_catalog = self.connection.has_catalog
        of_people = population or (GHSL if has_catalog else None)
        of_land = predictors.sources.get("landcover") or (Source(LAND_COVER_SOURCE) if has_catalog else None)
        if (people and not of_people) or (hectares and not of_land):
            raise DroughtError(
                "The offline engine has no catalog. To count people, give a population; "
                "for hectares, give a source of landcover."
            )
        self._sources = ExposureSources(
            population=None if people is False else of_people,
            population_year=population_year or (None if population else GHSL_YEAR),
            land_cover=None if hectares is False else of_land,
            land_cover_year=predictors.land_cover_year,
        )

    def __bool__(self) -> bool:
        return bool(self._sources.population or self._sources.land_cover)

    @cached_property
    def layers(self) -> ExposureLayers:
        """The counts on the region's grid."""
        return ExposureLayers(self.connection, self.region.grid, self._sources)

    @cached_property
    def exports(self) -> list[Export]:
        """Those that store the counts."""
        return [self.layers.export, *self._counts]

    def table(self, maps: Maps) -> pd.DataFrame:
        """Count them by drought class.

        Parameters
        ----------
        maps
            On the grid of the predictors.

        Returns
        -------
        pandas.DataFrame
            The lines of exposure.csv: one for each month, zone and class.
        """
        if not self:
            raise DroughtError("There is nothing to count. Give a population, or a source of landcover.")
        if (
            not maps.grid.has_cells_of(self.region.grid)
            or maps.about.quantity.name not in maps.bands
            or maps.about.lead
        ):
            raise DroughtError(f"{maps} are no maps of drought on the grid of these predictors, so nobody is counted.")
        months = maps.months
        sums: dict[str, list[NDArray]] = {name: [] for name in self._amounts}
        for chunk in in_chunks(months, maps.grid):
            for classes in classes_of(maps.select(list(chunk))):
                for name, amounts in self._amounts.items():
                    sums[name].append(self._pieces.by_zone_and_class(amounts, classes, len(class_names(maps))))
        labels = [list(map(str, months)), list(self.region.whole_and_zones), class_names(maps)]
        columns = {name: np.round(each, 1).ravel() for name, each in sums.items()}
        return pd.DataFrame(columns, pd.MultiIndex.from_product(labels, names=["month", "zone", "class"])).reset_index()

    @cached_property
    def _pieces(self) -> Pieces:
        return Pieces.of(self.region)

    @cached_property
    def _amounts(self) -> dict[str, NDArray]:
        """For each layer, what lies in each of the pieces' cells."""
        tasks.require(self.connection, self.exports)
        pieces, names = self._pieces, self.layers.names
        per_km2 = read_all(self.connection, ee.Image(self.layers.export.target), len(names), self.region.grid)
        even = {name: each.ravel()[pieces.cells] * pieces.km2 for name, each in zip(names, per_km2, strict=True)}
        amounts = {
            name: self._spread(counted, even[name])
            for summand in self.layers.summands
            for name, counted in zip(summand.bands, self._counted(summand), strict=True)
        }
        if "people" in amounts:
            self._check_people(pieces.of_zones @ pieces.totals(amounts["people"]))
        return amounts

    def _counted(self, summand: Summand) -> NDArray:
        """By band and piece. NaN for a piece that is too small a part of a pixel for the server to count."""
        tables = [shape_sums.columns(ee.FeatureCollection(export.target), summand) for export in self._counts]
        positions, km2, *sums = np.hstack(list(self.connection.each(self.connection.value, tables)))
        numbers = positions.astype(int)
        true_km2 = self._pieces.totals(self._pieces.km2)[numbers]
        counted = np.full((len(sums), len(self._pieces.shapes)), np.nan)
        counted[:, numbers] = sums * np.where(true_km2 < FEW_PIXELS * summand.pixel_km2, true_km2 / km2, 1)
        return counted

    def _spread(self, counted: NDArray, even: NDArray) -> NDArray:
        """Each piece's count over its cells. `even` is what they would hold if each cell were alike throughout."""
        pieces = self._pieces
        expected = pieces.totals(even)
        weights = np.where(expected[pieces.owners] > 0, even, pieces.km2)
        return weights * (np.where(np.isnan(counted), expected, counted) / pieces.totals(weights))[pieces.owners]

    def _check_people(self, by_zone: NDArray) -> None:
        people = self.layers.people
        assert people
        if not by_zone[0] and people.is_file:
            raise DroughtError(
                f"The population {people.label} has nobody in the region. "
                f"It covers {people.extent}. Check the file and its CRS."
            )
        empty = [name for name, count in zip(self.region.whole_and_zones, by_zone, strict=True) if not count]
        if empty and self.layers.given.population is not GHSL:
            log.warning(
                f"The population has nobody in {len(empty)} zone(s), such as {empty[0]}. "
                f"Check that {people.label} covers the whole region."
            )

    @cached_property
    def _counts(self) -> list[Export]:
        """Tables of the people and the hectares in each piece."""
        shapes, exports = self._pieces.shapes, []
        for positions in shape_sums.batches(shapes):
            pieces = shape_sums.shape_table(shapes, positions, self.region.grid)
            table = partial(shape_sums.summed, pieces, self.layers.summands)
            exports.append(table_export(self.layers.asset("people", table(FIRST_TILE_SCALE)), table))
        return exports


def exposure_of(given: Exposure | bool, predictors: Predictors) -> Exposure | None:
    """From the option `exposure`. None where there is nothing to count."""
    if not isinstance(given, Exposure | bool):
        raise DroughtError(f"exposure is an Exposure, True or False, and not {given!r}.")
    return (Exposure(predictors) if given is True else given) or None
