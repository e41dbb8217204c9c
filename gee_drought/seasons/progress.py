"""How a season is going: its rain so far, and the chance that it ends in drought. Nothing later is read."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from gee_drought.core.classes import CLASS_THRESHOLDS
from gee_drought.core.quantity import LEADS
from gee_drought.core.tables import Tables
from gee_drought.drought_model.model import DroughtModel
from gee_drought.earthengine.region import WHOLE_REGION
from gee_drought.seasons.season import Season

# A season is in drought if it is as rare as moderate drought, which is about one in six.
DROUGHT_SHARE = float(ndtr(CLASS_THRESHOLDS["standard"][1]))
LEAST_YEARS = 10
DRIEST_YEARS = 3
NORMAL = "normal"


def tables(season: Season, by_month: pd.DataFrame, month: pd.Period, model: DroughtModel) -> Tables:
    """`season_so_far` by zone, and the region's `season_curves`. None unless the month is in the season."""
    year = season.year_of(month)
    elapsed = (month - season.in_year(year).first).n + 1
    if elapsed < 1:
        return {}
    so_far = season.totals(by_month[by_month["year"] <= year], elapsed)
    so_far = so_far.assign(years=so_far.groupby("zone")["year"].transform("count"))
    so_far = so_far[so_far["year"] == year].drop(columns="return_period")
    if so_far.empty:
        return {}
    rain = by_month[by_month["year"] < year].pivot(index=["zone", "year"], columns="step", values="rain_mm")
    earlier = {
        zone: own.droplevel("zone") for zone, own in rain.reindex(columns=range(len(season))).dropna().groupby("zone")
    }

    ahead = min(len(season) - elapsed, max(LEADS))
    years = range(int(by_month["year"].min()), year + 1)
    issued = pd.PeriodIndex([month - 12 * (year - each) for each in years])
    effects = dict(zip(years, model.ocean_effects(issued, ahead), strict=True)) if ahead else {}
    shifts = pd.Series({each: effects[year].shift - effect.shift for each, effect in effects.items()}, dtype=float)
    outlooks = [
        _ending(earlier.get(zone), total, elapsed, shifts) for zone, total in so_far[["zone", "rain_mm"]].to_numpy()
    ]
    so_far[["drought_below_mm", "chance_of_drought"]] = outlooks
    oceans = ", ".join(effects[year].indices) if effects else ""
    so_far = so_far.assign(month=str(month), months_so_far=elapsed, months=len(season), oceans=oceans)
    return {
        "season_so_far": so_far,
        "season_curves": _curves(season, by_month, earlier.get(WHOLE_REGION), year, elapsed),
    }


def _ending(earlier: pd.DataFrame | None, so_far: float, elapsed: int, shifts: pd.Series) -> tuple[float, float]:
    """The total that is a drought, and the percent of the earlier years whose remaining rain would leave it under that.

    Each year's next months are first moved by `shifts`, in standard deviations, from its oceans to today's.
    """
    if earlier is None or len(earlier) < LEAST_YEARS:
        return np.nan, np.nan
    limit = float(np.quantile(earlier.sum(axis=1), DROUGHT_SHARE, method="weibull"))
    remaining = earlier.iloc[:, elapsed:]
    if remaining.empty:
        return limit, np.nan
    soon, later = remaining.iloc[:, : max(LEADS)].sum(axis=1), remaining.iloc[:, max(LEADS) :].sum(axis=1)
    endings = so_far + (soon + soon.std() * shifts[earlier.index]).clip(lower=0) + later
    return limit, 100 * float(np.mean(endings <= limit))


def _curves(
    season: Season, by_month: pd.DataFrame, earlier: pd.DataFrame | None, year: int, elapsed: int
) -> pd.DataFrame:
    """The rain since the season began, by `line` and calendar `month`: of the normal, the driest years and this one."""
    own = by_month[by_month["zone"] == WHOLE_REGION]
    lines = {NORMAL: own.groupby("step")["normal_mm"].last()}
    if earlier is not None:
        lines |= {str(each): earlier.loc[each] for each in earlier.sum(axis=1).nsmallest(DRIEST_YEARS).index}
    lines[str(year)] = own[(own["year"] == year) & (own["step"] < elapsed)].set_index("step")["rain_mm"]
    first = season.in_year(year).first
    rows = [
        (season.name, name, (first + int(step)).month, total)  # type: ignore[call-overload]
        for name, line in lines.items()
        for step, total in line.cumsum().items()
    ]
    return pd.DataFrame(rows, columns=["season", "line", "month", "rain_mm"])
