"""How far the maps that were made again have moved, for the next bulletin."""

import numpy as np
import pandas as pd

from gee_drought.maps.issued import IssuedMap, home_of
from gee_drought.maps.timeline import Timeline
from gee_drought.maps.zone_series import MEASURES
from gee_drought.operations.map_series import MapSeries

NOTABLE_POINTS = 5
COLUMNS = ["scale", "month", "zone", "earlier", "now"]


def revisions(series: MapSeries, timeline: Timeline, month: pd.Period) -> pd.DataFrame:
    """The zones whose share in moderate drought or worse has moved notably since the issue before this month's."""
    issued = series.issued([each for each in series.months if each <= month])
    own = issued[month].first_issued
    since = max((each.first_issued for each in issued.values() if each.first_issued < own), default=own)
    tables = []
    for latest in issued.values():
        if (earlier := _as_it_was(series, latest, since)) is not latest:
            scales = sorted(timeline.maps.keys() & earlier.scales & {*latest.scales})
            tables += [_shares(timeline, scale, earlier, latest) for scale in scales]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)
    return table[(table["now"] - table["earlier"]).abs() >= NOTABLE_POINTS]


def _as_it_was(series: MapSeries, issued: IssuedMap, time: str) -> IssuedMap:
    """The version that readers had at that time, or else the first."""
    while issued.about.get("issued", "") > time and (replaced := series.replaced_by(issued)):
        issued = replaced
    return issued


def _shares(timeline: Timeline, scale: int, earlier: IssuedMap, latest: IssuedMap) -> pd.DataFrame:
    maps, month = timeline.maps[scale], latest.month

    def share(issued: IssuedMap) -> np.ndarray:
        home = home_of(timeline.connection, maps.home.grid, maps.about.quantity, {month: issued})
        (sums,) = timeline.by_area.of(home, maps.about.fixed_cuts, [month])
        mapped, moderate = (sums[:, MEASURES.index(name)] for name in ("mapped", "moderate"))
        return 100 * moderate / np.where(mapped > 0, mapped, np.nan)

    zones = list(timeline.region.whole_and_zones)
    return pd.DataFrame(dict(zip(COLUMNS, [scale, str(month), zones, share(earlier), share(latest)], strict=True)))
