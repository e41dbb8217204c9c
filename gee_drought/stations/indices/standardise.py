"""SPEI and SPI on arrays of months x series. Fitting is apart from applying, and no series affects another.

The estimators are those of R's SPEI package (Begueria et al. 2014): unbiased probability-weighted moments, a
generalised logistic for the water balance and a gamma for rain. `first_month` is the calendar month (1-12) of row 0.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, gammainc, ndtri

from gee_drought.core.classes import INDEX_LIMIT
from gee_drought.core.errors import DroughtError
from gee_drought.core.months import both_ends
from gee_drought.stations.limits import MAX_SCALE_MONTHS
from gee_drought.stations.variables import Floats

MIN_REFERENCE_VALUES = 15
MIN_WET_VALUES = 4
# Spread below this share of the mean is rounding noise: the values are all equal.
NO_SPREAD = 1e-12
# The formula is continuous at a shape of zero, so a vanishing one serves (to 1e-7) without a second branch.
VANISHING_SHAPE = 5e-9


class LogisticFit(NamedTuple):
    """The names of the four rows of a fit for SPEI."""

    size: Floats
    location: Floats
    scale: Floats
    shape: Floats


class GammaFit(NamedTuple):
    """The names of the four rows of a fit for SPI."""

    size: Floats
    zeros: Floats
    shape: Floats
    scale: Floats


def check_scale(scale: int) -> None:
    if not isinstance(scale, int | np.integer) or not 1 <= scale <= MAX_SCALE_MONTHS:
        raise DroughtError(f"A scale is a whole number of months (not days) from 1 to {MAX_SCALE_MONTHS}, not {scale}.")


def calendar_windows(values: Floats, scale: int, first_month: int) -> Iterator[tuple[int, range, Floats]]:
    """For each calendar month (0-11): the rows that end a whole window, and those windows' sums (years x series).

    One calendar month at a time fits the processor's cache. Plain addition, unlike a running sum, keeps a rainless
    window at exactly zero and a gap out of its neighbours.
    """
    check_scale(scale)
    for month in range(12):
        start = scale - 1 + (month - first_month - scale + 2) % 12
        sums = values[start::12]
        sums = sums + values[start - 1 :: 12][: len(sums)] if scale > 1 else sums.copy()
        for back in range(2, scale):
            sums += values[start - back :: 12][: len(sums)]
        yield month, range(start, len(values), 12), sums


def _within(rows: range, sums: Floats, reference: slice, length: int) -> Floats:
    start, stop, _ = reference.indices(length)
    return sums[len(range(rows.start, start, 12)) : len(range(rows.start, stop, 12))]


def _l_moments(sample: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The count and the first three L-moments of each column's non-missing values."""
    ordered = sample.T.copy()
    ordered.sort(axis=1)
    gaps = np.isnan(ordered)
    n = np.full(len(ordered), float(len(sample)))
    if gaps.any():
        ordered[gaps] = 0
        n -= gaps.sum(axis=1)
    rank = np.arange(len(sample), dtype=float)
    b0 = np.einsum("ij->i", ordered) / n
    b1 = np.einsum("ij,j->i", ordered, rank) / (n * (n - 1))
    b2 = np.einsum("ij,j->i", ordered, rank * (rank - 1)) / (n * (n - 1) * (n - 2))
    return n, b0, 2 * b1 - b0, 6 * b2 - 6 * b1 + b0


@np.errstate(all="ignore")
def fit_spei(
    balance: ArrayLike,
    scale: int,
    first_month: int = 1,
    reference: slice = slice(None),
    min_values: int = MIN_REFERENCE_VALUES,
) -> Floats:
    """Fit a generalised logistic to each series and calendar month.

    Parameters
    ----------
    balance : array of months x series
        Rain minus PET in consecutive months. NaN is a missing month.
    scale : int
        The window in months, 1 to 120.
    first_month : int
        The calendar month of the first row, 1 to 12.
    reference : slice
        The windows that end in these rows are fitted on.
    min_values : int
        A calendar month with fewer windows gets no fit.

    Returns
    -------
    numpy.ndarray
        4 x 12 x series: the number of windows, the location, the scale and the shape.
    """
    values = np.asarray(balance, dtype=float)
    moments = [
        _l_moments(_within(rows, sums, reference, len(values)))
        for _, rows, sums in calendar_windows(values, scale, first_month)
    ]
    n, l1, l2, l3 = np.array(moments).transpose(1, 0, 2)
    kappa = -l3 / l2
    kappa[np.abs(kappa) <= 1e-6] = 0
    g = 1 / np.sinc(kappa)
    alpha = l2 / g
    xi = l1 - np.where(kappa == 0, 0, alpha * (1 - g) / kappa)
    fitted = (n >= min_values) & (l2 > NO_SPREAD * np.abs(l1)) & (np.abs(kappa) < 1 - 1e-9)
    return np.array([n, *np.where(fitted, [xi, alpha, kappa], np.nan)])


@np.errstate(all="ignore")
def apply_spei(balance: ArrayLike, scale: int, fit: Floats, first_month: int = 1) -> Floats:
    """SPEI of the `scale` months that end in each row, from a fit that was made before.

    Parameters
    ----------
    balance : array of months x series
        Rain minus PET in consecutive months.
    scale : int
        The window in months, as it was fitted.
    fit : numpy.ndarray
        The result of `fit_spei`.
    first_month : int
        The calendar month of the first row, 1 to 12.

    Returns
    -------
    numpy.ndarray
        Months x series, within ±3.09. A sum beyond the end of the distribution takes that limit.
    """
    values = np.asarray(balance, dtype=float)
    index = np.full(values.shape, np.nan)
    for month, rows, sums in calendar_windows(values, scale, first_month):
        index[rows.start :: 12] = _logistic_index(sums, LogisticFit(*fit[:, month]))
    return index


def _logistic_index(sums: Floats, fit: LogisticFit) -> Floats:
    """The normal quantile of each sum under a generalised logistic (Hosking and Wallis 1997)."""
    shape = np.where(fit.shape == 0, VANISHING_SHAPE, fit.shape)
    # The distribution ends at -1, where the log-odds are infinite.
    reduced = np.maximum((fit.location - sums) * (shape / fit.scale), -1)
    log_odds = np.log1p(reduced) / -shape
    return np.clip(ndtri(expit(log_odds)), -INDEX_LIMIT, INDEX_LIMIT)


@np.errstate(all="ignore")
def fit_gamma(sample: Floats, min_values: int = MIN_REFERENCE_VALUES, thom: bool = False) -> Floats:
    """Count, count of zeros, shape and scale of each column, by L-moments (Hosking 1990) or Thom's (1958) estimator."""
    wet = np.where(sample > 0, sample, np.nan)
    n_wet, l1, l2, _ = _l_moments(wet)
    n = (~np.isnan(sample)).sum(axis=0)
    if thom:
        a = np.log(l1) - np.nansum(np.log(wet), axis=0) / n_wet
        shape = (1 + np.sqrt(1 + 4 * a / 3)) / (4 * a)
    else:
        low, high = np.pi * (l2 / l1) ** 2, 1 - l2 / l1
        shape = np.where(
            l2 / l1 < 0.5,
            (1 - 0.3080 * low) / (low - 0.05812 * low**2 + 0.01765 * low**3),
            (0.7213 * high - 0.5947 * high**2) / (1 - 2.1817 * high + 1.2113 * high**2),
        )
    shape[(n < min_values) | (n_wet < MIN_WET_VALUES) | ~(l2 > NO_SPREAD * l1)] = np.nan
    return np.array([n, n - n_wet, shape, l1 / shape])


@np.errstate(all="ignore")
def gamma_index(totals: Floats, fit: Floats, centre_zeros: bool = True) -> Floats:
    """The normal quantile of each total. A zero takes the middle of the zeros' probability, so it is never wet."""
    n, zeros, shape, scale = fit
    probability = zeros / n + (1 - zeros / n) * gammainc(shape, totals / scale)
    if centre_zeros:
        # With no zero in the reference period a zero stays at the limit, below every total that has rain.
        centred = (totals == 0) & (zeros > 0) & ~np.isnan(shape)
        probability = np.where(centred, (zeros + 1) / (2 * (n + 1)), probability)
    return np.clip(ndtri(probability), -INDEX_LIMIT, INDEX_LIMIT)


def fit_spi(
    rain: ArrayLike,
    scale: int,
    first_month: int = 1,
    reference: slice = slice(None),
    min_values: int = MIN_REFERENCE_VALUES,
) -> Floats:
    """Fit a gamma with a share of zeros to each series and calendar month.

    Parameters
    ----------
    rain : array of months x series
        Totals in consecutive months. NaN is a missing month.
    scale, first_month, reference, min_values
        As for `fit_spei`.

    Returns
    -------
    numpy.ndarray
        4 x 12 x series: the number of windows, the number without rain, the shape and the scale.
    """
    values = np.asarray(rain, dtype=float)
    windows = calendar_windows(values, scale, first_month)
    fits = [fit_gamma(_within(rows, sums, reference, len(values)), min_values) for _, rows, sums in windows]
    return np.stack(fits, 1)


def apply_spi(rain: ArrayLike, scale: int, fit: Floats, first_month: int = 1, centre_zeros: bool = True) -> Floats:
    """SPI of the `scale` months that end in each row, from a fit that was made before.

    Parameters
    ----------
    rain : array of months x series
        Totals in consecutive months.
    scale, first_month
        As for `apply_spei`.
    fit : numpy.ndarray
        The result of `fit_spi`.
    centre_zeros : bool
        Give a rainless window the middle of the zeros' probability, and not its top.

    Returns
    -------
    numpy.ndarray
        Months x series, within ±3.09.
    """
    values = np.asarray(rain, dtype=float)
    index = np.full(values.shape, np.nan)
    for month, rows, sums in calendar_windows(values, scale, first_month):
        index[rows.start :: 12] = gamma_index(sums, fit[:, month], centre_zeros)
    return index


# --- The months that an index is fitted on.

Reference = tuple[pd.Period | None, pd.Period | None]


def parse_reference(given: Any, key: str = "reference") -> Reference:
    """From a pair of months or years, either of which may be None, or from '1981-01:2010-12' or '1981-2010'."""
    if given is None:
        return None, None
    start, end = both_ends(given, stated_as=key)
    _refuse_backwards(start, end)
    return start, end


def _refuse_backwards(start: pd.Period | None, end: pd.Period | None) -> None:
    if start is not None and end is not None and start > end:
        raise DroughtError(f"The reference period {start}:{end} ends before it starts. Swap the two months.")


def reference_rows(months: pd.PeriodIndex, reference: Reference) -> slice:
    """The rows of a reference period. A bound left out is the edge of the record."""
    start, end = reference
    _refuse_backwards(start, end)
    rows = months.slice_indexer(start, end)
    if months[rows].empty:
        raise DroughtError(
            f"The reference period {start or ''}:{end or ''} lies outside the station records, "
            f"which run from {months[0]} to {months[-1]}. Choose a period inside them."
        )
    return rows
