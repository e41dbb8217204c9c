"""China's meteorological drought composite index (MCI, GB/T 20481-2017).

The constants come from papers and programs that cite the standard, not from its text: see docs/station-indices.md.
"""

from collections.abc import Iterator
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.stations.indices.pet import fit_climate, pet_rate
from gee_drought.stations.indices.standardise import Reference, fit_gamma, gamma_index, reference_rows
from gee_drought.stations.quality.network import CheckedRecords, measured
from gee_drought.stations.settings import MCI_WEIGHTS, MciSettings, StationOptions
from gee_drought.stations.variables import Floats

# The moisture index divides by PET, which falls to zero in a freezing winter.
MIN_PET_30_MM = 10.0


def combine(spiw60: Floats, mi30: Floats, spi90: Floats, spi150: Floats, month: Floats, mci: MciSettings) -> Floats:
    a, b, c, d = MCI_WEIGHTS[mci.weights] if isinstance(mci.weights, str) else mci.weights
    ka = np.array(mci.ka or [1.0] * 12)[month.astype(int) - 1]
    return ka * (a * spiw60 + b * mi30 + c * spi90 + d * spi150)


def settings_by_station(stations: CheckedRecords, mci: MciSettings) -> dict[str, MciSettings]:
    """Each station's settings: those of [stations.mci], with what its groups give in their place."""
    # A station that was left out may stay in its group.
    known = [*stations.sites.index, *stations.excluded["station_id"]]
    settings = dict.fromkeys(known, mci)
    given_by: dict[tuple[str, str], str] = {}
    for name, group in mci.groups.items():
        own = group.model_dump(exclude={"stations"}, exclude_none=True)
        members = [station for wanted in group.stations for station in _matching(wanted, known, name)]
        for station in members:
            for key in own:
                first = given_by.setdefault((station, key), name)
                if first != name:
                    raise DroughtError(
                        f"mci.groups: both {first!r} and {name!r} give {key} to station {station!r}. "
                        "Take it out of one of them."
                    )
            settings[station] = settings[station].model_copy(update=own)
    return settings


def _matching(wanted: str, known: list[str], group: str) -> list[str]:
    found = [wanted] if wanted in known else [station for station in known if fnmatchcase(station, wanted)]
    if not found:
        raise DroughtError(
            f"mci.groups.{group}: no station of the records matches {wanted!r}. Correct or remove it. "
            + suggest(wanted, known)
        )
    return found


def _trailing(values: Floats, weights: Floats) -> Floats:
    """The weighted sum of today and the days before it; missing if any of them is."""
    sums = np.convolve(values, weights)[: len(values)]
    sums[: len(weights) - 1] = np.nan
    return sums


def _daily_spi(totals: Floats, days: pd.DatetimeIndex, in_reference: np.ndarray) -> Floats:
    """One gamma per day of the year. 29 February borrows the fit of the 28th."""
    day, year = days.day_of_year.to_numpy(), days.year.to_numpy()
    slot = day - 1 - (days.is_leap_year & (day >= 60))
    used = in_reference & ~(days.is_leap_year & (day == 60))
    sample = np.full((year[-1] - year[0] + 1, 365), np.nan)
    sample[year[used] - year[0], slot[used]] = totals[used]
    return gamma_index(totals, fit_gamma(sample, thom=True)[:, slot])


def _by_station(
    stations: CheckedRecords, settings: StationOptions, reference: Reference
) -> Iterator[tuple[str, pd.Series]]:
    if not stations.has_daily:
        raise DroughtError("MCI is a daily index, and these station records are monthly. Give daily records.")
    own_settings = settings_by_station(stations, settings.mci)
    months = stations.monthly["precip_mm"].index
    rows = reference_rows(months, reference)
    start, end = months[rows][0].start_time, months[rows][-1].end_time
    climate = fit_climate(measured(stations), rows)
    for column, (station, site) in enumerate(stations.sites.iterrows()):
        record = stations.daily.get(station)
        if record is None or "precip_mm" not in record.values:
            continue
        days, weather = pd.DatetimeIndex(record.times), {name: record.read(name) for name in record.values}
        rain, day = weather["precip_mm"], days.day_of_year.to_numpy(float)
        where = (climate[:, column], site["lat"], site["elevation_m"])
        enough = 30 - settings.max_missing_days
        if settings.mci.pet == "thornthwaite":
            # The formula is not linear and was made for monthly means, so it gets the window's mean and middle day.
            means = pd.DataFrame(weather).rolling(30, min_periods=enough).mean()
            pet30 = 30 * pet_rate("thornthwaite", {name: means[name].to_numpy() for name in means}, *where, day - 14.5)
        else:
            rate = pd.Series(pet_rate(settings.mci.pet, weather, *where, day))
            pet30 = 30 * rate.rolling(30, min_periods=enough).mean().to_numpy()
        mi30 = (_trailing(rain, np.ones(30)) - pet30) / np.maximum(pet30, MIN_PET_30_MM)
        spiw60, spi90, spi150 = (
            _daily_spi(_trailing(rain, weights), days, (days >= start) & (days <= end))
            for weights in (settings.mci.decay ** np.arange(61.0), np.ones(90), np.ones(150))
        )
        mci = combine(spiw60, mi30, spi90, spi150, days.month.to_numpy(), own_settings[station])
        yield station, pd.Series(mci, days)


def daily_mci(stations: CheckedRecords, settings: StationOptions, reference: Reference = (None, None)) -> pd.DataFrame:
    """Compute China's meteorological drought composite index (MCI) for each day.

    Parameters
    ----------
    stations : Stations
        Checked records, which must be daily.
    settings : StationSettings
        Its `mci` gives the weights, Ka and PET method.
    reference : pair of pandas.Period or None
        The first and last month to fit on. None is the edge of the record.

    Returns
    -------
    pandas.DataFrame
        Day x station.
    """
    table = pd.DataFrame(dict(_by_station(stations, settings, reference)))
    return table.reindex(columns=stations.sites.index).rename_axis("date")


def monthly_mci(
    stations: CheckedRecords, settings: StationOptions, reference: Reference = (None, None)
) -> pd.DataFrame:
    """Compute the mean of each month's daily MCI.

    Parameters
    ----------
    stations, settings, reference
        As for `daily_mci`.

    Returns
    -------
    pandas.DataFrame
        Month x station. A month that lacks more than `max_missing_days` is missing.
    """
    means = {}
    for station, daily in _by_station(stations, settings, reference):
        month = daily.groupby(daily.index.to_period("M")).agg(["mean", "count"])
        means[station] = month["mean"].where(month.index.days_in_month - month["count"] <= settings.max_missing_days)
    return pd.DataFrame(means).reindex_like(stations.monthly["precip_mm"])
