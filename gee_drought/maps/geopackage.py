"""The zones with their figures, as a GeoPackage."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import pyogrio.raw
import shapely

from gee_drought.core.files import atomic
from gee_drought.core.tables import Tables
from gee_drought.earthengine.region import Region

SUFFIX = ".gpkg"
KEYS = ["month", "zone"]
# Older releases of QGIS warn of a newer one.
VERSION = "1.2"


def drought_figures(tables: Tables) -> pd.DataFrame:
    """One line for each month and zone, from one scale's `area_by_class`, `history` and any `exposure`."""
    figures = tables["history"][[*KEYS, "mean"]].merge(tables["area_by_class"], "right", KEYS)
    if "exposure" not in tables:
        return figures
    counts = tables["exposure"].pivot(index=KEYS, columns="class")
    counts.columns = [f"{amount}_{name}".replace(" ", "_") for amount, name in counts.columns.to_list()]
    return figures.join(counts, KEYS)


def write(path: Path, region: Region, figures: Mapping[str, pd.DataFrame]) -> None:
    """Each table has a `zone`, and a `month` or a `year`.

    Its newest lines become a layer of shapes. All its lines follow as a plain table, so that a shape is not stored
    again for each month.
    """
    # The whole region's shape would hide the zones.
    shapes = region.zones or region.whole_and_zones
    with atomic(path) as scratch:
        for name, table in figures.items():
            time = "month" if "month" in table else "year"
            newest = table[table[time] == table[time].max()]
            lines = pd.DataFrame({"zone": list(shapes)}).merge(newest, "left", "zone")
            _add_layer(scratch, name, lines, list(shapes.values()))
            _add_layer(scratch, f"{name}_by_{time}", table, None)
        # SQLite would apply the journal that a GIS left beside the old file to the new one.
        for journal in ("-wal", "-shm"):
            path.with_name(path.name + journal).unlink(missing_ok=True)


def _add_layer(path: Path, name: str, table: pd.DataFrame, shapes: list | None) -> None:
    table = table.infer_objects()
    columns = [each.to_numpy() if each.dtype.kind in "fiub" else each.to_numpy(object) for _, each in table.items()]
    spatial = {"geometry_type": "MultiPolygon", "crs": "EPSG:4326", "promote_to_multi": True} if shapes else {}
    options = {"layer": name, "driver": "GPKG", "dataset_options": {"VERSION": VERSION}, **spatial}
    pyogrio.raw.write(str(path), shapely.to_wkb(shapes) if shapes else None, columns, list(table), **options)
