"""Tables and figures of reconstructed land surface temperature (LST)."""

import math
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.drought_model.lst import KELVIN, SETTINGS, GroundForest
from gee_drought.evaluation import lst, scores
from gee_drought.evaluation.lst import RAW, REBUILT
from gee_drought.maps.plotting import figures
from gee_drought.report import charts, station_maps
from gee_drought.report.pages import Shown
from gee_drought.study.paper.evidence import Evidence, Unavailable
from gee_drought.study.paper.models import ABOUT_FOLDS, settings_table
from gee_drought.study.paper_settings import PaperItem

# The forest runs for every month at each pixel of the picture, so the picture is kept small.
PICTURE_SIDE = 80
MEASURED = "stations"


def _forest(evidence: Evidence) -> GroundForest:
    _ = evidence.samples
    if evidence.builder.ground_forest is None:
        raise Unavailable("model.reconstruct_lst = true")
    return evidence.builder.ground_forest


def settings(evidence: Evidence, item: PaperItem) -> Shown:
    forest, samples = _forest(evidence), evidence.samples

    def folds() -> pd.DataFrame:
        return scores.block_scores(*forest.rows(samples.snapshot, samples.stack.inputs), forest.train)

    tables = {"": settings_table({"value": SETTINGS}), "folds": evidence.kept("folds_lst", folds)}
    return Shown(f"The forest that reconstructs land surface temperature. {ABOUT_FOLDS} RMSE is in °C.", tables)


def accuracy(evidence: Evidence, item: PaperItem) -> Shown:
    _forest(evidence)
    caption = (
        "Land surface temperature against the ground temperature that the stations measured, in °C. The forest was "
        "fitted on the training rows, so they are no measure of accuracy. Months with a gap in raw LST are left out."
    )
    return Shown(caption, {"": evidence.table("lst_scores")})


def series(evidence: Evidence, item: PaperItem) -> Shown:
    forest, samples = _forest(evidence), evidence.samples
    kinds = lst.pull(samples, samples.cells) | {MEASURED: samples.aligned(forest.ground_kelvin()).to_numpy(float)}
    is_used = np.isfinite(list(kinds.values())).all(axis=0) & ~samples.stations.isin(forest.stations)
    means = {name: pd.DataFrame(values - KELVIN).where(is_used).mean(axis=1) for name, values in kinds.items()}
    table = pd.DataFrame({"month": samples.months.index.astype(str), **means})
    caption = "Raw and reconstructed LST and the measured ground temperature, averaged over the held-out stations."
    return Shown(caption, {"": table}, partial(charts.series, {"": table}, MEASURED, "°C"))


def maps(evidence: Evidence, item: PaperItem) -> Shown:
    forest, samples, mapped = _forest(evidence), evidence.samples, evidence.maps(item)
    grid, canvas, months = mapped.grid, station_maps.canvas_of(mapped), samples.months.index
    stride = math.ceil(max(grid.width, grid.height) / PICTURE_SIDE)
    cells = np.stack(np.broadcast_arrays(*grid.thinned(stride)), axis=-1)
    kinds = lst.pull(samples, cells.reshape(-1, 2))
    raw, rebuilt = (_normal(kinds[name], months).reshape(cells.shape[:2]) for name in (RAW, REBUILT))

    ground = forest.ground_kelvin().reindex(index=months, columns=mapped.about.sites.index)
    measured = _normal(ground.to_numpy(float), months)
    departures = pd.DataFrame([measured - np.nanmean(measured)], columns=ground.columns)
    spread = np.nanmean(measured) + station_maps.stations_alone(mapped, departures, [0], [0])[0]
    inside = mapped.region.inside[:: canvas.stride, :: canvas.stride]
    panels = {
        "Raw LST, by day": (raw, canvas.no_stations),
        "Stations, interpolated": (np.where(inside, spread, np.nan), measured),
        "Reconstructed LST": (rebuilt, measured),
    }
    caption = f"The mean temperature in {samples.months}. Dots are the ground temperature that the stations measured."
    return Shown(caption, draw=partial(figures.value_maps, canvas, panels, "RdYlBu_r", "°C"))


def _normal(kelvin: NDArray, months: pd.PeriodIndex) -> NDArray:
    """The mean of each column in °C. The calendar months count alike, so that gaps in one season do not shift it."""
    return pd.DataFrame(kelvin - KELVIN).groupby(months.month).mean().mean(skipna=False).to_numpy()
