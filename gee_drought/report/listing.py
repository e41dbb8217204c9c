"""A table as a bulletin shows it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gee_drought.earthengine.region import WHOLE_REGION
from gee_drought.report.situation import as_text
from gee_drought.report.wording import Wording


class Listing(NamedTuple):
    headings: list[str]
    rows: list[tuple[str, ...]]
    left_out: int
    """How many more zones or stations the CSV file has."""

    @classmethod
    def of(cls, columns: Mapping[str, Iterable[str]], say: Wording, left_out: int = 0) -> "Listing":
        """`columns` are by the key of their heading."""
        return cls(list(map(say, columns)), list(zip(*columns.values(), strict=True)), left_out)


def zone_name(say: Wording, zone: str) -> str:
    return say("whole_region") if zone == WHOLE_REGION else as_text(zone)
