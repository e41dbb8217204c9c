"""Every model, declared once with its parameters.

Its class is imported on first use, since some are slow to load and torch is optional.
"""

from dataclasses import asdict, dataclass
from importlib import import_module
from numbers import Integral, Real
from typing import Any

from numpy.random import RandomState

from gee_drought.core.errors import DroughtError, suggest

# --- Each model's parameters and their defaults. The estimators inherit their constructors from here, so the defaults
# can be read without importing scikit-learn.

COUNTS = (
    "n_estimators",
    "second_estimators",
    "forest_trees",
    "max_rows",
    "epochs",
    "batch_size",
    "width",
    "months",
    "patch",
    "pool",
)
# What scikit-learn's own forests take besides numbers.
NOT_NUMBERS = {
    "max_depth": (None,),
    "max_leaf_nodes": (None,),
    "max_samples": (None,),
    "max_features": (None, "sqrt", "log2"),
}
WIDEST_PATCH = 9
MOST_MONTHS = 24


# Estimators compare by identity and have scikit-learn's repr, so no class here makes its own.
@dataclass(kw_only=True, eq=False, repr=False)
class Parameters:
    random_state: int | RandomState | None = 0


@dataclass(kw_only=True, eq=False, repr=False)
class ForestParameters(Parameters):
    n_estimators: int = 150
    max_depth: int | None = 12
    max_leaf_nodes: int | None = 0
    min_samples_leaf: int = 20
    max_features: float | str | None = 0.4
    max_samples: float | None = 0.5


@dataclass(kw_only=True, eq=False, repr=False)
class BiasCorrectedParameters(ForestParameters):
    n_estimators: int = 100
    second_estimators: int = 100


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingParameters(Parameters):
    n_estimators: int = 250
    max_depth: int | None = 3
    learning_rate: float = 0.04
    subsample: float = 0.6
    colsample_bytree: float = 0.5
    colsample_bylevel: float = 1.0
    min_child_weight: float = 50
    gamma: float = 0.0
    reg_alpha: float = 0.0
    reg_lambda: float = 1.0


@dataclass(kw_only=True, eq=False, repr=False)
class BlendParameters(BoostingParameters):
    n_estimators: int = 150
    min_child_weight: float = 200
    ridge: float = 30.0
    forest_share: float = 0.25
    forest_trees: int = 40


@dataclass(kw_only=True, eq=False, repr=False)
class SupportVectorParameters(Parameters):
    C: float = 0.5
    gamma: float | str = "scale"
    epsilon: float = 0.3
    tol: float = 0.001
    standardise: bool = True
    max_rows: int = 20_000


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkParameters(Parameters):
    epochs: int = 40
    batch_size: int = 256
    learning_rate: float = 0.002
    dropout: float = 0.1
    input_dropout: float = 0.0
    patience: int = 5
    width: int = 32


@dataclass(kw_only=True, eq=False, repr=False)
class DFNNParameters(NetworkParameters):
    width: int = 64


@dataclass(kw_only=True, eq=False, repr=False)
class SequenceParameters(NetworkParameters):
    months: int = 6


@dataclass(kw_only=True, eq=False, repr=False)
class CNNParameters(SequenceParameters):
    pool: int = 1


@dataclass(kw_only=True, eq=False, repr=False)
class ConvLSTMParameters(SequenceParameters):
    width: int = 16
    patch: int = 3
    pool: int = 1


def defaults_of(parameters: type[Parameters]) -> dict[str, Any]:
    """The seed is no setting: it is given and stored apart."""
    return {key: value for key, value in asdict(parameters()).items() if key != "random_state"}


def check_settings(settings: dict[str, Any], defaults: dict[str, Any]) -> None:
    """Raises ValueError for a value that no model could take."""
    for key, value in settings.items():
        if key in COUNTS and not (isinstance(value, Integral) and int(value) >= 1):
            raise ValueError(f"{key} must be a whole number from 1 up, such as {defaults[key]}.")
        is_number = isinstance(value, Real) and float(value) >= 0
        if not is_number and value not in (defaults[key], *NOT_NUMBERS.get(key, ())):
            raise ValueError(f"{key} must be a number that is not negative, such as {defaults[key]!r}.")
    patch, months = settings.get("patch", 1), settings.get("months", 1)
    if patch % 2 == 0 or patch > WIDEST_PATCH or months > MOST_MONTHS:
        raise ValueError(f"patch must be odd and at most {WIDEST_PATCH}, and months at most {MOST_MONTHS}.")


@dataclass(frozen=True)
class Model:
    title: str
    implementation: str
    """module.Class within this package."""
    parameters: type[Parameters]
    candidates: dict[str, list[Any]]
    """What a search tries."""
    on_server: bool = False
    smaller: str = ""
    """The settings that shrink it."""

    @property
    def defaults(self) -> dict[str, Any]:
        return defaults_of(self.parameters)


_FOREST_CANDIDATES: dict[str, list[Any]] = {"max_features": [0.33, 0.67, 1.0], "min_samples_leaf": [5, 20]}
_BOOSTING_CANDIDATES: dict[str, list[Any]] = {"max_depth": [2, 3, 5], "n_estimators": [100, 250]}
_NETWORK_CANDIDATES: dict[str, list[Any]] = {"learning_rate": [0.001, 0.003], "width": [16, 32]}
_FEWER_NODES = "lower n_estimators, max_depth or max_leaf_nodes, or raise min_samples_leaf"
_FEWER_TREES = "lower n_estimators or max_depth"

STATIONS_ALONE = "interpolation"

MODELS = {
    "blend": Model(
        "Ridge regression with boosted trees on its residuals, averaged with a forest",
        "boosting.Blend",
        BlendParameters,
        _BOOSTING_CANDIDATES,
        on_server=True,
        smaller=_FEWER_TREES,
    ),
    "random-forest": Model(
        "Random forest",
        "forests.RandomForest",
        ForestParameters,
        _FOREST_CANDIDATES,
        on_server=True,
        smaller=_FEWER_NODES,
    ),
    "bias-corrected-forest": Model(
        "A forest, and a second one on its out-of-bag residuals",
        "forests.BiasCorrectedForest",
        BiasCorrectedParameters,
        _FOREST_CANDIDATES,
        on_server=True,
        smaller=_FEWER_NODES,
    ),
    "xgboost": Model(
        "Gradient-boosted trees",
        "boosting.XGBoost",
        BoostingParameters,
        _BOOSTING_CANDIDATES,
        on_server=True,
        smaller=_FEWER_TREES,
    ),
    "svm": Model(
        "Support vector regression with a Gaussian kernel",
        "svm.SupportVectors",
        SupportVectorParameters,
        {"C": [0.3, 1.0, 3.0], "epsilon": [0.1, 0.3]},
        smaller="lower max_rows",
    ),
    "dfnn": Model(
        "Deep feed-forward network",
        "networks.DFNN",
        DFNNParameters,
        _NETWORK_CANDIDATES,
    ),
    "cnn": Model(
        "Convolutions along the months",
        "networks.CNN",
        CNNParameters,
        _NETWORK_CANDIDATES,
    ),
    "lstm": Model(
        "LSTM over the months",
        "networks.LSTM",
        SequenceParameters,
        _NETWORK_CANDIDATES,
    ),
    "convlstm": Model(
        "ConvLSTM over the months of a pixel patch",
        "networks.ConvLSTM",
        ConvLSTMParameters,
        _NETWORK_CANDIDATES,
    ),
    STATIONS_ALONE: Model(
        "Kriging of the stations alone",
        "stations_alone.Interpolation",
        Parameters,
        {},
        on_server=True,
    ),
}
LEARNERS = [name for name in MODELS if name != STATIONS_ALONE]
"""Those that learn from the features."""


def record(name: str) -> Model:
    if name not in MODELS:
        raise DroughtError(f"There is no model {name!r}. {suggest(name, MODELS)}")
    return MODELS[name]


def resolve_settings(name: str, given: dict[str, Any], place: str = "Settings") -> dict[str, Any]:
    """All the settings of a model: those given, once checked, and the defaults of the rest."""
    defaults = record(name).defaults
    for key in given:
        if key not in defaults:
            raise DroughtError(f"{place}: {name} has no setting {key!r}. {suggest(key, defaults)}")
    try:
        check_settings(given, defaults)
    except ValueError as error:
        raise DroughtError(f"{place}: {error}") from None
    return {**defaults, **given}


def create(name: str, settings: dict[str, Any] | None = None, seed: int = 0) -> Any:
    """The unfitted estimator that a study file means by this name and these settings."""
    return estimator_class(name)(**resolve_settings(name, settings or {}), random_state=seed)


def estimator_class(name: str) -> Any:
    module, _, kind = record(name).implementation.rpartition(".")
    try:
        return getattr(import_module(f"gee_drought.models.{module}"), kind)
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise DroughtError(
            f'Model {name} needs PyTorch. Install the "networks" extra: pip install ".[networks]"'
        ) from None
