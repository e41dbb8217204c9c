"""A model's estimators in Earth Engine tables: as tree text that the server can map with, or else as their arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months
from gee_drought.core.progress import log
from gee_drought.drought_model.fit import Fit, ScaleFit
from gee_drought.drought_model.history import Model
from gee_drought.drought_model.predictions import LocalPrediction, ServerPrediction
from gee_drought.drought_model.storage import estimator_bytes
from gee_drought.earthengine import documents
from gee_drought.earthengine.classifiers import ServerModel, storable, stored_trees
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.exports import Export
from gee_drought.models import registry, storage
from gee_drought.models.base import Fitted

# For one scale. The service's own cap on loaded trees is unpublished; its cap on a computed value is 100 MiB.
MAX_CHARACTERS = 64 * 2**20
PARITY_TOLERANCE = 1e-5

Entry = dict[str, Any]
"""Of one scale: the line and the tables of its forests, or the tables of an estimator that maps locally."""


def exports(fit: Fit, folder: str, *, as_trees: bool) -> tuple[dict[str, Entry], list[Export]]:
    """With each scale's entry."""
    entries, all_exports, total = {}, [], 0
    for scale, each in fit.scales.items():
        trees, stored = each.as_trees if as_trees else None, []
        for at, text in enumerate(_texts(each, trees, fit.name)):
            parts = documents.table_exports(f"{folder}/{each.quantity.stem}_{at}", text)
            stored.append({"tables": [part.target for part in parts], "length": len(text)})
            all_exports += parts
            total += len(text)
        if trees:
            entries[str(scale)] = {"weights": trees.weights, "intercept": trees.intercept, "forests": stored}
        else:
            entries[str(scale)] = stored[0]
    what = "tree text" if as_trees else "model files"
    log.info(f"Publishing {total / 2**20:.1f} MiB of {what} in {len(all_exports)} table(s)")
    return entries, all_exports


def _texts(fit: ScaleFit, trees: ServerModel | None, name: str) -> list[str]:
    """One for each forest, or else the estimator's file."""
    arrays = estimator_bytes(fit)
    texts = [storable(forest) for forest in trees.forests] if trees else [documents.encode(arrays)]
    if (size := sum(map(len, texts))) > MAX_CHARACTERS:
        smaller = registry.record(name).smaller if name in registry.MODELS else "use fewer or smaller trees"
        raise DroughtError(
            f"The model for {fit.quantity} is {size / 2**20:.1f} MiB of text, and the limit is "
            f"{MAX_CHARACTERS / 2**20:.0f} MiB. In its settings, {smaller or 'lower width'}, and fit it again."
        )
    return texts


def assets(entry: Entry) -> list[str]:
    return [table for part in entry.get("forests", [entry]) for table in part["tables"]]


def check_whole(connection: Connection, entries: Iterable[Entry]) -> None:
    """The forests stay on the server, so no checksum shows that they are damaged."""
    forests = [forest for entry in entries for forest in entry.get("forests", [])]
    documents.check_whole(connection, [(forest["tables"], forest["length"]) for forest in forests])


def estimator(connection: Connection, entry: Entry, features: list[str]) -> Fitted | ServerModel:
    if "forests" not in entry:
        return storage.from_bytes(documents.download(connection, entry["tables"]), entry["tables"][0])
    forests = [stored_trees(forest["tables"]) for forest in entry["forests"]]
    return ServerModel(features, entry["weights"], entry["intercept"], forests)


def require_parity(trained: Model, stored: Model, months: Months) -> None:
    """The stored forests must give, at the stations, what the trained ones give here."""
    for scale, fit in trained.mapper().fit.scales.items():
        there = ServerPrediction(stored.mapper(), scale, list(months)).station_estimates(months)
        here = LocalPrediction(trained.mapper(), scale, list(months)).station_estimates(months)
        if not np.allclose(there, here, rtol=0, atol=PARITY_TOLERANCE, equal_nan=True):
            raise DroughtError(
                f"The stored model for {fit.quantity} does not predict as the trained one does, so it was not "
                "published. Run `gee-drought check`. A model that maps locally avoids the server's classifier."
            )
