"""Folders, patterns and stacks, as people download them. June 2012 holds 60, 90, 120 and 30 mm in all of them."""

import gzip
import shutil
from pathlib import Path

import ee
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from command_line import command
from weather_feed import MONTHS as FEED_MONTHS
from weather_feed import NORTH, WEST, Feed

import gee_drought as gd
from gee_drought.core.months import Months
from gee_drought.drought_model.stored_predictors import have_same_sources
from gee_drought.offline import file_sets
from gee_drought.sources.listing import inspect

CASES = Path(__file__).parents[1] / "cases"
JUNE_MM = np.array([60, 90, 120, 30])
JUNE = JUNE_MM.reshape(2, 2)
MONTHS, DAYS = pd.date_range("2012-04", "2012-07", freq="MS"), pd.date_range("2012-05-31", "2012-07-01")
REGION = gd.Region([30, -21, 31, -20], 0.5)


def tif(path, *bands, names=None, corner=(30, -20), unit=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows, columns = np.shape(bands[0])
    place = rasterio.Affine(0.5, 0, corner[0], 0, -0.5, corner[1])
    with rasterio.open(path, "w", "GTiff", columns, rows, len(bands), "EPSG:4326", place, "float32") as file:
        file.write(np.array(bands, "f4"))
        file.descriptions, file.units = names or [None] * len(bands), [unit] * len(bands)
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(path.read_bytes()))
    return path


def cut(path, lost=9):
    path.write_bytes(path.read_bytes()[:-lost])


def rain(month):
    """No two months of a year have the same."""
    return JUNE * month.month / 6


def monthly_files(folder, form="chirps-v2.0.%Y.%m.tif", months=MONTHS):
    for month in months:
        tif(folder / month.strftime(form), rain(month))
    return folder


def cube(times, values, axis="time", **attributes):
    places = {"latitude": [-20.25, -20.75], "longitude": [30.25, 30.75]}
    return xr.DataArray(np.array(values, "f4"), {axis: times, **places}, name="tp", attrs={"units": "mm"} | attributes)


@pytest.fixture
def read(service):
    def read(path, band="b1", month="2012-06", variable="precipitation", **stated):
        sources = {variable: gd.Source.from_file(path, band, **stated)}
        with gd.Predictors(service, REGION, sources, []).held() as snapshot:
            return snapshot.survey.values(snapshot.sources[variable], Months.parse(month)).to_numpy()[0]

    return read


def assert_june(values):
    np.testing.assert_allclose(values, JUNE_MM, rtol=1e-5)


# --- Study files.


@pytest.mark.parametrize(
    "name",
    [
        "band-name-with-space/study",
        "era5-other-axes/expver",
        "era5-other-axes/date",
        "geotiff-dates/folder",
        "geotiff-dates/pattern",
        "geotiff-dates/bands",
        "geotiff-dates/stack",
    ],
)
def test_a_study_maps_them_unaided_or_by_following_the_message(tmp_path, name):
    shutil.copytree((CASES / name).parent, (tmp_path / name).parent)
    study, to = tmp_path / f"{name}.toml", tmp_path / "june.tif"
    export = ("export", study, "--out", tmp_path / "out", "--what", "precipitation_1", "--month", "2012-06", "--to", to)
    if study.stem == "stack":
        assert 'first_month = "2001-01"' in command(*export, code=1)
        study.write_text(study.read_text().replace('"b1"', '"b1", first_month = "2001-01"'))
    command(*export)
    with rasterio.open(to) as file:
        assert_june(file.read(1).ravel())


def test_a_study_reads_the_cadence_from_the_dates_as_python_does(tmp_path):
    for day in DAYS:
        tif(tmp_path / day.strftime("rain/chirps-v2.0.%Y.%m.%d.tif.gz"), JUNE * day.day / 465)
    study = gd.Study(shutil.copy(CASES / "geotiff-dates/folder.toml", tmp_path), tmp_path / "out")
    with study.predictors.held() as snapshot:
        assert_june(snapshot.survey.values(snapshot.sources["precipitation"], Months.parse("2012-06")).to_numpy()[0])


# --- Folders and patterns.


@pytest.mark.parametrize(
    ("form", "given"),
    [
        ("chirps-v2.0.%Y.%m.tif.gz", "."),
        ("%Y/RAIN_%Y%m.TIF", "**/*.tif"),
        ("%Y/%m.tif", "20*"),
        ("MOD.A%Y%j.061.2021%j045678.tiff", "."),
    ],
)
def test_names_and_folders_date_the_files_and_the_rest_is_passed_over(read, tmp_path, form, given):
    folder = monthly_files(tmp_path / "rain [1999-01]", form)
    for name in ("README", "._rain_201206.tif", "rain_201208.tif.part", "rain_201206.tif.aux.xml"):
        (folder / name).write_text("no grid")
    assert_june(read(folder / given))


def test_days_are_summed_and_a_fill_value_or_a_lost_day_never_lowers_the_total(read, tmp_path):
    for day in DAYS:
        tif(tmp_path / day.strftime("rain/chirps-v2.0.%Y.%m.%d.tif"), JUNE * day.day / 465)
    assert_june(read(tmp_path / "rain"))
    with pytest.raises(gd.DroughtError, match='suggest cadence = "day"'):
        read(tmp_path / "rain", cadence="month")
    day = tif(tmp_path / "rain/chirps-v2.0.2012.06.10.tif", np.where(JUNE == 60, -9999, JUNE * 10 / 465))
    np.testing.assert_allclose(read(tmp_path / "rain"), [np.nan, 90, 120, 30], rtol=1e-5)
    day.unlink()
    assert np.isnan(read(tmp_path / "rain")).all()


@pytest.mark.parametrize(("cadence", "shares"), [("dekad", [0.2, 0.3, 0.5]), ("pentad", [0.1] * 5 + [0.5])])
def test_dekads_and_pentads_make_a_month_once_its_last_has_come(read, service, tmp_path, cadence, shares):
    for month in MONTHS[1:]:
        for number, share in enumerate(shares, 1):
            last = tif(tmp_path / f"rain/chirps-v2.0.{month:%Y.%m}.{number}.tif", share * rain(month))
    assert_june(read(tmp_path / "rain"))
    np.testing.assert_allclose(read(tmp_path / "rain", month="2012-07", cadence=cadence), JUNE_MM * 7 / 6, rtol=1e-5)
    last.unlink()
    assert str(inspect(service, {"rain2": gd.Source.from_file(last.parent, "b1")})["rain2"].span.last) == "2012-06"


def test_named_dekads_make_a_month_and_a_rate_counts_by_their_days(read, tmp_path):
    for month in MONTHS[2:]:
        for number in (1, 2, 3):
            tif(tmp_path / f"rain/rfe{month:%Y_%m}-dk{number}.v3.1.tif", JUNE * number / 6)
    assert_june(read(tmp_path / "rain"))
    july = read(tmp_path / "rain", month="2012-07", unit="mm/day")
    np.testing.assert_allclose(july, JUNE_MM / 6 * (10 * 1 + 10 * 2 + 11 * 3), rtol=1e-5)
    with pytest.raises(gd.DroughtError, match="dk1.v3.1.tif says that it covers another period"):
        read(tmp_path / "rain/*dk1*")


def test_part_of_a_month_is_not_the_months_rain(read, tmp_path):
    for month in MONTHS[:3]:
        tif(tmp_path / f"rain/r_{month:%Y%m%d}_{month:%Y%m}{month.days_in_month}.tif", rain(month))
    assert_june(read(tmp_path / "rain"))
    tif(tmp_path / "rain/r_20120701_20120710.tif", JUNE)
    for cadence in (None, "month"):
        with pytest.raises(gd.DroughtError, match="r_20120701_20120710.tif says that it covers another period"):
            read(tmp_path / "rain", cadence=cadence)
    assert_june(read(tmp_path / "rain", variable="greenness", cadence="month"))
    for month in MONTHS:
        cube([month], [JUNE]).to_netcdf(tmp_path / f"rfe{month:%Y_%m}-dk1.nc")
    with pytest.raises(gd.DroughtError, match="dk1.nc says that it covers another period"):
        read(tmp_path / "*.nc", "tp")


@pytest.mark.parametrize("kept", [[6], [6, 7], [3, 6, 9, 12]])
def test_a_record_of_some_months_of_the_year_is_monthly(read, tmp_path, kept):
    months = [pd.Timestamp(year, month, 1) for year in (2011, 2012, 2013) for month in kept][:-1]
    cube(months, [rain(month) / 1000 for month in months], units="1").to_netcdf(tmp_path / "ndvi.nc")
    assert_june(1000 * read(tmp_path / "ndvi.nc", "tp", variable="ndvi"))


@pytest.mark.parametrize(("step", "variable"), [("YS", "precipitation"), ("3MS", "precipitation"), ("YS", "ndvi")])
def test_years_and_seasons_do_not_pass_for_months(read, tmp_path, step, variable):
    starts = pd.date_range("2010-01", "2013-01", freq=step)
    cube(starts, [JUNE] * len(starts), units="1" if variable == "ndvi" else "mm").to_netcdf(tmp_path / "x.nc")
    with pytest.raises(gd.DroughtError, match="may cover a day, a month, a season or a year"):
        read(tmp_path / "x.nc", "tp", "2012-01", variable)


@pytest.mark.parametrize("monthly", [("2011-02", "2011-02"), ("2013-01", "2013-09")])
def test_some_single_months_do_not_make_seasons_months(read, tmp_path, monthly):
    starts = pd.date_range("2010-01", "2013-01", freq="3MS").union(pd.date_range(*monthly, freq="MS"))
    cube(starts, [JUNE] * len(starts), units="mm").to_netcdf(tmp_path / "x.nc")
    with pytest.raises(gd.DroughtError, match="may cover a day, a month, a season or a year"):
        read(tmp_path / "x.nc", "tp", "2012-01")


def test_sparse_totals_are_monthly_if_two_follow_each_other_or_the_user_says_so(read, tmp_path):
    junes = [pd.Timestamp(year, 6, 15) for year in (2011, 2012, 2013)]
    folder = monthly_files(tmp_path / "rain", "rain.%Y.%m.%d.tif", junes)
    with pytest.raises(gd.DroughtError, match='state cadence = "month"'):
        read(folder)
    assert_june(read(folder, cadence="month"))
    assert_june(read(monthly_files(folder, "rain.%Y.%m.%d.tif", [pd.Timestamp(2011, 7, 15)])))
    for month in (3, 5, 7):
        tif(tmp_path / f"pairs/rain_20120{month}_20120{month + 1}.tif", JUNE)
    with pytest.raises(gd.DroughtError, match="covers another period"):
        read(tmp_path / "pairs", month="2012-05")


def test_bands_named_after_years_are_no_months(read, tmp_path):
    stack = tif(tmp_path / "stack.tif", JUNE, JUNE, names=["rain_2012", "rain_2013"])
    with pytest.raises(gd.DroughtError, match="rain_2012 to rain_2013 are named after years"):
        read(stack, "rain", first_month="2012-06")


def test_a_pattern_chooses_among_variables_and_a_packed_twin_counts_once(read, tmp_path):
    folder = monthly_files(tmp_path / "climate", "wc2.1_2.5m_prec_%Y-%m.tif")
    tif(folder / "wc2.1_2.5m_prec_2012-06.tif.gz", JUNE)
    tif(folder / "wc2.1_2.5m_tmax_2012-08.tif", JUNE / 4)
    with pytest.raises(gd.DroughtError, match=r"prec_2012-04.tif and .*tmax_2012-08.tif are named diff.* a pattern"):
        read(folder)
    assert_june(read(folder / "*prec*"))
    assert gd.Source.from_file(folder / "*prec*", "b1").label == "climate/*prec*"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: tif(folder / "2012/rain_201206.tif", JUNE + 1), "and rain_201206.tif are both of 2012-06-01"),
        (lambda folder: tif(folder / "tamsat/rain_201208.tif", JUNE), "tamsat/rain_201208.tif are named differently"),
        (lambda folder: cut(tif(folder / "rain_201208.tif", np.ones((60, 60)))), "201208.tif: it is cut short"),
        (lambda folder: (folder / "rain_201208.tif").write_bytes(b"II*\0\x08\0\0\0"), "201208.tif: it is cut short"),
        (lambda folder: tif(folder / "rain_20120815.tif", JUNE), "rain_20120815.tif are named differently"),
        (lambda folder: tif(folder / "rain_mean.tif", JUNE), "rain_mean.tif has no date in its name"),
        (lambda folder: tif(folder / "rain_201208.tif", JUNE, corner=(30.1, -20)), "201208.tif are on different grids"),
        (lambda folder: tif(folder / "rain_201208.tif", JUNE[:1]), "different grids: 2 x 2 pixels .* 2 x 1 pixels"),
        (lambda folder: tif(folder / "rain_201208.tif", JUNE, JUNE), "rain_201208.tif has 2"),
        (lambda folder: tif(folder / "rain_201208.tif", JUNE, unit="cm"), "different units: .* cm in rain_201208.tif"),
        (lambda folder: (folder / "rain_201208.tif").write_text("<html>"), "rain_201208.tif: .* replace it"),
        (lambda folder: (folder / "rain_201208.tif.gz").write_bytes(gzip.compress(b"II*")[:-9]), "gz: it is cut short"),
        (lambda folder: [path.unlink() for path in folder.iterdir()], "names no file that ends in .tif"),
    ],
)
def test_a_file_that_does_not_fit_is_named(read, tmp_path, spoil, message):
    spoil(monthly_files(tmp_path / "rain", "rain_%Y%m.tif"))
    with pytest.raises(gd.DroughtError, match=message):
        read(tmp_path / "rain")


def test_a_layer_that_does_not_change_takes_the_latest_value(service, tmp_path):
    tif(tmp_path / "sand/sand_201201.tif", np.where(JUNE == 60, np.nan, JUNE))
    tif(tmp_path / "sand/sand_201101.tif", np.full((2, 2), 60))
    source = inspect(service, {"sand": gd.Source.from_file(tmp_path / "sand", "b1", cadence="static")})["sand"]
    cells = source.image().reduceRegion(
        ee.Reducer.sum(), ee.Geometry.BBox(30, -21, 31, -20), crs=source.crs, crsTransform=list(source.transform)
    )
    assert service.value(cells)["b1"] == pytest.approx(JUNE.sum(), rel=0.01)


def test_the_limit_on_files_is_stated(read, tmp_path, monkeypatch):
    monkeypatch.setattr(file_sets, "MOST_FILES", 3)
    with pytest.raises(gd.DroughtError, match="4 files, and the limit is 3"):
        read(monthly_files(tmp_path / "rain"))


def test_a_changed_sidecar_is_noticed(read, tmp_path):
    folder = monthly_files(tmp_path / "rain", "rain_%Y%m.tif")
    assert_june(read(folder))
    band = '<PAMRasterBand band="1"><NoDataValue>60</NoDataValue></PAMRasterBand>'
    (folder / "rain_201206.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    np.testing.assert_allclose(read(folder), [np.nan, 90, 120, 30])


def test_a_new_or_changed_file_is_copied_alone_and_changes_only_its_own_month(service, tmp_path):
    folder, copies = monthly_files(tmp_path / "rain"), service.transport.store.folder / "data"

    def versions():
        source = inspect(service, {"rain2": gd.Source.from_file(folder, "b1")})["rain2"]
        return np.array([source.version(Months.parse(month)) for month in MONTHS])

    before, copied = versions(), set(copies.iterdir())
    tif(folder / "chirps-v2.0.2012.08.tif", JUNE + 1)
    tif(folder / "chirps-v2.0.2012.05.tif", JUNE + 2)
    assert list(versions() != before) == [False, True, False, False]
    assert len(set(copies.iterdir()) - copied) == 2
    (folder / "chirps-v2.0.2012.04.tif").rename(folder / "chirps-v2.0.2012.03.tif")
    assert list(versions() != before) == [True, True, False, False]


def test_two_folders_are_different_sources(service, tmp_path):
    one, other = (
        gd.Predictors(service, REGION, {"precipitation": gd.Source.from_file(tmp_path / name / "*.tif", "b1")}, [])
        for name in "ab"
    )
    assert have_same_sources(one, one) and not have_same_sources(one, other)


def test_a_series_goes_on_from_a_folder_with_the_maps_of_one_file(tmp_path):
    feed = Feed(tmp_path).write_study(stations=False).only_one_rain().edit("[1, 3]", "[1]").deliver("2013-07")
    feed.edit('"rain.nc", band = "rain"', '"rain", band = "b1"')

    def arrives(month):
        tif(tmp_path / f"rain/rain_{month}.tif", feed.rain[FEED_MONTHS.get_loc(month)], corner=(WEST, NORTH))

    for month in FEED_MONTHS[feed.at("2002-01", "2013-06")]:
        arrives(month)
    feed.edit("[target]", 'baseline = ["2002-01", "2011-12"]\n[target]').run("publish")
    assert "holes in precipitation: none" in command("check", feed.study)
    arrives("2013-07")
    feed.run("monthly")
    from_folder = feed.spei("2013-07", 1)
    feed.edit('"rain", band = "b1"', '"rain.nc", band = "rain"')
    assert np.isfinite(from_folder).all()
    np.testing.assert_allclose(from_folder, feed.open().map("2013-07")[1]["spei"][0], atol=2e-3)


# --- Stacks.


@pytest.mark.parametrize("form", ["%Y%m%d_{}", "%Y%m_{}", "%Y_%m_%d_{}", "{}_%Y-%m"])
def test_one_variable_is_taken_from_bands_that_earth_engine_named(read, tmp_path, form):
    bands = {
        month.strftime(form).format(name): factor * rain(month)
        for month in MONTHS[[2, 0, 3, 1]]
        for name, factor in (("rain_error", 0.1), ("rain", 1))
    }
    stack = tif(tmp_path / "stack.tif", *bands.values(), names=list(bands))
    assert_june(read(stack, "rain"))
    with pytest.raises(gd.DroughtError, match=r"no band 'b1'. Choose from: rain_error, rain\.$"):
        read(stack)


@pytest.mark.parametrize(("names", "band"), [(None, "b1"), (["0_rain", "1_rain", "2_rain", "3_rain"], "rain")])
def test_a_stack_without_dates_begins_in_the_stated_month(read, tmp_path, names, band):
    stack = tif(tmp_path / "stack.tif", *map(rain, MONTHS), names=names)
    with pytest.raises(gd.DroughtError, match="first_month = "):
        read(stack, band)
    assert_june(read(stack, band, first_month="2012-04"))
    assert_june(read(stack, band, "2012-07", first_month="2012/5"))
    with pytest.raises(gd.DroughtError, match="to 2199-04, which is still to come"):
        read(stack, band, first_month="2199-01")


def test_a_number_after_the_name_counts_months_only_if_it_is_the_bands_position(read, tmp_path):
    months = list(map(rain, MONTHS))
    for names in (["pr_1", "pr_2", "pr_3", "pr_4"], ["pr", "pr_1", "pr_2", "pr_3"]):
        assert_june(read(tif(tmp_path / "stack.tif", *months, names=names), "pr", first_month="2012-04"))
    layers = tif(tmp_path / "layers.tif", JUNE, 2 * JUNE, JUNE + 1, JUNE, names=["0_a_1", "0_a_2", "1_a_1", "1_a_2"])
    assert_june(read(layers, "a_2", first_month="2012-05"))


@pytest.mark.parametrize("form", ["{name}_{number:03d}", "{name}_{number}", "{number}_{name}", "{number}_2012_{name}"])
def test_numbered_bands_are_placed_by_their_numbers(read, tmp_path, form):
    bands = {
        form.format(name=name, number=number): factor * JUNE * number / 6
        for number in sorted(range(1, 13), key=str)
        for name, factor in (("rain", 1), ("pet", 2))
    }
    assert_june(read(tif(tmp_path / "stack.tif", *bands.values(), names=list(bands)), "rain", first_month="2012-01"))


@pytest.mark.parametrize("form", ["b{:02d}", "b{}", "{}_2012"])
def test_bands_without_a_variable_are_placed_by_their_numbers(read, tmp_path, form):
    bands = {form.format(number): JUNE * number / 6 for number in sorted(range(1, 13), key=str)}
    assert_june(read(tif(tmp_path / "stack.tif", *bands.values(), names=list(bands)), first_month="2012-01"))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["0_rain", "1_rain", "3_rain"], "from 1_rain to 3_rain"),
        (["0_pet", "2_rain", "1_rain"], "begin with 1_rain, later than 0_pet"),
        (["rain_1", "rain_2", "rain_2"], "from rain_2 to rain_2"),
        (["0_0_rain", "0_1_rain", "1_1_rain"], "from 0_1_rain to 1_1_rain"),
        (["0_2012_rain", "1_2012_rain", "2_2012_rain"], "0_2012_rain has none"),
    ],
)
def test_numbers_that_would_shift_the_months_stop_the_run(read, tmp_path, names, message):
    with pytest.raises(gd.DroughtError, match=message):
        read(tif(tmp_path / "stack.tif", JUNE, JUNE, JUNE, names=names), "rain", first_month="2012-04")


def test_a_first_month_that_matches_nothing_is_refused(read, tmp_path):
    stack = tif(tmp_path / "stack.tif", *map(rain, MONTHS), names=list(MONTHS.strftime("%Y-%m")))
    for path in (stack, monthly_files(tmp_path / "rain")):
        assert_june(read(path, first_month="2012-04"))
        with pytest.raises(gd.DroughtError, match="own dates begin in 2012-04, and first_month is 2012-05"):
            read(path, first_month="2012-05")
    with pytest.raises(gd.DroughtError, match="only one of its 2 bands is 'rain'"):
        read(tif(tmp_path / "two.tif", JUNE, JUNE, names=["rain", "snow"]), "rain", first_month="2012-06")
    for images, cadence in ((stack, "day"), ("projects/a/assets/rain", None)):
        with pytest.raises(gd.DroughtError, match="only for a file whose bands are months"):
            gd.Source(images, "b1", cadence=cadence, first_month="2012-04")


# --- NetCDF.

RAIN = cube(MONTHS, list(map(rain, MONTHS)))
EARLY = RAIN.copy(data=RAIN.data * 2)


@pytest.mark.parametrize(
    "values",
    [
        xr.concat([EARLY, RAIN], pd.Index([5, 1], name="expver")),
        xr.concat([RAIN.where(RAIN["time"] < MONTHS[2]), RAIN], pd.Index(["0001", "0005"], name="expver")),
        xr.concat([EARLY[2:], RAIN[:3]], "time").assign_coords(expver=("time", ["0005"] * 2 + ["0001"] * 3)),
        RAIN.rename(time="valid_time").expand_dims(number=[0]),
        RAIN.rename(time="date").assign_coords(date=[201204, 201205, 201206, 201207]),
        RAIN.rename("Rain (mm) *"),
    ],
)
def test_the_axes_of_era5_and_any_name(read, tmp_path, values):
    values.to_netcdf(tmp_path / "era5.nc")
    assert_june(read(tmp_path / "era5.nc", values.name))


def test_axes_that_need_a_decision_say_which(read, tmp_path):
    RAIN.expand_dims(number=[0, 1]).to_netcdf(tmp_path / "members.nc")
    with pytest.raises(gd.DroughtError, match="'number'.* Save one level or member"):
        read(tmp_path / "members.nc", "tp")
    RAIN.drop_vars("time").to_netcdf(tmp_path / "undated.nc")
    with pytest.raises(gd.DroughtError, match="'time' of tp has no dates.* first_month"):
        read(tmp_path / "undated.nc", "tp")
    assert_june(read(tmp_path / "undated.nc", "tp", first_month="2012-04"))


def test_running_totals_go_on_from_one_file_into_the_next(read, tmp_path):
    hours = pd.date_range("2012-05-31", "2012-07-02", freq="3h")
    totals = cube(hours, [JUNE / 30_000 * (hour.hour or 24) / 24 for hour in hours], units="m")
    for month, part in totals.groupby("time.month"):
        part.to_netcdf(tmp_path / f"download ({month}).nc")
    assert_june(read(tmp_path / "*.nc", "tp"))


@pytest.mark.parametrize("is_running", [False, True])
def test_a_dry_file_or_one_with_late_rain_is_read_as_the_others_are(read, tmp_path, is_running):
    hours = pd.date_range("2012-06-01", "2012-07-01 23:00", freq="h")
    shares = pd.Series(0.0, hours)
    shares[["2012-06-05 03:00", "2012-06-29 22:00", "2012-06-29 23:00"]] = [0.5, 0.25, 0.25]
    if is_running:
        shares = shares.groupby((hours - pd.Timedelta(hours=1)).date).cumsum()
    values = cube(hours, [JUNE / 1000 * share for share in shares], units="m")
    for first, last in (("06-01", "06-28"), ("06-29", "06-29"), ("06-30", "07-01")):
        values.sel(time=slice(f"2012-{first}", f"2012-{last}")).to_netcdf(tmp_path / f"era5_2012-{first}.nc")
    assert_june(read(tmp_path / "*.nc", "tp"))


def test_a_file_of_final_values_replaces_one_of_early_values(read, tmp_path):
    EARLY[2:].assign_coords(expver=("time", ["0005"] * 2)).to_netcdf(tmp_path / "early_2012.nc")
    RAIN[:3].assign_coords(expver=("time", ["0001"] * 3)).to_netcdf(tmp_path / "final_2012.nc")
    assert_june(read(tmp_path / "*.nc", "tp"))
    assert_june(read(tmp_path / "*.nc", "tp", "2012-07") * 6 / 14)


@pytest.mark.parametrize(
    ("names", "are_alike"),
    [
        (["chirps-v2.0.2012", "chirps-v3.0.2012"], False),
        (["chirps_2012", "tamsat_2012"], False),
        (["era5_2012_apr", "era5_2012_june"], True),
        (["chirps/rain", "tamsat/rain"], False),
        (["chirps/rain", "era5_0.25/rain"], False),
        (["part1/rain", "part2/rain"], True),
        (["9f3ac1", "b07e44"], True),
        (["9f3ac1/data_0", "b07e44/data_0"], True),
    ],
)
def test_files_with_their_own_dates_are_of_one_product(read, tmp_path, names, are_alike):
    for name, part in zip(names, (RAIN[:2], RAIN[2:]), strict=True):
        path = tmp_path / f"rain/{name}.nc"
        path.parent.mkdir(parents=True, exist_ok=True)
        part.to_netcdf(path)
    if are_alike:
        assert_june(read(tmp_path / "rain", "tp"))
    else:
        with pytest.raises(gd.DroughtError, match="are named differently"):
            read(tmp_path / "rain", "tp")


@pytest.mark.parametrize("unlimited", [[], ["time"]])
@pytest.mark.parametrize(("form", "lost"), [("CLASSIC", 4), ("64BIT", 4), ("64BIT_DATA", 2000)])
def test_a_classic_netcdf_file_that_is_cut_short_is_named(read, tmp_path, form, lost, unlimited):
    months, path = pd.date_range("2000-01", "2012-12", freq="MS"), tmp_path / "rain.nc"
    values = cube(months, list(map(rain, months)))
    values.to_netcdf(path, format=f"NETCDF3_{form}", engine="netcdf4", unlimited_dims=unlimited)
    assert_june(read(path, "tp"))
    cut(path, lost)
    with pytest.raises(gd.DroughtError, match="rain.nc .* cut short"):
        read(path, "tp")


def test_a_file_of_winter_dew_does_not_turn_the_sign_of_the_others(read, tmp_path):
    for month, share in zip(MONTHS, [-1, -1, -1, 0.01], strict=True):
        values = cube([month], [share * JUNE / 30_000], units="m", GRIB_shortName="pev").rename("pev")
        values.to_netcdf(tmp_path / f"{month:%Y%m}.nc")
    assert_june(read(tmp_path / "*.nc", "pev", variable="pet"))
