"""The colours and the key of each band, which plots, notebook maps and QGIS styles share."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gee_drought.core.classes import CLASS_COLOURS, CLASS_NAMES, DRY_SEASON_COLOUR, IN_DRY_SEASON
from gee_drought.core.quantity import Quantity
from gee_drought.predictors.features import Feature
from gee_drought.sources.catalog import LAND_COVER


class Palette(NamedTuple):
    name: str
    colours: tuple[str, ...]


# The first two are ColorBrewer's. Brown is dry throughout.
DRY_TO_WET = Palette(
    "BrBG",
    (
        *("#543005", "#8c510a", "#bf812d", "#dfc27d", "#f6e8c3", "#f5f5f5"),
        *("#c7eae5", "#80cdc1", "#35978f", "#01665e", "#003c30"),
    ),
)
RAIN = Palette(
    "YlGnBu", ("#ffffd9", "#edf8b1", "#c7e9b4", "#7fcdbb", "#41b6c4", "#1d91c0", "#225ea8", "#253494", "#081d58")
)
WET_TO_DRY = Palette("BrBG_r", DRY_TO_WET.colours[::-1])
DROUGHT = Palette("chance", CLASS_COLOURS)
FLAGS = Palette("flags", (CLASS_COLOURS[0], "#bcbddc", "#807dba", "#3f007d"))
YES_OR_NO = Palette("yes or no", (CLASS_COLOURS[0], DRY_SEASON_COLOUR))
COVERS = Palette("land cover", ("#1b7837", "#a6761d", "#a6dba0", "#ffd92f", "#d95f8a", "#bdbdbd"))
INDEX_END = 2.5


@dataclass(frozen=True)
class Key:
    label: str
    palette: Palette
    low: float | None = None
    high: float | None = None
    """An end that is None follows the values. See `fitted`."""
    classes: tuple[str, ...] = ()
    """The name of each value from `low`, where a band holds classes."""
    is_share: bool = False
    """Whether it runs from 0 to 1, and is shown in percent."""

    @classmethod
    def of_classes(cls, label: str, palette: Palette, names: tuple[str, ...], first: int = 0) -> "Key":
        return cls(label, palette, first, first + len(names) - 1, names)

    @property
    def is_open(self) -> bool:
        return self.low is None or self.high is None

    @property
    def limits(self) -> tuple[float, float]:
        assert self.low is not None and self.high is not None
        return self.low, self.high

    def fitted(self, values: ArrayLike) -> "Key":
        """With its open ends at the extremes of these values."""
        known = np.ma.masked_equal(np.ma.masked_invalid(values), IN_DRY_SEASON).compressed()
        least, most = (float(known.min()), float(known.max())) if len(known) else (0, 0)
        low = least if self.low is None else self.low
        # A count or an amount that begins at a fixed value spans at least one unit.
        high = self.high if self.high is not None else most if self.low is None else max(most, low + 1)
        return replace(self, low=low, high=high if high > low else low + 1)

    def text(self, value: float) -> str:
        """With the digits that tell tenths of its range apart."""
        low, high = self.limits
        digits = max(0, 1 - math.floor(math.log10(high - low)))
        return f"{value:.0%}" if self.is_share else f"{round(value, digits) + 0:.{digits}f}"


def _chance(of: str) -> Key:
    return Key(f"Chance of {of}", DROUGHT, 0, 1, is_share=True)


KEYS = {
    "p_moderate": _chance("moderate drought or worse"),
    "p_severe": _chance("severe drought or worse"),
    "p_extreme": _chance("extreme drought"),
    "flags": Key.of_classes("Flags", FLAGS, ("none", "input filled", "outside the training range", "both")),
    "dry_season": Key.of_classes("Dry season", YES_OR_NO, ("other season", "dry season")),
    "rain_mm": Key("Rain (mm)", RAIN, 0),
    "normal_mm": Key("Normal rain (mm)", RAIN, 0),
    "percent_of_normal": Key("Rain, in percent of normal", DRY_TO_WET, 0, 200),
    "rank": Key("Rank (1 is the driest)", DRY_TO_WET, 1),
    "return_period": Key("Return period (years)", DROUGHT, 1),
    "months_in_drought": Key("Months in drought", DROUGHT, 0),
    "start_is_known": Key.of_classes("Start of the drought", YES_OR_NO, ("start not known", "start known")),
    "years": Key("Years that the rank is among", RAIN, 0),
}


def key_of(quantity: Quantity, band: str) -> Key:
    """By a band's name in the back end."""
    if band == "drought_class":
        return Key.of_classes(f"Drought class, {quantity}", DROUGHT, CLASS_NAMES)
    if band in KEYS:
        return KEYS[band]
    label = str(quantity) if band == "spei" else f"{quantity}, {band} end of the 80% interval"
    return Key(label, DRY_TO_WET, -INDEX_END, INDEX_END) if quantity.is_standardised else Key(label, DRY_TO_WET)


def feature_key(feature: Feature) -> Key:
    if feature.name == "landcover":
        return Key.of_classes(feature.name, COVERS, tuple(LAND_COVER), first=1)
    low, high = feature.shown or (None, None)
    return Key(feature.name, WET_TO_DRY if feature.rises_with_dryness else DRY_TO_WET, low, high)
