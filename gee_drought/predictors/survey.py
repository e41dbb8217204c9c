"""Looking at a few cells spread over the region, to learn cheaply whether an image has values and of what size."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.months import Months
from gee_drought.earthengine.identity import Identity, identity_of
from gee_drought.earthengine.sampling import CHUNK_MONTHS, Sampler
from gee_drought.predictors.catalog import Layer
from gee_drought.predictors.feeds import Feed
from gee_drought.predictors.stored_months import StoredMonths

CELLS = 48
# One band that needs no compositing is far lighter than the features, so a request takes more months of it.
LIGHT_CHUNK_MONTHS = 96


def spread_cells(inside: NDArray, count: int = CELLS) -> NDArray:
    """Row and column of some of the cells that are `inside`, always the same ones."""
    positions = np.flatnonzero(inside)
    chosen = np.random.default_rng(0).choice(positions, min(count, len(positions)), replace=False)
    return np.column_stack(np.unravel_index(np.sort(chosen), inside.shape))


@dataclass(frozen=True)
class Survey:
    sampler: Sampler
    stored_months: StoredMonths
    cells: NDArray
    identities: dict[tuple[str, Layer], Identity] = field(default_factory=dict)
    """Of the sources' graphs, which take longer to build than a cached chunk takes to read."""

    def values(self, feed: Feed, months: Months, label: str = "") -> pd.DataFrame:
        """A source's monthly values, by month and cell. Only the months that are not stored read its own images."""
        imager, parts = partial(self.stored_months.image, feed), [np.empty((0, len(self.cells), 1))]
        if (known_as := (feed.variable, feed.layer)) not in self.identities:
            self.identities[known_as] = identity_of(imager, self.sampler.feeds)
        pull = partial(self.sampler.pull, imager, ["value"], label=label, identity=self.identities[known_as])
        for run, is_light in self.stored_months.split(feed, months):
            chunk_months = LIGHT_CHUNK_MONTHS if is_light else CHUNK_MONTHS
            parts.append(pull(run, self.cells, chunk_months=chunk_months))
        return pd.DataFrame(np.concatenate(parts)[..., 0], months.index)

    def unscreened(self, feed: Feed, months: Months) -> pd.DataFrame:
        """The same with the values that lie outside the variable's range."""
        return self.values(replace(feed, layer=replace(feed.layer, valid=None)), months)
