"""Using the processor's cores for work that NumPy, scikit-learn or XGBoost do outside Python's lock."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread holds the arrays of one piece of work, and more than five would mostly wait for Python's lock.
THREADS = min(os.cpu_count() or 1, 5)


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`. The results come in order, and do not depend on the number of cores."""
    # Libraries swap the filters of warnings in and out, which threads would leave in disorder.
    with warnings.catch_warnings(), threadpool_limits(1, "blas"), ThreadPoolExecutor(THREADS) as pool:
        yield from pool.map(work, items)
