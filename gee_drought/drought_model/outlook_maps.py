"""The outlook of one scale, computed on the server. It is made of lines, so it is there even for a local model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import ee
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.classes import INDEX_LIMIT
from gee_drought.core.months import Months
from gee_drought.core.naming import METHOD, fingerprint
from gee_drought.core.quantity import (
    OUTLOOK_BANDS,
    at_lead,
)
from gee_drought.drought_model.correcting import Correcting
from gee_drought.drought_model.mapper import Computed, Mapper
from gee_drought.drought_model.oceans import Effect
from gee_drought.drought_model.outlook import KnownMonths, Lead
from gee_drought.drought_model.surface import Surface
from gee_drought.earthengine.classifiers import ServerModel
from gee_drought.earthengine.identity import identity_of
from gee_drought.earthengine.images import by_month
from gee_drought.predictors.seasonality import DrySeason, known_share


class OutlookPrediction(Computed):
    """Its months are the last observed ones. It has OUTLOOK_BANDS for each lead in turn."""

    def __init__(
        self,
        mapper: Mapper,
        scale: int,
        months: Sequence[pd.Period],
        leads: Sequence[int],
        indices: pd.DataFrame | None,
    ) -> None:
        """`indices` are those of the oceans, for a model that uses them."""
        self.mapper, self.scale, self.fit, self.months = mapper, scale, mapper.fit.scales[scale], list(months)
        self.connection, self.grid, self.dry_season = mapper.snapshot.connection, mapper.grid, mapper.dry_season(scale)
        outlook, oceans = self.fit.outlook, mapper.fit.oceans
        self.features = outlook.features if outlook else self.fit.features
        fitted = {each.months_ahead: each for each in outlook.leads} if outlook else {}
        self.leads = [fitted.get(lead) or Lead.with_nothing_known(lead) for lead in leads]
        self.bands = [at_lead(band, each.months_ahead) for each in self.leads for band in OUTLOOK_BANDS]
        # Known months in which it never rains have no index. They count as usual, since rain may yet come.
        self.stack = replace(mapper.stack_of(self.features), fills_undefined=True)
        self._effects: dict[int, dict[pd.Period, Effect]] = {}
        if oceans and indices is not None:
            for lead in leads:
                effects = oceans.effects(indices, pd.PeriodIndex(self.months), scale, lead)
                self._effects[lead] = dict(zip(self.months, effects, strict=True))

    @property
    def oceans(self) -> dict[pd.Period, dict[str, float]]:
        """By month, the indices that any of its leads rests on."""
        return {
            month: {name: value for each in self._effects.values() for name, value in each[month].indices.items()}
            for month in self.months
        }

    def key(self, months: Months) -> str:
        graph = identity_of(self.stack.for_models, self.mapper.snapshot.versioned)
        reports = [each.key(months, graph) for each in self._correcting.values()]
        made_by = (
            METHOD,
            self.bands,
            self.mapper.fit.id,
            self.scale,
            self.fit.calibration.probability_thresholds,
        )
        oceans = [[each.get(month) for month in months] for each in self._effects.values()]
        features = graph.over(months.with_earlier(self.stack.months_back))
        return fingerprint(made_by, str(months), features, reports, *oceans)

    def on_date(self, date: ee.Date, months: Months) -> ee.Image:
        dry_season, thresholds, bands = self.dry_season, self.fit.calibration.probability_thresholds, []
        features = self.stack.for_models(date, months)
        ahead = [lead.months_ahead for lead in self.leads if lead.known]
        shares = known_share(self.stack.inputs, self.scale, ahead)(date, months).toDouble() if ahead else None
        for lead in self.leads:
            if lead.known and shares:
                known = self._known(lead.months_ahead, lead.known, features, date, months)
                share = shares.select([ahead.index(lead.months_ahead)])
            else:
                known = share = self.stack.covered(date, months).toDouble().multiply(0)
            finished = lead.finish_on_server(known, share, self._ocean(lead.months_ahead, date, months), thresholds)
            is_dry = dry_season.of(date.advance(lead.months_ahead, "month"))
            bands += [dry_season.hide(finished, is_dry), dry_season.band(known, is_dry)]
        return ee.Image.cat(bands).toFloat().rename(list(self.bands))

    def _known(self, lead: int, how: KnownMonths, features: ee.Image, date: ee.Date, months: Months) -> ee.Image:
        """The index of the known months."""
        known = ServerModel(self.features, how.weights, how.intercept, []).estimate(features).toDouble()
        if surface := self.surfaces.get(lead):
            known = surface.on_server(date, months, self.grid).on_server(known)
        if self.dry_season.hides_index:
            # The few drops of a dry season say nothing about the rains that follow it.
            known = known.where(self._known_season(lead).of(date), 0)
        return known.clamp(-INDEX_LIMIT, INDEX_LIMIT)

    def _ocean(self, lead: int, date: ee.Date, months: Months) -> list[ee.Image]:
        if not (effects := self._effects.get(lead)):
            return []
        shifts = {month: each.shift for month, each in effects.items()}
        explained = {month: each.explained for month, each in effects.items()}
        return [by_month(numbers, 0, date, months).toDouble() for numbers in (shifts, explained)]

    @cached_property
    def surfaces(self) -> dict[int, Surface]:
        """For each lead that is corrected."""
        return {lead: each.surface(self.months) for lead, each in self._correcting.items()}

    @property
    def _correcting(self) -> dict[int, Correcting]:
        return {
            lead.months_ahead: Correcting(
                self.mapper,
                lead.known.correction,
                self.scale - lead.months_ahead,
                self.mapper.stack,
                self._known_season(lead.months_ahead),
                partial(self._estimates, lead.known),
            )
            for lead in self.leads
            if lead.known and lead.known.correction
        }

    def _estimates(self, how: KnownMonths, months: Months) -> NDArray:
        features, names = self.mapper.features_at_stations(months), self.mapper.stack.names
        return how.estimate(features[..., [names.index(name) for name in self.features]].astype(float))

    def _known_season(self, lead: int) -> DrySeason:
        return replace(self.dry_season, window=self.scale - lead)
