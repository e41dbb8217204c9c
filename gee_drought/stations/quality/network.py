"""From records as they were read to checked monthly tables."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gee_drought.core import verdicts
from gee_drought.core.errors import SettingAdvised, TooFewStations
from gee_drought.core.verdicts import SET_ASIDE, STATION, Trusted
from gee_drought.stations.findings import Findings, stops_explained
from gee_drought.stations.quality.gaps import complete_days, fill_days, fill_gaps, long_gaps, ratios_to_grid
from gee_drought.stations.quality.screening import CHECKED, GriddedRain, Screen
from gee_drought.stations.quality.units import Fault, check_units
from gee_drought.stations.quality.values import check_record
from gee_drought.stations.reading.network import RawRecords
from gee_drought.stations.records import MONTH, Record, add_mean_temperature, month_tables, to_months
from gee_drought.stations.settings import StationOptions

NO_RECORDS = "it has no records"
GRID_RATIO = "ratio_to_grid"


@dataclass(frozen=True, eq=False)
class CheckedRecords:
    """The usable stations. Tables in `monthly` and `filled` are month x station, in the order of `sites`."""

    sites: pd.DataFrame
    monthly: dict[str, pd.DataFrame]
    filled: dict[str, pd.DataFrame]
    has_daily: bool
    quality: pd.DataFrame
    excluded: pd.DataFrame
    daily: dict[str, Record] = field(default_factory=dict, repr=False)
    normals: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    """The median rain and temperatures of each calendar month in the fitting period. For days, also GRID_RATIO."""
    suspects: pd.DataFrame = field(default_factory=lambda: verdicts.joined([]), repr=False)
    """The spells of the screening's table that are doubted or set aside."""


def measured(stations: CheckedRecords) -> dict[str, pd.DataFrame]:
    """The monthly tables without what was filled."""
    return {name: table.mask(stations.filled[name]) for name, table in stations.monthly.items()}


def _fitted_rows(record: Record, fit_until: pd.Period | None) -> int:
    if fit_until is None:
        return record.length
    return int(np.searchsorted(record.times, np.datetime64(str(fit_until + 1)).astype(record.start.dtype)))


@dataclass(frozen=True, eq=False)
class Checks:
    """What the checks take besides the records and the fitting period. `load_stations` describes each part."""

    settings: StationOptions
    period: tuple[pd.Period, pd.Period] | None = None
    need_coordinates: bool = True
    gridded_rain: dict[str, GriddedRain] = field(default_factory=dict)
    """By source."""
    normals: dict[str, pd.DataFrame] | None = None


def check_records(raw: RawRecords, checks: Checks, fit_until: pd.Period | None) -> CheckedRecords:
    """Thresholds, fill values and exclusions use months up to `fit_until` only. `raw` is left as it is."""
    findings = raw.findings.copy()
    with stops_explained(lambda: raw.kinds, findings, SettingAdvised, TooFewStations):
        return _checked(raw, checks, fit_until, findings)


def _checked(raw: RawRecords, checks: Checks, fit_until: pd.Period | None, findings: Findings) -> CheckedRecords:
    sites, settings, trusted = raw.sites, checks.settings, Trusted(checks.settings.trusted)
    monthly_rain = raw.monthly_rain if getattr(settings, "monthly_rain", False) else []
    records = [replace(record, values=dict(record.values)) for record in (*raw.records, *monthly_rain)]

    reasons = dict.fromkeys(sites.index.difference([record.station_id for record in records]), NO_RECORDS)
    reasons |= raw.lacking
    if checks.need_coordinates:
        for station in sites.index[sites["lat"].isna() | sites["lon"].isna()]:
            reasons.setdefault(station, "it has no coordinates; list it in the sites file (sites, or --sites)")
    records = [record for record in records if record.station_id not in reasons]

    fitted = [_fitted_rows(record, fit_until) for record in records]
    # NOAA's units are fixed, and no setting would change them.
    own = [at for at, record in enumerate(records) if record.station_id not in raw.public]
    faults = check_units(
        [records[at] for at in own], [fitted[at] for at in own], settings, findings, bool(checks.gridded_rain)
    )
    unusable = _set_aside([fault for fault in faults if fault.record.station_id not in trusted.entries], findings)
    unchecked = [_as_read(record, settings) for record in records]
    for record, rows in zip(records, fitted, strict=True):
        check_record(record, rows, sites.at[record.station_id, "lat"], settings.extremes == "drop", trusted, findings)
    by_month = [_monthly(record, settings, fit_until, findings) for record in records]
    with_rain = {r.station_id for r in by_month if np.isfinite(r.values.get("precip_mm", np.nan)).any()}
    for station in sites.index.difference(list(with_rain)):
        reasons.setdefault(station, "it has no complete month of precipitation")

    monthly: dict[str, pd.DataFrame] = {}
    set_aside: dict[str, pd.DataFrame] = {}
    normals, suspects = dict(checks.normals or {}), verdicts.joined([])
    if with_rain:
        usable = sites.drop(list(reasons))
        monthly = month_tables([r for r in by_month if r.station_id in with_rain], usable.index)
        as_read = month_tables([r for r in unchecked if r.station_id in with_rain], usable.index)
        months = monthly["precip_mm"].index
        fitted_months = len(months) if fit_until is None else int((months <= fit_until).sum())
        is_unit_stated = any(each.units.get("precip_mm") == "mm" for each in (settings, *settings.layouts))
        screen = Screen(raw.source, usable, months, fitted_months, trusted, is_unit_stated, findings, normals)
        by_months = [r.station_id for r in records if not r.is_daily and settings.extremes == "drop"]
        grids = {name: screen.grid(source) for name, source in checks.gridded_rain.items()}
        set_aside, suspects = screen.run(monthly, as_read, grids, by_months), screen.suspects
        reasons |= screen.left_out
        monthly = {name: table.mask(set_aside[name]) if name in set_aside else table for name, table in monthly.items()}
        of_days = {record.station_id: record for record in records if record.is_daily}
        if grids and of_days and settings.fill == "grid":
            rain, grid = monthly["precip_mm"], pd.DataFrame(next(iter(grids.values())), months, usable.index)
            # A model's own ratios hold, so that a revision of the grid's early years changes no later month.
            if GRID_RATIO not in normals:
                normals[GRID_RATIO] = ratios_to_grid(rain.iloc[:fitted_months], grid.iloc[:fitted_months]).round(2)
            monthly["precip_mm"] = complete_days(
                rain, of_days, grid, normals[GRID_RATIO], settings.max_missing_rain_days
            )
    if settings.max_gap_months is not None:
        reasons |= long_gaps(monthly, settings.max_gap_months, fit_until, checks.period)
    suspects = verdicts.joined([unusable, suspects])
    sites = sites.drop(list(reasons))
    if sites.empty:
        examples = {reason: station for station, reason in reasons.items()}
        listing = "".join(f"\n  {station}: {reason}" for reason, station in list(examples.items())[:6])
        raise TooFewStations(
            f"{raw.first_source}: none of the {len(reasons)} stations can be used. For example:{listing}"
        )

    monthly = {name: table[sites.index] for name, table in monthly.items()}
    daily = {r.station_id: r for r in records if r.is_daily and r.station_id not in reasons}
    for record in daily.values():
        _blank_days(record, set_aside)
        add_mean_temperature(record, _fitted_rows(record, fit_until))
    filled = _fill(monthly, daily, sites, settings, fit_until, findings)
    excluded = pd.DataFrame(sorted(reasons.items()), columns=["station_id", "reason"])
    return CheckedRecords(sites, monthly, filled, bool(daily), findings.table(), excluded, daily, normals, suspects)


def _set_aside(faults: list[Fault], findings: Findings) -> pd.DataFrame:
    """Blank these series, and return them as spells of the screening's table."""
    spells = []
    for record, name, reason, _ in faults:
        times = record.times[np.isfinite(record.values[name])]
        record.values[name] = np.full_like(record.values[name], np.nan)
        findings.add(record.station_id, name, SET_ASIDE, reason, times)
        first, last = times[[0, -1]].astype(MONTH).astype(str)
        spells.append((STATION, record.station_id, name, first, last, SET_ASIDE, reason))
    return pd.DataFrame(spells, columns=verdicts.SPELL_COLUMNS)


def _as_read(record: Record, settings: StationOptions) -> Record:
    """The months before any value is dropped, since a wrong unit shows in what the checks drop."""
    copy = replace(record, values={name: record.values[name].copy() for name in CHECKED if name in record.values})
    return to_months(copy, settings, Findings()) if record.is_daily else copy


def _monthly(record: Record, settings: StationOptions, fit_until: pd.Period | None, findings: Findings) -> Record:
    by_month = to_months(record, settings, findings) if record.is_daily else record
    add_mean_temperature(by_month, _fitted_rows(by_month, fit_until))
    return by_month


def _blank_days(record: Record, set_aside: dict[str, pd.DataFrame]) -> None:
    for name in set_aside.keys() & record.values.keys():
        is_faulty = set_aside[name][record.station_id]
        if is_faulty.any():
            months = is_faulty.index[is_faulty].asi8.astype(MONTH)
            is_set_aside = np.isin(record.times.astype(MONTH), months)
            record.values[name] = np.where(is_set_aside, np.nan, record.values[name])


def _fill(
    monthly: dict[str, pd.DataFrame],
    daily: dict[str, Record],
    sites: pd.DataFrame,
    settings: StationOptions,
    fit_until: pd.Period | None,
    findings: Findings,
) -> dict[str, pd.DataFrame]:
    """Fill the tables of `monthly` in place, and say where."""
    from_days = {}
    if settings.fills_from_stations and daily:
        completed = (fill_days(record, _fitted_rows(record, fit_until)) for record in daily.values())
        from_days = month_tables([_monthly(each, settings, fit_until, Findings()) for each in completed], sites.index)
    filled = {}
    for name, table in monthly.items():
        if settings.fills_from_stations:
            whole_months = fill_gaps(table, name, settings.fill, len(table.loc[:fit_until]), sites)
            # The days that were observed must count: a dry month that lacks one day is still dry.
            monthly[name] = table.fillna(from_days.get(name, table)).fillna(whole_months)
        filled[name] = monthly[name].notna() & table.isna()
        months = table.index.asi8.astype(MONTH)
        for station in table.columns[filled[name].any()]:
            findings.add(station, name, "filled", settings.fill, months[filled[name][station].to_numpy()])
    return filled
