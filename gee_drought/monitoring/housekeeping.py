"""A study's assets: how large each is, what uses it, and removing those that nothing does."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from gee_drought.core.errors import DroughtError
from gee_drought.earthengine import assets, tasks
from gee_drought.earthengine.connection import Connection
from gee_drought.maps.store import FOLDER as RUN_MAPS
from gee_drought.monitoring.preflight.rehearsal import TRIAL_PREFIX
from gee_drought.monitoring.publication import SERIES_PREFIX, Publication
from gee_drought.sources.exposure import FOLDER as EXPOSURE
from gee_drought.sources.stored_months import BLOCK_NAME, FOLDER_PREFIX

ID = "[0-9a-f]{12}"
OUR_FOLDER = re.compile(f"{RUN_MAPS}|{EXPOSURE}|model-{ID}|{FOLDER_PREFIX}{ID}")
MODEL_TABLE = re.compile(rf"model-{ID}/(\w+_\d+|manifest|(manifest|predictors)-{ID})_\d+")
BLOCK = re.compile(f"{FOLDER_PREFIX}{ID}/{BLOCK_NAME.pattern}")
TRIAL = re.compile(f"{TRIAL_PREFIX}{ID}(_0)?")
# Only what has one of the names below is ever removed. These can be made again from the sources and the stations.
REPLACEABLE = re.compile(
    rf"{TRIAL.pattern}|{RUN_MAPS}/\w+-\d{{4}}-\d\d-{ID}|{EXPOSURE}/(layers|people)-{ID}|{BLOCK.pattern}"
    rf"|{MODEL_TABLE.pattern}|part-\d{{4}}-\d\d-{ID}"
)
# A trained model reads these, and once a source has been revised nothing can make them again.
OF_A_MODEL = re.compile(rf"(land|terrain|baseline-\w+|edges-\w+)-{ID}|lst-forest-{ID}_\d+")
PUBLISHING_TIME = timedelta(days=1)
UNUSED, ELSEWHERE = "nothing", "perhaps a saved model or another study"
OF_ANOTHER_RUN = "perhaps a run in another folder"
# What a run stores. Only its folder says which of these it uses.
RUN_HISTORY = re.compile(f"{RUN_MAPS}/history-.+")
RUN_MAP = re.compile(f"{RUN_MAPS}/(?!history-|part-).+")


class AssetUse(NamedTuple):
    """An asset. A collection, or a folder that is not ours, counts as one with all that is in it."""

    asset: str
    bytes: int
    used_by: str


def listing(
    connection: Connection,
    publications: Collection[Publication],
    uses: Mapping[str, str],
    unrecorded: Collection[re.Pattern[str]],
) -> list[AssetUse]:
    """`publications` are all that lie under the root. `uses` says what else uses an asset, or a whole folder.

    `unrecorded` are the kinds of a run's assets about which `uses` can say nothing.
    """
    root, names = connection.asset_root, _names(connection)
    described = connection.each(lambda name: assets.describe(connection, f"{root}/{name}"), names)
    records = {name: record for name, record in zip(names, described, strict=True) if record}
    needed = {
        asset: f"the publication {each.collection.rpartition('/')[2]}" for each in publications for asset in each.assets
    }
    needed = {**uses, **needed}
    own_folders = {asset.rpartition("/")[0] for asset in uses}
    last_published = max((datetime.fromisoformat(each.about["published"]) for each in publications), default=None)

    def use_of(name: str) -> str:
        asset = f"{root}/{name}"
        if name.removeprefix("earlier-").startswith(SERIES_PREFIX):
            return "the monthly series"
        if use := needed.get(asset) or needed.get(asset.rpartition("/")[0]):
            return use
        is_ours = REPLACEABLE.fullmatch(name) or OF_A_MODEL.fullmatch(name)
        if not is_ours or (records[name]["type"] not in ("IMAGE", "TABLE") and not TRIAL.fullmatch(name)):
            return "unknown, so it is kept"
        if any(kind.fullmatch(name) for kind in unrecorded):
            return OF_ANOTHER_RUN
        is_of_another_grid = BLOCK.fullmatch(name) and asset.rpartition("/")[0] not in own_folders
        if is_of_another_grid or OF_A_MODEL.fullmatch(name):
            return ELSEWHERE
        if MODEL_TABLE.fullmatch(name) and _may_be_under_way(records[name], last_published):
            return "a `publish` that has not finished"
        return UNUSED

    return [AssetUse(f"{root}/{name}", _size(connection, record), use_of(name)) for name, record in records.items()]


def remove(connection: Connection, unused: Collection[str]) -> None:
    """These assets, and those of our folders that they leave empty."""
    if any(not task.get("done") for task in tasks.study_tasks(connection, of_all_studies=True)):
        raise DroughtError(
            "The project has unfinished tasks, which may read any of these assets, so nothing was removed. "
            "Run `gee-drought tasks --wait` for each study that is at work, and try again."
        )
    # An interrupted `check --write` leaves a collection, which must be emptied first.
    for trial in (asset for asset in unused if TRIAL.fullmatch(asset.rpartition("/")[2])):
        if (assets.describe(connection, trial) or {}).get("type") == "IMAGE_COLLECTION":
            for name in assets.children(connection, trial):
                assets.delete(connection, f"{trial}/{name}")
    list(connection.each(partial(assets.delete, connection), unused))
    for folder in {asset.rpartition("/")[0] for asset in unused} - {connection.asset_root}:
        if not assets.children(connection, folder):
            assets.delete(connection, folder)


def _names(connection: Connection) -> list[str]:
    """From the root. What is in our own folders is named one by one."""
    root, names = connection.asset_root, []
    for name in assets.children(connection, root):
        if OUR_FOLDER.fullmatch(name):
            names += [f"{name}/{child}" for child in assets.children(connection, f"{root}/{name}")]
        else:
            names.append(name)
    return names


def _size(connection: Connection, record: dict[str, Any]) -> int:
    if record["type"] not in ("FOLDER", "IMAGE_COLLECTION"):
        return int(record.get("sizeBytes", 0))
    members = assets.members(connection, record["name"])
    if record["type"] == "IMAGE_COLLECTION":
        return sum(_size(connection, member) for member in members.values())
    # A folder lists its assets without their sizes.
    described = connection.each(partial(assets.describe, connection), [f"{record['name']}/{name}" for name in members])
    return sum(_size(connection, member) for member in described if member)


def _may_be_under_way(table: dict[str, Any], last_published: datetime | None) -> bool:
    """A publication names its tables only when all of them are there."""
    stored = datetime.fromisoformat(table["updateTime"])
    return (last_published is None or stored > last_published) and datetime.now(UTC) - stored < PUBLISHING_TIME
