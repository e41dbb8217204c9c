"""Storing a trained model as assets, and finding it again from the study file alone.

A publication is the folder <root>/model-<id> with its tables, and the collection <root>/maps-<id>. The collection is
made last and holds the properties, so a publication that has one is whole.
"""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import ee
import numpy as np
import pandas as pd

from gee_drought import models
from gee_drought.cloud import assets, documents, feeds, tasks
from gee_drought.cloud.forests import ServerModel, storable, stored_trees
from gee_drought.cloud.inputs import Inputs
from gee_drought.errors import DroughtError
from gee_drought.files import check_format
from gee_drought.models import storage
from gee_drought.naming import fingerprint
from gee_drought.progress import say
from gee_drought.validation.splits import HEADLINE
from gee_drought.workflow import bundle
from gee_drought.workflow.bundle import Manifest
from gee_drought.workflow.mappers import LocalMapper, Mapper, ServerMapper, as_server_model, station_spei
from gee_drought.workflow.training import Trained
from gee_drought.workflow.workspace import Workspace

FORMAT = 1
# For one scale. The service's own cap on loaded trees is unpublished; its cap on a computed value is 100 MiB.
MAX_CHARACTERS = 64 * 2**20
PARITY_MONTHS = 2
PARITY_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Publication:
    collection: str
    """The ImageCollection that `monthly` fills."""
    manifest: Manifest
    models: dict[str, dict[str, Any]]
    """For each scale: the line and the tables of its forests, or the tables of a model that maps locally."""
    first_month: pd.Period

    @property
    def on_server(self) -> bool:
        return all("forests" in each for each in self.models.values())

    def mappers(self, space: Workspace) -> list[Mapper]:
        observed = station_spei(space, self.manifest)
        return [self._mapper(space, scale, observed[scale]) for scale in sorted(self.manifest.scales)]

    def _mapper(self, space: Workspace, scale: int, observed: pd.DataFrame) -> Mapper:
        stored = self.models[str(scale)]
        if "forests" not in stored:
            model = storage.from_bytes(documents.download(space.service, stored["tables"]), stored["tables"][0])
            return LocalMapper(space, self.manifest, scale, observed, model)
        for forest in stored["forests"]:
            documents.check_whole(space.service, forest["tables"], forest["length"])
        forests = [stored_trees(forest["tables"]) for forest in stored["forests"]]
        served = ServerModel(self.manifest.scales[scale].features, stored["weights"], stored["intercept"], forests)
        return ServerMapper(space, self.manifest, scale, observed, served)


def newest_month(inputs: Inputs) -> pd.Period:
    """The newest month that every source in use has whole."""
    return min(inputs.record(variable).last for variable in inputs.stored.baselines)


def publish(space: Workspace, trained: Trained) -> Publication:
    service, manifest = space.service, trained.manifest
    name = fingerprint(FORMAT, manifest.id, space.config.maps.local)
    folder, collection = f"{service.asset_root}/model-{name}", f"{service.asset_root}/maps-{name}"
    entries, exports = _model_tables(space, manifest, folder)
    index = documents.encode(json.dumps({"manifest": manifest.to_dict(), "models": entries}).encode())
    index_exports = documents.table_exports(f"{folder}/manifest", index)
    tasks.require(service, [*exports, *index_exports])
    metrics = trained.tables["metrics"].set_index("split").loc[HEADLINE]
    properties = {
        "format": FORMAT,
        "study": manifest.study,
        "published": datetime.now(UTC).isoformat(),
        "first_month": str(newest_month(trained.samples.inputs)),
        "manifest": ",".join(export.target for export in index_exports),
        "model": manifest.model,
        "settings": space.config.model_dump_json(include={"recipe", "period", "target", "model"}),
        "scores": metrics[["scale", "model", "role", "r2", "rmse"]].round(4).to_json(orient="records"),
        "generated": int(space.config.engine.generated),
    }
    publication = _open(space, collection, properties)
    _check_parity(space, publication)
    assets.create(service, collection, "IMAGE_COLLECTION", properties)
    if _newest(space)[0] != collection:
        # An earlier model is being published again, and must now come first.
        update = {"properties": {"published": properties["published"]}}
        service.call(partial(ee.data.updateAsset, collection, update, ["properties.published"]))
    return publication


def _model_tables(space: Workspace, manifest: Manifest, folder: str) -> tuple[dict[str, Any], list[tasks.Export]]:
    fitted = {scale: bundle.load_model(space.out / "model", scale) for scale in manifest.scales}
    served = {scale: as_server_model(model, manifest.scales[scale].features) for scale, model in fitted.items()}
    on_server = all(served.values()) and not space.config.maps.local
    entries, exports, total = {}, [], 0
    for scale, model in served.items():
        if on_server and model:
            texts = [storable(trees) for trees in model.forests]
        else:
            texts = [documents.encode(storage.to_bytes(fitted[scale]))]
        size = sum(map(len, texts))
        if size > MAX_CHARACTERS:
            raise DroughtError(
                f"The model for SPEI-{scale} is {size / 2**20:.1f} MiB of text, and the limit is "
                f"{MAX_CHARACTERS / 2**20:.0f} MiB. Under [model.settings], "
                f"{models.record(manifest.model).smaller or 'lower width'}, and run again."
            )
        parts = [documents.table_exports(f"{folder}/spei_{scale}_{at}", text) for at, text in enumerate(texts)]
        stored = [
            {"tables": [each.target for each in part], "length": len(text)}
            for part, text in zip(parts, texts, strict=True)
        ]
        entries[str(scale)] = (
            {"weights": model.weights, "intercept": model.intercept, "forests": stored}
            if on_server and model
            else stored[0]
        )
        exports += [export for part in parts for export in part]
        total += size
    what = "tree text" if on_server else "model files"
    say(f"Publishing {total / 2**20:.1f} MiB of {what} in {len(exports)} table(s)")
    return entries, exports


def _check_parity(space: Workspace, publication: Publication) -> None:
    """The stored forests must give, at the stations, what the trained ones give here."""
    if not publication.on_server:
        return
    months = space.config.study_period.months.chunks(PARITY_MONTHS)[-1]
    for mapper in publication.mappers(space):
        model = bundle.load_model(space.out / "model", mapper.scale)
        local = LocalMapper(space, mapper.manifest, mapper.scale, mapper.observed, model).station_estimates(months)
        if not np.allclose(mapper.station_estimates(months), local, rtol=0, atol=PARITY_TOLERANCE, equal_nan=True):
            raise DroughtError(
                f"The stored model for SPEI-{mapper.scale} does not predict as the trained one does, so it was not "
                "published. Run `gee-drought check`; maps.local = true avoids the server's classifier."
            )


def _newest(space: Workspace) -> tuple[str, dict[str, Any]]:
    root = space.service.asset_root
    names = [f"{root}/{name}" for name in assets.children(space.service, root) if name.startswith("maps-")]
    found = dict(zip(names, space.service.each(partial(assets.properties, space.service), names), strict=True))
    if not found:
        raise DroughtError(f"Nothing is published under {root}. Run `gee-drought publish` first.")
    matching = [(name, about) for name, about in found.items() if about.get("study") == space.plan.identity]
    if not matching:
        raise DroughtError(
            f"The study's sources, region, target, period or model differ from those of every model under {root}. "
            "Run `gee-drought publish` again, or undo the change."
        )
    return max(matching, key=lambda pair: pair[1]["published"])


def _open(space: Workspace, collection: str, properties: dict[str, Any]) -> Publication:
    check_format(properties["format"], FORMAT, collection)
    index = json.loads(documents.download(space.service, properties["manifest"].split(",")))
    manifest = Manifest.from_dict(index["manifest"], collection)
    return Publication(collection, manifest, index["models"], pd.Period(properties["first_month"], "M"))


def find(space: Workspace) -> Publication:
    """The latest publication of this study. `space` must be new, as it is set up for that publication."""
    publication = _open(space, *_newest(space))
    # The published grid and sources hold, even if a boundary file or the recipe has changed since.
    own = {variable: source for variable, source in space.config.sources.items() if not isinstance(source, str)}
    space.feeds = feeds.inspect(space.service, {**publication.manifest.sources, **own})
    space.grid = publication.manifest.grid
    return publication
