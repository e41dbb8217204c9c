"""A model applied to the grid: on the server where it fits there, otherwise here, a tile at a time."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.grid import Block, Tile
from gee_drought.core.months import Months, runs
from gee_drought.core.naming import METHOD, fingerprint
from gee_drought.core.quantity import (
    FLAG_FILLED,
    FLAG_UNFAMILIAR,
    INDEX_BANDS,
    MAP_BANDS,
    Scale,
)
from gee_drought.drought_model.correcting import Correcting
from gee_drought.drought_model.correction import Correction
from gee_drought.drought_model.mapper import Computed, Mapper
from gee_drought.drought_model.samples import pull_features
from gee_drought.drought_model.surface import Adjustment, Surface
from gee_drought.earthengine.classifiers import ServerModel
from gee_drought.earthengine.identity import Identity, identity_of
from gee_drought.earthengine.images import is_masked
from gee_drought.earthengine.pixels import Piece, read_block
from gee_drought.maps.backends import Backend
from gee_drought.models.base import assemble, patch_cells
from gee_drought.predictors.stack import Stack

LOCAL_TILE_SIDE = 128
LOCAL_MONTHS = 12
PIXELS_AT_ONCE = 4096


class Prediction(Backend):
    """Nothing is computed until it is read."""

    def __init__(self, mapper: Mapper, scale: Scale, months: Sequence[pd.Period]) -> None:
        self.mapper, self.fit, self.months = mapper, mapper.fit.scales[scale], list(months)
        self.snapshot, self.connection, self.grid = mapper.snapshot, mapper.snapshot.connection, mapper.grid
        self.stack, self.dry_season = mapper.stack_of(self.fit.features), mapper.dry_season(scale)
        self.cells, self.earlier = mapper.fit.network.cell_array, self.fit.input_shape.months - 1
        correction = self.fit.calibration.correction
        self.correcting = correction and Correcting(
            mapper,
            correction,
            scale,
            self.stack,
            self.dry_season,
            self._estimates,
            self.earlier,
            mapper.fit.options.calendar_months,
        )

    @abstractmethod
    def station_estimates(self, months: Months) -> NDArray:
        """(month, station)."""

    @cached_property
    def surface(self) -> Surface | None:
        return self.correcting.surface(self.months) if self.correcting else None

    def weights(self) -> pd.Series:
        """By month. It is empty for a model whose weight does not follow its record."""
        has_weights = isinstance(self.fit.calibration.correction, Correction) and self.surface
        return has_weights.weights["weight"] if has_weights else pd.Series(dtype=float)

    def key(self, months: Months) -> str:
        fit = self.fit
        reports = self.correcting and self.correcting.key(months, self._features)
        features = self._features.over(months.with_earlier(self.stack.months_back + self.earlier))
        made_by = METHOD, MAP_BANDS, self.mapper.fit.id, fit.quantity, fit.calibration.thresholds
        return fingerprint(made_by, str(months), features, reports)

    @cached_property
    def _features(self) -> Identity:
        return identity_of(self.stack.for_models, self.snapshot.versioned)

    def _estimates(self, months: Months) -> NDArray:
        """The samples that the model was trained on hold many months, which then need not be sampled again."""
        samples, fit, parts = self.mapper.samples, self.fit, []
        if samples and samples.input_shape == fit.input_shape and not isinstance(fit.estimator, ServerModel):
            parts.append(samples.estimates(fit.estimator, fit.features, list(months))[self.mapper.fit.network.ids])
        for run in runs(months.index.difference(parts[0].index if parts else [])):
            parts.append(pd.DataFrame(self.station_estimates(run), run.index, self.mapper.fit.network.ids))
        return pd.concat(parts).reindex(months.index).to_numpy(float)


class ServerPrediction(Prediction, Computed):
    def on_date(self, date: ee.Date, months: Months) -> ee.Image:
        return self.with_features(self.stack, date, months)

    def with_features(self, stack: Stack, date: ee.Date, months: Months) -> ee.Image:
        """The `stack` may have more features, which other scales then share."""
        inputs, calibration = stack.for_models(date, months), self.fit.calibration
        adjustment = self.surface.on_server(date, months, self.grid) if self.surface else Adjustment()
        index, *others = calibration.finish_on_server(self._trees.estimate(inputs), adjustment)

        is_dry, has_index = self.dry_season.of(date), is_masked(index).Not()
        of_index = ee.Image.cat([index, *others]).toFloat().updateMask(has_index)
        of_index = self.dry_season.hide(of_index, is_dry).rename(list(INDEX_BANDS))
        dry_season = self.dry_season.band(index, is_dry)
        is_unfamiliar = calibration.unfamiliar_on_server(inputs.select(self.fit.features))
        flags = inputs.select("filled").multiply(FLAG_FILLED).add(is_unfamiliar.multiply(FLAG_UNFAMILIAR))
        flags = flags.updateMask(has_index.Or(is_masked(dry_season).Not())).toFloat().rename("flags")
        return ee.Image.cat([of_index, flags, dry_season]).select(list(MAP_BANDS))

    def station_estimates(self, months: Months) -> NDArray:
        def estimate(date: ee.Date, months: Months) -> ee.Image:
            return self._trees.estimate(self.stack.for_models(date, months))

        label, months_back = f"Estimating {self.fit.quantity} at the stations", self.stack.months_back
        # The monthly job asks for windows that move on, and then finds most of each in the cache.
        return self.snapshot.sampler.pull(
            estimate, ["estimate"], months, self.cells, months_back=months_back, label=label, cut=Months.fixed_chunks
        )[..., 0]

    @property
    def _trees(self) -> ServerModel:
        assert self.fit.as_trees is not None
        return self.fit.as_trees


class LocalPrediction(Prediction):
    def station_estimates(self, months: Months) -> NDArray:
        shape, cells = self.fit.input_shape, self.cells
        values = pull_features(self.snapshot, self.stack, months.with_earlier(shape.months - 1), cells, shape.patch)
        neighbours = np.arange(values.shape[1]).reshape(len(cells), -1)
        return np.stack([self._estimate(values, at, neighbours) for at in range(shape.months - 1, len(values))])

    def own_blocks(self, months: Months, bands: Sequence[str], part: Tile) -> Iterator[Block]:
        pieces = [
            Piece(span, tile) for tile in part.grid.tiles(LOCAL_TILE_SIDE) for span in months.chunks(LOCAL_MONTHS)
        ]
        return self.connection.each(partial(self._block, self.surface, bands), pieces)

    def _block(self, surface: Surface | None, bands: Sequence[str], piece: Piece) -> Block:
        months, grid, calibration = piece.months, piece.tile.grid, self.fit.calibration
        halo, earlier = self.fit.input_shape.patch // 2, self.fit.input_shape.months - 1
        wider = grid.window(-halo, -halo, grid.height + 2 * halo, grid.width + 2 * halo)
        inputs = [*self.stack.names, "filled", "dry_season"]
        read = read_block(self.connection, self._inputs, inputs, months.with_earlier(earlier), wider)
        by_cell = read.reshape(*read.shape[:2], -1).transpose(0, 2, 1)
        features, is_filled, dry_season = by_cell[..., :-2], by_cell[..., -2], by_cell[..., -1]

        cells = grid.all_cells()
        neighbours = patch_cells(cells + halo, self.fit.input_shape.patch) @ (wider.width, 1)
        own_cell = neighbours[:, neighbours.shape[1] // 2]
        adjustment = surface.at(months.index, grid.centres(cells)) if surface else Adjustment()

        maps = np.empty((len(months), len(bands), len(cells)), np.float32)
        for at in range(len(months)):
            estimate, is_dry = self._estimate(features, earlier + at, neighbours), dry_season[earlier + at, own_cell]
            is_hidden = (is_dry == 1) & self.dry_season.hides_index
            finished = calibration.finish(np.where(is_hidden, np.nan, estimate), adjustment.pick(at))
            is_unfamiliar = calibration.unfamiliar(features[earlier + at, own_cell])
            flags = is_filled[earlier + at, own_cell] * FLAG_FILLED + is_unfamiliar * FLAG_UNFAMILIAR
            is_mapped = is_hidden | ~np.isnan(estimate)
            finished["flags"], finished["dry_season"] = np.where(is_mapped, [flags, is_dry], np.nan)
            maps[at] = [finished[name] for name in bands]
        values = maps.reshape(len(months), len(bands), grid.height, grid.width)
        return Block(months, piece.tile.rows, piece.tile.columns, values)

    def _inputs(self, date: ee.Date, months: Months) -> ee.Image:
        return self.stack.for_models(date, months).addBands(self.dry_season.of(date).toFloat())

    def _estimate(self, features: NDArray, month: int, neighbours: NDArray) -> NDArray:
        estimator = self.fit.estimator
        assert not isinstance(estimator, ServerModel)
        estimate = np.full(len(neighbours), np.nan, np.float32)
        own_cell = neighbours[:, neighbours.shape[1] // 2]
        usable = np.flatnonzero(np.isfinite(features[month, own_cell]).all(axis=-1))
        for start in range(0, len(usable), PIXELS_AT_ONCE):
            part = usable[start : start + PIXELS_AT_ONCE]
            inputs = assemble(features, np.full(len(part), month), neighbours[part], estimator.months)
            estimate[part] = estimator.predict(inputs)
        return estimate


def prediction_of(mapper: Mapper, scale: Scale, months: Sequence[pd.Period]) -> Prediction:
    kind = ServerPrediction if mapper.is_on_server(scale) else LocalPrediction
    return kind(mapper, scale, months)
