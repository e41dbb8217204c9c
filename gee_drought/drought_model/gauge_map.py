"""The map of a month that no grid has yet: a line on the features of the month before, corrected by the stations."""

from dataclasses import dataclass
from typing import Any

from gee_drought.drought_model.calibration import Calibration

# The features are those of so many months before the one that is mapped.
LAG = 1


@dataclass(frozen=True)
class GaugeMap:
    """Of one scale."""

    features: list[str]
    weights: list[float]
    intercept: float
    calibration: Calibration

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "GaugeMap":
        return cls(**{**stored, "calibration": Calibration.from_dict(stored["calibration"])})
