"""`Season`: some months of each year, and their rain."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months
from gee_drought.core.quantity import Quantity
from gee_drought.maps.maps import Maps
from gee_drought.maps.rain import percent_of_normal, ranks_of

COLUMNS = ["season", "zone", "year", "rain_mm", "normal_mm", "percent_of_normal", "rank", "return_period"]
# A zone's month counts only if this share of the area that usually has values has them.
LEAST_COVER = 0.9


@dataclass(frozen=True)
class Season:
    """The same months of every year. It may cross the new year, and a year's season is the one that ends in it.

    Parameters
    ----------
    name
        For tables, files and pages.
    months
        Its first and last month, such as "11:03" for November to March.

    Examples
    --------
    >>> import gee_drought as gd
    >>> season = gd.Season("rains", "05:09")
    >>> rain = model.rain("2007-01:2018-12")  # `model` as in the example of DroughtModel
    >>> season.table(rain).sort_values("rank")["year"].tolist()[0]
    2018
    >>> season.maps(rain).bands
    ['rain_mm', 'normal_mm', 'percent_of_normal', 'rank', 'return_period']
    """

    name: str
    months: str

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise DroughtError(f"A season needs a name, and not {self.name!r}.")
        _ = self._ends

    def __len__(self) -> int:
        first, last = self._ends
        return (last - first) % 12 + 1

    @property
    def _ends(self) -> tuple[int, int]:
        found = re.fullmatch(r"\s*(\d\d?)\s*[:-]\s*(\d\d?)\s*", self.months) if isinstance(self.months, str) else None
        if not found or not all(1 <= int(each) <= 12 for each in found.groups()):
            raise DroughtError(
                f'The season {self.name!r} is {self.months!r}. Give its first and last month, as in "11:03".'
            )
        return int(found[1]), int(found[2])

    def in_year(self, year: int) -> Months:
        """@private"""
        return Months.only(pd.Period(year=year, month=self._ends[1], freq="M")).with_earlier(len(self) - 1)

    def year_of(self, month: pd.Period) -> int:
        """@private That of the season which ends in this month, or else next."""
        return int(month.year + (month.month > self._ends[1]))

    def maps(self, rain: Maps) -> Maps:
        """A map of each whole season.

        Parameters
        ----------
        rain
            Of single months, from `DroughtModel.rain`.

        Returns
        -------
        Maps
            Dated by each season's last month. `rank` is 1 in a cell's driest season, and `return_period` is in years.
        """
        totals = rain.totals(len(self))
        ends = [month for month in totals.months if month.month == self._ends[1]]
        if not ends:
            raise DroughtError(f"{rain} hold no whole season {self.name!r}.")
        return totals.select(ends).ranked(f"Rain of the season {self.name}")

    def table(self, rain: Maps) -> pd.DataFrame:
        """The rain of each whole season.

        Parameters
        ----------
        rain
            As for `maps`.

        Returns
        -------
        pandas.DataFrame
            By `zone` and `year`: `rain_mm`, `normal_mm` and `percent_of_normal`. `rank` is 1 for the driest, and the
            `return_period` is the number of years plus one, over the rank.
        """
        return self.totals(self.by_month(rain))

    def by_month(self, rain: Maps) -> pd.DataFrame:
        """@private Each zone's `rain_mm` and `normal_mm`, by `zone`, `year` and `step`, which begins at 0."""
        if not isinstance(rain, Maps) or rain.about.quantity != Quantity.rain(1):
            raise DroughtError("A season takes the rain of single months, from DroughtModel.rain(months).")
        steps = {month: (month.month - self._ends[0]) % 12 for month in rain.months}
        if not (months := [month for month, step in steps.items() if step < len(self)]):
            raise DroughtError(f"{rain} hold no month of the season {self.name!r}.")
        table = rain.select(months).rain_table()
        is_covered = table["area_km2"] >= LEAST_COVER * table.groupby("zone")["area_km2"].transform("max")
        of_line = pd.PeriodIndex(table["month"], freq="M")
        table = table.assign(year=of_line.map(self.year_of), step=of_line.map(steps))
        return table[is_covered & table["rain_mm"].notna()][["zone", "year", "step", "rain_mm", "normal_mm"]]

    def totals(self, by_month: pd.DataFrame, months: int | None = None) -> pd.DataFrame:
        """@private The lines of `table`, or the same of the season's first `months`."""
        length = months or len(self)
        grouped = by_month[by_month["step"] < length].groupby(["zone", "year"], sort=False)
        table = grouped[["rain_mm", "normal_mm"]].sum()[grouped.size() == length].reset_index()
        table["percent_of_normal"] = percent_of_normal(table["rain_mm"], table["normal_mm"], length)
        table[["rank", "return_period"]] = np.nan
        for _, own in table.groupby("zone"):
            table.loc[own.index, ["rank", "return_period"]] = np.column_stack(ranks_of(own["rain_mm"].to_numpy()))
        zones = {zone: at for at, zone in enumerate(by_month["zone"].unique())}
        order = np.lexsort([table["year"], table["zone"].map(zones)])
        return table.iloc[order].assign(season=self.name).reset_index(drop=True)[COLUMNS]
