"""Looking up, making and deleting assets."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

import ee

from gee_drought.earthengine import client
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.retries import ServiceError

CREATE = "earthengine.assets.create"
PROPERTY_BYTES = 1024
MOST_BYTES_PER_CHARACTER = 4
CONTINUATION = re.compile(r"(.+)__(\d+)")


def describe(connection: Connection, asset: str) -> dict[str, Any] | None:
    """The asset's record, or None where there is none."""
    try:
        return connection.call(lambda: ee.data.getAsset(asset))
    except ServiceError as error:
        if error.status == 404:
            return None
        raise


def properties(connection: Connection, asset: str) -> dict[str, Any]:
    """Asked for one asset at a time, because the listing of a folder leaves properties out."""
    return rejoined((describe(connection, asset) or {}).get("properties", {}))


def storable(about: Mapping[str, Any]) -> dict[str, Any]:
    """Properties within the service's limit. A longer text goes on in `name__2`, `name__3` and so on."""
    stored = dict(about)
    for name, text in about.items():
        if isinstance(text, str) and len(text.encode()) > PROPERTY_BYTES:
            length = PROPERTY_BYTES if text.isascii() else PROPERTY_BYTES // MOST_BYTES_PER_CHARACTER
            stored[name], *rest = (text[start : start + length] for start in range(0, len(text), length))
            stored |= {f"{name}__{number}": piece for number, piece in enumerate(rest, 2)}
    return stored


def rejoined(stored: Mapping[str, Any]) -> dict[str, Any]:
    """What `storable` was given."""
    about = dict(stored)
    for name in stored:
        number = 2
        while isinstance(about.get(name), str) and f"{name}__{number}" in about:
            about[name] += str(about.pop(f"{name}__{number}"))
            number += 1
    return about


def set_properties(connection: Connection, asset: str, about: Mapping[str, Any], removed: Collection[str]) -> None:
    """In one step. Properties that are not named, such as a description that the user wrote, stay."""
    stored, ours = storable(about), {*about, *removed}
    earlier = (describe(connection, asset) or {}).get("properties", {})
    pieces = [name for name in earlier if (piece := CONTINUATION.fullmatch(name)) and piece[1] in ours]
    mask = [f"properties.{name}" for name in sorted({*stored, *removed, *pieces})]
    connection.call(lambda: ee.data.updateAsset(asset, {"properties": stored}, mask))


def children(connection: Connection, parent: str) -> list[str]:
    """The last part of each name in a folder or collection."""
    return sorted(members(connection, parent))


def members(connection: Connection, parent: str) -> dict[str, dict[str, Any]]:
    """By the last part of its name, each asset's record. Those of a collection are whole, as from `describe`."""

    def request() -> dict[str, Any]:
        return ee.data.listAssets({"parent": parent})

    try:
        listed = connection.call(request)
    except ServiceError:
        if describe(connection, parent) is None:
            return {}
        # Another job may have made it just now.
        listed = connection.call(request)
    return {asset["name"].rpartition("/")[2]: asset for asset in listed["assets"]}


def create(connection: Connection, asset: str, kind: str = "FOLDER", about: dict[str, Any] | None = None) -> None:
    """Make a folder or a collection, and the folders above it, unless it is there."""
    if is_root(asset):
        # A new project has no root folder, and the service does not say whether one has. Mostly it is there already.
        # Any other cause of a refusal shows when the first asset is made in it.
        with suppress(ServiceError):
            # Older clients need the slash.
            connection.call(lambda: ee.data.createAssetHome(f"{asset}/"))
    elif describe(connection, asset) is None:
        create(connection, asset.rpartition("/")[0])
        ensure(connection, asset, lambda: ee.data.createAsset({"type": kind}, asset, storable(about or {})))


def is_root(asset: str) -> bool:
    return asset.count("/") == 2


def delete(connection: Connection, asset: str) -> None:
    try:
        connection.call(lambda: ee.data.deleteAsset(asset))
    except ServiceError:
        # An earlier attempt may have passed with its reply lost.
        if describe(connection, asset) is not None:
            raise


def ensure(connection: Connection, asset: str, make: Callable[[], Any]) -> None:
    """Make a request that creates an asset, and accept a refusal if the asset is there."""
    try:
        connection.call(make)
    except ServiceError:
        # An earlier attempt may have passed with its reply lost.
        if describe(connection, asset) is None:
            raise


def may_write(connection: Connection) -> bool | None:
    """Whether the account may create assets. None until a folder of ours exists, as only an asset can be asked."""
    folder = connection.asset_root
    while describe(connection, folder) is None:
        folder = folder.rpartition("/")[0]
        if is_root(folder):
            return None
    return CREATE in connection.call(lambda: client.granted(folder, [CREATE]))
