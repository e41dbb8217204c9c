"""Choosing the layers of a notebook map."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import ee
import pandas as pd
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import parse_month
from gee_drought.core.quantity import PROBABILITY_BANDS, SEASON_BANDS, at_lead
from gee_drought.earthengine.images import on_grid, over_grid
from gee_drought.earthengine.tiling import reduced
from gee_drought.maps.backends import Backend, ServerBackend
from gee_drought.maps.description import Description
from gee_drought.maps.plotting.keys import feature_key, key_of
from gee_drought.predictors.predictors import Predictors

# In the order in which they are offered.
OFFERED_BANDS = ("drought_class", "spei", *PROBABILITY_BANDS, "months_in_drought", *SEASON_BANDS, "dry_season")


def notebook_module() -> Any:
    if find_spec("geemap") is None:
        raise DroughtError('Notebook maps need geemap. Install the "notebook" extra: pip install ".[notebook]"')
    from gee_drought.maps.plotting import notebook

    return notebook


def explore(
    backend: Backend,
    about: Description,
    months: Sequence[pd.Period],
    versus: Any,
    layers: Sequence[Any],
    zone: BaseGeometry | None,
) -> Any:
    notebook, other = notebook_module(), versus and parse_month(versus)
    if other and other not in backend.months:
        raise DroughtError(
            f"There is no map of {other} among these, which run from {backend.months[0]} to {backend.months[-1]}."
        )

    def stations(month: pd.Period) -> dict[str, Any]:
        return notebook.station_points(about.sites, about.observed_in(month), about.station_thresholds)

    has_stations = len(about.sites) and about.station_thresholds and not about.lead
    return notebook.month_map(backend.grid, layers, months, other, stations if has_stations else None, zone)


def band_layers(backend: Backend, about: Description, newest: pd.Period, zone: BaseGeometry | None) -> list[Any]:
    """A layer for each band and lead. One without a colour scale of its own takes the range of the newest month."""
    from gee_drought.maps.plotting.figures import Canvas

    notebook, layers = notebook_module(), []
    connection = backend.connection if isinstance(backend, ServerBackend) else None

    def content(name: str, month: pd.Period) -> Any:
        if isinstance(backend, ServerBackend):
            return on_grid(backend.selected(month, [name]), backend.grid)
        return backend.band(month, name)

    def values(name: str) -> NDArray:
        whole = Canvas.of(backend.grid, [], about.sites)
        return (whole if zone is None else whole.cut_to(zone)).window(backend.band(newest, name))[0]

    for lead in about.leads or (0,):
        for band in _offered(about):
            name, key = at_lead(band, lead) if isinstance(about.lead, tuple) else band, key_of(about.quantity, band)
            if lead:
                key = replace(key, label=f"{key.label}, {lead} month{'s' * (lead > 1)} ahead")
            if name in backend.bands:
                layers.append(notebook.MapLayer(key, partial(content, name), partial(values, name), connection))
    return layers


def _offered(about: Description) -> list[str]:
    """Without those that are blank, or that explain nothing here."""
    unwanted = {"dry_season"} if not about.quantity.hides_dry_season else set()
    if not (about.is_validated or about.lead):
        unwanted.update(PROBABILITY_BANDS)
    return [band for band in OFFERED_BANDS if band not in unwanted]


def feature_layers(predictors: Predictors, names: Sequence[str], newest: pd.Period) -> list[Any]:
    """A feature without a colour scale of its own takes the range of the newest month."""

    def image(name: str, month: pd.Period) -> ee.Image:
        return predictors.image(month, [name]).select([name])

    def extremes(name: str) -> list[float]:
        reduction = partial(over_grid, image(name, newest).rename("value"), ee.Reducer.minMax(), predictors.region.grid)
        ends = reduced(predictors.connection, reduction)
        return [ends["value_min"] or 0, ends["value_max"] or 0]

    return [
        notebook_module().MapLayer(
            feature_key(each), partial(image, each.name), partial(extremes, each.name), predictors.connection
        )
        for each in map(predictors.vocabulary.resolve, names)
    ]
