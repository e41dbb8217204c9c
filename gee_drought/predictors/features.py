"""Features: what a `Feature` is, those that we declare, and finding one by its name."""

import inspect
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple

import ee

from gee_drought import formulas
from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.grid import Grid
from gee_drought.earthengine.images import is_masked, on_grid
from gee_drought.sources.catalog import GROUND_INPUTS, PRECIPITATION, TEMPERATURE, VARIABLES, Variable
from gee_drought.sources.source import Source, is_further_rain

MAX_WINDOW = 48
NAME = re.compile("[a-z][a-z0-9_]*")
# Bands and coordinates that stand beside the features.
RESERVED_NAMES = ("filled", "check", "running_estimate", "month", "time", "station", "station_id")


class Input(NamedTuple):
    """One argument of a formula."""

    variable: str
    part: str = "value"
    """`value`; `departure`, which the baseline's statistics are of; one of those statistics; or see Scene.read."""
    band: str = ""
    """The name that a user's formula expects its band to have."""
    less_pet: bool = False
    """Whether it is of the water balance of this source of rain, and not of the rain itself."""


CALENDAR_MONTH, GRID = Input("", "month", "month"), Input("", "grid")


class Read(NamedTuple):
    variable: str
    window: int


@dataclass(frozen=True)
class Feature:
    """What a model is given: one number for each cell and month, from a formula of `ee` images.

    Ours are asked for by name (`gee-drought list features`). Make a `Feature` for one of your own.

    Parameters
    ----------
    name
        Its band's name: small letters, digits and underscores.
    formula
        A function of `ee.Image` arguments that returns one band, masked where the feature is undefined.
    inputs
        What each argument is. By default, the arguments' own names. An input is a variable (`ndvi`), a statistic of its
        baseline for that calendar month (`ndvi_min`, `_max`, `_mean` or `_sd`), a feature (`spi_3`), or `month` (1-12).
        Each comes as one band of that name.
    window
        How many months a variable covers, ending with this one. Totals such as rain are summed, and others averaged.
    title, units
        For pages and files.
    neutral
        What a model is given where the feature is undefined.
    shown
        The two ends of its colour scale.
    clamped
        Whether its maps are held to 0-1. Models always get the unclamped value.
    rises_with_dryness
        Turns its colour scale round.

    Examples
    --------
    >>> import gee_drought as gd
    >>> def water_balance(precipitation, pet):
    ...     return precipitation.subtract(pet)
    >>> gd.Feature("balance_3", water_balance, window=3, units="mm").inputs
    ('precipitation', 'pet')
    >>> night = gd.Feature("night_tci", gd.formulas.tci, ["lst_night", "lst_night_min", "lst_night_max"])
    """

    name: str
    formula: Callable[..., Any]
    inputs: Sequence[Any] = ()
    window: int = 1
    _: KW_ONLY
    title: str = ""
    units: str = "1"
    neutral: float = 0.0
    shown: tuple[float, float] | None = None
    clamped: bool = False
    rises_with_dryness: bool = False

    def __post_init__(self) -> None:
        check_name(self.name, "feature")
        if not callable(self.formula):
            raise DroughtError(f"The formula of {self.name} must be a function of ee images.")
        if not isinstance(self.window, int) or not 1 <= self.window <= MAX_WINDOW:
            raise DroughtError(f"The window of {self.name} is in months, from 1 to {MAX_WINDOW}.")
        signature = inspect.signature(self.formula)
        required = [name for name, each in signature.parameters.items() if each.default is each.empty]
        inputs = (self.inputs,) if isinstance(self.inputs, str) else tuple(self.inputs or required)
        try:
            signature.bind(*inputs)
        except TypeError as error:
            raise DroughtError(
                f"The formula of {self.name} does not take its {len(inputs)} input(s): {error}."
            ) from None
        object.__setattr__(self, "inputs", inputs)

    @property
    def reads(self) -> list[Read]:
        """Each variable that it reads, with the window. Known once `Predictors` has resolved the inputs."""
        found = []
        for each in self.inputs:
            if isinstance(each, Feature):
                found += each.reads
            elif isinstance(each, Input) and each.variable:
                variables = [each.variable, TEMPERATURE] if each.less_pet else [each.variable]
                found += [Read(variable, self.window) for variable in variables]
        return list(dict.fromkeys(found))

    @property
    def variables(self) -> tuple[str, ...]:
        """The variables of `reads`."""
        return tuple(dict.fromkeys(read.variable for read in self.reads))

    @property
    def balances(self) -> set[Read]:
        """The sources of rain whose water balance it reads."""
        own = {Read(each.variable, self.window) for each in self.inputs if isinstance(each, Input) and each.less_pet}
        return own.union(*(each.balances for each in self.inputs if isinstance(each, Feature)))

    @property
    def edge_indexes(self) -> set[str]:
        """The vegetation indices whose dry and wet edges it needs."""
        own = {each.variable for each in self.inputs if isinstance(each, Input) and each.part == "edges"}
        return own.union(*(each.edge_indexes for each in self.inputs if isinstance(each, Feature)))


def check_name(name: object, what: str) -> None:
    if not isinstance(name, str) or not NAME.fullmatch(name) or name in RESERVED_NAMES:
        raise DroughtError(
            f"{name!r} cannot name a {what}. Use small letters, digits and underscores, begin with a letter, and avoid "
            f"{', '.join(RESERVED_NAMES)}."
        )


# --- Our features, each declared once, and those that any new variable gets.

RAIN_INDICES = ("spi", "spi_nearby", "spei", "spei_wide", "pci")
"""Those that every source of rain has."""


class Known(NamedTuple):
    feature: Feature
    windowed: bool = False
    """Whether its name takes a number of months, as in spi_3."""


def _itself(value: ee.Image) -> ee.Image:
    return value


def _anomaly(value: ee.Image, mean: ee.Image, deviation: ee.Image, lowest: ee.Image, highest: ee.Image) -> ee.Image:
    # Rounding gives equal values a deviation just above zero.
    return formulas.anomaly(value, mean, deviation).updateMask(highest.gt(lowest))


def _nearby(formula: Callable[..., ee.Image], radius: int) -> Callable[..., ee.Image]:
    """The mean of an index over the cells around that have one. It takes the grid before the formula's own inputs."""

    def mean_around(grid: Grid, *inputs: ee.Image) -> ee.Image:
        index = formula(*inputs)
        terms = index.unmask(0, False).addBands(is_masked(index).Not()).toDouble()
        means = on_grid(terms.reduceNeighborhood(ee.Reducer.mean(), ee.Kernel.square(radius)), grid)
        return means.select([0]).divide(means.select([1])).updateMask(index.mask().gt(0))

    return mean_around


_spi_nearby, _spei_wide = _nearby(formulas.spi, 1), _nearby(formulas.spei, 2)


def _season_sin(month: ee.Image) -> ee.Image:
    return month.multiply(math.pi / 6).sin()


def _season_cos(month: ee.Image) -> ee.Image:
    return month.multiply(math.pi / 6).cos()


def _with_baseline(variable: str, *statistics: str) -> list[Input]:
    return [Input(variable, part) for part in ("departure", *statistics)]


def _index(name: str, title: str, formula: Callable[..., ee.Image], inputs: list) -> Feature:
    return Feature(name, formula, inputs, title=title, units="0-1", neutral=0.5, shown=(0, 1), clamped=True)


def _condition(name: str, title: str, variable: str) -> Feature:
    return _index(name, title, formulas.condition, _with_baseline(variable, "min", "max"))


def _standardised(name: str, title: str, formula: Callable[..., ee.Image], inputs: list) -> Feature:
    return Feature(name, formula, inputs, title=title, units="z", shown=(-3, 3))


def _as_read(name: str, title: str, units: str, read: Input) -> Feature:
    return Feature(name, _itself, [read], title=title, units=units)


def _drying(feature: Feature) -> Feature:
    return replace(feature, rises_with_dryness=True)


def _of_rain(variable: str, prefix: str) -> list[Known]:
    fit = _with_baseline(variable, *formulas.GammaFit._fields)
    balance = [Input(variable, part, less_pet=True) for part in ("value", *formulas.LogisticFit._fields)]
    features = [
        _standardised(f"{prefix}spi", "Standardised precipitation index", formulas.spi, fit),
        _standardised(f"{prefix}spi_nearby", "Mean SPI of the 3 x 3 cells around", _spi_nearby, [GRID, *fit]),
        _standardised(f"{prefix}spei", "SPEI of the gridded rain and temperature", formulas.spei, balance),
        _standardised(f"{prefix}spei_wide", "Mean SPEI of the 5 x 5 cells around", _spei_wide, [GRID, *balance]),
        _condition(f"{prefix}pci", "Precipitation condition index", variable),
    ]
    return [Known(each, windowed=True) for each in features]


def _with_lst(index: str, suffix: str) -> list[Known]:
    both, source = [Input(index), Input("lst")], f"from {index.upper()}"
    with_edges = [Input("lst"), Input(index), Input(index, "edges")]
    supply = Feature(f"vswi{suffix}", formulas.vswi, both, title=f"Vegetation supply water index {source}", units="1/K")
    dryness = _index(f"tvdi{suffix}", f"Temperature-vegetation dryness index {source}", formulas.tvdi, with_edges)
    condition = _index(f"vtci{suffix}", f"Vegetation-temperature condition index {source}", formulas.vtci, with_edges)
    return [Known(supply), Known(_drying(dryness)), Known(condition)]


def _level_and_anomaly(name: str, title: str, variable: Variable) -> list[Known]:
    level = replace(_as_read(name, title, variable.units, Input(name)), neutral=variable.neutral)
    if variable.static:
        return [Known(level)]
    inputs = _with_baseline(name, "mean", "sd", "min", "max")
    anomaly = _standardised(f"{name}_anomaly", f"{title}, standardised anomaly", _anomaly, inputs)
    if name in ("lst", "pet", "temperature"):
        level, anomaly = _drying(level), _drying(anomaly)
    return [Known(level, windowed=variable.is_rain), Known(anomaly, windowed=True)]


def features_of(name: str, variable: Variable) -> list[Known]:
    """Those of a variable that our own table does not cover."""
    known = _level_and_anomaly(name, name, variable)
    if not variable.static:
        known.append(Known(_condition(f"{name}_condition", f"Condition index of {name}", name)))
    return known + (_of_rain(name, f"{name}_") if variable.is_rain else [])


_TITLES = {
    PRECIPITATION: "Precipitation",
    "temperature": "Air temperature",
    "ndvi": "NDVI",
    "evi": "EVI",
    "lst": "Land surface temperature",
    "soil_moisture": "Soil moisture",
    "et": "Evapotranspiration",
    "pet": "Potential evapotranspiration",
    "lai": "Leaf area index",
}
_VCI = _index("vci", "Vegetation condition index", formulas.vci, _with_baseline("ndvi", "min", "max"))
_TCI = _index("tci", "Temperature condition index", formulas.tci, _with_baseline("lst", "min", "max"))
_NORMAL_RAIN = _as_read("normal_precipitation", "Baseline mean precipitation", "mm", Input(PRECIPITATION, "mean"))
_RECORDS = [
    *_of_rain(PRECIPITATION, ""),
    Known(_VCI),
    Known(_TCI),
    Known(_index("vhi", "Vegetation health index", formulas.vhi, [_VCI, _TCI])),
    Known(_condition("smci", "Soil moisture condition index", "soil_moisture")),
    Known(_condition("scaled_evi", "Scaled EVI", "evi")),
    Known(_condition("scaled_et", "Scaled ET", "et")),
    Known(_drying(_condition("scaled_pet", "Scaled PET", "pet"))),
    *_with_lst("ndvi", ""),
    *_with_lst("evi", "_evi"),
    *(known for name, title in _TITLES.items() for known in _level_and_anomaly(name, title, VARIABLES[name])),
    Known(_NORMAL_RAIN, windowed=True),
    Known(replace(_as_read("landcover", "Land cover in six classes", "1-6", Input("landcover")), shown=(1, 6))),
    Known(_as_read("elevation", "Elevation", "m", Input("elevation"))),
    Known(_as_read("slope", "Slope", "degrees", Input("elevation", "slope"))),
    Known(_as_read("aspect", "Aspect, clockwise from north", "degrees", Input("elevation", "aspect"))),
    Known(Feature("season_sin", _season_sin, [CALENDAR_MONTH], title="Sine of the calendar month")),
    Known(Feature("season_cos", _season_cos, [CALENDAR_MONTH], title="Cosine of the calendar month")),
]
FEATURES = {known.feature.name: known for known in _RECORDS}


# --- Finding features, and the inputs of a user's formula, by name.

STATISTIC = re.compile("(.+)_(min|max|mean|sd)")


class Vocabulary:
    """Our features, those of the user's variables, and the user's own once they are resolved."""

    def __init__(self, sources: Mapping[str, Source] | None = None) -> None:
        self.variables = {name: source.variable(name) for name, source in (sources or {}).items()}
        self._known = dict(FEATURES)
        self._own: dict[str, Feature] = {}
        for name, variable in self.variables.items():
            if name in VARIABLES and name in FEATURES:
                continue
            check_name(name, "variable")
            for known in features_of(name, variable):
                self._refuse_taken(known.feature.name, f"The variable {name}")
                self._known[known.feature.name] = known

    def resolve(self, given: str | Feature) -> Feature:
        """A feature whose inputs are all known. A windowed one takes its months as a suffix: spi_3, or SPI-3."""
        if isinstance(given, str):
            return self._named(given)
        if not isinstance(given, Feature):
            raise DroughtError(f'A feature is a name or a Feature, as in Feature("name", formula), not {given!r}.')
        resolved = replace(given, inputs=[self._input(each, given) for each in given.inputs])
        if given.window > 1 and not any(isinstance(each, Input) and each.variable for each in resolved.inputs):
            raise DroughtError(f"{given.name}: `window` is for variables, and a feature has its own, as spi_3 does.")
        is_ours = self._find(given.name) and self._named(given.name) == resolved
        if not is_ours and self._own.get(given.name) != resolved:
            self._refuse_taken(given.name, "Your feature")
            self._own[given.name] = resolved
        return resolved

    def for_each_rain(self, features: Iterable[Feature]) -> list[Feature]:
        """These features, with each index of `precipitation` followed by the same of the other sources in its list."""
        found = []
        for each in features:
            found.append(each)
            if each.name not in self._own and _split_window(each.name)[0] in RAIN_INDICES:
                found += [self._named(f"{rain}_{each.name}") for rain in filter(is_further_rain, self.variables)]
        return distinct(found)

    @property
    def own_features(self) -> list[Feature]:
        return list(self._own.values())

    def is_own(self, name: str) -> bool:
        return name in self._own

    def _refuse_taken(self, name: str, whose: str) -> None:
        if name in self._own or self._find(name):
            raise DroughtError(f"{whose} takes the name {name}, which another feature has. Give it another name.")

    def _find(self, name: str) -> tuple[Known, str] | None:
        """The record, and the digits of its window."""
        if name in self._known:
            return self._known[name], ""
        base, digits = _split_window(name)
        return (self._known[base], digits) if base in self._known and self._known[base].windowed else None

    def _named(self, given: str) -> Feature:
        name = given.strip().lower().replace("-", "_")
        if name in self._own:
            return self._own[name]
        found, base = self._find(name), _split_window(name)[0]
        if found is None and base in self._known:
            raise DroughtError(f"Feature {base} covers one month and takes no window. Write {base}, not {given}.")
        if found is None:
            raise DroughtError(f"There is no feature {given!r}. {self._advice(base)}")
        known, digits = found
        if not known.windowed:
            return known.feature
        window = int(digits or 1)
        if not 1 <= window <= MAX_WINDOW:
            raise DroughtError(f"The window of {given} is in months, from 1 to {MAX_WINDOW}.")
        return replace(known.feature, name=f"{known.feature.name}_{window}", window=window)

    def _advice(self, base: str) -> str:
        variable, _, index = base.rpartition("_")
        if variable in self.variables and variable not in VARIABLES and index in RAIN_INDICES:
            return f'If {variable} is rain, give its source measures = "precipitation".'
        return suggest(base, [*self._known, *self._own])

    def _input(self, given: Any, of: Feature) -> Input | Feature:
        if isinstance(given, Input):
            return given
        if not isinstance(given, str):
            return self.resolve(given)
        name = given.lower()
        if name == "month":
            return CALENDAR_MONTH
        if name in self.variables or name in VARIABLES:
            return Input(name, band=name)
        statistic = STATISTIC.fullmatch(name)
        if statistic and statistic[1] in self.variables and not self.variables[statistic[1]].static:
            variable, part = statistic.groups()
            if of.window > 1 and not self.variables[variable].is_rain:
                raise DroughtError(
                    f"{of.name}: {name} is known for one month only. Use {variable}_anomaly_{of.window}."
                )
            return Input(variable, part, band=name)
        if name not in self._own and not self._find(name):
            choices = [*self.variables, *self._own, *self._known]
            raise DroughtError(f"{of.name}: its input {given!r} is no variable or feature. {suggest(name, choices)}")
        return self._named(name)


def _split_window(name: str) -> tuple[str, str]:
    match = re.fullmatch(r"(.*?)_?(\d*)", name, re.DOTALL)
    assert match
    return match[1], match[2]


def distinct(features: Iterable[Feature]) -> list[Feature]:
    return list({each.name: each for each in features}.values())


def lacking_sources(feature: Feature, variables: Collection[str], *, reconstruct_lst: bool) -> list[str]:
    needed = list(feature.variables)
    if "lst" in needed and reconstruct_lst:
        needed += [*GROUND_INPUTS, "elevation"]
    return [variable for variable in needed if variable not in variables]


def require_sources(features: Iterable[Feature], variables: Collection[str], *, reconstruct_lst: bool) -> None:
    for each in features:
        for variable in lacking_sources(each, variables, reconstruct_lst=reconstruct_lst):
            raise DroughtError(
                f"Feature {each.name} needs a source of {variable}. Add it to the sources, or leave the feature out."
            )
