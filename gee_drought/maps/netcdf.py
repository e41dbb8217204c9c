"""Maps as CF NetCDF, written and read block by block."""

import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas as pd
import xarray as xr
from pyproj import CRS
from pyproj.exceptions import CRSError

from gee_drought.core.classes import CLASS_NAMES, DRY_SEASON_MM
from gee_drought.core.errors import DroughtError
from gee_drought.core.files import atomic, check_format
from gee_drought.core.grid import Block, Grid, Tile, crs_name
from gee_drought.core.months import Months, parse_month
from gee_drought.core.progress import track
from gee_drought.core.quantity import (
    FLAG_FILLED,
    FLAG_UNFAMILIAR,
    MAP_BANDS,
    OUTLOOK_BANDS,
    WHOLE_NUMBER_BANDS,
    Quantity,
    at_lead,
)
from gee_drought.maps.backends import Backend, InMemory, in_chunks
from gee_drought.maps.description import GENERATED, NOT_VALIDATED, OUTLOOK, UNTESTED, Description

FORMAT = 3
NO_NUMBER = -1
CHUNK_SIDE = 128
ATTRIBUTES: dict[str, dict[str, Any]] = {
    "spei": {"long_name": "standardised precipitation-evapotranspiration index", "units": "1"},
    "lower": {"long_name": "lower end of the 80% interval", "units": "1"},
    "upper": {"long_name": "upper end of the 80% interval", "units": "1"},
    "drought_class": {
        "long_name": "drought class",
        "flag_values": np.arange(len(CLASS_NAMES), dtype=np.int8),
        "flag_meanings": " ".join(CLASS_NAMES),
    },
    "flags": {
        "long_name": "quality flags",
        "flag_masks": np.array([FLAG_FILLED, FLAG_UNFAMILIAR], np.int8),
        "flag_meanings": "input_filled outside_training_range",
    },
    "p_moderate": {"long_name": "probability of moderate drought or worse", "units": "1"},
    "p_severe": {"long_name": "probability of severe drought or worse", "units": "1"},
    "p_extreme": {"long_name": "probability of extreme drought", "units": "1"},
    "dry_season": {
        "long_name": f"whether the window's normal rain is under {DRY_SEASON_MM} mm a month",
        "flag_values": np.array([0, 1], np.int8),
        "flag_meanings": "other_season dry_season",
    },
    "rain_mm": {"long_name": "precipitation over the window", "units": "mm"},
    "normal_mm": {"long_name": "normal precipitation over the window", "units": "mm"},
    "percent_of_normal": {
        "long_name": "precipitation as a share of its normal, with up to 10 mm added to both",
        "units": "%",
    },
    "return_period": {"long_name": "years between seasons that are at least as dry", "units": "year"},
    "months_in_drought": {"long_name": "unbroken months in mild drought or worse, up to this one"},
    "start_is_known": {
        "long_name": "0 where those months run into a month without a value, so that there may have been more"
    },
    "rank": {
        "long_name": "rank of this month among the same month of the years so far, 1 being the driest; "
        "ties share the middle"
    },
    "years": {"long_name": "number of years that the rank is among"},
}
WHOLE_NUMBERS = dict.fromkeys(WHOLE_NUMBER_BANDS, "i1") | dict.fromkeys(
    ("months_in_drought", "start_is_known", "years"), "i2"
)
ASSUMPTION = (
    "The outlook assumes usual weather. It is no weather forecast: all its skill comes from the months of the window "
    "that have already passed."
)
WITH_OCEANS = (
    "The outlook is no weather forecast. It rests on the months of the window that have already passed, and on the "
    "ocean indices that the attribute oceans gives. For months that this does not list, it assumes usual weather."
)


def stored_key(path: Path) -> str | None:
    """What a file of ours was made from. None where it is absent or damaged, and so must be made again."""
    try:
        with netCDF4.Dataset(path) as file:
            about = vars(file)
            if not about.get("history", "").startswith(_time_text(path.stat().st_mtime_ns)):
                _unpack_all(file)
    except (OSError, RuntimeError, IndexError):
        return None
    check_format(about.get("format_version", FORMAT), FORMAT, path)
    return about.get("key")


def _unpack_all(file: Any) -> None:
    """Damage inside a chunk shows only when the chunk is unpacked."""
    for variable in file.variables.values():
        for step in range(len(variable) if variable.ndim > 2 else 0):
            variable[step]


def _time_text(nanoseconds: int) -> str:
    return f"{np.datetime64(nanoseconds, 'ns')}Z"


def variables(about: Description, bands: Sequence[str]) -> dict[str, list[int]]:
    """For each band of one lead, the positions in `bands` of all its leads."""
    if not isinstance(about.lead, tuple):
        return {band: [at] for at, band in enumerate(bands)}
    own = [band for band in OUTLOOK_BANDS if at_lead(band, about.lead[0]) in bands]
    return {band: [bands.index(at_lead(band, lead)) for lead in about.lead] for band in own}


def dimensions(about: Description) -> tuple[str, ...]:
    return ("time", "lead", "y", "x") if isinstance(about.lead, tuple) else ("time", "y", "x")


def variable_attributes(quantity: Quantity, band: str) -> dict[str, Any]:
    attributes = ATTRIBUTES[band]
    if band == "spei" and quantity.name != "spei":
        long_name = "standardised precipitation index" if quantity.name == "spi" else str(quantity)
        attributes = attributes | {"long_name": long_name}
    if band in ("spei", "lower", "upper") and not quantity.is_standardised:
        # It has the unit of the user's own target.
        attributes = {"long_name": attributes["long_name"]}
    return attributes | {"grid_mapping": "crs"}


def file_attributes(about: Description, months: Sequence[pd.Period]) -> dict[str, Any]:
    attributes = {
        "Conventions": "CF-1.10",
        "source": "gee-drought",
        "format_version": FORMAT,
        "title": about.heading,
        "model": f"{about.model} {about.model_id}".strip(),
        "class_cuts": json.dumps(about.thresholds),
        "quantity": about.quantity.name,
        "standardised": int(about.quantity.is_standardised),
    }
    if weights := about.weights_of(months):
        attributes["weights"] = json.dumps({str(month): weight for month, weight in weights.items()})
    if about.lead:
        oceans = {str(month): indices for month in months if (indices := about.oceans.get(month))}
        attributes |= {"comment": WITH_OCEANS, "oceans": json.dumps(oceans)} if oceans else {"comment": ASSUMPTION}
    return attributes | ({"scale": about.quantity.scale} if about.quantity.scale else {})


def crs_attributes(grid: Grid) -> dict[str, Any]:
    transform = f"{grid.west} {grid.resolution} 0 {grid.north} 0 {-grid.resolution}"
    return {**CRS(grid.crs).to_cf(), "GeoTransform": transform}


def write(path: Path, backend: Backend, months: Sequence[pd.Period], about: Description, key: str = "") -> None:
    """`key` says what the maps were made from."""
    # In whole microseconds, which Windows can keep too.
    now = time.time_ns() // 1000 * 1000
    attributes = file_attributes(about, months) | ({"key": key} if key else {})
    attributes["history"] = f"{_time_text(now)} written by gee-drought {version('gee-drought')}"
    with atomic(path) as scratch:
        _fill(scratch, backend, months, about, attributes)
        # While the file has the time that it states, nothing has changed it, and `stored_key` need not read it all.
        os.utime(scratch, ns=(now, now))


def _fill(
    path: Path, backend: Backend, months: Sequence[pd.Period], about: Description, attributes: dict[str, Any]
) -> None:
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts(attributes)
        _coordinates(file, backend.grid, months)
        if about.lead:
            _lead_coordinate(file, about.lead)
        written = [(_add_variable(file, about, band), at) for band, at in variables(about, backend.bands).items()]
        blocks = backend.blocks(months, backend.bands)
        for block in blocks if isinstance(backend, InMemory) else track(blocks, f"Mapping {about.quantity}"):
            start = months.index(block.months.first)
            for variable, positions in written:
                values = block.values[:, positions if variable.ndim == 4 else positions[0]]
                if variable.dtype.kind == "i":
                    values = np.nan_to_num(values, nan=NO_NUMBER).astype(variable.dtype)
                variable[start : start + len(block.months), ..., block.rows, block.columns] = values


def _add_variable(file: Any, about: Description, band: str) -> Any:
    kind, empty = (WHOLE_NUMBERS[band], NO_NUMBER) if band in WHOLE_NUMBERS else ("f4", np.nan)
    chunks = [min(len(file.dimensions[each]), CHUNK_SIDE) if each in ("y", "x") else 1 for each in dimensions(about)]
    layout = {"zlib": True, "complevel": 1, "chunksizes": chunks, "chunk_cache": 2**20}
    variable = file.createVariable(about.quantity.shown(band), kind, dimensions(about), fill_value=empty, **layout)
    variable.setncatts(variable_attributes(about.quantity, band))
    return variable


def _lead_coordinate(file: Any, lead: int | tuple[int, ...]) -> None:
    file["time"].long_name = "last observed month"
    along = [file.createDimension("lead", len(lead))] if isinstance(lead, tuple) else []
    file.createVariable("lead", "i4", along)[...] = lead
    file["lead"].long_name = "months after the last observed one"


def _coordinates(file: Any, grid: Grid, months: Sequence[pd.Period]) -> None:
    axes = {axis["axis"].lower(): axis for axis in CRS(grid.crs).cs_to_cf()}
    axes["time"] = {"standard_name": "time", "units": "days since 1970-01-01", "calendar": "proleptic_gregorian"}
    days = [month.asfreq("D", "start").ordinal for month in months]
    for name, values in (("time", np.array(days, np.int32)), ("y", grid.y), ("x", grid.x)):
        file.createDimension(name, len(values))
        variable = file.createVariable(name, values.dtype, (name,))
        variable.setncatts(axes.get(name, {}))
        variable[:] = values
    # Each step stands for its whole month.
    file["time"].bounds = "time_bounds"
    file.createDimension("bounds", 2)
    ends = [(month + 1).asfreq("D", "start").ordinal for month in months]
    file.createVariable("time_bounds", "i4", ("time", "bounds"))[:] = np.column_stack([days, ends])
    file.createVariable("crs", "i4").setncatts(crs_attributes(grid))


class NetcdfFile(Backend):
    """A file of ours, also after xarray has cut it and saved it again."""

    def __init__(self, path: Path) -> None:
        self.path, self._written = path, _stamp(path)
        with self._opened() as file:
            attributes = vars(file)
            check_format(attributes.get("format_version", FORMAT), FORMAT, path)
            lead = file["lead"][...].tolist() if "lead" in file.variables else 0
            self.about = about = _description(attributes, tuple(lead) if isinstance(lead, list) else lead)
            self.grid = _grid(file)
            dates: Any = netCDF4.num2date(file["time"][:], file["time"].units, file["time"].calendar)
            self.months = [parse_month(f"{date.year}-{date.month}") for date in dates]
            known = {about.quantity.shown(band): band for band in ATTRIBUTES}
            names = {known[name]: name for name in file.variables if name in known}
            if not names.keys() & {"spei", "rank", "rain_mm"}:
                raise ValueError(f"it has no variable {about.quantity.name}")
            is_in_order = all(file[name].dimensions == dimensions(about) for name in names.values())
            if not is_in_order or self.months != sorted(set(self.months)):
                raise ValueError("its dimensions or months are out of order")
        self._places: dict[str, tuple[str, tuple[int, ...]]] = {band: (name, ()) for band, name in names.items()}
        """For each band, its variable and its position along any dimension of leads."""
        if isinstance(about.lead, tuple):
            leads = list(enumerate(about.lead))
            self._places = {at_lead(band, lead): (name, (at,)) for at, lead in leads for band, name in names.items()}
        self.bands = list(self._places)
        if "lower" in names:
            self.bands, self.absent = MAP_BANDS, set(MAP_BANDS) - names.keys()

    def dataset(self) -> xr.Dataset:
        """Opened lazily."""
        self._require_unchanged()
        dataset = xr.open_dataset(self.path, decode_coords="all")
        # Maps from any back end have the same dimensions.
        dataset["time"].encoding.pop("bounds", None)
        lazy = dataset.drop_vars("time_bounds", errors="ignore")
        lazy.set_close(dataset.close)
        return lazy

    def own_blocks(self, months: Months, bands: Sequence[str], part: Tile) -> Iterator[Block]:
        whole = part.grid.whole()
        for chunk in in_chunks(list(months), part.grid, len(bands)):
            first = self.months.index(chunk[0])
            steps = slice(first, first + len(chunk))
            with self._opened() as file:
                places = map(self._places.__getitem__, bands)
                read = [file[name][steps, *lead, part.rows, part.columns].astype(np.float32) for name, lead in places]
            values = np.stack([np.ma.filled(each, np.nan) for each in read], axis=1)
            yield Block(Months(chunk[0], chunk[-1]), whole.rows, whole.columns, values)

    def _require_unchanged(self) -> None:
        if _stamp(self.path) != self._written:
            raise DroughtError(f"{self.path} has been written again since these maps were opened. Open it again.")

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        self._require_unchanged()
        try:
            with netCDF4.Dataset(self.path) as file:
                yield file
        except (OSError, RuntimeError, LookupError, AttributeError, ValueError, CRSError) as error:
            raise DroughtError(
                f"{self.path} is not a whole file of maps from gee-drought ({error}). Write it again, with the "
                "variables by time, y and x, and with `crs`."
            ) from None


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_ino) if path.exists() else None


def _description(attributes: dict[str, Any], lead: int | tuple[int, ...]) -> Description:
    title = attributes.get("title", "").removeprefix(OUTLOOK)
    # Files of a study's run have always had their scale in the title.
    in_title = re.match(r"SPEI-(\d+)", title)
    scale = int(attributes.get("scale") or (in_title[1] if in_title else 0)) or None
    quantity = Quantity(attributes.get("quantity", "spei"), scale, bool(attributes.get("standardised", 1)))
    model, _, model_id = attributes.get("model", "").partition(" ")
    thresholds, plain_title = json.loads(attributes.get("class_cuts", "null")), title.removesuffix(GENERATED)
    is_generated, is_validated = plain_title != title, not plain_title.endswith(NOT_VALIDATED)
    own_title = plain_title.removesuffix(NOT_VALIDATED)
    weights = {parse_month(month): weight for month, weight in json.loads(attributes.get("weights", "{}")).items()}
    about = Description(quantity, thresholds, model, model_id, is_generated, is_validated, lead=lead)
    is_tested = not own_title.endswith(UNTESTED)
    oceans = {parse_month(month): indices for month, indices in json.loads(attributes.get("oceans", "{}")).items()}
    about = replace(about, title=own_title.removesuffix(UNTESTED), is_tested=is_tested)
    return replace(about, weights=weights.copy, oceans=oceans)


def _grid(file: Any) -> Grid:
    x, y = np.asarray(file["x"][:]), np.asarray(file["y"][:])
    resolution = float(file["crs"].GeoTransform.split()[1])
    west, north = round(float(x[0]) - resolution / 2, 10), round(float(y[0]) + resolution / 2, 10)
    grid = Grid(crs_name(file["crs"].crs_wkt), resolution, west, north, len(x), len(y))
    if not all(np.allclose(ours, found, rtol=0, atol=resolution / 100) for ours, found in ((grid.x, x), (grid.y, y))):
        raise ValueError("its cells are no longer those of its GeoTransform")
    return grid
