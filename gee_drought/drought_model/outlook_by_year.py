"""Scoring the outlook's method on the whole record of gridded SPI, with one year left out at a time.

A few held-out years hold too few El Niños to score a seasonal outlook.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.drought_model.oceans import Oceans, spi_of
from gee_drought.predictors.seasonality import LEAST_VARIANCE_MM2

COLUMNS = ["scale", "lead", "month", "n", "r2_usual_weather", "r2"]


def scores(rain: pd.DataFrame, indices: pd.DataFrame | None, leads: Mapping[int, Sequence[int]]) -> pd.DataFrame:
    """`rain` is by month and cell, and `leads` by scale. A line's `month` is the one that its windows end in."""
    months, lines = pd.PeriodIndex(rain.index), []
    oceans = None if indices is None else Oceans.of(indices, rain)
    windows = {scale - lead for scale, own in leads.items() for lead in (0, *own) if lead < scale}
    spi = {window: spi_of(rain, window) for window in windows}
    variance = rain.groupby(months.month).transform("var").fillna(0) + LEAST_VARIANCE_MM2
    for scale, lead in ((scale, lead) for scale, own in leads.items() for lead in own):
        future = pd.DataFrame(spi[scale]).shift(-lead).to_numpy()
        usual, share = np.zeros(future.shape), np.zeros(future.shape)
        if lead < scale:
            share = (variance.rolling(scale - lead).sum() / variance.rolling(scale).sum().shift(-lead)).to_numpy()
            # The few drops of a dry season count as usual.
            known = np.where(rain.rolling(scale - lead).sum().isna(), np.nan, np.nan_to_num(spi[scale - lead]))
            usual = _from_known_months(future, known, share, months, scale)
        shifts = np.zeros((len(months), 1))
        if oceans and indices is not None:
            shifts[:, 0] = [each.shift for each in oceans.effects(indices, months, scale, lead)]
        both = usual, usual + np.sqrt(1 - share) * shifts
        is_scored, ends = np.isfinite(future + both[1]), (months + lead).month.to_numpy()[:, None]
        for name, chosen in {"all": is_scored, **{str(end): is_scored & (ends == end) for end in range(1, 13)}}.items():
            if chosen.sum() > 1:
                r2 = (1 - np.mean((future - each)[chosen] ** 2) / future[chosen].var() for each in both)
                lines.append((scale, lead, name, int(chosen.sum()), *r2))
    return pd.DataFrame(lines, columns=COLUMNS)


def _from_known_months(future: NDArray, known: NDArray, share: NDArray, months: pd.PeriodIndex, scale: int) -> NDArray:
    """The outlook's line, fitted without each year and the months that share a window with it."""
    terms = np.stack([np.ones_like(known), known, share * known], axis=-1)
    is_row = np.isfinite(future + terms.sum(axis=-1))
    rows, target = np.where(is_row[..., None], terms, 0), np.where(is_row, future, 0)
    squares, products = np.einsum("mci,mcj->mij", rows, rows), np.einsum("mci,mc->mi", rows, target)
    estimates = np.empty(future.shape)
    for year in months.year.unique():
        own = months[months.year == year]
        is_apart = (months <= own[0] - scale) | (months >= own[-1] + scale)
        line = np.linalg.lstsq(squares[is_apart].sum(axis=0), products[is_apart].sum(axis=0), rcond=1e-9)[0]
        estimates[months.year == year] = terms[months.year == year] @ line
    return estimates
