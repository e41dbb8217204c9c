"""A model's `Predictors` as part of its stored form. A formula or a computed collection is code, and is only named."""

import filecmp
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from shapely.geometry import mapping, shape

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import relative_path
from gee_drought.core.grid import Grid
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.region import Region
from gee_drought.predictors.predictors import Predictors
from gee_drought.sources.catalog import OCEAN, OISST
from gee_drought.sources.resolved import plain_asset
from gee_drought.sources.source import Source


def ground_of(predictors: Predictors) -> dict[str, Any]:
    first, last = predictors.baseline.first, predictors.baseline.last
    return {"cells": predictors.region.identity, "baseline": [str(first) if first else None, str(last)]}


def require_same_ground(predictors: Predictors, grid: Grid, ground: dict[str, Any] | None, where: object) -> None:
    """The model keeps its own land and baseline, so other ones would be ignored in silence."""
    if predictors.region.grid != grid:
        raise DroughtError(f"{where} was fitted on another grid than that of these predictors. Use the same Region.")
    given = ground_of(predictors)
    if ground and given["cells"] != ground["cells"]:
        raise DroughtError(f"{where} was fitted on another outline than that of these predictors. Use the same Region.")
    if ground and given["baseline"] != ground["baseline"]:
        raise DroughtError(
            f"{where} was fitted with baseline={tuple(ground['baseline'])}. Give the predictors the same."
        )


def describe(predictors: Predictors, features: Sequence[str], folder: Path) -> dict[str, Any]:
    """Files are named from `folder`."""
    region = predictors.region
    sources = {name: _source(source, folder) for name, source in predictors.sources.items()}
    formulas = list(filter(predictors.vocabulary.is_own, features))
    own_code = [f"the source {name}" for name, source in sources.items() if source is None]
    own_code += [f"the feature {name}" for name in formulas]
    if predictors.lst_forest:
        own_code.append("the reconstruction of LST")
    return {
        "own_code": own_code,
        "outline": mapping(region.outline),
        "zones": {name: mapping(zone) for name, zone in region.zones.items()},
        "resolution": region.grid.resolution,
        "crs": region.grid.crs,
        "sources": sources,
        "ocean": _ocean(predictors.ocean, folder),
        "features": [] if own_code else list(features),
        "baseline": ground_of(predictors)["baseline"],
        "land_cover_year": predictors.land_cover_year,
        "trusted_months": predictors.trusted.entries,
    }


def have_same_sources(first: Predictors, second: Predictors) -> bool:
    """For the variables that both have. Collections that the user's code computes cannot be told apart."""

    def reading(source: Source) -> dict[str, Any]:
        return (_source(source, Path.cwd()) or {}) | dict.fromkeys(("file", "credit", "measures", "early"))

    def are_same(one: Source, other: Source) -> bool:
        if isinstance(one.images, Path) and isinstance(other.images, Path):
            paths = one.images, other.images
            is_same_data = filecmp.cmp(*paths) if all(map(Path.is_file, paths)) else one.images == other.images
            return reading(one) == reading(other) and is_same_data
        return reading(one) == reading(other)

    return all(are_same(first.sources[name], second.sources[name]) for name in first.sources.keys() & second.sources)


def _source(source: Source, folder: Path) -> dict[str, Any] | None:
    options = {each.name: getattr(source, each.name) for each in fields(Source)}
    images = options.pop("images")
    # A twin that is the user's code is left out. It is no part of the model.
    if (early := options.pop("early")) and (twin := _source(early, folder)):
        options["early"] = twin
    if isinstance(images, Path):
        return {"file": relative_path(images, folder), **options}
    # One image would be taken for a collection if it were named by its id.
    asset = images if isinstance(images, str) else None if source.is_one_image else plain_asset(images)
    return {"images": asset, **options} if asset else None


def _ocean(given: Any, folder: Path) -> str | None:
    """A DataFrame is left out, as it would lack the later months anyway."""
    return relative_path(given, folder) if isinstance(given, Path) else given if isinstance(given, str) else None


def _rebuilt_source(stored: dict[str, Any], folder: Path) -> Source:
    options = dict(stored)
    images = (folder / options.pop("file")).resolve() if "file" in options else options.pop("images")
    early = options.pop("early", None)
    return Source(images, **options, early=early and _rebuilt_source(early, folder))


def rebuilt(
    described: dict[str, Any] | None, connection: Connection, folder: Path, where: object, *, must_map: bool
) -> Predictors:
    """Without its formulas, they still serve to read the maps that a model has made."""
    if described is None:
        raise DroughtError(f"{where} is from an earlier release, and does not describe its Predictors. Give them.")
    if described["own_code"] and (must_map or None in described["sources"].values()):
        raise DroughtError(
            f"{where} needs {' and '.join(described['own_code'])}. That is your own code, which a stored model never "
            "holds. Make the Predictors again, and give them."
        )
    sources: dict[str, Any] = {name: _rebuilt_source(stored, folder) for name, stored in described["sources"].items()}
    if ocean := described.get("ocean"):
        sources[OCEAN] = ocean if ocean == OISST else folder / ocean
    # An edge of over 180 degrees, as a wide bbox has, would be taken for one across the 180th meridian.
    outline = shape(described["outline"]).segmentize(180)
    zones = {name: shape(zone).segmentize(180) for name, zone in described["zones"].items()} or None
    return Predictors(
        connection,
        Region(outline, described["resolution"], crs=described["crs"], zones=zones),
        sources,
        described["features"],
        described["baseline"],
        land_cover_year=described["land_cover_year"],
        trusted=described["trusted_months"],
    )
