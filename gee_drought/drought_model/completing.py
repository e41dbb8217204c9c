"""Completing the stations' ragged records from a model's own grids."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from gee_drought.core.months import Months
from gee_drought.core.quantity import Scale, leads_of
from gee_drought.drought_model.fit import Fit
from gee_drought.drought_model.observations import Observations, outside
from gee_drought.predictors.predictors import Predictors
from gee_drought.sources.catalog import TEMPERATURE
from gee_drought.stations.indices.completion import MOST_COMPLETED, Completed, Completion, Grids, only
from gee_drought.stations.indices.network import IndexFits
from gee_drought.stations.quality.network import CheckedRecords


def of_target(
    target: Mapping[Scale, Observations],
    predictors: Predictors,
    features: Iterable[str],
    trained: Months,
    outlook: bool,
) -> tuple[dict[Scale, Observations], Completion | None]:
    """With what can be completed from the first training month on, and with the short records as further stations."""
    origin = next(iter(target.values())).made_from
    read = {name for each in features for name in predictors.vocabulary.resolve(each).variables}
    if not (origin and origin.settings.fill == "grid" and predictors.rain in read):
        return dict(target), None
    unfit = origin.stations.sites.loc[origin.stations.sites.index.isin(origin.left_out["station_id"])]
    unfit = unfit.drop(outside(unfit, predictors.region)["station_id"]) if len(unfit) else unfit
    leads = {scale: leads_of(scale) if outlook else [] for scale in target if scale}
    windows = {scale: [scale - lead for lead in (0, *each)] for scale, each in leads.items()}
    fits = origin.fits_at(window for each in windows.values() for window in each)
    grids = _grids(
        predictors,
        origin.stations,
        fits,
        min(trained.first, fits.reference[0]),
        origin.index == "spei" and TEMPERATURE in read,
    )
    completion = Completion.fit(origin.stations, fits, origin.index, grids, trained.last)
    completed = _from(trained.first, completion.apply(origin.stations, fits, origin.index, grids))
    has_values = pd.concat([each.values for each in completed.values()]).notna().any()
    short = unfit[has_values[unfit.index].to_numpy(bool)]
    return {
        scale: each.with_completed({window: completed[window] for window in windows[scale]}, short) if scale else each
        for scale, each in target.items()
    }, completion


def of_records(fit: Fit, stations: CheckedRecords, predictors: Predictors) -> dict[int, Completed]:
    """By window, with what the model has learnt of these stations."""
    network = fit.network
    if not (network.completion and network.fits and fit.trained and predictors.rain):
        return {}
    follows_temperature = network.completion.follows_temperature and TEMPERATURE in predictors.sources
    grids = _grids(predictors, stations, network.fits, fit.trained.first, follows_temperature)
    known = only(stations, stations.sites.index.intersection(network.ids))
    return _from(fit.trained.first, network.completion.apply(known, network.fits, fit.index, grids))


def _from(first: pd.Period, completed: Mapping[int, Completed]) -> dict[int, Completed]:
    """Earlier months stay as they are, so that a monthly job need not read the grids' whole record."""
    return {window: Completed(*(table.loc[first:] for table in each)) for window, each in completed.items()}


def _grids(
    predictors: Predictors, stations: CheckedRecords, fits: IndexFits, first: pd.Period, with_temperature: bool
) -> Grids:
    """They go on after the records, so that a month for which no gauge has reported yet is completed too."""
    recorded, longest = stations.monthly["precip_mm"].index, max(fits.scales)
    needed = first - longest + 1
    span = Months(min(max(recorded[0], needed), recorded[-1]), recorded[-1] + int(MOST_COMPLETED * longest))
    assert predictors.rain
    with predictors.held() as snapshot:
        rain = pd.DataFrame(predictors.rain_at(stations.sites, span.index), span.index, stations.sites.index, float)
        unsound = snapshot.screening.unsound(predictors.rain, span.within(snapshot.sources[predictors.rain].span))
    rain[rain.index.isin(list(unsound))] = np.nan
    if not with_temperature:
        return Grids(rain, None)
    return Grids(rain, pd.DataFrame(predictors.temperature_at(stations.sites, span.index), rain.index, rain.columns))
