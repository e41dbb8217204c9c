"""How the service refuses a request: its limits, its errors, and the faults that the engine can be told to have."""

import math
import random
from dataclasses import dataclass, field

REQUEST_BYTES = 10_485_760
REPLY_BYTES = 50_331_648
GRID_SIDE = 32_768
BANDS = 1024
STACKED_BANDS = 5000
ELEMENTS = 5000
REGION_VALUES = 1_048_576
VALUE_BYTES = 100 * 2**20
TABLE_STRING = 100_000
TABLE_COLUMNS = 1000
QUEUED_TASKS = 3000
TASKS_AT_ONCE = 2
EXPORT_PIXELS = 10**8
RESOLUTION_INPUTS = 65_536
PROPERTY_BYTES = 1024
ID_PART_CHARACTERS = 100
TILE_BYTES = 80 * 2**20
REPROJECTED_PIXELS = 2**26
TILE_SIDE = 256
# Unpublished. Users' errors show tiles of 851,968 pixels.
REDUCTION_TILE_SIDE = 1024
MAX_TILE_SCALE = 16
UNPARSED_CODES = ("EPSG:6933",)
# The service's memory limit is unpublished. This one only protects the machine that the engine runs on.
CELLS_AT_ONCE = 30_000_000


class Refusal(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def unsupported(what: str) -> Refusal:
    return Refusal(f"The offline engine does not implement {what}.")


# --- Telling the engine to fail as the service sometimes does.

REFUSALS = {
    "429": ("Too Many Requests: Request was rejected because the request rate or concurrency limit was exceeded.", 429),
    "500": ("An internal error has occurred.", 500),
    "timeout": ("Computation timed out.", 400),
    "memory": ("User memory limit exceeded.", 400),
    "capacity": ("Earth Engine memory capacity exceeded.", 503),
    "crowded": ("Too many concurrent aggregations.", 400),
    "value": ("Computed value too large.", 400),
    "object": ("Object too large (134217728 bytes).", 400),
    "tile": (
        "Output of image computation is too large (20 bands for 851968 pixels = 126.8 MiB > 80.0 MiB). "
        "If this is a reduction, try specifying a larger 'tileScale' parameter.",
        400,
    ),
    "reprojection": ("Reprojection output too large (9818x8284 pixels).", 400),
    "forbidden": ("Caller does not have required permission to use this project.", 403),
}
TASK_OUT_OF_MEMORY = "Execution failed; out of memory."
"""A task's words for "capacity"."""
OVER_QUOTA = {"x-earth-engine-quota-status": "parallelism_restricted=true"}
DROPPED = "dropped"
"""The request is carried out and its reply is lost."""
ANY_REQUEST = ("429", "500", DROPPED)
COMPUTING = ("timeout", "memory", "capacity", "crowded", "value", "object", "tile", "reprojection")
COMPUTING_SHARE = 0.4


@dataclass
class Faults:
    rate: float = 0.0
    """The share of requests that fail at random. A task meets those of their faults that come from computing."""
    chance: random.Random = field(default_factory=lambda: random.Random(0))
    queued: list[tuple[str, str]] = field(default_factory=list)
    """A fault and part of a method's path. Each strikes the next request that matches, once."""
    task_errors: list[str] = field(default_factory=list)
    """The reasons with which the next tasks fail."""
    denied: list[str] = field(default_factory=list)
    """The permissions that the caller is said to lack."""
    is_over_quota: bool = False
    most_calls: float = math.inf
    """The size of a graph with its mapped functions unrolled. The service has a limit, which it does not publish."""

    def draw(self, path: str) -> str | None:
        for entry in self.queued:
            if entry[1] in path:
                self.queued.remove(entry)
                return entry[0]
        if self.chance.random() < self.rate:
            return self._any_fault(is_computing=":compute" in path)
        return None

    def before_task(self) -> None:
        if self.task_errors:
            raise Refusal(self.task_errors.pop(0))
        if self.chance.random() < self.rate and (fault := self._any_fault(is_computing=True)) in COMPUTING:
            raise Refusal(*REFUSALS[fault])

    def _any_fault(self, is_computing: bool) -> str:
        is_too_heavy = is_computing and self.chance.random() < COMPUTING_SHARE
        return self.chance.choice(COMPUTING if is_too_heavy else ANY_REQUEST)
