"""Features assembled into one image a month. Training rows and maps both come from here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import ee
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months, this_month
from gee_drought.earthengine.images import is_masked
from gee_drought.predictors import water_balance
from gee_drought.predictors.baseline import Series
from gee_drought.predictors.features import CALENDAR_MONTH, GRID, Feature, Input
from gee_drought.predictors.inputs import Inputs
from gee_drought.predictors.seasonality import DrySeason
from gee_drought.sources.catalog import TEMPERATURE
from gee_drought.sources.resolved import ResolvedSource


@dataclass(frozen=True)
class Scene:
    inputs: Inputs
    series: dict[str, Series]
    months: Months
    date: ee.Date

    def compute(self, feature: Feature) -> ee.Image:
        image = feature.formula(*(self._argument(each, feature.window) for each in feature.inputs))
        if not isinstance(image, ee.ComputedObject):
            raise DroughtError(f"The formula of {feature.name} must return an ee.Image, not {type(image).__name__}.")
        return ee.Image(image)

    def _argument(self, given: Input | Feature, window: int) -> Any:
        if isinstance(given, Feature):
            return self.compute(given).rename(given.name)
        value = self.read(given, window)
        return value.rename(given.band) if given.band else value

    def read(self, wanted: Input, window: int) -> Any:
        if wanted == GRID:
            return self.inputs.grid
        if wanted == CALENDAR_MONTH:
            return ee.Image.constant(self.date.get("month"))
        if wanted.less_pet:
            balance = water_balance.name_of(wanted.variable)
            if wanted.part == "value":
                return self.series[balance].window(self.date, window).toDouble()
            return self.inputs.statistic(balance, self.date, window, wanted.part)
        source = self.inputs.sources[wanted.variable]
        if not source.is_monthly:
            return self._unchanging(wanted)
        if wanted.part == "edges":
            return self.inputs.edges(wanted.variable, self.date, self.months)
        variable = self.inputs.resolve(wanted.variable)
        if wanted.part not in ("value", "departure"):
            return self.inputs.statistic(variable, self.date, window, wanted.part)
        if wanted.part == "departure" or window == 1 or source.is_rain:
            return self.series[variable].window(self.date, window).toDouble()
        total = self.series[variable].total(self.date, window)
        return total.divide(window) if source.measured.kind == "mean" else total

    def _unchanging(self, wanted: Input) -> ee.Image:
        if wanted.variable == "landcover":
            return ee.Image(self.inputs.stored.land).select("landcover")
        if wanted.variable == "elevation":
            return ee.Image(self.inputs.stored.terrain).select("elevation" if wanted.part == "value" else wanted.part)
        return self.inputs.observe(wanted.variable, self.date, self.months).toDouble()


def windows_read(features: Iterable[Feature], sources: dict[str, ResolvedSource]) -> dict[str, set[int]]:
    """For each monthly variable, the window lengths that these features use."""
    windows: dict[str, set[int]] = {}
    for each in features:
        for variable, window in each.reads:
            if sources[variable].is_monthly:
                windows.setdefault(variable, {1}).add(window)
    return windows


def balances_read(features: Iterable[Feature]) -> dict[str, set[int]]:
    """For each source of rain, the window lengths at which these features use its water balance."""
    windows: dict[str, set[int]] = {}
    for rain, window in sorted(read for each in features for read in each.balances):
        windows.setdefault(rain, set()).add(window)
    return windows


@dataclass(frozen=True)
class Stack:
    """Its views `for_models`, `for_maps`, `mapped` and `covered` are each an Imager."""

    inputs: Inputs
    features: Sequence[Feature]
    fills_undefined: bool = True
    """Whether a model is given a neutral value where a feature has none."""
    lag: int = 0
    """A month gets the features of so many months before it, and reads nothing later."""
    _series: dict[Months, dict[str, Series]] = field(default_factory=dict, init=False, compare=False)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.features]

    @property
    def windows(self) -> dict[str, set[int]]:
        read = windows_read(self.features, self.inputs.sources)
        return {self.inputs.resolve(variable): lengths for variable, lengths in read.items()}

    @property
    def rain_windows(self) -> dict[str, int]:
        """The longest window of each rain variable."""
        return {name: max(lengths) for name, lengths in self.windows.items() if self.inputs.is_rain(name)}

    @property
    def sources(self) -> list[ResolvedSource]:
        """The sources that are read month by month."""
        origins = dict.fromkeys(origin for variable in self.windows for origin in self.inputs.origins(variable))
        return [self.inputs.sources[origin] for origin in origins]

    @property
    def leading_sources(self) -> list[ResolvedSource]:
        """Those of which a map needs one: the sources of rain and their stand-ins, or without rain any source."""
        rains = dict.fromkeys(name for rain in self.rain_windows for name in (rain, *self.inputs.stand_ins(rain)))
        return [self.inputs.sources[name] for name in rains] or self.sources

    @property
    def newest_month(self) -> pd.Period:
        """The newest that can be mapped."""
        return max((source.span.last for source in self.leading_sources), default=this_month() - 1) + self.lag

    @property
    def months_back(self) -> int:
        """How many earlier months a month's features read."""
        return max((max(lengths) for lengths in self.windows.values()), default=1) - 1 + self.lag

    def can_map(self, months: Months) -> bool:
        return not self._lacking(months, to_map=True)

    def require(self, months: Months, what: str, *, to_map: bool = False) -> None:
        """Refuse months that a source lacks. Rain may end early if other rain goes on, and `to_map` so may the rest."""
        for source in self._lacking(months, to_map):
            waiting = f" ({source.waiting_for})" if source.waiting_for else ""
            raise DroughtError(
                f"{what} ({months}) is not covered by {source}, which has whole months from {source.span}{waiting}. "
                "Choose months in that range, or another source."
            )

    def _lacking(self, months: Months, to_map: bool) -> list[ResolvedSource]:
        months = self.lagged(months)
        is_led = self._has_leading_source(months)
        may_begin_later = is_led and to_map and self._follows_baseline(months)
        return [
            source
            for source in self.sources
            if (months.first < source.span.first and not may_begin_later)
            or (months.last > source.span.last and not (is_led and (to_map or source.is_rain)))
        ]

    def _has_leading_source(self, months: Months) -> bool:
        ends = (Months.only(months.first), Months.only(months.last))
        return all(any(source.span.covers(end) for source in self.leading_sources) for end in ends)

    def _follows_baseline(self, months: Months) -> bool:
        """A source that lacks such months at its start has dropped them, since it had the baseline's."""
        return self.inputs.screening is not None and months.first > self.inputs.screening.normal_years.last

    def reads(self, months: Months) -> dict[ResolvedSource, list[Months]]:
        """For each source, what the features of these months read of it."""
        inputs, months = self.inputs, self.lagged(months)
        read = {inputs.sources[variable]: [months] for each in self.features for variable in each.variables}
        for variable, lengths in self.windows.items():
            for origin in inputs.origins(variable):
                read.setdefault(inputs.sources[origin], []).append(months.with_earlier(max(lengths) - 1))
        return read

    def screened_months(self, months: Months) -> dict[str, Months]:
        """For each source that changes by month, all that the features of these months read of it."""
        reads = {source: spans for source, spans in self.reads(months).items() if source.is_monthly}
        last = self.lagged(months).last
        return {source.variable: Months(min(span.first for span in spans), last) for source, spans in reads.items()}

    def store_months(self, months: Months) -> None:
        """Composite, once, what these months read of the costly sources."""
        self.inputs.stored_months.require(self.reads(months))

    def for_models(self, date: ee.Date, months: Months) -> ee.Image:
        """The features and `filled`. Undefined values are neutral; water and missing rain stay masked."""
        scene = self._scene(date, months)
        bands, undefined = [], []
        for each in self.features:
            value = scene.compute(each).toFloat()
            # An index of rain is undefined where it hardly ever rains, which is no gap in the data.
            if not any(self.inputs.is_rain(variable) for variable, _ in each.reads):
                undefined.append(is_masked(value))
            if self.fills_undefined:
                value = value.unmask(each.neutral, False)
            for variable, window in each.reads:
                if self.inputs.is_rain(variable):
                    value = value.updateMask(scene.series[variable].gaps(scene.date, window).eq(0))
            bands.append(value)
        return self._joined(scene, bands, undefined)

    def for_maps(self, date: ee.Date, months: Months) -> ee.Image:
        """The features and `filled`. Undefined values stay masked, and condition indices are clamped."""
        scene = self._scene(date, months)
        bands = []
        for each in self.features:
            value = scene.compute(each).toFloat()
            bands.append(value.clamp(0, 1) if each.clamped else value)
        return self._joined(scene, bands, [])

    def mapped(self, date: ee.Date, months: Months) -> ee.Image:
        """Band `mapped`, masked where a map of these features is. For a model it reads only the rain, to be cheap."""
        mapped, scene = self.inputs.land(), self._scene(date, months)
        for variable, window in self.rain_windows.items():
            mapped = mapped.And(scene.series[variable].gaps(scene.date, window).eq(0))
        if not self.fills_undefined:
            has_index = is_masked(self.for_models(date, months).select([0])).Not()
            mapped = mapped.And(has_index.Or(DrySeason(self.inputs, self.months_back + 1, hides_index=True).of(date)))
        return mapped.updateMask(mapped).rename("mapped")

    def lagged(self, months: Months) -> Months:
        """The months whose features these get."""
        return Months(months.first - self.lag, months.last - self.lag)

    def _scene(self, date: ee.Date, months: Months) -> Scene:
        if self.lag:
            date, months = date.advance(-self.lag, "month"), self.lagged(months)
        if months not in self._series:
            self._series[months] = self._all_series(months)
        return Scene(self.inputs, self._series[months], months, date)

    def _all_series(self, months: Months) -> dict[str, Series]:
        series = {
            name: self.inputs.series(name, months.with_earlier(max(lengths) - 1))
            for name, lengths in self.windows.items()
        }
        for rain, lengths in balances_read(self.features).items():
            name, read = water_balance.name_of(rain), months.with_earlier(max(lengths) - 1)
            heat = ee.Image(self.inputs.stored.baselines[name]).select("heat_index")
            series[name] = water_balance.series(name, read, series[rain].observed, series[TEMPERATURE].filled, heat)
        return series

    def covered(self, date: ee.Date, months: Months) -> ee.Image:
        """Band `covered`, the same in every month: masked on water, and where a source of rain never has values."""
        covered = self.inputs.land()
        for variable in self.rain_windows:
            normals = ee.Image(self.inputs.stored.baselines[variable]).select("m.._w1_mean")
            covered = covered.And(is_masked(normals).Not().reduce(ee.Reducer.max()))
        return covered.updateMask(covered).rename("covered")

    def _joined(self, scene: Scene, bands: list[ee.Image], undefined: list[ee.Image]) -> ee.Image:
        gaps = [ee.Image.constant(0), *undefined]
        for name, length in self.rain_windows.items():
            read = scene.series[name].months
            if self.inputs.stood_in_for(name, read):
                observe = partial(self.inputs.observe, name, months=read)
                gaps.append(Series(True, read, observe, observe, label="_own").gaps(scene.date, length))
        for name, lengths in self.windows.items():
            if not self.inputs.is_rain(name):
                gaps.append(scene.series[name].gaps(scene.date, max(lengths)))
                origins = [origin for origin in self.inputs.origins(name) if origin != name]
                gaps += [is_masked(self.inputs.observe(origin, scene.date, scene.months)) for origin in origins]
        filled = ee.Image.cat(gaps).reduce(ee.Reducer.sum()).gt(0)
        image = ee.Image.cat([*bands, filled]).toFloat().rename([*self.names, "filled"])
        return image.updateMask(self.inputs.land())
