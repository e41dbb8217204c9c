"""What `check --write` tries: tiny assets of each kind that a study stores, which are read back and removed."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import ee
import numpy as np

from gee_drought.core.errors import DroughtError
from gee_drought.earthengine import assets, documents, tasks
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.exports import Export, image_export
from gee_drought.earthengine.pixels import read_bands
from gee_drought.earthengine.probes import CENTRES, NAN, ROW, eastern_half, kilometres
from gee_drought.maps import issued
from gee_drought.maps.store import JOINED_BANDS
from gee_drought.monitoring.preflight.checks import FAILED, OK, REPORT_IT, Finding, timed
from gee_drought.monitoring.preflight.rehearsal import TRIAL_PREFIX

# The text is too long for one property.
PROPERTIES = {"format": issued.FORMAT, "share": 0.25, "note": "0123456789" * 150}
# One row of it is as long as a row may be.
TEXT = ("2) a<=0.5 *#@" * documents.PIECE_CHARACTERS)[: documents.PIECE_CHARACTERS + 9]


def try_writing(connection: Connection) -> dict[str, Finding]:
    """Its three tasks run side by side."""
    trial = _Trial(connection)
    exports = [trial.of_map, trial.of_bands, trial.of_text]
    try:
        assets.create(connection, trial.collection, "IMAGE_COLLECTION")
        outcomes = tasks.run(connection, exports)
        of_map, of_bands, of_text = (partial(_after, outcome) for outcome in outcomes)
        return {
            "export": of_map(trial.pixels),
            "export: listing": of_map(trial.listing),
            "export: copying and marking": of_map(trial.marked_copy),
            "export: many bands": of_bands(trial.last_band),
            "export: text in a table": of_text(trial.text),
        }
    finally:
        # After an interruption, a task would otherwise store its asset once the rest have been removed.
        with suppress(DroughtError):
            tasks.cancel_exports(connection, exports)
        trial.remove()


def _after(outcome: tasks.Outcome, test: Callable[[], Finding]) -> Finding:
    return Finding(FAILED, f"the task failed: {outcome.reason}") if outcome.state == "failed" else timed(test)


class _Trial:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.collection, self.wide, self.table = (
            f"{connection.asset_root}/{TRIAL_PREFIX}{secrets.token_hex(6)}" for _ in range(3)
        )
        self.map, self.copy = f"{self.collection}/map", f"{self.collection}/copy"

    @property
    def of_map(self) -> Export:
        def image() -> ee.Image:
            return eastern_half().toFloat().set(assets.storable(PROPERTIES))

        # In small tiles, as the larger exports of a run are.
        return image_export(self.map, image, ROW, bands=1).lighter()[0]

    @property
    def of_bands(self) -> Export:
        def image() -> ee.Image:
            return kilometres().add(ee.Image.constant(list(range(JOINED_BANDS)))).toFloat()

        return image_export(self.wide, image, ROW, bands=JOINED_BANDS)

    @property
    def of_text(self) -> Export:
        (export,) = documents.table_exports(self.table, TEXT)
        return export

    def pixels(self) -> Finding:
        values = read_bands(self.connection, ee.Image(self.map), 1, ROW).ravel()
        if not np.allclose(values, [NAN, NAN, *CENTRES[2:]], equal_nan=True):
            return Finding(FAILED, f"the exported cells came back as {values.tolist()}. {REPORT_IT}")
        return Finding(OK, f"exported a tiny asset to {self.connection.asset_root}, read it and removed it")

    def listing(self) -> Finding:
        """A series is read from the listing of its collection alone."""
        record = assets.members(self.connection, self.collection).get("map", {})
        bands = record.get("bands", [])
        has_part = {
            "properties": assets.rejoined(record.get("properties", {})).items() >= PROPERTIES.items(),
            "bands": [band["id"] for band in bands] == ["x"],
            "grid": bool(bands) and bands[0].get("grid", {}).get("dimensions") == {"width": 4, "height": 1},
        }
        if lacking := [part for part, is_there in has_part.items() if not is_there]:
            return Finding(FAILED, f"an image is listed without its {', '.join(lacking)}: {record}. {REPORT_IT}")
        return Finding(OK, "a collection lists its images with their properties, bands and grid")

    def marked_copy(self) -> Finding:
        """As an earlier issue is kept, and as a map is marked."""
        assets.ensure(self.connection, self.copy, partial(ee.data.copyAsset, self.map, self.copy))
        assets.set_properties(self.connection, self.copy, {"note": "short"}, removed=["share"])
        found = assets.properties(self.connection, self.copy)
        if [found.get(name) for name in PROPERTIES] != [issued.FORMAT, None, "short"]:
            return Finding(FAILED, f"the changed copy has the properties {found}. {REPORT_IT}")
        return Finding(OK, "a copy keeps its properties, and they can be changed one by one")

    def last_band(self) -> Finding:
        values = read_bands(self.connection, ee.Image(self.wide).select([JOINED_BANDS - 1]), 1, ROW).ravel()
        if not np.allclose(values - (JOINED_BANDS - 1), CENTRES):
            return Finding(FAILED, f"the last band came back as {values.tolist()}. {REPORT_IT}")
        return Finding(OK, f"an asset can have {JOINED_BANDS:,} bands, as a history may")

    def text(self) -> Finding:
        found = self.connection.value(documents.joined([self.of_text.target]))
        if found != TEXT:
            return Finding(FAILED, f"{len(TEXT):,} characters came back changed, as {len(found):,}. {REPORT_IT}")
        return Finding(OK, "a table keeps long text whole, as a published model needs")

    def remove(self) -> None:
        for asset in (self.map, self.copy, self.collection, self.wide, self.of_text.target):
            assets.delete(self.connection, asset)
