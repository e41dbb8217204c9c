"""The sources and the reference period of a study that states few of them."""

import tomllib

import pytest

from gee_drought import DroughtError, Study
from gee_drought.study import choices, recipes
from gee_drought.study.templates import study_text

STATIONS = {"records": "records.csv"}


def study_of(folder, bbox=(100, 35, 101, 36), **tables):
    engine = {"offline": True, "generated": True}
    return Study({"name": "a", "engine": engine, "region": {"bbox": bbox, "resolution": 0.5}, **tables}, folder)


@pytest.mark.parametrize(
    ("bbox", "rain"),
    [
        ([10, 50, 11, 60], {"precipitation": "chirps-v3", "rain2": "era5-land"}),
        ([10, 58, 11, 61], {"precipitation": "era5-land"}),
        ([-60, -65, -59, -64], {"precipitation": "era5-land"}),
    ],
)
def test_monitor_takes_two_rains_where_both_reach(tmp_path, bbox, rain):
    predictors = study_of(tmp_path, bbox, stations=STATIONS).predictors
    assert {name: each.label for name, each in predictors.sources.items()} == rain | {"temperature": "era5-land"}
    assert ("rain2_spei_12" in [each.name for each in predictors.features]) == (len(rain) == 2)


def test_spi_reads_no_temperature(tmp_path):
    assert "temperature" not in study_of(tmp_path, target={"index": "spi"}).config.sources


@pytest.mark.parametrize(
    ("rain", "problem"), [([], "from 1 to 9"), (["cpc", "cpc"], "twice"), (["cpc", "mod13a3"], "not a catalog source")]
)
def test_a_faulty_list_is_refused(tmp_path, rain, problem):
    with pytest.raises(DroughtError, match=problem):
        study_of(tmp_path, sources={"precipitation": rain})


@pytest.mark.parametrize(
    ("train_end", "baseline", "reference", "grids", "stations"),
    [
        ("2020-12", None, None, "1981-01 to 2020-12", "1981-01 to 2020-12"),
        ("2004-06", None, None, "1974-07 to 2004-06", "1974-07 to 2004-06"),
        ("2020-12", [1991, 2020], None, "1991-01 to 2020-12", "1991-01 to 2020-12"),
        ("2020-12", None, [1991, 2020], "1991-01 to 2020-12", "1991-01 to 2020-12"),
        ("2020-12", [2009, 2020], None, "2009-01 to 2020-12", "1981-01 to 2020-12"),
        ("2020-12", None, [1961, 1990], "1981-01 to 2020-12", "1961-01 to 1990-12"),
    ],
)
def test_stations_and_grids_share_a_reference_period(tmp_path, train_end, baseline, reference, grids, stations):
    period = {"start": "2001-01", "end": "2024-12", "train_end": train_end, "baseline": baseline}
    config = study_of(tmp_path, period=period, target={"reference": reference}, stations=STATIONS).config
    assert (str(config.baseline), str(config.reference)) == (grids, stations)


@pytest.mark.parametrize("recipe", recipes.names())
def test_a_study_is_the_same_whether_it_or_its_recipe_states_a_setting(tmp_path, recipe):
    spelt_out = tomllib.loads(study_text(recipe))
    bare = {name: spelt_out[name] for name in ("name", "recipe", "engine", "region", "period", "stations")}
    assert len({choices.identity(Study(tables, tmp_path).config) for tables in (spelt_out, bare)}) == 1
