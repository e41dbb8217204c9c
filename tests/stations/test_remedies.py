"""Each remedy that a message suggests, followed in a study file and on the command line, gives the right values."""

import ast
import traceback
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from offers import offered, write_workbook

import gee_drought.stations
from gee_drought.cli import main
from gee_drought.core.errors import DroughtError
from gee_drought.stations import StationSettings, layouts, load_stations
from gee_drought.stations import stations as station_set

RNG = np.random.default_rng(3)
MONTHS = pd.period_range("2001-01", "2003-12", freq="M")
SEASON = 14 - 8 * np.cos(MONTHS.month.to_numpy() / 2)
TRUE = pd.DataFrame(
    {
        "precip_mm": RNG.gamma(6, 15, len(MONTHS)).round(1),
        "tmax_c": (SEASON + 6).round(1),
        "tmin_c": (SEASON - 6).round(1),
        "rh_pct": RNG.integers(40, 90, len(MONTHS)),
        "wind_ms": RNG.uniform(2, 5, len(MONTHS)).round(1),
        "sunshine_h": RNG.uniform(4, 8, len(MONTHS)).round(1),
        "radiation_mj": RNG.uniform(12, 25, len(MONTHS)).round(1),
    },
    MONTHS,
)
TRUE.loc[MONTHS[4], "precip_mm"] = 0
RAIN, YEAR, MONTH, DAYS = TRUE["precip_mm"], MONTHS.year, MONTHS.month, MONTHS.days_in_month.to_numpy()
DATE = MONTHS.astype(str)


def table(**columns):
    return pd.DataFrame({name: np.broadcast_to(values, len(MONTHS)) for name, values in columns.items()}).to_csv(
        index=False
    )


def with_cell(text):
    return table(date=DATE, rain=RAIN.astype(str).mask(RAIN == 0, text))


def in_unit(column, values):
    return table(date=DATE, rain=RAIN, **{column: values})


class Case(NamedTuple):
    records: str | bytes | dict
    """A dictionary is of files by their names, and a dictionary within it of worksheets."""
    setting: str
    """How the offer begins that the user follows."""
    blanks: dict = {}
    """What a user writes for the message's NAME or UNIT."""
    checked: str = "precip_mm"
    sites: str = ""
    expected: object = None


def column(role, name, records, **more):
    return Case(records, f'columns = {{ {role} = "NAME" }}', {"NAME": name}, **more)


def unit(variable, name, records):
    return Case(records, f'units = {{ {variable} = "UNIT" }}', {"UNIT": name}, variable)


def guessed(key, name, records, checked=None):
    return Case(records, f'units = {{ {key} = "{name}" }}', checked=checked or key)


PERIOD = table(Period=DATE, year=YEAR + (MONTH > 9), month=MONTH, rain=RAIN)
TWO_STATIONS = table(post="A", date=DATE, rain=RAIN) + table(post="B", date=DATE, rain=RAIN + 1).partition("\n")[2]
JANUARY = pd.date_range("2001-01-01", "2001-01-31")
CLIMPACT = "".join(f"2001 1 {day} 2 20 {-99.9 if day == 3 else 9}\n" for day in range(1, 32))
SITE = table(id="A", date=DATE, rain=RAIN)
BY_MONTH = RAIN.to_numpy().reshape(3, 12)
YEARS = pd.Index([2001, 2002, 2003], name="year")
POLISH = ["sty", "lut", "marzec", "kwi", "maj", "cze", "lip", "sie", "wrz", "paz", "lis", "gru"]
ENGLISH = pd.date_range("2001", periods=12, freq="MS").strftime("%b")
# Each month's rain falls on its first day.
DAILY = pd.DataFrame(0.0, MONTHS, range(1, 32)).where(np.arange(31) < DAYS[:, None])
DAILY[1] = RAIN


def of_year(year, **more):
    return pd.DataFrame({**more, "month": range(1, 13), "rain": BY_MONTH[year - 2001]})


def dated(year):
    return pd.DataFrame({"date": DATE[year == YEAR], "rain": RAIN[year == YEAR]})


def days_across(*stems):
    days = {f"{stem}{day}": DAILY[day] for stem in stems for day in DAILY}
    return table(id="A", year=YEAR, month=MONTH, element="rain", **days)


def days_by_month(names):
    rows = pd.MultiIndex.from_product([YEARS, range(1, 32)], names=["year", "day"])
    return pd.DataFrame(DAILY.to_numpy().reshape(3, 12, 31).transpose(0, 2, 1).reshape(-1, 12), rows, names).to_csv()


def site(text, setting="sites_layout =", blanks={}):  # noqa: B006
    return Case(SITE, setting, blanks, sites=text)


CASES = {
    "a bad row": Case(with_cell("0") + "last year,5\n", "layouts ="),
    "a long row": Case(with_cell("0") + "2004-01,5,6\n", "layouts ="),
    "a far longer row": Case(with_cell("0") + "\n" * 200 + "2004-01,5,6,7,8\n", "layouts ="),
    "merged ids": Case(table(id=["A"] + [""] * 35, date=DATE, rain=RAIN), "fill_down ="),
    "two kinds of rows": Case(
        table(id="A", date=DATE, level=2, rain=RAIN) + "A,2001-05,1,7\n", "where =", {"NAME": "level", "VALUE": "2"}
    ),
    "a trace as -1": Case(
        table(date=DATE, rain=RAIN.mask(MONTH < 5, -1)), "trace = [-1]", expected=RAIN.mask(MONTH < 5, 0)
    ),
    "year in a title": Case(
        {
            f"{name}.csv": f"Station: A\nYear: {year}\n" + of_year(year).to_csv(index=False)
            for name, year in zip("abc", YEARS, strict=True)
        },
        "from_titles =",
    ),
    "year in the sheet's name": Case({"a.xlsx": {f"Y{year}": of_year(year) for year in YEARS}}, "sheets ="),
    "year in the file's name": Case(
        {"a 2001.csv": of_year(2001, id="A").to_csv(index=False)}, "layouts =", expected=RAIN[:12]
    ),
    "a file for each year": Case(
        {f"San_Jose_{year}.csv": dated(year).to_csv(index=False) for year in YEARS}, "layouts ="
    ),
    "a sheet for each year": Case({"a.xlsx": {str(year): dated(year) for year in YEARS}}, "layouts ="),
    "a summary sheet": Case({"a.xlsx": {"Alto": pd.concat(map(dated, YEARS)), "Summary": dated(2001)}}, "layouts ="),
    "an odd sheet": Case(
        {"a.xlsx": dict.fromkeys(["Rain", "Other"], pd.DataFrame(BY_MONTH, YEARS, ENGLISH).reset_index())}, "sheets ="
    ),
    "one of two files": Case(
        {
            "a.csv": table(id="A", date=DATE, tmax=20),
            "b.csv": table(id="A", name="Köln", date=DATE, rain=RAIN).encode("cp1252"),
        },
        "layouts =",
    ),
    "ids in the files' names": Case(
        {"data_A.csv": with_cell("0"), "data_B.csv": with_cell("0")}, "layouts =", sites="id,lat,lon\nA,3,4\n"
    ),
    "several places": column(
        "station_id",
        "post",
        table(post="A", lat=1, lon=2, date=DATE, rain=RAIN) + "B,5,6,2004-01,1\n",
        expected=[*RAIN, np.nan],
    ),
    "polish months": Case({"rain.csv": pd.DataFrame(BY_MONTH, YEARS, POLISH).to_csv()}, "header_row ="),
    "polish months by day": Case({"rain.csv": days_by_month(POLISH)}, "header_row ="),
    "some months": Case(
        {"rain.csv": "year,day,Jan,Mar,May\n" + "".join(f"2001,{day},1,2,3\n" for day in range(1, 32))},
        "across =",
        expected=[31, np.nan, 62, np.nan, 93],
    ),
    "days under two names": Case(days_across("Val", "Old"), "across ="),
    "days without their last": Case(
        table(id="A", year=2001, month=2, element="rain", **{f"Val{day}": 1 for day in range(1, 29)}),
        "across =",
        expected=[28],
    ),
    "dates across": Case(
        {"rain.csv": "id," + ",".join(f"R_{m.year}_{m.month}x" for m in MONTHS) + "\nA," + ",".join(map(str, RAIN))},
        "across =",
        {"{month}": "{month}x"},
    ),
    "a column of remarks": Case({"rain.csv": table(date=DATE, A=RAIN, B=RAIN, by="Ana")}, "skip_columns ="),
    "a column of means": Case({"rain.csv": table(date=DATE, A=RAIN, B=RAIN, Mean=RAIN)}, "skip_columns ="),
    "pressure alone": Case(
        {"a.csv": table(id="A", date=DATE, P=1000 + MONTH, tmax=20), "b.csv": SITE}, "skip_columns ="
    ),
    "stacked stations": Case("".join(f"Station: {name}\n" + with_cell("0") for name in "AB"), "from_titles ="),
    "stacked variables": Case(
        "".join(
            f"{name}\n" + pd.DataFrame(BY_MONTH / factor, YEARS, ENGLISH).to_csv()
            for name, factor in (("Rainfall", 1), ("Maximum temperature", 10))
        ),
        "from_titles =",
    ),
    "merged years": Case(table(year=np.where(MONTH == 1, YEAR.astype(str), ""), month=MONTH, rain=RAIN), "fill_down ="),
    "water years": Case(table(year=YEAR + (MONTH > 9), month=MONTH, rain=RAIN), 'year_of = "last month"'),
    "years under another name": Case(
        {"rain.csv": pd.DataFrame(BY_MONTH, YEARS, ENGLISH).to_csv(index_label="Season")}, "columns ="
    ),
    "a bad row in one sheet": Case(
        {"a.xlsx": {"Alto": pd.concat(map(dated, YEARS)), "Bajo": dated(2001).replace("2001-03", "March")}}, "layouts ="
    ),
    "an unknown month": Case(
        {"rain.csv": pd.DataFrame(BY_MONTH, YEARS, ENGLISH.str.replace("Aug", "Ogos")).to_csv()}, "header_row ="
    ),
    "packed minutes": site("id,lat,lon\nA,0300,00400\n"),
    "minutes apart": site("id,lat,lat_min,lon,lon_min\nA,2,59.9999999,3,59.9999999\n"),
    "a row of the sites": site("id,lat,lon\nA,3,4\nB,5,6,7\n"),
    "two ids": site("x1,x2,lat,lon\nA,B,3,4\nB,A,5,6\n"),
    "two stations of one name": Case(
        table(id="Alto", date=DATE, rain=RAIN),
        "sites_layout =",
        {"NAME": "post"},
        sites="post,name,lat,lon\nAlto,Alto,3,4\nBajo,Alto,5,6\n",
    ),
    "a column that is no station": column(
        "precip_mm", "Opady", "Rainfall\n" + table(date=DATE, Kod=250180, Opady=RAIN)
    ),
    "no rain": column("precip_mm", "RR24", table(date=DATE, RR24=RAIN, tmax=TRUE["tmax_c"])),
    "no known column": column("precip_mm", "RR24", table(id="A", date=DATE, RR24=RAIN, other=1)),
    "no known variable": column("precip_mm", "RR24", table(date=DATE, RR24=RAIN, other=1)),
    "no known element": column("precip_mm", "Q7", table(date=DATE, element="Q7", value=RAIN)),
    "one variable": Case(table(date=DATE, A=RAIN, B=RAIN), 'variable = "precip_mm"'),
    "pressure": column("precip_mm", "RR24", table(date=DATE, P=1000 + MONTH, RR24=RAIN)),
    "no year": column("year", "aa", table(aa=YEAR, month=MONTH, rain=RAIN)),
    "no month": column("month", "mnd", table(year=YEAR, mnd=MONTH, rain=RAIN)),
    "no date": column("date", "when", table(when=DATE, rain=RAIN)),
    "no id": column("station_id", "post", TWO_STATIONS),
    "no id of sites": Case(
        table(date=DATE, rain=RAIN), "sites_layout =", {"NAME": "post"}, sites="post,lat,lon\nA,3,4\n"
    ),
    "no header of sites": Case(
        SITE,
        "sites_layout = { columns",
        {'lat = "NAME': 'lat = "up', "lat = 'NAME": "lat = 'up", "NAME": "across"},
        sites="id,up,across\nA,3,4\n",
    ),
    "no header": Case(table(date=DATE, rain=RAIN).partition("\n")[2], 'header = ["date", "precip_mm"]'),
    "climpact": Case(
        CLIMPACT,
        'header = ["year", "month", "day", "precip_mm", "tmax_c", "tmin_c"] and missing = [-99.9]',
        checked="tmin_c",
        expected=[9],
    ),
    "rain or total": Case(
        table(date=DATE, rain=RAIN / 2, precip=RAIN),
        'columns = { precip_mm = "precip" }',
    ),
    "water year": Case(PERIOD, 'columns = { date = "Period" }'),
    "swapped": Case(
        table(date=DATE, rain=RAIN, tmax=TRUE["tmin_c"], tmin=TRUE["tmax_c"]),
        'columns = { tmax_c = "HIGHS", tmin_c = "LOWS" }',
        {"HIGHS": "tmin", "LOWS": "tmax"},
        "tmin_c",
    ),
    "text for none": Case(with_cell("s/d"), 'missing = ["s/d"]', expected=RAIN.mask(RAIN == 0)),
    "text for a trace": Case(with_cell("Ip"), 'trace = ["Ip"]'),
    "code": Case(with_cell("-999"), "missing = [-999]", expected=RAIN.mask(RAIN == 0)),
    "duplicates": Case(SITE + "A,2001-05,7\n", 'duplicates = "drop"', expected=RAIN.mask(RAIN == 0)),
    "order": Case("date,rain\n01/02/2001,5\n01/03/2001,6\n", 'date_order = "dmy"', expected=[5, 6]),
    "mark": Case("date;rain\n2001-01;1,234\n2001-02;7\n", 'decimal = "."', expected=[1234, 7]),
    "one date": Case("date,rain\n2001-01-01,5\n", 'step = "monthly"', expected=[5]),
    "encoding": Case(table(name="Köln", date=DATE, rain=RAIN).encode("cp1252"), 'encoding = "cp1252"'),
    "unknown unit": unit("precip_mm", "in", table(date=DATE, element="rain", value=RAIN / 25.4, unit="pulg")),
    "two titles": unit("precip_mm", "cm", "Rain in inches\nUnits: cm\n" + table(date=DATE, rain=RAIN / 10)),
    "wspd": unit("wind_ms", "km/h", in_unit("wspd", TRUE["wind_ms"] * 3.6)),
    "inches": Case(table(date=DATE, rain=RAIN / 25.4), 'units = { precip_mm = "in" }'),
    "tenths": guessed("precip_mm", "0.1 mm", table(date=DATE, rain=(RAIN * 10).round())),
    "fahrenheit": guessed("temperature", "F", in_unit("tmax", TRUE["tmax_c"] * 1.8 + 32), "tmax_c"),
    "kelvin": guessed("temperature", "K", in_unit("tmax", TRUE["tmax_c"] + 273.15), "tmax_c"),
    "tenths of a degree": guessed("temperature", "0.1 C", in_unit("tmax", TRUE["tmax_c"] * 10), "tmax_c"),
    "one of two in fahrenheit": guessed(
        "tmax_c", "F", table(date=DATE, rain=RAIN, tmax=TRUE["tmax_c"] * 1.8 + 32, tmin_c=TRUE["tmin_c"]), "tmin_c"
    ),
    "fraction": guessed("rh_pct", "fraction", in_unit("rh", TRUE["rh_pct"] / 100)),
    "tenths of wind": guessed("wind_ms", "0.1 m/s", in_unit("wind", TRUE["wind_ms"] * 10)),
    "hours a month": guessed("sunshine_h", "h/month", in_unit("sunshine", TRUE["sunshine_h"] * DAYS)),
    "minutes a month": guessed("sunshine_h", "min/month", in_unit("sunshine", TRUE["sunshine_h"] * DAYS * 60)),
    "watts": guessed("radiation_mj", "W/m2", in_unit("radiation", TRUE["radiation_mj"] / 0.0864)),
    "joules": guessed("radiation_mj", "J/cm2", in_unit("radiation", TRUE["radiation_mj"] * 100)),
    **{
        f"daily sunshine in {name}": guessed(
            "sunshine_h", name, pd.DataFrame({"date": JANUARY, "rain": 2, "sunshine": 6 * factor}).to_csv(index=False)
        )._replace(expected=[6])
        for name, factor in (("0.1 h", 10), ("min", 60))
    },
}


def files_of(case, folder):
    records = folder / "records"
    records.mkdir(exist_ok=True)
    for name, content in (case.records if isinstance(case.records, dict) else {"x.csv": case.records}).items():
        if isinstance(content, dict):
            write_workbook(records / name, content)
        else:
            (records / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    if case.sites:
        (folder / "s.csv").write_text(case.sites)
    return {"records": records, "sites": folder / "s.csv" if case.sites else None}


def message_of(case, folder):
    with pytest.raises(DroughtError) as refusal:
        load_stations(StationSettings(**files_of(case, folder)), need_coordinates=False)
    return str(refusal.value)


@pytest.mark.parametrize("name", CASES)
def test_the_remedy_leads_to_the_right_values(name, tmp_path, monkeypatch):
    case = CASES[name]
    message, files = message_of(case, tmp_path), files_of(case, tmp_path)
    stated, options = offered(message, case.setting, case.blanks)
    results = [load_stations(StationSettings(**files, **stated), need_coordinates=False)]
    check = station_set.check_stations
    monkeypatch.setattr(station_set, "check_stations", lambda *given, **more: results.append(check(*given, **more)))
    sites = ["--sites", str(files["sites"])] if case.sites else []
    CliRunner().invoke(main, ["indices", str(files["records"]), *sites, "--out", str(tmp_path / "o.csv"), *options])

    expected = TRUE[case.checked] if case.expected is None else case.expected
    assert len(results) == 2
    for stations in results:
        np.testing.assert_allclose(stations.monthly[case.checked].iloc[:, 0], expected, atol=1e-3)
        assert not case.sites or stations.sites[["lat", "lon"]].iloc[0].tolist() == pytest.approx([3, 4])


def test_every_offer_in_the_source_has_a_case(tmp_path, monkeypatch):
    reached, write = set(), layouts._option_values

    def noting(*given):
        frames = traceback.walk_stack(None)
        reached.update((Path(frame.f_code.co_filename), line) for frame, line in frames)
        return write(*given)

    monkeypatch.setattr(layouts, "_option_values", noting)
    for number, case in enumerate(CASES.values()):
        (tmp_path / str(number)).mkdir()
        message_of(case, tmp_path / str(number))
    with pytest.raises(DroughtError, match="no column is a date"):
        load_stations(StationSettings(records=tmp_path / "0/records", header_row=2))
    with pytest.raises(DroughtError, match="header_row ="):
        load_stations(StationSettings(**files_of(CASES["an unknown month"], tmp_path), across="{month}"))
    calls = [
        (path, node.lineno)
        for path in Path(gee_drought.stations.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("offer", "offer_for_file", "LayoutAdvised")
    ]
    assert len(calls) > 30 and [call for call in calls if call not in reached] == []


def test_a_unit_that_was_stated_is_not_suggested_again(load):
    with pytest.raises(DroughtError, match="when it is read as 'h/month', which cannot be right.* min/month"):
        load(in_unit("sunshine", TRUE["sunshine_h"] * DAYS * 60), units={"sunshine_h": "h/month"})
