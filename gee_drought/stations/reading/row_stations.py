"""Which station each row of a table belongs to, and what the table says about that station."""

import re
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from gee_drought.stations.layouts import SITE_COLUMNS, SITE_ROLES, FileLayout, LayoutAdvised
from gee_drought.stations.reading.coordinates import site_details
from gee_drought.stations.reading.headers import find_roles, variable_in_name, variable_within
from gee_drought.stations.reading.sheets import ORIGIN, Column, Sheet, id_text, made_column

FILE_NAME = "the file's name"
LABELLED = re.compile(r"\s*[:=]\s*,?|,\s*[:=]?")
# A station that has moved is still this near.
MOVED_DEGREES = 0.2


def with_station(sheet: Sheet, roles: dict[str, int], layout: FileLayout) -> tuple[Sheet, dict[str, int]]:
    """A table of one station takes what it lacks from titles such as 'Latitude: -27.6', or else from its name."""
    titles = [LABELLED.split(",".join(row).strip("#, "), maxsplit=1) for row in sheet.titles]
    labelled = {line: pair for line, pair in enumerate(titles, 1) if len(pair) == 2 and pair[1].strip()}
    labels = [label for label, _ in labelled.values()]
    sheet, roles = sheet.noting("column", *labels), dict(roles)
    if "station_id" in roles and len(sheet.columns[roles["station_id"]].texts) > 1:
        return sheet, roles
    for role, (first, *_) in find_roles(labels, layout.columns).items():
        if role in SITE_ROLES and role not in roles:
            line = list(labelled)[first]
            sheet = sheet.with_constant(role, labelled[line][0], labelled[line][1].strip(), line)
            roles[role] = len(sheet.columns) - 1
    if "station_id" not in roles:
        has_variable_in_name = sheet.made(ORIGIN) and not layout.variable
        _, rest = (variable_within if has_variable_in_name else variable_in_name)(sheet.name)
        sheet = sheet.with_constant("station_id", FILE_NAME, rest or PurePath(sheet.file_name).stem)
        roles["station_id"] = len(sheet.columns) - 1
    return sheet, roles


def station_ids(sheet: Sheet, column: Column) -> Column:
    """The column with one code per id."""
    if (is_blank := ~column.where(bool)).any():
        problem = "is empty. Write the station's id in every row."
        if column.role or is_blank[0]:
            raise sheet.fault(column, is_blank, problem)
        raise sheet.fault(column, is_blank, f"{problem} If it is that of the row above, set", fill_down=[column.header])
    return made_column(column.role, column.header, list(map(id_text, column.texts)), column.codes)


def carried_sites(sheet: Sheet, roles: dict[str, int], ids: Column, layout: FileLayout) -> dict[str, dict[str, Any]]:
    """By id, the name and the place that the rows give."""
    wanted = SITE_COLUMNS if {"lat", "lon"} <= roles.keys() else ["name"]
    roles = {role: roles[role] for role in wanted if role in roles}
    if not roles:
        return {}
    # Rows of one station mostly follow each other, so few are left to compare.
    codes = [ids.codes, *(sheet.columns[at].codes for at in roles.values())]
    is_new = np.concatenate([[True], np.any([each[1:] != each[:-1] for each in codes], axis=0)])
    is_new[is_new] = ~pd.DataFrame({at: each[is_new] for at, each in enumerate(codes)}).duplicated()
    details = pd.DataFrame(site_details(sheet.take(is_new), roles, layout), index=ids.codes[is_new])
    if ids.header == FILE_NAME and "lat" in details:
        _refuse_several_places(sheet, details)
    # A station that moved has several positions. Sorting them picks the same one in any order of rows.
    details = details.sort_values(list(details)).groupby(level=0).first()
    known = details.to_dict("index")
    return {ids.texts[code]: {str(k): v for k, v in site.items() if pd.notna(v)} for code, site in known.items()}


def _refuse_several_places(sheet: Sheet, details: pd.DataFrame) -> None:
    places = details[["lat", "lon"]]
    if (places.max() - places.min() > MOVED_DEGREES).any():
        problem = f"{sheet.source} has rows at several places, and no column was taken for the station's id."
        raise LayoutAdvised(f"{problem} Name it with", columns={"station_id": "NAME"})
