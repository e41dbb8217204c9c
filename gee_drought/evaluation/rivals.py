"""What a model has to beat. Each rival is fitted on the fold's training rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.drought_model.covariance import Covariance
from gee_drought.drought_model.kriging import Kriging
from gee_drought.drought_model.rows import Rows
from gee_drought.evaluation import scores
from gee_drought.evaluation.splits import Fold

RIVALS = ("climatology", "rainfall", "gridded", "interpolation")
# A rival that leads by less is as good as the map.
LEAST_LOSS = 0.01


class Loss(NamedTuple):
    rival: str
    rivals_r2: float
    r2: float


def loss_of(lines: Sequence[Mapping[Any, Any]]) -> Loss | None:
    """To the best rival, if the map scores under it. The lines are one scale's, with `model`, `role` and `r2`."""
    scored = [line for line in lines if pd.notna(line["r2"])]
    own = next((line["r2"] for line in scored if line["role"] == "map"), np.nan)
    best = max((line for line in scored if line["role"] == "rival"), key=lambda line: line["r2"], default=None)
    return Loss(best["model"], best["r2"], own) if best and best["r2"] - own >= LEAST_LOSS else None


def rival_estimates(rows: Rows, fold: Fold) -> dict[str, NDArray]:
    """`rainfall` is a line on the gridded SPI of the same scale, and `gridded` one on the gridded SPEI."""
    estimates = {"climatology": rows.calendar_means(fold.train)[rows.months.month[rows.month[fold.test]] - 1]}
    for name, indices in {"rainfall": rows.rainfall, "gridded": rows.gridded}.items():
        if indices is not None:
            estimates[name] = _line_on_best(indices, rows, fold)
    return estimates | {"interpolation": other_stations(rows, fold)}


def best_source(by_source: NDArray, target: NDArray) -> int:
    """The column that leaves a line the least error. Where an index is missing, it is taken as 0."""
    agreement = [scores.correlation(index, target)["r"] for index in np.nan_to_num(by_source).T]
    return int(np.argmax(np.nan_to_num(agreement, nan=-1)))


def _line_on_best(indices: NDArray, rows: Rows, fold: Fold) -> NDArray:
    by_source = indices.reshape(len(rows.target), -1)
    index = by_source[:, best_source(by_source[fold.train], rows.target[fold.train])]
    known = fold.train & ~np.isnan(index)
    (offset, slope), *_ = np.linalg.lstsq(np.vander(index[known], 2, increasing=True), rows.target[known])
    return offset + slope * np.nan_to_num(index[fold.test])


def other_stations(rows: Rows, fold: Fold) -> NDArray:
    """The kriging of what the stations measured in that month, without the held-out ones and the scored one."""
    normals = np.zeros(12) if rows.is_standardised else rows.calendar_means(fold.train)
    evidence = rows.evidence(None, np.arange(len(rows.months)), fold.reporting(rows))
    normal, layout = normals[rows.months.month - 1, None], rows.layout
    departures, is_trained = evidence.measured - normal, np.zeros(evidence.values.shape, bool)
    is_trained[rows.month[fold.train], rows.station[fold.train]] = True
    covariance = Covariance.fit(np.where(is_trained, departures, np.nan), layout)
    months, month = np.unique(rows.month[fold.test], return_inverse=True)
    station = rows.station[fold.test]
    blocks = [block for block in layout.blocks if np.isin(block, layout.first_of_site[station]).any()]
    kriged = Kriging(covariance, layout, departures[months]).from_others(blocks)
    return np.asarray((normal[months] + kriged)[month, station])
