"""Values that users bring in pandas or xarray objects of any shape, as numbers by month and station."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError
from gee_drought.stations.layouts import KEY_COLUMNS
from gee_drought.stations.limits import FIRST_YEAR, LAST_YEAR, MAX_STATION_MONTHS, refuse_above
from gee_drought.stations.reading.dates import DATE_ROLES, UnclearOrder, is_date, month_number, read_dates
from gee_drought.stations.reading.frame_sheets import UNNAMED, column_of, holds_dates, is_date_object, label_text
from gee_drought.stations.reading.headers import choose_roles, find_roles
from gee_drought.stations.reading.sheets import Sheet, id_text
from gee_drought.stations.reading.site_files import read_site_frame
from gee_drought.stations.records import MONTH
from gee_drought.stations.settings import StationOptions
from gee_drought.stations.variables import Floats

# --- The months and the numbers of pandas and xarray objects, whatever types hold them.

Ordinals = NDArray[np.int64]
"""Months since January 1970, as pandas counts them."""
# 170001 is January 1700. Smaller numbers count rows, or a spreadsheet's days.
SMALLEST_YEAR_MONTH = 100 * FIRST_YEAR


def is_dated(labels: pd.Index) -> bool:
    if labels.nlevels > 1 or labels.empty:
        return False
    if labels.dtype.kind in "iu":
        return labels.min() > SMALLEST_YEAR_MONTH and all(is_date(str(label)) for label in labels.unique())
    return holds_dates(labels)


def time_axis(array: xr.DataArray, source: str) -> tuple[Hashable, pd.Index]:
    """The dimension that runs along time, and its dates."""
    found: dict[Hashable, pd.Index] = {}
    # A dimension's own labels come before other coordinates along it.
    for name in sorted(array.coords, key=lambda name: name not in array.dims):
        coordinate = array.coords[name]
        if coordinate.ndim == 1 and is_dated(labels := coordinate.to_index()):
            found.setdefault(coordinate.dims[0], labels)
    if "time" in found:
        return "time", found["time"]
    if len(found) != 1:
        raise DroughtError(
            f"{source} needs one dimension with dates, and has {len(found)} among {', '.join(map(str, array.dims))}. "
            "Call it time, and give it a coordinate of dates."
        )
    return found.popitem()


def floats_of(table: pd.Series | pd.DataFrame) -> Floats:
    """With NaN for every kind of missing value. Raises ValueError or TypeError at anything but numbers."""
    cells = table.to_numpy()
    if cells.dtype == object:
        cells = np.where(pd.isna(cells), np.nan, cells)
    if cells.dtype.kind in "mM":
        raise TypeError("dates are not numbers")
    return cells.astype(float)


def month_ordinals(labels: pd.Index, source: str) -> Ordinals:
    """Any moment within a month stands for it."""
    if labels.hasnans:
        raise DroughtError(f"{source}, row {int(labels.isna().argmax())}: the date is missing. Remove that row.")
    if isinstance(labels, pd.PeriodIndex) and labels.freqstr[0] in "YAQ":
        raise DroughtError(f"{source} has years or quarters. Give one value for each month.")
    if isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex):
        year, month = np.asarray(labels.year), np.asarray(labels.month)
    elif all(hasattr(label, "month") and is_date_object(label) for label in labels):
        year = np.array([label.year for label in labels])
        month = np.array([label.month for label in labels])
    else:
        return _from_text(labels, source)
    return ordinals_of(year, month, source)


def ordinals_of(year: np.ndarray, month: np.ndarray, source: str) -> Ordinals:
    # A climate model may count from year 1, so only the span is limited.
    if np.ptp(year) > 4 * (LAST_YEAR - FIRST_YEAR):
        raise DroughtError(f"{source} runs from the year {year.min()} to {year.max()}. Correct the dates.")
    return (year.astype(np.int64) - 1970) * 12 + month - 1


def month_span(ordinals: Ordinals) -> pd.PeriodIndex:
    """Every month from the first to the last."""
    return pd.PeriodIndex.from_ordinals(np.arange(ordinals.min(), ordinals.max() + 1), freq="M")


def month_text(ordinal: int) -> str:
    return str(np.datetime64(int(ordinal), "M"))


def _from_text(labels: pd.Index, source: str) -> Ordinals:
    column = column_of(labels, str(labels.name or "date"))
    rows = np.arange(len(labels))
    sheet = Sheet(source, source, [], [column], rows, pd.Index(rows))
    undated = ~column.where(is_date)
    if undated.any():
        raise sheet.fault(column, undated, "is not a date, such as 1981-01-31 or 1981-01. Correct or remove the row.")
    try:
        return read_dates(sheet, column, None).astype(MONTH).astype(np.int64)
    except UnclearOrder as error:
        raise DroughtError(f"{error.problem} Convert the dates with pandas.to_datetime first.") from None


# --- Any of their shapes, as one table of month x station.

SOURCE = "target"
WEATHER = ("rain_departure", "temperature_departure")
PLACE_COLUMNS = ["name", "lat", "lon"]


@dataclass(frozen=True, eq=False)
class TargetTable:
    """`values` and `filled` are month x station, without gaps in the months."""

    months: pd.PeriodIndex
    values: Floats
    filled: np.ndarray
    sites: pd.DataFrame
    """Name, lat and lon by station id, in the order of the columns and as far as they are known."""
    name: Hashable = None
    attrs: dict[Hashable, Any] = field(default_factory=dict)

    def take(self, columns: np.ndarray) -> "TargetTable":
        values, filled = self.values[:, columns], self.filled[:, columns]
        return replace(self, values=values, filled=filled, sites=self.sites.iloc[columns])


def target_table(given: object) -> TargetTable:
    if isinstance(given, xr.Dataset) and len(given.data_vars) == 1:
        (given,) = given.data_vars.values()
    if not isinstance(given, xr.DataArray | pd.DataFrame | pd.Series):
        raise DroughtError(
            f"A target is a DataArray, DataFrame or Series of values by month and station, not {type(given).__name__}. "
            "Choose one variable of a Dataset, read a file with pandas, or make one with stations.spei(3)."
        )
    if not given.size:
        raise DroughtError("The target is empty: it has no months, or no stations.")
    if isinstance(given, xr.DataArray):
        return _from_data_array(given)
    if isinstance(given, pd.Series):
        return _from_series(given)
    has_ids = "station_id" in find_roles([*map(label_text, [*given.columns, *given.index.names])], {})
    is_long = has_ids or given.index.nlevels > 1 or "name" in find_roles([*map(label_text, given.columns)], {})
    return _from_long(given) if is_long else _from_wide(given)


def _from_data_array(array: xr.DataArray) -> TargetTable:
    # Selecting one month or one station turns its dimension into a scalar.
    for scalar in ("time", "station", "station_id"):
        if array.ndim < 2 and scalar in array.coords and not array[scalar].ndim:
            array = array.expand_dims(scalar)
    time, dates = time_axis(array, "The target")
    others = [dim for dim in array.dims if dim != time]
    roles = choose_roles(SOURCE, [str(dim) for dim in others], {})
    if len(others) != 1 or roles.keys() & {"lat", "lon"}:
        raise DroughtError(
            f"The target needs the dimensions time and station, not {', '.join(map(str, array.dims))}. "
            "Select or sample it at your stations first."
        )
    (station,) = others
    array = array.transpose(time, station)
    sites = _coordinates_of(array, station)
    filled = None
    if "filled" in array.coords:
        flags = array["filled"].variable.set_dims(dict(array.sizes))
        filled = flags.transpose(time, station).values == 1
    values = _numbers(pd.DataFrame(array.values))
    table = _gridded(month_ordinals(dates, SOURCE), sites, values, filled)
    return replace(table, name=array.name, attrs=dict(array.attrs))


def _coordinates_of(array: xr.DataArray, station: Hashable) -> pd.DataFrame:
    """The id, name and position of each station."""
    along = [name for name, coordinate in array.coords.items() if coordinate.dims in ((station,), ())]
    roles = find_roles([str(name) for name in along], {})
    found = {role: array[along[places[0]]].values for role, places in roles.items()}
    ids = found.get("station_id", array[station].values if station in array.coords else found.get("name"))
    if ids is None:
        raise DroughtError(f"The target's dimension {station!r} has no labels. Give it the station ids.")
    count = array.sizes[station]
    sites = _unplaced(_ids(pd.Index(np.broadcast_to(ids, count))))
    if "name" in found:
        sites["name"] = [None if pd.isna(name) else label_text(name) for name in np.broadcast_to(found["name"], count)]
    for role in ("lat", "lon"):
        if role in found:
            sites[role] = _numbers(pd.Series(np.broadcast_to(found[role], count), name=role))
    return sites


def _from_series(series: pd.Series) -> TargetTable:
    if series.index.nlevels < 2:
        raise DroughtError(
            "A Series as the target needs an index of station and month. For one station, use series.to_frame(ID)."
        )
    return replace(_from_long(series.to_frame("value")), name=series.name)


def _from_wide(frame: pd.DataFrame) -> TargetTable:
    name = None
    if frame.columns.nlevels == 2 and len(frame.columns.unique(0)) == 1:
        (name,) = frame.columns.unique(0)
        frame = frame[name]
    if is_dated(frame.index):
        ordinals = month_ordinals(frame.index, SOURCE)
    else:
        frame = _flat(frame)
        roles = _key_roles(frame, DATE_ROLES)
        ordinals = _row_months(frame, roles)
        frame = frame.drop(columns=list(roles.values()))
    if frame.columns.nlevels > 1 or frame.columns.empty:
        raise DroughtError("The target needs one column for each station, named by its id.")
    return replace(_gridded(ordinals, _unplaced(_ids(frame.columns)), _numbers(frame)), name=name)


def _from_long(given: pd.DataFrame) -> TargetTable:
    frame = _flat(given)
    roles = _key_roles(frame, tuple(role for role in KEY_COLUMNS if role not in ("value", "element")))
    if "station_id" not in roles:
        # A pivot on year and month has two levels in its index too.
        return _from_wide(frame)
    ordinals = _row_months(frame, roles)
    value = _value_column(frame, roles)
    codes, ids = pd.factorize(_ids(pd.Index(frame[roles["station_id"]])))
    months = _span(ordinals, len(ids))
    cells = (ordinals - ordinals.min()) * len(ids) + codes
    repeated = pd.Index(cells).duplicated()
    if repeated.any():
        row = int(repeated.argmax())
        raise _two_values(ids[codes[row]], ordinals[row])
    values = np.full((len(months), len(ids)), np.nan)
    values.flat[cells] = _numbers(frame[value])
    filled = np.zeros(values.shape, bool)
    if "filled" in frame:
        filled.flat[cells] = _numbers(frame["filled"]) == 1
    return TargetTable(months, values, filled, _carried_sites(frame, roles, ids), value)


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """With text for column names, and with the levels of the index that mean something as columns."""
    flat = frame.set_axis([label_text(name) for name in frame.columns], axis=1)
    if flat.columns.has_duplicates:
        raise DroughtError(f"The target has two columns called {flat.columns[flat.columns.duplicated()][0]!r}.")
    flat = flat.drop(columns=[name for name in flat if UNNAMED.fullmatch(name)]).reset_index(drop=True)
    for level, name in enumerate(map(label_text, frame.index.names)):
        labels = frame.index.get_level_values(level)
        if not find_roles([name], {}):
            name = "date" if holds_dates(labels) else "station_id" if frame.index.nlevels > 1 else ""
        if not find_roles([name], {}).keys() <= find_roles(list(flat.columns), {}).keys():
            flat[name] = labels
    return flat


def _key_roles(frame: pd.DataFrame, wanted: tuple[str, ...]) -> dict[str, str]:
    """The name of the column that plays each part."""
    names = [name for name in frame if not find_roles([name], {}).keys().isdisjoint(wanted)]
    roles = {role: names[at] for role, at in choose_roles(SOURCE, names, {}).items()}
    if roles.keys().isdisjoint(DATE_ROLES):
        dated = [name for name in frame if name not in names and holds_dates(frame[name])]
        roles |= {"date": dated[0]} if len(dated) == 1 else {}
    return roles


def _row_months(frame: pd.DataFrame, roles: dict[str, str]) -> Ordinals:
    if "date" in roles:
        return month_ordinals(pd.Index(frame[roles["date"]]), SOURCE)
    if "month" not in roles:
        raise DroughtError(
            f"The target has no dates among {', '.join(frame.columns[:15])}. "
            "Give it a dated index, a column called date, or columns called year and month."
        )
    if "year" not in roles or holds_dates(frame[roles["month"]]):
        return month_ordinals(pd.Index(frame[roles["month"]]), SOURCE)
    spelled = column_of(frame[roles["month"]], "month")
    month = np.array([month_number(text) or 0 for text in spelled.texts])[spelled.codes]
    year = _numbers(frame[roles["year"]])
    is_month = (month > 0) & (year >= FIRST_YEAR) & (year <= LAST_YEAR)
    if not is_month.all():
        row = int(is_month.argmin())
        raise DroughtError(f"{SOURCE}, row {row}: year {year[row]:g} and month {spelled.text(row)!r} are no date.")
    return ordinals_of(year, month, SOURCE)


def _value_column(frame: pd.DataFrame, roles: dict[str, str]) -> str:
    others = [name for name in frame if name not in roles.values() and name not in ("filled", *WEATHER)]
    numeric = [name for name in others if pd.api.types.is_numeric_dtype(frame[name])]
    candidates = numeric or others
    if len(candidates) != 1:
        raise DroughtError(
            f"The target needs one column of values beside the station and the date, and has {len(candidates)} among "
            f"{', '.join(frame.columns[:15])}. Keep just one."
        )
    return candidates[0]


def _carried_sites(frame: pd.DataFrame, roles: dict[str, str], ids: pd.Index) -> pd.DataFrame:
    """The names and positions that the rows of a long table repeat."""
    if not {"lat", "lon"} <= roles.keys():
        return _unplaced(ids)
    kept = [role for role in ("station_id", *PLACE_COLUMNS) if role in roles]
    places = pd.DataFrame({role: frame[roles[role]] for role in kept})
    places = places.dropna(subset=["lat", "lon"]).drop_duplicates()
    if places.empty:
        return _unplaced(ids)
    return read_site_frame(places, StationOptions(), SOURCE).reindex(ids)[PLACE_COLUMNS]


def _gridded(ordinals: Ordinals, sites: pd.DataFrame, values: Floats, filled: np.ndarray | None = None) -> TargetTable:
    """From rows in any order and with any gaps."""
    repeated = pd.Index(ordinals).duplicated()
    if repeated.any():
        raise _two_values(sites.index[0], ordinals[repeated][0])
    if sites.index.has_duplicates:
        raise _two_values(sites.index[sites.index.duplicated()][0], ordinals[0])
    months = _span(ordinals, len(sites))
    rows = ordinals - ordinals.min()
    gapless = np.full((len(months), len(sites)), np.nan)
    gapless[rows] = values
    flags = np.zeros(gapless.shape, bool)
    if filled is not None:
        flags[rows] = filled
    return TargetTable(months, gapless, flags, sites)


def _span(ordinals: Ordinals, stations: int) -> pd.PeriodIndex:
    months = month_span(ordinals)
    if months[0].year < FIRST_YEAR or months[-1].year > LAST_YEAR:
        raise DroughtError(f"The target runs from {months[0]} to {months[-1]}. Years are {FIRST_YEAR} to {LAST_YEAR}.")
    refuse_above(len(months) * stations, MAX_STATION_MONTHS, "The target's stations x months")
    return months


def _two_values(station: str, ordinal: int) -> DroughtError:
    return DroughtError(
        f"The target has two values for station {station} in {month_text(ordinal)}. "
        "Remove the duplicates, or average daily values to months."
    )


def _ids(labels: pd.Index) -> pd.Index:
    column = column_of(labels, "station")
    is_empty = ~column.where(bool)
    if is_empty.any():
        raise DroughtError(f"The target has an empty station id at position {int(is_empty.argmax())}. Remove it.")
    return pd.Index(np.array([id_text(text) for text in column.texts], object)[column.codes])


def _unplaced(ids: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"name": None, "lat": np.nan, "lon": np.nan}, index=ids)


def _numbers(cells: pd.Series | pd.DataFrame) -> Floats:
    try:
        return floats_of(cells)
    except (TypeError, ValueError) as error:
        raise DroughtError(f"The target holds something other than numbers ({error}). Use NaN for no value.") from None
