"""A study's one series of monthly maps. Each month is an asset or, for a model that maps locally, a GeoTIFF."""

import re
import shutil
from functools import partial
from pathlib import Path

import ee
import pandas as pd

from gee_drought.core.files import atomic
from gee_drought.core.naming import fingerprint
from gee_drought.earthengine import assets
from gee_drought.earthengine.connection import Connection
from gee_drought.maps import geotiff
from gee_drought.maps.issued import IssuedMap

MONTH_NAME = re.compile(r"\d{4}-\d\d")


class MapSeries:
    """What is stored now. Make a new one after adding to it."""

    def __init__(self, connection: Connection, collection: str, out: Path) -> None:
        self.connection, self.collection = connection, collection
        self.folder = out / "monthly" / collection.rpartition("/")[2]
        self._on_server = set(filter(MONTH_NAME.fullmatch, assets.children(connection, collection)))
        self._on_disk = set(filter(MONTH_NAME.fullmatch, (path.stem for path in self.folder.glob("*.tif"))))
        self._read: dict[pd.Period, IssuedMap] = {}

    @property
    def months(self) -> list[pd.Period]:
        return [pd.Period(name, "M") for name in sorted(self._on_server | self._on_disk)]

    def asset(self, month: pd.Period) -> str:
        return f"{self.collection}/{month}"

    def file(self, month: pd.Period) -> Path:
        return self.folder / f"{month}.tif"

    def issued(self, months: list[pd.Period]) -> dict[pd.Period, IssuedMap]:
        """The maps of those of these months that have one."""
        stored = sorted(set(months) & set(self.months))
        unread = [month for month in stored if month not in self._read]
        self._read.update(zip(unread, self.connection.each(self._describe, unread), strict=True))
        return {month: self._read[month] for month in stored}

    def keep(self, issued: IssuedMap) -> str:
        """Copy a map to where earlier issues are kept, and return that place. A second call adds nothing."""
        name = kept_name(issued)
        if isinstance(issued.place, Path):
            copy = self._earlier_file(name)
            with atomic(copy) as scratch:
                shutil.copyfile(issued.place, scratch)
            return str(copy)
        earlier = self._earlier_collection
        assets.create(self.connection, earlier, "IMAGE_COLLECTION")
        assets.ensure(
            self.connection, f"{earlier}/{name}", partial(ee.data.copyAsset, issued.place, f"{earlier}/{name}")
        )
        return f"{earlier}/{name}"

    def mark(self, issued: IssuedMap, because: str) -> None:
        """Make a final map provisional, or with no reason final again."""
        about = {"provisional": int(bool(because)), "marked": int(bool(because)), "provisional_because": because}
        if isinstance(issued.place, Path):
            geotiff.update_tags(issued.place, about)
        else:
            assets.set_properties(self.connection, issued.place, about, [])

    def replaced_by(self, issued: IssuedMap) -> IssuedMap | None:
        """The map whose place this one took, if there was one and it is still kept."""
        if not (name := issued.about.get("replaces")):
            return None
        if self._earlier_file(name).is_file():
            return IssuedMap.of_file(issued.month, self._earlier_file(name))
        asset = f"{self._earlier_collection}/{name}"
        is_kept = assets.describe(self.connection, asset) is not None
        return IssuedMap.of_asset(issued.month, self.connection, asset) if is_kept else None

    @property
    def _earlier_collection(self) -> str:
        root, _, series = self.collection.rpartition("/")
        return f"{root}/earlier-{series}"

    def _earlier_file(self, name: str) -> Path:
        return self.folder / "earlier" / f"{name}.tif"

    def _describe(self, month: pd.Period) -> IssuedMap:
        found = []
        if str(month) in self._on_server:
            found.append(IssuedMap.of_asset(month, self.connection, self.asset(month)))
        if str(month) in self._on_disk:
            found.append(IssuedMap.of_file(month, self.file(month)))
        # A month has both homes where it was made again by a model of the other kind.
        return max(found, key=lambda each: each.about.get("issued", ""))


def kept_name(issued: IssuedMap) -> str:
    return f"{issued.month}-{fingerprint(issued.about)}"
