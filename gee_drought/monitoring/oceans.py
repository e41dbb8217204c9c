"""Ocean indices come later than the grids, and are revised. The outlooks of a series follow them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gee_drought.core.quantity import LEADS
from gee_drought.drought_model.model import DroughtModel
from gee_drought.maps.issued import IssuedMap

# As a share of the coming rain's standard deviation.
NOTABLE_SHIFT = 0.05


def outdated(model: DroughtModel, stored: Mapping[pd.Period, IssuedMap]) -> dict[pd.Period, IssuedMap]:
    """Those whose outlook lacked an index that has since arrived, or used a value that has notably changed."""
    fit = model.fitted
    if not (fit.oceans and (scale := fit.scale_for(None))):
        return {}
    quantity = fit.scales[scale].quantity
    own = {month: each for month, each in stored.items() if each.about["model_id"] == fit.id and each.leads(quantity)}
    found = {}
    for lead in LEADS if own else ():
        effects = model.ocean_effects(pd.PeriodIndex(list(own)), lead, scale)
        for (month, issued), now in zip(own.items(), effects, strict=True):
            then = issued.description(quantity).oceans[month]
            moves = [now.weights[name] * (value - then.get(name, np.inf)) for name, value in now.indices.items()]
            # A table that has been cut short must not undo an outlook.
            if max(map(abs, moves), default=0) >= NOTABLE_SHIFT and then.keys().isdisjoint(now.lacking):
                found[month] = issued
    return found


def lacking(model: DroughtModel, month: pd.Period) -> dict[str, str]:
    """By index, a notice that this month's outlook has to do without it."""
    (effect,) = model.ocean_effects(pd.PeriodIndex([month]), max(LEADS))
    return {
        name: f"The outlook of {month} does without the ocean index {name}, which has no recent value that fits the "
        "trained one. Bring it up to date, and the map is made again. If it is another index now, publish again."
        for name in effect.lacking
    }
