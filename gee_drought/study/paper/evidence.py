"""What the tables and figures are made from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gee_drought.core.tables import Tables, kept_tables
from gee_drought.drought_model.samples import Samples
from gee_drought.drought_model.training_set import TrainingSet
from gee_drought.earthengine.classifiers import ServerModel
from gee_drought.evaluation.evaluate import Evaluation
from gee_drought.evaluation.splits import HEADLINE
from gee_drought.maps.maps import Maps
from gee_drought.maps.timeline import Timeline
from gee_drought.report.methods import Methods
from gee_drought.report.options import featured_scale
from gee_drought.study import choices, training
from gee_drought.study.building import Builder
from gee_drought.study.choices import Choice
from gee_drought.study.paper_settings import PaperItem
from gee_drought.study.training import Trained

ALL_MONTHS, HELD_OUT = "all months", "held out"


class Unavailable(Exception):
    """The study lacks what an item needs. The text completes "It needs ..."."""


@dataclass(frozen=True, eq=False)
class Evidence:
    builder: Builder
    trained: Trained
    timeline: Timeline
    methods: Methods

    @property
    def index(self) -> str:
        return self.builder.config.target.index.upper()

    @property
    def scales(self) -> list[int]:
        """Of a study with stations, those that were scored."""
        scales, evaluation = self.builder.config.target.scales, self.trained.evaluation
        return [scale for scale in scales if evaluation is None or scale in evaluation.data.tested]

    @property
    def evaluation(self) -> Evaluation:
        if self.trained.evaluation is None:
            raise Unavailable("a [stations] table")
        return self.trained.evaluation

    @property
    def samples(self) -> Samples:
        return self.evaluation.data.samples

    @property
    def used_stations(self) -> list[str]:
        return self.evaluation.used_stations

    @property
    def sets(self) -> Mapping[int | None, TrainingSet]:
        return self.evaluation.data.sets

    def scale(self, item: PaperItem) -> int:
        return item.scale or featured_scale(self.scales)

    def maps(self, item: PaperItem) -> Maps:
        return self.timeline.maps[self.scale(item)]

    def table(self, name: str, scale: int | None = None) -> pd.DataFrame:
        """One of the tables that training left."""
        table = self.evaluation.tables[name]
        if scale not in (None, *self.scales):
            raise Unavailable(f"enough stations to score the scale {scale}")
        return table if scale is None else table[table["scale"] == scale]

    def kept(self, name: str, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """A table that takes fits of its own, and so is stored with the model."""
        path = self.builder.out / "model" / f"{name}.json"
        return kept_tables(path, self.trained.key, lambda: {name: compute()})[name]

    def models(self, item: PaperItem) -> list[Choice]:
        """The study's own stands for the model of its name."""
        config, own = self.builder.config, choices.model_choice(self.builder.config)
        names = dict.fromkeys(item.models or [own.name])
        return [own if name == own.name else choices.choose(config, name, config.model.published) for name in names]

    def split(self, item: PaperItem) -> str:
        return item.split or next(iter(self.builder.config.validation.splits), HEADLINE)

    def trial(self, model: Choice, split: str, scale: int) -> Tables:
        """The bare model's `split_predictions` and `repeats`. It is trained now if that has not been done."""
        config, names = self.builder.config, ("split_predictions", "repeats")
        tables = {name: self.table(name, scale) for name in names}
        if model != choices.model_choice(config) or split not in (HEADLINE, *config.validation.splits):
            (tables,) = training.compare(self.builder, self.trained.key, model, [split], [scale])
        return {
            name: tables[name][tables[name][["split", "model"]].eq([split, model.name]).all(axis=1)] for name in names
        }

    def series(self, name: str | None, scale: int) -> tuple[str, pd.DataFrame]:
        """A station series' title, and its values by month and station. By default, the first of the user's own."""
        _ = self.samples
        name = name or next(iter(self.builder.config.validation.series), None)
        if name in ("target", "SPEI", "SPI") and name not in self.builder.other_series:
            index = self.builder.config.target.index if name == "target" else name.lower()
            return f"{index.upper()}-{scale}", self.builder.origin.indices.measured(index)[scale]
        if name is None:
            raise Unavailable("a station series of your own, such as soil moisture, under validation.series")
        if name not in self.builder.other_series:
            raise Unavailable("daily station records, from which MCI is computed")
        return name, self.builder.other_series[name]

    def beside(self, name: str | None, scale: int) -> dict[str, pd.DataFrame]:
        """What a series has `observed`, with the bare model's `estimate` in all months and held out."""
        title, series = self.series(name, scale)
        fit = self.trained.model.fitted.scales[scale]
        assert not isinstance(fit.estimator, ServerModel)
        estimates = self.samples.estimates(fit.estimator, fit.features, list(self.samples.months))
        in_season = np.isin(self.samples.months.index.month, self.builder.config.target.months)
        estimates = estimates.loc[in_season, ~estimates.columns.isin(self.builder.observations.training_only)]
        held_out = self.table("predictions", scale).rename(columns={"model": "estimate"})
        lines = {ALL_MONTHS: as_lines(estimates, "estimate"), HELD_OUT: held_out[["month", "station_id", "estimate"]]}
        observed = as_lines(series, "observed")
        pairs = {rows: each.merge(observed, on=["month", "station_id"]) for rows, each in lines.items()}
        if pairs[ALL_MONTHS].empty:
            raise Unavailable(
                f"values of {title} at the study's stations, under the same ids, in {self.samples.months}"
            )
        return pairs

    def chosen_stations(self, item: PaperItem, usual: Sequence[str], possible: pd.Series) -> list[str]:
        unknown = sorted(set(item.stations) - set(possible))
        if unknown:
            raise Unavailable(f"other ids under stations, since {', '.join(unknown)} has no values to show")
        return list(dict.fromkeys(item.stations or usual))

    def station_title(self, station: str) -> str:
        name = self.builder.stations.sites.at[station, "name"]
        return station if name == station else f"{name} ({station})"


def as_lines(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """From a table by month and station, without its gaps."""
    month, station = np.nonzero(table.notna().to_numpy())
    values = table.to_numpy(float)[month, station]
    return pd.DataFrame({"month": table.index.astype(str)[month], "station_id": table.columns[station], column: values})
