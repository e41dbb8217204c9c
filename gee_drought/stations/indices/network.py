"""SPEI and SPI for a network of stations: fitting them, storing the fits, applying them, and the tables of results."""

import base64
import calendar
import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gee_drought.core.classes import CLASS_NAMES, LEAST_RAIN_MM, drought_class
from gee_drought.core.errors import DroughtError
from gee_drought.core.files import check_format
from gee_drought.core.months import parse_month
from gee_drought.stations.indices.pet import NEEDS, check_method, fit_climate, monthly_pet
from gee_drought.stations.indices.standardise import (
    MIN_REFERENCE_VALUES,
    MIN_WET_VALUES,
    GammaFit,
    LogisticFit,
    Reference,
    apply_spei,
    apply_spi,
    check_scale,
    fit_spei,
    fit_spi,
    reference_rows,
)
from gee_drought.stations.quality.network import CheckedRecords, measured
from gee_drought.stations.variables import Floats

FORMAT = 1


@dataclass(frozen=True, eq=False)
class IndexFits:
    """All that is learnt from the reference period. The last axis of each array follows `station_ids`.

    Parameters
    ----------
    station_ids : tuple of str
        The stations that were fitted.
    pet : str
        The method for potential evapotranspiration.
    reference : pair of pandas.Period
        The first and last month that were fitted on.
    climate : numpy.ndarray
        2 x stations: Thornthwaite's heat index, and 1 where humidity is measured.
    spei, spi : dict of numpy.ndarray
        By scale, the results of `fit_spei` and `fit_spi`.

    Returns
    -------
    IndexFits
        For `apply_indices`. `to_json` and `from_json` save and load it.
    """

    station_ids: tuple[str, ...]
    pet: str
    reference: tuple[pd.Period, pd.Period]
    climate: Floats
    spei: dict[int, Floats]
    spi: dict[int, Floats]

    @property
    def scales(self) -> tuple[int, ...]:
        return tuple(self.spei)

    @property
    def heat_index(self) -> pd.Series:
        return pd.Series(self.climate[0], index=list(self.station_ids))

    def to_json(self) -> str:
        stored = {
            "format": FORMAT,
            "pet": self.pet,
            "reference": [str(month) for month in self.reference],
            "station_ids": self.station_ids,
            "climate": _pack(self.climate),
            "scales": {scale: _pack(np.array([self.spei[scale], self.spi[scale]])) for scale in self.scales},
        }
        return json.dumps(stored, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes, source: object = "The stored station fits") -> "IndexFits":
        try:
            stored = json.loads(text)
            check_format(stored["format"], FORMAT, source)
            check_method(stored["pet"])
            ids = tuple(stored["station_ids"])
            start, end = map(parse_month, stored["reference"])
            both = {int(scale): _unpack(packed, 2, 4, 12, len(ids)) for scale, packed in stored["scales"].items()}
            spei, spi = ({scale: pair[which] for scale, pair in both.items()} for which in (0, 1))
            return cls(ids, stored["pet"], (start, end), _unpack(stored["climate"], 2, len(ids)), spei, spi)
        except (ValueError, KeyError, TypeError, AttributeError, zlib.error):
            raise DroughtError(f"{source}: this is not a whole set of saved fits. Fit and save them again.") from None


def _pack(values: Floats) -> str:
    return base64.b64encode(zlib.compress(values.astype("<f8").tobytes())).decode()


def _unpack(text: str, *shape: int) -> Floats:
    raw = zlib.decompressobj().decompress(base64.b64decode(text), 8 * int(np.prod(shape)) + 1)
    return np.frombuffer(raw, "<f8").reshape(shape)


# --- Fitting the indices, and applying the fits.

ADVISED_YEARS = 30


@dataclass(frozen=True, eq=False)
class StationIndices:
    """PET, SPEI and SPI of a network, as `apply_indices` gives them.

    Parameters
    ----------
    pet : pandas.DataFrame
        Month x station, in mm.
    spei, spi : dict of pandas.DataFrame
        Month x station, by scale.
    filled : dict of pandas.DataFrame
        By scale, the windows that hold a filled value.
    recorded : pandas.DataFrame
        The months from a station's first to its last.
    unfit : pandas.DataFrame
        The stations that get no SPEI at all, with the reason.
    notes : pandas.DataFrame
        Every other hole or weakness in the fits.
    filled_rain : dict of pandas.DataFrame
        By scale, the windows that hold filled rain. SPI rests on nothing else.
    too_dry : dict of pandas.DataFrame
        By scale, the whole windows that have no SPI, because it hardly ever rains at that time of year.

    Returns
    -------
    StationIndices
        These tables under their names. `table` joins them into one.
    """

    pet: pd.DataFrame
    spei: dict[int, pd.DataFrame]
    spi: dict[int, pd.DataFrame]
    filled: dict[int, pd.DataFrame]
    recorded: pd.DataFrame
    unfit: pd.DataFrame
    notes: pd.DataFrame
    filled_rain: dict[int, pd.DataFrame] = field(default_factory=dict)
    too_dry: dict[int, pd.DataFrame] = field(default_factory=dict)

    def measured(self, index: str) -> dict[int, pd.DataFrame]:
        """The index "spei" or "spi" by scale, without the windows that hold a filled value."""
        return {scale: table.mask(self.filled_of(index)[scale]) for scale, table in getattr(self, index).items()}

    def filled_of(self, index: str) -> dict[int, pd.DataFrame]:
        """By scale, the windows of "spei" or "spi" that hold a filled value."""
        return self.filled if index == "spei" else self.filled_rain or self.filled

    def reported(self, index: str) -> dict[int, pd.DataFrame]:
        """By scale, whether a station has measured the whole window, be there an index for it or not."""
        reported = {scale: table.notna() for scale, table in self.measured(index).items()}
        for scale, is_too_dry in self.too_dry.items() if index == "spi" else ():
            reported[scale] |= is_too_dry & ~self.filled_rain[scale]
        return reported

    def table(self, **more: pd.DataFrame) -> pd.DataFrame:
        """One row per station and month: station_id, month, pet, spei_<k>, spi_<k>, then any tables in `more`."""
        station, month = np.nonzero(self.recorded.to_numpy().T)
        frames = {"pet": self.pet}
        frames |= {f"spei_{scale}": frame for scale, frame in self.spei.items()}
        frames |= {f"spi_{scale}": frame for scale, frame in self.spi.items()}
        values = {name: frame.to_numpy()[month, station] for name, frame in (frames | more).items()}
        return pd.DataFrame({"station_id": self.pet.columns[station], "month": self.pet.index[month], **values})


def fit_indices(
    stations: CheckedRecords, scales: Iterable[int], pet: str = "thornthwaite", reference: Reference = (None, None)
) -> IndexFits:
    """Fit each station and calendar month. Filled values stay out, as they would narrow the distribution.

    Parameters
    ----------
    stations : Stations
        The checked records.
    scales : iterable of int
        The windows in months.
    pet : {"thornthwaite", "hargreaves", "penman-monteith"}
        The method for potential evapotranspiration.
    reference : pair of pandas.Period or None
        The first and last month to fit on. None is the edge of the record.

    Returns
    -------
    IndexFits
        The parameters of SPEI and SPI at each scale, for `apply_indices`.
    """
    check_method(pet)
    scales = list(dict.fromkeys(scales))
    for scale in scales or [0]:
        check_scale(scale)
    observed = measured(stations)
    months, rain = observed["precip_mm"].index, observed["precip_mm"].to_numpy()
    rows, first = reference_rows(months, reference), months[0].month
    climate = fit_climate(observed, rows)
    balance = rain - monthly_pet(pet, observed, stations.sites, climate)
    return IndexFits(
        station_ids=tuple(stations.sites.index),
        pet=pet,
        reference=(months[rows][0], months[rows][-1]),
        climate=climate,
        spei={int(scale): fit_spei(balance, scale, first, rows) for scale in scales},
        spi={int(scale): fit_spi(_without_traces(rain), scale, first, rows) for scale in scales},
    )


def apply_indices(stations: CheckedRecords, fits: IndexFits) -> StationIndices:
    """Compute PET, SPEI and SPI for every month of the records.

    Parameters
    ----------
    stations : Stations
        The checked records.
    fits : IndexFits
        From `fit_indices`, on these records or on earlier ones.

    Returns
    -------
    StationIndices
        Tables of month x station. A station without both records and a fit has missing values.
    """
    ids = stations.sites.index.union(pd.Index(fits.station_ids), sort=True).rename("station_id")
    position = pd.Index(fits.station_ids).get_indexer(ids)
    monthly = {name: frame.reindex(columns=ids) for name, frame in stations.monthly.items()}
    months, rain = monthly["precip_mm"].index, monthly["precip_mm"].to_numpy()

    def aligned(fit: Floats) -> Floats:
        return np.where(position >= 0, fit[..., position], np.nan)

    def frame(values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, index=months, columns=ids)

    def windows_with(is_filled: np.ndarray) -> dict[int, pd.DataFrame]:
        flags = pd.DataFrame(is_filled, months, stations.sites.index).reindex(columns=ids, fill_value=False)
        return {k: flags.rolling(k, min_periods=1).sum() > 0 for k in fits.scales}

    pet = monthly_pet(fits.pet, monthly, stations.sites.reindex(ids), aligned(fits.climate))
    first = months[0].month
    spei = {k: frame(apply_spei(rain - pet, k, aligned(fit), first)) for k, fit in fits.spei.items()}
    spi = {k: frame(apply_spi(_without_traces(rain), k, aligned(fit), first)) for k, fit in fits.spi.items()}

    inputs = ["precip_mm", "tmean_c"] if fits.pet == "thornthwaite" else ["precip_mm", "tmax_c", "tmin_c"]
    inputs += ["rh_pct", "wind_ms", "sunshine_h", "radiation_mj"] if fits.pet == "penman-monteith" else []
    any_filled = np.any([stations.filled[name] for name in inputs if name in stations.filled], axis=0)
    filled = windows_with(any_filled)
    filled_rain = windows_with(stations.filled["precip_mm"].to_numpy())

    too_dry = {}
    for scale, fit in fits.spi.items():
        gamma = GammaFit(*aligned(fit)[:, months.month - 1])
        is_whole = frame(rain).rolling(scale).count() == scale
        too_dry[scale] = is_whole & (gamma.size >= MIN_REFERENCE_VALUES) & np.isnan(gamma.shape)

    seen = frame(np.any([table.notna() for table in monthly.values()], axis=0))
    unfit, notes = [], []
    for column, station in enumerate(ids):
        if position[column] < 0:
            reasons = ["it has no saved fit"]
        elif station not in stations.sites.index:
            reasons = ["it has a saved fit but no usable records"]
        else:
            reasons = _fit_remarks(fits, position[column], has_pet=not np.isnan(pet[:, column]).all())
        if all(np.isnan(table.to_numpy()[:, column]).all() for table in spei.values()):
            # Where rain alone gives no index either, the lack of PET is not the cause.
            has_spi = any(table[station].notna().any() for table in spi.values())
            about_spi = [] if has_spi or not reasons or "SPEI:" not in reasons[0] else reasons[1:2]
            unfit.append((station, "; ".join(about_spi + reasons[:1]) or "its records hold no whole window of months"))
        else:
            notes += [(station, reason) for reason in reasons]
    unfit_table, notes_table = (pd.DataFrame(rows, columns=["station_id", "reason"]) for rows in (unfit, notes))
    recorded = seen.cummax() & seen[::-1].cummax()
    return StationIndices(frame(pet), spei, spi, filled, recorded, unfit_table, notes_table, filled_rain, too_dry)


def _without_traces(rain: Floats) -> Floats:
    return np.where(rain < LEAST_RAIN_MM, 0, rain)


def _fit_remarks(fits: IndexFits, column: int, has_pet: bool) -> list[str]:
    remarks = [] if has_pet else [f"no SPEI: {fits.pet} PET needs {NEEDS[fits.pet]}"]
    period = "{} to {}".format(*fits.reference)
    if has_pet:
        for scale, fit in fits.spei.items():
            remarks += _month_remarks(f"SPEI-{scale}", LogisticFit(*fit[..., column]), period)
    for scale, fit in fits.spi.items():
        remarks += _month_remarks(f"SPI-{scale}", GammaFit(*fit[..., column]), period)
    years = int(GammaFit(*fits.spi[min(fits.scales)][..., column]).size.max())
    if MIN_REFERENCE_VALUES <= years < ADVISED_YEARS:
        remarks.append(f"fitted on {years} years; {ADVISED_YEARS} are advised")
    return remarks


def _month_remarks(index: str, fit: LogisticFit | GammaFit, period: str) -> Iterator[str]:
    """Why calendar months of one station have no index, or a weak one."""
    failed = np.isnan(fit.shape)
    short = fit.size < MIN_REFERENCE_VALUES
    wet = fit.size - fit.zeros if isinstance(fit, GammaFit) else fit.size
    rainless = ~short & (wet < MIN_WET_VALUES)
    if short.any():
        low, high = int(fit.size[short].min()), int(fit.size[short].max())
        yield (
            f"too short a record for {index}: {low if low == high else f'{low} to {high}'} values for "
            f"{_month_names(short)} in {period}, and {MIN_REFERENCE_VALUES} are needed"
        )
    if rainless.any():
        yield f"no {index} for {_month_names(rainless)}: it rained in fewer than {MIN_WET_VALUES} years"
    if (equal := failed & ~short & ~rainless).any():
        yield f"no {index} for {_month_names(equal)}: the reference values hardly vary"
    if (mostly_dry := ~failed & (2 * wet < fit.size)).any():
        yield f"{index} says little for {_month_names(mostly_dry)}: most years are rainless"


def _month_names(chosen: np.ndarray) -> str:
    names = [calendar.month_abbr[int(month) + 1] for month in np.flatnonzero(chosen)]
    return "each calendar month" if chosen.all() else ", ".join(names)


# --- Results as the long tables that are written to CSV.


def with_classes(table: pd.DataFrame) -> pd.DataFrame:
    """Add `<index>_class` for each column of SPEI, SPI or MCI. A missing index has no class."""
    names = [name for name in table if name.startswith(("spei_", "spi_", "mci"))]
    return table.assign(
        **{f"{name}_class": pd.Categorical.from_codes(drought_class(table[name]), list(CLASS_NAMES)) for name in names}
    )


def daily_table(mci: pd.DataFrame) -> pd.DataFrame:
    return mci.unstack().dropna().rename("mci").reset_index()


def quality_table(stations: CheckedRecords, indices: StationIndices) -> pd.DataFrame:
    """The quality checks' findings, with the stations left out and the remarks on the fits in the same columns."""
    parts = {"excluded": stations.excluded, "no SPEI": indices.unfit, "note": indices.notes}
    rows = [part.assign(action=action, variable="") for action, part in parts.items()]
    return pd.concat([*rows, stations.quality], ignore_index=True)[stations.quality.columns].astype({"count": "Int64"})
