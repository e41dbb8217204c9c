import by_hand
import numpy as np
import pandas as pd
from engine_data import put
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gee_drought.core.grid import Grid
from gee_drought.core.quantity import MAP_BANDS
from gee_drought.maps.backends import InMemory
from gee_drought.maps.history import events
from gee_drought.maps.ranks import ranks
from gee_drought.maps.store import StoredRun

MONTHS = pd.period_range("2001-01", "2006-12", freq="M")


@given(st.integers(0, 2**32), st.floats(-1.5, 1.5))
def test_events_are_the_runs_of_each_zone_and_a_gap_ends_one(seed, shift):
    rng, histories = np.random.default_rng(seed), {}
    for zone in ("north", "east"):
        values = {"mean": rng.normal(shift, 1, len(MONTHS)), "moderate": rng.uniform(0, 100, len(MONTHS))}
        histories[zone] = pd.DataFrame(values, MONTHS.astype(str)).drop(MONTHS[rng.integers(1, 70, 3)].astype(str))
    lines = pd.concat(histories, names=["zone", "month"]).reset_index().sort_values("month", kind="stable")
    table = events(lines.assign(moderate_or_worse=lines["moderate"], trained=lines["month"] < "2003"), -0.5, MONTHS[-1])
    for zone, history in histories.items():
        own = table[table["zone"] == zone]
        by_hand.assert_same_events(own, by_hand.events(history))
        assert own["trained_months"].sum() == (history.loc[:"2002-12", "mean"] <= -0.5).sum()
        assert own["start_is_known"].tolist() == [str(pd.Period(each) - 1) in history.index for each in own["start"]]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 2**32), st.booleans(), st.booleans())
def test_a_cells_duration_and_rank_look_back_only_and_ties_share_the_middle(service, seed, by_stored_class, on_server):
    rng, months = np.random.default_rng(seed), list(MONTHS.delete(3))
    spei = rng.normal(np.linspace(-3, 0.5, 6).reshape(2, 3), 0.8, (len(months), 2, 3)).round(1).astype("f4")
    spei[rng.random(spei.shape) < 0.01] = np.nan
    values = np.repeat(spei[:, None], len(MAP_BANDS), axis=1)
    values[:, 3] = np.where(np.isnan(spei), np.nan, spei <= -0.5)
    month, grid = pd.Period("2005-10"), Grid("EPSG:4326", 1, 0, 2, 3, 2)
    backend = InMemory(grid, months, values)
    if on_server:
        names = [f"m{each.strftime('%Y%m')}_{band}" for each in months for band in MAP_BANDS]
        asset = put(service, f"maps{seed}", grid, dict(zip(names, values.reshape(-1, 2, 3), strict=True)))
        backend = StoredRun(service, grid, asset, months, MAP_BANDS)
    before = service.requests
    standing = ranks(backend, None if by_stored_class else (-0.5,), month)
    # The second is for a drought of over four years.
    assert service.requests - before <= 2
    for cell in np.ndindex(2, 3):
        series = pd.Series(spei[:, *cell], months).reindex(MONTHS)
        lasted = next(back for back in range(99) if not series.get(month - back, 0) <= -0.5)
        octobers = series[series.index.month == 10][:month].dropna()
        is_known = not np.isnan(series.get(month - lasted, np.nan))
        expected = [lasted, is_known, octobers.rank()[month], len(octobers)] if month in octobers else [np.nan] * 4
        found = standing.read([month], ["months_in_drought", "start_is_known", "rank", "years"])[0]
        np.testing.assert_array_equal([each[cell] for each in found], expected)
