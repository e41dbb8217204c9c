"""Drought maps from Google Earth Engine, calibrated on your own weather stations.

`Study` does all that a study file describes. To work without one, open a `Connection`, and make `Predictors` from a
`Region`, each `Source` and each `Feature`. A `DroughtModel` learns a target of the `Stations` from them, `evaluate`
scores it, and it predicts `Maps`. `write_report` writes the pages of a run, and a `Monitor` maps each new month. A
`Season` sums the rain, and a `Trigger` calls for action. A fault in your input raises `DroughtError`.

- `gee_drought.formulas` has the indices as functions of images.
- `gee_drought.models` has our scikit-learn regressors.
- `gee_drought.stations` reads station records and computes their indices, with no Earth Engine.

The examples begin with `import gee_drought as gd`. The manual has a guide, docs/python-api.md, and explains our words
in docs/glossary.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gee_drought.core.errors import DroughtError

if TYPE_CHECKING:
    from gee_drought import formulas, models
    from gee_drought.drought_model.model import DroughtModel
    from gee_drought.earthengine.connection import Connection
    from gee_drought.earthengine.region import Region
    from gee_drought.evaluation.evaluate import evaluate
    from gee_drought.maps.exposure import Exposure
    from gee_drought.maps.maps import Maps
    from gee_drought.monitoring.monitor import Monitor
    from gee_drought.predictors.features import Feature
    from gee_drought.predictors.predictors import Predictors
    from gee_drought.report.outputs import write_report
    from gee_drought.seasons.season import Season
    from gee_drought.seasons.trigger import Trigger
    from gee_drought.sources.source import Source
    from gee_drought.stations import Stations
    from gee_drought.study.study import Study

__all__ = [
    "Connection",
    "DroughtError",
    "DroughtModel",
    "Exposure",
    "Feature",
    "Maps",
    "Monitor",
    "Predictors",
    "Region",
    "Season",
    "Source",
    "Stations",
    "Study",
    "Trigger",
    "evaluate",
    "formulas",
    "models",
    "write_report",
]

_MODULES = {
    "Connection": "earthengine.connection",
    "DroughtModel": "drought_model.model",
    "Exposure": "maps.exposure",
    "Feature": "predictors.features",
    "Maps": "maps.maps",
    "Monitor": "monitoring.monitor",
    "Predictors": "predictors.predictors",
    "Region": "earthengine.region",
    "Season": "seasons.season",
    "Source": "sources.source",
    "Stations": "stations.stations",
    "Study": "study.study",
    "Trigger": "seasons.trigger",
    "evaluate": "evaluation.evaluate",
    "write_report": "report.outputs",
}
_PUBLIC_MODULES = ("formulas", "models", "stations")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line and the station code start without Earth Engine.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    if name in _PUBLIC_MODULES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
