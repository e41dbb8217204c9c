"""Choosing the layers of a notebook map."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import ee
import numpy as np
import pandas as pd

from gee_drought.core.classes import CLASS_COLOURS, DRY_SEASON_COLOUR
from gee_drought.core.errors import DroughtError
from gee_drought.core.months import parse_month
from gee_drought.earthengine.images import on_grid, over_grid
from gee_drought.earthengine.tiling import reduced
from gee_drought.maps.backends import Backend, ServerBackend
from gee_drought.maps.description import Description
from gee_drought.predictors.predictors import Predictors

INDEX_RANGE = (-3, 3)


def notebook_module() -> Any:
    if find_spec("geemap") is None:
        raise DroughtError('Notebook maps need geemap. Install the "notebook" extra: pip install ".[notebook]"')
    from gee_drought.maps.plotting import notebook

    return notebook


def explore(
    backend: Backend, about: Description, months: Sequence[pd.Period], versus: Any, more: Sequence[Any] = ()
) -> Any:
    """The classes and the index, then any `more` layers."""
    notebook, quantity = notebook_module(), about.quantity
    other = versus and parse_month(versus)
    if other and other not in backend.months:
        raise DroughtError(
            f"There is no map of {other} among these, which run from {backend.months[0]} to {backend.months[-1]}."
        )

    def band(name: str, month: pd.Period) -> Any:
        if isinstance(backend, ServerBackend):
            return on_grid(backend.selected(month, [name]), backend.grid)
        return backend.band(month, name)

    def stations(month: pd.Period) -> dict[str, Any]:
        return notebook.station_points(about.sites, about.observed_in(month), about.station_thresholds)

    connection = backend.connection if isinstance(backend, ServerBackend) else None
    if quantity.is_standardised:
        limits: Any = INDEX_RANGE
    else:
        newest = np.ma.masked_invalid(backend.band(months[-1], "spei"))
        limits = float(newest.min()), float(newest.max())
    layers = [
        notebook.MapLayer(
            f"Drought class, {quantity}", partial(band, "drought_class"), (0, 4), CLASS_COLOURS, connection
        ),
        notebook.MapLayer(str(quantity), partial(band, "spei"), limits, connection=connection),
    ]
    if "drought_class" not in backend.bands:
        del layers[0]
    if quantity.hides_dry_season:
        colours = (CLASS_COLOURS[0], DRY_SEASON_COLOUR)
        layers.append(notebook.MapLayer("Dry season", partial(band, "dry_season"), (0, 1), colours, connection))
    has_stations = len(about.sites) and about.station_thresholds
    return notebook.month_map(backend.grid, [*layers, *more], months, other, stations if has_stations else None)


def feature_layers(predictors: Predictors, names: Sequence[str], newest: pd.Period) -> list[Any]:
    """A feature without a colour scale of its own takes the range of the newest month."""
    notebook, layers = notebook_module(), []

    def image(name: str, month: pd.Period) -> ee.Image:
        return predictors.image(month, [name]).select([name])

    for feature in map(predictors.vocabulary.resolve, names):
        limits = feature.shown or _range(predictors, image(feature.name, newest))
        palette = notebook.DRY_TO_WET[::-1] if feature.rises_with_dryness else notebook.DRY_TO_WET
        layers.append(
            notebook.MapLayer(feature.name, partial(image, feature.name), limits, palette, predictors.connection)
        )
    return layers


def _range(predictors: Predictors, image: ee.Image) -> tuple[float, float]:
    extremes = partial(over_grid, image.rename("value"), ee.Reducer.minMax(), predictors.region.grid)
    ends = reduced(predictors.connection, extremes)
    low, high = ends["value_min"] or 0, ends["value_max"] or 0
    return low, high if high > low else low + 1
