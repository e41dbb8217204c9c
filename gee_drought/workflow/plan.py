"""What a study's settings come to: the features of each scale, and the model's settings."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from gee_drought import models, recipes
from gee_drought.cloud.features import Feature, feature
from gee_drought.cloud.inputs import GROUND_INPUTS
from gee_drought.config import Config, OwnSource
from gee_drought.errors import DroughtError
from gee_drought.months import Months
from gee_drought.naming import fingerprint
from gee_drought.validation.rows import Trainer

STANDARD_WINDOWS = (1, 3, 6, 12)


@dataclass(frozen=True)
class Choice:
    """A model, and how it is to be trained."""

    name: str
    settings: dict[str, Any]
    origin: str
    """Where the settings come from: default, published or custom."""
    seed: int
    search: str | None = None

    @property
    def trainer(self) -> Trainer:
        from gee_drought.models.search import train

        return partial(train, self.name, self.settings, self.seed, self.search)

    @property
    def months(self) -> int:
        return self.settings.get("months", 1)

    @property
    def patch(self) -> int:
        return self.settings.get("patch", 1)


class Plan:
    """Making one checks the names in the study, before anything is asked of the service."""

    def __init__(self, config: Config) -> None:
        self.config, self.recipe = config, recipes.load(config.recipe)
        model = config.model
        self.choice = self.choose(model.name, model.published, model.settings, model.search)
        self.wanted = {scale: self._features(scale) for scale in config.target.scales}

    def choose(
        self, name: str, published: bool, own: dict[str, Any] | None = None, search: str | None = None
    ) -> Choice:
        given = self.recipe.published.get(name, {}) if published else {}
        origin = "custom" if own or search else "published" if given else "default"
        return Choice(
            name, models.resolve_settings(name, {**given, **(own or {})}), origin, self.config.model.seed, search
        )

    def _features(self, scale: int) -> list[Feature]:
        windows = sorted({scale, *(window for window in STANDARD_WINDOWS if window <= scale)})
        patterns = (name.replace("{scale}", str(scale)) for name in self.config.model.features)
        names = (pattern.replace("*", str(window)) for pattern in patterns for window in windows)
        absent = set(self.recipe.optional) - set(self.config.sources)
        return [each for each in distinct(map(feature, names)) if absent.isdisjoint(each.variables)]

    @property
    def sampled(self) -> list[Feature]:
        """The features of all the scales, and the SPI that the rainfall rival needs."""
        for scale, features in self.wanted.items():
            if not features:
                raise DroughtError(
                    f"No feature of model.features has a source at scale {scale}. Add one under [sources]."
                )
        return distinct(
            each for scale, features in self.wanted.items() for each in (*features, feature(f"spi_{scale}"))
        )

    def require_sources(self, features: Iterable[Feature]) -> None:
        for each in features:
            needed = list(each.variables)
            if "lst" in needed and self.config.model.reconstruct_lst:
                needed += [*GROUND_INPUTS, "elevation"]
            for variable in needed:
                if variable not in self.config.sources:
                    raise DroughtError(
                        f"Feature {each.name} needs a source of {variable}. Add it under [sources], "
                        "or leave the feature out of model.features."
                    )

    def in_season(self, months: Months) -> list[pd.Period]:
        return [month for month in months if month.month in self.config.target.months]

    @property
    def identity(self) -> str:
        """Changes with the settings that a published model depends on, and not with paths or the months to map."""
        config, period = self.config, self.config.study_period
        sources = {
            variable: given.model_dump(exclude={"file", "credit"}, exclude_defaults=True)
            if isinstance(given, OwnSource)
            else given
            for variable, given in config.sources.items()
        }
        region = config.region.model_dump(include={"bbox", "crs", "resolution"})
        stated = (table.model_dump(exclude_defaults=True) for table in (config.model, config.target))
        return fingerprint(
            sources, region, *stated, period.start, period.train_end, period.baseline, config.maps.classes
        )


def distinct(features: Iterable[Feature]) -> list[Feature]:
    return list({each.name: each for each in features}.values())
