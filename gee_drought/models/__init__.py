"""Our models, each a scikit-learn regressor. None of them needs Earth Engine.

Each has `fit`, `predict`, `get_params` and `set_params`, and can be the estimator of a `gee_drought.DroughtModel`.
The networks `DFNN`, `CNN`, `LSTM` and `ConvLSTM` need PyTorch, which the extra `networks` installs.
"""

from typing import TYPE_CHECKING, Any

from gee_drought.models.registry import MODELS, estimator_class

if TYPE_CHECKING:
    from gee_drought.models.boosting import Blend, XGBoost
    from gee_drought.models.forests import BiasCorrectedForest, RandomForest
    from gee_drought.models.networks import CNN, DFNN, LSTM, ConvLSTM
    from gee_drought.models.stations_alone import Interpolation
    from gee_drought.models.svm import SupportVectors

__all__ = [
    "CNN",
    "DFNN",
    "LSTM",
    "BiasCorrectedForest",
    "Blend",
    "ConvLSTM",
    "Interpolation",
    "RandomForest",
    "SupportVectors",
    "XGBoost",
]


def __getattr__(kind: str) -> Any:
    for name, model in MODELS.items():
        if model.implementation.endswith(f".{kind}"):
            return estimator_class(name)
    raise AttributeError(f"module {__name__!r} has no attribute {kind!r}")
