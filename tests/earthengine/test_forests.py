"""Tree text, and the classifier that the service makes of it."""

import re

import ee
import numpy as np
import pytest
from engine_data import pixels, put
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from xgboost import XGBRegressor

from gee_drought.core.errors import DroughtError
from gee_drought.core.grid import Grid
from gee_drought.earthengine import classifiers, documents, tasks
from gee_drought.earthengine.classifiers import tree_texts
from gee_drought.models.converting import forest_of, learner_of
from gee_drought.models.forests import from_sklearn

NAMES = ["a", "b_1", "c"]


def on_server(service, trees, rows):
    grid = Grid("EPSG:4326", 0.01, 0, 0, len(rows), 1)
    put(service, "rows", grid, dict(zip(NAMES, rows.T, strict=True)))
    return pixels(service, classifiers.predict(ee.Image("rows"), trees), grid)[0]


def training_rows(count, size=1.0, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, 3))
    return (rows * size).astype("f4"), np.sin(2 * rows[:, 0]) + rows[:, 1] * rows[:, 2] / 2 + rng.normal(0, 0.1, count)


def with_ties(rows, forest):
    """More rows, each with a value on a threshold or one step to either side."""
    inner = np.flatnonzero(forest.left >= 0)[:100]
    extra = np.tile(rows[: len(inner)], (3, 1, 1))
    for step, towards in zip(extra, (-np.inf, forest.threshold[inner], np.inf), strict=True):
        step[np.arange(len(inner)), forest.feature[inner]] = np.nextafter(forest.threshold[inner], np.float32(towards))
    return np.concatenate([rows, *extra])


@pytest.mark.parametrize(
    ("size", "options"),
    [
        (1, {"max_depth": 7}),
        (1, {"max_leaf_nodes": 40}),
        (1, {"min_samples_split": 10**6}),
        (1e-5, {}),
        (1e20, {"max_depth": 4}),
        (1, {"n_estimators": 1}),
    ],
    ids=["depth", "best-first", "one-leaf", "tiny", "huge", "one-tree"],
)
def test_the_classifier_predicts_as_sklearn(service, size, options):
    rows, target = training_rows(400, size)
    fitted = RandomForestRegressor(**{"n_estimators": 8, "random_state": 0, **options}).fit(rows, target)
    forest = from_sklearn(fitted)
    rows = with_ties(rows, forest)
    np.testing.assert_allclose(
        on_server(service, tree_texts(forest, NAMES), rows), fitted.predict(rows), rtol=0, atol=1e-6
    )
    np.testing.assert_allclose(forest.predict(rows), fitted.predict(rows), rtol=0, atol=1e-12)


def test_the_classifier_predicts_as_xgboost_also_on_its_thresholds(service):
    rows, target = training_rows(400)
    rows[:, 2] = rows[:, 2].round()
    fitted = XGBRegressor(n_estimators=20, max_depth=4, base_score=0, n_jobs=1).fit(rows, target)
    forest = forest_of(learner_of(fitted.get_booster()))
    rows = with_ties(rows, forest)
    rows = rows[~((rows != 0) & (np.abs(rows) < 1e-20)).any(axis=1)]
    np.testing.assert_allclose(
        on_server(service, tree_texts(forest, NAMES), rows), fitted.predict(rows), rtol=0, atol=3e-6
    )


def test_a_masked_feature_masks_the_estimate(service):
    rows, target = training_rows(50)
    trees = tree_texts(from_sklearn(RandomForestRegressor(2).fit(rows, target)), NAMES)
    rows[1, 2] = np.nan
    assert np.flatnonzero(np.isnan(on_server(service, trees, rows))).tolist() == [1]


def walk_text(text, row):
    """A reader that shares nothing with the engine's: it follows node numbers."""
    nodes = {int(number): rest for number, rest in re.findall(r"^ *(\d+)\) (.*)$", text, re.MULTILINE)}
    at = 1
    while not nodes[at].endswith("*"):
        name, cut = nodes[2 * at].split()[0].split("<=")
        at = 2 * at + (float(row[NAMES.index(name)]) > float(cut))
    return float(nodes[at].split()[-2])


@given(st.integers(0, 10**6), st.integers(-6, 18), st.integers(2, 30), st.sampled_from([1e-9, 1, 1e9]))
def test_text_holds_any_tree_exactly_and_without_exponents(seed, power, leaves, spread):
    rows, target = training_rows(60, 10.0**power, seed)
    fitted = RandomForestRegressor(2, max_leaf_nodes=leaves, random_state=seed).fit(rows, target * spread)
    for text, tree in zip(tree_texts(from_sklearn(fitted), NAMES), fitted.estimators_, strict=True):
        assert not re.search(r"\d[eE]", text) and text.endswith(" *\n")
        assert [walk_text(text, row) for row in rows] == tree.predict(rows).tolist()


def test_a_name_cannot_break_out_of_tree_text():
    forest = from_sklearn(RandomForestRegressor(1).fit(*training_rows(9)))
    with pytest.raises(ValueError, match="cannot stand in tree text"):
        tree_texts(forest, ["a", "b<=1\n", "c"])


def test_damaged_text_is_noticed(service):
    content = np.random.default_rng(0).bytes(200_000)
    text = documents.encode(content)
    exports = documents.table_exports(f"{service.asset_root}/text", text)
    tasks.require(service, exports)
    tables, store = [exports[0].target], service.transport.store
    assert documents.download(service, tables) == content
    store.put_table(tables[0], ee.FeatureCollection(tables[0]).getInfo()["features"][1:])
    for check in (
        lambda: documents.download(service, tables),
        lambda: documents.check_whole(service, [(tables, len(text))]),
    ):
        with pytest.raises(DroughtError, match="did not come back whole"):
            check()
