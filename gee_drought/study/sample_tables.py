"""The features at the stations, as a dataset and as an exported table."""

from functools import partial
from pathlib import Path

import ee
import xarray as xr

from gee_drought.core.files import FORMULA_START, refuse_overwrite, write_csv
from gee_drought.core.months import Months
from gee_drought.core.naming import ASSET_ID
from gee_drought.drought_model.samples import station_cells
from gee_drought.earthengine import tasks
from gee_drought.earthengine.exports import is_remote, monthly_table_export
from gee_drought.earthengine.images import over_months
from gee_drought.earthengine.sampling import extract
from gee_drought.earthengine.tasks import Outcome
from gee_drought.predictors.features import MAX_WINDOW
from gee_drought.study import choices
from gee_drought.study.building import Builder
from gee_drought.study.training import training_data


def dataset(builder: Builder) -> xr.Dataset:
    samples = training_data(builder, builder.model()).samples
    layers = {name: samples.at_stations([name])[..., 0] for name in samples.stack.names}
    index = builder.config.target.index
    for scale, measured in getattr(builder.origin.indices, index).items():
        layers[f"station_{index}_{scale}"] = samples.aligned(measured).to_numpy()
    coordinates = {"time": samples.months.index.to_timestamp(), "station_id": list(samples.stations)}
    return xr.Dataset({name: (("time", "station_id"), layer) for name, layer in layers.items()}, coordinates)


def export(builder: Builder, to: str, overwrite: bool, wait: bool) -> list[Outcome]:
    """One row for each station and month. A local file also has the stations' SPEI."""
    if is_remote(to):
        on_server, months = partial(_on_server, builder, not ASSET_ID.fullmatch(to)), builder.config.study_period.months
        with builder.predictors.held() as snapshot:
            version = snapshot.version_in(months.with_earlier(MAX_WINDOW))
        root = builder.connection.asset_root
        table = monthly_table_export(to, on_server, months, root, version=version, replace=overwrite)
        return tasks.run(builder.connection, [table], until_done=wait)
    refuse_overwrite(Path(to), overwrite)
    rows = dataset(builder).to_dataframe().reset_index()
    write_csv(Path(to), rows.assign(time=rows["time"].dt.strftime("%Y-%m")).rename(columns={"time": "month"}))
    return [Outcome(to, "done")]


def _on_server(builder: Builder, is_csv: bool, months: Months, tile_scale: int) -> ee.FeatureCollection:
    choices.require_trainable(builder.config)
    sites, grid = builder.observations.sites, builder.region.grid
    stack = builder.predictors.stack(builder.config.study_period.months, "The study's period")
    ids = [FORMULA_START.sub("'", each) if is_csv else each for each in sites.index]
    with builder.predictors.held() as snapshot:
        places = grid.centres(station_cells(snapshot, stack, sites)).tolist()
    points = ee.FeatureCollection(
        [ee.Feature(ee.Geometry.Point(place), {"station_id": each}) for each, place in zip(ids, places, strict=True)]
    )

    def rows(date: ee.Date) -> ee.FeatureCollection:
        return extract(stack.for_models(date, months), grid, points, tile_scale).map(
            lambda row: row.set("month", date.format("yyyy-MM"))
        )

    return ee.FeatureCollection(over_months(months, rows)).flatten()
