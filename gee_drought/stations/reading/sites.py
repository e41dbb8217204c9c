"""The list of stations: read from a table or from a records file, and paired with the ids of the records."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import filterfalse

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.findings import HowRead, ReadingLog
from gee_drought.stations.reading.doubts import refuse_shifted_columns
from gee_drought.stations.reading.headers import choose_roles, find_roles
from gee_drought.stations.reading.numbers import Numbers, is_blank, number_in
from gee_drought.stations.reading.services import service_of
from gee_drought.stations.reading.sheets import Column, Sheet
from gee_drought.stations.records import Batch
from gee_drought.stations.settings import SITE_COLUMNS, StationOptions
from gee_drought.stations.variables import Floats, fold

ELEVATION_LIMITS_M = (-450, 8900)
FEET = re.compile(r"(\b|[_\d])(ft|feet)\b", re.IGNORECASE)
HEIGHT_UNIT = re.compile(r"(?<=\d)\s*(m|m\.?s\.?n\.?m\.?|m ?a\.?s\.?l\.?|met(re|er)s|ft|feet)$", re.IGNORECASE)
SWAPPED = "Latitude and longitude look swapped: check the order of the two columns."
NOT_DEGREES = (
    "is not in degrees. Give WGS 84 degrees, such as 34.45. If it is degrees and minutes run together, as 3427 is for "
    "34°27', put a space between the two."
)
TOTAL = re.compile(r"(sub|grand)?(totals?|totale|sum|summe|gesamt|mean|average)(general|stations)?|合计|总计")
# A mark after the first digits is one of thousands, since no place in China has so few degrees.
PACKED = {
    "lat": re.compile(r"^([1-5])[,. ]?(\d)(\d\d)(\.0)?$"),
    "lon": re.compile(r"^([7-9]|1[0-3])[,. ]?(\d)(\d\d)(\.0)?$"),
}
PART = r"(\d+(?:[.,]\d+)?)"
ANGLE = re.compile(rf"([NSEW+−-]?)\s*{PART}(?:[°ºD:\s]+{PART}(?:['′’:\s]+{PART})?)?[°º'′’\"″”\s]*([NSEW]?)")


def site_table(
    sheets: list[Sheet], settings: StationOptions, source: str, recorded: Collection[str], work: ReadingLog
) -> pd.DataFrame:
    """Name, lat, lon and elevation_m by station id, from tables with a row for each station."""
    tables = []
    for sheet in sheets:
        service = service_of(sheet.headers)
        roles = choose_roles(sheet.source, sheet.headers, service.columns | settings.columns)
        for role in sorted({"station_id", "lat", "lon"} - roles.keys()):
            raise SettingAdvised(
                f"{sheet.source}: no column is {role} among {', '.join(sheet.headers)}. Add it, or name it with "
                f'columns = {{ {role} = "NAME" }} (--column {role}=NAME).'
            )
        roles = _with_matching_id(sheet, roles, recorded)
        sheet = _station_rows(sheet, roles)
        refuse_shifted_columns(sheet, after=0)
        refuse_split_coordinates(sheet, roles)
        sheet = _unpacked_minutes(sheet, roles) if service.packed_minutes else sheet
        ids = station_ids(sheet, sheet.columns[roles["station_id"]])
        tables.append(
            pd.DataFrame({"station_id": np.array(ids.texts, object)[ids.codes], **site_details(sheet, roles, settings)})
        )
        keys = tuple((sheet.headers[roles[role]], role) for role in ("station_id", *SITE_COLUMNS) if role in roles)
        ignored = tuple(header for header in sheet.headers if header and header not in dict(keys))
        work.add(sheet.source, HowRead(f"the sites, as {service.name}", keys, ignored=ignored))
    table = pd.concat(tables).reindex(columns=["station_id", *SITE_COLUMNS])
    table = table.drop_duplicates(["station_id", "lat", "lon", "elevation_m"]).set_index("station_id")
    if table.empty:
        raise DroughtError(f"{source} lists no stations. Add a row for each under the header.")
    if table.index.has_duplicates:
        station = table.index[table.index.duplicated()][0]
        raise DroughtError(f"{source}: station {station} is listed twice with different positions. Keep one row.")
    return table


def _with_matching_id(sheet: Sheet, roles: dict[str, int], recorded: Collection[str]) -> dict[str, int]:
    """Of several columns that could be the id, such as a name and a number, the one that the records use."""
    wanted = set(map(loose, recorded))

    def matches(at: int) -> int:
        return len(wanted.intersection(loose(id_text(text)) for text in sheet.columns[at].texts))

    first = roles["station_id"]
    if matches(first):
        return roles
    others = [at for at, header in enumerate(sheet.headers) if "station_id" in find_roles([header], {})]
    best = max([first, *others], key=matches)
    return roles if best == first else {"name": first} | roles | {"station_id": best}


def _station_rows(sheet: Sheet, roles: dict[str, int]) -> Sheet:
    """Without notes and a row of units, which have no digit where the position belongs, and without a total."""
    lat, lon, ids = (sheet.columns[roles[role]] for role in ("lat", "lon", "station_id"))
    is_placed = lat.where(re.compile(r"\d").search) | lon.where(re.compile(r"\d").search)
    is_unplaced = lat.where(is_blank) & ~ids.where(is_blank)
    is_total = ids.where(_says_total)
    is_total |= ~ids.where(bool) & np.any([column.where(_says_total) for column in sheet.columns], axis=0)
    return sheet.take((is_placed | is_unplaced) & ~is_total)


def _says_total(text: str) -> bool:
    return bool(TOTAL.fullmatch(fold(text)))


def _unpacked_minutes(sheet: Sheet, roles: dict[str, int]) -> Sheet:
    columns = list(sheet.columns)
    for role, packed in PACKED.items():
        column = columns[roles[role]]
        columns[roles[role]] = replace(column, texts=[packed.sub(r"\1\2°\3", text) for text in column.texts])
    return replace(sheet, columns=columns)


def id_text(text: str) -> str:
    """An id without what it gained by being held as a number: '54511.0' and '54,511' are '54511'."""
    text = text.replace(",", "") if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text) else text
    return re.sub(r"^(\d+)\.0$|^(\d+\.\d{3})e0$", r"\1\2", text)


def station_ids(sheet: Sheet, column: Column) -> Column:
    """The column with one code per id."""
    blank = column.where(lambda text: not text)
    if blank.any():
        raise sheet.fault(column, blank, "is empty. Write the station's id in every row.")
    codes, ids = pd.factorize(np.array([id_text(text) for text in column.texts], object))
    return Column(column.header, list(ids), codes.astype(column.codes.dtype)[column.codes])


def site_details(sheet: Sheet, roles: dict[str, int], settings: StationOptions) -> dict[str, np.ndarray]:
    """Each row's name, lat, lon and elevation_m, as far as the sheet has them."""
    columns = {role: sheet.columns[roles[role]] for role in SITE_COLUMNS if role in roles}
    details = {}
    if name := columns.pop("name", None):
        details["name"] = np.array([text or None for text in name.texts], object)[name.codes]
    for role, limit, problem in (("lat", 90, f"is beyond ±90. {SWAPPED}"), ("lon", 360, "is beyond ±360.")):
        if role in columns:
            details[role] = _degrees(sheet, columns[role], "EW" if role == "lat" else "NS", settings.missing)
            if (beyond := np.abs(details[role]) > limit).any():
                far = np.nanmax(np.abs(details[role])) > 360
                raise sheet.fault(columns[role], beyond, NOT_DEGREES if far else problem)
    if "lon" in details:
        details["lon"] = np.where(details["lon"] > 180, details["lon"] - 360, details["lon"])
    if height := columns.get("elevation_m"):
        numbers = Numbers(
            sheet, list(columns.values()), settings.decimal, [*settings.missing, "-999", "-999.9", "-9999"]
        )
        feet = np.array([bool(FEET.search(f"{height.header} {text}")) for text in height.texts], bool)
        bare = replace(height, texts=[HEIGHT_UNIT.sub("", text) for text in height.texts])
        metres = (numbers.distinct(bare) * np.where(feet, 0.3048, 1))[height.codes]
        if (beyond := (metres < ELEVATION_LIMITS_M[0]) | (metres > ELEVATION_LIMITS_M[1])).any():
            raise sheet.fault(height, beyond, "is not an elevation in metres. Correct it, or leave it empty.")
        details["elevation_m"] = metres
    return details


def _degrees(sheet: Sheet, column: Column, other_axis: str, missing: list[str]) -> Floats:
    """Decimal degrees from '-27.6', '27,6 S' or '27°36′S'."""
    values = np.full(len(column.texts), np.nan)
    for at, text in enumerate(column.texts):
        if is_blank(text) or text in missing:
            continue
        if re.fullmatch(r"[-+]?\d+(\.\d*)?[eE][-+]?\d{1,2}", text):
            values[at] = float(text)
            continue
        angle = ANGLE.fullmatch(unicodedata.normalize("NFKC", text.replace("º", "°")).upper())
        parts = [float(part.replace(",", ".")) for part in angle.groups("0")[1:4]] if angle else []
        if not angle or max(parts[1:]) >= 60:
            raise sheet.fault(column, column.codes == at, "is not a coordinate. Write degrees, such as -27.6.")
        signs = set(angle[1] + angle[5])
        if signs & set(other_axis):
            raise sheet.fault(column, column.codes == at, f"belongs to the other axis. {SWAPPED}")
        values[at] = (parts[0] + parts[1] / 60 + parts[2] / 3600) * (-1 if signs & set("SW-−") else 1)
    return values[column.codes]


# --- Coordinates whose minutes or hemisphere stand in a column of their own. Read without it, they are far off.

WHOLE_DEGREES = re.compile(r"[NSEW+−-]?\s*\d+([.,]0+)?\s*[°º]?\s*[NSEW]?", re.IGNORECASE)
MINUTES = re.compile(r"(lat|lon|lng)[a-z]*m(in[a-z]*)?|min(ut[a-z]*)?(lat|lon|lng)[a-z]*|minut\w*|min\d")
# Under any other name, North and South may be provinces.
HEMISPHERE = re.compile(
    r"n(or)?s|sn|e(or)?w|we|eo|oe|h[ei]m(is\w*)?\d?|hemi|(lat|lon|lng)\w+|(hem|dir)\w*(lat|lon|lng)\w*"
)
PLACE = re.compile(r"name|nom|regi|zon|prov|distr|area|divis|state|depart|sector")
HEMISPHERES = {
    "lat": ({"n", "north", "norte", "nord"}, {"s", "south", "sur", "sul", "sud"}),
    "lon": ({"e", "east", "este", "est", "leste", "ost"}, {"w", "o", "west", "oeste", "ouest", "ovest"}),
}


def refuse_split_coordinates(sheet: Sheet, roles: dict[str, int]) -> None:
    if not {"lat", "lon"} <= roles.keys():
        return
    spare = {
        at: column
        for at, column in enumerate(sheet.columns)
        if at not in roles.values() and find_roles([column.header], {}).keys() <= {"lat", "lon"} and _texts(column)
    }
    beside = {role: spare[roles[role] + 1] for role in HEMISPHERES if roles[role] + 1 in spare}
    degrees = {role: sheet.columns[roles[role]] for role in HEMISPHERES}
    is_whole = degrees["lat"].where(WHOLE_DEGREES.fullmatch) & degrees["lon"].where(WHOLE_DEGREES.fullmatch)
    minutes = [column for column in spare.values() if MINUTES.fullmatch(fold(column.header))]
    # One row is proof enough under such a name. Without the name, all rows must fit.
    if not any((is_whole & column.where(_minutes)).any() for column in minutes):
        are_all_whole = all(WHOLE_DEGREES.fullmatch(text) for column in degrees.values() for text in _texts(column))
        do_all_fit = all(_minutes(text) is not None for column in beside.values() for text in _texts(column))
        minutes = list(beside.values()) if are_all_whole and do_all_fit and len(beside) == 2 else []
    if minutes:
        raise _split(sheet, "whole degrees, with their minutes", minutes, "15 57 S, or -15.95")
    for role, (positive, negative) in HEMISPHERES.items():
        if any(re.search(r"[-−SWOswo]", text) for text in _texts(degrees[role])):
            continue
        for column in filterfalse(_names_places, spare.values()):
            sides = set(map(fold, _texts(column)))
            is_beside = column is beside.get(role) and sides <= positive | negative
            if sides & negative and (is_beside or HEMISPHERE.fullmatch(fold(column.header))):
                raise _split(sheet, "degrees without a sign, with their hemisphere", [column], "15.95 S, or -15.95")


def _names_places(column: Column) -> bool:
    """As a column of regions does, one of which may be called West."""
    header, has_words = fold(column.header), any(len(text.strip()) > 1 for text in _texts(column))
    return has_words and bool(PLACE.search(header)) and "hem" not in header


def _texts(column: Column) -> list[str]:
    return [text for text in column.texts if not is_blank(text)]


def _minutes(text: str) -> float | None:
    number = number_in(re.sub(r"(?i)['′’\s]*[NSEWO]?$", "", text))
    return number if number is not None and abs(number) <= 60 else None


def _split(sheet: Sheet, what: str, columns: list[Column], example: str) -> DroughtError:
    return DroughtError(
        f"{sheet.source}: the coordinates seem to be {what} under "
        f"{' and '.join(repr(column.header) for column in columns)}. Write each coordinate in one cell, as in "
        f"{example}. If the coordinates are right as they are, remove what stands there."
    )


# --- Pairing the ids in the records with the list of sites.


def loose(station: str) -> str:
    return re.sub(r"(?<=\d)[, ](?=\d{3}(\D|$))", "", station).casefold().removeprefix("ghcnd:").lstrip("0")


def without_doubted(listed: pd.DataFrame | None, batches: list[Batch], work: ReadingLog) -> list[Batch]:
    """Settle the columns and worksheets that seem to be no stations.

    The list of sites decides: what it names is a station, and what it does not is ignored. Without one, they stop.
    So does a file of which nothing would be left, while a listed station has no records.
    """
    tables = {batch.source: batch.how_read for batch in batches if batch.how_read}
    doubts = {(source, name): message for source, how in tables.items() for name, message in how.doubts}
    if not doubts:
        return batches
    recorded = {station for batch in batches for station in batch.ids}
    spelling = {} if listed is None else respell(recorded, listed)
    sites = set() if listed is None else set(listed.index)
    known = {*recorded & sites, *spelling}
    unknown = dict.fromkeys((source, name) for source, name in doubts if name not in known)
    kept = [batch for batch in batches if (batch.source, batch.ids[0] if batch.ids else "") not in unknown]
    kept_files, lacks_records = {_file(batch.source) for batch in kept}, sites - recorded - set(spelling.values())
    for source, name in unknown:
        if not known or (lacks_records and _file(source) not in kept_files):
            raise SettingAdvised(f"{doubts[source, name]} A name that the sites file lists is always a station.")
        work.add(source, HowRead("not taken for stations", ignored=(name,)))
    return kept


def _file(source: str) -> str:
    return source.split(", sheet ")[0]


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
            raise DroughtError(
                f"{batches[0].source}: none of its stations ({', '.join(sites.index[:3])}) is in the sites file, whose "
                f"ids are like {', '.join(listed.index[:3])}. Use the same ids in both."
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
