"""Reading a whole network from files or DataFrames, before any check. The rest of this package is reached from here."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.findings import FileKind, Findings, HowRead, ReadingLog, explain, listed, stops_explained
from gee_drought.stations.layouts import FileLayout, LayoutAdvised, offer_for_file
from gee_drought.stations.limits import MAX_STATIONS, refuse_above
from gee_drought.stations.reading.accounts import refuse_unmatched_files, refuse_unmatched_settings
from gee_drought.stations.reading.files import StationFile, files_in, record_files, told_apart
from gee_drought.stations.reading.formats import reader_of
from gee_drought.stations.reading.formats.noaa import Downloads, is_ghcn_table
from gee_drought.stations.reading.frame_sheets import as_frame, frame_sheet, label_text
from gee_drought.stations.reading.headers import find_roles, variable_in
from gee_drought.stations.reading.record_sheets import header_score, record_sheets
from gee_drought.stations.reading.services import service_of
from gee_drought.stations.reading.sheets import Sheet
from gee_drought.stations.reading.site_files import check_sites_file, read_site_frame, read_sites
from gee_drought.stations.reading.sites import join_sites, without_doubted
from gee_drought.stations.reading.tables import read_table
from gee_drought.stations.records import (
    DAY,
    MONTH,
    Batch,
    Record,
    assemble,
    complete_totals,
    month_tables,
    months_of_dekads,
    to_months,
)
from gee_drought.stations.settings import StationOptions, StationSettings
from gee_drought.stations.variables import VARIABLES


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
    monthly_rain: list[Record] = field(default_factory=list)
    """From GHCN-Monthly. It serves where the records lack a month."""
    is_host_down: bool = False
    """Whether some file could not be fetched, although its server may have it."""

    @property
    def is_complete(self) -> bool:
        """False if a later download may bring more."""
        return not self.is_host_down and not self.lacking


def read_files(settings: StationSettings) -> RawRecords:
    if settings.sites:
        check_sites_file(settings.sites)
    work, sites_work = ReadingLog(), ReadingLog()
    batches = read_records(settings, work=work)
    recorded = {station for batch in batches for station in batch.ids}
    sites = read_sites(settings.sites, settings, recorded, sites_work) if settings.sites else None
    paths = settings.records if isinstance(settings.records, list) else [settings.records]
    return _joined(sites, batches, settings, ", ".join(map(str, paths)), work, sites_work)


def read_frames(records: object, sites: object, settings: StationOptions) -> RawRecords:
    """From a frame, a list of frames, or a dictionary of them by station or by variable."""
    refuse_unmatched_files(settings, [])
    work, sites_work, layout = ReadingLog(), ReadingLog(), settings.layout_of("")
    batches = _gather(_read_each((Opened(sheet, layout) for sheet in _sheets(records, layout)), series=False), work)
    recorded = {station for batch in batches for station in batch.ids}
    table = None if sites is None else read_site_frame(sites, settings, recorded=recorded, work=sites_work)
    return _joined(table, batches, settings, "records", work, sites_work)


def _joined(
    listed_sites: pd.DataFrame | None,
    batches: list[Batch],
    settings: StationOptions,
    source: str,
    work: ReadingLog,
    sites_work: ReadingLog,
) -> RawRecords:
    findings = Findings()
    with stops_explained(lambda: work.kinds, findings, DroughtError):
        refuse_unmatched_settings(settings, work, sites_work, source)
        for read in sites_work.reads:
            work.add(*read)
        if not any("precip_mm" in batch.values for batch in batches):
            raise _no_rain(batches[0].source if batches else source, bool(batches), work)
        first_source = batches[0].source
        batches[:] = without_doubted(listed_sites, batches, work)
        sites = join_sites(listed_sites, batches)
        records = station_records(batches, settings, findings)
    return RawRecords(sites, records, findings, source, first_source, work.kinds)


def _no_rain(source: str, has_rows: bool, work: ReadingLog) -> DroughtError:
    problem = (
        f"{source}: no column of precipitation was recognised."
        if has_rows
        else f"{source} holds no rows of weather records."
    )
    ignored = list(dict.fromkeys(name for kind in work.kinds for name in kind.ignored))
    problem += f" These were ignored: {listed(ignored)}." if ignored else ""
    return LayoutAdvised(f"{problem} Add a file of rain, or name its column with", columns={"precip_mm": "NAME"})


def station_records(batches: list[Batch], settings: StationOptions, findings: Findings) -> list[Record]:
    """Days first, then dekads, then months, which is their order of precedence. Consumes the batches."""
    for batch in batches:
        complete_totals(batch, settings.max_missing_rain_days, findings)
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
    work = ReadingLog()
    batches = read_records(settings, series=True, work=work)
    with stops_explained(lambda: work.kinds, findings, DroughtError):
        refuse_unmatched_settings(settings, work, ReadingLog(), str(path))
        records = station_records(batches, settings, findings)
        if not any(record.values for record in records):
            raise DroughtError(f"{path} holds no values.")
    records = [to_months(record, any_days, findings) if record.is_daily else record for record in records]
    tables = month_tables(records, pd.Index(sorted({record.station_id for record in records}), name="station_id"))
    return tables["value"]


# --- Handing each file or table of records to its reader.


class Opened(NamedTuple):
    sheet: Sheet
    layout: FileLayout
    is_one_of_several: bool = False


def read_records(settings: StationSettings, series: bool = False, work: ReadingLog | None = None) -> list[Batch]:
    """Read every file. With `series`, a table has one column of any quantity, which is returned as 'value'."""
    work = work or ReadingLog()
    return _gather(_read_each(_opened(settings, work), series), work)


def _opened(settings: StationSettings, work: ReadingLog) -> Iterator[Opened | list[Batch]]:
    """The tables of each file, or its rows where the format has a reader of its own."""
    files: list[StationFile] = []
    for path in record_files(settings):
        members, others = files_in(path)
        files += members
        if others:
            work.add(str(path), HowRead("a zip archive", ignored=tuple(others)))
    refuse_unmatched_files(settings, list(map(str, files)))
    for file in told_apart(files):
        layout = settings.layout_of(str(file))
        with _offered_for(file.short_name, len(files) > 1):
            read = reader_of(file, layout.encoding)
            opened = (
                [read(file, layout)]
                if read
                else [Opened(sheet, layout, len(files) > 1) for sheet in record_sheets(file, layout)]
            )
        yield from opened


@contextmanager
def _offered_for(file_name: str, is_one_of_several: bool) -> Iterator[None]:
    """The other files may be written in another way."""
    try:
        yield
    except SettingAdvised as error:
        if is_one_of_several and "--layout" not in str(error):
            keys = error.keys if isinstance(error, LayoutAdvised) else {}
            own = offer_for_file(file_name, **keys)
            explain(error, f"\nFor this file alone, {'set' if keys else 'add the setting to'} {own}.")
        raise


def _read_each(opened: Iterable[Opened | list[Batch]], series: bool) -> Iterator[list[Batch]]:
    downloads = Downloads()
    for item in opened:
        if not isinstance(item, Opened):
            yield item
            continue
        sheet, layout, is_one_of_several = item
        with _offered_for(sheet.file_name, is_one_of_several):
            is_noaas = is_ghcn_table(sheet) and not series
            service = downloads.add(sheet, layout) if is_noaas else service_of(sheet.headers).overlaid(layout)
            batches = read_table(sheet, service, series) if service else []
        yield batches
    for sheet, service in downloads.rest():
        yield read_table(sheet, service, series)


def _gather(reads: Iterable[list[Batch]], work: ReadingLog) -> list[Batch]:
    batches: list[Batch] = []
    stations: set[str] = set()
    for read in filter(None, reads):
        if read[0].how_read:
            work.add(read[0].source, read[0].how_read)
        batches += [batch for batch in read if len(batch.times)]
        stations.update(*(batch.ids for batch in read))
        refuse_above(len(stations), MAX_STATIONS, f"{read[0].source}: number of stations so far")
    return batches


# --- Records from DataFrames, by the readers of files.


def _sheets(records: object, layout: FileLayout) -> Iterator[Sheet]:
    if isinstance(records, Mapping):
        by_variable = all(_is_variable(label_text(key)) for key in records)
        for key, frame in records.items():
            if _has_no_rows(frame):
                continue
            sheet = _record_sheet(frame, f"records[{key!r}]", layout)
            name = label_text(key)
            yield replace(sheet, name=name) if by_variable else _of_station(sheet, name, layout)
    elif isinstance(records, list | tuple):
        for at, frame in enumerate(records):
            if not _has_no_rows(frame):
                yield _record_sheet(frame, f"records[{at}]", layout)
    else:
        yield _record_sheet(records, "records", layout)


def _has_no_rows(frame: object) -> bool:
    return isinstance(frame, pd.DataFrame | pd.Series) and frame.empty


def _is_variable(name: str) -> bool:
    # P and T may as well be stations.
    return len(name) > 2 and variable_in(name) is not None


def _record_sheet(given: object, source: str, layout: FileLayout) -> Sheet:
    if isinstance(given, pd.Series):
        is_named = variable_in(label_text(given.name)) or not layout.variable
        given = given.to_frame(given.name if is_named and given.name is not None else "value")
    frame = as_frame(given, source)
    if frame.columns.nlevels > 1:
        frame = _stacked(frame, source, layout)
    sheet = frame_sheet(frame, source, layout)
    if not header_score(sheet.headers, layout) and not layout.assign:
        raise DroughtError(
            f"{source}: no column is a date (or year and month) among {', '.join(sheet.headers[:30])}. "
            'Put the dates in the index, or name their column with columns={"date": "NAME"}.'
        )
    return sheet


def _stacked(frame: pd.DataFrame, source: str, layout: FileLayout) -> pd.DataFrame:
    """A row for each date and station, from a pivot whose columns are pairs of a variable and a station."""
    levels = [list(map(label_text, frame.columns.unique(level))) for level in range(frame.columns.nlevels)]
    others = [at for at, names in enumerate(levels) if VARIABLES.keys().isdisjoint(find_roles(names, layout.columns))]
    if len(levels) != 2 or len(others) != 1 or frame.columns.has_duplicates:
        raise DroughtError(f"{source} has several levels of column names. Give each column one name.")
    (stations,) = others
    stacked = frame.stack(stations, future_stack=True)
    return stacked.rename_axis([*frame.index.names, "station_id"])


def _of_station(sheet: Sheet, station: str, layout: FileLayout) -> Sheet:
    """With a column of this id, unless the table has ids of its own."""
    if "station_id" in find_roles(sheet.headers, layout.columns) or sheet.made("station_id"):
        return sheet
    return sheet.with_constant("station_id", "the dictionary's key", station)
