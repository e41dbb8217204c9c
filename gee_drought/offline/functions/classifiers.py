"""Tree text, read as strictly as the service is known to read it, and applied to pixels."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.registry import function
from gee_drought.offline.space import Cells
from gee_drought.offline.values import FLOAT, Band, Image, Pixels, Raster

CALLER = "Classifier.decisionTreeEnsemble"
HEADER = re.compile(r"n= \d+|node\), split, .*|\* denotes terminal node|\s*")
DECIMAL = r"-?\d+(?:\.\d+)?"
NODE = re.compile(rf"\s*(\d+)\) (?:root|(\w+) ?(<=|>) ?({DECIMAL})) \d+ {DECIMAL} ({DECIMAL})( \*)? ?", re.ASCII)


@dataclass(frozen=True)
class Classifier:
    """Nodes in the order of their lines, so a node's low child is the next one."""

    bands: tuple[str, ...]
    roots: NDArray
    band: NDArray
    number: NDArray
    """A threshold, or a leaf's value."""
    high: NDArray
    """The other child, or -1 at a leaf."""
    mode: str = "CLASSIFICATION"


@function(CALLER)
def ensemble(treeStrings: list[str]) -> Classifier:
    return _parse(tuple(treeStrings))


@lru_cache(maxsize=12)
def _parse(texts: tuple[str, ...]) -> Classifier:
    names: dict[str, int] = {}
    roots: list[int] = []
    band: list[int] = []
    number: list[float] = []
    high: list[int] = []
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
            if parent < 0:
                if is_leaf:
                    raise unsupported("a tree that is only a root, which is unconfirmed")
                roots.append(len(high))
            elif wanted % 2 == 0 and sign == "<=":
                band[parent], number[parent] = names.setdefault(name, len(names)), float(cut)
            elif wanted % 2 and (sign, names.get(name), float(cut)) == (">", band[parent], number[parent]):
                high[parent] = len(high)
            else:
                raise Refusal(f"{CALLER}: Error parsing line {line_number}: the split does not match its sibling.")
            if not is_leaf:
                expected += [(2 * wanted + 1, len(high)), (2 * wanted, len(high))]
            band.append(0)
            number.append(float(value))
            high.append(-1)
        if expected or not text.endswith("\n") or not roots:
            raise Refusal(f"{CALLER}: Error parsing tree: unexpected end of input.")
    return Classifier(tuple(names), np.array(roots), np.array(band), np.array(number), np.array(high))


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
        walk = _compiled_walk()
        means = walk(np.stack(values, axis=1), classifier.roots, classifier.band, classifier.number, classifier.high)
        return means.astype(np.float32).astype(float), 1.0

    return image.computed([Band("classification", FLOAT, Pixels(compute, costly=True), inputs[0].projection)])


@cache
def _compiled_walk() -> Callable[..., NDArray]:
    """numba is slow to import, and only classifying needs it."""
    import numba

    return numba.njit(cache=True)(_walk)


def _walk(rows: NDArray, roots: NDArray, band: NDArray, number: NDArray, high: NDArray) -> NDArray:
    total = np.zeros(len(rows))
    for start in range(0, len(rows), 1024):
        for root in roots:
            for row in range(start, min(start + 1024, len(rows))):
                node = root
                while high[node] >= 0:
                    node = node + 1 if rows[row, band[node]] <= number[node] else high[node]
                total[row] += number[node]
    return total / len(roots)
