"""Maps that are stored one month at a time, each as an asset or a GeoTIFF: a monthly series, or an export."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import check_format
from gee_drought.core.grid import Block, Grid, Tile, crs_name
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import LEADS, MAP_BANDS, OUTLOOK_BANDS, SEASON_BANDS, Quantity, Scale, at_lead
from gee_drought.earthengine import assets
from gee_drought.earthengine.connection import Connection
from gee_drought.maps import geotiff
from gee_drought.maps.backends import Backend, ByMonth, joined
from gee_drought.maps.description import Description

FORMAT = 3
STEM = re.compile(r"(.*?)(?:_(\d+))?")


@dataclass(frozen=True)
class IssuedMap:
    month: pd.Period
    place: str | Path
    """An asset's id, or a file."""
    bands: list[str]
    about: dict[str, Any]
    grid: Grid | None = None

    def __post_init__(self) -> None:
        if "format" not in self.about:
            raise DroughtError(f"{self.place} is not a drought map from gee-drought. Move it away from the maps.")
        # A GeoTIFF's tags are text.
        version = str(self.about.get("format"))
        check_format(int(version) if version.isdigit() else version, FORMAT, self.place)

    @classmethod
    def of_file(cls, month: pd.Period, path: Path) -> "IssuedMap":
        return cls(month, path, *geotiff.header(path))

    @classmethod
    def of_asset(cls, month: pd.Period, connection: Connection, asset: str) -> "IssuedMap":
        return cls.of_record(month, asset, assets.describe(connection, asset) or {})

    @classmethod
    def of_record(cls, month: pd.Period, asset: str, record: dict[str, Any]) -> "IssuedMap":
        bands = record.get("bands", [])
        grid = _grid(bands[0]["grid"]) if bands and "grid" in bands[0] else None
        return cls(month, asset, [band["id"] for band in bands], assets.rejoined(record.get("properties", {})), grid)

    def update(self, connection: Connection, about: dict[str, Any]) -> None:
        """Change some of the properties that are stored with it."""
        if isinstance(self.place, Path):
            geotiff.update_tags(self.place, about)
        else:
            assets.set_properties(connection, self.place, about, [])

    @property
    def quantities(self) -> list[Quantity]:
        """A map of a series has the bands of each scale in a row, of which the second is `lower`."""
        stems = [band for band, after in pairwise(self.bands) if re.fullmatch(r"lower(_\d+)?", after)]
        # An exported map has its one scale in its tags or, in version 1, in its file's name.
        in_name = re.match(r"spei_\d+", Path(self.place).name)
        if stated := self.about.get("quantity") or (in_name and in_name[0]):
            stems = [stated]
        is_standardised = bool(int(self.about.get("standardised", 1)))
        parts = (STEM.fullmatch(stem) for stem in stems)
        return [Quantity(part[1], int(part[2]) if part[2] else None, is_standardised) for part in parts if part]

    @property
    def scales(self) -> list[Scale]:
        return [quantity.scale for quantity in self.quantities]

    @property
    def is_provisional(self) -> bool:
        return bool(int(self.about["provisional"]))

    @property
    def stage(self) -> str:
        """Early, provisional or final. It never moves back, so a final map that is doubted later `is_provisional`."""
        return str(self.about.get("stage") or ("provisional" if self.is_provisional else "final"))

    @property
    def early_from(self) -> str:
        """What an early map rests on: "grids" or "gauges". Empty at a later stage."""
        return str(self.about["early_from"]) if self.stage == "early" else ""

    def early_change(self, quantity: Quantity) -> tuple[float, float] | None:
        """Since the month's first early map, if it follows one.

        The mean absolute difference of the index, and the share of the region, from 0 to 1, whose class differs.
        """
        if (of_index := self.about.get(f"early_change{quantity.suffix}")) is None:
            return None
        return float(of_index), float(self.about[f"early_class_change{quantity.suffix}"])

    @property
    def has_dry_season(self) -> bool:
        """Whether it has that band, which came with version 3 of the format."""
        return int(self.about["format"]) >= 3

    @property
    def first_issued(self) -> str:
        """When the month's first map was made, as ISO text. Empty where that is not recorded."""
        return str(self.about.get("first_issued", self.about.get("issued", "")))

    def reported(self, scale: Scale) -> int:
        """How many stations corrected this scale. 0 where the map does not say."""
        return int(self.about.get(f"stations_reported_{scale}", 0))

    def stored_names(self, quantity: Quantity, lead: int | tuple[int, ...] = 0) -> dict[str, str]:
        """For each band that it has. Earlier formats lack some, and a download has no scale in its names."""
        if isinstance(lead, tuple):
            names = {at_lead(band, each): quantity.stored(band, each) for each in lead for band in OUTLOOK_BANDS}
        else:
            bands = SEASON_BANDS if quantity.name == "rain" else MAP_BANDS
            name_of = quantity.stored if quantity.stored(bands[0]) in self.bands else quantity.shown
            names = {band: name_of(band) for band in bands}
        return {band: name for band, name in names.items() if name in self.bands}

    def has(self, quantity: Quantity) -> bool:
        """Of a series' map, which has an index at each scale, and may have its rain."""
        return quantity in self.quantities or (quantity.name == "rain" and quantity.stored("rain_mm") in self.bands)

    def leads(self, quantity: Quantity) -> tuple[int, ...]:
        """Those of the outlook that was issued with it."""
        return tuple(lead for lead in LEADS if quantity.stored("spei", lead) in self.bands)

    def description(self, quantity: Quantity) -> Description:
        return Description(
            quantity,
            thresholds=json.loads(self.about.get(f"class_cuts{quantity.suffix}", "null")),
            model=self.about.get("model", ""),
            model_id=self.about.get("model_id", ""),
            is_generated=bool(int(self.about.get("generated", 0))),
            is_validated=bool(int(self.about.get("validated", 1))),
            lead=int(self.about.get("lead", 0)),
            is_tested=f"untested{quantity.suffix}" not in self.about,
            oceans={self.month: json.loads(self.about.get(f"oceans{quantity.suffix}", "{}"))},
        )

    def weight(self, quantity: Quantity) -> float | None:
        """Of the model. None where it does not follow the model's record."""
        stated = self.about.get(f"weight{quantity.suffix}")
        return None if stated is None else float(stated)


def _grid(described: dict[str, Any]) -> Grid:
    """The service leaves out the numbers that are zero."""
    corner, size = described["affineTransform"], described["dimensions"]
    crs = crs_name(described.get("crsCode") or described["crsWkt"])
    west, north = corner.get("translateX", 0), corner.get("translateY", 0)
    return Grid(crs, corner["scaleX"], west, north, size["width"], size["height"])


class _Assets(ByMonth):
    def __init__(self, connection: Connection, grid: Grid, maps: list[IssuedMap], names: dict[str, str]) -> None:
        self.connection, self.grid, self.names = connection, grid, names
        self.places = {each.month: each.place for each in maps}
        self.months, self.bands = list(self.places), list(names)
        # A map that is made again has another time of issue.
        self._identities = {
            each.month: fingerprint(each.place, each.about["issued"], names) for each in maps if "issued" in each.about
        }

    def unchanging(self, months: Sequence[pd.Period]) -> dict[str, list[pd.Period]]:
        are_known = set(months) <= self._identities.keys()
        return {self._identities[month]: [month] for month in months} if are_known else {}

    def image(self, month: pd.Period) -> ee.Image:
        return ee.Image(self.places[month]).select(list(self.names.values()), list(self.bands))

    def band(self, month: pd.Period, name: str, stride: int = 1) -> NDArray:
        return self.layers([month], [name], stride)[0, 0]


class _Files(Backend):
    def __init__(self, grid: Grid, maps: list[IssuedMap], names: dict[str, str]) -> None:
        self.grid, self.names, self.places = grid, names, {each.month: Path(each.place) for each in maps}
        self.months, self.bands = list(self.places), list(names)

    def own_blocks(self, months: Months, bands: Sequence[str], part: Tile) -> Iterator[Block]:
        whole = part.grid.whole()
        for month in months:
            values = geotiff.read(self.places[month], [self.names[band] for band in bands], part)
            yield Block(Months.only(month), whole.rows, whole.columns, values[np.newaxis])


def backend_of(
    connection: Connection | None,
    grid: Grid,
    quantity: Quantity,
    maps: Iterable[IssuedMap],
    lead: int | tuple[int, ...] = 0,
) -> Backend:
    """They must all have the quantity. A series may have had models that map on the server and others that do not."""
    in_order = sorted(maps, key=lambda each: each.month)
    backends: list[Backend] = []
    for each in in_order:
        if each.grid and not each.grid.has_cells_of(grid):
            raise DroughtError(f"{each.place} is on another grid than the newest map beside it. Keep the two apart.")

    def form(each: IssuedMap) -> tuple[bool, dict[str, str]]:
        return isinstance(each.place, Path), each.stored_names(quantity, lead)

    for (are_files, names), alike in groupby(in_order, form):
        if connection and not are_files:
            backends.append(_Assets(connection, grid, list(alike), names))
        else:
            backends.append(_Files(grid, list(alike), names))
    return joined(backends, MAP_BANDS if "lower" in backends[-1].bands else None)


def weights_of(maps: Iterable[IssuedMap], quantity: Quantity) -> dict[pd.Period, float]:
    return {each.month: weight for each in maps if (weight := each.weight(quantity)) is not None}
