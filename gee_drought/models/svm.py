"""Support vector regression."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from gee_drought.models.registry import SupportVectorParameters
from gee_drought.models.regressor import Regressor, centre_and_spread

ROWS_AT_ONCE = 512


class SupportVectors(SupportVectorParameters, Regressor):
    """Support vector regression with a Gaussian kernel. It maps locally.

    Parameters
    ----------
    C : float
        The cost of an error. The larger it is, the closer the fit.
    gamma : float or "scale"
        The kernel's coefficient. "scale" is one over the number of features times their variance.
    epsilon : float
        Errors smaller than this cost nothing.
    tol : float
        The solver's tolerance.
    standardise : bool
        Whether each feature is divided by its standard deviation.
    max_rows : int
        With more training rows than this, a random sample of this size is used.
    random_state : int, RandomState or None
        Seeds that sample.
    """

    name = "svm"

    def _fit(self, inputs: NDArray, target: NDArray, seed: int) -> None:
        # Fitting time grows faster than the square of the rows.
        kept = np.sort(np.random.default_rng(seed).permutation(len(target))[: self.max_rows])
        self.centre_, spread = centre_and_spread(inputs)
        self.spread_ = spread if self.standardise else np.ones_like(spread)
        scaled = (inputs[kept] - self.centre_) / self.spread_
        self.gamma_ = float(1 / (scaled.shape[1] * (scaled.var() or 1)) if self.gamma == "scale" else self.gamma)
        fitted = SVR(C=self.C, gamma=self.gamma_, epsilon=self.epsilon, tol=self.tol, cache_size=1000)
        fitted.fit(scaled, target[kept])
        self.vectors_ = fitted.support_vectors_
        self.weights_, self.intercept_ = fitted.dual_coef_[0], float(fitted.intercept_[0])

    def _predict(self, inputs: NDArray) -> NDArray:
        estimate = np.full(len(inputs), self.intercept_)
        for start in range(0, len(inputs) if len(self.weights_) else 0, ROWS_AT_ONCE):
            block = slice(start, start + ROWS_AT_ONCE)
            scaled = (inputs[block] - self.centre_) / self.spread_
            estimate[block] += rbf_kernel(scaled, self.vectors_, self.gamma_) @ self.weights_
        return estimate.astype(np.float32)

    def arrays(self) -> dict[str, NDArray]:
        return {
            "centre": self.centre_,
            "spread": self.spread_,
            "vectors": self.vectors_,
            "weights": self.weights_,
            "intercept": np.array([self.intercept_]),
            "gamma": np.array([self.gamma_]),
        }

    def restore(self, arrays: dict[str, NDArray]) -> None:
        self.centre_, self.spread_ = arrays["centre"], arrays["spread"]
        self.vectors_, self.weights_ = arrays["vectors"], arrays["weights"]
        self.intercept_, self.gamma_ = float(arrays["intercept"][0]), float(arrays["gamma"][0])
        self.n_features_in_ = len(self.centre_)
