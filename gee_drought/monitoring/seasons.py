"""The seasons and triggers of a series. They read the maps that were issued, and the model's for the years before."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gee_drought.core.files import read_cached_json, write_json
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import LEADS, PROBABILITY_BANDS, Quantity
from gee_drought.core.tables import Tables
from gee_drought.maps import keeping
from gee_drought.maps.maps import Maps
from gee_drought.monitoring.series import Series
from gee_drought.report.stages import shown_stage
from gee_drought.seasons.past import Past
from gee_drought.seasons.plan import STATUS_FORMAT, Plan, status

STATUS_FILE = "triggers.json"


class IssuedPast(Past):
    def __init__(self, series: Series, last: pd.Period) -> None:
        super().__init__(series.model, last)
        self.series, self.issued = series, series.up_to(last)

    @cached_property
    def rain(self) -> Maps:
        with_rain = [month for month, each in self.issued.items() if each.has(Quantity.rain(1))]
        # The record stays as it is from month to month, since it ends where the issued maps take over.
        record = self._rain_record(self.last)
        last = max((month for month in record if month not in with_rain), default=record.first)
        earlier = self.model.rain((record.first, last), store=True)
        return keeping.rain_of_both(earlier, self.series.rain(self.issued.values(), 1)) if with_rain else earlier

    def maps(self, months: Sequence[pd.Period], scale: int, lead: int) -> list[Maps]:
        quantity = self.series.quantity(scale)
        own = [
            each
            for month, each in self.issued.items()
            if month in months and each.has(quantity) and lead in (0, *each.leads(quantity))
        ]
        others = super().maps(sorted(set(months) - {each.month for each in own}), scale, lead)
        if not own:
            return others
        return [
            *others,
            self.series.maps(own, scale, (lead,)).select(lead=lead) if lead else self.series.maps(own, scale),
        ]


class SeasonTables:
    """Worked out once for the status and the bulletin."""

    def __init__(self, series: Series, plan: Plan) -> None:
        self.series, self.plan = series, plan
        self._tables: dict[pd.Period, Tables] = {}

    @cached_property
    def key(self) -> str:
        """A fingerprint of what they rest on beside the issued maps. Months before the series are mapped afresh."""
        oceans = self.series.model.ocean_values() if self.plan else None
        return fingerprint(self.plan.key, self.series.inputs_key, None if oceans is None else oceans.to_csv())

    def of(self, month: pd.Period) -> Tables:
        if month not in self._tables:
            self._tables[month] = self.plan.tables(IssuedPast(self.series, month)) if self.plan else {}
        return self._tables[month]

    def write_status(self, path: Path) -> list[dict[str, Any]]:
        """The triggers as they stand with the newest map. The file is left alone while it is current."""
        if not (self.plan.triggers and self.series.months):
            # Another program must not act on a trigger that the study no longer has.
            if "made_from" in (read_cached_json(path) or {}):
                path.unlink()
            return []
        month = self.series.months[-1]
        issued = self.series.up_to(month)
        abouts, awaiting = [each.about for each in issued.values()], self._awaiting_oceans(month)
        key = fingerprint(self.key, abouts, awaiting)
        written = read_cached_json(path) or {}
        if written.get("made_from") != key:
            written = {"format": STATUS_FORMAT, "month": str(month), "stage": issued[month].stage, "made_from": key}
            written["triggers"] = status(self.of(month)["triggers"], month)
            stages = {str(each.month): shown_stage(each) for each in issued.values()}
            for rule in (rule for line in written["triggers"] for rule in line["rules"]):
                # A month from before the series is mapped from final data.
                stage = stages.get(rule["issue_month"], "final")
                may_move = rule["indicator"].startswith(PROBABILITY_BANDS) and rule["issue_month"] in awaiting
                rule["stage"] = (
                    None if rule["value"] is None else "provisional" if may_move and stage == "final" else stage
                )
            write_json(path, written)
        return list(written["triggers"])

    def _awaiting_oceans(self, last: pd.Period) -> list[str]:
        """The months of the last year whose outlook will be made again when an ocean index arrives."""
        months = pd.period_range(end=last, periods=12)
        effects = self.series.model.ocean_effects(months, max(LEADS))
        return [str(month) for month, effect in zip(months, effects, strict=True) if not effect.is_complete]
