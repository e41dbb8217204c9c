"""A published model as it is stored.

The collection <root>/maps-<id> is a series. Its properties name the tables of the model that now continues it, which
lie in <root>/model-<id>. They are set last, in one step, so a publication that they name is whole.
"""

import json
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import check_format
from gee_drought.core.months import parse_month
from gee_drought.core.quantity import Scale
from gee_drought.drought_model import storage, tables
from gee_drought.drought_model.fit import Fit
from gee_drought.drought_model.history import NO_HISTORY, History
from gee_drought.drought_model.upgrade import upgrade as upgrade_model
from gee_drought.earthengine import assets, documents
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.region import Region
from gee_drought.evaluation.rivals import Loss, loss_of

FORMAT = 3
SERIES_PREFIX = "maps-"


@dataclass(frozen=True, eq=False)
class Publication:
    collection: str
    """The ImageCollection that the monthly job fills."""
    about: dict[str, Any]
    """The collection's properties."""
    contents: storage.Contents
    document: dict[str, Any]
    """Beside the `model`: the tables of its `estimators` and its `predictors`, the `usual` number of stations by scale,
    the last month that counted for those (`usual_until`), and the scored model's last (`evaluated_until`)."""

    @classmethod
    def open(cls, connection: Connection, collection: str, about: dict[str, Any]) -> "Publication":
        check_format(about.get("format"), FORMAT, collection)
        document = upgrade(json.loads(documents.download(connection, about["manifest"].split(","))), about)
        entries = document["estimators"]
        check_once = cache(partial(tables.check_whole, connection, entries.values()))

        def read_estimator(scale: dict[str, Any]) -> Any:
            check_once()
            return tables.estimator(connection, entries[str(scale["quantity"]["scale"])], scale["features"])

        on_server = all("forests" in each for each in entries.values())
        model = document["model"] | {"local": not on_server}
        return cls(
            collection, about, storage.restore(model, read_estimator, collection, is_on_server=on_server), document
        )

    @property
    def fit(self) -> Fit:
        return self.contents.fit

    @property
    def name(self) -> str:
        """A monitor's name, or a study's id."""
        return self.about.get("publisher", "")

    @property
    def region_name(self) -> str:
        return self.about.get("name") or self.name or self.collection.rpartition("/")[2]

    def with_thresholds(self, thresholds: tuple[float, ...] | None) -> "Publication":
        """Release 0.1.0 left a study's own thresholds out of what it published."""
        fit = self.fit.with_thresholds(thresholds) if thresholds else self.fit
        return replace(self, contents=self.contents._replace(fit=fit))

    def as_it_is_now(self, connection: Connection) -> "Publication":
        """With today's properties. It must still be the model that continues its series."""
        about = assets.properties(connection, self.collection)
        if about.get("manifest") != self.about["manifest"]:
            raise DroughtError(
                f"This model does not continue {self.collection}: another was published since, or this was a dry run. "
                "Take the current one with Monitor.open."
            )
        return replace(self, about=about)

    @property
    def first_month(self) -> pd.Period:
        return parse_month(self.about["first_month"])

    @property
    def evaluated_until(self) -> pd.Period:
        return parse_month(self.document["evaluated_until"])

    @property
    def refitted_until(self) -> pd.Period | None:
        """The last month of a model that was fitted on the scored years too."""
        trained = self.fit.trained
        return trained.last if trained and trained.last > self.evaluated_until else None

    @property
    def on_server(self) -> bool:
        return not self.contents.description["local"]

    @property
    def assets(self) -> list[str]:
        """All that the monthly job cannot do without."""
        own = [*self.about["manifest"].split(","), *self.document["predictors"]]
        own += [table for entry in self.document["estimators"].values() for table in tables.assets(entry)]
        return [*own, *self.fit.stored.assets, *self.history.assets(self.collection.rpartition("/")[0])]

    @property
    def history(self) -> History:
        """An earlier release may have published another model since, and left these properties as they were."""
        is_own = self.about.get("history_of") == self.fit.id
        return History.from_json(self.about["history"]) if is_own else NO_HISTORY

    @property
    def held_out_r2(self) -> dict[Scale, float]:
        lines = json.loads(self.about.get("scores", "[]"))
        return {line["scale"]: line["r2"] for line in lines if line["role"] == "map" and line["r2"] is not None}

    def uncorrected_r2(self, scale: Scale) -> float | None:
        """The held-out score without the stations' correction, where the map has one."""
        lines = json.loads(self.about.get(f"scores_{scale}", "[]"))
        return next((line["r2"] for line in lines if line["role"] == "model" and line["model"] == self.fit.name), None)

    @property
    def untested(self) -> list[Scale]:
        """The scales that had too few stations to be scored, in a model that was."""
        scored = {line["scale"] for line in json.loads(self.about.get("scores", "[]"))}
        return [
            scale
            for scale in self.fit.scales
            if (scored and scale not in scored) or not self.fit.scales[scale].is_tested
        ]

    def loss(self, scale: Scale) -> Loss | None:
        """Where a rival scored better than the map."""
        return loss_of(json.loads(self.about.get(f"scores_{scale}", "[]")))

    def described_predictors(self, connection: Connection) -> dict[str, Any] | None:
        """They are kept apart, since the outlines can be large and a study has its own."""
        stored = self.document["predictors"]
        return json.loads(documents.download(connection, stored)) if stored else None


def upgrade(document: dict[str, Any], about: dict[str, Any]) -> dict[str, Any]:
    """Releases 0.1.0 and 0.7.0 left some of the model to the study's settings. Version 1 records even less."""
    if "model" in document:
        return document
    old, network, settings = document["manifest"], document.get("network", {}), json.loads(about["settings"])
    period, model = settings["period"], upgrade_model(old)
    model["options"]["calendar_months"] = settings["target"]["months"]
    model["network"] |= {"checked_until": period["train_end"], "reading": network.get("reading")}
    model["network"]["normals"] = network.get("normals", {})
    trained = period["start"], old.get("refitted_until") or period["train_end"]
    return {
        "model": model | {"format": old["format"], "trained": trained, "drift_check": document.get("features")},
        "estimators": document["models"],
        "predictors": [],
        "usual": network.get("usual", {}),
        "usual_until": period["end"],
        "evaluated_until": period["train_end"],
    }


def all_series(connection: Connection) -> dict[str, dict[str, Any]]:
    """The properties of each series under the connection's root, the newest publication first."""
    root = connection.asset_root
    names = [f"{root}/{name}" for name in assets.children(connection, root) if name.startswith(SERIES_PREFIX)]
    series = zip(names, connection.each(partial(assets.properties, connection), names), strict=True)
    published = [(name, about) for name, about in series if "manifest" in about]
    return dict(sorted(published, key=lambda each: each[1]["published"], reverse=True))


def under_root(connection: Connection) -> list[Publication]:
    return [Publication.open(connection, name, about) for name, about in all_series(connection).items()]


def of_region(connection: Connection, region: Region) -> list[Publication]:
    """Those that map its cells, the newest first."""
    # Version 1 does not record its cells, so its grid stands for them.
    found = [
        Publication.open(connection, name, about)
        for name, about in all_series(connection).items()
        if about.get("place", region.identity) == region.identity
    ]
    return [each for each in found if each.fit.grid == region.grid]
