"""Where a table's units come from, and when they are asked for."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gee_drought.core.errors import DroughtError
from gee_drought.stations import StationSettings
from gee_drought.stations.findings import Findings
from gee_drought.stations.quality.units import check_units
from gee_drought.stations.reading.network import read_records
from gee_drought.stations.records import assemble
from gee_drought.stations.settings import StationOptions

GRID = "year,1,2,3,4,5,6,7,8,9,10,11,12\n2001" + ",21" * 12 + "\n"


def first(stations, name="precip_mm"):
    return stations.monthly[name].iloc[0, 0]


def bare(records, divisor=1):
    return records.assign(precip_mm=records["precip_mm"] / divisor).rename(columns={"precip_mm": "precip"})


@pytest.mark.parametrize(
    ("title", "factor"),
    [
        ("Rainfall in Dryvale", 1),
        ("RAINFALL IN 2001", 1),
        ("Rainfall in (mm)", 1),
        ("Rainfall at Muncie, IN", 1),
        ("Rainfall at Muncie (IN)", 1),
        ("Rainfall in mm; evaporation in inches", 1),
        ("Rainfall\nSnow depth, cm", 1),
        ("Rainfall\nRain gauge height (cm): 100", 1),
        ("Rainfall\nRain resolution: 0.1 mm", 1),
        ("Rainfall\nRain is read in 0.1 mm steps", 1),
        ("Rainfall in", 25.4),
        ("Rainfall in inches", 25.4),
        ("Rainfall in Dryvale (in)", 25.4),
        ("Rainfall in inches at Dryvale", 25.4),
        ("Rainfall at Dryvale, in inches", 25.4),
        ("Rainfall\nUnits: cm", 10),
        ("Precipitation at Dryvale in tenths of a millimetre", 0.1),
        ("Precipitation (1/100 in)", 0.254),
    ],
)
def test_a_title_gives_the_unit(load, title, factor):
    assert first(load(f"{title}\n{GRID}")) == pytest.approx(21 * factor)


def test_a_file_named_after_a_place(load, write):
    stations = load(write("rainfall in dryvale.csv", GRID))
    assert stations.monthly["precip_mm"]["dryvale"].iloc[0] == 21


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("month,Rain in inches,Temp in °F\n2001-01,2,50\n", {}),
        ("month,Rain (in inches),Temp in (F)\n2001-01,2,50\n", {}),
        ("Rainfall in inches, temperature in F\nmonth,rain,temp\n2001-01,2,50\n", {}),
        ("RR: amount in 0.1 mm\nTG: mean in 0.1 C\nmonth,RR,TG\n2001-01,508,100\n", {}),
        ("month,RR24 (in),TT_degF\n2001-01,2,50\n", {"columns": {"rain": "RR24 (in)", "tmean": "TT_degF"}}),
        ("month,element,value,unit\n2001-01,rain,2,in\n2001-02,rain,9,mm\n2001-01,temp,50,°F\n", {}),
    ],
)
def test_units_are_used_wherever_the_file_states_them(load, text, options):
    stations = load(text, **options)
    assert (first(stations), first(stations, "tmean_c")) == pytest.approx((50.8, 10))


@pytest.mark.parametrize(
    ("text", "message", "name", "unit", "expected"),
    [
        ("Rainfall in mm\nUnits: in\nmonth,rain\n2001-01,2\n", "line 1 and 2.*more than one", "precip_mm", "in", 50.8),
        ("month,element,value,unit\n2001-01,rain,2,pulg\n", "line 2.*'pulg'", "precip_mm", "in", 50.8),
        ("month,rain,wspd\n2001-01,2,18\n", "'wspd' may be in", "wind_ms", "km/h", 5),
    ],
)
def test_an_unclear_unit_is_asked_for(load, text, message, name, unit, expected):
    with pytest.raises(DroughtError, match=f"records.csv.*{message}.*units = {{ {name} ="):
        load(text)
    assert first(load(text, units={name: unit}), name) == pytest.approx(expected)


def test_a_later_file_without_the_unit_of_the_earlier_one_stops(load, write):
    history = write("history.csv", "id,month,Rain (in)\nA,2001-01,2\n")
    with pytest.raises(DroughtError, match="new.csv states no unit for precip_mm at station A, and .*history.csv"):
        load([history, write("new.csv", "id,month,Rain\nA,2001-02,1\n")])
    stations = load([history, write("new.csv", "id,month,Rain (in)\nA,2001-02,1\n")])
    assert stations.monthly["precip_mm"]["A"].tolist() == [50.8, 25.4]
    other_station = load([history, write("new.csv", "id,month,Rain\nB,2001-01,1\n")])
    assert other_station.monthly["precip_mm"].iloc[0].tolist() == [50.8, 1]


@pytest.mark.parametrize(
    ("unit", "daily"), [("in", True), ("in", False), ("cm", True), ("cm", False), ("mm/day", False)]
)
def test_a_network_too_dry_for_millimetres_is_asked_for_its_unit(load, weather, unit, daily):
    clean = weather(["A", "B", "C"], years=3, daily=daily)
    divisor = {"in": 25.4, "cm": 10, "mm/day": pd.to_datetime(clean["date"]).dt.days_in_month}[unit]
    records = bare(clean, divisor)
    with pytest.raises(DroughtError, match=f'records.csv.*looks like inches.*mm if it is in "{unit}".*units ='):
        load(records.round(1))
    stated = load(records, units={"precip_mm": unit})
    assert_allclose(stated.monthly["precip_mm"], load(clean).monthly["precip_mm"], atol=1e-3)


def test_one_file_in_inches_among_others_is_named(load, weather, write):
    files = [write("a.csv", bare(weather(list("ABCD"), years=2))), write("b.csv", bare(weather(list("EFG")), 25.4))]
    with pytest.raises(DroughtError, match="b.csv: precip_mm.*for a group of them, in layouts"):
        load(files)


@pytest.mark.parametrize(
    ("header", "title", "units"),
    [("precip_mm", "", {}), ("Rain (mm)", "", {}), ("rain", "Units: mm\n", {}), ("rain", "", {"rain": "mm"})],
)
def test_a_desert_in_stated_millimetres_is_believed(load, weather, header, title, units):
    records = bare(weather(["A", "B"], years=2), 20).round(1).rename(columns={"precip": header})
    stations = load(title + records.to_csv(index=False), units=units)
    assert_allclose(stations.monthly["precip_mm"].unstack(), records[header])


def test_a_desert_in_a_format_with_one_unit_is_believed(load):
    rows = "".join(f"44;{day:%Y%m%d};0.1\n" for day in pd.date_range("2001-01-01", "2001-12-31"))
    assert first(load("STATIONS_ID;MESS_DATUM;RSK\n" + rows)) == pytest.approx(3.1)


def test_with_a_grid_rain_is_not_judged_here(weather, write):
    settings = StationSettings(records=write("records.csv", bare(weather(years=2), 25.4)))
    records = list(assemble(read_records(settings), False, Findings()).values())
    check_units(records, [24], StationOptions(), Findings(), has_grid=True)
    with pytest.raises(DroughtError, match="looks like inches"):
        check_units(records, [24], StationOptions(), Findings())
