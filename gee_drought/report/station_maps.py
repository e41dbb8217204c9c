"""Maps of what the stations alone say, and of how far to trust the model's map."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from gee_drought.core.classes import marked
from gee_drought.drought_model.kriging import interpolate
from gee_drought.maps.maps import Maps
from gee_drought.maps.plotting import figures
from gee_drought.maps.plotting.figures import Canvas


def canvas_of(maps: Maps) -> Canvas:
    return Canvas.of(maps.grid, maps.region.zones.values(), maps.about.sites)


def stations_alone(maps: Maps, table: pd.DataFrame, fitted_on: Sequence, shown: Sequence) -> NDArray:
    """Some lines of a table with a column for each station, interpolated to pictures. Far from stations they are 0.

    The lines `fitted_on` decide how far a value is spread.
    """
    sites, cells = maps.about.sites, canvas_of(maps).shown_cells
    places, values = sites[["lon", "lat"]].to_numpy(float), table.reindex(columns=sites.index)
    centres = maps.grid.centres(cells.reshape(-1, 2))
    fitted, wanted = (values.reindex(lines).to_numpy(float) for lines in (fitted_on, shown))
    return interpolate(fitted, wanted, places, centres).reshape(len(shown), *cells.shape[:2])


def station_errors(maps: Maps, scores: pd.DataFrame) -> Figure:
    """`scores` has a line for each scored station."""
    by_site = scores.set_index("station_id").reindex(maps.about.sites.index)
    return figures.error_maps(canvas_of(maps), by_site["rmse"].to_numpy(float), by_site["bias"].to_numpy(float))


def uncertainty(maps: Maps, month: pd.Period) -> Figure:
    canvas = canvas_of(maps)
    lower, upper, dry_season = maps.read(month, ["lower", "upper", "dry_season"], canvas.stride)
    # Rounded, so that an interval that is the same everywhere does not show its rounding errors as a pattern.
    width = marked(np.round(upper.astype(float) - lower, 3), dry_season)
    figure = figures.value_maps(
        canvas, {f"{maps.about.quantity}, {month}": (width, canvas.no_stations)}, "Purples", "Width of the 80% interval"
    )
    has_reported = maps.about.observed_in(month).notna().to_numpy()
    figure.axes[0].plot(*(axis[has_reported] for axis in canvas.stations), "k+", markersize=4)
    return figure
