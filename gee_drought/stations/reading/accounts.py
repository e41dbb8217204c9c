"""Holding the reading to account: how a table was understood when it stops, and settings that matched nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.stations.findings import HowRead, ReadingLog, explain, listed
from gee_drought.stations.layouts import Layout, SitesLayout, first_match
from gee_drought.stations.reading.headers import find_roles
from gee_drought.stations.reading.sheets import ORIGIN, Sheet, file_of
from gee_drought.stations.settings import StationOptions
from gee_drought.stations.variables import TEMPERATURES, fold

# Each of these stops at once in a table that it does not fit. Some formats have no tables.
TABLE_KEYS = ("header_row", "header", "fill_down", "where", "assign", "across", "from_titles", "year_of", "coordinates")
UNUSED = {
    "header": "every file has a header of its own. To replace that one, also state its line with header_row",
    "coordinates": "no file has coordinates",
}


def keys_of(sheet: Sheet, roles: dict[str, int]) -> tuple[tuple[str, str], ...]:
    """Pairs of a label and its role. What was made comes first."""
    pairs = []
    for role, at in sorted(roles.items(), key=lambda pair: (not sheet.columns[pair[1]].role, pair[1])):
        column = sheet.columns[at]
        place = "" if not column.line else "the title" if column.line <= len(sheet.titles) else "the row"
        if column.role != "value":
            pairs.append((f"{place} {column.header!r}" if place else column.header, role))
    return tuple(pairs)


@contextmanager
def stop_explained(sheet: Sheet, layout: SitesLayout) -> Iterator[None]:
    """Add to an error what had been made of the table."""
    try:
        yield
    except DroughtError as error:
        own = ["" if column.role else column.header for column in sheet.columns]
        roles = {role: places[0] for role, places in find_roles(own, layout.columns).items()}
        roles |= {column.role: at for at, column in enumerate(sheet.columns) if column.role not in ("", ORIGIN)}
        unknown = [name for at, name in enumerate(own) if name and at not in roles.values()]
        where = f"a table under line {len(sheet.titles) + 1}" if sheet.labels is None else "a table"
        how = HowRead(where, keys_of(sheet, roles), ignored=(*unknown, *sheet.ignored), left_out=sheet.left_out)
        log = ReadingLog()
        log.add(sheet.source, how)
        note = f"\nIt was understood as {log.kinds[0].account}"
        if origin := sheet.made(ORIGIN):
            note += f"\n  values under: {listed(origin.texts)}"
        labels = {fold(name) for kind, name in sheet.found if kind == "column"}
        if absent := [name for name in layout.columns.values() if fold(name) not in labels]:
            note += f"\n  stated, and not among its columns: {listed(absent)}"
        explain(error, note)
        raise


def refuse_unmatched_files(settings: StationOptions, paths: list[str]) -> None:
    for group in settings.layouts:
        matched = {text for path in paths for text in group.matching(path)}
        if unmatched := [text for text in group.files if text not in matched]:
            example = f"such as {paths[0]}" if paths else "as these records are no files"
            raise DroughtError(
                f"layouts: files = {unmatched[0]!r} matches no file of the records, {example}. Correct it."
            )


def refuse_unmatched_settings(settings: StationOptions, records: ReadingLog, sites: ReadingLog, source: str) -> None:
    """Stop at a key that had no effect on any table that it is for. A code for no value need not occur."""
    _refuse_unmatched(settings, [how for _, how in (*records.reads, *sites.reads)], source)
    for group in settings.layouts:
        hows = [how for name, how in records.reads if group.matching(file_of(name))]
        _refuse_unmatched(group, hows, f"The layout of {', '.join(group.files)}")
    if settings.sites_layout.model_dump(exclude_defaults=True) and not sites.reads:
        raise DroughtError("sites_layout is stated, and there are no sites. Add them, or remove the setting.")
    _refuse_unmatched(settings.sites_layout, [how for _, how in sites.reads], "sites_layout")


def _refuse_unmatched(layout: SitesLayout, hows: Iterable[HowRead], where: str) -> None:
    found: dict[str, set[str]] = defaultdict(set)
    for how in hows:
        found["read"].update(variable for _, variable, _ in how.values)
        for kind, name in how.found:
            found[kind].add(name)
    if problem := next(_unmatched(layout, found), None):
        raise DroughtError(f"{where}: {problem} Correct the setting, or remove it.")


def _unmatched(layout: SitesLayout, found: dict[str, set[str]]) -> Iterator[str]:
    labels = set(map(fold, found["column"]))
    for role, name in layout.columns.items():
        if fold(name) not in labels:
            yield f"no column is called {name!r} ({role}). {suggest(name, found['column'])}"
    patterns = [("sheets", "sheet", layout.sheets), ("skip_columns", "column", layout.skip_columns)]
    patterns += [("where", f"cell of {name}", wanted) for name, wanted in layout.where.items()]
    for key, kind, texts in patterns:
        for text in texts:
            if not any(first_match([text], name.strip()) for name in found[kind]):
                choices = suggest(text, found[kind]) if found[kind] else "There is none."
                yield f"{text!r} in {key} matches no {kind}. {choices}"
    for text in set(layout.skip_rows) - found["line"]:
        yield f"skip_rows has {text}, and no file has such a line."
    for key in TABLE_KEYS:
        if getattr(layout, key, None) and key not in found["key"]:
            yield f"{key} has no effect, because {UNUSED.get(key, 'it does not apply to files of this kind')}."
    if not isinstance(layout, Layout):
        return
    # The key "temperature" stands for all of them.
    kinds = dict.fromkeys(TEMPERATURES, "temperature")
    met = {(kinds.get(name, name), layout.units.get(name)) for name in found["variable"]}
    for name, unit in layout.units.items():
        if (kinds.get(name, name), unit) not in met:
            yield f"units has {unit!r} for {kinds.get(name, name)}, and no table that it applies to holds that."
    if layout.variable and layout.variable not in found["read"]:
        yield f"variable is {layout.variable!r}, and every table says that it holds something else."
    if layout.wind_height_m and "wind_ms" not in found["read"]:
        yield "wind_height_m is stated, and no file has wind."
