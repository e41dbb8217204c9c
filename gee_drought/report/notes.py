"""The report's sentences about the scores and the classes."""

from collections.abc import Sequence

import pandas as pd

from gee_drought.core.classes import fixed_thresholds
from gee_drought.evaluation.rivals import LEAST_LOSS
from gee_drought.report.wording import Wording

RIVAL_WORDS = {
    "rainfall": "gridded rainfall alone",
    "gridded": "gridded SPEI alone",
    "interpolation": "interpolating the other stations",
    "persistence": "persistence",
    "climatology": "climatology",
}


def verdict(headline: pd.DataFrame, index: str = "SPEI", *, has_own_thresholds: bool = False) -> list[str]:
    """A sentence for each scale, from the lines of the headline split. A loss is called a loss."""
    sentences = []
    which_class = "class, by the standard cuts," if has_own_thresholds else "class"
    for scale, lines in headline.groupby("scale"):
        own = lines[lines["role"] == "map"].iloc[0]
        by_chance = lines.set_index("model").loc["climatology", "consistency"]
        sentences.append(
            f"{index}-{scale}: the map {_against_best(own, lines[lines['role'] == 'rival'])}. "
            f"Its typical error is {own['rmse']:.2f}, and it gives the station's own {which_class} "
            f"{own['consistency']:.0%} of the time (climatology: {by_chance:.0%})."
        )
    return sentences


def far_verdict(regional: pd.DataFrame, index: str) -> str:
    """The map's scores with whole parts of the region held out. Empty where the network has no such parts."""
    own = regional[regional["role"] == "map"]
    return ", ".join(f"{r2:.2f} for {index}-{scale}" for scale, r2 in zip(own["scale"], own["r2"], strict=True))


def outlook_verdict(scores: pd.DataFrame, index: str) -> list[str]:
    """A sentence for each scale and lead."""
    sentences = []
    for (scale, lead), lines in scores.groupby(["scale", "lead"]):
        is_ours, ahead = lines["model"] == "outlook", "1 month" if lead == 1 else f"{lead} months"
        outcome = _against_best(lines[is_ours].iloc[0], lines[~is_ours])
        sentences.append(f"{index}-{scale}, {ahead} ahead: the outlook {outcome}.")
    return sentences


def _against_best(own: pd.Series, rivals: pd.DataFrame) -> str:
    """It surely beats, or loses, only where the interval of the gain leaves out zero."""
    rival = rivals.sort_values("r2").iloc[-1]
    low, high = rival["gain_low"], rival["gain_high"]
    outcome = "beats" if low > 0 else "loses to" if high < 0 else "cannot be told apart from"
    if high >= 0 and rival["r2"] - own["r2"] >= LEAST_LOSS:
        outcome = "loses, though maybe by chance, to"
    return (
        f"{outcome} its best rival, {RIVAL_WORDS[rival['model']]} (r2 {own['r2']:.2f} against {rival['r2']:.2f}; "
        f"the gain lies between {low:.3f} and {high:.3f})"
    )


def class_notes(
    thresholds: dict[int, list[list[float]] | None], index: str = "SPEI", say: Wording | None = None
) -> list[str]:
    """Sentences from each scale's cuts, as Calibration holds them. None stands for a map that does not give them."""
    notes, say = [], say or Wording()
    for scale, ends in thresholds.items():
        if ends is None:
            notes.append(say("cuts_unknown"))
        elif fixed := fixed_thresholds(ends):
            exact = [f"{cut:g}".replace(".", say.texts["decimal_mark"]) for cut in fixed]
            notes.append(say("cuts_fixed", index=index, cuts=_listed(say, exact)))
        else:
            far, near = (_listed(say, [say.number(cut, 2) for cut in side]) for side in zip(*ends, strict=True))
            cuts = far if far == near else say("cuts_far_and_near", far=far, near=near)
            notes.append(say("cuts_calibrated", index=index, scale=scale, cuts=cuts))
    return list(dict.fromkeys(notes))


def _listed(say: Wording, cuts: Sequence[str]) -> str:
    return say("cuts", **dict(zip(("mild", "moderate", "severe", "extreme"), cuts, strict=True)))
