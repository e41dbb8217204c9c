"""Random forests, plain and bias-corrected."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestRegressor

from gee_drought.core.forest import Forest, Tree
from gee_drought.models.registry import BiasCorrectedParameters, ForestParameters
from gee_drought.models.regressor import TreeRegressor


def tree_of(fitted: Any) -> Tree:
    """The nodes of one of scikit-learn's regression trees."""
    nodes = fitted.tree_
    return Tree(nodes.feature, nodes.threshold, nodes.children_left, nodes.children_right, nodes.value[:, 0, 0])


def from_sklearn(fitted: Any) -> Forest:
    return Forest.join(map(tree_of, fitted.estimators_))


class RandomForest(ForestParameters, TreeRegressor):
    """A random forest. It maps on the server.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_depth, max_leaf_nodes : int or None
        Limits on each tree. 0 or None is no limit.
    min_samples_leaf : int
        The fewest training rows in a leaf.
    max_features : float, int, "sqrt", "log2" or None
        The share (a float) or number (an int) of the features that a split chooses from.
    max_samples : float, int or None
        The share or number of the rows that is drawn for each tree.
    random_state : int, RandomState or None
        Seeds the draws of rows and features.
    """

    name = "random-forest"
    # One forest already uses all the cores.
    fits_in_threads = False

    def _fit(self, inputs: NDArray, target: NDArray, seed: int) -> None:
        self.weights_, self.intercept_ = np.zeros(inputs.shape[1]), 0.0
        forest = self._forest(self.n_estimators, seed).fit(inputs, target)
        self.forests_, self.feature_importances_ = [from_sklearn(forest)], forest.feature_importances_

    def out_of_bag(self, inputs: NDArray, target: NDArray) -> NDArray:
        """Each row's estimate by the trees that did not see it. The model itself is not fitted."""
        return self._grow_with_out_of_bag(inputs, target, self._seed()).oob_prediction_

    def _grow_with_out_of_bag(self, inputs: NDArray, target: NDArray, seed: int) -> RandomForestRegressor:
        forest = self._forest(self.n_estimators, seed).set_params(oob_score=True)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return forest.fit(inputs, target)

    def _forest(self, trees: int, seed: int) -> RandomForestRegressor:
        return RandomForestRegressor(
            trees,
            max_depth=self.max_depth or None,
            max_leaf_nodes=self.max_leaf_nodes or None,
            min_samples_leaf=self.min_samples_leaf,
            max_features=self.max_features,
            max_samples=self.max_samples,
            random_state=seed,
            n_jobs=-1,
        )


class BiasCorrectedForest(BiasCorrectedParameters, RandomForest):
    """A forest, and a second one on its out-of-bag residuals. It maps on the server.

    The second forest sees the features and the first one's estimate, never the observed value.

    Parameters
    ----------
    n_estimators, second_estimators : int
        The number of trees in the first forest and in the second.
    max_depth, max_leaf_nodes, min_samples_leaf, max_features, max_samples, random_state
        As in `RandomForest`, for both forests.
    """

    name = "bias-corrected-forest"

    def _fit(self, inputs: NDArray, target: NDArray, seed: int) -> None:
        first = self._grow_with_out_of_bag(inputs, target, seed)
        estimate = first.oob_prediction_
        second = self._forest(self.second_estimators, seed).fit(np.column_stack([inputs, estimate]), target - estimate)
        self.weights_, self.intercept_ = np.zeros(inputs.shape[1]), 0.0
        self.forests_ = [from_sklearn(first), from_sklearn(second)]
        self.feature_importances_ = first.feature_importances_
