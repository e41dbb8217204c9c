"""The features that a model samples beside its own: for its rivals, for its outlook, and to stand in for its rain."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from gee_drought.core.quantity import leads_of
from gee_drought.predictors.baseline import MIN_YEARS
from gee_drought.predictors.features import MAX_WINDOW, Feature, Vocabulary
from gee_drought.sources.catalog import PRECIPITATION, TEMPERATURE, Variable
from gee_drought.sources.source import feature_name, is_further_rain

if TYPE_CHECKING:
    from gee_drought.predictors.predictors import Predictors
    from gee_drought.predictors.snapshot import Snapshot


def rival_features(variables: Mapping[str, Variable], index: str, scale: int | None) -> dict[str, str]:
    """For each source of rain, its "spi" for the rival `rainfall`, or its "spei" for `gridded`."""
    if scale is None or scale > MAX_WINDOW or (index == "spei" and TEMPERATURE not in variables):
        return {}
    return {name: feature_name(name, index, scale) for name, variable in variables.items() if variable.is_rain}


def outlook_features(
    vocabulary: Vocabulary, index: str, scale: int, features: Sequence[Feature], *, is_lst_rebuilt: bool
) -> list[Feature]:
    """The gridded "spei" or "spi" of the known months, and those of the map's features that are cheap."""
    rains = [name for name, variable in vocabulary.variables.items() if variable.is_rain]
    rain = PRECIPITATION if PRECIPITATION in rains else next(iter(rains), PRECIPITATION)
    known = [vocabulary.resolve(feature_name(rain, index, scale - lead)) for lead in leads_of(scale)]
    cheap = [each for each in features if not (each.edge_indexes or (is_lst_rebuilt and "lst" in each.variables))]
    return vocabulary.for_each_rain([*known, *cheap]) if known else []


def stand_in_features(predictors: "Predictors", snapshot: "Snapshot", first: pd.Period) -> list[str]:
    """One of each further source of rain that is long enough, so that it gets the normals to stand in with."""
    spans = {name: snapshot.sources[name].span for name in filter(is_further_rain, predictors.rain_sources)}
    return [
        feature_name(name, "spi", 1)
        for name, span in spans.items()
        if span.first <= first and len(predictors.baseline.within(span)) >= 12 * MIN_YEARS
    ]
