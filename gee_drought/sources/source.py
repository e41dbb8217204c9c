"""`Source`: one input, as a user states it."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from itertools import count
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.months import parse_month
from gee_drought.sources.catalog import PRECIPITATION, SOURCES, VARIABLES, Kind, Variable

CADENCES = ("hour", "3-hour", "day", "pentad", "8-day", "dekad", "16-day", "month", "static")
KINDS = ("mean", "total", "rate")
FILE_SUFFIXES = (".nc", ".nc4", ".tif", ".tiff", ".tif.gz")


@dataclass(frozen=True, eq=False)
class Source:
    """One input: where its images are, and how they become one value a month.

    Parameters
    ----------
    images
        A name from the catalog (`gee-drought list sources`), an asset's id, or any `ee.ImageCollection` whose images
        have `system:time_start`. One `ee.Image` is a layer that does not change.
    band
        The band to read. It can be left out where there is only one.
    measures
        Which of our variables this is, such as "precipitation", when you give it under a name of your own. It then has
        that variable's unit, checks and indices.
    unit
        Its unit after `scale` and `offset`, such as "mm/day" or "degC". It is converted to the variable's own.
    scale, offset
        Value = pixel x scale + offset.
    cadence
        "hour", "3-hour", "day", "pentad", "8-day", "dekad", "16-day" or "month". By default it is read from the
        images' dates. "static" is for a layer that does not change.
    kind
        "mean" averages a month's images, "total" sums them, and "rate" takes them as an amount a day. The default is
        "total" for rain and evaporation, and otherwise "mean".
    min_share
        The part of a month that a mean needs.
    valid
        For a variable of your own: its lowest and highest pixel value, before `scale`. Others are gaps. Without it,
        only the customary fill values are, such as -9999.
    first_month
        For a file whose bands are months without dates: the month of the first, such as "2001-01".
    credit
        The line that credits it on pages.
    early
        Its prompt twin: another `Source`, or a catalog name, that has the same quantity sooner. Early maps read it.
        "chirps-v3" and "era5-land" have their own.

    Examples
    --------
    >>> import ee
    >>> import gee_drought as gd
    >>> connection = gd.Connection.offline("store", generated=True)
    >>> era5 = ee.ImageCollection("ECMWF/ERA5_LAND/MONTHLY_AGGR")
    >>> gd.Source(era5, "total_precipitation_sum", measures="precipitation", unit="m")
    <Source: your collection, band total_precipitation_sum>
    >>> gd.Source("chirps-v3")
    <Source: chirps-v3>
    """

    images: Any
    band: str | None = None
    _: KW_ONLY
    measures: str | None = None
    unit: str | None = None
    scale: float | None = None
    offset: float | None = None
    cadence: str | None = None
    kind: Kind | None = None
    min_share: float = 0.5
    valid: tuple[float, float] | None = None
    first_month: str | None = None
    credit: str | None = None
    early: "Source | str | None" = None

    def __post_init__(self) -> None:
        if not isinstance(self.images, str | Path) and not self._is_ee("Image", "ImageCollection"):
            raise DroughtError(
                "A source is a catalog name, an asset's id, an ee.ImageCollection or an ee.Image, and not a "
                f"{type(self.images).__name__}. For a file, use Source.from_file."
            )
        if isinstance(self.images, str):
            self._check_name()
        for key, choices in {"measures": VARIABLES, "cadence": CADENCES, "kind": KINDS}.items():
            given = getattr(self, key)
            if given is not None and given not in choices:
                raise DroughtError(f"A source cannot have {key} = {given!r}. {suggest(str(given), choices)}")
        numbers = [number for number in (self.scale, self.offset, self.min_share) if number is not None]
        if not all(isinstance(number, Real) and math.isfinite(number) for number in numbers) or self.scale == 0:
            raise DroughtError("A source's scale, offset and min_share are numbers, and the scale cannot be 0.")
        for key in ("scale", "offset", "min_share"):
            if getattr(self, key) is not None:
                object.__setattr__(self, key, float(getattr(self, key)))
        if not 0 < self.min_share <= 1:
            raise DroughtError("min_share is a part of a month: above 0, and at most 1.")
        if self.valid is not None:
            object.__setattr__(self, "valid", _value_range(self.valid))
        if self.early is not None:
            twin = self.early if isinstance(self.early, Source) else Source(self.early)
            if twin.early is not None or twin.is_one_image:
                raise DroughtError("A source's early twin is a series of images, and has no twin of its own.")
            object.__setattr__(self, "early", twin)
        if self.first_month is not None:
            if not isinstance(self.images, Path) or self.cadence not in (None, "month"):
                raise DroughtError("first_month is only for a file whose bands are months. Remove it.")
            object.__setattr__(self, "first_month", str(parse_month(self.first_month)))

    @classmethod
    def from_file(cls, path: str | Path, band: str, **options: Any) -> "Source":
        """A NetCDF or GeoTIFF file, or many that are one record. Only an offline connection can read them.

        Parameters
        ----------
        path
            The file, a folder, or a pattern such as "rain/chirps-*.tif". Of many files, those without dates of their
            own are dated by their names. The unit that they state is used, unless you give `unit`, `scale` or `offset`.
        band
            A NetCDF variable, or a GeoTIFF band's description without its date. A band without one is "b1".
        **options
            As for `Source`.

        Returns
        -------
        Source
        """
        return cls(Path(path).expanduser().resolve(), band, **options)

    def __repr__(self) -> str:
        return f"<Source: {self.label}" + (f", band {self.band}>" if self.band else ">")

    @property
    def label(self) -> str:
        """What messages and pages call it."""
        if isinstance(self.images, Path):
            # A pattern such as *.tif says little without its folder.
            parts = self.images.parts
            return "/".join(parts[next((at - 1 for at, part in enumerate(parts) if "*" in part), -1) :])
        if isinstance(self.images, str):
            return self.images
        return "your image" if self.is_one_image else "your collection"

    @property
    def is_catalog(self) -> bool:
        """Whether it is named from our catalog."""
        return isinstance(self.images, str) and self.images in SOURCES

    @property
    def is_one_image(self) -> bool:
        """Whether it was given as an `ee.Image`."""
        return self._is_ee("Image")

    def measured(self, name: str) -> str | None:
        """@private Which of our variables it is, when it is given under this name. None for one of the user's own."""
        if name in VARIABLES and self.measures not in (None, name):
            raise DroughtError(f"sources.{name} cannot measure {self.measures}. Give it another name.")
        known = name if name in VARIABLES else self.measures or (PRECIPITATION if is_further_rain(name) else None)
        if not self.is_catalog:
            return known
        layers = list(SOURCES[self.images].layers)
        if known is None and len(layers) == 1:
            return layers[0]
        if known is None or known.removesuffix("_aqua") not in layers:
            raise DroughtError(
                f"sources.{name}: {self.images} supplies {', '.join(layers)}. Give it under one of those names, "
                f'or say which you mean, as in Source("{self.images}", measures="{layers[0]}").'
            )
        return known

    def variable(self, name: str) -> Variable:
        """@private The unit and the physical range of what it measures, when it is given under this name."""
        if known := self.measured(name):
            if self.valid:
                raise DroughtError(f"sources.{name}: {known} has its own physical range, so remove valid.")
            return VARIABLES[known]
        kind: Kind = "mean" if self.kind in (None, "mean") else "total"
        is_static = self.is_one_image or self.cadence == "static"
        return Variable(self.unit or "1", (-math.inf, math.inf), kind=kind, static=is_static, is_ours=False)

    def _is_ee(self, *classes: str) -> bool:
        if isinstance(self.images, str | Path):
            return False
        import ee

        return isinstance(self.images, tuple(getattr(ee, name) for name in classes))

    def _check_name(self) -> None:
        if self.images.lower().endswith(FILE_SUFFIXES):
            raise DroughtError(f'{self.images} is a file. Write Source.from_file("{self.images}", "BAND").')
        if not self.is_catalog and "/" not in self.images and self.band is None:
            raise DroughtError(f"There is no source {self.images!r} in the catalog. {suggest(self.images, SOURCES)}")
        stated = (self.band, self.unit, self.scale, self.offset, self.cadence, self.kind)
        if self.is_catalog and any(each is not None for each in stated):
            raise DroughtError(
                f"The catalog knows how to read {self.images}. To read it otherwise, name its asset, "
                f"{SOURCES[self.images].asset}."
            )


def _value_range(given: Any) -> tuple[float, float]:
    ends = np.asarray(given)
    if ends.dtype.kind not in "if" or ends.shape != (2,) or not np.isfinite(ends).all() or ends[0] >= ends[1]:
        raise DroughtError(f"valid is a source's lowest and highest pixel value, such as [0, 100], and not {given!r}.")
    return float(ends[0]), float(ends[1])


# --- Several sources of rain. `precipitation = [A, B, C]` is short for the variables precipitation, rain2 and rain3.

FURTHER_RAIN = re.compile(r"rain[2-9]")
MOST_SOURCES = 9


def is_further_rain(variable: str) -> bool:
    return bool(FURTHER_RAIN.fullmatch(variable))


def rain_variables(variables: Iterable[str]) -> list[str]:
    """In the order of the list."""
    return sorted(name for name in variables if name == PRECIPITATION or is_further_rain(name))


def expand_rain_list(sources: Mapping[str, Any]) -> dict[str, Any]:
    """The sources, with a list of rain under a name for each."""
    listed = sources.get(PRECIPITATION)
    if not isinstance(listed, list | tuple):
        return dict(sources)
    if not listed or len(listed) + len(rain_variables(sources)) - 1 > MOST_SOURCES:
        raise DroughtError(f"precipitation takes from 1 to {MOST_SOURCES} sources, and has {len(listed)}.")
    for at, source in enumerate(listed):
        if source in listed[:at]:
            raise DroughtError(f"precipitation lists {source!r} twice. Remove one.")
    free_names = (name for number in count(2) if (name := f"rain{number}") not in sources)
    rain = {PRECIPITATION: listed[0]} | {next(free_names): source for source in listed[1:]}
    return rain | {name: source for name, source in sources.items() if name != PRECIPITATION}


def feature_name(variable: str, index: str, window: int) -> str:
    """As in spi_3 for precipitation, and rain2_spi_3 for another source."""
    return f"{index}_{window}" if variable == PRECIPITATION else f"{variable}_{index}_{window}"
