"""The maps that seasons and triggers look back on."""

from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from gee_drought.core.errors import DroughtError, NothingToMap
from gee_drought.core.months import Months
from gee_drought.drought_model.model import DroughtModel
from gee_drought.maps.maps import Maps
from gee_drought.seasons.season import Season


class Past:
    """All that a model can map, up to the month `last`."""

    def __init__(self, model: DroughtModel, last: pd.Period) -> None:
        self.model, self.last = model, last
        self._by_month: dict[Season, pd.DataFrame] = {}

    @cached_property
    def rain(self) -> Maps:
        """Of single months. They are exported once, since they are read again and again."""
        return self.model.rain(self._rain_record(self.last), store=True)

    def _rain_record(self, last: pd.Period) -> Months:
        if (record := self.model.rain_record(last)) is None:
            raise DroughtError("Seasons and triggers need a model that reads a source of rain in millimetres.")
        if record.last < record.first:
            raise DroughtError(f"The record of rain begins in {record.first}, so it has nothing up to {last}.")
        return record

    def by_month(self, season: Season) -> pd.DataFrame:
        if season not in self._by_month:
            self._by_month[season] = season.by_month(self.rain)
        return self._by_month[season]

    def maps(self, months: Sequence[pd.Period], scale: int, lead: int) -> list[Maps]:
        """Of the index or its outlook, in those of these months that have one."""
        fit, stack = self.model.fitted, self.model.screening().stack
        first = fit.trained.first if fit.trained else max(source.span.first for source in stack.sources)
        first = max(first, self.rain.months[0] + scale - 1)
        wanted = [month for month in months if first <= month <= self.last and stack.can_map(Months.only(month))]
        try:
            return [self.model.predict(pd.PeriodIndex(wanted), scale=scale, lead=lead)] if wanted else []
        except NothingToMap:
            return []
