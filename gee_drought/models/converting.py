"""Rewriting a fitted scikit-learn or XGBoost regressor as a line and a forest."""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.tree import DecisionTreeRegressor

from gee_drought.core.forest import Forest, Tree
from gee_drought.models.forests import from_sklearn, tree_of

# Under any other loss, the sum of the trees passes through a link function.
HISTOGRAM_LOSSES = ("squared_error", "absolute_error", "quantile")
XGBOOST_LOSSES = (
    "reg:squarederror",
    "reg:squaredlogerror",
    "reg:absoluteerror",
    "reg:pseudohubererror",
    "reg:quantileerror",
)


class Terms(NamedTuple):
    """The estimate is their sum."""

    intercept: float = 0.0
    weights: NDArray | None = None
    forest: Forest | None = None


def terms_of(fitted: Any) -> Terms | None:
    """None if it has no such form. Some of what is read is private to its library, so the caller checks the result."""
    # A subclass with its own predict may differ only on rows that no check sees.
    predicts_in = type(fitted).predict.__module__
    if predicts_in.startswith("xgboost."):
        return _xgboost(fitted)
    if predicts_in.startswith("sklearn.linear_model."):
        return _line(fitted)
    if not predicts_in.startswith("sklearn."):
        return None
    match fitted:
        case DecisionTreeRegressor():
            return Terms(forest=Forest.join([tree_of(fitted)]))
        case ensemble.RandomForestRegressor() | ensemble.ExtraTreesRegressor():
            return Terms(forest=from_sklearn(fitted))
        case ensemble.BaggingRegressor():
            return _bagging(fitted)
        case ensemble.GradientBoostingRegressor():
            return _gradient_boosting(fitted)
        case ensemble.HistGradientBoostingRegressor():
            return _histogram_boosting(fitted)
    return None


def _line(fitted: Any) -> Terms | None:
    if not hasattr(fitted, "coef_"):
        return None
    return Terms(np.asarray(fitted.intercept_, float).item(), weights=np.asarray(fitted.coef_, float).ravel())


def _bagging(fitted: Any) -> Terms | None:
    if type(fitted.estimator_).predict is not DecisionTreeRegressor.predict:
        return None
    trees = []
    for member, columns in zip(fitted.estimators_, fitted.estimators_features_, strict=True):
        tree = tree_of(member)
        # A member numbers only the columns drawn for it. Its leaves have a negative number.
        trees.append(tree._replace(feature=columns[np.maximum(tree.feature, 0)]))
    return Terms(forest=Forest.join(trees))


def _gradient_boosting(fitted: Any) -> Terms | None:
    if fitted.init not in (None, "zero"):
        return None
    start = 0.0 if fitted.init == "zero" else float(fitted.init_.constant_.item())
    trees = [tree_of(stage) for stage in fitted.estimators_.ravel()]
    return Terms(start, forest=Forest.join(trees).scaled(fitted.learning_rate * len(trees)))


def _histogram_boosting(fitted: Any) -> Terms | None:
    if fitted.loss not in HISTOGRAM_LOSSES or fitted.is_categorical_ is not None:
        return None
    trees = [_histogram_tree(stage.nodes) for (stage,) in fitted._predictors]
    return Terms(float(fitted._baseline_prediction.item()), forest=Forest.join(trees).scaled(len(trees)))


def _histogram_tree(nodes: NDArray) -> Tree:
    return Tree(
        feature=nodes["feature_idx"],
        threshold=nodes["num_threshold"],
        left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
        right=np.where(nodes["is_leaf"], -1, nodes["right"].astype(int)),
        value=nodes["value"],
    )


def _xgboost(fitted: Any) -> Terms | None:
    booster, is_linear = fitted.get_booster(), fitted.booster == "gblinear"
    if hasattr(fitted, "best_iteration") and not is_linear:
        # Early stopping keeps the later trees, and predicts without them.
        booster = booster[: fitted.best_iteration + 1]
    learner = learner_of(booster)
    # A number that stands for "missing" takes its own way down each tree.
    if learner["objective"]["name"] not in XGBOOST_LOSSES or not np.isnan(fitted.missing):
        return None
    base_score = float(learner["learner_model_param"]["base_score"].strip("[]"))
    if is_linear:
        *weights, bias = learner["gradient_booster"]["model"]["weights"]
        return Terms(base_score + bias, weights=np.array(weights, float))
    return Terms(base_score, forest=forest_of(learner))


# --- Reading the JSON form of an XGBoost model.


def learner_of(booster: Any) -> dict[str, Any]:
    return json.loads(booster.save_raw("json"))["learner"]


def forest_of(learner: dict[str, Any]) -> Forest:
    """XGBoost sums its trees, under dart with a weight for each. A Forest averages them."""
    booster = learner["gradient_booster"]
    trees = booster.get("gbtree", booster)["model"]["trees"]
    weights = booster.get("weight_drop", [1] * len(trees))
    return Forest.join(_tree(tree, weight * len(trees)) for tree, weight in zip(trees, weights, strict=True))


def _tree(stored: dict[str, Any], factor: float) -> Tree:
    """XGBoost goes left on `<`, and a Forest on `<=`."""
    left, right = np.array(stored["left_children"]), np.array(stored["right_children"])
    # Pruning leaves nodes behind that nothing leads to.
    kept = np.unique([0, *left[left >= 0], *right[left >= 0]])
    is_leaf = left[kept] < 0
    numbers = np.array(stored["split_conditions"], np.float32)[kept]
    below = np.nextafter(numbers, np.float32(-np.inf))
    # Just below zero lies a subnormal number, which not every parser keeps apart from zero.
    below[numbers == 0] = -1e-30
    return Tree(
        feature=np.array(stored["split_indices"])[kept],
        threshold=below,
        left=np.where(is_leaf, -1, np.searchsorted(kept, left[kept])),
        right=np.where(is_leaf, -1, np.searchsorted(kept, right[kept])),
        value=numbers.astype(float) * factor,
    )
