"""What the pages say of a map's stage, and of how much the early maps of its series have changed."""

from collections.abc import Collection
from statistics import fmean

from gee_drought.core.quantity import Quantity
from gee_drought.maps.issued import IssuedMap
from gee_drought.report.wording import Wording


def shown_stage(issued: IssuedMap) -> str:
    """A stored stage never moves back, but readers are told that a final map is provisional while it is doubted."""
    return "provisional" if issued.stage == "final" and issued.is_provisional else issued.stage


def stage_notice(say: Wording, issued: IssuedMap) -> str:
    stage = shown_stage(issued)
    if stage == "early":
        days = int(issued.about.get("estimated_days", 0))
        return " ".join([say(f"early_from_{issued.early_from}"), *[say("early_days", count=days)] * bool(days)])
    if stage == "provisional":
        return say("provisional", reason=issued.about.get("provisional_because", "too few stations had reported"))
    return say("trust_final")


def early_record(say: Wording, series: Collection[IssuedMap], quantity: Quantity, *, is_awaited: bool) -> str:
    """Empty where no early map has been replaced, unless the figure `is_awaited` by the reader of an early map."""
    changes = [change for each in series if (change := each.early_change(quantity))]
    if not changes:
        return say("early_change_unknown") if is_awaited else ""
    of_index, of_class = map(fmean, zip(*changes, strict=True))
    share = say.percent(100 * of_class)
    return say("early_change", index=quantity, change=say.number(of_index, 2), share=share, count=len(changes))
