"""Columns and worksheets that are no stations, and coordinates that go on in the next column."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from gee_drought.core.errors import DroughtError
from gee_drought.stations import Stations, StationSettings, load_stations
from gee_drought.stations.reading.network import read_frames
from gee_drought.stations.reading.site_files import read_sites
from gee_drought.stations.settings import StationOptions

CASES = Path(__file__).parents[1] / "cases"
FIRST_MONTHS = [55.7, 71.3, 70.2]
SPANISH = "ENERO,FEBRERO,MARZO,ABRIL,MAYO,JUNIO,JULIO,AGOSTO,SETIEMBRE,OCTUBRE,NOVIEMBRE,DICIEMBRE"
POLISH = "sty,lut,marzec,kwi,maj,cze,lip,sie,wrz,paz,lis,gru"


def rain(records, **options):
    return load_stations(StationSettings(records=records, **options), need_coordinates=False).monthly["precip_mm"]


def wide(names, freq="MS", seed=0, rows=60):
    values = np.random.default_rng(seed).gamma(2, 30 if freq == "MS" else 1, (rows, len(names))).round(1)
    dates = pd.Index(pd.date_range("2001", periods=rows, freq=freq).strftime("%Y-%m-%d"), name="date")
    return pd.DataFrame(values, dates, names).reset_index()


def by_day_and_month(write, header):
    _, *rows = (CASES / "day-by-month/rain.csv").read_text().splitlines()
    return write("rain.csv", "\n".join([header, *rows, "Total" + ",9000" * 13]))


def workbook(folder, sheets):
    with pd.ExcelWriter(folder / "book.xlsx") as book:
        for name, table in sheets.items():
            table.to_excel(book, sheet_name=name, index=False)
    return folder / "book.xlsx"


@pytest.mark.parametrize("header", [None, f"YEAR,DIA,{SPANISH}", "year,day,1,2,3,4,5,6,7,8,9,10,11,12"])
def test_a_row_for_each_day_and_a_column_for_each_month_is_one_station(write, header):
    months = rain(by_day_and_month(write, header) if header else CASES / "day-by-month/rain.csv")
    assert months.shape == (192, 1) and months.count().item() == 192
    assert months.iloc[:3, 0].tolist() == approx(FIRST_MONTHS)


@pytest.mark.parametrize("months", [POLISH, "I,II,III,IV,V,VI,VII,VIII,IX,X,XI,XII"])
def test_months_in_an_unknown_language_are_no_stations(write, months):
    with pytest.raises(DroughtError, match="would fall in January.* call them Jan to Dec"):
        rain(by_day_and_month(write, f"year,day,{months}"))


def test_stations_numbered_to_twelve_beside_the_days_of_a_year_stay_stations(write):
    table = wide(list(range(1, 13)), "D", rows=365).drop(columns="date").assign(year=2001, day=range(1, 366))
    assert rain(write("rain.csv", table)).shape == (12, 12)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (wide(["Opady"]).assign(Kod=250_180), "'Kod' would be taken for a station, but its values stay near 250180"),
        (wide(["Opady"]).assign(Cisnienie=np.linspace(990, 1020, 60)), "'Cisnienie' .* stay near"),
        (wide(["Alto", "Dryvale", "Mean"]), "'Mean' .* the name of a quantity"),
        *[(wide(["Alto", name]), "a quantity") for name in ("Total mm", "Média", "Gesamt", "Max", "Basin average")],
        (wide(["Jan", "Feb", "Mar"]), "Jan, Feb, Mar are months"),
        (wide([f"H{hour:02d}" for hour in range(24)], "D"), "they are hours"),
    ],
)
def test_other_columns_are_no_stations(write, table, message):
    with pytest.raises(DroughtError, match=message):
        rain(write("rain.csv", table))


def test_the_sites_decide_what_is_a_station():
    sites = pd.DataFrame({"station_id": ["Mayo", "Julio", "Marco"], "lat": 10.5, "lon": 20.5})
    stations = Stations.from_frames(wide(["Mayo", "Julio", "Marco", "Mean"]), sites, variable="precip_mm")
    assert sorted(stations.sites.index) == ["Julio", "Marco", "Mayo"] and "ignored: Mean" in stations.how_read


@given(st.integers(0, 10**6), st.sampled_from([2, 12, 24, 31]), st.sampled_from(["S{:02d}", "{}"]), st.booleans())
def test_a_column_for_each_station_needs_no_sites(seed, count, pattern, is_daily):
    names = [*(pattern.format(number) for number in range(1, count + 1)), "Mayo", "Snow Hill", "Media Luna", "Basin"]
    table = wide(names, "D" if is_daily else "MS", seed)
    raw = read_frames(table, None, StationOptions(variable="precip_mm"))
    totals = {record.station_id: record.read("precip_mm").sum() for record in raw.records}
    assert totals == approx(table[names].sum().to_dict())


@pytest.mark.parametrize(
    "names", [("2001", "2002"), ("Sheet1", "Sheet2"), ("Summary", "Alto"), ("2000-2001", "2002-2005")]
)
def test_worksheets_of_years_or_without_a_name_are_no_stations(tmp_path, names):
    table = wide(["rain"])
    sheets = dict(zip(names, (table[:12], table[12:24]), strict=True))
    with pytest.raises(DroughtError, match=f"station called '{names[0]}'.* layouts = "):
        rain(workbook(tmp_path, sheets))
    joined = rain(workbook(tmp_path, {name: sheet.assign(station_id="A") for name, sheet in sheets.items()}))
    assert joined["A"].tolist() == approx(table["rain"][:24].tolist())


@pytest.mark.parametrize(
    "names", [("Rainfall", "Rain days"), ("Lluvia", "Dias de lluvia"), ("Rain", "Max daily rain"), ("PP", "Caudal")]
)
def test_worksheets_of_other_quantities_are_no_stations(tmp_path, names):
    table = wide(SPANISH.split(","), rows=20).drop(columns="date").assign(year=range(2001, 2021))
    with pytest.raises(DroughtError, match="the name of a quantity|names no variable"):
        rain(workbook(tmp_path, dict.fromkeys(names, table)), variable="precip_mm")


def test_a_workbook_is_not_ignored_whole_while_a_site_lacks_records(tmp_path, write):
    table = wide(["rain"])
    files = [write("Alto.csv", table), workbook(tmp_path, {"Hoja1": table[:30], "Hoja2": table[30:]})]
    with pytest.raises(DroughtError, match="'Hoja1'.* If the workbook is of one station"):
        rain(files, sites=write("both.csv", "id,lat,lon\nAlto,10,20\nbook,11,21\n"))
    assert list(rain(files, sites=write("one.csv", "id,lat,lon\nAlto,10,20\n"))) == ["Alto"]


def test_a_worksheet_for_each_station_needs_no_sites(tmp_path):
    sheets = {name: wide(["rain"]) for name in ("2001", "Alto")}
    assert list(rain(workbook(tmp_path, sheets))) == ["2001", "Alto"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,lat,lon,lat_min,lon_min\nA,15,6,57,48\n", "minutes"),
        ("id,Latitude,,,Longitude,,,alt\nA,15°,57',10,6°,48',0,400\n", "minutes"),
        ("id,lat,NS,lon,EW\nA,15.95,S,6.8,E\n", "hemisphere under 'NS'"),
        ("id,lat,lon,NS,EW\nA,15.95,6.8,N,W\n", "hemisphere under 'EW'"),
        ("id,hemisphere,lat,lon\nA,S,15.95,6.8\nB,?,15,6\n", "hemisphere under 'hemisphere'"),
        ("id,lat,a,lon,b\nA,15.95,Nord,6.8,Ouest\n", "hemisphere under 'b'"),
        ("id,lat,lat_min,lon,lon_min\nA,15,57,6,48\nB,12.5,,3.25,\nC,10,75,4,-99\n", "minutes"),
    ],
)
def test_other_split_coordinates_stop(write, text, message):
    with pytest.raises(DroughtError, match=message):
        read_sites(write("sites.csv", text), StationOptions())


def test_split_coordinates_stop_in_the_records_too(write):
    with pytest.raises(DroughtError, match="minutes under 'LatM' and 'LonM'"):
        rain(
            write("a.csv", wide(["rain"]).assign(lat=15, LatM=57, lon=6, LonM=48)), columns={"lat": "lat", "lon": "lon"}
        )


@pytest.mark.parametrize(
    "text",
    [
        "id,lat,lon,years\nA,-15,6,30\n",
        "id,lat,NS,lon,EW\nA,-15,S,6,E\n",
        "id,lat,a,lon,b\nA,-15,1,6,400\n",
        "id,coast,lat,lon\nA,West,-15,6\n",
        "id,lat,lon,lat_min\nA,-15,6,0\nB,-15.5,6,30\n",
    ],
)
def test_whole_degrees_are_read_beside_other_columns(write, text):
    assert read_sites(write("sites.csv", text), StationOptions()).loc["A", ["lat", "lon"]].tolist() == [-15, 6]


def test_a_region_called_west_is_no_hemisphere(tmp_path):
    (tmp_path / "sites.csv").write_text("id,long_name,lat,lon,region\n901,West,15.95,6.8,West\n902,Alto,12.5,3.25,East")
    stations = Stations.from_files(CASES / "sites-minutes-in-own-column/records.csv", tmp_path / "sites.csv")
    assert stations.sites["lon"].tolist() == [6.8, 3.25]
    for header, side in (("zone", "S"), ("hemisphere_name", "South")):
        (tmp_path / "sites.csv").write_text(f"id,lat,{header},lon\n901,15.95,{side},6.8\n902,12.5,{side},3.25")
        with pytest.raises(DroughtError, match="hemisphere under"):
            Stations.from_files(CASES / "sites-minutes-in-own-column/records.csv", tmp_path / "sites.csv")
