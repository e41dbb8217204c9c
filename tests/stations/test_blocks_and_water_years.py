"""Tables in blocks, and years that begin in October. Each month's rain says which month it is."""

import calendar
from unicodedata import normalize

import pandas as pd
import pytest
from offers import offered

from gee_drought.core.errors import DroughtError
from gee_drought.stations import StationSettings, load_stations

WATER_ORDER = [10, 11, 12, *range(1, 10)]


def rain(year, month):
    return (year - 2000) * 20 + month


def expected(first, last, without=""):
    return {str(m): rain(m.year, m.month) for m in pd.period_range(first, last, freq="M") if str(m) != without}


def read(file, **keys):
    stations = load_stations(StationSettings(records=file, **keys), need_coordinates=False)
    table = stations.monthly["precip_mm"]
    return {name: {str(month): round(value, 3) for month, value in table[name].dropna().items()} for name in table}


def following(file, start):
    with pytest.raises(DroughtError) as stop:
        read(file)
    return offered(str(stop.value), start)[0]


def wide(years, order=range(1, 13), label=str, factor=1, name="Year"):
    rows = [[label(y), *(f"{rain(y + (m < order[0]), m) * factor:g}" for m in order)] for y in years]
    return "".join(",".join(row) + "\n" for row in [[name, *(calendar.month_abbr[m] for m in order)], *rows])


def long(years, factor=1):
    return "date,rain\n" + "".join(f"{y}-{m:02},{rain(y, m) * factor}\n" for y in years for m in range(1, 13))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(("lost", "month"), [("2004,2,", "2005-02"), ("2004,10,", "2004-10"), ("2003,10,", "2003-10")])
def test_long_water_years_with_a_gap_in_either_direction(write, lost, month, direction):
    rows = [f"{y},{m},{rain(y + (m < 10), m)}\n" for y in (2003, 2004, 2005) for m in WATER_ORDER]
    file = write("rain.csv", "Year,Month,Rain\n" + "".join(row for row in rows[::direction] if lost not in row[:8]))
    assert read(file, **following(file, "year_of =")) == {"rain": expected("2003-10", "2006-09", month)}


def test_calendar_years_in_reverse_or_with_a_late_row_are_no_water_years(write):
    rows = [f"{y},{m},{rain(y, m)}\n" for y in (2003, 2004, 2005) for m in range(1, 13)]
    for order in (rows[::-1], [*rows[:12], *rows[13:], rows[12]]):
        assert read(write("rain.csv", "Year,Month,Rain\n" + "".join(order))) == {"rain": expected("2003-01", "2005-12")}


@pytest.mark.parametrize(("years", "digits"), [([2003], 2), ([2003, 2004], 1)])
def test_one_year_of_two_numbers_and_a_short_second_number(write, years, digits):
    file = write("rain.csv", wide(years, WATER_ORDER, lambda year: f"{year}/{str(year + 1)[-digits:]}"))
    assert read(file) == {"rain": expected("2003-10", f"{years[-1] + 1}-09")}


@pytest.mark.parametrize("name", ["Water Year", "WY"])
def test_a_column_called_water_year(write, name):
    file = write("rain.csv", wide([2003, 2004], WATER_ORDER, name=name))
    assert read(file, **following(file, "columns ="), year_of="first month") == {"rain": expected("2003-10", "2005-09")}
    with pytest.raises(DroughtError, match="should have water years"):
        read(write("rain.csv", wide([2003, 2004], name=name)), columns={"year": name})


@pytest.mark.parametrize("table", [wide, long])
@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize(
    ("title", "names"),
    [
        ("Station {}", ["101", "102"]),
        ("Station: {}", ["Lodwar", "Kitale airport"]),
        ("Station: {}", ["KE-1985", "KE-2011"]),
        ("Station: {}", ["25 de Mayo", "25 de Julio"]),
        ("{}", ["Alto", "Alto Verde"]),
        ("{}", ["Alto", "Long Beach"]),
        ("{}\nMonthly rainfall (mm)", ["Alto", "Bajo"]),
        ("Weather Service\n{}", ["Alto", "Bajo"]),
        ("Region: North,Station: {}", ["Alto", "Bajo"]),
        ("{},,Lat,12.5", ["Alto", "Bajo"]),
    ],
)
def test_blocks_of_other_stations_are_read_by_the_offer(write, table, has_header, title, names):
    for years in ([2003, 2004], [2005, 2006]):
        later = table(years) if has_header else table(years).split("\n", 1)[1]
        file = write("rain.csv", f"{title.format(names[0])}\n{table([2003, 2004])}\n{title.format(names[1])}\n{later}")
        assert read(file, **following(file, "from_titles =")) == {
            names[0]: expected("2003-01", "2004-12"),
            names[1]: expected(f"{years[0]}-01", f"{years[1]}-12"),
        }


@pytest.mark.parametrize("table", [wide, long])
@pytest.mark.parametrize("title", ["Units: {}", "Rainfall ({})"])
def test_a_later_block_in_another_unit(write, table, title):
    text = f"Station: A\n{title.format('mm')}\n{table([2003])}Station: A\n{title.format('0.1 mm')}\n"
    file = write("rain.csv", text + table([2004], factor=10))
    assert read(file, **following(file, "from_titles =")) == {"A": expected("2003-01", "2004-12")}


@pytest.mark.parametrize("title", ["({})", "[{}]"])
def test_a_later_block_whose_unit_stands_alone(write, title):
    first, later = (f"Station: A\n{title.format(unit)}\n" for unit in ("mm", "0.1 mm"))
    file = write("rain.csv", first + long([2003]) + later + long([2004], factor=10))
    assert read(file, **following(file, "from_titles =")) == {"A": expected("2003-01", "2004-12")}


def test_a_season_of_december_and_january_is_not_taken_for_a_table_in_reverse(write):
    rows = [f"{y}/{y % 100 + 1:02},{m},{rain(y + (m == 1), m)}\n" for y in (2003, 2004) for m in (12, 1)]
    found = read(write("rain.csv", "Year,Month,Rain\n" + "".join(rows)))
    assert found == {"rain": expected("2003-12", "2004-01") | expected("2004-12", "2005-01")}


def test_only_januaries_and_decembers_are_calendar_years(write):
    rows = [f"{y},{m},{rain(y, m)}\n" for y in (2003, 2004) for m in (1, 12)]
    found = read(write("rain.csv", "Year,Month,Rain\n" + "".join(rows)))["rain"]
    assert found == {"2003-01": 61, "2003-12": 72, "2004-01": 81, "2004-12": 92}


def test_blocks_of_stations_and_elements(write):
    title = "Station: {}\nElement: {}\n"
    blocks = [(name, *kind) for name in "AB" for kind in (("Rain", 1), ("Tmax", 0.3))]
    file = write("x.csv", "".join(title.format(name, kind) + wide([2003], factor=by) for name, kind, by in blocks))
    assert read(file, **following(file, "from_titles =")) == dict.fromkeys("AB", expected("2003-01", "2003-12"))


@pytest.mark.parametrize("table", [wide, long])
@pytest.mark.parametrize(
    ("first", "later", "has_header"),
    [
        ("Alto", "Alto (continued)", True),
        ("Alto 2003", "Alto 2004", True),
        ("Alto\nPage 1 of 2", "Source: the weather service\nAlto\nPage 2 of 2", True),
        ("Station: Alto\nObserver: Ana", "Station: Alto\nObserver: Eva", True),
        ("Alto\nPrinted 3 May 2020 10:15", "Alto\nPrinted 3 May 2020 10:16", True),
        ("Alto", "Total,812\nAlto", True),
        ("Station: Alto(2003)", "Station: Alto(2004)", True),
        ("Station: Alto 10:31", "Station: Alto 10:32", True),
        ("Rainfall (mm)", "(millimetres)", True),
        ("Alto", "Gauge moved", False),
        ("Alto", "missing", False),
        ("Note: read at nine", "Note: new gauge from here on", False),
    ],
)
def test_pages_and_notes_of_one_station_do_not_stop(write, table, first, later, has_header):
    rest = table([2004]) if has_header else table([2004]).split("\n", 1)[1]
    file = write("rain.csv", f"{first}\n{table([2003])}{later}\n{rest}")
    assert list(read(file).values()) == [expected("2003-01", "2004-12")]


@pytest.mark.parametrize(("in_records", "in_sites"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_match_however_they_are_encoded_and_the_records_id_is_kept(write, in_records, in_sites):
    station = normalize(in_records, "São José")
    records = write("x.csv", f"id,date,rain\n{station},2003-01,50\n{station},2003-02,60\n")
    sites = write("sites.csv", normalize(in_sites, "id,lat,lon\nSão José,-13.5,35.25\n"))
    assert load_stations(StationSettings(records=records, sites=sites)).sites["lat"].to_dict() == {station: -13.5}
