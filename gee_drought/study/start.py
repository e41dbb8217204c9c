"""`gee-drought start`: from a place to a study file, and on to its report."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import tomlkit

from gee_drought.core.errors import DroughtError, TooFewStations
from gee_drought.core.files import relative_path, write_json, write_text
from gee_drought.core.progress import log
from gee_drought.earthengine.region import AdminZones, next_level
from gee_drought.monitoring.preflight.checks import WARNING
from gee_drought.study import config, demo
from gee_drought.study.building import Builder
from gee_drought.study.check import cost_of_run, failed_probes
from gee_drought.study.connecting import connect
from gee_drought.study.study import Study
from gee_drought.study.templates import filled

STUDY_FILE, ZONES_FILE, DEMO_FOLDER = "study.toml", "zones.geojson", "generated-input"
YEARS, SCORED_YEARS, MAPPED_MONTHS = 25, 5, 13
# CHIRPS has cells of 0.05 degrees. A finer grid is only for a region that would have too few of those.
USUAL_RESOLUTION, FINER, COARSER = 0.05, (0.025, 0.01), (0.1, 0.25, 0.5)
FEWEST_CELLS, MOST_CELLS = 100, 250_000
TEXT = """\
# Written by `gee-drought start`. Edit it as you like, then: gee-drought run study.toml --out .
format = 1
name = ""
recipe = "monitor"

[engine]

[region]

[period]
start = ""
end = ""
train_end = "" # nothing is fitted on later months, and they score the model

[maps]

[stations]
"""
WITHOUT_STATIONS = """\
# There were too few stations, so the map is gridded SPEI with no validation. To try again, remove the # of:
# [stations]
# source = "ghcn"
# records = "records.csv" # if you have some of your own
# sites = "sites.csv"
# If the stations measure rain but no temperature, they can calibrate SPI. Then remove the # of these too:
# [target]
# index = "spi"
"""


@dataclass(frozen=True)
class Request:
    project: str
    place: dict[str, Any]
    """Any of country, provinces, bbox, boundary and boundary_layer."""
    resolution: float | None = None
    key_file: Path | None = None
    stations_url: str | None = None

    @property
    def has_generated_stations(self) -> bool:
        return self.project == "demo" and not self.stations_url

    @property
    def name(self) -> str:
        given = self.place
        named = ", ".join([*given.get("provinces", ()), given["country"]]) if given.get("country") else None
        return (
            named or Path(given.get("boundary") or "").stem or "box " + " ".join(map("{:g}".format, given["bbox"]))
        )[:200]

    def engine(self) -> dict[str, Any]:
        if self.project == "demo":
            return {"offline": True, "generated": True}
        key = {"key_file": self.key_file.expanduser().resolve().as_posix()} if self.key_file else {}
        return {"project": self.project, **key}

    def outline(self, folder: Path) -> dict[str, Any]:
        """The keys of [region] that say where it is."""
        given = {key: value for key, value in self.place.items() if value}
        if len(given.keys() & {"country", "bbox", "boundary"}) != 1 or (
            "provinces" in given and "country" not in given
        ):
            raise DroughtError("Give the region in one way: --country (with any --province), --bbox or --boundary.")
        if "country" in given:
            provinces = {"provinces": list(given["provinces"])} if "provinces" in given else {}
            return {"boundary": {"country": given["country"], **provinces}}
        if "bbox" in given:
            return {"bbox": list(given["bbox"])}
        if Path(given["boundary"]).suffix:
            given["boundary"] = Path(relative_path(Path(given["boundary"]).expanduser().resolve(), folder)).as_posix()
        return given

    def stations(self) -> dict[str, Any]:
        if self.has_generated_stations:
            return {"sites": f"{DEMO_FOLDER}/sites.csv", "records": f"{DEMO_FOLDER}/records.csv"}
        return {"source": "ghcn"} | ({"url": self.stations_url} if self.stations_url else {})


@dataclass(frozen=True)
class Draft:
    name: str
    engine: dict[str, Any]
    region: dict[str, Any]
    end: pd.Period
    stations: dict[str, Any]

    @property
    def first_year(self) -> int:
        return self.end.year - YEARS + 1

    @property
    def text(self) -> str:
        # Whole calendar years are scored, and the months since.
        last_trained_year = (self.end + 1).year - 1 - SCORED_YEARS
        period = {"start": f"{self.first_year}-01", "end": str(self.end), "train_end": f"{last_trained_year}-12"}
        maps = {"start": str(self.end - MAPPED_MONTHS + 1)}
        tables = {"engine": self.engine, "region": self.region, "stations": self.stations}
        return filled(TEXT, {"name": self.name, "period": period, "maps": maps, **tables}).as_string()


def start(request: Request, out: Path) -> Study:
    """Write the study into `out`, or go on with the one that an earlier call wrote, and run it."""
    folder = out.expanduser().resolve()
    path = folder / STUDY_FILE
    if folder.exists() and not folder.is_dir():
        raise DroughtError(f"{out} is a file. Give a folder for the study and its results.")
    if path.exists():
        _refuse_another_study(path, request)
        _follow_mirror(path, request)
        log.info(f"Going on with {path}.")
    else:
        _write(request, folder)
    _require_probes(path)
    try:
        return _estimate_and_run(path)
    except TooFewStations as error:
        _drop_stations(path, request, error)
    study = _estimate_and_run(path)
    log.warning("There were too few stations, so this map is gridded SPEI with no validation.")
    return study


def _require_probes(path: Path) -> None:
    """They take seconds, and the tasks may take hours."""
    if failed := failed_probes(config.load(path)):
        raise DroughtError(
            "Earth Engine does not answer as gee-drought expects, so a map could be wrong, and nothing was started.\n"
            + "".join(f"  {name}: {detail}\n" for name, detail in failed.items())
            + f"Attach the file of this command to your report: gee-drought check {path} --report report.json\n"
            f"To go on all the same: gee-drought run {path} --out {path.parent}"
        )


def _estimate_and_run(path: Path) -> Study:
    study = Study(path, path.parent)
    cost = cost_of_run(study.config)
    log.info(f"Estimated cost: {cost.detail}")
    if cost.result == WARNING:
        raise DroughtError(
            f"That may be above your quota, so nothing was started. Edit {path}, or run it as it is: "
            f"gee-drought run {path} --out {path.parent}"
        )
    study.run()
    return study


def _write(request: Request, folder: Path) -> None:
    outline = request.outline(folder)
    draft, zones = _drafted(request, folder, outline)
    if zones and (folder / ZONES_FILE).exists():
        raise DroughtError(f"{folder / ZONES_FILE} already exists. Give another folder, or move that file.")
    if request.has_generated_stations:
        demo.write_stations(folder / DEMO_FOLDER, draft.first_year, draft.end.year)
    if zones:
        write_json(folder / ZONES_FILE, zones.to_geojson())
    write_text(folder / STUDY_FILE, draft.text)
    log.info(
        f"Wrote {folder / STUDY_FILE}: {draft.first_year}-01 to {draft.end}, cells of {draft.region['resolution']:g} "
        f"degrees, {len(zones.shapes) if zones else 'no'} zones."
    )


def _drafted(request: Request, folder: Path, outline: dict[str, Any]) -> tuple[Draft, AdminZones | None]:
    """Asks the service for the outline, the zones and the newest month. It writes nothing."""
    tables = {"name": request.name, "engine": request.engine(), "stations": request.stations()}
    tables["region"] = outline | {"resolution": USUAL_RESOLUTION if request.resolution is None else request.resolution}
    settings = config.from_tables(tables, folder, "start")
    with TemporaryDirectory() as scratch:
        builder = Builder(settings, connect(settings, Path(scratch)), Path(scratch), storing="none")
        region = builder.region
        with builder.predictors.held() as snapshot:
            end = min(source.span.last for source in snapshot.listed.values() if source.is_monthly)
        names = outline["boundary"] if request.place.get("country") else None
        zones = next_level(builder.connection, region.outline, names)
    keys = outline | {"resolution": request.resolution or resolution_for(region.outline.area, region.outline.bounds)}
    keys |= {"zones": ZONES_FILE, "zone_field": zones.field} if zones else {}
    return Draft(request.name, request.engine(), keys, end, request.stations()), zones


def resolution_for(square_degrees: float, bounds: tuple[float, float, float, float]) -> float:
    """The whole bounding box is stored, but only the cells inside are mapped."""
    west, south, east, north = bounds
    if square_degrees / USUAL_RESOLUTION**2 < FEWEST_CELLS:
        return next((step for step in FINER if square_degrees / step**2 >= FEWEST_CELLS), FINER[-1])
    steps = (USUAL_RESOLUTION, *COARSER)
    return next((step for step in steps if (east - west) * (north - south) / step**2 <= MOST_CELLS), COARSER[-1])


def _refuse_another_study(path: Path, request: Request) -> None:
    config.load(path)
    written = _document(path).unwrap()
    asked = request.outline(path.parent) | ({"resolution": request.resolution} if request.resolution else {})
    is_same_place = all(written["region"].get(key) == value for key, value in asked.items())
    if not is_same_place or written["engine"] != request.engine():
        raise DroughtError(
            f"{path} already exists, with other settings than these. Give another folder, or run that study as it "
            f"is: gee-drought run {path} --out {path.parent}"
        )


def _follow_mirror(path: Path, request: Request) -> None:
    """So that a mistyped address can be corrected."""
    if not request.stations_url:
        return
    study = _document(path)
    config.from_tables(study.unwrap() | {"stations": request.stations()}, path.parent, "start")
    if study.get("stations", {}).get("source") == "ghcn":
        study["stations"]["url"] = request.stations_url
        write_text(path, study.as_string())


def _drop_stations(path: Path, request: Request, why: TooFewStations) -> None:
    """Only the table that `start` itself wrote is taken out: one with a key or a comment of the user's stays."""
    study = _document(path)
    table = study.get("stations")
    is_plain = isinstance(table, tomlkit.items.Table) and not table.trivia.comment
    if not is_plain or study["stations"].as_string().strip() != tomlkit.dumps(request.stations()).strip():
        raise why
    log.warning(f"{why}\nMaking the map without stations. The end of {path} says how to bring them back.")
    del study["stations"]
    write_text(path, f"{study.as_string().rstrip()}\n\n{WITHOUT_STATIONS}")


def _document(path: Path) -> tomlkit.TOMLDocument:
    return tomlkit.parse(path.read_text(encoding="utf-8-sig"))
