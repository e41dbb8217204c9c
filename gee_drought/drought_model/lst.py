"""The forest that turns both satellites' views into ground temperature, for use in place of LST."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.drought_model.observations import Observations
from gee_drought.drought_model.rows import station_folds
from gee_drought.earthengine import documents, tasks
from gee_drought.earthengine.classifiers import storable, tree_texts
from gee_drought.earthengine.connection import Connection
from gee_drought.models import registry
from gee_drought.models.base import Fitted, TreeModel
from gee_drought.predictors.inputs import Inputs
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.sources.catalog import GROUND_INPUTS
from gee_drought.stations.stations import Stations

NAMES = [*GROUND_INPUTS, "elevation"]
HELD_OUT_FOLD = 0
KELVIN = 273.15
MIN_ROWS = 100
# The published forest, except for the cap on leaves, without which its text runs to hundreds of MiB.
SETTINGS = {
    "n_estimators": 537,
    "max_depth": 15,
    "max_leaf_nodes": 64,
    "min_samples_leaf": 1,
    "max_features": 1.0,
    "max_samples": 1.0,
}


@dataclass(frozen=True)
class GroundForest:
    """Fitted on `months` at all the stations but one fold. The records are read only when it is needed."""

    read_stations: Callable[[], Stations]
    read_usable: Callable[[], Observations]
    months: Months
    folds: int
    seed: int

    @property
    def last_month(self) -> pd.Period:
        return self.months.last

    @property
    def stations(self) -> pd.Index:
        ids = self.read_usable().sites.index
        return ids[station_folds(ids.isin(self.read_usable().training_only), self.folds, self.seed) != HELD_OUT_FOLD]

    def store(self, snapshot: Snapshot, inputs: Inputs) -> list[str]:
        model = self.train(*self.rows(snapshot, inputs))
        assert isinstance(model, TreeModel)
        return _store(snapshot.connection, storable(tree_texts(model.forests_[0], NAMES)))

    def train(self, views: NDArray, ground: NDArray) -> Fitted:
        return registry.create("random-forest", SETTINGS, self.seed).fit(views, ground)

    def rows(self, snapshot: Snapshot, inputs: Inputs) -> tuple[NDArray, NDArray]:
        """What it learns from, in order of time: the satellites' views, and the ground temperature."""
        ground = self.ground_kelvin().reindex(index=self.months.index, columns=self.stations).to_numpy()
        sites = self.read_usable().sites.loc[self.stations]
        cells = inputs.grid.cells(sites["lon"], sites["lat"])
        label = "Sampling for LST reconstruction"
        sampled = snapshot.sampler.pull(inputs.ground_inputs, NAMES, self.months, cells, label=label)
        known = np.isfinite(ground) & np.isfinite(sampled).all(axis=-1)
        if known.sum() < MIN_ROWS:
            raise DroughtError(
                f"LST reconstruction needs {MIN_ROWS} station-months of ground temperature up to {self.last_month}, "
                f"and there are {known.sum()}. Add records, or do without the reconstruction."
            )
        return sampled[known], ground[known]

    def ground_kelvin(self) -> pd.DataFrame:
        """What the stations measured, by month and station."""
        records = self.read_stations()
        if "ground_temp_c" not in records.monthly:
            raise DroughtError(
                "LST reconstruction needs ground temperature (ground_temp_c) in the station records. "
                "Add it, or do without the reconstruction."
            )
        return records.monthly["ground_temp_c"].mask(records.filled["ground_temp_c"]) + KELVIN


def _store(connection: Connection, text: str) -> list[str]:
    exports = documents.table_exports(f"{connection.asset_root}/lst-forest-{fingerprint(text)}", text)
    tasks.require(connection, exports)
    tables = [export.target for export in exports]
    documents.check_whole(connection, [(tables, len(text))])
    return tables
