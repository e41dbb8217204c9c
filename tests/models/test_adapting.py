import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import ensemble, linear_model
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor
from xgboost import XGBRegressor, XGBRFRegressor

from gee_drought.core.errors import DroughtError
from gee_drought.models import LSTM, Blend, ConvLSTM, SupportVectors, adapting, storage
from gee_drought.models.adapting import fit_estimator, input_shape_of, name_of
from gee_drought.models.base import TreeModel
from gee_drought.models.converting import Terms
from gee_drought.models.search import with_search

NAMES = ["rain", "heat", "cover"]
TREES = {"n_estimators": 4, "random_state": 0}
XGB = {**TREES, "n_jobs": 1}


def make_rows(seed, count=150):
    """A positive target, a feature far from zero, and one of few values that lie on the thresholds."""
    rng = np.random.default_rng(seed)
    rain, heat, cover = rng.normal(size=count), rng.normal(290, 2, count), rng.integers(3, size=count)
    target = 8 + rain - (heat - 290) / 4 + cover * np.abs(rain) + rng.normal(0, 0.3, count)
    return np.column_stack([rain, heat, cover]).astype("f4"), target


INPUTS, TARGET = make_rows(0)
UNSEEN = make_rows(1)[0]


def frame(inputs):
    return pd.DataFrame(inputs.astype(float), columns=NAMES)


def assert_predicts_as(model, estimator, inputs=INPUTS, target=TARGET):
    expected = clone(estimator).fit(frame(inputs), target).predict(frame(UNSEEN))
    found = model.predict(UNSEEN)
    assert found.dtype == np.float32 and model.predict(UNSEEN[:0]).shape == (0,)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


class StopsEarly(XGBRegressor):
    def fit(self, X, y):
        super().fit(X[:100], y[:100], eval_set=[(X[100:], y[100:])], verbose=False)
        assert self.best_iteration + 1 < self.get_booster().num_boosted_rounds()
        return self


class Capped(linear_model.Ridge):
    def predict(self, X):
        return super().predict(X).clip(max=100)


class CappedSupportVectors(SupportVectors):
    def predict(self, X):
        return super().predict(X).clip(max=9)


CONVERTED = [
    DecisionTreeRegressor(random_state=0),
    DecisionTreeRegressor(min_samples_leaf=150),
    ExtraTreeRegressor(max_leaf_nodes=9, random_state=0),
    ensemble.RandomForestRegressor(**TREES),
    ensemble.ExtraTreesRegressor(**TREES),
    ensemble.BaggingRegressor(max_features=2, **TREES),
    ensemble.GradientBoostingRegressor(loss="huber", **TREES),
    ensemble.GradientBoostingRegressor(init="zero", **TREES),
    ensemble.HistGradientBoostingRegressor(max_iter=4),
    ensemble.HistGradientBoostingRegressor(max_iter=4, loss="quantile", quantile=0.2),
    XGBRegressor(**XGB),
    XGBRegressor(**XGB, base_score=3.0, objective="reg:absoluteerror"),
    XGBRegressor(**XGB, booster="dart", rate_drop=0.5),
    XGBRegressor(**XGB, booster="gblinear"),
    XGBRegressor(**XGB, tree_method="exact", gamma=5),
    StopsEarly(n_estimators=50, learning_rate=1, early_stopping_rounds=2, n_jobs=1),
    XGBRFRegressor(**XGB),
    linear_model.LinearRegression(fit_intercept=False),
    linear_model.Ridge(),
    linear_model.ElasticNet(0.1),
    linear_model.BayesianRidge(),
    make_pipeline(linear_model.Lasso(0.1)),
    GridSearchCV(make_pipeline(linear_model.Ridge()), {"ridge__alpha": [1e3, 1]}, cv=2),
    RandomizedSearchCV(DecisionTreeRegressor(random_state=0), {"max_depth": [1, 3]}, n_iter=2, cv=2),
]
LOCAL = [
    KNeighborsRegressor(),
    Capped(),
    CappedSupportVectors(),
    linear_model.PoissonRegressor(solver="newton-cholesky"),
    ensemble.AdaBoostRegressor(**TREES),
    ensemble.BaggingRegressor(linear_model.Ridge(), **TREES),
    ensemble.GradientBoostingRegressor(init=linear_model.Ridge(), **TREES),
    ensemble.HistGradientBoostingRegressor(max_iter=4, loss="poisson"),
    ensemble.HistGradientBoostingRegressor(max_iter=4, categorical_features=["cover"]),
    XGBRegressor(**XGB, objective="reg:gamma"),
    XGBRegressor(**XGB, missing=-999),
    make_pipeline(StandardScaler(), SupportVectors()),
    make_pipeline(make_column_transformer((StandardScaler(), ["cover", "rain"])), linear_model.Ridge()),
]


@pytest.mark.parametrize("estimator", CONVERTED, ids=name_of)
def test_lines_and_trees_are_converted_and_survive_saving(estimator):
    before = set(vars(estimator))
    content = storage.to_bytes(fit_estimator(estimator, INPUTS, TARGET, NAMES))
    model = storage.from_bytes(content, "file")
    assert isinstance(model, TreeModel) and (model.name, model.months, model.patch) == (name_of(estimator), 1, 1)
    assert set(vars(estimator)) == before and storage.to_bytes(model) == content
    assert_predicts_as(model, estimator)


@given(st.integers(0, 10**6), st.sampled_from(CONVERTED[5:15]), st.sampled_from([1e-3, 1, 1e3]))
def test_conversion_holds_for_any_rows_and_unit(seed, estimator, unit):
    inputs, target = make_rows(seed, 60)
    model = fit_estimator(estimator, inputs, target * unit, NAMES)
    assert isinstance(model, TreeModel)
    assert_predicts_as(model, estimator, inputs, target * unit)


@pytest.mark.parametrize("estimator", LOCAL, ids=name_of)
def test_anything_else_predicts_locally_and_cannot_be_saved(estimator):
    model = fit_estimator(estimator, INPUTS, TARGET, NAMES)
    assert not isinstance(model, TreeModel) and json.dumps(model.settings, allow_nan=False)
    assert_predicts_as(model, estimator)
    with pytest.raises(DroughtError, match=f"{type(estimator).__name__}.*only with pickle, which can run code.*blend"):
        storage.to_bytes(model)


def test_a_conversion_that_predicts_otherwise_is_dropped(monkeypatch):
    monkeypatch.setattr(adapting, "terms_of", lambda line: Terms(line.intercept_ + 1e-3, line.coef_))
    assert not isinstance(fit_estimator(linear_model.Ridge(), INPUTS, TARGET, NAMES), TreeModel)


@pytest.mark.filterwarnings("error")
def test_our_model_comes_back_as_it_is_even_from_a_search_among_others():
    ours = SupportVectors(C=3.0)
    among = GridSearchCV(Pipeline([("model", linear_model.Ridge(1e9))]), {"model": [linear_model.Ridge(1e9), ours]})
    for estimator in (ours, make_pipeline(ours), among):
        model = fit_estimator(estimator, INPUTS, TARGET, NAMES)
        assert type(model) is SupportVectors and model is not ours and model.settings["C"] == 3.0
        np.testing.assert_allclose(model.predict(UNSEEN), clone(ours).fit(INPUTS, TARGET).predict(UNSEEN), atol=1e-2)


def test_names_and_reach_look_inside_searches_and_pipelines():
    for estimator, name, reach in [
        (Blend(), "blend", (1, 1)),
        (with_search(ConvLSTM(months=4, patch=5), "cv"), "convlstm", (4, 5)),
        (GridSearchCV(make_pipeline(LSTM()), {"lstm__width": [4, 8]}), "lstm", (6, 1)),
        (GridSearchCV(make_pipeline(StandardScaler(), KNeighborsRegressor()), {}), "KNeighborsRegressor", (1, 1)),
        (make_pipeline(StandardScaler(), Blend()), "Blend", (1, 1)),
    ]:
        assert (name_of(estimator), input_shape_of(estimator)) == (name, reach)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ensemble.RandomForestClassifier(), "RandomForestClassifier is a classifier"),
        (make_pipeline(StandardScaler(), linear_model.LogisticRegression()), "LogisticRegression is a classifier"),
        (linear_model.Ridge, r"Give an instance of it: Ridge\(\)"),
        (GridSearchCV, "Give an instance"),
        ("blend", "the text 'blend'.*Blend()"),
        (None, "not a scikit-learn regressor"),
        (StandardScaler(), "StandardScaler is not a scikit-learn regressor"),
        (linear_model.Ridge(alpha=-1), "Ridge cannot be trained.*Change its parameters.*'alpha'"),
        (KNeighborsRegressor(1000), "KNeighborsRegressor cannot be trained on these 150 rows"),
        (GridSearchCV(linear_model.Ridge(), {"alpha": [1]}, refit=False), "Set refit=True"),
        (ConvLSTM(patch=2), "patch must be odd"),
        (GridSearchCV(LSTM(), {"months": [3, 6]}), "varies months or patch"),
        (RandomizedSearchCV(make_pipeline(ConvLSTM()), [{"convlstm__patch": [3, 5]}]), "varies months or patch"),
        (GridSearchCV(make_pipeline(LSTM()), {"lstm": [LSTM(), Blend()]}), "varies months or patch"),
    ],
)
def test_what_cannot_be_used_is_refused_with_a_remedy(estimator, message):
    with pytest.raises(DroughtError, match=message):
        fit_estimator(estimator, INPUTS, TARGET, NAMES)
