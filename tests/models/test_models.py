import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load, save
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVR

from gee_drought import models
from gee_drought.core.errors import DroughtError
from gee_drought.models import registry, search, storage
from gee_drought.models.adapting import fit_estimator, name_of
from gee_drought.models.base import assemble, patch_cells
from gee_drought.models.forests import from_sklearn
from gee_drought.models.networks import PeepholeConvLSTM
from gee_drought.study import recipes

FOREST = {"n_estimators": 25, "min_samples_leaf": 5, "max_features": 1.0}
NETWORK = {"epochs": 15, "batch_size": 64, "learning_rate": 0.01}
QUICK = {
    "random-forest": FOREST,
    "bias-corrected-forest": {**FOREST, "second_estimators": 25},
    "blend": {"n_estimators": 30, "forest_trees": 8},
}
QUICK |= {"dfnn": NETWORK} | {name: {**NETWORK, "months": 3} for name in ("cnn", "lstm", "convlstm")}
CUBE = np.random.default_rng(0).normal(size=(1200, 3, 2, 3, 3)).astype("f4")
OWN = CUBE[:, -1, :, 1, 1]
TRAIN, TEST = slice(900), slice(900, None)
each_model = pytest.mark.parametrize("name", registry.LEARNERS)


def fitted(name, target, seed=0):
    model = registry.create(name, QUICK.get(name), seed)
    inputs = CUBE if model.patch > 1 else CUBE[..., 1, 1] if model.months > 1 else OWN
    return model.fit(inputs[TRAIN], target[TRAIN]), inputs[TEST]


def held_out_r2(name, target):
    model, inputs = fitted(name, target)
    return r2_score(target[TEST], model.predict(inputs))


@each_model
def test_it_learns_is_seeded_and_survives_saving(name):
    target = OWN[:, 0] + np.abs(OWN[:, 1]) / 2
    (model, inputs), (again, _) = fitted(name, target), fitted(name, target)
    assert r2_score(target[TEST], model.predict(inputs)) > 0.8
    assert storage.to_bytes(model) == storage.to_bytes(again)
    np.testing.assert_array_equal(
        storage.from_bytes(storage.to_bytes(model), "file").predict(inputs), model.predict(inputs)
    )


@each_model
def test_shuffled_targets_score_nothing(name):
    assert held_out_r2(name, np.random.default_rng(1).permutation(OWN[:, 0])) < 0.02


@pytest.mark.parametrize("name", ["cnn", "lstm", "convlstm"])
def test_sequence_models_learn_a_lag_that_one_month_cannot_show(name):
    lagged = CUBE[:, 0, 0, 1, 1]
    assert held_out_r2(name, lagged) > 0.8 > 0.05 > held_out_r2("dfnn", lagged)


def test_convlstm_learns_a_neighbour_that_one_pixel_cannot_show():
    neighbour = CUBE[:, -1, 1, 0, 2]
    assert held_out_r2("convlstm", neighbour) > 0.8 > 0.05 > held_out_r2("lstm", neighbour)


def test_dfnn_learns_a_product_that_no_line_can():
    assert held_out_r2("dfnn", OWN[:, 0] * OWN[:, 1]) > 0.8


def test_the_convlstm_cell_follows_the_peephole_equations():
    """On one pixel a convolution is its centre tap, so the cell can be followed with matrices."""
    torch.manual_seed(0)
    cell = PeepholeConvLSTM(2, 3, 1).requires_grad_(False)
    cell.peepholes.normal_()
    w_x, w_h = (layer.weight.numpy()[..., 1, 1].reshape(4, 3, -1) for layer in (cell.from_input, cell.from_hidden))
    bias, w_c, sigmoid = (
        cell.from_input.bias.numpy().reshape(4, 3),
        cell.peepholes.numpy()[..., 0, 0],
        lambda z: 1 / (1 + np.exp(-z)),
    )
    hidden = state = np.zeros(3)
    for x in CUBE[0, :, :, 0, 0]:
        i, f, c, o = w_x @ x + w_h @ hidden + bias
        state = sigmoid(f + w_c[1] * state) * state + sigmoid(i + w_c[0] * state) * np.tanh(c)
        hidden = sigmoid(o + w_c[2] * state) * np.tanh(state)
    np.testing.assert_allclose(cell(torch.tensor(CUBE[:1, :, :, :1, :1])).ravel(), hidden, atol=1e-6)


def test_bias_correction_widens_estimates_without_a_leaks_gain():
    target = OWN[:, 0] + np.random.default_rng(2).normal(0, 0.7, len(OWN))
    assert abs(held_out_r2("bias-corrected-forest", target) - held_out_r2("random-forest", target)) < 0.05
    spreads = [
        registry.create(name, {"n_estimators": 30, "max_depth": 2}).fit(OWN, OWN.sum(axis=1)).predict(OWN).std()
        for name in ("random-forest", "bias-corrected-forest")
    ]
    assert spreads[0] < spreads[1] < OWN.sum(axis=1).std()


def test_svm_predicts_as_sklearn():
    scaled = (OWN - OWN.mean(axis=0)) / OWN.std(axis=0)
    expected = SVR(C=0.5, epsilon=0.3).fit(scaled, OWN[:, 0]).predict(scaled)
    np.testing.assert_allclose(registry.create("svm").fit(OWN, OWN[:, 0]).predict(OWN), expected, atol=2e-3)


@given(st.integers(0, 10**6), st.integers(1, 1500), st.sampled_from([1, 3, None]))
def test_the_compiled_walk_equals_sklearn_for_any_number_of_rows(seed, count, depth):
    rows = np.random.default_rng(seed).integers(5, size=(count, 3)).astype("f4") / 2
    forest = RandomForestRegressor(3, max_depth=depth, random_state=seed).fit(rows.round(), rows @ [1, -2, 0.5])
    np.testing.assert_allclose(from_sklearn(forest).predict(rows), forest.predict(rows), atol=1e-12)


@pytest.mark.parametrize("how", ["cv", "oob"])
def test_a_search_finds_the_setting_that_the_signal_needs(how):
    """Only small leaves can follow so fine a wave."""
    searching = search.with_search(models.RandomForest(n_estimators=15), how)
    model = fit_estimator(searching, OWN[:400], np.sin(8 * OWN[:400, 0]), ["a", "b"])
    assert type(model) is models.RandomForest and name_of(searching) == "random-forest"
    assert (model.settings["min_samples_leaf"], model.settings["max_features"]) == (5, 1.0)


def test_inputs_keep_months_and_neighbours_in_place():
    cube = np.arange(4 * 5 * 5 * 2.0).reshape(4, 5, 5, 2)
    cube[:, 1, 2] = np.nan
    inputs = assemble(cube.reshape(4, 25, 2), np.array([3]), patch_cells(np.array([[2, 3]]), 3) @ (5, 1), 2)
    expected = cube[2:, 1:4, 2:5].copy()
    expected[:, 0, 0] = expected[:, 1, 1]
    np.testing.assert_array_equal(inputs[0], expected.transpose(0, 3, 1, 2))


@pytest.mark.parametrize("recipe", recipes.names()[1:])
def test_published_settings_can_be_trained_with(recipe):
    for name, settings in recipes.load(recipe).published.items():
        brief = {key: 2 for key in ("n_estimators", "second_estimators", "epochs") if key in settings}
        model = registry.create(name, settings | brief)
        inputs = np.random.default_rng(0).normal(size=(30, model.months, 6, model.patch, model.patch))
        inputs = inputs if model.patch > 1 else inputs.squeeze()
        assert model.fit(inputs, OWN[:30, 0]).predict(inputs).shape == (30,)


def test_damaged_and_newer_files_are_refused():
    content = storage.to_bytes(fitted("random-forest", OWN[:, 0])[0])
    arrays = load(content)
    newer = arrays | {
        "about": np.frombuffer(arrays["about"].tobytes().replace(b'"format": 1', b'"format": 2'), np.uint8)
    }
    astray = arrays | {"0.left": arrays["0.left"] * 1000}
    for bad, message in (
        (content[:-9], "not a whole"),
        (b"\x80\x04N.", "not a whole"),
        (save(astray), "malformed"),
        (save(newer), "version 2"),
    ):
        with pytest.raises(DroughtError, match=f"model.safetensors.*{message}"):
            storage.from_bytes(bad, "model.safetensors")


def test_bad_settings_get_a_message():
    with pytest.raises(DroughtError, match="Did you mean 'max_depth'"):
        registry.create("xgboost", {"maxdepth": 3})
    with pytest.raises(DroughtError, match="epochs must be a whole number from 1"):
        registry.create("lstm", {"epochs": 0})
    with pytest.raises(DroughtError, match=r"Change its parameters.*max_features"):
        fit_estimator(registry.create("random-forest", {"max_features": 7.5}), OWN, OWN[:, 0], ["a", "b"])
    with pytest.raises(DroughtError, match='Only forests.*For blend, use search = "cv"'):
        search.with_search(models.Blend(), "oob")
    with pytest.raises(DroughtError, match="no settings to try for SVR"):
        search.with_search(SVR(), "cv")


def test_a_grid_searchs_outcome_is_each_candidates_error_on_the_blocks_it_did_not_see():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(103, 2))
    target = inputs[:, 0] + rng.normal(0, 0.3, 103)
    model = registry.create("svm")
    tried = search.outcome(search.with_search(model, "cv", {"C": [0.001, 1.0]}).fit(inputs, target), 103)
    estimate = cross_val_predict(model.set_params(C=1.0), inputs, target, cv=5)
    assert tried["won"].tolist() == [False, True]
    assert tried["rmse"][1] == pytest.approx(np.sqrt(np.mean((estimate - target) ** 2)))


def test_dropping_inputs_makes_a_network_share_its_weight_between_twin_features():
    signal = np.random.default_rng(0).normal(size=400)
    twins, one_only = np.column_stack([signal, signal]), np.column_stack([signal, 0 * signal])

    def kept_with_one_twin(share):
        settings = {"epochs": 15, "batch_size": 50, "patience": 0, "dropout": 0.0, "input_dropout": share}
        model = registry.create("dfnn", settings).fit(twins, signal)
        return model.predict(one_only).std() / model.predict(twins).std()

    assert kept_with_one_twin(0.4) > kept_with_one_twin(0.0) + 0.1
