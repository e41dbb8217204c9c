"""One series of monthly maps, with its history. A month is an asset or, for a model that maps locally, a GeoTIFF."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import ee
import pandas as pd

from gee_drought.core.files import copy_file
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import Quantity, Scale
from gee_drought.drought_model.history import NO_HISTORY
from gee_drought.drought_model.model import DroughtModel
from gee_drought.earthengine import assets
from gee_drought.earthengine.connection import Connection
from gee_drought.maps import keeping
from gee_drought.maps.issued import IssuedMap
from gee_drought.maps.maps import Maps
from gee_drought.maps.store import FOLDER
from gee_drought.maps.timeline import Timeline
from gee_drought.monitoring.publication import Publication

MONTH_NAME = re.compile(r"\d{4}-\d\d")
NO_HISTORY_NOTICE = "The series has no history, so its tables cannot look back before it. Publishing again adds it."


class StoredMaps:
    """What is stored now. Call `look_again` after adding to it."""

    def __init__(self, connection: Connection, collection: str, out: Path) -> None:
        self.connection, self.collection, self.out = connection, collection, out
        self.folder = out / "monthly" / collection.rpartition("/")[2]
        self.look_again()

    def look_again(self) -> None:
        members = assets.members(self.connection, self.collection)
        self._on_server = {name: record for name, record in members.items() if MONTH_NAME.fullmatch(name)}
        self._on_disk = set(filter(MONTH_NAME.fullmatch, (path.stem for path in self.folder.glob("*.tif"))))
        self._read: dict[pd.Period, IssuedMap] = {}

    @property
    def months(self) -> list[pd.Period]:
        return [pd.Period(name, "M") for name in sorted({*self._on_server, *self._on_disk})]

    def up_to(self, month: pd.Period) -> dict[pd.Period, IssuedMap]:
        return self.issued([each for each in self.months if each <= month])

    def asset(self, month: pd.Period) -> str:
        return f"{self.collection}/{month}"

    def file(self, month: pd.Period) -> Path:
        return self.folder / f"{month}.tif"

    def issued(self, months: list[pd.Period]) -> dict[pd.Period, IssuedMap]:
        """The maps of those of these months that have one."""
        stored = sorted(set(months) & set(self.months))
        unread = [month for month in stored if month not in self._read]
        self._read |= {month: self._describe(month) for month in unread}
        return {month: self._read[month] for month in stored}

    def keep(self, issued: IssuedMap) -> str:
        """Copy a map to where earlier issues are kept, and return that place. A second call adds nothing."""
        name = kept_name(issued)
        if isinstance(issued.place, Path):
            copy = self._earlier_file(name)
            copy_file(issued.place, copy)
            return str(copy)
        earlier = self._earlier_collection
        assets.create(self.connection, earlier, "IMAGE_COLLECTION")
        assets.ensure(
            self.connection, f"{earlier}/{name}", partial(ee.data.copyAsset, issued.place, f"{earlier}/{name}")
        )
        return f"{earlier}/{name}"

    def mark(self, issued: IssuedMap, because: str) -> None:
        """Make a final map provisional, or with no reason final again. It shows after `look_again`."""
        about = {"provisional": int(bool(because)), "marked": int(bool(because)), "provisional_because": because}
        issued.update(self.connection, about)

    def replaced_by(self, issued: IssuedMap) -> IssuedMap | None:
        """The map whose place this one took, if there was one and it is still kept."""
        return self.kept(issued.month, name) if (name := issued.about.get("replaces")) else None

    def kept(self, month: pd.Period, name: str) -> IssuedMap | None:
        if self._earlier_file(name).is_file():
            return IssuedMap.of_file(month, self._earlier_file(name))
        asset = f"{self._earlier_collection}/{name}"
        is_kept = assets.describe(self.connection, asset) is not None
        return IssuedMap.of_asset(month, self.connection, asset) if is_kept else None

    @property
    def _earlier_collection(self) -> str:
        root, _, series = self.collection.rpartition("/")
        return f"{root}/earlier-{series}"

    def _earlier_file(self, name: str) -> Path:
        return self.folder / "earlier" / f"{name}.tif"

    def _describe(self, month: pd.Period) -> IssuedMap:
        found = []
        if str(month) in self._on_server:
            found.append(IssuedMap.of_record(month, self.asset(month), self._on_server[str(month)]))
        if str(month) in self._on_disk:
            found.append(IssuedMap.of_file(month, self.file(month)))
        # A month is in both places where it was made again by a model of the other kind.
        return max(found, key=lambda each: each.about.get("issued", ""))


class Series(StoredMaps):
    """With the model that now continues it."""

    def __init__(self, publication: Publication, model: DroughtModel, out: Path) -> None:
        super().__init__(model.predictors.connection, publication.collection, out)
        self.publication, self.model, self.fit = publication, model, model.fitted
        self.notices: list[str] = []
        self._histories: dict[Scale, Maps | None] = {}

    @property
    def where(self) -> str:
        return self.collection if self.publication.on_server else str(self.folder)

    def quantity(self, scale: Scale) -> Quantity:
        """An earlier model may have had scales that today's lacks."""
        return replace(next(iter(self.fit.scales.values())).quantity, scale=scale)

    def maps(self, issued: Iterable[IssuedMap], scale: Scale, lead: int | tuple[int, ...] = 0) -> Maps:
        """Those that have this scale, described as the newest of them is."""
        fit, quantity, predictors = self.fit, self.quantity(scale), self.model.predictors
        chosen = sorted((each for each in issued if quantity in each.quantities), key=lambda each: each.month)
        about = chosen[-1].description(quantity)
        if about.thresholds is None and about.model_id == fit.id:
            about = replace(about, thresholds=self.publication.fit.scales[scale].calibration.thresholds)
        about = replace(
            about,
            lead=lead,
            land=fit.stored.land if "landcover" in predictors.sources else None,
            sites=self.model.reports.sites(fit),
            observed=self.model.reports.of(scale),
            trained_until=fit.trained_until,
            trained_apart={each.month: self._was_trained_on(each) for each in chosen},
        )
        return keeping.of_issued(self.connection, predictors.region, chosen, about)

    def rain(self, issued: Iterable[IssuedMap], scale: int) -> Maps:
        """Of those that have it."""
        quantity = Quantity.rain(scale)
        chosen = [each for each in issued if each.has(quantity)]
        about = replace(chosen[-1].description(quantity), thresholds=None, sites=self.model.reports.sites(self.fit))
        about = replace(about, land=self.fit.stored.land if "landcover" in self.model.predictors.sources else None)
        return keeping.of_issued(self.connection, self.model.predictors.region, chosen, about)

    @cached_property
    def inputs_key(self) -> str:
        """A fingerprint of today's model, stations, sources and zones."""
        with self.model.held() as snapshot:
            sources = snapshot.version, snapshot.trusted.entries
        return fingerprint(self.fit.id, self.model.reports.key(self.fit), sources, snapshot.region.zones_key)

    @cached_property
    def has_its_history(self) -> bool:
        """Whether all that was published is still there. Release 0.1.0 published none."""
        names = {piece.name for piece in self.publication.history.pieces if piece.is_asset}
        is_whole = not names or names <= set(assets.children(self.connection, f"{self.connection.asset_root}/{FOLDER}"))
        return is_whole and "history" in self.publication.about

    def history(self, scale: Scale) -> Maps | None:
        """That of today's model."""
        if not self._histories:
            history = self.publication.history
            if not self.has_its_history:
                self.notices.append(NO_HISTORY_NOTICE)
                history = NO_HISTORY
            folder, of_run = self.folder / "history", self.out / "maps" / "history"
            with self.model.held():
                self._histories = {each: history.maps(self.model, each, folder, of_run) for each in self.fit.scales}
            history.remove_other_files(folder)
        return self._histories.get(scale)

    def timeline(self, month: pd.Period, land_cover: str | None) -> Timeline:
        """At the scales of this month's map. An issued map stands in place of the history's."""
        issued, maps, outlooks = self.up_to(month), {}, {}
        for scale in sorted(filter(None, issued[month].scales)):
            maps[scale] = self.maps(issued.values(), scale).with_history(self.history(scale))
            if leads := issued[month].leads(self.quantity(scale)):
                outlooks[scale] = self.maps([issued[month]], scale, leads)
        windows = [each for each in sorted({1, *maps}) if issued[month].has(Quantity.rain(each))]
        return Timeline(maps, month, land_cover, outlooks, {each: self.rain(issued.values(), each) for each in windows})

    def history_table(self, timeline: Timeline) -> pd.DataFrame:
        """That of a `timeline`, and of the model's scales that its month has no map of."""
        issued, lacking = self.up_to(timeline.last).values(), {}
        for scale in set(filter(None, self.fit.scales)) - timeline.maps.keys():
            if any(scale in each.scales for each in issued):
                lacking[scale] = self.maps(issued, scale).with_history(self.history(scale))
            elif (history := self.history(scale)) and history.months[0] <= timeline.last:
                lacking[scale] = history
        more = [Timeline(lacking, timeline.last, timeline.land_cover).tables["history"]] if lacking else []
        return pd.concat([timeline.tables["history"], *more]).sort_values("scale", kind="stable")

    def _was_trained_on(self, made: IssuedMap) -> bool:
        """Whether the model that made a map had seen its month. Maps of earlier releases do not say."""
        until = made.about.get("trained_until", self.publication.evaluated_until if self.fit.is_validated else "")
        return str(made.month) <= str(until)


def kept_name(issued: IssuedMap) -> str:
    return f"{issued.month}-{fingerprint(issued.about)}"
