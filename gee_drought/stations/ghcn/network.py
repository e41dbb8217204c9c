"""A network of NOAA's GHCN-Daily stations, chosen for a region and joined to the user's own."""

import re
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock
from shapely.geometry.base import BaseGeometry

from gee_drought.core.errors import DroughtError, SettingAdvised, TooFewStations, list_stations
from gee_drought.core.globe import EARTH_RADIUS_KM, km_from, unit_vectors, within_km
from gee_drought.core.months import Months
from gee_drought.core.progress import log, track
from gee_drought.stations.findings import Findings, ReadingLog
from gee_drought.stations.ghcn.downloads import Copy, Downloads
from gee_drought.stations.indices.standardise import MIN_REFERENCE_VALUES
from gee_drought.stations.layouts import SITE_COLUMNS, FileLayout
from gee_drought.stations.reading.files import StationFile
from gee_drought.stations.reading.formats.ghcn import STATION_LIST, read_by_station, read_station_list
from gee_drought.stations.reading.network import RawRecords, read_files, station_records
from gee_drought.stations.reading.site_files import read_sites
from gee_drought.stations.reading.sites import loose
from gee_drought.stations.records import MONTH, Record
from gee_drought.stations.settings import NetworkSettings, StationOptions

YEAR_LIST = "ghcnd-inventory.txt"
# An id becomes part of an address and of a file's name.
STATION_ID = re.compile(r"[0-9A-Za-z_-]{11}")
# A station's id and then its latitude or a date, or else the header of the records.
BEGINNING = re.compile(rb"\s*(\S{11} +-?\d+\.\d+ +-?\d+\.\d+ |\S{11},\d{8},|(?i:ID,DATE,))")
# Without more than this share of its stations, a new model would be another one.
MOST_UNFETCHED = 0.1
SAME_NUMBER_DEGREES = 0.25
DAY_SECONDS = 86_400
LATE_MONTHS = 2


@dataclass(frozen=True)
class Search:
    outline: BaseGeometry
    reach_km: float
    reference: Months
    """A station needs enough years in these."""
    used: Months


def fresh_since(last_month: pd.Period) -> float:
    """A copy will do if it was fetched well after the last month that is used, or else within a day."""
    return min((last_month + 1 + LATE_MONTHS).start_time.timestamp(), time.time() - DAY_SECONDS)


def read_network(settings: NetworkSettings, wanted: Search | Collection[str], since: float) -> RawRecords:
    """`wanted` is where to search, or the stations of a published model. Copies older than `since` are refreshed."""
    own = read_files(settings) if settings.records else None
    settings.cache.mkdir(parents=True, exist_ok=True)
    with FileLock(settings.cache / ".lock"):
        network = _Network(settings, own, since)
        chosen = network.search(wanted) if isinstance(wanted, Search) else network.published(wanted)
        return network.read(chosen, is_new_model=isinstance(wanted, Search))


class _Network:
    def __init__(self, settings: NetworkSettings, own: RawRecords | None, since: float) -> None:
        self.settings, self.own = settings, own
        self.downloads = Downloads(settings.url, settings.cache, since, BEGINNING)
        self.own_records = own.records if own else []
        self.stale: dict[str, str] = {}
        listing = read_station_list(StationFile(self._list(STATION_LIST)))
        self.listing = listing[[bool(STATION_ID.fullmatch(station)) for station in listing.index]]
        if unknown := set(map(str.upper, settings.leave_out)).difference(self.listing.index.str.upper()):
            log.warning(f"leave_out names {', '.join(sorted(unknown))}, which NOAA's list does not have.")

    def search(self, search: Search) -> list[str]:
        free = self._not_own(self.listing)
        near = free[within_km(search.outline, free[["lon", "lat"]].to_numpy(float), search.reach_km)]
        years = read_years(self._list(YEAR_LIST), near.index)
        merit = merits(near, years, search.outline, search.reference, search.used) if len(years) else []
        long_records = list({record.station_id for record in self.own_records if _is_long(record, search.reference)})
        own_places = self._own_sites().loc[long_records]
        chosen, spare = spread(near, merit, own_places, self.settings.max_stations) if len(merit) else ([], 0)
        if spare:
            log.info(
                f"NOAA has {len(chosen) + spare:,} suitable stations here. {len(chosen):,} well-spread ones are used; "
                "the setting max_stations changes that number."
            )
        if not chosen:
            problem = (
                f"NOAA's GHCN-Daily has no {'further ' if self.own else ''}station within {search.reach_km:.0f} km of "
                f"the region with {MIN_REFERENCE_VALUES} years of rain in {search.reference} that still reported in "
                f"{search.used.first.year}."
            )
            if not self.own:
                raise TooFewStations(f"{problem} Add records of your own, or make a map without stations.")
            log.warning(problem)
        return chosen

    def published(self, stations: Collection[str]) -> list[str]:
        chosen = self._not_own(self.listing[self.listing.index.isin(list(stations))]).index.tolist()
        if not chosen and not self.own:
            raise DroughtError("The model was published with none of NOAA's stations. Run `gee-drought publish` again.")
        return chosen

    def read(self, chosen: list[str], is_new_model: bool) -> RawRecords:
        names = [f"csv.gz/by_station/{station}.csv.gz" for station in chosen]
        copies = dict(zip(chosen, self.downloads.all(names, f"Downloading {len(chosen):,} NOAA stations"), strict=True))
        self._report(copies, is_new_model)
        lacking = {
            station: f"it was not downloaded: {copy.problem}" for station, copy in copies.items() if not copy.path
        }
        work, findings, records = ReadingLog(), self.own.findings if self.own else Findings(), []
        for station, copy in track(copies.items(), "Reading NOAA's stations"):
            try:
                records += _read_station(station, copy.path, findings, work) if copy.path else []
            except DroughtError as error:
                # Nobody can mend NOAA's file, and one station must not stop a monthly job.
                lacking[station] = f"NOAA's file cannot be read: {error}"
        sites = self._own_sites().combine_first(self.listing.loc[chosen, SITE_COLUMNS])[SITE_COLUMNS]
        own = self.own or RawRecords(sites, [], findings, "NOAA's GHCN-Daily", "NOAA's GHCN-Daily", [])
        if not self.own:
            sites = sites.loc[chosen]
        return replace(
            own,
            sites=sites.rename_axis("station_id"),
            records=[*own.records, *records],
            kinds=[*own.kinds, *work.kinds],
            public=tuple(chosen),
            lacking=lacking,
            is_complete=not self.stale and not any(copy.problem for copy in copies.values()),
        )

    def _list(self, name: str) -> Path:
        (copy,) = self.downloads.all([name], f"Downloading NOAA's {name}")
        if not copy.path:
            raise SettingAdvised(
                f"Cannot fetch {self.settings.url}{name}: {copy.problem}, and {self.settings.cache} has no copy. "
                "Check the connection and run the command again, or name a mirror with the setting url."
            )
        if copy.problem:
            self.stale[name] = copy.problem
        return copy.path

    def _not_own(self, listing: pd.DataFrame) -> pd.DataFrame:
        """The user's records win. They may know a station by NOAA's id or by the WMO's."""
        held = {
            loose(station) for station in (*(each.station_id for each in self.own_records), *self.settings.leave_out)
        }
        # A national id can equal the WMO's number for a station elsewhere, so its place must agree too.
        own = self._own_sites()
        by_number = {loose(station): site for station, site in own.iterrows() if loose(station) in held}
        is_held = [
            loose(station) in held
            or (bool(wmo) and loose(wmo) in by_number and _is_near(by_number[loose(wmo)], lat, lon))
            for station, wmo, lat, lon in listing[["wmo", "lat", "lon"]].itertuples()
        ]
        return listing[~np.array(is_held, bool)]

    def _own_sites(self) -> pd.DataFrame:
        """With NOAA's position for any of its stations that the user's files give none for."""
        if self.own:
            sites = self.own.sites
        else:
            sites = read_sites(self.settings.sites, self.settings) if self.settings.sites else self.listing.iloc[:0]
        by_number = {loose(wmo): station for station, wmo in self.listing["wmo"].items() if wmo}
        in_list = self.listing.reindex(
            [by_number.get(loose(each), each.upper().removeprefix("GHCND:")) for each in sites.index]
        )
        known = in_list.set_axis(sites.index)[SITE_COLUMNS]
        return sites[SITE_COLUMNS].combine_first(known[sites["lat"].isna()]).reindex(sites.index)

    def _report(self, copies: dict[str, Copy], is_new_model: bool) -> None:
        url = self.settings.url
        self.stale |= {station: copy.problem for station, copy in copies.items() if copy.problem and copy.path}
        if self.stale:
            reasons = "; ".join(dict.fromkeys(self.stale.values()))
            log.warning(
                f"{len(self.stale):,} file(s) from {url} could not be refreshed: {reasons}. "
                f"Going on with the copies in {self.settings.cache}."
            )
        lacking = {station: copy for station, copy in copies.items() if not copy.path}
        if not lacking:
            return
        listing = list_stations((station, copy.problem) for station, copy in lacking.items())
        problem = f"{len(lacking):,} of {len(copies):,} stations could not be downloaded from {url}:\n{listing}"
        may_come = sum(not copy.is_absent for copy in lacking.values())
        has_none = len(lacking) == len(copies) and not self.own
        if has_none and not may_come:
            raise TooFewStations(problem)
        if has_none or (is_new_model and may_come > max(1, MOST_UNFETCHED * len(copies))):
            raise DroughtError(f"{problem}\nRun the command again later. It goes on from what it has fetched.")
        log.warning(f"{problem}\nGoing on without them.")


def _read_station(station: str, path: Path, findings: Findings, work: ReadingLog) -> list[Record]:
    # The user's reading settings are about the user's files.
    settings = StationOptions(duplicates="drop")
    batches = [batch for batch in read_by_station(StationFile(path), FileLayout()) if len(batch.times)]
    if batches and batches[0].how_read:
        work.add(str(path), batches[0].how_read)
    return [record for record in station_records(batches, settings, findings) if record.station_id == station]


def _is_long(record: Record, reference: Months) -> bool:
    months = record.times.astype(MONTH).astype(int)
    in_reference = (months >= reference.first.ordinal) & (months <= reference.last.ordinal)
    count = (np.isfinite(record.values.get("precip_mm", np.nan)) & in_reference).sum()
    return bool(count >= MIN_REFERENCE_VALUES * (365 if record.is_daily else 12))


def _is_near(site: pd.Series, lat: float, lon: float) -> bool:
    return bool(max(abs(site["lat"] - lat), abs(site["lon"] - lon)) < SAME_NUMBER_DEGREES)


# --- Which of the public stations to use: those in and near a region with enough years, spread well.

ELEMENTS = ("PRCP", "TMAX", "TMIN", "TAVG")
# Two stations this close are often one under two ids, and would flatter each other's held-out scores.
SAME_PLACE_KM = 2
# A station counts this much less for each of these: no thermometer, closed by now, outside the region.
HANDICAP = 0.3


def read_years(path: Path, stations: pd.Index) -> pd.DataFrame:
    """From ghcnd-inventory.txt: the `first` and `last` year of each station and element."""
    wanted, rows = set(stations), []
    with StationFile(path).text("utf-8") as stream:
        for number, line in enumerate(stream, 1):
            if line[:11] in wanted and line[31:35] in ELEMENTS:
                try:
                    rows.append((line[:11], line[31:35], int(line[36:40]), int(line[41:45])))
                except ValueError:
                    raise DroughtError(f"{path}, line {number}: not a line of NOAA's list. Delete the file.") from None
    return pd.DataFrame(rows, columns=["station_id", "element", "first", "last"])


def merits(
    sites: pd.DataFrame, years: pd.DataFrame, outline: BaseGeometry, reference: Months, used: Months
) -> pd.Series:
    """1 for the most useful stations. One without enough years of rain, or that closed before `used`, is left out."""
    in_reference = years["last"].clip(upper=reference.last.year) - years["first"].clip(lower=reference.first.year) + 1
    enough = years[(in_reference >= MIN_REFERENCE_VALUES) & (years["last"] >= used.first.year)]
    last = (
        enough.pivot_table("last", "station_id", "element", "max").reindex(columns=list(ELEMENTS)).dropna(subset="PRCP")
    )
    lacks_thermometer = last[["TMAX", "TMIN"]].isna().any(axis=1) & last["TAVG"].isna()
    has_closed = last["PRCP"] < used.last.year - 1
    is_outside = km_from(outline, sites.loc[last.index, ["lon", "lat"]].to_numpy(float)) > 0
    return HANDICAP ** (lacks_thermometer.astype(int) + has_closed + is_outside)


def spread(places: pd.DataFrame, merit: pd.Series, taken: pd.DataFrame, count: int) -> tuple[list[str], int]:
    """Again and again, the station that is farthest from all so far, weighed by its merit.

    `taken` are the places of the user's own stations. Also returns how many more there are to be had.
    """
    vectors, weights = unit_vectors(places.loc[merit.index, ["lon", "lat"]].to_numpy(float)), merit.to_numpy(float)
    nearest_km = np.full(len(vectors), 2 * EARTH_RADIUS_KM)

    def take(vector: np.ndarray) -> None:
        np.minimum(nearest_km, EARTH_RADIUS_KM * np.linalg.norm(vectors - vector, axis=1), out=nearest_km)

    for vector in unit_vectors(taken[["lon", "lat"]].dropna().to_numpy(float)):
        take(vector)
    chosen: list[str] = []
    while len(chosen) < count and (is_free := nearest_km > SAME_PLACE_KM).any():
        best = int(np.argmax(nearest_km * weights * is_free))
        chosen.append(merit.index[best])
        take(vectors[best])
    return sorted(chosen), int((nearest_km > SAME_PLACE_KM).sum())
