"""The study file: its tables, their checks, and how a recipe fills in what the file leaves out."""

import tomllib
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import pandas as pd
from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    StrictBool,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gee_drought.core.classes import INDEX_LIMIT, parse_thresholds
from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.files import check_format
from gee_drought.core.grid import check_box, check_resolution, crs_name
from gee_drought.core.months import MAX_MONTHS, Months, both_ends, parse_month
from gee_drought.core.setting_tables import Month, StudyPath, Table, as_value_error, checked_by, describe, one_of
from gee_drought.drought_model.options import (
    ALL_MONTHS,
    checked_calendar_months,
    checked_folds,
    checked_seed,
    checked_thresholds,
)
from gee_drought.evaluation.splits import checked_repeats, checked_split, checked_test_share
from gee_drought.predictors.baseline import MIN_YEARS
from gee_drought.sources.catalog import LAND_COVER, OCEAN, OISST, PRECIPITATION, SOURCES, TEMPERATURE, VARIABLES, Kind
from gee_drought.sources.source import FILE_SUFFIXES, Source, expand_rain_list, is_further_rain
from gee_drought.stations.layouts import as_texts
from gee_drought.stations.settings import PET_METHODS, NetworkSettings, StationOptions
from gee_drought.study import recipes
from gee_drought.study.page_settings import BulletinSettings, ExposureSettings
from gee_drought.study.paper_settings import PaperItem, check_labels, laid_over
from gee_drought.study.season_settings import TriggerSettings, plan_of

if TYPE_CHECKING:
    from gee_drought.seasons.plan import Plan

FORMAT = 1
MAX_FILE_BYTES = 1_000_000
# CHIRPS begins here, and reanalyses are weaker before the satellites.
USUAL_START, NORMAL_MONTHS = pd.Period("1981-01", "M"), 360


def _both_ends(given: Any) -> tuple[str, str]:
    with as_value_error():
        first, last = both_ends(given, stated_as="it")
    if first is None or last is None:
        raise ValueError('give both ends, such as ["1991-01", "2016-12"]')
    return str(first), str(last)


def _file_or_asset(given: Any, info: ValidationInfo) -> Any:
    """Asset ids have no suffix, and vector files have one."""
    if isinstance(given, str) and Path(given).suffix:
        return ((info.context or {}).get("folder", Path()) / Path(given).expanduser()).resolve()
    return given


def _class_thresholds(given: Any) -> Any:
    with as_value_error():
        thresholds = parse_thresholds(given)
    if max(map(abs, thresholds)) > INDEX_LIMIT:
        raise ValueError(f"classes are values of SPEI, which lies within ±{INDEX_LIMIT}, and not {given!r}")
    return given.lower() if isinstance(given, str) else thresholds


Span = Annotated[tuple[Month, Month], BeforeValidator(_both_ends)]


class EngineSettings(Table):
    project: str | None = Field(default=None, pattern=r"^[\w.:-]{6,}$")
    key_file: StudyPath | None = None
    asset_root: str | None = Field(default=None, pattern=r"^projects/[\w.:-]+/assets(/[A-Za-z0-9_-]+)+$")
    concurrency: int = Field(default=4, ge=1, le=40)
    deadline_seconds: float = Field(default=330, gt=0)
    task_hours: float = Field(default=12, gt=0)
    offline: bool = False
    generated: bool = False
    store: StudyPath | None = None
    today: date | None = None

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if self.offline == bool(self.project):
            raise ValueError('set either project = "your-cloud-project" or offline = true')
        if (self.generated or self.store or self.today) and not self.offline:
            raise ValueError(
                "generated, store and today belong to the offline engine; remove them, or set offline = true"
            )
        return self


class AdminNames(Table):
    country: str
    provinces: list[str] = []


class RegionSettings(Table):
    bbox: tuple[float, float, float, float] | None = None
    boundary: Annotated[AdminNames | Path | str | None, BeforeValidator(_file_or_asset)] = None
    crs: Annotated[str, checked_by(crs_name)] = "EPSG:4326"
    resolution: float = Field(gt=0)
    zones: Annotated[Path | str | None, BeforeValidator(_file_or_asset)] = None
    zone_field: str = "name"
    merge_zones: bool = False
    boundary_layer: str | None = None
    zones_layer: str | None = None
    encoding: str | None = None

    @field_validator("boundary", mode="before")
    @classmethod
    def _names_table(cls, given: Any) -> Any:
        return AdminNames.model_validate(given) if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _is_a_place(self) -> Self:
        if (self.bbox is None) == (self.boundary is None):
            raise ValueError("give either bbox = [west, south, east, north] or a boundary")
        with as_value_error():
            if self.bbox:
                check_box(*self.bbox)
            check_resolution(self.resolution, self.crs)
        return self


class PeriodSettings(Table):
    start: Month
    end: Month
    train_end: Month
    baseline: Span | None = None

    @model_validator(mode="before")
    @classmethod
    def _study_years(cls, given: Any) -> Any:
        """baseline = "study" stands for the training months, or the fewest years that a baseline needs."""
        if not isinstance(given, dict) or str(given.get("baseline")).lower() != "study":
            return given
        try:
            start, train_end = parse_month(given.get("start")), parse_month(given.get("train_end"))
        except DroughtError:
            # The faulty key gets its own message.
            return given | {"baseline": None}
        return given | {"baseline": (str(min(start, train_end - 12 * MIN_YEARS + 1)), str(train_end))}

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.start < self.train_end < self.end:
            raise ValueError("train_end must lie between start and end: the months after it score the model")
        if len(self.months) > MAX_MONTHS:
            raise ValueError(f"a study covers at most {MAX_MONTHS} months")
        return self

    @property
    def months(self) -> Months:
        return Months(parse_month(self.start), parse_month(self.end))

    @property
    def last_trained(self) -> pd.Period:
        return parse_month(self.train_end)

    @property
    def trained(self) -> Months:
        return Months(self.months.first, self.last_trained)

    @property
    def usual_reference(self) -> Months:
        return Months(min(USUAL_START, self.last_trained - NORMAL_MONTHS + 1), self.last_trained)

    @property
    def scored(self) -> Months:
        return Months(self.last_trained + 1, self.months.last)


class TargetSettings(Table):
    scales: list[Annotated[int, Field(ge=1, le=48)]] = Field(min_length=1)
    index: Annotated[str, one_of(("spei", "spi"), "index")] = "spei"
    pet: Annotated[str, one_of(PET_METHODS, "PET method")] = "thornthwaite"
    reference: Span | None = None
    months: Annotated[list[int], checked_by(checked_calendar_months)] = list(ALL_MONTHS)

    @field_validator("scales")
    @classmethod
    def _ascending(cls, given: list[int]) -> list[int]:
        return sorted(set(given))


def reference_of(period: PeriodSettings, target: TargetSettings) -> Months:
    """The stations'. They share a stated baseline if it is long enough for them."""
    if target.reference:
        return Months.parse(target.reference)
    is_shared = period.baseline and len(Months.parse(period.baseline)) >= NORMAL_MONTHS
    return Months.parse(period.baseline) if is_shared else period.usual_reference


def baseline_of(period: PeriodSettings, target: TargetSettings, *, has_stations: bool) -> Months:
    """The grids'. They share a stated reference, unless it ends early, when a young satellite may have no years."""
    stated = target.reference
    is_shared = stated and (stated[1] == period.train_end or not has_stations)
    return Months.parse(period.baseline or (stated if is_shared else period.usual_reference))


class OwnSource(Table):
    asset: str | None = None
    file: StudyPath | None = None
    band: str = Field(min_length=1)
    measures: Annotated[str, one_of(VARIABLES, "variable")] | None = None
    scale: float = 1.0
    offset: float = 0.0
    unit: str | None = None
    cadence: Literal["hour", "3-hour", "day", "pentad", "8-day", "dekad", "16-day", "month", "static"] | None = None
    kind: Kind | None = None
    min_share: float = Field(default=0.5, gt=0, le=1)
    valid: tuple[float, float] | None = None
    first_month: Month | None = None
    credit: str | None = None
    early: "OwnSource | str | None" = None

    @field_validator("early", mode="before")
    @classmethod
    def _twin_table(cls, given: Any, info: ValidationInfo) -> Any:
        return OwnSource.model_validate(given, context=info.context) if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.asset is None) == (self.file is None):
            raise ValueError("give either an asset or a file")
        if not self.scale:
            raise ValueError("scale cannot be 0")
        if self.asset and self.asset.lower().endswith(FILE_SUFFIXES):
            raise ValueError(f'{self.asset} is a file, so write file = "{self.asset}" in place of asset')
        return self

    def source(self) -> Source:
        stated = self.model_dump(exclude={"asset", "file", "early"}, exclude_unset=True)
        early = self.early.source() if isinstance(self.early, OwnSource) else self.early
        return Source(self.file or self.asset, **stated, early=early)


class OceanFile(Table):
    file: StudyPath


class ModelSettings(Table):
    name: Annotated[str, StringConstraints(to_lower=True)]
    features: list[str] = Field(min_length=1)
    station_correction: bool = False
    calibrate_classes: bool = False
    reconstruct_lst: bool = False
    published: bool = True
    """Whether the recipe's published settings are used, where it has any for the model."""
    settings: dict[str, Any] = {}
    search: Literal["cv", "oob"] | None = None
    candidates: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    seed: Annotated[int, checked_by(checked_seed)] = 0

    @model_validator(mode="after")
    def _candidates_need_a_search(self) -> Self:
        if self.candidates and not self.search:
            raise ValueError('candidates are tried by a search, so also set search = "cv" or "oob"')
        if self.candidates.keys() & {"months", "patch"}:
            raise ValueError("a search cannot vary months or patch; put them in settings")
        return self


class SeriesFile(StationOptions):
    """A path alone, or a table with the keys of [stations] that say how to read it."""

    file: StudyPath

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"file": given}


class ValidationSettings(Table):
    splits: list[Annotated[str, checked_by(checked_split)]] = []
    folds: Annotated[int, checked_by(checked_folds)] = 5
    repeats: Annotated[int, checked_by(checked_repeats)] = 100
    test_share: Annotated[float, checked_by(checked_test_share)] = 0.3
    series: dict[str, SeriesFile] = {}
    paper_models: StrictBool = False
    """Whether the other models of the recipe's paper are trained for its tables and figures."""


class MapSettings(Table):
    start: Month | None = None
    end: Month | None = None
    local: bool = False
    outlook: bool = True
    history: bool = True
    download: bool = True
    early: bool = True
    classes: Annotated[str | tuple[float, ...], BeforeValidator(_class_thresholds)] = "standard"
    land_cover: Annotated[str, one_of(LAND_COVER, "land cover class")] | None = None
    trusted_months: list[Month] = []
    usual_stations: int | None = Field(default=None, ge=1)


class Config(Table):
    format: int = FORMAT
    name: str = Field(min_length=1, max_length=200)
    id: str | None = Field(default=None, min_length=1, max_length=200)
    recipe: str = recipes.DEFAULT
    trusted: Annotated[list[str], BeforeValidator(as_texts)] = []
    engine: EngineSettings
    region: RegionSettings
    period: PeriodSettings | None = None
    stations: NetworkSettings | None = None
    target: TargetSettings
    sources: dict[str, str | OwnSource]
    model: ModelSettings
    validation: ValidationSettings = ValidationSettings()
    maps: MapSettings = MapSettings()
    bulletin: BulletinSettings = BulletinSettings()
    exposure: ExposureSettings = ExposureSettings()
    paper: dict[str, PaperItem] = {}
    seasons: dict[str, str] = {}
    triggers: list[TriggerSettings] = []
    ocean: OceanFile | Literal["oisst"] | None = None
    """It is written under [sources], but is no grid."""
    _stated: dict[str, Any] = PrivateAttr(default_factory=dict)

    @field_validator("sources", mode="before")
    @classmethod
    def _known_sources(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict):
            raise ValueError('must be a table, such as precipitation = "chirps-v3"')
        return {variable: _source(variable, source, info) for variable, source in given.items()}

    @model_validator(mode="after")
    def _fitted_on_training_months(self) -> Self:
        if self.period:
            for key, span in (("period.baseline", self.period.baseline), ("target.reference", self.target.reference)):
                if span and not span[0] <= span[1] <= self.period.train_end:
                    raise ValueError(f"{key} must run forwards and end by period.train_end, as later months are scored")
            if not len(self.map_months):
                raise ValueError("maps.start is after maps.end")
        return self

    @model_validator(mode="after")
    def _one_set_of_thresholds(self) -> Self:
        with as_value_error("maps.classes and model.calibrate_classes"):
            checked_thresholds(
                None if self.maps.classes == "standard" else self.maps.classes, self.model.calibrate_classes
            )
        return self

    @model_validator(mode="after")
    def _bulletin_of_a_mapped_scale(self) -> Self:
        if self.bulletin.scale not in (None, *self.target.scales):
            raise ValueError(f"bulletin.scale must be one of target.scales, which are {self.target.scales}")
        return self

    @model_validator(mode="after")
    def _paper_within_the_study(self) -> Self:
        check_labels(self.paper)
        for label, item in self.paper.items():
            if item.scale not in (None, *self.target.scales):
                raise ValueError(f"paper.{label}: scale must be one of target.scales, which are {self.target.scales}")
            item.check_series(label, self.validation.series)
            if self.period:
                item.check_months(label, [self.period.months, self.map_months], self.target.months)
        return self

    @model_validator(mode="after")
    def _sound_plan(self) -> Self:
        if self.seasons or self.triggers:
            with as_value_error():
                _ = self.plan
        return self

    @property
    def plan(self) -> "Plan":
        return plan_of(self.seasons, self.triggers)

    @property
    def ocean_source(self) -> dict[str, Any]:
        """As `Predictors` take it among their sources."""
        return {OCEAN: self.ocean.file if isinstance(self.ocean, OceanFile) else self.ocean} if self.ocean else {}

    def stated(self, table: str) -> set[str]:
        """The keys of a table that the study itself gives, and not its recipe."""
        return set(self._stated.get(table, ()))

    @property
    def study_period(self) -> PeriodSettings:
        if self.period is None:
            raise DroughtError("This step needs a [period] table with start, end and train_end.")
        return self.period

    @property
    def reference(self) -> Months:
        return reference_of(self.study_period, self.target)

    @property
    def baseline(self) -> Months:
        return baseline_of(self.study_period, self.target, has_stations=self.stations is not None)

    def scale(self, given: int | None) -> int:
        """By default, the shortest."""
        scales = self.target.scales
        if given is not None and given not in scales:
            raise DroughtError(f"The study has no {self.target.index.upper()}-{given}; target.scales is {scales}.")
        return given or scales[0]

    @property
    def source_objects(self) -> dict[str, Source]:
        return {
            name: Source(given) if isinstance(given, str) else given.source() for name, given in self.sources.items()
        }

    @property
    def catalog_sources(self) -> dict[str, str]:
        return {variable: name for variable, name in self.sources.items() if isinstance(name, str)}

    @property
    def fixed_thresholds(self) -> tuple[float, ...] | None:
        return None if self.model.calibrate_classes else parse_thresholds(self.maps.classes)

    @property
    def station_settings(self) -> NetworkSettings:
        if self.stations is None:
            raise DroughtError('This step needs a [stations] table, with your records = "...", or source = "ghcn".')
        return self.stations

    @property
    def all_trusted(self) -> list[str]:
        """`trusted`, with the entries that format 1 also takes under [stations] and [maps]."""
        return [*self.trusted, *(self.stations.trusted if self.stations else []), *self.maps.trusted_months]

    @property
    def map_months(self) -> Months:
        """By default, the months that the model has not seen."""
        period = self.study_period
        last = parse_month(self.maps.end or period.end)
        return Months(parse_month(self.maps.start or min(period.last_trained + 1, last)), last)

    @property
    def all_months(self) -> Months:
        """Of the period and the maps."""
        spans = self.study_period.months, self.map_months
        return Months(min(span.first for span in spans), max(span.last for span in spans))

    @property
    def history_months(self) -> Months | None:
        months = self.study_period.months
        return Months(months.first, max(months.last, self.map_months.last)) if self.maps.history else None


def _catalog_source(variable: str, given: str) -> str:
    own_form = 'Your own is written { asset = "...", band = "..." }.'
    if variable in VARIABLES or is_further_rain(variable):
        layer = PRECIPITATION if is_further_rain(variable) else variable.removesuffix("_aqua")
        able = [name for name, source in SOURCES.items() if layer in source.layers]
        if not able:
            raise ValueError(f"no catalog source supplies {variable}. {own_form}")
        if given.lower() not in able:
            raise ValueError(f"{given!r} is not a catalog source of {variable}. {suggest(given, able)} {own_form}")
        return given.lower()
    # Under a new name, the source must say for itself what it measures.
    able = [name for name, source in SOURCES.items() if len(source.layers) == 1]
    if given.lower() not in able:
        raise ValueError(
            f"unknown key {variable!r}. {suggest(variable, VARIABLES)} If the name is meant as a new one, {given!r} "
            f"cannot stand under it: only {', '.join(able)} can, as each supplies one variable. {own_form}"
        )
    return given.lower()


def _source(variable: str, given: Any, info: ValidationInfo) -> str | OwnSource:
    if variable != variable.lower():
        raise ValueError(f"unknown key {variable!r}. Write it in small letters: {variable.lower()!r}")
    if isinstance(given, list):
        raise ValueError(f"{variable} takes one source. Only precipitation takes a list.")
    if isinstance(given, str):
        return _catalog_source(variable, given)
    try:
        own = OwnSource.model_validate(given, context=info.context)
    except ValidationError as error:
        raise ValueError(str(describe(error, variable))) from None
    with as_value_error():
        measured = own.source().variable(variable)
    if own.offset and (own.kind or measured.kind) == "total":
        raise ValueError(f'{variable}: a total cannot have an offset; use kind = "rate" with the amount a day')
    return own


def load(path: Path) -> Config:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise DroughtError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes, so it is not a study file.")
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise DroughtError(f"{path}: {error.strerror}. `gee-drought init` writes a study file.") from None
    except UnicodeDecodeError:
        raise DroughtError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise DroughtError(
            f"{path} is not valid TOML: {error}. Text and months need straight quotes, and paths forward slashes."
        ) from None
    return from_tables({"name": path.stem, **given}, path.parent, path)


def _with_ocean_apart(given: dict[str, Any], where: object) -> dict[str, Any]:
    """A table [sources] that names only the ocean keeps the recipe's grids."""
    if OCEAN in given:
        raise DroughtError(f"{where}: {OCEAN} belongs under [sources].")
    if not isinstance(given.get("sources"), dict) or OCEAN not in given["sources"]:
        return given
    others, sources = dict(given), dict(given["sources"])
    ocean = sources.pop(OCEAN)
    is_oisst = isinstance(ocean, str) and ocean.lower() == OISST
    if not (is_oisst or (isinstance(ocean, dict) and ocean.keys() == {"file"})):
        raise DroughtError(
            f'{where}: sources.{OCEAN} is "{OISST}", or your own table, as in {{ file = "indices.csv" }}.'
        )
    del others["sources"]
    return others | {OCEAN: OISST if is_oisst else ocean} | ({"sources": sources} if sources else {})


def from_tables(given: dict[str, Any], folder: Path = Path(), where: object = "study") -> Config:
    """Lay a study's tables over its recipe's, key by key. [sources] and the region's outline are replaced whole."""
    check_format(given.get("format", FORMAT), FORMAT, where)
    defaults = recipes.load(str(given.get("recipe", recipes.DEFAULT))).study
    given = _with_ocean_apart(given, where)
    if isinstance(given.get("sources"), dict):
        try:
            given = {**given, "sources": expand_rain_list(given["sources"])}
        except DroughtError as error:
            raise DroughtError(f"{where}: {error}") from None
    defaults["sources"] = expand_rain_list(defaults["sources"])
    if isinstance(target := given.get("target"), dict) and str(target.get("index")).strip().lower() == "spi":
        defaults["sources"].pop(TEMPERATURE, None)
    region, merged = given.get("region"), {**defaults, **given}
    if isinstance(region, dict) and {"bbox", "boundary"} & region.keys():
        defaults["region"].pop("boundary", None)
    for name, table in given.items():
        if name != "sources" and isinstance(table, dict) and name in defaults:
            merged[name] = {**defaults[name], **table}
    stations = given.get("stations")
    if isinstance(stations, dict) and isinstance(stations.get("mci"), dict):
        mci = defaults.get("stations", {}).get("mci", {}) | stations["mci"]
        merged["stations"] = {**merged["stations"], "mci": mci}
    if "stations" not in given:
        merged.pop("stations", None)
    merged["paper"] = laid_over(defaults, given, where)
    try:
        config = Config.model_validate(merged, context={"folder": folder})
    except ValidationError as error:
        raise describe(error, where) from None
    config._stated = {name: sorted(table) for name, table in given.items() if isinstance(table, dict)}
    return config
