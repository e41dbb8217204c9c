"""No station value reaches a map unchecked."""

import numpy as np
import pandas as pd
import pytest
from issued_maps import about, band, stored
from small_study import edit, edit_grids, edit_records, scale_rain, scale_source

from gee_drought import Study

NEW = "month >= '2013-10'"


@pytest.mark.parametrize(
    ("factor", "unit"), [(1 / 25.4, "inches"), (0.1, "centimetres"), (10, "tenths"), (0, "stuck at zero")]
)
def test_a_network_that_changes_its_unit_stops_the_job(published, job, factor, unit):
    scale_rain(published, factor, NEW)
    said = job("monthly", code=1)
    assert "records.csv: in 2013-10 to 2013-12" in said and unit in said and "0002: 2013-10 to 2013-12" in said
    assert not list((published / "store/assets").rglob("2013-12.json"))


@pytest.mark.parametrize("first_kept", ["1996", "2013"], ids=["with history", "recent records only"])
@pytest.mark.parametrize("variable", ["precip_mm", "tmean_c"])
def test_one_month_in_us_units_is_enough(published, job, variable, first_kept):
    def change(table):
        american = {"precip_mm": table["precip_mm"] / 25.4, "tmean_c": table["tmean_c"] * 1.8 + 32}[variable]
        table[variable] = table[variable].mask(table["month"] == "2013-12", american.round(2))
        return table[table["month"] >= first_kept]

    edit_records(published, change)
    said = job("monthly", code=1)
    assert "in 2013-12" in said and {"precip_mm": "inches", "tmean_c": "Fahrenheit"}[variable] in said


@pytest.mark.parametrize(("factor", "reason"), [(1 / 25.4, "inches"), (10, "tenths"), (0, "stuck at zero")])
def test_one_such_station_is_set_aside_and_listed(published, job, factor, reason):
    scale_rain(published, factor, f"{NEW} and station_id == '0004'")
    said = job("monthly")
    assert "0004, precip_mm: 3 months from 2013-10 to 2013-12" in said and reason in said
    listed = pd.read_csv(published / "job/monthly/quality.csv", dtype=str).query("action == 'set aside'")
    assert listed[["station_id", "first", "last"]].to_numpy().tolist() == [["0004", "2013-10", "2013-12"]]
    with_fault = band(published, "2013-12")
    edit_records(published, lambda table: table.query(f"not ({NEW} and station_id == '0004')"))
    job("monthly", "--month", "2013-12", "--reissue")
    np.testing.assert_array_equal(with_fault, band(published, "2013-12"))


@pytest.mark.parametrize("factor", [1 / 25.4, 10])
def test_a_change_at_a_part_of_the_network_names_that_part(published, job, factor):
    scale_rain(published, factor, "month == '2013-12' and station_id < '0013'")
    assert "at 11 of the 18 stations" in job("monthly", code=1)


@pytest.mark.parametrize(("factor", "unit"), [(1 / 25.4, "inches"), (10, "tenths")])
def test_a_change_of_unit_before_the_grid_begins_stops_too(published, run, factor, unit):
    scale_rain(published, factor, "month < '2001'")
    said = run("sample", code=1)
    assert "1996-01 to 2000-12" in said and unit in said


def test_the_remedy_of_trusting_a_month_lets_it_through(published, job):
    scale_rain(published, 1 / 25.4, "month == '2013-12'")
    assert "trusted = [...]" in job("monthly", code=1)
    edit(published, "[stations]", '[stations]\ntrusted = ["2013-12"]')
    job("monthly")
    assert about(published, "2013-12")["stations_reported"] == 18


def test_a_drought_that_the_grid_sees_too_passes(published, job):
    scale_rain(published, 1 / 25.4, NEW)
    scale_source(published, "rain", ["2013-10", "2013-11", "2013-12"], lambda rain: rain / 25.4)
    job("monthly")
    assert about(published, "2013-12")["stations_reported"] == 18 and np.nanmedian(band(published, "2013-12")) < -2


@pytest.mark.parametrize(("factor", "unit"), [(0.1, "cm"), (1 / 25.4, "in"), (10, "0.1 mm")])
def test_a_whole_network_off_the_grid_is_told_its_unit(published, run, factor, unit):
    clean = Study(published / "study.toml", published / "out").indices()
    scale_rain(published, factor, "month > '0'")
    assert f'units = {{ precip_mm = "{unit}" }}' in run("sample", code=1)
    edit(published, "[stations]", f'[stations]\nunits = {{ precip_mm = "{unit}" }}')
    np.testing.assert_allclose(
        Study(published / "study.toml", published / "out").indices()["spei_3"], clean["spei_3"], atol=0.03
    )


def test_one_whole_record_off_the_grid_is_left_out(published, run):
    scale_rain(published, 0.1, "station_id == '0004'")
    assert "0004: its whole record is 1/" in run("train")
    (reason,) = pd.read_csv(published / "out/tables/stations_left_out.csv")["reason"]
    assert "centimetres" in reason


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
    assert "NEW: it is new, so the published model has no fit" in job("monthly", "--month", "2013-11")
    job("publish")
    assert "NEW" not in job("monthly")
    assert [each["properties"]["stations_reported"] for each in stored(published)[2].values()] == [18, 19]
