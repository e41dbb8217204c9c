"""What a study that names only its recipe comes to, against the papers."""

import pytest

from gee_drought import Study
from gee_drought.core.grid import Grid
from gee_drought.study import choices
from gee_drought.study.templates import study_text

FEATURES = {
    "xinjiang": "pci_1 vci tci vhi vswi smci lai et",
    "shandong": "pci_1 pci_3 tci vci smci scaled_evi scaled_et scaled_pet",
    "southwest": "soil_moisture spi_1 vci tci vtci vtci_evi tvdi tvdi_evi vswi vswi_evi landcover elevation",
    "inner-mongolia": "pci_1 tci evi slope aspect elevation",
}
# Each source, and the variables that are read from it.
SOURCES = {
    "xinjiang": {
        "chirps-v2": "precipitation",
        "mod13a1": "ndvi",
        "mod11a1": "lst",
        "mod16a2": "et",
        "mod15a2h": "lai",
        "gldas": "soil_moisture",
    },
    "shandong": {"imerg": "precipitation", "mod13a3": "ndvi evi", "mod11a2": "lst", "gldas": "soil_moisture et pet"},
    "southwest": {
        "trmm": "precipitation",
        "mod13a3": "ndvi evi red nir",
        "myd13a3": "ndvi_aqua evi_aqua red_aqua nir_aqua",
        "mod11a2": "lst lst_night",
        "myd11a2": "lst_aqua lst_night_aqua",
        "mcd12q1": "landcover",
        # These two are stand-ins, which docs/recipes.md lists.
        "gldas": "soil_moisture",
        "srtm90": "elevation",
    },
    "inner-mongolia": {"imerg": "precipitation", "mod13a3": "evi", "mod11a2": "lst", "srtm90": "elevation"},
}
ALL_YEAR = list(range(1, 13))
STUDIES = {
    "xinjiang": {
        # The paper starts in January, before MODIS had a whole month.
        "period": {"start": "2000-03", "end": "2020-12", "train_end": "2016-12"},
        "stations": {"max_gap_months": 3},
        "target": {"scales": [1, 3, 6, 12], "months": ALL_YEAR},
        "model": {"name": "convlstm"},
        "validation": {"splits": ["years"]},
    },
    "shandong": {
        "period": {"start": "2002-01", "end": "2020-12"},
        "target": {"scales": [3], "pet": "thornthwaite", "months": ALL_YEAR},
        "model": {"name": "bias-corrected-forest"},
        "validation": {"splits": ["repeated-random", "leave-one-station-out"], "test_share": 0.2, "repeats": 100},
    },
    "southwest": {
        "period": {"start": "2010-01", "end": "2019-12"},
        "stations": {"fill": "calendar-mean"},
        "target": {"scales": [1], "pet": "thornthwaite", "months": ALL_YEAR},
        "model": {"name": "xgboost", "reconstruct_lst": True},
        "validation": {"splits": ["random"], "test_share": 0.3},
    },
    "inner-mongolia": {
        "period": {"start": "2001-01", "end": "2018-12"},
        "stations": {"fill": "trend"},
        "target": {"scales": [6], "pet": "penman-monteith", "months": [4, 5, 6, 7, 8, 9]},
        "model": {"name": "random-forest"},
        "validation": {"splits": ["random"], "test_share": 0.3},
    },
}

# What a paper leaves at its library's default, where ours may differ.
SKLEARN_FOREST = {"min_samples_leaf": 1, "max_features": 1.0, "max_samples": 1.0}
SKLEARN_SVM = {"C": 1.0, "gamma": "scale", "epsilon": 0.1, "tol": 0.001}
XGBOOST = {
    "n_estimators": 100,
    "max_depth": 6,
    "learning_rate": 0.3,
    "min_child_weight": 1,
    "subsample": 1.0,
    "colsample_bytree": 1.0,
    "colsample_bylevel": 1.0,
    "gamma": 0.0,
    "reg_alpha": 0.0,
    "reg_lambda": 1.0,
}
# Xinjiang's Table 5. A patience of 0 runs every epoch.
NETWORK = {"epochs": 200, "batch_size": 10, "learning_rate": 0.001, "input_dropout": 0.2, "dropout": 0, "patience": 0}
SETTINGS = {
    # Section 2.9.
    ("xinjiang", "random-forest"): {**SKLEARN_FOREST, "n_estimators": 500, "max_depth": 7, "max_features": 0.8},
    ("xinjiang", "xgboost"): XGBOOST,
    ("xinjiang", "svm"): {**SKLEARN_SVM, "standardise": False},
    ("xinjiang", "dfnn"): {**NETWORK, "epochs": 500},
    ("xinjiang", "cnn"): {**NETWORK, "pool": 1},
    ("xinjiang", "lstm"): NETWORK,
    ("xinjiang", "convlstm"): {**NETWORK, "pool": 2},
    # Table 4.
    ("shandong", "bias-corrected-forest"): {
        **SKLEARN_FOREST,
        "n_estimators": 800,
        "second_estimators": 1000,
        "max_depth": 5,
        "min_samples_leaf": 4,
    },
    ("shandong", "xgboost"): {
        **XGBOOST,
        "learning_rate": 0.04,
        "max_depth": 5,
        "gamma": 0.5,
        "subsample": 0.52,
        "reg_alpha": 0.7,
        "reg_lambda": 0,
    },
    ("shandong", "svm"): {**SKLEARN_SVM, "gamma": 0.85, "C": 50, "tol": 0.01, "standardise": False},
    # Table 6.
    ("southwest", "xgboost"): {
        **XGBOOST,
        "n_estimators": 203,
        "max_depth": 2,
        "learning_rate": 0.06,
        "min_child_weight": 2,
        "subsample": 0.8,
        "colsample_bylevel": 0.5,
        "reg_alpha": 0.01,
    },
    # Section 3.6.
    ("inner-mongolia", "random-forest"): {"n_estimators": 1000, "max_features": 4, "max_samples": 1.0},
}


def study(recipe, **tables):
    bare = {"name": "test", "recipe": recipe, "engine": {"offline": True}, "stations": {"records": "records.csv"}}
    return Study(bare | tables)


def part(found, expected):
    return {key: found[key] for key in expected}


@pytest.mark.parametrize("recipe", STUDIES)
def test_the_years_target_model_and_split(recipe):
    tables = study(recipe).config.model_dump()
    for name, expected in STUDIES[recipe].items():
        assert part(tables[name], expected) == expected
    # No paper corrects its map with the stations, or moves the class cuts.
    assert not tables["model"]["station_correction"] and not tables["model"]["calibrate_classes"]


@pytest.mark.parametrize("recipe", SOURCES)
def test_the_sources(recipe):
    expected = {variable: source for source, variables in SOURCES[recipe].items() for variable in variables.split()}
    # Land cover masks water in every recipe.
    expected["landcover"] = "mcd12q1"
    assert part(study(recipe).config.sources, expected) == expected


@pytest.mark.parametrize("recipe", FEATURES)
def test_the_features_of_every_scale(recipe):
    wanted = choices.features_by_scale(study(recipe).config)
    assert list(wanted) == STUDIES[recipe]["target"]["scales"]
    for features in wanted.values():
        assert sorted(each.name for each in features) == sorted(FEATURES[recipe].split())


@pytest.mark.parametrize(("recipe", "model"), SETTINGS)
def test_the_published_settings(recipe, model):
    expected = SETTINGS[recipe, model]
    assert part(choices.model_choice(study(recipe, model={"name": model}).config).settings, expected) == expected


@pytest.mark.parametrize(
    ("recipe", "period", "baseline"),
    [
        ("xinjiang", {}, "2000-03 to 2016-12"),
        ("inner-mongolia", {"start": "2003-01", "train_end": "2014-12"}, "2003-01 to 2014-12"),
        # Seven years are too few for a baseline.
        ("southwest", {}, "2007-01 to 2016-12"),
        ("shandong", {"baseline": [2001, 2012]}, "2001-01 to 2012-12"),
    ],
)
def test_the_baseline_is_the_studys_training_years(recipe, period, baseline):
    config = study(recipe, period=period).config
    assert str(config.baseline) == baseline and str(config.reference.first) == "1981-01"


@pytest.mark.parametrize(
    ("recipe", "metres", "projection"), [("shandong", 557, "EPSG:4326"), ("inner-mongolia", 1000, "Albers")]
)
def test_a_new_study_has_the_papers_grid_and_an_older_one_keeps_its_own(tmp_path, recipe, metres, projection):
    (tmp_path / "study.toml").write_text(study_text(recipe))
    region = Study(tmp_path / "study.toml").config.region
    assert projection in region.crs and round(Grid(region.crs, region.resolution, 0, 0, 1, 1).cell_metres) == metres
    assert study(recipe).config.region.resolution == 0.01


def test_the_papers_searches_are_over_their_own_settings():
    def searched(recipe, **model):
        return choices.model_choice(study(recipe, model=model).config).estimator()

    forest, boosted = searched("inner-mongolia", search="oob"), searched("southwest", search="cv")
    assert forest.stepwise and list(forest.param_grid) == ["max_features", "n_estimators"]
    assert forest.param_grid["max_features"] == [1, 2, 3, 4, 5] and 1000 in forest.param_grid["n_estimators"]
    assert boosted.cv.n_splits == 5
    assert all(SETTINGS["southwest", "xgboost"][key] in values for key, values in boosted.param_grid.items())
    # Five features at a split cannot be asked of two.
    assert not searched("inner-mongolia", search="oob", features=["pci_1", "tci"]).stepwise
