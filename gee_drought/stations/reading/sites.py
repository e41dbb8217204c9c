"""The list of stations: read from a table or from a records file, and paired with the ids of the records."""

import re
from collections import Counter
from collections.abc import Collection
from unicodedata import normalize

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.findings import HowRead, ReadingLog
from gee_drought.stations.layouts import SITE_COLUMNS, SITE_ROLES, LayoutAdvised, SitesLayout, offer
from gee_drought.stations.reading.accounts import keys_of, stop_explained
from gee_drought.stations.reading.coordinates import CHINESE, site_details
from gee_drought.stations.reading.doubts import refuse_dated_names, refuse_shifted_columns
from gee_drought.stations.reading.files import SUFFIXES
from gee_drought.stations.reading.headers import find_roles, roles_of
from gee_drought.stations.reading.numbers import is_blank
from gee_drought.stations.reading.row_stations import station_ids
from gee_drought.stations.reading.services import service_of
from gee_drought.stations.reading.sheets import Sheet, file_of, id_text
from gee_drought.stations.reading.split_coordinates import refuse_split_coordinates
from gee_drought.stations.records import Batch
from gee_drought.stations.variables import fold

TOTAL = re.compile(r"(sub|grand)?(totals?|totale|sum|summe|gesamt|mean|average)(general|stations)?|合计|总计")
# A mark after the first digit is one of thousands, since no place in China has so few degrees.
PACKED_LATITUDE = re.compile(r"[1-5][,. ]?\d{3}(\.0)?")
# Climpact's list names each station by its file.
EXTENSION = re.compile("(" + "|".join(map(re.escape, SUFFIXES)) + ")$", re.IGNORECASE)


def site_table(
    sheets: list[Sheet], layout: SitesLayout, source: str, recorded: Collection[str], work: ReadingLog
) -> pd.DataFrame:
    """Name, lat, lon and elevation_m by station id, from tables with a row for each station."""
    tables = []
    for sheet in sheets:
        with stop_explained(sheet, layout):
            tables.append(_sites_of(sheet, layout, recorded, work))
    table = pd.concat(tables).reindex(columns=list(SITE_ROLES))
    table = table.drop_duplicates(["station_id", "lat", "lon", "elevation_m"]).set_index("station_id")
    if table.empty:
        remedy = "Correct where, which leaves no row." if layout.where else "Add a row for each under the header."
        raise DroughtError(f"{source} lists no stations. {remedy}")
    if table.index.has_duplicates:
        station = table.index[table.index.duplicated()][0]
        with stop_explained(sheets[0], layout):
            raise LayoutAdvised(
                f"{source}: station {station} is listed twice with different positions. If it has moved, keep one row, "
                "with where or skip_rows. If these are two stations, name the column that tells them apart with",
                columns={"station_id": "NAME"},
            )
    return table


def _sites_of(sheet: Sheet, layout: SitesLayout, recorded: Collection[str], work: ReadingLog) -> pd.DataFrame:
    service = service_of(sheet.headers)
    roles = roles_of(sheet, service.columns | layout.columns, with_variables=False)
    if not sheet.made("station_id") and ("station_id" not in layout.columns or "station_id" not in roles):
        roles = _with_matching_id(sheet, roles, recorded)
    if lacking := [role for role in ("station_id", "lat", "lon") if role not in roles]:
        problem = f"{sheet.source}: no column is {' or '.join(lacking)} among {', '.join(sheet.headers)}."
        raise LayoutAdvised(f"{problem} Add it, or name it with", columns=dict.fromkeys(lacking, "NAME"))
    roles = {role: roles[role] for role in SITE_ROLES if role in roles}
    sheet = _station_rows(sheet, roles)
    refuse_shifted_columns(sheet, after=0)
    refuse_split_coordinates(sheet, roles)
    if service.may_pack_minutes and any(map(PACKED_LATITUDE.fullmatch, sheet.columns[roles["lat"]].texts)):
        layout = layout.model_copy(update={"coordinates": layout.coordinates or CHINESE})
    ids = station_ids(sheet, sheet.columns[roles["station_id"]])
    names = [text if text in recorded else EXTENSION.sub("", text) for text in ids.texts]
    # An accent may be a character of its own. The records' way is kept, because a stored model has their ids.
    as_recorded = {normalize("NFC", station): station for station in recorded}
    names = [name if name in recorded else as_recorded.get(normalize("NFC", name), name) for name in names]
    table = pd.DataFrame({"station_id": np.array(names, object)[ids.codes], **site_details(sheet, roles, layout)})
    ignored = (*(name for at, name in enumerate(sheet.headers) if name and at not in roles.values()), *sheet.ignored)
    found = sheet.noting("key", "coordinates").found
    work.add(
        sheet.source,
        HowRead(f"the sites, as {service.name}", keys_of(sheet, roles), (), ignored, (), sheet.left_out, found),
    )
    return table


def _with_matching_id(sheet: Sheet, roles: dict[str, int], recorded: Collection[str]) -> dict[str, int]:
    """The id is the column that holds the records' ids, whatever its name."""
    wanted = set(map(loose, recorded))

    def matches(at: int) -> int:
        return len(wanted.intersection(loose(EXTENSION.sub("", id_text(text))) for text in sheet.columns[at].texts))

    if "station_id" in roles and matches(roles["station_id"]):
        return roles
    places = {roles.get(role) for role in SITE_COLUMNS[1:]}
    counts = {at: matches(at) for at in range(len(sheet.columns)) if at not in places}
    best = [at for at, count in counts.items() if count and "station_id" in find_roles([sheet.headers[at]], {})]
    # Under any other name, a few numbers may match by chance, and so may a count of the rows.
    if not best and roles.get("station_id") == roles.get("name"):
        least = min(len(wanted), len(sheet.lines)) / 2
        best = [at for at, count in counts.items() if count > least and not _counts_rows(sheet.columns[at].texts)]
    best = [at for at in best if counts[at] == max(counts[at] for at in best)]
    if len({tuple(sheet.columns[at].texts) for at in best}) > 1:
        names = " and ".join(repr(sheet.headers[at]) for at in best)
        problem = f"{sheet.source}: the columns {names} hold the records' ids."
        raise LayoutAdvised(f"{problem} Choose with", columns={"station_id": sheet.headers[best[0]]})
    name = {"name": roles["station_id"]} if "station_id" in roles else {}
    return name | roles | {"station_id": best[0]} if best else roles


def _counts_rows(texts: list[str]) -> bool:
    return list(map(id_text, texts)) in ([str(start + row) for row in range(len(texts))] for start in (0, 1))


def _station_rows(sheet: Sheet, roles: dict[str, int]) -> Sheet:
    """Without notes and a row of units, which have no digit where the position belongs, and without a total."""
    lat, lon, ids = (sheet.columns[roles[role]] for role in ("lat", "lon", "station_id"))
    is_placed = lat.where(re.compile(r"\d").search) | lon.where(re.compile(r"\d").search)
    is_unplaced = lat.where(is_blank) & ~ids.where(is_blank)
    is_total = ids.where(_says_total)
    is_total |= ~ids.where(bool) & np.any([column.where(_says_total) for column in sheet.columns], axis=0)
    return sheet.without(~(is_placed | is_unplaced) | is_total, "a row that is no station")


def _says_total(text: str) -> bool:
    return bool(TOTAL.fullmatch(fold(text)))


# --- Pairing the ids in the records with the list of sites.


def loose(station: str) -> str:
    station = normalize("NFC", station)
    return re.sub(r"(?<=\d)[, ](?=\d{3}(\D|$))", "", station).casefold().removeprefix("ghcnd:").lstrip("0")


def without_doubted(listed: pd.DataFrame | None, batches: list[Batch], work: ReadingLog) -> list[Batch]:
    """Settle the columns and worksheets that seem to be no stations.

    The list of sites decides: what it names is a station, and what it does not is ignored. Without one, they stop.
    So does a file of which nothing would be left, while a listed station has no records.
    """
    tables = [(batch.source, batch.how_read) for batch in batches if batch.how_read]
    doubts = {(source, name): message for source, how in tables for name, message in how.doubts}
    recorded = {station for batch in batches for station in batch.ids}
    spelling = {} if listed is None else respell(recorded, listed)
    sites = set() if listed is None else set(listed.index)
    known = {*recorded & sites, *spelling}
    refuse_dated_names(batches, known)
    unknown = dict.fromkeys((source, name) for source, name in doubts if name not in known)
    kept = [batch.without([name for name in batch.ids if (batch.source, name) in unknown]) for batch in batches]
    kept = [batch for batch in kept if batch.ids]
    kept_files, lacks_records = {file_of(batch.source) for batch in kept}, sites - recorded - set(spelling.values())
    for source, name in unknown:
        if not known or (lacks_records and file_of(source) not in kept_files):
            raise SettingAdvised(f"{doubts[source, name]} A name that the sites file lists is always a station.")
        work.add(source, HowRead("not taken for stations", ignored=(name,)))
    return kept


def join_sites(listed: pd.DataFrame | None, batches: list[Batch]) -> pd.DataFrame:
    """Every station of either side, with the list's details before the files' own. Respells the batches' ids."""
    recorded = {station for batch in batches for station in batch.ids}
    spelling = {} if listed is None else respell(recorded, listed)
    if listed is not None and len(listed) == len(recorded) == 1 and all(batch.named_after_file for batch in batches):
        spelling = dict.fromkeys(recorded, listed.index[0])
    carried: dict[str, dict[str, str | float]] = {}
    # Sorted by date, so that a station that moved has its latest position whatever the order of the files.
    for batch in sorted(batches, key=lambda batch: batch.times.max().astype("datetime64[D]")):
        for station in batch.ids:
            carried.setdefault(spelling.get(station, station), {}).update(batch.sites.get(station, {}))
        batch.ids = [spelling.get(station, station) for station in batch.ids]
    sites = pd.DataFrame(list(carried.values()), index=list(carried), columns=SITE_COLUMNS)
    if listed is not None:
        if listed.index.intersection(sites.index).empty and sites["lat"].isna().all():
            raise SettingAdvised(
                f"{batches[0].source}: none of its stations ({', '.join(sites.index[:3])}) is in the sites file, whose "
                f"ids are like {', '.join(listed.index[:3])}. Use the same ids in both. If the sites have them in "
                f"another column, set {offer(sites_layout={'columns': {'station_id': 'NAME'}})}. If the records have "
                f"them in another column or title, set {offer(columns={'station_id': 'NAME'})}. If they are in the "
                f"files' names, say where, as in {offer(layouts=[{'files': 'data_{station_id}.csv'}])}."
            )
        sites = listed.astype(object).combine_first(sites.astype(object))
    sites = sites[SITE_COLUMNS].astype(dict.fromkeys(SITE_COLUMNS[1:], float)).sort_index().rename_axis("station_id")
    sites["name"] = [name if isinstance(name, str) else station for station, name in sites["name"].items()]
    return sites


def respell(recorded: set[str], listed: pd.DataFrame) -> dict[str, str]:
    """Spreadsheets drop leading zeros and files get named after stations: accept both where only one site fits."""
    keys = {
        (loose(text), site) for site, name in listed["name"].items() for text in (site, name) if isinstance(text, str)
    }
    sites_per_key = Counter(key for key, _ in keys)
    sites = {key: site for key, site in keys if sites_per_key[key] == 1 and site not in recorded}
    spellings = Counter(loose(station) for station in recorded)
    return {
        station: sites[loose(station)]
        for station in recorded
        if station not in listed.index and loose(station) in sites and spellings[loose(station)] == 1
    }
