"""How close the rain in millimetres comes to gauges that had no part in it, in months that it was not fitted on."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.months import Months
from gee_drought.drought_model.kriging import interpolate
from gee_drought.drought_model.rain import RainAtGauges, RainCorrection
from gee_drought.drought_model.rows import TRAINING_ONLY
from gee_drought.drought_model.training import TrainingData

COLUMNS = ["scale", "model", "n", "rmse", "mae", "bias"]


def rain_scores(data: TrainingData) -> pd.DataFrame:
    """In mm. `rain_mm` is beside its rivals: the `grid` as it is, and the `interpolation` of the gauges alone."""
    trained, later = data.rain_at_gauges(), data.rain_at_gauges(Months(data.trained.last + 1, data.samples.months.last))
    if trained is None or later is None:
        return pd.DataFrame(columns=COLUMNS)
    folds = data.first.rows.folds[data.is_mapped]
    estimates = {"rain_mm": np.full(later.grid.shape, np.nan), "grid": later.grid}
    estimates["interpolation"] = estimates["rain_mm"].copy()
    for fold in np.unique(folds[folds != TRAINING_ONLY]):
        is_scored = folds == fold
        if correction := RainCorrection.fit(trained.only(~is_scored)):
            estimates["rain_mm"][:, is_scored] = correction.left_out(later.only(~is_scored))[:, is_scored]
            estimates["interpolation"][:, is_scored] = _interpolated(trained, later, is_scored)
    lines = []
    for window in sorted({1, *filter(None, data.sets)}):
        errors = {
            name: pd.DataFrame(each - later.measured).rolling(window).sum().to_numpy()
            for name, each in estimates.items()
        }
        is_shared = np.isfinite(list(errors.values())).all(axis=0)
        for name, each in errors.items() if is_shared.any() else []:
            error = each[is_shared]
            lines.append((window, name, len(error), np.sqrt(np.mean(error**2)), np.abs(error).mean(), error.mean()))
    return pd.DataFrame(lines, columns=COLUMNS)


def _interpolated(trained: RainAtGauges, later: RainAtGauges, is_scored: NDArray) -> NDArray:
    """Kriging of each month's totals about their mean."""
    then, now = (pd.DataFrame(each.measured[:, ~is_scored]) for each in (trained, later))
    fitted_on, departures = (each.sub(each.mean(axis=1), axis=0).to_numpy() for each in (then, now))
    kriged = interpolate(fitted_on, departures, later.layout.places[~is_scored], later.layout.centres[is_scored])
    return np.asarray(np.maximum(now.mean(axis=1).to_numpy()[:, None] + kriged, 0))
