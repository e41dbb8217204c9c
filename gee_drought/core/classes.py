"""Drought classes: their cuts, names and colours."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gee_drought.core.errors import DroughtError, suggest

INTERVAL = (0.1, 0.9)
"""The quantiles between which a map states its range."""
INDEX_LIMIT = 3.09
CLASS_NAMES = ("none", "mild", "moderate", "severe", "extreme")
# Lightness falls steadily, so the order survives colour blindness and grey printing.
CLASS_COLOURS = ("#e8eef0", "#fed98e", "#fe9929", "#cc4c02", "#662506")
DRY_SEASON_MM = 5
"""A window is in the dry season if its normal rain is under so much a month."""
DRY_SEASON_COLOUR = "#b9aec9"
IN_DRY_SEASON = -99
"""In a picture's values, it marks a cell that has none because of the dry season."""
LEAST_RAIN_MM = 0.05
"""A month with less had none. Satellites and models give such traces where no gauge would."""
CLASS_THRESHOLDS = {
    "standard": (-0.5, -1.0, -1.5, -2.0),
    "xinjiang": (0.0, -0.5, -1.0, -1.5),
}


def drought_class(index: ArrayLike, thresholds: ArrayLike = CLASS_THRESHOLDS["standard"]) -> NDArray[np.int8]:
    """0 (none) to 4 (extreme), and -1 where the index is missing. A value on a cut takes the drier class."""
    values = np.asarray(index, dtype=float)
    classes = sum((values <= cut).astype(np.int8) for cut in np.asarray(thresholds))
    return np.where(np.isnan(values), -1, classes).astype(np.int8)


def classes_with_gaps(index: NDArray, thresholds: ArrayLike) -> NDArray:
    """As `drought_class`, with NaN where the index is missing."""
    return np.where(np.isnan(index), np.nan, drought_class(index, thresholds))


def marked(values: NDArray, dry_season: NDArray) -> NDArray:
    """With IN_DRY_SEASON where that is why a value is missing."""
    return np.where(np.isnan(values) & (dry_season == 1), IN_DRY_SEASON, values)


def parse_thresholds(given: Any) -> tuple[float, ...]:
    """From the name of a set, or from the four values at which mild, moderate, severe and extreme drought begin."""
    if isinstance(given, str):
        if given.lower() not in CLASS_THRESHOLDS:
            raise DroughtError(
                f"there are no classes {given!r}. {suggest(given, CLASS_THRESHOLDS)} Or give four numbers."
            )
        return CLASS_THRESHOLDS[given.lower()]
    thresholds = np.asarray(given)
    if (
        thresholds.dtype.kind not in "if"
        or thresholds.shape != (4,)
        or not np.isfinite(thresholds).all()
        or (np.diff(thresholds) >= 0).any()
    ):
        raise DroughtError(
            "classes are four falling numbers, at which mild, moderate, severe and extreme drought begin, "
            f"such as [-0.8, -1.3, -1.6, -2.0], and not {given!r}."
        )
    return tuple(map(rounded_cut, thresholds))


def rounded_cut(cut: float) -> float:
    return float(f"{cut:.6g}")


def fixed_thresholds(thresholds: list[list[float]] | None) -> tuple[float, ...] | None:
    """A Calibration's thresholds as four numbers, or None if they are calibrated. Only chosen ones are round."""
    if thresholds and all(far == near == rounded_cut(far) for far, near in thresholds):
        return tuple(far for far, _ in thresholds)
    return None
