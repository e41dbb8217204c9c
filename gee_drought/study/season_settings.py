"""The tables [seasons] and [[triggers]] of a study file."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any

from pydantic import Field

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.setting_tables import Table

# Seasons need the model and xarray, which reading a study without seasons should not wait for.
if TYPE_CHECKING:
    from gee_drought.seasons.plan import Plan
    from gee_drought.seasons.season import Season
    from gee_drought.seasons.trigger import Trigger


class RuleSettings(Table):
    issue_month: int
    indicator: str
    threshold: float | None = None
    return_period: float | None = None
    scale: int | None = None
    share: float | None = None


class TriggerSettings(RuleSettings):
    name: str = Field(min_length=1, max_length=200)
    season: str
    zones: str | list[str] = []
    bad_years: list[int] | None = None
    others: list[RuleSettings] = Field(default=[], alias="or")

    def trigger(self, seasons: Mapping[str, "Season"]) -> "Trigger":
        from gee_drought.seasons.trigger import Trigger

        if self.season not in seasons:
            advice = suggest(self.season, seasons) if seasons else f'Add {self.season} = "11:03", say, under [seasons].'
            raise DroughtError(
                f"The trigger {self.name!r} names the season {self.season!r}, which the study lacks. {advice}"
            )

        def one(rule: RuleSettings) -> Trigger:
            stated: dict[str, Any] = rule.model_dump(include=set(RuleSettings.model_fields))
            return Trigger(self.name, seasons[self.season], **stated, zones=self.zones, bad_years=self.bad_years)

        return reduce(or_, map(one, [self, *self.others]))


def plan_of(seasons: Mapping[str, str], triggers: Sequence[TriggerSettings]) -> "Plan":
    from gee_drought.seasons.plan import Plan
    from gee_drought.seasons.season import Season

    named = {name: Season(name, months) for name, months in seasons.items()}
    return Plan.of(named.values(), [each.trigger(named) for each in triggers])
