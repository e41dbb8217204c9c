"""Exporting, once, what is costly and fixed: land, terrain, baselines, the LST forest and the TVDI edges."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import ee
import pandas as pd
import shapely

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import ANY_MONTH, ANY_YEAR, Months
from gee_drought.core.naming import fingerprint
from gee_drought.earthengine import tasks
from gee_drought.earthengine.exports import Export, image_export, monthly_table_export, part_id, table_row
from gee_drought.earthengine.identity import Identity
from gee_drought.earthengine.images import over_months
from gee_drought.earthengine.outlines import cell_shapes, to_ee
from gee_drought.earthengine.region import Region
from gee_drought.earthengine.tiling import FIRST_TILE_SCALE
from gee_drought.predictors import baseline, edges, water_balance
from gee_drought.predictors.baseline import BaselinePeriod
from gee_drought.predictors.features import Feature
from gee_drought.predictors.inputs import GROUND, Inputs, Stored
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.predictors.stack import Stack, balances_read, windows_read
from gee_drought.sources import static
from gee_drought.sources.catalog import GROUND_INPUTS, TEMPERATURE
from gee_drought.sources.composites import pixels_per_cell
from gee_drought.sources.stored_months import Wanted


class LstForest(Protocol):
    """A model, fitted on stations, whose estimate of ground temperature is used in place of LST."""

    @property
    def last_month(self) -> pd.Period: ...

    @property
    def months(self) -> Months: ...

    @property
    def stations(self) -> Collection[str]: ...

    def store(self, snapshot: Snapshot, inputs: Inputs) -> list[str]:
        """Fit it, and return the tables that hold its trees."""


class Settings(Protocol):
    """What `Predictors` were given."""

    features: list[Feature]
    baseline: BaselinePeriod
    lst_forest: LstForest | None

    @property
    def land_cover_year(self) -> int: ...


class Plan(NamedTuple):
    """What some features need before any month can be computed."""

    windows: dict[str, set[int]]
    """Of the baselines of the sources."""
    balances: dict[str, set[int]]
    """Likewise of the water balances, by source of rain."""
    rebuilt: set[int] | None
    """The windows of reconstructed LST, where that is used."""
    exports: list[Export]
    """Land, terrain and those baselines."""


class Preparation:
    def __init__(self, snapshot: Snapshot, settings: Settings) -> None:
        self.snapshot, self.settings = snapshot, settings
        self.connection, self.grid = snapshot.connection, snapshot.region.grid
        self.inputs = snapshot.inputs(Stored(), screened=False)

    def stack(self, features: Sequence[Feature], months: Months, what: str) -> Stack:
        """These features, with their assets in place. The sources must cover `months`, which messages call `what`."""
        inputs, lst_forest = self.inputs, self.settings.lst_forest
        Stack(inputs, features).require(months, what)
        plan = self.plan(features)
        inputs.stored_months.require(self.reads(plan, features, months))
        # The screening reads the months that are now stored. A baseline that loses one of them gets another name.
        inputs.screening = self.snapshot.screening
        baseline_months = {name: self._baseline_reads(name, max(lengths)) for name, lengths in plan.windows.items()}
        if any(inputs.screening.unsound(name, read) for name, read in baseline_months.items()):
            plan = self.plan(features)
        tasks.require(self.connection, plan.exports)
        inputs.screening.announce(baseline_months)
        inputs.screening.announce(Stack(inputs, features).screened_months(months))
        if plan.rebuilt and lst_forest:
            inputs.stored.ground_forest = lst_forest.store(self.snapshot, inputs)
            Stack(inputs, features).require(months, what)
            tasks.require(self.connection, [self._baseline(GROUND, plan.rebuilt)])
        if len(months) > 1:
            tasks.require(self.connection, [self._edges(index, months) for index in edge_indexes(features)])
        return Stack(inputs, features)

    def plan(self, features: Sequence[Feature]) -> Plan:
        """The windows of the usual features are included, so that one baseline serves them and any single feature."""
        windows = windows_read(features, self.inputs.sources)
        for variable, lengths in windows_read(self.settings.features, self.inputs.sources).items():
            if variable in windows:
                windows[variable] |= lengths
        rebuilt = windows.pop("lst") if self.settings.lst_forest and "lst" in windows else None
        if rebuilt:
            windows = {variable: {1} for variable in GROUND_INPUTS} | windows
        exports = [self._land(), *(self._baseline(variable, lengths) for variable, lengths in windows.items())]
        usual = balances_read(self.settings.features)
        balances = {rain: lengths | usual.get(rain, set()) for rain, lengths in balances_read(features).items()}
        exports += [self._balance_baseline(rain, lengths) for rain, lengths in balances.items()]
        if rebuilt or any("elevation" in each.variables for each in features):
            exports.append(self._terrain())
        return Plan(windows, balances, rebuilt, exports)

    def reads(self, plan: Plan, features: Sequence[Feature], months: Months) -> Wanted:
        """What the features of these months, their baselines and the screening read of each source."""
        inputs = self.inputs
        read = Stack(inputs, features).reads(months)
        for variable, lengths in plan.windows.items():
            read.setdefault(inputs.sources[variable], []).append(self._baseline_reads(variable, max(lengths)))
        if plan.rebuilt and self.settings.lst_forest:
            longest = max(plan.rebuilt)
            spans = [
                months.with_earlier(longest - 1),
                self.settings.lst_forest.months,
                self._baseline_reads(GROUND, longest),
            ]
            for variable in GROUND_INPUTS:
                read.setdefault(inputs.sources[variable], []).extend(spans)
        return read

    def years(self, variable: str, longest: int) -> Months:
        """Those of a variable's baseline."""
        return self.settings.baseline.months_of(variable, self.inputs.record(variable), longest)

    def _baseline_reads(self, variable: str, longest: int) -> Months:
        return self.years(variable, longest).with_earlier(longest - 1)

    def _asset(self, label: str, content: ee.ComputedObject, read: Months | None = None) -> str:
        """`content` is built on the sources themselves, and `read` holds the months that it reads of the dated ones."""
        sources = self.snapshot.versioned if self.inputs.screening else self.inputs.sources
        made_from = Identity(content, sources).over(read)
        return f"{self.connection.asset_root}/{label}-{fingerprint(baseline.FORMAT, self.grid, made_from)}"

    def _land(self) -> Export:
        cover, wanted_year = self.inputs.sources.get("landcover"), self.settings.land_cover_year
        year = cover and static.nearest_year(cover, wanted_year)
        region = self.snapshot.region
        image = _with_islands(static.land_image(region.outline, cover, wanted_year, self.grid), region)
        self.inputs.stored.land = self._asset("land", image, Months.parse(year) if year else None)
        return image_export(
            self.inputs.stored.land,
            lambda: image,
            self.grid,
            bands=2 if cover else 1,
            pixels_per_cell=pixels_per_cell(cover, self.grid) if cover else 1,
            pyramiding={".default": "mode"},
        )

    def _terrain(self) -> Export:
        heights = self.inputs.sources["elevation"]
        image = static.terrain_image(heights, self.grid)
        self.inputs.stored.terrain = self._asset("terrain", image)
        return image_export(
            self.inputs.stored.terrain,
            lambda: image,
            self.grid,
            bands=len(static.TERRAIN_BANDS),
            pixels_per_cell=pixels_per_cell(heights, self.grid),
            pyramiding={"aspect": "sample"},
        )

    def _baseline(self, variable: str, lengths: set[int]) -> Export:
        record, windows, is_rain = self.inputs.record(variable), sorted(lengths), self.inputs.is_rain(variable)
        years, read = self.years(variable, windows[-1]), self._baseline_reads(variable, windows[-1])

        def image(months: Months, only: int | None = None) -> ee.Image:
            observe = partial(self.inputs.sound, variable, months=months)
            return baseline.baseline_image(variable, observe, record, years, windows, is_rain=is_rain, only=only)

        asset = self._asset(f"baseline-{variable}", image(ANY_MONTH), read)
        self.inputs.stored.baselines[variable] = asset
        bands = partial(baseline.band_names, windows, baseline.statistics_of(is_rain))
        return self._by_calendar_month(asset, partial(image, read), bands)

    def _balance_baseline(self, rain: str, lengths: set[int]) -> Export:
        temperature = self.inputs.sources[TEMPERATURE]
        if not temperature.is_in_kelvin:
            raise DroughtError(
                f"{temperature} has no unit, and gridded SPEI needs degrees. "
                "State its unit, or give it under a name of your own."
            )
        name, windows = water_balance.name_of(rain), sorted(lengths)
        years, read = self.years(name, windows[-1]), self._baseline_reads(name, windows[-1])

        def image(months: Months, only: int | None = None) -> ee.Image:
            totals, kelvin = (partial(self.inputs.sound, each, months=months) for each in (rain, TEMPERATURE))
            return water_balance.baseline_image(name, totals, kelvin, self.inputs.record(name), years, windows, only)

        asset = self._asset(f"baseline-{name}", image(ANY_MONTH), read)
        self.inputs.stored.baselines[name] = asset
        return self._by_calendar_month(asset, partial(image, read), partial(water_balance.band_names, windows))

    def _by_calendar_month(
        self, asset: str, image: Callable[[int | None], ee.Image], bands: Callable[[int | None], list[str]]
    ) -> Export:
        """A baseline that is too heavy in any tiles is joined from a part for each calendar month."""

        def export(target: str, only: int | None, **lighter: Any) -> Export:
            return image_export(target, partial(image, only), self.grid, bands=len(bands(only)), **lighter)

        def from_parts() -> list[Export]:
            parts = [export(part_id(self.connection.asset_root, each, asset), each.month) for each in ANY_YEAR]
            joined = ee.Image.cat([ee.Image(part.target) for part in parts]).select(bands(None))
            return [image_export(asset, lambda: joined, self.grid, bands=len(bands(None)), joins=parts)]

        return export(asset, None, in_parts=from_parts)

    def _edges(self, index: str, months: Months) -> Export:
        """Each fit reads the whole region, which no request for a few station pixels should have to."""

        def table(fitted_in: Months, tile_scale: int, read: Months | None = None) -> ee.FeatureCollection:
            def row(date: ee.Date) -> ee.Feature:
                fitted = self.inputs.fit_edges(index, date, read or fitted_in, tile_scale)
                numbers = {name: ee.Number(fitted.get(at)).toDouble() for at, name in enumerate(edges.COEFFICIENTS)}
                return table_row({"month": date.format("yyyy-MM"), **numbers})

            return ee.FeatureCollection(over_months(fitted_in, row))

        asset = self._asset(f"edges-{index}", table(months, FIRST_TILE_SCALE, read=ANY_MONTH), months)
        self.inputs.stored.edges[index] = [asset, str(months.first), str(months.last)]
        return monthly_table_export(asset, table, months, self.connection.asset_root)


def _with_islands(land: ee.Image, region: Region) -> ee.Image:
    """A small island's cells are land, although their centres and most of their area are sea."""
    if not len(region.island_cells):
        return land
    centres = shapely.MultiPolygon(list(cell_shapes(region.grid, region.island_cells, size=0.5)))
    painted = land.select(["land"]).paint(ee.FeatureCollection([ee.Feature(to_ee(centres))]), 1)
    return land.addBands(painted.toByte(), None, True)


def edge_indexes(features: Sequence[Feature]) -> list[str]:
    return sorted(set().union(*(each.edge_indexes for each in features)))
