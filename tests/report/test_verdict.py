import pandas as pd
import pytest

from gee_drought.report.notes import outlook_verdict, verdict


def headline(scale, own, rainfall, interpolation):
    """The lines of metrics.csv with these r2. The bare model is best of all, but it is neither map nor rival."""
    lines = [
        ("blend", "model", 0.99, 0.1, 0.9),
        ("interpolation", "rival", interpolation, 0.8, 0.5),
        ("blend + stations", "map", own, 0.55, 0.72),
        ("rainfall", "rival", rainfall, 0.7, 0.6),
        ("climatology", "rival", -0.02, 1.0, 0.4),
    ]
    table = pd.DataFrame(lines, columns=["model", "role", "r2", "rmse", "consistency"])
    return table.assign(scale=scale, gain_low=own - table["r2"] - 0.03, gain_high=own - table["r2"] + 0.03)


@pytest.mark.parametrize(
    ("own", "rainfall", "interpolation", "words"),
    [
        (0.64, 0.6, 0.5, "beats its best rival, gridded rainfall alone (r2 0.64 against 0.60; the gain lies"),
        (0.56, 0.5, 0.6, "loses to its best rival, interpolating the other stations (r2 0.56 against 0.60"),
        (0.62, 0.6, 0.5, "cannot be told apart from its best rival, gridded rainfall alone"),
        (0.58, 0.6, 0.5, "the gain lies between -0.050 and 0.010"),
        (-9.8, -0.3, -0.5, "loses to its best rival, climatology (r2 -9.80 against -0.02"),
    ],
)
def test_the_map_is_held_against_its_best_rival(own, rainfall, interpolation, words):
    (sentence,) = verdict(headline(3, own, rainfall, interpolation))
    assert words in sentence
    assert "0.55" in sentence and "72% of the time (climatology: 40%)" in sentence


def test_each_scale_has_its_own_verdict():
    short, long = verdict(pd.concat([headline(1, 0.7, 0.6, 0.5), headline(12, 0.4, 0.6, 0.5)]))
    assert short.startswith("SPEI-1: the map beats") and long.startswith("SPEI-12: the map loses to")


def test_the_verdict_says_whose_cuts_scored_the_classes():
    (sentence,) = verdict(headline(3, 0.7, 0.6, 0.5), has_own_thresholds=True)
    assert "own class, by the standard cuts," in sentence


def test_an_outlook_is_held_against_persistence():
    lines = headline(6, 0.4, 0.38, 0.1).replace({"blend + stations": "outlook", "rainfall": "persistence"})
    (sentence,) = outlook_verdict(lines.query("role != 'model'").assign(lead=2), "SPI")
    assert sentence.startswith(
        "SPI-6, 2 months ahead: the outlook cannot be told apart from its best rival, persistence"
    )
