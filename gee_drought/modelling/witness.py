"""A model must be fed the features that it learnt from. A few training rows stand witness to those."""

from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.earthengine.identity import identity_of
from gee_drought.predictors.holdings import Holdings
from gee_drought.predictors.map_screening import MapScreening
from gee_drought.predictors.stack import Stack

RELEASE = version("gee-drought")
MONTHS, STATIONS = 36, 8
# As a share of a feature's standard deviation. Another release of a library changes values by far less.
TOLERANCE = 0.01
# Producers revise a month now and then, and the model's baseline stays as it is. A new product changes them all.
MOST_REVISED_SHARE = 0.5
# Of the values. A release may change how a cell beside a gap or a coast is interpolated.
MOST_UPGRADED_SHARE = 0.25


@dataclass(frozen=True)
class Witness:
    months: str
    cells: list[list[int]]
    formula: str
    images: str
    values: list[list[list[float]]]
    """By month, cell and feature."""
    release: str = ""

    @classmethod
    def of(cls, holdings: Holdings, stack: Stack, trained: Months, all_cells: list[list[int]]) -> "Witness":
        months = Months(trained.last - MONTHS + 1, trained.last).within(trained)
        cells = all_cells[:: max(1, len(all_cells) // STATIONS)][:STATIONS]
        values = _pull(holdings, stack, months, cells).tolist()
        formula = identity_of(stack.for_models, holdings.versioned).formula
        return cls(f"{months.first}:{months.last}", cells, formula, _images(holdings, stack, months), values, RELEASE)

    def require_unchanged(self, holdings: Holdings, stack: Stack, remedy: str) -> None:
        """The graph alone would not do: it changes with releases that leave every value as it was."""
        months = Months.parse(self.months)
        is_revised = _images(holdings, stack, months) != self.images
        if not is_revised and identity_of(stack.for_models, holdings.versioned).formula == self.formula:
            return
        if not all(feed.span.covers(months) for feed in stack.feeds):
            return  # The sources now hold recent months only, so there is nothing to compare.
        # Where the screening leaves a month out, the features differ for that reason alone.
        screening = MapScreening(holdings, stack)
        screening.table(months)
        is_sound = np.array([not screening.caveats(month) for month in months])
        if not is_sound.any():
            return
        then, now = np.array(self.values, float)[is_sound], _pull(holdings, stack, months, self.cells)[is_sound]
        spread = np.nan_to_num(np.ma.masked_invalid(then).std(axis=(0, 1)).filled(0))
        differs = np.abs(now - then) > TOLERANCE * spread + 1e-6
        is_changed = differs.any(axis=1).mean(axis=0) > (MOST_REVISED_SHARE if is_revised else 0)
        if self.release != RELEASE:
            is_changed &= differs.mean(axis=(0, 1)) > MOST_UPGRADED_SHARE
        if len(changed := np.array(stack.names)[is_changed]):
            cause = "their source has been replaced" if is_revised else "their formula, unit or baseline changed"
            raise DroughtError(
                f"The features {', '.join(changed)} no longer have the values that the model learnt from: "
                f"{cause}. {remedy}"
            )


def _images(holdings: Holdings, stack: Stack, months: Months) -> str:
    """Land cover and terrain are left out, because the model keeps its own copies of those."""
    versions = {feed.variable: feed.version(months.with_earlier(stack.reach)) for feed in stack.feeds}
    for variable in {variable for each in stack.features for variable in each.variables} - versions.keys():
        if not holdings.listed[variable].measured.is_ours:
            versions[variable] = holdings.listed[variable].version(None)
    return fingerprint(versions | {name: each.version(None) for name, each in holdings.formulas.items()})


def _pull(holdings: Holdings, stack: Stack, months: Months, cells: list[list[int]]) -> np.ndarray:
    stack.store_months(months)
    values = holdings.sampler.pull(stack.for_models, stack.names, months, np.array(cells), reach=stack.reach)
    return values.astype(float)
