"""Everything that features read: the sources, and the assets that were computed from them once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import ee
import pandas as pd

from gee_drought.core.classes import LEAST_RAIN_MM
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months, stands_for_any
from gee_drought.core.verdicts import CUSHION_MM
from gee_drought.earthengine.classifiers import predict, stored_trees
from gee_drought.earthengine.images import by_month, is_masked
from gee_drought.earthengine.tiling import FIRST_TILE_SCALE
from gee_drought.predictors import baseline, edges, water_balance
from gee_drought.predictors.baseline import Series
from gee_drought.predictors.source_screening import SourceScreening
from gee_drought.sources.catalog import GROUND_INPUTS, TEMPERATURE, VARIABLES
from gee_drought.sources.faults import Withheld
from gee_drought.sources.resolved import ALIGNED_CELLS, ResolvedSource
from gee_drought.sources.stored_months import StoredMonths

GROUND = "ground_temperature"


@dataclass
class Stored:
    """Asset ids. Each ends in a fingerprint of what determines its content."""

    land: str = ""
    terrain: str = ""
    baselines: dict[str, str] = field(default_factory=dict)
    ground_forest: list[str] = field(default_factory=list)
    """The tables of the forest that reconstructs LST; empty where LST is used as observed."""
    edges: dict[str, list[str]] = field(default_factory=dict)
    """For a vegetation index: its table of edges, and that table's first and last month."""
    least_rain_mm: float = LEAST_RAIN_MM
    aligned_cells: float = ALIGNED_CELLS
    """These two say how the baselines read the sources. The months that they judge must be read alike."""

    @property
    def assets(self) -> list[str]:
        tables = [table for table, _, _ in self.edges.values()]
        return list(filter(None, [self.land, self.terrain, *self.baselines.values(), *self.ground_forest, *tables]))


@dataclass
class Inputs:
    grid: Grid
    sources: dict[str, ResolvedSource]
    stored_months: StoredMonths
    stored: Stored
    screening: SourceScreening | None

    def resolve(self, variable: str) -> str:
        return GROUND if variable == "lst" and self.stored.ground_forest else variable

    def is_rain(self, variable: str) -> bool:
        return variable in self.sources and self.sources[variable].is_rain

    def origins(self, variable: str) -> tuple[str, ...]:
        """The sources behind a variable."""
        if variable.endswith(water_balance.SUFFIX):
            return variable.removesuffix(water_balance.SUFFIX), TEMPERATURE
        return GROUND_INPUTS if variable == GROUND else (variable,)

    def record(self, variable: str) -> Months:
        spans = [self.sources[origin].span for origin in self.origins(variable)]
        return Months(max(span.first for span in spans), min(span.last for span in spans))

    def stand_ins(self, variable: str) -> list[str]:
        """The other sources of rain that can take the place of this one. Each needs its normals."""
        others = self.screening.other_rains(variable) if self.screening else []
        return [name for name in others if name in self.stored.baselines]

    def stood_in_for(self, variable: str, months: Months) -> dict[str, list[pd.Period]]:
        """By stand-in, the months in which it fills what this source lacks."""
        if not self.screening or not self.stand_ins(variable):
            return {}
        # The graph that stands for any month must name all that a month can be made from.
        if stands_for_any(months):
            return {name: [] for name in self.stand_ins(variable)}
        lacking = self.screening.unsound(variable, months)
        filled = {
            name: [month for month in lacking if self.screening.is_sound(name, month)]
            for name in self.stand_ins(variable)
        }
        return {name: chosen for name, chosen in filled.items() if chosen}

    def observe(self, variable: str, date: ee.Date, months: Months) -> ee.Image:
        """One of `months`, which are all that the request reads. What the screening withholds is masked."""
        if variable == GROUND:
            estimate = predict(self.ground_inputs(date, months), stored_trees(self.stored.ground_forest))
            return estimate.toFloat().rename("value")
        withheld = self.screening.withheld(variable, months) if self.screening else {}
        image = self._without(withheld, variable, date, months)
        if self.is_rain(variable) and self.sources[variable].product.shore_pixels and variable in self.stored.baselines:
            # A model of release 0.7.0 has no normals on the coast, and would take any rain there for usual.
            return image.updateMask(is_masked(self.statistic(variable, date, 1, "mean")).Not())
        return image

    def sound(self, variable: str, date: ee.Date, months: Months) -> ee.Image:
        """As `observe`, for a baseline. Every final map rests on that, so it never holds a doubted month."""
        if variable == GROUND:
            return self.observe(variable, date, months)
        unsound = self.screening.unsound(variable, months) if self.screening else {}
        return self._without({month: each.withheld for month, each in unsound.items()}, variable, date, months)

    def completed(self, variable: str, date: ee.Date, months: Months) -> ee.Image:
        """As `observe`. Where rain is lacking, another source's share of its own normal stands in."""
        image = self.observe(variable, date, months)
        for other, chosen in self.stood_in_for(variable, months).items():
            own, theirs = (self.statistic(name, date, 1, "mean").add(CUSHION_MM) for name in (variable, other))
            scaled = self.observe(other, date, months).multiply(own).divide(theirs).toFloat()
            image = image.unmask(scaled.updateMask(by_month(dict.fromkeys(chosen, 1), 0, date, months)), False)
        return image

    def _without(
        self, withheld: Mapping[pd.Period, Withheld], variable: str, date: ee.Date, months: Months
    ) -> ee.Image:
        image = self.stored_months.image(self.sources[variable], date, months)
        floors = {month: each.value for month, each in withheld.items() if each != Withheld.NOTHING}
        if floors:
            image = image.updateMask(image.gt(by_month(floors, Withheld.NOTHING.value, date, months)))
        if self.is_rain(variable) and self.stored.least_rain_mm:
            image = image.multiply(image.gte(self.stored.least_rain_mm)).toFloat()
        return image

    def statistic(self, variable: str, date: ee.Date, window: int, name: str) -> ee.Image:
        return baseline.statistic(ee.Image(self.stored.baselines[variable]), date, window, name)

    def series(self, variable: str, months: Months) -> Series:
        return Series(
            self.is_rain(variable),
            months,
            lambda date: self.completed(variable, date, months),
            lambda date: self.statistic(variable, date, 1, "mean"),
        )

    def ground_inputs(self, date: ee.Date, months: Months) -> ee.Image:
        """The 13 bands from which LST is reconstructed, with no gaps."""
        views = [
            self.observe(name, date, months)
            .unmask(self.statistic(name, date, 1, "mean"), False)
            .unmask(VARIABLES[name].neutral, False)
            for name in GROUND_INPUTS
        ]
        elevation = ee.Image(self.stored.terrain).select("elevation").unmask(0, False)
        return ee.Image.cat([*views, elevation]).toFloat().rename([*GROUND_INPUTS, "elevation"])

    def land(self) -> ee.Image:
        """1 where a map has values. Without land cover, water is where no land product has a normal."""
        land = ee.Image(self.stored.land).select("land")
        # A variable of the user's own, such as snow, may be missing on land too.
        measured = {name: self.sources[name].measured for name in sorted(self.stored.baselines) if name in self.sources}
        over_land = [name for name, variable in measured.items() if variable.is_ours and not variable.is_rain]
        if "landcover" in self.sources or not over_land:
            return land
        normals = ee.Image.cat([ee.Image(self.stored.baselines[name]).select("m.._w1_mean") for name in over_land])
        return land.And(normals.mask().gt(0).unmask(0, False).reduce(ee.Reducer.sum()).gt(0))

    def fit_edges(self, index: str, date: ee.Date, months: Months, tile_scale: int = FIRST_TILE_SCALE) -> ee.List:
        """From observed cells only: a filled one says nothing about this month."""
        lst = self.observe(self.resolve("lst"), date, months).updateMask(self.land())
        return edges.fit_edges(lst, self.observe(index, date, months).toDouble(), self.grid, tile_scale)

    def edges(self, index: str, date: ee.Date, months: Months) -> ee.List:
        """Stored edges where the table has all of `months`; otherwise fitted within the request."""
        table, *span = self.stored.edges.get(index, [""])
        if not table or not Months.parse(":".join(span)).covers(months):
            return self.fit_edges(index, date, months)
        row: Any = ee.FeatureCollection(table).filter(ee.Filter.eq("month", date.format("yyyy-MM"))).first()
        return ee.List([row.get(name) for name in edges.COEFFICIENTS])
