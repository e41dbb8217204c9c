"""The rules by which a source's month is judged, on arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from gee_drought.sources import faults
from gee_drought.sources.catalog import VARIABLES, Variable
from gee_drought.sources.faults import Climate, Reference, Withheld, decide

# Six rows of ten cells, which lie 50 km apart.
PLACES = 50.0 * np.indices((6, 10)).reshape(2, -1).T
CELLS, KM, IS_EAST = np.arange(60), cdist(PLACES, PLACES), PLACES[:, 1] >= 350
CALENDAR = np.tile(np.arange(1, 13), 30)
RNG = np.random.default_rng(1)
STEADY = Climate.of(60 * np.exp(RNG.normal(0, 0.4, (360, 60))), CALENDAR)
ERRATIC = Climate.of(60 * np.exp(RNG.normal(0, 1.1, (360, 60))), CALENDAR)
AIR = Climate.of(278 + PLACES[:, 0] / 100 + RNG.normal(0, 1.2, (360, 60)), CALENDAR)
ORDINARY = 60 * np.exp(RNG.normal(0, 0.1, 60))


def gauges(share_of_normal, cells=CELLS[::5]):
    return Reference("the gauges", cells, np.full(len(cells), np.log(share_of_normal)), is_stations=True)


def second_source(share_of_normal):
    return Reference("rain2", CELLS, np.full(60, np.log(share_of_normal)), is_stations=False)


def judge(rain, *witnesses, climate=STEADY, km=KM, beside=(None,)):
    suspicion = faults.suspect_rain(rain, climate, 7, km)
    if suspicion is None:
        return faults.Verdict()
    return decide(suspicion, climate.departure(rain, 7, True), witnesses, True, beside)


@pytest.mark.parametrize(
    ("factor", "witnesses", "state"),
    [
        (1, [], "sound"),
        (1 / 8, [], "sound"),
        (1 / 30, [], "doubted"),
        (0, [], "set aside"),
        (4, [], "sound"),
        (8, [], "doubted"),
        (25.4, [], "set aside"),
        (1 / 30, [gauges(1 / 20)], "sound"),
        (1 / 30, [second_source(1 / 15)], "sound"),
        (25.4, [gauges(20)], "sound"),
        (0, [gauges(1 / 60)], "sound"),
        (1 / 30, [gauges(1)], "set aside"),
        (1 / 30, [second_source(1)], "set aside"),
        (1 / 8, [gauges(1)], "set aside"),
        (1 / 8, [gauges(1, CELLS[:3])], "doubted"),
        (1 / 8, [gauges(1, CELLS[:2])], "sound"),
        (1 / 8, [second_source(1)], "doubted"),
        # Satellites are several times off in dry months.
        (1 / 8, [gauges(1 / 2)], "sound"),
        (1 / 30, [gauges(1 / 20), second_source(1)], "sound"),
        (1 / 30, [gauges(1), second_source(1 / 30)], "doubted"),
        (0, [second_source(1 / 61)], "doubted"),
        (0, [gauges(1 / 60), second_source(1)], "doubted"),
        (0, [gauges(1 / 60, CELLS[:1]), second_source(1)], "set aside"),
        (0, [gauges(1 / 60, CELLS[:1])], "doubted"),
        (1 / 30, [gauges(1 / 30, CELLS[:1])], "sound"),
    ],
)
def test_witnesses_decide_on_an_extreme(factor, witnesses, state):
    assert judge(factor * ORDINARY, *witnesses).state == state


def test_only_gauges_in_the_suspect_cells_confirm_them():
    rain = np.where(IS_EAST, 0, ORDINARY)
    verdict = judge(rain, gauges(1 / 60, CELLS[~IS_EAST]))
    normal = np.median(STEADY.normal[6, IS_EAST])
    reason = f"it has no rain in 30% of the region, where {normal:.0f} mm is normal"
    assert verdict[:3] == ("set aside", reason, Withheld.ZEROS)
    assert judge(rain, gauges(1 / 60, CELLS[IS_EAST][:3])).state == "sound"


def test_zeros_at_the_heart_of_a_drought_are_only_doubted():
    fading = np.where(IS_EAST, 0, np.interp(PLACES[:, 1], [0, 300], [60, 2]))
    assert judge(fading).state == "doubted"


@pytest.mark.parametrize(
    ("factor", "climate", "km", "state"),
    [
        (1 / 15, STEADY, KM, "sound"),
        (1 / 30, STEADY, KM, "doubted"),
        (1 / 30, ERRATIC, KM, "doubted"),
        (1 / 30, ERRATIC, KM / 4, "sound"),
        (0, ERRATIC, KM / 4, "sound"),
    ],
)
def test_a_dry_month_between_ordinary_ones_is_weather_where_that_can_be(factor, climate, km, state):
    assert judge(factor * ORDINARY, climate=climate, km=km).state == "doubted"
    assert judge(factor * ORDINARY, climate=climate, km=km, beside=[None, None]).state == state


@pytest.mark.parametrize(
    ("factor", "cells", "months", "is_doubted"),
    [
        (0.1, CELLS, 3, True),
        (0.1, CELLS, 2, False),
        (0.2, CELLS, 3, False),
        (0.04, IS_EAST, 3, True),
        (0.1, IS_EAST, 3, True),
    ],
)
def test_a_change_of_unit_shows_by_lasting(factor, cells, months, is_doubted):
    rain = np.tile(ORDINARY, (5, 1))
    rain[-months:, cells] *= factor
    found = [faults.suspect_dry_spell(rain, STEADY.normal[:5], at, KM) is not None for at in range(5)]
    assert found == [False, False, *[is_doubted] * 3]


def test_one_wet_month_does_not_end_a_change_of_unit():
    rain = np.outer([0.08, 0.08, 0.08, 0.3, 0.15, 0.15], ORDINARY)
    assert all(faults.suspect_dry_spell(rain, STEADY.normal[:6], at, KM) for at in range(6))


def test_a_tile_in_another_unit_is_doubted_at_once():
    assert judge(np.where(IS_EAST, ORDINARY / 30, ORDINARY), beside=[None, None]).state == "doubted"


def test_a_dry_season_is_never_suspect():
    dry_season = Climate.of(RNG.gamma(0.5, 6, (360, 60)), CALENDAR)
    assert [judge(np.full(60, mm), climate=dry_season).state for mm in (0, 0.01, 60)] == ["sound"] * 3


@pytest.mark.parametrize(
    ("shift", "thermometers", "state"),
    [(3, None, "sound"), (-7, None, "sound"), (-7, 0, "set aside"), (-14, None, "doubted"), (-14, -13, "sound")],
)
def test_air_temperature_is_held_against_the_thermometers(shift, thermometers, state):
    kelvin = AIR.normal[0] + shift
    witnesses = [] if thermometers is None else [Reference("", CELLS[::5], np.full(12, thermometers), True)]
    suspicion = faults.suspect_air_temperature(kelvin, AIR, 1)
    verdict = suspicion and decide(suspicion, kelvin - AIR.normal[0], witnesses, False, [])
    assert (verdict.state if verdict else "sound") == state


def test_zero_degrees_in_every_cell_is_doubted_even_in_winter():
    suspicion = faults.suspect_other(np.full(60, 273.15), AIR, 1, VARIABLES["temperature"])
    assert suspicion.state == "doubted" and "the same in every cell" in suspicion.reason
    assert faults.suspect_other(AIR.normal[0] - 6, AIR, 1, VARIABLES["temperature"]) is None


def test_a_tile_of_zero_degrees_is_doubted_within_the_usual_range():
    assert faults.suspect_air_temperature(np.where(IS_EAST, 273.15, AIR.normal[0]), AIR, 1).state == "doubted"


def test_other_variables_are_held_against_their_range():
    assert faults.suspect_other(AIR.normal[0] + 60, AIR, 1, VARIABLES["lst"]).state == "set aside"
    own = Variable("1", (-np.inf, np.inf), is_ours=False)
    suspicion = faults.suspect_other(np.where(CELLS == 3, 8888, ORDINARY), STEADY, 1, own)
    assert suspicion.state == "doubted" and "it has 8888 where" in suspicion.reason


@given(arrays(float, (84, 3), elements=st.floats(0, 500) | st.just(np.nan)))
def test_the_climate_is_made_of_quantiles_of_five_years_or_more(values):
    climate = Climate.of(values, CALENDAR[:84])
    for cell, januaries in enumerate(values[::12].T):
        known = januaries[np.isfinite(januaries)]
        expected = np.quantile(known, [0.1, 0.5, 0.9], method="nearest") if len(known) >= 5 else [np.nan] * 3
        np.testing.assert_array_equal([each[0, cell] for each in (climate.low, climate.normal, climate.high)], expected)
