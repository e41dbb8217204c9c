"""Vector files as users have them."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from command_line import command
from shapely.geometry import mapping

from gee_drought import Region
from gee_drought.core.errors import DroughtError
from gee_drought.earthengine.region import WHOLE_REGION, Zones

CASES = Path(__file__).parents[1] / "cases"
REGION = shapely.box(100, 35, 101.2, 35.9)
WEST, EAST = shapely.box(100.1, 35.1, 100.5, 35.5), shapely.box(100.6, 35.1, 101, 35.5)
FAR = shapely.box(110, 35, 111, 36)
TABLE = "projects/test/assets/zones"


@pytest.fixture(autouse=True)
def no_warning_of_gdal_or_shapely(recwarn):
    yield
    assert not [str(each.message) for each in recwarn if each.category in (UserWarning, RuntimeWarning)]


def outline(path, boundary_layer=None):
    return Region(path, 0.05, layer=boundary_layer).outline


def zones(path, **keys):
    return Region(REGION.bounds, 0.05, zones=path, **keys).zones


def features(*pairs):
    return [
        {"type": "Feature", "properties": {"name": name}, "geometry": None if shape is None else mapping(shape)}
        for name, shape in pairs
    ]


def write_geojson(folder, *pairs):
    path = folder / "shapes.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features(*pairs)}))
    return path


def write_layer(path, shape, name="a", field="name", **options):
    path.parent.mkdir(exist_ok=True)
    blobs, names = np.array([shape.wkb], object), np.array([name], object)
    pyogrio.raw.write(path, blobs, [names], [field], geometry_type=shape.geom_type, crs="EPSG:4326", **options)
    return path


def compress(folder, path):
    with zipfile.ZipFile(path, "w") as archive:
        for file in folder.rglob("*"):
            archive.write(file, file.relative_to(folder.parent))
    return path


def feature_command(folder, boundary, *options, code=0):
    places = ("--boundary", CASES / boundary, "--to", folder / "map.tif", "--out", folder)
    return command(
        "feature", "precipitation_1", "--project", "demo", "--month", "2018-07", *places, *options, code=code
    )


@pytest.mark.parametrize(
    ("boundary", "options", "width", "cells"),
    [
        ("region-first-layer-only/two-folders.kml", [], 18, 121),
        ("region-first-layer-only/two-layers.gpkg", ["--layer", "east"], 8, 57),
        ("region-nested-part/nested.geojson", [], 8, 64),
        ("zones-encoding/gbk_wrong_cpg.shp", [], 18, 121),
    ],
)
def test_the_map_covers_the_whole_boundary(tmp_path, boundary, options, width, cells):
    """Each square has 64 cells, and the generated world has water in 7 of the eastern one's."""
    feature_command(tmp_path, boundary, *options)
    with rasterio.open(tmp_path / "map.tif") as raster:
        assert raster.shape == (8, width)
        assert raster.read(1, masked=True).count() == cells


def test_several_layers_stop_with_their_names_and_the_way_to_choose(tmp_path):
    printed = feature_command(tmp_path, "region-first-layer-only/two-layers.gpkg", code=1)
    assert "'west', 'east'" in printed and "--layer" in printed
    with pytest.raises(DroughtError, match="'west', 'east'.*zones_layer"):
        zones(CASES / "region-first-layer-only/two-layers.gpkg")


def test_a_layer_is_chosen_by_name():
    layers, folders = (CASES / "region-first-layer-only" / name for name in ("two-layers.gpkg", "two-folders.kml"))
    assert outline(layers, boundary_layer="EAST").equals(EAST)
    assert outline(folders, boundary_layer="West").equals(WEST)
    assert [zone.bounds for zone in zones(layers, zones_layer="east").values()] == [EAST.bounds]
    assert list(zones(folders)) == ["w", "e"]
    with pytest.raises(DroughtError, match="no layer 'eats'.*Did you mean 'east'"):
        outline(layers, boundary_layer="eats")


def test_layers_of_points_and_plain_tables_need_no_choice(tmp_path):
    path = write_layer(tmp_path / "a.gpkg", shapely.Point(100, 35), layer="gauges")
    pyogrio.raw.write(path, None, [np.array([1])], ["style"], layer="layer_styles")
    write_layer(path, WEST, layer="basin")
    assert outline(path).equals(WEST)


@pytest.mark.parametrize(
    ("case", "area"),
    [
        ("region-nested-part/nested.geojson", 0.16),
        ("region-null-or-unclosed/unclosed.geojson", 0.16),
        ("region-null-or-unclosed/districts.shp", 0.32),
        ("region-zip-with-folder/basin.zip", 0.32),
    ],
)
def test_square_degrees(case, area):
    assert outline(CASES / case).area == pytest.approx(area)


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        (shapely.MultiPolygon([WEST, shapely.box(100.3, 35.1, 100.7, 35.5)]), 0.24),
        (shapely.MultiPolygon([WEST, WEST]), 0.16),
        (shapely.GeometryCollection([shapely.GeometryCollection([shapely.MultiPolygon([WEST, EAST])])]), 0.32),
        (WEST.difference(shapely.box(100.2, 35.2, 100.4, 35.4)), 0.12),
        (shapely.Polygon([(100, 35), (100.4, 35.4), (100.4, 35), (100, 35.4)]), 0.08),
    ],
    ids=["overlapping", "doubled", "collections", "true hole", "bow tie"],
)
def test_ground_that_is_covered_twice_counts_once(tmp_path, shape, area):
    path = write_geojson(tmp_path, ("a", shape))
    assert outline(path).area == pytest.approx(area)
    assert zones(path)["a"].area == pytest.approx(area)


def test_a_record_without_a_shape_is_skipped_with_a_note(tmp_path, caplog):
    outline(CASES / "region-null-or-unclosed/districts.shp")
    assert "districts.shp: skipping what has no polygon: feature 2." in caplog.text
    assert outline(write_geojson(tmp_path, ("a", None), ("b", shapely.Polygon()), ("c", WEST))).equals(WEST)
    assert "feature 1, feature 2." in caplog.text


def test_a_shapefile_that_was_cut_short_is_not_taken_for_an_empty_record(tmp_path):
    folder = shutil.copytree(CASES / "zones-encoding", tmp_path / "cut")
    path = folder / "utf8_no_cpg.shp"
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(DroughtError, match="feature 2 has no readable outline"):
        outline(path)


def test_a_zip_is_searched_at_any_depth(tmp_path):
    folder = tmp_path / "basin"
    write_layer(folder / "a.shp", WEST, "São Brás", encoding="cp1252")
    (folder / "._a.shp").write_text("a twin that macOS adds")
    assert list(zones(compress(folder, tmp_path / "one.zip"))) == ["São Brás"]

    write_layer(folder / "new/a.shp", EAST)
    write_layer(folder / "b.gpkg", FAR)
    path = compress(folder, tmp_path / "three.zip")
    with pytest.raises(DroughtError, match="three.zip has 3 layers: 'a.shp:a', 'b', 'new/a.shp:a'"):
        outline(path)
    assert outline(path, boundary_layer="new/a.shp:a").equals(EAST)


def test_an_unusable_zip_is_named(tmp_path):
    (tmp_path / "junk.zip").write_text("junk")
    with pytest.raises(DroughtError, match="junk.zip cannot be unpacked"):
        outline(tmp_path / "junk.zip")
    with zipfile.ZipFile(tmp_path / "notes.zip", "w") as archive:
        archive.writestr("notes/read-me.pdf", "no outline")
    with pytest.raises(DroughtError, match="notes.zip is not a vector file.*Save it as"):
        outline(tmp_path / "notes.zip")


def test_names_are_utf8_unless_the_file_or_the_study_says_otherwise(tmp_path):
    assert list(zones(CASES / "zones-encoding/utf8_no_cpg.shp")) == ["São Brás", "白河县"]
    path = write_layer(tmp_path / "a.shp", WEST, "São Brás", encoding="cp1252")
    assert list(zones(path)) == ["São Brás"]
    path.with_suffix(".cpg").unlink()
    assert list(zones(path, encoding="latin-1")) == ["São Brás"]
    with pytest.raises(DroughtError, match="encoding: unknown encoding 'chinees'"):
        zones(path, encoding="chinees")


@pytest.mark.parametrize("name", ["gbk_no_cpg.shp", "gbk_wrong_cpg.shp"])
def test_other_text_needs_its_encoding(name):
    path = CASES / "zones-encoding" / name
    with pytest.raises(DroughtError, match=f"{name} holds text that is not UTF-8.*`encoding`"):
        zones(path)
    assert list(zones(path, encoding="gbk")) == ["青川县", "白河县"]


def test_the_name_of_a_field_has_an_encoding_too(tmp_path):
    path = write_layer(tmp_path / "a.shp", WEST, "青川县", field="县名", encoding="gbk")
    path.with_suffix(".cpg").write_text("UTF-8")
    assert outline(path).equals(WEST)
    assert list(zones(path, zone_field="县名", encoding="gbk")) == ["青川县"]


def test_zones_without_a_name_are_named_by_their_place():
    with pytest.raises(DroughtError, match="zones.geojson has no 'name' for feature 2, feature 3. Give"):
        zones(CASES / "zones-without-name/zones.geojson")


@pytest.fixture(params=["file", "table"])
def read(request, tmp_path, service):
    """The zones of these (name, shape) pairs, given as a file or as a table asset."""

    def read(*pairs):
        service.transport.store.put_table(TABLE, features(*pairs))
        where = write_geojson(tmp_path, *pairs) if request.param == "file" else TABLE
        region = Region(REGION.bounds, 0.05, zones=where, connection=service)
        return Zones(region.zones, region.zones_left_out, region.zone_shares_inside)

    return read


@pytest.mark.parametrize(("first", "second"), [("a", ""), ("a", "  "), ("a", None), (7, None), (7.5, None)])
def test_a_blank_is_no_name(read, first, second):
    with pytest.raises(DroughtError, match="no 'name' for (feature 2|the feature with id 1)"):
        read((first, WEST), (second, EAST))


def test_a_zone_cannot_take_the_name_of_the_total(read):
    with pytest.raises(DroughtError, match=r"(feature 2|the feature with id 1) is named '\(whole region\)'.*Rename"):
        read(("a", WEST), (WHOLE_REGION, EAST))


def test_zones_that_are_left_out_are_listed_and_said(read, caplog, request):
    touching = shapely.box(101.2, 35, 102, 36)
    found = read((0, WEST), (0, FAR), (2, FAR), (3, touching), (4, shapely.Point(100.2, 35.2)), (None, FAR))
    assert list(found.inside) == ["0"] and found.inside["0"].equals(WEST)
    outside = "it lies outside the region"
    # Of a table on the server, rows that are far from the region are never fetched.
    far = {} if "table" in request.node.name else {"2": outside, "feature 6": outside}
    assert found.left_out == {"3": outside, "4": "it has no polygon", **far}
    assert f"Leaving out {2 + len(far)} zone(s)" in caplog.text and f"3 ({outside})" in caplog.text


def test_zones_that_all_lie_outside_stop_the_study(read):
    with pytest.raises(DroughtError, match="No zone of .* lies in the region"):
        read(("a", FAR))
