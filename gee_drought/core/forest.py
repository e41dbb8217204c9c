"""A forest as plain arrays: the form that is saved, predicted with, and written as tree text."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BLOCK = 256


class Tree(NamedTuple):
    """One value a node, numbered from the tree's own root. A leaf has a negative `left`."""

    feature: NDArray
    threshold: NDArray
    left: NDArray
    right: NDArray
    value: NDArray


@dataclass(frozen=True)
class Forest:
    """Nodes of all trees in one numbering, children after parents. A row goes left if its value is <= the threshold.

    A leaf has `left` -1. Thresholds are float32, as the features are. The prediction is the mean over trees.
    """

    roots: NDArray
    feature: NDArray
    threshold: NDArray
    left: NDArray
    right: NDArray
    value: NDArray

    @classmethod
    def join(cls, trees: Iterable[Tree]) -> "Forest":
        features, thresholds, lefts, rights, values = zip(*trees, strict=True)
        sizes = [len(part) for part in lefts]
        roots = np.cumsum([0, *sizes[:-1]])
        offset, is_leaf = np.repeat(roots, sizes), np.concatenate(lefts) < 0
        exact = np.concatenate(thresholds)
        # The largest float32 that is not above the threshold splits float32 values in the same way.
        threshold = exact.astype(np.float32)
        threshold = np.where(threshold > exact, np.nextafter(threshold, np.float32(-np.inf)), threshold)
        left, right = (
            np.where(is_leaf, -1, np.concatenate(side) + offset).astype(np.int32) for side in (lefts, rights)
        )
        feature = np.where(is_leaf, 0, np.concatenate(features)).astype(np.int32)
        return cls(roots.astype(np.int32), feature, threshold, left, right, np.concatenate(values).astype(np.float64))

    def check(self, columns: int) -> None:
        """The compiled walk trusts its indexes, so a forest from a file is checked first."""
        nodes, inner = len(self.left), self.left >= 0
        arrays = (self.feature, self.threshold, self.right, self.value)
        if any(array.shape != (nodes,) for array in arrays) or not len(self.roots):
            raise ValueError("its tree arrays differ in length")
        children, own = np.concatenate([self.left[inner], self.right[inner]]), np.tile(np.flatnonzero(inner), 2)
        reached = np.sort(np.concatenate([self.roots, children]))
        known = (self.feature >= 0) & (self.feature < columns)
        if (children <= own).any() or not np.array_equal(reached, np.arange(nodes)) or not known.all():
            raise ValueError("its trees are malformed")

    def scaled(self, factor: float) -> "Forest":
        return replace(self, value=self.value * factor)

    @property
    def depth(self) -> int:
        return int(self._walk[-1].max())

    def predict(self, rows: NDArray, threads: int | None = None) -> NDArray:
        rows = np.ascontiguousarray(rows, np.float32)
        threads = min(threads or os.cpu_count() or 1, 1 + len(rows) // (4 * BLOCK))
        walk, mean_of_trees = self._walk, _compiled_walk()
        if threads == 1:
            return mean_of_trees(rows, *walk)
        with ThreadPoolExecutor(threads) as pool:
            parts = pool.map(lambda part: mean_of_trees(part, *walk), np.array_split(rows, threads))
            return np.concatenate(list(parts))

    @cached_property
    def _walk(self) -> tuple[NDArray, ...]:
        """Renumbered level by level so that siblings are neighbours, with each leaf its own child."""
        levels, trees = [self.roots], np.arange(len(self.roots))
        depths = np.zeros(len(trees), np.uint32)
        while (inner := self.left[levels[-1]] >= 0).any():
            parents, trees = levels[-1][inner], np.repeat(trees[inner], 2)
            levels.append(np.stack([self.left[parents], self.right[parents]], axis=1).ravel())
            depths[trees] = len(levels) - 1
        order = np.concatenate(levels)
        renumbered = np.zeros(len(self.left), np.uint32)
        renumbered[order] = np.arange(len(order))
        is_leaf = self.left[order] < 0
        child = np.where(is_leaf, renumbered[order], renumbered[self.left[order]])
        threshold = np.where(is_leaf, np.inf, self.threshold[order]).astype(np.float32)
        return (self.feature[order] * BLOCK).astype(np.uint32), threshold, child, self.value[order], depths


@cache
def _compiled_walk() -> Callable[..., NDArray]:
    """numba is slow to import, and only predicting needs it."""
    import numba

    return numba.njit(nogil=True, cache=True)(_mean_of_trees)


def _mean_of_trees(
    rows: NDArray, offset: NDArray, threshold: NDArray, child: NDArray, value: NDArray, depths: NDArray
) -> NDArray:
    """Walks a block of rows down a tree together, without a branch, so that the steps overlap in the processor."""
    total = np.zeros(len(rows))
    block = np.zeros(rows.shape[1] * BLOCK, np.float32)
    at = np.empty(BLOCK, np.uint32)
    for start in range(0, len(rows), BLOCK):
        size = min(BLOCK, len(rows) - start)
        for row in range(size):
            for column in range(rows.shape[1]):
                block[column * BLOCK + row] = rows[start + row, column]
        sums = total[start : start + size]
        for tree in range(len(depths)):
            first, cut, low = offset[tree], threshold[tree], child[tree]
            for slot in range(np.uint32(size)):
                at[slot] = low + np.uint32(block[first + np.uint32(slot)] > cut)
            for _ in range(1, depths[tree]):
                for slot in range(np.uint32(size)):
                    node = at[slot]
                    at[slot] = child[node] + np.uint32(block[offset[node] + np.uint32(slot)] > threshold[node])
            for slot in range(np.uint32(size)):
                sums[slot] += value[at[slot]]
    return total / len(depths)
