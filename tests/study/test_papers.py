"""Each recipe's demo has the tables and figures that the manual lists for its paper."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_study import edit

from gee_drought import Study
from gee_drought.offline.world.weather import MONTHS, Places
from gee_drought.study import recipes
from gee_drought.study.demo import LIGHTER, write_demo

pytestmark = pytest.mark.long

# How many tables and figures each paper has.
COUNTS = {"xinjiang": (10, 6), "shandong": (5, 10), "southwest": (9, 5), "inner-mongolia": (3, 6)}
# Images of every three hours or every day are slow to generate, and other tests composite them.
QUICKER = {"gldas": "era5-land", "mod11a1": "mod11a2"}
MANUAL = (Path(__file__).parents[2] / "docs/recipes.md").read_text()


def manual_lines(recipe):
    """By label, the files that the manual names."""
    section = MANUAL.partition(f"\n### `{recipe}`\n")[2].partition("\n#")[0]
    lines = re.findall(r"^\| ((?:Table|Figure) \d+) \|(.*)$", section, re.MULTILINE)
    return {label: re.findall(r"`(\w+(?:\.\w+)*\.(?:csv|pdf))`", rest) for label, rest in lines}


@pytest.fixture
def folder(tmp_path, demo_stations):
    for path in demo_stations:
        shutil.copy(path, tmp_path)
    return tmp_path


def run_small_demo(folder, recipe):
    """The demo's own study, cut down to its shortest scale, lighter sources and a corner with the desert's edge."""
    write_demo(folder, recipe).rename(folder / "study.toml")
    edit(folder, 'boundary = { country = "Demoland" }', "bbox = [100.14, 35.4, 100.65, 35.79]")
    edit(folder, 'end = "2019-06"', 'end = "2018-09"')
    edit(folder, 'start = "2017-11"\nend = "2018-04"', 'start = "2018-06"\nend = "2018-07"')
    edit(folder, "[maps]", f"[maps]\nhistory = false\noutlook = {str(recipe == 'inner-mongolia').lower()}")
    edit(folder, "[engine]", "[exposure]\npeople = false\nhectares = false\n\n[engine]")
    if recipe == "shandong":
        edit(folder, "repeats = 10", "repeats = 2")
    sources = {name: QUICKER.get(source, source) for name, source in recipes.load(recipe).study["sources"].items()}
    edit(
        folder,
        "[engine]",
        "[sources]\n" + "".join(f'{name} = "{each}"\n' for name, each in sources.items()) + "[engine]",
    )
    scale = recipes.load(recipe).study["target"]["scales"][0]
    study = Study(edit(folder, "[stations]", f"[target]\nscales = [{scale}]\n\n[stations]"), folder / "out")
    study.run()
    check_against_the_manual(study, recipe)
    return study


def check_against_the_manual(study, recipe):
    page, listed = study.report().read_text(), manual_lines(recipe)
    assert re.findall(r"<h3>((?:Table|Figure) \d+)</h3>", page) == list(listed) and "Not made" not in page
    written = {path.name for path in study.out.glob("*/paper/[!.]*")}
    for label, files in listed.items():
        assert set(files) <= written and bool(files) == (study.config.paper[label].show != "nothing"), label
    assert all(len(pd.read_csv(path)) for path in study.out.glob("tables/paper/*.csv"))
    assert "doi:10.3390/rs" in page.partition('id="references"')[2]

    scores, tables = study.scores().query("role != 'rival'"), recipes.load(recipe).study
    own = scores[scores["model"] == tables["model"]["name"]]
    assert set(own["split"]) == {"stations-and-years", *tables["validation"]["splits"]}
    maps = next(iter(study.map().values()))
    assert maps["spei"].notnull().all() and maps["spei"].mean() < -0.3


def table(study, stem):
    return pd.read_csv(study.out / f"tables/paper/{stem}.csv")


@pytest.mark.parametrize("recipe", COUNTS)
def test_the_manual_and_the_recipe_have_every_table_and_figure_of_the_paper(recipe):
    counts = zip(("Table", "Figure"), COUNTS[recipe], strict=True)
    labels = [f"{kind} {number}" for kind, count in counts for number in range(1, count + 1)]
    assert list(manual_lines(recipe)) == labels == list(recipes.load(recipe).study["paper"])


def test_xinjiang(folder):
    study = run_small_demo(folder, "xinjiang")
    assert len(table(study, "table_6")) == 7 and table(study, "table_9")["up_to"][1] == 0
    # The soil moisture ends before the scored years.
    soil = table(study, "figure_5").set_index("rows")
    assert (soil.loc[["all months"], "n"] == 36).all() and (soil.loc[["held out"], "n"] == 0).all()
    assert (table(study, "table_8")["months"] == 36).all()
    assert (study.map()[1]["flags"].astype(int) & 1)[:, 0, 0].all(), "the desert is flagged, not a hole"


def test_shandong(folder):
    study = run_small_demo(folder, "shandong")
    importance = table(study, "table_5").set_index("feature")["SPEI-3_own"]
    assert importance.idxmax() == "pci_3" and importance.sum() == pytest.approx(100)
    assert len({table(study, f"figure_{number}")["month"][0] for number in (8, 9, 10)}) == 3


def test_inner_mongolia(folder):
    study = run_small_demo(folder, "inner-mongolia")
    assert table(study, "figure_6")["month"].tolist() == [f"2018-0{month}" for month in range(4, 10)]
    assert study.outlook()["spei"].sel(lead=3).mean() < -0.3


def test_southwest_and_its_reconstructed_lst(folder):
    study = run_small_demo(folder, "southwest")
    assert study.scores().query("split == 'random'")["note"].str.contains("affected").all()
    held_out = study.stations.sites.loc[study.tables()["predictions"]["station_id"].unique()]
    assert not set(held_out.index) & set(study.predictors.lst_forest.stations)

    scores = table(study, "table_4").set_index(["rows", "lst"]).loc["held-out stations and years"]
    assert scores.at["reconstructed", "rmse"] < 2 < scores.at["raw, by day", "rmse"] and scores["n"].nunique() == 1
    # By the world's own formulas, its day surface is so much warmer than its ground.
    places = Places(held_out["lon"].to_numpy(), held_out["lat"].to_numpy())
    months = [MONTHS.get_loc(str(month)) for month in pd.period_range("2017-01", "2018-09", freq="M")]
    ground, ndvi = (np.array([places.monthly(name, month) for month in months]) for name in ("ground", "ndvi"))
    assert scores.at["raw, by day", "bias"] == pytest.approx(np.mean(3 + 9 * (0.8 - ndvi)), abs=0.6)
    series = table(study, "figure_3").set_index("month").loc["2017-01":]
    assert (series["stations"] - ground.mean(axis=1)).abs().median() < 0.5
    assert (series["reconstructed"] - series["stations"]).abs().mean() < 2
    assert list(table(study, "table_5").filter(like="r_")) == ["r_SPEI-1", "r_SPEI-3", "r_SPEI-6"]
    assert "replaced by a random forest" in study.report().read_text()

    # No model reads the ground temperature of the scored years, but its scores do.
    records = pd.read_csv(folder / "records.csv")
    records.loc[records["date"] >= "2017", "ground_temp_c"] += 1
    records.to_csv(folder / "records.csv", index=False)
    warmer = study.tables()["lst_scores"].set_index(["rows", "lst"]).loc["held-out stations and years"]
    np.testing.assert_allclose(warmer["bias"], scores["bias"] - 1, atol=0.05)


def test_a_recipe_trains_its_own_model_alone_unless_asked(folder, monkeypatch):
    monkeypatch.setitem(LIGHTER, "shandong", LIGHTER["shandong"].replace("paper_models = true\n", ""))
    study = run_small_demo(folder, "shandong")
    assert set(study.scores().query("role == 'model'")["model"]) == {"bias-corrected-forest"}
    assert "were not trained: xgboost, svm" in study.report().read_text()
