import inspect
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from gee_drought import models
from gee_drought.core.errors import DroughtError
from gee_drought.models import LSTM, Blend, ConvLSTM, RandomForest, SupportVectors, XGBoost, registry, storage

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["rain", "heat"])
TARGET = TABLE["rain"] - TABLE["heat"] / 2
SMALL = {"n_estimators": 3, "second_estimators": 3, "forest_trees": 2, "epochs": 1, "width": 4}
each_model = pytest.mark.parametrize("name", registry.MODELS)


def small(name):
    defaults = registry.record(name).defaults
    return registry.create(name, {key: value for key, value in SMALL.items() if key in defaults})


@pytest.mark.parametrize(
    "model",
    [
        XGBoost(n_estimators=5, learning_rate=0.5, min_child_weight=1, colsample_bytree=1.0),
        models.DFNN(epochs=4, width=16, batch_size=32, learning_rate=0.03),
        SupportVectors(),
    ],
    ids=lambda model: model.name,
)
def test_each_family_passes_sklearns_checks(model):
    check_estimator(model, on_skip=None)


@each_model
def test_parameters_are_keywords_that_are_described_and_survive_cloning(name):
    model = small(name).set_params(random_state=7)
    kind = type(model)
    signature = {key: each.default for key, each in inspect.signature(kind).parameters.items()}
    assert signature == registry.record(name).defaults | {"random_state": 0}
    assert set(signature) <= set(re.findall(r"\w+", kind.__doc__.partition("Parameters")[2]))
    assert getattr(models, kind.__name__) is kind and model.name == name
    assert clone(model).get_params() == model.settings | {"random_state": 7}
    with pytest.raises(NotFittedError):
        model.predict(TABLE)
    with pytest.raises(DroughtError, match="not been trained"):
        storage.to_bytes(model)


def test_a_model_works_in_a_pipeline_inside_a_search():
    pipeline = make_pipeline(StandardScaler(), Blend(n_estimators=3, forest_trees=2))
    found = GridSearchCV(pipeline, {"blend__ridge": [1e6, 1.0]}, cv=2).fit(TABLE, TARGET)
    assert found.best_params_ == {"blend__ridge": 1.0} and found.best_score_ > 0.9


def test_a_sequence_model_is_cross_validated_and_checks_its_inputs():
    sequences = np.random.default_rng(0).normal(size=(200, 3, 2))
    sequences[0, 0] = np.nan
    target = sequences[:, -1, 0]
    model = LSTM(months=3, width=np.int64(8), epochs=8, batch_size=np.int64(20), learning_rate=0.03)
    assert cross_val_score(model, sequences, target, cv=2).min() > 0.7
    assert model.fit(sequences, target).n_features_in_ == 2
    assert model.predict(sequences[:0]).shape == (0,)
    with pytest.raises(ValueError, match="X has 1 features"):
        model.predict(sequences[..., :1])
    with pytest.raises(ValueError, match="NaN in a row's own month"):
        model.fit(sequences[:, ::-1], target)
    with pytest.raises(ValueError, match=r"\(rows, 6, features, 3, 3\).*set months=1 and patch=1"):
        ConvLSTM().fit(TABLE, TARGET)


def test_columns_in_another_order_are_refused():
    with pytest.raises(ValueError, match="same order"):
        SupportVectors().fit(TABLE, TARGET).predict(TABLE[["heat", "rain"]])


@pytest.mark.parametrize(
    "model", [Blend(ridge=-1), XGBoost(n_estimators=2.5), RandomForest(max_features="all"), ConvLSTM(patch=2)], ids=repr
)
def test_a_bad_parameter_is_a_value_error_at_fit(model):
    with pytest.raises(ValueError, match="must be"):
        model.fit(TABLE, TARGET)


@pytest.mark.parametrize("seed", [None, np.random.RandomState(0), np.int64(3)])
def test_parameters_in_sklearns_manner_can_be_saved(seed):
    model = RandomForest(n_estimators=np.int64(2), max_depth=None, max_features="sqrt", random_state=seed)
    loaded = storage.from_bytes(storage.to_bytes(model.fit(TABLE, TARGET)), "file")
    refitted = clone(loaded).fit(TABLE, TARGET)
    np.testing.assert_array_equal(loaded.predict(TABLE.to_numpy()), model.predict(TABLE))
    np.testing.assert_array_equal(refitted.predict(TABLE), model.predict(TABLE))


def test_the_list_of_models_imports_no_learning_library():
    code = """
import sys
from gee_drought.models import registry as known_models
from gee_drought.models import base, storage, base as trees
[known_models.resolve_settings(name, {}) for name in known_models.MODELS]
print({"sklearn", "xgboost", "numba", "torch"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_missing_torch_names_the_extra(monkeypatch):
    def without_torch(name):
        raise ModuleNotFoundError(name="torch")

    monkeypatch.setattr(registry, "import_module", without_torch)
    with pytest.raises(DroughtError, match='cnn needs PyTorch.*"networks" extra'):
        from gee_drought.models import CNN  # noqa: F401
