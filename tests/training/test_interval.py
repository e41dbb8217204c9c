import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from gee_drought.drought_model.calibration import OutOfFold, widening_for
from gee_drought.drought_model.rows import Rows
from gee_drought.drought_model.surface import Adjustment


def always_zero(inputs, target):
    return DummyRegressor(strategy="constant", constant=0).fit(inputs, target)


def four_stations():
    """Every station is at -1 in one month and at +0.5 in the next."""
    months = pd.period_range("2001-01", "2002-12", freq="M")
    month, station = np.indices((len(months), 4)).reshape(2, -1)
    return Rows(
        months=months,
        stations=pd.Index(list("ABCD")),
        places=np.array([[0, 0], [0, 1], [1, 0], [1, 1]]),
        folds=np.array([0, 0, 1, 1]),
        last_trained=months[-1],
        month=month,
        station=station,
        inputs=np.zeros((len(month), 1)),
        target=np.where(month % 2, 0.5, -1.0),
        rainfall=np.zeros(len(month)),
        measured=np.ones(len(month), bool),
    )


@pytest.mark.parametrize(("years", "widening"), [(11, 1.224745), (19, 1.118034), (35, 1.060660)])
def test_a_short_baseline_widens_the_interval(years, widening):
    """The errors' 10% and 90% points are -1 and 0.5. The factors are the roots of 12/8, 20/16 and 36/32."""
    rows = four_stations()
    calibration = OutOfFold.fit(rows, always_zero, rows.training, np.ones(4, bool)).calibrate(
        (-0.5, -1, -1.5, -2), widening_for(years), correct=False, trusts_model=True, match_classes=False
    )
    bands = calibration.finish(np.array([0.25]), Adjustment())
    assert bands["lower"] == pytest.approx([0.25 - widening], abs=1e-5)
    assert bands["upper"] == pytest.approx([0.25 + 0.5 * widening], abs=1e-5)
