"""The model that leaves the map to the stations."""

import numpy as np
from numpy.typing import NDArray

from gee_drought.models.registry import STATIONS_ALONE
from gee_drought.models.regressor import TreeRegressor


class Interpolation(TreeRegressor):
    """With this as its estimator, a `DroughtModel` maps the kriging of the stations. It maps on the server.

    On its own it estimates the mean of the target. The features only say where there is a map.

    Parameters
    ----------
    random_state : int, RandomState or None
        It has no effect.
    """

    name = STATIONS_ALONE

    def _fit(self, inputs: NDArray, target: NDArray, seed: int) -> None:
        self.weights_, self.intercept_, self.forests_ = np.zeros(inputs.shape[1]), float(target.mean()), []
