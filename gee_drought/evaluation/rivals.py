"""What a model has to beat. Each rival is fitted on the fold's training rows."""

import numpy as np
from numpy.typing import NDArray

from gee_drought.drought_model.correction import best_interpolation, from_others
from gee_drought.drought_model.rows import Rows
from gee_drought.evaluation import scores
from gee_drought.evaluation.splits import Fold

RIVALS = ("climatology", "rainfall", "gridded", "interpolation")


def rival_estimates(rows: Rows, fold: Fold) -> dict[str, NDArray]:
    """`rainfall` is a line on the gridded SPI of the same scale, and `gridded` one on the gridded SPEI."""
    estimates = {"climatology": _calendar_means(rows, fold)[fold.test]}
    for name, indices in {"rainfall": rows.rainfall, "gridded": rows.gridded}.items():
        if indices is not None:
            estimates[name] = _line_on_best(indices, rows, fold)
    return estimates | {"interpolation": other_stations(rows, fold)}


def _calendar_means(rows: Rows, fold: Fold) -> NDArray:
    """For every row, the mean of the training rows in its calendar month."""
    calendar = rows.months.month.to_numpy()[rows.month]
    sums = np.bincount(calendar[fold.train], rows.target[fold.train], minlength=13)
    counts = np.bincount(calendar[fold.train], minlength=13)
    return (sums / np.maximum(counts, 1))[calendar]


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
    """That month's SPEI at the stations that were trained on, spread with a range chosen on the training rows."""
    # Far from stations the value fades to normal, which is zero only for a standardised index.
    normal = 0 if rows.is_standardised else _calendar_means(rows, fold)
    departure = rows.target - normal
    how = best_interpolation(rows.table(departure, fold.train), rows.places, rows.centres)
    reports = rows.table(departure, training_stations(rows, fold))
    month, station = rows.month[fold.test], rows.station[fold.test]
    spread, _ = from_others(how, reports, rows.places, month, station, rows.centres)
    return spread if rows.is_standardised else spread + _calendar_means(rows, fold)[fold.test]


def training_stations(rows: Rows, fold: Fold) -> NDArray:
    """Every row of the stations that the fold trains on."""
    return np.isin(rows.station, rows.station[fold.train])
