"""What a study's settings come to: its sources, the features of each scale, and the model's settings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from gee_drought.core.classes import parse_thresholds
from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import leads_of
from gee_drought.drought_model.features import outlook_features
from gee_drought.models import registry
from gee_drought.predictors.features import Feature, Vocabulary, distinct, require_sources
from gee_drought.sources.catalog import PRECIPITATION, SOURCES, TEMPERATURE, VARIABLES
from gee_drought.sources.source import is_further_rain, rain_variables
from gee_drought.study import recipes
from gee_drought.study.config import Config

if TYPE_CHECKING:
    from gee_drought.earthengine.region import Region

STANDARD_WINDOWS = (1, 3, 6, 12)


@dataclass(frozen=True)
class Choice:
    """A model, and how it is to be trained."""

    name: str
    settings: dict[str, Any]
    origin: str
    """Where the settings come from: default, published or custom."""
    seed: int
    search: Any = None
    candidates: dict[str, list[Any]] | None = None

    def estimator(self) -> Any:
        from gee_drought.models.search import with_search

        estimator = registry.create(self.name, self.settings, self.seed)
        return with_search(estimator, self.search, self.candidates) if self.search else estimator


def model_choice(config: Config) -> Choice:
    model = config.model
    choice = choose(config, model.name, model.published, model.settings)
    if not model.search:
        return choice
    for key, values in model.candidates.items():
        for value in values:
            registry.resolve_settings(model.name, {key: value}, "model.candidates")
    # A paper's candidates suit its own features, and not always others.
    is_the_papers = model.published and "features" not in config.stated("model")
    papers = recipes.load(config.recipe).candidates.get(model.name) if is_the_papers else None
    return replace(choice, origin="custom", search=model.search, candidates=model.candidates or papers)


def choose(config: Config, name: str, published: bool, own: dict[str, Any] | None = None) -> Choice:
    given = recipes.load(config.recipe).published.get(name, {}) if published else {}
    settings = registry.resolve_settings(name, {**given, **(own or {})}, "model.settings")
    if own:
        return Choice(name, settings, "custom", config.model.seed)
    return Choice(name, settings, "published" if given else "default", config.model.seed)


def features_by_scale(config: Config) -> dict[int, list[Feature]]:
    vocabulary = Vocabulary(config.source_objects)
    are_the_recipes = "features" not in config.stated("model")
    absent = set(recipes.load(config.recipe).optional) - set(config.sources) if are_the_recipes else set()
    wanted = {}
    for scale in config.target.scales:
        windows = sorted({scale, *(window for window in STANDARD_WINDOWS if window <= scale)})
        patterns = (name.replace("{scale}", str(scale)) for name in config.model.features)
        names = (pattern.replace("*", str(window)) for pattern in patterns for window in windows)
        features = vocabulary.for_each_rain(map(vocabulary.resolve, names))
        wanted[scale] = [each for each in features if absent.isdisjoint(each.variables)]
    return wanted


def _model_features(config: Config) -> list[Feature]:
    return [each for features in features_by_scale(config).values() for each in features]


def mapped_features(config: Config) -> dict[int, list[Feature]]:
    """Without stations, the gridded index of the first source of rain is the map."""
    if config.stations:
        return features_by_scale(config)
    return {scale: [Vocabulary().resolve(f"{config.target.index}_{scale}")] for scale in config.target.scales}


def feature_names(config: Config) -> dict[int, list[str]]:
    return {scale: [each.name for each in features] for scale, features in mapped_features(config).items()}


def outlook_leads(config: Config) -> dict[int, list[int]]:
    """For each scale that has an outlook."""
    return {scale: leads_of(scale) for scale in config.target.scales if config.maps.outlook and leads_of(scale)}


def _outlook_features(config: Config) -> list[Feature]:
    vocabulary, mapped, wanted = Vocabulary(config.source_objects), mapped_features(config), []
    for scale, leads in outlook_leads(config).items():
        if config.stations:
            index = config.target.index if TEMPERATURE in config.sources else "spi"
            wanted += outlook_features(
                vocabulary, index, scale, mapped[scale], is_lst_rebuilt=config.model.reconstruct_lst
            )
        else:
            wanted += [vocabulary.resolve(f"{config.target.index}_{scale - lead}") for lead in leads]
    return wanted


def sampled_features(config: Config) -> list[Feature]:
    """Those of all the scales and their outlooks, and the gridded indices that the rivals need."""
    vocabulary, sampled = Vocabulary(config.source_objects), []
    for scale, features in mapped_features(config).items():
        sampled += features
        if config.stations:
            indices = ["spi", "spei"] if TEMPERATURE in config.sources else ["spi"]
            sampled += vocabulary.for_each_rain(vocabulary.resolve(f"{index}_{scale}") for index in indices)
    return distinct([*sampled, *_outlook_features(config)])


def offered_features(config: Config) -> list[Feature]:
    """Of `Study.predictors`. A study without stations has those of its [model] or its paper too, to look at."""
    is_chosen = "features" in config.stated("model") or config.recipe != recipes.DEFAULT
    has_own = config.stations is None and (is_chosen or TEMPERATURE not in config.sources)
    own = _model_features(config) if has_own else []
    return distinct([*own, *sampled_features(config)])


def require_trainable(config: Config) -> None:
    for scale, features in mapped_features(config).items():
        if not features:
            raise DroughtError(f"No feature of model.features has a source at scale {scale}. Add one under [sources].")
    if config.stations is None and config.target.index == "spei" and TEMPERATURE not in config.sources:
        raise DroughtError(
            'Without a [stations] table, the map is gridded SPEI, which needs temperature = "era5-land" under '
            '[sources]. Add that, or the stations, or set index = "spi" under [target].'
        )
    require_sources(sampled_features(config), config.sources, reconstruct_lst=config.model.reconstruct_lst)


def check_names(config: Config) -> None:
    """Before anything is asked of the service."""
    model_choice(config)
    used = {variable for each in _model_features(config) for variable in each.variables}
    for name in config.sources:
        if name not in VARIABLES and name not in used and not is_further_rain(name):
            raise DroughtError(
                f"sources: unknown key {name!r}. {suggest(name, VARIABLES)} For a variable of your own, "
                f'name one of its features in model.features, such as "{name}_anomaly_3".'
            )


def resolved(config: Config, features: dict[int, list[str]]) -> dict[str, Any]:
    """What the settings that bear on the model come to, however they were written and whoever supplied them.

    The region, the years of normal and the user's own sources are left out. They are known by their content.
    """
    period, target = config.period, config.target
    settings: dict[str, Any] = {
        "period.start": period and period.start,
        "period.train_end": period and period.train_end,
        "target.index": target.index,
        "target.scales": target.scales,
        "target.months": target.months,
        "maps.classes": parse_thresholds(config.maps.classes),
        **{f"sources.{variable}": name for variable, name in config.catalog_sources.items()},
    }
    if config.stations is None:
        return settings
    choice, model = model_choice(config), config.model
    return settings | {
        "target.pet": target.pet if target.index == "spei" else None,
        "model.name": choice.name,
        "model.features": {scale: sorted(names) for scale, names in features.items()},
        "model.settings": choice.settings,
        "model.search": choice.search,
        "model.candidates": choice.candidates,
        "model.seed": choice.seed,
        "model.station_correction": model.station_correction,
        "model.calibrate_classes": model.calibrate_classes,
        "model.reconstruct_lst": model.reconstruct_lst,
    }


def identity(config: Config) -> str:
    return fingerprint(resolved(config, feature_names(config)))


# --- Which sources a study really reads, given its region and its features.


def with_spare_sources(config: Config) -> Config:
    spare = spare_sources(config, _model_features(config))
    return config.model_copy(update={"sources": config.sources | spare}) if spare else config


def spare_sources(config: Config, features: Iterable[Feature]) -> dict[str, str]:
    """What the recipe offers for features that its usual sources do not serve. Stating [sources] turns this off."""
    offered = {} if config.stated("sources") else recipes.load(config.recipe).spare_sources
    lacking = {variable for each in features for variable in each.variables} - config.sources.keys()
    return {variable: name for variable, name in offered.items() if variable in lacking}


def with_settled_sources(config: Config, region: Callable[[], "Region"]) -> Config:
    """With spare sources, and without those of several sources of rain that do not reach all of the region."""
    config = with_spare_sources(config)
    rain = {name: config.sources[name] for name in rain_variables(config.sources)}
    limits = {name: SOURCES[given].latitude if isinstance(given, str) else 90 for name, given in rain.items()}
    if len(rain) < 2 or min(limits.values()) == 90 or PRECIPITATION not in rain:
        return config
    # The region is asked for only where it matters.
    _, south, _, north = config.region.bbox or region().outline.bounds
    kept = [given for name, given in rain.items() if limits[name] >= max(-south, north)]
    if len(kept) in (0, len(rain)):
        return config
    others = {name: given for name, given in config.sources.items() if name not in rain}
    return config.model_copy(update={"sources": dict(zip(rain, kept, strict=False)) | others})
