"""Station records from a table in any of the layouts of layout.py."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gee_drought.stations.batches import Batch
from gee_drought.stations.reading.headers import find_roles, unit_in, variable_in
from gee_drought.stations.reading.layout import Values, find_layout, header_score, variable_in_name
from gee_drought.stations.reading.measurements import measurements
from gee_drought.stations.reading.numbers import Numbers
from gee_drought.stations.reading.services import service_of
from gee_drought.stations.reading.sheets import Column, Sheet, read_sheets
from gee_drought.stations.reading.sites import site_details, station_ids, title_block
from gee_drought.stations.reading.times import by_step, dated_rows, existing_dates, times_of
from gee_drought.stations.settings import StationSettings
from gee_drought.stations.variables import VARIABLES, Unit


def read_table(path: Path, settings: StationSettings, series: bool) -> list[Batch]:
    sheets = read_sheets(
        path, settings.encoding, lambda cells: header_score(cells, settings.columns), "a date (or year and month)"
    )
    return [batch for sheet in sheets if len(sheet.lines) for batch in _batches(sheet, settings, series)]


def _batches(whole: Sheet, settings: StationSettings, series: bool) -> list[Batch]:
    service = service_of(whole)
    roles, layout = find_layout(whole, service.columns, settings, series)
    # An undated row right under the header gives the units.
    top_line, top_row = whole.lines[0], [column.text(0).strip("()[]") for column in whole.columns]
    sheet = dated_rows(whole, roles, layout)
    if not len(sheet.lines):
        return []
    ids, sites, named_after_file = _stations(sheet, roles, settings)
    numbers = Numbers(
        sheet, [sheet.columns[v.at] for v in layout], settings.decimal, [*settings.missing, *service.missing]
    )
    headers = tuple(sheet.headers)
    by_header = {column.header.upper(): column for column in sheet.columns}
    spread = bool(layout[0].month or layout[0].day)
    row_times = (
        None if spread else by_step(sheet, times_of(sheet, roles, layout[0], settings), ids.codes, settings.step)
    )

    # Columns that share their stations, dates and rows share a batch, and so one copy of the dates.
    batches: dict[object, Batch] = {}
    for values in layout:
        column = sheet.columns[values.at]
        times = times_of(sheet, roles, values, settings) if row_times is None else row_times
        for name, unit, rows in _variables(sheet, roles, values):
            if unit is None and name in VARIABLES and top_line < sheet.lines[0]:
                unit = unit_in(name, top_row[values.at])
            cells = column if rows is None else column.only(rows)
            data = measurements(numbers, cells, name, unit, times, settings, service)
            keep = existing_dates(sheet, cells, times, data, spread, rows)
            key = (values.month, values.day, values.station, None if rows is None else len(batches))
            if key not in batches:
                stations = Column("", [values.station], 0 * ids.codes) if values.station else ids
                batches[key] = Batch(
                    sheet.source, stations.texts, stations.codes[keep], times[keep], {}, sites, headers=headers
                )
                batches[key].named_after_file = named_after_file and not values.station
            batch = batches[key]
            batch.values[name] = data[keep]
            if name in service.guessed and name not in settings.units:
                batch.remarks[name] = f"from {service.units[name]}, as the file's precision shows NOAA's US units"
            if flags := by_header.get(f"{column.header.upper()}_ATTRIBUTES"):
                # NOAA's attributes are measurement, quality, source; any quality flag is a failed check.
                batch.rejected[name] = flags.where(lambda text: re.match(r"[A-Z ]?,[A-Z],", text))[keep]
    return list(batches.values())


def _stations(sheet: Sheet, roles: dict[str, int], settings: StationSettings) -> tuple[Column, dict[str, dict], bool]:
    """Each row's station, the details of each station, and whether the id is only the file's name."""
    about, named_after_file = sheet, False
    if "station_id" in roles:
        ids = station_ids(sheet, sheet.columns[roles["station_id"]])
    else:
        titles = title_block(sheet)
        title_roles = {role: columns[0] for role, columns in find_roles(titles.headers, {}).items()}
        named_after_file = "station_id" not in title_roles
        name = variable_in_name(sheet.name)[1] or Path(sheet.source.split(", sheet ")[0]).stem
        station = name if named_after_file else titles.columns[title_roles["station_id"]].texts[0]
        ids = Column("", [station], np.zeros(len(sheet.lines), np.int8))
        if "lat" not in roles:
            about, roles = titles, title_roles
    roles = {role: at for role, at in roles.items() if role in ("name", "lat", "lon", "elevation_m")}
    if not {"lat", "lon"} <= roles.keys():
        roles = {role: at for role, at in roles.items() if role == "name"}
    if not roles:
        return ids, {}, named_after_file
    # A station that moved has several positions. Sorting them picks the same one in any order of rows.
    keys = pd.DataFrame({"id": ids.codes[: len(about.lines)]} | {r: about.columns[at].codes for r, at in roles.items()})
    distinct = ~keys.duplicated().to_numpy()
    details = pd.DataFrame(site_details(about.take(distinct), roles, settings), index=keys["id"][distinct])
    details = details.sort_values(list(details)).groupby(level=0).first()
    return ids, {ids.texts[code]: row.dropna().to_dict() for code, row in details.iterrows()}, named_after_file


def _variables(
    sheet: Sheet, roles: dict[str, int], values: Values
) -> Iterator[tuple[str, Unit | None, np.ndarray | None]]:
    """Each variable in a column of values, with its unit and its rows (None for all)."""
    if values.variable:
        yield values.variable, values.unit, None
        return
    element = sheet.columns[roles["element"]]
    for code, text in enumerate(element.texts):
        if found := variable_in(text):
            yield *found, element.codes == code
