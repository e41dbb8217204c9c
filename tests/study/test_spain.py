"""Real stations beside gridded rain and temperature."""

import shutil

import numpy as np
import pytest
from study_rows import gauge_map_scores

from gee_drought import Study

# From a line on today's map of the known months, at leads of 1 to 3 months.
KNOWN_MONTHS = [0.55, 0.27, 0.65, 0.49, 0.32, 0.65, 0.57, 0.48]


@pytest.mark.long
def test_the_map_beats_gridded_spei_and_its_intervals_outlook_and_early_map_hold(shared, spain_folder, tmp_path):
    study = Study(shared / "data/spain/study.toml", shutil.copytree(spain_folder, tmp_path / "out"))
    scores = study.train().set_index("scale")
    mapped, gridded = scores[scores["role"] == "map"], scores[scores["model"] == "gridded"]
    assert (mapped["r2"] >= [0.775, 0.785, 0.770, 0.720]).all() and (gridded["gain"] > 0).all()
    # An independent script's line on gridded SPEI.
    np.testing.assert_allclose(gridded["r2"], [0.747, 0.759, 0.735, 0.688], atol=0.001)
    assert mapped["interval_coverage"].between(0.76, 0.84).all()
    outlook = study.tables()["outlook_scores"].query("model == 'outlook'")
    assert (outlook["r2"].to_numpy() > np.subtract(KNOWN_MONTHS, 0.02)).all()

    rain = study.tables()["rain_scores"].pivot(index="scale", columns="model", values=["rmse", "mae"]).stack(0)
    assert (rain["rain_mm"] < rain[["grid", "interpolation"]].min(axis=1)).all() and len(rain) == 8
    # An independent script's, with records that were not screened.
    assert rain.at[(1, "rmse"), "grid"] == pytest.approx(25.6, abs=0.3)

    early, kriged = gauge_map_scores(study), scores[scores["model"] == "interpolation"]
    # The early map's rows lack the first training month, which moves the kriging a little.
    np.testing.assert_allclose(early[["n", "kriged"]], kriged[["n", "r2"]], atol=1e-4)
    assert (early["early"] >= kriged["r2"].to_numpy()).all() and early["coverage"].between(0.76, 0.84).all()
    assert (early["early"] >= [0.705, 0.750, 0.740, 0.695]).all()
