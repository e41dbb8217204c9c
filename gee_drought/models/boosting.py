"""Boosted trees, alone or on top of a line."""

import numpy as np
import xgboost
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

from gee_drought.models.converting import forest_of, learner_of
from gee_drought.models.forests import from_sklearn
from gee_drought.models.registry import BlendParameters, BoostingParameters, defaults_of
from gee_drought.models.regressor import TreeRegressor, centre_and_spread

FOREST = {"min_samples_leaf": 20, "max_features": 0.4, "max_samples": 0.5, "max_leaf_nodes": 256}
# Counted over all the trees. A smaller forest is grown in less time than a pool of threads takes to start and stop.
ROWS_WORTH_THREADS = 200_000
TIME_BLOCKS = 3
TREE_SHARES = (0, 1 / 15, 1 / 6, 1 / 3, 2 / 3, 1)


class XGBoost(BoostingParameters, TreeRegressor):
    """Gradient-boosted trees. It maps on the server.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_depth : int
        The depth of each tree. 0 is no limit.
    learning_rate : float
        The share of each tree's step that is taken.
    subsample : float
        The share of the rows that is drawn for each tree.
    colsample_bytree, colsample_bylevel : float
        The share of the features that is drawn for each tree, and of those for each level.
    min_child_weight : float
        The fewest training rows in a leaf.
    gamma : float
        The least fall in the loss for which a leaf is split.
    reg_alpha, reg_lambda : float
        The L1 and L2 penalties on leaf values.
    random_state : int, RandomState or None
        Seeds the draws of rows and features.
    """

    name = "xgboost"

    def _fit(self, inputs: NDArray, target: NDArray, seed: int) -> None:
        self.weights_, self.intercept_ = np.zeros(inputs.shape[1]), float(target.mean())
        booster = self._boosted(inputs, target - self.intercept_, self.n_estimators, seed)
        self.forests_ = [forest_of(learner_of(booster))]
        by_feature = booster.get_score(importance_type="gain")
        gains = np.array([by_feature.get(f"f{at}", 0) for at in range(inputs.shape[1])], np.float32)
        self.feature_importances_ = gains / (gains.sum() or 1)

    def _boosted(self, inputs: NDArray, target: NDArray, trees: int, seed: int) -> xgboost.Booster:
        """Round by round, because on tables of this size `xgboost.train` spends much of its time between them."""
        options = {key: getattr(self, key) for key in defaults_of(BoostingParameters) if key != "n_estimators"}
        # Its threads spin while they wait, which costs far more than they gain on tables of this size.
        rows = xgboost.QuantileDMatrix(inputs, target, nthread=1)
        booster = xgboost.Booster({**options, "base_score": 0.0, "seed": seed, "nthread": 1}, [rows])
        for step in range(trees):
            booster.update(rows, step)
        return booster


class Blend(BlendParameters, XGBoost):
    """A line with boosted trees on its residuals, averaged with a small random forest. It maps on the server.

    The line carries the bulk and extrapolates into extremes, where trees alone flatten out.
    Long windows hold few independent months, which trees overfit, so blocks of time decide how many trees to keep.

    Parameters
    ----------
    ridge : float
        The penalty of the line, on standardised features.
    n_estimators : int
        The most boosted trees that are kept.
    forest_share : float
        The weight of the forest in the average, from 0 to 1.
    forest_trees : int
        The number of trees in the forest.
    max_depth, learning_rate, subsample, colsample_bytree, colsample_bylevel, min_child_weight
        As in `XGBoost`, for the boosted trees.
    gamma, reg_alpha, reg_lambda, random_state
        As in `XGBoost`.
    """

    name = "blend"

    def _fit(self, inputs: NDArray, target: NDArray, seed: int) -> None:
        weights, intercept = self._line(inputs, target)
        trees = self._trees_to_keep(inputs, target, seed)
        boosted = forest_of(learner_of(self._boosted(inputs, target - inputs @ weights - intercept, trees, seed)))
        jobs = -1 if len(inputs) * self.forest_trees > ROWS_WORTH_THREADS else 1
        forest = RandomForestRegressor(self.forest_trees, **FOREST, random_state=seed, n_jobs=jobs)
        bagged = from_sklearn(forest.fit(inputs, target))
        share = self.forest_share
        self.weights_, self.intercept_ = weights * (1 - share), intercept * (1 - share)
        self.forests_ = [boosted.scaled(1 - share), bagged.scaled(share)]

    def _trees_to_keep(self, inputs: NDArray, target: NDArray, seed: int) -> int:
        counts = [max(1, round(share * self.n_estimators)) for share in TREE_SHARES]
        errors = np.zeros(len(counts))
        for rest, block in KFold(TIME_BLOCKS).split(inputs):
            weights, intercept = self._line(inputs[rest], target[rest])
            residual = target - inputs @ weights - intercept
            booster = self._boosted(inputs[rest], residual[rest], counts[-1], seed)
            estimate, added = np.zeros(len(block), np.float32), 0
            for at, count in enumerate(counts):
                if count > added:
                    estimate = booster.inplace_predict(
                        inputs[block], iteration_range=(added, count), base_margin=estimate
                    )
                    added = count
                errors[at] += np.sum((residual[block] - estimate) ** 2)
        return counts[errors.argmin()]

    def _line(self, inputs: NDArray, target: NDArray) -> tuple[NDArray, float]:
        centre, spread = centre_and_spread(inputs)
        ridge = Ridge(self.ridge).fit((inputs - centre) / spread, target)
        weights = ridge.coef_ / spread
        return weights, float(ridge.intercept_ - centre @ weights)
