"""Room on Python's stack for the deep recursion in which a graph is serialised or evaluated."""

from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")

FRAME_SLOTS = 2**16


def with_room(work: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
    """The same as calling `work`, but faster if it recurses deeply.

    CPython gets its stack from the system in chunks of 16 kB, and gives one back as soon as it is empty. A walk over a
    graph does both thousands of times. This function's frame is so large that it gets a chunk with as much to spare.
    """
    return work(*arguments, **options)


with_room.__code__ = with_room.__code__.replace(co_stacksize=FRAME_SLOTS)
