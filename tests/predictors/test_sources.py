"""From each product's raw numbers to a monthly physical value, against a day-by-day calculation."""

import json

import ee
import numpy as np
import pandas as pd
import pytest
import shapely
from engine_data import pixels, put

from gee_drought import Source
from gee_drought.core.errors import DroughtError
from gee_drought.core.grid import Grid
from gee_drought.sources import composites, listing, static
from gee_drought.sources.catalog import SOURCES

GRID = Grid("EPSG:4326", 0.01, 10, 45, 2, 1)
DAYS = pd.date_range("2019-11-01", "2020-05-31")
EMPTY, CLOUDY = "2020-04", "2020-01"
VI, LST = ("SummaryQA", 1, 3), ("QC_Day", 0b01000001, 0b10000001)
NIGHT, ET = ("QC_Night", 0, 2), ("ET_QC", 0b01100001, 0b10000001)
LATENT = 86400 / 2.45e6
# source, variable, band, step, factor, how a month is made, typical raw value, (QA band, good, bad), share needed
CASES = [
    *(
        (source, variable, band, step, 1e-4, "mean", 4000, VI, share)
        for source, step, share in (("mod13a1", 16, 0.4), ("mod13a3", "month", 1), ("myd13a3", "month", 1))
        for variable, band in (("ndvi", "NDVI"), ("evi", "EVI"), ("red", "sur_refl_b01"), ("nir", "sur_refl_b02"))
    ),
    *(
        (source, variable, band, step, 0.02, "mean", 14000, quality, share)
        for source, step, share in (("mod11a1", 1, 0.2), ("mod11a2", 8, 0.5), ("myd11a2", 8, 0.5))
        for variable, band, quality in (("lst", "LST_Day_1km", LST), ("lst_night", "LST_Night_1km", NIGHT))
    ),
    ("mod16a2", "et", "ET", 8, 0.1, "total", 150, ET, 1),
    ("mod16a2", "pet", "PET", 8, 0.1, "total", 400, ET, 1),
    ("mod15a2h", "lai", "Lai_500m", 8, 0.1, "mean", 40, ("FparLai_QC", 0b00100000, 1), 0.5),
    ("chirps-v3", "precipitation", "precipitation", "pentad", 1, "total", 20, None, 1),
    ("chirps-v2", "precipitation", "precipitation", "pentad", 1, "total", 20, None, 1),
    ("imerg", "precipitation", "precipitation", "month", 24, "daily rate", 0.1, None, 1),
    ("trmm", "precipitation", "precipitation", "month", 24, "daily rate", 0.1, None, 1),
    ("era5-land", "precipitation", "total_precipitation_sum", "month", 1000, "total", 0.05, None, 1),
    ("cpc", "precipitation", "precipitation", 1, 0.1, "total", 40, None, 1),
    ("era5-land", "temperature", "temperature_2m", "month", 1, "mean", 290, None, 1),
    ("era5-land", "lst", "skin_temperature", "month", 1, "mean", 290, None, 1),
    ("era5-land", "soil_moisture", "volumetric_soil_water_layer_2", "month", 1, "mean", 0.3, None, 1),
    ("era5-land", "et", "total_evaporation_sum", "month", -1000, "total", -0.04, None, 1),
    ("era5-land", "pet", "potential_evaporation_sum", "month", -1000, "total", -0.1, None, 1),
]


def begins_a_period(step):
    if step == "month":
        return DAYS.day == 1
    return DAYS.day.isin([1, 6, 11, 16, 21, 26]) if step == "pentad" else (DAYS.day_of_year - 1) % step == 0


def inspect(service, sources):
    return listing.inspect(
        service, {name: Source(each) if isinstance(each, str) else each for name, each in sources.items()}
    )


def month_image(feed, month, grid=GRID):
    return composites.monthly(feed, ee.Date(f"{month}-01"), grid)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]}-{case[1]}")
def test_raw_values_become_the_monthly_physical_value(service, case):
    source, variable, band, step, factor, how, typical, quality, share = case
    period_of_day = np.cumsum(begins_a_period(step)) - 1
    starts, lengths = DAYS[begins_a_period(step)], np.bincount(period_of_day[period_of_day >= 0])
    raw = typical * np.random.default_rng(0).uniform(0.8, 1.2, (len(starts), 1, 2))
    raw = raw.round() if quality else raw.astype("f4").astype(float)
    # The second pixel is clouded in most of one month and in the first period of March.
    bad = np.zeros(raw.shape, bool)
    bad[(starts.to_period("M") == CLOUDY) & (starts.day < 27), 0, 1] = True
    bad[np.argmax(starts >= "2020-03-01"), 0, 1] = True
    kept = (starts + pd.to_timedelta(lengths, "D") <= f"{EMPTY}-01") | (starts >= "2020-05-01")
    bands = (
        {band: raw, quality[0]: np.where(bad, quality[2], quality[1])}
        if quality
        else {band: np.where(bad, np.nan, raw)}
    )
    types = dict.fromkeys(bands, "i4") if quality else None
    record = SOURCES[source]
    # A product with a successor hands over in the middle of February.
    parts = (
        {record.asset: kept & (starts < "2020-02-12"), record.continued_by: kept & (starts >= "2020")}
        if record.continued_by
        else {record.asset: kept}
    )
    for asset, part in parts.items():
        put(service, asset, GRID, {name: values[part] for name, values in bands.items()}, starts[part], types)
    feed = inspect(service, {variable: source})[variable]

    seen = np.where(
        bad | ~kept[:, None, None], np.nan, raw * factor / (lengths[:, None, None] if how == "total" else 1)
    )[:, 0]
    if record.shore_pixels:
        seen = np.where(np.isnan(seen), seen[:, :1], seen)
    for month in ("2019-12", CLOUDY, "2020-02", "2020-03", EMPTY):
        daily = pd.DataFrame(seen[period_of_day[DAYS.to_period("M") == month]])
        expected = daily.mean().where(daily.notna().mean() >= share) if how == "mean" else daily.sum(skipna=False)
        np.testing.assert_allclose(
            pixels(service, month_image(feed, month), GRID)[0], expected, rtol=2e-7, err_msg=month
        )
        assert month != EMPTY or np.isnan(expected).all()
        assert month != "2020-02" or np.isfinite(expected[0])


@pytest.mark.parametrize(
    ("variable", "band", "typical"),
    [("soil_moisture", "SoilMoi0_10cm_inst", 25), ("et", "Evap_tavg", 2e-5), ("pet", "PotEvap_tavg", 150)],
)
def test_gldas_counts_a_flux_in_the_three_hours_before_its_stamp(service, variable, band, typical):
    times = pd.date_range("2019-12-01", "2020-03-01", freq="3h")
    raw = pd.DataFrame(
        (typical * np.random.default_rng(0).uniform(0.5, 1.5, (len(times), 2))).astype("f4"), times
    ).astype(float)
    raw.loc["2020-01-10", 1] = np.nan
    put(service, SOURCES["gldas"].asset, GRID, {band: raw.to_numpy()[:, None]}, times)
    feed = inspect(service, {variable: "gldas"})[variable]
    millimetres = raw.shift(-3, "h") * 10800 / (2.45e6 if variable == "pet" else 1)
    for month in ("2019-12", "2020-01", "2020-02"):
        expected = (
            raw.loc[month].mean() / 100 if variable == "soil_moisture" else millimetres.loc[month].sum(skipna=False)
        )
        np.testing.assert_allclose(pixels(service, month_image(feed, month), GRID)[0], expected, rtol=2e-7)
    assert np.isnan(pixels(service, month_image(feed, EMPTY), GRID)).all()
    assert str(feed.span) == "2019-12 to 2020-02"


def test_gsmap_sums_every_hour_and_waits_for_the_last(service):
    times = pd.date_range("2020-01-01", "2020-03-31 22:00", freq="h")
    raw = pd.DataFrame(np.random.default_rng(0).exponential(0.1, (len(times), 2)).astype("f4"), times).astype(float)
    raw.loc["2020-02-10 05:00"] = [120, np.nan]
    put(service, SOURCES["gsmap"].asset, GRID, {"hourlyPrecipRateGC": raw.to_numpy()[:, None]}, times)
    feed = inspect(service, {"precipitation": "gsmap"})["precipitation"]
    found = pixels(service, month_image(feed, "2020-02"), GRID)[0]
    np.testing.assert_allclose(found, raw.loc["2020-02"].sum(skipna=False), rtol=2e-7)
    assert str(feed.span) == "2020-01 to 2020-02" and feed.inventory.shares.tolist() == [1, 1]


def test_the_cases_cover_every_monthly_layer():
    layers = {
        (name, layer)
        for name, source in SOURCES.items()
        for layer in source.layers
        if source.cadence not in ("static", "year")
    }
    assert {case[:2] for case in CASES} == {layer for layer in layers if layer[0] not in ("gldas", "gsmap")}


def test_april_weighs_its_composites_6_8_8_8(service):
    starts = pd.Timestamp("2019-01-01") + pd.to_timedelta([80, 88, 96, 104, 112, 120], "D")
    raw = np.array([9000, 10000, 11000, 13000, 17000, 20000.0])[:, None, None]
    put(service, "MODIS/061/MOD11A2", GRID, {"LST_Day_1km": raw, "QC_Day": np.nan}, starts, {"QC_Day": "u1"})
    found = pixels(service, month_image(inspect(service, {"lst": "mod11a2"})["lst"], "2019-04"), GRID)
    assert found[0, 0] == pytest.approx(0.02 * (6 * 10000 + 8 * (11000 + 13000 + 17000)) / 30)


def test_fill_codes_are_masked(service):
    starts = pd.date_range("2020-01-01", periods=5, freq="8D")
    put(service, "MODIS/061/MOD15A2H", GRID, {"Lai_500m": [30, 254], "FparLai_QC": 0}, starts, {"FparLai_QC": "u1"})
    found = pixels(service, month_image(inspect(service, {"lai": "mod15a2h"})["lai"], "2020-01"), GRID)
    np.testing.assert_allclose(found, [[3, np.nan]])


@pytest.mark.parametrize(
    ("cadence", "first", "last", "whole"),
    [
        ("day", "2020-01-02", "2020-04-29", "2020-02 to 2020-03"),
        ("day", "2020-01-01", "2020-04-30", "2020-01 to 2020-04"),
        ("pentad", "2020-01-01", "2020-03-26", "2020-01 to 2020-03"),
        ("pentad", "2020-01-01", "2020-03-21", "2020-01 to 2020-02"),
        ("8-day", "2019-01-01", "2019-12-27", "2019-01 to 2019-12"),
        ("8-day", "2019-01-01", "2019-03-22", "2019-01 to 2019-02"),
        ("month", "2020-01-31", "2020-03-31", "2020-01 to 2020-03"),
    ],
)
def test_only_whole_months_count_as_covered(service, cadence, first, last, whole):
    days = pd.date_range(first, last)
    begins = {"pentad": days.day.isin(range(1, 27, 5)), "8-day": days.day_of_year % 8 == 1, "month": days.is_month_end}
    put(service, "mine", GRID, {"v": 1}, days[begins.get(cadence, slice(None))])
    assert str(inspect(service, {"et": Source("mine", "v", cadence=cadence)})["et"].span) == whole


def test_a_users_daily_asset_is_scaled_and_must_state_its_cadence(service):
    put(service, "mine", GRID, {"v": np.arange(31.0)[:, None, None]}, pd.date_range("2020-01-01", periods=31))
    with pytest.raises(DroughtError, match="31 images in 1 months.*cadence"):
        inspect(service, {"lst": Source("mine", "v", cadence="month")})
    feed = inspect(service, {"lst": Source("mine", "v", cadence="day", scale=2, offset=273)})["lst"]
    assert pixels(service, month_image(feed, "2020-01"), GRID)[0, 0] == 303


def test_coarse_sources_are_interpolated_and_fine_ones_averaged_in_stages(service):
    coarse, study = Grid("EPSG:4326", 1, 0, 3, 3, 3), Grid("EPSG:4326", 0.25, 1, 2, 4, 4)
    put(service, "coarse", coarse, {"v": 10 * coarse.x + coarse.y[:, None]}, ["2020-01-01"])
    fine = Grid("EPSG:4326", 0.25 / 24, 1, 2, 96, 96)
    values = np.random.default_rng(0).uniform(size=(96, 96)).astype("f4")
    values[values < 0.3] = values[:24, :22] = np.nan
    put(service, "fine", fine, {"v": values}, ["2020-01-01"])
    found = inspect(service, {"et": Source("coarse", "v"), "ndvi": Source("fine", "v")})
    np.testing.assert_allclose(
        pixels(service, month_image(found["et"], "2020-01", study), study), 10 * study.x + study.y[:, None], rtol=1e-6
    )
    expected = np.nanmean(values.reshape(4, 24, 4, 24), axis=(1, 3))
    expected[0, 0] = np.nan
    np.testing.assert_allclose(
        pixels(service, month_image(found["ndvi"], "2020-01", study), study), expected, rtol=1e-5
    )


@pytest.mark.parametrize(
    ("source", "band", "seconds"), [("srtm", "elevation", 1), ("srtm90", "elevation", 3), ("copernicus-dem", "DEM", 1)]
)
def test_terrain_is_taken_at_the_dems_resolution_and_aspect_as_a_direction(service, source, band, seconds):
    """Ridges that fall to the north-east and north-west in turn. A plain mean of 45 and 315 would face south."""
    size = seconds / 3600
    dem, study = (
        Grid("EPSG:4326", size, -2.5 * size, 122.5 * size, 125, 125),
        Grid("EPSG:4326", 120 * size, 0, 120 * size, 1, 1),
    )
    columns, rows = np.meshgrid(np.arange(125), np.arange(125))
    heights = 500 + 3.0 * seconds * (np.abs(columns % 20 - 10) + rows)
    put(service, SOURCES[source].asset, dem, {band: heights}, ["2010-12-01"] if source == "copernicus-dem" else None)
    feed = inspect(service, {"elevation": source})["elevation"]
    elevation, slope, aspect = pixels(service, static.terrain_image(feed, study), study, 3).ravel()
    southward, eastward = np.gradient(heights, 110_574 * size, 111_320 * size)
    share = np.r_[0, 0, 0.5, np.ones(119), 0.5, 0, 0]
    weights = np.outer(share, share)
    assert elevation == pytest.approx(np.average(heights, weights=weights), rel=1e-6)
    assert slope == pytest.approx(
        np.average(np.degrees(np.arctan(np.hypot(southward, eastward))), weights=weights), rel=1e-3
    )
    assert min(aspect, 360 - aspect) < 0.5


def test_land_cover_is_the_mode_of_six_classes_and_water_is_not_land(service):
    fine, study = Grid("EPSG:4326", 0.01, 0, 0.1, 30, 10), Grid("EPSG:4326", 0.1, 0, 0.1, 3, 1)
    # Two kinds of forest outnumber the grass only together.
    cover = np.repeat([1, 5, 10, 17, 12, 16], [3, 3, 4, 6, 4, 10])
    put(
        service,
        "MODIS/061/MCD12Q1",
        fine,
        {"LC_Type1": np.stack([cover * 0 + 13, cover])[:, None]},
        ["2009-01-01", "2010-01-01"],
        {"LC_Type1": "u1"},
    )
    feed = inspect(service, {"landcover": "mcd12q1"})["landcover"]
    image = static.land_image(shapely.box(0, 0, 0.22, 0.1), feed, 2016, study)
    assert pixels(service, image, study, 2)[:, 0].tolist() == [[1, 0, 0], [1, 0, 6]]


UNIT_FACTORS = {"mm/hr": 24, "kg/m^2": 0.01, "kg/m^2/s": 86400, "W/m^2": LATENT, "m of water equivalent": -1000}


@pytest.mark.parametrize("name", SOURCES)
def test_records_agree_with_the_catalog(shared, name):
    catalog, source = json.loads((shared / "earth-engine/catalog.json").read_text())["datasets"], SOURCES[name]
    for asset in filter(None, (source.asset, source.continued_by)):
        # Aqua's entry lists fewer bands here, but Google's catalog builds it from Terra's template.
        entry = catalog[asset] | (
            {"bands": catalog["MODIS/061/MOD13A3"]["bands"] | catalog[asset]["bands"]} if name == "myd13a3" else {}
        )
        assert entry["status"] in ("active", "ended")
        assert (entry["cadence"] or "static").removeprefix("1 ").replace(" ", "-") == source.cadence
        for variable, layer in source.layers.items():
            band = entry["bands"][layer.band]
            metres = {"precipitation": 1000, "pet": -1000}.get(variable, 1)
            factor = metres if band.get("units") == "m" else UNIT_FACTORS.get(band.get("units"), 1)
            assert (layer.scale, layer.offset) == pytest.approx((band.get("scale", 1) * factor, band.get("offset", 0)))
            assert list(layer.valid or band.get("raw_range", [])) == band.get("raw_range", list(layer.valid or []))
            assert layer.quality is None or "qa" in entry["bands"][layer.quality.band]
