"""Each remedy that a message suggests, followed in a study file and on the command line, gives the right values."""

import ast
import shlex
import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import gee_drought.stations
from gee_drought.cli import main
from gee_drought.core.errors import DroughtError
from gee_drought.stations import StationSettings, load_stations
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
    records: str | bytes
    setting: str
    """As the message has it. Several are parted by ' and '."""
    option: str
    blanks: dict = {}
    """What a user writes for the message's NAME or UNIT, or after an option that it gives bare."""
    checked: str = "precip_mm"
    sites: str = ""
    expected: object = None


def column(role, name, records, **more):
    return Case(records, f'columns = {{ {role} = "NAME" }}', f"--column {role}=NAME", {"NAME": name}, **more)


def unit(variable, name, records):
    return Case(records, f'units = {{ {variable} = "UNIT" }}', f"--unit {variable}=UNIT", {"UNIT": name}, variable)


def guessed(key, name, records, checked=None):
    return Case(records, f'units = {{ {key} = "{name}" }}', f'--unit "{key}={name}"', checked=checked or key)


PERIOD = table(Period=DATE, year=YEAR + (MONTH > 9), month=MONTH, rain=RAIN)
TWO_STATIONS = table(post="A", date=DATE, rain=RAIN) + table(post="B", date=DATE, rain=RAIN + 1).partition("\n")[2]
JANUARY = pd.date_range("2001-01-01", "2001-01-31")
CLIMPACT = "".join(f"2001 1 {day} 2 20 {-99.9 if day == 3 else 9}\n" for day in range(1, 32))
SITE = table(id="A", date=DATE, rain=RAIN)
CASES = {
    "a column that is no station": column(
        "precip_mm", "Opady", "Rainfall\n" + table(date=DATE, Kod=250180, Opady=RAIN)
    ),
    "no rain": column("precip_mm", "RR24", table(date=DATE, RR24=RAIN, tmax=TRUE["tmax_c"])),
    "no known column": column("precip_mm", "RR24", table(id="A", date=DATE, RR24=RAIN, other=1)),
    "no known variable": column("precip_mm", "RR24", table(date=DATE, RR24=RAIN, other=1)),
    "no known element": column("precip_mm", "Q7", table(date=DATE, element="Q7", value=RAIN)),
    "one variable": Case(table(date=DATE, A=RAIN, B=RAIN), 'variable = "precip_mm"', "--variable precip_mm"),
    "pressure": column("precip_mm", "RR24", table(date=DATE, P=1000 + MONTH, RR24=RAIN)),
    "no year": column("year", "aa", table(aa=YEAR, month=MONTH, rain=RAIN)),
    "no month": column("month", "mnd", table(year=YEAR, mnd=MONTH, rain=RAIN)),
    "no date": column("date", "when", table(when=DATE, rain=RAIN)),
    "no id": column("station_id", "post", TWO_STATIONS),
    "no id of sites": column("station_id", "post", SITE, sites="post,lat,lon\nA,3,4\n"),
    "no header of sites": Case(
        SITE,
        'columns = { lat = "NAME", lon = "NAME" }',
        "--column lat=NAME --column lon=NAME",
        {'lat = "NAME': 'lat = "up', "lat=NAME": "lat=up", "NAME": "across"},
        sites="id,up,across\nA,3,4\n",
    ),
    "no header": Case(
        table(date=DATE, rain=RAIN).partition("\n")[2], 'header = ["date", "precip_mm"]', "--header date,precip_mm"
    ),
    "climpact": Case(
        CLIMPACT,
        'header = ["year", "month", "day", "precip_mm", "tmax_c", "tmin_c"] and missing = [-99.9]',
        "--header year,month,day,precip_mm,tmax_c,tmin_c --missing=-99.9",
        checked="tmin_c",
        expected=[9],
    ),
    "rain or total": Case(
        table(date=DATE, rain=RAIN / 2, precip=RAIN),
        'columns = { precip_mm = "precip" }',
        '--column "precip_mm=precip"',
    ),
    "water year": Case(PERIOD, 'columns = { date = "Period" }', '--column "date=Period"'),
    "swapped": Case(
        table(date=DATE, rain=RAIN, tmax=TRUE["tmin_c"], tmin=TRUE["tmax_c"]),
        'columns = { tmax_c = "HIGHS", tmin_c = "LOWS" }',
        "--column tmax_c=HIGHS --column tmin_c=LOWS",
        {"HIGHS": "tmin", "LOWS": "tmax"},
        "tmin_c",
    ),
    "text for none": Case(with_cell("s/d"), 'missing = ["s/d"]', '--missing "s/d"', expected=RAIN.mask(RAIN == 0)),
    "text for a trace": Case(with_cell("Ip"), 'trace = ["Ip"]', '--trace "Ip"'),
    "code": Case(with_cell("-999"), "missing = [-999]", "--missing=-999", expected=RAIN.mask(RAIN == 0)),
    "duplicates": Case(
        SITE + "A,2001-05,7\n", 'duplicates = "drop"', "--duplicates drop", expected=RAIN.mask(RAIN == 0)
    ),
    "order": Case(
        "date,rain\n01/02/2001,5\n01/03/2001,6\n", 'date_order = "dmy"', "--date-order", {"": "dmy"}, expected=[5, 6]
    ),
    "mark": Case("date;rain\n2001-01;1,234\n2001-02;7\n", 'decimal = "."', "--decimal", {"": "."}, expected=[1234, 7]),
    "one date": Case(
        "date,rain\n2001-01-01,5\n", 'step = "daily"', "--step", {"": "monthly", "daily": "monthly"}, expected=[5]
    ),
    "encoding": Case(
        table(name="Köln", date=DATE, rain=RAIN).encode("cp1252"), 'encoding = "cp1252"', "--encoding", {"": "cp1252"}
    ),
    "unknown unit": unit("precip_mm", "in", table(date=DATE, element="rain", value=RAIN / 25.4, unit="pulg")),
    "two titles": unit("precip_mm", "cm", "Rain in inches\nUnits: cm\n" + table(date=DATE, rain=RAIN / 10)),
    "wspd": unit("wind_ms", "km/h", in_unit("wspd", TRUE["wind_ms"] * 3.6)),
    "inches": Case(table(date=DATE, rain=RAIN / 25.4), 'units = { precip_mm = "in" }', "--unit precip_mm=in"),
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
    records = folder / "x.csv"
    records.write_bytes(case.records if isinstance(case.records, bytes) else case.records.encode())
    if case.sites:
        (folder / "s.csv").write_text(case.sites)
    return {"records": records, "sites": folder / "s.csv" if case.sites else None}


def message_of(case, folder):
    with pytest.raises(DroughtError) as refusal:
        load_stations(StationSettings(**files_of(case, folder)), need_coordinates=False)
    return str(refusal.value)


def filled(text, blanks):
    for blank, value in blanks.items():
        text = text.replace(blank, value) if blank else text
    return text


@pytest.mark.parametrize("name", CASES)
def test_the_remedy_leads_to_the_right_values(name, tmp_path, monkeypatch):
    case = CASES[name]
    message, files = message_of(case, tmp_path), files_of(case, tmp_path)
    settings = case.setting.split(" and ")
    assert all(setting in message for setting in settings) and f"({case.option})" in message, message

    stated = tomllib.loads(filled("\n".join(settings), case.blanks))
    results = [load_stations(StationSettings(**files, **stated), need_coordinates=False)]
    check = station_set.check_stations
    monkeypatch.setattr(station_set, "check_stations", lambda *given, **more: results.append(check(*given, **more)))
    options = shlex.split(f"{filled(case.option, case.blanks)} {case.blanks.get('', '')}")
    sites = ["--sites", str(files["sites"])] if case.sites else []
    CliRunner().invoke(main, ["indices", str(files["records"]), *sites, "--out", str(tmp_path / "o.csv"), *options])

    expected = TRUE[case.checked] if case.expected is None else case.expected
    assert len(results) == 2
    for stations in results:
        np.testing.assert_allclose(stations.monthly[case.checked].iloc[:, 0], expected, atol=1e-3)
        assert not case.sites or stations.sites[["lat", "lon"]].to_numpy().tolist() == [[3, 4]]


def test_every_message_that_suggests_an_option_has_a_case(tmp_path):
    said = "\n".join(message_of(case, tmp_path) for case in CASES.values())
    trees = [ast.parse(path.read_text()) for path in Path(gee_drought.stations.__file__).parent.rglob("*.py")]
    texts = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    remedies = [text for text in texts if isinstance(text, str) and "(--" in text]
    assert len(remedies) > 20 and [text for text in remedies if text not in said] == []


def test_a_unit_that_was_stated_is_not_suggested_again(load):
    with pytest.raises(DroughtError, match="when it is read as 'h/month', which cannot be right.* min/month"):
        load(in_unit("sunshine", TRUE["sunshine_h"] * DAYS * 60), units={"sunshine_h": "h/month"})
