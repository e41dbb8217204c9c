"""A model applied to the grid: on the server where it fits there, otherwise here, a tile at a time."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version

import ee
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import INDEX_LIMIT
from gee_drought.core.grid import Block, Tile
from gee_drought.core.months import Months, runs
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import (
    FLAG_FILLED,
    FLAG_UNFAMILIAR,
    INDEX_BANDS,
    MAP_BANDS,
    OUTLOOK_BANDS,
    Scale,
    at_lead,
)
from gee_drought.drought_model.correction import spread_on_server
from gee_drought.drought_model.mapper import Computed, Mapper
from gee_drought.drought_model.outlook import Lead
from gee_drought.drought_model.samples import pull_features
from gee_drought.earthengine.classifiers import ServerModel
from gee_drought.earthengine.identity import Identity, identity_of
from gee_drought.earthengine.images import is_masked
from gee_drought.earthengine.pixels import Piece, read_block
from gee_drought.maps.backends import Backend
from gee_drought.models.base import assemble, patch_cells
from gee_drought.predictors.seasonality import DrySeason, known_share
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
        self.cells = mapper.fit.network.cell_array
        self.known_estimates = pd.DataFrame()
        """By month and station. Months that are in it need not be sampled again."""

    @abstractmethod
    def station_estimates(self, months: Months) -> NDArray:
        """(month, station)."""

    @cached_property
    def residuals(self) -> pd.DataFrame:
        """What the stations measured less the model's estimate; NaN where there is nothing to correct with."""
        return pd.concat([self._residuals(run) for run in runs(self.months)])

    def key(self, months: Months) -> str:
        fit = self.fit
        reports = self._observed(months).to_numpy().tolist() if fit.calibration.correction else None
        features = self._features.over(months.with_earlier(self.stack.months_back + fit.input_shape.months - 1))
        made_by = version("gee-drought"), MAP_BANDS, self.mapper.fit.id, fit.quantity, fit.calibration.thresholds
        return fingerprint(made_by, str(months), features, reports)

    @cached_property
    def _features(self) -> Identity:
        return identity_of(self.stack.for_models, self.snapshot.versioned)

    def _observed(self, months: Months) -> pd.DataFrame:
        return self.mapper.observed(self.fit.quantity.scale, months)

    def _residuals(self, months: Months) -> pd.DataFrame:
        observed = self._observed(months)
        if self.fit.calibration.correction is None or observed.isna().all(axis=None):
            return observed * np.nan
        observed = observed.mask(self.dry_season.is_hidden_at(self.snapshot.sampler, self.cells, months))
        is_known = observed.index.isin(self.known_estimates.index)
        unknown = [
            pd.DataFrame(self.station_estimates(run), run.index, observed.columns)
            for run in runs(observed.index[~is_known])
        ]
        return observed - pd.concat(
            [self.known_estimates.reindex(observed.index[is_known], columns=observed.columns), *unknown]
        )


class ServerPrediction(Prediction, Computed):
    def on_date(self, date: ee.Date, months: Months) -> ee.Image:
        return self.with_features(self.stack, date, months)

    def with_features(self, stack: Stack, date: ee.Date, months: Months) -> ee.Image:
        """The `stack` may have more features, which other scales then share."""
        inputs, calibration = stack.for_models(date, months), self.fit.calibration
        shift = support = ee.Image.constant(0).toDouble()
        if calibration.correction:
            reports = self.residuals.reindex(months.index)
            shift, support = spread_on_server(calibration.correction, reports, self.mapper.places, date, self.grid)
        index, *others = calibration.finish_on_server(self._trees.estimate(inputs), shift, support)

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
        return self.snapshot.sampler.pull(
            estimate, ["estimate"], months, self.cells, months_back=months_back, label=label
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
        return self.connection.each(partial(self._block, self.residuals, bands), pieces)

    def _block(self, residuals: pd.DataFrame, bands: Sequence[str], piece: Piece) -> Block:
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
        shift = support = np.zeros((len(months), len(cells)))
        if calibration.correction:
            reports = residuals.reindex(months.index).to_numpy()
            shift, support = calibration.correction.spread(reports, self.mapper.places, grid.centres(cells))

        maps = np.empty((len(months), len(bands), len(cells)), np.float32)
        for at in range(len(months)):
            estimate, is_dry = self._estimate(features, earlier + at, neighbours), dry_season[earlier + at, own_cell]
            is_hidden = (is_dry == 1) & self.dry_season.hides_index
            finished = calibration.finish(np.where(is_hidden, np.nan, estimate), shift[at], support[at])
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


# --- The outlook of one scale, computed on the server. It is made of lines, so it is there even for a local model.


class OutlookPrediction(Computed):
    """Its months are the last observed ones. It has OUTLOOK_BANDS for each lead in turn."""

    def __init__(self, mapper: Mapper, scale: int, months: Sequence[pd.Period], leads: Sequence[int]) -> None:
        self.mapper, self.scale, self.fit, self.months = mapper, scale, mapper.fit.scales[scale], list(months)
        self.connection, self.grid, self.dry_season = mapper.snapshot.connection, mapper.grid, mapper.dry_season(scale)
        assert self.fit.outlook
        self.features = self.fit.outlook.features
        self.leads = [each for each in self.fit.outlook.leads if each.months_ahead in leads]
        self.bands = [at_lead(band, each.months_ahead) for each in self.leads for band in OUTLOOK_BANDS]
        # Known months in which it never rains have no index. They count as usual, since rain may yet come.
        self.stack = replace(mapper.stack_of(self.features), fills_undefined=True)

    def key(self, months: Months) -> str:
        reports = [self._reports(lead, months).to_numpy().tolist() for lead in self.leads if lead.known.correction]
        graph = identity_of(self.stack.for_models, self.mapper.snapshot.versioned)
        made_by = (
            version("gee-drought"),
            self.bands,
            self.mapper.fit.id,
            self.scale,
            self.fit.calibration.probability_thresholds,
        )
        return fingerprint(made_by, str(months), graph.over(months.with_earlier(self.stack.months_back)), reports)

    def on_date(self, date: ee.Date, months: Months) -> ee.Image:
        features, dry_season, bands = self.stack.for_models(date, months), self.dry_season, []
        ahead = [lead.months_ahead for lead in self.leads]
        shares = known_share(self.stack.inputs, self.scale, ahead)(date, months).toDouble()
        for at, lead in enumerate(self.leads):
            line = ServerModel(self.features, lead.known.weights, lead.known.intercept, [])
            known = line.estimate(features).toDouble()
            if lead.known.correction:
                reports = self.residuals[lead.months_ahead].reindex(months.index)
                known = known.add(
                    spread_on_server(lead.known.correction, reports, self.mapper.places, date, self.grid)[0]
                )
            if dry_season.hides_index:
                # The few drops of a dry season say nothing about the rains that follow it.
                known = known.where(self._known_season(lead).of(date), 0)
            thresholds = self.fit.calibration.probability_thresholds
            finished = lead.finish_on_server(known.clamp(-INDEX_LIMIT, INDEX_LIMIT), shares.select([at]), thresholds)
            is_dry = dry_season.of(date.advance(lead.months_ahead, "month"))
            bands += [dry_season.hide(finished, is_dry), dry_season.band(known, is_dry)]
        return ee.Image.cat(bands).toFloat().rename(list(self.bands))

    @cached_property
    def residuals(self) -> dict[int, pd.DataFrame]:
        """For each lead that is corrected."""
        return {lead.months_ahead: self._residuals(lead) for lead in self.leads if lead.known.correction}

    def _residuals(self, lead: Lead) -> pd.DataFrame:
        # Of all the scales, so that they share one sample of the stations.
        stack, snapshot, cells, parts = self.mapper.stack, self.mapper.snapshot, self.mapper.fit.network.cell_array, []
        columns = [stack.names.index(name) for name in self.features]
        for run in runs(self.months):
            reports = self._reports(lead, run)
            if reports.notna().any(axis=None):
                reports = reports.mask(self._known_season(lead).is_hidden_at(snapshot.sampler, cells, run))
                features = pull_features(snapshot, stack, run, cells, patch=1)
                reports -= lead.known.estimate(features[..., columns].astype(np.float64))
            parts.append(reports)
        return pd.concat(parts)

    def _known_season(self, lead: Lead) -> DrySeason:
        return replace(self.dry_season, window=self.scale - lead.months_ahead)

    def _reports(self, lead: Lead, months: Months) -> pd.DataFrame:
        return self.mapper.observed(self.scale - lead.months_ahead, months)
