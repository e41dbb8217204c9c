"""A ready study on the generated world."""

from pathlib import Path

from gee_drought.core.files import write_csv, write_json, write_text
from gee_drought.offline import world
from gee_drought.study import recipes
from gee_drought.study.templates import filled

STATIONS, SOIL_STATIONS = 30, 9
STUDY = """\
# A study of a generated world. Its scores say nothing about accuracy on real data.
name = ""
recipe = ""

[engine]
offline = true
generated = true

[region]
boundary = { country = "Demoland" }
resolution = 0
zones = "zones.geojson"

[period]
start = "2013-01"
end = "2019-06"
train_end = "2016-12"
baseline = ["2007-01", "2016-12"]

[stations]
sites = "sites.csv"
records = "records.csv"
wind_height_m = 2

[maps]
start = "2017-11"
end = "2018-04"
"""
# The papers' settings take hours on a processor.
LIGHTER = {
    "xinjiang": "[model]\npublished = false\nsettings = { epochs = 8, batch_size = 128, learning_rate = 0.005 }\n\n"
    '[validation]\npaper_models = true\nseries = { soil_moisture = "soil_moisture.csv" }\n',
    "shandong": "[model]\npublished = false\nsettings = { n_estimators = 40, second_estimators = 50 }\n\n"
    "[validation]\npaper_models = true\nrepeats = 10\n",
    "inner-mongolia": "[model.settings]\nn_estimators = 100\n",
}


def write_stations(folder: Path, first_year: int, last_year: int) -> None:
    """sites.csv and records.csv, leaving any that is there."""
    paths = (folder / "sites.csv", folder / "records.csv")
    if all(path.exists() for path in paths):
        return
    for path, table in zip(paths, world.station_tables(STATIONS, first_year, last_year), strict=True):
        if not path.exists():
            # Its numbers are rounded already, and `write_csv` would take seconds to format them.
            write_text(path, table.to_csv(index=False, lineterminator="\n"))


def write_demo(folder: Path, recipe: str = recipes.DEFAULT, resolution: float = 0.03) -> Path:
    """Write the study and its generated station files, leaving any that are there, and return the study's path."""
    recipes.load(recipe)
    study = folder / f"{recipe}.toml"
    write_stations(folder, 2000, 2019)
    if "soil_moisture.csv" in LIGHTER.get(recipe, "") and not (folder / "soil_moisture.csv").exists():
        write_csv(folder / "soil_moisture.csv", world.soil_table(SOIL_STATIONS, 2013, 2015))
    if not (folder / "zones.geojson").exists():
        provinces = (world.record_on("FAO/GAUL/2025/level1") or {})["features"]
        zones = [
            {**each, "type": "Feature", "properties": {"name": each["properties"]["GAUL1_NAME"]}} for each in provinces
        ]
        write_json(folder / "zones.geojson", {"type": "FeatureCollection", "features": zones})
    if not study.exists():
        text = STUDY
        if recipe in LIGHTER:
            text += f"\n# Lighter than the published settings, to keep the demo short.\n{LIGHTER[recipe]}"
        settings = {"name": f"demo-{recipe}", "recipe": recipe, "region": {"resolution": resolution}}
        write_text(study, filled(text, settings).as_string())
    return study
