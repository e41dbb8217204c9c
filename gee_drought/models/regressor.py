"""scikit-learn's estimator protocol, shared by all our models."""

from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from gee_drought.models import registry
from gee_drought.models.base import TreeModel
from gee_drought.models.registry import Parameters, check_settings

SEED_LIMIT = 2**31 - 1


class Regressor(Parameters, RegressorMixin, BaseEstimator, ABC):
    """Checks the settings and the data, and leaves the learning to a subclass."""

    name: str
    """Its key in MODELS."""
    fits_in_threads: bool = True
    """Whether several copies may be fitted at once."""
    months: int = 1
    patch: int = 1
    n_features_in_: int
    seed_: int
    won_in_: Any = None
    """The fitted search that chose its settings. It is not saved."""

    @property
    def settings(self) -> dict[str, Any]:
        """Every parameter but `random_state`, as plain Python values."""
        given = {key: getattr(self, key) for key in registry.record(self.name).defaults}
        return {key: value.item() if isinstance(value, np.generic) else value for key, value in given.items()}

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from rows in order of time. A model that holds some back takes the last.

        Parameters
        ----------
        X : array or DataFrame
            (row, feature). With `months` above 1, (row, month, feature), the row's own month last.
            With `patch` above 1, (row, month, feature, y, x). It is read as float32.
        y : array
            The target of each row.
        """
        self.__dict__.pop("seed_", None)
        check_settings(self.settings, registry.record(self.name).defaults)
        inputs, target = validate_data(self, X, y, y_numeric=True, **self._array_rules())
        self.n_features_in_ = self._count_features(inputs)
        seed = self._seed()
        self._fit(inputs, target.astype(float), seed)
        self.seed_ = seed
        return self

    def predict(self, X: ArrayLike) -> NDArray:
        """One float32 a row. `X` is laid out as in `fit`."""
        check_is_fitted(self)
        inputs = validate_data(self, X, reset=False, ensure_min_samples=0, **self._array_rules())
        features = self._count_features(inputs)
        if features != self.n_features_in_:
            raise ValueError(f"X has {features} features, but {type(self).__name__} expects {self.n_features_in_}.")
        return self._predict(inputs) if len(inputs) else np.empty(0, np.float32)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "seed_")

    @abstractmethod
    def _fit(self, inputs: NDArray, target: NDArray, seed: int) -> None: ...

    @abstractmethod
    def _predict(self, inputs: NDArray) -> NDArray: ...

    @abstractmethod
    def arrays(self) -> dict[str, NDArray]:
        """All that was learnt."""

    @abstractmethod
    def restore(self, arrays: dict[str, NDArray]) -> None:
        """Take back what `arrays` gave, and set `n_features_in_`."""

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(SEED_LIMIT))

    def _array_rules(self) -> dict[str, Any]:
        if self.months == self.patch == 1:
            return {"dtype": np.float32}
        # A sequence may lack earlier months. Its features are not on the axis where scikit-learn counts them.
        return {"dtype": np.float32, "allow_nd": True, "ensure_2d": False, "ensure_all_finite": "allow-nan"}

    def _count_features(self, inputs: NDArray) -> int:
        if self.months == self.patch == 1:
            return inputs.shape[1]
        sides = (self.patch, self.patch) if self.patch > 1 else ()
        if inputs.ndim < 3 or inputs.shape[1] != self.months or inputs.shape[3:] != sides:
            layout = ", ".join(map(str, ("rows", self.months, "features", *sides)))
            flat = "months=1 and patch=1" if sides else "months=1"
            raise ValueError(
                f"{type(self).__name__} reads X of shape ({layout}), not {inputs.shape}. For a plain table, set {flat}."
            )
        return inputs.shape[2]


class TreeRegressor(TreeModel, Regressor):
    """One of our models whose result is a TreeModel."""

    predict = Regressor.predict


def centre_and_spread(rows: NDArray) -> tuple[NDArray, NDArray]:
    """Each column's mean and standard deviation. A constant column is left unscaled."""
    spread = rows.std(axis=0, dtype=float)
    return rows.mean(axis=0, dtype=float), np.where(spread > 1e-12, spread, 1)


def is_ours(estimator: object) -> TypeGuard[Regressor]:
    """A user's subclass is not: it would be loaded from a file as its parent."""
    return isinstance(estimator, Regressor) and type(estimator).__module__.startswith(f"{registry.__package__}.")


def fits_side_by_side(estimator: object) -> bool:
    """A user's own estimator may share state between its copies, and unseeded ones share their random numbers."""
    return is_ours(estimator) and estimator.fits_in_threads and estimator.random_state is not None
