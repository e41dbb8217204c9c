"""The records of recipes, sources, features, models and figures as tables, for `gee-drought list` and the manual."""

import pandas as pd

from gee_drought.models.registry import MODELS
from gee_drought.predictors.features import FEATURES
from gee_drought.sources.catalog import SOURCES
from gee_drought.study import recipes
from gee_drought.study.paper_settings import KINDS


def _recipes() -> pd.DataFrame:
    return pd.DataFrame({"recipe": name, "method": recipes.load(name).summary} for name in recipes.names())


def _sources() -> pd.DataFrame:
    return pd.DataFrame(
        {
            "source": name,
            "asset": each.asset,
            "cadence": each.cadence,
            "supplies": ", ".join(each.layers),
            "note": str(each.ending or ""),
        }
        for name, each in SOURCES.items()
    )


def _features() -> pd.DataFrame:
    return pd.DataFrame(
        {
            "feature": f"{name}_K" if known.windowed else name,
            "meaning": known.feature.title,
            "units": known.feature.units,
            "needs": ", ".join(sorted(known.feature.variables, key=lambda variable: variable == "lst")),
        }
        for name, known in FEATURES.items()
    )


def _models() -> pd.DataFrame:
    return pd.DataFrame(
        {"model": name, "method": each.title, "maps": "on the server" if each.on_server else "locally"}
        for name, each in MODELS.items()
    )


def _figures() -> pd.DataFrame:
    return pd.DataFrame(
        {"show": name, "gives": kind.meaning, "options": ", ".join(kind.options.split())}
        for name, kind in KINDS.items()
    )


LISTS = {"recipes": _recipes, "sources": _sources, "features": _features, "models": _models, "figures": _figures}
