"""Maps and features sent to assets, Drive or Cloud Storage, or downloaded as GeoTIFFs."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import ee
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import refuse_overwrite
from gee_drought.core.months import Months
from gee_drought.core.naming import ASSET_ID
from gee_drought.core.progress import track
from gee_drought.core.quantity import OUTLOOK_BANDS, WHOLE_NUMBER_BANDS, at_lead
from gee_drought.earthengine import assets, tasks
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.exports import Export, check_destination, check_reachable, image_export, is_remote
from gee_drought.earthengine.images import image_of, month_times
from gee_drought.earthengine.pixels import read_blocks
from gee_drought.earthengine.tasks import Outcome
from gee_drought.maps import geopackage, geotiff, issued, qgis
from gee_drought.maps.backends import Backend, ServerBackend
from gee_drought.maps.description import Description
from gee_drought.maps.plotting.keys import feature_key, key_of
from gee_drought.predictors.predictors import Predictors

# A mean of classes, or of flag bits, means nothing.
PYRAMIDING = {"drought_class": "mode", "flags": "sample", "dry_season": "mode"}


class OneMap(NamedTuple):
    backend: Backend
    about: Description
    month: pd.Period

    @property
    def name(self) -> str:
        return f"{self.about.quantity.stored(self.backend.bands[0], *self.about.leads)}_{self.month}"

    @property
    def properties(self) -> dict[str, object]:
        return {"format": issued.FORMAT, "month": str(self.month), **self.about.properties(self.month)}

    @property
    def stored_names(self) -> dict[str, str]:
        """By band, as an image has them that may hold several scales and their outlooks."""
        quantity, lead = self.about.quantity, self.about.lead
        if isinstance(lead, tuple):
            return {at_lead(band, each): quantity.stored(band, each) for each in lead for band in OUTLOOK_BANDS}
        return {band: quantity.stored(band) for band in self.backend.bands}

    def image(self) -> ee.Image:
        assert isinstance(self.backend, ServerBackend)
        names = self.stored_names
        image = self.backend.image(self.month).rename(list(names.values()))
        if whole_numbers := [names[band] for band in WHOLE_NUMBER_BANDS if band in names]:
            image = image.addBands(image.select(whole_numbers).toByte(), overwrite=True)
        return image.select(list(names.values()))

    def layer(self, names: Iterable[str]) -> geotiff.Bands:
        return geotiff.Bands(list(names), self.backend.blocks([self.month], self.backend.bands))

    def write_style(self, raster: Path) -> None:
        """For a file that begins with its bands. An outlook shows its chance, and any other map its first band."""
        bands = list(self.backend.bands)
        band = "p_moderate" if self.about.lead and "p_moderate" in bands else bands[0]
        qgis.write_style(raster, key_of(self.about.quantity, band), bands.index(band) + 1)


def one_asset(maps: Sequence[OneMap], target: str, properties: Callable[[], dict[str, Any]], replace: bool) -> Export:
    """Maps of one month, such as each scale and its outlook, as the bands of one image."""

    def image() -> ee.Image:
        bands = ee.Image.cat([each.image() for each in maps])
        return bands.set({**month_times(maps[0].month), **assets.storable(properties())})

    names = [(band, name) for each in maps for band, name in each.stored_names.items()]
    rules = {name: PYRAMIDING[band] for band, name in names if band in PYRAMIDING}
    return image_export(target, image, maps[0].backend.grid, bands=len(names), pyramiding=rules, replace=replace)


def one_file(maps: Sequence[OneMap], path: Path, tags: dict[str, Any]) -> None:
    """The same as a GeoTIFF."""
    geotiff.write(path, maps[0].backend.grid, [each.layer(each.stored_names.values()) for each in maps], tags)
    maps[0].write_style(path)


def export_maps(maps: Sequence[OneMap], to: str, overwrite: bool, wait: bool) -> list[Outcome]:
    if is_remote(to):
        return _send_maps(maps, to, overwrite, wait)
    paths = _paths(to, [each.name for each in maps], overwrite)
    # A file that the user has named gets no second one beside it.
    class_names = [f"drought_class{each.about.quantity.suffix}_{each.month}" for each in maps]
    has_classes = "drought_class" in maps[0].backend.bands
    class_paths = [] if _is_file(to) or not has_classes else _paths(to, class_names, overwrite)
    for at, each in track(list(enumerate(maps)), "Downloading maps"):
        layer = each.layer(map(each.about.quantity.shown, each.backend.bands))
        geotiff.write(paths[at], each.backend.grid, [layer], each.properties)
        each.write_style(paths[at])
        if class_paths:
            geotiff.write_classes(class_paths[at], paths[at], "drought_class")
            qgis.write_style(class_paths[at], key_of(each.about.quantity, "drought_class"))
    return [Outcome(str(path), "done") for path in [*paths, *class_paths]]


def _send_maps(maps: Sequence[OneMap], to: str, overwrite: bool, wait: bool) -> list[Outcome]:
    exports = []
    for each in maps:
        if not isinstance(each.backend, ServerBackend):
            raise DroughtError(
                "These maps are on this machine, because they come from a file or their model maps locally. Earth "
                "Engine cannot export them. Give a local folder, or for a large forest use `publish` and `monthly`."
            )
        connection = each.backend.connection
        exports.append(one_asset([each], f"{to}/{each.name}", each.properties.copy, overwrite))
    if ASSET_ID.fullmatch(to) and not overwrite:
        _refuse_other_models(connection, to, maps)
    return _send(connection, to, exports, wait)


def _refuse_other_models(connection: Connection, collection: str, maps: Sequence[OneMap]) -> None:
    """An asset that is there is skipped, which is right only if it is the same map."""
    there = set(assets.children(connection, collection))
    for each in maps:
        asset = f"{collection}/{each.name}"
        if each.name in there and assets.properties(connection, asset).get("model_id") != each.about.model_id:
            raise DroughtError(f"{asset} was made by another model. Choose another name, or pass --overwrite.")


def export_feature(
    predictors: Predictors, name: str, months: Months, to: str, overwrite: bool, wait: bool
) -> list[Outcome]:
    feature, connection, grid = predictors.vocabulary.resolve(name), predictors.connection, predictors.region.grid
    names, bands = [f"{feature.name}_{month}" for month in months], [feature.name, "filled"]
    about = {"feature": feature.name, "units": feature.units, "generated": int(connection.is_generated)}
    # The destination is checked before any baseline is exported.
    if is_remote(to):
        check_destination(f"{to}/{names[0]}")
        check_reachable(connection, to)
    paths = [] if is_remote(to) else _paths(to, names, overwrite)
    stack, ready = predictors.stack_to_map(months, [feature])

    def image(month: pd.Period) -> ee.Image:
        return image_of(stack.for_maps, month).set({**about, **month_times(month)})

    if is_remote(to):
        rules = {band: "mode" for band in bands if band in ("filled", "landcover")}
        exports = [
            image_export(f"{to}/{name}", partial(image, month), grid, bands=2, pyramiding=rules, replace=overwrite)
            for name, month in zip(names, months, strict=True)
            if month in ready
        ]
        return _send(connection, to, exports, wait)
    files = [(month, path) for month, path in zip(months, paths, strict=True) if month in ready]
    for month, path in track(files, f"Downloading {feature.name}"):
        blocks = read_blocks(connection, stack.for_maps, bands, Months.only(month), grid)
        geotiff.write(path, grid, [geotiff.Bands(bands, blocks)], {**about, "month": str(month)})
        qgis.write_style(path, feature_key(feature))
    return [Outcome(str(path), "done") for _, path in files]


def is_netcdf(to: str) -> bool:
    return not is_remote(to) and to.lower().endswith((".nc", ".nc4"))


def is_geopackage(to: str) -> bool:
    return not is_remote(to) and to.lower().endswith(geopackage.SUFFIX)


def _is_file(to: str) -> bool:
    return Path(to).suffix.lower() in geotiff.SUFFIXES


def _paths(to: str, names: Sequence[str], overwrite: bool) -> list[Path]:
    """`to` is a folder, or the file itself where there is only one."""
    looks_like_a_file = Path(to).suffix[1:2].isalpha() or Path(to).is_file()
    if not _is_file(to) and not Path(to).is_dir() and (looks_like_a_file or to.startswith("users/")):
        raise DroughtError(f"Cannot export to {to}. Give a folder, a .tif file, or projects/PROJECT/assets/NAME.")
    if _is_file(to) and len(names) > 1:
        raise DroughtError(f"This makes {len(names)} files, so give a folder in place of {to}.")
    paths = [Path(to) if _is_file(to) else Path(to) / f"{name}.tif" for name in names]
    for path in paths:
        refuse_overwrite(path, overwrite)
    return paths


def _send(connection: Connection, to: str, exports: Sequence[Export], wait: bool) -> list[Outcome]:
    check_reachable(connection, to)
    if ASSET_ID.fullmatch(to):
        assets.create(connection, to, "IMAGE_COLLECTION")
    return tasks.run(connection, exports, until_done=wait)
