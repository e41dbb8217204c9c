"""The tables [paper."Figure 1"] of a study file: which tables and figures it can ask for, and their options."""

import unicodedata
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from gee_drought.core.classes import parse_thresholds
from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.months import Months, parse_month
from gee_drought.core.setting_tables import Table, as_value_error, one_of
from gee_drought.evaluation.splits import NOTES as SPLITS
from gee_drought.models.registry import MODELS

MOST_ITEMS, MOST_MONTHS, MOST_STATIONS, LONGEST_LABEL = 100, 24, 12, 60
SCORES = ("r2", "r_squared", "r", "rmse", "mae", "bias", "explained_variance", "standard_error")
STATION_INDICES = ("target", "SPEI", "SPI", "MCI")
DRY_YEARS = ("driest-year", "second-driest-year", "third-driest-year")
MONTH_RULES = (*DRY_YEARS, "wettest-year", "normal-year", "driest-months", "driest-seasons")
NOT_TRAINED = "The paper has more models, which were not trained"


class Kind(NamedTuple):
    meaning: str
    options: str = ""


KINDS = {
    "study-area": Kind("A map of the region, its zones and its stations"),
    "sources": Kind("The gridded data that was read"),
    "features": Kind("What the model was given"),
    "classes": Kind("The limits of the drought classes", "classes"),
    "stations": Kind("The stations that take part"),
    "series-sites": Kind("The stations that have another series, such as soil moisture", "against"),
    "station-mean": Kind("The mean of the stations' index, month by month", "scale"),
    "feature-correlations": Kind("Each feature's correlation with the stations' index", "scales"),
    "feature-matrix": Kind("The correlations between the features", "scale"),
    "model-settings": Kind("The settings of models, and the outcome of a search", "models"),
    "cross-validation": Kind("The model's settings, with its five-fold scores within the training years", "scale"),
    "model-scores": Kind("Training, test and held-out scores, side by side", "models split scores"),
    "scatter": Kind("Estimates against the stations, for training, test and held-out rows", "models split scale"),
    "stability": Kind("The scores of each repeat of a random split", "models scale"),
    "station-series": Kind("Estimates over time, at stations that were left out", "models split scale stations"),
    "importance": Kind("How much the error rises when a feature is shuffled"),
    "own-importance": Kind("The importance that a forest or XGBoost itself gives each feature"),
    "class-consistency": Kind("How often the model is in the station's drought class"),
    "monthly-consistency": Kind("Consistency and omission, by calendar month", "against scale"),
    "agreement": Kind("Estimates against another station series, for each scale", "against"),
    "agreement-by-station": Kind("The same for one scale, station by station", "against scale stations"),
    "lst-settings": Kind("The settings and five-fold scores of the forest that reconstructs LST"),
    "lst-scores": Kind("Raw and reconstructed LST against the stations' ground temperature"),
    "lst-maps": Kind("Maps of the mean of those three"),
    "lst-series": Kind("The same three, month by month"),
    "maps": Kind("Drought classes in some months, with the stations", "months scale beside classes"),
    "station-errors": Kind("A map of each station's held-out errors", "scale"),
    "uncertainty": Kind("A map of the width of the 80% interval", "months scale"),
    "nothing": Kind("Only the heading and the note"),
}


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _months(given: Any) -> str | list[str]:
    """The name of a rule, or each month of some years, ranges and single months."""
    if isinstance(given, str) and given.strip()[:1].isalpha():
        rule = "-".join(given.lower().split())
        if rule not in MONTH_RULES:
            raise ValueError(
                f'{given!r} is neither months, such as "2011-03:2011-08", nor a rule. {suggest(rule, MONTH_RULES)}'
            )
        return rule
    with as_value_error():
        months = sorted({str(month) for each in _as_list(given) for month in Months.parse(each)})
    if not 0 < len(months) <= MOST_MONTHS:
        raise ValueError(f"a figure shows 1 to {MOST_MONTHS} months, not {len(months)}")
    return months


def _thresholds(given: Any) -> tuple[float, ...]:
    with as_value_error():
        return parse_thresholds(given)


Listed = BeforeValidator(_as_list)


class PaperItem(Table):
    show: Annotated[str, one_of(KINDS, "table or figure")]
    note: str = Field(default="", max_length=2000)
    scale: int | None = None
    scales: Annotated[list[Annotated[int, Field(ge=1, le=48)]], Listed] = []
    models: Annotated[list[Annotated[str, one_of(MODELS, "model")]], Listed] = []
    split: Annotated[str, one_of(SPLITS, "split")] | None = None
    scores: Annotated[list[Annotated[str, one_of(SCORES, "score")]], Listed] = ["r_squared", "rmse", "mae"]
    stations: Annotated[list[Annotated[str, BeforeValidator(str)]], Listed] = Field([], max_length=MOST_STATIONS)
    against: str | None = None
    beside: Annotated[list[str], Listed] = Field([], max_length=3)
    months: Annotated[str | list[str] | None, BeforeValidator(_months)] = None
    classes: Annotated[tuple[float, ...] | None, BeforeValidator(_thresholds)] = None

    @model_validator(mode="after")
    def _only_its_own_options(self) -> Self:
        options = [*KINDS[self.show].options.split(), "note"]
        for key in sorted(self.model_fields_set - {"show", *options}):
            raise ValueError(f'show = "{self.show}" has no option {key}. It takes {", ".join(options)}')
        if self.show == "uncertainty" and self.months and (isinstance(self.months, str) or len(self.months) > 1):
            raise ValueError('show = "uncertainty" takes one month, such as months = "2011-08"')
        return self

    def check_series(self, label: str, own: Iterable[str]) -> None:
        known = [*STATION_INDICES, *own]
        for name in filter(None, [self.against, *self.beside]):
            if name not in known:
                raise ValueError(
                    f"paper.{label}: there is no station series {name!r}. {suggest(name, known)} "
                    "Your own are named under validation.series"
                )
        if not set(self.beside) <= set(STATION_INDICES):
            raise ValueError(f"paper.{label}: beside takes indices that have classes: {', '.join(STATION_INDICES)}")

    def check_months(self, label: str, spans: list[Months], calendar_months: list[int]) -> None:
        if not isinstance(self.months, list):
            return
        months = [parse_month(month) for month in self.months]
        for month in months:
            if not any(span.first <= month <= span.last for span in spans):
                raise ValueError(f"paper.{label}: {month} lies outside the study's period ({spans[0]}) and its [maps]")
        if not any(month.month in calendar_months for month in months):
            raise ValueError(f"paper.{label}: the study maps only the calendar months {calendar_months}; choose those")


def stem_of(label: str) -> str:
    """For the names of an item's files."""
    letters_and_digits = (each if unicodedata.category(each)[0] in "LMN" else " " for each in label.lower())
    return "_".join("".join(letters_and_digits).split())


def check_labels(labels: Iterable[str]) -> None:
    stems: dict[str, str] = {}
    for label in labels:
        if not stem_of(label) or len(label) > LONGEST_LABEL:
            raise ValueError(f'paper: {label!r} must be a short label with a letter or digit, such as "Figure 1"')
        if stems.setdefault(stem_of(label), label) != label:
            raise ValueError(f"paper: {label!r} and {stems[stem_of(label)]!r} would share their files; rename one")
    if len(stems) > MOST_ITEMS:
        raise ValueError(f"paper has {len(stems)} tables and figures, and the limit is {MOST_ITEMS}")


def laid_over(recipe: dict[str, Any], study: dict[str, Any], where: object) -> dict[str, Any]:
    """The recipe's items, with the study's own laid over them key by key. `paper = false` leaves none."""
    own = study.get("paper", {})
    if isinstance(own, bool):
        return laid_over(recipe, study | {"paper": {}}, where) if own else {}
    if not isinstance(own, dict) or not all(isinstance(each, dict) for each in own.values()):
        raise DroughtError(
            f'{where}: paper holds a table for each item, such as [paper."Figure 1"] with show = "maps".'
        )
    items = {label: _suited(item, recipe, study) for label, item in recipe.get("paper", {}).items()}
    if "stations" not in study:
        items = {}
    labels = {stem_of(label): label for label in items}
    for given, item in own.items():
        label = labels.pop(stem_of(given), given)
        earlier = items.get(label, {})
        is_same_kind = str(item.get("show", earlier.get("show"))).strip().lower() == earlier.get("show")
        if "models" in item and earlier.get("note", "").startswith(NOT_TRAINED):
            del earlier["note"]
        items[label] = earlier | item if is_same_kind else item
    return items


def _suited(item: dict[str, Any], recipe: dict[str, Any], study: dict[str, Any]) -> dict[str, Any]:
    """Without a scale that the study lacks, and without the models that it has not asked to train."""

    def setting(table: str, key: str) -> Any:
        stated = study.get(table)
        return (stated if isinstance(stated, dict) else {}).get(key, recipe.get(table, {}).get(key))

    suited = dict(item)
    if item.get("scale") not in _as_list(setting("target", "scales")):
        suited.pop("scale", None)
    # A table of settings trains nothing. All the others can take hours.
    if "models" in item and item["show"] != "model-settings" and setting("validation", "paper_models") is not True:
        others = [name for name in suited.pop("models") if name != str(setting("model", "name")).lower()]
        suited["note"] = f"{NOT_TRAINED}: {', '.join(others)}. To add them, set paper_models = true under [validation]."
    return suited
