"""A study's sources as the service holds them today: their bands, native grids, and first and last whole months."""

from dataclasses import dataclass
from typing import Any

import ee
import pandas as pd

from gee_drought.catalog import SOURCES, VARIABLES, Layer, Source
from gee_drought.cloud import assets
from gee_drought.cloud.service import Service
from gee_drought.config import OwnSource
from gee_drought.errors import DroughtError, suggest
from gee_drought.months import Months

STEP_DAYS = {"3-hour": 0.125, "day": 1, "pentad": 5, "8-day": 8, "16-day": 16}
# Beyond the lag of the slowest product in use (ERA5-Land, three months), twice over.
ENDED_AFTER_MONTHS = 6


@dataclass(frozen=True)
class Feed:
    variable: str
    label: str
    source: Source
    layer: Layer
    is_collection: bool
    crs: str
    transform: tuple[float, ...]
    metres: float
    months: Months | None
    """None for a static layer."""
    handover: int | None = None
    """The time, in milliseconds, of the last image before `source.continued_by` takes over."""

    @property
    def span(self) -> Months:
        assert self.months is not None
        return self.months

    @property
    def identity(self) -> list[object]:
        """What its values depend on."""
        return [self.source.asset, self.source.cadence, self.source.min_share, repr(self.layer)]

    def collection(self) -> ee.ImageCollection:
        images = ee.ImageCollection(self.source.asset)
        if self.handover is None:
            return images
        return images.merge(ee.ImageCollection(self.source.continued_by).filterDate(self.handover + 1, "2200-01-01"))

    def has_ended(self, today: pd.Period) -> bool:
        return today.ordinal - self.span.last.ordinal > ENDED_AFTER_MONTHS

    def shortfall(self, today: pd.Period) -> str:
        """What to tell a user who wants a month that this source lacks."""
        name = f"{self.variable} ({self.label})"
        if not self.has_ended(today):
            return f"{name} is late: it has no whole month since {self.span.last}."
        advice = self.source.ended or "name another under [sources], then run and publish again"
        return f"{name} has ended: it has no whole month since {self.span.last}; {advice}."


def inspect(service: Service, declared: dict[str, str | OwnSource]) -> dict[str, Feed]:
    """Ask about all the sources in one request."""
    records = {variable: _record(service, variable, given) for variable, given in declared.items()}
    questions = {variable: _question(source, listed) for variable, (_, source, listed) in records.items()}
    answers = service.value(ee.Dictionary(questions))
    layers = {name: _layer(name, label, source, answers[name]) for name, (label, source, _) in records.items()}
    feeds = {}
    for variable, (label, source, is_collection) in records.items():
        answer, layer = answers[variable], layers[variable]
        band = next(band for band in answer["image"]["bands"] if band["id"] == layer.band)
        crs, transform = band["crs"], tuple(band["crs_transform"])
        metres = answer["metres"][answer["names"].index(layer.band)]
        if source.tile_degrees:
            size = source.tile_degrees
            crs, transform, metres = "EPSG:4326", (size, 0, -size / 2, 0, -size, size / 2), 30.0
        months = None if source.cadence == "static" else _whole_months(variable, label, source, layer, answer)
        handover = answer["last"] if source.continued_by else None
        feeds[variable] = Feed(variable, label, source, layer, is_collection, crs, transform, metres, months, handover)
    return feeds


def _record(service: Service, variable: str, given: str | OwnSource) -> tuple[str, Source, bool]:
    if isinstance(given, str):
        source = SOURCES[given]
        return given, source, source.cadence != "static" or source.tile_degrees is not None
    asset = given.asset or service.asset_of_file(given.path, given.band)
    label = given.asset or given.path.name
    found = assets.describe(service, asset)
    if found is None or found["type"] not in ("IMAGE", "IMAGE_COLLECTION"):
        raise DroughtError(f"sources.{variable}: no image or collection {asset} is readable by this account.")
    is_collection, static = found["type"] == "IMAGE_COLLECTION", VARIABLES[variable].static
    if not is_collection and not static:
        raise DroughtError(f"sources.{variable}: {label} is one image; name a collection of dated images.")
    layer = Layer(given.band, given.scale, given.offset, given.kind or VARIABLES[variable].kind)
    cadence = "static" if static else given.cadence
    source = Source(asset, cadence, {variable.removesuffix("_aqua"): layer}, given.credit or label, given.min_share)
    return label, source, is_collection


def _question(source: Source, is_collection: bool) -> dict[str, Any]:
    def edge(asset: str, oldest: bool) -> Any:
        return ee.ImageCollection(asset).limit(1, "system:time_start", oldest).first().get("system:time_start")

    image = ee.ImageCollection(source.asset).first() if is_collection else ee.Image(source.asset)
    names = image.bandNames()
    question = {
        "image": image,
        "names": names,
        "metres": names.map(lambda name: image.select([name]).projection().nominalScale()),
    }
    if source.cadence != "static":
        question |= {"first": edge(source.asset, True), "last": edge(source.asset, False)}
    if source.cadence == "month":
        question["size"] = ee.ImageCollection(source.asset).size()
    if source.continued_by:
        question["continued"] = edge(source.continued_by, False)
    return question


def _layer(variable: str, label: str, source: Source, answer: dict[str, Any]) -> Layer:
    layer = source.layers[variable.removesuffix("_aqua")]
    for band in [layer.band, *([layer.quality.band] if layer.quality else [])]:
        if band not in answer["names"]:
            raise DroughtError(f"sources.{variable}: {label} has no band {band!r}. {suggest(band, answer['names'])}")
    return layer


def _whole_months(variable: str, label: str, source: Source, layer: Layer, answer: dict[str, Any]) -> Months:
    if answer["first"] is None:
        raise DroughtError(f"sources.{variable}: the images of {label} have no system:time_start. Date them.")
    newest = max(answer["last"], answer.get("continued", answer["last"]))
    first, last = (
        pd.Timestamp(ms, unit="ms") - pd.Timedelta(hours=layer.stamp_hours) for ms in (answer["first"], newest)
    )
    if source.cadence in ("month", "year"):
        months = Months(first.to_period("M"), last.to_period("M"))
        if answer.get("size", 0) > len(months):
            raise DroughtError(
                f"sources.{variable}: {label} has {answer['size']} images in {len(months)} months. "
                'State its cadence, such as cadence = "day".'
            )
        return months
    if source.cadence != "3-hour":
        first, last = first.normalize(), last.normalize()
    end = last + pd.Timedelta(days=STEP_DAYS[source.cadence])
    if source.cadence == "pentad" and last.day >= 26:
        end = (last.to_period("M") + 1).start_time
    return Months((first - pd.Timedelta(seconds=1)).to_period("M") + 1, end.to_period("M") - 1)
