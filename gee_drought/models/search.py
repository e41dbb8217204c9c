"""Choosing settings inside the rows that a model is given, so that a search never sees what is scored."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid
from sklearn.utils.validation import check_is_fitted

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.models import registry
from gee_drought.models.forests import RandomForest
from gee_drought.models.regressor import Regressor

FOLDS = 5
SEARCHES = ("cv", "oob")


def with_search(
    estimator: BaseEstimator, how: Literal["cv", "oob"], candidates: dict[str, list[Any]] | None = None
) -> BaseEstimator:
    """An unfitted estimator that tries several settings and keeps the best.

    Parameters
    ----------
    estimator
        One of gee-drought's models. Its other settings stay as they are.
    how
        "cv" scores on five blocks of time, at five fits a candidate. "oob" scores a forest out of bag, at one.
    candidates
        The values to try for each setting. By default, a few that suit the model, in every combination.
        Out of bag, given candidates are settled one setting after the other.
    """
    if how not in SEARCHES:
        raise DroughtError(f"There is no search {how!r}. {suggest(str(how), SEARCHES)}")
    if not isinstance(estimator, Regressor):
        raise DroughtError(
            f"gee-drought has no settings to try for {type(estimator).__name__}. "
            "Put it in a GridSearchCV with your own."
        )
    grid = candidates or registry.record(estimator.name).candidates
    if how == "cv":
        scoring = make_scorer(_squared_error, greater_is_better=False)
        return GridSearchCV(estimator, grid, scoring=scoring, cv=KFold(FOLDS), error_score="raise")
    if not isinstance(estimator, RandomForest):
        raise DroughtError(f'Only forests have an out-of-bag error. For {estimator.name}, use search = "cv".')
    return OutOfBagSearch(estimator, grid, stepwise=bool(candidates))


def outcome(search: BaseEstimator, rows: int) -> pd.DataFrame:
    """Each candidate that a search from `with_search` tried on so many rows, with its `rmse` and whether it `won`."""
    if isinstance(search, OutOfBagSearch):
        tried, squared_errors = search.tried_, np.array(search.squared_errors_)
    else:
        tried, squared_errors = search.cv_results_["params"], -FOLDS * search.cv_results_["mean_test_score"]
    has_won = [candidate == search.best_params_ for candidate in tried]
    return pd.DataFrame(tried).assign(rmse=np.sqrt(squared_errors / rows), won=has_won)


def _squared_error(target: ArrayLike, estimate: NDArray) -> float:
    """A sum, so that every row counts alike though the blocks differ in size."""
    return float(np.sum((estimate - np.asarray(target)) ** 2))


class OutOfBagSearch(RegressorMixin, BaseEstimator):
    """GridSearchCV's counterpart for forests, scored on the rows that each tree did not see.

    Parameters
    ----------
    estimator : RandomForest or BiasCorrectedForest
    param_grid : dict
        The values to try for each parameter.
    stepwise : bool
        Settle one parameter after the other, starting from the first value of each, in place of trying all
        combinations.
    """

    def __init__(self, estimator: RandomForest, param_grid: dict[str, list[Any]], stepwise: bool = False) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.stepwise = stepwise

    def fit(self, X: NDArray, y: NDArray) -> Self:
        self.tried_: list[dict[str, Any]] = []
        self.squared_errors_: list[float] = []

        def error(candidate: dict[str, Any]) -> float:
            if candidate not in self.tried_:
                self.tried_.append(candidate)
                self.squared_errors_.append(_squared_error(y, self._with(candidate).out_of_bag(X, y)))
            return self.squared_errors_[self.tried_.index(candidate)]

        best = {name: values[0] for name, values in self.param_grid.items()}
        steps = [{name: values} for name, values in self.param_grid.items()] if self.stepwise else [self.param_grid]
        for step in steps:
            best = min([best | change for change in ParameterGrid(step)], key=error)
        self.best_params_ = best
        self.best_estimator_ = self._with(best).fit(X, y)
        return self

    def predict(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    def _with(self, candidate: dict[str, Any]) -> RandomForest:
        return clone(self.estimator).set_params(**candidate)
