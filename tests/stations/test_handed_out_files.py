"""Packed files, dekads, rain gathered over days, GeoJSON sites, and the account of how files were read."""

import bz2
import gzip
import json
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import command
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from gee_drought.core.errors import DroughtError
from gee_drought.stations import Stations, StationSettings
from gee_drought.stations.reading.site_files import read_sites

CASES = Path(__file__).parents[1] / "cases"
PLAIN = "date,rain\n2001-01,5\n2001-02,7\n"
SITE = pd.DataFrame({"station_id": ["A"], "lat": [3], "lon": [4]})
NAN = float("nan")


def rain(stations):
    return stations.monthly["precip_mm"].iloc[:, 0].tolist()


def case_text(name):
    return (CASES / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(("suffix", "packer"), [(".gz", gzip), (".bz2", bz2), (".XZ", lzma)])
def test_a_compressed_file_in_a_folder(load, tmp_path, suffix, packer):
    path, packed = tmp_path / f"hill.csv{suffix}", packer.compress(PLAIN.encode())
    path.write_bytes(packed)
    assert load(tmp_path).monthly["precip_mm"]["hill"].tolist() == [5, 7]
    for broken in (packed[:-9], PLAIN.encode()):
        path.write_bytes(broken)
        with pytest.raises(DroughtError, match=f"hill.csv{suffix} cannot be unpacked: it is cut off or damaged"):
            load(path)


def test_a_zip_archive_without_its_notes(load, tmp_path):
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        archive.writestr("data/hill.csv", PLAIN)
        archive.writestr("IDCJAC0009_Note.txt", "Notes on the data")
        archive.writestr("__MACOSX/data/._hill.csv", b"\xff\x00")
    stations = load(tmp_path / "download.zip")
    assert rain(stations) == [5, 7] and "ignored: IDCJAC0009_Note.txt" in stations.how_read
    with zipfile.ZipFile(tmp_path / "download.zip", "a") as archive:
        archive.writestr("vale.csv", "date,rain\n2001-01,x\n2001-02,1\n")
    with pytest.raises(DroughtError, match="download.zip/vale.csv, line 2"):
        load(tmp_path / "download.zip")


SPELLINGS = {
    "numbered": lambda day: {"year": day.year, "month": day.month, "dekad": day.day // 10 + 1},
    "through the year": lambda day: {"year": day.year, "dekad": 3 * (day.month - 1) + day.day // 10 + 1},
    "roman": lambda day: {"date": day.strftime("%Y-%m"), "decade": day.day.map({1: "I", 11: "II", 21: "III"})},
    "first days": lambda day: {"date": day},
    "last days": lambda day: {"date": (day + pd.Timedelta(days=9)).where(day.day < 21, day + pd.offsets.MonthEnd())},
}


@given(st.integers(0, 2**32), st.sampled_from(list(SPELLINGS)), st.integers(0, 41))
def test_dekads_give_the_months_that_their_days_give(seed, spelling, gap):
    rng, days = np.random.default_rng(seed), pd.date_range("2003-06-01", "2004-07-31")
    daily = pd.DataFrame({"precip_mm": rng.gamma(1, 4, len(days)), "tmean_c": rng.normal(15, 2, len(days))}, days)
    starts = days - pd.to_timedelta(days.day - np.minimum((days.day - 1) // 10 * 10 + 1, 21), "D")
    dekads = daily.groupby(starts).agg({"precip_mm": "sum", "tmean_c": "mean"})
    dekads.iloc[gap, 0] = NAN
    table = dekads.assign(station_id="A", **SPELLINGS[spelling](dekads.index)).sample(frac=1, random_state=seed % 99)
    # A month's dekads may come in different files.
    stations = Stations.from_frames([table.reset_index(drop=True)[half::2] for half in (0, 1)], SITE)
    months = daily.resample("MS").agg({"precip_mm": "sum", "tmean_c": "mean"})
    months.iloc[gap // 3, 0] = NAN
    for name in months:
        np.testing.assert_allclose(stations.monthly[name]["A"], months[name], atol=1e-3)
    assert not stations.has_daily and "month lacks a dekad" in stations.quality["reason"].tolist()


def test_other_tables_of_dekads(load, write):
    assert rain(load(write("rain.csv", "year,month,dek1,dek2,dek3\n2001,1,1,2,4\n"))) == [7]
    assert rain(load("year,month,dekad,rain (mm/day)\n2001,2,1,1\n2001,2,2,2\n2001,2,3,4\n")) == [10 + 20 + 32]
    assert rain(load(write("rain.csv", "ID,A\nLON,4\nLAT,3\n2001011,1\n2001012,2\n2001013,4\n"))) == [7]
    assert rain(load("year,month,decade,rain\n2001,1,2000,5\n2001,2,2000,7\n")) == [5, 7]


def test_rain_gathered_across_two_months_belongs_to_neither(load):
    days = pd.date_range("2019-01-01", "2019-04-30")
    table = pd.DataFrame({"Product code": "IDCJAC0009", "Bureau of Meteorology station number": "1"}, days)
    period = "Period over which rainfall was measured (days)"
    table = table.assign(Year=days.year, Month=days.month, Day=days.day, Rainfall=1.0, **{period: 1.0})
    table.loc[["2019-01-31", "2019-03-31"], ["Rainfall", period]] = NAN
    table.loc["2019-02-01", ["Rainfall", period]] = 40, 2
    table.loc["2019-04-01", ["Rainfall", period]] = 0, 2
    assert rain(load(table)) == approx([NAN, NAN, 30, 29], nan_ok=True)


def test_each_services_own_traps(load, write):
    doubtful = case_text("meteo-france/Q_99_RR-T-Vent.csv").replace("20190102;2.8;1", "20190102;2.8;2")
    assert rain(load(doubtful)) == approx([NAN, 116.8], nan_ok=True)

    ideam = case_text("ideam/descarga.csv")
    wettest_days = ideam.partition("\n")[2].replace("PTPM_CON", "PTPM_MX_TT_M").replace(",2.8,", ",9,")
    assert rain(load(ideam + wettest_days)) == approx([47.5, 116.8])

    monthly = case_text("nasa-power/POWER_Point_Monthly.csv")
    assert "ignored: T2M_MAX, ANN" in load(monthly + "T2M_MAX,2001" + ",35" * 13 + "\n").how_read
    watts = "ALLSKY_SFC_SW_DWN   CERES Irradiance (kW-hr/m^2/day)\n-END"
    daily = case_text("nasa-power/POWER_Point_Daily.csv").replace("-END", watts).replace(",18.5,", ",5,")
    assert load(daily).monthly["radiation_mj"].iloc[0, 0] == approx(18)

    with pytest.raises(DroughtError, match="line 7.* '2001-01/03' is a season"):
        load(case_text("cpt/precip.tsv").replace("2001-01\t", "2001-01/03\t"))
    # Rain that equals the longitudes is no repeated header.
    assert rain(load(write("rain.csv", "ID,A,B\nLON,36,37\nLAT,8,9\n200101,36,37\n200102,1,2\n"))) == [36, 1]
    assert rain(load("Station,A\nLat,8\nLon,36\n" + PLAIN)) == [5, 7]


def point(coordinates, kind="Point", **properties):
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": properties}


def test_sites_as_geojson(write):
    def sites(*features):
        path = write("sites.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
        return read_sites(path, StationSettings(records="x"))

    found = sites(point([4.125, 3, 1200], code="007", X=500000, Y=330000), point([[5, 6]], "MultiPoint", code=8))
    assert found.fillna(0).to_dict("index") == {
        "007": {"name": 0, "lat": 3, "lon": 4.125, "elevation_m": 1200},
        "8": {"name": 0, "lat": 6, "lon": 5, "elevation_m": 0},
    }
    with pytest.raises(DroughtError, match="sites.geojson, feature 2 is a LineString"):
        sites(point([4, 3], id="A"), point([[4, 3], [5, 6]], "LineString", id="B"))
    with pytest.raises(DroughtError, match="row 1, column 'lat'.* is not in degrees"):
        sites(point([500000, 330000], id="A"))
    with pytest.raises(DroughtError, match="line 2: not GeoJSON"):
        read_sites(write("cut.geojson", '{"type":\n'), StationSettings(records="x"))


@pytest.mark.parametrize("total", ["Total,,,", "TOTAL:,2 stations,9,9", ",Grand total,9,9"])
def test_a_total_row_is_no_station(write, total):
    path = write("sites.csv", f"id,name,lat,lon\nA,Total Hill,3,4\nNormal,,6,5\n{total}\n")
    assert read_sites(path, StationSettings(records="x")).index.tolist() == ["A", "Normal"]


def test_indices_says_how_each_kind_of_file_was_read(write, tmp_path):
    for station in "AB":
        write(f"in/{station}.csv", "Date,Rain (in),Tmax,Wind (10 m),Observer\n2001-01,1,20,3,x\n2001-02,2,21,3,x\n")
    sites = write("sites.csv", "code,lat,lon,owner\nA,3,4,x\nB,5,6,x\n")
    said = command("indices", tmp_path / "in", CASES / "aemet", "--sites", sites, "--out", tmp_path / "o.csv", code=1)
    assert "Read diarios.csv: AEMET, by days\n" in said
    assert (
        "Read A.csv and 1 more: a plain table, by months\n"
        "  the file's name -> station_id, Date -> date\n"
        "  Rain (in) -> precip_mm, from in\n"
        "  Tmax -> tmax_c, from C (assumed)\n"
        "  Wind (10 m) -> wind_ms, from m/s (assumed) at 10 m\n"
        "  ignored: Observer\n"
    ) in said
    assert "the sites, as a plain table\n  code -> station_id, lat -> lat, lon -> lon\n  ignored: owner\n" in said


def test_what_a_spreadsheet_does_to_ids_and_packed_minutes(write):
    text = '区站号,纬度,经度,观测场拔海高度（米）\n-,-,-,m\n"90,001","3,427","11,620",44.2\n'
    sites = read_sites(write("sites.csv", text), StationSettings(records="x"))
    assert sites.index.tolist() == ["90001"] and sites[["lat", "lon"]].iloc[0].tolist() == approx([34.45, 116 + 1 / 3])


def test_ghcn_by_station_under_a_title_and_under_a_header_of_ones_own(load):
    rows = case_text("headerless/USC00999001.csv")
    assert rain(load("Dryvale, from NOAA\n  \n" + rows.replace(",", " ; "))) == approx([47.5, 116.8])
    assert "a plain table" in load("id,date,element,value,m,q,s,at\n" + rows.replace("TM", "XX")).how_read
    with pytest.raises(DroughtError, match="line 2: not a whole row"):
        load(rows.replace("TMIN,113,,,7,", "TMIN,1,113,,,7,,x", 1))


def by_month(*first):
    return (
        "year," + ",".join(map(str, range(1, 13))) + "\n2001," + ",".join(map(str, [*first, *[50] * (12 - len(first))]))
    )


def test_what_a_files_name_cannot_overrule_or_prove(load, write):
    for name in ("Dallas_TX.csv", "Nashville_TN_1990.csv"):
        assert rain(load(write(name, by_month(7)), variable="precip_mm"))[0] == 7
    assert rain(load(write("a_tmax_b.csv", "Rainfall (mm)\n" + by_month(7)), variable="precip_mm"))[0] == 7
    for name in ("B_max_daily_rain_2020.csv", "B_rain_days_2020.csv", "A_temp_anomaly_v2.csv"):
        with pytest.raises(DroughtError, match="no weather variable is named"):
            load(write(name, by_month(7)))
    with pytest.raises(DroughtError, match="'PP' may not be precip_mm"):
        load("date,Lluv,PP\n2001-01,5,3\n2001-02,50,2\n")


def test_wide_tables_of_dekads_and_columns_that_only_look_like_them(load, write):
    numbers = ",".join(map(str, range(1, 37)))
    assert rain(load(write("rain.csv", f"year,{numbers}\n2001,{numbers}\n")))[:2] == [1 + 2 + 3, 4 + 5 + 6]
    rows = "".join(f"2001,{dekad}" + f",{dekad}0" * 12 + "\n" for dekad in (1, 2, 3))
    assert (
        rain(load(write("rain.csv", "year,dekad,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec\n" + rows)))
        == [60] * 12
    )
    assert rain(load("year,month,dek1,dek2,dek3,rain_mm\n2001,1,1,2,4,8\n")) == [8]
    assert rain(load("year,month,decade,rain\n2009,12,1,5\n2010,1,2,7\n")) == [5, 7]
    with pytest.raises(DroughtError, match="has years but no months"):
        weeks = ",".join(map(str, range(1, 53)))
        load(write("rain.csv", f"year,{weeks}\n2001,{weeks}\n"))


def test_a_stated_step_of_dekads_leaves_other_files_alone(load, write, tmp_path):
    write("in/A_rain.csv", "date,rain\n2001-01-01,1\n2001-01-10,2\n2001-01-20,4\n")
    write("in/A_tmax.csv", "date,tmax\n2001-01-01,20\n2001-02-01,21\n")
    write("in/B_rain.csv", "date,rain\n" + "".join(f"2001-01-{day:02d},2\n" for day in range(1, 32)))
    monthly = load(tmp_path / "in", step="dekadal").monthly
    assert monthly["precip_mm"].iloc[0].tolist() == [7, 62] and monthly["tmax_c"]["A"].tolist() == [20, 21]


@pytest.mark.parametrize(("column", "usual", "wrong"), [("tmax_c", 30, -88.8), ("tmax_c", 30, 75), ("rh_pct", 50, 150)])
def test_an_impossible_dekad_is_not_averaged_into_its_month(load, column, usual, wrong):
    dekads = pd.DataFrame({"year": 2001, "month": np.repeat([1, 2], 3), "dekad": [1, 2, 3] * 2, "rain": 1})
    stations = load(dekads.assign(**{column: [wrong, *[usual] * 5]}))
    assert stations.monthly[column].iloc[:, 0].tolist() == approx([NAN, usual], nan_ok=True)


def test_an_id_with_a_space_and_headless_files_as_people_save_them(load, write):
    assert load(write("63 612.csv", PLAIN), "id,lat,lon\n63 612,3,4\nB,5,6\n").sites.index.tolist() == ["63 612"]
    for mark in ";\t":
        assert rain(load(f"01.2001{mark}2,5\n02.2001{mark}3\n", header=["date", "precip_mm"])) == [2.5, 3]
    assert rain(load("2001-01,5\n2001-02,7,20\n", header=["date", "precip_mm", "tmax_c"])) == [5, 7]
    swapped = json.dumps(point([3, 40], id="A", lat=3, lon=40))
    with pytest.raises(DroughtError, match="the point has lon 3, and 'lon' is 40"):
        read_sites(write("sites.geojson", swapped), StationSettings(records="x"))
