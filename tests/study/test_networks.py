"""Studies with gauges, a coast, a border, no thermometers, or no stations at all."""

import html
import json
import re

import mixed_network
import numpy as np
import pandas as pd
import pytest
import small_study
import xarray as xr
from command_line import command
from mixed_network import FAR_OUTSIDE, GAUGE, JUST_OUTSIDE, ON_THE_LAKE

from gee_drought import DroughtError, Maps, Study
from gee_drought.stations import spei
from gee_drought.stations.indices import pet

pytestmark = [pytest.mark.xdist_group("mixed"), pytest.mark.long]


def table(folder, name):
    return pd.read_csv(folder / f"out/tables/{name}.csv", dtype={"station_id": str})


def without_stations(folder):
    return small_study.edit(folder, '[stations]\nsites = "sites.csv"\nrecords = "records.csv"\n', "")


def station_code(grids, row, column, scale, reference):
    """SPEI of one cell's series."""
    rain, celsius = (grids[band][:, row, column].to_series().to_period("M") for band in ("rain", "air"))
    heat, months = pet.heat_index(celsius.loc[slice(*reference)].to_frame()), rain.index
    daily = pet.thornthwaite(celsius.to_numpy(), heat, float(grids["lat"][row]), pet.mid_month_day(months))
    return spei(rain - daily * months.days_in_month, scale, reference=reference)


def test_gauges_and_neighbours_train_and_correct_but_only_the_regions_own_are_scored(mixed_folder):
    used = table(mixed_folder, "stations_used").set_index("station_id")
    assert used.loc[[GAUGE, JUST_OUTSIDE, ON_THE_LAKE], ["trained_months", "scored_months"]].values.tolist() == [
        [48, 0],
        [48, 0],
        [48, 18],
    ]
    assert table(mixed_folder, "stations_left_out")["station_id"].tolist() == [FAR_OUTSIDE]
    cells = json.loads((mixed_folder / "out/model/model.json").read_text())["network"]["cells"]
    assert (cells[ON_THE_LAKE], cells[JUST_OUTSIDE]) == ([4, 8], [5, 11])
    roles = table(mixed_folder, "station_roles")
    assert roles["station_id"].tolist() == [GAUGE, ON_THE_LAKE, JUST_OUTSIDE, JUST_OUTSIDE]
    assert "latitude 11.375, longitude 22.125" in roles["note"][1]


def test_a_gauge_has_its_own_rain_and_the_grids_temperature_and_corrects_a_monthly_map(mixed, today):
    study = Study(mixed / "study.toml", mixed / "out")
    site = study.stations.sites.loc[GAUGE]
    (row, column), grids = study.region.grid.cells([site.lon], [site.lat])[0], xr.load_dataset(mixed / "grids.nc")
    grids["rain"][:, row, column] = study.stations.monthly["precip_mm"][GAUGE].to_numpy()
    expected = station_code(grids.assign_coords(lat=np.full(10, site.lat)), row, column, 3, ("1996-01", "2011-12"))
    np.testing.assert_allclose(study.target(3).sel(station=GAUGE), expected, atol=1e-4)

    small_study.scale_rain(mixed, 0.3, f"station_id == '{GAUGE}' and month == '2012-03'")
    job = Study(mixed / "study.toml", mixed / "job")
    job.monthly("2012-03")
    before = xr.load_dataset(mixed / "out/maps/spei_3.nc")["spei"][-1, row, column]
    assert job.series().to_xarray()["spei"][0, row, column] < before - 0.05


def test_the_rivals_take_the_better_rain_and_the_report_shows_both(mixed_folder):
    sources = table(mixed_folder, "rain_sources")
    assert sources[["variable", "is_best"]].values.tolist() == [["precipitation", True], ["rain2", False]]
    samples = Study(mixed_folder / "study.toml", mixed_folder / "out").sample().sel(time=slice("2011"))
    for line, feature in zip(sources.itertuples(), ["spi_3", "rain2_spi_3"], strict=True):
        assert line.r_with_target == pytest.approx(
            float(xr.corr(samples[feature], samples["station_spei_3"])), abs=1e-4
        )
    assert "gridded" in set(pd.read_csv(mixed_folder / "out/metrics.csv").query("role == 'rival'")["model"])


def test_a_study_without_stations_maps_gridded_spei_and_claims_nothing(mixed, today):
    study = Study(without_stations(small_study.edit(mixed, "[2001, 2011]", "[1996, 2011]").parent), mixed / "out")
    checked = study.check().set_index("check")
    assert "not validated" in command("run", mixed / "study.toml", "--out", study.out)
    tasks = json.loads((study.out / "run.json").read_text())["exports_started"]
    assert "failed" not in set(checked["result"]) and f"about {tasks} task(s)" in checked.loc["cost of run", "detail"]

    maps, grids = xr.load_dataset(study.out / "maps/spei_3.nc"), xr.load_dataset(mixed / "grids.nc")
    expected = station_code(grids, 2, 3, 3, ("1996-01", "2011-12"))
    np.testing.assert_allclose(maps["spei"][:, 2, 3], expected["2012-01":"2012-03"], atol=1e-4)
    assert maps[["lower", "upper", "p_moderate"]].to_array().isnull().all() and maps["flags"].max() == 0
    assert not Maps.open(study.out / "maps/spei_3.nc").about.is_validated
    assert study.scores().empty and not (study.out / "tables/predictions.csv").exists()
    assert table(mixed, "area_by_class")["expected_extreme"].isna().all()
    known = station_code(grids, 2, 3, 2, ("1996-01", "2011-12"))["2012-01":"2012-03"]
    assert np.corrcoef(study.outlook()["spei"][:, 0, 2, 3], known)[0, 1] > 0.95

    # It continues the series that the stations' model began.
    assert study.publish() == (result := study.monthly("2012-02", bulletin=True)).where
    np.testing.assert_array_equal(study.series().to_xarray()["spei"][0], maps["spei"][1])
    for page in (study.out / "report.html", result.bulletin):
        text = re.sub('"data:[^"]*"', "", page.read_text())
        # The outlook's method is scored on the grids, which needs no station.
        text = re.sub('(?s)<section id="outlook-by-year">.*?</section>', "", text)
        assert "Not validated locally" in text and "assumes usual weather" in text
        assert "r2" not in text and "expected moderate" not in text and "Dots" not in text
    assert "made without stations, so it has no score" in (study.out / "report.html").read_text()
    with pytest.raises(DroughtError, match=r"needs a \[stations\] table"):
        study.compare()


def test_too_few_stations_are_offered_the_other_ways(tmp_path):
    study = Study(mixed_network.write(tmp_path), tmp_path / "out")
    small_study.edit_records(tmp_path, lambda rows: rows.drop(columns="tmean_c"))
    with pytest.raises(DroughtError, match=r'(?s)Only 0 station.*index = "spi".*without a \[stations\] table'):
        study.train()
    small_study.edit(without_stations(tmp_path).parent, "temperature = {", "# {")
    with pytest.raises(DroughtError, match='needs temperature = "era5-land"'):
        study.train()


def test_spi_needs_no_temperature(tmp_path, today):
    small_study.write(tmp_path)
    small_study.use_scales(tmp_path, 3)
    small_study.edit_records(tmp_path, lambda rows: rows.drop(columns="tmean_c"))
    small_study.edit(tmp_path, 'end = "2013-02"\noutlook = false', 'end = "2012-01"')
    study = Study(small_study.edit(tmp_path, "[target]", '[target]\nindex = "SPI"'), tmp_path / "out")
    page = study.run().read_text()
    assert "SPI-3: the map" in page and "SPEI" not in re.sub('"data:[^"]*"', "", page)
    np.testing.assert_allclose(study.target(), study.stations.spi(3, (None, "2011-12")))
    assert "spi" in study.outlook()
    study.publish()
    assert "SPEI" not in re.sub('"data:[^"]*"', "", study.monthly("2012-01", bulletin=True).bulletin.read_text())
    np.testing.assert_array_equal(
        study.series().to_xarray()["spi"], xr.load_dataset(study.out / "maps/spi_3.nc")["spi"]
    )


def test_a_study_without_stations_takes_no_series_from_one_that_has_them(mixed, today):
    calibrated = (mixed / "study.toml").read_text()
    without_stations(mixed)
    assert "published with stations" in command("monthly", mixed / "study.toml", "--out", mixed / "job", code=1)
    (mixed / "study.toml").rename(mixed / "copy.toml")
    (mixed / "study.toml").write_text(calibrated)
    assert "--take-over" in command("publish", mixed / "copy.toml", "--out", mixed / "copy", code=1)
    command("publish", mixed / "copy.toml", "--out", mixed / "copy", "--take-over")
    assert "published without stations" in command("monthly", mixed / "study.toml", "--out", mixed / "job", code=1)


def test_a_month_without_temperature_is_provisional_and_its_bulletin_says_how_much_is_filled(mixed, today):
    small_study.scale_source(mixed, "air", ["2012-12"], lambda air: air * np.nan)
    job = Study(small_study.edit(mixed, "[maps]", "[maps]\noutlook = false"), mixed / "job")
    result = job.monthly("2013-01", bulletin=True)
    assert "2013-01 is provisional: temperature is missing in 2012-12 (it has no values" in result.notices[0]
    page = html.unescape(result.bulletin.read_text())
    # One cell of 120 is a lake.
    assert "covers more than 99% of the area" in page and "100.0% of the map rests" in page and "has no outlook" in page


def test_partial_sources_are_named_and_do_not_handicap_the_rival(mixed, caplog):
    def masked(grids):
        return grids.assign(
            air=grids["air"].where(grids["lon"] > 21.5), other_rain=grids["other_rain"].where(grids["lat"] > 10.75)
        )

    small_study.edit_grids(mixed, masked)
    small_study.edit(mixed, "[maps]", "[maps]\noutlook = false")
    r2 = Study(mixed / "study.toml", mixed / "out").train().set_index("model")["r2"]
    share = int(re.search(r"rain2 \(grids.nc\) covers only about (\d+)%", caplog.text)[1])
    assert abs(share - 70) < 10 and r2["gridded"] > r2["rainfall"] - 0.03
