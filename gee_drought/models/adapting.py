"""Using any scikit-learn regressor as a drought model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from gee_drought.core.errors import DroughtError
from gee_drought.models import registry
from gee_drought.models.base import Converted, Fitted, InputShape
from gee_drought.models.converting import terms_of
from gee_drought.models.regressor import Regressor, is_ours


@dataclass(frozen=True, eq=False)
class Foreign:
    """It predicts on this machine only, and cannot be saved."""

    estimator: BaseEstimator
    names: Sequence[str]
    name: str
    months: int
    patch: int

    @property
    def settings(self) -> dict[str, Any]:
        return {key: _plain(value) for key, value in self.estimator.get_params().items()}

    def predict(self, inputs: NDArray) -> NDArray:
        if not len(inputs):
            return np.empty(0, np.float32)
        estimate = self.estimator.predict(labelled(inputs, self.names))
        return np.asarray(estimate, np.float32).reshape(len(inputs))


def labelled(inputs: NDArray, names: Sequence[str]) -> pd.DataFrame | NDArray:
    """The float32 values that the server has, held as float64 so that an estimator does its sums in full precision."""
    values = np.asarray(inputs, np.float32)
    return pd.DataFrame(values.astype(float), columns=list(names), copy=False) if values.ndim == 2 else values


def _plain(value: Any) -> Any:
    """Fit for JSON, and the same on every run. So an object is given by name: its repr may hold an address."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    return getattr(value, "__name__", type(value).__name__)


ROWS_CHECKED = 2000
# How far a converted model may stray, as a share of the target's range.
TOLERANCE = 1e-5
# XGBoost rounds to float32 after every tree, which shows when the target is far from zero.
ROUNDING = 16 * np.finfo(np.float32).eps
GRIDS = ("param_grid", "param_distributions")
EXAMPLE = "such as gee_drought.models.Blend() or sklearn.ensemble.RandomForestRegressor()"


def fit_estimator(estimator: BaseEstimator, inputs: NDArray, target: NDArray, names: Sequence[str]) -> Fitted:
    """Fit a copy of a regressor.

    Parameters
    ----------
    estimator
        Any scikit-learn regressor. It is left as it was.
    inputs
        Rows in order of time: (row, feature), or as `reach_of(estimator)` asks.
    target
        One value a row.
    names
        The features' names. An estimator that is not ours gets them as the columns of a DataFrame.

    Returns
    -------
    Fitted
        Our own models as they are. Lines, trees and their ensembles as a `TreeModel`, which maps on the server
        and can be saved. Anything else as a `Foreign`, which only predicts locally.
        A search stands for its winner, and a Pipeline of one step for that step.
    """
    name, shape = name_of(estimator), input_shape_of(estimator)
    try:
        given = inputs if is_ours(_unwrapped(estimator)) else labelled(inputs, names)
        trained = clone(estimator)
        trained.fit(given, target)
        winner = _unwrapped(trained, "best_estimator_")
        if is_ours(winner):
            # It has names if it won in a search among other estimators, and it will be given arrays.
            winner.__dict__.pop("feature_names_in_", None)
            winner.won_in_ = trained if _is_search(trained) else None
            return winner
        foreign = Foreign(winner, tuple(names), name_of(winner), shape.months, shape.patch)
        sample = inputs[:: 1 + len(inputs) // ROWS_CHECKED]
        expected = foreign.predict(sample)
    except DroughtError:
        raise
    except Exception as error:  # A user's estimator may raise anything.
        raise DroughtError(
            f"{name} cannot be trained on these {len(target)} rows. "
            "Change its parameters, or use another model. "
            f"It raised {type(error).__name__}: {error}"
        ) from error
    converted = _converted(foreign) if np.isfinite(inputs).all() else None
    if converted is None:
        return foreign
    allowed = TOLERANCE * np.ptp(target) + ROUNDING * np.abs(expected).max()
    return converted if np.abs(converted.predict(sample) - expected).max() <= allowed else foreign


def input_shape_of(estimator: BaseEstimator) -> InputShape:
    """The months and the patch of cells that an unfitted estimator reads. Only our networks read more than one."""
    _check_regressor(estimator)
    return _input_shape(estimator)


def name_of(estimator: BaseEstimator) -> str:
    """The name in MODELS for one of ours, and otherwise the class name. A search or Pipeline has that of its model."""
    _check_regressor(estimator)
    inner = _unwrapped(estimator)
    return inner.name if is_ours(inner) else type(_last_step(inner)).__name__


def _check_regressor(estimator: Any) -> None:
    inner = _last_step(estimator)
    if isinstance(inner, type):
        raise DroughtError(f"The model is the class {inner.__name__}. Give an instance of it: {inner.__name__}().")
    if isinstance(inner, str):
        raise DroughtError(f"The model is the text {inner!r}. Give a scikit-learn regressor, {EXAMPLE}.")
    kind = type(inner).__name__
    has_tags = hasattr(inner, "__sklearn_tags__")
    if has_tags and is_classifier(inner):
        raise DroughtError(f"{kind} is a classifier, and the target is a number. Give a regressor, {EXAMPLE}.")
    if not (has_tags and is_regressor(inner)):
        raise DroughtError(
            f"{kind} is not a scikit-learn regressor. Give one, {EXAMPLE}. "
            "A class of your own must inherit from RegressorMixin and BaseEstimator, in that order."
        )
    if _is_search(estimator) and not getattr(estimator, "refit", True):
        raise DroughtError(f"The search over {kind} has refit=False, so it would keep no model. Set refit=True.")


def _is_search(estimator: Any) -> bool:
    """A subclass with its own predict is more than its winner."""
    if not (hasattr(estimator, "estimator") and any(hasattr(estimator, grid) for grid in GRIDS)):
        return False
    return type(estimator).predict.__module__.startswith(("sklearn.", "gee_drought."))


def _is_one_step(estimator: Any) -> bool:
    """A subclass of Pipeline may do more than call its step."""
    return type(estimator) is Pipeline and len(estimator.steps) == 1


def _unwrapped(estimator: Any, searched: str = "estimator") -> Any:
    """What a search or a Pipeline of one step stands for. `searched` is the attribute that holds a search's model."""
    if _is_search(estimator):
        return _unwrapped(getattr(estimator, searched), searched)
    return _unwrapped(estimator[-1], searched) if _is_one_step(estimator) else estimator


def _last_step(estimator: Any) -> Any:
    """The model at the end of any searches and Pipelines."""
    inner = _unwrapped(estimator)
    return _last_step(inner[-1]) if isinstance(inner, Pipeline) and inner.steps else inner


def _input_shape(estimator: Any) -> InputShape:
    if isinstance(estimator, Regressor):
        # Inputs are cut to this size before any fit could refuse it.
        registry.resolve_settings(estimator.name, estimator.settings)
        return InputShape(estimator.months, estimator.patch)
    if _is_one_step(estimator):
        return _input_shape(estimator[-1])
    if not _is_search(estimator):
        return InputShape()
    shape = _input_shape(estimator.estimator)
    if any(_varies_shape(estimator, grid, shape) for grid in _grids(estimator)):
        raise DroughtError(
            f"The search over {name_of(estimator)} varies months or patch, but all its candidates get the same inputs. "
            "Set them on the model, and train one model for each value."
        )
    return shape


def _grids(search: Any) -> list[dict[str, Any]]:
    given = next(getattr(search, grid) for grid in GRIDS if hasattr(search, grid))
    return [grid for grid in (given if isinstance(given, list | tuple) else [given]) if isinstance(grid, dict)]


def _varies_shape(search: Any, grid: dict[str, Any], shape: InputShape) -> bool:
    """By setting months or patch, or by putting another network in the place of a step."""
    if isinstance(_unwrapped(search), Regressor) and any(
        key.rpartition("__")[-1] in InputShape._fields for key in grid
    ):
        return True
    tried = [value for values in grid.values() if isinstance(values, list | tuple) for value in values]
    return any(_input_shape(value) != shape for value in tried if isinstance(value, BaseEstimator))


def _converted(foreign: Foreign) -> Converted | None:
    converted = Converted(foreign.name, foreign.settings)
    try:
        terms = terms_of(foreign.estimator)
        if terms is None:
            return None
        converted.intercept_ = terms.intercept
        converted.weights_ = np.zeros(len(foreign.names)) if terms.weights is None else terms.weights
        converted.forests_ = [terms.forest] if terms.forest else []
        # What cannot be read back must not be offered for saving.
        converted.restore(converted.arrays())
    except (AttributeError, KeyError, TypeError, ValueError):
        # Another version of the library may lay its model out differently. It can still predict.
        return None
    return converted if converted.n_features_in_ == len(foreign.names) else None
