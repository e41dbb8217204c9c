"""`gee-drought check`: whether a study will work on an account."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError, TooFewStations
from gee_drought.core.months import Months
from gee_drought.core.progress import log
from gee_drought.core.quantity import LEADS
from gee_drought.drought_model.features import stand_in_features
from gee_drought.earthengine import retries, tasks
from gee_drought.evaluation.evaluate import require_enough_to_score, stations_to_score
from gee_drought.models import registry
from gee_drought.models.adapting import input_shape_of
from gee_drought.models.base import TreeModel
from gee_drought.monitoring.preflight import checks as checking
from gee_drought.monitoring.preflight import observed
from gee_drought.monitoring.preflight.checks import FAILED, OK, WARNING, Finding
from gee_drought.monitoring.preflight.costs import Demands, Estimate
from gee_drought.monitoring.preflight.rehearsal import Rehearsal
from gee_drought.monitoring.preflight.trials import try_writing
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.report.pdf import print_pages
from gee_drought.report.style import HouseStyle
from gee_drought.sources.listing import has_twin, inspect, inspect_twin
from gee_drought.sources.resolved import ResolvedSource
from gee_drought.study import bug_report, choices
from gee_drought.study.building import Builder
from gee_drought.study.config import Config
from gee_drought.study.connecting import connect

GLANCED_MONTHS = 24


def check(config: Config, study_id: str, *, write: bool, report: Path | None) -> pd.DataFrame:
    """One line for each check: check, result and detail."""
    with TemporaryDirectory() as scratch, retries.counted_faults() as faults:
        checks = _Checks(config, Path(scratch), study_id)
        with checking.client_warnings() as warned:
            findings = checks.run(write)
        if warned:
            findings["Earth Engine's warnings"] = Finding(WARNING, "\n".join(warned))
        lines = [{"check": name, **finding._asdict()} for name, finding in findings.items()]
        if report:
            bug_report.write(report, config, {"findings": lines, **checks.observed(), "faults": dict(faults)})
    return pd.DataFrame(lines, columns=["check", "result", "detail"])


def cost_of_run(config: Config) -> Finding:
    """Starts no task. Raises `TooFewStations` where they could not score a map."""
    with TemporaryDirectory() as scratch:
        checks = _Checks(config, Path(scratch))
        builder = checks.builder
        with builder.predictors.held() as snapshot:
            if config.stations:
                _say_what_can_be_tested(builder)
            return checks.costs(snapshot)


def failed_probes(config: Config) -> dict[str, str]:
    """By name, what went wrong."""
    with TemporaryDirectory() as scratch:
        builder = _Checks(config, Path(scratch)).builder
        findings = checking.probes(builder.connection, builder.region)
    return {name: finding.detail for name, finding in findings.items() if finding.result == FAILED}


def _say_what_can_be_tested(builder: Builder) -> None:
    raw, scored, folds = builder.raw_records, builder.config.study_period.scored, builder.config.validation.folds
    log.info(
        f"Found {len(raw.sites):,} station(s). A map is tested on those with a value in {scored}, and needs {folds}."
    )
    try:
        for quantity, count in stations_to_score(builder.usable[0], scored).items():
            log.info(f"  {quantity} {'can' if count >= folds else 'cannot'} be tested: {count:,} station(s)")
        require_enough_to_score(builder.usable[0], scored, folds)
    except TooFewStations as error:
        if raw.is_host_down:
            raise DroughtError(
                f"{error}\nSome of NOAA's files could not be fetched. Run the command again later."
            ) from None
        raise TooFewStations(f"The map cannot be tested at any scale. {error}") from None


class _GlancingBuilder(Builder):
    def rain_at(self, variable: str, sites: pd.DataFrame, months: pd.PeriodIndex) -> NDArray:
        """Of a costly source that is not stored yet, two years are enough to show a gauge in the wrong unit."""
        trained = self.config.study_period.trained
        with self.predictors.held() as snapshot:
            runs = snapshot.stored_months.split(snapshot.listed[variable], trained)
        read = months if all(is_light for _, is_light in runs) else months[months <= trained.last][-GLANCED_MONTHS:]
        values = super().rain_at(variable, sites, read) if len(read) else None
        return pd.DataFrame(values, read, sites.index, float).reindex(months).to_numpy()


class _Checks:
    def __init__(self, config: Config, scratch: Path, study_id: str = "") -> None:
        self.config, self.scratch = choices.with_spare_sources(config), scratch
        self.study_id = study_id
        self.findings: dict[str, Finding] = {}
        self.tasks: list[dict[str, Any]] = []
        self.listed: dict[str, ResolvedSource] = {}

    def run(self, write: bool) -> dict[str, Finding]:
        is_trainable = self._passes("study file", self._study_file)
        if self.config.bulletin.model_fields_set:
            self._passes("bulletin", self._bulletin)
        if not self._passes("credentials and project", self._connection):
            return self.findings
        self._passes("permissions", self._permissions)
        if write:
            self._passes("export", self._export)
            # There is now a folder to ask about.
            self._passes("permissions", self._permissions)
        has_region = self._passes("region", self._region)
        has_stations = self.config.stations is None
        if has_region and self.config.stations and self.config.period:
            has_stations = self._passes("stations", self._stations)
        if self._passes("sources", partial(self._sources, has_region)) and has_region:
            with self.builder.predictors.held(self.listed) as snapshot:
                if self._passes("source values", partial(self._values, snapshot)):
                    self._check_each_source(snapshot)
                    has_period = self.config.period and self._passes("period and baseline", self._period)
                    self._rehearse(snapshot, has_stations)
                    if is_trainable and has_stations and has_period:
                        self._passes("cost of run", lambda: self.costs(snapshot))
        if has_region:
            probes = checking.probes(self.builder.connection, self.builder.region)
            self.findings |= {f"probe: {name}": finding for name, finding in probes.items()}
        return self.findings

    def observed(self) -> dict[str, Any]:
        """What the service has shown of itself, for a bug report."""
        if "builder" not in vars(self):
            return {}
        connection, sources = self.builder.connection, dict(self.listed)
        for name in self.listed:
            if has_twin(name, stated := self.stated[name]):
                # Its own finding says why a twin cannot be listed.
                with suppress(DroughtError):
                    sources[f"early twin of {name}"] = inspect_twin(connection, name, stated)
        return {
            "requests": connection.requests,
            "sources": {name: observed.of_source(source) for name, source in sources.items()},
            "newest_tasks": observed.of_tasks(self.tasks),
        }

    @cached_property
    def builder(self) -> Builder:
        connection = connect(self.config, self.scratch)
        return _GlancingBuilder(self.config, connection, self.scratch, self.study_id, storing="none")

    def _passes(self, name: str, test: Callable[[], Finding]) -> bool:
        self.findings[name] = checking.timed(test)
        return self.findings[name].result != FAILED

    def _study_file(self) -> Finding:
        choices.require_trainable(self.config)
        if self.config.stations is None:
            return Finding(OK, f"no stations, so the map is gridded {self.config.target.index.upper()}, not validated")
        choice, count = choices.model_choice(self.config), len(choices.sampled_features(self.config))
        choice.estimator()
        return Finding(OK, f"recipe {self.config.recipe}, model {choice.name}, {count} features")

    def _bulletin(self) -> Finding:
        style = HouseStyle(self.config.name, **dict(self.config.bulletin))
        if style.pdf:
            print_pages([])
        return Finding(
            OK, f"in the language {style.say('language')!r}, with{'' if style.embedded_logo else 'out'} a logo"
        )

    def _connection(self) -> Finding:
        return Finding(OK, f"connected to {self.builder.connection.project}")

    def _permissions(self) -> Finding:
        self.tasks = tasks.study_tasks(self.builder.connection)
        return checking.permissions(self.builder.connection)

    def _export(self) -> Finding:
        self.findings |= try_writing(self.builder.connection)
        return self.findings["export"]

    def _check_each_source(self, snapshot: Snapshot) -> None:
        for name, source in snapshot.sources.items():
            self.findings[f"source {name}"] = checking.source(source, snapshot.connection.today.to_period("M"))
            if source.is_monthly and len(source.span):
                self._passes(f"holes in {name}", partial(checking.holes, source, snapshot.survey))
                if self.config.maps.early and has_twin(name, stated := self.builder.predictors.sources[name]):
                    self._passes(f"early twin of {name}", partial(checking.twin, snapshot, name, stated))
        if self.config.ocean:
            self._passes("source ocean", self._ocean)

    def _ocean(self) -> Finding:
        return checking.ocean(self.builder.predictors)

    def _rehearse(self, snapshot: Snapshot, has_stations: bool) -> None:
        rehearsal = Rehearsal(snapshot, self.builder.predictors.land_cover_year)
        for name, source in snapshot.sources.items():
            if not source.is_monthly or len(source.span):
                self._passes(f"rehearsal: {name}", partial(rehearsal.source, source))
        self._passes("rehearsal: area sum", rehearsal.area_sum)
        self._passes("rehearsal: classifier", rehearsal.classifier)
        if has_stations and self.config.stations and self.config.model.station_correction:
            places = self.builder.observations.sites[["lon", "lat"]].to_numpy(float)
            self._passes("rehearsal: kriging", partial(rehearsal.kriging, places))

    def costs(self, snapshot: Snapshot) -> Finding:
        config, builder = self.builder.config, self.builder
        estimator = choices.model_choice(config).estimator()
        gauged = builder.stations.monthly["precip_mm"].index if config.stations else None
        has_trees = gauged is None or isinstance(registry.create(config.model.name), TreeModel)
        stand_ins = (
            [] if config.stations else stand_in_features(builder.predictors, snapshot, config.study_period.months.first)
        )
        leads, has_oceans = choices.outlook_leads(config), config.ocean and config.maps.outlook
        demands = Demands(
            features=[*choices.sampled_features(config), *map(builder.predictors.vocabulary.resolve, stand_ins)],
            period=config.study_period.months,
            mapped=[month for month in config.map_months if month.month in config.target.months],
            gauged=None if gauged is None else Months(gauged[0], gauged[-1]),
            stations=0 if gauged is None else len(builder.observations.sites),
            scales=config.target.scales,
            outlooks=[len(LEADS)] * len(config.target.scales) if has_oceans else list(map(len, leads.values())),
            earlier_months=0 if gauged is None else input_shape_of(estimator).months - 1,
            maps_on_server=has_trees and not config.maps.local,
            history=config.history_months,
            exposure=builder.exposure,
            has_seasons=bool(config.plan),
        )
        if not demands.mapped:
            raise DroughtError("[maps] holds no month of target.months. Widen one of the two.")
        estimate = Estimate(builder.predictors, snapshot, demands)
        self.findings["cost of run"] = estimate.of_run().finding()
        self.findings["cost of a month"] = estimate.of_month().finding()
        return self.findings["cost of run"]

    def _region(self) -> Finding:
        return Finding(OK, f"{self.builder.region}, {len(self.builder.region.zones)} zone(s)")

    def _stations(self) -> Finding:
        for number, kind in enumerate(self.builder.raw_records.kinds, 1):
            self.findings[f"reading {number}, {kind.title}"] = Finding(OK, kind.account)
        set_aside, left_out = self.builder.stations.suspects["input"].nunique(), len(self.builder.usable[1])
        usable = len(self.builder.observations.sites)
        detail = f"{usable} usable, {left_out} left out, {set_aside} with months doubted or set aside"
        return Finding(WARNING if left_out or set_aside else OK, detail)

    def _sources(self, has_region: bool) -> Finding:
        self.stated = (self.builder.settled if has_region else self.config).source_objects
        self.listed = inspect(self.builder.connection, self.stated)
        return Finding(OK, f"all {len(self.listed)} have their bands")

    def _values(self, snapshot: Snapshot) -> Finding:
        return Finding(OK, f"all {len(snapshot.sources)} have months in their physical ranges, where they have values")

    def _period(self) -> Finding:
        choices.require_trainable(self.config)
        periods = {"The study's period": self.config.study_period.months, "The month to map": self.config.map_months}
        return checking.coverage(self.builder.predictors, periods)
