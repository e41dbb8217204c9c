"""Scoring the map that the gauges give before any grid has the month."""

import pandas as pd

from gee_drought.drought_model.gauge_set import GaugeSet
from gee_drought.drought_model.training import TrainingData
from gee_drought.evaluation import splits
from gee_drought.evaluation.scoring import held_out


def held_out_from_gauges(data: TrainingData) -> pd.DataFrame:
    """A line for each scale and scored row of the headline split: `observed`, the map's bands and `interpolation`."""
    parts = []
    for scale, each in data.tested.items():
        if lagged := GaugeSet.of(each):
            folds = splits.split(splits.HEADLINE, lagged.rows, test_share=0, repeats=1, seed=each.options.seed)
            parts.append(held_out(lagged.rows, folds, lagged.train, lagged.calibrate).assign(scale=scale))
    # These two would be of the month before.
    return pd.concat(parts, ignore_index=True).drop(columns=["repeat", "rainfall", "gridded"], errors="ignore")
