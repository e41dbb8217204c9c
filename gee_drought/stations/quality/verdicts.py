"""What the screening found at the stations, as its table, as notices, and as evidence about the sources."""

import numpy as np
import pandas as pd

from gee_drought.core import verdicts
from gee_drought.core.errors import list_stations
from gee_drought.core.months import Months
from gee_drought.core.verdicts import MISSING, SET_ASIDE, SOUND, STATION, StationWeather, rain_departure
from gee_drought.stations.quality.gaps import by_month
from gee_drought.stations.quality.network import NO_RECORDS, CheckedRecords, measured
from gee_drought.stations.quality.screening import CHECKED
from gee_drought.stations.quality.values import EXTREME

SUSPECTED = 2


def table(stations: CheckedRecords, months: Months) -> pd.DataFrame:
    """The spells of each station and measured variable."""
    first, last, suspects = str(months.first), str(months.last), doubts(stations, months)
    parts = [suspects.assign(first=suspects["first"].clip(lower=first), last=suspects["last"].clip(upper=last))]
    observed = measured(stations)
    for name in (name for name in CHECKED if name in observed):
        is_measured = observed[name].notna()
        is_measured = is_measured.loc[:, is_measured.any()].reindex(months.index, fill_value=False)
        states = is_measured.astype(np.int8)
        for spell in suspects[suspects["variable"] == name].itertuples():
            if spell.input in states:
                states.loc[spell.first : spell.last, spell.input] = SUSPECTED
        parts.append(_unsuspected_spells(states, name))
    unused = stations.excluded[stations.excluded["reason"] != NO_RECORDS].rename(columns={"station_id": "input"})
    parts.append(unused.assign(kind=STATION, variable="precip_mm", first=first, last=last, state=SET_ASIDE))
    spells = verdicts.joined(parts)[verdicts.SPELL_COLUMNS]
    return spells.sort_values(["input", "variable", "first"], ignore_index=True)


def doubts(stations: CheckedRecords, months: Months) -> pd.DataFrame:
    """The usable stations' spells that are doubted or set aside, and that reach into these months."""
    return verdicts.reaching(stations.suspects[stations.suspects["input"].isin(stations.sites.index)], months)


def notices(stations: CheckedRecords) -> list[str]:
    """About the whole record: its doubts, and what was kept although it looks odd."""
    months = stations.monthly["precip_mm"].index
    kept = stations.quality[(stations.quality["action"] == "kept") & (stations.quality["reason"] != EXTREME)]
    notes = [f"Used as they are:\n{list_stations(kept[['station_id', 'reason']].to_numpy())}"] if len(kept) else []
    return [*verdicts.describe(doubts(stations, Months(months[0], months[-1]))), *notes]


def weather(stations: CheckedRecords) -> StationWeather:
    observed = measured(stations)
    rain, normal = observed["precip_mm"], by_month(stations.normals["precip_mm"], observed["precip_mm"])
    # The mean has no normal where it was made from the two extremes.
    names = [name for name in CHECKED[1:] if name in stations.normals and name in stations.monthly]
    anomalies = [observed[name] - by_month(stations.normals[name], observed[name]) for name in names]
    temperature = pd.concat([rain * np.nan, *anomalies]).groupby(level=0).mean()
    return StationWeather(stations.sites[["lon", "lat"]], rain_departure(rain, normal), temperature)


def _unsuspected_spells(states: pd.DataFrame, variable: str) -> pd.DataFrame:
    """From month x station, which holds 0 for a gap, 1 for a value, or SUSPECTED."""
    codes, months = states.to_numpy().T, states.index.astype(str)
    edge = np.full((len(codes), 1), -1)
    station, first = np.nonzero(np.diff(codes, prepend=edge))
    _, last = np.nonzero(np.diff(codes, append=edge))
    code = codes[station, first]
    state = np.where(code, SOUND, MISSING)
    columns = [STATION, states.columns[station], variable, months[first], months[last], state, ""]
    return pd.DataFrame(dict(zip(verdicts.SPELL_COLUMNS, columns, strict=True)))[code != SUSPECTED]
