"""Layouts that the user states. Each table is written from one set of values, which must come back."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from command_line import command
from hypothesis import given
from hypothesis import strategies as st
from offers import offered, write_workbook
from pytest import approx

from gee_drought.core.errors import DroughtError
from gee_drought.stations import Stations, StationSettings, layouts, load_stations
from gee_drought.stations.reading.network import read_frames
from gee_drought.stations.reading.site_files import read_site_frame, read_sites
from gee_drought.stations.settings import StationOptions
from gee_drought.study import config


def rows(seed=0, ids=("A", "B"), start="2003-01-01", end="2005-12-31"):
    days = pd.date_range(start, end)
    table = pd.MultiIndex.from_product([ids, days], names=["id", "date"]).to_frame(index=False)
    parts = {name: getattr(table["date"].dt, name) for name in ("year", "month", "day")}
    return table.assign(**parts, rain=np.random.default_rng(seed).gamma(0.5, 6, len(table)).round(1))


DAYS = rows()
MONTHS = DAYS.groupby(["id", "year", "month"], as_index=False)["rain"].sum().round(1)
TOTALS = {station: own["rain"].tolist() for station, own in MONTHS.groupby("id")}
OF_A = MONTHS[MONTHS["id"] == "A"].drop(columns="id")
PLAIN = MONTHS.to_csv(index=False)


def read(records, **options):
    return load_stations(StationSettings(records=records, **options), need_coordinates=False)


def assert_totals(stations, ids="AB"):
    assert stations.monthly["precip_mm"].to_dict("list") == {station: approx(TOTALS[station]) for station in ids}


def wide(table, across, name):
    """With a column for each value of `across`, which `name` writes."""
    keys = [key for key in ("id", "year", "month", "day") if key in table and key not in across]
    pivot = table.pivot_table("rain", keys, across)
    return pivot.set_axis([name.format(*np.atleast_1d(each)) for each in pivot.columns], axis=1).reset_index()


@given(
    st.integers(0, 10**6),
    st.permutations(["id", "year", "month", "day"]),
    st.integers(1, 2),
    st.sampled_from(["v", "R ", "(mm) ", "x.", "雨"]),
)
def test_any_of_the_keys_may_run_across(seed, keys, count, prefix):
    table, across = rows(seed, start="2003-12-20", end="2004-03-05"), keys[:count]
    pattern = prefix + "_".join(f"{{{key}}}" for key in across)
    frame = wide(table, across, prefix + "_".join(["{}"] * count))
    raw = read_frames(frame, None, StationOptions(across=pattern, variable="rain"))
    for record in raw.records:
        values = pd.Series(record.read("precip_mm"), record.times).dropna()
        own = table[table["id"] == record.station_id]
        assert values.to_dict() == approx(dict(zip(own["date"], own["rain"], strict=True)))
    assert len(raw.records) == 2


@pytest.mark.parametrize(
    "table",
    [
        wide(MONTHS, ["year"], "{}"),
        wide(MONTHS, ["year", "month"], "{}-{:02d}"),
        wide(MONTHS, ["year", "month"], "X{}.{:02d}.01"),
        wide(DAYS, ["year"], "{}"),
        wide(DAYS, ["day"], "Val{:02d}"),
        wide(DAYS, ["month"], "{}"),
    ],
)
def test_years_dates_and_named_days_run_across_unaided(write, table):
    assert_totals(read(write("rain.csv", table)))


def test_days_of_several_variables_and_a_row_of_totals(write):
    table = wide(DAYS, ["day"], "Rain{}").merge(wide(DAYS.assign(rain=25), ["day"], "Tmax{}"))
    stations = read(write("x.csv", table))
    assert_totals(stations)
    assert (stations.monthly["tmax_c"] == 25).all(axis=None)
    text = wide(MONTHS, ["year", "month"], "{}-{:02d}").to_csv(index=False) + "Total" + ",5" * 36
    assert "left out: 1 x a row without a date, in line 4" in read(write("rain.csv", text)).how_read


def test_each_column_of_a_wide_table_may_have_its_unit(write):
    table = wide(MONTHS, ["id"], "{}").assign(B=lambda table: table["B"] / 10)
    header, body = table.to_csv(index=False).split("\n", 1)
    assert_totals(read(write("rain.csv", f"{header}\n,,mm,cm\n{body}")))


@pytest.mark.parametrize("separator", [",", ";", " "])
def test_blocks_under_titles_of_their_own(write, separator):
    text = "Weather service\n"
    for (station, year), block in DAYS.groupby(["id", "year"]):
        text += f"Gauge {station} (lat {10.5 if station == 'A' else 11} lon 20)\nYear:{separator}{year}\n"
        days = wide(block.drop(columns=["id", "year"]), ["month"], "M{}")
        text += days.to_csv(index=False, sep=separator, na_rep="NA") + separator.join(["Total", *"5" * 12]) + "\n\n"
    titles = ["Gauge {station_id} (lat {lat} lon {lon})", "Year: {year}"]
    stations = read(write("rain.txt", text), from_titles=titles)
    assert_totals(stations)
    assert stations.sites["lat"].tolist() == [10.5, 11]


def test_a_folder_for_each_station_and_a_sheet_for_each_year(tmp_path):
    for station, own in DAYS.groupby("id"):
        (tmp_path / station).mkdir()
        sheets = {f"Y{y}": wide(each.drop(columns=["id", "year"]), ["month"], "{}") for y, each in own.groupby("year")}
        write_workbook(tmp_path / station / "book.xlsx", sheets | {"Means": OF_A})
    stations = read(tmp_path, layouts={"files": "{station}/*.xlsx", "sheets": "Y{year}", "variable": "rain"})
    assert_totals(stations)
    assert "the path -> station_id, the sheet's name -> year" in stations.how_read
    assert "ignored: the sheet 'Means'" in stations.how_read


def test_groups_of_files_differ_in_a_study_file_and_on_the_command_line(tmp_path, write, monkeypatch):
    of_b = MONTHS[MONTHS["id"] == "B"].drop(columns="id")
    write("in/new.csv", OF_A.assign(id="A"))
    inches = of_b.assign(rain=of_b["rain"] / 25.4).set_axis(["año", "mes", "RR24"], axis=1)
    (tmp_path / "in/old.csv").write_bytes(inches.to_csv(index=False).encode("cp1252"))
    keys = 'files = "old*"\nencoding = "cp1252"\ncolumns = { rain = "RR24" }\nunits = { rain = "in" }\n'
    keys += 'assign = { station_id = "B" }\n'
    study = '[engine]\noffline = true\n[region]\nbbox = [0, 0, 1, 1]\nresolution = 0.5\n[stations]\nrecords = "in"\n'
    settings = config.load(write("study.toml", f"{study}[[stations.layouts]]\n{keys}")).stations
    assert_totals(load_stations(settings, need_coordinates=False))
    for layout in (write("old.toml", keys), keys.strip().replace("\n", ", ")):
        said = command("indices", tmp_path / "in", "--layout", layout, "--out", tmp_path / "out.csv", code=1)
        assert "the constant 'B' -> station_id" in said and "RR24 -> precip_mm, from in" in said
    assert "Give a TOML file" in command("indices", tmp_path / "in", "--layout", "files = old", "--out", "o", code=2)


def test_a_unit_for_one_group_confirms_its_desert_alone(write):
    desert = write("desert.csv", OF_A.assign(rain=(OF_A["rain"] / 25).round(2)))
    with pytest.raises(DroughtError, match="looks like inches"):
        read(desert)
    assert read(desert, layouts=[{"files": "desert.csv", "units": {"rain": "mm"}}]).monthly["precip_mm"].size == 36


def test_rows_and_columns_are_chosen_and_lines_keep_their_numbers(write):
    table = pd.concat([MONTHS.assign(level=2), MONTHS.assign(level=1, rain=7)]).assign(pr=3)
    table["id"] = table["id"].mask(table["id"] == table["id"].shift(), "")
    header, body = table.to_csv(index=False).split("\n", 1)
    text = f"date,rain\n{header}\n1,2,3,4,5,6,7,8\n{body}A,2006,1,5,2,3\nchecked,by,1,2\n"
    keys = {"header_row": 2, "fill_down": "id", "where": {"level": 2}, "skip_columns": "p*"}
    stations = read(write("x.csv", text), skip_rows=[3, "148-"], **keys)
    assert_totals(stations)
    assert "3 x a row of skip_rows, the first in line 3" in stations.how_read
    assert "72 x a row with another level, the first in line 76" in stations.how_read
    with pytest.raises(DroughtError, match="line 148, column 'rain': 'x'"):
        read(write("x.csv", text.replace("2006,1,5", "2006,1,x")), skip_rows=[3, 149], **keys)


WATER = MONTHS[9:33].assign(year=lambda table: table["year"] - (table["month"] < 10)).drop(columns="id")
WATER = WATER.pivot(index="year", columns="month", values="rain")[[10, 11, 12, *range(1, 10)]]


@pytest.mark.parametrize(
    ("labels", "year_of"),
    [([2003, 2004], "first month"), ([2004, 2005], "last month"), (["2003/04", "2004-2005"], None)],
)
def test_water_years(write, labels, year_of):
    file = write("rain.csv", WATER.set_axis(pd.Index(labels, name="year")).to_csv())
    rain = read(file, year_of=year_of).monthly["precip_mm"]["rain"]
    assert str(rain.index[0]) == "2003-10" and rain.tolist() == TOTALS["A"][9:33]


def test_a_record_that_begins_in_october_has_no_water_years(write):
    table = pd.concat([MONTHS[9:12], MONTHS[36:45]])
    assert read(write("x.csv", table)).monthly["precip_mm"].index[[0, -1]].astype(str).tolist() == [
        "2003-01",
        "2003-12",
    ]
    with pytest.raises(DroughtError, match="do not run through December into January"):
        read(write("x.csv", PLAIN), year_of="last month")


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("date,A,B\n2001-01,1,2\ndate,B,A\n2001-02,3,4\n", {}, "line 3, column 'A': 'B' stands in a later header"),
        ("date,A,B\n2001-01,1,2\ndate,C,D\n2001-02,3,4\n", {}, "later header"),
        ("Alto\ndate,rain\n2001-01,1\n\nBajo\ndate,rain\n2001-02,3\n", {}, "line 5: 'Bajo' begins a block"),
        ("Year 2001\nin year 2024\nmonth,rain\n1,5\n", {"from_titles": "Year {year}"}, "both '2001' and '2024'"),
        ("Latitude,10,30\nLongitude,20,30\ndate,rain\n2001-01,5\n", {}, "'10, 30' is not a coordinate"),
        ("year,Jan,Feb,Mac,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec\n2001" + ",1" * 12, {"across": "{month}"}, "Mac are no"),
        ("date,rain\n2001-01,5\n", {"assign": {"lat": 3}}, "nothing gives the other coordinate"),
    ],
)
def test_what_would_be_misread_stops(write, text, keys, message):
    with pytest.raises(DroughtError, match=message):
        read(write("rain.csv", text), **keys)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("Page 1\ndate,rain,lat,lon\n2001-01,5,-10.5,-60.5\nPage 2\ndate,rain,lat,lon\n2001-02,6,-10.5,-60.5\n", {}),
        ("date,rain,Latitude (S),Longitude (°W)\n2001-01,5,10.5,60.5\n2001-02,6,10.5,60.5\n", {}),
        ("Latitude;10;30;S\nLongitude;60,5;W\ndate;rain;x\n2001-01;5;1\n2001-02;6;1\n", {}),
        ("Su,10.5,S\nDu,60.5,W\ndate,rain\n2001-01,5\n2001-02,6\n", {"from_titles": ["Su {lat}", "Du {lon}"]}),
        ("year,month,A,B\n,lat,-10.5,1\n,lon,-60.5,2\n2001,1,5,0\n2001,2,6,0\n", {}),
        ("code,A,B\n\nby,X,X\nlat,-10.5,1\nlon,-60.5,2\n2001-01,5,0\n2001-02,6,0\n", {}),
        ("n,lat,lon,year,Jan,Feb\n1,-10.5,-60.5,2001,5,6\nTotal,,,,5,6\n", {"across": "{month}"}),
        (",rain,lat,lon\n2001-01,5,-10.5,-60.5\n2001-02,6,-10.5,-60.5\n", {}),
        ("id,date,rain,lat,lon\nA\n,2001-01,5,-10.5,-60.5\n,2001-02,6,,\nB\n,2001-01,7,,\n", {"fill_down": "id"}),
    ],
)
def test_other_ways_to_write_one_station(write, text, keys):
    stations = read(write("rain.csv", text), **keys)
    assert stations.monthly["precip_mm"].iloc[:, 0].tolist() == [5, 6]
    assert stations.sites[["lat", "lon"]].iloc[0].tolist() == [-10.5, -60.5]


def test_a_block_without_a_place_does_not_take_the_one_above(write):
    text = "Station: A\nAt 1 2\ndate,rain\n2001-01,5\nStation: B\n2001-01,6\n"
    sites = read(write("x.csv", text), from_titles=["Station: {id}", "At {lat} {lon}"]).sites
    assert sites["lat"].tolist() == approx([1, np.nan], nan_ok=True)


def test_two_rows_of_names_as_the_manual_reads_them(write):
    text = ",A,,B,\ndate,rain,tmax,rain,tmax\n2001-01,5,20,6,21\n"
    keys = {"header_row": 2, "header": "date,A rain,A tmax,B rain,B tmax", "across": "{station_id} {variable}"}
    monthly = read(write("x.csv", text), **keys).monthly
    assert monthly["precip_mm"].iloc[0].tolist() == [5, 6] and monthly["tmax_c"].iloc[0].to_dict() == {"A": 20, "B": 21}


def test_the_offer_to_skip_a_row_spares_other_files_of_that_name(write, tmp_path):
    write("A/data.csv", OF_A.to_csv(index=False).replace("\n2003,2,", "\nwrong,2,5\n2003,2,"))
    write("B/data.csv", MONTHS[36:].drop(columns="id"))
    groups = [{"files": "{station_id}/data.csv"}]
    with pytest.raises(DroughtError) as stop:
        read(tmp_path, layouts=groups)
    assert_totals(read(tmp_path, layouts=groups + offered(str(stop.value), "layouts =")[0]["layouts"]))


def test_choosing_a_sheet_keeps_its_name(tmp_path):
    book = write_workbook(tmp_path / "B.xlsx", {"A": OF_A, "C": OF_A[:5], "Notes": {"x": ["a"], "y": ["b"]}})
    assert_totals(read(book, sheets="A"), "A")
    with pytest.raises(DroughtError, match="sheet 'Notes': found no header as in the sheet 'A'"):
        read(book, sheets="*")


@pytest.mark.parametrize(
    ("x", "y", "code"), [(350, 6300, 32719), (6_300_000, 350_000, 32719), (350_000, 6_300_000, 5773)]
)
def test_a_place_far_outside_its_system_stops(write, x, y, code):
    with pytest.raises(DroughtError, match="is no place in EPSG"):
        read_sites(write("sites.csv", f"id,x,y\nA,{x},{y}\n"), StationOptions(coordinates=f"EPSG:{code}"))


def test_frames_take_a_layout_too():
    table = wide(DAYS, ["day"], "T{}x").rename(columns={"id": "post"})
    sites = pd.DataFrame({"post": ["A", "B"], "lat": [1030, 1100], "lon": [2015, 2000]})
    keys = {"across": "T{day}x", "variable": "rain", "assign": {"id": "{post}"}}
    stations = Stations.from_frames(table, sites, sites_layout={"coordinates": "ddmm"}, **keys)
    assert_totals(stations)
    assert stations.sites.loc["A", ["lat", "lon"]].tolist() == [10.5, 20.25]


@given(st.integers(0, 89), st.integers(0, 59), st.integers(0, 59), st.sampled_from(["", "-"]))
def test_every_form_of_a_coordinate(degrees, minutes, seconds, sign):
    forms = {
        ("DDMM", f"{sign}{degrees * 100 + minutes}"): 0,
        ("DDMM", f"{degrees:02d}{minutes:02d}{'S' * len(sign)}"): 0,
        ("DDMMSS", f"{sign}{degrees * 10_000 + minutes * 100 + seconds}"): seconds,
        ("DD.MM", f"{sign}{float(f'{degrees}.{minutes:02d}')}"): 0,
        ("DD.MM", f"{sign}{degrees},{minutes:02d}{seconds:02d}"): seconds,
        ("degrees", f"{degrees} {minutes} {seconds} {'Sur' * len(sign)}"): seconds,
    }
    for (form, text), own_seconds in forms.items():
        frame = pd.DataFrame({"id": ["A"], "lat": [text], "lon": ["0"]})
        expected = (degrees + minutes / 60 + own_seconds / 3600) * (-1 if sign else 1)
        assert read_site_frame(frame, StationOptions(coordinates=form)).at["A", "lat"] == approx(expected)


def test_metres_become_degrees(write):
    settings = StationOptions(sites_layout={"coordinates": "epsg:32719"})
    # The zone's central meridian is 69 W, and 30 degrees of it are 3,320,113.4 m, shrunk by 0.9996.
    north = 10_000_000 - 3_320_113.4 * 0.9996
    sites = read_sites(write("sites.csv", f"id,easting,northing,alt\nA,500000,{north},5\nB,,,5\n"), settings)
    assert sites[["lat", "lon"]].to_numpy().ravel() == approx([-30, -69, np.nan, np.nan], abs=1e-5, nan_ok=True)
    with pytest.raises(DroughtError, match="line 2, column 'lon': '-69' is no place in EPSG:32719"):
        read_sites(write("sites.csv", "id,lat,lon\nA,-30,-69\n"), settings)


def test_the_offer_for_split_coordinates_joins_all_their_parts(write):
    file = write("sites.csv", "id,Latitude,,,,Longitude,,,,alt\nA,15,57,36,S,6,48,0,Ouest,400\n")
    with pytest.raises(DroughtError) as stop:
        read_sites(file, StationOptions())
    keys, _ = offered(str(stop.value), "sites_layout =")
    assert read_sites(file, StationOptions(**keys)).loc["A"].tolist()[1:] == approx([-15.96, -6.8, 400])


@pytest.mark.parametrize("sites", ["zone,code,lat,lon\n2,X7,3,4\n1,X9,5,6\n", "n,name,lat,lon\n1,X7,3,4\n2,X9,5,6\n"])
def test_numbers_that_match_by_chance_are_no_ids(load, sites):
    with pytest.raises(DroughtError, match="none of its stations"):
        load(PLAIN.replace("A", "1").replace("B", "2"), sites)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"columns": {"lat": "Lintang"}}, "no column is called 'Lintang' \\(lat\\)"),
        ({"units": {"temperature": "F"}}, "units has 'F' for temperature"),
        ({"variable": "tmax"}, "variable is 'tmax_c'"),
        ({"header": "date,rain"}, "every file has a header of its own"),
        ({"header_row": 150}, "line 150 is no header"),
        ({"sheets": "Rain"}, "'Rain' in sheets matches no sheet"),
        ({"skip_rows": "500-"}, "skip_rows has 500-"),
        ({"skip_columns": "raim"}, "'raim' in skip_columns matches no column. Did you mean 'rain'"),
        ({"fill_down": "yaer"}, "fill_down names the column 'yaer'. Did you mean 'year'"),
        ({"where": {"id": ["A", "C"]}}, "'C' in where matches no cell of id"),
        ({"where": {"id": "C"}}, "'C' in where matches no cell of id"),
        ({"across": "Val{day}"}, "across = 'Val{day}' matches none of its columns"),
        ({"from_titles": "Year {year}"}, "matches none of its titles"),
        ({"assign": {"lat": "{north}"}}, "assign.lat names the column 'north'"),
        ({"coordinates": "DDMM"}, "no file has coordinates"),
        ({"wind_height_m": 10}, "no file has wind"),
        ({"layouts": [{"files": ["x.csv", "*.xlsx"]}]}, "files = '\\*.xlsx' matches no file"),
        ({"layouts": [{"files": "x.csv", "units": {"wind": "mph"}}]}, "The layout of x.csv: units has 'mph'"),
        ({"sites_layout": {"encoding": "cp1252"}}, "there are no sites"),
        ({"across": "Val{dya}"}, "unknown name 'dya'. Did you mean 'day'"),
        ({"across": "Val"}, "has no field"),
        ({"across": "{day}{day}"}, "is no pattern"),
        ({"skip_rows": "9-7"}, "is no line"),
        ({"coordinates": "UTM"}, "none of degrees"),
        ({"sites_layout": {"across": "{day}"}}, "unknown key 'across'"),
    ],
)
def test_a_setting_that_matches_nothing_is_an_error(write, keys, message):
    with pytest.raises(DroughtError, match=message):
        Stations.from_files(write("x.csv", PLAIN), **keys)


def test_a_stop_shows_how_the_file_was_understood_and_what_was_dropped(write, tmp_path):
    text = "Gauges\nid,year,month,rain,by\nsee note\nA,2001,1,s/d,Ana\nTotal,,,5,\n"
    with pytest.raises(DroughtError) as stop:
        read(write("x.csv", text), columns={"tmax": "TX"})
    assert str(stop.value).splitlines()[1:] == [
        "It was understood as a table under line 2",
        "  id -> station_id, year -> year, month -> month, rain -> precip_mm",
        "  ignored: by",
        "  left out: 1 x a note, or a row of one cell, in line 3",
        "  left out: 1 x a row without a date, in line 5",
        "  stated, and not among its columns: TX",
    ]
    slips = DAYS.assign(rain=DAYS["rain"].mask(DAYS["day"] == 5, -DAYS.index - 0.5))
    said = command("indices", write("x.csv", slips), "--out", tmp_path / "out.csv", code=1)
    assert "Read x.csv: a plain table, by days" in said and "Dropped:\n  A, B: precip_mm, 72 x outside" in said
    with pytest.raises(DroughtError, match="(?s)can be used.*Read x.csv.*Dropped:\n  precip_mm, 72 x outside"):
        read(tmp_path / "x.csv", max_missing_rain_days=0)


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="(){}d"), min_size=1, max_size=12))
def test_any_text_in_an_offer_stays_text(name):
    keys = {"columns": {"lat": name}}
    settings, options = offered(f"{layouts.offer(sites_layout=keys)}.", "sites_layout =")
    assert settings["sites_layout"] == keys == tomllib.loads(options[1])
