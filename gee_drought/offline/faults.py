"""Telling the engine to fail as the service sometimes does."""

import random
from dataclasses import dataclass, field

from gee_drought.offline.limits import Refusal

REFUSALS = {
    "429": ("Too Many Requests: Request was rejected because the request rate or concurrency limit was exceeded.", 429),
    "500": ("An internal error has occurred.", 500),
    "timeout": ("Computation timed out.", 400),
    "memory": ("User memory limit exceeded.", 400),
    "forbidden": ("Caller does not have required permission to use this project.", 403),
}
DROPPED = "dropped"
"""The request is carried out and its reply is lost."""
ANY_REQUEST, COMPUTING = ("429", "500", DROPPED), ("timeout", "memory")


@dataclass
class Faults:
    rate: float = 0.0
    """The share of requests that fail at random."""
    chance: random.Random = field(default_factory=lambda: random.Random(0))
    queued: list[tuple[str, str]] = field(default_factory=list)
    """A fault and part of a method's path. Each strikes the next request that matches, once."""
    task_errors: list[str] = field(default_factory=list)
    """The reasons with which the next tasks fail."""
    denied: list[str] = field(default_factory=list)
    """The permissions that the caller is said to lack."""

    def draw(self, path: str) -> str | None:
        for entry in self.queued:
            if entry[1] in path:
                self.queued.remove(entry)
                return entry[0]
        if self.chance.random() < self.rate:
            return self.chance.choice(ANY_REQUEST + (COMPUTING if ":compute" in path else ()))
        return None

    def before_task(self) -> None:
        if self.task_errors:
            raise Refusal(self.task_errors.pop(0))
