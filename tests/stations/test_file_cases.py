"""Made-up files in the layouts of weather services and data portals. Each is read unaided, or as its message says."""

from pathlib import Path

import pandas as pd
import pytest
from command_line import command
from offers import offered
from pytest import approx

from gee_drought.core.errors import DroughtError
from gee_drought.stations import StationSettings, load_stations
from gee_drought.stations import stations as station_set

CASES = Path(__file__).parents[1] / "cases"
DRYVALE, ALTO, NAN = [55.7, 71.3], [117.2, 47.4], float("nan")
ENCODING, SITES = ("encoding =", {}), ("sites_layout =", {})
# The folder, its records and its sites; the offers to follow; and each station's first two months and place.
FILES = [
    ("columns-taken-for-stations", "*.csv", "", [ENCODING], {"09999001": (DRYVALE, [])}),
    ("day-by-month", "rain.csv", "", [], {"rain": (DRYVALE, [])}),
    ("element-column-unrecognised", "dryvale.csv", "", [], {"dryvale": (DRYVALE, [])}),
    ("folder-per-station", "records", "", [("layouts =", {})], {"Dryvale": (DRYVALE, []), "Alto": (ALTO, [])}),
    ("notes-beside-table", "harian.csv", "", [], {"harian": (DRYVALE, [])}),
    (
        "prefixed-day-columns",
        "records.csv",
        "",
        [("columns = { station_id", {"NAME": "Gh_id"})],
        {"XXDRYV11": (DRYVALE, [8.25, 38.5]), "XXALTO11": (ALTO, [9.5, 39.25])},
    ),
    (
        "sites-code-not-recognised",
        "records.csv",
        "sites.csv",
        [],
        {"9900001": (DRYVALE, [-31.25, -71.125, 350]), "9900002": (ALTO, [-32.5, -70.75, 1200])},
    ),
    (
        "sites-ids-are-file-names",
        "records",
        "batch.txt",
        [],
        {"dryvale": (DRYVALE, [-20.5, 30.25]), "alto": (ALTO, [-21, 31])},
    ),
    (
        "sites-minutes-in-own-column",
        "records.csv",
        "sites.csv",
        [SITES],
        {"901": (DRYVALE, [15.95, 6.8]), "902": (ALTO, [12.5, 3.25])},
    ),
    (
        "sites-packed-minutes",
        "records.csv",
        "plain.csv",
        [SITES],
        {"90001": (DRYVALE, [30.25, 105.5]), "90002": (ALTO, [28.75, 112.1])},
    ),
    (
        "sites-packed-minutes",
        "records.csv",
        "mixed.csv",
        [],
        {"90001": (DRYVALE, [30.25, 105.5]), "90002": (ALTO, [28.7583, 112.1042])},
    ),
    (
        "station-details-above-dates",
        "monthly.txt",
        "",
        [("variable =", {}), ("missing =", {})],
        {"9900001": (DRYVALE, [-31.25, -71.125, 350]), "9900002": ([117.2, NAN], [-32.5, -70.75, 1200])},
    ),
    ("station-in-title-rows", "daily-*.csv", "", [], {"7999001": (DRYVALE, [46.25, -72.5])}),
    ("station-in-title-rows", "harian_*.xlsx", "", [("trace =", {})], {"99001": (DRYVALE, [-7.25, 110.5, 40])}),
    ("station-in-title-rows", "vale.txt", "", [], {"89001": (DRYVALE, [-11.25, -44.5, 420.5])}),
    ("trace-as-minus-one", "dryvale.csv", "", [("trace = [-1]", {})], {"dryvale": (DRYVALE, [])}),
    (
        "two-encodings",
        "records.csv",
        "sites.csv",
        [ENCODING, SITES],
        {"901": (DRYVALE, [-8.5, -36.25]), "902": (ALTO, [-8.75, -36.5])},
    ),
    ("workbook-other-sheet", "dryvale.xlsx", "", [], {"dryvale": (DRYVALE, [])}),
]


def following(folder, records, sites, offers):
    """The stations, and the options that give them on the command line."""
    keys, options = {"records": CASES / folder / records, "sites": CASES / folder / sites if sites else None}, []
    for start, blanks in offers:
        with pytest.raises(DroughtError) as stop:
            load_stations(StationSettings(**keys), need_coordinates=False)
        more_keys, more_options = offered(str(stop.value), start, blanks)
        keys, options = keys | more_keys, options + more_options
    return load_stations(StationSettings(**keys), need_coordinates=False), options


@pytest.mark.parametrize(("folder", "records", "sites", "offers", "expected"), FILES)
def test_the_right_values_in_python_and_on_the_command_line(
    folder, records, sites, offers, expected, tmp_path, monkeypatch
):
    stations, options = following(folder, records, sites, offers)
    results, check = [stations], station_set.check_stations

    def stop_after_checks(*given, **more):
        results.append(check(*given, **more))
        raise DroughtError("Most of these records are too short for an index.")

    monkeypatch.setattr(station_set, "check_stations", stop_after_checks)
    options += ["--sites", CASES / folder / sites] if sites else []
    command("indices", CASES / folder / records, "--out", tmp_path / "out.csv", *options, code=1)
    assert len(results) == 2
    for each in results:
        assert set(each.sites.index) == set(expected)
        for station, (rain, place) in expected.items():
            assert each.monthly["precip_mm"][station][:2].tolist() == approx(rain, nan_ok=True)
            assert each.sites.loc[station].tolist()[1 : len(place) + 1] == approx(place, abs=5e-5)


def test_what_else_the_cases_expect(tmp_path):
    read = {case[0]: following(*case[:4])[0] for case in FILES}
    assert read["element-column-unrecognised"].monthly["tmax_c"].iloc[0, 0] == 28
    assert read["two-encodings"].sites.at["901", "name"] == "SÃO BRÁS"
    assert read["trace-as-minus-one"].monthly["precip_mm"].count().item() == 192
    assert "ignored: the sheet 'Pressure'" in read["workbook-other-sheet"].how_read
    assert "the row 'latitud' -> lat" in read["station-details-above-dates"].how_read
    folder, out = CASES / "sites-code-not-recognised", tmp_path / "out.csv"
    command("indices", folder / "records.csv", "--sites", folder / "sites.csv", "--scales", 3, "--out", out)
    assert pd.read_csv(out, index_col=[0, 1]).at[(9900001, "2001-06"), "spi_3"] == approx(-0.975, abs=5e-4)


def test_every_shared_case_of_files_is_copied_and_tested(shared):
    tests = "".join(path.read_text() for path in CASES.parent.rglob("test_*.py"))
    names = [folder.name for folder in (shared / "cases/files").iterdir()]
    assert len(names) > 20 and [name for name in names if not (CASES / name).is_dir() or name not in tests] == []
