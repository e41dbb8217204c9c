"""Zones that share a name."""

import json
import logging
import shutil
from pathlib import Path

import ee
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from command_line import command
from shapely.geometry import mapping

from gee_drought import Region
from gee_drought.earthengine.given_shapes import ADMIN_TABLE, DISTRICT_TABLE
from gee_drought.earthengine.region import next_level

CASES = Path(__file__).parents[1] / "cases"
BOUNDS = [0, 0, 10, 1]
GOROS = [
    {"name": "Goro", "code": "N1", "province": "North"},
    {"name": "Alto", "code": "N2", "province": "North"},
    {"name": "Goro", "code": "S1", "province": "South"},
]


def table(rows):
    """Each row is a square degree, from west to east."""
    squares = [mapping(shapely.box(at, 0, at + 1, 1)) for at in range(len(rows))]
    features = [{"type": "Feature", "properties": a, "geometry": b} for a, b in zip(rows, squares, strict=True)]
    return {"type": "FeatureCollection", "features": features}


def squares(zones, bounds=BOUNDS, **keys):
    """For each zone, the rows that it is made of."""
    found = Region(bounds, 0.5, zones=zones, **keys).zones
    return {name: [at for at in range(10) if shapely.contains_xy(zone, at + 0.5, 0.5)] for name, zone in found.items()}


def write(path, rows, **options):
    frame, blobs = pd.DataFrame(rows), shapely.to_wkb([shapely.box(at, 0, at + 1, 1) for at in range(len(rows))])
    columns = [frame[name].to_numpy() for name in frame]
    pyogrio.raw.write(path, blobs, columns, list(frame), geometry_type="Polygon", crs="EPSG:4326", **options)
    return path


class Frame:
    def __init__(self, rows):
        self.__geo_interface__ = table(rows)


@pytest.fixture(params=["geojson", "shp", "gpkg", "text", "frame", "ee", "asset"])
def given(request, tmp_path, service):
    def as_asset(rows):
        service.transport.store.put_table("projects/test/assets/zones", table(rows)["features"])
        return "projects/test/assets/zones"

    forms = {
        "text": lambda rows: json.dumps(table(rows)),
        "frame": Frame,
        "ee": lambda rows: ee.FeatureCollection(table(rows)),
        "asset": as_asset,
    }
    return forms.get(request.param, lambda rows: write(tmp_path / f"zones.{request.param}", rows))


def test_twins_are_told_apart_by_words_and_can_be_merged(given):
    zones = given(GOROS)
    assert squares(zones) == {"Goro (North)": [0], "Alto": [1], "Goro (South)": [2]}
    assert squares(zones, merge_zones=True) == {"Goro": [0, 2], "Alto": [1]}


def test_row_ids_areas_and_lengths_part_nothing(given):
    rows = [
        {"name": name, "OBJECTID": 7 * at, "id": at, "Shape_Area": at + 0.5, "PERIMETER": 40 + at, "kind": "island"}
        | {"GlobalID": f"{{3F2504E0-4F89-11D3-9A0C-0305E82C330{at}}}", "edited": f"2020-01-0{at + 1}"}
        for at, name in enumerate(["Goro", "Alto", "Goro"])
    ]
    assert squares(given(rows)) == {"Goro": [0, 2], "Alto": [1]}


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        ({"code": [101, 102, 205]}, ["Goro (101)", "Alto", "Goro (205)"]),
        ({"id": [18753, 18754, 50001]}, ["Goro (18753)", "Alto", "Goro (50001)"]),
        ({"area_name": ["Hill", "Hill", "Coast"]}, ["Goro (Hill)", "Alto", "Goro (Coast)"]),
        ({"iso": ["NO", "NO", "SO"], "state": ["N", "N", "S"]}, ["Goro (N)", "Alto", "Goro (S)"]),
        ({"note": ["main part", "", None]}, ["Goro", "Alto"]),
    ],
)
def test_which_field_tells_them_apart(fields, names):
    rows = pd.DataFrame({"name": ["Goro", "Alto", "Goro"], **fields}).to_dict("records")
    assert list(squares(table(rows))) == names


def test_a_twin_may_itself_be_in_parts_or_need_a_second_field():
    more = [GOROS[2], {"name": "Goro", "code": "N3", "province": "North"}, {"name": "Goro (North, N1)"}]
    assert squares(table(GOROS + more)) == {
        "Goro (North, N1) 2": [0],
        "Alto": [1],
        "Goro (South, S1)": [2, 3],
        "Goro (North, N3)": [4],
        "Goro (North, N1)": [5],
    }


def test_a_twin_outside_the_region_changes_neither_name_nor_share():
    region = Region([0, 0, 2, 1], 0.5, zones=table(GOROS))
    assert region.zone_shares_inside == pytest.approx({"Goro": 1, "Alto": 1})
    assert list(region.zones_left_out) == ["Goro (South)"]


def test_a_field_that_names_groups_still_dissolves(caplog):
    assert squares(table(GOROS), zone_field="province") == {"North": [0, 1], "South": [2]}
    assert caplog.text.count("names groups of shapes") == 1
    rows = [{"district": name, "province": group} for name, group in zip("abcd", "NNSS", strict=True)]
    assert squares(table(rows), zone_field="province") == {"N": [0, 1], "S": [2, 3]}
    caplog.clear()
    squares(table(rows), zone_field="province", merge_zones=True)
    assert not caplog.text


def test_what_was_done_is_logged_once(caplog):
    caplog.set_level(logging.INFO, "gee_drought")
    region = Region(BOUNDS, 0.5, zones=table([*GOROS, GOROS[1]]))
    assert len(region.zones) == len(region.zone_shares_inside) == 3
    (line,) = caplog.messages
    assert "by 'province': Goro (North), Goro (South)." in line and line.endswith("are one zone: Alto.")


def test_broken_text_in_another_field_stops_nothing(tmp_path):
    path = write(tmp_path / "a.shp", [row | {"remark": "São"} for row in GOROS], encoding="cp1252")
    path.with_suffix(".cpg").unlink()
    assert list(squares(path)) == ["Goro (North)", "Alto", "Goro (South)"]


def test_administrative_units_are_told_apart_too(service):
    units = [{"GAUL0_NAME": "Land", "GAUL1_NAME": row["province"], "GAUL2_NAME": row["name"]} for row in GOROS]
    service.transport.store.put_table(DISTRICT_TABLE, table(units)["features"])
    provinces = [{"GAUL0_NAME": "Land", "GAUL1_NAME": name, "GAUL1_CODE": 7 + at} for at, name in enumerate("ABA")]
    service.transport.store.put_table(ADMIN_TABLE, table(units)["features"])
    found = next_level(service, shapely.box(0, 0, 3, 1), {"country": "Land", "provinces": ["North", "South"]})
    service.transport.store.put_table(ADMIN_TABLE, table(provinces)["features"])
    assert {name: zone.bounds[0] for name, zone in found.shapes.items()} == {
        "Alto": 1,
        "Goro (North)": 0,
        "Goro (South)": 2,
    }
    assert squares({"country": "Land"}, zone_field="GAUL1_NAME") == {"A (7)": [0], "B": [1], "A (9)": [2]}


def test_colombias_municipalities_stay_as_many_as_their_codes_and_dissolve_by_department(shared):
    path = shared / "data/colombia/municipalities.geojson"
    rows = pd.DataFrame([row["properties"] for row in json.loads(path.read_text())["features"]])
    zones = Region([-80, -5, -66, 13], 0.1, zones=path).zones
    assert len(zones) == rows["code"].nunique()
    assert [name for name in zones if name.startswith("MIRAFLORES")] == [
        f"MIRAFLORES ({department})" for department in rows.query("name == 'MIRAFLORES'")["department"]
    ]
    assert set(Region([-80, -5, -66, 13], 0.1, zones=path, zone_field="department").zones) == set(rows["department"])


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("zones-share-a-name", {"Goro (North)": (2892, 100), "Goro (South)": (2882, 0)}),
        ("zone-smaller-than-cell", {"Old Town": (2.6, 100)}),
    ],
)
def test_area_and_extreme_drought_in_the_tables(tmp_path, case, expected):
    folder = shutil.copytree(CASES / case, tmp_path / case)
    command("areas", folder / "study.toml", "--out", tmp_path / "out")
    areas = pd.read_csv(tmp_path / "out/tables/area_by_class.csv").query("month == '2021-12'").set_index("zone")
    np.testing.assert_allclose(areas.loc[list(expected), ["area_km2", "extreme"]], list(expected.values()), rtol=0.004)


def test_a_long_id_tells_twins_apart_by_its_end():
    ids = {"7082276B58829386207498": "Albania", "7082276B1204318750663": "Albania", "7082276B3204318750111": "Chía"}
    rows = [{"shapeName": name, "shapeID": code} for code, name in ids.items()]
    expected = {"Albania (…207498)": [0], "Albania (…750663)": [1], "Chía": [2]}
    assert squares(table(rows), zone_field="shapeName") == expected
