"""A model's maps of all its past months, made in a few tasks of many years each."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import ee
import pandas as pd

from gee_drought.core.files import copy_file
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.core.progress import log
from gee_drought.core.quantity import HISTORY_BANDS, Scale
from gee_drought.drought_model.fit import INLINE_CHARACTERS
from gee_drought.drought_model.mapper import Mapper, load_of
from gee_drought.drought_model.predictions import LocalPrediction, Prediction, ServerPrediction, prediction_of
from gee_drought.earthengine.exports import Export
from gee_drought.earthengine.images import Imager
from gee_drought.maps import netcdf, store
from gee_drought.maps.backends import Backend, ServerBackend, joined
from gee_drought.maps.maps import Maps
from gee_drought.predictors.map_screening import listed
from gee_drought.predictors.seasonality import DrySeason
from gee_drought.predictors.stack import Stack

MONTHS_PER_PIECE = 120
BANDS = (*HISTORY_BANDS, "dry_season")


class Model(Protocol):
    def mapper(self) -> Mapper: ...


@dataclass(frozen=True)
class Piece:
    """Some years of some scales: an asset or, for a model that maps locally, a file."""

    name: str
    span: str
    scales: list[Scale]
    is_asset: bool


@dataclass(frozen=True)
class History:
    """The plan of a history. A publication stores it."""

    pieces: list[Piece]
    left_out: dict[str, list[str]]
    """By scale, the months that the screening leaves no sound rain for."""

    @classmethod
    def plan(cls, model: Model, spans: Sequence[Months]) -> "History":
        """Pieces do not cross from one span into the next, so a later span leaves the earlier pieces as they are."""
        mapper, spans = model.mapper(), [span for span in spans if len(span)]
        for span in spans:
            _stack(mapper, mapper.fit.scales).require(span, "The history", to_map=True)
            _store_months(mapper, span)
        predictions = _predictions(mapper)
        pieces = [
            _piece(predictions, run, scales, is_asset)
            for scales, is_asset in _groups(mapper)
            for span in spans
            for run in span.chunks(_longest(mapper, scales))
        ]
        return cls(pieces, _left_out(mapper, spans))

    def renewed(self, model: Model, spans: Collection[str]) -> "History":
        """With the pieces of these spans as today's inputs give them."""
        mapper, renewed = model.mapper(), [Months.parse(span) for span in spans]
        for span in renewed:
            _store_months(mapper, span)
        predictions = _predictions(mapper)
        pieces = [
            _piece(predictions, Months.parse(piece.span), piece.scales, piece.is_asset)
            if piece.span in spans
            else piece
            for piece in self.pieces
        ]
        left_out, judged_again = _left_out(mapper, renewed), {str(month) for span in renewed for month in span}
        for scale, months in self.left_out.items():
            left_out[scale] = sorted({*left_out.get(scale, []), *(set(months) - judged_again)})
        return History(pieces, left_out)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "History":
        content = json.loads(text)
        return cls([Piece(**each) for each in content["pieces"]], content["left_out"])

    def assets(self, root: str) -> list[str]:
        return [store.asset_id(root, piece.name) for piece in self.pieces if piece.is_asset]

    def exports(self, model: Model) -> list[Export]:
        mapper, exports = model.mapper(), []
        for piece in (piece for piece in self.pieces if piece.is_asset):
            asset, run = store.asset_id(mapper.snapshot.connection.asset_root, piece.name), Months.parse(piece.span)
            suffixes = [mapper.fit.scales[scale].quantity.suffix for scale in piece.scales]
            bands = [band + suffix for suffix in suffixes for band in HISTORY_BANDS]
            content = store.Content(partial(_imager, mapper, piece, bands), bands, run)
            exports.append(store.run_export(asset, [content], mapper.grid))
        return exports

    def maps(self, model: Model, scale: Scale, folder: Path | None, spare_folder: Path | None = None) -> Maps | None:
        """The assets must exist. Files are made in `folder`, unless the spare one has them."""
        mapper, lacking = model.mapper(), self.left_out.get(str(scale), [])
        backends: list[Backend] = []
        for piece in (piece for piece in self.pieces if scale in piece.scales):
            in_season = [
                month for month in Months.parse(piece.span) if month.month in mapper.fit.options.calendar_months
            ]
            months = [month for month in in_season if str(month) not in lacking]
            if months and piece.is_asset:
                connection, suffix = mapper.snapshot.connection, mapper.fit.scales[scale].quantity.suffix
                asset = store.asset_id(connection.asset_root, piece.name)
                stored = store.StoredRun(connection, mapper.grid, asset, months, HISTORY_BANDS, suffix)
                backends.append(_WithDrySeason(stored, mapper.dry_season(scale)))
            elif months and folder:
                backends.append(_file(mapper, piece, months, folder, spare_folder))
        return mapper.maps(joined(backends, BANDS), scale) if backends else None

    def remove_other_files(self, folder: Path) -> None:
        for path in folder.glob("history-*.nc"):
            if path.stem not in {piece.name for piece in self.pieces}:
                path.unlink()


NO_HISTORY = History([], {})


def _groups(mapper: Mapper) -> list[tuple[list[Scale], bool]]:
    """The scales share their features, and so a task, as long as their trees fit in one request."""
    fits = mapper.fit.scales
    on_server = list(filter(mapper.is_on_server, fits))
    are_small = sum(fits[scale].inline_characters for scale in on_server) <= INLINE_CHARACTERS
    # With many stations, the reports of all the scales leave room for so few months that it takes more tasks.
    tasks_a_month = sum(1 / _longest(mapper, [scale]) for scale in on_server)
    are_joined = on_server and are_small and 1 / _longest(mapper, on_server) <= tasks_a_month
    groups = [on_server] if are_joined else [[scale] for scale in on_server]
    return [(each, True) for each in groups] + [([scale], False) for scale in fits if scale not in on_server]


def _longest(mapper: Mapper, scales: list[Scale]) -> int:
    fits = [mapper.fit.scales[scale] for scale in scales]
    trees = sum(fit.inline_characters for fit in fits if fit.fits_in_a_request)
    return load_of(len(mapper.fit.network.cells) * len(scales), trees).months_per_asset(MONTHS_PER_PIECE)


def _predictions(mapper: Mapper) -> dict[Scale, Prediction]:
    """For the keys of any months. Each works out its graph's fingerprint once."""
    return {scale: prediction_of(mapper, scale, []) for scale in mapper.fit.scales}


def _piece(predictions: Mapping[Scale, Prediction], run: Months, scales: list[Scale], is_asset: bool) -> Piece:
    keys = [predictions[scale].key(run) for scale in scales]
    return Piece(f"history-{run.first}-{fingerprint(keys)}", f"{run.first}:{run.last}", scales, is_asset)


def _stack(mapper: Mapper, scales: Collection[Scale]) -> Stack:
    return mapper.stack_of(list(dict.fromkeys(name for scale in scales for name in mapper.fit.scales[scale].features)))


def _store_months(mapper: Mapper, span: Months) -> None:
    _stack(mapper, mapper.fit.scales).store_months(span.with_earlier(mapper.fit.earlier_months))


def _left_out(mapper: Mapper, spans: Sequence[Months]) -> dict[str, list[str]]:
    """The history cannot mark a month as provisional, so it does without one whose rain is in doubt."""
    months, left_out = sorted({month for span in spans for month in span}), {}
    for scale, fit in mapper.fit.scales.items():
        reasons = mapper.without_reports(scale, months) | mapper.screening(scale).unmappable(months, must_be_final=True)
        if reasons:
            log.warning(f"The history leaves out some months of {fit.quantity}:\n{listed(reasons)}")
            left_out[str(scale)] = list(map(str, reasons))
    return left_out


def _imager(mapper: Mapper, piece: Piece, bands: list[str]) -> Imager:
    stack, months = _stack(mapper, piece.scales), list(Months.parse(piece.span))
    predictions = [ServerPrediction(mapper, scale, months) for scale in piece.scales]

    def all_scales(date: ee.Date, months: Months) -> ee.Image:
        images = [each.with_features(stack, date, months).select(list(HISTORY_BANDS)) for each in predictions]
        return ee.Image.cat(images).rename(bands)

    return all_scales


def _file(mapper: Mapper, piece: Piece, months: list[pd.Period], folder: Path, spare_folder: Path | None) -> Backend:
    path, (scale,) = folder / f"{piece.name}.nc", piece.scales
    key = fingerprint(piece.name, list(map(str, months)), BANDS)
    if netcdf.stored_key(path) != key:
        if spare_folder and netcdf.stored_key(spare_folder / path.name) == key:
            copy_file(spare_folder / path.name, path)
        else:
            prediction = LocalPrediction(mapper, scale, months)
            netcdf.write(path, joined([prediction], BANDS), months, mapper.maps(prediction, scale).about, key)
    file = netcdf.NetcdfFile(path)
    file.identity = key
    return file


class _WithDrySeason(ServerBackend):
    """The dry season is not stored, since the model's baseline gives it for every year."""

    bands = BANDS

    def __init__(self, stored: store.StoredRun, dry_season: DrySeason) -> None:
        self.stored, self.dry_season, self.identity = stored, dry_season, stored.identity
        self.connection, self.grid, self.months = stored.connection, stored.grid, stored.months

    def on_date(self, date: ee.Date, months: Months) -> ee.Image:
        return self._completed(self.stored.on_date(date, months), self.dry_season.of(date))

    def image(self, month: pd.Period) -> ee.Image:
        return self._completed(self.stored.image(month), self.dry_season.by_calendar_month[month.month - 1])

    def stacked(self, months: Sequence[pd.Period], name: str) -> ee.Image:
        if name not in BANDS:
            return super().stacked(months, name)
        stored = self.stored.stacked(months, "spei" if name == "dry_season" else name)
        is_dry = ee.Image.cat([self.dry_season.by_calendar_month[month.month - 1] for month in months])
        return self.dry_season.band(stored, is_dry) if name == "dry_season" else self.dry_season.hide(stored, is_dry)

    def _completed(self, image: ee.Image, is_dry: ee.Image) -> ee.Image:
        return self.dry_season.hide(image, is_dry).addBands(self.dry_season.band(image.select("spei"), is_dry))
