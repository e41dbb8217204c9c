"""The largest input that is accepted. Past these, a run is refused before the work starts."""

from gee_drought.core.errors import DroughtError

MAX_STATIONS = 50_000
MAX_FILES = 200_000
MAX_COLUMNS = 10_000
HEADER_SEARCH_LINES = 200
MAX_BYTES = 64 * 2**30
MAX_SITES_BYTES = 50 * 2**20
MAX_WORKBOOK_BYTES = 200 * 2**20
MAX_STATION_DAYS = 1_000_000_000
MAX_STATION_MONTHS = 60_000_000
MAX_SCALE_MONTHS = 120
FIRST_YEAR, LAST_YEAR = 1700, 2200


def refuse_above(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise DroughtError(f"{what}: {count:,} is above the limit of {limit:,}. Split the input and run each part.")
