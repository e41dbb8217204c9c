"""The stations' half of the screening: which of their months are doubted or set aside, and why."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core import verdicts
from gee_drought.core.errors import DroughtError, SettingAdvised, list_stations
from gee_drought.core.months import runs
from gee_drought.core.verdicts import DOUBTED, SET_ASIDE, STATION, Trusted
from gee_drought.stations.findings import Findings
from gee_drought.stations.quality import rain_faults, temperature_faults
from gee_drought.stations.quality.rain_faults import NEGLIGIBLE_MM, NO_DROUGHT_RATIO, is_a_unit_off
from gee_drought.stations.quality.values import EXTREME, extremes
from gee_drought.stations.records import MONTH
from gee_drought.stations.variables import Floats

CHECKED = ("precip_mm", "tmean_c", "tmax_c", "tmin_c")
NETWORK = "(all stations)"
FEW_STATIONS, FEW_SHARE = 2, 0.2
# A whole file or source is in another unit if this share of the stations shows it.
WHOLE_SHARE = 0.75
MIN_NORMAL_YEARS = 5
# A grid or the neighbours confirm a gauge's record month if they have a third as much.
CONFIRMING_RATIO = 3
# What a gauge shows for each millimetre that fell, and the unit which that suggests.
RAIN_UNITS = {
    1 / 25.4: ("inches, or mm a day", "in"),
    1 / 10: ("centimetres", "cm"),
    10.0: ("tenths of a millimetre", "0.1 mm"),
    25.4: ("millimetres that were read as inches", "mm"),
}

Tables = dict[str, pd.DataFrame]
GriddedRain = Callable[[pd.DataFrame, pd.PeriodIndex], Floats]
"""From sites and months to the grid's rain at them, month x station."""


@dataclass
class Screen:
    """The screening of one network. Its tables are month x station, in the order of `sites`."""

    source: str
    sites: pd.DataFrame
    months: pd.PeriodIndex
    fitted: int
    """How many months it learns from. Later months never add to what is found in these."""
    trusted: Trusted
    is_unit_stated: bool
    """Whether the user has said that the rain is in millimetres."""
    findings: Findings
    normals: Tables
    """By variable, calendar month x station. Those that are given serve where the records are too short for their own.
    `run` adds the rest."""
    left_out: dict[str, str] = field(default_factory=dict)
    """From `run`: the stations that are of no use, with the reasons."""
    _lines: list[tuple[str, ...]] = field(default_factory=list)

    def run(
        self, monthly: Tables, as_read: Tables, grids: dict[str, Floats], by_months: Collection[str] = ()
    ) -> Tables:
        """For each variable, the months that must not be used.

        `grids` are by source. `by_months` are the stations whose extremes have not been checked day by day.
        """
        values = {name: monthly[name].fillna(as_read[name]).to_numpy() for name in CHECKED if name in as_read}
        rain = values.pop("precip_mm")
        rain = np.where(rain >= 0, rain, np.nan)
        self._judge_records(rain, grids)
        rain[:, self.sites.index.isin(list(self.left_out))] = np.nan
        is_extreme = self._extremes("precip_mm", monthly, by_months) & np.isfinite(rain)
        faulty = {"precip_mm": self._rain_spells(rain, list(grids.values()), is_extreme)}
        for name, temperature in values.items():
            faulty[name] = self._temperature_spells(name, temperature, self._extremes(name, monthly, by_months))
        for name, is_faulty in faulty.items():
            is_dropped = (as_read[name].notna() & monthly[name].isna()).to_numpy() & ~is_faulty
            for column in np.flatnonzero(is_dropped.any(axis=0)).tolist():
                for row in np.flatnonzero(is_dropped[:, column]).tolist():
                    why = self.findings.why_dropped(self.sites.index[column], name, str(self.months[row]))
                    self._note(name, [row], column, SET_ASIDE, why)
        if "tmean_c" in monthly:
            # The mean may have been made from the two extremes.
            faulty["tmean_c"] = np.any([faulty[name] for name in values], axis=0)
        return {name: pd.DataFrame(mask, self.months, self.sites.index) for name, mask in faulty.items()}

    @property
    def suspects(self) -> pd.DataFrame:
        """The spells of the screening's table that are doubted or set aside."""
        return pd.DataFrame(sorted(self._lines), columns=verdicts.SPELL_COLUMNS)

    def grid(self, gridded_rain: GriddedRain) -> Floats:
        grid = np.asarray(gridded_rain(self.sites, self.months), float)
        wanted = len(self.months), len(self.sites)
        if grid.shape != wanted:
            raise DroughtError(f"The gridded rain must be months x stations, {wanted}, but has the shape {grid.shape}.")
        return grid

    def _judge_records(self, rain: Floats, grids: dict[str, Floats]) -> None:
        ids, early = self.sites.index, slice(self.fitted)
        is_checked = ~ids.isin(self.trusted.entries)
        if grids:
            ratios = {name: rain_faults.ratio_to_grid(rain, grid, self.fitted) for name, grid in grids.items()}
            ratio = rain_faults.nearest_to_one(list(ratios.values()))
            self._refuse_unknown_unit(pd.Series(ratio, ids)[is_checked], pd.DataFrame(ratios, ids)[is_checked])
            is_faulty = rain_faults.is_in_another_unit(rain, list(ratios.values()), self._places, self.fitted)
            for column in np.flatnonzero(is_checked & is_a_unit_off(ratio)).tolist():
                self._judge_level(rain, column, ratio[column], is_faulty[column])
        fitted_grids = [grid[early] for grid in grids.values()]
        best = rain_faults.unrelated(rain[early], fitted_grids, self._places, self.months.month[early].to_numpy())
        for column in np.flatnonzero(is_checked & np.isfinite(best)).tolist():
            self.left_out[ids[column]] = (
                f"its rain has nothing in common with the gridded rain or its neighbours' (r = {best[column]:.2f}). "
                "Check its coordinates and dates, or name it in trusted"
            )

    def _judge_level(self, rain: Floats, column: int, ratio: float, is_faulty: bool) -> None:
        station = self.sites.index[column]
        if is_faulty:
            self.left_out[station] = f"its whole record is {_against(ratio, 'the gridded rain')}"
            return
        reason = f"it has {_share(ratio)} the gridded rain; check that it is not in {_nearest_unit(ratio)[0]}"
        self.findings.add(station, "precip_mm", "kept", reason, self._times(np.isfinite(rain[:, column])))

    def _refuse_unknown_unit(self, ratio: pd.Series, by_source: pd.DataFrame) -> None:
        """The one stop: nothing can be computed from a whole file or source until its unit is known."""
        off = ratio[is_a_unit_off(ratio.to_numpy())]
        if len(off) > WHOLE_SHARE * ratio.count() and not self.is_unit_stated:
            reasons = {station: f"it is {_against(each, 'the gridded rain')}" for station, each in off.items()}
            raise SettingAdvised(
                f"{self.source}: at {len(off)} of {ratio.count()} stations, the rain is "
                f"{_against(off.median(), 'the gridded rain')}.\n{list_stations(reasons.items())}\n"
                f'If so, set units = {{ precip_mm = "{_nearest_unit(off.median())[1]}" }}. If the '
                'records are right, state "mm", and check the unit of precipitation.'
            )
        problems = []
        for name, ratios in by_source.items():
            is_far = (ratios > NO_DROUGHT_RATIO) | (ratios < 1 / NO_DROUGHT_RATIO)
            if is_far.sum() > WHOLE_SHARE * ratios.count() and name not in self.trusted.entries:
                problems.append(
                    f"sources.{name}: the stations' whole records have {_share(ratios.median())} its rain. State the "
                    f"source's unit, as in unit = \"mm/day\", or the stations'. "
                    f'If both are right, name "{name}" in trusted.'
                )
        if problems:
            raise DroughtError("\n".join(problems))

    def _rain_spells(self, rain: Floats, grids: list[Floats], is_extreme: NDArray[np.bool_]) -> NDArray[np.bool_]:
        grid = rain_faults.any_grid(grids, rain.shape)
        history = np.where(rain_faults.checked_history(rain, grid, self.fitted), rain, np.nan)
        normal = self._normal("precip_mm", history)
        faults = rain_faults.find(rain, grids, normal, self._places, self.fitted)

        def reason(rows: NDArray, column: int) -> str:
            reference = "the gridded rain" if np.isfinite(grid[rows, column]).any() else "the rain to be expected"
            measured, expected = rain[rows, column].sum(), np.nansum(faults.expected[rows, column])
            if not measured:
                return f"stuck at zero, while {reference} was {expected / len(rows):.0f} mm a month"
            return _against(measured / max(expected, NEGLIGIBLE_MM), reference)

        if ratio := rain_faults.blank_zeros(rain, normal):
            blanks = (
                f"no month is ever rainless, and gaps are {ratio:.1f} times as common in the dry season. "
                "If zeros were saved as blanks, the driest months are missing: ask for the records with their zeros"
            )
            self.findings.add(NETWORK, "precip_mm", "kept", blanks, self._times(np.arange(len(rain))))
        is_confirmed = faults.expected > rain / CONFIRMING_RATIO
        is_extreme = is_extreme & ~is_confirmed & ~faults.is_set_aside
        is_faulty = self._record("precip_mm", rain, faults.is_set_aside, SET_ASIDE, reason)
        is_faulty |= self._record("precip_mm", rain, is_extreme, SET_ASIDE, lambda rows, column: EXTREME)
        return is_faulty | self._record("precip_mm", rain, faults.is_doubted & ~is_extreme, DOUBTED, reason)

    def _temperature_spells(self, name: str, temperature: Floats, is_extreme: NDArray[np.bool_]) -> NDArray[np.bool_]:
        normal, early = self._normal(name, temperature), slice(self.fitted)
        faults = temperature_faults.find(temperature, normal, self.fitted)
        if 0 < self.fitted < len(temperature):
            faults[early] = temperature_faults.find(temperature[early], normal[early], self.fitted)

        def reason(rows: NDArray, column: int) -> str:
            return f"far from the station's normal, and looks like {pd.Series(faults[rows, column]).mode()[0]}"

        is_extreme = is_extreme & (faults == "")
        if is_extreme.any():
            anomaly = np.where(faults == "", temperature - normal, np.nan)
            nearby = rain_faults.of_neighbours(anomaly, self._places, len(anomaly), is_scaled=False)
            # A zero that stands for no value is no weather, however many stations have it.
            is_extreme &= ~(nearby * np.sign(anomaly) > np.abs(anomaly) / 2) | (temperature == 0)
        is_faulty = self._record(name, temperature, faults != "", SET_ASIDE, reason)
        return is_faulty | self._record(name, temperature, is_extreme, SET_ASIDE, lambda rows, column: EXTREME)

    def _extremes(self, name: str, monthly: Tables, stations: Collection[str]) -> NDArray[np.bool_]:
        values = monthly[name].to_numpy()
        is_extreme, calendar_months = np.zeros(values.shape, bool), self.months.month.to_numpy() - 1
        for column in np.flatnonzero(self.sites.index.isin(list(stations))):
            is_extreme[:, column] = extremes(name, values[:, column], calendar_months, self.fitted, "month")
        return is_extreme

    def _normal(self, name: str, values: Floats) -> Floats:
        """Each month's, by station."""
        own = pd.DataFrame(values[: self.fitted], columns=self.sites.index).groupby(self.months.month[: self.fitted])
        normals = own.median().where(own.count() >= MIN_NORMAL_YEARS).reindex(range(1, 13))
        self.normals[name] = normals.fillna(self.normals[name]) if name in self.normals else normals
        return self.normals[name].loc[self.months.month].to_numpy(float)

    def _record(
        self, name: str, values: Floats, is_found: NDArray, state: str, reason: Callable[[NDArray, int], str]
    ) -> NDArray[np.bool_]:
        """List each spell that the user does not vouch for, and return where those are."""
        is_faulty = is_found.copy()
        for column in np.flatnonzero(is_found.any(axis=0)).tolist():
            station = self.sites.index[column]
            is_faulty[:, column] &= ~self.trusted.covers(station, self.months)
            rows = np.flatnonzero(is_faulty[:, column])
            # A gap in the record does not end a spell, and a sound month does.
            sound_before = np.cumsum(np.isfinite(values[:, column]) & ~is_faulty[:, column])[rows]
            for spell in filter(len, np.split(rows, np.flatnonzero(np.diff(sound_before)) + 1)):
                why = reason(spell, column)
                self._note(name, spell, column, state, why)
                self.findings.add(station, name, state, why, self._times(spell))
        return is_faulty

    def _note(self, name: str, rows: NDArray | list[int], column: int, state: str, reason: str) -> None:
        station = self.sites.index[column]
        spells = runs(self.months[rows])
        self._lines += [(STATION, station, name, str(each.first), str(each.last), state, reason) for each in spells]

    def _times(self, chosen: NDArray) -> NDArray:
        return self.months.asi8[chosen].astype(MONTH)

    @cached_property
    def _places(self) -> Floats:
        return self.sites[["lon", "lat"]].to_numpy(float)


def are_many(faulty: np.ndarray | int, among: np.ndarray | int) -> np.ndarray:
    return np.asarray(faulty > np.maximum(FEW_STATIONS, FEW_SHARE * among))


def _nearest_unit(ratio: float) -> tuple[str, str]:
    return RAIN_UNITS[min(RAIN_UNITS, key=lambda factor: abs(np.log(max(ratio, 1e-9) / factor)))]


def _share(ratio: float) -> str:
    return f"{ratio:,.0f} times" if ratio >= 1 else f"1/{1 / ratio:,.0f} of" if ratio else "none of"


def _against(ratio: float, reference: str) -> str:
    if not ratio:
        return f"stuck at zero, unlike {reference}"
    is_like_a_unit = min(abs(np.log(ratio / factor)) for factor in RAIN_UNITS) < np.log(3)
    hint = f", so its unit looks like {_nearest_unit(ratio)[0]}" if is_like_a_unit else ""
    return f"{_share(ratio)} {reference}{hint}"
