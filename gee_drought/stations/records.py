"""A station's record: assembled from the readers' batches of rows, and turned from days or dekads to months."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import compress

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError, SettingAdvised
from gee_drought.stations.findings import Findings, HowRead, listed
from gee_drought.stations.layouts import offer
from gee_drought.stations.limits import MAX_STATION_DAYS, MAX_STATION_MONTHS, MAX_STATIONS, refuse_above
from gee_drought.stations.settings import StationOptions
from gee_drought.stations.variables import MAX_MONTHLY_RAIN_MM, TEMPERATURES, VARIABLES, Floats, own_unit

DAY, MONTH = np.dtype("datetime64[D]"), np.dtype("datetime64[M]")
BLOCK_ROWS = 2**20
LACKS_A_FEW = "month lacks a few days"


class UnitBasis(Enum):
    """How a file's unit for a variable is known."""

    # Nothing says it, so it is taken to be ours.
    ASSUMED = auto()
    # By the setting, by a format that has only this unit, or by a header that names ours.
    STATED = auto()
    # The file is in another unit than ours by its owner's choice, so the station's other files may be as well.
    CHOSEN = auto()


@dataclass
class Batch:
    """Rows from one file, in any order. `station` indexes `ids`; `times` are days or months; units are our own."""

    source: str
    ids: list[str]
    station: np.ndarray
    times: np.ndarray
    values: dict[str, np.ndarray]
    # What the file says about its stations: id -> name, lat, lon, elevation_m.
    sites: dict[str, dict[str, str | float]] = field(default_factory=dict)
    # Values that the producer flagged as wrong: variable -> mask of rows.
    rejected: dict[str, np.ndarray] = field(default_factory=dict)
    # Conversions that the user did not ask for: variable -> reason.
    remarks: dict[str, str] = field(default_factory=dict)
    named_after_file: bool = False
    # Whether each of the `times` is the first day of a dekad, and stands for all of it.
    is_dekadal: bool = False
    how_read: HowRead | None = None
    units: dict[str, UnitBasis] = field(default_factory=dict)
    # Where the producer says so: how many days each month's total of rain lacks.
    lacking_days: np.ndarray | None = None

    def without(self, stations: list[str]) -> "Batch":
        if not stations:
            return self
        is_kept = ~np.isin(self.ids, stations)
        rows = is_kept[self.station]
        values, rejected = ({name: each[rows] for name, each in part.items()} for part in (self.values, self.rejected))
        codes = (np.cumsum(is_kept) - 1).astype(self.station.dtype)[self.station[rows]]
        ids = list(compress(self.ids, is_kept))
        return replace(self, ids=ids, station=codes, times=self.times[rows], values=values, rejected=rejected)


@dataclass
class Record:
    """One station's consecutive days or months."""

    station_id: str
    start: np.datetime64
    length: int
    values: dict[str, np.ndarray]
    # For each variable, the file with most of its values. Files that state no unit come first.
    sources: dict[str, str] = field(default_factory=dict)
    # The variables whose unit is stated for every value, by the setting, the file or its format.
    stated: set[str] = field(default_factory=set)
    # The days whose rain was reported and thrown out. They tend to be wet, so the other days cannot stand for them.
    rejected_days: np.ndarray = field(default_factory=lambda: np.empty(0, DAY))

    @property
    def is_daily(self) -> bool:
        return self.start.dtype == DAY

    @property
    def times(self) -> np.ndarray:
        return self.start + np.arange(self.length)

    def reject(self, name: str, times: np.ndarray) -> None:
        if name == "precip_mm" and self.is_daily:
            self.rejected_days = np.concatenate([self.rejected_days, times])

    def read(self, name: str) -> Floats:
        """Days are held in single precision to halve the memory; rounding restores the decimals that were written."""
        values = self.values[name].astype(float)
        return values.round(4) if self.is_daily else values


def storage_type(times: np.ndarray) -> type:
    return np.float32 if times.dtype == DAY else np.float64


def assemble(batches: list[Batch], drop_conflicts: bool, findings: Findings) -> dict[str, Record]:
    """Merge batches of one time step, consuming their values. Repeated rows must agree."""
    ids = pd.Index(sorted({station for batch in batches for station in batch.ids}))
    refuse_above(len(ids), MAX_STATIONS, f"{batches[0].source}: number of stations")
    step = batches[0].times.dtype
    positions = [ids.get_indexer(pd.Index(batch.ids)).astype(np.int32) for batch in batches]
    codes = [position[batch.station] for batch, position in zip(batches, positions, strict=True)]
    first, last = np.full(len(ids), 2**40), np.full(len(ids), -(2**40))
    for batch, code in zip(batches, codes, strict=True):
        np.minimum.at(first, code, batch.times.view(np.int64))
        np.maximum.at(last, code, batch.times.view(np.int64))
    lengths = np.maximum(last - first + 1, 0)
    total = int(lengths.sum())
    refuse_above(total, MAX_STATION_DAYS if step == DAY else MAX_STATION_MONTHS, f"{batches[0].source}: dates in all")
    # All stations lie end to end in one array per variable, so that a long record costs the short ones nothing.
    starts = np.cumsum(lengths) - lengths
    shift = starts - first
    records = {
        station: Record(station, first[i].astype(step), int(lengths[i]), {})
        for i, station in enumerate(ids)
        if lengths[i]
    }

    def report(name: str, cells: list[np.ndarray], reason: str) -> None:
        unique = np.unique(np.concatenate(cells))
        owners = np.searchsorted(starts, unique, side="right") - 1
        for owner, part in pd.Series(unique).groupby(owners):
            times = (part.to_numpy() - shift[owner]).astype(step)
            findings.add(ids[owner], name, "dropped", reason, times)
            records[ids[owner]].reject(name, times)

    for name in dict.fromkeys(name for batch in batches for name in batch.values):
        flat: np.ndarray = np.full(total, np.nan, storage_type(batches[0].times))
        origins, is_assumed = _origins(name, batches, positions, ids)
        conflicts, rejected = [], []
        for batch, code in zip(batches, codes, strict=True):
            values = batch.values.pop(name, np.empty(0)).astype(flat.dtype, copy=False)
            if name in batch.rejected:
                bad = batch.rejected[name] & ~np.isnan(values)
                rejected.append(shift[code[bad]] + batch.times.view(np.int64)[bad])
                values = np.where(bad, np.nan, values)
            for block in range(0, len(values), BLOCK_ROWS):
                rows = block + np.flatnonzero(~np.isnan(values[block : block + BLOCK_ROWS]))
                cells, new = shift[code[rows]] + batch.times.view(np.int64)[rows], values[rows]
                before = flat[cells]
                flat[cells] = new
                other = np.where(np.isnan(before) | (before == new), flat[cells], before)
                clash = np.flatnonzero(other != new)
                if clash.size and not drop_conflicts:
                    row = rows[clash[0]]
                    both = f"{name} of both {values[row]:g} and {other[clash[0]]:g} for {batch.times[row]}"
                    raise _conflict(batch, f"station {ids[code[row]]} has {both}")
                conflicts += [cells[clash]] if clash.size else []
        if conflicts:
            flat[np.concatenate(conflicts)] = np.nan
            report(name, conflicts, "duplicate rows disagree")
        if rejected:
            report(name, rejected, "flagged as wrong by the producer")
        for at, (station, start, length) in enumerate(zip(ids, starts, lengths, strict=True)):
            if not np.isnan(flat[start : start + length]).all():
                record = records[station]
                record.values[name] = flat[start : start + length]
                record.sources[name] = batches[origins[at]].source
                record.stated |= set() if is_assumed[at] else {name}
    return records


def _conflict(batch: Batch, what: str) -> DroughtError:
    problem = f"{batch.source}: conflicting duplicate rows: {what}."
    ignored = listed(list(batch.how_read.ignored)) if batch.how_read else ""
    if ignored and batch.named_after_file:
        problem += f" No column was taken for the station's id. If one of {ignored} is, name it with "
        problem += f"{offer(columns={'station_id': 'NAME'})}."
    elif ignored:
        problem += f" If one of {ignored} tells the rows apart, keep one kind with {offer(where={'NAME': 'VALUE'})}."
    return SettingAdvised(
        f"{problem} Remove a wrong row (hourly records must be made daily first), or use neither with "
        f"{offer(duplicates='drop')}."
    )


def complete_totals(batch: Batch, allowed: int, findings: Findings) -> None:
    """Treat the months whose rain lacks some days as `to_months` treats those of a daily record."""
    if batch.lacking_days is None:
        return
    rain, days = batch.values["precip_mm"], days_in(batch.times)
    is_short = (batch.lacking_days > 0) & ~np.isnan(rain) & ~batch.rejected.get("precip_mm", np.False_)
    is_lost = is_short & (batch.lacking_days > allowed)
    rain[is_short] *= (days / (days - batch.lacking_days))[is_short]
    rain[is_lost] = np.nan
    for code, station in enumerate(batch.ids):
        own = batch.station == code
        findings.add(station, "precip_mm", "dropped", _lacks_more_than(allowed), batch.times[own & is_lost])
        findings.add(station, "precip_mm", "scaled", LACKS_A_FEW, batch.times[own & is_short & ~is_lost])


def _lacks_more_than(days: int) -> str:
    return f"month lacks more than {days} days" if days else "month lacks one or more days"


def _origins(
    name: str, batches: list[Batch], positions: list[np.ndarray], ids: pd.Index
) -> tuple[np.ndarray, np.ndarray]:
    """For each station, the batch to name in a message about this variable, and whether its unit is assumed."""
    most = {basis: np.zeros(len(ids), int) for basis in UnitBasis}
    fullest = {basis: np.zeros(len(ids), int) for basis in UnitBasis}
    for number, (batch, position) in enumerate(zip(batches, positions, strict=True)):
        if name in batch.values:
            basis = batch.units.get(name, UnitBasis.ASSUMED)
            counts = np.bincount(batch.station[~np.isnan(batch.values[name])], minlength=len(position))
            fuller = counts > most[basis][position]
            most[basis][position[fuller]] = counts[fuller]
            fullest[basis][position[fuller]] = number
    is_assumed, is_chosen = most[UnitBasis.ASSUMED] > 0, most[UnitBasis.CHOSEN] > 0
    for at in np.flatnonzero(is_assumed & is_chosen):
        bare, other = (batches[fullest[basis][at]].source for basis in (UnitBasis.ASSUMED, UnitBasis.CHOSEN))
        raise DroughtError(
            f"{bare} states no unit for {name} at station {ids[at]}, and {other} has it in another unit than "
            f"{own_unit(name)}. Write the first file's unit in brackets after the name of its column, or in its title."
        )
    in_order = [UnitBasis.ASSUMED, UnitBasis.CHOSEN, UnitBasis.STATED]
    return np.select([most[basis] > 0 for basis in in_order], [fullest[basis] for basis in in_order]), is_assumed


# --- From a station's days to its months, and from stations' records to month x station tables.


def days_in(months: np.ndarray) -> np.ndarray:
    return ((months + 1).astype(DAY) - months.astype(DAY)).astype(int)


def to_months(record: Record, settings: StationOptions, findings: Findings) -> Record:
    """Monthly means, and totals for rain. A month that lacks too many days is missing, never low."""
    months = np.arange(record.start.astype(MONTH), (record.start + record.length - 1).astype(MONTH) + 1)
    starts = np.maximum((months.astype(DAY) - record.start).astype(int), 0)
    days, values = days_in(months), {}
    for name in record.values:
        daily, is_rain = record.read(name), name == "precip_mm"
        known = ~np.isnan(daily)
        count = np.add.reduceat(known, starts, dtype=int)
        total = np.add.reduceat(np.where(known, daily, 0), starts)
        allowed = settings.max_missing_rain_days if is_rain else settings.max_missing_days
        enough = (days - count <= allowed) & (count > 0)
        is_spoilt = enough & is_rain & np.isin(months, record.rejected_days.astype(MONTH)) & (count < days)
        findings.add(record.station_id, name, "dropped", "month has a day that was thrown out", months[is_spoilt])
        is_short, enough = ~enough & (count > 0), enough & ~is_spoilt
        values[name] = np.where(enough, total * ((days if is_rain else 1) / np.maximum(count, 1)), np.nan)
        findings.add(record.station_id, name, "dropped", _lacks_more_than(allowed), months[is_short])
        if is_rain:
            findings.add(record.station_id, name, "scaled", LACKS_A_FEW, months[enough & (count < days)])
    return Record(record.station_id, months[0], len(months), values)


def add_mean_temperature(record: Record, fitted: int) -> None:
    """Complete tmean_c with the midpoint of the extremes. The two differ a little, so the fuller one leads."""
    if not {"tmax_c", "tmin_c"} <= record.values.keys():
        return
    midpoint = (record.values["tmax_c"] + record.values["tmin_c"]) / 2
    given = record.values.get("tmean_c", midpoint)
    patchy = np.isfinite(given[:fitted]).sum() < 0.9 * np.isfinite(midpoint[:fitted]).sum()
    lead, other = (midpoint, given) if patchy else (given, midpoint)
    record.values["tmean_c"] = np.where(np.isnan(lead), other, lead)


def month_tables(records: list[Record], ids: pd.Index) -> dict[str, pd.DataFrame]:
    """One table per variable. Where a station has two records for a month, the earlier in the list is used."""
    first = min(record.start for record in records)
    length = int(max(record.start + record.length - first for record in records).astype(int))
    refuse_above(length * len(ids), MAX_STATION_MONTHS, f"Stations x months since {first}")
    names = sorted({name for record in records for name in record.values})
    arrays = {name: np.full((length, len(ids)), np.nan) for name in names}
    for record in reversed(records):
        row = int((record.start - first).astype(int))
        for name, values in record.values.items():
            cells = arrays[name][row : row + record.length, ids.get_loc(record.station_id)]
            np.copyto(cells, values, where=~np.isnan(values))
    months = pd.period_range(str(first), periods=length, freq="M", name="month")
    return {name: pd.DataFrame(values, months, ids) for name, values in arrays.items()}


# --- Dekads: days 1 to 10, days 11 to 20, and the rest of a month. Each is dated by its first day.

OFFSETS = np.array([0, 10, 20])
WIDEST_STEP_C = 25


def dekad_starts(months: np.ndarray, dekad: np.ndarray) -> np.ndarray:
    """From the dekad's number in its month, counted from 1."""
    return months.astype(DAY) + 10 * (dekad - 1)


def dekad_days(starts: np.ndarray) -> np.ndarray:
    months = starts.astype(MONTH)
    is_last = starts - months.astype(DAY) >= np.timedelta64(20, "D")
    return np.where(is_last, days_in(months) - 20, 10)


def months_of_dekads(record: Record, findings: Findings) -> Record:
    """Totals of rain, and means of the rest. A month that lacks a dekad is missing, never low."""
    months = np.arange(record.start.astype(MONTH), record.times[-1].astype(MONTH) + 1)
    starts = months.astype(DAY)[:, None] + OFFSETS
    rows = (starts - record.start).astype(int)
    is_recorded = (rows >= 0) & (rows < record.length)
    shares = dekad_days(starts) / days_in(months)[:, None]
    values = {}
    for name in record.values:
        dekads = np.where(is_recorded, record.read(name)[rows.clip(0, record.length - 1)], np.nan)
        is_wrong = _cannot_be(name, dekads)
        findings.add(record.station_id, name, "dropped", "a dekad that cannot be right", starts[is_wrong])
        dekads[is_wrong] = np.nan
        values[name] = (dekads if name == "precip_mm" else dekads * shares).sum(axis=1)
        is_partial = np.isnan(values[name]) & ~np.isnan(dekads).all(axis=1)
        findings.add(record.station_id, name, "dropped", "month lacks a dekad", months[is_partial])
    return Record(record.station_id, months[0], len(months), values, record.sources, record.stated)


def _cannot_be(name: str, dekads: np.ndarray) -> np.ndarray:
    """Of (month, dekad). In a month's sum or mean, these would pass for weather."""
    low, high = (0, MAX_MONTHLY_RAIN_MM) if name == "precip_mm" else VARIABLES[name].limits
    is_wrong = (dekads < low) | (dekads > high)
    if name in TEMPERATURES:
        is_wrong |= np.abs(dekads - np.median(dekads, axis=1, keepdims=True)) > WIDEST_STEP_C
    # So many are another unit, which the check of the units will name.
    is_another_unit = name != "precip_mm" and is_wrong.sum() > max(2, 0.1 * np.isfinite(dekads).sum())
    return is_wrong & (not is_another_unit)
