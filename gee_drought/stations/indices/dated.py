"""SPEI and SPI in one call, on arrays or on data that carries its dates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gee_drought.core.errors import DroughtError
from gee_drought.stations.indices.standardise import (
    apply_spei,
    apply_spi,
    check_scale,
    fit_spei,
    fit_spi,
    parse_reference,
    reference_rows,
)
from gee_drought.stations.limits import FIRST_YEAR
from gee_drought.stations.reading.target_tables import (
    floats_of,
    is_dated,
    month_ordinals,
    month_span,
    month_text,
    time_axis,
)
from gee_drought.stations.variables import Floats


def spei(balance: Any, scale: int, first_month: int | None = None, reference: Any = None) -> Any:
    """Compute the standardised precipitation evapotranspiration index of each series.

    Each series and calendar month is fitted on its own, and needs 15 values in the reference period.

    Parameters
    ----------
    balance : Series, DataFrame, DataArray or array
        Rain minus potential evapotranspiration, one value a month. The dates are the index of a Series or
        DataFrame, or any dimension of a DataArray. They may be in any order, and a month that is absent is a gap.
        An array has consecutive months along its first axis.
    scale : int
        The window in months, 1 to 120. July's value at scale 3 covers May to July.
    first_month : int, optional
        For an array, the calendar month of its first row. The default is January.
    reference : pair, str or slice, optional
        The months to fit on, such as ``("1981-01", "2010-12")``, ``(None, 2010)`` or ``"1981:2010"``. For an
        array, a slice of rows. The default is the whole record.

    Returns
    -------
    Series, DataFrame, DataArray or array
        The same kind as `balance`, with the same labels. Values lie within ±3.09, and negative is dry.
        A window with a missing month is NaN.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from gee_drought.stations import spei
    >>> months = pd.date_range("1981-01", "2020-12", freq="MS")
    >>> balance = pd.Series(np.random.default_rng(0).normal(0, 30, len(months)), months)
    >>> balance["2018-05":"2018-07"] = -80
    >>> index = spei(balance, 3, reference=("1981-01", "2010-12"))
    >>> bool(index["2018-07-01"] < -2)
    True
    """
    return _Request("spei", "balance", fit_spei, apply_spei, scale, first_month, reference).on(balance)


def spi(rain: Any, scale: int, first_month: int | None = None, reference: Any = None) -> Any:
    """Compute the standardised precipitation index of each series.

    Each series and calendar month is fitted on its own, and needs 15 values in the reference period, 4 with rain.

    Parameters
    ----------
    rain : Series, DataFrame, DataArray or array
        Monthly totals in any one unit, dated as the `balance` of `spei` is.
    scale, first_month, reference
        As for `spei`.

    Returns
    -------
    Series, DataFrame, DataArray or array
        As from `spei`.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from gee_drought.stations import spi
    >>> months = pd.period_range("1981-01", "2020-12", freq="M")
    >>> rain = pd.DataFrame(np.random.default_rng(0).gamma(2, 30, (480, 2)), months, ["hill", "valley"])
    >>> rain.loc["2018-05":"2018-07", "hill"] = 0
    >>> float(spi(rain, 3, reference=(1981, 2010)).loc["2018-07", "hill"])
    -3.09
    """
    return _Request("spi", "rain", fit_spi, apply_spi, scale, first_month, reference).on(rain)


@dataclass(frozen=True)
class _Request:
    index: str
    argument: str
    """What the user's values are called in messages."""
    fit: Callable[[Floats, int, int, slice], Floats]
    apply: Callable[[Floats, int, Floats, int], Floats]
    scale: int
    first_month: int | None
    reference: Any

    def on(self, given: Any) -> Any:
        check_scale(self.scale)
        is_month = isinstance(self.first_month, int | np.integer) and 1 <= self.first_month <= 12
        if self.first_month is not None and not is_month:
            raise DroughtError(
                f"first_month is a calendar month from 1 to 12, not {self.first_month!r}. "
                "Give a reference period by name: reference=(START, END)."
            )
        if isinstance(given, xr.DataArray):
            return self._on_data_array(given)
        if isinstance(given, pd.Series):
            return pd.Series(self._on_pandas(given), given.index, name=given.name)
        if isinstance(given, pd.DataFrame):
            return pd.DataFrame(self._on_pandas(given), given.index, given.columns)
        return self._on_rows(self._numbers(given))

    def _on_data_array(self, given: xr.DataArray) -> xr.DataArray:
        time, dates = time_axis(given, self.argument)
        axis = given.dims.index(time)
        index, fitted_until = self._on_dates(np.moveaxis(self._numbers(given.values), axis, 0), dates)
        attrs = {"scale": int(self.scale), "standardised": 1, "fitted_until": fitted_until}
        return xr.DataArray(np.moveaxis(index, 0, axis), given.coords, given.dims, self.index, attrs)

    def _on_pandas(self, given: pd.Series | pd.DataFrame) -> Floats:
        if is_dated(given.index):
            index, _ = self._on_dates(self._numbers(given), given.index)
            return index
        if given.index.dtype.kind in "iu":
            return self._on_rows(self._numbers(given))
        raise DroughtError(
            f"The index of {self.argument} holds no dates. Give it one date a row, and a column a series."
        )

    def _on_dates(self, values: Floats, dates: pd.Index) -> tuple[Floats, str]:
        """The index in the order of the dates, and the last month that was fitted on."""
        ordinals = month_ordinals(dates, self.argument)
        distinct, counts = np.unique(ordinals, return_counts=True)
        if counts.max() > 1:
            raise DroughtError(
                f"{self.argument} has {counts.max()} dates in {month_text(distinct[counts.argmax()])}, and "
                "needs one value a month. Remove duplicate dates, or add daily values up to months."
            )
        months = month_span(ordinals)
        if self.first_month not in (None, months[0].month):
            raise DroughtError(f"first_month is {self.first_month}, but the dates start in {months[0]}. Leave it out.")
        self._refuse_impossible(values, dates)
        rows = ordinals - ordinals.min()
        gapless = np.full((len(months), *values.shape[1:]), np.nan)
        gapless[rows] = values
        fitted = self._fitted_rows(months)
        return self._standardise(gapless, months[0].month, fitted)[rows], month_text(months.asi8[fitted][-1])

    def _fitted_rows(self, months: pd.PeriodIndex) -> slice:
        given = self.reference
        # Numbers too small to be years count months, as they do in an array.
        if _is_row_slice(given) and max(given.start or 0, given.stop or 0) < FIRST_YEAR and len(months[given]):
            return given
        return reference_rows(months, parse_reference(given))

    def _on_rows(self, values: Floats) -> Floats:
        fitted = slice(None) if self.reference is None else self.reference
        if not _is_row_slice(fitted):
            raise DroughtError(
                f"{self.argument} has no dates, so reference is a slice of its rows, such as slice(0, 360). "
                "To give months, pass a Series or DataFrame with dates as its index."
            )
        self._refuse_impossible(values, None)
        return self._standardise(values, self.first_month or 1, fitted)

    def _standardise(self, values: Floats, first_month: int, fitted: slice) -> Floats:
        series = values.reshape(len(values), -1)
        fit = self.fit(series, self.scale, first_month, fitted)
        return self.apply(series, self.scale, fit, first_month).reshape(values.shape)

    def _numbers(self, given: Any) -> Floats:
        advice = f"{self.argument} must be a series of numbers. Dates and names go in its index or coordinates."
        is_pandas = isinstance(given, pd.Series | pd.DataFrame)
        try:
            values = floats_of(given) if is_pandas else np.ma.filled(np.ma.asarray(given, dtype=float), np.nan)
        except (TypeError, ValueError, NotImplementedError):
            raise DroughtError(advice) from None
        if not values.ndim or not values.size:
            raise DroughtError(advice)
        return values

    def _refuse_impossible(self, values: Floats, dates: pd.Index | None) -> None:
        is_impossible = np.isinf(values) if self.index == "spei" else np.isinf(values) | (values < 0)
        if is_impossible.any():
            row = int(np.argwhere(is_impossible)[0][0])
            value = values[is_impossible][0]
            place = f"row {row}" if dates is None else dates[row]
            problem = "must be finite" if np.isinf(value) else "cannot be negative"
            raise DroughtError(f"{self.argument} {problem}, but is {value:g} at {place}. Use NaN for a missing month.")


def _is_row_slice(given: object) -> bool:
    if not isinstance(given, slice):
        return False
    return all(bound is None or isinstance(bound, int | np.integer) for bound in (given.start, given.stop))
