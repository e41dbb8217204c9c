"""The public types, built from a study file. Each is made when it is first needed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError, TooFewStations, settings_go, suggest
from gee_drought.core.progress import log
from gee_drought.core.verdicts import StationWeather, Trusted
from gee_drought.drought_model.lst import GroundForest
from gee_drought.drought_model.model import DroughtModel
from gee_drought.drought_model.observations import Observations, in_region, of_target
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.region import Region
from gee_drought.earthengine.retries import ServiceError
from gee_drought.maps.exposure import Exposure
from gee_drought.monitoring.publication import Publication
from gee_drought.predictors.features import lacking_sources
from gee_drought.predictors.predictors import Predictors
from gee_drought.predictors.source_screening import Corroboration
from gee_drought.predictors.station_cells import nearby_km
from gee_drought.sources.catalog import TEMPERATURE
from gee_drought.sources.source import Source
from gee_drought.sources.stored_months import Storing
from gee_drought.stations import monthly_mci, read_series
from gee_drought.stations.ghcn import network
from gee_drought.stations.indices import gauges
from gee_drought.stations.quality import verdicts
from gee_drought.stations.quality.network import Checks
from gee_drought.stations.reading.network import RawRecords, read_files
from gee_drought.stations.stations import Stations, check_stations
from gee_drought.stations.targets import Origin
from gee_drought.study import choices, published
from gee_drought.study.choices import Choice
from gee_drought.study.config import Config, SeriesFile
from gee_drought.study.connecting import region_of
from gee_drought.study.published import Normal

STATIONS_TABLE = "under [stations] in the study file"
WITHOUT_STATIONS = "A study without a [stations] table maps the gridded index as it is, with no validation."


class Builder:
    def __init__(
        self,
        config: Config,
        connection: Connection,
        out: Path,
        study_id: str = "",
        *,
        storing: Storing = "years",
        fresh_since: float | None = None,
    ) -> None:
        """Copies of public stations from before `fresh_since` are refreshed. By default, those that may lack months."""
        self._given, self.connection, self.out = config, connection, out
        self.study_id, self.storing, self.fresh_since = study_id, storing, fresh_since
        self.publication: Publication | None = None

    def for_publication(self, publication: Publication) -> "Builder":
        """Its sources and stations hold, even if the recipe has changed since."""
        builder = self.continuing(publication)
        builder.publication = publication
        return builder

    def continuing(self, series: Publication | None) -> "Builder":
        """With the years of normal of this series, or with the study's own."""
        builder = Builder(
            self._given, self.connection, self.out, self.study_id, storing=self.storing, fresh_since=self.fresh_since
        )
        builder.region, builder.settled = self.region, self.settled
        builder.series_normal = published.normal_of_publication(self.connection, series) if series else None
        return builder

    @cached_property
    def region(self) -> Region:
        return region_of(self._given, self.connection)

    @cached_property
    def settled(self) -> Config:
        """The study's settings, with the sources that it really reads."""
        config = choices.with_settled_sources(self._given, lambda: self.region)
        for name in set(self._given.catalog_sources.values()) - set(config.catalog_sources.values()):
            log.info(f"{name} does not reach every latitude of the region, so the other rain is used without it.")
        return config

    @cached_property
    def config(self) -> Config:
        """The same, with the years of normal of the study's series."""
        if self.series_normal is None:
            return self.settled
        config = published.with_series_normal(self.settled, self.series_normal)
        if published.normal_of_study(config) != published.normal_of_study(self.settled) and not self.publication:
            of_stations = f", and {config.reference} for the stations" if config.stations else ""
            log.info(f"The years of normal stay those of the series: {config.baseline} for the grids{of_stations}.")
        return config

    @cached_property
    def series_normal(self) -> Normal | None:
        """Of the series that this study has published, so that a run shows what would be published next."""
        if self._given.period is None:
            return None
        return published.normal_of_own_series(self.connection, self.region, self._given.target.index, self.study_id)

    @cached_property
    def predictors(self) -> Predictors:
        """With those of the study's features that have sources, so that one feature can be mapped without the rest."""
        config, period, sources = self.config, self.config.period, self.config.source_objects
        if self.publication:
            own = {name: source for name, source in sources.items() if not source.is_catalog}
            sources = {name: Source(label) for name, label in self.publication.fit.sources.items()} | own
        if config.stations is None:
            self._warn_of_unknown_trusted([])
        is_rebuilt = config.model.reconstruct_lst
        features = [
            each.name
            for each in choices.offered_features(config)
            if not lacking_sources(each, sources, reconstruct_lst=is_rebuilt)
        ]
        return Predictors(
            self.connection,
            self.region,
            sources | config.ocean_source,
            features,
            baseline=config.baseline if period else None,
            land_cover_year=period.last_trained.year if period else None,
            trusted=config.all_trusted,
            store_months=self.storing,
            lst_forest=self.ground_forest,
            corroboration=self._corroboration,
        )

    def predictors_for(self, names: Sequence[str]) -> Predictors:
        """For features that are looked at, and that the study's own sources may not serve."""
        usual = self.predictors
        spare = choices.spare_sources(self.config, map(usual.vocabulary.resolve, names))
        if not spare:
            return usual
        return Predictors(
            self.connection,
            self.region,
            {**usual.sources, **spare},
            names,
            baseline=(usual.baseline.first, usual.baseline.last),
            land_cover_year=usual.land_cover_year,
            trusted=self.config.all_trusted,
            corroboration=self._corroboration,
        )

    @property
    def _corroboration(self) -> Corroboration:
        has_stations = self.config.stations is not None and self.config.period is not None
        baselines = self.publication.fit.stored.baselines if self.publication else {}
        return Corroboration((lambda: self.weather) if has_stations else None, baselines)

    @cached_property
    def weather(self) -> StationWeather:
        try:
            return verdicts.weather(self.stations)
        except ServiceError:
            raise
        except DroughtError as error:
            # One index, and a model without correction, need no stations. A step that does will stop at this.
            log.warning(f"The sources are screened without the stations, which cannot be read: {error}")
            return StationWeather(pd.DataFrame({"lon": [], "lat": []}), pd.DataFrame(), pd.DataFrame())

    @cached_property
    @settings_go(STATIONS_TABLE)
    def raw_records(self) -> RawRecords:
        settings, period = self.config.station_settings, self.config.study_period
        if not settings.source:
            return read_files(settings)
        search = network.Search(self.region.outline, nearby_km(self.region.grid), self.config.reference, period.months)
        wanted = self.publication.fit.network.cells if self.publication else search
        if self.publication and "monthly_rain" not in settings.model_fields_set:
            settings = settings.model_copy(
                update={"monthly_rain": self.publication.fit.network.defaults.get("monthly_rain", True)}
            )
        since = self.fresh_since or network.fresh_since(max(period.months.last, self.config.map_months.last))
        return network.read_network(settings, wanted, since)

    @cached_property
    @settings_go(STATIONS_TABLE)
    def stations(self) -> Stations:
        period = self.config.study_period
        checks = Checks(
            self.config.station_settings.model_copy(update={"trusted": self.config.all_trusted}),
            (period.months.first, period.months.last),
            gridded_rain={name: partial(self.rain_at, name) for name in self.predictors.rain_sources},
            normals=self.publication.fit.network.normal_tables if self.publication else {},
        )
        self._warn_of_unknown_trusted(self.raw_records.sites.index)
        return check_stations(self.raw_records, checks, period.last_trained)

    def _warn_of_unknown_trusted(self, stations: Iterable[str]) -> None:
        known = {*stations, *self.config.sources}
        for name in sorted(Trusted(self.config.all_trusted).names - known):
            log.warning(f"trusted: {name!r} is no month, station or source of this study. {suggest(name, known)}")

    def rain_at(self, variable: str, sites: pd.DataFrame, months: pd.PeriodIndex) -> NDArray:
        return self.predictors.rain_at(sites, months, variable)

    @cached_property
    def target(self) -> xr.DataArray:
        """Of all the scales."""
        config, stations, target = self.config, self.stations, self.config.target
        # The checks on the records learn from all the training months, even where the reference ends earlier.
        reference, checked_until = (config.reference.first, config.reference.last), config.study_period.last_trained
        with self.advice_on_stations():
            if target.index == "spi":
                return stations.spi(target.scales, reference, checked_until=checked_until)
            grid = self.predictors if target.pet == "thornthwaite" and TEMPERATURE in config.sources else None
            return stations.spei(
                target.scales, reference, target.pet, temperature_grid=grid, checked_until=checked_until
            )

    @property
    def origin(self) -> Origin:
        origin = Origin.of(self.target)
        assert origin
        return origin

    @cached_property
    def usable(self) -> tuple[dict[int | None, Observations], pd.DataFrame]:
        """The target by scale at the stations that can be used, and the others with their reasons."""
        target = of_target(self.target)
        with self.advice_on_stations():
            return in_region(target, self.region, self.config.validation.folds)

    @property
    def observations(self) -> Observations:
        """Those of the shortest scale."""
        return next(iter(self.usable[0].values()))

    @contextmanager
    def advice_on_stations(self) -> Iterator[None]:
        """Where they are too few, it adds what the study file can do about that."""
        try:
            yield
        except TooFewStations as error:
            lines, reference = [str(error)], (self.config.reference.first, self.config.reference.last)
            if self.config.target.index == "spei" and (bare := gauges.without_thermometers(self.stations, reference)):
                lines.append(f'{len(bare)} have no temperature. With index = "spi" under [target], none is needed.')
            raise TooFewStations("\n".join([*lines, WITHOUT_STATIONS])) from None

    @cached_property
    def other_series(self) -> dict[str, pd.DataFrame]:
        """What the map is compared with beside SPI, by month and station: the user's own series, and MCI."""
        series = {name: _read_own_series(name, given) for name, given in self.config.validation.series.items()}
        if self.stations.has_daily:
            series["MCI"] = monthly_mci(self.stations, self.config.station_settings, self.origin.fits.reference)
        return series

    def model(self, choice: Choice | None = None) -> DroughtModel:
        """Not fitted. By default, the study's own."""
        config = self.config
        choices.require_trainable(config)
        return DroughtModel(
            self.predictors,
            (choice or choices.model_choice(config)).estimator(),
            features=choices.feature_names(config),
            station_correction=config.model.station_correction,
            calibrate_classes=config.model.calibrate_classes,
            classes=config.fixed_thresholds,
            calendar_months=config.target.months,
            outlook=config.maps.outlook,
            local=config.maps.local,
            folds=config.validation.folds,
            seed=config.model.seed,
        )

    def gridded_model(self) -> DroughtModel:
        config, period = self.config, self.config.study_period
        choices.require_trainable(config)
        return DroughtModel.gridded(
            self.predictors,
            config.target.scales,
            config.target.index,
            period.months,
            train_end=period.last_trained,
            classes=config.maps.classes,
            calendar_months=config.target.months,
            outlook=config.maps.outlook,
            local=config.maps.local,
        )

    @cached_property
    def exposure(self) -> Exposure | None:
        wanted = self.config.exposure
        population = wanted.population.source() if wanted.population else None
        return Exposure(self.predictors, population, **wanted.model_dump(exclude={"population"})) or None

    @cached_property
    def ground_forest(self) -> GroundForest | None:
        config = self.config
        if not config.model.reconstruct_lst:
            return None
        months, folds = config.study_period.trained, config.validation.folds
        return GroundForest(lambda: self.stations, lambda: self.observations, months, folds, config.model.seed)


def _read_own_series(name: str, given: SeriesFile) -> pd.DataFrame:
    example = f'series = {{ "{name}" = {{ file = "{given.file.name}", ... }} }}'
    with settings_go(f"beside their file, as in {example} under [validation]"):
        return read_series(given.file, **given.model_dump(exclude={"file"}, exclude_unset=True))
