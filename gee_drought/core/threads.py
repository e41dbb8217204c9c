"""Using all the processor's cores for work that NumPy, scikit-learn or XGBoost do outside Python's lock."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar

import joblib
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread holds the arrays of one piece of work, and beyond so many they mostly wait for Python's lock.
MOST_THREADS = 5


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """As `map`. The results come in order, and do not depend on the number of cores."""
    threads = joblib.Parallel(
        max(min(len(items), _cores(), MOST_THREADS), 1), require="sharedmem", return_as="generator"
    )
    # Libraries swap the filters of warnings in and out, which threads would leave in disorder.
    with warnings.catch_warnings(), threadpool_limits(1, "blas"):
        yield from threads(map(joblib.delayed(work), items))


@cache
def _cores() -> int:
    """Those that this process may use, which in a container are fewer than the machine's."""
    return int(joblib.cpu_count())
