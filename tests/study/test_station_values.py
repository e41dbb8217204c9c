"""No station value reaches a map unchecked."""

import numpy as np
import pandas as pd
import pytest
from issued_maps import about, stored
from small_study import edit, edit_grids, edit_records, scale_rain

from gee_drought import Study

pytestmark = pytest.mark.long

NEW = "month >= '2013-10'"


@pytest.mark.parametrize("variable", ["precip_mm", "tmean_c"])
def test_one_month_in_us_units_is_kept_out_even_of_recent_records_alone(published, job, variable):
    def change(table):
        american = {"precip_mm": table["precip_mm"] / 25.4, "tmean_c": table["tmean_c"] * 1.8 + 32}[variable]
        table[variable] = table[variable].mask(table["month"] == "2013-12", american.round(2))
        return table[table["month"] >= "2013"]

    edit_records(published, change)
    said = job("monthly")
    assert "in 2013-12" in said and {"precip_mm": "inches", "tmean_c": "Fahrenheit"}[variable] in said
    assert about(published, "2013-12").items() >= {"provisional": 1, "stations_reported": 0}.items()


def test_a_station_that_is_set_aside_is_listed(published, job):
    scale_rain(published, 1 / 25.4, f"{NEW} and station_id == '0004'")
    said = job("monthly")
    assert "0004, precip_mm: set aside in 2013-10 to 2013-12" in said and "inches" in said
    listed = pd.read_csv(published / "job/monthly/quality.csv", dtype=str).query("action == 'set aside'")
    assert listed[["station_id", "first", "last"]].to_numpy().tolist() == [["0004", "2013-10", "2013-12"]]


@pytest.mark.parametrize(("factor", "unit"), [(1 / 25.4, "inches"), (10, "tenths")])
def test_a_change_of_unit_before_the_grid_begins_is_set_aside_too(published, factor, unit):
    scale_rain(published, factor, "month < '2001'")
    table = Study(published / "study.toml", published / "out").stations.screen("1996:2000")
    found = table.query("variable == 'precip_mm' and state == 'set aside'")
    assert len(found) > 0.95 * 18 * 60 and unit in found["reason"].mode()[0]


def test_a_whole_network_off_the_grid_is_told_its_unit(published, run):
    clean = Study(published / "study.toml", published / "out").indices()
    scale_rain(published, 0.1, "month > '0'")
    assert 'units = { precip_mm = "cm" }' in run("sample", code=1)
    edit(published, "[stations]", '[stations]\nunits = { precip_mm = "cm" }')
    np.testing.assert_allclose(
        Study(published / "study.toml", published / "out").indices()["spei_3"], clean["spei_3"], atol=0.03
    )


def test_one_whole_record_off_the_grid_is_left_out(published, run):
    scale_rain(published, 0.1, "station_id == '0004'")
    edit(published, 'name = "small"', 'name = "small"\ntrusted = "O004"')
    said = run("train")
    assert "0004: its whole record is 1/" in said and "trusted: 'O004' is no month, station or source" in said
    (reason,) = pd.read_csv(published / "out/tables/stations_left_out.csv")["reason"]
    assert "centimetres" in reason
    listed = pd.read_csv(published / "out/tables/screening.csv", dtype=str).query("state == 'set aside'")
    assert listed[["input", "first", "last", "reason"]].to_numpy().tolist() == [["0004", "2008-01", "2013-06", reason]]


def test_every_station_is_either_counted_or_listed(published, run):
    edit_grids(published, lambda grids: grids.assign(rain=grids["rain"].where(grids["lat"] < 12)))
    sites = pd.read_csv(published / "sites.csv", dtype={"station_id": str})
    covered = sites.loc[sites["lat"] < 12, "station_id"]
    closed = covered.iloc[-1]
    edit_records(published, lambda table: table[(table["station_id"] != closed) | (table["month"] <= "2011-12")])
    run("report")
    left_out = pd.read_csv(published / "out/tables/stations_left_out.csv")
    assert 0 < len(left_out) == 18 - len(covered) and left_out["reason"].str.contains("coverage of precip").all()
    page = (published / "out/report.html").read_text()
    assert f"trained on {len(covered)} stations and scored on {len(covered) - 1}, and {len(left_out)} were" in page
    used = pd.read_csv(published / "out/tables/stations_used.csv", dtype={"station_id": str})
    used = used.query("scale == 3").set_index("station_id")
    assert used.loc[closed].tolist() == [3, 48, 0] and used.loc[covered.iloc[-2]].tolist() == [3, 48, 18]


def test_a_new_station_is_named_as_unused_until_the_next_publication(published, job):
    with (published / "sites.csv").open("a") as sites:
        sites.write("NEW,New,11.1,20.6,100\n")
    edit_records(
        published, lambda table: pd.concat([table, table.query("station_id == '0004'").assign(station_id="NEW")])
    )
    assert "NEW: it is new, so the model has no fit" in job("monthly", "--month", "2013-11")
    job("publish")
    assert "NEW" not in job("monthly")
    assert [each["properties"]["stations_reported"] for each in stored(published)[2].values()] == [18, 19]
