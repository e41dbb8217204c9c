import calendar
import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pydantic import ValidationError

from gee_drought.core.errors import DroughtError
from gee_drought.stations import StationSettings, read_series
from gee_drought.stations.reading import files, network
from gee_drought.stations.reading.dates import read_date
from gee_drought.stations.reading.headers import variable_in
from gee_drought.stations.reading.numbers import readings

SITES = "station_id,name,lat,lon,elevation_m\n007,乌鲁木齐,43.78,87.65,1935.5\nB,Évora,-38.572,-7.9,309\n"
RESAVED = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "   "),
    "padding": lambda text: text.replace(",", " , "),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "titles": lambda text: 'Station data by year, and "date\nSource: the service\n\n' + text,
    "empty rows and columns": lambda text: text.replace("\n", ",,\n,,,,\n\n"),
    "upper case": lambda text: text.split("\n", 1)[0].upper() + "\n" + text.split("\n", 1)[1],
    "header twice and a note": lambda text: text + text + "End of file\n",
    "quotes": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
}


def same(first, second):
    assert first.monthly.keys() == second.monthly.keys()
    for name in first.monthly:
        assert_frame_equal(first.monthly[name], second.monthly[name])


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_resaved_files_give_the_clean_result(load, weather, resave):
    records = weather(["007", "B"], years=1)
    stations = load(resave(records.to_csv(index=False)), resave(SITES))
    assert stations.sites.loc["007"].tolist() == ["乌鲁木齐", 43.78, 87.65, 1935.5]
    assert stations.sites.loc["B", "lat"] == -38.572
    for name in ("precip_mm", "tmin_c"):
        assert stations.monthly[name].unstack().tolist() == records[name].tolist()


@pytest.mark.parametrize(
    ("daily", "spelling"),
    [(True, s) for s in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y%m%d", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%dT09:00:00Z")]
    + [(False, s) for s in ("%Y%m", "%m/%Y", "%b-%y", "%Y年%m月", "%d/%m/%Y", "%m/%d/%Y", "%Y-%m-15")],
)
def test_date_spellings(load, weather, daily, spelling):
    records = weather(years=2, daily=daily)
    same(load(records.assign(date=pd.to_datetime(records["date"]).dt.strftime(spelling))), load(records))


@pytest.mark.parametrize("parts", [("year", "month", "day"), ("year", "day_of_year")])
def test_dates_in_parts(load, weather, parts):
    records = weather(years=1, daily=True)
    dates = pd.to_datetime(records["date"]).dt
    same(load(records.drop(columns="date").assign(**{part: getattr(dates, part) for part in parts})), load(records))


@given(st.dates(datetime.date(1800, 1, 1), datetime.date(2100, 1, 1)), st.sampled_from("/.- "))
def test_any_date_is_read_in_its_own_order(date, mark):
    expected = (date - datetime.date(1970, 1, 1)).days
    for order, parts in {"ymd": "Ymd", "dmy": "dmY", "mdy": "mdY"}.items():
        assert getattr(read_date(date.strftime(mark.join("%" + part for part in parts))), order) == expected


@given(st.integers(-(10**7), 10**7))
def test_any_number_is_read_with_either_decimal_mark(hundredths):
    text = f"{hundredths / 100:,.2f}"
    assert readings(text) == (hundredths / 100, None)
    assert readings(text.translate(str.maketrans(",.-", ".,−"))) == (None, hundredths / 100)


@given(st.text(max_size=30))
def test_no_text_breaks_the_parsers(text):
    assert all(value is None or np.isfinite(value) for value in readings(text))
    assert len(read_date(text)) == 5


def test_day_and_month_that_could_be_either_way_round(load):
    text = "date,rain\n01/02/2001,1.5\n01/03/2001,2.5\n"
    with pytest.raises(DroughtError, match="line 2.*either way round.*date_order"):
        load(text)
    assert load(text, date_order="dmy").monthly["precip_mm"].index.astype(str).tolist() == ["2001-02", "2001-03"]


def test_a_comma_that_could_mark_decimals_or_thousands(load):
    text = "month;rain\n2001-01;1,234\n2001-02;7\n"
    with pytest.raises(DroughtError, match="line 2.*decimal ="):
        load(text)
    results = [load(text, decimal="."), load(text + "2001-03;0,5\n"), load(text + "2001-03;0.5\n")]
    assert [stations.monthly["precip_mm"].iloc[0, 0] for stations in results] == [1234, 1.234, 1234]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Max. Temperature (°F)", ("tmax_c", 5 / 9)),
        ("minTemp", ("tmin_c", None)),
        ("Temp (max)", ("tmax_c", None)),
        ("Total rainfall [0.1 mm]", ("precip_mm", 0.1)),
        ("prcp_inches", ("precip_mm", 25.4)),
        ("wind_km_h", ("wind_ms", 1 / 3.6)),
        ("Sunshine (min)", ("sunshine_h", 1 / 60)),
        ("平均气温(℃)", ("tmean_c", 1)),
        ("P (hPa)", None),
        ("RH (min)", None),
        ("rain_days", None),
        ("precip_2", None),
    ],
)
def test_headers_give_variable_and_unit(header, expected):
    found = variable_in(header)
    assert (found and (found[0], found[1] and found[1].factor)) == expected


def test_stated_names_a_row_of_units_traces_and_totals(load):
    text = "When,RR24,temp,Wind (10 m)\n,(in),°F,\n2001-01,2,50,4\n2001-02,T,n/a,4\n2001-03,-1,41,4\nTotal,2,91,12\n"
    monthly = load(text, columns={"date": "when", "precip": "RR24"}, trace=[-1]).monthly
    assert_allclose(monthly["precip_mm"]["records"], [50.8, 0, 0])
    assert_allclose(monthly["tmean_c"]["records"], [10, np.nan, 5])
    assert_allclose(monthly["wind_ms"], 4 * 0.748, atol=1e-3)


def test_monthly_totals_of_sunshine_and_daily_rates_of_rain(load):
    monthly = load("month,rain,sun\n2004-02,2,145\n", units={"rain": "mm/day", "sunshine": "h/month"}).monthly
    assert (monthly["precip_mm"].iloc[0, 0], monthly["sunshine_h"].iloc[0, 0]) == pytest.approx((58, 5))


def by_year(records, name):
    table = records.assign(year=records["date"].str[:4], month=records["date"].str[5:])
    table = table.pivot(index=["station_id", "year"], columns="month", values=name)
    return table.set_axis(calendar.month_abbr[1:], axis=1).assign(Annual=1).reset_index()


def test_year_by_month_tables(load, weather, write, tmp_path):
    records, names = weather(["A", "B"], years=2), ["precip_mm", "tmax_c", "tmin_c"]
    clean = load(records)
    same(load(pd.concat(by_year(records, name).assign(element=name) for name in names)), clean)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name in names:
            by_year(records, name).to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
            for station, rows in by_year(records, name).groupby("station_id"):
                write(f"folder/{station}_{name}.csv", rows.drop(columns="station_id"))
    same(load(tmp_path / "book.xlsx"), clean)
    same(load(tmp_path / "folder"), clean)
    with pytest.raises(DroughtError, match='variable = "precip_mm"'):
        load(by_year(records, "precip_mm"))
    assert_frame_equal(
        load(by_year(records, "precip_mm"), variable="rain").monthly["precip_mm"], clean.monthly["precip_mm"]
    )


def test_element_rows_station_columns_and_day_columns(load, weather, write):
    records = weather(["A", "B"], years=1, daily=True)
    clean = load(records)
    same(load(records.melt(["station_id", "date"])), clean)
    across = records.pivot(index="date", columns="station_id", values="precip_mm").reset_index()
    dates = pd.to_datetime(records["date"]).dt
    grid = records.assign(year=dates.year, month=dates.month, day=dates.day)
    grid = grid.pivot(index=["station_id", "year", "month"], columns="day", values="precip_mm").reset_index()
    for table in (across, grid):
        assert_frame_equal(load(write("rainfall.csv", table)).monthly["precip_mm"], clean.monthly["precip_mm"])


def test_one_file_per_station_by_folder_and_pattern(load, weather, write, tmp_path):
    records = weather(["007", "B"], years=1)
    for station, rows in records.groupby("station_id"):
        write(f"folder/{station}.csv", rows.drop(columns="station_id"))
    sites = write("folder/sites.csv", SITES)
    for path in (tmp_path / "folder", tmp_path / "fol*/*.csv"):
        same(load(path, sites), load(records))


def test_a_workbook_with_real_dates_and_lost_leading_zeros(load, weather, tmp_path):
    records = weather(["007"], years=1)
    records.assign(station_id=7, date=pd.to_datetime(records["date"])).to_excel(tmp_path / "book.xlsx", index=False)
    same(load(tmp_path / "book.xlsx", SITES), load(records))


def test_ids_stay_text(load, weather):
    ids = ["007", "1e5", "7", "<script>", "=1+1", "NA"]
    assert list(load(weather(ids, years=1)).sites.index) == ids


def test_coordinates_as_people_write_them(load):
    sites = "Station;Latitude;Longitude;Altitude (ft)\nA;27°36′S;48 30 36 W;1000\nB;12,5 N;350;\n"
    stations = load("id,month,rain\nA,2001-01,1\nB,2001-01,1\n", sites)
    assert_allclose(stations.sites[["lat", "lon", "elevation_m"]], [[-27.6, -48.51, 304.8], [12.5, -10, np.nan]])


@pytest.mark.parametrize(
    ("sites", "message"),
    [
        ("id,lat,lon\nA,-98.7,29.8\n", "line 2.*look swapped"),
        ("id,lat,lon\nA,90.01,0\n", "beyond ±90"),
        ("id,lat,lon\nA,48W,27S\n", "look swapped"),
        ("id,y,x\nA,4500000,500000\n", "not in degrees"),
        ("id,lat,lon\nA,1,2\nA,1,3\n", "listed twice"),
        ("id,lat\nA,1\n", "no column is lon"),
        ("id,lat,lon\nX,1,2\n", "same ids"),
    ],
)
def test_bad_sites(load, sites, message):
    with pytest.raises(DroughtError, match=message):
        load("id,month,rain\nA,2001-01,1\n", sites)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("month,rain\n", "no rows"),
        ("month,rain\n2001-01,1,5\n", "line 2.*more cells"),
        ("month,rain\n" + "2001-01,1\n" * 300 + "2001-02,1,2,3,4\n", "line 302.*more cells"),
        ('month,rain\n2001-01,"1\n2001-02,2\n', "quote"),
        ("month,rain\n2001-01,1\n\n2001-02,wet\n", "line 4, column 'rain': 'wet' is not a number"),
        ("month,rain\n2001-01,1\n2001-13,2\n", "line 3.*not a date"),
        ("date,rain\n13/01/2001,1\n01/14/2001,2\n", "line 3.*order"),
        ("date,rain\n2001-01-01,1\n", "step ="),
        ("year,month,day,rain\n2001,2,28,1\n2001,2,30,1\n", "line 3.*does not exist"),
        ("year,rain\n2001,500\n", "no months"),
        ("month,rain,precipitation\n2001-01,1,2\n", "could both be precip_mm"),
        ("month,temp\n2001-01,1\n", "columns = { precip_mm"),
        ("id,month,rain\nA,2001-01,1\n,2001-02,1\n", "line 3.*empty"),
        ("id,month,rain\nA,2001-01,1\nA;2001-02;1;3\n", "line 3.*one separator"),
        ("month rain temp\n2001-01 1 2\n2001-02 5\n", "line 3.*short row"),
    ],
)
def test_bad_records_name_the_place(load, text, message):
    with pytest.raises(DroughtError, match=f"records.csv.*{message}"):
        load(text)


def test_another_encoding_must_be_stated(load, tmp_path):
    path = tmp_path / "gb.csv"
    path.write_text("站号,年,月,降水量\n喀什,2001,1,3.5\n", encoding="gb18030")
    with pytest.raises(DroughtError, match="not utf-8 text.*encoding ="):
        load(path)
    assert load(path, encoding="gb18030").monthly["precip_mm"]["喀什"].tolist() == [3.5]


def test_absent_and_broken_files(load, write, tmp_path):
    with pytest.raises(DroughtError, match="matches no file"):
        load(tmp_path / "absent.csv")
    with pytest.raises(DroughtError, match="absent.csv cannot be read"):
        load("month,rain\n2001-01,1\n", tmp_path / "absent.csv")
    with pytest.raises(DroughtError, match="Excel workbook"):
        load(write("broken.xlsx", "PK"))


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_FILES", "MAX_STATIONS"])
def test_input_past_a_limit_is_refused_before_the_rest_is_read(load, weather, write, monkeypatch, limit):
    monkeypatch.setattr(network if limit == "MAX_STATIONS" else files, limit, 1)
    with pytest.raises(DroughtError, match="above the limit of 1"):
        load([write("a.csv", weather(["A", "B"], years=1)), write("b.csv", "unreadable")])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"units": {"precip": "F"}}, "not a unit"),
        ({"columns": {"precp": "x"}}, "precip_mm"),
        ({"encoding": "x"}, "unknown"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(ValidationError, match=message):
        StationSettings(records="records.csv", **options)


def test_a_check_series_sampled_every_ten_days(write):
    rows = "007;01.01.2001;0,1\n007;11.01.2001;0,2\n007;21.01.2001;0,6\n007;21.03.2001;-999\n007;22.04.2001;0,25\n"
    path = write("soil.csv", "Station;Date;Soil moisture\n" + rows)
    with pytest.raises(DroughtError, match="missing ="):
        read_series(path)
    assert_allclose(read_series(path, missing=[-999])["007"], [0.3, np.nan, np.nan, 0.25])
