"""NOAA's two sets of stations: where their files are, and what their lists say."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.core.progress import log
from gee_drought.stations.ghcn.downloads import Copy, Downloads
from gee_drought.stations.indices.standardise import MIN_REFERENCE_VALUES
from gee_drought.stations.layouts import SITE_COLUMNS
from gee_drought.stations.reading.files import StationFile
from gee_drought.stations.reading.formats.ghcn import STATION_LIST, read_station_list
from gee_drought.stations.settings import NOAA_URL, NetworkSettings

NCEI_DAILY_URL = "https://www.ncei.noaa.gov/pub/data/ghcn/daily/"
NCEI_MONTHLY_URL = "https://www.ncei.noaa.gov/data/ghcnm/v4/precipitation/"
MIRRORED_MONTHLY = "ghcnm/"
YEAR_LIST, MONTHLY_LIST = "ghcnd-inventory.txt", "doc/ghcn-m_v4_prcp_inventory.txt"
ELEMENTS = ("PRCP", "TMAX", "TMIN", "TAVG")
YEARS = ["station_id", "element", "first", "last"]
# An id becomes part of an address and of a file's name.
STATION_ID = re.compile(r"[0-9A-Za-z_-]{11}")
# A station's id and then its latitude, a date or its name, or else the header of the records.
BEGINNING = re.compile(rb'\s*(\S{11} +-?\d+\.\d+ +-?\d+\.\d+ |\S{11},\d{8},|\S{11}, *"|(?i:ID,DATE,))')
SAME_NUMBER_DEGREES = 0.25


class Host(NamedTuple):
    downloads: Downloads
    station_file: str
    """With {} for the id."""


class Catalog:
    """The lists are fetched at once. `listing` has every station of either set, with its `wmo` number."""

    def __init__(self, settings: NetworkSettings, since: float) -> None:
        def host(url: str, folder: str, station_file: str) -> Host:
            (settings.cache / folder).mkdir(parents=True, exist_ok=True)
            return Host(Downloads(url, settings.cache / folder, since, BEGINNING), station_file)

        self.settings = settings
        is_noaas = settings.url == NOAA_URL
        # Part of the bucket is no longer kept up, so it serves only where NCEI does not.
        self.daily_hosts = [host(NCEI_DAILY_URL, "ncei", "by_station/{}.csv.gz")] if is_noaas else []
        self.daily_hosts += [host(settings.url, "", "csv.gz/by_station/{}.csv.gz")]
        monthly_url = NCEI_MONTHLY_URL if is_noaas else settings.url + MIRRORED_MONTHLY
        self.monthly_host = host(monthly_url, "monthly", "access/{}.csv")
        # By address, why a host could not be used for some file. Asking again may help.
        self.troubles: dict[str, list[str]] = {}
        self.daily = _with_safe_ids(read_station_list(StationFile(self._required(STATION_LIST))))
        monthly = self._monthly_list() if settings.monthly_rain else read_monthly_list([])
        monthly = _under_daily_ids(monthly, self.daily)
        # By each id of the monthly set, the one that its station has in `listing`.
        self.listed_as: dict[str, str] = dict(zip(monthly["own_id"], monthly.index, strict=True))
        self.monthly = monthly[~monthly.index.duplicated()]
        others = self.monthly[~self.monthly.index.isin(self.daily.index)]
        self.listing = pd.concat([self.daily, others[self.daily.columns]]) if len(others) else self.daily

    def daily_years(self, stations: pd.Index, is_required: bool) -> pd.DataFrame:
        """The `first` and `last` year of each station and element."""
        path = self._required(YEAR_LIST) if is_required else self._list(self.daily_hosts, YEAR_LIST).path
        return read_years(path, stations) if path else pd.DataFrame(columns=YEARS)

    def monthly_years(self, stations: pd.Index) -> pd.DataFrame:
        listed = self.monthly[self.monthly.index.isin(stations)]
        return listed.rename_axis("station_id").reset_index().assign(element="PRCP")[YEARS]

    def daily_copies(self, stations: Sequence[str]) -> dict[str, list[Copy]]:
        names = [station for station in stations if station in self.daily.index]
        return self._copies(self.daily_hosts, names, True, f"Downloading {len(names):,} NOAA stations")

    def monthly_copies(self, stations: Sequence[str]) -> dict[str, list[Copy]]:
        own_ids = self.monthly.loc[self.monthly.index.intersection(list(stations)), "own_id"]
        description = f"Downloading monthly rain of {len(own_ids):,} stations"
        copies = self._copies([self.monthly_host], own_ids.tolist(), True, description)
        return dict(zip(own_ids.index, copies.values(), strict=True))

    def _copies(
        self, hosts: list[Host], keys: list[str], are_stations: bool, description: str
    ) -> dict[str, list[Copy]]:
        """For each file, what each host gave, up to the first that gave a current copy."""
        copies: dict[str, list[Copy]] = {key: [] for key in keys}
        for downloads, station_file in hosts:
            names = [station_file.format(key) if are_stations else key for key in keys]
            for key, copy in zip(keys, downloads.all(names, description), strict=True):
                copies[key].append(copy)
                if copy.problem and (copy.path or not copy.is_absent):
                    self.troubles.setdefault(downloads.url, []).append(copy.problem)
            keys = [key for key in keys if copies[key][-1].problem]
        return copies

    def _list(self, hosts: list[Host], name: str) -> Copy:
        copies = self._copies(hosts, [name], False, f"Downloading NOAA's {name}")[name]
        # An earlier copy from NCEI has stations that a frozen list lacks.
        return next((copy for copy in copies if copy.path), copies[-1])

    def _required(self, name: str) -> Path:
        copy = self._list(self.daily_hosts, name)
        if not copy.path:
            addresses = " or ".join(host.downloads.url + name for host in self.daily_hosts)
            raise SettingAdvised(
                f"Cannot fetch {addresses}: {copy.problem}, and {self.settings.cache} has no copy. "
                "Check the connection and run the command again, or name a mirror with the setting url."
            )
        return copy.path

    def _monthly_list(self) -> pd.DataFrame:
        copy, address = self._list([self.monthly_host], MONTHLY_LIST), self.monthly_host.downloads.url + MONTHLY_LIST
        if not copy.path:
            log.warning(f"Cannot fetch {address}: {copy.problem}. Going on without NOAA's monthly rain.")
            return read_monthly_list([])
        # Only a name can have a letter beyond ASCII, and its columns are counted in bytes.
        return _with_safe_ids(read_monthly_list(copy.path.read_text("latin-1").split("\n")))


def _with_safe_ids(listing: pd.DataFrame) -> pd.DataFrame:
    return listing[np.array([bool(STATION_ID.fullmatch(station)) for station in listing.index], bool)]


def _under_daily_ids(monthly: pd.DataFrame, daily: pd.DataFrame) -> pd.DataFrame:
    """A station of the same WMO number at about the same place is the same. `own_id` is its id in the monthly set."""
    twins = (
        daily[daily["wmo"] != ""]
        .reset_index(names="id")
        .drop_duplicates("wmo")
        .set_index("wmo")
        .reindex(monthly["wmo"])
    )
    apart = np.abs(twins[["lat", "lon"]].to_numpy(float) - monthly[["lat", "lon"]].to_numpy(float)).max(axis=1)
    is_twin = (apart < SAME_NUMBER_DEGREES) & ~monthly.index.isin(daily.index)
    renamed = monthly.assign(own_id=monthly.index).set_axis(np.where(is_twin, twins["id"], monthly.index))
    # Of several for one station, the best comes first: one with enough years, the latest to end, that of its own id.
    first, last = renamed[["first", "last"]].to_numpy(int).T
    return renamed.iloc[np.lexsort((is_twin, -last, last - first + 1 < MIN_REFERENCE_VALUES))]


def read_monthly_list(lines: list[str]) -> pd.DataFrame:
    """Name, lat, lon, elevation_m, wmo, and the `first` and `last` year, by station id."""
    sites = {}
    for line in lines:
        # Nobody can mend NOAA's list, and a line about another place must not stop a job.
        with suppress(ValueError):
            place = float(line[12:20]), float(line[21:30]), float(line[31:37])
            years = int(line[86:90]), int(line[91:95])
            sites[line[:11]] = (line[41:79].strip(), *place, line[80:85].strip().replace("99999", ""), *years)
    table = pd.DataFrame(list(sites.values()), list(sites), [*SITE_COLUMNS, "wmo", "first", "last"])
    return table.assign(elevation_m=table["elevation_m"].where(table["elevation_m"] > -999))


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
    return pd.DataFrame(rows, columns=YEARS)
