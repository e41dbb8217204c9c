"""Keeping the history that was published with a model in line with the inputs, as the monthly maps are."""

import json
from dataclasses import replace

import pandas as pd

from gee_drought.core.months import Months
from gee_drought.drought_model.history import History
from gee_drought.drought_model.model import DroughtModel
from gee_drought.earthengine import assets, tasks
from gee_drought.earthengine.tasks import Outcome
from gee_drought.monitoring.finality import Basis, Finality
from gee_drought.monitoring.publication import Publication

BASIS, REVISION = "history_basis", "history_revision"
"""Properties of a series: what each span of its history rests on, and how often that has been made again."""


def bases_of(history: History, finality: Finality, first_issued: pd.Period) -> dict[str, Basis]:
    """By the span of each piece, for those of its months that the series does not map itself."""
    bases = {}
    for span in dict.fromkeys(piece.span for piece in history.pieces):
        months = Months.parse(span)
        if len(own := Months(months.first, min(months.last, first_issued - 1))):
            bases[span] = finality.basis(own)
    return bases


def as_property(bases: dict[str, Basis]) -> dict[str, str]:
    return {BASIS: json.dumps({span: vars(basis) for span, basis in bases.items()})}


class HistoryUpdate:
    """The spans of a series' history whose inputs have changed. A publication from before 0.8 records no basis."""

    def __init__(self, publication: Publication, finality: Finality) -> None:
        self.publication = publication
        self.stored = {span: Basis(**each) for span, each in json.loads(publication.about.get(BASIS, "{}")).items()}
        current = bases_of(publication.history, finality, publication.first_month) if self.stored else {}
        pairs = {span: (now, self.stored.get(span, now)) for span, now in current.items()}
        self.changed = {span: now for span, (now, then) in pairs.items() if now.supersedes(then)}
        self.held_back = [Months.parse(span) for span, (now, then) in pairs.items() if now.has_lost_much(then)]

    def apply(self, model: DroughtModel, wait: bool) -> tuple[Publication, list[Outcome]]:
        """The series names the new pieces only once all of them are there. The old ones stay until a clean-up."""
        publication, connection = self.publication, model.predictors.connection
        history = publication.history.renewed(model, self.changed.keys())
        outcomes = tasks.run(connection, history.exports(model), until_done=wait)
        is_whole = all(outcome.state in ("done", "exists") for outcome in outcomes)
        # A new model may have been published while the tasks ran.
        if is_whole and assets.properties(connection, publication.collection) == publication.about:
            revision = int(publication.about.get(REVISION, 0)) + 1
            properties = {"history": history.to_json(), REVISION: revision, **as_property(self.stored | self.changed)}
            assets.set_properties(connection, publication.collection, properties, [])
            publication = replace(publication, about=publication.about | properties)
        return publication, outcomes
