"""Which station each row of a table belongs to, and what the table says about that station."""

import re
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.stations.layouts import SITE_COLUMNS, SITE_ROLES, FileLayout, LayoutAdvised
from gee_drought.stations.reading.coordinates import site_details
from gee_drought.stations.reading.headers import find_roles, variable_in_name, variable_within
from gee_drought.stations.reading.sheets import ORIGIN, Column, Sheet, id_text, made_column
from gee_drought.stations.reading.titles import labelled, title_value

FILE_NAME = "the file's name"
# A station that has moved is still this near.
MOVED_DEGREES = 0.2


def with_station(sheet: Sheet, roles: dict[str, int], layout: FileLayout) -> tuple[Sheet, dict[str, int]]:
    """A table of one station takes what it lacks from titles such as 'Latitude: -27.6', or else from its name."""
    titles = {line: pair for line, row in enumerate(sheet.titles, 1) if (pair := labelled(row))}
    labels = [label for label, _ in titles.values()]
    sheet, has_ids = sheet.noting("column", *labels), "station_id" in roles
    if has_ids and len(sheet.columns[roles["station_id"]].texts) > 1:
        return sheet, roles
    # A lone x or y is no coordinate.
    has_place = {"lat", "lon"} <= roles.keys()
    roles = {role: at for role, at in roles.items() if has_place or role not in ("lat", "lon") or sheet.made(role)}
    for role, (first, *_) in find_roles(labels, layout.columns).items():
        line = list(titles)[first]
        text = title_value(role, titles[line][1], sheet.separator)
        is_remark = has_ids and role != "name" and not re.search(r"\d", text)
        if role in SITE_ROLES and role not in roles and not is_remark:
            sheet = sheet.with_constant(role, labels[first], text, line)
            roles[role] = len(sheet.columns) - 1
    if "station_id" not in roles:
        has_variable_in_name = sheet.made(ORIGIN) and not layout.variable
        _, rest = (variable_within if has_variable_in_name else variable_in_name)(sheet.name)
        sheet = sheet.with_constant("station_id", FILE_NAME, rest or PurePath(sheet.file_name or sheet.source).stem)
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
    if (stated := layout.assign.keys() & {"lat", "lon"}) and not {"lat", "lon"} <= roles.keys():
        raise DroughtError(
            f"{sheet.source}: assign gives {stated.pop()}, and nothing gives the other coordinate. Add it."
        )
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
