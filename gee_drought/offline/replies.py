"""Replies as the service gives them: values in its JSON shapes, and an image's pixels as bytes."""

import io
import math
from itertools import pairwise
from typing import Any

import numpy as np

from gee_drought.offline import limits
from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.registry import type_name
from gee_drought.offline.space import AFFINE_FIELDS, DEFAULT, Cells, Projection, accepted_crs
from gee_drought.offline.values import INDEX, Band, Collection, Date, DateRange, Feature, Filter, Geometry, Image
from gee_drought.offline.workload import Workload


def reply(value: Any) -> Any:
    match value:
        case float() | np.number():
            return _number(float(value))
        case None | bool() | int() | str():
            return value
        case list() | tuple():
            return [reply(item) for item in value]
        case dict():
            return {key: reply(value[key]) for key in sorted(value)}
        case Date():
            return {"type": "Date", "value": value.milliseconds}
        case DateRange():
            return {"type": "DateRange", "dates": [value.start, value.end]}
        case Filter():
            return value.description
        case Projection():
            return {"type": "Projection", "crs": value.crs, "transform": reply(value.transform)}
        case Geometry():
            return _geometry(value)
        case Image():
            return _element({"type": "Image", "bands": [_band(band) for band in value.bands]}, value, "system:id")
        case Feature():
            return _element({"type": "Feature", "geometry": reply(value.geometry), "properties": {}}, value, INDEX)
        case Collection():
            return _collection(value)
    raise unsupported(f"replies of type {type_name(value)}")


def _number(value: float) -> float:
    if not math.isfinite(value):
        raise unsupported("NaN or infinity in a reply, whose form is unconfirmed")
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _geometry(geometry: Geometry) -> dict[str, Any]:
    shape = {"type": geometry.type, "coordinates": reply(geometry.coordinates)}
    if geometry.geodesic is False:
        shape["geodesic"] = False
    if geometry.projection.transform != DEFAULT.transform:
        raise unsupported("replies of a geometry in the cells of a grid")
    if geometry.projection != DEFAULT:
        shape["crs"] = {"type": "name", "properties": {"name": geometry.projection.crs}}
    return shape


def _element(shape: dict[str, Any], element: Any, id_property: str) -> dict[str, Any]:
    properties = dict(element.properties)
    if id_property in properties:
        shape["id"] = properties.pop(id_property)
    return {**shape, "properties": reply(properties)} if properties else shape


def _band(band: Band) -> dict[str, Any]:
    pixel_type = {"type": "PixelType", "precision": band.type.precision}
    if band.type.low is not None:
        pixel_type |= {"min": reply(band.type.low), "max": reply(band.type.high)}
    projection = band.projection
    return {
        "id": band.name,
        "data_type": pixel_type,
        "crs": projection.crs,
        "crs_transform": reply(projection.transform),
    }


def _collection(collection: Collection) -> dict[str, Any]:
    if len(collection.items) > limits.ELEMENTS:
        raise Refusal(f"Collection query aborted after accumulating over {limits.ELEMENTS} elements.")
    shape: dict[str, Any] = {"type": type_name(collection), "features": [reply(item) for item in collection.items]}
    if shape["type"] == "ImageCollection":
        shape["bands"] = []
    else:
        last = {key: value for item in collection.items for key, value in item.properties.items()}
        shape["columns"] = {key: type_name(value) for key, value in last.items()}
    return _element(shape, collection, "system:id")


# --- An image's pixels as the bytes of a reply.

MOST_CELLS_IN_ONE_PASS = 8192
TILE = 256
HALF_EQUATOR = 20_037_508.342789244


def npy(image: Image, request: dict[str, Any], workload: Workload) -> bytes:
    if request["fileFormat"] != "NPY" or "grid" not in request:
        raise unsupported("computePixels without a grid, or in any format but NPY")
    grid = request["grid"]
    width, height = grid["dimensions"]["width"], grid["dimensions"]["height"]
    if "[" in grid.get("crsCode", ""):
        raise unsupported("WKT in crsCode; send it as crsWkt")
    if max(width, height) > limits.GRID_SIDE:
        raise Refusal(f"Pixel grid dimensions ({width}x{height}) must be less than or equal to {limits.GRID_SIDE}.")
    if len(image.bands) > limits.BANDS:
        raise Refusal(f"Number of bands ({len(image.bands)}) must be less than or equal to {limits.BANDS}.")
    size = width * height * sum(band.type.dtype.itemsize + 1 for band in image.bands)
    if size > limits.REPLY_BYTES:
        raise Refusal(f"Total request size ({size} bytes) must be less than or equal to {limits.REPLY_BYTES} bytes.")
    transform = tuple(grid["affineTransform"].get(name, 0) for name in AFFINE_FIELDS)
    projection = Projection(accepted_crs(grid.get("crsCode") or grid["crsWkt"]), transform)
    workload.check_area(image, projection, range(width), range(height), limits.TILE_SIDE)
    table = np.zeros(height * width, [(band.name, band.type.dtype) for band in image.bands])
    # From one row the recipes learn when to let go of their results, so that the rest takes little memory.
    edges = (0, 1, height) if height > 1 and table.size > MOST_CELLS_IN_ONE_PASS else (0, height)
    for top, bottom in pairwise(edges):
        cells = Cells.block(projection, range(width), range(top, bottom))
        for band in image.bands:
            values, mask = band.pixels(cells)
            table[band.name][top * width : bottom * width] = np.where(mask > 0, values, 0)
    buffer = io.BytesIO()
    np.save(buffer, table.reshape(height, width))
    return buffer.getvalue()


def png_tile(image: Image, zoom: int, x: int, y: int) -> bytes:
    import PIL.Image

    size = 2 * HALF_EQUATOR / TILE / 2**zoom
    mercator = Projection("EPSG:3857", (size, 0, -HALF_EQUATOR, 0, -size, HALF_EQUATOR))
    cells = Cells.block(mercator, range(x * TILE, (x + 1) * TILE), range(y * TILE, (y + 1) * TILE))
    channels = [image.bands[at % len(image.bands)].pixels.full(cells) for at in range(3)]
    rgba = np.stack([*(np.nan_to_num(values) for values, _ in channels), channels[0][1] * 255], axis=-1)
    buffer = io.BytesIO()
    PIL.Image.fromarray(rgba.clip(0, 255).astype(np.uint8).reshape(TILE, TILE, 4)).save(buffer, "PNG")
    return buffer.getvalue()
