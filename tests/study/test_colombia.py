"""Real gauges beside a grid of rain whose agreement with them drops after the training years."""

import numpy as np
import pytest
from study_rows import gauge_map_scores

from gee_drought import DroughtModel, Study, evaluate
from gee_drought.study import choices


@pytest.mark.long
def test_the_map_keeps_up_with_the_kriged_gauges_and_its_intervals_hold(shared, tmp_path):
    study = Study(shared / "data/colombia/study.toml", tmp_path)
    model = DroughtModel(study.predictors, features=choices.feature_names(study.config), outlook=False)
    result = evaluate(model, study.stations.spi([1, 12], (None, "2014-12")), "2015-01")
    scores = result.scores.set_index("scale")
    mapped, kriged = scores[scores["role"] == "map"], scores[scores["model"] == "interpolation"]
    assert (mapped["r2"] >= [0.41, 0.20]).all() and (mapped["r2"] > kriged["r2"] - 0.005).all()
    # An independent script's kriging, on a few more gauges and other folds.
    np.testing.assert_allclose(kriged["r2"], [0.42, 0.21], atol=0.015)
    assert mapped["interval_coverage"].between(0.76, 0.84).all()
    rain = result.results["rain_scores"].pivot(index="scale", columns="model", values=["rmse", "mae"]).stack(0)
    assert (rain["rain_mm"] < 0.97 * rain[["grid", "interpolation"]].min(axis=1)).all() and len(rain) == 4
    # An independent script's, with records that were not screened.
    assert rain.loc[(1, "rmse"), ["grid", "interpolation"]].tolist() == pytest.approx([122, 94], rel=0.03)
    weights = result.model.predict("2012:2024", screen=False).weights()
    assert weights["2012"].mean() > 0.7 > 0.5 > weights["2017":].mean()
    assert result.model.agreement(result.scored.last).drops(result.scored.last)


@pytest.mark.long
def test_the_gauges_early_map_is_no_worse_than_the_kriged_gauges_at_any_scale(shared, tmp_path):
    early = gauge_map_scores(Study(shared / "data/colombia/study.toml", tmp_path))
    assert (early["early"] >= early["kriged"]).all() and early["coverage"].between(0.76, 0.84).all()
    assert (early["early"] >= [0.41, 0.35, 0.29, 0.205]).all()
