"""Support vector regression."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from gee_drought.models.base import Regressor, centre_and_spread

ROWS_AT_ONCE = 512


class SupportVectors(Regressor):
    def _fit(self, inputs: NDArray, target: NDArray) -> None:
        settings = self.settings
        # Fitting time grows faster than the square of the rows.
        kept = np.sort(np.random.default_rng(self.seed).permutation(len(target))[: settings["max_rows"]])
        centre, spread = centre_and_spread(inputs)
        spread = spread if settings["standardise"] else np.ones_like(spread)
        scaled = (inputs[kept] - centre) / spread
        gamma = 1 / (scaled.shape[1] * (scaled.var() or 1)) if settings["gamma"] == "scale" else settings["gamma"]
        fitted = SVR(C=settings["C"], gamma=gamma, epsilon=settings["epsilon"], tol=settings["tol"], cache_size=1000)
        fitted.fit(scaled, target[kept])
        self._learnt = {
            "centre": centre,
            "spread": spread,
            "vectors": fitted.support_vectors_,
            "weights": fitted.dual_coef_[0],
            "intercept": fitted.intercept_,
            "gamma": np.array([gamma], float),
        }

    def predict(self, inputs: NDArray) -> NDArray:
        learnt = self._learnt
        estimate = np.full(len(inputs), learnt["intercept"][0])
        for start in range(0, len(inputs) if len(learnt["weights"]) else 0, ROWS_AT_ONCE):
            scaled = (inputs[start : start + ROWS_AT_ONCE] - learnt["centre"]) / learnt["spread"]
            estimate[start : start + ROWS_AT_ONCE] += (
                rbf_kernel(scaled, learnt["vectors"], learnt["gamma"][0]) @ learnt["weights"]
            )
        return estimate.astype(np.float32)

    def arrays(self) -> dict[str, NDArray]:
        return self._learnt

    def restore(self, arrays: dict[str, NDArray]) -> None:
        self._learnt = arrays
