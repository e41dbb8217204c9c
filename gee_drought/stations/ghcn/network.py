"""A network of NOAA's public stations, chosen for a region and joined to the user's own."""

import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock
from shapely.geometry.base import BaseGeometry

from gee_drought.core.errors import DroughtError, TooFewStations, list_stations
from gee_drought.core.globe import within_km
from gee_drought.core.months import Months
from gee_drought.core.progress import log, track
from gee_drought.stations.findings import Findings, ReadingLog, listed
from gee_drought.stations.ghcn.catalog import SAME_NUMBER_DEGREES, STATION_ID, Catalog
from gee_drought.stations.ghcn.choice import merits, spread
from gee_drought.stations.ghcn.downloads import Copy
from gee_drought.stations.indices.standardise import MIN_REFERENCE_VALUES
from gee_drought.stations.layouts import SITE_COLUMNS, FileLayout
from gee_drought.stations.reading.files import StationFile
from gee_drought.stations.reading.formats import Reader
from gee_drought.stations.reading.formats.ghcn import read_by_station, read_monthly_rain
from gee_drought.stations.reading.network import RawRecords, read_files, station_records
from gee_drought.stations.reading.site_files import read_sites
from gee_drought.stations.reading.sites import loose
from gee_drought.stations.records import MONTH, Record
from gee_drought.stations.settings import NetworkSettings, StationOptions

SOURCE = "NOAA's GHCN"
# Without more than this share of its stations, a new model would be another one.
MOST_UNFETCHED = 0.1
# A file that ends this long before the last year of the inventory begins is no longer kept up.
FROZEN_DAYS = 90
# Only a name can have a letter beyond ASCII, and the names come from the lists.
ANY_BYTES = FileLayout(encoding="latin-1")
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
        if isinstance(wanted, Search):
            return network.read(*network.search(wanted), is_new_model=True)
        return network.read(*network.published(wanted), is_new_model=False)


class _Network:
    def __init__(self, settings: NetworkSettings, own: RawRecords | None, since: float) -> None:
        self.settings, self.own = settings, own
        self.own_records = own.records if own else []
        self.findings = own.findings if own else Findings()
        self.work = ReadingLog()
        self.catalog = Catalog(settings, since)
        self.listing = self.catalog.listing

    def search(self, search: Search) -> tuple[list[str], pd.DataFrame]:
        """The stations, and the years that the inventory gives their daily files."""
        known = {station.upper() for station in (*self.listing.index, *self.catalog.listed_as)}
        if unknown := [name for name in self.settings.leave_out if name.upper() not in known]:
            problem = f"leave_out names {', '.join(unknown)}, which NOAA's lists do not have."
            if len(self.catalog.monthly) and not self.catalog.troubles:
                raise DroughtError(f"{problem} Correct the id, or remove it.")
            log.warning(problem)
        free = self._not_own(self.listing)
        near = free[within_km(search.outline, free[["lon", "lat"]].to_numpy(float), search.reach_km)]
        daily_years = self.catalog.daily_years(near.index, is_required=True)
        years = pd.concat(
            [each for each in (daily_years, self.catalog.monthly_years(near.index)) if len(each)] or [daily_years]
        )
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
                f"NOAA has no {'further ' if self.own else ''}station within {search.reach_km:.0f} km of "
                f"the region with {MIN_REFERENCE_VALUES} years of rain in {search.reference} that still reported in "
                f"{search.used.first.year}."
            )
            if not self.own and self.catalog.troubles:
                raise DroughtError(f"{problem} Some of its lists could not be fetched, so run the command again later.")
            if not self.own:
                raise TooFewStations(f"{problem} Add records of your own, or make a map without stations.")
            log.warning(problem)
        return chosen, daily_years

    def published(self, stations: Collection[str]) -> tuple[list[str], pd.DataFrame]:
        chosen = self._not_own(self.listing[self.listing.index.isin(list(stations))]).index.tolist()
        known = {*self.listing.index, *self._own_sites().index}
        if gone := [station for station in stations if station not in known and STATION_ID.fullmatch(station)]:
            log.warning(f"NOAA's lists no longer have {len(gone):,} of the model's stations: {listed(gone)}.")
        if not chosen and not self.own:
            raise DroughtError("The model was published with none of NOAA's stations. Run `gee-drought publish` again.")
        return chosen, self.catalog.daily_years(pd.Index(chosen), is_required=False)

    def read(self, chosen: list[str], years: pd.DataFrame, is_new_model: bool) -> RawRecords:
        daily, monthly = self.catalog.daily_copies(chosen), self.catalog.monthly_copies(chosen)
        self._report(
            {station: [each[station] for each in (daily, monthly) if station in each] for station in chosen},
            is_new_model,
        )
        days: dict[str, list[Record]] = {}
        months: dict[str, list[Record]] = {}
        lacking = {}
        for station in track(chosen, "Reading NOAA's stations"):
            days[station], daily_fault = self._newest(station, daily.get(station, []), read_by_station)
            months[station], monthly_fault = self._newest(station, monthly.get(station, []), read_monthly_rain)
            if (fault := daily_fault or monthly_fault) and not days[station] and not months[station]:
                lacking[station] = fault
            elif fault:
                log.warning(f"{station} goes on without its {'daily' if daily_fault else 'monthly'} file: {fault}")
        self._note_frozen("daily", days, years)
        self._note_frozen("monthly", months, self.catalog.monthly_years(pd.Index(chosen)))
        sites = self._own_sites().combine_first(self.listing.loc[chosen, SITE_COLUMNS])[SITE_COLUMNS]
        own = self.own or RawRecords(sites, [], self.findings, SOURCE, SOURCE, [])
        return replace(
            own,
            sites=(sites if self.own else sites.loc[chosen]).rename_axis("station_id"),
            records=[*own.records, *(record for each in days.values() for record in each)],
            monthly_rain=[record for each in months.values() for record in each],
            kinds=[*own.kinds, *self.work.kinds],
            public=tuple(chosen),
            lacking=lacking,
            is_host_down=bool(self.catalog.troubles),
        )

    def _newest(self, station: str, copies: list[Copy], read: Reader) -> tuple[list[Record], str]:
        """The records of the copy that reaches furthest, or else why there are none."""
        fault = f"it was not downloaded: {copies[-1].problem}" if copies else ""
        found = []
        # The user's reading settings are about the user's files.
        settings = StationOptions(duplicates="drop", max_missing_rain_days=self.settings.max_missing_rain_days)
        for path in filter(None, (copy.path for copy in copies)):
            try:
                batches = [batch for batch in read(StationFile(path), ANY_BYTES) if len(batch.times)]
                found += [batches] if batches else []
                fault = ""
            except DroughtError as error:
                # Nobody can mend NOAA's file, and one station must not stop a monthly job.
                fault = f"NOAA's file cannot be read: {str(error).splitlines()[0]}"
        if not found:
            return [], fault
        batches = max(found, key=lambda batches: max(batch.times.max() for batch in batches))
        if batches[0].how_read:
            self.work.add(batches[0].source, batches[0].how_read)
        own_id = Path(batches[0].source).name.partition(".")[0]
        batches = [batch.without([each for each in batch.ids if each != own_id]) for batch in batches]
        return station_records(
            [replace(each, ids=[station]) for each in batches if each.ids], settings, self.findings
        ), ""

    def _note_frozen(self, kind: str, records: dict[str, list[Record]], years: pd.DataFrame) -> None:
        frozen = {}
        for station, year in years.groupby("station_id")["last"].max().items():
            for record in records.get(str(station), []):
                if (last := record.times[-1:]) < np.datetime64(str(year), "D") - FROZEN_DAYS:
                    frozen[record.station_id] = (
                        f"its {kind} file ends in {last[0].astype(MONTH)}, and NOAA's inventory goes on to {year}"
                    )
                    self.findings.add(record.station_id, "precip_mm", "kept", frozen[record.station_id], last)
        if frozen:
            log.warning(
                f"{len(frozen):,} {kind} file(s) seem to be no longer kept up:\n{list_stations(frozen.items())}"
            )

    def _not_own(self, listing: pd.DataFrame) -> pd.DataFrame:
        """The user's records win. They may know a station by NOAA's id or by the WMO's."""
        held = {
            loose(station) for station in (*(each.station_id for each in self.own_records), *self.settings.leave_out)
        }
        held |= {loose(station) for twin, station in self.catalog.listed_as.items() if loose(twin) in held}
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

    def _report(self, copies: dict[str, list[list[Copy]]], is_new_model: bool) -> None:
        """`copies` are by station, then by its file in each set, then by host."""
        for url, problems in self.catalog.troubles.items():
            log.warning(
                f"{len(problems):,} file(s) from {url} could not be refreshed: {'; '.join(dict.fromkeys(problems))}. "
                f"Going on with the copies in {self.settings.cache}, and with what other servers have."
            )
        # By station, what the hosts said of a file of which there is no copy.
        failures = {
            station: [tried for tried in files if not any(copy.path for copy in tried)]
            for station, files in copies.items()
        }
        failures = {station: failed for station, failed in failures.items() if failed}
        if not failures:
            return
        listing = list_stations((station, failed[0][0].problem) for station, failed in failures.items())
        problem = f"{len(failures):,} of {len(copies):,} stations could not be downloaded, or only in part:\n{listing}"
        may_come = sum(not all(copy.is_absent for tried in failed for copy in tried) for failed in failures.values())
        has_none = not self.own and all(failures.get(station) == files for station, files in copies.items())
        if has_none and not may_come:
            raise TooFewStations(problem)
        if has_none or (is_new_model and may_come > max(1, MOST_UNFETCHED * len(copies))):
            raise DroughtError(f"{problem}\nRun the command again later. It goes on from what it has fetched.")
        log.warning(f"{problem}\nGoing on without those files.")


def _is_long(record: Record, reference: Months) -> bool:
    months = record.times.astype(MONTH).astype(int)
    in_reference = (months >= reference.first.ordinal) & (months <= reference.last.ordinal)
    count = (np.isfinite(record.values.get("precip_mm", np.nan)) & in_reference).sum()
    return bool(count >= MIN_REFERENCE_VALUES * (365 if record.is_daily else 12))


def _is_near(site: pd.Series, lat: float, lon: float) -> bool:
    return bool(max(abs(site["lat"] - lat), abs(site["lon"] - lon)) < SAME_NUMBER_DEGREES)
