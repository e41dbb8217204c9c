"""A DataFrame as the sheet that its CSV would be, with its index and its geometry among the columns."""

import datetime
import os
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.stations.layouts import SitesLayout
from gee_drought.stations.limits import FIRST_YEAR, LAST_YEAR, MAX_COLUMNS, refuse_above
from gee_drought.stations.reading.arranging import arranged
from gee_drought.stations.reading.dates import DATE_ROLES, is_date
from gee_drought.stations.reading.headers import find_roles
from gee_drought.stations.reading.sheets import Column, Sheet, cell_text, clean_column, id_text

# What read_csv calls a column whose header is empty.
UNNAMED = re.compile(r"Unnamed: \d+")
SAMPLE_CELLS = 50


def frame_sheet(frame: pd.DataFrame, source: str, layout: SitesLayout, dated: bool = True) -> Sheet:
    """A table of sites is not `dated`."""
    stated = layout.columns
    refuse_above(frame.shape[1], MAX_COLUMNS, f"{source}: number of columns")
    if frame.empty:
        raise DroughtError(f"{source} is empty. It needs a row for each {'date' if dated else 'station'}.")
    columns = _own_columns(frame, source, stated, dated)
    for level in range(frame.index.nlevels):
        header = _level_header(frame.index, level, [column.header for column in columns], stated, dated)
        if header:
            columns.append(column_of(frame.index.get_level_values(level), header))
    return arranged(Sheet(source, source, [], columns, np.arange(len(frame)), frame.index), layout, len(columns))


def as_frame(given: object, source: str) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, str | os.PathLike):
        raise DroughtError(f"{source} is a path, not a DataFrame. Use Stations.from_files, or read it with pandas.")
    raise DroughtError(f"{source} must be a pandas DataFrame, not {type(given).__name__}.")


def column_of(cells: pd.Series | pd.Index, header: str) -> Column:
    """The cells as text. Any kind of missing value is empty."""
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError:  # lists and dictionaries, in a column of notes
        codes, distinct = pd.factorize(cells.astype(str))
    # NumPy's scalars print as briefly as their precision allows, where Python's would show a float32's noise.
    is_numeric = distinct.dtype.kind == "f" or isinstance(distinct.dtype, pd.CategoricalDtype)
    texts = [_text(cell) for cell in (np.asarray(distinct) if is_numeric else distinct)]
    if (codes < 0).any():
        codes = np.where(codes < 0, len(texts), codes)
        texts.append("")
    return replace(clean_column(texts, codes.astype(np.min_scalar_type(len(texts)))), header=header)


def label_text(label: object) -> str:
    """A column's name or a station's id."""
    return "" if label is None else id_text(_text(label).strip())


def holds_dates(cells: pd.Series | pd.Index) -> bool:
    """Whether the cells are dates by their type, or by a spelling that no station id has."""
    known = cells.dropna().array[:SAMPLE_CELLS]
    return len(known) > 0 and all(map(_is_date, known))


def is_date_object(cell: object) -> bool:
    # The last are cftime's dates, which share no class with the others.
    return isinstance(cell, datetime.date | pd.Period | np.datetime64) or hasattr(cell, "dayofyr")


def _is_date(cell: object) -> bool:
    return is_date_object(cell) or (isinstance(cell, str) and not cell.isdigit() and is_date(cell))


def _text(cell: object) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else cell_text(cell)


def _own_columns(frame: pd.DataFrame, source: str, stated: dict[str, str], dated: bool) -> list[Column]:
    headers = ["" if UNNAMED.fullmatch(text) else text for text in map(label_text, frame.columns)]
    cells = [frame.iloc[:, at] for at in range(len(headers))]
    roles = find_roles(headers, stated)
    if dated and roles.keys().isdisjoint(DATE_ROLES):
        dates = [at for at, column in enumerate(cells) if holds_dates(column)]
        if len(dates) == 1 and not holds_dates(frame.index.get_level_values(-1)):
            headers[dates[0]] = "date"
    shapes = [at for at, column in enumerate(cells) if _holds_shapes(column)]
    columns = [column_of(cells[at], header) for at, header in enumerate(headers) if at not in shapes]
    # Beside a geometry, x and y are often metres.
    has_degrees = "lat" in roles and headers[roles["lat"][0]].casefold() != "y"
    if shapes and not has_degrees:
        columns += _coordinates(frame, shapes[0], source)
    return columns


def _holds_shapes(cells: pd.Series) -> bool:
    if cells.dtype.kind != "O":
        return False
    first = cells.iloc[int(cells.notna().to_numpy().argmax())]
    return hasattr(first, "geom_type") or (hasattr(first, "x") and hasattr(first, "y"))


def _coordinates(frame: Any, at: int, source: str) -> list[Column]:
    """The columns lon and lat, from the points of a GeoDataFrame."""
    if hasattr(frame, "to_crs") and getattr(frame, "crs", None) is not None:
        points = frame.to_crs("EPSG:4326").geometry
    else:
        points = frame.iloc[:, at]
    lon, lat = np.full(len(frame), np.nan), np.full(len(frame), np.nan)
    for row, point in enumerate(points):
        if pd.isna(point) or getattr(point, "is_empty", False):
            continue
        if not hasattr(point, "x"):
            raise DroughtError(f"{source}, row {frame.index[row]}: the geometry is not a point. Give each station one.")
        lon[row], lat[row] = point.x, point.y
    return [column_of(pd.Series(lon), "lon"), column_of(pd.Series(lat), "lat")]


def _level_header(index: pd.Index, level: int, headers: list[str], stated: dict[str, str], dated: bool) -> str:
    """What to call a level of the index as a column. Empty where it only counts the rows or repeats a column."""
    labels, name = index.get_level_values(level), label_text(index.names[level])
    roles = find_roles(headers, stated)
    if name and name in headers:
        return ""
    if find_roles([name], stated):
        return name
    if dated and holds_dates(labels):
        return "" if "date" in roles else "date"
    if not pd.api.types.is_numeric_dtype(labels):
        return name if "station_id" in roles else "station_id"
    has_dates = "date" in roles or holds_dates(index.get_level_values(-1))
    if dated and not has_dates and (part := _date_part(labels, set(roles))):
        return part
    if roles.keys() & {"station_id", "name"}:
        return ""
    if dated:
        # pd.concat of a dictionary puts its keys in front of the row numbers.
        is_key = level < index.nlevels - 1 or (level > 0 and holds_dates(index.get_level_values(0)))
        return "station_id" if is_key else name
    return "" if labels.equals(pd.RangeIndex(len(labels))) else "station_id"


def _date_part(numbers: pd.Index, roles: set[str]) -> str:
    """The part of the date that numbers without a name are, if the table lacks one."""
    if roles.isdisjoint(DATE_ROLES) and FIRST_YEAR <= numbers.min() <= numbers.max() <= LAST_YEAR:
        return "year"
    is_month = "year" in roles and "month" not in roles and set(numbers) == set(range(1, 13))
    return "month" if is_month else ""
