"""Reading a whole network from files or DataFrames, before any check. The rest of this package is reached from here."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, SettingAdvised, suggest
from gee_drought.stations.findings import FileKind, Findings, HowRead, ReadingLog, listed
from gee_drought.stations.limits import MAX_STATIONS, refuse_above
from gee_drought.stations.reading.files import files_in, record_files
from gee_drought.stations.reading.formats import reader_of
from gee_drought.stations.reading.formats.noaa import Downloads, is_ghcn_table
from gee_drought.stations.reading.frame_sheets import frame_sheet, label_text
from gee_drought.stations.reading.headers import find_roles, variable_in
from gee_drought.stations.reading.layout import header_score, record_sheets
from gee_drought.stations.reading.services import service_of
from gee_drought.stations.reading.sheets import Column, Sheet
from gee_drought.stations.reading.site_files import check_sites_file, read_sites
from gee_drought.stations.reading.sites import join_sites, site_table, without_doubted
from gee_drought.stations.reading.tables import read_table
from gee_drought.stations.records import DAY, MONTH, Batch, Record, assemble, month_tables, months_of_dekads, to_months
from gee_drought.stations.settings import SITE_COLUMNS, StationOptions, StationSettings
from gee_drought.stations.variables import VARIABLES, fold


@dataclass(frozen=True, eq=False)
class RawRecords:
    """Nothing in here depends on a fitting period."""

    sites: pd.DataFrame
    records: list[Record]
    findings: Findings
    """What was converted or dropped in reading."""
    source: str
    """For messages: the records as the user named them."""
    first_source: str
    """For messages: the first file or table."""
    kinds: list[FileKind]
    """How each kind of file was read."""
    public: tuple[str, ...] = ()
    """The stations that come from NOAA."""
    lacking: dict[str, str] = field(default_factory=dict)
    """Those of them that have no records, with the reason."""
    is_complete: bool = True
    """False if a later download may bring more."""


def read_files(settings: StationSettings) -> RawRecords:
    if settings.sites:
        check_sites_file(settings.sites)
    work = ReadingLog()
    batches = read_records(settings, work=work)
    recorded = {station for batch in batches for station in batch.ids}
    sites = read_sites(settings.sites, settings, recorded, work) if settings.sites else None
    paths = settings.records if isinstance(settings.records, list) else [settings.records]
    return joined(sites, batches, settings, ", ".join(map(str, paths)), work)


def read_frames(records: object, sites: object, settings: StationOptions) -> RawRecords:
    """From a frame, a list of frames, or a dictionary of them by station or by variable."""
    work = ReadingLog()
    sheets = (sheet for sheet in _sheets(records, settings) if len(sheet.lines))
    batches = _gather(_read_each(sheets, settings, series=False), settings, "records", work)
    recorded = {station for batch in batches for station in batch.ids}
    table = None if sites is None else read_site_frame(sites, settings, recorded=recorded)
    return joined(table, batches, settings, "records", work)


def joined(
    listed_sites: pd.DataFrame | None, batches: list[Batch], settings: StationOptions, source: str, work: ReadingLog
) -> RawRecords:
    first_source = batches[0].source
    batches[:] = without_doubted(listed_sites, batches, work)
    if not any("precip_mm" in batch.values for batch in batches):
        ignored = list(dict.fromkeys(name for kind in work.kinds for name in kind.ignored))
        raise SettingAdvised(
            f"{first_source}: no column of precipitation was recognised. "
            + (f"These were ignored: {listed(ignored)}. " if ignored else "")
            + 'Add a file of rain, or name its column with columns = { precip_mm = "NAME" } '
            "(--column precip_mm=NAME)."
        )
    sites, findings = join_sites(listed_sites, batches), Findings()
    records = station_records(batches, settings, findings)
    return RawRecords(sites, records, findings, source, first_source, work.kinds)


def station_records(batches: list[Batch], settings: StationOptions, findings: Findings) -> list[Record]:
    """Days first, then dekads, then months, which is their order of precedence. Consumes the batches."""
    for batch in batches:
        rows = pd.Series(batch.station).groupby(batch.station).indices if batch.remarks else {}
        for (name, remark), code in product(batch.remarks.items(), rows):
            findings.add(batch.ids[code], name, "converted", remark, batch.times[rows[code]])
    groups = {
        (step, is_dekadal): [batch for batch in batches if (batch.times.dtype, batch.is_dekadal) == (step, is_dekadal)]
        for step, is_dekadal in ((DAY, False), (DAY, True), (MONTH, False))
    }
    batches.clear()
    records = []
    for (_, is_dekadal), group in groups.items():
        assembled = assemble(group, settings.duplicates == "drop", findings) if group else {}
        records += [months_of_dekads(each, findings) if is_dekadal else each for each in assembled.values()]
    for record in records:
        for values in record.values.values():
            # Every run of the checks shares the series that it leaves whole.
            values.flags.writeable = False
    return records


def read_series(path: Path | str, **options: Any) -> pd.DataFrame:
    """Read a file of station id, date and one column of values, such as soil moisture.

    Parameters
    ----------
    path : path
        The file, in any layout that station records may have.
    **options
        Reading keys of `StationSettings`, such as `missing`.

    Returns
    -------
    pandas.DataFrame
        Month x station. Days become the mean of those present.
    """
    if isinstance(path, pd.DataFrame | pd.Series):
        raise DroughtError(
            "read_series takes a path, not a DataFrame. Use Stations.target(values, sites) for one quantity, "
            "or Stations.from_frames(records, sites) for weather records."
        )
    settings, findings = StationSettings(records=Path(path), **options), Findings()
    # A check series is often sampled only every week or ten days, so no month is too incomplete.
    any_days = settings.model_copy(update={"max_missing_days": 30})
    records = station_records(read_records(settings, series=True), settings, findings)
    records = [to_months(record, any_days, findings) if record.is_daily else record for record in records]
    tables = month_tables(records, pd.Index(sorted({record.station_id for record in records}), name="station_id"))
    if not tables:
        raise DroughtError(f"{path} holds no values.")
    return tables["value"]


# --- Handing each file or table of records to its reader.

Read = tuple[str, list[Batch]]
"""The name of a file or table, and its rows."""


def read_records(settings: StationSettings, series: bool = False, work: ReadingLog | None = None) -> list[Batch]:
    """Read every file. With `series`, a table has one column of any quantity, which is returned as 'value'."""
    work = work or ReadingLog()
    reads = _read_each(_opened(settings, work), settings, series)
    return _gather(reads, settings, str(settings.records), work)


def _opened(settings: StationSettings, work: ReadingLog) -> Iterator[Sheet | Read]:
    """The tables of each file, or its rows where the format has a reader of its own."""
    for path in record_files(settings):
        files, others = files_in(path)
        if others:
            work.add(str(path), HowRead("a zip archive", ignored=tuple(others)))
        for file in files:
            if read := reader_of(file, settings.encoding):
                yield str(file), read(file, settings)
            else:
                yield from record_sheets(file, settings)


def _read_each(opened: Iterable[Sheet | Read], settings: StationOptions, series: bool) -> Iterator[Read]:
    downloads = Downloads(settings)
    for item in opened:
        if not isinstance(item, Sheet):
            yield item
            continue
        service = downloads.add(item) if is_ghcn_table(item) and not series else service_of(item.headers)
        if service:
            yield item.source, read_table(item, service, settings, series)
    for sheet, service in downloads.rest():
        yield sheet.source, read_table(sheet, service, settings, series)


def _gather(reads: Iterable[Read], settings: StationOptions, whole: str, work: ReadingLog) -> list[Batch]:
    batches: list[Batch] = []
    stations: set[str] = set()
    for source, read in reads:
        if read and read[0].how_read:
            work.add(source, read[0].how_read)
        batches += [batch for batch in read if len(batch.times)]
        stations.update(*(batch.ids for batch in read))
        refuse_above(len(stations), MAX_STATIONS, f"{source}: number of stations so far")
    if not batches:
        ignored = [name for kind in work.kinds for name in kind.ignored]
        remedy = (
            f" These were ignored: {listed(ignored)}. If one is the rain, name it with "
            'columns = { precip_mm = "NAME" } (--column precip_mm=NAME).'
        )
        problem = f"{whole} holds no rows of weather records."
        raise SettingAdvised(problem + remedy) if ignored else DroughtError(problem)
    # A folder may hold one variable per file, so a stated name is wrong only when no file has it.
    headers = {fold(header): header for header in set().union(*{batch.headers for batch in batches})}
    for role, name in settings.columns.items():
        if fold(name) not in headers and role not in ("station_id", *SITE_COLUMNS):
            raise DroughtError(
                f"{batches[0].source}: no column is called {name!r} ({role}). {suggest(name, headers.values())}"
            )
    return batches


# --- Records and sites from DataFrames, by the readers of files.


def read_site_frame(
    sites: object, settings: StationOptions, source: str = "sites", recorded: Collection[str] = ()
) -> pd.DataFrame:
    """Name, lat, lon and elevation_m by station id."""
    sheet = frame_sheet(_as_frame(sites, source), source, settings.columns, dated=False)
    return site_table([sheet], settings, source, recorded, ReadingLog())


def _sheets(records: object, settings: StationOptions) -> Iterator[Sheet]:
    if isinstance(records, Mapping):
        by_variable = all(_is_variable(label_text(key)) for key in records)
        for key, frame in records.items():
            if _has_no_rows(frame):
                continue
            sheet = _record_sheet(frame, f"records[{key!r}]", settings)
            name = label_text(key)
            yield replace(sheet, name=name) if by_variable else _of_station(sheet, name, settings)
    elif isinstance(records, list | tuple):
        for at, frame in enumerate(records):
            if not _has_no_rows(frame):
                yield _record_sheet(frame, f"records[{at}]", settings)
    else:
        yield _record_sheet(records, "records", settings)


def _has_no_rows(frame: object) -> bool:
    return isinstance(frame, pd.DataFrame | pd.Series) and frame.empty


def _is_variable(name: str) -> bool:
    # P and T may as well be stations.
    return len(name) > 2 and variable_in(name) is not None


def _as_frame(given: object, source: str) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, str | os.PathLike):
        raise DroughtError(f"{source} is a path, not a DataFrame. Use Stations.from_files, or read it with pandas.")
    raise DroughtError(f"{source} must be a pandas DataFrame, not {type(given).__name__}.")


def _record_sheet(given: object, source: str, settings: StationOptions) -> Sheet:
    if isinstance(given, pd.Series):
        is_named = variable_in(label_text(given.name)) or not settings.variable
        given = given.to_frame(given.name if is_named and given.name is not None else "value")
    frame = _as_frame(given, source)
    if frame.columns.nlevels > 1:
        frame = _stacked(frame, source, settings)
    sheet = frame_sheet(frame, source, settings.columns)
    if not header_score(sheet.headers, settings.columns):
        raise DroughtError(
            f"{source}: no column is a date (or year and month) among {', '.join(sheet.headers[:30])}. "
            'Put the dates in the index, or name their column with columns={"date": "NAME"}.'
        )
    return sheet


def _stacked(frame: pd.DataFrame, source: str, settings: StationOptions) -> pd.DataFrame:
    """A row for each date and station, from a pivot whose columns are pairs of a variable and a station."""
    levels = [list(map(label_text, frame.columns.unique(level))) for level in range(frame.columns.nlevels)]
    others = [at for at, names in enumerate(levels) if VARIABLES.keys().isdisjoint(find_roles(names, settings.columns))]
    if len(levels) != 2 or len(others) != 1 or frame.columns.has_duplicates:
        raise DroughtError(f"{source} has several levels of column names. Give each column one name.")
    (stations,) = others
    stacked = frame.stack(stations, future_stack=True)
    return stacked.rename_axis([*frame.index.names, "station_id"])


def _of_station(sheet: Sheet, station: str, settings: StationOptions) -> Sheet:
    """With a column of this id, unless the table has ids of its own."""
    if "station_id" in find_roles(sheet.headers, settings.columns):
        return sheet
    ids = Column("station_id", [station], np.zeros(len(sheet.lines), np.int8))
    return replace(sheet, columns=[*sheet.columns, ids])
