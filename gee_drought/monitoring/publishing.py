"""Storing a fitted model as assets, so that it begins or continues a series."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import write_csv
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.core.progress import log
from gee_drought.drought_model import storage, stored_predictors, tables
from gee_drought.drought_model.fit import Fit
from gee_drought.drought_model.history import NO_HISTORY, History
from gee_drought.drought_model.model import DroughtModel
from gee_drought.earthengine import assets, documents, tasks
from gee_drought.earthengine.exports import Export
from gee_drought.evaluation.evaluate import Evaluation
from gee_drought.evaluation.scoring import WITH_DRY_SEASON
from gee_drought.evaluation.splits import HEADLINE
from gee_drought.monitoring import handover
from gee_drought.monitoring.finality import Finality, Reporting, usual_counts
from gee_drought.monitoring.history import as_property, bases_of
from gee_drought.monitoring.publication import FORMAT, SERIES_PREFIX, Publication, all_series
from gee_drought.monitoring.series import StoredMaps
from gee_drought.report.notes import RIVAL_WORDS

PARITY_MONTHS = 2
MOST_LATE_MONTHS = 12
LEAST_R2 = 0.1
SCORE_COLUMNS = ["scale", "model", "role", "r2", "rmse"]


class Publisher:
    """It continues the series of `earlier`, or begins one."""

    def __init__(
        self, name: str, model: DroughtModel, evaluation: Evaluation | None, earlier: Publication | None, out: Path
    ) -> None:
        self.name, self.model, self.evaluation, self.earlier, self.out = name, model, evaluation, earlier, out
        self.fit, self.connection, self.region = model.fitted, model.predictors.connection, model.predictors.region
        if self.fit.trained is None:
            raise DroughtError("This model was saved by release 0.7.0, and lacks what a series needs. Fit it again.")
        self.trained, self.stack = self.fit.trained, model.screening().stack
        self.evaluated = evaluation.data.trained if evaluation else self.trained
        self.last_seen = max(self.trained.last, evaluation.scored.last if evaluation else self.trained.last)

    def prepare(self, history_months: Months | None, more: Mapping[str, Any]) -> Publication:
        """Store the model and its history, and leave the series as it is. `more` are further properties."""
        model, earlier, connection = self.model, self.earlier, self.connection
        collection = earlier.collection if earlier else self._new_collection()
        properties = {
            **more,
            "format": FORMAT,
            "place": self.region.identity,
            "publisher": self.name,
            "manifest": ",".join(self._store_tables()),
            "published": datetime.now(UTC).isoformat(),
            "model": self.fit.name,
            **self._scores(),
            "generated": int(connection.is_generated),
        }
        publication = Publication.open(connection, collection, properties)
        stored = DroughtModel.restored(publication.contents, model.predictors, collection)
        stored.reports = model.reports
        if publication.on_server and self.fit.is_validated:
            tables.require_parity(model, stored, Months(self.trained.first, self.last_seen).chunks(PARITY_MONTHS)[-1])
        # The monthly job then has only each new month to composite.
        self.stack.store_months(Months.only(self.stack.newest_month).with_earlier(self.fit.earlier_months))

        # Trees that are too large for a request are read from their tables.
        is_inline = publication.on_server and all(each.fits_in_a_request for each in self.fit.scales.values())
        mapping, reporting = model if is_inline else stored, Reporting.of(model, publication)
        first_month = earlier.first_month if earlier else self._first_month(reporting if history_months else None)
        history = self._stored_history(mapping, history_months) if history_months else NO_HISTORY
        properties |= {"first_month": str(first_month), "history": history.to_json(), "history_of": self.fit.id}
        properties |= as_property(bases_of(history, Finality(self.fit.id, model.screening(), reporting), first_month))
        if earlier and earlier.fit.id != self.fit.id:
            changes = handover.table(earlier, publication, mapping, history, self.out)
            write_csv(self.out / "tables" / "new_model.csv", changes)
            log.warning(handover.described(changes, self.fit.index))
        self._warn_of_weaknesses(publication)
        return publication

    def _warn_of_weaknesses(self, publication: Publication) -> None:
        """The bulletins will say the same."""
        for scale, each in self.fit.scales.items():
            if loss := publication.loss(scale):
                choice = ' The model named "interpolation" maps that.' * (loss.rival == "interpolation")
                log.warning(
                    f"The map of {each.quantity} loses to {RIVAL_WORDS[loss.rival]}: its held-out r2 is {loss.r2:.2f}, "
                    f"against {loss.rivals_r2:.2f}.{choice}"
                )
            if self.evaluation and scale not in self.evaluation.data.tested:
                log.warning(f"The map of {each.quantity} is untested, as it has too few stations to score.")
        for drop in self.model.agreement(self.last_seen).drops(self.last_seen):
            log.warning(str(drop))

    def hand_over(self, publication: Publication) -> None:
        earlier, collection, properties = self.earlier, publication.collection, publication.about
        of_model = {"settings", "study", *(f"scores_{scale}" for scale in earlier.fit.scales)} if earlier else set()
        outdated = of_model.intersection(earlier.about if earlier else ()) - properties.keys()
        assets.create(self.connection, collection, "IMAGE_COLLECTION", properties)
        assets.set_properties(self.connection, collection, properties, sorted(outdated))
        if earlier is None:
            log.info(f"A new series begins with {properties['first_month']}.")
        elif earlier.fit.id != self.fit.id:
            log.info(f"This model continues the series of {earlier.fit.name} {earlier.fit.id}. Issued maps stay.")

    def _new_collection(self) -> str:
        """Never one that exists, such as a series of this name that another has taken over."""
        identity = fingerprint(self.name, self.region.identity, self.fit.index, sorted(self._all_series))
        return f"{self.connection.asset_root}/{SERIES_PREFIX}{identity}"

    @cached_property
    def _all_series(self) -> dict[str, dict[str, Any]]:
        return all_series(self.connection)

    def _first_month(self, reporting: Reporting | None) -> pd.Period:
        """A series of this name on other cells leaves no gap."""
        first = self.stack.newest_month
        own = [each for each in self._all_series.items() if self.name and each[1].get("publisher") == self.name]
        for collection, about in own[:1]:
            stored = StoredMaps(self.connection, collection, self.out)
            # An early map would never be replaced there.
            mapped = [month for month, each in stored.issued(stored.months).items() if each.stage != "early"]
            first = min(first, max([pd.Period(about["first_month"], "M"), *(month + 1 for month in mapped)]))
        return _covering_late_stations(reporting, first) if reporting else first

    def _stored_history(self, model: DroughtModel, months: Months) -> History:
        """Those months, and others up to the newest. Files are made when a bulletin first needs them."""
        newest = self.stack.newest_month
        own = Months(months.first, min(months.last, newest))
        history = History.plan(model, [own, Months(own.last + 1, newest)])
        tasks.require(self.connection, history.exports(model))
        return history

    def _scores(self) -> dict[str, str]:
        if self.evaluation is None:
            return {"scores": "[]"}
        metrics = self.evaluation.scores[self.evaluation.scores["split"] == HEADLINE]
        # Bulletins quote these as the skill of the map.
        metrics = metrics.assign(r2=metrics["r2"].mask(metrics["note"].str.contains(WITH_DRY_SEASON)))
        tables = {f"scores_{scale}": metrics[metrics["scale"].isin([scale])] for scale in self.model.scales}
        tables["scores"] = metrics[metrics["role"] == "map"]
        note = f"held out, of the model as it was trained up to {self.evaluated.last}"
        if self.trained.last > self.evaluated.last:
            note += f"; the published one was refitted on all months up to {self.trained.last}"
        texts = {name: table[SCORE_COLUMNS].round(4).to_json(orient="records") for name, table in tables.items()}
        return texts | {"scores_are": note}

    def _store_tables(self) -> list[str]:
        """Store the model, and return the tables of the document that names all the others."""
        model, fit, predictors = self.model, self.fit, self.model.predictors
        folder = f"{self.connection.asset_root}/model-{fingerprint(FORMAT, fit.id, model.local)}"
        as_trees = not model.local and all(each.as_trees for each in fit.scales.values())
        entries, exports = tables.exports(fit, folder, as_trees=as_trees)
        described = stored_predictors.describe(predictors, fit.features, self.connection.folder)
        of_predictors = _document(f"{folder}/predictors", described)
        document = {
            # With the stations' fits, their reports can be made again from the records.
            "model": storage.describe(fit, predictors, not as_trees, None if fit.network.fits else model.reports),
            "estimators": entries,
            "predictors": [export.target for export in of_predictors],
            "usual": usual_counts(model, self.last_seen, self.earlier.document["usual"] if self.earlier else {}),
            "usual_until": str(self.last_seen),
            "evaluated_until": str(self.evaluated.last),
        }
        of_document = _document(f"{folder}/manifest", document)
        tasks.require(self.connection, [*exports, *of_predictors, *of_document])
        return [export.target for export in of_document]


def _document(prefix: str, content: dict[str, Any]) -> list[Export]:
    text = documents.encode(json.dumps(content).encode())
    return documents.table_exports(f"{prefix}-{fingerprint(text)}", text)


def _covering_late_stations(reports: Reporting, first_month: pd.Period) -> pd.Period:
    """A new series begins with the first month that still waits for stations, so that its map says so."""
    waiting = first_month
    while waiting - 1 > reports.last_trained and reports.shortfall(waiting - 1):
        waiting -= 1
    if first_month <= waiting + MOST_LATE_MONTHS:
        return waiting
    log.warning(
        f"Too few stations have reported for {Months(waiting, first_month - 1)}, so the history of those months is "
        "mostly the model's alone. The monthly job corrects it when their records arrive."
    )
    return first_month


def require_skill(fit: Fit, evaluation: Evaluation | None) -> None:
    if evaluation is None:
        raise DroughtError("Nothing says how good this model is. Give what `evaluate` returned, or force=True.")
    metrics = evaluation.scores.query("split == @HEADLINE and role == 'map'")
    tested = {scale: each for scale, each in fit.scales.items() if scale in evaluation.data.tested}
    r2 = {each.quantity: metrics.loc[metrics["scale"].isin([scale]), "r2"].mean() for scale, each in tested.items()}
    poor = {quantity: score for quantity, score in r2.items() if not score >= LEAST_R2}
    scores = ", ".join(f"{score:.2f} for {quantity}" for quantity, score in poor.items())
    if poor and (len(poor) == len(r2) or not all(score > 0 for score in poor.values())):
        raise DroughtError(
            f"The held-out r2 is {scores}, and a map needs {LEAST_R2} to be better than a guess. Check the stations "
            "and the sources in the report, or do without that scale. With --force, or force=True, it is published."
        )
    if poor:
        log.warning(f"The held-out r2 is only {scores}. Those maps are hardly better than a guess: rely on the others.")
