"""The scheduled job: make the maps that are missing, and nothing else."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import ee
import pandas as pd

from gee_drought.calibration import MAP_BANDS
from gee_drought.cloud import assets, tasks
from gee_drought.cloud.composites import month_date
from gee_drought.cloud.exports import image_export
from gee_drought.cloud.inputs import Inputs
from gee_drought.cloud.tasks import Outcome
from gee_drought.months import Months, this_month
from gee_drought.products import geotiff
from gee_drought.progress import say
from gee_drought.workflow.mappers import Mapper, ServerMapper
from gee_drought.workflow.publishing import FORMAT, Publication, newest_month
from gee_drought.workflow.workspace import Workspace

# A map is provisional until this share of the stations that usually report have done so.
FINAL_SHARE = 0.75
USUAL_MONTHS = 12


class Status(IntEnum):
    """The command's exit codes. 2 is taken by usage errors."""

    DONE = 0
    FAILED = 1
    NOTHING_NEW = 3
    SOURCE_ENDED = 4


@dataclass
class MonthlyResult:
    status: Status
    where: str
    """The collection, or the folder of GeoTIFFs."""
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """By month. A dry run's states are `planned`."""
    notices: list[str] = field(default_factory=list)
    bulletin: Path | None = None


def local_folder(space: Workspace, publication: Publication) -> Path:
    return space.out / "monthly" / publication.collection.rpartition("/")[2]


def local_map(space: Workspace, publication: Publication, month: pd.Period) -> Path:
    return local_folder(space, publication) / f"{month}.tif"


def stored_months(space: Workspace, publication: Publication) -> list[pd.Period]:
    if publication.on_server:
        names = assets.children(space.service, publication.collection)
    else:
        names = sorted(path.stem for path in local_folder(space, publication).glob("*.tif"))
    return [pd.Period(name, "M") for name in names if re.fullmatch(r"\d{4}-\d\d", name)]


def provisional_reports(space: Workspace, publication: Publication, month: pd.Period) -> int | None:
    """How many stations a provisional map was made with; None for a final one."""
    if publication.on_server:
        about = assets.properties(space.service, f"{publication.collection}/{month}")
    else:
        about = geotiff.tags(local_map(space, publication, month))
    return int(about["stations_reported"]) if int(about.get("provisional", 0)) else None


def run(
    space: Workspace, publication: Publication, asked: Months | None, *, refresh: bool, dry_run: bool, wait: bool
) -> MonthlyResult:
    inputs = Inputs(publication.manifest.grid, space.feeds, publication.manifest.stored)
    newest, today = newest_month(inputs), this_month()
    wanted = asked or Months(publication.first_month, today - 1)
    origins = sorted({origin for variable in inputs.stored.baselines for origin in inputs.origins(variable)})
    behind = [space.feeds[origin] for origin in origins if space.feeds[origin].span.last < wanted.last]
    where = publication.collection if publication.on_server else str(local_folder(space, publication))
    result = MonthlyResult(Status.DONE, where, notices=[feed.shortfall(today) for feed in behind])

    existing = stored_months(space, publication)
    possible = space.plan.in_season(Months(wanted.first, min(wanted.last, newest)))
    missing = [month for month in possible if month not in existing]
    revisited = [month for month in existing if refresh and (asked is None or month in possible)]
    counts = zip(
        revisited, space.service.each(partial(provisional_reports, space, publication), revisited), strict=True
    )
    provisional = {month: count for month, count in counts if count is not None}
    mappers = publication.mappers(space) if missing or provisional else []
    # A provisional map is worth replacing only once more stations have reported.
    outdated = [month for month, count in provisional.items() if _reports(mappers, month)[0] > count]
    todo = sorted(missing + outdated)
    if todo:
        mappers[0].stack.require(Months(todo[0], todo[-1]), "The month to map")
    if dry_run:
        outcomes = [Outcome(f"{where}/{month}", "planned") for month in todo]
    elif publication.on_server:
        exports = [_export(publication, mappers, month, replace=month in outdated) for month in todo]
        outcomes = tasks.run(space.service, exports, until_done=wait)
    else:
        say(f"{publication.manifest.model} does not run on the server here, so its maps are local GeoTIFFs in {where}.")
        outcomes = [_write_locally(local_map(space, publication, month), publication, mappers, month) for month in todo]
    result.outcomes = dict(zip(map(str, todo), outcomes, strict=True))

    if any(outcome.state == "failed" for outcome in outcomes):
        result.status = Status.FAILED
    elif not todo and (asked is None or behind):
        result.status = Status.SOURCE_ENDED if any(feed.has_ended(today) for feed in behind) else Status.NOTHING_NEW
    return result


def _reports(mappers: Sequence[Mapper], month: pd.Period) -> tuple[int, bool]:
    """How many stations correct this month's map, and whether more are to be expected."""
    corrected = [mapper for mapper in mappers if mapper.calibration.correction]
    if not corrected:
        return 0, False
    counts = corrected[0].observed.notna().sum(axis=1)
    reported, before = int(counts.get(month, 0)), counts[(counts.index < month) & (counts > 0)]
    return reported, not reported or bool(reported < FINAL_SHARE * before.tail(USUAL_MONTHS).median())


def _provenance(publication: Publication, mappers: Sequence[Mapper], month: pd.Period) -> dict[str, Any]:
    (reported, provisional), space = _reports(mappers, month), mappers[0].space
    return {
        "format": FORMAT,
        "month": str(month),
        "model": publication.manifest.model,
        "model_id": publication.manifest.id,
        "software": f"gee-drought {version('gee-drought')}",
        "sources": ", ".join(f"{variable}={feed.label}" for variable, feed in space.feeds.items()),
        "generated": int(space.config.engine.generated),
        "stations_reported": reported,
        "provisional": int(provisional),
    }


def band_names(scale: int) -> list[str]:
    return [f"{band}_{scale}" for band in MAP_BANDS]


def map_image(mappers: Sequence[Mapper], month: pd.Period) -> ee.Image:
    """The bands of every scale, dated."""
    span, parts = Months(month, month), []
    for mapper in mappers:
        assert isinstance(mapper, ServerMapper)
        image = mapper.imager(span)(span)(month_date(month)).rename(band_names(mapper.scale))
        parts += [image.select([0, 1, 2]), image.select([3, 4]).toByte()]
    return ee.Image.cat(parts).set(month_times(month))


def month_times(month: pd.Period) -> dict[str, int]:
    start, end = (each.start_time.value // 1_000_000 for each in (month, month + 1))
    return {"system:time_start": start, "system:time_end": end}


def pyramiding(mappers: Sequence[Mapper]) -> dict[str, str]:
    """A mean of classes, or of flag bits, means nothing."""
    return {
        f"{band}_{each.scale}": rule
        for each in mappers
        for band, rule in (("drought_class", "mode"), ("flags", "sample"))
    }


def _export(publication: Publication, mappers: Sequence[Mapper], month: pd.Period, replace: bool) -> tasks.Export:
    def image() -> ee.Image:
        return map_image(mappers, month).set(_provenance(publication, mappers, month))

    export = partial(image_export, f"{publication.collection}/{month}", image, publication.manifest.grid)
    return export(pyramiding=pyramiding(mappers), replace=replace)


def _write_locally(path: Path, publication: Publication, mappers: Sequence[Mapper], month: pd.Period) -> Outcome:
    layers = [(band_names(mapper.scale), mapper.blocks([Months(month, month)])) for mapper in mappers]
    geotiff.write(path, publication.manifest.grid, layers, _provenance(publication, mappers, month))
    return Outcome(str(path), "done")
