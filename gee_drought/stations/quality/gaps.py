"""Gaps in records: the published rules for excluding and filling, and scaling a grid. `fitted` counts leading rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gee_drought.core.globe import unit_vectors
from gee_drought.core.verdicts import rain_departure
from gee_drought.stations.records import MONTH, Record
from gee_drought.stations.variables import VARIABLES, Floats

MIN_YEARS_FOR_MEAN = 3
NEIGHBOURS = 10
MIN_SHARED_MONTHS = 36
MIN_CORRELATION = 0.6


def _inside(known: np.ndarray) -> np.ndarray:
    """The rows from each column's first known value to its last."""
    return np.maximum.accumulate(known) & np.maximum.accumulate(known[::-1])[::-1]


def _fillable(known: np.ndarray, fitted: int) -> np.ndarray:
    fillable = _inside(known)
    # Whether a station reports again later must not decide anything in the fitting period.
    fillable[:fitted] = _inside(known[:fitted])
    return fillable


def long_gaps(
    monthly: dict[str, pd.DataFrame],
    longest: int,
    fit_until: pd.Period | None,
    period: tuple[pd.Period, pd.Period] | None,
) -> dict[str, str]:
    """The stations that lack rain or temperature for more than `longest` months running, with the reason."""
    reasons: dict[str, str] = {}
    for name in ("precip_mm", "tmean_c"):
        if name not in monthly:
            continue
        table = monthly[name].reindex(pd.period_range(*period, freq="M")) if period else monthly[name]
        table = table.loc[:fit_until]
        if table.empty:
            continue
        known = table.notna().to_numpy()
        row = np.arange(len(table))[:, None]
        run = (row - np.maximum.accumulate(np.where(known, row, -1))) * (True if period else _inside(known))
        for station, length, end in zip(table.columns, run.max(axis=0), table.index[run.argmax(axis=0)], strict=True):
            if length > longest:
                reasons.setdefault(
                    station, f"{name} is missing for {length} months up to {end}, and max_gap_months is {longest}"
                )
    return reasons


def fill_days(record: Record, fitted: int) -> Record:
    """A copy in which a missing day has that calendar day's mean, in the months that have any day observed."""
    days = pd.DatetimeIndex(record.times)
    # 29 February has too few years of its own, and goes with the 28th.
    calendar_day = 100 * days.month + days.day - ((days.month == 2) & (days.day == 29))
    month = (record.times.astype(MONTH) - record.start.astype(MONTH)).astype(int)
    values = {}
    for name in record.values:
        daily = record.read(name)
        known = ~np.isnan(daily)
        past = pd.Series(daily[:fitted]).groupby(calendar_day[:fitted])
        means = past.mean().where(past.count() >= MIN_YEARS_FOR_MEAN).reindex(calendar_day).to_numpy()
        month_has_days = np.bincount(month, known)[month] > 0
        values[name] = np.where(~known & month_has_days & _fillable(known, fitted), means, daily)
    return replace(record, values=values)


def fill_gaps(table: pd.DataFrame, name: str, method: str, fitted: int, sites: pd.DataFrame) -> pd.DataFrame:
    """Fill the gaps inside each station's record; the years before it opened or after it closed stay empty."""
    values, known = table.to_numpy(), table.notna().to_numpy()
    fillable = _fillable(known, fitted)
    past = table.iloc[:fitted].groupby(table.index.month[:fitted])
    estimate = past.mean().where(past.count() >= MIN_YEARS_FOR_MEAN).reindex(table.index.month).to_numpy()
    if method == "regression":
        estimate = estimate + _from_neighbours(values - estimate, fitted, sites)
    if method == "trend":
        estimate = estimate + _from_trend(values - estimate, table.index, fitted)
    lowest, highest = VARIABLES[name].limits
    estimate = np.clip(estimate, lowest, None if name == "precip_mm" else highest)
    return pd.DataFrame(np.where(fillable & ~known, estimate, values), table.index, table.columns)


def _from_trend(anomaly: Floats, months: pd.Index, fitted: int) -> Floats:
    """Each month's anomaly by a line through the same calendar month of the other years."""
    calendar = pd.PeriodIndex(months).month
    years = np.broadcast_to(pd.PeriodIndex(months).year.to_numpy(float)[:, None], anomaly.shape)

    def calendar_mean(values: Floats) -> Floats:
        known = pd.DataFrame(np.where(np.isnan(anomaly), np.nan, values)[:fitted])
        return known.groupby(calendar[:fitted]).mean().reindex(calendar).to_numpy()

    since_middle = years - calendar_mean(years)
    return since_middle * calendar_mean(since_middle * anomaly) / calendar_mean(since_middle**2)


def _from_neighbours(anomaly: Floats, fitted: int, sites: pd.DataFrame) -> Floats:
    """Each month's anomaly by a line on the best-correlated nearby station that reported in that month."""
    estimate = np.full(anomaly.shape, np.nan)
    usable = np.flatnonzero(sites["lat"].notna() & sites["lon"].notna() & np.isfinite(anomaly[:fitted]).any(axis=0))
    if len(usable) < 2:
        return estimate
    points = unit_vectors(sites[["lon", "lat"]].to_numpy()[usable])
    _, nearest = KDTree(points).query(points, k=min(NEIGHBOURS + 1, len(usable)))
    for station, neighbours in zip(usable, usable[nearest], strict=True):
        lines = []
        for neighbour in neighbours[neighbours != station]:
            pair = anomaly[:fitted, [neighbour, station]]
            x, y = pair[np.isfinite(pair).all(axis=1)].T
            if len(x) >= MIN_SHARED_MONTHS and x.std() > 0 and y.std() > 0:
                r = np.corrcoef(x, y)[0, 1]
                lines.append((r, y.mean() + r * y.std() / x.std() * (anomaly[:, neighbour] - x.mean())))
        for r, line in sorted(lines, key=lambda found: found[0]):
            if r >= MIN_CORRELATION:
                np.copyto(estimate[:, station], line, where=np.isfinite(line))
    return estimate


# --- Completing rain from a grid, scaled to the gauge.

# A calendar month's own ratio counts for half once it rests on this many years. The rest is the whole year's.
YEARS_FOR_OWN_RATIO = 5
MIN_MONTHS_FOR_RATIO = 24
MOST_DISAGREEMENT = 3


def ratios_to_grid(rain: pd.DataFrame, grid: pd.DataFrame) -> pd.DataFrame:
    """By calendar month and station, the gauge's usual rain over the grid's. Missing where they share few months."""
    is_shared, calendar_month = rain.notna() & grid.notna(), pd.PeriodIndex(rain.index).month
    gauged, gridded = (table.where(is_shared).groupby(calendar_month).sum() for table in (rain, grid))
    whole_year = (gauged.sum() / gridded.sum()).where((is_shared.sum() >= MIN_MONTHS_FOR_RATIO) & (gridded.sum() > 0))
    stand_in = YEARS_FOR_OWN_RATIO * gridded.sum() / is_shared.sum()
    return ((gauged + whole_year * stand_in) / (gridded + stand_in)).reindex(range(1, 13)).fillna(whole_year)


def by_month(of_calendar_months: pd.DataFrame, like: pd.DataFrame) -> pd.DataFrame:
    months = pd.PeriodIndex(like.index)
    return of_calendar_months.reindex(index=months.month, columns=like.columns).set_axis(like.index)


def rain_of_days(daily: Mapping[str, Record], like: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By month and station: the rain of the days that were measured, and the share of the days that were not."""
    measured, lacking = np.zeros(like.shape), np.ones(like.shape)
    months = pd.PeriodIndex(like.index)
    for column, station in enumerate(like.columns):
        if station in daily and "precip_mm" in daily[station].values:
            rain = daily[station].read("precip_mm")
            row = daily[station].times.astype(MONTH).astype(int) - months.asi8[0]
            is_spoilt = np.isin(row, daily[station].rejected_days.astype(MONTH).astype(int) - months.asi8[0])
            is_known = ~np.isnan(rain) & ~is_spoilt & (row >= 0) & (row < len(months))
            measured[:, column] = np.bincount(row[is_known], rain[is_known], len(months))
            lacking[:, column] -= np.bincount(row[is_known], minlength=len(months)) / months.days_in_month.to_numpy()
    return pd.DataFrame(measured, like.index, like.columns), pd.DataFrame(lacking, like.index, like.columns)


def complete_days(
    rain: pd.DataFrame, daily: Mapping[str, Record], grid: pd.DataFrame, ratios: pd.DataFrame, most_days: int
) -> pd.DataFrame:
    """The months that lack up to `most_days` take those from the grid. Without it, they stay scaled by their days."""
    measured, lacking = rain_of_days(daily, rain)
    missing_days = lacking.mul(pd.PeriodIndex(rain.index).days_in_month, axis=0).round()
    is_completed = rain.notna() & (missing_days > 0) & (missing_days <= most_days)
    expected = grid.clip(lower=0) * by_month(ratios, rain)
    # The grid has not been screened yet, so it is believed only where the gauge's other days bear it out.
    is_plausible = np.abs(rain_departure(expected.to_numpy(), rain.to_numpy())) < np.log(MOST_DISAGREEMENT)
    return rain.mask(is_completed & is_plausible, measured + lacking * expected)
