"""Locally trained trees as Earth Engine classifiers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import ee
import numpy as np

from gee_drought.core.forest import Forest
from gee_drought.earthengine.documents import joined

# --- Trees in the text layout that ee.Classifier.decisionTreeEnsemble reads (that of R's rpart).

HEADER = "n= 1\nnode), split, n, loss, yval, (yprob)\n* denotes terminal node\n1) root 1 0 0 \n"
# Node numbers double at each level. The service is known to take them up to this depth.
MAX_DEPTH = 51
BAND_NAME = re.compile("[A-Za-z][A-Za-z0-9_]*")


def tree_texts(forest: Forest, names: Sequence[str]) -> list[str]:
    """One text a tree, with every digit of each threshold and leaf."""
    for name in names:
        if not BAND_NAME.fullmatch(name):
            raise ValueError(f"{name!r} cannot stand in tree text: use letters, digits and underscores")
    is_leaf = forest.left < 0
    numbers = _plain(np.where(is_leaf, forest.value, forest.threshold))
    left, right, feature = forest.left.tolist(), forest.right.tolist(), forest.feature.tolist()
    endings = [
        f" 1 0 {number} *\n" if leaf else " 1 0 0 \n" for leaf, number in zip(is_leaf.tolist(), numbers, strict=True)
    ]
    texts = []
    for root in forest.roots.tolist():
        if left[root] < 0:
            # That a tree may be a bare root is unconfirmed, so it gets a split with equal sides.
            texts.append(f"{HEADER} 2) {names[0]}<=0{endings[root]} 3) {names[0]}>0{endings[root]}")
            continue
        lines = [HEADER]
        pending = [(root, 1, "", "")]
        while pending:
            node, number, indent, line = pending.pop()
            lines.append(line)
            low = left[node]
            if low >= 0:
                high, name, cut = right[node], names[feature[node]], numbers[node]
                indent, number = indent + " ", 2 * number
                pending.append((high, number + 1, indent, f"{indent}{number + 1}) {name}>{cut}{endings[high]}"))
                pending.append((low, number, indent, f"{indent}{number}) {name}<={cut}{endings[low]}"))
        texts.append("".join(lines))
    return texts


def _plain(values: np.ndarray) -> list[str]:
    """Shortest exact decimals. Whether the service reads an exponent is unconfirmed."""
    texts = list(map(repr, values.tolist()))
    for index in np.flatnonzero((np.abs(values) < 1e-4) | (np.abs(values) >= 1e16)).tolist():
        texts[index] = np.format_float_positional(values[index], trim="0")
    return texts


# --- Storing that text in tables, and predicting with it.

RUNNING_ESTIMATE = "running_estimate"
# Stored text has no line breaks, whose survival in a table is unconfirmed.
LINE_END, TREE_END = "#", "@"


def storable(trees: Sequence[str]) -> str:
    return TREE_END.join(trees).replace("\n", LINE_END)


def split_trees(text: ee.String) -> ee.List:
    return text.replace(LINE_END, "\n", "g").split(TREE_END)


def stored_trees(tables: list[str]) -> ee.List:
    return split_trees(joined(tables))


def predict(image: ee.Image, trees: Sequence[str] | ee.List) -> ee.Image:
    """The mean of the trees, masked where any band is. How `classify` treats a masked band is unconfirmed."""
    classifier = ee.Classifier.decisionTreeEnsemble(trees).setOutputMode("REGRESSION")
    return image.unmask(0, False).toFloat().classify(classifier).toFloat().updateMask(_is_complete(image))


def _is_complete(image: ee.Image) -> ee.Image:
    return image.mask().gt(0).reduce(ee.Reducer.min())


@dataclass(frozen=True)
class ServerModel:
    """A line plus forests. Each forest may also split on the estimate so far."""

    features: Sequence[str]
    weights: Sequence[float]
    intercept: float
    forests: Sequence[Sequence[str] | ee.List]

    def estimate(self, image: ee.Image) -> ee.Image:
        inputs = image.select(list(self.features))
        terms = inputs.toDouble().multiply(ee.Image.constant(list(self.weights))).unmask(0, False)
        estimate = terms.reduce(ee.Reducer.sum()).add(self.intercept).updateMask(_is_complete(inputs))
        for trees in self.forests:
            estimate = estimate.add(predict(inputs.addBands(estimate.toFloat().rename(RUNNING_ESTIMATE)), trees))
        return estimate.toFloat().rename("estimate")
