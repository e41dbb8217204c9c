"""Reconstructed and raw land surface temperature against the ground temperature that the stations measured."""

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.months import Months
from gee_drought.drought_model.lst import GroundForest
from gee_drought.drought_model.samples import Samples
from gee_drought.evaluation import scores
from gee_drought.predictors.inputs import GROUND

REBUILT, RAW, RAW_MEAN = "reconstructed", "raw, by day", "raw, mean of day and night"
VARIABLES = (GROUND, "lst", "lst_night")


def pull(samples: Samples, cells: NDArray) -> dict[str, NDArray]:
    """Each kind of LST in kelvin, by the study's months and these cells."""
    inputs = samples.stack.inputs

    def temperatures(date: ee.Date, months: Months) -> ee.Image:
        bands = [inputs.observe(name, date, months).toFloat() for name in VARIABLES]
        return ee.Image.cat(bands).rename(list(VARIABLES)).updateMask(inputs.land())

    values = samples.snapshot.sampler.pull(temperatures, VARIABLES, samples.months, cells, label="Sampling LST")
    rebuilt, day, night = np.moveaxis(values.astype(float), -1, 0)
    return {REBUILT: rebuilt, RAW: day, RAW_MEAN: (day + night) / 2}


def table(samples: Samples, forest: GroundForest) -> pd.DataFrame:
    """All kinds are scored on the same rows, which are those without a gap in the raw LST."""
    kinds, ground = pull(samples, samples.cells), samples.aligned(forest.ground_kelvin()).to_numpy(float)
    is_complete = np.isfinite([ground, *kinds.values()]).all(axis=0)
    is_seen, is_early = samples.stations.isin(forest.stations), (samples.months.index <= forest.last_month)[:, None]
    groups = {
        "training": is_seen & is_early,
        "held-out stations": ~is_seen & is_early,
        "held-out stations and years": ~is_seen & ~is_early,
    }
    lines = [
        {"rows": name, "lst": kind, **scores.continuous(ground[chosen], values[chosen])}
        for name, group in groups.items()
        if (chosen := group & is_complete).any()
        for kind, values in kinds.items()
    ]
    return pd.DataFrame(lines, columns=["rows", "lst", "n", "rmse", "mae", "bias", "explained_variance", "r", "r2"])
