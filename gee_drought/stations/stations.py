"""`Stations`: checked records, and the targets that are made from them."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import pandas as pd
import xarray as xr
from pydantic import ValidationError

from gee_drought.core import verdicts
from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months, parse_bound, this_month
from gee_drought.core.setting_tables import describe
from gee_drought.stations.indices import gauges
from gee_drought.stations.indices.network import fit_indices
from gee_drought.stations.indices.pet import check_method
from gee_drought.stations.indices.standardise import check_scale, parse_reference, reference_rows
from gee_drought.stations.quality import verdicts as station_verdicts
from gee_drought.stations.quality.network import CheckedRecords, Checks, check_records
from gee_drought.stations.quality.screening import GriddedRain
from gee_drought.stations.reading.network import RawRecords, read_files, read_frames
from gee_drought.stations.settings import NetworkSettings, StationOptions, StationSettings, refuse_frames
from gee_drought.stations.targets import Origin, as_target, by_scale
from gee_drought.stations.variables import Floats

log = logging.getLogger(__name__)

Settings = TypeVar("Settings", bound=StationOptions)
NEAR_KM = 25
Scales = int | Iterable[int]


class RainGrid(Protocol):
    def rain_at(self, sites: pd.DataFrame, months: pd.PeriodIndex) -> Floats:
        """The grid's rain in mm as month x station, and NaN where it has none."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Stations(CheckedRecords):
    """Weather stations with their checked monthly records.

    Make one with `from_frames`, `from_files` or `from_ghcn`. Its `spei` and `spi` give a target for a model to learn.

    Parameters
    ----------
    sites : pandas.DataFrame
        The usable stations: name, lat, lon and elevation_m by station id.
    monthly : dict of pandas.DataFrame
        Month x station for each variable, such as ``"precip_mm"``.
    filled : dict of pandas.DataFrame
        Which of those values were filled.
    has_daily : bool
        Whether any station has daily records.
    quality : pandas.DataFrame
        What was dropped, converted, set aside or filled, and why.
    excluded : pandas.DataFrame
        The stations that were left out, and why.
    daily : dict
        The checked days of each station that has them.
    normals : dict of pandas.DataFrame
        The median rain and temperatures of each calendar month. With daily records and a grid, also their ratio to it.
    suspects : pandas.DataFrame
        The spells of months that the screening doubted or set aside. `screen` gives the whole table.
    fit_until : pandas.Period or None
        The last month that the checks learnt from. None is the whole record.

    Returns
    -------
    Stations
        With each of the above as an attribute.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from gee_drought.stations import Stations
    >>> rng = np.random.default_rng(0)
    >>> months = pd.period_range("1981-01", "2020-12", freq="M")
    >>> rows = pd.MultiIndex.from_product([["hill", "valley"], months], names=["station_id", "month"])
    >>> records = pd.DataFrame({"precip_mm": rng.gamma(2, 30, 960), "tmean_c": rng.normal(15, 2, 960)}, rows)
    >>> sites = pd.DataFrame({"station_id": ["hill", "valley"], "lat": [40.4, 40.1], "lon": [-3.7, -3.2]})
    >>> stations = Stations.from_frames(records, sites)
    >>> stations
    <Stations: 2 stations, 1981-01 to 2020-12, precip_mm, tmean_c>
    >>> target = stations.spei(3, reference=(1981, 2010))
    >>> target.dims, target.shape, target.attrs["fitted_until"]
    (('time', 'station'), (480, 2), '2010-12')
    """

    fit_until: pd.Period | None
    _raw: RawRecords
    _checks: Checks
    _rechecked: dict[pd.Period | None, "Stations"] = field(default_factory=dict)

    @classmethod
    def from_frames(
        cls, records: Any, sites: pd.DataFrame | None = None, *, rain_grid: RainGrid | None = None, **options: Any
    ) -> "Stations":
        """Read and check records that are held in DataFrames, just as if they were in files.

        Parameters
        ----------
        records : DataFrame, or a list or dict of them
            Daily or monthly rows of station id, date and weather. Ids and dates may be in the index. The keys of a
            dict are station ids or variables. The frames are not changed, and not kept.
        sites : DataFrame or GeoDataFrame, optional
            Each station's id, lat and lon. Not needed where the records carry coordinates.
        rain_grid : object, optional
            Anything with ``rain_at(sites, months)``, such as `Predictors`. The stations' rain is compared with it,
            which shows a wrong unit.
        **options
            The keys of `StationSettings`, such as ``units={"temperature": "F"}`` or ``missing=[-999]``.

        Returns
        -------
        Stations
            Checked on the whole record.
        """
        settings = _validated(StationOptions, options)
        checks = Checks(settings, gridded_rain=_rain_of(rain_grid))
        return check_stations(read_frames(records, sites, settings), checks, None)

    @classmethod
    def from_files(
        cls,
        records: Any,
        sites: str | os.PathLike[str] | None = None,
        *,
        rain_grid: RainGrid | None = None,
        **options: Any,
    ) -> "Stations":
        """Read and check records in CSV, text or Excel files, or in a weather service's format.

        Parameters
        ----------
        records : path or list of paths
            Files, folders or patterns of daily or monthly records.
        sites : path, optional
            A table of each station's id, lat and lon. Not needed where the records carry coordinates.
        rain_grid, options
            As for `from_frames`.

        Returns
        -------
        Stations
            Checked on the whole record. The files are not read again.
        """
        settings = _validated(StationSettings, options | {"records": records, "sites": sites})
        checks = Checks(settings, gridded_rain=_rain_of(rain_grid))
        return check_stations(read_files(settings), checks, None)

    @classmethod
    def from_ghcn(cls, region: Any, years: Any, *, rain_grid: RainGrid | None = None, **options: Any) -> "Stations":
        """Download NOAA's public stations (GHCN) in a region and within 25 km of it, and check them.

        Parameters
        ----------
        region : Region or shapely geometry
            In longitude and latitude.
        years : pair or str
            Such as ``(1991, 2020)``. A station needs 15 years of rain among them. Its whole record is read.
        rain_grid : object, optional
            As for `from_frames`.
        **options
            ``max_stations`` (300), ``cache`` (the folder "ghcn-cache"), ``url``, ``leave_out`` and ``monthly_rain``.
            With ``records`` and the other keys of `StationSettings`, your own stations are added, and win where both
            hold one.

        Returns
        -------
        Stations
            Checked on the whole record. A copy that is over a day old is refreshed.
        """
        from gee_drought.stations.ghcn.network import Search, fresh_since, read_network

        settings = _validated(NetworkSettings, options | {"source": "ghcn"})
        first, last = parse_reference(years)
        if first is None or last is None:
            raise DroughtError("years needs both ends, such as (1991, 2020).")
        outline = getattr(region, "outline", region)
        if not hasattr(outline, "geom_type"):
            raise DroughtError("region must be a Region, or a shapely shape in longitude and latitude.")
        search = Search(outline, NEAR_KM, Months(first, last), Months(first, last))
        raw = read_network(settings, search, fresh_since(this_month()))
        return check_stations(raw, Checks(settings, gridded_rain=_rain_of(rain_grid)), None)

    @property
    def how_read(self) -> str:
        """What the reader made of each kind of file or frame.

        Returns
        -------
        str
            The format, which column became which variable from which unit, and the columns that were ignored.
        """
        return "\n".join(f"{kind.title}: {kind.account}" for kind in self._raw.kinds)

    @property
    def settings(self) -> StationOptions:
        """How the records were read and checked."""
        return self._checks.settings

    @property
    def has_public(self) -> bool:
        """Whether some of the stations were downloaded from NOAA."""
        return bool(self._raw.public)

    def screen(self, months: Any = None) -> pd.DataFrame:
        """The screening's verdict on each month of each station. It was reached when the records were read.

        Parameters
        ----------
        months : str or pair, optional
            Such as "2018-01:2018-12". The default is the whole record.

        Returns
        -------
        pandas.DataFrame
            A line for each station, variable and month, with its `state` (sound, doubted, set aside or missing) and
            the `reason`.
        """
        recorded = self.monthly["precip_mm"].index
        span = Months(recorded[0], recorded[-1]) if months is None else Months.parse(months)
        return verdicts.by_month(station_verdicts.table(self, span))

    def checked_until(self, month: Any, normals: dict[str, pd.DataFrame] | None = None) -> "Stations":
        """Run the checks again, learning their thresholds, fill values and exclusions from earlier months only.

        Parameters
        ----------
        month : str, year, date or None
            The last month to learn from. None is the whole record.
        normals : dict of pandas.DataFrame, optional
            From an earlier `Stations`. They stand in for the history of records that come without theirs.

        Returns
        -------
        Stations
            With all months of the records. The result is remembered, so asking again costs nothing.
        """
        end = parse_bound(month)
        if normals and not self._checks.normals:
            return check_stations(self._raw, replace(self._checks, normals=normals), end)
        if end == self.fit_until:
            return self
        if end not in self._rechecked:
            self._rechecked[end] = check_stations(self._raw, self._checks, end)
        return self._rechecked[end]

    def spei(
        self,
        scale: Scales,
        reference: Any = None,
        pet: str = "thornthwaite",
        *,
        temperature_grid: gauges.TemperatureGrid | None = None,
        checked_until: Any = None,
    ) -> xr.DataArray:
        """Compute SPEI at the stations, as a target for a model.

        Parameters
        ----------
        scale : int or list of int
            The window in months, 1 to 120, or several windows.
        reference : pair or str, optional
            The months to fit on, such as ``("1981-01", "2004-12")``, ``(None, 2004)`` or ``"1981-01:2004-12"``.
            Nothing is learnt from later months, not even by the quality checks. The default is the whole record,
            which `evaluate` ends before the months that it scores.
        pet : {"thornthwaite", "hargreaves", "penman-monteith"}
            The method for potential evapotranspiration.
        temperature_grid : object, optional
            Anything with ``temperature_at(sites, months)``, such as `Predictors`. With Thornthwaite's method, gauges
            without thermometers take its temperature. They then train and correct a model, and are never scored.
        checked_until : str, optional
            A later month than the reference's last, up to which the quality checks learn.

        Returns
        -------
        xarray.DataArray
            By time and station, as `target` describes. With a list of windows, it is by `scale` too. Stations without
            any value are left out, and logged.
        """
        if temperature_grid is not None and pet != "thornthwaite":
            raise DroughtError("A grid's mean temperature serves Thornthwaite's PET alone. Leave out temperature_grid.")
        return self._index("spei", scale, reference, pet, temperature_grid, checked_until)

    def spi(self, scale: Scales, reference: Any = None, *, checked_until: Any = None) -> xr.DataArray:
        """Compute SPI at the stations, as a target for a model. It needs rain alone.

        Parameters
        ----------
        scale, reference, checked_until
            As for `spei`.

        Returns
        -------
        xarray.DataArray
            As from `spei`.
        """
        return self._index("spi", scale, reference, "thornthwaite", None, checked_until)

    target = staticmethod(as_target)

    def __repr__(self) -> str:
        months = self.monthly["precip_mm"].index
        return f"<Stations: {len(self.sites):,} stations, {months[0]} to {months[-1]}, {', '.join(self.monthly)}>"

    def _index(
        self,
        index: str,
        scale: Any,
        reference: Any,
        pet: str,
        grid: gauges.TemperatureGrid | None,
        checked_until: Any,
    ) -> xr.DataArray:
        are_several = isinstance(scale, Iterable) and not isinstance(scale, str)
        scales: list[Any] = list(scale) if are_several else [scale]
        for each in scales or [0]:
            check_scale(each)
        check_method(pet)
        start, end = parse_reference(reference)
        # Before the checks, which would learn from no months at all.
        reference_rows(self.monthly["precip_mm"].index, (start, end))
        learnt_until = parse_bound(checked_until) or end
        stations = self if learnt_until is None else self.checked_until(learnt_until)
        weather = station_verdicts.weather(stations)
        borrowing = gauges.without_thermometers(stations, (start, end)) if grid else []
        stations = gauges.with_grid_temperature(stations, borrowing, grid) if grid else stations

        def with_reference_until(last: pd.Period) -> xr.DataArray:
            return self._index(index, scale, (start, last), pet, grid, None)

        fits = fit_indices(stations, sorted(set(scales)), pet, (start, end))
        origin = Origin(stations, stations.settings, stations.fit_until, stations.has_public, index, fits, borrowing)
        origin.with_reference_until = with_reference_until if learnt_until is None else None
        target = origin.target(weather)
        for notice in station_verdicts.notices(stations):
            log.warning("%s", notice)
        return target if are_several else next(iter(by_scale(target)))


def load_stations(
    settings: StationSettings,
    fit_until: pd.Period | None = None,
    period: tuple[pd.Period, pd.Period] | None = None,
    need_coordinates: bool = True,
    gridded_rain: GriddedRain | None = None,
    normals: dict[str, pd.DataFrame] | None = None,
    further_rain: dict[str, GriddedRain] | None = None,
) -> Stations:
    """Read and check station files, with full control over the checks. `Stations.from_files` is the short way.

    Parameters
    ----------
    settings : StationSettings
        The files, and how to read them.
    fit_until : pandas.Period, optional
        Thresholds, fill values and exclusions use months up to this one only.
    period : pair of pandas.Period, optional
        The span in which `max_gap_months` looks for gaps. The default is each station's own record.
    need_coordinates : bool
        Leave out the stations that have none.
    gridded_rain : callable, optional
        From sites and months to a grid's rain as month x station, which the stations' rain is compared with.
    normals : dict of pandas.DataFrame, optional
        From an earlier `Stations`. They stand in for the history of records that come without theirs.
    further_rain : dict of callable, optional
        More sources like `gridded_rain`, by name. A gauge that agrees with any of them is sound.

    Returns
    -------
    Stations
        The usable stations and their checked records.
    """
    refuse_frames(settings, "records")
    grids = ({"precipitation": gridded_rain} if gridded_rain else {}) | (further_rain or {})
    checks = Checks(settings, period, need_coordinates, grids, normals)
    return check_stations(read_files(settings), checks, fit_until)


def check_stations(raw: RawRecords, checks: Checks, fit_until: pd.Period | None) -> Stations:
    checked = check_records(raw, checks, fit_until)
    return Stations(**vars(checked), fit_until=fit_until, _raw=raw, _checks=checks)


def with_defaults(stations: Stations, defaults: Mapping[str, Any]) -> Stations:
    """Checked with these settings, but for those that the user has stated."""
    open_keys = type(stations.settings).model_fields.keys() - stations.settings.model_fields_set
    unstated = {key: value for key, value in defaults.items() if key in open_keys}
    if not unstated:
        return stations
    checks = replace(stations._checks, settings=stations.settings.model_copy(update=unstated))
    return check_stations(stations._raw, checks, stations.fit_until)


def _validated(kind: type[Settings], options: dict[str, Any]) -> Settings:
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        raise describe(error, "Stations") from None


def _rain_of(grid: RainGrid | None) -> dict[str, GriddedRain]:
    if grid is None:
        return {}
    if not callable(getattr(grid, "rain_at", None)):
        raise DroughtError(
            f"rain_grid needs a method rain_at(sites, months), as Predictors has. A {type(grid).__name__} has none."
        )
    # Predictors can hold several sources of rain.
    rain_at: Callable[..., Floats] = grid.rain_at
    if sources := getattr(grid, "rain_sources", None):
        return {name: partial(rain_at, variable=name) for name in sources}
    return {"precipitation": rain_at}
