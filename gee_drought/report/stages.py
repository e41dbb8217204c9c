"""What the pages say of a map's stage, and of how much the early maps of its series have changed."""

import re
from collections.abc import Collection
from statistics import fmean

import pandas as pd

from gee_drought.core.quantity import Quantity
from gee_drought.maps.issued import IssuedMap
from gee_drought.report.wording import Wording

OF_STATIONS = re.compile(
    r"(?P<index>\S+) has (?P<count>\d+) of its usual (?P<usual>\d+) stations(?:, and (?P<withheld>\d+) more.*)?"
)
OF_SOURCE = re.compile(
    r"(?P<source>.+?) is (?P<state>doubted|set aside|missing) in (?P<first>\d{4}-\d\d)(?: to (?P<last>\d{4}-\d\d))?"
    r" \((?P<detail>.*)\)"
)


def shown_stage(issued: IssuedMap) -> str:
    """A stored stage never moves back, but readers are told that a final map is provisional while it is doubted."""
    return "provisional" if issued.stage == "final" and issued.is_provisional else issued.stage


def stage_notice(say: Wording, issued: IssuedMap) -> str:
    stage = shown_stage(issued)
    if stage == "early":
        days = int(issued.about.get("estimated_days", 0))
        return say.joined([say(f"early_from_{issued.early_from}"), *[say("early_days", count=days)] * bool(days)])
    if stage == "provisional":
        return say("provisional", reason=_reasons(say, issued.about.get("provisional_because")))
    return say("trust_final")


def _reasons(say: Wording, stored: str | None) -> str:
    """A map holds its reasons in English, joined by semicolons."""
    if stored is None:
        return say("reason_few_stations")
    told = []
    for reason in re.split(r"; (?![^(]*\))", stored):
        if found := OF_STATIONS.fullmatch(reason):
            counts = {name: int(found[name] or 0) for name in ("count", "usual", "withheld")}
            told.append(
                say(
                    "reason_stations_withheld" if counts["withheld"] else "reason_stations",
                    index=found["index"],
                    **counts,
                )
            )
        elif found := OF_SOURCE.fullmatch(reason):
            first, last = (
                say.date(pd.Period(month, "M")) for month in (found["first"], found["last"] or found["first"])
            )
            dates = first if first == last else say("months_from_to", first=first, last=last)
            key = "reason_" + found["state"].replace(" ", "_")
            told.append(say(key, source=found["source"], dates=dates, detail=found["detail"]))
        else:
            told.append(
                say("reason_preliminary") if reason.startswith("preliminary") else say("reason_other", detail=reason)
            )
    return "; ".join(dict.fromkeys(told))


def early_record(say: Wording, series: Collection[IssuedMap], quantity: Quantity, *, is_awaited: bool) -> str:
    """Empty where no early map has been replaced, unless the figure `is_awaited` by the reader of an early map."""
    changes = [change for each in series if (change := each.early_change(quantity))]
    if not changes:
        return say("early_change_unknown") if is_awaited else ""
    of_index, of_class = map(fmean, zip(*changes, strict=True))
    share = say.percent(100 * of_class)
    return say("early_change", index=quantity, change=say.number(of_index, 2), share=share, count=len(changes))
