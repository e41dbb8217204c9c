"""The rows that a study trains on."""

import pandas as pd
from sklearn.metrics import r2_score

from gee_drought.evaluation.gauge_map import held_out_from_gauges
from gee_drought.study.building import Builder
from gee_drought.study.training import training_data


def training_sets(study):
    builder = Builder(study.config, study.connection, study.out)
    return training_data(builder, builder.model())


def training_set(study, scale):
    return training_sets(study).sets[scale]


def gauge_map_scores(study):
    """By scale: the held-out r2 of the gauges' early map and of the kriged stations, and the interval's coverage."""
    return pd.DataFrame(
        {
            "early": r2_score(rows["observed"], rows["spei"]),
            "kriged": r2_score(rows["observed"], rows["interpolation"]),
            "coverage": rows["observed"].between(rows["lower"], rows["upper"]).mean(),
            "n": len(rows),
        }
        for _, rows in held_out_from_gauges(training_sets(study)).groupby("scale")
    )
