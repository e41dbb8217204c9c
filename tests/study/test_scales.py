"""Each scale of a study keeps its own stations and its own history, and only the target's months are mapped."""

import by_hand
import numpy as np
import pandas as pd
import xarray as xr
from issued_maps import band, stored
from small_study import edit, scale_rain, use_scales

from gee_drought import Study
from gee_drought.core.quantity import MAP_BANDS

SCALES = (1, 3)


def map_of_the_run(folder, scale, month):
    return xr.load_dataset(folder / f"out/maps/spei_{scale}.nc").sel(time=f"{month}-01")


def regions_history(path, scale):
    return pd.read_csv(path).query(f"zone == '(whole region)' and scale == {scale}").set_index("month")


def test_a_job_with_an_empty_folder_issues_the_runs_map_of_each_scale(published, today):
    study = Study(published / "study.toml", published / "empty")
    study.monthly("2012-07")
    for scale in SCALES:
        issued, expected = study.series(scale).to_xarray().isel(time=0), map_of_the_run(published, scale, "2012-07")
        for name in MAP_BANDS:
            np.testing.assert_array_equal(issued[name], expected[name], f"{name} of SPEI-{scale}")


def test_a_dry_may_at_the_stations_lowers_julys_spei_3_and_leaves_its_spei_1(published, job):
    def issue_july():
        job("monthly", "--month", "2012-07", "--reissue")
        return {scale: band(published, "2012-07", f"spei_{scale}") for scale in SCALES}

    before = issue_july()
    scale_rain(published, 0.4, "month == '2012-05'")
    after = issue_july()
    # May bears on it only through the weight of the model.
    assert abs(np.nanmean(after[1] - before[1])) < 0.03
    assert np.nanmean(after[3]) < np.nanmean(before[3]) - 0.1


def test_each_scales_history_is_that_of_its_own_maps(published, job):
    job("monthly", "--bulletin")
    last_months = {"out/tables/history.csv": "2013-06", "job/monthly/history.csv": "2013-12"}
    # Mapped month by month on this machine, while the history comes from assets that hold many months and scales.
    study = Study(edit(published, "[maps]", "[maps]\nlocal = true"), published / "out")
    histories = {
        (scale, last): regions_history(published / path, scale)
        for scale in SCALES
        for path, last in last_months.items()
    }
    maps = study.map("2008-01:2013-12")
    for (scale, last), found in histories.items():
        expected = by_hand.zone_history(maps[scale]["spei"].load()).loc[:last]
        assert found.index.tolist() == expected.index.tolist()
        np.testing.assert_allclose(found["mean"], expected["mean"], atol=1e-4)
        np.testing.assert_allclose(found["moderate_or_worse"], expected["moderate"], atol=0.01)


def test_the_job_maps_only_the_calendar_months_of_the_target(published, job):
    use_scales(published, 3)
    edit(published, "[target]", "[target]\nmonths = [1, 2, 3, 4, 5, 6, 9]")
    job("publish")
    job("monthly", "--month", "2013-06:2013-10", "--bulletin")
    assert list(stored(published)[2]) == ["2013-06", "2013-09"]
    history = regions_history(published / "job/monthly/history.csv", 3)
    assert set(pd.PeriodIndex(history.index, freq="M").month) == {1, 2, 3, 4, 5, 6, 9}
    # The newest month of the sources is a December.
    job("monthly", code=3)
    assert list(stored(published)[2]) == ["2013-06", "2013-09"]
