"""Looking at a few cells spread over the region, to learn cheaply whether an image has values and of what size."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months, runs
from gee_drought.earthengine.identity import Identity, identity_of
from gee_drought.earthengine.sampling import CHUNK_MONTHS, Sampler
from gee_drought.sources.catalog import UNKNOWN_RANGE, VARIABLES, Layer
from gee_drought.sources.resolved import ResolvedSource
from gee_drought.sources.stored_months import StoredMonths

CELLS = 48
# One band that needs no compositing is far lighter than the features, so a request takes more months of it.
LIGHT_CHUNK_MONTHS = 96


def spread_cells(inside: NDArray, count: int = CELLS) -> NDArray:
    """Row and column of some of the cells that are `inside`, always the same ones."""
    positions = np.flatnonzero(inside)
    chosen = np.random.default_rng(0).choice(positions, min(count, len(positions)), replace=False)
    return np.column_stack(np.unravel_index(np.sort(chosen), inside.shape))


@dataclass(frozen=True)
class Survey:
    sampler: Sampler
    stored_months: StoredMonths
    cells: NDArray
    identities: dict[tuple[str, Layer], Identity] = field(default_factory=dict)
    """Of the sources' graphs, which take longer to build than a cached chunk takes to read."""

    def values(self, source: ResolvedSource, months: Months, label: str = "") -> pd.DataFrame:
        """A source's monthly values, by month and cell. Only the months that are not stored read its own images."""
        imager, parts = partial(self.stored_months.image, source), [np.empty((0, len(self.cells), 1))]
        if (known_as := (source.variable, source.layer)) not in self.identities:
            self.identities[known_as] = identity_of(imager, self.sampler.sources)
        pull = partial(self.sampler.pull, imager, ["value"], label=label, identity=self.identities[known_as])
        for run, is_light in self.stored_months.split(source, months):
            chunk_months = LIGHT_CHUNK_MONTHS if is_light else CHUNK_MONTHS
            parts.append(pull(run, self.cells, chunk_months=chunk_months))
        return pd.DataFrame(np.concatenate(parts)[..., 0], months.index)


# --- Which of a source's newest months have really arrived. An image can exist before its values do.

FIRST_LOOK_MONTHS = 2
FILL_SPREAD = 1e-3
NEGATIVE_TO_POSITIVE = 4


class Recent(NamedTuple):
    has_values: pd.Series
    """By month, back to the newest that has valid ones. A month in another unit has arrived too."""
    unknown_unit: str
    """What to tell the user, if all the months are in another unit, or have the wrong sign."""


def delivered(sources: Mapping[str, ResolvedSource], survey: Survey) -> dict[str, ResolvedSource]:
    """Each source, ending with the newest month that has its images and some values.

    It stops if any has no month in its physical range, and names all of those.
    """
    recent = {
        name: _recent_months(source, survey)
        for name, source in sources.items()
        if source.is_monthly and len(source.span)
    }
    if unknown_units := [each.unknown_unit for each in recent.values() if each.unknown_unit]:
        raise DroughtError("\n".join(unknown_units))
    return {**sources, **{name: _trimmed(sources[name], each.has_values, survey) for name, each in recent.items()}}


def _trimmed(source: ResolvedSource, has_values: pd.Series, survey: Survey) -> ResolvedSource:
    if not has_values.any():
        # A source that never has values here is not late. What that means is up to the features.
        return source
    last, lack = source.span.last, source.waiting_for
    while last > has_values.index[0] and (lacking := _lack(source, last, has_values[last], survey)):
        last, lack = last - 1, lacking
    return replace(source.until(last), waiting_for=lack) if last < source.span.last else source


def out_of_range(source: ResolvedSource, values: pd.DataFrame, survey: Survey) -> dict[pd.Period, str]:
    """The months that are in another unit. Values outside the physical range are mere gaps if they are all the same."""
    if source.is_catalog or source.layer.valid == UNKNOWN_RANGE:
        return {}
    counts, reasons = values.count(axis=1), {}
    unscreened = replace(source, layer=replace(source.layer, valid=None))
    for run in runs(values.index[2 * counts < values.shape[1]]):
        rejected = survey.values(unscreened, run).where(values.loc[run.index].isna())
        # Beside valid cells, interpolation blends a fill value into many others, so only the middle half counts.
        low, high = (rejected.quantile(share, axis=1) for share in (0.25, 0.75))
        varies = (high - low) > FILL_SPREAD * high.abs()
        for month in run.index[varies & (rejected.count(axis=1) > counts[run.index])]:
            reasons[month] = f"it has values of {low[month]:.4g} to {high[month]:.4g}, outside {_range(source)}"
    return reasons


def _range(source: ResolvedSource) -> str:
    variable, valid = source.measured, source.layer.valid
    if valid and not variable.is_ours:
        return f"valid = [{valid[0]:g}, {valid[1]:g}]"
    unit = "" if variable.units == "1" else f" {variable.units}"
    return f"the physical range of {variable.limits[0]:g} to {variable.limits[1]:g}{unit}"


def _lack(source: ResolvedSource, month: pd.Period, has_values: bool, survey: Survey) -> str:
    share = source.inventory.shares[month]
    if share < source.usual_share:
        return f"{month} has only {share:.0%} of its images"
    if not has_values and (source.is_rain or not _was_empty_a_year_before(source, month, survey)):
        return f"{month} has no values in the region"
    return ""


def _was_empty_a_year_before(source: ResolvedSource, month: pd.Period, survey: Survey) -> bool:
    """Snow or the monsoon hides some regions every year, and waiting would not help."""
    before = Months(month - 12, month - 12)
    return source.span.covers(before) and bool(survey.values(source, before).isna().all(axis=None))


def _recent_months(source: ResolvedSource, survey: Survey) -> Recent:
    parts: list[pd.Series] = []
    wrong_unit: dict[pd.Period, str] = {}
    last, length, has_valid_values = source.span.last, FIRST_LOOK_MONTHS, False
    while last >= source.span.first and not has_valid_values:
        months = Months(max(source.span.first, last - length + 1), last)
        values = survey.values(source, months)
        wrong_unit |= out_of_range(source, values, survey)
        parts.insert(0, values.notna().any(axis=1) | values.index.isin(list(wrong_unit)))
        has_valid_values = bool((values.notna().any(axis=1) & ~values.index.isin(list(wrong_unit))).any())
        last, length = months.first - 1, 4 * length
    if wrong_unit and not has_valid_values:
        return Recent(pd.concat(parts), _unknown_unit(source, *max(wrong_unit.items())))
    return Recent(pd.concat(parts), _wrong_sign(source, values, survey))


def _wrong_sign(source: ResolvedSource, newest: pd.DataFrame, survey: Survey) -> str:
    """Dew can make a winter's evaporation negative, but not a year's."""
    is_evaporation = source.measured in (VARIABLES["et"], VARIABLES["pet"]) and not source.is_unitless
    if not is_evaporation or source.is_catalog or not _is_negative(newest):
        return ""
    year = Months.only(newest.dropna(how="all").index[-1]).with_earlier(11).within(source.span)
    if not _is_negative(survey.values(source, year)):
        return ""
    rate = ', kind = "rate"' if source.layer.kind == "rate" else ""
    return (
        f"sources.{source.variable}: {source.label} is negative nearly everywhere in {year}. If it counts evaporation "
        f'downwards, as ERA5 does, set scale = {-source.layer.scale:g}, unit = "mm"{rate}. '
        'For anomalies, set unit = "1".'
    )


def _is_negative(values: pd.DataFrame) -> bool:
    return bool(-values.clip(upper=0).sum().sum() > NEGATIVE_TO_POSITIVE * values.clip(lower=0).sum().sum())


def _unknown_unit(source: ResolvedSource, month: pd.Period, reason: str) -> str:
    remedy = 'State its unit with unit, scale or offset (unit = "1" for standardised values).'
    return (
        f"sources.{source.variable}: no month of {source.label} can be used. In {month}, {reason}. "
        f"{remedy if source.measured.is_ours else 'Widen that range.'}"
    )
