"""Coordinates whose minutes or hemisphere stand in a column of their own. Read without it, they are far off."""

import re
from itertools import filterfalse

from gee_drought.stations.layouts import LayoutAdvised
from gee_drought.stations.reading.coordinates import HEMISPHERES
from gee_drought.stations.reading.headers import find_roles
from gee_drought.stations.reading.numbers import is_blank, number_in
from gee_drought.stations.reading.sheets import Column, Sheet
from gee_drought.stations.variables import fold

WHOLE_DEGREES = re.compile(r"[NSEW+−-]?\s*\d+([.,]0+)?\s*[°º]?\s*[NSEW]?", re.IGNORECASE)
MINUTES = re.compile(r"(lat|lon|lng)[a-z]*m(in[a-z]*)?|min(ut[a-z]*)?(lat|lon|lng)[a-z]*|minut\w*|min\d")
# Under any other name, North and South may be provinces.
HEMISPHERE = re.compile(
    r"n(or)?s|sn|e(or)?w|we|eo|oe|h[ei]m(is\w*)?\d?|hemi|(lat|lon|lng)\w+|(hem|dir)\w*(lat|lon|lng)\w*"
)
PLACE = re.compile(r"name|nom|regi|zon|prov|distr|area|divis|state|depart|sector")
SECONDS = re.compile(r"(lat|lon|lng)[a-z]*s|.*se[cg].*|")


def refuse_split_coordinates(sheet: Sheet, roles: dict[str, int]) -> None:
    if not {"lat", "lon"} <= roles.keys() or sheet.made("lat") or sheet.made("lon"):
        return
    spare = {
        at: column
        for at, column in enumerate(sheet.columns)
        if at not in roles.values() and find_roles([column.header], {}).keys() <= {"lat", "lon"} and _texts(column)
    }
    parts = {role: [roles[role]] for role in HEMISPHERES}
    found = []
    if minutes := _minutes_columns(sheet, roles, spare):
        found += ["minutes under " + " and ".join(repr(spare[at].header) for at in minutes.values())]
    for role, at in minutes.items():
        seconds = spare.get(at + 1) if at + 1 not in minutes.values() else None
        has_seconds = seconds and SECONDS.fullmatch(fold(seconds.header)) and _fits_minutes(seconds)
        parts[role] += [at, at + 1] if has_seconds else [at]
    for role, (positive, negative) in HEMISPHERES.items():
        if any(re.search(r"[-−SWOswo]", text) for at in parts[role] for text in _texts(sheet.columns[at])):
            continue
        for at in filterfalse(lambda at: _names_places(spare[at]), spare):
            sides = set(map(fold, _texts(spare[at])))
            is_beside = at == parts[role][-1] + 1 and sides <= positive | negative
            if sides & negative and (is_beside or HEMISPHERE.fullmatch(fold(spare[at].header))):
                found += [f"hemisphere under {spare[at].header!r}"]
                parts[role] += [at]
                break
    if found:
        # A lone O could be German for east, so it is spelled out.
        spelled = {at: "W" for at, column in spare.items() if set(map(fold, _texts(column))) == {"o"}}
        names = [
            header if header and sheet.headers.count(header) == 1 else at for at, header in enumerate(sheet.headers, 1)
        ]
        raise LayoutAdvised(
            f"{sheet.source}: the coordinates seem to have their {', and their '.join(found)}. If they are right as "
            "they are, put those columns in skip_columns. If not, join the parts with",
            assign={
                role: " ".join(spelled.get(at, f"{{{names[at]}}}") for at in places) for role, places in parts.items()
            },
        )


def _minutes_columns(sheet: Sheet, roles: dict[str, int], spare: dict[int, Column]) -> dict[str, int]:
    degrees = {role: sheet.columns[roles[role]] for role in HEMISPHERES}
    named = [at for at, column in spare.items() if MINUTES.fullmatch(fold(column.header))]
    # One row is proof enough under such a name. Without the name, all rows must fit.
    if named:
        is_whole = degrees["lat"].where(WHOLE_DEGREES.fullmatch) & degrees["lon"].where(WHOLE_DEGREES.fullmatch)
        if any((is_whole & spare[at].where(_minutes)).any() for at in named):
            return {_axis_of(spare[at].header, at, roles): at for at in named}
    beside = {role: roles[role] + 1 for role in HEMISPHERES if roles[role] + 1 in spare}
    are_whole = all(WHOLE_DEGREES.fullmatch(text) for column in degrees.values() for text in _texts(column))
    return beside if are_whole and len(beside) == 2 and all(_fits_minutes(spare[at]) for at in beside.values()) else {}


def _axis_of(header: str, at: int, roles: dict[str, int]) -> str:
    """By its name, or else that of the degrees just before it."""
    if named := re.search(r"lat|lon|lng", fold(header)):
        return "lat" if named[0] == "lat" else "lon"
    return min(HEMISPHERES, key=lambda role: (roles[role] > at, abs(at - roles[role])))


def _fits_minutes(column: Column) -> bool:
    return all(_minutes(text) is not None for text in _texts(column))


def _names_places(column: Column) -> bool:
    """As a column of regions does, one of which may be called West."""
    header, has_words = fold(column.header), any(len(text.strip()) > 1 for text in _texts(column))
    return has_words and bool(PLACE.search(header)) and "hem" not in header


def _texts(column: Column) -> list[str]:
    return [text for text in column.texts if not is_blank(text)]


def _minutes(text: str) -> float | None:
    number = number_in(re.sub(r"(?i)['′’\s]*[NSEWO]?$", "", text))
    return number if number is not None and abs(number) <= 60 else None
