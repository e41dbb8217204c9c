"""What the sources hold at one moment, and the means to sample them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import ee

from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.core.verdicts import Trusted
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.identity import Versioned
from gee_drought.earthengine.region import Region
from gee_drought.earthengine.sampling import Sampler
from gee_drought.predictors import source_screening
from gee_drought.predictors.baseline import BaselinePeriod
from gee_drought.predictors.features import Feature
from gee_drought.predictors.inputs import Inputs, Stored
from gee_drought.predictors.source_screening import Corroboration, Screened, SourceScreening
from gee_drought.sources.resolved import OwnGraph, ResolvedSource, loads_in, version_of
from gee_drought.sources.static import require_igbp_classes
from gee_drought.sources.stored_months import StoredMonths
from gee_drought.sources.survey import Survey, delivered, spread_cells


@dataclass(frozen=True)
class FormulaAssets:
    """What a user's formula loads by itself. It may read any of their images in any month."""

    graph: OwnGraph
    is_file = False

    @classmethod
    def of(cls, connection: Connection, feature: Feature) -> "FormulaAssets | None":
        image = feature.formula(*[ee.Image(0)] * len(feature.inputs))
        is_loading = isinstance(image, ee.ComputedObject) and any(loads_in(image))
        return cls(OwnGraph.of(connection, image)) if is_loading else None

    @property
    def assets(self) -> list[str]:
        return self.graph.assets

    def version(self, months: Months | None) -> str:
        return self.graph.version(None)


@dataclass(frozen=True, eq=False)
class Snapshot:
    connection: Connection
    region: Region
    listed: Mapping[str, ResolvedSource]
    """The sources as their lists of images show them."""
    formulas: Mapping[str, FormulaAssets]
    """By a name that no variable can have."""
    stored_months: StoredMonths
    normal_years: BaselinePeriod
    trusted: Trusted
    corroboration: Corroboration

    @cached_property
    def version(self) -> str:
        return fingerprint(version_of(self.listed), {name: each.version(None) for name, each in self.formulas.items()})

    def version_in(self, months: Months) -> str:
        """Changes only with the images of these months."""
        read: dict[str, Versioned] = {**self.listed, **self.formulas}
        return fingerprint({name: each.version(months) for name, each in read.items()})

    def inputs(self, stored: Stored, *, screened: bool = True) -> Inputs:
        """Those that are not `screened` read no pixel until their graphs are run, and serve for plans."""
        sources = {
            name: source
            if source.aligned_cells == stored.aligned_cells
            else replace(source, aligned_cells=stored.aligned_cells)
            for name, source in self.sources.items()
        }
        return Inputs(self.region.grid, sources, self.stored_months, stored, self.screening if screened else None)

    @cached_property
    def sources(self) -> dict[str, ResolvedSource]:
        """The sources without the newest months that have not really arrived. It stops at one that cannot be read."""
        if (cover := self.listed.get("landcover")) and not cover.is_catalog:
            require_igbp_classes(self.connection, self.region, cover)
        return delivered(self.listed, self.survey)

    @cached_property
    def screening(self) -> SourceScreening:
        survey = replace(self.survey, cells=spread_cells(self.region.inside, source_screening.CELLS))
        return SourceScreening(self.sources, survey, self.normal_years, self.trusted, self.corroboration)

    @cached_property
    def versioned(self) -> dict[str, Versioned]:
        """What features are made from."""
        screened = {f"screened {name}": Screened(self.screening, source) for name, source in self.sources.items()}
        return {**self.listed, **screened, **self.formulas}

    @cached_property
    def sampler(self) -> Sampler:
        """Of features."""
        return replace(self.survey.sampler, sources=self.versioned)

    @cached_property
    def survey(self) -> Survey:
        """Of the sources as they are delivered."""
        sampler = Sampler(self.connection, self.region.grid, self.connection.cache, self.listed)
        return Survey(sampler, self.stored_months, spread_cells(self.region.inside))
