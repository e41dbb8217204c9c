"""The public types, built from a study file. Each is made when it is first needed."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from gee_drought.core.departures import StationWeather
from gee_drought.core.errors import DroughtError, TooFewStations, list_reasons, settings_go, suggest
from gee_drought.core.files import relative_path
from gee_drought.core.naming import fingerprint
from gee_drought.core.progress import log
from gee_drought.core.verdicts import Trusted
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.region import Region
from gee_drought.earthengine.retries import ServiceError
from gee_drought.modelling.drought_model import DroughtModel
from gee_drought.modelling.fitting import warn_of
from gee_drought.operations.manifest import Use
from gee_drought.operations.publication import Publication, own_series
from gee_drought.operations.published_network import Records
from gee_drought.predictors.catalog import TEMPERATURE
from gee_drought.predictors.predictors import Predictors
from gee_drought.predictors.source import Source
from gee_drought.predictors.source_screening import Corroboration
from gee_drought.predictors.station_cells import reach_km
from gee_drought.predictors.stored_months import Storing
from gee_drought.predictors.vocabulary import lacking_sources
from gee_drought.stations import gauges, monthly_mci, read_series, station_verdicts
from gee_drought.stations.fits import IndexFits
from gee_drought.stations.indices import StationIndices, apply_indices, fit_indices
from gee_drought.stations.network import Checks
from gee_drought.stations.public import ghcn_network
from gee_drought.stations.raw_records import RawRecords, read_files
from gee_drought.stations.station_set import Stations, check_stations
from gee_drought.stations.target_origin import NO_SPI
from gee_drought.stations.targets import target_of
from gee_drought.study import choices, normal_years, published_settings, source_choice
from gee_drought.study.choices import Choice
from gee_drought.study.config import Config, SeriesFile
from gee_drought.study.connecting import region_of
from gee_drought.study.normal_years import Normal
from gee_drought.training.observations import not_inside, outside
from gee_drought.training.reconstruction import GroundForest
from gee_drought.training.training_set import WITHOUT_STATIONS

STATIONS_TABLE = "under [stations] in the study file"


class Parts:
    def __init__(
        self,
        config: Config,
        connection: Connection,
        out: Path,
        study_file: Path | None = None,
        *,
        storing: Storing = "years",
        fresh_since: float | None = None,
    ) -> None:
        """Copies of public stations from before `fresh_since` are refreshed. By default, those that may lack months."""
        self._given, self.connection, self.out = config, connection, out
        self.study_file, self.storing, self.fresh_since = study_file, storing, fresh_since
        self.publication: Publication | None = None

    def for_publication(self, publication: Publication) -> "Parts":
        """Its sources and stations hold, even if the recipe has changed since."""
        parts = self.continuing(publication)
        parts.publication = publication
        return parts

    def continuing(self, series: Publication | None) -> "Parts":
        """With the years of normal of this series, or with the study's own."""
        parts = Parts(
            self._given, self.connection, self.out, self.study_file, storing=self.storing, fresh_since=self.fresh_since
        )
        parts.region, parts.settled = self.region, self.settled
        parts.series_normal = normal_years.of_publication(self.connection, series) if series else None
        return parts

    def changes_since(self, publication: Publication) -> list[str]:
        """The settings in which the study differs from what was published."""
        return published_settings.changes(self.connection, self.settled, publication)

    @cached_property
    def region(self) -> Region:
        return region_of(self._given, self.connection)

    @cached_property
    def settled(self) -> Config:
        """The study's settings, with the sources that it really reads."""
        config = source_choice.settled(self._given, lambda: self.region)
        for name in set(self._given.catalog_sources.values()) - set(config.catalog_sources.values()):
            log.info(f"{name} does not reach every latitude of the region, so the other rain is used without it.")
        return config

    @cached_property
    def config(self) -> Config:
        """The same, with the years of normal of the study's series."""
        if self.series_normal is None:
            return self.settled
        config = normal_years.applied(self.settled, self.series_normal)
        if normal_years.of_study(config) != normal_years.of_study(self.settled) and not self.publication:
            of_stations = f", and {config.reference} for the stations" if config.stations else ""
            log.info(f"The years of normal stay those of the series: {config.baseline} for the grids{of_stations}.")
        return config

    @cached_property
    def series_normal(self) -> Normal | None:
        """Of the series that this study file has published, so that a run shows what would be published next."""
        if self._given.period is None:
            return None
        about = own_series(self.connection, self.region, self._given.target.index, self.publisher)
        return normal_years.of_series(about) if about else None

    @property
    def publisher(self) -> str:
        """Content cannot tell an edited study from a second one, but its file can. An offline store moves with it."""
        file, engine = self.study_file, self._given.engine
        if file is None:
            return ""
        return fingerprint(relative_path(file, engine.store or self.out) if engine.offline else file)

    @cached_property
    def predictors(self) -> Predictors:
        """With those of the study's features that have sources, so that one feature can be mapped without the rest."""
        config, period, sources = self.config, self.config.period, self.config.source_objects
        if self.publication:
            own = {name: source for name, source in sources.items() if not source.is_catalog}
            sources = {name: Source(label) for name, label in self.publication.manifest.sources.items()} | own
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
            sources,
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
        spare = source_choice.spare_sources(self.config, map(usual.vocabulary.resolve, names))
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
        baselines = self.publication.manifest.stored.baselines if self.publication else {}
        return Corroboration((lambda: self.weather) if has_stations else None, baselines)

    @cached_property
    def weather(self) -> StationWeather:
        try:
            return station_verdicts.weather(self.stations)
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
        search = ghcn_network.Search(
            self.region.outline, reach_km(self.region.grid), self.config.reference, period.months
        )
        wanted = self.publication.manifest.stations if self.publication else search
        since = self.fresh_since or ghcn_network.fresh_since(max(period.months.last, self.config.map_months.last))
        return ghcn_network.read_network(settings, wanted, since)

    @property
    def has_public_stations(self) -> bool:
        return bool(self.config.stations and self.config.stations.source and self.raw_records.public)

    @cached_property
    @settings_go(STATIONS_TABLE)
    def stations(self) -> Stations:
        period, network = self.config.study_period, self.publication.network if self.publication else None
        normals = network.normals if network else {}
        checks = Checks(
            self.config.station_settings.model_copy(update={"trusted": self.config.all_trusted}),
            (period.months.first, period.months.last),
            gridded_rain={name: partial(self.rain_at, name) for name in self.predictors.rain_sources},
            normals={name: pd.DataFrame(table, range(1, 13)) for name, table in normals.items()},
        )
        self._warn_of_unknown_trusted(self.raw_records.sites.index)
        return check_stations(self.raw_records, checks, period.last_trained)

    def _warn_of_unknown_trusted(self, stations: Iterable[str]) -> None:
        known = {*stations, *self.config.sources}
        for name in sorted(Trusted(self.config.all_trusted).names - known):
            log.warning(f"trusted: {name!r} is no month, station or source of this study. {suggest(name, known)}")

    def rain_at(self, variable: str, sites: pd.DataFrame, months: pd.PeriodIndex) -> NDArray:
        return self.predictors.rain_at(sites, months, variable)

    @property
    def reference(self) -> tuple[pd.Period | None, pd.Period | None]:
        wanted, records_end = self.config.reference, self.stations.monthly["precip_mm"].index[-1]
        return wanted.first, wanted.last if self.config.target.reference else min(wanted.last, records_end)

    @cached_property
    def gauges(self) -> list[str]:
        """The stations that take the grid's temperature."""
        if self.publication:
            return self.publication.manifest.gauges
        target = self.config.target
        can_borrow = (target.index, target.pet) == ("spei", "thornthwaite") and TEMPERATURE in self.config.sources
        return gauges.without_thermometers(self.stations, self.reference) if can_borrow else []

    @cached_property
    def with_temperature(self) -> Stations:
        return gauges.with_grid_temperature(self.stations, self.gauges, self.predictors)

    @cached_property
    def fits(self) -> IndexFits:
        return fit_indices(self.with_temperature, self.config.target.scales, self.config.target.pet, self.reference)

    @cached_property
    def indices(self) -> StationIndices:
        return apply_indices(self.with_temperature, self.fits)

    @cached_property
    def other_series(self) -> dict[str, pd.DataFrame]:
        """What the map is compared with beside SPI, by month and station: the user's own series, and MCI."""
        series = {name: _read_own_series(name, given) for name, given in self.config.validation.series.items()}
        if self.stations.has_daily:
            series["MCI"] = monthly_mci(self.stations, self.config.station_settings, self.reference)
        return series

    @cached_property
    def known_fits(self) -> IndexFits | None:
        """For the known months of the outlooks."""
        windows = sorted({window for each in choices.known_windows(self.config).values() for window in each})
        if not windows or self.config.stations is None:
            return None
        return fit_indices(self.with_temperature, windows, self.config.target.pet, self.reference)

    @cached_property
    def known_months(self) -> dict[int, pd.DataFrame]:
        """The stations' index over those months, by their number."""
        fits = self.known_fits
        return apply_indices(self.with_temperature, fits).measured(self.config.target.index) if fits else {}

    @cached_property
    def left_out(self) -> pd.DataFrame:
        """The stations that cannot be used, each with its reason."""
        unfit = self.indices.unfit
        if self.config.target.index == "spi":
            has_values = pd.concat(self.indices.spi.values()).notna().any()
            unfit = pd.DataFrame({"station_id": has_values.index[~has_values], "reason": NO_SPI})
        reasons = [self.stations.excluded, outside(self.stations.sites, self.region), unfit]
        return pd.concat(reasons, ignore_index=True).drop_duplicates("station_id")

    @cached_property
    def helpers(self) -> list[str]:
        """The stations that train and correct the map, and are never scored."""
        return sorted({*self.gauges, *not_inside(self.stations.sites, self.region)})

    @cached_property
    def sites(self) -> pd.DataFrame:
        """The usable stations."""
        sites = self.stations.sites.drop(self.left_out["station_id"], errors="ignore")
        self._require_enough(len(sites.index.difference(self.helpers)))
        warn_of(self.left_out)
        for notice in station_verdicts.notices(self.stations):
            log.warning(notice)
        return sites

    def target(self, scale: int) -> xr.DataArray:
        # The checks on the records learn from all the training months, even where the reference ends earlier.
        last_trained, index = self.config.study_period.last_trained, self.config.target.index
        values, filled = getattr(self.indices, index)[scale], self.indices.filled_of(index)[scale]
        attrs: dict = {"scale": scale, "standardised": 1, "fitted_until": str(last_trained)}
        target = target_of(values, filled, self.sites, index, attrs)
        return target.assign_attrs({gauges.ATTRIBUTE: json.dumps(self.gauges)} if self.gauges else {})

    def model(self, scale: int, choice: Choice | None = None) -> DroughtModel:
        """Not fitted. By default, the study's own."""
        config = self.config
        choices.require_trainable(config)
        return DroughtModel(
            self.predictors,
            (choice or choices.model_choice(config)).estimator(),
            features=[each.name for each in choices.mapped_features(config)[scale]],
            station_correction=config.model.station_correction,
            calibrate_classes=config.model.calibrate_classes,
            classes=config.fixed_cuts,
            calendar_months=config.target.months,
            local=config.maps.local,
            folds=config.validation.folds,
            seed=config.model.seed,
        )

    @property
    def use(self) -> Use:
        config = self.config
        read_stations = (lambda: self.stations) if config.stations else None
        return Use(
            self.predictors.vocabulary, config.fixed_cuts, config.target.months, read_stations, config.maps.outlook
        )

    @property
    def records(self) -> Records:
        config, period = self.config, self.config.study_period
        return Records(
            read=lambda: self.with_temperature,
            settings=lambda: config.station_settings,
            period=period.months,
            last_trained=period.last_trained,
            usual_stations=config.maps.usual_stations,
            has_public_stations=bool(config.stations and config.stations.source),
        )

    def require_enough_to_score(self) -> None:
        """Stations that have closed, or whose months are seldom whole, can have a fit and nothing to be scored on."""
        config, scorable = self.config, self.sites.index.difference(self.helpers)
        for scale, table in self.indices.measured(config.target.index).items():
            count = int(table[scorable].reindex(config.study_period.scored.index).notna().any().sum())
            if count < config.validation.folds:
                raise TooFewStations(
                    f"Only {count} station(s) have {config.target.index.upper()}-{scale} in "
                    f"{config.study_period.scored}, which score the map, and {config.validation.folds} are needed."
                )

    def _require_enough(self, scorable: int) -> None:
        folds = self.config.validation.folds
        if scorable >= folds:
            return
        lines = [f"Only {scorable} station(s) can be used for scoring, and validation.folds needs {folds}."]
        lines += [list_reasons(self.left_out)] if len(self.left_out) else []
        if self.config.target.index == "spei" and (bare := gauges.without_thermometers(self.stations, self.reference)):
            lines.append(f'{len(bare)} have no temperature. With index = "spi" under [target], none is needed.')
        raise TooFewStations("\n".join([*lines, WITHOUT_STATIONS]))

    @cached_property
    def ground_forest(self) -> GroundForest | None:
        config = self.config
        if not config.model.reconstruct_lst:
            return None
        months = config.study_period.trained
        return GroundForest(
            lambda: self.stations,
            lambda: self.sites,
            lambda: self.helpers,
            months,
            config.validation.folds,
            config.model.seed,
        )


def _read_own_series(name: str, given: SeriesFile) -> pd.DataFrame:
    example = f'series = {{ "{name}" = {{ file = "{given.file.name}", ... }} }}'
    with settings_go(f"beside their file, as in {example} under [validation]"):
        return read_series(given.file, **given.model_dump(exclude={"file"}, exclude_unset=True))
