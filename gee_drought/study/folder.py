"""The run's folder: whose it is, what was last done in it, and whether that is still current."""

import os
import platform
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import (
    check_format,
    code_digests,
    digest,
    read_cached_json,
    relative_path,
    remove_abandoned_scratch,
    stamp,
    write_json,
)
from gee_drought.core.naming import fingerprint
from gee_drought.core.tables import load_tables, save_tables
from gee_drought.earthengine import assets
from gee_drought.earthengine.connection import Connection
from gee_drought.sources.resolved import ResolvedSource, version_of
from gee_drought.stations import record_files
from gee_drought.study import choices
from gee_drought.study.config import Config

FORMAT, OWNER_FORMAT = 2, 3
OWNER_FILE, SEARCH_FILE = ".study.json", "search.json"
OUTPUTS = (
    *("maps", "model", "tables", "figures", "compare", "monthly"),
    *("metrics.csv", "report.html", "viewer.html", "viewer-of-run.html"),
)
LIBRARIES = ("gee-drought", "earthengine-api", "xee", "numpy", "pandas", "scikit-learn")


@dataclass(frozen=True)
class Owner:
    """The study whose results a folder holds."""

    id: str
    name: str
    file: str | None
    """The study file, relative to the folder. None for a dictionary."""
    origin: str | None
    """The same file's full path when the folder was last used, which tells a copy of both from a move."""
    outlines: list[str]
    """Fingerprints of the region's outline, as it is named and as it is."""

    def is_of(self, study: "Owner", out: Path, stated_id: str | None) -> bool:
        """An edited study keeps its file. One whose file is gone has moved, if it has the same outline."""
        if self.name != study.name:
            return False
        if stated_id == self.id or (self.file and self.file == study.file):
            return True
        is_elsewhere = self.file and study.file and (out / self.file).exists()
        return not is_elsewhere and not set(self.outlines).isdisjoint(study.outlines)


def study_id(config: Config, out: Path, study_file: Path | None) -> str:
    """The one that the file states, or else the one that was written into the folder when it was first used."""
    return _owner(config, out, study_file, _recorded_owner(out)).id


def claim(config: Config, out: Path, study_file: Path | None) -> None:
    """Refuse a folder in which the outputs would replace something that is not this study's."""
    earlier, results = _recorded_owner(out), [name for name in OUTPUTS if (out / name).exists()]
    owner = _owner(config, out, study_file, earlier)
    if earlier is None and (out / "run.json").exists() and not _is_ours(out / "run.json"):
        results.append("run.json")
    if results and earlier is None:
        raise DroughtError(
            f"{out} already holds {', '.join(results)}, which gee-drought did not write, or has lost its record of. "
            "Give another folder, or move those out of this one."
        )
    if results and earlier and not earlier.is_of(owner, out, config.id):
        which = earlier.name + (f", from {os.path.normpath(out / earlier.file)}" if earlier.file else "")
        same = f' If this is that study, put id = "{earlier.id}" at the top of its file.'
        raise DroughtError(
            f"{out} holds the results of another study ({which}). Give another folder."
            + same * bool(earlier.id and earlier.name == owner.name)
        )
    if owner != earlier:
        write_json(out / OWNER_FILE, {"format": OWNER_FORMAT, **asdict(owner)})


def _owner(config: Config, out: Path, study_file: Path | None, earlier: Owner | None) -> Owner:
    boundary, origin = config.region.boundary, str(study_file) if study_file else None
    outlines = [_outline_key(config.model_dump(mode="json", include={"region"}))]
    outlines += [digest(boundary)] if isinstance(boundary, Path) and boundary.is_file() else []
    owner = Owner("", config.name, relative_path(study_file, out) if study_file else None, origin, outlines)
    is_copy = earlier and earlier.origin and origin and earlier.origin != origin and Path(earlier.origin).exists()
    kept = earlier.id if earlier and not is_copy and earlier.is_of(owner, out, config.id) else ""
    return replace(owner, id=config.id or kept or _first_id(config, out, study_file))


def _first_id(config: Config, out: Path, study_file: Path | None) -> str:
    """From the file's place, so that a job which gets a new folder each time has one id. An offline store moves too."""
    if study_file is None:
        return ""
    return fingerprint(relative_path(study_file, config.engine.store or out) if config.engine.offline else study_file)


def tidy(out: Path) -> None:
    """Remove the scratch files of killed jobs, also from folders that this command will not write to."""
    remove_abandoned_scratch(out)
    for name in (*OUTPUTS, "samples"):
        for place, _, _ in os.walk(out / name):
            remove_abandoned_scratch(Path(place))


def _outline_key(settings: dict[str, Any]) -> str:
    region = settings["region"]
    boundary = region["boundary"]
    return fingerprint(region["bbox"], Path(boundary).name if isinstance(boundary, str) else boundary)


def _is_ours(record: Path) -> bool:
    return {"study", "settings"} <= (read_cached_json(record) or {}).keys()


def _recorded_owner(out: Path) -> Owner | None:
    """From the owner's file or, where that is absent or damaged, from the record of the last command."""
    marked = read_cached_json(out / OWNER_FILE) or {}
    if {"format", "name", "file"} <= marked.keys():
        check_format(marked["format"], OWNER_FORMAT, out / OWNER_FILE)
        # Version 2 has no id, and only the outline's name.
        outlines = marked.get("outlines") or [marked.get("region", "")]
        return Owner(marked.get("id", ""), marked["name"], marked["file"], marked.get("origin"), outlines)
    if not _is_ours(out / "run.json"):
        return None
    record = read_cached_json(out / "run.json") or {}
    check_format(record.get("format"), FORMAT, out / "run.json")
    return Owner("", record["study"], None, None, [_outline_key(record["settings"])])


def note(config: Config, out: Path, command: str, connection: Connection) -> None:
    settings = config.model_dump(mode="json", exclude={"engine": {"key_file"}})
    settings["model"] |= {
        "settings": _model_settings(config, out / "model"),
        "features": choices.feature_names(config),
    }
    content = {
        "format": FORMAT,
        "study": config.name,
        "command": command,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "requests": connection.requests,
        "exports_started": connection.exports_started,
        "eecu_seconds": round(sum(filter(None, connection.eecu_seconds.values())), 3),
        "eecu_seconds_by_task": connection.eecu_seconds,
        "settings": settings,
        "versions": versions(),
    }
    write_json(out / "run.json", content)


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}}


def _model_settings(config: Config, folder: Path) -> dict[str, Any]:
    """After a search, the settings that won."""
    found = read_cached_json(folder / SEARCH_FILE) or {}
    is_current = found.get("study") == choices.identity(config) and "settings" in found
    return found["settings"] if is_current else choices.model_choice(config).settings


# --- Noticing whether a study's inputs have changed.


def input_digests(config: Config) -> dict[Path, str]:
    """The digest of every local input but the sources. Paths count too: a file's name can be a station's id."""
    return {path: digest(path) for path in _input_files(config) if path.is_file()}


def public_stations_key(config: Config) -> str:
    """Of the copies as they are now. While the study's last months may still come in, it changes every day."""
    if not (config.stations and config.stations.source and config.period):
        return ""
    from gee_drought.stations.ghcn.network import DAY_SECONDS, fresh_since

    copies = [path for pattern in ("*.gz", "*.txt", "*.csv") for path in config.stations.cache.rglob(pattern)]
    day = fresh_since(max(config.period.months.last, config.map_months.last)) // DAY_SECONDS
    return fingerprint(sorted((path.name, digest(path)) for path in copies), day)


def assets_key(connection: Connection, config: Config, sources: dict[str, ResolvedSource]) -> str:
    """A fingerprint of the sources' images, the region's tables and the population."""
    region, population = config.region, config.exposure.population
    named = (region.boundary, region.zones, population and population.asset)
    tables = [assets.describe(connection, table) for table in named if isinstance(table, str)]
    return fingerprint(version_of(sources), [(table or {}).get("updateTime") for table in tables])


def _input_files(config: Config) -> Iterator[Path]:
    yield from (series.file for series in config.validation.series.values())
    yield from filter(None, [config.exposure.population and config.exposure.population.file])
    for outline in (config.region.boundary, config.region.zones):
        if isinstance(outline, Path) and outline.exists():
            is_shapefile = outline.suffix.lower() == ".shp"
            yield from (each for each in outline.parent.iterdir() if each.stem == outline.stem and is_shapefile)
            yield from outline.rglob("*") if outline.is_dir() else [outline]
    if config.stations:
        yield from filter(None, [config.stations.sites])
        try:
            yield from record_files(config.stations)
        except DroughtError:
            # A step that needs the records will say what is wrong, and others must work without them.
            return


# --- The note that a run leaves, by which the next one knows that it has nothing to do.

FINISHED_FILE = ".finished.json"


def finished_scores(out: Path, inputs: str) -> pd.DataFrame | None:
    """Those of the last run, if its inputs, its results and our code are all as it left them."""
    tables = load_tables(out / FINISHED_FILE, _finished_key(out, inputs)) if (out / FINISHED_FILE).exists() else None
    return tables["metrics"] if tables else None


def note_finished(out: Path, inputs: str, metrics: pd.DataFrame) -> None:
    save_tables(out / FINISHED_FILE, _finished_key(out, inputs), {"metrics": metrics})


def _finished_key(out: Path, inputs: str) -> str:
    # The monthly job writes these two, which is no reason to run again.
    places = [out / name for name in OUTPUTS if name not in ("monthly", "viewer.html")]
    written = [path for place in places for path in (place, *place.rglob("*")) if path.is_file()]
    # A country's maps are too large to read on every run. Other files may be written again as they were.
    stamps = {str(path): stamp(path) if path.suffix == ".nc" else digest(path) for path in written}
    return fingerprint(inputs, (out / "viewer.html").exists(), code_digests(), stamps)
