"""Work that is done side by side gives what it gives in turn. The weather is generated."""

import threading
import warnings

import pytest
from sklearn.linear_model import Ridge

from gee_drought import Study, models
from gee_drought.core import threads
from gee_drought.models.regressor import fits_side_by_side


def test_work_runs_at_once_comes_in_order_and_leaves_the_warnings_alone(monkeypatch):
    monkeypatch.setattr(threads, "THREADS", 3)
    all_three, filters = threading.Barrier(3, timeout=30), list(warnings.filters)

    def work(number):
        all_three.wait()
        warnings.simplefilter("ignore", BytesWarning)
        return 10 * number

    assert list(threads.side_by_side(work, range(6))) == [0, 10, 20, 30, 40, 50]
    assert list(threads.side_by_side(work, [])) == [] and warnings.filters == filters


def test_only_seeded_estimators_of_ours_that_share_nothing_are_fitted_at_once():
    estimators = [models.Blend(), models.Blend(random_state=None), models.RandomForest(), models.DFNN(), Ridge()]
    assert list(map(fits_side_by_side, estimators)) == [True, False, False, False, False]


@pytest.mark.long
def test_the_scores_do_not_depend_on_the_cores(mixed, monkeypatch):
    scores = []
    for cores in (1, 4):
        monkeypatch.setattr(threads, "THREADS", cores)
        (mixed / "out/model/results.json").unlink()
        Study(mixed / "study.toml", mixed / "out").train()
        scores.append((mixed / "out/model/results.json").read_text())
    assert scores[0] == scores[1] and "outlook_scores" in scores[0]
