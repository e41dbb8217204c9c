"""viewer.html: one file in which anyone can choose a month, a scale and a layer. Plotly draws it."""

import base64
import math
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.features import rasterize

from gee_drought.core.classes import (
    CLASS_COLOURS,
    CLASS_NAMES,
    CLASS_THRESHOLDS,
    DRY_SEASON_COLOUR,
    IN_DRY_SEASON,
    classes_with_gaps,
)
from gee_drought.core.grid import Grid
from gee_drought.core.quantity import RAIN_BANDS
from gee_drought.maps.history import SHARES
from gee_drought.maps.issued import IssuedMap
from gee_drought.maps.maps import Maps
from gee_drought.maps.plotting.figures import Canvas
from gee_drought.maps.timeline import Timeline
from gee_drought.report import pages
from gee_drought.report.outlook_basis import Basis
from gee_drought.report.situation import shortened
from gee_drought.report.stages import early_record, shown_stage, stage_notice
from gee_drought.report.style import HouseStyle
from gee_drought.report.wording import Wording

VIEWER, VIEWER_OF_RUN = "viewer.html", "viewer-of-run.html"


def place_of_runs_viewer(out: Path) -> Path:
    """Once the monthly job keeps viewer.html up to date for the public, a run must not set it back."""
    is_the_series = (out / VIEWER).exists() and any(out.glob("monthly/bulletin-*.html"))
    return out / (VIEWER_OF_RUN if is_the_series else VIEWER)


def write_viewer(
    path: Path,
    style: HouseStyle,
    timeline: Timeline,
    latest: pd.Period,
    credits: list[str],
    issued: Sequence[IssuedMap],
) -> Path:
    """`issued` are the maps of a monthly series. Other months have no stage."""
    from plotly.offline import get_plotlyjs

    scale = style.main_scale(timeline.maps)
    about = timeline.maps[scale].about
    return pages.write_page(
        path,
        VIEWER,
        title=style.title or f"Drought in {style.name}",
        about=about,
        land_cover=timeline.land_cover,
        credits=credits,
        untested=[str(each.about.quantity) for each in timeline.maps.values() if not each.about.is_tested],
        data=viewer_data(timeline, latest, scale) | _stages(timeline, issued),
        plotly=get_plotlyjs(),
    )


def _stages(timeline: Timeline, issued: Sequence[IssuedMap]) -> dict[str, Any]:
    """In the bulletin's English words: each month's stage, and for each scale how much the early maps have changed."""
    say, has_early = Wording(), any(each.stage == "early" for each in issued)
    return {
        "stages": {str(each.month): {"name": shown_stage(each), "notice": stage_notice(say, each)} for each in issued},
        "earlyRecords": {
            scale: early_record(say, issued, maps.about.quantity, is_awaited=has_early)
            for scale, maps in timeline.maps.items()
        },
    }


# --- What viewer.html shows, packed to a fixed size. Maps get coarser and tables shorter until they fit.

RECENT_MONTHS = 12
# The most cells of a picture, and the bytes of each part of the page for all the scales together.
CELLS = {"earlier": 10_000, "recent": 60_000}
BYTES = {"earlier": 3_000_000, "recent": 2_500_000, "outlook": 600_000, "zones": 900_000, "stations": 500_000}
BYTES |= {"earlier rain": 550_000, "recent rain": 650_000, "rain by zone": 300_000}
MOST_VERTICES, MOST_STATIONS = 25_000, 2500
THINNING = 1.25
# A map's values are bytes, and those of rain and of a table are 16-bit numbers. viewer.js undoes these.
NO_BYTE, DRY_SEASON_BYTE, NO_NUMBER = 255, 254, -32768
INDEX_STEP, INDEX_ZERO, PROBABILITY_STEP = 0.1, 100, 0.01
# Each figure is rounded once, here, to the decimals that the page shows.
ZONE_DECIMALS = {"mean": 2} | dict.fromkeys([*SHARES, "dry_season"], 1)


def viewer_data(timeline: Timeline, latest: pd.Period, scale: int) -> dict[str, Any]:
    """`latest` is the month that it opens on, and that the outlook is from."""
    region, about = timeline.region, timeline.maps[scale].about
    grid, first = region.grid, min(timeline.record(each).months[0] for each in timeline.maps)
    months, sites = pd.period_range(first, timeline.last, freq="M"), _sites(timeline)
    canvas = Canvas.of(grid, region.whole_and_zones.values(), sites)
    return {
        "index": about.quantity.title,
        "classes": CLASS_NAMES,
        "colours": CLASS_COLOURS,
        "drySeasonColour": DRY_SEASON_COLOUR,
        "months": months.astype(str).tolist(),
        "latest": str(latest),
        "trained": [str(month) for month in months if about.was_trained_on(month)],
        "hasChances": about.is_validated,
        "mainScale": scale,
        "stretch": canvas.stretch,
        "bounds": grid.bounds,
        "outlines": _outlines(canvas),
        "zones": [shortened(name) for name in region.whole_and_zones],
        "grazing": [at for at, name in enumerate(region.whole_and_zones) if name in timeline.grazing_zones],
        "zoneCells": _zone_cells(canvas),
        "stations": {
            "names": [
                shortened(str(name if isinstance(name, str) else station)) for station, name in sites["name"].items()
            ],
            "x": _rounded(canvas.stations[0], grid),
            "y": _rounded(canvas.stations[1], grid),
        },
        "scales": {each: _scale(timeline, each, months, latest, sites) for each in timeline.maps},
    }


def _sites(timeline: Timeline) -> pd.DataFrame:
    sites = max((maps.about.sites for maps in timeline.maps.values()), key=len).dropna(subset=["lon", "lat"])
    return sites.iloc[:: math.ceil(len(sites) / MOST_STATIONS) or 1]


def _scale(
    timeline: Timeline, scale: int, months: pd.PeriodIndex, latest: pd.Period, sites: pd.DataFrame
) -> dict[str, Any]:
    maps, mapped, grid = timeline.maps[scale], timeline.record(scale).months, timeline.region.grid
    budget = {part: size // len(timeline.maps) for part, size in BYTES.items()}
    history = timeline.tables["history"]
    lines = pd.MultiIndex.from_product([months.astype(str), list(timeline.region.whole_and_zones)])
    by_zone = history[history["scale"] == scale].set_index(["month", "zone"]).reindex(lines)[list(ZONE_DECIMALS)]
    observed = maps.about.observed.reindex(index=months, columns=sites.index).to_numpy(float)
    # A rounded value may lie in the next class.
    classes = classes_with_gaps(observed, maps.about.station_thresholds or CLASS_THRESHOLDS["standard"])
    content = {
        "hasDrySeason": bool(by_zone["dry_season"].any()),
        "maps": [_maps(timeline, scale, own, CELLS[part], budget[part]) for part, own in _parts(mapped).items()],
        "zones": _table(
            by_zone.astype(float).round(ZONE_DECIMALS).to_numpy().reshape(len(months), -1), budget["zones"]
        ),
        "stations": _table(np.hstack([observed, classes]), budget["stations"]),
    }
    if probabilities := timeline.probabilities.get(scale):
        stride = _stride(grid, CELLS["recent"])
        cells = grid.thinned(stride)
        shown = np.stack([each[cells] for each in probabilities.values()])
        layers = {"outlook": _bytes(shown / PROBABILITY_STEP, shown == IN_DRY_SEASON)}
        content["outlook"] = {
            "leads": list(probabilities),
            "notes": list(map(Basis.in_english(timeline, latest, scale).note, probabilities)),
            **_fitted(layers, grid.coarsened(stride), budget["outlook"]),
        }
    if scale in timeline.rain and (with_rain := [each for each in timeline.rain[scale].months if each in months]):
        content["rain"] = _rain(timeline.rain[scale].select(with_rain), timeline.land_cover, lines, budget)
    return content


def _parts(months: Sequence[pd.Period]) -> dict[str, Sequence[pd.Period]]:
    parts = {"earlier": months[:-RECENT_MONTHS], "recent": months[-RECENT_MONTHS:]}
    return {part: own for part, own in parts.items() if own}


def _rain(maps: Maps, land_cover: str | None, lines: pd.MultiIndex, budget: dict[str, int]) -> dict[str, Any]:
    """In whole millimetres and percent. `lines` are the months and zones of the page's table."""
    pictures = []
    for part, months in _parts(maps.months).items():
        own, stride = maps.select(list(months)), _stride(maps.grid, CELLS[part])
        layers = {band: _numbers(own.layers(band, stride)) for band in ("rain_mm", "percent_of_normal")}
        packed = _fitted(layers, maps.grid.coarsened(stride), budget[f"{part} rain"])
        pictures.append({"months": list(map(str, months)), **packed})
    by_zone = maps.rain_table(land_cover).set_index(["month", "zone"]).reindex(lines)[list(RAIN_BANDS)]
    values = by_zone.to_numpy(float).reshape(lines.levshape[0], -1)
    zones = _table(values, budget["rain by zone"], decimals=0)
    return {"maps": pictures, "zones": zones, "isCorrected": maps.about.is_validated}


def _stride(grid: Grid, most_cells: int) -> int:
    return math.ceil(math.sqrt(grid.width * grid.height / most_cells))


def _maps(timeline: Timeline, scale: int, months: Sequence[pd.Period], most_cells: int, budget: int) -> dict[str, Any]:
    maps, about = timeline.record(scale).select(list(months)), timeline.maps[scale].about
    stride = _stride(maps.grid, most_cells)
    index, thresholds = maps.layers("spei", stride), about.fixed_thresholds
    classes = classes_with_gaps(index, thresholds) if thresholds else maps.layers("drought_class", stride)
    values = {"class": classes, "index": index / INDEX_STEP + INDEX_ZERO}
    if about.is_validated:
        values["severe"] = maps.layers("p_severe", stride) / PROBABILITY_STEP
    is_hidden = about.quantity.hides_dry_season and maps.layers("dry_season", stride) == 1
    layers = {name: _bytes(each, is_hidden) for name, each in values.items()}
    return {"months": list(map(str, months)), **_fitted(layers, maps.grid.coarsened(stride), budget)}


def _fitted(layers: dict[str, NDArray], grid: Grid, budget: int) -> dict[str, Any]:
    width, height = grid.width, grid.height
    while True:
        rows, columns = (
            ((np.arange(new) + 0.5) * old / new).astype(int)
            for new, old in ((height, grid.height), (width, grid.width))
        )
        packed = {name: _packed(values[:, rows][:, :, columns]) for name, values in layers.items()}
        excess = sum(map(len, packed.values())) / budget
        if excess <= 1 or width * height == 1:
            return {"width": width, "height": height, "bounds": grid.bounds, "layers": packed}
        factor = max(THINNING, math.sqrt(excess))
        width, height = max(1, int(width / factor)), max(1, int(height / factor))


def _table(values: NDArray, budget: int, decimals: int = 2) -> dict[str, Any]:
    """From (month, column). `first` is the position of the first month that is kept."""
    numbers, first = _numbers(values * 10**decimals), 0
    while len(packed := _packed(numbers[first:])) > budget and first < len(numbers) - 1:
        first = len(numbers) - max(1, int((len(numbers) - first) * min(1 / THINNING, budget / len(packed))))
    return {"first": first, "decimals": decimals, "values": packed}


def _numbers(values: NDArray) -> NDArray:
    return np.nan_to_num(values.clip(NO_NUMBER + 1, -NO_NUMBER - 1), nan=NO_NUMBER).round().astype("<i2")


def _bytes(values: NDArray, in_dry_season: NDArray | bool) -> NDArray:
    stepped = np.nan_to_num(values.clip(0, DRY_SEASON_BYTE - 1), nan=NO_BYTE).round()
    return np.where(in_dry_season, DRY_SEASON_BYTE, stepped).astype(np.uint8)


def _packed(values: NDArray) -> str:
    return base64.b64encode(zlib.compress(np.ascontiguousarray(values).tobytes())).decode()


def _zone_cells(canvas: Canvas) -> dict[str, Any]:
    """Which zone a click falls in. It is finer than a coarse map, whose cells may each hold several zones."""
    west, south, east, north = canvas.grid.bounds
    size = math.sqrt((east - west) * (north - south) / CELLS["recent"])
    width, height = math.ceil((east - west) / size), math.ceil((north - south) / size)
    transform = Affine((east - west) / width, 0, west, 0, (south - north) / height, north)
    # Small zones last, so that one inside another can be chosen.
    zones = sorted(((zone, number) for number, zone in enumerate(canvas.outlines)), key=lambda pair: -pair[0].area)
    cells = rasterize(zones, (height, width), transform=transform, dtype="int16")
    return {"width": width, "height": height, "bounds": canvas.grid.bounds, "values": _packed(cells.astype("<i2"))}


def _outlines(canvas: Canvas) -> dict[str, list[float | None]]:
    rings = shapely.get_rings(shapely.get_parts(list(canvas.outlines)))
    lines = np.array([shapely.LineString(ring) for ring in rings], object)
    tolerance = max(canvas.grid.width, canvas.grid.height) * canvas.grid.resolution / 2000
    while True:
        lines = shapely.simplify(lines, tolerance, preserve_topology=False)
        lines = lines[shapely.length(lines) > tolerance]
        if shapely.get_num_coordinates(lines).sum() + len(lines) <= MOST_VERTICES:
            break
        tolerance *= 2
    # A gap parts one line from the next.
    points = np.concatenate(
        [np.empty((0, 2)), *(np.vstack([shapely.get_coordinates(line), [np.nan] * 2]) for line in lines)]
    )
    return {"x": _rounded(points[:, 0], canvas.grid), "y": _rounded(points[:, 1], canvas.grid)}


def _rounded(positions: NDArray, grid: Grid) -> list[float | None]:
    decimals = 2 - math.floor(math.log10(grid.resolution))
    return [None if math.isnan(each) else round(each, decimals) for each in np.asarray(positions, float).tolist()]
