"""The screening on real grids and real gauges."""

import shutil
import tomllib

import pandas as pd
import pytest
from command_line import command
from issued_maps import publication_of

from gee_drought import Study
from gee_drought.earthengine import assets

pytestmark = pytest.mark.long

STUDIES = {
    "colombia": "colombia/study.toml",
    "texas": "texas/study.toml",
    "spain": "spain/study.toml",
    "tanzania": "africa/tanzania.toml",
    "zimbabwe": "africa/zimbabwe.toml",
}
# Where the driest and the wettest months of each grid fell.
PARTS = {
    "texas": [[-102.5, 31.5, -101.5, 32.5], [-95.5, 29.5, -94, 30.25], [-99, 26, -97.5, 27.5]],
    "spain": [[-7, 37, -5, 38], [-2, 37.5, -0.5, 39]],
    "tanzania": [[35, -7, 37, -5]],
    "zimbabwe": [[29, -22, 31, -20]],
}


def real_study(shared, tmp_path, name, bbox=None):
    path = shared / "data" / STUDIES[name]
    if bbox is None:
        return Study(path, tmp_path)
    tables = tomllib.loads(path.read_text())
    for source in tables["sources"].values():
        source["file"] = str(path.parent / source["file"])
    tables["region"] = {"bbox": bbox, "resolution": tables["region"]["resolution"]}
    tables["target"] = {"scales": [1], "index": "spi"}
    tables.pop("stations", None)
    return Study(tables, tmp_path)


@pytest.mark.parametrize("name", STUDIES)
def test_no_source_month_and_few_gauge_months_of_a_region_are_set_aside(shared, tmp_path, name):
    table = real_study(shared, tmp_path, name).screen()
    assert set(table.query("kind == 'source'")["state"]) == {"sound"}
    gauges = table.query("kind == 'station' and variable == 'precip_mm' and state != 'missing'")
    assert (gauges["state"] != "sound").sum() <= 0.003 * len(gauges)


@pytest.mark.parametrize(("name", "bbox"), [(name, bbox) for name, boxes in PARTS.items() for bbox in boxes])
def test_a_small_part_without_witnesses_can_map_every_month(shared, tmp_path, name, bbox):
    study = real_study(shared, tmp_path, name, bbox)
    states, months = study.screen().query("kind == 'source'")["state"], study.config.study_period.months
    assert set(states) <= {"sound", "doubted"} and (states == "doubted").mean() < 0.02
    assert study.predictors.images(months, ["spi_1"]).size().getInfo() == len(months)


@pytest.mark.xdist_group("colombia")
def test_colombia_is_run_published_and_mapped_in_el_ninos_drought_as_it_stands(shared, colombia_folder, tmp_path):
    path, out = shared / "data/colombia/study.toml", shutil.copytree(colombia_folder, tmp_path / "out")
    assert "no month is ever rainless" in (out / "said.txt").read_text()
    assert "with the gauges has dropped" in command("publish", path, "--out", out)
    command("monthly", path, "--out", out, "--month", "2016-01", "--bulletin")
    assert "January 2016" in (out / "monthly/bulletin-2016-01.html").read_text()
    study = Study(path, out)
    assert (
        assets.properties(study.connection, f"{publication_of(study).collection}/2016-01")["stations_reported_1"] > 80
    )


def test_colombias_gauges_are_believed_in_el_ninos_drought_however_late_their_records_end(shared, tmp_path):
    folder = shutil.copytree(shared / "data/colombia", tmp_path / "colombia", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    records = pd.read_csv(folder / "records.csv", dtype={"station_id": str})
    for month, newest in (
        ("2016-01", "2024-12"),
        ("2016-01", "2016-01"),
        ("2016-01", "2016-04"),
        ("2024-01", "2024-01"),
    ):
        records[records["month"] <= newest].to_csv(folder / "records.csv", index=False)
        states = Study(folder / "study.toml", folder / "job").stations.screen(month)["state"]
        assert (states == "set aside").sum() <= 5 and (month == newest or (states == "doubted").sum() <= 5)
