"""Area tables against a calculation from the map file, with geodesic areas of each cell's part of a zone."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from pyproj import Geod

from gee_drought import Study


@pytest.mark.parametrize("land_cover", [None, "cropland"])
def test_tables_match_an_independent_calculation(published, land_cover):
    tables = Study(published / "study.toml", published / "out").areas(land_cover)
    maps = xr.load_dataset(published / "out/maps/spei_3.nc")
    classes, (x, y) = maps["drought_class"].to_numpy(), np.meshgrid(maps["x"], maps["y"])
    counted = np.isfinite(classes[-1]) & ((x < 21.25) if land_cover else True)
    for zone in json.loads((published / "zones.geojson").read_text())["features"]:
        parts = shapely.intersection(
            shapely.geometry.shape(zone["geometry"]), shapely.box(x - 0.125, y - 0.125, x + 0.125, y + 0.125)
        )
        area = (
            np.vectorize(
                lambda part: abs(Geod(ellps="WGS84").geometry_area_perimeter(part)[0]) / 1e6 if part.area else 0.0
            )(parts)
            * counted
        )
        own = {
            name: table[table["zone"] == zone["properties"]["name"]].query("month == '2013-02' and scale == 3")
            for name, table in tables.items()
            if "month" in table
        }
        assert own["area_by_class"]["area_km2"].item() == pytest.approx(area.sum(), rel=1e-4)
        if not area.any():
            assert own["area_by_class"]["extreme"].isna().all()
            continue

        def percent(where, area=area):
            return pytest.approx(100 * np.average(where, weights=area), abs=1e-3)

        for code, name in enumerate(["none", "mild", "moderate", "severe", "extreme"]):
            assert own["area_by_class"][name].item() == percent(classes[-1] == code)
        assert own["area_by_class"]["moderate_or_worse"].item() == percent(classes[-1] >= 2)
        for lag in (1, 3, 6, 12):
            change = own["class_change"].set_index("over_months").loc[lag]
            assert change["worsened"] == percent(classes[-1] > classes[-1 - lag])
            assert change["improved"] == percent(classes[-1] < classes[-1 - lag])
        assert own["months_in_drought"]["months_in_drought"].item() == percent((classes[-12:] > 0).sum(axis=0) / 100)


def test_names_stay_text_in_a_spreadsheet(trained_folder):
    assert "'=1+1" in set(pd.read_csv(trained_folder / "out/tables/area_by_class.csv")["zone"])
    for path in (trained_folder / "out").rglob("*.csv"):
        assert not pd.read_csv(path, dtype=str).stack().dropna().str.startswith("=").any(), path
