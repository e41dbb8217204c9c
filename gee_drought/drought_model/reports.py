"""What a model's stations have measured: its own target, or records and values that arrive after it was fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gee_drought.core import verdicts
from gee_drought.core.errors import DroughtError, list_reasons
from gee_drought.core.naming import fingerprint
from gee_drought.core.progress import log
from gee_drought.core.quantity import Scale
from gee_drought.core.verdicts import StationWeather
from gee_drought.drought_model.fit import Fit
from gee_drought.drought_model.observations import Observations
from gee_drought.stations import IndexFits, StationIndices, Stations, apply_indices, fit_indices
from gee_drought.stations.indices.completion import NOTHING_COMPLETED, Completed
from gee_drought.stations.quality.network import NO_RECORDS, CheckedRecords, measured
from gee_drought.stations.quality.screening import are_many
from gee_drought.stations.settings import PUBLIC_KEYS, StationOptions

FIT_AGAIN = "Fit and publish the model again (in a study, `gee-drought publish`), which continues its series"
NO_REPORT = "the map is of the stations alone, and none has reported"
NOT_ABOUT_READING = {"records", "sites", "trusted", "mci", *PUBLIC_KEYS}
# A station is refitted for comparison only if it still has about as many years as it had.
COMPARABLE_YEARS = 0.15
# A corrected value or two moves a station's index by far less than this.
MOST_SHIFT_OF_STATION = 0.2
# As a share of the fitted values' standard deviation. Corrected values move the median by nothing, unless most are.
MOST_SHIFT = 0.05
# A default reference period that has grown by a few months moves it by less than this.
MOST_SHIFT_OF_REFERENCE = 0.01
LEFT_OUT_THEN = "it was left out when the model was trained. A new station needs 24 months among those trained on"
LEFT_OUT = ["station_id", "reason", "is_news"]


@dataclass(frozen=True, eq=False)
class Reports:
    """The tables are by month and station. They are by window: the model's scales, and its outlooks' known months."""

    observed: Mapping[Scale, pd.DataFrame] = field(default_factory=dict)
    reported: Mapping[Scale, pd.DataFrame] = field(default_factory=dict)
    """Whether a station has reported. In its dry season, one that has may have no index."""
    weather: StationWeather | None = None
    """For or against a source, in the screening."""
    suspects: pd.DataFrame = field(default_factory=lambda: verdicts.joined([]))
    """The screening's spells at these stations that are doubted or set aside."""
    left_out: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=LEFT_OUT))
    """The stations in the records that take no part, with the reason and whether that `is_news`."""
    records: Stations | None = None
    completed: Mapping[int, Completed] = field(default_factory=dict)
    """Where a record is ragged or short. These values correct the map too, and count as no report."""
    rain: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(index=pd.PeriodIndex([], freq="M")))
    """The sound months, in mm."""
    temperature: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(index=pd.PeriodIndex([], freq="M")))
    """Their means in degrees Celsius. They are only shown, and so are not stored."""

    def of(self, window: Scale) -> pd.DataFrame:
        return self.observed.get(window, pd.DataFrame())

    def completed_of(self, window: Scale) -> Completed:
        return self.completed.get(window or 0, NOTHING_COMPLETED)

    def key(self, fit: Fit) -> str:
        """A fingerprint of all that pages show of the stations."""
        completed = [table for each in self.completed.values() for table in each]
        tables = [*self.observed.values(), *self.reported.values(), *completed, self.rain, self.temperature]
        contents = [(list(each), pd.util.hash_pandas_object(each).tolist()) for each in (*tables, self.sites(fit))]
        return fingerprint(contents, self.are_public(fit))

    def are_public(self, fit: Fit) -> bool:
        """Whether some of the stations are NOAA's. Models of earlier releases do not say."""
        return fit.network.is_public or (self.records is not None and self.records.has_public)

    def sites(self, fit: Fit) -> pd.DataFrame:
        """The model's stations that have an index of their own, as any newer records name and place them."""
        sites = fit.network.sites(fit.grid).drop(fit.network.short)
        if self.records is not None:
            sites.update(self.records.sites)
        return sites


def reading_of(settings: StationOptions) -> dict[str, Any]:
    return settings.model_dump(mode="json", exclude=NOT_ABOUT_READING, exclude_defaults=True)


def of_target(fit: Fit, target: Mapping[Scale, Observations], earlier: Reports) -> Reports:
    """They add to the `earlier` reports."""
    first = next(iter(target.values()))
    usable = _known_stations(fit, first.sites)
    observed, reported = dict(earlier.observed), dict(earlier.reported)
    for scale, each in target.items():
        if scale not in fit.scales or each.quantity != fit.scales[scale].quantity:
            maps = ", ".join(str(own.quantity) for own in fit.scales.values())
            raise DroughtError(f"The model maps {maps}, so {each.quantity} cannot correct it.")
        _require_the_same_index(each, each.measured[usable], earlier.of(scale), fit.network.reference)
    known = {window: table for each in target.values() for window, table in each.known_months.items()}
    for window, table in (known | {scale: each.measured for scale, each in target.items()}).items():
        observed[window] = table[usable].combine_first(earlier.of(window)).reindex(columns=fit.network.ids)
        reported[window] = observed[window].notna()
    for scale, each in target.items():
        reported[scale] |= each.too_dry[usable].reindex_like(reported[scale]).eq(True)
    weather = earlier.weather.updated(first.weather) if earlier.weather and first.weather else None
    suspects = _suspects(fit, first.origin.stations.suspects) if first.origin else earlier.suspects
    completed = dict(earlier.completed)
    for window, newer in (pair for each in target.values() for pair in each.completed.items()):
        completed[window] = newer.reindex(newer.values.index, usable).after(earlier.completed_of(window))
    reports = replace(earlier, observed=observed, reported=reported, suspects=suspects, completed=completed)
    reports = replace(
        reports, weather=weather or first.weather or earlier.weather, records=None, left_out=Reports().left_out
    )
    if first.made_from is None:
        return reports
    rain, temperature = (each.reindex(first.values.index) for each in _weather(fit, first.made_from.stations, usable))
    return replace(
        reports, rain=rain.combine_first(earlier.rain), temperature=temperature.combine_first(earlier.temperature)
    )


def _weather(fit: Fit, stations: CheckedRecords, usable: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rain and the temperature that they have measured themselves."""
    tables = measured(stations)
    rain, with_thermometer = tables["precip_mm"], [each for each in usable if each not in fit.network.gauges]
    return rain.reindex(columns=usable), tables.get("tmean_c", rain * np.nan).reindex(columns=with_thermometer)


def _known_stations(fit: Fit, sites: pd.DataFrame) -> list[str]:
    moved = _moved(fit, sites)
    known = [station for station in sites.index if station in fit.network.cells and station not in moved]
    if not known:
        raise DroughtError("None of these stations is one that the model was fitted on, by its id and its cell.")
    had_no_part = fit.network.fits.station_ids if fit.network.fits else ()
    if unused := {*moved, *sites.index.difference([*known, *had_no_part])}:
        log.warning(f"{len(unused)} station(s) are new or have moved, and do not correct the map.")
    return known


def _require_the_same_index(newer: Observations, reports: pd.DataFrame, fitted: pd.DataFrame, reference: str) -> None:
    has_other_reference = bool(reference and newer.reference) and reference != newer.reference
    if not _is_in_other_units(reports, fitted, has_other_reference):
        return
    advice = "Give them in the same unit and with the same reference period"
    if has_other_reference:
        advice = (
            f'Their reference period is {newer.reference}. Give reference="{reference}", with records that cover it'
        )
    raise DroughtError(
        f"These values of {newer.quantity} do not go with those that the model was fitted on. "
        f"{advice}, or fit the model again."
    )


def _is_in_other_units(reports: pd.DataFrame, fitted: pd.DataFrame, has_other_reference: bool) -> bool:
    """Judged on the months that both have. Without any, by the reference, or by a typical report far from the old."""
    old, new = _present(fitted), _present(reports)
    if not len(old):
        return has_other_reference
    if len(shifts := _present(reports - fitted)):
        most = MOST_SHIFT_OF_REFERENCE if has_other_reference else MOST_SHIFT
        return bool(np.median(np.abs(shifts)) > most * old.std())
    margin = np.ptp(old) / 2
    is_far = len(new) > 0 and not old.min() - margin <= np.median(new) <= old.max() + margin
    return has_other_reference or is_far


def _present(table: pd.DataFrame) -> np.ndarray:
    values = table.to_numpy(float).ravel()
    return values[~np.isnan(values)]


def of_records(fit: Fit, stations: Stations, weather: StationWeather, completed: Mapping[int, Completed]) -> Reports:
    """With the model's own fits. It refuses records that those no longer belong to."""
    network, fits, scale = fit.network, fit.network.fits, next(iter(fit.scales))
    assert fits and scale
    indices, refit = apply_indices(stations, fits), _refit(stations, fits, scale)
    defaults = {key: value for key, value in network.defaults.items() if hasattr(stations.settings, key)}
    then, now = None if network.reading is None else defaults | network.reading, reading_of(stations.settings)
    if then is not None and then != now and not _are_same(fits, refit, fit.index):
        keys = sorted(key for key in now | then if now.get(key) != then.get(key))
        raise DroughtError(
            f"The records are read differently since the model was fitted ({', '.join(keys)}), so its "
            f"{fit.index.upper()} fits no longer belong to them. {FIT_AGAIN}, or undo the change."
        )
    changed = _changed_history(stations, indices, fits, refit, fit.index) | _moved(fit, stations.sites)
    changed = {station: reason for station, reason in changed.items() if station in network.cells}
    _refuse_another_network(stations, network.ids, changed)

    def at_usable(tables: dict[int, pd.DataFrame], blank: Any) -> dict[Scale, pd.DataFrame]:
        return {
            window: table.drop(columns=list(changed)).reindex(columns=network.ids, fill_value=blank)
            for window, table in tables.items()
        }

    observed, reported = at_usable(indices.measured(fit.index), np.nan), at_usable(indices.reported(fit.index), False)
    left_out = _left_out(stations, network.ids, fits, changed)
    usable = [station for station in network.ids if station not in changed]
    of_usable = {window: each.reindex(each.values.index, usable) for window, each in completed.items()}
    suspects = _suspects(fit, stations.suspects)
    return Reports(
        observed, reported, weather, suspects, left_out, stations, of_usable, *_weather(fit, stations, usable)
    )


def _suspects(fit: Fit, spells: pd.DataFrame) -> pd.DataFrame:
    own = spells[spells["input"].isin(fit.network.ids)]
    return own[own["variable"] == "precip_mm"] if fit.index == "spi" else own


def _moved(fit: Fit, sites: pd.DataFrame) -> dict[str, str]:
    own_cells = fit.network.own_cells(fit.grid)
    return {
        station: "it has moved to another cell"
        for station, cell in fit.grid.cells_by_id(sites).items()
        if own_cells.get(station, cell) != cell
    }


def _refit(stations: Stations, fits: IndexFits, scale: int) -> IndexFits | None:
    """None for records that begin after the reference period."""
    months = stations.monthly["precip_mm"].index
    if months[0] > fits.reference[1] or months[-1] < fits.reference[0]:
        return None
    return fit_indices(stations, [scale], fits.pet, fits.reference)


def _are_same(fits: IndexFits, refit: IndexFits | None, index: str) -> bool:
    if refit is None or not set(fits.station_ids) <= set(refit.station_ids):
        return False
    columns, scale = pd.Index(refit.station_ids).get_indexer(pd.Index(fits.station_ids)), refit.scales[0]
    return np.allclose(getattr(fits, index)[scale], getattr(refit, index)[scale][..., columns], equal_nan=True)


def _changed_history(
    stations: Stations, indices: StationIndices, fits: IndexFits, refit: IndexFits | None, index: str
) -> dict[str, str]:
    """The stations to which a new fit would give another index than the published one does."""
    if refit is None:
        return {}
    scale, (first, last) = refit.scales[0], fits.reference
    years_then, years_now = (
        pd.Series(getattr(each, index)[scale][0].mean(axis=0), each.station_ids) for each in (fits, refit)
    )
    is_comparable = (years_now / years_then - 1).abs() < COMPARABLE_YEARS
    difference = getattr(apply_indices(stations, refit), index)[scale] - getattr(indices, index)[scale]
    shift = difference.loc[first:last].abs().median()[is_comparable.index[is_comparable]]
    return {
        str(station): f"its records of {first} to {last} have changed, by {size:.1f} in {index.upper()}-{scale}"
        for station, size in shift[shift > MOST_SHIFT_OF_STATION].items()
    }


def _refuse_another_network(stations: Stations, ids: list[str], changed: dict[str, str]) -> None:
    known = stations.sites.index.intersection(ids)
    if known.empty:
        raise DroughtError(
            f"None of the stations in the records ({', '.join(stations.sites.index[:3])}) is among those that the "
            f"model was fitted on ({', '.join(ids[:3])}). Give those stations' records, "
            "or fit and publish a model on these."
        )
    if are_many(len(changed), len(known)):
        reasons = pd.DataFrame(changed.items(), columns=["station_id", "reason"])
        raise DroughtError(
            f"{len(changed)} of {len(known)} stations have changed since the model was fitted:\n"
            f"{list_reasons(reasons)}\n{FIT_AGAIN}, or undo the change."
        )


def _left_out(stations: Stations, ids: list[str], fits: IndexFits, changed: dict[str, str]) -> pd.DataFrame:
    lines = [(station, f"{reason}. {FIT_AGAIN}", True) for station, reason in changed.items()]
    for station in stations.sites.index.difference(ids):
        if station in fits.station_ids:
            lines.append((station, LEFT_OUT_THEN, False))
        else:
            lines.append((station, f"it is new, so the model has no fit for it. {FIT_AGAIN}", True))
    for station, reason in stations.excluded.to_numpy():
        # A list of sites can hold thousands that were never meant to have records.
        lines.append((station, reason, station in ids or reason != NO_RECORDS))
    return pd.DataFrame(lines, columns=LEFT_OUT)
