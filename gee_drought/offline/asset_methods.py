"""The REST methods on assets: describe, list, create, copy, update and delete."""

from typing import Any

from gee_drought.offline import limits
from gee_drought.offline.library import Library
from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.store import Store

PUBLIC = "projects/earthengine-public/assets/"


def describe(name: str, library: Library) -> dict[str, Any]:
    asset = name.removeprefix(PUBLIC)
    record = library.record(asset)
    if record is None:
        raise Refusal(f"Asset '{name}' not found.", 404)
    described = {"type": record["type"], "name": name, "id": asset, "updateTime": record.get("updateTime")}
    # The service lifts system properties out into fields of their own.
    described["properties"] = {
        key: value for key, value in record.get("properties", {}).items() if not key.startswith("system:")
    }
    if "data" in record and library.store.data(record).is_file():
        # JSON carries a 64-bit number as text.
        described["sizeBytes"] = str(library.store.data(record).stat().st_size)
    if record["type"] == "IMAGE":
        policy = record.get("pyramiding", {})
        grid = library.grid_of(asset, record)
        described["bands"] = [
            {"id": band, "pyramidingPolicy": policy.get(band, "MEAN"), **grid} for band in record["bands"]
        ]
    return described


def listing(name: str, library: Library) -> dict[str, Any]:
    """Google documents whole records for the images of a collection. For a folder, only their names are certain."""
    kind, children = describe(name, library)["type"], library.store.children(name)
    if kind == "IMAGE_COLLECTION":
        return {"assets": [describe(each, library) for each in children]}
    return {
        "assets": [{"type": (library.record(each) or {}).get("type"), "name": each, "id": each} for each in children]
    }


def create(asset: str, request: dict[str, Any], library: Library) -> dict[str, Any]:
    properties = request.get("properties", {})
    check_properties(properties)
    _require_room(asset, library.store)
    library.store.put(asset, {"type": request["type"], "properties": properties})
    return describe(asset, library)


def create_root(root: str, library: Library) -> dict[str, Any]:
    if _exists(library.store, root):
        raise Refusal(f"Cannot overwrite asset '{root}'.")
    library.store.put(root, {"type": "FOLDER"})
    return describe(root, library)


def copy(source: str, asset: str, library: Library) -> dict[str, Any]:
    if describe(source, library)["type"] != "IMAGE":
        raise unsupported("copies of anything but an image")
    _require_room(asset, library.store)
    library.store.copy(library.store.get(source) or {}, asset)
    return describe(asset, library)


def update(name: str, request: dict[str, Any], library: Library) -> dict[str, Any]:
    """A property that the mask names and the request lacks is deleted. `properties` names them all."""
    old, given = describe(name, library)["properties"], request["asset"]["properties"]
    paths = request["updateMask"]["paths"]
    named = {*old, *given} if "properties" in paths else {path.removeprefix("properties.") for path in paths}
    changed = {key: value for key, value in given.items() if key in named}
    check_properties(changed)
    kept = {key: value for key, value in old.items() if key not in named}
    library.store.put(name, {**(library.store.get(name) or {}), "properties": kept | changed})
    return describe(name, library)


def delete(name: str, library: Library) -> dict[str, Any]:
    describe(name, library)
    if library.store.children(name):
        raise Refusal(f"Cannot delete asset '{name}'. Delete its children first.")
    library.store.delete(name)
    return {}


def check_properties(properties: dict[str, Any]) -> None:
    for name, value in properties.items():
        if isinstance(value, str) and len(value.encode()) > limits.PROPERTY_BYTES:
            # The service's own wording is not on record.
            raise Refusal(f"The value of property '{name}' is longer than {limits.PROPERTY_BYTES} bytes.")


def check_new_asset(store: Store, asset: str) -> None:
    parent, _, last_part = asset.rpartition("/")
    if len(last_part) > limits.ID_PART_CHARACTERS:
        raise Refusal(
            f'Name "{asset}" is invalid. Each segment must be at most {limits.ID_PART_CHARACTERS} characters.'
        )
    if not _exists(store, parent):
        raise Refusal(f"Asset '{parent}' does not exist or doesn't allow this operation.")


def _require_room(asset: str, store: Store) -> None:
    if store.get(asset):
        raise Refusal(f"Cannot overwrite asset '{asset}'.")
    check_new_asset(store, asset)


def _exists(store: Store, folder: str) -> bool:
    """A new project has no root folder. One that holds assets has it, whether or not it has a record."""
    return store.get(folder) is not None or (folder.endswith("/assets") and bool(store.children(folder)))
