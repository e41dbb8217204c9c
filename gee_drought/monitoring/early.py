"""Early maps: those of months that the sources do not have yet, from their twins or else from the gauges alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gee_drought.core.months import Months
from gee_drought.core.quantity import Scale
from gee_drought.drought_model.model import DroughtModel
from gee_drought.maps.issued import IssuedMap
from gee_drought.maps.maps import Maps
from gee_drought.monitoring.finality import Reporting
from gee_drought.monitoring.series import Series, kept_name
from gee_drought.predictors.early import EarlyData
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.sources.catalog import TEMPERATURE

EARLY, PROVISIONAL, FINAL = STAGES = ("early", "provisional", "final")
GRIDS, GAUGES = "grids", "gauges"
# A source that is later than this has stalled, which a twin must not hide.
MOST_MONTHS_BACK = 3
# Of the stations that usually report. With fewer, the gauges' map would be little more than last month's.
LEAST_GAUGES_SHARE = 0.5
COMPARED_CELLS_ACROSS = 64


@dataclass(frozen=True)
class Maker:
    """A model, and what the sources are taken to hold while it maps."""

    model: DroughtModel
    snapshot: Snapshot
    early_from: str = ""
    """GRIDS or GAUGES, for an early map."""
    about: dict[str, Any] = field(default_factory=dict)
    """More properties for its maps."""

    @contextmanager
    def held(self) -> Iterator[DroughtModel]:
        with self.model.predictors.held_as(self.snapshot):
            yield self.model


class EarlyMaps:
    def __init__(self, series: Series, reporting: Reporting, stations: Any, last: pd.Period) -> None:
        """`stations` are today's, as the user gave them. `last` is the newest month that is wanted."""
        self.series, self.model, self.reporting, self.stations = series, series.model, reporting, stations
        screening = series.model.screening()
        self.stack, self.final = screening.stack, screening.snapshot
        this_month = series.connection.today.to_period("M")
        self.recent = Months(this_month - MOST_MONTHS_BACK, min(last, this_month - 1))

    def due(self, wanted: Months, reissue: bool) -> dict[pd.Period, Maker]:
        """The months after the newest of the sources that have no map yet, or could have a better early one."""
        ahead = Months(self.stack.newest_month + 1, wanted.last).within(wanted).within(self.recent)
        makers = {}
        for month in ahead:
            issued = self.series.issued([month]).get(month)
            if month.month not in self.model.fitted.options.calendar_months or (issued and issued.stage != EARLY):
                continue
            made_from = issued.about["early_from"] if issued else ""
            has_news = not issued or reissue or self._gauges(month) > int(issued.about["early_gauges"])
            maker = self._from_twins(month) if has_news or made_from == GAUGES else None
            if not maker and has_news and made_from != GRIDS and not self._data.is_expected(month):
                maker = self._from_gauges(month)
            if maker:
                makers[month] = maker
        return makers

    def completing(self, month: pd.Period) -> Maker | None:
        """For a month that some sources have, where twins give the others. Its map is provisional."""
        is_lacking = any(source.span.last < month for source in self.stack.sources)
        return self._from_twins(month) if is_lacking and self.recent.covers(Months.only(month)) else None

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
        return self._with_reports(self._data.snapshot())

    def _with_reports(self, snapshot: Snapshot) -> Maker:
        """Gauges that borrow the grid's temperature have an index only where the snapshot has that."""
        with Maker(self.model, snapshot).held() as model:
            is_corrected = self.stations is not None and model.fitted.corrected_scales
            return Maker(model.with_reports(self.stations) if is_corrected else model, snapshot)

    def _from_twins(self, month: pd.Period) -> Maker | None:
        if not (names := self._data.preliminary(month)):
            return None
        with self._with_twins.held() as model:
            if model.screening().stack.newest_month < month:
                return None
        rains = [source.variable for source in self.stack.leading_sources if source.is_rain]
        widened = model.widened({scale: self._data.deviation(month, scale or 1, rains) for scale in model.scales})
        about = {"preliminary": "; ".join(f"{name}: {self._data.twins[name]}" for name in names)}
        if month <= self.stack.newest_month:
            return Maker(widened, self._with_twins.snapshot, about=about)
        return self._early(month, widened, self._with_twins.snapshot, GRIDS, about)

    def _from_gauges(self, month: pd.Period) -> Maker | None:
        if month != self.stack.newest_month + 1 or not self._gauges(month) or not self.model.from_gauges():
            return None
        model, scale = self.model, self.model.scales[0]
        if model.fitted.network.gauges:
            model = self._with_reports(self._data.with_normal(TEMPERATURE, month)).model
        reported = model.reports.reported[scale].reindex([month], fill_value=False).sum(axis=None)
        alone = model.from_gauges()
        if not alone or reported < max(1, LEAST_GAUGES_SHARE * self.reporting.usual_in(month)[scale]):
            return None
        return self._early(month, alone, self.final, GAUGES, {})

    def _early(
        self, month: pd.Period, model: DroughtModel, snapshot: Snapshot, of: str, about: dict[str, Any]
    ) -> Maker:
        return Maker(model, snapshot, of, about | {"early_from": of, "early_gauges": self._gauges(month)})

    def _gauges(self, month: pd.Period) -> int:
        """How many of the model's stations have that month's rain or, for a target of one's own, its value."""
        reports, fit = self.model.reports, self.model.fitted
        if not fit.corrected_scales:
            return 0
        table = reports.records.monthly["precip_mm"] if reports.records else reports.of(fit.corrected_scales[0])
        return int(table.reindex(index=[month], columns=fit.network.ids).count().sum())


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
        scale: Scale = each.about.quantity.scale
        if first and not each.about.lead and scale in first.scales:
            stride = -(-max(each.grid.width, each.grid.height) // COMPARED_CELLS_ACROSS)
            then, now = (
                one.read(first.month, ["spei", "drought_class"], stride) for one in (series.maps([first], scale), each)
            )
            if (is_shared := np.isfinite(then[0] + now[0])).any():
                about[f"early_change_{scale}"] = round(float(np.abs(now[0] - then[0])[is_shared].mean()), 4)
                about[f"early_class_change_{scale}"] = round(float((now[1] != then[1])[is_shared].mean()), 4)
    return about
