"""The ocean indices that some predictors name: from OISST, or from the user's table."""

from pathlib import Path

import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months
from gee_drought.core.progress import log
from gee_drought.drought_model.gridded_rain import GriddedRain
from gee_drought.drought_model.oceans import LEAST_YEARS, Oceans, is_outlier
from gee_drought.predictors.predictors import Predictors
from gee_drought.sources import oisst
from gee_drought.stations.reading.index_table import read_index_table


def read(predictors: Predictors) -> pd.DataFrame:
    """By month and index. They are read once for each look at the sources."""
    if predictors.ocean_values is None:
        given = predictors.ocean
        is_own = isinstance(given, Path | pd.DataFrame)
        predictors.ocean_values = read_index_table(given) if is_own else oisst.indices(predictors.connection)
        for name, column in predictors.ocean_values.items():
            if len(far := column[is_outlier(column, column)]):
                log.warning(
                    f"The ocean index {name} has {len(far)} value(s) far from the others, such as {far.iloc[0]:g} in "
                    f"{far.index[0]}. They are taken to be missing."
                )
    return predictors.ocean_values


def for_outlook(predictors: Predictors) -> pd.DataFrame:
    """Empty where they cannot be had, which must not cost a month its map."""
    try:
        if predictors.ocean is None:
            raise DroughtError("The model was fitted with ocean indices, and its sources no longer name any.")
        return read(predictors)
    except DroughtError as error:
        if predictors.ocean_values is None:
            log.warning(f"The outlook assumes usual weather. {error}")
            predictors.ocean_values = pd.DataFrame(index=pd.PeriodIndex([], freq="M"))
        return predictors.ocean_values


def fit(predictors: Predictors, rain: GriddedRain | None, trained: Months) -> Oceans | None:
    if predictors.ocean is None or rain is None or not rain.is_in_mm:
        return None
    record = rain.record(trained, trained.last)
    years = read(predictors).reindex(record.index).count() // 12
    for name, count in years[years < LEAST_YEARS].items():
        log.warning(
            f"The outlook does without the ocean index {name}. It has {count} years in {record}, and needs "
            f"{LEAST_YEARS}. Give a longer table, or train on later years too."
        )
    return Oceans.of(read(predictors), rain.surveyed(record))
