"""The numbers of the general tables and figures, against calculations by hand."""

import shutil
from collections import defaultdict
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import small_study
from command_line import command
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_score

from gee_drought import DroughtError, Study
from gee_drought.report.run_report import RunReport
from gee_drought.study.paper import makers, maps
from gee_drought.study.paper_settings import KINDS

pytestmark = [pytest.mark.xdist_group("paper-items"), pytest.mark.long]
FOREST = "n_estimators = 12, min_samples_leaf = 5, max_features = 1.0, max_samples = 1.0, max_depth = 6"
ITEMS = """
[paper]
scores = { show = "model-scores", split = "years", scores = ["r_squared", "rmse", "standard_error"] }
scatter = { show = "scatter", split = "years" }
folds = { show = "cross-validation" }
own = { show = "own-importance" }
classes = { show = "class-consistency" }
calendar = { show = "monthly-consistency", against = "SPI" }
spi = { show = "agreement" }
soil = { show = "agreement-by-station", stations = ["0003", "<script>"] }
correlations = { show = "feature-correlations", scales = [3, 6] }
matrix = { show = "feature-matrix" }
mean = { show = "station-mean" }
series = { show = "station-series", split = "years", stations = "0003" }
repeats = { show = "stability" }
errors = { show = "station-errors" }
doubt = { show = "uncertainty", months = "2009-05" }
data = { show = "sources" }
lst = { show = "lst-scores" }
"../<b>Figure 1" = { show = "maps", months = ["2008-02", "2012-05:2012-06"], beside = ["SPI", "MCI"], note = "<i>" }
"""
FEATURES = ["spi_1", "spi_3", "lst_anomaly_1"]


@pytest.fixture(scope="module")
def study(trained_folder, tmp_path_factory):
    folder = shutil.copytree(trained_folder, tmp_path_factory.mktemp("items") / "study")
    records = pd.read_csv(folder / "records.csv", dtype={"station_id": str}).query("month < '2011'")
    records[["station_id", "month"]].assign(soil=np.sqrt(records["precip_mm"])).to_csv(folder / "soil.csv", index=False)
    small_study.use_scales(folder, 3)
    small_study.use_model(folder, "random-forest", FOREST, "station_correction = false")
    small_study.edit(folder, "folds = 3", 'folds = 3\nrepeats = 2\nsplits = ["years"]\nseries = { soil = "soil.csv" }')
    study = Study(small_study.edit(folder, "outlook = false", f"outlook = false\n{ITEMS}"), folder / "out")
    # The paper's figures are really rendered here, and the rest of the report in the shared folders.
    with mock.patch.object(RunReport, "_draw", lambda *_: defaultdict(str)):
        study.run()
    return study


@pytest.fixture(scope="module")
def rows(study):
    """Features and station indices, with the estimates of a forest that scikit-learn fits on the training years."""
    table = study.sample()[[*FEATURES, "station_spei_3"]].to_dataframe().dropna().reset_index()
    table = table.rename(columns={"station_spei_3": "spei_3", "time": "month"})
    table["month"] = pd.PeriodIndex(table["month"], freq="M").astype(str)
    table = table[["month", "station_id", *FEATURES, "spei_3"]].sort_values(["month", "station_id"])
    table["is_trained"] = table["month"] <= "2011-12"
    trained = table[table["is_trained"]]
    table["estimate"] = forest().fit(trained[FEATURES], trained["spei_3"]).predict(table[FEATURES])
    indices = study.indices().astype({"month": str})[["month", "station_id", "spi_3"]]
    return table.merge(indices.rename(columns={"spi_3": "station_spi"}))


def forest():
    return RandomForestRegressor(12, min_samples_leaf=5, max_features=1.0, max_samples=1.0, max_depth=6, random_state=0)


def table(study, stem):
    return pd.read_csv(study.out / f"tables/paper/{stem}.csv", dtype={"station_id": str})


def classes(values):
    return 4 - np.digitize(values, [-2, -1.5, -1, -0.5], right=True)


def test_training_test_and_held_out_scores(study, rows):
    found, held_out = table(study, "scores").iloc[0], study.tables()["predictions"]
    trained, tested = rows[rows["is_trained"]], rows[~rows["is_trained"]]
    pairs = {
        "training": (trained["spei_3"], trained["estimate"]),
        "test": (tested["spei_3"], tested["estimate"]),
        "held_out": (held_out["observed"], held_out["model"]),
    }
    for (name, (observed, estimate)), (_, line) in zip(pairs.items(), table(study, "scatter").iterrows(), strict=True):
        expected = [observed.corr(estimate) ** 2, np.sqrt(((observed - estimate) ** 2).mean())]
        assert [found[f"{name}_r_squared"], found[f"{name}_rmse"]] == pytest.approx(expected, abs=1e-5)
        assert [line["r_squared"], line["rmse"], line["n"]] == pytest.approx([*expected, len(observed)], abs=1e-5)
        assert found[f"{name}_standard_error"] == pytest.approx(stats.sem(estimate - observed), abs=1e-5)
    assert found["held_out_r2"] == pytest.approx(r2_score(*pairs["held_out"]))

    metrics = pd.read_csv(study.out / "metrics.csv").query("split == 'years'").set_index("model")
    assert metrics.at["random-forest", "training_r2"] == pytest.approx(r2_score(*pairs["training"]), abs=1e-5)
    assert metrics["training_r2"].drop("random-forest").isna().all()
    kept = pd.read_csv(study.out / "tables/split_predictions.csv").query("split == 'years'")
    np.testing.assert_allclose(kept["estimate"], rows["estimate"], atol=1e-5)
    assert (kept["rows"] == np.where(rows["is_trained"], "training", "test")).all()

    series = table(study, "series")
    np.testing.assert_allclose(
        series[["random-forest", "station"]], tested.query("station_id == '0003'")[["estimate", "spei_3"]], atol=1e-5
    )
    repeats, averaged = table(study, "repeats"), study.scores().query("split == 'repeated-random' and role != 'rival'")
    assert len(repeats) == 2 and repeats["r_squared"].mean() == pytest.approx(averaged["r_squared"].item())
    assert repeats["held_out_rmse"][0] == pytest.approx(found["held_out_rmse"])


def test_fold_scores_and_the_forests_own_importance(study, rows):
    trained = rows[rows["is_trained"]]
    expected = cross_val_score(forest(), trained[FEATURES], trained["spei_3"], cv=KFold(5))
    assert table(study, "folds.folds")["r2"].tolist() == pytest.approx([*expected, expected.mean()], abs=1e-5)
    assert table(study, "folds").set_index("setting").at["n_estimators", "random-forest (custom)"] == 12
    # Ours is the mean of forests that each lack a fold of stations.
    own = 100 * forest().fit(trained[FEATURES], trained["spei_3"]).feature_importances_
    np.testing.assert_allclose(table(study, "own")["SPEI-3_own"], own, atol=2)


def test_classes_and_agreement_in_all_months(study, rows):
    observed, mapped = classes(rows["spei_3"]), classes(rows["estimate"])
    found = table(study, "classes").set_index("class")
    assert found["all_months_cases"].tolist() == [*np.bincount(observed, minlength=5), len(rows)]
    assert found.at["mild", "all_months_agreeing"] == ((observed == 1) & (mapped == 1)).sum()
    assert found.at["all", "all_months_percent"] == pytest.approx(100 * np.mean(observed == mapped))
    headline = study.scores().query("role == 'map'")
    assert found.at["all", "held_out_percent"] == pytest.approx(100 * headline["consistency"].item())

    march, by_spi = rows["month"].str.endswith("03"), classes(rows["station_spi"])
    line = table(study, "calendar").query("rows == 'all months' and calendar_month == 3")
    assert line["consistency"].item() == pytest.approx(np.mean((by_spi == mapped)[march]))
    assert line["omission"].item() == pytest.approx(np.mean(mapped[march & (by_spi > 0)] == 0))
    assert table(study, "spi")["r"][0] == pytest.approx(rows["estimate"].corr(rows["station_spi"]), abs=1e-5)

    soil = rows.merge(pd.read_csv(study.out.parent / "soil.csv", dtype={"station_id": str})).query(
        "station_id == '0003'"
    )
    first = table(study, "soil").iloc[0]
    assert (first["n"], first["r"]) == (36, pytest.approx(soil["estimate"].corr(soil["soil"]), abs=1e-5))


def test_correlations_means_errors_and_sources(study, rows):
    trained = rows[rows["is_trained"]]
    found, matrix = table(study, "correlations").set_index("feature"), table(study, "matrix").set_index("variable")
    np.testing.assert_allclose(found["r_SPEI-3"], trained[FEATURES].corrwith(trained["spei_3"]), atol=1e-5)
    np.testing.assert_allclose(matrix, np.corrcoef(trained[["spei_3", *FEATURES]].T), atol=1e-5)
    assert 0.3 < found.at["spi_3", "r_SPEI-6"] < found.at["spi_3", "r_SPEI-3"] - 0.1
    np.testing.assert_allclose(table(study, "mean")["mean"], rows.groupby("month")["spei_3"].mean(), atol=1e-5)
    errors = study.tables()["predictions"].eval("error = spei - observed").groupby("station_id")["error"]
    np.testing.assert_allclose(table(study, "errors")["bias"], errors.mean(), atol=1e-5)
    # The baseline begins with the grids, and the study ends before they do.
    assert table(study, "data")["months"].fillna("").tolist() == ["2001-01 to 2013-06", "2001-01 to 2013-06", ""]


def test_the_page_says_what_is_missing_keeps_text_and_removes_only_its_own_files(study, tmp_path):
    page = (study.out / "report.html").read_text()
    assert "Not made. It needs model.reconstruct_lst" in page and "The panels of MCI need daily" in page
    assert "<b>Figure" not in page and "<i>" not in page and "trained on 1 of these 3 months" in page
    assert table(study, "b_figure_1")["month"].tolist() == ["2008-02", "2012-05", "2012-06"]
    assert "Software: gee-drought 0." in page and "Thornthwaite, C. W." in page and "Gorelick" not in page

    folder = shutil.copytree(study.out.parent, tmp_path / "study")
    (folder / "out/figures/paper/mine.pdf").touch()
    command("run", small_study.edit(folder, ITEMS, ""), "--out", folder / "out")
    assert [path.name for path in folder.glob("out/*/paper/[!.]*")] == ["mine.pdf"]


def test_an_edited_series_is_read_as_its_message_advises_and_trains_nothing(study, tmp_path):
    folder = shutil.copytree(study.out.parent, tmp_path / "study")
    path = small_study.edit(folder, ITEMS, '[paper."चित्र 1"]\nshow = "series-sites"')
    records = pd.read_csv(folder / "records.csv", dtype={"station_id": str})
    soil = records[["station_id", "month"]].assign(soil=records["precip_mm"].mask(records["month"] == "2009-01", -999))
    soil.to_csv(folder / "soil.csv", index=False)
    said = command("run", path, "--out", folder / "out", code=1)
    assert "missing = [-999]" in said and 'beside their file, as in series = { "soil" = {' in said
    assert "[stations]" not in said
    small_study.edit(folder, '"soil.csv"', '{ file = "soil.csv", missing = [-999] }')
    assert "Training" not in command("run", path, "--out", folder / "out")
    assert (pd.read_csv(folder / "out/tables/paper/चित्र_1.csv")["months"] == 65).all()
    assert pd.read_csv(folder / "out/tables/agreement.csv").query("against == 'soil'")["n"].iloc[0] == 18 * 18


def test_only_stations_with_rows_take_part_and_both_columns_are_of_the_bare_model(published):
    small_study.edit_records(published, lambda table: table.query("station_id != '0003' or month < '2007'"))
    small_study.use_scales(published, 3)
    small_study.edit(published, "[model]", "[model]\ncalibrate_classes = true")
    items = '\n[paper]\nsites = { show = "stations" }\nclasses = { show = "class-consistency" }'
    study = Study(
        small_study.edit(published, "outlook = false", f"outlook = false\nhistory = false{items}"), published / "out"
    )
    assert "Stations: 17," in study.run().read_text() and len(table(study, "sites")) == 17
    bare = study.scores().query("role == 'model'")["consistency"].item()
    assert table(study, "classes")["held_out_percent"].iloc[-1] == pytest.approx(100 * bare)


def test_a_search_reports_what_it_tried_and_what_won(published, rows):
    more = 'search = "oob"\ncandidates = { min_samples_leaf = [200, 5], n_estimators = [12, 20] }'
    small_study.use_scales(published, 3)
    small_study.use_model(published, "random-forest", FOREST, more)
    study = Study(published / "study.toml", published / "out")
    tried = study.tables()["search"]
    assert tried[["min_samples_leaf", "n_estimators"]].to_numpy().tolist() == [[200, 12], [5, 12], [5, 20]]
    trained = rows[rows["is_trained"]]
    by_hand = forest().set_params(oob_score=True, n_estimators=20).fit(trained[FEATURES], trained["spei_3"])
    assert tried["rmse"][2] == pytest.approx(np.sqrt(np.mean((by_hand.oob_prediction_ - trained["spei_3"]) ** 2)))
    assert tried["won"].tolist() == (tried["rmse"] == tried["rmse"].min()).tolist()


def test_months_by_rule():
    months = pd.period_range("2000-07", "2004-12", freq="M")
    by_year = {2000: -3, 2001: -0.6, 2002: 0.1, 2003: -1, 2004: 0.8}
    means = pd.Series(months.year.map(by_year), months, float)
    rules = ("driest-year", "second-driest-year", "normal-year", "wettest-year")
    assert [maps.by_rule(rule, means, 12)[0].year for rule in rules] == [2003, 2001, 2002, 2004]
    assert maps.by_rule("third-driest-year", means.loc["2003":], 12) == []
    assert maps.by_rule("driest-year", means.loc["2003-02":"2004-11"], 12) == []
    means[["2001-01", "2001-04", "2002-08", "2004-11"]] = [-4, -4, -4, -5]
    assert list(map(str, maps.by_rule("driest-seasons", means, 12))) == [
        "2001-01",
        "2001-04",
        "2002-08",
        "2004-11",
    ]
    assert maps.by_rule("driest-months", means, 12) == list(months[-6:])


def of_xinjiang(**tables):
    bare = {"name": "a", "recipe": "xinjiang", "engine": {"offline": True}, "stations": {"records": "records.csv"}}
    return Study(bare | tables).config.paper


def test_a_study_changes_drops_and_adds_items():
    assert list(makers.MAKERS) == list(KINDS) and of_xinjiang(paper=False) == {}
    paper = of_xinjiang(
        paper={"figure 6": {"months": 2014}, "Table 6": {"show": "nothing"}, "Mine": {"show": "stations"}}
    )
    assert (len(paper["Figure 6"].months), paper["Figure 6"].scale, paper["Table 6"].models) == (12, 6, [])
    assert list(paper)[-1] == "Mine"
    paper = of_xinjiang(model={"name": "xgboost"}, target={"scales": [3]})
    assert paper["Table 6"].models == [] and paper["Figure 6"].scale is None


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ({"show": "map"}, "maps"),
        ({"months": "1990"}, "outside the study's period"),
        ({"months": "2001:2005"}, "1 to 24 months"),
        ({"months": "dryest year"}, "driest-year"),
        ({"show": "uncertainty", "months": 2011}, "takes one month"),
        ({"scale": 2}, "one of target.scales"),
        ({"beside": "soil"}, "no station series 'soil'"),
        ({"models": ["svm"]}, "has no option models"),
    ],
)
def test_a_faulty_item_is_named_with_the_remedy(item, message):
    with pytest.raises(DroughtError, match=f"Figure 6.*{message}"):
        of_xinjiang(paper={"Figure 6": item})


def test_a_papers_other_models_are_trained_only_when_asked():
    plain = of_xinjiang()
    assert plain["Table 6"].models == [] and "lstm. To add them, set paper_models = true" in plain["Table 6"].note
    assert len(plain["Table 5"].models) == 4, "a table of settings trains nothing"
    for asked, count in (
        (of_xinjiang(validation={"paper_models": True}), 7),
        (of_xinjiang(paper={"Table 6": {"models": ["svm", "cnn"]}}), 2),
    ):
        assert (len(asked["Table 6"].models), asked["Table 6"].note) == (count, "")
