"""What is known of some maps beside their pixels."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gee_drought.core.classes import CLASS_THRESHOLDS, fixed_thresholds
from gee_drought.core.quantity import Quantity

OUTLOOK, GENERATED, NOT_VALIDATED = "Outlook of ", " (generated data)", " (not validated locally)"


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
        notes = ("" if self.is_validated else NOT_VALIDATED) + (GENERATED if self.is_generated else "")
        return (OUTLOOK if self.lead else "") + (self.title or str(self.quantity)) + notes

    def observed_in(self, month: pd.Period) -> pd.Series:
        return self.observed.reindex(index=[month], columns=self.sites.index).iloc[0].astype(float)

    def properties(self) -> dict[str, Any]:
        """For an asset, or a GeoTIFF's tags."""
        return {
            "model": self.model,
            "model_id": self.model_id,
            "generated": int(self.is_generated),
            "validated": int(self.is_validated),
            "quantity": self.quantity.stem,
            "standardised": int(self.quantity.is_standardised),
            f"class_cuts{self.quantity.suffix}": json.dumps(self.thresholds),
            **({"lead": self.lead} if self.lead and isinstance(self.lead, int) else {}),
        }
