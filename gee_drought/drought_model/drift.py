"""A model must be fed the features that it learnt from. A few training rows are kept to check that."""

from dataclasses import dataclass, field
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.drought_model.samples import Samples
from gee_drought.earthengine.identity import identity_of
from gee_drought.predictors.map_screening import MapScreening
from gee_drought.predictors.snapshot import Snapshot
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
class DriftCheck:
    months: str
    cells: list[list[int]]
    formula: str
    images: str
    values: list[list[list[float]]]
    """By month, cell and feature."""
    release: str = ""
    features: list[str] = field(default_factory=list)
    """Earlier formats do not name them, and mean all of the model's."""

    @classmethod
    def of(cls, samples: Samples, stack: Stack, trained: Months, usable: NDArray) -> "DriftCheck":
        """From the last training months at a few of the `usable` stations."""
        snapshot, months = samples.snapshot, Months(trained.last - MONTHS + 1, trained.last).within(trained)
        chosen = np.flatnonzero(usable)[:: max(1, usable.sum() // STATIONS)][:STATIONS]
        in_months = samples.at_stations(stack.names)[samples.months.index.isin(months.index)]
        cells, values = samples.cells[chosen].tolist(), in_months[:, chosen].astype(float).tolist()
        formula = identity_of(stack.for_models, snapshot.versioned).formula
        images = _images(snapshot, stack, months)
        return cls(f"{months.first}:{months.last}", cells, formula, images, values, RELEASE, stack.names)

    def require_unchanged(self, snapshot: Snapshot, stack: Stack, remedy: str) -> None:
        """The graph alone would not do: it changes with releases that leave every value as it was."""
        months = Months.parse(self.months)
        is_revised = _images(snapshot, stack, months) != self.images
        if not is_revised and identity_of(stack.for_models, snapshot.versioned).formula == self.formula:
            return
        if not all(source.span.covers(months) for source in stack.sources):
            return  # The sources now hold recent months only, so there is nothing to compare.
        # Where the screening leaves a month out, the features differ for that reason alone.
        screening = MapScreening(snapshot, stack)
        screening.table(months)
        is_sound = np.array([not screening.caveats(month) for month in months])
        if not is_sound.any():
            return
        then, now = np.array(self.values, float)[is_sound], _pull(snapshot, stack, months, self.cells)[is_sound]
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


def _images(snapshot: Snapshot, stack: Stack, months: Months) -> str:
    """Land cover and terrain are left out, because the model keeps its own copies of those."""
    versions = {source.variable: source.version(months.with_earlier(stack.months_back)) for source in stack.sources}
    for variable in {variable for each in stack.features for variable in each.variables} - versions.keys():
        if not snapshot.listed[variable].measured.is_ours:
            versions[variable] = snapshot.listed[variable].version(None)
    return fingerprint(versions | {name: each.version(None) for name, each in snapshot.formulas.items()})


def _pull(snapshot: Snapshot, stack: Stack, months: Months, cells: list[list[int]]) -> np.ndarray:
    stack.store_months(months)
    values = snapshot.sampler.pull(
        stack.for_models, stack.names, months, np.array(cells), months_back=stack.months_back
    )
    return values.astype(float)
