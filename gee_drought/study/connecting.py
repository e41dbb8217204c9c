"""A study's connection and region, from its tables [engine] and [region]."""

from pathlib import Path
from typing import TYPE_CHECKING

from gee_drought.earthengine.connection import Connection
from gee_drought.study.config import AdminNames, Config

if TYPE_CHECKING:
    from gee_drought.earthengine.region import Region


def connect(config: Config, out: Path) -> Connection:
    engine = config.engine
    options = engine.model_dump(include={"asset_root", "concurrency", "deadline_seconds", "task_hours"})
    options |= {"name": config.name, "cache": out / "samples"}
    if engine.offline:
        store = engine.store or out / "offline-assets"
        return Connection.offline(store, generated=engine.generated, today=engine.today, **options)
    return Connection(str(engine.project), key_file=engine.key_file, **options)


def region_of(config: Config, connection: Connection) -> "Region":
    from gee_drought.earthengine.region import Region

    given = config.region
    boundary = given.boundary.model_dump() if isinstance(given.boundary, AdminNames) else given.boundary
    return Region(
        given.bbox or boundary,
        given.resolution,
        crs=given.crs,
        zones=given.zones,
        zone_field=given.zone_field,
        merge_zones=given.merge_zones,
        layer=given.boundary_layer,
        zones_layer=given.zones_layer,
        encoding=given.encoding,
        connection=connection,
    )
