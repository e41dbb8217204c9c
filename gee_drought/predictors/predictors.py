"""`Predictors`: the features of a region, as images and as samples."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import ee
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from gee_drought.core import verdicts
from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.months import Months, both_ends, parse_month, runs
from gee_drought.core.progress import log
from gee_drought.core.verdicts import Trusted
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.images import dated_images, image_of, month_times, on_grid
from gee_drought.earthengine.region import Region
from gee_drought.predictors.baseline import BaselinePeriod
from gee_drought.predictors.features import Feature, Vocabulary, distinct, require_sources
from gee_drought.predictors.inputs import Stored
from gee_drought.predictors.map_screening import MapScreening
from gee_drought.predictors.preparation import LstForest, Preparation
from gee_drought.predictors.snapshot import FormulaAssets, Snapshot
from gee_drought.predictors.source_screening import Corroboration
from gee_drought.predictors.stack import Stack
from gee_drought.predictors.station_cells import nearest_cells
from gee_drought.sources.catalog import KELVIN_AT_FREEZING, OCEAN, OISST, PRECIPITATION, TEMPERATURE
from gee_drought.sources.listing import inspect
from gee_drought.sources.resolved import ResolvedSource
from gee_drought.sources.source import Source, expand_rain_list
from gee_drought.sources.stored_months import StoredMonths, Storing, Wanted

# The end of the current climate normal.
NORMAL_END = pd.Period("2020-12", "M")


class Predictors:
    """Sources turned into monthly features on a region's grid.

    Making one asks nothing of the service. The first image or sample starts batch tasks, which store the months of each
    costly source and then the baseline. That is done once. Every call looks at the sources again, and remakes what a
    changed image touches.

    Parameters
    ----------
    connection
        Where the work is done and the baseline is stored.
    region
        The outline and the grid.
    sources
        By variable name: a `Source`, a catalog name or an `ee.ImageCollection`. A name of your own, such as `snow`,
        brings the features `snow`, `snow_anomaly_K` and `snow_condition`. If it measures precipitation, it also brings
        `snow_spi_K` and `snow_pci_K`. K is a number of months. `precipitation` may be a list. Its further sources are
        named `rain2`, `rain3` and so on, and each index of rain in `features` is made for them too, as `rain2_spi_3`.
        `ocean` gives the outlook monthly indices: "oisst", or a file or DataFrame with `month` and a column for each.
    features
        Names, such as "spi_3", and your own `Feature` objects.
    baseline
        The first and last month of the years that define normal; at least ten. With None as the first, each source
        is used from its start. The default is all years up to 2020, which `evaluate` ends before the months that it
        scores.
    land_cover_year
        The year of the land cover. By default, the baseline's last.
    trusted
        What is right although the screening doubts it: a month ("2017-08"), a source ("precipitation"), or a source
        with its months ("precipitation 2017-08:2017-09").
    store_months
        What is stored when a month of a costly source is needed: its whole year ("years"), that month alone ("months"),
        or nothing ("none"). Without stored months, every request composites the source's images again.
    lst_forest
        Reconstructs LST. A study with `reconstruct_lst` sets it.
    corroboration
        A study's stations, as references in the screening. Without it, a model brings those of its target.

    Attributes
    ----------
    features : list of Feature

    Examples
    --------
    >>> import gee_drought as gd
    >>> connection = gd.Connection.offline("store", generated=True)
    >>> region = gd.Region([100.6, 35.2, 101.2, 35.8], resolution=0.1)
    >>> predictors = gd.Predictors(connection, region, {"precipitation": "era5-land"}, ["spi_3"], baseline=(2007, 2016))
    >>> predictors.image("2018-07").bandNames().getInfo()
    ['spi_3', 'filled']
    >>> predictors.images("2018-01:2018-12").size().getInfo()
    12
    """

    def __init__(
        self,
        connection: Connection,
        region: Region,
        sources: Mapping[str, Any],
        features: Sequence[str | Feature],
        baseline: Any = None,
        *,
        land_cover_year: int | None = None,
        trusted: Sequence[Any] = (),
        store_months: Storing = "years",
        lst_forest: LstForest | None = None,
        corroboration: Corroboration | None = None,
    ) -> None:
        if not isinstance(connection, Connection) or not isinstance(region, Region):
            raise DroughtError("Predictors takes a Connection first and then a Region, as in Region(shape, 0.05).")
        if not isinstance(sources, Mapping) or not sources:
            raise DroughtError('Give the sources by variable, as in {"precipitation": "chirps-v3"}.')
        if store_months not in get_args(Storing):
            raise DroughtError(f'store_months is "years", "months" or "none", not {store_months!r}.')
        self.connection, self.region, self.lst_forest = connection, region, lst_forest
        named = expand_rain_list({str(name).lower(): given for name, given in sources.items()})
        self.ocean = _checked_ocean(named.pop(OCEAN, None))
        self.ocean_values: pd.DataFrame | None = None
        """@private The indices, once they have been read."""
        self.sources = {name: given if isinstance(given, Source) else Source(given) for name, given in named.items()}
        self.vocabulary = Vocabulary(self.sources)
        self.features = self.vocabulary.for_each_rain(self._resolve(features))
        self.baseline = _baseline_period(baseline)
        self._has_stated_baseline, self._land_cover_year = baseline is not None, land_cover_year
        self.trusted = Trusted(trusted if isinstance(trusted, list | tuple | set | pd.Index) else [trusted])
        self._storing, self._corroboration = store_months, corroboration
        self._snapshot: Snapshot | None = None
        self._is_held = False

    def __repr__(self) -> str:
        return f"<Predictors {', '.join(each.name for each in self.features)} on {self.region}>"

    def image(self, month: Any, features: Sequence[str | Feature] | None = None) -> ee.Image:
        """One month.

        Parameters
        ----------
        month
            Such as "2018-07".
        features
            Other features than its own.

        Returns
        -------
        ee.Image
            Dated, with a band for each feature. The band `filled` is 1 where a gap in a source was filled.
        """
        first = parse_month(month)
        image = image_of(self.stack_to_map(Months.only(first), features)[0].for_maps, first)
        return self.connection.for_user(on_grid(image, self.region.grid).set(month_times(first)))

    def images(self, months: Any, features: Sequence[str | Feature] | None = None) -> ee.ImageCollection:
        """A run of months.

        Parameters
        ----------
        months
            Such as "2018-01:2018-12".
        features
            Other features than its own.

        Returns
        -------
        ee.ImageCollection
            Of images as `image` gives them. A month for which nothing sound is left has none, and is logged.
        """
        stack, ready = self.stack_to_map(Months.parse(months), features)

        def gridded(date: ee.Date, months: Months) -> ee.Image:
            return on_grid(stack.for_maps(date, months), self.region.grid)

        images = ee.List([dated_images(gridded, run) for run in runs(ready)]).flatten()
        return self.connection.for_user(ee.ImageCollection.fromImages(images))

    def screen(self, months: Any) -> pd.DataFrame:
        """Screen the sources. It reads them at up to 200 cells, over these months and the baseline's years.

        Parameters
        ----------
        months
            Such as "2018-01:2018-12".

        Returns
        -------
        pandas.DataFrame
            A line for each source and each month that the features of these months read, with its `state` (sound,
            doubted, set aside or missing) and the `reason`.
        """
        with self.held() as snapshot:
            stack = Stack(snapshot.inputs(Stored()), self.features)
        return verdicts.by_month(MapScreening(snapshot, stack).table(Months.parse(months)))

    def samples(self, sites: Any, months: Any) -> xr.Dataset:
        """The features at some places, as a model is given them. They are cached on disk.

        Parameters
        ----------
        sites
            `Stations`, a target, or a DataFrame with `lon`, `lat` and the stations' ids as its index or `station_id`.
        months
            Such as "2018-01:2018-12".

        Returns
        -------
        xarray.Dataset
            Each feature by `time` and `station`. It is missing on water, outside the region and where rain is.
        """
        places, span = _places(sites), Months.parse(months)
        cells = self.region.grid.cells(places["lon"], places["lat"])
        with self.held() as snapshot:
            stack = self.stack(span, "The months to sample")
            values = snapshot.sampler.pull(
                stack.for_models,
                stack.names,
                span,
                cells,
                months_back=stack.months_back,
                label="Sampling station pixels",
            )
        layers = {name: (("time", "station"), values[..., at]) for at, name in enumerate(stack.names)}
        return xr.Dataset(layers, {"time": span.index.to_timestamp(), "station": list(places.index)})

    def rain_at(self, sites: Any, months: Any, variable: str | None = None) -> NDArray:
        """The gridded rain at stations, against which `Stations` checks its gauges when given this as `rain_grid`.

        Parameters
        ----------
        sites
            As for `samples`.
        months
            Such as "2018-01:2018-12", or a `pandas.PeriodIndex`.
        variable
            Which source of rain. By default, `rain`.

        Returns
        -------
        numpy.ndarray
            In mm by month and station, and missing where the source has none.
        """
        if self.rain is None:
            raise DroughtError("These predictors have no source of precipitation to check the gauges against.")
        if variable and variable not in self.rain_sources:
            raise DroughtError(f"There is no source of rain {variable!r}. {suggest(str(variable), self.rain_sources)}")
        return self._at_stations(variable or self.rain, _places(sites), _month_index(months))

    def temperature_at(self, sites: Any, months: Any) -> NDArray:
        """The gridded air temperature at stations, for gauges that have no thermometer.

        Parameters
        ----------
        sites, months
            As for `rain_at`.

        Returns
        -------
        numpy.ndarray
            In degrees Celsius by month and station, and missing where the source has none that is sound.
        """
        if TEMPERATURE not in self.sources:
            raise DroughtError('These predictors have no source of temperature. Add one, such as "era5-land".')
        places, index = _places(sites), _month_index(months)
        with self.held() as snapshot:
            celsius = self._at_stations(TEMPERATURE, places, index).astype(float) - KELVIN_AT_FREEZING
        recorded = Months(index.min(), index.max()).within(snapshot.sources[TEMPERATURE].span)
        celsius[index.isin(list(snapshot.screening.unsound(TEMPERATURE, recorded)))] = np.nan
        return celsius

    def before(self, month: pd.Period) -> "Predictors":
        """@private These predictors, with a default baseline that ends before a month. A stated one stays as it is."""
        if self._has_stated_baseline or self.baseline.last < month:
            return self
        earlier = copy.copy(self)
        earlier.baseline, earlier._snapshot, earlier._is_held = BaselinePeriod(None, month - 1), None, False
        return earlier

    @property
    def land_cover_year(self) -> int:
        """The year of the land cover."""
        return int(self._land_cover_year or self.baseline.last.year)

    @property
    def rain(self) -> str | None:
        """The variable that stands for rain in checks and rivals: `precipitation`, or the first that measures it."""
        return PRECIPITATION if PRECIPITATION in self.rain_sources else next(iter(self.rain_sources), None)

    @property
    def rain_sources(self) -> list[str]:
        """The variables that measure precipitation."""
        return [name for name, variable in self.vocabulary.variables.items() if variable.is_rain]

    @property
    def months(self) -> Months | None:
        """The months that all the sources of its features have whole. None if none of them changes by month."""
        with self.held() as snapshot:
            inputs = snapshot.inputs(Stored())
        spans = [source.span for source in Stack(inputs, self.features).sources]
        return Months(max(span.first for span in spans), min(span.last for span in spans)) if spans else None

    @contextmanager
    def held(
        self, listed: Mapping[str, ResolvedSource] | None = None, corroboration: Corroboration | None = None
    ) -> Iterator[Snapshot]:
        """Look at the sources once for a whole `with` block, in place of once a call.

        Parameters
        ----------
        listed
            The sources, if they have just been looked at.
        corroboration
            For the screening within the block, unless these predictors or a block around it have their own.

        Returns
        -------
        A context manager, which yields what the sources hold.
        """
        was_held = self._is_held
        if not was_held:
            self._look_again(listed or inspect(self.connection, self.sources))
        outer = self._snapshot
        assert outer is not None
        if corroboration and not self._corroboration and outer.corroboration == Corroboration():
            self._snapshot = replace(outer, corroboration=corroboration)
        self._is_held = True
        try:
            yield self._snapshot or outer
        finally:
            self._snapshot, self._is_held = outer, was_held

    @contextmanager
    def held_as(self, snapshot: Snapshot) -> Iterator[None]:
        """@private Within the block, the sources are taken to hold this."""
        before = self._snapshot, self._is_held
        self._snapshot, self._is_held = snapshot, True
        try:
            yield
        finally:
            self._snapshot, self._is_held = before

    @contextmanager
    def expecting(self, months: Months, what: str) -> Iterator[None]:
        """@private Within the block, any task that stores months starts with those that `stack` will need."""

        def reads() -> Wanted:
            preparation = Preparation(snapshot, self)
            Stack(preparation.inputs, self.features).require(months, what)
            return preparation.reads(preparation.plan(self.features), self.features, months)

        with self.held() as snapshot, snapshot.stored_months.expecting(reads):
            yield

    def stack(self, months: Months, what: str, features: Sequence[str | Feature] | None = None) -> Stack:
        """@private Export what the features lack for these months. `what` is what a message calls the months."""
        chosen = self.features if features is None else self._resolve(features)
        if not chosen:
            raise DroughtError('Name at least one feature, such as "spi_3".')
        with self.held() as snapshot:
            return Preparation(snapshot, self).stack(chosen, months, what)

    def stack_to_map(
        self, months: Months, features: Sequence[str | Feature] | None = None
    ) -> tuple[Stack, list[pd.Period]]:
        """@private With the months in which the screening leaves the first feature a value. There must be one."""
        with self.held() as snapshot:
            stack = self.stack(months, "The month to map", features)
        what = f"The map of {stack.names[0]}"
        return stack, MapScreening(snapshot, stack).mappable(list(months), what, of_a_feature=True)

    def _at_stations(self, variable: str, sites: pd.DataFrame, months: pd.PeriodIndex) -> NDArray:
        with self.held() as snapshot:
            source = snapshot.listed[variable]
        shared = Months(months.min(), months.max()).within(source.span)
        snapshot.stored_months.require({source: [shared]})

        def values(cells: NDArray, span: Months, label: str = "") -> pd.DataFrame:
            return replace(snapshot.survey, cells=cells).values(source, span, label)

        own, label = self.region.grid.cells(sites["lon"], sites["lat"]), f"Reading {source} at the stations"
        found = values(own, shared, label)
        is_blank, a_year = found.isna().all().to_numpy(), Months(shared.first, shared.first + 11).within(shared)
        if len(shared) and is_blank.any():
            near = nearest_cells(
                self.region, sites[is_blank], lambda cells: values(cells, a_year).count().to_numpy() > 0
            )
            found.loc[:, is_blank] = values(near, shared).to_numpy()
        return found.reindex(months).to_numpy()

    def _look_again(self, listed: Mapping[str, ResolvedSource]) -> None:
        self.ocean_values = None
        loaded = {each.name: FormulaAssets.of(self.connection, each) for each in self.vocabulary.own_features}
        # A feature may have the name of a variable, so the two are kept apart.
        formulas = {f"formula {name}": assets for name, assets in loaded.items() if assets}
        months = StoredMonths(self.connection, self.region.grid, self._storing)
        corroboration = self._corroboration or Corroboration()
        latest = Snapshot(
            self.connection, self.region, listed, formulas, months, self.baseline, self.trusted, corroboration
        )
        if self._snapshot is None:
            _warn_of_composites(listed)
        if self._snapshot is None or latest.version != self._snapshot.version:
            self._snapshot = latest
        self._snapshot.stored_months.look_again()

    def _resolve(self, features: Sequence[str | Feature]) -> list[Feature]:
        listed = [features] if isinstance(features, str | Feature) or features is None else features
        resolved = distinct(map(self.vocabulary.resolve, listed))
        require_sources(resolved, self.sources, reconstruct_lst=self.lst_forest is not None)
        return resolved


def _warn_of_composites(listed: Mapping[str, ResolvedSource]) -> None:
    for source in listed.values():
        if source.graph and source.is_monthly and not source.has_own_grid:
            log.warning(
                f"{source} is a composite, which has no grid. Each cell takes the value at its centre, and not "
                "its mean. For the mean, give the images a grid with setDefaultProjection."
            )


def _checked_ocean(given: Any) -> str | Path | pd.DataFrame | None:
    if given is None or isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, str) and given.lower() == OISST:
        return OISST
    if not isinstance(given, str | Path) or not Path(given).suffix:
        raise DroughtError(f'The source {OCEAN} is "{OISST}", a file of monthly indices or a DataFrame, not {given!r}.')
    return Path(given).expanduser().resolve()


def _baseline_period(given: Any) -> BaselinePeriod:
    first, last = (None, NORMAL_END) if given is None else both_ends(given, stated_as="baseline")
    if last is None or (first is not None and first > last):
        raise DroughtError(f'The baseline {given!r} must run forwards to a last month, as in ("1991-01", "2020-12").')
    return BaselinePeriod(first, last)


def _places(sites: Any) -> pd.DataFrame:
    if isinstance(sites, xr.DataArray) and {"lon", "lat", "station"} <= set(sites.coords):
        sites = pd.DataFrame({name: sites[name].to_numpy() for name in ("lon", "lat")}, sites["station"].to_numpy())
    table = sites if isinstance(sites, pd.DataFrame) else getattr(sites, "sites", None)
    if table is None or not {"lon", "lat"} <= set(table.columns):
        raise DroughtError("Give the sites as Stations, as a target, or as a DataFrame with the columns lon and lat.")
    table = table.set_index("station_id") if "station_id" in table.columns else table
    try:
        return table[["lon", "lat"]].astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DroughtError(f"The sites' lon and lat must be degrees, such as -27.6: {error}.") from None


def _month_index(months: Any) -> pd.PeriodIndex:
    """An index has a row for each of its months, whatever their order. Anything else is a run."""
    if isinstance(months, pd.PeriodIndex | pd.DatetimeIndex) and len(months):
        return pd.PeriodIndex([parse_month(month) for month in months])
    return Months.parse(months).index
