"""One continuous series for each study, and bulletins that show it."""

import re

import ee
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from engine_data import pixels
from issued_maps import about, band, bulletin, stored
from small_study import edit, edit_records, scale_rain, scale_source, use_model, use_scales

from gee_drought.core.classes import drought_class
from gee_drought.earthengine import assets


def keep_records(folder, query):
    """Returns what puts the rest back."""
    whole = (folder / "records.csv").read_text()
    edit_records(folder, lambda table: table.query(query))
    return lambda: (folder / "records.csv").write_text(whole)


@pytest.mark.long
def test_each_scale_needs_its_usual_stations(published, job):
    use_scales(published, 1, 12)
    job("publish")
    restore = keep_records(published, "month >= '2013-01'")
    assert "2013-09 is provisional: SPEI-12 has 0 of its usual 18 stations" in job("monthly", "--month", "2013-09")
    expected = {"provisional": 1, "stations_reported_1": 18, "stations_reported_12": 0}
    assert about(published, "2013-09").items() >= expected.items()
    restore()
    job("monthly", "--month", "2013-09", "--refresh")
    assert about(published, "2013-09").items() >= {"provisional": 0, "stations_reported_12": 18}.items()


@pytest.mark.parametrize(
    ("since", "first_silent", "usual", "provisional"),
    [("2012-02", "0015", 18, 1), ("2012-02", "0016", 18, 0), ("2012-01", "0008", 6, 0)],
)
def test_the_usual_number_sinks_only_after_two_years(published, job, since, first_silent, usual, provisional):
    # Ids begin at 0002, so 13, 14 or 6 of the 18 report. Three quarters of 18 are 13.5.
    keep_records(published, f"month < '{since}' or station_id < '{first_silent}'")
    job("monthly")
    assert about(published, "2013-12").items() >= {"provisional": provisional, "stations_usual_1": usual}.items()


def test_a_refresh_does_not_act_on_shortened_records(published, job):
    job("monthly")
    keep_records(published, "month >= '2013-11'")
    job("monthly", code=3)


def test_publishing_during_an_outage_does_not_lower_the_usual_number(published, job):
    keep_records(published, "month < '2012-02' or station_id < '0006'")
    edit(published, 'end = "2013-06"', 'end = "2013-11"')
    job("publish")
    assert "4 of its usual 18" in job("monthly")
    edit(published, "[maps]", "[maps]\nusual_stations = 4")
    job("monthly", "--refresh")
    assert about(published, "2013-12")["provisional"] == 0


def test_a_map_with_a_hole_in_its_rain_stays_provisional(published, job):
    whole = (published / "grids.nc").read_bytes()
    scale_source(published, "rain", ["2013-08"], lambda rain: rain.where(rain["lon"] > 22))
    job("monthly", "--month", "2013-09", "--bulletin")
    assert re.search(
        r"Provisional.*precipitation is missing in August 2013 .it covers only about [23]\d%",
        bulletin(published, "2013-09")[0],
    )
    assert "No map to add" in job("monthly", "--month", "2013-09", "--refresh")
    (published / "grids.nc").write_bytes(whole)
    job("monthly", "--month", "2013-09", "--refresh")
    assert "Provisional" not in bulletin(published, "2013-09")[0]


@pytest.mark.long
def test_publishing_again_skips_no_month_and_rewrites_none(published, job):
    # The store starts empty, so that the series begins in June.
    edit(published, 'store = "store"', 'store = "new"')
    grids = xr.load_dataset(published / "grids.nc")
    for last, step in (("2013-06", "publish"), ("2013-09", "monthly")):
        grids.sel(time=slice(last)).to_netcdf(published / "grids.nc")
        job(step)
    issued = stored(published)[2]
    grids.to_netcdf(published / "grids.nc")
    use_model(published, "xgboost", "n_estimators = 40")
    assert "continues the series of blend" in job("publish")
    job("monthly", "--refresh", "--bulletin")
    maps = stored(published)[2]
    assert list(maps) == [f"2013-{month:02d}" for month in range(6, 13)] and maps.items() >= issued.items()
    assert [each["properties"]["model"] for each in maps.values()] == ["blend"] * 4 + ["xgboost"] * 3
    assert pd.read_csv(published / "job/monthly/months_in_drought-2013-12.csv")["months_mapped"][0] == 12
    job("monthly", "--month", "2013-09", "--bulletin")
    assert f"Model: blend {issued['2013-09']['properties']['model_id']}" in bulletin(published, "2013-09")[0]


@pytest.mark.long
def test_a_changed_region_goes_on_from_the_month_that_was_next(published, job):
    grids = xr.load_dataset(published / "grids.nc")
    edit(published, 'store = "store"', 'store = "new"')
    grids.sel(time=slice("2013-10")).to_netcdf(published / "grids.nc")
    job("publish")
    job("monthly")
    grids.to_netcdf(published / "grids.nc")
    edit(published, "[20, 10, 23, 12.5]", "[20, 10, 22.75, 12.5]")
    assert "A new series begins with 2013-11" in job("publish")


@pytest.mark.long
def test_a_series_goes_on_with_another_scale_and_a_model_that_maps_locally(published, job):
    job("monthly", "--month", "2013-11")
    november = band(published, "2013-11", "drought_class_3")
    use_model(published, "svm")
    use_scales(published, 3, 6)
    job("publish")
    assert "2013-11" not in job("monthly", "--month", "2013-11:2013-12", "--bulletin")
    mapped = pd.read_csv(published / "job/monthly/months_in_drought-2013-12.csv").groupby("scale")["months_mapped"]
    assert mapped.first().to_dict() == {3: 12, 6: 12}
    job("monthly", "--month", "2013-11:2013-12", "--reissue")
    assert len(list(published.glob("job/monthly/*/earlier/2013-12-*.tif"))) == 1
    np.testing.assert_array_equal(band(published, "2013-11", "drought_class_3"), november)


def test_a_reissue_keeps_the_earlier_map_and_brings_later_bulletins_in_line(published, job):
    job("monthly", "--month", "2013-11:2013-12", "--bulletin")
    first, change = band(published, "2013-11"), (published / "job/monthly/class_change-2013-12.csv").read_text()
    scale_rain(published, 0.4, "month == '2013-09'")
    assert "Name the month" in job("monthly", "--reissue", code=1)
    assert "planned" in job("monthly", "--month", "2013-11", "--reissue", "--dry-run")
    assert "is kept as" in job("monthly", "--month", "2013-11", "--reissue")
    assert np.nanmean(band(published, "2013-11")) < np.nanmean(first) - 0.2
    study, found, _ = stored(published)
    earlier = found.collection.replace("/maps-", "/earlier-maps-")
    (kept,) = assets.children(study.connection, earlier)
    kept_spei = ee.Image(f"{earlier}/{kept}").select("spei_3")
    np.testing.assert_array_equal(pixels(study.connection, kept_spei, study.region.grid), first)
    assert (published / "job/monthly/class_change-2013-12.csv").read_text() != change


def test_a_bulletin_follows_a_refreshed_map_even_when_nobody_waited(published, job):
    restore = keep_records(published, "month < '2013-06'")
    job("monthly", "--month", "2013-06", "--bulletin")
    assert "Provisional" in bulletin(published, "2013-06")[0]
    restore()
    job("monthly", "--month", "2013-06", "--refresh", "--no-wait")
    job("tasks", "--wait")
    job("monthly", "--month", "2013-06")
    page, areas = bulletin(published, "2013-06")
    spei = band(published, "2013-06", "spei_1")
    assert "Provisional" not in page
    assert areas["mild_or_worse"] == pytest.approx(100 * np.mean(spei[np.isfinite(spei)] <= -0.5), abs=0.5)


def test_the_class_is_that_of_the_spei_and_pages_state_the_cuts(published, job):
    maps = xr.load_dataset(published / "out/maps/spei_3.nc")
    np.testing.assert_array_equal(maps["drought_class"].fillna(-1), drought_class(maps["spei"]))
    job("monthly", "--bulletin")
    classes = np.nan_to_num(band(published, "2013-12", "drought_class_3"), nan=-1)
    np.testing.assert_array_equal(classes, drought_class(band(published, "2013-12")))
    for page in (bulletin(published, "2013-12")[0], (published / "out/report.html").read_text()):
        assert "begin at an SPEI of -0.5, -1, -1.5 and -2." in page


def test_pages_state_calibrated_cuts(published, job):
    use_scales(published, 3)
    edit(published, "[model]", "[model]\ncalibrate_classes = true\nstation_correction = false")
    job("run")
    job("publish")
    job("monthly", "--bulletin")
    maps = xr.load_dataset(published / "job/maps/spei_3.nc")
    for page in (bulletin(published, "2013-12")[0], (published / "job/report.html").read_text()):
        mild, moderate = map(float, page.split("are calibrated")[1].split("an SPEI of ")[1].split(", ")[:2])
        for level, cut in enumerate((mild, moderate), 1):
            assert maps["spei"].where(maps["drought_class"] >= level).max() == pytest.approx(cut, abs=0.02)
        assert moderate > -0.95


def test_a_model_without_skill_is_published_only_by_force(published, job):
    def shuffled(table):
        is_later = table["month"] > "2011-12"
        table.loc[is_later, "precip_mm"] = np.random.default_rng(0).permutation(table.loc[is_later, "precip_mm"])
        return table

    edit_records(published, shuffled)
    use_scales(published, 3)
    edit(published, "[model]", "[model]\nstation_correction = false")
    assert "for SPEI-3, and a map needs 0.1" in job("publish", code=1)
    assert "differ from those of every model" in job("monthly", code=1)
    job("publish", "--force")
    job("monthly")
