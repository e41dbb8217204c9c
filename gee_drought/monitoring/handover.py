"""How a new model differs from the one whose series it is about to continue."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gee_drought.core.quantity import Scale
from gee_drought.drought_model.history import History
from gee_drought.drought_model.model import DroughtModel
from gee_drought.earthengine import assets
from gee_drought.earthengine.region import WHOLE_REGION
from gee_drought.maps.maps import Maps
from gee_drought.monitoring.publication import Publication
from gee_drought.monitoring.series import Series

COMPARED_MONTHS = 12
SCORE, AREA = "held-out r2", "% in moderate drought or worse"


def table(current: Publication, new: Publication, model: DroughtModel, history: History, out: Path) -> pd.DataFrame:
    """The scores, and the region's area in drought in the last months. `model` and `history` are the new ones."""
    newest = model.screening().stack.newest_month
    span = pd.period_range(end=newest, periods=COMPARED_MONTHS, freq="M")
    months = span[span.month.isin(model.options.calendar_months)]
    # It only reads what the series has stored, so today's predictors do, whatever their baseline and features.
    contents = current.contents._replace(description=current.contents.description | {"ground": None})
    series = Series(current, DroughtModel.restored(contents, model.predictors, current.collection, "its features"), out)
    lines = []
    for scale in sorted({*current.fit.scales, *model.scales}, key=lambda each: each or 0):
        lines.append((scale, SCORE, "", current.held_out_r2.get(scale), new.held_out_r2.get(scale)))
        before, after = _areas(_current_maps(series, scale, months), months), {}
        if scale in model.scales:
            maps = history.maps(model, scale, None) or model.predict(months, scale=scale, screen=False)
            after = _areas([maps], months)
        lines += [(scale, AREA, month, before.get(month), after.get(month)) for month in months.astype(str)]
    figures = pd.DataFrame(lines, columns=["scale", "figure", "month", "current", "new"])
    figures = figures.astype({"current": float, "new": float})
    return figures.assign(difference=figures["new"] - figures["current"])


def _current_maps(series: Series, scale: Scale, months: pd.PeriodIndex) -> list[Maps | None]:
    """Its history, and then what it has issued."""
    history, issued = series.publication.history, series.issued(list(months)).values()
    is_whole = all(assets.describe(series.connection, each) for each in history.assets(series.connection.asset_root))
    has_issued = any(series.quantity(scale) in each.quantities for each in issued)
    return [
        history.maps(series.model, scale, None) if is_whole else None,
        series.maps(issued, scale) if has_issued else None,
    ]


def _areas(all_maps: Sequence[Maps | None], months: pd.PeriodIndex) -> dict[str, float]:
    """Where several have a month, the last of them gives it."""
    areas: dict[str, float] = {}
    for maps in all_maps:
        if maps and months.isin(maps.months).any():
            lines = maps.select(months).history_table()
            areas |= dict(lines.loc[lines["zone"] == WHOLE_REGION, ["month", "moderate_or_worse"]].to_numpy())
    return areas


def described(table: pd.DataFrame, index: str) -> str:
    """A column for each scale, with both models' figures in each cell."""

    def cell(line: pd.Series) -> str:
        style = ".3f" if line["figure"] == SCORE else ".0f"
        return " -> ".join("none" if pd.isna(line[side]) else format(line[side], style) for side in ("current", "new"))

    cells = table.assign(row=table["month"].where(table["figure"] == AREA, SCORE), cell=table.apply(cell, axis=1))
    wide = cells.pivot(index="row", columns="scale", values="cell").loc[cells["row"].unique()]
    text = wide.add_prefix(f"{index.upper()}-").rename_axis(index=None, columns=None).to_string()
    return f"The current model -> the new one. For a month, the figure is the region's {AREA}.\n{text}"
