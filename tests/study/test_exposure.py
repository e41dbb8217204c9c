"""People and hectares by class."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray as xr
from issued_maps import bulletin, stored
from pyproj import Transformer
from rasterio import Affine
from small_study import LAKE, edit

import gee_drought as gd
from gee_drought.core.classes import CLASS_NAMES
from gee_drought.core.quantity import Quantity
from gee_drought.maps.description import Description
from gee_drought.maps.exposure import Exposure
from gee_drought.maps.homes import InMemory
from gee_drought.offline.world.weather import DAYS, Places
from gee_drought.predictors.exposure_layers import GHSL, ExposureLayers, ExposureSources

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


def maps_of(region, connection):
    """Five bands of classes from west to east, without the top rows."""
    grid = region.grid
    spei = np.tile(np.array([0, -0.7, -1.2, -1.7, -2.5])[np.arange(grid.width) * 5 // grid.width], (grid.height, 1))
    spei[: grid.height // 5] = np.nan
    home = InMemory(grid, [MONTH], np.tile(spei.astype("f4"), (1, 8, 1, 1)))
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
        layers = ExposureLayers(service, region.grid, ExposureSources(source, None, None, 2020))
        table = Exposure(layers, region).table(maps, [MONTH]).set_index(["zone", "class"])["people"]
    for name, zone in region.whole_and_zones.items():
        inside = shapely.contains_xy(zone, lon, lat)
        assert table[name].sum() == pytest.approx(people[inside].sum(), rel=0.005)
        values = spei[*region.grid.cells(lon[inside], lat[inside]).T]
        classes = np.where(np.isnan(values), 5, sum(values <= cut for cut in (-0.5, -1, -1.5, -2)))
        # In a cell that a border cuts, people are taken to be spread evenly.
        np.testing.assert_allclose(
            table[name], np.bincount(classes, people[inside], 6), atol=0.02 * people[inside].sum()
        )


def test_ghsl_of_the_stated_year_is_summed_on_its_own_grid(tmp_path):
    connection, box = gd.Connection.offline(tmp_path, generated=True), (100.5, 35.3, 100.7, 35.5)
    region = gd.Region(list(box), 0.04)
    lon, lat = np.meshgrid(*(box[at] + 0.2 * (np.arange(500) + 0.5) / 500 for at in (0, 1)))
    hectares = 100 * (0.2 * 111.32 * np.cos(np.radians(35.4))) * (0.2 * 110.95)
    in_the_world = Places(lon.ravel(), lat.ravel()).people_per_hectare.mean() * hectares
    with connection:
        layers = ExposureLayers(connection, region.grid, ExposureSources(GHSL, 2000, None, 2020))
        table = Exposure(layers, region).table(maps_of(region, connection)[0], [MONTH])
        assert table["people"].sum() == pytest.approx(in_the_world * DAYS.get_loc("2000-01-01") / len(DAYS), rel=0.005)
        with pytest.raises(gd.DroughtError, match="has no image of 2003"):
            ExposureLayers(connection, region.grid, ExposureSources(GHSL, 2003, None, 2020))


def test_adding_people_to_a_published_study_needs_no_new_model(published, job):
    lon, lat, people = people_file(published / "people.tif")
    before = stored(published)[1].manifest.id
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
