"""What is known of some maps beside their pixels."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gee_drought.core.classes import CLASS_THRESHOLDS, fixed_thresholds
from gee_drought.core.quantity import Quantity

OUTLOOK, GENERATED = "Outlook of ", " (generated data)"
NOT_VALIDATED, UNTESTED = " (not validated locally)", " (untested)"


@dataclass(frozen=True, eq=False)
class Description:
    quantity: Quantity
    thresholds: list[list[float]] | None
    """As in Calibration. None where the maps do not say."""
    model: str = ""
    model_id: str = ""
    is_generated: bool = False
    is_validated: bool = True
    """False for maps that no station has tested. They have no interval and no probabilities."""
    title: str = ""
    land: str | None = None
    """The asset that holds the land cover, where there is one."""
    sites: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["name", "lon", "lat"], dtype=float))
    observed: pd.DataFrame = field(default_factory=pd.DataFrame)
    """What the stations measured, by month and station."""
    lead: int | tuple[int, ...] = 0
    """How many months an outlook looks ahead. One of several leads has the bands of each."""
    trained_until: pd.Period | None = None
    trained_apart: Mapping[pd.Period, bool] = field(default_factory=dict)
    """For maps that another model may have made: whether that one was trained on their month."""
    is_tested: bool = True
    """False for a scale that stations correct, although they are too few to score it."""
    weights: Callable[[], Mapping[pd.Period, float] | pd.Series] = dict
    """Gives the weight of the model in each month's map that has one. That can take requests."""
    oceans: Mapping[pd.Period, Mapping[str, float]] = field(default_factory=dict)
    """By month, the ocean indices that its outlook rests on. With none, it assumes usual weather."""

    def was_trained_on(self, month: pd.Period) -> bool:
        return self.trained_apart.get(month, self.trained_until is not None and month <= self.trained_until)

    @property
    def leads(self) -> tuple[int, ...]:
        return self.lead if isinstance(self.lead, tuple) else (self.lead,) if self.lead else ()

    @property
    def fixed_thresholds(self) -> tuple[float, ...] | None:
        return fixed_thresholds(self.thresholds)

    @property
    def station_thresholds(self) -> tuple[float, ...] | None:
        """Calibrated thresholds are for the map alone. The stations keep the usual ones."""
        return self.fixed_thresholds or (CLASS_THRESHOLDS["standard"] if self.quantity.is_standardised else None)

    @property
    def heading(self) -> str:
        applies = {UNTESTED: not self.is_tested, NOT_VALIDATED: not self.is_validated, GENERATED: self.is_generated}
        notes = "".join(note for note in applies if applies[note])
        return (OUTLOOK if self.lead else "") + (self.title or str(self.quantity)) + notes

    def observed_in(self, month: pd.Period) -> pd.Series:
        return self.observed.reindex(index=[month], columns=self.sites.index).iloc[0].astype(float)

    def weights_of(self, months: Iterable[pd.Period]) -> dict[pd.Period, float]:
        weights = self.weights()
        return {month: float(weights[month]) for month in months if month in weights}

    def of_scale(self, month: pd.Period | None = None) -> dict[str, Any]:
        """The properties that are a scale's own, in an image that may hold several."""
        suffix = self.quantity.suffix
        if self.lead:
            return {f"oceans{suffix}": json.dumps(indices)} if month and (indices := self.oceans.get(month)) else {}
        return {} if self.quantity.name == "rain" else self._of_index(month)

    def _of_index(self, month: pd.Period | None) -> dict[str, Any]:
        suffix = self.quantity.suffix
        return {
            f"class_cuts{suffix}": json.dumps(self.thresholds),
            **{f"weight{suffix}": weight for weight in (self.weights_of([month]).values() if month else ())},
            **({} if self.is_tested else {f"untested{suffix}": 1}),
        }

    def properties(self, month: pd.Period | None = None) -> dict[str, Any]:
        """For an asset, or a GeoTIFF's tags. With a month, they have its weight."""
        return {
            "model": self.model,
            "model_id": self.model_id,
            "generated": int(self.is_generated),
            "validated": int(self.is_validated),
            "quantity": self.quantity.stem,
            "standardised": int(self.quantity.is_standardised),
            **self._of_index(month),
            **self.of_scale(month),
            **({"lead": self.lead} if self.lead and isinstance(self.lead, int) else {}),
        }
