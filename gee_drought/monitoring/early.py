"""Early maps: those of months that the sources do not have yet, from their twins or else from the gauges alone."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gee_drought.core.files import write_text
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.drought_model.model import DroughtModel
from gee_drought.maps.issued import IssuedMap
from gee_drought.maps.maps import Maps
from gee_drought.monitoring.finality import Finality, Reporting
from gee_drought.monitoring.series import Series, kept_name
from gee_drought.predictors.early import EarlyData
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.sources.catalog import TEMPERATURE
from gee_drought.sources.survey import spread_cells

EARLY, PROVISIONAL, FINAL = STAGES = ("early", "provisional", "final")
GRIDS, GAUGES = "grids", "gauges"
# A source that is later than this has stalled, which a twin must not hide.
MOST_MONTHS_BACK = 3
# Of the stations that usually report. With fewer, the gauges' map would be little more than last month's.
LEAST_GAUGES_SHARE = 0.5
# A map that reads preliminary data is made again once new inputs would move its index by this much on average.
NOTABLE_CHANGE = 0.15
COMPARED_CELLS = 1000


@dataclass(frozen=True)
class Maker:
    """A model, and what the sources are taken to hold while it maps."""

    model: DroughtModel
    finality: Finality
    """Of those sources, and of the reports as that model reads them."""
    early_from: str = ""
    """GRIDS or GAUGES, for an early map."""
    about: dict[str, Any] = field(default_factory=dict)
    """More properties for its maps."""

    def held(self) -> AbstractContextManager[None]:
        return self.model.predictors.held_as(self.finality.screening.snapshot)


class EarlyMaps:
    def __init__(self, series: Series, finality: Finality, stations: Any, wanted: Months) -> None:
        """`finality` is of the final sources. `stations` are today's, as the user gave them."""
        self.series, self.model, self.finality, self.stations = series, series.model, finality, stations
        self.stack, self.final = finality.screening.stack, finality.screening.snapshot
        this_month = series.connection.today.to_period("M")
        self.recent = Months(this_month - MOST_MONTHS_BACK, this_month - 1).within(wanted)

    @cached_property
    def makers(self) -> dict[pd.Period, Maker]:
        """For the months that a source still lacks, where twins or the gauges can make up for that."""
        complete = min((source.span.last for source in self.stack.sources), default=self.recent.last)
        makers = {}
        for month in Months(complete + 1, self.recent.last).within(self.recent):
            issued = self.series.issued([month]).get(month)
            is_early = month > self.stack.newest_month
            is_open = not issued or issued.stage in ((EARLY,) if is_early else (EARLY, PROVISIONAL))
            if not is_open or month.month not in self.model.fitted.options.calendar_months:
                continue
            maker = self._from_twins(month)
            # A twin's map outlives the twin, but not the finding that its values were wrong.
            has_grids = issued and issued.early_from == GRIDS and not self._is_disproved(month)
            if not maker and is_early and not has_grids and not self._data.is_expected(month):
                maker = self._from_gauges(month)
            if maker:
                makers[month] = maker
        return makers

    def _is_disproved(self, month: pd.Period) -> bool:
        """Whether the month has a map from a twin's values that have since failed the screening."""
        issued = self.series.issued([month]).get(month)
        return bool(issued and issued.early_from == GRIDS and month in self._data.unsound)

    def is_due(self, issued: IssuedMap) -> bool:
        """Whether its month's maker would give a later stage, or a notably other map. Each new map costs a task."""
        maker = self.makers[issued.month]
        if maker.finality.has_lost_reports(issued):
            return False
        if maker.early_from != issued.early_from:
            return True
        with maker.held():
            inputs = maker.finality.basis(Months.only(issued.month)).inputs
            found_alike = self.series.connection.cache / f"alike-{fingerprint(issued.about, inputs)}"
            if inputs == issued.about["inputs"] or found_alike.exists():
                return False
            for scale in maker.model.scales:
                if not maker.model.unmappable(issued.month, scale):
                    maps = maker.model.predict(issued.month, scale=scale, screen=False)
                    if scale not in issued.scales or _change(self.series, issued, maps)[0] >= NOTABLE_CHANGE:
                        return True
        write_text(found_alike, "")
        return False

    @property
    def faults(self) -> dict[str, str]:
        """By variable, a notice of each twin that was needed and could not be used."""
        faults = self._data.faults if "_data" in vars(self) else {}
        return {name: f"The early twin of {name} is not used: {why}." for name, why in faults.items()}

    @cached_property
    def _data(self) -> EarlyData:
        read = [*self.stack.sources, *self.stack.leading_sources]
        sources = {each.variable: self.model.predictors.sources[each.variable] for each in read}
        return EarlyData.up_to(self.recent.last, self.final, sources, self.model.fitted.stored.baselines)

    @cached_property
    def _with_twins(self) -> Maker:
        return self._maker(self._with_reports(self._data.snapshot), self._data.snapshot)

    def _with_reports(self, snapshot: Snapshot) -> DroughtModel:
        """The grids complete the gauges' gaps, and lend some their temperature."""
        if self.stations is None or not self.model.fitted.corrected_scales:
            return self.model
        with self.model.predictors.held_as(snapshot):
            return self.model.with_reports(self.stations)

    def _maker(self, model: DroughtModel, snapshot: Snapshot) -> Maker:
        with model.predictors.held_as(snapshot):
            reporting = Reporting.of(model, self.series.publication)
            return Maker(model, Finality(self.finality.model_id, model.screening(), reporting))

    def _from_twins(self, month: pd.Period) -> Maker | None:
        if not (names := self._data.preliminary(month)):
            return None
        maker, data = self._with_twins, self._data
        if maker.finality.screening.stack.newest_month < month:
            return None
        rains = [source.variable for source in self.stack.leading_sources if source.is_rain]
        model = maker.model.widened({scale: data.deviation(month, scale or 1, rains) for scale in maker.model.scales})
        about = {
            "preliminary": "; ".join(f"{name}: {data.twins[name]}" for name in names),
            "estimated_days": max(data.twins[name].lacking_days(month) for name in names),
        }
        return replace(maker, model=model, early_from=GRIDS if month > self.stack.newest_month else "", about=about)

    def _from_gauges(self, month: pd.Period) -> Maker | None:
        if month != self.stack.newest_month + 1 or not self.model.from_gauges():
            return None
        has_borrowers = bool(self.model.fitted.network.gauges)
        model = self._with_reports(self._data.with_normal(TEMPERATURE, month)) if has_borrowers else self.model
        alone = model.from_gauges()
        assert alone
        maker, scale = self._maker(alone, self.final), alone.scales[0]
        reported = maker.finality.reports.counts(Months.only(month))[scale]
        # A map from few gauges is better than a wrong one.
        least_share = 0 if self._is_disproved(month) else LEAST_GAUGES_SHARE
        is_enough = reported >= max(1, least_share * self.finality.reports.usual_in(month)[scale])
        return replace(maker, early_from=GAUGES) if is_enough else None


def stage_of(maker: Maker, is_short: bool, earlier: IssuedMap | None) -> str:
    """It never moves back. A final map that comes into doubt says so with its property `provisional`."""
    stage = EARLY if maker.early_from else PROVISIONAL if is_short else FINAL
    return max(stage, earlier.stage if earlier else EARLY, key=STAGES.index)


def changes_since_early(series: Series, earlier: IssuedMap | None, maps: list[Maps], is_early: bool) -> dict[str, Any]:
    """The properties that name the month's first early map and, on a later stage, say how far that was off."""
    name = earlier and (earlier.about.get("first_early") or (earlier.stage == EARLY and kept_name(earlier)))
    if not (earlier and name):
        return {}
    about: dict[str, Any] = {"first_early": name}
    first = None if is_early else series.kept(earlier.month, name)
    for each in maps:
        scale = each.about.quantity.scale
        if first and "drought_class" in each.bands and scale in first.scales:
            of_index, of_class = _change(series, first, each)
            if not np.isnan(of_index):
                about |= {f"early_change_{scale}": of_index, f"early_class_change_{scale}": of_class}
    return about


def _change(series: Series, issued: IssuedMap, maps: Maps) -> tuple[float, float]:
    """The mean change of the index where both have one, and the share of the land whose class differs."""
    cells, bands = spread_cells(maps.region.inside, COMPARED_CELLS), ["spei", "drought_class", "dry_season"]
    stored = series.maps([issued], maps.about.quantity.scale)
    then, now = (each.at_cells(issued.month, bands, cells) for each in (stored, maps))
    is_shared = np.isfinite(then[0] + now[0])
    if not is_shared.any():
        return np.nan, np.nan
    # A dry season has no class to change.
    land = np.count_nonzero(is_shared | (now[2] == 1))
    of_index, of_class = np.abs(now[0] - then[0])[is_shared].mean(), np.sum((now[1] != then[1])[is_shared]) / land
    return round(float(of_index), 4), round(float(of_class), 4)
