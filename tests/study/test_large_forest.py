import ee
import numpy as np
import pytest
from engine_data import pixels
from issued_maps import publication_of
from sklearn.ensemble import RandomForestRegressor
from small_study import use_model, use_scales
from study_rows import training_set

from gee_drought import Study
from gee_drought.earthengine.connection import MAX_REQUEST_BYTES


@pytest.mark.long
def test_a_forest_of_over_30_mib_is_published_and_predicts_as_sklearn(published):
    settings = "n_estimators = 480, max_depth = 40, min_samples_leaf = 1, max_features = 1, max_samples = 1.0"
    use_scales(published, 3)
    study = Study(use_model(published, "random-forest", settings, "station_correction = false"), published / "out")
    study.publish()
    result = study.monthly("2012-09")
    (forest,) = publication_of(study).document["estimators"]["3"]["forests"]
    assert forest["length"] > 30 * 2**20 and len(forest["tables"]) > 3
    assert max(entry.size for entry in study.connection.transport.log) < MAX_REQUEST_BYTES

    data = training_set(study, 3)
    rows, cells = data.rows, data.samples.cells
    peer = RandomForestRegressor(480, max_depth=40, max_features=1, max_samples=1.0, random_state=0)
    peer.fit(rows.inputs[rows.training], rows.target[rows.training])
    chosen = rows.months[rows.month] == "2012-09"
    mapped = pixels(study.connection, ee.Image(f"{result.where}/2012-09"), study.region.grid)
    np.testing.assert_allclose(
        mapped[*cells[rows.station[chosen]].T], peer.predict(rows.inputs[chosen]), rtol=0, atol=1e-6
    )
