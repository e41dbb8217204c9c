"""People and hectares by class."""

import ee
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray as xr
from engine_data import put
from issued_maps import bulletin, stored
from pyproj import Geod, Transformer
from rasterio import Affine
from small_study import LAKE, edit

import gee_drought as gd
from gee_drought.core.classes import CLASS_NAMES
from gee_drought.core.grid import Grid
from gee_drought.core.quantity import MAP_BANDS, Quantity
from gee_drought.earthengine import shape_sums
from gee_drought.maps.backends import InMemory
from gee_drought.maps.description import Description
from gee_drought.offline.world.weather import DAYS, Places

MONTH = pd.Period("2018-07")
RASTERS = {
    "degrees": ("EPSG:4326", Affine(0.0083, 0, 19.9, 0, -0.0083, 12.6), (330, 390)),
    "mollweide": ("ESRI:54009", Affine(1000, 0, 1_950_000, 0, -1000, 1_560_000), (340, 360)),
}


def people_file(path, kind="degrees"):
    """Villages, a few cities, and a code for no data. Returns the longitude, latitude and people of points."""
    crs, transform, shape = RASTERS[kind]
    people = np.random.default_rng(1).lognormal(1, 2, shape).astype("f4")
    people[100:120, 50:90] = -200
    with rasterio.open(path, "w", "GTiff", shape[1], shape[0], 1, crs, transform, "float32") as file:
        file.write(people, 1)
    # A pixel's people are spread over 5 x 5 points, since a border can cut it.
    rows, columns = (np.indices(np.multiply(shape, 5)) + 0.5) / 5
    lon, lat = Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(*(transform * (columns, rows)))
    return lon.ravel(), lat.ravel(), np.kron(people.clip(0), np.full((5, 5), 1 / 25)).ravel()


def predictors_of(connection, region, **sources):
    return gd.Predictors(connection, region, {"precipitation": "era5-land", **sources}, [])


def maps_of(region, connection):
    """Five bands of classes from west to east, without the top rows."""
    grid = region.grid
    spei = np.tile(np.array([0, -0.7, -1.2, -1.7, -2.5])[np.arange(grid.width) * 5 // grid.width], (grid.height, 1))
    spei[: grid.height // 5] = np.nan
    home = InMemory(grid, [MONTH], np.tile(spei.astype("f4"), (1, len(MAP_BANDS), 1, 1)))
    about = Description(Quantity("spei", 3), [[cut, cut] for cut in (-0.5, -1, -1.5, -2)])
    return gd.Maps(home, about, region, connection=connection), spei


@pytest.mark.parametrize("raster", RASTERS)
@pytest.mark.parametrize(("crs", "resolution"), [("EPSG:4326", 0.25), ("EPSG:32634", 9000)])
def test_people_are_conserved_and_fall_in_their_cells_class(service, tmp_path, raster, crs, resolution):
    lon, lat, people = people_file(tmp_path / "people.tif", raster)
    outline = shapely.Polygon([(20.1, 10.2), (22.7, 10.1), (22.9, 12.3), (21, 12.1)])
    region = gd.Region(outline, resolution, crs=crs, zones={"small": shapely.box(21.3, 10.6, 21.9, 11.3)})
    source = gd.Source.from_file(tmp_path / "people.tif", "b1", cadence="static")
    maps, spei = maps_of(region, service)
    with service:
        table = gd.Exposure(predictors_of(service, region), source).table(maps).set_index(["zone", "class"])["people"]
    for name, zone in region.whole_and_zones.items():
        inside = shapely.contains_xy(zone, lon, lat)
        assert table[name].sum() == pytest.approx(people[inside].sum(), rel=0.005)
        values = spei[*region.grid.cells(lon[inside], lat[inside]).T]
        classes = np.where(np.isnan(values), 5, sum(values <= cut for cut in (-0.5, -1, -1.5, -2)))
        expected = np.bincount(classes, people[inside], 6)
        # Between uncut cells on another projection, a pixel on their edge is shared out only roughly.
        share = 0.003 if crs == "EPSG:4326" else 0.01
        np.testing.assert_allclose(table[name], expected, atol=share * people[inside].sum())


FINE = Grid("EPSG:4326", 0.05, 20, 13, 80, 60)


def exposure_of(service, region, people, cover=None):
    """By zone and class, of rasters on the grid FINE."""

    def source(name, values):
        return gd.Source(ee.Image(put(service, name, FINE, {"b": values})), "b", cadence="static")

    land = {} if cover is None else {"landcover": source("cover", cover)}
    exposure = gd.Exposure(predictors_of(service, region, **land), source("people", people))
    return exposure.table(maps_of(region, service)[0]).drop(columns="month").set_index(["zone", "class"])


def test_a_port_and_its_fields_stay_on_a_cell_that_is_mostly_sea(service):
    port = shapely.box(22.65, 12.15, 23, 12.35)
    zones = {"Farms": shapely.box(20, 10, 20.5, 11.5), "Port": shapely.box(23, 11.5, 24, 13).union(port)}
    lon, lat = np.meshgrid(FINE.x, FINE.y)
    in_port, on_farms = (shapely.contains_xy(each, lon, lat) for each in (port, zones["Farms"]))
    people = 100_000 * in_port / in_port.sum() + 50_000 * on_farms / on_farms.sum()
    table = exposure_of(service, gd.Region(list(zones.values()), 0.5, zones=zones), people, np.where(in_port, 12, 17))
    assert table["people"][table["people"] > 0].to_dict() == {
        ("(whole region)", "none"): 50_000,
        ("(whole region)", "severe"): 100_000,
        ("Farms", "none"): 50_000,
        ("Port", "severe"): 100_000,
    }
    hectares = abs(Geod(ellps="WGS84").geometry_area_perimeter(port)[0]) / 1e4
    assert table["cropland_ha"][table["cropland_ha"] > 0].to_dict() == pytest.approx(
        {("(whole region)", "severe"): hectares, ("Port", "severe"): hectares}, rel=1e-3
    )


@pytest.mark.parametrize("seed", range(3))
def test_zones_that_tile_the_region_add_up_to_it_in_every_class(service, monkeypatch, seed):
    monkeypatch.setattr(shape_sums, "VERTICES_AT_ONCE", 400)
    random = np.random.default_rng(seed)
    outline = shapely.MultiPoint(random.uniform((20, 10), (24, 13), (12, 2))).convex_hull
    seats = shapely.MultiPoint(random.uniform((20, 10), (24, 13), (5, 2)))
    zones = dict(enumerate(shapely.get_parts(shapely.voronoi_polygons(seats, extend_to=outline))))
    region, people = gd.Region(outline, 0.5, zones=zones), random.lognormal(3, 3, (FINE.height, FINE.width))
    table = exposure_of(service, region, people)["people"].unstack()[[*CLASS_NAMES, "unmapped"]]

    lon, lat = (axis.ravel() for axis in np.meshgrid(FINE.x, FINE.y))
    cells, squares = region.grid.cells(lon, lat), shapely.box(lon - 0.025, lat - 0.025, lon + 0.025, lat + 0.025)
    on_grid = region.grid.holds(cells)
    values = maps_of(region, service)[1][*cells[on_grid].T]
    classes = np.where(np.isnan(values), 5, sum(values <= cut for cut in (-0.5, -1, -1.5, -2)))
    for name, zone in region.whole_and_zones.items():
        inside = (people.ravel() * shapely.area(shapely.intersection(zone, squares)) / 0.05**2)[on_grid]
        np.testing.assert_allclose(table.loc[name], np.bincount(classes, inside, 6), rtol=0.005, atol=1)
    np.testing.assert_allclose(table.drop("(whole region)").sum(), table.loc["(whole region)"], rtol=0.002)


def test_a_zone_smaller_than_a_pixel_has_its_share_of_people(service):
    zones = {"town": shapely.box(20.71, 10.71, 20.72, 10.72), "farm": shapely.box(21.71, 10.71, 21.711, 10.711)}
    table = exposure_of(service, gd.Region(FINE.bounds, 0.5, zones=zones), 250_000)["people"]
    assert table["town", "none"] == pytest.approx(250_000 / 25, rel=0.002) == table["town"].sum()
    assert table["farm", "mild"] == pytest.approx(250_000 / 2500, rel=0.002) == table["farm"].sum()


def test_ghsl_of_the_stated_year_is_summed_on_its_own_grid(tmp_path):
    connection, box = gd.Connection.offline(tmp_path, generated=True), (100.5, 35.3, 100.7, 35.5)
    region = gd.Region(list(box), 0.04)
    lon, lat = np.meshgrid(*(box[at] + 0.2 * (np.arange(500) + 0.5) / 500 for at in (0, 1)))
    hectares = 100 * (0.2 * 111.32 * np.cos(np.radians(35.4))) * (0.2 * 110.95)
    in_the_world = Places(lon.ravel(), lat.ravel()).people_per_hectare.mean() * hectares
    with connection:
        predictors, maps = predictors_of(connection, region), maps_of(region, connection)[0]
        table = gd.Exposure(predictors, population_year=2000, hectares=False).table(maps)
        assert table["people"].sum() == pytest.approx(in_the_world * DAYS.get_loc("2000-01-01") / len(DAYS), rel=0.005)
        with pytest.raises(gd.DroughtError, match="has no image of 2003"):
            gd.Exposure(predictors, population_year=2003).table(maps)


def test_adding_people_to_a_published_study_needs_no_new_model(published, job):
    lon, lat, people = people_file(published / "people.tif")
    before = stored(published)[1].fit.id
    edit(published, "[maps]", '[exposure]\npopulation = { file = "people.tif", credit = "The census" }\n[maps]')
    job("monthly", "--month", "2012-07", "--bulletin")
    assert stored(published)[2]["2012-07"]["properties"]["model_id"] == before
    table = pd.read_csv(published / "job/monthly/exposure-2012-07.csv")
    table = table.query("zone == '(whole region)' and scale == 3").set_index("class")

    study = stored(published)[0]
    classes = xr.load_dataset(published / "out/maps/spei_3.nc")["drought_class"].sel(time="2012-07-01").fillna(5)
    cells = study.region.grid.cells(lon, lat)
    inside = study.region.grid.holds(cells)
    expected = np.bincount(classes.to_numpy().astype(int)[*cells[inside].T], people[inside], 6)
    np.testing.assert_allclose(table["people"], expected, atol=0.003 * expected.sum())
    assert table.index.tolist() == [*CLASS_NAMES, "unmapped"] and np.isnan(classes.where(classes < 5)[LAKE])
    # The five western columns are cropland, and a cell of 0.25 degrees has 27.83 x 27.66 km at the equator.
    hectares = (100 * 27.83 * 27.66 * np.cos(np.radians(classes["y"]))).broadcast_like(classes)
    for name, columns in {"cropland_ha": slice(5), "grassland_ha": slice(5, None)}.items():
        by_class = np.bincount(
            classes[:, columns].to_numpy().astype(int).ravel(), hectares[:, columns].to_numpy().ravel(), 6
        )
        np.testing.assert_allclose(table[name][:5], by_class[:5], rtol=0.002)
    page = bulletin(published, "2012-07")[0]
    assert "The census" in page and f"{float(f'{table.people.iloc[2:5].sum():.3g}'):,.0f}" in page
