"""The one-page bulletin of a month that `monthly` has mapped."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import ee
import matplotlib
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.cloud.pixels import read_bands
from gee_drought.files import write_csv
from gee_drought.months import Months
from gee_drought.products import figures, geotiff, map_figures, pages
from gee_drought.workflow import monthly, results, zonal
from gee_drought.workflow.mappers import station_spei
from gee_drought.workflow.publishing import Publication
from gee_drought.workflow.reporting import canvas_of, credits, picture_stride
from gee_drought.workflow.workspace import Workspace

COLUMNS = ["scale", "zone", "mild_or_worse", "moderate_or_worse", "severe_or_worse", "extreme", "improved", "worsened"]


def write_bulletin(space: Workspace, publication: Publication, asked: Months | None, rewrite: bool) -> Path | None:
    """For the newest map (among those asked for), with its area tables beside it. None if there is no map yet."""
    stored, manifest, cover = (
        monthly.stored_months(space, publication),
        publication.manifest,
        space.config.maps.land_cover,
    )
    candidates = [month for month in stored if asked is None or month in asked.index]
    if not candidates:
        return None
    month = max(candidates)
    path = space.out / "monthly" / f"bulletin-{month}.html"
    if path.exists() and not rewrite:
        return path
    grid, stride, observed = manifest.grid, picture_stride(manifest), station_spei(space, manifest)
    coarse = replace(
        grid, resolution=grid.resolution * stride, width=-(-grid.width // stride), height=-(-grid.height // stride)
    )

    def on_server(band: str, when: pd.Period) -> ee.Image | None:
        return ee.Image(f"{publication.collection}/{when}").select(band) if when in stored else None

    def on_file(band: str, when: pd.Period) -> NDArray | None:
        return geotiff.read_band(monthly.local_map(space, publication, when), band) if when in stored else None

    parts, maps = {}, {}
    for scale in sorted(manifest.scales):
        band = f"drought_class_{scale}"
        if publication.on_server:
            parts[scale] = zonal.on_server(space, manifest, partial(on_server, band), [month], cover)
            picture = read_bands(space.service, on_server(band, month), 1, coarse)[0]
        else:
            parts[scale] = zonal.locally(space, manifest, partial(on_file, band), [month], cover)
            picture = np.asarray(on_file(band, month))[::stride, ::stride]
        reports = observed[scale].reindex(index=[month], columns=list(manifest.stations)).to_numpy(float)[0]
        maps[f"SPEI-{scale}"] = (picture, reports)
    tables = results.stacked(parts)
    for name, table in tables.items():
        write_csv(path.with_name(f"{name}-{month}.csv"), table)
    change = tables["class_change"][tables["class_change"]["over_months"] == 1]
    with matplotlib.rc_context(figures.STYLE):  # type: ignore[arg-type]
        picture_of_maps = pages.embedded(map_figures.class_maps(canvas_of(space, manifest), maps))
    return pages.write_page(
        path,
        "bulletin.html",
        title=f"Drought bulletin: {space.config.name}, {month.strftime('%B %Y')}",
        generated=space.config.engine.generated,
        provisional=monthly.provisional_reports(space, publication, month) is not None,
        map=picture_of_maps,
        areas=tables["area_by_class"].merge(change, "left", ["scale", "zone"])[COLUMNS],
        cover=cover or "all",
        model=f"{manifest.model} {manifest.id}",
        credits=credits(space),
    )
