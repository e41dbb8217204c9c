"""Tree text, read as strictly as the service is known to read it, and applied to pixels."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.registry import function
from gee_drought.offline.space import Cells
from gee_drought.offline.values import FLOAT, Band, Image, Pixels, Raster

CALLER = "Classifier.decisionTreeEnsemble"
HEADER = re.compile(r"n= \d+|node\), split, .*|\* denotes terminal node|\s*")
ROWS_AT_ONCE = 128
DECIMAL = r"-?\d+(?:\.\d+)?"
NODE = re.compile(rf"\s*(\d+)\) (?:root|(\w+) ?(<=|>) ?({DECIMAL})) \d+ {DECIMAL} ({DECIMAL})( \*)? ?", re.ASCII)


@dataclass(frozen=True)
class Classifier:
    """Nodes in the order of their lines."""

    bands: tuple[str, ...]
    roots: NDArray
    depths: NDArray
    """By tree."""
    band: NDArray
    number: NDArray
    """A threshold, or a leaf's value."""
    children: NDArray
    """Each node's high child and then its low one. A leaf is both of its own."""
    mode: str = "CLASSIFICATION"


@function(CALLER)
def ensemble(treeStrings: list[str]) -> Classifier:
    return _parse(tuple(treeStrings))


@lru_cache(maxsize=12)
def _parse(texts: tuple[str, ...]) -> Classifier:
    names: dict[str, int] = {}
    roots: list[int] = []
    depths: list[int] = []
    band: list[int] = []
    number: list[float] = []
    children: list[int] = []
    for text in texts:
        expected: list[tuple[int, int]] = []
        for line_number, line in enumerate(text.split("\n")[:-1], 1):
            match = NODE.fullmatch(line)
            if not match:
                if HEADER.fullmatch(line):
                    continue
                raise Refusal(f"{CALLER}: Error parsing line {line_number}: {line.strip()[:80]}")
            found, name, sign, cut, value, is_leaf = match.groups()
            wanted, parent = expected.pop() if expected else (1, -1)
            if int(found) != wanted:
                raise Refusal(f"{CALLER}: Error parsing line {line_number}: expected {wanted}, got {found}.")
            node = len(band)
            if parent < 0:
                if is_leaf:
                    raise unsupported("a tree that is only a root, which is unconfirmed")
                roots.append(node)
                depths.append(0)
            elif wanted % 2 == 0 and sign == "<=":
                band[parent], number[parent] = names.setdefault(name, len(names)), float(cut)
                children[2 * parent + 1] = node
            elif wanted % 2 and (sign, names.get(name), float(cut)) == (">", band[parent], number[parent]):
                children[2 * parent] = node
                depths[-1] = max(depths[-1], wanted.bit_length() - 1)
            else:
                raise Refusal(f"{CALLER}: Error parsing line {line_number}: the split does not match its sibling.")
            if not is_leaf:
                expected += [(2 * wanted + 1, node), (2 * wanted, node)]
            band.append(0)
            number.append(float(value))
            children += [node, node]
        if expected or not text.endswith("\n") or not roots:
            raise Refusal(f"{CALLER}: Error parsing tree: unexpected end of input.")
    # Unsigned, so that the compiled walk need not allow for an index that counts from the end.
    indexes = partial(np.array, dtype=np.uint32)
    return Classifier(tuple(names), indexes(roots), indexes(depths), indexes(band), np.array(number), indexes(children))


@function("Classifier.setOutputMode")
def set_output_mode(classifier: Classifier, mode: str) -> Classifier:
    return replace(classifier, mode=mode)


@function("Image.classify")
def classify(image: Image, classifier: Classifier) -> Image:
    if classifier.mode != "REGRESSION":
        raise unsupported(f"the output mode {classifier.mode}")
    by_name = {band.name: band for band in image.bands}
    for name in classifier.bands:
        if name not in by_name:
            raise Refusal(f"Image.classify: Property '{name}' of feature is missing.")
    inputs = [by_name[name] for name in classifier.bands]

    def compute(cells: Cells) -> Raster:
        values, masks = zip(*(band.pixels.full(cells) for band in inputs), strict=True)
        if not np.all(masks):
            raise unsupported("Image.classify on masked pixels, where the service's answer is unconfirmed")
        trees = classifier.roots, classifier.depths, classifier.band, classifier.number, classifier.children
        means = _compiled_walk()(np.stack(values, axis=1), *trees)
        return means.astype(np.float32).astype(float), 1.0

    return image.computed([Band("classification", FLOAT, Pixels(compute, costly=True), inputs[0].projection)])


@cache
def _compiled_walk() -> Callable[..., NDArray]:
    """numba is slow to import, and only classifying needs it."""
    import numba

    return numba.njit(cache=True)(_walk)


def _walk(rows: NDArray, roots: NDArray, depths: NDArray, band: NDArray, number: NDArray, children: NDArray) -> NDArray:
    """Rows go down a tree side by side and without a branch, which the processor could not foresee."""
    total = np.zeros(len(rows))
    for start in range(0, len(rows), ROWS_AT_ONCE):
        block, sums = rows[start : start + ROWS_AT_ONCE], total[start : start + ROWS_AT_ONCE]
        nodes = np.empty(len(block), np.uint32)
        for tree in range(len(roots)):
            nodes[:] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(block)):
                    node = nodes[row]
                    is_low = block[row, band[node]] <= number[node]
                    nodes[row] = children[node + node + np.uint32(is_low)]
            for row in range(len(block)):
                sums[row] += number[nodes[row]]
    return total / len(roots)
