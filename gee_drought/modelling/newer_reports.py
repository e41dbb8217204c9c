"""Station values that arrive after a model was fitted."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.grid import Grid
from gee_drought.core.progress import log
from gee_drought.modelling.calibrated import Calibrated
from gee_drought.training.observations import Observations

# As a share of the fitted values' standard deviation. A corrected value or two moves the median by far less.
MOST_SHIFT = 0.2


def with_newer_reports(model: Calibrated, newer: Observations, grid: Grid) -> Calibrated:
    if newer.quantity != model.quantity:
        raise DroughtError(f"The model maps {model.quantity}, so {newer.quantity} cannot correct it.")
    cells, fitted = grid.cells_by_id(newer.sites), grid.cells_by_id(model.sites)
    known = [station for station, cell in cells.items() if fitted.get(station) == cell]
    if not known:
        raise DroughtError("None of these stations is one that the model was fitted on, by its id and its cell.")
    if len(known) < len(cells):
        log.warning(f"{len(cells) - len(known)} station(s) are new or have moved, and do not correct the map.")
    reports = newer.measured[known]
    if _is_on_another_scale(reports, model.observed):
        raise DroughtError(
            f"These values of {model.quantity} do not go with those that the model was fitted on. "
            "Give them in the same unit and with the same reference period, or fit the model again."
        )
    weather = (
        model.weather.updated(newer.weather) if model.weather and newer.weather else newer.weather or model.weather
    )
    return replace(model, observed=reports.combine_first(model.observed), weather=weather)


def _is_on_another_scale(reports: pd.DataFrame, fitted: pd.DataFrame) -> bool:
    """Judged on the months that both have, or else by whether a typical report is far outside all the old ones."""
    old, new, shifts = _present(fitted), _present(reports), _present(reports - fitted)
    if len(shifts):
        return bool(np.median(np.abs(shifts)) > MOST_SHIFT * old.std())
    margin = np.ptp(old) / 2
    return len(new) > 0 and not old.min() - margin <= np.median(new) <= old.max() + margin


def _present(table: pd.DataFrame) -> np.ndarray:
    values = np.ravel(table)
    return values[~np.isnan(values)]
