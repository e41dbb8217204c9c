"""What a bulletin says of how far its map can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gee_drought.core.quantity import Scale
from gee_drought.drought_model.agreement import Drop
from gee_drought.evaluation.rivals import Loss
from gee_drought.report.wording import Wording

LOW_WEIGHT = 0.5
# The least r2 for each word. They are our own convention.
GRADES = {"good": 0.6, "fair": 0.3, "rough": 0, "none": -np.inf}


@dataclass(frozen=True)
class Trust:
    r2: float | None
    """Held out. None where the map does not record it."""
    uncorrected_r2: float
    """The same without any station's report. NaN where that is the same, or unknown."""
    refitted_until: pd.Period | None
    is_trained_month: bool
    is_corrected: bool
    reported: int
    usual: float | None
    stage: str
    """As readers are told it."""
    has_public_stations: bool
    model: str
    credits: list[str]
    weight: float | None = None
    """Of the model, in this month's map."""
    losses: Mapping[Scale, Loss] = field(default_factory=dict)
    untested: Sequence[Scale] = ()
    drops: Sequence[Drop] = ()
    has_grids: bool = True
    """False for an early map from the gauges alone."""

    def warnings(self, say: Wording, index: str, main_scale: Scale) -> list[str]:
        """Of all the scales, since the bulletin quotes them all. `index` is without a scale."""

        def named(scales: Sequence[Scale]) -> str:
            return say.listed([f"{index}-{scale}" for scale in scales])

        told = [say("trust_untested", index=named(self.untested))] if self.untested else []
        if self.losses:
            first, *others = sorted(self.losses, key=lambda scale: scale != main_scale)
            rival, rivals_r2, r2 = self.losses[first]
            figures = {"r2": say.number(r2, 2), "rivals_r2": say.number(rivals_r2, 2)}
            told.append(say("trust_loses", index=named([first]), rival=say(f"rival_{rival}"), **figures))
            told += [say("trust_loses_too", index=named(others))] if others else []
        for source, usual, recent in self.drops:
            told.append(say("trust_dropped", source=source, usual=say.number(usual, 2), recent=say.number(recent, 2)))
        return told

    def in_short(self, say: Wording) -> str:
        """For the first page. It goes by the score that this month's stations can back."""
        if self.r2 is None:
            return say("sure_unknown")
        r2 = self.uncorrected_r2 if self._lacks_stations else self.r2
        # The score is of maps with grids, which the gauges alone fall short of.
        grade = next(word for word, least in GRADES.items() if r2 > least and (self.has_grids or word != "good"))
        told = [say(f"sure_{grade}", explained=say.percent(100 * r2))]
        return say.joined([*told, say("trust_early_score") if self.stage == "early" else ""])

    @property
    def _lacks_stations(self) -> bool:
        is_few = self.reported < (self.usual or 0) / 2
        return self.has_grids and is_few and not np.isnan(self.uncorrected_r2)

    def line(self, say: Wording, index: str, is_validated: bool) -> list[str]:
        told = []
        if self.r2 is not None:
            r2 = say.number(self.r2, 2)
            skill = say("trust_skill", explained=say.percent(100 * self.r2), index=index, r2=r2)
            told.append(skill if self.r2 > 0 else say("trust_no_skill", r2=r2))
            told += [say("trust_refitted", date=say.date(self.refitted_until))] if self.refitted_until else []
        told += [say("trust_trained")] if self.is_trained_month else []
        if self.usual:
            told.append(say("trust_stations", reported=self.reported, usual=say.number(self.usual)))
            if self._lacks_stations:
                told.append(say("trust_few_stations", r2=say.number(self.uncorrected_r2, 2)))
        elif self.is_corrected:
            told.append(say("trust_reported", reported=self.reported))
        elif is_validated:
            told.append(say("trust_uncorrected"))
        if self.has_grids and self.reported and self.weight is not None and self.weight < LOW_WEIGHT:
            told.append(say("trust_weight", weight=say.percent(100 * self.weight)))
        told.append(say(f"trust_{self.stage}"))
        return told + ([say("trust_public")] if self.has_public_stations else [])
