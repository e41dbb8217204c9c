"""Asking the service about the sources: their bands, units, native grids and images."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from itertools import groupby
from pathlib import Path
from typing import Any

import ee
import numpy as np

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.months import Months
from gee_drought.earthengine import assets
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.retries import ServiceError
from gee_drought.sources.catalog import (
    KELVIN_AT_FREEZING,
    MOST_DAILY_RAIN_MM,
    SECONDS_PER_DAY,
    SOURCES,
    UNITLESS_LIMITS,
    UNKNOWN_RANGE,
    Cadence,
    Kind,
    Layer,
    Product,
    Variable,
)
from gee_drought.sources.resolved import (
    STEPS_A_MONTH,
    SUB_DAILY,
    Inventory,
    OwnGraph,
    ResolvedSource,
    cadence_of,
    dated_images,
    plain_asset,
    usual_step_days,
)
from gee_drought.sources.source import CADENCES, Source

# So many equal steps between images are a cadence, and no gaps.
EVEN_STEPS = 4

# --- The unit that a source states, as NetCDF files spell it, turned into the variable's own.

NO_UNIT = {"1", "-", "z", "zscore", "none", "unitless", "dimensionless", "index"}


@dataclass(frozen=True)
class Conversion:
    """Value in our unit = value x scale + offset. For a rate, that is the amount a day."""

    scale: float = 1.0
    offset: float = 0.0
    kind: Kind | None = None


def _table(rows: dict[str, Conversion]) -> dict[str, Conversion]:
    return {spelling: conversion for spellings, conversion in rows.items() for spelling in spellings.split()}


_WATER = _table(
    {
        "mm millimeter millimeters millimetre millimetres kg/m2 l/m2": Conversion(1),
        "cm": Conversion(10),
        "m meter meters metre metres mofwaterequivalent": Conversion(1000),
        "in inch inches": Conversion(25.4),
    }
)
# How many of each step make a day. An amount for an image's whole period is a total.
_STEPS_A_DAY = {"s": SECONDS_PER_DAY, "sec": SECONDS_PER_DAY, "h": 24, "hr": 24, "hour": 24, "d": 1, "day": 1}
_WHOLE_PERIODS = {"month", "mon", "mo", "dekad", "pentad", "5day", "5days", "8day", "8days", "16day", "3hr", "3h"}
_OTHERS = {
    "K": _table(
        {
            "k kelvin degk degreek degreesk degreeskelvin": Conversion(),
            "c degc degreec degreesc celsius degreecelsius degreescelsius": Conversion(1, KELVIN_AT_FREEZING),
            "f degf degreef degreesf fahrenheit degreesfahrenheit": Conversion(1 / 1.8, KELVIN_AT_FREEZING - 32 / 1.8),
        }
    ),
    "m3/m3": _table({"m3/m3 cm3/cm3 fraction": Conversion(), "% percent vol%": Conversion(0.01)}),
    "m": _table(
        {"m meter meters metre metres masl": Conversion(), "ft feet": Conversion(0.3048), "km": Conversion(1000)}
    ),
}


def _plain(unit: str) -> str:
    """One spelling for 'kg m-2 s-1', 'kg m**-2 s**-1' and 'kg/m^2/s'."""
    text = re.sub(r"\*\*|[\^°_(){}]", "", unit.lower().replace("²", "2").replace("³", "3")).replace(" per ", "/")
    text = re.sub(r"[\s.*]([a-z]+)-(\d)", lambda term: f"/{term[1]}{term[2].replace('1', '')}", text)
    return re.sub(r"[\s.]", "", text)


def is_unitless(unit: str | None, variable: Variable) -> bool:
    """Whether a source stands in for a physical quantity with plain numbers, such as z-scores for temperature."""
    return unit is not None and _plain(unit) in NO_UNIT and variable.units in _OTHERS.keys() | {"mm"}


def conversion(unit: str, variable: Variable) -> Conversion | None:
    """None where the unit is not one of this variable's."""
    plain = _plain(unit)
    if variable.units == "mm" and plain not in NO_UNIT:
        return _water(plain)
    if variable.units in _OTHERS and plain not in NO_UNIT:
        return _OTHERS[variable.units].get(plain)
    return Conversion()


def _water(plain: str) -> Conversion | None:
    amount, _, step = plain.rpartition("/")
    if plain in _WATER:
        return _WATER[plain]
    if amount in _WATER and step in _WHOLE_PERIODS:
        return _WATER[amount]
    if amount in _WATER and step in _STEPS_A_DAY:
        return Conversion(_WATER[amount].scale * _STEPS_A_DAY[step], kind="rate")
    return None


# --- The questions to the service, and the resolved sources that its answers make.


@dataclass(frozen=True)
class _Declared:
    """What is known of a source before its images are listed."""

    name: str
    source: Source
    label: str
    measured: Variable
    product: Product
    layer: Layer
    is_collection: bool
    limits: tuple[float, float]
    extent: str = ""
    graph: OwnGraph | None = None
    periods: Mapping[str, str] = field(default_factory=dict)
    """Each period, such as a dekad, that the names of its files or bands state, with a name that does."""

    def fault(self, problem: str) -> DroughtError:
        return DroughtError(f"sources.{self.name}: {problem}")


def inspect(connection: Connection, sources: Mapping[str, Source]) -> dict[str, ResolvedSource]:
    """Ask about all the sources in one request."""
    return _asked(connection, {name: _declared(connection, name, source) for name, source in sources.items()})


def _asked(connection: Connection, declared: Mapping[str, _Declared]) -> dict[str, ResolvedSource]:
    try:
        answers = connection.value(ee.Dictionary({name: _question(each) for name, each in declared.items()}))
    except ServiceError as error:
        if error.status != HTTPStatus.BAD_REQUEST:
            raise
        # The service does not say which collection is empty. Asking beforehand would cost every run those requests.
        for each in declared.values():
            if each.is_collection and not (each.graph or each.source.is_catalog):
                _require_images(connection, each.name, each.label, each.product.asset)
        raise
    return {name: _resolved(each, answers[name]) for name, each in declared.items()}


def has_twin(name: str, source: Source) -> bool:
    in_catalog = SOURCES[source.images].early if source.is_catalog else None
    return source.early is not None or bool(in_catalog and source.measured(name) in in_catalog.layers)


def inspect_twins(connection: Connection, sources: Mapping[str, Source]) -> dict[str, ResolvedSource]:
    """Apart from the sources, because a twin that has gone must not stop those."""
    declared = {name: _declared_twin(connection, name, source) for name, source in sources.items()}
    return {name: replace(twin, variable=f"early {name}") for name, twin in _asked(connection, declared).items()}


def inspect_twin(connection: Connection, name: str, source: Source) -> ResolvedSource:
    return inspect_twins(connection, {name: source})[name]


def _declared_twin(connection: Connection, name: str, source: Source) -> _Declared:
    if isinstance(source.early, Source):
        return _declared(connection, name, replace(source.early, measures=source.measured(name)))
    product = SOURCES[source.images].early
    assert product
    layer = product.layers[str(source.measured(name))]
    return replace(_declared(connection, name, source), label=product.asset, product=product, layer=layer)


def _declared(connection: Connection, name: str, source: Source) -> _Declared:
    measured = source.variable(name)
    if source.is_catalog:
        product = SOURCES[source.images]
        layer = product.layers[str(source.measured(name)).removesuffix("_aqua")]
        is_collection = product.cadence != "static" or product.tile_degrees is not None
        return _Declared(name, source, source.label, measured, product, layer, is_collection, measured.limits)

    label, unit, extent, graph = source.label, source.unit, "", None
    if isinstance(source.images, Path):
        file = connection.asset_of_file(source.images, str(source.band), source.first_month)
        source = replace(source, band=file.band)
        is_converted = source.scale is not None or source.offset is not None
        asset, extent = file.asset, file.extent
        unit = unit or (None if is_converted else file.unit)
    else:
        asset = source.images if isinstance(source.images, str) else plain_asset(source.images) or ""
        label = asset or label
    described = _described(connection, name, asset) if asset else {}
    is_collection = described["type"] == "IMAGE_COLLECTION" if asset else not source.is_one_image
    if extent:
        source = _as_the_file_means(name, source, unit, described.get("properties", {}))
    if not asset:
        if is_collection:
            _require_images(connection, name, label, source.images)
        graph = OwnGraph.of(connection, source.images)
    if not is_collection and not measured.static:
        advice = "" if source.measured(name) else ' For a layer that does not change, set cadence = "static".'
        if extent:
            advice += ' If its bands are months, state the first, as in first_month = "2001-01".'
            advice += " If it is one file of many, name their folder."
        raise DroughtError(f"sources.{name}: {label} is one image; name a collection of dated images.{advice}")

    if source.cadence == "static" and not measured.static:
        raise DroughtError(f"sources.{name}: {source.measured(name)} changes by month, so it cannot be static.")

    cadence: Any = "static" if measured.static else source.cadence or "month"
    product = Product(asset, cadence, {}, source.credit or label, source.min_share)
    lacks_unit = is_unitless(unit, measured) and source.measured(name) and not measured.is_rain
    limits = UNITLESS_LIMITS if lacks_unit else measured.limits
    layer = _own_layer(name, label, source, unit)
    periods = described.get("properties", {}).get("periods", {}) if extent else {}
    return _Declared(name, source, label, measured, product, layer, is_collection, limits, extent, graph, periods)


def _as_the_file_means(name: str, source: Source, unit: str | None, found: Mapping[str, Any]) -> Source:
    """With what the offline engine has `found` in its files, such as ERA5's. A stated unit, scale or offset wins."""
    if "units_differ" in found and not source.unit and source.scale is None and source.offset is None:
        raise DroughtError(
            f"sources.{name}: the files of {source.label} have different units: {found['units_differ']}. "
            "Convert them to one. If they mean the same, state it with unit."
        )
    if "cadence" in found:
        if _own_layer(name, source.label, source, unit).kind == "rate":
            raise DroughtError(
                f"sources.{name}: {source.label} holds running totals since midnight, which are no rate. "
                'Remove kind, and give a unit without a time, such as unit = "m".'
            )
        source = replace(source, cadence=found["cadence"])
    if source.scale is not None or source.offset is not None or not source.measured(name):
        return source
    if "doubt" in found and not source.unit and not source.kind:
        raise DroughtError(f"sources.{name}: {source.label} {found['doubt']}")
    return replace(source, scale=found.get("sign"))


def _described(connection: Connection, name: str, asset: str) -> dict[str, Any]:
    found = assets.describe(connection, asset)
    if found is None or found["type"] not in ("IMAGE", "IMAGE_COLLECTION"):
        raise DroughtError(f"sources.{name}: no image or collection {asset} is readable by this account.")
    return found


def _require_images(connection: Connection, name: str, label: str, collection: Any) -> None:
    if not connection.value(ee.ImageCollection(collection).limit(1).size()):
        raise DroughtError(f"sources.{name}: {label} has no images. Check its name and any filters.")


def _own_layer(name: str, label: str, source: Source, unit: str | None) -> Layer:
    """The user's scale and offset lead to `unit`, and that is converted to the variable's."""
    known = source.variable(name)
    to_ours = conversion(unit, known) if unit and source.measured(name) else Conversion()
    if to_ours is None:
        raise DroughtError(
            f"sources.{name}: {label} is in {unit!r}, which cannot be converted to {known.units}. Give its real "
            f'unit as unit = "{known.units}", or set scale and offset (and kind = "rate" for an amount a day).'
        )
    scale = (source.scale or 1.0) * to_ours.scale
    offset = (source.offset or 0.0) * to_ours.scale + to_ours.offset
    kind = source.kind or to_ours.kind or known.kind
    if offset and kind == "total":
        raise DroughtError(f'sources.{name}: a total cannot have an offset; use kind = "rate" with the amount a day')
    return Layer(source.band or "", scale, offset, kind)


def _question(declared: _Declared) -> dict[str, Any]:
    product = declared.product
    load = ee.ImageCollection if declared.is_collection else ee.Image
    images = declared.graph.images if declared.graph else load(product.asset)
    image = images.first() if declared.is_collection else images
    names = image.bandNames()
    question = {
        "image": image,
        "names": names,
        "metres": names.map(lambda name: image.select([name]).projection().nominalScale()),
    }
    if product.cadence != "static":
        successor = [ee.ImageCollection(product.continued_by)] if product.continued_by else []
        question["dated"] = [dated_images(collection) for collection in (images, *successor)]
    elif declared.is_collection:
        question["versions"] = images.aggregate_array("system:version")
    else:
        question["versions"] = [image.get("system:version")]
    return question


def _resolved(declared: _Declared, answer: dict[str, Any]) -> ResolvedSource:
    product, band = declared.product, _band(declared, answer["names"])
    native = next(each for each in answer["image"]["bands"] if each["id"] == band)
    crs, transform = native["crs"], tuple(native["crs_transform"])
    metres = answer["metres"][answer["names"].index(band)]
    if product.tile_degrees:
        size = product.tile_degrees
        crs, transform, metres = "EPSG:4326", (size, 0, -size / 2, 0, -size, size / 2), 30.0
    if product.cadence != "static":
        times = answer["dated"][0]["times"]
        if not times:
            raise declared.fault(f"the images of {declared.label} have no system:time_start. Date them.")
        if not declared.source.is_catalog and declared.source.cadence is None:
            product = replace(product, cadence=_cadence_of(declared, times))
        _check_periods(declared, product.cadence)
    source = ResolvedSource(
        variable=declared.name,
        label=declared.label,
        measured=declared.measured,
        product=product,
        layer=replace(declared.layer, band=band, valid=_valid_range(declared, product.cadence)),
        is_collection=declared.is_collection,
        crs=crs,
        transform=transform,
        metres=metres,
        months=None,
        images=answer.get("versions", []),
        extent=declared.extent,
        graph=declared.graph,
        is_unitless=declared.limits == UNITLESS_LIMITS,
    )
    return source if product.cadence == "static" else _with_inventory(source, answer["dated"])


def _band(declared: _Declared, names: list[str]) -> str:
    layer = declared.layer
    if not layer.band and len(names) != 1:
        raise declared.fault(
            f"{declared.label} has the bands {', '.join(names)}. Name one, as in Source(images, band)."
        )
    band = layer.band or names[0]
    for name in [band, *([layer.quality.band] if layer.quality else [])]:
        if name not in names:
            raise declared.fault(f"{declared.label} has no band {name!r}. {suggest(name, names)}")
    return band


def _cadence_of(declared: _Declared, times: list[int]) -> Cadence:
    cadence, months = cadence_of(times), np.array(times, "datetime64[ms]").astype("datetime64[M]")
    if cadence is None and len(np.unique(months)) == len(months):
        # A record may be kept only for some months of the year. But a season's or a year's image is dated alike.
        steps = np.diff(np.sort(months)).astype(int).tolist()
        skips_evenly = any(step > 1 and len(list(run)) >= EVEN_STEPS for step, run in groupby(steps))
        has_neighbours = 1 in steps and not skips_evenly
        is_yearly = not (months.astype(int) % 12).any()
        if has_neighbours or declared.periods or (declared.layer.kind == "mean" and not is_yearly):
            return "month"
        raise declared.fault(
            f"{declared.label} has an image every {usual_step_days(times):.3g} days, so each may cover a day, a month, "
            'a season or a year. If each covers one month, state cadence = "month". If not, give monthly images.'
        )
    if cadence is None:
        raise declared.fault(
            f"{declared.label} has an image every {usual_step_days(times):.3g} days. Make it monthly yourself, "
            f"or state its cadence: one of {', '.join(CADENCES)}."
        )
    return cadence


def _check_periods(declared: _Declared, cadence: Cadence) -> None:
    """The rain of ten days must not pass for a month's. Their mean may, if the user says so."""
    is_mean = declared.layer.kind == "mean"
    others = [name for period, name in declared.periods.items() if period != cadence]
    if others and cadence in STEPS_A_MONTH and not (is_mean and declared.source.cadence):
        raise declared.fault(
            f"{declared.label} is read by the {cadence}, but the name {others[0]} says that it covers another period. "
            "Leave it out, or give all the parts of every month and no cadence."
            + (f' To let it stand for its {cadence}, state cadence = "{cadence}".' if is_mean else "")
        )


def _valid_range(declared: _Declared, cadence: Cadence) -> tuple[float, float] | None:
    """The variable's physical range as raw values, unless the product has a range of its own."""
    layer, (low, high) = declared.layer, declared.limits
    if layer.valid:
        return layer.valid
    if not declared.measured.is_ours:
        return declared.source.valid or UNKNOWN_RANGE
    if math.isinf(high):
        return None
    if declared.measured.is_rain and (layer.kind == "rate" or cadence in ("day", *SUB_DAILY)):
        high = MOST_DAILY_RAIN_MM * (24 if cadence == "hour" and layer.kind == "rate" else 1)
    raw_low, raw_high = sorted((limit - layer.offset) / layer.scale for limit in (low, high))
    return raw_low, raw_high


def _with_inventory(source: ResolvedSource, collections: list[dict[str, list[int]]]) -> ResolvedSource:
    own, *continued = collections
    if source.graph and len(own["versions"]) != len(own["times"]):
        # Computing an image drops its version.
        own["versions"] = [0] * len(own["times"])
    images = list(zip(own["times"], own["versions"], strict=True))
    handover = max(own["times"])
    for later in continued:
        images += [image for image in zip(later["times"], later["versions"], strict=True) if image[0] > handover]
    times, versions = zip(*images, strict=True)
    inventory = Inventory.of(source.product.cadence, times, versions, source.layer.stamp_hours)
    source = replace(source, images=inventory, months=inventory.whole_months, handover=handover if continued else None)
    if source.is_monthly:
        _check_cadence(source)
    if source.graph and (beneath := source.graph.unfinished(source.span.last)):
        lack = f"{beneath} has only part of {source.span.last}"
        source = replace(source, months=Months(source.span.first, source.span.last - 1), waiting_for=lack)
    return source


def _check_cadence(source: ResolvedSource) -> None:
    """Too few images would leave every month blank, and too many would be summed into too much rain."""
    shares, starts, cadence = source.inventory.shares, source.inventory.starts, source.product.cadence
    counted = f"{len(starts):,} images in {starts.to_period('M').nunique():,} months"
    needed = source.product.min_share if source.layer.kind == "mean" else 1
    seeming = cadence_of(starts.as_unit("ms").asi8.tolist())
    remedy = f'Its dates suggest cadence = "{seeming}".' if seeming not in (None, cadence) else ""
    if len(shares) > 1 and shares.max() < needed:
        raise DroughtError(
            f"sources.{source.variable}: {source.label} has {counted}, too few for cadence = {cadence!r}, so 0 cells "
            f"would have a value. {remedy or 'State its real cadence, or add the images that it lacks.'}"
        )
    crowded = shares.index[shares > 1]
    if len(crowded) and (cadence == "month" or source.layer.kind == "total"):
        raise DroughtError(
            f"sources.{source.variable}: {source.label} has {counted}, and {crowded[0]} has too many for cadence = "
            f"{cadence!r}. {remedy or 'State its real cadence, or remove the images that are there twice.'}"
        )
