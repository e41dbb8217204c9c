"""Made-up files of the kinds that are easy to misread, in tests/cases, with the values that they were made from."""

from pathlib import Path

import pandas as pd
import pytest
from command_line import command
from pytest import approx

from gee_drought.core.errors import DroughtError
from gee_drought.stations import StationSettings, load_stations
from gee_drought.stations.reading.site_files import read_sites

CASES = Path(__file__).parents[1] / "cases"
NAN = float("nan")
POWER, POWER_SITE = "POWER_-12.5_31.25", {"lat": -12.5, "lon": 31.25, "elevation_m": 1040.5}


def read(records, **options):
    return load_stations(StationSettings(records=CASES / records, **options), need_coordinates=False)


def first(stations, name, months):
    return stations.monthly[name].iloc[:months, 0].tolist()


def dropped(stations):
    flagged = stations.quality.query("reason.str.contains('flagged')")
    return flagged[["variable", "count", "first", "last"]].to_numpy().tolist()


@pytest.mark.parametrize("rain", ["titled.csv", "rainfall in dryvale.csv"])
def test_the_word_in_is_not_inches(rain, tmp_path):
    folder, out = CASES / "name-in-read-as-inches", tmp_path / "out.csv"
    records = [folder / rain, folder / "temperature.csv"]
    command("indices", *records, "--sites", folder / "sites.csv", "--scales", 3, "--out", out)
    spei = pd.read_csv(out, index_col="month")["spei_3"]
    assert spei[["2001-06", "2020-07"]].tolist() == approx([0.838, -0.359], abs=5e-4)
    assert first(read(folder / rain), "precip_mm", 1) == [17.5]


def test_a_header_may_say_in_mm():
    assert first(read("name-in-read-as-inches/header.csv"), "precip_mm", 1) == [17.5]


def test_conagua(write):
    text = (CASES / "conagua-shifted-columns/dia99001.txt").read_text(encoding="utf-8")
    stations = read("conagua-shifted-columns/dia99001.txt")
    assert stations.sites.loc["99001"].tolist() == ["VALLE SECO", 21.5, -102.25, 1850.5]
    assert first(stations, "precip_mm", 2) == approx([47.5, 116.8])
    assert first(stations, "tmax_c", 2) == approx([17.15, 17.99], abs=0.005)
    assert first(stations, "tmin_c", 2) == approx([7.15, 7.99], abs=0.005)
    with_gap = read(write("gap.txt", text.replace("2019-01-02\t2.8", "2019-01-02\tNULO")))
    assert first(with_gap, "precip_mm", 2) == approx([(47.5 - 2.8) * 31 / 30, 116.8])
    with pytest.raises(DroughtError, match="line 7, column 'ALTITUD'"):
        read(write("high.txt", text.replace("1850.5 msnm", "alta")))


@pytest.mark.parametrize("options", [[], ["--column", "year=YEAR"], ["--column", "date=Period"]])
def test_year_and_month_beside_a_period(options, tmp_path):
    records, out = CASES / "period-column-beats-year-month/records.csv", tmp_path / "out.csv"
    command("indices", records, "--out", out, *options)
    table = pd.read_csv(out, index_col="month")
    assert len(table) == 240
    assert table.at["2001-06", "spei_3"] == approx(1.532, abs=5e-4)
    assert first(read(records), "precip_mm", 10)[::9] == [39.7, 74.0]


def test_cma_minutes_without_their_zero():
    sites = read("cma-unpadded-minutes").sites
    assert sites["lat"].tolist() == approx([52.033, 50.4, 48.0, 45.5], abs=5e-4)
    assert sites["lon"].tolist() == approx([123.567, 124.117, 124.017, 125.25], abs=5e-4)


def test_ecad():
    stations = read("ecad-tenths/RR_STAID099001.txt")
    assert first(stations, "precip_mm", 3) == approx([42.0, 8.7, 15.2])
    assert dropped(stations) == [["precip_mm", 1, "2020-03-10", "2020-03-10"]]
    assert stations.monthly["precip_mm"].loc["2020-03"].isna().all()


def test_ghcn_by_station_is_in_tenths():
    stations = read("ghcn-access-tenths/USC00999001.csv")
    assert first(stations, "precip_mm", 3) == approx([42.0, 8.7, 15.2])
    assert 12 * stations.monthly["precip_mm"].mean().item() == approx(249, abs=1)


def test_gsod():
    stations = read("gsod/99001099999.csv", max_missing_rain_days=0)
    # The file has hundredths of an inch and tenths of a degree Fahrenheit.
    assert first(stations, "precip_mm", 1) == approx([47.5], abs=0.05)
    for name, expected in {"tmean_c": 12.15, "tmax_c": 17.15, "tmin_c": 7.15}.items():
        assert first(stations, name, 1) == approx([expected], abs=0.01)
    assert first(stations, "wind_ms", 1) == approx([5 * 1852 / 3600 * 0.748], abs=1e-3)
    rain = stations.monthly["precip_mm"].iloc[:, 0]
    assert rain.index[rain.isna()].astype(str).tolist() == ["2019-03", "2019-07"]
    assert dropped(stations) == [["precip_mm", 31, "2019-07-01", "2019-07-31"]]


def test_meteostat():
    stations = read("meteostat-wind-kmh/export.csv")
    assert first(stations, "wind_ms", 1) == approx([2.24], abs=0.005)
    assert first(stations, "precip_mm", 2) == approx([47.5, 116.8])


@pytest.mark.parametrize("sites", [None, CASES / "canada-rain-or-precip/stations.csv"])
def test_environment_canada(sites):
    stations = read("canada-rain-or-precip/en_climate_daily_XX_9990001_2019_P1D.csv", sites=sites)
    assert first(stations, "precip_mm", 2) == approx([68.1, 26.9])
    assert stations.sites.loc["9990001"].tolist()[:3] == ["DRYVALE", 50.4, -104.6]
    assert not sites or stations.sites["elevation_m"].tolist() == [570]


def test_a_message_names_the_file_that_holds_the_variable(tmp_path):
    said = command("indices", CASES / "error-names-wrong-file", "--out", tmp_path / "out.csv", code=1)
    assert "a_precip.csv: precip_mm at station D1 averages 9,134 a year" in said


def test_every_shared_case_is_copied_and_tested(shared):
    tests = "".join(path.read_text() for path in CASES.parent.rglob("test_*.py"))
    names = [folder.name for folder in (shared / "cases/inputs").iterdir()]
    assert len(names) == 39 and [name for name in names if not (CASES / name).is_dir() or name not in tests] == []


@pytest.mark.parametrize(
    ("records", "station", "site", "expected"),
    [
        ("aemet", "9901X", {"name": "VALLE SECO"}, {"wind_ms": [2.5 * 0.748], "sunshine_h": [7.1], "rh_pct": [55]}),
        ("bom-daily", "099001", {}, {"precip_mm": [47.5, 121.9], "tmax_c": [17.15, 17.99]}),
        ("cdt", "S001", {"lat": 8.5, "lon": 36.5, "elevation_m": 1700}, {}),
        ("cdt", "S002", {"lat": 9, "lon": 37.25, "elevation_m": 2100}, {"precip_mm": [78.5, NAN]}),
        ("climsoft", "9990001", {}, {"tmax_c": [17.15, 17.99], "tmin_c": [7.15, 7.99]}),
        ("cpt", "S001", {"lat": 8.5, "lon": 36.5}, {"precip_mm": [39.7]}),
        ("cpt", "S002", {"lat": 9, "lon": 37.25}, {"precip_mm": [44.7, 96.9, 106.1, NAN]}),
        ("dekads/dekads.csv", "S1", {}, {"precip_mm": [39.2]}),
        ("dekads/dated.csv", "S1", {}, {"precip_mm": [39.2]}),
        ("headerless/USC00999001.csv", "USC00999001", {}, {"tmax_c": [17.15, 17.99]}),
        ("ideam", "99000001", {"lat": 5.5}, {}),
        ("ideam", "99000002", {}, {"precip_mm": [78.5, 144.8]}),
        ("meteo-france/Q_99_RR-T-Vent.csv.gz", "99001001", {"lat": 44.5, "lon": 4.75, "elevation_m": 210}, {}),
        ("meteo-france/Q_99_RR-T-Vent.csv", "99001001", {"name": "VALSEC"}, {"wind_ms": [3 * 0.748]}),
        ("nasa-power/POWER_Point_Monthly.csv", POWER, POWER_SITE, {"precip_mm": [1.28 * 31], "tmean_c": [12]}),
        ("nasa-power/POWER_Point_Daily.csv", POWER, POWER_SITE, {"rh_pct": [60], "wind_ms": [2.1]}),
        ("nasa-power/POWER_Point_Daily.csv", POWER, {}, {"radiation_mj": [18.5], "tmax_c": [17.15, 17.99]}),
        ("noaa-monthly-sunshine", "USW00099001", {}, {"precip_mm": [39.7], "sunshine_h": [6.67]}),
        ("yy-mm-dd", "90001", {}, {}),
    ],
)
def test_with_no_option_about_reading(records, station, site, expected):
    stations = read(records, max_missing_rain_days=0)
    assert stations.sites.loc[station, list(site)].to_dict() == site
    for name, values in ({"precip_mm": [47.5, 116.8]} | expected).items():
        assert stations.monthly[name][station].iloc[: len(values)].tolist() == approx(values, abs=0.005, nan_ok=True)


def test_climpact_input_under_a_stated_header():
    header = ["year", "month", "day", "precip_mm", "tmax_c", "tmin_c"]
    stations = read("headerless", header=header, missing=[-99.9])
    assert stations.monthly["precip_mm"].to_numpy().T.tolist() == [approx([47.5, 116.8])] * 2
    assert stations.monthly["tmax_c"]["dryvale_climpact"].tolist() == approx([17.21, 17.99], abs=0.005)


def test_ecads_list_of_stations():
    sites = read_sites(CASES / "ecad-stations/stations.txt", StationSettings(records="x"))
    assert sites.loc["99001"].tolist() == ["DRYVALE", approx(36.833, abs=5e-4), approx(-2.383, abs=5e-4), 21]


def test_ghcn_monthly_beside_a_file_of_rain(write):
    text = (CASES / "ghcn-monthly/ghcnm.tavg.qcf.dat").read_text().replace("2000  k", "2000 Ok", 1)
    rain = write("rain.csv", "id,date,rain\nXXM00099001,2001-01,5\n")
    stations = load_stations(StationSettings(records=[rain, write("t.dat", text)]), need_coordinates=False)
    assert stations.monthly["tmean_c"]["XXM00099001"][:5].tolist() == approx([12, 13.7, 15.7, NAN, 23.8], nan_ok=True)


def test_a_short_record_of_rain_is_said_to_be_short(tmp_path):
    said = command("indices", CASES / "short-record-message", "--out", tmp_path / "out.csv", code=1)
    assert "D1: too short a record for SPI-1: 11 values for each calendar month in 2001-01 to 2011-12, and 15" in said


def test_chinas_list_of_stations(write):
    folder = CASES / "sites-degree-minutes"
    assert first(read(folder / "records.csv", sites=folder / "sites.csv"), "precip_mm", 1) == [39.7]
    sites = read_sites(folder / "sites.csv", StationSettings(records="x"))
    assert sites[["lat", "lon"]].to_numpy().ravel() == approx([34.45, 116.333, 34.083, 116.967], abs=5e-4)
    decimal = read_sites(folder / "sites-decimal.csv", StationSettings(records="x"))
    assert decimal.loc["90001"].tolist() == ["青川", 34.45, 116.33, 44.2]
    with pytest.raises(DroughtError, match="'3427' is not in degrees.* degrees and minutes run together"):
        read_sites(write("s.csv", "id,lat,lon\nA,3427,11620\n"), StationSettings(records="x"))
    assert read_sites(write("s.csv", "id,lat,lon\nA,34 27,116 20\n"), StationSettings(records="x")).lat["A"] == 34.45


def test_the_met_offices_historic_data():
    stations = read("uk-met-office")
    table = pd.DataFrame({name: stations.monthly[name]["Dryvale"] for name in ("precip_mm", "tmax_c", "tmin_c")})
    assert len(table) == 240 and stations.sites.loc["Dryvale"].tolist() == ["Dryvale", 52.5, -2, 80]
    assert table.loc["2001-01"].tolist() == [75.6, 8.8, -1.2] and table.loc["2010-05"].tolist() == [65.2, 17.3, 7.3]
    assert table.loc["2020-12", "precip_mm"] == 41.7
    assert stations.monthly["sunshine_h"].loc["2020-12"].item() == approx(120.5 / 31)


@pytest.mark.parametrize("options", [{}, {"variable": "precip_mm"}])
def test_a_variable_in_the_middle_of_a_files_name(options):
    folder = CASES / "variable-option-overrides-names"
    stations = read(folder / "grid*.csv", sites=folder / "sites.csv", **options)
    assert [stations.monthly[name]["100"].iloc[0] for name in ("precip_mm", "tmax_c", "tmin_c")] == [39.7, 17, 7]
    assert stations.sites.loc["100"].tolist() == ["valle seco", -17.9, -67.1, 3700]


def test_a_year_column_that_holds_dates(tmp_path):
    command("indices", CASES / "year-column-holds-dates/records.xlsx", "--out", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv", index_col="month")
    assert len(table) == 240 and table.at["2001-06", "spi_3"] == approx(1.401, abs=5e-4)
    assert first(read("year-column-holds-dates"), "precip_mm", 1) == [39.7]


def test_a_monsoon_coast_in_whole_millimetres_reads_unaided(tmp_path):
    command("indices", CASES / "wet-station-doubted/records.csv", "--out", tmp_path / "out.csv")
    assert read("wet-station-doubted/records.csv").monthly["precip_mm"]["Coast"][:2].tolist() == [212, 271]
