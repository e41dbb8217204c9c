"""Study files that are written from a commented template."""

from typing import Any

import tomlkit

from gee_drought.predictors.features import Vocabulary
from gee_drought.study import recipes


def filled(template: str, settings: dict[str, Any]) -> tomlkit.TOMLDocument:
    """The template, which is TOML itself, with these keys set and its comments kept. It has each table already."""
    study = tomlkit.parse(template)
    for name, given in settings.items():
        if isinstance(given, dict):
            study[name].update({key: _on_one_line(value) for key, value in given.items()})
        else:
            study[name] = given
    return study


def _on_one_line(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table


# --- Studies to start from: the commented file that `init` writes, and the bare one behind `gee-drought feature`.

# Terra's record is the longer one, which suits an index on its own.
FEATURE_SOURCES = {
    "precipitation": "chirps-v3",
    "temperature": "era5-land",
    "ndvi": "mod13a3",
    "evi": "mod13a3",
    "lst": "mod11a2",
    "soil_moisture": "era5-land",
    "et": "era5-land",
    "pet": "era5-land",
    "lai": "mod15a2h",
    "elevation": "srtm90",
    "landcover": "mcd12q1",
}
PERIOD = {"start": "2003-01", "end": "2025-12", "train_end": "2020-12"}
TEMPLATE = """\
# Paths are relative to this file. What is left out comes from the recipe.
format = 1
name = "my-study"
recipe = ""

[engine]
project = "my-cloud-project" # a Cloud project that is registered for Earth Engine
# key_file = "auth/key.json" # a service-account key; without it, `earthengine authenticate` is used

[region]
boundary = {}
bbox = [-106.75, 25.75, -93.5, 36.75] # Texas; put your own region here
# Or: bbox = [west, south, east, north], boundary = "outline.gpkg", boundary = "projects/.../assets/outline",
# or boundary = { country = "Kenya", provinces = ["Turkana"] }
crs = "EPSG:4326"
resolution = 0 # in the unit of the CRS
# zones = "districts.geojson" # for the area tables, named by the field `name`

[period]
start = ""
end = ""
train_end = "" # nothing is fitted on later months, and they score the model

# Without this table, the map is gridded SPEI as it is, with no validation.
[stations]
sites = "sites.csv" # station_id, name, lat, lon, elevation_m
records = "records.csv" # daily or monthly; a file, a folder or a pattern
# source = "ghcn" # NOAA's public stations, beside those files or in place of them

[target]
scales = [] # months
# index = "spi" # for a network without thermometers
pet = "" # thornthwaite, hargreaves or penman-monteith

# See `gee-drought list sources`. Your own is written { asset = "projects/...", band = "..." }.
[sources]
# ocean = "oisst" # lets the outlook use El Niño, where that has skill

[model]
name = "" # see `gee-drought list models`
station_correction = false

# [maps] # by default, the months after train_end
"""
PAPER_MODELS = """
# [validation]
# paper_models = true # also train the paper's other models, which can take hours
"""


def study_text(recipe: str) -> str:
    record = recipes.load(recipe)
    tables, period = record.study, record.study.get("period", PERIOD)
    has_paper_models = any("models" in item for item in tables.get("paper", {}).values())
    last_comments = f'# start = "{period["end"]}"\n' + (PAPER_MODELS if has_paper_models else "")
    settings = {
        "recipe": recipe,
        "region": tables["region"] | record.new_grid,
        "period": {key: period[key] for key in PERIOD},
        "target": {key: tables["target"][key] for key in ("scales", "pet")},
        "sources": tables["sources"],
        "model": {key: tables["model"][key] for key in ("name", "station_correction") if key in tables["model"]},
    }
    study = filled(f"# {record.summary}.\n{TEMPLATE}{last_comments}", settings)
    del study["region"]["bbox" if "boundary" in tables["region"] else "boundary"]
    if "crs" in record.new_grid:
        study["region"]["crs"].comment('made for this region; elsewhere, use "EPSG:4326" and degrees')
    return study.as_string()


def feature_study(name: str, project: str, options: dict[str, Any], sources: dict[str, str]) -> dict[str, Any]:
    """`options` holds the keys of [region], with `country` and `provinces` for a boundary by name."""
    wanted, region = Vocabulary().resolve(name), {key: value for key, value in options.items() if value}
    if "country" in region:
        region["boundary"] = {"country": region.pop("country"), "provinces": region.pop("provinces", [])}
    variables = (*wanted.variables, "landcover")
    needed = {variable: FEATURE_SOURCES[variable] for variable in variables if variable in FEATURE_SOURCES}
    return {
        "name": "features",
        "engine": {"offline": True, "generated": True} if project == "demo" else {"project": project},
        "region": region,
        "sources": needed | sources,
        "target": {"scales": [1], "index": "spi"},
        "model": {"features": [wanted.name]},
    }
