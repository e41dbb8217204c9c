"""A study's run in its folder, while its inputs stay as they are."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from shapely.geometry.base import BaseGeometry

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import refuse_overwrite
from gee_drought.core.months import Months, parse_month
from gee_drought.core.tables import Tables
from gee_drought.earthengine import tasks
from gee_drought.earthengine.exports import check_reachable
from gee_drought.earthengine.tasks import Outcome
from gee_drought.evaluation.splits import HEADLINE, Splits
from gee_drought.maps import exports, keeping
from gee_drought.maps.maps import Maps
from gee_drought.maps.plotting.layers import feature_layers, notebook_module
from gee_drought.maps.timeline import Timeline
from gee_drought.models import registry
from gee_drought.models.adapting import input_shape_of
from gee_drought.report.methods import Methods
from gee_drought.report.outputs import NO_SCORES, Outputs, input_tables, screening_table
from gee_drought.report.style import HouseStyle
from gee_drought.sources.catalog import check_land_cover
from gee_drought.stations.targets import by_scale
from gee_drought.study import choices, recipes, sample_tables, training
from gee_drought.study.building import Builder
from gee_drought.study.paper import makers
from gee_drought.study.paper.evidence import Evidence

STATION_TABLES = (
    *("repeats", "stations_used", "predictions", "station_scores", "class_consistency", "reliability", "rain_sources"),
    *("monthly_consistency", "agreement", "importance", "correlations", "outlook_scores", "regional_scores"),
    *("rain_by_year", "rain_scores", "weights", "completed"),
    *("stations_left_out", "quality", "station_roles", "split_predictions", "search", "lst_scores"),
)


class Run:
    def __init__(self, builder: Builder) -> None:
        self.builder, self.config, self.out = builder, builder.config, builder.out

    @cached_property
    def trained(self) -> training.Trained:
        return training.train(self.builder)

    @property
    def is_trained(self) -> bool:
        return "trained" in vars(self)

    @cached_property
    def outputs(self) -> Outputs:
        config = self.config
        # A fault in these shows before anything is trained.
        exposure, style = self.builder.exposure, HouseStyle(config.name, **dict(config.bulletin))
        model, months, history = self.trained.model, config.map_months, config.history_months
        return Outputs(model, months, history, self.out, style, exposure, config.plan, config.maps.download)

    def target(self, scale: int | Sequence[int] | None) -> xr.DataArray:
        target = self.builder.target.sel(station=self.builder.observations.sites.index.tolist())
        if isinstance(scale, Sequence):
            return target.sel(scale=[self.config.scale(each) for each in scale])
        return by_scale(target.sel(scale=self.config.scale(scale)))[0]

    def predict(self, months: Any, scale: int | None) -> Maps:
        chosen = self.config.scale(scale)
        return self.trained.model.predict(self._span(months), scale=chosen)

    def screening(self, months: Any) -> pd.DataFrame:
        """As spells. It needs no training."""
        span = self.config.all_months if months is None else Months.parse(months)
        return screening_table(self.builder.predictors, span, *self._screened)

    def tables(self) -> Tables:
        evaluation, tables = self.trained.evaluation, {"metrics": NO_SCORES}
        if evaluation:
            tables = evaluation.tables | training.all_scores(self.builder, self.trained.key, evaluation.results)
        return tables | input_tables(self.builder.predictors, self.config.all_months, *self._screened)

    def train(self) -> Tables:
        self.outputs.remove_dropped()
        tables = self.tables()
        # What an earlier model left would pass for this one's.
        for name in set(STATION_TABLES) - set(tables):
            (self.out / f"tables/{name}.csv").unlink(missing_ok=True)
        self.outputs.write_tables(tables)
        return tables

    def compare(self, names: Sequence[str], splits: Sequence[str], published: bool) -> Tables:
        # The names, and that there are stations, are checked before any work starts.
        _ = self.config.station_settings
        chosen = Splits(list(dict.fromkeys([HEADLINE, *splits])))
        entrants = [
            choices.choose(self.config, registry.create(name).name, published) for name in names or registry.LEARNERS
        ]
        assert self.trained.evaluation
        scales = list(filter(None, self.trained.evaluation.data.tested))
        for entrant in entrants:
            training.compare(self.builder, self.trained.key, entrant, chosen.names, scales)
        return self.train()

    def outlook(self, scale: int | None) -> xr.Dataset:
        possible = [each for each in self.config.target.scales if self.trained.model.leads(each)]
        if not possible or scale not in (None, *possible):
            raise DroughtError(
                f"The study has an outlook at the scales {possible}. One needs maps.outlook = true, and either "
                "sources.ocean or a scale above 1 in target.scales, as some of its months must be known."
            )
        chosen = scale or possible[0]
        # Predicting a scale that has no map says why.
        return (self.outputs.maps().outlooks.get(chosen) or self.predict(None, chosen)).to_xarray()

    def areas(self, land_cover: str | None) -> Tables:
        cover = land_cover or self.config.maps.land_cover
        check_land_cover(cover)
        return self.outputs.areas(self.outputs.timeline(cover))

    def report(self) -> Path:
        return self.outputs.report_in_time(self.config.maps.land_cover, partial(self._write_report, self.train()))

    def _write_report(self, tables: Tables, timeline: Timeline) -> Path:
        config, (model, evaluation, _) = self.config, self.trained
        methods = Methods(model, evaluation, config.all_months, config.recipe, recipes.load(config.recipe).citation)
        paper = makers.section(Evidence(self.builder, self.trained, timeline, methods))
        # The paper's other models join the scores.
        return self.outputs.report(timeline, self.train() if paper.entries else tables, methods, paper)

    def export(self, what: str, to: str, months: Any, *, overwrite: bool, wait: bool) -> list[Outcome]:
        check_reachable(self.builder.connection, to)
        if what != "map" and exports.is_geopackage(to):
            raise DroughtError(f"A GeoPackage holds the zones' figures of the maps, and not {what}. Give another path.")
        if what == "samples":
            outcomes = sample_tables.export(self.builder, to, overwrite, wait)
        elif what == "map":
            outcomes = self._export_maps(to, months, overwrite, wait)
        else:
            predictors = self.builder.predictors_for([what])
            outcomes = exports.export_feature(predictors, what, self._span(months), to, overwrite, wait)
        tasks.raise_failures(outcomes)
        return outcomes

    def explore(self, months: Any, scale: int | None, features: Sequence[str], *, versus: Any, zone: str | None) -> Any:
        # A missing geemap or a wrong name shows before training.
        notebook_module()
        self._zone(zone)
        model, chosen, shown = self.trained.model, self.config.scale(scale), self.predict(months, scale).months
        other = self.predict(parse_month(versus), scale).months if versus else []
        both = pd.PeriodIndex([*shown, *other])
        layers = []
        rain = model.rain_by_scale(Months(both.min(), both.max())).get(chosen)
        if rain and set(both) <= set(rain.months):
            layers += rain.select(shown).notebook_layers(zone)
        if leads := model.leads(chosen):
            layers += model.predict(both, scale=chosen, lead=leads, screen=False).select(shown).notebook_layers(zone)
        layers += feature_layers(self.builder.predictors_for(features), features, shown[-1])
        return model.predict(both, scale=chosen, screen=False).select(shown).explore(versus, layers, zone=zone)

    def explore_features(self, months: Any, features: Sequence[str], *, versus: Any, zone: str | None) -> Any:
        notebook = notebook_module()
        if not features:
            raise DroughtError('With model=False, name some features, such as features=["vhi"].')
        predictors, span = self.builder.predictors_for(features), self._span(months)
        layers = feature_layers(predictors, features, span.last)
        other = parse_month(versus) if versus else None
        return notebook.month_map(predictors.region.grid, layers, list(span), other, None, self._zone(zone))

    def _zone(self, name: str | None) -> BaseGeometry | None:
        return None if name is None else self.builder.region.zone_named(name)

    @property
    def _screened(self) -> tuple[int, Any]:
        """How many earlier months of features the model reads, and the stations."""
        if self.config.stations is None:
            return 0, None
        return input_shape_of(choices.model_choice(self.config).estimator()).months - 1, self.builder.stations

    def _export_maps(self, to: str, months: Any, overwrite: bool, wait: bool) -> list[Outcome]:
        if exports.is_geopackage(to):
            refuse_overwrite(file := Path(to).expanduser(), overwrite)
            self.outputs.export_zones(file, self._span(months), self.config.maps.land_cover)
            return [Outcome(str(file), "done")]
        all_scales = list(self.outputs.predicted(self._span(months)).values())
        if not exports.is_netcdf(to):
            return keeping.export_all(all_scales, to, overwrite, wait)
        file, is_alone = Path(to).expanduser(), len(self.config.target.scales) == 1
        files = [file if is_alone else file.with_stem(f"{file.stem}_{maps.about.quantity.stem}") for maps in all_scales]
        for each in files:
            refuse_overwrite(each, overwrite)
        return [maps.export(each, overwrite=overwrite)[0] for maps, each in zip(all_scales, files, strict=True)]

    def _span(self, months: Any) -> Months:
        return self.config.map_months if months is None else Months.parse(months)
